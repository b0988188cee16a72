// Turns lowered kernels into the source of one module for a device's compiler.
#ifndef HONE_EMIT_EMIT_H
#define HONE_EMIT_EMIT_H

#include "ir/kernel.h"

typedef enum emit_language {
  EMIT_C,       // GNU C with vector types, for the cpu device; kernels have blocks of one thread
  EMIT_PLAIN_C, // the same entry points in portable C11, for ahead-of-time builds
  EMIT_CUDA,
  EMIT_OPENCL,
  EMIT_GLSL,
  EMIT_METAL,
} emit_language;

typedef struct emit_options {
  emit_language language;
  bool exact;       // no fused multiply-add; correctly rounded division and square root
  int vector_bytes; // EMIT_C: the width of the machine's vectors
  bool vector_math; // EMIT_C: glibc's libmvec is there
  bool ptx;         // NVIDIA's compiler, which in OpenCL too takes inline PTX
  int subgroup;     // the lanes of SHUFFLE and BALLOT; 0 if there are none
  bool flushes;     // EMIT_GLSL: subnormal f32 results become zero, which not every driver can be told to do
} emit_options;

const char *emit_module(job *j, const ir_kernel *kernels, int count, const emit_options *options);
// The same without the helpers that they name.
const char *emit_kernels(job *j, const ir_kernel *kernels, int count, const emit_options *options);

// The shared memory that a GPU's block takes for the kernel: its arrays, their padding, and the word for its votes.
int64_t emit_shared_bytes(job *j, const ir_kernel *kernel, emit_language language);
// The part of that which each launch must ask for: all of it, where CUDA refuses to declare so much.
int64_t emit_dynamic_shared_bytes(job *j, const ir_kernel *kernel, emit_language language);

#endif
