// Flat indices. An array that is written at `row * length + column`, with the column below the length, is taken for a
// matrix, whose tiles then tell their writers.
#include "check/all_sizes/numeral.h"
#include "check/all_sizes/summary_kernel.h"

static bool is_product(const term *t) { return t->op == IR_MUL && t->type == IR_I64 && !term_is_const(t->args[1]); }

term *likely_row_length(term_pool *p, term *index, term_list variables) {
  term_list products = {0};
  term_collect(p, index, is_product, &products);
  for (int i = 0; i < 2 * products.count; i++) {
    term *length = products.items[i / 2]->args[i % 2], *row = products.items[i / 2]->args[!(i % 2)];
    if (variables_in(p, row, variables).count && !variables_in(p, length, variables).count &&
        !(length->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE | TERM_HAS_PLACE)))
      return length;
  }
  return NULL;
}

bool split_flat(summariser *s, term *index, term *length, term **cell) {
  term_pool *p = s->pool;
  normaliser *n = s->sums->normaliser;
  if ((index->flags | length->flags) & (TERM_HAS_SUM | TERM_HAS_OPAQUE)) return false;
  term *column = term_replace(p, index, length, term_int(p, 0));
  cell[0] = normal_form(n, term_binary(p, IR_SUB, term_replace(p, index, length, term_int(p, 1)), column));
  cell[1] = normal_form(n, column);
  return normaliser_equal(n, index, flat_index(p, cell, length));
}

term *flat_index(term_pool *p, term *const *cell, term *length) {
  return term_binary(p, IR_ADD, term_binary(p, IR_MUL, cell[0], length), cell[1]);
}

static term *is_cell_of(term_pool *p, term *const *cell, term *length) {
  term *limits[] = {term_int(p, IR_SIZE_LIMIT), length};
  term *start = term_binary(p, IR_MUL, term_wide(p, cell[0]), term_wide(p, length));
  term *flat = term_binary(p, IR_ADD, start, term_wide(p, cell[1]));
  return term_and(p, term_inside(p, cell, limits, 2), term_less(p, flat, term_exact(p, IR_SIZE_LIMIT)));
}

// By a test such as `row < height` in the premise. One product then serves all threads, and the rest is linear.
static bool is_below_height(sums *c, term *premise, const term *test, term *const *cell, term *length) {
  term_pool *p = c->pool;
  if (test->op == IR_AND)
    return is_below_height(c, premise, test->args[0], cell, length) ||
           is_below_height(c, premise, test->args[1], cell, length);
  if (test->op != IR_LT || term_is_float(test->args[1]) || !term_is_variable(term_uncast(test->args[1]))) return false;
  term *limits[] = {term_cast(p, IR_I64, test->args[1]), length};
  term *count = term_binary(p, IR_MUL, term_wide(p, limits[0]), term_wide(p, length));
  return sums_imply(c, p->yes, term_at_most(p, count, term_exact(p, IR_SIZE_LIMIT))) &&
         sums_imply(c, premise, term_inside(p, cell, limits, 2));
}

bool is_shown_cell(summariser *s, term *premise, term *const *cell, term *length) {
  return is_below_height(s->sums, premise, premise, cell, length) ||
         sums_imply(s->sums, premise, is_cell_of(s->pool, cell, length));
}

static bool splits_index(const term *t) {
  return (t->op == IR_DIV || t->op == IR_REM || t->op == IR_MOD) && t->type == IR_I64 && !term_is_const(t->args[1]) &&
         t->args[0]->flags & TERM_HAS_PRODUCT;
}

term *with_cells(summariser *s, term *t) {
  term_pool *p = s->pool;
  term_list splits = {0}, digits = {0};
  if (t->flags & TERM_HAS_PRODUCT) term_collect(p, t, splits_index, &splits);
  for (int i = 0; i < splits.count; i++) {
    term *cell[2], *length = splits.items[i]->args[1];
    bool is_cell = split_flat(s, splits.items[i]->args[0], length, cell) && is_shown_cell(s, s->path, cell, length);
    PUSH(p->job, digits, is_cell ? cell[splits.items[i]->op != IR_DIV] : splits.items[i]);
  }
  substitution known = term_substitution(p, 0);
  for (int i = 0; i < splits.count; i++) term_bind(&known, splits.items[i], digits.items[i]);
  return splits.count ? term_substitute(&known, t) : t;
}

bool find_rows(summariser *s, written *w) {
  term_pool *p = s->pool;
  if (w->rank != 1 || !w->updates.count || (w->loop_writes && w->loads_in_loops.count)) return false;
  const update *first = w->updates.items->as_written;
  term *length = likely_row_length(p, first->indices[0], first->variables);
  if (!length) return false;
  term *flat = flat_index(p, p->places, length);
  written rows = {.initial = {.formula = read_meaning(s, w->initial, &flat, 1)}, 2, .op = w->op};
  for (const update *old = w->updates.items; old != END_OF(w->updates); old++) {
    update u = *old->as_written;
    if (!split_flat(s, old->as_written->indices[0], length, u.indices) ||
        !is_shown_cell(s, u.condition, u.indices, length))
      return false;
    solve_indices(s, &u, 2);
    PUSH(p->job, rows.updates, u);
  }
  if (!find_layout(&rows)) return false;
  w->rows = job_copy(p->job, &rows, 1, sizeof rows);
  w->row_length = length;
  return true;
}
