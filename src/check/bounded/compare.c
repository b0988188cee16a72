// Runs a function and its spec on one input, and refutes `equal` if they differ by more than rounding explains.
#include <math.h>

#include "check/inquiry.h"

static const char *name_result(job *j, ir_values yields, int member, const int64_t *sizes, int64_t place, int ranks) {
  int each = yields.count / (ranks ? ranks : 1), rank = yields.items[member]->rank;
  const char *indices = "";
  for (int axis = rank - 1; axis >= 0 && place >= 0; axis--) {
    indices = job_format(j, "%s%lld%s", axis ? ", " : "[", (long long)(place % sizes[axis]), *indices ? indices : "]");
    place /= sizes[axis];
  }
  return job_format(j, "result%s%s%s", each > 1 ? job_format(j, ".%d", member % each) : "", indices,
                    ranks > 1 ? job_format(j, " of rank %d", member / each) : "");
}

static void refute_result(job *j, inquiry *q, const interp_datum *inputs, const char *what, const char *own,
                          const char *wanted) {
  const subject *s = q->subject;
  run *shown = NEW(j, run);
  fail_at(&shown->why, FAILURE_RUN, lang_callee_position(s->callee), "%s is %s, but `%s` gives %s", what, own,
          lang_callee_name(s->spec_callee), wanted);
  report_fault(j, q, PROPERTY_EQUAL, inputs, shown);
}

static ir_word element(const ir_value *like, const interp_datum *value, int64_t place) {
  return like->rank ? ir_word_load(like->type, value->elements, place) : value->word;
}

// With no rounding at all, the machine's floats are the reals. Otherwise the caller's evidence decides what is too far.
static bool differs(ir_type type, ir_word own, ir_word wanted, double tolerance, bool spec_is_finite) {
  if (!ir_is_float(type)) return own.u != wanted.u;
  double a = ir_word_float(type, own), b = ir_word_float(type, wanted);
  if (a == b || isnan(b) || (isinf(b) && !spec_is_finite)) return false;
  return isfinite(a) && isfinite(b) ? fabs(a - b) > tolerance : tolerance == 0;
}

static bool compare_member(job *j, inquiry *q, const interp_datum *inputs, const run *const runs[2], int member,
                           double slack) {
  ir_values yields = q->subject->own.ir->body->yields;
  const ir_value *like = yields.items[member];
  const interp_datum *own = &runs[0]->results[member], *wanted = &runs[1]->results[member];
  int64_t count = 1;
  for (int axis = 0; axis < like->rank; axis++) {
    count *= own->sizes[axis];
    if (own->sizes[axis] == wanted->sizes[axis]) continue;
    const char *name = name_result(j, yields, member, NULL, -1, q->subject->ranks);
    refute_result(j, q, inputs, job_format(j, "the size of %s on axis %d", name, axis),
                  job_format(j, "%lld", (long long)own->sizes[axis]),
                  job_format(j, "%lld", (long long)wanted->sizes[axis]));
    return true;
  }
  double scale = 1;
  for (int64_t k = 0; k < count && slack > 0; k++)
    scale = fmax(scale, fabs(ir_word_float(like->type, element(like, wanted, k))));
  for (int64_t k = 0; k < count; k++) {
    ir_word pair[2] = {element(like, own, k), element(like, wanted, k)};
    if (!differs(like->type, pair[0], pair[1], slack * scale, runs[1]->finite)) continue;
    char shown[2][NUMBER_TEXT];
    for (int i = 0; i < 2; i++) ir_word_format(shown[i], like->type, pair[i]);
    refute_result(j, q, inputs, name_result(j, yields, member, own->sizes, k, q->subject->ranks), shown[0], shown[1]);
    return true;
  }
  return false;
}

comparison compare_runs(job *j, inquiry *q, const interp_datum *inputs, evidence given) {
  const subject *s = q->subject;
  const run *spec = replay_run(j, q, &s->spec, inputs);
  comparison found = {.effort = spec->effort};
  if (!spec->succeeded) return found;
  const run *own = replay_for_faults(j, q, inputs);
  found.effort += own->effort;
  found.counts = own->admitted;
  found.refutes = own->admitted && !own->succeeded;
  if (found.refutes) report_fault(j, q, PROPERTY_EQUAL, inputs, own);
  bool exact = own->exact && spec->exact && spec->finite;
  if (!own->succeeded || (!exact && given == EVIDENCE_NONE)) return found;
  double slack = exact || given == EVIDENCE_OF_TERMS ? 0 : 0.02;
  for (int i = 0; i < s->own.ir->body->yields.count && !found.refutes; i++)
    found.refutes = compare_member(j, q, inputs, (const run *[]){own, spec}, i, slack);
  return found;
}
