// The reference interpreter: the meaning of the IR, and so of the language.
//
// It groups a REDUCE as a tree of neighbours: terms 0 and 1, 2 and 3 and so on, level after level, with an odd last
// one moving up unchanged; the neutral is the result for no terms and takes no other part. Element i of a SCAN is
// op(element i - k, that tree over terms i - k + 1 to i), where k is the largest power of two that divides i + 1, or
// the tree alone if k = i + 1. This is the grouping of `--exact`.
//
// A LAUNCH runs its blocks in order, and a block's threads in order from one barrier to the next. Data races, divergent
// barriers and reads of uninitialised shared memory are run-time errors; races.c says what a race is.
#ifndef HONE_INTERP_INTERP_H
#define HONE_INTERP_INTERP_H

#include "ir/ir.h"

// A scalar's `word`, or an array's elements in row-major order.
typedef struct interp_datum {
  ir_word word;
  void *elements;
  int64_t sizes[IR_MAX_RANK]; // set in results only
} interp_datum;

typedef enum interp_fault_kind {
  INTERP_NO_FAULT, // the run succeeded, or failed through no fault of the program
  INTERP_FAILED_CHECK,
  INTERP_RACE,
  INTERP_DIVERGENCE,
  INTERP_UNINITIALISED,
  INTERP_LARGE_BLOCK, // more than `max_block_threads`
} interp_fault_kind;

// What one thread did. `node` is NULL for a thread that had returned.
typedef struct interp_event {
  const ir_node *node;
  int64_t block[3], thread[3];
} interp_event;

typedef struct interp_fault {
  interp_fault_kind kind;
  const ir_node *launch;  // NULL outside a kernel
  interp_event events[2]; // the second is the earlier access of a race, or the thread that missed a barrier
  bool read_unwritten;    // the race's earlier access is a read of shared memory that nothing had written
  int64_t element;        // the row-major place of the element that was accessed
} interp_fault;

enum { INTERP_TURNS_BETWEEN_STOPS = 4096 };

typedef struct interp_options {
  void (*print)(void *data, const char *line);
  void *data;
  int64_t max_block_threads, max_shared_bytes, max_array_bytes; // 0 for no limit
  bool (*stop)(void *data);                                     // if set, it is asked now and then whether to give up
  // Runs a COLLECTIVE, whose arguments have their sizes set. It gives each array's `elements` from mem_alloc, or none
  // at all.
  bool (*collective)(void *collective_data, const ir_node *node, const interp_datum *args, interp_datum *results,
                     failure *why);
  void *collective_data;
  interp_fault *fault; // if set, it describes a failure
} interp_options;

// One datum for each parameter and result. Arguments are only read. The caller frees each result's `elements` with
// mem_free; after a failure there are none. `options` may be NULL.
bool interp_run(const ir_function *function, const interp_datum *args, interp_datum *results,
                const interp_options *options, failure *why);

#endif
