// Builds code that bounds an integer over all the turns of a nest of loops, from what is known before the nest.
#ifndef HONE_ANALYSIS_BOUNDS_H
#define HONE_ANALYSIS_BOUNDS_H

#include "analysis/dependence.h"
#include "ir/rewrite.h"

// The form as new nodes. Its atoms go through the rewriter, or are new values already if that is NULL.
ir_value *affine_build(ir_builder *b, affine form, ir_rewriter *r);
// `count` for `max(count, 0)`, else the value itself.
const ir_value *without_clamp(const ir_value *value);

typedef struct bounder {
  ir_rewriter *r; // its builder is just before the nest
  const dependences *dependences;
  const ir_node *nest;
  ir_value *valid; // a bool: the bounds given so far hold, and nothing in them wraps
} bounder;

bounder bounder_of(ir_rewriter *r, const dependences *d, const ir_node *nest);
// NULL if the form depends on more than the nest's indices and what is known before it.
ir_value *bound_below(bounder *over, affine form);
ir_value *bound_above(bounder *over, affine form);

#endif
