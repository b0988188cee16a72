// Summarises loops: turn by turn if their turns are known or few; as sums if they only add to what they carry; and as
// one total if they gather an array into ever shorter ones.
#include "check/all_sizes/summary.h"
#include "ir/build.h"

enum { MOST_GUARDED_TURNS = 256, MOST_TURNS = 1 << 14 };

typedef struct loop {
  summariser *summariser;
  const ir_node *node;
  const ir_region *body;
  team team;
  term *from, *to, *step;  // NULL in a WHILE, unless it counts
  const ir_value *counter; // the parameter that holds the index, or NULL
} loop;

// A loop's results hold what it carries between turns.
static void pass_values(const loop *l, ir_values to, ir_values from) {
  for (int t = 0; t < l->team.count; t++)
    for (int i = 0; i < to.count; i++)
      l->team.frames[t][to.items[i]->id] = meaning_of(l->summariser, l->team.frames[t], from.items[i]);
}

static void run_turn(const loop *l, term *index) {
  for (int t = 0; t < l->team.count && index; t++) l->team.frames[t][l->counter->id] = (meaning){.formula = index};
  summarise_region(l->summariser, l->body, l->team);
}

// The index of a turn, which is exact if that turn runs; and whether it does.
static term *index_of(const loop *l, term *turn) {
  term_pool *p = l->summariser->pool;
  return term_binary(p, IR_ADD, l->from, term_binary(p, IR_MUL, term_cast(p, l->from->type, turn), l->step));
}

static term *turn_runs(const loop *l, term *turn) {
  term_pool *p = l->summariser->pool;
  term *exact =
      term_binary(p, IR_ADD, term_wide(p, l->from), term_binary(p, IR_MUL, term_wide(p, turn), term_wide(p, l->step)));
  return term_less(p, exact, term_wide(p, l->to));
}

static void write_out(const loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  ir_values results = l->node->results;
  term *goes_on = p->yes;
  for (int turn = 0;; turn++) {
    term *runs = l->from ? term_and(p, goes_on, turn_runs(l, term_int(p, turn))) : goes_on;
    if (runs == p->no) return;
    if (turn == MOST_TURNS || (!l->from && runs != p->yes))
      summary_give_up(s, l->node, "a loop whose turns are not known");
    conditions outer = summary_enter(s, runs);
    pass_values(l, ir_carried(l->node), results);
    run_turn(l, l->from ? index_of(l, term_int(p, turn)) : NULL);
    summary_leave(s, outer);
    goes_on = term_and(p, goes_on, agreed(s, l->team, l->body->yields.items[0]));
    for (int t = 0; t < l->team.count; t++)
      for (int i = 0; i < results.count; i++) {
        meaning *last = &l->team.frames[t][results.items[i]->id],
                next = meaning_of(s, l->team.frames[t], ir_nexts(l->node).items[i]);
        *last = runs == p->yes ? next : merge_meanings(s, runs, next, *last, results.items[i]->rank);
      }
  }
}

static term *new_state(term_pool *p, ir_type type) { return term_variable(p, type, LEVEL_HOST, TERM_HAS_OPAQUE); }

static cells *new_states(summariser *s, const cells *like) {
  cells *all = cells_copy(s, like);
  for (int i = 0; i < all->count; i++) all->items[i] = new_state(s->pool, all->items[i]->type);
  return all;
}

// One turn that stands for all.
typedef struct any_turn {
  summariser *summariser;
  term *number, *runs;
} any_turn;

// What a value is after the loop, if each turn makes `next` of `state`.
static term *after_all(const any_turn *turn, term *start, term *state, term *next) {
  summariser *s = turn->summariser;
  if (next == state) return start;
  static const ir_op kinds[] = {IR_ADD, IR_MIN, IR_MAX};
  for (int i = 0; i < (s->keeps_extremes ? SUM_KINDS : 1); i++) {
    term *more = i ? further_operand(s->pool, kinds[i], next, state) : increment(s->pool, next, state);
    if (more && !(more->flags & TERM_HAS_OPAQUE))
      return term_binary(s->pool, kinds[i], start, sum_over(s->sums, kinds[i], turn->number, turn->runs, more));
  }
  return summary_opaque(s, start->type, 0);
}

static meaning meaning_after_all(const any_turn *turn, const ir_value *like, meaning start, meaning state,
                                 meaning next) {
  summariser *s = turn->summariser;
  if (!like->rank) return (meaning){.formula = after_all(turn, start.formula, state.formula, next.formula)};
  bool keeps_shape = start.cells && next.cells;
  for (int axis = 0; axis < like->rank && keeps_shape; axis++)
    keeps_shape = start.cells->sizes[axis] == next.cells->sizes[axis];
  if (!keeps_shape) return (meaning){.formula = summary_opaque(s, like->type, like->rank)};
  cells *last = cells_copy(s, start.cells);
  for (int i = 0; i < last->count; i++)
    last->items[i] = after_all(turn, last->items[i], state.cells->items[i], next.cells->items[i]);
  return (meaning){.cells = last};
}

// A scalar that a loop carries.
typedef struct carried_real {
  term *start, *state, *next, **last;
} carried_real;
typedef LIST(carried_real) carried_reals;

static term *exponential(term_pool *p, term *exponent) { return term_make(p, IR_EXP, IR_F64, (term *[3]){exponent}); }

// Whether it stays a real number, whatever the loop's other values are. Those of the block that start and go on as it
// does are the same number.
static bool stays_real(summariser *s, carried_real value, carried_reals of_block) {
  substitution real = term_substitution(s->pool, of_block.items[0].state->id);
  term *number = term_variable(s->pool, IR_F64, LEVEL_HOST, 0);
  for (int i = 0; i < of_block.count; i++)
    if (of_block.items[i].start == value.start && of_block.items[i].next == value.next)
      term_bind(&real, of_block.items[i].state, number);
  return is_plain_real(value.start) && is_plain_real(term_substitute(&real, value.next));
}

// If each turn only adds to total * exp(scale), as in a softmax with a running maximum, this gives the last total.
static term *rescaled_total(const any_turn *turn, carried_real total, carried_real scale, term *last_scale) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  if (!is_plain_real(total.start) || total.next->flags & TERM_HAS_PARTIAL) return NULL;
  term *added =
      sums_multiply_out(s->sums, term_binary(p, IR_SUB, term_binary(p, IR_MUL, total.next, exponential(p, scale.next)),
                                             term_binary(p, IR_MUL, total.state, exponential(p, scale.state))));
  if (!added || !is_plain_real(added)) return NULL;
  term *start = term_binary(p, IR_MUL, total.start, exponential(p, scale.start));
  return term_binary(p, IR_MUL,
                     term_binary(p, IR_ADD, start, sum_over(s->sums, IR_ADD, turn->number, turn->runs, added)),
                     exponential(p, term_make(p, IR_NEG, IR_F64, (term *[3]){last_scale})));
}

// Those, alone or in small arrays, whose last values are not known yet.
static carried_reals with_unknown_reals(const loop *l, meaning *frame, carried_reals all) {
  summariser *s = l->summariser;
  ir_values carried = ir_carried(l->node);
  for (int i = 0; i < carried.count; i++) {
    if (!ir_is_float(carried.items[i]->type)) continue;
    meaning start = meaning_of(s, frame, ir_starts(l->node).items[i]), state = frame[carried.items[i]->id];
    meaning next = meaning_of(s, frame, ir_nexts(l->node).items[i]), *last = &frame[ir_result(l->node, i)->id];
    if (!carried.items[i]->rank && last->formula->flags & TERM_WILD)
      PUSH(s->pool->job, all, ((carried_real){start.formula, state.formula, next.formula, &last->formula}));
    for (int k = 0; last->cells && next.cells && k < last->cells->count; k++)
      if (last->cells != start.cells && last->cells->items[k]->flags & TERM_WILD)
        PUSH(s->pool->job, all,
             ((carried_real){start.cells->items[k], state.cells->items[k], next.cells->items[k],
                             &last->cells->items[k]}));
  }
  return all;
}

static void find_rescaled_totals(const loop *l, const any_turn *turn, meaning *frame, carried_reals of_block) {
  summariser *s = l->summariser;
  carried_reals all = with_unknown_reals(l, frame, (carried_reals){0});
  carried_real *values = all.items;
  for (int scale = 0; scale < all.count; scale++) {
    if (!values[scale].start || !stays_real(s, values[scale], of_block)) continue;
    term *last_scale = *values[scale].last = summary_any_real(s);
    for (int i = 0; i < all.count; i++) {
      term *total = i != scale && values[i].start ? rescaled_total(turn, values[i], values[scale], last_scale) : NULL;
      if (total) *values[i].last = total;
      if (total) values[i].start = NULL;
    }
    values[scale].start = NULL;
  }
}

// Shared memory that the loop writes.
typedef struct changed {
  cells *memory;
  const cells *start, *state;
} changed;
typedef LIST(changed) changes;

static void forget_shared(summariser *s, const meaning *frame, const ir_region *region, changes *all) {
  IR_EACH_NODE(node, region) {
    cells *memory = node->op == IR_STORE || node->op == IR_ATOMIC ? frame[ir_arg(node, 0)->id].cells : NULL;
    for (int i = 0; i < all->count && memory; i++) memory = all->items[i].memory == memory ? NULL : memory;
    if (memory) {
      changed made = {memory, cells_copy(s, memory), new_states(s, memory)};
      memory->items = cells_copy(s, made.state)->items;
      PUSH(s->pool->job, *all, made);
    }
    for (int i = 0; i < 2 && node->regions[i]; i++) forget_shared(s, frame, node->regions[i], all);
  }
}

static void sum_turns(const loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  ir_values carried = ir_carried(l->node), results = l->node->results;
  if (l->node->op == IR_FOR && !ir_equals(l->body->yields.items[0], 1))
    summary_give_up(s, l->node, "a loop that may end early");
  if (!sums_imply(s->sums, s->path, term_not(p, turn_runs(l, term_int(p, IR_SIZE_LIMIT)))))
    summary_give_up(s, l->node, "a loop that may have too many turns");
  const bool *stays = ir_invariants(p->job, l->node);
  any_turn turn = {s, sum_variable(p), NULL};
  turn.runs = turn_runs(l, turn.number);
  pass_values(l, carried, results);
  for (int t = 0; t < l->team.count; t++)
    for (int i = 0; i < carried.count; i++) {
      meaning *state = &l->team.frames[t][carried.items[i]->id];
      if (stays[i]) continue;
      if (state->cells)
        state->cells = new_states(s, state->cells);
      else
        state->formula = term_at_all(p, new_state(p, carried.items[i]->type), p->places, carried.items[i]->rank);
    }
  changes shared = {0};
  forget_shared(s, l->team.frames[0], l->body, &shared);
  conditions outer = summary_enter(s, turn.runs);
  s->guard = p->yes;
  PUSH(p->job, s->open, turn.number);
  s->open_loops++;
  run_turn(l, index_of(l, turn.number));
  s->open_loops--;
  s->open.count--;
  summary_leave(s, outer);
  for (int t = 0; t < l->team.count; t++)
    for (int i = 0; i < carried.count; i++) {
      meaning *frame = l->team.frames[t], *last = &frame[results.items[i]->id];
      if (!stays[i])
        *last = meaning_after_all(&turn, carried.items[i], *last, frame[carried.items[i]->id],
                                  meaning_of(s, frame, ir_nexts(l->node).items[i]));
    }
  for (int t = 0; t < l->team.count && l->node->op == IR_WHILE; t++)
    l->team.frames[t][results.items[l->counter->index]->id].formula = summary_opaque(s, l->counter->type, 0);
  carried_reals of_block = {0};
  for (int t = 0; t < l->team.count; t++) of_block = with_unknown_reals(l, l->team.frames[t], of_block);
  for (int t = 0; t < l->team.count; t++) find_rescaled_totals(l, &turn, l->team.frames[t], of_block);
  turn.runs = term_and(p, s->guard, turn.runs);
  for (int k = 0; k < shared.count; k++) {
    changed c = shared.items[k];
    for (int i = 0; i < c.memory->count; i++)
      c.memory->items[i] = after_all(&turn, c.start->items[i], c.state->items[i], c.memory->items[i]);
  }
}

// The place of the one array that a loop on the host carries along with its size and nothing else; or -1.
static int gathered_array(const loop *l) {
  ir_values carried = ir_carried(l->node);
  for (int i = 0; i < carried.count && carried.count == 2 && !l->summariser->in_kernel && !l->summariser->open.count;
       i++)
    if (carried.items[i]->rank == 1 && carried.items[i]->sizes[0] == carried.items[!i] &&
        carried.items[i]->type != IR_BOOL)
      return i;
  return -1;
}

// One turn of such a loop, on an unknown array.
typedef struct gathering {
  ir_op op;
  term *size, *array, *next_size, *next_array, *goes_on;
  int first_result; // of the turn's launches
} gathering;

// It keeps the total. It shortens the array without emptying it, or else it is the last and leaves at most one element.
static bool keeps_total(summariser *s, const gathering *g, bool is_last) {
  term_pool *p = s->pool;
  term *premise = term_and(p, s->path, is_last ? term_not(p, g->goes_on) : g->goes_on), *one = term_int(p, 1);
  bool is_negated = g->goes_on->op == IR_NOT;
  substitution decided = term_substitution(p, 0);
  term_bind(&decided, is_negated ? g->goes_on->args[0] : g->goes_on, is_negated == is_last ? p->yes : p->no);
  term *size = term_substitute(&decided, g->next_size), *array = term_substitute(&decided, g->next_array);
  term *total = resolve_results(s, sum_of_elements(s, g->op, array, size), g->first_result);
  term *fits = is_last ? term_equal(p, size, term_binary(p, IR_MIN, g->size, one))
                       : term_and(p, term_at_most(p, one, size), term_less(p, size, g->size));
  return total && !(total->flags & TERM_HAS_PARTIAL) && sums_imply(s->sums, premise, fits) &&
         sums_equal(s->sums, (sum_premises){premise, premise, NULL}, total,
                    sum_of_elements(s, g->op, g->array, g->size));
}

static void gather_total(const loop *l, int array) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  meaning *frame = l->team.frames[0];
  ir_values carried = ir_carried(l->node), nexts = ir_nexts(l->node), results = l->node->results;
  term *first_size = frame[results.items[!array]->id].formula, *one = term_int(p, 1);
  term *unknown = term_variable(p, carried.items[array]->type, LEVEL_HOST, TERM_HAS_DATA);
  gathering g = {IR_ADD, sum_variable(p), term_at(p, unknown, p->places[0]), .first_result = s->results.count};
  frame[carried.items[!array]->id] = (meaning){.formula = g.size};
  frame[carried.items[array]->id] = (meaning){.formula = g.array};
  bool has_elements = sums_imply(s->sums, s->path, term_at_most(p, one, first_size));
  conditions outer = summary_enter(s, has_elements ? term_at_most(p, one, g.size) : p->yes);
  run_turn(l, NULL);
  g.goes_on = formula_of(s, frame, l->body->yields.items[0]);
  g.next_size = formula_of(s, frame, nexts.items[!array]);
  g.next_array = read_meaning(s, meaning_of(s, frame, nexts.items[array]), p->places, 1);
  g.op = gathering_operation(s, g.next_array->op == IR_SELECT ? g.next_array->args[1] : g.next_array);
  if (!keeps_total(s, &g, false) || !keeps_total(s, &g, true))
    summary_give_up(s, l->node, "a loop that was not shown to keep its array's total");
  summary_leave(s, outer);
  meaning *result = &frame[results.items[array]->id];
  *result = (meaning){.formula = total_of_array(s, g.op, read_meaning(s, *result, p->places, 1), first_size)};
  frame[results.items[!array]->id] = (meaning){.formula = term_binary(p, IR_MIN, first_size, one)};
}

static bool is_fixed(const loop *l, const ir_value *value) {
  return ir_is_const(value) || value->region->depth < l->body->depth;
}

// Gives `while i < end { ... i += step; }` the bounds of a FOR, if its last turn, which fails the test, changes
// nothing.
static bool find_counter(loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  const ir_value *test = l->body->yields.items[0];
  const ir_node *branch = l->body->last;
  if (!ir_is(test, IR_LT) || !branch || branch->op != IR_IF || ir_arg(branch, 0) != test) return false;
  const ir_value *counter = ir_arg(test->node, 0), *end = ir_arg(test->node, 1);
  if (counter->node || counter->region != l->body || !ir_is_integer(counter->type) || !is_fixed(l, end)) return false;
  IR_EACH_NODE(node, l->body) if (node != branch && node->op != IR_CONST && !ir_is_scalar_op(node->op)) return false;
  IR_EACH_NODE(node, branch->regions[1]) if (node->op != IR_CONST) return false;
  for (int i = 0; i < l->node->results.count; i++) {
    const ir_value *next = ir_nexts(l->node).items[i];
    if ((next->node == branch ? branch->regions[1]->yields.items[next->index] : next) != ir_carried(l->node).items[i])
      return false;
  }
  const ir_value *next = ir_nexts(l->node).items[counter->index];
  const ir_value *moved = next->node == branch ? branch->regions[0]->yields.items[next->index] : next;
  int side = ir_is(moved, IR_ADD) ? ir_find(moved->node->args, counter) : -1;
  if (side < 0 || !is_fixed(l, ir_arg(moved->node, !side))) return false;
  term *from = agreed(s, l->team, ir_starts(l->node).items[counter->index]), *to = agreed(s, l->team, end);
  term *step = agreed(s, l->team, ir_arg(moved->node, !side));
  term *past = term_binary(p, IR_ADD, term_wide(p, to), term_wide(p, step));
  term *fits = term_at_most(p, past, term_wide(p, term_const(p, to->type, ir_word_highest(to->type))));
  if ((term_is_const(from) && term_is_const(to)) ||
      !sums_imply(s->sums, s->path, term_and(p, term_less(p, term_number(p, step->type, 0), step), fits)))
    return false;
  *l = (loop){s, l->node, l->body, l->team, from, to, step, counter};
  return true;
}

void summarise_loop(summariser *s, const ir_node *node, team t) {
  loop l = {s, node, node->regions[0], .team = t};
  for (int i = 0; i < node->results.count; i++)
    if (ir_result(node, i)->flags & IR_REFERENCE) summary_give_up(s, node, "a loop that carries a kernel's memory");
  pass_values(&l, node->results, ir_starts(node));
  if (node->op == IR_WHILE) {
    int array = gathered_array(&l);
    if (array >= 0 && !term_is_const(formula_of(s, t.frames[0], ir_result(node, !array))))
      gather_total(&l, array);
    else if (find_counter(&l))
      sum_turns(&l);
    else
      write_out(&l);
    return;
  }
  l.counter = l.body->params.items[0];
  l.from = agreed(s, t, ir_arg(node, 0));
  l.to = agreed(s, t, ir_arg(node, 1));
  l.step = agreed(s, t, ir_arg(node, 2));
  bool is_known = term_is_const(l.from) && term_is_const(l.to) && term_is_const(l.step);
  if (turn_runs(&l, term_int(s->pool, is_known ? MOST_TURNS : MOST_GUARDED_TURNS)) == s->pool->no)
    write_out(&l);
  else
    sum_turns(&l);
}
