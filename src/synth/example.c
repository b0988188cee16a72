// Traces an example with the holes unknown. Where the trace needs a number, such as a size, it takes the candidate's,
// and what it finds from there on holds only on that path.
#include "synth/synth.h"

enum { EXAMPLE_WORK = 20000000, MOST_GIVE_UPS = 2, LEAST_ENDLESS_WORK = 1000 };

typedef struct tracing {
  search *search;
  const example *example;
  const cell *inputs;
  tracer own, spec, *running;
  term *path;
  term *spec_holds; // it has succeeded
  bool is_broken;   // by the candidate
  bool knows_holes;
} tracing;

static void demand(tracing *t, term *premise, term *own, term *wanted) {
  term_pool *p = t->search->pool;
  premise = term_and(p, term_and(p, t->path, premise), term_not(p, t->own.faults[PROPERTY_NONE]));
  t->is_broken |= require(t->search, (requirement){premise, own, .wanted = wanted});
}

// The faults so far happen on the whole path so far.
static void demand_safety(tracing *t) {
  term_pool *p = t->search->pool;
  term *unsafe = p->no, *misfits = t->own.faults[PROPERTY_SIZE];
  for (property which = 0; which < PROPERTY_OPERATOR; which++) {
    unsafe = term_or(p, unsafe, t->own.faults[which]);
    t->own.faults[which] = p->no;
  }
  term *sizes_count = t->example->sizes_count ? p->yes : t->spec_holds;
  demand(t, term_or(p, sizes_count, term_not(p, misfits)), unsafe, p->no);
  demand(t, sizes_count, misfits, p->no);
}

static ir_word fix(void *data, term *value) {
  tracing *t = data;
  search *s = t->search;
  valued known = value_of(s, value);
  if (!known.is_known) term_give_up(s->pool, "a size or a loop depends on the order of threads");
  if (!(value->flags & TERM_HAS_HOLE)) return known.word;
  if (t->running == &t->own) demand_safety(t);
  t->path = term_and(s->pool, t->path, term_equal(s->pool, value, term_const(s->pool, value->type, known.word)));
  return known.word;
}

static cell input_cell(search *s, ir_type type, ir_word word) {
  if (!ir_is_float(type)) return (cell){.word = word};
  // As an unknown, it keeps arithmetic from folding, so that hints can compare its shape.
  term *variable = term_variable(s->pool, type, LEVEL_HOST, TERM_HAS_DATA);
  valuation_set(s, variable, (ir_word){.f64 = ir_word_float(type, word)});
  return (cell){.term = variable};
}

bool inputs_fit(ir_values params, const example *e) {
  for (int i = 0; i < e->param_count && i < params.count; i++)
    for (int axis = 0; axis < params.items[i]->rank; axis++) {
      const ir_value *size = params.items[i]->sizes[axis];
      if (ir_is_const(size) && !ir_equals(size, e->inputs[i].sizes[axis])) return false;
    }
  return params.count >= e->param_count;
}

static const cell *make_inputs(tracing *t, ir_values params) {
  search *s = t->search;
  const example *e = t->example;
  cell *inputs = NEW_ARRAY(s->job, cell, params.count);
  if (params.count != e->param_count + s->group.holes.count || !inputs_fit(params, e))
    term_give_up(s->pool, "the parameters differ");
  for (int i = 0; i < e->param_count; i++) {
    const ir_value *param = params.items[i];
    int64_t count = 1;
    for (int axis = 0; axis < param->rank; axis++) count *= e->inputs[i].sizes[axis];
    inputs[i] =
        param->rank ? (cell){.array = version_new(&t->own, count)} : input_cell(s, param->type, e->inputs[i].word);
    for (int64_t k = 0; param->rank && k < count; k++)
      inputs[i].array->cells[k] = input_cell(s, param->type, ir_word_load(param->type, e->inputs[i].elements, k));
  }
  for (int i = 0; i < s->group.holes.count; i++)
    inputs[e->param_count + i] = t->knows_holes ? (cell){.word = {.i = s->group.holes.items[i]->value}}
                                                : cell_of(term_cast(s->pool, IR_I64, s->variables[i]));
  return inputs;
}

static void demand_member(tracing *t, int member) {
  term_pool *p = t->search->pool;
  const ir_value *own = t->own.function->ir->body->yields.items[member];
  const ir_value *wanted = t->spec.function->ir->body->yields.items[member];
  cell values[2] = {trace_get(&t->own, own), trace_get(&t->spec, wanted)};
  for (int axis = 0; axis < own->rank; axis++)
    demand(t, t->spec_holds, cell_term(p, IR_I64, trace_get(&t->own, own->sizes[axis])),
           cell_term(p, IR_I64, trace_get(&t->spec, wanted->sizes[axis])));
  if (own->rank && values[0].array->count != values[1].array->count) return;
  const cell *cells[2] = {&values[0], &values[1]};
  for (int side = 0; side < 2 && own->rank; side++) cells[side] = version_cells(&t->own, values[side].array);
  for (int64_t k = 0; k < (own->rank ? values[0].array->count : 1); k++)
    demand(t, t->spec_holds, cell_term(p, own->type, cells[0][k]), cell_term(p, own->type, cells[1][k]));
}

static void run_tracer(job *j, void *data) {
  tracing *t = data;
  t->search->job = t->search->pool->job = j;
  if (!t->inputs) t->inputs = make_inputs(t, t->own.function->ir->body->params);
  trace_run(t->running, t->inputs);
}

// False if it gave up, or met a fault that no candidate on the path avoids.
static bool trace(tracing *t, tracer *which) {
  search *s = t->search;
  job *outer = s->job;
  failure why = {0};
  t->running = which;
  bool ended = job_run(&s->memory, &why, run_tracer, t);
  s->job = s->pool->job = outer;
  if (why.kind == FAILURE_MEMORY) job_fail(outer, FAILURE_MEMORY, (position){0}, "out of memory");
  term_check_time(s->pool);
  return ended;
}

static bool is_counted_loop(const ir_node *node) { return node->op == IR_FOR; }

int64_t work_of_examples(search *s) {
  int64_t total = 0;
  for (int i = 0; i < s->examples.count; i++) {
    const example *e = s->examples.items[i];
    const subject *open = e->is_large || e->is_special ? NULL : model_subject(s, current_model(s), e->goal, e->ranks);
    if (!open || !ir_contains(open->own.ir->body, is_counted_loop)) continue;
    int64_t work = EXAMPLE_WORK;
    tracing t = {s, e, .knows_holes = true};
    t.own = (tracer){s->pool, s->solver, &open->own, .work = &work};
    trace(&t, &t.own);
    total += EXAMPLE_WORK - work;
  }
  return total;
}

bool trace_example(search *s, example *e) {
  term_pool *p = s->pool;
  for (int i = 0; i < e->paths.count; i++)
    if (holds_now(s, e->paths.items[i])) return false;
  model *m = current_model(s);
  const subject *open =
      e->give_ups < MOST_GIVE_UPS && !e->is_large && !e->is_special ? model_subject(s, m, e->goal, e->ranks) : NULL;
  if (!open) return false;
  int64_t work = EXAMPLE_WORK;
  tracing t = {s, e, .path = m->path, .spec_holds = p->no};
  t.own = t.spec = (tracer){p, s->solver, &open->own, &work, .fix = fix, .fix_data = &t};
  t.spec.function = &open->spec;
  begin_hints(s);
  if (open->spec.ir && trace(&t, &t.spec)) {
    t.spec_holds = p->yes;
    for (property which = 0; which <= PROPERTY_NONE; which++)
      t.spec_holds = term_and(p, t.spec_holds, term_not(p, t.spec.faults[which]));
  }
  if (e->is_endless) work = LEAST_ENDLESS_WORK + ENDLESS_RATIO * (EXAMPLE_WORK - work);
  bool ended = trace(&t, &t.own);
  if (t.own.cells) demand_safety(&t);
  if (e->is_endless && work < 0) demand(&t, p->yes, p->yes, p->no);
  for (int i = 0; ended && t.spec_holds != p->no && i < open->own.ir->body->yields.count; i++) demand_member(&t, i);
  e->give_ups += !ended && !t.own.certain_fault && !t.is_broken;
  PUSH(s->job, e->paths, t.path);
  return t.is_broken;
}
