// The reference interpreter: the meaning of the IR, and so of the language.
//
// It groups a REDUCE as a tree of neighbours: terms 0 and 1, 2 and 3 and so on, level after level, with an odd last
// one moving up unchanged; the neutral is the result for no terms and takes no other part. Element i of a SCAN is
// op(element i - k, that tree over terms i - k + 1 to i), where k is the largest power of two that divides i + 1, or
// the tree alone if k = i + 1. This is the grouping of `--exact`.
#ifndef HONE_INTERP_INTERP_H
#define HONE_INTERP_INTERP_H

#include "ir/ir.h"

// A scalar's `word`, or an array's elements in row-major order.
typedef struct interp_datum {
  ir_word word;
  void *elements;
  int64_t sizes[IR_MAX_RANK]; // set in results only
} interp_datum;

typedef struct interp_options {
  void (*print)(void *data, const char *line);
  void *data;
} interp_options;

// One datum for each parameter and result. Arguments are only read. The caller frees each result's `elements` with
// mem_free; after a failure there are none.
bool interp_run(const ir_function *function, const interp_datum *args, interp_datum *results,
                const interp_options *options, failure *why);

#endif
