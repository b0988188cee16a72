// The device interface: memory, modules and launches on one in-order queue. One thread uses a device at a time.
#ifndef HONE_DEVICE_DEVICE_H
#define HONE_DEVICE_DEVICE_H

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "base/failure.h"

typedef enum device_kind {
  DEVICE_REF,
  DEVICE_CPU,
  DEVICE_CUDA,
  DEVICE_OPENCL,
  DEVICE_VULKAN,
  DEVICE_METAL
} device_kind;

typedef struct device_info {
  device_kind kind;
  char name[32];         // as the user names it: "cuda:0"
  char description[128]; // the hardware
  char identity[256];    // all that affects built code: compiler or driver, version, architecture
  int ordinal;           // the N of the name
  bool is_gpu;
  bool host_memory; // memory handles are host pointers, and every call has finished when it returns
  bool has_f64, has_exact_division;
  bool has_atomics64, has_shared_atomics64; // in buffers, and in a block's shared arrays
  bool has_fma;                             // a fused multiply-add is no slower than a product
  int subgroup;      // so many threads in a row, a power of two, can shuffle and vote; 0 if none can
  bool has_progress; // blocks start in order, and one that has started runs on while others wait for it
  bool nvidia;       // its compiler is NVIDIA's, which takes PTX and has accurate estimates of roots
  bool cooperative;  // it can start a block on each multiprocessor at once, so that they may wait for one another
  int matrix_units;  // 80 if it has the matrix instructions of NVIDIA's sm_80, 90 with those of sm_90a too, or 0
  bool caps_loops;   // it cuts long loops short, after which a kernel sets the last word of its status
  bool flushes_f32;  // it may take a subnormal operand or result for zero
  int workers;       // threads of the pool, or multiprocessors
  int vector_bytes;  // cpu
  bool vector_math;  // cpu: libmvec is there
  int64_t max_threads, max_block[3], max_grid[3], max_shared_bytes;
  int64_t max_argument_bytes;
  uint64_t memory_bytes, max_buffer_bytes;
} device_info;

typedef void *device_memory; // a pointer or a driver's handle
typedef struct device_kernel device_kernel;

enum { DEVICE_MOST_ARGUMENTS = 1024 };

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

// When the device met a piece of work, in nanoseconds of clock_now.
typedef struct device_times {
  int64_t queued, submit, start, end;
} device_times;

// A module's built code, as it is stored; `bytes` is from mem_alloc.
typedef struct device_binary {
  void *bytes;
  size_t size;
} device_binary;

// A GPU module whose source starts with this line flushes f32 denormals to zero.
#define DEVICE_FLUSH_LINE "// Denormals are flushed.\n"
static inline bool device_source_flushes(const char *source) {
  return strncmp(source, DEVICE_FLUSH_LINE, sizeof DEVICE_FLUSH_LINE - 1) == 0;
}

// A kernel of a module, and what a device must know of it that its code does not say.
typedef struct device_entry {
  const char *symbol;
  int64_t dynamic_shared_bytes; // cuda: the size of its `extern __shared__` array
  bool is_unbounded;            // its time may depend on the contents of arrays
  bool is_cooperative;          // all its blocks must run at once
  bool uses_subgroups;
} device_entry;

typedef struct device_module device_module;
typedef struct device_timer device_timer;
typedef struct device_graph device_graph;

// The start of each back end's own record.
typedef struct device {
  const struct device_calls *calls;
  device_info info;
  atomic_bool interrupted; // set by any thread
} device;

static inline bool device_may_go_on(const device *d, failure *why) {
  return !atomic_load_explicit(&d->interrupted, memory_order_relaxed) ||
         fail(why, FAILURE_INTERRUPTED, "the call was interrupted");
}

// Calls that return bool or a pointer set `why` when they fail. Transfers are of at least one byte.
typedef struct device_calls {
  void (*close)(device *d);
  // Fails with FAILURE_MEMORY when the device is full.
  device_memory (*alloc)(device *d, uint64_t bytes, failure *why);
  // Queued work may still use the memory.
  void (*free)(device *d, device_memory memory);
  bool (*write)(device *d, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why);
  bool (*read)(device *d, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why);
  bool (*copy)(device *d, device_memory to, uint64_t to_offset, device_memory from, uint64_t from_offset,
               uint64_t bytes, failure *why);
  bool (*wait)(device *d, failure *why);
  // Waits for the queues of the other libraries that can reach the device's memory. Absent where there are none.
  bool (*wait_for_others)(device *d, failure *why);

  // Compiles and loads a module. It leaves `binary` empty if it has none to store.
  device_module *(*build)(device *d, const char *source, bool exact, device_binary *binary, failure *why);
  // A device may have this instead, which any number of threads may call at once. `load` takes its binary.
  bool (*compile)(const device *d, const char *source, device_binary *binary, failure *why);
  device_module *(*load)(device *d, const device_binary *binary, bool exact, failure *why);
  // The kernel lasts as long as its module.
  device_kernel *(*find)(device *d, device_module *module, const device_entry *entry, failure *why);
  void (*unload)(device *d, device_module *module);
  bool (*launch)(device *d, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                 const device_arg *args, int count, failure *why);
  // Any thread may call it, after setting `interrupted`: makes a running launch fail. Only the cpu has it.
  void (*interrupt)(device *d);
  // Waits for the work that was queued before its last call but one. Absent where a queue is always short.
  bool (*catch_up)(device *d, failure *why);

  // Timing, absent with `host_memory`. A timer covers the work queued between its start and its stop.
  device_timer *(*start_timer)(device *d, failure *why);
  void (*stop_timer)(device *d, device_timer *timer);
  // After a wait: overwrites those of `times` that the device knows, unless it is NULL, and frees the timer.
  void (*finish_timer)(device *d, device_timer *timer, device_times *times);

  // Graphs, absent on most devices. Launches and copies between the start and the end of a capture do not run.
  bool (*start_capture)(device *d, failure *why);
  device_graph *(*end_capture)(device *d, failure *why);
  bool (*replay)(device *d, device_graph *graph, failure *why);
  void (*free_graph)(device *d, device_graph *graph);

  // Only CUDA has these. Until the return, work goes to the caller's stream; but if that is being captured, it stays on
  // the device's own, and `join_capture` waits for that and sends the later launches and copies to the capture.
  bool (*borrow_stream)(device *d, void *stream, bool *is_captured, failure *why);
  bool (*join_capture)(device *d, failure *why);
  void (*return_stream)(device *d);
} device_calls;

// A process's share of its host. A zeroed one is the whole.
typedef struct device_share {
  int place; // among the host's processes; where a name has no number, they take the GPUs in turn
  int cores; // for `cpu`, unless HONE_THREADS is set
} device_share;

// `name` is `auto`, `ref`, `cpu`, `cuda[:N]`, `opencl[:N]`, `vulkan[:N]` or `metal`.
device *device_open(const char *name, device_share share, failure *why);

// Gets each device, with `missing` NULL; and each kind that has none, with only the `kind` and `name` of `info` set and
// the reason in `missing`.
typedef void device_visitor(void *data, const device_info *info, const char *missing);
void device_list(device_visitor *visit, void *data);

#endif
