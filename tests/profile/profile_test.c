// Captures through the public API, on every device.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hone.h"
#include "support/test_devices.h"

static const char program[] = "fn twice(x: f32[n]) -> f32[n] { return 2 * x; }\n"
                              "fn shifted(x: f32[n]) -> f32[n] {\n"
                              "  return x + 1;\n"
                              "}\n"
                              "fn poked(x: f32[n]) -> f32[n] {\n"
                              "  var y = x;\n"
                              "  y[0] = 7;\n"
                              "  return y;\n"
                              "}\n";

enum { SIZE = 1 << 16, BYTES = 4 * SIZE, MOST_ROWS = 64 };

// A row whose label and sources need no quotes.
typedef struct row {
  char kind[8], label[64], sources[128];
  double work_items, bytes, queued, submit, start, end, phases[3], host_start, host_end;
} row;

static const char *device;
static hone_ctx *ctx;
static float data[SIZE];
static row rows[MOST_ROWS];
static int row_count;

static hone_value input(void) { return hone_from(ctx, HONE_F32, 1, (int64_t[]){SIZE}, data); }

static void read_rows(void) {
  char *csv = hone_profile_text(ctx, HONE_PROFILE_CSV);
  assert_non_null(csv);
  row_count = 0;
  for (const char *line = strchr(csv, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
    assert_true(row_count < MOST_ROWS);
    row *r = &rows[row_count];
    int index = -1, used = 0;
    *r = (row){0};
    assert_int_equal(sscanf(line, "%d,%7[^,],%63[^,],%lf,%lf,%lf,%lf,%lf,%lf,%lf,%lf,%lf,%lf,%lf,%*f,%n", &index,
                            r->kind, r->label, &r->work_items, &r->bytes, &r->queued, &r->submit, &r->start, &r->end,
                            &r->phases[0], &r->phases[1], &r->phases[2], &r->host_start, &r->host_end, &used),
                     14);
    sscanf(line + used + (line[used] == '"'), "%127[^,\"]", r->sources);
    assert_int_equal(index, row_count++);
  }
  hone_free(csv);
}

// The first of those that move most: a read of the error record has the label of the read that needs it.
static const row *find(const char *label) {
  const row *found = NULL;
  for (int i = 0; i < row_count; i++)
    if (strcmp(rows[i].label, label) == 0 && (!found || rows[i].bytes > found->bytes)) found = &rows[i];
  if (found) return found;
  fail_msg("%s has no row %s", device, label);
  return rows;
}

// The labels of the kernels and marks, each with a space after it.
static void assert_stages(const char *expected) {
  read_rows();
  char stages[1024] = "";
  for (int i = 0; i < row_count; i++)
    if (strncmp(rows[i].label, "kernel/", 7) == 0 || strncmp(rows[i].label, "mark/", 5) == 0)
      snprintf(stages + strlen(stages), sizeof stages - strlen(stages), "%s ", rows[i].label);
  assert_string_equal(stages, expected);
}

static void assert_text_has(hone_profile_format format, const char *part) {
  char *text = hone_profile_text(ctx, format);
  assert_non_null(text);
  if (!strstr(text, part)) fail_msg("on %s, `%s` is not in:\n%s", device, part, text);
  hone_free(text);
}

static int open_context(void **state) {
  (void)state;
  ctx = hone_open(device);
  return hone_load_named(ctx, "p.hone", program);
}

static int close_context(void **state) {
  (void)state;
  hone_close(ctx);
  return 0;
}

static int start_afresh(void **state) {
  (void)state;
  return hone_profile_stop(ctx) || hone_profile_clear(ctx) || hone_profile_start(ctx);
}

static void rows_name_the_work_and_share_one_axis(void **state) {
  (void)state;
  int64_t before = hone_profile_clock();
  hone_profile_clear(ctx);
  assert_int_equal(hone_read(hone_apply("shifted", input()), data, BYTES), 0);
  hone_profile_stop(ctx);
  double elapsed = (double)(hone_profile_clock() - before) / 1000;
  read_rows();
  const row *write = find("write/hone_from"), *compile = find("compile/shifted"), *kernel = find("kernel/shifted");
  const row *read = find("read/shifted");
  assert_string_equal(compile->kind, "host");
  assert_string_equal(kernel->kind, "device");
  assert_string_equal(kernel->sources, "p.hone:3");
  assert_true(write->bytes == BYTES && kernel->bytes == 2 * BYTES && read->bytes == BYTES && kernel->work_items > 0);
  assert_true(write->end <= kernel->start && compile->end <= kernel->queued && kernel->end <= read->start);
  assert_true(kernel->end > kernel->start && kernel->end <= elapsed);
  for (const row *r = rows; r < rows + row_count; r++) {
    const double times[] = {r->queued, r->submit, r->start, r->end};
    for (int i = 0; i < 3; i++) assert_true(r->phases[i] >= 0 && fabs(times[i + 1] - times[i] - r->phases[i]) < 1e-4);
    assert_true(0 <= r->host_start && r->host_start <= r->host_end && r->host_end <= elapsed);
  }
  assert_text_has(HONE_PROFILE_CSV, "\"\"lines\"\":[\"\"  return x + 1;\"\"]");
}

static void a_mark_comes_after_the_lazy_work_before_it(void **state) {
  (void)state;
  hone_value x = hone_apply("twice", input());
  hone_profile_mark(ctx, "first");
  x = hone_apply("shifted", hone_apply("twice", x));
  hone_profile_mark(ctx, "second");
  hone_drop(x);
  assert_stages("kernel/twice mark/first kernel/shifted mark/second ");
  assert_string_equal(find("kernel/shifted")->sources, "p.hone:1;p.hone:3");
  assert_true(find("kernel/twice")->end <= find("mark/first")->start);
  assert_true(find("kernel/shifted")->end <= find("mark/second")->start);
}

static void only_what_is_between_start_and_stop_is_kept(void **state) {
  (void)state;
  hone_value x = hone_apply("twice", input());
  hone_profile_stop(ctx);
  x = hone_apply("shifted", x);
  assert_int_equal(hone_profile_mark(ctx, "unseen"), 0);
  assert_stages("kernel/twice ");
  hone_profile_start(ctx);
  hone_profile_mark(ctx, "again");
  assert_stages("kernel/twice mark/again ");
  x = hone_apply("shifted", x);
  hone_profile_clear(ctx);
  assert_stages("");
  x = hone_apply("twice", x);
  assert_stages("kernel/twice ");
  hone_drop(x);
}

static void a_forced_copy_names_both_lines(void **state) {
  (void)state;
  if (strcmp(device, "ref") == 0) {
    // The interpreter changes no argument in place, so only the API's own writes can force a copy.
    hone_value x = input();
    hone_drop(hone_push(hone_share(x), hone_f32(ctx, 1)));
    hone_drop(x);
    assert_text_has(HONE_PROFILE_SUMMARY, "Forced copies: 1\n  1 in copy/hone_push, 262 kB in ");
    return;
  }
  hone_value x = input();
  int line = __LINE__ + 1;
  hone_value kept = hone_share(x);
  hone_drop(hone_wait(hone_apply("poked", x)));
  hone_drop(hone_wait(hone_apply("poked", kept)));
  read_rows();
  char sources[128];
  snprintf(sources, sizeof sources, "p.hone:7;%s:%d", __FILE__, line);
  assert_string_equal(find("copy/poked")->sources, sources);
  assert_text_has(HONE_PROFILE_SUMMARY, "Forced copies: 1\n  1 in copy/poked, 262 kB in ");
  assert_text_has(HONE_PROFILE_TRACE, "\"forced\":true");
}

static void lambdas_keep_their_own_lines(void **state) {
  (void)state;
  hone_value x = input();
  for (int i = 0; i < 3; i++) x = hone_start(hone_apply(i == 1 ? "x => x * 5" : "x => x * 3", x));
  hone_drop(x);
  char *csv = hone_profile_text(ctx, HONE_PROFILE_CSV);
  const char *at = csv;
  for (int i = 0; i < 3; i++) {
    at = strstr(at + 1, "x => x * ");
    assert_non_null(at);
    assert_int_equal(at[strlen("x => x * ")], i == 1 ? '5' : '3');
  }
  hone_free(csv);
  assert_stages("kernel/lambda kernel/lambda kernel/lambda ");
}

static void an_error_stays_with_its_value(void **state) {
  (void)state;
  hone_value failing = hone_apply("x => map(x, v => x[i64(v) - 1000000])", input());
  assert_int_equal(hone_profile_mark(ctx, "after"), 0);
  assert_int_equal(hone_profile_stop(ctx), 0);
  assert_text_has(HONE_PROFILE_CSV, "mark/after");
  assert_int_equal(hone_read(failing, data, BYTES), HONE_ERROR_RUN);
  assert_non_null(strstr(hone_error(ctx), "bounds"));
}

static void names_stay_text(void **state) {
  (void)state;
  hone_profile_mark(ctx, "=\"a\",\n</script>\\");
  assert_int_equal(hone_profile_span(ctx, "copy/\x1b[2J", 0, 5), 0);
  assert_text_has(HONE_PROFILE_CSV, ",device,\"mark/=\"\"a\"\",\n</script>\\\",0,0,");
  assert_text_has(HONE_PROFILE_CSV, ",host,copy/\x1b[2J,0,5,0.000,");
  assert_text_has(HONE_PROFILE_TRACE, "\"mark/=\\\"a\\\",\\n\\u003c/script>\\\\\"");
  assert_text_has(HONE_PROFILE_PAGE, "\\u003c/script>\\\\");
}

static void wrong_calls_are_errors(void **state) {
  (void)state;
  assert_int_equal(hone_profile_mark(ctx, NULL), HONE_ERROR_REFUSED);
  assert_non_null(strstr(hone_error(ctx), "NULL"));
  assert_int_equal(hone_profile_span(ctx, "kernel/mine", 0, 0), HONE_ERROR_REFUSED);
  assert_non_null(strstr(hone_error(ctx), "must start with"));
  assert_int_equal(hone_profile_span(ctx, "read/mine", INT64_MAX, 0), HONE_ERROR_REFUSED);
  assert_non_null(strstr(hone_error(ctx), "future"));
  assert_null(hone_profile_text(ctx, (hone_profile_format)9));
  assert_non_null(strstr(hone_error(ctx), "no format"));
  assert_int_equal(hone_profile_dump(ctx, "tests/missing/p.csv"), HONE_ERROR_REFUSED);
  assert_non_null(strstr(hone_error(ctx), "cannot write tests/missing/p.csv"));
  assert_int_equal(hone_profile_start(NULL), HONE_ERROR_REFUSED);
  assert_non_null(hone_error(NULL));
}

enum { THREADS = 2, TURNS = 2500 }; // together more than a GPU's events can be pending

static void *work(void *unused) {
  hone_value x = hone_from(ctx, HONE_F32, 1, (int64_t[]){4}, data);
  for (int i = 0; i < TURNS; i++) x = hone_start(hone_apply("shifted", x));
  hone_drop(x);
  return unused;
}

static void threads_share_a_long_capture(void **state) {
  (void)state;
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, work, NULL), 0);
  assert_text_has(HONE_PROFILE_CSV, "profile/start");
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  hone_stats before = hone_get_stats(ctx);
  assert_text_has(HONE_PROFILE_SUMMARY, " 5000 ");
  hone_stats after = hone_get_stats(ctx);
  assert_memory_equal(&before, &after, sizeof before);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(rows_name_the_work_and_share_one_axis, start_afresh),
      cmocka_unit_test_setup(a_mark_comes_after_the_lazy_work_before_it, start_afresh),
      cmocka_unit_test_setup(only_what_is_between_start_and_stop_is_kept, start_afresh),
      cmocka_unit_test_setup(a_forced_copy_names_both_lines, start_afresh),
      cmocka_unit_test_setup(lambdas_keep_their_own_lines, start_afresh),
      cmocka_unit_test_setup(an_error_stays_with_its_value, start_afresh),
      cmocka_unit_test_setup(names_stay_text, start_afresh),
      cmocka_unit_test_setup(wrong_calls_are_errors, start_afresh),
      cmocka_unit_test_setup(threads_share_a_long_capture, start_afresh),
  };
  int failures = 0;
  for (const char *const *name = test_devices(); *name; name++) {
    device = *name;
    failures += cmocka_run_group_tests_name(device, tests, open_context, close_context);
  }
  return failures != 0;
}
