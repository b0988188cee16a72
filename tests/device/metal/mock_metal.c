// A stand-in for Metal and the Objective-C run time, to be preloaded. It compiles kernels as C++ with clang, and runs a
// block's threads in turns. A batch runs only when it is awaited, so a missing wait shows.
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { MOST_THREADS = 1024, STACK_BYTES = 1 << 20, MOST_WORDS = 512, COMPLETED = 4 };

typedef struct extent {
  size_t width, height, depth;
} extent;
typedef struct id {
  unsigned x, y, z;
} id;
typedef void entry(const uint64_t *words, id thread, id block);

// One type serves as every class. A command is its encoder, and is linked to the next of its batch.
typedef struct object {
  void *data;
  struct object *next, *last;
  extent grid, block;
  char *from, *to;
  size_t size;
  int resources;
  bool committed;
} object;

static void require(bool holds, const char *complaint) {
  if (holds) return;
  fprintf(stderr, "mock of Metal: %s\n", complaint);
  abort();
}

// Objects are never freed.
static object *new_object(void *data) {
  object *made = calloc(1, sizeof *made);
  require(made, "out of memory");
  made->data = data;
  return made;
}

static struct {
  const object *command;
  id block;
  ucontext_t scheduler, threads[MOST_THREADS];
  bool ended[MOST_THREADS], waited;
  unsigned current;
} run;

static void barrier(void) {
  require(run.waited || !run.ended[0], "not all threads reach a barrier");
  run.waited = true;
  swapcontext(&run.threads[run.current], &run.scheduler);
}

static void run_thread(void) {
  unsigned width = (unsigned)run.command->block.width, height = (unsigned)run.command->block.height, t = run.current;
  ((entry *)run.command->data)((const uint64_t *)run.command->from,
                               (id){t % width, t / width % height, t / width / height}, run.block);
  run.ended[t] = true;
}

static void start_thread(void) {
  static char stacks[MOST_THREADS][STACK_BYTES];
  ucontext_t *context = &run.threads[run.current];
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = stacks[run.current], .ss_size = STACK_BYTES};
  context->uc_link = &run.scheduler;
  makecontext(context, run_thread, 0);
  run.ended[run.current] = false;
  swapcontext(&run.scheduler, context);
}

// If the first thread meets no barrier, none does, and the others need no stacks of their own.
static void run_block(unsigned threads) {
  run.waited = false;
  for (run.current = 0; run.current < threads; run.current++)
    (run.waited || !run.current ? start_thread : run_thread)();
  while (run.waited) {
    run.waited = false;
    for (run.current = 0; run.current < threads; run.current++)
      if (!run.ended[run.current]) swapcontext(&run.scheduler, &run.threads[run.current]);
  }
}

static void run_command(const object *c) {
  if (!c->data) memcpy(c->to, c->from, c->size);
  run.command = c;
  for (run.block.z = 0; run.block.z < c->grid.depth; run.block.z++)
    for (run.block.y = 0; run.block.y < c->grid.height; run.block.y++)
      for (run.block.x = 0; run.block.x < c->grid.width; run.block.x++)
        run_block((unsigned)(c->block.width * c->block.height * c->block.depth));
}

// A block's variables become static, since blocks run one at a time.
static object *compile(const char *source, object **error) {
  char path[] = "/tmp/hone-metal-XXXXXX", command[512];
  require(close(mkstemp(path)) == 0, "no file for the kernels");
  snprintf(command, sizeof command,
           "sed 's/^  threadgroup [^*]*$/static &/' | clang -x c++ -std=c++14 -fsigned-char -Wno-unknown-attributes "
           "-Werror=double-promotion -I%s -include metal_stdlib -fPIC -shared -o %s - -lm",
           MOCK_FOLDER, path);
  FILE *compiler = popen(command, "w"); // NOLINT(cert-env33-c): the command is fixed
  require(compiler, "the compiler does not start");
  fprintf(compiler, "extern \"C\" {\n%s}\n", source);
  void *library = pclose(compiler) == 0 ? dlopen(path, RTLD_NOW) : NULL;
  unlink(path);
  if (library) *(void (**)(void))dlsym(library, "mock_barrier") = barrier;
  *error = library ? NULL : new_object("clang refused the kernels");
  return library ? new_object(library) : NULL;
}

#define IS(name) (strcmp(selector, name) == 0)
#define NEXT(type) va_arg(*values, type)

static int addresses_taken;

static void encode(object *self, const char *selector, va_list *values) {
  if (IS("setComputePipelineState:")) {
    self->data = NEXT(object *)->data;
  } else if (IS("useResource:usage:")) {
    self->resources++;
  } else if (IS("setBytes:length:atIndex:")) {
    const void *bytes = NEXT(void *);
    size_t size = NEXT(size_t);
    require(size <= MOST_WORDS * sizeof(uint64_t), "too many bytes of arguments");
    self->from = memcpy(malloc(size), bytes, size);
  } else if (IS("dispatchThreadgroups:threadsPerThreadgroup:")) {
    self->grid = NEXT(extent);
    self->block = NEXT(extent);
    require(self->resources == addresses_taken, "a buffer was not made resident");
    addresses_taken = 0;
  } else if (IS("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:")) {
    self->from = NEXT(object *)->data;
    self->from += NEXT(size_t);
    self->to = NEXT(object *)->data;
    self->to += NEXT(size_t);
    self->size = NEXT(size_t);
    require(((uintptr_t)self->from | (uintptr_t)self->to | self->size) % 4 == 0, "a copy is not aligned");
  } else {
    require(IS("endEncoding") || IS("release") || IS("setFastMathEnabled:"), selector);
  }
}

static uintptr_t answer(object *self, const char *selector, va_list *values) {
  if (IS("supportsFamily:")) return true;
  if (IS("maxThreadgroupMemoryLength")) return 32768;
  if (IS("maxTotalThreadsPerThreadgroup")) return MOST_THREADS;
  if (IS("recommendedMaxWorkingSetSize") || IS("maxBufferLength")) return 1 << 30;
  if (IS("status")) return COMPLETED;
  if (IS("retain") || IS("localizedDescription")) return (uintptr_t)self;
  if (IS("UTF8String") || IS("contents")) return (uintptr_t)self->data;
  if (IS("gpuAddress")) return addresses_taken++, (uintptr_t)self->data;
  if (IS("name")) return (uintptr_t)new_object("a mock");
  if (IS("stringWithUTF8String:")) return (uintptr_t)new_object(NEXT(char *));
  if (IS("new") || IS("newCommandQueue") || IS("commandBuffer")) return (uintptr_t)new_object(NULL);
  if (IS("newBufferWithLength:options:")) return (uintptr_t)new_object(aligned_alloc(256, (NEXT(size_t) | 255) + 1));
  if (IS("newFunctionWithName:")) return (uintptr_t)new_object(dlsym(self->data, NEXT(object *)->data));
  if (IS("newComputePipelineStateWithFunction:error:")) return (uintptr_t)NEXT(object *);
  if (IS("newLibraryWithSource:options:error:")) {
    const char *source = NEXT(object *)->data;
    require(NEXT(object *), "fast math is the default");
    return (uintptr_t)compile(source, NEXT(object **));
  }
  if (IS("computeCommandEncoder") || IS("blitCommandEncoder")) {
    require(!self->committed, "a command follows the commit");
    object *command = new_object(NULL);
    *(self->last ? &self->last->next : &self->next) = command;
    return (uintptr_t)(self->last = command);
  }
  if (IS("commit")) return self->committed = true;
  if (IS("waitUntilCompleted")) {
    require(self->committed, "a wait precedes the commit");
    for (; self->next; self->next = self->next->next) run_command(self->next);
  } else {
    encode(self, selector, values);
  }
  return 0;
}

// On x86-64, variadic arguments travel as named ones do, and this fills the registers of both kinds of result.
typedef struct reply {
  uintptr_t word;
  double seconds;
} reply;

EXPORT reply objc_msgSend(object *self, const char *selector, ...) {
  if (IS("GPUStartTime") || IS("GPUEndTime")) return (reply){0, IS("GPUEndTime") ? 1e-6 : 0};
  va_list values;
  va_start(values, selector);
  uintptr_t result = self ? answer(self, selector, &values) : 0;
  va_end(values);
  return (reply){result, 0};
}

EXPORT object *objc_getClass(const char *name) { return new_object((void *)name); }
EXPORT const char *sel_registerName(const char *name) { return name; }
EXPORT void *objc_autoreleasePoolPush(void) { return NULL; }
EXPORT void objc_autoreleasePoolPop(void *pool) { (void)pool; }
EXPORT object *MTLCreateSystemDefaultDevice(void) { return new_object(NULL); }
