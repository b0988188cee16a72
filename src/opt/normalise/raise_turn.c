// Copies one turn of a loop that is being raised.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/raise.h"

typedef struct turn_copier {
  raising *p;
  turn_copy kind;
  taint unknown; // the prefixes, while their terms are being found
} turn_copier;

static ir_value *rebuilt(const raising *p, const ir_value *value, int64_t otherwise) {
  return value ? rebuild_arithmetic(p->r, value, p->loop) : ir_int(p->r->b, otherwise);
}

ir_values block_sizes(const raising *p, const write *w) {
  if (w->at.node->op == IR_SCATTER) return ir_get_all(p->r, ir_space(w->at.node));
  ir_values sizes = {0};
  for (int axis = 0; axis < w->at.array->rank; axis++)
    if (w->lengths[axis])
      PUSH(p->r->b->job, sizes,
           ir_get(p->r, w->extents[axis] == EXTENT_HULL ? w->at.array->sizes[axis] : w->lengths[axis]));
  return sizes;
}

// Binds the write's own indices for an element of its block, and says whether that is inside a hull's stretch.
static ir_value *enter_block(const raising *p, const write *w, ir_values offsets) {
  ir_builder *b = p->r->b;
  ir_value *inside = ir_bool(b, true);
  for (int axis = 0, next = 0; w->at.node->regions[0] && axis < w->at.array->rank; axis++) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is an offset for each length
    ir_value *offset = w->lengths[axis] ? offsets.items[next++] : ir_int(b, 0);
    if (w->extents[axis] == EXTENT_HULL) {
      offset = ir_binary(b, IR_SUB, offset, rebuilt(p, w->at.starts[axis], 0));
      inside = ir_binary(b, IR_AND, inside, is_below(b, offset, rebuilt(p, without_clamp(w->lengths[axis]), 0)));
    }
    ir_bind(p->r, w->at.node->regions[0]->params.items[axis], offset);
  }
  return inside;
}

ir_value *is_assigned(const raising *p, const write *w, ir_values offsets) {
  ir_builder *b = p->r->b;
  ir_value *all = enter_block(p, w, offsets);
  for (const ir_region *region = w->at.region; region != p->loop->regions[0]; region = region->parent) {
    if (region->owner->op != IR_IF || !is_index_arithmetic(ir_arg(region->owner, 0), p->loop)) continue;
    ir_value *condition = rebuilt(p, ir_arg(region->owner, 0), 0);
    all = ir_binary(b, IR_AND, all, region == region->owner->regions[0] ? condition : ir_unary(b, IR_NOT, condition));
  }
  return all;
}

// Opens a branch unless the condition is true.
static void begin_if(ir_builder *b, ir_value *condition) {
  if (!ir_equals(condition, 1)) ir_open_branch(b);
}

static ir_values end_if(ir_builder *b, ir_value *condition, ir_values yes, ir_values no) {
  return ir_equals(condition, 1) ? ir_join(b->job, yes, IR_NONE) : end_branch(b, condition, yes, no);
}

static ir_value *initial_array(const raising *p, const carried_array *a) {
  return ir_get(p->r, ir_starts(p->loop).items[a->member]);
}

// Looks for the element in a write's block. Gives whether it is there, and its place in the block.
static ir_value *find_in_block(const raising *p, const write *w, const ir_node *read, int skipped_axis,
                               ir_values *offsets) {
  ir_builder *b = p->r->b;
  ir_value *inside = ir_bool(b, true);
  for (int axis = 0; axis < w->at.array->rank; axis++) {
    if (axis == skipped_axis) continue;
    ir_value *index = ir_get(p->r, ir_arg(read, 1 + axis)),
             *offset = ir_binary(b, IR_SUB, index, rebuilt(p, w->at.starts[axis], 0));
    offset = affine_build(b, affine_of(offset), NULL);
    inside = ir_binary(b, IR_AND, inside,
                       w->lengths[axis] ? is_below(b, offset, rebuilt(p, without_clamp(w->lengths[axis]), 0))
                                        : ir_binary(b, IR_EQ, offset, ir_int(b, 0)));
    if (w->lengths[axis]) PUSH(b->job, *offsets, w->extents[axis] == EXTENT_HULL ? index : offset);
  }
  return inside;
}

static ir_value *element_of(ir_builder *b, ir_value *block, ir_values offsets) {
  return block->rank ? ir_index(b, block, offsets) : block;
}

// The element after the writes in `seen`, the last first.
static ir_value *read_through(const turn_copier *t, const carried_array *a, const ir_node *read, uint32_t seen) {
  const raising *p = t->p;
  ir_builder *b = p->r->b;
  access at = access_of(read, ir_arg(read, 0));
  while (seen && !may_meet(p->all->dependences, a->writes[31 - __builtin_clz(seen)].at, at, p->loop->regions[0]))
    seen &= ~(1U << (31 - __builtin_clz(seen)));
  const write *w = &a->writes[seen ? 31 - __builtin_clz(seen) : 0];
  bool sees_pivot = !seen && a->pivot && t->kind != COPY_PIVOT && at.starts[w->moving_axis] == a->pivot;
  if (!seen && !sees_pivot) return ir_index(b, initial_array(p, a), ir_get_all(p->r, ir_rest(read->args, 1)));
  ir_values offsets = {0};
  ir_value *inside = find_in_block(p, w, read, sees_pivot ? w->moving_axis : -1, &offsets);
  if (sees_pivot) {
    ir_value *pivot = ir_get(p->r, a->pivot), *own = rebuilt(p, w->at.starts[w->moving_axis], 0),
             *index = ir_get(p->r, index_of(p->loop));
    ir_bind(p->r, index_of(p->loop), ir_get(p->r, ir_arg(p->loop, 0)));
    ir_value *first = rebuilt(p, w->at.starts[w->moving_axis], 0);
    ir_bind(p->r, index_of(p->loop), index);
    inside = ir_binary(b, IR_AND, inside,
                       ir_binary(b, IR_AND, ir_binary(b, IR_LE, first, pivot), ir_binary(b, IR_LT, pivot, own)));
  } else {
    inside = ir_binary(b, IR_AND, inside, w->taken);
  }
  begin_if(b, inside);
  ir_value *written = element_of(b, sees_pivot ? w->pivot : w->block, offsets);
  if (sees_pivot && w->pivot_mask)
    written = ir_select(b, element_of(b, w->pivot_mask, offsets), written,
                        ir_index(b, initial_array(p, a), ir_get_all(p->r, ir_rest(read->args, 1))));
  if (ir_equals(inside, 1)) return written;
  ir_region *yes = ir_close(b, IR_VALUES(written));
  ir_open_branch(b);
  ir_value *earlier = read_through(&(turn_copier){t->p, sees_pivot ? COPY_PIVOT : t->kind, 0}, a, read,
                                   seen & ~(1U << (w - a->writes)));
  return ir_if(b, inside, yes, ir_close(b, IR_VALUES(earlier))).items[0];
}

static bool copy_read(const turn_copier *t, const ir_node *read) {
  int number = 0;
  const carried_array *a = array_of_version(t->p, ir_arg(read, 0), &number);
  if (!a) return false;
  ir_rewriter *r = t->p->r;
  ir_type type = ir_result(read, 0)->type;
  // What an elementwise array's reads can see here is never written.
  ir_bind(r, ir_result(read, 0),
          a->kind == ARRAY_ACCUMULATES ? ir_identity(r->b, a->op, type)
                                       : read_through(t, a, read, a->kind == ARRAY_BLOCKS ? a->seen[number] : 0));
  return true;
}

// The value of an element of the block, and then its place, or whether it is assigned.
static ir_values block_element(const raising *p, const write *w, ir_values offsets) {
  ir_rewriter *r = p->r;
  ir_builder *b = r->b;
  const ir_node *node = w->at.node, *mask = put_mask(node);
  if (node->op == IR_SCATTER) {
    ir_values yields = ir_inline(r, node->regions[0], offsets);
    return ir_join(b->job, IR_VALUES(yields.items[1 + w->at.array->index], yields.items[0]), IR_NONE);
  }
  ir_value *inside = enter_block(p, w, offsets), *unassigned = w->scatters ? ir_int(b, -1) : ir_bool(b, false);
  begin_if(b, inside);
  ir_value *value = node->op == IR_UPDATE ? ir_get(r, ir_arg(node, node->args.count - 1))
                                          : ir_inline(r, node->regions[0], IR_NONE).items[0];
  ir_value *place = mask ? ir_get(r, ir_arg(mask, 0)) : ir_bool(b, true);
  ir_values indices = {0};
  for (int axis = 0; w->scatters && axis < w->at.array->rank; axis++) {
    ir_value *start = ir_get(r, w->at.starts[axis]);
    PUSH(b->job, indices, w->at.offsets[axis] ? ir_binary(b, IR_ADD, start, ir_get(r, w->at.offsets[axis])) : start);
  }
  if (w->scatters)
    place = ir_select(b, place, ir_flatten(b, ir_get_all(r, ir_sizes(w->at.array)), indices), unassigned);
  return end_if(b, inside, IR_VALUES(value, place), IR_VALUES(ir_number(b, value->type, 0), unassigned));
}

static void copy_write(const raising *p, write *w) {
  ir_builder *b = p->r->b;
  ir_values sizes = block_sizes(p, w);
  ir_region *body = sizes.count ? ir_open_indexed(b, sizes.count) : NULL;
  ir_values made = block_element(p, w, body ? body->params : IR_NONE);
  b->at = w->at.node->at;
  if (body)
    made = ir_parallel(b, IR_TABULATE, sizes, IR_NONE, ir_close(b, made), NULL, w->at.node->attr.flags & IR_RAISED);
  w->block = made.items[0];
  w->places = made.items[1];
  w->taken = ir_bool(b, true);
}

// What a write leaves in a branch that it is not in.
static ir_values unwritten(const raising *p, const write *w) {
  ir_builder *b = p->r->b;
  ir_values sizes = block_sizes(p, w);
  ir_region *body = sizes.count ? ir_open_indexed(b, sizes.count) : NULL;
  ir_values made = IR_VALUES(ir_number(b, w->at.array->type, 0), w->scatters ? ir_int(b, -1) : ir_bool(b, false));
  if (body) made = ir_parallel(b, IR_TABULATE, sizes, IR_NONE, ir_close(b, made), NULL, IR_RAISED);
  return ir_join(b->job, made, IR_VALUES(ir_bool(b, false)));
}

typedef LIST(write *) writes;

static writes writes_in(const raising *p, const ir_node *node) {
  writes found = {0};
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++)
    for (write *w = a->writes; w < a->writes + a->w.writes.count && a->kind != ARRAY_ELEMENTWISE; w++)
      if (w->at.node == node || (node->op == IR_IF && (ir_within(w->at.node->parent, node->regions[0]) ||
                                                       ir_within(w->at.node->parent, node->regions[1]))))
        PUSH(p->r->b->job, found, w);
  return found;
}

// The node's live results that are no versions.
static ir_values other_results(const raising *p, const ir_node *node) {
  ir_values others = {0};
  for (int i = 0; i < node->results.count; i++)
    if (p->r->live_value[ir_result(node, i)->id] && !array_of_version(p, ir_result(node, i), NULL))
      PUSH(p->r->b->job, others, ir_result(node, i));
  return others;
}

static void copy_branches(const raising *p, const ir_node *node) {
  ir_rewriter *r = p->r;
  ir_builder *b = r->b;
  writes inside = writes_in(p, node);
  ir_values others = other_results(p, node);
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_values yields = {0};
    ir_open_branch(b);
    ir_visit_nodes(r, node->regions[slot]);
    for (int i = 0; i < others.count; i++)
      PUSH(b->job, yields, ir_get(r, node->regions[slot]->yields.items[others.items[i]->index]));
    for (int i = 0; i < inside.count; i++) {
      const write *w = inside.items[i];
      yields = ir_join(b->job, yields,
                       ir_within(w->at.node->parent, node->regions[slot]) ? IR_VALUES(w->block, w->places, w->taken)
                                                                          : unwritten(p, w));
    }
    branches[slot] = ir_close(b, yields);
  }
  ir_values results = ir_if(b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]);
  ir_bind_all(r, others, results);
  for (int i = 0; i < inside.count; i++) {
    ir_value *const *own = results.items + others.count + 3 * i;
    inside.items[i]->block = own[0];
    inside.items[i]->places = own[1];
    inside.items[i]->taken = own[2];
  }
}

static bool makes_version(const raising *p, const ir_node *node) {
  for (int i = 0; i < node->results.count; i++)
    if (array_of_version(p, ir_result(node, i), NULL)) return true;
  return false;
}

static bool has_unknown(const turn_copier *t, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (taint_in(t->p->all, t->p->loop, values.items[i]) & t->unknown) return true;
  return false;
}

// Whether a prefix that is not known yet decides if the CHECK holds, or if it is reached.
static bool checks_unknown(const turn_copier *t, const ir_node *check) {
  for (const ir_node *node = check; t->unknown && node != t->p->loop; node = node->parent->owner) {
    bool repeats = node->op == IR_FOR || node->op == IR_WHILE;
    if (has_unknown(t, repeats             ? ir_bounds(node)
                       : is_parallel(node) ? ir_space(node)
                                           : ir_slice(node->args, 0, 1)) ||
        (repeats && has_unknown(t, ir_slice(node->regions[0]->yields, 0, 1))))
      return true;
  }
  return false;
}

static bool copy_turn_node(ir_rewriter *r, const ir_node *node) {
  const turn_copier *t = r->data;
  const raising *p = t->p;
  if (node->op == IR_INDEX) return copy_read(t, node);
  // It would be made of the wrong value; what it guards is not among the terms.
  if (is_check(node)) return checks_unknown(t, node);
  for (int i = 0; i < p->loop->results.count && (node->op == IR_LT || node->op == IR_LE); i++) {
    if (p->scalars[i].comparison != ir_result(node, 0)) continue;
    ir_bind(r, ir_result(node, 0), replace_comparison(r, p->loop, i, p->scalars));
    return true;
  }
  if (!makes_version(p, node)) return false;
  writes own = node->op == IR_IF ? (writes){0} : writes_in(p, node);
  if (node->op == IR_IF) copy_branches(p, node);
  for (int i = 0; i < own.count; i++) copy_write(p, own.items[i]);
  return true;
}

ir_value *running_total(const raising *p, int member, ir_value *turn) {
  ir_builder *b = p->r->b;
  ir_value *start = ir_get(p->r, ir_starts(p->loop).items[member]),
           *has_earlier = ir_binary(b, IR_LT, ir_int(b, 0), turn);
  begin_if(b, has_earlier);
  ir_values terms = {0};
  for (int i = 0; i < p->scanned[member].count; i++)
    PUSH(b->job, terms, ir_index(b, p->scanned[member].items[i], IR_VALUES(ir_binary(b, IR_SUB, turn, ir_int(b, 1)))));
  return end_if(b, has_earlier, IR_VALUES(prefix_apply(b, &p->prefixes[member], start, terms)), IR_VALUES(start))
      .items[0];
}

static void visit_with(ir_rewriter *r, const ir_region *region, bool (*hook)(ir_rewriter *, const ir_node *),
                       void *data) {
  ir_rewriter outer = *r;
  r->hook = hook;
  r->data = data;
  ir_visit_nodes(r, region);
  r->hook = outer.hook;
  r->data = outer.data;
}

void copy_turn(raising *p, ir_value *turn, turn_copy kind) {
  turn_copier t = {p, kind, 0};
  ir_bind(p->r, index_of(p->loop), index_at_turn(p->r, p->loop, turn));
  bind_identities(p->r, p->loop, p->scalars);
  for (int i = 0; i < p->loop->results.count; i++) {
    if (p->scalars[i].kind != RECURRENCE_PREFIX) continue;
    t.unknown |= (taint)!p->scanned[i].count << i;
    ir_bind(p->r, ir_carried(p->loop).items[i],
            p->scanned[i].count ? running_total(p, i, turn)
                                : prefix_probe(p->r->b, &p->prefixes[i], kind == COPY_SECOND_PROBE));
  }
  visit_with(p->r, p->loop->regions[0], copy_turn_node, &t);
}

typedef struct element_copier {
  raising *p;
  const carried_array *array;
  ir_values offsets; // of the element in its block
  ir_value *turn;
} element_copier;

// Whether all that the node needs has been bound in this copy. What is not is no concern of the element's.
static bool is_at_hand(const element_copier *e, const ir_node *node) {
  job *j = e->p->r->b->job;
  ir_values needs = node->op == IR_IF ? node->args : ir_join(j, node->args, ir_captures(j, node));
  for (int i = 0; i < needs.count; i++)
    if (!is_before(needs.items[i], e->p->loop) && !e->p->r->map[needs.items[i]->id]) return false;
  return true;
}

static void copy_element_branches(element_copier *e, const ir_node *node) {
  ir_rewriter *r = e->p->r;
  ir_values known = {0};
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(r->b);
    ir_visit_nodes(r, node->regions[slot]);
    branches[slot] = ir_close(r->b, IR_NONE);
  }
  for (int i = 0; i < node->results.count; i++) {
    bool is_known = r->live_value[ir_result(node, i)->id];
    for (int slot = 0; slot < 2 && is_known; slot++) {
      const ir_value *yield = node->regions[slot]->yields.items[i];
      is_known = is_before(yield, e->p->loop) || r->map[yield->id];
    }
    if (is_known && !r->map[ir_result(node, i)->id]) PUSH(r->b->job, known, ir_result(node, i));
  }
  for (int slot = 0; slot < 2; slot++) {
    ir_values yields = {0};
    for (int i = 0; i < known.count; i++)
      PUSH(r->b->job, yields, ir_get(r, node->regions[slot]->yields.items[known.items[i]->index]));
    ir_set_yields(r->b, branches[slot], yields);
  }
  ir_bind_all(r, known, ir_if(r->b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]));
}

// Here a version stands for the one element.
static bool copy_element_node(ir_rewriter *r, const ir_node *node) {
  element_copier *e = r->data;
  const raising *p = e->p;
  const write *around = NULL, *own = NULL;
  for (const write *w = e->array->writes; w < e->array->writes + e->array->w.writes.count; w++) {
    if (w->at.node == node) own = w;
    if (ir_within(node->parent, w->at.node->regions[0])) around = w;
  }
  if (node->op == IR_INDEX && array_of_version(p, ir_arg(node, 0), NULL) == e->array && is_at_hand(e, node)) {
    bool is_own = around && reads_written_element(node, around->at.node);
    ir_bind(r, ir_result(node, 0),
            is_own ? ir_get(r, ir_arg(node, 0))
                   : ir_index(r->b, initial_array(p, e->array), ir_get_all(r, ir_rest(node->args, 1))));
    return true;
  }
  if (node->op == IR_INDEX && ir_find(p->shared, ir_arg(node, 0)) >= 0 && is_at_hand(e, node)) {
    ir_values at = ir_join(r->b->job, IR_VALUES(e->turn), ir_get_all(r, ir_rest(node->args, 1)));
    ir_bind(r, ir_result(node, 0), ir_index(r->b, ir_get(r, ir_arg(node, 0)), at));
    return true;
  }
  if (around) return false;
  if (own) {
    ir_value *inside = enter_block(p, own, e->offsets);
    begin_if(r->b, inside);
    ir_values value = ir_inline(r, node->regions[0], IR_NONE);
    ir_values kept = ir_equals(inside, 1) ? IR_NONE : IR_VALUES(ir_get(r, changed_version(own->at.array)));
    ir_bind(r, own->at.array, end_if(r->b, inside, value, kept).items[0]);
    return true;
  }
  if (node->op == IR_IF && is_at_hand(e, node)) copy_element_branches(e, node);
  bool is_shared = node->results.count && r->map[ir_result(node, 0)->id];
  return node->op == IR_IF || is_shared || is_loop(node) || makes_array(node) || !is_at_hand(e, node);
}

static void forget(ir_rewriter *r, const ir_region *region) {
  for (int i = 0; i < region->params.count; i++) r->map[region->params.items[i]->id] = NULL;
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->results.count; i++) r->map[ir_result(node, i)->id] = NULL;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) forget(r, node->regions[slot]);
  }
}

// A box without elements would make none of the CHECKs that the first turn must fail.
static void check_first_turn(const raising *p, const ir_region *region, ir_value *runs) {
  ir_builder *b = p->r->b;
  IR_EACH_NODE(node, region) {
    if ((node->op != IR_IF && !is_check(node)) || !is_before(ir_arg(node, 0), p->loop)) continue;
    ir_value *holds = ir_get(p->r, ir_arg(node, 0));
    for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
      check_first_turn(p, node->regions[slot], ir_binary(b, IR_AND, runs, slot ? ir_unary(b, IR_NOT, holds) : holds));
    ir_values args = ir_join(b->job, IR_VALUES(ir_binary(b, IR_OR, ir_unary(b, IR_NOT, runs), holds)), IR_NONE);
    for (int i = 1; i < node->args.count && is_index_arithmetic(ir_arg(node, i), p->loop); i++)
      PUSH(b->job, args, rebuilt(p, ir_arg(node, i), 0));
    b->at = node->at;
    if (is_check(node) && args.count == node->args.count) ir_add(b, IR_CHECK, args, node->attr);
  }
}

ir_value *interchange(raising *p, carried_array *array, ir_values shared) {
  ir_rewriter *r = p->r;
  ir_builder *b = r->b;
  const write *w = array->writes;
  ir_value *initial = initial_array(p, array);
  ir_values space = {0}, starts = {0}, indices = {0};
  element_copier e = {p, array, IR_NONE, NULL};
  for (int axis = 0; axis < initial->rank; axis++) {
    bool is_hull = w->extents[axis] == EXTENT_HULL;
    PUSH(b->job, starts, rebuilt(p, is_hull ? NULL : w->at.starts[axis], 0));
    PUSH(b->job, space, is_hull ? initial->sizes[axis] : rebuilt(p, w->lengths[axis], 1));
  }
  // Without turns, the box may lie anywhere.
  ir_value *runs = is_always_inside(p, w)
                       ? ir_bool(b, true)
                       : ir_binary(b, IR_AND, may_run(p, w), ir_binary(b, IR_LT, ir_int(b, 0), p->trips));
  // So it may where every turn's stretch is empty.
  for (int axis = 0; axis < initial->rank && has_extent(w, EXTENT_HULL); axis++) {
    ir_value *from = starts.items[axis], *room = ir_binary(b, IR_SUB, initial->sizes[axis], from);
    runs = ir_binary(
        b, IR_AND, runs,
        ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, 0), from), ir_binary(b, IR_LE, space.items[axis], room)));
  }
  ir_value *is_negative = ir_bool(b, false);
  for (int axis = 0; axis < initial->rank; axis++)
    if (may_be_negative(p, w, axis))
      is_negative = ir_binary(b, IR_OR, is_negative, ir_binary(b, IR_LT, space.items[axis], ir_int(b, 0)));
  if (!ir_equals(is_negative, 0)) {
    ir_bind(r, index_of(p->loop), ir_get(r, ir_arg(p->loop, 0)));
    check_first_turn(p, p->loop->regions[0], ir_binary(b, IR_LT, ir_int(b, 0), p->trips));
    runs = ir_binary(b, IR_AND, runs, ir_unary(b, IR_NOT, is_negative));
  }
  runs = ir_decide(b, runs);
  begin_if(b, runs);
  ir_region *body = ir_open_indexed(b, initial->rank);
  for (int axis = 0; axis < initial->rank; axis++) {
    PUSH(b->job, indices, ir_binary(b, IR_ADD, starts.items[axis], body->params.items[axis]));
    if (w->lengths[axis]) PUSH(b->job, e.offsets, ir_binary(b, IR_SUB, indices.items[axis], starts.items[axis]));
  }
  ir_value *start = ir_index(b, initial, indices);
  ir_loop *turns = ir_begin_loop(b, ir_get_all(r, ir_bounds(p->loop)), 0);
  forget(r, p->loop->regions[0]);
  ir_bind(r, index_of(p->loop), turns->index);
  ir_bind(r, array->w.versions.items[0], ir_carry(b, turns, start));
  e.turn = ir_binary(b, IR_DIV, ir_binary(b, IR_SUB, turns->index, ir_get(r, ir_arg(p->loop, 0))),
                     ir_get(r, ir_arg(p->loop, 2)));
  for (int i = 0; i < shared.count; i++)
    ir_bind(r, p->shared.items[i],
            p->shared.items[i]->rank ? shared.items[i] : ir_index(b, shared.items[i], IR_VALUES(e.turn)));
  visit_with(r, p->loop->regions[0], copy_element_node, &e);
  b->at = p->loop->at;
  ir_close(b, ir_end_loop(b, turns, ir_bool(b, true), IR_VALUES(ir_get(r, ir_nexts(p->loop).items[array->member]))));
  b->at = w->at.node->at;
  ir_values changed = ir_parallel(b, IR_PUT, space, ir_join(b->job, IR_VALUES(initial), starts), body, NULL,
                                  w->at.node->attr.flags & IR_RAISED);
  return end_if(b, runs, changed, IR_VALUES(initial)).items[0];
}
