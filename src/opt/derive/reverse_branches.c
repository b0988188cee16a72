// Reverse mode for branches. The reverse of an IF is an IF, so that nothing comes from the branch that was not taken.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/derive/reverse.h"

// The sizes of a branch's own value as the IF gives it, which stay known outside; or NULL for one that varies with the
// nearest loop. Whether that is known outside depends on how a copy of the turn folds, and all copies must agree with
// the one that has measured the tape. A size may be negative where its branch is not taken.
static ir_values outer_sizes(ir_builder *b, const ir_value *value, const ir_region *branch) {
  const ir_region *turn = branch;
  while (turn && !turn->repeats) turn = turn->parent;
  ir_values sizes = {0};
  for (int axis = 0; axis < value->rank; axis++) {
    ir_value *size = value->sizes[axis];
    bool varies = ir_within(size->region, turn ? turn : branch), is_clamped = without_clamp(size) != size;
    PUSH(b->job, sizes, varies ? NULL : is_clamped ? size : ir_binary(b, IR_MAX, size, ir_int(b, 0)));
  }
  return sizes;
}

// What a branch yields for a value: itself in its own branch, and anything of its type and rank in the other.
static ir_value *yielded(ir_builder *b, ir_value *value, ir_values outer, bool is_own) {
  if (!value->rank) return is_own ? value : ir_number(b, value->type, 0);
  ir_values sizes = {0};
  for (int axis = 0; axis < outer.count; axis++)
    PUSH(b->job, sizes, outer.items[axis] ? outer.items[axis] : is_own ? value->sizes[axis] : ir_int(b, 0));
  return is_own ? ir_reshape(b, value, sizes) : ir_empty(b, value->type, sizes);
}

// An IF of two closed branches, which also gives values that only one of them has: first those of the first.
static ir_values join_branches(ir_builder *b, ir_value *condition, ir_region *const branches[2],
                               const ir_values own[2]) {
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < own[side].count; i++) {
      ir_value *value = own[side].items[i];
      bool is_at_hand = value->region != branches[side];
      ir_values outer = is_at_hand ? IR_NONE : outer_sizes(b, value, branches[side]);
      for (int slot = 0; slot < 2; slot++) {
        ir_values yields = ir_rest(branches[slot]->yields, 0);
        ir_reopen(b, branches[slot]);
        PUSH(b->job, yields, is_at_hand ? value : yielded(b, value, outer, side == slot));
        ir_close(b, yields);
      }
    }
  return ir_if(b, condition, branches[0], branches[1]);
}

static ir_values saved_in_branch(reverser *d, const ir_node *node) {
  bool is_costly_here = !runs_on_device(node->parent) && ir_node_contains(node, is_loop);
  return is_costly_here || reads_patched(d, node) ? results_and_residuals(d, node) : IR_NONE;
}

// The residuals are the condition, and what each branch saves.
void forward_if(reverser *d, const ir_node *node) {
  ir_region *branches[2];
  ir_values saved[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(d->b);
    saved[slot] = sweep_forward(d, node->regions[slot], saved_in_branch, NULL);
    branches[slot] = ir_close(d->b, ir_get_all(d->r, node->regions[slot]->yields));
  }
  ir_value *condition = ir_get(d->r, ir_arg(node, 0));
  ir_values results = join_branches(d->b, condition, branches, saved);
  ir_bind_all(d->r, node->results, results);
  d->residuals[node->id] = ir_join(d->job, IR_VALUES(condition), ir_rest(results, node->results.count));
}

typedef struct reversal {
  const ir_node *node;
  adjoint *seeds;    // by result
  ir_values whole;   // captured scalars, and the arrays that are at home
  ir_values distant; // the other arrays
  adjoint *starts;   // of the arrays in `whole`
  ir_values saved;   // what the branches that are still to come have saved
} reversal;

// Yields the adjoint of each of `whole`, a scalar's with its gate.
static ir_region *reverse_branch(reverser *d, reversal *v, int slot, claims *distant) {
  ir_builder *b = d->b;
  const ir_region *old = v->node->regions[slot];
  ir_values yields = {0};
  ir_open_branch(b);
  v->saved = ir_rest(v->saved, sweep_forward(d, old, saved_in_branch, &v->saved).count);
  for (int i = 0; i < v->whole.count; i++) add_adjoint(d, v->whole.items[i], v->starts[i]);
  for (int i = 0; i < old->yields.count; i++) add_adjoint(d, old->yields.items[i], v->seeds[i]);
  sweep_back(d, old);
  for (int i = 0; i < v->whole.count; i++) {
    const ir_value *captured = v->whole.items[i];
    adjoint *a = adjoint_of(d, captured);
    v->starts[i].has_gaps |= a->has_gaps;
    if (captured->rank) {
      PUSH(d->job, yields, ir_reshape(b, take_value(d, captured), shape_of(d, captured)));
      continue;
    }
    gated sum = take_adjoint(d, captured).sum;
    PUSH(d->job, yields, sum.value ? sum.value : ir_number(b, captured->type, 0));
    PUSH(d->job, yields, sum.when ? sum.when : ir_bool(b, sum.value));
  }
  *distant = take_claims(d, v->distant);
  return ir_close(b, yields);
}

void reverse_if(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  ir_values captured = active_captures(d, node), residuals = d->residuals[node->id];
  reversal v = {node, NEW_ARRAY(d->job, adjoint, node->results.count),
                .starts = NEW_ARRAY(d->job, adjoint, captured.count), .saved = ir_rest(residuals, 1)};
  for (int i = 0; i < node->results.count; i++) v.seeds[i] = take_adjoint(d, ir_result(node, i));
  for (int i = 0; i < captured.count; i++) {
    ir_value *old = captured.items[i];
    bool is_whole = !old->rank || is_at_home(old, node);
    if (is_whole && old->rank) v.starts[v.whole.count] = take_adjoint(d, old);
    PUSH(d->job, *(is_whole ? &v.whole : &v.distant), old);
  }
  const adjoint *kept = set_aside(d, captured);
  ir_region *branches[2];
  claims distant[2];
  ir_values exports[2];
  for (int slot = 0; slot < 2; slot++) {
    branches[slot] = reverse_branch(d, &v, slot, &distant[slot]);
    exports[slot] = exports_for(d, distant[slot], branches[slot], branches[slot], NULL);
  }
  restore_adjoints(d, captured, kept);
  ir_value *condition = residuals.items[0];
  ir_values results = join_branches(b, condition, branches, exports);
  for (int i = 0; i < v.whole.count; i++) {
    bool is_array = v.whole.items[i]->rank;
    ir_value *when = is_array || ir_equals(results.items[1], 1) ? NULL : results.items[1];
    add_adjoint(d, v.whole.items[i], (adjoint){{results.items[0], when}, .has_gaps = is_array || v.starts[i].has_gaps});
    results = ir_rest(results, is_array ? 1 : 2);
  }
  lift_from_branch(d, distant[0], branches[0], condition, exports[0], results);
  lift_from_branch(d, distant[1], branches[1], ir_unary(b, IR_NOT, condition), exports[1],
                   ir_rest(results, exports[0].count));
}
