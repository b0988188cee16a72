// The schedule of a map around a long reduction that runs down columns, or whose results are too few to share out.
// A first map reduces each chunk of the terms, so that memory is read in order and there is work for the whole device,
// and a second adds up the chunks, in their order, and the few terms that are left.
#include "opt/schedule/task.h"

// (whether it pays, the number of chunks)
static ir_values plan(const task *t) {
  const ir_node *reduction = first_reduction(t);
  return CALL("rows", "chunks_for", VALUE(ir_get(t->r, ir_arg(reduction, 0))), VALUE(element_count(t)),
              VALUE(t->space.items[t->space.count - 1]), TRUTH(contraction_of(t) == reduction),
              TRUTH(reads_down_columns(t->node, reduction)));
}

// The reduction's operator over `terms`, a closed region of one index.
static ir_values total_of(const task *t, const ir_node *reduction, ir_value *count, ir_region *terms) {
  ir_builder *b = t->r->b;
  ir_values neutrals = task_of(t->r, reduction).neutrals;
  ir_region *op = ir_copy_operator(t->r, reduction);
  return ir_parallel(b, IR_REDUCE, IR_VALUES(count), neutrals, terms, op, commutes(reduction) ? IR_COMMUTES : 0);
}

static ir_values total_from(const task *t, const ir_node *reduction, ir_value *start, ir_value *count) {
  ir_builder *b = t->r->b;
  ir_region *terms = ir_open_indexed(b, 1);
  ir_value *turn = ir_binary(b, IR_ADD, start, terms->params.items[0]);
  ir_close(b, ir_compact(b->job, ir_inline(t->r, reduction->regions[0], IR_VALUES(turn))));
  return total_of(t, reduction, count, terms);
}

// Copies the body after the reduction, whose totals are given, and closes it.
static ir_values finish_map(const task *t, const ir_node *reduction, ir_values totals, ir_region *body,
                            unsigned flags) {
  ir_bind_live(t->r, reduction->results, totals);
  for (const ir_node *node = reduction->next; node; node = node->next) ir_visit(t->r, node);
  t->r->b->at = t->node->at;
  ir_close(t->r->b, ir_get_all(t->r, ir_live_members(t->r, t->node->results, t->node->regions[0]->yields)));
  return ir_parallel(t->r->b, IR_TABULATE, t->space, IR_NONE, body, NULL, flags);
}

ir_values build_chunks(task *t) {
  ir_value *chunks = plan(t).items[1];
  ir_builder *b = t->r->b;
  const ir_node *reduction = first_reduction(t);
  ir_value *count = ir_get(t->r, ir_arg(reduction, 0)), *length = ir_binary(b, IR_DIV, count, chunks);
  ir_value *done = ir_binary(b, IR_MUL, chunks, length);
  ir_region *body = ir_open_indexed(b, 1 + t->space.count);
  copy_body_before(t, reduction, ir_rest(body->params, 1));
  ir_close(b, total_from(t, reduction, ir_binary(b, IR_MUL, body->params.items[0], length), length));
  ir_values parts =
      ir_parallel(b, IR_TABULATE, ir_join(b->job, IR_VALUES(chunks), t->space), IR_NONE, body, NULL, IR_REARRANGED);

  body = ir_open_indexed(b, t->space.count);
  copy_body_before(t, reduction, body->params);
  ir_region *terms = ir_open_indexed(b, 1);
  ir_close(b, ir_index_each(b, parts, ir_join(b->job, terms->params, body->params)));
  ir_values most = total_of(t, reduction, chunks, terms);
  ir_values rest = total_from(t, reduction, done, ir_binary(b, IR_SUB, count, done));
  ir_values totals = ir_inline_operator(t->r, reduction, ir_join(b->job, most, rest));
  if (!next_loop(t, reduction->next)) return finish_map(t, reduction, totals, body, IR_REARRANGED);

  // Further loops get a map of their own, which may be cut into chunks in its turn.
  ir_close(b, totals);
  totals = ir_parallel(b, IR_TABULATE, t->space, IR_NONE, body, NULL, IR_REARRANGED);
  body = ir_open_indexed(b, t->space.count);
  copy_body_before(t, reduction, body->params);
  return finish_map(t, reduction, ir_index_each(b, totals, body->params), body, 0);
}

ir_value *suits_chunks(task *t) {
  const ir_node *reduction = first_reduction(t);
  if (!reduction || reduction->attr.rank != 1 || t->node->attr.flags & IR_REARRANGED || t->space.count == IR_MAX_RANK ||
      t->target->exact || ir_contains(t->node->regions[0], is_pinned) ||
      !(contraction_of(t) == reduction || reads_down_columns(t->node, reduction)))
    return NULL;
  return plan(t).items[0];
}
