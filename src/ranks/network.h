// What libhone needs of a network. libhone_mpi provides it, so that nothing else depends on MPI.
#ifndef HONE_RANKS_NETWORK_H
#define HONE_RANKS_NETWORK_H

#include "hone.h"

enum { NETWORK_VERSION = 1 };

// A call gives NULL, or else a message that lasts until the next. All ranks make the first three together.
struct hone_ranks {
  int version;
  int rank, count;
  int host_rank, host_count;
  int core_sharers; // the host's ranks, with this one, that may run on one of its cores

  // Replaces each word with the greatest of all ranks'. With `seconds` above 0 it waits no longer, and sets `*late`;
  // after that, only `abort` may be called.
  const char *(*most)(hone_ranks *n, int64_t *words, int count, double seconds, bool *late);
  const char *(*gather)(hone_ranks *n, const void *own, int bytes, void *all);
  const char *(*broadcast)(hone_ranks *n, int root, void *data, uint64_t bytes);
  // These only start, and use the memory until the next `wait`. Messages between two ranks keep their order.
  const char *(*send)(hone_ranks *n, int peer, const void *data, uint64_t bytes);
  const char *(*receive)(hone_ranks *n, int peer, void *data, uint64_t bytes);
  const char *(*wait)(hone_ranks *n);
  // Ends the processes of all ranks.
  void (*abort)(hone_ranks *n, int status);
  void (*close)(hone_ranks *n);
};

// The command's way in: it starts MPI, and gives all ranks. Closing them ends MPI.
#define NETWORK_LIBRARY "libhone_mpi.so.0"
#define NETWORK_ENTRY "hone_mpi_start_1"
typedef hone_ranks *network_starter(void);

#endif
