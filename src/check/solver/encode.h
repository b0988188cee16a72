// Translates terms to Z3's.
#ifndef HONE_CHECK_SOLVER_ENCODE_H
#define HONE_CHECK_SOLVER_ENCODE_H

#include "check/solver/polynomial.h"
#include "check/solver/solver.h"

typedef struct products products;

// One that slows the solver and seldom matters, and so is given to it only once a model breaks it.
typedef struct late_axiom {
  Z3_ast axiom;
  bool is_broken;
} late_axiom;

// An application of a function that rises, with the last index first.
typedef struct rising_point {
  const term *function;
  const Z3_ast *indices;
  int count;
  Z3_ast value;
} rising_point;

typedef struct encoder {
  Z3_context z;
  term_pool *pool;
  encoding encoding;
  LIST(Z3_ast) images; // a term's is at the index in its `image`
  LIST(Z3_ast) axioms;
  LIST(late_axiom) late;
  LIST(rising_point) rising;
  products *products; // or NULL
  bool (*hides)(const term *);
  bool has_hard_reals; // their products, or their conversions
} encoder;

enum { WIDE_BITS = 136 }; // a sum of a few products of two words

Z3_ast encode_term(encoder *e, term *t);
Z3_sort encode_sort(encoder *e, ir_type type);
void encode_assume(encoder *e, Z3_ast axiom);
void encode_assume_range(encoder *e, const term *t, Z3_ast image);
// An application of the uninterpreted function with this name and these sorts.
Z3_ast encode_apply(encoder *e, const char *name, Z3_sort result, const Z3_ast *args, int count);
// The operation as an uninterpreted function of its operands.
Z3_ast encode_opaque(encoder *e, const term *t, const Z3_ast *args);

// Each takes the images of the term's operands.
Z3_ast encode_integer(encoder *e, const term *t, const Z3_ast *args);
Z3_ast encode_bits(encoder *e, const term *t, const Z3_ast *args);
Z3_ast encode_float(encoder *e, const term *t, const Z3_ast *args);
Z3_ast encode_float_const(encoder *e, const term *t);

// products.c
typedef struct encoded_factor {
  Z3_ast image;
  interval range;
  bool has_few_values;
} encoded_factor;
Z3_ast encode_product(encoder *e, const encoded_factor *a, const encoded_factor *b);
// A choice of integers, of which products know only the usual side.
Z3_ast encode_usually(encoder *e, Z3_ast condition, Z3_ast usual, Z3_ast otherwise);
// Whether the axioms have any product. Each model is then read, and `refine` adds axioms that it breaks, if it can.
bool products_prepare(encoder *e);
void products_read_model(encoder *e, Z3_model model); // cannot end the job
bool products_refine(encoder *e);

static inline Z3_ast z3_and(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_and(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_or(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_or(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_add(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_add(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_sub(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_sub(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_mul(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_mul(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_differ(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_not(z, Z3_mk_eq(z, a, b)); }

#endif
