// The example synthesiser as a plan, for tests.
#include "support/voice.h"

#include "../../examples/synth.h"
#include "support/api.h"

hone_plan *prepare_voice(hone_ctx *in, int block) {
  hone_plan *plan = synth_prepare(in, "examples/synth.hone", block, 48000);
  assert_ok(synth_play(plan, 3, 48000));
  return plan;
}
