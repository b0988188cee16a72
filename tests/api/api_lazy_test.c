// The lazy graph: what fuses, what is cached, what stays bounded, and which values a failure spoils.
#include <math.h>
#include <stdlib.h>

#include "api/lazy/batch.h"
#include "support/api.h"

static hone_value chain(hone_value x, hone_value y, float half) {
  for (int r = 0; r < 8; r++) x = hone_scal(hone_f32(ctx, half), x);
  x = hone_map_indexed("(v, i) => v * f32(i) + v", x, 0, NULL);
  x = hone_apply("(x, a) => x * a + f32(iota(len(x)) & 7)", x, hone_f32(ctx, 1.0001F));
  for (int r = 0; r < 8; r++) y = hone_apply("(y, x) => y + x", y, hone_share(x));
  return hone_axpy(hone_f32(ctx, 0.25F), x, y);
}

static size_t programs(void) {
  context *c = context_enter(ctx);
  size_t count = c->graph->programs.count;
  context_leave(c);
  return count;
}

TEST(nineteen_calls_are_one_launch_and_one_compile) {
  enum { MOST = 5000 };
  static float found[MOST];
  for (int round = 0; round < 3; round++) {
    int64_t n = (int64_t[]){1000, 37, MOST}[round];
    float half = 0.5F + (float)round / 8;
    hone_value x = ramp(n, 0), y = ramp(n, 0);
    hone_stats before = hone_get_stats(ctx);
    size_t known = programs();
    hone_value result = chain(x, y, half);
    assert_int_equal(hone_len(result), n);
    assert_int_equal(hone_get_stats(ctx).launches, before.launches);
    assert_ok(hone_read(result, found, (size_t)n * sizeof *found));
    hone_stats after = hone_get_stats(ctx);
    if (!device_is("ref")) assert_int_equal(after.launches - before.launches, 1);
    assert_int_equal(after.copies, before.copies);
    assert_int_equal(programs() - known, round == 0);
    if (round) assert_int_equal(after.compiles, before.compiles);
    for (int64_t i = 0; i < n; i++) {
      double v = (double)i * pow(half, 8) * (double)(i + 1) * 1.0001 + (double)(i & 7), expected = (double)i + 8.25 * v;
      assert_true(fabs(found[i] - expected) <= 1e-5 * expected);
    }
  }
}

TEST(a_long_loop_of_updates_takes_bounded_memory) {
  hone_value x = ramp(8, 0);
  uint64_t resting = 0;
  size_t known = programs();
  for (int i = 0; i < 100000; i++) {
    x = hone_apply("(x, a) => x + a", x, hone_f32(ctx, (float)(i & 1)));
    if (i == 1000) resting = memory_in_use(ctx);
    if (i % 997) continue;
    context *c = context_enter(ctx);
    int pending = 0;
    for (const node *n = c->graph->newest; n; n = n->older) pending++;
    context_leave(c);
    assert_in_range(pending, 1, BATCH_NODES);
    if (i > 1000) assert_true(memory_in_use(ctx) <= resting);
  }
  assert_floats(x, 50000, 50001, 50002, 50003, 50004, 50005, 50006, 50007);
  assert_in_range(programs() - known, 1, 3);
}

TEST(pending_calls_keep_few_large_arrays_alive) {
  context *c = context_enter(ctx);
  uint64_t usual = c->graph->bytes_a_word, resting = engine_memory_in_use(c->engine);
  c->graph->bytes_a_word = 1; // as if 1,024 bytes were much of the memory
  context_leave(c);
  hone_value total = ramp(256, 0);
  for (int i = 0; i < 40; i++) {
    total = hone_apply("(y, x) => y + x", total, ramp(256, 0));
    assert_in_range(memory_in_use(ctx) - resting, 0, 12 * 1024);
  }
  assert_floats(hone_get(total, 2), 82);
  c->graph->bytes_a_word = usual;
}

TEST(reductions_stay_on_the_device_and_share_a_pass) {
  hone_value x = ramp(100, 0);
  uint64_t downloads = hone_get_stats(ctx).downloads;
  hone_value total = hone_start(hone_apply("sum", hone_share(x)));
  hone_value scaled = hone_start(hone_apply("(x, s) => x * s", hone_share(x), hone_share(total)));
  if (!device_is_host()) assert_int_equal(hone_get_stats(ctx).downloads, downloads);
  assert_floats(hone_get(scaled, 2), 9900);
  assert_floats(total, 4950);

  uint64_t launches = hone_get_stats(ctx).launches;
  hone_drop(hone_wait(hone_apply("sum", hone_share(x))));
  uint64_t for_one = hone_get_stats(ctx).launches - launches;
  hone_value both[] = {hone_apply("sum", hone_share(x)), hone_apply("dot", hone_share(x), hone_share(x))};
  hone_drop(x);
  assert_ok(hone_unpack(hone_wait(hone_tuple(ctx, 2, both)), 2, both));
  assert_int_equal(hone_get_stats(ctx).launches - launches, 2 * for_one);
  assert_floats(both[0], 4950);
  assert_floats(both[1], 328350);
}

TEST(unwanted_work_never_runs_and_held_work_runs_once) {
  uint64_t launches = hone_get_stats(ctx).launches;
  hone_drop(hone_apply("x => exp(x)", hone_apply("x => x * x", FLOATS(1, 2))));
  assert_ok(hone_sync(ctx));
  assert_int_equal(hone_get_stats(ctx).launches, launches);
  hone_value square = hone_apply("x => x * x", FLOATS(1, 2));
  assert_floats(hone_apply("x => x * x", hone_share(square)), 1, 16);
  launches = hone_get_stats(ctx).launches;
  assert_floats(square, 1, 4);
  assert_int_equal(hone_get_stats(ctx).launches, launches);
}

TEST(sizes_that_depend_on_data_flow_through_calls) {
  hone_value kept = hone_apply("x => filter(x, v => v > 1)", FLOATS(1, 2, 3));
  hone_value doubled = hone_apply("(y, x) => y + x", hone_share(kept), kept);
  assert_int_equal(hone_len(doubled), 2);
  assert_floats(doubled, 4, 6);
}

static hone_value gather(hone_value x, int64_t index) {
  return hone_apply("(x, at) => map(at, i => x[i])", x, VECTOR(HONE_I64, int64_t, 0, index));
}

TEST(a_wrong_size_fails_at_its_own_call) {
  hone_value good = hone_apply("x => x * x", FLOATS(1, 2));
  assert_true(hone_failed(hone_apply("(y, x) => y + x", hone_share(good), FLOATS(1))));
  assert_error(HONE_ERROR_RUN, "size");
  assert_floats(good, 1, 4);
}

TEST(a_late_failure_spoils_only_what_depends_on_it) {
  hone_value earlier = hone_wait(gather(FLOATS(5, 6), 1));
  hone_value source = hone_apply("x => x * x", FLOATS(1, 2));
  hone_value sibling = gather(hone_share(source), 1);
  hone_value bad = gather(hone_share(source), 7), after = hone_apply("x => x * x", hone_share(bad));
  assert_fails(hone_apply("x => x * x", hone_share(bad)), HONE_ERROR_RUN, "7");
  assert_fails(after, HONE_ERROR_RUN, "7");
  assert_fails(bad, HONE_ERROR_RUN, "7");
  assert_floats(source, 1, 4);
  assert_floats(sibling, 1, 4);
  assert_floats(earlier, 5, 6);
}

TEST(garbage_from_started_work_is_never_read) {
  hone_value good = hone_start(hone_apply("x => x * x", FLOATS(1, 2)));
  hone_value lucky = hone_start(gather(FLOATS(5, 6), 1)), cloned = hone_copy(hone_share(lucky));
  hone_value bad = hone_start(gather(FLOATS(1, 2), 9));
  hone_value after = hone_start(hone_apply("x => x * x", hone_share(bad)));
  hone_value pushed = hone_push(hone_share(bad), hone_f32(ctx, 1)), copied = hone_copy(hone_share(bad));
  hone_value unrelated = hone_apply("x => x * x", FLOATS(3));
  assert_floats(unrelated, 9);
  assert_floats(good, 1, 4);
  assert_floats(lucky, 5, 6);
  assert_floats(cloned, 5, 6);
  hone_value spoiled[] = {after, pushed, copied, bad};
  for (int i = 0; i < 4; i++) {
    assert_true(hone_failed(hone_wait(spoiled[i])));
    assert_error(HONE_ERROR_RUN, "");
  }
}

TEST(an_assert_fails_though_its_result_is_dropped) {
  hone_drop(hone_apply("x => map(x, v => { assert(v > 0); return v; })", FLOATS(1, -1)));
  hone_sync(ctx);
  assert_error(HONE_ERROR_RUN, "assert");
}

TEST(sync_computes_everything_and_reports_failures) {
  hone_value good = hone_apply("x => x * x", FLOATS(3)), bad = gather(FLOATS(1), 4);
  assert_int_equal(hone_sync(ctx), HONE_ERROR_RUN);
  assert_error(HONE_ERROR_RUN, "4");
  assert_true(hone_failed(bad));
  hone_drop(bad);
  assert_floats(good, 9);
}

// Random programs of calls, shares, drops and reads, against the same steps on plain arrays.
TEST(random_histories_keep_value_semantics) {
  enum { VALUES = 6, SIZE = 4 };
  float model[VALUES][SIZE];
  hone_value values[VALUES];
  for (int v = 0; v < VALUES; v++) {
    for (int i = 0; i < SIZE; i++) model[v][i] = (float)i;
    values[v] = ramp(SIZE, 0);
  }
  unsigned seed = 7;
  for (int step = device_is("ref")      ? 20000
                  : getenv("HONE_SLOW") ? 200
                  : device_is("cpu")    ? 120
                                        : 40;
       step > 0; step--) {
    int a = rand_r(&seed) % VALUES, b = (a + 1 + rand_r(&seed) % (VALUES - 1)) % VALUES, at = rand_r(&seed) % SIZE;
    int choice = rand_r(&seed) % (step % 1000 < 500 ? 17 : 16);
    if (choice < 4) {
      values[a] = hone_apply("(x, y) => (x + y + 1) % 64", values[a], hone_share(values[b]));
      for (int i = 0; i < SIZE; i++) model[a][i] = fmodf(model[a][i] + model[b][i] + 1, 64);
    } else if (choice < 8) {
      values[a] = hone_set(values[a], at, hone_get(hone_share(values[b]), SIZE - 1 - at));
      model[a][at] = model[b][SIZE - 1 - at];
    } else if (choice < 11) {
      values[a] = hone_set(values[a], at, hone_f32(ctx, model[a][at] = (float)(step % 64)));
    } else if (choice < 13) {
      hone_drop(values[a]);
      values[a] = hone_share(values[b]);
      for (int i = 0; i < SIZE; i++) model[a][i] = model[b][i];
    } else if (choice < 16) {
      values[a] = hone_apply("(x, y) => map(y, v => x[i64(v) % 4])", values[a], hone_share(values[b]));
      float old[SIZE] = {model[a][0], model[a][1], model[a][2], model[a][3]};
      for (int i = 0; i < SIZE; i++) model[a][i] = old[(int)model[b][i] % SIZE];
    } else {
      check_floats(hone_share(values[a]), model[a], SIZE, __FILE__, __LINE__);
    }
  }
  for (int v = 0; v < VALUES; v++) check_floats(values[v], model[v], SIZE, __FILE__, __LINE__);
}

// The same with calls that fail late. Each is started at once, so that few programs are compiled, except on `ref`.
TEST(random_failures_never_pass_for_results) {
  enum { VALUES = 5 };
  struct {
    hone_value value;
    float first, second;
    bool is_bad;
  } all[VALUES] = {0};
  unsigned seed = 11;
  int good_reads = 0, bad_reads = 0;
  for (int step = -VALUES; step < 4000; step++) {
    int a = step < 0 ? step + VALUES : rand_r(&seed) % VALUES, b = (a + 1 + rand_r(&seed) % (VALUES - 1)) % VALUES;
    int choice = step < 0 ? 0 : rand_r(&seed) % 16;
    if (choice < 3) {
      float found[2];
      int status = step < 0 ? HONE_ERROR_RUN : hone_read(all[a].value, found, sizeof found);
      assert_true(status == HONE_ERROR_RUN ||
                  (!all[a].is_bad && found[0] == all[a].first && found[1] == all[a].second));
      if (step >= 0 && device_is_host()) assert_int_equal(status != HONE_OK, all[a].is_bad);
      *(status ? &bad_reads : &good_reads) += 1;
      all[a].value = FLOATS(all[a].first = (float)(step % 50), all[a].second = 1);
      all[a].is_bad = false;
    } else if (choice < 9) {
      all[a].value = hone_apply("(x, y) => (x + y) % 64", all[a].value, hone_share(all[b].value));
      all[a].first = fmodf(all[a].first + all[b].first, 64);
      all[a].second = fmodf(all[a].second + all[b].second, 64);
      all[a].is_bad |= all[b].is_bad;
    } else {
      int index = rand_r(&seed) % 12 ? rand_r(&seed) % 2 : 2;
      hone_drop(all[a].value);
      all[a] = all[b];
      all[a].value = gather(hone_share(all[b].value), index);
      if (index == 0) all[a].second = all[a].first;
      all[a].is_bad |= index == 2;
    }
    if (!device_is("ref") || step % 7 == 0) all[a].value = hone_start(all[a].value);
  }
  for (int v = 0; v < VALUES; v++) hone_drop(all[v].value);
  hone_sync(ctx);
  hone_error(ctx);
  assert_true(good_reads > 200 && bad_reads > 50);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(nineteen_calls_are_one_launch_and_one_compile),
      COSTLY_TEST(a_long_loop_of_updates_takes_bounded_memory),
      COSTLY_TEST(pending_calls_keep_few_large_arrays_alive),
      COSTLY_TEST(reductions_stay_on_the_device_and_share_a_pass),
      COSTLY_TEST(unwanted_work_never_runs_and_held_work_runs_once),
      COSTLY_TEST(sizes_that_depend_on_data_flow_through_calls),
      DEVICE_TEST(a_wrong_size_fails_at_its_own_call),
      DEVICE_TEST(a_late_failure_spoils_only_what_depends_on_it),
      DEVICE_TEST(garbage_from_started_work_is_never_read),
      COSTLY_TEST(an_assert_fails_though_its_result_is_dropped),
      DEVICE_TEST(sync_computes_everything_and_reports_failures),
      DEVICE_TEST(random_failures_never_pass_for_results),
      COSTLY_TEST(random_histories_keep_value_semantics),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
