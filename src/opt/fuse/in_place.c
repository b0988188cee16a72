// A map that reads an array and is then put into that array needs memory of its own, in general. It does not if each
// element reads only itself, or elements that the PUT leaves alone. Then the map is fused into the PUT.
//
//   a[k + 1..n, k + 1..n] -= outer(a[k + 1..n, k], a[k, k + 1..n])
//
// Nor does it if the other elements that it reads lie in a few thin slices, such as a column, which are copied first.
#include "analysis/dependence.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/normalise/loops.h"

enum { MOST_SLICES = 3 };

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

// What a PUT reads of its own array.
typedef struct hazards {
  bool reads, are_thin;
  LIST(const ir_node *) unsafe;
} hazards;

static bool is_thin(const ir_node *read, const ir_node *put) {
  for (int i = 1; i < read->args.count; i++) {
    affine rest = affine_of(ir_arg(read, i));
    for (int axis = 0; axis < put->attr.rank; axis++)
      if (!affine_split(rest, put->regions[0]->params.items[axis], &(affine){0}, &rest)) return false;
    if (!is_index_arithmetic(ir_arg(read, i), put) || !affine_is_outside(rest, put->regions[0])) return false;
  }
  for (int axis = 0; axis < put->attr.rank; axis++)
    if (!ir_is_const(ir_arg(put, axis)) && read_stride(read, put->regions[0]->params.items[axis]) == STRIDE_NONE)
      return true;
  return false;
}

static void find_hazards(job *j, dependences *d, const ir_node *put, const ir_region *region, hazards *found) {
  const ir_value *array = ir_arg(put, put->attr.rank);
  IR_EACH_NODE(node, region) {
    bool is_whole = false;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
      find_hazards(j, d, put, node->regions[slot], found);
      is_whole = is_whole || ir_find(node->regions[slot]->yields, array) >= 0;
    }
    if (!is_whole && ir_find(node->args, array) < 0) continue;
    found->reads = true;
    if (node->op == IR_INDEX &&
        (reads_written_element(node, put) || !may_meet(d, access_of(put, array), access_of(node, array), put->parent)))
      continue;
    PUSH(j, found->unsafe, node);
    found->are_thin =
        found->are_thin && node->op == IR_INDEX && found->unsafe.count <= MOST_SLICES && is_thin(node, put);
  }
}

static hazards hazards_of(job *j, dependences *d, const ir_node *put) {
  hazards found = {.are_thin = true};
  find_hazards(j, d, put, put->regions[0], &found);
  return found;
}

// A copy of the elements that a read has, along these indices of its PUT.
typedef struct slice {
  ir_value *copy;
  ir_values indices;
} slice;

typedef struct slicer {
  dependences *dependences;
  slice *of_read; // by node
} slicer;

static slice copy_slice(ir_rewriter *r, const ir_node *read, const ir_node *put) {
  ir_builder *b = r->b;
  ir_values params = put->regions[0]->params, space = {0};
  slice made = {0};
  for (int axis = 0; axis < params.count; axis++) {
    ir_bind(r, params.items[axis], ir_int(b, 0));
    if (read_stride(read, params.items[axis]) == STRIDE_NONE) continue;
    PUSH(b->job, made.indices, params.items[axis]);
    PUSH(b->job, space, ir_get(r, ir_arg(put, axis)));
  }
  ir_region *body = space.count ? ir_open_indexed(b, space.count) : NULL;
  if (body) ir_bind_all(r, made.indices, body->params);
  made.copy = rebuild_arithmetic(r, ir_result(read, 0), put);
  if (body)
    made.copy = ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, IR_VALUES(made.copy)), NULL,
                            IR_SEPARATE | (put->attr.flags & IR_RAISED))
                    .items[0];
  return made;
}

static bool slice_node(ir_rewriter *r, const ir_node *node) {
  const slicer *all = r->data;
  slice own = all->of_read[node->id];
  if (own.copy)
    ir_bind(r, ir_result(node, 0), own.copy->rank ? ir_index(r->b, own.copy, ir_get_all(r, own.indices)) : own.copy);
  hazards found = is_put(node) ? hazards_of(r->b->job, all->dependences, node) : (hazards){0};
  for (int i = 0; found.are_thin && i < found.unsafe.count; i++)
    all->of_read[found.unsafe.items[i]->id] = copy_slice(r, found.unsafe.items[i], node);
  return own.copy != NULL;
}

// The function is this pass's own copy.
static void flag_puts(job *j, dependences *d, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    hazards found = is_put(node) ? hazards_of(j, d, node) : (hazards){0};
    if (is_put(node)) node->attr.flags &= ~(unsigned)IR_IN_PLACE;
    if (found.reads && !found.unsafe.count) node->attr.flags |= IR_IN_PLACE;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) flag_puts(j, d, node->regions[slot]);
  }
}

// It fuses all, and then again only those that have turned out to be safe.
static const ir_function *join_puts(const optimiser *o, const ir_function *function, bool copies_slices) {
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
    for (int id = 0; id < function->node_count; id++) {
      hazards found = all.copies[id] ? hazards_of(j, d, all.copies[id]) : (hazards){0};
      if (found.unsafe.count && !(copies_slices && found.are_thin)) all.sources[id] = NULL;
    }
    function = ir_transform(j, function, join_node, &all);
  }
  function = ir_transform(j, function, NULL, NULL);
  if (copies_slices)
    function = ir_transform(j, function, slice_node,
                            &(slicer){dependences_new(j, function), NEW_ARRAY(j, slice, function->node_count)});
  flag_puts(j, dependences_new(j, function), function->body);
  return function;
}

const ir_function *put_in_place(const optimiser *o, const ir_function *function) {
  return join_puts(o, function, false);
}
const ir_function *put_past_slices(const optimiser *o, const ir_function *function) {
  return join_puts(o, function, true);
}
