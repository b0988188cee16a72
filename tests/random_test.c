// Runs random programs on every device and compares their bits with the reference's.
//
// HONE_RANDOM_SEEDS=FROM..TO chooses the programs; even seeds run in exact mode. One that fails is printed. To shrink
// it, save it and run it again, as the first of those seeds, with HONE_RANDOM_FILE=PATH.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hone.h"
#include "ir/scalar.h"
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
} trial;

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
  return read;
}

static void compare(job *j, const char *what, held_list expected, held_list found) {
  for (int i = 0; i < expected.count; i++) {
    const held *a = &expected.items[i], *b = &found.items[i];
    if (memcmp(a->shape, b->shape, sizeof a->shape) != 0)
      give_up(j, job_format(j, "%s %d has the wrong shape: %lld elements, not %lld", what, i, (long long)b->count,
                            (long long)a->count));
    ir_type type = (ir_type)a->dtype;
    for (int64_t k = 0; k < a->count; k++) {
      ir_word x = ir_word_load(type, a->data, k), y = ir_word_load(type, b->data, k);
      if (x.u == y.u || (ir_is_float(type) && isnan(ir_word_float(type, x)) && isnan(ir_word_float(type, y)))) continue;
      char right[NUMBER_TEXT], wrong[NUMBER_TEXT];
      ir_word_format(right, type, x);
      ir_word_format(wrong, type, y);
      give_up(j, job_format(j, "element %lld of %s %d is %s, not %s", (long long)k, what, i, wrong, right));
    }
  }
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

static hone_ctx *reference, *tested;

static void load(job *j, hone_ctx *ctx, const trial *t) {
  const char *path = getenv("HONE_RANDOM_FILE");
  if (hone_set_exact(ctx, t->seed % 2 == 0) != 0 || (path ? hone_load_file(ctx, path) : hone_load(ctx, t->source)) != 0)
    give_up(j, hone_error(ctx));
}

static void run_trial(job *j, void *data) {
  trial *t = data;
  t->source = random_program(j, t->seed, t->seed % 2 == 0);
  load(j, reference, t);
  held_list inputs = {0}, expected = {0}, found = {0};
  if (!hold_members(j, reference, hone_call(reference, "inputs", 0, NULL), &inputs)) give_up(j, "the inputs failed");
  bool succeeds = run_main(j, reference, inputs, false, &expected);
  if (!succeeds && !getenv("HONE_RANDOM_FILE") && !strstr(t->source, "risk")) give_up(j, "the reference failed");
  load(j, tested, t);
  if (run_main(j, tested, inputs, t->seed / 2 % 2, &found) != succeeds)
    give_up(j, succeeds ? "it failed, but the reference did not" : "it missed the reference's run-time error");
  if (succeeds) compare(j, "result", expected, found);
}

static bool passes(const char *device, uint64_t seed) {
  trial t = {.device = device, .seed = seed};
  arena memory = {0};
  failure why = {0};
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
  unsigned long long count = strcmp(device, "ref") == 0 ? 20 : strncmp(device, "opencl", 6) == 0 ? 2 : 6;
  return slow && strcmp(slow, "1") == 0 ? 15 * count : count;
}

static void devices_agree_with_the_reference(void **state) {
  (void)state;
  const char *range = getenv("HONE_RANDOM_SEEDS");
  int failures = 0;
  for (const char *const *device = test_devices(); *device; device++) {
    unsigned long long from = 0, to = default_count(*device);
    if (range) assert_int_equal(sscanf(range, "%llu..%llu", &from, &to), 2);
    for (uint64_t seed = from; seed < to; seed++) failures += !passes(*device, seed);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(devices_agree_with_the_reference)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
