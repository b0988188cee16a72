// The Vulkan loader, opened at run time, and the devices that it offers.
#ifndef HONE_DEVICE_VULKAN_VULKAN_DRIVER_H
#define HONE_DEVICE_VULKAN_VULKAN_DRIVER_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "device/vulkan/spirv.h"

// clang-format off
#define VULKAN_DEVICE_CALLS(X) \
  X(AllocateCommandBuffers) X(AllocateMemory) X(BeginCommandBuffer) X(BindBufferMemory) X(CmdBindPipeline) \
  X(CmdCopyBuffer) X(CmdDispatch) X(CmdPipelineBarrier) X(CmdPushConstants) X(CmdResetQueryPool) \
  X(CmdWriteTimestamp) X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines) X(CreateFence) \
  X(CreatePipelineLayout) X(CreateQueryPool) X(CreateShaderModule) X(DestroyBuffer) X(DestroyCommandPool) \
  X(DestroyDevice) X(DestroyFence) X(DestroyPipeline) X(DestroyPipelineLayout) X(DestroyQueryPool) \
  X(DestroyShaderModule) X(DeviceWaitIdle) X(EndCommandBuffer) X(FreeMemory) X(GetBufferDeviceAddress) \
  X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetFenceStatus) X(GetQueryPoolResults) X(MapMemory) \
  X(QueueSubmit) X(ResetFences) X(WaitForFences)
// clang-format on

#define VULKAN_POINTER(name) PFN_vk##name name;
typedef struct vulkan_calls {
  VULKAN_DEVICE_CALLS(VULKAN_POINTER)
} vulkan_calls;

// What is known of a device before it is opened.
typedef struct vulkan_unit {
  VkPhysicalDevice id;
  device_info info;
  const char *lacks; // the first thing that Hone needs and it does not have, or NULL
  int merit;
  bool portability;
  bool fixes_subgroup; // a pipeline must ask for the width in `info`
  uint32_t family, timestamp_bits;
  double timestamp_period;
  spirv_options shaders;
  VkPhysicalDeviceMemoryProperties memory;
} vulkan_unit;

int vulkan_count(failure *why);
bool vulkan_describe(device_info *info, failure *why);
const vulkan_unit *vulkan_unit_at(int ordinal);
// False in the child of a process that had loaded the drivers.
bool vulkan_usable(failure *why);
bool vulkan_check(VkResult result, const char *action, failure *why);
// Makes a logical device with one queue, and finds its calls.
bool vulkan_connect(const vulkan_unit *unit, VkDevice *made, vulkan_calls *calls, failure *why);

#endif
