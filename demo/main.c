// The demo: confirms heat.hone on the best device against the reference, times a large plate, and saves a picture and
// a profile.
#include <math.h>
#include <string.h>

#include "cli/io/formats.h"
#include "cli/io/output.h"
#include "hone_profile.h"

enum { SMALL_SIDE = 96, SMALL_STEPS = 20, PICTURE_SIDE = 1024, PROFILED_STEPS = 32 };
static const double TOLERANCE = 1e-4; // degrees, of 100

typedef struct demo {
  const char *program, *picture, *profile;
  hone_ctx *ctx, *reference;
} demo;

static void require(job *j, hone_ctx *ctx, bool succeeded) {
  if (!succeeded) job_fail(j, FAILURE_RUN, (position){0}, "%s", hone_error(ctx));
}

static io_array read_plate(job *j, hone_ctx *ctx, hone_value plate, int64_t side) {
  io_array cells = io_new(j, "the plate", HONE_F32, 2, (int64_t[]){side, side});
  require(j, ctx, hone_read(plate, cells.data, io_bytes(&cells)) == 0);
  return cells;
}

static io_array flow_on(job *j, hone_ctx *ctx, io_array start) {
  hone_value plate = hone_from(ctx, HONE_F32, 2, start.sizes, start.data);
  return read_plate(j, ctx, hone_apply("flow", plate, hone_i64(ctx, SMALL_STEPS)), SMALL_SIDE);
}

static void confirm(job *j, const demo *d) {
  io_array start = read_plate(j, d->ctx, hone_apply("start", hone_i64(d->ctx, SMALL_SIDE)), SMALL_SIDE);
  const float *expected = flow_on(j, d->reference, start).data, *got = flow_on(j, d->ctx, start).data;
  double largest = 0;
  for (int i = 0; i < SMALL_SIDE * SMALL_SIDE; i++) {
    double difference = fabs((double)got[i] - expected[i]);
    if (!(difference <= TOLERANCE))
      job_fail(j, FAILURE_RUN, (position){0}, "cell %d is %g, but %g on ref", i, got[i], expected[i]);
    largest = fmax(largest, difference);
  }
  printf("confirmed  %d x %d cells, %d steps, against ref: the largest difference is %.2g degrees of 100\n", SMALL_SIDE,
         SMALL_SIDE, SMALL_STEPS, largest);
}

static hone_value flow(job *j, hone_ctx *ctx, hone_value plate, int steps) {
  plate = hone_wait(hone_apply("flow", plate, hone_i64(ctx, steps)));
  require(j, ctx, !hone_failed(plate));
  return plate;
}

static hone_value time_flow(job *j, hone_ctx *ctx, int side, int steps) {
  hone_value plate = hone_wait(hone_apply("start", hone_i64(ctx, side)));
  // The first call compiles.
  hone_drop(flow(j, ctx, hone_share(plate), PROFILED_STEPS));
  int64_t begin = hone_profile_clock();
  plate = flow(j, ctx, plate, steps);
  double nanoseconds = (double)(hone_profile_clock() - begin), updates = (double)side * side * steps;
  printf("time       %.0f ms for %d x %d cells, %d steps\n", nanoseconds / 1e6, side, side, steps);
  printf("bandwidth  %.1f GB/s, counting one read and one write of each cell in each step\n",
         2 * sizeof(float) * updates / nanoseconds);
  return plate;
}

static void run(job *j, void *data) {
  const demo *d = data;
  hone_device device;
  require(j, d->ctx, hone_get_device(d->ctx, &device) == 0 && hone_load_file(d->ctx, d->program) == 0);
  require(j, d->reference, hone_load_file(d->reference, d->program) == 0);
  printf("device     %s, %s\n", device.name, device.description);
  confirm(j, d);
  int side = device.is_gpu ? 4096 : strcmp(device.name, "ref") == 0 ? 128 : 2048;
  // The heat spreads over the same share of the plate when the steps grow with its area.
  hone_value plate = time_flow(j, d->ctx, side, side * side / 4096);

  hone_value thumbnail = hone_apply("thumbnail", hone_share(plate), hone_i64(d->ctx, PICTURE_SIDE));
  io_value picture = {.array = read_plate(j, d->ctx, thumbnail, PICTURE_SIDE)};
  io_save(j, (io_output){.name = d->picture, .value = &picture, .notes = &(text){.job = j}});
  io_commit(j);
  printf("picture    %s\n", d->picture);

  require(j, d->ctx, hone_profile_start(d->ctx) == 0);
  hone_drop(flow(j, d->ctx, plate, PROFILED_STEPS));
  require(j, d->ctx, hone_profile_stop(d->ctx) == 0 && hone_profile_dump(d->ctx, d->profile) == 0);
  printf("profile    %s, of %d more steps\n", d->profile, PROFILED_STEPS);
}

int main(int count, char **words) {
  if (count != 4) {
    fputs("usage: demo heat.hone PICTURE.png PROFILE.html\n", stderr);
    return 2;
  }
  demo d = {words[1], words[2], words[3], hone_open(NULL), hone_open("ref")};
  arena memory = {0};
  failure why = {0};
  bool succeeded = job_run(&memory, &why, run, &d);
  if (!succeeded) fprintf(stderr, "demo: %s\n", why.text);
  arena_free(&memory);
  hone_close(d.reference);
  hone_close(d.ctx);
  return !succeeded;
}
