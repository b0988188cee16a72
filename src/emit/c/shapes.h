// How the values of an IR_LANES loop differ between SIMD lanes, and whether vector code for the loop pays.
//
// A loop is written twice. Its general form takes a mask. Its steady form has every lane busy, and runs only over
// stretches of turns in which certain nodes, the breakpoints, are simple: `i + 1 < n` stays the same, `i == 0` is
// false, `min(i + 1, n)` and `(i + 1) % n` count up. So a stencil's borders and bounds checks cost nothing in between.
#ifndef HONE_EMIT_C_SHAPES_H
#define HONE_EMIT_C_SHAPES_H

#include "ir/ir.h"

typedef enum shape_kind {
  SHAPE_UNIFORM, // one scalar for all lanes
  SHAPE_AFFINE,  // lane k has the first lane's scalar plus k strides, wrapping
  SHAPE_VARYING,
} shape_kind;

typedef struct shape {
  shape_kind kind;
  int64_t stride; // if affine; 0 where it is known only at run time
  ir_type stored; // if varying: the type of its vector, which may be narrower than its own
  bool inside;    // defined in the loop
  bool ahead;     // follows from the index by scalar operations, so it can be computed before a stretch
  bool breakpoint;
  bool grouped[2]; // for estimates: a load, and a store, at this index is likely to be in a group (see groups.h)
} shape;

// A shape for each value's id.
shape *find_shapes(job *j, const ir_function *function, const ir_node *loop, bool steady);

// Whether comparisons of this value with a uniform one can be worked out on scalars.
bool shape_counts(shape s, ir_type type);
// Whether the lanes of a LOAD or STORE reach neighbouring elements.
bool shape_is_contiguous(const shape *shapes, const ir_node *access);
// Whether those of a LOAD reach them in reverse.
bool shape_is_reversed(const shape *shapes, const ir_node *access);
// Whether lanes may take different numbers of turns in an inner loop.
bool shape_diverges(const shape *shapes, const ir_node *loop);
// The side of an IF, or the choice of a SELECT, that a breakpoint rules in: 0 for the first, 1, or -1 for either.
int shape_decided(const shape *shapes, const ir_value *condition);

// Whether to make vectors of this loop, rather than of one inside it or of none.
bool lanes_pay(job *j, const ir_function *function, const ir_node *loop);
// Where that is not so, an inner FOR whose bounds are known before the loop, and which is the better choice only if it
// is long; or NULL.
const ir_node *lanes_rival(job *j, const ir_function *function, const ir_node *loop);
// Whether all that the loop does is done on whole vectors. A long such loop beats any rival, whose lanes must be added
// up.
bool lanes_are_dense(job *j, const ir_function *function, const ir_node *loop);
// How many vectors the steady form should work on at a time, to hide the latency of carried values.
int lanes_parts(const shape *shapes, const ir_node *loop, int lanes, int vector_bytes);

#endif
