// Checks the header and the fixed columns of a profile's CSV.
#include "cli/capture.h"

#include <math.h>
#include <string.h>

#include "cli/io/table_scan.h"
#include "profile/profile_format.h"

enum { KIND = 1, LABEL = 2, FIRST_TIME = 5, START = 7, END = 8, FIXED_COLUMNS = 15 };

typedef struct record {
  position at;
  int count;
  table_cell cells[FIXED_COLUMNS];
} record;

#define REFUSE_RECORD(j, r, ...) job_fail(j, FAILURE_REFUSED, (r)->at, __VA_ARGS__)

// Skips blank lines. False at the end.
static bool read_record(job *j, table_cursor *c, record *r) {
  do {
    r->at.line = c->line;
    r->count = 0;
    if (!table_next_row(c)) return false;
    for (table_cell cell; table_next_cell(c, &cell); r->count++) {
      if (cell.quoting == TABLE_UNCLOSED) REFUSE_RECORD(j, r, "a quoted field is never closed");
      if (cell.quoting == TABLE_AFTER_QUOTE) REFUSE_RECORD(j, r, "expected a comma after a field");
      if (r->count < FIXED_COLUMNS) r->cells[r->count] = cell;
    }
  } while (r->count == 1 && !r->cells[0].length);
  return true;
}

// Skips what a program printed before the header.
static table_cursor find_header(job *j, io_content content, record *r) {
  table_cursor c = {content.bytes + (strncmp(content.bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0),
                    content.bytes + content.length, 1, .separator = ','};
  for (; strncmp(c.at, "idx,", 4) != 0 && strncmp(c.at, "\"idx\",", 6) != 0; c.line++) {
    c.at = memchr(c.at, '\n', (size_t)(c.end - c.at));
    if (!c.at) REFUSE_RECORD(j, r, "not a CSV capture: no line starts with the header idx,kind,label,...");
    c.at++;
  }
  return c;
}

static void check_event(job *j, const record *r, const char *const *names) {
  double values[FIXED_COLUMNS] = {0};
  for (int i = 0; i < FIXED_COLUMNS; i++) {
    if (i == KIND || i == LABEL) continue;
    table_cell cell = r->cells[i];
    decimal number;
    bool is_number = decimal_scan(cell.start, '.', &number) && number.end == cell.start + cell.length;
    values[i] = is_number ? decimal_real(&number, false) : NAN;
    if (!isfinite(values[i]) || (i < FIRST_TIME && values[i] < 0))
      REFUSE_RECORD(j, r, "%s is not a %s", names[i], i < FIRST_TIME ? "count" : "time");
  }
  if (!table_cell_is(r->cells[KIND], "device") && !table_cell_is(r->cells[KIND], "host"))
    REFUSE_RECORD(j, r, "kind must be device or host");
  if (values[END] < values[START]) REFUSE_RECORD(j, r, "the event ends before it starts");
}

void cli_check_capture(job *j, io_content content) {
  source_file *file = NEW(j, source_file);
  file->path = content.name;
  record r = {.at = {.file = file, .line = 1, .column = 1}};
  table_cursor c = find_header(j, content, &r);
  read_record(j, &c, &r);
  const char *names[FIXED_COLUMNS];
  char *rest = job_format(j, "%s", PROFILE_COLUMNS);
  for (int i = 0; i < FIXED_COLUMNS; i++) {
    names[i] = strsep(&rest, ",");
    if (i >= r.count || !table_cell_is(r.cells[i], names[i]))
      REFUSE_RECORD(j, &r, "column %d of the header must be %s", i + 1, names[i]);
  }
  for (int columns = r.count; read_record(j, &c, &r);) {
    if (r.count != columns) REFUSE_RECORD(j, &r, "expected %d fields, found %d", columns, r.count);
    check_event(j, &r, names);
  }
  if (c.at != c.end) REFUSE_RECORD(j, &r, "not a CSV capture: it has a zero byte here");
}
