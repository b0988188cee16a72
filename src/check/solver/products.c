// Products of unknown integers. The solver takes each monomial to be any number, and where a model has one wrong it is
// told a lemma that rules that model out. All lemmas are of one kind: the signs of two polynomials give that of their
// product. One is a factor that the formula has, and the other a difference that it compares with zero.
#include <math.h>
#include <stdlib.h>

#include "check/solver/encode.h"

enum {
  MOST_LEMMAS = 6,
  MOST_NEW_MONOMIALS = 3,
  MOST_MONOMIALS_ADDED = 300,
  MOST_PAIRED = 40,
  SMALL_GAP = 4,
  FAR = 4096
};

typedef struct factor {
  polynomial sum;
  Z3_ast image;
  bool has_few_values;
} factor;

typedef struct candidate {
  polynomial sides[2];
  int added;         // monomials
  long double slack; // how far the first side is from zero
} candidate;

struct products {
  polynomials *all;
  LIST(factor) factors;
  LIST(struct factors_of { int sides[2]; }) made;
  LIST(polynomial) differences;
  int most_monomials;
  LIST(candidate) violated;
};

static products *products_of(encoder *e) {
  if (!e->products)
    *(e->products = NEW(e->pool->job, products)) = (products){.all = polynomials_new(e->pool->job, e->z)};
  return e->products;
}

Z3_ast encode_usually(encoder *e, Z3_ast condition, Z3_ast usual, Z3_ast otherwise) {
  Z3_ast choice = Z3_mk_ite(e->z, condition, usual, otherwise);
  polynomial_read_as(products_of(e)->all, choice, condition, usual);
  return choice;
}

// The sign of a - b, or of its opposite, may matter.
static void note_difference(products *s, polynomial a, polynomial b) {
  polynomial gap = {0};
  if (!polynomial_add(s->all, &gap, a, 1) || !polynomial_add(s->all, &gap, b, -1)) return;
  if (!gap.count || !gap.items[gap.count - 1].monomial->degree) return;
  for (int i = 0; i < gap.count && gap.items[gap.count - 1].coefficient < 0; i++) gap.items[i].coefficient *= -1;
  reading *entry = polynomial_entry(s->all, polynomial_image(s->all, gap));
  if (!entry->is_fact) PUSH(s->all->job, s->differences, gap);
  entry->is_fact = true;
}

static int note_factor(products *s, polynomial sum, const encoded_factor *given) {
  factor made = {sum, polynomial_image(s->all, sum), given->has_few_values};
  for (int i = 0; i < s->factors.count; i++)
    if (s->factors.items[i].image == made.image) return i;
  note_difference(s, sum, polynomial_constant(s->all, 0));
  if (given->range.high < INT64_MAX) note_difference(s, sum, polynomial_constant(s->all, given->range.high));
  PUSH(s->all->job, s->factors, made);
  return s->factors.count - 1;
}

static Z3_ast signed_image(const polynomials *all, polynomial sum, int sign) {
  return sign < 0 ? Z3_mk_unary_minus(all->z, polynomial_image(all, sum)) : polynomial_image(all, sum);
}

// A sign of 0 stands for both.
static void tell(encoder *e, const polynomial *sides, const int *signs) {
  Z3_context z = e->z;
  polynomials *all = e->products->all;
  polynomial product;
  if (!polynomial_multiply(all, sides[0], sides[1], &product)) return;
  Z3_ast zero = z3_number(z, Z3_mk_int_sort(z), 0), one = z3_number(z, Z3_mk_int_sort(z), 1);
  for (int first = -1; first <= 1; first += 2)
    for (int second = -1; second <= 1; second += 2) {
      if (first == -signs[0] || second == -signs[1]) continue;
      Z3_ast a = signed_image(all, sides[0], first), b = signed_image(all, sides[1], second);
      Z3_ast both = signed_image(all, product, first * second);
      encode_assume(e,
                    Z3_mk_implies(z, z3_and(z, Z3_mk_ge(z, a, zero), Z3_mk_ge(z, b, zero)), Z3_mk_ge(z, both, zero)));
      if (signs[0] && signs[1])
        encode_assume(e, Z3_mk_implies(z, z3_and(z, Z3_mk_ge(z, a, one), Z3_mk_ge(z, b, one)),
                                       Z3_mk_ge(z, z3_add(z, both, one), z3_add(z, a, b))));
    }
}

Z3_ast encode_product(encoder *e, const encoded_factor *a, const encoded_factor *b) {
  products *s = products_of(e);
  const reading *sides[] = {polynomial_read(s->all, a->image), polynomial_read(s->all, b->image)};
  Z3_ast unknown = encode_apply(e, "times", Z3_mk_int_sort(e->z), (Z3_ast[]){a->image, b->image}, 2);
  polynomial product;
  if (!polynomial_multiply(s->all, sides[0]->sum, sides[1]->sum, &product)) {
    sides[0] = polynomial_atom(s->all, a->image);
    sides[1] = polynomial_atom(s->all, b->image);
    if (!polynomial_multiply(s->all, sides[0]->sum, sides[1]->sum, &product)) return unknown;
  }
  struct factors_of made = {{note_factor(s, sides[0]->sum, a), note_factor(s, sides[1]->sum, b)}};
  PUSH(s->all->job, s->made, made);
  tell(e, (polynomial[]){sides[0]->sum, sides[1]->sum}, (int[]){1, 1});
  Z3_ast condition = z3_both(e->z, sides[0]->condition, sides[1]->condition), image = polynomial_image(s->all, product);
  if (!condition) return image;
  Z3_ast zero = z3_number(e->z, Z3_mk_int_sort(e->z), 0);
  Z3_ast has_zero = z3_or(e->z, Z3_mk_eq(e->z, a->image, zero), Z3_mk_eq(e->z, b->image, zero));
  encode_assume(e, Z3_mk_implies(e->z, has_zero, Z3_mk_eq(e->z, unknown, zero)));
  return encode_usually(e, condition, image, unknown);
}

static bool is_integer(Z3_context z, Z3_ast a) { return Z3_get_sort_kind(z, Z3_get_sort(z, a)) == Z3_INT_SORT; }

static void note_comparison(products *s, Z3_ast a, Z3_ast b) {
  if (is_integer(s->all->z, a)) note_difference(s, polynomial_read(s->all, a)->sum, polynomial_read(s->all, b)->sum);
}

static void find_differences(products *s, Z3_ast formula) {
  Z3_context z = s->all->z;
  reading *entry = polynomial_entry(s->all, formula);
  if (entry->is_searched || Z3_is_numeral_ast(z, formula)) return;
  entry->is_searched = true;
  Z3_app app = Z3_to_app(z, formula);
  Z3_ast args[3] = {0};
  for (unsigned i = 0; i < Z3_get_app_num_args(z, app); i++) {
    find_differences(s, Z3_get_app_arg(z, app, i));
    if (i < COUNT_OF(args)) args[i] = Z3_get_app_arg(z, app, i);
  }
  switch (Z3_get_decl_kind(z, Z3_get_app_decl(z, app))) {
  case Z3_OP_EQ:
  case Z3_OP_LE:
  case Z3_OP_GE:
  case Z3_OP_LT:
  case Z3_OP_GT: note_comparison(s, args[0], args[1]); break;
  case Z3_OP_ITE:
    for (int side = 1; side < 3; side++) note_comparison(s, formula, args[side]);
    break;
  case Z3_OP_IDIV:
  case Z3_OP_MOD:
    if (!is_integer(z, formula)) break;
    note_comparison(s, Z3_mk_mod(z, args[0], args[1]), z3_number(z, Z3_mk_int_sort(z), 0));
    note_comparison(s, Z3_mk_mod(z, args[0], args[1]), args[1]);
    break;
  default: break;
  }
}

static estimate estimate_of(wide_int value) {
  return (estimate){(__typeof__(((estimate *)0)->low))value, (long double)value};
}
static estimate plus(estimate a, estimate b) { return (estimate){a.low + b.low, a.rough + b.rough}; }
static estimate times(estimate a, estimate b) { return (estimate){a.low * b.low, a.rough * b.rough}; }
static estimate minus(estimate a, estimate b) { return (estimate){a.low - b.low, a.rough - b.rough}; }

static int sign_of(estimate a) {
  if (fabsl(a.rough) > 0x1p120L && a.low) return a.rough < 0 ? -1 : 1;
  return a.low >> 127 ? -1 : a.low != 0;
}

static estimate value_of(polynomial sum) {
  estimate total = {0};
  for (int i = 0; i < sum.count; i++)
    total = plus(total, times(estimate_of(sum.items[i].coefficient), sum.items[i].monomial->value));
  return total;
}

bool products_prepare(encoder *e) {
  products *s = e->products;
  if (!s || !s->made.count) return false;
  for (int i = 0; i < e->axioms.count; i++) find_differences(s, e->axioms.items[i]);
  s->most_monomials = s->all->monomials.count + MOST_MONOMIALS_ADDED;
  return true;
}

void products_read_model(encoder *e, Z3_model model) {
  const polynomials *all = e->products->all;
  for (int i = 0; i < all->monomials.count; i++) {
    monomial *m = all->monomials.items[i];
    Z3_ast value = NULL;
    bool is_known = Z3_model_eval(e->z, model, m->image, true, &value) && Z3_is_numeral_ast(e->z, value);
    const char *digits = is_known ? Z3_get_numeral_string(e->z, value) : "0";
    m->value = (estimate){0};
    for (const char *c = digits + (*digits == '-'); *c; c++)
      m->value = plus(times(m->value, estimate_of(10)), estimate_of(*digits == '-' ? '0' - *c : *c - '0'));
    m->is_suspect = false;
  }
}

static bool mark_suspects(const polynomials *all) {
  bool found = false;
  for (int i = 0; i < all->monomials.count; i++) {
    monomial *m = all->monomials.items[i];
    estimate exact = estimate_of(1);
    for (int k = 0; k < m->degree; k++) exact = times(exact, m->atoms[k]->value);
    for (int k = 0; k < m->degree && exact.low != m->value.low; k++) found = m->atoms[k]->is_suspect = true;
  }
  return found;
}

static bool is_suspect(polynomial sum) {
  for (int i = 0; i < sum.count; i++)
    if (sum.items[i].monomial->degree && sum.items[i].monomial->atoms[0]->is_suspect) return true;
  return false;
}

// A monomial that is not there yet is taken to be right.
static void judge(products *s, polynomial a, polynomial b) {
  estimate error = {0};
  int added = 0;
  for (const summand *x = a.items; x != END_OF(a); x++)
    for (const summand *y = b.items; y != END_OF(b); y++) {
      const monomial *m = monomial_find(x->monomial, y->monomial);
      if (!m && (++added > MOST_NEW_MONOMIALS || x->monomial->degree + y->monomial->degree >= MOST_DEGREE)) return;
      if (!m) continue;
      estimate scale = times(estimate_of(x->coefficient), estimate_of(y->coefficient));
      error = plus(error, times(scale, minus(m->value, times(x->monomial->value, y->monomial->value))));
    }
  if (!error.low || (added && s->all->monomials.count > s->most_monomials)) return;
  estimate x = value_of(a), y = value_of(b);
  estimate signs[] = {estimate_of(sign_of(x)), estimate_of(sign_of(y))}, sign = times(signs[0], signs[1]);
  estimate slack = times(sign, plus(times(minus(x, signs[0]), minus(y, signs[1])), error));
  if (!sign.low || sign_of(slack) < 0) PUSH(s->all->job, s->violated, ((candidate){{a, b}, added, fabsl(x.rough)}));
}

// `a` less its value, which makes a product with it linear for as long as it keeps that value.
static void judge_at_value(products *s, polynomial a, polynomial b, wide_int largest) {
  wide_int value = (wide_int)value_of(a).low;
  polynomial rest = polynomial_constant(s->all, value < -largest || value > largest ? 0 : -value);
  if (polynomial_add(s->all, &rest, a, 1)) judge(s, rest, b);
}

// Two products are compared by way of the one that has a factor of each.
static void judge_pairs(products *s) {
  for (int i = 0; i < s->made.count && i < MOST_PAIRED; i++)
    for (int k = 0; k < 4 * i; k++) {
      const int *one = s->made.items[i].sides, *other = s->made.items[k / 4].sides;
      int sides[] = {k & 1, k >> 1 & 1};
      polynomial gap = {0};
      if (one[sides[0]] == other[sides[1]] || !polynomial_add(s->all, &gap, s->factors.items[one[sides[0]]].sum, 1) ||
          !polynomial_add(s->all, &gap, s->factors.items[other[sides[1]]].sum, -1) || !is_suspect(gap))
        continue;
      judge_at_value(s, gap, s->factors.items[one[!sides[0]]].sum, SMALL_GAP);
      if (one[!sides[0]] != other[!sides[1]]) judge_at_value(s, gap, s->factors.items[other[!sides[1]]].sum, 0);
    }
}

// Each lemma slows the solver. What the model only just meets is the likeliest to matter.
static int by_promise(const void *left, const void *right) {
  const candidate *a = left, *b = right;
  if ((a->slack > FAR) != (b->slack > FAR)) return a->slack > FAR ? 1 : -1;
  return a->added != b->added ? a->added - b->added : (a->slack > b->slack) - (a->slack < b->slack);
}

bool products_refine(encoder *e) {
  products *s = e->products;
  if (!mark_suspects(s->all)) return false;
  s->violated.count = 0;
  for (const factor *f = s->factors.items; f != END_OF(s->factors); f++) {
    if (!is_suspect(f->sum)) continue;
    for (const factor *other = s->factors.items; other != END_OF(s->factors); other++)
      if (other->has_few_values) judge_at_value(s, other->sum, f->sum, INT64_MAX);
    for (int i = 0; i < s->differences.count; i++)
      if (is_suspect(s->differences.items[i])) judge(s, s->differences.items[i], f->sum);
  }
  judge_pairs(s);
  int before = e->axioms.count;
  if (s->violated.count) qsort(s->violated.items, (size_t)s->violated.count, sizeof(candidate), by_promise);
  for (int i = 0; i < s->violated.count && i < MOST_LEMMAS; i++) {
    const polynomial *sides = s->violated.items[i].sides;
    tell(e, sides, (int[]){sign_of(value_of(sides[0])), sign_of(value_of(sides[1]))});
  }
  return e->axioms.count > before;
}
