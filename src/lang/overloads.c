// Operators that a program defines for its structs, as in `fn +(a: Vec, b: Vec) -> Vec`.
#include <string.h>

#include "lang/specialise.h"

// Whether the operand, or with `by_elements` each of its elements, can be the argument.
static bool fits(specialiser *s, const ast *parameter, const value *v, bool by_elements) {
  const lang_type *wanted = resolve_type_of(s, parameter->a), *given = by_elements ? element_type(v->type) : v->type;
  if (!is_loose(v) && !element_type(given)->guess)
    return lang_same_type(given, wanted) || are_forms_of_one(s, given, wanted);
  if (rank_of(given) != rank_of(wanted)) return false;
  wanted = element_type(wanted);
  return has_scalar_elements(v) && wanted->kind == LANG_SCALAR && wanted->scalar != IR_BOOL &&
         (ir_is_float(wanted->scalar) || !ir_is_float(scalar_of(v)));
}

static const ast *find_in(specialiser *s, const lang_module *module, const char *symbol, values args,
                          bool by_elements) {
  for (int i = 0; i < module->operators.count; i++) {
    const ast *candidate = module->operators.items[i];
    bool takes_them = candidate->items.count == args.count && strcmp(candidate->name, symbol) == 0;
    for (int k = 0; takes_them && k < args.count; k++)
      takes_them = fits(s, candidate->items.items[k], args.items[k], by_elements);
    if (takes_them) return candidate;
  }
  return NULL;
}

// Generic code also sees the operators of the files that call it.
static const ast *find_operator(specialiser *s, const char *symbol, values args, bool by_elements) {
  const ast *found = NULL;
  for (const frame *f = s->frame; f && f->code && !found; f = f->caller)
    for (const lang_module *module = f->code->code->module; module && !found; module = module->outer) {
      count_step(s);
      found = find_in(s, module, symbol, args, by_elements);
      for (int i = 0; i < module->imports.count && !found; i++)
        found = find_in(s, module->imports.items[i], symbol, args, by_elements);
    }
  return found;
}

const value *apply_own_operator(specialiser *s, ir_op op, const char *name, values args) {
  bool has_struct = false;
  for (int i = 0; i < args.count; i++) has_struct |= element_type(args.items[i]->type)->kind == LANG_STRUCT;
  if (!has_struct || s->internal || (*name >= 'a' && *name <= 'z')) return NULL;
  const char *symbol = op == IR_REDUCE ? "@"
                       : op == IR_POW  ? "**"
                       : op == IR_NOT  ? name
                       : op == IR_NE   ? "=="
                                       : ir_ops[op].name;
  const ast *whole = find_operator(s, symbol, args, false),
            *found = whole ? whole : find_operator(s, symbol, args, true);
  if (!found) return NULL;
  ir_values sizes = whole ? IR_NONE : broadcast_shape(s, name, args),
            indices = sizes.count ? open_indices(s, sizes.count) : IR_NONE;
  values operands = {0};
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (!whole && rank_of(v->type)) v = broadcast_at(s, settled_variable(s, v, found), indices);
    PUSH(s->job, operands, v);
  }
  const value *result = call_function(s, declaration_value(s, found), operands, NULL);
  if (op == IR_NE) result = apply_operator(s, IR_NOT, "!", VALUES(result));
  if (sizes.count) result = packed(s, result);
  if (sizes.count && !is_element_type(result->type))
    refuse_type(s, "an operator's result for each element", "free of arrays and functions", result);
  return sizes.count ? close_tabulate(s, sizes, result) : result;
}
