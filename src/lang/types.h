// What the front end alone needs to know about types.
#ifndef HONE_LANG_TYPES_H
#define HONE_LANG_TYPES_H

#include "lang/lang.h"

// All functions have one type, since each is checked where it is called. None of these leaves the front end.
extern const lang_type function_type, nothing_type, string_type;

// The element itself at rank 0.
const lang_type *array_type(job *j, const lang_type *element, int rank);
static inline const lang_type *element_type(const lang_type *type) {
  return type->kind == LANG_ARRAY ? type->element : type;
}
static inline int rank_of(const lang_type *type) { return type->kind == LANG_ARRAY ? type->rank : 0; }
// Of a complex number, or an array of them.
static inline const lang_type *part_type(const lang_type *type) { return element_type(type)->members[0]; }
ir_type leaf_type(const lang_type *type, int leaf);
// Without functions.
bool is_data_type(const lang_type *type);
// Without functions and arrays.
bool is_element_type(const lang_type *type);

#endif
