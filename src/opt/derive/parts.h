// What the two modes of differentiation share.
#ifndef HONE_OPT_DERIVE_PARTS_H
#define HONE_OPT_DERIVE_PARTS_H

#include "ir/rewrite.h"
#include "opt/derive/derive.h"

// A function to differentiate, as in a derive_request; but the parameters that it captures come first.
typedef struct problem {
  const ir_function *function;
  int first_variable, variable_count, result_count;
  bool is_reverse, is_nested;
} problem;

static inline ir_values variables_of(const problem *p) {
  return ir_slice(p->function->body->params, p->first_variable, p->first_variable + p->variable_count);
}
static inline ir_values results_of(const problem *p) { return ir_slice(p->function->body->yields, 0, p->result_count); }

// derive.c
// NULL for a CALL that derive_as made.
const derive_rule *rule_of(const ir_node *call);
// A rewriter that also copies what is dead, and so keeps every member of a node in its place.
ir_rewriter *faithful_rewriter(ir_builder *into, const ir_function *from);

// activity.c: by id, whether a value both depends on the variables and bears on the results. It refuses a node that has
// such a result and no derivative.
const bool *find_activity(job *j, const ir_function *function, const ir_region *region, ir_values variables,
                          ir_values results);
bool has_active(const bool *active, ir_values values);

// primitives.c: writes the active parallel nodes with a few forms, which it lists.
const ir_function *reduce_to_primitives(job *j, const problem *p);
// Whether a map saves this node's results for its reverse, rather than computing them again.
bool is_worth_saving(const ir_node *node);
// The array from which a primitive's body loads this yield.
static inline ir_value *array_of_yield(const ir_node *node, int yield) {
  return ir_arg(node->regions[0]->yields.items[yield]->node, 0);
}
// Closes the open body, and adds up what it yields. Half floats are added in f32.
ir_values close_sums(ir_builder *b, ir_values space, ir_values terms);
// The closed `op` region that adds each member.
ir_region *adding_operator(ir_builder *b, ir_values samples);
ir_value *close_map(ir_builder *b, ir_values space, ir_value *element);

// partials.c
// A derivative that is zero, whatever `value` holds, unless `when` holds or is NULL. So a branch that was not taken
// contributes nothing, not even a NaN.
typedef struct gated {
  ir_value *value, *when;
} gated;
ir_value *ungated(ir_builder *b, gated g);
// `seed` times the partial derivative of a scalar operation by operand number `which`. `args` and `result` are new.
gated times_partial(ir_builder *b, ir_op op, ir_values args, ir_value *result, int which, ir_value *seed);
// Whether that derivative can be infinite or NaN at finite inputs.
bool is_singular(const ir_node *node, int which);

// tangents.c and reverse.c: both give the results and then the derivatives.
const ir_function *forward_mode(job *j, const problem *p);
const ir_function *reverse_mode(job *j, const problem *p);

#endif
