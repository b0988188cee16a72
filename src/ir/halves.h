// Takes half floats and TF32 out of a lowered kernel, so that no dialect needs them.
#ifndef HONE_IR_HALVES_H
#define HONE_IR_HALVES_H

#include "ir/ir.h"

// Each half becomes the u16 of its bits. With `has_instructions`, the conversions that the device's prelude has are
// left to that.
ir_function *ir_expand_halves(job *j, ir_function *kernel, bool has_instructions);

#endif
