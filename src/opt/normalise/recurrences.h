// What kind of recurrence a loop's carried scalar is, and the reduction that gives its last value.
#ifndef HONE_OPT_NORMALISE_RECURRENCES_H
#define HONE_OPT_NORMALISE_RECURRENCES_H

#include "opt/normalise/loops.h"

// Fills in `taints`, by value, for all that is inside the loop.
void find_taints(const ir_node *loop, taint *taints);
static inline taint taint_in(const survey *all, const ir_node *loop, const ir_value *value) {
  return is_before(value, loop) ? 0 : all->taints[value->id];
}

// A value that reaches `sink` only as an operand of one associative operation, perhaps under conditions: what is
// combined with it is then `sink` itself, with the operation's identity in its place.
typedef struct chain {
  ir_op op;                     // IR_OP_COUNT if there is no such chain
  bool is_observed;             // something else uses it on its way
  bool sees_source, sees_later; // which of its values
} chain;
// The sink is a yield of `region`, or else an operand of `user`.
chain find_chain(job *j, const uses *u, const ir_value *source, const ir_value *sink, const ir_region *region,
                 const ir_node *user);

typedef enum recurrence_kind {
  RECURRENCE_NONE,
  RECURRENCE_TOTAL,   // a running sum, least, greatest and so on, of which only the end is needed
  RECURRENCE_PREFIX,  // the same, but turns use it; prefixes.h has the last word
  RECURRENCE_EXTREME, // `if x > m { m = x; }`
  RECURRENCE_LATEST,  // `if c { v = x; }`: from the last turn that assigns it, or from the one of its `leader`
} recurrence_kind;

typedef struct recurrence {
  recurrence_kind kind;
  ir_op op;                   // of NONE: IR_OP_COUNT if it may yet be a prefix
  const ir_value *comparison; // EXTREME
  int leader;                 // LATEST: the member that is the EXTREME, or -1
  bool has_followers;         // EXTREME
  const char *objection;      // NONE
} recurrence;

#define NEEDS_LAST_TURN "each turn needs a value from the one before"

// One for each member; those of arrays are NONE, without an objection. It finds the loop's taints too.
recurrence *find_recurrences(const survey *all, const ir_node *loop);

// For a copy of a turn that gives terms: binds the carried scalars.
void bind_identities(ir_rewriter *r, const ir_node *loop, const recurrence *all);
// What an EXTREME's comparison becomes in that copy, once its other operand is bound.
ir_value *replace_comparison(ir_rewriter *r, const ir_node *loop, int member, const recurrence *all);
// After that copy, of turn number `turn`: the terms of all but the prefixes.
ir_values recurrence_terms(ir_rewriter *r, const ir_node *loop, const recurrence *all, ir_value *turn);
// Reduces such terms, which the closed region yields, and binds the loop's results.
void reduce_recurrences(ir_rewriter *r, const ir_node *loop, const recurrence *all, ir_value *trips, ir_region *terms);

#endif
