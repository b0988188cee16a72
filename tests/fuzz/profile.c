// Gives each input to the reader of profiles, and what that accepts to the writer of the viewer's page.
#include <stdlib.h>

#include "cli/capture.h"
#include "fuzz.h"
#include "profile/profile_format.h"

static void view(job *j, void *data) {
  const source_file *input = data;
  io_content content = {input->path, job_string(j, input->text, input->length), input->length};
  cli_check_capture(j, content);
  profile_write_page(&(text){.job = j}, 1, &(source_file){content.name, content.bytes, .length = content.length});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  arena memory = {0};
  failure why = {0};
  if (!job_run(&memory, &why, view, &(source_file){"input", (const char *)bytes, .length = length}) &&
      why.kind != FAILURE_REFUSED)
    abort();
  arena_free(&memory);
  return 0;
}
