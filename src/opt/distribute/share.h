// Makes one rank's share of a function: the same function on parts of its arrays.
//
// A share takes the number of the rank's rows of each array parameter, and then the function's own parameters. Their
// sizes are those of the whole arrays, but each array is only the rows that `distribute` gives.
#ifndef HONE_OPT_DISTRIBUTE_SHARE_H
#define HONE_OPT_DISTRIBUTE_SHARE_H

#include "ir/library.h"
#include "ir/rewrite.h"

enum { SHARE_SMALL_ARRAY = 1 << 16, SHARE_PARAMETERS = 256 };

typedef struct share {
  const ir_function *function;
  bool *is_part;            // for each result: it is the rank's part, and not the whole
  uint64_t saved_variables; // a hash of the variables that its checkpoints hold, in their order
  int loop_end;             // the parameter that only says where its one checkpointed loop ends, or -1
} share;

// What the arguments' sizes say of the first parameters.
typedef struct share_sizes {
  int64_t largest;                      // the array with the most elements, or -1
  bool is_large[SHARE_PARAMETERS];      // it has a quarter as many or more, and more than SHARE_SMALL_ARRAY
  bool has_same_rows[SHARE_PARAMETERS]; // it is large, and has as many rows as the largest
} share_sizes;

typedef struct share_request {
  int ranks;
  bool exact, checkpoints;
  share_sizes sizes;
  ir_library *(*library)(job *j, const ir_constant *constants, int count); // the front end makes it
} share_request;

// parts.c
// Refuses collectives where ranks cannot meet.
void share_check_collectives(job *j, const ir_function *function);
// For an `spmd fn`: an argument that it only distributes, and a result that it only collects, are never whole.
share share_parts(job *j, const ir_function *function);
// Makes and binds a share's parameters. Arrays whose first sizes are one value also have one value for their rows.
void share_params(ir_rewriter *r);
// Whether a CHECK before the node has made sure that two integers are equal.
bool share_knows_equal(const ir_node *node, const ir_value *a, const ir_value *b);

// split.c
// For a plain function. It refuses one that cannot be split.
share share_split(job *j, const ir_function *function, const share_request *request);

#endif
