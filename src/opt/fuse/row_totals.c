// Rows that are made from totals of their own, and then put into an array, get those totals from a map before them.
// What is left is one map of elements, which can work in place.
//
//   for j in k + 1..n { a[.., j] -= dot(a[.., k], a[.., j]) * a[.., k]; }
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

static bool is_row(const uses *u, const ir_node *node) {
  return node->op == IR_TABULATE && !ir_contains(node->regions[0], is_costly) && is_only_yielded(u, node);
}

// Whether it is only read by a PUT into an array that it reads itself.
static bool goes_back(job *j, const uses *u, const ir_node *map) {
  use_list list = u->of[ir_result(map, 0)->id];
  const ir_node *put = list.count == 1 && list.items[0].node ? list.items[0].node->parent->owner : NULL;
  if (put && put->op == IR_IF) put = put->parent->owner;
  return put && is_put(put) && put->parent == map->parent &&
         ir_find(ir_captures(j, map), ir_arg(put, put->attr.rank)) >= 0;
}

// None if the map is not of that kind.
static ir_values totals_of(job *j, const uses *u, const ir_node *map) {
  ir_values totals = {0};
  if (map->op != IR_TABULATE || map->results.count != 1 || !yields_arrays(map) || map->attr.flags & IR_SEPARATE ||
      runs_on_device(map->parent) || ir_contains(map->regions[0], is_pinned) || !goes_back(j, u, map))
    return totals;
  IR_EACH_NODE(node, map->regions[0]) {
    if (is_row(u, node) || !ir_node_contains(node, is_costly)) continue;
    if (makes_array(node)) return IR_NONE;
    totals = ir_join(j, totals, node->results);
  }
  return totals;
}

static bool split_map(ir_rewriter *r, const ir_node *map) {
  ir_builder *b = r->b;
  ir_values totals = totals_of(b->job, r->data, map);
  if (!totals.count) return false;
  ir_values space = ir_get_all(r, ir_space(map));
  ir_region *body = ir_open_indexed(b, space.count);
  ir_inline(r, map->regions[0], body->params);
  totals = ir_live_members(r, totals, totals);
  ir_close(b, ir_get_all(r, totals));
  b->at = map->at;
  ir_values stored = ir_parallel(b, IR_TABULATE, space, IR_NONE, body, NULL, map->attr.flags | IR_SEPARATE);
  body = ir_open_indexed(b, space.count);
  ir_bind_all(r, map->regions[0]->params, body->params);
  for (int i = 0; i < totals.count; i++) ir_bind(r, totals.items[i], ir_index(b, stored.items[i], body->params));
  IR_EACH_NODE(node, map->regions[0]) {
    if (makes_array(node) || !ir_node_contains(node, is_costly)) ir_visit(r, node);
  }
  ir_close(b, ir_get_all(r, map->regions[0]->yields));
  b->at = map->at;
  ir_bind_all(r, map->results, ir_parallel(b, IR_TABULATE, space, IR_NONE, body, NULL, map->attr.flags));
  return true;
}

const ir_function *split_row_totals(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_put)) return function;
  const ir_function *split = ir_transform(o->job, function, split_map, find_uses(o->job, function));
  return split->node_count > function->node_count ? tidy(o, split) : function;
}
