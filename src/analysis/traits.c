// Costs and traits of nodes and regions.
#include "analysis/traits.h"

#include "ir/rewrite.h"

// How far an expression is followed.
enum { DEEPEST = 8 };

static int64_t turns_of(const ir_node *node) {
  int64_t turns = node->op == IR_FOR ? ir_trip_count(node->args) : -1;
  if (ir_is_parallel(node->op)) turns = constant_count(ir_space(node));
  return turns < 0 ? LOOP_TURNS : turns < MOST_COST ? turns : MOST_COST;
}

int64_t region_cost(const ir_region *region) {
  int64_t cost = 0;
  if (!region) return 0;
  IR_EACH_NODE(node, region) {
    int64_t inner = region_cost(node->regions[0]) + region_cost(node->regions[1]);
    if (is_loop(node))
      cost += turns_of(node) * (inner + 1);
    else
      cost += inner + (ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : node->regions[0] ? 1 : LOAD_COST);
    if (cost >= MOST_COST) return MOST_COST;
  }
  return cost;
}

bool is_check(const ir_node *node) { return node->op == IR_CHECK; }
bool is_parallel(const ir_node *node) { return ir_is_parallel(node->op); }
bool is_loop(const ir_node *node) { return node->op == IR_FOR || node->op == IR_WHILE || ir_is_parallel(node->op); }
bool is_launch(const ir_node *node) { return node->op == IR_LAUNCH; }
bool needs_host(const ir_node *node) { return is_launch(node) || node->op == IR_COLLECTIVE; }
bool waits_for_block(const ir_node *node) {
  return node->op == IR_BARRIER || node->op == IR_VOTE || ir_is_subgroup_op(node);
}

bool makes_array(const ir_node *node) {
  for (int i = 0; i < node->results.count; i++)
    if (ir_is_array(ir_result(node, i))) return true;
  return false;
}

bool may_trap(const ir_node *node) {
  bool divides = node->op == IR_DIV || node->op == IR_CDIV || node->op == IR_REM || node->op == IR_MOD;
  return divides && !ir_is_float(ir_result(node, 0)->type) &&
         (!ir_is_const(ir_arg(node, 1)) || ir_equals(ir_arg(node, 1), 0));
}

bool is_pinned(const ir_node *node) {
  return ir_has_effect(node) || node->op == IR_LOAD || node->op == IR_SHUFFLE || node->op == IR_BALLOT;
}

int count_nodes(const ir_region *region) {
  int count = 0;
  if (!region) return 0;
  IR_EACH_NODE(node, region) count += 1 + count_nodes(node->regions[0]) + count_nodes(node->regions[1]);
  return count;
}

bool runs_on_device(const ir_region *region) {
  for (; region->owner; region = region->parent)
    if (is_launch(region->owner) || ir_is_parallel(region->owner->op)) return true;
  return false;
}

bool has_float(ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (ir_is_float(values.items[i]->type)) return true;
  return false;
}

bool yields_arrays(const ir_node *node) {
  for (int i = 0; i < node->regions[0]->yields.count; i++)
    if (node->regions[0]->yields.items[i]->rank) return true;
  return false;
}

int64_t constant_count(ir_values sizes) {
  int64_t count = 1;
  for (int i = 0; i < sizes.count; i++)
    if (!ir_is_const(sizes.items[i]) || __builtin_mul_overflow(count, ir_const_word(sizes.items[i]).i, &count))
      return -1;
  return count < 0 ? -1 : count;
}

offset_value split_offset(const ir_value *value) {
  if (ir_is_const(value)) return (offset_value){NULL, ir_const_word(value).i};
  if (ir_is(value, IR_ADD) && ir_is_const(ir_arg(value->node, 1)))
    return (offset_value){ir_arg(value->node, 0), ir_const_word(ir_arg(value->node, 1)).i};
  return (offset_value){value, 0};
}

static bool has_bits_of(const ir_value *all, const ir_value *value) {
  return all == value || (ir_is(all, IR_OR) && ir_find(all->node->args, value) >= 0);
}

static bool branch_aligns(const ir_value *value, int power, const ir_region *region) {
  for (; region->owner; region = region->parent) {
    const ir_value *test =
        region->owner->op == IR_IF && region == region->owner->regions[0] ? ir_arg(region->owner, 0) : NULL;
    if (!test || !ir_is(test, IR_EQ) || !ir_equals(ir_arg(test->node, 1), 0) || !ir_is(ir_arg(test->node, 0), IR_AND))
      continue;
    ir_values sides = ir_arg(test->node, 0)->node->args;
    if (has_bits_of(sides.items[0], value) && ir_is_const(sides.items[1]) &&
        !(~ir_const_word(sides.items[1]).u & (unsigned)(power - 1)))
      return true;
  }
  return false;
}

static bool multiple_within(const ir_value *value, int power, const ir_region *region, int depth) {
  if (ir_is_const(value)) return ir_const_word(value).u % (unsigned)power == 0;
  if (branch_aligns(value, power, region)) return true;
  const ir_node *node = value->node, *owner = value->region->owner;
  if (!depth--) return false;
  if (!node)
    return owner && owner->op == IR_FOR && value->index == 0 &&
           multiple_within(ir_arg(owner, 0), power, region, depth) &&
           multiple_within(ir_arg(owner, 2), power, region, depth);
  if (node->op == IR_CAST)
    return ir_is_integer(ir_arg(node, 0)->type) && multiple_within(ir_arg(node, 0), power, region, depth);
  bool needs_both = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_MIN;
  if (!needs_both && node->op != IR_MUL && node->op != IR_AND) return false;
  return multiple_within(ir_arg(node, 0), power, region, depth) == needs_both
             ? multiple_within(ir_arg(node, 1), power, region, depth)
             : !needs_both;
}

bool is_multiple(const ir_value *value, int power, const ir_region *region) {
  return multiple_within(value, power, region, DEEPEST + 4);
}

bool commutes(const ir_node *reduce) {
  if (reduce->attr.flags & IR_COMMUTES) return true;
  for (int i = 0; i < reduce->regions[1]->yields.count; i++) {
    ir_op op = ir_plain_operator(reduce->regions[1], i);
    if (op != IR_ADD && op != IR_MUL && op != IR_MIN && op != IR_MAX && op != IR_AND && op != IR_OR && op != IR_XOR)
      return false;
  }
  return true;
}

bool is_put(const ir_node *node) { return node->op == IR_PUT; }

bool is_costly(const ir_node *node) { return ir_node_contains(node, is_loop) || makes_array(node); }

const ir_value *element_origin(const ir_value *value) {
  for (int depth = 0; depth < DEEPEST; depth++) {
    if (ir_is(value, IR_TABULATE))
      value = value->node->regions[0]->yields.items[value->index];
    else if (ir_is(value, IR_INDEX) || ir_is(value, IR_RESHAPE))
      value = ir_arg(value->node, 0);
  }
  return value;
}

ir_type converted_from(const ir_value *value) {
  value = element_origin(value);
  return ir_is(value, IR_CAST) ? ir_arg(value->node, 0)->type : value->type;
}
