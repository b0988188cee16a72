// Summarises loops: turn by turn if their turns are known or few; as sums if they only add to what they carry; and as
// one total if they gather an array into ever shorter ones.
#include "check/all_sizes/summary_loop.h"

enum { MOST_GUARDED_TURNS = 256, MOST_TURNS = 1 << 14 };

void pass_values(const loop *l, ir_values to, ir_values from) {
  for (int t = 0; t < l->team.count; t++)
    for (int i = 0; i < to.count; i++)
      l->team.frames[t][to.items[i]->id] = meaning_of(l->summariser, l->team.frames[t], from.items[i]);
}

static void run_turn(const loop *l, term *index) {
  for (int t = 0; t < l->team.count && index; t++) l->team.frames[t][l->counter->id] = (meaning){.formula = index};
  summarise_region(l->summariser, l->body, l->team);
}

term *index_of(const loop *l, term *turn) {
  term_pool *p = l->summariser->pool;
  return term_binary(p, IR_ADD, l->from, term_binary(p, IR_MUL, term_cast(p, l->from->type, turn), l->step));
}

term *turn_runs(const loop *l, term *turn) {
  term_pool *p = l->summariser->pool;
  term *exact =
      term_binary(p, IR_ADD, term_wide(p, l->from), term_binary(p, IR_MUL, term_wide(p, turn), term_wide(p, l->step)));
  return term_less(p, exact, term_wide(p, l->to));
}

void run_turn_if(const loop *l, term *runs, term *turn) {
  summariser *s = l->summariser;
  ir_values results = l->node->results;
  conditions outer = summary_enter(s, runs);
  pass_values(l, ir_carried(l->node), results);
  run_turn(l, l->from ? index_of(l, turn) : NULL);
  summary_leave(s, outer);
  for (int t = 0; t < l->team.count; t++)
    for (int i = 0; i < results.count; i++) {
      meaning *last = &l->team.frames[t][results.items[i]->id],
              next = meaning_of(s, l->team.frames[t], ir_nexts(l->node).items[i]);
      *last = runs == s->pool->yes ? next : merge_meanings(s, runs, next, *last, results.items[i]->rank);
    }
}

static void write_out(const loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  term *goes_on = p->yes;
  for (int turn = 0;; turn++) {
    term *runs = l->from ? term_and(p, goes_on, turn_runs(l, term_int(p, turn))) : goes_on;
    if (runs == p->no) return;
    if (turn == MOST_TURNS || (!l->from && runs != p->yes))
      summary_give_up(s, l->node, "a loop whose turns are not known");
    run_turn_if(l, runs, term_int(p, turn));
    goes_on = term_and(p, goes_on, agreed(s, l->team, l->body->yields.items[0]));
  }
}

static bool may_be_infinite(meaning value) {
  for (int i = 0; value.cells && i < value.cells->count; i++)
    if (value.cells->items[i]->flags & TERM_INFINITE) return true;
  return value.formula && value.formula->flags & TERM_INFINITE;
}

// A running maximum that starts from -inf is a real number only after a turn, so the first is run by itself.
static void sum_turns_or_peel(const loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  ir_values results = l->node->results;
  int count = l->team.count * results.count;
  meaning *starts = NEW_ARRAY(p->job, meaning, count);
  bool peels = false;
  for (int i = 0; i < count; i++) {
    starts[i] = l->team.frames[i / results.count][results.items[i % results.count]->id];
    peels |= !s->keeps_extremes && may_be_infinite(starts[i]);
  }
  if (!peels) {
    sum_turns(l);
    return;
  }
  loop rest = *l;
  rest.from = index_of(l, term_int(p, 1));
  term *runs = turn_runs(l, term_int(p, 0));
  if (sums_imply(s->sums, s->path, runs)) runs = p->yes;
  conditions outer = summary_enter(s, runs);
  if (!sums_imply(s->sums, s->path, term_less(p, l->from, rest.from)))
    summary_give_up(s, l->node, "a loop whose index may overflow");
  run_turn_if(l, p->yes, term_int(p, 0));
  for (int i = 0; i < count; i++) {
    meaning *value = &l->team.frames[i / results.count][results.items[i % results.count]->id];
    if (value->formula) value->formula = summary_if_real(s, value->formula);
    if (value->cells) value->cells = cells_copy(s, value->cells);
    for (int k = 0; value->cells && k < value->cells->count; k++)
      value->cells->items[k] = summary_if_real(s, value->cells->items[k]);
  }
  sum_turns(&rest);
  summary_leave(s, outer);
  for (int i = 0; i < count && runs != p->yes; i++) {
    meaning *value = &l->team.frames[i / results.count][results.items[i % results.count]->id];
    *value = merge_meanings(s, runs, *value, starts[i], results.items[i % results.count]->rank);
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

// Gives `while i + ahead < end { ... i += step; }` the bounds of a FOR, if its last turn, which fails the test, changes
// nothing.
static bool find_counter(loop *l) {
  summariser *s = l->summariser;
  term_pool *p = s->pool;
  const ir_value *test = l->body->yields.items[0];
  const ir_node *branch = l->body->last;
  if ((!ir_is(test, IR_LT) && !ir_is(test, IR_LE)) || !branch || branch->op != IR_IF || ir_arg(branch, 0) != test)
    return false;
  const ir_value *counter = ir_arg(test->node, 0), *end = ir_arg(test->node, 1);
  int64_t ahead = 0;
  if (ir_is(counter, IR_ADD) && counter->type == IR_I64 && ir_is_const(ir_arg(counter->node, 1))) {
    ahead = ir_const_word(ir_arg(counter->node, 1)).i;
    counter = ir_arg(counter->node, 0);
  }
  if (ahead < 0 || ahead > MOST_TURNS) return false;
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
  // Neither the counter nor what is compared may wrap, whether or not a turn runs.
  term *further = term_exact(p, ahead + 1), *highest = term_wide(p, term_const(p, to->type, ir_word_highest(to->type)));
  term *past = term_binary(p, IR_ADD, term_binary(p, IR_ADD, term_wide(p, to), term_wide(p, step)), further);
  term *fits = term_and(p, term_at_most(p, past, highest), term_less(p, term_number(p, step->type, 0), step));
  term *shift = term_number(p, to->type, ir_is(test, IR_LE) - ahead);
  if (ahead) {
    fits = term_and(p, fits, term_at_most(p, term_binary(p, IR_ADD, term_wide(p, from), further), highest));
    fits = term_and(p, fits, term_less(p, term_int(p, -IR_SIZE_LIMIT), to));
  }
  if ((term_is_const(from) && term_is_const(to)) || !sums_imply(s->sums, s->path, fits)) return false;
  to = term_binary(p, IR_ADD, to, shift);
  *l = (loop){s, l->node, l->body, l->team, from, to, step, counter};
  return true;
}

// A loop over a chunk, such as `start..min(start + 4, n)`, which an operator that makes no sum needs turn by turn.
static bool write_out_chunk(const loop *l) {
  term_pool *p = l->summariser->pool;
  if (!term_is_const(l->step) || l->step->word.i != 1 || !ir_equals(l->body->yields.items[0], 1)) return false;
  for (int side = 0; side <= (l->to->op == IR_MIN); side++) {
    term *end = l->to->op == IR_MIN ? l->to->args[side] : l->to;
    const term *length = normal_form(l->summariser->sums->normaliser, term_binary(p, IR_SUB, end, l->from));
    if (!term_is_const(length) || length->word.u > MOST_GUARDED_TURNS || end->type != IR_I64 ||
        term_range(l->from).high > INT64_MAX - MOST_GUARDED_TURNS)
      continue;
    for (int turn = 0; turn < length->word.i; turn++)
      run_turn_if(l, end == l->to ? p->yes : term_less(p, index_of(l, term_int(p, turn)), l->to->args[!side]),
                  term_int(p, turn));
    return true;
  }
  return false;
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
      sum_turns_or_peel(&l);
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
  else if (!s->sums->monoid || !write_out_chunk(&l))
    sum_turns_or_peel(&l);
}
