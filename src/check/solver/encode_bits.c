// Machine integers as bit vectors.
#include "check/solver/encode.h"

static bool has_sign(ir_type type) { return type == TERM_WIDE || ir_is_signed(type); }
static unsigned width(encoder *e, ir_type type) { return Z3_get_bv_sort_size(e->z, encode_sort(e, type)); }

static Z3_ast divide(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  bool sign = has_sign(t->type);
  Z3_ast zero = Z3_mk_int(z, 0, Z3_get_sort(z, a)), one = Z3_mk_int(z, 1, Z3_get_sort(z, a));
  Z3_ast quotient = (sign ? Z3_mk_bvsdiv : Z3_mk_bvudiv)(z, a, b), rest = (sign ? Z3_mk_bvsrem : Z3_mk_bvurem)(z, a, b);
  Z3_ast inexact = z3_differ(z, rest, zero);
  Z3_ast agree = sign ? Z3_mk_eq(z, Z3_mk_bvslt(z, rest, zero), Z3_mk_bvslt(z, b, zero)) : Z3_mk_true(z);
  Z3_ast result = t->op == IR_DIV ? quotient : rest;
  if (t->op == IR_CDIV) result = Z3_mk_ite(z, z3_and(z, inexact, agree), Z3_mk_bvadd(z, quotient, one), quotient);
  if (t->op == IR_MOD) result = Z3_mk_ite(z, z3_and(z, inexact, Z3_mk_not(z, agree)), Z3_mk_bvadd(z, rest, b), rest);
  return Z3_mk_ite(z, Z3_mk_eq(z, b, zero), zero, result);
}

// Adds neighbouring counts in a tree, as the usual tricks do, which keeps their proofs short.
static Z3_ast count_ones(Z3_context z, Z3_ast a, unsigned from, unsigned count) {
  if (count == 1) return Z3_mk_extract(z, from, from, a);
  return Z3_mk_bvadd(z, Z3_mk_zero_ext(z, 1, count_ones(z, a, from, count / 2)),
                     Z3_mk_zero_ext(z, 1, count_ones(z, a, from + count / 2, count / 2)));
}

static Z3_ast resize(Z3_context z, Z3_ast a, bool sign, unsigned to) {
  unsigned from = Z3_get_bv_sort_size(z, Z3_get_sort(z, a));
  if (to <= from) return Z3_mk_extract(z, to - 1, 0, a);
  return (sign ? Z3_mk_sign_ext : Z3_mk_zero_ext)(z, to - from, a);
}

static Z3_ast leading_zeros(Z3_context z, Z3_ast a, unsigned bits) {
  Z3_sort sort = Z3_get_sort(z, a);
  Z3_ast count = Z3_mk_unsigned_int(z, bits, sort), set = Z3_mk_int(z, 1, Z3_mk_bv_sort(z, 1));
  for (unsigned bit = 0; bit < bits; bit++)
    count = Z3_mk_ite(z, Z3_mk_eq(z, Z3_mk_extract(z, bit, bit, a), set), Z3_mk_unsigned_int(z, bits - 1 - bit, sort),
                      count);
  return count;
}

Z3_ast encode_bits(encoder *e, const term *t, const Z3_ast *args) {
  Z3_context z = e->z;
  Z3_ast a = args[0], b = args[1];
  bool sign = has_sign(t->args[0]->type);
  unsigned bits = width(e, t->args[0]->type);
  Z3_ast (*less)(Z3_context, Z3_ast, Z3_ast) = sign ? Z3_mk_bvslt : Z3_mk_bvult;
  if (t->op == IR_SHL || t->op == IR_SHR) b = Z3_mk_bvand(z, b, Z3_mk_unsigned_int(z, bits - 1, Z3_get_sort(z, b)));
  switch (t->op) {
  case IR_ADD: return Z3_mk_bvadd(z, a, b);
  case IR_SUB: return Z3_mk_bvsub(z, a, b);
  case IR_MUL: return Z3_mk_bvmul(z, a, b);
  case IR_NEG: return Z3_mk_bvneg(z, a);
  case IR_AND: return Z3_mk_bvand(z, a, b);
  case IR_OR: return Z3_mk_bvor(z, a, b);
  case IR_XOR: return Z3_mk_bvxor(z, a, b);
  case IR_NOT: return Z3_mk_bvnot(z, a);
  case IR_SHL: return Z3_mk_bvshl(z, a, b);
  case IR_SHR: return (sign ? Z3_mk_bvashr : Z3_mk_bvlshr)(z, a, b);
  case IR_LT: return less(z, a, b);
  case IR_MIN: return Z3_mk_ite(z, less(z, a, b), a, b);
  case IR_MAX: return Z3_mk_ite(z, less(z, a, b), b, a);
  case IR_ABS: return Z3_mk_ite(z, less(z, a, Z3_mk_int(z, 0, Z3_get_sort(z, a))), Z3_mk_bvneg(z, a), a);
  case IR_POPCOUNT: return resize(z, count_ones(z, a, 0, bits), false, bits);
  case IR_CLZ: return leading_zeros(z, a, bits);
  case IR_CAST:
  case IR_BITCAST: return resize(z, a, sign, width(e, t->type));
  default: return divide(e, t, a, b);
  }
}
