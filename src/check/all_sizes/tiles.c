// Compares formulas with sums, by cutting one's sums as the other's are cut. The three rules are identities:
//
//   tiles          the sum over p of f(p) is the sum over s of f(T s) + ... + f(T s + T - 1)
//   grid strides   it is also the sum over b < G and s of the same terms from T (s G + b) on, if G > 0
//   one point      it is f(q), and the sum over p != q
#include "check/all_sizes/pieces.h"

static piece at_value(sums *c, piece from, term *variable, term *value, term *condition) {
  term_pool *p = c->pool;
  substitution change = term_substitution(p, variable->id);
  term_bind(&change, variable, value);
  pieces_spend(c);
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
      if (!holds_in_comparison(c, term_implies(p, may_hold, term_less(p, term_int(p, 0), blocks)))) return false;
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

// One past the last constant index that is read, or 0. It only suggests a tile.
static int64_t extent_of(sums *c, pieces all) {
  int64_t extent = 0;
  for (int i = 0; i < all.count; i++) {
    term_list reads = {0};
    term_collect(c->pool, all.items[i].factor, is_input_read, &reads);
    for (int k = 0; k < reads.count; k++) {
      const term *index = reads.items[k]->args[1];
      if (term_is_const(index) && index->word.i >= extent && index->word.i < LARGEST_TILE) extent = index->word.i + 1;
    }
  }
  return extent;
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
  // A single block has all the terms, if the `requires` keep them few.
  int64_t extent = depths[plain] == 0 && depths[!plain] == 1 ? extent_of(c, sides[plain]) : 0;
  if (extent && op == IR_ADD)
    sides[!plain] = around_point(c, in_tiles(c, sides[!plain], 0, extent), term_int(c->pool, 0));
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

bool sums_equal(sums *c, sum_premises given, term *own, term *wanted) {
  term_pool *p = c->pool;
  if ((own->flags | wanted->flags) & TERM_HAS_OPAQUE) return false;
  begin_comparison(c, given);
  literals assumed = {0};
  if (!guard_literals(c, without_sums(p, given.premise), &assumed)) return true;
  c->assumed = assumed;
  own = with_assumed_choices(c, own);
  if (own->type == IR_BOOL) {
    term *one = term_int(p, 1), *zero = term_int(p, 0);
    if (!are_equal(c, term_select(p, own, one, zero), term_select(p, wanted, one, zero))) return false;
  } else if (!are_equal(c, own, wanted)) {
    return false;
  }
  for (strictness how = 0; how < STRICTNESSES && own->flags & TERM_HAS_PARTIAL; how++) {
    term *own_part = term_defined(p, how, own), *part = term_defined(p, how, wanted);
    if (!holds_in_comparison(c, normal_form(c->normaliser, canonical(c, term_implies(p, part, own_part)))))
      return false;
  }
  return true;
}
