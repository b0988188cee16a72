// Makes each piece a sum over the very indices at which it reads. However a kernel has shared out the terms, with grid
// strides, chunks, unrolled bodies or tails, its pieces then have the spec's factors, and differ only in their guards.
#include "check/all_sizes/numeral.h"
#include "check/all_sizes/pieces.h"

// An axis of an array, which some sum runs along.
typedef struct key {
  const term *array;
  int axes_after;
} key;
typedef LIST(key) keys;

static key key_of(const term *read) {
  key found = {term_function(read), 0};
  for (; read->args[0]->op == TERM_AT; read = read->args[0]) found.axes_after++;
  return found;
}

static bool same_key(key a, key b) { return a.array == b.array && a.axes_after == b.axes_after; }

// Those whose last index does not belong to a sum inside the piece.
static term_list reads_of(term_pool *p, piece from) {
  term_list all = {0}, inner = {0}, reads = {0};
  term_collect(p, from.factor, term_is_application, &all);
  term_collect(p, from.guard, term_is_application, &all);
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->args[0]->op == TERM_VARIABLE && all.items[i]->args[0]->flags & TERM_HAS_SUM)
      PUSH(p->job, inner, all.items[i]->args[1]);
  for (int i = 0; i < all.count; i++)
    if (is_input_read(all.items[i]) && !(inner.count && variables_in(p, all.items[i]->args[1], inner).count))
      PUSH(p->job, reads, all.items[i]);
  return reads;
}

static term_list first_of(term *const *variables, int count) { return (term_list){(term **)variables, count, 0}; }

static void find_keys(sums *c, pieces all, keys *found) {
  term_pool *p = c->pool;
  for (const piece *from = all.items; from != END_OF(all); from++) {
    term_list reads = reads_of(p, *from);
    for (int i = 0; i < reads.count; i++) {
      key own = key_of(reads.items[i]);
      bool is_new = variables_in(p, reads.items[i]->args[1], first_of(c->levels[c->nesting], from->depth)).count;
      for (int k = 0; k < found->count; k++) is_new &= !same_key(found->items[k], own);
      if (is_new) PUSH(p->job, *found, own);
    }
  }
}

// Of the indices along the key that have variables left, the least; or NULL.
static term *index_along(sums *c, piece from, key along, term_list left) {
  term_pool *p = c->pool;
  term_list reads = reads_of(p, from);
  term *least = NULL;
  for (int i = 0; i < reads.count; i++) {
    term *index = reads.items[i]->args[1];
    if (!same_key(key_of(reads.items[i]), along) || (left.count && !variables_in(p, index, left).count)) continue;
    const term *gap = least ? normal_form(c->normaliser, term_binary(p, IR_SUB, index, least)) : NULL;
    if (!least || (term_is_const(gap) && gap->word.i < 0)) least = index;
  }
  return least;
}

// A term outside any sum is a sum over one index.
static piece lifted(sums *c, piece from, keys along) {
  term_pool *p = c->pool;
  term *index = NULL, *level = c->levels[c->nesting][0];
  numeral n;
  for (int k = 0; k < along.count && !index; k++) index = index_along(c, from, along.items[k], (term_list){0});
  if (!index || !numeral_read(c, c->premise, from.guard, index, (term_list){0}, &n)) return from;
  term_list reads = reads_of(p, from), moved = {0}, images = {0};
  for (int i = 0; i < reads.count; i++)
    for (int k = 0; k < along.count; k++) {
      if (!same_key(key_of(reads.items[i]), along.items[k])) continue;
      term *gap = normal_form(c->normaliser, term_binary(p, IR_SUB, reads.items[i]->args[1], index));
      PUSH(p->job, moved, reads.items[i]);
      PUSH(p->job, images, term_at(p, reads.items[i]->args[0], term_binary(p, IR_ADD, level, gap)));
    }
  substitution change = term_substitution(p, 0);
  for (int i = 0; i < moved.count; i++) term_bind(&change, moved.items[i], images.items[i]);
  return (piece){term_and(p, term_equal(p, level, index), term_substitute(&change, from.guard)),
                 term_substitute(&change, from.factor), from.coefficient, 1};
}

static void rename_all(term_pool *p, piece *renamed, term_list from, term *const *to) {
  substitution change = term_substitution(p, 0);
  for (int i = 0; i < from.count; i++) term_bind(&change, from.items[i], to[i]);
  renamed->guard = term_substitute(&change, renamed->guard);
  renamed->factor = term_substitute(&change, renamed->factor);
}

// Puts `whole` in the place of the index's digits, which leave the list.
static bool replace_digits(sums *c, piece *changed, term *index, term_list *left, term *whole) {
  term_pool *p = c->pool;
  term *parts[] = {changed->guard, changed->factor};
  numeral n;
  if (!numeral_read(c, c->common_premise, changed->guard, index, *left, &n) &&
      (c->premise == c->common_premise || !numeral_read(c, c->premise, changed->guard, index, *left, &n)))
    return false;
  term *exist = numeral_replace(c, &n, whole, parts, COUNT_OF(parts));
  changed->guard = term_and(p, exist, parts[0]);
  changed->factor = parts[1];
  int kept = 0;
  for (int i = 0; i < left->count; i++)
    if (!variables_in(p, left->items[i], first_of(n.variables, n.count)).count) left->items[kept++] = left->items[i];
  left->count = kept;
  return true;
}

// A flat index that is taken apart into a row and a column becomes a variable for each.
static void split_flat_index(sums *c, piece *changed, term_list *left) {
  term_pool *p = c->pool;
  term_list reads = reads_of(p, *changed);
  for (int i = 0; i < reads.count && left->count < MOST_NESTED_SUMS; i++) {
    term *index = reads.items[i]->args[1];
    if (!is_quotient(index) || term_is_const(index->args[1]) || variables_in(p, index->args[1], *left).count ||
        !variables_in(p, index, *left).count)
      continue;
    term *flat = term_twin(p, left->items[0]), *both[] = {term_twin(p, flat), term_twin(p, flat)};
    term *is_positive = term_less(p, term_int(p, 0), index->args[1]);
    if (!holds_in_comparison(c, term_implies(p, without_sums(p, changed->guard), is_positive)) ||
        !replace_digits(c, changed, index->args[0], left, flat))
      return;
    term *parts[] = {changed->guard, changed->factor};
    term *fits = split_variable(p, flat, index->args[1], both, parts, COUNT_OF(parts));
    *changed = (piece){term_and(p, fits, parts[0]), parts[1], changed->coefficient, 0};
    for (int k = 0; k < 2; k++) PUSH(p->job, *left, both[k]);
    return;
  }
}

static piece reindexed(sums *c, piece from, keys along) {
  term_pool *p = c->pool;
  term *const *levels = c->levels[c->nesting];
  term_list left = {job_copy(p->job, c->formers, MOST_NESTED_SUMS, sizeof(term *)), from.depth, 0};
  rename_all(p, &from, first_of(levels, from.depth), c->formers);
  from.depth = 0;
  split_flat_index(c, &from, &left);
  for (int k = 0; k < along.count && left.count; k++) {
    term *index = index_along(c, from, along.items[k], left);
    if (index && replace_digits(c, &from, index, &left, levels[from.depth])) from.depth++;
  }
  rename_all(p, &from, left, levels + from.depth);
  from.depth += left.count;
  return from;
}

// The reads in a total that scales every term are no part of the term.
static term *with_closed_totals(sums *c, term *factor) {
  if (!(factor->flags & TERM_HAS_SUM)) return factor;
  if (factor->op != IR_MUL) return factor->level == LEVEL_THREAD ? factor : canonical(c, factor);
  return term_binary(c->pool, IR_MUL, with_closed_totals(c, factor->args[0]), with_closed_totals(c, factor->args[1]));
}

pieces over_read_indices(sums *c, pieces all) {
  keys along = {0};
  pieces made = {0};
  find_keys(c, all, &along);
  for (const piece *from = all.items; from != END_OF(all); from++) {
    pieces_spend(c);
    literals guard = {0};
    if (!guard_literals(c, from->guard, &guard)) continue;
    // The reads in a running maximum cancel from a product of `exp`s.
    piece plain = {from->guard, with_closed_totals(c, from->factor), from->coefficient, from->depth};
    if (!(plain.factor->flags & TERM_HAS_SUM) && term_is_float(plain.factor))
      plain.factor = normal_form(c->normaliser, plain.factor);
    PUSH(c->pool->job, made, plain.depth ? reindexed(c, plain, along) : lifted(c, plain, along));
  }
  return made;
}
