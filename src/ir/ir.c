// Questions about the IR's structure.
#include "ir/ir.h"

bool ir_same_values(ir_values a, ir_values b) {
  if (a.count != b.count) return false;
  for (int i = 0; i < a.count; i++)
    if (a.items[i] != b.items[i]) return false;
  return true;
}

int ir_find(ir_values values, const ir_value *value) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i] == value) return i;
  return -1;
}

bool ir_within(const ir_region *inner, const ir_region *outer) {
  while (inner && inner->depth > outer->depth) inner = inner->parent;
  return inner == outer;
}

bool ir_contains(const ir_region *region, bool (*test)(const ir_node *)) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (ir_node_contains(node, test)) return true;
  }
  return false;
}

bool ir_node_contains(const ir_node *node, bool (*test)(const ir_node *)) {
  return test(node) || ir_contains(node->regions[0], test) || ir_contains(node->regions[1], test);
}

static void capture_values(job *j, ir_values values, int depth, ir_values *captures) {
  for (int i = 0; i < values.count; i++) {
    ir_value *value = values.items[i];
    if (value->region->depth > depth || ir_is_const(value) || ir_find(*captures, value) >= 0) continue;
    capture_values(j, ir_sizes(value), depth, captures);
    PUSH(j, *captures, value);
  }
}

static void capture_regions(job *j, const ir_node *node, int depth, ir_values *captures) {
  for (int r = 0; r < 2 && node->regions[r]; r++) {
    const ir_region *region = node->regions[r];
    IR_EACH_NODE(inner, region) {
      capture_values(j, inner->args, depth, captures);
      capture_regions(j, inner, depth, captures);
    }
    capture_values(j, region->yields, depth, captures);
    for (int i = 0; i < region->params.count; i++)
      capture_values(j, ir_sizes(region->params.items[i]), depth, captures);
  }
}

ir_values ir_captures(job *j, const ir_node *node) {
  ir_values captures = {0};
  capture_regions(j, node, node->parent->depth, &captures);
  return captures;
}

ir_op ir_plain_operator(const ir_region *op, int index) {
  const ir_node *node = op->yields.items[index]->node;
  if (!node || !ir_is_scalar_op(node->op) || node->args.count != 2) return IR_OP_COUNT;
  bool takes_both = ir_find(node->args, op->params.items[index]) >= 0 &&
                    ir_find(node->args, op->params.items[op->yields.count + index]) >= 0;
  return takes_both ? node->op : IR_OP_COUNT;
}
