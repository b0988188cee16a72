// Turns an assignment to part of an array into a map that keeps the rest. What it assigns can then be fused into it,
// and a loop of such steps is one of stencils like any other. That is never much more work for all but a border, as in
// `u[1..n - 1] = ...`. For an edge or a single cell it pays only if the loop is then blocked in time, or
// if the grid is so small that a barrier costs more than a pass.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { WIDEST_BORDER = 8, MOST_NODES = 64 };

static bool is_border(affine width) { return !width.count && width.constant >= 0 && width.constant <= WIDEST_BORDER; }

static bool puts_interior(const ir_node *node) {
  if (node->op != IR_PUT || !node->parent->repeats || runs_on_device(node->parent) ||
      ir_contains(node->regions[0], is_pinned))
    return false;
  int rank = node->attr.rank;
  for (int axis = 0; axis < rank; axis++) {
    affine start = affine_of(ir_arg(node, rank + 1 + axis)), part = affine_of(without_clamp(ir_arg(node, axis)));
    affine whole = affine_of(ir_arg(node, rank)->sizes[axis]);
    if (!is_border(start) || !is_border(affine_add(affine_add(whole, part, -1), start, -1)) ||
        (!whole.count && part.constant < whole.constant / 2))
      return false;
  }
  return true;
}

// The value again, inside the branch, so that its reads of the turn's arrays become those of a cell.
static ir_value *sink(ir_rewriter *r, const ir_value *value, const ir_node *update, int *budget) {
  const ir_node *node = value->node;
  if (value->rank || value->region != update->parent || !node || (!ir_is_scalar_op(node->op) && node->op != IR_INDEX) ||
      --*budget < 0)
    return ir_get(r, value);
  ir_values args = {0};
  for (int i = 0; i < node->args.count; i++) PUSH(r->b->job, args, sink(r, ir_arg(node, i), update, budget));
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an INDEX has operands
  return node->op == IR_INDEX ? ir_index(r->b, args.items[0], ir_rest(args, 1))
                              : ir_scalar(r->b, node->op, value->type, args);
}

static void map_assignment(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_value *old = ir_get(r, ir_arg(node, node->attr.rank)), *inside = ir_bool(b, true);
  ir_region *body = ir_open_indexed(b, old->rank);
  ir_values indices = {0};
  for (int axis = 0; axis < old->rank; axis++) {
    ir_value *index = body->params.items[axis], *start = ir_get(r, ir_arg(node, node->attr.rank + 1 + axis));
    bool is_single = node->op == IR_UPDATE || ir_equals(ir_arg(node, axis), 1);
    ir_value *end = is_single ? NULL : ir_binary(b, IR_ADD, ir_get(r, without_clamp(ir_arg(node, axis))), start);
    inside =
        ir_binary(b, IR_AND, inside, is_single ? ir_binary(b, IR_EQ, index, start) : ir_binary(b, IR_LE, start, index));
    if (end) inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LT, index, end));
    PUSH(b->job, indices, is_single ? ir_int(b, 0) : ir_binary(b, IR_SUB, index, start));
  }
  ir_open_branch(b);
  ir_region *assigned = ir_close(
      b, node->op == IR_PUT ? ir_inline(r, node->regions[0], indices)
                            : IR_VALUES(sink(r, ir_arg(node, node->args.count - 1), node, &(int){MOST_NODES})));
  b->at = node->at;
  ir_open_branch(b);
  ir_region *kept = ir_close(b, IR_VALUES(ir_index(b, old, body->params)));
  ir_close(b, ir_if(b, inside, assigned, kept));
  ir_bind_all(r, node->results,
              ir_parallel(b, IR_TABULATE, ir_sizes(old), IR_NONE, body, NULL, node->attr.flags & IR_RAISED));
}

static bool map_interior(ir_rewriter *r, const ir_node *node) {
  if (puts_interior(node)) map_assignment(r, node);
  return puts_interior(node);
}

const ir_function *map_interiors(const optimiser *o, const ir_function *function) {
  return ir_contains(function->body, puts_interior) ? ir_transform(o->job, function, map_interior, NULL) : function;
}

static bool is_assignment(const ir_node *node) { return node->op == IR_PUT || node->op == IR_UPDATE; }

// Whether each turn is only simple maps and assignments, with a map over all that the loop carries.
static bool could_be_stencil(const ir_node *loop) {
  if (loop->op != IR_FOR || !is_users_loop(loop) || runs_on_device(loop->parent) || !always_goes_on(loop)) return false;
  bool assigns = false, maps = false;
  IR_EACH_NODE(node, loop->regions[0]) {
    bool is_map = node->op == IR_TABULATE;
    if (!(is_map || is_assignment(node) || ir_is_scalar_op(node->op) || node->op == IR_INDEX) ||
        ir_contains(node->regions[0], is_loop) || ir_node_contains(node, is_pinned))
      return false;
    assigns = assigns || is_assignment(node);
    for (int i = 0; is_map && i < loop->results.count; i++)
      maps = maps || ir_same_values(ir_space(node), ir_sizes(ir_result(loop, i)));
  }
  return assigns && maps;
}

// A grid that the caches hold gains too little from time blocking.
static bool has_small_grid(ir_rewriter *r, const ir_node *loop) {
  enum { LARGE_GRID = 1 << 20 };
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *start = ir_starts(loop).items[i];
    if (!start->rank || !r->live_value[ir_result(loop, i)->id]) continue;
    ir_value *cells = ir_product(r->b, ir_sizes(ir_get(r, start)));
    return ir_equals(ir_decide(r->b, ir_binary(r->b, IR_LT, cells, ir_int(r->b, LARGE_GRID))), 1);
  }
  return false;
}

typedef struct mapper {
  bool takes_small;
  bool *is_chosen; // by loop
} mapper;

static bool map_any_assignment(ir_rewriter *r, const ir_node *node) {
  const mapper *m = r->data;
  bool *is_chosen = m->is_chosen;
  if (could_be_stencil(node)) is_chosen[node->id] = has_small_grid(r, node) == m->takes_small;
  if (!is_assignment(node) || !node->parent->owner || !is_chosen[node->parent->owner->id]) return false;
  map_assignment(r, node);
  return true;
}

const ir_function *map_assignments(const optimiser *o, const ir_function *function) {
  if ((o->target->gpu && !o->target->subgroup) || !ir_contains(function->body, could_be_stencil)) return function;
  return opt_transform(o, function, map_any_assignment,
                       &(mapper){false, NEW_ARRAY(o->job, bool, function->node_count)});
}

const ir_function *map_small_assignments(const optimiser *o, const ir_function *function) {
  if (!o->target->persists || !o->run->oracle || !ir_contains(function->body, could_be_stencil)) return function;
  return opt_transform(o, function, map_any_assignment, &(mapper){true, NEW_ARRAY(o->job, bool, function->node_count)});
}
