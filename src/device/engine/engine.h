// An open device with what is written once above every device: the memory pool, the kernel cache, counters and the
// profile. It has no lock of its own. Calls that return bool or a pointer set `why` when they fail.
#ifndef HONE_DEVICE_ENGINE_ENGINE_H
#define HONE_DEVICE_ENGINE_ENGINE_H

#include "device/engine/cache.h"

typedef struct engine engine;

// Device memory with a count of its owners. Only a sole owner may write to it, and never if it is `read_only`.
// Pool memory is aligned to 64 bytes at least.
typedef struct buffer {
  device_memory memory;
  uint64_t capacity; // bytes
  int64_t owners;
  bool read_only;          // a caller's memory that must keep its contents
  position holder;         // where a caller last shared it, for the report of a forced copy
  void (*release)(void *); // for a caller's memory: called with `release_data` instead of a return to the pool
  void *release_data;
  uint64_t birth;      // its number among the arrays that programs have made, or 0
  bool pooled;         // false for a caller's memory, which has no slack after it
  struct buffer *next; // the pool's
} buffer;

typedef struct engine_stats {
  uint64_t launches, compiles, copies, allocations, uploads, downloads;
} engine_stats;

// Where a running program's prints and forced copies go. `copy` may refuse, by setting `why` and returning false.
typedef struct engine_hooks {
  void (*print)(void *data, const char *line);
  bool (*copy)(void *data, uint64_t bytes, position writer, position holder, failure *why);
  void *data;
} engine_hooks;

// What the profile says of a kernel. The strings need last only for the call.
typedef struct engine_label {
  const char *name;    // the user's function
  const char *sources; // `file:line` of what was fused into it, separated by `;`
  uint64_t work_items, bytes;
  const char *lines;      // the text at each of `sources`, separated by newlines
  bool is_serial, copies; // it is a loop in one thread; it copies an array in each turn of a loop
} engine_label;

// `name` is `auto`, `ref`, `cpu`, `cuda[:N]` or `opencl[:N]`; NULL is HONE_DEVICE, else `auto`.
engine *engine_open(const char *name, failure *why);
// The same for one of several processes on a host.
engine *engine_open_share(const char *name, device_share share, failure *why);
void engine_close(engine *e);
const device_info *engine_device(const engine *e);
engine_stats *engine_counters(engine *e);
engine_hooks *engine_get_hooks(engine *e);

// A buffer with one owner and at least `bytes`, which may be 0, uninitialised.
buffer *engine_alloc(engine *e, uint64_t bytes, failure *why);
// A buffer over memory that the caller owns. Without `release`, that must outlast the queued work.
buffer *engine_wrap(engine *e, device_memory memory, uint64_t bytes, void (*release)(void *), void *data, failure *why);
static inline buffer *buffer_share(buffer *b) {
  if (b) b->owners++;
  return b;
}
void engine_release(engine *e, buffer *b); // accepts NULL
// The same for a buffer that another library was given, whose queued work may still use it. It waits for nothing.
void engine_release_exported(engine *e, buffer *b);

// `from` may be reused as soon as this returns.
bool engine_write(engine *e, buffer *to, uint64_t offset, const void *from, uint64_t bytes, failure *why);
// Waits for the queue.
bool engine_read(engine *e, const buffer *from, uint64_t offset, void *to, uint64_t bytes, failure *why);
bool engine_copy(engine *e, buffer *to, uint64_t to_offset, const buffer *from, uint64_t from_offset, uint64_t bytes,
                 failure *why);
bool engine_wait(engine *e, failure *why);

typedef struct engine_module engine_module;

// Builds a module, or finds it in the cache in memory or on disk. It lasts until it is released, or until the close.
engine_module *engine_build(engine *e, const char *source, bool exact, const char *label, failure *why);
// Compiles, side by side, those of the sources that engine_build would have to. It then finds them.
bool engine_compiles_in_parallel(const engine *e);
bool engine_compile_ahead(engine *e, const char *const *sources, int count, bool exact, const char *label,
                          failure *why);
// The kernel lasts as long as its module.
device_kernel *engine_find(engine *e, engine_module *module, const device_entry *entry, failure *why);
void engine_release_module(engine *e, engine_module *module); // accepts NULL
// Shows `watcher`, which may be NULL, the binary of each module that is built or found on disk from now on.
typedef bool engine_module_watcher(void *data, const cache_key *key, const device_binary *binary, failure *why);
void engine_watch_modules(engine *e, engine_module_watcher *watcher, void *data);
// Copies such a binary, for engine_build to take instead of compiling. One for another device is ignored.
bool engine_preload(engine *e, const cache_key *key, const device_binary *binary, failure *why);
bool engine_has_preloaded(const engine *e);
// The grid is within the device's limits and not empty. The cpu device ignores `block`.
bool engine_launch(engine *e, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                   const device_arg *args, int count, const engine_label *label, failure *why);

// Any thread may call the first, until the close. It fails the cpu's launches, also a running one, and
// engine_may_go_on, until engine_resume.
void engine_interrupt(engine *e);
bool engine_may_go_on(const engine *e, failure *why);
void engine_resume(engine *e);
// While this is set, a loop stays only a few hundred launches ahead of the device, so that it can end soon after an
// interruption.
void engine_keep_queue_short(engine *e, bool keeps);

// Refuses allocations that would take the pool past `bytes` of device memory; 0 lifts the limit. HONE_MEMORY_LIMIT sets
// it at the open.
void engine_limit_memory(engine *e, uint64_t bytes);
// The bytes of pool buffers that have an owner.
uint64_t engine_memory_in_use(const engine *e);

// Between these two, which nest, launches may be held back and queued together, so that a loop's can run as a graph. A
// launch's failure may then come from a later call. No observer or recording starts, and none is replayed, meanwhile.
void engine_start_bundle(engine *e);
bool engine_end_bundle(engine *e, failure *why);
// Queues the launches that are being held back, without waiting for them.
void engine_flush(engine *e);

// Memory of the caller's, in which it wants a program's result of that number.
typedef struct engine_offer {
  device_memory memory;
  uint64_t bytes;
  int result;
} engine_offer;

// The offers stay the caller's, until it sets others.
void engine_set_offers(engine *e, engine_offer *offers, int count);
// A buffer over an offer of just that size for that result, or NULL. Each is taken once.
buffer *engine_take_offer(engine *e, uint64_t bytes, int result);

// Between these two, a CUDA device queues its work on the caller's stream, after all that it has queued before.
// On a stream that is being captured, it refuses to wait at all,
// and queues nothing if `why` is set at the return.
bool engine_borrow_stream(engine *e, void *stream, bool *is_captured, failure *why);
void engine_return_stream(engine *e, failure *why);

// Writes, copies and launches that can be run again and again; on CUDA, as one graph.
typedef struct recording recording;

// Until engine_end_recording, writes, copies and launches are stored and not run, and a read or wait is refused.
// Buffers that lose their last owner meanwhile belong to the recording; the caller keeps the others that it uses alive.
bool engine_start_recording(engine *e, failure *why);
// Ends the recording, also when it fails.
recording *engine_end_recording(engine *e, failure *why);
bool engine_replay(engine *e, const recording *r, failure *why);
void engine_free_recording(engine *e, recording *r); // accepts NULL

#endif
