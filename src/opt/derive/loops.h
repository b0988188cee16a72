// What the forward sweep of a loop leaves for its reverse.
//
// The turns are cut into segments of one length, but for a shorter first one. The forward sweep keeps a snapshot of the
// state before each segment, and a tape of the last segment's turns. The reverse takes the segments from the last, and
// runs each of the others again to fill the tape. With segments of about the square root of the turns, memory grows as
// that root, and the turns run twice. A tape that nothing reads is dead code, and so then are the snapshots.
#ifndef HONE_OPT_DERIVE_LOOPS_H
#define HONE_OPT_DERIVE_LOOPS_H

#include "opt/derive/reverse.h"

// A turn's record is the state, the values that it saves, and those of their sizes that vary.
typedef struct tape_entry {
  ir_type type;
  int rank;
  unsigned ragged; // a bit for each axis whose size varies with the turn
  bool is_read;    // by the reverse; this only guides the length of the segments
} tape_entry;

typedef struct tape_plan {
  LIST(tape_entry) entries;
  int state_count, saved_count;
  bool has_segments;
} tape_plan;

// A loop's residuals.
typedef struct recording {
  ir_value *turns, *length; // the latter of a segment
  ir_values tapes, snapshots;
} recording;
recording recording_of(reverser *d, const ir_node *loop);

ir_value *segment_count(ir_builder *b, const recording *r);
ir_value *segment_start(ir_builder *b, const recording *r, ir_value *segment);
// Runs a segment from its snapshot, and gives the tapes.
ir_values record_again(reverser *d, const ir_node *loop, const recording *r, ir_value *segment);
// Replays turn number `turn`, whose record is at `place` in the tapes.
void replay_turn(reverser *d, const ir_node *loop, ir_values tapes, ir_value *turn, ir_value *place);

#endif
