// Moves bytes between the buffers of different ranks. All ranks list what they send and receive, and then start and
// finish together. A listing that fails sets `why`, which the agreement at the start passes on.
#ifndef HONE_RANKS_TRANSFER_H
#define HONE_RANKS_TRANSFER_H

#include "exec/program.h"
#include "ranks/ranks.h"

// Zero it, and set the first three.
typedef struct transfer {
  ranks *ranks;
  engine *engine;
  bool lets_go; // what is sent may be changed before the finish
  arena memory;
  struct message *first, *last;
  bool started;
} transfer;

// Rows from..to. Those outside the array are counted round its ends.
typedef struct stretch {
  int64_t from, to;
} stretch;

// Rows of an array that lies in parts on all ranks, which each rank wants one after another in a buffer of its own.
typedef struct row_move {
  const int64_t *starts; // of each rank's part, and then the size; or NULL for the division by `base` and `size`
  int64_t base, size;
  uint64_t row_bytes;
  const buffer *part;
  buffer *target;
  // Gives up to two stretches, and their number.
  int (*wants)(const void *data, int rank, stretch wanted[2]);
  const void *data;
} row_move;

bool transfer_send(transfer *t, int peer, const buffer *from, uint64_t offset, uint64_t bytes, failure *why);
bool transfer_receive(transfer *t, int peer, buffer *to, uint64_t offset, uint64_t bytes, failure *why);
bool transfer_rows(transfer *t, const row_move *move, failure *why);
// Agrees with the others and starts the messages.
bool transfer_start(transfer *t, int64_t site, position at, failure *why);
// Waits for them, and leaves the transfer empty. It follows every listing, also after a failure.
bool transfer_finish(transfer *t, failure *why);

// Joins parts of these sizes. `starts` gets count + 1 numbers. All ranks fail if the sizes after the first differ.
bool transfer_measure(ranks *r, const datum *part, int rank, position at, int64_t *starts, failure *why);

#endif
