// Temporary folders and child processes for the tests of the devices and the cache.
#ifndef HONE_TESTS_DEVICE_SCRATCH_H
#define HONE_TESTS_DEVICE_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <ftw.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[64];

// Makes `scratch`, and puts the kernel cache there.
static inline int make_scratch(void **state) {
  (void)state;
  snprintf(scratch, sizeof scratch, "/tmp/hone test-XXXXXX");
  return mkdtemp(scratch) ? setenv("HONE_CACHE", scratch, 1) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static inline int remove_scratch(void **state) {
  (void)state;
  return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, make_scratch, remove_scratch)

// The child ends with the result of `check`, or by an alarm if it hangs.
static inline pid_t start_child(bool (*check)(void *), void *data) {
  pid_t child = fork();
  if (child != 0) return child;
  alarm(60);
  _exit(check(data) ? 0 : 1);
}

static inline void assert_child_passes(pid_t child) {
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

#define assert_mentions(text, words)                                                                                   \
  if (!strstr(text, words)) assert_string_equal(text, words)

#endif
