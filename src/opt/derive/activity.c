// Activity analysis: which values lie on a path from the variables to the results. An integer is on such a path only
// if it is made of a float's bits, and a float that is made of those is refused.
#include "opt/derive/parts.h"

typedef struct flow {
  job *job;
  ir_values *next[2]; // by id: forwards, and backwards
} flow;

static void connect(flow *f, ir_value *from, ir_value *to) {
  if (from->type == IR_BOOL || to->type == IR_BOOL || ir_is_const(from)) return;
  PUSH(f->job, f->next[0][from->id], to);
  PUSH(f->job, f->next[1][to->id], from);
}

static void connect_each(flow *f, ir_values from, ir_values to) {
  for (int i = 0; i < from.count && i < to.count; i++) connect(f, from.items[i], to.items[i]);
}

static void connect_floats(flow *f, ir_values from, ir_values to) {
  for (int i = 0; i < from.count; i++)
    for (int k = 0; k < to.count; k++)
      if (ir_is_float(to.items[k]->type)) connect(f, from.items[i], to.items[k]);
}

static bool is_piecewise_constant(const ir_node *node) {
  return node->op == IR_FLOOR || node->op == IR_CEIL || node->op == IR_ROUND ||
         (node->op == IR_CAST && ir_is_float(ir_arg(node, 0)->type) && !ir_is_float(ir_result(node, 0)->type));
}

static void connect_parallel(flow *f, const ir_node *node) {
  if (node->op == IR_HISTOGRAM || node->op == IR_ARGSORT) return;
  connect_each(f, ir_rest(node->regions[0]->yields, node->op == IR_SCATTER), node->results);
  if (node->op == IR_PUT || node->op == IR_SCATTER)
    connect_each(f, ir_rest(node->args, node->attr.rank), node->results);
  const ir_region *op = node->regions[1];
  if (!op) return;
  ir_values members = ir_slice(node->results, 0, op->yields.count);
  connect_each(f, op->yields, members);
  connect_each(f, members, op->params);
  connect_each(f, members, ir_rest(op->params, members.count));
}

static void connect_node(flow *f, const ir_node *node) {
  if (ir_is_scalar_op(node->op) || node->op == IR_LITERAL) {
    for (int i = 0; i < node->args.count && !is_piecewise_constant(node); i++)
      connect(f, ir_arg(node, i), ir_result(node, 0));
    return;
  }
  switch (node->op) {
  case IR_UPDATE: connect(f, ir_arg(node, node->args.count - 1), ir_result(node, 0)); // fall through
  case IR_INDEX:
  case IR_RESHAPE: connect(f, ir_arg(node, 0), ir_result(node, 0)); break;
  case IR_IF:
  case IR_ROUTINE:
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      connect_each(f, node->regions[slot]->yields, node->results);
    break;
  case IR_FOR:
  case IR_WHILE:
    connect_each(f, ir_starts(node), ir_carried(node));
    connect_each(f, ir_nexts(node), ir_carried(node));
    connect_each(f, ir_carried(node), node->results);
    break;
  case IR_CALL: connect_floats(f, ir_rest(node->args, !rule_of(node)), node->results); break;
  default:
    if (ir_is_parallel(node->op))
      connect_parallel(f, node);
    else
      connect_floats(f, ir_join(f->job, node->args, ir_captures(f->job, node)), node->results);
  }
}

static void connect_region(flow *f, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    connect_node(f, node);
    for (int slot = 0; slot < 2 && node->op != IR_LAUNCH; slot++) connect_region(f, node->regions[slot]);
  }
}

static bool *reached(job *j, const ir_function *function, const ir_values *next, ir_values starts) {
  bool *seen = NEW_ARRAY(j, bool, function->value_count);
  ir_values pending = {0};
  for (int i = 0; i < starts.count; i++)
    if (ir_is_float(starts.items[i]->type)) PUSH(j, pending, starts.items[i]);
  while (pending.count) {
    const ir_value *value = pending.items[--pending.count];
    if (seen[value->id]) continue;
    seen[value->id] = true;
    for (int i = 0; i < next[value->id].count; i++) PUSH(j, pending, next[value->id].items[i]);
  }
  return seen;
}

bool has_active(const bool *active, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (active[values.items[i]->id]) return true;
  return false;
}

// NULL if the node has a derivative.
static const char *obstacle(job *j, const ir_node *node) {
  if (node->op == IR_BITCAST || (node->op == IR_CAST && !ir_is_float(ir_arg(node, 0)->type)))
    return "a float that is made of a variable's bits has no derivative; give the function a `jvp` or `vjp` rule, or "
           "pass the variable through `stop_gradient`";
  if (node->op == IR_LAUNCH)
    return job_format(
        j,
        "the kernel `%s` has no derivative; give the function that launches it a `jvp` or `vjp` rule, or a "
        "plain version that it `implements`",
        node->attr.text);
  if (node->op == IR_COLLECTIVE || node->op == IR_RAW)
    return "an exchange between ranks has no derivative; give the function a `jvp` or `vjp` rule, or a plain version "
           "that it `implements`";
  if (node->op == IR_CALL || node->op == IR_ROUTINE || node->op <= IR_ARGSORT) return NULL;
  return job_format(j, "`%s` has no derivative", ir_ops[node->op].name);
}

static void refuse_obstacles(job *j, const bool *active, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    const char *message = has_active(active, node->results) ? obstacle(j, node) : NULL;
    if (message) job_fail(j, FAILURE_REFUSED, node->at, "%s", message);
    for (int slot = 0; slot < 2; slot++) refuse_obstacles(j, active, node->regions[slot]);
  }
}

static void keep_floats(bool *active, ir_values values) {
  for (int i = 0; i < values.count; i++) active[values.items[i]->id] &= ir_is_float(values.items[i]->type);
}

static void keep_floats_within(bool *active, const ir_region *region) {
  if (!region) return;
  keep_floats(active, region->params);
  IR_EACH_NODE(node, region) {
    keep_floats(active, node->results);
    for (int slot = 0; slot < 2; slot++) keep_floats_within(active, node->regions[slot]);
  }
}

const bool *find_activity(job *j, const ir_function *function, const ir_region *region, ir_values variables,
                          ir_values results) {
  flow f = {j, {NEW_ARRAY(j, ir_values, function->value_count), NEW_ARRAY(j, ir_values, function->value_count)}};
  connect_region(&f, region);
  bool *active = reached(j, function, f.next[0], variables);
  const bool *useful = reached(j, function, f.next[1], results);
  for (int id = 0; id < function->value_count; id++) active[id] &= useful[id];
  keep_floats_within(active, region);
  refuse_obstacles(j, active, region);
  return active;
}
