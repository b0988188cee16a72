// Tries a requirement on every value of the holes that it reads. Where those are choices among expressions, that is far
// quicker than a lemma for each wrong one. Holes count like the digits of a number, in the order in which they are
// read, so that those of a choice that is not taken never vary.
#include "synth/synth.h"

enum {
  LEAST_LEMMAS = 16,
  MOST_TRIED = 1 << 24,
  MOST_EVALUATIONS = 1 << 25,
  MOST_SURVIVORS = 1 << 14,
  TRIES_BETWEEN_CLOCKS = 1 << 12
};

// How many values those holes have that the requirement reads for the candidate.
static double breadth(search *s, const requirement *r) {
  const hole_order *order = valuation_update(s);
  is_broken(s, r);
  double product = 1;
  for (int i = 0; i < order->count; i++) {
    const lang_hole *hole = s->group.holes.items[order->items[i]];
    product *= (double)hole->most - (double)hole->least + 1;
  }
  return product;
}

// False after the last.
static bool count_on(search *s, const hole_order *order) {
  for (int place = order->count - 1; place >= 0; place--) {
    lang_hole *hole = s->group.holes.items[order->items[place]];
    if (hole->value < hole->most) {
      hole->value++;
      valuation_change(s, place);
      return true;
    }
    hole->value = hole->least;
  }
  return false;
}

static term *count_survivors(search *s, const requirement *r, int64_t evaluations) {
  term_pool *p = s->pool;
  for (int i = 0; i < s->group.holes.count; i++) s->group.holes.items[i]->value = s->group.holes.items[i]->least;
  const hole_order *order = valuation_update(s);
  term *any = p->no;
  int64_t end = s->evaluations + evaluations;
  for (int64_t tried = 1, kept = 0; s->evaluations < end && kept < MOST_SURVIVORS; tried++) {
    if (tried % TRIES_BETWEEN_CLOCKS == 0) term_check_time(p);
    if (!is_broken(s, r)) {
      term *all = p->yes;
      for (int i = 0; i < order->count; i++) all = term_and(p, all, hole_has_value(s, order->items[i]));
      any = term_or(p, any, all);
      kept++;
    }
    if (!count_on(s, order)) return any;
  }
  return NULL;
}

term *survivors(search *s, const requirement *r, int64_t evaluations) {
  int64_t *candidate = NEW_ARRAY(s->job, int64_t, s->group.holes.count);
  for (int i = 0; i < s->group.holes.count; i++) candidate[i] = s->group.holes.items[i]->value;
  term *met = count_survivors(s, r, evaluations);
  adopt_values(s, candidate);
  return met;
}

bool enumerate_requirement(search *s) {
  if (s->enumerations > 10 || s->lemmas < LEAST_LEMMAS << 2 * s->enumerations) return false;
  requirement *narrowest = NULL;
  double least = MOST_TRIED;
  for (requirement *r = s->lazy.items; r != END_OF(s->lazy); r++) {
    double own = !r->is_too_wide && is_broken(s, r) ? breadth(s, r) : MOST_TRIED;
    if (own >= least) continue;
    narrowest = r;
    least = own;
  }
  if (!narrowest) return false;
  // Each failure doubles the allowance, and quadruples the lemmas before the next try.
  term *met = survivors(s, narrowest, (int64_t)MOST_EVALUATIONS << s->enumerations);
  narrowest->is_too_wide = !met;
  s->enumerations += !met;
  if (met) assert_term(s, met);
  return met != NULL;
}
