// Times one workload through the public API, in the way that peers.py times the other libraries.
#include "measure.h"

#include <hone.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SHORT_RUNS = 21, LONG_RUNS = 3, LONG_MS = 100, PROFILED_RUNS = 11 };

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static hone_value make_input(hone_ctx *ctx, const trial *t, int which) {
  const input *in = &t->workload->inputs[which];
  if (in->kind == COUNT) return hone_i64(ctx, input_count(t, which));
  hone_value seed = hone_i64(ctx, which);
  hone_value count = hone_i64(ctx, input_axis(t, which, 0) * input_axis(t, which, 1) * input_axis(t, which, 2));
  hone_value parts[1 + MOST_AXES] = {
      in->kind == KEYS ? hone_apply("random_keys", seed, count, hone_i64(ctx, in->number))
                       : hone_apply("random_floats", seed, count, hone_f32(ctx, in->low), hone_f32(ctx, in->width))};
  int rank = 0;
  for (; rank < MOST_AXES && in->shape[rank]; rank++) parts[1 + rank] = hone_i64(ctx, input_axis(t, which, rank));
  static const char *const shapers[] = {"(x, n) => x", "(x, h, w) => reshape(x, h, w)",
                                        "(x, d, h, w) => reshape(x, d, h, w)"};
  return hone_wait(hone_call(ctx, rank ? shapers[rank - 1] : "", 1 + rank, parts));
}

typedef struct runner {
  hone_ctx *ctx;
  const workload *workload;
  int count;
  hone_value inputs[MOST_INPUTS], result;
} runner;

// The inputs stay shared, so every call needs memory for its output. Only the last of several calls waits.
static double run_once(runner *r) {
  double start = now_ms();
  for (int left = r->workload->calls; left > 0; left--) {
    hone_drop(r->result);
    hone_value arguments[MOST_INPUTS];
    for (int i = 0; i < r->count; i++) arguments[i] = hone_share(r->inputs[i]);
    hone_value result = hone_call(r->ctx, r->workload->entry, r->count, arguments);
    r->result = left > 1 ? hone_start(result) : hone_wait(result);
  }
  return now_ms() - start;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool time_runs(runner *r, int runs, measurement *result) {
  result->first_call_ms = run_once(r);
  if (hone_failed(r->result)) return false;
  if (runs == 0) runs = run_once(r) > LONG_MS ? LONG_RUNS : SHORT_RUNS;
  double *times = calloc((size_t)runs, sizeof *times);
  if (!times) return false;
  hone_stats before = {0};
  for (int run = 0; run < runs; run++) {
    before = hone_get_stats(r->ctx);
    times[run] = run_once(r);
  }
  hone_stats after = hone_get_stats(r->ctx);
  qsort(times, (size_t)runs, sizeof *times, ascending);
  result->median_ms = times[runs / 2];
  result->launches = after.launches - before.launches;
  result->allocations = after.allocations - before.allocations;
  result->downloads = after.downloads - before.downloads;
  free(times);
  return !hone_failed(r->result);
}

static bool profile_runs(runner *r, const char *folder) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s.csv", folder, r->workload->name);
  hone_profile_start(r->ctx);
  for (int run = 0; run < PROFILED_RUNS; run++) {
    run_once(r);
    hone_profile_mark(r->ctx, "run");
  }
  return hone_profile_stop(r->ctx) == 0 && hone_profile_dump(r->ctx, path) == 0;
}

// The host's memory is kept from one workload to the next, since touching a fresh gigabyte is slow.
static bool read_output(trial *t, hone_value value) {
  static void *memory[MOST_OUTPUTS];
  static size_t room[MOST_OUTPUTS];
  int which = t->output_count++;
  const hone_type *type = hone_type_of(value);
  int64_t shape[HONE_MAX_RANK];
  if (!type || (type->rank > 0 && hone_shape(value, shape) != 0)) return false;
  t->lengths[which] = 1;
  for (int axis = 0; axis < type->rank; axis++) t->lengths[which] *= shape[axis];
  size_t bytes = (size_t)t->lengths[which] * hone_dtype_size(type->dtype);
  if (bytes >= room[which]) {
    free(memory[which]);
    memory[which] = malloc(bytes + 1);
    room[which] = memory[which] ? bytes + 1 : 0;
  }
  t->outputs[which] = memory[which];
  return memory[which] && hone_read(value, memory[which], bytes) == 0;
}

static bool read_outputs(trial *t, hone_value result) {
  const hone_type *type = hone_type_of(result);
  if (!type || type->kind != HONE_TUPLE) return read_output(t, result);
  for (int i = 0; i < type->count && i < MOST_OUTPUTS; i++)
    if (!read_output(t, hone_member(hone_share(result), i))) return false;
  return true;
}

bool measure(trial *t, const char *device, int runs, const char *profiles, measurement *result) {
  const workload *w = t->workload;
  runner r = {.ctx = hone_open(device), .workload = w};
  bool ran = hone_load_file(r.ctx, BENCH_FOLDER "/inputs.hone") == 0 &&
             hone_load_file(r.ctx, w->sibling ? BENCH_FOLDER "/siblings.hone" : BENCH_FOLDER "/workloads.hone") == 0;
  for (; ran && r.count < MOST_INPUTS && w->inputs[r.count].kind != NO_INPUT; r.count++) {
    r.inputs[r.count] = make_input(r.ctx, t, r.count);
    ran = !hone_failed(r.inputs[r.count]);
  }
  ran = ran && time_runs(&r, runs, result) && (!profiles || profile_runs(&r, profiles)) && read_outputs(t, r.result);
  const char *error = hone_error(r.ctx);
  if (error || !ran) snprintf(t->message, sizeof t->message, "%s", error ? error : "out of memory");
  hone_close(r.ctx);
  return ran && !error && w->check(t);
}
