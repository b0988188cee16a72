// Prepares plans, and holds what they share on every device: their shapes, settings and state.
#include "api/plan/plan.h"

#include <string.h>

#include "api/callee.h"
#include "exec/serial.h"
#include "ir/rewrite.h"

typedef struct preparing {
  hone_plan *plan;
  const routine *routine;
} preparing;

// A caller's bool may be any byte.
static ir_value *bools_of_bytes(ir_builder *b, ir_value *bytes) {
  ir_region *each = ir_open_indexed(b, bytes->rank);
  ir_close(b, IR_VALUES(ir_cast(b, IR_BOOL, ir_index(b, bytes, each->params))));
  return ir_parallel(b, IR_TABULATE, ir_sizes(bytes), IR_NONE, each, NULL, 0).items[0];
}

// Adds the port's parameter, and to `args` what the routine takes for it.
static void declare_port(ir_builder *b, const port *p, bool is_input, ir_values *args) {
  ir_values sizes = {0};
  for (int axis = 0; axis < p->kind.rank; axis++) PUSH(b->job, sizes, ir_int(b, p->sizes[axis]));
  bool converts = is_input && p->kind.type == IR_BOOL;
  ir_value *array =
      ir_param(b, b->function->body, converts ? IR_U8 : p->kind.type, sizes.count ? sizes : IR_VALUES(ir_int(b, 1)));
  if (converts) array = bools_of_bytes(b, array);
  *args = ir_join(b->job, *args, sizes);
  PUSH(b->job, *args, sizes.count ? array : ir_index(b, array, IR_VALUES(ir_int(b, 0))));
}

// Reports a check that the shapes alone make fail.
static void refuse_faults(job *j, const ir_region *body) {
  IR_EACH_NODE(node, body) {
    if (node->op != IR_CHECK || !ir_equals(ir_arg(node, 0), false)) continue;
    ir_type types[IR_CHECK_VALUES] = {0};
    ir_word values[IR_CHECK_VALUES] = {0};
    int known = 1;
    for (; known < node->args.count && ir_is_const(ir_arg(node, known)); known++) {
      types[known - 1] = ir_arg(node, known)->type;
      values[known - 1] = ir_const_word(ir_arg(node, known));
    }
    if (known == node->args.count && !ir_report(j->why, node->at, node->attr.text, types, values)) job_stop(j);
  }
}

static void size_port(port *p, leaf kind, const int64_t *sizes) {
  future shape = {.type = kind.type, .rank = kind.rank};
  memcpy(shape.sizes, sizes, (size_t)kind.rank * sizeof *sizes);
  *p = (port){.kind = kind, .bytes = future_bytes(&shape)};
  memcpy(p->sizes, shape.sizes, sizeof p->sizes);
}

static void measure_results(job *j, const preparing *p, ir_values results) {
  hone_plan *plan = p->plan;
  for (int i = 0; i < results.count; i++) {
    leaf kind = p->routine->result->leaves[i];
    const ir_value *result = results.items[i];
    int64_t sizes[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < kind.rank; axis++) {
      const ir_value *size = result->sizes[axis];
      if (!ir_is_const(size))
        job_fail(j, FAILURE_REFUSED, result->node && result->node->at.file ? result->node->at : p->plan->at,
                 "a real-time plan needs fixed shapes, but the size of this array depends on data");
      sizes[axis] = ir_const_word(size).i;
    }
    if (i >= plan->state_count)
      size_port(&plan->outputs[i - plan->state_count], kind, sizes);
    else if (memcmp(sizes, plan->state[i].sizes, sizeof sizes) != 0)
      job_fail(j, FAILURE_REFUSED, result->node && result->node->at.file ? result->node->at : p->plan->at,
               "a real-time plan's state must keep its shapes");
  }
}

static const ir_function *fix_shapes(job *j, const preparing *p) {
  const hone_plan *plan = p->plan;
  ir_builder *b = ir_begin(j);
  b->at = p->plan->at;
  ir_values args = {0}, arrays = {0};
  for (int i = 0; i < plan->state_count + plan->input_count; i++)
    declare_port(b, &plan->state[i], i >= plan->state_count, &args);
  ir_values results = ir_inline_function(b, p->routine->function, args);
  b->at = p->plan->at;
  for (int i = 0; i < results.count; i++) {
    ir_value *result = results.items[i];
    PUSH(j, arrays, result->rank ? result : ir_literal(b, result->type, IR_VALUES(result)));
  }
  const ir_function *fixed = ir_transform(j, ir_finish(b, arrays), NULL, NULL);
  serial_refuse_prints(j, fixed->body, "a real-time plan");
  refuse_faults(j, fixed->body);
  measure_results(j, p, fixed->body->yields);
  return fixed;
}

const int *plan_homes(job *j, const hone_plan *plan) {
  int *homes = NEW_ARRAY(j, int, plan->state_count + plan->output_count);
  for (int i = 0; i < plan->state_count + plan->output_count; i++) homes[i] = i < plan->state_count ? i : -1;
  return homes;
}

static void check_signature(job *j, const preparing *p) {
  const routine *r = p->routine;
  for (int i = 1; i < r->param_count; i++)
    if (!type_is_plain(r->params[i]))
      job_fail(j, FAILURE_REFUSED, p->plan->at, "a plan's inputs are scalars or arrays of scalars, but input %d is %s",
               i - 1, r->params[i]->public.name);
  const hone_type *result = &r->result->public;
  bool fits = result->kind == HONE_TUPLE && result->count > 0 && type_member(r->result, 0) == r->params[0];
  for (int i = 1; fits && i < result->count; i++) fits = type_is_plain(type_member(r->result, i));
  if (!fits && r->result != r->params[0])
    job_fail(j, FAILURE_REFUSED, p->plan->at,
             "a plan's function gives its state, %s, and then scalars or arrays of scalars, but this one gives %s",
             r->params[0]->public.name, result->name);
}

// Each copy has a cache line to itself, and its pages are there before the first run.
static void start_setting(job *j, context *c, setting *s, const future *first) {
  enum { LINE = 64 };
  size_t stride = (future_bytes(first) + LINE - 1) / LINE * LINE;
  char *memory = job_alloc(j, 3 * stride + LINE, 1);
  memory += -(uintptr_t)memory % LINE;
  for (int i = 0; i < 3; i++) {
    s->copies[i] = memory + i * stride;
    if (i) memcpy(s->copies[i], memory, stride);
    if (!i && !future_read(c, first, memory)) job_stop(j);
  }
  s->back = 1;
  s->middle = 2 | SETTING_FRESH;
}

static bool store_state(context *c, hone_plan *plan, const value *state) {
  for (int i = 0; i < plan->state_count; i++) {
    const port *p = &plan->state[i];
    future *from = state->futures[i];
    uint64_t element = 0;
    if (!p->bytes) continue;
    bool stored =
        from->rank
            ? future_place(c, from, 0) && engine_copy(c->engine, p->buffer, 0, from->buffer, 0, p->bytes, &c->why)
            : future_read(c, from, &element) && engine_write(c->engine, p->buffer, 0, &element, p->bytes, &c->why);
    if (!stored) return false;
  }
  return true;
}

static void prepare(job *j, void *data) {
  const preparing *p = data;
  hone_plan *plan = p->plan;
  context *c = plan->context;
  check_signature(j, p);
  const value *state = c->args[0];
  int states = state->type->leaf_count, inputs = p->routine->param_count - 1;
  plan->state = NEW_ARRAY(j, port, inputs + p->routine->result->leaf_count);
  plan->inputs = plan->state + states;
  plan->outputs = plan->inputs + inputs;
  plan->settings = NEW_ARRAY(j, setting, inputs);
  plan->state_type = state->type;
  plan->state_count = states;
  plan->input_count = inputs;
  plan->output_count = p->routine->result->leaf_count - states;
  for (int i = 0; i < states + inputs; i++) {
    const future *given = i < states ? state->futures[i] : c->args[1 + i - states]->futures[0];
    size_port(&plan->state[i], (leaf){given->type, given->rank}, given->sizes);
    if (i >= states) start_setting(j, c, &plan->settings[i - states], given);
  }
  const ir_function *function = fix_shapes(j, p);
  for (int i = 0; i < states; i++)
    if (!(plan->state[i].buffer = engine_alloc(c->engine, plan->state[i].bytes, j->why))) job_stop(j);
  if (!store_state(c, plan, state)) job_stop(j);
  if (c->device->kind == DEVICE_CPU)
    plan_prepare_direct(j, plan, function);
  else
    plan_prepare_queued(j, plan, function);
}

static void detach(hone_plan *plan) {
  context *c = plan->context;
  plan_release_queued(plan);
  for (int i = 0; i < plan->state_count + plan->input_count + plan->output_count; i++)
    engine_release(c->engine, plan->state[i].buffer);
  hone_plan **link = &c->plans;
  while (*link != plan) link = &(*link)->next;
  *link = plan->next;
  plan->callee->users--;
  engine_release_module(plan->context->engine, plan->module);
  plan->context = NULL;
}

static void free_detached(hone_plan *plan) {
  arena_free(&plan->memory);
  mem_free(plan);
}

void plans_close(context *c) {
  while (c->plans) detach(c->plans);
}

static hone_plan *new_plan(context *c, const char *source) {
  callee *called = callee_find(c, source);
  const routine *r = routine_find(c, called, c->args, (int)c->arg_count);
  if (r && r->has_collectives) {
    fail(&c->why, FAILURE_REFUSED, "a plan cannot work with other ranks");
    r = NULL;
  }
  for (size_t i = 0; r && i < c->arg_count; i++)
    if (!value_wait(c, c->args[i])) return NULL;
  hone_plan *plan = r ? mem_alloc(sizeof *plan) : NULL;
  if (!plan) {
    fail_memory(&c->why);
    return NULL;
  }
  *plan = (hone_plan){.context = c, .shell = c->shell, .opening = context_opening(c), .next = c->plans};
  plan->at = lang_callee_position(called->parsed);
  plan->callee = called;
  called->users++;
  c->plans = plan;
  if (job_run(&plan->memory, &c->why, prepare, &(preparing){plan, r})) return plan;
  detach(plan);
  free_detached(plan);
  return NULL;
}

hone_plan *hone_prepare(hone_ctx *ctx, const char *source, hone_value state, int count, const hone_value *inputs) {
  context *c = call_begin_with(ctx, state, count, inputs);
  if (!c) return NULL;
  hone_plan *plan = new_plan(c, source);
  context_leave(c);
  return plan;
}

void hone_plan_free(hone_plan *plan) {
  if (!plan || (plan->context && context_is_inherited(plan->context))) return;
  if (plan->context) {
    context *c = context_enter(plan->shell);
    if (!c) return;
    detach(plan);
    context_leave(c);
  }
  free_detached(plan);
}

// A NULL plan is a failed one, so an earlier message says more.
static bool is_usable(const hone_plan *plan) {
  if (plan && plan->context) return true;
  if (plan)
    error_report(0, FAILURE_REFUSED, "the plan's context was closed");
  else
    error_echo(&(failure){FAILURE_REFUSED, 0, "the plan is NULL"});
  return false;
}

size_t hone_plan_output_size(const hone_plan *plan, int output) {
  return plan && output >= 0 && output < plan->output_count ? plan->outputs[output].bytes : 0;
}

int hone_plan_run(hone_plan *plan, const void *const *inputs, void *const *outputs) {
  if (!is_usable(plan)) return error_status();
  if (plan->spoiled) return error_report(plan->opening, FAILURE_RUN, "an earlier run failed; the plan needs a reset");
  for (int i = 0; i < plan->output_count; i++)
    if (!outputs || (!outputs[i] && plan->outputs[i].bytes))
      return error_report(plan->opening, FAILURE_REFUSED, "the place for output %d is NULL", i);
  return plan->direct ? plan_run_direct(plan, inputs, outputs) : plan_run_queued(plan, inputs, outputs);
}

int hone_plan_set(hone_plan *plan, int input, const void *data, size_t bytes) {
  if (!is_usable(plan)) return error_status();
  if (input < 0 || input >= plan->input_count)
    return error_report(plan->opening, FAILURE_REFUSED, "the plan has no input %d", input);
  if (bytes != plan->inputs[input].bytes || (bytes && !data))
    return error_report(plan->opening, FAILURE_REFUSED, "input %d has %zu bytes, but was given %zu", input,
                        (size_t)plan->inputs[input].bytes, data ? bytes : 0);
  setting *s = &plan->settings[input];
  if (bytes) memcpy(s->copies[s->back], data, bytes);
  s->back =
      atomic_exchange_explicit(&s->middle, s->back | SETTING_FRESH, memory_order_acq_rel) & ~(unsigned)SETTING_FRESH;
  return HONE_OK;
}

static future *copy_port(context *c, const port *p) {
  future view = {.owners = 1, .type = p->kind.type, .rank = p->kind.rank, .buffer = p->buffer};
  memcpy(view.sizes, p->sizes, sizeof view.sizes);
  if (view.rank) return future_clone(c, &view, 0);
  uint64_t element = 0;
  future *scalar = future_read(c, &view, &element) ? future_new(c, p->kind, NULL) : NULL;
  if (scalar) scalar->word = ir_word_load(view.type, &element, 0);
  return scalar;
}

hone_value hone_plan_state(hone_plan *plan) {
  context *c = is_usable(plan) ? context_enter(plan->shell) : NULL;
  if (!c) return call_failed();
  if (plan->spoiled) fail(&c->why, FAILURE_RUN, "an earlier run failed, which spoiled the plan's state");
  value *state = value_new(c, plan->state_type);
  for (int i = 0; i < plan->state_count && !c->why.kind; i++) state->futures[i] = copy_port(c, &plan->state[i]);
  return call_end(c, state);
}

static bool fits_state(context *c, const hone_plan *plan, const value *state) {
  if (state->type != plan->state_type)
    return fail(&c->why, FAILURE_REFUSED, "the plan's state is %s, not %s", plan->state_type->public.name,
                state->type->public.name);
  if (!value_wait(c, state)) return false;
  for (int i = 0; i < plan->state_count; i++)
    if (memcmp(state->futures[i]->sizes, plan->state[i].sizes, sizeof plan->state[i].sizes) != 0)
      return fail(&c->why, FAILURE_REFUSED, "the new state's shapes are not those that the plan was prepared for");
  return true;
}

int hone_plan_reset(hone_plan *plan, hone_value state) {
  if (!is_usable(plan)) {
    int status = error_status();
    hone_drop(state);
    return status;
  }
  context *c = call_begin(plan->shell, 1, &state);
  if (!c) return error_status();
  if (fits_state(c, plan, c->args[0])) plan->spoiled = !store_state(c, plan, c->args[0]);
  return context_leave(c);
}
