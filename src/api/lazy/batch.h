// The graph's nodes, and batches: sets of them that run as one program.
#ifndef HONE_API_LAZY_BATCH_H
#define HONE_API_LAZY_BATCH_H

#include "api/lazy/graph.h"

// A batch has no more, so that a set of its nodes fits in one word.
enum { BATCH_NODES = 64 };

// How much a batch holds: calls, nodes of IR, and words of kernel arguments.
typedef struct weight {
  int nodes, code, words;
} weight;

// A pending call. It owns its inputs, and lives while any of its results does. With all that it waits for, it fits in
// one batch.
typedef struct node {
  const routine *routine;
  struct node *older, *newer;
  uint64_t sequence;
  position site;
  weight weight; // with all that it waits for, at most
  bool exact, fallible;
  int live;         // results that are not NULL
  future **results; // not owned
  uint64_t walk;    // as in a future
  int place;
  future *inputs[];
} node;

// Its nodes wait for no others. Once it is gathered they are in the order of their calls, each node's `place` is its
// index, and each of their inputs and results has `uses`, the number of shares that they hold.
typedef struct batch {
  node *nodes[BATCH_NODES];
  int count;
  weight weight;
} batch;

typedef struct graph {
  node *newest;
  node *newborn; // the call being made, while it does not yet fit in a batch
  node *urgent;  // the call being made, until it has run, if it must run at once
  uint64_t calls, walk;
  weight limit;
  uint64_t bytes_a_word; // an input weighs one more word for each so many bytes
  hash_table programs;   // by the batch's structure

  // Scratch for one run.
  uint64_t *key;
  future **inputs, **results;
  datum *data;
  size_t key_capacity, input_capacity, result_capacity, data_capacity;
  struct {
    const routine *routine;
    position site;
  } writers[BATCH_NODES]; // the running batch's calls that may write in place, for copy reports
  int writer_count;
} graph;

// Whether anything but the batch wants this result.
static inline bool batch_yields(const future *result) { return result && result->owners > result->uses; }

// Runs a gathered batch and frees its nodes. Its results become computed or failed.
void batch_run(context *c, const batch *b);
// The function that a batch of this one call would be, with its arguments on the host; NULL if it needs no run.
const ir_function *batch_of_one(job *j, const routine *r);
void batch_forget_programs(context *c);

// Frees the node, after which its results are no longer pending. They have failed, unless `failed` is NULL.
void node_finish(context *c, node *finished, verdict *failed);

#endif
