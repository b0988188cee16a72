// The system's C compiler, which turns the cpu device's source into libraries, and the loading of those.
#ifndef HONE_DEVICE_CPU_COMPILER_H
#define HONE_DEVICE_CPU_COMPILER_H

#include <limits.h>

#include "device/device.h"

typedef struct compiler {
  char path[PATH_MAX];
  uint64_t stamp; // changes with the program and with the flags that it gets
} compiler;

// HONE_CC, else the first of cc, gcc and clang on the PATH.
bool compiler_find(compiler *found, bool vector_math, failure *why);
bool compiler_build(const compiler *c, const char *source, device_binary *binary, failure *why);
// Gives a handle for dlsym and dlclose.
void *compiler_load(const device_binary *binary, failure *why);

#endif
