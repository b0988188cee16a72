// What makes a CPU plan fit for an audio thread: no allocation, lock or system call, and settings that never tear.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/allocations.h"
#include "support/api.h"
#include "support/voice.h"

enum { RUNS = 100000, BLOCK = 64, NO_FILTER = 77 };

static atomic_long locks;

int __real_pthread_mutex_lock(pthread_mutex_t *lock);
int __real_pthread_mutex_trylock(pthread_mutex_t *lock);

int __wrap_pthread_mutex_lock(pthread_mutex_t *lock) {
  locks++;
  return __real_pthread_mutex_lock(lock);
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t *lock) {
  locks++;
  return __real_pthread_mutex_trylock(lock);
}

static int run_often(hone_plan *plan, int runs) {
  float samples[BLOCK];
  int status = HONE_OK;
  for (uint32_t run = 0; run < (uint32_t)runs; run++) {
    status |= hone_plan_run(plan, NULL, (void *[]){samples});
    status |= hone_plan_set(plan, 0, &(uint32_t){run * 1000}, sizeof(uint32_t));
  }
  return status;
}

TEST(runs_neither_allocate_nor_lock) {
  hone_plan *plan = prepare_voice(ctx, BLOCK);
  assert_true(allocator_calls > 0 && locks > 0); // so the counting works
  hone_stats before = hone_get_stats(ctx);
  allocator_calls = locks = 0;
  int status = run_often(plan, RUNS);
  long counted = allocator_calls + locks;
  assert_ok(status);
  assert_int_equal(counted, 0);
  assert_int_equal(hone_get_stats(ctx).compiles, before.compiles);
  hone_plan_free(plan);
}

// From here on, any system call but the one that ends the process kills it.
static bool forbid_system_calls(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
  };
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0;
}

TEST(runs_make_no_system_call) {
  hone_plan *plan = prepare_voice(ctx, BLOCK);
  pid_t child = fork();
  if (child == 0) syscall(SYS_exit_group, forbid_system_calls() ? run_often(plan, RUNS / 10) : NO_FILTER);
  int status = -1;
  waitpid(child, &status, 0);
  hone_plan_free(plan);
  if (WIFEXITED(status) && WEXITSTATUS(status) == NO_FILTER) {
    print_message("skipped: this system has no seccomp filters\n");
    skip();
  }
  assert_int_equal(status, 0);
}

enum { WIDTH = 256, SETS = 20000 };

static void *keep_setting(void *plan) {
  for (int32_t turn = 1; turn <= SETS; turn++) {
    int32_t setting[WIDTH];
    for (int i = 0; i < WIDTH; i++) setting[i] = turn;
    hone_plan_set(plan, 0, setting, sizeof setting);
    hone_drop(hone_i32(ctx, turn)); // the context is in use meanwhile
  }
  return NULL;
}

TEST(settings_from_another_thread_arrive_whole_and_in_order) {
  hone_value zeros = hone_from(ctx, HONE_I32, 1, (int64_t[]){WIDTH}, (int32_t[WIDTH]){0});
  hone_plan *plan = hone_prepare(ctx, "(s, x) => (s, minimum(x), maximum(x))", hone_tuple(ctx, 0, NULL), 1, &zeros);
  assert_ok(plan ? HONE_OK : HONE_ERROR_REFUSED);
  pthread_t setter;
  assert_int_equal(pthread_create(&setter, NULL, keep_setting, plan), 0);
  int faults = 0;
  for (int32_t least = 0, most = 0, last = 0; last < SETS && !faults; last = most)
    faults += hone_plan_run(plan, NULL, (void *[]){&least, &most}) != HONE_OK || least != most || most < last;
  pthread_join(setter, NULL);
  assert_int_equal(faults, 0);
  hone_plan_free(plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(runs_neither_allocate_nor_lock),
      DEVICE_TEST(runs_make_no_system_call),
      DEVICE_TEST(settings_from_another_thread_arrive_whole_and_in_order),
  };
  ctx = hone_open("cpu");
#if defined(__SANITIZE_THREAD__)
  cmocka_set_skip_filter("runs_make_no_system_call"); // the sanitizer makes its own
#endif
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  hone_close(ctx);
  return failed;
}
