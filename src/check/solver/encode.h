// Translates terms to Z3's.
#ifndef HONE_CHECK_SOLVER_ENCODE_H
#define HONE_CHECK_SOLVER_ENCODE_H

#include <z3.h>

#include "check/solver/solver.h"

typedef struct encoded_product {
  Z3_ast factors[2], value;
} encoded_product;

// A constant that something is compared with.
typedef struct encoded_bound {
  Z3_ast value;
  wide_int constant;
} encoded_bound;

typedef struct encoder {
  Z3_context z;
  term_pool *pool;
  encoding encoding;
  LIST(Z3_ast) images; // a term's is at the index in its `image`
  LIST(Z3_ast) axioms;
  LIST(encoded_product) products;
  LIST(encoded_bound) bounds;
  bool has_reals;
} encoder;

enum { WIDE_BITS = 136 }; // a sum of a few products of two words

Z3_ast encode_term(encoder *e, term *t);
Z3_sort encode_sort(encoder *e, ir_type type);
Z3_ast encode_number(encoder *e, Z3_sort sort, wide_int value);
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

static inline Z3_ast z3_and(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_and(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_or(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_or(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_add(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_add(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_sub(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_sub(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_mul(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_mul(z, 2, (Z3_ast[]){a, b}); }
static inline Z3_ast z3_differ(Z3_context z, Z3_ast a, Z3_ast b) { return Z3_mk_not(z, Z3_mk_eq(z, a, b)); }

#endif
