// The memory pool, on a device that only counts, so that any size can be tried.
#include "device/scratch.h"

#include "device/engine/pool.h"

#define GIB(count) ((uint64_t)(count) << 30)

typedef struct counter {
  device base;
  uint64_t held, available, allocations;
  pool pool;
} counter;

static counter c;
static failure why;

static device_memory count_alloc(device *d, uint64_t bytes, failure *cause) {
  (void)d;
  if (c.held + bytes > c.available) {
    fail_memory(cause);
    return NULL;
  }
  c.held += bytes;
  return (device_memory)bytes;
}

static void count_free(device *d, device_memory memory) {
  (void)d;
  c.held -= (uintptr_t)memory;
}

static int start(void **state) {
  (void)state;
  static const device_calls calls = {.alloc = count_alloc, .free = count_free};
  c = (counter){{&calls, {.name = "counter", .memory_bytes = GIB(80), .max_buffer_bytes = GIB(60)}, false},
                .available = GIB(80),
                .pool = {.device = &c.base, .allocations = &c.allocations}};
  why.kind = FAILURE_NONE;
  return 0;
}

static int finish(void **state) {
  (void)state;
  pool_trim(&c.pool, 0);
  return c.held != 0 || c.pool.used != 0;
}

static void every_size_fits_with_slack_and_little_waste(void **state) {
  (void)state;
  for (uint64_t size = 1; size < GIB(40); size += size / 16 + 1) {
    uint64_t power = UINT64_C(1) << (63 - __builtin_clzll(size));
    const uint64_t sizes[] = {size, power - 1, power, power + 1};
    for (int i = 0; i < 4; i++) {
      buffer *b = pool_take(&c.pool, sizes[i], &why);
      assert_in_range(b->capacity, sizes[i], sizes[i] + sizes[i] / 8 + 64);
      assert_int_equal((uintptr_t)b->memory, b->capacity + POOL_SLACK);
      pool_return(&c.pool, b);
    }
  }
}

static void a_steady_loop_stops_allocating(void **state) {
  (void)state;
  for (uint64_t turn = 0; turn < 100; turn++) {
    buffer *large = pool_take(&c.pool, GIB(5) - turn, &why);
    buffer *small = pool_take(&c.pool, 1000, &why);
    assert_true(large->owners == 1 && !large->read_only);
    large->read_only = true;
    pool_return(&c.pool, large);
    pool_return(&c.pool, small);
  }
  assert_int_equal(c.allocations, 2);
}

static void growing_sizes_leave_little_behind(void **state) {
  (void)state;
  for (uint64_t size = GIB(1); size < GIB(8); size += size / 10) {
    pool_return(&c.pool, pool_take(&c.pool, size, &why));
    assert_true(c.held <= 5 * size / 2);
  }
}

static void shrinking_sizes_that_come_back_stop_allocating(void **state) {
  (void)state;
  for (int call = 0; call < 4; call++) {
    c.allocations = 0;
    buffer *rest = pool_take(&c.pool, GIB(1), &why);
    for (uint64_t side = 7; side > 0; side--) {
      buffer *next = pool_take(&c.pool, GIB(1) / 64 * side * side, &why);
      pool_return(&c.pool, rest);
      rest = next;
    }
    pool_return(&c.pool, rest);
  }
  assert_int_equal(c.allocations, 0);
}

static void spare_blocks_and_rounding_give_way_when_memory_is_short(void **state) {
  (void)state;
  c.available = GIB(8) + 1000;
  pool_return(&c.pool, pool_take(&c.pool, GIB(4), &why));
  buffer *b = pool_take(&c.pool, GIB(8) + 1, &why);
  assert_int_equal(why.kind, FAILURE_NONE);
  assert_int_equal(b->capacity, GIB(8) + 1);
  assert_null(pool_take(&c.pool, 1000, &why));
  assert_int_equal(why.kind, FAILURE_MEMORY);
  pool_return(&c.pool, b);
  assert_int_equal(c.held, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(every_size_fits_with_slack_and_little_waste, start, finish),
      cmocka_unit_test_setup_teardown(a_steady_loop_stops_allocating, start, finish),
      cmocka_unit_test_setup_teardown(growing_sizes_leave_little_behind, start, finish),
      cmocka_unit_test_setup_teardown(shrinking_sizes_that_come_back_stop_allocating, start, finish),
      cmocka_unit_test_setup_teardown(spare_blocks_and_rounding_give_way_when_memory_is_short, start, finish),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
