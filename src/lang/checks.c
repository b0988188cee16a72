// The run-time checks that several parts of the specialiser make.
#include "lang/specialise.h"

// How many of the latest shapes are searched; forgetting one costs only a check.
enum { SHAPES_SEARCHED = 512 };

void add_check(specialiser *s, ir_check_kind kind, ir_value *condition, const char *message, ir_values shown) {
  if (s->internal || ir_equals(condition, 1)) return;
  if (!s->checking && !s->is_for_checker) message = with_circumstances(s, condition, message, &shown);
  ir_check(s->b, kind, condition, message, shown);
}

void check_same_shape(specialiser *s, const char *what, ir_values first, ir_values second) {
  for (int axis = 0; axis < first.count && !s->internal; axis++) {
    ir_value *a = first.items[axis], *b = second.items[axis];
    if (a == b) continue;
    const char *where = first.count > 1 ? job_format(s->job, " on axis %d", axis) : "";
    const char *message = job_format(s->job, "size mismatch in %s: {} against {}%s", what, where);
    add_check(s, IR_CHECK_SIZE, ir_binary(s->b, IR_EQ, a, b), message, IR_VALUES(a, b));
  }
}

const char *advice_on_index(const ir_value *index) {
  return ir_is_const(index) && ir_const_word(index).i < 0 ? "; count from the end as in `x[end - 1]`" : "";
}

// A u64 of 2^63 or more turns negative as an i64, so it fails too.
void check_index(specialiser *s, ir_value *index, ir_value *size, const char *where) {
  ir_builder *b = s->b;
  ir_value *wide = ir_cast(b, IR_I64, index), *above = ir_binary(b, IR_LE, ir_int(b, 0), wide);
  add_check(s, IR_CHECK_BOUNDS, ir_binary(b, IR_AND, above, ir_binary(b, IR_LT, wide, size)),
            job_format(s->job, "index {} is out of bounds for size {}%s%s", where, advice_on_index(wide)),
            IR_VALUES(index, size));
}

// Whether each of `sizes` is a different axis of `shape`.
static bool is_part_of(ir_values sizes, ir_values shape) {
  unsigned used = 0;
  for (int i = 0; i < sizes.count; i++) {
    int axis = 0;
    while (axis < shape.count && (shape.items[axis] != sizes.items[i] || (used & 1U << axis))) axis++;
    if (axis == shape.count) return false;
    used |= 1U << axis;
  }
  return true;
}

bool is_known_shape(const specialiser *s, ir_values sizes) {
  for (int i = s->shapes.count - 1; i >= 0 && i >= s->shapes.count - SHAPES_SEARCHED; i--)
    if (s->shapes.items[i].region->open && is_part_of(sizes, s->shapes.items[i].sizes)) return true;
  return false;
}

void know_shape(specialiser *s, ir_values sizes) {
  if (!s->internal && !is_known_shape(s, sizes))
    PUSH(s->job, s->shapes, ((known_shape){ir_join(s->job, sizes, IR_NONE), s->b->region}));
}

void check_shape(specialiser *s, ir_values sizes) {
  if (s->internal || is_known_shape(s, sizes)) return;
  ir_builder *b = s->b;
  ir_value *most = ir_int(b, IR_SIZE_LIMIT - 1), *one = ir_int(b, 1), *count = one;
  for (int axis = 0; axis < sizes.count; axis++) {
    ir_value *size = sizes.items[axis];
    if (is_known_shape(s, IR_VALUES(size))) continue;
    add_check(s, IR_CHECK_SIZE, ir_binary(b, IR_LE, ir_int(b, 0), size), "the size {} is negative", IR_VALUES(size));
    add_check(s, IR_CHECK_SIZE, ir_binary(b, IR_LE, size, most), "the size {} is too large; sizes are below 2^48",
              IR_VALUES(size));
  }
  static const char *const too_many[] = {"the sizes {} and {} make 2^48 elements or more",
                                         "the sizes {}, {} and {} make 2^48 elements or more",
                                         "the sizes {}, {}, {} and {} make 2^48 elements or more",
                                         "the sizes {}, {}, {}, {} and so on make 2^48 elements or more"};
  ir_value *fits = ir_bool(b, true), *empty = ir_bool(b, false);
  for (int axis = 0; axis < sizes.count && sizes.count > 1; axis++) {
    ir_value *size = sizes.items[axis];
    // A division, because the product could wrap.
    if (axis) fits = ir_binary(b, IR_AND, fits, ir_binary(b, IR_LE, size, ir_binary(b, IR_DIV, most, count)));
    if (sizes.count > 2) empty = ir_binary(b, IR_OR, empty, ir_binary(b, IR_EQ, size, ir_int(b, 0)));
    count = ir_binary(b, IR_MUL, count, ir_binary(b, IR_MAX, size, one));
  }
  int shown = sizes.count < 4 ? sizes.count : 4;
  if (sizes.count > 1)
    add_check(s, IR_CHECK_SIZE, ir_binary(b, IR_OR, fits, empty), too_many[shown + (sizes.count > shown) - 2],
              ir_slice(sizes, 0, shown));
  know_shape(s, sizes);
}

static void show_integers(specialiser *s, const ast *e, text *message, ir_values *shown) {
  if (!e || e->kind == AST_LAMBDA) return;
  if (e->kind == AST_NAME && e->meaning <= MEANS_CAPTURE && shown->count < IR_CHECK_VALUES) {
    const value *v = variable_value(s, e);
    if (v->named && is_exact(v)) v = settled_bits(s, v);
    if (v->kind != VALUE_SCALAR || !ir_is_integer(v->type->scalar)) return;
    for (int i = 0; i < shown->count; i++)
      if (shown->items[i] == leaf_of(v)) return;
    text_printf(message, "%s %s = {}", shown->count ? "," : ", with", e->name);
    PUSH(s->job, *shown, leaf_of(v));
  }
  show_integers(s, e->a, message, shown);
  show_integers(s, e->b, message, shown);
  show_integers(s, e->c, message, shown);
  for (int i = 0; i < e->items.count; i++) show_integers(s, e->items.items[i], message, shown);
}

void check_claim(specialiser *s, ir_check_kind kind, const ast *condition) {
  ir_value *holds = evaluate_condition(s, condition);
  text message = {.job = s->job};
  if (kind == IR_CHECK_ASSERT)
    text_add(&message, "assertion failed");
  else
    text_printf(&message, "what `%s` requires does not hold", s->frame->code->name);
  ir_values shown = {0};
  show_integers(s, condition, &message, &shown);
  s->effects++;
  add_check(s, kind, holds, text_string(&message), shown);
}
