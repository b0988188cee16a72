// Totals, means and order statistics of whole arrays. axes.c applies them along axes.
#include "lang/specialise.h"

// Bools count as 0 and 1.
static const value *numbers_argument(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  if (has_complex(VALUES(array))) return array;
  if (!has_scalar_elements(array)) refuse_type(s, argument_name(s, call, 0), "an array of numbers", array);
  return scalar_of(array) == IR_BOOL ? convert(s, array, IR_I64) : array;
}

static const value *sum_of(specialiser *s, const value *terms) {
  return total_of(s, VALUES(terms), IR_NONE, terms->sizes, NULL, NULL);
}

// The variant is IR_REDUCE or IR_SCAN.
const value *builtin_sum(specialiser *s, const builtin_call *call) {
  const value *terms = numbers_argument(s, call);
  return call->builtin->variant == IR_SCAN ? running_totals(s, flattened(s, terms)) : sum_of(s, terms);
}

static ir_value *product_as(specialiser *s, const value *factors, ir_type type) {
  ir_value *factor = leaf_of(element_at(s, factors, open_indices(s, factors->sizes.count)));
  return close_reduction(s, factors->sizes, IR_MUL, ir_cast(s->b, type, factor));
}

// A product of integers that has wrapped is far from that of the same factors as floats.
const value *builtin_prod(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  const value *factors = numbers_argument(s, call);
  if (has_complex(VALUES(factors))) return call_internal(s, "complex", "product", VALUES(factors));
  ir_type type = scalar_of(factors);
  if (ir_is_float(type)) return value_of_type(s, factors->type->element, IR_VALUES(product_as(s, factors, type)));
  ir_value *product = product_as(s, factors, type == IR_U64 ? IR_U64 : IR_I64), *rough = product_as(s, factors, IR_F32);
  ir_value *gap = ir_unary(b, IR_ABS, ir_binary(b, IR_SUB, ir_cast(b, IR_F32, product), rough));
  ir_value *has_wrapped = ir_binary(b, IR_LT, ir_number(b, IR_F32, (int64_t)1 << 62), gap);
  add_check(s, IR_CHECK_SIZE, ir_unary(b, IR_NOT, has_wrapped),
            "overflow: this product does not fit in 64 bits; convert the factors to f64, or wrap it with `reduce`",
            IR_NONE);
  return loose_total(s, scalar_value(s, product), type);
}

static const value *number_like(specialiser *s, ir_value *integer, const value *model) {
  const lang_type *type = lang_is_complex(model->type) ? part_type(model->type) : model->type;
  return value_of_type(s, type, IR_VALUES(ir_cast(s->b, type->scalar, integer)));
}

// That of integers is an f64.
static const value *mean_of(specialiser *s, const value *terms) {
  const value *total = sum_of(s, terms);
  if (is_loose(total)) total = convert(s, total, IR_F64);
  return apply_operator(s, IR_DIV, "/", VALUES(total, number_like(s, ir_product(s->b, terms->sizes), total)));
}

const value *builtin_mean(specialiser *s, const builtin_call *call) {
  const value *terms = numbers_argument(s, call);
  return rounded_like(s, mean_of(s, widened(s, terms)), terms);
}

// In two passes, since the mean of the squares would cancel. The variant is true for `stddev`.
const value *builtin_variance(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  const value *given = numbers_argument(s, call), *terms = widened(s, given), *mean = mean_of(s, terms),
              *ddof = call->options[OPTION_DDOF];
  if (has_scalar_elements(terms) && ir_is_integer(scalar_of(terms))) terms = convert(s, terms, IR_F64);
  const value *gaps = apply_operator(s, IR_SUB, "-", VALUES(terms, mean));
  if (has_complex(VALUES(gaps))) gaps = apply_operator(s, IR_ABS, "abs", VALUES(gaps));
  const value *squares = total_of(s, VALUES(gaps, gaps), IR_NONE, gaps->sizes, NULL, NULL);
  ir_value *count = ir_product(b, terms->sizes);
  if (ddof)
    count = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, count, coerce_scalar(s, ddof, IR_I64, "`ddof`")), ir_int(b, 0));
  const value *variance = apply_operator(s, IR_DIV, "/", VALUES(squares, number_like(s, count, squares)));
  return rounded_like(s, call->builtin->variant ? apply_operator(s, IR_SQRT, "sqrt", VALUES(variance)) : variance,
                      given);
}

const value *builtin_linspace(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  const value *model = unify(s, unify(s, loose_float(s, "0"), call->args.items[0]), call->args.items[1]), *ends[2];
  const lang_type *type = is_loose(model) ? guessed_type(s, loose_float(s, "0"), NULL, false) : model->type;
  if (type->kind != LANG_SCALAR || !ir_is_float(type->scalar))
    refuse_type(s, "each end of `linspace`", "a float", model);
  for (int i = 0; i < 2; i++) ends[i] = coerce(s, call->args.items[i], type, argument_name(s, call, i));
  ir_values sizes = size_arguments(s, call, 2, 3);
  ir_value *first = leaf_of(widened(s, ends[0])), *last = leaf_of(widened(s, ends[1])), *one = ir_int(b, 1);
  ir_value *steps = ir_binary(
      b, IR_MAX, ir_binary(b, IR_SUB, sizes.items[0], ir_int(b, bool_option(s, call, OPTION_ENDPOINT, true))), one);
  ir_value *step = ir_binary(b, IR_DIV, ir_binary(b, IR_SUB, last, first), ir_cast(b, first->type, steps));
  ir_value *index = open_indices(s, 1).items[0];
  ir_value *point = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, ir_cast(b, first->type, index), step), first);
  return close_tabulate(
      s, sizes,
      value_of_type(s, type,
                    IR_VALUES(ir_cast(b, type->scalar, ir_select(b, ir_binary(b, IR_EQ, index, steps), last, point)))));
}

static const value *ordered_argument(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 1);
  if (!has_scalar_elements(array)) refuse_type(s, argument_name(s, call, 0), "an array of scalars", array);
  return array;
}

const value *builtin_searchsorted(specialiser *s, const builtin_call *call) {
  static const char *const sides[] = {"left", "right", NULL};
  const value *keys = call->args.items[1];
  if (!is_loose(keys) && has_scalar_elements(keys) && is_loose(call->args.items[0]))
    call->args.items[0] =
        coerce(s, call->args.items[0], array_type(s->job, element_type(keys->type), 1), argument_name(s, call, 0));
  const value *sorted = ordered_argument(s, call);
  const value *is_right = scalar_value(s, ir_bool(s->b, string_option(s, call, OPTION_SIDE, sides)));
  keys = coerce(s, keys, array_type(s->job, sorted->type->element, rank_of(keys->type)), argument_name(s, call, 1));
  ir_values indices = keys->sizes.count ? open_indices(s, keys->sizes.count) : IR_NONE;
  const value *place = call_internal(s, "order", "search", VALUES(sorted, element_at(s, keys, indices), is_right));
  return indices.count ? close_tabulate(s, keys->sizes, place) : place;
}

const value *builtin_top_k(specialiser *s, const builtin_call *call) {
  const value *array = ordered_argument(s, call);
  ir_values count = size_arguments(s, call, 1, 2);
  ir_value *k = count.items[0], *size = array->sizes.items[0];
  add_check(s, IR_CHECK_BOUNDS, ir_binary(s->b, IR_LE, k, size),
            "`top_k` is asked for {} elements of an array of size {}", IR_VALUES(k, size));
  // Where a map has many lines already, each needs no parallel work of its own.
  bool is_nested = s->kernel || s->mapped;
  const value *both =
      call_internal(s, "order", is_nested ? "top_of_line" : "top_of_all", VALUES(array, scalar_value(s, k)));
  return tuple_value(s, VALUES(reshaped(s, both->members.items[0], count), reshaped(s, both->members.items[1], count)));
}
