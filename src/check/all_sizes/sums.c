// Compares formulas with sums. Each is multiplied out into pieces, `coefficient * factor where guard`, under some sums.
// Three rules change the sums, and all are identities:
//
//   tiles          the sum over p of f(p) is the sum over s of f(T s) + ... + f(T s + T - 1)
//   grid strides   it is also the sum over b < G and s of the same terms from T (s G + b) on, if G > 0
//   one point      it is f(q), and the sum over p != q
//
// Then the pieces with one factor must cancel at every index, which is a question about their guards alone. Under
// MIN and MAX each factor must instead be present on both sides or on neither.
#include "check/all_sizes/sums.h"

#include <math.h>
#include <stdlib.h>

enum { SUM_WORK = 6000000, LARGEST_COUNT = 1 << 20, MOST_INSTANCES = 24 };

typedef struct piece {
  term *guard, *factor;
  int64_t coefficient;
  int depth; // of its sums, whose variables are the first so many levels
} piece;
typedef LIST(piece) pieces;

static const ir_op kinds[SUM_KINDS] = {IR_ADD, IR_MIN, IR_MAX};

term *sum_variable(term_pool *p) { return term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, IR_SIZE_LIMIT - 1}); }

sums *sums_new(term_pool *p, solver *s, const walker *admission) {
  sums *c = NEW(p->job, sums);
  *c = (sums){p, s, normaliser_new(p), admission, .work = SUM_WORK};
  // The extreme of no elements is infinite.
  for (int kind = 0; kind < SUM_KINDS; kind++)
    for (ir_type type = 0; type < IR_TYPE_COUNT; type++)
      c->operators[kind][type] =
          term_variable(p, type, LEVEL_HOST, TERM_HAS_SUM | (kind && type_is_float(type) ? TERM_INFINITE : 0));
  for (int i = 0; i < MOST_NESTED_COMPARISONS; i++)
    for (int k = 0; k < MOST_NESTED_SUMS; k++)
      c->levels[i][k] = term_ranged(p, IR_I64, LEVEL_THREAD, 0, (interval){0, IR_SIZE_LIMIT - 1});
  return c;
}

static bool is_zero(const term *t) { return term_is_const(t) && !t->word.u; }

term *neutral_term(term_pool *p, ir_op op, ir_type type) {
  return op == IR_ADD ? term_number(p, type, 0)
                      : term_const(p, type, op == IR_MIN ? ir_word_highest(type) : ir_word_lowest(type));
}

// It is spelt as a function of its variable and its body, so no solver may see it.
term *sum_over(sums *c, ir_op op, term *variable, term *condition, term *body) {
  term_pool *p = c->pool;
  term *neutral = neutral_term(p, op, body->type), *function = c->operators[op == IR_ADD   ? 0
                                                                            : op == IR_MIN ? 1
                                                                                           : 2][body->type];
  body = term_select(p, condition, body, neutral);
  return body == neutral ? body : term_at(p, term_at(p, function, variable), body);
}

// The operation of a sum; CONST for any other term.
static ir_op operation_of(const sums *c, const term *t) {
  for (int kind = 0; kind < SUM_KINDS && t->op == TERM_AT; kind++)
    if (term_function(t) == c->operators[kind][t->type]) return kinds[kind];
  return IR_CONST;
}

// MIN or MAX if the term is such a sum, but for choices and more operands; else ADD.
static ir_op extreme_of(const sums *c, const term *t) {
  while (t->flags & TERM_HAS_SUM && (t->op == IR_MIN || t->op == IR_MAX || t->op == IR_SELECT)) {
    const term *first = t->args[t->op == IR_SELECT];
    t = first->flags & TERM_HAS_SUM ? first : t->args[1 + (t->op == IR_SELECT)];
  }
  return operation_of(c, t) == IR_CONST ? IR_ADD : operation_of(c, t);
}

// What the `requires` say of each element that the formula reads.
static term *facts_for(sums *c, term *formula) {
  term_pool *p = c->pool;
  term *facts = c->admission->known;
  term_list reads = {0};
  if (c->admission->universals.count) term_collect(p, formula, is_input_read, &reads);
  for (int i = 0; i < reads.count && i < MOST_INSTANCES; i++) {
    term *indices[IR_MAX_RANK], *read = reads.items[i];
    int rank = 0;
    for (; read->op == TERM_AT && rank < IR_MAX_RANK; read = read->args[0])
      indices[IR_MAX_RANK - ++rank] = read->args[1];
    term *const *at = indices + IR_MAX_RANK - rank, *limits[IR_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) limits[axis] = term_int(p, IR_SIZE_LIMIT);
    for (int k = 0; k < c->admission->universals.count; k++) {
      universal u = c->admission->universals.items[k];
      if (u.rank == rank)
        facts = term_and(p, facts, term_implies(p, term_inside(p, at, limits, rank), term_place(p, u.fact, at, rank)));
    }
  }
  return facts;
}

static term *without_sums(term_pool *p, term *premise) {
  if (!(premise->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE))) return premise;
  if (premise->op != IR_AND) return p->yes;
  return term_and(p, without_sums(p, premise->args[0]), without_sums(p, premise->args[1]));
}

bool sums_imply(sums *c, term *premise, term *claim) {
  term_pool *p = c->pool;
  if (claim == p->yes || notes_of(c, claim)->excluded_under == premise) return true;
  if (claim->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE) || notes_of(c, claim)->open_under == premise) return false;
  term *fails = term_and(p, without_sums(p, premise), term_not(p, claim));
  query asked = {term_and(p, fails, facts_for(c, fails)), ENCODE_INTEGERS, .effort = EFFORT_SMALL};
  c->work -= 500;
  bool holds = solver_ask(c->solver, p, &asked) == ANSWER_NEVER;
  *(holds ? &notes_of(c, claim)->excluded_under : &notes_of(c, claim)->open_under) = premise;
  return holds;
}

static bool follows(sums *c, term *claim) {
  if (sums_imply(c, c->common_premise, claim)) return true;
  bool holds = c->premise != c->common_premise && sums_imply(c, c->premise, claim);
  notes_of(c, claim)->open_under = c->common_premise;
  return holds;
}

static void spend(sums *c) {
  if (--c->work < 0) term_give_up(c->pool, "its sums have too many terms");
}

static term *replaced(term_pool *p, term *t, term *variable, term *value) {
  substitution change = term_substitution(p, variable->id);
  term_bind(&change, variable, value);
  return term_substitute(&change, t);
}

// The body of a sum, in the next level's variable.
static term *opened(sums *c, const term *sum, piece *around) {
  if (around->depth == MOST_NESTED_SUMS) term_give_up(c->pool, "its sums nest too deeply");
  return replaced(c->pool, sum->args[1], sum->args[0]->args[1], c->levels[c->nesting][around->depth++]);
}

static void expand(sums *c, term *t, piece around, pieces *out) {
  term_pool *p = c->pool;
  term *a = t->args[0], *b = t->args[1];
  piece other = around;
  spend(c);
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
  } else if (operation_of(c, t) == IR_ADD) {
    term *body = opened(c, t, &other);
    expand(c, body, other, out);
  } else {
    around.factor = term_binary(p, IR_MUL, around.factor, t);
    PUSH(p->job, *out, around);
  }
}

static void expand_extreme(sums *c, ir_op op, term *t, piece around, pieces *out) {
  term_pool *p = c->pool;
  spend(c);
  if (t == neutral_term(p, op, t->type) || around.guard == p->no) return;
  if (t->op == op || t->op == IR_SELECT) {
    for (int side = 0; side < 2; side++) {
      piece part = around;
      if (t->op == IR_SELECT) part.guard = term_and(p, around.guard, side ? term_not(p, t->args[0]) : t->args[0]);
      expand_extreme(c, op, t->args[side + (t->op == IR_SELECT)], part, out);
    }
  } else if (operation_of(c, t) == op) {
    term *body = opened(c, t, &around);
    expand_extreme(c, op, body, around, out);
  } else {
    if (t->flags & (TERM_INFINITE | TERM_WILD)) term_give_up(p, "a term may be infinite");
    around.factor = t;
    PUSH(p->job, *out, around);
  }
}

static pieces pieces_of(sums *c, ir_op op, term *t, int sign) {
  pieces all = {0};
  piece whole = {c->pool->yes, term_number(c->pool, t->type, 1), sign, 0};
  if (op == IR_ADD)
    expand(c, t, whole, &all);
  else
    expand_extreme(c, op, t, whole, &all);
  return all;
}

// A piece in the form that is compared. Conditions on the elements that are summed count as part of its factor.
typedef struct entry {
  term *factor, *test;
  literals guard;
  int64_t coefficient;
  int depth;
} entry;

static void assume(const substitution *change, term *guard) {
  term_pool *p = change->pool;
  for (int i = 0; i < 2 && guard->op == IR_AND; i++) assume(change, guard->args[i]);
  term_bind(change, guard->op == IR_NOT ? guard->args[0] : guard, guard->op == IR_NOT ? p->no : p->yes);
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

// False if the piece is zero.
static bool make_entry(sums *c, ir_op op, piece from, bool only_equalities, entry *e) {
  term_pool *p = c->pool;
  *e = (entry){.test = p->yes, .coefficient = from.coefficient, .depth = from.depth};
  spend(c);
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
  e->factor = normal_form(c->normaliser, canonical_product(c, term_substitute(&under_guard, from.factor)));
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

static term *guard_of(term_pool *p, const entry *e) {
  term *guard = p->yes;
  for (int i = 0; i < e->guard.count; i++) guard = term_and(p, guard, literal_term(p, e->guard.items[i]));
  return guard;
}

static bool are_present_together(sums *c, const entry *group, int count) {
  term_pool *p = c->pool;
  term *present[2] = {p->no, p->no};
  for (int i = 0; i < count; i++)
    present[group[i].coefficient > 0] = term_or(p, present[group[i].coefficient > 0], guard_of(p, &group[i]));
  return follows(c, term_same(p, present[0], present[1]));
}

// Whether the coefficients of those whose guards hold always add up to zero.
static bool cancel(sums *c, const entry *group, int count) {
  term_pool *p = c->pool;
  LIST(multiple) guards = {0};
  for (int i = 0; i < count; i++) {
    term *guard = guard_of(p, &group[i]);
    int place = 0;
    for (; place < guards.count && guards.items[place].atom != guard; place++) spend(c);
    if (place == guards.count) PUSH(p->job, guards, ((multiple){guard, 0}));
    guards.items[place].coefficient += group[i].coefficient;
  }
  term *zero = term_number(p, TERM_WIDE, 0), *total = zero;
  for (int i = 0; i < guards.count; i++) {
    term *coefficient = term_number(p, TERM_WIDE, (int64_t)guards.items[i].coefficient);
    total = term_binary(p, IR_ADD, total, term_select(p, guards.items[i].atom, coefficient, zero));
  }
  term *claim = term_equal(p, total, zero);
  return follows(c, claim) || (group->test != p->yes && follows(c, term_implies(p, group->test, claim)));
}

static bool all_cancel(sums *c, ir_op op, pieces all) {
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
      cancels = (op == IR_ADD ? cancel : are_present_together)(c, entries + first, end - first);
    }
  }
  return cancels;
}

static piece at_value(sums *c, piece from, term *variable, term *value, term *condition) {
  term_pool *p = c->pool;
  substitution change = term_substitution(p, variable->id);
  term_bind(&change, variable, value);
  spend(c);
  return (piece){term_and(p, condition, term_substitute(&change, from.guard)), term_substitute(&change, from.factor),
                 from.coefficient, from.depth};
}

static pieces in_tiles(sums *c, pieces from, int level, int64_t tile) {
  term_pool *p = c->pool;
  term *variable = c->levels[c->nesting][level], *start = term_binary(p, IR_MUL, variable, term_int(p, tile));
  pieces all = {0};
  for (int i = 0; i < from.count; i++)
    for (int64_t k = 0; k < (from.items[i].depth > level ? tile : 1); k++) {
      term *index = term_binary(p, IR_ADD, start, term_int(p, k));
      piece made = from.items[i];
      if (made.depth > level)
        made = at_value(c, made, variable, index, term_less(p, index, term_int(p, IR_SIZE_LIMIT)));
      PUSH(p->job, all, made);
    }
  return all;
}

// Splits sums of depth 1 among the blocks of a grid. False unless they are empty wherever that is.
static bool by_grid_strides(sums *c, pieces *all, term *blocks) {
  term_pool *p = c->pool;
  term *block = c->levels[c->nesting][0], *turn = c->levels[c->nesting][1];
  term *index = term_binary(p, IR_ADD, term_binary(p, IR_MUL, turn, blocks), block);
  term *exact =
      term_binary(p, IR_ADD, term_binary(p, IR_MUL, term_wide(p, turn), term_wide(p, blocks)), term_wide(p, block));
  term *inside =
      term_and(p, term_less(p, block, blocks), term_less(p, exact, term_number(p, TERM_WIDE, IR_SIZE_LIMIT)));
  pieces split = {0};
  for (int i = 0; i < all->count; i++) {
    piece made = all->items[i];
    if (made.depth) {
      literals guard = {0};
      term *may_hold = guard_literals(c, made.guard, &guard) ? p->yes : p->no;
      for (int k = 0; k < guard.count; k++)
        if (!guard.items[k].tests_elements) may_hold = term_and(p, may_hold, literal_term(p, guard.items[k]));
      if (!follows(c, term_implies(p, may_hold, term_less(p, term_int(p, 0), blocks)))) return false;
      made = at_value(c, made, block, index, inside);
      made.depth = 2;
    }
    PUSH(p->job, split, made);
  }
  *all = split;
  return true;
}

static pieces around_point(sums *c, pieces from, term *point) {
  term_pool *p = c->pool;
  term *variable = c->levels[c->nesting][0];
  pieces all = {0};
  for (int i = 0; i < from.count; i++) {
    piece rest = from.items[i];
    if (rest.depth) {
      piece apart = at_value(c, rest, variable, point, p->yes);
      apart.depth = 0;
      PUSH(p->job, all, apart);
      rest.guard = term_and(p, rest.guard, term_binary(p, IR_NE, variable, point));
    }
    PUSH(p->job, all, rest);
  }
  return all;
}

static int depth_of(pieces all, bool deepest) {
  int found = deepest ? 0 : MOST_NESTED_SUMS;
  for (int i = 0; i < all.count; i++)
    if ((all.items[i].depth > found) == deepest) found = all.items[i].depth;
  return found;
}

// How far an index moves when a sum's variable does, or 0. It only suggests a tile.
static int64_t stride_of(sums *c, pieces all, int level) {
  wide_int least = 0;
  for (int i = 0; i < all.count && !least; i++) {
    term_list reads = {0};
    term_collect(c->pool, all.items[i].factor, is_input_read, &reads);
    term_collect(c->pool, all.items[i].guard, is_input_read, &reads);
    for (int k = 0; k < reads.count; k++) {
      linear_form index = linear_form_of(c->pool, reads.items[k]->args[1], false);
      for (int part = 0; part < index.parts.count; part++) {
        multiple m = index.parts.items[part];
        if (m.atom == c->levels[c->nesting][level] && m.coefficient > 0 && (!least || m.coefficient < least))
          least = m.coefficient;
      }
    }
  }
  return least > LARGEST_TILE ? 0 : (int64_t)least;
}

static pieces joined(job *j, pieces a, pieces b) {
  pieces all = {0};
  for (int i = 0; i < a.count + b.count; i++) PUSH(j, all, i < a.count ? a.items[i] : b.items[i - a.count]);
  return all;
}

// An extreme may be padded with an element that is present anyway, such as the first. So each sum's first terms also
// stand alone, which changes no extreme; and so does the padding, for any values of the variables in its guard.
static pieces with_padding_apart(sums *c, pieces all) {
  bool is_padded = false;
  for (int i = 0; i < all.count; i++) is_padded |= all.items[i].factor->level != LEVEL_THREAD;
  for (int i = 0, count = all.count; i < count && is_padded; i++) {
    piece first = all.items[i];
    if (first.factor->level != LEVEL_THREAD) {
      all.items[i].depth = 0;
      continue;
    }
    for (; first.depth; first.depth--)
      first = at_value(c, first, c->levels[c->nesting][first.depth - 1], term_int(c->pool, 0), c->pool->yes);
    PUSH(c->pool->job, all, first);
  }
  return all;
}

static bool sides_cancel(sums *c, ir_op op, pieces a, pieces b) {
  pieces all = joined(c->pool->job, a, b);
  return all_cancel(c, op, op == IR_ADD ? all : with_padding_apart(c, all));
}

static bool are_equal(sums *c, term *a, term *b) {
  if (a == b) return true;
  ir_op op = extreme_of(c, a);
  if (op != extreme_of(c, b)) return false;
  pieces sides[2] = {pieces_of(c, op, a, 1), pieces_of(c, op, b, -1)};
  int depths[2] = {depth_of(sides[0], true), depth_of(sides[1], true)}, plain = depths[1] <= depths[0];
  for (int level = 0; level < depths[plain]; level++) {
    int64_t strides[2] = {stride_of(c, sides[0], level), stride_of(c, sides[1], level)};
    int finer = strides[1] < strides[0];
    if (strides[finer] && strides[!finer] > strides[finer])
      sides[finer] = in_tiles(c, sides[finer], level, strides[!finer] / strides[finer]);
  }
  for (int i = 0; i < c->grids.count && depths[plain] == 1 && depths[!plain] == 2; i++) {
    pieces split = sides[plain];
    if (by_grid_strides(c, &split, c->grids.items[i]) && sides_cancel(c, op, sides[!plain], split)) return true;
  }
  pieces all = joined(c->pool->job, sides[0], sides[1]);
  bool has_point = op == IR_ADD && c->point && depths[!plain] == 1 && depth_of(all, false) == 0;
  return (has_point && all_cancel(c, op, around_point(c, all, c->point))) || sides_cancel(c, op, sides[0], sides[1]);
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

bool sums_equal(sums *c, sum_premises given, term *own, term *wanted) {
  term_pool *p = c->pool;
  if ((own->flags | wanted->flags) & TERM_HAS_OPAQUE) return false;
  begin_comparison(c, given);
  literals assumed = {0};
  if (!guard_literals(c, without_sums(p, given.premise), &assumed)) return true;
  c->assumed = assumed;
  if (own->type == IR_BOOL) {
    term *one = term_int(p, 1), *zero = term_int(p, 0);
    if (!are_equal(c, term_select(p, own, one, zero), term_select(p, wanted, one, zero))) return false;
  } else if (!are_equal(c, own, wanted)) {
    return false;
  }
  for (strictness how = 0; how < STRICTNESSES && own->flags & TERM_HAS_PARTIAL; how++) {
    term *own_part = term_defined(p, how, own), *part = term_defined(p, how, wanted);
    if (!follows(c, normal_form(c->normaliser, canonical(c, term_implies(p, part, own_part))))) return false;
  }
  return true;
}
