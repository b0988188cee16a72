// Gives every counted loop one form: a FOR with an i64 index, whose other counters follow from that index.
//
//   var i = 0; while i < n { f(i, k); k += 3; i += 1; }     becomes     for i in 0..n { f(i, k0 + 3 * i); }
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/facts.h"

typedef struct counter {
  const survey *all;
  ir_value **known; // by value: what a WHILE's condition is in its new body
  ir_value **wide;  // by value: a narrow index as an i64
  bool has_meeting; // so the counter that falls is still to be closed
} counter;

// Whether a turn that finds the condition so does nothing, and is the last.
static bool ends_at_once(job *j, const ir_node *loop, const ir_value *condition, bool truth) {
  facts f = facts_if(j, condition, truth);
  IR_EACH_NODE(node, loop->regions[0]) {
    bool is_skipped = false;
    for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
      is_skipped = is_skipped || (!node->regions[slot]->first && facts_show(&f, ir_arg(node, 0), !slot));
    if (!ir_is_scalar_op(node->op) && !is_skipped) return false;
  }
  for (int i = 0; i < loop->results.count; i++)
    if (given(&f, ir_nexts(loop).items[i]) != ir_carried(loop).items[i]) return false;
  return facts_show(&f, loop->regions[0]->yields.items[0], false);
}

// The loop also ends once one of the `flags`, which are among its results, has changed.
static void finish_loop(ir_rewriter *r, const ir_node *node, ir_loop *loop, ir_values kept, ir_values flags) {
  ir_builder *b = r->b;
  ir_values yields = ir_inline(r, node->regions[0], IR_NONE), nexts = {0};
  ir_value *goes_on = yields.items[0];
  for (int i = 0; i < kept.count; i++) PUSH(b->job, nexts, yields.items[1 + kept.items[i]->index]);
  for (int i = 0; i < flags.count; i++) {
    ir_value *next = yields.items[1 + flags.items[i]->index];
    bool starts_true = ir_equals(ir_starts(node).items[flags.items[i]->index], 1);
    goes_on = ir_binary(b, IR_AND, goes_on, starts_true ? next : ir_unary(b, IR_NOT, next));
  }
  ir_bind_all(r, kept, ir_end_loop(b, loop, goes_on, nexts));
}

static bool is_size_of_member(const ir_node *loop, const ir_value *value) {
  for (int i = 0; i < loop->results.count; i++)
    if (ir_find(ir_sizes(ir_carried(loop).items[i]), value) >= 0) return true;
  return false;
}

// Whether the turns that go on change nothing but that member, and sums of terms that follow from it.
static bool only_searches(const counter *c, const facts *going_on, const ir_node *loop, int member) {
  if (loop->results.count > MOST_MEMBERS) return false;
  find_taints(loop, c->all->taints);
  for (int i = 0; i < loop->results.count; i++)
    if (i != member && c->all->uses->of[ir_carried(loop).items[i]->id].count &&
        !stays_as_it_starts(going_on, loop, i) && !is_sentinel(going_on, loop, i) &&
        !only_adds(going_on, loop, i, c->all->taints, ~((taint)1 << member)))
      return false;
  return true;
}

// A member that moves by `step`, while `index + offset` has not passed `limit`. That is fixed, or the start of another
// member, which comes to meet it by `approach` in each turn.
typedef struct course {
  const ir_value *index, *limit;
  int64_t step, offset, approach;
} course;

static bool is_small(const counter *c, const ir_value *value, const ir_node *loop) {
  return cannot_wrap(c->all->dependences, affine_add((affine){0}, affine_of(value), 4), loop);
}

enum { MOST_OFFSET = 1 << 20 };
static bool is_slight(int64_t offset) { return offset > -MOST_OFFSET && offset < MOST_OFFSET; }

// What a turn that goes on adds to an i64 member with a small start; or 0.
static int64_t pace_of(const counter *c, const ir_node *loop, const facts *going_on, const ir_value *member) {
  if (!member || member->type != IR_I64 || member->node || member->region != loop->regions[0] ||
      is_size_of_member(loop, member) || !is_small(c, ir_starts(loop).items[member->index], loop))
    return 0;
  offset_value next = split_offset(given(going_on, ir_nexts(loop).items[member->index]));
  return next.base == member && is_slight(next.offset) ? next.offset : 0;
}

// `while i < j { i += 1; j -= 1; }`
static bool find_meeting(const counter *c, const ir_node *loop, const facts *going_on, const ir_node *test,
                         course *way) {
  if (test->op == IR_NE || ir_arg(test, 0)->type != IR_I64) return false;
  offset_value low = split_offset(ir_arg(test, 0)), high = split_offset(ir_arg(test, 1));
  int64_t rise = pace_of(c, loop, going_on, low.base), fall = -pace_of(c, loop, going_on, high.base);
  if (rise <= 0 || fall <= 0 || !is_slight(low.offset) || !is_slight(high.offset)) return false;
  *way = (course){low.base, ir_starts(loop).items[high.base->index], rise, low.offset - high.offset, fall};
  return true;
}

static bool find_course(const counter *c, const ir_node *loop, const facts *going_on, const ir_value *condition,
                        course *way) {
  const ir_region *body = loop->regions[0];
  if (!(ir_is(condition, IR_LT) || ir_is(condition, IR_LE) || ir_is(condition, IR_NE)) || condition->region != body)
    return false;
  bool is_first = ir_arg(condition->node, 0)->region == body;
  const ir_value *limit = ir_arg(condition->node, is_first);
  if (!ir_is_integer(limit->type) || limit->type == IR_U64) return false;
  if (limit->region == body) return find_meeting(c, loop, going_on, condition->node, way);
  offset_value side = split_offset(ir_arg(condition->node, !is_first));
  const ir_value *index = side.base;
  if (!index || index->node || index->region != body || is_size_of_member(loop, index)) return false;
  offset_value next = split_offset(given(going_on, ir_nexts(loop).items[index->index]));
  if (next.base != index || next.offset == INT64_MIN || !next.offset) return false;
  *way = (course){index, limit, next.offset, side.offset, 0};
  const ir_value *start = ir_starts(loop).items[index->index];
  bool is_unit = next.offset == 1 || next.offset == -1;
  // These must not get past the limit, or they would wrap.
  if (ir_is(condition, IR_NE))
    return is_unit && !side.offset && index->type == IR_I64 && is_small(c, start, loop) && is_small(c, limit, loop) &&
           surely_not_negative(c->all->dependences,
                               affine_add((affine){0}, affine_add(affine_of(limit), affine_of(start), -1), next.offset),
                               loop->parent, loop);
  if (is_first != (next.offset > 0)) return false;
  if (index->type != IR_I64) return is_unit && !side.offset && ir_is(condition, IR_LT);
  return !side.offset || (is_slight(side.offset) && is_small(c, start, loop) && is_small(c, limit, loop));
}

// The condition is the loop's own; or in a search, which may end early, one that this implies.
static bool count_up_to(ir_rewriter *r, const ir_node *node, const facts *going_on, const ir_value *condition,
                        ir_values flags) {
  counter *c = r->data;
  ir_builder *b = r->b;
  bool is_search = condition != node->regions[0]->yields.items[0];
  course way;
  if (!find_course(c, node, going_on, condition, &way) || !ends_at_once(b->job, node, condition, false) ||
      (is_search && !only_searches(c, going_on, node, way.index->index)))
    return false;
  const ir_value *index = way.index;
  bool rises = way.step > 0;
  // One that falls is the complement of one that rises.
  ir_value *start = ir_cast(b, IR_I64, ir_get(r, ir_starts(node).items[index->index])), *from = start,
           *last = ir_int(b, -1);
  ir_value *to = ir_binary(b, IR_SUB, ir_cast(b, IR_I64, ir_get(r, way.limit)), ir_int(b, way.offset));
  bool is_tame =
      way.approach || is_size_at(c->all->dependences, way.limit, node) ||
      (ir_is_const(way.limit) && ir_const_word(way.limit).i > INT64_MIN && ir_const_word(way.limit).i < INT64_MAX);
  if (!rises) from = ir_binary(b, IR_SUB, last, from);
  if (!rises) to = ir_binary(b, IR_SUB, last, to);
  if (ir_is(condition, IR_LE))
    to = ir_binary(b, IR_ADD, is_tame ? to : ir_binary(b, IR_MIN, to, ir_int(b, INT64_MAX - 1)), ir_int(b, 1));
  ir_value *step = ir_int(b, rises ? way.step : -way.step);
  if (way.approach) {
    c->has_meeting = true;
    ir_value *turns = ir_binary(b, IR_CDIV, ir_binary(b, IR_SUB, to, from), ir_int(b, way.step + way.approach));
    to = ir_binary(b, IR_ADD, from, ir_binary(b, IR_MUL, turns, step));
  }
  ir_loop *loop = ir_begin_for(b, from, to, step);
  bool *skipped = NEW_ARRAY(b->job, bool, node->results.count);
  skipped[index->index] = !is_search;
  ir_values kept = carry_members(r, node, loop, skipped);
  c->wide[index->id] = rises ? loop->index : ir_binary(b, IR_SUB, last, loop->index);
  ir_bind(r, index, ir_cast(b, index->type, c->wide[index->id]));
  c->known[condition->id] = ir_bool(b, true);
  finish_loop(r, node, loop, kept, flags);
  if (is_search) return true;
  ir_value *moved = ir_binary(b, IR_MUL, trip_count(b, IR_VALUES(from, to, step), false), ir_int(b, way.step));
  ir_bind(r, ir_result(node, index->index), ir_cast(b, index->type, ir_binary(b, IR_ADD, start, moved)));
  return true;
}

// In `while i < n && !found`, the turn that sets the flag may as well be the last.
static bool count_while(ir_rewriter *r, const ir_node *node) {
  job *j = r->b->job;
  facts going_on = facts_if_going_on(j, node);
  ir_values flags = {0};
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *start = ir_starts(node).items[i], *carried = ir_carried(node).items[i];
    if (start->type != IR_BOOL || !ir_is_const(start) || !r->live_value[carried->id] ||
        !ends_at_once(j, node, carried, ir_equals(start, 0)))
      continue;
    PUSH(j, flags, ir_result(node, i));
    facts_add(j, &going_on, ir_nexts(node).items[i], ir_equals(start, 1));
  }
  for (int i = 0; i < going_on.known[true].count; i++)
    if (count_up_to(r, node, &going_on, going_on.known[true].items[i], flags)) return true;
  return false;
}

// What the value is in a turn that goes on.
static ir_value *if_going_on(const ir_node *loop, ir_value *value) {
  return given(&(facts){.known[true] = ir_slice(loop->regions[0]->yields, 0, 1)}, value);
}

// Collects the members that the value follows from by scalar operations, in a turn that goes on, and so on for their
// next values. False if it needs anything else.
static bool find_clocks(const ir_node *loop, ir_value *value, bool *is_clock, int *steps) {
  value = if_going_on(loop, value);
  if (is_before(value, loop)) return true;
  if (--*steps < 0 || value->rank) return false;
  if (!value->node) {
    if (is_clock[value->index]) return true;
    is_clock[value->index] = true;
    return find_clocks(loop, ir_nexts(loop).items[value->index], is_clock, steps);
  }
  for (int i = 0; i < value->node->args.count; i++)
    if (!ir_is_scalar_op(value->node->op) || !find_clocks(loop, ir_arg(value->node, i), is_clock, steps)) return false;
  return ir_is_scalar_op(value->node->op);
}

static ir_value *rebuild_clock(ir_rewriter *r, const ir_node *loop, ir_value *value) {
  value = if_going_on(loop, value);
  if (is_before(value, loop) || !value->node) return ir_get(r, value);
  ir_value *args[3];
  for (int i = 0; i < value->node->args.count; i++) args[i] = rebuild_clock(r, loop, ir_arg(value->node, i));
  return ir_scalar(r->b, value->node->op, value->type, ir_view(args, value->node->args.count));
}

// How many of the next `most` turns the loop takes from these starts, and the clocks after those.
static ir_values count_ahead(ir_rewriter *r, const ir_node *node, ir_values starts, const bool *is_clock,
                             ir_value *most) {
  ir_builder *b = r->b;
  ir_value *condition = node->regions[0]->yields.items[0];
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), most, ir_int(b, 1)), IR_LIBRARY);
  ir_value *count = ir_carry(b, loop, ir_int(b, 0));
  for (int i = 0; i < starts.count; i++)
    if (is_clock[i]) ir_bind(r, ir_carried(node).items[i], ir_carry(b, loop, starts.items[i]));
  ir_value *goes_on = rebuild_clock(r, node, condition);
  ir_values nexts = ir_join(b->job, IR_VALUES(ir_binary(b, IR_ADD, count, ir_cast(b, IR_I64, goes_on))), IR_NONE);
  for (int i = 0; i < starts.count; i++)
    if (is_clock[i])
      PUSH(
          b->job, nexts,
          ir_select(b, goes_on, rebuild_clock(r, node, ir_nexts(node).items[i]), ir_get(r, ir_carried(node).items[i])));
  return ir_end_loop(b, loop, goes_on, nexts);
}

static bool is_whole_array_step(const ir_node *node) { return is_parallel(node) && constant_count(ir_space(node)) < 0; }

// A WHILE of array steps that ends on a clock, as in `while t < end { …; t += dt; }`. The clock alone runs ahead to
// count the turns, a stretch at a time, since it may never get there.
static bool count_by_clock(ir_rewriter *r, const ir_node *node) {
  enum { STRETCH = 1 << 14, MOST_STEPS = 64 };
  counter *c = r->data;
  ir_builder *b = r->b;
  ir_value *condition = node->regions[0]->yields.items[0], *most = ir_int(b, STRETCH);
  bool *is_clock = NEW_ARRAY(b->job, bool, node->results.count);
  if (runs_on_device(node->parent) || is_before(condition, node) || !condition->node ||
      !ends_at_once(b->job, node, condition, false) || !ir_contains(node->regions[0], is_whole_array_step) ||
      !find_clocks(node, condition, is_clock, &(int){MOST_STEPS}))
    return false;
  for (int i = 0; i < node->results.count; i++)
    if (!r->live_value[ir_result(node, i)->id] || is_size_of_member(node, ir_carried(node).items[i])) return false;
  ir_loop *stretches = ir_begin_loop(b, IR_NONE, IR_LIBRARY);
  carry_members(r, node, stretches, NULL);
  ir_values ahead = count_ahead(r, node, stretches->carried, is_clock, most);
  ir_value *count = ahead.items[0];
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), count, ir_int(b, 1));
  for (int i = 0; i < node->results.count; i++) {
    ir_value *start = stretches->carried.items[i];
    ir_bind(r, ir_carried(node).items[i], ir_carry_sized(b, loop, start, ir_sizes(start)));
    loop->carried.items[i]->variable = start->variable;
  }
  c->known[condition->id] = ir_bool(b, true);
  finish_loop(r, node, loop, node->results, IR_NONE);
  // These stay on the host.
  for (int i = 0, next = 1; i < node->results.count; i++)
    if (is_clock[i]) ir_bind(r, ir_result(node, i), ahead.items[next++]);
  ir_bind_all(r, node->results,
              ir_end_loop(b, stretches, ir_binary(b, IR_EQ, count, most), ir_get_all(r, node->results)));
  return true;
}

// What each turn adds to a carried i64, if that is the same every time.
static bool find_increment(const ir_node *loop, int member, affine *increment) {
  const ir_value *carried = ir_carried(loop).items[member];
  if (carried->rank || carried->type != IR_I64) return false;
  *increment = affine_add(affine_of(ir_nexts(loop).items[member]), affine_atom(carried), -1);
  return affine_is_outside(*increment, loop->regions[0]);
}

// A sign or a flag that each turn flips.
static bool alternates(const ir_node *loop, int member) {
  const ir_value *next = ir_nexts(loop).items[member];
  if (!(ir_is(next, IR_NEG) || ir_is(next, IR_NOT) || ir_is(next, IR_MUL))) return false;
  int own = ir_find(next->node->args, ir_carried(loop).items[member]);
  if (own < 0 || !ir_is(next, IR_MUL)) return own >= 0;
  const ir_value *factor = ir_arg(next->node, !own);
  return ir_is_float(next->type) ? ir_is_const(factor) && ir_const_word(factor).u == ir_word_of_float(next->type, -1).u
                                 : ir_equals(factor, -1);
}

// What such a member, or a counter, holds after so many turns.
static ir_value *after_turns(ir_rewriter *r, const ir_node *loop, int member, affine increment, ir_value *turns) {
  ir_builder *b = r->b;
  ir_value *start = ir_get(r, ir_starts(loop).items[member]);
  if (!alternates(loop, member))
    return ir_binary(b, IR_ADD, start, ir_binary(b, IR_MUL, turns, affine_build(b, increment, r)));
  ir_value *is_even = ir_binary(b, IR_EQ, ir_binary(b, IR_AND, turns, ir_int(b, 1)), ir_int(b, 0));
  return ir_select(b, is_even, start,
                   ir_unary(b, ir_is(ir_nexts(loop).items[member], IR_NOT) ? IR_NOT : IR_NEG, start));
}

static bool close_counters(ir_rewriter *r, const ir_node *node) {
  counter *c = r->data;
  ir_builder *b = r->b;
  const ir_value *old_index = node->regions[0]->params.items[0];
  bool *closed = NEW_ARRAY(b->job, bool, node->results.count), changes = ir_type_size(old_index->type) < 8;
  affine *increments = NEW_ARRAY(b->job, affine, node->results.count);
  // A loop that carried nothing would be dead, and its CHECKs with it.
  int may_close = node->results.count - ir_contains(node->regions[0], is_check);
  for (int i = 0; i < node->results.count && always_goes_on(node) && may_close; i++) {
    closed[i] = (alternates(node, i) || find_increment(node, i, &increments[i])) &&
                !is_size_of_member(node, ir_carried(node).items[i]);
    may_close -= closed[i];
    changes = changes || closed[i];
  }
  if (!changes || old_index->type == IR_U64) return false;
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  for (int i = 0; i < bounds.count; i++) bounds.items[i] = ir_cast(b, IR_I64, bounds.items[i]);
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  ir_values kept = carry_members(r, node, loop, closed);
  ir_bind(r, old_index, ir_cast(b, old_index->type, loop->index));
  c->wide[old_index->id] = loop->index;
  bool is_tame = has_tame_bounds(c->all->dependences, node);
  ir_type exact = is_tame || ir_equals(bounds.items[2], 1) ? IR_I64 : IR_U64;
  ir_value *gone = ir_cast(b, exact, ir_binary(b, IR_SUB, loop->index, bounds.items[0]));
  ir_value *turn = ir_cast(b, IR_I64, ir_binary(b, IR_DIV, gone, ir_cast(b, exact, bounds.items[2])));
  ir_value *trips = trip_count(b, bounds, is_tame);
  for (int i = 0; i < node->results.count; i++) {
    if (!closed[i] || !r->live_value[ir_result(node, i)->id]) continue;
    ir_bind(r, ir_carried(node).items[i], after_turns(r, node, i, increments[i], turn));
    ir_bind(r, ir_result(node, i), after_turns(r, node, i, increments[i], trips));
  }
  finish_loop(r, node, loop, kept, IR_NONE);
  return true;
}

static bool count_node(ir_rewriter *r, const ir_node *node) {
  const counter *c = r->data;
  ir_value *known = node->results.count == 1 ? c->known[ir_result(node, 0)->id] : NULL;
  if (node->op == IR_CAST && ir_result(node, 0)->type == IR_I64) known = c->wide[ir_arg(node, 0)->id];
  if (known) ir_bind(r, ir_result(node, 0), known);
  if (known || !is_users_loop(node)) return known != NULL;
  return node->op == IR_WHILE ? count_while(r, node) || count_by_clock(r, node) : close_counters(r, node);
}

const ir_function *count_loops(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_users_loop)) return function;
  job *j = o->job;
  const survey *all = survey_of(o, function);
  function = all->function;
  counter c = {all, NEW_ARRAY(j, ir_value *, function->value_count), NEW_ARRAY(j, ir_value *, function->value_count),
               false};
  function = ir_transform(j, function, count_node, &c);
  return c.has_meeting ? count_loops(o, function) : function;
}
