// Identities of scalar operations. Only integers and bools get algebra: a float's bits change only where the optimiser
// has marked a product as one that fuses.
#include "ir/fold.h"

static ir_value *left(const ir_value *value) { return ir_arg(value->node, 0); }
static ir_value *right(const ir_value *value) { return ir_arg(value->node, 1); }

// Constants move outwards in sums, so that `x + c` is the one form of an offset.
static bool is_offset(const ir_value *value) { return ir_is(value, IR_ADD) && ir_is_const(right(value)); }

// `a / w * w + a % w`, which is what flattening unflattened indices gives.
static ir_value *rejoined(const ir_value *x, const ir_value *y) {
  if (!ir_is(x, IR_MUL) || !ir_is(y, IR_REM) || !ir_is(left(x), IR_DIV)) return NULL;
  return ir_same_values(left(x)->node->args, y->node->args) && right(x) == right(y) ? left(y) : NULL;
}

static ir_value *fold_add(ir_builder *b, ir_value *x, ir_value *y) {
  if (ir_equals(y, 0)) return x;
  if (is_offset(x) && ir_is_const(y)) return ir_binary(b, IR_ADD, left(x), ir_binary(b, IR_ADD, right(x), y));
  if (is_offset(x)) return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, left(x), y), right(x));
  if (is_offset(y)) return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, x, left(y)), right(y));
  if (ir_is(x, IR_SUB) && right(x) == y) return left(x);
  if (ir_is(y, IR_SUB) && right(y) == x) return left(y);
  return rejoined(x, y);
}

static ir_value *fold_subtract(ir_builder *b, ir_value *x, ir_value *y) {
  if (x == y) return ir_number(b, x->type, 0);
  if (ir_is_const(y)) return ir_binary(b, IR_ADD, x, ir_unary(b, IR_NEG, y));
  if (is_offset(x)) return ir_binary(b, IR_ADD, ir_binary(b, IR_SUB, left(x), y), right(x));
  if (is_offset(y) && ir_is_const(x)) return ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, x, right(y)), left(y));
  if (is_offset(y)) return ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, x, left(y)), right(y));
  if (ir_is(x, IR_ADD) && left(x) == y) return right(x);
  if (ir_is(x, IR_ADD) && right(x) == y) return left(x);
  if (ir_is(y, IR_SUB) && left(y) == x) return right(y);
  return NULL;
}

static ir_value *fold_not(ir_builder *b, ir_value *x) {
  if (ir_is(x, IR_NOT)) return left(x);
  if (ir_is(x, IR_EQ) || ir_is(x, IR_NE)) return ir_binary(b, ir_is(x, IR_EQ) ? IR_NE : IR_EQ, left(x), right(x));
  if ((ir_is(x, IR_LT) || ir_is(x, IR_LE)) && !ir_is_float(left(x)->type))
    return ir_binary(b, ir_is(x, IR_LT) ? IR_LE : IR_LT, right(x), left(x));
  return NULL;
}

static bool is_all_ones(const ir_value *value) {
  return ir_is_const(value) && ir_const_word(value).u == ir_word_of_bits(value->type, UINT64_MAX).u;
}

// In a chain of `&` or `|` on bools, those from outer regions are joined first, so that their part leaves the loop.
static ir_value *regroup(ir_builder *b, ir_op op, ir_value *x, ir_value *y) {
  for (int side = 0; side < 2 && ir_is(x, op) && !ir_is_const(y); side++) {
    ir_value *outer = ir_arg(x->node, side), *inner = ir_arg(x->node, !side);
    if (outer->region->depth >= inner->region->depth || ir_is(y, op)) continue;
    if (y->region->depth < inner->region->depth) return ir_binary(b, op, inner, ir_binary(b, op, outer, y));
    if (y->region->depth == inner->region->depth) return ir_binary(b, op, ir_binary(b, op, inner, y), outer);
  }
  return NULL;
}

static ir_value *fold_integer(ir_builder *b, ir_op op, ir_value *x, ir_value *y) {
  bool commutes = op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR || op == IR_EQ ||
                  op == IR_NE || op == IR_MIN || op == IR_MAX;
  if (commutes && ir_is_const(x)) return ir_binary(b, op, y, x);
  ir_value *regrouped = x->type == IR_BOOL && (op == IR_AND || op == IR_OR) ? regroup(b, op, x, y) : NULL;
  if (regrouped) return regrouped;
  switch (op) {
  case IR_ADD: return fold_add(b, x, y);
  case IR_SUB: return fold_subtract(b, x, y);
  case IR_MUL:
    if (ir_is_const(y) && ir_is(x, IR_MUL) && ir_is_const(right(x)))
      return ir_binary(b, IR_MUL, left(x), ir_binary(b, IR_MUL, right(x), y));
    return ir_equals(y, 1) ? x : ir_equals(y, 0) ? y : NULL;
  case IR_DIV:
  case IR_CDIV: return ir_equals(y, 1) ? x : NULL;
  case IR_REM:
  case IR_MOD: return ir_equals(y, 1) ? ir_number(b, x->type, 0) : NULL;
  case IR_AND: return x == y || is_all_ones(y) ? x : ir_equals(y, 0) ? y : NULL;
  case IR_OR: return x == y || ir_equals(y, 0) ? x : is_all_ones(y) ? y : NULL;
  case IR_XOR:
  case IR_SHL:
  case IR_SHR: return ir_equals(y, 0) ? x : NULL;
  case IR_MIN:
  case IR_MAX: return x == y ? x : NULL;
  case IR_EQ:
  case IR_LE: return x == y ? ir_bool(b, true) : NULL;
  case IR_NE:
  case IR_LT: return x == y ? ir_bool(b, false) : NULL;
  default: return NULL;
  }
}

static bool is_negative_zero(const ir_value *value) {
  return ir_is_const(value) && ir_const_word(value).u == ir_word_of_float(value->type, -0.0).u;
}

static ir_value *fold_float_add(ir_builder *b, ir_value *x, ir_value *y) {
  if (is_negative_zero(x) || is_negative_zero(y)) return is_negative_zero(x) ? y : x;
  ir_value *product = ir_is_term_product(y) ? y : ir_is_term_product(x) ? x : NULL;
  return product ? ir_scalar(b, IR_FMA, x->type, IR_VALUES(left(product), right(product), product == y ? x : y)) : NULL;
}

static ir_value *fold_select(ir_builder *b, ir_value *condition, ir_value *yes, ir_value *no) {
  if (ir_is_const(condition)) return ir_const_word(condition).u ? yes : no;
  if (ir_is(yes, IR_SELECT) && left(yes) == condition) return ir_select(b, condition, right(yes), no);
  if (yes == no) return yes;
  if (yes->type != IR_BOOL) return NULL;
  if (ir_equals(yes, 1)) return ir_binary(b, IR_OR, condition, no);
  if (ir_equals(no, 0)) return ir_binary(b, IR_AND, condition, yes);
  if (ir_equals(yes, 0)) return ir_binary(b, IR_AND, ir_unary(b, IR_NOT, condition), no);
  if (ir_equals(no, 1)) return ir_binary(b, IR_OR, ir_unary(b, IR_NOT, condition), yes);
  return NULL;
}

// Whether every value of the integer or bool type `from` is one of the integer type `to`.
static bool holds_all(ir_type to, ir_type from) {
  return from == IR_BOOL || (ir_type_size(to) > ir_type_size(from) && (ir_is_signed(to) || !ir_is_signed(from)));
}

static ir_value *fold_cast(ir_builder *b, ir_type to, ir_value *x) {
  if (to == x->type) return x;
  if (ir_is_half(to) && ir_is(x, IR_CAST) && left(x)->type == to) return left(x);
  if (!ir_is(x, IR_CAST) || !ir_is_integer(x->type) || ir_is_float(left(x)->type)) return NULL;
  bool narrows = ir_is_integer(to) && ir_type_size(to) <= ir_type_size(x->type);
  return narrows || holds_all(x->type, left(x)->type) ? ir_cast(b, to, left(x)) : NULL;
}

ir_value *ir_fold(ir_builder *b, ir_op op, ir_type result, ir_values args) {
  ir_word words[3] = {{0}};
  int constants = 0;
  for (int i = 0; i < args.count; i++)
    if (ir_is_const(args.items[i])) words[constants++] = ir_const_word(args.items[i]);
  ir_value *x = args.items[0], *last = args.items[args.count - 1];
  if (constants == args.count) return ir_const(b, result, ir_eval(op, result, last->type, words));
  if (op == IR_SELECT) return fold_select(b, x, args.items[1], last);
  if (op == IR_CAST) return fold_cast(b, result, x);
  if (op == IR_BITCAST) return result == x->type ? x : ir_is(x, IR_BITCAST) ? ir_bitcast(b, result, left(x)) : NULL;
  if (op == IR_NOT) return fold_not(b, x);
  if (op == IR_ADD && ir_is_float(result)) return fold_float_add(b, x, last);
  return args.count == 2 && !ir_is_float(x->type) ? fold_integer(b, op, x, last) : NULL;
}
