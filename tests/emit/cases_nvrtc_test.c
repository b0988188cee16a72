// Compiles the CUDA of the cases and workloads with NVRTC, which needs no GPU. Of most files it takes a third of the
// functions, or all with HONE_ALL_CASES.
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/cuda/nvrtc.h"
#include "hone.h"

#include <cmocka.h>

enum { ARCHITECTURE = 80 };

static bool has_declared_types(hone_ctx *ctx, const char *name) {
  const hone_signature *signature = hone_get_signature(ctx, name);
  for (int i = 0; signature && i < signature->count; i++)
    if (!signature->parameters[i].type) return false;
  return true;
}

static bool compiles(hone_ctx *ctx, const char *path, const char *name) {
  char *source = hone_emit(ctx, name, "cuda", 0, NULL);
  failure why = {0};
  device_binary binary = {0};
  bool compiled = source && nvrtc_compile(source, ARCHITECTURE, &binary, &why);
  if (!compiled) print_error("%s: %s: %s\n", path, name, source ? why.text : hone_error(ctx));
  mem_free(binary.bytes);
  hone_free(source);
  return compiled;
}

// Gives the number of functions that did not compile, of the first and then one in `period`.
static int compile_file(const char *path, bool exact, int period) {
  hone_ctx *ctx = hone_open("ref");
  assert_int_equal(hone_set_exact(ctx, exact), 0);
  assert_int_equal(hone_load_file(ctx, path), 0);
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  int tried = 0, failed = 0;
  for (char line[1000], name[64], after; fgets(line, sizeof line, file);) {
    if (sscanf(line, "fn %63[a-z0-9_]%c", name, &after) != 2 || after != '(' || !has_declared_types(ctx, name))
      continue;
    if (strstr(line, "-> fn(")) continue;
    if (tried++ % period == 0) failed += !compiles(ctx, path, name);
  }
  fclose(file);
  hone_close(ctx);
  assert_true(tried > 0);
  return failed;
}

static void every_function_compiles(void **state) {
  (void)state;
  glob_t paths;
  assert_int_equal(glob("tests/cases/run/*.hone", 0, NULL, &paths), 0);
  assert_int_equal(glob("bench/workloads.hone", GLOB_APPEND, NULL, &paths), 0);
  const char *slow = getenv("HONE_SLOW");
  int failed = 0;
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    const char *path = paths.gl_pathv[i];
    bool is_core = strstr(path, "/kernels.") || strstr(path, "/numbers.") || strstr(path, "/values.");
    bool is_whole = is_core || strstr(path, "/workloads.") || getenv("HONE_ALL_CASES");
    if (is_core || (slow && *slow == '1')) failed += compile_file(path, false, is_whole ? 1 : 3);
    if (strstr(path, "/values.") || (is_core && slow && *slow == '1')) failed += compile_file(path, true, 2);
  }
  globfree(&paths);
  assert_int_equal(failed, 0);
}

int main(void) {
  failure why = {0};
  if (!nvrtc_version(0, &why)) {
    printf("skipped: %s\n", why.text);
    return 77;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_function_compiles)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
