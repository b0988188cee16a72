// Compiles, checks and times variants on the device. An alarm ends the process when one takes too long.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "api/context.h"
#include "base/clock.h"
#include "cli/progress.h"
#include "cli/tune/tune.h"

enum { SEARCH_SAMPLES = 7, FEW_SAMPLES = 3, FINAL_SAMPLES = 21, MOST_REPEATS = 1000 };

static const double SAMPLE_SECONDS = 0.002; // shorter calls are repeated
static const double TRIAL_SECONDS = 0.25;   // of samples, after the first few
static const double HOPELESS = 2;           // so many times the best gets no second sample
static const double PATIENCE = 10;          // so many times the default's time is a hang
static const double COMPILING_SHARE = 0.2;  // of the budget, for a variant's first call
static const double FINAL_SHARE = 0.25;
static const double CLEARLY = 0.99; // of the default's time

typedef struct runner {
  search *search;
  board *board;
  invocation *call;
  application ready;
  io_value *arguments; // set if the entry writes to one, so that each call needs its own
  io_value expected;
  double usual_seconds; // of one call of the default
  const lang_module *modules[MOST_TRIALS];
  int current;
} runner;

static double seconds_since(int64_t start) { return (double)(clock_now() - start) * 1e-9; }
static double seconds_left(const runner *r) { return -seconds_since(r->search->end); }
static double budget(const runner *r) { return (double)(r->search->end - r->search->start) * 1e-9; }

static void set_alarm(double seconds) {
  int64_t micros = (int64_t)(fmax(seconds, 1e-3) * 1e6);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {micros / 1000000, (int)(micros % 1000000)}}, NULL);
}

static void load_variant(job *j, void *data) {
  runner *r = data;
  trial *t = &r->board->trials[r->current];
  tuning *made = NEW(j, tuning);
  variant_store(j, r->search, &t->variant, made);
  made->functions.items[0].schedule.uses = t->uses;
  const lang_module *module = lang_load_recorded(j, &r->search->forms.items[t->variant.form].files, NULL);
  made->is_bounded = false; // the filling itself is timed, at any size
  tuning_apply(j, made, module);
  r->modules[r->current] = module;
}

// Makes the variant the context's program, and starts its time.
static void select_trial(job *j, runner *r, int index) {
  r->current = r->board->running = index;
  double allowed = COMPILING_SHARE * budget(r) + TRIAL_SECONDS + PATIENCE * SEARCH_SAMPLES * r->usual_seconds;
  set_alarm(index ? fmin(allowed, seconds_left(r)) : seconds_left(r));
  context *c = context_enter(r->call->ctx);
  if (!c) cli_fail(j, r->call);
  if (r->modules[index] || context_job(c, load_variant, r)) c->module = r->modules[index];
  cli_require(j, r->call, context_leave(c) == HONE_OK);
}

// Gives the result, and adds the call's time to `seconds`.
static hone_value call_once(job *j, const runner *r, double *seconds) {
  application a = {r->ready.source, r->ready.count, NEW_ARRAY(j, hone_value, r->ready.count)};
  for (int i = 0; i < a.count; i++)
    a.values[i] = r->arguments ? hone_wait(cli_upload(j, r->call, &r->arguments[i], hone_type_of(r->ready.values[i])))
                               : hone_share(r->ready.values[i]);
  int64_t start = clock_now();
  hone_value result = hone_wait(cli_apply(j, r->call, a));
  *seconds += seconds_since(start);
  cli_require(j, r->call, !hone_failed(result));
  return result;
}

static double take_sample(job *j, const runner *r) {
  double seconds = 0;
  int calls = 0;
  for (int64_t start = clock_now(); !calls || (calls < MOST_REPEATS && seconds_since(start) < SAMPLE_SECONDS); calls++)
    hone_drop(call_once(j, r, &seconds));
  return seconds / calls;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void summarise(trial *t, double *samples, int count) {
  qsort(samples, (size_t)count, sizeof *samples, compare_doubles);
  t->samples = count;
  t->seconds = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
  t->noise = (samples[count - 1 - count / 4] - samples[count / 4]) / 2 / t->seconds;
}

static bool agrees(job *j, const runner *r) {
  double unused = 0;
  io_value found = cli_download(j, r->call, call_once(j, r, &unused));
  const char *difference = compare_results(j, &r->expected, &found, r->call->options[OPTION_EXACT] != NULL);
  if (difference && r->current == 0)
    job_fail(j, FAILURE_RUN, (position){0}, "two runs of the default disagree, so no variant can be checked: %s",
             difference);
  trial *t = &r->board->trials[r->current];
  if (difference) {
    snprintf(t->reason, sizeof t->reason, "%s", difference);
    t->outcome = TRIAL_REJECTED;
  }
  return !difference;
}

static double best_seconds(const board *b) {
  double best = INFINITY;
  for (int i = 0; i < b->count; i++)
    if (b->trials[i].outcome == TRIAL_TIMED) best = fmin(best, b->trials[i].seconds);
  return best;
}

// The machine's speed drifts, so a sample is scaled by one of the default beside it, where that is cheap.
static double take_steady_sample(job *j, runner *r) {
  int index = r->current;
  double sample = take_sample(j, r);
  if (!index || r->usual_seconds > TRIAL_SECONDS / FEW_SAMPLES) return sample;
  select_trial(j, r, 0);
  sample *= r->usual_seconds / take_sample(j, r);
  select_trial(j, r, index);
  return sample;
}

static void try_variant(job *j, void *data) {
  runner *r = data;
  select_trial(j, r, r->board->count - 1);
  if (!agrees(j, r)) return;
  double samples[SEARCH_SAMPLES], best = best_seconds(r->board);
  int count = 0;
  for (int64_t start = clock_now(); count < SEARCH_SAMPLES;) {
    double sample = samples[count++] = take_steady_sample(j, r);
    if (count == 2 && fmin(sample, samples[0]) > HOPELESS * best) break;
    if ((count >= FEW_SAMPLES && seconds_since(start) > TRIAL_SECONDS) || seconds_left(r) < 2 * sample) break;
  }
  summarise(&r->board->trials[r->current], samples, count);
  r->board->trials[r->current].outcome = TRIAL_TIMED;
}

// False if the device may be unusable now.
static bool note_failure(trial *t, const failure *why) {
  const char *mark = why->line ? strstr(why->text, ": error: ") : NULL;
  const char *message = mark ? mark + strlen(": error: ") : why->text;
  int length = (int)strcspn(message, "\n");
  if (mark)
    snprintf(t->reason, sizeof t->reason, "line %d: %.*s", why->line, length, message);
  else
    snprintf(t->reason, sizeof t->reason, "%.*s", length, message);
  bool is_own_fault = (why->kind == FAILURE_RUN || why->kind == FAILURE_REFUSED) && !strstr(t->reason, "limit of");
  t->outcome = is_own_fault ? TRIAL_REJECTED : TRIAL_SKIPPED;
  return why->kind != FAILURE_DEVICE;
}

static void drop_print(void *unused, const char *message) {
  (void)unused;
  (void)message;
}

static void open_device(job *j, runner *r) {
  cli_open(j, r->call, r->call->options[OPTION_DEVICE]);
  context *c = context_enter(r->call->ctx);
  if (!c) cli_fail(j, r->call);
  device_info device = *c->device;
  context_leave(c);
  if (device.kind == DEVICE_REF) REFUSE(j, "`ref` is an interpreter, so nothing can be tuned for it");
  snprintf(r->board->device, sizeof r->board->device, "%s", tuning_device(j, &device));
  cli_require(j, r->call, hone_on_print(r->call->ctx, drop_print, NULL) == HONE_OK);
  cli_require(j, r->call, hone_on_copy(r->call->ctx, HONE_COPIES_ALLOW, NULL, NULL) == HONE_OK);
}

static void run_default(job *j, runner *r) {
  select_trial(j, r, 0);
  const invocation *call = r->call;
  int first = r->search->first_argument;
  r->ready = cli_arguments(j, r->call, r->search->entry, call->words.count - first, call->words.items + first);
  progress_show("tuning", r->search->entry);
  double first_call = 0;
  r->expected = cli_download(j, call, call_once(j, r, &first_call));
  if (hone_get_stats(call->ctx).copies) {
    r->arguments = NEW_ARRAY(j, io_value, r->ready.count);
    for (int i = 0; i < r->ready.count; i++) r->arguments[i] = cli_download(j, call, hone_share(r->ready.values[i]));
  }
  if (r->board->trials[0].outcome == TRIAL_RUNNING && !cli_try(j->why, try_variant, r)) job_stop(j);
  r->usual_seconds = r->board->trials[0].seconds;
}

static bool has_time_to_search(const runner *r) {
  double round = fmax(r->usual_seconds, SAMPLE_SECONDS) * (FINALISTS + 1);
  return seconds_left(r) > fmin(FINAL_SHARE * budget(r), COMPILING_SHARE / 4 * budget(r) + (FINAL_SAMPLES + 2) * round);
}

// False if another process must go on.
static bool search_variants(job *j, runner *r) {
  board *b = r->board;
  pid_t parent = getppid();
  for (variant next; space_next(r->search, &next);) {
    b->is_out_of_time = !has_time_to_search(r) || b->count == MOST_TRIALS;
    if (b->is_out_of_time) break;
    b->trials[b->count] = (trial){.variant = next};
    b->running = b->count++;
    progress_show("tuning", job_format(j, "%s, variant %d", r->search->entry, b->count));
    failure why = {0};
    if (!cli_try(&why, try_variant, r) && !note_failure(&b->trials[b->count - 1], &why)) return false;
    if (getppid() != parent) return false;
  }
  return true;
}

typedef struct final {
  runner *runner;
  int count, trials[FINALISTS + 1];
} final;

// The best of many noisy times flatters its variant, so the leaders and the default are timed afresh, in turns.
static void hold_final(job *j, void *data) {
  final *f = data;
  runner *r = f->runner;
  double samples[FINALISTS + 1][FINAL_SAMPLES], round_seconds = 0;
  int rounds = 0;
  for (int i = 0; i < f->count; i++) {
    select_trial(j, r, f->trials[i]);
    agrees(j, r);
  }
  for (; rounds < FINAL_SAMPLES && seconds_left(r) > 2 * round_seconds; rounds++) {
    int64_t start = clock_now();
    for (int turn = 0; turn < f->count; turn++) {
      int i = (rounds + turn) % f->count;
      select_trial(j, r, f->trials[i]);
      samples[i][rounds] = take_sample(j, r);
    }
    round_seconds = seconds_since(start);
  }
  if (rounds < FEW_SAMPLES) return;
  trial *trials = r->board->trials;
  for (int i = 1; i < f->count; i++)
    for (int k = 0; k < rounds; k++) trials[f->trials[i]].wins += samples[i][k] < CLEARLY * samples[0][k];
  for (int i = 0; i < f->count; i++) {
    summarise(&trials[f->trials[i]], samples[i], rounds);
    trials[f->trials[i]].is_finalist = true;
  }
  // The others keep their times relative to the default's.
  for (int i = 0; i < r->board->count; i++)
    if (!trials[i].is_finalist) trials[i].seconds *= trials[0].seconds / r->usual_seconds;
}

void trials_run(job *j, void *data) {
  search *s = data;
  runner *r = NEW(j, runner);
  *r = (runner){.search = s, .board = s->board, .call = s->call};
  set_alarm(seconds_left(r));
  open_device(j, r);
  run_default(j, r);
  if (!search_variants(j, r)) return;
  int order[MOST_TRIALS];
  space_rank(r->board, order);
  final f = {.runner = r, .count = 1};
  for (int place = 0; place < r->board->count && f.count <= FINALISTS; place++)
    if (order[place] && r->board->trials[order[place]].outcome == TRIAL_TIMED) f.trials[f.count++] = order[place];
  failure why = {0};
  if (f.count > 1 && !cli_try(&why, hold_final, &f)) {
    if (!r->current) {
      *j->why = why;
      job_stop(j);
    }
    note_failure(&r->board->trials[r->current], &why);
    return;
  }
  r->board->is_finished = true;
}
