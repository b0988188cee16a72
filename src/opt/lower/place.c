// Keeps scalars on a GPU between kernels. An element that the host reads makes it wait, so one that no size, branch or
// CHECK of the host needs stays in its array: each kernel that uses it reads it, and redoes the arithmetic on it.
// Through loops and branches, and as a result, such a scalar travels as a cell, an array of one element.
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

// A scalar that takes more nodes than this to recompute is put in a cell of its own.
enum { HEAVIEST = 48 };
// A kernel makes a list of up to so many, if the device has any of them.
enum { LONGEST_LIST = 32 };

typedef struct placer {
  job *job;
  const uses *uses;
  bool *on_host;   // by value: the host needs it
  bool *on_device; // by value
  int *weight;     // by value: the nodes that recompute it
  ir_value **cell; // by value: the new array that holds it, if any
  ir_values pending;
  bool changed;
} placer;

static bool is_control(const ir_node *node) { return node->op == IR_IF || node->op == IR_FOR || node->op == IR_WHILE; }

static bool is_short_list(const ir_node *node) { return node->op == IR_LITERAL && node->args.count <= LONGEST_LIST; }

static void need_on_host(placer *p, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    ir_value *value = values.items[i];
    if (value->rank) need_on_host(p, ir_sizes(value));
    if (value->rank || p->on_host[value->id]) continue;
    p->on_host[value->id] = true;
    PUSH(p->job, p->pending, value);
  }
}

static void find_host_needs(placer *p, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->results.count; i++) need_on_host(p, ir_sizes(ir_result(node, i)));
    if (ir_is_scalar_op(node->op) || is_short_list(node)) continue;
    int count = node->op == IR_FOR ? 3 : node->op == IR_WHILE ? 0 : node->args.count - (node->op == IR_UPDATE);
    need_on_host(p, ir_slice(node->args, 0, count));
    if (is_control(node) && node->op != IR_IF) need_on_host(p, ir_slice(node->regions[0]->yields, 0, 1));
    for (int slot = 0; slot < 2 && is_control(node) && node->regions[slot]; slot++)
      find_host_needs(p, node->regions[slot]);
  }
}

// The values that a scalar is computed or chosen from; the two ends of a carried value count as each other's.
static ir_values sources_of(job *j, const ir_value *value) {
  const ir_node *node = value->node ? value->node : value->region->owner;
  if (!node) return IR_NONE;
  if (ir_is_scalar_op(node->op)) return node->args;
  if (node->op == IR_IF)
    return ir_join(j, IR_VALUES(node->regions[0]->yields.items[value->index]),
                   IR_VALUES(node->regions[1]->yields.items[value->index]));
  int index = value->index - (!value->node && node->op == IR_FOR);
  if (!is_control(node) || index < 0) return IR_NONE;
  return ir_join(j, IR_VALUES(ir_starts(node).items[index], ir_nexts(node).items[index]),
                 IR_VALUES(ir_carried(node).items[index], ir_result(node, index)));
}

static void spread_to_device(placer *p, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    const ir_value *value = values.items[i];
    if (value->rank || p->on_host[value->id] || p->on_device[value->id]) continue;
    ir_values sources = sources_of(p->job, value);
    bool found = ir_is(value, IR_INDEX);
    for (int k = 0; k < sources.count; k++) found = found || p->on_device[sources.items[k]->id];
    p->on_device[value->id] = found;
    p->changed = p->changed || found;
  }
}

static void find_device_scalars(placer *p, const ir_region *region) {
  spread_to_device(p, region->params);
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && is_control(node) && node->regions[slot]; slot++)
      find_device_scalars(p, node->regions[slot]);
    spread_to_device(p, node->results);
  }
}

// The scalar, computed at the builder's place, which is inside a kernel.
static ir_value *recompute(ir_rewriter *r, const ir_value *value) {
  const placer *p = r->data;
  if (!p->on_device[value->id]) return ir_get(r, value);
  if (p->cell[value->id]) return ir_index(r->b, p->cell[value->id], IR_VALUES(ir_int(r->b, 0)));
  const ir_node *node = value->node;
  ir_values args = ir_list(p->job, node->args.count);
  for (int i = 0; i < node->args.count; i++) PUSH(p->job, args, recompute(r, ir_arg(node, i)));
  return node->op == IR_INDEX ? ir_index(r->b, args.items[0], ir_rest(args, 1))
                              : ir_scalar(r->b, node->op, value->type, args);
}

static ir_value *store_with_kernel(ir_rewriter *r, ir_value *array, ir_values indices, const ir_value *value) {
  ir_region *kernel = ir_open_kernel(r->b, IR_VALUES(array));
  ir_store(r->b, kernel->params.items[IR_ID_COUNT], indices, recompute(r, value), 0);
  return launch_one_thread(r->b, IR_VALUES(array), "scalar").items[0];
}

static ir_value *cell_of(ir_rewriter *r, const ir_value *value) {
  const placer *p = r->data;
  ir_builder *b = r->b;
  if (!p->on_device[value->id]) return ir_literal(b, value->type, IR_VALUES(ir_get(r, value)));
  if (p->cell[value->id]) return p->cell[value->id];
  const ir_value *array = ir_is(value, IR_INDEX) ? ir_arg(value->node, 0) : NULL;
  if (array && array->rank == 1 && ir_equals(array->sizes[0], 1)) return ir_get(r, array);
  return store_with_kernel(r, ir_empty(b, value->type, IR_VALUES(ir_int(b, 1))), IR_VALUES(ir_int(b, 0)), value);
}

static bool place_list(ir_rewriter *r, const ir_node *list) {
  const placer *p = r->data;
  ir_builder *b = r->b;
  bool is_devices = false;
  for (int i = 0; i < list->args.count; i++) is_devices = is_devices || p->on_device[ir_arg(list, i)->id];
  if (!is_devices) return false;
  ir_value *array = ir_empty(b, ir_result(list, 0)->type, IR_VALUES(ir_int(b, list->args.count)));
  ir_value *reference = ir_open_kernel(b, IR_VALUES(array))->params.items[IR_ID_COUNT];
  for (int i = 0; i < list->args.count; i++)
    ir_store(b, reference, IR_VALUES(ir_int(b, i)), recompute(r, ir_arg(list, i)), 0);
  ir_bind_all(r, list->results, launch_one_thread(b, IR_VALUES(array), "scalar"));
  return true;
}

static bool is_changed_later(const placer *p, const ir_value *array) {
  use_list list = p->uses->of[array->id];
  for (int i = 0; i < list.count; i++)
    if (is_consuming(&list.items[i], array)) return true;
  return false;
}

static void defer_scalar(ir_rewriter *r, const ir_node *node) {
  placer *p = r->data;
  const ir_value *value = ir_result(node, 0);
  int weight = 1;
  for (int i = 0; i < node->args.count; i++) weight += p->weight[ir_arg(node, i)->id];
  if (weight > HEAVIEST || (node->op == IR_INDEX && is_changed_later(p, ir_arg(node, 0)))) {
    ir_value *cell = ir_empty(r->b, value->type, IR_VALUES(ir_int(r->b, 1)));
    p->cell[value->id] = store_with_kernel(r, cell, IR_VALUES(ir_int(r->b, 0)), value);
    weight = 1;
  }
  p->weight[value->id] = weight;
}

// The values as they pass to `targets`: cells where those are on the device.
static ir_values pass_on(ir_rewriter *r, ir_values values, ir_values targets) {
  const placer *p = r->data;
  ir_values passed = ir_list(p->job, values.count);
  for (int i = 0; i < values.count; i++)
    PUSH(p->job, passed, p->on_device[targets.items[i]->id] ? cell_of(r, values.items[i]) : ir_get(r, values.items[i]));
  return passed;
}

static void receive(ir_rewriter *r, ir_values old, ir_values values) {
  placer *p = r->data;
  ir_bind_all(r, old, values);
  for (int i = 0; i < old.count; i++)
    if (p->on_device[old.items[i]->id]) p->cell[old.items[i]->id] = values.items[i];
}

static void place_if(ir_rewriter *r, const ir_node *node) {
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(r->b);
    ir_visit_nodes(r, node->regions[slot]);
    branches[slot] = ir_close(r->b, pass_on(r, node->regions[slot]->yields, node->results));
  }
  receive(r, node->results, ir_if(r->b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]));
}

static void place_loop(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_values carried = ir_carried(node), starts = pass_on(r, ir_starts(node), carried);
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  if (bounds.count) ir_bind(r, node->regions[0]->params.items[0], loop->index);
  for (int i = 0; i < carried.count; i++) {
    ir_values sizes = carried.items[i]->rank ? ir_get_all(r, ir_sizes(carried.items[i])) : ir_sizes(starts.items[i]);
    receive(r, ir_slice(carried, i, i + 1), IR_VALUES(ir_carry_sized(b, loop, starts.items[i], sizes)));
  }
  ir_visit_nodes(r, node->regions[0]);
  ir_values nexts = pass_on(r, ir_nexts(node), carried);
  receive(r, node->results, ir_end_loop(b, loop, ir_get(r, node->regions[0]->yields.items[0]), nexts));
}

static void enter_kernel(ir_rewriter *r, const ir_region *region) {
  const placer *p = r->data;
  ir_values captures = region->owner && is_launch(region->owner) ? ir_captures(p->job, region->owner) : IR_NONE;
  for (int i = 0; i < captures.count; i++)
    if (p->on_device[captures.items[i]->id]) ir_bind(r, captures.items[i], recompute(r, captures.items[i]));
  ir_visit_nodes(r, region);
}

static bool place_node(ir_rewriter *r, const ir_node *node) {
  const placer *p = r->data;
  if (runs_on_device(node->parent)) return false;
  if (is_short_list(node)) return place_list(r, node);
  const ir_value *last = node->args.count ? ir_arg(node, node->args.count - 1) : NULL;
  if (node->op == IR_IF) {
    place_if(r, node);
  } else if (is_control(node)) {
    place_loop(r, node);
  } else if (node->op == IR_UPDATE && last && p->on_device[last->id]) {
    ir_values indices = ir_get_all(r, ir_slice(node->args, 1, node->args.count - 1));
    ir_bind(r, ir_result(node, 0), store_with_kernel(r, ir_get(r, ir_arg(node, 0)), indices, last));
  } else if (node->results.count == 1 && p->on_device[ir_result(node, 0)->id]) {
    defer_scalar(r, node);
  } else {
    return false;
  }
  return true;
}

const ir_function *place_scalars(const optimiser *o, const ir_function *function) {
  if (!o->target->gpu) return function;
  job *j = o->job;
  int count = function->value_count;
  placer p = {j,
              find_uses(j, function),
              NEW_ARRAY(j, bool, count),
              NEW_ARRAY(j, bool, count),
              NEW_ARRAY(j, int, count),
              NEW_ARRAY(j, ir_value *, count),
              IR_NONE,
              true};
  find_host_needs(&p, function->body);
  while (p.pending.count) need_on_host(&p, sources_of(j, p.pending.items[--p.pending.count]));
  while (p.changed) {
    p.changed = false;
    find_device_scalars(&p, function->body);
  }
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  // Loops and branches are copied whole, with any dead member, which the next copy drops.
  ir_keep_everything(r);
  r->hook = place_node;
  r->region_hook = enter_kernel;
  r->data = &p;
  ir_copy_params(r);
  IR_EACH_NODE(node, function->body) ir_visit(r, node);
  return ir_transform(j, ir_finish(r->b, pass_on(r, function->body->yields, function->body->yields)), NULL, NULL);
}
