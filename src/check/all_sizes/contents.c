// What a launch leaves in a global array. A formula of the places is guessed, and kept if every store agrees with it.
// It then holds wherever some store is known to run.
#include "check/all_sizes/running_sum.h"

enum { MOST_STORES = 8 };

typedef LIST(const access *) stores;

static term *at_store(term_pool *p, const access *store, term *t) {
  return term_place(p, t, store->indices, store->reference->value->rank);
}

static bool is_stored(walker *w, stores all, term *value) {
  term_pool *p = w->pool;
  bool holds = value && value->level == LEVEL_HOST;
  for (int i = 0; i < all.count && holds; i++) {
    const access *store = all.items[i];
    holds = walk_excludes(w, store->known, running_differs(p, store->stored, at_store(p, store, value)));
  }
  return holds;
}

// A map stores one formula of its indices, however those were reached.
static term *mapped_value(walker *w, const access *store) {
  substitution placed = term_substitution(w->pool, 0);
  for (int axis = 0; axis < store->reference->value->rank; axis++)
    term_bind(&placed, store->indices[axis], w->pool->places[axis]);
  return term_substitute(&placed, store->stored);
}

// However a scan is cut into stretches, it stores a running sum from the start to its place, or to the next.
static term *scanned_value(walker *w, stores all) {
  term_pool *p = w->pool;
  const access *store = all.items[0];
  term_list points = running_points(w, store->stored, false);
  for (int i = 0; i < points.count && store->reference->value->rank == 1; i++) {
    if (points.items[i]->args[1] != store->indices[0]) continue;
    term *point = term_at(p, points.items[i]->args[0], p->places[0]);
    for (int past = 1; past >= 0; past--) {
      term *end = term_binary(p, IR_ADD, p->places[0], term_int(p, past));
      term *value = running_between(w, store->stored->type, point, p->places[0], term_int(p, 0), end);
      if (is_stored(w, all, value)) return value;
    }
  }
  return NULL;
}

// Whether what it stores depends only on its thread and turn.
static bool tells_value(walker *w, const access *store) {
  term *value = NULL;
  witness_writer(w, store, store, &value);
  return value->level == LEVEL_HOST;
}

// None unless they are all that write it.
static stores plain_stores(walker *w, const reference *target) {
  stores all = {0};
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++) {
    if (a->reference != target || !a->stored) continue;
    if (a->node->op != IR_STORE || all.count == MOST_STORES || is_irregular(w->pool, a->stored) ||
        is_irregular(w->pool, a->known))
      return (stores){0};
    PUSH(w->pool->job, all, a);
  }
  return all;
}

typedef struct writers {
  term *is_written, *value; // the first is NULL unless all were found
  bool cover_all;
} writers;

// A thread's stores may lie side by side, and then the first tells the thread for all.
static writers find_writers(walker *w, stores all, bool are_side_by_side) {
  term_pool *p = w->pool;
  const reference *target = all.items[0]->reference;
  writers found = {.is_written = p->no};
  for (int i = 0; i < all.count; i++) {
    term *value = NULL, *writes = witness_writer(w, all.items[i], all.items[are_side_by_side ? 0 : i], &value);
    if (writes->level != LEVEL_HOST) writes = last_thread_writes(w, all.items[i]);
    if (!writes || writes->level != LEVEL_HOST) return (writers){0};
    found.is_written = term_or(p, found.is_written, writes);
    found.value = found.value ? term_select(p, writes, value, found.value) : value;
  }
  term *is_inside = term_inside(p, p->places, target->sizes, target->value->rank);
  found.cover_all = walk_excludes(w, w->known, term_and(p, is_inside, term_not(p, found.is_written)));
  return found;
}

symbol contents_after(walker *w, const reference *target, symbol unknown) {
  term_pool *p = w->pool;
  stores all = running_follows(w, target->value->type) ? plain_stores(w, target) : (stores){0};
  if (!all.count || w->kernel->has_phased_loop) return unknown;
  term *value = mapped_value(w, all.items[0]);
  if (!is_stored(w, all, value)) value = scanned_value(w, all);
  for (int i = 0; i < all.count && !value; i++)
    if (!tells_value(w, all.items[i])) return unknown;
  writers found = find_writers(w, all, true);
  if (!found.cover_all && all.count > 1) found = find_writers(w, all, false);
  if (!found.is_written || (!value && !is_stored(w, all, found.value))) return unknown;
  symbol stored = {value ? value : found.value, p->yes, NULL};
  if (found.cover_all) return stored;
  bool is_rest_kept = true;
  for (int i = 0; i < all.count && is_rest_kept; i++)
    is_rest_kept = walk_excludes(w, all.items[i]->known, term_not(p, at_store(p, all.items[i], found.is_written)));
  return walk_merge(w, found.is_written, stored, is_rest_kept ? target->initial : unknown);
}
