// Axes as arguments: applying a reduction, scan or sort along them, and the functions that rearrange them.
#include <string.h>

#include "lang/specialise.h"

int axis_of(specialiser *s, const value *v, int rank) {
  const ir_value *given = coerce_integer(s, v, "an axis");
  if (!ir_is_const(given)) REFUSE(s, "an axis must be a constant");
  int64_t axis = ir_const_word(given).i;
  if (axis < -rank || axis >= rank)
    REFUSE(s, "there is no axis %lld in an array of %d ax%s", (long long)axis, rank, rank == 1 ? "is" : "es");
  return (int)(axis < 0 ? axis + rank : axis);
}

// The members of a tuple, the items of a list of literals, or else the value alone.
static values items_of(specialiser *s, const value *v) {
  values alone = {0};
  PUSH(s->job, alone, v);
  return v->type->kind == LANG_TUPLE || v->kind == LOOSE_LIST ? v->members : alone;
}

static unsigned with_axis(specialiser *s, unsigned axes, int axis) {
  if (axes & 1U << axis) REFUSE(s, "axis %d is named twice", axis);
  return axes | 1U << axis;
}

unsigned axes_option(specialiser *s, const builtin_call *call, int rank) {
  if (!call->options[OPTION_AXIS]) return (1U << rank) - 1;
  values given = items_of(s, call->options[OPTION_AXIS]);
  unsigned axes = 0;
  for (int i = 0; i < given.count; i++) axes = with_axis(s, axes, axis_of(s, given.items[i], rank));
  if (!axes) REFUSE(s, "`axis` names no axis");
  return axes;
}

const value *permuted(specialiser *s, const value *array, const int *order) {
  int rank = array->sizes.count;
  ir_value *sizes[IR_MAX_RANK], *own[IR_MAX_RANK];
  bool moves = false;
  for (int axis = 0; axis < rank; axis++) moves |= order[axis] != axis;
  if (!moves) return array;
  ir_values indices = open_indices(s, rank);
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = array->sizes.items[order[axis]];
    own[order[axis]] = indices.items[axis];
  }
  return close_tabulate(s, ir_view(sizes, rank), element_at(s, array, ir_view(own, rank)));
}

const value *moved_axis(specialiser *s, const value *array, int from, int to) {
  int order[IR_MAX_RANK] = {0};
  for (int axis = 0, next = 0; axis < array->sizes.count; axis++) {
    next += next == from;
    order[axis] = axis == to ? from : next++;
  }
  return permuted(s, array, order);
}

const value *reshaped(specialiser *s, const value *array, ir_values sizes) {
  ir_values leaves = {0};
  for (int i = 0; i < array->leaves.count; i++) PUSH(s->job, leaves, ir_reshape(s->b, array->leaves.items[i], sizes));
  return array_value(s, array->type->element, leaves, sizes);
}

const value *flattened(specialiser *s, const value *array) {
  ir_values sizes = IR_VALUES(ir_product(s->b, array->sizes));
  know_shape(s, sizes);
  return reshaped(s, array, sizes);
}

// The items of `all` whose bits are set.
static ir_values on_axes(specialiser *s, ir_values all, unsigned axes) {
  ir_values some = ir_list(s->job, all.count);
  for (int axis = 0; axis < all.count; axis++)
    if (axes & 1U << axis) PUSH(s->job, some, all.items[axis]);
  return some;
}

// The part of the array along `axes`, at these indices of the others.
static const value *line_at(specialiser *s, const value *array, unsigned axes, ir_values outer) {
  ir_values sizes = on_axes(s, array->sizes, axes), inner = open_indices(s, sizes.count), indices = {0};
  for (int axis = 0; axis < array->sizes.count; axis++)
    PUSH(s->job, indices, axes & 1U << axis ? *inner.items++ : *outer.items++);
  return close_tabulate(s, sizes, element_at(s, array, indices));
}

// `outer` has the sizes of the axes that are not reduced.
static const value *reduce_lines(specialiser *s, const builtin_call *call, const value *array, unsigned axes) {
  bool keeps = bool_option(s, call, OPTION_KEEPDIMS, false);
  ir_values sizes = {0};
  for (int axis = 0; axis < array->sizes.count; axis++)
    if (keeps || !(axes & 1U << axis))
      PUSH(s->job, sizes, axes & 1U << axis ? ir_int(s->b, 1) : array->sizes.items[axis]);
  if (!sizes.count) return call->builtin->apply(s, call);
  bool is_whole = axes == (1U << array->sizes.count) - 1;
  if (!is_whole) {
    ir_values outer = open_indices(s, sizes.count);
    call->args.items[0] = line_at(s, array, axes, keeps ? on_axes(s, outer, ~axes) : outer);
  }
  const value *total = settled(s, call->builtin->apply(s, call));
  if (!is_element_type(total->type))
    REFUSE(s, "along an axis, `%s` cannot give %s", call->builtin->name, describe(s, total));
  return is_whole ? fill_array(s, sizes, total) : close_tabulate(s, sizes, total);
}

// The function gives a vector, or a tuple of them, whose size is that of the line or an argument.
static const value *run_along_lines(specialiser *s, const builtin_call *call, const value *array, int axis) {
  ir_values space = on_axes(s, array->sizes, ~(1U << axis));
  call->args.items[0] = line_at(s, array, 1U << axis, open_indices(s, space.count));
  s->mapped++;
  const value *result = settled(s, call->builtin->apply(s, call));
  s->mapped--;
  ir_values leaves = ir_parallel(s->b, IR_TABULATE, space, IR_NONE, ir_close(s->b, leaves_of(s, result)), NULL, 0);
  values lines = result->kind == VALUE_TUPLE ? result->members : VALUES(result), arrays = {0};
  for (int i = 0; i < lines.count; i++) {
    const value *line = lines.items[i];
    const value *rows = array_value(s, line->type->element, ir_slice(leaves, 0, line->leaves.count),
                                    ir_join(s->job, space, line->sizes));
    PUSH(s->job, arrays, moved_axis(s, rows, space.count, axis));
    leaves = ir_rest(leaves, line->leaves.count);
  }
  return result->kind == VALUE_TUPLE ? tuple_value(s, arrays) : arrays.items[0];
}

const value *apply_along_axes(specialiser *s, const builtin_call *call) {
  const value *axis = call->options[OPTION_AXIS];
  int rank = rank_of(call->args.items[0]->type);
  bool reduces = call->builtin->flags & BUILTIN_REDUCES;
  // Without an axis, `cumsum` goes through all elements, and the sorts go along the last.
  bool is_plain = reduces ? !call->options[OPTION_KEEPDIMS] : rank < 2 || call->builtin->variant == IR_SCAN;
  if (!rank || (!axis && is_plain)) return call->builtin->apply(s, call);
  const value *array = call->args.items[0] = settled_variable(s, call->args.items[0], call->builtin);
  if (reduces) return reduce_lines(s, call, array, axes_option(s, call, rank));
  int along = axis ? axis_of(s, axis, rank) : rank - 1;
  if (call->builtin->apply == builtin_top_k)
    call->args.items[1] = scalar_value(s, size_arguments(s, call, 1, 2).items[0]);
  return rank > 1 ? run_along_lines(s, call, array, along) : call->builtin->apply(s, call);
}

const value *builtin_transpose(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  values given =
      call->args.count == 2 ? items_of(s, call->args.items[1]) : some_values(call->args, 1, call->args.count);
  int rank = array->sizes.count, order[IR_MAX_RANK] = {0};
  if (given.count && given.count != rank)
    REFUSE(s, "`transpose` needs all %d axes, or none, but is given %d", rank, given.count);
  unsigned seen = 0;
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = given.count ? axis_of(s, given.items[axis], rank) : rank - 1 - axis;
    seen = with_axis(s, seen, order[axis]);
  }
  return permuted(s, array, order);
}

static ir_value *mirrored(ir_builder *b, ir_value *index, ir_value *size) {
  return ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, size, ir_int(b, 1)), index);
}

const value *builtin_flip(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  unsigned axes = axes_option(s, call, array->sizes.count);
  ir_values indices = ir_join(s->job, open_indices(s, array->sizes.count), IR_NONE);
  for (int axis = 0; axis < indices.count; axis++)
    if (axes & 1U << axis) indices.items[axis] = mirrored(s->b, indices.items[axis], array->sizes.items[axis]);
  return close_tabulate(s, array->sizes, element_at(s, array, indices));
}

static const value *rolled(specialiser *s, const value *array, const value *shift, int axis) {
  ir_builder *b = s->b;
  ir_value *size = array->sizes.items[axis], *by = ir_cast(b, IR_I64, coerce_integer(s, shift, "the shift of `roll`"));
  // A small constant stays as it is, so that a stencil is seen in it.
  bool is_small = ir_is_const(by) && ir_const_word(by).i == (int32_t)ir_const_word(by).i;
  if (!is_small) by = ir_binary(b, IR_MOD, by, size);
  ir_values indices = ir_join(s->job, open_indices(s, array->sizes.count), IR_NONE);
  indices.items[axis] = ir_binary(b, IR_MOD, ir_binary(b, IR_SUB, indices.items[axis], by), size);
  return close_tabulate(s, array->sizes, element_at(s, array, indices));
}

const value *builtin_roll(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  if (!call->options[OPTION_AXIS])
    return reshaped(s, rolled(s, flattened(s, array), call->args.items[1], 0), array->sizes);
  values shifts = items_of(s, call->args.items[1]), axes = items_of(s, call->options[OPTION_AXIS]);
  if (shifts.count != 1 && shifts.count != axes.count) REFUSE(s, "`roll` needs one shift, or one for each axis");
  for (int i = 0; i < axes.count; i++)
    array = rolled(s, array, shifts.items[shifts.count > 1 ? i : 0], axis_of(s, axes.items[i], array->sizes.count));
  return array;
}

typedef enum padding { PAD_CONSTANT, PAD_EDGE, PAD_WRAP, PAD_REFLECT, PAD_SYMMETRIC } padding;

// The index in the array for one that may lie outside it.
static ir_value *padded_index(ir_builder *b, padding mode, ir_value *index, ir_value *size) {
  ir_value *one = ir_int(b, 1), *last = ir_binary(b, IR_SUB, size, one);
  if (mode == PAD_CONSTANT) return index;
  if (mode == PAD_EDGE) return ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, index, ir_int(b, 0)), last);
  if (mode == PAD_WRAP) return ir_binary(b, IR_MOD, index, size);
  ir_value *period = ir_binary(b, IR_MAX, ir_binary(b, IR_MUL, mode == PAD_REFLECT ? last : size, ir_int(b, 2)), one);
  ir_value *phase = ir_binary(b, IR_MOD, index, period);
  return ir_binary(b, IR_MIN, phase,
                   mode == PAD_REFLECT ? ir_binary(b, IR_SUB, period, phase) : mirrored(b, phase, period));
}

// The widths are one number, one pair, or a pair for each axis.
static ir_value *pad_width(specialiser *s, const value *widths, int rank, int axis, int side) {
  values items = items_of(s, widths);
  if (items.count && items.items[0]->type->kind != LANG_SCALAR && items.items[0] != widths &&
      (items.count == 1 || items.count == rank))
    items = items_of(s, items.items[items.count > 1 ? axis : 0]);
  if (items.count < 1 || items.count > 2 || items.items[0]->type->kind != LANG_SCALAR)
    REFUSE(s, "`pad` takes one width, a pair `(before, after)`, or such a pair for each axis");
  ir_value *width = coerce_scalar(s, items.items[items.count > 1 ? side : 0], IR_I64, "a width of `pad`");
  check_shape(s, IR_VALUES(width));
  return width;
}

const value *builtin_pad(specialiser *s, const builtin_call *call) {
  static const char *const modes[] = {"constant", "edge", "wrap", "reflect", "symmetric", NULL};
  ir_builder *b = s->b;
  const value *array = array_argument(s, call, 0, 0), *given = call->options[OPTION_CONSTANT_VALUES];
  padding mode = (padding)string_option(s, call, OPTION_MODE, modes);
  if (given && mode != PAD_CONSTANT) REFUSE(s, "`constant_values` goes only with the mode \"constant\"");
  ir_values sizes = {0}, before = {0},
            filler = given ? leaves_of(s, coerce(s, given, array->type->element, "`constant_values`")) : IR_NONE;
  for (int i = 0; !given && i < array->leaves.count; i++)
    PUSH(s->job, filler, ir_number(b, array->leaves.items[i]->type, 0));
  for (int axis = 0; axis < array->sizes.count; axis++) {
    ir_value *size = array->sizes.items[axis], *first = pad_width(s, call->args.items[1], array->sizes.count, axis, 0);
    ir_value *added = ir_binary(b, IR_ADD, first, pad_width(s, call->args.items[1], array->sizes.count, axis, 1));
    if (mode != PAD_CONSTANT)
      add_check(s, IR_CHECK_BOUNDS,
                ir_binary(b, IR_OR, ir_binary(b, IR_LT, ir_int(b, 0), size), ir_binary(b, IR_EQ, added, ir_int(b, 0))),
                "`pad` cannot extend an axis of size 0 from its elements", IR_NONE);
    PUSH(s->job, before, first);
    PUSH(s->job, sizes, ir_binary(b, IR_ADD, size, added));
  }
  check_shape(s, sizes);
  ir_values indices = ir_join(s->job, open_indices(s, sizes.count), IR_NONE);
  ir_value *is_inside = ir_bool(b, true);
  for (int axis = 0; axis < sizes.count; axis++) {
    ir_value *size = array->sizes.items[axis], *index = ir_binary(b, IR_SUB, indices.items[axis], before.items[axis]);
    indices.items[axis] = padded_index(b, mode, index, size);
    if (sizes.items[axis] != size)
      is_inside =
          ir_binary(b, IR_AND, is_inside,
                    ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, 0), index), ir_binary(b, IR_LT, index, size)));
  }
  if (mode != PAD_CONSTANT) return close_tabulate(s, sizes, element_at(s, array, indices));
  ir_open_branch(b);
  ir_region *inside = ir_close(b, leaves_of(s, element_at(s, array, indices)));
  ir_open_branch(b);
  return close_tabulate(s, sizes,
                        value_of_type(s, array->type->element, ir_if(b, is_inside, inside, ir_close(b, filler))));
}
