// Summarises a loop by one unknown turn, on unknown states. What that turn adds to a value becomes a sum over the
// turns. A state that others depend on, such as a carry, a pointer or a tile that was fetched ahead, is solved for as a
// formula of the turn's number, and the turn is run again on that.
#include "check/all_sizes/summary_loop.h"
#include "ir/build.h"

enum { MOST_REHEARSALS = 3, MOST_STAGES = 4, MOST_APART = 8 };

typedef struct turns {
  const loop *loop;
  any_turn turn;
  int stages;  // of the loop's turns in the unknown one
  bool *stays; // by carried value
  LIST(cells *) shared;
  slots all;
  LIST(array_slot) arrays;
} turns;

static bool follows_turn(const loop *l, const ir_value *value, int depth) {
  if (!value->node) return value->region == l->body;
  for (int i = 0; i < value->node->args.count && depth && ir_is_scalar_op(value->node->op); i++)
    if (follows_turn(l, ir_arg(value->node, i), depth - 1)) return true;
  return false;
}

// The number of buffers that the region takes in turn, as in `tile[step % 2]`.
static int count_stages(const loop *l, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool takes_rest = node->op == IR_REM || node->op == IR_MOD || node->op == IR_AND;
    if (takes_rest && ir_arg(node, 0)->type == IR_I64 && ir_is_const(ir_arg(node, 1))) {
      uint64_t stages = ir_const_word(ir_arg(node, 1)).u + (node->op == IR_AND);
      if (stages > 1 && stages <= MOST_STAGES && follows_turn(l, ir_arg(node, 0), MOST_STAGES)) return (int)stages;
    }
    for (int i = 0; i < 2 && node->regions[i]; i++) {
      int stages = count_stages(l, node->regions[i]);
      if (stages > 1) return stages;
    }
  }
  return 1;
}

// Whether two turns give a carried value back, as `now = 1 - now` does.
static bool toggles(const loop *l, int carried) {
  const ir_value *state = ir_carried(l->node).items[carried];
  const ir_node *next = ir_nexts(l->node).items[carried]->node;
  if (!next || ir_is_float(state->type)) return false;
  if (next->op == IR_NOT) return ir_arg(next, 0) == state;
  int side = next->op == IR_SUB || next->op == IR_XOR ? ir_find(next->args, state) : -1;
  return side >= (next->op == IR_SUB) && ir_is_const(ir_arg(next, !side));
}

static void find_shared(turns *t, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool writes = node->op == IR_STORE || node->op == IR_ATOMIC;
    cells *memory = writes ? t->loop->team.frames[0][ir_arg(node, 0)->id].cells : NULL;
    for (int i = 0; i < t->shared.count && memory; i++) memory = t->shared.items[i] == memory ? NULL : memory;
    if (memory) PUSH(t->turn.summariser->pool->job, t->shared, memory);
    for (int i = 0; i < 2 && node->regions[i]; i++) find_shared(t, node->regions[i]);
  }
}

// Where each slot's value lies. An array in `shapes` that has another shape by now becomes unknown.
typedef LIST(term **) places;
static places find_places(turns *t, const meaning *shapes, slots *made) {
  summariser *s = t->turn.summariser;
  ir_values results = t->loop->node->results;
  places all = {0};
  for (int thread = 0; thread < t->loop->team.count; thread++) {
    for (int i = 0; i < results.count; i++) {
      meaning *value = &t->loop->team.frames[thread][results.items[i]->id];
      const cells *shape = shapes[thread * results.count + i].cells;
      int rank = results.items[i]->rank;
      if (t->stays[i]) continue;
      if (!rank) PUSH(s->pool->job, all, &value->formula);
      if (rank && !shape) *value = (meaning){.formula = summary_opaque(s, results.items[i]->type, rank)};
      if (!shape) continue;
      bool is_kept = value->cells && same_shape(value->cells, shape, rank);
      *value = (meaning){.cells = cells_copy(s, is_kept ? value->cells : shape)};
      for (int k = 0; k < shape->count; k++) {
        if (!is_kept) value->cells->items[k] = summary_opaque(s, results.items[i]->type, 0);
        PUSH(s->pool->job, all, &value->cells->items[k]);
      }
    }
    while (made && made->count < all.count)
      PUSH(s->pool->job, *made, ((slot){*all.items[made->count], .thread = thread}));
  }
  for (int i = 0; i < t->shared.count; i++)
    for (int k = 0; k < t->shared.items[i]->count; k++) PUSH(s->pool->job, all, &t->shared.items[i]->items[k]);
  while (made && made->count < all.count) PUSH(s->pool->job, *made, ((slot){*all.items[made->count], .thread = -1}));
  return all;
}

// The number of one of the loop's own turns.
static term *stage_of(const turns *t, term *number, int stage) {
  term_pool *p = t->turn.summariser->pool;
  return term_binary(p, IR_ADD, term_binary(p, IR_MUL, number, term_int(p, t->stages)), term_int(p, stage));
}

static void restore_results(const turns *t, const meaning *starts) {
  ir_values results = t->loop->node->results;
  for (int thread = 0; thread < t->loop->team.count; thread++)
    for (int i = 0; i < results.count; i++)
      t->loop->team.frames[thread][results.items[i]->id] = starts[thread * results.count + i];
}

static meaning *result_of(const turns *t, const array_slot *a) {
  return &t->loop->team.frames[0][ir_result(t->loop->node, a->carried)->id];
}

static void find_arrays(turns *t, const meaning *starts) {
  summariser *s = t->turn.summariser;
  for (int i = 0; i < t->loop->node->results.count && !s->in_kernel; i++) {
    const ir_value *result = ir_result(t->loop->node, i);
    if (!result->rank || t->stays[i] || starts[i].cells) continue;
    term *state = term_variable(s->pool, result->type, LEVEL_HOST, TERM_HAS_OPAQUE);
    state = term_at_all(s->pool, state, s->pool->places, result->rank);
    PUSH(s->pool->job, t->arrays, ((array_slot){i, result->rank, starts[i].formula, .state = state}));
  }
}

static void run_unknown_turn(turns *t, const meaning *starts) {
  summariser *s = t->turn.summariser;
  term_pool *p = s->pool;
  restore_results(t, starts);
  places at = find_places(t, starts, NULL);
  for (int i = 0; i < at.count; i++) {
    slot *value = &t->all.items[i];
    *at.items[i] = value->state =
        value->known ? value->known : term_variable(p, value->start->type, LEVEL_HOST, TERM_HAS_OPAQUE);
  }
  for (const array_slot *a = t->arrays.items; a != END_OF(t->arrays); a++)
    *result_of(t, a) = (meaning){.formula = a->state};
  conditions outer = summary_enter(s, t->turn.runs);
  s->guard = p->yes;
  PUSH(p->job, s->open, t->turn.number);
  s->open_loops++;
  for (int stage = 0; stage < t->stages; stage++) {
    term *number = stage_of(t, t->turn.number, stage);
    run_turn_if(t->loop, stage ? turn_runs(t->loop, number) : p->yes, number);
  }
  s->open_loops--;
  s->open.count--;
  summary_leave(s, outer);
  for (array_slot *a = t->arrays.items; a != END_OF(t->arrays); a++)
    a->next = read_meaning(s, *result_of(t, a), p->places, a->rank);
  at = find_places(t, starts, NULL);
  for (int i = 0; i < at.count; i++) t->all.items[i].next = *at.items[i];
}

term *contribution(summariser *s, const slot *value, ir_op *op) {
  for (int i = 0; i < (s->keeps_extremes ? SUM_KINDS : 1); i++) {
    *op = sum_kinds[i];
    term *more =
        i ? further_operand(s->pool, *op, value->next, value->state) : increment(s->pool, value->next, value->state);
    if (more) return more;
  }
  return NULL;
}

static term *in_turn(const any_turn *turn, term *t, term *number) {
  return term_replace(turn->summariser->pool, t, turn->number, number);
}

// A shared cell changes only if the loop is reached at all.
static term *last_value(const any_turn *turn, const slot *value) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  if (value->next == value->state) return value->start;
  ir_op op = IR_ADD;
  term *more = contribution(s, value, &op), *runs = value->thread < 0 ? term_and(p, s->guard, turn->runs) : turn->runs;
  if (!more || more->flags & TERM_HAS_OPAQUE) return summary_opaque(s, value->start->type, 0);
  return term_binary(p, op, value->start, sum_over(s->sums, op, turn->number, runs, more));
}

// The state is what the turn before has left. That mostly has the form of the start too.
static void solve_overwritten(const any_turn *turn, slot *value) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  term *next = value->next, *goes_on = term_and(p, s->path, term_and(p, turn->runs, turn->next_runs));
  while (next->op == IR_SELECT && next->flags & TERM_HAS_OPAQUE) {
    int side = !!(next->args[1]->flags & TERM_HAS_OPAQUE);
    if (!sums_imply(s->sums, goes_on, side ? term_not(p, next->args[0]) : next->args[0])) return;
    next = next->args[1 + side];
  }
  if (next->flags & TERM_HAS_OPAQUE) return;
  term *zero = term_int(p, 0), *before = in_turn(turn, next, term_binary(p, IR_SUB, turn->number, term_int(p, 1)));
  term *first = in_turn(turn, before, zero);
  bool is_alike = is_exact_type(p, first->type) &&
                  !((first->flags | value->start->flags) & (TERM_INFINITE | TERM_WILD | TERM_HAS_PARTIAL)) &&
                  sums_equal(s->sums, (sum_premises){s->path, s->path, NULL}, first, value->start);
  value->known = is_alike ? before : term_select(p, term_equal(p, turn->number, zero), value->start, before);
  if (next != value->next) return;
  value->last = in_turn(turn, value->known, turn->count);
  if (value->thread < 0) value->last = term_select(p, s->guard, value->last, value->start);
}

static void solve_state(const any_turn *turn, slot *value) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  ir_op op = IR_ADD;
  term *more = contribution(s, value, &op);
  if (!more) {
    solve_overwritten(turn, value);
    return;
  }
  if (more->flags & TERM_HAS_OPAQUE) return;
  term *earlier = sum_variable(p), *each = in_turn(turn, more, earlier);
  bool is_steady = op == IR_ADD && each == more;
  term *so_far = is_steady ? term_binary(p, IR_MUL, term_cast(p, more->type, turn->number), more)
                           : sum_over(s->sums, op, earlier, term_less(p, earlier, turn->number), each);
  value->known = term_binary(p, op, value->start, so_far);
  if (is_steady && value->thread >= 0) value->last = in_turn(turn, value->known, turn->count);
}

static void mark_states(const term *t, bool *is_needed) {
  if (!(t->flags & TERM_HAS_OPAQUE) || is_needed[t->id]) return;
  is_needed[t->id] = true;
  for (int i = 0; i < term_arity(t); i++) mark_states(t->args[i], is_needed);
}

// Solves for the states that the writes or the other values depend on. False if it finds none.
static bool solve_states(turns *t, term_list written) {
  summariser *s = t->turn.summariser;
  for (const slot *value = t->all.items; value != END_OF(t->all); value++) {
    ir_op op = IR_ADD;
    term *more = value->known ? NULL : contribution(s, value, &op);
    if (more || (value->thread >= 0 && !value->known)) PUSH(s->pool->job, written, more ? more : value->next);
  }
  bool has_found = false;
  for (array_slot *a = t->arrays.items; a != END_OF(t->arrays); a++) {
    has_found |= find_owner(&t->turn, a);
    PUSH(s->pool->job, written, a->next);
  }
  bool *is_needed = NEW_ARRAY(s->pool->job, bool, s->pool->count);
  for (int i = 0; i < written.count; i++) mark_states(written.items[i], is_needed);
  for (const slot *value = t->all.items; value != END_OF(t->all); value++)
    if (is_needed[value->state->id]) mark_states(value->next, is_needed);
  for (slot *value = t->all.items; value != END_OF(t->all); value++) {
    if (value->known) continue;
    value->last = last_value(&t->turn, value);
    if (is_needed[value->state->id]) solve_state(&t->turn, value);
    has_found |= value->known != NULL;
  }
  return has_found;
}

// A long sum is kept accurate by `if full { total += run; run = 0; }`. Only the sum of the two is then known.
static bool solve_flushed(const any_turn *turn, slot *run, slot *total) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  term *zero = term_number(p, run->start->type, 0), *const *choice = run->next->args;
  term *kept = choice[choice[1] == zero ? 2 : 1], *flushed = increment(p, total->next, total->state);
  if (choice[1] != zero && choice[2] != zero) return false;
  term *more = flushed == term_select(p, choice[0], choice[2], choice[1]) ? increment(p, kept, run->state) : NULL;
  if (!more || (more->flags | run->start->flags) & (TERM_HAS_OPAQUE | TERM_HAS_PARTIAL | TERM_INFINITE | TERM_WILD))
    return false;
  run->last = term_at_all(p, term_variable(p, zero->type, LEVEL_HOST, 0), s->open.items, s->open.count);
  term *both = term_binary(p, IR_ADD, run->start, sum_over(s->sums, IR_ADD, turn->number, turn->runs, more));
  total->last = term_binary(p, IR_SUB, term_binary(p, IR_ADD, total->start, both), run->last);
  return true;
}

static void find_flushed_totals(const any_turn *turn, slots all) {
  for (int i = 0; i < all.count; i++) {
    slot *run = &all.items[i];
    if (run->thread < 0 || run->known || run->next->op != IR_SELECT || run->next->type == IR_BOOL) continue;
    for (int k = i < MOST_APART ? 0 : i - MOST_APART; k < all.count && k <= i + MOST_APART; k++)
      if (k != i && all.items[k].thread == run->thread && !all.items[k].known &&
          solve_flushed(turn, run, &all.items[k]))
        break;
  }
}

static term *count_turns(const loop *l, int stages) {
  term_pool *p = l->summariser->pool;
  term *one = term_exact(p, 1), *span = term_binary(p, IR_SUB, term_wide(p, l->to), term_wide(p, l->from));
  term *step = term_binary(p, IR_MUL, term_wide(p, l->step), term_exact(p, stages));
  term *count = term_binary(p, IR_ADD, term_binary(p, IR_DIV, term_binary(p, IR_SUB, span, one), step), one);
  return term_select(p, term_less(p, l->from, l->to), term_cast(p, IR_I64, count), term_int(p, 0));
}

static turns begin_turns(const loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  bool has_barrier = ir_contains(l->body, is_barrier);
  turns t = {l,
             {.summariser = s, .number = sum_variable(p)},
             has_barrier ? count_stages(l, l->body) : 1,
             .stays = ir_invariants(p->job, l->node)};
  for (int i = 0; i < l->node->results.count && has_barrier; i++)
    if (toggles(l, i) && t.stages <= 2) t.stages = 2;
  for (int i = 0; i < l->node->results.count; i++) t.stays[i] |= t.stages == 2 && toggles(l, i);
  if (l->node->op == IR_WHILE) t.stays[l->counter->index] = true;
  t.turn.runs = turn_runs(l, stage_of(&t, t.turn.number, 0));
  t.turn.next_runs = turn_runs(l, stage_of(&t, t.turn.number, t.stages));
  t.turn.count = count_turns(l, t.stages);
  find_shared(&t, l->body);
  return t;
}

void sum_turns(const loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  ir_values results = l->node->results;
  if (l->node->op == IR_FOR && !ir_equals(l->body->yields.items[0], 1))
    summary_give_up(s, l->node, "a loop that may end early");
  if (!sums_imply(s->sums, s->path, term_not(p, turn_runs(l, term_int(p, IR_SIZE_LIMIT - 1)))))
    summary_give_up(s, l->node, "a loop that may have too many turns");
  turns t = begin_turns(l);
  meaning *starts = NEW_ARRAY(p->job, meaning, (size_t)l->team.count * (size_t)results.count);
  for (int i = 0; i < l->team.count * results.count; i++)
    starts[i] = l->team.frames[i / results.count][results.items[i % results.count]->id];
  find_places(&t, starts, &t.all);
  find_arrays(&t, starts);
  const int *writes = count_writes(s), barriers = s->barriers;
  for (int rehearsals = 0;; rehearsals++) {
    run_unknown_turn(&t, starts);
    if (!solve_states(&t, written_since(s, writes)) || rehearsals == MOST_REHEARSALS) break;
    forget_writes(s, writes);
  }
  // A write after the last barrier of one turn comes before the barriers of the next.
  s->barriers += s->barriers != barriers;
  if (p->reals && !p->rounds_integers && t.stages == 1) find_statistics(l, &t.turn, t.all);
  if (p->reals) find_rescaled_totals(&t.turn, t.all);
  find_flushed_totals(&t.turn, t.all);
  restore_results(&t, starts);
  places at = find_places(&t, starts, NULL);
  for (int i = 0; i < at.count; i++) *at.items[i] = t.all.items[i].last;
  for (const array_slot *a = t.arrays.items; a != END_OF(t.arrays); a++)
    *result_of(&t, a) = (meaning){.formula = last_array(&t.turn, a)};
  for (int thread = 0; thread < l->team.count; thread++) {
    for (int i = 0; i < results.count; i++)
      if (t.stages == 2 && toggles(l, i))
        l->team.frames[thread][results.items[i]->id].formula = summary_opaque(s, results.items[i]->type, 0);
    if (l->node->op == IR_WHILE)
      l->team.frames[thread][results.items[l->counter->index]->id].formula = index_of(l, count_turns(l, 1));
  }
}
