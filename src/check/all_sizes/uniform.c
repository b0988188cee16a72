// Finds the values of a kernel that are equal in all of a block's threads.
//
// A plain load from one place counts: if two threads saw different values there between two barriers, there would
// have been a race first.
#include "check/all_sizes/walk.h"

typedef struct analysis {
  bool *uniform;
  bool changed;
} analysis;

static bool all_uniform(const analysis *a, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (!a->uniform[values.items[i]->id]) return false;
  return true;
}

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

static void visit(analysis *a, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool uniform = all_uniform(a, node->args) && node->op != IR_ATOMIC && node->op != IR_EMPTY && !is_wait(node) &&
                   !(node->op == IR_LOAD && node->attr.flags & IR_FRESH);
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

bool *walk_find_uniform(job *j, const ir_function *function, const ir_region *kernel) {
  analysis a = {NEW_ARRAY(j, bool, function->value_count), true};
  for (int i = 0; i < function->value_count; i++) a.uniform[i] = true;
  limit(&a, ir_slice(kernel->params, 0, 3), false);
  while (a.changed) {
    a.changed = false;
    visit(&a, kernel);
  }
  return a.uniform;
}
