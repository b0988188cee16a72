// Takes the CHECKs of a nest's own indices out of it. One test before the nest says whether all of them will pass. If
// that is not sure, a copy of the nest with nothing but those CHECKs runs first, in order, so the error is the very one
// that the first failing turn would have given.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

typedef struct hoister {
  dependences *dependences;
  bool *hoisted; // by node: a CHECK that is made before its nest, or a loop around one
  const ir_node *nest;
  bool takes_maps; // also those with no loop inside
} hoister;

// A node all of whose turns are taken, at indices that are known beforehand.
static bool is_regular(const ir_node *node, const ir_node *nest) {
  if (node->op == IR_FOR ? !always_goes_on(node) || index_of(node)->type != IR_I64 : !is_parallel(node)) return false;
  ir_values limits = node->op == IR_FOR ? ir_bounds(node) : ir_space(node);
  for (int i = 0; i < limits.count; i++)
    if (!is_index_arithmetic(limits.items[i], nest)) return false;
  return true;
}

static ir_value *always_at_most(const hoister *h, bounder *over, const ir_node *check, const ir_value *low,
                                int64_t margin, const ir_value *high) {
  ir_builder *b = over->r->b;
  affine gap = affine_add(affine_add(affine_of(high), affine_of(low), -1), (affine){.constant = margin}, -1);
  if (cannot_wrap(h->dependences, affine_of(low), check) && cannot_wrap(h->dependences, affine_of(high), check) &&
      surely_not_negative(h->dependences, gap, check->parent, check))
    return ir_bool(b, true);
  // These only make sure that neither side wraps.
  for (int i = 0; i < 4; i++)
    if (!(i % 2 ? bound_above : bound_below)(over, affine_of(i / 2 ? high : low))) return NULL;
  ir_value *least = bound_below(over, gap);
  return least ? ir_binary(b, IR_LE, ir_int(b, 0), least) : NULL;
}

// A bool that says that the condition holds in every turn, or NULL.
static ir_value *always_holds(const hoister *h, bounder *over, const ir_node *check, const ir_value *condition) {
  if (is_before(condition, over->nest)) return ir_get(over->r, condition);
  const ir_node *node = condition->node;
  if (!node || node->args.count != 2) return NULL;
  const ir_value *x = ir_arg(node, 0), *y = ir_arg(node, 1);
  bool orders = x->type == IR_I64 && (node->op == IR_LT || node->op == IR_LE || node->op == IR_EQ);
  if (!orders && node->op != IR_AND) return NULL;
  ir_value *first = orders ? always_at_most(h, over, check, x, node->op == IR_LT, y) : always_holds(h, over, check, x);
  if (!first || node->op == IR_LT || node->op == IR_LE) return first;
  ir_value *second = orders ? always_at_most(h, over, check, y, 0, x) : always_holds(h, over, check, y);
  return second ? ir_binary(over->r->b, IR_AND, first, second) : NULL;
}

static bool can_hoist(const hoister *h, ir_rewriter *r, const ir_node *check) {
  for (int i = 0; i < check->args.count; i++)
    if (!is_index_arithmetic(ir_arg(check, i), h->nest)) return false;
  bounder over = bounder_of(r, h->dependences, h->nest);
  return check->attr.kind < IR_CHECK_ASSERT && always_holds(h, &over, check, ir_arg(check, 0));
}

static bool choose(hoister *h, ir_rewriter *r, const ir_node *loop) {
  IR_EACH_NODE(node, loop->regions[0]) {
    if (!r->live_node[node->id]) continue;
    h->hoisted[node->id] = is_check(node) ? can_hoist(h, r, node) : is_regular(node, h->nest) && choose(h, r, node);
    h->hoisted[loop->id] |= h->hoisted[node->id];
  }
  return h->hoisted[loop->id];
}

static ir_value *is_empty(ir_rewriter *r, const ir_node *loop) {
  ir_builder *b = r->b;
  if (loop->op == IR_FOR) return ir_binary(b, IR_LE, ir_get(r, ir_arg(loop, 1)), ir_get(r, ir_arg(loop, 0)));
  ir_value *empty = ir_bool(b, false);
  for (int axis = 0; axis < loop->attr.rank; axis++)
    empty = ir_binary(b, IR_OR, empty, ir_binary(b, IR_LE, ir_get(r, ir_arg(loop, axis)), ir_int(b, 0)));
  return empty;
}

static ir_value *all_pass(const hoister *h, bounder *over, const ir_node *loop) {
  ir_builder *b = over->r->b;
  ir_value *all = ir_bool(b, true);
  IR_EACH_NODE(node, loop->regions[0]) {
    if (!h->hoisted[node->id]) continue;
    ir_value *passes = is_check(node) ? always_holds(h, over, node, ir_arg(node, 0)) : all_pass(h, over, node);
    all = ir_binary(b, IR_AND, all, passes ? passes : ir_bool(b, false));
  }
  ir_values limits = loop->op == IR_FOR ? ir_bounds(loop) : ir_space(loop);
  for (int i = 0; i < limits.count; i++)
    if (!is_before(limits.items[i], over->nest)) return all;
  return ir_binary(b, IR_OR, all, is_empty(over->r, loop));
}

static void check_nest(const hoister *h, ir_rewriter *r, const ir_node *loop);

static void check_turns(const hoister *h, ir_rewriter *r, const ir_node *loop, int axis) {
  ir_builder *b = r->b;
  if (axis < (loop->op == IR_FOR ? 1 : loop->attr.rank)) {
    ir_values bounds = loop->op == IR_FOR ? ir_get_all(r, ir_bounds(loop))
                                          : IR_VALUES(ir_int(b, 0), ir_get(r, ir_arg(loop, axis)), ir_int(b, 1));
    ir_loop *turns = ir_begin_loop(b, bounds, IR_LIBRARY);
    ir_bind(r, loop->regions[0]->params.items[axis], turns->index);
    check_turns(h, r, loop, axis + 1);
    ir_end_loop(b, turns, ir_bool(b, true), IR_NONE);
    return;
  }
  IR_EACH_NODE(node, loop->regions[0]) {
    b->at = node->at;
    if (ir_is_scalar_op(node->op) && is_index_arithmetic(ir_result(node, 0), h->nest)) ir_copy_node(r, node);
    if (h->hoisted[node->id] && !is_check(node)) check_nest(h, r, node);
    if (!h->hoisted[node->id] || !is_check(node)) continue;
    // As an assert, it is kept though nothing in this copy needs it.
    ir_values args = ir_get_all(r, node->args);
    ir_check(b, IR_CHECK_ASSERT, args.items[0], node->attr.text, ir_rest(args, 1));
  }
}

static void check_nest(const hoister *h, ir_rewriter *r, const ir_node *loop) {
  ir_builder *b = r->b;
  bounder over = bounder_of(r, h->dependences, loop);
  ir_value *passes = all_pass(h, &over, loop);
  ir_value *may_fail = ir_unary(b, IR_NOT, ir_decide(b, ir_binary(b, IR_AND, passes, over.valid)));
  if (ir_equals(may_fail, 0)) return;
  ir_open_branch(b);
  check_turns(h, r, loop, 0);
  ir_end_when(b, may_fail);
}

static bool is_observed(const ir_node *node) { return ir_has_effect(node) || node->op == IR_COLLECTIVE; }

// Whether the node is a nest, and no loop around it could become a map.
static bool is_outermost(const hoister *h, const ir_node *node) {
  if (h->nest || runs_on_device(node->parent) || !is_regular(node, node) || ir_node_contains(node, is_observed))
    return false;
  if (node->op == IR_FOR ? !is_users_loop(node) : !h->takes_maps && !ir_contains(node->regions[0], is_loop))
    return false;
  for (const ir_node *outer = node->parent->owner; outer; outer = outer->parent->owner)
    if (outer->op == IR_FOR && always_goes_on(outer) && !ir_node_contains(outer, is_observed)) return false;
  return true;
}

static bool hoist_node(ir_rewriter *r, const ir_node *node) {
  hoister *h = r->data;
  if (!is_outermost(h, node)) return is_check(node) && h->hoisted[node->id];
  h->nest = node;
  if (choose(h, r, node)) check_nest(h, r, node);
  ir_copy_node(r, node);
  h->nest = NULL;
  return true;
}

static const ir_function *hoist(const optimiser *o, const ir_function *function, bool takes_maps) {
  if (!ir_contains(function->body, is_check)) return function;
  hoister h = {dependences_new(o->job, function), NEW_ARRAY(o->job, bool, function->node_count), NULL, takes_maps};
  return opt_transform(o, function, hoist_node, &h);
}

const ir_function *hoist_checks(const optimiser *o, const ir_function *function) { return hoist(o, function, false); }
const ir_function *hoist_all_checks(const optimiser *o, const ir_function *function) {
  return hoist(o, function, true);
}
