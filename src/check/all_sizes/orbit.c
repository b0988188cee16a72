// A spec's loop of unknown length as its orbit: an unknown function gives each carried value after any number of
// turns, and a proof is told of that function's recurrence only at the points that it reads.
#include "check/all_sizes/closed_form.h"

enum { MOST_UNFOLDED = 400 };

term *orbit_at(term_pool *p, const orbit_member *m, term *time, term *const *indices) {
  return term_at_all(p, term_at(p, m->function, time), indices, m->like->rank);
}

static term *per_turn(const substitution *s, term *variable) {
  const orbit *o = s->data;
  return variable == o->time ? variable : term_at(s->pool, variable, o->time);
}

static bool can_follow(walker *w, const ir_node *loop, const invariants *set) {
  for (const ir_node *around = loop->parent->owner; around; around = around->parent->owner)
    if (around->op != IR_IF) return false;
  ir_values carried = ir_carried(loop);
  for (int i = 0; i < carried.count; i++) {
    if (walk_term(w, ir_starts(loop).items[i])->flags & (TERM_INFINITE | TERM_WILD)) return false;
    for (int axis = 0; axis < carried.items[i]->rank; axis++) {
      int size = ir_find(carried, carried.items[i]->sizes[axis]);
      if (size >= 0 && !invariants_keep_start(set, size)) return false;
    }
  }
  return true;
}

void orbit_define(walker *w, const ir_node *loop, const invariants *set) {
  term_pool *p = w->pool;
  if (!can_follow(w, loop, set)) return;
  ir_values carried = ir_carried(loop);
  orbit *o = NEW(p->job, orbit);
  o->loop = loop;
  o->turns = term_select(p, w->path, walk_trips(w, loop), term_exact(p, 0));
  symbol *state = NEW_ARRAY(p->job, symbol, carried.count);
  for (int i = 0; i < carried.count; i++) {
    const ir_value *start = ir_starts(loop).items[i];
    state[i] = walk_symbol(w, start);
    if (invariants_keep_start(set, i)) continue;
    orbit_member m = {o, carried.items[i], i,
                      term_variable(p, start->type, LEVEL_HOST, TERM_HAS_OPAQUE | TERM_HAS_DATA),
                      .start = state[i].value};
    walk_terms(w, ir_sizes(start), m.sizes);
    PUSH(p->job, o->members, m);
  }
  o->time = term_ranged(p, TERM_WIDE, LEVEL_HOST, TERM_HAS_OPAQUE, (interval){0, term_range(o->turns).high - 1});
  for (orbit_member *m = o->members.items; m != END_OF(o->members); m++)
    state[m->carried] = (symbol){orbit_at(p, m, o->time, p->places), p->yes, NULL};
  const symbol *nexts = walk_rehearse(w, loop, walk_index(w, loop, o->time), state);
  substitution change = term_substitution(p, o->time->id);
  change.replace = per_turn;
  change.data = o;
  for (orbit_member *m = o->members.items; m != END_OF(o->members); m++)
    if ((m->step = term_substitute(&change, nexts[m->carried].value))->flags & (TERM_INFINITE | TERM_WILD)) return;
  for (orbit_member *m = o->members.items; m != END_OF(o->members); m++) {
    PUSH(p->job, w->followed, m);
    if (has_closed_form(m->like))
      walk_bind(w, ir_result(loop, m->carried), (symbol){orbit_at(p, m, o->turns, p->places), p->yes, NULL});
  }
}

const orbit_member *orbit_read(const walker *w, const term *t, term **time, term **indices) {
  for (int i = 0; i < w->followed.count && t->op == TERM_AT; i++) {
    const orbit_member *m = w->followed.items[i];
    const term *at = t;
    for (int axis = m->like->rank; axis > 0 && at->op == TERM_AT; at = at->args[0]) indices[--axis] = at->args[1];
    if (at->op != TERM_AT || at->args[0] != m->function) continue;
    *time = at->args[1];
    return m;
  }
  return NULL;
}

// The spec is taken to carry no undefined value.
static term *stands_for(term_pool *p, term *read, term *value) {
  return term_and(p, term_defined(p, DEFINED_AT_END, value), term_same(p, read, value));
}

typedef struct unfolding {
  walker *walker;
  normaliser *normaliser;
  term_list reads; // in the order in which they were met
} unfolding;

// Gives the term with the orbits' indices in normal form, so that few reads are distinct.
static term *note_reads(unfolding *u, term *t) {
  term_pool *p = u->walker->pool;
  term_list found = {0}, normal = {0};
  term_collect(p, t, term_is_application, &found);
  for (int i = 0; i < found.count; i++) {
    term *time = NULL, *indices[IR_MAX_RANK], *read = found.items[i];
    const orbit_member *m = orbit_read(u->walker, read, &time, indices);
    for (int axis = 0; m && axis < m->like->rank; axis++) indices[axis] = normal_form(u->normaliser, indices[axis]);
    if (m) read = orbit_at(p, m, time, indices);
    PUSH(p->job, normal, read);
    bool is_new = m != NULL;
    for (int k = 0; k < u->reads.count && is_new; k++) is_new = u->reads.items[k] != read;
    if (is_new) PUSH(p->job, u->reads, read);
  }
  substitution change = term_substitution(p, 0);
  for (int i = 0; i < found.count; i++)
    if (normal.items[i] != found.items[i]) term_bind(&change, found.items[i], normal.items[i]);
  return term_substitute(&change, t);
}

static term *recurrence_at(unfolding *u, term *read, bool steps) {
  term_pool *p = u->walker->pool;
  term *time = NULL, *indices[IR_MAX_RANK];
  const orbit_member *m = orbit_read(u->walker, read, &time, indices);
  term *holds = term_implies(p, term_equal(p, time, term_exact(p, 0)),
                             stands_for(p, read, term_place(p, m->start, indices, m->like->rank)));
  if (steps) {
    term *before = term_binary(p, IR_SUB, time, term_exact(p, 1));
    substitution change = term_substitution(p, 0);
    term_bind(&change, m->orbit->time, before);
    for (int axis = 0; axis < m->like->rank; axis++) term_bind(&change, p->places[axis], indices[axis]);
    term *value = note_reads(u, term_substitute(&change, m->step));
    term *has_run = term_and(p, term_less(p, term_exact(p, 0), time), term_at_most(p, time, m->orbit->turns));
    holds = term_and(p, holds, term_implies(p, has_run, stands_for(p, read, value)));
  }
  return term_implies(p, term_inside(p, indices, m->sizes, m->like->rank), holds);
}

term *orbit_facts(walker *w, term *unfolded, int depth, term *other) {
  term_pool *p = w->pool;
  if (!w->followed.count) return p->yes;
  unfolding u = {w, .normaliser = normaliser_new(p)};
  term *facts = p->yes;
  note_reads(&u, unfolded);
  int next = 0;
  for (int level = 0; level < depth; level++)
    for (int end = u.reads.count; next < end && next < MOST_UNFOLDED; next++)
      facts = term_and(p, facts, recurrence_at(&u, u.reads.items[next], true));
  note_reads(&u, other);
  for (; next < u.reads.count && next < MOST_UNFOLDED; next++)
    facts = term_and(p, facts, recurrence_at(&u, u.reads.items[next], false));
  return facts;
}
