// Runs a function and its spec on one input, and refutes `equal` if they differ by more than rounding explains.
#include <fenv.h>
#include <math.h>
#include <string.h>

#include "check/inquiry.h"

enum { ERROR_MARGIN = 8 };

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
  fail_at(&shown->why, FAILURE_RUN, lang_callee_position(s->callee), "%s is %s, but %s`%s` gives %s", what, own,
          lang_is_rule(s->callee) ? "the derivative of " : "", lang_callee_name(s->spec_callee), wanted);
  report_fault(j, q, PROPERTY_EQUAL, inputs, shown);
}

static ir_word element(const ir_value *like, const interp_datum *value, int64_t place) {
  return like->rank ? ir_word_load(like->type, value->elements, place) : value->word;
}

// Both functions' runs on one input: as they are, and, once a difference asks for them, rounded up and rounded down.
typedef struct runs {
  inquiry *inquiry;
  const interp_datum *inputs;
  evidence given;
  const run *own, *spec;
  const run *directed[2][2]; // by side, then by direction
  bool is_unsteady;          // with another rounding, one of them fails or gives other sizes
  int64_t effort;
} runs;

static int64_t count_of(const ir_value *like, const interp_datum *value) {
  int64_t count = 1;
  for (int axis = 0; axis < like->rank; axis++) count *= value->sizes[axis];
  return count;
}

static double number(const ir_value *like, const run *r, int member, int64_t place) {
  ir_word word = element(like, &r->results[member], place);
  return ir_is_float(like->type) ? ir_word_float(like->type, word) : (double)word.i;
}

typedef struct directed_run {
  inquiry *inquiry;
  const checked_function *function;
  const interp_datum *inputs;
  const run *result;
} directed_run;

static void run_directed(job *j, void *data) {
  directed_run *d = data;
  d->result = replay_run(j, d->inquiry, d->function, d->inputs);
}

// False if those runs cannot be compared with the first ones.
static bool round_both_ways(job *j, runs *r) {
  const subject *s = r->inquiry->subject;
  ir_values yields = s->own.ir->body->yields;
  for (int i = 0; i < 4 && !r->is_unsteady && !r->directed[1][1]; i++) {
    const run *first = i / 2 ? r->spec : r->own;
    directed_run d = {r->inquiry, i / 2 ? &s->spec : &s->own, r->inputs, first};
    fesetround(i % 2 ? FE_DOWNWARD : FE_UPWARD);
    r->is_unsteady = !first->exact && (!job_run(j->memory, &(failure){0}, run_directed, &d) || !d.result->succeeded);
    fesetround(FE_TONEAREST);
    for (int k = 0; k < yields.count && !r->is_unsteady; k++)
      r->is_unsteady = memcmp(d.result->results[k].sizes, first->results[k].sizes, sizeof first->results->sizes) != 0;
    r->directed[i / 2][i % 2] = d.result;
    r->effort += d.result->effort;
  }
  return !r->is_unsteady;
}

// The most that rounding moves any element of either result. Rounding always one way moves it far more than usual.
static double rounding_error(job *j, runs *r, const ir_value *like, int member) {
  if (!round_both_ways(j, r)) return INFINITY;
  double most = 0;
  for (int i = 0; i < 4; i++)
    for (int64_t k = 0; k < count_of(like, &r->own->results[member]); k++) {
      double usual = number(like, i / 2 ? r->spec : r->own, member, k);
      double moved = fabs(number(like, r->directed[i / 2][i % 2], member, k) - usual);
      if (isfinite(usual)) most = isnan(moved) ? INFINITY : fmax(most, moved);
    }
  return most;
}

static bool is_all_finite(ir_values yields, const run *r) {
  for (int i = 0; i < yields.count; i++)
    for (int64_t k = 0; k < count_of(yields.items[i], &r->results[i]); k++)
      if (!isfinite(number(yields.items[i], r, i, k))) return false;
  return true;
}

static bool is_mostly_undefined(const ir_value *like, const run *r, int member) {
  int64_t count = count_of(like, &r->results[member]), undefined = 0;
  for (int64_t k = 0; k < count; k++) undefined += !isfinite(number(like, r, member, k));
  return undefined > count / 2;
}

bool has_undefined_input(const inquiry *q, const interp_datum *inputs) {
  for (int i = 0; i < params_of(q).count; i++) {
    const ir_value *param = params_of(q).items[i];
    for (int64_t k = 0; k < count_of(param, &inputs[i]) && ir_is_float(param->type); k++)
      if (!isfinite(ir_word_float(param->type, element(param, &inputs[i], k)))) return true;
  }
  return false;
}

// The place of an element that the function loses to NaN or an infinity, however it rounds; or -1.
static int64_t find_lost(job *j, runs *r, const ir_value *like, int member) {
  bool overflow_counts =
      r->given == EVIDENCE_OF_OVERFLOW && is_all_finite(r->inquiry->subject->own.ir->body->yields, r->spec);
  if (!ir_is_float(like->type) || (r->own->overflowed && !overflow_counts)) return -1;
  for (int64_t k = 0; k < count_of(like, &r->own->results[member]); k++) {
    if (isfinite(number(like, r->own, member, k)) || !isfinite(number(like, r->spec, member, k))) continue;
    // Rounding towards zero hides an overflow, and rounding away from it an underflow.
    if (r->own->overflowed || r->own->underflowed) return k;
    bool is_steady = round_both_ways(j, r);
    for (int i = 0; i < 4 && is_steady; i++)
      is_steady = !isfinite(number(like, r->directed[i / 2][i % 2], member, k)) == (i < 2);
    if (is_steady) return k;
  }
  return -1;
}

// The place of an element that differs by more than rounding explains, or -1.
static int64_t find_different(job *j, runs *r, const ir_value *like, int member) {
  bool is_exact = r->own->exact && r->spec->exact;
  if (!is_exact && r->given != EVIDENCE_OF_TERMS && r->given != EVIDENCE_OF_ROUNDING) return -1;
  int64_t worst = -1;
  double scale = 0, gap = 0;
  for (int64_t k = 0; k < count_of(like, &r->own->results[member]); k++) {
    double a = number(like, r->own, member, k), b = number(like, r->spec, member, k);
    bool differs = ir_is_float(like->type)
                       ? a != b && !isnan(b) && (isfinite(b) || (r->spec->finite && r->given != EVIDENCE_OF_OVERFLOW))
                       : element(like, &r->own->results[member], k).u != element(like, &r->spec->results[member], k).u;
    if (differs && (is_exact || r->given == EVIDENCE_OF_TERMS)) return k;
    if (!isfinite(a) || !isfinite(b)) continue;
    scale = fmax(scale, fabs(b));
    if (fabs(a - b) > gap) worst = k;
    gap = fmax(gap, fabs(a - b));
  }
  static const double floors[IR_TYPE_COUNT] = {
      [IR_F32] = 1e-5, [IR_F64] = 1e-11, [IR_F16] = 0x1p-8, [IR_BF16] = 0x1p-5};
  double least = floors[like->type];
  return gap > least * scale && gap > ERROR_MARGIN * rounding_error(j, r, like, member) ? worst : -1;
}

static bool compare_sizes(job *j, runs *r, int member) {
  inquiry *q = r->inquiry;
  ir_values yields = q->subject->own.ir->body->yields;
  const int64_t *own = r->own->results[member].sizes, *wanted = r->spec->results[member].sizes;
  for (int axis = 0; axis < yields.items[member]->rank; axis++) {
    if (own[axis] == wanted[axis]) continue;
    bool is_certain = (r->own->exact && r->spec->exact) || r->given == EVIDENCE_OF_TERMS ||
                      (r->given == EVIDENCE_OF_ROUNDING && round_both_ways(j, r));
    const char *name = name_result(j, yields, member, NULL, -1, q->subject->ranks);
    if (is_certain)
      refute_result(j, q, r->inputs, job_format(j, "the size of %s on axis %d", name, axis),
                    job_format(j, "%lld", (long long)own[axis]), job_format(j, "%lld", (long long)wanted[axis]));
    return false;
  }
  return true;
}

static void compare_member(job *j, runs *r, int member) {
  inquiry *q = r->inquiry;
  ir_values yields = q->subject->own.ir->body->yields;
  const ir_value *like = yields.items[member];
  if (!compare_sizes(j, r, member)) return;
  int64_t place = find_lost(j, r, like, member);
  bool is_spoilt = place >= 0 && r->given == EVIDENCE_OF_OVERFLOW && has_undefined_input(q, r->inputs) &&
                   is_mostly_undefined(like, r->spec, member);
  if (r->given == EVIDENCE_FOR_A_NOTE || is_spoilt) {
    if (place >= 0)
      q->caveat = is_spoilt ? "NaN or an infinity that spoils most of the spec's result can spoil the rest too"
                            : "an input of -inf can give NaN where the spec's result is finite";
    return;
  }
  if (place < 0) place = find_different(j, r, like, member);
  if (place < 0) return;
  char shown[2][NUMBER_TEXT];
  for (int i = 0; i < 2; i++)
    ir_word_format(shown[i], like->type, element(like, &(i ? r->spec : r->own)->results[member], place));
  refute_result(j, q, r->inputs,
                name_result(j, yields, member, r->own->results[member].sizes, place, q->subject->ranks), shown[0],
                shown[1]);
}

static bool is_refuted(const inquiry *q) { return q->findings[PROPERTY_EQUAL].verdict == HONE_REFUTED; }

comparison compare_runs(job *j, inquiry *q, const interp_datum *inputs, evidence given) {
  const subject *s = q->subject;
  runs r = {q, inputs, given, .spec = replay_run(j, q, &s->spec, inputs)};
  if (!r.spec->succeeded) return (comparison){.effort = r.spec->effort};
  r.own = replay_for_faults(j, q, inputs);
  if (r.own->admitted && !r.own->succeeded) report_fault(j, q, PROPERTY_EQUAL, inputs, r.own);
  for (int i = 0; i < s->own.ir->body->yields.count && r.own->succeeded && !is_refuted(q); i++)
    compare_member(j, &r, i);
  return (comparison){r.own->admitted, is_refuted(q), r.effort + r.own->effort + r.spec->effort};
}
