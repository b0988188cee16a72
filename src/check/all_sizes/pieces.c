// Multiplies formulas out. Pieces with one factor must cancel at every index, which is a question about their guards
// alone. Under an idempotent operation each factor must instead be present on both sides or on neither.
#include "check/all_sizes/pieces.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_COUNT = 1 << 20 };

bool holds_in_comparison(sums *c, term *claim) {
  if (sums_imply(c, c->common_premise, claim)) return true;
  if (c->premise == c->common_premise || notes_of(c, claim)->also_open_under == c->premise) return false;
  bool holds = sums_imply(c, c->premise, claim);
  notes_of(c, claim)->open_under = c->common_premise;
  if (!holds) notes_of(c, claim)->also_open_under = c->premise;
  return holds;
}

void pieces_spend(sums *c) {
  if (--c->work < 0) term_give_up(c->pool, "its sums have too many terms");
}

// The body of a sum, in the next level's variable.
static term *opened(sums *c, const term *sum, piece *around) {
  if (around->depth == MOST_NESTED_SUMS) term_give_up(c->pool, "its sums nest too deeply");
  return term_replace(c->pool, sum->args[1], sum->args[0]->args[1], c->levels[c->nesting][around->depth++]);
}

static void expand(sums *c, term *t, piece around, pieces *out) {
  term_pool *p = c->pool;
  term *a = t->args[0], *b = t->args[1];
  piece other = around;
  pieces_spend(c);
  if (is_zero(t) || around.guard == p->no) return;
  if (t->flags & (TERM_INFINITE | TERM_WILD)) term_give_up(p, "a sum may be infinite");
  if (t->op == IR_ADD || t->op == IR_SUB || t->op == IR_NEG) {
    if (t->op != IR_NEG) expand(c, a, around, out);
    if (t->op != IR_ADD) other.coefficient = -around.coefficient;
    expand(c, t->op == IR_NEG ? a : b, other, out);
  } else if (t->op == IR_SELECT) {
    around.guard = term_and(p, around.guard, a);
    other.guard = term_and(p, other.guard, term_not(p, a));
    expand(c, b, around, out);
    expand(c, t->args[2], other, out);
  } else if (t->op == IR_MUL && !(a->flags & b->flags & TERM_HAS_SUM)) {
    pieces first = {0};
    expand(c, a->flags & TERM_HAS_SUM ? b : a, around, &first);
    for (int i = 0; i < first.count; i++) expand(c, a->flags & TERM_HAS_SUM ? a : b, first.items[i], out);
  } else if (t->op == IR_DIV && term_is_float(t) && a != term_number(p, t->type, 1)) {
    other.factor = term_binary(p, IR_MUL, around.factor, term_binary(p, IR_DIV, term_number(p, t->type, 1), b));
    expand(c, a, other, out);
  } else if (is_widened_sum(t)) {
    expand(c, widen_parts(p, t->type, a), around, out);
  } else if (t->op == IR_LOG && t->flags & TERM_HAS_SUM && !around.depth) {
    expand(c, canonical(c, t), around, out); // which takes a common exponent out of it
  } else if (sum_operation(c, t) == IR_ADD) {
    term *body = opened(c, t, &other);
    expand(c, body, other, out);
  } else {
    around.factor = term_binary(p, IR_MUL, around.factor, t);
    PUSH(p->job, *out, around);
  }
}

// `x[min(i, last)]` as a choice between `x[i]` and a padding that no sum runs over; any other term as it is.
static term *with_padding_chosen(term_pool *p, term *t) {
  if (!is_input_read(t) || !term_is_variable(t->args[0]) || t->args[1]->op != IR_MIN || t->flags & TERM_HAS_SUM)
    return t;
  term *const *sides = t->args[1]->args, *index = sides[sides[1]->level == LEVEL_THREAD];
  term *last = sides[sides[1]->level != LEVEL_THREAD];
  if (index->level != LEVEL_THREAD || last->level == LEVEL_THREAD) return t;
  return term_select(p, term_less(p, last, index), term_at(p, t->args[0], last), term_at(p, t->args[0], index));
}

static void expand_extreme(sums *c, ir_op op, term *t, piece around, pieces *out) {
  term_pool *p = c->pool;
  pieces_spend(c);
  if (t == neutral_term(p, op, t->type) || around.guard == p->no) return;
  if (is_idempotent(op)) t = with_padding_chosen(p, t);
  if (t->op == op || t->op == IR_SELECT) {
    for (int side = 0; side < 2; side++) {
      piece part = around;
      if (t->op == IR_SELECT) part.guard = term_and(p, around.guard, side ? term_not(p, t->args[0]) : t->args[0]);
      expand_extreme(c, op, t->args[side + (t->op == IR_SELECT)], part, out);
    }
  } else if (sum_operation(c, t) == op) {
    term *body = opened(c, t, &around);
    expand_extreme(c, op, body, around, out);
  } else {
    if (t->flags & (TERM_INFINITE | TERM_WILD)) term_give_up(p, "a term may be infinite");
    around.factor = t;
    PUSH(p->job, *out, around);
  }
}

pieces pieces_of(sums *c, ir_op op, term *t, int sign) {
  pieces all = {0};
  piece whole = {c->pool->yes, term_number(c->pool, t->type, 1), sign, 0};
  if (op == IR_ADD)
    expand(c, t, whole, &all);
  else
    expand_extreme(c, op, t, whole, &all);
  return all;
}

static void assume(const substitution *change, term *guard) {
  term_pool *p = change->pool;
  for (int i = 0; i < 2 && guard->op == IR_AND; i++) assume(change, guard->args[i]);
  term_bind(change, guard->op == IR_NOT ? guard->args[0] : guard, guard->op == IR_NOT ? p->no : p->yes);
}

// A total that divides every term keeps its spelling, so that it is seen to be the same in all.
static void keep_divisors(const substitution *change, term *factor) {
  if (!(factor->flags & TERM_HAS_SUM)) return;
  for (int i = 0; i < 2 && factor->op == IR_MUL; i++) keep_divisors(change, factor->args[i]);
  if (factor->op == IR_DIV && factor->level != LEVEL_THREAD) term_bind(change, factor, factor);
}

static term *canonical_product(sums *c, term *t) {
  if (t->op != IR_MUL || !(t->flags & TERM_HAS_SUM)) return canonical(c, t);
  return term_binary(c->pool, IR_MUL, canonical_product(c, t->args[0]), canonical_product(c, t->args[1]));
}

// Its value if that is a small whole number, else 0.
static int64_t small_count(const term *t) {
  if (!term_is_const(t)) return 0;
  double value = term_is_float(t) ? t->word.f64 : (double)term_range(t).low;
  return fabs(value) < LARGEST_COUNT && value == floor(value) ? (int64_t)value : 0;
}

static bool is_clamp(const term *t) { return (t->op == IR_MIN || t->op == IR_MAX) && t->type == IR_I64; }

// An index that is clamped to its array is itself wherever the guard has it inside.
static term *without_clamps(sums *c, term *factor, term *guard) {
  term_pool *p = c->pool;
  term_list clamps = {0}, answers = {0};
  term_collect(p, factor, is_clamp, &clamps);
  for (int i = 0; i < clamps.count; i++) {
    term *const *sides = clamps.items[i]->args, *answer = clamps.items[i];
    for (int side = 0; side < 2 && !(answer->flags & TERM_HAS_SUM); side++)
      if (!guard_literals(c, term_and(p, guard, term_less(p, sides[side], sides[!side])), &(literals){0}))
        answer = sides[clamps.items[i]->op == IR_MIN ? !side : side];
    PUSH(p->job, answers, answer);
  }
  substitution decided = term_substitution(p, 0);
  for (int i = 0; i < clamps.count; i++) term_bind(&decided, clamps.items[i], answers.items[i]);
  return clamps.count ? term_substitute(&decided, factor) : factor;
}

bool make_entry(sums *c, ir_op op, piece from, bool only_equalities, entry *e) {
  term_pool *p = c->pool;
  *e = (entry){.test = p->yes, .coefficient = from.coefficient, .depth = from.depth};
  pieces_spend(c);
  if (!guard_literals(c, from.guard, &e->guard)) return false;
  int kept = 0;
  for (int i = 0; i < e->guard.count; i++) {
    literal l = e->guard.items[i];
    if (l.tests_elements && (!only_equalities || (l.form->type != IR_BOOL && l.low == l.high)))
      e->test = term_and(p, e->test, literal_term(p, l));
    else
      e->guard.items[kept++] = l;
  }
  e->guard.count = kept;
  substitution under_guard = term_substitution(p, 0);
  assume(&under_guard, from.guard);
  keep_divisors(&under_guard, from.factor);
  e->factor = term_substitute(&under_guard, from.factor);
  if (c->is_thorough) e->factor = without_clamps(c, e->factor, from.guard);
  e->factor = normal_form(c->normaliser, canonical_product(c, e->factor));
  if (op != IR_ADD) return true;
  int64_t count = small_count(e->factor->op == IR_MUL ? e->factor->args[1] : e->factor);
  if (count) {
    e->coefficient *= count;
    e->factor = e->factor->op == IR_MUL ? e->factor->args[0] : term_number(p, e->factor->type, 1);
  }
  return !is_zero(e->factor);
}

static int by_factor(const void *left, const void *right) {
  const entry *a = left, *b = right;
  return a->depth != b->depth     ? a->depth - b->depth
         : a->factor != b->factor ? a->factor->id - b->factor->id
                                  : a->test->id - b->test->id;
}

term *guard_of(term_pool *p, const entry *e) {
  term *guard = p->yes;
  for (int i = 0; i < e->guard.count; i++) guard = term_and(p, guard, literal_term(p, e->guard.items[i]));
  return guard;
}

static bool are_present_together(sums *c, const entry *group, int count) {
  term_pool *p = c->pool;
  term *present[2] = {p->no, p->no};
  for (int i = 0; i < count; i++)
    present[group[i].coefficient > 0] = term_or(p, present[group[i].coefficient > 0], guard_of(p, &group[i]));
  return holds_in_comparison(c, term_same(p, present[0], present[1]));
}

// An entry whose guard is `rest`, and that `form` has one value.
typedef struct one_case {
  term *rest;
  literal choice;
  int64_t coefficient;
} one_case;

static int by_case(const void *left, const void *right) {
  const one_case *a = left, *b = right;
  if (a->rest != b->rest) return a->rest->id - b->rest->id;
  if (a->choice.form != b->choice.form) return a->choice.form->id - b->choice.form->id;
  if (a->coefficient != b->coefficient) return a->coefficient < b->coefficient ? -1 : 1;
  return (a->choice.low > b->choice.low) - (a->choice.low < b->choice.low);
}

// The threads of a tile differ only in a remainder, so their guards join into a range of it.
static int join_cases(term_pool *p, entry *group, int count) {
  LIST(one_case) cases = {0};
  int kept = 0;
  entry model = *group;
  for (int i = 0; i < count; i++) {
    one_case made = {p->yes, .coefficient = group[i].coefficient};
    for (const literal *l = group[i].guard.items; l != END_OF(group[i].guard); l++) {
      bool is_choice =
          !made.choice.form && l->form->type != IR_BOOL && l->low == l->high && l->form->level == LEVEL_THREAD;
      if (is_choice)
        made.choice = *l;
      else
        made.rest = term_and(p, made.rest, literal_term(p, *l));
    }
    if (made.choice.form)
      PUSH(p->job, cases, made);
    else
      group[kept++] = group[i];
  }
  if (cases.count) qsort(cases.items, (size_t)cases.count, sizeof *cases.items, by_case);
  for (int i = 0; i < cases.count;) {
    one_case joined = cases.items[i++];
    for (; i < cases.count && cases.items[i].rest == joined.rest && cases.items[i].choice.form == joined.choice.form &&
           cases.items[i].coefficient == joined.coefficient && cases.items[i].choice.low == joined.choice.high + 1;
         i++)
      joined.choice.high++;
    model.guard = (literals){0};
    model.coefficient = joined.coefficient;
    PUSH(p->job, model.guard, ((literal){joined.rest, 1, 1, false}));
    PUSH(p->job, model.guard, joined.choice);
    group[kept++] = model;
  }
  return kept;
}

// Most entries cancel by themselves once their guards have lost the conditions on indices that hold anyway, which are
// few.
static term *needed_guard(sums *c, const entry *e) {
  term_pool *p = c->pool;
  term *needed = p->yes;

  for (const literal *l = e->guard.items; l != END_OF(e->guard); l++) {
    term *test = literal_term(p, *l);
    if (test->flags & TERM_HAS_DATA || test->level == LEVEL_THREAD || !holds_in_comparison(c, test))
      needed = term_and(p, needed, test);
  }
  return needed;
}

// That the coefficients of those whose guards hold always add up to zero.
static term *count_to_zero(sums *c, const entry *group, int count, bool trims) {
  term_pool *p = c->pool;
  LIST(multiple) guards = {0};
  for (int i = 0; i < count; i++) {
    term *guard = trims ? needed_guard(c, &group[i]) : guard_of(p, &group[i]);
    int place = 0;
    for (; place < guards.count && guards.items[place].atom != guard; place++) pieces_spend(c);
    if (place == guards.count) PUSH(p->job, guards, ((multiple){guard, 0}));
    guards.items[place].coefficient += group[i].coefficient;
  }
  term *zero = term_exact(p, 0), *total = zero;
  for (int i = 0; i < guards.count; i++) {
    term *coefficient = term_exact(p, (int64_t)guards.items[i].coefficient);
    total = term_binary(p, IR_ADD, total, term_select(p, guards.items[i].atom, coefficient, zero));
  }
  return term_equal(p, total, zero);
}

static bool cancel(sums *c, const entry *group, int count) {
  term_pool *p = c->pool;
  term *claim = count_to_zero(c, group, count, false);
  if (claim == p->yes || notes_of(c, claim)->excluded_under == c->common_premise) return true;
  if (group->depth && sums_imply(c, c->common_premise, claim)) return true;
  claim = count_to_zero(c, group, count, true);
  return holds_in_comparison(c, claim) ||
         (group->test != p->yes && holds_in_comparison(c, term_implies(p, group->test, claim)));
}

bool all_cancel(sums *c, ir_op op, pieces all) {
  entry *entries = NEW_ARRAY(c->pool->job, entry, all.count);
  bool has_tests = true, cancels = false;
  for (int only_equalities = 0; only_equalities < 2 && has_tests && !cancels; only_equalities++) {
    int count = 0;
    for (int i = 0; i < all.count; i++) count += make_entry(c, op, all.items[i], only_equalities, &entries[count]);
    if (count) qsort(entries, (size_t)count, sizeof *entries, by_factor);
    has_tests = false;
    for (int i = 0; i < count; i++) has_tests |= entries[i].test != c->pool->yes;
    cancels = true;
    for (int first = 0, end = 0; first < count && cancels; first = end) {
      while (end < count && !by_factor(&entries[first], &entries[end])) end++;
      int kept = c->is_thorough ? join_cases(c->pool, entries + first, end - first) : end - first;
      cancels = (is_idempotent(op) ? are_present_together : cancel)(c, entries + first, kept);
    }
  }
  return cancels;
}
