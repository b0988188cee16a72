// Agreements, and the spreading of failures.
#include "ranks/ranks.h"

#include <stdio.h>

#include "base/memory.h"
#include "device/system.h"

ranks *ranks_new(hone_ranks *network, failure *why) {
  if (network && network->version != NETWORK_VERSION) {
    fail(why, FAILURE_REFUSED, "libhone_mpi and libhone come from different versions of Hone");
    return NULL;
  }
  ranks *r = mem_alloc(sizeof *r);
  if (!r) {
    if (network) network->close(network);
    fail_memory(why);
    return NULL;
  }
  r->network = network;
  r->rank = network ? network->rank : 0;
  r->count = network ? network->count : 1;
  return r;
}

void ranks_free(ranks *r) {
  if (r && r->network) r->network->close(r->network);
  mem_free(r);
}

// A control group's quota is for all of the host's ranks, and a set of cores for those that are bound to it.
device_share ranks_share(const ranks *r) {
  const hone_ranks *n = r->network;
  if (!n) return (device_share){0};
  uint64_t cores = (uint64_t)(system_cores() / n->core_sharers);
  uint64_t quota = cgroup_cores("/sys/fs/cgroup", "/proc/self/cgroup");
  if (quota && quota / (uint64_t)n->host_count < cores) cores = quota / (uint64_t)n->host_count;
  return (device_share){n->host_rank, cores ? (int)cores : 1};
}

bool ranks_check(ranks *r, const char *message, failure *why) {
  if (!message) return true;
  r->told = true; // nobody can be told any more
  fail(why, FAILURE_DEVICE, "MPI failed on rank %d: %s", r->rank, message);
  if (r->give_up) r->give_up(r, why);
  return false;
}

bool ranks_gather(ranks *r, const void *own, int bytes, void *all, failure *why) {
  if (r->count > 1) return ranks_check(r, r->network->gather(r->network, own, bytes, all), why);
  memcpy(all, own, (size_t)bytes);
  return true;
}

bool ranks_broadcast(ranks *r, int root, void *data, uint64_t bytes, failure *why) {
  return r->count == 1 || ranks_check(r, r->network->broadcast(r->network, root, data, bytes), why);
}

static void name_rank(const ranks *r, int rank, failure *why) {
  size_t length = strlen(why->text);
  snprintf(why->text + length, FAILURE_TEXT - length, "\n(on rank %d of %d)", rank, r->count);
}

static bool spread(ranks *r, int rank, bool names_rank, failure *why) {
  failure told = {0};
  if (rank == r->rank) told = *why;
  r->told = true;
  if (!ranks_broadcast(r, rank, &told, sizeof told, why)) return false;
  *why = told;
  if (names_rank) name_rank(r, rank, why);
  return false;
}

bool ranks_vote(ranks *r, int64_t site, position at, bool *wish, failure *why) {
  bool failed = why->kind != FAILURE_NONE, late = false;
  if (r->count == 1 || r->told) return !failed;
  // Each becomes the greatest of all ranks', so a least value travels negated.
  enum { FIRST_FAILED, ANY_WELL, MOST_SITE, LEAST_SITE, FIRST_PLACED, WISH, WORDS };
  int64_t words[WORDS] = {failed ? r->count - r->rank : 0,  !failed, site, -site,
                          at.line ? r->count - r->rank : 0, *wish};
  if (!ranks_check(r, r->network->most(r->network, words, WORDS, failed ? r->patience : 0, &late), why)) return false;
  if (late) {
    name_rank(r, r->rank, why);
    r->give_up(r, why);
  }
  *wish = words[WISH] != 0;
  if (words[FIRST_FAILED]) return spread(r, r->count - (int)words[FIRST_FAILED], words[ANY_WELL] != 0, why);
  if (words[MOST_SITE] == -words[LEAST_SITE]) return true;
  if (!words[FIRST_PLACED]) {
    fail(why, FAILURE_REFUSED, "the ranks were not all given the same call");
    return spread(r, 0, false, why);
  }
  fail_at(why, FAILURE_RUN, at, "not all ranks reach this collective together");
  return spread(r, r->count - (int)words[FIRST_PLACED], true, why);
}

bool ranks_agree(ranks *r, int64_t site, position at, failure *why) {
  return ranks_vote(r, site, at, &(bool){false}, why);
}

bool ranks_start(ranks *r, int64_t site, failure *why) {
  r->told = false;
  return ranks_agree(r, site, (position){0}, why);
}
