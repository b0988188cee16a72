// Places: chains of fields, indices and slices, which are read and written without copying what lies on the way.
#include <string.h>

#include "lang/specialise.h"

typedef struct place {
  const ast *root;
  LIST(int) path;     // the members that lead from the root to `base`
  const value *base;  // a whole value; if it is an array, the rest may narrow it
  const value *table; // a loose list that is being read, for which `base` stands in with its sizes alone
  bool narrowed;
  ir_value *starts[IR_MAX_RANK];
  ir_value *lengths[IR_MAX_RANK]; // NULL on an axis that has been indexed
  const lang_type *element;       // the chosen field of the elements
  int first_leaf;
} place;

static void narrow(specialiser *s, place *p) {
  if (p->narrowed) return;
  p->narrowed = true;
  p->element = p->base->type->element;
  for (int axis = 0; axis < p->base->sizes.count; axis++) {
    p->starts[axis] = ir_int(s->b, 0);
    p->lengths[axis] = p->base->sizes.items[axis];
  }
}

static ir_values kept_sizes(specialiser *s, const place *p) {
  ir_values sizes = {0};
  for (int axis = 0; axis < p->base->sizes.count; axis++)
    if (p->lengths[axis]) PUSH(s->job, sizes, p->lengths[axis]);
  return sizes;
}

static const lang_type *place_type(specialiser *s, const place *p) {
  return p->narrowed ? array_type(s->job, p->element, kept_sizes(s, p).count) : p->base->type;
}

// The whole array of the chosen field.
static const value *chosen_array(specialiser *s, const place *p) {
  if (p->element == p->base->type->element) return p->base;
  ir_values leaves = ir_slice(p->base->leaves, p->first_leaf, p->first_leaf + lang_leaf_count(p->element));
  return array_value(s, p->element, leaves, p->base->sizes);
}

// From indices on the kept axes to indices in the array.
static ir_values full_indices(specialiser *s, const place *p, ir_values kept) {
  ir_values indices = {0};
  for (int axis = 0, next = 0; axis < p->base->sizes.count; axis++) {
    ir_value *start = p->starts[axis];
    PUSH(s->job, indices,
         p->lengths[axis] && next < kept.count ? ir_binary(s->b, IR_ADD, start, kept.items[next++]) : start);
  }
  return indices;
}

static void select_field(specialiser *s, place *p, const char *name) {
  const lang_type *type = element_type(place_type(s, p));
  int field = 0;
  while (type->kind == LANG_STRUCT && field < type->count && strcmp(type->member_names[field], name) != 0) field++;
  if (type->kind != LANG_STRUCT || field == type->count)
    REFUSE(s, "%s has no field `%s`", lang_type_text(s->job, place_type(s, p)), name);
  if (p->base->kind == VALUE_TUPLE) {
    PUSH(s->job, p->path, field);
    p->base = p->base->members.items[field];
    return;
  }
  narrow(s, p);
  for (int i = 0; i < field; i++) p->first_leaf += lang_leaf_count(type->members[i]);
  p->element = type->members[field];
}

static ir_value *evaluate_index(specialiser *s, const ast *e) {
  const value *v = evaluate(s, e);
  position outer = go_to(s, e);
  ir_value *index = coerce_integer(s, v, "an index");
  go_back(s, outer);
  return index;
}

static void select_axis(specialiser *s, place *p, int axis, const ast *subscript) {
  ir_builder *b = s->b;
  bool slices = subscript->kind == AST_RANGE;
  ir_value *given = evaluate_index(s, slices ? subscript->a : subscript), *from = ir_cast(b, IR_I64, given);
  ir_value *given_end = slices ? evaluate_index(s, subscript->b) : NULL;
  ir_value *to = slices ? ir_cast(b, IR_I64, given_end) : NULL, *size = p->lengths[axis];
  p->starts[axis] = ir_binary(b, IR_ADD, p->starts[axis], from);
  p->lengths[axis] = slices ? ir_binary(b, IR_SUB, to, from) : NULL;
  if (s->internal) return;
  const char *where = p->base->sizes.count > 1 ? job_format(s->job, " on axis %d", axis) : "";
  if (!slices) {
    check_index(s, given, size, where);
    return;
  }
  ir_value *above = ir_binary(b, IR_LE, ir_int(b, 0), from);
  ir_value *ordered = ir_binary(b, IR_AND, above, ir_binary(b, IR_LE, from, to));
  add_check(s, IR_CHECK_BOUNDS, ir_binary(b, IR_AND, ordered, ir_binary(b, IR_LE, to, size)),
            job_format(s->job, "slice {}..{} is out of bounds for size {}%s", where),
            IR_VALUES(given, given_end, size));
}

static void select_subscripts(specialiser *s, place *p, ast_list subscripts) {
  const lang_type *type = place_type(s, p);
  // The library's operand of no arrays cannot tell that it is an array.
  if (s->internal && type->kind == LANG_TUPLE && !type->count) return;
  if (type->kind != LANG_ARRAY) REFUSE(s, "only an array can be indexed, but this is %s", lang_type_text(s->job, type));
  if (subscripts.count > type->rank)
    REFUSE(s, "%s takes at most %d ind%s, but is given %d", lang_type_text(s->job, type), type->rank,
           type->rank == 1 ? "ex" : "ices", subscripts.count);
  narrow(s, p);
  for (int axis = 0, next = 0; next < subscripts.count; axis++)
    if (p->lengths[axis]) select_axis(s, p, axis, subscripts.items[next++]);
}

static place *find_place(specialiser *s, const ast *e, bool reads) {
  if (e->kind != AST_INDEX && e->kind != AST_FIELD) {
    place *p = NEW(s->job, place);
    p->root = e;
    const value *v = evaluate_in_place(s, e);
    ir_values sizes = reads ? table_sizes(s, v) : IR_NONE;
    p->table = sizes.count ? v : NULL;
    p->base = p->table ? array_value(s, v->type->element, IR_NONE, sizes) : settled(s, v);
    return p;
  }
  descend(s);
  place *p = find_place(s, e->a, reads);
  s->depth--;
  position outer = go_to(s, e);
  if (e->kind == AST_FIELD)
    select_field(s, p, e->name);
  else
    select_subscripts(s, p, e->items);
  go_back(s, outer);
  return p;
}

static const value *read_from(specialiser *s, const place *p) {
  if (!p->narrowed) return p->base;
  const value *array = chosen_array(s, p);
  ir_values sizes = kept_sizes(s, p);
  if (!sizes.count) return element_at(s, array, full_indices(s, p, IR_NONE));
  // A slice that is in bounds and as long as the array starts at 0.
  if (ir_same_values(sizes, array->sizes)) return array;
  know_shape(s, sizes);
  ir_values indices = open_indices(s, sizes.count);
  return close_tabulate(s, sizes, element_at(s, array, full_indices(s, p, indices)));
}

// An element of a table of literals adapts as they do.
const value *read_place(specialiser *s, const ast *e) {
  place *p = find_place(s, e, true);
  if (!p->table) return read_from(s, p);
  if (kept_sizes(s, p).count) {
    p->base = settled(s, p->table);
    return read_from(s, p);
  }
  values members = {0};
  PUSH(s->job, members, p->table);
  for (int axis = 0; axis < p->base->sizes.count; axis++) PUSH(s->job, members, scalar_value(s, p->starts[axis]));
  value *element = new_loose(s, LOOSE_ELEMENT, p->element, members);
  element->indirect = true;
  return element;
}

element_place find_element(specialiser *s, const ast *e, const char *user) {
  const place *p = find_place(s, e, false);
  if (!p->narrowed || kept_sizes(s, p).count || (!is_reference(p->base) && p->base->leaves.count)) {
    go_to(s, e);
    REFUSE(s, "`%s` needs an element of a `mut` parameter or of a `shared` array", user);
  }
  return (element_place){chosen_array(s, p), full_indices(s, p, IR_NONE)};
}

// One loop for each kept axis that has no index yet.
static void store(specialiser *s, const place *p, const value *v, ir_values kept) {
  ir_values sizes = kept_sizes(s, p);
  if (kept.count < sizes.count) {
    ir_loop *loop = ir_begin_for(s->b, ir_int(s->b, 0), sizes.items[kept.count], ir_int(s->b, 1));
    loop->flags = s->internal ? IR_LIBRARY : 0;
    store(s, p, v, ir_join(s->job, kept, IR_VALUES(loop->index)));
    ir_end_loop(s->b, loop, ir_bool(s->b, true), IR_NONE);
    return;
  }
  ir_values elements = leaves_of(s, element_at(s, v, kept)), indices = full_indices(s, p, kept);
  for (int i = 0; i < elements.count; i++)
    ir_store(s->b, p->base->leaves.items[p->first_leaf + i], indices, elements.items[i], 0);
}

static ir_value *put_leaf(specialiser *s, const place *p, ir_value *array, ir_value *source) {
  ir_values starts = full_indices(s, p, IR_NONE), space = {0}, kept = {0};
  if (!kept_sizes(s, p).count) return ir_update(s->b, array, starts, source);
  ir_values indices = open_indices(s, array->rank);
  for (int axis = 0; axis < array->rank; axis++) {
    PUSH(s->job, space, p->lengths[axis] ? p->lengths[axis] : ir_int(s->b, 1));
    if (p->lengths[axis]) PUSH(s->job, kept, indices.items[axis]);
  }
  ir_value *element = source->rank ? ir_index(s->b, source, kept) : source;
  ir_region *body = ir_close(s->b, IR_VALUES(element));
  return ir_parallel(s->b, IR_PUT, space, ir_join(s->job, IR_VALUES(array), starts), body, NULL, 0).items[0];
}

static const value *put(specialiser *s, const place *p, const value *v) {
  ir_values leaves = ir_join(s->job, p->base->leaves, IR_NONE), sources = leaves_of(s, v);
  for (int i = 0; i < sources.count; i++)
    leaves.items[p->first_leaf + i] = put_leaf(s, p, leaves.items[p->first_leaf + i], sources.items[i]);
  return with_leaves(s, p->base, leaves, true);
}

static const value *replace_member(specialiser *s, const value *whole, const place *p, int depth, const value *v) {
  if (depth == p->path.count) return v;
  int field = p->path.items[depth];
  values members = whole->members;
  members.items = job_copy(s->job, members.items, (size_t)members.count, sizeof(value *));
  members.items[field] = replace_member(s, members.items[field], p, depth + 1, v);
  if (whole->code && !p->narrowed) members.items[field] = conform_field(s, members.items[field], whole->code, field);
  return with_members(s, whole, members);
}

static void write_to(specialiser *s, place *p, const value *v) {
  const char *what = job_format(s->job, "the value assigned to `%s`", p->root->name);
  if (is_reference(p->base)) narrow(s, p);
  const lang_type *type = place_type(s, p);
  bool spreads = p->narrowed && v->type->kind != LANG_ARRAY;
  v = coerce(s, v, spreads ? element_type(type) : type, what);
  if (p->narrowed && !spreads) check_same_shape(s, what, v->sizes, kept_sizes(s, p));
  if (is_reference(p->base)) {
    store(s, p, v, IR_NONE);
    return;
  }
  if (s->internal && !leaves_of(s, v).count && (p->narrowed || v->kind == VALUE_TUPLE)) return;
  if (p->root->meaning != MEANS_LOCAL || !(p->root->target->flags & AST_MUTABLE))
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

void run_assignment(specialiser *s, const ast *statement) {
  place *p = find_place(s, statement->a, false);
  const value *old = statement->flags & AST_COMPOUND ? snapshot(s, read_from(s, p)) : NULL;
  const value *v = evaluate(s, statement->b);
  write_to(s, p, old ? apply_operator(s, statement->op, statement->name, VALUES(old, v)) : v);
}
