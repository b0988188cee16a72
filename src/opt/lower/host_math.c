// Moves the host's math functions into kernels of one thread, where other kernels use the same function. The host's
// library and the device's differ in their last bits, and `sin(x[0])` must equal that element of `sin(x)`.
#include "analysis/traits.h"
#include "opt/passes.h"

typedef struct sightings {
  bool in_kernels[IR_OP_COUNT][IR_TYPE_COUNT];
  bool *counts; // by value: the host makes an integer of it, such as a size, which must be known without a launch
  ir_values pending;
  LIST(const ir_node *) on_host;
} sightings;

// The others are exact.
static bool is_approximate(ir_op op) { return op >= IR_RSQRT && ir_is_scalar_op(op); }

static void look_at(job *j, sightings *found, const ir_region *region, bool in_kernel) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (is_approximate(node->op) && in_kernel) found->in_kernels[node->op][ir_result(node, 0)->type] = true;
    if (is_approximate(node->op) && !in_kernel) PUSH(j, found->on_host, node);
    if (node->op == IR_CAST && !in_kernel && ir_is_integer(ir_result(node, 0)->type))
      PUSH(j, found->pending, ir_arg(node, 0));
    for (int i = 0; i < 2; i++) look_at(j, found, node->regions[i], in_kernel || is_launch(node));
  }
}

static bool must_move(const sightings *found, const ir_node *node) {
  const ir_value *result = ir_result(node, 0);
  return found->in_kernels[node->op][result->type] && !found->counts[result->id];
}

static bool move_node(ir_rewriter *r, const ir_node *node) {
  if (!is_approximate(node->op) || !must_move(r->data, node) || runs_on_device(node->parent)) return false;
  ir_builder *b = r->b;
  ir_values args = ir_get_all(r, node->args), first = IR_VALUES(ir_int(b, 0));
  ir_type type = ir_result(node, 0)->type;
  ir_value *array = ir_empty(b, type, IR_VALUES(ir_int(b, 1)));
  ir_value *place = ir_open_kernel(b, IR_VALUES(array))->params.items[IR_ID_COUNT];
  // An operand goes through memory, or the builder would lift the operation out again.
  ir_store(b, place, first, args.items[0], 0);
  args = ir_join(b->job, IR_VALUES(ir_load(b, place, first, 0)), ir_rest(args, 1));
  ir_store(b, place, first, ir_scalar(b, node->op, type, args), 0);
  ir_bind(r, ir_result(node, 0), ir_index(b, launch_one_thread(b, IR_VALUES(array), "scalar").items[0], first));
  return true;
}

const ir_function *move_host_math(const optimiser *o, const ir_function *function) {
  if (o->target->scalar) return function; // a serial function must stay one kernel
  job *j = o->job;
  sightings *found = NEW(j, sightings);
  found->counts = NEW_ARRAY(j, bool, function->value_count);
  look_at(j, found, function->body, false);
  while (found->pending.count) {
    const ir_value *value = found->pending.items[--found->pending.count];
    if (found->counts[value->id] || !ir_is_float(value->type)) continue;
    found->counts[value->id] = true;
    for (int i = 0; value->node && ir_is_scalar_op(value->node->op) && i < value->node->args.count; i++)
      PUSH(j, found->pending, ir_arg(value->node, i));
  }
  for (int i = 0; i < found->on_host.count; i++)
    if (must_move(found, found->on_host.items[i])) return ir_transform(j, function, move_node, found);
  return function;
}
