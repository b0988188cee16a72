// Keeps freed device memory for reuse, in size classes an eighth apart.
#ifndef HONE_DEVICE_ENGINE_POOL_H
#define HONE_DEVICE_ENGINE_POOL_H

#include "device/engine/engine.h"

// A kernel may read, but not use, this much past the capacity of a buffer from the pool.
enum { POOL_SLACK = 64, POOL_CLASSES = 8 * 60 };

// Start one as `(pool){.device = d, .allocations = &count}`. Its byte counts are of capacities.
typedef struct pool {
  device *device;
  uint64_t *allocations;
  void (*before_free)(void *data); // may be NULL; must queue any work that is held back
  void *data;
  uint64_t limit; // on `used + spare`, or 0
  uint64_t used, spare, most_used;
  uint64_t missed; // blocks that were freed for want of use, and then asked for again
  uint64_t clock;
  struct {
    buffer *spare;
    uint64_t last_use;
    int trimmed;
  } classes[POOL_CLASSES];
} pool;

buffer *pool_take(pool *p, uint64_t bytes, failure *why);
void pool_return(pool *p, buffer *b);
// Frees spare blocks, the longest unused first, until at most `bytes` are left.
void pool_trim(pool *p, uint64_t bytes);

#endif
