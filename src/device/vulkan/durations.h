// Bounds on how long launches take, learnt from earlier ones like them. A desktop resets a GPU whose job takes a few
// seconds, so launches share a job only while it is known to be short.
#ifndef HONE_DEVICE_VULKAN_DURATIONS_H
#define HONE_DEVICE_VULKAN_DURATIONS_H

#include "device/device.h"

// Launches of one class may differ by a factor of two on each axis, which this leaves room for.
enum { JOB_NANOSECONDS = 200000000, KNOWN_CLASSES = 1024 };

// A zeroed one knows nothing.
typedef struct durations {
  struct {
    uint64_t key;
    int64_t nanoseconds;
  } known[KNOWN_CLASSES];
} durations;

// The same for launches of one pipeline whose grids and scalars have the same orders of magnitude.
uint64_t launch_class(uint64_t pipeline, const int64_t grid[3], const device_arg *args, int count);
// JOB_NANOSECONDS for a class that has not been seen to end.
int64_t durations_bound(const durations *d, uint64_t key);
// A launch of the class has taken no longer than this.
void durations_note(durations *d, uint64_t key, int64_t nanoseconds);

#endif
