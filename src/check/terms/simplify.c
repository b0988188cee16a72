// Simplifies a term as it is made. Floats get algebra only where they are read as reals.
#include <math.h>

#include "check/terms/term.h"

static bool is_real(const term_pool *p, const term *t) {
  return p->reals && term_is_float(t) && !(t->flags & (TERM_INFINITE | TERM_WILD));
}

// Whether `<` orders its values totally, with no two that are equal yet different.
static bool is_ordered(const term_pool *p, const term *t) {
  return !term_is_float(t) || (p->reals && !(t->flags & TERM_WILD));
}

static bool is_number(const term *t, int value) {
  if (!term_is_const(t)) return false;
  return term_is_float(t) ? ir_word_float(t->type, t->word) == value : term_range(t).low == value;
}

static int infinity_sign(const term *t) {
  return term_is_const(t) && t->flags & TERM_INFINITE ? (t->word.f64 < 0 ? -1 : 1) : 0;
}

// Whether the machine's result for these constants is the real one.
static bool is_exact(ir_op op, term *const *args, ir_word result) {
  double a = args[0]->word.f64, b = args[1]->word.f64, r = result.f64;
  bool ordinary = r == 0 || fabs(r) > 1e-200;
  switch (op) {
  case IR_ADD: return !isfinite(a) || !isfinite(b) || (r - a == b && r - b == a);
  case IR_SUB: return !isfinite(a) || !isfinite(b) || (a - r == b && r + b == a);
  case IR_MUL: return r == 0 ? a == 0 || b == 0 : ordinary && fma(a, b, -r) == 0;
  case IR_DIV: return b != 0 && ordinary && fma(r, b, -a) == 0;
  case IR_SQRT: return ordinary && fma(r, r, -a) == 0;
  case IR_CAST: return term_range(args[0]).low > -((wide_int)1 << 53) && term_range(args[0]).low < (wide_int)1 << 53;
  case IR_EXP: return a == 0 || a == -INFINITY;
  default: return op == IR_NEG || op == IR_ABS || op == IR_MIN || op == IR_MAX || (op >= IR_FLOOR && op <= IR_ROUND);
  }
}

static term *fold_constants(term_pool *p, ir_op op, ir_type type, term *const *args) {
  int arity = ir_ops[op].arity;
  ir_word words[3] = {{0}};
  for (int i = 0; i < arity && i < (int)COUNT_OF(words); i++) {
    if (!term_is_const(args[i])) return NULL;
    words[i] = args[i]->word;
  }
  ir_type operand = args[arity - 1]->type;
  if (operand == TERM_WIDE && op == IR_CAST && type != TERM_WIDE) operand = IR_I64;
  if (type == TERM_WIDE || operand == TERM_WIDE) return NULL;
  if (p->reals && op == IR_BITCAST && (type_is_float(type) || type_is_float(operand))) return NULL;
  if (p->reals && type_is_float(type)) type = IR_F64;
  ir_word result = ir_eval(op, type, operand, words);
  return p->reals && type_is_float(type) && !is_exact(op, args, result) ? NULL : term_const(p, type, result);
}

static bool are_opposite(const term *a, const term *b) {
  return (a->op == IR_NOT && a->args[0] == b) || (b->op == IR_NOT && b->args[0] == a);
}

static term *simplify_logic(term_pool *p, ir_op op, term *a, term *b) {
  switch (op) {
  case IR_AND:
  case IR_MIN:
    if (a == p->no || b == p->no || are_opposite(a, b)) return p->no;
    return a == p->yes || a == b ? b : b == p->yes ? a : term_intern(p, IR_AND, IR_BOOL, (term *[3]){a, b});
  case IR_OR:
  case IR_MAX:
    if (a == p->yes || b == p->yes || are_opposite(a, b)) return p->yes;
    return a == p->no || a == b ? b : b == p->no ? a : term_intern(p, IR_OR, IR_BOOL, (term *[3]){a, b});
  case IR_XOR:
  case IR_NE: return term_not(p, term_equal(p, a, b));
  case IR_LT: return term_and(p, term_not(p, a), b);
  case IR_LE: return term_implies(p, a, b);
  default: return a == b ? p->yes : b == p->yes ? a : b == p->no ? term_not(p, a) : NULL;
  }
}

static bool is_widening(const term *t) {
  return t->op == IR_CAST && !(t->flags & TERM_WRAPS) && !term_is_float(t) && !term_is_float(t->args[0]) &&
         t->type != IR_BOOL && t->args[0]->type != IR_BOOL && t->args[0]->type != TERM_WIDE;
}

// A few choices among constants, as a flag that was stored as a number is.
static bool is_flag(const term *t, int depth) {
  return t->op == IR_SELECT ? depth && is_flag(t->args[1], depth - 1) && is_flag(t->args[2], depth - 1)
                            : term_is_const(t);
}

// EQ or LT of integers.
static term *compare_integers(term_pool *p, ir_op op, term *a, term *b) {
  interval x = term_range(a), y = term_range(b);
  if (x.high < y.low) return op == IR_LT ? p->yes : p->no;
  if (x.low > y.high || (op == IR_LT && x.low == y.high && x.low < TERM_UNBOUNDED && x.low > -TERM_UNBOUNDED))
    return p->no;
  if (term_is_const(a) && term_is_const(b)) return p->yes;
  if (is_flag(a, 2) && term_is_const(b))
    return term_select(p, a->args[0], term_binary(p, op, a->args[1], b), term_binary(p, op, a->args[2], b));
  if (is_flag(b, 2) && term_is_const(a))
    return term_select(p, b->args[0], term_binary(p, op, a, b->args[1]), term_binary(p, op, a, b->args[2]));
  // Here a constant lies in the other side's interval, and so fits the narrower type.
  if (is_widening(a) && term_is_const(b)) return term_binary(p, op, a->args[0], term_cast(p, a->args[0]->type, b));
  if (is_widening(b) && term_is_const(a)) return term_binary(p, op, term_cast(p, b->args[0]->type, a), b->args[0]);
  return NULL;
}

// Only EQ and LT remain, except for the LE of floats that may be NaN.
static term *simplify_comparison(term_pool *p, ir_op op, term *a, term *b) {
  if (op == IR_NE) return term_not(p, term_equal(p, a, b));
  if (!is_ordered(p, a) || !is_ordered(p, b)) return NULL;
  if (op == IR_LE) return term_not(p, term_less(p, b, a));
  if (a == b && op == IR_EQ && term_is_float(a))
    return term_not(p, term_make(p, IR_ISNAN, IR_BOOL, (term *[3]){a, a, a}));
  if (a == b) return op == IR_EQ ? p->yes : p->no;
  if (!term_is_float(a)) return compare_integers(p, op, a, b);
  int order = is_real(p, a) ? infinity_sign(b) : is_real(p, b) ? -infinity_sign(a) : 0;
  return !order ? NULL : op == IR_LT && order > 0 ? p->yes : p->no;
}

static term *simplify_extreme(term_pool *p, ir_op op, term *a, term *b) {
  if (!is_ordered(p, a) || !is_ordered(p, b)) return NULL;
  if (a == b) return a;
  if (term_is_float(a)) return !infinity_sign(b) ? NULL : (infinity_sign(b) > 0) == (op == IR_MIN) ? a : b;
  if (term_range(a).high <= term_range(b).low) return op == IR_MIN ? a : b;
  if (term_range(b).high <= term_range(a).low) return op == IR_MIN ? b : a;
  return NULL;
}

static term *simplify_select(term_pool *p, term *condition, term *yes, term *no) {
  if (term_is_const(condition)) return condition == p->yes ? yes : no;
  if (condition->op == IR_NOT) return term_select(p, condition->args[0], no, yes);
  if (yes->op == IR_SELECT && yes->args[0] == condition) return term_select(p, condition, yes->args[1], no);
  if (no->op == IR_SELECT && no->args[0] == condition) return term_select(p, condition, yes, no->args[2]);
  if (yes == no) return yes;
  if (yes->type == IR_BOOL) {
    if (yes == p->yes || yes == condition) return term_or(p, condition, no);
    if (no == p->no || no == condition) return term_and(p, condition, yes);
    if (yes == p->no) return term_and(p, term_not(p, condition), no);
    return no == p->yes ? term_implies(p, condition, yes) : NULL;
  }
  if (condition->op != IR_LT || !is_ordered(p, yes) || !is_ordered(p, no) || yes->type == TERM_WIDE) return NULL;
  if (condition->args[0] == yes && condition->args[1] == no) return term_binary(p, IR_MIN, yes, no);
  return condition->args[0] == no && condition->args[1] == yes ? term_binary(p, IR_MAX, yes, no) : NULL;
}

static term *simplify_cast(term_pool *p, ir_type type, term *a) {
  if (type == a->type || (p->reals && type_is_float(type) && term_is_float(a))) return a;
  if (type == IR_BOOL) return term_binary(p, IR_NE, a, term_number(p, a->type, 0));
  if (a->type == IR_BOOL) return term_select(p, a, term_number(p, type, 1), term_number(p, type, 0));
  return is_widening(a) ? term_cast(p, type, a->args[0]) : NULL;
}

term *term_uncast(term *t) {
  while (t->op == IR_CAST && !(t->flags & TERM_WRAPS) && !term_is_float(t) && !term_is_float(t->args[0]))
    t = t->args[0];
  return t;
}

// The x of `x / c * c + x % c`, or NULL.
static term *joined_digits(term *high, term *low) {
  low = term_uncast(low);
  if (high->op != IR_MUL || low->op != IR_REM || term_is_float(high) || term_is_float(low)) return NULL;
  const term *quotient = term_uncast(high->args[0]), *base = high->args[1];
  bool matches = quotient->op == IR_DIV && quotient->args[0] == low->args[0] && quotient->args[1] == low->args[1];
  return matches && term_is_const(base) && term_range(base).low > 0 && term_is_const(low->args[1]) &&
                 term_range(base).low == term_range(low->args[1]).low
             ? low->args[0]
             : NULL;
}

static term *simplify_arithmetic(term_pool *p, ir_op op, term *a, term *b) {
  if (term_is_float(a) && !p->reals) return NULL;
  switch (op) {
  case IR_ADD:
    for (int side = 0; side < 2; side++) {
      term *whole = joined_digits(side ? b : a, side ? a : b);
      if (whole) return term_cast(p, a->type, whole);
    }
    if (infinity_sign(b) && is_real(p, a)) return b;
    if (a->type == IR_I64 && a->op == IR_ADD && term_is_const(a->args[1]) && term_is_const(b))
      return term_binary(p, IR_ADD, a->args[0], term_binary(p, IR_ADD, a->args[1], b));
    return is_number(b, 0) ? a : NULL;
  case IR_SUB:
    if (infinity_sign(a) && is_real(p, b)) return a;
    return is_number(b, 0) ? a : a == b && !term_is_float(a) ? term_number(p, a->type, 0) : NULL;
  case IR_MUL:
    if (is_number(b, 0) && (!term_is_float(a) || (is_real(p, a) && !(a->flags & TERM_HAS_PARTIAL)))) return b;
    return is_number(b, 1) ? a : NULL;
  case IR_DIV:
  case IR_CDIV: return is_number(b, 1) ? a : NULL;
  case IR_REM:
  case IR_MOD: return !term_is_float(a) && term_range(a).low >= 0 && term_range(a).high < term_range(b).low ? a : NULL;
  case IR_AND: return a == b ? a : NULL;
  case IR_OR:
  case IR_XOR:
  case IR_SHL:
  case IR_SHR: return is_number(b, 0) ? a : NULL;
  default: return NULL;
  }
}

static term *simplify(term_pool *p, ir_op op, ir_type type, term *const *args) {
  term *a = args[0], *b = args[1];
  if (op == IR_SELECT) return simplify_select(p, a, b, args[2]);
  term *folded = op == IR_CAST ? simplify_cast(p, type, a) : NULL;
  if (folded || (folded = fold_constants(p, op, type, args))) return folded;
  if (op == IR_NOT) return a->op == IR_NOT ? a->args[0] : NULL;
  if (op == IR_ISNAN) return is_ordered(p, a) && !(a->flags & TERM_HAS_PARTIAL) ? p->no : NULL;
  if (op == IR_LOG && a->op == IR_EXP && is_real(p, a)) return a->args[0];
  for (int side = 0; side < 2 && op == IR_LOG && a->op == IR_MUL && is_real(p, a); side++)
    if (a->args[side]->op == IR_EXP)
      return term_binary(p, IR_ADD, term_make(p, IR_LOG, type, a->args + !side), a->args[side]->args[0]);
  if (op == IR_FMA && p->reals) return term_binary(p, IR_ADD, term_binary(p, IR_MUL, a, b), args[2]);
  if (op == IR_RSQRT && p->reals)
    return term_binary(p, IR_DIV, term_number(p, type, 1), term_make(p, IR_SQRT, type, args));
  if (ir_ops[op].arity != 2) return NULL;
  if (a->type == IR_BOOL) return simplify_logic(p, op, a, b);
  if (op >= IR_EQ && op <= IR_LE) return simplify_comparison(p, op, a, b);
  return op == IR_MIN || op == IR_MAX ? simplify_extreme(p, op, a, b) : simplify_arithmetic(p, op, a, b);
}

bool term_commutes(ir_op op) {
  return op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR || op == IR_EQ || op == IR_MIN ||
         op == IR_MAX;
}

term *term_make(term_pool *p, ir_op op, ir_type type, term *const *args) {
  term *sorted[3] = {args[0], args[ir_ops[op].arity > 1], args[ir_ops[op].arity > 2 ? 2 : 0]};
  // A constant comes last, or else the older term does.
  if (term_commutes(op) && !term_is_const(args[1]) && (term_is_const(args[0]) || args[0]->id < args[1]->id)) {
    sorted[0] = args[1];
    sorted[1] = args[0];
  }
  term *t = simplify(p, op, type, sorted);
  if (t) return t;
  t = term_intern(p, op, type, sorted);
  if (term_is_float(t) || t->range->low != t->range->high || t->range->low != (int64_t)t->range->low) return t;
  return term_number(p, type, (int64_t)t->range->low);
}
