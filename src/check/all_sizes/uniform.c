// Finds the values that are equal in all of a block's threads, in a subgroup's lanes, or on all ranks.
//
// A plain load from one place counts: if two threads saw different values there between two barriers, there would
// have been a race first.
#include "check/all_sizes/walk.h"
#include "ir/collective.h"

typedef struct analysis {
  bool *uniform;
  bool changed, in_lanes;
} analysis;

static bool all_uniform(const analysis *a, ir_values values) { return ir_all_marked(a->uniform, values); }

static void limit(analysis *a, ir_values values, bool uniform) {
  for (int i = 0; i < values.count && !uniform; i++) {
    a->changed |= a->uniform[values.items[i]->id];
    a->uniform[values.items[i]->id] = false;
  }
}

static ir_values one(ir_values values, int index) { return ir_slice(values, index, index + 1); }

static void visit_loop(analysis *a, const ir_node *node, const ir_region *body) {
  bool counts = node->op == IR_FOR;
  bool bounds = all_uniform(a, ir_slice(node->args, 0, counts ? 3 : 0));
  limit(a, ir_slice(body->params, 0, counts), bounds);
  for (int i = 0; i < node->results.count; i++) {
    bool uniform = all_uniform(a, one(ir_starts(node), i)) && all_uniform(a, one(ir_nexts(node), i));
    limit(a, one(ir_carried(node), i), uniform);
    limit(a, one(node->results, i), uniform && bounds && all_uniform(a, one(body->yields, 0)));
  }
}

// As far as its operands tell.
static bool is_uniform(const analysis *a, const ir_node *node) {
  switch (node->op) {
  case IR_ATOMIC:
  case IR_EMPTY:
  case IR_LAUNCH: return false;
  case IR_LOAD: return !(node->attr.flags & IR_FRESH) && all_uniform(a, node->args);
  case IR_BALLOT: return a->in_lanes && !node->attr.kind;
  case IR_SHUFFLE: return a->in_lanes && all_uniform(a, one(node->args, 1));
  default:
    return ir_is_collective_of(node, IR_COLLECTIVE_COLLECT) || ir_is_collective_of(node, IR_COLLECTIVE_GATHER) ||
           all_uniform(a, ir_is_collective_of(node, IR_COLLECTIVE_BROADCAST) ? one(node->args, 0) : node->args);
  }
}

static void visit(analysis *a, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool uniform = is_uniform(a, node);
    for (int i = 0; i < 2 && node->regions[i]; i++) {
      visit(a, node->regions[i]);
      if (node->op != IR_IF) uniform &= all_uniform(a, node->regions[i]->yields);
      for (int k = 0; k < node->results.count && node->op == IR_IF; k++)
        limit(a, one(node->results, k), all_uniform(a, one(node->regions[i]->yields, k)));
    }
    if (node->regions[0] && (node->op == IR_FOR || node->op == IR_WHILE))
      visit_loop(a, node, node->regions[0]);
    else
      limit(a, node->results, uniform);
  }
}

bool *walk_find_uniform(job *j, const ir_function *function, const ir_region *region, ir_values ids, bool in_lanes) {
  analysis a = {NEW_ARRAY(j, bool, function->value_count), true, in_lanes};
  for (int i = 0; i < function->value_count; i++) a.uniform[i] = true;
  limit(&a, ids, false);
  while (a.changed) {
    a.changed = false;
    visit(&a, region);
  }
  return a.uniform;
}
