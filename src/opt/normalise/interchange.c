// Loop interchange: a loop that only accumulates into each element of its arrays goes inside their map, where it can
// become a reduction.
//
//   for i in 0..h { s += x[i]; }     becomes     s = tabulate(w, j => { var t = s[j]; for i in 0..h { t += x[i, j]; } t
//   })
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/normalise/loops.h"

// The read of a carried array's own element, if that is its only use and is only combined with something else.
static const ir_node *accumulator(const uses *u, const ir_node *map, const ir_value *carried, const ir_value *next) {
  use_list list = u->of[carried->id];
  const ir_node *read = list.count == 1 ? list.items[0].node : NULL;
  if (!read || read->op != IR_INDEX || read->parent != map->regions[0] || next->node != map ||
      !ir_same_values(ir_rest(read->args, 1), map->regions[0]->params) ||
      !ir_same_values(ir_sizes(carried), ir_space(map)))
    return NULL;
  list = u->of[ir_result(read, 0)->id];
  const ir_node *step = list.count == 1 ? list.items[0].node : NULL;
  bool combines = step && (step->op == IR_ADD || step->op == IR_SUB || step->op == IR_MIN || step->op == IR_MAX);
  return combines && ir_result(step, 0) == map->regions[0]->yields.items[next->index] ? read : NULL;
}

// The loop's one map, or NULL.
static const ir_node *sole_map(const uses *u, const ir_node *loop) {
  if (loop->op != IR_FOR || !is_users_loop(loop) || !always_goes_on(loop) || !loop->results.count ||
      ir_node_contains(loop, is_pinned) || ir_node_contains(loop, is_check))
    return NULL;
  const ir_node *map = ir_nexts(loop).items[0]->node;
  if (!map || map->op != IR_TABULATE || map->parent != loop->regions[0] || yields_arrays(map)) return NULL;
  IR_EACH_NODE(node, loop->regions[0]) {
    if (node != map && !ir_is_scalar_op(node->op) && node->op != IR_INDEX) return NULL;
  }
  for (int axis = 0; axis < map->attr.rank; axis++)
    if (ir_arg(map, axis)->region == loop->regions[0]) return NULL;
  for (int i = 0; i < loop->results.count; i++)
    if (!accumulator(u, map, ir_carried(loop).items[i], ir_nexts(loop).items[i])) return NULL;
  return map;
}

typedef struct interchanger {
  const uses *uses;
  ir_value **elements; // by array: what stands for its own element
  bool changed;
} interchanger;

static bool interchange_node(ir_rewriter *r, const ir_node *node) {
  interchanger *state = r->data;
  ir_builder *b = r->b;
  ir_value *element = node->op == IR_INDEX ? state->elements[ir_arg(node, 0)->id] : NULL;
  if (element) ir_bind(r, ir_result(node, 0), element);
  const ir_node *map = sole_map(state->uses, node);
  if (!map) return element != NULL;
  state->changed = true;
  ir_values carried = ir_live_members(r, node->results, ir_carried(node)), nexts = {0};
  ir_region *body = ir_open_indexed(b, map->attr.rank);
  ir_values firsts = {0};
  for (int i = 0; i < carried.count; i++)
    PUSH(b->job, firsts, ir_index(b, ir_get(r, ir_starts(node).items[carried.items[i]->index - 1]), body->params));
  ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(node)), node->attr.flags);
  for (int i = 0; i < carried.count; i++) ir_carry_sized(b, loop, firsts.items[i], IR_NONE);
  for (int i = 0; i < carried.count; i++) state->elements[carried.items[i]->id] = loop->carried.items[i];
  ir_bind(r, node->regions[0]->params.items[0], loop->index);
  for (const ir_node *before = node->regions[0]->first; before != map; before = before->next) ir_visit(r, before);
  ir_values yields = ir_inline(r, map->regions[0], body->params);
  for (int i = 0; i < carried.count; i++)
    PUSH(b->job, nexts, yields.items[ir_nexts(node).items[carried.items[i]->index - 1]->index]);
  b->at = node->at;
  ir_close(b, ir_end_loop(b, loop, ir_bool(b, true), nexts));
  ir_bind_live(r, node->results, ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(map)), IR_NONE, body, NULL, 0));
  return true;
}

static bool carries_array(const ir_node *node) { return node->op == IR_FOR && makes_array(node); }

const ir_function *interchange_loops(const optimiser *o, const ir_function *function) {
  if (o->target->exact || !ir_contains(function->body, carries_array)) return function;
  const ir_function *fused = tidy(o, fuse_sole_readers(o, function));
  interchanger state = {find_uses(o->job, fused), NEW_ARRAY(o->job, ir_value *, fused->value_count), false};
  const ir_function *next = ir_transform(o->job, fused, interchange_node, &state);
  return state.changed ? next : function;
}
