// Finds the place that a chain of fields and subscripts stands for. Subscripts mean what they do in NumPy.
#include <string.h>

#include "lang/specialise.h"

void narrow_place(specialiser *s, place *p) {
  if (p->narrowed) return;
  p->narrowed = true;
  p->element = p->base->type->element;
  p->sizes = p->base->sizes;
  for (int axis = 0; axis < p->sizes.count; axis++) {
    p->from[axis].start = ir_int(s->b, 0);
    p->from[axis].step = ir_int(s->b, 1);
    p->follows[axis] = axis;
  }
}

const lang_type *place_type(specialiser *s, const place *p) {
  return p->narrowed ? array_type(s->job, p->element, p->mask ? 1 : p->sizes.count) : p->base->type;
}

bool has_picks(const place *p) {
  for (int axis = 0; axis < p->sizes.count; axis++)
    if (p->follows[axis] == PICKED_AXIS) return true;
  return false;
}

const value *chosen_array(specialiser *s, const place *p) {
  if (p->element == p->base->type->element) return p->base;
  ir_values leaves = ir_slice(p->base->leaves, p->first_leaf, p->first_leaf + lang_leaf_count(p->element));
  return array_value(s, p->element, leaves, p->base->sizes);
}

static const char *axis_text(specialiser *s, const place *p, int axis) {
  return p->base->sizes.count > 1 && axis >= 0 ? job_format(s->job, " on axis %d", axis) : "";
}

static ir_value *advanced(specialiser *s, const place *p, int axis, ir_value *count) {
  return ir_binary(s->b, IR_ADD, p->from[axis].start, ir_binary(s->b, IR_MUL, count, p->from[axis].step));
}

ir_values base_indices(specialiser *s, const place *p, ir_values indices) {
  ir_values at = {0}, picked = {0};
  for (int axis = 0; axis < indices.count; axis++)
    if (p->follows[axis] == PICKED_AXIS) PUSH(s->job, picked, indices.items[axis]);
  for (int axis = 0; axis < p->base->sizes.count; axis++) {
    ir_value *count = NULL;
    for (int own = 0; own < indices.count; own++)
      if (p->follows[own] == axis) count = indices.items[own];
    if (p->from[axis].picks) {
      count = leaf_of(broadcast_at(s, p->from[axis].picks, picked));
      if (p->from[axis].bound) check_index(s, count, p->from[axis].bound, axis_text(s, p, axis));
    }
    PUSH(s->job, at, count ? advanced(s, p, axis, ir_cast(s->b, IR_I64, count)) : p->from[axis].start);
  }
  return at;
}

static void select_field(specialiser *s, place *p, const ast *e) {
  const lang_type *type = element_type(place_type(s, p));
  const char *whole = lang_type_text(s->job, place_type(s, p));
  int field = 0;
  if (!e->name) {
    if (type->kind != LANG_TUPLE || e->integer >= (uint64_t)type->count)
      REFUSE(s, "%s has no member %llu", whole, (unsigned long long)e->integer);
    field = (int)e->integer;
  } else {
    while (type->kind == LANG_STRUCT && field < type->count && strcmp(type->member_names[field], e->name) != 0) field++;
    const char *advice = advice_on_field(e->name);
    if (!advice && find_builtin(e->name, false)) advice = job_format(s->job, "write `%s(x)`", e->name);
    if (type->kind != LANG_STRUCT || field == type->count)
      REFUSE(s, "%s has no field `%s`%s%s", whole, e->name, advice ? "; " : "", advice ? advice : "");
  }
  if (p->base->kind == VALUE_TUPLE) {
    PUSH(s->job, p->path, field);
    p->base = p->base->members.items[field];
    return;
  }
  narrow_place(s, p);
  for (int i = 0; i < field; i++) p->first_leaf += lang_leaf_count(type->members[i]);
  p->element = type->members[field];
}

// The variant is true for `end`, and false for `new`.
const value *builtin_end(specialiser *s, const builtin_call *call) {
  if (!call->builtin->variant) REFUSE(s, "`new` stands alone between commas, as in `x[.., new]`");
  return scalar_value(s, s->end);
}

bool counts_down(specialiser *s, const ast *syntax, const value *step) {
  if (step->type->kind != LANG_SCALAR || !ir_is_integer(step->type->scalar)) return false;
  const ir_value *known = is_exact(step) ? leaf_of(settled_bits(s, step)) : is_loose(step) ? NULL : leaf_of(step);
  if (known && ir_is_const(known) && ir_is_signed(known->type)) return ir_const_word(known).i < 0;
  while (syntax->kind == AST_OPERATOR && syntax->op == IR_MUL) syntax = syntax->items.items[0];
  return syntax->kind == AST_OPERATOR && syntax->op == IR_NEG;
}

void check_step(specialiser *s, const char *what, ir_value *magnitude, bool is_downward) {
  const char *message = is_downward ? "a %s's step after `by -` must be positive, but is {}"
                                    : "a %s's step must be positive, but is {}; to count down, write `by -step`";
  add_check(s, IR_CHECK_LIMIT, ir_binary(s->b, IR_LT, ir_number(s->b, magnitude->type, 0), magnitude),
            job_format(s->job, message, what), IR_VALUES(magnitude));
}

// The place's axes, as its subscripts are taken one by one.
typedef struct selection {
  place *p;
  int next; // the old axis that the next subscript is for
  ir_values sizes;
  LIST(int) follows;
  values picks;
  // Indices and arrays of them are one group. Its axes come where it began, or first if a slice lies within it.
  int group_start;
  bool group_ended, is_split;
} selection;

static void keep_axis(specialiser *s, selection *made, ir_value *size, int follows) {
  PUSH(s->job, made->sizes, size);
  PUSH(s->job, made->follows, follows);
  made->group_ended = made->group_start >= 0;
}

static void join_group(selection *made) {
  made->is_split |= made->group_ended;
  if (made->group_start < 0) made->group_start = made->sizes.count;
}

static ir_value *index_of(specialiser *s, const value *v, const ast *syntax) {
  position outer = go_to(s, syntax);
  ir_value *index = coerce_integer(s, v, "an index");
  go_back(s, outer);
  return index;
}

static ir_value *bound_or(specialiser *s, const ast *e, ir_value *usual) {
  return e ? index_of(s, evaluate(s, e), e) : usual;
}

static void select_slice(specialiser *s, selection *made, const ast *range) {
  ir_builder *b = s->b;
  place *p = made->p;
  int axis = p->follows[made->next];
  ir_value *size = p->sizes.items[made->next++], *zero = ir_int(b, 0), *one = ir_int(b, 1), *stride = one;
  const value *step = range->c ? evaluate(s, range->c) : NULL;
  bool is_downward = step && counts_down(s, range->c, step);
  if (step) {
    stride =
        ir_cast(b, IR_I64, index_of(s, is_downward ? apply_operator(s, IR_NEG, "-", VALUES(step)) : step, range->c));
    check_step(s, "slice", stride, is_downward);
  }
  ir_value *first = bound_or(s, range->a, is_downward ? ir_binary(b, IR_SUB, size, one) : zero);
  ir_value *last = bound_or(s, range->b, is_downward ? ir_int(b, -1) : size);
  ir_value *from = ir_cast(b, IR_I64, first), *to = ir_cast(b, IR_I64, last);
  ir_value *low = is_downward ? ir_binary(b, IR_ADD, to, one) : from,
           *high = is_downward ? ir_binary(b, IR_ADD, from, one) : to;
  if (!s->internal) {
    ir_value *ordered = ir_binary(b, IR_AND, ir_binary(b, IR_LE, zero, low), ir_binary(b, IR_LE, low, high));
    const char *order = !range->a || !range->b ? ""
                        : is_downward          ? ", or does not go down"
                                               : ", or ends before it starts";
    const char *advice = advice_on_index(*advice_on_index(low) ? low : high);
    add_check(
        s, IR_CHECK_BOUNDS, ir_binary(b, IR_AND, ordered, ir_binary(b, IR_LE, high, size)),
        job_format(s->job, "slice {}..{} is out of bounds for size {}%s%s%s", axis_text(s, p, axis), order, advice),
        IR_VALUES(first, last, size));
  }
  keep_axis(s, made, ir_binary(b, IR_CDIV, ir_binary(b, IR_SUB, high, low), stride), axis);
  if (axis < 0) return;
  p->from[axis].start = advanced(s, p, axis, from);
  p->from[axis].step = ir_binary(b, IR_MUL, p->from[axis].step, is_downward ? ir_unary(b, IR_NEG, stride) : stride);
}

static void select_index(specialiser *s, selection *made, ir_value *index) {
  place *p = made->p;
  int axis = p->follows[made->next];
  if (axis >= 0) p->from[axis].start = advanced(s, p, axis, ir_cast(s->b, IR_I64, index));
  if (!s->internal) check_index(s, index, p->sizes.items[made->next], axis_text(s, p, axis));
  made->next++;
  join_group(made);
}

static void select_picks(specialiser *s, selection *made, const value *picks, bool are_valid) {
  place *p = made->p;
  int axis = p->follows[made->next];
  if (axis < 0) REFUSE(s, "an axis that `new` has just made cannot be indexed by an array; bind it with `let` first");
  p->from[axis].picks = picks;
  p->from[axis].bound = are_valid ? NULL : p->sizes.items[made->next];
  PUSH(s->job, made->picks, picks);
  made->next++;
  join_group(made);
}

static void select_masked(specialiser *s, selection *made, const value *mask) {
  ir_builder *b = s->b;
  ir_value *count = ir_product(b, mask->sizes);
  ir_values indices = ir_unflatten(b, mask->sizes, open_indices(s, 1).items[0]);
  ir_region *body = ir_close(b, ir_join(s->job, element_at(s, mask, indices)->leaves, indices));
  ir_values results = ir_parallel(b, IR_FILTER, IR_VALUES(count), IR_NONE, body, NULL, 0);
  know_shape(s, ir_slice(results, 0, 1));
  for (int axis = 0; axis < indices.count; axis++) select_picks(s, made, leaf_value(s, results.items[1 + axis]), true);
}

static void finish_selection(specialiser *s, selection *made) {
  place *p = made->p;
  for (; made->next < p->sizes.count; made->next++)
    keep_axis(s, made, p->sizes.items[made->next], p->follows[made->next]);
  ir_values picked = broadcast_shape(s, "[]", made->picks);
  int first = made->is_split || !picked.count ? 0 : made->group_start, rank = made->sizes.count + picked.count;
  if (rank > IR_MAX_RANK) REFUSE(s, "this array would have %d axes; the most is %d", rank, IR_MAX_RANK);
  p->sizes = ir_join(s->job, ir_join(s->job, ir_slice(made->sizes, 0, first), picked), ir_rest(made->sizes, first));
  for (int axis = 0; axis < made->follows.count; axis++)
    p->follows[axis < first ? axis : axis + picked.count] = made->follows.items[axis];
  for (int axis = 0; axis < picked.count; axis++) p->follows[first + axis] = PICKED_AXIS;
  if (picked.count && made->sizes.count) check_shape(s, p->sizes);
}

void pick_masked(specialiser *s, place *p) {
  selection made = {p, .group_start = -1};
  select_masked(s, &made, p->mask);
  p->mask = NULL;
  finish_selection(s, &made);
}

static bool is_new(const ast *subscript) { return subscript->builtin && strcmp(subscript->name, "new") == 0; }

static _Noreturn void refuse_count(specialiser *s, const lang_type *type, int given) {
  REFUSE(s, "%s takes at most %d ind%s, but is given %d", lang_type_text(s->job, type), type->rank,
         type->rank == 1 ? "ex" : "ices", given);
}

// An index, an array of them, or a mask. `is_alone` if there is no other subscript.
static void select_value(specialiser *s, selection *made, const ast *subscript, bool is_alone) {
  place *p = made->p;
  const value *v = evaluate(s, subscript);
  if (v->type->kind != LANG_ARRAY) {
    select_index(s, made, index_of(s, v, subscript));
    return;
  }
  v = settled(s, v);
  if (!has_scalar_elements(v) || ir_is_float(scalar_of(v))) {
    go_to(s, subscript);
    refuse_type(s, "an index", "an integer, or an array of integers or bools", v);
  }
  if (scalar_of(v) != IR_BOOL) {
    select_picks(s, made, v, false);
    return;
  }
  int end = made->next + v->sizes.count;
  if (end > p->sizes.count) refuse_count(s, place_type(s, p), end);
  check_same_shape(s, "the mask", v->sizes, ir_slice(p->sizes, made->next, end));
  if (is_alone && end == p->sizes.count)
    p->mask = v;
  else
    select_masked(s, made, v);
}

static void select_subscripts(specialiser *s, place *p, ast_list subscripts) {
  const lang_type *type = place_type(s, p);
  // The library's operand of no arrays cannot tell that it is an array.
  if (s->internal && type->kind == LANG_TUPLE && !type->count) return;
  if (type->kind != LANG_ARRAY)
    REFUSE(s, "only an array can be indexed, but this is %s%s", lang_type_text(s->job, type),
           type->kind == LANG_TUPLE ? "; a tuple's members are `t.0`, `t.1` and so on" : "");
  narrow_place(s, p);
  selection made = {p, .group_start = -1};
  ir_value *outer_end = s->end;
  for (int i = 0; i < subscripts.count; i++) {
    const ast *subscript = subscripts.items[i];
    if (is_new(subscript)) {
      keep_axis(s, &made, ir_int(s->b, 1), NEW_AXIS);
      continue;
    }
    if (made.next == p->sizes.count) refuse_count(s, type, made.next + subscripts.count - i);
    s->end = p->sizes.items[made.next];
    if (subscript->kind == AST_RANGE)
      select_slice(s, &made, subscript);
    else
      select_value(s, &made, subscript, subscripts.count == 1);
  }
  s->end = outer_end;
  finish_selection(s, &made);
}

// Goes on in a copy of the vector, or of all the vectors, as an array.
static place *enter_vector(specialiser *s, place *p, bool reads) {
  if (!reads && place_type(s, p)->kind == LANG_ARRAY)
    REFUSE(s, "index the array before its small vector, as in `bodies[i].at[k]`, or assign to all of it");
  place *inner = NEW(s->job, place);
  ir_values zeros = {0};
  for (int i = 0; is_in_memory(p) && i < lang_leaf_count(p->element); i++)
    PUSH(s->job, zeros, ir_number(s->b, leaf_type(p->element, i), 0));
  const value *vector = is_in_memory(p) ? value_of_type(s, p->element, zeros) : snapshot(s, read_from(s, p));
  *inner = (place){p->root, .base = from_vectors(s, vector), .vector = p};
  return inner;
}

place *find_place(specialiser *s, const ast *e, bool reads) {
  if (e->kind != AST_INDEX && e->kind != AST_FIELD) {
    place *p = NEW(s->job, place);
    p->root = e;
    const value *v = evaluate_in_place(s, e);
    ir_values sizes = reads ? table_sizes(s, v) : IR_NONE;
    p->table = sizes.count ? v : NULL;
    if (sizes.count)
      p->base = array_value(s, v->type->element, IR_NONE, sizes);
    else
      p->base = v->kind == VALUE_TUPLE ? v : settled(s, v);
    return p;
  }
  descend(s);
  place *p = find_place(s, e->a, reads);
  s->depth--;
  position outer = go_to(s, e);
  if (e->kind == AST_INDEX && (p->mask || has_picks(p))) {
    if (!reads) REFUSE(s, "the elements that an array of indices or a mask picks can only be assigned to all at once");
    if (p->table) p->base = settled(s, p->table);
    if (p->table) p->element = p->base->type->element;
    *p = (place){p->root, .base = read_from(s, p)};
  }
  if (is_loose(p->base)) p->base = settled(s, p->base);
  if (element_type(place_type(s, p))->is_vector) p = enter_vector(s, p, reads);
  if (e->kind == AST_FIELD)
    select_field(s, p, e);
  else
    select_subscripts(s, p, e->items);
  go_back(s, outer);
  return p;
}
