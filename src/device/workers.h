// A pool of threads that share out the blocks of a grid. One thread calls it at a time, and works too.
#ifndef HONE_DEVICE_WORKERS_H
#define HONE_DEVICE_WORKERS_H

#include "device/device.h"

typedef struct workers workers;

// `count` includes the caller. The threads start with the first work that can use them, and again after a fork; they
// get the affinity that the caller has now, and block every signal that is not their own fault.
workers *workers_new(int count, failure *why);
void workers_free(workers *w);

// Runs every block once, with the caller's floating-point modes, on a stack of WORKER_STACK bytes.
void workers_run(workers *w, device_cpu_entry *entry, const uint64_t *args, const int64_t grid[3]);
// The same on the calling thread, with no lock or system call.
void workers_run_alone(workers *w, device_cpu_entry *entry, const uint64_t *args, const int64_t grid[3]);
// memcpy, shared out where that pays.
void workers_copy(workers *w, void *to, const void *from, uint64_t bytes);

enum { WORKER_STACK = 64 << 20 };

#endif
