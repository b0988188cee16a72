// Moves data between the host and a GPU through two halves of pinned memory: the host fills or empties one while the
// device works on the other. Small writes share a half, and wait for nothing.
#ifndef HONE_DEVICE_STAGING_H
#define HONE_DEVICE_STAGING_H

#include "device/workers.h"

enum { STAGING_HALF = 4 << 20, STAGING_BYTES = 2 * STAGING_HALF };

// `upload` and `download` only queue the transfer. `await` waits for what was queued before that half's last `mark`, if
// there was one.
typedef struct staging_calls {
  bool (*upload)(device *d, device_memory to, uint64_t offset, const void *pinned, size_t bytes, failure *why);
  bool (*download)(device *d, device_memory from, uint64_t offset, void *pinned, size_t bytes, failure *why);
  bool (*mark)(device *d, int half, failure *why);
  bool (*await)(device *d, int half, failure *why);
} staging_calls;

typedef struct staging {
  device *device;
  const staging_calls *calls;
  char *pinned; // STAGING_BYTES, which the device owns
  workers *workers;
  int half;
  size_t used; // of that half
} staging;

bool staging_start(staging *s, device *d, const staging_calls *calls, void *pinned, failure *why);
void staging_stop(staging *s);
bool staging_write(staging *s, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why);
bool staging_read(staging *s, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why);

#endif
