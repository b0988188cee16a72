// The parallel primitives, and the reductions of the library.
#include "lang/specialise.h"

ir_region *operator_region(specialiser *s, const value *function, const lang_type *element, const char *user) {
  int count = lang_leaf_count(element);
  ir_region *region = ir_open_body(s->b);
  for (int i = 0; i < 2 * count; i++) ir_param(s->b, region, leaf_type(element, i % count), IR_NONE);
  const value *left = value_of_type(s, element, ir_slice(region->params, 0, count));
  const value *right = value_of_type(s, element, ir_rest(region->params, count));
  const value *result = call_function(s, function, VALUES(left, right), NULL);
  return ir_close(
      s->b, leaves_of(s, coerce(s, result, element, job_format(s->job, "the result of the operator of `%s`", user))));
}

static ir_region *elements_region(specialiser *s, const value *array) {
  return ir_close(s->b, leaves_of(s, element_at(s, array, open_indices(s, array->sizes.count))));
}

// An array of literals takes its elements' type from `partner`, an element or array.
static const value *array_like(specialiser *s, const builtin_call *call, int index, int rank, const value *partner) {
  const value *v = call->args.items[index];
  bool adapts = is_loose(v) && rank_of(v->type) && (!rank || rank == rank_of(v->type));
  if (!adapts || unify(s, v, partner) == v) return array_argument(s, call, index, rank);
  return coerce(s, v, array_type(s->job, element_type(partner->type), rank_of(v->type)), argument_name(s, call, index));
}

// The variant is IR_REDUCE or IR_SCAN.
const value *builtin_reduce(specialiser *s, const builtin_call *call) {
  ir_op op = (ir_op)call->builtin->variant;
  const char *name = call->builtin->name;
  const value *array = array_like(s, call, 0, op == IR_SCAN, call->args.items[1]);
  const lang_type *element = array->type->element;
  const value *neutral = coerce(s, call->args.items[1], element, job_format(s->job, "the neutral value of `%s`", name));
  ir_region *combine = operator_region(s, function_argument(s, call, 2), element, name);
  ir_values results = ir_parallel(s->b, op, array->sizes, leaves_of(s, neutral), elements_region(s, array), combine, 0);
  return value_of_type(s, op == IR_SCAN ? array->type : element, results);
}

static const value *numbers_argument(specialiser *s, const builtin_call *call, int index, const value *partner) {
  const value *array = array_like(s, call, index, 0, partner);
  if (!has_scalar_elements(array) || scalar_of(array) == IR_BOOL)
    refuse_type(s, argument_name(s, call, index), "an array of numbers", array);
  return array;
}

static ir_value *neutral_of(ir_builder *b, ir_op op, ir_type type) {
  if (op == IR_MIN || op == IR_AND) return ir_const(b, type, ir_word_highest(type));
  return op == IR_MAX ? ir_const(b, type, ir_word_lowest(type)) : ir_number(b, type, 0);
}

// Closes the open body, which has computed `term`, and reduces over it.
static ir_value *close_reduction(specialiser *s, ir_values space, ir_op op, ir_value *term) {
  ir_builder *b = s->b;
  ir_region *body = ir_close(b, IR_VALUES(term)), *combine = ir_open_operator(b, IR_VALUES(term));
  ir_close(b, IR_VALUES(ir_binary(b, op, combine->params.items[0], combine->params.items[1])));
  return ir_parallel(b, IR_REDUCE, space, IR_VALUES(neutral_of(b, op, term->type)), body, combine, IR_COMMUTES)
      .items[0];
}

static const value *nonempty_argument(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  if (!has_scalar_elements(array)) refuse_type(s, argument_name(s, call, 0), "an array of scalars", array);
  const char *message = job_format(s->job, "`%s` of an empty array (size 0) has no value", call->builtin->name);
  for (int axis = 0; axis < array->sizes.count; axis++)
    add_check(s, IR_CHECK_SIZE, ir_binary(s->b, IR_LT, ir_int(s->b, 0), array->sizes.items[axis]), message, IR_NONE);
  return array;
}

// The variant is the operator.
const value *builtin_total(specialiser *s, const builtin_call *call) {
  ir_op op = (ir_op)call->builtin->variant;
  const value *array = NULL;
  if (op == IR_ADD)
    array = numbers_argument(s, call, 0, call->args.items[0]);
  else if (op == IR_MIN || op == IR_MAX)
    array = nonempty_argument(s, call);
  else
    array = array_argument(s, call, 0, 0);
  if ((op == IR_AND || op == IR_OR) && array->type->element != lang_scalar_type(IR_BOOL))
    array =
        coerce(s, array, array_type(s->job, lang_scalar_type(IR_BOOL), array->sizes.count), argument_name(s, call, 0));
  ir_value *term = leaf_of(element_at(s, array, open_indices(s, array->sizes.count)));
  return scalar_value(s, close_reduction(s, array->sizes, op, term));
}

// Whether (y, j) goes before (x, i): NaN first, then the extreme, then the lower index. The order is total, so choosing
// by it commutes.
static ir_value *goes_first(ir_builder *b, ir_op op, ir_values x_i_y_j) {
  ir_value *x = x_i_y_j.items[0], *y = x_i_y_j.items[2];
  ir_value *better = op == IR_MIN ? ir_binary(b, IR_LT, y, x) : ir_binary(b, IR_LT, x, y);
  ir_value *tied = ir_binary(b, IR_EQ, x, y), *earlier = ir_binary(b, IR_LT, x_i_y_j.items[3], x_i_y_j.items[1]);
  ir_value *ordinary = ir_binary(b, IR_OR, better, ir_binary(b, IR_AND, tied, earlier));
  if (!ir_is_float(x->type)) return ordinary;
  ir_value *beats_nan = ir_binary(b, IR_OR, ir_unary(b, IR_NOT, ir_unary(b, IR_ISNAN, x)), earlier);
  return ir_binary(b, IR_OR, ordinary, ir_binary(b, IR_AND, ir_unary(b, IR_ISNAN, y), beats_nan));
}

// The variant is IR_MIN or IR_MAX.
const value *builtin_extreme_place(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  ir_op op = (ir_op)call->builtin->variant;
  const value *array = nonempty_argument(s, call);
  ir_values indices = open_indices(s, array->sizes.count);
  ir_value *term = leaf_of(element_at(s, array, indices));
  ir_region *body = ir_close(b, IR_VALUES(term, ir_flatten(b, array->sizes, indices)));
  ir_region *combine = ir_open_operator(b, body->yields);
  ir_value *const *pairs = combine->params.items, *second_wins = goes_first(b, op, combine->params);
  ir_value *extreme = ir_select(b, second_wins, pairs[2], pairs[0]);
  ir_close(b, IR_VALUES(extreme, ir_select(b, second_wins, pairs[3], pairs[1])));
  ir_value *worst = neutral_of(b, op, term->type), *last = ir_int(b, INT64_MAX);
  return scalar_value(
      s, ir_parallel(b, IR_REDUCE, array->sizes, IR_VALUES(worst, last), body, combine, IR_COMMUTES).items[1]);
}

static void factor_arguments(specialiser *s, const builtin_call *call, const value *factors[2]) {
  for (int i = 0; i < 2; i++) factors[i] = numbers_argument(s, call, i, call->args.items[!i]);
  if (scalar_of(factors[0]) != scalar_of(factors[1]))
    REFUSE(s, "`%s` needs elements of one type, but has %s and %s", call->builtin->name, describe(s, factors[0]),
           describe(s, factors[1]));
}

static ir_value *product_at(specialiser *s, const value *const factors[2], ir_values first, ir_values second) {
  ir_value *left = leaf_of(element_at(s, factors[0], first));
  return ir_binary(s->b, IR_MUL, left, leaf_of(element_at(s, factors[1], second)));
}

const value *builtin_dot(specialiser *s, const builtin_call *call) {
  const value *factors[2];
  factor_arguments(s, call, factors);
  ir_values sizes = common_shape(s, "dot", VALUES(factors[0], factors[1])), indices = open_indices(s, sizes.count);
  return scalar_value(s, close_reduction(s, sizes, IR_ADD, product_at(s, factors, indices, indices)));
}

const value *builtin_matmul(specialiser *s, const builtin_call *call) {
  const value *factors[2];
  factor_arguments(s, call, factors);
  ir_values left = factors[0]->sizes, right = factors[1]->sizes;
  if (left.count != 2) refuse_type(s, argument_name(s, call, 0), "a matrix", factors[0]);
  if (right.count > 2) refuse_type(s, argument_name(s, call, 1), "a matrix or a vector", factors[1]);
  add_check(s, IR_CHECK_SIZE, ir_binary(s->b, IR_EQ, left.items[1], right.items[0]),
            "size mismatch in `matmul`: {} columns against {} rows", IR_VALUES(left.items[1], right.items[0]));
  ir_values sizes = ir_join(s->job, ir_slice(left, 0, 1), ir_rest(right, 1));
  // Two empty factors can have a product of any size.
  if (sizes.count > 1) check_shape(s, sizes);
  ir_values outer = open_indices(s, sizes.count), inner = open_indices(s, 1);
  ir_value *term =
      product_at(s, factors, IR_VALUES(outer.items[0], inner.items[0]), ir_join(s->job, inner, ir_rest(outer, 1)));
  return close_tabulate(s, sizes, scalar_value(s, close_reduction(s, ir_rest(left, 1), IR_ADD, term)));
}

const value *builtin_filter(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 1), *test = function_argument(s, call, 1);
  const value *element = element_at(s, array, open_indices(s, 1));
  ir_value *keep =
      coerce_scalar(s, call_function(s, test, VALUES(element), NULL), IR_BOOL, "the result of the test of `filter`");
  ir_region *body = ir_close(s->b, ir_join(s->job, IR_VALUES(keep), leaves_of(s, element)));
  ir_values results = ir_parallel(s->b, IR_FILTER, array->sizes, IR_NONE, body, NULL, 0);
  know_shape(s, ir_slice(results, 0, 1));
  return array_value(s, element->type, ir_rest(results, 1), ir_slice(results, 0, 1));
}

static const value *integers_argument(specialiser *s, const builtin_call *call, int index, int rank) {
  const value *array = array_argument(s, call, index, rank);
  if (!has_scalar_elements(array) || !ir_is_integer(scalar_of(array)))
    refuse_type(s, argument_name(s, call, index), "an array of integers", array);
  return array;
}

const value *builtin_histogram(specialiser *s, const builtin_call *call) {
  const value *keys = integers_argument(s, call, 0, 0);
  ir_values bins = size_arguments(s, call, 1, 2);
  ir_value *key = leaf_of(element_at(s, keys, open_indices(s, keys->sizes.count)));
  ir_region *body = ir_close(s->b, IR_VALUES(ir_cast(s->b, IR_I64, key)));
  return leaf_value(s, ir_parallel(s->b, IR_HISTOGRAM, keys->sizes, bins, body, NULL, 0).items[0]);
}

const value *builtin_scatter(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  const value *given = call->args.items[2];
  const value *target = array_like(s, call, 0, 1, given), *places = integers_argument(s, call, 1, 1);
  const lang_type *element = target->type->element;
  given = coerce(s, given, rank_of(given->type) ? target->type : element, argument_name(s, call, 2));
  common_shape(s, "scatter", VALUES(places, given));
  ir_region *combine =
      call->args.count > 3 ? operator_region(s, function_argument(s, call, 3), element, "scatter") : NULL;
  ir_values indices = open_indices(s, 1);
  ir_value *at = leaf_of(element_at(s, places, indices)), *place = ir_cast(b, IR_I64, at),
           *size = target->sizes.items[0];
  check_index(s, at, size, "");
  ir_region *body = ir_close(b, ir_join(s->job, IR_VALUES(place), leaves_of(s, element_at(s, given, indices))));
  return with_leaves(s, target, ir_parallel(b, IR_SCATTER, places->sizes, target->leaves, body, combine, 0), true);
}

// Opens a body whose result is `array[order[i]]`, or `array[i]` without an order.
static const value *open_permuted(specialiser *s, const value *array, const value *order) {
  ir_values indices = open_indices(s, 1);
  return element_at(s, array, order ? element_at(s, order, indices)->leaves : indices);
}

static const value *sort_keys(specialiser *s, ir_op op, const value *keys, const value *order, ir_values sizes) {
  ir_region *body = ir_close(s->b, open_permuted(s, keys, order)->leaves);
  return leaf_value(s, ir_parallel(s->b, op, sizes, IR_NONE, body, NULL, 0).items[0]);
}

// The variant is IR_SORT or IR_ARGSORT. Tuples and structs are sorted by each leaf in turn, the last first.
const value *builtin_sort(specialiser *s, const builtin_call *call) {
  ir_op op = (ir_op)call->builtin->variant;
  const value *array = array_argument(s, call, 0, 1), *order = NULL;
  if (has_scalar_elements(array)) return sort_keys(s, op, array, NULL, array->sizes);
  for (int leaf = array->leaves.count - 1; leaf >= 0; leaf--) {
    const value *finer = sort_keys(s, IR_ARGSORT, leaf_value(s, array->leaves.items[leaf]), order, array->sizes);
    order = order ? close_tabulate(s, array->sizes, open_permuted(s, order, finer)) : finer;
  }
  return op == IR_ARGSORT ? order : close_tabulate(s, array->sizes, open_permuted(s, array, order));
}
