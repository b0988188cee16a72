// Dependence analysis: which accesses to an array can meet at one element. It reasons from the bounds of the loops
// around them, the branches that they are in, and the fact that both are in bounds.
#ifndef HONE_ANALYSIS_DEPENDENCE_H
#define HONE_ANALYSIS_DEPENDENCE_H

#include "analysis/affine.h"

typedef struct dependences dependences;
dependences *dependences_new(job *j, const ir_function *function);

// The elements that a node reads or writes. On each axis the index is `start + offset`, of which either may be NULL;
// with both NULL it may be any.
typedef struct access {
  const ir_node *node;
  const ir_region *region; // where it happens: inside a PUT, the branch that does not keep the old element
  const ir_value *array;
  const ir_value *starts[IR_MAX_RANK], *offsets[IR_MAX_RANK];
} access;

// Of an INDEX or UPDATE, or of what a PUT or a TABULATE writes to its result `array`. Any other node touches anything.
access access_of(const ir_node *node, const ir_value *array);
// The IF of a PUT whose second branch keeps the old element, or NULL.
const ir_node *put_mask(const ir_node *put);
// Whether the INDEX inside a PUT or TABULATE is at the element that is being written.
bool reads_written_element(const ir_node *read, const ir_node *write);

// Whether they can meet while the values of `common`, a region around both, stay the same.
bool may_meet(dependences *d, access first, access second, const ir_region *common);
// Whether they can meet with `first` in an earlier turn of the FOR than `second`.
bool may_meet_later(dependences *d, access first, access second, const ir_node *loop);
// That `first`, as it is at one access, and `second`, as it is at the other, add up to zero or more. Neither may wrap.
typedef struct relation {
  affine first, second;
} relation;
// may_meet, where the relations hold too. `place` is the nest.
bool may_meet_if(dependences *d, access first, access second, const ir_region *common, const ir_node *place,
                 const relation *relations, int count);

// Whether `form >= 0` wherever `region` runs, at or before the node `place`.
bool surely_not_negative(dependences *d, affine form, const ir_region *region, const ir_node *place);
// Whether every element of the access is in its array, by what is known around it and without relying on CHECKs.
bool surely_in_bounds(dependences *d, access a);
// The same by what is known inside `moved`, a node around it, and at `place`, to which that is to move.
bool stays_in_bounds(dependences *d, access a, const ir_node *moved, const ir_node *place);
// Whether the form is too small to wrap at `place`.
bool cannot_wrap(dependences *d, affine form, const ir_node *place);
// Whether an array that exists before `place` has this size.
bool is_size_at(const dependences *d, const ir_value *value, const ir_node *place);

#endif
