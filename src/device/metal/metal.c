// The metal device, through the Objective-C run time's C interface. It has not been run on Apple hardware.
// Buffers are shared with the host, and kernels reach them by their addresses, which takes Metal 3.
#include "device/backends.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "device/system.h"

typedef void *object;
typedef struct extent {
  size_t width, height, depth;
} extent;

enum { FAMILY_METAL_3 = 5001, STORAGE_SHARED = 0, READ_AND_WRITE = 3, STATUS_COMPLETED = 4, MOST_INLINE_BYTES = 4096 };
enum { MOST_THREADS = 1024, ASSUMED_WORKERS = 64, BATCH_COMMANDS = 32, MOST_BATCHES = 16, COPY_ALIGNMENT = 4 };

// Written once, by load_driver.
static struct {
  object (*find_class)(const char *name);
  void *(*find_selector)(const char *name);
  void (*send)(void);
  void *(*push_pool)(void);
  void (*pop_pool)(void *pool);
  object (*default_device)(void);
} runtime;
static object gpu;
static unsigned driver_generation;
static failure driver_failure;
static pthread_once_t driver_once = PTHREAD_ONCE_INIT;

// A message must be sent through a pointer of its method's own type.
#define METHOD(result, ...) ((result(*)(object, void *, __VA_ARGS__))runtime.send)
#define TO(receiver, name) receiver, runtime.find_selector(name)
#define ASK(result, receiver, name) ((result(*)(object, void *))runtime.send)(TO(receiver, name))

static void release(object owned) { ASK(void, owned, "release"); }
static object string_object(const char *string) {
  return METHOD(object, const char *)(TO(runtime.find_class("NSString"), "stringWithUTF8String:"), string);
}

static bool fail_with(object error, const char *action, failure *why) {
  const char *cause = ASK(const char *, ASK(object, error, "localizedDescription"), "UTF8String");
  return fail(why, FAILURE_DEVICE, "Metal failed to %s: %s", action, cause ? cause : "it gave no reason");
}

static void load_driver(void) {
  static const char *const symbols[] = {"objc_getClass",
                                        "sel_registerName",
                                        "objc_msgSend",
                                        "objc_autoreleasePoolPush",
                                        "objc_autoreleasePoolPop",
                                        "MTLCreateSystemDefaultDevice"};
#ifdef __APPLE__
  // Without CoreGraphics a command has no default device.
  dlopen("/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics", RTLD_LAZY);
  dlopen("/System/Library/Frameworks/Metal.framework/Metal", RTLD_LAZY | RTLD_GLOBAL);
#endif
  driver_generation = system_generation();
  if (system_bind(RTLD_DEFAULT, symbols, COUNT_OF(symbols), &runtime)) {
    fail(&driver_failure, FAILURE_DEVICE, "Metal needs macOS; Hone's device for it has not been run on Apple hardware");
    return;
  }
  gpu = runtime.default_device();
  if (!gpu || !METHOD(bool, long)(TO(gpu, "supportsFamily:"), FAMILY_METAL_3))
    fail(&driver_failure, FAILURE_DEVICE, "no GPU here has Metal 3, which came with macOS 13");
}

static bool usable(failure *why) {
  return driver_generation == system_generation() ||
         fail(why, FAILURE_DEVICE, "Metal cannot be used after a fork from a process that had started it");
}

static int metal_count(failure *why) {
  pthread_once(&driver_once, load_driver);
  return driver_failure.kind ? fail(why, FAILURE_DEVICE, "%s", driver_failure.text) : usable(why);
}

static bool metal_describe(device_info *info, failure *why) {
  (void)why;
  void *pool = runtime.push_pool();
  const char *name = ASK(const char *, ASK(object, gpu, "name"), "UTF8String");
  snprintf(info->description, sizeof info->description, "%.60s (Hone has not been run on Apple hardware)", name);
  snprintf(info->identity, sizeof info->identity, "metal %.200s", name);
  runtime.pop_pool(pool);
  info->is_gpu = true;
  info->has_fma = true;
  info->has_atomics64 = info->has_shared_atomics64 = true; // the dialect emulates one kind, and refuses the others
  info->workers = ASSUMED_WORKERS;
  info->max_threads = MOST_THREADS;
  for (int axis = 0; axis < 3; axis++) {
    info->max_block[axis] = MOST_THREADS;
    info->max_grid[axis] = axis > 0 ? UINT16_MAX : UINT32_MAX / MOST_THREADS;
  }
  info->max_shared_bytes = (int64_t)ASK(size_t, gpu, "maxThreadgroupMemoryLength");
  info->max_argument_bytes = MOST_INLINE_BYTES;
  info->memory_bytes = ASK(uint64_t, gpu, "recommendedMaxWorkingSetSize");
  info->max_buffer_bytes = ASK(size_t, gpu, "maxBufferLength");
  return true;
}

struct device_kernel {
  object pipeline;
  device_kernel *next;
};

struct device_module {
  object library;
  device_kernel *kernels;
};

// Only whole batches have times, so a timed command has one to itself.
struct device_timer {
  object batch;
  int64_t submitted;
};

typedef struct metal {
  device base;
  object queue, open; // the batch that gathers commands, or NULL
  object running[MOST_BATCHES];
  int commands, batches;
  int64_t last_end;
  failure lost; // of the first batch that failed
} metal;

static void commit(metal *m) {
  if (!m->open) return;
  ASK(void, m->open, "commit");
  m->running[m->batches++] = m->open;
  m->open = NULL;
  m->commands = 0;
}

static bool metal_wait(device *d, failure *why) {
  metal *m = (metal *)d;
  if (!usable(why)) return false;
  commit(m);
  void *pool = runtime.push_pool();
  for (int i = 0; i < m->batches; i++) {
    ASK(void, m->running[i], "waitUntilCompleted");
    if (ASK(size_t, m->running[i], "status") != STATUS_COMPLETED)
      fail_with(ASK(object, m->running[i], "error"), "finish the queued work", &m->lost);
    release(m->running[i]);
  }
  runtime.pop_pool(pool);
  m->batches = 0;
  return !m->lost.kind || fail(why, m->lost.kind, "%s", m->lost.text);
}

// Each command has an encoder of its own, and Metal orders those that share a buffer. `*pool` holds the encoder.
static object start_command(metal *m, const char *kind, void **pool, failure *why) {
  if (!usable(why) || (m->batches == MOST_BATCHES && !metal_wait(&m->base, why))) return NULL;
  *pool = runtime.push_pool();
  if (!m->open) m->open = ASK(object, ASK(object, m->queue, "commandBuffer"), "retain");
  object encoder = ASK(object, m->open, kind);
  if (encoder) return encoder;
  runtime.pop_pool(*pool);
  fail_with(NULL, "queue a command", why);
  return NULL;
}

static bool end_command(metal *m, object encoder, void *pool) {
  ASK(void, encoder, "endEncoding");
  runtime.pop_pool(pool);
  if (++m->commands == BATCH_COMMANDS) commit(m);
  return true;
}

static device_memory metal_alloc(device *d, uint64_t bytes, failure *why) {
  (void)d;
  if (!usable(why)) return NULL;
  object memory = METHOD(object, size_t, size_t)(TO(gpu, "newBufferWithLength:options:"), bytes, STORAGE_SHARED);
  if (!memory) fail(why, FAILURE_MEMORY, "Metal failed to allocate: out of memory");
  return memory;
}

// A kernel's use of an address need not keep its buffer alive. A failure of the wait is told by the next one.
static void metal_free(device *d, device_memory memory) {
  if (!usable(&(failure){0})) return;
  metal_wait(d, &(failure){0});
  release(memory);
}

static char *contents(device_memory memory, uint64_t offset) { return ASK(char *, memory, "contents") + offset; }

static bool metal_write(device *d, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  return metal_wait(d, why) && memcpy(contents(to, offset), from, bytes);
}

static bool metal_read(device *d, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  return metal_wait(d, why) && memcpy(to, contents(from, offset), bytes);
}

static bool metal_copy(device *d, device_memory to, uint64_t to_offset, device_memory from, uint64_t from_offset,
                       uint64_t bytes, failure *why) {
  if ((to_offset | from_offset | bytes) % COPY_ALIGNMENT)
    return usable(why) && metal_write(d, to, to_offset, contents(from, from_offset), bytes, why);
  void *pool = NULL;
  object encoder = start_command((metal *)d, "blitCommandEncoder", &pool, why);
  if (!encoder) return false;
  METHOD(void, object, size_t, object, size_t, size_t)
  (TO(encoder, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:"), from, from_offset, to, to_offset,
   bytes);
  return end_command((metal *)d, encoder, pool);
}

// The system keeps its own cache of compiled kernels, and gives no binary.
static device_module *metal_build(device *d, const char *source, bool exact, device_binary *binary, failure *why) {
  (void)binary;
  if (exact) fail(why, FAILURE_REFUSED, "%s cannot give exact results: it may flush subnormals", d->info.name);
  if (exact || !usable(why)) return NULL;
  void *pool = runtime.push_pool();
  object options = ASK(object, runtime.find_class("MTLCompileOptions"), "new");
  METHOD(void, bool)(TO(options, "setFastMathEnabled:"), false);
  object error = NULL;
  object library = METHOD(object, object, object, object *)(TO(gpu, "newLibraryWithSource:options:error:"),
                                                            string_object(source), options, &error);
  device_module *module = library || fail_with(error, "compile", why) ? mem_alloc(sizeof *module) : NULL;
  if (module) {
    module->library = library;
  } else {
    fail_memory(why);
    release(library);
  }
  release(options);
  runtime.pop_pool(pool);
  return module;
}

static device_module *metal_load(device *d, const device_binary *binary, bool exact, failure *why) {
  (void)binary, (void)exact;
  fail(why, FAILURE_DEVICE, "%s loads no stored code", d->info.name);
  return NULL;
}

static device_kernel *metal_find(device *d, device_module *module, const device_entry *entry, failure *why) {
  (void)d;
  if (!usable(why)) return NULL;
  void *pool = runtime.push_pool();
  object function = METHOD(object, object)(TO(module->library, "newFunctionWithName:"), string_object(entry->symbol));
  object error = NULL;
  object pipeline = NULL;
  if (function)
    pipeline =
        METHOD(object, object, object *)(TO(gpu, "newComputePipelineStateWithFunction:error:"), function, &error);
  device_kernel *kernel = pipeline || fail_with(error, "load a kernel", why) ? mem_alloc(sizeof *kernel) : NULL;
  if (kernel) {
    *kernel = (device_kernel){pipeline, module->kernels};
    module->kernels = kernel;
  } else {
    fail_memory(why);
    release(pipeline);
  }
  release(function);
  runtime.pop_pool(pool);
  return kernel;
}

static void metal_unload(device *d, device_module *module) {
  for (device_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
    next = kernel->next;
    metal_free(d, kernel->pipeline);
    mem_free(kernel);
  }
  metal_free(d, module->library);
  mem_free(module);
}

static extent extent_of(const int64_t sizes[3]) {
  return (extent){(size_t)sizes[0], (size_t)sizes[1], (size_t)sizes[2]};
}

static bool metal_launch(device *d, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                         const device_arg *args, int count, failure *why) {
  if (!usable(why) || !block_fits(&d->info, block, why)) return false;
  size_t most = ASK(size_t, kernel->pipeline, "maxTotalThreadsPerThreadgroup");
  size_t threads = (size_t)(block[0] * block[1] * block[2]);
  if (threads > most)
    return fail(why, FAILURE_RUN, "a block of %zu threads exceeds this kernel's limit of %zu on metal", threads, most);
  void *pool = NULL;
  object encoder = start_command((metal *)d, "computeCommandEncoder", &pool, why);
  if (!encoder) return false;
  uint64_t words[DEVICE_MOST_ARGUMENTS];
  for (int i = 0; i < count; i++) {
    bool is_buffer = !args[i].size && args[i].memory;
    words[i] = is_buffer ? ASK(uint64_t, args[i].memory, "gpuAddress") : args[i].bits;
    if (is_buffer) METHOD(void, object, size_t)(TO(encoder, "useResource:usage:"), args[i].memory, READ_AND_WRITE);
  }
  METHOD(void, object)(TO(encoder, "setComputePipelineState:"), kernel->pipeline);
  METHOD(void, void *, size_t, size_t)
  (TO(encoder, "setBytes:length:atIndex:"), words, (size_t)count * sizeof *words, 0);
  METHOD(void, extent, extent)
  (TO(encoder, "dispatchThreadgroups:threadsPerThreadgroup:"), extent_of(grid), extent_of(block));
  return end_command((metal *)d, encoder, pool);
}

static device_timer *metal_start_timer(device *d, failure *why) {
  if (!usable(why)) return NULL;
  commit((metal *)d);
  device_timer *timer = mem_alloc(sizeof *timer);
  if (!timer) fail_memory(why);
  return timer;
}

// A transfer that the host made leaves no batch, and keeps the host's times.
static void metal_stop_timer(device *d, device_timer *timer) {
  *timer = (device_timer){ASK(object, ((metal *)d)->open, "retain"), clock_now()};
  commit((metal *)d);
}

// Only the duration is the GPU's. The batch is taken to start as soon as it can.
static void metal_finish_timer(device *d, device_timer *timer, device_times *times) {
  metal *m = (metal *)d;
  if (times && timer->batch) {
    double seconds = ASK(double, timer->batch, "GPUEndTime") - ASK(double, timer->batch, "GPUStartTime");
    times->submit = timer->submitted;
    times->start = timer->submitted > m->last_end ? timer->submitted : m->last_end;
    times->end = m->last_end = times->start + (int64_t)(seconds * 1e9);
  }
  if (usable(&(failure){0})) release(timer->batch);
  mem_free(timer);
}

static void metal_close(device *d) {
  metal_wait(d, &(failure){0});
  metal_free(d, ((metal *)d)->queue);
  mem_free(d);
}

static const device_calls calls = {
    .close = metal_close,
    .alloc = metal_alloc,
    .free = metal_free,
    .write = metal_write,
    .read = metal_read,
    .copy = metal_copy,
    .wait = metal_wait,
    .build = metal_build,
    .load = metal_load,
    .find = metal_find,
    .unload = metal_unload,
    .launch = metal_launch,
    .start_timer = metal_start_timer,
    .stop_timer = metal_stop_timer,
    .finish_timer = metal_finish_timer,
};

static device *metal_open(const device_info *info, failure *why) {
  metal *m = mem_alloc(sizeof *m);
  if (m) *m = (metal){.base = {.calls = &calls, .info = *info}, .queue = ASK(object, gpu, "newCommandQueue")};
  if (m && m->queue) return &m->base;
  mem_free(m);
  fail_memory(why);
  return NULL;
}

const device_backend metal_backend = {"metal", false, metal_count, metal_describe, metal_open};
