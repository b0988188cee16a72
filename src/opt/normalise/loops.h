// What the passes that normalise loops share.
#ifndef HONE_OPT_NORMALISE_LOOPS_H
#define HONE_OPT_NORMALISE_LOOPS_H

#include "opt/normalise/survey.h"

// A FOR or WHILE that the user wrote, outside any kernel of theirs.
bool is_users_loop(const ir_node *node);
// Such a FOR that always goes on, has an i64 index, and carries 1 to MOST_MEMBERS values.
bool is_counted(const ir_node *node);
// The same, and no test has settled its form.
static inline bool is_open(const ir_node *node) { return is_counted(node) && !(node->attr.flags & IR_IN_ORDER); }
bool is_in_kernel(const ir_node *node);
// It prints, asserts, launches or talks to other ranks.
bool keeps_its_order(const ir_node *node);
// The user's, or a CHECK that has been taken out of the nest after it.
static inline bool is_assert(const ir_node *node) { return node->op == IR_CHECK && node->attr.kind == IR_CHECK_ASSERT; }
static inline bool prints(const ir_node *node) { return node->op == IR_PRINT; }
static inline bool always_goes_on(const ir_node *loop) { return ir_equals(loop->regions[0]->yields.items[0], 1); }
static inline const ir_value *index_of(const ir_node *loop) { return loop->regions[0]->params.items[0]; }
// What an IF's or a SELECT's result is if the condition holds, on side 0, or does not.
static inline ir_value *side_of(const ir_value *choice, int side) {
  const ir_node *node = choice->node;
  return node->op == IR_IF ? node->regions[side]->yields.items[choice->index] : ir_arg(node, 1 + side);
}
// Whether it is a sum or a product of i64s, as affine forms are made of. It may be NULL.
static inline bool is_ring(const ir_node *node) {
  return node && (node->op == IR_ADD || node->op == IR_SUB || node->op == IR_MUL || node->op == IR_NEG) &&
         ir_result(node, 0)->type == IR_I64;
}
// Whether the value is defined outside the node.
static inline bool is_before(const ir_value *value, const ir_node *node) {
  return value->region->depth <= node->parent->depth;
}

// Whether a FOR's end less its start cannot wrap.
bool has_tame_bounds(dependences *d, const ir_node *loop);
// The turns of a FOR with these i64 bounds.
ir_value *trip_count(ir_builder *b, ir_values bounds, bool are_tame);

// A FOR's index in turn number `turn`.
ir_value *index_at_turn(ir_rewriter *r, const ir_node *loop, ir_value *turn);
// The outermost loop around it, or itself.
const ir_node *outermost_loop(const ir_node *loop);

// Carries a loop's live members in a new one, but those that are `skipped`, which may be NULL; and binds their
// parameters. Gives their old results.
ir_values carry_members(ir_rewriter *r, const ir_node *node, ir_loop *loop, const bool *skipped);
// A bool: whether the i64 lies in 0..limit.
ir_value *is_below(ir_builder *b, ir_value *value, ir_value *limit);
// Closes the open branch, and gives `yes` from it if the condition holds, or else `no`. Those two are from outside it.
ir_values end_branch(ir_builder *b, ir_value *condition, ir_values yes, ir_values no);
// Carries these, in their sizes, and gives all that the loop carries.
ir_values carry_all(ir_builder *b, ir_loop *loop, ir_values starts);
// Closes the open region, which is indexed by `space`, and combines its terms by an operation that commutes.
ir_value *reduce_by(ir_builder *b, ir_op op, ir_values space, ir_value *term, unsigned flags);

// Copies a FOR as one that is not to be raised.
void copy_in_order(ir_rewriter *r, const ir_node *loop);
// Loop versioning. Closes the open branch, in which the loop's results have been bound, and runs such a copy instead
// where the condition does not hold.
void end_version(ir_rewriter *r, const ir_node *loop, ir_value *condition);
// Strip mining, so that what is kept of each turn fits in memory. The inner loop is IR_BATCHED.
enum { LONGEST_STRETCH = 1 << 24 };
void cut_into_stretches(ir_rewriter *r, const ir_node *node, ir_value *trips);

// A hook for a turn that the loop might never take: it has no CHECKs or prints, and a read out of bounds gives zero.
bool copy_safely(ir_rewriter *r, const ir_node *node);
// Whether the node might still go wrong there.
bool needs_checks(const ir_node *node);

// Whether the value follows from what is defined before the nest and from its indices, by scalar operations alone.
bool is_index_arithmetic(const ir_value *value, const ir_node *nest);
// The same for the indices of one loop or parallel node in the nest, where it may also read arrays from before the
// nest.
bool is_foreseen(const ir_value *value, const ir_node *loop, const ir_node *nest);
// Builds such a value again, from what its indices are bound to. It may also read arrays from before the nest, and gets
// zero where that is out of bounds.
ir_value *rebuild_arithmetic(ir_rewriter *r, const ir_value *value, const ir_node *nest);
// Whether the loop has a CHECK of bounds that could be one of an index that is such arithmetic, or an assert, which may
// have taken its place. Where it has none, what it does at such indices in every turn is in bounds.
bool checks_own_indices(const ir_node *loop);

#endif
