// How far from a map's own row the row that it reads can lie.
#ifndef HONE_DIST_REACH_H
#define HONE_DIST_REACH_H

#include "ir/ir.h"

enum { REACH_LIMIT = 1 << 16 };

// Rows are counted round the array's ends, so that the last lies just before the first.
typedef struct reach {
  bool known;
  bool wraps;        // it relies on that
  int64_t low, high; // the distances at which it can lie
  int64_t inside;    // the distance for all rows but the first `top` and the last `bottom`
  int laps;          // there, so many sizes have also been added
  int64_t top, bottom;
} reach;

// `own` is the map's row, and `size` its number of rows.
reach reach_of(const ir_value *index, const ir_value *own, const ir_value *size);

#endif
