// The option --profile.
#include <string.h>

#include "cli/cli.h"
#include "cli/io/output.h"

void cli_start_profile(job *j, const invocation *call) {
  const char *path = call->options[OPTION_PROFILE];
  if (!path) return;
  io_check_writable(j, path);
  for (int i = 0; i < call->outputs.count; i++)
    if (io_is_same_place(j, call->outputs.items[i], path)) REFUSE(j, "%s is named by both -o and --profile", path);
  // `--profile` with its value forgotten takes the next word, which is likely the program or an input.
  const char *ending = strrchr(path, '.');
  if (ending && strcmp(ending, ".hone") == 0) REFUSE(j, "--profile takes the file to write, and %s is a program", path);
  for (int i = 0; i < call->words.count; i++)
    if (io_is_same_place(j, call->words.items[i], path)) REFUSE(j, "the profile would overwrite the input %s", path);
  cli_require(j, call, hone_profile_start(call->ctx) == 0);
}

void cli_finish_profile(job *j, const invocation *call) {
  const char *path = call->options[OPTION_PROFILE];
  if (!path) return;
  fflush(stdout);
  cli_require(j, call, hone_profile_stop(call->ctx) == 0 && hone_profile_dump(call->ctx, path) == 0);
  char *summary = hone_profile_text(call->ctx, HONE_PROFILE_SUMMARY);
  cli_require(j, call, summary != NULL);
  fputs(summary, stderr);
  hone_free(summary);
}

void cli_profile_file(job *j, const invocation *call, const char *prefix, const char *path, int64_t start) {
  if (!call->options[OPTION_PROFILE]) return;
  const char *slash = strrchr(path, '/');
  const char *label = job_format(j, "%s%s", prefix, slash ? slash + 1 : path);
  cli_require(j, call, hone_profile_span(call->ctx, label, start, 0) == 0);
}
