// The arithmetic of polynomials, which is exact or refuses.
#include "check/solver/polynomial.h"

#include <math.h>
#include <string.h>

enum { MOST_SUMMANDS = 48, MOST_DIGITS = 30, NUMBER_ROOM = 48 };
#define LARGEST_COEFFICIENT 0x1p110

Z3_ast z3_number(Z3_context z, Z3_sort sort, wide_int value) {
  if (value == (int64_t)value) return Z3_mk_int64(z, (int64_t)value, sort);
  char digits[NUMBER_ROOM] = {0}, *start = digits + NUMBER_ROOM - 1;
  for (wide_int rest = value < 0 ? -value : value; rest; rest /= 10) *--start = (char)('0' + (int)(rest % 10));
  if (value < 0) *--start = '-';
  return Z3_mk_numeral(z, start, sort);
}

Z3_ast z3_both(Z3_context z, Z3_ast a, Z3_ast b) {
  return !a || a == b ? b : !b ? a : Z3_mk_and(z, 2, (Z3_ast[]){a, b});
}

static monomial *new_monomial(polynomials *all, int degree, Z3_ast image) {
  monomial *made = NEW(all->job, monomial);
  *made = (monomial){all->monomials.count, degree, .atoms = {made}, image};
  PUSH(all->job, all->monomials, made);
  return made;
}

polynomials *polynomials_new(job *j, Z3_context z) {
  polynomials *all = NEW(j, polynomials);
  all->z = z;
  all->job = j;
  new_monomial(all, 0, z3_number(z, Z3_mk_int_sort(z), 1));
  return all;
}

static void merge_atoms(const monomial *a, const monomial *b, monomial **atoms) {
  for (int i = 0, k = 0; i + k < a->degree + b->degree;) {
    bool is_first = k == b->degree || (i < a->degree && a->atoms[i]->number < b->atoms[k]->number);
    atoms[i + k] = is_first ? a->atoms[i] : b->atoms[k];
    i += is_first;
    k += !is_first;
  }
}

monomial *monomial_find(const monomial *a, const monomial *b) {
  if (!a->degree || !b->degree) return (monomial *)(a->degree ? a : b);
  if (a->degree + b->degree > MOST_DEGREE) return NULL;
  monomial *atoms[MOST_DEGREE] = {a->atoms[0]};
  merge_atoms(a, b, atoms);
  for (int i = 0; i < atoms[0]->multiples.count; i++)
    if (memcmp(atoms[0]->multiples.items[i]->atoms, atoms, sizeof atoms) == 0) return atoms[0]->multiples.items[i];
  return NULL;
}

static monomial *monomial_product(polynomials *all, const monomial *a, const monomial *b) {
  int degree = a->degree + b->degree;
  monomial *made = monomial_find(a, b);
  if (made || degree > MOST_DEGREE || degree < 2) return made;
  made = new_monomial(all, degree, Z3_mk_fresh_const(all->z, "product", Z3_mk_int_sort(all->z)));
  merge_atoms(a, b, made->atoms);
  PUSH(all->job, made->atoms[0]->multiples, made);
  return made;
}

// `sum` must own its memory.
static bool add_summand(polynomials *all, polynomial *sum, monomial *m, wide_int a, wide_int b) {
  int at = 0;
  while (at < sum->count && sum->items[at].monomial->number < m->number) at++;
  if (at == sum->count || sum->items[at].monomial != m) {
    PUSH(all->job, *sum, (summand){0});
    memmove(sum->items + at + 1, sum->items + at, (size_t)(sum->count - 1 - at) * sizeof(summand));
    sum->items[at] = (summand){m, 0};
  }
  if (fabs((double)a * (double)b) + fabs((double)sum->items[at].coefficient) > LARGEST_COEFFICIENT) return false;
  if (!(sum->items[at].coefficient += a * b))
    memmove(sum->items + at, sum->items + at + 1, (size_t)(--sum->count - at) * sizeof(summand));
  return sum->count <= MOST_SUMMANDS;
}

bool polynomial_add(polynomials *all, polynomial *sum, polynomial more, wide_int scale) {
  for (int i = 0; i < more.count; i++)
    if (!add_summand(all, sum, more.items[i].monomial, more.items[i].coefficient, scale)) return false;
  return true;
}

bool polynomial_multiply(polynomials *all, polynomial a, polynomial b, polynomial *product) {
  *product = (polynomial){0};
  for (int i = 0; i < a.count; i++)
    for (int k = 0; k < b.count; k++) {
      monomial *m = monomial_product(all, a.items[i].monomial, b.items[k].monomial);
      if (!m || !add_summand(all, product, m, a.items[i].coefficient, b.items[k].coefficient)) return false;
    }
  return true;
}

polynomial polynomial_constant(polynomials *all, wide_int value) {
  polynomial made = {0};
  if (value) PUSH(all->job, made, ((summand){all->monomials.items[0], value}));
  return made;
}

Z3_ast polynomial_image(const polynomials *all, polynomial sum) {
  Z3_context z = all->z;
  Z3_ast parts[MOST_SUMMANDS + 1] = {z3_number(z, Z3_mk_int_sort(z), 0)};
  for (int i = 0; i < sum.count; i++) {
    const summand *s = &sum.items[i];
    Z3_ast factors[] = {z3_number(z, Z3_mk_int_sort(z), s->coefficient), s->monomial->image};
    parts[i] = !s->monomial->degree ? factors[0] : s->coefficient == 1 ? factors[1] : Z3_mk_mul(z, 2, factors);
  }
  return sum.count <= 1 ? parts[0] : Z3_mk_add(z, (unsigned)sum.count, parts);
}

reading *polynomial_entry(polynomials *all, Z3_ast expression) {
  reading **first = &all->readings[Z3_get_ast_id(all->z, expression) % POLYNOMIAL_BUCKETS];
  for (reading *r = *first; r; r = r->same_hash)
    if (r->expression == expression) return r;
  reading *made = NEW(all->job, reading);
  *made = (reading){expression, .same_hash = *first};
  return *first = made;
}

const reading *polynomial_atom(polynomials *all, Z3_ast expression) {
  reading *r = NEW(all->job, reading);
  *r = (reading){expression, .is_read = true};
  monomial *known = NULL;
  for (int i = 1; i < all->monomials.count && !known; i++)
    if (all->monomials.items[i]->image == expression) known = all->monomials.items[i];
  PUSH(all->job, r->sum, ((summand){known ? known : new_monomial(all, 1, expression), 1}));
  return r;
}

static bool read_numeral(polynomials *all, Z3_ast numeral, reading *into) {
  const char *digits = Z3_get_numeral_string(all->z, numeral);
  wide_int value = 0;
  if (strlen(digits) > MOST_DIGITS) return false;
  for (const char *c = digits + (*digits == '-'); *c; c++) value = 10 * value + (*c - '0');
  into->sum = polynomial_constant(all, *digits == '-' ? -value : value);
  return true;
}

static bool read_operation(polynomials *all, Z3_app app, reading *into) {
  Z3_context z = all->z;
  Z3_decl_kind op = Z3_get_decl_kind(z, Z3_get_app_decl(z, app));
  if (op == Z3_OP_MOD) {
    Z3_ast a = Z3_get_app_arg(z, app, 0), b = Z3_get_app_arg(z, app, 1); // which is a positive constant
    Z3_ast parts[] = {a, Z3_mk_mul(z, 2, (Z3_ast[]){b, Z3_mk_div(z, a, b)})};
    return read_operation(all, Z3_to_app(z, Z3_mk_sub(z, 2, parts)), into);
  }
  bool fits = op == Z3_OP_ADD || op == Z3_OP_SUB || op == Z3_OP_UMINUS || op == Z3_OP_MUL;
  for (unsigned i = 0; fits && i < Z3_get_app_num_args(z, app); i++) {
    const reading *part = polynomial_read(all, Z3_get_app_arg(z, app, i));
    into->condition = z3_both(z, into->condition, part->condition);
    fits = op == Z3_OP_MUL && i
               ? polynomial_multiply(all, into->sum, part->sum, &into->sum)
               : polynomial_add(all, &into->sum, part->sum, op == Z3_OP_UMINUS || (op == Z3_OP_SUB && i) ? -1 : 1);
  }
  return fits;
}

const reading *polynomial_read(polynomials *all, Z3_ast expression) {
  reading *r = polynomial_entry(all, expression), found = {0};
  if (r->is_read) return r;
  bool fits = Z3_is_numeral_ast(all->z, expression) ? read_numeral(all, expression, &found)
                                                    : read_operation(all, Z3_to_app(all->z, expression), &found);
  if (!fits) found = *polynomial_atom(all, expression);
  r->sum = found.sum;
  r->condition = found.condition;
  r->is_read = true;
  return r;
}

void polynomial_read_as(polynomials *all, Z3_ast choice, Z3_ast condition, Z3_ast usual) {
  const reading *inner = polynomial_read(all, usual);
  reading *r = polynomial_entry(all, choice);
  r->sum = inner->sum;
  r->condition = z3_both(all->z, inner->condition, condition);
  r->is_read = true;
}
