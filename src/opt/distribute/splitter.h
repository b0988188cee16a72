// The inside of share_split. Private to split.c and the split_*.c files.
//
// An array's first size decides whether it is divided. A divided array's new value is the rank's slab, exactly its own
// rows. A map that reads neighbouring rows runs twice: on the slab's interior, while the rows near the cuts are on
// their way, and then on the rim (see ir/collective.h), whose results are put into the slab.
#ifndef HONE_OPT_DISTRIBUTE_SPLITTER_H
#define HONE_OPT_DISTRIBUTE_SPLITTER_H

#include "analysis/traits.h"
#include "ir/collective.h"
#include "ir/library.h"
#include "opt/distribute/reach.h"
#include "opt/distribute/share.h"

// How arrays with one first size are divided. Sizes that differ by a constant are a family, and have the same cuts.
typedef struct division {
  const ir_value *old_size, *family;
  int64_t offset; // from the family's size
  bool is_side;   // the family is that of an argument that is small enough to gather
  ir_value *base, *size, *first, *rows;
} division;

typedef enum read_kind {
  READ_WHOLE, // the array is whole on every rank, or has been gathered
  READ_NEAR,  // within a constant distance of the map's own row
  READ_ROW,   // one row for the whole node, which its owner sends to all
} read_kind;

typedef struct array_read {
  read_kind kind;
  reach reach;
  ir_value *row;
} array_read;

// What a node needs of divided arrays from outside.
typedef struct needs {
  ir_values near, whole;
  LIST(const ir_node *) rows;    // INDEX nodes
  LIST(const ir_node *) columns; // the REDUCE nodes of a whole map's body that go down divided rows
  int64_t before, after;         // so many rows at each end of a slab cannot be computed from it alone
} needs;

// The rows of a rim: its margins, and the length of its first stretch and of both.
typedef struct rim {
  const division *division;
  ir_value *before, *after, *seam, *rows;
} rim;

typedef struct splitter {
  job *job;
  ir_rewriter *r;
  ir_builder *b;
  const share_request *request;
  ir_library *library;
  ir_value *rank;
  division **divisions; // by old size
  int major_rank;       // arrays of fewer axes may be gathered
  bool *is_gathered;    // by old array: something needs it whole, as an earlier attempt has found
  ir_value **wholes;    // by old array
  array_read *reads;    // by old INDEX node
  int loop_depth, checkpointed_loops;
  const ir_node *checkpointed; // the latest of them
  uint64_t saved_variables;    // a hash of those of them all

  // While a node's body is being copied: its row in the slab or rim, and in the whole.
  ir_value *own_row, *real_row;
  bool is_in_rim;
  struct column_totals *columns;
} splitter;

// split.c
static inline const division *division_of(const splitter *s, const ir_value *value) {
  return ir_is_array(value) ? s->divisions[value->sizes[0]->id] : NULL;
}
// Whether it is one of the arrays that may be too large for a rank.
bool split_is_major(const splitter *s, const ir_value *array);
_Noreturn void split_refuse(const splitter *s, position at, const char *reason);
// All of an old value; it refuses, for that reason, to gather a major array.
ir_value *split_whole(splitter *s, const ir_value *value, position at, const char *reason);
// The slab of a new array that is whole.
ir_value *split_slice(const splitter *s, ir_value *whole, const division *d);
// Binds old values, all of one node or region, to slabs and scalars; or with `are_whole`, to whole arrays.
void split_define(splitter *s, ir_values old, ir_values values, bool are_whole);
// The old values as they pass to the carried values or results `targets`.
ir_values split_pass(splitter *s, ir_values values, ir_values targets, position at);
// Runs the node on every rank as it stands.
void split_replicate(splitter *s, const ir_node *node, const char *reason);

// split_reads.c
// Sorts the node's reads. With `d`, its rows are divided so; else none is near.
needs split_survey(splitter *s, const ir_node *node, const division *d);
// Fetches its rows and whole arrays, and makes its body see them until split_leave, which takes what this gives.
ir_values split_enter(splitter *s, const ir_node *node, const needs *n, const char *reason);
void split_leave(splitter *s, const needs *n, ir_values slabs);
// The rewriter's hook for nodes inside a body.
bool split_read(splitter *s, const ir_node *node);

// split_maps.c
rim split_send(splitter *s, const division *d, ir_value *before, ir_value *after, ir_values arrays);
// The rims of those old arrays.
ir_values split_receive(const splitter *s, const rim *edges, ir_values arrays);
// The arrays of a node's yields on its slab, or on `edges`. Rows that it cannot compute there are zeros; so, with
// `only_ends`, are all but those that split_patch takes.
ir_values split_tabulate(splitter *s, const ir_node *node, const needs *n, const rim *edges, bool only_ends);
ir_values split_patch(const splitter *s, const rim *edges, ir_values slabs, ir_values rims);
// The slabs of a node's yields.
ir_values split_map(splitter *s, const ir_node *node, const needs *n);
void split_put(splitter *s, const ir_node *node);
void split_update(splitter *s, const ir_node *node);

// split_totals.c: REDUCE and HISTOGRAM.
void split_total(splitter *s, const ir_node *node, const needs *n);
// A map with `columns`, which every rank then has whole; and the hook for the nodes inside it.
void split_columns(splitter *s, const ir_node *node, const needs *n);
bool split_column(splitter *s, const ir_node *node);

// tapes.c
const ir_function *split_turn_tapes(job *j, const ir_function *function);
// Whether it is a PUT into all rows of such a tape.
static inline bool split_writes_tape(const ir_node *node) {
  return node->op == IR_PUT && node->attr.flags & IR_SEPARATE;
}

// split_loops.c
void split_loop(splitter *s, const ir_node *node);
void split_if(splitter *s, const ir_node *node);

#endif
