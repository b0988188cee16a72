// The search of `hone tune`. A child process tries the variants, so that one that hangs or brings a driver down can be
// stopped. All that has been learnt is on a board in shared memory, from which the next child goes on.
#ifndef HONE_CLI_TUNE_TUNE_H
#define HONE_CLI_TUNE_TUNE_H

#include "cli/cli.h"
#include "store/tuning.h"

enum { MOST_FILLINGS = 8, MOST_CONSTANTS = 64, MOST_TRIALS = 4096, FINALISTS = 3, REASON_TEXT = 240 };

typedef struct filling {
  const char *source, *choices; // NULL for a program without holes
  bool is_bounded;
  const char *checked;
} filling;

// The program with one filling of its holes, or as it is if it has none.
typedef struct form {
  filling filling;
  lang_files files;
  lang_tunables tunables;
  LIST(int) searched; // the tunables that the entry uses
} form;

typedef struct variant {
  int form;
  int32_t choices[MOST_CONSTANTS]; // one for each of the form's `searched`
  int32_t knobs[IR_KNOB_COUNT];
} variant;

typedef enum outcome { TRIAL_RUNNING, TRIAL_TIMED, TRIAL_REJECTED, TRIAL_SKIPPED } outcome;

typedef struct trial {
  variant variant;
  outcome outcome;
  double seconds, noise; // the median, and half the distance of the quartiles as a share of it
  int samples;
  int wins;          // the rounds of the final in which it was clearly faster than the default
  bool is_finalist;  // its figures are from the last round, in turns with the default
  bool is_exhausted; // all variants near it have been tried
  ir_knob_use uses[IR_KNOB_COUNT];
  char reason[REASON_TEXT];
} trial;

typedef struct board {
  char device[256];    // as a tuning names it
  failure why;         // of a child that could not go on
  int running;         // the trial whose code is being compiled or run, or -1
  bool is_out_of_time; // some variants were left untried
  bool is_finished;
  int count;
  trial trials[MOST_TRIALS]; // the first is the default
} board;

typedef struct search {
  invocation *call;
  const char *entry;
  int first_argument; // among the call's words
  uint64_t program;
  LIST(form) forms;
  bool uses_holes;    // the entry does
  int64_t start, end; // by clock_now
  board *board;
} search;

// space.c
// Loads the program, and finds the entry and, within so many seconds, the forms.
void space_open(job *j, search *s, double seconds);
// The next variant to try; false if there is none.
bool space_next(const search *s, variant *next);
// The trials from best to worst, and then the rejected and the skipped ones.
void space_rank(const board *b, int *order);
// Such as `TILE=32 stencil_depth=8`.
const char *variant_text(job *j, const search *s, const variant *v);
// Puts the variant in a tuning, which keeps what it has for other entries.
void variant_store(job *j, const search *s, const variant *v, tuning *into);

// checker.c
// Gives at least one filling, and the one that `hone run` uses first.
int checker_fill(job *j, const char *path, int most, double seconds, filling *found);
// Why the variant's constants are wrong where the default's are not; NULL if that is not found within the time.
const char *checker_refute(job *j, const search *s, const variant *v, double seconds);

// compare.c: NULL if the results agree, else where they first differ.
const char *compare_results(job *j, const io_value *expected, const io_value *found, bool exact);

// trials.c: the child's work. It returns early if the device needs a new process.
void trials_run(job *j, void *data);

// watch.c: runs children until the search is finished. False if not even the default ran within the time.
bool watch_trials(job *j, search *s);

#endif
