// Arrays of more than 2^31 and 2^32 elements, through the public API. It needs HONE_SLOW=1 and several gigabytes.
#include "device/scratch.h"

#include <hone.h>

#include "support/test_devices.h"

static const char program[] =
    "fn make(n: i64) -> u8[n] { return tabulate(n, i => u8(i % 251)); }\n"
    "fn total(x: u8[n]) -> i64 { return sum(map(x, v => i64(v))); }\n"
    "fn pick(x: u8[n], i: i64) -> i64 { return sum(tabulate(2, k => i64(x[i - k]))); }\n"
    "fn last_row(x: u8[n]) -> i64 { return total(reshape(x, n / 1000, 1000)[n / 1000 - 1]); }\n"
    "fn marked(x: u8[n], i: i64) -> u8[n] { var y = x; y[i] = 255; return y; }\n"
    "fn tally(x: u8[n]) -> i64 { return histogram(map(x, v => v / 255), 2)[0]; }\n";

static hone_ctx *ctx;

static void assert_gives(hone_value value, int64_t expected) {
  int64_t found = 0;
  if (hone_read(value, &found, sizeof found) != 0) assert_string_equal(hone_error(ctx), "");
  assert_int_equal(found, expected);
}

static int64_t sum_below(int64_t n) { return n / 251 * (250 * 251 / 2) + n % 251 * (n % 251 - 1) / 2; }

static void try_size(int64_t n) {
  hone_value x = hone_wait(hone_apply("make", hone_i64(ctx, n)));
  assert_gives(hone_apply("total", hone_share(x)), sum_below(n));
  assert_gives(hone_apply("pick", hone_share(x), hone_i64(ctx, n - 1)), (n - 1) % 251 + (n - 2) % 251);
  assert_gives(hone_apply("last_row", hone_share(x)), sum_below(n) - sum_below(n - 1000));
  assert_gives(hone_apply("total", hone_slice(hone_share(x), n - 77, n)), sum_below(n) - sum_below(n - 77));
  x = hone_wait(hone_apply("marked", x, hone_i64(ctx, n - 5)));
  assert_gives(hone_apply("argmax", hone_share(x)), n - 5);
  assert_gives(hone_apply("tally", hone_share(x)), n - 1);
  assert_int_equal(hone_read(hone_apply("pick", x, hone_i64(ctx, n)), &(int64_t){0}, 8), HONE_ERROR_RUN);
  char index[32];
  snprintf(index, sizeof index, "%lld", (long long)n);
  const char *message = hone_error(ctx);
  assert_mentions(message, index);
}

static void indices_and_counts_do_not_wrap(void **state) {
  (void)state;
  static const int64_t sizes[] = {2147484000, 4294968000};
  for (const char *const *name = test_devices(); *name; name++) {
    ctx = hone_open(*name);
    hone_device device;
    assert_int_equal(hone_get_device(ctx, &device) | hone_load(ctx, program), 0);
    for (size_t i = 0; i < 2 && (device.is_gpu || strcmp(device.name, "cpu") == 0); i++) {
      // OpenCL may allow an array only a quarter of the memory.
      bool fits = device.memory_bytes / (device.is_gpu ? 5 : 2) > (uint64_t)sizes[i];
      printf("%s, %lld elements%s\n", device.name, (long long)sizes[i], fits ? "" : ": skipped, too little memory");
      if (fits) try_size(sizes[i]);
    }
    hone_close(ctx);
  }
}

int main(void) {
  const char *slow = getenv("HONE_SLOW");
  if (!slow || strcmp(slow, "1") != 0) {
    puts("skipped: it runs only with HONE_SLOW=1");
    return 77;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(indices_and_counts_do_not_wrap)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
