// The table of knobs, with those that tend to matter most first. docs/tuning.md says what each means.
#include "ir/knobs.h"

#include <string.h>

const ir_knob ir_knobs[IR_KNOB_COUNT] = {
    {"stencil_depth", {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64}},
    {"stencil_columns", {80, 160, 320, 512, 1024, 2048, 4096, 8192}},
    {"stencil_rows", {8, 16, 32, 64, 128}},
    {"stencil_items", {1, 2, 4, 8, 16}},
    {"stencil_stretch", {4, 8, 16, 32, 64}},
    {"tile_rows", {2, 3, 4, 5, 6, 8, 10, 12, 14}},
    {"tile_panels", {1, 2, 4, 8, 16, 32}},
    {"tile_bands", {2, 4, 8, 16, 32, 64}},
    {"tile_side", {4, 8}},
    {"tile_step", {8, 16, 32}},
    {"rows_together", {1, 2, 3, 4, 6, 8}},
    {"map_block", {32, 64, 128, 256, 512}},
    {"map_items", {1, 2, 4, 8}},
    {"reduce_blocks", {1, 2, 4, 8, 16, 32}},
    {"reduce_groups", {1, 2, 4, 8}},
    {"loop_team", {1, 2, 3}},
    {"tasks_per_core", {1, 2, 4, 16}},
    {"task_work", {8192, 32768, 131072, 524288}},
};

int ir_find_knob(const char *name) {
  for (int knob = 0; knob < IR_KNOB_COUNT; knob++)
    if (strcmp(ir_knobs[knob].name, name) == 0) return knob;
  return -1;
}

bool ir_knob_takes(int knob, int64_t value) {
  for (int i = 0; i < IR_KNOB_VALUES; i++)
    if (value && ir_knobs[knob].values[i] == value) return true;
  return false;
}
