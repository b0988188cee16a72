// The cpu device's thread pool, and how its size is found.
#include "device/scratch.h"

#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "device/system.h"
#include "device/workers.h"

// Like compiled kernels, these run on a stack that a sanitizer does not know.
#define KERNEL __attribute__((no_sanitize("address", "thread"))) static void

enum { THREADS = 4 };

KERNEL count_blocks(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid) {
  (void)grid;
  for (int64_t block = first; block < last; block++) ((int *)args[0])[block]++;
}

static bool runs_each_block_once(void *data) {
  static int counts[3000];
  uint64_t args[] = {(uintptr_t)counts};
  bool right = true;
  for (int64_t size = 1; size < 500; size++) {
    int64_t grid[] = {size, 1 + size % 3, 1 + size % 2};
    memset(counts, 0, sizeof counts);
    workers_run(data, count_blocks, args, grid);
    for (int64_t i = 0; i < 3000; i++) right &= counts[i] == (i < grid[0] * grid[1] * grid[2]);
    if (size % 100 == 0) usleep(2000); // the threads fall asleep
  }
  return right;
}

static void each_block_runs_once_also_after_a_fork(void **state) {
  (void)state;
  for (int count = 1; count < 8; count += 2) {
    workers *w = workers_new(count, &(failure){0});
    assert_true(runs_each_block_once(w));
#ifndef __SANITIZE_THREAD__ // it allows no new threads in the child
    assert_child_passes(start_child(runs_each_block_once, w));
#endif
    workers_free(w);
  }
}

typedef struct meeting {
  atomic_int arrived;
  struct {
    int cores, rounding;
    bool hears_interrupts;
  } members[THREADS];
} meeting;

// No block ends before all have started, so each has a thread of its own.
KERNEL meet(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid) {
  (void)last;
  meeting *m = (meeting *)args[0];
  sigset_t blocked;
  cpu_set_t allowed;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  sched_getaffinity(0, sizeof allowed, &allowed);
  m->members[first].cores = CPU_COUNT(&allowed);
  m->members[first].rounding = fegetround();
  m->members[first].hears_interrupts = !sigismember(&blocked, SIGINT);
  for (m->arrived++; m->arrived < grid[0];) sched_yield();
}

static void threads_take_the_callers_affinity_and_modes_but_no_signals(void **state) {
  (void)state;
  cpu_set_t all;
  cpu_set_t one;
  sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  assert_int_equal(system_cores(), 1);
  workers *w = workers_new(THREADS, &(failure){0});
  sched_setaffinity(0, sizeof all, &all);
  static const int modes[] = {FE_UPWARD, FE_TONEAREST};
  for (int turn = 0; turn < 2; turn++) {
    meeting m = {0};
    fesetround(modes[turn]);
    workers_run(w, meet, (uint64_t[]){(uintptr_t)&m}, (int64_t[]){THREADS, 1, 1});
    int hearing = 0;
    for (int i = 0; i < THREADS; i++) {
      hearing += m.members[i].hears_interrupts;
      assert_int_equal(m.members[i].cores, m.members[i].hears_interrupts ? CPU_COUNT(&all) : 1);
      assert_int_equal(m.members[i].rounding, modes[turn]);
    }
    assert_int_equal(hearing, 1);
    usleep(5000);
  }
  workers_free(w);
}

#ifdef __x86_64__
KERNEL use_much_stack(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid) {
  volatile char room[WORKER_STACK / 2];
  for (size_t at = 0; at < sizeof room; at += 1 << 16) room[at] = 1;
  if (room[0]) count_blocks(args, first, last, grid);
}

static void *launch_deep_kernels(void *data) {
  workers *w = workers_new(2, &(failure){0});
  for (int64_t blocks = 1; blocks <= 2; blocks++)
    workers_run(w, use_much_stack, (uint64_t[]){(uintptr_t)data}, (int64_t[]){blocks, 1, 1});
  workers_free(w);
  return NULL;
}

static void a_caller_needs_little_stack(void **state) {
  (void)state;
  int counts[2] = {0};
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  assert_int_equal(pthread_create(&thread, &attributes, launch_deep_kernels, counts), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  assert_true(counts[0] == 2 && counts[1] == 1);
}
#endif

// With NULL for `text`, a folder.
static const char *put(const char *name, const char *text) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", scratch, name);
  FILE *file = text ? fopen(path, "w") : NULL;
  assert_true(file ? fputs(text, file) >= 0 && fclose(file) == 0 : mkdir(path, 0700) == 0);
  return path;
}

static void the_tightest_control_group_counts(void **state) {
  (void)state;
  put("a", NULL);
  put("a/b", NULL);
  put("a/b/cpu.max", "max 100000\n");
  put("a/b/memory.max", "max\n");
  assert_int_equal(cgroup_cores(scratch, put("membership", "0::/a/b\n")), 0);
  put("a/cpu.max", "250000 100000\n");
  put("cpu.max", "800000 100000\n");
  put("memory.max", "5000000000\n");
  assert_int_equal(cgroup_cores(scratch, put("membership", "0::/a/b\n")), 3);
  assert_int_equal(cgroup_memory(scratch, put("membership", "0::/a/b\n")), 5000000000);
  put("cpu", NULL);
  put("cpu/cpu.cfs_period_us", "100000\n");
  put("cpu/cpu.cfs_quota_us", "50000\n");
  assert_int_equal(cgroup_cores(scratch, put("membership", "3:cpuset:/\n")), 0);
  assert_int_equal(cgroup_cores(scratch, put("membership", "junk\n2:cpuacct,cpu:/not/mounted\n")), 1);
}

int main(void) {
  alarm(300);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_block_runs_once_also_after_a_fork),
      cmocka_unit_test(threads_take_the_callers_affinity_and_modes_but_no_signals),
#ifdef __x86_64__
      cmocka_unit_test(a_caller_needs_little_stack),
#endif
      SCRATCH_TEST(the_tightest_control_group_counts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
