// Measures a device's memory bandwidth. It goes straight to the device, to leave no trace in the pool, the counters or
// the capture.
#include "device/engine/engine_state.h"
#include "profile/profile.h"

// The buffers must be well past the size of a cache. A GPU's copies are timed in bursts, to hide the latency of a wait.
enum { GPU_BYTES = 512 << 20, CPU_BYTES = 128 << 20, LEAST_BYTES = 32 << 20, ROUNDS = 5, GPU_BURST = 8 };

static double time_copies(device *d, device_memory to, device_memory from, uint64_t bytes) {
  failure why = {0};
  int burst = d->info.is_gpu ? GPU_BURST : 1;
  // Memory that was never written may all be one page.
  if (!d->calls->copy(d, from, 0, to, 0, bytes, &why)) return 0;
  double best = 0;
  for (int round = 0; round < ROUNDS && d->calls->wait(d, &why); round++) {
    int64_t start = clock_now();
    for (int i = 0; i < burst; i++) d->calls->copy(d, to, 0, from, 0, bytes, &why);
    d->calls->wait(d, &why);
    double rate = 2.0 * burst * (double)bytes / (double)(clock_now() - start + 1);
    if (rate > best) best = rate;
  }
  return why.kind ? 0 : best;
}

double profile_measure_peak(engine *e) {
  device *d = e->device;
  uint64_t ceiling = e->pool.limit ? e->pool.limit : d->info.memory_bytes;
  double peak = 0;
  for (uint64_t bytes = d->info.is_gpu ? GPU_BYTES : CPU_BYTES; bytes >= LEAST_BYTES && peak == 0; bytes /= 2) {
    if (bytes > d->info.max_buffer_bytes || e->pool.used + e->pool.spare + 2 * bytes > ceiling) continue;
    device_memory from = d->calls->alloc(d, bytes, &(failure){0});
    device_memory to = from ? d->calls->alloc(d, bytes, &(failure){0}) : NULL;
    if (to) {
      peak = time_copies(d, to, from, bytes);
      d->calls->free(d, to);
    }
    if (from) d->calls->free(d, from);
  }
  return peak;
}
