// A workload of the benchmark. To add one, write its program, a check, and a row of the table in workloads.c.
#ifndef HONE_BENCH_WORKLOAD_H
#define HONE_BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_INPUTS = 4, MOST_OUTPUTS = 3, MOST_AXES = 3, MESSAGE_ROOM = 512 };

// In a shape, the workload's size.
enum { SIZE = -1 };

typedef enum input_kind { NO_INPUT, FLOATS, KEYS, COUNT } input_kind;

typedef struct input {
  input_kind kind;
  int64_t shape[MOST_AXES]; // 0 for the axes that it lacks
  float low, width;         // FLOATS are uniform from `low` to `low + width`
  int number;               // KEYS have this many bits; a COUNT is this, or the size if that is less
} input;

typedef struct trial trial;

typedef struct workload {
  const char *name, *entry;
  int64_t gpu_size, cpu_size;
  int power;    // the work grows as the size to this power
  double bytes; // that must move, for each unit of work; 0 where memory is not the limit
  input inputs[MOST_INPUTS];
  bool (*check)(trial *t);
  int calls;    // in one timed run
  bool sibling; // is in siblings.hone, and runs only when asked for
} workload;

extern const workload workloads[];
extern const int workload_count;

// One workload at one size, and its results on the host.
struct trial {
  const workload *workload;
  int64_t size;
  int output_count;
  const void *outputs[MOST_OUTPUTS];
  int64_t lengths[MOST_OUTPUTS]; // in elements
  char message[MESSAGE_ROOM];
};

// An axis of an input, 1 where it has none; and the value of a COUNT.
int64_t input_axis(const trial *t, int which, int axis);
int64_t input_count(const trial *t, int which);

// These compute the answer in plain C. They give false, with a message, if the results differ.
typedef bool checker(trial *t);
checker check_copy, check_axpy, check_chain, check_blackscholes, check_total, check_dot, check_scan, check_select,
    check_histogram, check_sort, check_softmax, check_nbody, check_matmul, check_jacobi2d, check_heat3d, check_cg,
    check_blur, check_wave, check_layernorm, check_kmeans, check_recurrence;

#endif
