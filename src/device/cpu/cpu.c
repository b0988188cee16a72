// The two devices that work in the host's memory: `cpu`, which runs compiled C on the thread pool, and `ref`, which
// only holds the interpreter's arrays.
#include "device/backends.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/hash.h"
#include "base/memory.h"
#include "device/cpu/compiler.h"
#include "device/system.h"
#include "device/workers.h"

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20, STAGGER = 4096 + 5 * 64, STAGGERS = 12, MOST_THREADS = 1024 };

typedef struct host {
  device base;
  workers *workers; // NULL on ref
  compiler compiler;
  void *vector_math; // keeps libmvec loaded
  unsigned large_blocks;
} host;

// The allocation's own address is in the word before the memory. Large blocks start at different offsets into their
// huge pages, so that streams through several of them do not compete for the same cache sets.
static device_memory host_alloc(device *d, uint64_t bytes, failure *why) {
  host *h = (host *)d;
  bool large = bytes >= HUGE_PAGE;
  size_t offset = ALIGNMENT + (large ? (size_t)(h->large_blocks++ % STAGGERS) * STAGGER : 0);
  char *block = mem_aligned(large ? HUGE_PAGE : ALIGNMENT, offset + bytes);
  if (!block) {
    fail_memory(why);
    return NULL;
  }
#ifdef MADV_HUGEPAGE
  if (large) madvise(block, (offset + bytes) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
  memcpy(block + offset - sizeof block, &block, sizeof block);
  return block + offset;
}

static void host_free(device *d, device_memory memory) {
  (void)d;
  mem_free(((void **)memory)[-1]);
}

static bool host_copy(device *d, device_memory to, uint64_t to_offset, device_memory from, uint64_t from_offset,
                      uint64_t bytes, failure *why) {
  (void)why;
  host *h = (host *)d;
  char *target = (char *)to + to_offset;
  const char *source = (const char *)from + from_offset;
  bool overlap = (uintptr_t)target < (uintptr_t)source + bytes && (uintptr_t)source < (uintptr_t)target + bytes;
  if (overlap || !h->workers)
    memmove(target, source, bytes);
  else
    workers_copy(h->workers, target, source, bytes);
  return true;
}

static bool host_write(device *d, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  return host_copy(d, to, offset, (void *)from, 0, bytes, why);
}

static bool host_read(device *d, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  return host_copy(d, to, 0, from, offset, bytes, why);
}

static bool host_wait(device *d, failure *why) {
  (void)d;
  (void)why;
  return true;
}

static void host_close(device *d) {
  host *h = (host *)d;
  workers_free(h->workers);
  if (h->vector_math) dlclose(h->vector_math);
  mem_free(h);
}

static bool cpu_compile(const device *d, const char *source, device_binary *binary, failure *why) {
  return compiler_build(&((const host *)d)->compiler, source, binary, why);
}

static device_module *cpu_load(device *d, const device_binary *binary, bool exact, failure *why) {
  (void)d;
  (void)exact;
  return compiler_load(binary, why);
}

static device_kernel *cpu_find(device *d, device_module *module, const device_entry *entry, failure *why) {
  (void)d;
  device_kernel *kernel = dlsym(module, entry->symbol);
  if (!kernel) fail(why, FAILURE_INTERNAL, "the compiled module has no kernel %s", entry->symbol);
  return kernel;
}

static void cpu_unload(device *d, device_module *module) {
  (void)d;
  dlclose(module);
}

static bool cpu_launch(device *d, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                       const device_arg *args, int count, failure *why) {
  (void)block;
  uint64_t words[DEVICE_MOST_ARGUMENTS];
  for (int i = 0; i < count; i++) words[i] = args[i].bits;
  workers_run_until(((host *)d)->workers, (device_cpu_entry *)kernel, words, grid, &d->interrupted);
  return device_may_go_on(d, why);
}

static void cpu_interrupt(device *d) { workers_preempt(((host *)d)->workers, &d->interrupted); }

#define HOST_CALLS                                                                                                     \
  .close = host_close, .alloc = host_alloc, .free = host_free, .write = host_write, .read = host_read,                 \
  .copy = host_copy, .wait = host_wait

static const device_calls ref_calls = {HOST_CALLS};
static const device_calls cpu_calls = {
    HOST_CALLS,           .compile = cpu_compile, .load = cpu_load,           .find = cpu_find,
    .unload = cpu_unload, .launch = cpu_launch,   .interrupt = cpu_interrupt,
};

static int count_one(failure *why) {
  (void)why;
  return 1;
}

static void describe_host(device_info *info) {
  info->host_memory = info->has_f64 = info->has_exact_division = true;
  info->has_atomics64 = info->has_shared_atomics64 = true;
  info->has_fma = system_has_fma();
  info->workers = 1;
  info->max_threads = 1024;
  for (int axis = 0; axis < 3; axis++) info->max_block[axis] = info->max_threads;
  for (int axis = 0; axis < 3; axis++) info->max_grid[axis] = INT64_C(1) << 48;
  info->max_shared_bytes = WORKER_STACK / 8;
  info->max_argument_bytes = DEVICE_MOST_ARGUMENTS * (int64_t)sizeof(uint64_t);
  info->memory_bytes = info->max_buffer_bytes = system_memory();
}

static bool ref_describe(device_info *info, failure *why) {
  (void)why;
  describe_host(info);
  snprintf(info->description, sizeof info->description, "the reference interpreter");
  snprintf(info->identity, sizeof info->identity, "ref");
  return true;
}

// Sets the description and the vectors' width, and gives a hash of what -march=native depends on.
static uint64_t describe_processor(device_info *info) {
  struct utsname system = {0};
  uname(&system);
  snprintf(info->description, sizeof info->description, "%s", system.machine);
  info->vector_bytes = 16;
  uint64_t features = 0;
#ifdef __linux__
  features = hash_mix(getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#endif
#ifdef __x86_64__
  static const unsigned leaves[][2] = {{1, 0}, {7, 0}, {7, 1}, {0x80000001, 0}};
  for (size_t i = 0; i < COUNT_OF(leaves); i++) {
    unsigned words[4] = {0};
    __get_cpuid_count(leaves[i][0], leaves[i][1], &words[0], &words[1], &words[2], &words[3]);
    if (leaves[i][0] == 1) words[1] = 0; // the number of the core that asks
    features = hash_bytes(features, words, sizeof words);
  }
  unsigned brand[13] = {0};
  for (unsigned i = 0, *words = brand; i < 3; i++, words += 4)
    __get_cpuid(0x80000002 + i, &words[0], &words[1], &words[2], &words[3]);
  char *name = (char *)brand + strspn((char *)brand, " ");
  for (size_t end = strlen(name); end > 0 && name[end - 1] == ' '; end--) name[end - 1] = '\0';
  if (*name) snprintf(info->description, sizeof info->description, "%s", name);
  if (__builtin_cpu_supports("avx2")) info->vector_bytes = 32;
  if (__builtin_cpu_supports("avx512dq")) info->vector_bytes = 64;
#endif
  return features;
}

// Kernels find the library among the global ones, since the compiler may link against an older system that has none.
// Before glibc 2.35 it lacks erf and others that they call.
static void *open_vector_math(void) {
  void *library = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_GLOBAL);
  if (!library || dlsym(library, "_ZGVbN4v_erff")) return library;
  dlclose(library);
  return NULL;
}

static bool cpu_describe(device_info *info, failure *why) {
  describe_host(info);
  uint64_t threads = (uint64_t)system_cores();
  if (!system_number_setting("HONE_THREADS", &threads, why)) return false;
  info->workers = threads < MOST_THREADS ? (int)threads : MOST_THREADS;
  void *library = open_vector_math();
  info->vector_math = library != NULL;
  if (library) dlclose(library);
  compiler found;
  if (!compiler_find(&found, info->vector_math, why)) return false;
  uint64_t features = describe_processor(info);
  snprintf(info->identity, sizeof info->identity, "cpu %.100s %016" PRIx64 " %d %.80s %016" PRIx64, info->description,
           features, info->vector_bytes, found.path, found.stamp);
  return true;
}

static device *host_open(const device_info *info, failure *why) {
  host *h = mem_alloc(sizeof *h);
  if (!h) {
    fail_memory(why);
    return NULL;
  }
  h->base = (device){.calls = info->kind == DEVICE_REF ? &ref_calls : &cpu_calls, .info = *info};
  if (info->kind == DEVICE_REF) return &h->base;
  h->vector_math = open_vector_math();
  h->workers = workers_new(info->workers, why);
  if (h->workers && compiler_find(&h->compiler, info->vector_math, why)) return &h->base;
  host_close(&h->base);
  return NULL;
}

const device_backend ref_backend = {"ref", false, count_one, ref_describe, host_open};
const device_backend cpu_backend = {"cpu", false, count_one, cpu_describe, host_open};
