// Scalars whose value before each turn a scan can give. What a turn does to one is a function of a few terms, and two
// such functions in a row are again one.
//
//   s = s op b                      a running sum, least, and so on
//   s = s < b ? b : s               the same by comparison, which passes NaNs by
//   s = a * s + b                   integers; any flag, in bits; or floats that decay, by one `a` in 0..1
//   s = keeps ? … : b               any of those, or nothing, with fresh starts
//   s = max(s + a, b)               a sum with a floor, or with a ceiling
#ifndef HONE_OPT_NORMALISE_PREFIXES_H
#define HONE_OPT_NORMALISE_PREFIXES_H

#include "opt/normalise/recurrences.h"

typedef enum prefix_kind {
  PREFIX_NONE,
  PREFIX_PREVIOUS, // each turn replaces it, so it needs no scan
  PREFIX_LATEST,   // some turns do
  PREFIX_OPERATOR,
  PREFIX_CHOICE,
  PREFIX_LINEAR,
  PREFIX_DECAY,
  PREFIX_BOUNDED,
} prefix_kind;

// An ADD, SUB, MIN or MAX that a turn applies.
typedef struct prefix_step {
  ir_op op;
  const ir_value *operand;
} prefix_step;

typedef struct prefix {
  prefix_kind kind;
  ir_type type;
  int level;        // its terms need only the prefixes of lower levels
  bool restarts;    // some turns replace it
  ir_op op;         // OPERATOR; of a CHOICE or a BOUNDED, MIN or MAX
  ir_op comparison; // CHOICE
  // DECAY: `a` is `factor / divisor`, of which either may be NULL; or 1 plus that, as in `s += factor * (x - s)`.
  const ir_value *factor, *divisor;
  bool is_negated, adds_itself;
  ir_value *logarithm;     // of `a`, once begin_decay has built it
  LIST(prefix_step) steps; // BOUNDED: the last first
} prefix;

// One for each member, or NULL if one that needs a prefix has none. Turns the recurrences that have into PREFIXes.
prefix *find_prefixes(const survey *known, const ir_node *loop, recurrence *scalars);
static inline bool is_plain_total(const prefix *x) { return x->kind == PREFIX_OPERATOR && !x->restarts && !x->level; }

// Gives whether it does decay. One that grows would magnify the rounding errors.
ir_value *begin_decay(ir_rewriter *r, prefix *x);

// BOUNDED, after a copy of a turn: how far that may move it, as an f32; and whether all the turns' is safe.
ir_value *travel_of_turn(ir_rewriter *r, const prefix *x);
ir_value *is_tame_travel(ir_builder *b, ir_value *start, ir_value *travel);

// The terms follow from what a turn makes of one value, or of two.
static inline bool needs_second_probe(const prefix *x) { return x->restarts || x->kind == PREFIX_LINEAR; }
ir_value *prefix_probe(ir_builder *b, const prefix *x, bool is_second);
ir_values prefix_terms(ir_rewriter *r, const prefix *x, ir_value *first, ir_value *second);
ir_values prefix_neutrals(ir_builder *b, const prefix *x);
// What the turns that have these terms make of a value.
ir_value *prefix_apply(ir_builder *b, const prefix *x, ir_value *value, ir_values terms);
// The terms of the left turns followed by the right ones.
ir_values prefix_compose(ir_builder *b, const prefix *x, ir_values left, ir_values right);

#endif
