// The totals along a matrix's rows and those down its columns, which are made in one pass. Private to both_ways*.c.
#ifndef HONE_OPT_FUSE_BOTH_WAYS_H
#define HONE_OPT_FUSE_BOTH_WAYS_H

#include "analysis/traits.h"
#include "opt/normalise/loops.h"

typedef struct pairing {
  const ir_node *columns, *down; // a map and its REDUCE
  const ir_node *rows, *along;   // NULL where a GPU's pass is worth making for the columns alone
  // All of the rows' map moves to the columns', which may then read it; or else only its REDUCE, to the first map.
  bool moves_whole;
  bool reads_rows; // the terms of `down` do
  const ir_value *matrix;
  ir_values of_rows, of_tasks; // once built: the rows' values, and each task's totals
  ir_value *left;              // how many of the last rows are in no task's totals, or NULL
  ir_value *row;               // whose terms are being built, or NULL
  ir_values own;               // its values
} pairing;

// Closes the open region, and reduces so many of its terms as `reduce` would.
ir_values total_like(ir_rewriter *r, const ir_node *reduce, ir_value *count, ir_values terms);

// Whether a device's pass pays at these sizes, which are f64; and the pass, which fills in the pairing.
ir_value *bands_pay(ir_builder *b, const opt_target *target, const pairing *p, ir_value *height, ir_value *width);
void run_bands(const optimiser *o, ir_rewriter *r, pairing *p);
ir_value *stripes_pay(ir_builder *b, const opt_target *target, const pairing *p, ir_value *height, ir_value *width);
void run_stripes(const optimiser *o, ir_rewriter *r, pairing *p);

#endif
