// The parameters of the schedules that `hone tune` may set. Each value of each is right for every program, since a
// schedule says how far it can go. Tuning files hold these names and values, so none is ever removed.
#ifndef HONE_IR_KNOBS_H
#define HONE_IR_KNOBS_H

#include <stdbool.h>
#include <stdint.h>

enum { IR_KNOB_COUNT = 18, IR_KNOB_VALUES = 12 };

typedef struct ir_knob {
  const char *name;
  int32_t values[IR_KNOB_VALUES]; // rising, and then zeros
} ir_knob;

extern const ir_knob ir_knobs[IR_KNOB_COUNT];

// Its index, or -1.
int ir_find_knob(const char *name);
bool ir_knob_takes(int knob, int64_t value);

// What the schedules have asked of a knob. Both are 0 if none has.
typedef struct ir_knob_use {
  int64_t usual; // their own choice, or 0 if that varies
  int64_t most;
} ir_knob_use;

typedef struct ir_schedule {
  int32_t values[IR_KNOB_COUNT]; // 0 leaves the choice to the schedule
  ir_knob_use *uses;             // one for each knob, which compiling fills in; or NULL
} ir_schedule;

#endif
