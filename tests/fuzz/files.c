// Gives each input to every reader of files, with and without a parameter's type and a choice of columns.
#include <stdlib.h>
#include <string.h>

#include "cli/io/formats.h"
#include "fuzz.h"

typedef struct attempt {
  const uint8_t *bytes;
  size_t length;
  const io_format_entry *format;
  io_request request;
} attempt;

static void read_input(job *j, void *data) {
  attempt *a = data;
  io_content content = {"input", job_string(j, (const char *)a->bytes, a->length), a->length};
  text notes = {.job = j};
  a->request.notes = &notes;
  io_convert(j, "input", a->format->read(j, content, &a->request), HONE_F32, &notes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  static const io_format_entry *const formats[] = {&io_npy, &io_csv, &io_json, &io_png};
  static const io_request requests[] = {
      {.wish = {.rank = IO_ANY_RANK}},
      {.wish = {true, HONE_I16, 1}, .columns = "a"},
      {.wish = {true, HONE_F32, 2}, .columns = "1,b"},
  };
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    for (size_t k = 0; k < COUNT_OF(requests) && formats[i]->read; k++) {
      arena memory = {0};
      failure why = {0};
      bool succeeded = job_run(&memory, &why, read_input, &(attempt){bytes, length, formats[i], requests[k]});
      if (!succeeded && (why.kind != FAILURE_REFUSED || strncmp(why.text, "input", 5) != 0)) abort();
      arena_free(&memory);
    }
  return 0;
}
