/* Hone on MPI. Link with -lhone_mpi -lhone and the MPI that libhone_mpi was built with; docs/ranks.md has the rest.
 *
 *   MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
 *   hone_ctx *ctx = hone_open_mpi(NULL, MPI_COMM_WORLD);
 *   hone_value slab = hone_call_distributed(ctx, "jacobi2d", 2, (hone_value[]){my_rows, hone_i64(ctx, 100)});
 *   hone_close(ctx);
 *   MPI_Finalize();
 *
 * Hone calls MPI only on the thread that calls Hone, and only on its own duplicate of the communicator. */
#ifndef HONE_MPI_H
#define HONE_MPI_H

#include <mpi.h>

#include "hone.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The communicator's ranks, for hone_open_ranks; they all call it together. NULL, which hone_open_ranks reports, if MPI
 * is not running or this is no intracommunicator. */
HONE_API hone_ranks *hone_mpi_ranks(MPI_Comm communicator);

static inline hone_ctx *hone_open_mpi(const char *device, MPI_Comm communicator) {
  return hone_open_ranks(device, hone_mpi_ranks(communicator));
}

#ifdef __cplusplus
}
#endif

#endif
