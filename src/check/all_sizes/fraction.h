// Exact arithmetic on quotients of polynomials, whose denominators are positive.
#ifndef HONE_CHECK_ALL_SIZES_FRACTION_H
#define HONE_CHECK_ALL_SIZES_FRACTION_H

#include "check/terms/term.h"

typedef struct fraction {
  term *top, *bottom; // NULL if there is none
} fraction;

typedef struct fractions {
  term_pool *pool;
  normaliser *normaliser;
  // The value of a term that is to be taken whole, or none.
  fraction (*of_atom)(const struct fractions *, term *);
  const void *data;
} fractions;

fraction whole_fraction(term_pool *p, term *real);
// ADD, SUB, MUL or DIV; none unless a divisor is positive by the signs of its parts.
fraction combine_fractions(const fractions *f, ir_op op, fraction a, fraction b);
bool same_fraction(const fractions *f, fraction a, fraction b);
// None unless the term is arithmetic that does not wrap, and choices that signs decide.
fraction fraction_of(const fractions *f, term *t);

#endif
