// Compares the pieces of two formulas. Where a kernel works in tiles, the spec's sums are cut as the kernel's are,
// which is quick; anything else is left to reindex.c. The rules are identities:
//
//   tiles          the sum over p of f(p) is the sum over s of f(T s) + ... + f(T s + T - 1)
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

// An extreme may be padded with an element that is present anyway, such as the first or the last. So those terms of
// each sum also stand alone, which changes no extreme; and so does the padding, for any values of the variables in its
// guard. A maximum with a term that is not negative may have a zero too.
static pieces with_padding_apart(sums *c, ir_op op, pieces all) {
  term_pool *p = c->pool;
  bool is_padded = false, has_zero = false;
  for (int i = 0; i < all.count; i++) has_zero |= is_zero(all.items[i].factor);
  for (int i = 0, count = all.count; i < count && has_zero && op == IR_MAX; i++) {
    piece zero = all.items[i];
    if (!(zero.factor->flags & TERM_NOT_NEGATIVE) || is_zero(zero.factor)) continue;
    for (; zero.depth; zero.depth--)
      zero = at_value(c, zero, c->levels[c->nesting][zero.depth - 1], term_int(p, 0), p->yes);
    zero.factor = term_number(p, zero.factor->type, 0);
    PUSH(p->job, all, zero);
  }
  term *last = NULL;
  for (int i = 0; i < all.count; i++) {
    term *factor = all.items[i].factor;
    is_padded |= factor->level != LEVEL_THREAD;
    if (factor->level != LEVEL_THREAD && is_input_read(factor) && !term_is_const(factor->args[1]) && all.items[i].depth)
      last = factor->args[1];
  }
  for (int i = 0, count = all.count; i < count && last && !(last->flags & TERM_HAS_SUM); i++) {
    if (all.items[i].factor->level != LEVEL_THREAD || all.items[i].depth != 1) continue;
    term *is_index = term_inside(p, &last, (term *[]){term_int(p, IR_SIZE_LIMIT)}, 1);
    piece apart = at_value(c, all.items[i], c->levels[c->nesting][0], last, is_index);
    apart.depth = 0;
    PUSH(p->job, all, apart);
  }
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
  return all_cancel(c, op, is_idempotent(op) ? with_padding_apart(c, op, all) : all);
}

static bool cancel_in_tiles(sums *c, ir_op op, pieces a, pieces b) {
  pieces sides[2] = {a, b};
  int depths[2] = {depth_of(sides[0], true), depth_of(sides[1], true)}, plain = depths[1] <= depths[0];
  if (depths[plain] && depths[plain] != depths[!plain]) return false;
  for (int level = 0; level < depths[plain]; level++) {
    int64_t strides[2] = {stride_of(c, sides[0], level), stride_of(c, sides[1], level)};
    int finer = strides[1] < strides[0];
    if (strides[finer] && strides[!finer] > strides[finer])
      sides[finer] = in_tiles(c, sides[finer], level, strides[!finer] / strides[finer]);
  }
  // A single block has all the terms, if the `requires` keep them few.
  int64_t extent = depths[plain] == 0 && depths[!plain] == 1 ? extent_of(c, sides[plain]) : 0;
  if (extent && op == IR_ADD)
    sides[!plain] = around_point(c, in_tiles(c, sides[!plain], 0, extent), term_int(c->pool, 0));
  pieces all = joined(c->pool->job, sides[0], sides[1]);
  bool has_point = op == IR_ADD && c->point && depths[!plain] == 1 && depth_of(all, false) == 0;
  return (has_point && all_cancel(c, op, around_point(c, all, c->point))) || sides_cancel(c, op, sides[0], sides[1]);
}

static bool cancel_at_read_indices(sums *c, ir_op op, pieces a, pieces b) {
  bool was_thorough = c->is_thorough;
  pieces all = over_read_indices(c, joined(c->pool->job, b, a));
  c->is_thorough = true;
  bool cancels = sides_cancel(c, op, all, (pieces){0});
  c->is_thorough = was_thorough;
  return cancels;
}

bool pieces_equal(sums *c, ir_op op, pieces a, pieces b) {
  b = joined(c->pool->job, b, (pieces){0});
  for (piece *negated = b.items; negated != END_OF(b); negated++) negated->coefficient = -negated->coefficient;
  for (int i = 0, preferred = c->prefers_reindexing; i < 2; i++) {
    bool reindexes = preferred != i;
    if (!(reindexes ? cancel_at_read_indices : cancel_in_tiles)(c, op, a, b)) continue;
    c->prefers_reindexing = reindexes;
    return true;
  }
  return false;
}
