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
    holds = walk_excludes(w, store->known, term_not(p, term_same(p, store->stored, at_store(p, store, value))));
  }
  return holds;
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

// None unless they are all that write it.
static stores plain_stores(walker *w, const reference *target) {
  stores all = {0};
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++) {
    if (a->reference != target || !a->stored) continue;
    if (a->node->op != IR_STORE || all.count == MOST_STORES ||
        (term_is_float(a->stored) && a->stored->flags & (TERM_HAS_PARTIAL | TERM_INFINITE | TERM_WILD)))
      return (stores){0};
    PUSH(w->pool->job, all, a);
  }
  return all;
}

symbol contents_after(walker *w, const reference *target, symbol unknown) {
  term_pool *p = w->pool;
  stores all = running_follows(w, target->value->type) ? plain_stores(w, target) : (stores){0};
  if (!all.count || w->kernel->has_phased_loop) return unknown;
  term *is_written = p->no, *by_writers = NULL;
  for (int i = 0; i < all.count; i++) {
    term *value = NULL, *writes = witness_writer(w, all.items[i], &value);
    if (writes->level != LEVEL_HOST) return unknown;
    is_written = term_or(p, is_written, writes);
    by_writers = by_writers ? term_select(p, writes, value, by_writers) : value;
  }
  term *value = scanned_value(w, all);
  if (!value && !is_stored(w, all, value = by_writers)) return unknown;
  term *is_inside = term_inside(p, p->places, target->sizes, target->value->rank);
  if (walk_excludes(w, w->known, term_and(p, is_inside, term_not(p, is_written)))) return (symbol){value, p->yes, NULL};
  bool is_rest_kept = true;
  for (int i = 0; i < all.count && is_rest_kept; i++)
    is_rest_kept = walk_excludes(w, all.items[i]->known, term_not(p, at_store(p, all.items[i], is_written)));
  return walk_merge(w, is_written, (symbol){value, p->yes, NULL}, is_rest_kept ? target->initial : unknown);
}
