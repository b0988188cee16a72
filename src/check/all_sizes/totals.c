// Names the totals in a formula, innermost first, so that what is computed from them is plain algebra. Totals that are
// shown equal get one name. A total may also be taken apart into moments: the sum of (x - m)^2 is made of the sums of
// x^2, x and 1.
#include "check/all_sizes/numeral.h"
#include "check/all_sizes/pieces.h"

enum { MOST_NAMES = 24, MOST_MOMENTS = 8 };

static bool is_total(sums *c, const term *t, ir_op op) {
  if (sum_operation(c, t) == op) return true;
  if (!(t->flags & TERM_HAS_SUM)) return term_is_const(t);
  if (t->op == IR_SELECT && t->args[0]->flags & TERM_HAS_SUM) return false;
  const term *const *sides = (const term *const *)t->args + (t->op == IR_SELECT);
  return (t->op == op || t->op == IR_SELECT) && is_total(c, sides[0], op) && is_total(c, sides[1], op);
}

static term *name_of(sums *c, ir_op op, ir_type type, unsigned flags, pieces all) {
  for (const named_total *known = c->names.items; known != END_OF(c->names); known++)
    if (known->op == op && known->type == type && pieces_equal(c, op, all, *known->pieces)) return known->name;
  term *name = term_variable(c->pool, type, LEVEL_HOST, flags & (TERM_INFINITE | TERM_WILD));
  PUSH(c->pool->job, c->names, ((named_total){op, type, job_copy(c->pool->job, &all, 1, sizeof all), name}));
  return name;
}

// Splits a product into what its sums run over, and the rest.
static void split_factor(term_pool *p, term *t, term **varying, term **fixed) {
  if (t->op == IR_MUL) {
    for (int i = 0; i < 2; i++) split_factor(p, t->args[i], varying, fixed);
    return;
  }
  term **side = t->level == LEVEL_THREAD ? varying : fixed;
  *side = term_binary(p, IR_MUL, *side, t);
}

// The number of terms of a sum of ones, if that is a size; else NULL.
static term *count_of(sums *c, pieces ones) {
  term_pool *p = c->pool;
  term *level = c->levels[c->nesting][0];
  literals guard = {0};
  if (ones.count != 1 || ones.items->depth != 1 || ones.items->factor != term_number(p, ones.items->factor->type, 1) ||
      !guard_literals(c, ones.items->guard, &guard))
    return NULL;
  for (int i = 0; i < guard.count; i++) {
    linear_form form =
        guard.items[i].form->type == IR_BOOL ? (linear_form){0} : linear_form_of(p, guard.items[i].form, true);
    for (int k = 0; k < form.parts.count; k++) {
      term *size = form.parts.items[k].atom;
      if (size->level != LEVEL_THREAD && size->type == IR_I64 && term_range(size).low >= 0 &&
          term_range(size).high <= IR_SIZE_LIMIT &&
          holds_in_comparison(c, term_same(p, ones.items->guard, term_less(p, level, size))))
        return term_cast(p, ones.items->factor->type, size);
    }
  }
  return NULL;
}

// The product without a factor `1 / divisor`; NULL if it has none.
static term *without_reciprocal(term_pool *p, term *product, const term *divisor) {
  term *one = term_number(p, product->type, 1);
  if (product->op == IR_DIV && term_is_float(product) && product->args[0] == one && product->args[1] == divisor)
    return one;
  for (int i = 0; i < 2 && product->op == IR_MUL; i++) {
    term *rest = without_reciprocal(p, product->args[i], divisor);
    if (rest) return term_binary(p, IR_MUL, rest, product->args[!i]);
  }
  return NULL;
}

static pieces without_repeats(sums *c, pieces all) {
  pieces merged = {0};
  for (piece *from = all.items; from != END_OF(all); from++) {
    term *factor = normal_form(c->normaliser, from->factor);
    int place = merged.count - 1;
    while (place >= 0 && merged.items[place].guard == from->guard && merged.items[place].factor != factor) place--;
    if (place >= 0 && merged.items[place].guard == from->guard && merged.items[place].depth == from->depth)
      merged.items[place].coefficient += from->coefficient;
    else
      PUSH(c->pool->job, merged, ((piece){from->guard, factor, from->coefficient, from->depth}));
  }
  return merged;
}

// NULL if there are too many.
static term *by_moments(sums *c, term *total) {
  term_pool *p = c->pool;
  pieces all = without_repeats(c, pieces_of(c, IR_ADD, total, 1)), moments[MOST_MOMENTS] = {0};
  term *scales[MOST_MOMENTS], *made = term_number(p, total->type, 0);
  int count = 0;
  for (const piece *from = all.items; from != END_OF(all); from++) {
    term *varying = term_number(p, total->type, 1), *scale = term_number(p, total->type, from->coefficient);
    split_factor(p, from->factor, &varying, &scale);
    scale = normal_form(c->normaliser, scale);
    int place = 0;
    while (place < count && scales[place] != scale) place++;
    if (place == MOST_MOMENTS) return NULL;
    if (place == count) scales[count++] = scale;
    PUSH(p->job, moments[place], ((piece){from->guard, varying, 1, from->depth}));
  }
  for (int i = 0; i < count; i++) {
    term *moment = count_of(c, moments[i]), *cancelled = moment ? without_reciprocal(p, scales[i], moment) : NULL;
    if (cancelled && holds_in_comparison(c, term_binary(p, IR_NE, moment, term_number(p, total->type, 0)))) {
      scales[i] = cancelled;
      moment = term_number(p, total->type, 1);
    }
    if (!moment) moment = name_of(c, IR_ADD, total->type, total->flags, moments[i]);
    made = term_binary(p, IR_ADD, made, term_binary(p, IR_MUL, scales[i], moment));
  }
  return made;
}

typedef struct naming {
  sums *sums;
  term_list bound; // the variables of the sums around the term
  bool takes_moments;
} naming;

static term *named(naming *n, term *t, bool is_inside_total);

static term *with_named_parts(naming *n, term *t, bool is_inside_total) {
  term_pool *p = n->sums->pool;
  if (sum_operation(n->sums, t) != IR_CONST) {
    PUSH(p->job, n->bound, t->args[0]->args[1]);
    term *body = named(n, t->args[1], false);
    n->bound.count--;
    return term_at(p, t->args[0], body);
  }
  term *args[3] = {0};
  for (int i = 0; i < term_arity(t); i++) args[i] = named(n, t->args[i], is_inside_total);
  return t->op == TERM_AT ? term_at(p, args[0], args[1]) : term_make(p, t->op, t->type, args);
}

static term *named(naming *n, term *t, bool is_inside_total) {
  sums *c = n->sums;
  if (!(t->flags & TERM_HAS_SUM) || !term_arity(t)) return t;
  if (is_inside_total) return with_named_parts(n, t, true);
  pieces_spend(c);
  // What is named under some sums has none of their variables, so the name serves under no others.
  const term_notes *notes = notes_of(c, t);
  bool is_known = notes->naming == c->naming;
  if (is_known && notes->named_under == (n->bound.count ? n->bound.items[n->bound.count - 1] : NULL))
    return notes->named;
  ir_op op = extreme_of(c, t);
  bool is_whole = is_total(c, t, op), is_closed = is_whole && !variables_in(c->pool, t, n->bound).count;
  term *made = is_known && is_closed && !(notes->named->flags & TERM_HAS_SUM) ? notes->named : NULL;
  if (!made) made = with_named_parts(n, t, is_whole);
  if (is_closed && made->flags & TERM_HAS_SUM) {
    term *moments = n->takes_moments && op == IR_ADD ? by_moments(c, made) : NULL;
    made = moments ? moments : name_of(c, op, t->type, t->flags, pieces_of(c, op, made, 1));
  }
  term_notes *kept = notes_of(c, t);
  kept->naming = c->naming;
  kept->named_under = n->bound.count ? n->bound.items[n->bound.count - 1] : NULL;
  return kept->named = made;
}

void totals_begin(sums *c, bool takes_moments) {
  if (c->naming && c->named_premise == c->premise && c->takes_moments == takes_moments && c->names.count < MOST_NAMES)
    return;
  c->naming++;
  c->names.count = 0;
  c->named_premise = c->premise;
  c->takes_moments = takes_moments;
}

term *with_named_totals(sums *c, term *t) { return named(&(naming){c, .takes_moments = c->takes_moments}, t, false); }
