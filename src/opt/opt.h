// The optimiser: from a function of whole-array operations to a host program and its kernels.
#ifndef HONE_OPT_OPT_H
#define HONE_OPT_OPT_H

#include "ir/library.h"
#include "ir/oracle.h"

// What the optimiser knows of a device.
typedef struct opt_target {
  bool gpu;          // many small threads and memory of its own; else a few tasks that share the host's
  int subgroup;      // the lanes of a GPU's SHUFFLE and BALLOT; 0 if they must be emulated
  bool progress;     // it has those, and blocks start in order and then make progress
  int matrix_units;  // as in device_info
  bool models_units; // plain code stands in for them, so that the interpreter can run the result
  bool scalar;       // a CPU whose code may be written without SIMD
  bool fma;          // a fused multiply-add is no slower than a product
  bool f64, atomics64;
  bool cooperative; // a BARRIER may be IR_GRID
  // A kernel may hold a long loop with barriers in branches. lavapipe cuts that short, and PoCL miscompiles it.
  bool persists;
  bool exact;
  int vector_bytes;
  int workers;                           // threads, or multiprocessors
  int64_t memory_bytes;                  // of the device, or its largest buffer
  int64_t max_threads, max_shared_bytes; // of a block
} opt_target;

enum { OPT_CONSTANT_COUNT = 12 };
// The constants that std/internal needs for this target.
void opt_constants(const opt_target *target, ir_constant constants[OPT_CONSTANT_COUNT]);

// Why a loop stayed sequential, or a schedule was passed over, in the user's terms.
typedef struct opt_remark {
  position at;
  const char *subject; // a schedule's name, or OPT_LOOP
  const char *reason;
} opt_remark;
#define OPT_LOOP "loop"

// What a caller may ask of one run.
typedef struct opt_run {
  ir_oracle *oracle;     // if set, it chooses among schedules, and only those are built
  const char *last_pass; // if set, the run ends after this one
  bool explains;         // it fills in `remarks`, and the `work` of each LAUNCH
  LIST(opt_remark) remarks;
} opt_run;

typedef struct optimiser {
  job *job;
  const opt_target *target;
  ir_library *library;
  opt_run *run;
} optimiser;

// The name of pass number `index`, or NULL past the last.
const char *opt_pass_name(int index);

// The host program: a function with the same parameters and results, and no parallel node outside its LAUNCHes. Outside
// them it has scalar operations, IF, FOR, WHILE, CHECK, PRINT, EMPTY, LITERAL, RESHAPE, INDEX, UPDATE, COUNTERS and
// COLLECTIVE. On a GPU a scalar result may have become an array of one element. opt/lower/lower.h makes the kernels.
const ir_function *optimise(const optimiser *o, const ir_function *function);

// The passes that make a function easier to differentiate, for no particular device: loops become maps and reductions
// where they can, and maps are fused.
const ir_function *opt_before_deriving(job *j, const ir_function *function);

// The same function as one LAUNCH of one thread, after the scalar operations and CHECKs that give its results' sizes;
// a result whose size depends on more than that is refused. Scalar results become arrays of one element. If
// `in_place` is not NULL it gives, for each result, the array parameter whose memory is to hold it, or -1. The
// LAUNCH's arrays are the results, in order. Give the outcome to `optimise`.
ir_function *opt_serialise(job *j, const ir_function *function, const int *in_place);

#endif
