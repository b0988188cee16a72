// An exact normal form. Sums and products become polynomials: over the reals for floats, and modulo 2^width for
// integers, with at most one `exp` in a product. Minima, maxima and bitwise operations become sets. Everything else is
// an atom with normal operands.
#include <math.h>
#include <stdlib.h>

#include "check/terms/term.h"

enum { MOST_PRODUCTS = 20000, PLAIN_MANTISSA = 1 << 14, MOST_FACTORS = 64 };

// An integer of the polynomial's type; or a double that has never been rounded, over an odd whole number.
typedef struct ratio {
  ir_word top;
  double bottom;
} ratio;

typedef struct monomial {
  term *factors; // a product of atoms, in order; NULL for 1
  ratio coefficient;
} monomial;

typedef LIST(monomial) polynomial;

typedef struct known {
  term *normal;
  polynomial *expansion; // kept only for a term with several uses
} known;

struct normaliser {
  term_pool *pool;
  LIST(known) by_id;
  bool rounded; // a coefficient was not exact, so the form that is being made is void
  polynomial work;
};

normaliser *normaliser_new(term_pool *p) {
  normaliser *n = NEW(p->job, normaliser);
  n->pool = p;
  return n;
}

static known *entry(normaliser *n, const term *t) {
  while (n->by_id.count <= t->id) PUSH(n->pool->job, n->by_id, (known){0});
  return &n->by_id.items[t->id];
}

static ratio unit(ir_type type, int value) {
  return (ratio){type_is_float(type) ? (ir_word){.f64 = value} : ir_word_of_bits(type, (uint64_t)value), 1};
}

static bool is_zero(ir_type type, ratio a) { return type_is_float(type) ? a.top.f64 == 0 : a.top.u == 0; }
static bool same_ratio(ratio a, ratio b) { return a.top.u == b.top.u && a.bottom == b.bottom; }

static double exact_product(normaliser *n, double a, double b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  double product = a * b;
  n->rounded |= fma(a, b, -product) != 0 || (fabs(product) < 1e-200 && a != 0 && b != 0);
  return product;
}

static int64_t whole_mantissa(double value) {
  int exponent = 0;
  int64_t mantissa = (int64_t)ldexp(frexp(fabs(value), &exponent), 53);
  return mantissa ? mantissa >> __builtin_ctzll((uint64_t)mantissa) : 0;
}

static ratio reduced(const normaliser *n, double top, double bottom) {
  int64_t common = 1;
  if (bottom != 1 && !n->rounded) {
    common = (int64_t)bottom;
    for (int64_t other = whole_mantissa(top), rest; other; common = other, other = rest) rest = common % other;
  }
  return (ratio){{.f64 = top / (double)common}, bottom / (double)common};
}

static ratio plus(normaliser *n, ir_type type, ratio a, ratio b) {
  if (!type_is_float(type)) return (ratio){ir_word_of_bits(type, a.top.u + b.top.u), 1};
  bool alike = a.bottom == b.bottom;
  double x = exact_product(n, a.top.f64, alike ? 1 : b.bottom), y = exact_product(n, b.top.f64, alike ? 1 : a.bottom);
  double sum = x + y;
  n->rounded |= sum - x != y || sum - y != x;
  return reduced(n, sum, exact_product(n, a.bottom, alike ? 1 : b.bottom));
}

static ratio times(normaliser *n, ir_type type, ratio a, ratio b) {
  if (!type_is_float(type)) return (ratio){ir_word_of_bits(type, a.top.u * b.top.u), 1};
  double top = exact_product(n, a.top.f64, b.top.f64);
  return reduced(n, top, exact_product(n, a.bottom, b.bottom));
}

static bool has_algebra(const normaliser *n, const term *t) {
  if (t->type == IR_BOOL || t->type == TERM_WIDE) return false;
  return !term_is_float(t) || (n->pool->reals && !(t->flags & (TERM_INFINITE | TERM_WILD)));
}

static int by_factors(const void *left, const void *right) {
  const term *a = ((const monomial *)left)->factors, *b = ((const monomial *)right)->factors;
  return (a ? a->id : -1) - (b ? b->id : -1);
}

// Takes what `work` has gained since it held `base` monomials, as a sorted polynomial.
static polynomial settle(normaliser *n, ir_type type, int base) {
  monomial *items = n->work.items + base;
  int count = n->work.count - base, kept = 0;
  bool sorted = true;
  for (int i = 1; i < count && sorted; i++) sorted = by_factors(&items[i - 1], &items[i]) <= 0;
  if (!sorted) qsort(items, (size_t)count, sizeof *items, by_factors);
  for (int i = 0; i < count; i++) {
    if (kept && items[kept - 1].factors == items[i].factors)
      items[kept - 1].coefficient = plus(n, type, items[kept - 1].coefficient, items[i].coefficient);
    else
      items[kept++] = items[i];
    if (is_zero(type, items[kept - 1].coefficient)) kept--;
  }
  n->work.count = base;
  if (n->pool->job->memory->total > (size_t)1 << 30) term_give_up(n->pool, "the formulas grow too large");
  if (count > 1024) term_check_time(n->pool);
  return (polynomial){kept ? job_copy(n->pool->job, items, (size_t)kept, sizeof *items) : NULL, kept, kept};
}

static void emit(normaliser *n, term *factors, ratio coefficient) {
  n->pool->monomials++;
  PUSH(n->pool->job, n->work, ((monomial){factors, coefficient}));
}

static term *rebuild(normaliser *n, ir_type type, polynomial sum) {
  term_pool *p = n->pool;
  term *total = NULL;
  for (int i = 0; i < sum.count; i++) {
    ratio scale = sum.items[i].coefficient;
    term *part = sum.items[i].factors, *top = term_const(p, type, scale.top);
    if (!part || scale.top.u != unit(type, 1).top.u)
      part = part ? term_intern(p, IR_MUL, type, (term *[3]){part, top}) : top;
    if (scale.bottom != 1)
      part = term_intern(p, IR_DIV, type, (term *[3]){part, term_const(p, type, (ir_word){.f64 = scale.bottom})});
    total = total ? term_intern(p, IR_ADD, type, (term *[3]){total, part}) : part;
  }
  return total ? total : term_number(p, type, 0);
}

// Products are chains to the right, with the newest atom first, as term_make orders a product of two.
static term *merge_factors(normaliser *n, term *a, term *b, int depth) {
  if (!a || !b) return a ? a : b;
  n->rounded |= depth > MOST_FACTORS;
  if (n->rounded) return a;
  term *first_a = a->op == IR_MUL ? a->args[0] : a, *first_b = b->op == IR_MUL ? b->args[0] : b;
  if (first_a->id < first_b->id) return merge_factors(n, b, a, depth);
  term *rest = merge_factors(n, a->op == IR_MUL ? a->args[1] : NULL, b, depth + 1);
  return term_intern(n->pool, IR_MUL, a->type, (term *[3]){first_a, rest});
}

static void expand(normaliser *n, term *t, ratio scale);
static polynomial polynomial_of(normaliser *n, term *t);

// Takes a product's one `exp` out of it, and gives its argument; or NULL.
static term *take_exponent(normaliser *n, term **factors) {
  term *all = *factors;
  if (!all) return NULL;
  term *first = all->op == IR_MUL ? all->args[0] : all, *rest = all->op == IR_MUL ? all->args[1] : NULL;
  term *exponent = first->op == IR_EXP && has_algebra(n, first) ? first->args[0] : NULL;
  if (exponent) {
    *factors = rest;
  } else if ((exponent = take_exponent(n, &rest))) {
    *factors = merge_factors(n, first, rest, 0);
  }
  return exponent;
}

// NULL stands for exp(0).
static term *exponential(normaliser *n, term *exponent) {
  term *made = term_make(n->pool, IR_EXP, IR_F64, (term *[3]){normal_form(n, exponent)});
  return term_is_const(made) ? NULL : made;
}

// exp(a) exp(b) is exp(a + b).
static term *multiply_factors(normaliser *n, term *a, term *b) {
  term *rests[2] = {a, b}, *first = a && term_is_float(a) ? take_exponent(n, &rests[0]) : NULL;
  term *second = first ? take_exponent(n, &rests[1]) : NULL;
  if (!second) return merge_factors(n, a, b, 0);
  return merge_factors(n, merge_factors(n, rests[0], rests[1], 0),
                       exponential(n, term_binary(n->pool, IR_ADD, first, second)), 0);
}

static void emit_product(normaliser *n, ir_type type, polynomial a, polynomial b, ratio scale) {
  n->rounded |= a.count > 1 && b.count > 1 && (int64_t)a.count * b.count > MOST_PRODUCTS;
  for (int i = 0; i < a.count && !n->rounded; i++)
    for (int k = 0; k < b.count; k++)
      emit(n, multiply_factors(n, a.items[i].factors, b.items[k].factors),
           times(n, type, scale, times(n, type, a.items[i].coefficient, b.items[k].coefficient)));
}

// A float with a long mantissa is an atom times a power of two, so that its powers need no rounding.
static monomial constant(normaliser *n, const term *t) {
  int64_t mantissa = term_is_float(t) ? whole_mantissa(t->word.f64) : 0;
  if (mantissa < PLAIN_MANTISSA) return (monomial){NULL, {t->word, 1}};
  return (monomial){term_number(n->pool, IR_F64, mantissa), {{.f64 = t->word.f64 / (double)mantissa}, 1}};
}

static monomial reciprocal(normaliser *n, term *divisor) {
  term_pool *p = n->pool;
  term *normal = normal_form(n, divisor);
  double scale = 1;
  term *rest = normal, *exponent = has_algebra(n, normal) && !(normal->op == IR_MUL && term_is_const(normal->args[1]))
                                       ? take_exponent(n, &rest)
                                       : NULL;
  if (exponent) {
    monomial inverse = rest ? reciprocal(n, rest) : (monomial){NULL, unit(IR_F64, 1)};
    inverse.factors =
        merge_factors(n, inverse.factors, exponential(n, term_make(p, IR_NEG, IR_F64, (term *[3]){exponent})), 0);
    return inverse;
  }
  if (term_is_const(normal) && normal->word.f64 != 0) {
    int64_t mantissa = whole_mantissa(normal->word.f64);
    scale = (double)mantissa / normal->word.f64;
    n->rounded |= !isnormal(scale);
    if (mantissa < PLAIN_MANTISSA) return (monomial){NULL, {{.f64 = scale}, (double)mantissa}};
    normal = term_number(p, IR_F64, mantissa);
  }
  return (monomial){term_intern(p, IR_DIV, IR_F64, (term *[3]){term_number(p, IR_F64, 1), normal}),
                    {{.f64 = scale}, 1}};
}

// What both sides have in common moves out, so that `c ? s + x : s` is `s + (c ? x : 0)`.
static void expand_select(normaliser *n, term *t, ratio scale) {
  ir_type type = t->type;
  polynomial sides[2] = {polynomial_of(n, t->args[1]), polynomial_of(n, t->args[2])}, own[2] = {{0}};
  for (int i = 0, k = 0; i < sides[0].count || k < sides[1].count;) {
    int order = i == sides[0].count ? 1 : k == sides[1].count ? -1 : by_factors(sides[0].items + i, sides[1].items + k);
    bool common = !order && same_ratio(sides[0].items[i].coefficient, sides[1].items[k].coefficient);
    if (common) emit(n, sides[0].items[i].factors, times(n, type, scale, sides[0].items[i].coefficient));
    if (order <= 0 && !common) PUSH(n->pool->job, own[0], sides[0].items[i]);
    if (order >= 0 && !common) PUSH(n->pool->job, own[1], sides[1].items[k]);
    i += order <= 0;
    k += order >= 0;
  }
  term *condition = normal_form(n, t->args[0]);
  term *choice = term_select(n->pool, condition, rebuild(n, type, own[0]), rebuild(n, type, own[1]));
  if (choice->op == IR_SELECT)
    emit(n, choice, scale);
  else
    expand(n, choice, scale);
}

static int by_id(const void *left, const void *right) {
  return (*(term *const *)left)->id - (*(term *const *)right)->id;
}

static void gather(normaliser *n, ir_op op, term *t, bool is_normal, term_list *members) {
  if (t->op != op || (!is_normal && t->uses > 1)) {
    if (!is_normal) t = normal_form(n, t);
    if (t->op != op) {
      PUSH(n->pool->job, *members, t);
      return;
    }
    is_normal = true;
  }
  for (int i = 0; i < 2; i++) gather(n, op, t->args[i], is_normal, members);
}

// In `k == 3 && k < 8`, the first decides the second.
static void use_equalities(term_pool *p, term_list members) {
  for (int i = 0; i < members.count && members.count <= 16; i++) {
    const term *equality = members.items[i];
    if (equality->op != IR_EQ || !term_is_const(equality->args[1]) || term_is_float(equality->args[0])) continue;
    for (int k = 0; k < members.count; k++) {
      term *other = members.items[k], *test = other->op == IR_NOT ? other->args[0] : other;
      if (k == i || (test->op != IR_LT && test->op != IR_EQ)) continue;
      term *sides[2];
      for (int side = 0; side < 2; side++)
        sides[side] = test->args[side] == equality->args[0] ? equality->args[1] : test->args[side];
      test = term_binary(p, test->op, sides[0], sides[1]);
      if (term_is_const(test)) members.items[k] = other->op == IR_NOT ? term_not(p, test) : test;
    }
  }
}

static term *normal_set(normaliser *n, term *t) {
  term_list members = {0};
  for (int i = 0; i < 2; i++) gather(n, t->op, t->args[i], false, &members);
  if (t->op == IR_AND && t->type == IR_BOOL) use_equalities(n->pool, members);
  qsort(members.items, (size_t)members.count, sizeof(term *), by_id);
  term *result = NULL, *constants = NULL;
  for (int i = 0; i < members.count; i++) {
    term *member = members.items[i], **into = term_is_const(member) ? &constants : &result;
    if (i + 1 < members.count && members.items[i + 1] == member) {
      i += t->op == IR_XOR;
      continue;
    }
    *into = *into ? term_binary(n->pool, t->op, *into, member) : member;
  }
  if (result && constants) return term_binary(n->pool, t->op, result, constants);
  return result ? result : constants ? constants : term_number(n->pool, t->type, 0);
}

static term *normal_atom(normaliser *n, term *t) {
  if (t->op == TERM_VARIABLE || t->op == TERM_AT || term_is_const(t)) return t;
  bool is_set = t->op == IR_MIN || t->op == IR_MAX || t->op == IR_AND || t->op == IR_OR || t->op == IR_XOR;
  if (is_set && !(t->flags & TERM_WILD)) return normal_set(n, t);
  term *args[3] = {0};
  for (int i = 0; i < term_arity(t); i++) args[i] = normal_form(n, t->args[i]);
  return term_make(n->pool, t->op, t->type, args);
}

bool is_widened_sum(const term *t) {
  if (t->op != IR_CAST || term_is_float(t) || term_is_float(t->args[0])) return false;
  return !((t->flags | t->args[0]->flags) & TERM_WRAPS) && (t->args[0]->op == IR_ADD || t->args[0]->op == IR_SELECT);
}

term *widen_parts(term_pool *p, ir_type type, const term *t) {
  term *args[3] = {t->args[0]};
  for (int i = t->op == IR_SELECT; i < term_arity(t); i++) args[i] = term_cast(p, type, t->args[i]);
  return term_make(p, t->op, type, args);
}

static bool is_composite(const term *t) {
  return is_widened_sum(t) || t->op == IR_ADD || t->op == IR_SUB || t->op == IR_NEG || t->op == IR_MUL ||
         t->op == IR_SELECT || (t->op == IR_DIV && term_is_float(t)) || (t->op == IR_SHL && term_is_const(t->args[1]));
}

static bool is_plain_product(const term *t) {
  return t->op == IR_MUL && t->args[0]->op == TERM_VARIABLE && t->args[1]->op == TERM_VARIABLE;
}

// Emits scale * t, without looking for a kept expansion of t itself.
static void expand_here(normaliser *n, term *t, ratio scale) {
  ir_type type = t->type;
  term *a = t->args[0], *b = t->args[1];
  if (term_is_const(t)) {
    monomial value = constant(n, t);
    emit(n, value.factors, times(n, type, scale, value.coefficient));
  } else if (!is_composite(t)) {
    term *atom = normal_form(n, t);
    if (atom != t && (is_composite(atom) || term_is_const(atom)))
      expand(n, atom, scale);
    else
      emit(n, atom, scale);
  } else if (t->op == IR_SELECT) {
    expand_select(n, t, scale);
  } else if (t->op == IR_CAST) {
    expand(n, widen_parts(n->pool, type, a), scale);
  } else if (t->op == IR_SHL) {
    expand(n, a, (ratio){ir_eval(IR_SHL, type, type, (ir_word[3]){scale.top, b->word}), 1});
  } else if (t->op == IR_MUL || t->op == IR_DIV) {
    monomial inverse = t->op == IR_DIV ? reciprocal(n, b) : (monomial){0};
    polynomial second = t->op == IR_DIV ? (polynomial){&inverse, 1, 1} : polynomial_of(n, b);
    emit_product(n, type, polynomial_of(n, a), second, scale);
  } else {
    if (t->op != IR_NEG) expand(n, a, scale);
    expand(n, t->op == IR_NEG ? a : b, t->op == IR_ADD ? scale : times(n, type, scale, unit(type, -1)));
  }
}

static void expand(normaliser *n, term *t, ratio scale) {
  if (n->rounded) return;
  if (t->op == TERM_VARIABLE || is_plain_product(t)) {
    emit(n, t, scale);
  } else if (t->uses < 2 || !is_composite(t)) {
    expand_here(n, t, scale);
  } else {
    polynomial kept = polynomial_of(n, t);
    for (int i = 0; i < kept.count; i++)
      emit(n, kept.items[i].factors, times(n, t->type, scale, kept.items[i].coefficient));
  }
}

static polynomial polynomial_of(normaliser *n, term *t) {
  if (t->uses > 1 && entry(n, t)->expansion) return *entry(n, t)->expansion;
  int base = n->work.count;
  expand_here(n, t, unit(t->type, 1));
  polynomial result = settle(n, t->type, base);
  if (t->uses > 1 && !n->rounded) entry(n, t)->expansion = job_copy(n->pool->job, &result, 1, sizeof result);
  return result;
}

// A term whose polynomial cannot be had stands for itself.
term *normal_form(normaliser *n, term *t) {
  if (t->op == TERM_VARIABLE || term_is_const(t)) return t;
  if (entry(n, t)->normal) return entry(n, t)->normal;
  bool rounded = n->rounded;
  n->rounded = false;
  term *normal = t;
  if (has_algebra(n, t) && is_composite(t)) {
    polynomial sum = polynomial_of(n, t);
    if (!n->rounded) normal = rebuild(n, t->type, sum);
  } else {
    normal = normal_atom(n, t);
  }
  n->rounded = rounded;
  entry(n, t)->normal = normal;
  if (!entry(n, normal)->normal) entry(n, normal)->normal = normal;
  return normal;
}

bool normaliser_equal(normaliser *n, term *a, term *b) {
  if (a == b) return true;
  if (!has_algebra(n, a) || !has_algebra(n, b)) return normal_form(n, a) == normal_form(n, b);
  n->rounded = false;
  int base = n->work.count;
  expand(n, a, unit(a->type, 1));
  expand(n, b, unit(a->type, -1));
  return settle(n, a->type, base).count == 0 && !n->rounded;
}
