// Random settings of the schedules' knobs.
#include "base/hash.h"
#include "support/random_program.h"

ir_schedule random_schedule(uint64_t seed) {
  ir_schedule made = {0};
  for (int knob = 0; knob < IR_KNOB_COUNT; knob++)
    while (!made.values[knob]) made.values[knob] = ir_knobs[knob].values[(seed = hash_mix(seed, 1)) % IR_KNOB_VALUES];
  return made;
}
