// The peer: stencils as an MPI programmer writes them in C.
#ifndef HONE_BENCH_RANKS_PLAIN_H
#define HONE_BENCH_RANKS_PLAIN_H

#include <stdbool.h>
#include <stdint.h>

// This rank's planes first..first + count of `depth`, each `height` by `width`. A height of 1 makes it jacobi2d, and
// any other heat3d. The buffers have a ghost plane at each end.
typedef struct slab {
  int rank, ranks;
  int64_t depth, height, width, first, count;
  float *now, *next;
} slab;

bool slab_allocate(slab *s);
void slab_free(slab *s);
void slab_advance(slab *s, int64_t steps);

#endif
