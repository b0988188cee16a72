// Gives conditions on indices one spelling, so that most of them are compared without the solver.
#include <stdlib.h>

#include "check/all_sizes/sums.h"

#define LARGEST_COEFFICIENT ((wide_int)1 << 56)

term_notes *notes_of(sums *c, const term *t) {
  while (c->notes.count <= t->id) PUSH(c->pool->job, c->notes, (term_notes){0});
  return &c->notes.items[t->id];
}

static bool is_moderate(wide_int number) { return number > -LARGEST_COEFFICIENT && number < LARGEST_COEFFICIENT; }

static void add_atom(term_pool *p, linear_form *form, term *atom, wide_int coefficient) {
  int place = 0;
  while (place < form->parts.count && form->parts.items[place].atom->id < atom->id) place++;
  if (place == form->parts.count || form->parts.items[place].atom != atom) {
    PUSH(p->job, form->parts, (multiple){0});
    for (int i = form->parts.count - 1; i > place; i--) form->parts.items[i] = form->parts.items[i - 1];
    form->parts.items[place] = (multiple){atom, 0};
  }
  form->parts.items[place].coefficient += coefficient;
  if (form->parts.items[place].coefficient) return;
  form->parts.count--;
  for (int i = place; i < form->parts.count; i++) form->parts.items[i] = form->parts.items[i + 1];
}

// The constant by which the term multiplies its first operand, or 0.
static wide_int scale_of(const term *t) {
  if (t->op == IR_NEG) return -1;
  if (t->op == IR_CAST) return !term_is_float(t->args[0]) && t->args[0]->type != IR_BOOL;
  if ((t->op != IR_MUL && t->op != IR_SHL) || !term_is_const(t->args[1])) return 0;
  wide_int constant = term_range(t->args[1]).low;
  if (t->op == IR_SHL) return constant >= 0 && constant < 8 * ir_type_size(t->type) ? (wide_int)1 << (int)constant : 0;
  return constant;
}

static void decompose(term_pool *p, term *t, wide_int scale, bool is_exact, linear_form *form) {
  enum { DEEPEST = 40 };
  bool opens = !(is_exact && t->flags & TERM_WRAPS) && t->depth < DEEPEST;
  wide_int inner = opens && t->op < TERM_VARIABLE ? scale_of(t) * scale : 0;
  if (term_is_const(t)) {
    form->constant += scale * term_range(t).low;
  } else if (opens && (t->op == IR_ADD || t->op == IR_SUB)) {
    decompose(p, t->args[0], scale, is_exact, form);
    decompose(p, t->args[1], t->op == IR_ADD ? scale : -scale, is_exact, form);
  } else if (inner && is_moderate(inner)) {
    decompose(p, t->args[0], inner, is_exact, form);
  } else {
    add_atom(p, form, t, scale);
  }
}

linear_form linear_form_of(term_pool *p, term *t, bool is_exact) {
  linear_form form = {0};
  decompose(p, t, 1, is_exact, &form);
  return form;
}

bool split_index(term_pool *p, term *index, int64_t stride, term **quotient, int64_t *offset) {
  *quotient = index;
  *offset = 0;
  if (stride == 1) return true;
  linear_form form = linear_form_of(p, index, true);
  if (form.constant != (int64_t)form.constant) return false;
  *offset = (int64_t)((form.constant % stride + stride) % stride);
  *quotient = term_int(p, (int64_t)((form.constant - *offset) / stride));
  for (int i = 0; i < form.parts.count; i++) {
    multiple part = form.parts.items[i];
    if (part.coefficient % stride) return false;
    term *scaled =
        term_binary(p, IR_MUL, term_cast(p, IR_I64, part.atom), term_int(p, (int64_t)(part.coefficient / stride)));
    *quotient = term_binary(p, IR_ADD, *quotient, scaled);
  }
  return true;
}

static term *wide_number(term_pool *p, wide_int value) { return term_exact(p, (int64_t)value); }

term *literal_term(term_pool *p, literal l) {
  if (l.form->type == IR_BOOL) return l.low ? l.form : term_not(p, l.form);
  if (l.low == l.high) return term_equal(p, l.form, wide_number(p, l.low));
  term *above = l.low == -TERM_UNBOUNDED ? p->yes : term_not(p, term_less(p, l.form, wide_number(p, l.low)));
  return l.high == TERM_UNBOUNDED ? above : term_and(p, above, term_less(p, l.form, wide_number(p, l.high + 1)));
}

static wide_int common_divisor(wide_int a, wide_int b) { return b ? common_divisor(b, a % b) : a < 0 ? -a : a; }
static wide_int floor_of(wide_int a, wide_int b) { return a / b - (a % b < 0); }

static term *rebuilt(sums *c, term *t);

// `a < b` or `a == b` on integers. Its form is NULL if its numbers are too large.
static literal compare_integers(sums *c, const term *t) {
  term_pool *p = c->pool;
  linear_form raw = {0}, form = {0};
  for (int side = 0; side < 2; side++) decompose(p, t->args[side], side ? -1 : 1, true, &raw);
  for (int i = 0; i < raw.parts.count; i++) {
    term *atom = canonical(c, raw.parts.items[i].atom);
    add_atom(p, &form, atom->type == TERM_WIDE ? atom : normal_form(c->normaliser, atom),
             raw.parts.items[i].coefficient);
  }
  wide_int divisor = 0;
  bool fits = is_moderate(raw.constant);
  for (int i = 0; i < form.parts.count; i++) {
    divisor = common_divisor(divisor, form.parts.items[i].coefficient);
    fits &= is_moderate(form.parts.items[i].coefficient);
  }
  if (!fits) return (literal){0};
  bool holds_alone = t->op == IR_EQ ? raw.constant == 0 : raw.constant < 0;
  if (!divisor) return (literal){holds_alone ? p->yes : p->no, 1, 1, false};
  if (t->op == IR_EQ && raw.constant % divisor) return (literal){p->no, 1, 1, false};
  wide_int sign = form.parts.items[0].coefficient > 0 ? 1 : -1,
           most = floor_of(-raw.constant - (t->op == IR_LT), divisor);
  term *sum = wide_number(p, 0);
  for (int i = 0; i < form.parts.count; i++) {
    term *scale = wide_number(p, form.parts.items[i].coefficient / divisor * sign);
    sum = term_binary(p, IR_ADD, sum, term_binary(p, IR_MUL, term_wide(p, form.parts.items[i].atom), scale));
  }
  if (t->op == IR_EQ) return (literal){sum, sign * most, sign * most, false};
  return sign > 0 ? (literal){sum, -TERM_UNBOUNDED, most, false} : (literal){sum, -most, TERM_UNBOUNDED, false};
}

static bool is_summed_read(const term *t) { return is_input_read(t) && t->level == LEVEL_THREAD; }

static literal literal_of(sums *c, term *t) {
  term_pool *p = c->pool;
  if (notes_of(c, t)->literal) return *notes_of(c, t)->literal;
  literal l = {0};
  if (t->op == IR_NOT) {
    l = literal_of(c, t->args[0]);
    if (l.form->type != IR_BOOL && l.low == l.high) l = (literal){literal_term(p, l), 1, 1, l.tests_elements};
    if (l.form->type == IR_BOOL) return (literal){l.form, !l.low, !l.low, l.tests_elements};
    return l.low == -TERM_UNBOUNDED ? (literal){l.form, l.high + 1, TERM_UNBOUNDED, l.tests_elements}
                                    : (literal){l.form, -TERM_UNBOUNDED, l.low - 1, l.tests_elements};
  }
  bool compares = (t->op == IR_LT || t->op == IR_EQ) && !term_is_float(t->args[0]) && t->args[0]->type != IR_BOOL;
  if (compares && !(t->flags & TERM_HAS_SUM)) l = compare_integers(c, t);
  if (!l.form) l = (literal){normal_form(c->normaliser, rebuilt(c, t)), 1, 1, false};
  term_list reads = {0};
  if (l.form->level == LEVEL_THREAD && l.form->flags & TERM_HAS_DATA) term_collect(p, l.form, is_summed_read, &reads);
  l.tests_elements = reads.count > 0;
  if (!(t->flags & TERM_HAS_SUM)) notes_of(c, t)->literal = job_copy(p->job, &l, 1, sizeof l);
  return l;
}

static term *rebuilt(sums *c, term *t) {
  term *args[3] = {0};
  if (!term_arity(t)) return t;
  for (int i = 0; i < term_arity(t); i++) args[i] = canonical(c, t->args[i]);
  if (t->op == TERM_AT) return term_at(c->pool, args[0], normal_form(c->normaliser, args[1]));
  term *quotient = NULL;
  int64_t rest = 0;
  bool divides = t->op == IR_DIV && t->type == IR_I64 && args[1] && term_is_const(args[1]) && args[1]->word.i > 0 &&
                 term_range(args[0]).low >= 0;
  if (divides && split_index(c->pool, args[0], args[1]->word.i, &quotient, &rest)) return quotient;
  return term_make(c->pool, t->op, t->type, args);
}

static bool is_linear_operation(const term *t) {
  if (t->op == TERM_AT) return term_function(t)->flags & TERM_HAS_SUM;
  if (t->op == IR_MUL) return !(t->args[0]->flags & t->args[1]->flags & TERM_HAS_SUM);
  if (t->op == IR_DIV) return term_is_float(t) && t->args[0]->flags & TERM_HAS_SUM;
  return t->op == IR_ADD || t->op == IR_SUB || t->op == IR_NEG || (t->op == IR_SELECT && t->type != IR_BOOL);
}

term *canonical(sums *c, term *t) {
  if (notes_of(c, t)->canonical) return notes_of(c, t)->canonical;
  if (t->flags & TERM_HAS_SUM) return is_linear_operation(t) ? sums_close(c, t) : rebuilt(c, t);
  term *made = t->op == IR_LT || t->op == IR_EQ ? literal_term(c->pool, literal_of(c, t)) : rebuilt(c, t);
  return notes_of(c, t)->canonical = made;
}

static bool add_literals(sums *c, term *guard, literals *found) {
  if (guard->op == IR_AND) return add_literals(c, guard->args[0], found) && add_literals(c, guard->args[1], found);
  literal l = literal_of(c, guard);
  if (term_is_const(l.form)) return term_range(l.form).low >= l.low && term_range(l.form).low <= l.high;
  for (int i = 0; i < found->count; i++) {
    literal *known = &found->items[i];
    if (known->form != l.form) continue;
    if (l.low > known->low) known->low = l.low;
    if (l.high < known->high) known->high = l.high;
    return known->low <= known->high;
  }
  PUSH(c->pool->job, *found, l);
  return true;
}

static int by_form(const void *left, const void *right) {
  return ((const literal *)left)->form->id - ((const literal *)right)->form->id;
}

bool guard_literals(sums *c, term *guard, literals *found) {
  if (!add_literals(c, guard, found)) return false;
  int kept = 0;
  for (int i = 0; i < found->count; i++) {
    literal l = found->items[i];
    bool is_assumed = false;
    for (int k = 0; k < c->assumed.count; k++) {
      literal known = c->assumed.items[k];
      if (known.form == l.form && (known.low > l.high || known.high < l.low)) return false;
      is_assumed |= known.form == l.form && known.low >= l.low && known.high <= l.high;
    }
    if (!is_assumed) found->items[kept++] = l;
  }
  found->count = kept;
  if (kept) qsort(found->items, (size_t)kept, sizeof *found->items, by_form);
  return true;
}
