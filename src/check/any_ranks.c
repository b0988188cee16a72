// Proves a function's properties for any number of ranks, with one unknown rank.
#include "check/inquiry.h"

typedef struct attempt {
  inquiry *inquiry;
  const subject *subject;
  ranks_proof *found;
  bool runs_samples, is_wrong;
} attempt;

static void prove_safety(job *j, void *data) {
  attempt *a = data;
  const checked_function *own = &a->subject->own;
  term_pool *p = term_pool_new(j, false, a->inquiry->deadline);
  walker w = walk_begin_on_ranks(p, a->inquiry->solver, own, WALK_SAFETY, walk_inputs(p, own->ir));
  walk_region(&w, own->ir->body);
  // What a rank learns from another holds only if they have met.
  int parting = first_doubt(&w, PROPERTY_BARRIER, 0, true);
  if (parting < w.obligations.count)
    term_give_up(p, "all were not shown to pass line %d together", w.obligations.items[parting].node->at.line);
  for (property which = 0; which < PROPERTY_OPERATOR; which++) {
    int doubt = which == PROPERTY_BARRIER ? parting : first_doubt(&w, which, 0, true);
    a->found->proved |= (unsigned)(doubt == w.obligations.count) << which;
    if (doubt < w.obligations.count)
      a->found->reasons[which] = inquiry_keep_string(j, a->inquiry, describe_unshown(j, &w.obligations.items[doubt]));
  }
}

static void prove_equality(job *j, void *data) {
  attempt *a = data;
  inquiry q = {a->subject, a->inquiry->solver, .deadline = a->inquiry->deadline};
  if (!a->subject->spec.ir) job_fail(j, FAILURE_REFUSED, (position){0}, "the spec itself speaks of ranks");
  term_pool *p = equality_pool(j, &q);
  for (property which = 0; which < PROPERTY_OPERATOR; which++) {
    if (!(a->found->proved >> which & 1))
      term_give_up(p, "it rests on `%s`, which is not proved", property_names[which]);
    decide(&q, which, HONE_PROVED);
  }
  walker own;
  if (first_difference(p, &q, walk_inputs(p, a->subject->own.ir), &own))
    term_give_up(p, "%s", describe_difference(j, &own));
  a->found->proved |= 1U << PROPERTY_EQUAL;
}

// A wrong function takes far longer to fail its proof than a run.
static void run_samples(job *j, void *data) {
  attempt *a = data;
  const subject *s = a->inquiry->subject;
  subject simulated = subject_build_for_lanes(j, s->path, s->callee, MOST_RANKS, s->lanes);
  inquiry q = {&simulated,           a->inquiry->solver,   j->memory,
               a->inquiry->deadline, 1U << PROPERTY_EQUAL, .sharers = MOST_RANKS};
  search_small(j, &q);
  a->is_wrong = has_counterexample(&q);
}

static void explain(job *j, attempt *a, unsigned properties, const char *reason) {
  for (property which = 0; which < PROPERTY_COUNT; which++)
    if (properties >> which & 1 && !a->found->reasons[which])
      a->found->reasons[which] = inquiry_keep_string(j, a->inquiry, reason);
}

static void prove(job *j, void *data) {
  attempt *a = data;
  subject *built = NEW(j, subject);
  *built = subject_build_for_any_ranks(j, a->inquiry->subject);
  a->subject = built;
  if (!ir_contains(built->own.ir->body, has_own_operator)) a->found->proved |= 1U << PROPERTY_OPERATOR;
  explain(j, a, (1U << PROPERTY_OPERATOR) - 1, inquiry_attempt(j, prove_safety, a));
  if (!is_wanted(a->inquiry, PROPERTY_EQUAL)) return;
  if (a->runs_samples) inquiry_attempt(j, run_samples, a);
  if (!a->is_wrong) explain(j, a, 1U << PROPERTY_EQUAL, inquiry_attempt(j, prove_equality, a));
}

static void attempt_proofs(job *j, void *data) { explain(j, data, ALL_PROPERTIES, inquiry_attempt(j, prove, data)); }

ranks_proof prove_for_any_ranks(job *j, inquiry *q, bool runs_samples) {
  ranks_proof found = {0};
  attempt a = {q, .found = &found, runs_samples};
  job_watched(j, q->solver, attempt_proofs, &a);
  return found;
}
