// Finds the uses of every value.
#include "analysis/uses.h"

static void add_uses(job *j, uses *u, ir_values values, use site) {
  for (int i = 0; i < values.count; i++)
    if (!ir_is_const(values.items[i])) PUSH(j, u->of[values.items[i]->id], site);
}

static void walk(job *j, uses *u, const ir_region *region, int *place) {
  IR_EACH_NODE(node, region) {
    u->start[node->id] = ++*place;
    add_uses(j, u, node->args, (use){node, region, *place});
    for (int r = 0; r < 2 && node->regions[r]; r++) walk(j, u, node->regions[r], place);
    u->end[node->id] = *place;
  }
  ++*place;
  add_uses(j, u, region->yields, (use){NULL, region, *place});
}

uses *find_uses(job *j, const ir_function *function) {
  uses *u = NEW(j, uses);
  u->of = NEW_ARRAY(j, use_list, function->value_count);
  u->start = NEW_ARRAY(j, int, function->node_count);
  u->end = NEW_ARRAY(j, int, function->node_count);
  int place = 0;
  walk(j, u, function->body, &place);
  return u;
}

static bool in_other_branch(const use *site, const ir_region *here, const ir_region *top) {
  for (const ir_region *region = here; region != top; region = region->parent)
    if (region->owner->op == IR_IF && region == region->owner->regions[0] &&
        ir_within(site->region, region->owner->regions[1]))
      return true;
  return false;
}

bool used_after(const uses *u, const ir_value *value, const ir_node *node) {
  for (const ir_region *region = node->parent; region != value->region; region = region->parent)
    if (region->repeats) return true;
  use_list list = u->of[value->id];
  for (int i = list.count - 1; i >= 0 && list.items[i].place > u->end[node->id]; i--)
    if (!in_other_branch(&list.items[i], node->parent, value->region)) return true;
  return false;
}

bool used_beyond(const uses *u, const ir_value *value, const ir_region *region, int place) {
  const ir_region *repeated = NULL;
  for (const ir_region *around = region; around != value->region; around = around->parent)
    if (around->repeats) repeated = around;
  use_list list = u->of[value->id];
  for (const use *site = list.items; site != END_OF(list); site++)
    if ((repeated && ir_within(site->region, repeated)) ||
        (site->place > place && !in_other_branch(site, region, value->region)))
      return true;
  return false;
}

bool used_inside(const uses *u, const ir_value *value, const ir_node *node) {
  use_list list = u->of[value->id];
  for (int i = list.count - 1; i >= 0 && list.items[i].place > u->start[node->id]; i--)
    if (list.items[i].place <= u->end[node->id]) return true;
  return false;
}

bool can_consume(const uses *u, const ir_node *node, int index) {
  const ir_value *value = ir_arg(node, index);
  bool is_read = used_inside(u, value, node) && !(node->op == IR_PUT && node->attr.flags & IR_IN_PLACE);
  return ir_find(ir_rest(node->args, index + 1), value) < 0 && !is_read && !used_after(u, value, node);
}

bool is_consuming(const use *site, const ir_value *array) {
  if (!site->node) return site->region->owner && !ir_is_parallel(site->region->owner->op);
  switch (site->node->op) {
  case IR_FOR:
  case IR_WHILE:
  case IR_RESHAPE:
  case IR_UPDATE:
  case IR_PUT:
  case IR_SCATTER:
  case IR_LAUNCH: return array->rank > 0;
  default: return false;
  }
}

bool is_only_yielded(const uses *u, const ir_node *node) {
  for (int i = 0; i < node->results.count; i++) {
    use_list list = u->of[ir_result(node, i)->id];
    for (int k = 0; k < list.count; k++)
      if (list.items[k].node || list.items[k].region != node->parent) return false;
  }
  return true;
}

bool is_flat(const uses *u, const ir_node *node) {
  ir_values indices = node->regions[0]->params;
  if (indices.count == 1) return true;
  if (node->op == IR_PUT) return false;
  for (int axis = 0; axis < indices.count; axis++) {
    use_list list = u->of[indices.items[axis]->id];
    for (int i = 0; i < list.count; i++) {
      const ir_node *read = list.items[i].node;
      if (!read || read->op != IR_INDEX || !ir_same_values(ir_rest(read->args, 1), indices) ||
          !ir_same_values(ir_rest(ir_sizes(ir_arg(read, 0)), 1), ir_rest(ir_space(node), 1)))
        return false;
    }
  }
  return true;
}
