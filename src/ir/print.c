// Prints the IR as text, for `hone emit --target ir` and for debugging.
#include <string.h>

#include "ir/ir.h"

static void print_value(text *out, const ir_value *value) {
  if (!ir_is_const(value)) {
    text_printf(out, "%%%d", value->id);
    return;
  }
  char number[NUMBER_TEXT];
  ir_word_format(number, value->type, ir_const_word(value));
  text_add(out, number);
  if (value->type != IR_I64 && value->type != IR_BOOL) text_printf(out, ":%s", ir_type_name(value->type));
}

static void print_values(text *out, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    if (i) text_add(out, ", ");
    print_value(out, values.items[i]);
  }
}

static void print_definitions(text *out, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    const ir_value *value = values.items[i];
    text_printf(out, "%s%%%d: %s%s", i ? ", " : "", value->id, value->flags & IR_REFERENCE ? "ref " : "",
                ir_type_name(value->type));
    if (!value->rank) continue;
    text_add(out, "[");
    print_values(out, ir_sizes(value));
    text_add(out, "]");
  }
}

static void print_attributes(text *out, const ir_node *node) {
  static const char *const flags[] = {"commutes", "unroll",  "lanes",      "fresh",    "library",
                                      "map",      "variant", "rearranged", "separate", "batched",
                                      "in_place", "unique",  "any_block",  "raised"};
  static const char *const atomics[] = {"add", "min", "max", "exchange", "cas"};
  if (node->op == IR_ATOMIC) text_printf(out, ".%s", atomics[node->attr.kind]);

  for (unsigned i = 0; i < COUNT_OF(flags); i++)
    if (node->attr.flags & 1U << i) text_printf(out, ".%s", flags[i]);
  if (node->op == IR_MUL && ir_is_term_product(ir_result(node, 0))) text_add(out, ".fuses");
  if (node->attr.schedule) text_printf(out, " [%s]", node->attr.schedule);
  if (node->attr.text) text_printf(out, " \"%.*s\"", (int)strcspn(node->attr.text, "\n"), node->attr.text);
}

static void print_region(text *out, const ir_region *region) {
  text_add(out, " (");
  print_definitions(out, region->params);
  text_add(out, ") {\n");
  int indent = 2 * region->depth;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CONST) continue;
    text_printf(out, "%*s", indent + 2, "");
    print_definitions(out, node->results);
    text_printf(out, "%s%s", node->results.count ? " = " : "", ir_ops[node->op].name);
    print_attributes(out, node);
    if (node->args.count) text_add(out, " ");
    print_values(out, node->args);
    for (int r = 0; r < 2 && node->regions[r]; r++) print_region(out, node->regions[r]);
    text_add(out, "\n");
  }
  if (region->yields.count) {
    text_printf(out, "%*syield ", indent + 2, "");
    print_values(out, region->yields);
    text_add(out, "\n");
  }
  text_printf(out, "%*s}", indent, "");
}

static void print_formula(text *out, const ir_value *value, bool is_operand, int depth) {
  const ir_node *node = value->node;
  if (ir_is(value, IR_MAX) && ir_equals(ir_arg(node, 1), 0)) {
    print_formula(out, ir_arg(node, 0), is_operand, depth);
  } else if (ir_is_const(value)) {
    print_value(out, value);
  } else if (!node || !depth || !ir_is_scalar_op(node->op) || node->args.count != 2) {
    text_add(out, value->name ? value->name : "?");
  } else {
    const char *name = ir_ops[node->op].name;
    bool is_call = *name >= 'a' && *name <= 'z';
    bool subtracts = node->op == IR_ADD && ir_is_const(ir_arg(node, 1)) && ir_const_word(ir_arg(node, 1)).i < 0;
    text_printf(out, "%s%s", is_call ? name : "", is_call || is_operand ? "(" : "");
    print_formula(out, ir_arg(node, 0), !is_call && node->op != IR_ADD && node->op != IR_SUB, depth - 1);
    text_printf(out, is_call ? ", " : " %s ", subtracts ? "-" : name);
    if (subtracts)
      text_printf(out, "%llu", -(unsigned long long)ir_const_word(ir_arg(node, 1)).u);
    else
      print_formula(out, ir_arg(node, 1), !is_call, depth - 1);
    if (is_call || is_operand) text_add(out, ")");
  }
}

void ir_print_formula(text *out, const ir_value *value, bool is_operand) { print_formula(out, value, is_operand, 3); }

void ir_print(text *out, const ir_function *function) {
  text_add(out, "function");
  print_region(out, function->body);
  text_add(out, "\n");
}
