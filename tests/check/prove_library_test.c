// Puts the kernels of std/internal through the checker, as the optimiser uses them for each kind of device.
// tests/check/library.txt lists what it cannot prove of them; those must only not be refuted.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/inquiry.h"
#include "exec/program.h"

#include <cmocka.h>

enum { SECONDS = 120, SECONDS_IF_LISTED = 4, LINE_TEXT = 256 };

static const char uses[] = "tests/check/library.hone", undecided[] = "tests/check/library.txt";

static const struct {
  const char *name;
  opt_target target;
} devices[] = {
    {"cpu", {.workers = 2}},
    {"gpu", {.gpu = true, .workers = 1, .max_threads = 1024, .max_shared_bytes = 49152}},
    {"subgroups", {.gpu = true, .subgroups = true, .workers = 1, .max_threads = 1024, .max_shared_bytes = 49152}},
    {"exact", {.gpu = true, .exact = true, .workers = 1, .max_threads = 1024, .max_shared_bytes = 49152}},
};

static bool is_excused(job *j, const char *device, const char *entry) {
  const char *key = job_format(j, "%s %s:", device, entry);
  bool found = false;
  FILE *list = fopen(undecided, "r");
  assert_non_null(list);
  for (char line[LINE_TEXT]; fgets(line, sizeof line, list);) found |= strncmp(line, key, strlen(key)) == 0;
  fclose(list);
  return found;
}

typedef struct use {
  solver *solver;
  const lang_callee *callee;
  size_t device;
  int surprises, checked;
} use;

static void check_use(job *j, void *data) {
  use *u = data;
  const char *device = devices[u->device].name, *entry = lang_callee_name(u->callee);
  bool is_listed = is_excused(j, device, entry);
  if (is_listed && !getenv("HONE_SLOW")) return;
  subject written = subject_build(j, uses, u->callee, 0);
  subject scheduled = {
      .own = {program_optimise(j, written.own.ir, &devices[u->device].target, NULL), .unchecked = true}};
  inquiry q = {&scheduled, u->solver, j->memory, clock_now() + (is_listed ? SECONDS_IF_LISTED : SECONDS) * 1000000000LL,
               .wanted = (1U << PROPERTY_OPERATOR) - 1};
  inquire_watched(j, &q);
  u->checked++;
  for (property which = 0; which < PROPERTY_OPERATOR; which++) {
    const finding *f = &q.findings[which];
    if (f->verdict == HONE_PROVED) continue;
    bool is_expected = f->verdict != HONE_REFUTED && is_listed;
    printf("%s%s %s: %s %s: %s\n", is_expected ? "" : "NOT LISTED: ", device, entry, property_names[which],
           hone_verdict_name(f->verdict), f->text ? f->text : "");
    u->surprises += !is_expected;
  }
}

static void check_uses(job *j, void *data) {
  use *u = data;
  const lang_module *module = lang_load_file(j, uses, NULL);
  for (u->device = 0; u->device < COUNT_OF(devices); u->device++)
    for (int i = 0; i < lang_function_count(module); i++) {
      arena memory = {0};
      u->callee = lang_function(j, module, i);
      bool checked = job_run(&memory, j->why, check_use, u);
      arena_free(&memory);
      if (!checked) job_stop(j);
    }
}

static void schedules_are_safe_or_listed(void **state) {
  (void)state;
  use u = {.solver = solver_open()};
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, check_uses, &u);
  arena_free(&memory);
  solver_close(u.solver);
  assert_string_equal(why.text, "");
  assert_int_equal(u.surprises, 0);
  assert_true(u.checked > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(schedules_are_safe_or_listed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
