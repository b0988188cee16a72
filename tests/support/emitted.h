// Builds kernels by hand and runs what the emitter makes of them, on each device and in each form that it has.
#ifndef HONE_TESTS_SUPPORT_EMITTED_H
#define HONE_TESTS_SUPPORT_EMITTED_H

#include "device/engine/engine.h"
#include "emit/emit.h"
#include "ir/build.h"

// A builder with the six ids.
ir_builder *begin_kernel(job *j);
ir_value *buffer_param(ir_builder *b, ir_type type);
// Closes the open branch and makes an IF of it, with `otherwise` as the results of an empty second one.
ir_values end_branch(ir_builder *b, ir_value *condition, ir_values yields, ir_values otherwise);

typedef struct emitted_target {
  job *job;
  engine *engine;
  emit_options options;
  const char *name;
} emitted_target;

// Calls `test` for each device of HONE_TEST_DEVICES, and on the cpu for each compiler and width of vectors.
void for_each_target(bool only_vectors, void (*test)(emitted_target *));
device_kernel **emitted_build(emitted_target *t, const emit_options *options, ir_kernel *kernels, int count);

// A scalar, or memory that is copied to the device and back.
typedef struct emitted_arg {
  int64_t scalar;
  void *memory;
  size_t bytes;
} emitted_arg;
// Runs one block, and gives the number of the check that failed, or 0, with its first value.
int emitted_run(emitted_target *t, device_kernel *kernel, int64_t threads, const emitted_arg *args, int count,
                int64_t *reported);

#endif
