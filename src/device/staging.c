// Double-buffered transfers through pinned memory.
#include "device/staging.h"

#include "device/system.h"

// One core copies at a fraction of the bus's speed.
enum { COPYING_THREADS = 4, ALIGNMENT = 256 };

bool staging_start(staging *s, device *d, const staging_calls *calls, void *pinned, failure *why) {
  int cores = system_cores();
  *s = (staging){.device = d, .calls = calls, .pinned = pinned};
  s->workers = workers_new(cores < COPYING_THREADS ? cores : COPYING_THREADS, why);
  return s->workers != NULL;
}

void staging_stop(staging *s) { workers_free(s->workers); }

static size_t next_piece(uint64_t left) { return left < STAGING_HALF ? left : STAGING_HALF; }
static char *half_start(const staging *s, int half) { return s->pinned + (size_t)half * STAGING_HALF; }

bool staging_write(staging *s, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  for (uint64_t done = 0; done < bytes; done += STAGING_HALF) {
    size_t piece = next_piece(bytes - done);
    if (s->used + piece > STAGING_HALF) {
      if (!s->calls->mark(s->device, s->half, why) || !s->calls->await(s->device, !s->half, why)) return false;
      s->half = !s->half;
      s->used = 0;
    }
    char *place = half_start(s, s->half) + s->used;
    s->used += (piece + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    workers_copy(s->workers, place, (const char *)from + done, piece);
    if (!s->calls->upload(s->device, to, offset + done, place, piece, why)) return false;
  }
  return true;
}

// The queue is in order, so a download lands only after every earlier upload has left its half.
bool staging_read(staging *s, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  device *d = s->device;
  if (!s->calls->download(d, from, offset, half_start(s, 0), next_piece(bytes), why)) return false;
  int half = 0;
  for (uint64_t done = 0; done < bytes; done += STAGING_HALF, half = !half) {
    uint64_t next = done + STAGING_HALF;
    bool arrived = next >= bytes ? d->calls->wait(d, why)
                                 : s->calls->mark(d, half, why) &&
                                       s->calls->download(d, from, offset + next, half_start(s, !half),
                                                          next_piece(bytes - next), why) &&
                                       s->calls->await(d, half, why);
    if (!arrived) return false;
    workers_copy(s->workers, (char *)to + done, half_start(s, half), next_piece(bytes - done));
  }
  s->used = 0;
  return true;
}
