// Tells the solver what examples require, but only when a candidate breaks it. It gets a requirement on integers whole.
// For floats it gets a lemma each time, which rules out the candidates that compute the same wrong value.
#include <math.h>

#include "synth/synth.h"

enum { MOST_LEMMAS = 8, MOST_FAILED_LISTS = 2, LISTING_EVALUATIONS = 1 << 22 };

void assert_term(search *s, term *fact) {
  s->asserted = term_and(s->pool, s->asserted, fact);
  solver_assert(s->solver, s->pool, fact);
}

// Where rounding or a zero divisor has ruined the spec's value, it says nothing.
static bool is_reliable(const term *t, valued wanted) {
  if (!wanted.is_known || !term_is_float(t)) return wanted.is_known;
  return isfinite(wanted.word.f64) ? wanted.error <= 1e-7 * (fabs(wanted.word.f64) + 1e-3) : t->flags & TERM_INFINITE;
}

bool differ(search *s, term *own, term *wanted) {
  valued a = value_of(s, own), b = value_of(s, wanted);
  if (!a.is_known || !is_reliable(wanted, b)) return false;
  if (!term_is_float(own)) return a.word.u != b.word.u;
  return a.word.f64 != b.word.f64 && !(fabs(a.word.f64 - b.word.f64) <= 4 * (a.error + b.error));
}

bool is_broken(search *s, const requirement *r) { return holds_now(s, r->premise) && differ(s, r->own, r->wanted); }

bool require(search *s, requirement r) {
  term_pool *p = s->pool;
  bool is_plain = !(r.wanted->flags & TERM_HAS_HOLE);
  if (r.premise == p->no || r.own == r.wanted || (is_plain && !is_reliable(r.wanted, value_of(s, r.wanted))))
    return false;
  term *premise = without_floats(s, r.premise);
  if (premise && is_plain && !(r.own->flags & TERM_HAS_HOLE)) {
    if (!differ(s, r.own, r.wanted)) return false;
    r = (requirement){r.premise, p->yes, .wanted = p->no};
  }
  PUSH(s->job, s->lazy, r);
  if (premise && is_plain && term_is_float(r.own))
    solver_assert(s->solver, p, term_implies(p, term_and(p, s->hinted, premise), hint(s, r.own, r.wanted)));
  return is_broken(s, &r);
}

// NULL if a hole reaches it through floats.
static term *in_bits(search *s, requirement r) {
  if (term_is_float(r.own)) return NULL;
  return without_floats(s, term_implies(s->pool, r.premise, term_equal(s->pool, r.own, r.wanted)));
}

// A list of the values that meet it is far easier for a SAT solver than a circuit of adders.
static term *as_list_or(search *s, const requirement *r, term *circuit) {
  if (r->own->type == IR_BOOL || s->failed_lists >= MOST_FAILED_LISTS) return circuit;
  term *listed = survivors(s, r, LISTING_EVALUATIONS);
  s->failed_lists += listed ? -1 : 1;
  return listed ? listed : circuit;
}

term *refine(search *s) {
  term_pool *p = s->pool;
  term *lemmas = NULL, *latest = NULL;
  for (int i = 0, count = 0; i < s->lazy.count && count < MOST_LEMMAS; i++) {
    requirement r = s->lazy.items[i];
    if (!is_broken(s, &r)) continue;
    term *whole = in_bits(s, r);
    if (whole) {
      assert_term(s, as_list_or(s, &r, whole));
      s->lazy.items[i].premise = p->no;
      return p->yes;
    }
    term *lemma = term_not(p, explain(s, (term_list){(term *[]){r.premise, r.own, r.wanted}, 3, 0}));
    count++;
    if (lemma != latest) lemmas = lemmas ? term_and(p, lemmas, lemma) : lemma;
    latest = lemma;
  }
  if (lemmas) solver_assert(s->solver, p, lemmas);
  return lemmas;
}

static term *input_value(const substitution *by, term *variable) {
  search *s = (search *)by->data;
  valued value = value_of(s, variable);
  return variable->flags & TERM_HAS_HOLE || !value.is_known ? variable
                                                            : term_const(s->pool, variable->type, value.word);
}

// Z3 seldom solves those, and does not keep to its effort on them.
static bool is_nonlinear(const term *t) {
  if (!term_is_float(t) || (t->op != IR_MUL && t->op != IR_DIV)) return false;
  return t->args[1]->flags & TERM_HAS_HOLE && (t->op == IR_DIV || t->args[0]->flags & TERM_HAS_HOLE);
}

term *exact_requirements(search *s) {
  term_pool *p = s->pool;
  term *all = p->yes;
  for (int i = 0; i < s->lazy.count; i++) {
    requirement r = s->lazy.items[i];
    term *met = term_implies(p, r.premise, term_same(p, r.own, r.wanted));
    term_list products = {0};
    term_collect(p, met, is_nonlinear, &products);
    if (products.count) return NULL;
    all = term_and(p, all, met);
  }
  substitution inputs = term_substitution(p, 0);
  inputs.replace = input_value;
  inputs.data = s;
  return term_substitute(&inputs, all);
}
