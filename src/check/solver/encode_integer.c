// Machine integers as mathematical ones. Wrapping is exact. Bitwise operations on unknowns become uninterpreted
// functions with some of their laws, and products.c takes their products, so that every query stays linear.
#include "check/solver/encode.h"

enum { FEW_VALUES = 64, FEW_BITS = 11 };

static Z3_ast number(encoder *e, wide_int value) { return z3_number(e->z, Z3_mk_int_sort(e->z), value); }
static Z3_ast power(encoder *e, int exponent) { return number(e, (wide_int)1 << exponent); }
static Z3_ast at_least(encoder *e, Z3_ast a, wide_int bound) { return Z3_mk_ge(e->z, a, number(e, bound)); }
static Z3_ast at_most(encoder *e, Z3_ast a, wide_int bound) { return Z3_mk_le(e->z, a, number(e, bound)); }
static Z3_ast equals(encoder *e, Z3_ast a, wide_int value) { return Z3_mk_eq(e->z, a, number(e, value)); }
static void assume_if(encoder *e, Z3_ast condition, Z3_ast fact) {
  encode_assume(e, Z3_mk_implies(e->z, condition, fact));
}
static Z3_ast absolute(encoder *e, Z3_ast a) {
  return Z3_mk_ite(e->z, at_least(e, a, 0), a, Z3_mk_unary_minus(e->z, a));
}

static Z3_ast wrapped(encoder *e, const term *t, Z3_ast exact) {
  if (!(t->flags & TERM_WRAPS)) return exact;
  Z3_context z = e->z;
  interval whole = interval_of_type(t->type), range = interval_of_operation(t->op, t->type, t->args);
  wide_int span = whole.high - whole.low + 1;
  Z3_ast low = number(e, whole.low), period = number(e, span);
  Z3_ast fits_below = range.low < whole.low ? at_least(e, exact, whole.low) : Z3_mk_true(z);
  Z3_ast fits_above = range.high > whole.high ? at_most(e, exact, whole.high) : Z3_mk_true(z);
  Z3_ast fits = z3_and(z, fits_below, fits_above);
  bool is_near = range.low >= whole.low - span && range.high <= whole.high + span;
  Z3_ast outside = is_near ? Z3_mk_ite(z, fits_above, z3_add(z, exact, period), z3_sub(z, exact, period))
                           : z3_add(z, Z3_mk_mod(z, z3_sub(z, exact, low), period), low);
  // Narrower and unsigned integers are often meant to wrap.
  if (t->type != IR_I64) return Z3_mk_ite(z, fits, exact, outside);
  if (is_near) return encode_usually(e, fits, exact, outside);
  Z3_ast unknown = encode_apply(e, "wrapped", Z3_mk_int_sort(z), &exact, 1);
  encode_assume_range(e, t, unknown);
  PUSH(e->pool->job, e->late, ((late_axiom){z3_or(z, fits, Z3_mk_eq(z, unknown, outside)), false}));
  return encode_usually(e, fits, exact, unknown);
}

// At least as many values as the term can have, if those are few.
static wide_int count_values(const term *t, int depth) {
  wide_int count = term_range(t).high - term_range(t).low + 1, combined = 1;
  if (count <= FEW_VALUES || !depth || !term_arity(t) || t->op == TERM_AT) return count;
  if (t->op == IR_SELECT) return count_values(t->args[1], depth - 1) + count_values(t->args[2], depth - 1);
  for (int i = 0; i < term_arity(t); i++) {
    wide_int own = term_is_float(t->args[i]) ? count : count_values(t->args[i], depth - 1);
    if (own > FEW_VALUES) return count;
    combined *= own;
  }
  return combined;
}

static encoded_factor factor_of(encoder *e, term *t) {
  return (encoded_factor){encode_term(e, t), term_range(t), count_values(t, 5) <= FEW_VALUES};
}

static Z3_ast product(encoder *e, term *a, term *b) {
  encoded_factor sides[] = {factor_of(e, a), factor_of(e, b)};
  return term_is_const(a) || term_is_const(b) ? z3_mul(e->z, sides[0].image, sides[1].image)
                                              : encode_product(e, &sides[0], &sides[1]);
}

static Z3_ast divide_by_constant(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  if (t->op == IR_MOD) return Z3_mk_mod(z, a, b);
  if (t->op == IR_CDIV) return Z3_mk_div(z, z3_add(z, a, z3_sub(z, b, number(e, 1))), b);
  Z3_ast quotient = Z3_mk_div(z, a, b);
  if (term_range(t->args[0]).low < 0)
    quotient =
        Z3_mk_ite(z, at_least(e, a, 0), quotient, Z3_mk_unary_minus(z, Z3_mk_div(z, Z3_mk_unary_minus(z, a), b)));
  return t->op == IR_DIV ? quotient : z3_sub(z, a, z3_mul(z, b, quotient));
}

// The quotient is rounded towards zero, up for CDIV, or down for MOD, and so gives the rest a sign.
static Z3_ast divide(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  interval dividend = term_range(t->args[0]), divisor = term_range(t->args[1]);
  if (term_is_const(t->args[1]) && divisor.low > 0) return divide_by_constant(e, t, a, b);
  ir_op op = t->op == IR_MOD && dividend.low >= 0 && divisor.low >= 0 ? IR_REM : t->op;
  const char *name = op == IR_CDIV ? "ceiling" : op == IR_MOD ? "floor" : "quotient";
  Z3_ast quotient = encode_apply(e, name, Z3_mk_int_sort(z), (Z3_ast[]){a, b}, 2);
  encoded_factor sides[] = {{quotient, interval_of_operation(IR_DIV, t->type, t->args), false},
                            factor_of(e, t->args[1])};
  Z3_ast rest = z3_sub(z, a, encode_product(e, &sides[0], &sides[1])), zero = number(e, 0);
  for (int sign = 1; sign >= (divisor.low < 0 ? -1 : 1); sign -= 2) {
    Z3_ast size = sign > 0 ? b : Z3_mk_unary_minus(z, b);
    Z3_ast above = z3_and(z, at_least(e, rest, 0), Z3_mk_lt(z, rest, size));
    Z3_ast below = z3_and(z, at_most(e, rest, 0), Z3_mk_gt(z, z3_add(z, rest, size), zero));
    Z3_ast truncated = dividend.low < 0 ? Z3_mk_ite(z, at_least(e, a, 0), above, below) : above;
    Z3_ast rounded = (op == IR_MOD) == (sign > 0) ? above : below;
    assume_if(e, at_least(e, size, 1), op == IR_DIV || op == IR_REM ? truncated : rounded);
  }
  assume_if(e, z3_and(z, at_least(e, a, 0), at_least(e, b, 1)),
            z3_and(z, at_least(e, quotient, 0), Z3_mk_le(z, quotient, a)));
  Z3_ast result = op == IR_DIV || op == IR_CDIV ? quotient : rest;
  return divisor.low > 0 ? result : encode_usually(e, z3_differ(z, b, zero), result, zero);
}

// Bits `from` up to `to` of a, in their places.
static Z3_ast field(encoder *e, Z3_ast a, int from, int to) {
  Z3_ast high = from ? Z3_mk_div(e->z, a, power(e, from)) : a;
  return z3_mul(e->z, power(e, from), Z3_mk_mod(e->z, high, power(e, to - from)));
}

static Z3_ast masked(encoder *e, Z3_ast a, wide_int mask) {
  if (mask < 0) return z3_sub(e->z, a, masked(e, a, ~mask));
  Z3_ast sum = number(e, 0);
  for (int from = 0, to = 0; mask >> from; from = to + 1) {
    for (to = from; mask >> to & 1;) to++;
    if (to > from) sum = z3_add(e->z, sum, field(e, a, from, to));
  }
  return sum;
}

static Z3_ast unknown_and(encoder *e, Z3_ast a, Z3_ast b) {
  return encode_apply(e, "and", Z3_mk_int_sort(e->z), (Z3_ast[]){a, b}, 2);
}

static Z3_ast common_bits(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  if (term_is_const(t->args[1])) return masked(e, a, term_range(t->args[1]).low);
  Z3_ast both = unknown_and(e, a, b), differing = z3_sub(z, z3_add(z, a, b), z3_add(z, both, both));
  encode_assume(e, Z3_mk_eq(z, both, unknown_and(e, b, a)));
  for (int side = 0; side < 2; side++) {
    Z3_ast one = side ? b : a;
    assume_if(e, at_least(e, one, 0), z3_and(z, at_least(e, both, 0), Z3_mk_le(z, both, one)));
    encode_assume(e, Z3_mk_eq(z, unknown_and(e, differing, one), z3_sub(z, one, both))); // XOR undoes itself
  }
  interval x = term_range(t->args[0]), y = term_range(t->args[1]);
  if (x.low < 0 || y.low < 0 || (x.high >> FEW_BITS && y.high >> FEW_BITS)) return both;
  Z3_ast sum = number(e, 0);
  for (int bit = 0; x.high >> bit && y.high >> bit; bit++)
    sum =
        z3_add(z, sum, Z3_mk_ite(z, equals(e, field(e, a, bit, bit + 1), 0), number(e, 0), field(e, b, bit, bit + 1)));
  encode_assume(e, Z3_mk_eq(z, both, sum));
  return both;
}

static Z3_ast shift(encoder *e, const term *t, Z3_ast a, Z3_ast count) {
  int bits = 8 * ir_type_size(t->type);
  interval range = term_range(t->args[1]);
  if (range.low < 0 || range.high >= bits) {
    range = (interval){0, bits - 1};
    count = Z3_mk_mod(e->z, count, number(e, bits));
  }
  Z3_ast cases = NULL;
  for (int by = (int)range.low; by <= range.high; by++) {
    Z3_ast moved = t->op == IR_SHL ? z3_mul(e->z, power(e, by), a) : Z3_mk_div(e->z, a, power(e, by));
    cases = cases ? Z3_mk_ite(e->z, equals(e, count, by), moved, cases) : moved;
  }
  return cases;
}

static Z3_ast exact(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  switch (t->op) {
  case IR_ADD: return z3_add(z, a, b);
  case IR_SUB: return z3_sub(z, a, b);
  case IR_MUL: return product(e, t->args[0], t->args[1]);
  case IR_NEG: return Z3_mk_unary_minus(z, a);
  case IR_NOT: return z3_sub(z, number(e, -1), a);
  case IR_ABS: return absolute(e, a);
  case IR_MIN: return Z3_mk_ite(z, Z3_mk_le(z, a, b), a, b);
  case IR_MAX: return Z3_mk_ite(z, Z3_mk_le(z, a, b), b, a);
  case IR_AND: return common_bits(e, t, a, b);
  case IR_OR: return z3_sub(z, z3_add(z, a, b), common_bits(e, t, a, b));
  case IR_XOR: return z3_sub(z, z3_add(z, a, b), z3_mul(z, number(e, 2), common_bits(e, t, a, b)));
  case IR_SHL:
  case IR_SHR: return shift(e, t, a, b);
  case IR_CAST:
  case IR_BITCAST: return a;
  default: return divide(e, t, a, b);
  }
}

Z3_ast encode_integer(encoder *e, const term *t, const Z3_ast *args) {
  if (t->op == IR_LT) return Z3_mk_lt(e->z, args[0], args[1]);
  if (t->op == IR_POPCOUNT || t->op == IR_CLZ) return encode_opaque(e, t, args);
  Z3_ast image = wrapped(e, t, exact(e, t, args[0], args[1]));
  bool by_laws = (t->op >= IR_MUL && t->op <= IR_CDIV) || (t->op >= IR_AND && t->op <= IR_XOR);
  if (by_laws && !term_is_const(t->args[1])) encode_assume_range(e, t, image);
  return image;
}
