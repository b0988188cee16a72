// What the tests of the public API share: a context for each device, and short ways to make and check values.
#ifndef HONE_TESTS_SUPPORT_API_H
#define HONE_TESTS_SUPPORT_API_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // the library has a function of that name
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

#include "hone.h"

// The context of the running group, and its device's name.
extern hone_ctx *ctx;
extern const char *device_name;

#define TEST(name) static void name(__attribute__((unused)) void **state)

// Runs the tests once on each test device, and gives the number that failed.
int run_on_devices(const struct CMUnitTest *tests, size_t count);
// A test that must leave no message and no device memory behind.
#define DEVICE_TEST(test) cmocka_unit_test_teardown(test, expect_clean_context)
// The same, but OpenCL on a CPU, which takes a second to build a kernel, runs it only with HONE_SLOW=1.
#define COSTLY_TEST(test) cmocka_unit_test_prestate_setup_teardown(test, NULL, expect_clean_context, &ctx)
int expect_clean_context(void **state);

bool device_is(const char *prefix);
// Whether the device's memory is the host's.
bool device_is_host(void);
uint64_t memory_in_use(hone_ctx *of);

#define LENGTH_OF(type, ...) ((int64_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define VECTOR(dtype, type, ...)                                                                                       \
  hone_from(ctx, dtype, 1, (int64_t[]){LENGTH_OF(type, __VA_ARGS__)}, (type[]){__VA_ARGS__})
#define FLOATS(...) VECTOR(HONE_F32, float, __VA_ARGS__)
#define DOUBLES(...) VECTOR(HONE_F64, double, __VA_ARGS__)
// 0, 1, 2 and so on as f32, computed and on the device; a matrix unless `columns` is 0.
hone_value ramp(int64_t rows, int64_t columns);

#define assert_ok(status) check_ok(status, __FILE__, __LINE__)
#define assert_floats(value, ...)                                                                                      \
  check_floats(value, (float[]){__VA_ARGS__}, LENGTH_OF(float, __VA_ARGS__), __FILE__, __LINE__)
// The pending message must be of this kind and hold these words.
#define assert_error(status, words) check_error(status, words, __FILE__, __LINE__)
// Waiting for the value must give such a message.
#define assert_fails(value, status, words) (assert_true(hone_failed(hone_wait(value))), assert_error(status, words))
// A scalar of any type.
#define number(value) read_number(value, __FILE__, __LINE__)

void check_ok(int status, const char *file, int line);
void check_floats(hone_value value, const float *expected, int64_t count, const char *file, int line);
void check_error(hone_status status, const char *words, const char *file, int line);
double read_number(hone_value value, const char *file, int line);

#endif
