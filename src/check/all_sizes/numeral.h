// Changes of variables. An index such as `turn * stride + block * 256 + 7` is a numeral with those variables as its
// digits. Where each digit stays below the weight of the one before, the index tells them all, and can take their
// place.
#ifndef HONE_CHECK_ALL_SIZES_NUMERAL_H
#define HONE_CHECK_ALL_SIZES_NUMERAL_H

#include "check/all_sizes/sums.h"

enum { MOST_DIGITS = 4 };

// base + the sum of weight * variable + offset, with the heaviest digit first. With no digit it is its base.
typedef struct numeral {
  term *index, *base;
  term *variables[MOST_DIGITS], *weights[MOST_DIGITS];
  int count;
  int64_t offset;
} numeral;

// Those of the variables that the term has.
term_list variables_in(term_pool *p, term *t, term_list variables);
// False unless the index is a numeral of the variables that it has, whose digits it tells wherever the guard holds.
bool numeral_read(sums *c, term *premise, term *guard, term *index, term_list variables, numeral *n);
// Rewrites the terms for the digits that make the index `whole`, and gives the condition that there are such digits.
term *numeral_replace(sums *c, const numeral *n, term *whole, term **terms, int count);

// Rewrites the terms for `flat` = row * divisor + column, and gives the condition that those are its quotient and rest.
// The divisor must be positive, and have none of the three.
term *split_variable(term_pool *p, term *flat, term *divisor, term *const row_and_column[2], term **terms, int count);
static inline bool is_quotient(const term *t) { return t->op == IR_DIV && t->type == IR_I64; }

#endif
