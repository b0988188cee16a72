// The device interface: memory, modules and launches on one in-order queue. One thread uses a device at a time.
#ifndef HONE_DEVICE_DEVICE_H
#define HONE_DEVICE_DEVICE_H

#include <stdint.h>

#include "base/failure.h"

typedef enum device_kind { DEVICE_REF, DEVICE_CPU, DEVICE_CUDA, DEVICE_OPENCL } device_kind;

typedef struct device_info {
  device_kind kind;
  char name[32];         // as the user names it: "cuda:0"
  char description[128]; // the hardware
  char identity[256];    // all that affects built code: compiler or driver, version, architecture
  bool is_gpu;
  bool host_memory; // memory handles are host pointers, and every call has finished when it returns
  bool has_f64, has_atomics64, has_exact_division;
  bool nvidia;      // subgroups of 32 lanes, device-wide fences, and blocks that have started make progress
  int workers;      // threads of the pool, or multiprocessors
  int vector_bytes; // cpu
  bool vector_math; // cpu: libmvec is there
  int64_t max_threads, max_block[3], max_grid[3], max_shared_bytes;
  int64_t max_argument_bytes;
  uint64_t memory_bytes, max_buffer_bytes;
} device_info;

typedef void *device_memory; // a pointer or a driver's handle
typedef struct device_kernel device_kernel;

// A kernel argument: a scalar in the low `size` bytes of `bits`, or a buffer with `size` 0.
typedef struct device_arg {
  union {
    uint64_t bits;
    device_memory memory;
  };
  int size;
} device_arg;

// What the cpu device calls: blocks `first` to `last` (exclusive, x fastest) of `grid`. `args` has one word an
// argument, the status buffer first.
typedef void device_cpu_entry(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid);

#endif
