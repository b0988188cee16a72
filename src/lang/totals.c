// Sums of elements and of products, whose integer totals are true ones.
//
// Such a total is a loose value: it is added up in as many 64-bit limbs as it can need, and takes the type that its
// context asks for, behind a check that it fits. It is also added up in the element's type, for a conversion that
// wraps. Whichever is not used is dead code.
#include "lang/specialise.h"

enum { MOST_LIMBS = 3, COUNT_BITS = 48, DEEPEST = 6 };
// The members of a LOOSE_TOTAL. The limbs follow, the lowest first, in two's complement.
enum { WRAPPED, TERMS, FIRST_LIMB };

// So many bits hold the magnitude of the integer, or of each element of the array.
static int magnitude_bits(const ir_value *v, int depth) {
  int bits = v->type == IR_BOOL ? 1 : 8 * ir_type_size(v->type) - ir_is_signed(v->type), less = bits;
  const ir_node *node = v->node;
  if (!node || !depth--) return bits;
  if (node->op == IR_CONST && ir_const_word(v).i >= 0) less = 64 - __builtin_clzll(ir_const_word(v).u | 1);
  if (node->op == IR_POPCOUNT || node->op == IR_CLZ) less = 7;
  if (node->op == IR_TABULATE) less = magnitude_bits(node->regions[0]->yields.items[v->index], depth);
  if (node->op == IR_INDEX || node->op == IR_RESHAPE) less = magnitude_bits(ir_arg(node, 0), depth);
  if (node->op == IR_CAST && !ir_is_float(ir_arg(node, 0)->type) &&
      (ir_is_signed(v->type) || !ir_is_signed(ir_arg(node, 0)->type)))
    less = magnitude_bits(ir_arg(node, 0), depth);
  if (node->op == IR_SELECT) {
    int yes = magnitude_bits(ir_arg(node, 1), depth), no = magnitude_bits(ir_arg(node, 2), depth);
    less = yes > no ? yes : no;
  }
  return less < bits ? less : bits;
}

// One total for each index of `outer`, or a single one if that has no axes.
typedef struct contraction {
  values factors; // one or two
  ir_values outer, inner;
  term_indices indices_of;
  const void *data;
  ir_op op; // IR_REDUCE, or IR_SCAN for the totals of all prefixes
} contraction;

// The high 64 bits of the product.
static ir_value *high_product(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *half = ir_number(b, IR_U64, 32), *mask = ir_number(b, IR_U64, UINT32_MAX), *low[2], *high[2];
  for (int i = 0; i < 2; i++) {
    ir_value *bits = ir_cast(b, IR_U64, i ? y : x);
    low[i] = ir_binary(b, IR_AND, bits, mask);
    high[i] = ir_binary(b, IR_SHR, bits, half);
  }
  ir_value *carried = ir_binary(b, IR_SHR, ir_binary(b, IR_MUL, low[0], low[1]), half);
  ir_value *first = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, high[0], low[1]), carried);
  ir_value *second = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, low[0], high[1]), ir_binary(b, IR_AND, first, mask));
  ir_value *carries = ir_binary(b, IR_ADD, ir_binary(b, IR_SHR, first, half), ir_binary(b, IR_SHR, second, half));
  ir_value *product = ir_cast(b, x->type, ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, high[0], high[1]), carries));
  for (int i = 0; i < 2 && ir_is_signed(x->type); i++) {
    ir_value *sign = ir_binary(b, IR_SHR, i ? y : x, ir_int(b, 63));
    product = ir_binary(b, IR_SUB, product, ir_binary(b, IR_AND, sign, i ? x : y));
  }
  return product;
}

// The limb above one that holds a whole number.
static ir_value *sign_limb(ir_builder *b, ir_value *limb) {
  return ir_is_signed(limb->type) ? ir_binary(b, IR_SHR, limb, ir_int(b, 63)) : ir_number(b, limb->type, 0);
}

static ir_value *is_below(ir_builder *b, ir_value *x, ir_value *y) {
  return ir_binary(b, IR_LT, ir_cast(b, IR_U64, x), ir_cast(b, IR_U64, y));
}

static ir_region *adder(specialiser *s, ir_values term) {
  ir_builder *b = s->b;
  ir_value *const *params = ir_open_operator(b, term)->params.items, *carry = NULL;
  ir_values sums = {0};
  for (int i = 0; i < term.count; i++) {
    ir_value *both = ir_binary(b, IR_ADD, params[i], params[term.count + i]);
    ir_value *sum = carry ? ir_binary(b, IR_ADD, both, ir_cast(b, both->type, carry)) : both;
    if (i + 1 < term.count) carry = ir_binary(b, IR_OR, is_below(b, both, params[i]), is_below(b, sum, both));
    PUSH(s->job, sums, sum);
  }
  return ir_close(b, sums);
}

static void trap_overflow(specialiser *s, const contraction *c, ir_values outer, ir_values totals) {
  ir_values inner = open_indices(s, c->inner.count), terms = {0};
  for (int i = 0; i < c->factors.count; i++) {
    ir_values indices = c->indices_of ? c->indices_of(s, c->data, i, outer, inner) : inner;
    terms = ir_join(s->job, terms, leaves_of(s, element_at(s, c->factors.items[i], indices)));
  }
  trap_special(s, "+", close_reduction(s, c->inner, IR_AND, is_finite(s->b, terms)), IR_NONE, totals);
}

// The totals as so many limbs of this type.
static values add_up(specialiser *s, const contraction *c, ir_type type, int limbs) {
  ir_builder *b = s->b;
  ir_values outer = c->outer.count ? open_indices(s, c->outer.count) : IR_NONE, inner = open_indices(s, c->inner.count);
  ir_values term = {0}, zeros = {0};
  ir_value *factors[2] = {0};
  for (int i = 0; i < c->factors.count; i++) {
    ir_values indices = c->indices_of ? c->indices_of(s, c->data, i, outer, inner) : inner;
    factors[i] = ir_cast(b, type, leaf_of(element_at(s, c->factors.items[i], indices)));
  }
  PUSH(s->job, term, factors[1] ? ir_binary(b, IR_MUL, factors[0], factors[1]) : factors[0]);
  if (limbs == MOST_LIMBS) PUSH(s->job, term, high_product(b, factors[0], factors[1]));
  if (limbs > 1) PUSH(s->job, term, sign_limb(b, term.items[term.count - 1]));
  for (int i = 0; i < limbs; i++) PUSH(s->job, zeros, ir_number(b, type, 0));
  ir_region *body = ir_close(b, term);
  ir_values totals = ir_parallel(b, c->op, c->inner, zeros, body, adder(s, term), c->op == IR_REDUCE ? IR_COMMUTES : 0);
  if (s->traps_nan && !s->internal && ir_is_float(type) && c->op == IR_REDUCE) trap_overflow(s, c, outer, totals);
  if (outer.count) totals = ir_parallel(b, IR_TABULATE, c->outer, IR_NONE, ir_close(b, totals), NULL, 0);
  values results = {0};
  for (int i = 0; i < limbs; i++) PUSH(s->job, results, leaf_value(s, totals.items[i]));
  return results;
}

static ir_value *greatest_magnitude(specialiser *s, const value *array) {
  ir_value *element = leaf_of(element_at(s, array, open_indices(s, array->sizes.count)));
  return close_reduction(s, array->sizes, IR_MAX, ir_unary(s->b, IR_ABS, ir_cast(s->b, IR_F32, element)));
}

// A product of matrices takes far longer than a look at its factors, which mostly shows that narrow sums cannot wrap.
static values add_up_products(specialiser *s, const contraction *c, ir_type type, int limbs) {
  ir_builder *b = s->b;
  ir_type narrow = ir_type_size(scalar_of(c->factors.items[0])) < 8 ? IR_I32 : IR_I64;
  ir_value *bound = ir_cast(b, IR_F32, ir_product(b, c->inner));
  for (int i = 0; i < 2; i++) bound = ir_binary(b, IR_MUL, bound, greatest_magnitude(s, c->factors.items[i]));
  ir_value *cannot_wrap = ir_binary(b, IR_LT, bound, ir_number(b, IR_F32, ir_word_highest(narrow).i / 100 * 99));
  ir_open_branch(b);
  const value *sums = add_up(s, c, narrow, 1).items[0];
  ir_values wide = {0};
  PUSH(s->job, wide, ir_cast(b, type, leaf_of(element_at(s, sums, open_indices(s, c->outer.count)))));
  while (wide.count < limbs) PUSH(s->job, wide, sign_limb(b, wide.items[0]));
  ir_region *quick = ir_close(b, ir_parallel(b, IR_TABULATE, c->outer, IR_NONE, ir_close(b, wide), NULL, 0));
  ir_open_branch(b);
  ir_region *careful = ir_close(b, leaves_of(s, tuple_value(s, add_up(s, c, type, limbs))));
  wide = ir_if(b, cannot_wrap, quick, careful);
  values results = value_list(s, limbs);
  for (int i = 0; i < limbs; i++) PUSH(s->job, results, leaf_value(s, wide.items[i]));
  return results;
}

// `members` are those of a LOOSE_TOTAL.
static const value *new_total(specialiser *s, values members, ir_type element) {
  const lang_type *usual = lang_scalar_type(element == IR_U64 ? IR_U64 : IR_I64);
  value *total = new_loose(s, LOOSE_TOTAL, array_type(s->job, usual, rank_of(members.items[WRAPPED]->type)), members);
  total->totals = 1U << element;
  total->indirect = true;
  return total;
}

static const value *true_total(specialiser *s, const contraction c) {
  values factors = c.factors;
  const lang_type *element = element_type(factors.items[0]->type);
  ir_type type = element->scalar;
  if (ir_is_half(type)) return typed_as(s, convert(s, add_up(s, &c, IR_F32, 1).items[0], type), element);
  const value *wrapped = add_up(s, &c, type, 1).items[0];
  if (ir_is_float(type) || s->internal) return typed_as(s, wrapped, element);
  int bits = 0;
  for (int i = 0; i < factors.count; i++) bits += magnitude_bits(leaf_of(factors.items[i]), DEEPEST);
  // One limb is enough for small terms however many they are, and for those of 32 bits if they are not too many.
  bool is_small = bits + COUNT_BITS <= 64, is_counted = !is_small && bits <= 32 && ir_type_size(type) < 8;
  bool splits_products = factors.count > 1 && bits > (ir_is_signed(type) ? 62 : 64);
  int limbs = is_small || is_counted ? 1 : 2 + splits_products;
  ir_type limb = type == IR_U64 || (!ir_is_signed(type) && bits >= 32) ? IR_U64 : IR_I64;
  ir_value *terms = is_counted ? ir_product(s->b, c.inner) : ir_int(s->b, 0);
  bool is_product = factors.count > 1 && c.outer.count > 1 && !s->is_for_checker && factors.items[0]->sizes.count &&
                    factors.items[1]->sizes.count;
  values members = {0}, wide = VALUES(wrapped);
  if (limbs > 1 || limb != type) wide = (is_product ? add_up_products : add_up)(s, &c, limb, limbs);
  PUSH(s->job, members, wrapped);
  PUSH(s->job, members, scalar_value(s, terms));
  for (int i = 0; i < limbs; i++) PUSH(s->job, members, wide.items[i]);
  return new_total(s, members, type);
}

// The two parts are added up in one pass.
static const value *complex_total(specialiser *s, const contraction c) {
  ir_builder *b = s->b;
  ir_values outer = c.outer.count ? open_indices(s, c.outer.count) : IR_NONE, inner = open_indices(s, c.inner.count);
  values factors = value_list(s, c.factors.count);
  for (int i = 0; i < c.factors.count; i++)
    PUSH(s->job, factors,
         element_at(s, c.factors.items[i], c.indices_of ? c.indices_of(s, c.data, i, outer, inner) : inner));
  const value *term = factors.count > 1 ? apply_operator(s, IR_MUL, "*", factors) : factors.items[0];
  ir_region *body = ir_close(b, leaves_of(s, term)), *both = ir_open_operator(b, body->yields);
  ir_value *const *parts = both->params.items, *re = ir_binary(b, IR_ADD, parts[0], parts[2]),
                  *zero = ir_number(b, re->type, 0);
  ir_close(b, IR_VALUES(re, ir_binary(b, IR_ADD, parts[1], parts[3])));
  ir_values totals =
      ir_parallel(b, c.op, c.inner, IR_VALUES(zero, zero), body, both, c.op == IR_REDUCE ? IR_COMMUTES : 0);
  if (s->traps_nan && c.op == IR_REDUCE) trap_overflow(s, &c, outer, totals);
  const value *total = value_of_type(s, array_type(s->job, term->type, c.op == IR_SCAN), totals);
  return outer.count ? close_tabulate(s, c.outer, total) : total;
}

const value *total_of(specialiser *s, values factors, ir_values outer, ir_values inner, term_indices indices_of,
                      const void *data) {
  return (has_complex(factors) ? complex_total
                               : true_total)(s, (contraction){factors, outer, inner, indices_of, data, IR_REDUCE});
}

const value *running_totals(specialiser *s, const value *terms) {
  const contraction c = {VALUES(terms), .inner = terms->sizes, .op = IR_SCAN};
  return has_complex(c.factors) ? complex_total(s, c) : true_total(s, c);
}

const value *loose_total(specialiser *s, const value *wide, ir_type element) {
  return new_total(s, VALUES(convert(s, wide, element), scalar_value(s, ir_int(s->b, 0)), wide), element);
}

// Whether the limbs hold a number that the lowest holds alone.
static ir_value *fits_one_limb(ir_builder *b, ir_values limbs) {
  ir_value *fits = ir_bool(b, true);
  for (int i = 1; i < limbs.count; i++)
    fits = ir_binary(b, IR_AND, fits, ir_binary(b, IR_EQ, limbs.items[i], sign_limb(b, limbs.items[0])));
  return fits;
}

// A number of more than one limb is so large that its lower ones cannot cancel the upper.
static ir_value *limbs_as_float(ir_builder *b, ir_values limbs, ir_type type) {
  if (ir_is_half(type)) return ir_cast(b, type, limbs_as_float(b, limbs, IR_F32));
  ir_value *low = ir_cast(b, type, limbs.items[0]);
  if (limbs.count == 1) return low;
  ir_value *base = ir_const(b, type, ir_word_of_float(type, 0x1p64));
  ir_value *upper = ir_binary(b, IR_MUL, limbs_as_float(b, ir_rest(limbs, 1), type), base);
  ir_value *large = ir_binary(b, IR_ADD, upper, ir_cast(b, type, ir_cast(b, IR_U64, limbs.items[0])));
  return ir_select(b, fits_one_limb(b, limbs), low, large);
}

static void check_fit(specialiser *s, ir_values limbs, ir_type type) {
  ir_builder *b = s->b;
  const char *name = ir_type_name(type);
  const char *remedy = job_format(s->job, "ask for a wider type, as in `f64(...)`, or wrap it with `%s(...)`", name);
  add_check(s, IR_CHECK_SIZE, fits_one_limb(b, limbs),
            job_format(s->job, "overflow: this total does not fit in %s; %s", name, remedy), IR_NONE);
  ir_value *total = limbs.items[0], *narrow = ir_cast(b, type, total);
  ir_value *fits = ir_binary(b, IR_EQ, ir_cast(b, total->type, narrow), total);
  if (ir_is_signed(type) != ir_is_signed(total->type)) {
    ir_value *signed_one = ir_is_signed(type) ? narrow : total;
    fits = ir_binary(b, IR_AND, fits, ir_binary(b, IR_LE, ir_number(b, signed_one->type, 0), signed_one));
  }
  add_check(s, IR_CHECK_SIZE, fits, job_format(s->job, "overflow: the total {} does not fit in %s; %s", name, remedy),
            IR_VALUES(total));
}

// `limbs` are scalars, or arrays of one shape. An integer result is taken from `low`, which has the same low bits.
static const value *limbs_as(specialiser *s, values limbs, ir_type type, bool wraps, const value *low) {
  const value *first = limbs.items[0];
  if (scalar_of(first) == type && (wraps || limbs.count == 1)) return first;
  ir_values indices = first->sizes.count ? open_indices(s, first->sizes.count) : IR_NONE, scalars = {0};
  PUSH(s->job, scalars, leaf_of(element_at(s, first, indices)));
  for (int i = 1; i < limbs.count; i++) PUSH(s->job, scalars, leaf_of(element_at(s, limbs.items[i], indices)));
  if (!wraps && !ir_is_float(type)) check_fit(s, scalars, type);
  ir_value *result = ir_is_float(type)
                         ? limbs_as_float(s->b, scalars, type)
                         : ir_cast(s->b, type, low == first ? scalars.items[0] : leaf_of(element_at(s, low, indices)));
  return indices.count ? close_tabulate(s, first->sizes, scalar_value(s, result)) : scalar_value(s, result);
}

const value *total_as(specialiser *s, const value *total, ir_type type, bool wraps) {
  const value *const *members = total->members.items;
  bool is_narrow = ir_is_integer(type) && ir_type_size(type) <= ir_type_size(scalar_of(members[WRAPPED]));
  // A launcher adds up parts that its kernel has wrapped. Only their wrapped total is its spec's.
  bool finishes_kernel = s->frame && s->frame->has_launched && s->frame->code->code->spec;
  if ((wraps || finishes_kernel) && is_narrow)
    return limbs_as(s, VALUES(members[WRAPPED]), type, true, members[WRAPPED]);
  ir_value *terms = leaf_of(members[TERMS]);
  add_check(s, IR_CHECK_SIZE, ir_binary(s->b, IR_LE, terms, ir_int(s->b, (int64_t)1 << 32)),
            "a total of {} terms of 32 bits can overflow; convert them to i64 first", IR_VALUES(terms));
  values limbs = {total->members.items + FIRST_LIMB, total->members.count - FIRST_LIMB, 0};
  // A total that fits is the wrapped one, which is the form that a kernel computes.
  return limbs_as(s, limbs, type, wraps, s->is_for_checker && is_narrow ? members[WRAPPED] : limbs.items[0]);
}

const value *narrowed_total(specialiser *s, const value *wide, ir_type type) {
  return limbs_as(s, VALUES(wide), type, false, wide);
}
