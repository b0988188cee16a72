// Gives each input to the reader of tuning files. What that accepts must be written and read again without a change,
// and must fit a program or be refused.
#include "store/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

static const char program[] = "const A = tune(1, 2, 3); fn main(x: i64) -> i64 { return A * x + tune(0, 0); }";

static void write_again(job *j, void *data) {
  const char *written = tuning_text(j, data);
  if (strcmp(written, tuning_text(j, tuning_parse(j, "input", written, strlen(written)))) != 0) abort();
}

static void use(job *j, void *data) {
  const source_file *input = data;
  tuning *t = tuning_parse(j, input->path, input->text, input->length);
  if (!job_run(j->memory, j->why, write_again, t)) abort();
  tuning_apply(j, t, lang_load_text(j, "program", program, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  arena memory = {0};
  failure why = {0};
  if (!job_run(&memory, &why, use, &(source_file){"input", length ? (const char *)bytes : "", .length = length}) &&
      why.kind != FAILURE_REFUSED)
    abort();
  arena_free(&memory);
  return 0;
}
