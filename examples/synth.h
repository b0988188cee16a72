/* The synthesiser of synth.hone as a real-time plan, and a tune for it. */
#ifndef SYNTH_H
#define SYNTH_H

#include <math.h>
#include <stdio.h>

#include "hone.h"

enum { SYNTH_STEP, SYNTH_FILTER, SYNTH_VOLUME }; /* the plan's inputs */
enum { SYNTH_NOTES_A_SECOND = 6 };

/* A silent voice that gives `block` samples a run, or NULL. */
static inline hone_plan *synth_prepare(hone_ctx *ctx, const char *path, int block, int rate) {
  char function[96];
  snprintf(function, sizeof function, "(voice, step, k, volume) => render(voice, step, k, volume, %d)", block);
  if (hone_load_file(ctx, path) != 0) return NULL;
  hone_value inputs[] = {hone_from(ctx, HONE_U32, 0, NULL, &(uint32_t){0}),
                         hone_from(ctx, HONE_F32, 1, (int64_t[]){5}, (float[5]){0}), hone_f32(ctx, 0)};
  return hone_prepare(ctx, function, hone_apply("new_voice", hone_i64(ctx, rate / 4)), 3, inputs);
}

/* Starts the tune's note number `count`. Another thread may be running the plan meanwhile. */
static inline int synth_play(hone_plan *plan, int count, int rate) {
  static const int semitones[] = {0, 7, 12, 15, 19, 15, 12, 7};
  double hertz = 110 * exp2(semitones[count % 8] / 12.0), turn = 8 * atan(1);
  uint32_t step = (uint32_t)ldexp(hertz / rate, 32);
  /* A resonant low-pass whose corner wanders. Its five numbers are one input, so that they change together. */
  double corner = turn * (1500 + 1000 * sin(count / 5.0)) / rate, damping = sin(corner) / 4;
  double gain = (1 - cos(corner)) / (1 + damping);
  float filter[] = {(float)(gain / 2), (float)gain, (float)(gain / 2), (float)(-2 * cos(corner) / (1 + damping)),
                    (float)((1 - damping) / (1 + damping))};
  return hone_plan_set(plan, SYNTH_STEP, &step, sizeof step) ||
         hone_plan_set(plan, SYNTH_FILTER, filter, sizeof filter) ||
         hone_plan_set(plan, SYNTH_VOLUME, &(float){0.3F}, sizeof(float));
}

#endif
