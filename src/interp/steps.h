// The form in which the interpreter runs a function: a flat list of steps over a frame of slots, so that a thread can
// stop at a barrier and go on later with nothing but its frame and its next step.
//
// A slot that holds an array owns one count of its buffer. A value's last use takes that count instead of adding one,
// so that a buffer with a count of one can be changed in place.
#ifndef HONE_INTERP_STEPS_H
#define HONE_INTERP_STEPS_H

#include "ir/ir.h"

typedef union interp_slot {
  ir_word word;
  struct interp_buffer *buffer;
} interp_slot;

typedef struct interp_operand {
  int slot;
  ir_type type;
  int rank;
  int sizes[IR_MAX_RANK]; // slots
  bool counted;           // an array, not a scalar or a reference
  bool last;              // nothing reads the slot after this use
} interp_operand;

typedef LIST(interp_operand) interp_operands;

// A region that a step calls, and that runs to its end without waiting for another thread.
typedef struct interp_routine {
  int start;
  interp_operands params, yields;
} interp_routine;

typedef enum interp_step_kind {
  STEP_SCALAR,
  STEP_READ,   // INDEX or LOAD
  STEP_NODE,   // any other node that runs to its end
  STEP_WAIT,   // BARRIER, SHUFFLE or BALLOT
  STEP_PASS,   // results = args, all at once
  STEP_DROP,   // releases args[0]
  STEP_JUMP,   // to target
  STEP_UNLESS, // jumps unless args[0]
  STEP_REPEAT, // jumps if args[0]; with an index, a bound and a step after it, only if the index can advance
  STEP_RETURN,
} interp_step_kind;

typedef struct interp_step {
  interp_step_kind kind;
  int target;
  const ir_node *node;
  interp_operands args, results;
  interp_operands turns; // the counters of the loops around a WAIT, or the one that a REPEAT advances
  interp_routine routines[2];
  const struct interp_unit *kernel;
  interp_slot *scratch;
} interp_step;

typedef struct interp_import {
  int slot;
  const ir_value *value; // a constant, a SHARED, or a value from outside the kernel
  int outer_slot;        // of the last of these
} interp_import;

// What has a frame: the function, or a kernel.
typedef struct interp_unit {
  interp_routine routine;
  int slot_count;
  LIST(interp_import) imports;
  bool waits, has_subgroups, has_fence;
  int lanes; // of a subgroup
} interp_unit;

typedef struct interp_code {
  LIST(interp_step) steps;
  interp_unit main;
} interp_code;

enum { INTERP_TREE_LEVELS = 50 }; // of a reduction over fewer than IR_SIZE_LIMIT terms

const interp_code *interp_prepare(job *j, const ir_function *function);

// Where each array is used for the last time.
typedef struct interp_lifetimes interp_lifetimes;
interp_lifetimes *interp_find_lifetimes(job *j, const ir_function *function);
// Whether nothing uses the array after the node; and whether the node's regions use it.
bool interp_dies_at(const interp_lifetimes *all, const ir_value *array, const ir_node *node);
bool interp_used_inside(const interp_lifetimes *all, const ir_value *array, const ir_node *node);
bool interp_dies_in_yield(const interp_lifetimes *all, const ir_value *array, const ir_region *region);
bool interp_is_used(const interp_lifetimes *all, const ir_value *value);
// The arrays of the node's own region that it is the last to use.
ir_values interp_last_used_by(const interp_lifetimes *all, const ir_node *node);

#endif
