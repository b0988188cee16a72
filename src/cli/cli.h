// What the commands share. A command runs as a job: it fails by a long jump, and main reports the failure, closes the
// context and chooses the exit status.
#ifndef HONE_CLI_CLI_H
#define HONE_CLI_CLI_H

#include <stdio.h>

#include "cli/io/array.h"
#include "lang/lang.h"

enum { EXIT_FAILED = 1, EXIT_REFUSED = 2, EXIT_UNDECIDED = 3 };

// Each is a row of the table in options.c.
typedef enum option {
  OPTION_EXPRESSION,
  OPTION_OUTPUT,
  OPTION_DEVICE,
  OPTION_EXACT,
  OPTION_TARGET,
  OPTION_AFTER,
  OPTION_JSON,
  OPTION_PROFILE,
  OPTION_TIMEOUT,
  OPTION_BUDGET,
  OPTION_DISTRIBUTE,
  OPTION_CHECKPOINT,
  OPTION_EVERY,
  OPTION_RESUME,
  OPTION_RATE,
  OPTION_SET,
  OPTION_TRAP_NAN,
  OPTION_COUNT,
} option;

#define ALLOW(option) (1U << (option))

typedef struct invocation {
  const struct command *command;
  LIST(const char *) words;          // what follows the command's name and is no option
  const char *options[OPTION_COUNT]; // NULL if not given; "" for one that takes no value
  LIST(const char *) outputs;        // every -o
  LIST(const char *) settings;       // every --set
  hone_ctx *ctx;                     // set by cli_open
  struct ranks *ranks;               // set by cli_join_ranks, or NULL
  int sample_rate;                   // of the sounds that were read, or 0
  const char *sound;                 // the argument that was the first of them
} invocation;

// Each is a file of its own and a row of the table in main.c.
typedef struct command {
  const char *name;
  const char *usage;   // what follows `hone NAME`; a line for each form
  const char *summary; // one line
  const char *details; // for `hone NAME --help`, ending in a newline; or NULL
  unsigned options;    // ALLOW(...) | ALLOW(...)
  bool many_outputs;   // whether -o may be repeated
  int least_words, most_words;
  int (*run)(job *j, invocation *call); // gives the exit status
} command;

extern const command run_command, test_command, check_command, synth_command, emit_command, build_command,
    devices_command, view_command;
extern const command tune_command, explain_command;

#define REFUSE(j, ...) IO_REFUSE(j, __VA_ARGS__)

// Sorts the words after the command's name into `call`. False if they ask for help.
bool cli_parse(job *j, invocation *call, int count, char **words);
void cli_print_help(job *j, const command *c);
// Refuses the call with a message and the command's usage.
_Noreturn void cli_misuse(job *j, const invocation *call, const char *message);
// An option's positive number of seconds, or `usual` if it is not given.
double cli_seconds(job *j, const invocation *call, option which, double usual);

// Prints a failure to standard error, and gives its exit status.
int cli_report(const failure *why);
// Prints each line as a note, and empties the text.
void cli_print_notes(text *notes);
// Runs `work` as a job of its own, whose memory is freed when it ends.
bool cli_try(failure *why, void (*work)(job *, void *), void *data);

// Opens `device` (NULL for the default) as call->ctx, in place of any earlier context, and applies --exact, --trap-nan
// and --set.
void cli_open(job *j, invocation *call, const char *device);
// Fails the job with the context's error.
_Noreturn void cli_fail(job *j, const invocation *call);
static inline void cli_require(job *j, const invocation *call, bool succeeded) {
  if (!succeeded) cli_fail(j, call);
}
// Loads the file that is the first word, and finds the entry: the next word if it names a function there, else
// `main`. `*used` becomes the number of words that this took.
const char *cli_load_entry(job *j, invocation *call, int *used);
// Says that the file has neither `main` nor `next`, which may be NULL.
_Noreturn void cli_refuse_entry(job *j, const char *path, const char *next);

// With --profile: checks its path and starts the capture; and writes it, with a summary on standard error.
void cli_start_profile(job *j, const invocation *call);
void cli_finish_profile(job *j, const invocation *call);
// Adds a row for the loading or saving of a file since `start`, a time of hone_profile_clock.
void cli_profile_file(job *j, const invocation *call, const char *prefix, const char *path, int64_t start);

// A call that is ready to be made: the callee, or a lambda around it, and its arguments.
typedef struct application {
  const char *source;
  int count;
  hone_value *values;
} application;

// Reads a word (JSON, a file or `random:`) for each of the callee's parameters.
application cli_arguments(job *j, invocation *call, const char *callee, int count, const char *const *words);
// Calls it, and computes nothing yet.
hone_value cli_apply(job *j, const invocation *call, application a);
// How many lines or files a result takes: one for each member of a tuple, else one.
int cli_result_count(hone_value result);
// Computes and consumes the result, and gives that many values.
io_value *cli_results(job *j, const invocation *call, hone_value result);
// Computes and consumes a value.
io_value cli_download(job *j, const invocation *call, hone_value from);
// Copies a value into the context. `type` may be NULL for a scalar or an array of scalars.
hone_value cli_upload(job *j, const invocation *call, const io_value *value, const hone_type *type);

// The `--set` options, as lang_load takes them.
const lang_setting *cli_settings(job *j, const invocation *call);

#endif
