// A whole function as one kernel for one CPU thread, which is what plans and ahead-of-time builds run.
#ifndef HONE_EXEC_SERIAL_H
#define HONE_EXEC_SERIAL_H

#include "opt/lower/lower.h"

typedef struct serial {
  const ir_function *host;
  const lowered *kernel; // the wide form of its one LAUNCH
  lowered_sites sites;
} serial;

// The same function with loops for its LAUNCHes. `target` is a CPU.
const ir_function *serial_without_launches(job *j, const ir_function *function, const opt_target *target);
// opt_serialise, for any function; and its outcome as a kernel.
const ir_function *serial_function(job *j, const ir_function *function, const int *in_place, bool exact);
// `fma` says that the processor is known to have that instruction.
serial serial_lower(job *j, const ir_function *function, const int *in_place, bool exact, bool fma);

// The elements of scratch memory that are enough for any run of the kernel; or -1, with where an array has no small
// bound.
int64_t serial_most_scratch(job *j, const serial *s, position *unbounded);

// Refuses a PRINT at any depth, saying that `what` cannot print.
void serial_refuse_prints(job *j, const ir_region *region, const char *what);

// The parameter or LITERAL whose memory an array of the host program is; else the EMPTY or LAUNCH that made it.
const ir_value *serial_origin(const ir_value *array);

#endif
