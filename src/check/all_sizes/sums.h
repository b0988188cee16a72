// Sums over sets of indices, and whether two formulas with such sums are equal.
//
// A sum runs over all values of its variable, from 0 to 2^48; its body is neutral outside the set that is meant. Its
// operation is one of `sum_kinds`, which all commute.
#ifndef HONE_CHECK_ALL_SIZES_SUMS_H
#define HONE_CHECK_ALL_SIZES_SUMS_H

#include "check/all_sizes/walk.h"

enum { SUM_KINDS = 7, MOST_NESTED_SUMS = 4, MOST_NESTED_COMPARISONS = 4, LARGEST_TILE = 1 << 14 };

extern const ir_op sum_kinds[SUM_KINDS];
// Its place among those, or -1.
int sum_kind(ir_op op);
static inline bool is_idempotent(ir_op op) { return op == IR_MIN || op == IR_MAX || op == IR_AND || op == IR_OR; }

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

typedef struct named_total {
  ir_op op;
  ir_type type;
  const struct pieces *pieces;
  term *name;
} named_total;

typedef struct term_notes {
  term *named;             // with names for its totals
  const term *named_under; // the variable of the innermost sum around it then, or NULL
  int naming;
  term *canonical;
  const literal *literal;
  const term *excluded_under, *open_under,
      *also_open_under; // premises under which the solver has, or has not, excluded it
} term_notes;

typedef struct monoid monoid;

typedef struct sums {
  term_pool *pool;
  solver *solver;
  normaliser *normaliser;
  const walker *admission; // what holds of the inputs
  term *operators[SUM_KINDS][IR_TYPE_COUNT];
  term *facts; // and of the sizes of the arrays that were made
  term *levels[MOST_NESTED_COMPARISONS][MOST_NESTED_SUMS], *formers[MOST_NESTED_SUMS];
  LIST(term_notes) notes; // by term
  monoid *monoid;         // the spec's operator that makes no sum, or NULL
  int64_t work;
  // Of the running comparison.
  term *premise, *common_premise, *point;
  literals assumed;
  LIST(closed_sum) closed;
  int nesting;
  bool is_thorough; // it spends more on each guard
  // What has worked last, and is tried first.
  int strategy;
  bool prefers_reindexing;
  // The names last from one comparison to the next, until `naming` changes.
  LIST(named_total) names;
  const term *named_premise;
  int naming;
  bool takes_moments;
} sums;

// sums.c
sums *sums_new(term_pool *p, solver *s, const walker *admission);
term *sum_variable(term_pool *p);
term *neutral_term(term_pool *p, ir_op op, ir_type type);
term *sum_over(sums *c, ir_op op, term *variable, term *condition, term *body);
// The conjuncts that a solver may see.
term *without_sums(term_pool *p, term *premise);
// Whether the premise and the `requires` imply the claim. Both may be anything.
bool sums_imply(sums *c, term *premise, term *claim);

// sums_equal.c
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
