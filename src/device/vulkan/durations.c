// Keeps the least bound that has been seen for each class of launch, in a table that forgets at a collision.
#include "device/vulkan/durations.h"

#include "base/hash.h"

static uint64_t magnitude(uint64_t number) { return number ? 64 - (uint64_t)__builtin_clzll(number) : 0; }

uint64_t launch_class(uint64_t pipeline, const int64_t grid[3], const device_arg *args, int count) {
  uint64_t key = hash_mix(0, pipeline);
  for (int axis = 0; axis < 3; axis++) key = hash_mix(key, magnitude((uint64_t)grid[axis]));
  for (int i = 0; i < count; i++)
    if (args[i].size) key = hash_mix(key, magnitude(args[i].bits));
  return key;
}

int64_t durations_bound(const durations *d, uint64_t key) {
  size_t place = key % KNOWN_CLASSES;
  return d->known[place].key == key ? d->known[place].nanoseconds : JOB_NANOSECONDS;
}

void durations_note(durations *d, uint64_t key, int64_t nanoseconds) {
  if (nanoseconds >= durations_bound(d, key)) return;
  d->known[key % KNOWN_CLASSES].key = key;
  d->known[key % KNOWN_CLASSES].nanoseconds = nanoseconds;
}
