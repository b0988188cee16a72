// Gives each input to the readers of files, under several endings, parameters' types and choices of columns.
#include <stdlib.h>
#include <string.h>

#include "cli/io/formats.h"
#include "fuzz.h"

typedef struct attempt {
  const uint8_t *bytes;
  size_t length;
  const char *name;
  io_request request;
} attempt;

static void read_input(job *j, void *data) {
  attempt *a = data;
  io_content content = {a->name, job_string(j, (const char *)a->bytes, a->length), a->length};
  text notes = {.job = j};
  a->request.notes = &notes;
  io_read(j, content, &a->request);
}

static const hone_type i16 = {HONE_SCALAR, HONE_I16, .name = "i16"}, f32 = {HONE_SCALAR, HONE_F32, .name = "f32"};
static const hone_type vector = {HONE_ARRAY, HONE_I16, 1, .element = &i16, .name = "i16[_]"};
static const hone_type matrix = {HONE_ARRAY, HONE_F32, 2, .element = &f32, .name = "f32[_, _]"};
static const hone_type *const members[] = {&i16, &f32};
static const char *const names[] = {"a", "b"};
static const hone_type row = {HONE_STRUCT, .count = 2, .members = members, .member_names = names, .name = "Row"};
static const hone_type rows = {HONE_ARRAY, .rank = 1, .element = &row, .name = "Row[_]"};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  static const char *const files[] = {"input.csv", "input.json"};
  static const io_request requests[] = {
      {0}, {.type = &vector, .columns = "a"}, {.type = &matrix, .columns = "1,b"}, {.type = &row}, {.type = &rows},
  };
  for (size_t i = 0; i < COUNT_OF(files); i++)
    for (size_t k = 0; k < COUNT_OF(requests); k++) {
      arena memory = {0};
      failure why = {0};
      bool succeeded = job_run(&memory, &why, read_input, &(attempt){bytes, length, files[i], requests[k]});
      if (!succeeded && (why.kind != FAILURE_REFUSED || strncmp(why.text, "input", 5) != 0)) abort();
      arena_free(&memory);
    }
  return 0;
}
