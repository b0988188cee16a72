// Unroll and jam: the schedule of a map in which every row reduces over the same elements, as each body does over all
// the others. Several rows become one, whose reductions then merge and load each element once for all of them.
#include "opt/schedule/task.h"

static bool is_read(const ir_node *node) { return node->op == IR_INDEX; }

// Whether the term reads something, and nothing at a place that depends on the row.
static bool reads_alike(const ir_region *term, const ir_value *row) {
  bool reads = false;
  IR_EACH_NODE(node, term) {
    if (ir_contains(node->regions[0], is_read) || ir_contains(node->regions[1], is_read)) return false;
    for (int i = 0; is_read(node) && i < node->args.count; i++)
      if (depends_on(ir_arg(node, i), row)) return false;
    reads = reads || is_read(node);
  }
  return reads;
}

// The reduction of such a map, or NULL.
static const ir_node *reduction_of_pairs(const task *t) {
  const ir_node *reduction = first_reduction(t);
  bool is_alike = reduction && !next_loop(t, reduction->next) && t->space.count == 1 && commutes(reduction) &&
                  reads_alike(reduction->regions[0], t->node->regions[0]->params.items[0]);
  return is_alike ? reduction : NULL;
}

bool reduces_pairs(const task *t) { return reduction_of_pairs(t) != NULL; }

static bool yields_only_lists(const ir_region *body) {
  for (int i = 0; i < body->yields.count; i++)
    if (body->yields.items[i]->rank &&
        !(ir_is(body->yields.items[i], IR_LITERAL) && body->yields.items[i]->region == body))
      return false;
  return true;
}

// A list of member `i` of each row, where `yields` has all the members of one row after another.
static ir_value *side_by_side(ir_builder *b, ir_values yields, int members, int i) {
  ir_values elements = {0};
  for (int k = i; k < yields.count; k += members) {
    ir_value *member = yields.items[k];
    if (!member->rank) PUSH(b->job, elements, member);
    for (int64_t at = 0; member->rank && at < ir_const_word(member->sizes[0]).i; at++)
      PUSH(b->job, elements, ir_index(b, member, IR_VALUES(ir_int(b, at))));
  }
  return ir_literal(b, yields.items[i]->type, elements);
}

// How many rows go as one.
static int rows_together(const task *t) {
  const ir_node *reduction = reduction_of_pairs(t);
  ir_values totals = ir_live_members(t->r, reduction->results, ir_rest(reduction->args, reduction->attr.rank));
  ir_value *count =
      CALL("rows", "rows_together", NUMBER(bytes_of(totals)), NUMBER(region_cost(reduction->regions[0]))).items[0];
  return (int)ir_const_word(count).i;
}

ir_value *suits_jam(task *t) {
  const ir_region *body = t->node->regions[0];
  bool fits = reduces_pairs(t) && !(t->node->attr.flags & IR_REARRANGED) && !t->target->exact &&
              yields_only_lists(body) && !ir_contains(body, is_pinned);
  if (!fits || rows_together(t) < 2) return NULL;
  // Groups that a GPU took one at a time would each make the host wait for their totals.
  ir_builder *b = t->r->b;
  ir_value *length = t->target->gpu ? row_length(t) : NULL,
           *groups = ir_binary(b, IR_CDIV, t->space.items[0], ir_int(b, rows_together(t)));
  return length ? ir_unary(b, IR_NOT, CALL("rows", "are_few_and_long", VALUE(groups), VALUE(length)).items[0])
                : ir_bool(b, true);
}

// The results have a row for each group. Places past the end repeat the last row, and reshaping leaves them out.
ir_values build_jam(task *t) {
  ir_builder *b = t->r->b;
  int together = rows_together(t);
  ir_value *last = ir_binary(b, IR_SUB, t->space.items[0], ir_int(b, 1));
  ir_value *groups = ir_binary(b, IR_DIV, ir_binary(b, IR_ADD, last, ir_int(b, together)), ir_int(b, together));
  ir_region *body = ir_open_indexed(b, 1);
  ir_value *first = ir_binary(b, IR_MUL, body->params.items[0], ir_int(b, together));
  ir_values yields = {0}, lists = {0};
  for (int k = 0; k < together; k++) {
    ir_value *row = ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, first, ir_int(b, k)), last);
    yields = ir_join(b->job, yields, ir_compact(b->job, ir_inline(t->r, t->node->regions[0], IR_VALUES(row))));
  }
  int members = yields.count / together;
  for (int i = 0; i < members; i++) PUSH(b->job, lists, side_by_side(b, yields, members, i));
  ir_close(b, lists);
  return ir_parallel(b, IR_TABULATE, IR_VALUES(groups), IR_NONE, body, NULL, IR_REARRANGED);
}
