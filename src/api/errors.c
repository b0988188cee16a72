// Each thread's messages for hone_error.
#include "api/errors.h"

#include <string.h>

#include "hone.h"

_Static_assert((int)FAILURE_RUN == HONE_ERROR_RUN && (int)FAILURE_INTERRUPTED == HONE_ERROR_INTERRUPTED,
               "one numbering");

// A thread with unread messages about more contexts than this loses the oldest.
enum { KEPT = 4 };

static _Thread_local struct {
  struct {
    uint64_t opening;
    failure why;
  } kept[KEPT]; // oldest first
  int count;
  failure_kind latest;
  failure taken;
} messages;

static void remove_message(int index) {
  messages.count--;
  memmove(&messages.kept[index], &messages.kept[index + 1], (size_t)(messages.count - index) * sizeof messages.kept[0]);
}

int error_keep(uint64_t opening, const failure *why) {
  messages.latest = why->kind;
  for (int i = 0; i < messages.count; i++)
    if (messages.kept[i].opening == opening) return why->kind;
  if (messages.count == KEPT) remove_message(0);
  messages.kept[messages.count].opening = opening;
  messages.kept[messages.count++].why = *why;
  return why->kind;
}

int error_report(uint64_t opening, failure_kind kind, const char *format, ...) {
  failure why = {0};
  va_list values;
  va_start(values, format);
  fail_list(&why, kind, (position){0}, format, values);
  va_end(values);
  return error_keep(opening, &why);
}

void error_echo(const failure *why) {
  messages.latest = why->kind;
  if (!messages.count) error_keep(0, why);
}

int error_status(void) { return messages.latest; }

const char *error_take(uint64_t opening, bool any) {
  messages.taken.kind = FAILURE_NONE;
  messages.taken.line = 0;
  for (int i = messages.count - 1; i >= 0; i--) {
    if (!any && messages.kept[i].opening && messages.kept[i].opening != opening) continue;
    messages.taken = messages.kept[i].why;
    remove_message(i);
  }
  return messages.taken.kind ? messages.taken.text : NULL;
}

void error_forget(uint64_t opening) {
  for (int i = messages.count - 1; i >= 0; i--)
    if (messages.kept[i].opening == opening) remove_message(i);
}

hone_status hone_error_status(void) { return (hone_status)messages.taken.kind; }

int hone_error_line(void) { return messages.taken.line; }
