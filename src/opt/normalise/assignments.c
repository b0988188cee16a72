// Turns an assignment to part of an array into a map that keeps the rest. What it assigns can then be fused into it,
// and a loop of such steps is one of stencils like any other. That is never much more work for all but a border, as in
// `u[1..n - 1] = ...`. For an edge or a single cell it pays only if the loop is then blocked in time, or
// if the grid is so small that a barrier costs more than a pass; or, for a cell, if it joins the map before it.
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

// The value again, inside the branch, so that its reads of the turn's arrays become those of a cell. `own` is what the
// cell holds.
static ir_value *sink(ir_rewriter *r, const ir_value *value, const ir_node *update, ir_value *own, int *budget) {
  const ir_node *node = value->node;
  if (ir_is(value, IR_INDEX) && ir_same_values(node->args, ir_slice(update->args, 0, update->args.count - 1)))
    return own;
  if (value->rank || value->region != update->parent || !node || (!ir_is_scalar_op(node->op) && node->op != IR_INDEX) ||
      --*budget < 0)
    return ir_get(r, value);
  ir_values args = {0};
  for (int i = 0; i < node->args.count; i++) PUSH(r->b->job, args, sink(r, ir_arg(node, i), update, own, budget));
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an INDEX has operands
  return node->op == IR_INDEX ? ir_index(r->b, args.items[0], ir_rest(args, 1))
                              : ir_scalar(r->b, node->op, value->type, args);
}

// Whether the element at these indices is one that the node assigns; and its indices in a PUT's body.
static ir_value *is_assigned_at(ir_rewriter *r, const ir_node *node, ir_values place, ir_values *offsets) {
  ir_builder *b = r->b;
  ir_value *inside = ir_bool(b, true);
  for (int axis = 0; axis < place.count; axis++) {
    ir_value *index = place.items[axis], *start = ir_get(r, ir_arg(node, node->attr.rank + 1 + axis));
    bool is_single = node->op == IR_UPDATE || ir_equals(ir_arg(node, axis), 1);
    PUSH(b->job, *offsets, is_single ? ir_int(b, 0) : ir_binary(b, IR_SUB, index, start));
    if (!is_single && ir_arg(node, axis) == ir_result(node, 0)->sizes[axis] && ir_equals(start, 0)) continue;
    ir_value *end = is_single ? NULL : ir_binary(b, IR_ADD, ir_get(r, without_clamp(ir_arg(node, axis))), start);
    inside =
        ir_binary(b, IR_AND, inside, is_single ? ir_binary(b, IR_EQ, index, start) : ir_binary(b, IR_LE, start, index));
    if (end) inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LT, index, end));
  }
  return inside;
}

static void map_assignment(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_value *old = ir_get(r, ir_arg(node, node->attr.rank));
  ir_region *body = ir_open_indexed(b, old->rank);
  ir_values indices = {0};
  ir_value *inside = is_assigned_at(r, node, body->params, &indices);
  ir_value *own = node->op == IR_UPDATE ? ir_index(b, old, body->params) : NULL;
  ir_open_branch(b);
  ir_region *assigned = ir_close(
      b, node->op == IR_PUT ? ir_inline(r, node->regions[0], indices)
                            : IR_VALUES(sink(r, ir_arg(node, node->args.count - 1), node, own, &(int){MOST_NODES})));
  b->at = node->at;
  ir_open_branch(b);
  ir_region *kept = ir_close(b, IR_VALUES(ir_index(b, old, body->params)));
  ir_close(b, ir_if(b, inside, assigned, kept));
  ir_bind_all(r, node->results,
              ir_parallel(b, IR_TABULATE, ir_sizes(old), IR_NONE, body, NULL, node->attr.flags & IR_RAISED));
}

// The last step in making a row of a map, on a row that a simple map has just made. The rows then join into one map.
static bool finishes_row(const ir_node *node) {
  const ir_node *map = node->parent->owner, *made = is_put(node) ? ir_arg(node, node->attr.rank)->node : NULL;
  return made && map && map->op == IR_TABULATE && !runs_on_device(map->parent) &&
         ir_find(node->parent->yields, ir_result(node, 0)) >= 0 && made->op == IR_TABULATE &&
         made->parent == node->parent && !ir_contains(made->regions[0], is_loop) && !ir_node_contains(node, is_pinned);
}

static bool is_as_good_as_map(const ir_node *node) { return puts_interior(node) || finishes_row(node); }

static bool map_interior(ir_rewriter *r, const ir_node *node) {
  if (is_as_good_as_map(node)) map_assignment(r, node);
  return is_as_good_as_map(node);
}

const ir_function *map_interiors(const optimiser *o, const ir_function *function) {
  return ir_contains(function->body, is_as_good_as_map) ? ir_transform(o->job, function, map_interior, NULL) : function;
}

static bool is_assignment(const ir_node *node) { return node->op == IR_PUT || node->op == IR_UPDATE; }

// Whether each turn is only simple maps and assignments, with a map over all that the loop carries.
static bool could_be_stencil(const ir_node *loop) {
  if (loop->op != IR_FOR || !is_users_loop(loop) || runs_on_device(loop->parent) || !always_goes_on(loop)) return false;
  bool assigns = false, maps = false;
  // Another array, such as a record of all steps, would be made whole in each turn.
  for (int i = 0, first = -1; i < loop->results.count; i++) {
    if (ir_result(loop, i)->rank && first < 0) first = i;
    if (ir_result(loop, i)->rank && !ir_same_values(ir_sizes(ir_result(loop, i)), ir_sizes(ir_result(loop, first))))
      return false;
  }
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
static bool is_small_grid(ir_rewriter *r, const ir_value *array) {
  enum { LARGE_GRID = 1 << 20 };
  ir_value *cells = ir_product(r->b, ir_sizes(ir_get(r, array)));
  return ir_equals(ir_decide(r->b, ir_binary(r->b, IR_LT, cells, ir_int(r->b, LARGE_GRID))), 1);
}

// Whether the region reads a stack of grids, as an adjoint does its tape.
static bool reads_stack(const ir_region *region, const ir_value *grid) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if ((node->op == IR_INDEX && ir_arg(node, 0)->rank > grid->rank) || reads_stack(node->regions[0], grid) ||
        reads_stack(node->regions[1], grid))
      return true;
  }
  return false;
}

// A GPU's tiles would wait for a stack in each step, which is slower than a kernel for each.
static bool blocking_pays(ir_rewriter *r, const ir_node *loop, bool is_gpu) {
  for (int i = 0; i < loop->results.count; i++)
    if (ir_result(loop, i)->rank && r->live_value[ir_result(loop, i)->id])
      return !is_small_grid(r, ir_starts(loop).items[i]) &&
             !(is_gpu && reads_stack(loop->regions[0], ir_result(loop, i)));
  return true;
}

typedef struct choices {
  bool is_gpu;
  bool *is_chosen; // by loop
} choices;

static bool map_any_assignment(ir_rewriter *r, const ir_node *node) {
  const choices *c = r->data;
  if (could_be_stencil(node)) c->is_chosen[node->id] = blocking_pays(r, node, c->is_gpu);
  if (!is_assignment(node) || !node->parent->owner || !c->is_chosen[node->parent->owner->id]) return false;
  map_assignment(r, node);
  return true;
}

const ir_function *map_assignments(const optimiser *o, const ir_function *function) {
  if ((o->target->gpu && !o->target->subgroup) || !ir_contains(function->body, could_be_stencil)) return function;
  choices c = {o->target->gpu, NEW_ARRAY(o->job, bool, function->node_count)};
  return opt_transform(o, function, map_any_assignment, &c);
}

// Whether a turn of a host's loop assigns, simply, to an array that it has just made with a map.
static bool touches_up(const ir_node *node) {
  if (!is_assignment(node) || runs_on_device(node->parent) || !node->parent->owner ||
      ir_contains(node->regions[0], is_loop) || ir_node_contains(node, is_pinned))
    return false;
  const ir_node *made = ir_arg(node, node->attr.rank)->node;
  return made && made->parent == node->parent && (made->op == IR_TABULATE || touches_up(made));
}

// The INDEX that gives the PUT's elements, if all that it does is to copy within its array; or NULL.
static const ir_node *copied_element(const ir_node *put) {
  const ir_node *read = is_put(put) ? put->regions[0]->yields.items[0]->node : NULL;
  if (!read || read->op != IR_INDEX || read->parent != put->regions[0] ||
      ir_arg(read, 0) != ir_arg(put, put->attr.rank))
    return NULL;
  IR_EACH_NODE(node, put->regions[0]) {
    if (node != read && !ir_is_scalar_op(node->op)) return NULL;
  }
  return read;
}

// A copy becomes one read at chosen indices, so that the map before it is fused in just once.
static bool map_touch_up(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  bool *is_mapped = r->data;
  if (!touches_up(node) || (node->op != IR_UPDATE && !is_small_grid(r, ir_arg(node, node->attr.rank)))) return false;
  const ir_node *read = copied_element(node);
  *is_mapped = true;
  if (!read) {
    map_assignment(r, node);
    return true;
  }
  ir_value *old = ir_get(r, ir_arg(read, 0));
  ir_region *body = ir_open_indexed(b, old->rank);
  ir_values offsets = {0}, indices = {0};
  ir_value *inside = is_assigned_at(r, node, body->params, &offsets);
  ir_bind_all(r, node->regions[0]->params, offsets);
  for (int axis = 0; axis < old->rank; axis++)
    PUSH(b->job, indices,
         ir_select(b, inside, rebuild_arithmetic(r, ir_arg(read, 1 + axis), node), body->params.items[axis]));
  ir_close(b, IR_VALUES(ir_index(b, old, indices)));
  ir_bind_all(r, node->results, ir_parallel(b, IR_TABULATE, ir_sizes(old), IR_NONE, body, NULL, 0));
  return true;
}

const ir_function *map_touch_ups(const optimiser *o, const ir_function *function) {
  bool is_mapped = false;
  if (!o->target->persists || !o->run->oracle || !ir_contains(function->body, touches_up)) return function;
  const ir_function *mapped = opt_transform(o, function, map_touch_up, &is_mapped);
  return is_mapped ? mapped : function;
}
