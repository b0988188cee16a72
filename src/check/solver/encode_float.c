// Floats, as real numbers or as the machine's. Of the machine's, only what every device computes alike is modelled:
// order, sign, rounding to whole numbers and conversion to integers.
#include <math.h>

#include "check/solver/encode.h"

static Z3_ast infinity(encoder *e) { return encode_apply(e, "infinity", Z3_mk_real_sort(e->z), NULL, 0); }

static Z3_ast real_const(encoder *e, double value) {
  Z3_context z = e->z;
  Z3_sort real = encode_sort(e, IR_F64);
  if (isnan(value)) return encode_apply(e, "nan", real, NULL, 0);
  if (isinf(value)) {
    encode_assume(e, Z3_mk_gt(z, infinity(e), Z3_mk_int(z, 0, real)));
    return value > 0 ? infinity(e) : Z3_mk_unary_minus(z, infinity(e));
  }
  int exponent = 0;
  Z3_ast result = Z3_mk_int64(z, (int64_t)ldexp(frexp(value, &exponent), 53), real);
  for (exponent -= 53; exponent != 0;) {
    int step = exponent > 60 ? 60 : exponent < -60 ? -60 : exponent;
    Z3_ast scale = Z3_mk_int64(z, (int64_t)1 << (step < 0 ? -step : step), real);
    result = step > 0 ? z3_mul(z, result, scale) : Z3_mk_div(z, result, scale);
    exponent -= step;
  }
  return Z3_simplify(z, result);
}

Z3_ast encode_float_const(encoder *e, const term *t) {
  if (e->pool->reals) return real_const(e, t->word.f64);
  if (e->encoding == ENCODE_INTEGERS) return Z3_mk_unsigned_int64(e->z, t->word.u, Z3_mk_int_sort(e->z));
  Z3_sort bits = Z3_mk_bv_sort(e->z, 8U * (unsigned)ir_type_size(t->type));
  return Z3_mk_fpa_to_fp_bv(e->z, Z3_mk_unsigned_int64(e->z, t->word.u, bits), encode_sort(e, t->type));
}

// An infinity is a number beyond every finite value that meets it.
static void bound_by_infinity(encoder *e, term *t) {
  if (!term_is_float(t) || (term_is_const(t) && t->flags & TERM_INFINITE)) return;
  Z3_ast value = encode_term(e, t);
  Z3_ast (*below)(Z3_context, Z3_ast, Z3_ast) = t->flags & TERM_INFINITE ? Z3_mk_le : Z3_mk_lt;
  encode_assume(
      e, z3_and(e->z, below(e->z, value, infinity(e)), below(e->z, Z3_mk_unary_minus(e->z, infinity(e)), value)));
  for (int i = 1; i < 3 && t->op == IR_SELECT && t->flags & TERM_INFINITE; i++)
    if (!(t->args[i]->flags & TERM_INFINITE)) bound_by_infinity(e, t->args[i]);
}

static Z3_ast real_function(encoder *e, const term *t, const Z3_ast *args) {
  Z3_context z = e->z;
  Z3_ast a = args[0], image = encode_opaque(e, t, args), zero = real_const(e, 0);
  if (t->op == IR_EXP) encode_assume(e, Z3_mk_gt(z, image, zero));
  if (t->op == IR_SQRT) encode_assume(e, Z3_mk_implies(z, Z3_mk_gt(z, a, zero), Z3_mk_gt(z, image, zero)));
  return image;
}

static Z3_ast encode_real(encoder *e, const term *t, const Z3_ast *args) {
  Z3_context z = e->z;
  unsigned special = t->flags;
  for (int i = 0; i < term_arity(t); i++) special |= t->args[i]->flags;
  if (special & TERM_WILD) return encode_opaque(e, t, args);
  for (int i = 0; i < term_arity(t) && special & TERM_INFINITE; i++) bound_by_infinity(e, t->args[i]);
  Z3_ast a = args[0], b = args[1];
  bool is_product = (t->op == IR_MUL || t->op == IR_DIV) && !term_is_const(t->args[1]);
  e->has_hard_reals |= is_product || t->op == IR_FLOOR || t->op == IR_CEIL || t->op == IR_CAST;
  switch (t->op) {
  case IR_ADD: return z3_add(z, a, b);
  case IR_SUB: return z3_sub(z, a, b);
  case IR_MUL: return z3_mul(z, a, b);
  case IR_DIV: return Z3_mk_div(z, a, b);
  case IR_NEG: return Z3_mk_unary_minus(z, a);
  case IR_ABS: return Z3_mk_ite(z, Z3_mk_lt(z, a, real_const(e, 0)), Z3_mk_unary_minus(z, a), a);
  case IR_MIN: return Z3_mk_ite(z, Z3_mk_lt(z, a, b), a, b);
  case IR_MAX: return Z3_mk_ite(z, Z3_mk_lt(z, a, b), b, a);
  case IR_EQ: return Z3_mk_eq(z, a, b);
  case IR_LT: return Z3_mk_lt(z, a, b);
  case IR_FLOOR: return Z3_mk_int2real(z, Z3_mk_real2int(z, a));
  case IR_CEIL: return Z3_mk_unary_minus(z, Z3_mk_int2real(z, Z3_mk_real2int(z, Z3_mk_unary_minus(z, a))));
  case IR_CAST:
    if (term_is_float(t) && e->encoding == ENCODE_INTEGERS) return Z3_mk_int2real(z, a);
    return encode_opaque(e, t, args);
  default: return real_function(e, t, args);
  }
}

// Truncates and saturates. Z3 leaves the conversion open outside the type's range, so it is used only inside.
static Z3_ast to_integer(encoder *e, const term *t, Z3_ast a) {
  Z3_context z = e->z;
  Z3_sort from = Z3_get_sort(z, a), to = encode_sort(e, t->type);
  interval whole = interval_of_type(t->type);
  Z3_ast result =
      (whole.low < 0 ? Z3_mk_fpa_to_sbv : Z3_mk_fpa_to_ubv)(z, Z3_mk_fpa_rtz(z), a, Z3_get_bv_sort_size(z, to));
  Z3_ast too_high = Z3_mk_fpa_geq(z, a, Z3_mk_fpa_numeral_double(z, (double)(whole.high + 1), from));
  Z3_ast too_low = Z3_mk_fpa_leq(z, a, Z3_mk_fpa_numeral_double(z, (double)whole.low, from));
  result = Z3_mk_ite(z, too_high, z3_number(e->z, to, whole.high), result);
  result = Z3_mk_ite(z, too_low, z3_number(e->z, to, whole.low), result);
  return Z3_mk_ite(z, Z3_mk_fpa_is_nan(z, a), z3_number(e->z, to, 0), result);
}

static Z3_ast extreme(Z3_context z, bool is_min, Z3_ast a, Z3_ast b) {
  Z3_ast wins = (is_min ? Z3_mk_fpa_lt : Z3_mk_fpa_gt)(z, a, b);
  Z3_ast ties = z3_and(z, Z3_mk_fpa_eq(z, a, b), (is_min ? Z3_mk_fpa_is_negative : Z3_mk_fpa_is_positive)(z, a));
  return Z3_mk_ite(z, z3_or(z, Z3_mk_fpa_is_nan(z, a), z3_or(z, wins, ties)), a, b);
}

static Z3_ast encode_machine(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  switch (t->op) {
  case IR_EQ: return Z3_mk_fpa_eq(z, a, b);
  case IR_LT: return Z3_mk_fpa_lt(z, a, b);
  case IR_LE: return Z3_mk_fpa_leq(z, a, b);
  case IR_ISNAN: return Z3_mk_fpa_is_nan(z, a);
  case IR_NEG: return Z3_mk_fpa_neg(z, a);
  case IR_ABS: return Z3_mk_fpa_abs(z, a);
  case IR_MIN:
  case IR_MAX: return extreme(z, t->op == IR_MIN, a, b);
  case IR_FLOOR: return Z3_mk_fpa_round_to_integral(z, Z3_mk_fpa_rtn(z), a);
  case IR_CEIL: return Z3_mk_fpa_round_to_integral(z, Z3_mk_fpa_rtp(z), a);
  case IR_ROUND: return Z3_mk_fpa_round_to_integral(z, Z3_mk_fpa_rne(z), a);
  default: break;
  }
  if (t->op == IR_CAST && !term_is_float(t)) return to_integer(e, t, a);
  if (t->op == IR_CAST && term_is_float(t->args[0]) && (ir_is_half(t->type) || ir_is_half(t->args[0]->type)))
    return Z3_mk_fpa_to_fp_float(z, Z3_mk_fpa_rne(z), a, encode_sort(e, t->type));
  return Z3_mk_fresh_const(z, "float", encode_sort(e, t->type));
}

Z3_ast encode_float(encoder *e, const term *t, const Z3_ast *args) {
  if (e->pool->reals) return encode_real(e, t, args);
  return e->encoding == ENCODE_BITS ? encode_machine(e, t, args[0], args[1]) : encode_opaque(e, t, args);
}
