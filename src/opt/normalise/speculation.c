// Many recurrences forget how they began: a filter, a discounted sum, a queue, a state machine. A GPU cuts a long one
// into chunks, and runs each from a guess, and then again from where the chunk before it has ended. Once each starts on
// the very bits on which that one ends, all have the plain loop's values. One thread goes through any that still do
// not. The loop then reads its state from a record, so that it can be raised.
//
//   for i in 1..n { x[i] = a[i] * x[i - 1] + b[i]; }
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"
#include "opt/normalise/recurrences.h"

enum { LEAST_TURNS = 1 << 15, LEAST_CHUNK = 512, MOST_CHUNKS = 1 << 14, ROUNDS = 12, MOST_STATE = 8 };

typedef struct speculation {
  const ir_node *loop;
  ir_values state; // the results that are guessed
  // While it is being built:
  ir_value *trips, *length, *chunks;
} speculation;

// A guess may read it as it starts, and the loop need not wait for it.
static bool is_plain_array(const survey *all, const ir_node *loop, int member, bool is_needed) {
  web w = find_web(all, loop, member);
  for (const access *read = w.reads.items; read != END_OF(w.reads) && is_needed; read++)
    if (read->array != w.versions.items[0]) return false;
  return !w.fault && (!has_flow_dependence(all->dependences, &w, loop, &(access){0}) ||
                      (!is_needed && accumulating_operator(all, &w) != IR_OP_COUNT));
}

// As in `s += gain * (x - s)`, which only looks like a total.
static bool feeds_back(const survey *all, const ir_node *loop, int member) {
  const ir_value *next = ir_nexts(loop).items[member];
  bool both = ir_is(next, IR_ADD) || ir_is(next, IR_SUB);
  for (int i = 0; i < 2 && both; i++) both = taint_in(all, loop, ir_arg(next->node, i)) >> member & 1;
  return both;
}

// Totals, extremes and the floats whose order matters never do.
static bool may_forget(const recurrence *one) {
  return one->objection ? strcmp(one->objection, NEEDS_LAST_TURN) == 0 : one->kind == RECURRENCE_LATEST;
}

static bool find_state(const survey *all, speculation *s) {
  const ir_node *loop = s->loop;
  const recurrence *scalars = find_recurrences(all, loop);
  taint needed = 0;
  for (int i = 0; i < loop->results.count; i++)
    needed |= (taint)(scalars[i].objection || feeds_back(all, loop, i)) << i;
  for (taint before = 0; before != needed;) {
    before = needed;
    for (int i = 0; i < loop->results.count; i++)
      if (needed >> i & 1 && !ir_result(loop, i)->rank) needed |= taint_in(all, loop, ir_nexts(loop).items[i]);
  }
  for (int i = 0; i < loop->results.count; i++) {
    bool is_needed = needed >> i & 1;
    if (ir_result(loop, i)->rank ? !is_plain_array(all, loop, i, is_needed)
                                 : is_needed && !may_forget(&scalars[i]) && !feeds_back(all, loop, i))
      return false;
    if (is_needed && !ir_result(loop, i)->rank) PUSH(all->job, s->state, ir_result(loop, i));
  }
  return s->state.count && s->state.count <= MOST_STATE;
}

static bool is_read(const ir_node *node) { return node->op == IR_INDEX; }

static void *plan(survey *all, const ir_node *loop) {
  speculation s = {.loop = loop};
  if (!is_open(loop) || !ir_contains(loop->regions[0], is_read) || ir_contains(loop->regions[0], needs_checks) ||
      ir_contains(loop->regions[0], keeps_its_order) || !find_state(all, &s) || !is_long_alone(all, loop))
    return NULL;
  ir_builder *b = all->forecast->b;
  estimator about = forecast_for(all, loop);
  bool pays = loop->attr.flags & IR_BATCHED ||
              presumably(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, LEAST_TURNS), estimate_turns(&about, loop)));
  return pays ? KEEP(all, s) : NULL;
}

// A wrong guess may lead anywhere, but for a read that every turn makes at a place that no state or CHECK has a say in.
static bool copy_for_guess(ir_rewriter *r, const ir_node *node) {
  const ir_node *loop = ((const speculation *)((const survey *)r->data)->active)->loop;
  bool is_sure = is_read(node) && node->parent == loop->regions[0] && !ir_contains(loop->regions[0], is_check);
  for (int i = 1; is_sure && i < node->args.count; i++) is_sure = is_index_arithmetic(ir_arg(node, i), loop);
  return !is_sure && copy_safely(r, node);
}

// Takes the state through a chunk. Gives it, and then the `records`, if any, with the state before each turn.
static ir_values run_chunk(ir_rewriter *r, const speculation *s, ir_value *chunk, ir_values state, ir_values records) {
  ir_builder *b = r->b;
  const ir_node *old = s->loop;
  ir_value *from = ir_binary(b, IR_MUL, chunk, s->length),
           *to = ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, from, s->length), s->trips);
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(from, to, ir_int(b, 1)), IR_LIBRARY);
  ir_values carried = carry_all(b, loop, ir_join(b->job, state, records)), nexts = {0};
  ir_bind_all(r, ir_carried(old), ir_get_all(r, ir_starts(old)));
  for (int i = 0; i < state.count; i++) ir_bind(r, ir_carried(old).items[s->state.items[i]->index], carried.items[i]);
  ir_values yields = ir_inline(r, old->regions[0], IR_VALUES(index_at_turn(r, old, loop->index)));
  for (int i = 0; i < state.count; i++) PUSH(b->job, nexts, yields.items[1 + s->state.items[i]->index]);
  for (int i = 0; i < records.count; i++)
    PUSH(b->job, nexts, ir_update(b, carried.items[state.count + i], IR_VALUES(loop->index), carried.items[i]));
  return ir_end_loop(b, loop, ir_bool(b, true), nexts);
}

// For each member of the state, an array of what each chunk has last started on, and one of what it has then ended on.
typedef struct guesses {
  ir_values starts, ends;
} guesses;

static guesses guesses_in(ir_values arrays) {
  return (guesses){ir_slice(arrays, 0, arrays.count / 2), ir_rest(arrays, arrays.count / 2)};
}

static ir_value *has_started_on(ir_builder *b, guesses g, ir_value *chunk, ir_values state) {
  ir_value *all = ir_bool(b, true);
  for (int i = 0; i < state.count; i++) {
    ir_value *own = ir_index(b, g.starts.items[i], IR_VALUES(chunk));
    all = ir_binary(b, IR_AND, all, ir_binary(b, IR_EQ, ir_word_bits(b, own), ir_word_bits(b, state.items[i])));
  }
  return all;
}

static ir_values end_before(ir_builder *b, guesses g, ir_value *chunk, ir_values first) {
  ir_value *has_earlier = ir_binary(b, IR_LT, ir_int(b, 0), chunk);
  ir_open_branch(b);
  return end_branch(b, has_earlier, ir_index_each(b, g.ends, IR_VALUES(ir_binary(b, IR_SUB, chunk, ir_int(b, 1)))),
                    first);
}

// The state after the chunk. It is only run if its end is not `known`.
static ir_values end_of(ir_rewriter *r, const speculation *s, guesses g, ir_value *chunk, ir_values state,
                        ir_value *known) {
  ir_builder *b = r->b;
  ir_values ends = ir_index_each(b, g.ends, IR_VALUES(chunk));
  ir_value *runs = ir_unary(b, IR_NOT, known);
  ir_open_branch(b);
  return end_branch(b, runs, run_chunk(r, s, chunk, state, IR_NONE), ends);
}

static guesses guess_in_rounds(ir_rewriter *r, const speculation *s, ir_values first) {
  ir_builder *b = r->b;
  ir_open_indexed(b, 1);
  ir_values arrays =
      ir_parallel(b, IR_TABULATE, IR_VALUES(s->chunks), IR_NONE, ir_close(b, ir_join(b->job, first, first)), NULL, 0);
  ir_loop *rounds = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), ir_int(b, ROUNDS), ir_int(b, 1)), IR_LIBRARY | IR_VARIANT);
  guesses g = guesses_in(carry_all(b, rounds, arrays));
  ir_value *chunk = ir_open_indexed(b, 1)->params.items[0];
  ir_values state = end_before(b, g, chunk, first);
  ir_value *known =
      ir_binary(b, IR_AND, ir_binary(b, IR_LT, ir_int(b, 0), rounds->index), has_started_on(b, g, chunk, state));
  ir_region *body = ir_close(b, ir_join(b->job, state, end_of(r, s, g, chunk, state, known)));
  arrays = ir_parallel(b, IR_TABULATE, IR_VALUES(s->chunks), IR_NONE, body, NULL, IR_SEPARATE | IR_REARRANGED);
  return guesses_in(ir_end_loop(b, rounds, ir_bool(b, true), arrays));
}

// The chunks' true starts, by one thread from the first that is wrong. The host need not know which that is.
static ir_values put_right(ir_rewriter *r, const speculation *s, guesses g, ir_values first) {
  ir_builder *b = r->b;
  ir_value *one = ir_int(b, 1), *last = ir_binary(b, IR_SUB, s->chunks, one),
           *chunk = ir_open_indexed(b, 1)->params.items[0];
  ir_value *is_right = has_started_on(b, g, chunk, end_before(b, g, chunk, first));
  ir_value *wrong = reduce_by(b, IR_MIN, IR_VALUES(s->chunks), ir_select(b, is_right, last, chunk), 0);
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), s->chunks, one), IR_LIBRARY);
  ir_values carried = carry_all(b, loop, ir_join(b->job, first, g.starts));
  // Kernels run on after an error, so a place must not rely on what an earlier one has found.
  chunk = ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, wrong, loop->index), last), ir_int(b, 0));
  ir_value *begins = ir_binary(b, IR_EQ, loop->index, ir_int(b, 0));
  ir_open_branch(b);
  ir_values state = end_branch(b, begins, end_before(b, g, chunk, first), ir_slice(carried, 0, first.count));
  g.starts = ir_rest(carried, first.count);
  ir_values nexts = end_of(r, s, g, chunk, state, has_started_on(b, g, chunk, state));
  for (int i = 0; i < first.count; i++)
    PUSH(b->job, nexts, ir_update(b, g.starts.items[i], IR_VALUES(chunk), state.items[i]));
  return ir_rest(ir_end_loop(b, loop, ir_binary(b, IR_LT, chunk, last), nexts), first.count);
}

static ir_values record_states(ir_rewriter *r, const speculation *s, ir_values starts) {
  ir_builder *b = r->b;
  ir_values records = {0};
  for (int i = 0; i < starts.count; i++) PUSH(b->job, records, ir_empty(b, starts.items[i]->type, IR_VALUES(s->trips)));
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), s->chunks, ir_int(b, 1)), IR_INDEPENDENT | IR_LIBRARY);
  records = carry_all(b, loop, records);
  ir_values lasts = run_chunk(r, s, loop->index, ir_index_each(b, starts, IR_VALUES(loop->index)), records);
  return ir_end_loop(b, loop, ir_bool(b, true), ir_rest(lasts, starts.count));
}

static void speculate(ir_rewriter *r, speculation *s) {
  ir_builder *b = r->b;
  const ir_node *node = s->loop;
  s->length = ir_binary(b, IR_MAX, ir_binary(b, IR_CDIV, s->trips, ir_int(b, MOST_CHUNKS)), ir_int(b, LEAST_CHUNK));
  s->chunks = ir_binary(b, IR_MAX, ir_binary(b, IR_CDIV, s->trips, s->length), ir_int(b, 1));
  ir_values first = {0};
  for (int i = 0; i < s->state.count; i++)
    PUSH(b->job, first, ir_get(r, ir_starts(node).items[s->state.items[i]->index]));
  ((survey *)r->data)->active = s;
  r->hook = copy_for_guess;
  ir_values records = record_states(r, s, put_right(r, s, guess_in_rounds(r, s, first), first));
  r->hook = NULL;
  // It still carries the state, for its last value and to keep the CHECKs.
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), s->trips, ir_int(b, 1)), IR_BATCHED);
  carry_members(r, node, loop, NULL);
  for (int i = 0; i < records.count; i++)
    ir_bind(r, ir_carried(node).items[s->state.items[i]->index], ir_index(b, records.items[i], IR_VALUES(loop->index)));
  ir_values yields = ir_inline(r, node->regions[0], IR_VALUES(index_at_turn(r, node, loop->index)));
  ir_bind_all(r, node->results, ir_end_loop(b, loop, ir_bool(b, true), ir_rest(yields, 1)));
}

static bool speculate_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  speculation *s = plan_of(r, node);
  if (!s) return false;
  ir_builder *b = r->b;
  s->trips = trip_count(b, ir_get_all(r, ir_bounds(node)), has_tame_bounds(all->dependences, node));
  bool is_stretch = node->attr.flags & IR_BATCHED, asks = !is_stretch && !b->oracle;
  ir_value *pays = ir_binary(b, IR_LE, ir_int(b, LEAST_TURNS), s->trips);
  if (asks) ir_open_branch(b);
  if (is_stretch || surely(b, ir_binary(b, IR_LE, s->trips, ir_int(b, LONGEST_STRETCH))))
    speculate(r, s);
  else
    cut_into_stretches(r, node, s->trips);
  if (asks) end_version(r, node, pays);
  r->hook = speculate_node;
  return true;
}

const ir_function *speculate_recurrences(survey *all) {
  return all->optimiser->target->gpu ? change_loops(all, OUTERMOST_ON_HOST, plan, speculate_node) : NULL;
}
