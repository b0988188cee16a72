// The table of workloads.
#include "workload.h"

#define UNIT(...)                                                                                                      \
  { FLOATS, {__VA_ARGS__}, 0, 1, 0 }
#define BETWEEN(low, high, ...)                                                                                        \
  { FLOATS, {__VA_ARGS__}, low, (high) - (low), 0 }
#define BITS(bits)                                                                                                     \
  { KEYS, {SIZE}, 0, 0, bits }
#define STEPS(count)                                                                                                   \
  { COUNT, {0}, 0, 0, count }

// clang-format off
const workload workloads[] = {
  {"copy",         "copy",         1 << 28, 1 << 26, 1, 8,        {UNIT(SIZE)},             check_copy,      1, false},
  {"axpy",         "axpy",         1 << 28, 1 << 26, 1, 12,       {UNIT(SIZE), UNIT(SIZE)}, check_axpy,      1, false},
  {"chain",        "chain",        1 << 28, 1 << 26, 1, 12,       {UNIT(SIZE), UNIT(SIZE)}, check_chain,     1, false},
  {"chain_small",  "chain",        65536,   65536,   1, 0,        {UNIT(SIZE), UNIT(SIZE)}, check_chain,  1000, false},
  {"blackscholes", "blackscholes", 1 << 26, 1 << 24, 1, 20,
   {BETWEEN(5, 30, SIZE), BETWEEN(1, 100, SIZE), BETWEEN(0.25F, 10, SIZE)},              check_blackscholes, 1, false},
  {"total",        "total",        1 << 28, 1 << 26, 1, 4,        {UNIT(SIZE)},             check_total,     1, false},
  {"dot",          "inner",        1 << 28, 1 << 26, 1, 8,        {UNIT(SIZE), UNIT(SIZE)}, check_dot,       1, false},
  {"scan",         "prefix",       1 << 28, 1 << 26, 1, 8,        {UNIT(SIZE)},             check_scan,      1, false},
  {"select",       "keep",         1 << 28, 1 << 26, 1, 6,        {UNIT(SIZE)},             check_select,    1, false},
  {"histogram",    "counts",       1 << 28, 1 << 26, 1, 4,        {BITS(8)},                check_histogram, 1, false},
  {"sort",         "ordered",      1 << 26, 1 << 24, 1, 0,        {BITS(31)},               check_sort,      1, false},
  {"softmax",      "softmax",      65536,   16384,   1, 8 * 4096, {UNIT(SIZE, 4096)},       check_softmax,   1, false},
  {"nbody",        "nbody",        32768,   8192,    2, 0,
   {UNIT(SIZE), UNIT(SIZE), UNIT(SIZE), UNIT(SIZE)},                                        check_nbody,     1, false},
  {"matmul",       "product",      4096,    1024,    3, 0,
   {UNIT(SIZE, SIZE), UNIT(SIZE, SIZE)},                                                    check_matmul,    1, false},
  {"jacobi2d",     "jacobi2d",     16384,   4096,    2, 8 * 64,
   {UNIT(SIZE, SIZE), STEPS(64)},                                                           check_jacobi2d,  1, false},
  {"heat3d",       "heat3d",       512,     256,     3, 8 * 32,
   {UNIT(SIZE, SIZE, SIZE), STEPS(32)},                                                     check_heat3d,    1, false},
  {"cg",           "cg",           1024,    1024,    2, 0,
   {UNIT(SIZE, SIZE), STEPS(200)},                                                          check_cg,        1, false},

  {"blur",         "blur",         16384,   4096,    2, 8 * 32,
   {UNIT(SIZE, SIZE), STEPS(32)},                                                           check_blur,      1, true},
  {"wave",         "wave",         8192,    4096,    2, 16 * 32,
   {UNIT(SIZE, SIZE), BETWEEN(0.125F, 0.375F, SIZE, SIZE), STEPS(32)},                      check_wave,      1, true},
  {"layernorm",    "layernorm",    1 << 18, 1 << 16, 1, 8 * 1024,
   {UNIT(SIZE, 1024), UNIT(1024), UNIT(1024)},                                              check_layernorm, 1, true},
  {"kmeans",       "kmeans",       1 << 22, 1 << 20, 1, 0,
   {UNIT(SIZE, 8), UNIT(32, 8)},                                                            check_kmeans,    1, true},
  {"recurrence",   "recurrence",   1 << 27, 1 << 24, 1, 12,
   {BETWEEN(0.9921875F, 1, SIZE), UNIT(SIZE)},                                             check_recurrence, 1, true},
};
// clang-format on

const int workload_count = sizeof workloads / sizeof *workloads;

int64_t input_axis(const trial *t, int which, int axis) {
  int64_t size = t->workload->inputs[which].shape[axis];
  if (size == SIZE) return t->size;
  return size ? size : 1;
}

// At small sizes cg would converge, and then divide zero by zero.
int64_t input_count(const trial *t, int which) {
  int number = t->workload->inputs[which].number;
  return number < t->size ? number : t->size;
}
