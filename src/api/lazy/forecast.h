// The part of a routine that the host can work out when it is called: what follows from sizes and known scalars alone.
// So most results have their shapes at once, and most wrong calls fail by themselves, before they join a graph.
#ifndef HONE_RUNTIME_FORECAST_H
#define HONE_RUNTIME_FORECAST_H

#include "api/cell.h"

// It holds its own scratch memory, so the context's lock covers its use.
typedef struct forecast forecast;

typedef enum forecast_outcome {
  FORECAST_SAFE,     // every check has passed
  FORECAST_FALLIBLE, // some checks are left to the run
  FORECAST_DOOMED,   // a check fails, but the run may print or fail before it
  FORECAST_FAILED,   // a check fails, as `c->why` says
} forecast_outcome;

const forecast *forecast_new(job *j, const ir_function *function);
// `inputs` has a cell for each leaf of the arguments.
forecast_outcome forecast_run(context *c, const forecast *f, cell *const *inputs);

// Whether a call whose scalars and sizes are all known gets this result without a run.
bool forecast_settles(const forecast *f, const ir_function *function, int result);

// The rest speak of the latest run.

// Whether the scalar is known.
bool forecast_scalar(const forecast *f, const ir_value *scalar, ir_word *word);
// The number of the input that a result merely repeats, or -1.
int forecast_echo(const forecast *f, int result);

#endif
