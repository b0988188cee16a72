// Updates in place, and the reports of the copies that sharing forces.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/api.h"

static char report[1024];
static int reports;

static void keep_report(void *data, const char *message) {
  (void)data;
  reports++;
  snprintf(report, sizeof report, "%s", message);
}

// The interpreter has no memory plan whose copies it could report.
#define NEEDS_REPORTS()                                                                                                \
  if (device_is("ref")) return

static void start_watching(hone_copies policy) {
  reports = 0;
  assert_ok(hone_on_copy(ctx, policy, keep_report, NULL));
  assert_ok(hone_load_named(ctx, "bank.hone",
                            "struct Bank { totals: f32[_], log: f32[_], turns: i64 }\n"
                            "fn deposit(old: Bank, at: i64) -> Bank {\n"
                            "  var bank = old;\n"
                            "  bank.totals[at] += old.log[0] + f32(len(old.totals));\n"
                            "  bank.turns += 1;\n"
                            "  return bank;\n"
                            "}\n"
                            "fn both(x: f32[n], at: i64) -> (f32[n], f32[n]) {\n"
                            "  let kept = x;\n"
                            "  var y = x;\n"
                            "  y[at] = 9;\n"
                            "  return (kept, y);\n"
                            "}\n"
                            "fn difference(x: f32[n], at: i64) -> f32[n] {\n"
                            "  var y = x;\n"
                            "  y[at] = 9;\n"
                            "  return y - x;\n"
                            "}"));
}

static void assert_reported(const char *words, int line) {
  char expected[256];
  snprintf(expected, sizeof expected, "%s:%d", words, line);
  if (!strstr(report, line ? expected : words)) fail_msg("`%s` lacks `%s`", report, line ? expected : words);
}

static hone_value new_bank(void) {
  hone_value members[] = {ramp(4, 0), FLOATS(6), hone_i64(ctx, 0)};
  return hone_struct(ctx, hone_struct_type(ctx, "Bank"), 3, members);
}

TEST(the_usual_traps_do_not_copy) {
  start_watching(HONE_COPIES_ERROR);
  uint64_t copies = hone_get_stats(ctx).copies;
  hone_value bank = new_bank();
  for (int turn = 0; turn < 3; turn++) {
    hone_value log = hone_field(hone_share(bank), "log");
    bank = hone_wait(hone_apply("deposit", bank, hone_i64(ctx, 1)));
    assert_floats(log, 6);
  }
  assert_floats(hone_field(bank, "totals"), 0, 31, 2, 3);

  hone_value m = ramp(3, 2), row = hone_get(hone_share(m), 1);
  row = hone_scal(hone_f32(ctx, 10), row);
  m = hone_set(m, 1, row);
  assert_int_equal(hone_len(m), 3);
  assert_floats(m, 0, 1, 20, 30, 4, 5);

  hone_value x = ramp(4, 0), size = hone_apply("len", hone_share(x)), total = hone_asum(hone_share(x));
  assert_floats(hone_set(x, 0, hone_f32(ctx, 7)), 7, 1, 2, 3);
  assert_floats(total, 6);
  assert_true(number(size) == 4);
  assert_int_equal(hone_get_stats(ctx).copies, copies);
}

TEST(nor_do_they_in_hone_source) {
  start_watching(HONE_COPIES_ERROR);
  const char *row = "(old, i) => { var m = old; var row = m[i]; row[0] = f32(len(old)); m[i] = row; return m; }";
  assert_floats(hone_apply(row, ramp(3, 2), hone_i64(ctx, 1)), 0, 1, 3, 3, 4, 5);
  const char *rows = "(old, n) => { var m = old; for i in 1..n { m[i] = m[i] + m[i - 1]; } return m; }";
  assert_floats(hone_apply(rows, ramp(3, 2), hone_i64(ctx, 3)), 0, 1, 2, 4, 6, 9);
  const char *turns = "(old, n) => { var b = old; for i in 0..n { b = deposit(b, i); } return (b.totals, old.log); }";
  assert_floats(hone_member(hone_apply(turns, new_bank(), hone_i64(ctx, 2)), 0), 10, 11, 2, 3);
  const char *exchange = "(old, i) => { var x = old; let a = x[0]; x[0] = x[i]; x[i] = a; return x; }";
  assert_floats(hone_apply(exchange, ramp(3, 0), hone_i64(ctx, 2)), 2, 1, 0);
  hone_value m = ramp(2, 2), taken = hone_get(hone_share(m), 0);
  assert_floats(hone_set(m, 0, hone_set(taken, 1, hone_f32(ctx, 8))), 0, 8, 2, 3);
}

TEST(a_sole_owner_needs_no_second_buffer) {
  NEEDS_REPORTS();
  hone_value x = ramp(300000, 0);
  uint64_t allocations = hone_get_stats(ctx).allocations;
  x = hone_wait(hone_scal(hone_f32(ctx, 2), x));
  x = hone_wait(hone_apply("(x, i) => { var y = x; y[i] = 1; return y; }", x, hone_i64(ctx, 5)));
  assert_in_range(memory_in_use(ctx), 1200000, 1600000);
  assert_in_range(hone_get_stats(ctx).allocations - allocations, 0, 0);
  hone_drop(x);
}

TEST(a_forced_copy_names_its_size_writer_and_holder) {
  NEEDS_REPORTS();
  start_watching(HONE_COPIES_WARN);
  uint64_t copies = hone_get_stats(ctx).copies;
  hone_value x = ramp(4, 0), seven = hone_f32(ctx, 7);
  int line = __LINE__;
  hone_value kept = hone_share(x);
  assert_floats(hone_get(hone_share(x), 1), 1);
  x = hone_push(x, hone_share(seven));
  assert_floats(x, 0, 1, 2, 3, 7);
  assert_reported("copies 16 bytes", 0);
  assert_reported("api_copies_test.c", line + 3);
  assert_reported("held at " __FILE__, line + 1);
  assert_int_equal(hone_get_stats(ctx).copies - copies, 1);

  line = __LINE__;
  x = hone_share(kept);
  kept = hone_set(kept, 0, seven);
  assert_floats(kept, 7, 1, 2, 3);
  assert_floats(x, 0, 1, 2, 3);
  assert_reported("api_copies_test.c", line + 2);
  assert_reported("held at " __FILE__, line + 1);
  assert_int_equal(reports, 2);
}

TEST(reports_cover_hone_source) {
  NEEDS_REPORTS();
  start_watching(HONE_COPIES_WARN);
  hone_value bank = new_bank(), at = hone_i64(ctx, 0);
  int line = __LINE__;
  hone_value kept = hone_share(bank);
  bank = hone_apply("deposit", bank, hone_share(at));
  assert_floats(hone_field(bank, "totals"), 10, 1, 2, 3);
  assert_floats(hone_field(kept, "totals"), 0, 1, 2, 3);
  assert_reported("bank.hone", 4);
  assert_reported("call at " __FILE__, line + 2);
  assert_reported("held at " __FILE__, line + 1);

  hone_value pair[2];
  assert_ok(hone_unpack(hone_wait(hone_apply("both", ramp(2, 0), hone_share(at))), 2, pair));
  assert_reported("held at " __FILE__, __LINE__ - 1);
  assert_floats(pair[0], 0, 1);
  assert_floats(pair[1], 9, 1);
  assert_reported("bank.hone", 11);

  assert_floats(hone_apply("difference", ramp(2, 0), at), 9, 0);
  assert_reported("bank.hone", 16);
  assert_reported("held at bank.hone", 17);
  assert_int_equal(reports, 3);
}

TEST(copies_can_be_errors) {
  NEEDS_REPORTS();
  start_watching(HONE_COPIES_ERROR);
  hone_value x = ramp(4, 0);
  assert_fails(hone_set(hone_share(x), 0, hone_f32(ctx, 7)), HONE_ERROR_RUN, "copies 16 bytes");
  assert_floats(hone_set(hone_copy(hone_share(x)), 0, hone_f32(ctx, 7)), 7, 1, 2, 3);
  assert_floats(x, 0, 1, 2, 3);
}

TEST(the_environment_sets_the_first_policy) {
  const char *settings[][2] = {{"error", "copies 4 bytes"}, {"loud", "HONE_COPIES"}};
  for (int i = 0; i < 2; i++) {
    setenv("HONE_COPIES", settings[i][0], 1);
    hone_ctx *other = hone_open(device_name);
    unsetenv("HONE_COPIES");
    hone_value x = hone_from(other, HONE_F32, 1, (int64_t[]){1}, (float[]){1});
    assert_true(hone_failed(hone_push(hone_share(x), hone_f32(other, 1))));
    assert_non_null(strstr(hone_error(other), settings[i][1]));
    hone_close(other);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      COSTLY_TEST(the_usual_traps_do_not_copy),
      COSTLY_TEST(nor_do_they_in_hone_source),
      COSTLY_TEST(a_sole_owner_needs_no_second_buffer),
      COSTLY_TEST(a_forced_copy_names_its_size_writer_and_holder),
      COSTLY_TEST(reports_cover_hone_source),
      COSTLY_TEST(copies_can_be_errors),
      DEVICE_TEST(the_environment_sets_the_first_policy),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
