// Maps over slabs and rims, and changes to slabs.
#include "opt/distribute/splitter.h"

static ir_value *add(ir_builder *b, ir_value *x, ir_value *y) { return ir_binary(b, IR_ADD, x, y); }
static ir_value *subtract(ir_builder *b, ir_value *x, ir_value *y) { return ir_binary(b, IR_SUB, x, y); }

static ir_value *within(ir_builder *b, ir_value *row, ir_value *from, ir_value *to) {
  return ir_binary(b, IR_AND, ir_binary(b, IR_LE, from, row), ir_binary(b, IR_LT, row, to));
}

rim split_send(splitter *s, const division *d, ir_value *before, ir_value *after, ir_values arrays) {
  ir_builder *b = s->b;
  ir_values args = ir_join(s->job, IR_VALUES(d->base, d->size, before, after), IR_NONE);
  for (int i = 0; i < arrays.count; i++)
    args = ir_join(s->job, args, IR_VALUES(division_of(s, arrays.items[i])->size, ir_get(s->r, arrays.items[i])));
  ir_collective(b, IR_COLLECTIVE_SEND, args);
  ir_value *both = add(b, before, after), *zero = ir_int(b, 0);
  ir_value *rows = ir_select(b, ir_binary(b, IR_LT, zero, d->rows), ir_binary(b, IR_MUL, both, ir_int(b, 3)), zero);
  return (rim){d, before, after, add(b, both, before), rows};
}

ir_values split_receive(const splitter *s, const rim *edges, ir_values arrays) {
  ir_node *node = ir_collective(s->b, IR_COLLECTIVE_RECEIVE, IR_NONE);
  for (int i = 0; i < arrays.count; i++) {
    ir_values inner = ir_get_all(s->r, ir_rest(ir_sizes(arrays.items[i]), 1));
    ir_add_result(s->b, node, arrays.items[i]->type, ir_join(s->job, IR_VALUES(edges->rows), inner));
  }
  return ir_rest(node->results, 0);
}

// The rows at one end of a slab that the rim computes: how many, and where they start in each.
typedef struct end_rows {
  ir_value *count, *in_rim, *in_slab;
} end_rows;

static end_rows end_of(ir_builder *b, const rim *edges, bool is_bottom) {
  ir_value *rows = edges->division->rows, *top = ir_binary(b, IR_MIN, edges->before, rows);
  if (!is_bottom) return (end_rows){top, edges->before, ir_int(b, 0)};
  ir_value *count = ir_binary(b, IR_MIN, edges->after, subtract(b, rows, top));
  ir_value *end = add(b, edges->seam, add(b, edges->before, edges->after));
  return (end_rows){count, subtract(b, end, count), subtract(b, rows, count)};
}

static ir_value *real_row(ir_builder *b, const rim *edges, ir_value *row) {
  const division *d = edges->division;
  ir_value *jump = subtract(b, subtract(b, d->rows, edges->after), edges->seam);
  ir_value *origin = subtract(b, d->first, edges->before);
  origin = ir_select(b, ir_binary(b, IR_LT, row, edges->seam), origin, add(b, origin, jump));
  return ir_binary(b, IR_MOD, add(b, row, origin), d->size);
}

static ir_value *is_computed(ir_builder *b, const needs *n, const rim *edges, bool only_ends, ir_value *rows,
                             ir_value *row) {
  if (!only_ends) return within(b, row, ir_int(b, n->before), subtract(b, rows, ir_int(b, n->after)));
  end_rows top = end_of(b, edges, false), bottom = end_of(b, edges, true);
  return ir_binary(b, IR_OR, within(b, row, top.in_rim, add(b, top.in_rim, top.count)),
                   within(b, row, bottom.in_rim, add(b, bottom.in_rim, bottom.count)));
}

static ir_value *zeros(ir_builder *b, const ir_value *like) {
  if (!like->rank) return ir_number(b, like->type, 0);
  ir_open_indexed(b, like->rank);
  ir_region *body = ir_close(b, IR_VALUES(ir_number(b, like->type, 0)));
  return ir_parallel(b, IR_TABULATE, ir_sizes(like), IR_NONE, body, NULL, 0).items[0];
}

ir_values split_tabulate(splitter *s, const ir_node *node, const needs *n, const rim *edges, bool only_ends) {
  ir_builder *b = s->b;
  const division *d = s->divisions[ir_arg(node, 0)->id];
  b->at = node->at;
  ir_values space = ir_get_all(s->r, ir_space(node)), fillers = {0};
  space.items[0] = edges ? edges->rows : d->rows;
  ir_values indices = ir_join(s->job, ir_open_indexed(b, space.count)->params, IR_NONE);
  s->own_row = indices.items[0];
  s->is_in_rim = edges != NULL;
  indices.items[0] = s->real_row = edges ? real_row(b, edges, s->own_row) : add(b, s->own_row, d->first);
  bool has_margins = n->before || n->after;
  ir_value *computed = has_margins ? is_computed(b, n, edges, only_ends, space.items[0], s->own_row) : NULL;
  if (has_margins) ir_open_branch(b);
  ir_values yields = ir_inline(s->r, node->regions[0], indices);
  if (has_margins) {
    ir_region *yes = ir_close(b, yields);
    ir_open_branch(b);
    for (int i = 0; i < yields.count; i++) PUSH(s->job, fillers, zeros(b, yields.items[i]));
    yields = ir_if(b, computed, yes, ir_close(b, fillers));
  }
  s->is_in_rim = false;
  return ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, yields), NULL, 0);
}

static ir_value *put_end(const splitter *s, end_rows end, ir_value *slab, ir_value *from) {
  ir_builder *b = s->b;
  ir_values indices = ir_join(s->job, ir_open_indexed(b, slab->rank)->params, IR_NONE), operands = {0};
  indices.items[0] = add(b, indices.items[0], end.in_rim);
  ir_region *body = ir_close(b, IR_VALUES(ir_index(b, from, indices)));
  PUSH(s->job, operands, slab);
  for (int axis = 0; axis < slab->rank; axis++) PUSH(s->job, operands, axis ? ir_int(b, 0) : end.in_slab);
  return ir_parallel(b, IR_PUT, ir_with_rows(s->job, slab, end.count), operands, body, NULL, 0).items[0];
}

ir_values split_patch(const splitter *s, const rim *edges, ir_values slabs, ir_values rims) {
  ir_values patched = ir_join(s->job, slabs, IR_NONE);
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < patched.count && !ir_equals(side ? edges->after : edges->before, 0); i++)
      patched.items[i] = put_end(s, end_of(s->b, edges, side), patched.items[i], rims.items[i]);
  return patched;
}

ir_values split_map(splitter *s, const ir_node *node, const needs *n) {
  if (!n->before && !n->after) return split_tabulate(s, node, n, NULL, false);
  rim edges =
      split_send(s, s->divisions[ir_arg(node, 0)->id], ir_int(s->b, n->before), ir_int(s->b, n->after), n->near);
  ir_values interior = split_tabulate(s, node, n, NULL, false), slabs = ir_get_all(s->r, n->near);
  ir_bind_all(s->r, n->near, split_receive(s, &edges, n->near));
  ir_values ends = split_tabulate(s, node, n, &edges, true);
  ir_bind_all(s->r, n->near, slabs);
  return split_patch(s, &edges, interior, ends);
}

// Only a PUT of one row is left, which its owner does.
void split_put(splitter *s, const ir_node *node) {
  ir_builder *b = s->b;
  const division *d = division_of(s, ir_result(node, 0));
  ir_values space = ir_get_all(s->r, ir_space(node)), operands = ir_get_all(s->r, ir_rest(node->args, space.count));
  needs n = split_survey(s, node, NULL);
  ir_values slabs = split_enter(s, node, &n, "it sets one row from many rows of other ranks");
  ir_value *row = subtract(b, operands.items[1], d->first), *is_own = within(b, row, ir_int(b, 0), d->rows);
  space.items[0] = ir_cast(b, IR_I64, is_own);
  operands.items[1] = ir_select(b, is_own, row, ir_int(b, 0));
  ir_region *body = ir_open_indexed(b, space.count);
  ir_close(b, ir_inline(s->r, node->regions[0], body->params));
  ir_values changed = ir_parallel(b, IR_PUT, space, operands, body, NULL, 0);
  split_leave(s, &n, slabs);
  split_define(s, node->results, changed, false);
}

void split_update(splitter *s, const ir_node *node) {
  ir_builder *b = s->b;
  const division *d = division_of(s, ir_result(node, 0));
  ir_values args = ir_get_all(s->r, node->args);
  args.items[1] = subtract(b, args.items[1], d->first);
  ir_value *is_own = within(b, args.items[1], ir_int(b, 0), d->rows);
  ir_open_branch(b);
  ir_region *yes = ir_close(
      b, IR_VALUES(ir_update(b, args.items[0], ir_slice(args, 1, args.count - 1), args.items[args.count - 1])));
  ir_open_branch(b);
  split_define(s, node->results, ir_if(b, is_own, yes, ir_close(b, ir_slice(args, 0, 1))), false);
}
