// Fission: an inner node that needs a schedule of its own leaves its map, and takes the map's axes with it.
//
//   tabulate(q, z => softmax_rows(matmul(a[z], b[z])))   becomes   let s = tabulate(q, n, m, (z, i, j) => dot(...));
//                                                                  tabulate(q, z => softmax_rows(s[z]))
//
// The loops before it become a map too. Scalar work is repeated in each part, and the last part may be split again.
#include "opt/schedule/task.h"

// An array of no more elements than this stays in its thread.
enum { SMALL_ARRAY = 256 };

static bool is_small(const ir_node *node) {
  int64_t count = constant_count(ir_space(node));
  return count >= 0 && count <= SMALL_ARRAY;
}

static bool is_sequential(const ir_node *node) {
  return (node->op == IR_FOR || node->op == IR_WHILE) && makes_array(node);
}

// Such as what is left of a map that has been split off.
static bool is_row_of_array(const ir_node *map) {
  const ir_node *read = map->regions[0]->first;
  return read && read == map->regions[0]->last && read->op == IR_INDEX && read->args.count > map->attr.rank &&
         ir_same_values(ir_rest(read->args, read->args.count - map->attr.rank), map->regions[0]->params);
}

static bool needs_own_schedule(const task *t, const ir_node *node) {
  if (!is_parallel(node) || !t->r->live_node[node->id] || !are_outside(t, ir_space(node))) return false;
  bool has_company = next_loop(t, t->node->regions[0]->first) != node || next_loop(t, node->next);
  switch (node->op) {
  case IR_TABULATE:
    if (ir_contains(node->regions[0], is_parallel)) return true;
    // Threads that share a row cannot read what the others have written.
    return t->target->gpu && !is_small(node) && !is_row_of_array(node) && !is_only_yielded(t->s->uses, node) &&
           !ir_contains(t->node->regions[0], is_sequential);
  case IR_SORT:
  case IR_ARGSORT: return !sole_sort(t) && suits_many_threads(t, node);
  case IR_SCAN: return !is_small(node) && !only_scans(t) && !t->target->exact;
  case IR_REDUCE:
    return !makes_array(node) && (has_company || yields_arrays(t->node)) && !is_small(node) && !t->target->exact &&
           (contracts(t, node) || reads_down_columns(t->node, node));
  default: return false;
  }
}

// A literal is as cheap to make again as a scalar.
static bool is_stored(const task *t, const ir_node *node) {
  return t->r->live_node[node->id] && is_costly(node) && node->op != IR_LITERAL && node->op != IR_EMPTY;
}

// Whether anything uses the value but the stored nodes before `last`.
static bool is_needed_from(const task *t, const ir_value *value, const ir_node *last) {
  use_list list = t->s->uses->of[value->id];
  for (const use *site = list.items; site != END_OF(list); site++) {
    const ir_node *user = site->node ? site->node : site->region->owner;
    while (user != t->node && user->parent != last->parent) user = user->parent->owner;
    if (site->place >= t->s->uses->start[last->id] || !is_stored(t, user)) return true;
  }
  return false;
}

// The results of the loops up to and with `last` that the other parts need.
static ir_values kept_values(const task *t, const ir_node *last) {
  ir_values kept = {0};
  for (const ir_node *node = t->node->regions[0]->first; node != last->next; node = node->next)
    for (int i = 0; is_stored(t, node) && i < node->results.count; i++)
      if (t->r->live_value[ir_result(node, i)->id] && is_needed_from(t, ir_result(node, i), last))
        PUSH(t->r->b->job, kept, ir_result(node, i));
  return kept;
}

// Whether splitting at the node would only make the same map again.
static bool is_all_there_is(const task *t, const ir_node *inner) {
  IR_EACH_NODE(node, t->node->regions[0]) {
    bool is_view = node->op == IR_TABULATE && is_row_of_array(node);
    if (node != inner && is_stored(t, node) && !is_view) return false;
  }
  return inner->op != IR_TABULATE && is_only_yielded(t->s->uses, inner);
}

// The inner node at which to split, or NULL.
static const ir_node *split_point(const task *t) {
  if (ir_contains(t->node->regions[0], is_pinned) || t->node->attr.flags & IR_REARRANGED) return NULL;
  IR_EACH_NODE(node, t->node->regions[0]) {
    if (!needs_own_schedule(t, node) || is_all_there_is(t, node)) continue;
    ir_values kept = kept_values(t, node);
    for (int i = 0; i < kept.count; i++)
      if (kept.items[i]->rank == IR_MAX_RANK || !are_outside(t, ir_sizes(kept.items[i]))) return NULL;
    return node;
  }
  return NULL;
}

typedef struct splitter {
  const task *t;
  ir_values old, arrays; // the values that have been stored so far
  ir_values indices;     // of the part being built
  const ir_node *end;    // the stored nodes come before this one
} splitter;

// The map's axes become one where there would be too many.
static ir_values outer_sizes(const task *t, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (t->space.count + values.items[i]->rank > IR_MAX_RANK)
      return ir_join(t->r->b->job, IR_VALUES(element_count(t)), IR_NONE);
  return t->space;
}

static ir_value *read_stored(const splitter *s, const ir_value *old, ir_value *array) {
  ir_builder *b = s->t->r->b;
  ir_values row =
      array->rank - old->rank == s->indices.count ? s->indices : IR_VALUES(ir_flatten(b, s->t->space, s->indices));
  if (!old->rank) return ir_index(b, array, row);
  ir_region *view = ir_open_indexed(b, old->rank);
  ir_close(b, IR_VALUES(ir_index(b, array, ir_join(b->job, row, view->params))));
  return ir_parallel(b, IR_TABULATE, ir_get_all(s->t->r, ir_sizes(old)), IR_NONE, view, NULL, 0).items[0];
}

// Copies the body up to `stop`. A node before `end` that needs a stored value which nobody kept has done its work.
static void copy_part(const splitter *s, const ir_node *stop) {
  ir_rewriter *r = s->t->r;
  const ir_region *body = s->t->node->regions[0];
  ir_bind_all(r, body->params, s->indices);
  bool is_done = s->end != body->first;
  for (const ir_node *node = body->first; node != stop; node = node->next) {
    is_done = is_done && node != s->end;
    r->b->at = node->at;
    if (!is_done || !is_stored(s->t, node)) {
      ir_visit(r, node);
      continue;
    }
    for (int i = 0; i < node->results.count; i++) {
      int at = ir_find(s->old, ir_result(node, i));
      if (at >= 0 && s->arrays.items)
        ir_bind(r, ir_result(node, i), read_stored(s, ir_result(node, i), s->arrays.items[at]));
    }
  }
}

// Opens a part's body, with `inner` more axes.
static ir_region *open_part(splitter *s, ir_values sizes, int inner) {
  ir_builder *b = s->t->r->b;
  ir_region *body = ir_open_indexed(b, sizes.count + inner);
  s->indices = sizes.count == s->t->space.count ? ir_slice(body->params, 0, sizes.count)
                                                : ir_unflatten(b, s->t->space, body->params.items[0]);
  return body;
}

// Makes a map that gives `values`, which are defined before `stop`.
static void store_values(splitter *s, ir_values values, const ir_node *stop) {
  if (!values.count) return;
  ir_rewriter *r = s->t->r;
  ir_values sizes = outer_sizes(s->t, values);
  ir_region *body = open_part(s, sizes, 0);
  copy_part(s, stop);
  ir_close(r->b, ir_get_all(r, values));
  r->b->at = values.items[0]->node->at;
  s->arrays = ir_join(r->b->job, s->arrays,
                      ir_parallel(r->b, IR_TABULATE, sizes, IR_NONE, body, NULL, IR_SEPARATE | IR_BATCHED));
  s->old = ir_join(r->b->job, s->old, values);
}

// The same for an inner map, whose axes join the outer ones. What reads it element by element may be fused with it.
static void store_map(splitter *s, ir_values values, const ir_node *map) {
  ir_rewriter *r = s->t->r;
  ir_values sizes = outer_sizes(s->t, values), yields = {0};
  ir_region *body = open_part(s, sizes, map->attr.rank);
  copy_part(s, map);
  ir_values all = ir_inline(r, map->regions[0], ir_rest(body->params, sizes.count));
  for (int i = 0; i < values.count; i++) PUSH(r->b->job, yields, all.items[values.items[i]->index]);
  ir_close(r->b, yields);
  r->b->at = map->at;
  sizes = ir_join(r->b->job, sizes, ir_get_all(r, ir_space(map)));
  unsigned flags = ir_contains(map->regions[0], is_parallel) ? 0 : IR_SEPARATE;
  s->arrays = ir_join(r->b->job, s->arrays, ir_parallel(r->b, IR_TABULATE, sizes, IR_NONE, body, NULL, flags));
  s->old = ir_join(r->b->job, s->old, values);
}

ir_value *suits_fission(task *t) { return split_point(t) ? ir_bool(t->r->b, true) : NULL; }

ir_values build_fission(task *t) {
  ir_rewriter *r = t->r;
  const ir_node *node = split_point(t);
  ir_values kept = kept_values(t, node);
  int before = 0;
  while (before < kept.count && kept.items[before]->node != node) before++;
  splitter s = {.t = t, .end = t->node->regions[0]->first};
  store_values(&s, ir_slice(kept, 0, before), node);
  s.end = node;
  if (node->op == IR_TABULATE)
    store_map(&s, ir_rest(kept, before), node);
  else
    store_values(&s, ir_rest(kept, before), node->next);
  s.end = node->next;
  ir_region *body = open_part(&s, t->space, 0);
  copy_part(&s, NULL);
  ir_values yields = ir_live_members(r, t->node->results, t->node->regions[0]->yields);
  ir_close(r->b, ir_get_all(r, yields));
  r->b->at = t->node->at;
  unsigned flags = (t->node->attr.flags & IR_SEPARATE) | IR_BATCHED;
  ir_values results = ir_join(r->b->job, ir_parallel(r->b, IR_TABULATE, t->space, IR_NONE, body, NULL, flags), IR_NONE);
  // What has been stored need not be copied to be a result.
  for (int i = 0; i < yields.count && s.arrays.items; i++) {
    int at = ir_find(s.old, yields.items[i]);
    if (at >= 0 && s.arrays.items[at]->rank == results.items[i]->rank) results.items[i] = s.arrays.items[at];
  }
  return results;
}

// The number of batches in which the first axis must go, for the arrays between the parts to fit.
static ir_value *batch_count(const task *t) {
  ir_builder *b = t->r->b;
  ir_value *bytes = ir_int(b, 0);
  IR_EACH_NODE(node, t->node->regions[0]) {
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *array = ir_result(node, i);
      if (!array->rank || !are_outside(t, ir_sizes(array)) || ir_find(t->node->regions[0]->yields, array) >= 0)
        continue;
      ir_value *count = ir_product(b, ir_get_all(t->r, ir_sizes(array)));
      bytes = ir_binary(b, IR_ADD, bytes, ir_binary(b, IR_MUL, count, ir_int(b, ir_type_size(array->type))));
    }
  }
  return CALL("rows", "batches_for", VALUE(t->space.items[0]), VALUE(ir_product(b, ir_rest(t->space, 1))), VALUE(bytes),
              NUMBER(t->target->memory_bytes))
      .items[0];
}

ir_value *suits_batches(task *t) {
  if (t->node->attr.flags & IR_BATCHED || !split_point(t)) return NULL;
  return ir_binary(t->r->b, IR_LT, ir_int(t->r->b, 1), batch_count(t));
}

// All batches have one size, which then settles their schedules; the last may overlap the one before it.
ir_values build_batches(task *t) {
  ir_builder *b = t->r->b;
  ir_value *rows = t->space.items[0], *size = ir_binary(b, IR_CDIV, rows, batch_count(t));
  task_allocate(t);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), rows, size);
  loop->flags = IR_LIBRARY;
  for (int i = 0; i < t->outputs.count; i++)
    ir_carry_sized(b, loop, t->outputs.items[i], ir_sizes(t->outputs.items[i]));
  ir_value *first = ir_binary(b, IR_MIN, loop->index, ir_binary(b, IR_SUB, rows, size));
  ir_region *body = ir_open_indexed(b, t->space.count);
  ir_values indices =
      ir_join(b->job, IR_VALUES(ir_binary(b, IR_ADD, first, body->params.items[0])), ir_rest(body->params, 1));
  ir_close(b, yields_at(t, &indices));
  ir_values made = ir_parallel(b, IR_TABULATE, ir_join(b->job, IR_VALUES(size), ir_rest(t->space, 1)), IR_NONE, body,
                               NULL, IR_BATCHED);
  ir_values nexts = {0};
  for (int i = 0; i < made.count; i++)
    PUSH(b->job, nexts, ir_put_block(b, loop->carried.items[i], IR_VALUES(first), made.items[i]));
  return ir_end_loop(b, loop, ir_bool(b, true), nexts);
}

// A node that is no map computes its terms with a map first, if they need a schedule that only maps have.
ir_value *suits_stored_terms(task *t) {
  const ir_node *reduction = first_reduction(t);
  bool needs_map = contraction_of(t) || (reduction && !is_small(reduction) && reads_down_columns(t->node, reduction)) ||
                   (t->target->gpu && t->node->op != IR_REDUCE && reduces_along_rows(t->node));
  if (!needs_map || t->target->exact || ir_contains(t->node->regions[0], is_pinned)) return NULL;
  ir_builder *b = t->r->b;
  return ir_binary(b, IR_LE, element_count(t),
                   ir_int(b, t->target->memory_bytes / 16 / (bytes_of(t->node->regions[0]->yields) + 1)));
}

ir_values build_stored_terms(task *t) {
  t->stored = store_yields(t);
  return schedule_by_later_rows(t);
}
