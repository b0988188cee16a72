// What the checks share: the inputs' values, and comparisons that leave a message.
#ifndef HONE_BENCH_CHECKS_H
#define HONE_BENCH_CHECKS_H

#include <stddef.h>

#include "workload.h"

// As in inputs.hone; the seed is the input's place.
static inline uint64_t scrambled(int seed, int64_t i) {
  uint64_t z = ((uint64_t)i + ((uint64_t)seed << 48)) * 0x9e3779b97f4a7c15U;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
  z = (z ^ z >> 27) * 0x94d049bb133111ebU;
  return z ^ z >> 31;
}

static inline double float_at(const trial *t, int which, int64_t i) {
  const input *in = &t->workload->inputs[which];
  return in->low + in->width * ((float)(int32_t)(scrambled(which, i) >> 40) / 16777216.0F);
}

bool has_outputs(trial *t, int count, int64_t length);
// Whether element `i` of a float output is within `tolerance` of `expected`.
bool is_near(trial *t, int output, int64_t i, double expected, double tolerance);
// Zeroed; it ends the process when memory is short.
double *new_doubles(int64_t count);

#endif
