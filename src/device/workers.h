// A pool of threads that share out the blocks of a grid. One thread calls it at a time, and works too.
#ifndef HONE_DEVICE_WORKERS_H
#define HONE_DEVICE_WORKERS_H

#include "device/device.h"

typedef struct workers workers;

// `count` includes the caller. The threads start with the first work that can use them, and again after a fork; they
// get the affinity that the caller has now, and block every signal that is not their own fault or a preemption.
workers *workers_new(int count, failure *why);
void workers_free(workers *w);

// Runs every block once, with the caller's floating-point modes, on a stack of WORKER_STACK bytes.
void workers_run(workers *w, device_cpu_entry *entry, const uint64_t *args, const int64_t grid[3]);
// The same for a kernel that may be abandoned at any instruction, which it is once `*interrupted` is set and any thread
// has called workers_preempt.
void workers_run_until(workers *w, device_cpu_entry *entry, const uint64_t *args, const int64_t grid[3],
                       const atomic_bool *interrupted);
void workers_preempt(workers *w, const atomic_bool *interrupted);
// memcpy, shared out where that pays.
void workers_copy(workers *w, void *to, const void *from, uint64_t bytes);

enum { WORKER_STACK = 64 << 20 };

#endif
