// Operators, conversions and scalar functions, on scalars and element by element on arrays.
#include <string.h>

#include "lang/specialise.h"

enum { MOST_OPERANDS = 3 };

// What happens to each element.
typedef struct element_rule {
  ir_value *(*apply)(specialiser *s, const struct element_rule *rule, ir_values args);
  ir_op op;
  ir_type type;
} element_rule;

ir_values common_shape(specialiser *s, const char *name, values args) {
  const value *first = NULL;
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (v->kind != VALUE_ARRAY) continue;
    if (!first) first = v;
    if (v->sizes.count != first->sizes.count)
      REFUSE(s, "`%s` needs arrays of one shape, but has %s and %s", name, describe(s, first), describe(s, v));
    if (!ir_same_values(first->sizes, v->sizes))
      check_same_shape(s, job_format(s->job, "`%s`", name), first->sizes, v->sizes);
  }
  return first ? first->sizes : IR_NONE;
}

// A size of 1 stretches only if it is a constant, so that an index needs no test, and a mistake is not taken for it.
ir_values broadcast_sizes(specialiser *s, const char *name, ir_values first, ir_values second) {
  if (!first.count || !second.count || ir_same_values(first, second)) return first.count ? first : second;
  ir_values longer = first.count < second.count ? second : first, left = {0}, right = {0};
  for (int axis = -longer.count; axis < 0; axis++) {
    ir_value *x = first.count + axis < 0 ? NULL : first.items[first.count + axis];
    ir_value *y = second.count + axis < 0 ? NULL : second.items[second.count + axis];
    PUSH(s->job, left, !x || (y && ir_equals(x, 1)) ? y : x);
    PUSH(s->job, right, !y || (x && ir_equals(y, 1)) ? x : y);
  }
  check_same_shape(s, job_format(s->job, "`%s`", name), left, right);
  if (!ir_same_values(left, first) && !ir_same_values(right, second)) check_shape(s, left);
  return left;
}

ir_values broadcast_shape(specialiser *s, const char *name, values args) {
  ir_values sizes = {0};
  for (int i = 0; i < args.count; i++) sizes = broadcast_sizes(s, name, sizes, args.items[i]->sizes);
  return sizes;
}

const value *broadcast_at(specialiser *s, const value *v, ir_values indices) {
  ir_value *own[IR_MAX_RANK];
  for (int axis = 0; axis < v->sizes.count; axis++)
    own[axis] =
        ir_equals(v->sizes.items[axis], 1) ? ir_int(s->b, 0) : indices.items[indices.count - v->sizes.count + axis];
  return element_at(s, v, ir_view(own, v->sizes.count));
}

static const value *each_element(specialiser *s, const char *name, values args, element_rule rule) {
  ir_value *scalars[MOST_OPERANDS] = {0};
  ir_values sizes = broadcast_shape(s, name, args);
  ir_values indices = sizes.count ? open_indices(s, sizes.count) : IR_NONE;
  for (int i = 0; i < args.count; i++) scalars[i] = leaf_of(broadcast_at(s, args.items[i], indices));
  const value *element = scalar_value(s, rule.apply(s, &rule, ir_view(scalars, args.count)));
  if (s->traps_nan && !s->internal && rule.op != IR_SELECT && rule.op != IR_BITCAST)
    trap_special(s, name, NULL, ir_view(scalars, args.count), element->leaves);
  return sizes.count ? close_tabulate(s, sizes, element) : element;
}

static bool is_shift(ir_op op) { return op == IR_SHL || op == IR_SHR; }
static bool divides(ir_op op) { return op >= IR_DIV && op <= IR_CDIV; }
static bool gives_bool(ir_op op) { return (op >= IR_EQ && op <= IR_LE) || op == IR_ISNAN; }

static ir_value *compute(specialiser *s, const element_rule *rule, ir_values args) {
  ir_builder *b = s->b;
  ir_op op = rule->op;
  if (divides(op) && ir_is_integer(rule->type) && !s->internal)
    add_check(s, IR_CHECK_DIVISION, ir_binary(b, IR_NE, args.items[1], ir_number(b, rule->type, 0)),
              "integer division of {} by zero", ir_slice(args, 0, 1));
  if (is_shift(op)) args.items[1] = ir_cast(b, rule->type, args.items[1]);
  return ir_scalar(b, op, gives_bool(op) ? IR_BOOL : rule->type, args);
}

// Whether the argument has the operation's own type.
static bool is_operand(ir_op op, int index) {
  return !(op == IR_SELECT && index == 0) && !(is_shift(op) && index == 1);
}

static const char *kinds_text(int types) {
  switch (types) {
  case IR_BOOLS: return "bools";
  case IR_INTEGERS: return "integers";
  case IR_FLOATS: return "floats";
  case IR_NUMBERS: return "numbers";
  case IR_BITS: return "integers or bools";
  default: return "scalars";
  }
}

static void need_kinds(specialiser *s, const char *name, int types, const value *v) {
  ir_type type = scalar_of(v);
  int kind = ir_is_float(type) ? IR_FLOATS : ir_is_integer(type) ? IR_INTEGERS : IR_BOOLS;
  if (is_loose(v) && kind == IR_INTEGERS) kind = IR_NUMBERS;
  if (!has_scalar_elements(v) || !(kind & types))
    REFUSE(s, "`%s` takes %s, but is given %s%s", name, kinds_text(types), describe(s, v),
           *name == '^'                                 ? "; a power is `a ** b`"
           : *name == '~' && kind == IR_BOOLS           ? "; for bools, write `!`"
           : has_scalar_elements(v) && kind == IR_BOOLS ? "; convert it, as in `f64(mask)`"
                                                        : "");
}

static const value *select_members(specialiser *s, values args) {
  const lang_type *type = packed(s, unify(s, args.items[1], args.items[2]))->type;
  if (!is_element_type(element_type(type)))
    refuse_type(s, "what `select` chooses", "free of arrays and functions", args.items[1]);
  values typed = {0};
  PUSH(s->job, typed, settled(s, args.items[0]));
  for (int i = 1; i < args.count; i++)
    PUSH(s->job, typed,
         coerce(s, args.items[i], array_type(s->job, element_type(type), rank_of(args.items[i]->type)),
                "each choice of `select`"));
  ir_values sizes = broadcast_shape(s, "select", typed), chosen = {0};
  ir_values indices = sizes.count ? open_indices(s, sizes.count) : IR_NONE;
  ir_value *condition = leaf_of(broadcast_at(s, typed.items[0], indices));
  ir_values yes = leaves_of(s, broadcast_at(s, typed.items[1], indices));
  ir_values no = leaves_of(s, broadcast_at(s, typed.items[2], indices));
  for (int i = 0; i < yes.count; i++) PUSH(s->job, chosen, ir_select(s->b, condition, yes.items[i], no.items[i]));
  const value *element = value_of_type(s, element_type(type), chosen);
  return sizes.count ? close_tabulate(s, sizes, element) : element;
}

// A loose value may be settled outside the branch that made it, so it must hold nothing that can fail at run time.
static bool may_fail(ir_op op, ir_type type, values args) {
  if (!divides(op) || ir_is_float(type)) return false;
  const value *divisor = args.items[1];
  return !(is_exact(args.items[0]) && is_exact(divisor)) && !(divisor->kind == LOOSE_NUMBER && divisor->integer);
}

static const value *loose_operation(specialiser *s, ir_op op, const char *name, values args, ir_type type) {
  int rank = 0;
  for (int i = 0; i < args.count; i++)
    if (rank_of(args.items[i]->type) > rank) rank = rank_of(args.items[i]->type);
  value *v = new_loose(s, LOOSE_OP, array_type(s->job, lang_scalar_type(type), rank), args);
  v->op = op;
  v->digits = name;
  v->indirect |= (*name >= 'a' && *name <= 'z') || (is_shift(op) && !is_loose(args.items[1]));
  return v;
}

static _Noreturn void refuse_mixture(specialiser *s, const char *name, const value *first, const value *second) {
  const value *left = *name == '>' ? second : first, *right = *name == '>' ? first : second;
  // The advice must lose nothing: a float before an integer, and then the wider.
  ir_type x = scalar_of(first), y = scalar_of(second);
  bool is_wider = ir_is_float(x) == ir_is_float(y) ? ir_type_size(y) > ir_type_size(x) : ir_is_float(y);
  if (ir_is_half(x) && ir_is_half(y)) x = y = IR_F32;
  REFUSE(s, "`%s` needs operands of one type, but has %s and %s; convert one of them, as in `%s(...)`", name,
         describe(s, left), describe(s, right), ir_type_name(is_wider ? y : x));
}

// An operand that is not loose, in the operation's type.
static const value *agreed(specialiser *s, const char *name, const value *v, const value *model, bool comes_first) {
  const lang_type *type = array_type(s->job, element_type(model->type), rank_of(v->type));
  if (is_loose(v) || !types_agree(v->type, type))
    refuse_mixture(s, name, comes_first ? v : model, comes_first ? model : v);
  return stand_in(s, v, type);
}

static void note_arithmetic(ir_op op, values args) {
  unsigned use = op == IR_MUL ? USE_GROWS : op == IR_ADD || op == IR_SUB ? USE_GROWS | USE_COUNTS : 0;
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (ir_is_float(scalar_of(v)) || (!is_loose(v) && !element_type(v->type)->guess)) use &= ~(unsigned)USE_COUNTS;
  }
  for (int i = 0; i < args.count; i++) note_use(element_type(args.items[i]->type), use);
}

static bool has_name(values args) {
  for (int i = 0; i < args.count; i++)
    if (args.items[i]->named) return true;
  return false;
}

const value *apply_operator(specialiser *s, ir_op op, const char *name, values args) {
  const value *own = apply_own_operator(s, op, name, args);
  if (own) return own;
  if (op == IR_REDUCE) return apply_matmul(s, name, args);
  if (op == IR_POW && *name == '*') return apply_power(s, args);
  if (op != IR_SELECT && has_complex(args)) return apply_complex(s, op, name, args);
  int types = op != IR_NOT ? ir_ops[op].types : *name == '!' ? IR_BOOLS : IR_INTEGERS;
  if (types == IR_FLOATS) args = ask_for_floats(s, args);
  if (op == IR_SELECT) need_kinds(s, name, IR_BOOLS, args.items[0]);
  if (op == IR_SELECT && !(has_scalar_elements(args.items[1]) && has_scalar_elements(args.items[2])))
    return select_members(s, args);
  if (is_shift(op) && args.items[1]->named)
    return apply_operator(s, op, name, VALUES(args.items[0], settled_bits(s, args.items[1])));
  const value *model = args.items[op == IR_SELECT];
  for (int i = op == IR_SELECT; i < args.count; i++) {
    need_kinds(s, name, types, args.items[i]);
    if (is_operand(op, i)) model = unify(s, model, args.items[i]);
  }
  const lang_type *element = element_type(model->type);
  if (is_loose(model)) {
    ir_type type = types == IR_FLOATS ? IR_F32 : element->scalar;
    bool is_named = has_name(args);
    const value *loose = loose_operation(s, op, name, args, type);
    if (!gives_bool(op) && !may_fail(op, type, args) && (!is_named || can_stay_loose(s, op, args))) return loose;
    element = element_type(gives_bool(op) ? loose->type : guessed_type(s, loose, NULL, is_named));
  }
  ir_type type = element->scalar;
  note_arithmetic(op, args);
  values typed = {0};
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (!is_operand(op, i))
      v = settled_bits(s, v);
    else if (is_loose(v) && type != IR_BOOL && (ir_is_float(type) || !ir_is_float(scalar_of(v)) || element->guess))
      v = settle(s, v, element);
    else
      v = agreed(s, name, v, model, i == 0);
    PUSH(s->job, typed, v);
  }
  if (!ir_op_takes(op, type))
    REFUSE(s, "`%s` takes %s, but is used as %s", name, kinds_text(types), ir_type_name(type));
  const value *result = each_element(s, name, typed, (element_rule){compute, op, type});
  return element->guess && !gives_bool(op) ? typed_as(s, result, element) : result;
}

static ir_value *change_type(specialiser *s, const element_rule *rule, ir_values args) {
  return ir_scalar(s->b, rule->op, rule->type, args);
}

const value *convert(specialiser *s, const value *v, ir_type to) {
  if (has_complex(VALUES(v)))
    REFUSE(s, "`%s` does not take complex numbers; take `z.re` or `abs(z)`", ir_type_name(to));
  need_kinds(s, ir_type_name(to), IR_ANY, v);
  if (is_loose(v)) return convert_loose(s, v, to);
  if (to == IR_F64 && scalar_of(v) == IR_F32) note_use(element_type(v->type), USE_WIDENED);
  if (scalar_of(v) == to) return element_type(v->type)->guess ? typed_as(s, v, lang_scalar_type(to)) : v;
  return each_element(s, ir_type_name(to), VALUES(v), (element_rule){change_type, IR_CAST, to});
}

// By squaring, for an exponent that is not negative.
static const value *repeated_product(specialiser *s, const value *base, int64_t exponent) {
  if (exponent == 1) return base;
  const value *half = repeated_product(s, base, exponent / 2),
              *square = apply_operator(s, IR_MUL, "*", VALUES(half, half));
  return exponent % 2 ? apply_operator(s, IR_MUL, "*", VALUES(square, base)) : square;
}

static ir_value *integer_power(specialiser *s, const element_rule *rule, ir_values args) {
  ir_builder *b = s->b;
  ir_value *exponent = args.items[1], *zero = ir_number(b, exponent->type, 0), *one = ir_number(b, exponent->type, 1);
  add_check(s, IR_CHECK_DIVISION, ir_binary(b, IR_LE, zero, exponent),
            "an integer to the negative power {} is no integer; convert it to a float first", IR_VALUES(exponent));
  ir_loop *loop = ir_begin_while(b);
  ir_value *power = ir_carry(b, loop, ir_number(b, rule->type, 1)), *square = ir_carry(b, loop, args.items[0]);
  ir_value *bits = ir_carry(b, loop, exponent), *is_odd = ir_binary(b, IR_EQ, ir_binary(b, IR_AND, bits, one), one);
  power = ir_select(b, is_odd, ir_binary(b, IR_MUL, power, square), power);
  bits = ir_binary(b, IR_SHR, bits, one);
  ir_values nexts = IR_VALUES(power, ir_binary(b, IR_MUL, square, square), bits);
  return ir_end_loop(b, loop, ir_binary(b, IR_LT, zero, bits), nexts).items[0];
}

static const value *complex_power(specialiser *s, const value *base, const value *exponent) {
  enum { MOST_FACTORS = 100 };
  int64_t count = is_exact(exponent) ? ir_const_word(leaf_of(settled_bits(s, exponent))).i : 0;
  if (count && count >= -MOST_FACTORS && count <= MOST_FACTORS) {
    const value *product = repeated_product(s, base, count < 0 ? -count : count);
    return count < 0 ? apply_operator(s, IR_DIV, "/", VALUES(loose_integer(s, 1), product)) : product;
  }
  if (!is_loose(exponent) && has_scalar_elements(exponent) && ir_is_integer(scalar_of(exponent)))
    exponent = typed_as(s, convert(s, exponent, part_type(base->type)->scalar), part_type(base->type));
  return apply_complex(s, IR_POW, "**", VALUES(base, exponent));
}

const value *apply_power(specialiser *s, values args) {
  // More products of floats would be less accurate than `pow`.
  enum { MOST_FLOAT_FACTORS = 4, MOST_FACTORS = 126 };
  const value *base = args.items[0], *exponent = args.items[1];
  if (has_complex(args)) return complex_power(s, base, exponent);
  for (int i = 0; i < 2; i++) need_kinds(s, "**", IR_NUMBERS, args.items[i]);
  if (ir_is_half(scalar_of(base)) && (is_loose(exponent) || !ir_is_float(scalar_of(exponent))))
    return rounded_like(s, apply_power(s, VALUES(widened(s, base), exponent)), base);
  bool is_whole = ir_is_integer(scalar_of(exponent)), of_floats = ir_is_float(scalar_of(base));
  const ir_value *known = is_exact(exponent) ? leaf_of(settled_bits(s, exponent)) : NULL;
  int64_t count = known ? ir_const_word(known).i : 0;
  if (count > 0 && count <= (of_floats ? MOST_FLOAT_FACTORS : MOST_FACTORS)) return repeated_product(s, base, count);
  if (count == -1 && of_floats) return apply_operator(s, IR_DIV, "/", VALUES(loose_integer(s, 1), base));
  if (exponent->kind == LOOSE_NUMBER && exponent->digits && strcmp(exponent->digits, "0.5") == 0)
    return apply_operator(s, IR_SQRT, "** 0.5", VALUES(base));
  if (of_floats && is_whole && !is_exact(exponent)) {
    base = settled(s, base);
    exponent = typed_as(s, convert(s, exponent, scalar_of(base)), element_type(base->type));
  }
  if (is_exact(base) && known && !count) return loose_integer(s, 1);
  // A literal to a negative power, such as `10 ** -6`, is a float.
  if (of_floats || !is_whole || (count < 0 && is_loose(base)))
    return apply_operator(s, IR_POW, "pow", VALUES(base, exponent));
  base = settled_variable(s, base, NULL);
  element_rule rule = {integer_power, IR_POW, scalar_of(base)};
  return typed_as(s, each_element(s, "**", VALUES(base, settled_bits(s, exponent)), rule), element_type(base->type));
}

const value *builtin_operator(specialiser *s, const builtin_call *call) {
  return apply_operator(s, (ir_op)call->builtin->variant, call->builtin->name, call->args);
}

const value *builtin_clamp(specialiser *s, const builtin_call *call) {
  const value *const *args = call->args.items;
  const value *raised = apply_operator(s, IR_MAX, "clamp", VALUES(args[0], args[1]));
  return apply_operator(s, IR_MIN, "clamp", VALUES(raised, args[2]));
}

static bool holds_halves(const value *v) { return has_scalar_elements(v) && ir_is_half(scalar_of(v)); }
const value *widened(specialiser *s, const value *v) { return holds_halves(v) ? convert(s, v, IR_F32) : v; }

const value *rounded_like(specialiser *s, const value *v, const value *model) {
  return holds_halves(model) ? convert(s, v, scalar_of(model)) : v;
}

// Literals are computed in f64 and rounded once, and so is an integer's total.
const value *builtin_half(specialiser *s, const builtin_call *call) {
  const value *v = call->args.items[0];
  bool is_computed = is_loose(v) && v->kind != LOOSE_NUMBER && has_scalar_elements(v);
  return convert(s, is_computed ? convert(s, v, v->totals ? IR_F32 : IR_F64) : v, (ir_type)call->builtin->variant);
}

const value *builtin_tf32(specialiser *s, const builtin_call *call) {
  const value *v = call->args.items[0];
  v = coerce(s, v, array_type(s->job, lang_scalar_type(IR_F32), rank_of(v->type)), argument_name(s, call, 0));
  return each_element(s, "tf32", VALUES(v), (element_rule){change_type, IR_TF32, IR_F32});
}

// The variant is true for `to_bits`.
const value *builtin_bits(specialiser *s, const builtin_call *call) {
  static const ir_type pairs[][2] = {{IR_U32, IR_F32}, {IR_U64, IR_F64}, {IR_U16, IR_F16}, {IR_U16, IR_BF16}};
  int from = call->builtin->variant;
  const value *v = call->args.items[0];
  if (is_loose(v)) v = settle(s, v, lang_scalar_type(pairs[0][from]));
  note_use(element_type(v->type), USE_AS_GUESSED);
  // A u16 does not tell which half float it is.
  for (int i = 0; i < (from ? 4 : 2); i++)
    if (has_scalar_elements(v) && scalar_of(v) == pairs[i][from])
      return each_element(s, call->builtin->name, VALUES(v), (element_rule){change_type, IR_BITCAST, pairs[i][!from]});
  refuse_type(s, argument_name(s, call, 0), from ? "a float" : "u32 or u64", v);
}

static ir_value *with_bits(ir_builder *b, ir_op op, ir_value *x, uint64_t bits) {
  return ir_binary(b, op, x, ir_const(b, IR_U64, (ir_word){.u = bits}));
}

// Output `index` of SplitMix64, from this state.
static ir_value *split_mix(ir_builder *b, ir_value *state, ir_value *index) {
  ir_value *z = ir_binary(b, IR_ADD, state, with_bits(b, IR_MUL, with_bits(b, IR_ADD, index, 1), 0x9e3779b97f4a7c15));
  z = with_bits(b, IR_MUL, ir_binary(b, IR_XOR, z, with_bits(b, IR_SHR, z, 30)), 0xbf58476d1ce4e5b9);
  z = with_bits(b, IR_MUL, ir_binary(b, IR_XOR, z, with_bits(b, IR_SHR, z, 27)), 0x94d049bb133111eb);
  return ir_binary(b, IR_XOR, z, with_bits(b, IR_SHR, z, 31));
}

// The seed is mixed first, so that no stream is a near shift of another.
static ir_value *random_bits(specialiser *s, const element_rule *rule, ir_values args) {
  ir_value *state = split_mix(s->b, ir_cast(s->b, rule->type, args.items[0]), ir_number(s->b, rule->type, 0));
  return split_mix(s->b, state, ir_cast(s->b, rule->type, args.items[1]));
}

const value *builtin_random(specialiser *s, const builtin_call *call) {
  values args = {0};
  for (int i = 0; i < call->args.count; i++) {
    need_kinds(s, "random", IR_INTEGERS, call->args.items[i]);
    PUSH(s->job, args, settled_bits(s, call->args.items[i]));
  }
  return each_element(s, "random", args, (element_rule){.apply = random_bits, .type = IR_U64});
}
