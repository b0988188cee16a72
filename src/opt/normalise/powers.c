// Constant powers as products and roots, as far as those stay within the 4 ULP of `pow`.
#include <math.h>

#include "opt/passes.h"

// Each product may add one rounding. Those of f32 can be taken in f64, where a CPU is as fast.
enum { MOST_FACTORS = 5, MOST_WIDE_FACTORS = 32 };

static ir_value *whole_power(ir_builder *b, ir_value *x, int exponent) {
  if (exponent == 1) return x;
  ir_value *half = whole_power(b, x, exponent / 2), *square = ir_binary(b, IR_MUL, half, half);
  return exponent % 2 ? ir_binary(b, IR_MUL, square, x) : square;
}

// `pow` takes -0 and -Infinity as it does their magnitudes.
static ir_value *half_power(ir_builder *b, ir_value *x, double exponent) {
  ir_value *size = ir_unary(b, IR_ABS, x),
           *is_limit = ir_binary(b, IR_EQ, x, ir_const(b, x->type, ir_word_lowest(x->type)));
  ir_value *root =
      ir_unary(b, IR_SQRT, ir_select(b, is_limit, size, ir_binary(b, IR_ADD, x, ir_number(b, x->type, 0))));
  ir_value *power = exponent > 0 ? root : ir_binary(b, IR_DIV, ir_number(b, x->type, 1), root);
  for (int more = (int)fabs(exponent); more > 0; more--)
    power = ir_binary(b, exponent > 0 ? IR_MUL : IR_DIV, power, size);
  return power;
}

// NULL if there is no such form. A reciprocal goes first, lest a product overflow where the result does not.
static ir_value *expand(ir_builder *b, const opt_target *target, ir_value *x, double exponent) {
  ir_value *one = ir_number(b, x->type, 1);
  if (!(fabs(exponent) <= MOST_WIDE_FACTORS) || 2 * exponent != floor(2 * exponent)) return NULL;
  if (exponent == 0) return one;
  if (exponent != floor(exponent)) return fabs(exponent) < 3 ? half_power(b, x, exponent) : NULL;
  int count = (int)fabs(exponent);
  bool is_short = (exponent > 0 ? count : 2 * count) <= MOST_FACTORS;
  if (!is_short && (x->type != IR_F32 || target->gpu)) return NULL;
  ir_value *base = is_short ? x : ir_cast(b, IR_F64, x);
  if (exponent < 0) base = ir_binary(b, IR_DIV, ir_number(b, base->type, 1), base);
  return ir_cast(b, x->type, whole_power(b, base, count));
}

static bool is_constant_power(const ir_node *node) { return node->op == IR_POW && ir_is_const(ir_arg(node, 1)); }

static bool expand_power(ir_rewriter *r, const ir_node *node) {
  if (!is_constant_power(node)) return false;
  const ir_value *exponent = ir_arg(node, 1);
  ir_value *made =
      expand(r->b, r->data, ir_get(r, ir_arg(node, 0)), ir_word_float(exponent->type, ir_const_word(exponent)));
  if (made) ir_bind(r, ir_result(node, 0), made);
  return made != NULL;
}

const ir_function *expand_powers(const optimiser *o, const ir_function *function) {
  return ir_contains(function->body, is_constant_power)
             ? ir_transform(o->job, function, expand_power, (void *)o->target)
             : function;
}
