// Range analysis: what loop bounds, branches, sizes and passed CHECKs say of the integers at each node.
#ifndef HONE_ANALYSIS_RANGE_H
#define HONE_ANALYSIS_RANGE_H

#include "ir/ir.h"

// Holds the values of every integer type, and their sums and products before they wrap.
__extension__ typedef __int128 wide_int;

typedef struct interval {
  wide_int low, high;
} interval;

typedef struct ranges ranges;

// Calls `visit` just before each node, in order. `params` is NULL, or bounds the function's integer parameters.
void walk_ranges(job *j, const ir_function *function, const interval *params,
                 void (*visit)(ranges *, const ir_node *, void *), void *data);

// These answer for the place being visited.
interval range_of(ranges *known, const ir_value *value);
// Whether `a + margin <= b`, in whole numbers.
bool range_at_most(ranges *known, const ir_value *a, int64_t margin, const ir_value *b);
// Whether the bool surely has this value.
bool range_proves(ranges *known, const ir_value *condition, bool truth);

interval type_interval(ir_type type);
static inline bool interval_within(interval inner, interval outer) {
  return inner.low >= outer.low && inner.high <= outer.high;
}
// The values of an integer operation before it wraps, from its operands'; the type's own where nothing is known.
interval interval_apply(ir_op op, ir_type type, const interval *args);

#endif
