// Runs random programs on every device and compares their bits with the reference's. For `ref` itself, it interprets
// what the optimiser makes of them for each kind of device, which needs no GPU and finds races; a third of them get
// random settings of the schedules' knobs.
//
// HONE_RANDOM_SEEDS=FROM..TO chooses the programs; even seeds run in exact mode. One that fails is printed. To shrink
// it, save it and run it again, as the first of those seeds, with HONE_RANDOM_FILE=PATH.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/shell.h"
#include "base/denormals.h"
#include "device/system.h"
#include "exec/program.h"
#include "hone.h"
#include "interp/interp.h"
#include "lang/lang.h"
#include "support/random_program.h"
#include "support/test_devices.h"

// It comes last because it defines a macro `fail`.
#include <cmocka.h>

// A scalar or array on the host.
typedef struct held {
  hone_dtype dtype;
  int rank;
  int64_t shape[HONE_MAX_RANK], count;
  void *data;
} held;

typedef LIST(held) held_list;

typedef struct trial {
  const char *device, *source;
  uint64_t seed;
  bool is_stencil;
} trial;

static failure last_error; // the latest run-time error of a program

static _Noreturn void give_up(job *j, const char *message) { job_fail(j, FAILURE_RUN, (position){0}, "%s", message); }

static bool hold(job *j, hone_value v, held_list *list) {
  const hone_type *type = hone_type_of(v);
  held h = {.count = 1};
  if (!type || (type->rank && hone_shape(v, h.shape) != 0)) return false;
  h.dtype = type->dtype;
  h.rank = type->rank;
  for (int axis = 0; axis < h.rank; axis++) h.count *= h.shape[axis];
  h.data = job_alloc(j, (size_t)h.count + 1, hone_dtype_size(h.dtype));
  PUSH(j, *list, h);
  return hone_read(v, h.data, (size_t)h.count * hone_dtype_size(h.dtype)) == 0;
}

// False after a run-time error of the program; any other ends the job.
static bool hold_members(job *j, hone_ctx *ctx, hone_value tuple, held_list *list) {
  tuple = hone_wait(tuple);
  const hone_type *type = hone_type_of(tuple);
  bool read = type != NULL;
  for (int i = 0; read && i < type->count; i++) read = hold(j, hone_member(hone_share(tuple), i), list);
  hone_drop(tuple);
  const char *message = hone_error(ctx);
  if (message && hone_error_status() != HONE_ERROR_RUN) give_up(j, message);
  if (message) snprintf(last_error.text, sizeof last_error.text, "%s", message);
  return read;
}

// NULL if there is none.
static const char *difference(job *j, const char *what, held_list expected, held_list found) {
  for (int i = 0; i < expected.count; i++) {
    const held *a = &expected.items[i], *b = &found.items[i];
    if (memcmp(a->shape, b->shape, sizeof a->shape) != 0)
      return job_format(j, "%s %d has the wrong shape: %lld elements, not %lld", what, i, (long long)b->count,
                        (long long)a->count);
    ir_type type = (ir_type)a->dtype;
    for (int64_t k = 0; k < a->count; k++) {
      ir_word x = ir_word_load(type, a->data, k), y = ir_word_load(type, b->data, k);
      if (x.u == y.u || (ir_is_float(type) && isnan(ir_word_float(type, x)) && isnan(ir_word_float(type, y)))) continue;
      char right[NUMBER_TEXT], wrong[NUMBER_TEXT];
      ir_word_format(right, type, x);
      ir_word_format(wrong, type, y);
      return job_format(j, "element %lld of %s %d is %s, not %s", (long long)k, what, i, wrong, right);
    }
  }
  return NULL;
}

static void compare(job *j, const char *what, held_list expected, held_list found) {
  const char *message = difference(j, what, expected, found);
  if (message) give_up(j, message);
}

// With `keeps`, it holds on to the arguments, which must not change; otherwise the program may overwrite them.
static bool run_main(job *j, hone_ctx *ctx, held_list inputs, bool keeps, held_list *results) {
  hone_value *args = NEW_ARRAY(j, hone_value, inputs.count), *kept = NEW_ARRAY(j, hone_value, inputs.count);
  for (int i = 0; i < inputs.count; i++) {
    const held *h = &inputs.items[i];
    args[i] = hone_from(ctx, h->dtype, h->rank, h->shape, h->data);
    if (keeps) kept[i] = hone_share(args[i]);
  }
  bool ran = hold_members(j, ctx, hone_call(ctx, "main", inputs.count, args), results);
  held_list after = {0};
  if (keeps && !hold_members(j, ctx, hone_tuple(ctx, inputs.count, kept), &after)) give_up(j, "an argument was lost");
  if (keeps) compare(j, "argument", inputs, after);
  return ran;
}

static interp_datum *interpreter_arguments(job *j, const ir_function *function, const lang_value *params,
                                           held_list inputs) {
  interp_datum *args = NEW_ARRAY(j, interp_datum, function->body->params.count);
  for (int i = 0; i < inputs.count; i++) {
    const ir_value *param = params[i].leaves.items[0];
    const held *h = &inputs.items[i];
    if (h->rank)
      args[param->index].elements = h->data;
    else
      args[param->index].word = ir_word_load(param->type, h->data, 0);
    for (int axis = 0; axis < h->rank; axis++) args[param->sizes[axis]->index].word.i = h->shape[axis];
  }
  return args;
}

// Takes over the datum. The optimiser may have made a scalar an array of one element.
static held held_result(job *j, const ir_value *result, interp_datum from) {
  held h = {.dtype = (hone_dtype)result->type, .rank = result->rank, .count = 1};
  for (int axis = 0; axis < h.rank; axis++) h.count *= h.shape[axis] = from.sizes[axis];
  h.data = job_copy(j, from.elements ? from.elements : &from.word, (size_t)h.count, hone_dtype_size(h.dtype));
  mem_free(from.elements);
  return h;
}

// The kind of device whose schedules the interpreter runs. Only those with subgroups, and the CPU, block time.
static emit_language language_for(const trial *t) {
  static const emit_language languages[] = {EMIT_CUDA, EMIT_CUDA, EMIT_OPENCL, EMIT_C};
  if (t->is_stencil) return t->seed / 2 % 2 ? EMIT_C : EMIT_CUDA;
  return languages[t->seed / 2 % COUNT_OF(languages)];
}

static bool interpret_optimised(job *j, const trial *t, held_list inputs, held_list *results) {
  const char *path = getenv("HONE_RANDOM_FILE");
  const lang_module *module = path ? lang_load_file(j, path, NULL) : lang_load_text(j, "<source>", t->source, NULL);
  const lang_callee *callee = lang_parse_callee(j, module, "main");
  ir_builder *b = ir_begin(j);
  const lang_value *params = lang_declare_params(b, callee);
  ir_function *function = ir_finish(b, lang_apply(b, callee, params, inputs.count).leaves);
  ir_schedule schedule = random_schedule(t->seed);
  if (t->seed % 3 == 2) function->schedule = &schedule;
  ir_verify(j, function);
  device_info device = program_typical_device(language_for(t));
  device.workers = t->is_stencil ? 1 : 2;
  opt_target target = program_target(&device, t->seed % 2 == 0);
  const ir_function *host = program_optimise(j, function, &target, NULL);
  ir_values yields = function->body->yields;
  interp_datum *found = NEW_ARRAY(j, interp_datum, yields.count);
  if (!interp_run(host, interpreter_arguments(j, function, params, inputs), found, NULL, &last_error)) return false;
  for (int i = 0; i < yields.count; i++) PUSH(j, *results, held_result(j, yields.items[i], found[i]));
  return true;
}

static hone_ctx *reference, *tested;

static void load(job *j, hone_ctx *ctx, const trial *t) {
  const char *path = getenv("HONE_RANDOM_FILE");
  if (hone_set_exact(ctx, t->seed % 2 == 0) != 0 || (path ? hone_load_file(ctx, path) : hone_load(ctx, t->source)) != 0)
    give_up(j, hone_error(ctx));
}

// The sizes are those from which the schedules block time.
static const char *stencil_for(job *j, const trial *t) {
  enum { GPU_CELLS = 8192, CORE_BYTES = 131072 };
  int cores =
      strcmp(t->device, "cpu") == 0 ? system_cores() : strcmp(t->device, "ref") == 0 && language_for(t) == EMIT_C;
  return random_stencil(j, t->seed, GPU_CELLS, cores * CORE_BYTES);
}

// A device that flushes subnormals may instead give the bits of a reference that does so too.
static bool matches_flushed_reference(job *j, const trial *t, held_list inputs, held_list found) {
  if (!tested->context->device->flushes_f32) return false;
  held_list expected = {0};
  uint64_t mode = denormals_flush();
  bool ran = run_main(j, reference, inputs, false, &expected);
  denormals_restore(mode);
  if (!ran || difference(j, "result", expected, found)) return false;
  printf("// seed %llu on %s: equal with subnormals flushed\n", (unsigned long long)t->seed, t->device);
  return true;
}

static void run_trial(job *j, void *data) {
  trial *t = data;
  t->source = t->is_stencil ? stencil_for(j, t) : random_program(j, t->seed, t->seed % 2 == 0);
  load(j, reference, t);
  held_list inputs = {0}, expected = {0}, found = {0};
  if (!hold_members(j, reference, hone_call(reference, "inputs", 0, NULL), &inputs)) give_up(j, "the inputs failed");
  bool succeeds = run_main(j, reference, inputs, false, &expected);
  if (!succeeds && !strstr(last_error.text, "risk"))
    give_up(j, job_format(j, "the reference failed: %s", last_error.text));
  bool ran = false;
  if (strcmp(t->device, "ref") == 0) {
    ran = interpret_optimised(j, t, inputs, &found);
  } else {
    load(j, tested, t);
    ran = run_main(j, tested, inputs, t->seed / 2 % 2, &found);
  }
  if (ran != succeeds)
    give_up(j, job_format(j, "%s: %s", ran ? "it missed this error" : "only it failed", last_error.text));
  const char *message = succeeds ? difference(j, "result", expected, found) : NULL;
  if (message && !matches_flushed_reference(j, t, inputs, found)) give_up(j, message);
}

static bool passes(const char *device, uint64_t seed, bool is_stencil) {
  trial t = {.device = device, .seed = seed, .is_stencil = is_stencil};
  arena memory = {0};
  failure why = {0};
  last_error = why;
  reference = hone_open("ref");
  tested = hone_open(device);
  bool passed = job_run(&memory, &why, run_trial, &t);
  if (!passed) {
    if (t.source && !getenv("HONE_RANDOM_FILE")) printf("// seed %llu\n%s", (unsigned long long)seed, t.source);
    printf("// seed %llu on %s: %s\n", (unsigned long long)seed, device, why.text);
    fflush(stdout);
  }
  hone_close(tested);
  hone_close(reference);
  arena_free(&memory);
  return passed;
}

// Compiling takes most of the time, and PoCL's the longest by far.
static unsigned long long default_count(const char *device) {
  const char *slow = getenv("HONE_SLOW");
  unsigned long long count = strcmp(device, "ref") == 0                             ? 20
                             : strstr(device, "opencl") || strstr(device, "vulkan") ? 2
                                                                                    : 6;
  return slow && strcmp(slow, "1") == 0 ? 4 * count : count;
}

static void try_seeds(bool of_stencils) {
  const char *range = getenv("HONE_RANDOM_SEEDS");
  int failures = 0;
  for (const char *const *device = test_devices(); *device; device++) {
    unsigned long long from = 0, to = default_count(*device);
    // Two at least, so that Vulkan has one.
    if (of_stencils) to = to < 6 ? 2 : to / 3;
    if (range) assert_int_equal(sscanf(range, "%llu..%llu", &from, &to), 2);
    // Vulkan has no exact mode, so it takes the odd seeds.
    bool inexact = strncmp(*device, "vulkan", 6) == 0;
    assert_true(range || (from | inexact) < to);
    for (uint64_t seed = from | inexact; seed < to; seed += 1 + inexact)
      failures += !passes(*device, seed, of_stencils);
  }
  assert_int_equal(failures, 0);
}

static void programs(void **state) {
  (void)state;
  try_seeds(false);
}

static void stencils(void **state) {
  (void)state;
  try_seeds(true);
}

int main(int count, char **words) {
  if (count > 1) cmocka_set_test_filter(words[1]);
  const struct CMUnitTest tests[] = {cmocka_unit_test(programs), cmocka_unit_test(stencils)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
