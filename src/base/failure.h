// Source positions and the record of what went wrong. Reporting a failure never allocates.
#ifndef HONE_BASE_FAILURE_H
#define HONE_BASE_FAILURE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

typedef struct source_file {
  const char *path;
  const char *text; // ends in a NUL; NULL where only the path is known
  size_t length;
  const struct position *origins; // for each line of generated source, the user's place that it stands for; or NULL
  int lines_before;               // that `text` leaves out
} source_file;

// A zeroed position is "nowhere". What it points to lives as long as the module that it came from.
typedef struct position {
  const source_file *file;
  const char *function; // the user's function or kernel that holds this place
  int line, column;     // from 1; the column counts bytes
} position;

static inline bool position_equal(position a, position b) {
  return a.file == b.file && a.line == b.line && a.column == b.column;
}

// The place that reports on speed name.
static inline position position_origin(position at) {
  position origin = at.file && at.file->origins && at.line > 0 ? at.file->origins[at.line - 1] : at;
  return origin.file ? (position){origin.file, at.function, origin.line, origin.column} : at;
}

typedef enum failure_kind {
  FAILURE_NONE,
  FAILURE_RUN,         // a run-time error of the user's program
  FAILURE_REFUSED,     // a wrong call, or a program or input that is refused
  FAILURE_MEMORY,      // out of host or device memory
  FAILURE_DEVICE,      // a device, driver or system compiler is missing or failed
  FAILURE_INTERNAL,    // a bug in Hone
  FAILURE_UNDECIDED,   // the search for a filling of holes has given up
  FAILURE_INTERRUPTED, // by another thread
} failure_kind;

enum { FAILURE_TEXT = 2048 };

typedef struct failure {
  failure_kind kind;
  int line;                // 0 without a position
  char text[FAILURE_TEXT]; // `file:line:column: error: ...`, the line and a caret; or the bare message
} failure;

// These keep the first failure that they are given and return false, for `return fail(...)`.
bool fail(failure *why, failure_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
bool fail_at(failure *why, failure_kind kind, position at, const char *format, ...) PRINTF_LIKE(4, 5);
bool fail_list(failure *why, failure_kind kind, position at, const char *format, va_list values) PRINTF_LIKE(4, 0);
bool fail_memory(failure *why);

// The start of the position's line, without its end of line, or NULL.
const char *position_line(position at, size_t *length);

#endif
