// The front end: from source text to IR. Every function is specialised for its arguments and inlined.
#ifndef HONE_LANG_LANG_H
#define HONE_LANG_LANG_H

#include "ir/library.h"

// The type of a value without functions. Compare types with lang_same_type.
typedef enum lang_type_kind { LANG_SCALAR, LANG_ARRAY, LANG_TUPLE, LANG_STRUCT } lang_type_kind;

typedef struct lang_type {
  lang_type_kind kind;
  ir_type scalar;
  int rank;                        // an array's
  const struct lang_type *element; // an array's
  int count;                       // members of a tuple or struct
  const struct lang_type *const *members;
  const char *name; // a struct's
  const char *const *member_names;
} lang_type;

bool lang_same_type(const lang_type *a, const lang_type *b);
int lang_leaf_count(const lang_type *type);
const char *lang_type_text(job *j, const lang_type *type);

// A value's leaves are its scalars and its arrays of scalars, depth first; an array of structs has one a field.
typedef struct lang_value {
  const lang_type *type;
  ir_values leaves;
} lang_value;

// A parsed and checked file with its imports. It lives in the arena of the job that made it, and never changes.
typedef struct lang_module lang_module;

// Both refuse a program that has an error in any function that can be checked without knowing its callers. `outer`
// may be NULL; its declarations are visible where the new module does not hide them.
const lang_module *lang_load_file(job *j, const char *path, const lang_module *outer);
const lang_module *lang_load_text(job *j, const char *name, const char *source, const lang_module *outer);

// Something to call: a function's name (built-in ones too), or a lambda. `module` may be NULL.
typedef struct lang_callee lang_callee;
const lang_callee *lang_parse_callee(job *j, const lang_module *module, const char *source);
// The number of its parameters, or -1 if that varies.
int lang_param_count(const lang_callee *callee);
const char *lang_param_name(const lang_callee *callee, int index);
// NULL if the parameter has no declared type, or a generic or function one.
const lang_type *lang_param_type(job *j, const lang_callee *callee, int index);

// Inlines the call at the builder's place, with the CHECKs of its arguments' sizes.
lang_value lang_apply(ir_builder *b, const lang_callee *callee, const lang_value *args, int count);

// The schedules of std/internal, for a device that the constants describe.
ir_library *lang_library(job *j, const ir_constant *constants, int count);

#endif
