// Finds NVRTC and compiles with it.
#include "device/cuda/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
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

typedef struct compiler {
  struct {
    NVRTC_CALLS(MEMBER)
  } calls;
  int version;    // 0 until it is loaded, after which nothing changes
  bool is_absent; // a search has failed
} compiler;

// Each major version drops the oldest cards, so a machine's cards may need several. The first is HONE_NVRTC's.
static compiler compilers[NEWEST_MAJOR + 1];
static atomic_int newest_major = NEWEST_MAJOR;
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
static void open_builtins(void *library, int version) {
  Dl_info found = {0};
  const char *slash = dladdr(dlsym(library, "nvrtcVersion"), &found) ? strrchr(found.dli_fname, '/') : NULL;
  if (!slash) return;
  char pattern[PATH_MAX + 64];
  snprintf(pattern, sizeof pattern, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - found.dli_fname), found.dli_fname,
           version / 1000, version % 1000 / 10);
  dlopen(pattern, RTLD_LAZY);
}

// In Python, NVIDIA's package lies beside Hone's, also in an environment that nobody has activated.
static void *open_beside_package(const char *name) {
  char folder[PATH_MAX], pattern[2 * PATH_MAX];
  if (!system_own_folder(folder)) return NULL;
  snprintf(pattern, sizeof pattern, "%s/../nvidia/cu*/lib/%s", folder, name);
  return open_match(pattern);
}

static void *open_major(int major) {
  char name[32];
  snprintf(name, sizeof name, "libnvrtc.so.%d%s", major, major == 11 ? ".2" : "");
  void *library = dlopen(name, RTLD_LAZY);
  if (!library) library = open_beside_package(name);
  for (size_t i = 0; i < COUNT_OF(places) && !library; i++) {
    const char *root = places[i].variable ? system_setting(places[i].variable) : "";
    char pattern[PATH_MAX];
    if (root && snprintf(pattern, sizeof pattern, "%s%s/%s", root, places[i].pattern, name) < PATH_MAX)
      library = open_match(pattern);
  }
  return library;
}

static bool bind(compiler *c, void *library, failure *why) {
  const char *missing = system_bind(library, symbols, COUNT_OF(symbols), &c->calls);
  if (missing)
    return fail(why, FAILURE_DEVICE, "the NVRTC library lacks %s; Hone needs version 11.2 or newer", missing);
  int major = 0;
  int minor = 0;
  c->calls.nvrtcVersion(&major, &minor);
  c->version = 1000 * major + 10 * minor;
  open_builtins(library, c->version);
  return true;
}

// The newest architecture that the compiler knows and the given one can run, or 0.
static int nearest_architecture(const compiler *c, int architecture) {
  int known[MOST_ARCHITECTURES];
  int count = 0;
  if (c->calls.nvrtcGetNumSupportedArchs(&count) || count > MOST_ARCHITECTURES ||
      c->calls.nvrtcGetSupportedArchs(known))
    return architecture;
  int nearest = 0;
  for (int i = 0; i < count; i++)
    if (known[i] <= architecture && known[i] > nearest) nearest = known[i];
  return nearest;
}

static bool serves(const compiler *c, int architecture) {
  return !architecture || nearest_architecture(c, architecture);
}

static const compiler *load_named(const char *path, int architecture, failure *why) {
  compiler *c = &compilers[0];
  if (!c->version) {
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) fail(why, FAILURE_DEVICE, "cannot load the library that HONE_NVRTC names: %s", dlerror());
    if (!library || !bind(c, library, why)) return NULL;
  }
  if (serves(c, architecture)) return c;
  fail(why, FAILURE_DEVICE, "NVRTC %d, which HONE_NVRTC names, no longer compiles for this GPU (sm_%d)",
       c->version / 1000, architecture);
  return NULL;
}

static const compiler *load_newest(int architecture, failure *why) {
  int wanted = newest_major;
  for (int major = newest_major; major >= OLDEST_MAJOR; major--) {
    compiler *c = &compilers[major];
    void *library = c->version || c->is_absent ? NULL : open_major(major);
    c->is_absent = !c->version && !library;
    if (library && !bind(c, library, why)) return NULL;
    if (c->version && serves(c, architecture)) return c;
    if (c->version) wanted = major - 1;
  }
  char reason[80] = "";
  if (wanted < newest_major)
    snprintf(reason, sizeof reason, ", and version %d no longer compiles for this GPU (sm_%d)", wanted + 1,
             architecture);
  fail(why, FAILURE_DEVICE,
       "NVIDIA's run-time compiler (libnvrtc.so.%d or older) was not found%s. Install the CUDA toolkit or the Python "
       "package nvidia-cuda-nvrtc%s, or give the library's path in HONE_NVRTC",
       wanted, reason,
       wanted == 12   ? "-cu12"
       : wanted == 11 ? "-cu11"
                      : "");
  return NULL;
}

static const compiler *compiler_for(int architecture, failure *why) {
  const char *named = system_setting("HONE_NVRTC");
  pthread_mutex_lock(&loading);
  const compiler *found = named ? load_named(named, architecture, why) : load_newest(architecture, why);
  pthread_mutex_unlock(&loading);
  return found;
}

void nvrtc_serve_driver(int major) { newest_major = major < NEWEST_MAJOR ? major : NEWEST_MAJOR; }

int nvrtc_version(int architecture, failure *why) {
  const compiler *c = compiler_for(architecture, why);
  return c ? c->version : 0;
}

static bool report(const compiler *c, void *program, int result, failure *why) {
  if (result == NVRTC_OUT_OF_MEMORY) return fail_memory(why);
  size_t size = 0;
  c->calls.nvrtcGetProgramLogSize(program, &size);
  char *log = mem_alloc(size + 1);
  if (!log) return fail_memory(why);
  c->calls.nvrtcGetProgramLog(program, log);
  fail(why, FAILURE_DEVICE, "NVRTC failed (error %d):\n%s", result, log);
  mem_free(log);
  return false;
}

static bool take_code(const compiler *c, void *program, bool native, device_binary *binary, failure *why) {
  int result = (native ? c->calls.nvrtcGetCUBINSize : c->calls.nvrtcGetPTXSize)(program, &binary->size);
  if (result) return report(c, program, result, why);
  binary->bytes = mem_alloc(binary->size);
  if (!binary->bytes) return fail_memory(why);
  (native ? c->calls.nvrtcGetCUBIN : c->calls.nvrtcGetPTX)(program, binary->bytes);
  return true;
}

bool nvrtc_compile(const char *source, int architecture, device_binary *binary, failure *why) {
  const compiler *c = compiler_for(architecture, why);
  if (!c) return false;
  int nearest = nearest_architecture(c, architecture);
  bool is_specific = nearest == 90 && (strstr(source, "wgmma.") || strstr(source, "tensormap."));
  char target[32];
  snprintf(target, sizeof target, "-arch=%s_%d%s", nearest == architecture ? "sm" : "compute", nearest,
           is_specific ? "a" : "");
  const char *options[6] = {target, "-w", "--fmad=false"};
  int count = 3;
  if (device_source_flushes(source)) options[count++] = "--ftz=true";
  // Both save time: one omits declarations that no kernel uses, the other a second cache below Hone's own.
  if (c->version >= 12040) options[count++] = "-minimal";
  if (c->version >= 12090) options[count++] = "--no-cache";
  void *program = NULL;
  if (c->calls.nvrtcCreateProgram(&program, source, "kernels.cu", 0, NULL, NULL)) return fail_memory(why);
  int result = c->calls.nvrtcCompileProgram(program, count, options);
  bool done = result ? report(c, program, result, why) : take_code(c, program, nearest == architecture, binary, why);
  c->calls.nvrtcDestroyProgram(&program);
  return done;
}
