// Times one stencil on all ranks, in Hone or in plain C, and prints `median_ms,cpu_ms,checksum`. bench/scaling.py runs
// it. usage: mpirun bench_ranks c|DEVICE DEPTH HEIGHT WIDTH STEPS, where a height of 1 is jacobi2d and any other heat3d
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "hone_mpi.h"
#include "plain.h"

enum { RUNS = 5 };

typedef struct contestant {
  slab slab;
  hone_ctx *ctx; // NULL for plain C
  hone_value grid;
} contestant;

static void require(const contestant *c, bool holds) {
  if (holds) return;
  fprintf(stderr, "bench_ranks: %s\n", c->ctx ? hone_error(c->ctx) : "out of memory");
  MPI_Abort(MPI_COMM_WORLD, 1);
  exit(1);
}

static int64_t plane_of(const slab *s) { return s->height * s->width; }

static void start(contestant *c, const char *device) {
  slab *s = &c->slab;
  require(c, slab_allocate(s));
  float *cells = s->now + plane_of(s);
  for (int64_t i = 0; i < s->count * plane_of(s); i++)
    cells[i] = (float)((s->first * plane_of(s) + i) * 7919 % 1009) / 1009;
  if (strcmp(device, "c") == 0) return;
  c->ctx = hone_open_mpi(device, MPI_COMM_WORLD);
  require(c, hone_load_file(c->ctx, BENCH_FOLDER "/workloads.hone") == 0);
  c->grid = s->height == 1 ? hone_from(c->ctx, HONE_F32, 2, (int64_t[]){s->count, s->width}, cells)
                           : hone_from(c->ctx, HONE_F32, 3, (int64_t[]){s->count, s->height, s->width}, cells);
  slab_free(s);
}

static void advance(contestant *c, int64_t steps) {
  if (!c->ctx) {
    slab_advance(&c->slab, steps);
    return;
  }
  hone_value args[] = {c->grid, hone_i64(c->ctx, steps)};
  c->grid = hone_wait(hone_call_distributed(c->ctx, c->slab.height == 1 ? "jacobi2d" : "heat3d", 2, args));
  require(c, !hone_failed(c->grid));
}

// Each cell has a weight of its own, and the squares show whether the grid is as smooth as it should be.
static double finish(contestant *c) {
  slab *s = &c->slab;
  size_t count = (size_t)(s->count * plane_of(s));
  if (c->ctx) require(c, slab_allocate(s) && hone_read(c->grid, s->now + plane_of(s), count * sizeof(float)) == 0);
  double own = 0, all = 0;
  for (size_t i = 0; i < count; i++) {
    double deviation = s->now[(size_t)plane_of(s) + i] - 0.5;
    own += deviation * deviation * (double)(((size_t)(s->first * plane_of(s)) + i) % 13 + 1);
  }
  MPI_Reduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  slab_free(s);
  hone_close(c->ctx);
  return all;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
  int provided = 0;
  contestant c = {0};
  slab *s = &c.slab;
  if (count != 6) {
    fputs("usage: mpirun bench_ranks c|DEVICE DEPTH HEIGHT WIDTH STEPS\n", stderr);
    return 2;
  }
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &s->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &s->ranks);
  s->depth = strtoll(words[2], NULL, 10);
  s->height = strtoll(words[3], NULL, 10);
  s->width = strtoll(words[4], NULL, 10);
  int64_t steps = strtoll(words[5], NULL, 10);
  if (s->depth < s->ranks || s->height < 1 || s->width < 1) {
    fputs("bench_ranks: each rank needs a plane of at least one cell\n", stderr);
    MPI_Finalize();
    return 2;
  }
  s->first = s->rank * s->depth / s->ranks;
  s->count = (s->rank + 1) * s->depth / s->ranks - s->first;
  start(&c, words[1]);
  advance(&c, steps); // it compiles
  double wall[RUNS], processor[RUNS];
  for (int run = 0; run < RUNS; run++) {
    MPI_Barrier(MPI_COMM_WORLD);
    double begin = MPI_Wtime();
    clock_t ticks = clock();
    advance(&c, steps);
    MPI_Barrier(MPI_COMM_WORLD);
    wall[run] = 1e3 * (MPI_Wtime() - begin);
    processor[run] = 1e3 * (double)(clock() - ticks) / CLOCKS_PER_SEC;
  }
  qsort(wall, RUNS, sizeof *wall, by_value);
  qsort(processor, RUNS, sizeof *processor, by_value);
  double checksum = finish(&c);
  if (s->rank == 0) printf("%.3f,%.3f,%.9g\n", wall[RUNS / 2], processor[RUNS / 2], checksum);
  MPI_Finalize();
  return 0;
}
