// A chain: a sum of products whose one factor is made, element by element, from another sum of products.
//
//   score[b, i, j]  = sum over d of query[b, i, d] * key[b, j, d]
//   weight[b, i, j] = x(score), or exp(x(score) - the greatest x of its row); perhaps over the sum of its row
//   total[b, i, c]  = sum over j of weight[b, i, j] * value[b, j, c]
//
// The program may have spread that over any number of maps, nested in any way. So it is described by formulas, in which
// each read of such a map has been replaced with what the map computes. Equal formulas are one object.
#ifndef HONE_OPT_SCHEDULE_CHAIN_H
#define HONE_OPT_SCHEDULE_CHAIN_H

#include "analysis/uses.h"

// What a formula follows: a bit for each axis of the result, and these.
enum {
  ALL_AXES = (1 << IR_MAX_RANK) - 1,
  BY_KEY = ALL_AXES + 1,  // j
  BY_DEPTH = BY_KEY << 1, // d
  BY_SCORE = BY_KEY << 2,
  BY_ROW = BY_KEY << 3, // a row's greatest x, or its sum
  BY_TOTAL = BY_KEY << 4,
};

typedef enum formula_kind {
  FORMULA_HOST,     // `value`
  FORMULA_INDEX,    // the one that it follows
  FORMULA_SCALAR,   // `op` of the operands
  FORMULA_READ,     // of the array `value`
  FORMULA_SCORE,    // of a query and a key, of the length `value`
  FORMULA_GREATEST, // of its operand, over j
  FORMULA_SUM,
  FORMULA_TOTAL,
} formula_kind;

typedef struct formula {
  formula_kind kind;
  ir_op op;
  ir_type type;
  unsigned follows;
  ir_value *value;
  int count, id;
  const struct formula *operands[IR_MAX_RANK];
} formula;

typedef LIST(const formula *) formulas;
typedef LIST(const ir_node *) chain_nodes;

typedef struct chain {
  const ir_node *root;   // the TABULATE that gives the results
  chain_nodes sunk;      // those before it that only the chain needs, in order
  ir_values sizes;       // of the results' axes
  unsigned row, columns; // among those; the rest are batches
  ir_value *keys;
  const formula *score, *value;
  const formula *x; // where all of `masks` hold. Elsewhere the weight is 0.
  formulas masks;   // comparisons of what is linear in i and j
  bool rescales, normalises;
  ir_type rounded;  // the half float to which the program rounds each weight, or else the weights' type
  formulas results; // of the total and of its row
  int formula_count;
} chain;

// The chain that ends in this node, or NULL. One that `rescales` leaves out the roundings to half floats on its way.
const chain *chain_ending_in(job *j, const uses *u, const ir_node *root, bool rescales);

#endif
