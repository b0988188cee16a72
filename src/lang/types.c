// Makes, compares, copies and prints types.
#include "lang/types.h"

#include <string.h>

const lang_type function_type = {.kind = LANG_STRUCT, .name = "a function"};
const lang_type string_type = {.kind = LANG_STRUCT, .name = "a string"};
const lang_type nothing_type = {.kind = LANG_STRUCT, .name = "no value"};

const lang_type *lang_scalar_type(ir_type scalar) {
  static const lang_type scalars[IR_TYPE_COUNT] = {
      {.scalar = IR_BOOL}, {.scalar = IR_I8},  {.scalar = IR_I16}, {.scalar = IR_I32}, {.scalar = IR_I64},
      {.scalar = IR_U8},   {.scalar = IR_U16}, {.scalar = IR_U32}, {.scalar = IR_U64}, {.scalar = IR_F32},
      {.scalar = IR_F64},  {.scalar = IR_F16}, {.scalar = IR_BF16}};
  return &scalars[scalar];
}

const lang_type *array_type(job *j, const lang_type *element, int rank) {
  if (rank == 0) return element;
  lang_type *type = NEW(j, lang_type);
  *type = (lang_type){.kind = LANG_ARRAY, .rank = rank, .element = element};
  return type;
}

const lang_type *lang_complex_type(job *j, const lang_type *part) {
  static const char *const names[] = {"re", "im"};
  lang_type *type = NEW(j, lang_type);
  *type = (lang_type){LANG_STRUCT, .count = 2, .name = part->scalar == IR_F32 ? "c64" : "c128", .member_names = names};
  type->members = job_copy(j, (const lang_type *[]){part, part}, 2, sizeof(lang_type *));
  return type;
}

bool lang_is_complex(const lang_type *type) {
  if (type->kind != LANG_STRUCT || type->count != 2 ||
      (strcmp(type->name, "c64") != 0 && strcmp(type->name, "c128") != 0))
    return false;
  for (int i = 0; i < 2; i++)
    if (strcmp(type->member_names[i], i ? "im" : "re") != 0 || type->members[i]->kind != LANG_SCALAR ||
        !ir_is_float(type->members[i]->scalar))
      return false;
  return true;
}

bool lang_same_type(const lang_type *a, const lang_type *b) {
  if (a == b) return true;
  if (a->kind != b->kind) return false;
  if (a->kind == LANG_SCALAR) return a->scalar == b->scalar;
  if (a->kind == LANG_ARRAY) return a->rank == b->rank && lang_same_type(a->element, b->element);
  if (a->count != b->count || (a->kind == LANG_STRUCT && strcmp(a->name, b->name) != 0)) return false;
  for (int i = 0; i < a->count; i++) {
    if (a->kind == LANG_STRUCT && strcmp(a->member_names[i], b->member_names[i]) != 0) return false;
    if (!lang_same_type(a->members[i], b->members[i])) return false;
  }
  return true;
}

int lang_leaf_count(const lang_type *type) {
  if (type->kind == LANG_SCALAR) return 1;
  if (type->kind == LANG_ARRAY) return lang_leaf_count(type->element);
  int count = 0;
  for (int i = 0; i < type->count; i++) count += lang_leaf_count(type->members[i]);
  return count;
}

ir_type leaf_type(const lang_type *type, int leaf) {
  type = element_type(type);
  if (type->kind == LANG_SCALAR) return type->scalar;
  int i = 0;
  for (; leaf >= lang_leaf_count(type->members[i]); i++) leaf -= lang_leaf_count(type->members[i]);
  return leaf_type(type->members[i], leaf);
}

static bool holds(const lang_type *type, bool arrays_too) {
  if (type == &function_type || type == &nothing_type || type == &string_type) return true;
  if (type->kind == LANG_SCALAR) return false;
  if (type->kind == LANG_ARRAY) return arrays_too;
  for (int i = 0; i < type->count; i++)
    if (holds(type->members[i], arrays_too)) return true;
  return false;
}

bool is_data_type(const lang_type *type) { return !holds(type, false); }
bool is_element_type(const lang_type *type) { return !holds(type, true); }

static void write_type(text *out, const lang_type *type) {
  if (type->kind == LANG_SCALAR) {
    text_add(out, ir_type_name(type->scalar));
  } else if (type->kind == LANG_STRUCT) {
    text_add(out, type->name);
  } else if (type->kind == LANG_ARRAY) {
    write_type(out, type->element);
    for (int axis = 0; axis < type->rank; axis++) text_add(out, axis ? ", _" : "[_");
    text_add(out, "]");
  } else {
    text_add(out, "(");
    for (int i = 0; i < type->count; i++) {
      if (i) text_add(out, ", ");
      write_type(out, type->members[i]);
    }
    text_add(out, ")");
  }
}

const char *lang_type_text(job *j, const lang_type *type) {
  text out = {.job = j};
  write_type(&out, type);
  return text_string(&out);
}

const lang_type *lang_copy_type(job *j, const lang_type *type) {
  if (type->kind == LANG_SCALAR) return lang_scalar_type(type->scalar);
  if (type->kind == LANG_ARRAY) return array_type(j, lang_copy_type(j, type->element), type->rank);
  const lang_type **members = NEW_ARRAY(j, const lang_type *, type->count);
  for (int i = 0; i < type->count; i++) members[i] = lang_copy_type(j, type->members[i]);
  lang_type *copy = NEW(j, lang_type);
  *copy = (lang_type){.kind = type->kind, .count = type->count, .members = members, .is_vector = type->is_vector};
  if (type->kind != LANG_STRUCT) return copy;
  const char **names = NEW_ARRAY(j, const char *, type->count);
  for (int i = 0; i < type->count; i++) names[i] = job_string(j, type->member_names[i], strlen(type->member_names[i]));
  copy->name = job_string(j, type->name, strlen(type->name));
  copy->member_names = names;
  return copy;
}
