// A derivative's tape has a loop's turns on its first axis, and a copy of a grid for each. To be divided as the grid
// is, it has its first two axes exchanged.
#include "opt/distribute/splitter.h"

// The versions of an array form a web, which is turned whole or not at all.
typedef struct webs {
  int *parent; // by value: a step towards its web's root, plus one
  bool *starts_empty, *is_pinned;
} webs;

static int root(const webs *w, const ir_value *array) {
  int top = array->id;
  while (w->parent[top]) top = w->parent[top] - 1;
  return top;
}

static void connect(webs *w, ir_values first, ir_values second) {
  for (int i = 0; i < first.count; i++) {
    int from = root(w, first.items[i]), to = root(w, second.items[i]);
    if (from != to && first.items[i]->rank > 1) w->parent[from] = to + 1;
  }
}

static bool stacks_a_grid(const ir_node *node) { return node->op == IR_PUT && ir_equals(ir_arg(node, 0), 1); }

static void connect_region(webs *w, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
      connect_region(w, node->regions[slot]);
      if (node->op == IR_IF) connect(w, node->regions[slot]->yields, node->results);
    }
    if (stacks_a_grid(node)) connect(w, node->results, ir_rest(node->args, node->attr.rank));
    if (!node->regions[0] || (node->op != IR_FOR && node->op != IR_WHILE)) continue;
    connect(w, ir_starts(node), ir_carried(node));
    connect(w, ir_nexts(node), ir_carried(node));
    connect(w, node->results, ir_carried(node));
  }
}

static void pin(webs *w, ir_values values) {
  for (int i = 0; i < values.count; i++) w->is_pinned[root(w, values.items[i])] = true;
}

static void judge_region(webs *w, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool passes_on = node->op == IR_IF || node->op == IR_FOR || node->op == IR_WHILE || stacks_a_grid(node);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
      judge_region(w, node->regions[slot]);
      if (!passes_on) pin(w, node->regions[slot]->yields);
    }
    if (node->op == IR_EMPTY && !runs_on_device(region))
      w->starts_empty[root(w, ir_result(node, 0))] = true;
    else if (!passes_on && node->op != IR_INDEX)
      pin(w, node->args), pin(w, node->results);
  }
}

static bool is_tape(const webs *w, const ir_value *value) {
  return value->rank > 1 && w->starts_empty[root(w, value)] && !w->is_pinned[root(w, value)];
}

static void exchange(ir_value **pair) {
  ir_value *first = pair[0];
  pair[0] = pair[1];
  pair[1] = first;
}

static void turn_values(const webs *w, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (is_tape(w, values.items[i])) exchange(values.items[i]->sizes);
}

static void turn_region(const webs *w, const ir_region *region) {
  turn_values(w, region->params);
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) turn_region(w, node->regions[slot]);
    turn_values(w, node->results);
    if (node->op == IR_INDEX && is_tape(w, ir_arg(node, 0))) exchange(node->args.items + 1);
    if ((node->op != IR_EMPTY && node->op != IR_PUT) || !is_tape(w, ir_result(node, 0))) continue;
    exchange(node->args.items);
    if (node->op == IR_EMPTY) continue;
    ir_value **indices = node->regions[0]->params.items;
    exchange(node->args.items + node->attr.rank + 1);
    exchange(indices);
    indices[0]->index = 0;
    indices[1]->index = 1;
    if (ir_arg(node, 0) == ir_result(node, 0)->sizes[0]) node->attr.flags |= IR_SEPARATE;
  }
}

static bool is_empty(const ir_node *node) { return node->op == IR_EMPTY; }

const ir_function *split_turn_tapes(job *j, const ir_function *function) {
  if (!ir_contains(function->body, is_empty)) return function;
  const ir_function *own = ir_transform(j, function, NULL, NULL);
  webs w = {NEW_ARRAY(j, int, own->value_count), NEW_ARRAY(j, bool, own->value_count),
            NEW_ARRAY(j, bool, own->value_count)};
  connect_region(&w, own->body);
  judge_region(&w, own->body);
  pin(&w, own->body->params);
  pin(&w, own->body->yields);
  turn_region(&w, own->body);
  return own;
}
