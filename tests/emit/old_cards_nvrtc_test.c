// What differs between NVIDIA's cards compiles for the oldest and a recent one. NVRTC needs no GPU.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "device/cuda/nvrtc.h"
#include "hone.h"

#include <cmocka.h>

static const char program[] =
    "kernel add(x: f64[n], y: f32[n], total: mut f64[1], most: mut f32[1], count: mut i64[1]) {\n"
    "  shared own: f64[10000];\n"
    "  shared flags: u8[3];\n"
    "  own[thread.x] = 0;\n"
    "  flags[0] = 1;\n"
    "  barrier();\n"
    "  atomic_add(own[0], x[global.x]);\n"
    "  barrier();\n"
    "  atomic_add(total[0], own[0]);\n"
    "  atomic_add(most[0], y[0]);\n"
    "  atomic_max(most[0], min(y[global.x], 3));\n"
    "  atomic_min(count[0], i64(flags[0]));\n"
    "}\n"
    "fn main(x: f64[n], y: f32[n]) -> (f64[1], f32[1], i64[1], f32[n], f32[n]) {\n"
    "  var total = [f64(0)];\n"
    "  var most = [f32(0)];\n"
    "  var count = [0];\n"
    "  launch add(x, y, total, most, count) grid(1) block(32);\n"
    "  return (total, most, count, sort(y), scan(y, 0.0, (a, b) => a + b));\n"
    "}\n";

static void compile_for(int architecture) {
  hone_ctx *ctx = hone_open("ref");
  assert_int_equal(hone_load(ctx, program), 0);
  char *source = hone_emit(ctx, "main", "cuda", 0, NULL);
  assert_non_null(source);
  assert_non_null(strstr(source, "extern __shared__"));
  failure why = {0};
  device_binary binary = {0};
  if (!nvrtc_compile(source, architecture, &binary, &why)) fail_msg("%s", why.text);
  mem_free(binary.bytes);
  hone_free(source);
  hone_close(ctx);
}

// The interpreter runs only models of these instructions.
static void compile_product(const char *function, const char *target, int architecture, const char *instruction) {
  hone_ctx *ctx = hone_open("ref");
  char *source = hone_emit(ctx, function, target, 0, NULL);
  if (!source) fail_msg("%s", hone_error(ctx));
  assert_true(source && strstr(source, instruction));
  failure why = {0};
  device_binary binary = {0};
  if (!nvrtc_compile(source, architecture, &binary, &why)) fail_msg("%s", why.text);
  mem_free(binary.bytes);
  hone_free(source);
  hone_close(ctx);
}

static void the_matrix_instructions_compile(void **state) {
  (void)state;
  compile_product("(a: f64[256, 64], b: f64[64, 256]) => a @ b", "sm_80", 80, "m8n8k4");
  compile_product("(a: f16[256, 64], b: f16[64, 256]) => a @ b", "sm_80", 80, "m16n8k16");
  if (nvrtc_version(90, &(failure){0}) < 12080) return;
  compile_product("(a: bf16[4096, 512], b: bf16[512, 4096]) => a @ b", "sm_90a", 90, "wgmma");
}

static void it_compiles_for_a_recent_card(void **state) {
  (void)state;
  compile_for(90);
}

static void it_compiles_for_the_oldest_card_that_is_served(void **state) {
  (void)state;
  int architecture = 50;
  while (!nvrtc_version(architecture, &(failure){0})) architecture += 5;
  compile_for(architecture);
}

int main(void) {
  failure why = {0};
  if (!nvrtc_version(0, &why)) {
    printf("skipped: %s\n", why.text);
    return 77;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(it_compiles_for_a_recent_card),
                                     cmocka_unit_test(the_matrix_instructions_compile),
                                     cmocka_unit_test(it_compiles_for_the_oldest_card_that_is_served)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
