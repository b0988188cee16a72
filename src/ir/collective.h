// COLLECTIVE nodes: what one rank does with the others. They stand only outside parallel nodes and kernels.
//
// A divided array is given by its `size`, the number of all ranks' rows, and a `base`: rank r's rows start at
// min(r * base / ranks, size). Arrays of sizes n and n - 2 can so have their cuts in the same places.
//
//   attr.kind   operands                                         results
//   RANK                                                         this rank's number
//   DISTRIBUTE  array, first, rows                               those rows
//   COLLECT     arrays of one shape                              all ranks' number of rows, the joined arrays
//   COUNT       the same                                         that number alone
//   SHIFT       distance in 0..ranks, value                      the sizes and the value of the rank that far before
//   BROADCAST   rank, value                                      the sizes and the value of that rank
//   GATHER      scalars                                          for each, an array of all ranks'
//   ROW         base, size, row, divided array                   that row as an array of one, or garbage if it has none
//   SEND        base, size, before, after, (size, divided array)...
//   RECEIVE                                                      the rim of each array of the SEND before it
//   SAVE        loop, turn, (first row, size or -1, value)...
//   RESTORE     the same                                         the turn and the values, or a checkpoint's
//
// For a rank with rows first..last, a rim is rows first - before..first + before + after and then rows
// last - before - after..last + after, counted round the array's ends. A rank without rows has an empty one.
#ifndef HONE_IR_COLLECTIVE_H
#define HONE_IR_COLLECTIVE_H

#include "ir/build.h"

typedef enum ir_collective_kind {
  IR_COLLECTIVE_RANK,
  IR_COLLECTIVE_DISTRIBUTE, // the last that needs no other rank
  IR_COLLECTIVE_COLLECT,
  IR_COLLECTIVE_COUNT,
  IR_COLLECTIVE_SHIFT,
  IR_COLLECTIVE_BROADCAST,
  IR_COLLECTIVE_GATHER,
  IR_COLLECTIVE_ROW,
  IR_COLLECTIVE_SEND,
  IR_COLLECTIVE_RECEIVE,
  IR_COLLECTIVE_SAVE,
  IR_COLLECTIVE_RESTORE,
} ir_collective_kind;

static inline bool ir_is_collective(const ir_node *node) { return node->op == IR_COLLECTIVE; }
static inline bool ir_is_collective_of(const ir_node *node, ir_collective_kind kind) {
  return node && node->op == IR_COLLECTIVE && node->attr.kind == (int)kind;
}
static inline bool ir_needs_all_ranks(const ir_node *node) {
  return node->op == IR_COLLECTIVE && node->attr.kind > IR_COLLECTIVE_DISTRIBUTE;
}

// Without results; add them.
ir_node *ir_collective(ir_builder *b, ir_collective_kind kind, ir_values args);
ir_value *ir_own_rank(ir_builder *b, int ranks);
// Gives the results of a COLLECT or a COUNT.
ir_values ir_collect(ir_builder *b, ir_collective_kind kind, ir_values arrays);
// Gives the value of a SHIFT or a BROADCAST.
ir_value *ir_receive(ir_builder *b, ir_collective_kind kind, ir_value *from, ir_value *value);
ir_values ir_gather(ir_builder *b, ir_value *ranks, ir_values scalars);

// The array's sizes with another first one.
ir_values ir_with_rows(job *j, const ir_value *array, ir_value *rows);

#endif
