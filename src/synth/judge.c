// Judges a candidate: first by runs on the interpreter, from small inputs to large, and then by the checker.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "synth/synth.h"

enum {
  SCREEN_EFFORT = 1500000,
  LIGHT_SAMPLE = 16,
  HEAVIEST_SAMPLE = 20000,
  LEAST_SAMPLES = 64,
  WORD_SAMPLES = 704,
  SEEDS_FOR_A_BIT = 128,
  MOST_FALSE_ALARMS = 3
};

typedef struct judging {
  search *search;
  judgement result;
  solution *verdicts;
} judging;

// Runs `work` in memory of its own, while the search's lists and terms go on growing in the search's.
static void run_apart(judging *g, void (*work)(job *, void *), failure *why) {
  search *s = g->search;
  job *outer = s->job;
  arena scratch = {0};
  job_run(&scratch, why, work, g);
  arena_free(&scratch);
  s->job = s->pool->job = outer;
}

typedef struct lesson {
  search *search;
  example *example;
  bool is_broken;
} lesson;

static void trace_lesson(job *j, void *data) {
  lesson *l = data;
  l->search->job = l->search->pool->job = j;
  l->is_broken = trace_example(l->search, l->example);
  if (l->is_broken) refine(l->search);
}

// Makes an example of the input. True if its trace shows the candidate wrong; it is kept if so, or if `is_certain`.
static bool learn(job *j, search *s, inquiry *q, example e, bool is_certain) {
  inquiry keeper = *q;
  keeper.kept = &s->memory;
  report_fault(j, &keeper, PROPERTY_BOUNDS, e.inputs, NEW(j, run));
  const finding *f = &keeper.findings[PROPERTY_BOUNDS];
  e.inputs = f->input_data;
  e.shown = f->inputs ? f->inputs : "no arguments";
  e.ranks = q->subject->ranks;
  e.param_count = params_of(q).count;
  int64_t *at = NEW_ARRAY(j, int64_t, e.param_count);
  for (int i = 0; i < e.param_count; i++) at[i] = e.inputs[i].word.i;
  e.is_large = point_weight(q, at) > HEAVIEST_SAMPLE;
  // Traces read floats as reals, so such an input rules out one candidate at a time.
  e.is_special = has_undefined_input(q, e.inputs);
  if (e.is_special) s->special = e.shown;
  lesson l = {s, inquiry_keep(j, &keeper, &e, sizeof e), false};
  job *outer = s->job;
  bool ended = job_run(&s->memory, j->why, trace_lesson, &l);
  s->job = s->pool->job = outer;
  if (!ended) job_stop(j);
  if (l.is_broken || is_certain) s->newest = l.example;
  return l.is_broken;
}

static bool results_differ(ir_values yields, const run *own, const run *spec) {
  for (int i = 0; i < yields.count; i++) {
    const interp_datum *a = &own->results[i], *b = &spec->results[i];
    ir_type type = yields.items[i]->type;
    int rank = yields.items[i]->rank;
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
      if (a->sizes[axis] != b->sizes[axis]) return true;
      count *= a->sizes[axis];
    }
    for (int64_t k = 0; k < count; k++) {
      ir_word x = rank ? ir_word_load(type, a->elements, k) : a->word,
              y = rank ? ir_word_load(type, b->elements, k) : b->word;
      if (x.u == y.u) continue;
      if (!ir_is_float(type)) return true;
      double got = ir_word_float(type, x), wanted = ir_word_float(type, y);
      if (spec->finite && !(fabs(got - wanted) <= (ir_is_half(type) ? 0.1
                                                   : type == IR_F32 ? 1e-3
                                                                    : 1e-8) *
                                                      (fabs(wanted) + 1)))
        return true;
    }
  }
  return false;
}

typedef struct sample {
  inquiry *inquiry;
  int goal, order;
  const bool *swept;
  const int64_t *at;
  double weight; // about how long it runs
  bool is_positive, has_floats;
} sample;
typedef LIST(sample) samples;

static int lightest_first(const void *left, const void *right) {
  const sample *a = left, *b = right;
  return a->weight != b->weight ? (a->weight > b->weight) - (a->weight < b->weight) : a->order - b->order;
}

static void add_samples(job *j, search *s, int goal_index, int ranks, samples *all) {
  subject *built = NEW(j, subject);
  *built = subject_build(j, s->problem->path, s->group.goals.items[goal_index].callee, ranks);
  inquiry *q = NEW(j, inquiry);
  *q = (inquiry){built, s->solver, j->memory, .deadline = s->problem->deadline};
  ir_values params = params_of(q);
  bool *swept = plan_counts(j, q);
  points planned = plan_points(j, q, swept, built->spec.ir != NULL).all;
  for (int k = 0; k < planned.count; k++) {
    const int64_t *at = planned.items[k];
    sample made = {q, goal_index, all->count, swept, at, (double)point_weight(q, at) + 1, true, false};
    for (int i = 0; i < params.count; i++) {
      if (swept[i] && !sizes_an_input(params.items[i])) made.weight *= 1 + fabs((double)at[i]);
      made.has_floats |= ir_is_float(params.items[i]->type);
      made.is_positive &= !swept[i] || at[i] > 0;
    }
    if (made.weight <= HEAVIEST_SAMPLE) PUSH(j, *all, made);
  }
}

typedef struct screening {
  int64_t effort;
  int false_alarms;
} screening;

// Leaves few bits set in each word, and more as the seed grows. Such examples fold most of a circuit away.
static void thin_words(const sample *at, interp_datum *inputs, unsigned seed) {
  ir_values params = params_of(at->inquiry);
  for (int i = 0; i < params.count; i++) {
    ir_type type = params.items[i]->type;
    if (params.items[i]->rank || at->swept[i] || !ir_is_integer(type)) continue;
    uint64_t bits = 0;
    for (unsigned k = 0; k <= seed / SEEDS_FOR_A_BIT; k++)
      bits |= (uint64_t)1 << hash_mix(hash_mix(seed, k), (uint64_t)i) % (8U * (unsigned)ir_type_size(type));
    inputs[i].word = ir_word_of_bits(type, bits);
  }
}

static bool passes(job *j, search *s, const sample *at, unsigned seed, screening *so_far) {
  inquiry *q = at->inquiry;
  const subject *built = q->subject;
  example e = {.goal = at->goal, .sizes_count = s->is_strict && at->is_positive && !built->spec.ir};
  // Small floats agree by chance too often to come first.
  interp_datum *inputs =
      replay_inputs(j, q, at->swept, at->at, (seed + at->has_floats) % 2 ? FILL_WIDE : FILL_SMALL, seed);
  if (seed % 2 && seed < WORD_SAMPLES - LEAST_SAMPLES) thin_words(at, inputs, seed);
  e.inputs = inputs;
  const run *own = replay_run(j, q, &built->own, e.inputs);
  const run *spec = built->spec.ir ? replay_run(j, q, &built->spec, e.inputs) : NULL;
  so_far->effort += own->effort;
  bool is_specified = spec && spec->succeeded;
  bool fails = own->broken < PROPERTY_OPERATOR || (own->broken == PROPERTY_SIZE && (e.sizes_count || is_specified));
  e.is_endless = own->was_stopped &&
                 (spec ? is_specified && own->effort > ENDLESS_RATIO * spec->effort : at->weight <= LIGHT_SAMPLE);
  if (e.is_endless && !s->doubt) s->doubt = "it ran so long that it was taken not to end";
  fails |= e.is_endless;
  s->was_strict |= own->broken == PROPERTY_SIZE && e.sizes_count;
  if (!fails && (!is_specified || !own->succeeded || so_far->false_alarms == MOST_FALSE_ALARMS ||
                 !results_differ(built->own.ir->body->yields, own, spec)))
    return true;
  // Rounding alone may have made them differ, which the trace tells.
  bool is_certain = fails || (own->exact && spec->exact);
  if (learn(j, s, q, e, is_certain) || is_certain) return false;
  so_far->false_alarms++;
  return true;
}

// What the checker has found at a large size is run again, since no trace of it rules out other candidates.
static bool passes_large_examples(job *j, search *s) {
  for (int i = 0; i < s->examples.count; i++) {
    const example *e = s->examples.items[i];
    if (!e->is_large) continue;
    subject built = subject_build(j, s->problem->path, s->group.goals.items[e->goal].callee, e->ranks);
    inquiry q = {&built, s->solver, j->memory, s->problem->deadline, .wanted = ALL_PROPERTIES};
    if (!inputs_fit(params_of(&q), e)) continue;
    threshold_is_crossed(j, &q, (threshold){.inputs = e->inputs});
    if (q.faulty || has_counterexample(&q)) return false;
  }
  return true;
}

static void screen(job *j, void *data) {
  judging *g = data;
  search *s = g->search;
  samples all = {0};
  for (int i = 0; i < s->group.goals.count; i++) {
    bool has_ranks = s->group.goals.items[i].has_ranks;
    for (int ranks = has_ranks; ranks <= (has_ranks ? MOST_RANKS : 0); ranks++) add_samples(j, s, i, ranks, &all);
  }
  if (all.count) qsort(all.items, (size_t)all.count, sizeof(sample), lightest_first);
  screening so_far = {0};
  int seeds = all.count == 1                               ? WORD_SAMPLES
              : all.count && all.count < LEAST_SAMPLES / 2 ? LEAST_SAMPLES / all.count
                                                           : 2;
  g->result = JUDGED_WRONG;
  for (int i = 0; i < all.count && so_far.effort < SCREEN_EFFORT; i++)
    for (int k = 0; k < (i < LEAST_SAMPLES ? seeds : 1) && so_far.effort < SCREEN_EFFORT; k++)
      if (!passes(j, s, &all.items[i], (unsigned)(i * seeds + k + (i >= LEAST_SAMPLES ? i : 0)), &so_far)) return;
  if (passes_large_examples(j, s)) g->result = JUDGED_RIGHT;
}

static void note_matters(job *j, void *data) {
  const search *s = ((judging *)data)->search;
  for (int i = 0; i < s->group.goals.count; i++) subject_has_ranks(j, s->group.goals.items[i].callee);
}

static void finish(search *s, const failure *why, judgement result) {
  term_check_time(s->pool);
  if (why->kind) {
    *s->job->why = *why;
    job_stop(s->job);
  }
  if (s->newest) PUSH(s->job, s->examples, s->newest);
  s->problem->progress.examples += s->newest != NULL;
  s->newest = NULL;
  if (result != JUDGED_RIGHT) assert_term(s, term_not(s->pool, search_candidate(s, true)));
}

bool is_accepted(search *s) {
  failure why = {0};
  forget_reads(&s->group);
  run_apart(&(judging){.search = s}, note_matters, &why);
  if (why.kind != FAILURE_REFUSED) {
    finish(s, &why, JUDGED_RIGHT);
    return true;
  }
  s->refusal = job_string(s->job, why.text, strcspn(why.text, "\n"));
  assert_term(s, term_not(s->pool, search_candidate(s, false)));
  return false;
}

bool screen_candidate(search *s) {
  judging g = {.search = s};
  failure why = {0};
  run_apart(&g, screen, &why);
  finish(s, &why, g.result);
  return g.result == JUDGED_RIGHT;
}

// Findings that say the same share a line.
static void add_findings(text *out, const hone_finding *found, int count) {
  text_printf(out, "%s\n", found[0].entry);
  for (int i = 0, next = 0; i < count; i = next) {
    text_printf(out, "  %-8s", hone_verdict_name(found[i].verdict));
    for (; next < count && found[next].verdict == found[i].verdict && !strcmp(found[next].text, found[i].text); next++)
      text_printf(out, "%s %s", next > i ? "," : "", found[next].property);
    text_printf(out, "%s%s\n", *found[i].text ? ": " : "", found[i].text);
  }
}

// True if the checker refuted something.
static bool learn_refutation(job *j, search *s, int goal_index, inquiries all) {
  for (int r = 0; r < all.count; r++)
    for (property which = 0; which < PROPERTY_COUNT; which++) {
      const finding *f = &all.items[r]->findings[which];
      if (f->verdict != HONE_REFUTED) continue;
      if (f->input_data)
        learn(j, s, all.items[r], (example){.goal = goal_index, .inputs = f->input_data}, true);
      else
        s->refusal = job_string(s->job, f->text, strcspn(f->text, "\n"));
      return true;
    }
  return false;
}

static void check(job *j, void *data) {
  judging *g = data;
  search *s = g->search;
  text report = {.job = j}, bounded = {.job = j}, checked = {.job = j};
  g->result = JUDGED_RIGHT;
  for (int i = 0; i < s->group.goals.count; i++) {
    const lang_callee *callee = s->group.goals.items[i].callee;
    const problem *p = s->problem;
    examinee function = {p->path, p->module, callee, ALL_PROPERTIES, .time = p->check_time, .deadline = p->deadline};
    inquiries all = inquire_function(j, p->checker, &function);
    if (learn_refutation(j, s, i, all)) {
      g->result = JUDGED_WRONG;
      return;
    }
    hone_finding found[PROPERTY_COUNT];
    int properties = 0;
    bool is_bounded = false;
    for (property which = 0; which < (lang_spec(j, callee) ? PROPERTY_COUNT : PROPERTY_EQUAL); which++) {
      if (!is_worth_reporting(all, which)) continue;
      const hone_finding *f = &found[properties];
      found[properties++] = report_finding(j, all, lang_callee_name(callee), which);
      is_bounded |= f->verdict == HONE_BOUNDED;
      if (which == PROPERTY_EQUAL && f->verdict == HONE_BOUNDED) describe_checked_sizes(&checked, all);
      if (f->verdict != HONE_UNKNOWN || g->result == JUDGED_UNDECIDED) continue;
      g->result = JUDGED_UNDECIDED;
      s->doubt = job_format(s->job, "`%s` of `%s` is unknown: %s", f->property, f->entry, f->text);
    }
    add_findings(&report, found, properties);
    if (is_bounded) text_printf(&bounded, "%s`%s`", bounded.length ? ", " : "", lang_callee_name(callee));
  }
  g->verdicts->verdict = bounded.length ? HONE_BOUNDED : HONE_PROVED;
  g->verdicts->report = job_format(s->job, "%s", text_string(&report));
  g->verdicts->checked = job_format(s->job, "%s", text_string(&checked));
  g->verdicts->bounded = job_format(s->job, "%s", text_string(&bounded));
}

judgement check_candidate(search *s, solution *verdicts) {
  judging g = {.search = s, .verdicts = verdicts};
  failure why = {0};
  s->problem->progress.is_checking = true;
  run_apart(&g, check, &why);
  s->problem->progress.is_checking = false;
  finish(s, &why, g.result);
  return g.result;
}
