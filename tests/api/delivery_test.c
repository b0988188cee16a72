// The calls that write their results into the caller's memory, and that tell the sizes beforehand.
#include <string.h>

#include "support/api.h"

enum { COUNT = 64 };

static hone_value wrap(float *data, bool is_adopted) {
  const int64_t shape[] = {COUNT};
  return is_adopted ? hone_adopt(ctx, HONE_F32, 1, shape, data, NULL, NULL)
                    : hone_wrap(ctx, HONE_F32, 1, shape, data, NULL, NULL);
}

TEST(targets_may_be_the_arguments) {
  for (int is_adopted = 0; is_adopted < 2; is_adopted++) {
    _Alignas(64) float a[COUNT], b[COUNT], c[COUNT];
    for (int i = 0; i < COUNT; i++) {
      a[i] = (float)i;
      b[i] = 1;
    }
    hone_value given[] = {wrap(a, is_adopted), wrap(b, is_adopted)};
    const hone_target targets[] = {{a, sizeof a, false}, {b, sizeof b, false}, {c, sizeof c, false}, {0}};
    hone_value rest =
        hone_call_into(ctx, "(a, b) => (b + 1, a, flip(a), b[3])", 2, given, &(hone_delivery){4, .targets = targets});
    assert_true(number(hone_member(rest, 0)) == 1 && a[5] == 2 && b[5] == 5 && c[0] == COUNT - 1);
  }
}

static bool copies(const char *source, float *x, float *y) {
  hone_value given[] = {wrap(x, false), hone_i64(ctx, 3)};
  const hone_target target = {y, COUNT * sizeof *y, false};
  assert_ok(hone_profile_clear(ctx) || hone_profile_start(ctx));
  hone_drop(hone_call_into(ctx, source, 2, given, &(hone_delivery){1, .targets = &target}));
  assert_ok(hone_profile_stop(ctx));
  char *report = hone_profile_text(ctx, HONE_PROFILE_CSV);
  bool found = strstr(report, "copy") != NULL;
  hone_free(report);
  return found;
}

TEST(a_result_is_made_in_its_target_whatever_its_way_there) {
  _Alignas(64) float x[COUNT] = {1}, y[COUNT];
  const char *const sources[] = {"(x, k) => k > 2 ? flip(flip(x) * 8) : x + 1",
                                 "(x, k) => { var y = x * 8; y[k] = 5; return y; }",
                                 "(x, k) => reshape(reshape(x, 8, 8) * 8, 64)"};
  for (int i = 0; i < 3 && device_is("cpu"); i++) {
    copies(sources[i], x, y);
    y[0] = 0;
    assert_false(copies(sources[i], x, y));
    assert_true(y[0] == 8);
  }
  assert_true(!device_is("cpu") || copies("(x, k) => x", x, y));
}

TEST(wrong_targets_are_refused) {
  float a[COUNT] = {0}, b[COUNT];
  const hone_target small = {b, 4, false}, far = {b, sizeof b, true};
  const hone_delivery wrong[] = {{1, .targets = &small}, {.count = 0}, {.count = 1}, {1, .targets = &far}};
  const char *const words[] = {"its target has 4", "0 targets", "NULL", "cannot reach"};
  for (int i = 0; i < 4 - device_is("cuda"); i++) {
    hone_value x = wrap(a, false);
    assert_fails(hone_call_into(ctx, "x => x", 1, &x, &wrong[i]), HONE_ERROR_REFUSED, words[i]);
  }
}

TEST(sizes_are_known_without_a_run) {
  hone_value given[] = {FLOATS(1, 2), hone_i64(ctx, 3)};
  int64_t sizes[3][HONE_MAX_RANK];
  uint64_t launches = hone_get_stats(ctx).launches;
  const char *source = "(x, k) => { var y = x; for i in 0..k { y = flip(y); } return (y, fill(k, x), x[x > 0]); }";
  const hone_type *type = hone_result_type(ctx, source, 2, given, sizes, 3);
  assert_string_equal(type->name, "(f32[_], f32[_, _], f32[_])");
  assert_true(sizes[0][0] == 2 && sizes[1][0] == 3 && sizes[1][1] == 2 && sizes[2][0] == -1);
  assert_int_equal(hone_get_stats(ctx).launches, launches);
}

TEST(a_function_stays_compiled_when_more_is_loaded) {
  assert_ok(hone_load(ctx, "fn f(k: i64) -> i64 { return k + 1; } fn g(k: i64) -> i64 { return k; }"));
  const hone_signature *f = hone_get_signature(ctx, "f");
  assert_true(number(hone_apply("g", hone_i64(ctx, 1))) == 1);
  assert_ok(hone_load(ctx, "fn g(k: i64) -> i64 { return 7; }"));
  assert_ptr_equal(hone_get_signature(ctx, "f"), f);
  assert_true(number(hone_apply("f", hone_i64(ctx, 1))) == 2 && number(hone_apply("g", hone_i64(ctx, 1))) == 7);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(targets_may_be_the_arguments),
      DEVICE_TEST(a_result_is_made_in_its_target_whatever_its_way_there),
      DEVICE_TEST(wrong_targets_are_refused),
      DEVICE_TEST(sizes_are_known_without_a_run),
      DEVICE_TEST(a_function_stays_compiled_when_more_is_loaded),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
