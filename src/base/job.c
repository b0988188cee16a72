// Jobs: arena allocation that ends in a long jump when it fails.
#include "base/job.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

bool job_run(arena *memory, failure *why, void (*work)(job *, void *), void *data) {
  job j = {.memory = memory, .why = why};
  if (setjmp(j.escape)) return false;
  work(&j, data);
  return true;
}

job *job_branch(job *j) {
  job *branch = NEW(j, job);
  branch->memory = arena_branch(j->memory);
  branch->why = j->why;
  branch->trunk = j->trunk ? j->trunk : j;
  if (branch->memory) return branch;
  fail_memory(j->why);
  job_stop(j);
}

void job_stop(job *j) { longjmp(j->trunk ? j->trunk->escape : j->escape, 1); }

void job_fail(job *j, failure_kind kind, position at, const char *format, ...) {
  va_list values;
  va_start(values, format);
  fail_list(j->why, kind, at, format, values);
  va_end(values);
  job_stop(j);
}

void *job_alloc(job *j, size_t count, size_t size) {
  size_t bytes = 0;
  void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : arena_alloc(j->memory, bytes);
  if (block) return block;
  fail_memory(j->why);
  job_stop(j);
}

void *job_copy(job *j, const void *items, size_t count, size_t size) {
  void *copy = job_alloc(j, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

char *job_string(job *j, const char *start, size_t length) {
  char *copy = job_alloc(j, length + 1, 1);
  return length ? memcpy(copy, start, length) : copy;
}

char *job_format(job *j, const char *format, ...) {
  va_list values;
  va_start(values, format);
  size_t bytes = (size_t)vsnprintf(NULL, 0, format, values) + 1;
  va_end(values);
  char *string = job_alloc(j, bytes, 1);
  va_start(values, format);
  vsnprintf(string, bytes, format, values);
  va_end(values);
  return string;
}

void *job_grow(job *j, const void *items, int count, int *capacity, size_t size) {
  int larger = count < 2 ? 4 : count < INT_MAX / 2 ? 2 * count : -1;
  void *grown = job_alloc(j, larger < 0 ? SIZE_MAX : (size_t)larger, size);
  if (count) memcpy(grown, items, (size_t)count * size);
  *capacity = larger;
  return grown;
}
