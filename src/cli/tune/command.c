// `hone tune`: searches a function's variants, prints their ranking and saves the winner.
#include "cli/tune/tune.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "cli/io/output.h"

enum { DEFAULT_BUDGET = 60, MOST_BUDGET = 1000000, SHOWN = 20 };

// Of the budget.
static const double FILLING_SHARE = 0.4, CHECKING_SHARE = 0.1;

static const char *const outcome_names[] = {
    [TRIAL_TIMED] = "timed", [TRIAL_REJECTED] = "rejected", [TRIAL_SKIPPED] = "skipped"};

// It must win three rounds in four. Where there was no time for the final, a wide margin stands in.
static bool beats_default(const trial *t, const trial *usual) {
  if (t->is_finalist) return 4 * t->wins >= 3 * t->samples;
  return t->seconds * (1 + fmax(t->noise + usual->noise, 0.1)) < usual->seconds;
}

// Ranks the trials, and gives the winner's place. Only a would-be winner goes to the checker, which is slow.
static int choose_winner(job *j, const search *s, int64_t end, int *order) {
  board *b = s->board;
  for (;;) {
    space_rank(b, order);
    int place = 0;
    while (order[place] && !beats_default(&b->trials[order[place]], &b->trials[0])) place++;
    trial *t = &b->trials[order[place]];
    double seconds = fmin((double)(end - clock_now()), (double)(end - s->end)) * 1e-9;
    const char *fault = checker_refute(j, s, &t->variant, fmax(seconds / 2, 0.5));
    if (!fault) return place;
    snprintf(t->reason, sizeof t->reason, "%s", fault);
    t->outcome = TRIAL_REJECTED;
  }
}

// Gives the file's path. The lock keeps two searches for one program from losing each other's entries.
static const char *save(job *j, const search *s, const char *folder, const variant *winner) {
  int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock >= 0) flock(lock, LOCK_EX);
  tuning *t = tuning_read(j, folder, s->program, s->board->device);
  if (!t) {
    t = NEW(j, tuning);
    *t = (tuning){.program = s->program, .device = s->board->device};
  }
  t->remark = s->call->words.items[0];
  variant_store(j, s, winner, t);
  const char *path = tuning_path(j, folder, s->program, s->board->device);
  io_write_text(j, path, tuning_text(j, t));
  if (lock >= 0) close(lock);
  return path;
}

static const char *time_text(job *j, double seconds) {
  if (seconds >= 1) return job_format(j, "%.3f s ", seconds);
  double scaled = seconds * (seconds >= 1e-3 ? 1e3 : 1e6);
  return job_format(j, "%.*f %s", scaled < 10 ? 3 : scaled < 100 ? 2 : 1, scaled, seconds >= 1e-3 ? "ms" : "us");
}

static const char *label(job *j, const search *s, int index) {
  const char *choices = variant_text(j, s, &s->board->trials[index].variant);
  return index ? choices : job_format(j, "%s%s(default)", choices, *choices ? " " : "");
}

static void print_table(job *j, const search *s, const int *order) {
  const board *b = s->board;
  printf("`%s` on %s: %d variant%s in %.1f s%s\n\n", s->entry, b->device, b->count, b->count == 1 ? "" : "s",
         (double)(clock_now() - s->start) * 1e-9, b->is_out_of_time ? "; a larger --budget would try more" : "");
  printf("rank        time   noise  speed-up  variant\n");
  for (int place = 0; place < b->count; place++) {
    const trial *t = &b->trials[order[place]];
    bool follows_timed = place && b->trials[order[place - 1]].outcome == TRIAL_TIMED;
    if (t->outcome != TRIAL_TIMED) {
      printf("%s%-8s  %s: %s\n", follows_timed ? "\n" : "", outcome_names[t->outcome], label(j, s, order[place]),
             t->reason);
    } else if (place < SHOWN || !order[place]) {
      printf("%4d%c %10s  %5.1f%%  %8.2f  %s\n", place + 1, t->is_finalist ? '*' : ' ', time_text(j, t->seconds),
             100 * t->noise, b->trials[0].seconds / t->seconds, label(j, s, order[place]));
    } else if (place == SHOWN) {
      printf("      ... and slower ones, which --json lists\n");
    }
  }
  printf("\n%s", b->trials[0].is_finalist ? "* timed again, in turns\n" : "");
}

static void add_field(text *out, const char *name, const char *value) {
  text_printf(out, "%s\"%s\":", out->length ? "," : "{", name);
  text_add_json(out, value, strlen(value));
}

static void print_json(job *j, const search *s, const int *order, int winner, const char *path) {
  for (int place = 0; place < s->board->count; place++) {
    const trial *t = &s->board->trials[order[place]];
    text line = {.job = j};
    add_field(&line, "variant", variant_text(j, s, &t->variant));
    add_field(&line, "outcome", outcome_names[t->outcome]);
    if (t->outcome != TRIAL_TIMED) add_field(&line, "reason", t->reason);
    if (order[place] == winner) add_field(&line, "saved", path);
    printf("%s,\"default\":%s", text_string(&line), order[place] ? "false" : "true");
    if (t->outcome == TRIAL_TIMED)
      printf(",\"seconds\":%.6g,\"noise\":%.3g,\"samples\":%d", t->seconds, t->noise, t->samples);
    printf("}\n");
  }
}

static int tune(job *j, invocation *call) {
  double budget = fmin(cli_seconds(j, call, OPTION_BUDGET, DEFAULT_BUDGET), MOST_BUDGET);
  const char *folder = tuning_folder(j);
  if (!folder) REFUSE(j, "the winner has nowhere to go; set HONE_TUNING to a folder");
  search s = {.call = call, .start = clock_now()};
  int64_t end = s.start + (int64_t)(budget * 1e9);
  space_open(j, &s, FILLING_SHARE * budget);
  s.end = end - (int64_t)(s.forms.items[0].searched.count ? CHECKING_SHARE * budget * 1e9 : 0);
  io_make_folders(j, folder);
  io_check_writable(j, tuning_path(j, folder, s.program, "device"));
  if (!watch_trials(j, &s)) {
    fprintf(stderr, "hone: the default could not be timed in %g s; give a larger --budget or a smaller input\n",
            budget);
    return EXIT_UNDECIDED;
  }
  int *order = NEW_ARRAY(j, int, s.board->count);
  int place = choose_winner(j, &s, end, order), winner = order[place];
  // The table comes first, so that a failure to save does not lose it.
  if (!call->options[OPTION_JSON]) print_table(j, &s, order);
  const char *path = save(j, &s, folder, &s.board->trials[winner].variant);
  if (call->options[OPTION_JSON])
    print_json(j, &s, order, winner, path);
  else if (winner)
    printf("Saved rank %d in %s\n", place + 1, path);
  else
    printf("Saved the default, since nothing was clearly faster, in %s\n", path);
  return 0;
}

const command tune_command = {
    .name = "tune",
    .usage = "FILE [ENTRY] [ARG...] [--device D] [--exact] [--budget S] [--json]",
    .summary = "Find a function's fastest variant on a device, and save it",
    .details = "It tries the choices of each `tune(...)`, the fillings of holes, and the compiler's tiles, depths and\n"
               "block sizes on ARGs, written as for `hone run`. A variant counts only if its result is the default's.\n"
               "The winner goes to the folder $HONE_TUNING, or else ~/.local/share/hone/tuning, where `hone run`,\n"
               "`hone build` and the library find it.\n",
    .options = ALLOW(OPTION_DEVICE) | ALLOW(OPTION_EXACT) | ALLOW(OPTION_BUDGET) | ALLOW(OPTION_JSON),
    .least_words = 1,
    .most_words = INT_MAX,
    .run = tune,
};
