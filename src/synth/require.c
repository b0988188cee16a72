// Tells the solver what examples require. Integers are told exactly. For floats it gets a lemma each time that a
// candidate is wrong, and a hint: the condition under which a result is computed just as the spec computes it. Hints
// find most index holes at once, but are only ever assumed, so they hide no solution.
#include <math.h>

#include "synth/synth.h"

enum { MATCH_TABLE = 1 << 12, MOST_MATCHES = 1 << 16, MOST_LEMMAS = 8 };

void assert_term(search *s, term *fact) {
  s->asserted = term_and(s->pool, s->asserted, fact);
  solver_assert(s->solver, s->pool, fact);
}

// Where rounding or a zero divisor has ruined the spec's value, it says nothing.
static bool is_reliable(const term *t, valued wanted) {
  if (!wanted.is_known || !term_is_float(t)) return wanted.is_known;
  return isfinite(wanted.word.f64) ? wanted.error <= 1e-7 * (fabs(wanted.word.f64) + 1e-3) : t->flags & TERM_INFINITE;
}

static bool differ(search *s, term *own, term *wanted) {
  valued a = value_of(s, own), b = value_of(s, wanted);
  if (!a.is_known || !is_reliable(wanted, b)) return false;
  if (!term_is_float(own)) return a.word.u != b.word.u;
  return a.word.f64 != b.word.f64 && !(fabs(a.word.f64 - b.word.f64) <= 4 * (a.error + b.error));
}

static bool is_broken(search *s, const requirement *r) {
  return holds_now(s, r->premise) && differ(s, r->own, r->wanted);
}

typedef struct match {
  const term *own, *wanted;
  term *condition;
  struct match *next;
} match;

typedef struct matcher {
  match *table[MATCH_TABLE];
  int budget;
} matcher;

static term *matches(search *s, term *own, term *wanted);

static term *match_parts(search *s, term *own, term *wanted) {
  term_pool *p = s->pool;
  if (own->op == IR_SELECT) {
    term *condition = without_floats(s, own->args[0]);
    term *yes = condition == p->no ? p->no : matches(s, own->args[1], wanted);
    term *no = condition == p->yes ? p->no : matches(s, own->args[2], wanted);
    return condition ? term_select(p, condition, yes, no) : term_or(p, yes, no);
  }
  if (wanted->op == IR_SELECT) return matches(s, own, wanted->args[holds_now(s, wanted->args[0]) ? 1 : 2]);
  if (own->op == IR_CAST && without_floats(s, own->args[0]) && !(wanted->flags & TERM_HAS_DATA)) {
    double number = value_of(s, wanted).word.f64;
    if (number != floor(number) || fabs(number) > 0x1p53) return p->no;
    return term_equal(p, term_cast(p, IR_I64, without_floats(s, own->args[0])), term_int(p, (int64_t)number));
  }
  if (own->op != wanted->op || own->args[0]->type != wanted->args[0]->type) return p->no;
  bool commutes = own->op == IR_ADD || own->op == IR_MUL || own->op == IR_MIN || own->op == IR_MAX;
  term *any = p->no;
  for (int swapped = 0; swapped <= commutes; swapped++) {
    term *all = p->yes;
    for (int i = 0; i < term_arity(own) && all != p->no; i++)
      all = term_and(p, all, matches(s, own->args[i], wanted->args[i ^ swapped]));
    any = term_or(p, any, all);
  }
  return any;
}

// `wanted` has no holes.
static term *matches(search *s, term *own, term *wanted) {
  term_pool *p = s->pool;
  if (!(own->flags & TERM_HAS_HOLE)) return differ(s, own, wanted) ? p->no : p->yes;
  if (!term_is_float(own)) {
    term *a = without_floats(s, own), *b = without_floats(s, wanted);
    return a && b ? term_equal(p, a, b) : p->yes;
  }
  match **first = &s->matcher->table[hash_mix((uint64_t)own->id, (uint64_t)wanted->id) % MATCH_TABLE];
  for (const match *m = *first; m; m = m->next)
    if (m->own == own && m->wanted == wanted) return m->condition;
  if (s->matcher->budget-- <= 0) return p->yes;
  match *made = NEW(s->job, match);
  *made = (match){own, wanted, match_parts(s, own, wanted), NULL};
  made->next = *first;
  *first = made;
  return made->condition;
}

void begin_requirements(search *s) {
  if (!s->matcher) s->matcher = NEW(s->job, matcher);
  *s->matcher = (matcher){.budget = MOST_MATCHES};
}

bool require(search *s, requirement r) {
  term_pool *p = s->pool;
  bool is_plain = !(r.wanted->flags & TERM_HAS_HOLE);
  if (r.premise == p->no || r.own == r.wanted || (is_plain && !is_reliable(r.wanted, value_of(s, r.wanted))))
    return false;
  term *premise = without_floats(s, r.premise), *own = without_floats(s, r.own), *wanted = without_floats(s, r.wanted);
  if (premise && is_plain && !(r.own->flags & TERM_HAS_HOLE)) {
    if (differ(s, r.own, r.wanted)) assert_term(s, term_not(p, premise));
  } else if (premise && own && wanted) {
    assert_term(s, term_implies(p, premise, without_floats(s, term_equal(p, r.own, r.wanted))));
  } else {
    PUSH(s->job, s->lazy, r);
    if (premise && is_plain)
      solver_assert(s->solver, p, term_implies(p, term_and(p, s->hinted, premise), matches(s, r.own, r.wanted)));
  }
  return is_broken(s, &r);
}

term *refine(search *s) {
  term_pool *p = s->pool;
  term *all = NULL;
  for (int i = 0, count = 0; i < s->lazy.count && count < MOST_LEMMAS; i++) {
    requirement r = s->lazy.items[i];
    if (!is_broken(s, &r)) continue;
    term *lemma = term_not(p, explain(s, (term_list){(term *[]){r.premise, r.own, r.wanted}, 3, 0}));
    count++;
    if (lemma != all) all = all ? term_and(p, all, lemma) : lemma;
  }
  if (all) solver_assert(s->solver, p, all);
  return all;
}

static term *input_value(const substitution *by, term *variable) {
  search *s = (search *)by->data;
  valued value = value_of(s, variable);
  return variable->flags & TERM_HAS_HOLE || !value.is_known ? variable
                                                            : term_const(s->pool, variable->type, value.word);
}

static bool divides_by_hole(const term *t) {
  return t->op == IR_DIV && term_is_float(t) && t->args[1]->flags & TERM_HAS_HOLE;
}

term *exact_requirements(search *s) {
  term_pool *p = s->pool;
  term *all = p->yes;
  for (int i = 0; i < s->lazy.count; i++) {
    requirement r = s->lazy.items[i];
    all = term_and(p, all, term_implies(p, r.premise, term_same(p, r.own, r.wanted)));
  }
  term_list quotients = {0};
  term_collect(p, all, divides_by_hole, &quotients);
  if (quotients.count) return NULL;
  substitution inputs = term_substitution(p, 0);
  inputs.replace = input_value;
  inputs.data = s;
  return term_substitute(&inputs, all);
}
