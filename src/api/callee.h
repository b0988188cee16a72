// What a call names, and its routines: the IR for each list of argument types, made once. A function's name
// lasts until the close. Any other source is a lambda, which a later search may forget unless it has users.
// Calls that return a pointer give NULL, with `c->why` set, when they fail.
#ifndef HONE_API_CALLEE_H
#define HONE_API_CALLEE_H

#include "api/value.h"

typedef struct callee callee;

// Builds a call at the builder's place.
typedef lang_value callee_builder(ir_builder *b, const callee *called, const lang_value *args, int count);

struct callee {
  const lang_callee *parsed; // NULL if `source` is not Hone
  const char *source;
  const char *name; // for profiles
  callee_builder *build;
  bool is_internal; // the API's own, so that its source means nothing to the caller
  struct routine *routines;
  const hone_signature *signature;
  struct kept_arena *memory; // of itself and its routines
  bool is_lambda, may_recurse;
  int64_t users; // pending calls and plans
};

// Its function's parameters are the arguments' leaves, each array after its sizes; it yields the result's leaves.
typedef struct routine {
  struct routine *next;
  callee *callee;
  const char *name, *source; // the callee's
  const type **params;
  int param_count, input_count;
  const type *result;
  const ir_function *function;
  const struct shape_eval *shapes;
  // If the depth of a recursion follows from the arguments: whether they give this one's; and room to evaluate that.
  const ir_function *guard;
  ir_word *guard_words;
  const ir_function *simplified; // NULL until a result's size is asked for that `shapes` cannot tell
  const struct shape_eval *simple_shapes;
  bool is_internal;
  bool has_effects;     // it prints or asserts
  bool has_collectives; // it works with other ranks, so that only distributed_call can run it
  bool is_spmd;         // it is, or calls, an `spmd fn`
  bool writes;          // it may change an input in place
} routine;

// Hone source among the loaded declarations, or among those of the API's own library.
callee *callee_find(context *c, const char *source);
callee *callee_of_library(context *c, const char *source);
// The same with another builder, which `form`, a letter, stands for. Without `parse`, only it reads the source.
callee *callee_find_form(context *c, const char *source, char form, bool parse, callee_builder *build);

void callees_free(context *c);

// Accepts a NULL callee.
const routine *routine_find(context *c, callee *called, value *const *args, int count);

// Adds a parameter for a leaf to the builder's function, an array's after one for each size.
ir_value *declare_leaf(ir_builder *b, leaf kind);

#endif
