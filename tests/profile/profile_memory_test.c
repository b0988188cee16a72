// Fails each allocation of a capture in turn. The loss must be reported, and a later capture must be whole.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "hone.h"

static _Thread_local long countdown = -1; // the allocation that finds this at 0 fails

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t bytes);
void *__wrap_calloc(size_t count, size_t size) { return countdown-- == 0 ? NULL : __real_calloc(count, size); }
void *__wrap_realloc(void *block, size_t bytes) { return countdown-- == 0 ? NULL : __real_realloc(block, bytes); }

// Gives whether the capture was whole, having checked that it or hone_error says so if not.
static bool capture_once(hone_ctx *ctx, hone_profile_format format) {
  float data[4] = {0};
  hone_profile_clear(ctx);
  hone_profile_start(ctx);
  hone_value x = hone_apply("x => x + 1", hone_from(ctx, HONE_F32, 1, (int64_t[]){4}, data));
  hone_profile_mark(ctx, "added");
  hone_read(x, data, sizeof data);
  hone_profile_stop(ctx);
  char *text = hone_profile_text(ctx, format);
  const char *error = hone_error(ctx);
  if (error) assert_non_null(strstr(error, "memory"));
  bool whole = !error && !strstr(text, "dropped\"") && !strstr(text, "dropped\\\"") && !strstr(text, "are missing");
  if (whole) assert_true(strstr(text, "write/hone_from") && strstr(text, "kernel/lambda") && data[3] == 1);
  hone_free(text);
  return whole;
}

static void any_allocation_can_fail(void **state) {
  (void)state;
  hone_ctx *ctx = hone_open("ref");
  for (hone_profile_format format = HONE_PROFILE_CSV; format <= HONE_PROFILE_SUMMARY; format++) {
    int losses = 0;
    for (long spared = 0, left = -1; left < 0; spared++) {
      assert_true(capture_once(ctx, format));
      countdown = spared;
      losses += !capture_once(ctx, format);
      left = countdown;
      countdown = -1;
    }
    assert_true(losses > 10);
  }
  hone_close(ctx);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_can_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
