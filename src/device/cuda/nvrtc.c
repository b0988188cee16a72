// Finds NVRTC and compiles with it.
#include "device/cuda/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "device/system.h"

enum { NEWEST_MAJOR = 14, OLDEST_MAJOR = 11, MOST_ARCHITECTURES = 128, NVRTC_OUT_OF_MEMORY = 1 };

#define NVRTC_CALLS(X)                                                                                                 \
  X(nvrtcVersion, int *major, int *minor)                                                                              \
  X(nvrtcGetNumSupportedArchs, int *count)                                                                             \
  X(nvrtcGetSupportedArchs, int *architectures)                                                                        \
  X(nvrtcCreateProgram, void **program, const char *source, const char *name, int header_count,                        \
    const char *const *headers, const char *const *header_names)                                                       \
  X(nvrtcDestroyProgram, void **program)                                                                               \
  X(nvrtcCompileProgram, void *program, int count, const char *const *options)                                         \
  X(nvrtcGetProgramLogSize, void *program, size_t *size)                                                               \
  X(nvrtcGetProgramLog, void *program, char *log)                                                                      \
  X(nvrtcGetCUBINSize, void *program, size_t *size)                                                                    \
  X(nvrtcGetCUBIN, void *program, char *code)                                                                          \
  X(nvrtcGetPTXSize, void *program, size_t *size)                                                                      \
  X(nvrtcGetPTX, void *program, char *code)

#define MEMBER(name, ...) int (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
#define SYMBOL(name, ...) #name,

// Written once, under `loading`.
static struct { NVRTC_CALLS(MEMBER) } nvrtc;
static int version;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static const char *const symbols[] = {NVRTC_CALLS(SYMBOL)};

// Where toolkits and Python packages put the library: a pattern below a variable's value, or below the root.
static const struct {
  const char *variable, *pattern;
} places[] = {
    {"CUDA_HOME", "/lib*"},
    {"CUDA_PATH", "/lib*"},
    {"CONDA_PREFIX", "/lib"},
    {NULL, "/usr/local/cuda*/lib*"},
    {NULL, "/opt/cuda/lib*"},
    {"VIRTUAL_ENV", "/lib/python3*/site-packages/nvidia/cu*/lib"},
    {"CONDA_PREFIX", "/lib/python3*/site-packages/nvidia/cu*/lib"},
    {"HOME", "/.local/lib/python3*/site-packages/nvidia/cu*/lib"},
    {NULL, "/usr/local/lib/python3*/*-packages/nvidia/cu*/lib"},
    {NULL, "/usr/lib/python3*/*-packages/nvidia/cu*/lib"},
};

static void *open_match(const char *pattern) {
  glob_t found;
  void *library = NULL;
  if (glob(pattern, 0, NULL, &found) == 0)
    for (size_t i = found.gl_pathc; i > 0 && !library; i--) library = dlopen(found.gl_pathv[i - 1], RTLD_LAZY);
  globfree(&found);
  return library;
}

// NVRTC opens a second library by its bare name, which outside the loader's path is found only if already loaded.
static void open_builtins(void *library) {
  Dl_info found = {0};
  const char *slash = dladdr(dlsym(library, "nvrtcVersion"), &found) ? strrchr(found.dli_fname, '/') : NULL;
  if (!slash) return;
  char pattern[PATH_MAX + 64];
  snprintf(pattern, sizeof pattern, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - found.dli_fname), found.dli_fname,
           version / 1000, version % 1000 / 10);
  dlopen(pattern, RTLD_LAZY);
}

static void *open_major(int major) {
  char name[32];
  snprintf(name, sizeof name, "libnvrtc.so.%d%s", major, major == 11 ? ".2" : "");
  void *library = dlopen(name, RTLD_LAZY);
  for (size_t i = 0; i < COUNT_OF(places) && !library; i++) {
    const char *root = places[i].variable ? system_setting(places[i].variable) : "";
    char pattern[PATH_MAX];
    if (root && snprintf(pattern, sizeof pattern, "%s%s/%s", root, places[i].pattern, name) < PATH_MAX)
      library = open_match(pattern);
  }
  return library;
}

static void load(int newest_major, failure *why) {
  const char *chosen = system_setting("HONE_NVRTC");
  void *library = chosen ? dlopen(chosen, RTLD_LAZY) : NULL;
  if (chosen && !library) {
    fail(why, FAILURE_DEVICE, "cannot load the library that HONE_NVRTC names: %s", dlerror());
    return;
  }
  for (int major = newest_major; major >= OLDEST_MAJOR && !library; major--) library = open_major(major);
  if (!library) {
    fail(why, FAILURE_DEVICE,
         "NVIDIA's run-time compiler (libnvrtc.so.%d or older) was not found. Install the CUDA toolkit or the Python "
         "package nvidia-cuda-nvrtc, or give the library's path in HONE_NVRTC",
         newest_major);
    return;
  }
  const char *missing = system_bind(library, symbols, COUNT_OF(symbols), &nvrtc);
  if (missing) {
    fail(why, FAILURE_DEVICE, "the NVRTC library lacks %s; Hone needs version 11.2 or newer", missing);
    return;
  }
  int major = 0;
  int minor = 0;
  nvrtc.nvrtcVersion(&major, &minor);
  version = 1000 * major + 10 * minor;
  open_builtins(library);
}

int nvrtc_version(int newest_major, failure *why) {
  pthread_mutex_lock(&loading);
  if (!version) load(newest_major ? newest_major : NEWEST_MAJOR, why);
  int loaded = version;
  pthread_mutex_unlock(&loading);
  return loaded;
}

// The newest architecture that NVRTC knows and the given one can run, or 0.
static int nearest_architecture(int architecture) {
  int known[MOST_ARCHITECTURES];
  int count = 0;
  if (nvrtc.nvrtcGetNumSupportedArchs(&count) || count > MOST_ARCHITECTURES || nvrtc.nvrtcGetSupportedArchs(known))
    return architecture;
  int nearest = 0;
  for (int i = 0; i < count; i++)
    if (known[i] <= architecture && known[i] > nearest) nearest = known[i];
  return nearest;
}

static bool report(void *program, int result, failure *why) {
  if (result == NVRTC_OUT_OF_MEMORY) return fail_memory(why);
  size_t size = 0;
  nvrtc.nvrtcGetProgramLogSize(program, &size);
  char *log = mem_alloc(size + 1);
  if (!log) return fail_memory(why);
  nvrtc.nvrtcGetProgramLog(program, log);
  fail(why, FAILURE_DEVICE, "NVRTC failed (error %d):\n%s", result, log);
  mem_free(log);
  return false;
}

static bool take_code(void *program, bool native, device_binary *binary, failure *why) {
  int result = (native ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, &binary->size);
  if (result) return report(program, result, why);
  binary->bytes = mem_alloc(binary->size);
  if (!binary->bytes) return fail_memory(why);
  (native ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, binary->bytes);
  return true;
}

bool nvrtc_compile(const char *source, int architecture, bool exact, device_binary *binary, failure *why) {
  int loaded = nvrtc_version(0, why);
  if (!loaded) return false;
  int nearest = nearest_architecture(architecture);
  if (!nearest)
    return fail(why, FAILURE_DEVICE,
                "NVRTC %d no longer compiles for this GPU (sm_%d); name an older one in HONE_NVRTC", loaded / 1000,
                architecture);
  char target[32];
  snprintf(target, sizeof target, "-arch=%s_%d", nearest == architecture ? "sm" : "compute", nearest);
  const char *options[6] = {target, "-w", exact ? "--fmad=false" : "--fmad=true"};
  int count = 3;
  if (device_source_flushes(source)) options[count++] = "--ftz=true";
  // Both save time: one omits declarations that no kernel uses, the other a second cache below Hone's own.
  if (loaded >= 12040) options[count++] = "-minimal";
  if (loaded >= 12090) options[count++] = "--no-cache";
  void *program = NULL;
  if (nvrtc.nvrtcCreateProgram(&program, source, "kernels.cu", 0, NULL, NULL)) return fail_memory(why);
  int result = nvrtc.nvrtcCompileProgram(program, count, options);
  bool done = result ? report(program, result, why) : take_code(program, nearest == architecture, binary, why);
  nvrtc.nvrtcDestroyProgram(&program);
  return done;
}
