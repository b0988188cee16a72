// The order of an inquiry, and its memory.
#include "check/inquiry.h"

#include <string.h>

#include "check/bounded/runs.h"

const char *const property_names[PROPERTY_COUNT] = {"bounds",   "race",     "barrier", "init",     "assert",
                                                    "division", "requires", "limits",  "operator", "equal"};

void *inquiry_keep(job *j, inquiry *q, const void *items, size_t bytes) {
  void *copy = arena_alloc(q->kept, bytes);
  if (!copy) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  return bytes ? memcpy(copy, items, bytes) : copy;
}

const char *inquiry_keep_string(job *j, inquiry *q, const char *string) {
  return string ? inquiry_keep(j, q, string, strlen(string) + 1) : NULL;
}

const char *inquiry_attempt(job *j, void (*work)(job *, void *), void *data) {
  arena memory = {0};
  failure why = {0};
  bool ended = job_run(&memory, &why, work, data);
  arena_free(&memory);
  return ended ? NULL : job_string(j, why.text, strcspn(why.text, "\n"));
}

bool has_counterexample(const inquiry *q) {
  if (is_wanted(q, PROPERTY_EQUAL)) return q->findings[PROPERTY_EQUAL].verdict == HONE_REFUTED;
  for (property which = 0; which < PROPERTY_COUNT; which++)
    if (is_wanted(q, which) && q->findings[which].verdict == HONE_REFUTED) return true;
  return false;
}

static bool is_admitted(job *j, inquiry *q, const interp_datum *inputs, void *data) {
  (void)data;
  return replay_for_faults(j, q, inputs)->admitted;
}

// A proof about no inputs would say nothing, so some input must be shown to meet the `requires`.
static void find_admitted(job *j, void *data) {
  inquiry *q = data;
  term_pool *p = term_pool_new(j, false, q->deadline);
  term **inputs = walk_inputs(p, q->subject->own.ir);
  term *admitted = walk_admission(p, q->solver, &q->subject->own, inputs);
  q->admits_nothing = solver_excludes(q->solver, p, admitted, EFFORT_USUAL);
  if (q->admits_nothing || replay_models(p, q, inputs, admitted, is_admitted, NULL)) return;
  // Inputs too large to make still count, if sizes and scalars alone decide.
  query large = {admitted, ENCODE_BITS, EFFORT_USUAL, .wanted = {inputs, params_of(q).count, 0}};
  if (admitted->flags & (TERM_HAS_DATA | TERM_HAS_OPAQUE) || solver_ask(q->solver, p, &large) != ANSWER_MAYBE) return;
  substitution model = term_substitution(p, 0);
  for (int i = 0; i < large.wanted.count; i++)
    term_bind(&model, inputs[i], term_const(p, inputs[i]->type, large.values[i]));
  q->has_admitted = term_substitute(&model, admitted) == p->yes;
}

typedef struct emptiness {
  inquiry *inquiry;
  const checked_function *functions[2]; // whose `requires` count; the second may be NULL
  const ir_value *size;                 // that they force to be zero
} emptiness;

static void find_empty(job *j, void *data) {
  emptiness *e = data;
  inquiry *q = e->inquiry;
  term_pool *p = term_pool_new(j, false, q->deadline);
  term **inputs = walk_inputs(p, q->subject->own.ir), *admitted = p->yes;
  for (int i = 0; i < 2 && e->functions[i]; i++)
    admitted = term_and(p, admitted, walk_admission_of_first(p, q->solver, e->functions[i], inputs));
  for (int i = 0; i < params_of(q).count && !e->size; i++)
    if (sizes_an_input(params_of(q).items[i]) &&
        solver_excludes(q->solver, p, term_and(p, admitted, term_less(p, term_int(p, 0), inputs[i])), EFFORT_USUAL))
      e->size = params_of(q).items[i];
}

// Nor would one about empty arrays alone. Gives that reason, or NULL.
static const char *admits_only_empty(job *j, inquiry *q, bool with_spec) {
  emptiness e = {q, .functions = {&q->subject->own, with_spec ? &q->subject->spec : NULL}};
  if (e.functions[with_spec]->admission) inquiry_attempt(j, find_empty, &e);
  if (!e.size) return NULL;
  const char *who = with_spec ? "its `requires` and the spec's together admit" : "its `requires` admits";
  return inquiry_keep_string(j, q, job_format(j, "%s only empty arrays: %s must be 0", who, e.size->name));
}

static void try_small_inputs(job *j, void *data) {
  static const int64_t sizes[] = {0, 1, 2, 3, 5};
  inquiry *q = data;
  const bool *swept = plan_sizes(j, q);
  int count = params_of(q).count;
  int64_t *at = NEW_ARRAY(j, int64_t, count), effort = 0;
  for (unsigned k = 0; k < COUNT_OF(sizes) && effort < 200000; k++) {
    for (int i = 0; i < count; i++) at[i] = sizes[k];
    if (point_weight(q, at) > MOST_REPLAYED_ELEMENTS) return;
    effort += replay_for_faults(j, q, replay_inputs(j, q, swept, at, k % 2 ? FILL_COUNTING : FILL_SMALL, k))->effort;
  }
}

static void leave_unknown(inquiry *q, const char *reason) {
  for (property which = 0; which < PROPERTY_COUNT; which++) {
    finding *f = &q->findings[which];
    if (!f->decided) *f = (finding){true, HONE_UNKNOWN, .text = f->text ? f->text : reason};
  }
}

static bool is_any(const inquiry *q, bool (*test)(const finding *)) {
  for (property which = 0; which < PROPERTY_COUNT; which++)
    if (which != PROPERTY_OPERATOR && is_wanted(q, which) && test(&q->findings[which])) return true;
  return false;
}

static bool is_bounded(const finding *f) { return f->verdict == HONE_BOUNDED; }
static bool is_unproved(const finding *f) { return !f->is_doubted && (!f->decided || is_bounded(f)); }

// Whatever is not proved meets large inputs before it is bounded.
static void bound_the_rest(job *j, inquiry *q) {
  const int64_t deadline = q->deadline;
  bool compares = is_wanted(q, PROPERTY_EQUAL) && is_open(q, PROPERTY_EQUAL);
  if (compares) q->deadline = clock_now() + (deadline - clock_now()) / 4 * 3;
  const char *doubt = is_any(q, is_unproved) && !has_counterexample(q) ? run_large_inputs(j, q) : NULL;
  q->deadline = deadline;
  if (!doubt && is_any(q, is_unproved) && !has_counterexample(q)) doubt = distant_wrap(j, q);
  if (compares) bound_equality(j, q);
  for (property which = 0; which < PROPERTY_COUNT && doubt; which++)
    if (is_bounded(&q->findings[which])) q->findings[which] = (finding){.text = inquiry_keep_string(j, q, doubt)};
}

void inquire(job *j, inquiry *q) {
  const int64_t deadline = q->deadline;
  bool compares = q->subject->spec.ir && q->wanted >> PROPERTY_EQUAL & 1;
  q->has_admitted = !q->subject->own.admission;
  if (!q->sharers) q->sharers = 1;
  // Each part leaves time for those after it.
  q->deadline = clock_now() + (deadline - clock_now()) / 4;
  inquiry_attempt(j, try_small_inputs, q);
  if (!q->has_admitted) inquiry_attempt(j, find_admitted, q);
  if (!q->has_admitted) {
    leave_unknown(q, q->admits_nothing ? "its `requires` is contradictory: no input meets it"
                                       : "no input was found that meets its `requires`");
    return;
  }
  const char *vacuity = admits_only_empty(j, q, false);
  if (vacuity) {
    leave_unknown(q, vacuity);
    return;
  }
  vacuity = compares ? admits_only_empty(j, q, true) : NULL;
  if (vacuity) q->findings[PROPERTY_EQUAL] = (finding){true, HONE_UNKNOWN, .text = vacuity};
  if (compares || q->wanted >> PROPERTY_OPERATOR & 1) decide_operators(j, q);
  q->deadline = clock_now() + (deadline - clock_now()) / 6 * (compares ? 3 : 5);
  if (q->wanted != 1U << PROPERTY_OPERATOR) decide_safety(j, q);
  q->deadline = deadline;
  if (compares && !vacuity) attempt_equality(j, q);
  bound_the_rest(j, q);
  leave_unknown(q, "the time limit was reached");
}
