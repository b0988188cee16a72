// Compiles an IR function for a device and runs it there.
#ifndef HONE_EXEC_PROGRAM_H
#define HONE_EXEC_PROGRAM_H

#include "device/engine/engine.h"
#include "emit/emit.h"
#include "ir/ir.h"
#include "opt/opt.h"

// Runs programs on an engine, and holds the record of their run-time errors. It has no lock of its own.
typedef struct machine machine;
typedef struct program program;

// An argument or result. An array owns a share of `buffer`. A scalar is in `word`, or, in a result whose `buffer` is
// set, still on the device, as that buffer's one element; pass it on as an array of the constant size 1.
typedef struct datum {
  ir_word word;
  buffer *buffer;
  int64_t sizes[IR_MAX_RANK]; // set in results only: an argument's sizes are arguments or constants
} datum;

// Runs a COLLECTIVE. Its arguments have their sizes set, and stay the caller's. After a failure the caller releases the
// results that it has set.
typedef bool collective_handler(void *data, const ir_node *node, const datum *args, datum *results, failure *why);
void machine_on_collective(machine *m, collective_handler *collective, void *data);

// An array's bytes, from its `sizes`.
static inline uint64_t datum_bytes(const datum *array, const ir_value *kind) {
  uint64_t bytes = (uint64_t)ir_type_size(kind->type);
  for (int axis = 0; axis < kind->rank; axis++) bytes *= (uint64_t)array->sizes[axis];
  return bytes;
}

machine *machine_new(engine *e, failure *why);
void machine_free(machine *m);
// Waits for the device, and reports the first run-time error since the last call. After one, whatever was computed
// since that call is garbage. Call it before trusting what you read.
bool machine_sync(machine *m, failure *why);
// Whether kernels that can fail have been launched since then.
bool machine_may_have_failed(const machine *m);
// Notes that such kernels have been queued by the replay of a recording.
void machine_expect_errors(machine *m);
// Notes that those which seemed to be queued were not.
void machine_forget_errors(machine *m);
// The number of the latest program_run, from 1.
uint64_t machine_runs(const machine *m);
// No run before this one has a part in the errors that were found since the last call; 0 if that is not known.
uint64_t machine_take_first_spoiled(machine *m);
// How many errors have been found in kernels, by machine_sync or inside a later program_run.
uint64_t machine_failures(const machine *m);

bool program_can_be_exact(const device_info *device, failure *why);
// `function` is copied. The source files of its positions, and the machine, must outlive the program.
program *program_compile(machine *m, const ir_function *function, bool exact, failure *why);
// The same for arguments of the same class as `args`, or for all if that is NULL.
program *program_specialise(machine *m, const ir_function *function, bool exact, const datum *args, failure *why);
// Before its first run: makes its GPU kernels flush f32 denormals to zero.
void program_flush_denormals(program *p);
// Builds every form of its kernels now, instead of at the first run that needs each.
bool program_build_all(program *p, failure *why);
void program_free(program *p);
// Takes a datum for each parameter and consumes them, also when it fails; gives one for each result. Kernels may still
// be running when it returns. A buffer is changed in place only if the argument was its sole owner.
bool program_run(program *p, datum *args, datum *results, failure *why);

// The optimiser's and the emitter's view of a device, and a typical device for a language.
opt_target program_target(const device_info *device, bool exact);
emit_options program_dialect(const device_info *device, bool exact);
device_info program_typical_device(emit_language language);
// `optimise`, with the schedules of std/internal. `run` may be NULL.
const ir_function *program_optimise(job *j, const ir_function *function, const opt_target *target, opt_run *run);

// The source of the function's kernels, as a typical device of that language would get it. Needs no device.
const char *program_source(job *j, const ir_function *function, device_info device, emit_language language, bool exact);

#endif
