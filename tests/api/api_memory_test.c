// Running out of host and device memory: an error, no leak, and a context that still works.
#include <stdlib.h>

#include "api/context.h"
#include "support/allocations.h"
#include "support/api.h"

static int lent; // blocks of the test's memory that the library holds

static void give_back(void *data) {
  (void)data;
  lent--;
}

// Each scenario gives whether it succeeded, and checks the answer if it did.
static bool answers(hone_value value, float expected) {
  float found = 0;
  if (hone_read(value, &found, sizeof found) != HONE_OK) return false;
  assert_true(found == expected);
  return true;
}

static bool calls(hone_ctx *in) {
  if (hone_load(in, "struct Pair { a: f32[_], b: f32 }  fn mix(p: Pair) -> f32[_] { return p.a * p.b; }")) return false;
  static const float data[] = {1, 2, 3};
  lent++;
  hone_value x = hone_wrap(in, HONE_F32, 1, (int64_t[]){3}, data, give_back, NULL);
  hone_value members[] = {hone_share(x), hone_f32(in, 2)};
  hone_value y = hone_apply("mix", hone_struct(in, hone_struct_type(in, "Pair"), 2, members));
  return answers(hone_apply("(x, y) => sum(map(x, v => v * y[i64(v) - 1]))", x, y), 28);
}

static bool items(hone_ctx *in) {
  hone_value x = hone_from(in, HONE_F32, 1, (int64_t[]){1}, (float[]){1}), pair[2];
  hone_value kept = hone_share(x);
  x = hone_set(hone_reserve(hone_push(x, hone_f32(in, 2)), 100), 0, hone_f32(in, 5));
  hone_unpack(hone_tuple(in, 2, (hone_value[]){x, kept}), 2, pair);
  hone_drop(pair[1]);
  struct DLManagedTensor *tensor = hone_to_dlpack(pair[0]);
  return tensor && answers(hone_get(hone_from_dlpack(in, tensor), 0), 5);
}

static bool plans(hone_ctx *in) {
  hone_value state = hone_from(in, HONE_F32, 1, (int64_t[]){2}, (float[]){1, 2});
  hone_plan *plan = hone_prepare(in, "(s, a) => (s * a, s[1])", state, 1, (hone_value[]){hone_f32(in, 3)});
  float out = 0;
  bool worked = plan && hone_plan_run(plan, NULL, (void *[]){&out}) == HONE_OK && out == 2 &&
                answers(hone_get(hone_plan_state(plan), 1), 6);
  hone_plan_free(plan);
  return worked;
}

// Gives whether the doomed allocation was reached.
static bool fail_one_allocation(bool (*scenario)(hone_ctx *), bool in_open, long number) {
  long live = live_blocks;
  doomed_allocation = in_open ? number : 0;
  hone_ctx *in = hone_open(device_name);
  if (!in_open) doomed_allocation = number;
  bool worked = in_open ? hone_sync(in) == HONE_OK : scenario(in), reached = !doomed_allocation;
  doomed_allocation = 0;
  const char *message = hone_error(in);
  if (!worked && !(reached && message && hone_error_status() == HONE_ERROR_MEMORY))
    fail_msg("allocation %ld gave: %s", number, message ? message : "no message");
  if (!in_open && !worked && !scenario(in)) fail_msg("after allocation %ld: %s", number, hone_error(in));
  hone_close(in);
  if (live_blocks != live || lent)
    fail_msg("allocation %ld leaked %ld blocks and %d loans", number, live_blocks - live, lent);
  return reached;
}

TEST(each_allocation_may_fail) {
  if (!device_is_host() && !getenv("HONE_SLOW")) return; // each open takes a GPU's driver a long time
  bool (*scenarios[])(hone_ctx *) = {calls, items, plans};
  for (int i = 0; i < 3; i++) {
    assert_true(scenarios[i](ctx));
    long number = 1;
    while (fail_one_allocation(scenarios[i], false, number)) number++;
    assert_true(number > 10);
  }
  for (long number = 1; fail_one_allocation(NULL, true, number);) number++;
}

TEST(a_full_device_is_an_error_that_passes) {
  enum { COUNT = 1 << 18 };
  hone_value kept = ramp(COUNT, 0);
  uint64_t resting = memory_in_use(ctx);
  context *c = context_enter(ctx);
  engine_limit_memory(c->engine, resting + 3 * COUNT * sizeof(float));
  context_leave(c);
  const char *stack = "(x, n) => tabulate(n, i => x + f32(i))";
  assert_fails(hone_apply(stack, hone_share(kept), hone_i64(ctx, 4)), HONE_ERROR_MEMORY, "memory");
  assert_fails(hone_reserve(hone_share(kept), 4 * COUNT), HONE_ERROR_MEMORY, "memory");
  assert_fails(ramp(4, COUNT), HONE_ERROR_MEMORY, "memory");
  assert_int_equal(memory_in_use(ctx), resting);
  assert_floats(hone_get(hone_get(hone_wait(hone_apply(stack, kept, hone_i64(ctx, 2))), 1), 7), 8);
  c = context_enter(ctx);
  engine_limit_memory(c->engine, 0);
  context_leave(c);
  assert_fails(hone_apply("n => fill(n, 1.0)", hone_i64(ctx, 1LL << 46)), HONE_ERROR_MEMORY, "memory");
}

int main(void) {
  const struct CMUnitTest tests[] = {DEVICE_TEST(each_allocation_may_fail),
                                     COSTLY_TEST(a_full_device_is_an_error_that_passes)};
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
