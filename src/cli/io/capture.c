// Checks the header and the fixed columns of a profile's CSV.
#include "cli/io/capture.h"

#include <math.h>
#include <string.h>

#include "profile/profile_format.h"

enum { KIND = 1, LABEL = 2, FIRST_TIME = 5, START = 7, END = 8, FIXED_COLUMNS = 15 };

// Without its quotes, but with any inside it still doubled.
typedef struct field {
  const char *start;
  int length;
} field;

typedef struct reader {
  job *job;
  source_file *file;
  const char *at, *end;
  int line, record_line;
  LIST(field) fields; // of the latest record
} reader;

#define REFUSE_RECORD(r, ...)                                                                                          \
  job_fail((r)->job, FAILURE_REFUSED, ((position){(r)->file, NULL, (r)->record_line, 1}), __VA_ARGS__)

static bool field_is(field f, const char *start, size_t length) {
  return (size_t)f.length == length && memcmp(f.start, start, length) == 0;
}

static field read_field(reader *r) {
  const char *start = r->at;
  if (*start != '"') {
    while (r->at < r->end && *r->at != ',' && *r->at != '\r' && *r->at != '\n') r->at++;
    return (field){start, (int)(r->at - start)};
  }
  while (*r->at == '"') {
    for (r->at++; r->at < r->end && *r->at != '"'; r->at++) r->line += *r->at == '\n';
    if (r->at++ == r->end) REFUSE_RECORD(r, "a quoted field is never closed");
  }
  return (field){start + 1, (int)(r->at - start) - 2};
}

// Skips blank lines. False at the end.
static bool read_record(reader *r) {
  for (size_t blank; r->at[blank = strspn(r->at, " \t\r")] == '\n'; r->line++) r->at += blank + 1;
  if (r->at + strspn(r->at, " \t\r") == r->end) return false;
  r->record_line = r->line;
  r->fields.count = 0;
  for (;;) {
    PUSH(r->job, r->fields, read_field(r));
    r->at += *r->at == '\r';
    if (r->at == r->end) return true;
    if (*r->at == '\n') break;
    if (*r->at++ != ',') REFUSE_RECORD(r, "expected a comma after a field");
  }
  r->at++;
  r->line++;
  return true;
}

// Skips what a program printed before the header, and gives the names of the fixed columns.
static void read_header(reader *r, field names[FIXED_COLUMNS]) {
  if (strncmp(r->at, "\xef\xbb\xbf", 3) == 0) r->at += 3;
  for (; strncmp(r->at, "idx,", 4) != 0 && strncmp(r->at, "\"idx\",", 6) != 0; r->line++) {
    r->at = memchr(r->at, '\n', (size_t)(r->end - r->at));
    if (!r->at) REFUSE_RECORD(r, "not a CSV capture: no line starts with the header idx,kind,label,...");
    r->at++;
  }
  read_record(r);
  const char *name = PROFILE_COLUMNS;
  for (int i = 0; i < FIXED_COLUMNS; i++) {
    names[i] = (field){name, (int)strcspn(name, ",")};
    if (i >= r->fields.count || !field_is(r->fields.items[i], name, (size_t)names[i].length))
      REFUSE_RECORD(r, "column %d of the header must be %.*s", i + 1, names[i].length, name);
    name += names[i].length + 1;
  }
}

static void check_event(reader *r, const field *names) {
  double values[FIXED_COLUMNS] = {0};
  for (int i = 0; i < FIXED_COLUMNS; i++) {
    if (i == KIND || i == LABEL) continue;
    field f = r->fields.items[i];
    const char *end = NULL;
    if (f.length && strspn(f.start, "0123456789.eE+-") == (size_t)f.length)
      values[i] = parse_float(f.start, &end, false);
    if (end != f.start + f.length || !isfinite(values[i]) || (i < FIRST_TIME && values[i] < 0))
      REFUSE_RECORD(r, "%.*s is not a %s", names[i].length, names[i].start, i < FIRST_TIME ? "count" : "time");
  }
  field kind = r->fields.items[KIND];
  if (!field_is(kind, "device", strlen("device")) && !field_is(kind, "host", strlen("host")))
    REFUSE_RECORD(r, "kind must be device or host");
  if (values[END] < values[START]) REFUSE_RECORD(r, "the event ends before it starts");
}

void io_check_capture(job *j, io_content content) {
  reader r = {j, NEW(j, source_file), content.bytes, content.bytes + content.length, 1, 1, {0}};
  r.file->path = content.name;
  field names[FIXED_COLUMNS];
  read_header(&r, names);
  for (int columns = r.fields.count; read_record(&r);) {
    if (r.fields.count != columns) REFUSE_RECORD(&r, "expected %d fields, found %d", columns, r.fields.count);
    check_event(&r, names);
  }
}
