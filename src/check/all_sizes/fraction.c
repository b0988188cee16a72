// Evaluates terms as fractions.
#include "check/all_sizes/fraction.h"

enum { MOST_STEPS = 400 };

fraction whole_fraction(term_pool *p, term *real) { return (fraction){real, term_number(p, IR_F64, 1)}; }

fraction combine_fractions(const fractions *f, ir_op op, fraction a, fraction b) {
  term_pool *p = f->pool;
  if (!a.top || !b.top || (op == IR_DIV && !(b.top->flags & TERM_POSITIVE))) return (fraction){0};
  if (op == IR_DIV) b = (fraction){b.bottom, b.top};
  bool adds = op == IR_ADD || op == IR_SUB;
  if (adds && a.bottom == b.bottom)
    return (fraction){normal_form(f->normaliser, term_binary(p, op, a.top, b.top)), a.bottom};
  term *top = adds
                  ? term_binary(p, op, term_binary(p, IR_MUL, a.top, b.bottom), term_binary(p, IR_MUL, b.top, a.bottom))
                  : term_binary(p, IR_MUL, a.top, b.top);
  return (fraction){normal_form(f->normaliser, top),
                    normal_form(f->normaliser, term_binary(p, IR_MUL, a.bottom, b.bottom))};
}

bool same_fraction(const fractions *f, fraction a, fraction b) {
  return combine_fractions(f, IR_SUB, a, b).top == term_number(f->pool, IR_F64, 0);
}

// The truth of `a < b` or `a == b`, or NULL.
static term *compare(const fractions *f, ir_op op, fraction a, fraction b) {
  term_pool *p = f->pool;
  const term *rise = combine_fractions(f, IR_SUB, b, a).top, *fall = combine_fractions(f, IR_SUB, a, b).top;
  if (!rise) return NULL;
  if (op == IR_LT) return rise->flags & TERM_POSITIVE ? p->yes : fall->flags & TERM_NOT_NEGATIVE ? p->no : NULL;
  return rise == term_number(p, IR_F64, 0) ? p->yes : (rise->flags | fall->flags) & TERM_POSITIVE ? p->no : NULL;
}

static fraction evaluate(const fractions *f, term *t, int *steps);

static term *decide_test(const fractions *f, term *test, int *steps) {
  term_pool *p = f->pool;
  if (test->op == IR_NOT || test->op == IR_AND || test->op == IR_OR) {
    term *first = decide_test(f, test->args[0], steps),
         *last = first && test->op != IR_NOT ? decide_test(f, test->args[1], steps) : first;
    return last ? term_make(p, test->op, IR_BOOL, (term *[3]){first, last}) : NULL;
  }
  if (test->op != IR_LT && test->op != IR_EQ) return NULL;
  return compare(f, test->op, evaluate(f, test->args[0], steps), evaluate(f, test->args[1], steps));
}

static fraction evaluate(const fractions *f, term *t, int *steps) {
  term_pool *p = f->pool;
  fraction none = {0}, atom = f->of_atom(f, t);
  if (atom.top) return atom;
  if (--*steps < 0 || t->type == IR_BOOL || t->flags & (TERM_WRAPS | TERM_INFINITE | TERM_WILD)) return none;
  if (term_is_const(t)) {
    term *real = term_cast(p, IR_F64, t);
    return term_is_const(real) ? whole_fraction(p, real) : none;
  }
  if (t->op == IR_CAST) return term_is_float(t->args[0]) ? none : evaluate(f, t->args[0], steps);
  if (t->op == IR_SELECT) {
    const term *holds = decide_test(f, t->args[0], steps);
    return holds ? evaluate(f, t->args[holds == p->yes ? 1 : 2], steps) : none;
  }
  if (t->op == IR_NEG)
    return combine_fractions(f, IR_SUB, whole_fraction(p, term_number(p, IR_F64, 0)), evaluate(f, t->args[0], steps));
  bool is_extreme = t->op == IR_MIN || t->op == IR_MAX;
  if (!is_extreme && t->op != IR_ADD && t->op != IR_SUB && t->op != IR_MUL && (t->op != IR_DIV || !term_is_float(t)))
    return none;
  fraction a = evaluate(f, t->args[0], steps), b = a.top ? evaluate(f, t->args[1], steps) : none;
  if (!is_extreme) return combine_fractions(f, t->op, a, b);
  const term *rises = compare(f, IR_LT, a, b);
  return !rises ? none : (rises == p->yes) == (t->op == IR_MIN) ? a : b;
}

fraction fraction_of(const fractions *f, term *t) { return evaluate(f, t, &(int){MOST_STEPS}); }
