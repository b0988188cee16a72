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
  bool is_vector;           // a tuple that stands for a field that is a small array, in an array's element
  struct lang_guess *guess; // of a scalar type that is still being inferred; none leaves the front end
} lang_type;

bool lang_same_type(const lang_type *a, const lang_type *b);
int lang_leaf_count(const lang_type *type);
const char *lang_type_text(job *j, const lang_type *type);
// A copy that shares nothing with the original, names included.
const lang_type *lang_copy_type(job *j, const lang_type *type);
// `c64` and `c128` are structs of `re` and `im`.
const lang_type *lang_complex_type(job *j, const lang_type *part);
bool lang_is_complex(const lang_type *type);
// It is static.
const lang_type *lang_scalar_type(ir_type scalar);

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

// Another value, as an expression, for one of a file's own consts.
typedef struct lang_setting {
  const char *name, *value;
  const struct lang_setting *earlier;
} lang_setting;
// Either of the above, with settings. It reads the file if `source` is NULL.
const lang_module *lang_load(job *j, const char *name, const char *source, const lang_setting *settings,
                             const lang_module *outer);

// The text of its own file, with the settings in it.
const char *lang_source_of(const lang_module *module);

// A path that a load has read. Paths to one file have the same `first`, the index of the earliest of them.
typedef struct lang_file {
  const char *path, *text;
  int first;
} lang_file;
typedef LIST(lang_file) lang_files;

// A load again from the list of its files (see lang_origin_of), without the disk.
const lang_module *lang_load_recorded(job *j, const lang_files *files, const lang_module *outer);

// The struct of this name that the module sees; NULL if there is none, or if it holds a function.
const lang_type *lang_find_struct(job *j, const lang_module *module, const char *name);

// How many parameters the kernel of this name has, or -1 if there is none; and which of the first few are `mut`.
int lang_kernel_params(job *j, const lang_module *module, const char *name, bool *is_mut, int capacity);

// Something to call: a function's name (built-in ones too), or a lambda. `module` may be NULL.
typedef struct lang_callee lang_callee;
const lang_callee *lang_parse_callee(job *j, const lang_module *module, const char *source);
// The same, but it fails at an operation that makes a NaN or an infinity from finite values.
const lang_callee *lang_trapping_nan(job *j, const lang_callee *callee);
// The number of its parameters, or -1 if that varies.
int lang_param_count(const lang_callee *callee);
const char *lang_param_name(const lang_callee *callee, int index);
// NULL if the parameter has no declared type, or a generic or function one.
const lang_type *lang_param_type(job *j, const lang_callee *callee, int index);

// What a parameter's type says of one size: a name, or else a constant (a literal or a `const`), or else, for `_` and
// other expressions, -1.
typedef struct lang_size {
  const char *name;
  int64_t constant;
} lang_size;
// The parameter's declared type is an array with this axis.
lang_size lang_param_size(job *j, const lang_callee *callee, int index, int axis);

// The module's own `fn`s, in the order of the source, without generators.
int lang_function_count(const lang_module *module);
const lang_callee *lang_function(job *j, const lang_module *module, int index);
// A `fn` that the module declares, imports or has from an outer one; else NULL.
const lang_callee *lang_find_function(job *j, const lang_module *module, const char *name);
// NULL for a lambda.
const char *lang_callee_name(const lang_callee *callee);
// Whether it is the name of a `fn`.
bool lang_is_function(const lang_callee *callee);
bool lang_is_spmd(const lang_callee *callee);
// Whether it is an `spmd fn` or mentions one, however indirectly.
bool lang_reaches_spmd(job *j, const lang_callee *callee);
position lang_callee_position(const lang_callee *callee);
// What it `implements`, or NULL.
const lang_callee *lang_spec(job *j, const lang_callee *callee);
// The function's `vjp` or `jvp` rule, or NULL. It takes the function's parameters and then the cotangent or the
// tangents, and its spec is the derivative that Hone would find without it.
const lang_callee *lang_rule(job *j, const lang_callee *callee, bool is_reverse);
bool lang_is_rule(const lang_callee *callee);
// Whether lang_param_type knows every parameter's type.
bool lang_is_concrete(job *j, const lang_callee *callee);
// Whether it reaches a recursive function, whose depth the builder's oracle may have to decide.
bool lang_may_recurse(const lang_callee *callee);
bool lang_has_requires(const lang_callee *callee);
// Whether this is the CHECK of the callee's own `requires`, and not that of a function that it calls.
bool lang_is_own_requires(const lang_callee *callee, const ir_node *node);

// Adds the parameters of a concrete callee to the builder's function, and gives one value for each, for lang_apply.
// Each size name and each `_` is one i64 parameter, before the first array that has it, and a constant size is a
// constant. All have their `name` set, and their `index` tells their place. Sizes are taken to be valid.
lang_value *lang_declare_params(ir_builder *b, const lang_callee *callee);

// Inlines the call at the builder's place, with the CHECKs of its arguments' sizes.
lang_value lang_apply(ir_builder *b, const lang_callee *callee, const lang_value *args, int count);

// One of several ranks. What it takes from the others are RAW nodes named LANG_PEER, which the caller must replace:
// each gives its operand as rank attr.kind has it, and all ranks must reach it together.
typedef struct lang_ranks {
  int count;
  ir_value *rank;          // an i64 of the function's body
  bool are_real;           // the collectives are COLLECTIVE nodes instead
  ir_value *unknown_count; // if not NULL, an i64 of the function's body that stands for `count`, which is not 1
  bool used;               // set if the program speaks of ranks
} lang_ranks;
#define LANG_PEER "peer"
lang_value lang_apply_on_rank(ir_builder *b, const lang_callee *callee, const lang_value *args, int count,
                              lang_ranks *ranks);
// The same, but integer totals take the form that is easiest to reason about, and a filling that is only bounded runs
// at every size.
lang_value lang_apply_for_checker(ir_builder *b, const lang_callee *callee, const lang_value *args, int count,
                                  lang_ranks *ranks);

// The schedules of std/internal, for a device that the constants describe.
ir_library *lang_library(job *j, const ir_constant *constants, int count);

#endif
