// Raising: a loop whose turns do not need one another becomes maps, reductions, scans and scatters. Private to
// raise_plan.c and raise_cost.c, which decide, raise_turn.c, which copies a turn, and raise.c, which puts the results
// together.
//
// Arrays are values, so a turn may read all that later turns overwrite. Only what it reads of earlier turns' writes,
// and the order of writes to one element, keep a loop sequential.
#ifndef HONE_OPT_NORMALISE_RAISE_H
#define HONE_OPT_NORMALISE_RAISE_H

#include "opt/normalise/prefixes.h"
#include "opt/normalise/webs.h"

// How the elements that a write covers lie on one axis, from turn to turn.
typedef enum extent {
  EXTENT_FIXED,
  EXTENT_MOVES, // one element, a few further on in each turn; or a stretch that follows on from the last
  EXTENT_HULL,  // a stretch of varying length, which is taken as the whole axis with a mask
  EXTENT_JUMPS, // a stretch of one length, anywhere
} extent;

typedef struct write {
  access at;
  const ir_value *lengths[IR_MAX_RANK]; // NULL for one element
  extent extents[IR_MAX_RANK];
  int moving_axis;
  int64_t stride;      // on that axis, in lengths
  bool scatters;       // its places are computed, and it is no block
  bool is_unique;      // no two of them are equal
  bool stores_mask;    // a condition of it needs more than the indices
  bool is_overwritten; // by the next write of the same turn
  // In the copy of the turn, at the builder's place: what it writes, and where or whether.
  ir_value *block, *taken, *places;
  ir_value *pivot, *pivot_mask; // the block of the pivot turn, and whether it assigns each element
  int stored;                   // the place of its block among the turns' results
} write;

typedef enum array_kind {
  ARRAY_BLOCKS,      // no turn reads what an earlier one wrote
  ARRAY_ACCUMULATES, // turns only combine values into elements
  ARRAY_ELEMENTWISE, // each element goes through all the turns by itself, so the loop moves inside a map
} array_kind;

typedef struct carried_array {
  web w;
  int member;
  array_kind kind;
  ir_op op;                  // ACCUMULATES
  const ir_node *comparison; // or NULL: it decides which of two elements `op` keeps
  write *writes;
  // BLOCKS: reads at this index on the moving axis, and only they, see an earlier turn: the pivot's. Or NULL.
  const ir_value *pivot;
  uint32_t *seen; // by version: the writes that it has been through
} carried_array;

typedef struct raising {
  const survey *all;
  const ir_node *loop;
  recurrence *scalars;
  prefix *prefixes;
  LIST(carried_array) arrays;
  ir_values shared;       // costly scalars and arrays of a turn that elementwise arrays need
  LIST(affine) distances; // it may be raised only if none of these is negative
  bool is_too_long;       // its turns must first be cut into stretches, for their results to fit in memory
  // While it is being built:
  ir_rewriter *r;
  ir_value *trips;
  ir_values *scanned; // by member: the scans of a PREFIX's terms, once they are known
} raising;

// raise_plan.c: NULL if the loop can be raised, or else why not.
const char *plan_raising(raising *p);
carried_array *array_of_version(const raising *p, const ir_value *version, int *number);

bool has_extent(const write *w, extent kind);
// Whether its length on that axis is known before the loop, but is only checked inside it.
bool may_be_negative(const raising *p, const write *w, int axis);
// Whether all that a write covers, masked or not, is in bounds: in the turns where it may run, or even without turns.
// Neither says anything of a turn in which a hull's stretch is empty.
bool stays_inside(const raising *p, const write *w);
bool is_always_inside(const raising *p, const write *w);

// raise_cost.c: NULL, or why the loop is better left as it is at the sizes of this call.
const char *raising_loses(const raising *p);

// raise.c: whether the write runs at all, as far as that is known before the loop.
ir_value *may_run(const raising *p, const write *w);

// raise_turn.c
typedef enum turn_copy {
  COPY_FIRST_PROBE, // the prefixes that are not known yet get their probes
  COPY_SECOND_PROBE,
  COPY_WHOLE,
  COPY_PIVOT, // the same, for the turn that is the pivot
} turn_copy;
// Copies turn number `turn`. Its arrays are not changed: each write's block is kept, and reads look through those.
void copy_turn(raising *p, ir_value *turn, turn_copy kind);
// The loop inside a map over an ELEMENTWISE array's box. `shared` has an array over the turns for each of `p->shared`.
ir_value *interchange(raising *p, carried_array *array, ir_values shared);
// What a PREFIX member holds before turn number `turn`.
ir_value *running_total(const raising *p, int member, ir_value *turn);
// The sizes of a write's block: those of its axes that are longer than one element.
ir_values block_sizes(const raising *p, const write *w);
// Whether the element at these offsets from the write's starts, or on a hull at this index, is one that it assigns, as
// far as the indices tell. The loop's index is bound.
ir_value *is_assigned(const raising *p, const write *w, ir_values offsets);

#endif
