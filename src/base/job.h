// A job is a piece of compiler work that allocates in one arena and ends at its first failure, by a long jump.
// Code inside a job therefore checks no allocation, and must hold nothing but arena memory when it can fail.
#ifndef HONE_BASE_JOB_H
#define HONE_BASE_JOB_H

#include <setjmp.h>

#include "base/failure.h"
#include "base/memory.h"

typedef struct job {
  arena *memory;
  failure *why;
  struct job *trunk; // of a branch
  jmp_buf escape;
} job;

// Calls `work`; false if it failed. What it allocated stays in `memory` either way.
bool job_run(arena *memory, failure *why, void (*work)(job *, void *), void *data);

// A job that fails `j` with it, and whose memory may be freed before that of `j`.
job *job_branch(job *j);

_Noreturn void job_fail(job *j, failure_kind kind, position at, const char *format, ...) PRINTF_LIKE(4, 5);
// Ends the job with the failure that is already in `j->why`.
_Noreturn void job_stop(job *j);

void *job_alloc(job *j, size_t count, size_t size) __attribute__((returns_nonnull));
void *job_copy(job *j, const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *job_string(job *j, const char *start, size_t length);
char *job_format(job *j, const char *format, ...) PRINTF_LIKE(2, 3);

#define NEW(j, type) ((type *)job_alloc(j, 1, sizeof(type)))
#define NEW_ARRAY(j, type, count) ((type *)job_alloc(j, (size_t)(count), sizeof(type)))

// A growing array in a job's arena. A zeroed one is empty.
#define LIST(type)                                                                                                     \
  struct {                                                                                                             \
    type *items; /* NOLINT(bugprone-macro-parentheses) */                                                              \
    int count, capacity;                                                                                               \
  }
// Past its last item. An empty list may have no memory, and C forbids even adding 0 to NULL.
#define END_OF(list) ((list).count ? (list).items + (list).count : (list).items)

// `item` is evaluated once, before the list grows, so it may itself push to the list.
#define PUSH(j, list, item)                                                                                            \
  do {                                                                                                                 \
    __typeof__(*(list).items) pushed_ = (item);                                                                        \
    if ((list).count >= (list).capacity)                                                                               \
      (list).items = job_grow(j, (list).items, (list).count, &(list).capacity, sizeof(__typeof__(pushed_)));           \
    (list).items[(list).count++] = pushed_;                                                                            \
  } while (0)

void *job_grow(job *j, const void *items, int count, int *capacity, size_t size) __attribute__((returns_nonnull));

#endif
