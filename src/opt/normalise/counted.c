// Gives every counted loop one form: a FOR with an i64 index, whose other counters follow from that index.
//
//   var i = 0; while i < n { f(i, k); k += 3; i += 1; }     becomes     for i in 0..n { f(i, k0 + 3 * i); }
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

typedef struct counter {
  dependences *dependences;
  ir_value **known; // by value: what a WHILE's condition is in its new body
  ir_value **wide;  // by value: a narrow index as an i64
} counter;

// What the value is where the condition has this truth, as far as its own branch or choice shows.
static ir_value *given(ir_value *value, const ir_value *condition, bool truth) {
  while ((ir_is(value, IR_IF) || ir_is(value, IR_SELECT)) && ir_arg(value->node, 0) == condition)
    value = ir_is(value, IR_IF) ? value->node->regions[!truth]->yields.items[value->index]
                                : ir_arg(value->node, truth ? 1 : 2);
  return value;
}

// Whether the turn that finds the condition false does nothing.
static bool ends_at_once(const ir_node *loop, const ir_value *condition) {
  IR_EACH_NODE(node, loop->regions[0]) {
    if (!ir_is_scalar_op(node->op) && !(node->op == IR_IF && ir_arg(node, 0) == condition && !node->regions[1]->first))
      return false;
  }
  for (int i = 0; i < loop->results.count; i++)
    if (given(ir_nexts(loop).items[i], condition, false) != ir_carried(loop).items[i]) return false;
  return true;
}

static void finish_loop(ir_rewriter *r, const ir_node *node, ir_loop *loop, ir_values kept) {
  ir_values yields = ir_inline(r, node->regions[0], IR_NONE), nexts = {0};
  for (int i = 0; i < kept.count; i++) PUSH(r->b->job, nexts, yields.items[1 + kept.items[i]->index]);
  ir_bind_all(r, kept, ir_end_loop(r->b, loop, yields.items[0], nexts));
}

static bool is_size_of_member(const ir_node *loop, const ir_value *value) {
  for (int i = 0; i < loop->results.count; i++)
    if (ir_find(ir_sizes(ir_carried(loop).items[i]), value) >= 0) return true;
  return false;
}

static bool count_while(ir_rewriter *r, const ir_node *node) {
  counter *c = r->data;
  ir_builder *b = r->b;
  const ir_region *body = node->regions[0];
  const ir_value *condition = body->yields.items[0];
  if (!(ir_is(condition, IR_LT) || ir_is(condition, IR_LE)) || !ends_at_once(node, condition)) return false;
  bool rises = ir_arg(condition->node, 0)->region == body;
  ir_value *index = ir_arg(condition->node, !rises), *limit = ir_arg(condition->node, rises);
  if (index->node || index->region != body || limit->region == body || index->type != IR_I64 ||
      is_size_of_member(node, index))
    return false;
  offset_value next = split_offset(given(ir_nexts(node).items[index->index], condition, true));
  if (next.base != index || next.offset == INT64_MIN || (rises ? next.offset <= 0 : next.offset >= 0)) return false;
  // One that falls is the complement of one that rises.
  ir_value *from = ir_get(r, ir_starts(node).items[index->index]), *to = ir_get(r, limit), *last = ir_int(b, -1);
  bool is_tame = is_size_at(c->dependences, limit, node) ||
                 (ir_is_const(limit) && ir_const_word(limit).i > INT64_MIN && ir_const_word(limit).i < INT64_MAX);
  if (!rises) from = ir_binary(b, IR_SUB, last, from);
  if (!rises) to = ir_binary(b, IR_SUB, last, to);
  if (ir_is(condition, IR_LE))
    to = ir_binary(b, IR_ADD, is_tame ? to : ir_binary(b, IR_MIN, to, ir_int(b, INT64_MAX - 1)), ir_int(b, 1));
  ir_value *step = ir_int(b, rises ? next.offset : -next.offset);
  ir_loop *loop = ir_begin_for(b, from, to, step);
  bool *skipped = NEW_ARRAY(b->job, bool, node->results.count);
  skipped[index->index] = true;
  ir_values kept = carry_members(r, node, loop, skipped);
  ir_bind(r, index, rises ? loop->index : ir_binary(b, IR_SUB, last, loop->index));
  c->known[condition->id] = ir_bool(b, true);
  finish_loop(r, node, loop, kept);
  ir_value *moved = ir_binary(b, IR_MUL, trip_count(b, IR_VALUES(from, to, step), false), ir_int(b, next.offset));
  ir_bind(r, ir_result(node, index->index),
          ir_binary(b, IR_ADD, ir_get(r, ir_starts(node).items[index->index]), moved));
  return true;
}

static bool checks_fixed_divisor(const ir_region *region, const ir_node *loop) {
  IR_EACH_NODE(node, region) {
    if (is_check(node) && node->attr.kind == IR_CHECK_DIVISION && is_before(ir_arg(node, 0), loop)) return true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (checks_fixed_divisor(node->regions[slot], loop)) return true;
  }
  return false;
}

// What each turn adds to a carried i64, if that is the same every time.
static bool find_increment(const ir_node *loop, int member, affine *increment) {
  const ir_value *carried = ir_carried(loop).items[member];
  if (carried->rank || carried->type != IR_I64) return false;
  *increment = affine_add(affine_of(ir_nexts(loop).items[member]), affine_atom(carried), -1);
  // A quotient is computed before the loop, but its CHECK would go if nothing needed the loop.
  bool is_computed = false;
  for (int i = 0; i < increment->count; i++)
    for (int k = 0; k < MONOMIAL_ATOMS && increment->terms[i].of.atoms[k]; k++)
      is_computed = is_computed || increment->terms[i].of.atoms[k]->node;
  return affine_is_outside(*increment, loop->regions[0]) &&
         !(is_computed && checks_fixed_divisor(loop->regions[0], loop));
}

static bool close_counters(ir_rewriter *r, const ir_node *node) {
  counter *c = r->data;
  ir_builder *b = r->b;
  const ir_value *old_index = node->regions[0]->params.items[0];
  bool *closed = NEW_ARRAY(b->job, bool, node->results.count), changes = ir_type_size(old_index->type) < 8;
  affine *increments = NEW_ARRAY(b->job, affine, node->results.count);
  for (int i = 0; i < node->results.count && always_goes_on(node); i++) {
    closed[i] = find_increment(node, i, &increments[i]) && !is_size_of_member(node, ir_carried(node).items[i]);
    changes = changes || closed[i];
  }
  if (!changes || old_index->type == IR_U64) return false;
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  for (int i = 0; i < bounds.count; i++) bounds.items[i] = ir_cast(b, IR_I64, bounds.items[i]);
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  ir_values kept = carry_members(r, node, loop, closed);
  ir_bind(r, old_index, ir_cast(b, old_index->type, loop->index));
  c->wide[old_index->id] = loop->index;
  bool is_tame = has_tame_bounds(c->dependences, node);
  ir_type exact = is_tame || ir_equals(bounds.items[2], 1) ? IR_I64 : IR_U64;
  ir_value *gone = ir_cast(b, exact, ir_binary(b, IR_SUB, loop->index, bounds.items[0]));
  ir_value *turn = ir_cast(b, IR_I64, ir_binary(b, IR_DIV, gone, ir_cast(b, exact, bounds.items[2])));
  ir_value *trips = trip_count(b, bounds, is_tame);
  for (int i = 0; i < node->results.count; i++) {
    if (!closed[i] || !r->live_value[ir_result(node, i)->id]) continue;
    ir_value *start = ir_get(r, ir_starts(node).items[i]), *increment = affine_build(b, increments[i], r);
    ir_bind(r, ir_carried(node).items[i], ir_binary(b, IR_ADD, start, ir_binary(b, IR_MUL, turn, increment)));
    ir_bind(r, ir_result(node, i), ir_binary(b, IR_ADD, start, ir_binary(b, IR_MUL, trips, increment)));
  }
  finish_loop(r, node, loop, kept);
  return true;
}

static bool count_node(ir_rewriter *r, const ir_node *node) {
  const counter *c = r->data;
  ir_value *known = node->results.count == 1 ? c->known[ir_result(node, 0)->id] : NULL;
  if (node->op == IR_CAST && ir_result(node, 0)->type == IR_I64) known = c->wide[ir_arg(node, 0)->id];
  if (known) ir_bind(r, ir_result(node, 0), known);
  if (known || !is_users_loop(node)) return known != NULL;
  return node->op == IR_WHILE ? count_while(r, node) : close_counters(r, node);
}

const ir_function *count_loops(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_users_loop)) return function;
  job *j = o->job;
  counter c = {dependences_new(j, function), NEW_ARRAY(j, ir_value *, function->value_count),
               NEW_ARRAY(j, ir_value *, function->value_count)};
  return ir_transform(j, function, count_node, &c);
}
