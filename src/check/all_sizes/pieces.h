// A formula with sums, multiplied out into pieces: `coefficient * factor where guard`, each under some sums.
#ifndef HONE_CHECK_ALL_SIZES_PIECES_H
#define HONE_CHECK_ALL_SIZES_PIECES_H

#include "check/all_sizes/sums.h"

typedef struct piece {
  term *guard, *factor;
  int64_t coefficient;
  int depth; // of its sums, whose variables are the first so many levels
} piece;
typedef struct pieces {
  piece *items;
  int count, capacity;
} pieces;

// A piece in the form that is compared. Conditions on the elements that are summed count as part of its factor.
typedef struct entry {
  term *factor, *test;
  literals guard;
  int64_t coefficient;
  int depth;
} entry;

static inline bool is_zero(const term *t) { return term_is_const(t) && !t->word.u; }

// sums.c. The operation of a sum, or CONST for any other term.
ir_op sum_operation(const sums *c, const term *t);
// The kind of sum that the term is, but for choices and more operands; else ADD.
ir_op extreme_of(const sums *c, const term *t);

// pieces.c
bool holds_in_comparison(sums *c, term *claim);
void pieces_spend(sums *c);
pieces pieces_of(sums *c, ir_op op, term *t, int sign);
// False if the piece is zero.
bool make_entry(sums *c, ir_op op, piece from, bool only_equalities, entry *e);
term *guard_of(term_pool *p, const entry *e);
// The pieces of one side are positive, and those of the other negative.
bool all_cancel(sums *c, ir_op op, pieces all);

// tiles.c: whether two lists of pieces have one total.
bool pieces_equal(sums *c, ir_op op, pieces a, pieces b);

// reindex.c
pieces over_read_indices(sums *c, pieces all);

// totals.c. The names hold under the premise of the comparison that is running when they begin.
void totals_begin(sums *c, bool takes_moments);
term *with_named_totals(sums *c, term *t);

#endif
