// Ends kernels from another thread. A kernel holds no lock and owns nothing, so a signal can make its thread jump out
// of it. That reaches every loop, and costs a kernel nothing until then.
#ifndef HONE_DEVICE_PREEMPT_H
#define HONE_DEVICE_PREEMPT_H

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include "device/device.h"

// It is ignored by default, so one that comes late does no harm.
enum { PREEMPT_SIGNAL = SIGURG };

// One thread's stay in a kernel. A zeroed one is outside.
typedef struct preemptible {
  _Alignas(128) atomic_bool inside; // no two threads share a cache line
  atomic_bool is_target;
  pthread_t thread;
  const atomic_bool *interrupted;
  device_cpu_entry *_Atomic entry;
  _Atomic uintptr_t code_start, code_end; // of the library that holds it, once it has been a target
  uint64_t float_modes;
  sigjmp_buf exit;
} preemptible;

// Calls `entry`, unless `*interrupted` is set.
void preemptible_call(preemptible *p, const atomic_bool *interrupted, device_cpu_entry *entry, const uint64_t *args,
                      int64_t first, int64_t last, const int64_t *grid);
// Waits until these have left the calls whose `*interrupted` is set.
void preempt(preemptible *all, int count, const atomic_bool *interrupted);

#endif
