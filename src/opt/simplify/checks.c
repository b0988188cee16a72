// Removes the CHECKs, comparisons and branches whose outcome range analysis knows.
#include "analysis/range.h"
#include "opt/passes.h"

typedef enum outcome { OUTCOME_OPEN, OUTCOME_FALSE, OUTCOME_TRUE } outcome;

static const ir_value *condition_of(const ir_node *node) {
  if (node->op == IR_CHECK || node->op == IR_IF || node->op == IR_SELECT) return ir_arg(node, 0);
  return node->op >= IR_EQ && node->op <= IR_LE ? ir_result(node, 0) : NULL;
}

static void decide(ranges *known, const ir_node *node, void *data) {
  const ir_value *condition = condition_of(node);
  if (!condition) return;
  if (range_proves(known, condition, true))
    ((outcome *)data)[node->id] = OUTCOME_TRUE;
  else if (node->op != IR_CHECK && range_proves(known, condition, false))
    ((outcome *)data)[node->id] = OUTCOME_FALSE;
}

static bool apply(ir_rewriter *r, const ir_node *node) {
  outcome known = ((const outcome *)r->data)[node->id];
  bool holds = known == OUTCOME_TRUE;
  if (known == OUTCOME_OPEN) return false;
  if (node->op == IR_IF)
    ir_bind_all(r, node->results, ir_inline(r, node->regions[!holds], IR_NONE));
  else if (node->op == IR_SELECT)
    ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, holds ? 1 : 2)));
  else if (node->op != IR_CHECK)
    ir_bind(r, ir_result(node, 0), ir_bool(r->b, holds));
  return true;
}

const ir_function *remove_checks(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  // A copy has no dead arrays, whose sizes the analysis would otherwise take as checked.
  function = ir_transform(j, function, NULL, NULL);
  outcome *outcomes = NEW_ARRAY(j, outcome, function->node_count);
  walk_ranges(j, function, NULL, decide, outcomes);
  return ir_transform(j, function, apply, outcomes);
}
