// Tries the ways of showing that a formula cannot hold, the quickest first.
#include "check/solver/solver.h"

enum { MOST_CASES = 12 };

static bool shifts_by_few(const term *t) {
  if ((t->op != IR_SHL && t->op != IR_SHR) || term_is_const(t->args[1]) || t->args[1]->level == LEVEL_THREAD)
    return false;
  return term_range(t->args[1]).high - term_range(t->args[1]).low < MOST_CASES;
}

// With a constant count, a shift and the masks, products and quotients of its result are linear.
static bool excludes_each_count(solver *s, term_pool *p, term *formula, term *count, unsigned effort) {
  for (wide_int value = term_range(count).high; value >= term_range(count).low; value--) {
    term *constant = term_number(p, count->type, (int64_t)value);
    query q = {term_replace(p, formula, count, constant), ENCODE_INTEGERS, .effort = effort};
    q.formula = term_and(p, q.formula, term_equal(p, count, constant));
    if (solver_ask(s, p, &q) != ANSWER_NEVER) return false;
  }
  return true;
}

static bool excludes(solver *s, term_pool *p, term *formula, unsigned effort, bool is_patient) {
  query q = {formula, ENCODE_INTEGERS, .effort = effort, .is_patient = is_patient};
  if (!(formula->flags & TERM_HAS_BITS)) return solver_ask(s, p, &q) == ANSWER_NEVER;
  q.effort = effort / 2;
  answer found = solver_ask(s, p, &q);
  if (found == ANSWER_NEVER) return true;
  term_list shifts = {0};
  term_collect(p, formula, shifts_by_few, &shifts);
  if (shifts.count && excludes_each_count(s, p, formula, shifts.items[0]->args[1], effort)) return true;
  q = (query){formula, ENCODE_BITS, .effort = effort};
  return solver_ask(s, p, &q) == ANSWER_NEVER;
}

bool solver_excludes(solver *s, term_pool *p, term *formula, unsigned effort) {
  return excludes(s, p, formula, effort, false);
}

bool solver_excludes_patiently(solver *s, term_pool *p, term *formula, unsigned effort) {
  return excludes(s, p, formula, effort, true);
}

static bool is_real_product(const term *t) {
  return (t->op == IR_MUL || t->op == IR_DIV) && term_is_float(t) && !term_is_const(t->args[1]);
}

bool solver_excludes_by_form(solver *s, term_pool *p, term *formula, unsigned effort) {
  term_list arithmetic = {0}, products = {0};
  term_collect(p, formula, is_data_arithmetic, &arithmetic);
  term_collect(p, formula, is_real_product, &products);
  query q = {formula, ENCODE_INTEGERS, .effort = effort, .hides = is_data_arithmetic, .is_patient = true};
  if (arithmetic.count && solver_ask(s, p, &q) == ANSWER_NEVER) return true;
  if (!products.count) return solver_excludes(s, p, formula, effort);
  q = (query){normal_form(normaliser_new(p), formula), ENCODE_INTEGERS, .effort = effort, .hides = is_real_product};
  return solver_ask(s, p, &q) == ANSWER_NEVER;
}
