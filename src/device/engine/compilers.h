// Runs a device's compiler on several sources at once.
#ifndef HONE_DEVICE_ENGINE_COMPILERS_H
#define HONE_DEVICE_ENGINE_COMPILERS_H

#include "device/device.h"

typedef struct compilation {
  const char *source;
  device_binary binary; // empty after a failure
  failure why;
} compilation;

// The device has `compile`.
void compile_together(const device *d, compilation *list, int count);

#endif
