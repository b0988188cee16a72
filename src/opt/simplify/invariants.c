// Finds the integers that come out of every branch and loop as they went in, however deeply those nest. It assumes that
// each does, and withdraws that wherever two different values meet. It also finds those that stay equal to one another.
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

// Whether they are equal in a turn at whose start the members `first` and `second` are.
static bool are_twins(const settler *s, ir_value *x, ir_value *y, const ir_value *first, const ir_value *second,
                      int depth) {
  x = resolved(s, x), y = resolved(s, y);
  if (x == y || (x == first && y == second)) return true;
  if (!depth || !ir_is(x, IR_IF) || x->node != y->node) return false;
  for (int slot = 0; slot < 2; slot++) {
    ir_values yields = x->node->regions[slot]->yields;
    if (!are_twins(s, yields.items[x->index], yields.items[y->index], first, second, depth - 1)) return false;
  }
  return true;
}

static void replace_by(settler *s, const ir_value *value, ir_value *twin) {
  s->is_join[value->id] = true;
  s->same[value->id] = twin;
}

// Replaces each i64 result of a branch or a loop by the first that it always equals.
static void pair_off(settler *s, const ir_node *node) {
  enum { DEEPEST = 4 };
  for (int k = 1; k < node->results.count; k++)
    for (int i = 0; i < k; i++) {
      ir_value *x = ir_result(node, i), *y = ir_result(node, k);
      if (x->rank || y->rank || x->type != IR_I64 || y->type != IR_I64 || s->is_join[x->id] || s->is_join[y->id])
        continue;
      if (node->op == IR_IF) {
        if (are_twins(s, x, y, NULL, NULL, DEEPEST)) replace_by(s, y, x);
        continue;
      }
      ir_value **carried = ir_carried(node).items, **starts = ir_starts(node).items, **nexts = ir_nexts(node).items;
      if (resolved(s, starts[i]) != resolved(s, starts[k]) ||
          !are_twins(s, nexts[i], nexts[k], carried[i], carried[k], DEEPEST))
        continue;
      replace_by(s, y, x);
      replace_by(s, carried[k], carried[i]);
    }
}

static void find_twins(settler *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (is_loop_node(node)) pair_off(s, node);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_twins(s, node->regions[slot]);
    if (node->op == IR_IF) pair_off(s, node);
  }
}

const ir_function *merge_equal_sizes(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  ir_function *copy = ir_transform(j, function, NULL, NULL);
  settler s = {NEW_ARRAY(j, ir_value *, copy->value_count), NEW_ARRAY(j, bool, copy->value_count), false};
  find_twins(&s, copy->body);
  replace_in_region(&s, copy->body);
  return ir_transform(j, copy, NULL, NULL);
}
