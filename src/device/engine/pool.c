// The memory pool. The queue is in order, so a block can be reused while earlier work on it is still queued.
#include "device/engine/pool.h"

#include <inttypes.h>

#include "base/memory.h"

enum { SMALLEST_BITS = 6, STEP_BITS = 3, ALWAYS_KEPT = 64 << 20, MOST_MISSED = 3 };

// Rounds `bytes` up to a class's size and gives the class.
static int classify(uint64_t *bytes) {
  if (*bytes <= 1 << SMALLEST_BITS) {
    *bytes = 1 << SMALLEST_BITS;
    return 0;
  }
  int top = 63 - __builtin_clzll(*bytes - 1);
  uint64_t steps = ((*bytes - 1) >> (top - STEP_BITS)) + 1;
  *bytes = steps << (top - STEP_BITS);
  return ((top - SMALLEST_BITS) << STEP_BITS) + (int)steps - (1 << STEP_BITS);
}

static void discard(pool *p, buffer *b) {
  if (p->before_free) p->before_free(p->data);
  p->device->calls->free(p->device, b->memory);
  mem_free(b);
}

static buffer *pop(pool *p, int class) {
  buffer *b = p->classes[class].spare;
  p->classes[class].spare = b->next;
  p->spare -= b->capacity;
  return b;
}

void pool_trim(pool *p, uint64_t bytes) {
  while (p->spare > bytes) {
    int oldest = 0;
    for (int class = 1; class < POOL_CLASSES; class ++)
      if (p->classes[class].spare &&
          (!p->classes[oldest].spare || p->classes[class].last_use < p->classes[oldest].last_use))
        oldest = class;
    for (; p->classes[oldest].spare && p->spare > bytes; p->classes[oldest].trimmed++) discard(p, pop(p, oldest));
  }
}

static uint64_t ceiling(const pool *p) {
  uint64_t memory = p->device->info.memory_bytes;
  return p->limit && p->limit < memory ? p->limit : memory;
}

// Fails without a message if the memory is not there.
static device_memory allocate(pool *p, uint64_t bytes, failure *why) {
  device *d = p->device;
  if (p->used + bytes > ceiling(p) || bytes + POOL_SLACK > d->info.max_buffer_bytes) return NULL;
  pool_trim(p, ceiling(p) - p->used - bytes);
  failure cause = {0};
  device_memory memory = d->calls->alloc(d, bytes + POOL_SLACK, &cause);
  if (!memory && cause.kind != FAILURE_MEMORY) fail(why, cause.kind, "%s", cause.text);
  return memory;
}

static buffer *make(pool *p, uint64_t bytes, uint64_t rounded, failure *why) {
  buffer *b = mem_alloc(sizeof *b);
  if (!b) {
    fail_memory(why);
    return NULL;
  }
  // Sizes that keep changing must not leave a block behind in every class, unless they keep coming back, as those of a
  // factorisation's steps do.
  int *trimmed = &p->classes[classify(&rounded)].trimmed;
  if (*trimmed && p->missed + rounded <= MOST_MISSED * p->most_used) p->missed += rounded;
  *trimmed -= *trimmed > 0;
  pool_trim(p, p->missed + (p->most_used > ALWAYS_KEPT ? p->most_used : ALWAYS_KEPT));
  b->capacity = rounded;
  b->memory = allocate(p, rounded, why);
  if (!b->memory) {
    pool_trim(p, 0);
    b->capacity = bytes;
    b->memory = allocate(p, bytes, why);
  }
  if (b->memory) {
    ++*p->allocations;
    return b;
  }
  mem_free(b);
  fail(why, FAILURE_MEMORY,
       "out of memory on %s: %" PRIu64 " bytes were asked for, with %" PRIu64 " of %" PRIu64 " in use",
       p->device->info.name, bytes, p->used, ceiling(p));
  return NULL;
}

buffer *pool_take(pool *p, uint64_t bytes, failure *why) {
  const device_info *info = &p->device->info;
  if (bytes > info->max_buffer_bytes - POOL_SLACK) {
    fail(why, FAILURE_MEMORY, "out of memory on %s: %" PRIu64 " bytes exceed its limit of %" PRIu64 " for one array",
         info->name, bytes, info->max_buffer_bytes - POOL_SLACK);
    return NULL;
  }
  uint64_t rounded = bytes;
  int class = classify(&rounded);
  buffer *b = p->classes[class].spare ? pop(p, class) : make(p, bytes, rounded, why);
  if (!b) return NULL;
  *b = (buffer){.memory = b->memory, .capacity = b->capacity, .owners = 1, .pooled = true};
  p->used += b->capacity;
  if (p->used > p->most_used) p->most_used = p->used;
  return b;
}

void pool_return(pool *p, buffer *b) {
  p->used -= b->capacity;
  uint64_t rounded = b->capacity;
  int class = classify(&rounded);
  if (rounded != b->capacity) {
    discard(p, b);
    return;
  }
  b->next = p->classes[class].spare;
  p->classes[class].spare = b;
  p->classes[class].last_use = ++p->clock;
  p->spare += b->capacity;
  pool_trim(p, p->device->info.memory_bytes / 2);
}
