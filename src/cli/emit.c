// `hone emit`: prints the code that a device would get.
#include <limits.h>

#include "cli/cli.h"

static int emit(job *j, invocation *call) {
  const char *target = call->options[OPTION_TARGET], *pass = call->options[OPTION_AFTER];
  if (!target && !pass) cli_misuse(j, call, "--target is missing");
  cli_open(j, call, "ref");
  int used = 0;
  application a = {.source = cli_load_entry(j, call, &used)};
  if (call->words.count > used)
    a = cli_arguments(j, call, a.source, call->words.count - used, call->words.items + used);
  char *code = hone_emit_after(call->ctx, a.source, target ? target : "c", pass, a.count, a.values);
  cli_require(j, call, code != NULL);
  fputs(code, stdout);
  hone_free(code);
  return 0;
}

const command emit_command = {
    .name = "emit",
    .usage = "FILE ENTRY [ARG...] --target ir|c|cuda|sm_80|sm_90a|opencl|glsl|metal [--after PASS] [--exact] [--set "
             "NAME=V]...",
    .summary = "Print the code that a function compiles to",
    .details = "It needs no such device. A generic function takes its types from ARGs, written as for `hone run`.\n",
    .options = ALLOW(OPTION_TARGET) | ALLOW(OPTION_AFTER) | ALLOW(OPTION_EXACT) | ALLOW(OPTION_SET),
    .least_words = 1,
    .most_words = INT_MAX,
    .run = emit,
};
