// The opencl device: one in-order queue on any driver that the system's OpenCL library offers.
#include "device/backends.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "device/opencl/opencl_driver.h"
#include "device/staging.h"

// Drivers hold commands back until a flush, and let a queue grow without bound.
enum { FLUSH_EVERY = 16, MOST_QUEUED = 4096 };

struct device_timer {
  cl_event first, last;
  int64_t before, after; // the host's time around the call that queued `first`
};

typedef struct made_kernel {
  cl_kernel kernel;
  struct made_kernel *next;
} made_kernel;

struct device_module {
  cl_program program;
  made_kernel *kernels;
};

typedef struct opencl {
  device base;
  const opencl_unit *unit;
  const opencl_driver *cl;
  cl_context context;
  // Timestamps slow every command down, so they have a queue of their own. Only `queue`, one of the two, holds work.
  cl_queue plain, timed, queue;
  int queued;
  cl_memory pinned;
  staging staging;
  cl_event marks[4]; // two for the halves of the staging area, and two that catch_up takes in turn
  int catch_ups;
  device_timer *timer;
  int64_t clock_offset; // from the device's time to the host's
} opencl;

static bool check(int result, const char *action, failure *why) {
  if (result == CL_SUCCESS) return true;
  if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY || result == CL_INVALID_BUFFER_SIZE)
    return fail(why, FAILURE_MEMORY, "OpenCL failed to %s: out of memory (error %d)", action, result);
  return fail(why, FAILURE_DEVICE, "OpenCL failed to %s%s (error %d)", action,
              result == CL_OUT_OF_RESOURCES ? ": out of resources" : "", result);
}

static bool usable(void) {
  failure unheard;
  unheard.kind = FAILURE_DEVICE;
  return opencl_usable(&unheard);
}

static bool opencl_wait(device *d, failure *why) {
  opencl *o = (opencl *)d;
  o->queued = 0;
  return opencl_usable(why) && check(o->cl->clFinish(o->queue), "finish the queued work", why);
}

// Comes before each command: chooses its queue, and where its event goes.
static bool prepare(opencl *o, cl_event **event, failure *why) {
  if (!opencl_usable(why)) return false;
  device_timer *timer = o->timer;
  cl_queue wanted = timer ? o->timed : o->plain;
  if ((wanted != o->queue || o->queued >= MOST_QUEUED) && !opencl_wait(&o->base, why)) return false;
  o->queue = wanted;
  *event = NULL;
  if (!timer) return true;
  if (timer->last) o->cl->clReleaseEvent(timer->last);
  timer->last = NULL;
  if (!timer->first) timer->before = clock_now();
  *event = timer->first ? &timer->last : &timer->first;
  return true;
}

static bool submit(opencl *o, int result, const char *action, failure *why) {
  if (o->timer && !o->timer->after) o->timer->after = clock_now();
  if (result == CL_SUCCESS && o->queued++ % FLUSH_EVERY == 0) result = o->cl->clFlush(o->queue);
  return check(result, action, why);
}

static device_memory opencl_alloc(device *d, uint64_t bytes, failure *why) {
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return NULL;
  int result = CL_SUCCESS;
  cl_memory memory = o->cl->clCreateBuffer(o->context, CL_MEM_READ_WRITE, bytes, NULL, &result);
  // A GPU's driver finds the memory only at the first use, which is too late for the pool to make room.
  static const uint32_t zero;
  if (memory && o->unit->discrete)
    result = o->cl->clEnqueueWriteBuffer(o->queue, memory, false, 0, sizeof zero, &zero, 0, NULL, NULL);
  if (check(result == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : result, "allocate", why)) return memory;
  if (memory) o->cl->clReleaseMemObject(memory);
  return NULL;
}

// The wait makes the memory available to the next allocation.
static void opencl_free(device *d, device_memory memory) {
  opencl *o = (opencl *)d;
  if (!usable()) return;
  o->cl->clFinish(o->queue);
  o->cl->clReleaseMemObject(memory);
}

static bool upload(device *d, device_memory to, uint64_t offset, const void *from, size_t bytes, failure *why) {
  opencl *o = (opencl *)d;
  cl_event *event = NULL;
  return prepare(o, &event, why) &&
         submit(o, o->cl->clEnqueueWriteBuffer(o->queue, to, false, offset, bytes, from, 0, NULL, event),
                "write to the device", why);
}

static bool download(device *d, device_memory from, uint64_t offset, void *to, size_t bytes, failure *why) {
  opencl *o = (opencl *)d;
  cl_event *event = NULL;
  return prepare(o, &event, why) &&
         submit(o, o->cl->clEnqueueReadBuffer(o->queue, from, false, offset, bytes, to, 0, NULL, event),
                "read from the device", why);
}

static bool mark(device *d, int half, failure *why) {
  opencl *o = (opencl *)d;
  if (o->marks[half]) o->cl->clReleaseEvent(o->marks[half]);
  o->marks[half] = NULL;
  return check(o->cl->clEnqueueMarkerWithWaitList(o->queue, 0, NULL, &o->marks[half]), "queue a marker", why) &&
         check(o->cl->clFlush(o->queue), "start the queued work", why);
}

static bool await(device *d, int half, failure *why) {
  opencl *o = (opencl *)d;
  return !o->marks[half] || check(o->cl->clWaitForEvents(1, &o->marks[half]), "finish a transfer", why);
}

static bool opencl_catch_up(device *d, failure *why) {
  int older = 2 + (((opencl *)d)->catch_ups ^= 1);
  return opencl_usable(why) && await(d, older, why) && mark(d, older, why);
}

static const staging_calls transfers = {upload, download, mark, await};

// Without a bus to cross, staging is only a further copy; but it spares a small write the wait.
static bool opencl_write(device *d, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return false;
  if (o->unit->discrete || bytes <= STAGING_HALF / 4) return staging_write(&o->staging, to, offset, from, bytes, why);
  return upload(d, to, offset, from, bytes, why) && opencl_wait(d, why);
}

static bool opencl_read(device *d, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  opencl *o = (opencl *)d;
  if (o->unit->discrete) return staging_read(&o->staging, from, offset, to, bytes, why);
  return download(d, from, offset, to, bytes, why) && opencl_wait(d, why);
}

static bool opencl_copy(device *d, device_memory to, uint64_t to_offset, device_memory from, uint64_t from_offset,
                        uint64_t bytes, failure *why) {
  opencl *o = (opencl *)d;
  cl_event *event = NULL;
  return prepare(o, &event, why) &&
         submit(o, o->cl->clEnqueueCopyBuffer(o->queue, from, to, from_offset, to_offset, bytes, 0, NULL, event),
                "copy", why);
}

static void opencl_unload(device *d, device_module *module) {
  opencl *o = (opencl *)d;
  for (made_kernel *made = module->kernels, *next; made; made = next) {
    next = made->next;
    if (usable()) o->cl->clReleaseKernel(made->kernel);
    mem_free(made);
  }
  if (usable()) o->cl->clReleaseProgram(module->program);
  mem_free(module);
}

static void report_build(opencl *o, cl_program program, int result, failure *why) {
  size_t size = 0;
  o->cl->clGetProgramBuildInfo(program, o->unit->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = mem_alloc(size + 1);
  if (log) o->cl->clGetProgramBuildInfo(program, o->unit->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  fail(why, FAILURE_DEVICE, "the OpenCL compiler failed (error %d):\n%s", result, log ? log : "");
  mem_free(log);
}

// Takes over `program`. Division is rounded correctly wherever it can be, as it is on the other devices.
static device_module *build_program(opencl *o, cl_program program, bool flushes, failure *why) {
  char options[128];
  snprintf(options, sizeof options, "-w%s%s%s", o->base.info.subgroup && !o->base.info.nvidia ? " -cl-std=CL2.0" : "",
           o->base.info.has_exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
           flushes ? " -cl-denorms-are-zero" : "");
  int result = o->cl->clBuildProgram(program, 1, &o->unit->id, options, NULL, NULL);
  device_module *module = result == CL_SUCCESS ? mem_alloc(sizeof *module) : NULL;
  if (module) {
    module->program = program;
    return module;
  }
  if (result == CL_SUCCESS)
    fail_memory(why);
  else
    report_build(o, program, result, why);
  o->cl->clReleaseProgram(program);
  return NULL;
}

static void take_binary(opencl *o, cl_program program, device_binary *binary) {
  size_t size = 0;
  o->cl->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  void *bytes = size ? mem_alloc(size) : NULL;
  if (bytes && o->cl->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL) == CL_SUCCESS)
    *binary = (device_binary){bytes, size};
  else
    mem_free(bytes);
}

static device_module *opencl_build(device *d, const char *source, bool exact, device_binary *binary, failure *why) {
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return NULL;
  if (exact && !d->info.has_exact_division) {
    fail(why, FAILURE_REFUSED, "%s cannot give exact results: it lacks correctly rounded division or denormals",
         d->info.name);
    return NULL;
  }
  int result = CL_SUCCESS;
  cl_program program = o->cl->clCreateProgramWithSource(o->context, 1, &source, NULL, &result);
  device_module *module =
      check(result, "take the source", why) ? build_program(o, program, device_source_flushes(source), why) : NULL;
  // A binary would be loaded without the option to flush.
  if (module && !device_source_flushes(source)) take_binary(o, program, binary);
  return module;
}

static device_module *opencl_load(device *d, const device_binary *binary, bool exact, failure *why) {
  (void)exact;
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return NULL;
  const unsigned char *bytes = binary->bytes;
  int result = CL_SUCCESS;
  cl_program program =
      o->cl->clCreateProgramWithBinary(o->context, 1, &o->unit->id, &binary->size, &bytes, NULL, &result);
  return check(result, "load the compiled kernels", why) ? build_program(o, program, false, why) : NULL;
}

static int64_t kernel_number(const opencl *o, cl_kernel kernel, unsigned what) {
  int64_t value = 0;
  o->cl->clGetKernelWorkGroupInfo(kernel, o->unit->id, what, sizeof value, &value, NULL);
  return value;
}

static device_kernel *opencl_find(device *d, device_module *module, const device_entry *entry, failure *why) {
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return NULL;
  made_kernel *made = mem_alloc(sizeof *made);
  int result = CL_OUT_OF_HOST_MEMORY;
  if (made) *made = (made_kernel){o->cl->clCreateKernel(module->program, entry->symbol, &result), module->kernels};
  if (!check(result, "find a kernel", why) || !made) {
    mem_free(made);
    return NULL;
  }
  module->kernels = made;
  // PoCL would abort at the launch. NVIDIA's compiler refuses such a kernel itself, and counts some bytes of its own.
  int64_t shared = d->info.nvidia ? 0 : kernel_number(o, made->kernel, CL_KERNEL_LOCAL_MEM_SIZE);
  if (shared <= d->info.max_shared_bytes) return made->kernel;
  fail(why, FAILURE_RUN, "%" PRId64 " bytes of shared memory exceed the limit of %" PRId64 " on %s", shared,
       d->info.max_shared_bytes, d->info.name);
  return NULL;
}

// Only after a refusal: NVIDIA's driver reports 256 for kernels that run well with more.
static void explain_refusal(const opencl *o, cl_kernel kernel, const int64_t block[3], failure *why) {
  if (!block_fits(&o->base.info, block, why)) return;
  int64_t most = kernel_number(o, kernel, CL_KERNEL_WORK_GROUP_SIZE);
  int64_t threads = block[0] * block[1] * block[2];
  if (most > 0 && threads > most)
    fail(why, FAILURE_RUN, "a block of %" PRId64 " threads exceeds this kernel's limit of %" PRId64 " on %s", threads,
         most, o->base.info.name);
}

static bool opencl_launch(device *d, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                          const device_arg *args, int count, failure *why) {
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return false;
  for (int i = 0; i < count; i++) {
    size_t size = args[i].size ? (size_t)args[i].size : sizeof(cl_memory);
    if (!check(o->cl->clSetKernelArg(kernel, (unsigned)i, size, &args[i].bits), "set an argument", why)) return false;
  }
  size_t global[3];
  size_t local[3];
  for (int axis = 0; axis < 3; axis++) {
    local[axis] = (size_t)block[axis];
    global[axis] = (size_t)grid[axis] * local[axis];
  }
  cl_event *event = NULL;
  if (!prepare(o, &event, why)) return false;
  int result = o->cl->clEnqueueNDRangeKernel(o->queue, kernel, 3, NULL, global, local, 0, NULL, event);
  if (result == CL_INVALID_WORK_GROUP_SIZE || result == CL_INVALID_WORK_ITEM_SIZE || result == CL_OUT_OF_RESOURCES)
    explain_refusal(o, kernel, block, why);
  return submit(o, result, "launch a kernel", why);
}

static device_timer *opencl_start_timer(device *d, failure *why) {
  opencl *o = (opencl *)d;
  if (!opencl_usable(why)) return NULL;
  int result = CL_SUCCESS;
  if (!o->timed) o->timed = o->cl->clCreateCommandQueue(o->context, o->unit->id, CL_QUEUE_PROFILING_ENABLE, &result);
  if (!check(result, "make a queue", why)) return NULL;
  o->timer = mem_alloc(sizeof *o->timer);
  if (!o->timer) fail_memory(why);
  return o->timer;
}

static void opencl_stop_timer(device *d, device_timer *timer) {
  (void)timer;
  ((opencl *)d)->timer = NULL;
}

static bool event_time(const opencl *o, cl_event event, unsigned what, int64_t *time) {
  return o->cl->clGetEventProfilingInfo(event, what, sizeof *time, time, NULL) == CL_SUCCESS;
}

// A command is queued during the host's call. The offset between the clocks moves only as far as that demands.
static void read_times(opencl *o, const device_timer *timer, device_times *times) {
  device_times own;
  if (!event_time(o, timer->first, CL_PROFILING_COMMAND_QUEUED, &own.queued) ||
      !event_time(o, timer->first, CL_PROFILING_COMMAND_SUBMIT, &own.submit) ||
      !event_time(o, timer->first, CL_PROFILING_COMMAND_START, &own.start) ||
      !event_time(o, timer->last ? timer->last : timer->first, CL_PROFILING_COMMAND_END, &own.end))
    return;
  int64_t queued = own.queued + o->clock_offset;
  if (!o->clock_offset || queued < timer->before) queued = timer->before;
  if (queued > timer->after) queued = timer->after;
  int64_t offset = o->clock_offset = queued - own.queued;
  *times = (device_times){queued, own.submit + offset, own.start + offset, own.end + offset};
}

static void opencl_finish_timer(device *d, device_timer *timer, device_times *times) {
  opencl *o = (opencl *)d;
  if (timer->first && usable()) {
    if (times) read_times(o, timer, times);
    o->cl->clReleaseEvent(timer->first);
    if (timer->last) o->cl->clReleaseEvent(timer->last);
  }
  mem_free(timer);
}

static void release_handles(opencl *o) {
  const opencl_driver *cl = o->cl;
  if (o->staging.pinned) cl->clEnqueueUnmapMemObject(o->queue, o->pinned, o->staging.pinned, 0, NULL, NULL);
  if (o->queue) cl->clFinish(o->queue);
  for (size_t i = 0; i < COUNT_OF(o->marks); i++)
    if (o->marks[i]) cl->clReleaseEvent(o->marks[i]);
  if (o->pinned) cl->clReleaseMemObject(o->pinned);
  if (o->timed) cl->clReleaseCommandQueue(o->timed);
  if (o->plain) cl->clReleaseCommandQueue(o->plain);
  if (o->context) cl->clReleaseContext(o->context);
}

static void opencl_close(device *d) {
  opencl *o = (opencl *)d;
  if (usable()) release_handles(o);
  staging_stop(&o->staging);
  mem_free(o);
}

static const device_calls calls = {
    .close = opencl_close,
    .alloc = opencl_alloc,
    .free = opencl_free,
    .write = opencl_write,
    .read = opencl_read,
    .copy = opencl_copy,
    .wait = opencl_wait,
    .build = opencl_build,
    .load = opencl_load,
    .find = opencl_find,
    .unload = opencl_unload,
    .launch = opencl_launch,
    .catch_up = opencl_catch_up,
    .start_timer = opencl_start_timer,
    .stop_timer = opencl_stop_timer,
    .finish_timer = opencl_finish_timer,
};

static bool start(opencl *o, failure *why) {
  int result = CL_SUCCESS;
  o->context = o->cl->clCreateContext(NULL, 1, &o->unit->id, NULL, NULL, &result);
  if (!check(result, "make a context", why)) return false;
  o->queue = o->plain = o->cl->clCreateCommandQueue(o->context, o->unit->id, 0, &result);
  if (!check(result, "make a queue", why)) return false;
  // Mapping a buffer of this kind is how OpenCL gives pinned memory.
  o->pinned =
      o->cl->clCreateBuffer(o->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, STAGING_BYTES, NULL, &result);
  if (!check(result, "pin memory", why)) return false;
  void *mapped = o->cl->clEnqueueMapBuffer(o->queue, o->pinned, true, CL_MAP_READ_AND_WRITE, 0, STAGING_BYTES, 0, NULL,
                                           NULL, &result);
  return check(result, "pin memory", why) && staging_start(&o->staging, &o->base, &transfers, mapped, why);
}

static device *opencl_open(const device_info *info, failure *why) {
  opencl *o = mem_alloc(sizeof *o);
  if (!o) {
    fail_memory(why);
    return NULL;
  }
  o->base = (device){.calls = &calls, .info = *info};
  o->unit = opencl_unit_at(info->ordinal);
  o->cl = o->unit->driver;
  if (start(o, why)) return &o->base;
  opencl_close(&o->base);
  return NULL;
}

const device_backend opencl_backend = {"opencl", true, opencl_count, opencl_describe, opencl_open};
