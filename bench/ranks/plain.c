// Two buffers in huge pages, one exchange of ghost planes a step behind the interior's work, and vectorised rows.
#include "plain.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, STAGGER = 2048 / sizeof(float), BLOCK_BYTES = 128 << 10 };

static float *allocate(size_t cells) {
  size_t bytes = (cells * sizeof(float) / HUGE_PAGE + 1) * HUGE_PAGE;
  float *memory = aligned_alloc(HUGE_PAGE, bytes);
#ifdef MADV_HUGEPAGE
  if (memory) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory ? memset(memory, 0, bytes) : NULL;
}

// The second buffer starts half a page on, so that loads and stores do not alias in the processor.
bool slab_allocate(slab *s) {
  size_t cells = ((size_t)((s->count + 2) * s->height * s->width) + 1023) / 1024 * 1024;
  s->now = allocate(2 * cells + STAGGER);
  s->next = s->now ? s->now + cells + STAGGER : NULL;
  return s->now != NULL;
}

void slab_free(slab *s) { free(s->now < s->next ? s->now : s->next); }

static void jacobi_row(const float *restrict u, float *restrict out, int64_t w) {
  for (int64_t j = 1; j < w - 1; j++) out[j] = 0.2F * (u[j] + (u[j - w] + u[j + w] + u[j - 1] + u[j + 1]));
}

static void heat_row(const float *restrict u, float *restrict out, int64_t w, int64_t plane) {
  for (int64_t j = 1; j < w - 1; j++)
    out[j] = 0.4F * u[j] + 0.1F * (u[j - plane] + u[j + plane] + u[j - w] + u[j + w] + u[j - 1] + u[j + 1]);
}

// Planes from..to of the buffer, in bands of rows whose three planes stay in the cache.
static void update(const slab *s, int64_t from, int64_t to) {
  int64_t w = s->width, h = s->height, band = BLOCK_BYTES / (w * (int64_t)sizeof(float)) + 1;
  for (int64_t top = 0; top < h; top += band)
    for (int64_t k = from; k < to; k++)
      for (int64_t i = top; i < top + band && i < h; i++) {
        const float *u = s->now + (k * h + i) * w;
        float *out = s->next + (k * h + i) * w;
        int64_t real = s->first + k - 1;
        if (real == 0 || real == s->depth - 1 || (h > 1 && (i == 0 || i == h - 1))) {
          memcpy(out, u, (size_t)w * sizeof *u);
          continue;
        }
        out[0] = u[0];
        out[w - 1] = u[w - 1];
        if (h == 1)
          jacobi_row(u, out, w);
        else
          heat_row(u, out, w, h * w);
      }
}

void slab_advance(slab *s, int64_t steps) {
  int above = s->rank > 0 ? s->rank - 1 : MPI_PROC_NULL, below = s->rank + 1 < s->ranks ? s->rank + 1 : MPI_PROC_NULL;
  int plane = (int)(s->height * s->width);
  for (int64_t step = 0; step < steps; step++) {
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(s->now, plane, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(s->now + (s->count + 1) * plane, plane, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(s->now + plane, plane, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(s->now + s->count * plane, plane, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &requests[3]);
    update(s, 2, s->count);
    MPI_Waitall(4, requests, statuses);
    update(s, 1, 2);
    if (s->count > 1) update(s, s->count, s->count + 1);
    float *done = s->next;
    s->next = s->now;
    s->now = done;
  }
}
