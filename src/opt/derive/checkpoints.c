// The forward sweep of a loop, with its tapes and checkpoints. See loops.h.
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/derive/loops.h"

// Tapes of up to so many bytes are not worth running turns again for: all those of a loop's threads together, or each
// one's.
enum { FREE_TAPE = 64 << 20, FREE_THREAD_TAPE = 1 << 10, FEW_TURNS = 16 };
// An array with more axes is saved flat, with all its sizes, so that the tapes of nested loops have room for theirs.
enum { MOST_SAVED_AXES = 5 };

// On the host, products and other sums are saved too.
static ir_values saved_in_turn(reverser *d, const ir_node *node) {
  return reads_patched(d, node) || (is_worth_saving(node) && !runs_on_device(node->parent))
             ? results_and_residuals(d, node)
             : IR_NONE;
}

static bool runs_all_turns(const ir_node *loop) {
  return loop->op == IR_FOR && ir_equals(loop->regions[0]->yields.items[0], 1);
}

static void bind_turn(reverser *d, const ir_node *loop, ir_value *turn) {
  if (loop->op != IR_FOR) return;
  ir_builder *b = d->b;
  ir_value *from = ir_get(d->r, ir_arg(loop, 0)), *step = ir_get(d->r, ir_arg(loop, 2));
  ir_value *index = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, ir_cast(b, from->type, turn), step), from);
  ir_bind(d->r, loop->regions[0]->params.items[0], index);
}

static tape_entry entry_for(const ir_value *value, const ir_region *body) {
  tape_entry entry = {.type = value->type, .rank = value->rank};
  for (int axis = 0; axis < value->rank; axis++)
    entry.ragged |= (unsigned)(value->rank > MOST_SAVED_AXES || ir_within(value->sizes[axis]->region, body)) << axis;
  return entry;
}

// Opens a body that no node will own, with the loop's state for its parameters.
static ir_region *open_trial(reverser *d, const ir_node *loop) {
  ir_region *trial = ir_open_body(d->b);
  ir_values carried = ir_carried(loop);
  for (int i = 0; i < carried.count; i++)
    ir_bind(d->r, carried.items[i], ir_param(d->b, trial, carried.items[i]->type, shape_of(d, carried.items[i])));
  bind_turn(d, loop, ir_param(d->b, trial, IR_I64, IR_NONE));
  return trial;
}

// Reverses a turn on trial, to see which entries that reads.
static void find_reads(reverser *d, const ir_node *loop, tape_plan *plan, ir_values samples) {
  ir_builder *b = d->b;
  ir_values carried = ir_carried(loop), captured = active_captures(d, loop), outputs = {0};
  const adjoint *kept = set_aside(d, captured);
  ir_region *trial = open_trial(d, loop);
  ir_values record = ir_get_all(d->r, carried);
  for (int i = 0; i < samples.count; i++) {
    ir_values sizes = ir_join(d->job, ir_sizes(samples.items[i]), IR_NONE);
    for (int axis = 0; axis < sizes.count; axis++)
      if (plan->entries.items[record.count].ragged >> axis & 1) sizes.items[axis] = ir_param(b, trial, IR_I64, IR_NONE);
    PUSH(d->job, record, ir_param(b, trial, samples.items[i]->type, sizes));
  }
  ir_values saved = ir_rest(record, carried.count);
  sweep_forward(d, loop->regions[0], saved_in_turn, &saved);
  for (int i = 0; i < carried.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    if (is_active(d, carried.items[i]))
      add_adjoint(d, next, (adjoint){.sum = {ir_param(b, trial, next->type, shape_of(d, next)), NULL}});
  }
  sweep_back(d, loop->regions[0]);
  ir_values inputs = ir_join(d->job, carried, captured);
  for (int i = 0; i < inputs.count; i++) PUSH(d->job, outputs, take_value(d, inputs.items[i]));
  ir_function turn = *b->function;
  turn.body = ir_close(b, outputs);
  restore_adjoints(d, captured, kept);
  bool *is_live = NEW_ARRAY(d->job, bool, turn.value_count);
  ir_mark_live(d->job, &turn, is_live, NEW_ARRAY(d->job, bool, turn.node_count));
  for (int i = 0; i < record.count; i++)
    plan->has_segments |= plan->entries.items[i].is_read = is_live[record.items[i]->id];
}

static const tape_plan *plan_of(reverser *d, const ir_node *loop) {
  if (d->plans[loop->id]) return d->plans[loop->id];
  tape_plan *plan = d->plans[loop->id] = NEW(d->job, tape_plan);
  bool was_replay = d->is_replay;
  d->is_replay = true;
  ir_values carried = ir_carried(loop);
  for (int i = 0; i < carried.count; i++) PUSH(d->job, plan->entries, entry_for(carried.items[i], loop->regions[0]));
  const ir_region *trial = open_trial(d, loop);
  ir_values saved = sweep_forward(d, loop->regions[0], saved_in_turn, NULL);
  ir_close(d->b, IR_NONE);
  for (int i = 0; i < saved.count; i++) PUSH(d->job, plan->entries, entry_for(saved.items[i], trial));
  plan->state_count = carried.count;
  plan->saved_count = saved.count;
  find_reads(d, loop, plan, saved);
  for (int i = 0; i < saved.count; i++)
    for (int axes = __builtin_popcount(plan->entries.items[carried.count + i].ragged); axes > 0; axes--)
      PUSH(d->job, plan->entries, ((tape_entry){.type = IR_I64}));
  int64_t turns = loop->op == IR_FOR ? ir_trip_count(ir_bounds(loop)) : -1;
  // Running turns again would need the patched arrays of the loop around this one, as they were.
  plan->has_segments &= (turns < 0 || turns > FEW_TURNS) && !reads_patched(d, loop);
  d->is_replay = was_replay;
  return plan;
}

static void carry_state(reverser *d, const ir_node *node, ir_loop *loop, ir_values state) {
  ir_values carried = ir_carried(node);
  for (int i = 0; i < carried.count; i++) {
    ir_value *param = ir_carry_sized(d->b, loop, state.items[i], shape_of(d, carried.items[i]));
    param->variable = carried.items[i]->variable;
    ir_bind(d->r, carried.items[i], param);
  }
}

static ir_loop *begin_turns(reverser *d, const ir_node *node, ir_value *from, ir_value *to, ir_values state) {
  ir_loop *loop = ir_begin_for(d->b, from, to, ir_int(d->b, 1));
  loop->flags = node->attr.flags & IR_LIBRARY;
  if (node->op == IR_FOR) loop->index->name = node->regions[0]->params.items[0]->name;
  carry_state(d, node, loop, state);
  bind_turn(d, node, loop->index);
  return loop;
}

static ir_values run_plainly(reverser *d, const ir_node *node, ir_value *from, ir_value *to, ir_values state) {
  ir_loop *loop = begin_turns(d, node, from, to, state);
  ir_visit_nodes(d->r, node->regions[0]);
  return ir_end_loop(d->b, loop, ir_bool(d->b, true), ir_get_all(d->r, ir_nexts(node)));
}

// Runs the open turn, and gives its record but for the state.
static ir_values run_turn(reverser *d, const ir_node *node, const tape_plan *plan) {
  const ir_region *body = d->b->region;
  ir_values record = sweep_forward(d, node->regions[0], saved_in_turn, NULL);
  for (int i = 0; i < plan->saved_count; i++) {
    const ir_value *value = record.items[i];
    unsigned ragged = plan->entries.items[plan->state_count + i].ragged;
    if (entry_for(value, body).ragged & ~ragged)
      job_fail(d->job, FAILURE_INTERNAL, node->at, "internal error: a saved array's size varies unexpectedly");
    for (int axis = 0; axis < value->rank; axis++)
      if (ragged >> axis & 1) PUSH(d->job, record, value->sizes[axis]);
  }
  return record;
}

static ir_value *written(ir_builder *b, ir_value *tape, ir_value *place, ir_value *value) {
  if (value->rank > MOST_SAVED_AXES) value = ir_reshape(b, value, IR_VALUES(ir_product(b, ir_sizes(value))));
  return ir_put_block(b, tape, IR_VALUES(place), value);
}

static ir_value *read_back(ir_builder *b, ir_value *tape, ir_value *place, ir_values sizes) {
  if (sizes.count <= MOST_SAVED_AXES) return block_of(b, tape, IR_VALUES(place), sizes);
  return ir_reshape(b, block_of(b, tape, IR_VALUES(place), IR_VALUES(ir_product(b, sizes))), sizes);
}

// Gives the state, and then the tapes.
static ir_values run_recording(reverser *d, const ir_node *node, ir_value *from, ir_value *to, ir_values state,
                               ir_values tapes) {
  ir_builder *b = d->b;
  const tape_plan *plan = plan_of(d, node);
  ir_loop *loop = begin_turns(d, node, from, to, state);
  ir_value *place = ir_binary(b, IR_SUB, loop->index, from);
  ir_values filled = ir_list(d->job, tapes.count);
  for (int i = 0; i < tapes.count; i++)
    PUSH(d->job, filled, ir_carry_sized(b, loop, tapes.items[i], ir_sizes(tapes.items[i])));
  // The state goes first, so that the turn may still change it in place.
  for (int i = 0; i < state.count; i++) filled.items[i] = written(b, filled.items[i], place, loop->carried.items[i]);
  ir_values record = run_turn(d, node, plan);
  for (int i = state.count; i < filled.count; i++)
    filled.items[i] = written(b, filled.items[i], place, record.items[i - state.count]);
  return ir_end_loop(b, loop, ir_bool(b, true), ir_join(d->job, ir_get_all(d->r, ir_nexts(node)), filled));
}

typedef struct survey {
  ir_value *turns;
  ir_values *bounds; // by entry: the greatest sizes
  ir_values results; // of a loop that may end early
} survey;

static ir_value *counted_turns(ir_builder *b, ir_values bounds) {
  ir_value *from = bounds.items[0], *to = bounds.items[1], *zero = ir_int(b, 0);
  ir_value *span = ir_binary(b, IR_SUB, ir_cast(b, IR_I64, to), ir_cast(b, IR_I64, from));
  ir_value *turns = ir_binary(b, IR_CDIV, span, ir_cast(b, IR_I64, bounds.items[2]));
  if (from->type == IR_I64 && ir_is_const(from) && ir_const_word(from).u <= INT32_MAX)
    return ir_binary(b, IR_MAX, turns, zero);
  return ir_select(b, ir_binary(b, IR_LT, from, to), turns, zero);
}

// Runs the loop as it is, to count its turns and find its greatest sizes. Of a counted loop, little of that is live.
static survey take_survey(reverser *d, const ir_node *node, const tape_plan *plan) {
  ir_builder *b = d->b;
  ir_values bounds = ir_get_all(d->r, ir_bounds(node)), greatest = {0};
  survey found = {.bounds = NEW_ARRAY(d->job, ir_values, plan->entries.count)};
  bool saves_arrays = false;
  for (int i = 0; i < plan->saved_count; i++) saves_arrays |= plan->entries.items[plan->state_count + i].rank > 0;
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags & IR_LIBRARY);
  if (loop->index) ir_bind(d->r, node->regions[0]->params.items[0], loop->index);
  carry_state(d, node, loop, ir_get_all(d->r, ir_starts(node)));
  ir_values record = ir_join(d->job, loop->carried, saves_arrays ? run_turn(d, node, plan) : IR_NONE);
  if (!saves_arrays) ir_visit_nodes(d->r, node->regions[0]);
  ir_values nexts = ir_get_all(d->r, ir_nexts(node));
  PUSH(d->job, nexts, ir_binary(b, IR_ADD, ir_carry(b, loop, ir_int(b, 0)), ir_int(b, 1)));
  for (int i = 0; i < record.count; i++)
    for (int axis = 0; axis < record.items[i]->rank; axis++)
      if (plan->entries.items[i].ragged >> axis & 1)
        PUSH(d->job, nexts, ir_binary(b, IR_MAX, ir_carry(b, loop, ir_int(b, 0)), record.items[i]->sizes[axis]));
  found.results = ir_end_loop(b, loop, ir_get(d->r, node->regions[0]->yields.items[0]), nexts);
  found.turns = runs_all_turns(node) ? counted_turns(b, bounds) : found.results.items[plan->state_count];
  greatest = ir_rest(found.results, plan->state_count + 1);
  for (int i = 0, next = 0; i < record.count; i++)
    for (int axis = 0; axis < record.items[i]->rank; axis++) {
      ir_value *size = record.items[i]->sizes[axis];
      // What a turn would check of a size need not hold if there is no turn.
      if (i >= plan->state_count && !(plan->entries.items[i].ragged >> axis & 1))
        size = ir_binary(b, IR_MAX, size, ir_int(b, 0));
      PUSH(d->job, found.bounds[i], plan->entries.items[i].ragged >> axis & 1 ? greatest.items[next++] : size);
    }
  return found;
}

static ir_value *free_bytes(reverser *d, const ir_node *loop) {
  ir_builder *b = d->b;
  ir_value *bytes = ir_int(b, FREE_TAPE);
  for (const ir_node *outer = loop->parent->owner; outer; outer = outer->parent->owner)
    for (int axis = 0; ir_is_parallel(outer->op) && axis < outer->attr.rank; axis++)
      bytes = ir_binary(b, IR_DIV, bytes, ir_get(d->r, ir_arg(outer, axis)));
  return ir_binary(b, IR_MAX, bytes, ir_int(b, FREE_THREAD_TAPE));
}

// Such an array is left out of the snapshots.
static bool is_only_written(const reverser *d, const ir_value *state) {
  use_list list = d->uses->of[state->id];
  const ir_node *user = list.count == 1 ? list.items[0].node : NULL;
  return user && (user->op == IR_PUT || user->op == IR_UPDATE) && d->patched[state->id] &&
         d->uses->of[ir_result(user, 0)->id].count == 1;
}

// For a state of S bytes and records of R, the tape and the snapshots of T turns are least with sqrt(T S / R) turns in
// each.
static ir_value *segment_length(reverser *d, const ir_node *node, const tape_plan *plan, const survey *s) {
  ir_builder *b = d->b;
  ir_value *state = ir_int(b, 0), *record = ir_int(b, 1);
  for (int i = 0; i < plan->entries.count; i++) {
    ir_value *bytes =
        ir_binary(b, IR_MUL, ir_product(b, s->bounds[i]), ir_int(b, ir_type_size(plan->entries.items[i].type)));
    if (i < plan->state_count && !is_only_written(d, ir_carried(node).items[i]))
      state = ir_binary(b, IR_ADD, state, bytes);
    if (plan->entries.items[i].is_read) record = ir_binary(b, IR_ADD, record, bytes);
  }
  ir_value *ratio = ir_binary(b, IR_DIV, ir_cast(b, IR_F32, state), ir_cast(b, IR_F32, record));
  ir_value *root = ir_cast(b, IR_I64, ir_unary(b, IR_SQRT, ir_binary(b, IR_MUL, ratio, ir_cast(b, IR_F32, s->turns))));
  ir_value *free = ir_binary(b, IR_DIV, free_bytes(d, node), record);
  ir_value *length = ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, root, free), s->turns);
  return ir_binary(b, IR_MAX, length, ir_int(b, 1));
}

ir_value *segment_count(ir_builder *b, const recording *r) { return ir_binary(b, IR_CDIV, r->turns, r->length); }

ir_value *segment_start(ir_builder *b, const recording *r, ir_value *segment) {
  ir_value *later = ir_binary(b, IR_MUL, ir_binary(b, IR_SUB, segment_count(b, r), segment), r->length);
  return ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, r->turns, later), ir_int(b, 0));
}

static ir_values empty_tapes(ir_builder *b, const tape_plan *plan, const survey *s, int count, ir_value *length) {
  ir_values tapes = ir_list(b->job, count);
  for (int i = 0; i < count; i++) {
    ir_values sizes = s->bounds[i].count > MOST_SAVED_AXES ? IR_VALUES(ir_product(b, s->bounds[i])) : s->bounds[i];
    PUSH(b->job, tapes, ir_empty(b, plan->entries.items[i].type, ir_join(b->job, IR_VALUES(length), sizes)));
  }
  return tapes;
}

// Runs all segments but the last. Gives the state, and then the snapshots.
static ir_values run_segments(reverser *d, const ir_node *node, const recording *r, const survey *s, ir_values state) {
  ir_builder *b = d->b;
  ir_value *one = ir_int(b, 1),
           *count = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, segment_count(b, r), one), ir_int(b, 0));
  ir_values snapshots = empty_tapes(b, plan_of(d, node), s, state.count, count);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), count, one);
  carry_state(d, node, loop, state);
  for (int i = 0; i < state.count; i++) {
    ir_value *all = ir_carry_sized(b, loop, snapshots.items[i], ir_sizes(snapshots.items[i]));
    snapshots.items[i] = written(b, all, loop->index, loop->carried.items[i]);
  }
  ir_value *from = segment_start(b, r, loop->index), *to = segment_start(b, r, ir_binary(b, IR_ADD, loop->index, one));
  return ir_end_loop(b, loop, ir_bool(b, true),
                     ir_join(d->job, run_plainly(d, node, from, to, loop->carried), snapshots));
}

void forward_loop(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  const tape_plan *plan = plan_of(d, node);
  // The effects are those of the run that gives the results.
  bool was_replay = d->is_replay;
  d->is_replay = was_replay || runs_all_turns(node);
  survey s = take_survey(d, node, plan);
  d->is_replay = was_replay || !runs_all_turns(node);
  recording r = {s.turns, plan->has_segments ? segment_length(d, node, plan, &s) : s.turns, IR_NONE, IR_NONE};
  ir_values state = ir_get_all(d->r, ir_starts(node));
  ir_value *start = ir_int(b, 0);
  if (plan->has_segments) {
    state = run_segments(d, node, &r, &s, state);
    r.snapshots = ir_rest(state, plan->state_count);
    start = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, r.turns, r.length), start);
  }
  ir_values tapes = empty_tapes(b, plan, &s, plan->entries.count, r.length);
  state = run_recording(d, node, start, r.turns, ir_slice(state, 0, plan->state_count), tapes);
  d->is_replay = was_replay;
  ir_bind_all(d->r, node->results, runs_all_turns(node) ? state : s.results);
  d->residuals[node->id] =
      ir_join(d->job, ir_join(d->job, IR_VALUES(r.turns, r.length), ir_rest(state, plan->state_count)), r.snapshots);
}

recording recording_of(reverser *d, const ir_node *loop) {
  ir_values residuals = d->residuals[loop->id];
  int end = 2 + d->plans[loop->id]->entries.count;
  return (recording){residuals.items[0], residuals.items[1], ir_slice(residuals, 2, end), ir_rest(residuals, end)};
}

static bool has_inner_loop(const ir_node *node) { return is_parallel(node) && ir_contains(node->regions[0], is_loop); }

static ir_values restore_state(reverser *d, const ir_node *loop, ir_values tapes, ir_value *place) {
  ir_values carried = ir_carried(loop);
  for (int i = 0; i < carried.count; i++)
    ir_bind(d->r, carried.items[i], read_back(d->b, tapes.items[i], place, shape_of(d, carried.items[i])));
  return ir_get_all(d->r, carried);
}

ir_values record_again(reverser *d, const ir_node *loop, const recording *r, ir_value *segment) {
  ir_builder *b = d->b;
  ir_values state = restore_state(d, loop, r->snapshots, segment);
  ir_value *to = segment_start(b, r, ir_binary(b, IR_ADD, segment, ir_int(b, 1)));
  return ir_rest(run_recording(d, loop, segment_start(b, r, segment), to, state, r->tapes), state.count);
}

void replay_turn(reverser *d, const ir_node *loop, ir_values tapes, ir_value *turn, ir_value *place) {
  const tape_plan *plan = d->plans[loop->id];
  bind_turn(d, loop, turn);
  ir_values state = restore_state(d, loop, tapes, place);
  // Beside sums over all of it a copy is cheap, and it has the shape that their schedules expect.
  for (int i = 0; i < state.count && !runs_on_device(loop->parent) && ir_contains(loop->regions[0], has_inner_loop);
       i++)
    if (ir_is(state.items[i], IR_TABULATE)) state.items[i]->node->attr.flags |= IR_SEPARATE;
  ir_values saved = {0};
  for (int i = plan->state_count, next = i + plan->saved_count; saved.count < plan->saved_count; i++) {
    ir_values sizes = {0};
    for (int axis = 0; axis < plan->entries.items[i].rank; axis++) {
      bool varies = plan->entries.items[i].ragged >> axis & 1;
      PUSH(d->job, sizes,
           varies ? ir_index(d->b, tapes.items[next++], IR_VALUES(place)) : tapes.items[i]->sizes[1 + axis]);
    }
    PUSH(d->job, saved, read_back(d->b, tapes.items[i], place, sizes));
  }
  sweep_forward(d, loop->regions[0], saved_in_turn, &saved);
}
