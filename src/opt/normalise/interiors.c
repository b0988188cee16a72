// Turns the assignment of nearly a whole array in a loop, as in `u[1..n - 1] = ...`, into a map that keeps the border.
// What it assigns can then be fused into it, and the loop is one of stencils like any other.
#include "analysis/traits.h"
#include "opt/passes.h"

enum { WIDEST_BORDER = 8 };

static bool is_border(int64_t width) { return width >= 0 && width <= WIDEST_BORDER; }

static bool puts_interior(const ir_node *node) {
  if (node->op != IR_PUT || !node->parent->repeats || runs_on_device(node->parent) ||
      ir_contains(node->regions[0], is_pinned))
    return false;
  int rank = node->attr.rank;
  for (int axis = 0; axis < rank; axis++) {
    const ir_value *start = ir_arg(node, rank + 1 + axis);
    offset_value part = split_offset(ir_arg(node, axis)), whole = split_offset(ir_arg(node, rank)->sizes[axis]);
    if (!ir_is_const(start) || !is_border(ir_const_word(start).i) || part.base != whole.base ||
        !is_border((int64_t)((uint64_t)whole.offset - (uint64_t)part.offset - ir_const_word(start).u)) ||
        (!whole.base && part.offset < whole.offset / 2))
      return false;
  }
  return true;
}

static bool widen_interior(ir_rewriter *r, const ir_node *node) {
  if (!puts_interior(node)) return false;
  ir_builder *b = r->b;
  int rank = node->attr.rank;
  ir_value *old = ir_get(r, ir_arg(node, rank)), *inside = ir_bool(b, true);
  ir_region *body = ir_open_indexed(b, rank);
  ir_values indices = {0};
  for (int axis = 0; axis < rank; axis++) {
    ir_value *index = body->params.items[axis], *start = ir_get(r, ir_arg(node, rank + 1 + axis));
    ir_value *end = ir_binary(b, IR_ADD, ir_get(r, ir_arg(node, axis)), start);
    inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LE, start, index));
    inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LT, index, end));
    PUSH(b->job, indices, ir_binary(b, IR_SUB, index, start));
  }
  ir_open_branch(b);
  ir_region *assigned = ir_close(b, ir_inline(r, node->regions[0], indices));
  b->at = node->at;
  ir_open_branch(b);
  ir_region *kept = ir_close(b, IR_VALUES(ir_index(b, old, body->params)));
  ir_close(b, ir_if(b, inside, assigned, kept));
  ir_values sizes = ir_get_all(r, ir_sizes(ir_result(node, 0)));
  ir_bind_all(r, node->results, ir_parallel(b, IR_TABULATE, sizes, IR_NONE, body, NULL, 0));
  return true;
}

const ir_function *map_interiors(const optimiser *o, const ir_function *function) {
  return ir_transform(o->job, function, widen_interior, NULL);
}
