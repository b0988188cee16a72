// Opens the targets of the emitter's tests, and moves their arguments.
#include "support/emitted.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

ir_builder *begin_kernel(job *j) {
  ir_builder *b = ir_begin(j);
  for (int i = 0; i < IR_ID_COUNT; i++) ir_param(b, b->region, IR_I64, IR_NONE);
  return b;
}

ir_value *buffer_param(ir_builder *b, ir_type type) {
  ir_value *reference = ir_param(b, b->function->body, type, IR_VALUES(ir_int(b, 0)));
  reference->flags |= IR_REFERENCE;
  return reference;
}

ir_values end_branch(ir_builder *b, ir_value *condition, ir_values yields, ir_values otherwise) {
  ir_region *yes = ir_close(b, yields);
  ir_open_branch(b);
  return ir_if(b, condition, yes, ir_close(b, otherwise));
}

device_kernel **emitted_build(emitted_target *t, const emit_options *options, ir_kernel *kernels, int count) {
  job *j = t->job;
  device_kernel **built = NEW_ARRAY(j, device_kernel *, count);
  for (int i = 0; i < count; i++) kernels[i].symbol = job_format(j, "kernel%d", i);
  const char *source = emit_module(j, kernels, count, options);
  engine_module *module = engine_build(t->engine, source, options->exact, "test", j->why);
  for (int i = 0; i < count; i++) {
    built[i] = module ? engine_find(t->engine, module, &(device_entry){.symbol = kernels[i].symbol}, j->why) : NULL;
    if (!built[i]) job_stop(j);
  }
  return built;
}

int emitted_run(emitted_target *t, device_kernel *kernel, int64_t threads, const emitted_arg *args, int count,
                int64_t *reported) {
  job *j = t->job;
  int64_t status[KERNEL_STATUS_WORDS] = {0};
  buffer **buffers = NEW_ARRAY(j, buffer *, count + 1);
  device_arg *passed = NEW_ARRAY(j, device_arg, count + 1);
  emitted_arg *all = NEW_ARRAY(j, emitted_arg, count + 1);
  all[0] = (emitted_arg){.memory = status, .bytes = sizeof status};
  memcpy(all + 1, args, sizeof *args * (size_t)count);
  for (int i = 0; i <= count; i++) {
    passed[i] = (device_arg){.bits = (uint64_t)all[i].scalar, .size = 8};
    if (!all[i].memory) continue;
    buffers[i] = engine_alloc(t->engine, all[i].bytes, j->why);
    if (!buffers[i] || !engine_write(t->engine, buffers[i], 0, all[i].memory, all[i].bytes, j->why)) job_stop(j);
    passed[i] = (device_arg){.memory = buffers[i]->memory};
  }
  if (!engine_launch(t->engine, kernel, (int64_t[]){1, 1, 1}, (int64_t[]){threads, 1, 1}, passed, count + 1,
                     &(engine_label){.name = "test", .sources = ""}, j->why))
    job_stop(j);
  for (int i = 0; i <= count; i++) {
    if (buffers[i] && !engine_read(t->engine, buffers[i], 0, all[i].memory, all[i].bytes, j->why)) job_stop(j);
    engine_release(t->engine, buffers[i]);
  }
  if (reported) *reported = status[1];
  return (int)status[0];
}

// tools/setup.sh installs it, with the C library of 2012.
#define OLD_COMPILER "build/gcc8/bin/x86_64-conda-linux-gnu-gcc"

typedef struct form {
  const char *name, *device, *compiler;
  emit_language language;
  int vector_bytes; // -1 for the machine's
  bool exact, slow;
} form;

static const form forms[] = {
    {"cpu", "cpu", NULL, EMIT_C, -1, false, false},
    {"cpu, clang", "cpu", "clang", EMIT_C, -1, true, true},
    {"cpu, 16 bytes", "cpu", NULL, EMIT_C, 16, true, true},
    {"cpu, 64 bytes", "cpu", "clang", EMIT_C, 64, false, true},
    {"cpu, scalar", "cpu", NULL, EMIT_C, 0, true, true},
    {"plain C", "cpu", NULL, EMIT_PLAIN_C, 0, true, false},
    {"opencl", "opencl", NULL, EMIT_OPENCL, 0, true, false},
    {"cuda", "cuda", NULL, EMIT_CUDA, 0, false, false},
    {"vulkan", "vulkan", NULL, EMIT_GLSL, 0, false, true},
    {"cuda, exact", "cuda", NULL, EMIT_CUDA, 0, true, true},
    {"cpu, gcc 8", "cpu", OLD_COMPILER, EMIT_C, -1, false, true},
};

typedef struct trial {
  emitted_target target;
  void (*test)(emitted_target *);
} trial;

static void run_trial(job *j, void *data) {
  trial *t = data;
  t->target.job = j;
  t->test(&t->target);
}

// Sets `why` only if the device should have opened.
static engine *open_form(const form *f, failure *why) {
  const char *devices = getenv("HONE_TEST_DEVICES"), *slow = getenv("HONE_SLOW");
  if ((devices && !strstr(devices, f->device)) || (f->slow && !(slow && *slow == '1'))) return NULL;
  if (f->compiler) setenv("HONE_CC", f->compiler, 1);
  engine *e = engine_open(f->device, why);
  if (f->compiler) unsetenv("HONE_CC");
  if (!e && (f->compiler || (!devices && (f->language == EMIT_CUDA || f->language == EMIT_GLSL)))) {
    print_message("%s is skipped: %s\n", f->name, why->text);
    why->kind = FAILURE_NONE;
  }
  return e;
}

void for_each_target(bool only_vectors, void (*test)(emitted_target *)) {
  for (const form *f = forms; f < forms + COUNT_OF(forms); f++) {
    failure why = {0};
    engine *e = only_vectors && !f->vector_bytes ? NULL : open_form(f, &why);
    if (e) {
      const device_info *info = engine_device(e);
      emit_options options = {.language = f->language,
                              .exact = f->exact,
                              .vector_bytes = f->vector_bytes < 0 ? info->vector_bytes : f->vector_bytes,
                              .vector_math = info->vector_math && f->vector_bytes != 16,
                              .ptx = info->nvidia,
                              .subgroup = info->subgroup};
      arena memory = {0};
      if (f->compiler) setenv("HONE_CC", f->compiler, 1);
      job_run(&memory, &why, run_trial, &(trial){{NULL, e, options, f->name}, test});
      if (f->compiler) unsetenv("HONE_CC");
      arena_free(&memory);
      engine_close(e);
    }
    if (why.kind) fail_msg("%s: %s", f->name, why.text);
  }
}
