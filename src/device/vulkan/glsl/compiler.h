// The one entry point of libhone_glsl, which holds glslang. It is a library of its own, loaded at the first compile,
// so that libhone needs no C++ run time.
#ifndef HONE_DEVICE_VULKAN_GLSL_COMPILER_H
#define HONE_DEVICE_VULKAN_GLSL_COMPILER_H

#include <stdbool.h>
#include <stddef.h>

#define GLSL_LIBRARY "libhone_glsl.so"
#define GLSL_ENTRY "hone_glsl_compile_1"

// Gets the SPIR-V, or else the compiler's log as a string. Neither outlasts the call.
typedef void glsl_receiver(void *data, bool compiled, const void *bytes, size_t size);

// Compiles a compute shader for Vulkan 1.2, as if `defines` followed its #version. Any thread may call it.
typedef void glsl_compiler(const char *source, const char *defines, glsl_receiver *receive, void *data);

#endif
