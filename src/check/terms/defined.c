// Where the value of a term with floats is a real number.
#include <math.h>

#include "check/terms/term.h"

static double constant_or_nan(const term *t) { return term_is_const(t) ? ir_word_float(t->type, t->word) : NAN; }

static const term *last_operand(const term *t) {
  int arity = term_arity(t);
  return t->args[arity > 1 ? arity - 1 : 0];
}

unsigned term_sign_flags(const term *t) {
  enum { SIGNS = TERM_NOT_NEGATIVE | TERM_POSITIVE };
  if (!term_is_float(t) || t->op == TERM_AT) return 0;
  if (term_is_const(t)) return t->word.f64 > 0 ? SIGNS : t->word.f64 == 0 ? TERM_NOT_NEGATIVE : 0;
  unsigned first = t->args[0]->flags & SIGNS, last = last_operand(t)->flags & SIGNS;
  switch (t->op) {
  case IR_EXP: return SIGNS;
  case IR_ABS: return first | TERM_NOT_NEGATIVE;
  case IR_SQRT: return first;
  case IR_ADD: return first & last ? first | last : 0;
  case IR_MUL: return t->args[0] == t->args[1] ? first | TERM_NOT_NEGATIVE : first & last;
  case IR_DIV: return last & TERM_POSITIVE ? first : 0;
  case IR_MIN: return first & last;
  case IR_MAX: return first | last;
  case IR_SELECT: return t->args[1]->flags & last;
  default: return 0;
  }
}

bool term_may_be_undefined(const term *t) {
  if (!term_is_float(t) || !term_arity(t) || t->op == TERM_AT) return false;
  double last = constant_or_nan(last_operand(t));
  if (t->op != IR_POW && last_operand(t)->flags & (t->op == IR_SQRT ? TERM_NOT_NEGATIVE : TERM_POSITIVE)) return false;
  switch (t->op) {
  case IR_DIV:
  case IR_REM:
  case IR_MOD: return isnan(last) || last == 0;
  case IR_SQRT:
  case IR_RSQRT:
  case IR_LOG: return !(last > 0);
  case IR_POW: return !(t->args[0]->flags & TERM_POSITIVE) && !(last >= 0 && last == floor(last));
  default: return false;
  }
}

static term *domain(term_pool *p, ir_op op, term *const *args) {
  term *a = args[0], *zero = term_number(p, a->type, 0);
  bool divides = op == IR_DIV || op == IR_REM || op == IR_MOD;
  if ((divides ? args[1] : a)->flags & (op == IR_SQRT ? TERM_NOT_NEGATIVE : TERM_POSITIVE)) return p->yes;
  switch (op) {
  case IR_DIV:
  case IR_REM:
  case IR_MOD: return term_binary(p, IR_NE, args[1], zero);
  case IR_SQRT: return term_at_most(p, zero, a);
  case IR_RSQRT:
  case IR_LOG: return term_less(p, zero, a);
  case IR_POW: break;
  default: return p->yes;
  }
  term *is_whole = term_equal(p, args[1], term_make(p, IR_FLOOR, a->type, args + 1));
  return term_and(p, term_or(p, term_at_most(p, zero, a), is_whole),
                  term_or(p, term_binary(p, IR_NE, a, zero), term_at_most(p, zero, args[1])));
}

term *term_defined_from(term_pool *p, strictness how, ir_op op, ir_type type, term *const *args, term *const *parts) {
  if (how == DEFINED_AT_END && (!type_is_float(type) || op == IR_MIN || op == IR_MAX)) return p->yes;
  if (op == IR_SELECT) return term_and(p, parts[0], term_select(p, args[0], parts[1], parts[2]));
  term *all = type_is_float(type) && op != TERM_AT ? domain(p, op, args) : p->yes;
  for (int i = 0; i < (op == TERM_AT ? 2 : ir_ops[op].arity); i++) all = term_and(p, all, parts[i]);
  // A false side decides `&&`, and a true one `||`, whatever the other is.
  for (int i = 0; i < 2 && type == IR_BOOL && (op == IR_AND || op == IR_OR); i++)
    all = term_or(p, all, term_and(p, parts[i], op == IR_OR ? args[i] : term_not(p, args[i])));
  return all;
}

static term *defined(term_pool *p, strictness how, term *t) {
  if (!(t->flags & TERM_HAS_PARTIAL)) return p->yes;
  if (t->stamp == p->stamp) return t->image;
  term *parts[3] = {p->yes, p->yes, p->yes};
  for (int i = 0; i < term_arity(t); i++) parts[i] = defined(p, how, t->args[i]);
  t->image = term_defined_from(p, how, t->op, t->type, t->args, parts);
  t->stamp = p->stamp;
  return t->image;
}

term *term_defined(term_pool *p, strictness how, term *t) {
  p->stamp++;
  return defined(p, how, t);
}
