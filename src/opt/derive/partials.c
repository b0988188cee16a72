// The partial derivatives of the scalar operations, for both modes. At ties and kinks they are those of JAX.
#include "opt/derive/parts.h"

ir_value *ungated(ir_builder *b, gated g) {
  return g.when ? ir_select(b, g.when, g.value, ir_number(b, g.value->type, 0)) : g.value;
}

static ir_value *constant(ir_builder *b, const ir_value *like, double number) {
  return ir_const(b, like->type, ir_word_of_float(like->type, number));
}

static bool is_one(const ir_value *x) { return ir_is_const(x) && ir_word_float(x->type, ir_const_word(x)) == 1; }

static ir_value *times(ir_builder *b, ir_value *x, ir_value *y) {
  return is_one(x) ? y : is_one(y) ? x : ir_binary(b, IR_MUL, x, y);
}

static ir_value *negated(ir_builder *b, ir_value *x) { return ir_unary(b, IR_NEG, x); }
static ir_value *over(ir_builder *b, ir_value *x, ir_value *y) { return ir_binary(b, IR_DIV, x, y); }
static ir_value *is_zero(ir_builder *b, ir_value *x) { return ir_binary(b, IR_EQ, x, constant(b, x, 0)); }

// The base is kept from 0 where the exponent is 0, and from the logarithm, so that `x ** y` has finite derivatives
// there.
static ir_value *power_partial(ir_builder *b, ir_value *x, ir_value *y, ir_value *power, int which) {
  ir_value *one = constant(b, x, 1);
  if (which) return times(b, power, ir_unary(b, IR_LOG, ir_select(b, is_zero(b, x), one, x)));
  ir_value *base = ir_select(b, ir_binary(b, IR_AND, is_zero(b, x), is_zero(b, y)), one, x);
  return times(b, y, ir_binary(b, IR_POW, base, ir_binary(b, IR_SUB, y, one)));
}

static ir_value *angle_partial(ir_builder *b, ir_value *y, ir_value *x, int which) {
  ir_value *square = ir_binary(b, IR_ADD, times(b, x, x), times(b, y, y));
  return over(b, which ? negated(b, y) : x, square);
}

// Of the functions of one operand `x`, whose result is `y`.
static ir_value *slope_of(ir_builder *b, ir_op op, ir_value *x, ir_value *y) {
  ir_value *one = constant(b, x, 1);
  switch (op) {
  case IR_SQRT: return over(b, constant(b, x, 0.5), y);
  case IR_RSQRT: return times(b, times(b, constant(b, x, -0.5), y), times(b, y, y));
  case IR_EXP: return y;
  case IR_SIN: return ir_unary(b, IR_COS, x);
  case IR_COS: return negated(b, ir_unary(b, IR_SIN, x));
  case IR_TAN: return ir_binary(b, IR_ADD, one, times(b, y, y));
  case IR_TANH: return times(b, ir_binary(b, IR_ADD, one, y), ir_binary(b, IR_SUB, one, y));
  case IR_ERF: return times(b, constant(b, x, 1.12837916709551257390), ir_unary(b, IR_EXP, negated(b, times(b, x, x))));
  default: job_fail(b->job, FAILURE_REFUSED, b->at, "`%s` has no derivative", ir_ops[op].name);
  }
}

// Equal operands have half each.
static gated extreme_partial(ir_builder *b, ir_op op, ir_value *own, ir_value *other, ir_value *seed) {
  ir_value *loses = op == IR_MAX ? ir_binary(b, IR_LT, own, other) : ir_binary(b, IR_LT, other, own);
  ir_value *half = times(b, seed, constant(b, seed, 0.5));
  return (gated){ir_select(b, ir_binary(b, IR_EQ, own, other), half, seed), ir_unary(b, IR_NOT, loses)};
}

static ir_value *smooth_partial(ir_builder *b, ir_op op, ir_values args, ir_value *result, int which, ir_value *seed) {
  ir_value *x = args.items[0], *y = args.items[args.count > 1];
  switch (op) {
  case IR_CAST:
  case IR_TF32:
  case IR_ADD: return seed;
  case IR_SUB: return which ? negated(b, seed) : seed;
  case IR_NEG: return negated(b, seed);
  case IR_MUL:
  case IR_FMA: return which == 2 ? seed : times(b, seed, args.items[!which]);
  case IR_DIV: return which ? negated(b, times(b, over(b, seed, y), result)) : over(b, seed, y);
  case IR_REM:
  case IR_MOD: return which ? times(b, seed, ir_unary(b, IR_ROUND, over(b, ir_binary(b, IR_SUB, result, x), y))) : seed;
  case IR_ABS: return ir_select(b, ir_binary(b, IR_LE, constant(b, x, 0), x), seed, negated(b, seed));
  case IR_LOG: return over(b, seed, x);
  case IR_POW: return times(b, seed, power_partial(b, x, y, result, which));
  case IR_ATAN2: return times(b, seed, angle_partial(b, x, y, which));
  default: return times(b, seed, slope_of(b, op, x, result));
  }
}

gated times_partial(ir_builder *b, ir_op op, ir_values args, ir_value *result, int which, ir_value *seed) {
  if (op == IR_SELECT) return (gated){seed, which == 1 ? args.items[0] : ir_unary(b, IR_NOT, args.items[0])};
  if (op == IR_MIN || op == IR_MAX) return extreme_partial(b, op, args.items[which], args.items[!which], seed);
  return (gated){smooth_partial(b, op, args, result, which, seed), NULL};
}

// 2 if the float is surely above 0, 1 if it is surely not below, and else 0.
static int positivity(const ir_value *value, int depth) {
  const ir_node *node = value->node;
  if (!node || !depth--) return 0;
  int least = 2, most = 0;
  switch (node->op) {
  case IR_CONST: return (ir_word_float(value->type, ir_const_word(value)) > 0) * 2;
  case IR_ABS: return 1;
  case IR_MUL: return ir_arg(node, 0) == ir_arg(node, 1);
  case IR_ADD:
    for (int i = 0; i < 2; i++) {
      int own = positivity(ir_arg(node, i), depth);
      least = own < least ? own : least;
      most = own > most ? own : most;
    }
    return least ? most : 0;
  case IR_SQRT: return positivity(ir_arg(node, 0), depth);
  default: return 0;
  }
}

// Not if its operand is kept from 0, as a softened distance is.
static bool has_poles(const ir_node *node) {
  enum { DEEPEST_SUM = 8 };
  ir_op op = node->op;
  if (op == IR_DIV && ir_is_const(ir_arg(node, 1))) return false;
  if (op == IR_DIV || op == IR_SQRT || op == IR_RSQRT || op == IR_LOG || op == IR_POW)
    return positivity(ir_arg(node, op == IR_DIV), DEEPEST_SUM) < 2;
  return op == IR_EXP || op == IR_ATAN2 || op == IR_CALL;
}

static bool may_be_special(const ir_value *value, int depth) {
  const ir_node *node = value->node;
  if (!node || !depth || !(ir_is_scalar_op(node->op) || node->op == IR_CALL)) return false;
  bool found = has_poles(node);
  for (int i = 0; i < node->args.count && !found; i++) found = may_be_special(ir_arg(node, i), depth - 1);
  return found;
}

bool is_singular(const ir_node *node, int which) {
  enum { DEEPEST = 4 };
  if (node->op == IR_MUL || node->op == IR_FMA) return which < 2 && may_be_special(ir_arg(node, !which), DEEPEST);
  bool is_curved = node->op >= IR_SQRT || (node->op == IR_DIV && !ir_is_const(ir_arg(node, 1)));
  return is_curved && may_be_special(ir_result(node, 0), DEEPEST + 1);
}
