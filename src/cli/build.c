// `hone build`: writes C source and a typed header for a file's entry points.
#include <string.h>

#include "aot/aot.h"
#include "cli/cli.h"
#include "cli/io/output.h"

// Without --device the build is for the CPU, so that it does not depend on the machine that makes it.
static hone_ctx *open_target(job *j, invocation *call) {
  const char *name = call->options[OPTION_DEVICE];
  if (!name || strcmp(name, "cpu") == 0) return NULL;
  if (strcmp(name, "ref") == 0) cli_misuse(j, call, "`ref` is an interpreter, so nothing can be built for it");
  cli_open(j, call, name);
  hone_device device;
  cli_require(j, call, hone_get_device(call->ctx, &device) == HONE_OK);
  return strcmp(device.name, "cpu") == 0 ? NULL : call->ctx;
}

static int build(job *j, invocation *call) {
  const char *folder = call->options[OPTION_OUTPUT];
  if (!folder || !*folder) cli_misuse(j, call, "-o is missing");
  aot_files files = aot_build(j, call->words.items[0], cli_settings(j, call), open_target(j, call),
                              call->options[OPTION_EXACT] != NULL);
  io_make_folders(j, folder);
  io_stage_text(j, job_format(j, "%s/%s.h", folder, files.name), files.header);
  io_stage_text(j, job_format(j, "%s/%s.c", folder, files.name), files.source);
  io_commit(j);
  text notes = {.job = j};
  text_add(&notes, files.notes);
  cli_print_notes(&notes);
  return 0;
}

const command build_command = {
    .name = "build",
    .usage = "FILE -o DIR [--device D] [--exact] [--set NAME=V]...",
    .summary = "Write C source and a header for a file's functions",
    .details =
        "For `cpu`, the default, they are plain C11 that needs only libm. For a GPU, which must be present, they\n"
        "hold its compiled kernels and link libhone.\n",
    .options = ALLOW(OPTION_OUTPUT) | ALLOW(OPTION_DEVICE) | ALLOW(OPTION_EXACT) | ALLOW(OPTION_SET),
    .least_words = 1,
    .most_words = 1,
    .run = build,
};
