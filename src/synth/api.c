// The synthesiser's calls: solves each group of holes, says why there is no answer, and goes on to further fillings.
#include <stdio.h>
#include <string.h>

#include "synth/synth.h"

enum { DEFAULT_SECONDS = 60, CHECK_SECONDS = 30, LONGEST_SECONDS = 1000000, MOST_SHOWN = 8 };
#define PROGRESS_NANOSECONDS 500000000

// The search of one group, with its solutions so far.
typedef struct strand {
  search search;
  const solution *first, *latest;
  failure why; // if it gave up
} strand;

typedef struct synthesis {
  const hone_synth_request *request;
  const lang_origin *origin; // instead of the request's file
  problem problem;
  double seconds;
  int64_t reported; // when progress last was
  strand *strands;
  int count;
  hone_verdict verdict;
  const char *message, *answer, *bounded;
} synthesis;

static void close_search(search *s) {
  solver_close(s->solver);
  arena_free(&s->memory);
  *s = (search){0};
}

static void report_progress(void *data) {
  synthesis *y = data;
  if (!y->request->progress || clock_now() - y->reported < PROGRESS_NANOSECONDS) return;
  const progress *now = &y->problem.progress;
  char line[80];
  snprintf(line, sizeof line, "%s candidate %d, %d inputs learned", now->is_checking ? "checking" : "trying",
           (int)now->candidates, (int)now->examples);
  y->reported = clock_now();
  y->request->progress(y->request->data, line);
}

static void search_on(job *j, void *data) {
  strand *t = data;
  t->search.job = j;
  t->latest = search_next(&t->search);
}

// A search gives up with a failure that has no position. Any other ends the job.
static void advance(job *j, synthesis *y, strand *t) {
  t->latest = NULL;
  watched_work work = {t->search.solver, &t->search.memory, search_on, t, report_progress, y};
  if (run_watched(&work, &t->why) || (t->why.kind == FAILURE_REFUSED && !t->why.line)) return;
  *j->why = t->why;
  job_stop(j);
}

static void begin_search(job *j, synthesis *y, strand *t, group g, bool is_strict) {
  close_search(&t->search);
  t->search = (search){.problem = &y->problem, .group = g, .is_strict = is_strict, .solver = solver_open()};
  if (!t->search.solver) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  advance(j, y, t);
}

static bool has_no_solution(const strand *t) { return !t->latest && !t->why.kind && !t->search.doubt; }

// What is merely preferable is dropped if nothing meets it: that sizes match without a spec, and that helpers are safe
// for arguments that their callers never give.
static void solve_group(job *j, synthesis *y, strand *t, group g) {
  int64_t *start = NEW_ARRAY(j, int64_t, g.holes.count);
  group outermost = {.holes = g.holes};
  for (int i = 0; i < g.holes.count; i++) start[i] = g.holes.items[i]->value;
  for (int i = 0; i < g.goals.count; i++)
    if (!g.goals.items[i].is_helper) PUSH(j, outermost.goals, g.goals.items[i]);
  for (int pass = 0; pass < 4 && (pass == 0 || has_no_solution(t)); pass++) {
    if (pass % 2 && !t->search.was_strict) continue;
    if (pass == 2 && outermost.goals.count == g.goals.count) break;
    for (int i = 0; i < g.holes.count; i++) g.holes.items[i]->value = start[i];
    begin_search(j, y, t, pass < 2 ? g : outermost, pass % 2 == 0);
  }
  t->first = t->latest;
}

static const char *describe_failure(job *j, const synthesis *y, const strand *t) {
  const search *s = &t->search;
  text names = {.job = j}, out = {.job = j};
  for (int i = 0; i < s->group.goals.count; i++)
    text_printf(&names, "%s`%s`", i ? ", " : "", lang_callee_name(s->group.goals.items[i].callee));
  text_printf(&out, "%s: ", y->problem.path);
  if (!has_no_solution(t)) {
    char seconds[NUMBER_TEXT];
    format_float(seconds, y->seconds, false);
    text_printf(&out, "undecided: the holes of %s may have a solution, but ", text_string(&names));
    if (clock_now() > y->problem.deadline)
      text_printf(&out, "the time limit of %s s was reached after %d candidates", seconds,
                  (int)y->problem.progress.candidates);
    else
      text_add(&out, t->why.kind ? t->why.text : "the checker could confirm none");
    if (s->doubt) text_printf(&out, "\nof one candidate: %s", s->doubt);
    if (s->special)
      text_printf(&out, "\none candidate is wrong for NaN or an infinity, which a `requires` can rule out: %s",
                  s->special);
    return text_string(&out);
  }
  text_printf(&out, "no solution: no filling of the holes of %s works", text_string(&names));
  if (s->examples.count) text_add(&out, "; each fails on one of these inputs");
  for (int i = 0; i < s->examples.count && i < MOST_SHOWN; i++) {
    const example *e = s->examples.items[s->examples.count > MOST_SHOWN ? s->examples.count - MOST_SHOWN + i : i];
    text_printf(&out, "\n  %s with %s", lang_callee_name(s->group.goals.items[e->goal].callee), e->shown);
  }
  if (s->examples.count > MOST_SHOWN) text_printf(&out, "\n  and %d more", s->examples.count - MOST_SHOWN);
  if (s->refusal) text_printf(&out, "\n%s %s", s->examples.count ? "or as in" : "as in", s->refusal);
  return text_string(&out);
}

// Fills the holes with each group's first solution, but with the latest of group `varied`, if that is not -1.
static hone_filling combine(job *j, synthesis *y, int varied) {
  text report = {.job = j}, bounded = {.job = j}, checked = {.job = j};
  for (int k = 0; k < y->count; k++) {
    const strand *t = &y->strands[k];
    const solution *found = k == varied ? t->latest : t->first;
    for (int i = 0; i < t->search.group.holes.count; i++) t->search.group.holes.items[i]->value = found->values[i];
    text_add(&report, found->report);
    text_add(&checked, found->checked);
    text_printf(&bounded, "%s%s", bounded.length && *found->bounded ? ", " : "", found->bounded);
  }
  y->bounded = text_string(&bounded);
  return (hone_filling){.report = text_string(&report),
                        .verdict = bounded.length ? HONE_BOUNDED : HONE_PROVED,
                        .checked = text_string(&checked)};
}

static void deliver(job *j, synthesis *y, int varied) {
  hone_filling filling = combine(j, y, varied);
  if (varied < 0) {
    y->verdict = filling.verdict;
    y->answer = job_format(j, "%s%s", lang_answer(j, y->problem.sketch), filling.checked);
  }
  if (!y->request->found) return;
  written text = write_filled(j, &y->problem);
  filling.source = text.source;
  filling.choices = text.choices;
  filling.report = job_format(j, "%s%s", text.report, filling.report);
  y->request->found(y->request->data, &filling);
}

static void load(job *j, synthesis *y) {
  const hone_synth_request *r = y->request;
  if (!y->origin && (!r || !r->path))
    job_fail(j, FAILURE_REFUSED, (position){0}, "hone_synth needs a request with a path");
  if (!(r->seconds >= 0) || r->most < 0)
    job_fail(j, FAILURE_REFUSED, (position){0}, "the time limit and the number of fillings must not be negative");
  problem *p = &y->problem;
  if (!p->checker) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  y->seconds = r->seconds == 0 ? DEFAULT_SECONDS : r->seconds < LONGEST_SECONDS ? r->seconds : LONGEST_SECONDS;
  y->reported = clock_now();
  p->deadline = y->reported + (int64_t)(y->seconds * 1e9);
  p->check_time = (int64_t)((y->seconds / 2 > CHECK_SECONDS ? y->seconds / 2 : CHECK_SECONDS) * 1e9);
  p->module = y->origin   ? lang_load_origin(j, y->origin)
              : r->source ? lang_load_text(j, r->path, r->source, NULL)
                          : lang_load_file(j, r->path, NULL);
  p->path = lang_origin_of(p->module)->files.items[0].path;
  p->sketch = lang_sketch_of(p->module);
  if (r->found) refuse_foreign_holes(j, p);
}

static void synthesise(job *j, void *data) {
  synthesis *y = data;
  load(j, y);
  groups all = find_groups(j, &y->problem);
  y->strands = NEW_ARRAY(j, strand, all.count);
  while (y->count < all.count) {
    strand *t = &y->strands[y->count++];
    solve_group(j, y, t, all.items[y->count - 1]);
    if (t->first) continue;
    y->verdict = has_no_solution(t) ? HONE_REFUTED : HONE_UNKNOWN;
    y->message = describe_failure(j, y, t);
    return;
  }
  deliver(j, y, -1);
  // The groups take turns to vary.
  for (int given = 1, idle = 0, turn = 0; given < y->request->most && idle < y->count; turn = (turn + 1) % y->count) {
    strand *t = &y->strands[turn];
    if (t->latest) advance(j, y, t);
    if (t->latest) deliver(j, y, turn);
    given += t->latest != NULL;
    idle = t->latest ? 0 : idle + 1;
  }
}

static bool run_synthesis(synthesis *y, arena *memory, failure *why) {
  y->problem.checker = solver_open();
  y->verdict = HONE_UNKNOWN;
  bool ended = job_run(memory, why, synthesise, y);
  for (int i = 0; i < y->count; i++) close_search(&y->strands[i].search);
  solver_close(y->problem.checker);
  return ended;
}

static hone_status solve_for_loader(const hone_synth_request *request, const holes_call *call) {
  if (strcmp(call->layout, HOLES_LAYOUT) != 0) {
    fail(call->why, FAILURE_REFUSED, "libhone_check is from Hone %s, and libhone from another version", HONE_VERSION);
    return HONE_ERROR_REFUSED;
  }
  synthesis y = {request, .origin = call->origin};
  arena memory = {0};
  if (run_synthesis(&y, &memory, call->why) && y.answer)
    call->solved(request->data, y.answer, y.bounded);
  else if (y.message)
    fail(call->why, y.verdict == HONE_REFUTED ? FAILURE_RUN : FAILURE_UNDECIDED, "%s", y.message);
  arena_free(&memory);
  return status_of_failure(call->why);
}

hone_status hone_synth(const hone_synth_request *request, hone_verdict *verdict, char *message, size_t capacity) {
  if (request && request->reserved[HOLES_MEMBER])
    return solve_for_loader(request, (const holes_call *)(uintptr_t)request->reserved[HOLES_MEMBER]);
  synthesis y = {.request = request};
  arena memory = {0};
  failure why = {0};
  bool ended = run_synthesis(&y, &memory, &why);
  if (verdict) *verdict = ended ? y.verdict : HONE_UNKNOWN;
  if (message && capacity) snprintf(message, capacity, "%s", y.message ? y.message : why.text);
  arena_free(&memory);
  return status_of_failure(&why);
}
