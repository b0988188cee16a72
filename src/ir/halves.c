// Half floats in software. Each conversion is straight code on integers, which a CPU's SIMD lanes can run, and none
// relies on subnormal f32s, which a device may flush.
#include "ir/halves.h"

#include "ir/rewrite.h"

enum {
  SIGN = 0x8000,
  HALF_NAN = 0x7fff,
  MAGNITUDE = 0x7fffffff,
  SINGLE_INFINITY = 0x7f800000,
  REBIAS = (127 - 15) << 23
};

static ir_value *with(ir_builder *b, ir_op op, ir_value *x, int64_t number) {
  return ir_binary(b, op, x, ir_number(b, x->type, number));
}
static ir_value *single(ir_builder *b, double value) { return ir_const(b, IR_F32, ir_word_of_float(IR_F32, value)); }

// The nearest multiple of 2^dropped, or the even one of two, without those bits.
static ir_value *round_off(ir_builder *b, ir_value *bits, int dropped) {
  ir_value *odd = with(b, IR_AND, with(b, IR_SHR, bits, dropped), 1);
  return with(b, IR_SHR, with(b, IR_ADD, ir_binary(b, IR_ADD, bits, odd), (1 << (dropped - 1)) - 1), dropped);
}

static ir_value *widen(ir_builder *b, ir_value *half) {
  ir_value *bits = ir_cast(b, IR_U32, ir_bitcast(b, IR_U16, half));
  if (half->type == IR_BF16) return ir_bitcast(b, IR_F32, with(b, IR_SHL, bits, 16));
  ir_value *size = ir_cast(b, IR_I32, with(b, IR_AND, bits, HALF_NAN)), *moved = with(b, IR_SHL, size, 13);
  ir_value *tiny = ir_bitcast(b, IR_I32, ir_binary(b, IR_MUL, ir_cast(b, IR_F32, size), single(b, 0x1p-24)));
  ir_value *large = ir_select(b, with(b, IR_LT, size, 0x7c00), with(b, IR_ADD, moved, REBIAS),
                              with(b, IR_OR, moved, SINGLE_INFINITY));
  ir_value *magnitude = ir_cast(b, IR_U32, ir_select(b, with(b, IR_LT, size, 0x400), tiny, large));
  return ir_bitcast(b, IR_F32, ir_binary(b, IR_OR, magnitude, with(b, IR_SHL, with(b, IR_AND, bits, SIGN), 16)));
}

static ir_value *narrow(ir_builder *b, ir_type type, ir_value *x) {
  ir_value *bits = ir_bitcast(b, IR_U32, x), *size = ir_cast(b, IR_I32, with(b, IR_AND, bits, MAGNITUDE)),
           *rounded = NULL;
  if (type == IR_BF16) {
    rounded = round_off(b, bits, 16);
  } else {
    // Added to a half, a tiny number is rounded to a multiple of 2^-24.
    ir_value *tiny = with(
        b, IR_SUB, ir_bitcast(b, IR_I32, ir_binary(b, IR_ADD, ir_bitcast(b, IR_F32, size), single(b, 0.5))), 126 << 23);
    ir_value *large = with(b, IR_MIN, round_off(b, with(b, IR_SUB, size, REBIAS), 13), 0x7c00);
    ir_value *magnitude = ir_cast(b, IR_U32, ir_select(b, with(b, IR_LT, size, REBIAS + (1 << 23)), tiny, large));
    rounded = ir_binary(b, IR_OR, magnitude, with(b, IR_AND, with(b, IR_SHR, bits, 16), SIGN));
  }
  return ir_cast(b, IR_U16,
                 ir_select(b, with(b, IR_LE, size, SINGLE_INFINITY), rounded, ir_number(b, IR_U32, HALF_NAN)));
}

// The f32 towards zero, with its last bit set if that is not exact. Rounding this again is like rounding once.
static ir_value *round_to_odd(ir_builder *b, ir_value *x) {
  ir_value *near = ir_cast(b, IR_F32, x), *back = ir_cast(b, IR_F64, near);
  ir_value *is_beyond = ir_binary(b, IR_LT, ir_unary(b, IR_ABS, x), ir_unary(b, IR_ABS, back));
  ir_value *bits = ir_binary(b, IR_SUB, ir_bitcast(b, IR_U32, near), ir_cast(b, IR_U32, is_beyond));
  return ir_bitcast(b, IR_F32, ir_binary(b, IR_OR, bits, ir_cast(b, IR_U32, ir_binary(b, IR_NE, x, back))));
}

static ir_value *to_tf32(ir_builder *b, ir_value *x) {
  ir_value *rounded = with(b, IR_SHL, round_off(b, ir_bitcast(b, IR_U32, x), 13), 13);
  return ir_bitcast(b, IR_F32, ir_select(b, ir_unary(b, IR_ISNAN, x), ir_number(b, IR_U32, 0x7fc00000), rounded));
}

static ir_value *instruction(ir_builder *b, const char *name, ir_type type, ir_value *x) {
  return ir_add_result(b, ir_add(b, IR_INSTRUCTION, IR_VALUES(x), (ir_attr){.text = name}), type, IR_NONE);
}

static ir_value *convert(ir_builder *b, ir_type to, ir_value *x, bool has_instructions) {
  if (x->type == IR_F64) x = round_to_odd(b, x);
  if (x->type == IR_F16 && has_instructions) return instruction(b, "widen_f16", to, ir_bitcast(b, IR_U16, x));
  if (to == IR_F32) return widen(b, x);
  return ir_bitcast(b, to,
                    has_instructions ? instruction(b, to == IR_F16 ? "narrow_f16" : "narrow_bf16", IR_U16, x)
                                     : narrow(b, to, x));
}

static bool is_half_arithmetic(const ir_node *node) {
  return node->op == IR_ATOMIC && ir_is_half(ir_arg(node, 0)->type) && node->attr.kind <= IR_ATOMIC_MAX;
}

static bool is_conversion(const ir_node *node) {
  return node->op == IR_CAST && (ir_is_half(ir_arg(node, 0)->type) || ir_is_half(ir_result(node, 0)->type));
}

// Swaps until nothing has come between. The first try only reads, unless the element is zero.
static bool expand_atomic(ir_rewriter *r, const ir_node *node) {
  static const ir_op ops[] = {[IR_ATOMIC_ADD] = IR_ADD, [IR_ATOMIC_MIN] = IR_MIN, [IR_ATOMIC_MAX] = IR_MAX};
  if (!is_half_arithmetic(node)) return false;
  ir_builder *b = r->b;
  ir_values args = ir_get_all(r, node->args);
  ir_type type = args.items[0]->type;
  ir_loop *loop = ir_begin_while(b);
  ir_value *expected = ir_carry(b, loop, ir_number(b, type, 0));
  ir_values operands =
      IR_VALUES(args.items[0], args.items[1], expected, ir_binary(b, ops[node->attr.kind], expected, args.items[2]));
  ir_value *found = ir_add_result(b, ir_add(b, IR_ATOMIC, operands, (ir_attr){.kind = IR_ATOMIC_CAS}), type, IR_NONE);
  ir_value *differs = ir_binary(b, IR_NE, ir_bitcast(b, IR_U16, found), ir_bitcast(b, IR_U16, expected));
  ir_bind_all(r, node->results, ir_end_loop(b, loop, differs, IR_VALUES(found)));
  return true;
}

static bool expand_conversion(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_TF32 && !is_conversion(node)) return false;
  ir_value *x = ir_get(r, ir_arg(node, 0)), *result = ir_result(node, 0);
  ir_bind(r, result, node->op == IR_TF32 ? to_tf32(r->b, x) : convert(r->b, result->type, x, *(const bool *)r->data));
  return true;
}

static bool has_half(ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (ir_is_half(values.items[i]->type)) return true;
  return false;
}

static bool needs_expansion(const ir_node *node) { return node->op == IR_TF32 || has_half(node->results); }

static void retype_values(ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (ir_is_half(values.items[i]->type)) values.items[i]->type = IR_U16;
}

static void retype(const ir_region *region) {
  retype_values(region->params);
  IR_EACH_NODE(node, region) {
    retype_values(node->results);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) retype(node->regions[slot]);
  }
}

ir_function *ir_expand_halves(job *j, ir_function *kernel, bool has_instructions) {
  if (!has_half(kernel->body->params) && !ir_contains(kernel->body, needs_expansion)) return kernel;
  kernel = ir_transform(j, ir_transform(j, kernel, expand_atomic, NULL), expand_conversion, &has_instructions);
  retype(kernel->body);
  return ir_transform(j, kernel, NULL, NULL);
}
