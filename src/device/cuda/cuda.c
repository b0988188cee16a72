// The cuda device: NVIDIA's driver, loaded at run time, with one stream in the card's primary context.
#include "device/backends.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "device/cuda/cuda_driver.h"
#include "device/cuda/nvrtc.h"
#include "device/staging.h"
#include "device/system.h"

// An event's distance from the anchor is a float, which loses microseconds as it grows.
enum { ANCHOR_NANOSECONDS = 200000000 };

#define MEMBER(name, suffix, ...) int (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
#define SYMBOL(name, suffix, ...) #name suffix,

// Written once, by load_driver.
static struct { CUDA_CALLS(MEMBER) } driver;
static cuda_configured_launch *launch_configured;
static int driver_version, card_count;
static failure driver_failure;
static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static atomic_uint driver_generation; // one more than that of the process that loaded the driver, or 0

struct device_timer {
  cuda_event start, end;
  device_timer *next;
};

struct device_kernel {
  cuda_function function;
  unsigned dynamic_shared_bytes;
  bool is_cooperative;
  int largest_cluster; // that may be worth asking for
  device_kernel *next;
};

struct device_module {
  cuda_module handle;
  device_kernel *kernels;
};

typedef struct cuda {
  device base;
  int card, architecture;
  cuda_context context;
  cuda_context outer; // the calling thread's own, between `enter` and `leave`
  // `stream` is ordered against the default stream, where most programs that share memory with Hone do their work.
  cuda_stream stream, capture, current;
  cuda_stream own, borrowed; // `stream` is one of these; the second is the caller's latest
  cuda_event handover;       // the end of the work on one of them, for the next to wait for
  bool is_behind;            // `own` has yet to wait for that
  bool is_captured;
  int outer_mode; // the calling thread's mode of capture, while that is so
  void *pinned;
  staging staging;
  cuda_event marks[2];
  cuda_event milestones[2]; // of catch_up, the older first
  device_timer *spare_timers;
  int running_timers;
  cuda_event anchor;
  int64_t anchor_time;
} cuda;

static bool check(int result, const char *action, failure *why) {
  if (result == CUDA_SUCCESS) return true;
  const char *text = NULL;
  driver.cuGetErrorString(result, &text);
  return fail(why, result == CUDA_OUT_OF_MEMORY ? FAILURE_MEMORY : FAILURE_DEVICE, "CUDA failed to %s: %s (error %d)",
              action, text ? text : "unknown error", result);
}

static bool same_process(failure *why) {
  unsigned loader = atomic_load_explicit(&driver_generation, memory_order_relaxed);
  return loader == 0 || loader == system_generation() + 1 ||
         fail(why, FAILURE_DEVICE, "CUDA cannot be used after a fork from a process that had started it");
}

static bool enter(cuda *c, failure *why) {
  if (!same_process(why)) return false;
  c->outer = NULL;
  driver.cuCtxGetCurrent(&c->outer);
  if (c->outer != c->context && !check(driver.cuCtxSetCurrent(c->context), "enter its context", why)) return false;
  if (c->is_behind && c->stream == c->own)
    c->is_behind = driver.cuStreamWaitEvent(c->own, c->handover, 0) != CUDA_SUCCESS;
  return true;
}

static bool leave(cuda *c, int result, const char *action, failure *why) {
  if (c->outer != c->context) driver.cuCtxSetCurrent(c->outer);
  return check(result, action, why);
}

#define CALL(c, call, action, why) (enter(c, why) && leave(c, driver.call, action, why))

// For a call that has nobody to tell of a failure. One that matters is sticky, and comes back at the next wait.
#define CALL_QUIETLY(c, call)                                                                                          \
  do {                                                                                                                 \
    failure unheard;                                                                                                   \
    unheard.kind = FAILURE_DEVICE;                                                                                     \
    (void)CALL(c, call, "", &unheard);                                                                                 \
  } while (0)

static cuda_address address(device_memory memory, uint64_t offset) { return (uintptr_t)memory + offset; }

// Unless the program has asked its context for something else, the driver spins here.
static bool cuda_wait(device *d, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuStreamSynchronize(c->stream), "finish the queued work", why);
}

static bool cuda_wait_for_others(device *d, failure *why) {
  return CALL((cuda *)d, cuCtxSynchronize(), "finish the work of other streams", why);
}

static device_memory cuda_alloc(device *d, uint64_t bytes, failure *why) {
  union {
    cuda_address address;
    device_memory memory;
  } block = {0};
  return CALL((cuda *)d, cuMemAlloc(&block.address, bytes), "allocate", why) ? block.memory : NULL;
}

static void cuda_free(device *d, device_memory memory) {
  cuda *c = (cuda *)d;
  CALL_QUIETLY(c, cuStreamSynchronize(c->stream));
  CALL_QUIETLY(c, cuMemFree(address(memory, 0)));
}

static bool upload(device *d, device_memory to, uint64_t offset, const void *pinned, size_t bytes, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuMemcpyHtoDAsync(address(to, offset), pinned, bytes, c->stream), "write to the device", why);
}

static bool download(device *d, device_memory from, uint64_t offset, void *pinned, size_t bytes, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuMemcpyDtoHAsync(pinned, address(from, offset), bytes, c->stream), "read from the device", why);
}

static bool mark(device *d, int half, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuEventRecord(c->marks[half], c->stream), "record an event", why);
}

static bool await(device *d, int half, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuEventSynchronize(c->marks[half]), "finish a transfer", why);
}

static const staging_calls transfers = {upload, download, mark, await};

// The child of a fork may not even have the pinned memory.
static bool cuda_write(device *d, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  return same_process(why) && staging_write(&((cuda *)d)->staging, to, offset, from, bytes, why);
}

static bool cuda_read(device *d, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  return staging_read(&((cuda *)d)->staging, from, offset, to, bytes, why);
}

static bool cuda_copy(device *d, device_memory to, uint64_t to_offset, device_memory from, uint64_t from_offset,
                      uint64_t bytes, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuMemcpyDtoDAsync(address(to, to_offset), address(from, from_offset), bytes, c->current), "copy", why);
}

static device_module *cuda_load(device *d, const device_binary *binary, bool exact, failure *why) {
  (void)exact;
  device_module *module = mem_alloc(sizeof *module);
  if (!module) fail_memory(why);
  if (module && CALL((cuda *)d, cuModuleLoadData(&module->handle, binary->bytes), "load the compiled kernels", why))
    return module;
  mem_free(module);
  return NULL;
}

static bool cuda_compile(const device *d, const char *source, device_binary *binary, failure *why) {
  return same_process(why) && nvrtc_compile(source, ((const cuda *)d)->architecture, binary, why);
}

static device_kernel *cuda_find(device *d, device_module *module, const device_entry *entry, failure *why) {
  cuda *c = (cuda *)d;
  cuda_function function = NULL;
  int shared = (int)entry->dynamic_shared_bytes;
  if (!CALL(c, cuModuleGetFunction(&function, module->handle, entry->symbol), "find a kernel", why) ||
      (shared &&
       !CALL(c, cuFuncSetAttribute(function, CUDA_KERNEL_DYNAMIC_SHARED_BYTES, shared), "reserve shared memory", why)))
    return NULL;
  device_kernel *kernel = mem_alloc(sizeof *kernel);
  if (!kernel) {
    fail_memory(why);
    return NULL;
  }
  bool has_clusters = entry->is_cooperative && c->architecture >= CUDA_FIRST_WITH_CLUSTERS && launch_configured &&
                      CALL(c, cuFuncSetAttribute(function, CUDA_KERNEL_LARGE_CLUSTERS, 1), "", &(failure){0});
  *kernel = (device_kernel){function, (unsigned)shared, entry->is_cooperative, has_clusters ? CUDA_LARGEST_CLUSTER : 0,
                            module->kernels};
  return module->kernels = kernel;
}

static void cuda_unload(device *d, device_module *module) {
  CALL_QUIETLY((cuda *)d, cuModuleUnload(module->handle));
  for (device_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
    next = kernel->next;
    mem_free(kernel);
  }
  mem_free(module);
}

static void explain_refusal(const cuda *c, cuda_function function, const int64_t block[3], failure *why) {
  if (!block_fits(&c->base.info, block, why)) return;
  int most = 0;
  int registers = 0;
  int64_t threads = block[0] * block[1] * block[2];
  driver.cuFuncGetAttribute(&registers, CUDA_KERNEL_REGISTERS, function);
  if (driver.cuFuncGetAttribute(&most, CUDA_KERNEL_MAX_THREADS, function) == CUDA_SUCCESS && threads > most)
    fail(why, FAILURE_RUN,
         "a block of %" PRId64 " threads exceeds this kernel's limit of %d on %s, where a thread needs %d registers",
         threads, most, c->base.info.name, registers);
}

static bool cuda_launch(device *d, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                        const device_arg *args, int count, failure *why) {
  cuda *c = (cuda *)d;
  if ((block[0] | block[1] | block[2]) > INT32_MAX) return block_fits(&d->info, block, why);
  void *places[DEVICE_MOST_ARGUMENTS];
  for (int i = 0; i < count; i++) places[i] = (void *)&args[i].bits;
  if (!enter(c, why)) return false;
  const unsigned g[] = {(unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2]};
  const unsigned b[] = {(unsigned)block[0], (unsigned)block[1], (unsigned)block[2]};
  // A small grid goes as one cluster if the card has room, since its barrier is then the hardware's.
  if (grid[0] > 1 && grid[0] <= kernel->largest_cluster) {
    cuda_launch_attribute sizes = {CUDA_LAUNCH_CLUSTER_SIZES, {g[0], 1, 1}};
    cuda_launch_config config = {{g[0], 1, 1}, {b[0], b[1], b[2]}, kernel->dynamic_shared_bytes, c->current, &sizes, 1};
    if (launch_configured(&config, kernel->function, places, NULL) == CUDA_SUCCESS)
      return leave(c, CUDA_SUCCESS, "", why);
    kernel->largest_cluster = (int)grid[0] - 1;
  }
  // The driver starts a cooperative grid only when all of it fits, whoever else uses the card.
  int result = kernel->is_cooperative
                   ? driver.cuLaunchCooperativeKernel(kernel->function, g[0], g[1], g[2], b[0], b[1], b[2],
                                                      kernel->dynamic_shared_bytes, c->current, places)
                   : driver.cuLaunchKernel(kernel->function, g[0], g[1], g[2], b[0], b[1], b[2],
                                           kernel->dynamic_shared_bytes, c->current, places, NULL);
  if (result == CUDA_INVALID_VALUE || result == CUDA_OUT_OF_RESOURCES) explain_refusal(c, kernel->function, block, why);
  return leave(c, result, "launch a kernel", why);
}

static bool cuda_catch_up(device *d, failure *why) {
  cuda *c = (cuda *)d;
  cuda_event older = c->milestones[0];
  if (older ? !CALL(c, cuEventSynchronize(older), "finish the queued work", why)
            : !CALL(c, cuEventCreate(&older, CUDA_EVENT_UNTIMED), "make an event", why))
    return false;
  c->milestones[0] = c->milestones[1];
  c->milestones[1] = older;
  return CALL(c, cuEventRecord(older, c->stream), "record an event", why);
}

// Ties the device's clock to the host's, by an event on the idle stream.
static bool drop_anchor(cuda *c, failure *why) {
  if (!cuda_wait(&c->base, why) || !CALL(c, cuEventRecord(c->anchor, c->stream), "record an event", why)) return false;
  int64_t recorded = clock_now();
  if (!CALL(c, cuEventSynchronize(c->anchor), "wait for an event", why)) return false;
  c->anchor_time = recorded + (clock_now() - recorded) / 2;
  return true;
}

static device_timer *cuda_start_timer(device *d, failure *why) {
  cuda *c = (cuda *)d;
  if (!c->spare_timers) c->spare_timers = mem_alloc(sizeof(device_timer));
  device_timer *timer = c->spare_timers;
  bool fresh = c->running_timers > 0 || (c->anchor_time && clock_now() - c->anchor_time < ANCHOR_NANOSECONDS);
  if (!timer) fail_memory(why);
  if (!timer || (!timer->start && !CALL(c, cuEventCreate(&timer->start, 0), "make an event", why)) ||
      (!timer->end && !CALL(c, cuEventCreate(&timer->end, 0), "make an event", why)) ||
      (!fresh && !drop_anchor(c, why)) || !CALL(c, cuEventRecord(timer->start, c->stream), "record an event", why))
    return NULL;
  c->spare_timers = timer->next;
  c->running_timers++;
  return timer;
}

static void cuda_stop_timer(device *d, device_timer *timer) {
  cuda *c = (cuda *)d;
  CALL_QUIETLY(c, cuEventRecord(timer->end, c->stream));
}

static void cuda_finish_timer(device *d, device_timer *timer, device_times *times) {
  cuda *c = (cuda *)d;
  failure unheard = {.kind = FAILURE_DEVICE};
  float delay = 0;
  float duration = 0;
  if (times && CALL(c, cuEventElapsedTime(&delay, c->anchor, timer->start), "", &unheard) &&
      CALL(c, cuEventElapsedTime(&duration, timer->start, timer->end), "", &unheard)) {
    times->start = c->anchor_time + (int64_t)((double)delay * 1e6);
    times->end = times->start + (int64_t)((double)duration * 1e6);
  }
  timer->next = c->spare_timers;
  c->spare_timers = timer;
  c->running_timers--;
}

// A capture has a stream of its own, which leaves other threads free to use the default one.
static bool cuda_start_capture(device *d, failure *why) {
  cuda *c = (cuda *)d;
  if (!c->capture && !CALL(c, cuStreamCreate(&c->capture, CUDA_STREAM_NON_BLOCKING), "make a stream", why))
    return false;
  if (!CALL(c, cuStreamBeginCapture(c->capture, CUDA_CAPTURE_RELAXED), "start a graph", why)) return false;
  c->current = c->capture;
  return true;
}

static device_graph *cuda_end_capture(device *d, failure *why) {
  cuda *c = (cuda *)d;
  c->current = c->stream;
  cuda_graph graph = NULL;
  cuda_executable executable = NULL;
  if (!CALL(c, cuStreamEndCapture(c->capture, &graph), "end a graph", why)) return NULL;
  bool made = CALL(c, cuGraphInstantiateWithFlags(&executable, graph, 0), "prepare a graph", why);
  CALL_QUIETLY(c, cuGraphDestroy(graph));
  return made ? executable : NULL;
}

static bool cuda_replay(device *d, device_graph *graph, failure *why) {
  cuda *c = (cuda *)d;
  return CALL(c, cuGraphLaunch(graph, c->stream), "launch a graph", why);
}

static void cuda_free_graph(device *d, device_graph *graph) { CALL_QUIETLY((cuda *)d, cuGraphExecDestroy(graph)); }

// The pool reuses memory at once, so the work on all streams must keep one order.
static bool cuda_borrow_stream(device *d, void *stream, bool *is_captured, failure *why) {
  cuda *c = (cuda *)d;
  int status = 0;
  bool is_in_order = c->is_behind && stream == c->borrowed && (uintptr_t)stream != CUDA_STREAM_PER_THREAD;
  c->stream = stream;
  bool good = CALL(c, cuStreamIsCapturing(stream, &status), "ask about the stream", why);
  if (good && !status && !c->is_behind) good = CALL(c, cuEventRecord(c->handover, c->own), "record an event", why);
  if (good && !status && !is_in_order)
    good = CALL(c, cuStreamWaitEvent(stream, c->handover, 0), "order the streams", why);
  *is_captured = c->is_captured = good && status;
  c->stream = c->current = good && !status ? stream : c->own;
  if (good) c->borrowed = stream;
  // Otherwise another library's capture forbids allocations and waits, on any stream.
  c->outer_mode = CUDA_CAPTURE_RELAXED;
  if (c->is_captured) driver.cuThreadExchangeStreamCaptureMode(&c->outer_mode);
  return good;
}

static bool cuda_join_capture(device *d, failure *why) {
  cuda *c = (cuda *)d;
  c->current = c->borrowed;
  return cuda_wait(d, why);
}

static void cuda_return_stream(device *d) {
  cuda *c = (cuda *)d;
  if (c->is_captured) {
    driver.cuThreadExchangeStreamCaptureMode(&c->outer_mode);
  } else {
    CALL_QUIETLY(c, cuEventRecord(c->handover, c->stream));
    c->is_behind = true;
  }
  c->stream = c->current = c->own;
}

static void destroy_event(cuda *c, cuda_event event) {
  if (event) CALL_QUIETLY(c, cuEventDestroy(event));
}

static void cuda_close(device *d) {
  cuda *c = (cuda *)d;
  if (c->stream) CALL_QUIETLY(c, cuStreamSynchronize(c->stream));
  for (device_timer *timer = c->spare_timers, *next; timer; timer = next) {
    next = timer->next;
    destroy_event(c, timer->start);
    destroy_event(c, timer->end);
    mem_free(timer);
  }
  destroy_event(c, c->marks[0]);
  destroy_event(c, c->marks[1]);
  destroy_event(c, c->milestones[0]);
  destroy_event(c, c->milestones[1]);
  destroy_event(c, c->anchor);
  destroy_event(c, c->handover);
  staging_stop(&c->staging);
  if (c->pinned) CALL_QUIETLY(c, cuMemFreeHost(c->pinned));
  if (c->capture) CALL_QUIETLY(c, cuStreamDestroy(c->capture));
  if (c->stream) CALL_QUIETLY(c, cuStreamDestroy(c->stream));
  if (c->context && same_process(&(failure){0})) driver.cuDevicePrimaryCtxRelease(c->card);
  mem_free(c);
}

static const device_calls calls = {
    .close = cuda_close,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .write = cuda_write,
    .read = cuda_read,
    .copy = cuda_copy,
    .wait = cuda_wait,
    .wait_for_others = cuda_wait_for_others,
    .compile = cuda_compile,
    .load = cuda_load,
    .find = cuda_find,
    .unload = cuda_unload,
    .launch = cuda_launch,
    .catch_up = cuda_catch_up,
    .start_timer = cuda_start_timer,
    .stop_timer = cuda_stop_timer,
    .finish_timer = cuda_finish_timer,
    .start_capture = cuda_start_capture,
    .end_capture = cuda_end_capture,
    .replay = cuda_replay,
    .free_graph = cuda_free_graph,
    .borrow_stream = cuda_borrow_stream,
    .join_capture = cuda_join_capture,
    .return_stream = cuda_return_stream,
};

static void load_driver(void) {
  static const char *const symbols[] = {CUDA_CALLS(SYMBOL)};
  static const char *const paths[] = {"libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1",
                                      "/usr/lib/wsl/lib/libcuda.so.1", "/run/opengl-driver/lib/libcuda.so.1"};
  failure *why = &driver_failure;
  void *library = NULL;
  for (size_t i = 0; i < COUNT_OF(paths) && !library; i++) library = dlopen(paths[i], RTLD_LAZY);
  if (!library) {
    fail(why, FAILURE_DEVICE, "NVIDIA's driver (libcuda.so.1) is not installed");
    return;
  }
  driver_generation = system_generation() + 1;
  const char *missing = system_bind(library, symbols, COUNT_OF(symbols), &driver);
  if (missing) {
    fail(why, FAILURE_DEVICE, "NVIDIA's driver lacks %s; Hone needs one for CUDA 11.4 or newer", missing);
    return;
  }
  system_bind(library, (const char *[]){"cuLaunchKernelEx"}, 1, (void *)&launch_configured);
  int result = driver.cuInit(0);
  if (result != CUDA_NO_DEVICE && check(result, "start", why) &&
      check(driver.cuDriverGetVersion(&driver_version), "give its version", why))
    check(driver.cuDeviceGetCount(&card_count), "count the GPUs", why);
  if (card_count == 0)
    fail(why, FAILURE_DEVICE, "NVIDIA's driver sees no GPU");
  else
    nvrtc_serve_driver(driver_version / 1000);
}

static int cuda_count(failure *why) {
  if (!same_process(why)) return 0;
  pthread_once(&driver_once, load_driver);
  if (card_count == 0) fail(why, FAILURE_DEVICE, "%s", driver_failure.text);
  return card_count;
}

static int attribute(int card, int which) {
  int value = 0;
  driver.cuDeviceGetAttribute(&value, which, card);
  return value;
}

enum { CUDA_WARP = 32 };

static int architecture_of(int card) { return 10 * attribute(card, CUDA_MAJOR) + attribute(card, CUDA_MINOR); }

static bool cuda_describe(device_info *info, failure *why) {
  int card = 0;
  size_t bytes = 0;
  if (!check(driver.cuDeviceGet(&card, info->ordinal), "find the GPU", why) ||
      !check(driver.cuDeviceGetName(info->description, sizeof info->description - 1, card), "name the GPU", why) ||
      !check(driver.cuDeviceTotalMem(&bytes, card), "measure the GPU's memory", why))
    return false;
  int compiler_version = nvrtc_version(architecture_of(card), why);
  if (!compiler_version) return false;
  snprintf(info->identity, sizeof info->identity, "cuda sm_%d driver %d nvrtc %d", architecture_of(card),
           driver_version, compiler_version);
  info->is_gpu = info->nvidia = info->has_fma = info->has_f64 = info->has_exact_division = true;
  info->has_atomics64 = info->has_shared_atomics64 = true;
  info->subgroup = CUDA_WARP;
  info->has_progress = true;
  // Compilers before 12.8 take the strides of the copy engine's maps in another unit.
  info->matrix_units = architecture_of(card) == 90 && compiler_version >= 12080 ? 90
                       : architecture_of(card) >= 80                            ? 80
                                                                                : 0;
  info->workers = attribute(card, CUDA_MULTIPROCESSORS);
  info->cooperative = architecture_of(card) >= 70 && attribute(card, CUDA_COOPERATIVE_LAUNCH);
  info->max_threads = attribute(card, CUDA_MAX_THREADS);
  for (int axis = 0; axis < 3; axis++) {
    info->max_block[axis] = attribute(card, CUDA_MAX_BLOCK_X + axis);
    info->max_grid[axis] = attribute(card, CUDA_MAX_GRID_X + axis);
  }
  int usual = attribute(card, CUDA_MAX_SHARED_BYTES), on_request = attribute(card, CUDA_MAX_SHARED_BYTES_OPT_IN);
  info->max_shared_bytes = on_request > usual ? on_request : usual;
  info->max_argument_bytes = 4096;
  info->memory_bytes = info->max_buffer_bytes = bytes;
  return true;
}

// NVRTC's first compilation pays for paging it in and setting it up.
static void *warm_compiler(void *data) {
  const cuda *c = data;
  device_binary binary = {0};
  nvrtc_compile("extern \"C\" __global__ void warm(float *x) { x[threadIdx.x] = expf(*x); }", c->architecture, &binary,
                &(failure){0});
  mem_free(binary.bytes);
  return NULL;
}

static bool start(cuda *c, failure *why) {
  bool started = check(driver.cuDevicePrimaryCtxRetain(&c->context, c->card), "make a context", why) &&
                 CALL(c, cuStreamCreate(&c->stream, 0), "make a stream", why) &&
                 CALL(c, cuEventCreate(&c->marks[0], CUDA_EVENT_UNTIMED), "make an event", why) &&
                 CALL(c, cuEventCreate(&c->marks[1], CUDA_EVENT_UNTIMED), "make an event", why) &&
                 CALL(c, cuEventCreate(&c->handover, CUDA_EVENT_UNTIMED), "make an event", why) &&
                 CALL(c, cuEventCreate(&c->anchor, 0), "make an event", why) &&
                 CALL(c, cuMemHostAlloc(&c->pinned, STAGING_BYTES, 0), "pin memory", why);
  c->own = c->current = c->stream;
  return started && staging_start(&c->staging, &c->base, &transfers, c->pinned, why);
}

static device *cuda_open(const device_info *info, failure *why) {
  cuda *c = mem_alloc(sizeof *c);
  if (!c) {
    fail_memory(why);
    return NULL;
  }
  c->base = (device){.calls = &calls, .info = *info};
  driver.cuDeviceGet(&c->card, info->ordinal);
  c->architecture = architecture_of(c->card);
  // Making the first context takes longer than the warming, so the thread is joined at no cost, and none is left
  // inside NVRTC when the program forks or exits.
  static atomic_flag warmed = ATOMIC_FLAG_INIT;
  pthread_t warmer;
  bool warming = !atomic_flag_test_and_set(&warmed) && pthread_create(&warmer, NULL, warm_compiler, c) == 0;
  bool started = start(c, why);
  if (warming) pthread_join(warmer, NULL);
  if (started) return &c->base;
  cuda_close(&c->base);
  return NULL;
}

const device_backend cuda_backend = {"cuda", true, cuda_count, cuda_describe, cuda_open};
