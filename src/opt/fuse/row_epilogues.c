// A map of the elements of a map of rows moves into the rows, where it can fuse with what makes them.
//
//   f(tabulate(n, i => softmax(s[i]) @ v))   becomes   tabulate(n, i => f(softmax(s[i]) @ v))
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

typedef struct mover {
  const uses *uses;
  const ir_node **rows_of; // by map
  bool *is_moved;          // by map of rows
  ir_value *row;           // the one being built
  int count;
} mover;

static bool stays_in_place(const ir_node *node) {
  return node->attr.flags & (IR_SEPARATE | IR_REARRANGED) || ir_node_contains(node, is_pinned) ||
         ir_node_contains(node, is_check);
}

// The one map that reads the array, and only at the element that it is computing; or NULL.
static const ir_node *elementwise_reader(const uses *u, const ir_value *array) {
  use_list list = u->of[array->id];
  const ir_node *map = list.count ? list.items[0].region->owner : NULL;
  if (!map || map->op != IR_TABULATE || map->parent != array->region || yields_arrays(map) || stays_in_place(map) ||
      ir_contains(map->regions[0], is_loop) || !ir_same_values(ir_space(map), ir_sizes(array)))
    return NULL;
  for (const use *site = list.items; site != END_OF(list); site++)
    if (site->region != map->regions[0] || !site->node || site->node->op != IR_INDEX ||
        !ir_same_values(ir_rest(site->node->args, 1), site->region->params))
      return NULL;
  // What the rows read would have to be copied for an update on the way.
  for (const ir_node *between = array->node; between != map; between = between->next)
    if (makes_array(between) && between->op != IR_TABULATE) return NULL;
  return map;
}

static void find_maps(mover *m, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node); slot++) find_maps(m, node->regions[slot]);
    if (!node->regions[0] || node->op != IR_TABULATE || node->results.count != 1) continue;
    const ir_value *row = node->regions[0]->yields.items[0];
    if (!ir_is(row, IR_TABULATE) || row->region != node->regions[0] || stays_in_place(node)) continue;
    const ir_node *map = elementwise_reader(m->uses, ir_result(node, 0));
    if (!map || m->rows_of[map->id]) continue;
    m->rows_of[map->id] = node;
    m->is_moved[node->id] = true;
    m->count++;
  }
}

static void build_together(ir_rewriter *r, const ir_node *rows, const ir_node *map) {
  ir_builder *b = r->b;
  mover *m = r->data;
  ir_values space = ir_get_all(r, ir_space(map));
  int rank = rows->attr.rank;
  ir_region *outer = ir_open_indexed(b, rank);
  m->row = ir_inline(r, rows->regions[0], outer->params).items[0];
  ir_region *inner = ir_open_indexed(b, space.count - rank);
  ir_close(b, ir_compact(b->job, ir_inline(r, map->regions[0], ir_join(b->job, outer->params, inner->params))));
  b->at = map->at;
  ir_close(b, ir_parallel(b, IR_TABULATE, ir_rest(space, rank), IR_NONE, inner, NULL, 0));
  b->at = rows->at;
  ir_bind_live(r, map->results,
               ir_parallel(b, IR_TABULATE, ir_slice(space, 0, rank), IR_NONE, outer, NULL, rows->attr.flags));
}

static bool move_map(ir_rewriter *r, const ir_node *node) {
  const mover *m = r->data;
  const ir_node *rows = node->op == IR_INDEX ? ir_arg(node, 0)->node : NULL;
  if (rows && m->is_moved[rows->id]) {
    ir_bind(r, ir_result(node, 0), ir_index(r->b, m->row, ir_get_all(r, ir_rest(node->args, 1 + rows->attr.rank))));
    return true;
  }
  if (m->rows_of[node->id]) build_together(r, m->rows_of[node->id], node);
  return m->rows_of[node->id] || m->is_moved[node->id];
}

const ir_function *move_into_rows(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  mover m = {.uses = find_uses(j, function),
             .rows_of = NEW_ARRAY(j, const ir_node *, function->node_count),
             .is_moved = NEW_ARRAY(j, bool, function->node_count)};
  find_maps(&m, function->body);
  return m.count ? ir_transform(j, function, move_map, &m) : function;
}
