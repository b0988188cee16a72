// `hone run`: calls a function and prints or saves its results.
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "io/formats.h"
#include "io/json.h"

static void check_outputs(job *j, const invocation *call) {
  for (int i = 0; i < call->outputs.count; i++) {
    const char *path = call->outputs.items[i];
    io_require_format(j, path);
    io_check_writable(j, path);
    for (int earlier = 0; earlier < i; earlier++)
      if (strcmp(call->outputs.items[earlier], path) == 0) REFUSE(j, "%s is named by two -o options", path);
  }
}

static const char *find_callee(job *j, invocation *call, int *used) {
  if (!call->options[OPTION_EXPRESSION]) return cli_load_entry(j, call, used);
  const char *ending = call->words.count ? strrchr(call->words.items[0], '.') : NULL;
  *used = ending && strcmp(ending, ".hone") == 0;
  if (*used) cli_require(j, call, hone_load_file(call->ctx, call->words.items[0]) == 0);
  return call->options[OPTION_EXPRESSION];
}

static void deliver(job *j, const invocation *call, const io_value *results, int count) {
  text notes = {.job = j};
  for (int i = 0; i < call->outputs.count; i++) {
    progress_show("writing", call->outputs.items[i]);
    int64_t start = hone_profile_clock();
    io_save(j, &(io_output){call->outputs.items[i], &results[i], call->sample_rate, &notes});
    cli_profile_file(j, call, "write/", call->outputs.items[i], start);
    cli_print_notes(&notes);
  }
  progress_end();
  for (int i = call->outputs.count; i < count; i++) io_json_print(stdout, &results[i], isatty(STDOUT_FILENO));
}

static int run(job *j, invocation *call) {
  if (!call->words.count && !call->options[OPTION_EXPRESSION])
    cli_misuse(j, call, "give a file, or a function with -e");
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
  deliver(j, call, cli_results(j, call, result), count);
  cli_finish_profile(j, call);
  return 0;
}

const command run_command = {
    .name = "run",
    .usage =
        "FILE [ENTRY] [ARG...] [-o OUT]... [--device D] [--exact] [--profile OUT]\n-e FUNCTION [FILE] [ARG...] ...",
    .summary = "Call a function, and print or save its results",
    .details = "The word after FILE is ENTRY if it names a function there; the default is `main`.\n"
               "An ARG takes its parameter's type. It is one of:\n"
               "  JSON                   7  -0.5  NaN  true  '[[1,2],[3,4]]'  '{\"x\":1,\"y\":2}'\n"
               "  a file                 .npy .csv .tsv .txt .json .png .wav, or - for standard input\n"
               "  a table's columns      prices.csv:open,close\n"
               "  a random array         'random:f32[1000,1000]'\n"
               "Each member of a result tuple goes to the next -o, in the format of its ending, or else to\n"
               "standard output as a line of JSON.\n",
    .options = ALLOW(OPTION_EXPRESSION) | ALLOW(OPTION_OUTPUT) | ALLOW(OPTION_DEVICE) | ALLOW(OPTION_EXACT) |
               ALLOW(OPTION_PROFILE),
    .many_outputs = true,
    .most_words = INT_MAX,
    .run = run,
};
