// Work that would never end can be interrupted, and what a context remembers is bounded.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "api/shell.h"
#include "support/api.h"

static atomic_bool has_returned;

static void *keep_interrupting(void *unused) {
  for (; !has_returned; usleep(2000)) hone_interrupt(ctx);
  return unused;
}

static void assert_interrupted(hone_value endless) {
  pthread_t other;
  has_returned = false;
  assert_int_equal(pthread_create(&other, NULL, keep_interrupting, NULL), 0);
  endless = hone_wait(endless);
  has_returned = true;
  pthread_join(other, NULL);
  assert_true(hone_failed(endless));
  assert_error(HONE_ERROR_INTERRUPTED, "interrupted");
}

TEST(a_loop_of_launches_is_interrupted) {
  const char *steps =
      "(x, n) => { var u = x; for t in 0..n { u = tabulate(len(u), i => u[len(u) - 1 - i] + 1); } return u; }";
  hone_value x = FLOATS(1, 2);
  assert_interrupted(hone_apply(steps, hone_share(x), hone_i64(ctx, INT64_MAX)));
  assert_floats(hone_apply(steps, x, hone_i64(ctx, 1)), 3, 2);
}

TEST(a_kernel_on_the_host_is_interrupted) {
#ifdef __SANITIZE_THREAD__
  if (device_is("cpu")) return; // the sanitizer holds a signal back until the kernel has ended
#endif
  if (!device_is_host()) return;
  const char *climb = "(x, top) => sum(map(x, v => { var h = v; while h < top { h += 1; } return h; }))";
  hone_value x = ramp(100000, 0);
  assert_interrupted(hone_apply(climb, hone_share(x), hone_f32(ctx, 1e30F)));
  assert_floats(hone_apply(climb, hone_slice(x, 0, 4), hone_f32(ctx, 2)), 9);
  struct sigaction now;
  sigaction(SIGURG, NULL, &now);
  assert_true(now.sa_handler == SIG_DFL);
}

TEST(lambdas_are_forgotten_unless_they_are_in_use) {
  hone_value pending = hone_apply("x => x[i64(x[1])] + 1", FLOATS(1, 2));
  hone_value computed = hone_wait(hone_apply("x => x + 100", FLOATS(1)));
  hone_plan *plan = hone_prepare(ctx, "s => (s + 1, s[0])", FLOATS(5), 0, NULL);
  const hone_signature *first = hone_get_signature(ctx, "number => number");
  for (int i = 0; i < 3000; i++) {
    char source[64];
    snprintf(source, sizeof source, "number => number + %d", i);
    assert_ptr_equal(hone_get_signature(ctx, source), first);
    assert_true(number(hone_apply(source, hone_i64(ctx, 1))) == i + 1);
  }
  assert_in_range(ctx->context->callees.count, 1, 1100);
  assert_string_equal(first->parameters[0].name, "number");
  assert_fails(pending, HONE_ERROR_RUN, "x[i64(x[1])]");
  assert_floats(hone_apply("x => x + 100", computed), 201);
  float output = 0;
  assert_ok(hone_plan_run(plan, NULL, (void *[]){&output}));
  assert_true(output == 5);
  hone_plan_free(plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(a_loop_of_launches_is_interrupted),
      DEVICE_TEST(a_kernel_on_the_host_is_interrupted),
      DEVICE_TEST(lambdas_are_forgotten_unless_they_are_in_use),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
