// Joins nested maps and reductions, and removes maps that do nothing.
#include "opt/simplify/nests.h"

#include "analysis/bounds.h"
#include "analysis/traits.h"

// What each element may repeat of its row's work when two nodes become one.
enum { CHEAP_PREFIX = 64, LIGHT_STEPS = 8 };

static bool is_tabulate(const ir_node *node) { return node->op == IR_TABULATE; }
static int64_t cost_of(const ir_node *node) {
  return ir_ops[node->op].cost + region_cost(node->regions[0]) + region_cost(node->regions[1]) + 1;
}

// Whether a map of rows does little but make each row with maps.
static bool is_nest(const uses *u, const ir_node *outer) {
  const ir_region *body = outer->regions[0];
  int64_t prefix = 0;
  IR_EACH_NODE(node, body) {
    if (ir_node_contains(node, is_pinned)) return false;
    if (is_tabulate(node) && !yields_arrays(node) && is_only_yielded(u, node)) continue;
    if (makes_array(node) || ir_node_contains(node, is_loop)) return false;
    prefix += cost_of(node);
  }
  return prefix <= CHEAP_PREFIX;
}

// Copies a region, with the results of each map of this shape standing for their one element at `indices`.
static void inline_element(ir_rewriter *r, const ir_region *region, ir_values shape, ir_values indices) {
  IR_EACH_NODE(node, region) {
    if (!is_tabulate(node))
      ir_visit(r, node);
    else if (r->live_node[node->id] && ir_same_values(ir_space(node), shape))
      ir_bind_all(r, node->results, ir_inline(r, node->regions[0], indices));
  }
}

// One map for these results, whose rows have one shape.
static void join_nest(ir_rewriter *r, const ir_node *outer, ir_values results) {
  ir_builder *b = r->b;
  const ir_region *old = outer->regions[0];
  ir_values space = ir_get_all(r, ir_sizes(results.items[0])), elements = {0};
  ir_region *body = ir_open_indexed(b, space.count);
  ir_values inner = ir_rest(body->params, outer->attr.rank);
  ir_bind_all(r, old->params, body->params);
  inline_element(r, old, ir_sizes(old->yields.items[results.items[0]->index]), inner);
  b->at = outer->at;
  for (int i = 0; i < results.count; i++) {
    ir_value *row = ir_get(r, old->yields.items[results.items[i]->index]);
    PUSH(b->job, elements, row->rank ? ir_index(b, row, inner) : row);
  }
  ir_bind_all(r, results,
              ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, elements), NULL,
                          outer->attr.flags & (IR_SEPARATE | IR_RAISED)));
}

// Whether the value takes a few operations and reads of outer arrays.
static bool is_light(const ir_value *value, const ir_region *body, int *steps) {
  const ir_node *node = value->node;
  if (value->region != body || !node) return true;
  if (--*steps < 0 || !(ir_is_scalar_op(node->op) || node->op == IR_INDEX)) return false;
  for (int i = 0; i < node->args.count; i++)
    if (!is_light(ir_arg(node, i), body, steps)) return false;
  return true;
}

// A raised loop may have made rows, and beside them scalars by loops that those do not need. Each kind gets a map.
static bool part_rows_from_totals(ir_rewriter *r, const uses *u, const ir_node *outer) {
  ir_builder *b = r->b;
  const ir_region *old = outer->regions[0];
  ir_values kinds[2] = {{0}};
  if (!(outer->attr.flags & IR_RAISED) || outer->attr.flags & IR_SEPARATE || runs_on_device(outer->parent) ||
      !outer->parent->repeats || ir_contains(old, is_pinned))
    return false;
  for (int i = 0; i < old->yields.count; i++) {
    const ir_value *row = old->yields.items[i];
    if (r->live_value[ir_result(outer, i)->id]) PUSH(b->job, kinds[row->rank > 0], ir_result(outer, i));
    if (!row->rank) continue;
    if (!ir_is(row, IR_TABULATE) || row->region != old || !is_only_yielded(u, row->node)) return false;
    ir_values needs = ir_captures(b->job, row->node);
    for (int k = 0; k < needs.count; k++)
      if (!is_light(needs.items[k], old, &(int){LIGHT_STEPS})) return false;
  }
  if (!kinds[0].count || !kinds[1].count) return false;
  for (int kind = 0; kind < 2; kind++) {
    ir_values all = ir_inline(r, old, ir_open_indexed(b, outer->attr.rank)->params), own = {0};
    for (int i = 0; i < kinds[kind].count; i++) PUSH(b->job, own, all.items[kinds[kind].items[i]->index]);
    ir_region *body = ir_close(b, own);
    ir_bind_all(r, kinds[kind],
                ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(outer)), IR_NONE, body, NULL, outer->attr.flags));
  }
  return true;
}

bool join_maps(ir_rewriter *r, const uses *u, const ir_node *outer) {
  if (!yields_arrays(outer)) return false;
  if (!is_nest(u, outer)) return part_rows_from_totals(r, u, outer);
  ir_values rows = outer->regions[0]->yields, left = ir_live_members(r, outer->results, outer->results);
  while (left.count) {
    ir_values alike = ir_list(r->b->job, left.count), others = ir_list(r->b->job, left.count);
    ir_values shape = ir_sizes(rows.items[left.items[0]->index]);
    for (int i = 0; i < left.count; i++) {
      ir_values *group = ir_same_values(ir_sizes(rows.items[left.items[i]->index]), shape) ? &alike : &others;
      PUSH(r->b->job, *group, left.items[i]);
    }
    join_nest(r, outer, alike);
    left = others;
  }
  return true;
}

// The inner REDUCE whose totals are the outer one's terms, or NULL.
static const ir_node *inner_reduction(const uses *u, const ir_node *outer) {
  const ir_region *body = outer->regions[0];
  const ir_node *inner = body->yields.count ? body->yields.items[0]->node : NULL;
  if (!inner || inner->op != IR_REDUCE || inner->parent != body || makes_array(outer) ||
      !ir_same_values(inner->results, body->yields) || !is_only_yielded(u, inner) ||
      outer->attr.rank + inner->attr.rank > IR_MAX_RANK || !(outer->attr.flags & IR_RAISED))
    return NULL;
  for (int i = 0; i < inner->results.count; i++) {
    ir_op op = ir_plain_operator(outer->regions[1], i);
    if (op == IR_OP_COUNT || op != ir_plain_operator(inner->regions[1], i)) return NULL;
  }
  int64_t prefix = 0;
  for (int axis = 0; axis < inner->attr.rank; axis++)
    if (ir_arg(inner, axis)->region == body) return NULL;
  IR_EACH_NODE(node, body) {
    // A CHECK must be made even if there is no inner turn.
    if (node != inner && (ir_node_contains(node, is_loop) || makes_array(node) || ir_node_contains(node, is_check) ||
                          ir_node_contains(node, is_pinned)))
      return NULL;
    prefix += node == inner ? 0 : cost_of(node);
  }
  return prefix <= CHEAP_PREFIX ? inner : NULL;
}

bool join_reductions(ir_rewriter *r, const uses *u, const ir_node *outer, bool regroups_floats) {
  const ir_node *inner = inner_reduction(u, outer);
  if (!inner || (!regroups_floats && has_float(outer->results)) ||
      !ir_live_members(r, outer->results, outer->results).count)
    return false;
  ir_builder *b = r->b;
  ir_values space = ir_get_all(r, ir_join(b->job, ir_space(outer), ir_space(inner)));
  ir_values neutrals = ir_get_all(r, ir_live_members(r, outer->results, ir_rest(outer->args, outer->attr.rank)));
  ir_region *body = ir_open_indexed(b, space.count);
  ir_bind_all(r, outer->regions[0]->params, body->params);
  for (const ir_node *node = outer->regions[0]->first; node != inner; node = node->next) ir_visit(r, node);
  ir_close(b, ir_compact(b->job, ir_inline(r, inner->regions[0], ir_rest(body->params, outer->attr.rank))));
  ir_region *op = ir_copy_operator(r, outer);
  b->at = outer->at;
  ir_bind_live(r, outer->results, ir_parallel(b, IR_REDUCE, space, neutrals, body, op, outer->attr.flags));
  return true;
}

static bool only_makes_maps(const uses *u, const ir_region *branch, ir_values sizes) {
  int64_t prefix = 0;
  for (int i = 0; i < branch->yields.count; i++) {
    const ir_value *yield = branch->yields.items[i];
    if (!ir_is(yield, IR_TABULATE) || yield->region != branch || !ir_same_values(ir_sizes(yield), sizes)) return false;
  }
  IR_EACH_NODE(node, branch) {
    if (ir_node_contains(node, is_pinned)) return false;
    if (is_tabulate(node) && !yields_arrays(node) && is_only_yielded(u, node)) continue;
    if (makes_array(node) || ir_node_contains(node, is_loop) || ir_node_contains(node, is_check)) return false;
    prefix += cost_of(node);
  }
  return prefix <= CHEAP_PREFIX;
}

bool sink_branch(ir_rewriter *r, const uses *u, const ir_node *branch) {
  ir_values sizes = branch->results.count ? ir_sizes(ir_result(branch, 0)) : IR_NONE;
  if (!sizes.count || !runs_on_device(branch->parent) || !only_makes_maps(u, branch->regions[0], sizes) ||
      !only_makes_maps(u, branch->regions[1], sizes))
    return false;
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, sizes.count), *sides[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(b);
    inline_element(r, branch->regions[slot], sizes, body->params);
    sides[slot] = ir_close(b, ir_get_all(r, ir_live_members(r, branch->results, branch->regions[slot]->yields)));
  }
  b->at = branch->at;
  ir_close(b, ir_if(b, ir_get(r, ir_arg(branch, 0)), sides[0], sides[1]));
  ir_bind_live(r, branch->results, ir_parallel(b, IR_TABULATE, ir_get_all(r, sizes), IR_NONE, body, NULL, IR_RAISED));
  return true;
}

static bool is_in_sequential_loop(const ir_node *node) {
  const ir_node *owner = node->parent->owner;
  while (owner && owner->op == IR_IF) owner = owner->parent->owner;
  return owner && (owner->op == IR_FOR || owner->op == IR_WHILE);
}

bool map_whole_put(ir_rewriter *r, const ir_node *put) {
  int rank = put->attr.rank;
  const ir_value *array = ir_arg(put, rank);
  for (int axis = 0; axis < rank; axis++)
    if (!ir_equals(ir_arg(put, rank + 1 + axis), 0) ||
        !affine_same(affine_of(without_clamp(ir_arg(put, axis))), affine_of(without_clamp(array->sizes[axis]))))
      return false;
  // Inside a thread, a map that reads the array cannot take over its memory, as the PUT does.
  if (runs_on_device(put->parent) && ir_find(ir_captures(r->b->job, put), array) >= 0 && is_in_sequential_loop(put))
    return false;
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, rank);
  ir_close(b, ir_inline(r, put->regions[0], body->params));
  b->at = put->at;
  ir_bind_all(
      r, put->results,
      ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_sizes(array)), IR_NONE, body, NULL, put->attr.flags & IR_RAISED));
  return true;
}

bool skip_copy(ir_rewriter *r, const uses *u, const ir_node *map) {
  const ir_region *body = map->regions[0];
  ir_values arrays = {0};
  IR_EACH_NODE(node, body) {
    if (node->op != IR_INDEX || !ir_same_values(ir_rest(node->args, 1), body->params) ||
        !ir_same_values(ir_sizes(ir_arg(node, 0)), ir_space(map)))
      return false;
  }
  for (int i = 0; i < body->yields.count; i++) {
    // One that is changed later would be copied then, and counted as a forced copy.
    if (body->yields.items[i]->region != body || !body->yields.items[i]->node ||
        used_after(u, ir_arg(body->yields.items[i]->node, 0), map))
      return false;
    PUSH(r->b->job, arrays, ir_arg(body->yields.items[i]->node, 0));
    if (!arrays.items[i]->node) return false;
  }
  ir_bind_all(r, map->results, ir_get_all(r, arrays));
  return true;
}
