// Whether two formulas with sums are equal: piece by piece, or as algebra on the names of their totals.
#include "check/all_sizes/pieces.h"

typedef enum strategy { BY_PIECES, BY_TOTALS, BY_MOMENTS, STRATEGIES } strategy;

static bool are_equal(sums *c, term *a, term *b) {
  if (a == b) return true;
  ir_op op = extreme_of(c, a);
  return op == extreme_of(c, b) && pieces_equal(c, op, pieces_of(c, op, a, 1), pieces_of(c, op, b, 1));
}

static void begin_comparison(sums *c, sum_premises given) {
  c->premise = given.premise;
  c->common_premise = given.common;
  c->point = given.point;
  c->closed.count = 0;
  c->assumed = (literals){0};
}

term *sums_multiply_out(sums *c, term *t) {
  term_pool *p = c->pool;
  begin_comparison(c, (sum_premises){p->yes, p->yes, NULL});
  if (t->flags & (TERM_HAS_SUM | TERM_INFINITE | TERM_WILD)) return NULL;
  pieces all = pieces_of(c, IR_ADD, t, 1);
  term *zero = term_number(p, t->type, 0), *total = zero;
  for (int i = 0; i < all.count; i++) {
    entry e;
    if (!make_entry(c, IR_ADD, all.items[i], false, &e)) continue;
    term *guard = term_and(p, e.test, guard_of(p, &e)),
         *part = term_binary(p, IR_MUL, e.factor, term_number(p, t->type, e.coefficient));
    total = term_binary(p, IR_ADD, total, term_select(p, guard, part, zero));
  }
  return normal_form(c->normaliser, total);
}

static bool is_exponential(const term *t) { return t->op == IR_EXP; }

// The part of an exponent that no sum runs over.
static term *fixed_part(term_pool *p, term *exponent) {
  if (exponent->level != LEVEL_THREAD) return exponent;
  if (exponent->op != IR_ADD) return term_number(p, exponent->type, 0);
  return term_binary(p, IR_ADD, fixed_part(p, exponent->args[0]), fixed_part(p, exponent->args[1]));
}

// A sum of `exp`s is an `exp` times the sum without what its exponents have in common. Any exponent would be right.
static term *common_exponent(sums *c, term *formula) {
  term_pool *p = c->pool;
  pieces all =
      term_is_float(formula) && extreme_of(c, formula) == IR_ADD ? pieces_of(c, IR_ADD, formula, 1) : (pieces){0};
  entry first;
  term_list found = {0};
  for (int i = 0; i < all.count; i++) {
    if (!all.items[i].depth || all.items[i].factor->flags & TERM_HAS_SUM ||
        !make_entry(c, IR_ADD, all.items[i], false, &first))
      continue;
    term_collect(p, first.factor, is_exponential, &found);
    return found.count == 1 ? fixed_part(p, found.items[0]->args[0]) : NULL;
  }
  return NULL;
}

term *sums_close(sums *c, term *formula) {
  term_pool *p = c->pool;
  int count = c->closed.count;
  for (int i = 0; i < count; i++)
    if (c->closed.items[i].formula == formula) return c->closed.items[i].unknown;
  if (c->nesting == MOST_NESTED_COMPARISONS - 1) term_give_up(p, "its sums nest too deeply");
  term *unknown = NULL, *scale = NULL;
  c->nesting++;
  term *exponent = common_exponent(c, formula);
  if (exponent && !is_zero(exponent)) {
    scale = term_make(p, IR_EXP, formula->type, (term *[3]){exponent});
    exponent = term_make(p, IR_NEG, formula->type, (term *[3]){exponent});
    formula = term_binary(p, IR_MUL, formula, term_make(p, IR_EXP, formula->type, (term *[3]){exponent}));
  }
  for (int i = 0; i < count && !unknown; i++) {
    closed_sum known = c->closed.items[i];
    if (known.formula->type == formula->type && are_equal(c, formula, known.formula)) unknown = known.unknown;
    // What that comparison has closed may hold its own levels.
    c->closed.count = count;
  }
  c->nesting--;
  if (!unknown) unknown = term_variable(p, formula->type, LEVEL_HOST, formula->flags & (TERM_INFINITE | TERM_WILD));
  PUSH(p->job, c->closed, ((closed_sum){formula, unknown}));
  return scale ? term_binary(p, IR_MUL, unknown, scale) : unknown;
}

static bool compares_indices(const term *t) { return t->op == IR_LT && !(t->flags & (TERM_HAS_SUM | TERM_HAS_DATA)); }

// Multiplying out does not reach the choices inside an `exp`, such as whether a tile's row exists.
static term *with_assumed_choices(sums *c, term *t) {
  term_pool *p = c->pool;
  term_list choices = {0}, exponentials = {0}, answers = {0};
  term_collect(p, t, is_exponential, &exponentials);
  if (exponentials.count) term_collect(p, t, compares_indices, &choices);
  for (int i = 0; i < choices.count; i++) {
    literals open = {0};
    bool may_hold = guard_literals(c, choices.items[i], &open);
    PUSH(p->job, answers, !may_hold ? p->no : open.count ? NULL : p->yes);
  }
  substitution decided = term_substitution(p, 0);
  for (int i = 0; i < choices.count; i++)
    if (answers.items[i]) term_bind(&decided, choices.items[i], answers.items[i]);
  return choices.count ? term_substitute(&decided, t) : t;
}

// False if the premise cannot hold.
static bool assume_premise(sums *c, sum_premises given) {
  begin_comparison(c, given);
  literals assumed = {0};
  bool may_hold = guard_literals(c, without_sums(c->pool, given.premise), &assumed);
  if (may_hold) c->assumed = assumed;
  return may_hold;
}

static bool agree(sums *c, sum_premises given, strategy how, term *own, term *wanted) {
  term_pool *p = c->pool;
  if (!assume_premise(c, given)) return true;
  own = with_assumed_choices(c, own);
  // The values, and for each strictness that the one is defined where the other is.
  term *parts[2 + STRICTNESSES] = {own, wanted}, *is_wanted = p->yes;
  for (strictness strict = 0; strict < STRICTNESSES; strict++)
    parts[2 + strict] = own->flags & TERM_HAS_PARTIAL
                            ? term_implies(p, term_defined(p, strict, wanted), term_defined(p, strict, own))
                            : p->yes;
  if (how != BY_PIECES) {
    assume_premise(c, (sum_premises){given.common, given.common, NULL});
    totals_begin(c, how == BY_MOMENTS);
    for (size_t i = 0; i < COUNT_OF(parts); i++) parts[i] = with_named_totals(c, parts[i]);
    is_wanted = with_named_totals(c, term_defined(p, DEFINED_AT_END, wanted));
    assume_premise(c, given);
  }
  for (int i = 0; i < 2 && own->type == IR_BOOL; i++)
    parts[i] = term_select(p, parts[i], term_int(p, 1), term_int(p, 0));
  if (!are_equal(c, parts[0], parts[1]) &&
      (how != BY_MOMENTS || !holds_in_comparison(c, term_implies(p, is_wanted, term_same(p, parts[0], parts[1])))))
    return false;
  for (strictness strict = 0; strict < STRICTNESSES; strict++)
    if (!holds_in_comparison(c, normal_form(c->normaliser, canonical(c, parts[2 + strict])))) return false;
  return true;
}

static bool multiplies_sums(const term *t) {
  return t->op == IR_MUL && t->args[0]->flags & t->args[1]->flags & TERM_HAS_SUM;
}

bool sums_equal(sums *c, sum_premises given, term *own, term *wanted) {
  term_pool *p = c->pool;
  if ((own->flags | wanted->flags) & TERM_HAS_OPAQUE) return false;
  term_list products = {0}, exponentials = {0};
  term_collect(p, wanted, multiplies_sums, &products);
  term_collect(p, wanted, is_exponential, &exponentials);
  // Multiplying out gets nowhere with a product of sums, unless it is one with a running maximum that must cancel.
  int least = products.count && !exponentials.count ? BY_TOTALS : BY_PIECES;
  int tries = (own->flags | wanted->flags) & TERM_HAS_SUM ? STRATEGIES : 0;
  if (!tries) return agree(c, given, BY_PIECES, own, wanted);
  for (int i = 0; i < tries; i++) {
    int how = (c->strategy + i) % STRATEGIES;
    if (how < least || !agree(c, given, (strategy)how, own, wanted)) continue;
    c->strategy = how;
    return true;
  }
  return false;
}
