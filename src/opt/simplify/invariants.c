// Finds the integers that come out of every branch and loop as they went in, however deeply those nest. It assumes that
// each does, and withdraws that wherever two different values meet.
#include "opt/passes.h"

enum { MOST_ROUNDS = 64 };

typedef struct settler {
  ir_value **same; // by value: what a result or carried value is so far, which may be itself; NULL if nothing is known
  bool *is_join;
  bool changed;
} settler;

static ir_value *resolved(const settler *s, ir_value *value) {
  return s->is_join[value->id] ? s->same[value->id] : value;
}

static void join(settler *s, ir_value *value, ir_value *first, ir_value *second) {
  if (value->rank || value->type != IR_I64) return;
  ir_value *a = resolved(s, first), *b = resolved(s, second), *both = !a ? b : !b || a == b ? a : value;
  s->changed |= both != s->same[value->id];
  s->same[value->id] = both;
}

static bool is_loop_node(const ir_node *node) {
  return (node->op == IR_FOR || node->op == IR_WHILE) && !node->regions[1];
}

static void mark_joins(settler *s, ir_values values) {
  for (int i = 0; i < values.count; i++)
    s->is_join[values.items[i]->id] = !values.items[i]->rank && values.items[i]->type == IR_I64;
}

static void join_region(settler *s, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_IF || is_loop_node(node)) mark_joins(s, node->results);
    if (is_loop_node(node)) mark_joins(s, ir_carried(node));
    // A next value that has not been met yet is taken to agree.
    for (int i = 0; is_loop_node(node) && i < node->results.count; i++) {
      ir_value *carried = ir_carried(node).items[i], *start = ir_starts(node).items[i], *next = ir_nexts(node).items[i];
      join(s, carried, start, s->same[carried->id] ? next : start);
    }
    for (int slot = 0; slot < 2; slot++) join_region(s, node->regions[slot]);
    for (int i = 0; is_loop_node(node) && i < node->results.count; i++)
      join(s, ir_result(node, i), ir_starts(node).items[i], ir_nexts(node).items[i]);
    for (int i = 0; node->op == IR_IF && i < node->results.count; i++)
      join(s, ir_result(node, i), node->regions[0]->yields.items[i], node->regions[1]->yields.items[i]);
  }
}

static void replace(const settler *s, ir_value **values, int count) {
  for (int i = 0; i < count; i++) values[i] = resolved(s, values[i]);
}

static void replace_sizes(const settler *s, ir_values values) {
  for (int i = 0; i < values.count; i++) replace(s, values.items[i]->sizes, values.items[i]->rank);
}

static void replace_in_region(const settler *s, ir_region *region) {
  replace_sizes(s, region->params);
  replace(s, region->yields.items, region->yields.count);
  IR_EACH_NODE(node, region) {
    replace(s, node->args.items, node->args.count);
    replace_sizes(s, node->results);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) replace_in_region(s, node->regions[slot]);
  }
}

const ir_function *settle_invariants(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  ir_function *copy = ir_transform(j, function, NULL, NULL);
  settler s = {NEW_ARRAY(j, ir_value *, copy->value_count), NEW_ARRAY(j, bool, copy->value_count), true};
  for (int round = 0; round < MOST_ROUNDS && s.changed; round++) {
    s.changed = false;
    join_region(&s, copy->body);
  }
  if (s.changed) return copy;
  replace_in_region(&s, copy->body);
  return ir_transform(j, copy, NULL, NULL);
}
