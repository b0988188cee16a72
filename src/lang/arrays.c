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
  const value *v = packed(s, call->args.items[rank]);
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
  s->mapped++;
  const value *element = call_function(s, r->function, args, NULL);
  s->mapped--;
  return packed(s, settled_variable(s, element, r->function->code));
}

// The scalars, tuples of those, and arrays that a tuple holds at any depth.
static void gather_parts(specialiser *s, const value *v, values *parts) {
  if (v->type->kind != LANG_TUPLE || is_element_type(v->type))
    PUSH(s->job, *parts, v);
  else
    for (int i = 0; i < v->members.count; i++) gather_parts(s, v->members.items[i], parts);
}

static values parts_of(specialiser *s, const value *v) {
  values parts = {0};
  gather_parts(s, v, &parts);
  return parts;
}

static const value *with_parts(specialiser *s, const value *v, values *parts) {
  if (v->type->kind != LANG_TUPLE || is_element_type(v->type)) return *parts->items++;
  values members = {0};
  for (int i = 0; i < v->members.count; i++) PUSH(s->job, members, with_parts(s, v->members.items[i], parts));
  return tuple_value(s, members);
}

// The sizes of all parts of the first row, or zeros if there is none.
static ir_values probe_sizes(specialiser *s, const recipe *r) {
  ir_builder *b = s->b;
  ir_value *zero = ir_int(b, 0), *any = ir_bool(b, true);
  ir_values first = {0}, sizes = {0}, zeros = {0};
  for (int axis = 0; axis < r->space.count; axis++) {
    PUSH(s->job, first, zero);
    any = ir_binary(b, IR_AND, any, ir_binary(b, IR_LT, zero, r->space.items[axis]));
  }
  ir_open_branch(b);
  s->muted++;
  values parts = parts_of(s, cook(s, r, first));
  s->muted--;
  for (int i = 0; i < parts.count; i++) sizes = ir_join(s->job, sizes, parts.items[i]->sizes);
  while (zeros.count < sizes.count) PUSH(s->job, zeros, zero);
  ir_region *yes = ir_close(b, sizes);
  ir_open_branch(b);
  return ir_if(b, any, yes, ir_close(b, zeros));
}

// Whether an outer value, which the closed body uses as a size, is a valid one even if the body never runs.
static bool is_valid_outside(specialiser *s, ir_value *size) {
  if (ir_is_const(size)) return ir_const_word(size).i >= 0;
  return s->internal || is_known_shape(s, IR_VALUES(size));
}

// Finishes a TABULATE whose body gives arrays. Each of the parts becomes an array of its own.
static const value *close_rows(specialiser *s, const recipe *r, const value *row, values parts) {
  ir_builder *b = s->b;
  ir_region *body = ir_close(b, IR_NONE);
  ir_values probed = {0}, rows = {0}, *shapes = NEW_ARRAY(s->job, ir_values, parts.count);
  for (int i = 0, first = 0; i < parts.count; first += parts.items[i++]->sizes.count) {
    const value *part = parts.items[i];
    ir_values sizes = {0}, wanted = {0}, leaves = leaves_of(s, part);
    for (int axis = 0; axis < part->sizes.count; axis++) {
      ir_value *size = part->sizes.items[axis];
      bool varies = ir_within(size->region, body);
      if (varies && !probed.count) probed = probe_sizes(s, r);
      PUSH(s->job, wanted, varies ? probed.items[first + axis] : size);
      PUSH(s->job, sizes,
           varies || is_valid_outside(s, size) ? wanted.items[axis] : ir_binary(b, IR_MAX, size, ir_int(b, 0)));
    }
    shapes[i] = ir_join(s->job, r->space, sizes);
    check_shape(s, shapes[i]);
    ir_reopen(b, body);
    check_same_shape(s, job_format(s->job, "the rows of `%s`", r->name), part->sizes, wanted);
    for (int k = 0; k < leaves.count; k++)
      PUSH(s->job, rows, sizes.count ? ir_reshape(b, leaves.items[k], sizes) : leaves.items[k]);
    ir_close(b, rows);
  }
  ir_values results = ir_parallel(b, IR_TABULATE, r->space, IR_NONE, body, NULL, 0);
  values arrays = value_list(s, parts.count);
  for (int i = 0; i < parts.count; i++) {
    int count = lang_leaf_count(parts.items[i]->type);
    PUSH(s->job, arrays, array_value(s, element_type(parts.items[i]->type), ir_slice(results, 0, count), shapes[i]));
    results = ir_rest(results, count);
  }
  return with_parts(s, row, &arrays);
}

static const value *follow_recipe(specialiser *s, const recipe *r) {
  const value *element = cook(s, r, open_indices(s, r->space.count));
  values parts = parts_of(s, element);
  for (int i = 0; i < parts.count; i++)
    need_element(s, parts.items[i], r->space.count, job_format(s->job, "the result of the function of `%s`", r->name));
  return is_element_type(element->type) ? close_tabulate(s, r->space, element) : close_rows(s, r, element, parts);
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
  const value *axis = call->options[OPTION_AXIS];
  return scalar_value(s, array->sizes.items[axis ? axis_of(s, axis, array->sizes.count) : 0]);
}

// The place of the argument that is the literal -1, or 0.
static int open_size(specialiser *s, const builtin_call *call) {
  for (int i = 1; i < call->args.count; i++) {
    const value *size = call->args.items[i];
    if (is_exact(size) && !size->named && ir_equals(leaf_of(settled_bits(s, size)), -1)) return i;
  }
  return 0;
}

const value *builtin_reshape(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  const value *array = array_argument(s, call, 0, 0);
  ir_value *given = ir_product(b, array->sizes);
  int open = open_size(s, call);
  if (open) call->args.items[open] = loose_integer(s, 1);
  ir_values sizes = size_arguments(s, call, 1, call->args.count);
  if (open) {
    sizes.items[open - 1] = ir_binary(b, IR_DIV, given, ir_binary(b, IR_MAX, ir_product(b, sizes), ir_int(b, 1)));
    know_shape(s, sizes);
  }
  ir_value *needed = ir_product(b, sizes);
  add_check(s, IR_CHECK_SIZE, ir_binary(b, IR_EQ, given, needed),
            "size mismatch in `reshape`: the array has {} elements, but the new shape has {}",
            IR_VALUES(given, needed));
  return reshaped(s, array, sizes);
}

const value *builtin_unzip(specialiser *s, const builtin_call *call) {
  // A `tabulate` of tuples that hold arrays has given a tuple already.
  if (call->args.items[0]->type->kind == LANG_TUPLE && !is_element_type(call->args.items[0]->type))
    return call->args.items[0];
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

// The list with `added` in place of its item at `axis`.
static ir_values spliced(specialiser *s, ir_values list, int axis, ir_values added) {
  return ir_join(s->job, ir_join(s->job, ir_slice(list, 0, axis), added), ir_rest(list, axis + 1));
}

// An element of the parts laid end to end along an axis, where `starts` has the first index of each. If `stacked`, the
// parts lack that axis. A binary search, so that many parts do not nest deeply.
static ir_values joined_element(specialiser *s, values parts, ir_values starts, ir_values indices, bool stacked,
                                int axis) {
  ir_builder *b = s->b;
  ir_value *index = indices.items[axis];
  if (parts.count == 1) {
    ir_values own = stacked ? IR_NONE : IR_VALUES(ir_binary(b, IR_SUB, index, starts.items[0]));
    return leaves_of(s, element_at(s, parts.items[0], spliced(s, indices, axis, own)));
  }
  int half = parts.count / 2;
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is a start for each part
  ir_value *is_early = ir_binary(b, IR_LT, index, starts.items[half]);
  ir_open_branch(b);
  ir_region *early = ir_close(b, joined_element(s, some_values(parts, 0, half), starts, indices, stacked, axis));
  ir_open_branch(b);
  values later = some_values(parts, half, parts.count);
  return ir_if(b, is_early, early,
               ir_close(b, joined_element(s, later, ir_rest(starts, half), indices, stacked, axis)));
}

static const value *join_arrays(specialiser *s, const char *what, values parts, bool stacked, int axis) {
  const value *first = parts.items[0];
  ir_values starts = {0};
  ir_value *length = ir_int(s->b, 0);
  for (int i = 0; i < parts.count; i++) {
    ir_values sizes = parts.items[i]->sizes;
    check_same_shape(s, what, stacked ? first->sizes : spliced(s, first->sizes, axis, ir_slice(sizes, axis, axis + 1)),
                     sizes);
    PUSH(s->job, starts, length);
    length = ir_binary(s->b, IR_ADD, length, stacked ? ir_int(s->b, 1) : sizes.items[axis]);
  }
  ir_values sizes = ir_join(s->job, ir_join(s->job, ir_slice(first->sizes, 0, axis), IR_VALUES(length)),
                            ir_rest(first->sizes, axis + !stacked));
  know_shape(s, sizes);
  ir_values leaves = joined_element(s, parts, starts, open_indices(s, sizes.count), stacked, axis);
  return close_tabulate(s, sizes, value_of_type(s, element_type(first->type), leaves));
}

// The rows of an array, end to end along one of their axes.
static const value *joined_rows(specialiser *s, const value *rows, int axis) {
  ir_values sizes = ir_rest(rows->sizes, 1);
  ir_value *length = ir_binary(s->b, IR_MUL, rows->sizes.items[0], sizes.items[axis]);
  return reshaped(s, moved_axis(s, rows, 0, axis), spliced(s, sizes, axis, IR_VALUES(length)));
}

// The variant is true for `stack`. The parts may also come in one tuple or list.
const value *builtin_concat(specialiser *s, const builtin_call *call) {
  const char *name = call->builtin->name;
  bool stacks = call->builtin->variant && call->builtin->apply == builtin_concat;
  const value *first = call->args.items[0];
  values given = call->args.count == 1 && first->type->kind == LANG_TUPLE ? first->members : call->args;
  if (given.count == 1 && first->type->kind == LANG_ARRAY && rank_of(first->type) > !stacks && call->site &&
      call->site->items.items[0]->kind == AST_ARRAY) {
    const value *option = call->options[OPTION_AXIS], *rows = settled_variable(s, first, NULL);
    int axis = option ? axis_of(s, option, rank_of(first->type) - !stacks) : 0;
    return stacks ? moved_axis(s, rows, 0, axis) : joined_rows(s, rows, axis);
  }
  const value *model = given.items[0];
  for (int i = 1; i < given.count; i++) model = unify(s, model, given.items[i]);
  const lang_type *type = is_loose(model) ? guessed_type(s, model, NULL, true) : model->type;
  if (stacks) need_element(s, model, 1, "each argument of `stack`");
  values parts = {0};
  for (int i = 0; i < given.count; i++) {
    const char *what = argument_name(s, call, i);
    if (!stacks && given.items[i]->type->kind != LANG_ARRAY) refuse_type(s, what, "an array", given.items[i]);
    PUSH(s->job, parts, coerce(s, given.items[i], type, what));
  }
  int axis = call->options[OPTION_AXIS] ? axis_of(s, call->options[OPTION_AXIS], rank_of(type) + stacks) : 0;
  if (parts.count == 1 && !stacks) return parts.items[0];
  return join_arrays(s, job_format(s->job, "`%s`", name), parts, stacks, axis);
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
        return join_arrays(s, "the rows of an array", items, true, 0);
    PUSH(s->job, leaves, ir_reshape(s->b, ir_literal(s->b, leaf_type(element, leaf), scalars), sizes));
  }
  return array_value(s, element, leaves, sizes);
}
