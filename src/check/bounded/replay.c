// Makes inputs, from patterns or from the solver's models, and runs them on the interpreter.
#include <fenv.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "check/inquiry.h"

enum { TURNS_BETWEEN_POLLS = 4096, MOST_POLLS = 12000, MOST_MODEL_READS = 4000 };

static ir_word sample(ir_type type, filling how, int64_t place, uint64_t seed) {
  static const double specials[] = {NAN, INFINITY, -INFINITY, 1e30, -1e30, 0.5, -0.0, 1};
  uint64_t bits = hash_mix(hash_mix(seed, (uint64_t)place), 1) >> 8;
  int64_t value = 0;
  switch (how) {
  case FILL_COUNTING: value = 1 + (place + (int64_t)(seed % 3)) % 13; break;
  case FILL_SMALL: value = (int64_t)(bits % 9) - (ir_is_signed(type) || ir_is_float(type) ? 4 : 0); break;
  case FILL_FEW: value = (int64_t)(bits % 3); break;
  case FILL_WIDE:
    if (!ir_is_float(type)) return ir_word_of_bits(type, hash_mix(bits, 2));
    return ir_word_of_float(type, (double)(bits % 4001) / 4 - 500);
  case FILL_SPECIAL:
    if (ir_is_float(type)) return ir_word_of_float(type, specials[bits % COUNT_OF(specials)]);
    return bits & 1 ? ir_word_highest(type) : ir_word_lowest(type);
  default: break;
  }
  return ir_is_float(type) ? ir_word_of_float(type, (double)value) : ir_word_of_bits(type, (uint64_t)value);
}

interp_datum *replay_inputs(job *j, const inquiry *q, const bool *swept, const int64_t *at, filling how,
                            unsigned seed) {
  ir_values params = params_of(q);
  interp_datum *inputs = NEW_ARRAY(j, interp_datum, params.count);
  if (point_weight(q, at) > MOST_REPLAYED_ELEMENTS)
    job_fail(j, FAILURE_REFUSED, (position){0}, "its inputs are too large");
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    uint64_t own_seed = seed * 101U + (unsigned)i;
    if (!param->rank) {
      inputs[i].word = swept[i] ? (ir_word){.i = at[i]} : sample(param->type, how, 1, own_seed);
      continue;
    }
    for (int axis = 0; axis < param->rank; axis++)
      inputs[i].sizes[axis] =
          ir_is_const(param->sizes[axis]) ? ir_const_word(param->sizes[axis]).i : at[param->sizes[axis]->index];
    int64_t count = point_elements(param, at);
    inputs[i].elements = job_alloc(j, (size_t)count, (size_t)ir_type_size(param->type));
    for (int64_t k = 0; k < count && how != FILL_ZERO; k++)
      ir_word_store(param->type, inputs[i].elements, k, sample(param->type, how, k, own_seed));
  }
  return inputs;
}

typedef struct limits {
  int64_t deadline, polls, most_polls;
} limits;

static bool is_spent(void *data) {
  limits *l = data;
  return ++l->polls > l->most_polls || clock_now() > l->deadline;
}

static property property_of_fault(const checked_function *function, const interp_fault *fault) {
  switch (fault->kind) {
  case INTERP_FAILED_CHECK: return property_of_check(function, fault->events[0].node);
  case INTERP_LARGE_BLOCK: return PROPERTY_LIMITS;
  case INTERP_RACE: return PROPERTY_RACE;
  case INTERP_DIVERGENCE: return PROPERTY_BARRIER;
  case INTERP_UNINITIALISED: return PROPERTY_INIT;
  default: return PROPERTY_NONE;
  }
}

// Moves the results into the job's memory, or frees them all.
static void adopt_results(job *j, ir_values yields, interp_datum *results) {
  bool failed = false;
  for (int i = 0; i < yields.count; i++) {
    if (!yields.items[i]->rank) continue;
    size_t bytes = (size_t)ir_type_size(yields.items[i]->type);
    for (int axis = 0; axis < yields.items[i]->rank; axis++) bytes *= (size_t)results[i].sizes[axis];
    void *copy = arena_alloc(j->memory, bytes);
    if (copy && bytes) memcpy(copy, results[i].elements, bytes);
    mem_free(results[i].elements);
    results[i].elements = copy;
    failed |= !copy;
  }
  if (failed) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
}

run *replay_run(job *j, inquiry *q, const checked_function *function, const interp_datum *inputs) {
  if (clock_now() > q->deadline) job_fail(j, FAILURE_REFUSED, (position){0}, "the time limit was reached");
  run *r = NEW(j, run);
  ir_values params = function->ir->body->params, yields = function->ir->body->yields;
  r->results = NEW_ARRAY(j, interp_datum, yields.count);
  // A run that is far longer than its inputs' size explains may never end.
  limits l = {q->deadline, .most_polls = MOST_POLLS / 30};
  for (int i = 0; i < params.count; i++)
    if (sizes_an_input(params.items[i])) l.most_polls += inputs[i].word.i / 256;
  if (l.most_polls > MOST_POLLS) l.most_polls = MOST_POLLS;
  if (q->most_effort) l.most_polls = q->most_effort / TURNS_BETWEEN_POLLS;
  interp_options options = {.data = &l,
                            .max_block_threads = MOST_BLOCK_THREADS,
                            .max_array_bytes = 1 << 29,
                            .stop = is_spent,
                            .fault = &r->fault};
  feclearexcept(FE_ALL_EXCEPT);
  r->succeeded = interp_run(function->ir, inputs, r->results, &options, &r->why);
  r->was_stopped = l.polls > l.most_polls;
  r->exact = !fetestexcept(FE_INEXACT);
  r->finite = !fetestexcept(FE_DIVBYZERO | FE_INVALID);
  r->overflowed = fetestexcept(FE_OVERFLOW);
  r->underflowed = fetestexcept(FE_UNDERFLOW);
  q->unfinished_runs += !r->succeeded && !r->fault.kind;
  if (r->succeeded) adopt_results(j, yields, r->results);
  r->broken = property_of_fault(function, &r->fault);
  if (function->unchecked && r->why.kind == FAILURE_INTERNAL) r->broken = PROPERTY_BOUNDS;
  r->admitted = r->succeeded || r->broken != PROPERTY_NONE;
  r->effort = l.polls * TURNS_BETWEEN_POLLS + TURNS_BETWEEN_POLLS / 2;
  return r;
}

const interp_datum *keep_inputs(job *j, inquiry *q, const interp_datum *inputs) {
  ir_values params = params_of(q);
  interp_datum *kept = inquiry_keep(j, q, inputs, (size_t)params.count * sizeof *inputs);
  for (int i = 0; i < params.count; i++) {
    size_t bytes = (size_t)ir_type_size(params.items[i]->type);
    for (int axis = 0; axis < params.items[i]->rank; axis++) bytes *= (size_t)inputs[i].sizes[axis];
    if (params.items[i]->rank) kept[i].elements = inquiry_keep(j, q, inputs[i].elements, bytes);
  }
  return kept;
}

run *replay_for_faults(job *j, inquiry *q, const interp_datum *inputs) {
  run *r = replay_run(j, q, &q->subject->own, inputs);
  q->has_admitted |= r->admitted;
  if (r->broken >= PROPERTY_OPERATOR) return r;
  if (r->fault.read_unwritten && is_open(q, PROPERTY_INIT)) report_fault(j, q, PROPERTY_INIT, inputs, r);
  if (!is_open(q, r->broken) && q->findings[r->broken].verdict == HONE_REFUTED) return r;
  report_fault(j, q, r->broken, inputs, r);
  if (!q->faulty) q->faulty = q->findings[r->broken].input_data;
  return r;
}

// Asks for the scalars, and then for each read of an input: its value and its indices, from the last.
static term_list model_terms(term_pool *p, const inquiry *q, term *const *inputs, term *formula) {
  term_list wanted = {0}, reads = {0};
  for (int i = 0; i < params_of(q).count; i++) PUSH(p->job, wanted, params_of(q).items[i]->rank ? p->no : inputs[i]);
  term_collect(p, formula, is_input_read, &reads);
  for (int i = 0; i < reads.count && i < MOST_MODEL_READS; i++) {
    PUSH(p->job, wanted, reads.items[i]);
    for (const term *at = reads.items[i]; at->op == TERM_AT; at = at->args[0]) PUSH(p->job, wanted, at->args[1]);
  }
  return wanted;
}

static ir_word modelled(const term_pool *p, ir_type type, ir_word value) {
  return p->reals && ir_is_float(type) ? ir_word_of_float(type, value.f64) : value;
}

static void apply_model(const term_pool *p, const inquiry *q, term *const *inputs, const query *model,
                        interp_datum *data) {
  ir_values params = params_of(q);
  bool knows_floats = p->reals || model->encoding == ENCODE_BITS;
  for (int i = 0; i < params.count; i++)
    if (!params.items[i]->rank && (knows_floats || !ir_is_float(params.items[i]->type)))
      data[i].word = modelled(p, params.items[i]->type, model->values[i]);
  for (int next = params.count, depth = 0; next < model->wanted.count; next += 1 + depth) {
    const term *read = model->wanted.items[next];
    depth = 0;
    for (const term *at = read; at->op == TERM_AT; at = at->args[0]) depth++;
    for (int i = 0; i < params.count; i++) {
      bool applies = inputs[i] == term_function(read) && depth == params.items[i]->rank;
      uint64_t place = 0;
      for (int axis = 0; axis < depth && applies; axis++) {
        applies = model->values[next + depth - axis].u < (uint64_t)data[i].sizes[axis];
        place = place * (uint64_t)data[i].sizes[axis] + model->values[next + depth - axis].u;
      }
      ir_type type = params.items[i]->type;
      if (applies && (knows_floats || !ir_is_float(type)))
        ir_word_store(type, data[i].elements, (int64_t)place, modelled(p, type, model->values[next]));
    }
  }
}

static term *within(term_pool *p, const inquiry *q, term *const *inputs, int64_t limit, bool scalars_too) {
  term *all = p->yes;
  for (int i = 0; i < params_of(q).count; i++) {
    const ir_value *param = params_of(q).items[i];
    if (param->rank || !ir_is_integer(param->type) || !(scalars_too || sizes_an_input(param))) continue;
    term *value = term_wide(p, inputs[i]);
    all = term_and(p, all, term_at_most(p, value, term_exact(p, limit)));
    all = term_and(p, all, term_at_most(p, term_exact(p, -limit), value));
  }
  return all;
}

bool replay_models(term_pool *p, inquiry *q, term *const *inputs, term *formula,
                   bool (*try_inputs)(job *, inquiry *, const interp_datum *, void *), void *data) {
  static const int64_t bounds[] = {4, 40, 300, 5000, 1 << 17, MOST_REPLAYED_ELEMENTS / 2};
  const bool *swept = plan_sizes(p->job, q);
  int64_t *at = NEW_ARRAY(p->job, int64_t, params_of(q).count);
  query model = {.effort = EFFORT_USUAL / 2, .wanted = model_terms(p, q, inputs, formula)};
  for (encoding how = ENCODE_INTEGERS; how <= (formula->flags & TERM_HAS_BITS ? ENCODE_BITS : ENCODE_INTEGERS); how++) {
    model.encoding = how;
    for (int step = 0, misses = 0; step < 2 * (int)COUNT_OF(bounds) && misses < 3; step++) {
      term *bounded = term_and(p, formula, within(p, q, inputs, bounds[step / 2], step % 2 == 0));
      if (step && bounded == model.formula) continue;
      model.formula = bounded;
      answer found = solver_ask(q->solver, p, &model);
      misses += found == ANSWER_UNDECIDED ? 2 : found == ANSWER_MAYBE;
      if (found != ANSWER_MAYBE) continue;
      for (int i = 0; i < params_of(q).count; i++) at[i] = model.values[i].i;
      for (filling rest = FILL_COUNTING; rest <= FILL_ZERO && point_weight(q, at) <= MOST_REPLAYED_ELEMENTS; rest++) {
        interp_datum *made = replay_inputs(p->job, q, swept, at, rest, 0);
        apply_model(p, q, inputs, &model, made);
        if (try_inputs(p->job, q, made, data)) return true;
      }
    }
  }
  return false;
}

interp_datum *replay_model_at(term_pool *p, inquiry *q, term *const *inputs, term *formula, const bool *swept,
                              const int64_t *at) {
  interp_datum *made = replay_inputs(p->job, q, swept, at, FILL_COUNTING, 0);
  query model = {formula, ENCODE_INTEGERS, EFFORT_USUAL, .wanted = model_terms(p, q, inputs, formula)};
  if (solver_ask(q->solver, p, &model) != ANSWER_MAYBE) return made;
  for (int i = 0; i < params_of(q).count; i++)
    if (swept[i]) model.values[i].i = at[i];
  apply_model(p, q, inputs, &model, made);
  return made;
}
