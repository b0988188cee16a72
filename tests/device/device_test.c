// Drives every device through the engine, with hand-written kernels. Given the path of a mock driver, it tests the cuda
// device on that.
#include "device/scratch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "base/memory.h"
#include "device/cuda/nvrtc.h"
#include "device/engine/engine_events.h"
#include "device/staging.h"
#include "device/system.h"
#include "support/test_devices.h"

enum { BLOCK = 64, COUNT = 5 * 3 * 2 * BLOCK - 7, BYTES = COUNT * sizeof(uint32_t) };

static const char *device_name;
static failure why;
static engine *e;
static char *source;

#define assert_ok(call)                                                                                                \
  do {                                                                                                                 \
    why.kind = FAILURE_NONE;                                                                                           \
    why.text[0] = '\0';                                                                                                \
    if (!(call)) assert_string_equal(why.text, "success");                                                             \
  } while (0)

#define assert_refused(call, expected, words)                                                                          \
  do {                                                                                                                 \
    assert_false(call);                                                                                                \
    assert_mentions(why.text, words);                                                                                  \
    assert_int_equal(why.kind, expected);                                                                              \
    why.kind = FAILURE_NONE;                                                                                           \
  } while (0)

static int open_device(void **state) {
  static const char *const paths[] = {"tests/device/kernels.h", "tests/device/kernels.h", "tests/device/kernels.cu",
                                      "tests/device/kernels.cl", "tests/device/kernels.comp"};
  if (make_scratch(state) != 0) return -1;
  assert_ok(e = engine_open(device_name, &why));
  int file = open(paths[engine_device(e)->kind], O_RDONLY);
  source = system_read_all(file, 1 << 20, &(size_t){0});
  return source ? close(file) : -1;
}

static int close_device(void **state) {
  assert_int_equal(engine_memory_in_use(e), 0);
  engine_close(e);
  mem_free(source);
  return remove_scratch(state);
}

static device_kernel *build(engine *on, const char *symbol, bool exact) {
  engine_module *module = NULL;
  device_kernel *kernel = NULL;
  assert_ok(module = engine_build(on, source, exact, "kernels", &why));
  assert_ok(kernel = engine_find(on, module, &(device_entry){.symbol = symbol}, &why));
  return kernel;
}

static buffer *counting_buffer(engine *on) {
  uint32_t values[COUNT];
  for (uint32_t i = 0; i < COUNT; i++) values[i] = i;
  buffer *b = engine_alloc(on, BYTES, &why);
  assert_ok(b && engine_write(on, b, 0, values, BYTES, &why));
  return b;
}

static bool accumulate_in(engine *on, device_kernel *kernel, const buffer *x, buffer *y, const int64_t block[3]) {
  device_arg args[] = {{.memory = x->memory}, {.memory = y->memory}, {{3}, 1}, {{COUNT}, 8}};
  engine_label label = {.name = "accumulate", .sources = "test.hone:1", .work_items = COUNT};
  return engine_launch(on, kernel, (int64_t[]){5, 3, 2}, block, args, 4, &label, &why);
}

// y += 3 x
static bool accumulate(engine *on, device_kernel *kernel, const buffer *x, buffer *y) {
  return accumulate_in(on, kernel, x, y, (int64_t[]){BLOCK, 1, 1});
}

static bool holds_multiples(engine *on, const buffer *b, uint32_t factor) {
  uint32_t values[COUNT];
  bool right = engine_read(on, b, 0, values, BYTES, &why);
  for (uint32_t i = 0; right && i < COUNT; i++) right = values[i] == factor * i;
  return right;
}

static void assert_accumulates(engine *on, uint32_t turns) {
  device_kernel *kernel = build(on, "accumulate", false);
  buffer *x = counting_buffer(on);
  buffer *y = counting_buffer(on);
  for (uint32_t turn = 0; turn < turns; turn++) assert_ok(accumulate(on, kernel, x, y));
  assert_ok(holds_multiples(on, y, 1 + 3 * turns));
  engine_release(on, x);
  engine_release(on, y);
}

static void transfers_of_every_size_arrive(void **state) {
  (void)state;
  static const size_t sizes[] = {1, 255, 1 << 20, STAGING_HALF, STAGING_HALF + 1, 3 * STAGING_HALF + 12345};
  size_t most = sizes[COUNT_OF(sizes) - 1];
  uint32_t *pattern = malloc(most + 4);
  char *carrier = malloc(most);
  for (size_t i = 0; i <= most / 4; i++) pattern[i] = (uint32_t)i * 2654435761U;
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    buffer *first = engine_alloc(e, sizes[i] + 3, &why);
    buffer *second = engine_alloc(e, sizes[i] + 5, &why);
    assert_ok(engine_write(e, first, 3, memcpy(carrier, pattern, sizes[i]), sizes[i], &why));
    memset(carrier, 0, sizes[i]);
    assert_ok(engine_copy(e, second, 5, first, 3, sizes[i], &why) &&
              engine_read(e, second, 5, carrier, sizes[i], &why));
    assert_true(memcmp(carrier, pattern, sizes[i]) == 0);
    engine_release(e, first);
    engine_release(e, second);
  }
  free(pattern);
  free(carrier);
}

static void many_small_writes_do_not_overwrite_each_other(void **state) {
  (void)state;
  enum { PIECE = 60000, PIECES = 250 };
  static unsigned char piece[PIECE];
  buffer *b = engine_alloc(e, (uint64_t)PIECE * PIECES, &why);
  for (int i = 0; i < PIECES; i++)
    assert_ok(engine_write(e, b, (uint64_t)i * PIECE, memset(piece, i, PIECE), PIECE, &why));
  for (int i = 0; i < PIECES; i++) {
    assert_ok(engine_read(e, b, (uint64_t)i * PIECE, piece, PIECE, &why));
    assert_true(piece[0] == i && piece[PIECE - 1] == i);
  }
  engine_release(e, b);
}

static void a_copy_may_overlap_but_not_overrun(void **state) {
  (void)state;
  buffer *b = counting_buffer(e);
  uint32_t values[COUNT] = {0};
  assert_ok(engine_copy(e, b, 4, b, 0, BYTES - 4, &why) && engine_read(e, b, 0, values, BYTES, &why));
  for (uint32_t i = 1; i < COUNT; i++) assert_int_equal(values[i], i - 1);
  assert_refused(engine_read(e, b, b->capacity, values, 1, &why), FAILURE_INTERNAL, "past the end");
  engine_release(e, b);
}

static void count_release(void *data) { ++*(int *)data; }

static void wrapped_memory_goes_back_to_its_owner(void **state) {
  (void)state;
  int releases = 0;
  buffer *b = counting_buffer(e);
  buffer *view = engine_wrap(e, b->memory, BYTES, count_release, &releases, &why);
  engine_release(e, buffer_share(view));
  assert_ok(holds_multiples(e, view, 1));
  assert_int_equal(releases, 0);
  engine_release(e, view);
  assert_int_equal(releases, 1);
  engine_release(e, b);
}

static void a_full_device_is_an_error_and_recovers(void **state) {
  (void)state;
  assert_refused(engine_alloc(e, UINT64_MAX, &why), FAILURE_MEMORY, "limit");
  engine_limit_memory(e, 1 << 20);
  buffer *b = engine_alloc(e, 700000, &why);
  assert_refused(engine_alloc(e, 400000, &why), FAILURE_MEMORY, "out of memory on");
  engine_release(e, b);
  assert_ok(b = engine_alloc(e, 400000, &why));
  engine_release(e, b);
  engine_limit_memory(e, 0);
}

static void launches_run_in_order(void **state) {
  (void)state;
  uint64_t launches = engine_counters(e)->launches;
  assert_accumulates(e, 5000);
  assert_int_equal(engine_counters(e)->launches, launches + 5000);
}

static void code_is_compiled_once(void **state) {
  (void)state;
  assert_ptr_equal(build(e, "accumulate", false), build(e, "accumulate", false));
  assert_int_equal(engine_counters(e)->compiles, 1);
  engine *second = engine_open(device_name, &why);
  assert_accumulates(second, 1);
  assert_int_equal(engine_counters(second)->compiles, 0);
  engine_close(second);
}

static void exact_code_does_not_fuse(void **state) {
  (void)state;
  if (!engine_device(e)->has_exact_division) {
    assert_refused(engine_build(e, source, true, "", &why), FAILURE_REFUSED, "cannot give exact results");
    return;
  }
  device_kernel *kernel = build(e, "multiply_add", true);
  float values[4] = {1 + 0x1p-13F, 1 - 0x1p-13F, -1, 7};
  buffer *b = engine_alloc(e, sizeof values, &why);
  int64_t one[] = {1, 1, 1};
  assert_ok(engine_write(e, b, 0, values, sizeof values, &why) &&
            engine_launch(e, kernel, one, one, &(device_arg){.memory = b->memory}, 1, NULL, &why) &&
            engine_read(e, b, 0, values, sizeof values, &why));
  assert_true(values[3] == 0);
  engine_release(e, b);
}

static void failures_name_their_cause(void **state) {
  (void)state;
  assert_refused(engine_build(e, "int f(void) { return misspelt; }", false, "", &why), FAILURE_DEVICE, "misspelt");
  assert_false(
      engine_find(e, engine_build(e, source, false, "", &why), &(device_entry){.symbol = "absent"}, &(failure){0}));
  if (engine_device(e)->host_memory) return;
  device_kernel *kernel = build(e, "accumulate", false);
  buffer *x = counting_buffer(e);
  int64_t most = engine_device(e)->max_threads;
  char limit[64];
  snprintf(limit, sizeof limit, "exceeds the limit of %d", (int)most);
  assert_refused(accumulate_in(e, kernel, x, x, (int64_t[]){most / 2, 4, 1}), FAILURE_RUN, limit);
  assert_refused(accumulate_in(e, kernel, x, x, (int64_t[]){2 * most, 1, 1}), FAILURE_RUN, "along x");
  engine_release(e, x);
  assert_accumulates(e, 1);
}

typedef struct seen {
  char kinds[16];
  int count;
  int64_t start;
} seen;

static void see(void *data, const engine_event *event) {
  seen *s = data;
  if (s->count < (int)sizeof s->kinds - 1) s->kinds[s->count] = "kwrcb"[event->kind];
  s->count++;
  const device_times *t = &event->device;
  assert_true(s->start <= event->host_start && event->host_start <= event->host_end);
  assert_true(event->host_start <= t->queued && t->queued <= t->submit && t->submit <= t->start && t->start <= t->end);
  assert_true(t->end <= clock_now() + 50000000);
  if (event->kind == EVENT_KERNEL)
    assert_string_equal(event->label.sources, "test.hone:1");
  else if (event->kind != EVENT_COMPILE)
    assert_int_equal(event->label.bytes, BYTES);
}

static void an_observer_sees_each_command_in_order(void **state) {
  (void)state;
  engine *fresh = engine_open(device_name, &why);
  seen s = {.start = clock_now()};
  assert_ok(engine_observe(fresh, see, &s, &why));
  buffer *x = counting_buffer(fresh);
  assert_ok(engine_copy(fresh, x, 0, x, 0, 0, &why));
  assert_accumulates(fresh, 2);
  assert_string_equal(s.kinds, "wbwwkkr");
  assert_accumulates(fresh, 4500);
  assert_ok(engine_observe(fresh, NULL, NULL, &why));
  assert_accumulates(fresh, 1);
  assert_int_equal(s.count, 7 + 4503);
  // What is pending at the close is dropped, and leaks nothing.
  assert_ok(engine_observe(fresh, see, &s, &why) && accumulate(fresh, build(fresh, "accumulate", false), x, x));
  engine_release(fresh, x);
  engine_close(fresh);
}

static void a_recording_runs_only_when_replayed(void **state) {
  (void)state;
  device_kernel *kernel = build(e, "accumulate", false);
  buffer *y = counting_buffer(e);
  assert_ok(engine_start_recording(e, &why));
  buffer *x = counting_buffer(e);
  assert_ok(accumulate(e, kernel, x, y) && accumulate(e, kernel, y, x));
  engine_release(e, x);
  assert_refused(engine_wait(e, &why), FAILURE_REFUSED, "cannot wait");
  recording *r = engine_end_recording(e, &why);
  assert_ok(r && holds_multiples(e, y, 1));
  buffer *bystander = counting_buffer(e);
  uint64_t launches = engine_counters(e)->launches;
  assert_ok(engine_replay(e, r, &why) && engine_replay(e, r, &why));
  seen s = {0};
  assert_ok(engine_observe(e, see, &s, &why) && engine_replay(e, r, &why) && engine_observe(e, NULL, NULL, &why));
  assert_string_equal(s.kinds, "ckk");
  assert_ok(holds_multiples(e, y, 10) && holds_multiples(e, bystander, 1));
  assert_int_equal(engine_counters(e)->launches, launches + 6);
  engine_free_recording(e, r);
  engine_release(e, y);
  engine_release(e, bystander);
}

// The windows repeat, then differ only in a buffer, and are cut short by a read and by memory being freed.
static void bundled_launches_keep_their_order_and_arguments(void **state) {
  (void)state;
  device_kernel *kernel = build(e, "accumulate", false);
  buffer *sums[] = {counting_buffer(e), counting_buffer(e)};
  uint32_t factors[] = {1, 1};
  engine_start_bundle(e);
  buffer *x = counting_buffer(e);
  for (int turn = 0; turn < 1000; turn++) {
    int which = turn >= 300 && turn % 48 == 7;
    assert_ok(accumulate(e, kernel, x, sums[which]));
    factors[which] += 3;
    if (turn == 700) assert_ok(holds_multiples(e, sums[0], factors[0]));
  }
  engine_release(e, x);
  engine_limit_memory(e, 1);
  engine_limit_memory(e, 0);
  assert_ok(engine_end_bundle(e, &why));
  for (int i = 0; i < 2; i++) assert_ok(holds_multiples(e, sums[i], factors[i]));
  for (int i = 0; i < 2; i++) engine_release(e, sums[i]);
}

static void *read_on_thread(void *data) { return holds_multiples(e, data, 1) ? data : NULL; }

static void any_thread_can_take_over(void **state) {
  (void)state;
  buffer *b = counting_buffer(e);
  pthread_t thread;
  void *result = NULL;
  assert_int_equal(pthread_create(&thread, NULL, read_on_thread, b), 0);
  pthread_join(thread, &result);
  assert_ok(result);
  engine_release(e, b);
}

static bool works_or_refuses(void *data) {
  buffer *b = data;
  bool on_host = engine_device(e)->host_memory;
  bool worked = accumulate(e, build(e, "accumulate", false), b, b) && holds_multiples(e, b, 4);
  bool refused = !worked && strstr(why.text, "fork");
  failure second = {0};
  engine *reopened = engine_open(device_name, &second);
  engine_release(e, b);
  engine_close(e);
  return on_host ? worked && reopened : refused && !reopened && strstr(second.text, "fork");
}

static void the_child_of_a_fork_never_hangs(void **state) {
  (void)state;
#ifdef __SANITIZE_THREAD__
  engine_close(e);
  setenv("HONE_THREADS", "1", 1); // the sanitizer allows no new threads there
  assert_ok(e = engine_open(device_name, &why));
  unsetenv("HONE_THREADS");
#endif
  assert_accumulates(e, 1);
  buffer *b = counting_buffer(e);
  assert_ok(engine_wait(e, &why));
  assert_child_passes(start_child(works_or_refuses, b));
  engine_release(e, b);
  assert_accumulates(e, 1);
}

// The mock's card has only half of its memory free, and its kernels need many registers.
static void the_drivers_own_refusals_are_handled(void **state) {
  (void)state;
  buffer *b = engine_alloc(e, 300 << 20, &why);
  assert_refused(engine_alloc(e, 250 << 20, &why), FAILURE_MEMORY, "out of memory on cuda:0");
  engine_release(e, b);
  assert_ok(b = engine_alloc(e, 250 << 20, &why));
  assert_refused(accumulate_in(e, build(e, "accumulate", false), b, b, (int64_t[]){1024, 1, 1}), FAILURE_RUN,
                 "limit of 512 on cuda:0, where a thread needs 128 registers");
  engine_release(e, b);
  engine *best = engine_open("auto", &why);
  assert_string_equal(engine_device(best)->name, "cuda:0");
  engine_close(best);
}

static void *mock_driver;

static bool accumulate_in_bundle(buffer *b, int turns, int64_t threads) {
  device_kernel *kernel = build(e, "accumulate", false);
  engine_start_bundle(e);
  bool launched = true;
  for (int turn = 0; turn < turns && launched; turn++)
    launched = accumulate_in(e, kernel, b, b, (int64_t[]){threads, 1, 1});
  return engine_end_bundle(e, &why) && launched;
}

// The last is the first again, and must be loaded anew.
static void only_so_many_unused_modules_are_kept(void **state) {
  (void)state;
  engine_module *used = engine_build(e, source, false, "", &why);
  for (int i = 0; i <= 300; i++) {
    char text[32];
    snprintf(text, sizeof text, "// module %d", i % 300);
    cache_key key = {engine_device(e)->identity, false, text};
    assert_ok(engine_preload(e, &key, &(device_binary){"\177ELF", 4}, &why));
    seen s = {0};
    assert_ok(engine_observe(e, see, &s, &why));
    engine_release_module(e, engine_build(e, text, false, "", &why));
    assert_ok(engine_observe(e, NULL, NULL, &why));
    assert_string_equal(s.kinds, "b");
  }
  assert_ptr_equal(engine_build(e, source, false, "", &why), used);
}

static void a_repeated_window_becomes_a_graph(void **state) {
  (void)state;
  const int *launches = dlsym(mock_driver, "mock_launches");
  buffer *b = counting_buffer(e);
  for (int turn = 0; turn < 2; turn++) assert_ok(accumulate_in_bundle(b, 500, BLOCK));
  int before = *launches;
  assert_ok(accumulate_in_bundle(b, 500, BLOCK));
  assert_int_equal(*launches, before);
  for (int turn = 0; turn < 3; turn++) assert_refused(accumulate_in_bundle(b, 20, 1024), FAILURE_RUN, "limit of 512");
  engine_release(e, b);
}

static void the_threads_own_context_is_left_as_it_was(void **state) {
  (void)state;
  int (*get)(void **) = (int (*)(void **))dlsym(mock_driver, "cuCtxGetCurrent");
  int (*set)(void *) = (int (*)(void *))dlsym(mock_driver, "cuCtxSetCurrent");
  void *const own[] = {&why, NULL};
  for (size_t i = 0; i < COUNT_OF(own); i++) {
    void *current = &current;
    set(own[i]);
    assert_accumulates(e, 1);
    get(&current);
    assert_ptr_equal(current, own[i]);
  }
}

static void a_kernel_gets_more_shared_memory_on_request(void **state) {
  (void)state;
  int64_t most = engine_device(e)->max_shared_bytes;
  assert_int_equal(most, 227 << 10);
  engine_module *module = engine_build(e, source, false, "", &why);
  device_kernel *kernel = NULL;
  assert_ok(kernel =
                engine_find(e, module, &(device_entry){.symbol = "accumulate", .dynamic_shared_bytes = most}, &why));
  buffer *b = counting_buffer(e);
  assert_ok(accumulate(e, kernel, b, b));
  assert_int_equal(*(const unsigned *)dlsym(mock_driver, "mock_shared_bytes"), most);
  engine_release(e, b);
}

static void exported_memory_is_reused_only_after_other_streams_have_finished(void **state) {
  (void)state;
  const int *waits = dlsym(mock_driver, "mock_context_waits");
  buffer *b = engine_alloc(e, 12345, &why);
  device_memory memory = b->memory;
  int before = *waits;
  engine_release_exported(e, b);
  assert_int_equal(*waits, before);
  b = engine_alloc(e, 12345, &why);
  assert_ptr_equal(b->memory, memory);
  assert_int_equal(*waits, before + 1);
  engine_release(e, b);
}

// The mock does no work until it is waited for.
static void a_loop_can_be_kept_close_to_the_device(void **state) {
  (void)state;
  buffer *x = counting_buffer(e), *y = counting_buffer(e);
  device_kernel *kernel = build(e, "accumulate", false);
  assert_ok(engine_wait(e, &why));
  engine_keep_queue_short(e, true);
  engine_start_bundle(e);
  for (int turn = 0; turn < 2000; turn++) assert_ok(accumulate(e, kernel, x, y));
  assert_ok(engine_end_bundle(e, &why));
  engine_keep_queue_short(e, false);
  assert_in_range(((const uint32_t *)y->memory)[1], 3 * 1700, 3 * 1950);
  assert_ok(holds_multiples(e, y, 1 + 3 * 2000));
  engine_release(e, x);
  engine_release(e, y);
}

static void wrong_names_and_settings_are_explained(void **state) {
  (void)state;
  static const char *const names[] = {"", "gpu", "cpu:0", "cuda:", "cuda:-1", "opencl:1x", "opencl:99999999999"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    assert_refused(engine_open(names[i], &why), FAILURE_REFUSED, "unknown device");
  assert_refused(engine_open("cuda:99", &why), FAILURE_DEVICE, "is not available: ");
  assert_refused(engine_open("opencl:99", &why), FAILURE_DEVICE, "is not available: ");
  setenv("HONE_MEMORY_LIMIT", "lots", 1);
  assert_refused(engine_open("ref", &why), FAILURE_REFUSED, "HONE_MEMORY_LIMIT is `lots`");
  unsetenv("HONE_MEMORY_LIMIT");
}

static void note_device(void *data, const device_info *info, const char *missing) {
  *(unsigned *)data |= 1U << info->kind;
  assert_true(missing ? *missing : *info->description && info->max_threads > 0 && info->memory_bytes > 0);
}

static void every_kind_is_listed(void **state) {
  (void)state;
  unsigned kinds = 0;
  device_list(note_device, &kinds);
  assert_int_equal(kinds, 63);
}

static bool builds_with(const char *compiler, const char *words) {
  setenv("HONE_CC", compiler, 1);
  failure cause = {0};
  engine *cpu = engine_open("cpu", &cause);
  bool built = cpu && engine_build(cpu, "int one = 1;", false, "", &cause);
  engine_close(cpu);
  return words ? !built && strstr(cause.text, words) : built;
}

static bool tries_compilers(void *data) {
  (void)data;
  signal(SIGCHLD, SIG_IGN);
  setenv("TMPDIR", "/no/such/folder", 1);
  return builds_with("no-such-compiler", "HONE_CC") && builds_with("false", "failed") && builds_with("cc", NULL) &&
         setenv("PATH", scratch, 1) == 0 && builds_with("", "needs a C compiler") && engine_open("ref", &why);
}

static void the_compiler_is_found_or_explained(void **state) {
  (void)state;
  assert_child_passes(start_child(tries_compilers, NULL));
}

static int test_device(const char *name, bool mock) {
  const struct CMUnitTest memory_tests[] = {
      cmocka_unit_test(transfers_of_every_size_arrive),
      cmocka_unit_test(many_small_writes_do_not_overwrite_each_other),
      cmocka_unit_test(a_copy_may_overlap_but_not_overrun),
      cmocka_unit_test(wrapped_memory_goes_back_to_its_owner),
      cmocka_unit_test(a_full_device_is_an_error_and_recovers),
      cmocka_unit_test(any_thread_can_take_over),
  };
  const struct CMUnitTest kernel_tests[] = {
      cmocka_unit_test(launches_run_in_order),
      cmocka_unit_test(code_is_compiled_once),
      cmocka_unit_test(exact_code_does_not_fuse),
      cmocka_unit_test(failures_name_their_cause),
      cmocka_unit_test(an_observer_sees_each_command_in_order),
      cmocka_unit_test(a_recording_runs_only_when_replayed),
      cmocka_unit_test(bundled_launches_keep_their_order_and_arguments),
      cmocka_unit_test(the_child_of_a_fork_never_hangs),
  };
  const struct CMUnitTest mock_tests[] = {
      cmocka_unit_test(a_kernel_gets_more_shared_memory_on_request),
      cmocka_unit_test(the_threads_own_context_is_left_as_it_was),
      cmocka_unit_test(exported_memory_is_reused_only_after_other_streams_have_finished),
      cmocka_unit_test(a_loop_can_be_kept_close_to_the_device),
      cmocka_unit_test(only_so_many_unused_modules_are_kept),
      cmocka_unit_test(the_drivers_own_refusals_are_handled),
      cmocka_unit_test(a_repeated_window_becomes_a_graph),
  };
  device_name = name;
  printf("On %s:\n", name);
  int failed = cmocka_run_group_tests(memory_tests, open_device, close_device);
  if (strcmp(name, "ref") != 0) failed += cmocka_run_group_tests(kernel_tests, open_device, close_device);
  if (mock) failed += cmocka_run_group_tests(mock_tests, open_device, close_device);
  return failed;
}

int main(int count, char **words) {
  if (count > 1) {
    mock_driver = dlopen(words[1], RTLD_NOW);
    if (!mock_driver) return 1;
    if (nvrtc_version(0, &why)) return test_device("cuda", true) != 0;
    printf("skipped: %s\n", why.text);
    return 77;
  }
  const struct CMUnitTest tests[] = {
      SCRATCH_TEST(the_compiler_is_found_or_explained),
      cmocka_unit_test(wrong_names_and_settings_are_explained),
      cmocka_unit_test(every_kind_is_listed),
  };
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  for (const char *const *name = test_devices(); *name; name++) failed += test_device(*name, false);
  return failed != 0;
}
