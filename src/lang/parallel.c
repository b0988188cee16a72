// The parallel primitives, and the reductions of the library.
#include "lang/specialise.h"

// The result has the type of `left`.
static const value *combine(specialiser *s, const value *function, const value *left, const value *right,
                            const char *user) {
  const value *result = call_function(s, function, VALUES(left, right), NULL);
  return coerce(s, result, left->type, job_format(s->job, "the result of the operator of `%s`", user));
}

ir_region *operator_region(specialiser *s, const value *function, const lang_type *element, const char *user) {
  int count = lang_leaf_count(element);
  ir_region *region = ir_open_body(s->b);
  for (int i = 0; i < 2 * count; i++) ir_param(s->b, region, leaf_type(element, i % count), IR_NONE);
  const value *left = value_of_type(s, element, ir_slice(region->params, 0, count));
  const value *right = value_of_type(s, element, ir_rest(region->params, count));
  return ir_close(s->b, leaves_of(s, combine(s, function, left, right, user)));
}

// An array of literals takes its elements' type from `partner`, an element or array.
static const value *array_like(specialiser *s, const builtin_call *call, int index, int rank, const value *partner) {
  const value *v = call->args.items[index];
  bool adapts = is_loose(v) && rank_of(v->type) && (!rank || rank == rank_of(v->type));
  if (!adapts || unify(s, v, partner) == v) return array_argument(s, call, index, rank);
  const lang_type *element = element_type(is_loose(partner) ? guessed_type(s, partner, NULL, false) : partner->type);
  return coerce(s, v, array_type(s->job, element, rank_of(v->type)), argument_name(s, call, index));
}

// An operator without a known neutral element gets one, as its operands gain a flag that tells whether they are
// there. Those that are not hold zeros, and adding them keeps it associative whatever they hold.
static ir_region *flagged_operator(specialiser *s, const value *function, const value *start, const char *user) {
  ir_builder *b = s->b;
  ir_values samples = ir_join(s->job, leaves_of(s, start), IR_VALUES(ir_bool(b, false))), either = {0};
  int width = samples.count - 1;
  ir_values params = ir_open_operator(b, samples)->params, right = ir_rest(params, width + 1);
  ir_value *has_left = params.items[width], *has_right = right.items[width];
  ir_open_branch(b);
  const value *result =
      combine(s, function, with_leaves(s, start, params, true), with_leaves(s, start, right, true), user);
  ir_region *both = ir_close(b, leaves_of(s, result));
  for (int i = 0; i < width; i++) {
    ir_value *x = params.items[i], *y = right.items[i], *none = ir_binary(b, x->type == IR_BOOL ? IR_OR : IR_ADD, x, y);
    PUSH(s->job, either, ir_select(b, has_left, x, ir_select(b, has_right, y, none)));
  }
  ir_value *has_both = ir_binary(b, IR_AND, has_left, has_right);
  ir_open_branch(b);
  ir_values results = ir_if(b, has_both, both, ir_close(b, either));
  return ir_close(b, ir_join(s->job, results, IR_VALUES(ir_binary(b, IR_OR, has_left, has_right))));
}

// op(start, v) if the condition holds, and else `otherwise`.
static const value *after_start(specialiser *s, const builtin_call *call, ir_value *condition, const value *start,
                                const value *v, const value *otherwise) {
  ir_open_branch(s->b);
  ir_region *yes = ir_close(s->b, leaves_of(s, combine(s, call->args.items[2], start, v, call->builtin->name)));
  ir_open_branch(s->b);
  return with_leaves(s, start, ir_if(s->b, condition, yes, ir_close(s->b, leaves_of(s, otherwise))), true);
}

// The variant is IR_REDUCE or IR_SCAN. The node's own neutral may be combined any number of times, so a start that is
// not surely neutral is combined apart from it: with the total, or with a scan's first term.
const value *builtin_reduce(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  ir_op op = (ir_op)call->builtin->variant;
  const char *name = call->builtin->name;
  const value *array = array_like(s, call, 0, op == IR_SCAN, call->args.items[1]),
              *function = function_argument(s, call, 2);
  const lang_type *element = array->type->element;
  const value *start = coerce(s, call->args.items[1], element, job_format(s->job, "the start of `%s`", name));
  ir_region *monoid = operator_region(s, function, element, name);
  ir_values neutral = leaves_of(s, start);
  if (!s->internal) {
    if (call->site) go_to(s, call->site->items.items[2]);
    refuse_if_not_associative(s, monoid, name);
    if (call->site) go_to(s, call->site);
    neutral = find_neutral(s, monoid, neutral);
  }
  bool is_neutral = ir_same_values(neutral, leaves_of(s, start)), is_flagged = !is_neutral && !neutral.count;
  if (is_flagged) monoid = flagged_operator(s, function, start, name);
  for (int i = 0; is_flagged && i < monoid->yields.count; i++)
    PUSH(s->job, neutral, ir_number(b, monoid->yields.items[i]->type, 0));
  ir_values indices = open_indices(s, array->sizes.count);
  const value *term = element_at(s, array, indices);
  if (op == IR_SCAN && !is_neutral)
    term = after_start(s, call, ir_binary(b, IR_EQ, indices.items[0], ir_int(b, 0)), start, term, term);
  ir_region *body =
      ir_close(b, ir_join(s->job, leaves_of(s, term), is_flagged ? IR_VALUES(ir_bool(b, true)) : IR_NONE));
  ir_values results = ir_slice(ir_parallel(b, op, array->sizes, neutral, body, monoid, 0), 0, array->leaves.count);
  const value *result = value_of_type(s, op == IR_SCAN ? array->type : element, results);
  if (op == IR_SCAN || is_neutral) return result;
  if (!is_flagged) return combine(s, function, start, result, name);
  return after_start(s, call, ir_binary(b, IR_LT, ir_int(b, 0), ir_product(b, array->sizes)), start, result, start);
}

// One loop for each axis that has no index yet.
static const value *fold_axes(specialiser *s, const value *array, const value *start, const value *function,
                              ir_values indices) {
  if (indices.count == array->sizes.count) return combine(s, function, start, element_at(s, array, indices), "fold");
  ir_builder *b = s->b;
  ir_values starts = leaves_of(s, start);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), array->sizes.items[indices.count], ir_int(b, 1));
  for (int i = 0; i < starts.count; i++) ir_carry(b, loop, starts.items[i]);
  const value *next = fold_axes(s, array, with_leaves(s, start, loop->carried, false), function,
                                ir_join(s->job, indices, IR_VALUES(loop->index)));
  return with_leaves(s, start, ir_end_loop(b, loop, ir_bool(b, true), leaves_of(s, next)), false);
}

const value *builtin_fold(specialiser *s, const builtin_call *call) {
  const value *array = settled_variable(s, call->args.items[0], call->builtin), *start = call->args.items[1];
  if (array->kind != VALUE_ARRAY) array_argument(s, call, 0, 0);
  if (!is_data_type(start->type)) refuse_type(s, "the start of `fold`", "free of functions", start);
  return fold_axes(s, array, settled_variable(s, start, NULL), function_argument(s, call, 2), IR_NONE);
}

static ir_value *neutral_of(ir_builder *b, ir_op op, ir_type type) {
  if (op == IR_MIN || op == IR_AND) return ir_const(b, type, ir_word_highest(type));
  return op == IR_MAX ? ir_const(b, type, ir_word_lowest(type)) : ir_number(b, type, op == IR_MUL);
}

ir_value *close_reduction(specialiser *s, ir_values space, ir_op op, ir_value *term) {
  ir_builder *b = s->b;
  ir_region *body = ir_close(b, IR_VALUES(term)), *op_region = ir_open_operator(b, IR_VALUES(term));
  ir_close(b, IR_VALUES(ir_binary(b, op, op_region->params.items[0], op_region->params.items[1])));
  return ir_parallel(b, IR_REDUCE, space, IR_VALUES(neutral_of(b, op, term->type)), body, op_region, IR_COMMUTES)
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
  const value *array = op == IR_MIN || op == IR_MAX ? nonempty_argument(s, call) : array_argument(s, call, 0, 0);
  if ((op == IR_AND || op == IR_OR) && array->type->element != lang_scalar_type(IR_BOOL))
    array =
        coerce(s, array, array_type(s->job, lang_scalar_type(IR_BOOL), array->sizes.count), argument_name(s, call, 0));
  ir_value *term = leaf_of(element_at(s, array, open_indices(s, array->sizes.count)));
  return value_of_type(s, array->type->element, IR_VALUES(close_reduction(s, array->sizes, op, term)));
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
  ir_region *op_region = ir_open_operator(b, body->yields);
  ir_value *const *pairs = op_region->params.items, *second_wins = goes_first(b, op, op_region->params);
  ir_value *extreme = ir_select(b, second_wins, pairs[2], pairs[0]);
  ir_close(b, IR_VALUES(extreme, ir_select(b, second_wins, pairs[3], pairs[1])));
  ir_value *worst = neutral_of(b, op, term->type), *last = ir_int(b, INT64_MAX);
  return scalar_value(
      s, ir_parallel(b, IR_REDUCE, array->sizes, IR_VALUES(worst, last), body, op_region, IR_COMMUTES).items[1]);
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
  ir_region *op_region =
      call->args.count > 3 ? operator_region(s, function_argument(s, call, 3), element, "scatter") : NULL;
  ir_values indices = open_indices(s, 1);
  ir_value *at = leaf_of(element_at(s, places, indices)), *place = ir_cast(b, IR_I64, at),
           *size = target->sizes.items[0];
  check_index(s, at, size, "");
  ir_region *body = ir_close(b, ir_join(s->job, IR_VALUES(place), leaves_of(s, element_at(s, given, indices))));
  return with_leaves(s, target, ir_parallel(b, IR_SCATTER, places->sizes, target->leaves, body, op_region, 0), true);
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
  if (has_scalar_elements(array)) {
    const value *sorted = sort_keys(s, op, array, NULL, array->sizes);
    return op == IR_SORT ? typed_as(s, sorted, array->type->element) : sorted;
  }
  for (int leaf = array->leaves.count - 1; leaf >= 0; leaf--) {
    const value *finer = sort_keys(s, IR_ARGSORT, leaf_value(s, array->leaves.items[leaf]), order, array->sizes);
    order = order ? close_tabulate(s, array->sizes, open_permuted(s, order, finer)) : finer;
  }
  return op == IR_ARGSORT ? order : close_tabulate(s, array->sizes, open_permuted(s, array, order));
}
