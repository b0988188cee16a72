// Runs the library's kernels for NVIDIA's GPUs in the interpreter, which needs no GPU and finds races, and compares
// them with the routines' plain versions: as they are built for one call's sizes, and for all sizes.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "exec/program.h"
#include "interp/interp.h"
#include "lang/lang.h"

#include <cmocka.h>

enum { MOST_RESULTS = 4, MOST_SIZES = 8 };

typedef struct trial {
  const char *entry;
  int64_t sizes[MOST_SIZES]; // up to the first 0
} trial;

static void interpret(job *j, const ir_function *function, int64_t n, interp_datum *results) {
  if (!interp_run(function, &(interp_datum){.word.i = n}, results, NULL, j->why)) job_stop(j);
}

static void compare(job *j, const ir_function *plain, const interp_datum *expected, const ir_function *host,
                    int64_t n) {
  interp_datum found[MOST_RESULTS];
  interpret(j, host, n, found);
  for (int i = 0; i < plain->body->yields.count; i++) {
    int64_t count = 1;
    for (int axis = 0; axis < plain->body->yields.items[i]->rank; axis++) {
      assert_int_equal(found[i].sizes[axis], expected[i].sizes[axis]);
      count *= found[i].sizes[axis];
    }
    double error = 0, size = 0;
    for (int64_t k = 0; k < count; k++) {
      double wanted = ((const double *)expected[i].elements)[k];
      error = hypot(error, ((const double *)found[i].elements)[k] - wanted);
      size = hypot(size, wanted);
    }
    mem_free(found[i].elements);
    if (!(error <= 1e-11 * size)) fail_msg("at %lld, result %d is off by %g in %g", (long long)n, i, error, size);
  }
}

static void try_entry(job *j, void *data) {
  const trial *t = data;
  const lang_callee *callee = lang_parse_callee(j, lang_load_file(j, "tests/cases/routines.hone", NULL), t->entry);
  ir_builder *b = ir_begin(j);
  const ir_function *plain = ir_finish(b, lang_apply(b, callee, lang_declare_params(b, callee), 1).leaves);
  device_info device = program_typical_device(EMIT_CUDA);
  device.workers = 4;
  opt_target target = program_target(&device, false);
  const ir_function *general = program_optimise(j, plain, &target, NULL);
  for (const int64_t *n = t->sizes; *n; n++) {
    interp_datum expected[MOST_RESULTS];
    interpret(j, plain, *n, expected);
    opt_run run = {.oracle = ir_oracle_new(j, plain, &(ir_word){.i = *n})};
    compare(j, plain, expected, program_optimise(j, plain, &target, &run), *n);
    compare(j, plain, expected, general, *n);
    for (int i = 0; i < plain->body->yields.count; i++) mem_free(expected[i].elements);
  }
}

static void matches_the_plain_version(void **state) {
  arena memory = {0};
  failure why = {0};
  bool passed = job_run(&memory, &why, try_entry, *state);
  arena_free(&memory);
  if (!passed) fail_msg("%s", why.text);
}

#define ENTRY(name, ...)                                                                                               \
  {                                                                                                                    \
#name, matches_the_plain_version, NULL, NULL, &(trial) {                                                           \
#name, { __VA_ARGS__ }                                                                                           \
    }                                                                                                                  \
  }

int main(int count, char **words) {
  if (count > 1) cmocka_set_test_filter(words[1]);
  const struct CMUnitTest tests[] = {
      ENTRY(fft_rows, 1, 37, 1024, 1155),
      ENTRY(fft_columns, 6, 600),
      ENTRY(fft_fused, 45),
      ENTRY(tall_lu, 3, 20, 300),
      ENTRY(wide_lu, 12),
      ENTRY(determinants, 8),
      ENTRY(definite, 5, 13, 45),
      ENTRY(one_side, 70),
      ENTRY(many_sides, 4, 20, 67),
      ENTRY(eigenvectors, 6),
      ENTRY(sorted_along, 9000),
      ENTRY(skewed, 3, 9000),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
