// Runs the primitives' schedules at sizes on both sides of their tiles, against the reference: on each test device,
// and those for subgroups in the interpreter too, which needs no GPU and finds races. The slow set runs them again
// with their knobs set at random; $HONE_RANDOM_SCHEDULES says how often.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "exec/program.h"
#include "interp/interp.h"
#include "lang/lang.h"
#include "opt/passes.h"
#include "support/random_program.h"
#include "support/test_devices.h"

#include <cmocka.h>

#include "base/hash.h"

enum { MOST_RESULTS = 16 };

typedef struct trial {
  const char *entry;
  const ir_function *function;
  const int64_t *sizes; // ends in a negative one
} trial;

static size_t result_bytes(const ir_value *value, const int64_t *sizes) {
  size_t bytes = (size_t)ir_type_size(value->type);
  for (int axis = 0; axis < value->rank; axis++) bytes *= (size_t)sizes[axis];
  return bytes;
}

static void interpret(job *j, const ir_function *function, int64_t n, interp_datum *results) {
  if (!interp_run(function, &(interp_datum){.word.i = n}, results, NULL, j->why)) job_stop(j);
}

// `found` holds each result's bytes; a scalar may be an array of one.
static void compare(job *j, const trial *t, const char *where, int64_t n, interp_datum *found) {
  interp_datum expected[MOST_RESULTS];
  interpret(j, t->function, n, expected);
  for (int i = 0; i < t->function->body->yields.count; i++) {
    const ir_value *value = t->function->body->yields.items[i];
    size_t bytes = result_bytes(value, expected[i].sizes);
    bool same = memcmp(expected[i].sizes, found[i].sizes, (size_t)value->rank * sizeof(int64_t)) == 0 &&
                (!bytes || memcmp(value->rank ? expected[i].elements : &expected[i].word,
                                  found[i].elements ? found[i].elements : &found[i].word, bytes) == 0);
    mem_free(expected[i].elements);
    mem_free(found[i].elements);
    if (!same) fail_msg("%s(%lld) on %s: result %d differs", t->entry, (long long)n, where, i);
  }
}

// The GPUs that the interpreter stands in for. The last has the least that a device with subgroups may have.
static const struct gpu {
  int lanes;
  bool has_progress;
  int64_t threads, shared_bytes;
} gpus[] = {{32, true, 1024, 227 << 10},
            {64, true, 1024, 64 << 10},
            {8, true, 1024, 64 << 10},
            {16, true, 512, 32 << 10},
            {64, false, 256, 16 << 10}};

static bool needs_units(const trial *t) {
  return strstr(t->entry, "units") || strstr(t->entry, "of_products") || strstr(t->entry, "half_");
}

static bool needs_sizes(const trial *t) { return needs_units(t) || strstr(t->entry, "both_ways"); }

static bool goes_both_ways(const ir_node *node) {
  return node->op == IR_LAUNCH && node->attr.text && strcmp(node->attr.text, "rows_and_columns") == 0;
}

static bool is_on_units(const ir_node *node) {
  const char *kernel = node->op == IR_LAUNCH ? node->attr.text : NULL;
  return kernel && (strcmp(kernel, "contract_fragments") == 0 || strstr(kernel, "_stages"));
}

// The matrix units have so many variants that only the chosen ones are built, and some passes need a call's sizes.
static const ir_function *for_size(job *j, const trial *t, opt_target target, int64_t n) {
  target.matrix_units = needs_units(t) ? 90 : 0;
  target.models_units = true;
  return program_optimise(j, t->function, &target,
                          &(opt_run){.oracle = ir_oracle_new(j, t->function, &(ir_word){.i = n})});
}

static void try_in_interpreter(job *j, const trial *t, const struct gpu *gpu, int64_t limit) {
  device_info device = program_typical_device(gpu == gpus ? EMIT_CUDA : EMIT_GLSL);
  device.workers = 1;
  device.subgroup = gpu->lanes;
  device.has_progress = gpu->has_progress;
  device.max_threads = gpu->threads;
  device.max_shared_bytes = gpu->shared_bytes;
  interp_options limits = {.max_block_threads = gpu->threads, .max_shared_bytes = gpu->shared_bytes};
  // The model of the matrix units gives a half float a whole word.
  if (needs_units(t)) limits.max_shared_bytes *= 2;
  opt_target target = program_target(&device, false);
  const ir_function *host = needs_sizes(t) ? NULL : program_optimise(j, t->function, &target, NULL);
  for (const int64_t *n = t->sizes; *n >= 0 && *n < (needs_sizes(t) ? 2000 : limit); n++) {
    if (needs_sizes(t)) host = for_size(j, t, target, *n);
    if (needs_sizes(t) && !needs_units(t) && *n == 1025) assert_true(ir_contains(host->body, goes_both_ways));
    if (needs_units(t) && *n == 33) assert_true(ir_contains(host->body, is_on_units));
    // Small arrays that were left in memory would keep a CPU's loops out of its SIMD lanes.
    assert_ptr_equal(keep_in_registers(&(optimiser){.job = j}, host), host);
    interp_datum found[MOST_RESULTS];
    if (!interp_run(host, &(interp_datum){.word.i = *n}, found, &limits, j->why)) job_stop(j);
    compare(j, t, job_format(j, "the interpreter's subgroups of %d", gpu->lanes), *n, found);
  }
}

static void try_on_device(job *j, const trial *t, const char *name) {
  engine *e = engine_open(name, j->why);
  machine *m = e ? machine_new(e, j->why) : NULL;
  program *p = m ? program_compile(m, t->function, false, j->why) : NULL;
  if (!p) job_stop(j);
  for (const int64_t *n = t->sizes; *n >= 0 && (*n < 200000 || engine_device(e)->is_gpu); n++) {
    datum results[MOST_RESULTS];
    interp_datum found[MOST_RESULTS];
    if (!program_run(p, &(datum){.word.i = *n}, results, j->why) || !machine_sync(m, j->why)) job_stop(j);
    for (int i = 0; i < t->function->body->yields.count; i++) {
      size_t bytes = result_bytes(t->function->body->yields.items[i], results[i].sizes);
      found[i] = (interp_datum){.word = results[i].word, .elements = results[i].buffer ? mem_alloc(bytes) : NULL};
      memcpy(found[i].sizes, results[i].sizes, sizeof found[i].sizes);
      if (results[i].buffer && bytes && !engine_read(e, results[i].buffer, 0, found[i].elements, bytes, j->why))
        job_stop(j);
      engine_release(e, results[i].buffer);
    }
    compare(j, t, name, *n, found);
  }
  program_free(p);
  machine_free(m);
  assert_int_equal(engine_memory_in_use(e), 0);
  engine_close(e);
}

// The drivers that stand in for GPUs compile slowly: OpenCL's runs the usual schedules in the slow set, and
// otherwise they wait to be named.
static bool is_wanted(const char *device, const trial *t) {
  if (getenv("HONE_TEST_DEVICES")) return true;
  if (needs_units(t)) return strcmp(device, "cuda") == 0;
  return strcmp(device, "vulkan") != 0 &&
         (strcmp(device, "opencl") != 0 || (getenv("HONE_SLOW") && !t->function->schedule));
}

// Each program meets the usual GPU and one of the others; with $HONE_ALL_SUBGROUPS, all of them.
static void try_subgroups(job *j, const trial *t) {
  bool takes_all = getenv("HONE_ALL_SUBGROUPS") != NULL;
  size_t other = 1 + hash_bytes(0, t->entry, strlen(t->entry)) % (COUNT_OF(gpus) - 1);
  for (size_t i = 0; i < COUNT_OF(gpus); i++)
    if (!i || takes_all || (i == other && !t->function->schedule && !needs_units(t)))
      try_in_interpreter(j, t, &gpus[i], !i || takes_all ? 20000 : 10000);
}

static void try_everywhere(job *j, const trial *t) {
  for (const char *const *name = test_devices(); *name; name++)
    if (strcmp(*name, "ref") == 0)
      try_subgroups(j, t);
    else if (is_wanted(*name, t))
      try_on_device(j, t, *name);
}

static void try_entry(job *j, void *data) {
  static const int64_t sizes[] = {0, 1, 33, 1025, 8200, 17301, 70001, 140000, 1200007, -1};
  trial t = {.entry = data, .sizes = sizes};
  const lang_callee *callee = lang_parse_callee(j, lang_load_file(j, "tests/cases/schedules.hone", NULL), t.entry);
  ir_builder *b = ir_begin(j);
  ir_function *function = ir_finish(b, lang_apply(b, callee, lang_declare_params(b, callee), 1).leaves);
  t.function = function;
  try_everywhere(j, &t);
  const char *asked = getenv("HONE_RANDOM_SCHEDULES");
  bool is_sampled = getenv("HONE_SLOW") && hash_bytes(0, data, strlen(data)) % 2;
  for (long seed = asked ? strtol(asked, NULL, 10) : is_sampled; seed > 0; seed--) {
    ir_schedule schedule = random_schedule(hash_bytes((uint64_t)seed, data, strlen(data)));
    function->schedule = &schedule;
    t.entry = job_format(j, "schedule %ld of %s", seed, (const char *)data);
    try_everywhere(j, &t);
    function->schedule = NULL;
  }
}

static void matches_the_reference(void **state) {
  arena memory = {0};
  failure why = {0};
  bool passed = job_run(&memory, &why, try_entry, *state);
  arena_free(&memory);
  if (!passed) fail_msg("%s", why.text);
}

#define ENTRY(name)                                                                                                    \
  { #name, matches_the_reference, NULL, NULL, "check_" #name }

int main(int count, char **words) {
  if (count > 1) cmocka_set_test_filter(words[1]);
  const struct CMUnitTest tests[] = {
      ENTRY(map),          ENTRY(grid),        ENTRY(reductions),     ENTRY(scans),
      ENTRY(filters),      ENTRY(histograms),  ENTRY(sort),           ENTRY(argsort),
      ENTRY(scatters),     ENTRY(rows),        ENTRY(device_scalars), ENTRY(long_rows),
      ENTRY(products),     ENTRY(line),        ENTRY(wave),           ENTRY(stages),
      ENTRY(cube),         ENTRY(pairs),       ENTRY(interiors),      ENTRY(channels),
      ENTRY(columns),      ENTRY(tables),      ENTRY(windows),        ENTRY(row_sorts),
      ENTRY(privatised),   ENTRY(grid_totals), ENTRY(units),          ENTRY(stages_of_products),
      ENTRY(chains),       ENTRY(half_chains), ENTRY(sorts_of_rows),  ENTRY(joined_rows),
      ENTRY(half_results), ENTRY(both_ways),   ENTRY(bands)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
