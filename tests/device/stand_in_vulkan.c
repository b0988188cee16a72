// A Vulkan loader that passes calls on to the system's, and makes its device an integrated GPU without f64 or 64-bit
// atomics in shared memory. With STAND_IN_SLOW, each dispatch takes long, and a watchdog ends a job that has many. At
// the end it says how many dispatches the fullest job had.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

enum { SLOW_MICROSECONDS = 110000, WATCHDOG_DISPATCHES = 4 };

#define WRAPPED(X)                                                                                                     \
  X(GetPhysicalDeviceProperties)                                                                                       \
  X(GetPhysicalDeviceFeatures2) X(GetDeviceProcAddr) X(CmdDispatch) X(QueueSubmit) X(DestroyDevice)
#define POINTER(name) PFN_vk##name name;
static struct { WRAPPED(POINTER) } real;
static unsigned dispatches, most_dispatches;

static PFN_vkVoidFunction wrap(const char *wanted, PFN_vkVoidFunction found);

static void own_GetPhysicalDeviceProperties(VkPhysicalDevice id, VkPhysicalDeviceProperties *properties) {
  real.GetPhysicalDeviceProperties(id, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

static void own_GetPhysicalDeviceFeatures2(VkPhysicalDevice id, VkPhysicalDeviceFeatures2 *features) {
  real.GetPhysicalDeviceFeatures2(id, features);
  features->features.shaderFloat64 = VK_FALSE;
  for (VkBaseOutStructure *part = features->pNext; part; part = part->pNext)
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)
      ((VkPhysicalDeviceVulkan12Features *)part)->shaderSharedInt64Atomics = VK_FALSE;
}

static PFN_vkVoidFunction own_GetDeviceProcAddr(VkDevice device, const char *name) {
  return wrap(name, real.GetDeviceProcAddr(device, name));
}

static void own_CmdDispatch(VkCommandBuffer batch, uint32_t x, uint32_t y, uint32_t z) {
  dispatches++;
  real.CmdDispatch(batch, x, y, z);
}

static VkResult own_QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *jobs, VkFence fence) {
  if (dispatches > most_dispatches) most_dispatches = dispatches;
  if (getenv("STAND_IN_SLOW")) {
    if (dispatches > WATCHDOG_DISPATCHES) return VK_ERROR_DEVICE_LOST;
    usleep(dispatches * SLOW_MICROSECONDS);
  }
  dispatches = 0;
  return real.QueueSubmit(queue, count, jobs, fence);
}

static void own_DestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator) {
  fprintf(stderr, "the fullest job had %u\n", most_dispatches);
  real.DestroyDevice(device, allocator);
}

static PFN_vkVoidFunction wrap(const char *wanted, PFN_vkVoidFunction found) {
#define WRAP(name)                                                                                                     \
  if (strcmp(wanted, "vk" #name) == 0) return real.name = (PFN_vk##name)found, (PFN_vkVoidFunction)own_##name;
  WRAPPED(WRAP)
  return found;
}

__attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
  PFN_vkGetInstanceProcAddr find = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(SYSTEM_LOADER, RTLD_LAZY), __func__);
  return wrap(name, find(instance, name));
}
