// Plans on every device: state, settings, refusals and errors.
#include <math.h>

#include "support/api.h"
#include "support/voice.h"

static hone_value no_state(void) { return hone_tuple(ctx, 0, NULL); }

TEST(state_carries_over_and_inputs_keep_their_settings) {
  hone_value first = hone_tuple(ctx, 2, (hone_value[]){FLOATS(0, 0, 0), hone_i32(ctx, 0)});
  hone_plan *plan =
      hone_prepare(ctx,
                   "(state, x, gain, on) => {\n"
                   "  let (total, runs) = state;\n"
                   "  let next = total + gain * x;\n"
                   "  return ((next, runs + i32(on)), next - 1, sum(total));\n"
                   "}",
                   hone_share(first), 3, (hone_value[]){FLOATS(1, 2, 3), hone_f32(ctx, 10), hone_bool(ctx, true)});
  assert_ok(plan ? HONE_OK : HONE_ERROR_REFUSED);
  float out[3], before;
  void *outputs[] = {out, &before};
  assert_true(hone_plan_output_size(plan, 0) == sizeof out && hone_plan_output_size(plan, 2) == 0);
  uint64_t compiles = hone_get_stats(ctx).compiles;
  assert_ok(hone_plan_run(plan, NULL, outputs));
  assert_true(out[0] == 9 && out[2] == 29 && before == 0);
  assert_ok(hone_plan_run(plan, (const void *[]){(float[]){1, 1, 1}, NULL, &(uint8_t){7}}, outputs));
  assert_true(out[0] == 19 && out[2] == 39 && before == 60);
  assert_ok(hone_plan_set(plan, 1, &(float){5}, sizeof(float)));
  assert_ok(hone_plan_set(plan, 1, &(float){100}, sizeof(float)));
  assert_ok(hone_plan_run(plan, NULL, outputs));
  assert_int_equal(hone_get_stats(ctx).compiles, compiles);
  hone_value now = hone_plan_state(plan);
  assert_ok(hone_plan_reset(plan, first));
  assert_ok(hone_plan_run(plan, NULL, outputs));
  assert_true(out[1] == 199);
  assert_floats(hone_member(hone_share(now), 0), 120, 230, 340);
  assert_true(number(hone_member(now, 1)) == 3);

  assert_int_equal(hone_plan_set(plan, 1, &(double){1}, sizeof(double)), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "4 bytes");
  assert_int_equal(hone_plan_set(plan, 3, out, 4), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "no input 3");
  assert_int_equal(hone_plan_run(plan, NULL, NULL), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "NULL");
  assert_int_equal(hone_plan_reset(plan, hone_tuple(ctx, 2, (hone_value[]){FLOATS(0), hone_i32(ctx, 0)})),
                   HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "shapes");
  hone_plan_free(plan);
}

TEST(a_plan_may_descend_a_gradient) {
  hone_plan *plan = hone_prepare(ctx,
                                 "(pole, x) => {\n"
                                 "  let (last, slope) = value_and_grad(p => fold(x, 0, (y, e) => p * y + e))(pole);\n"
                                 "  return (pole - slope / 8, last);\n"
                                 "}",
                                 hone_f32(ctx, 2), 1, (hone_value[]){FLOATS(1, 4, 3)});
  assert_ok(plan ? HONE_OK : HONE_ERROR_REFUSED);
  float last = 0;
  assert_ok(hone_plan_run(plan, NULL, (void *[]){&last}));
  assert_true(last == 15);
  assert_ok(hone_plan_run(plan, NULL, (void *[]){&last}));
  assert_true(last == 8);
  hone_plan_free(plan);
}

TEST(an_output_may_overwrite_an_input) {
  hone_plan *plan = hone_prepare(ctx, "(s, x) => (s, tabulate(4, i => x[3 - i]), x[0])", no_state(), 1,
                                 (hone_value[]){FLOATS(0, 0, 0, 0)});
  float block[] = {1, 2, 3, 4, 5}, first = 0;
  assert_ok(hone_plan_run(plan, (const void *[]){block}, (void *[]){block, &first}));
  assert_true(block[0] == 4 && block[1] == 3 && block[2] == 2 && block[3] == 1 && first == 1);
  assert_ok(hone_plan_run(plan, (const void *[]){block}, (void *[]){block + 1, block}));
  assert_true(block[0] == 4 && block[1] == 1 && block[4] == 4);
  hone_plan_free(plan);
}

TEST(members_of_the_state_can_trade_places_and_read_their_neighbours) {
  hone_value first = hone_tuple(ctx, 3, (hone_value[]){FLOATS(1, 2), FLOATS(3, 4), FLOATS(1, 2, 3)});
  hone_plan *plan = hone_prepare(
      ctx, "s => { let (a, b, c) = s; return ((b, a, tabulate(3, i => c[(i + 2) % 3])), a, c); }", first, 0, NULL);
  float a[2], c[3];
  for (int run = 0; run < 5; run++) {
    assert_ok(hone_plan_run(plan, NULL, (void *[]){a, c}));
    assert_true(a[0] == (run % 2 ? 3 : 1) && a[1] == a[0] + 1 && c[run % 3] == 1 && c[(run + 1) % 3] == 2);
  }
  hone_plan_free(plan);
}

TEST(control_may_depend_on_data) {
  hone_plan *plan =
      hone_prepare(ctx, "(x, steps) => { var y = x; for t in 0..steps { if sum(y) < 20 { y *= 2; } } return (y, y); }",
                   FLOATS(1, 2), 1, (hone_value[]){hone_i32(ctx, 2)});
  float y[2];
  assert_ok(hone_plan_run(plan, NULL, (void *[]){y}));
  assert_true(y[0] == 4 && y[1] == 8);
  assert_ok(hone_plan_run(plan, NULL, (void *[]){y}));
  assert_true(y[0] == 8 && y[1] == 16);
  hone_plan_free(plan);
}

TEST(a_plan_may_launch_kernels) {
  assert_ok(hone_load(ctx, "kernel flip(x: mut f32[n]) {\n"
                           "  shared tile: f32[2];\n"
                           "  superstep { tile[thread.x] = x[global.x]; }\n"
                           "  x[global.x] = tile[1 - thread.x] + 10;\n"
                           "}"));
  hone_plan *plan =
      hone_prepare(ctx, "s => { var x = s; launch flip(x) grid(2) block(2); return x; }", ramp(4, 0), 0, NULL);
  for (int run = 0; run < 3; run++) assert_ok(hone_plan_run(plan, NULL, NULL));
  assert_floats(hone_plan_state(plan), 31, 30, 33, 32);
  hone_plan_free(plan);
}

TEST(a_plan_may_hold_arrays_whose_sizes_have_a_bound) {
  assert_ok(hone_load(ctx, "import \"std:fft\";\n"
                           "fn shrink(s: f32[n]) -> f32[n] {\n"
                           "  var (rest, out) = (irfft(rfft(s), n), s);\n"
                           "  for i in 0..n {\n"
                           "    out[i] = round(rest[0]);\n"
                           "    rest = tabulate(n - i - 1, k => rest[k] + rest[k + 1]);\n"
                           "  }\n"
                           "  return out;\n"
                           "}"));
  hone_plan *plan = hone_prepare(ctx, "shrink", ramp(4, 0), 0, NULL);
  assert_ok(hone_plan_run(plan, NULL, NULL));
  assert_floats(hone_plan_state(plan), 0, 1, 4, 12);
  hone_plan_free(plan);
}

static void assert_refused(const char *source, const char *words, int line) {
  assert_null(hone_prepare(ctx, source, FLOATS(1, 2), 1, (hone_value[]){hone_i64(ctx, 2)}));
  assert_error(HONE_ERROR_REFUSED, words);
  assert_int_equal(hone_error_line(), line);
}

TEST(what_cannot_run_in_real_time_is_refused_with_its_line) {
  assert_refused("(s, n) => {\nlet some =\nfilter(s, v => v > 1);\nreturn (s, some); }", "depends on data", 3);
  assert_refused("(s, n) => {\nprint(n);\nreturn s; }", "cannot print", 2);
  assert_refused(
      "(s, n) => {\nvar all = fill(n, 1.0);\nfor i in 1..n { all[i] += all[i / 2]; }\nreturn (s, all[n - 1]); }",
      "depends on data", 2);
  assert_refused("(s, n) =>\nconcat(s, s)", "keep its shapes", 2);
  assert_refused("(s, n) => (n, s)", "gives its state", 1);
  assert_null(hone_prepare(ctx, "(s, x) => s + x", FLOATS(1, 2), 1, (hone_value[]){FLOATS(1)}));
  assert_error(HONE_ERROR_RUN, "size");
  assert_int_equal(hone_plan_run(NULL, NULL, NULL), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "NULL");
}

TEST(a_run_time_error_spoils_the_plan_until_a_reset) {
  hone_plan *plan = hone_prepare(ctx, "(s, at) => (s, map(at, i => s[i]))", FLOATS(5, 6), 1,
                                 (hone_value[]){VECTOR(HONE_I32, int32_t, 1)});
  float found;
  assert_int_equal(hone_plan_run(plan, (const void *[]){&(int32_t){-3}}, (void *[]){&found}), HONE_ERROR_RUN);
  assert_error(HONE_ERROR_RUN, "-3");
  assert_int_equal(hone_plan_run(plan, NULL, (void *[]){&found}), HONE_ERROR_RUN);
  assert_error(HONE_ERROR_RUN, "reset");
  assert_fails(hone_plan_state(plan), HONE_ERROR_RUN, "spoiled");
  assert_ok(hone_plan_reset(plan, FLOATS(7, 8)));
  assert_ok(hone_plan_run(plan, NULL, (void *[]){&found}));
  assert_true(found == 8);
  hone_plan_free(plan);
}

TEST(denormals_are_flushed_inside_a_run_only) {
  hone_plan *plan = hone_prepare(ctx, "(s, x) => (s, x * x)", no_state(), 1, (hone_value[]){hone_f32(ctx, 1e-20F)});
  float square;
  assert_ok(hone_plan_run(plan, NULL, (void *[]){&square}));
  volatile float tiny = 1e-20F;
  assert_true(square == 0 && tiny * tiny > 0);
  hone_plan_free(plan);
}

TEST(a_plan_outlives_its_context_only_to_fail) {
  hone_ctx *other = hone_open("ref");
  hone_plan *plan = hone_prepare(other, "s => s + 1", hone_i32(other, 0), 0, NULL);
  assert_ok(hone_plan_run(plan, NULL, NULL));
  hone_close(other);
  assert_int_equal(hone_plan_run(plan, NULL, NULL), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "closed");
  hone_plan_free(plan);
}

enum { SAMPLES = 15360 };

static void render(hone_ctx *in, int block, float *samples) {
  hone_plan *plan = prepare_voice(in, block);
  for (int at = 0; at < SAMPLES; at += block) assert_ok(hone_plan_run(plan, NULL, (void *[]){samples + at}));
  hone_plan_free(plan);
}

TEST(the_synthesiser_sounds_the_same_at_any_block_size) {
  static float expected[SAMPLES], found[SAMPLES], first[SAMPLES];
  hone_ctx *reference = hone_open("ref");
  render(reference, 1024, expected);
  hone_close(reference);
  float loudest = 0;
  render(ctx, 256, first);
  for (int i = 0; i < SAMPLES; i++) {
    loudest = fmaxf(loudest, fabsf(expected[i]));
    assert_true(fabsf(first[i] - expected[i]) < 1e-4F);
  }
  assert_true(loudest > 0.1F);
  const int blocks[] = {60, 1, 5120};
  for (int i = 0; i < (device_is("cpu") ? 3 : 1); i++) {
    render(ctx, blocks[i], found);
    assert_memory_equal(found, first, sizeof found);
  }
}

// It is too large for a GPU to run it as one thread instead.
TEST(a_large_plan_may_have_scalars_in_its_state_and_outputs) {
  hone_plan *plan = hone_prepare(ctx, "(gain, x) => (gain + 1, x[len(x) - 1] * gain)", hone_f32(ctx, 2), 1,
                                 (hone_value[]){hone_apply("n => f32(iota(n))", hone_i64(ctx, 300001))});
  assert_ok(plan ? HONE_OK : HONE_ERROR_REFUSED);
  float last;
  for (int run = 0; run < 2; run++) assert_ok(hone_plan_run(plan, NULL, (void *[]){&last}));
  assert_true(last == 900000);
  hone_plan_free(plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(an_output_may_overwrite_an_input),
      DEVICE_TEST(state_carries_over_and_inputs_keep_their_settings),
      DEVICE_TEST(members_of_the_state_can_trade_places_and_read_their_neighbours),
      DEVICE_TEST(a_large_plan_may_have_scalars_in_its_state_and_outputs),
      COSTLY_TEST(a_plan_may_descend_a_gradient),
      COSTLY_TEST(control_may_depend_on_data),
      COSTLY_TEST(a_plan_may_launch_kernels),
      COSTLY_TEST(a_plan_may_hold_arrays_whose_sizes_have_a_bound),
      DEVICE_TEST(what_cannot_run_in_real_time_is_refused_with_its_line),
      DEVICE_TEST(a_run_time_error_spoils_the_plan_until_a_reset),
      DEVICE_TEST(denormals_are_flushed_inside_a_run_only),
      DEVICE_TEST(a_plan_outlives_its_context_only_to_fail),
      COSTLY_TEST(the_synthesiser_sounds_the_same_at_any_block_size),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
