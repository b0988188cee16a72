// hone_synth finds exactly the fillings that the checker passes one by one; and hone_load fills holes.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "hone_check.h"

enum { VALUES = 3, MOST = 100, TEXT = 1024, PATIENCE = 200 };

// Each # is a hole of VALUES values. No two fillings give the same IR.
static const char *const sketches[] = {
    "fn g(x: u8) -> u8 { return x & 2; }\n"
    "fn f(x: u8) -> u8 implements g { return (x + 4 * # + 4) & (# + 1) & (x | 1 + 8 * #); }",
    "fn g(x: f32[3]) -> f32 { return x[0] + 2 * x[1]; }\n"
    "fn f(x: f32[3]) -> f32 implements g { return (x[#] + x[1]) * 1.0 - (0 - x[#]) + 0 * x[#]; }",
    "fn g(x: f32[n]) -> f32 requires n > 4 { return sum(x); }\n"
    "fn f(x: f32[n]) -> f32 requires n > 4 implements g {\n"
    "  var s = sum(x[0..#]);\n"
    "  for i in #..n - # { s += x[i]; }\n"
    "  return s;\n"
    "}",
    "kernel k(y: mut i32[n]) {\n"
    "  shared s: i32[6];\n"
    "  superstep { s[thread.x * # + 1] = 1; }\n"
    "  y[thread.x + block.x * #] = s[thread.x + #];\n"
    "}\n"
    "fn f(x: i32[4]) -> i32[4] { var y = x; launch k(y) grid(2) block(2); return y; }",
};

// The number's digits fill the holes, or `hole` does if it is negative.
static void instantiate(char out[TEXT], const char *sketch, int number) {
  for (size_t length = 0; *sketch; sketch++) {
    if (*sketch != '#')
      length += (size_t)snprintf(out + length, TEXT - length, "%c", *sketch);
    else if (number < 0)
      length += (size_t)snprintf(out + length, TEXT - length, "hole(0..%d)", VALUES);
    else
      length += (size_t)snprintf(out + length, TEXT - length, "%d", number % VALUES);
    if (*sketch == '#' && number > 0) number /= VALUES;
  }
}

typedef struct fillings {
  int count;
  char sources[MOST][TEXT];
} fillings;

static void keep(void *data, const hone_filling *filling) {
  fillings *all = data;
  snprintf(all->sources[all->count++], TEXT, "%s", filling->source);
}

static void note_verdict(void *data, const hone_finding *finding) {
  if (finding->verdict > HONE_BOUNDED) *(bool *)data = false;
}

static hone_verdict synthesise(const char *source, int most, fillings *all) {
  hone_verdict verdict = HONE_UNKNOWN;
  char message[TEXT];
  all->count = 0;
  hone_synth_request request = {"a.hone", source, most, PATIENCE, keep, .data = all};
  if (hone_synth(&request, &verdict, message, sizeof message) != HONE_OK) fail_msg("%s", message);
  return verdict;
}

static void finds_every_filling_and_no_other(void **state) {
  (void)state;
  static fillings all;
  for (size_t i = 0; i < COUNT_OF(sketches); i++) {
    char source[TEXT], message[TEXT];
    instantiate(source, sketches[i], -1);
    assert_in_range(synthesise(source, MOST, &all), HONE_PROVED, HONE_BOUNDED);
    int passed = 0;
    for (int number = 0; number < VALUES * VALUES * VALUES; number++) {
      instantiate(source, sketches[i], number);
      bool passes = true, is_found = false;
      hone_check_request request = {"a.hone", source, "f", .seconds = PATIENCE, .found = note_verdict, .data = &passes};
      assert_int_equal(hone_check(&request, message, sizeof message), HONE_OK);
      for (int k = 0; k < all.count; k++) is_found |= strcmp(all.sources[k], source) == 0;
      if (passes != is_found) fail_msg("%s: %s", passes ? "missed" : "wrong", source);
      passed += passes;
    }
    assert_int_equal(all.count, passed);
  }
}

static void further_fillings_cost_more_and_differ(void **state) {
  (void)state;
  static fillings all;
  synthesise("fn f() -> i64 { let k = hole; minimize(-k); assert(k % 10 == 0); return k; }", 3, &all);
  assert_int_equal(all.count, 3);
  const char *const wanted[] = {"k = 30;", "k = 20;", "k = 10;"};
  for (int i = 0; i < 3; i++) assert_non_null(strstr(all.sources[i], wanted[i]));
  synthesise("fn first(a: i64, b: i64) -> i64 { return a; }\nfn f(x: i64) -> i64 { return first(choose(x, 1), 5); }\n"
             "fn g(x: i64) -> i64 { return choose(x, x, -x); }",
             MOST, &all);
  assert_int_equal(all.count, 3);
}

static void wrong_requests_are_refused(void **state) {
  (void)state;
  char message[TEXT];
  assert_int_equal(hone_synth(NULL, NULL, NULL, 0), HONE_ERROR_REFUSED);
  assert_int_equal(hone_synth(&(hone_synth_request){"a", "", .most = -1}, NULL, message, TEXT), HONE_ERROR_REFUSED);
  assert_non_null(strstr(message, "negative"));
}

static void count_lines(void *data, const char *line) { *(int *)data += strstr(line, "only bounded") != NULL; }

static void loads_a_sketch_whose_spec_came_earlier(void **state) {
  (void)state;
  setenv("HONE_CACHE", "/dev/null", 1);
  hone_ctx *ctx = hone_open("ref");
  int notes = 0;
  hone_on_print(ctx, count_lines, &notes);
  assert_int_equal(hone_load(ctx, "fn k() -> i64 { let k = hole; assert(k * k == 49); return k; }\n"
                                  "fn g(n: i64) -> i64 requires n >= 0 { return n * k(); }"),
                   HONE_OK);
  assert_int_equal(notes, 0);
  assert_int_equal(hone_load(ctx, "fn h(n: i64) -> i64 requires n >= 0 implements g { return n + hole; }"),
                   HONE_ERROR_RUN);
  assert_non_null(strstr(hone_error(ctx), "no solution"));
  assert_int_equal(
      hone_load(ctx, "fn f(n: i64) -> i64 requires n >= 0 implements g { return sum(iota(n) * 0 + hole); }"), HONE_OK);
  int64_t result = 0;
  assert_int_equal(hone_read(hone_apply("f", hone_i64(ctx, 3)), &result, sizeof result), HONE_OK);
  assert_int_equal(result, 21);
  assert_int_equal(notes, 1);
  hone_close(ctx);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(finds_every_filling_and_no_other),
      cmocka_unit_test(further_fillings_cost_more_and_differ),
      cmocka_unit_test(wrong_requests_are_refused),
      cmocka_unit_test(loads_a_sketch_whose_spec_came_earlier),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
