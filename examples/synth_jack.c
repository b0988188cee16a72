/* Plays the synthesiser as a JACK client: synth_jack examples/synth.hone SECONDS
 * JACK's thread runs the plan, while this one changes the notes. */
#include <jack/jack.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "synth.h"

/* The plan's block is fixed and JACK's may change, so samples pass through a small buffer. */
enum { BLOCK = 32 };

typedef struct player {
  hone_plan *plan;
  jack_port_t *port;
  float block[BLOCK], peak;
  unsigned long played;
  atomic_bool stopped;
} player;

static int process(jack_nframes_t frames, void *data) {
  player *p = data;
  float *out = jack_port_get_buffer(p->port, frames);
  for (jack_nframes_t i = 0; i < frames; i++, p->played++) {
    if (p->played % BLOCK == 0 && hone_plan_run(p->plan, NULL, (void *[]){p->block}) != 0) p->stopped = true;
    out[i] = p->stopped ? 0 : p->block[p->played % BLOCK];
    p->peak = fmaxf(p->peak, fabsf(out[i]));
  }
  return 0;
}

static void stop(void *data) { ((player *)data)->stopped = true; }

static bool play(jack_client_t *client, player *p, int rate, double seconds) {
  p->port = jack_port_register(client, "out", JACK_DEFAULT_AUDIO_TYPE, JackPortIsOutput, 0);
  jack_on_shutdown(client, stop, p);
  if (!p->port || jack_set_process_callback(client, process, p) != 0 || jack_activate(client) != 0) return false;
  const char **speakers = jack_get_ports(client, NULL, JACK_DEFAULT_AUDIO_TYPE, JackPortIsPhysical | JackPortIsInput);
  for (int i = 0; speakers && speakers[i] && i < 2; i++) jack_connect(client, jack_port_name(p->port), speakers[i]);
  jack_free((void *)speakers);
  for (int note = 0; note < seconds * SYNTH_NOTES_A_SECOND && !p->stopped; note++) {
    synth_play(p->plan, note, rate);
    nanosleep(&(struct timespec){.tv_nsec = 1000000000 / SYNTH_NOTES_A_SECOND}, NULL);
  }
  return !p->stopped;
}

int main(int count, char **words) {
  if (count != 3) {
    fprintf(stderr, "usage: %s synth.hone SECONDS\n", words[0]);
    return 2;
  }
  jack_client_t *client = jack_client_open("hone", JackNoStartServer, NULL);
  if (!client) {
    fprintf(stderr, "no JACK server is running\n");
    return 1;
  }
  int rate = (int)jack_get_sample_rate(client);
  hone_ctx *ctx = hone_open("cpu");
  player p = {.plan = synth_prepare(ctx, words[1], BLOCK, rate)};
  bool played = p.plan && play(client, &p, rate, strtod(words[2], NULL));
  jack_client_close(client);
  const char *message = hone_error(ctx);
  if (played)
    printf("played %lu samples with a peak of %.2f\n", p.played, p.peak);
  else
    fprintf(stderr, "%s\n", message ? message : "playing was interrupted");
  hone_plan_free(p.plan);
  hone_close(ctx);
  return !played;
}
