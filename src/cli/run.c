// `hone run`: calls a function and prints or saves its results.
#include <limits.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/io/formats.h"
#include "cli/io/json.h"
#include "cli/progress.h"
#include "cli/ranks.h"

static void check_outputs(job *j, const invocation *call) {
  for (int i = 0; i < call->outputs.count; i++) {
    const char *path = call->outputs.items[i];
    io_require_format(j, path);
    if (cli_is_first_rank(call)) io_check_writable(j, path);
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

// `path` is NULL for standard output.
static void deliver_value(job *j, const invocation *call, const char *path, const io_value *value) {
  if (!path) {
    progress_end();
    io_json_print(stdout, value, cli_prints_to_terminal());
    return;
  }
  text notes = {.job = j};
  progress_show("writing", path);
  int64_t start = hone_profile_clock();
  io_save(j, &(io_output){path, value, call->sample_rate, &notes});
  cli_profile_file(j, call, "write/", path, start);
  cli_print_notes(&notes);
}

static const char *output_path(const invocation *call, int index) {
  return index < call->outputs.count ? call->outputs.items[index] : NULL;
}

// Each rank writes its part of an .npy file. Everything else passes through rank 0.
static void deliver_parts(job *j, const invocation *call, hone_value result, int count) {
  hone_value *members = NEW_ARRAY(j, hone_value, count + 1);
  members[0] = result;
  if (hone_type_of(result)->kind == HONE_TUPLE) cli_require(j, call, hone_unpack(result, count, members) == 0);
  for (int i = 0; i < count; i++) {
    const char *path = output_path(call, i);
    const hone_type *type = hone_type_of(members[i]);
    if (path && io_format_of(path) == &io_npy && type->rank && type->element->kind == HONE_SCALAR) {
      progress_show("writing", path);
      int64_t start = hone_profile_clock();
      cli_save_slab(j, call, path, members[i]);
      cli_profile_file(j, call, "write/", path, start);
      continue;
    }
    io_value value = cli_download(j, call, members[i]);
    cli_join_parts(j, call, &value);
    if (cli_is_first_rank(call)) deliver_value(j, call, path, &value);
  }
}

static void deliver(job *j, const invocation *call, hone_value result, int count) {
  const io_value *results = cli_results(j, call, result);
  for (int i = 0; i < count; i++) deliver_value(j, call, output_path(call, i), &results[i]);
}

static int run(job *j, invocation *call) {
  if (!call->words.count && !call->options[OPTION_EXPRESSION])
    cli_misuse(j, call, "give a file, or a function with -e");
  cli_join_ranks(j, call);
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
    .usage = "FILE [ENTRY] [ARG...] [-o OUT]... [--device D] [--exact] [--profile OUT]\n"
             "FILE [ENTRY] [ARG...] --distribute [--checkpoint C [--every S]] [--resume C] ...\n"
             "-e FUNCTION [FILE] [ARG...] ...",
    .summary = "Call a function, and print or save its results",
    .details = "The word after FILE is ENTRY if it names a function there; the default is `main`.\n"
               "An ARG takes its parameter's type. It is one of:\n"
               "  JSON                   7  -0.5  NaN  true  '[[1,2],[3,4]]'  '{\"x\":1,\"y\":2}'\n"
               "  a file                 .npy .csv .tsv .txt .json .png .wav, or - for standard input\n"
               "  a table's columns      prices.csv:open,close\n"
               "  a random array         'random:f32[1000,1000]'\n"
               "Each member of a result tuple goes to the next -o, in the format of its ending, or else to\n"
               "standard output as a line of JSON.\n"
               "Under mpirun, an `spmd fn` runs on all ranks, and so does a plain function with --distribute.\n",
    .options = ALLOW(OPTION_EXPRESSION) | ALLOW(OPTION_OUTPUT) | ALLOW(OPTION_DEVICE) | ALLOW(OPTION_EXACT) |
               ALLOW(OPTION_PROFILE) | ALLOW(OPTION_DISTRIBUTE) | ALLOW(OPTION_CHECKPOINT) | ALLOW(OPTION_EVERY) |
               ALLOW(OPTION_RESUME),
    .many_outputs = true,
    .most_words = INT_MAX,
    .run = run,
};
