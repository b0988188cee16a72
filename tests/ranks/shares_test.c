// How a rank's share of its host follows from its neighbours there.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "device/system.h"
#include "ranks/ranks.h"

// After the others, since it makes a macro of `fail`.
#include <cmocka.h>

static int workers_among(int host_count, int core_sharers) {
  hone_ranks network = {.host_count = host_count, .core_sharers = core_sharers};
  failure why = {0};
  device *cpu = device_open("cpu", ranks_share(&(ranks){.network = &network}), &why);
  assert_non_null(cpu);
  int workers = cpu->info.workers;
  cpu->calls->close(cpu);
  return workers;
}

static void test_ranks_share_the_cores(void **state) {
  (void)state;
  unsetenv("HONE_THREADS");
  int cores = system_cores();
  assert_int_equal(workers_among(1, 1), cores);
  assert_int_equal(workers_among(2, 2), cores > 1 ? cores / 2 : 1);
  assert_int_equal(workers_among(4 * cores, 4 * cores), 1);
  setenv("HONE_THREADS", "3", 1);
  assert_int_equal(workers_among(4 * cores, 4 * cores), 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_ranks_share_the_cores)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
