// What each back end gives to device.c.
#ifndef HONE_DEVICE_BACKENDS_H
#define HONE_DEVICE_BACKENDS_H

#include "device/device.h"

// `count` gives how many devices a kind has; where that is none, it says why. `describe` fills all of `info` but its
// kind, name and ordinal, and starts nothing. `open` takes that `info`.
typedef struct device_backend {
  const char *name;
  bool numbered;
  int (*count)(failure *why);
  bool (*describe)(device_info *info, failure *why);
  device *(*open)(const device_info *info, failure *why);
} device_backend;

extern const device_backend ref_backend, cpu_backend, cuda_backend, opencl_backend, vulkan_backend, metal_backend;

// Fails with the limit that a block exceeds, if it does.
bool block_fits(const device_info *info, const int64_t block[3], failure *why);

#endif
