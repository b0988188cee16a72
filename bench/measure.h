// Times one workload on a device, and checks its result.
#ifndef HONE_BENCH_MEASURE_H
#define HONE_BENCH_MEASURE_H

#include "workload.h"

typedef struct measurement {
  double median_ms, first_call_ms;
  uint64_t launches, allocations, downloads; // of the last timed run
} measurement;

// Opens a context of its own. `runs` is the number of timed runs, or 0 to choose it by their length.
// `profiles` is the folder for a capture of further runs, or NULL.
bool measure(trial *t, const char *device, int runs, const char *profiles, measurement *result);

#endif
