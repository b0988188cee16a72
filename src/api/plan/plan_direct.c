// A plan on the CPU: one kernel with its arguments laid out, which a run calls on its own thread, past the engine.
#include <string.h>

#include "api/plan/plan.h"
#include "base/denormals.h"
#include "exec/serial.h"

// An argument that each run fills in with the address of an input or output.
typedef struct patch {
  int arg, port;
} patch;

typedef struct direct {
  device_cpu_entry *entry;
  uint64_t *args;
  LIST(patch) inputs, outputs;
  void **spares; // by input: where it is read when an output would overwrite it
  lowered_sites sites;
  int64_t scratch;
  int64_t status[KERNEL_STATUS_WORDS];
} direct;

static serial lower_plan(job *j, const hone_plan *plan, const ir_function *function, int64_t *scratch) {
  serial s = serial_lower(j, function, plan_homes(j, plan), plan->context->exact, plan->context->device->has_fma);
  position at = {0};
  *scratch = s.kernel ? serial_most_scratch(j, &s, &at) : 0;
  if (*scratch < 0)
    job_fail(j, FAILURE_REFUSED, at, "a real-time plan allocates nothing, but the size of this array depends on data");
  return s;
}

void plan_check_memory(job *j, const hone_plan *plan, const ir_function *function) {
  lower_plan(j, plan, function, &(int64_t){0});
}

// Its pages are there before the first run.
static void *touched_memory(job *j, int64_t count, ir_type scalar) {
  enum { ALIGNMENT = 64, PAGE = 4096 };
  size_t bytes = (size_t)count * (size_t)ir_type_size(scalar) + 2 * ALIGNMENT;
  char *memory = job_alloc(j, bytes, 1);
  for (size_t at = 0; at < bytes + PAGE; at += PAGE) ((volatile char *)memory)[at < bytes ? at : bytes - 1] = 0;
  return memory + -(uintptr_t)memory % ALIGNMENT;
}

static ir_word constant_of(job *j, const ir_value *scalar) {
  if (ir_is_const(scalar)) return ir_const_word(scalar);
  job_fail(j, FAILURE_INTERNAL, scalar->node ? scalar->node->at : (position){0}, "a plan left work to the host");
}

static void *table_of(job *j, const ir_value *array) {
  if (!ir_is(array, IR_LITERAL) && !ir_is(array, IR_EMPTY) && !ir_is(array, IR_COUNTERS)) constant_of(j, array);
  int64_t count = 1;
  for (int axis = 0; axis < array->rank; axis++) count *= constant_of(j, array->sizes[axis]).i;
  void *elements = touched_memory(j, count, array->type);
  for (int i = 0; ir_is(array, IR_LITERAL) && i < count; i++)
    ir_word_store(array->type, elements, i, constant_of(j, ir_arg(array->node, i)));
  return elements;
}

static void *bind_port(job *j, hone_plan *plan, int arg, int number, bool is_result) {
  direct *d = plan->direct;
  if (number < plan->state_count) return plan->state[number].buffer->memory;
  patch p = {arg, number - plan->state_count};
  if (is_result)
    PUSH(j, d->outputs, p);
  else
    PUSH(j, d->inputs, p);
  return NULL;
}

static uint64_t bind_input(job *j, hone_plan *plan, const serial *s, int arg) {
  const kernel_input *input = &s->kernel->inputs.items[arg - 1];
  const ir_value *origin = input->kind == INPUT_ARRAY ? serial_origin(input->value) : NULL;
  switch (input->kind) {
  case INPUT_SCALAR: return constant_of(j, input->value).u;
  case INPUT_ARRAY:
    return (uintptr_t)(origin->node ? table_of(j, origin) : bind_port(j, plan, arg, origin->index, false));
  case INPUT_MUTABLE: return (uintptr_t)bind_port(j, plan, arg, input->index, true);
  case INPUT_SCRATCH: return (uintptr_t)touched_memory(j, ((const direct *)plan->direct)->scratch, input->type);
  case INPUT_FIXED: return (uint64_t)s->kernel->fixed_scratch;
  case INPUT_CAPACITY: return (uint64_t)((const direct *)plan->direct)->scratch;
  case INPUT_PART: return 1;
  default: return 0;
  }
}

void plan_prepare_direct(job *j, hone_plan *plan, const ir_function *function) {
  context *c = plan->context;
  int64_t scratch;
  serial s = lower_plan(j, plan, function, &scratch);
  direct *d = plan->direct = NEW(j, direct);
  d->scratch = scratch;
  if (!s.kernel) return;
  d->sites = s.sites;
  d->spares = NEW_ARRAY(j, void *, plan->input_count);
  for (int i = 0; i < plan->input_count; i++) d->spares[i] = touched_memory(j, (int64_t)plan->inputs[i].bytes, IR_U8);
  d->args = NEW_ARRAY(j, uint64_t, 1 + s.kernel->inputs.count);
  d->args[0] = (uintptr_t)d->status;
  for (int arg = 1; arg <= s.kernel->inputs.count; arg++) d->args[arg] = bind_input(j, plan, &s, arg);
  emit_options options = program_dialect(c->device, c->exact);
  const char *source = emit_module(j, &s.kernel->kernel, 1, &options), *name = s.kernel->launch->at.function;
  plan->module = engine_build(c->engine, source, c->exact, name ? name : "plan", j->why);
  device_entry entry = {.symbol = s.kernel->kernel.symbol};
  device_kernel *kernel = plan->module ? engine_find(c->engine, plan->module, &entry, j->why) : NULL;
  if (!kernel) job_stop(j);
  d->entry = (device_cpu_entry *)kernel;
}

static int report(hone_plan *plan) {
  direct *d = plan->direct;
  const ir_node *check = d->sites.items[(uint32_t)d->status[0] - 1];
  ir_type types[IR_CHECK_VALUES] = {0};
  ir_word values[IR_CHECK_VALUES] = {0};
  for (int i = 2; i < check->args.count; i++) {
    types[i - 2] = ir_arg(check, i)->type;
    values[i - 2] = ir_word_of_bits(types[i - 2], (uint64_t)d->status[i]);
  }
  d->status[0] = 0;
  plan->spoiled = true;
  failure why = {0};
  ir_report(&why, check->at, check->attr.text, types, values);
  return error_keep(plan->opening, &why);
}

static const void *apart_from_outputs(const hone_plan *plan, int input, const void *given, void *const *outputs) {
  uintptr_t start = (uintptr_t)given, bytes = plan->inputs[input].bytes;
  for (int i = 0; i < plan->output_count; i++)
    if ((uintptr_t)outputs[i] < start + bytes && start < (uintptr_t)outputs[i] + plan->outputs[i].bytes)
      return memcpy(plan->direct->spares[input], given, bytes);
  return given;
}

int plan_run_direct(hone_plan *plan, const void *const *inputs, void *const *outputs) {
  static const int64_t grid[3] = {1, 1, 1};
  direct *d = plan->direct;
  if (!d->entry) return HONE_OK;
  // Each setting is taken once, however many arguments name it.
  for (int i = 0; i < plan->input_count; i++) plan_setting(&plan->settings[i], &(bool){false});
  for (int i = 0; i < d->inputs.count; i++) {
    patch p = d->inputs.items[i];
    const setting *s = &plan->settings[p.port];
    d->args[p.arg] = (uintptr_t)(inputs && inputs[p.port] ? apart_from_outputs(plan, p.port, inputs[p.port], outputs)
                                                          : s->copies[s->front]);
  }
  for (int i = 0; i < d->outputs.count; i++)
    d->args[d->outputs.items[i].arg] = (uintptr_t)outputs[d->outputs.items[i].port];
  uint64_t mode = denormals_flush();
  d->entry(d->args, 0, 1, grid);
  denormals_restore(mode);
  return d->status[0] ? report(plan) : HONE_OK;
}
