// Each thread's messages for hone_error. Nothing here allocates or locks.
#ifndef HONE_API_ERRORS_H
#define HONE_API_ERRORS_H

#include <stdint.h>

#include "base/failure.h"

// `opening` numbers a context from its open to its close. A message about no open context has 0, and is about all.
// These keep the message unless the thread has one for that opening, and return its kind as a hone_status.
int error_keep(uint64_t opening, const failure *why);
int error_report(uint64_t opening, failure_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
// Keeps a message about no open context that only follows from another, if the thread has none.
void error_echo(const failure *why);
// The kind of the failure that this thread met last.
int error_status(void);

// The oldest message about the opening, or with `any` about all. It forgets the others.
const char *error_take(uint64_t opening, bool any);
void error_forget(uint64_t opening);

#endif
