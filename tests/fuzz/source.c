// Gives each input to the parser and the checker, which must accept it or refuse it.
#include <stdlib.h>

#include "fuzz.h"
#include "lang/lang.h"

static void load(job *j, void *data) {
  const source_file *input = data;
  lang_load_text(j, input->path, job_string(j, input->text, input->length), NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  arena memory = {0};
  failure why = {0};
  if (!job_run(&memory, &why, load, &(source_file){"input", (const char *)bytes, .length = length}) &&
      why.kind != FAILURE_REFUSED)
    abort();
  arena_free(&memory);
  return 0;
}
