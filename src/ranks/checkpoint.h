// Checkpoints: the variables of a function's outermost loop in one file, whatever the number of ranks.
#ifndef HONE_RANKS_CHECKPOINT_H
#define HONE_RANKS_CHECKPOINT_H

#include "exec/program.h"
#include "ranks/ranks.h"

// What the user asks for. Either path may be NULL.
typedef struct checkpoints {
  const char *path, *resume;
  double seconds;
} checkpoints;

// The checkpoints of one call. Set the first four, and zero the rest.
typedef struct checkpointer {
  const checkpoints *wanted;
  ranks *ranks;
  engine *engine;
  uint64_t program; // a hash
  uint64_t arguments;
  int64_t last_time;
  int64_t awaited_loop; // the one to resume, from 1, until it has been reached
} checkpointer;

// Takes argument number `place` into account. If it is an array, it is this rank's rows from `first` on.
bool checkpoint_note(checkpointer *c, int place, const datum *argument, const ir_value *kind, int64_t first,
                     failure *why);
// All ranks call these together. The first refuses to resume from another call's checkpoint.
bool checkpoint_begin(checkpointer *c, failure *why);
bool checkpoint_save(checkpointer *c, const ir_node *node, const datum *args, failure *why);
bool checkpoint_restore(checkpointer *c, const ir_node *node, const datum *args, datum *results, failure *why);
bool checkpoint_end(const checkpointer *c, failure *why);

#endif
