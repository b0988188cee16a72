// The specialiser's values: making them, and taking them apart into leaves.
#include "lang/specialise.h"

const value no_value = {.kind = VALUE_NOTHING, .type = &nothing_type};

specialiser *new_specialiser(ir_builder *b) {
  specialiser *s = NEW(b->job, specialiser);
  *s = (specialiser){.job = b->job, .b = b, .root = b->region, .at = b->at};
  return s;
}

position go_to(specialiser *s, const ast *node) {
  position outer = s->at;
  if (s->internal || !(node->flags & AST_FROM_STD)) go_back(s, node->at);
  return outer;
}

void go_back(specialiser *s, position at) {
  s->at = at;
  if (!s->internal) s->b->at = at;
}

void count_step(specialiser *s) {
  if (++s->steps > MAX_STEPS) REFUSE(s, "with its calls inlined, the program has more than %d operations", MAX_STEPS);
}

void descend(specialiser *s) {
  count_step(s);
  if (++s->depth == SHALLOW_DEPTH) need_large_stack(s);
  if (s->depth > MAX_DEPTH)
    REFUSE(s, "calls and expressions nest more than %d levels deep; only a plain `fn` may be recursive", MAX_DEPTH);
}

value *new_value(specialiser *s, value_kind kind, const lang_type *type) {
  count_step(s);
  value *v = NEW(s->job, value);
  v->kind = kind;
  v->type = type;
  v->at = s->at;
  return v;
}

value *copy_value(specialiser *s, const value *v) {
  count_step(s);
  return job_copy(s->job, v, 1, sizeof *v);
}

void set_members(specialiser *s, value *v, values members) {
  v->members = (values){job_copy(s->job, members.items, (size_t)members.count, sizeof(value *)), members.count, 0};
  v->height = v->weight = 0;
  for (int i = 0; i < members.count; i++) {
    if (members.items[i]->height >= v->height) v->height = members.items[i]->height + 1;
    if (v->kind == VALUE_TUPLE || v->kind == LOOSE_OP) v->weight += members.items[i]->weight + 1;
    if (v->weight > MAX_MEMBERS) REFUSE(s, "this value has more than %d parts", MAX_MEMBERS);
  }
  if (v->height > MAX_HEIGHT) REFUSE(s, "this value is nested more than %d deep", MAX_HEIGHT);
}

const value *scalar_value(specialiser *s, ir_value *leaf) {
  value *v = new_value(s, VALUE_SCALAR, lang_scalar_type(leaf->type));
  v->leaves = ir_join(s->job, IR_VALUES(leaf), IR_NONE);
  return v;
}

const value *array_value(specialiser *s, const lang_type *element, ir_values leaves, ir_values sizes) {
  value *v = new_value(s, VALUE_ARRAY, array_type(s->job, element, sizes.count));
  v->leaves = ir_join(s->job, leaves, IR_NONE);
  v->sizes = ir_join(s->job, sizes, IR_NONE);
  if (element->kind != LANG_SCALAR) v->weight = leaves.count;
  return v;
}

const value *leaf_value(specialiser *s, ir_value *leaf) {
  if (!leaf->rank) return scalar_value(s, leaf);
  return array_value(s, lang_scalar_type(leaf->type), IR_VALUES(leaf), ir_sizes(leaf));
}

const value *with_members(specialiser *s, const value *tuple, values members) {
  value *v = copy_value(s, tuple);
  set_members(s, v, members);
  const lang_type **types = NEW_ARRAY(s->job, const lang_type *, members.count);
  for (int i = 0; i < members.count; i++) types[i] = members.items[i]->type;
  lang_type *type = job_copy(s->job, tuple->type, 1, sizeof *type);
  type->count = members.count;
  type->members = types;
  v->type = type;
  return v;
}

const value *tuple_value(specialiser *s, values members) {
  return with_members(s, &(value){.kind = VALUE_TUPLE, .type = &(lang_type){.kind = LANG_TUPLE}}, members);
}

static void gather_leaves(specialiser *s, const value *v, ir_values *leaves) {
  for (int i = 0; i < v->leaves.count; i++) PUSH(s->job, *leaves, v->leaves.items[i]);
  for (int i = 0; v->kind == VALUE_TUPLE && i < v->members.count; i++) gather_leaves(s, v->members.items[i], leaves);
}

ir_values leaves_of(specialiser *s, const value *v) {
  if (v->kind != VALUE_TUPLE) return ir_rest(v->leaves, 0);
  ir_values leaves = {0};
  gather_leaves(s, v, &leaves);
  return leaves;
}

static ir_values take(ir_values *from, int count) {
  ir_values taken = ir_slice(*from, 0, count);
  *from = ir_rest(*from, count);
  return taken;
}

static const value *refill(specialiser *s, const value *v, ir_values *leaves, bool same_sizes) {
  if (v->kind == VALUE_TUPLE) {
    values members = {0};
    for (int i = 0; i < v->members.count; i++)
      PUSH(s->job, members, refill(s, v->members.items[i], leaves, same_sizes));
    return with_members(s, v, members);
  }
  if (!v->leaves.count) return v;
  value *copy = copy_value(s, v);
  copy->leaves = ir_join(s->job, take(leaves, v->leaves.count), IR_NONE);
  if (!same_sizes) copy->sizes = ir_sizes(leaf_of(copy));
  return copy;
}

const value *with_leaves(specialiser *s, const value *v, ir_values leaves, bool same_sizes) {
  return refill(s, v, &leaves, same_sizes);
}

const value *value_of_type(specialiser *s, const lang_type *type, ir_values leaves) {
  if (type->kind == LANG_SCALAR || type->kind == LANG_ARRAY) {
    if (!leaves.items) REFUSE(s, "an array's elements must hold at least one scalar");
    if (type->kind == LANG_SCALAR && type->guess) return typed_as(s, scalar_value(s, leaves.items[0]), type);
    if (type->kind == LANG_SCALAR) return scalar_value(s, leaves.items[0]);
    return array_value(s, type->element, leaves, ir_sizes(leaves.items[0]));
  }
  values members = {0};
  for (int i = 0; i < type->count; i++)
    PUSH(s->job, members, value_of_type(s, type->members[i], take(&leaves, lang_leaf_count(type->members[i]))));
  value *v = new_value(s, VALUE_TUPLE, type);
  set_members(s, v, members);
  return v;
}

const value *element_at(specialiser *s, const value *v, ir_values indices) {
  if (v->kind != VALUE_ARRAY) return v;
  ir_values elements = {0};
  for (int i = 0; i < v->leaves.count; i++) {
    ir_value *leaf = v->leaves.items[i];
    PUSH(s->job, elements, is_reference(v) ? ir_load(s->b, leaf, indices, 0) : ir_index(s->b, leaf, indices));
  }
  return value_of_type(s, v->type->element, elements);
}

ir_values open_indices(specialiser *s, int rank) {
  ir_values indices = ir_rest(ir_open_indexed(s->b, rank)->params, 0);
  note_turn(s, NULL, indices);
  return indices;
}

const value *close_tabulate(specialiser *s, ir_values sizes, const value *element) {
  ir_region *body = ir_close(s->b, leaves_of(s, element));
  ir_values leaves = body->yields.count ? ir_parallel(s->b, IR_TABULATE, sizes, IR_NONE, body, NULL, 0) : IR_NONE;
  return array_value(s, element->type, leaves, sizes);
}

const value *snapshot(specialiser *s, const value *v) {
  if (!is_reference(v)) return v;
  ir_values indices = open_indices(s, v->sizes.count);
  return close_tabulate(s, v->sizes, element_at(s, v, indices));
}

const char *describe(specialiser *s, const value *v) {
  if (!is_loose(v) || v->type->kind != LANG_SCALAR) return lang_type_text(s->job, v->type);
  if (ir_is_float(v->type->scalar)) return v->named ? "a float" : "a float literal";
  return v->named || v->totals ? "an integer" : "an integer literal";
}

// A generic body is wrong only for some types, so the message tells who chose them.
void refuse(specialiser *s, position at, const char *message) {
  run_again_if_wrong(s);
  position use = s->generic_use;
  if (s->generic && use.file && !(s->generic->flags & AST_FROM_STD) && use.function != s->generic->name)
    message = job_format(s->job, "%s (in `%s`, as used at %s:%d)", message, s->generic->name, use.file->path, use.line);
  job_fail(s->job, FAILURE_REFUSED, at, "%s", message);
}

void refuse_type(specialiser *s, const char *what, const char *wanted, const value *found) {
  REFUSE(s, "%s must be %s, but is %s", what, wanted, describe(s, found));
}
