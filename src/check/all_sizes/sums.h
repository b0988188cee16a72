// Sums over sets of indices, and whether two formulas with such sums are equal.
//
// A sum runs over all values of its variable, from 0 to 2^48; its body is neutral outside the set that is meant. Its
// operation is ADD, MIN or MAX.
#ifndef HONE_CHECK_ALL_SIZES_SUMS_H
#define HONE_CHECK_ALL_SIZES_SUMS_H

#include "check/all_sizes/walk.h"

enum { SUM_KINDS = 3, MOST_NESTED_SUMS = 4, MOST_NESTED_COMPARISONS = 4, LARGEST_TILE = 1 << 14 };

// What an integer term is made of: constant + the sum of coefficient * atom, with the atoms in order.
typedef struct multiple {
  term *atom;
  wide_int coefficient;
} multiple;
typedef struct linear_form {
  LIST(multiple) parts;
  wide_int constant;
} linear_form;

// low <= form <= high. A form that is a bool counts as 0 or 1.
typedef struct literal {
  term *form;
  wide_int low, high;
  bool tests_elements; // that a sum runs over
} literal;
typedef LIST(literal) literals;

// Two formulas with sums that were shown equal are one unknown.
typedef struct closed_sum {
  term *formula, *unknown;
} closed_sum;

typedef struct term_notes {
  term *canonical;
  const literal *literal;
  const term *excluded_under, *open_under; // premises under which the solver has, or has not, excluded it
} term_notes;

typedef struct sums {
  term_pool *pool;
  solver *solver;
  normaliser *normaliser;
  const walker *admission; // what holds of the inputs
  term *operators[SUM_KINDS][IR_TYPE_COUNT];
  term_list grids; // the numbers of blocks on the first axis of each launch
  term *levels[MOST_NESTED_COMPARISONS][MOST_NESTED_SUMS];
  LIST(term_notes) notes; // by term
  int64_t work;
  // Of the running comparison.
  term *premise, *common_premise, *point;
  literals assumed;
  LIST(closed_sum) closed;
  int nesting;
} sums;

// sums.c
sums *sums_new(term_pool *p, solver *s, const walker *admission);
term *sum_variable(term_pool *p);
term *neutral_term(term_pool *p, ir_op op, ir_type type);
term *sum_over(sums *c, ir_op op, term *variable, term *condition, term *body);
// Whether the premise and the `requires` imply the claim. Both may be anything.
bool sums_imply(sums *c, term *premise, term *claim);

// tiles.c
typedef struct sum_premises {
  term *premise;
  term *common; // it follows from that, and serves many comparisons
  term *point;  // a variable at whose value a sum's term may stand apart from the sum, or NULL
} sum_premises;
// Whether `own` equals `wanted` under the premise, and is defined where that is.
bool sums_equal(sums *c, sum_premises given, term *own, term *wanted);
// An equal term in which like terms under like conditions have cancelled; NULL if it has sums or infinities.
term *sums_multiply_out(sums *c, term *t);
// For guards.c: what stands for a formula with sums: an unknown, perhaps times an `exp`.
term *sums_close(sums *c, term *formula);

// guards.c
term_notes *notes_of(sums *c, const term *t);
// If it is exact, an operation that may wrap is an atom.
linear_form linear_form_of(term_pool *p, term *t, bool is_exact);
// Splits an i64 into stride * quotient + offset, with the offset below the stride. False if that is not a constant.
bool split_index(term_pool *p, term *index, int64_t stride, term **quotient, int64_t *offset);
// An equal term without sums, in which indices and comparisons of integers have one spelling.
term *canonical(sums *c, term *t);
// A conjunction with one literal for each form, and without those that are assumed. False if it cannot hold.
bool guard_literals(sums *c, term *guard, literals *found);
term *literal_term(term_pool *p, literal l);

#endif
