// One context used from several threads, and from the child of a fork.
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/api.h"

enum { THREADS = 4, TURNS = 300, SIZE = 64 };

typedef struct worker {
  pthread_t thread;
  int number;
  hone_value common; // a handle that all threads share from
  int faults;
} worker;

static int run_workers(void *(*work)(void *), hone_value common) {
  worker workers[THREADS];
  int faults = 0;
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (worker){.number = i, .common = common};
    assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(workers[i].thread, NULL);
    faults += workers[i].faults;
  }
  return faults;
}

// Odd threads also make mistakes, which the even ones must never hear of.
static void *compute(void *data) {
  worker *w = data;
  for (int turn = 0; turn < TURNS; turn++) {
    float scale = (float)(w->number * TURNS + turn), found[SIZE] = {0};
    hone_value y = hone_scal(hone_f32(ctx, scale), hone_share(w->common));
    if (w->number % 2) hone_drop(hone_get(hone_share(y), SIZE));
    w->faults += hone_read(y, found, sizeof found) != HONE_OK || found[3] != 3 * scale;
    w->faults += (hone_error(ctx) != NULL) != w->number % 2;
  }
  return NULL;
}

TEST(threads_share_values_but_not_errors) {
  hone_value common = ramp(SIZE, 0);
  assert_int_equal(run_workers(compute, common), 0);
  assert_floats(hone_get(common, 5), 5);
}

static void *consume(void *data) {
  worker *w = data;
  w->faults = hone_read(w->common, &(float){0}, sizeof(float)) != HONE_OK;
  return NULL;
}

TEST(only_one_thread_consumes_a_handle) { assert_int_equal(run_workers(consume, hone_f32(ctx, 1)), THREADS - 1); }

static void *open_and_close(void *data) {
  worker *w = data;
  for (int turn = 0; turn < 20; turn++) {
    hone_ctx *own = hone_open(turn % 2 ? "ref" : "cpu");
    float found = 0;
    w->faults += hone_read(hone_apply("x => x + 1", hone_f32(own, 1)), &found, sizeof found) != HONE_OK || found != 2;
    hone_close(own);
  }
  return NULL;
}

TEST(threads_open_contexts_of_their_own) {
  // This one keeps libmvec loaded, since ThreadSanitizer cannot see the lock under which the loader frees it.
  hone_ctx *anchor = hone_open("cpu");
  assert_int_equal(run_workers(open_and_close, (hone_value){0}), 0);
  hone_close(anchor);
}

static pthread_barrier_t meeting;

// Holds the context from the first meeting to the second.
static void stay_inside(void *data, const char *line) {
  (void)data, (void)line;
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
}

static void *print_something(void *unused) {
  hone_drop(hone_apply("n => { print(n); return n; }", hone_i64(ctx, 1)));
  return unused;
}

static bool child_behaves(hone_value inherited) {
  alarm(60);
  float found[SIZE];
  if (hone_read(hone_share(inherited), found, sizeof found) == HONE_OK || !strstr(hone_error(ctx), "fork"))
    return false;
  hone_close(ctx);
  if (!device_is_host() && !strstr(hone_error(hone_open(device_name)), "fork")) return false;
  hone_ctx *own = hone_open("ref");
  return hone_read(hone_apply("n => sum(iota(n))", hone_i64(own, 4)), found, sizeof(int64_t)) == HONE_OK;
}

TEST(a_child_gets_an_error_or_a_context_of_its_own) {
  hone_value x = ramp(SIZE, 0);
  pthread_t holder;
  pthread_barrier_init(&meeting, NULL, 2);
  assert_ok(hone_on_print(ctx, stay_inside, NULL));
  assert_int_equal(pthread_create(&holder, NULL, print_something, NULL), 0);
  pthread_barrier_wait(&meeting);
  pid_t child = fork();
  if (child == 0) _exit(!child_behaves(x));
  int status = -1;
  waitpid(child, &status, 0);
  pthread_barrier_wait(&meeting);
  pthread_join(holder, NULL);
  pthread_barrier_destroy(&meeting);
  assert_int_equal(status, 0);
  assert_floats(hone_get(x, 5), 5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(threads_share_values_but_not_errors),
      DEVICE_TEST(only_one_thread_consumes_a_handle),
      DEVICE_TEST(threads_open_contexts_of_their_own),
      DEVICE_TEST(a_child_gets_an_error_or_a_context_of_its_own),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
