// The checker's public call: loads a file, and holds an inquiry for each function and number of ranks.
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "check/inquiry.h"
#include "store/holes.h"

enum { DEFAULT_SECONDS = 30, LONGEST_SECONDS = 1000000 };

// A rule is checked as a function that must be `equal` to the derived one. These are asked for by the bits after the
// properties'.
static const char *const rule_names[] = {"jvp", "vjp"};

typedef struct check {
  const hone_check_request *request;
  const lang_module *module;
  solver *solver;
  unsigned wanted;
  const lang_callee *callee; // the one that is being checked
} check;

const char *hone_verdict_name(hone_verdict verdict) {
  static const char *const names[] = {"proved", "bounded", "refuted", "unknown"};
  return (unsigned)verdict < COUNT_OF(names) ? names[verdict] : "unknown";
}

static bool is_helper(job *j, const check *c) {
  if (c->request->entry || lang_spec(j, c->callee) || lang_has_requires(c->callee)) return false;
  bool is_called = false;
  for (int i = 0; i < lang_function_count(c->module); i++) {
    const lang_callee *user = lang_function(j, c->module, i), *spec = lang_spec(j, user);
    if (spec && strcmp(lang_callee_name(spec), lang_callee_name(c->callee)) == 0) return false;
    is_called = is_called ||
                (spec && lang_is_concrete(j, user) && lang_uses(j, user, c->callee) && !lang_uses(j, spec, c->callee));
  }
  return is_called;
}

static bool stops_a_run(property which) {
  return which == PROPERTY_BOUNDS || which == PROPERTY_DIVISION || which == PROPERTY_REQUIRES ||
         which == PROPERTY_LIMITS;
}

static bool has_rules(job *j, const lang_callee *callee) {
  return lang_rule(j, callee, false) || lang_rule(j, callee, true);
}

static void check_function(job *j, void *data) {
  check *c = data;
  double seconds = c->request->seconds > 0 ? c->request->seconds : DEFAULT_SECONDS;
  examinee function = {c->request->path,
                       c->module,
                       c->callee,
                       c->wanted & ALL_PROPERTIES,
                       c->request->only_first_choices != 0,
                       (int64_t)((seconds < LONGEST_SECONDS ? seconds : LONGEST_SECONDS) * 1e9),
                       INT64_MAX};
  bool is_wanted =
      function.wanted && (lang_is_concrete(j, c->callee) || lang_spec(j, c->callee) || !has_rules(j, c->callee));
  inquiries all = is_wanted ? inquire_function(j, c->solver, &function) : (inquiries){0};
  for (property which = 0; which < PROPERTY_COUNT && all.count && c->request->found; which++) {
    if (!(c->wanted >> which & 1) || (which == PROPERTY_EQUAL && !lang_spec(j, c->callee))) continue;
    if (!c->request->property && !is_worth_reporting(all, which)) continue;
    hone_finding found = report_finding(j, all, lang_callee_name(c->callee), which);
    found.is_of_helper = found.verdict == HONE_REFUTED && stops_a_run(which) && is_helper(j, c);
    c->request->found(c->request->data, &found);
  }
  function.wanted = 1U << PROPERTY_EQUAL;
  for (int mode = 0; mode < (int)COUNT_OF(rule_names) && c->request->found; mode++) {
    function.callee = lang_rule(j, c->callee, mode);
    if (!function.callee || !(c->wanted >> (PROPERTY_COUNT + mode) & 1)) continue;
    all = inquire_function(j, c->solver, &function);
    hone_finding found = report_finding_as(j, all, lang_callee_name(c->callee), PROPERTY_EQUAL, rule_names[mode]);
    c->request->found(c->request->data, &found);
  }
}

static void check_apart(job *j, check *c, const lang_callee *callee) {
  arena memory = {0};
  c->callee = callee;
  const lang_sketch *sketch = lang_sketch_of(c->module);
  if (sketch->state == SKETCH_OPEN && lang_holes_reached(j, sketch, callee))
    holes_fill_by(j, c->module, hone_synth, c->request->seconds);
  bool checked = job_run(&memory, j->why, check_function, c);
  arena_free(&memory);
  if (!checked) job_stop(j);
}

static unsigned wanted_properties(job *j, const char *name) {
  text known = {.job = j};
  int count = PROPERTY_COUNT + COUNT_OF(rule_names);
  for (int which = 0; which < count; which++) {
    const char *own = which < PROPERTY_COUNT ? property_names[which] : rule_names[which - PROPERTY_COUNT];
    if (name && strcmp(name, own) == 0) return 1U << which;
    text_printf(&known, "%s%s", which ? ", " : "", own);
  }
  if (name)
    job_fail(j, FAILURE_REFUSED, (position){0}, "`%.100s` is no property; there are %s", name, text_string(&known));
  return (1U << count) - 1;
}

static void check_file(job *j, void *data) {
  check *c = data;
  const hone_check_request *r = c->request;
  if (!r || !r->path) job_fail(j, FAILURE_REFUSED, (position){0}, "hone_check needs a request with a path");
  if (!(r->seconds >= 0)) job_fail(j, FAILURE_REFUSED, (position){0}, "the time limit must not be negative");
  if (!c->solver) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  c->wanted = wanted_properties(j, r->property);
  const lang_module *module = c->module =
      r->source ? lang_load_text(j, r->path, r->source, NULL) : lang_load_file(j, r->path, NULL);
  if (r->entry) {
    const lang_callee *callee = lang_find_function(j, module, r->entry);
    if (!callee) job_fail(j, FAILURE_REFUSED, (position){0}, "%s has no function named `%.100s`", r->path, r->entry);
    check_apart(j, c, callee);
  }
  for (int i = 0; i < lang_function_count(module) && !r->entry; i++) {
    const lang_callee *callee = lang_function(j, module, i);
    if (lang_is_concrete(j, callee) || lang_spec(j, callee) || has_rules(j, callee)) check_apart(j, c, callee);
  }
}

hone_status status_of_failure(const failure *why) {
  static const hone_status statuses[] = {[FAILURE_NONE] = HONE_OK,
                                         [FAILURE_RUN] = HONE_ERROR_RUN,
                                         [FAILURE_REFUSED] = HONE_ERROR_REFUSED,
                                         [FAILURE_MEMORY] = HONE_ERROR_MEMORY,
                                         [FAILURE_DEVICE] = HONE_ERROR_DEVICE,
                                         [FAILURE_INTERNAL] = HONE_ERROR_INTERNAL,
                                         [FAILURE_UNDECIDED] = HONE_ERROR_UNDECIDED};
  return statuses[why->kind];
}

hone_status hone_check(const hone_check_request *request, char *error, size_t capacity) {
  check c = {request, .solver = solver_open()};
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, check_file, &c);
  arena_free(&memory);
  solver_close(c.solver);
  if (error && capacity) snprintf(error, capacity, "%s", why.text);
  return status_of_failure(&why);
}
