// This process among its ranks, and how they agree that all is well.
//
// Every step that needs other ranks starts with an agreement, and nothing that can fail lies between the agreement and
// its messages. A rank that has failed, anywhere, goes to one agreement instead of whichever the others reach next. So
// they all learn of the failure there, no message is left under way, and none waits for ever.
#ifndef HONE_RANKS_RANKS_H
#define HONE_RANKS_RANKS_H

#include <stdatomic.h>

#include "device/device.h"
#include "ranks/network.h"

// Agreements outside programs. Those of COLLECTIVE nodes have greater numbers.
enum { SITE_OPEN, SITE_CALL, SITE_END, SITE_FILE, SITE_RESULT, SITE_COMMAND, SITE_NODES };

typedef struct ranks {
  hone_ranks *network; // NULL for one rank without MPI
  int rank, count;
  bool told; // an agreement has told everyone of a failure, and none is held until the next ranks_start
  // If set, a rank that has failed waits only so long for the others, and then calls this, which does not return.
  double patience;
  void (*give_up)(const struct ranks *r, const failure *why);
  const struct checkpoints *checkpoints; // NULL for none
  _Atomic(const char *) unfinished;      // the file being written, for a signal handler to remove
} ranks;

// Takes over the network, which may be NULL, also when it fails.
ranks *ranks_new(hone_ranks *network, failure *why);
void ranks_free(ranks *r); // accepts NULL
device_share ranks_share(const ranks *r);

// Agrees with the other ranks. False if `why` is set on any, or if they are not at the same site; then `why` is the
// failure of the first such rank, on all.
bool ranks_agree(ranks *r, int64_t site, position at, failure *why);
// The same, and `*wish` becomes true if it is on any rank.
bool ranks_vote(ranks *r, int64_t site, position at, bool *wish, failure *why);
// The first agreement after one that may have told of a failure.
bool ranks_start(ranks *r, int64_t site, failure *why);

// These follow an agreement. `all` has room for each rank's bytes.
bool ranks_gather(ranks *r, const void *own, int bytes, void *all, failure *why);
bool ranks_broadcast(ranks *r, int root, void *data, uint64_t bytes, failure *why);
// Makes a failure of what a call of the network gave.
bool ranks_check(ranks *r, const char *message, failure *why);

// Where a rank's rows start; see ir/collective.h. For `rank` = count it gives the size.
static inline int64_t ranks_first_row(int count, int rank, int64_t base, int64_t size) {
  int64_t first = base / count * rank + base % count * rank / count;
  return rank < count && first < size ? first : size;
}

#endif
