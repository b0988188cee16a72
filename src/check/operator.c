// Decides whether the operators of `reduce` and `scan` are associative and have their neutral elements.
#include <fenv.h>
#include <math.h>

#include "base/hash.h"
#include "check/inquiry.h"
#include "ir/rewrite.h"

enum { SMALL_TRIALS = 60 };

typedef struct examination {
  inquiry *inquiry;
  const checked_function *function;
  bool refutes; // the function is the inquiry's own
  bool holds;
} examination;

static ir_values constants(ir_builder *b, ir_values like, const ir_word *words) {
  ir_values made = {0};
  for (int i = 0; i < like.count; i++) {
    ir_type type = like.items[i]->type;
    PUSH(b->job, made, ir_const(b, type, ir_is_float(type) ? ir_word_of_float(type, words[i].f64) : words[i]));
  }
  return made;
}

static const char *show(job *j, ir_values like, const interp_datum *values) {
  text shown = {.job = j};
  for (int i = 0; i < like.count; i++) {
    char number[NUMBER_TEXT];
    ir_word_format(number, like.items[i]->type, values[i].word);
    text_printf(&shown, "%s%s", i ? ", " : "", number);
  }
  return job_format(j, like.count == 1 ? "%s" : "(%s)", text_string(&shown));
}

static bool differ(const run *r, ir_values like, const interp_datum *a, const interp_datum *b) {
  for (int i = 0; i < like.count; i++) {
    ir_type type = like.items[i]->type;
    double x = ir_word_float(type, a[i].word), y = ir_word_float(type, b[i].word);
    if (!ir_is_float(type) ? a[i].word.u != b[i].word.u
                           : r->finite && fabs(x - y) > (r->exact ? 0 : 0.01 * (1 + fabs(x))))
      return true;
  }
  return false;
}

enum { A, B, C, NEUTRAL, NEUTRAL_FIRST, NEUTRAL_SECOND, LEFT_FIRST, RIGHT_FIRST, SHOWN };

// A function that yields each of the above, for the obligation's witnesses.
static const ir_function *laws_at(job *j, const examination *e, const ir_node *node, const ir_word *values) {
  const ir_region *op = node->regions[1];
  ir_builder *b = ir_begin(j);
  ir_rewriter *r = subject_copier(b, e->function->ir);
  ir_values captures = ir_captures(j, node), made[SHOWN], all = {0};
  for (int i = 0; i < captures.count; i++)
    if (!captures.items[i]->rank)
      ir_bind_all(r, ir_slice(captures, i, i + 1),
                  constants(b, ir_slice(captures, i, i + 1), values + 4 * op->yields.count + i));
  for (int i = A; i <= NEUTRAL; i++) made[i] = constants(b, op->yields, values + i * op->yields.count);
  made[NEUTRAL_FIRST] = ir_inline(r, op, ir_join(j, made[NEUTRAL], made[A]));
  made[NEUTRAL_SECOND] = ir_inline(r, op, ir_join(j, made[A], made[NEUTRAL]));
  made[LEFT_FIRST] = ir_inline(r, op, ir_join(j, ir_inline(r, op, ir_join(j, made[A], made[B])), made[C]));
  made[RIGHT_FIRST] = ir_inline(r, op, ir_join(j, made[A], ir_inline(r, op, ir_join(j, made[B], made[C]))));
  for (int i = 0; i < SHOWN; i++) all = ir_join(j, all, made[i]);
  return ir_finish(b, all);
}

static bool breaks_laws(job *j, const examination *e, const ir_node *node, const ir_word *values) {
  ir_values like = node->regions[1]->yields;
  // The builder folds constants, so it is there that floats may be rounded.
  feclearexcept(FE_ALL_EXCEPT);
  checked_function laws = {.ir = laws_at(j, e, node, values)};
  bool exact = !fetestexcept(FE_INEXACT), finite = !fetestexcept(FE_DIVBYZERO | FE_INVALID);
  run *r = replay_run(j, e->inquiry, &laws, NULL);
  if (!r->succeeded) return false;
  r->exact &= exact;
  r->finite &= finite;
  const interp_datum *at[SHOWN];
  const char *shown[SHOWN], *message = NULL;
  for (int i = 0; i < SHOWN; i++) shown[i] = show(j, like, at[i] = r->results + i * like.count);
  for (int side = NEUTRAL_SECOND; side >= NEUTRAL_FIRST; side--)
    if (differ(r, like, at[side], at[A]))
      message = job_format(j, "%s is not neutral for the operator: op(%s, %s) is %s", shown[NEUTRAL],
                           shown[side == NEUTRAL_FIRST ? NEUTRAL : A], shown[side == NEUTRAL_FIRST ? A : NEUTRAL],
                           shown[side]);
  if (differ(r, like, at[LEFT_FIRST], at[RIGHT_FIRST]))
    message = job_format(j,
                         "the operator is not associative: for a = %s, b = %s and c = %s, op(op(a, b), c) is %s but "
                         "op(a, op(b, c)) is %s",
                         shown[A], shown[B], shown[C], shown[LEFT_FIRST], shown[RIGHT_FIRST]);
  if (!message) return false;
  fail_at(&r->why, FAILURE_RUN, node->at, "%s", message);
  report_fault(j, e->inquiry, PROPERTY_OPERATOR, NULL, r);
  return true;
}

// Small operands make a plainer counterexample than the solver's, but only the solver's are known to meet the facts
// that the operator's own checks add; a run that fails shows nothing.
static bool find_counterexample(job *j, const examination *e, const obligation *o, const ir_word *model) {
  ir_values like = o->node->regions[1]->yields;
  ir_word *values = job_copy(j, model, (size_t)o->witnesses.count, sizeof *model);
  for (int trial = 0; trial < SMALL_TRIALS; trial++) {
    for (int i = 0; i < 3 * like.count; i++) {
      int64_t small = trial ? (int64_t)(hash_mix(hash_mix((uint64_t)trial, (uint64_t)i), 1) >> 8 & 7) - 3 : i + 1;
      ir_type type = like.items[i % like.count]->type;
      values[i] = ir_is_float(type) ? (ir_word){.f64 = (double)small} : ir_word_of_bits(type, (uint64_t)small);
    }
    if (breaks_laws(j, e, o->node, values)) return true;
  }
  return breaks_laws(j, e, o->node, model);
}

static void examine(job *j, void *data) {
  examination *e = data;
  inquiry *q = e->inquiry;
  term_pool *p = term_pool_new(j, true, q->deadline);
  walker w = walk_begin(p, q->solver, e->function, WALK_OPERATORS, walk_inputs(p, e->function->ir));
  walk_region(&w, e->function->ir->body);
  bool holds = true;
  for (int i = 0; i < w.obligations.count; i++) {
    const obligation *o = &w.obligations.items[i];
    answer found = ANSWER_MAYBE;
    for (encoding how = ENCODE_INTEGERS; how <= ENCODE_BITS && found != ANSWER_NEVER; how++) {
      query asked = {o->fault, how, EFFORT_USUAL, .wanted = o->witnesses};
      found = solver_ask(q->solver, p, &asked);
      // A neutral that is a constant, such as an infinity, is not the solver's to choose.
      for (int k = 0; k < o->witnesses.count && found == ANSWER_MAYBE; k++)
        if (term_is_const(o->witnesses.items[k])) asked.values[k] = o->witnesses.items[k]->word;
      if (found == ANSWER_MAYBE && e->refutes && o->is_exact && find_counterexample(j, e, o, asked.values)) return;
    }
    if (found == ANSWER_NEVER) continue;
    holds = false;
    if (e->refutes)
      q->findings[PROPERTY_OPERATOR].text = inquiry_keep_string(
          j, q,
          job_format(j, "the operator on line %d was not shown to be associative with a neutral", o->node->at.line));
  }
  e->holds = holds;
}

bool operators_hold(job *j, inquiry *q, const checked_function *function) {
  examination e = {q, function, .refutes = function == &q->subject->own};
  if (!ir_contains(function->ir->body, has_own_operator)) return true;
  const char *reason = inquiry_attempt(j, examine, &e);
  if (reason && e.refutes) q->findings[PROPERTY_OPERATOR].text = inquiry_keep_string(j, q, reason);
  return e.holds;
}

void decide_operators(job *j, inquiry *q) {
  if (operators_hold(j, q, &q->subject->own)) decide(q, PROPERTY_OPERATOR, HONE_PROVED);
}
