// Finds which block and turn write an element, from the form of a write's indices.
#include "check/all_sizes/numeral.h"
#include "check/all_sizes/summary_kernel.h"

unsigned flags_of_update(const update *u, int rank) {
  unsigned flags = u->condition->flags | (u->value ? u->value->flags : 0);
  for (int axis = 0; axis < rank; axis++) flags |= u->indices[axis]->flags;
  return flags;
}

static axis_layout layout_of(term_pool *p, const update *u, int axis) {
  linear_form index = linear_form_of(p, u->indices[axis], true);
  if (index.parts.count != 1) return (axis_layout){0};
  multiple part = index.parts.items[0];
  for (int i = 0; i < u->variables.count; i++)
    if (part.atom == u->variables.items[i] && index.constant >= 0 && index.constant < part.coefficient &&
        part.coefficient <= LARGEST_TILE)
      return (axis_layout){(int64_t)part.coefficient, (int64_t)index.constant, i};
  return (axis_layout){0};
}

// The condition, the value, the indices, and room for one more.
typedef struct update_terms {
  term *items[IR_MAX_RANK + 3];
  int count;
} update_terms;

static update_terms terms_of(const update *u, int rank) {
  update_terms all = {{u->condition, u->value ? u->value : u->condition}, 2 + rank};
  for (int axis = 0; axis < rank; axis++) all.items[2 + axis] = u->indices[axis];
  return all;
}

static void set_terms(summariser *s, update *u, int rank, const update_terms *all, term *condition) {
  u->condition = term_and(s->pool, condition, all->items[0]);
  if (u->value) u->value = all->items[1];
  for (int axis = 0; axis < rank; axis++) u->indices[axis] = normal_form(s->sums->normaliser, all->items[2 + axis]);
}

static void drop_variable(term_pool *p, update *u, const term *variable, term *weight) {
  term_list kept = {0};
  for (int i = 0; i < u->variables.count; i++)
    if (u->variables.items[i] != variable)
      PUSH(p->job, kept, u->variables.items[i]);
    else
      PUSH(p->job, u->changes, term_int(p, i));
  PUSH(p->job, u->changes, weight);
  u->variables = kept;
}

static bool is_multiple(term_pool *p, term *t, int64_t stride) {
  linear_form form = linear_form_of(p, t, false);
  for (int i = 0; i < form.parts.count; i++)
    if (form.parts.items[i].coefficient % stride) return false;
  return form.constant % stride == 0;
}

// Puts one variable in the place of a numeral's digits: the number of its tile if it keeps to tiles, else itself.
// `also` is rewritten with the rest.
static bool merge_digits(summariser *s, update *u, int rank, term *index, bool keeps_tiles, term **also) {
  term_pool *p = s->pool;
  numeral n;
  if (!numeral_read(s->sums, p->yes, u->condition, index, u->variables, &n) || !n.count) return false;
  const term *last = n.weights[n.count - 1];
  int64_t stride = keeps_tiles && term_is_const(last) && last->word.i <= LARGEST_TILE ? last->word.i : 1;
  for (int i = 0; i < n.count; i++)
    if (!is_multiple(p, n.weights[i], stride) || !is_multiple(p, n.base, stride)) stride = 1;
  term *merged = sum_variable(p), *start = term_binary(p, IR_MUL, merged, term_int(p, stride));
  term *whole = term_binary(p, IR_ADD, start, term_int(p, n.offset % stride));
  update_terms all = terms_of(u, rank);
  all.items[all.count] = *also;
  set_terms(s, u, rank, &all, numeral_replace(s->sums, &n, whole, all.items, all.count + 1));
  *also = all.items[all.count];
  for (int i = 0; i < n.count; i++) drop_variable(p, u, n.variables[i], n.weights[i]);
  PUSH(p->job, u->changes, n.base);
  PUSH(p->job, u->variables, merged);
  return true;
}

// A row `k / d` and a column `k % d` are two variables in the place of k.
static void split_quotient(summariser *s, update *u, int rank, term *quotient) {
  term_pool *p = s->pool;
  term *divisor = quotient->args[1];
  if (variables_in(p, divisor, u->variables).count || !variables_in(p, quotient, u->variables).count ||
      !sums_imply(s->sums, u->condition, term_less(p, term_int(p, 0), divisor)) ||
      !merge_digits(s, u, rank, quotient->args[0], false, &quotient))
    return;
  term *flat = u->variables.items[u->variables.count - 1], *row = sum_variable(p), *column = sum_variable(p);
  update_terms all = terms_of(u, rank);
  set_terms(s, u, rank, &all, split_variable(p, flat, divisor, (term *[]){row, column}, all.items, all.count));
  drop_variable(p, u, flat, divisor);
  PUSH(p->job, u->variables, row);
  PUSH(p->job, u->variables, column);
}

void solve_indices(summariser *s, update *u, int rank) {
  term_pool *p = s->pool;
  bool is_plain = !(flags_of_update(u, rank) & TERM_HAS_OPAQUE);
  for (int axis = 0; axis < rank && rank > 1 && is_plain; axis++) {
    term_list quotients = {0};
    term_collect(p, u->indices[axis], is_quotient, &quotients);
    for (int i = 0; i < quotients.count; i++) split_quotient(s, u, rank, quotients.items[i]);
  }
  for (int axis = 0; axis < rank && is_plain; axis++)
    if (!layout_of(p, u, axis).stride && variables_in(p, u->indices[axis], u->variables).count)
      merge_digits(s, u, rank, u->indices[axis], true, &(term *){p->yes});
  for (int axis = 0; axis < rank; axis++) u->axes[axis] = layout_of(p, u, axis);
}

static bool continues_run(const update *run, const update *next, int rank) {
  for (int axis = 0; axis < rank; axis++)
    if (run->indices[axis] != next->indices[axis]) return false;
  for (int i = 0; i < run->variables.count && run->variables.count == next->variables.count; i++)
    if (run->variables.items[i] != next->variables.items[i]) return false;
  return run->condition == next->condition && run->value == next->value &&
         run->variables.count == next->variables.count;
}

// Neighbours that then read alike become one write, for a range of places in the tile.
written *without_tiles(summariser *s, const written *w, int axis) {
  term_pool *p = s->pool;
  const axis_layout tiles = w->axes[axis];
  written *flat = NEW(p->job, written);
  *flat = (written){w->function, w->initial, w->rank, .op = w->op};
  for (int i = 0; i < w->rank; i++) flat->axes[i] = w->axes[i];
  flat->axes[axis].stride = 1;
  term *whole = sum_variable(p), *stride = term_int(p, tiles.stride), *place = term_binary(p, IR_REM, whole, stride);
  LIST(interval) runs = {0};
  for (const update *old = w->updates.items; old != END_OF(w->updates); old++, s->work--) {
    update u = *old;
    int64_t offset = u.axes[axis].offset;
    numeral n = {u.indices[axis], term_int(p, 0), {u.variables.items[tiles.variable]}, {stride}, 1, offset};
    update_terms all = terms_of(&u, w->rank);
    numeral_replace(s->sums, &n, whole, all.items, all.count);
    set_terms(s, &u, w->rank, &all, p->yes);
    u.variables.items = job_copy(p->job, u.variables.items, (size_t)u.variables.count, sizeof(term *));
    u.variables.items[tiles.variable] = whole;
    u.axes[axis].offset = 0;
    if (runs.count && runs.items[runs.count - 1].high + 1 == offset &&
        continues_run(&flat->updates.items[runs.count - 1], &u, w->rank)) {
      runs.items[runs.count - 1].high++;
      continue;
    }
    PUSH(p->job, runs, ((interval){offset, offset}));
    PUSH(p->job, flat->updates, u);
  }
  for (int i = 0; i < runs.count; i++) {
    term *low = term_int(p, (int64_t)runs.items[i].low), *high = term_int(p, (int64_t)runs.items[i].high);
    term *inside = low == high ? term_equal(p, place, low)
                               : term_and(p, term_at_most(p, low, place), term_at_most(p, place, high));
    flat->updates.items[i].condition = term_and(p, inside, flat->updates.items[i].condition);
  }
  return flat;
}

static bool same_changes(const update *a, const update *b) {
  for (int i = 0; i < a->changes.count && a->changes.count == b->changes.count; i++)
    if (a->changes.items[i] != b->changes.items[i]) return false;
  return a->changes.count == b->changes.count;
}

bool find_layout(written *w) {
  int solved = 0;
  for (int axis = 0; axis < w->rank; axis++) {
    axis_layout *common = &w->axes[axis];
    for (int i = 0; i < w->updates.count && (!i || common->stride); i++) {
      axis_layout own = w->updates.items[i].axes[axis];
      *common = !i || (own.stride == common->stride && own.variable == common->variable) ? own : (axis_layout){0};
    }
    for (int earlier = 0; earlier < axis; earlier++)
      if (w->axes[earlier].stride && w->axes[earlier].variable == common->variable) common->stride = 0;
    solved += common->stride > 0;
  }
  for (const update *u = w->updates.items; u != END_OF(w->updates) && w->op == IR_CONST; u++)
    if (u->variables.count != solved || !same_changes(u, w->updates.items)) return false;
  return true;
}
