// Evaluates expressions.
#include "lang/specialise.h"

const value *variable_value(const specialiser *s, const ast *name) {
  return name->meaning == MEANS_LOCAL ? s->frame->slots[name->slot] : s->frame->captures.items[name->slot];
}

static const value *evaluate_name(specialiser *s, const ast *name) {
  if (name->meaning <= MEANS_CAPTURE) return variable_value(s, name);
  if (name->meaning == MEANS_DECLARATION) return declaration_value(s, name->target);
  if (name->meaning == MEANS_TYPE_PARAMETER) return conversion_value(s, resolve_type_of(s, name));
  if (name->builtin->flags & BUILTIN_VALUE) return name->builtin->apply(s, &(builtin_call){.builtin = name->builtin});
  value *function = new_value(s, VALUE_FUNCTION, &function_type);
  function->builtin = name->builtin;
  return function;
}

static values evaluate_all(specialiser *s, ast_list list) {
  values results = {0};
  for (int i = 0; i < list.count; i++) PUSH(s->job, results, evaluate(s, list.items[i]));
  return results;
}

static const value *string_value(specialiser *s, const ast *e) {
  value *string = new_value(s, VALUE_STRING, &string_type);
  string->digits = e->name;
  return string;
}

static const value *evaluate_argument(specialiser *s, const ast *e, bool takes_strings) {
  if (e->kind == AST_NAMED) e = e->a;
  // A function writes to no reference, so it can read one in place of a copy.
  return e->kind == AST_STRING && takes_strings ? string_value(s, e) : evaluate_in_place(s, e);
}

static const value *evaluate_operator(specialiser *s, const ast *e) {
  const value *left = evaluate(s, e->items.items[0]);
  if (e->items.count == 1) return apply_operator(s, e->op, e->name, VALUES(left));
  const value *right = evaluate(s, e->items.items[1]);
  const value *result =
      apply_operator(s, e->op, e->name, e->flags & AST_SWAPPED ? VALUES(right, left) : VALUES(left, right));
  return without_zero_term(s, e, result);
}

ir_value *evaluate_condition(specialiser *s, const ast *e) {
  const value *v = evaluate(s, e);
  position outer = go_to(s, e);
  if (v->type->kind == LANG_ARRAY)
    REFUSE(s, "a condition must be one bool, but is %s; for arrays there are `&`, `|`, `select`, `any` and `all`",
           describe(s, v));
  ir_value *condition = coerce_scalar(s, v, IR_BOOL, "a condition");
  go_back(s, outer);
  return condition;
}

// One side of `a ? b : c`, where `a && b` is `a ? b : false` and `a || b` is `a ? true : b`.
static const value *evaluate_side(specialiser *s, const ast *e, bool holds) {
  if (e->kind == AST_CHOICE) return evaluate(s, holds ? e->b : e->c);
  return scalar_value(s, holds == (e->kind == AST_AND) ? evaluate_condition(s, e->b) : ir_bool(s->b, holds));
}

static const value *evaluate_choice(specialiser *s, const ast *e) {
  merger m = {.condition = evaluate_condition(s, e->a)};
  bool is_settled = settle_recursion(s, e, &m.condition), is_known = ir_is_const(m.condition);
  if (is_known && (is_settled || s->internal || e->flags & AST_FROM_STD))
    return evaluate_side(s, e, ir_equals(m.condition, 1));
  const value *sides[2];
  for (int i = 0; i < 2; i++) {
    ir_open_branch(s->b);
    sides[i] = evaluate_side(s, e, i == 0);
    m.branches[i] = ir_close(s->b, IR_NONE);
  }
  if (is_known && sides[0]->kind == VALUE_FUNCTION && sides[1]->kind == VALUE_FUNCTION)
    return evaluate_side(s, e, ir_equals(m.condition, 1));
  const value *merged = merge_values(s, &m, sides[0], sides[1], "the two sides of `?:`");
  finish_merge(s, &m);
  return merged;
}

static const value *evaluate_call(specialiser *s, const ast *e) {
  const builtin *special = e->a->builtin;
  if (special && special->form) {
    if (e->items.count < special->least || e->items.count > special->most)
      REFUSE(s, "`%s` takes %s%d argument%s, but is given %d", special->name,
             special->most > special->least ? "at least " : "", special->least, special->least == 1 ? "" : "s",
             e->items.count);
    return special->form(s, e);
  }
  const value *function = evaluate_in_place(s, e->a);
  if (function->kind != VALUE_FUNCTION && e->a->kind == AST_NAME)
    REFUSE(s, "`%s` cannot be called, because here it is %s", e->a->name, describe(s, function));
  bool is_library = function->code && function->code->kind == AST_FN && function->code->flags & AST_FROM_STD;
  values args = {0};
  for (int i = 0; i < e->items.count; i++)
    PUSH(s->job, args,
         evaluate_argument(s, e->items.items[i], is_library || (special && special->flags & BUILTIN_STRINGS)));
  return call_with_names(s, function, args, e);
}

static values packed_items(specialiser *s, values items) {
  for (int i = 0; i < items.count; i++) items.items[i] = packed(s, items.items[i]);
  return items;
}

static const value *evaluate_kind(specialiser *s, const ast *e) {
  switch (e->kind) {
  case AST_INTEGER: return loose_integer(s, e->integer);
  case AST_FLOAT: return loose_float(s, e->name);
  case AST_BOOL: return scalar_value(s, ir_bool(s->b, e->integer));
  case AST_NAME: return evaluate_name(s, e);
  case AST_SCALAR: return conversion_value(s, resolve_type_of(s, e));
  case AST_OPERATOR: return evaluate_operator(s, e);
  case AST_AND:
  case AST_OR:
  case AST_CHOICE: return evaluate_choice(s, e);
  case AST_CALL: return evaluate_call(s, e);
  case AST_INDEX:
  case AST_FIELD: return read_place(s, e);
  case AST_TUPLE: return tuple_value(s, evaluate_all(s, e->items));
  case AST_ARRAY: return list_value(s, packed_items(s, evaluate_all(s, e->items)));
  case AST_HOLE: return evaluate_hole(s, e);
  case AST_LAMBDA: return closure_value(s, e, NULL);
  case AST_STRING:
    if (e->flags & AST_FROM_STD) return string_value(s, e);
    REFUSE(s, "a string can only be given to `print`");
  case AST_NAMED: REFUSE(s, "this function takes no named arguments");
  default: REFUSE(s, "this is not a value");
  }
}

const value *evaluate_in_place(specialiser *s, const ast *e) {
  position outer = go_to(s, e);
  descend(s);
  bool needs_value = !s->internal && !(e->flags & AST_FROM_STD) && e != s->statement;
  const value *v = evaluate_kind(s, e);
  if (v->kind == VALUE_NOTHING && needs_value) REFUSE(s, "this call gives no value");
  s->depth--;
  go_back(s, outer);
  return v;
}

const value *evaluate(specialiser *s, const ast *e) { return snapshot(s, evaluate_in_place(s, e)); }
