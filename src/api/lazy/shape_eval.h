// Shape evaluation: the part of a routine that the host can work out when it is called, from sizes and known scalars
// alone. So most results have their shapes at once, and most wrong calls fail by themselves, before they join a graph.
#ifndef HONE_API_LAZY_SHAPE_EVAL_H
#define HONE_API_LAZY_SHAPE_EVAL_H

#include "api/future.h"

// It holds its own scratch memory, so the context's lock covers its use.
typedef struct shape_eval shape_eval;

typedef enum shape_eval_outcome {
  SHAPE_EVAL_SAFE,     // every check has passed
  SHAPE_EVAL_FALLIBLE, // some checks are left to the run
  SHAPE_EVAL_DOOMED,   // a check fails, but the run may print or fail before it
  SHAPE_EVAL_FAILED,   // a check fails, as `c->why` says
} shape_eval_outcome;

const shape_eval *shape_eval_new(job *j, const ir_function *function);
// `inputs` has a future for each leaf of the arguments.
shape_eval_outcome shape_eval_run(context *c, const shape_eval *f, future *const *inputs);

// Whether a call whose scalars and sizes are all known gets this result without a run.
bool shape_eval_settles(const shape_eval *f, const ir_function *function, int result);

// The rest speak of the latest run.

// Whether the scalar is known.
bool shape_eval_scalar(const shape_eval *f, const ir_value *scalar, ir_word *word);
// The number of the input that a result merely repeats, or -1.
int shape_eval_echo(const shape_eval *f, int result);

#endif
