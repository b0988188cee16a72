// The reverse of a loop: a loop over its turns from the last, within one over its segments if it has any. It carries
// the adjoints of the state and of what the body captures. Inside a map, the terms of outer arrays are exported
// instead.
#include "opt/derive/loops.h"

typedef struct backwards {
  reverser *d;
  ir_loop *segments, *turns; // the first may be NULL
  ir_value *turn;            // carried, so that arithmetic on it keeps it in sight
  ir_values nexts;           // of all else that `turns` carries
} backwards;

static ir_region *outermost(const backwards *w) { return (w->segments ? w->segments : w->turns)->body; }

static ir_value *carry(backwards *w, ir_value *start, bool keeps_sizes) {
  ir_loop *loops[] = {w->segments, w->turns};
  for (int i = 0; i < 2; i++)
    if (loops[i])
      start =
          keeps_sizes ? ir_carry_sized(w->d->b, loops[i], start, ir_sizes(start)) : ir_carry(w->d->b, loops[i], start);
  return start;
}

// Carries an array that is made now, before the loops.
static ir_value *carry_new(backwards *w, ir_type type, ir_values sizes, bool is_zero) {
  ir_builder *b = w->d->b;
  ir_close(b, IR_NONE);
  if (w->segments) ir_close(b, IR_NONE);
  ir_value *start = is_zero ? derive_zeros(b, type, sizes) : ir_empty(b, type, sizes);
  if (w->segments) ir_reopen(b, w->segments->body);
  ir_reopen(b, w->turns->body);
  return carry(w, start, true);
}

// Opens the loops, and gives the first turn of the segment. The recording's tapes are then that segment's.
static ir_value *begin_backwards(backwards *w, const ir_node *node, recording *r) {
  reverser *d = w->d;
  ir_builder *b = d->b;
  ir_value *zero = ir_int(b, 0), *one = ir_int(b, 1), *from = zero, *to = r->turns;
  if (d->plans[node->id]->has_segments) {
    ir_value *count = segment_count(b, r);
    w->segments = ir_begin_for(b, zero, count, one);
    for (int i = 0; i < r->tapes.count; i++)
      ir_carry_sized(b, w->segments, r->tapes.items[i], ir_sizes(r->tapes.items[i]));
    r->tapes = ir_join(d->job, w->segments->carried, IR_NONE);
    ir_value *after = ir_binary(b, IR_SUB, count, w->segments->index), *segment = ir_binary(b, IR_SUB, after, one);
    from = segment_start(b, r, segment);
    to = segment_start(b, r, after);
    ir_value *is_earlier = ir_binary(b, IR_LT, zero, w->segments->index);
    ir_open_branch(b);
    ir_region *again = ir_close(b, record_again(d, node, r, segment));
    ir_open_branch(b);
    r->tapes = ir_if(b, is_earlier, again, ir_close(b, r->tapes));
  }
  ir_value *last = ir_binary(b, IR_SUB, to, one);
  w->turns = ir_begin_for(b, zero, ir_binary(b, IR_SUB, to, from), one);
  w->turn = ir_carry(b, w->turns, last);
  return from;
}

static ir_values end_backwards(backwards *w, const recording *r) {
  ir_builder *b = w->d->b;
  ir_value *before = ir_binary(b, IR_SUB, w->turn, ir_int(b, 1));
  ir_values lasts =
      ir_rest(ir_end_loop(b, w->turns, ir_bool(b, true), ir_join(b->job, IR_VALUES(before), w->nexts)), 1);
  if (!w->segments) return lasts;
  return ir_rest(ir_end_loop(b, w->segments, ir_bool(b, true), ir_join(b->job, r->tapes, lasts)), r->tapes.count);
}

static bool any_within(ir_values values, const ir_region *region) {
  for (int i = 0; i < values.count; i++)
    if (ir_within(values.items[i]->region, region)) return true;
  return false;
}

// Whether it needs arrays, or has a space, whose sizes vary with the turn.
static bool is_ragged(backwards *w, claim *c) {
  ir_values exports = exports_for(w->d, (claims){c, 1, 0}, outermost(w), w->turns->body, w->turn);
  for (int i = 0; i < exports.count; i++)
    if (any_within(ir_sizes(exports.items[i]), outermost(w))) return true;
  return any_within(c->term.space, outermost(w));
}

// Carries the sums of the claims that are at one place in all turns, and whole arrays for those that cannot be
// exported. Gives these, and leaves the others.
static claims carry_claims(backwards *w, claims *all) {
  reverser *d = w->d;
  claims carried = {0}, others = {0};
  for (claim *c = all->items; c != END_OF(*all); c++) {
    ir_type type = c->target->type;
    if (!c->term.recipe && !any_within(c->term.indices, outermost(w))) {
      PUSH(d->job, w->nexts, ir_binary(d->b, IR_ADD, carry(w, ir_number(d->b, type, 0), true), c->term.value));
    } else if (is_ragged(w, c)) {
      ir_values shape = shape_of(d, c->target);
      adjoint sum = {{carry_new(w, type, shape, true), NULL}, {&c->term, 1, 0}, false};
      PUSH(d->job, w->nexts, add_up_terms(d, type, shape, &sum, &(bool){false}));
    } else {
      PUSH(d->job, others, *c);
      continue;
    }
    PUSH(d->job, carried, *c);
  }
  *all = others;
  return carried;
}

static bool keeps_sizes(const ir_value *old, const ir_node *loop) {
  return !any_within(ir_sizes(old), loop->regions[0]);
}

static void add_value(reverser *d, const ir_value *old, ir_value *value) {
  add_adjoint(d, old, (adjoint){.sum = {value, NULL}, .has_gaps = true});
}

void reverse_loop(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  job *j = d->job;
  // For each adjoint that is carried: whose it is before a turn, after a turn, and before the loop.
  ir_values before = {0}, after = {0}, outer = {0}, starts = {0}, distant = {0}, captured = active_captures(d, node);
  for (int i = 0; i < node->results.count; i++) {
    if (!is_active(d, ir_carried(node).items[i])) continue;
    PUSH(j, before, ir_carried(node).items[i]);
    PUSH(j, after, ir_nexts(node).items[i]);
    PUSH(j, outer, ir_starts(node).items[i]);
    PUSH(j, starts, take_value(d, ir_result(node, i)));
  }
  for (int i = 0; i < captured.count; i++) {
    ir_value *old = captured.items[i];
    if (old->rank && !is_at_home(old, node)) {
      PUSH(j, distant, old);
      continue;
    }
    PUSH(j, before, old);
    PUSH(j, after, old);
    PUSH(j, outer, old);
    PUSH(j, starts, old->rank ? take_value(d, old) : ir_number(b, old->type, 0));
  }
  for (int i = 0; i < starts.count; i++)
    if (starts.items[i]->rank && keeps_sizes(before.items[i], node))
      starts.items[i] = ir_reshape(b, starts.items[i], shape_of(d, before.items[i]));
  const adjoint *kept = set_aside(d, captured);
  recording r = recording_of(d, node);
  backwards w = {.d = d};
  ir_value *from = begin_backwards(&w, node, &r);
  replay_turn(d, node, r.tapes, w.turn, ir_binary(b, IR_SUB, w.turn, from));
  for (int i = 0; i < starts.count; i++)
    starts.items[i] = carry(&w, starts.items[i], keeps_sizes(before.items[i], node));
  // What is captured goes first, so that its own array is the one that is changed in place.
  for (int i = starts.count - 1; i >= 0; i--) add_value(d, after.items[i], starts.items[i]);
  sweep_back(d, node->regions[0]);
  for (int i = 0; i < starts.count; i++) {
    ir_value *next = take_value(d, before.items[i]);
    PUSH(j, w.nexts,
         next->rank && keeps_sizes(before.items[i], node) ? ir_reshape(b, next, ir_sizes(starts.items[i])) : next);
  }
  claims exported = take_claims(d, distant), carried = carry_claims(&w, &exported);
  ir_values exports = exports_for(d, exported, outermost(&w), w.turns->body, w.turn);
  for (int i = 0; i < exports.count; i++) {
    ir_value *all =
        carry_new(&w, exports.items[i]->type, ir_join(j, IR_VALUES(r.turns), ir_sizes(exports.items[i])), false);
    PUSH(j, w.nexts, ir_put_block(b, all, IR_VALUES(w.turn), exports.items[i]));
  }
  ir_values lasts = end_backwards(&w, &r);
  restore_adjoints(d, captured, kept);
  for (int i = outer.count - 1; i >= 0; i--) add_value(d, outer.items[i], lasts.items[i]);
  for (int i = 0; i < carried.count; i++) {
    ir_value *sum = lasts.items[outer.count + i];
    if (sum->rank)
      add_value(d, carried.items[i].target, sum);
    else
      add_term(d, carried.items[i].target,
               (term){.indices = carried.items[i].term.indices, .value = sum, .may_miss = true}, true);
  }
  lift_from_loop(d, exported, w.turns->body, w.turn, exports, ir_rest(lasts, outer.count + carried.count), r.turns);
}
