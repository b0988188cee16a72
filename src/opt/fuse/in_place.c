// A map that reads an array and is then put into that array needs memory of its own, in general. It does not if each
// element reads only itself, or elements that the PUT leaves alone. Then the map is fused into the PUT.
//
//   a[k + 1..n, k + 1..n] -= outer(a[k + 1..n, k], a[k, k + 1..n])
#include "analysis/dependence.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

typedef struct joiner {
  job *job;
  const uses *uses;
  const ir_node **sources; // by PUT: the map to fuse into it
  const ir_node **copies;  // by PUT: what has become of it
  const ir_node *active;
  ir_values element;
} joiner;

// Whether only the PUT reads the map, and each element for at most one of its own.
static bool is_sole_source(const joiner *all, const ir_node *map, const ir_node *put) {
  const ir_node *first = NULL;
  if (map->op != IR_TABULATE || map->parent != put->parent || map->attr.flags & IR_SEPARATE || yields_arrays(map) ||
      ir_contains(map->regions[0], is_pinned) || ir_contains(map->regions[0], is_parallel))
    return false;
  for (int i = 0; i < map->results.count; i++) {
    use_list list = all->uses->of[ir_result(map, i)->id];
    for (const use *site = list.items; site != END_OF(list); site++) {
      const ir_region *region =
          site->region->owner && site->region->owner->op == IR_IF ? site->region->parent : site->region;
      if (!site->node || site->node->op != IR_INDEX || region != put->regions[0]) return false;
      if (first &&
          (first->parent != site->region || !ir_same_values(ir_rest(first->args, 1), ir_rest(site->node->args, 1))))
        return false;
      first = site->node;
    }
  }
  for (int axis = 0; first && axis < put->attr.rank; axis++)
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a PUT has a body
    if (!ir_equals(ir_arg(put, axis), 1) && read_stride(first, put->regions[0]->params.items[axis]) == STRIDE_NONE)
      return false;
  // Nothing else that it reads may be changed in between.
  ir_values read = ir_captures(all->job, map);
  for (int i = 0; i < read.count; i++) {
    use_list list = all->uses->of[read.items[i]->id];
    for (const use *site = list.items; site != END_OF(list); site++)
      if (site->place > all->uses->end[map->id] && site->place < all->uses->start[put->id] &&
          is_consuming(site, read.items[i]))
        return false;
  }
  return ir_find(read, ir_arg(put, put->attr.rank)) >= 0;
}

static bool plan(joiner *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) found |= plan(all, node->regions[slot]);
    ir_values read = is_put(node) ? ir_captures(all->job, node) : IR_NONE;
    for (int i = 0; i < read.count && !all->sources[node->id]; i++)
      if (read.items[i]->rank && read.items[i]->node && is_sole_source(all, read.items[i]->node, node))
        all->sources[node->id] = read.items[i]->node;
    found = found || all->sources[node->id];
  }
  return found;
}

static bool join_node(ir_rewriter *r, const ir_node *node) {
  joiner *all = r->data;
  if (node->op == IR_INDEX && all->active && ir_arg(node, 0)->node == all->active) {
    if (!all->element.count)
      all->element = ir_inline(r, all->active->regions[0], ir_get_all(r, ir_rest(node->args, 1)));
    ir_bind(r, ir_result(node, 0), all->element.items[ir_arg(node, 0)->index]);
    return true;
  }
  if (!all->sources[node->id]) return false;
  joiner outer = *all;
  all->active = all->sources[node->id];
  all->element = IR_NONE;
  ir_copy_node(r, node);
  all->copies[node->id] = r->b->region->last;
  *all = outer;
  return true;
}

static bool reads_are_safe(dependences *d, const ir_node *put, const ir_region *region, bool *reads) {
  const ir_value *array = ir_arg(put, put->attr.rank);
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (!reads_are_safe(d, put, node->regions[slot], reads) || ir_find(node->regions[slot]->yields, array) >= 0)
        return false;
    if (ir_find(node->args, array) < 0) continue;
    *reads = true;
    if (node->op != IR_INDEX ||
        (!reads_written_element(node, put) && may_meet(d, access_of(put, array), access_of(node, array), put->parent)))
      return false;
  }
  return true;
}

// The function is this pass's own copy.
static void flag_puts(dependences *d, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool reads = false;
    if (is_put(node)) node->attr.flags &= ~(unsigned)IR_IN_PLACE;
    if (is_put(node) && reads_are_safe(d, node, node->regions[0], &reads) && reads) node->attr.flags |= IR_IN_PLACE;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) flag_puts(d, node->regions[slot]);
  }
}

// It fuses all, and then again only those that have turned out to be safe.
const ir_function *put_in_place(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  if (!ir_contains(function->body, is_put)) return function;
  joiner all = {j,
                find_uses(j, function),
                NEW_ARRAY(j, const ir_node *, function->node_count),
                NEW_ARRAY(j, const ir_node *, function->node_count),
                NULL,
                IR_NONE};
  if (plan(&all, function->body)) {
    dependences *d = dependences_new(j, ir_transform(j, function, join_node, &all));
    for (int id = 0; id < function->node_count; id++)
      if (all.copies[id] && !reads_are_safe(d, all.copies[id], all.copies[id]->regions[0], &(bool){false}))
        all.sources[id] = NULL;
    function = ir_transform(j, function, join_node, &all);
  }
  function = ir_transform(j, function, NULL, NULL);
  flag_puts(dependences_new(j, function), function->body);
  return function;
}
