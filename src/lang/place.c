// Reads places, and assigns to them.
#include "lang/specialise.h"

// Up to this step, a slice is assigned to by a parallel pass over all the elements that it spans.
enum { MOST_SPANNED_STEP = 4 };

static bool is_whole(const place *p) {
  for (int axis = 0; axis < p->sizes.count; axis++)
    if (p->follows[axis] != axis || !ir_equals(p->from[axis].step, 1)) return false;
  // A slice that is in bounds and as long as the array starts at 0.
  return ir_same_values(p->sizes, p->base->sizes);
}

static const value *masked_elements(specialiser *s, const value *array, const value *mask) {
  // The sizes are equal. With the mask's, all selections by one mask are seen to be alike.
  ir_value *count = ir_product(s->b, mask->sizes);
  ir_values indices = ir_unflatten(s->b, mask->sizes, open_indices(s, 1).items[0]);
  ir_values keep = element_at(s, mask, indices)->leaves;
  ir_region *body = ir_close(s->b, ir_join(s->job, keep, leaves_of(s, element_at(s, array, indices))));
  ir_values results = ir_parallel(s->b, IR_FILTER, IR_VALUES(count), IR_NONE, body, NULL, 0);
  know_shape(s, ir_slice(results, 0, 1));
  return array_value(s, array->type->element, ir_rest(results, 1), ir_slice(results, 0, 1));
}

// The array that holds a scalar of the vector in memory in which the place lies.
static ir_value *vector_leaf(const place *p, int position, int leaf) {
  return p->vector->base->leaves.items[p->vector->first_leaf + position * p->base->leaves.count + p->first_leaf + leaf];
}

static int vector_length(const place *p) { return lang_leaf_count(p->vector->element) / p->base->leaves.count; }

// It touches only the scalars that the place takes in, since the others may be another thread's.
static const value *load_in_vector(specialiser *s, const place *p) {
  ir_builder *b = s->b;
  ir_values at = base_indices(s, p->vector, IR_NONE), found = {0};
  ir_values indices = p->sizes.count ? open_indices(s, p->sizes.count) : IR_NONE;
  ir_value *position = ir_flatten(b, p->base->sizes, base_indices(s, p, indices));
  for (int i = 0; i < lang_leaf_count(p->element); i++) PUSH(s->job, found, ir_number(b, leaf_type(p->element, i), 0));
  for (int k = 0; k < vector_length(p); k++) {
    ir_value *is_here = ir_binary(b, IR_EQ, position, ir_int(b, k));
    ir_values loaded = {0};
    ir_open_branch(b);
    for (int i = 0; i < found.count; i++) PUSH(s->job, loaded, ir_load(b, vector_leaf(p, k, i), at, 0));
    ir_region *here = ir_close(b, loaded);
    ir_open_branch(b);
    found = ir_if(b, is_here, here, ir_close(b, found));
  }
  const value *element = value_of_type(s, p->element, found);
  return indices.count ? close_tabulate(s, p->sizes, element) : element;
}

static const value *read_unmasked(specialiser *s, const place *p) {
  if (is_in_memory(p->vector)) return load_in_vector(s, p);
  const value *array = chosen_array(s, p);
  if (!p->sizes.count) return element_at(s, array, base_indices(s, p, IR_NONE));
  if (is_whole(p)) return array;
  know_shape(s, p->sizes);
  ir_values indices = open_indices(s, p->sizes.count);
  return close_tabulate(s, p->sizes, element_at(s, array, base_indices(s, p, indices)));
}

const value *read_from(specialiser *s, const place *p) {
  if (!p->narrowed) return p->base;
  return p->mask ? masked_elements(s, read_unmasked(s, p), p->mask) : read_unmasked(s, p);
}

static const value *read_unpacked(specialiser *s, const place *p) {
  const value *v = read_from(s, p);
  return element_type(v->type)->is_vector ? from_vectors(s, snapshot(s, v)) : v;
}

// An element of a table of literals adapts as they do.
const value *read_place(specialiser *s, const ast *e) {
  place *p = find_place(s, e, true);
  if (!p->table) return read_unpacked(s, p);
  if (p->sizes.count) {
    p->base = settled_variable(s, p->table, e);
    p->element = p->base->type->element;
    return read_from(s, p);
  }
  values members = {0};
  PUSH(s->job, members, p->table);
  for (int axis = 0; axis < p->base->sizes.count; axis++) PUSH(s->job, members, scalar_value(s, p->from[axis].start));
  value *element = new_loose(s, LOOSE_ELEMENT, p->element, members);
  element->indirect = true;
  return element;
}

element_place find_element(specialiser *s, const ast *e, const char *user) {
  const place *p = find_place(s, e, false);
  if (p->vector) REFUSE(s, "`%s` cannot reach into a small vector; give its scalars fields of their own", user);
  if (!p->narrowed || p->sizes.count || (!is_reference(p->base) && p->base->leaves.count)) {
    go_to(s, e);
    REFUSE(s, "`%s` needs an element of a `mut` parameter or of a `shared` array", user);
  }
  return (element_place){chosen_array(s, p), base_indices(s, p, IR_NONE)};
}

// Writes one element after another, in a loop for each axis that has no index yet. Gives the changed arrays, unless
// they are references.
static ir_values write_in_order(specialiser *s, const place *p, ir_values arrays, const value *v, ir_values indices) {
  ir_builder *b = s->b;
  bool stores = is_reference(p->base);
  if (indices.count < p->sizes.count) {
    ir_loop *loop = ir_begin_for(b, ir_int(b, 0), p->sizes.items[indices.count], ir_int(b, 1));
    loop->flags = s->internal ? IR_LIBRARY : 0;
    for (int i = 0; i < arrays.count && !stores; i++)
      ir_carry_sized(b, loop, arrays.items[i], ir_sizes(arrays.items[i]));
    ir_values nexts =
        write_in_order(s, p, stores ? arrays : loop->carried, v, ir_join(s->job, indices, IR_VALUES(loop->index)));
    return ir_end_loop(b, loop, ir_bool(b, true), nexts);
  }
  ir_values elements = leaves_of(s, broadcast_at(s, v, indices)), at = base_indices(s, p, indices), changed = {0};
  for (int i = 0; i < elements.count; i++) {
    if (stores)
      ir_store(b, arrays.items[i], at, elements.items[i], 0);
    else
      PUSH(s->job, changed, ir_update(b, arrays.items[i], at, elements.items[i]));
  }
  return changed;
}

// Where two indices are equal, the later element wins.
static ir_values write_picked(specialiser *s, const place *p, ir_values arrays, const value *v) {
  ir_builder *b = s->b;
  ir_values flat = {0}, changed = {0}, count = IR_VALUES(ir_product(b, p->sizes));
  for (int i = 0; i < arrays.count; i++)
    PUSH(s->job, flat, ir_reshape(b, arrays.items[i], IR_VALUES(ir_product(b, p->base->sizes))));
  ir_values indices = ir_unflatten(b, p->sizes, open_indices(s, 1).items[0]);
  ir_value *at = ir_flatten(b, p->base->sizes, base_indices(s, p, indices));
  ir_region *body = ir_close(b, ir_join(s->job, IR_VALUES(at), leaves_of(s, broadcast_at(s, v, indices))));
  flat = ir_parallel(b, IR_SCATTER, count, flat, body, NULL, 0);
  for (int i = 0; i < arrays.count; i++) PUSH(s->job, changed, ir_reshape(b, flat.items[i], ir_sizes(arrays.items[i])));
  return changed;
}

// The block that a place with small constant steps spans.
typedef struct span {
  ir_values starts, sizes;
  bool has_gaps;
} span;

static int64_t step_of(const place *p, int axis) {
  return p->follows[axis] < 0 ? 1 : ir_const_word(p->from[p->follows[axis]].step).i;
}

// No sizes if a step is large or unknown.
static span span_of(specialiser *s, const place *p) {
  ir_builder *b = s->b;
  span block = {base_indices(s, p, IR_NONE), .sizes = ir_list(s->job, p->base->sizes.count)};
  while (block.sizes.count < block.starts.count) PUSH(s->job, block.sizes, ir_int(b, 1));
  for (int axis = 0; axis < p->sizes.count; axis++) {
    int own = p->follows[axis];
    if (own < 0) continue;
    if (!ir_is_const(p->from[own].step)) return (span){0};
    int64_t step = step_of(p, axis);
    if (step < -MOST_SPANNED_STEP || step > MOST_SPANNED_STEP) return (span){0};
    int64_t stride = step < 0 ? -step : step;
    ir_value *size =
        ir_binary(b, IR_SUB, ir_binary(b, IR_MUL, p->sizes.items[axis], ir_int(b, stride)), ir_int(b, stride - 1));
    block.sizes.items[own] = size = stride > 1 ? ir_binary(b, IR_MAX, size, ir_int(b, 0)) : size;
    if (step < 0)
      block.starts.items[own] = ir_binary(b, IR_SUB, ir_binary(b, IR_ADD, block.starts.items[own], ir_int(b, 1)), size);
    block.has_gaps |= stride > 1;
  }
  return block;
}

// What the block is to hold at these indices of it: an element of `source`, or in a gap the array's own.
static ir_value *spanned_element(specialiser *s, const place *p, span block, ir_value *array, const value *source,
                                 ir_values indices) {
  ir_builder *b = s->b;
  ir_values inner = {0}, outer = {0};
  ir_value *is_hit = ir_bool(b, true);
  for (int axis = 0; axis < p->sizes.count; axis++) {
    int64_t step = step_of(p, axis);
    ir_value *index = p->follows[axis] < 0 ? ir_int(b, 0) : indices.items[p->follows[axis]],
             *stride = ir_int(b, step < 0 ? -step : step);
    is_hit = ir_binary(b, IR_AND, is_hit, ir_binary(b, IR_EQ, ir_binary(b, IR_REM, index, stride), ir_int(b, 0)));
    index = ir_binary(b, IR_DIV, index, stride);
    PUSH(s->job, inner,
         step < 0 ? ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, p->sizes.items[axis], ir_int(b, 1)), index) : index);
  }
  ir_value *element = leaf_of(broadcast_at(s, source, inner));
  if (!block.has_gaps) return element;
  for (int axis = 0; axis < indices.count; axis++)
    PUSH(s->job, outer, ir_binary(b, IR_ADD, block.starts.items[axis], indices.items[axis]));
  return ir_select(b, is_hit, element, ir_index(b, array, outer));
}

static ir_value *put_leaf(specialiser *s, const place *p, span block, ir_value *array, const value *source) {
  ir_values indices = open_indices(s, array->rank);
  ir_value *element = spanned_element(s, p, block, array, source, indices);
  if (block.has_gaps) {
    const value *mixed = close_tabulate(s, block.sizes, scalar_value(s, element));
    element = leaf_of(element_at(s, mixed, open_indices(s, array->rank)));
  }
  ir_region *body = ir_close(s->b, IR_VALUES(element));
  return ir_parallel(s->b, IR_PUT, block.sizes, ir_join(s->job, IR_VALUES(array), block.starts), body, NULL, 0)
      .items[0];
}

static const value *put(specialiser *s, const place *p, const value *v) {
  ir_values leaves = ir_join(s->job, p->base->leaves, IR_NONE), sources = leaves_of(s, v), changed = {0};
  ir_values arrays = ir_slice(p->base->leaves, p->first_leaf, p->first_leaf + sources.count);
  span block = p->sizes.count && !has_picks(p) ? span_of(s, p) : (span){0};
  if (has_picks(p))
    changed = write_picked(s, p, arrays, v);
  else if (!block.sizes.count)
    changed = write_in_order(s, p, arrays, v, IR_NONE);
  for (int i = 0; i < sources.count; i++) {
    ir_value *source = sources.items[i];
    const value *part = source->rank ? array_value(s, lang_scalar_type(source->type), IR_VALUES(source), v->sizes)
                                     : scalar_value(s, source);
    leaves.items[p->first_leaf + i] = changed.count ? changed.items[i] : put_leaf(s, p, block, arrays.items[i], part);
  }
  return with_leaves(s, p->base, leaves, true);
}

static const value *replace_member(specialiser *s, const value *whole, const place *p, int depth, const value *v) {
  if (depth == p->path.count) return v;
  int field = p->path.items[depth];
  values members = whole->members;
  members.items = job_copy(s->job, members.items, (size_t)members.count, sizeof(value *));
  members.items[field] = replace_member(s, members.items[field], p, depth + 1, v);
  if (whole->code && !p->narrowed && !members.items[field]->type->is_vector)
    members.items[field] = conform_field(s, members.items[field], whole->code, field);
  return with_members(s, whole, members);
}

// The sizes must broadcast to the place's.
static void check_fits(specialiser *s, const char *what, ir_values sizes, ir_values wanted) {
  ir_values stretched = ir_join(s->job, ir_slice(wanted, 0, wanted.count - sizes.count), sizes);
  for (int axis = 0; axis < wanted.count; axis++)
    if (ir_equals(stretched.items[axis], 1)) stretched.items[axis] = wanted.items[axis];
  check_same_shape(s, what, stretched, wanted);
}

// A value with fewer axes than the vector is repeated along the others.
static const value *to_vectors(specialiser *s, const value *v, const lang_type *vector, const char *what) {
  const lang_type *array = unpacked_type(s, vector);
  v = coerce(s, v, array_type(s->job, array->element, rank_of(v->type)), what);
  ir_values missing = {0};
  for (const lang_type *row = vector; missing.count < array->rank - rank_of(v->type); row = row->members[0])
    PUSH(s->job, missing, ir_int(s->b, row->count));
  return as_vectors(s, missing.count ? fill_array(s, missing, v) : v, vector);
}

static void store_in_vector(specialiser *s, const place *p, const value *v) {
  ir_builder *b = s->b;
  ir_values at = base_indices(s, p->vector, IR_NONE);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), ir_product(b, p->sizes), ir_int(b, 1));
  ir_values indices = ir_unflatten(b, p->sizes, loop->index), elements = leaves_of(s, broadcast_at(s, v, indices));
  ir_value *position = ir_flatten(b, p->base->sizes, base_indices(s, p, indices));
  for (int k = 0; k < vector_length(p); k++) {
    ir_value *is_here = ir_binary(b, IR_EQ, position, ir_int(b, k));
    ir_open_branch(b);
    for (int i = 0; i < elements.count; i++) ir_store(b, vector_leaf(p, k, i), at, elements.items[i], 0);
    ir_end_when(b, is_here);
  }
  ir_end_loop(b, loop, ir_bool(b, true), IR_NONE);
}

static void write_to(specialiser *s, place *p, const value *v) {
  const char *what = job_format(s->job, "the value assigned to `%s`", p->root->name);
  if (is_reference(p->base)) narrow_place(s, p);
  const lang_type *type = place_type(s, p);
  if (element_type(type)->is_vector && !element_type(v->type)->is_vector)
    v = to_vectors(s, v, element_type(type), what);
  bool broadcasts = p->narrowed && rank_of(v->type) < rank_of(type);
  v = coerce(s, v, broadcasts ? array_type(s->job, type->element, rank_of(v->type)) : type, what);
  // A thread must not write the elements that a mask leaves out, since they may be another's.
  if (p->mask && (v->sizes.count || is_reference(p->base) || p->vector || element_type(type)->is_vector))
    pick_masked(s, p);
  if (p->mask) v = apply_operator(s, IR_SELECT, "select", VALUES(p->mask, v, read_unmasked(s, p)));
  if (p->narrowed && v->sizes.count) check_fits(s, what, v->sizes, p->sizes);
  if (p->vector) {
    if (is_in_memory(p->vector))
      store_in_vector(s, p, v);
    else
      write_to(s, p->vector, put(s, p, v));
    return;
  }
  if (is_reference(p->base)) {
    write_in_order(s, p, ir_rest(p->base->leaves, p->first_leaf), v, IR_NONE);
    return;
  }
  if (s->internal && !leaves_of(s, v).count && (p->narrowed || v->kind == VALUE_TUPLE)) return;
  if (p->root->meaning != MEANS_LOCAL || !(p->root->target->flags & (AST_MUTABLE | AST_OWN)))
    REFUSE(s, "cannot assign to `%s`, which is not a `var`", p->root->name);
  const value *variable = s->frame->slots[p->root->slot];
  if (!p->narrowed && is_own_array(s, variable)) {
    check_same_shape(s, what, v->sizes, p->base->sizes);
    v = with_leaves(s, p->base, v->leaves, true);
  }
  if (p->narrowed)
    v = put(s, p, v);
  else if (!p->path.count)
    v = keep_sizes(s, v, p->base, p->root->target->a, what);
  set_slot(s, p->root->slot, replace_member(s, variable, p, 0, v));
}

// One member after another, as in Python.
static void assign_members(specialiser *s, const ast *target, const value *v) {
  position outer = go_to(s, target);
  if (target->kind == AST_TUPLE) {
    if (v->type->kind != LANG_TUPLE || v->members.count != target->items.count)
      refuse_type(s, "the assigned value", job_format(s->job, "a tuple of %d members", target->items.count), v);
    for (int i = 0; i < v->members.count; i++) assign_members(s, target->items.items[i], v->members.items[i]);
  } else if (target->kind != AST_ANY_SIZE) {
    write_to(s, find_place(s, target, false), v);
  }
  go_back(s, outer);
}

static const value *compounded(specialiser *s, place *p, const ast *statement) {
  // The old value is read first, as it may be in memory that an atomic in the operand changes.
  const value *old = p->mask ? NULL : snapshot(s, read_unpacked(s, p)), *v = evaluate(s, statement->b);
  // With one operand for all elements, those that the mask leaves out can be computed too, unless that can fail.
  bool can_fail = (statement->op == IR_DIV || statement->op == IR_REM || statement->op == IR_POW);
  bool is_plain = !is_reference(p->base) && !element_type(place_type(s, p))->is_vector;
  const value *mask = !rank_of(v->type) && !can_fail && is_plain ? p->mask : NULL;
  if (mask) p->mask = NULL;
  if (p->mask) pick_masked(s, p);
  if (!old) old = snapshot(s, read_unpacked(s, p));
  v = apply_operator(s, statement->op, statement->name, VALUES(old, v));
  if (!p->narrowed && v->sizes.count == old->sizes.count)
    check_same_shape(s, job_format(s->job, "`%s`", statement->name), old->sizes, v->sizes);
  return mask ? apply_operator(s, IR_SELECT, "select", VALUES(mask, v, old)) : v;
}

void run_assignment(specialiser *s, const ast *statement) {
  if (statement->a->kind == AST_TUPLE) {
    assign_members(s, statement->a, evaluate(s, statement->b));
    return;
  }
  place *p = find_place(s, statement->a, false);
  write_to(s, p, statement->flags & AST_COMPOUND ? compounded(s, p, statement) : evaluate(s, statement->b));
}
