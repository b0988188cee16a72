// Loads or stores whose lanes lie apart, but which together reach runs of neighbouring elements: the parts of complex
// numbers, the channels of pixels, a square that is transposed. A group moves whole vectors and shuffles their lanes.
#ifndef HONE_EMIT_C_GROUPS_H
#define HONE_EMIT_C_GROUPS_H

#include "emit/c/shapes.h"

enum { MOST_MEMBERS = 16 };

// Either the lanes are `width` apart, or there are as many lanes as that, at any distance.
typedef struct access_group {
  const ir_node *members[MOST_MEMBERS]; // by offset. Loads may have gaps, though not at the first
  int width;
  const ir_node *leader; // where it is written: the first load, or the last store
  int leader_offset;
} access_group;

// For each node's id, its group or NULL.
const access_group **find_access_groups(job *j, const ir_function *function, const ir_node *loop, const shape *shapes,
                                        int lanes);

#endif
