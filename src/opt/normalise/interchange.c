// Loop interchange, for a nest that only adds at places which its inner index chooses. The places then stay still in
// the new inner loop, and each still gets its terms in their order.
//
//   for i in 0..n { for j in i + 1..n { f[j, 0] -= …; f[j, 1] -= …; } }     becomes     for j in 1..n { for i in 0..j {
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"

// An inner bound is `rest`, plus the outer index if it slides.
typedef struct edge {
  bool slides;
  affine rest;
} edge;

typedef struct nest {
  const ir_node *inner;
  edge edges[2];
} nest;

static bool counts_by_one(const ir_node *loop) {
  return is_counted(loop) && loop->results.count == 1 && ir_result(loop, 0)->rank && ir_equals(ir_arg(loop, 2), 1);
}

static bool find_edges(const survey *all, const ir_node *outer, nest *n) {
  for (int side = 0; side < 2; side++) {
    affine slope, *rest = &n->edges[side].rest, own = affine_of(ir_arg(outer, side));
    if (!affine_split(affine_of(ir_arg(n->inner, side)), index_of(outer), &slope, rest) ||
        !affine_is_outside(*rest, outer->regions[0]) || !(affine_is(slope, 0) || affine_is(slope, 1)))
      return false;
    n->edges[side].slides = slope.constant;
    // With room to spare for the sums of these.
    if (!cannot_wrap(all->dependences, affine_add((affine){0}, *rest, 8), outer) ||
        !cannot_wrap(all->dependences, affine_add((affine){0}, own, 8), outer))
      return false;
  }
  return true;
}

// Raising takes one plain element to the same form by itself.
static bool adds_along_inner(const survey *all, const ir_node *outer, nest *n) {
  web w = find_web(all, outer, 0);
  if (accumulating_operator(all, &w) == IR_OP_COUNT) return false;
  bool is_plain = w.writes.count == 1 && w.writes.items[0].node->op == IR_UPDATE;
  for (const ir_node *around = w.writes.items[0].node; around != outer; around = around->parent->owner)
    is_plain = is_plain && around->op != IR_IF;
  for (const access *write = w.writes.items; write != END_OF(w.writes); write++) {
    bool moves = false;
    for (int axis = 0; axis < write->array->rank; axis++) {
      const ir_value *start = write->starts[axis];
      affine along, across, rest;
      if (!start || !is_index_arithmetic(start, outer) ||
          !affine_split(affine_of(start), index_of(outer), &across, &rest) ||
          !affine_split(rest, index_of(n->inner), &along, &rest) || !affine_is(across, 0))
        return false;
      moves = moves || !affine_is(along, 0);
    }
    if (!moves || constant_count(ir_space(write->node)) < 0 ||
        may_meet_later(all->dependences, *write, *write, n->inner))
      return false;
  }
  return !is_plain;
}

static bool find_nest(const survey *all, const ir_node *outer, nest *n) {
  n->inner = counts_by_one(outer) ? ir_nexts(outer).items[0]->node : NULL;
  if (!n->inner || !counts_by_one(n->inner) || n->inner->parent != outer->regions[0] ||
      ir_starts(n->inner).items[0] != ir_carried(outer).items[0] || ir_contains(outer->regions[0], keeps_its_order))
    return false;
  // The rest of the outer turn is done again in each inner one.
  IR_EACH_NODE(node, outer->regions[0]) {
    if (node != n->inner && ir_node_contains(node, is_costly)) return false;
  }
  return adds_along_inner(all, outer, n) && find_edges(all, outer, n);
}

static void *plan(survey *all, const ir_node *loop) {
  nest n = {0};
  return find_nest(all, loop, &n) ? KEEP(all, n) : NULL;
}

static bool interchange_node(ir_rewriter *r, const ir_node *outer) {
  const nest *n = plan_of(r, outer);
  if (!n) return false;
  ir_builder *b = r->b;
  ir_value *one = ir_int(b, 1), *from = ir_get(r, ir_arg(outer, 0)), *to = ir_get(r, ir_arg(outer, 1));
  ir_value *low = affine_build(b, n->edges[0].rest, r), *high = affine_build(b, n->edges[1].rest, r);
  ir_value *array = ir_get(r, ir_starts(outer).items[0]);
  ir_value *runs = ir_binary(b, IR_LT, from, to);
  ir_open_branch(b);
  ir_loop *across =
      ir_begin_for(b, n->edges[0].slides ? ir_binary(b, IR_ADD, from, low) : low,
                   n->edges[1].slides ? ir_binary(b, IR_ADD, ir_binary(b, IR_SUB, to, one), high) : high, one);
  ir_value *row = ir_carry_sized(b, across, array, ir_sizes(array)), *next = ir_binary(b, IR_ADD, across->index, one);
  ir_loop *along =
      ir_begin_for(b, n->edges[1].slides ? ir_binary(b, IR_MAX, from, ir_binary(b, IR_SUB, next, high)) : from,
                   n->edges[0].slides ? ir_binary(b, IR_MIN, to, ir_binary(b, IR_SUB, next, low)) : to, one);
  ir_value *carried = ir_carry_sized(b, along, row, ir_sizes(array));
  ir_bind(r, index_of(outer), along->index);
  IR_EACH_NODE(node, outer->regions[0]) {
    if (node != n->inner) ir_visit(r, node);
  }
  ir_values yields = ir_inline(r, n->inner->regions[0], IR_VALUES(across->index, carried));
  b->at = outer->at;
  ir_values lasts = ir_end_loop(b, along, ir_bool(b, true), ir_rest(yields, 1));
  b->at = n->inner->at;
  lasts = ir_end_loop(b, across, ir_bool(b, true), lasts);
  ir_bind_all(r, outer->results, end_branch(b, runs, lasts, IR_VALUES(array)));
  return true;
}

const ir_function *interchange_accumulations(survey *all) {
  return change_loops(all, OUTERMOST_ON_HOST, plan, interchange_node);
}
