// Reads Z3's integer expressions as polynomials. An atom is whatever is no sum or multiple, and a product of atoms is
// an unknown of its own, so that the solver sees only linear arithmetic.
#ifndef HONE_CHECK_SOLVER_POLYNOMIAL_H
#define HONE_CHECK_SOLVER_POLYNOMIAL_H

#include <z3.h>

#include "check/terms/term.h"

enum { MOST_DEGREE = 4, POLYNOMIAL_BUCKETS = 512 };

// An integer of a model: modulo 2^128, and roughly. These only choose lemmas, so an error cannot give a proof.
typedef struct estimate {
  __extension__ unsigned __int128 low;
  long double rough;
} estimate;

typedef struct monomial {
  int number, degree;
  struct monomial *atoms[MOST_DEGREE]; // by number
  Z3_ast image;
  LIST(struct monomial *) multiples; // of an atom: those that start with it
  estimate value;
  bool is_suspect; // an atom of a product that the model has wrong
} monomial;

typedef struct summand {
  monomial *monomial;
  wide_int coefficient;
} summand;
typedef LIST(summand) polynomial; // by number

// What an expression equals where `condition` holds, which is NULL if it always does.
typedef struct reading {
  Z3_ast expression, condition;
  polynomial sum;
  bool is_read, is_searched, is_fact;
  struct reading *same_hash;
} reading;

typedef struct polynomials {
  Z3_context z;
  job *job;
  LIST(monomial *) monomials; // the first is 1
  reading *readings[POLYNOMIAL_BUCKETS];
} polynomials;

polynomials *polynomials_new(job *j, Z3_context z);
// The expression's entry, which may not be read yet.
reading *polynomial_entry(polynomials *all, Z3_ast expression);
const reading *polynomial_read(polynomials *all, Z3_ast expression);
// The expression as one atom.
const reading *polynomial_atom(polynomials *all, Z3_ast expression);
// Has `choice` read as `usual`, which it equals where the condition holds.
void polynomial_read_as(polynomials *all, Z3_ast choice, Z3_ast condition, Z3_ast usual);

// These are false if the result would be too long, of too high a degree, or have too large a coefficient.
bool polynomial_add(polynomials *all, polynomial *sum, polynomial more, wide_int scale);
bool polynomial_multiply(polynomials *all, polynomial a, polynomial b, polynomial *product);
polynomial polynomial_constant(polynomials *all, wide_int value);
// NULL if no polynomial has it yet.
monomial *monomial_find(const monomial *a, const monomial *b);
Z3_ast polynomial_image(const polynomials *all, polynomial sum);

Z3_ast z3_number(Z3_context z, Z3_sort sort, wide_int value);
// Of conditions that may be NULL.
Z3_ast z3_both(Z3_context z, Z3_ast a, Z3_ast b);

#endif
