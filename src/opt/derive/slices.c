// Program slices of the function that is being built: the code on which some values depend, copied to another place.
#include "analysis/traits.h"
#include "opt/derive/reverse.h"

enum { VIEW_COST = 16, SMALL_LIST = 16, ARITHMETIC_STEPS = 400 };

static bool is_light_region(const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (!is_light(node)) return false;
  }
  return true;
}

static bool is_view(const ir_node *node) {
  return node->op == IR_TABULATE && !yields_arrays(node) && region_cost(node->regions[0]) <= VIEW_COST &&
         is_light_region(node->regions[0]);
}

bool is_light(const ir_node *node) {
  switch (node->op) {
  case IR_INDEX:
  case IR_LOAD:
  case IR_CHECK:
  case IR_RESHAPE: return true;
  case IR_LITERAL: return node->args.count <= SMALL_LIST;
  case IR_IF: return !makes_array(node) && is_light_region(node->regions[0]) && is_light_region(node->regions[1]);
  case IR_CALL:
    for (int i = 0; i < node->args.count; i++)
      if (ir_arg(node, i)->rank) return false;
    return !makes_array(node);
  default: return ir_is_scalar_op(node->op) || is_view(node);
  }
}

static bool arithmetic_within(const ir_value *value, const ir_region *region, ir_values allowed, int *steps) {
  if (!ir_within(value->region, region) || ir_find(allowed, value) >= 0) return true;
  if (!value->node || !ir_is_scalar_op(value->node->op) || ir_is_float(value->type) || --*steps < 0) return false;
  for (int i = 0; i < value->node->args.count; i++)
    if (!arithmetic_within(ir_arg(value->node, i), region, allowed, steps)) return false;
  return true;
}

bool is_arithmetic(const ir_value *value, const ir_region *region, ir_values allowed) {
  return arithmetic_within(value, region, allowed, &(int){ARITHMETIC_STEPS});
}

// A view that is copied is not made again for each element that is read of it.
static bool read_through_view(ir_rewriter *r, const ir_node *node) {
  const reverser *d = r->data;
  const ir_value *array = node->op == IR_INDEX ? ir_arg(node, 0) : NULL;
  if (!array || !array->node || d->value_stamps[array->id] == d->stamp || !is_view(array->node)) return false;
  ir_values elements = ir_inline(r, array->node->regions[0], ir_get_all(r, ir_rest(node->args, 1)));
  ir_bind(r, ir_result(node, 0), elements.items[array->index]);
  return true;
}

// Starts new marks, in tables that have room for all that has been built.
static void renew_stamps(reverser *d) {
  const ir_function *built = d->b->function;
  int needed = built->value_count > built->node_count ? built->value_count : built->node_count;
  d->stamp++;
  if (needed <= d->capacity) return;
  d->capacity = 2 * needed;
  d->value_stamps = NEW_ARRAY(d->job, int, d->capacity);
  d->node_stamps = NEW_ARRAY(d->job, int, d->capacity);
  ir_function *roomy = job_copy(d->job, built, 1, sizeof *built);
  roomy->value_count = roomy->node_count = d->capacity;
  d->copier = faithful_rewriter(d->b, roomy);
  d->copier->hook = read_through_view;
  d->copier->data = d;
}

static void need(reverser *d, ir_values *pending, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    ir_value *value = values.items[i];
    if (ir_is_const(value) || d->value_stamps[value->id] == d->stamp) continue;
    d->value_stamps[value->id] = d->stamp;
    PUSH(d->job, *pending, value);
  }
}

// False if the node is not to be copied.
static bool take_node(reverser *d, const slicing *how, ir_values *pending, const ir_node *node) {
  if (d->node_stamps[node->id] == d->stamp) return true;
  if (node->parent != how->inner && (node->parent != how->outer || (how->copies && !how->copies(node, how->data))))
    return false;
  d->node_stamps[node->id] = d->stamp;
  need(d, pending, node->args);
  if (node->regions[0]) need(d, pending, ir_captures(d->job, node));
  for (int i = 0; i < node->results.count; i++) need(d, pending, ir_sizes(ir_result(node, i)));
  return true;
}

slice slice_for(reverser *d, slicing how, ir_values roots) {
  renew_stamps(d);
  const ir_region *regions[] = {how.outer, how.inner};
  ir_values pending = {0};
  slice found = {0};
  need(d, &pending, roots);
  for (int level = 0; level < 2 && how.checks; level++)
    for (const ir_node *node = regions[level] ? regions[level]->first : NULL; node; node = node->next)
      if (is_check(node)) take_node(d, &how, &pending, node);
  while (pending.count) {
    ir_value *value = pending.items[--pending.count];
    if (!value->node || !take_node(d, &how, &pending, value->node)) PUSH(d->job, found.inputs, value);
  }
  for (int level = 0; level < 2; level++)
    for (const ir_node *node = regions[level] ? regions[level]->first : NULL; node; node = node->next)
      if (d->node_stamps[node->id] == d->stamp) PUSH(d->job, found.nodes, node);
  return found;
}

ir_values copy_slice(reverser *d, const slice *s, ir_values replaced, ir_values values, ir_values roots) {
  renew_stamps(d);
  ir_bind_all(d->copier, s->inputs, s->inputs);
  ir_bind_all(d->copier, replaced, values);
  for (int i = 0; i < s->inputs.count; i++) d->value_stamps[s->inputs.items[i]->id] = d->stamp;
  position outer = d->b->at;
  for (int i = 0; i < s->nodes.count; i++) ir_visit(d->copier, s->nodes.items[i]);
  d->b->at = outer;
  return ir_get_all(d->copier, roots);
}
