// Fuses a map into the library's kernel whose results it reads: the kernel stores the map's elements in place of its
// own.
//
//   let z = fft(x); abs(z)   becomes   one kernel, whose last pass stores abs(z[i])
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

enum { MOST_COST_EACH = 400 };

typedef struct epilogue {
  const ir_node *launch, *map;
  ir_values references; // the new kernel's
  ir_value **stored;    // the latest element of each of the old kernel's results
} epilogue;

typedef struct fuser {
  const uses *uses;
  bool takes_lists;           // a CPU's lanes store neighbours together
  const ir_node **launch_for; // by map
  bool *is_moved;             // by launch
  epilogue *open;
} fuser;

static const ir_value *unshaped(const ir_value *array) {
  return ir_is(array, IR_RESHAPE) ? ir_arg(array->node, 0) : array;
}

// Axes of size 1 do not count.
static bool reads_own_element(const ir_node *read, const ir_node *map) {
  ir_values sizes = ir_sizes(ir_arg(read, 0)), space = ir_space(map);
  for (int axis = 0, own = 0;; axis++, own++) {
    while (axis < sizes.count && ir_equals(sizes.items[axis], 1)) axis++;
    while (own < space.count && ir_equals(space.items[own], 1)) own++;
    if (axis == sizes.count || own == space.count) return axis == sizes.count && own == space.count;
    if (sizes.items[axis] != space.items[own] || ir_arg(read, 1 + axis) != map->regions[0]->params.items[own])
      return false;
  }
}

// Whether one map makes all uses of the array, each at the element that it is computing.
static bool find_reader(const uses *u, const ir_value *array, const ir_node **map) {
  use_list list = u->of[array->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *user = list.items[i].node, *owner = list.items[i].region->owner;
    if (user && user->op == IR_RESHAPE && find_reader(u, ir_result(user, 0), map)) continue;
    if (!user || user->op != IR_INDEX || !owner || owner->op != IR_TABULATE || (*map && *map != owner) ||
        !reads_own_element(user, owner))
      return false;
    *map = owner;
  }
  return true;
}

static bool has_storable_yields(const fuser *f, const ir_region *body) {
  for (int i = 0; i < body->yields.count; i++)
    if (body->yields.items[i]->rank && !(f->takes_lists && ir_is(body->yields.items[i], IR_LITERAL))) return false;
  return true;
}

static void find_epilogues(fuser *f, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node); slot++)
      find_epilogues(f, node->regions[slot]);
    if (!is_launch(node) || !(node->attr.flags & IR_WRITES_ONCE)) continue;
    const ir_node *map = NULL;
    bool fits = true;
    for (int i = 0; i < node->results.count && fits; i++) fits = find_reader(f->uses, ir_result(node, i), &map);
    if (!fits || !map || map->parent != region || f->launch_for[map->id] || !has_storable_yields(f, map->regions[0]) ||
        ir_contains(map->regions[0], is_loop) || ir_contains(map->regions[0], is_pinned) ||
        region_cost(map->regions[0]) > MOST_COST_EACH)
      continue;
    f->launch_for[map->id] = node;
    f->is_moved[node->id] = true;
  }
}

// The kernel stores an element of each result in turn, so the last store has them all.
static void store_mapped(ir_rewriter *r, const epilogue *e, const ir_node *store, int result) {
  ir_builder *b = r->b;
  e->stored[result] = ir_get(r, ir_arg(store, store->args.count - 1));
  if (result + 1 < e->launch->results.count) return;
  ir_values indices = ir_reindex(b, ir_get_all(r, ir_sizes(ir_result(e->launch, 0))), ir_get_all(r, ir_space(e->map)),
                                 ir_get_all(r, ir_slice(store->args, 1, store->args.count - 1)));
  ir_values elements = ir_compact(b->job, ir_inline(r, e->map->regions[0], indices));
  for (int i = 0; i < elements.count; i++) {
    ir_value *element = elements.items[i], *into = e->references.items[i];
    if (!element->rank) ir_store(b, into, indices, element, 0);
    for (int64_t k = 0; element->rank && k < ir_const_word(element->sizes[0]).i; k++) {
      ir_values last = IR_VALUES(ir_int(b, k));
      ir_store(b, into, ir_join(b->job, indices, last), ir_index(b, element, last), 0);
    }
  }
}

static void build_together(ir_rewriter *r, const ir_node *launch, const ir_node *map) {
  fuser *f = r->data;
  ir_builder *b = r->b;
  ir_values live = ir_live_members(r, map->results, map->results), outputs = {0};
  for (int i = 0; i < live.count; i++)
    PUSH(b->job, outputs, ir_empty(b, live.items[i]->type, ir_get_all(r, ir_sizes(live.items[i]))));
  ir_region *body = ir_open_kernel(b, outputs);
  f->open = &(epilogue){launch, map, ir_rest(body->params, IR_ID_COUNT),
                        NEW_ARRAY(b->job, ir_value *, launch->results.count)};
  ir_close(b, ir_inline(r, launch->regions[0], ir_slice(body->params, 0, IR_ID_COUNT)));
  f->open = NULL;
  b->at = launch->at;
  ir_bind_live(r, map->results,
               ir_launch(b, ir_get_all(r, ir_slice(launch->args, 0, IR_ID_COUNT)), outputs, body, launch->attr));
}

static bool fuse_node(ir_rewriter *r, const ir_node *node) {
  const fuser *f = r->data;
  const epilogue *e = f->open;
  if (f->launch_for[node->id]) {
    build_together(r, f->launch_for[node->id], node);
    return true;
  }
  if (!node->args.count) return f->is_moved[node->id];
  const ir_value *array = unshaped(ir_arg(node, 0));
  if (node->op == IR_RESHAPE) return array->node && f->is_moved[array->node->id];
  if (e && node->op == IR_INDEX && array->node == e->launch) {
    ir_bind(r, ir_result(node, 0), e->stored[array->index]);
    return true;
  }
  if (e && node->op == IR_STORE && !array->node && array->region == e->launch->regions[0]) {
    store_mapped(r, e, node, array->index - IR_ID_COUNT);
    return true;
  }
  return f->is_moved[node->id];
}

static bool writes_once(const ir_node *node) { return is_launch(node) && node->attr.flags & IR_WRITES_ONCE; }

const ir_function *fuse_epilogues(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, writes_once)) return function;
  job *j = o->job;
  fuser f = {find_uses(j, function), !o->target->gpu, NEW_ARRAY(j, const ir_node *, function->node_count),
             NEW_ARRAY(j, bool, function->node_count), NULL};
  find_epilogues(&f, function->body);
  return ir_transform(j, function, fuse_node, &f);
}
