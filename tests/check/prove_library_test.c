// Puts the kernels of std/internal through the checker, as the optimiser uses them for each kind of device.
// tests/check/library.txt names the properties that it cannot prove of them; those must only not be refuted.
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

enum { SECONDS = 120, SECONDS_IF_EXCUSED = 2, LINE_TEXT = 256, SAFETY = (1 << PROPERTY_OPERATOR) - 1 };

static const char uses[] = "tests/check/library.hone", excuses[] = "tests/check/library.txt";

static const struct {
  const char *name;
  emit_language language;
  bool exact;
} devices[] = {
    {"cpu", EMIT_C, false}, {"gpu", EMIT_OPENCL, false}, {"subgroups", EMIT_CUDA, false}, {"exact", EMIT_OPENCL, true}};

static unsigned excused(job *j, const char *device, const char *entry) {
  const char *key = job_format(j, "%s %s:", device, entry);
  unsigned found = 0;
  FILE *list = fopen(excuses, "r");
  assert_non_null(list);
  for (char line[LINE_TEXT]; fgets(line, sizeof line, list);)
    for (property which = 0; which < PROPERTY_OPERATOR && strncmp(line, key, strlen(key)) == 0; which++)
      found |= (unsigned)(strstr(line + strlen(key), property_names[which]) != NULL) << which;
  fclose(list);
  return found;
}

typedef struct use {
  job *job; // that outlasts all uses
  solver *solver;
  const lang_callee *callee;
  size_t device;
  LIST(const char *) kernels; // the names of those that were seen
  LIST(const char *) claims;  // that have been examined
  int surprises, proved, excused;
} use;

static void note_kernels(use *u, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool is_first = node->op == IR_LAUNCH && node->attr.text;
    for (int i = 0; i < u->kernels.count && is_first; i++) is_first = strcmp(u->kernels.items[i], node->attr.text) != 0;
    if (is_first) PUSH(u->job, u->kernels, job_format(u->job, "%s", node->attr.text));
    for (int i = 0; i < 2 && node->regions[i]; i++) note_kernels(u, node->regions[i]);
  }
}

static void examine(job *j, use *u, const subject *scheduled, unsigned wanted, bool is_excused) {
  inquiry q = {scheduled, u->solver, j->memory,
               clock_now() + (is_excused ? SECONDS_IF_EXCUSED : SECONDS) * 1000000000LL, .wanted = wanted};
  inquire_watched(j, &q);
  for (property which = 0; which < PROPERTY_OPERATOR; which++) {
    const finding *f = &q.findings[which];
    bool is_surprise = f->verdict == HONE_REFUTED || (wanted >> which & 1 && !is_excused && f->verdict != HONE_PROVED);
    if (is_surprise)
      printf("%s %s: %s is %s: %s\n", devices[u->device].name, lang_callee_name(u->callee), property_names[which],
             hone_verdict_name(f->verdict), f->text ? f->text : "");
    u->surprises += is_surprise;
  }
}

// Several kinds of device may get the same program.
static bool is_new(job *j, use *u, const ir_function *scheduled, unsigned left_out) {
  text printed = {.job = j};
  ir_print(&printed, scheduled);
  const char *claim = job_format(u->job, "%u %s", left_out, text_string(&printed));
  for (int i = 0; i < u->claims.count; i++)
    if (strcmp(u->claims.items[i], claim) == 0) return false;
  PUSH(u->job, u->claims, claim);
  return true;
}

static void check_use(job *j, void *data) {
  use *u = data;
  device_info device = program_typical_device(devices[u->device].language);
  device.workers = device.kind == DEVICE_CPU ? 2 : 1;
  opt_target target = program_target(&device, devices[u->device].exact);
  subject written = subject_build(j, uses, u->callee, 0);
  subject scheduled = {.own = {program_optimise(j, written.own.ir, &target, NULL), .unchecked = true}};
  note_kernels(u, scheduled.own.ir->body);
  unsigned left_out = excused(j, devices[u->device].name, lang_callee_name(u->callee));
  u->proved += __builtin_popcount(SAFETY & ~left_out);
  u->excused += __builtin_popcount(left_out);
  if (!is_new(j, u, scheduled.own.ir, left_out)) return;
  examine(j, u, &scheduled, SAFETY & ~left_out, false);
  if (left_out && getenv("HONE_SLOW")) examine(j, u, &scheduled, left_out, true);
}

static void check_uses(job *j, void *data) {
  use *u = data;
  const lang_module *module = lang_load_file(j, uses, NULL);
  u->job = j;
  bool must_bring_a_kernel = false;
  for (int i = 0; i < lang_function_count(module); i++) {
    int known = u->kernels.count;
    u->callee = lang_function(j, module, i);
    for (u->device = 0; u->device < COUNT_OF(devices); u->device++) {
      arena memory = {0};
      bool checked = job_run(&memory, j->why, check_use, u);
      arena_free(&memory);
      if (!checked) job_stop(j);
    }
    must_bring_a_kernel |= strcmp(lang_callee_name(u->callee), "product") == 0;
    if (must_bring_a_kernel && u->kernels.count == known)
      job_fail(j, FAILURE_INTERNAL, (position){0}, "`%s` gets no schedule of its own", lang_callee_name(u->callee));
  }
  assert_true(must_bring_a_kernel);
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
  printf("%d kernels; %d properties proved, %d excused\n", u.kernels.count, u.proved, u.excused);
  assert_true(u.proved > 4 * u.excused);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(schedules_are_safe_or_listed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
