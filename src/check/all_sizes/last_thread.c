// The thread that finishes last. If each thread adds one to a counter, exactly one draws the highest number. Behind
// fences, its fresh loads see all that the others have stored before their draws.
#include "check/all_sizes/running_sum.h"

static bool counts_threads(walker *w, const access *a) {
  bool adds_one = a->node->op == IR_ATOMIC && a->node->attr.kind == IR_ATOMIC_ADD && !term_is_float(a->stored) &&
                  a->stored == term_number(w->pool, a->stored->type, 1);
  return adds_one && !a->reference->shared && !a->scope && a->path == w->kernel->is_thread &&
         a->reference->value->rank == 1 && term_is_const(a->indices[0]) &&
         a->reference->initial.value == term_number(w->pool, a->stored->type, 0) && ir_type_size(a->stored->type) == 8;
}

static const access *find_draw(walker *w) {
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++)
    if (counts_threads(w, a)) return a;
  return NULL;
}

static term *highest_number(walker *w, const access *draw) {
  return term_cast(w->pool, draw->loaded->type,
                   term_binary(w->pool, IR_SUB, tickets_of_all(w), term_exact(w->pool, 1)));
}

// Then no number wraps.
static term *has_few_threads(walker *w) {
  term_pool *p = w->pool;
  term *threads = tickets_of_all(w);
  return term_and(p, term_less(p, term_exact(p, 0), threads), term_less(p, threads, term_exact(p, IR_SIZE_LIMIT)));
}

static bool is_last(walker *w, const access *draw, term *known) {
  term_pool *p = w->pool;
  term *holds = term_and(p, has_few_threads(w), term_equal(p, draw->loaded, highest_number(w, draw)));
  return walk_excludes(w, known, term_not(p, holds));
}

// The draw, if nothing but the last thread's own later writes disturb its counter.
static const access *undisturbed_draw(walker *w) {
  const access *draw = w->kernel->has_phased_loop ? NULL : find_draw(w);
  for (const access *a = w->accesses.items; draw && a != END_OF(w->accesses); a++)
    if (a != draw && a->reference == draw->reference && a->stored && (a < draw || !is_last(w, draw, a->known)))
      return NULL;
  return draw;
}

// Whether a fence that is sure to be passed lies between two accesses.
static bool is_fenced(walker *w, const access *before, const access *after) {
  for (const fence *f = w->fences.items; f != END_OF(w->fences); f++)
    if (before - w->accesses.items < f->accesses && f->accesses <= after - w->accesses.items &&
        walk_excludes(w, after->known, term_not(w->pool, f->path)))
      return true;
  return false;
}

bool last_thread_sees_all(walker *w, const access *load) {
  const access *draw = load->node->attr.flags & IR_FRESH ? undisturbed_draw(w) : NULL;
  if (!draw || !is_fenced(w, draw, load) || !is_last(w, draw, load->known)) return false;
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++)
    if (a->reference == load->reference && a->stored && !is_fenced(w, a, draw)) return false;
  return true;
}

term *last_thread_writes(walker *w, const access *store) {
  term_pool *p = w->pool;
  const access *draw = store->scope ? NULL : undisturbed_draw(w);
  if (!draw) return NULL;
  term *highest = highest_number(w, draw);
  term *hit = term_and(p, store->path, term_all_equal(p, store->indices, p->places, store->reference->value->rank));
  substitution last = term_substitution(p, 0);
  term_bind(&last, w->kernel->is_thread, p->yes);
  term_bind(&last, draw->loaded, highest);
  hit = term_substitute(&last, hit);
  return term_and(p, has_few_threads(w), hit);
}
