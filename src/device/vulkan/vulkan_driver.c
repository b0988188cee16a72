// Loads Vulkan, and numbers and describes its devices.
#include "device/vulkan/vulkan_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/memory.h"
#include "device/system.h"

enum { MOST_UNITS = 32, MOST_FAMILIES = 16, MOST_EXTENSIONS = 1024 };

// Only NVIDIA tells its multiprocessors. With this many, the schedules' loops also stay under lavapipe's cap.
enum { ASSUMED_WORKERS = 128 };

#define PORTABILITY_SUBSET "VK_KHR_portability_subset"

// clang-format off
#define INSTANCE_CALLS(X) \
  X(CreateDevice) X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) X(GetDeviceProcAddr) \
  X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties) \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceQueueFamilyProperties)
// clang-format on

// Written once, by load_driver.
static struct { INSTANCE_CALLS(VULKAN_POINTER) } vk;
static VkInstance instance;
static vulkan_unit units[MOST_UNITS];
static int unit_count;
static VkExtensionProperties extensions[MOST_EXTENSIONS];
static failure driver_failure;
static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static atomic_uint driver_generation; // one more than that of the process that loaded the drivers, or 0

bool vulkan_check(VkResult result, const char *action, failure *why) {
  if (result == VK_SUCCESS) return true;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS)
    return fail(why, FAILURE_MEMORY, "Vulkan failed to %s: out of memory (error %d)", action, result);
  return fail(why, FAILURE_DEVICE, "Vulkan failed to %s%s (error %d)", action,
              result == VK_ERROR_DEVICE_LOST ? ": the device was lost, perhaps to the system's limit on a kernel's time"
                                             : "",
              result);
}

static bool listed(uint32_t count, const char *extension) {
  for (uint32_t i = 0; i < count; i++)
    if (strcmp(extensions[i].extensionName, extension) == 0) return true;
  return false;
}

typedef struct features {
  VkPhysicalDeviceFeatures2 base;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
} features;

static void chain(features *f) {
  *f = (features){{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &f->v11},
                  {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &f->v12},
                  {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES}};
}

#define NEEDED_FEATURES(X)                                                                                             \
  X(base.features, shaderInt64)                                                                                        \
  X(base.features, shaderInt16)                                                                                        \
  X(v11, storageBuffer16BitAccess) X(v12, shaderInt8) X(v12, storageBuffer8BitAccess) X(v12, bufferDeviceAddress)

static void read_features(vulkan_unit *unit) {
  features f;
  chain(&f);
  vk.GetPhysicalDeviceFeatures2(unit->id, &f.base);
#define REQUIRE(part, name)                                                                                            \
  if (!f.part.name) unit->lacks = #name;
  NEEDED_FEATURES(REQUIRE)
  unit->info.has_f64 = f.base.features.shaderFloat64;
  unit->info.has_atomics64 = f.v12.shaderBufferInt64Atomics;
  unit->info.has_shared_atomics64 = f.v12.shaderSharedInt64Atomics;
}

// The first family that computes is the general one, which every driver is tuned for.
static void read_queues(vulkan_unit *unit) {
  VkQueueFamilyProperties families[MOST_FAMILIES];
  uint32_t count = MOST_FAMILIES;
  vk.GetPhysicalDeviceQueueFamilyProperties(unit->id, &count, families);
  while (unit->family < count && !(families[unit->family].queueFlags & VK_QUEUE_COMPUTE_BIT)) unit->family++;
  if (unit->family == count)
    unit->lacks = "a queue that computes";
  else
    unit->timestamp_bits = families[unit->family].timestampValidBits;
}

static void read_limits(vulkan_unit *unit, const VkPhysicalDeviceLimits *limits) {
  device_info *info = &unit->info;
  info->max_threads = limits->maxComputeWorkGroupInvocations;
  for (int axis = 0; axis < 3; axis++) {
    info->max_block[axis] = limits->maxComputeWorkGroupSize[axis];
    info->max_grid[axis] = limits->maxComputeWorkGroupCount[axis];
  }
  info->max_shared_bytes = limits->maxComputeSharedMemorySize;
  info->max_argument_bytes = DEVICE_MOST_ARGUMENTS * sizeof(uint64_t);
  unit->timestamp_period = limits->timestampPeriod;
  vk.GetPhysicalDeviceMemoryProperties(unit->id, &unit->memory);
  for (uint32_t i = 0; i < unit->memory.memoryHeapCount; i++) {
    const VkMemoryHeap *heap = &unit->memory.memoryHeaps[i];
    if ((heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && heap->size > info->memory_bytes)
      info->memory_bytes = heap->size;
  }
}

// Where the driver chooses a width for each kernel, Hone must be able to fix it.
static void read_subgroups(vulkan_unit *unit, const VkPhysicalDeviceVulkan11Properties *v11, bool has_control) {
  VkSubgroupFeatureFlags needed = VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if ((v11->subgroupSupportedOperations & needed) != needed ||
      !(v11->subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT))
    return;
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT control = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  if (has_control)
    vk.GetPhysicalDeviceProperties2(
        unit->id,
        &(VkPhysicalDeviceProperties2){.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &control});
  bool varies = control.minSubgroupSize != control.maxSubgroupSize;
  unit->fixes_subgroup = varies && control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT &&
                         (int64_t)control.maxComputeWorkgroupSubgroups * v11->subgroupSize >= unit->info.max_threads;
  if (!varies || unit->fixes_subgroup) unit->info.subgroup = (int)v11->subgroupSize;
}

// Vulkan has no query for it. The desktop GPUs have it, while those of phones and Macs may starve a block.
static bool has_progress(VkDriverId driver) {
  static const VkDriverId known[] = {VK_DRIVER_ID_NVIDIA_PROPRIETARY,        VK_DRIVER_ID_AMD_PROPRIETARY,
                                     VK_DRIVER_ID_AMD_OPEN_SOURCE,           VK_DRIVER_ID_MESA_RADV,
                                     VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS, VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA};
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (known[i] == driver) return true;
  return false;
}

static void read_properties(vulkan_unit *unit) {
  uint32_t count = MOST_EXTENSIONS;
  if (vk.EnumerateDeviceExtensionProperties(unit->id, NULL, &count, extensions) < 0) count = 0;
  unit->portability = listed(count, PORTABILITY_SUBSET);
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV cores = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV, .shaderSMCount = ASSUMED_WORKERS};
  VkPhysicalDeviceVulkan12Properties v12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                                            .pNext =
                                                listed(count, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME) ? &cores : NULL};
  VkPhysicalDeviceVulkan11Properties v11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                            .pNext = &v12};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &v11};
  vk.GetPhysicalDeviceProperties2(unit->id, &all);
  device_info *info = &unit->info;
  read_limits(unit, &all.properties.limits);
  info->max_buffer_bytes = v11.maxMemoryAllocationSize;
  info->workers = (int)cores.shaderSMCount;
  info->nvidia = v12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
  info->has_progress = has_progress(v12.driverID);
  read_subgroups(unit, &v11, listed(count, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME));
  info->has_fma = info->nvidia; // Vulkan lets other drivers round twice
  info->caps_loops = v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
  bool apart = v12.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  unit->shaders =
      (spirv_options){info->caps_loops,
                      {v12.shaderSignedZeroInfNanPreserveFloat32, v12.shaderSignedZeroInfNanPreserveFloat64},
                      {apart && v12.shaderDenormPreserveFloat32, apart && v12.shaderDenormPreserveFloat64}};
  info->flushes_f32 = info->is_gpu && !unit->shaders.subnormals[0];
  snprintf(info->identity, sizeof info->identity, "vulkan %.100s %u %u %.100s", all.properties.deviceName,
           v11.subgroupSize, all.properties.driverVersion, v12.driverInfo);
}

static void add_unit(VkPhysicalDevice id) {
  VkPhysicalDeviceProperties properties;
  vk.GetPhysicalDeviceProperties(id, &properties);
  vulkan_unit unit = {.id = id, .info.kind = DEVICE_VULKAN};
  snprintf(unit.info.description, sizeof unit.info.description, "%.127s", properties.deviceName);
  unit.info.is_gpu =
      properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU && properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_OTHER;
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    unit.lacks = "Vulkan 1.2";
  } else {
    read_properties(&unit);
    read_features(&unit);
    read_queues(&unit);
  }
  unit.merit = unit.lacks ? -1 : unit.info.is_gpu + (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  int place = unit_count++;
  for (; place > 0 && units[place - 1].merit < unit.merit; place--) units[place] = units[place - 1];
  units[place] = unit;
}

// MoltenVK is listed only to those who ask for portability drivers.
static VkResult make_instance(PFN_vkGetInstanceProcAddr find) {
  PFN_vkEnumerateInstanceExtensionProperties list =
      (PFN_vkEnumerateInstanceExtensionProperties)find(NULL, "vkEnumerateInstanceExtensionProperties");
  PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
  uint32_t count = MOST_EXTENSIONS;
  if (!list || !create || list(NULL, &count, extensions) < 0) return VK_ERROR_INITIALIZATION_FAILED;
  const char *wanted = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  bool portable = listed(count, wanted);
  VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Hone", .apiVersion = VK_API_VERSION_1_2};
  return create(&(VkInstanceCreateInfo){.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                        .flags = portable ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
                                        .pApplicationInfo = &application,
                                        .enabledExtensionCount = portable,
                                        .ppEnabledExtensionNames = &wanted},
                NULL, &instance);
}

static void load_driver(void) {
  static const char *const names[] = {"libvulkan.so.1", "libvulkan.1.dylib", "libMoltenVK.dylib"};
  void *library = NULL;
  for (size_t i = 0; i < COUNT_OF(names) && !library; i++) library = dlopen(names[i], RTLD_LAZY);
  PFN_vkGetInstanceProcAddr find = library ? (PFN_vkGetInstanceProcAddr)dlsym(library, "vkGetInstanceProcAddr") : NULL;
  if (!find) {
    fail(&driver_failure, FAILURE_DEVICE,
         "the Vulkan loader (libvulkan.so.1) is not installed; on Debian and Ubuntu it is in libvulkan1");
    return;
  }
  driver_generation = system_generation() + 1;
  VkResult result = make_instance(find);
  if (result != VK_ERROR_INCOMPATIBLE_DRIVER && !vulkan_check(result, "start", &driver_failure)) return;
  bool found = result == VK_SUCCESS;
#define FIND_IN_INSTANCE(name) found = found && (vk.name = (PFN_vk##name)find(instance, "vk" #name));
  INSTANCE_CALLS(FIND_IN_INSTANCE)
  VkPhysicalDevice ids[MOST_UNITS];
  uint32_t count = MOST_UNITS;
  if (!found || vk.EnumeratePhysicalDevices(instance, &count, ids) < 0) count = 0;
  for (uint32_t i = 0; i < count; i++) add_unit(ids[i]);
  if (unit_count == 0)
    fail(&driver_failure, FAILURE_DEVICE,
         "no Vulkan driver offers a device; install the GPU's driver, or mesa-vulkan-drivers for the processor");
}

bool vulkan_usable(failure *why) {
  unsigned loader = atomic_load_explicit(&driver_generation, memory_order_relaxed);
  return loader == 0 || loader == system_generation() + 1 ||
         fail(why, FAILURE_DEVICE, "Vulkan cannot be used after a fork from a process that had started it");
}

int vulkan_count(failure *why) {
  if (!vulkan_usable(why)) return 0;
  pthread_once(&driver_once, load_driver);
  if (unit_count == 0) fail(why, FAILURE_DEVICE, "%s", driver_failure.text);
  return unit_count;
}

const vulkan_unit *vulkan_unit_at(int ordinal) { return &units[ordinal]; }

bool vulkan_describe(device_info *info, failure *why) {
  const vulkan_unit *unit = &units[info->ordinal];
  if (unit->lacks) return fail(why, FAILURE_DEVICE, "%s lacks %s", unit->info.description, unit->lacks);
  device_info known = unit->info;
  known.ordinal = info->ordinal;
  memcpy(known.name, info->name, sizeof known.name);
  *info = known;
  return true;
}

bool vulkan_connect(const vulkan_unit *unit, VkDevice *made, vulkan_calls *calls, failure *why) {
  features f;
  chain(&f);
#define ENABLE(part, name) f.part.name = true;
  NEEDED_FEATURES(ENABLE)
  f.base.features.shaderFloat64 = unit->info.has_f64;
  f.v12.shaderBufferInt64Atomics = unit->info.has_atomics64;
  f.v12.shaderSharedInt64Atomics = unit->info.has_shared_atomics64;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT control = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT, .subgroupSizeControl = true};
  const char *wanted[2];
  uint32_t count = 0;
  if (unit->portability) wanted[count++] = PORTABILITY_SUBSET;
  if (unit->fixes_subgroup) {
    wanted[count++] = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
    f.v12.pNext = &control;
  }
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = unit->family,
                                   .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo create = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = &f.base,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = count,
                               .ppEnabledExtensionNames = wanted};
  if (!vulkan_check(vk.CreateDevice(unit->id, &create, NULL, made), "open the device", why)) return false;
#define FIND_IN_DEVICE(name) calls->name = (PFN_vk##name)vk.GetDeviceProcAddr(*made, "vk" #name);
  VULKAN_DEVICE_CALLS(FIND_IN_DEVICE)
  return true;
}
