// What `atomic_add` returns, where a kernel only adds to an array: each draw gets a stretch of numbers that no other
// does, between the element's first value and that plus all that is ever added. The thread with the last may reset it.
#include "check/all_sizes/walk.h"

static bool draws(const access *a) {
  return a->stored && a->node->op == IR_ATOMIC && a->node->attr.kind == IR_ATOMIC_ADD && !term_is_float(a->stored) &&
         term_range(a->stored).low >= 0 && term_range(a->stored).high < IR_SIZE_LIMIT;
}

term *tickets_of_all(walker *w) {
  term *count = term_exact(w->pool, 1);
  for (int i = 0; i < IR_ID_COUNT; i++)
    count = term_binary(w->pool, IR_MUL, count, term_wide(w->pool, w->kernel->shape[i]));
  return count;
}

// Whether no two runs of the access have the same `key`, and none a negative one.
static bool tells_runs_apart(walker *w, const access *a, term *key) {
  term_pool *p = w->pool;
  term_list run = {0};
  for (int i = 0; i < IR_ID_COUNT; i++) PUSH(p->job, run, w->kernel->ids[i]);
  for (const scope *s = a->scope; s; s = s->outer) {
    if (!s->turn) return false;
    PUSH(p->job, run, s->turn);
  }
  PUSH(p->job, run, key);
  term **other = job_copy(p->job, run.items, (size_t)run.count, sizeof(term *));
  term *meets = walk_other_thread(w, LEVEL_BLOCK, a->known, other, run.count);
  meets = term_and(p, meets, term_equal(p, key, other[run.count - 1]));
  meets = term_and(p, meets, term_not(p, term_all_equal(p, run.items, other, run.count - 1)));
  term *fault = term_or(p, meets, term_less(p, key, term_number(p, key->type, 0)));
  return solver_excludes(w->solver, p, term_and(p, a->known, fault), EFFORT_USUAL);
}

// From a condition such as `i < n`; or NULL.
static term *limit_in(walker *w, const access *a, term *path) {
  if (path->op == IR_AND) {
    term *found = limit_in(w, a, path->args[0]);
    return found ? found : limit_in(w, a, path->args[1]);
  }
  if (path->op != IR_LT || term_is_float(path->args[0]) || path->args[1]->level != LEVEL_HOST) return NULL;
  if (!tells_runs_apart(w, a, path->args[0])) return NULL;
  return term_select(w->pool, term_less(w->pool, term_wide(w->pool, path->args[1]), term_exact(w->pool, 0)),
                     term_exact(w->pool, 0), term_wide(w->pool, path->args[1]));
}

// At least the number of the access's runs; or NULL.
static term *most_runs(walker *w, const access *a) {
  term *limit = limit_in(w, a, a->path);
  return limit || a->scope ? limit : tickets_of_all(w);
}

// At least all that is added to any element; or NULL.
static term *most_added(walker *w, const reference *target) {
  term_pool *p = w->pool;
  term *total = term_exact(p, 0);
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++) {
    if (a->reference != target || !draws(a)) continue;
    term *runs = most_runs(w, a);
    if (!runs) return NULL;
    total =
        term_binary(p, IR_ADD, total, term_binary(p, IR_MUL, runs, term_exact(p, (int64_t)term_range(a->stored).high)));
  }
  return total;
}

// How much was added before the draw, if the element started as `first` and has not wrapped.
static term *drawn_before(term_pool *p, const access *a, term *first) {
  return term_binary(p, IR_SUB, term_wide(p, a->loaded), term_wide(p, first));
}

static term *first_value(walker *w, const access *a) {
  return term_place(w->pool, a->reference->initial.value, a->indices, a->reference->value->rank);
}

// Whether the write is by the thread that has drawn the last of all numbers of its element.
static bool follows_last_draw(walker *w, const access *write, term *total) {
  term_pool *p = w->pool;
  for (const access *a = w->accesses.items; a != write; a++) {
    if (a->reference != write->reference || !draws(a) || a->scope) continue;
    term *end = term_binary(p, IR_ADD, drawn_before(p, a, first_value(w, a)), term_wide(p, a->stored));
    term *is_last = term_and(p, a->path, term_equal(p, end, total));
    is_last = term_and(p, is_last, term_all_equal(p, a->indices, write->indices, a->reference->value->rank));
    if (solver_excludes(w->solver, p, term_and(p, write->known, term_not(p, is_last)), EFFORT_USUAL)) return true;
  }
  return false;
}

static term *fits(term_pool *p, term *first, term *total) {
  term *highest = term_wide(p, term_const(p, first->type, ir_word_highest(first->type)));
  return term_at_most(p, term_binary(p, IR_ADD, term_wide(p, first), total), highest);
}

// NULL unless the kernel uses a number that it draws from the array, and no other write disturbs those.
static term *total_drawn(walker *w, const reference *target, bool *is_reset) {
  bool is_used = false, may_add_nothing = false;
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++) {
    is_used |= a->reference == target && draws(a) && a->loaded->uses;
    may_add_nothing |= a->reference == target && draws(a) && !term_range(a->stored).low;
  }
  term *total = is_used && !w->kernel->has_phased_loop ? most_added(w, target) : NULL;
  for (const access *a = w->accesses.items; a != END_OF(w->accesses) && total; a++) {
    if (a->reference != target || !a->stored || draws(a)) continue;
    if (may_add_nothing || !follows_last_draw(w, a, total)) return NULL;
    *is_reset = true;
  }
  return total;
}

term *tickets_note(walker *w, const reference *target) {
  term_pool *p = w->pool;
  bool is_reset = false;
  term *total = total_drawn(w, target, &is_reset);
  for (const access *a = w->accesses.items; a != END_OF(w->accesses) && total; a++) {
    if (a->reference != target || !draws(a)) continue;
    ticket made = {a, term_and(p, a->known, fits(p, first_value(w, a), total)), drawn_before(p, a, first_value(w, a)),
                   NULL};
    made.end = term_binary(p, IR_ADD, made.start, term_wide(p, a->stored));
    term *is_inside = term_and(p, term_at_most(p, term_exact(p, 0), made.start), term_at_most(p, made.end, total));
    w->kernel->drawn = term_and(p, w->kernel->drawn, term_implies(p, made.is_drawn, is_inside));
    PUSH(p->job, w->kernel->tickets, made);
  }
  return is_reset ? NULL : total;
}

symbol tickets_result(walker *w, const reference *target, term *total, symbol unknown) {
  term_pool *p = w->pool;
  term *added = term_binary(p, IR_SUB, term_wide(p, unknown.value), term_wide(p, target->initial.value));
  unknown.fact = term_implies(p, fits(p, target->initial.value, total),
                              term_and(p, term_at_most(p, term_exact(p, 0), added), term_at_most(p, added, total)));
  return unknown;
}

term *tickets_of_other_thread(walker *w, term_level level, term *t, term **also, int count) {
  enum { STRIDE = 3 + IR_MAX_RANK };
  term_pool *p = w->pool;
  const kernel_walk *k = w->kernel;
  term **other = NEW_ARRAY(p->job, term *, count + STRIDE * k->tickets.count);
  for (int i = 0; i < count; i++) other[i] = also[i];
  for (int i = 0; i < k->tickets.count; i++) {
    const ticket *own = &k->tickets.items[i];
    term *parts[STRIDE] = {own->is_drawn, own->start, own->end};
    for (int axis = 0; axis < own->draw->reference->value->rank; axis++) parts[3 + axis] = own->draw->indices[axis];
    for (int part = 0; part < STRIDE; part++) other[count + STRIDE * i + part] = parts[part] ? parts[part] : p->yes;
  }
  t = walk_other_thread(w, level, term_and(p, t, k->drawn), other, count + STRIDE * k->tickets.count);
  for (int i = 0; i < count; i++) also[i] = other[i];
  for (const ticket *own = k->tickets.items; own != END_OF(k->tickets); own++)
    for (int i = 0; i < k->tickets.count; i++) {
      term **theirs = other + count + STRIDE * i;
      if (k->tickets.items[i].draw->reference != own->draw->reference) continue;
      term *meet = term_and(p, term_and(p, own->is_drawn, theirs[0]),
                            term_all_equal(p, own->draw->indices, theirs + 3, own->draw->reference->value->rank));
      t = term_and(
          p, t,
          term_implies(p, meet,
                       term_or(p, term_at_most(p, own->end, theirs[1]), term_at_most(p, theirs[2], own->start))));
    }
  return t;
}
