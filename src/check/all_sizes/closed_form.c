// Guesses closed forms of two kinds. A loop that writes one element or row in each turn has written those before its
// index. A loop that takes the spec's steps holds a window of the spec's state at some time; see orbit.c.
#include "check/all_sizes/closed_form.h"
#include "ir/build.h"

enum { MOST_STARTS = 3, MOST_TRIED_STARTS = 12, MOST_PACE = 16 };

typedef struct form {
  // Of the first kind: what the turn with the unknown `index` makes of the start, and the index that writes the element
  // at the places.
  term *index, *next, *writer;
  // Of the second.
  const orbit_member *member;
  term *time, *offsets[IR_MAX_RANK]; // at the start
  const slab *rows;                  // if not NULL, the window holds only these
  int pace, lag;                     // the spec's turns in each of its own, and those that it is behind
  bool alternates; // it is one turn behind after an odd number of them, or with `lag` after an even one
  bool is_late;    // it holds only once a turn has run
  int halves;      // of what it loses in size, so many are at its front
} form;
typedef LIST(form) forms;

struct closed_forms {
  const ir_node *loop;
  const symbol *starts;
  const bool *never_changes;
  bool takes_turns; // a branch may give an array back as it was, as with two buffers and `t % 2`
  forms *guesses;   // by carried value; the first is the one in use
};

// Where `holds` does, the element at the places is `value`.
typedef struct claim {
  term *holds, *value;
} claim;

static term *wide(term_pool *p, int64_t value) { return term_number(p, TERM_WIDE, value); }
static term *least(term_pool *p, term *a, term *b) { return term_select(p, term_less(p, a, b), a, b); }

static term *size_in(walker *w, const closed_forms *all, const symbol *state, int carried, int axis) {
  const ir_value *size = ir_carried(all->loop).items[carried]->sizes[axis];
  int index = ir_find(ir_carried(all->loop), size);
  return index < 0 ? walk_term(w, size) : state[index].value;
}

static term *at_index(term_pool *p, term *t, term *index, term *value) {
  substitution change = term_substitution(p, index->id);
  term_bind(&change, index, term_cast(p, index->type, value));
  return term_substitute(&change, t);
}

static claim written_claim(walker *w, const closed_forms *all, const form *f, int carried, term *turns) {
  term_pool *p = w->pool;
  term *from = walk_index(w, all->loop, wide(p, 0)), *step = term_wide(p, walk_term(w, ir_arg(all->loop, 2)));
  term *has_run =
      term_and(p, term_at_most(p, from, f->writer), term_less(p, f->writer, walk_index(w, all->loop, turns)));
  term *rest = term_binary(p, IR_REM, term_binary(p, IR_SUB, f->writer, from), step);
  has_run = term_and(p, has_run, term_equal(p, rest, wide(p, 0)));
  return (claim){p->yes,
                 term_select(p, has_run, at_index(p, f->next, f->index, f->writer), all->starts[carried].value)};
}

static claim claim_of(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state,
                      term *turns) {
  term_pool *p = w->pool;
  if (!f->member) return written_claim(w, all, f, carried, turns);
  term *time = term_binary(p, IR_ADD, f->time, term_binary(p, IR_MUL, turns, wide(p, f->pace)));
  time = least(p, time, f->member->orbit->turns);
  term *is_behind = f->lag ? p->yes : p->no;
  if (f->alternates) is_behind = term_equal(p, term_binary(p, IR_REM, turns, wide(p, 2)), wide(p, !f->lag));
  time = term_select(p, term_and(p, is_behind, term_less(p, f->time, time)), term_binary(p, IR_SUB, time, wide(p, 1)),
                     time);
  term *indices[IR_MAX_RANK] = {0};
  int rank = f->member->like->rank;
  for (int axis = 0; axis < rank; axis++) {
    term *lost =
        term_binary(p, IR_SUB, size_in(w, all, all->starts, carried, axis), size_in(w, all, state, carried, axis));
    lost = f->halves == 2 ? lost : f->halves ? term_binary(p, IR_DIV, lost, term_int(p, 2)) : term_int(p, 0);
    indices[axis] = term_binary(p, IR_ADD, p->places[axis], term_binary(p, IR_ADD, f->offsets[axis], lost));
  }
  term *holds = term_inside(p, indices, f->member->sizes, rank);
  if (f->is_late) holds = term_and(p, holds, term_less(p, wide(p, 0), turns));
  if (f->rows && rank) {
    term *row = term_binary(p, IR_SUB, indices[0], f->rows->first);
    holds = term_and(p, holds, term_inside(p, &row, &f->rows->count, 1));
  }
  return (claim){holds, orbit_at(p, f->member, time, indices)};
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

// A turn, by its number and its index; NULL for the start.
typedef struct moment {
  term *number, *index;
} moment;

// After that turn. A writer's is put so that it has the turn's own terms, which spares the solver their comparison.
static claim claim_after(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state,
                         moment m) {
  term_pool *p = w->pool;
  if (f->member)
    return claim_of(w, all, f, carried, state, m.number ? term_binary(p, IR_ADD, m.number, wide(p, 1)) : wide(p, 0));
  term *before = written_claim(w, all, f, carried, m.number).value;
  return (claim){p->yes,
                 term_select(p, term_equal(p, f->writer, m.index), at_index(p, f->next, f->index, m.index), before)};
}

static bool form_holds(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state, moment m,
                       term *premise) {
  term_pool *p = w->pool;
  int rank = ir_carried(all->loop).items[carried]->rank;
  term *sizes[IR_MAX_RANK], *at[IR_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = size_in(w, all, state, carried, axis);
    at[axis] = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, IR_SIZE_LIMIT - 1});
  }
  claim c = claim_after(w, all, f, carried, state, m);
  branch outer = walk_enter(w, term_and(p, premise, term_inside(p, at, sizes, rank)));
  term *own = walk_read(w, state[carried], at, rank), *wanted = term_place(p, c.value, at, rank);
  term *fault = term_and(p, term_and(p, w->known, term_place(p, c.holds, at, rank)), differ(p, own, wanted));
  walk_leave(w, outer);
  int depth = f->member && m.number ? f->pace + has_lag(all) : 0;
  // An inner loop may have taken the steps.
  if (depth && !computes(p, own) && excludes(w, fault, orbit_facts(w, wanted, 0, own), 0)) return true;
  return excludes(w, fault, orbit_facts(w, wanted, depth, own), depth);
}

static bool is_application(const term *t) { return t->op == TERM_AT; }

// The window in which the element at the places is this read.
static bool window_of(walker *w, const orbit_member *m, const term *read, form *f) {
  term_pool *p = w->pool;
  term *indices[IR_MAX_RANK], *zeros[IR_MAX_RANK];
  const orbit_member *source = orbit_read(w, read, &f->time, indices);
  int rank = m->like->rank, found = 0;
  if (!source || source->orbit != m->orbit) f->time = wide(p, 0);
  for (const term *at = read; at->op == TERM_AT; at = at->args[0])
    if (found++ < rank) indices[rank - found] = at->args[1];
  if (source ? source->like->rank != rank : found != rank || !is_input_read(read)) return false;
  if (rank && indices[0]->type != IR_I64) return false;
  for (int axis = 0; axis < rank; axis++) zeros[axis] = term_int(p, 0);
  for (int axis = 0; axis < rank; axis++)
    f->offsets[axis] = normal_form(normaliser_new(p), term_place(p, indices[axis], zeros, rank));
  return !(f->time->flags & TERM_HAS_PLACE);
}

static void add_window(job *j, forms *list, const form *f) {
  for (const form *old = list->items; old != END_OF(*list); old++) {
    bool is_same = old->time == f->time;
    for (int axis = 0; axis < f->member->like->rank; axis++) is_same &= old->offsets[axis] == f->offsets[axis];
    if (is_same) return;
  }
  if (list->count < MOST_TRIED_STARTS) PUSH(j, *list, *f);
}

static forms possible_windows(walker *w, const orbit_member *m, term *start) {
  term_pool *p = w->pool;
  term_list reads = {0};
  forms list = {0};
  form f = {.member = m};
  term_collect(p, start, is_application, &reads);
  for (int i = 0; i < reads.count; i++)
    if (window_of(w, m, reads.items[i], &f)) add_window(p->job, &list, &f);
  f.time = wide(p, 0);
  for (int axis = 0; axis < m->like->rank; axis++) f.offsets[axis] = term_int(p, 0);
  for (int i = 0; i <= w->slabs.count; i++) {
    f.offsets[0] = i < w->slabs.count ? w->slabs.items[i].first : term_int(p, 0);
    add_window(p->job, &list, &f);
  }
  return list;
}

// The constant by which the value is a product or a quotient of another, or 1.
static int64_t scale_of(const ir_value *value, bool divides) {
  bool scales = divides ? ir_is(value, IR_DIV) || ir_is(value, IR_CDIV) : ir_is(value, IR_MUL);
  for (int side = divides; side < 2 && scales; side++)
    if (ir_is_const(ir_arg(value->node, side))) return ir_const_word(ir_arg(value->node, side)).i;
  return 1;
}

// The spec's turns that one of the loop's takes, if their ends tell.
static int likely_pace(const ir_node *loop, const orbit *o) {
  double pace = (double)ir_const_word(ir_arg(loop, 2)).i * (double)scale_of(ir_arg(loop, 1), true);
  if (!loop->parent->repeats) pace *= (double)scale_of(ir_arg(o->loop, 1), false);
  return pace >= 1 && pace <= MOST_PACE ? (int)pace : 1;
}

static void add_motions(walker *w, closed_forms *all, int carried, form f) {
  bool resizes = false;
  int arrays = 0;
  for (int i = 0; i < all->loop->results.count; i++) arrays += ir_result(all->loop, i)->rank && !all->never_changes[i];
  const ir_value *value = ir_carried(all->loop).items[carried];
  for (int axis = 0; axis < value->rank; axis++) resizes |= ir_find(ir_carried(all->loop), value->sizes[axis]) >= 0;
  for (int way = arrays > 1 && all->takes_turns; way >= 0; way--)
    for (f.pace = likely_pace(all->loop, f.member->orbit); f.pace; f.pace = f.pace > 1)
      for (f.lag = 0; f.lag <= (arrays > 1); f.lag++)
        for (int i = 0; i < (resizes ? 3 : 1); i++) {
          f.alternates = way;
          f.halves = (i + 1) % 3;
          PUSH(w->pool->job, all->guesses[carried], f);
        }
}

// A window that lacks the rank's rows would hold for want of elements.
static bool covers_rows(walker *w, const closed_forms *all, const form *f, int carried) {
  term_pool *p = w->pool;
  term *front = term_binary(p, IR_SUB, f->rows->first, f->offsets[0]);
  term *end = term_binary(p, IR_ADD, front, f->rows->count);
  term *covers = term_and(p, term_at_most(p, term_int(p, 0), front),
                          term_at_most(p, end, size_in(w, all, all->starts, carried, 0)));
  return solver_excludes(w->solver, p, term_and(p, w->known, term_not(p, covers)), EFFORT_USUAL) &&
         form_holds(w, all, f, carried, all->starts, (moment){0}, p->yes);
}

static void guess_windows(walker *w, closed_forms *all, int carried) {
  term_pool *p = w->pool;
  const ir_value *value = ir_carried(all->loop).items[carried];
  const slab *own = w->slabs.count && value->rank ? &w->slabs.items[w->slabs.count - 1] : NULL;
  for (int i = 0, found = 0; i < w->followed.count && found < MOST_STARTS; i++) {
    const orbit_member *m = w->followed.items[i];
    if (m->like->type != value->type || m->like->rank != value->rank) continue;
    forms windows = possible_windows(w, m, all->starts[carried].value);
    for (form *f = windows.items; f != END_OF(windows); f++) {
      bool is_whole = form_holds(w, all, f, carried, all->starts, (moment){0}, p->yes);
      if (is_whole) add_motions(w, all, carried, *f);
      f->rows = own;
      bool has_rows = own && (is_whole || covers_rows(w, all, f, carried));
      if (has_rows) add_motions(w, all, carried, *f);
      found += is_whole || has_rows;
      if (is_whole || has_rows) break;
    }
  }
}

static bool is_place(const term *t) { return t->op == TERM_VARIABLE && t->flags & TERM_HAS_PLACE; }

static bool locates(const term *t) {
  return (t->op == IR_EQ || t->op == IR_SUB) && (is_place(t->args[0]) || is_place(t->args[1])) &&
         !(t->args[0]->flags & t->args[1]->flags & TERM_HAS_PLACE);
}

// `next` is what the turn with this index makes of the start.
static void guess_writer(walker *w, forms *guesses, term *index, term *next) {
  term_pool *p = w->pool;
  term_list tests = {0};
  term_collect(p, next, locates, &tests);
  for (int i = 0; i < tests.count && !guesses->count; i++) {
    int side = is_place(tests.items[i]->args[1]);
    term *place = tests.items[i]->args[side], *target = tests.items[i]->args[!side];
    term *first = at_index(p, target, index, term_number(p, index->type, 0));
    term *second = at_index(p, target, index, term_number(p, index->type, 1));
    term *stride = normal_form(normaliser_new(p), term_binary(p, IR_SUB, second, first));
    if (!term_is_const(stride) || !stride->word.i) continue;
    term *distance = normal_form(normaliser_new(p), term_binary(p, IR_SUB, place, first));
    term *writer = term_wide(p, term_binary(p, IR_DIV, distance, stride));
    PUSH(p->job, *guesses, ((form){index, next, .writer = writer}));
  }
}

static bool assigns(const ir_node *node) { return node->op == IR_UPDATE || node->op == IR_PUT; }
static bool is_collective(const ir_node *node) { return node->op == IR_COLLECTIVE; }

static void guess_writers(walker *w, closed_forms *all) {
  const ir_node *loop = all->loop;
  if (!ir_contains(loop->regions[0], assigns) || ir_contains(loop->regions[0], is_collective)) return;
  term *index = walk_fresh(
      w, ir_arg(loop, 0)->type, true,
      (interval){term_range(walk_term(w, ir_arg(loop, 0))).low, term_range(walk_term(w, ir_arg(loop, 1))).high - 1});
  const symbol *nexts = walk_rehearse(w, loop, term_wide(w->pool, index), all->starts);
  for (int i = 0; i < loop->results.count; i++)
    if (ir_result(loop, i)->rank && !all->never_changes[i]) guess_writer(w, &all->guesses[i], index, nexts[i].value);
}

static bool takes_turns(const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    for (int side = 0; side < 2 && next->rank && ir_is(next, IR_IF); side++)
      if (next->node->regions[side]->yields.items[next->index] == ir_carried(loop).items[i]) return true;
  }
  return false;
}

// A buffer that starts empty gets the window of the one that it takes turns with.
static void borrow_windows(walker *w, closed_forms *all, int carried) {
  const ir_value *own = ir_result(all->loop, carried);
  for (int i = 0; i < all->loop->results.count && !all->guesses[carried].count; i++)
    for (const form *f = all->guesses[i].items; f != END_OF(all->guesses[i]); f++) {
      if (!f->member || !f->lag || f->member->like->type != own->type || f->member->like->rank != own->rank) continue;
      form late = *f;
      late.is_late = true;
      PUSH(w->pool->job, all->guesses[carried], late);
    }
}

closed_forms *forms_guess(walker *w, const ir_node *loop, const symbol *starts, unsigned kinds) {
  job *j = w->pool->job;
  closed_forms *all = NEW(j, closed_forms);
  *all =
      (closed_forms){loop, starts, ir_invariants(j, loop), takes_turns(loop), NEW_ARRAY(j, forms, loop->results.count)};
  if (kinds & FORMS_OF_WRITERS) guess_writers(w, all);
  bool has_any = false;
  for (int i = 0; i < loop->results.count; i++) {
    if (kinds & FORMS_OF_WINDOWS && has_closed_form(ir_result(loop, i)) && !all->never_changes[i])
      guess_windows(w, all, i);
    has_any |= all->guesses[i].count > 0;
  }
  for (int i = 0; i < loop->results.count && all->takes_turns; i++)
    if (ir_result(loop, i)->rank && !all->never_changes[i]) borrow_windows(w, all, i);
  return has_any ? all : NULL;
}

// Any value. A float is a logarithm, which may be undefined, yet leaves the arithmetic around it that of reals.
static term *garbage(walker *w, const ir_value *like) {
  term_pool *p = w->pool;
  term *any = term_at_all(p, term_variable(p, like->type, LEVEL_HOST, TERM_HAS_OPAQUE), p->places, like->rank);
  return term_is_float(any) ? term_make(p, IR_LOG, any->type, &any) : any;
}

void forms_impose(walker *w, const closed_forms *all, symbol *state, term *turns) {
  term_pool *p = w->pool;
  ir_values carried = ir_carried(all->loop);
  for (int i = 0; i < carried.count; i++) {
    if (all->never_changes[i] || !has_closed_form(carried.items[i])) continue;
    const form *f = all->guesses[i].count ? all->guesses[i].items : NULL;
    if (!f && w->is_spec) continue;
    claim c = f ? claim_of(w, all, f, i, state, turns) : (claim){p->no, all->starts[i].value};
    state[i].value = term_select(p, c.holds, c.value, garbage(w, carried.items[i]));
    state[i].fact = f && !f->member ? all->starts[i].fact : p->yes;
  }
}

// Along with those that claim the same here.
static void drop_first(walker *w, closed_forms *all, int carried, const symbol *nexts, moment m) {
  forms *list = &all->guesses[carried];
  claim wrong = claim_after(w, all, list->items, carried, nexts, m);
  int kept = 0;
  for (int i = 1; i < list->count; i++) {
    claim c = claim_after(w, all, &list->items[i], carried, nexts, m);
    if (c.value != wrong.value || c.holds != wrong.holds) list->items[kept++] = list->items[i];
  }
  list->count = kept;
}

// All forms agree at the start, so the first turn tells which are wrong in themselves, and not through another.
bool forms_prune(walker *w, closed_forms *all, const symbol *nexts, term *turn, term *index) {
  term_pool *p = w->pool;
  moment m = {turn, index};
  term *is_first = term_equal(p, turn, wide(p, 0));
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
