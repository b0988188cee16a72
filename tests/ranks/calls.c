// The C library on three ranks: `spmd fn`s through hone_call, failures that every rank hears of, and contexts that stay
// usable after them.
// usage: mpirun -n 3 ranks_calls DEVICE..., or with --devices first to print which of them each rank gets
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hone_mpi.h"

static const char source[] =
    "spmd fn total(x: i64[n]) -> i64 { return allreduce(sum(distribute(x)), (a, b) => a + b); }\n"
    "spmd fn numbers(x: i64[n]) -> i64[_] { return collect([10 * rank + ranks]); }\n"
    "spmd fn fails_on(x: i64[n], who: i64) -> i64 { let v = x[rank == who ? n : 0]; return shift(v, 1); }\n"
    "spmd fn leaves(x: i64[n]) -> i64 { if rank == 1 { return 0; } return shift(x[0], 1); }\n"
    "spmd fn ragged(x: i64[n]) -> i64[_, _] { return collect(fill(1, rank + 1, 0)); }\n"
    "spmd fn nested(x: i64[n]) -> i64[n] { return map(x, v => shift(v, 1)); }\n"
    "fn ring(n: i64, steps: i64) -> i64 {\n"
    "  var v = iota(n);\n"
    "  for t in 0..steps { v = tabulate(n, i => v[mod(i - 1, n)] + v[mod(i + 1, n)] - v[i]); }\n"
    "  return sum(v);\n"
    "}\n"
    "spmd fn step(state: i64) -> (i64, i64) { return (shift(state, 1), state); }\n";

static int failures;

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(bool holds, const char *text, int line) {
  if (!holds) fprintf(stderr, "calls.c:%d: %s does not hold\n", line, text);
  failures += !holds;
}

static bool fails_with(hone_ctx *ctx, hone_value value, const char *words) {
  const char *message = hone_error(ctx);
  bool failed = hone_failed(value) && message && strstr(message, words);
  if (!failed) fprintf(stderr, "the message is: %s\n", message ? message : "none");
  hone_drop(value);
  return failed;
}

static hone_value numbers(hone_ctx *ctx) {
  return hone_from(ctx, HONE_I64, 1, (int64_t[]){5}, (int64_t[]){1, 2, 3, 4, 5});
}

static int64_t scalar(hone_value value) {
  int64_t number = -1;
  hone_read(value, &number, sizeof number);
  return number;
}

// A slab's edge leaves the device once for each neighbour and exchange.
static void test_exchanges(hone_ctx *ctx, int64_t rows, uint64_t exchanges) {
  uint64_t before = hone_get_stats(ctx).downloads;
  hone_value total = hone_call_distributed(ctx, "ring", 2, (hone_value[]){hone_i64(ctx, rows), hone_i64(ctx, 32)});
  EXPECT(hone_get_stats(ctx).downloads - before == 2 * exchanges);
  EXPECT(scalar(total) == rows * (rows - 1) / 2);
}

static void test_calls(const char *device, int rank) {
  hone_ctx *ctx = hone_open_mpi(device, MPI_COMM_WORLD);
  EXPECT(hone_load(ctx, source) == 0);
  int64_t all[3] = {0};
  EXPECT(hone_read(hone_apply("numbers", numbers(ctx)), all, sizeof all) == 0);
  EXPECT(all[0] == 3 && all[1] == 13 && all[2] == 23);
  EXPECT(scalar(hone_apply("total", hone_apply("x => 2 * x", numbers(ctx)))) == 30);
  // A plain call is the rank's own business.
  if (rank == 1) EXPECT(scalar(hone_apply("sum", numbers(ctx))) == 15);

  EXPECT(fails_with(ctx, hone_apply("fails_on", numbers(ctx), hone_i64(ctx, 2)), "(on rank 2 of 3)"));
  EXPECT(fails_with(ctx, hone_apply("leaves", numbers(ctx)), "not all ranks reach this collective"));
  EXPECT(fails_with(ctx, hone_apply("ragged", numbers(ctx)), "axis 1 has size 1 on rank 0 and 2 on rank 1"));
  EXPECT(fails_with(ctx, hone_apply("nested", numbers(ctx)), "cannot be inside a parallel operation"));
  EXPECT(fails_with(ctx, hone_apply("fails_on", numbers(ctx), hone_i64(ctx, rank)), "not all given the same call"));
  hone_value maybe = rank == 1 ? (hone_value){0} : numbers(ctx);
  EXPECT(fails_with(ctx, hone_call_distributed(ctx, "sum", 1, &maybe), rank == 1 ? "zeroed" : "had failed"));
  EXPECT(fails_with(ctx, hone_call_distributed(ctx, "sort", 1, (hone_value[]){numbers(ctx)}), "cannot distribute"));
  EXPECT(!hone_prepare(ctx, "step", hone_i64(ctx, 0), 0, NULL) && strstr(hone_error(ctx), "other ranks"));

  EXPECT(scalar(hone_call_distributed(ctx, "sum", 1, (hone_value[]){numbers(ctx)})) == 45);
  EXPECT(scalar(hone_apply("total", numbers(ctx))) == 15);
  test_exchanges(ctx, 30, 32);
  test_exchanges(ctx, 3000, 2);
  hone_close(ctx);
}

static void test_refused_opening(hone_ctx *ctx, const char *words) {
  EXPECT(fails_with(ctx, (hone_value){0}, words));
  hone_close(ctx);
}

static void print_devices(int rank, int count, char **names) {
  printf("%d", rank);
  for (int i = 0; i < count; i++) {
    hone_ctx *ctx = hone_open_mpi(names[i], MPI_COMM_WORLD);
    hone_device device;
    printf(" %s", hone_get_device(ctx, &device) == 0 ? device.name : hone_error(ctx));
    hone_close(ctx);
  }
  putchar('\n');
}

int main(int count, char **words) {
  int provided = 0, rank = 0;
  test_refused_opening(hone_open_mpi("ref", MPI_COMM_WORLD), "MPI must be running");
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  test_refused_opening(hone_open_mpi("ref", MPI_COMM_NULL), "no ranks");
  test_refused_opening(hone_open_mpi(rank == 2 ? "abacus" : "ref", MPI_COMM_WORLD), "unknown device `abacus`");
  if (count > 1 && strcmp(words[1], "--devices") == 0)
    print_devices(rank, count - 2, words + 2);
  else
    for (int i = 1; i < count; i++) test_calls(words[i], rank);
  MPI_Finalize();
  return failures != 0;
}
