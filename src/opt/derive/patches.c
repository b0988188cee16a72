// Arrays that a loop changes a little at a time, as a recurrence does its table. Saving all of one for each turn would
// cost far more than the turn, so what is read of it is saved instead.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/derive/inverse.h"

// An axis this short counts as a border, whatever is done along it.
enum { SHORT_AXIS = 4, WIDEST_BORDER = 64 };

bool spans_axis(const ir_value *size, const ir_value *axis_size) {
  int64_t border = 0;
  if (!differ_by(axis_size, without_clamp(size), &border)) return false;
  return ir_is_const(axis_size) ? border < SHORT_AXIS || 2 * border <= ir_const_word(axis_size).i
                                : border <= WIDEST_BORDER;
}

static bool spans(ir_values space, const ir_value *array) {
  for (int axis = 0; axis < array->rank; axis++)
    if (space.count != array->rank || !spans_axis(space.items[axis], array->sizes[axis])) return false;
  return true;
}

bool is_small_put(const ir_node *put) { return !spans(ir_space(put), ir_result(put, 0)); }

bool is_output_write(const reverser *d, const ir_node *write) {
  const ir_node *loop = write->parent->owner;
  int rank = write->attr.rank;
  const ir_value *array = ir_arg(write, rank), *result = ir_result(write, 0);
  if (!loop || loop->op != IR_FOR || array->node || array->region != write->parent ||
      is_active(d, ir_starts(loop).items[array->index - 1]) || ir_nexts(loop).items[array->index - 1] != result ||
      d->uses->of[array->id].count > 1 || d->uses->of[result->id].count > 1)
    return false;
  for (int axis = 0; axis < array->rank; axis++) {
    affine slope, rest;
    if ((!rank || ir_equals(ir_arg(write, axis), 1)) &&
        affine_split(affine_of(ir_arg(write, rank + 1 + axis)), write->parent->params.items[0], &slope, &rest) &&
        (affine_is(slope, 1) || affine_is(slope, -1)) && affine_is_outside(rest, write->parent))
      return true;
  }
  return false;
}

typedef struct lineage {
  const ir_value **origins; // by value: the array of which it is a changed version, or NULL
  bool *patched;
} lineage;

static const ir_value *origin_of(const lineage *l, const ir_value *value) {
  return l->origins[value->id] ? l->origins[value->id] : value;
}

static const ir_value *trace_result(lineage *l, const ir_node *node, int index) {
  switch (node->op) {
  case IR_CALL: return rule_of(node) ? NULL : origin_of(l, ir_arg(node, 0));
  case IR_RESHAPE:
  case IR_UPDATE: return origin_of(l, ir_arg(node, 0));
  case IR_PUT: return is_small_put(node) ? origin_of(l, ir_arg(node, node->attr.rank)) : NULL;
  case IR_SCATTER: return origin_of(l, ir_arg(node, 1 + index));
  case IR_IF: {
    const ir_value *first = origin_of(l, node->regions[0]->yields.items[index]);
    return first == origin_of(l, node->regions[1]->yields.items[index]) ? first : NULL;
  }
  case IR_FOR:
  case IR_WHILE: {
    const ir_value *param = ir_carried(node).items[index];
    l->patched[param->id] = origin_of(l, ir_nexts(node).items[index]) == param;
    return l->patched[param->id] ? origin_of(l, ir_starts(node).items[index]) : NULL;
  }
  default: return NULL;
  }
}

static void trace_region(lineage *l, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2; slot++) trace_region(l, node->regions[slot]);
    for (int i = 0; i < node->results.count; i++)
      if (ir_result(node, i)->rank) l->origins[ir_result(node, i)->id] = trace_result(l, node, i);
  }
}

const bool *find_patched(job *j, const ir_function *function) {
  lineage l = {NEW_ARRAY(j, const ir_value *, function->value_count), NEW_ARRAY(j, bool, function->value_count)};
  trace_region(&l, function->body);
  for (int id = 0; id < function->value_count; id++)
    if (l.origins[id]) l.patched[id] = l.patched[l.origins[id]->id];
  return l.patched;
}

bool reads_patched(const reverser *d, const ir_node *node) {
  ir_values used = node->regions[0] ? ir_join(d->job, node->args, ir_captures(d->job, node)) : node->args;
  for (int i = 0; i < used.count; i++)
    if (d->patched[used.items[i]->id]) return true;
  return false;
}

typedef struct window {
  ir_value *copy;
  unsigned axes; // of the array, which the copy has too; with none, an array is read at the indices of the map
} window;

typedef struct isolator {
  const bool *patched;
  window *windows; // by INDEX node
} isolator;

static bool is_outside(const ir_value *value, const ir_node *node) {
  return value->region->depth <= node->parent->depth;
}

// The row, column or element that the read stays in.
static window cut_along_axes(ir_rewriter *r, const ir_node *read, unsigned axes) {
  ir_builder *b = r->b;
  ir_value *array = ir_get(r, ir_arg(read, 0)), *inside = ir_bool(b, true);
  ir_values sizes = {0}, at = {0};
  for (int axis = 0; axis < array->rank; axis++) {
    if (axes >> axis & 1) {
      PUSH(b->job, sizes, array->sizes[axis]);
      continue;
    }
    ir_value *index = ir_get(r, ir_arg(read, 1 + axis)), *is_above = ir_binary(b, IR_LE, ir_int(b, 0), index);
    inside =
        ir_binary(b, IR_AND, inside, ir_binary(b, IR_AND, is_above, ir_binary(b, IR_LT, index, array->sizes[axis])));
  }
  ir_values indices = axes ? ir_open_indexed(b, sizes.count)->params : IR_NONE;
  for (int axis = 0, next = 0; axis < array->rank; axis++)
    PUSH(b->job, at,
         axes >> axis & 1 && next < indices.count ? indices.items[next++] : ir_get(r, ir_arg(read, 1 + axis)));
  ir_value *element = ir_index_if(b, inside, array, at);
  return (window){axes ? close_map(b, sizes, element) : element, axes};
}

static void copy_arithmetic(ir_rewriter *r, const ir_value *value, const ir_region *body) {
  if (value->region != body || !value->node) return;
  for (int i = 0; i < value->node->args.count; i++) copy_arithmetic(r, ir_arg(value->node, i), body);
  ir_copy_node(r, value->node);
}

// The very elements, for a read in the node's own body.
static window cut_elements(ir_rewriter *r, const ir_node *read, const ir_node *node) {
  const ir_region *body = node->regions[0];
  ir_values indices = ir_rest(read->args, 1);
  for (int axis = 0; axis < indices.count; axis++)
    if (read->parent != body || !is_arithmetic(indices.items[axis], body, body->params)) return (window){0};
  ir_bind_all(r, body->params, ir_open_indexed(r->b, node->attr.rank)->params);
  for (int axis = 0; axis < indices.count; axis++) copy_arithmetic(r, indices.items[axis], body);
  ir_value *element = ir_index_if_inside(r->b, ir_get(r, ir_arg(read, 0)), ir_get_all(r, indices));
  return (window){close_map(r->b, ir_get_all(r, ir_space(node)), element), 0};
}

static void cut_windows(ir_rewriter *r, const ir_node *node, const ir_region *region) {
  if (!region) return;
  const isolator *s = r->data;
  IR_EACH_NODE(inner, region) {
    for (int slot = 0; slot < 2; slot++) cut_windows(r, node, inner->regions[slot]);
    const ir_value *array = inner->op == IR_INDEX ? ir_arg(inner, 0) : NULL;
    if (!array || !s->patched[array->id] || !is_outside(array, node) || !is_at_home(array, node)) continue;
    unsigned axes = 0;
    for (int axis = 0; axis < array->rank; axis++) axes |= (unsigned)!is_outside(ir_arg(inner, 1 + axis), node) << axis;
    if (axes != (1U << array->rank) - 1)
      s->windows[inner->id] = cut_along_axes(r, inner, axes);
    else if (node->attr.rank <= array->rank && !spans(ir_space(node), array))
      s->windows[inner->id] = cut_elements(r, inner, node);
  }
}

static bool isolate_node(ir_rewriter *r, const ir_node *node) {
  const isolator *s = r->data;
  if ((node->op == IR_TABULATE || node->op == IR_REDUCE) && has_float(node->results))
    cut_windows(r, node, node->regions[0]);
  window w = s->windows[node->id];
  if (!w.copy) return false;
  ir_values at = {0};
  for (int axis = 0; axis < node->args.count - 1; axis++)
    if (w.axes >> axis & 1) PUSH(r->b->job, at, ir_get(r, ir_arg(node, 1 + axis)));
  if (!w.axes && w.copy->rank) at = ir_get_all(r, node->parent->params);
  ir_bind(r, ir_result(node, 0), w.copy->rank ? ir_index(r->b, w.copy, at) : w.copy);
  return true;
}

const ir_function *isolate_reads(job *j, const ir_function *function) {
  return ir_transform(j, function, isolate_node,
                      &(isolator){find_patched(j, function), NEW_ARRAY(j, window, function->node_count)});
}
