// The meanings of values in a summary: formulas, cells, and choices between them.
#include "check/all_sizes/summary.h"

meaning meaning_of(summariser *s, const meaning *frame, const ir_value *value) {
  return ir_is_const(value) ? (meaning){.formula = term_const(s->pool, value->type, ir_const_word(value))}
                            : frame[value->id];
}

// It differs for each element, and for each value of the unknowns around it.
term *summary_opaque(summariser *s, ir_type type, int rank) {
  term_pool *p = s->pool;
  term *unknown = term_variable(p, type, LEVEL_HOST, TERM_HAS_OPAQUE | (type_is_float(type) ? TERM_WILD : 0));
  return term_at_all(p, term_at_all(p, unknown, s->open.items, s->open.count), p->places, rank);
}

term *summary_any_real(summariser *s) {
  return term_at_all(s->pool, term_variable(s->pool, IR_F64, LEVEL_HOST, 0), s->open.items, s->open.count);
}

cells *cells_new(summariser *s, const meaning *frame, ir_values sizes) {
  cells made = {.count = 1};
  for (int axis = 0; axis < sizes.count; axis++) {
    const term *size = formula_of(s, frame, sizes.items[axis]);
    if (!term_is_const(size) || size->word.i < 1 || size->word.i > MOST_CELLS / made.count) return NULL;
    made.count *= made.sizes[axis] = (int)size->word.i;
  }
  made.items = NEW_ARRAY(s->pool->job, term *, made.count);
  s->work -= made.count;
  return job_copy(s->pool->job, &made, 1, sizeof made);
}

cells *cells_copy(summariser *s, const cells *all) {
  cells *copy = job_copy(s->pool->job, all, 1, sizeof *all);
  copy->items = job_copy(s->pool->job, all->items, (size_t)all->count, sizeof(term *));
  s->work -= all->count / 8;
  return copy;
}

int cell_at(const cells *all, term *const *indices, int rank) {
  int cell = 0;
  for (int axis = 0; axis < rank; axis++) {
    if (!term_is_const(indices[axis]) || indices[axis]->word.u >= (uint64_t)all->sizes[axis]) return -1;
    cell = cell * all->sizes[axis] + (int)indices[axis]->word.i;
  }
  return cell;
}

void indices_of_cell(term_pool *p, const cells *all, int cell, term **indices, int rank) {
  for (int axis = rank - 1; axis >= 0; cell /= all->sizes[axis--]) indices[axis] = term_int(p, cell % all->sizes[axis]);
}

term *names_cell(term_pool *p, const cells *all, int cell, term *const *indices, int rank) {
  term *own[IR_MAX_RANK];
  indices_of_cell(p, all, cell, own, rank);
  return term_all_equal(p, indices, own, rank);
}

term *read_meaning(summariser *s, meaning array, term *const *indices, int rank) {
  term_pool *p = s->pool;
  // Putting a sum inside another could capture its variable.
  for (int axis = 0; axis < rank; axis++)
    if (indices[axis]->flags & TERM_HAS_SUM)
      return summary_opaque(s, (array.cells ? array.cells->items[0] : array.formula)->type, 0);
  if (!array.cells) return term_place(p, array.formula, indices, rank);
  int known = cell_at(array.cells, indices, rank);
  term *value = array.cells->items[known < 0 ? 0 : known];
  for (int cell = 1; cell < array.cells->count && known < 0; cell++, s->work--)
    if (array.cells->items[cell] != value)
      value = term_select(p, names_cell(p, array.cells, cell, indices, rank), array.cells->items[cell], value);
  return value;
}

term *without_stale(summariser *s, term *read) {
  while (read->op == IR_SELECT && read->args[2]->flags & TERM_HAS_OPAQUE && sums_imply(s->sums, s->path, read->args[0]))
    read = read->args[1];
  return read;
}

static term *increment_within(term_pool *p, term *t, term *base) {
  if (t == base) return term_number(p, t->type, 0);
  if (t->id < base->id || (t->op != IR_ADD && t->op != IR_SUB) || t->stamp == p->stamp) return NULL;
  t->stamp = p->stamp;
  term *first = increment_within(p, t->args[0], base);
  if (first) return term_binary(p, t->op, first, t->args[1]);
  term *second = t->op == IR_ADD ? increment_within(p, t->args[1], base) : NULL;
  return second ? term_binary(p, IR_ADD, t->args[0], second) : NULL;
}

term *increment(term_pool *p, term *t, term *base) {
  p->stamp++;
  return t->type == IR_BOOL || !is_exact_type(p, t->type) ? NULL : increment_within(p, t, base);
}

static term *operand_within(term_pool *p, ir_op op, term *t, term *base) {
  if (t == base) return neutral_term(p, op, t->type);
  if (t->id < base->id || (t->op != op && t->op != IR_SELECT)) return NULL;
  if (t->stamp == p->stamp) return t->image;
  term *const *sides = t->args + (t->op == IR_SELECT);
  term *first = operand_within(p, op, sides[0], base), *second = operand_within(p, op, sides[1], base);
  if (t->op == IR_SELECT)
    t->image = first && second ? term_select(p, t->args[0], first, second) : NULL;
  else if (first && second && !is_idempotent(op))
    t->image = NULL;
  else
    t->image = first || second ? term_binary(p, op, first ? first : sides[0], second ? second : sides[1]) : NULL;
  t->stamp = p->stamp;
  return t->image;
}

term *further_operand(term_pool *p, ir_op op, term *t, term *base) {
  p->stamp++;
  return t->type == IR_BOOL || !is_exact_type(p, t->type) ? NULL : operand_within(p, op, t, base);
}

// `c ? s + x : s` becomes `s + (c ? x : 0)`, so that a total stays one chain of additions.
term *merge_terms(term_pool *p, term *condition, term *yes, term *no) {
  for (int side = 0; side < 2 && !term_is_const(condition) && yes != no; side++) {
    term *base = side ? yes : no, *more = increment(p, side ? no : yes, base), *zero = term_number(p, yes->type, 0);
    if (more) return term_binary(p, IR_ADD, base, term_select(p, condition, side ? zero : more, side ? more : zero));
  }
  return term_select(p, condition, yes, no);
}

bool same_shape(const cells *a, const cells *b, int rank) {
  for (int axis = 0; axis < rank; axis++)
    if (a->sizes[axis] != b->sizes[axis]) return false;
  return true;
}

meaning merge_meanings(summariser *s, term *condition, meaning yes, meaning no, int rank) {
  term_pool *p = s->pool;
  if (!rank) return (meaning){.formula = merge_terms(p, condition, yes.formula, no.formula)};
  if (!yes.cells || !no.cells || !same_shape(yes.cells, no.cells, rank))
    return (meaning){.formula = (s->open_loops ? merge_terms : term_select)(
                         p, condition, read_meaning(s, yes, p->places, rank), read_meaning(s, no, p->places, rank))};
  cells *merged = cells_copy(s, yes.cells);
  for (int i = 0; i < merged->count; i++)
    merged->items[i] = merge_terms(p, condition, merged->items[i], no.cells->items[i]);
  return (meaning){.cells = merged};
}
