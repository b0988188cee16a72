// What the encodings share: unknowns, constants and logic.
#include "check/solver/encode.h"

#include <stdio.h>

enum { NAME_TEXT = 48, MOST_INDICES = 32, IMAGE_LIMIT = 400000 };

Z3_sort encode_sort(encoder *e, ir_type type) {
  if (type == IR_BOOL) return Z3_mk_bool_sort(e->z);
  if (type_is_float(type) && e->pool->reals) return Z3_mk_real_sort(e->z);
  if (e->encoding == ENCODE_INTEGERS) return Z3_mk_int_sort(e->z); // a machine float is known by its bits
  if (type == IR_F16 || type == IR_BF16) return type == IR_F16 ? Z3_mk_fpa_sort_16(e->z) : Z3_mk_fpa_sort(e->z, 8, 8);
  if (type_is_float(type)) return type == IR_F32 ? Z3_mk_fpa_sort_32(e->z) : Z3_mk_fpa_sort_64(e->z);
  return Z3_mk_bv_sort(e->z, type == TERM_WIDE ? WIDE_BITS : 8U * (unsigned)ir_type_size(type));
}

void encode_assume(encoder *e, Z3_ast axiom) { PUSH(e->pool->job, e->axioms, axiom); }

void encode_assume_range(encoder *e, const term *t, Z3_ast image) {
  if (t->type == IR_BOOL || term_is_float(t)) return;
  Z3_ast (*at_most)(Z3_context, Z3_ast, Z3_ast) = Z3_mk_le;
  interval range = term_range(t), implied = interval_of_type(TERM_WIDE);
  if (e->encoding == ENCODE_BITS) {
    implied = interval_of_type(t->type);
    at_most = implied.low < 0 ? Z3_mk_bvsle : Z3_mk_bvule;
  }
  Z3_sort sort = encode_sort(e, t->type);
  if (range.low > implied.low) encode_assume(e, at_most(e->z, z3_number(e->z, sort, range.low), image));
  if (range.high < implied.high) encode_assume(e, at_most(e->z, image, z3_number(e->z, sort, range.high)));
}

Z3_ast encode_apply(encoder *e, const char *name, Z3_sort result, const Z3_ast *args, int count) {
  Z3_sort sorts[MOST_INDICES];
  for (int i = 0; i < count; i++) sorts[i] = Z3_get_sort(e->z, args[i]);
  Z3_func_decl function = Z3_mk_func_decl(e->z, Z3_mk_string_symbol(e->z, name), (unsigned)count, sorts, result);
  return Z3_mk_app(e->z, function, (unsigned)count, args);
}

Z3_ast encode_opaque(encoder *e, const term *t, const Z3_ast *args) {
  char name[NAME_TEXT];
  snprintf(name, sizeof name, "op%d_%d_%d", t->op, t->type, t->args[0]->type);
  Z3_ast image = encode_apply(e, name, encode_sort(e, t->type), args, term_arity(t));
  if (!(t->flags & TERM_WRAPS)) encode_assume_range(e, t, image);
  return image;
}

static void assume_rise(encoder *e, const rising_point *from, const rising_point *to) {
  Z3_context z = e->z;
  Z3_ast is_later = Z3_mk_le(z, from->indices[0], to->indices[0]), rises = Z3_mk_le(z, from->value, to->value);
  for (int i = 1; i < from->count; i++) is_later = z3_and(z, is_later, Z3_mk_eq(z, from->indices[i], to->indices[i]));
  if (from->function->flags & TERM_RISES_BY_ONE)
    rises =
        z3_and(z, rises, Z3_mk_le(z, z3_sub(z, to->value, from->value), z3_sub(z, to->indices[0], from->indices[0])));
  encode_assume(e, Z3_mk_implies(z, is_later, rises));
}

static void note_rising(encoder *e, rising_point made) {
  made.indices = job_copy(e->pool->job, made.indices, (size_t)made.count, sizeof(Z3_ast));
  Z3_ast zero = z3_number(e->z, Z3_mk_int_sort(e->z), 0);
  encode_assume(e, Z3_mk_implies(e->z, Z3_mk_le(e->z, made.indices[0], zero), Z3_mk_eq(e->z, made.value, zero)));
  assume_rise(e, &(rising_point){made.function, &zero, 1, zero}, &made);
  for (const rising_point *other = e->rising.items; other != END_OF(e->rising); other++) {
    if (other->function != made.function || other->count != made.count) continue;
    assume_rise(e, other, &made);
    assume_rise(e, &made, other);
  }
  PUSH(e->pool->job, e->rising, made);
}

static Z3_ast encode_unknown(encoder *e, term *t) {
  Z3_ast indices[MOST_INDICES];
  int count = 0;
  term *function = t;
  for (; function->op == TERM_AT; function = function->args[0]) {
    if (count == MOST_INDICES) term_give_up(e->pool, "the program nests too deeply");
    indices[count++] = encode_term(e, function->args[1]);
  }
  char name[NAME_TEXT];
  snprintf(name, sizeof name, "v%d_%d", function->id, count);
  Z3_ast image = encode_apply(e, name, encode_sort(e, t->type), indices, count);
  encode_assume_range(e, t, image);
  if (function->flags & TERM_RISES && count && e->encoding == ENCODE_INTEGERS)
    note_rising(e, (rising_point){function, indices, count, image});
  return image;
}

// Which operand comes first depends on the terms' ages.
static Z3_ast encode_hidden(encoder *e, const term *t, const Z3_ast *args) {
  Z3_ast image = encode_opaque(e, t, args);
  if (term_commutes(t->op) && !(t->flags & TERM_WILD) && !term_is_const(t->args[1]))
    encode_assume(e, Z3_mk_eq(e->z, image, encode_opaque(e, t, (Z3_ast[]){args[1], args[0]})));
  return image;
}

static Z3_ast encode_new(encoder *e, term *t) {
  if (t->flags & TERM_HAS_SUM) term_give_up(e->pool, "the solver knows no sums");
  if (t->op == TERM_VARIABLE || t->op == TERM_AT) return encode_unknown(e, t);
  if (term_is_const(t)) {
    if (t->type == IR_BOOL) return t->word.u ? Z3_mk_true(e->z) : Z3_mk_false(e->z);
    return term_is_float(t) ? encode_float_const(e, t) : z3_number(e->z, encode_sort(e, t->type), t->range->low);
  }
  Z3_ast args[3] = {0};
  for (int i = 0; i < term_arity(t); i++) args[i] = encode_term(e, t->args[i]);
  if (t->op == IR_SELECT) return Z3_mk_ite(e->z, args[0], args[1], args[2]);
  if (e->hides && e->hides(t)) return encode_hidden(e, t, args);
  if (term_is_float(t) || term_is_float(t->args[0])) return encode_float(e, t, args);
  if (t->op == IR_EQ) return Z3_mk_eq(e->z, args[0], args[1]);
  if (t->args[0]->type == IR_BOOL)
    return t->op == IR_NOT ? Z3_mk_not(e->z, args[0]) : (t->op == IR_AND ? z3_and : z3_or)(e->z, args[0], args[1]);
  return e->encoding == ENCODE_BITS ? encode_bits(e, t, args) : encode_integer(e, t, args);
}

Z3_ast encode_term(encoder *e, term *t) {
  if (t->stamp == e->pool->stamp) return e->images.items[(intptr_t)t->image];
  if (e->images.count > IMAGE_LIMIT) term_give_up(e->pool, "the formulas grow too large for the solver");
  if (e->images.count % 1024 == 0) term_check_time(e->pool);
  Z3_ast image = encode_new(e, t);
  if (!image || Z3_get_error_code(e->z) != Z3_OK) term_give_up(e->pool, "the solver refused a formula");
  t->stamp = e->pool->stamp;
  t->image = (term *)(intptr_t)e->images.count;
  PUSH(e->pool->job, e->images, image);
  return image;
}
