// Compiles a module of GLSL kernels to SPIR-V. It works without a GPU.
#ifndef HONE_DEVICE_VULKAN_SPIRV_H
#define HONE_DEVICE_VULKAN_SPIRV_H

#include "device/device.h"

typedef struct spirv_options {
  bool caps_loops;
  // For f32 and f64: whether the device can be told to keep infinities, NaN and signed zeros; and subnormals.
  bool specials[2], subnormals[2];
} spirv_options;

// A binary is a series of these.
typedef struct spirv_kernel {
  char symbol[60];
  uint32_t count;
  uint32_t words[];
} spirv_kernel;

// Compiles each kernel that follows a line `#if KERNEL == number // symbol`; or, without such lines, `main`.
bool spirv_compile(const char *source, const spirv_options *options, device_binary *binary, failure *why);

// NULL if the binary has no such kernel.
const spirv_kernel *spirv_find(const device_binary *binary, const char *symbol);

#endif
