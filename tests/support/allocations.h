// Counts the allocations of a test that is linked with --wrap for each of libc's allocators, and fails a chosen one.
// One file of such a test includes this.
#ifndef HONE_TESTS_SUPPORT_ALLOCATIONS_H
#define HONE_TESTS_SUPPORT_ALLOCATIONS_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static atomic_long allocator_calls, live_blocks;
static atomic_long doomed_allocation; // counts down; the one that meets 1 fails

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t bytes);
int __real_posix_memalign(void **block, size_t alignment, size_t bytes);
void __real_free(void *block);

static bool may_allocate(void) {
  allocator_calls++;
  return !doomed_allocation || --doomed_allocation;
}

static void *count_block(void *block) {
  live_blocks += block != NULL;
  return block;
}

// NOLINTBEGIN(misc-definitions-in-headers)
void *__wrap_malloc(size_t bytes) { return may_allocate() ? count_block(__real_malloc(bytes)) : NULL; }

void *__wrap_calloc(size_t count, size_t size) {
  return may_allocate() ? count_block(__real_calloc(count, size)) : NULL;
}

void *__wrap_realloc(void *block, size_t bytes) {
  if (!may_allocate()) return NULL;
  return block ? __real_realloc(block, bytes) : count_block(__real_malloc(bytes));
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
  int error = may_allocate() ? __real_posix_memalign(block, alignment, bytes) : ENOMEM;
  live_blocks += !error;
  return error;
}

void __wrap_free(void *block) {
  allocator_calls++;
  live_blocks -= block != NULL;
  __real_free(block);
}
// NOLINTEND(misc-definitions-in-headers)

#endif
