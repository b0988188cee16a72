// `ptx(text, results, operands...)`, by which std/internal writes an instruction of NVIDIA's GPUs.
//
// In the text, `$k` is argument k after it: a register, a list of them for a small array, or the digits of a constant
// integer. `&k` is an array's address. `#k` is its type's name, and `@k` the same but for `tf32` in place of `f32`.
// The results start as argument 0, whose form they have.
#include "lang/specialise.h"

static ir_values registers_of(specialiser *s, const value *v, bool is_list) {
  if (!is_list) return leaves_of(s, v);
  if (!ir_is_const(v->sizes.items[0])) REFUSE(s, "a list of registers needs a constant size");
  ir_values all = {0};
  for (int64_t i = 0; i < ir_const_word(v->sizes.items[0]).i; i++)
    PUSH(s->job, all, ir_index(s->b, leaf_of(v), IR_VALUES(ir_int(s->b, i))));
  return all;
}

static void add_registers(text *out, int first, int count, bool is_list) {
  if (is_list) text_add(out, "{");
  for (int i = 0; i < count; i++) text_printf(out, "%s%%%d", i ? ", " : "", first + i);
  if (is_list) text_add(out, "}");
}

static void add_type(text *out, ir_type type, bool is_factor) {
  if (ir_is_signed(type))
    text_printf(out, "s%d", 8 * ir_type_size(type));
  else
    text_add(out, is_factor && type == IR_F32 ? "tf32" : ir_type_name(type));
}

// The variant is the ir_instruction_kind.
const value *builtin_ptx(specialiser *s, const builtin_call *call) {
  const value *results = settled(s, call->args.items[1]);
  bool has_list = results->kind == VALUE_ARRAY;
  ir_values operands = ir_join(s->job, registers_of(s, results, has_list), IR_NONE), made = {0};
  int count = operands.count;
  text code = {.job = s->job};
  for (const char *at = call->args.items[0]->digits; *at; at++) {
    if (*at != '$' && *at != '#' && *at != '@' && *at != '&') {
      text_append(&code, at, 1);
      continue;
    }
    char mark = *at++;
    const value *v = settled(s, call->args.items[1 + *at - '0']);
    if (mark == '#' || mark == '@') {
      add_type(&code, scalar_of(v), mark == '@');
    } else if (*at == '0') {
      add_registers(&code, 0, count, has_list);
    } else if (ir_is_const(leaf_of(v)) && ir_is_integer(scalar_of(v))) {
      text_printf(&code, "%lld", (long long)ir_const_word(leaf_of(v)).i);
    } else {
      bool is_list = mark == '$' && v->kind == VALUE_ARRAY;
      ir_values own = registers_of(s, v, is_list);
      add_registers(&code, operands.count, own.count, is_list);
      operands = ir_join(s->job, operands, own);
    }
  }
  ir_node *node =
      ir_add(s->b, IR_INSTRUCTION, operands, (ir_attr){.kind = call->builtin->variant, .text = text_string(&code)});
  for (int i = 0; i < count; i++) PUSH(s->job, made, ir_add_result(s->b, node, operands.items[i]->type, IR_NONE));
  return has_list ? leaf_value(s, ir_literal(s->b, scalar_of(results), made)) : with_leaves(s, results, made, true);
}
