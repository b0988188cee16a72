// What a summarised launch writes to global memory.
#ifndef HONE_CHECK_ALL_SIZES_SUMMARY_KERNEL_H
#define HONE_CHECK_ALL_SIZES_SUMMARY_KERNEL_H

#include "check/all_sizes/summary.h"

// On an axis with a stride, an index is stride * one of the variables + an offset below the stride.
typedef struct axis_layout {
  int64_t stride, offset;
  int variable; // its place among them
} axis_layout;

typedef struct update {
  term *condition, *indices[IR_MAX_RANK], *value;
  term_list variables; // the block's indices and the turns of the loops around it, or what has taken their place
  term_list changes;   // tells how it has; with equal lists, equal variables stand for one block and turn
  const ir_node *node;
  int thread, barriers;
  axis_layout axes[IR_MAX_RANK];
  const struct update *as_written; // before its variables were changed
} update;
typedef LIST(update) updates;

typedef struct source {
  term *formula, *size;
} source;

typedef struct written {
  term *function; // that stands for the array after the launch
  meaning initial;
  int rank;
  updates updates, loads_in_loops;
  ir_op op; // of its atomic updates; CONST if it has stores
  bool is_loaded, loop_writes;
  axis_layout axes[IR_MAX_RANK]; // that all updates have, but for their offsets
  LIST(source) sources;          // arrays that the launch reads, and whose total this may be
  struct written *untiled[IR_MAX_RANK];
  struct written *rows; // if not NULL, the same writes to a matrix, which have the layout
  term *row_length;
} written;

// summary_layout.c
unsigned flags_of_update(const update *u, int rank);
// Finds the update's layout, after changing its variables to those that its indices tell.
void solve_indices(summariser *s, update *u, int rank);
// False if a store may not be the only one of its runs to reach an element, in which case their order is not known.
bool find_layout(written *w);

// The same writes with a stride of 1 on that axis, for a read whose place in a tile is not known.
written *without_tiles(summariser *s, const written *w, int axis);

// summary_rows.c. Gives a flat array its `rows`, if it can.
bool find_rows(summariser *s, written *w);

#endif
