// Takes a function through the optimiser and the emitter to a device's kernels; on `ref`, hands it to the interpreter.
#include <string.h>

#include "device/engine/engine_events.h"
#include "exec/host.h"
#include "interp/interp.h"
#include "lang/lang.h"
#include "profile/profile_label.h"

// What `hone emit` assumes, having no device.
enum {
  TYPICAL_CORES = 8,
  TYPICAL_MULTIPROCESSORS = 132,
  TYPICAL_VECTOR = 32,
  TYPICAL_BLOCK = 1024,
  TYPICAL_SHARED = 48 << 10,
  TYPICAL_CPU_SHARED = 8 << 20,
  TYPICAL_CUDA_SHARED = 227 << 10
};

#define TYPICAL_MEMORY ((uint64_t)16 << 30)

static const emit_language languages[] = {
    [DEVICE_REF] = EMIT_C,         [DEVICE_CPU] = EMIT_C,       [DEVICE_CUDA] = EMIT_CUDA,
    [DEVICE_OPENCL] = EMIT_OPENCL, [DEVICE_VULKAN] = EMIT_GLSL, [DEVICE_METAL] = EMIT_METAL};

opt_target program_target(const device_info *device, bool exact) {
  enum { LEAST_BLOCK = 256 }; // that the schedules for subgroups count on
  bool is_usable = device->subgroup >= IR_LEAST_SUBGROUP && device->subgroup <= IR_MOST_SUBGROUP &&
                   device->max_threads >= LEAST_BLOCK;
  int lanes = is_usable ? device->subgroup : 0;
  return (opt_target){
      .gpu = device->kind != DEVICE_CPU,
      .subgroup = lanes,
      .progress = lanes && device->has_progress,
      .cooperative = device->cooperative,
      .matrix_units = lanes == IR_USUAL_SUBGROUP ? device->matrix_units : 0,
      .persists = device->is_gpu && !device->caps_loops,
      .fma = device->has_fma,
      .f64 = device->has_f64,
      .atomics64 = device->has_atomics64 && device->kind != DEVICE_METAL,
      .exact = exact,
      .vector_bytes = device->vector_bytes,
      .workers = device->workers,
      .memory_bytes =
          (int64_t)(device->memory_bytes < device->max_buffer_bytes ? device->memory_bytes : device->max_buffer_bytes),
      .max_threads = device->max_threads,
      .max_shared_bytes = device->max_shared_bytes};
}

emit_options program_dialect(const device_info *device, bool exact) {
  return (emit_options){.language = languages[device->kind],
                        .exact = exact,
                        .vector_bytes = device->vector_bytes,
                        .vector_math = device->vector_math,
                        .ptx = device->nvidia,
                        .subgroup = program_target(device, exact).subgroup};
}

const ir_function *program_optimise(job *j, const ir_function *function, const opt_target *target, opt_run *run) {
  ir_constant *constants = NEW_ARRAY(j, ir_constant, OPT_CONSTANT_COUNT);
  opt_constants(target, constants);
  return optimise(&(optimiser){j, target, lang_library(j, constants, OPT_CONSTANT_COUNT), run ? run : &(opt_run){0}},
                  function);
}

static void find_launches(job *j, program *p, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_LAUNCH) PUSH(j, p->launches, node);
    for (int slot = 0; slot < 2 && node->op != IR_LAUNCH; slot++) find_launches(j, p, node->regions[slot]);
  }
}

typedef struct compilation {
  program *p;
  const ir_function *function;
  kernel_form form;
  const datum *args; // to specialise for, or NULL
  const ir_function *guard;
} compilation;

static void optimise_job(job *j, void *data) {
  compilation *c = data;
  int count = c->function->body->params.count;
  ir_word *words = NEW_ARRAY(j, ir_word, count);
  for (int i = 0; c->args && i < count; i++) words[i] = c->args[i].word;
  opt_run run = {.oracle = c->args ? ir_oracle_new(j, c->function, words) : NULL};
  c->function = program_optimise(j, c->function, &c->p->target, &run);
  if (run.oracle) c->guard = ir_oracle_guard(run.oracle);
}

static void keep_job(job *j, void *data) {
  compilation *c = data;
  program *p = c->p;
  p->function = ir_transform(j, c->function, NULL, NULL);
  if (p->machine->device->kind == DEVICE_REF) {
    p->label = function_label(j, p->function);
    return;
  }
  if (c->guard && !ir_equals(c->guard->body->yields.items[0], 1)) {
    p->guard = ir_transform(j, c->guard, NULL, NULL);
    p->guard_words = NEW_ARRAY(j, ir_word, p->guard->value_count);
  }
  p->lowering = lowering_new(j, p->function, &p->target);
  find_launches(j, p, p->function->body);
  host_prepare(j, p);
}

static void lower_job(job *j, void *data) {
  const compilation *c = data;
  program *p = c->p;
  p->lowering->job = j;
  for (int i = 0; i < p->launches.count; i++) {
    const lowered *code = lower_launch(p->lowering, p->launches.items[i], c->form == FORM_NARROW);
    bool is_emitted = p->target.gpu && code->kernel.function;
    emit_language language = languages[p->machine->device->kind];
    p->steps[p->launches.items[i]->id].forms[c->form] =
        (launch_form){.code = code,
                      .args = NEW_ARRAY(j, device_arg, code->inputs.count + 1),
                      .capacity = code->fixed_scratch,
                      .shared_bytes = is_emitted ? emit_shared_bytes(j, &code->kernel, language) : code->shared_bytes};
  }
}

bool program_lower(program *p, kernel_form form, failure *why) {
  if (!p->lowered[form]) p->lowered[form] = job_run(&p->memory, why, lower_job, &(compilation){.p = p, .form = form});
  return p->lowered[form];
}

void program_flush_denormals(program *p) { p->flushes = true; }

bool program_build_all(program *p, failure *why) {
  for (kernel_form form = FORM_NARROW; form < FORM_COUNT; form++)
    for (int i = 0; i < p->launches.count; i++)
      if (!program_build(p, p->launches.items[i], form, false, why)) return false;
  return true;
}

bool program_can_be_exact(const device_info *device, failure *why) {
  return device->has_exact_division ||
         fail(why, FAILURE_REFUSED,
              "%s cannot give exact results: its division and square root are not correctly rounded", device->name);
}

program *program_specialise(machine *m, const ir_function *function, bool exact, const datum *args, failure *why) {
  if (exact && !program_can_be_exact(m->device, why)) return NULL;
  program *p = mem_alloc(sizeof *p);
  if (!p) {
    fail_memory(why);
    return NULL;
  }
  *p = (program){.machine = m, .target = program_target(m->device, exact)};
  compilation c = {.p = p, .function = function, .args = args};
  arena passes = {0};
  bool made = (m->device->kind == DEVICE_REF || job_run(&passes, why, optimise_job, &c)) &&
              job_run(&p->memory, why, keep_job, &c) && machine_enrol(m, p, why);
  arena_free(&passes);
  if (made) return p;
  program_free(p);
  return NULL;
}

program *program_compile(machine *m, const ir_function *function, bool exact, failure *why) {
  return program_specialise(m, function, exact, NULL, why);
}

void program_free(program *p) {
  if (!p) return;
  machine_withdraw(p->machine, p);
  for (int i = 0; p->steps && i < p->launches.count; i++)
    for (kernel_form form = FORM_NARROW; form < FORM_COUNT; form++)
      engine_release_module(p->machine->engine, p->steps[p->launches.items[i]->id].forms[form].module);
  arena_free(&p->memory);
  mem_free(p);
}

static bool keep_result(engine *e, const ir_value *value, const interp_datum *from, datum *to, failure *why) {
  *to = (datum){.word = from->word};
  if (!value->rank) return true;
  uint64_t bytes = (uint64_t)ir_type_size(value->type);
  for (int axis = 0; axis < value->rank; axis++) bytes *= (uint64_t)(to->sizes[axis] = from->sizes[axis]);
  to->buffer = engine_alloc(e, bytes, why);
  if (to->buffer && bytes) memcpy(to->buffer->memory, from->elements, bytes);
  return to->buffer != NULL;
}

static void count_array(engine_label *label, const ir_value *value, const int64_t *sizes) {
  uint64_t count = value->rank != 0;
  for (int axis = 0; axis < value->rank; axis++) count *= (uint64_t)sizes[axis];
  label->bytes += count * (uint64_t)ir_type_size(value->type);
  if (count > label->work_items) label->work_items = count;
}

// To a profile, a run of the interpreter is one kernel that reads the arguments and writes the results.
static bool report_run(const program *p, const interp_datum *data, int64_t start, failure *why) {
  ir_values params = p->function->body->params, yields = p->function->body->yields;
  engine_label label = p->label;
  for (int i = 0; i < params.count; i++) {
    int64_t sizes[IR_MAX_RANK];
    for (int axis = 0; axis < params.items[i]->rank; axis++) {
      const ir_value *size = params.items[i]->sizes[axis];
      sizes[axis] = ir_is_const(size) ? ir_const_word(size).i : data[size->index].word.i;
    }
    count_array(&label, params.items[i], sizes);
  }
  for (int i = 0; i < yields.count; i++) count_array(&label, yields.items[i], data[params.count + i].sizes);
  return engine_report(p->machine->engine, EVENT_KERNEL, &label, start, why);
}

static void print_line(void *e, const char *line) {
  const engine_hooks *hooks = engine_get_hooks(e);
  if (hooks->print) hooks->print(hooks->data, line);
}

static bool is_interrupted(void *e) { return !engine_may_go_on(e, &(failure){0}); }

static bool interpret(program *p, datum *args, datum *results, failure *why) {
  engine *e = p->machine->engine;
  ir_values params = p->function->body->params, yields = p->function->body->yields;
  interp_datum *data = mem_alloc((size_t)(params.count + yields.count) * sizeof *data);
  for (int i = 0; data && i < params.count; i++)
    data[i] = (interp_datum){.word = args[i].word, .elements = params.items[i]->rank ? args[i].buffer->memory : NULL};
  interp_options options = {.print = print_line,
                            .stop = is_interrupted,
                            .data = e,
                            .collective = host_collective_interpreted,
                            .collective_data = p->machine,
                            .max_block_threads = p->target.max_threads,
                            .max_shared_bytes = p->target.max_shared_bytes};
  int64_t start = clock_now();
  if (!data) fail_memory(why);
  bool ran = data && interp_run(p->function, data, data + params.count, &options, why);
  if (!ran && is_interrupted(e)) why->kind = FAILURE_NONE;
  if (!ran) engine_may_go_on(e, why);
  bool kept = ran && report_run(p, data, start, why);
  for (int i = 0; i < params.count; i++) engine_release(e, args[i].buffer);
  for (int i = 0; i < yields.count; i++) {
    results[i] = (datum){0};
    if (!ran) continue;
    kept = kept && keep_result(e, yields.items[i], &data[params.count + i], &results[i], why);
    mem_free(data[params.count + i].elements);
  }
  for (int i = 0; i < yields.count && !kept; i++) {
    engine_release(e, results[i].buffer);
    results[i].buffer = NULL;
  }
  mem_free(data);
  return kept;
}

bool program_run(program *p, datum *args, datum *results, failure *why) {
  p->machine->runs++;
  if (!p->machine->pending) p->machine->base_run = p->machine->runs;
  return (p->machine->device->kind == DEVICE_REF ? interpret : host_run)(p, args, results, why);
}

device_info program_typical_device(emit_language language) {
  device_kind kind = COUNT_OF(languages) - 1;
  while (kind > DEVICE_CPU && languages[kind] != language) kind--;
  return (device_info){.kind = kind,
                       .has_f64 = kind != DEVICE_METAL,
                       .has_atomics64 = true,
                       .is_gpu = kind != DEVICE_CPU,
                       .cooperative = kind == DEVICE_CUDA,
                       .has_fma = kind != DEVICE_VULKAN,
                       .nvidia = kind == DEVICE_CUDA,
                       .has_progress = kind == DEVICE_CUDA,
                       .subgroup = kind == DEVICE_CUDA ? IR_USUAL_SUBGROUP : 0,
                       .workers = kind == DEVICE_CPU ? TYPICAL_CORES : TYPICAL_MULTIPROCESSORS,
                       .memory_bytes = TYPICAL_MEMORY,
                       .max_buffer_bytes = TYPICAL_MEMORY,
                       .vector_bytes = TYPICAL_VECTOR,
                       .vector_math = true,
                       .max_threads = TYPICAL_BLOCK,
                       .max_shared_bytes = kind == DEVICE_CPU    ? TYPICAL_CPU_SHARED
                                           : kind == DEVICE_CUDA ? TYPICAL_CUDA_SHARED
                                                                 : TYPICAL_SHARED};
}

const char *program_source(job *j, const ir_function *function, device_info device, emit_language language,
                           bool exact) {
  program p = {.target = program_target(&device, exact)};
  const ir_function *host = program_optimise(j, function, &p.target, NULL);
  lowering *all = lowering_new(j, host, &p.target);
  find_launches(j, &p, host->body);
  ir_kernel *kernels = NEW_ARRAY(j, ir_kernel, p.launches.count);
  for (int i = 0; i < p.launches.count; i++) {
    kernels[i] = lower_launch(all, p.launches.items[i], true)->kernel;
    if (!kernels[i].function)
      job_fail(j, FAILURE_REFUSED, p.launches.items[i]->at,
               "the block exceeds the usual limits of %d threads and %d bytes of shared memory", TYPICAL_BLOCK,
               (int)device.max_shared_bytes);
  }
  emit_options options = program_dialect(&device, exact);
  options.language = language;
  return emit_module(j, kernels, p.launches.count, &options);
}
