// Proves equality for all sizes by the algebra of whole arrays. An array is the formula of its element. A sum is
// linear, and what cannot be taken out of it is an unknown function of the other indices, so that a matrix is an
// abstract linear map and `dot` a symmetric bilinear form. The loops of the two functions are taken in step, by
// induction.
#ifndef HONE_CHECK_ALL_SIZES_ALGEBRA_H
#define HONE_CHECK_ALL_SIZES_ALGEBRA_H

#include "check/inquiry.h"

enum { MOST_INDICES = 12 };

// Under the guard, the condition holds.
typedef struct claim {
  term *guard, *condition;
} claim;

typedef struct algebra_side {
  const checked_function *function;
  term **values;                // by id; an array's is its element at the pool's places
  term **defined[STRICTNESSES]; // likewise, whether it is; NULL for always
  LIST(claim) claims;           // that its checks pass, and that what its loops carry is defined
} algebra_side;

typedef struct reduction {
  ir_op op;
  term *body, *size, *function;
} reduction;

typedef struct algebra {
  term_pool *pool;
  const inquiry *inquiry;
  normaliser *normaliser;
  algebra_side sides[2]; // the spec, and the function
  term *admitted, *guard;
  term *indices[MOST_INDICES], *canonical[MOST_INDICES];
  term *limb; // chooses among the words of a wide integer
  int depth;  // so many of the indices are in use
  int steps;
  int partial_claims; // so many claims so far were that something is defined
  LIST(reduction) reductions;
} algebra;

// algebra.c. True if the two are equal wherever the spec succeeds; it may give up.
bool algebra_proves(term_pool *p, const inquiry *q, term *const *inputs, term *admitted);
// Evaluates a region of each side, and gives up unless the function's claims follow from the spec's.
void algebra_regions(algebra *a, const ir_region *const regions[2], bool with_claims);
// Claims that the values are defined throughout.
void algebra_claim_defined(algebra *a, algebra_side *s, ir_values values);
// The sum of `body` over the last index that is in use.
term *algebra_sum(algebra *a, term *body, term *size);
bool algebra_equal(algebra *a, term *x, term *y);
term *algebra_next_index(algebra *a);

// algebra_loop.c
void algebra_loops(algebra *a, const ir_node *const loops[2], bool with_claims);

#endif
