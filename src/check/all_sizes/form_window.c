// The closed form of a loop that takes the spec's steps: it holds a window of the spec's orbit at some time.
#include "check/all_sizes/form.h"

enum { MOST_STARTS = 3, MOST_TRIED_STARTS = 12, MOST_PACE = 16 };

static term *least(term_pool *p, term *a, term *b) { return term_select(p, term_less(p, a, b), a, b); }

form_claim window_claim(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state,
                        term *turns) {
  term_pool *p = w->pool;
  term *time = term_binary(p, IR_ADD, f->time, term_binary(p, IR_MUL, turns, term_exact(p, f->pace)));
  time = least(p, time, f->member->orbit->turns);
  term *is_behind = f->lag ? p->yes : p->no;
  if (f->alternates) is_behind = term_equal(p, term_binary(p, IR_REM, turns, term_exact(p, 2)), term_exact(p, !f->lag));
  time = term_select(p, term_and(p, is_behind, term_less(p, f->time, time)),
                     term_binary(p, IR_SUB, time, term_exact(p, 1)), time);
  term *indices[IR_MAX_RANK] = {0};
  int rank = f->member->like->rank;
  for (int axis = 0; axis < rank; axis++) {
    term *lost =
        term_binary(p, IR_SUB, size_in(w, all, all->starts, carried, axis), size_in(w, all, state, carried, axis));
    lost = f->halves == 2 ? lost : f->halves ? term_binary(p, IR_DIV, lost, term_int(p, 2)) : term_int(p, 0);
    indices[axis] = term_binary(p, IR_ADD, p->places[axis], term_binary(p, IR_ADD, f->offsets[axis], lost));
  }
  term *holds = term_inside(p, indices, f->member->sizes, rank);
  if (f->is_late) holds = term_and(p, holds, term_less(p, term_exact(p, 0), turns));
  if (f->rows && rank) {
    term *row = term_binary(p, IR_SUB, indices[0], f->rows->first);
    holds = term_and(p, holds, term_inside(p, &row, &f->rows->count, 1));
  }
  return (form_claim){holds, orbit_at(p, f->member, time, indices)};
}

// The window in which the element at the places is this read.
static bool window_of(walker *w, const orbit_member *m, const term *read, form *f) {
  term_pool *p = w->pool;
  term *indices[IR_MAX_RANK], *zeros[IR_MAX_RANK];
  const orbit_member *source = orbit_read(w, read, &f->time, indices);
  int rank = m->like->rank, found = 0;
  if (!source || source->orbit != m->orbit) f->time = term_exact(p, 0);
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
  term_collect(p, start, term_is_application, &reads);
  for (int i = 0; i < reads.count; i++)
    if (window_of(w, m, reads.items[i], &f)) add_window(p->job, &list, &f);
  f.time = term_exact(p, 0);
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

// Whether a branch may give an array back as it was, as with two buffers and `t % 2`.
static bool takes_turns(const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    for (int side = 0; side < 2 && next->rank && ir_is(next, IR_IF); side++)
      if (next->node->regions[side]->yields.items[next->index] == ir_carried(loop).items[i]) return true;
  }
  return false;
}

static void add_motions(walker *w, closed_forms *all, int carried, form f) {
  bool resizes = false;
  int arrays = 0;
  for (int i = 0; i < all->loop->results.count; i++) arrays += ir_result(all->loop, i)->rank && !all->never_changes[i];
  const ir_value *value = ir_carried(all->loop).items[carried];
  for (int axis = 0; axis < value->rank; axis++) resizes |= ir_find(ir_carried(all->loop), value->sizes[axis]) >= 0;
  for (int way = arrays > 1 && takes_turns(all->loop); way >= 0; way--)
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

static void guess_window(walker *w, closed_forms *all, int carried) {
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

void guess_windows(walker *w, closed_forms *all) {
  const ir_node *loop = all->loop;
  for (int i = 0; i < loop->results.count; i++)
    if (has_closed_form(ir_result(loop, i)) && !all->never_changes[i]) guess_window(w, all, i);
  for (int i = 0; i < loop->results.count && takes_turns(loop); i++)
    if (ir_result(loop, i)->rank && !all->never_changes[i]) borrow_windows(w, all, i);
}
