// Formats diagnostics with the source line and a caret.
#include "base/failure.h"

#include <stdio.h>
#include <string.h>

// How much of a long line is shown before the caret, and in all.
enum { SHOWN_BEFORE = 100, SHOWN = 160 };

const char *position_line(position at, size_t *length) {
  if (!at.file || !at.file->text) return NULL;
  const char *start = at.file->text;
  for (int line = 1 + at.file->lines_before; line < at.line; line++) {
    start = strchr(start, '\n');
    if (!start) return NULL;
    start++;
  }
  *length = strcspn(start, "\r\n");
  return start;
}

static void put(failure *why, size_t *used, char c) {
  if (*used + 1 < sizeof why->text) why->text[(*used)++] = c;
  why->text[*used] = '\0';
}

static bool continues_character(char c) { return ((unsigned char)c & 0xc0) == 0x80; }

static void show_line(failure *why, position at) {
  size_t length = 0;
  const char *line = position_line(at, &length);
  if (!line) return;
  size_t caret = at.column > 0 ? (size_t)at.column - 1 : 0;
  if (caret > length) caret = length;
  size_t first = caret > SHOWN_BEFORE ? caret - SHOWN_BEFORE : 0;
  while (first < caret && continues_character(line[first])) first++;
  size_t last = length - first > SHOWN ? first + SHOWN : length;
  while (last < length && continues_character(line[last])) last++;
  size_t used = strlen(why->text);
  put(why, &used, '\n');
  for (size_t i = first; i < last; i++) put(why, &used, (char)((unsigned char)line[i] < ' ' ? ' ' : line[i]));
  put(why, &used, '\n');
  for (size_t i = first; i < caret; i++)
    if (!continues_character(line[i])) put(why, &used, ' ');
  put(why, &used, '^');
}

bool fail_list(failure *why, failure_kind kind, position at, const char *format, va_list values) {
  if (why->kind != FAILURE_NONE) return false;
  why->kind = kind;
  why->line = at.file ? at.line : 0;
  why->text[0] = '\0';
  if (at.file) snprintf(why->text, sizeof why->text / 2, "%s:%d:%d: error: ", at.file->path, at.line, at.column);
  size_t used = strlen(why->text);
  vsnprintf(why->text + used, sizeof why->text - used, format, values);
  show_line(why, at);
  return false;
}

bool fail_at(failure *why, failure_kind kind, position at, const char *format, ...) {
  va_list values;
  va_start(values, format);
  fail_list(why, kind, at, format, values);
  va_end(values);
  return false;
}

bool fail(failure *why, failure_kind kind, const char *format, ...) {
  va_list values;
  va_start(values, format);
  fail_list(why, kind, (position){0}, format, values);
  va_end(values);
  return false;
}

bool fail_memory(failure *why) { return fail(why, FAILURE_MEMORY, "out of memory"); }
