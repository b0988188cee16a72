// The built-in functions that make arrays and change their shapes.
#include "lang/specialise.h"

static void need_element(specialiser *s, const value *v, int outer_rank, const char *what) {
  if (!is_element_type(element_type(v->type)))
    REFUSE(s, "%s is %s, but an array's element can hold no arrays or functions", what, describe(s, v));
  if (outer_rank + rank_of(v->type) > IR_MAX_RANK)
    REFUSE(s, "this array would have %d axes; the most is %d", outer_rank + rank_of(v->type), IR_MAX_RANK);
}

const value *fill_array(specialiser *s, ir_values sizes, const value *v) {
  ir_values all = ir_join(s->job, sizes, v->sizes);
  if (v->sizes.count) check_shape(s, all);
  ir_values indices = open_indices(s, all.count);
  return close_tabulate(s, all, element_at(s, v, ir_rest(indices, sizes.count)));
}

const value *builtin_fill(specialiser *s, const builtin_call *call) {
  int rank = call->args.count - 1;
  ir_values sizes = size_arguments(s, call, 0, rank);
  const value *v = call->args.items[rank];
  need_element(s, v, rank, "the value of `fill`");
  if (!holds_loose(v)) return fill_array(s, sizes, v);
  values members = {0};
  for (int axis = 0; axis < rank; axis++) PUSH(s->job, members, scalar_value(s, sizes.items[axis]));
  PUSH(s->job, members, v);
  value *loose = new_loose(s, LOOSE_FILL, array_type(s->job, element_type(v->type), rank + rank_of(v->type)), members);
  loose->indirect = true;
  return loose;
}

const value *builtin_iota(specialiser *s, const builtin_call *call) {
  ir_values sizes = size_arguments(s, call, 0, 1), indices = open_indices(s, 1);
  return close_tabulate(s, sizes, scalar_value(s, indices.items[0]));
}

// What `map` or `tabulate` computes at each index.
typedef struct recipe {
  const char *name;
  ir_values space;
  values sources; // none for `tabulate`
  const value *function;
} recipe;

static const value *cook(specialiser *s, const recipe *r, ir_values indices) {
  values args = {0};
  for (int i = 0; i < r->sources.count; i++) PUSH(s->job, args, element_at(s, r->sources.items[i], indices));
  for (int i = 0; !r->sources.count && i < indices.count; i++) PUSH(s->job, args, scalar_value(s, indices.items[i]));
  return settled_variable(s, call_function(s, r->function, args, NULL), r->function->code);
}

// The sizes of the first row, or zeros if there is none.
static ir_values probe_sizes(specialiser *s, const recipe *r, int rank) {
  ir_builder *b = s->b;
  ir_value *zero = ir_int(b, 0), *any = ir_bool(b, true);
  ir_values zeros = {0};
  for (int axis = 0; axis < IR_MAX_RANK; axis++) PUSH(s->job, zeros, zero);
  for (int axis = 0; axis < r->space.count; axis++)
    any = ir_binary(b, IR_AND, any, ir_binary(b, IR_LT, zero, r->space.items[axis]));
  ir_open_branch(b);
  s->muted++;
  ir_region *yes = ir_close(b, cook(s, r, ir_slice(zeros, 0, r->space.count))->sizes);
  s->muted--;
  ir_open_branch(b);
  return ir_if(b, any, yes, ir_close(b, ir_slice(zeros, 0, rank)));
}

// Whether an outer value, which the closed body uses as a size, is a valid one even if the body never runs.
static bool is_valid_outside(specialiser *s, ir_value *size) {
  if (ir_is_const(size)) return ir_const_word(size).i >= 0;
  return s->internal || is_known_shape(s, IR_VALUES(size));
}

// Finishes a TABULATE whose body gives an array.
static const value *close_rows(specialiser *s, const recipe *r, const value *row) {
  ir_builder *b = s->b;
  ir_region *body = ir_close(b, IR_NONE);
  ir_values probed = {0}, sizes = {0}, wanted = {0}, rows = {0};
  for (int axis = 0; axis < row->sizes.count; axis++) {
    ir_value *size = row->sizes.items[axis];
    bool varies = ir_within(size->region, body);
    if (varies && !probed.count) probed = probe_sizes(s, r, row->sizes.count);
    PUSH(s->job, wanted, varies ? probed.items[axis] : size);
    PUSH(s->job, sizes,
         varies || is_valid_outside(s, size) ? wanted.items[axis] : ir_binary(b, IR_MAX, size, ir_int(b, 0)));
  }
  ir_values all = ir_join(s->job, r->space, sizes);
  check_shape(s, all);
  ir_reopen(b, body);
  check_same_shape(s, job_format(s->job, "the rows of `%s`", r->name), row->sizes, wanted);
  for (int i = 0; i < row->leaves.count; i++) PUSH(s->job, rows, ir_reshape(b, row->leaves.items[i], sizes));
  ir_close(b, rows);
  return array_value(s, row->type->element, ir_parallel(b, IR_TABULATE, r->space, IR_NONE, body, NULL, 0), all);
}

static const value *follow_recipe(specialiser *s, const recipe *r) {
  const value *element = cook(s, r, open_indices(s, r->space.count));
  need_element(s, element, r->space.count, job_format(s->job, "the result of the function of `%s`", r->name));
  return element->kind == VALUE_ARRAY ? close_rows(s, r, element) : close_tabulate(s, r->space, element);
}

const value *builtin_tabulate(specialiser *s, const builtin_call *call) {
  int rank = call->args.count - 1;
  recipe r = {.name = "tabulate", .function = function_argument(s, call, rank)};
  r.space = size_arguments(s, call, 0, rank);
  return follow_recipe(s, &r);
}

const value *builtin_map(specialiser *s, const builtin_call *call) {
  int count = call->args.count - 1;
  recipe r = {.name = "map", .function = function_argument(s, call, count)};
  for (int i = 0; i < count; i++) PUSH(s->job, r.sources, array_argument(s, call, i, 0));
  r.space = common_shape(s, "map", r.sources);
  return follow_recipe(s, &r);
}

const value *builtin_len(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  know_shape(s, array->sizes);
  return scalar_value(s, array->sizes.items[0]);
}

const value *builtin_reshape(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  ir_values sizes = size_arguments(s, call, 1, call->args.count), leaves = {0};
  ir_value *given = ir_product(s->b, array->sizes), *needed = ir_product(s->b, sizes);
  add_check(s, IR_CHECK_SIZE, ir_binary(s->b, IR_EQ, given, needed),
            "size mismatch in `reshape`: the array has {} elements, but the new shape has {}",
            IR_VALUES(given, needed));
  for (int i = 0; i < array->leaves.count; i++) PUSH(s->job, leaves, ir_reshape(s->b, array->leaves.items[i], sizes));
  return array_value(s, array->type->element, leaves, sizes);
}

const value *builtin_transpose(specialiser *s, const builtin_call *call) {
  const value *matrix = array_argument(s, call, 0, 2);
  ir_values indices = open_indices(s, 2);
  const value *element = element_at(s, matrix, IR_VALUES(indices.items[1], indices.items[0]));
  return close_tabulate(s, IR_VALUES(matrix->sizes.items[1], matrix->sizes.items[0]), element);
}

const value *builtin_unzip(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  const lang_type *element = array->type->element;
  if (element->kind == LANG_SCALAR) refuse_type(s, argument_name(s, call, 0), "an array of tuples or structs", array);
  values members = {0};
  for (int i = 0, first = 0; i < element->count; i++) {
    int end = first + lang_leaf_count(element->members[i]);
    PUSH(s->job, members, array_value(s, element->members[i], ir_slice(array->leaves, first, end), array->sizes));
    first = end;
  }
  return tuple_value(s, members);
}

// An element of the parts laid end to end, where `starts` has the first index of each. If `stacked`, each part is one
// row. A binary search, so that many parts do not nest deeply.
static ir_values joined_element(specialiser *s, values parts, ir_values starts, ir_values indices, bool stacked) {
  ir_builder *b = s->b;
  if (parts.count == 1) {
    ir_values inner = ir_rest(indices, 1);
    if (!stacked) inner = ir_join(s->job, IR_VALUES(ir_binary(b, IR_SUB, indices.items[0], starts.items[0])), inner);
    return leaves_of(s, element_at(s, parts.items[0], inner));
  }
  int half = parts.count / 2;
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is a start for each part
  ir_value *is_early = ir_binary(b, IR_LT, indices.items[0], starts.items[half]);
  ir_open_branch(b);
  ir_region *early = ir_close(b, joined_element(s, some_values(parts, 0, half), starts, indices, stacked));
  ir_open_branch(b);
  ir_region *late =
      ir_close(b, joined_element(s, some_values(parts, half, parts.count), ir_rest(starts, half), indices, stacked));
  return ir_if(b, is_early, early, late);
}

static const value *join_arrays(specialiser *s, const char *what, values parts, bool stacked) {
  const value *first = parts.items[0];
  ir_values starts = {0}, inner = ir_rest(first->sizes, !stacked);
  ir_value *length = ir_int(s->b, 0);
  for (int i = 0; i < parts.count; i++) {
    ir_values sizes = parts.items[i]->sizes;
    check_same_shape(s, what, stacked ? inner : ir_join(s->job, ir_slice(sizes, 0, 1), inner), sizes);
    PUSH(s->job, starts, length);
    length = ir_binary(s->b, IR_ADD, length, stacked ? ir_int(s->b, 1) : sizes.items[0]);
  }
  ir_values sizes = ir_join(s->job, IR_VALUES(length), inner);
  know_shape(s, sizes);
  ir_values leaves = joined_element(s, parts, starts, open_indices(s, sizes.count), stacked);
  return close_tabulate(s, sizes, value_of_type(s, first->type->element, leaves));
}

const value *builtin_concat(specialiser *s, const builtin_call *call) {
  const value *model = call->args.items[0];
  for (int i = 1; i < call->args.count; i++) model = unify(s, model, call->args.items[i]);
  const lang_type *type = is_loose(model) ? guessed_type(s, model, NULL, true) : model->type;
  values parts = {0};
  for (int i = 0; i < call->args.count; i++) {
    const char *name = argument_name(s, call, i);
    if (call->args.items[i]->type->kind != LANG_ARRAY) refuse_type(s, name, "an array", call->args.items[i]);
    PUSH(s->job, parts, coerce(s, call->args.items[i], type, name));
  }
  return parts.count == 1 ? parts.items[0] : join_arrays(s, "`concat`", parts, false);
}

// The scalars of one leaf of an item of a literal, if they are at hand.
static bool spell_out(specialiser *s, ir_value *leaf, ir_values *scalars) {
  if (ir_is(leaf, IR_RESHAPE)) leaf = ir_arg(leaf->node, 0);
  if (leaf->rank && !ir_is(leaf, IR_LITERAL)) return false;
  if (!leaf->rank) PUSH(s->job, *scalars, leaf);
  for (int i = 0; leaf->rank && i < leaf->node->args.count; i++) {
    count_step(s);
    PUSH(s->job, *scalars, ir_arg(leaf->node, i));
  }
  return true;
}

const value *stack_values(specialiser *s, values items) {
  const value *first = items.items[0];
  for (int i = 0; i < items.count; i++)
    for (int axis = 0; axis < first->sizes.count; axis++) {
      const ir_value *a = first->sizes.items[axis], *b = items.items[i]->sizes.items[axis];
      if (a != b && ir_is_const(a) && ir_is_const(b))
        REFUSE(s, "the rows of an array must have one size, but here are %lld and %lld", (long long)ir_const_word(a).i,
               (long long)ir_const_word(b).i);
    }
  ir_values sizes = ir_join(s->job, IR_VALUES(ir_int(s->b, items.count)), first->sizes), leaves = {0};
  const lang_type *element = element_type(first->type);
  for (int leaf = 0; leaf < lang_leaf_count(element); leaf++) {
    ir_values scalars = {0};
    for (int i = 0; i < items.count; i++)
      if (!ir_same_values(first->sizes, items.items[i]->sizes) ||
          !spell_out(s, leaves_of(s, items.items[i]).items[leaf], &scalars))
        return join_arrays(s, "the rows of an array", items, true);
    PUSH(s->job, leaves, ir_reshape(s->b, ir_literal(s->b, leaf_type(element, leaf), scalars), sizes));
  }
  return array_value(s, element, leaves, sizes);
}
