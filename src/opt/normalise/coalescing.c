// Loop coalescing, for a GPU: a nest whose inner loop has a length of its own in each turn, and scatters, becomes one
// loop over all the inner turns in their order. Each finds its outer turn by a search, and that loop can be raised.
//
//   for i in 0..n { for p in starts[i]..starts[i + 1] { y[column[p]] += v[p] * x[i]; } }
//
// A counter of the inner turns, as fills a packed triangle, follows from the new index. One that only some of them
// move, as an append does, is carried by the new loop and becomes a scan.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"
#include "opt/normalise/keys.h"
#include "opt/normalise/raise.h"

// No run gets that far, so counts may stop there instead of wrapping.
#define MOST_TURNS ((int64_t)1 << 61)

// The loop that takes all these arrays and gives their next values, perhaps under conditions; or NULL.
static const ir_node *sole_changer(ir_values olds, ir_values nexts, const ir_region *region) {
  const ir_node *node = nexts.count && nexts.items[0]->region == region ? nexts.items[0]->node : NULL;
  if (!node || (node->op != IR_IF && node->op != IR_FOR) || node->results.count != nexts.count) return NULL;
  ir_value *order[MOST_MEMBERS];
  for (int i = 0; i < nexts.count; i++) {
    int at = ir_find(nexts, ir_result(node, i));
    if (at < 0) return NULL;
    order[i] = olds.items[at];
  }
  olds = ir_view(order, olds.count);
  if (node->op == IR_FOR) return ir_same_values(ir_starts(node), olds) ? node : NULL;
  for (int slot = 0; slot < 2; slot++)
    if (!node->regions[!slot]->first && ir_same_values(node->regions[!slot]->yields, olds))
      return sole_changer(olds, node->regions[slot]->yields, node->regions[slot]);
  return NULL;
}

static bool is_member(const ir_node *loop, const ir_value *value) { return ir_find(ir_carried(loop), value) >= 0; }

static ir_values arrays_among(job *j, ir_values values) {
  ir_values arrays = {0};
  for (int i = 0; i < values.count; i++)
    if (values.items[i]->rank) PUSH(j, arrays, values.items[i]);
  return arrays;
}

// What the inner loop needs of the outer turn. With counters, sums and products are done again, so that they cancel.
static ir_values needs_of(job *j, const ir_node *inner, const ir_node *outer) {
  ir_values all = ir_join(j, IR_VALUES(ir_arg(inner, 0), ir_arg(inner, 2)), ir_captures(j, inner)), own = {0};
  bool counts = inner->results.count < outer->results.count;
  for (int i = 0; i < all.count; i++) {
    ir_value *value = all.items[i];
    if (is_before(value, outer) || (!value->rank && is_member(outer, value))) continue;
    for (int k = 0; counts && is_ring(value->node) && k < value->node->args.count; k++)
      if (ir_find(all, ir_arg(value->node, k)) < 0) PUSH(j, all, ir_arg(value->node, k));
    if (!(counts && is_ring(value->node)) && ir_find(own, value) < 0) PUSH(j, own, value);
  }
  return own;
}

// What a scalar member gains in each inner turn, if it gains nothing else; or 0.
static int64_t counter_step(const survey *all, const ir_node *outer, const ir_node *inner, int member) {
  const ir_value *carried = ir_carried(outer).items[member];
  if (carried->type != IR_I64 || inner->parent != outer->regions[0] || !ir_equals(ir_arg(inner, 2), 1)) return 0;
  affine gain = affine_add(affine_of(ir_nexts(outer).items[member]), affine_atom(carried), -1),
         length = affine_add(affine_of(ir_arg(inner, 1)), affine_of(ir_arg(inner, 0)), -1);
  if (gain.count < 1 || length.count < 1 || !has_tame_bounds(all->dependences, inner)) return 0;
  const ir_value *atom = gain.terms[0].of.atoms[0];
  int64_t step = gain.terms[0].factor;
  if (atom != without_clamp(atom) && affine_same(affine_of(without_clamp(atom)), length))
    return affine_is(affine_add(gain, affine_atom(atom), -step), 0) ? step : 0;
  const ir_value *narrow = ir_is(atom, IR_CAST) ? ir_arg(atom->node, 0) : atom;
  bool is_unsigned = affine_same(length, affine_atom(atom)) && ir_type_size(narrow->type) < 8 &&
                     !ir_is_signed(narrow->type) && !ir_is_float(narrow->type);
  return affine_is(affine_add(gain, length, -step), 0) &&
                 (is_unsigned || surely_not_negative(all->dependences, length, inner->parent, inner))
             ? step
             : 0;
}

// Whether the scalar members are such counters, which the rest of the outer turn only adds to.
static bool has_only_counters(const survey *all, const ir_node *outer, const ir_node *inner) {
  find_taints(outer, all->taints);
  for (int i = 0; i < outer->results.count; i++)
    if (!ir_result(outer, i)->rank && !counter_step(all, outer, inner, i)) return false;
  IR_EACH_NODE(node, outer->regions[0]) {
    if (node != inner && is_ring(node)) continue;
    ir_values used = node == inner ? ir_bounds(node) : ir_join(all->job, node->args, ir_captures(all->job, node));
    for (int i = 0; i < used.count; i++)
      if (taint_in(all, outer, used.items[i])) return false;
  }
  return true;
}

static const ir_node *inner_loop(job *j, const ir_node *loop) {
  ir_values arrays = arrays_among(j, ir_carried(loop));
  const ir_node *inner = arrays.count ? sole_changer(arrays, arrays_among(j, ir_nexts(loop)), loop->regions[0]) : NULL;
  if (!inner || !is_counted(inner)) return NULL;
  ir_values needs = needs_of(j, inner, loop);
  for (int i = 0; i < needs.count; i++)
    if (needs.items[i]->rank) return NULL;
  return inner;
}

// Whether an inner loop has a length of its own in each turn, or is long and only runs in some.
static bool is_ragged(job *j, const ir_node *nest) {
  enum { SHORT_LOOP = 32 };
  for (const ir_node *loop = inner_loop(j, nest); loop; loop = inner_loop(j, loop)) {
    int64_t turns = ir_trip_count(ir_bounds(loop));
    if (loop->parent->owner->op == IR_IF && !is_index_arithmetic(ir_arg(loop->parent->owner, 0), nest) &&
        (turns < 0 || turns > SHORT_LOOP))
      return true;
    for (int i = 0; i < 3; i++)
      if (!is_before(ir_arg(loop, i), nest)) return true;
  }
  return false;
}

// Whether a write's place moves with the innermost loop around it, in a way that no block can hold.
static bool is_scattered(access at, const ir_node *nest) {
  const ir_node *loop = at.node->parent->owner;
  while (loop->op != IR_FOR) loop = loop->parent->owner;
  for (int axis = 0; loop != nest && axis < at.array->rank; axis++) {
    stride along = at.starts[axis] ? stride_of(at.starts[axis], index_of(loop)) : STRIDE_NONE;
    if (along == STRIDE_IRREGULAR || (along != STRIDE_NONE && !(is_index_arithmetic(ir_arg(loop, 0), nest) &&
                                                                is_index_arithmetic(ir_arg(loop, 1), nest))))
      return true;
  }
  return false;
}

static bool is_read_outside(const web *w, const ir_node *inner) {
  for (const access *read = w->reads.items; read != END_OF(w->reads); read++)
    if (!ir_within(read->node->parent, inner->regions[0])) return true;
  return false;
}

static bool has_many_turns(const survey *all, const ir_node *loop) {
  enum { FEW_TURNS = 32 };
  ir_builder *b = all->forecast->b;
  estimator about = forecast_for(all, loop);
  ir_value *turns = estimate_turns(&about, loop);
  return turns && surely(b, ir_binary(b, IR_LT, ir_number(b, IR_F64, FEW_TURNS), turns));
}

// The inner loop, if that alone sees the members, and would scatter by a scan of its own in each outer turn; or NULL.
static const ir_node *scanning_loop(const survey *all, const ir_node *outer) {
  job *j = all->job;
  const ir_node *inner = sole_changer(ir_carried(outer), ir_nexts(outer), outer->regions[0]);
  if (!inner || inner->parent != outer->regions[0] || !is_open(inner) || !makes_array(inner) ||
      ir_contains(outer->regions[0], keeps_its_order))
    return NULL;
  ir_values needs = needs_of(j, inner, outer);
  if (arrays_among(j, needs).count) return NULL;
  find_taints(outer, all->taints);
  IR_EACH_NODE(node, outer->regions[0]) {
    ir_values used = ir_join(j, node == inner ? ir_bounds(node) : node->args, ir_captures(j, node));
    for (int i = 0; i < used.count; i++)
      if (taint_in(all, outer, used.items[i])) return NULL;
  }
  raising p = {.all = all, .loop = inner};
  if (plan_raising(&p)) return NULL;
  for (const carried_array *a = p.arrays.items; a != END_OF(p.arrays); a++)
    for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++)
      if (!w->scatters || a->w.reads.count) return NULL;
  for (int i = 0; i < inner->results.count; i++)
    if (p.scalars[i].kind == RECURRENCE_PREFIX) return has_many_turns(all, outer) ? inner : NULL;
  return NULL;
}

static bool should_coalesce(const survey *all, const ir_node *loop) {
  job *j = all->job;
  const ir_node *inner = inner_loop(j, loop);
  if (!inner || ir_contains(loop->regions[0], keeps_its_order)) return false;
  bool counts = inner->results.count < loop->results.count, sorts = false, scatters = false;
  taint keyed = keyed_members(all, inner);
  if ((!keyed && !is_ragged(j, loop)) || (counts && !has_only_counters(all, loop, inner))) return false;
  for (int i = 0; i < loop->results.count; i++) {
    if (!ir_result(loop, i)->rank) continue;
    web w = find_web(all, loop, i);
    if (w.fault || (keyed && is_read_outside(&w, inner))) return false;
    bool is_keyed = keyed >> ir_find(ir_starts(inner), ir_carried(loop).items[i]) & 1;
    bool only_writes = w.writes.count == 1 && !w.reads.count;
    if (!is_keyed && !only_writes && accumulating_operator(all, &w) == IR_OP_COUNT) return false;
    sorts = sorts || is_keyed;
    for (const access *write = w.writes.items; write != END_OF(w.writes); write++) {
      for (const ir_node *around = write->node; around != loop; around = around->parent->owner)
        if (around->op == IR_WHILE || around->op == IR_TABULATE || (around->op == IR_FOR && !always_goes_on(around)))
          return false;
      scatters = scatters || is_scattered(*write, loop);
    }
  }
  estimator about = forecast_for(all, loop);
  return counts || sorts ? runs_seldom(&about, loop) && has_many_turns(all, loop) : scatters;
}

// Gives the inner loop.
static void *plan(survey *all, const ir_node *loop) {
  if (!is_counted(loop)) return NULL;
  return (void *)(should_coalesce(all, loop) ? inner_loop(all->job, loop) : scanning_loop(all, loop));
}

// Copies the region up to the inner loop, and gives that loop's length and then what it needs.
static ir_values measure(ir_rewriter *r, const ir_region *region, const ir_node *inner, ir_values needs) {
  ir_builder *b = r->b;
  const ir_node *holder = inner;
  while (holder->parent != region) holder = holder->parent->owner;
  IR_EACH_NODE(node, region) {
    if (node != holder) ir_visit(r, node);
  }
  if (holder == inner) {
    ir_value *turns = ir_cast(b, IR_U64, trip_count(b, ir_get_all(r, ir_bounds(inner)), false));
    turns = ir_cast(b, IR_I64, ir_binary(b, IR_MIN, turns, ir_number(b, IR_U64, MOST_TURNS)));
    return ir_join(b->job, IR_VALUES(turns), ir_get_all(r, needs));
  }
  int slot = !ir_within(inner->parent, holder->regions[0]);
  ir_region *branches[2];
  ir_open_branch(b);
  branches[slot] = ir_close(b, measure(r, holder->regions[slot], inner, needs));
  ir_values zeros = {0};
  for (int i = 0; i <= needs.count; i++) PUSH(b->job, zeros, ir_number(b, branches[slot]->yields.items[i]->type, 0));
  ir_open_branch(b);
  branches[!slot] = ir_close(b, zeros);
  return ir_if(b, ir_get(r, ir_arg(holder, 0)), branches[0], branches[1]);
}

static ir_value *running_counts(ir_builder *b, ir_value *lengths) {
  ir_value *zero = ir_int(b, 0);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_index(b, lengths, body->params)));
  ir_region *op = ir_open_operator(b, IR_VALUES(zero));
  ir_value *sum = ir_binary(b, IR_ADD, op->params.items[0], op->params.items[1]);
  ir_close(b, IR_VALUES(ir_binary(b, IR_MIN, sum, ir_int(b, MOST_TURNS))));
  return ir_parallel(b, IR_SCAN, ir_sizes(lengths), IR_VALUES(zero), body, op, IR_RAISED).items[0];
}

// The first place whose count is above `turn`, as the last one's is.
static ir_value *owner_of(ir_builder *b, ir_value *counts, ir_value *turn) {
  ir_value *one = ir_int(b, 1), *last = ir_binary(b, IR_SUB, counts->sizes[0], one);
  ir_value *levels = ir_binary(b, IR_SUB, ir_int(b, 64), ir_unary(b, IR_CLZ, last));
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), levels, one), IR_LIBRARY);
  ir_value *low = ir_carry(b, loop, ir_int(b, 0)), *high = ir_carry(b, loop, last);
  ir_value *middle = ir_binary(b, IR_SHR, ir_binary(b, IR_ADD, low, high), one);
  ir_value *is_above = ir_binary(b, IR_LT, turn, ir_index(b, counts, IR_VALUES(middle)));
  return ir_end_loop(b, loop, ir_bool(b, true),
                     IR_VALUES(ir_select(b, is_above, low, ir_binary(b, IR_ADD, middle, one)),
                               ir_select(b, is_above, middle, high)))
      .items[0];
}

// The place of the outer loop's member among the inner one's.
static int inner_member(const ir_node *outer, const ir_node *inner, int member) {
  return ir_find(ir_starts(inner), ir_carried(outer).items[member]);
}

// Whether the inner loop carries it, as it does all but the counters.
static bool is_passed_on(const ir_node *outer, const ir_node *inner, int member) {
  return ir_result(outer, member)->rank || inner->results.count == outer->results.count;
}

// The members, with the counters as they are after so many inner turns.
static ir_values counted_on(ir_rewriter *r, const ir_node *outer, ir_values starts, ir_value *turns) {
  const survey *all = r->data;
  ir_builder *b = r->b;
  ir_values values = ir_join(b->job, starts, IR_NONE);
  for (int i = 0; i < values.count; i++)
    if (!is_passed_on(outer, all->plans[outer->id], i))
      values.items[i] =
          ir_binary(b, IR_ADD, values.items[i],
                    ir_binary(b, IR_MUL, turns, ir_int(b, counter_step(all, outer, all->plans[outer->id], i))));
  return values;
}

// Copies a sum or product into the new loop, if its operands are at hand there.
static void redo(ir_rewriter *r, const ir_node *node, const ir_loop *flat) {
  for (int i = 0; i < node->args.count; i++)
    if (!ir_within(flat->body, ir_get(r, ir_arg(node, i))->region)) return;
  ir_copy_node(r, node);
}

// So many turns of the outer loop, from number `first` on. There is at least one.
static ir_values run_stretch(ir_rewriter *r, const ir_node *outer, ir_value *first, ir_value *count, ir_values starts) {
  ir_builder *b = r->b;
  const ir_node *inner = plan_of(r, outer);
  ir_values needs = needs_of(b->job, inner, outer), bounds = ir_get_all(r, ir_bounds(outer));
  ir_region *body = ir_open_indexed(b, 1);
  ir_value *number = ir_binary(b, IR_ADD, first, body->params.items[0]), *one = ir_int(b, 1);
  ir_bind(r, index_of(outer), ir_binary(b, IR_ADD, bounds.items[0], ir_binary(b, IR_MUL, number, bounds.items[2])));
  ir_bind_all(r, ir_carried(outer), starts);
  ir_close(b, measure(r, outer->regions[0], inner, needs));
  b->at = outer->at;
  ir_values stored = ir_parallel(b, IR_TABULATE, IR_VALUES(count), IR_NONE, body, NULL, IR_RAISED | IR_SEPARATE);
  ir_value *counts = running_counts(b, stored.items[0]);
  ir_value *total = ir_index(b, counts, IR_VALUES(ir_binary(b, IR_SUB, count, one)));
  ir_loop *flat = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), total, one), 0);
  for (int i = 0; i < starts.count; i++)
    if (is_passed_on(outer, inner, i))
      ir_bind(r, ir_carried(inner).items[inner_member(outer, inner, i)],
              ir_carry_sized(b, flat, starts.items[i], ir_sizes(starts.items[i])));
  ir_value *owner = owner_of(b, counts, flat->index);
  for (int i = 0; i < needs.count; i++) ir_bind(r, needs.items[i], ir_index(b, stored.items[1 + i], IR_VALUES(owner)));
  ir_value *before =
      ir_index_if(b, ir_binary(b, IR_LT, ir_int(b, 0), owner), counts, IR_VALUES(ir_binary(b, IR_SUB, owner, one)));
  ir_bind_all(r, ir_carried(outer), counted_on(r, outer, starts, before));
  IR_EACH_NODE(node, outer->regions[0]) {
    if (inner->results.count < starts.count && is_ring(node)) redo(r, node, flat);
  }
  ir_value *offset = ir_binary(b, IR_MUL, ir_binary(b, IR_SUB, flat->index, before), ir_get(r, ir_arg(inner, 2)));
  ir_values yields =
      ir_inline(r, inner->regions[0], IR_VALUES(ir_binary(b, IR_ADD, ir_get(r, ir_arg(inner, 0)), offset)));
  ir_values nexts = {0};
  for (int i = 0; i < starts.count; i++)
    if (is_passed_on(outer, inner, i)) PUSH(b->job, nexts, yields.items[1 + inner_member(outer, inner, i)]);
  b->at = outer->at;
  ir_values passed = ir_end_loop(b, flat, ir_bool(b, true), nexts), lasts = counted_on(r, outer, starts, total);
  for (int i = 0, next = 0; i < lasts.count; i++)
    if (is_passed_on(outer, inner, i)) lasts.items[i] = passed.items[next++];
  return lasts;
}

static bool coalesce_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  if (!all->plans[node->id]) return false;
  ir_builder *b = r->b;
  ir_values starts = ir_get_all(r, ir_starts(node));
  ir_value *trips = trip_count(b, ir_get_all(r, ir_bounds(node)), has_tame_bounds(all->dependences, node));
  ir_value *stretch = ir_int(b, LONGEST_STRETCH);
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), trips, stretch), IR_LIBRARY);
  carry_all(b, loop, starts);
  ir_value *count = ir_binary(b, IR_MIN, ir_binary(b, IR_SUB, trips, loop->index), stretch);
  ir_bind_all(r, node->results,
              ir_end_loop(b, loop, ir_bool(b, true), run_stretch(r, node, loop->index, count, loop->carried)));
  return true;
}

const ir_function *coalesce_nests(survey *all) {
  // The host waits for the number of turns, and a program for all sizes may be a plan, which cannot.
  if (!all->optimiser->target->gpu || !all->optimiser->run->oracle) return NULL;
  return change_loops(all, OUTERMOST_ON_HOST, plan, coalesce_node);
}
