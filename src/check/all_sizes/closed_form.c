// Proves guessed closed forms by induction, and drops those that fail.
#include "check/all_sizes/form.h"
#include "ir/build.h"

term *size_in(walker *w, const closed_forms *all, const symbol *state, int carried, int axis) {
  const ir_value *size = ir_carried(all->loop).items[carried]->sizes[axis];
  int index = ir_find(ir_carried(all->loop), size);
  return index < 0 ? walk_term(w, size) : state[index].value;
}

static term *differ(term_pool *p, term *a, term *b) {
  term *same = normaliser_equal(normaliser_new(p), a, b) ? p->yes : term_same(p, a, b);
  for (strictness how = 0; how < STRICTNESSES; how++)
    same = term_and(p, same, term_equal(p, term_defined(p, how, a), term_defined(p, how, b)));
  return term_not(p, same);
}

static bool has_lag(const closed_forms *all) {
  for (int i = 0; i < all->loop->results.count; i++)
    if (all->guesses[i].count && (all->guesses[i].items[0].lag || all->guesses[i].items[0].alternates)) return true;
  return false;
}

static bool computes(term_pool *p, term *t) {
  term_list found = {0};
  term_collect(p, t, is_data_arithmetic, &found);
  return found.count > 0;
}

static bool excludes(walker *w, term *fault, term *facts, int depth) {
  return solver_excludes_by_form(w->solver, w->pool, term_and(w->pool, fault, facts),
                                 (unsigned)(1 + depth) * EFFORT_USUAL);
}

static form_claim claim_after(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state,
                              moment m) {
  term_pool *p = w->pool;
  if (!f->member) return writer_claim_after(w, all, f, carried, m);
  return window_claim(w, all, f, carried, state,
                      m.number ? term_binary(p, IR_ADD, m.number, term_exact(p, 1)) : term_exact(p, 0));
}

bool form_holds(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state, moment m,
                term *premise) {
  term_pool *p = w->pool;
  int rank = ir_carried(all->loop).items[carried]->rank;
  term *sizes[IR_MAX_RANK], *at[IR_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = size_in(w, all, state, carried, axis);
    at[axis] = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, IR_SIZE_LIMIT - 1});
  }
  form_claim c = claim_after(w, all, f, carried, state, m);
  branch outer = walk_enter(w, term_and(p, premise, term_inside(p, at, sizes, rank)));
  term *own = walk_read(w, state[carried], at, rank), *wanted = term_place(p, c.value, at, rank);
  term *fault = term_and(p, term_and(p, w->known, term_place(p, c.holds, at, rank)), differ(p, own, wanted));
  walk_leave(w, outer);
  int depth = f->member && m.number ? f->pace + has_lag(all) : 0;
  // An inner loop may have taken the steps.
  if (depth && !computes(p, own) && excludes(w, fault, orbit_facts(w, wanted, 0, own), 0)) return true;
  return excludes(w, fault, orbit_facts(w, wanted, depth, own), depth);
}

closed_forms *forms_guess(walker *w, const ir_node *loop, const symbol *starts, const running_loop *totals,
                          unsigned kinds) {
  job *j = w->pool->job;
  closed_forms *all = NEW(j, closed_forms);
  *all = (closed_forms){loop, starts, ir_invariants(j, loop), NEW_ARRAY(j, forms, loop->results.count)};
  if (kinds & FORMS_OF_WRITERS) guess_writers(w, all, totals);
  if (kinds & FORMS_OF_WINDOWS) guess_windows(w, all);
  for (int i = 0; i < loop->results.count; i++)
    if (all->guesses[i].count) return all;
  return NULL;
}

void forms_impose(walker *w, const closed_forms *all, symbol *state, term *turns) {
  term_pool *p = w->pool;
  ir_values carried = ir_carried(all->loop);
  for (int i = 0; i < carried.count; i++) {
    if (all->never_changes[i] || !has_closed_form(carried.items[i])) continue;
    const form *f = all->guesses[i].count ? all->guesses[i].items : NULL;
    if (!f && (w->is_spec || w->sums)) continue;
    form_claim c = !f          ? (form_claim){p->no, all->starts[i].value}
                   : f->member ? window_claim(w, all, f, i, state, turns)
                               : writer_claim(w, all, f, i, turns);
    state[i].value = term_select(p, c.holds, c.value, walk_garbage(w, carried.items[i]));
    state[i].fact = f && !f->member ? all->starts[i].fact : p->yes;
  }
}

// Along with those that claim the same here.
static void drop_first(walker *w, closed_forms *all, int carried, const symbol *nexts, moment m) {
  forms *list = &all->guesses[carried];
  form_claim wrong = claim_after(w, all, list->items, carried, nexts, m);
  int kept = 0;
  for (int i = 1; i < list->count; i++) {
    form_claim c = claim_after(w, all, &list->items[i], carried, nexts, m);
    if (c.value != wrong.value || c.holds != wrong.holds) list->items[kept++] = list->items[i];
  }
  list->count = kept;
}

// All forms agree at the start, so the first turn tells which are wrong in themselves, and not through another.
bool forms_prune(walker *w, closed_forms *all, const symbol *nexts, term *turn, term *index) {
  term_pool *p = w->pool;
  moment m = {turn, index};
  term *is_first = term_equal(p, turn, term_exact(p, 0));
  bool *fails = NEW_ARRAY(p->job, bool, all->loop->results.count), has_failed = false, has_moved = false;
  for (int i = 0; i < all->loop->results.count; i++) {
    const forms *list = &all->guesses[i];
    has_failed |= fails[i] = list->count && !form_holds(w, all, list->items, i, nexts, m, p->yes);
    for (; fails[i] && list->count > 1 && !form_holds(w, all, list->items, i, nexts, m, is_first); has_moved = true)
      drop_first(w, all, i, nexts, m);
  }
  for (int i = 0; i < all->loop->results.count && !has_moved; i++)
    if (fails[i]) drop_first(w, all, i, nexts, m);
  return has_failed;
}

bool forms_are_complete(const closed_forms *all) {
  for (int i = 0; i < all->loop->results.count; i++)
    if (has_closed_form(ir_result(all->loop, i)) && !all->never_changes[i] && !all->guesses[i].count) return false;
  return true;
}
