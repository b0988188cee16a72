// Traces a function at each point of a plan. A scalar parameter stays unknown until a trace needs its value; then it
// joins the swept ones, and the sweep starts again.
#include <string.h>

#include "check/inquiry.h"

// In traced nodes: for one essential point, and for all others together.
enum { ESSENTIAL_WORK = 80000000, OPTIONAL_WORK = 5000000, WORK_OF_A_QUERY = 100000, WORK_OF_A_TERM = 3 };

typedef struct visit {
  inquiry *inquiry;
  sweep *sweep;
  bool *swept;
  const int64_t *at;
  int64_t work;
  bool unwinds, counts, restarts;
} visit;

static cell *unknown_inputs(term_pool *p, visit *v, tracer *t) {
  ir_values params = params_of(v->inquiry);
  cell *inputs = NEW_ARRAY(p->job, cell, params.count);
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    unsigned flags = param->rank || ir_is_float(param->type) ? TERM_HAS_DATA : 0;
    if (v->swept[i]) {
      inputs[i].word.i = v->at[i];
    } else if (!param->rank) {
      inputs[i].term = term_variable(p, param->type, LEVEL_HOST, flags);
    } else {
      inputs[i].array = version_new(t, point_elements(param, v->at));
      for (int64_t k = 0; k < inputs[i].array->count; k++)
        inputs[i].array->cells[k].term = term_variable(p, param->type, LEVEL_HOST, flags);
    }
  }
  return inputs;
}

typedef struct tracing {
  tracer *tracer;
  const cell *inputs;
} tracing;

static void run_tracer(job *j, void *data) {
  tracing *task = data;
  task->tracer->pool->job = j;
  trace_run(task->tracer, task->inputs);
}

// False if a check fails whatever the unknowns are.
static bool trace(job *j, visit *v, tracer *t, const cell *inputs) {
  failure why = {0};
  bool ended = job_run(j->memory, &why, run_tracer, &(tracing){t, inputs});
  t->pool->job = j;
  if (ended || t->certain_fault) return ended;
  term_list needed = {0};
  if (t->unfixed) term_collect(t->pool, t->unfixed, term_is_variable, &needed);
  for (int i = 0; i < params_of(v->inquiry).count; i++)
    for (int k = 0; k < needed.count; k++)
      if (inputs[i].term == needed.items[k]) v->swept[i] = v->restarts = true;
  *j->why = why;
  job_stop(j);
}

static void visit_point(job *j, void *data) {
  visit *v = data;
  const subject *s = v->inquiry->subject;
  term_pool *p = v->sweep->with_spec ? equality_pool(j, v->inquiry) : term_pool_new(j, false, v->inquiry->deadline);
  traced_point t = {p, v->swept, v->at, .work = &v->work};
  t.own = t.spec = (tracer){p, v->inquiry->solver, &s->own, &v->work, .unwinds = v->unwinds};
  t.spec.function = &s->spec;
  t.inputs = unknown_inputs(p, v, &t.own);
  if (v->sweep->with_spec && !trace(j, v, &t.spec, t.inputs)) return;
  if (!trace(j, v, &t.own, t.inputs) && property_of_check(&s->own, t.own.certain_fault) == PROPERTY_NONE) return;
  v->counts = v->sweep->judge(v->inquiry, &t, v->sweep->data);
  v->work -= (int64_t)p->count * WORK_OF_A_TERM + p->monomials;
}

static bool is_settled(const inquiry *q, unsigned properties) {
  for (property which = 0; which < PROPERTY_COUNT; which++)
    if (properties >> which & 1 && is_open(q, which)) return false;
  return true;
}

static void make_plan(job *j, void *data) {
  visit *v = data;
  inquiry *q = v->inquiry;
  plan made = plan_points(j, q, v->swept, v->sweep->with_spec);
  for (int i = 0; i < made.all.count; i++)
    made.all.items[i] = inquiry_keep(j, q, made.all.items[i], (size_t)params_of(q).count * sizeof(int64_t));
  made.all.items = inquiry_keep(j, q, made.all.items, (size_t)made.all.count * sizeof(point));
  v->sweep->plan = made;
}

static const char *visit_plan(job *j, visit *v) {
  sweep *s = v->sweep;
  s->covered = (points){0};
  s->is_whole = true;
  for (int i = 0; i < params_of(v->inquiry).count; i++) s->is_whole &= !v->swept[i];
  v->unwinds = s->is_whole;
  const char *reason = inquiry_attempt(j, make_plan, v);
  int64_t optional = OPTIONAL_WORK / v->inquiry->sharers;
  for (int i = 0; i < s->plan.all.count && !reason && optional > 0 && !is_settled(v->inquiry, s->properties); i++) {
    bool is_essential = i < s->plan.essential;
    v->at = s->plan.all.items[i];
    v->work = is_essential ? ESSENTIAL_WORK : optional;
    v->counts = false;
    reason = inquiry_attempt(j, visit_point, v);
    if (reason && !is_essential && !v->restarts && (v->work < 0 || clock_now() > v->inquiry->deadline)) return NULL;
    if (reason)
      return s->is_whole ? reason : job_format(j, "at %s, %s", name_point(j, v->inquiry, v->swept, v->at), reason);
    if (!is_essential) optional = v->work;
    if (v->counts) PUSH(j, s->covered, s->plan.all.items[i]);
  }
  return reason;
}

const char *sweep_run(job *j, inquiry *q, sweep *s) {
  visit v = {q, s, .swept = plan_sizes(j, q)};
  const char *reason = NULL;
  do {
    v.restarts = false;
    reason = visit_plan(j, &v);
  } while (v.restarts);
  if (!reason && !s->covered.count) return "no input was found on which to check it";
  if (reason || !s->plan.uncrossed) return reason;
  return job_format(j, "it holds at small sizes, but the threshold %lld is too large to cross",
                    (long long)s->plan.uncrossed);
}

void sweep_decide(job *j, inquiry *q, const sweep *s, property which) {
  if (q->findings[which].is_doubted && !s->is_whole) return;
  finding *f = &q->findings[which];
  const char *unproved = s->is_whole ? NULL : f->text;
  decide(q, which, s->is_whole ? HONE_PROVED : HONE_BOUNDED);
  f->text = unproved;
  f->swept = inquiry_keep(j, q, s->plan.swept, (size_t)params_of(q).count);
  f->covered =
      (points){inquiry_keep(j, q, s->covered.items, (size_t)s->covered.count * sizeof(point)), s->covered.count, 0};
}

// The unknowns of the inputs, in the order of their parameters and elements.
static term_list unknowns_of(const inquiry *q, traced_point *t) {
  term_list all = {0};
  for (int i = 0; i < params_of(q).count; i++) {
    if (t->inputs[i].term) PUSH(t->pool->job, all, t->inputs[i].term);
    if (!params_of(q).items[i]->rank) continue;
    const cell *cells = version_cells(&t->own, t->inputs[i].array);
    for (int64_t k = 0; k < t->inputs[i].array->count; k++) PUSH(t->pool->job, all, cells[k].term);
  }
  return all;
}

interp_datum *point_model(inquiry *q, traced_point *t, term *formula, encoding how, answer *found) {
  term_pool *p = t->pool;
  *found = ANSWER_NEVER;
  if (formula == p->no) return NULL;
  trace_spend(&t->own, WORK_OF_A_QUERY);
  query asked = {formula, how, t->own.unwinds ? EFFORT_LARGE * 10 : EFFORT_LARGE, .wanted = unknowns_of(q, t)};
  *found = solver_ask(q->solver, p, &asked);
  if (*found != ANSWER_MAYBE) return NULL;
  interp_datum *inputs = replay_inputs(p->job, q, t->swept, t->at, FILL_ZERO, 0);
  const ir_word *value = asked.values;
  for (int i = 0; i < params_of(q).count; i++) {
    const ir_value *param = params_of(q).items[i];
    for (int64_t k = 0; !t->swept[i] && k < point_elements(param, t->at); k++, value++) {
      ir_word word = p->reals && ir_is_float(param->type) ? ir_word_of_float(param->type, value->f64) : *value;
      ir_word_store(param->type, param->rank ? inputs[i].elements : &inputs[i].word, k, word);
      if (!param->rank) inputs[i].word = word;
    }
  }
  return inputs;
}

typedef struct evaluation {
  ir_word *values; // by term
  bool *done;
} evaluation;

static bool evaluate(evaluation *e, const term *t) {
  if (e->done[t->id]) return true;
  ir_word args[3] = {{0}};
  if (t->op == TERM_VARIABLE || (t->op == IR_BITCAST && (term_is_float(t) || term_is_float(t->args[0])))) return false;
  for (int i = 0; i < term_arity(t); i++) {
    if (!evaluate(e, t->args[i])) return false;
    args[i] = e->values[t->args[i]->id];
  }
  e->values[t->id] = term_is_const(t) ? t->word : ir_eval(t->op, t->type, t->args[term_arity(t) - 1]->type, args);
  return e->done[t->id] = true;
}

bool point_evaluate(const inquiry *q, traced_point *t, const interp_datum *inputs, term_list terms, ir_word *results) {
  job *j = t->pool->job;
  evaluation e = {NEW_ARRAY(j, ir_word, t->pool->count), NEW_ARRAY(j, bool, t->pool->count)};
  term_list unknowns = unknowns_of(q, t);
  for (int i = 0, next = 0; i < params_of(q).count; i++) {
    const ir_value *param = params_of(q).items[i];
    for (int64_t k = 0; !t->swept[i] && k < point_elements(param, t->at) && next < unknowns.count; k++) {
      ir_word word = param->rank ? ir_word_load(param->type, inputs[i].elements, k) : inputs[i].word;
      int id = unknowns.items[next++]->id;
      e.values[id] = ir_is_float(param->type) ? (ir_word){.f64 = ir_word_float(param->type, word)} : word;
      e.done[id] = true;
    }
  }
  for (int i = 0; i < terms.count; i++) {
    if (!evaluate(&e, terms.items[i])) return false;
    results[i] = e.values[terms.items[i]->id];
  }
  return true;
}
