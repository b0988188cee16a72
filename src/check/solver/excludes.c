// Tries the ways of showing that a formula cannot hold, the quickest first.
#include "check/solver/solver.h"

enum { MOST_CASES = 12 };

static bool shifts_by_few(const term *t) {
  if ((t->op != IR_SHL && t->op != IR_SHR) || term_is_const(t->args[1]) || t->args[1]->level == LEVEL_THREAD)
    return false;
  return term_range(t->args[1]).high - term_range(t->args[1]).low < MOST_CASES;
}

term *solver_count_of_shift(term_pool *p, term *formula) {
  term_list shifts = {0};
  if (formula->flags & TERM_HAS_BITS) term_collect(p, formula, shifts_by_few, &shifts);
  return shifts.count ? shifts.items[0]->args[1] : NULL;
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

static bool excludes_on_integers(solver *s, term_pool *p, term *formula, unsigned effort, bool is_patient) {
  query q = {formula, ENCODE_INTEGERS, .effort = formula->flags & TERM_HAS_BITS ? effort / 2 : effort,
             .is_patient = is_patient};
  if (solver_ask(s, p, &q) == ANSWER_NEVER) return true;
  term *count = solver_count_of_shift(p, formula);
  return count && excludes_each_count(s, p, formula, count, effort);
}

static bool excludes_on_bits(solver *s, term_pool *p, term *formula, unsigned effort) {
  query q = {formula, ENCODE_BITS, .effort = effort};
  return formula->flags & TERM_HAS_BITS && solver_ask(s, p, &q) == ANSWER_NEVER;
}

bool solver_excludes_on_integers(solver *s, term_pool *p, term *formula, unsigned effort) {
  return excludes_on_integers(s, p, formula, effort, false);
}

bool solver_excludes(solver *s, term_pool *p, term *formula, unsigned effort) {
  return excludes_on_integers(s, p, formula, effort, false) || excludes_on_bits(s, p, formula, effort);
}

bool solver_excludes_patiently(solver *s, term_pool *p, term *formula, unsigned effort) {
  return excludes_on_integers(s, p, formula, effort, true) || excludes_on_bits(s, p, formula, effort);
}

static void find_clamps(term_pool *p, term *t, term_list *found) {
  if (t->stamp == p->stamp || !(t->flags & TERM_HAS_PRODUCT)) return;
  t->stamp = p->stamp;
  for (int i = 0; i < term_arity(t); i++) {
    term *part = t->args[i]->op == IR_CAST ? t->args[i]->args[0] : t->args[i];
    bool is_clamp = (part->op == IR_MIN || part->op == IR_MAX) && part->level == LEVEL_HOST && !term_is_float(part);
    if (term_is_product(t) && is_clamp && term_range(part).high < 1 << 30) PUSH(p->job, *found, part);
    find_clamps(p, t->args[i], found);
  }
}

term *solver_without_clamps(term_pool *p, term *formula) {
  term_list clamps = {0};
  p->stamp++;
  find_clamps(p, formula, &clamps);
  substitution named = term_substitution(p, 0);
  for (int i = 0; i < clamps.count; i++)
    term_bind(&named, clamps.items[i],
              term_ranged(p, clamps.items[i]->type, LEVEL_HOST, 0, term_range(clamps.items[i])));
  return term_substitute(&named, formula);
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
