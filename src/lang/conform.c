// Holds values to types: settles their literals, checks their sizes, and refuses what does not fit.
#include "lang/specialise.h"

static int type_weight(const lang_type *type) {
  type = element_type(type);
  int weight = 1;
  for (int i = 0; i < type->count; i++) weight += type_weight(type->members[i]);
  return weight;
}

static lang_type *members_type(specialiser *s, ast_list items, bool are_fields) {
  const lang_type **members = NEW_ARRAY(s->job, const lang_type *, items.count);
  int weight = 0;
  for (int i = 0; i < items.count; i++) {
    members[i] = resolve_type_of(s, are_fields ? items.items[i]->a : items.items[i]);
    weight += type_weight(members[i]);
    if (weight > MAX_MEMBERS) REFUSE(s, "this type has more than %d parts", MAX_MEMBERS);
  }
  lang_type *type = NEW(s->job, lang_type);
  *type = (lang_type){.kind = are_fields ? LANG_STRUCT : LANG_TUPLE, .count = items.count, .members = members};
  return type;
}

const lang_type *struct_type(specialiser *s, const ast *declaration) {
  const lang_type *known = map_get(&s->memory, (uintptr_t)declaration);
  if (known) return known;
  lang_type *type = members_type(s, declaration->items, true);
  const char **names = NEW_ARRAY(s->job, const char *, type->count);
  for (int i = 0; i < type->count; i++) names[i] = declaration->items.items[i]->name;
  type->name = declaration->name;
  type->member_names = names;
  map_set(s->job, &s->memory, (uintptr_t)declaration, type);
  return type;
}

static const lang_type *named_type(specialiser *s, const ast *name) {
  if (name->meaning <= MEANS_CAPTURE) return element_type(variable_value(s, name)->type);
  if (name->meaning == MEANS_BUILTIN) {
    const lang_type *scalar = lang_scalar_type((ir_type)name->builtin->variant);
    return ir_is_half(scalar->scalar) ? scalar : lang_complex_type(s->job, scalar);
  }
  if (name->meaning == MEANS_DECLARATION) return struct_type(s, name->target);
  const lang_type *argument = s->frame->type_arguments[name->slot];
  if (!argument) REFUSE(s, "the arguments do not tell what type `%s` is", name->name);
  return argument;
}

const lang_type *resolve_type_of(specialiser *s, const ast *type) {
  if (type->kind == AST_SCALAR) return lang_scalar_type((ir_type)type->integer);
  if (type->kind == AST_FN_TYPE) return &function_type;
  position outer = go_to(s, type);
  descend(s);
  const lang_type *result = NULL;
  if (type->kind == AST_NAME) {
    result = named_type(s, type);
  } else if (type->kind == AST_TUPLE) {
    result = members_type(s, type->items, false);
  } else {
    const lang_type *element = resolve_type_of(s, type->a);
    const lang_type *small = is_element_type(element) ? element : packed_type(s, type->a, false);
    if (!small)
      REFUSE(s,
             "%s cannot be an array's element, which holds no arrays or functions but a struct's small vectors, as in "
             "`at: f32[3]`",
             lang_type_text(s->job, element));
    result = array_type(s->job, small, type->items.count);
  }
  s->depth--;
  go_back(s, outer);
  return result;
}

static bool can_settle(const value *v, const lang_type *type) {
  if (rank_of(v->type) != rank_of(type)) return false;
  const lang_type *element = element_type(type);
  if (v->kind == LOOSE_LIST && !v->members.count) return true;
  if (element_type(v->type)->kind != element->kind) return false;
  if (element->kind != LANG_SCALAR) return true;
  return element->scalar != IR_BOOL && (ir_is_float(element->scalar) || !ir_is_float(scalar_of(v)) || element->guess);
}

static const char *member_name(specialiser *s, const char *what, int index) {
  return job_format(s->job, "member %d of %s", index + 1, what);
}

bool are_forms_of_one(specialiser *s, const lang_type *a, const lang_type *b) {
  return (holds_vectors(a) || holds_vectors(b)) && lang_same_type(unpacked_type(s, a), unpacked_type(s, b));
}

const value *coerce(specialiser *s, const value *v, const lang_type *type, const char *what) {
  if (is_loose(v)) {
    if (lang_is_complex(element_type(type)) && has_scalar_elements(v) &&
        can_settle(v, array_type(s->job, part_type(type), rank_of(type))))
      return real_as_complex(s, v, part_type(type), what);
    if (can_settle(v, type)) return settle(s, v, element_type(type));
  } else if (holds_loose(v) && type->kind == LANG_TUPLE && type->count == v->members.count) {
    values members = {0};
    for (int i = 0; i < type->count; i++)
      PUSH(s->job, members, coerce(s, v->members.items[i], type->members[i], member_name(s, what, i)));
    return with_members(s, v, members);
  } else if (types_agree(v->type, type)) {
    return stand_in(s, v, type);
  } else if (are_forms_of_one(s, v->type, type)) {
    return repacked(s, v, type);
  }
  refuse_type(s, what, lang_type_text(s->job, type), v);
}

ir_value *coerce_scalar(specialiser *s, const value *v, ir_type type, const char *what) {
  return leaf_of(coerce(s, v, lang_scalar_type(type), what));
}

ir_value *coerce_integer(specialiser *s, const value *v, const char *what) {
  if (v->type->kind != LANG_SCALAR || !ir_is_integer(v->type->scalar)) refuse_type(s, what, "an integer", v);
  return leaf_of(settled(s, v));
}

// `wanted` is NULL on the axes that may have any size.
static const value *with_sizes(specialiser *s, const value *array, ir_value *const *wanted, const char *what) {
  ir_values sizes = {0};
  for (int axis = 0; axis < array->sizes.count; axis++)
    PUSH(s->job, sizes, wanted[axis] ? wanted[axis] : array->sizes.items[axis]);
  check_same_shape(s, what, array->sizes, sizes);
  know_shape(s, sizes);
  if (ir_same_values(sizes, array->sizes)) return array;
  value *copy = copy_value(s, array);
  copy->sizes = sizes;
  return copy;
}

static const value *conform_array(specialiser *s, const value *v, const ast *type, const char *what) {
  v = coerce(s, v, resolve_type_of(s, type), what);
  ir_value *wanted[IR_MAX_RANK] = {0};
  for (int axis = 0; axis < type->items.count && !s->frame->opaque; axis++) {
    const ast *size = type->items.items[axis];
    if (size->kind == AST_ANY_SIZE) continue;
    const value *given = evaluate(s, size);
    position outer = go_to(s, size);
    wanted[axis] = coerce_scalar(s, given, IR_I64, "a size");
    go_back(s, outer);
  }
  return with_sizes(s, v, wanted, what);
}

const value *conform_field(specialiser *s, const value *v, const ast *declaration, int field) {
  const ast *binding = declaration->items.items[field];
  frame *outer = s->frame;
  s->frame = new_frame(s, declaration);
  v = conform(s, v, binding->a, job_format(s->job, "the field `%s` of `%s`", binding->name, declaration->name));
  s->frame = outer;
  return v;
}

// A struct that comes from outside the program has not been held to its fields' sizes yet.
static const value *conform_struct(specialiser *s, const value *v, const ast *declaration) {
  if (v->code == declaration || is_element_type(v->type)) return v;
  return call_function(s, declaration_value(s, declaration), v->members, NULL);
}

const value *conform(specialiser *s, const value *v, const ast *type, const char *what) {
  if (!type) return v;
  if (type->kind == AST_ARRAY_TYPE) return conform_array(s, v, type, what);
  if (type->kind == AST_FN_TYPE) {
    if (v->kind != VALUE_FUNCTION) refuse_type(s, what, "a function", v);
    return s->internal || s->frame->opaque ? v : closure_value(s, type, v);
  }
  if (type->kind == AST_TUPLE && v->type->kind == LANG_TUPLE && v->members.count == type->items.count) {
    values members = {0};
    for (int i = 0; i < v->members.count; i++)
      PUSH(s->job, members, conform(s, v->members.items[i], type->items.items[i], member_name(s, what, i)));
    return with_members(s, v, members);
  }
  v = coerce(s, v, resolve_type_of(s, type), what);
  return type->kind == AST_NAME && type->meaning == MEANS_DECLARATION ? conform_struct(s, v, type->target) : v;
}

const value *keep_sizes(specialiser *s, const value *v, const value *old, const ast *type, const char *what) {
  if (type && type->kind == AST_TUPLE) {
    values members = {0};
    for (int i = 0; i < v->members.count; i++)
      PUSH(s->job, members, keep_sizes(s, v->members.items[i], old->members.items[i], type->items.items[i], what));
    return with_members(s, v, members);
  }
  if (!type || type->kind != AST_ARRAY_TYPE) return v;
  ir_value *wanted[IR_MAX_RANK] = {0};
  for (int axis = 0; axis < type->items.count; axis++)
    if (type->items.items[axis]->kind != AST_ANY_SIZE) wanted[axis] = old->sizes.items[axis];
  return with_sizes(s, v, wanted, what);
}

static ir_value *unknown_leaf(specialiser *s, ir_type type, ir_values sizes) {
  return ir_add_result(s->b, ir_add(s->b, IR_RAW, IR_NONE, (ir_attr){0}), type, sizes);
}

static const value *sample_of_data(specialiser *s, const lang_type *type) {
  if (type == &function_type) REFUSE(s, "a type parameter that is a function cannot be used in a `fn` type here");
  if (type->kind == LANG_TUPLE || type->kind == LANG_STRUCT) {
    values members = {0};
    for (int i = 0; i < type->count; i++) PUSH(s->job, members, sample_of_data(s, type->members[i]));
    return with_members(s, new_value(s, VALUE_TUPLE, type), members);
  }
  ir_values sizes = {0}, leaves = {0};
  for (int axis = 0; axis < rank_of(type); axis++) PUSH(s->job, sizes, unknown_leaf(s, IR_I64, IR_NONE));
  for (int i = 0; i < lang_leaf_count(type); i++) PUSH(s->job, leaves, unknown_leaf(s, leaf_type(type, i), sizes));
  return type->kind == LANG_ARRAY ? array_value(s, type->element, leaves, sizes) : value_of_type(s, type, leaves);
}

const value *sample_of(specialiser *s, const ast *type) {
  if (type->kind == AST_FN_TYPE) {
    value *function = new_value(s, VALUE_FUNCTION, &function_type);
    function->code = type;
    function->type_arguments = s->frame->type_arguments;
    function->opaque = true;
    return function;
  }
  const lang_type *resolved = resolve_type_of(s, type);
  bool is_struct = type->kind == AST_NAME && type->meaning == MEANS_DECLARATION;
  if (!is_struct && type->kind != AST_TUPLE) return sample_of_data(s, resolved);
  values members = {0};
  for (int i = 0; i < resolved->count; i++)
    PUSH(s->job, members, sample_of(s, is_struct ? type->target->items.items[i]->a : type->items.items[i]));
  return with_members(s, new_value(s, VALUE_TUPLE, resolved), members);
}
