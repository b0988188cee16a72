// A cap on a number of blocks or tiles, as in `min(cdiv(n, 256), 65535)`, first matters at a size far past any
// constant. Where no run has reached that size, a copy of the function with a low cap is tried; and if that is wrong,
// the function itself.
#include "check/bounded/runs.h"
#include "ir/rewrite.h"

enum { LOW_CAP = 3, LEAST_CAP = 64 };

// A value that is about a parameter divided by `divisor`; that is 0 for any other.
typedef struct share {
  double divisor;
  uint64_t params; // a bit for each, modulo 64
} share;

typedef struct cap {
  const ir_node *node;
  int64_t constant;
  share of;
} cap;

typedef struct survey {
  job *job;
  share *shares; // by value
  LIST(cap) caps;
} survey;

static share share_of_result(const survey *s, const ir_node *node) {
  share made = {0};
  for (int i = 0; i < node->args.count && ir_is_scalar_op(node->op); i++) {
    share part = s->shares[ir_arg(node, i)->id];
    made = (share){part.divisor > made.divisor ? part.divisor : made.divisor, made.params | part.params};
  }
  for (int i = 0; i < node->args.count && made.divisor; i++) {
    const ir_value *arg = ir_arg(node, i);
    if (!ir_is_const(arg) || !ir_is_integer(arg->type) || ir_const_word(arg).i < 1) continue;
    double constant = (double)ir_const_word(arg).i, power = (double)((uint64_t)1 << (ir_const_word(arg).u & 63));
    if (node->op == IR_MUL || (node->op == IR_SHL && i)) made.divisor /= node->op == IR_MUL ? constant : power;
    if ((node->op == IR_DIV || node->op == IR_CDIV) && i) made.divisor *= constant;
    if (node->op == IR_SHR && i) made.divisor *= power;
  }
  return made;
}

static void note_cap(survey *s, const ir_node *node) {
  bool cuts = node->op == IR_MIN || node->op == IR_REM || node->op == IR_MOD || node->op == IR_AND ||
              (node->op >= IR_EQ && node->op <= IR_LE);
  for (int i = 0; i < 2 && cuts; i++) {
    const ir_value *limit = ir_arg(node, i);
    share of = s->shares[ir_arg(node, !i)->id];
    if (ir_is_const(limit) && ir_is_integer(limit->type) && ir_const_word(limit).i >= LEAST_CAP && of.divisor > 1 &&
        (double)ir_const_word(limit).i * of.divisor < (double)(IR_SIZE_LIMIT >> 8))
      PUSH(s->job, s->caps, ((cap){node, ir_const_word(limit).i, of}));
  }
}

// An index is about as large as its bound.
static void share_indices(survey *s, const ir_node *node, ir_value *const *params) {
  for (int axis = 0; axis < 3 && node->op == IR_LAUNCH; axis++)
    s->shares[params[3 + axis]->id] = s->shares[ir_arg(node, axis)->id];
  for (int axis = 0; axis < node->attr.rank && ir_is_parallel(node->op); axis++)
    s->shares[params[axis]->id] = s->shares[ir_arg(node, axis)->id];
  if (node->op == IR_FOR) s->shares[params[0]->id] = s->shares[ir_arg(node, 1)->id];
}

static void find_caps(survey *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (ir_is_scalar_op(node->op)) s->shares[ir_result(node, 0)->id] = share_of_result(s, node);
    note_cap(s, node);
    if (node->regions[0]) share_indices(s, node, node->regions[0]->params.items);
    for (int i = 0; i < 2 && node->regions[i]; i++) find_caps(s, node->regions[i]);
  }
}

typedef struct lowering {
  const checked_function *from;
  checked_function *to;
  int64_t constant;
} lowering;

static bool lower_cap(ir_rewriter *r, const ir_node *node) {
  const lowering *l = r->data;
  if (ir_is_scalar_op(node->op)) {
    ir_values args = ir_get_all(r, node->args);
    for (int i = 0; i < args.count; i++)
      if (ir_equals(args.items[i], l->constant)) args.items[i] = ir_number(r->b, args.items[i]->type, LOW_CAP);
    ir_bind(r, ir_result(node, 0), ir_scalar(r->b, node->op, ir_result(node, 0)->type, args));
    return true;
  }
  if (node != l->from->admission) return false;
  ir_copy_node(r, node);
  l->to->admission = r->b->region->last;
  return true;
}

static int64_t *point_past(job *j, const admitter *a, int param, int64_t constant, double divisor) {
  int64_t *at = NEW_ARRAY(j, int64_t, params_of(a->inquiry).count), least = (int64_t)((double)constant * divisor);
  for (int i = 0; i < params_of(a->inquiry).count; i++) at[i] = i == param ? least + (int64_t)divisor + 1 : 1;
  return admit_near(a, at) && at[param] > least ? at : NULL;
}

static bool holds_when_low(job *j, const admitter *a, const sample_kind *kinds, const cap *c, int param) {
  const inquiry *q = a->inquiry;
  subject low = *q->subject;
  ir_rewriter *r = subject_copier(ir_begin(j), q->subject->own.ir);
  r->hook = lower_cap;
  r->data = &(lowering){&q->subject->own, &low.own, c->constant};
  low.own.ir = ir_rewrite(r);
  inquiry copy = {&low, q->solver, j->memory, q->deadline, .wanted = q->wanted};
  const int64_t *at = point_past(j, a, param, 2 * LOW_CAP, c->of.divisor);
  if (!at || point_weight(q, at) > MOST_REPLAYED_ELEMENTS) return false;
  return threshold_is_crossed(j, &copy, (threshold){.inputs = samples_make(j, a, kinds, at)}) && copy.has_admitted &&
         !has_counterexample(&copy);
}

const char *uncrossed_cap(job *j, const admitter *a, const sample_kind *kinds, const int64_t *reached) {
  inquiry *q = a->inquiry;
  ir_values params = params_of(q);
  survey s = {j, .shares = NEW_ARRAY(j, share, q->subject->own.ir->value_count)};
  for (int i = 0; i < params.count; i++)
    if (a->swept[i]) s.shares[params.items[i]->id] = (share){1, (uint64_t)1 << i % 64};
  find_caps(&s, q->subject->own.ir->body);
  for (int k = 0; k < s.caps.count; k++)
    for (int i = 0; i < params.count && !has_counterexample(q); i++) {
      const cap *c = &s.caps.items[k];
      bool applies = a->swept[i] && c->of.params >> i % 64 & 1;
      const int64_t *at = applies ? point_past(j, a, i, c->constant, c->of.divisor) : NULL;
      if (!at || at[i] <= reached[i] || holds_when_low(j, a, kinds, c, i)) continue;
      threshold far = {name_point(j, q, a->swept, at), NULL};
      if (point_weight(q, at) <= MOST_REPLAYED_ELEMENTS) far.inputs = samples_make(j, a, kinds, at);
      if (!threshold_is_crossed(j, q, far))
        return describe_doubt(
            j, job_format(j, "the cap of %lld on line %d begins to matter", (long long)c->constant, c->node->at.line),
            far);
    }
  return NULL;
}
