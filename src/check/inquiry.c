// The order of an inquiry, and its memory.
#include "check/inquiry.h"

#include <string.h>

const char *const property_names[PROPERTY_COUNT] = {"bounds",   "race",     "barrier",  "init", "assert",
                                                    "division", "requires", "operator", "equal"};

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

void inquire(job *j, inquiry *q) {
  const int64_t deadline = q->deadline;
  bool compares = q->subject->spec.ir && q->wanted >> PROPERTY_EQUAL & 1;
  q->has_admitted = !q->subject->own.admission;
  // Each part leaves time for those after it.
  q->deadline = clock_now() + (deadline - clock_now()) / 4;
  inquiry_attempt(j, try_small_inputs, q);
  if (!q->has_admitted) inquiry_attempt(j, find_admitted, q);
  if (!q->has_admitted) {
    leave_unknown(q, q->admits_nothing ? "its `requires` is contradictory: no input meets it"
                                       : "no input was found that meets its `requires`");
    return;
  }
  if (compares || q->wanted >> PROPERTY_OPERATOR & 1) decide_operators(j, q);
  q->deadline = compares ? clock_now() + (deadline - clock_now()) / 2 : deadline;
  if (q->wanted != 1U << PROPERTY_OPERATOR) decide_safety(j, q);
  q->deadline = deadline;
  if (compares) decide_equality(j, q);
  leave_unknown(q, "the time limit was reached");
}
