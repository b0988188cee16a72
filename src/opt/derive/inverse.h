// Solves a term's indices for its variables, so that each element of an adjoint can gather what is added to it.
#ifndef HONE_OPT_DERIVE_INVERSE_H
#define HONE_OPT_DERIVE_INVERSE_H

#include "opt/derive/reverse.h"

// The form of an index in the variable `v` for which it is solved.
typedef enum index_form {
  FORM_KNOWN,   // it has no variable left, and is only compared
  FORM_STEP,    // step * v + rest, where the rest may have a `fine` variable of step 1, as in a strided window
  FORM_DIGITS,  // the row-major place of several variables, plus a rest
  FORM_CYCLE,   // mod(step * v + rest, size), with a step of 1 or -1
  FORM_DIVIDED, // (v + rest) / step
  FORM_NEAR,    // any expression that is v + low + k for a k below `count`, perhaps round the ends: clamps and mirrors
} index_form;

typedef struct equation {
  int axis;
  index_form form;
  int variable, fine; // the latter may be -1
  LIST(int) digits;   // the least first
  int64_t step, low, count;
  bool wraps;
  uint64_t summed; // a bit for each other variable that first appears here
} equation;

typedef struct inverse {
  term term;
  bool is_flat;             // the term's one index is the row-major place
  LIST(equation) equations; // in the order in which they are solved
} inverse;

// NULL if the term must be scattered.
const inverse *invert(reverser *d, const term *t, ir_values shape);
// An expression of the term's recipe, for these values of its variables.
ir_value *evaluated(reverser *d, const term *t, ir_value *expression, ir_values variables);
// Whether the index is `slope * variable + rest` for a constant slope.
bool has_constant_slope(const ir_value *index, const ir_value *variable, int64_t *slope);
// Whether `a - b` is a constant.
bool differ_by(const ir_value *a, const ir_value *b, int64_t *difference);

#endif
