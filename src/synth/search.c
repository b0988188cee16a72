// Proposes candidates until one passes, bisects on the cost, and hands the cheapest to the checker.
#include <string.h>

#include "base/hash.h"
#include "lang/ast.h"
#include "lang/tunable.h"
#include "synth/synth.h"

enum { FIRST_PATIENCE = 128, MOST_MISSES = 3, MOST_DOUBTS = 12, MOVES = 6, MOST_TIGHTENINGS = 16 };
#define NO_BOUND INT64_MAX

static ir_type narrowest_type(const lang_hole *hole) {
  ir_type type = IR_I8;
  while (hole->least < ir_word_lowest(type).i || hole->most > ir_word_highest(type).i) type++;
  return type;
}

static void start(search *s) {
  term_pool *p = s->pool = term_pool_new(s->job, true, s->problem->deadline);
  s->variables = NEW_ARRAY(s->job, term *, s->group.holes.count);
  for (int i = 0; i < s->group.holes.count; i++) {
    const lang_hole *hole = s->group.holes.items[i];
    s->variables[i] = term_ranged(p, narrowest_type(hole), LEVEL_HOST, TERM_HAS_HOLE | TERM_HAS_DATA,
                                  (interval){hole->least, hole->most});
  }
  valuation_begin(s);
  s->hinted = term_variable(p, IR_BOOL, LEVEL_HOST, 0);
  s->asserted = p->yes;
  s->floor = INT64_MIN;
  s->patience = FIRST_PATIENCE;
  solver_begin(s->solver, p, (term_list){s->variables, s->group.holes.count, 0});
  find_fixed_holes(s);
}

term *hole_has_value(search *s, int index) {
  term *variable = s->variables[index];
  return term_equal(s->pool, variable, term_number(s->pool, variable->type, s->group.holes.items[index]->value));
}

term *search_candidate(search *s, bool only_mattering) {
  term_pool *p = s->pool;
  term *all = p->yes;
  for (int i = 0; i < s->group.holes.count; i++) {
    const lang_hole *hole = s->group.holes.items[i];
    if (only_mattering ? hole->matters : hole->was_read) all = term_and(p, all, hole_has_value(s, i));
  }
  return all;
}

void adopt_values(search *s, const int64_t *values) {
  for (int i = 0; i < s->group.holes.count; i++) s->group.holes.items[i]->value = values[i];
  valuation_update(s);
}

// The search for a candidate within one bound on the cost.
typedef struct hunt {
  int64_t bound;
  term *bounded; // an unknown bool under which the bound holds
  bool uses_hints;
  int misses_left; // while positive, the lazy requirements are solved as reals
  ir_word *values;
} hunt;

static answer propose_exactly(search *s, hunt *h) {
  term_pool *p = s->pool;
  term *exact = exact_requirements(s);
  if (!exact) return ANSWER_UNDECIDED;
  query q = {term_and(p, term_and(p, s->asserted, h->bounded), exact), ENCODE_INTEGERS,
             (unsigned)s->patience * (EFFORT_USUAL / FIRST_PATIENCE),
             .wanted = {s->variables, s->group.holes.count, 0}};
  answer found = solver_ask(s->solver, p, &q);
  for (int i = 0; i < q.wanted.count && found == ANSWER_MAYBE; i++) h->values[i] = q.values[i];
  return found;
}

// Lemmas rule out few candidates at a time where holes are coefficients, so real arithmetic gets ever longer turns.
static bool propose(search *s, hunt *h) {
  term_check_time(s->pool);
  if (s->rounds >= s->patience) {
    s->rounds = 0;
    h->misses_left = MOST_MISSES;
  }
  answer found = h->misses_left ? propose_exactly(s, h) : ANSWER_UNDECIDED;
  if (h->misses_left && found == ANSWER_UNDECIDED) {
    h->misses_left = 0;
    if (s->patience < FIRST_PATIENCE << 8) s->patience *= 4;
  }
  if (found == ANSWER_UNDECIDED && h->uses_hints) {
    found = solver_resume(s->solver, s->pool, (term_list){(term *[]){h->bounded, s->hinted}, 2, 0}, h->values);
    h->uses_hints = found == ANSWER_MAYBE;
    if (!h->uses_hints) found = ANSWER_UNDECIDED;
  }
  if (found == ANSWER_UNDECIDED) found = solver_resume(s->solver, s->pool, (term_list){&h->bounded, 1, 0}, h->values);
  if (found == ANSWER_UNDECIDED) term_give_up(s->pool, "the solver could not propose a candidate");
  if (found == ANSWER_NEVER) return false;
  adopt_values(s, &h->values->i);
  s->problem->progress.candidates++;
  return true;
}

static bool meets_lessons(search *s, hunt *h) {
  if (!h->uses_hints && enumerate_requirement(s)) return false;
  term *lemmas = refine(s);
  bool fails = lemmas != NULL;
  s->lemmas += fails;
  s->rounds += fails && !h->misses_left;
  if (lemmas && h->misses_left) {
    s->asserted = term_and(s->pool, s->asserted, lemmas);
    h->misses_left--;
  }
  for (int i = 0; i < s->examples.count && !fails; i++) fails = trace_example(s, s->examples.items[i]);
  if (fails && !lemmas) refine(s);
  return !fails;
}

static void bound_cost(search *s, const hunt *h, const model *m) {
  term_pool *p = s->pool;
  if (!m->cost || h->bound == NO_BOUND) return;
  term *within = without_floats(s, term_at_most(p, m->cost, term_int(p, h->bound)));
  assert_term(s, term_implies(p, term_and(p, h->bounded, m->path), within));
}

static bool passes_screening(search *s) {
  return is_accepted(s) && !breaks_remapping(s, current_model(s)) && screen_candidate(s);
}

// False if there is no candidate within the bound that passes the screening.
static bool find(search *s, int64_t bound, int64_t *cost) {
  hunt h = {bound, term_variable(s->pool, IR_BOOL, LEVEL_HOST, 0), true,
            .values = NEW_ARRAY(s->job, ir_word, s->group.holes.count)};
  for (int i = 0; i < s->models.count; i++) bound_cost(s, &h, s->models.items[i]);
  while (propose(s, &h)) {
    const model *m = current_model(s);
    *cost = m->cost ? value_of(s, m->cost).word.i : 0;
    if (m->cost && *cost > bound)
      bound_cost(s, &h, m);
    else if (meets_lessons(s, &h) && passes_screening(s))
      return true;
  }
  return false;
}

// The bound has held back only the models that were built, so no other has a candidate left at any cost.
static void raise_floor(search *s, int64_t failed_bound) {
  wide_int least = INT64_MAX;
  for (int i = 0; i < s->models.count; i++) {
    const term *cost = s->models.items[i]->cost;
    if (cost && term_range(cost).low < least) least = term_range(cost).low;
  }
  s->floor = least > failed_bound ? (int64_t)least - 1 : failed_bound;
}

static bool meets_requirements(search *s, int64_t cost) {
  const model *m = current_model(s);
  valued allowed = value_of(s, s->asserted);
  if (!m->cost || value_of(s, m->cost).word.i > cost || (allowed.is_known && !allowed.word.u)) return false;
  for (int i = 0; i < s->lazy.count; i++)
    if (is_broken(s, &s->lazy.items[i])) return false;
  return true;
}

// The solver gives any number to a hole that nothing constrains, where a reader expects the one nearest to zero.
static void prefer_zeros(search *s, int64_t *values, int64_t cost) {
  bool *matters = NEW_ARRAY(s->job, bool, s->group.holes.count);
  for (int i = 0; i < s->group.holes.count; i++) matters[i] = s->group.holes.items[i]->matters;
  for (int i = 0; i < s->group.holes.count; i++) {
    const lang_hole *hole = s->group.holes.items[i];
    int64_t found = values[i], plainest = hole->least > 0 ? hole->least : hole->most < 0 ? hole->most : 0;
    if (found == plainest || !matters[i] || hole->node->kind != AST_HOLE) continue;
    values[i] = plainest;
    adopt_values(s, values);
    if (!meets_requirements(s, cost) || !passes_screening(s)) values[i] = found;
  }
  adopt_values(s, values);
}

// Moves one hole by one, and perhaps the next too, as the constant and the slope of a bound must move together.
static bool step_to_less_work(search *s, int64_t *values, int64_t cost, int first, int move) {
  int count = s->group.holes.count, steps[2] = {move % 2 ? -1 : 1, move / 2 == 2 ? -1 : move / 2};
  int64_t *moved = job_copy(s->job, values, (size_t)count, sizeof *values);
  for (int i = 0; i < 2 && steps[i]; i++) {
    const lang_hole *hole = first + i < count ? s->group.holes.items[first + i] : NULL;
    if (!hole || hole->node->kind != AST_HOLE || s->is_fixed[first + i] ||
        values[first + i] == (steps[i] > 0 ? hole->most : hole->least))
      return false;
    moved[first + i] += steps[i];
  }
  adopt_values(s, moved);
  if (!meets_requirements(s, cost)) return false;
  int64_t work = work_of_examples(s);
  adopt_values(s, values);
  if (work >= work_of_examples(s)) return false;
  adopt_values(s, moved);
  if (!passes_screening(s)) return false;
  memcpy(values, moved, (size_t)count * sizeof *values);
  return true;
}

// Bounds that compute cells for nothing are right too, but a reader expects the tight ones.
static void prefer_less_work(search *s, int64_t *values, int64_t cost) {
  bool has_moved = work_of_examples(s) > 0;
  for (int steps = 0; has_moved && steps < MOST_TIGHTENINGS;) {
    has_moved = false;
    for (int i = 0; i < s->group.holes.count * MOVES && steps < MOST_TIGHTENINGS; i++) {
      bool is_better = step_to_less_work(s, values, cost, i / MOVES, i % MOVES);
      has_moved |= is_better;
      steps += is_better;
    }
  }
  adopt_values(s, values);
}

// Leaves the cheapest candidate that passes the screening in the holes, and in `best`.
static bool find_cheapest(search *s, int64_t *best) {
  int64_t cost = 0, cheaper = 0;
  if (!find(s, NO_BOUND, &cost)) return false;
  for (bool is_better = true;;) {
    for (int i = 0; i < s->group.holes.count && is_better; i++) best[i] = s->group.holes.items[i]->value;
    if (!s->problem->sketch->has_costs || s->floor + 1 >= cost) break;
    int64_t bound = (int64_t)(s->floor + ((wide_int)cost - s->floor) / 2);
    is_better = find(s, bound, &cheaper);
    if (is_better)
      cost = cheaper;
    else
      raise_floor(s, bound);
  }
  adopt_values(s, best);
  if (is_accepted(s)) prefer_zeros(s, best, cost);
  if (is_accepted(s)) prefer_less_work(s, best, cost);
  return is_accepted(s);
}

typedef struct printing {
  const search *search;
  uint64_t hash;
} printing;

static void fingerprint_goals(job *j, void *data) {
  printing *p = data;
  for (int i = 0; i < p->search->group.goals.count; i++)
    p->hash = hash_mix(p->hash,
                       fingerprint(j, p->search->problem->path, p->search->group.goals.items[i].callee, LIKE_EXACTLY));
}

// Values that differ may still give the same program, as those of an argument that is not used do.
static bool is_new(search *s) {
  printing p = {s, 0};
  lang_tunables tunables = lang_find_tunables(s->job, s->problem->module, NULL);
  inquiry_attempt(s->job, fingerprint_goals, &p);
  for (int i = 0; i < tunables.count; i++) {
    const lang_tunable *t = &tunables.items[i];
    for (int choice = 1; choice < t->count; choice++) {
      lang_set_choice(t, choice);
      inquiry_attempt(s->job, fingerprint_goals, &p);
    }
    lang_set_choice(t, 0);
  }
  for (int i = 0; i < s->seen.count; i++)
    if (s->seen.items[i] == p.hash) return false;
  PUSH(s->job, s->seen, p.hash);
  return true;
}

const solution *search_next(search *s) {
  if (!s->pool) start(s);
  s->pool->job = s->job;
  int64_t *best = NEW_ARRAY(s->job, int64_t, s->group.holes.count);
  solution *found = NEW(s->job, solution);
  found->values = best;
  while (s->doubts < MOST_DOUBTS && find_cheapest(s, best)) {
    judgement result = is_new(s) ? check_candidate(s, found) : JUDGED_WRONG;
    s->doubts += result == JUDGED_UNDECIDED;
    assert_term(s, term_not(s->pool, search_candidate(s, true)));
    if (result == JUDGED_RIGHT) return found;
  }
  return NULL;
}
