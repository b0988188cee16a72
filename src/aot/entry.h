// An entry point as C sees it, and what the writers of the two kinds of source share.
#ifndef HONE_AOT_ENTRY_H
#define HONE_AOT_ENTRY_H

#include "aot/aot.h"
#include "lang/holes.h"
#include "store/tuning.h"

// A scalar or array among the parameters or results.
typedef struct entry_leaf {
  const ir_value *value;
  int word;       // its place among the C function's arguments
  bool allocated; // a result whose sizes are not all parameters or constants; it takes two arguments
} entry_leaf;

typedef struct entry {
  const lang_callee *callee;
  const char *name;
  const ir_function *function; // its parameters are the C function's first ones
  LIST(entry_leaf) leaves;     // the parameters', then the results'
  int param_count;
  LIST(const char *) argument_names;
} entry;

typedef struct build {
  job *job;
  const char *name;
  bool exact, on_device;
  const tuning *tuned; // or NULL
  LIST(entry) entries;
  int most_words; // that any list in the generated code must hold
} build;

entry entry_describe(job *j, const lang_callee *callee);
// The declaration, with the user's names or with `a0`, `a1`, and so on.
void entry_write_signature(text *out, const build *b, const entry *e, bool user_names);
// `static const built_leaf leavesN[]`; the text that initialises its built_call; and the function, over `entryN`.
void entry_write_leaves(text *out, const entry *e, int number);
const char *entry_call_text(job *j, const entry *e, int number);
void entry_write_function(text *out, const build *b, const entry *e, int number);

const char *entry_c_type(ir_type scalar);
// A C string literal.
void write_quoted(text *out, const char *string);
// Defines BUILT_MOST_WORDS, and adds common.h and this file of src/aot/support.
void write_support(text *out, const build *b, const char *file);

void write_cpu_source(text *out, build *b);
void write_gpu_source(text *out, build *b, hone_ctx *ctx, const lang_origin *origin);

#endif
