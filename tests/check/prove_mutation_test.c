// Mutates the correct kernels of tests/check/kernels, and requires that the checker passes no mutant which a run shows
// to be wrong. The runs use sizes and values of their own, not the checker's.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/inquiry.h"

#include <cmocka.h>

#include "base/hash.h"

enum { RUNS = 14, QUICK_SHARE = 29, MOST_POLLS = 300 };

static const char *const files[] = {"reductions", "scans", "permutations", "stencils", "histograms", "sorts"};

static const struct {
  const char *from, *to;
} mutations[] = {
    {"barrier();", ""},
    {"superstep {", "if true {"},
    {"if ", "if true || "},
    {" < ", " <= "},
    {" > ", " >= "},
    {" >= ", " > "},
    {" == ", " != "},
    {" && ", " || "},
    {" + ", " - "},
    {" - ", " + "},
    {" * ", " + "},
    {" += ", " = "},
    {"] ", " + 1] "},
    {"];", " - 1];"},
    {"thread.x", "(thread.x / 2)"},
    {"global.x", "thread.x"},
    {"cdiv(n, ", "cdiv(n - 1, "},
};

typedef struct tally {
  int sites, mutants, wrong, refuted, passed;
} tally;

typedef struct mutant {
  tally *tally;
  const char *path, *source, *entry, *change;
  uint64_t original; // a hash of the entry's IR before the change; 0 asks for it
  unsigned broken;   // the properties that runs show to fail
  bool is_refuted;
} mutant;

static bool runs_too_long(void *data) { return ++*(int *)data > MOST_POLLS; }

static bool same_results(ir_values yields, const interp_datum *a, const interp_datum *b) {
  for (int i = 0; i < yields.count; i++) {
    const ir_value *like = yields.items[i];
    int64_t count = 1;
    for (int axis = 0; axis < like->rank; axis++) count *= a[i].sizes[axis];
    if (memcmp(a[i].sizes, b[i].sizes, sizeof a->sizes) != 0) return false;
    for (int64_t k = 0; k < count; k++) {
      double x = ir_word_float(like->type, like->rank ? ir_word_load(like->type, a[i].elements, k) : a[i].word);
      double y = ir_word_float(like->type, like->rank ? ir_word_load(like->type, b[i].elements, k) : b[i].word);
      if (fabs(x - y) > 1e-3) return false;
    }
  }
  return true;
}

static unsigned broken_by(const checked_function *function, const interp_fault *fault) {
  static const property of_kernels[] = {[INTERP_RACE] = PROPERTY_RACE,
                                        [INTERP_DIVERGENCE] = PROPERTY_BARRIER,
                                        [INTERP_UNINITIALISED] = PROPERTY_INIT,
                                        [INTERP_LARGE_BLOCK] = PROPERTY_LIMITS};
  if (fault->kind == INTERP_NO_FAULT) return 0;
  property which =
      fault->kind == INTERP_FAILED_CHECK ? property_of_check(function, fault->events[0].node) : of_kernels[fault->kind];
  return which == PROPERTY_NONE ? 0 : 1U << which;
}

static unsigned run_once(job *j, const subject *s, unsigned seed) {
  static const int64_t sizes[] = {1, 7, 14, 21, 64, 37, 70, 128, 150, 300};
  inquiry q = {.subject = s};
  ir_values params = params_of(&q), yields = s->own.ir->body->yields;
  int64_t *at = NEW_ARRAY(j, int64_t, params.count);
  for (int i = 0; i < params.count; i++)
    at[i] = sizes[(seed + (unsigned)i * (seed / 2)) % (params.count > 2 ? 6 : COUNT_OF(sizes))];
  const interp_datum *inputs =
      replay_inputs(j, &q, plan_sizes(j, &q), at, seed % 3 ? FILL_SMALL : FILL_COUNTING, 1000 + seed);
  interp_datum *results = NEW_ARRAY(j, interp_datum, 2 * yields.count);
  interp_fault fault;
  int polls = 0;
  interp_options options = {.data = &polls, .max_array_bytes = 1 << 24, .stop = runs_too_long, .fault = &fault};
  bool has_spec = s->spec.ir && interp_run(s->spec.ir, inputs, results + yields.count, &options, &(failure){0});
  bool ended = interp_run(s->own.ir, inputs, results, &options, &(failure){0});
  unsigned broken = broken_by(&s->own, &fault);
  if (has_spec && (ended ? !same_results(yields, results, results + yields.count) : broken))
    broken |= 1U << PROPERTY_EQUAL;
  for (int i = 0; i < 2 * yields.count; i++) mem_free(results[i].elements);
  return broken & ~(1U << PROPERTY_SIZE);
}

static void run_mutant(job *j, void *data) {
  mutant *m = data;
  const lang_module *module = lang_load_text(j, m->path, m->source, NULL);
  subject s = subject_build(j, m->path, lang_find_function(j, module, m->entry), 0);
  text printed = {.job = j};
  ir_print(&printed, s.own.ir);
  uint64_t hash = hash_bytes(0, printed.data, printed.length);
  if (hash == m->original) return;
  if (m->original)
    m->tally->mutants++;
  else
    m->original = hash;
  for (unsigned seed = 0; seed < RUNS; seed++) m->broken |= run_once(j, &s, seed);
}

static void judge_finding(void *data, const hone_finding *found) {
  mutant *m = data;
  m->is_refuted |= found->verdict == HONE_REFUTED;
  for (property which = 0; which < PROPERTY_COUNT; which++) {
    if (strcmp(found->property, property_names[which]) != 0 || !(m->broken >> which & 1)) continue;
    if (found->verdict != HONE_PROVED && found->verdict != HONE_BOUNDED) continue;
    printf("%s, %s: %s\n", m->path, m->change, found->json);
    m->tally->passed++;
  }
}

static void try_mutant(mutant *m) {
  arena memory = {0};
  bool compiles = job_run(&memory, &(failure){0}, run_mutant, m);
  arena_free(&memory);
  if (!compiles || !m->broken) return;
  hone_check_request request = {m->path, m->source, m->entry, .seconds = 10, .found = judge_finding, .data = m};
  assert_int_equal(hone_check(&request, NULL, 0), HONE_OK);
  m->tally->wrong++;
  m->tally->refuted += m->is_refuted;
}

typedef LIST(mutant) mutants;

// The functions whose `// check:` lines call them right.
static mutants correct_entries(job *j, mutant file) {
  mutants all = {0};
  for (const char *at = file.source; (at = strstr(at, "// check: ")); at++) {
    char entry[64], verdict[16];
    assert_int_equal(sscanf(at, "// check: %63s %*s %15s", entry, verdict), 2);
    if (strcmp(verdict, "refuted") == 0) continue;
    mutant m = file;
    m.entry = job_format(j, "%s", entry);
    run_mutant(j, &m);
    assert_int_equal(m.broken, 0);
    PUSH(j, all, m);
  }
  return all;
}

static void mutate_file(job *j, mutant file) {
  mutants entries = correct_entries(j, file);
  int line = 1;
  for (const char *at = file.source; *at; line += *at++ == '\n') {
    if (strncmp(at, "//", 2) == 0) at = strchr(at, '\n');
    for (size_t k = 0; k < COUNT_OF(mutations); k++) {
      size_t length = strlen(mutations[k].from);
      if (strncmp(at, mutations[k].from, length) != 0) continue;
      if (file.tally->sites++ % QUICK_SHARE && !getenv("HONE_SLOW")) continue;
      const char *source =
          job_format(j, "%.*s%s%s", (int)(at - file.source), file.source, mutations[k].to, at + length);
      for (int i = 0; i < entries.count; i++) {
        mutant m = entries.items[i];
        m.source = source;
        m.change = job_format(j, "line %d with `%s` for `%s`", line, mutations[k].to, mutations[k].from);
        try_mutant(&m);
      }
    }
  }
}

static void mutate_files(job *j, void *data) {
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    mutant file = {data, .path = job_format(j, "tests/check/kernels/%s.hone", files[i])};
    const lang_callee *first = lang_function(j, lang_load_file(j, file.path, NULL), 0);
    file.source = lang_callee_position(first).file->text;
    mutate_file(j, file);
  }
}

static void no_wrong_mutant_passes(void **state) {
  (void)state;
  tally counts = {0};
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, mutate_files, &counts);
  arena_free(&memory);
  printf("%d mutants, %d wrong when run, %d of those refuted\n", counts.mutants, counts.wrong, counts.refuted);
  assert_string_equal(why.text, "");
  assert_int_equal(counts.passed, 0);
  assert_true(counts.wrong > counts.mutants / 2);
  assert_true(counts.refuted * 10 >= counts.wrong * 9);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(no_wrong_mutant_passes)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
