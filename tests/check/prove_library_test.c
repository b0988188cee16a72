// Puts the kernels of std/internal through the checker, as the optimiser uses them for each kind of device.
// tests/check/library.txt names the properties that it cannot prove of them; those must only not be refuted. It also
// names the uses that are proved equal to their plain versions.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/inquiry.h"
#include "exec/program.h"
#include "ir/rewrite.h"

#include <cmocka.h>

enum { SECONDS = 120, SECONDS_IF_EXCUSED = 2, LINE_TEXT = 256, SAFETY = (1 << PROPERTY_OPERATOR) - 1 };

static const char uses[] = "tests/check/library.hone", excuses[] = "tests/check/library.txt";

static const struct {
  const char *name;
  emit_language language;
  bool exact;
  int most_threads; // if not 0, the device serves only for proofs of equality
} devices[] = {{"cpu", EMIT_C, false, 0},
               {"gpu", EMIT_OPENCL, false, 0},
               {"subgroups", EMIT_CUDA, false, 0},
               {"exact", EMIT_OPENCL, true, 0},
               {"small", EMIT_OPENCL, false, 32}};

static unsigned listed(job *j, const char *device, const char *entry) {
  const char *key = job_format(j, "%s %s:", device, entry);
  unsigned found = 0;
  FILE *list = fopen(excuses, "r");
  assert_non_null(list);
  for (char line[LINE_TEXT]; fgets(line, sizeof line, list);) {
    if (getenv("HONE_SLOW") && strstr(line, "(slow)")) continue;
    for (property which = 0; which < PROPERTY_COUNT && strncmp(line, key, strlen(key)) == 0; which++)
      found |= (unsigned)(strstr(line + strlen(key), property_names[which]) != NULL) << which;
  }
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
  int surprises, proved, excused, equal, mutants;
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

// A GPU leaves a scalar result in an array of its own.
static const ir_function *with_scalar_result(job *j, const ir_function *scheduled, const ir_function *plain) {
  if (scheduled->body->yields.items[0]->rank == plain->body->yields.items[0]->rank) return scheduled;
  ir_builder *b = ir_begin(j);
  b->function->subgroup = scheduled->subgroup;
  ir_rewriter *r = subject_copier(b, scheduled);
  ir_copy_params(r);
  ir_visit_nodes(r, scheduled->body);
  return ir_finish(b, IR_VALUES(ir_index(b, ir_get(r, scheduled->body->yields.items[0]), IR_VALUES(ir_int(b, 0)))));
}

typedef struct equality {
  inquiry inquiry;
  bool by_summaries, holds;
} equality;

static void prove_equal(job *j, void *data) {
  equality *e = data;
  term_pool *p = equality_pool(j, &e->inquiry);
  term **inputs = walk_inputs(p, e->inquiry.subject->own.ir);
  e->holds = e->by_summaries ? summaries_agree(p, &e->inquiry, inputs) : running_sums_agree(p, &e->inquiry, inputs);
}

// It takes safety for granted.
static bool is_equal(job *j, use *u, const subject *pair) {
  equality e = {{pair, u->solver, j->memory, .deadline = clock_now() + SECONDS * 1000000000LL},
                .by_summaries = devices[u->device].most_threads};
  for (property which = 0; which < PROPERTY_OPERATOR; which++) decide(&e.inquiry, which, HONE_PROVED);
  job_watched(j, u->solver, prove_equal, &e);
  return e.holds;
}

// A reduction needs each of its fences and additions. To the checker a PRINT is nothing.
static void mutate(job *j, use *u, const subject *pair, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    const ir_op op = node->op;
    node->op = op == IR_FENCE ? IR_PRINT : op == IR_ADD ? IR_SUB : op;
    if (node->op != op && is_equal(j, u, pair)) fail_msg("node %d may be a `%s`", node->id, ir_ops[node->op].name);
    u->mutants += node->op != op;
    node->op = op;
    if (node->regions[0]) mutate(j, u, pair, node->regions[0]);
  }
}

static void compare(job *j, use *u, const subject *written, subject pair) {
  const char *name = job_format(j, "%s %s", devices[u->device].name, lang_callee_name(u->callee));
  pair.spec = written->own;
  pair.own.ir = with_scalar_result(j, pair.own.ir, pair.spec.ir);
  if (!is_equal(j, u, &pair)) fail_msg("%s is not proved equal", name);
  if (strcmp(name, "cpu flat_reduce") == 0) mutate(j, u, &pair, pair.own.ir->body);
}

// Several kinds of device may get the same program.
static bool is_new(job *j, use *u, const ir_function *scheduled, unsigned named) {
  text printed = {.job = j};
  ir_print(&printed, scheduled);
  const char *claim = job_format(u->job, "%u %s", named, text_string(&printed));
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
  unsigned named = listed(j, devices[u->device].name, lang_callee_name(u->callee)), left_out = named & SAFETY;
  bool claims_equality = named >> PROPERTY_EQUAL & 1;
  if (devices[u->device].most_threads && !claims_equality) return;
  if (devices[u->device].most_threads) target.max_threads = devices[u->device].most_threads;
  assert_false(claims_equality && left_out);
  subject written = subject_build(j, uses, u->callee, 0);
  subject scheduled = {.own = {program_optimise(j, written.own.ir, &target, NULL), .unchecked = true}};
  note_kernels(u, scheduled.own.ir->body);
  u->equal += claims_equality;
  u->proved += __builtin_popcount(SAFETY & ~left_out);
  u->excused += __builtin_popcount(left_out);
  if (!is_new(j, u, scheduled.own.ir, named)) return;
  examine(j, u, &scheduled, SAFETY & ~left_out, false);
  if (left_out && getenv("HONE_SLOW")) examine(j, u, &scheduled, left_out, true);
  if (claims_equality) compare(j, u, &written, scheduled);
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
  printf("%d kernels; %d properties proved, %d excused; %d uses equal\n", u.kernels.count, u.proved, u.excused,
         u.equal);
  assert_true(u.equal >= 10 && u.mutants >= 8);
  assert_true(u.proved > 4 * u.excused);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(schedules_are_safe_or_listed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
