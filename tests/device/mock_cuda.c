// A stand-in for libcuda.so.1 with one small card. It refuses what the real driver refuses, and puts work off until
// someone waits for it, so that a missing wait gives wrong data. Its kernels are those of kernels.cu, written in C.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "device/cuda/cuda_driver.h"

#define DECLARE(name, suffix, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__) __asm__(#name suffix);
CUDA_CALLS(DECLARE)

enum { INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600 };
enum { CARD_BYTES = 1 << 30, FREE_BYTES = 1 << 29, MOST_BLOCKS = 4096, KERNEL_THREADS = 512 };

typedef enum action { MOVE, STAMP, ACCUMULATE, MULTIPLY_ADD } action;

typedef struct work {
  action action;
  void *to;
  const void *from;
  size_t count;
  unsigned char factor;
} work;

typedef struct queue {
  work *items;
  size_t count, done;
  bool capturing, is_strict;
} queue;

typedef struct event {
  queue *stream;
  int waiting; // how often it is in the stream
  int64_t time;
  bool timed;
} event;

static struct {
  char *start;
  size_t bytes;
  bool pinned;
} blocks[MOST_BLOCKS];
__attribute__((visibility("default"))) int mock_launches, mock_context_waits;
__attribute__((visibility("default"))) unsigned mock_shared_bytes; // of the latest launch
static unsigned reserved_shared_bytes;
static size_t allocated;
static int retained, objects;
static _Thread_local cuda_context current;
static _Thread_local int capture_mode;
static int strict_captures; // they forbid allocations and waits, but to a thread whose own mode is relaxed
static action kernels[] = {ACCUMULATE, MULTIPLY_ADD};

#define NEED(condition, error)                                                                                         \
  if (!(condition)) return error
#define NEED_CONTEXT NEED(retained > 0 && current == &retained, INVALID_CONTEXT)

#define NEED_NO_CAPTURE NEED(!strict_captures || capture_mode == CUDA_CAPTURE_RELAXED, CUDA_INVALID_VALUE)

static int make(void **object, size_t bytes) {
  NEED_CONTEXT;
  *object = calloc(1, bytes);
  objects++;
  return CUDA_SUCCESS;
}

static int destroy(void *object) {
  NEED_CONTEXT;
  free(object);
  objects--;
  return CUDA_SUCCESS;
}

static int destroy_queue(queue *q) {
  free(q->items);
  return destroy(q);
}

static bool inside(const void *start, size_t bytes, bool pinned) {
  for (int i = 0; i < MOST_BLOCKS; i++)
    if (blocks[i].start && blocks[i].pinned == pinned && (const char *)start >= blocks[i].start &&
        (const char *)start + bytes <= blocks[i].start + blocks[i].bytes)
      return true;
  return false;
}

static int allocate(void **memory, size_t bytes, bool pinned) {
  NEED_NO_CAPTURE;
  NEED(allocated + bytes <= FREE_BYTES, CUDA_OUT_OF_MEMORY);
  int i = 0;
  while (blocks[i].start) i++;
  int result = make(memory, bytes);
  if (result) return result;
  blocks[i].start = *memory;
  blocks[i].bytes = bytes;
  blocks[i].pinned = pinned;
  allocated += bytes;
  return CUDA_SUCCESS;
}

static int release(void *memory) {
  int i = 0;
  while (i < MOST_BLOCKS && blocks[i].start != memory) i++;
  NEED(i < MOST_BLOCKS, CUDA_INVALID_VALUE);
  blocks[i].start = NULL;
  allocated -= blocks[i].bytes;
  return destroy(memory);
}

static int push(queue *q, work item) {
  NEED_CONTEXT;
  if (!(q->count & (q->count - 1))) {
    work *grown = realloc(q->items, (2 * q->count + 1) * sizeof item);
    NEED(grown, CUDA_OUT_OF_MEMORY);
    q->items = grown;
  }
  q->items[q->count++] = item;
  return CUDA_SUCCESS;
}

static void run_next(queue *q) {
  work item = q->items[q->done++];
  if (item.action == MOVE) memcpy(item.to, item.from, item.count);
  if (item.action == ACCUMULATE)
    for (size_t i = 0; i < item.count; i++) ((unsigned *)item.to)[i] += item.factor * ((const unsigned *)item.from)[i];
  if (item.action == MULTIPLY_ADD) {
    float *x = item.to;
    x[3] = x[0] * x[1] + x[2];
  }
  if (item.action == STAMP) {
    event *stamped = item.to;
    stamped->time = clock_now();
    stamped->waiting--;
  }
}

static int give(int *place, int value) {
  *place = value;
  return CUDA_SUCCESS;
}

int cuInit(unsigned flags) { return flags ? CUDA_INVALID_VALUE : CUDA_SUCCESS; }
int cuDriverGetVersion(int *version) { return give(version, 13000); }
// Further cards are other names for the one.
static int card_count(void) {
  const char *wanted = getenv("MOCK_CUDA_DEVICES");
  return wanted ? (int)strtol(wanted, NULL, 10) : 1;
}

int cuDeviceGetCount(int *count) { return give(count, card_count()); }
int cuDeviceGet(int *card, int ordinal) { return give(card, ordinal); }

int cuGetErrorString(int result, const char **text) {
  *text = result == CUDA_OUT_OF_MEMORY ? "out of memory" : "refused by the mock";
  return CUDA_SUCCESS;
}

int cuDeviceGetName(char *name, int room, int card) {
  snprintf(name, (size_t)room, "Mock card %d", card);
  return CUDA_SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int card) {
  static const int values[] = {[1] = 1024, 1024,  1024,  64,         INT32_MAX,
                               65535,      65535, 49152, [16] = 132, [97] = 227 << 10};
  const char *wanted = getenv("MOCK_CUDA_ARCHITECTURE");
  int architecture = wanted ? (int)strtol(wanted, NULL, 10) : 90;
  if (attribute == CUDA_MAJOR) return give(value, architecture / 10);
  if (attribute == CUDA_MINOR) return give(value, architecture % 10);
  return card >= card_count() ? CUDA_INVALID_VALUE : give(value, values[attribute]);
}

int cuDeviceTotalMem(size_t *bytes, int card) {
  *bytes = CARD_BYTES;
  return card >= card_count() ? CUDA_INVALID_VALUE : CUDA_SUCCESS;
}

int cuDevicePrimaryCtxRetain(cuda_context *context, int card) {
  *context = &retained;
  return card >= card_count() ? CUDA_INVALID_VALUE : give(&retained, retained + 1);
}

int cuDevicePrimaryCtxRelease(int card) {
  if (--retained == 0 && objects != 0) {
    fprintf(stderr, "%d objects of card %d were never freed\n", objects, card);
    abort();
  }
  return CUDA_SUCCESS;
}

int cuCtxGetCurrent(cuda_context *context) {
  *context = current;
  return CUDA_SUCCESS;
}

int cuCtxSetCurrent(cuda_context context) {
  current = context;
  return CUDA_SUCCESS;
}

int cuCtxSynchronize(void) {
  NEED_CONTEXT;
  NEED(!strict_captures, CUDA_INVALID_VALUE);
  return give(&mock_context_waits, mock_context_waits + 1);
}

int cuStreamCreate(cuda_stream *stream, unsigned flags) {
  return flags > CUDA_STREAM_NON_BLOCKING ? CUDA_INVALID_VALUE : make(stream, sizeof(queue));
}

int cuStreamDestroy(cuda_stream stream) { return destroy_queue(stream); }

int cuStreamSynchronize(cuda_stream stream) {
  NEED_CONTEXT;
  queue *q = stream;
  NEED_NO_CAPTURE;
  NEED(!q->capturing, CUDA_INVALID_VALUE);
  while (q->done < q->count) run_next(q);
  q->done = q->count = 0;
  return CUDA_SUCCESS;
}

int cuMemAlloc(cuda_address *address, size_t bytes) {
  void *memory = NULL;
  int result = allocate(&memory, bytes, false);
  *address = (uintptr_t)memory;
  return result;
}

int cuMemFree(cuda_address address) { return release((void *)address); }
int cuMemFreeHost(void *memory) { return release(memory); }

int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
  return flags ? CUDA_INVALID_VALUE : allocate(memory, bytes, true);
}

static int move(void *to, bool to_host, const void *from, bool from_host, size_t bytes, cuda_stream stream) {
  NEED(inside(to, bytes, to_host) && inside(from, bytes, from_host), CUDA_INVALID_VALUE);
  NEED((char *)to + bytes <= (const char *)from || (const char *)from + bytes <= (char *)to, CUDA_INVALID_VALUE);
  return push(stream, (work){MOVE, to, from, bytes, 0});
}

int cuMemcpyHtoDAsync(cuda_address to, const void *from, size_t bytes, cuda_stream stream) {
  return move((void *)to, false, from, true, bytes, stream);
}

int cuMemcpyDtoHAsync(void *to, cuda_address from, size_t bytes, cuda_stream stream) {
  return move(to, true, (void *)from, false, bytes, stream);
}

int cuMemcpyDtoDAsync(cuda_address to, cuda_address from, size_t bytes, cuda_stream stream) {
  return move((void *)to, false, (void *)from, false, bytes, stream);
}

int cuEventCreate(cuda_event *made, unsigned flags) {
  int result = make(made, sizeof(event));
  if (!result) ((event *)*made)->timed = !(flags & CUDA_EVENT_UNTIMED);
  return result;
}

int cuEventDestroy(cuda_event handle) { return destroy(handle); }

int cuEventRecord(cuda_event handle, cuda_stream stream) {
  event *recorded = handle;
  recorded->stream = stream;
  recorded->waiting++;
  return push(stream, (work){.action = STAMP, .to = handle});
}

int cuEventSynchronize(cuda_event handle) {
  event *awaited = handle;
  while (awaited->waiting) run_next(awaited->stream);
  return CUDA_SUCCESS;
}

// Finishing the other stream's work now is one of the orders that the wait allows.
int cuStreamWaitEvent(cuda_stream stream, cuda_event handle, unsigned flags) {
  NEED_CONTEXT;
  NEED(!flags && !((queue *)stream)->capturing, CUDA_INVALID_VALUE);
  return cuEventSynchronize(handle);
}

int cuStreamIsCapturing(cuda_stream stream, int *status) { return give(status, ((queue *)stream)->capturing); }

int cuThreadExchangeStreamCaptureMode(int *mode) {
  int old = capture_mode;
  capture_mode = *mode;
  return give(mode, old);
}

int cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event end) {
  const event *first = start;
  const event *second = end;
  NEED(first->timed && second->timed && first->stream && second->stream, INVALID_HANDLE);
  NEED(!first->waiting && !second->waiting, NOT_READY);
  *milliseconds = (float)(second->time - first->time) / 1e6F;
  return CUDA_SUCCESS;
}

int cuModuleLoadData(cuda_module *module, const void *image) {
  return memcmp(image, "\177ELF", 4) == 0 ? make(module, 1) : INVALID_IMAGE;
}

int cuModuleUnload(cuda_module module) { return destroy(module); }

int cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name) {
  NEED_CONTEXT;
  NEED(module && (strcmp(name, "accumulate") == 0 || strcmp(name, "multiply_add") == 0), NOT_FOUND);
  *function = &kernels[*name == 'm'];
  return CUDA_SUCCESS;
}

int cuFuncGetAttribute(int *value, int attribute, cuda_function function) {
  return function ? give(value, attribute == CUDA_KERNEL_MAX_THREADS ? KERNEL_THREADS : 128) : INVALID_HANDLE;
}

int cuFuncSetAttribute(cuda_function function, int attribute, int value) {
  NEED(function && attribute == CUDA_KERNEL_DYNAMIC_SHARED_BYTES && value <= 227 << 10, CUDA_INVALID_VALUE);
  reserved_shared_bytes = (unsigned)value;
  return CUDA_SUCCESS;
}

int cuLaunchCooperativeKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                              cuda_stream stream, void **arguments) {
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments,
                        NULL);
}

int cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream, void **arguments,
                   void **extra) {
  mock_launches++;
  mock_shared_bytes = shared_bytes;
  size_t threads = (size_t)block_x * block_y * block_z;
  NEED(threads <= 1024 && block_z <= 64 && shared_bytes <= reserved_shared_bytes && !extra, CUDA_INVALID_VALUE);
  NEED(threads <= KERNEL_THREADS, CUDA_OUT_OF_RESOURCES);
  if (*(action *)function == MULTIPLY_ADD) return push(stream, (work){MULTIPLY_ADD, .to = *(void **)arguments[0]});
  threads *= (size_t)grid_x * grid_y * grid_z;
  size_t count = *(size_t *)arguments[3];
  return push(stream, (work){ACCUMULATE, *(void **)arguments[1], *(void **)arguments[0],
                             count < threads ? count : threads, *(unsigned char *)arguments[2]});
}

int cuStreamBeginCapture(cuda_stream stream, int mode) {
  queue *q = stream;
  NEED(mode <= CUDA_CAPTURE_RELAXED && !q->capturing && q->count == 0, CUDA_INVALID_VALUE);
  q->capturing = true;
  q->is_strict = mode != CUDA_CAPTURE_RELAXED;
  strict_captures += q->is_strict;
  return CUDA_SUCCESS;
}

static int append(queue *to, const queue *from) {
  int result = CUDA_SUCCESS;
  for (size_t i = 0; i < from->count && !result; i++) result = push(to, from->items[i]);
  return result;
}

int cuGraphInstantiateWithFlags(cuda_executable *executable, cuda_graph graph, unsigned long long flags) {
  int result = flags ? CUDA_INVALID_VALUE : make(executable, sizeof(queue));
  return result ? result : append(*executable, graph);
}

int cuStreamEndCapture(cuda_stream stream, cuda_graph *graph) {
  queue *q = stream;
  NEED(q->capturing, CUDA_INVALID_VALUE);
  int result = cuGraphInstantiateWithFlags(graph, q, 0);
  q->capturing = false;
  strict_captures -= q->is_strict;
  q->count = 0;
  return result;
}

int cuGraphLaunch(cuda_executable executable, cuda_stream stream) { return append(stream, executable); }
int cuGraphDestroy(cuda_graph graph) { return destroy_queue(graph); }
int cuGraphExecDestroy(cuda_executable executable) { return destroy_queue(executable); }
