// Segmented scans: the schedules of a map that scans each of its rows. Where the terms of one scan lie down a column of
// memory, neighbouring scans go side by side.
#include "opt/schedule/task.h"

typedef struct scans {
  const task *outer;
  task scan;
} scans;

static const ir_node *scan_of(const task *t) {
  const ir_node *scan = next_loop(t, t->node->regions[0]->first);
  if (!scan || scan->op != IR_SCAN || !are_outside(t, scan->args)) return NULL;
  IR_EACH_NODE(node, t->node->regions[0]) {
    if (node != scan && t->r->live_node[node->id] && (ir_node_contains(node, is_loop) || makes_array(node)))
      return NULL;
  }
  // The operator is applied across rows' threads, where a row's own values are not at hand.
  ir_values captured = ir_captures(t->r->b->job, scan), yields = t->node->regions[0]->yields;
  for (int i = 0; i < captured.count; i++) {
    use_list list = t->s->uses->of[captured.items[i]->id];
    for (int k = 0; k < list.count && !is_outside(t, captured.items[i]); k++)
      if (ir_within(list.items[k].region, scan->regions[1])) return NULL;
  }
  for (int i = 0; i < yields.count; i++)
    if (yields.items[i]->node != scan) return NULL;
  return scan;
}

bool only_scans(const task *t) { return scan_of(t) != NULL; }

// (row, index) -> terms
static ir_values call_term(void *data, ir_builder *b, ir_values args) {
  const scans *s = data;
  begin_user_code(s->outer);
  copy_body_before(s->outer, s->scan.node, ir_unflatten(b, s->outer->space, args.items[0]));
  ir_values index = ir_rest(args, 1);
  return end_user_code(s->outer, yields_at(&s->scan, &index));
}

static ir_values call_combine(void *data, ir_builder *b, ir_values args) {
  scans *s = data;
  begin_user_code(s->outer);
  return end_user_code(s->outer, call_operator(&s->scan, b, args));
}

ir_value *suits_scans(task *t) {
  const ir_node *scan = scan_of(t);
  if (!scan || ir_node_contains(t->node, is_pinned) || (t->target->exact && has_float(scan->results))) return NULL;
  return CALL("scans", "scans_pay", VALUE(element_count(t)), VALUE(ir_get(t->r, ir_arg(scan, 0))),
              TRUTH(reads_down_columns(t->node, scan)))
      .items[0];
}

ir_values build_scans(task *t) {
  ir_builder *b = t->r->b;
  const ir_node *scan = scan_of(t);
  scans s = {t, task_of(t->r, scan)};
  int rank = t->space.count;
  ir_value *length = s.scan.space.items[0], *width = t->space.items[rank - 1];
  ir_operand rows = AS(rows, VALUE(element_count(t))), n = AS(n, VALUE(length)),
             neutral = AS(neutral, ELEMENTS(s.scan.neutrals));
  ir_operand term = AS(term, FUNCTION_OF(&s, call_term)), op = AS(op, FUNCTION_OF(&s, call_combine));
  bool is_down = reads_down_columns(t->node, scan);
  ir_values made = is_down ? CALL("scans", "scan_columns", rows, n, neutral, term, op, AS(width, VALUE(width)))
                           : CALL("scans", "scan_rows", rows, n, neutral, term, op);
  ir_values live = ir_live_members(t->r, scan->results, scan->results), results = {0};
  ir_values yields = ir_live_members(t->r, t->node->results, t->node->regions[0]->yields);
  for (int i = 0; i < yields.count; i++) PUSH(b->job, results, made.items[ir_find(live, yields.items[i])]);
  if (!is_down) return results;
  // They have come out with their last two axes exchanged. A view mends that, and is free if it is turned back.
  ir_values turned = ir_join(b->job, ir_slice(t->space, 0, rank - 1), IR_VALUES(length, width));
  for (int i = 0; i < results.count; i++) results.items[i] = ir_reshape(b, results.items[i], turned);
  ir_region *view = ir_open_indexed(b, rank + 1);
  ir_values at = ir_join(b->job, ir_slice(view->params, 0, rank - 1),
                         IR_VALUES(view->params.items[rank], view->params.items[rank - 1]));
  ir_close(b, ir_index_each(b, results, at));
  return ir_parallel(b, IR_TABULATE, ir_join(b->job, t->space, IR_VALUES(length)), IR_NONE, view, NULL, 0);
}
