// A seeded generator of well-typed programs whose results are the same on every device.
#ifndef HONE_TESTS_SUPPORT_RANDOM_PROGRAM_H
#define HONE_TESTS_SUPPORT_RANDOM_PROGRAM_H

#include "base/text.h"
#include "ir/knobs.h"

// The program has `inputs()`, which gives a tuple, and `main`, which takes its members and gives another; all are
// scalars or arrays of scalars. Without `exact`, it rounds no float in a way that a device may change.
const char *random_program(job *j, uint64_t seed, bool exact);
// The same for a loop of stencils, whose fields have at least so many cells, and together so many bytes.
const char *random_stencil(job *j, uint64_t seed, int least_cells, int least_bytes);
// Any of its values for each knob.
ir_schedule random_schedule(uint64_t seed);

#endif
