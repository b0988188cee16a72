// Loads the OpenCL library, and numbers and describes the devices of all its platforms.
#include "device/opencl/opencl_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "device/system.h"

enum { MOST_PLATFORMS = 16, MOST_UNITS = 64, NVIDIA_VENDOR = 0x10de, NVIDIA_WARP = 32 };

enum {
  CL_DEVICE_TYPE_CPU = 2,
  CL_DEVICE_TYPE_GPU = 4,
  CL_FP_DENORM = 1,
  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,
  CL_PLATFORM_VERSION = 0x901,
  CL_PLATFORM_NAME = 0x902,
  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_VENDOR_ID = 0x1001,
  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
  CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  CL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
  CL_DEVICE_SINGLE_FP_CONFIG = 0x101b,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101f,
  CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  CL_DEVICE_NAME = 0x102b,
  CL_DRIVER_VERSION = 0x102d,
  CL_DEVICE_EXTENSIONS = 0x1030,
  CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
};

#define SYMBOL(result, name, ...) #name,

// Written once, by load_driver.
static opencl_driver driver;
static opencl_unit units[MOST_UNITS];
static int unit_count;
static failure driver_failure;
static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static atomic_uint driver_generation; // one more than that of the process that loaded the drivers, or 0

// A number of any width, on a little-endian host.
static uint64_t number(cl_device id, unsigned what) {
  uint64_t value = 0;
  driver.clGetDeviceInfo(id, what, sizeof value, &value, NULL);
  return value;
}

// Simulators claim to be every type at once.
static bool is_gpu(cl_device id) {
  return (number(id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_GPU;
}

static int merit(const opencl_unit *unit) { return is_gpu(unit->id) + unit->discrete; }

static void add_platform(cl_platform platform) {
  cl_device ids[MOST_UNITS];
  unsigned count = 0;
  if (driver.clGetDeviceIDs(platform, UINT32_MAX, MOST_UNITS, ids, &count) != CL_SUCCESS) return;
  char name[256] = "";
  driver.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
  for (unsigned i = 0; i < count && unit_count < MOST_UNITS; i++) {
    opencl_unit unit = {&driver, platform, ids[i], is_gpu(ids[i]) && !number(ids[i], CL_DEVICE_HOST_UNIFIED_MEMORY),
                        strcmp(name, "Portable Computing Language") == 0};
    int place = unit_count++;
    for (; place > 0 && merit(&units[place - 1]) < merit(&unit); place--) units[place] = units[place - 1];
    units[place] = unit;
  }
}

static void load_driver(void) {
  static const char *const symbols[] = {OPENCL_CALLS(SYMBOL)};
  // A library that the program already has, such as a simulator's, goes before the system's.
  bool present = dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL;
  void *library = present ? RTLD_DEFAULT : dlopen("libOpenCL.so.1", RTLD_LAZY);
  if (!present && !library) {
    fail(&driver_failure, FAILURE_DEVICE,
         "the OpenCL library (libOpenCL.so.1) is not installed; on Debian and Ubuntu it is in ocl-icd-libopencl1");
    return;
  }
  driver_generation = system_generation() + 1;
  const char *missing = system_bind(library, symbols, COUNT_OF(symbols), &driver);
  if (missing) {
    fail(&driver_failure, FAILURE_DEVICE, "the OpenCL library lacks %s; Hone needs OpenCL 1.2 or newer", missing);
    return;
  }
  cl_platform platforms[MOST_PLATFORMS];
  unsigned count = 0;
  if (driver.clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS) count = 0;
  for (unsigned i = 0; i < count && i < MOST_PLATFORMS; i++) add_platform(platforms[i]);
  if (unit_count == 0)
    fail(&driver_failure, FAILURE_DEVICE,
         "no OpenCL driver offers a device; install the GPU's driver, or pocl-opencl-icd for the processor");
}

bool opencl_usable(failure *why) {
  unsigned loader = atomic_load_explicit(&driver_generation, memory_order_relaxed);
  return loader == 0 || loader == system_generation() + 1 ||
         fail(why, FAILURE_DEVICE, "OpenCL cannot be used after a fork from a process that had started it");
}

int opencl_count(failure *why) {
  if (!opencl_usable(why)) return 0;
  pthread_once(&driver_once, load_driver);
  if (unit_count == 0) fail(why, FAILURE_DEVICE, "%s", driver_failure.text);
  return unit_count;
}

const opencl_unit *opencl_unit_at(int ordinal) { return &units[ordinal]; }

// The standard leaves the width to each kernel, so a driver must have its own way to fix or tell it.
static int subgroup_of(cl_device id, const char *extensions) {
  enum { INTEL_SIZES = 0x4108, AMD_WAVEFRONT = 0x4043, PREFERRED = 16 };
  if (!strstr(extensions, "cl_khr_subgroup_shuffle") || !strstr(extensions, "cl_khr_subgroup_ballot")) return 0;
  if (strstr(extensions, "cl_amd_device_attribute_query")) return (int)number(id, AMD_WAVEFRONT);
  size_t sizes[8] = {0};
  if (strstr(extensions, "cl_intel_required_subgroup_size"))
    driver.clGetDeviceInfo(id, INTEL_SIZES, sizeof sizes, sizes, NULL);
  for (size_t i = 0; i < COUNT_OF(sizes); i++)
    if (sizes[i] == PREFERRED) return PREFERRED;
  return 0;
}

static bool describe_extensions(cl_device id, device_info *info, failure *why) {
  size_t size = 0;
  driver.clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
  char *extensions = mem_alloc(size + 1);
  if (!extensions) return fail_memory(why);
  driver.clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, size, extensions, NULL);
  info->has_f64 = strstr(extensions, "cl_khr_fp64") != NULL;
  info->has_atomics64 = info->has_shared_atomics64 = strstr(extensions, "cl_khr_int64_base_atomics") != NULL;
  // Other drivers for the same cards do not take inline PTX.
  info->nvidia = number(id, CL_DEVICE_VENDOR_ID) == NVIDIA_VENDOR && strstr(extensions, "cl_nv_compiler_options");
  info->subgroup = info->nvidia ? NVIDIA_WARP : info->is_gpu ? subgroup_of(id, extensions) : 0;
  info->has_progress = info->nvidia; // OpenCL 1.2 gives other drivers no reads that pass their caches
  mem_free(extensions);
  return true;
}

static void describe_limits(cl_device id, device_info *info) {
  info->workers = (int)number(id, CL_DEVICE_MAX_COMPUTE_UNITS);
  info->max_threads = (int64_t)number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  size_t block[8] = {1, 1, 1};
  driver.clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof block, block, NULL);
  // OpenCL states no limit on grids. NVIDIA's are those of CUDA, and other GPUs count an axis's threads in 32 bits.
  for (int axis = 0; axis < 3; axis++) {
    info->max_block[axis] = (int64_t)block[axis];
    info->max_grid[axis] = axis > 0 ? UINT16_MAX : INT32_MAX;
  }
  if (info->is_gpu && !info->nvidia) info->max_grid[0] /= info->max_block[0];
  info->max_shared_bytes = (int64_t)number(id, CL_DEVICE_LOCAL_MEM_SIZE);
  info->max_argument_bytes = (int64_t)number(id, CL_DEVICE_MAX_PARAMETER_SIZE);
  info->memory_bytes = number(id, CL_DEVICE_GLOBAL_MEM_SIZE);
  info->max_buffer_bytes = number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
}

bool opencl_describe(device_info *info, failure *why) {
  const opencl_unit *unit = &units[info->ordinal];
  char name[512] = "";
  char version[512] = "";
  char platform[512] = "";
  driver.clGetDeviceInfo(unit->id, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  driver.clGetDeviceInfo(unit->id, CL_DRIVER_VERSION, sizeof version - 1, version, NULL);
  driver.clGetPlatformInfo(unit->platform, CL_PLATFORM_VERSION, sizeof platform - 1, platform, NULL);
  snprintf(info->description, sizeof info->description, "%.127s", name);
  snprintf(info->identity, sizeof info->identity, "opencl %.100s %.40s %.100s", name, version, platform);
  info->is_gpu = is_gpu(unit->id);
  info->has_fma = info->is_gpu || system_has_fma();
  uint64_t exact = CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT | CL_FP_DENORM;
  info->has_exact_division = (number(unit->id, CL_DEVICE_SINGLE_FP_CONFIG) & exact) == exact;
  if (!describe_extensions(unit->id, info, why)) return false;
  describe_limits(unit->id, info);
  return true;
}
