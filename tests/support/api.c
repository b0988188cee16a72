// What the tests of the public API share.
#include "support/api.h"

#include <stdlib.h>
#include <string.h>

#include "api/context.h"
#include "support/test_devices.h"

hone_ctx *ctx;
const char *device_name;

static int run_on_device(const struct CMUnitTest *tests, size_t count) {
  ctx = hone_open(device_name);
  hone_device device;
  if (hone_get_device(ctx, &device) != HONE_OK) print_error("%s\n", hone_error(ctx));
  bool is_slow = (device_is("opencl") || device_is("vulkan")) && !device.is_gpu && !getenv("HONE_SLOW");
  struct CMUnitTest *chosen = calloc(count, sizeof *chosen);
  size_t chosen_count = 0;
  for (size_t i = 0; chosen && i < count; i++)
    if (!is_slow || !tests[i].initial_state) chosen[chosen_count++] = tests[i];
  print_message("On %s%s:\n", device_name,
                chosen_count < count ? ", without the tests that need HONE_SLOW=1 there" : "");
  int failed = _cmocka_run_group_tests(device_name, chosen, chosen_count, NULL, NULL);
  free(chosen);
  hone_close(ctx);
  return failed;
}

int run_on_devices(const struct CMUnitTest *tests, size_t count) {
  int failed = 0;
  for (const char *const *name = test_devices(); *name; name++) {
    device_name = *name;
    failed += run_on_device(tests, count);
  }
  return failed;
}

int expect_clean_context(void **state) {
  (void)state;
  const char *message = hone_error(NULL);
  if (message) fail_msg("a message was left: %s", message);
  context *c = context_enter(ctx);
  size_t live = 0;
  for (size_t i = 0; c && i < c->slot_count; i++) live += c->slots[i].value != NULL;
  if (c) context_leave(c);
  assert_int_equal(live, 0);
  assert_ok(hone_sync(ctx));
  return 0;
}

bool device_is(const char *prefix) { return strncmp(device_name, prefix, strlen(prefix)) == 0; }

bool device_is_host(void) { return device_is("ref") || device_is("cpu"); }

uint64_t memory_in_use(hone_ctx *of) {
  context *c = context_enter(of);
  uint64_t bytes = engine_memory_in_use(c->engine);
  context_leave(c);
  return bytes;
}

hone_value ramp(int64_t rows, int64_t columns) {
  int64_t count = rows * (columns ? columns : 1);
  float *data = malloc((size_t)count * sizeof *data + 1);
  for (int64_t i = 0; data && i < count; i++) data[i] = (float)i;
  hone_value made = hone_from(ctx, HONE_F32, columns ? 2 : 1, (int64_t[]){rows, columns}, data);
  free(data);
  return hone_wait(made);
}

void check_ok(int status, const char *file, int line) {
  if (status == HONE_OK) return;
  print_error("%s\n", hone_error(NULL));
  _fail(file, line);
}

void check_floats(hone_value value, const float *expected, int64_t count, const char *file, int line) {
  float found[64];
  assert_in_range(count, 0, 64);
  check_ok(hone_read(value, found, (size_t)count * sizeof *found), file, line);
  for (int64_t i = 0; i < count; i++) {
    if (found[i] == expected[i]) continue;
    print_error("element %d is %g, not %g\n", (int)i, found[i], expected[i]);
    _fail(file, line);
  }
}

void check_error(hone_status status, const char *words, const char *file, int line) {
  const char *message = hone_error(ctx);
  if (message && strstr(message, words) && hone_error_status() == status) return;
  print_error("wanted `%s` with status %d, but got %d: %s\n", words, status, hone_error_status(),
              message ? message : "no message");
  _fail(file, line);
}

double read_number(hone_value value, const char *file, int line) {
  const hone_type *type = hone_type_of(value);
  ir_type scalar = type ? (ir_type)type->dtype : IR_F64;
  uint64_t bits = 0;
  check_ok(hone_read(value, &bits, (size_t)ir_type_size(scalar)), file, line);
  ir_word word = ir_word_load(scalar, &bits, 0);
  return ir_is_float(scalar) ? ir_word_float(scalar, word) : (double)word.i;
}
