// Finds the nodes and values that a function's results and effects need, member by member.
#include "ir/collective.h"
#include "ir/rewrite.h"

typedef struct marker {
  job *job;
  bool *value, *node;
  ir_values pending;
} marker;

// Effects that are seen outside a kernel even if nothing reads what it wrote.
static bool is_observed(const ir_node *node) {
  return node->op == IR_PRINT || ir_needs_all_ranks(node) ||
         (node->op == IR_CHECK && node->attr.kind == IR_CHECK_ASSERT);
}

bool ir_has_effect(const ir_node *node) {
  switch (node->op) {
  case IR_CHECK: return node->attr.kind >= IR_CHECK_ASSERT;
  case IR_COLLECTIVE: return ir_needs_all_ranks(node);
  case IR_PRINT:
  case IR_STORE:
  case IR_GIVE:
  case IR_ATOMIC:
  case IR_BARRIER:
  case IR_FENCE:
  case IR_INSTRUCTION:
  case IR_VOTE:
  case IR_EXIT: return true;
  default: return false;
  }
}

static void need(marker *m, ir_value *value) {
  if (m->value[value->id]) return;
  m->value[value->id] = true;
  PUSH(m->job, m->pending, value);
}

static void need_all(marker *m, ir_values values) {
  for (int i = 0; i < values.count; i++) need(m, values.items[i]);
}

static void need_yield(marker *m, const ir_region *region, int index) {
  if (region) need(m, region->yields.items[index]);
}

static void need_node(marker *m, const ir_node *node);

static void need_effects(marker *m, const ir_region *region, bool memory) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (memory ? ir_has_effect(node) : is_observed(node)) need_node(m, node);
    for (int r = 0; r < 2; r++) need_effects(m, node->regions[r], memory && node->op != IR_LAUNCH);
  }
}

// A CHECK guards what follows it in its region, so it lives as long as the region does.
static void need_checks(marker *m, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CHECK) need_node(m, node);
  }
}

// The operands and yields that a node needs whichever of its results are live.
static void need_node(marker *m, const ir_node *node) {
  if (m->node[node->id]) return;
  m->node[node->id] = true;
  if (node->parent->owner) need_node(m, node->parent->owner);
  for (int r = 0; r < 2; r++) need_checks(m, node->regions[r]);
  switch (node->op) {
  case IR_FOR:
  case IR_WHILE:
    need_all(m, ir_bounds(node));
    need_yield(m, node->regions[0], 0);
    break;
  case IR_TABULATE:
  case IR_REDUCE:
  case IR_SCAN: need_all(m, ir_space(node)); break;
  case IR_FILTER:
  case IR_SCATTER:
    need_all(m, ir_space(node));
    need_yield(m, node->regions[0], 0);
    if (node->op == IR_FILTER) need(m, ir_result(node, 0));
    // An op with an effect, or a CHECK, may read any member.
    if (node->regions[1] && ir_contains(node->regions[1], is_observed)) need_all(m, node->results);
    break;
  case IR_IF:
  case IR_GUARD: need_all(m, node->args); break;
  default:
    need_all(m, node->args);
    need_all(m, node->results);
    if (node->regions[0]) need_all(m, node->regions[0]->yields);
    if (node->op == IR_LAUNCH) need_effects(m, node->regions[0], true);
    break;
  }
  if ((node->op == IR_REDUCE || node->op == IR_SCAN) && ir_contains(node->regions[1], is_observed))
    need_all(m, node->results);
}

static void trace_result(marker *m, const ir_node *node, int index) {
  need_node(m, node);
  const ir_region *body = node->regions[0], *second = node->regions[1];
  switch (node->op) {
  case IR_FOR:
  case IR_WHILE: need(m, ir_carried(node).items[index]); break;
  case IR_IF:
  case IR_TABULATE:
  case IR_FILTER:
    need_yield(m, body, index);
    need_yield(m, second, index);
    break;
  case IR_GUARD:
    if (index) need_yield(m, body, index - 1);
    break;
  case IR_REDUCE:
  case IR_SCAN:
  case IR_SCATTER:
    need_yield(m, body, index + (node->op == IR_SCATTER));
    if (node->attr.rank + index >= node->args.count) break;
    need(m, ir_arg(node, node->attr.rank + index));
    need_yield(m, second, index);
    break;
  default: break;
  }
}

static void trace_param(marker *m, const ir_value *param) {
  const ir_node *owner = param->region->owner;
  if (!owner) return;
  if (param->region == owner->regions[1]) {
    need(m, ir_result(owner, param->index % param->region->yields.count));
  } else if (owner->op == IR_WHILE || (owner->op == IR_FOR && param->index > 0)) {
    int index = param->index - (owner->op == IR_FOR);
    need(m, ir_result(owner, index));
    need(m, ir_starts(owner).items[index]);
    need(m, ir_nexts(owner).items[index]);
    need_yield(m, owner->regions[1], index);
  }
}

void ir_mark_live(job *j, const ir_function *function, bool *live_value, bool *live_node) {
  marker m = {.job = j, .value = live_value, .node = live_node};
  need_all(&m, function->body->yields);
  need_checks(&m, function->body);
  need_effects(&m, function->body, true);
  while (m.pending.count) {
    const ir_value *value = m.pending.items[--m.pending.count];
    need_all(&m, ir_sizes(value));
    if (value->node)
      trace_result(&m, value->node, value->index);
    else
      trace_param(&m, value);
  }
}
