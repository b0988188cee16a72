// Machine integers as mathematical ones. Wrapping is exact. Products of unknowns and bitwise operations on them become
// uninterpreted functions with some of their laws, so that every query stays linear.
#include "check/solver/encode.h"

enum { FEW_VALUES = 16, MOST_PRODUCTS = 48, FEW_PRODUCTS = 4, MOST_BOUNDS = 64, FEW_BITS = 11 };

static Z3_ast number(encoder *e, wide_int value) { return encode_number(e, Z3_mk_int_sort(e->z), value); }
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
  Z3_ast outside = range.low >= whole.low - span && range.high <= whole.high + span
                       ? Z3_mk_ite(z, fits_above, z3_add(z, exact, period), z3_sub(z, exact, period))
                       : z3_add(z, Z3_mk_mod(z, z3_sub(z, exact, low), period), low);
  return Z3_mk_ite(z, z3_and(z, fits_below, fits_above), exact, outside);
}

// The laws that relate a * c = p to b * c = q.
static void relate(encoder *e, Z3_ast c, Z3_ast a, Z3_ast p, Z3_ast b, Z3_ast q) {
  Z3_context z = e->z;
  assume_if(e, Z3_mk_eq(z, a, b), Z3_mk_eq(z, p, q));
  for (int turn = 0; turn < 2; turn++) {
    Z3_ast gap = turn ? z3_sub(z, a, b) : z3_sub(z, b, a), rise = turn ? z3_sub(z, p, q) : z3_sub(z, q, p);
    assume_if(e, z3_and(z, at_least(e, c, 0), at_least(e, gap, 1)), Z3_mk_ge(z, rise, c));
    assume_if(e, equals(e, gap, 1), Z3_mk_eq(z, rise, c));
  }
}

static void relate_to_bound(encoder *e, encoded_product made, encoded_bound bound) {
  for (int side = 0; side < 2; side++) {
    Z3_ast common = made.factors[!side], constant = number(e, bound.constant);
    if (made.factors[side] == bound.value)
      relate(e, common, bound.value, made.value, constant, z3_mul(e->z, constant, common));
  }
}

static void note_bound(encoder *e, Z3_ast value, const term *constant) {
  encoded_bound made = {value, term_range(constant).low};
  if (!term_is_const(constant) || made.constant < 2 || e->bounds.count == MOST_BOUNDS) return;
  PUSH(e->pool->job, e->bounds, made);
  for (int i = 0; i < e->products.count; i++) relate_to_bound(e, e->products.items[i], made);
}

// A product of smaller factors is smaller.
static void relate_to_larger(encoder *e, encoded_product small, encoded_product large) {
  Z3_context z = e->z;
  for (int side = 0; side < 2; side++) {
    Z3_ast below = Z3_mk_true(z);
    for (int i = 0; i < 2; i++)
      below =
          z3_and(z, below,
                 z3_and(z, at_least(e, small.factors[i], 0), Z3_mk_le(z, small.factors[i], large.factors[i ^ side])));
    assume_if(e, below, Z3_mk_le(z, small.value, large.value));
  }
}

static Z3_ast unknown_product(encoder *e, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  for (int i = 0; i < e->products.count; i++) {
    const Z3_ast *known = e->products.items[i].factors;
    if ((known[0] == a && known[1] == b) || (known[0] == b && known[1] == a)) return e->products.items[i].value;
  }
  encoded_product made = {{a, b}, encode_apply(e, "times", Z3_mk_int_sort(z), (Z3_ast[]){a, b}, 2)};
  encode_assume(e, Z3_mk_eq(z, made.value, encode_apply(e, "times", Z3_mk_int_sort(z), (Z3_ast[]){b, a}, 2)));
  for (int side = 0; side < 2; side++) {
    Z3_ast common = made.factors[side], other = made.factors[!side];
    relate(e, common, other, made.value, number(e, 0), number(e, 0));
    relate(e, common, other, made.value, number(e, 1), common);
    for (int i = 0; i < e->products.count && i < MOST_PRODUCTS; i++)
      for (int k = 0; k < 2; k++) {
        const encoded_product *known = &e->products.items[i];
        if (known->factors[k] == common) relate(e, common, other, made.value, known->factors[!k], known->value);
      }
  }
  for (int i = 0; i < e->bounds.count; i++) relate_to_bound(e, made, e->bounds.items[i]);
  for (int i = 0; i < e->products.count && e->products.count <= 2 * FEW_PRODUCTS; i++) {
    relate_to_larger(e, made, e->products.items[i]);
    relate_to_larger(e, e->products.items[i], made);
  }
  PUSH(e->pool->job, e->products, made);
  return made.value;
}

static bool is_scaled(const term *t) {
  return t->op == IR_MUL && !(t->flags & TERM_WRAPS) && term_is_const(t->args[1]);
}

static bool is_shifted(const term *t) {
  return t->op == IR_ADD && !(t->flags & TERM_WRAPS) && (term_is_const(t->args[0]) || term_is_const(t->args[1]));
}
static bool is_widened(const term *t) {
  return t->op == IR_CAST && !(t->flags & TERM_WRAPS) && !term_is_float(t->args[0]);
}

// Constants stay outside a product, so that its multiples are one unknown.
static Z3_ast times_term(encoder *e, Z3_ast a, term *b) {
  Z3_context z = e->z;
  if (term_is_const(b)) return z3_mul(z, encode_term(e, b), a);
  if (is_widened(b)) return times_term(e, a, b->args[0]);
  if (is_scaled(b)) return z3_mul(z, encode_term(e, b->args[1]), times_term(e, a, b->args[0]));
  if (is_shifted(b)) return z3_add(z, times_term(e, a, b->args[0]), times_term(e, a, b->args[1]));
  return unknown_product(e, a, encode_term(e, b));
}

static Z3_ast product(encoder *e, term *a, term *b) {
  Z3_context z = e->z;
  if (term_is_const(a) || term_is_const(b)) return z3_mul(z, encode_term(e, a), encode_term(e, b));
  for (int side = 0; side < 2; side++) {
    term *one = side ? b : a, *other = side ? a : b;
    if (is_widened(one)) return product(e, one->args[0], other);
    if (is_scaled(one)) return z3_mul(z, encode_term(e, one->args[1]), product(e, one->args[0], other));
    if (is_shifted(one)) return z3_add(z, product(e, one->args[0], other), product(e, one->args[1], other));
    interval range = term_range(one);
    if (range.high - range.low >= FEW_VALUES) continue;
    Z3_ast cases = z3_mul(z, number(e, range.low), encode_term(e, other));
    for (wide_int value = range.low + 1; value <= range.high; value++)
      cases = Z3_mk_ite(z, equals(e, encode_term(e, one), value), z3_mul(z, number(e, value), encode_term(e, other)),
                        cases);
    return cases;
  }
  return unknown_product(e, encode_term(e, a), encode_term(e, b));
}

static Z3_ast divide(encoder *e, const term *t, Z3_ast a, Z3_ast b) {
  Z3_context z = e->z;
  Z3_ast quotient, rest, zero = number(e, 0), one = number(e, 1);
  if (term_is_const(t->args[1]) && term_range(t->args[1]).low > 0) {
    if (t->op == IR_MOD) return Z3_mk_mod(z, a, b);
    if (t->op == IR_CDIV) return Z3_mk_div(z, z3_add(z, a, z3_sub(z, b, one)), b);
    quotient = Z3_mk_div(z, a, b);
    if (term_range(t->args[0]).low < 0)
      quotient =
          Z3_mk_ite(z, at_least(e, a, 0), quotient, Z3_mk_unary_minus(z, Z3_mk_div(z, Z3_mk_unary_minus(z, a), b)));
    return t->op == IR_DIV ? quotient : z3_sub(z, a, z3_mul(z, b, quotient));
  }
  quotient = encode_apply(e, "quotient", Z3_mk_int_sort(z), (Z3_ast[]){a, b}, 2);
  rest = z3_sub(z, a, times_term(e, quotient, t->args[1]));
  Z3_ast signed_rest = Z3_mk_ite(z, at_least(e, a, 0), rest, Z3_mk_unary_minus(z, rest));
  Z3_ast divides = z3_differ(z, b, zero);
  assume_if(e, divides, z3_and(z, at_least(e, signed_rest, 0), Z3_mk_lt(z, signed_rest, absolute(e, b))));
  encode_assume(e, Z3_mk_le(z, absolute(e, quotient), absolute(e, a)));
  Z3_ast inexact = z3_differ(z, rest, zero), agree = Z3_mk_eq(z, at_least(e, rest, 0), at_least(e, b, 0));
  Z3_ast result = t->op == IR_DIV ? quotient : rest;
  if (t->op == IR_CDIV) result = Z3_mk_ite(z, z3_and(z, inexact, agree), z3_add(z, quotient, one), quotient);
  if (t->op == IR_MOD) result = Z3_mk_ite(z, z3_and(z, inexact, Z3_mk_not(z, agree)), z3_add(z, rest, b), rest);
  return Z3_mk_ite(z, divides, result, zero);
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
  if (t->op == IR_LT && term_arity(t->args[0]) < 2 + (t->args[0]->op == IR_DIV)) note_bound(e, args[0], t->args[1]);
  if (t->op == IR_LT) return Z3_mk_lt(e->z, args[0], args[1]);
  if (t->op == IR_POPCOUNT || t->op == IR_CLZ) return encode_opaque(e, t, args);
  Z3_ast image = wrapped(e, t, exact(e, t, args[0], args[1]));
  bool by_laws = (t->op >= IR_MUL && t->op <= IR_CDIV) || (t->op >= IR_AND && t->op <= IR_XOR);
  if (by_laws && !term_is_const(t->args[1])) encode_assume_range(e, t, image);
  return image;
}
