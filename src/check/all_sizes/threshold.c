// Finds the size from which a proof fails. A failure at every size may be the proof's own; one that begins at some size
// is most likely the function's, so it stands as a doubt until a run at that size has shown otherwise.
#include "check/bounded/runs.h"

enum { SMALL = 67 };
#define MOST_ELEMENTS ((int64_t)1 << 35)

typedef struct probe {
  admitter admitter;
  term *formula;
  int axis; // that grows, or -1 for all
} probe;

// The point of this magnitude, if the formula may hold there; else NULL.
static int64_t *fails_at(const probe *b, int64_t magnitude) {
  const admitter *a = &b->admitter;
  int count = params_of(a->inquiry).count;
  int64_t *at = NEW_ARRAY(a->pool->job, int64_t, count);
  for (int i = 0; i < count; i++) at[i] = !a->swept[i] ? 0 : b->axis < 0 || i == b->axis ? magnitude : 1;
  if (!admit_near(a, at)) return NULL;
  query asked = {at_point(a, b->formula, at), ENCODE_INTEGERS,
                 .effort = magnitude == SMALL ? EFFORT_USUAL : EFFORT_SMALL * 2};
  answer found = solver_ask(a->inquiry->solver, a->pool, &asked);
  if (found == ANSWER_MAYBE && magnitude == SMALL && asked.formula->flags & TERM_HAS_BITS) {
    asked.encoding = ENCODE_BITS;
    if (solver_ask(a->inquiry->solver, a->pool, &asked) == ANSWER_NEVER) return NULL;
  }
  // No threshold rests on what the solver has left undecided.
  return found == ANSWER_MAYBE || (found == ANSWER_UNDECIDED && magnitude == SMALL) ? at : NULL;
}

static int64_t greatest_magnitude(const probe *b) {
  const inquiry *q = b->admitter.inquiry;
  int64_t *at = NEW_ARRAY(b->admitter.pool->job, int64_t, params_of(q).count), magnitude = 2 * MOST_ELEMENTS;
  do {
    magnitude /= 2;
    for (int i = 0; i < params_of(q).count; i++) at[i] = b->axis < 0 || i == b->axis ? magnitude : 1;
  } while (magnitude > SMALL && point_weight(q, at) > 4 * MOST_ELEMENTS);
  return magnitude + SMALL;
}

static int64_t *bisect(const probe *b) {
  int64_t low = SMALL, high = greatest_magnitude(b), *found = fails_at(b, high);
  while (found && high - low > 1) {
    int64_t middle = low + (high - low) / 2, *at = fails_at(b, middle);
    *(at ? &high : &low) = middle;
    if (at) found = at;
  }
  return found;
}

static double volume(const probe *b, const int64_t *at) {
  double product = 1;
  for (int i = 0; i < params_of(b->admitter.inquiry).count; i++) product *= b->admitter.swept[i] ? (double)at[i] : 1;
  return product;
}

threshold find_threshold(const walker *w, inquiry *q, term *const *inputs, term *formula) {
  term_pool *p = w->pool;
  bool *swept = plan_counts(p->job, q);
  int count = params_of(q).count, axes = 0;
  for (int i = 0; i < count; i++) axes += swept[i];
  probe b = {{q, swept, p, inputs, walk_admission(p, q->solver, w->function, inputs)}, formula, -1};
  const int64_t *least = NULL;
  if (!axes || fails_at(&b, SMALL)) return (threshold){0};
  for (; b.axis < (axes > 1 ? count : 0); b.axis++) {
    const int64_t *at = b.axis < 0 || (swept[b.axis] && !fails_at(&b, SMALL)) ? bisect(&b) : NULL;
    if (at && (!least || volume(&b, at) < volume(&b, least))) least = at;
  }
  if (!least || solver_excludes(q->solver, p, at_point(&b.admitter, formula, least), EFFORT_SMALL * 2))
    return (threshold){0};
  threshold found = {inquiry_keep_string(p->job, q, name_point(p->job, q, swept, least)), NULL};
  if (point_weight(q, least) <= MOST_REPLAYED_ELEMENTS)
    found.inputs =
        keep_inputs(p->job, q, replay_model_at(p, q, inputs, at_point(&b.admitter, formula, least), swept, least));
  return found;
}

typedef struct crossing {
  inquiry *inquiry;
  const interp_datum *inputs;
} crossing;

static void cross(job *j, void *data) {
  crossing *c = data;
  if (is_wanted(c->inquiry, PROPERTY_EQUAL) && is_open(c->inquiry, PROPERTY_EQUAL))
    compare_runs(j, c->inquiry, c->inputs, EVIDENCE_OF_ROUNDING);
  else
    replay_for_faults(j, c->inquiry, c->inputs);
}

bool threshold_is_crossed(job *j, inquiry *q, threshold found) {
  int unfinished = q->unfinished_runs;
  q->most_effort = INT64_MAX;
  bool ended = found.inputs && !inquiry_attempt(j, cross, &(crossing){q, found.inputs});
  q->most_effort = 0;
  return ended && q->unfinished_runs == unfinished;
}

const char *describe_doubt(job *j, const char *what, threshold found) {
  return job_format(j, "%s at %s, which is too large to run%s", what, found.sizes,
                    found.inputs ? " within the time limit" : "");
}

void doubt_from(job *j, inquiry *q, property which, const char *what, threshold found) {
  q->findings[which] = (finding){.is_doubted = true, .text = inquiry_keep_string(j, q, describe_doubt(j, what, found))};
}

typedef struct wrap_search {
  inquiry *inquiry;
  const checked_function *function;
  int line;
  threshold found;
} wrap_search;

static bool narrows(const ir_node *node) {
  return node->op == IR_CAST && ir_arg(node, 0)->type == IR_I64 && ir_is_integer(ir_result(node, 0)->type) &&
         ir_type_size(ir_result(node, 0)->type) == 4;
}

static void find_wrap(job *j, void *data) {
  wrap_search *s = data;
  inquiry *q = s->inquiry;
  if (!ir_contains(s->function->ir->body, narrows)) return;
  term_pool *p = term_pool_new(j, false, q->deadline);
  term **inputs = walk_inputs(p, s->function->ir);
  walker w = walk_begin(p, q->solver, s->function, WALK_WRAPS, inputs);
  walk_region(&w, s->function->ir->body);
  for (int i = 0; i < w.obligations.count && (!s->found.sizes || s->found.inputs); i++) {
    const obligation *o = &w.obligations.items[i];
    if (o->property != PROPERTY_WRAP || solver_excludes(q->solver, p, o->fault, EFFORT_SMALL)) continue;
    s->found = find_threshold(&w, q, inputs, o->fault);
    s->line = o->node->at.line;
  }
}

const char *distant_wrap(job *j, inquiry *q) {
  wrap_search own = {q, .function = &q->subject->own}, spec = {q, .function = &q->subject->spec};
  inquiry_attempt(j, find_wrap, &own);
  if (!own.found.sizes || own.found.inputs) return NULL;
  if (spec.function->ir) inquiry_attempt(j, find_wrap, &spec);
  if (spec.found.sizes) return NULL;
  return describe_doubt(j, job_format(j, "a 32-bit integer on line %d wraps", own.line), own.found);
}
