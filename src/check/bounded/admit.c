// Finds the sizes nearest to some wanted ones that the `requires` allow.
#include "check/bounded/runs.h"

enum { NEAR = 4096 };

admitter admitter_new(job *j, inquiry *q, const bool *swept, bool with_spec) {
  admitter a = {q, swept, .pool = term_pool_new(j, false, q->deadline)};
  a.inputs = walk_inputs(a.pool, q->subject->own.ir);
  a.admitted = walk_admission(a.pool, q->solver, &q->subject->own, a.inputs);
  if (with_spec)
    a.admitted = term_and(a.pool, a.admitted, walk_admission(a.pool, q->solver, &q->subject->spec, a.inputs));
  return a;
}

term *at_point(const admitter *a, term *t, const int64_t *at) {
  substitution fixed = term_substitution(a->pool, 0);
  for (int i = 0; i < params_of(a->inquiry).count; i++) {
    if (!a->swept[i]) continue;
    if (at[i] < term_range(a->inputs[i]).low || at[i] > term_range(a->inputs[i]).high) return a->pool->no;
    term_bind(&fixed, a->inputs[i], term_number(a->pool, a->inputs[i]->type, at[i]));
  }
  return term_substitute(&fixed, t);
}

bool may_be_admitted(const admitter *a, const int64_t *at) { return at_point(a, a->admitted, at) != a->pool->no; }

static bool allows(const admitter *a, term *admitted, int axis, int64_t low, int64_t high) {
  term_pool *p = a->pool;
  term *value = term_wide(p, a->inputs[axis]);
  term *inside = term_and(p, term_at_most(p, term_exact(p, low), value), term_at_most(p, value, term_exact(p, high)));
  query asked = {term_and(p, admitted, inside), ENCODE_INTEGERS, .effort = EFFORT_SMALL};
  return solver_ask(a->inquiry->solver, p, &asked) == ANSWER_MAYBE;
}

// The allowed value nearest to `from` on the way to `to`, or 0.
static int64_t nearest(const admitter *a, term *admitted, int axis, int64_t from, int64_t to) {
  bool rises = from <= to;
  if (!allows(a, admitted, axis, rises ? from : to, rises ? to : from)) return 0;
  while (from != to) {
    int64_t middle = from + (to - from) / 2;
    if (allows(a, admitted, axis, rises ? from : middle, rises ? middle : from))
      to = middle;
    else
      from = middle + (rises ? 1 : -1);
  }
  return from;
}

// The largest axis is fixed first, and the others make room for it.
bool admit_near(const admitter *a, int64_t *at) {
  term_pool *p = a->pool;
  if (may_be_admitted(a, at)) return true;
  int count = params_of(a->inquiry).count;
  bool *is_open = job_copy(p->job, a->swept, (size_t)count, sizeof(bool));
  term *admitted = a->admitted;
  for (int i = 0; i < count; i++)
    if (is_open[i]) admitted = term_and(p, admitted, term_less(p, term_number(p, a->inputs[i]->type, 0), a->inputs[i]));
  for (;;) {
    int axis = -1;
    for (int i = 0; i < count; i++)
      if (is_open[i] && (axis < 0 || at[i] > at[axis])) axis = i;
    if (axis < 0) return admitted != p->no;
    int64_t value = nearest(a, admitted, axis, at[axis], at[axis]);
    if (!value) value = nearest(a, admitted, axis, at[axis], 2 * at[axis] + NEAR);
    if (!value) value = nearest(a, admitted, axis, at[axis], 1);
    if (!value) value = nearest(a, admitted, axis, at[axis], IR_SIZE_LIMIT);
    if (!value) return false;
    at[axis] = value;
    is_open[axis] = false;
    substitution fixed = term_substitution(p, 0);
    term_bind(&fixed, a->inputs[axis], term_number(p, a->inputs[axis]->type, value));
    admitted = term_substitute(&fixed, admitted);
  }
}
