/* Renders the synthesiser to a WAV file: synth_wav examples/synth.hone tune.wav */
#include <sndfile.h>

#include "synth.h"

enum { RATE = 48000, BLOCK = 200, NOTES = 24, BLOCKS_A_NOTE = RATE / SYNTH_NOTES_A_SECOND / BLOCK };

static bool render(hone_plan *plan, SNDFILE *file) {
  for (int block = 0; block < (NOTES + SYNTH_NOTES_A_SECOND) * BLOCKS_A_NOTE; block++) {
    float samples[BLOCK];
    int note = block / BLOCKS_A_NOTE;
    if (block % BLOCKS_A_NOTE == 0 && note < NOTES) synth_play(plan, note, RATE);
    if (note == NOTES) hone_plan_set(plan, SYNTH_VOLUME, &(float){0}, sizeof(float));
    if (hone_plan_run(plan, NULL, (void *[]){samples}) != 0 || sf_writef_float(file, samples, BLOCK) != BLOCK)
      return false;
  }
  return true;
}

int main(int count, char **words) {
  if (count != 3) {
    fprintf(stderr, "usage: %s synth.hone OUT.wav\n", words[0]);
    return 2;
  }
  hone_ctx *ctx = hone_open("cpu");
  hone_plan *plan = synth_prepare(ctx, words[1], BLOCK, RATE);
  SF_INFO format = {.samplerate = RATE, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
  SNDFILE *file = plan ? sf_open(words[2], SFM_WRITE, &format) : NULL;
  bool rendered = file && render(plan, file);
  const char *message = hone_error(ctx);
  if (!rendered) fprintf(stderr, "%s\n", message ? message : sf_strerror(file));
  if (file) sf_close(file);
  hone_plan_free(plan);
  hone_close(ctx);
  return !rendered;
}
