// Runs the COLLECTIVE nodes of one call.
#ifndef HONE_RANKS_COLLECTIVES_H
#define HONE_RANKS_COLLECTIVES_H

#include "ranks/checkpoint.h"
#include "ranks/transfer.h"

typedef struct collectives {
  ranks *ranks;
  engine *engine;
  machine *machine;
  checkpointer *checkpointer;
  transfer exchange; // from a SEND until its RECEIVE
  datum *rims;
  int rim_count;
} collectives;

void collectives_begin(collectives *c, ranks *r, engine *e, machine *m, checkpointer *checkpoints);
// Ends an exchange that a failure has left open.
void collectives_end(collectives *c, failure *why);

#endif
