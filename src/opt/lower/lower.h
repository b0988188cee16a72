// Makes a kernel of each LAUNCH of a host program, and says what the host must pass to it.
#ifndef HONE_OPT_LOWER_LOWER_H
#define HONE_OPT_LOWER_LOWER_H

#include "analysis/uses.h"
#include "ir/kernel.h"
#include "ir/rewrite.h"
#include "opt/opt.h"

// A kernel comes in two forms. The narrow one computes indices in 32 bits and moves several elements at once. It needs
// every array to have fewer than 2^31 elements and an address that is a multiple of 16, every scalar to lie between
// its `low` and `high`, and a grid that the device takes whole. The wide form needs nothing.
#define LOWER_NARROW_LIMIT ((int64_t)1 << 30)

// The print log is an array of i64. Word 0 counts the words asked for after it; a record that does not fit is left
// out. A record is the site's number and then, for each operand, its sizes and elements, as ir_words.
enum { LOWER_LOG_WORDS = 1 << 20 };

typedef enum input_kind {
  INPUT_SCALAR,   // the host's `value`
  INPUT_ARRAY,    // the host's `value`, only read
  INPUT_MUTABLE,  // the LAUNCH's array number `index`
  INPUT_OFFSET,   // i64: the first block on axis `index` of this part of a split grid
  INPUT_PART,     // i64: this part's blocks on axis `index`
  INPUT_SCRATCH,  // uninitialised: INPUT_CAPACITY elements of `type` for each thread of the part
  INPUT_CAPACITY, // i64, at least `fixed_scratch`
  INPUT_FIXED,    // i64: `fixed_scratch`
  INPUT_LOG,      // the print log
  INPUT_TICKET,   // i32: the first value of every failed CHECK, to tell whose it is
} input_kind;

typedef struct kernel_input {
  input_kind kind;
  ir_type type;
  ir_value *value;
  int index;
  bool bounded; // INPUT_SCALAR: the narrow form relies on low and high
  int64_t low, high;
  // Arrays: on each axis, how many indices it uses, if all come from the host, as for one row; else 0.
  unsigned char fixed_indices[IR_MAX_RANK];
  int donor; // INPUT_MUTABLE: an INPUT_ARRAY, by its place among the inputs, whose memory it may overwrite; or -1
} kernel_input;

typedef struct lowered {
  const ir_node *launch;
  ir_kernel kernel;          // without a function if its block or shared memory exceeds the target's limits
  bool is_folded;            // one thread does the work of a block, as on the CPU
  bool splits;               // it can run a part of its grid
  LIST(kernel_input) inputs; // in the order of the kernel's arguments
  int64_t shared_bytes;
  int64_t fixed_scratch;
  // If set, the need for scratch is known only as the kernel runs, first at `scratch_at`. A CHECK of kind
  // IR_CHECK_SCRATCH then fails with the capacity that would have done so far, and the launch must be repeated.
  // Its second value is the array's size.
  bool open_scratch;
  position scratch_at;
  LIST(position) copies; // where it copies an array in each turn of a loop
  bool can_fail, prints;
  bool is_cooperative; // its blocks wait for one another, so all must run at once
  bool may_not_end;    // it has a loop that garbage could keep going
  bool uses_f64, uses_atomics64, uses_shared_atomics64;
} lowered;

// A kernel's CHECK or PRINT. A CHECK's operands are its condition, the ticket, and its message's values.
typedef LIST(const ir_node *) lowered_sites;

typedef struct lowering {
  job *job;
  opt_target target;
  const ir_function *host;
  const uses *uses;
  ir_rewriter *rewriter;
  struct storage **storages; // by value: where a kernel keeps an array
  bool *is_size;             // by value
  lowered_sites sites;       // site number n is item n - 1
  int kernel_count;
} lowering;

lowering *lowering_new(job *j, const ir_function *host, const opt_target *target);
lowered *lower_launch(lowering *l, const ir_node *launch, bool narrow);

#endif
