// What the parts of the emitter share: the table that describes a language, and the walker that writes statements.
#ifndef HONE_EMIT_WALKER_H
#define HONE_EMIT_WALKER_H

#include "emit/emit.h"

#define SHARED_PRELUDE(name) "src/emit/prelude/" name
#define PRELUDE(dialect, name) "src/emit/" dialect "/prelude/" name

typedef struct walker walker;

// What a kernel does with memory.
typedef struct kernel_survey {
  bool *fresh, *read; // by a buffer's id: other threads' writes reach it as the kernel runs; the kernel reads it
  bool talks;         // threads may pass values through buffers
  bool votes, uses_subgroups;
  LIST(const ir_node *) shared;
} kernel_survey;

typedef struct dialect {
  const char *preludes[8];       // in order of preference, and then NULL
  bool host;                     // blocks have one thread, and an entry point runs a range of them
  const char *kernel;            // what precedes a kernel's name
  const char *thread_bound;      // a format for the number of threads in a block, and `, least blocks` or nothing
  const char *block_shape;       // a format for its three sizes
  const char *lane_count;        // a format for the lanes of the subgroups that it uses
  const char *global, *shared;   // what precedes a pointer to a buffer, and a block's array
  const char *shared_pointer;    // what precedes a pointer into such an array
  const char *local_pointer;     // and one into a thread's array; may be NULL
  const char *aligned;           // follows an array that wide accesses may reach
  int shared_alignment;          // of such an array in shared memory
  int64_t most_static_shared;    // if not 0, more bytes of shared memory are dynamic
  bool votes_in_memory;          // a vote takes a word of shared memory
  const char *unaliased;         // `restrict`
  const char *ids[IR_ID_COUNT];  // thread xyz, block xyz
  const char *barrier, *fence;   // statements
  const char *vote, *vote_state; // a format for an expression, and what it needs at the top of the kernel
  const char *unroll, *rolled;   // precede a loop to unroll, and one not to
  const char *members[4];        // of the types of wide accesses; NULL if there are none
  const char *kernel_end;        // follows a kernel
  bool lacks_goto;
  // A block that may leave after a vote otherwise ends at a barrier. Without it, PoCL makes all threads take the first
  // one's branches after the last barrier, and so writes out of bounds.
  bool ends_together;
  // For a language that is further from C. Each may be NULL.
  const char *cast;                                        // a format for a type and an operand
  void (*open_kernel)(walker *w, const ir_kernel *kernel); // up to where the arguments are variables
  const char *(*constant)(walker *w, ir_type type, ir_word word);
  bool (*node)(walker *w, const ir_node *node); // whether it has written the node
} dialect;

extern const dialect *const emit_dialects[];
extern const dialect glsl_dialect, metal_dialect;

struct walker {
  job *job;
  const emit_options *options;
  const dialect *dialect;
  const ir_function *function;
  const bool *read; // by a buffer's id: whether the kernel reads it
  const kernel_survey *survey;
  int kernel_number; // within the module
  text *out;
  int depth;
  bool rivalled;        // an enclosing loop has a second form, for when those inside it are short
  const ir_node *guard; // the nearest one that a failed check leaves
};

const char *emit_format(walker *w, const char *format, va_list values) PRINTF_LIKE(2, 0);
// Writes an indented line; one that ends in `{` or starts with `}` changes the depth.
void emit_line(walker *w, const char *format, ...) PRINTF_LIKE(2, 3);

const char *emit_constant(walker *w, ir_type type, ir_word word);
// A variable's name or a constant.
const char *emit_name(walker *w, const ir_value *value);
const char *emit_cast(walker *w, ir_type type, const char *operand);
void emit_define(walker *w, const ir_value *value, const char *expression);
// The elements of a SHARED array, in whole words, since an atomic on a small element works on the word around it.
int64_t emit_shared_count(const ir_node *shared);
const char *emit_stored_type(ir_type type);
// The operator between the operands, if C's has this scalar operation's meaning.
const char *emit_infix(const walker *w, ir_op op, ir_type operand);
// The prelude's helper for a scalar operation, without the last word, which is a type.
const char *emit_helper(walker *w, const ir_node *node);
// The call that makes an ATOMIC, given its index and operands.
const char *emit_atomic(walker *w, const ir_node *node, const char *const *operands);
// Records a failed CHECK with these values, and leaves.
void emit_failure(walker *w, const ir_node *check, const char *const *values);
// Variables that start as `starts`, or as zeros if there are none.
void emit_declare(walker *w, ir_values values, ir_values starts);
// A loop as scalar code, once its results are declared.
void emit_turns(walker *w, const ir_node *loop);
// Open and close a FOR's loop, with its index as a scalar.
void emit_open_count(walker *w, const ir_node *loop);
void emit_close_count(walker *w, const ir_node *loop);

void emit_node(walker *w, const ir_node *node);
void emit_region(walker *w, const ir_region *region);

#endif
