// How far from a map's own row the row that it reads can lie.
#ifndef HONE_OPT_DISTRIBUTE_REACH_H
#define HONE_OPT_DISTRIBUTE_REACH_H

#include "ir/ir.h"

enum { REACH_LIMIT = 1 << 16, REACH_TERMS = 4 };

// A constant plus multiples of the indices of inner loops with constant bounds.
typedef struct distance {
  int64_t constant, low, high; // the last two bound the sum
  int count;
  struct {
    const ir_value *index;
    int64_t factor;
  } terms[REACH_TERMS];
} distance;

// Rows are counted round the array's ends, so that the last lies just before the first. That names the row which is
// read, since a read out of bounds never happens.
typedef struct reach {
  bool known;
  bool wraps;        // it relies on that
  int64_t low, high; // the distances at which it can lie
  distance inside;   // for all rows but the first `top` and the last `bottom`
  bool is_regular;   // and for those too
  int64_t top, bottom;
} reach;

// `own` is the map's row, and `size` its number of rows.
reach reach_of(const ir_value *index, const ir_value *own, const ir_value *size);

#endif
