// `hone run`: calls a function and prints or saves its results.
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/io/archive.h"
#include "cli/io/formats.h"
#include "cli/io/json.h"
#include "cli/io/output.h"
#include "cli/progress.h"
#include "cli/ranks.h"
#include "lang/lang.h"

enum { HIGHEST_RATE = 10000000 };

// Or 0, if nothing gives one.
static int output_rate(job *j, const invocation *call) {
  const char *given = call->options[OPTION_RATE];
  if (!given) return call->sample_rate;
  char *end = NULL;
  long rate = strtol(given, &end, 10);
  if (*end || rate < 1 || rate > HIGHEST_RATE)
    cli_misuse(j, call, "--rate takes a whole number of samples a second, such as 44100");
  return (int)rate;
}

static void check_outputs(job *j, const invocation *call) {
  bool has_sound = false;
  for (int i = 0; i < call->outputs.count; i++) {
    const char *path = call->outputs.items[i];
    has_sound |= io_require_format(j, path)->is_sound;
    if (cli_is_first_rank(call)) io_check_writable(j, path);
    for (int earlier = 0; earlier < i; earlier++)
      if (io_is_same_place(j, call->outputs.items[earlier], path)) REFUSE(j, "%s is named by two -o options", path);
  }
  if (output_rate(j, call) && !has_sound)
    cli_misuse(j, call, "--rate needs an output that is a sound, such as -o out.wav");
}

static bool starts_with_file(const invocation *call) {
  const char *ending = call->words.count ? strrchr(call->words.items[0], '.') : NULL;
  return !call->options[OPTION_EXPRESSION] || (ending && strcmp(ending, ".hone") == 0);
}

// Given a file and the word after it, makes that the name of the entry.
static void name_entry(job *j, void *data) {
  const char **words = data;
  if (!words[1] || !lang_find_function(j, lang_load_file(j, words[0], NULL), words[1])) words[1] = "main";
}

// The ranks share out the devices, so this must be known before there is a context to ask.
static bool is_spmd(const invocation *call) {
  const char *words[] = {starts_with_file(call) ? call->words.items[0] : NULL, call->options[OPTION_EXPRESSION]};
  if (!words[1]) {
    words[1] = call->words.count > 1 ? call->words.items[1] : NULL;
    if (!cli_try(&(failure){0}, name_entry, words)) return false;
  }
  return cli_reaches_spmd(words[0], &words[1], 1);
}

static const char *find_callee(job *j, invocation *call, int *used) {
  if (!call->options[OPTION_EXPRESSION]) return cli_load_entry(j, call, used);
  *used = starts_with_file(call);
  if (*used) cli_require(j, call, hone_load_file(call->ctx, call->words.items[0]) == 0);
  return call->options[OPTION_EXPRESSION];
}

static void save(job *j, const invocation *call, const char *path, const io_value *value) {
  text notes = {.job = j};
  progress_show("writing", path);
  int64_t start = hone_profile_clock();
  io_save(j, (io_output){path, value, output_rate(j, call), .notes = &notes});
  cli_profile_file(j, call, "write/", path, start);
  cli_print_notes(&notes);
}

// The files get their names once all else has gone well. A reader that closes the pipe, as `head` does, is no failure.
static void print_and_commit(job *j, const io_value *results, int count) {
  progress_end();
  void (*usual)(int) = signal(SIGPIPE, SIG_IGN);
  for (int i = 0; i < count; i++)
    io_json_print(stdout, &results[i], cli_prints_to_terminal() ? JSON_SHORT : JSON_PLAIN);
  int error = fflush(stdout) != 0 || ferror(stdout) ? errno : 0;
  signal(SIGPIPE, usual);
  if (!error || error == EPIPE) io_commit(j);
  if (error == EPIPE) raise(SIGPIPE);
  if (error) job_fail(j, FAILURE_RUN, (position){0}, "cannot write to standard output: %s", strerror(error));
}

// An .npz file that is the last output takes all the results that are left.
static bool takes_the_rest(const invocation *call, int index, int count) {
  return index == call->outputs.count - 1 && index < count - 1 && io_format_of(call->outputs.items[index]) == &io_npz;
}

// `done` marks the outputs that have been staged already.
static void deliver_values(job *j, const invocation *call, io_value *results, int count, const bool *done) {
  int next = 0;
  for (; next < call->outputs.count; next++) {
    io_value rest = {.is_record = true, .count = count - next, .members = &results[next]};
    bool takes_all = takes_the_rest(call, next, count);
    if (!done[next]) save(j, call, call->outputs.items[next], takes_all ? &rest : &results[next]);
    if (takes_all) next = count - 1;
  }
  print_and_commit(j, results + next, count - next);
}

// Each rank writes its part of an .npy file. Everything else passes through rank 0.
static void deliver_parts(job *j, const invocation *call, hone_value result, int count) {
  hone_value *members = NEW_ARRAY(j, hone_value, count + 1);
  io_value *results = NEW_ARRAY(j, io_value, count);
  bool *done = NEW_ARRAY(j, bool, count);
  members[0] = result;
  if (hone_type_of(result)->kind == HONE_TUPLE) cli_require(j, call, hone_unpack(result, count, members) == 0);
  for (int i = 0; i < count; i++) {
    const char *path = i < call->outputs.count ? call->outputs.items[i] : NULL;
    const hone_type *type = hone_type_of(members[i]);
    done[i] = path && io_format_of(path) == &io_npy && !*archive_ending(path) && type->rank && !io_holds_records(type);
    if (done[i]) {
      progress_show("writing", path);
      int64_t start = hone_profile_clock();
      cli_save_slab(j, call, path, members[i]);
      cli_profile_file(j, call, "write/", path, start);
    } else {
      results[i] = cli_download(j, call, members[i]);
      cli_join_parts(j, call, &results[i]);
    }
  }
  if (cli_is_first_rank(call)) deliver_values(j, call, results, count, done);
}

static void deliver(job *j, const invocation *call, hone_value result, int count) {
  deliver_values(j, call, cli_results(j, call, result), count, NEW_ARRAY(j, bool, count));
}

static int run(job *j, invocation *call) {
  if (!call->words.count && !call->options[OPTION_EXPRESSION])
    cli_misuse(j, call, "give a file, or a function with -e");
  cli_join_ranks(j, call, cli_is_launched() && is_spmd(call));
  check_outputs(j, call);
  cli_open(j, call, call->options[OPTION_DEVICE]);
  cli_start_profile(j, call);
  int used = 0;
  const char *callee = find_callee(j, call, &used);
  application a =
      cli_arguments(j, call, callee, call->words.count - used, used ? call->words.items + used : call->words.items);
  hone_device device;
  cli_require(j, call, hone_get_device(call->ctx, &device) == 0);
  progress_show("running on", device.name);
  hone_value result = cli_apply(j, call, a);
  int count = cli_result_count(result);
  if (call->outputs.count > count)
    REFUSE(j, "there are %d -o options, but the function has %d result%s", call->outputs.count, count,
           count == 1 ? "" : "s");
  (call->ranks ? deliver_parts : deliver)(j, call, result, count);
  progress_end();
  cli_finish_profile(j, call);
  return 0;
}

const command run_command = {
    .name = "run",
    .usage = "FILE [ENTRY] [ARG...] [-o OUT]... [--device D] [--exact] [--rate HZ] [--profile OUT]\n"
             "FILE [ENTRY] [ARG...] [--set NAME=V]... [--trap-nan] ...\n"
             "FILE [ENTRY] [ARG...] --distribute [--checkpoint C [--every S]] [--resume C] ...\n"
             "-e FUNCTION [FILE] [ARG...] ...",
    .summary = "Call a function, and print or save its results",
    .details = "The word after FILE is ENTRY if it names a function there; the default is `main`.\n"
               "An ARG takes its parameter's type. It is one of:\n"
               "  JSON                   7  -0.5  NaN  true  '[[1,2],[3,4]]'  '{\"x\":1,\"y\":2}'\n"
               "  a file                 .npy .npz .csv .tsv .txt .json .jsonl .png .jpg .wav .flac .ogg .aiff,\n"
               "                         also compressed, as in .csv.gz; or - for standard input\n"
               "  columns or arrays      prices.csv:open,close  model.npz:weights\n"
               "  a random array         'random:f32[1000,1000]'\n"
               "Each member of a result tuple goes to the next -o, in the format of its ending, or else to\n"
               "standard output as a line of JSON.\n"
               "Under mpirun, an `spmd fn` runs on all ranks, and so does a plain function with --distribute.\n",
    .options = ALLOW(OPTION_EXPRESSION) | ALLOW(OPTION_OUTPUT) | ALLOW(OPTION_DEVICE) | ALLOW(OPTION_EXACT) |
               ALLOW(OPTION_PROFILE) | ALLOW(OPTION_DISTRIBUTE) | ALLOW(OPTION_CHECKPOINT) | ALLOW(OPTION_EVERY) |
               ALLOW(OPTION_RESUME) | ALLOW(OPTION_RATE) | ALLOW(OPTION_SET) | ALLOW(OPTION_TRAP_NAN),
    .many_outputs = true,
    .most_words = INT_MAX,
    .run = run,
};
