// Integers as affine forms: the one answer to "how does this index follow that loop?".
#ifndef HONE_ANALYSIS_AFFINE_H
#define HONE_ANALYSIS_AFFINE_H

#include "ir/ir.h"

enum { AFFINE_TERMS = 8, MONOMIAL_ATOMS = 3 };

// A product of i64 values that are no sums or products themselves, as the `i * m` of a flat index. They are in the
// order of their ids, and then NULL.
typedef struct monomial {
  const ir_value *atoms[MONOMIAL_ATOMS];
} monomial;

// constant + the sum of factor * monomial. A count of -1 marks a form that grew too large.
typedef struct affine {
  int count;
  int64_t constant;
  struct {
    monomial of;
    int64_t factor;
  } terms[AFFINE_TERMS];
} affine;

// Equal to the i64 modulo 2^64. It is never too large: what would be, is one atom.
affine affine_of(const ir_value *value);
affine affine_atom(const ir_value *atom);
// a + factor * b
affine affine_add(affine a, affine b, int64_t factor);
affine affine_multiply(affine a, affine b);
static inline bool affine_is(affine a, int64_t constant) { return a.count == 0 && a.constant == constant; }
static inline bool affine_same(affine a, affine b) { return affine_is(affine_add(a, b, -1), 0); }
bool monomial_same(monomial a, monomial b);

// Splits a form into `slope * index + rest`, where neither depends on `index`, a parameter of a loop or a parallel
// node. False if it has no such form.
bool affine_split(affine form, const ir_value *index, affine *slope, affine *rest);
// Whether none of its atoms is defined inside the region.
bool affine_is_outside(affine form, const ir_region *region);

// Whether the value may change with the parameter.
bool depends_on(const ir_value *value, const ir_value *index);

// The same, but while the indices of the loops inside stay as they are.
bool mentions(const ir_value *value, const ir_value *index);

// How an i64 moves when an index goes up by one.
typedef enum stride {
  STRIDE_NONE,
  STRIDE_UNIT,    // by one, up or down
  STRIDE_REGULAR, // by the same amount each time
  STRIDE_IRREGULAR,
} stride;
stride stride_of(const ir_value *value, const ir_value *index);
static inline bool is_linear_in(const ir_value *value, const ir_value *index) {
  stride found = stride_of(value, index);
  return found == STRIDE_UNIT || found == STRIDE_REGULAR;
}
// The same for the place in memory that an INDEX reads.
stride read_stride(const ir_node *read, const ir_value *index);
// Whether the reduction reads across the rows of an array, where the node around it runs along them.
bool reads_down_columns(const ir_node *map, const ir_node *reduction);

#endif
