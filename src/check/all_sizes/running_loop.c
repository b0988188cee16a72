// Guesses that what a loop carries is its start plus a stretch of a running sum, and proves that by induction. Each
// element of an array may have a sum of its own, as in a histogram.
#include "check/all_sizes/closed_form.h"
#include "check/all_sizes/running_sum.h"
#include "ir/build.h"

struct running_loop {
  ir_values carried;
  const symbol *starts;
  term *index, *from, *to;
  term **points; // by carried value, at the index; or NULL
};

static bool keeps_its_sizes(const ir_value *carried) {
  for (int axis = 0; axis < carried->rank; axis++)
    if (carried->sizes[axis]->region == carried->region) return false;
  return true;
}

static term *is_element(walker *w, const ir_value *carried) {
  term *sizes[IR_MAX_RANK];
  walk_terms(w, ir_sizes(carried), sizes);
  return term_inside(w->pool, w->pool->places, sizes, carried->rank);
}

static bool adds(const ir_node *node) { return node->op == IR_ADD; }

// What a turn makes of zeros is taken for its summand.
running_loop *running_loop_guess(walker *w, const ir_node *loop, const symbol *starts) {
  term_pool *p = w->pool;
  if (loop->op != IR_FOR || ir_contains(loop->regions[0], is_wait) || !ir_contains(loop->regions[0], adds)) return NULL;
  ir_values carried = ir_carried(loop);
  const bool *never_changes = ir_invariants(p->job, loop);
  symbol *zeros = job_copy(p->job, starts, (size_t)carried.count, sizeof(symbol));
  bool *is_total = NEW_ARRAY(p->job, bool, carried.count), has_total = false;
  for (int i = 0; i < carried.count; i++) {
    const ir_value *value = carried.items[i];
    is_total[i] =
        !never_changes[i] && !starts[i].reference && running_follows(w, value->type) && keeps_its_sizes(value);
    if (is_total[i]) zeros[i] = (symbol){term_number(p, value->type, 0), p->yes, NULL};
    has_total |= is_total[i];
  }
  if (!has_total) return NULL;
  running_loop *all = NEW(p->job, running_loop);
  *all = (running_loop){carried,
                        starts,
                        walk_fresh(w, IR_I64, true, (interval){0, IR_SIZE_LIMIT - 1}),
                        walk_term(w, ir_arg(loop, 0)),
                        walk_term(w, ir_arg(loop, 1)),
                        NEW_ARRAY(p->job, term *, carried.count)};
  const symbol *summands = walk_rehearse(w, loop, term_wide(p, all->index), zeros);
  for (int i = 0; i < carried.count; i++)
    if (is_total[i]) all->points[i] = running_guess(w, summands[i].value, all->index, is_element(w, carried.items[i]));
  return all;
}

bool running_loop_adds_data(const running_loop *all, int carried) {
  return all->points[carried] && !(term_function(all->points[carried])->flags & TERM_RISES);
}

static term *total_at(walker *w, const running_loop *all, int carried, term *index) {
  term *start = all->starts[carried].value;
  return term_binary(w->pool, IR_ADD, start,
                     running_between(w, start->type, all->points[carried], all->index, all->from, index));
}

void running_loop_impose(walker *w, const running_loop *all, symbol *state, term *index) {
  term_pool *p = w->pool;
  for (int i = 0; i < all->carried.count; i++) {
    if (!all->points[i]) continue;
    term *step = running_step(w, term_replace(p, all->points[i], all->index, term_cast(p, IR_I64, index)));
    state[i] = (symbol){total_at(w, all, i, index), all->starts[i].fact, NULL};
    if (step->flags & TERM_HAS_PLACE)
      state[i].fact = term_and(p, state[i].fact, step);
    else
      walk_assume(w, step);
  }
}

static bool is_shown(walker *w, const ir_value *carried, term *condition, symbol next, term *total) {
  term_pool *p = w->pool;
  if (is_irregular(p, next.value) || is_irregular(p, condition)) return false;
  term *differs = term_and(p, next.fact, running_differs(p, next.value, total));
  return walk_excludes(w, w->known, term_and(p, term_and(p, condition, is_element(w, carried)), differs));
}

bool running_loop_prune(walker *w, running_loop *all, term *goes_on, const symbol *nexts, term *next_index) {
  bool pruned = false;
  for (int i = 0; i < all->carried.count; i++) {
    if (!all->points[i] || is_shown(w, all->carried.items[i], goes_on, nexts[i], total_at(w, all, i, next_index)))
      continue;
    all->points[i] = NULL;
    pruned = true;
  }
  return pruned;
}

void running_loop_end(walker *w, const running_loop *all, term *goes_on, symbol *nexts) {
  for (int i = 0; i < all->carried.count; i++) {
    term *total = all->points[i] ? total_at(w, all, i, all->to) : NULL;
    if (total && is_shown(w, all->carried.items[i], term_not(w->pool, goes_on), nexts[i], total))
      nexts[i] = (symbol){total, all->starts[i].fact, NULL};
  }
}
