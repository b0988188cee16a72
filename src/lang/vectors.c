// Small vectors: fields of a struct that are arrays of constant size, such as `at: f32[3]`.
//
// In an array's element such a field is packed, as a tuple of its rows or scalars. So each scalar has an array of its
// own, like any other field, and nothing outside the front end knows the difference. A struct that is read from an
// array stays packed until the field is read, or the struct is held to its declared type.
#include "lang/specialise.h"

enum { MOST_SCALARS = 256 };

static const lang_type *vector_type(specialiser *s, const lang_type *member, int64_t count) {
  const lang_type **members = NEW_ARRAY(s->job, const lang_type *, count);
  for (int i = 0; i < count; i++) members[i] = member;
  return job_copy(s->job, &(lang_type){LANG_TUPLE, .count = (int)count, .members = members, .is_vector = true}, 1,
                  sizeof(lang_type));
}

// NULL unless the sizes are constants, and small.
static const lang_type *vector_of(specialiser *s, const lang_type *element, ir_values sizes) {
  int64_t scalars = lang_leaf_count(element);
  for (int axis = sizes.count - 1; axis >= 0; axis--) {
    int64_t size = ir_is_const(sizes.items[axis]) ? ir_const_word(sizes.items[axis]).i : 0;
    if (size < 1 || size > MOST_SCALARS || (scalars *= size) > MOST_SCALARS) return NULL;
    element = vector_type(s, element, size);
  }
  return element;
}

static const lang_type *with_member_types(specialiser *s, const lang_type *type, const lang_type *const *members) {
  lang_type *copy = job_copy(s->job, type, 1, sizeof *copy);
  copy->members = members;
  return copy;
}

const lang_type *packed_type(specialiser *s, const ast *declared, bool is_field) {
  const lang_type *type = resolve_type_of(s, declared);
  if (is_element_type(type)) return type;
  if (declared->kind == AST_ARRAY_TYPE && is_field) {
    ir_values sizes = {0};
    for (int axis = 0; axis < declared->items.count; axis++) {
      const ast *size = declared->items.items[axis];
      if (size->kind == AST_ANY_SIZE) return NULL;
      PUSH(s->job, sizes, coerce_scalar(s, evaluate(s, size), IR_I64, "a size"));
    }
    return vector_of(s, type->element, sizes);
  }
  if (declared->kind != AST_NAME || declared->meaning != MEANS_DECLARATION) return NULL;
  const lang_type **members = NEW_ARRAY(s->job, const lang_type *, type->count);
  frame *outer = s->frame;
  s->frame = new_frame(s, declared->target);
  bool is_small = true;
  for (int i = 0; i < type->count && is_small; i++)
    is_small = (members[i] = packed_type(s, declared->target->items.items[i]->a, true));
  s->frame = outer;
  return is_small ? with_member_types(s, type, members) : NULL;
}

// The type of the scalars, or structs, that a vector holds, and how many axes it has.
static const lang_type *vector_element(const lang_type *type, int *rank) {
  for (*rank = 0; type->is_vector; ++*rank) type = type->members[0];
  return type;
}

const lang_type *unpacked_type(specialiser *s, const lang_type *type) {
  int rank = 0;
  const lang_type *element = vector_element(element_type(type), &rank);
  if (rank) return array_type(s->job, element, rank_of(type) + rank);
  if (type->kind != LANG_STRUCT && type->kind != LANG_TUPLE) return type;
  const lang_type **members = NEW_ARRAY(s->job, const lang_type *, type->count);
  for (int i = 0; i < type->count; i++) members[i] = unpacked_type(s, type->members[i]);
  return with_member_types(s, type, members);
}

bool holds_vectors(const lang_type *type) {
  for (int i = 0; i < type->count && !type->is_vector; i++)
    if (holds_vectors(type->members[i])) return true;
  return type->is_vector;
}

static ir_values vector_sizes(specialiser *s, const lang_type *type) {
  ir_values sizes = {0};
  for (; type->is_vector; type = type->members[0]) PUSH(s->job, sizes, ir_int(s->b, type->count));
  return sizes;
}

const value *as_vectors(specialiser *s, const value *array, const lang_type *vector) {
  ir_values inner = vector_sizes(s, vector), outer = ir_slice(array->sizes, 0, array->sizes.count - inner.count),
            leaves = {0};
  check_same_shape(s, "a small vector", ir_rest(array->sizes, outer.count), inner);
  ir_values indices = outer.count ? open_indices(s, outer.count) : IR_NONE;
  for (int64_t k = 0; k < ir_const_word(ir_product(s->b, inner)).i; k++) {
    ir_values at = ir_join(s->job, indices, ir_unflatten(s->b, inner, ir_int(s->b, k)));
    leaves = ir_join(s->job, leaves, leaves_of(s, element_at(s, array, at)));
  }
  const value *one = value_of_type(s, vector, leaves);
  return outer.count ? close_tabulate(s, outer, one) : one;
}

const value *from_vectors(specialiser *s, const value *v) {
  if (v->kind == VALUE_TUPLE && !v->type->is_vector) return v;
  values rows = value_list(s, element_type(v->type)->count);
  if (v->kind == VALUE_TUPLE) {
    for (int i = 0; i < v->members.count; i++) {
      const value *member = v->members.items[i];
      PUSH(s->job, rows, member->type->is_vector ? from_vectors(s, member) : member);
    }
    return stack_values(s, rows);
  }
  // A choice for each scalar, which folds where the index is a constant.
  ir_values inner = vector_sizes(s, v->type->element), sizes = ir_join(s->job, v->sizes, inner), chosen = {0};
  if (sizes.count > IR_MAX_RANK) REFUSE(s, "this array would have %d axes; the most is %d", sizes.count, IR_MAX_RANK);
  int rank = 0;
  const lang_type *element = vector_element(v->type->element, &rank);
  know_shape(s, sizes);
  ir_values indices = open_indices(s, sizes.count),
            all = leaves_of(s, element_at(s, v, ir_slice(indices, 0, v->sizes.count)));
  ir_value *place = ir_flatten(s->b, inner, ir_rest(indices, v->sizes.count));
  for (int width = lang_leaf_count(element), leaf = 0; leaf < width; leaf++) {
    ir_value *scalar = all.items[leaf];
    for (int k = 1; k < all.count / width; k++)
      scalar = ir_select(s->b, ir_binary(s->b, IR_EQ, place, ir_int(s->b, k)), all.items[k * width + leaf], scalar);
    PUSH(s->job, chosen, scalar);
  }
  return close_tabulate(s, sizes, value_of_type(s, element, chosen));
}

const value *repacked(specialiser *s, const value *v, const lang_type *type) {
  if (lang_same_type(v->type, type)) return v;
  if (element_type(type)->is_vector) return as_vectors(s, v, element_type(type));
  if (type->kind == LANG_ARRAY) return from_vectors(s, v);
  values members = {0};
  for (int i = 0; i < type->count; i++) PUSH(s->job, members, repacked(s, v->members.items[i], type->members[i]));
  value *made = (value *)with_members(s, v, members);
  made->code = NULL;
  return made;
}

static const lang_type *type_when_packed(specialiser *s, const value *v, bool is_field) {
  if (is_element_type(v->type)) return v->type;
  if (v->kind == VALUE_ARRAY) return is_field ? vector_of(s, v->type->element, v->sizes) : NULL;
  if (v->kind != VALUE_TUPLE) return NULL;
  const lang_type **members = NEW_ARRAY(s->job, const lang_type *, v->members.count);
  for (int i = 0; i < v->members.count; i++)
    if (!(members[i] = type_when_packed(s, v->members.items[i], v->type->kind == LANG_STRUCT))) return NULL;
  return with_member_types(s, v->type, members);
}

const value *packed(specialiser *s, const value *v) {
  if (v->kind != VALUE_TUPLE || s->internal) return v;
  bool is_struct = v->type->kind == LANG_STRUCT;
  const lang_type *type = type_when_packed(s, v, false);
  if (type || is_struct) return type ? repacked(s, v, type) : v;
  values members = {0};
  for (int i = 0; i < v->members.count; i++) PUSH(s->job, members, packed(s, v->members.items[i]));
  return with_members(s, v, members);
}
