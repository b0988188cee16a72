// Reads an index as a base plus an offset that depends only on the thread's ids and the turns of short loops, and works
// that out for each. It tells exactly which cells of a tile a block fills and who owns each, however the ids' digits
// are arranged.
#include <stdlib.h>
#include <string.h>

#include "check/all_sizes/walk.h"

enum { MOST_PARTS = 200, MOST_DEPTH = 8, MOST_STRETCHES = 64, MOST_GROUPS = 8, MOST_PAIRED = 6 };
enum { MOST_UNKNOWNS = 7, MOST_TURNS = 64, MOST_TABULATED = 8192 };

// An index is base + varying + constant, with the machine's wrapping.
typedef struct split_index {
  term *base, *varying, *constant;
} split_index;

// A path is the conjunction of these.
typedef struct split_path {
  term *common, *of_run, *rest;
} split_path;

struct footprint {
  term *base, *path;
  LIST(interval) stretches; // of offsets, in order and apart
};

// The unknowns that tell the runs of an access in a block: the thread's ids, and then the turns of short loops.
typedef struct domain {
  const scope *scope;
  term *unknowns[MOST_UNKNOWNS];
  int count;
  int threads, runs; // 0 if there are too many
} domain;

static wide_int count_values(const term *t) { return term_range(t).high - term_range(t).low + 1; }

static domain domain_of(const walker *w, const access *a) {
  domain d = {a->scope, .threads = 1};
  for (int axis = 0; axis < 3; axis++) {
    term *id = d.unknowns[d.count++] = w->kernel->ids[axis];
    d.threads = d.threads * count_values(id) <= MOST_BLOCK_THREADS ? d.threads * (int)count_values(id) : 0;
  }
  d.runs = d.threads;
  for (const scope *s = a->scope; s && d.count < MOST_UNKNOWNS; s = s->outer) {
    if (!s->turn || count_values(s->turn) > MOST_TURNS || d.runs * count_values(s->turn) > MOST_TABULATED) continue;
    d.unknowns[d.count++] = s->turn;
    d.runs *= (int)count_values(s->turn);
  }
  return d;
}

static bool is_of_run(const domain *d, const term *t, int *budget) {
  if (term_is_float(t) || --*budget < 0) return false;
  bool holds = term_is_const(t) || (t->level == LEVEL_THREAD && !term_is_variable(t));
  for (int i = 0; i < d->count; i++) holds |= t == d->unknowns[i];
  for (int i = 0; i < term_arity(t) && holds; i++) holds = is_of_run(d, t->args[i], budget);
  return holds;
}

// The values of an i64 that depends on the domain alone, by run; or NULL. The thread is the run's lowest digit.
static const int64_t *tabulate(walker *w, const domain *d, term *t) {
  term_pool *p = w->pool;
  kernel_walk *k = w->kernel;
  for (const run_table *old = k->tables.items; old != END_OF(k->tables); old++)
    if (old->of == t && old->scope == d->scope) return old->values;
  if (!d->runs) return NULL;
  int64_t *values = NEW_ARRAY(p->job, int64_t, d->runs);
  for (int run = 0; run < d->runs; run++) {
    substitution chosen = term_substitution(p, k->first_term);
    for (int i = 0, rest = run; i < d->count; rest /= (int)count_values(d->unknowns[i++])) {
      term *unknown = d->unknowns[i];
      term_bind(&chosen, unknown,
                term_number(p, unknown->type, (int64_t)(term_range(unknown).low + rest % count_values(unknown))));
    }
    const term *value = term_substitute(&chosen, t);
    if (!term_is_const(value)) return NULL;
    values[run] = value->word.i;
  }
  PUSH(p->job, k->tables, ((run_table){t, d->scope, values}));
  return values;
}

static void add_parts(walker *w, const domain *d, split_index *sum, term *t, term *scale, int depth) {
  term_pool *p = w->pool;
  bool has_constant = term_arity(t) == 2 && term_is_const(t->args[1]);
  if (depth && (t->op == IR_ADD || t->op == IR_SUB)) {
    add_parts(w, d, sum, t->args[0], scale, depth - 1);
    add_parts(w, d, sum, t->args[1], t->op == IR_ADD ? scale : term_binary(p, IR_SUB, term_int(p, 0), scale),
              depth - 1);
  } else if (depth && t->op == IR_MUL && has_constant && t->level == LEVEL_THREAD) {
    add_parts(w, d, sum, t->args[0], term_binary(p, IR_MUL, scale, t->args[1]), depth - 1);
  } else {
    term **own = term_is_const(t) ? &sum->constant : is_of_run(d, t, &(int){MOST_PARTS}) ? &sum->varying : &sum->base;
    *own = term_binary(p, IR_ADD, *own, term_binary(p, IR_MUL, t, scale));
  }
}

static split_index index_parts(walker *w, const domain *d, term *index) {
  term *zero = term_int(w->pool, 0);
  split_index sum = {zero, zero, zero};
  add_parts(w, d, &sum, term_cast(w->pool, IR_I64, index), term_int(w->pool, 1), MOST_DEPTH);
  return sum;
}

static void add_conditions(walker *w, const domain *d, split_path *all, term *t, int *budget) {
  if (t->op == IR_AND && t->level == LEVEL_THREAD && --*budget > 0) {
    for (int i = 0; i < 2; i++) add_conditions(w, d, all, t->args[i], budget);
    return;
  }
  term **own = t->level < LEVEL_THREAD ? &all->common : is_of_run(d, t, &(int){MOST_PARTS}) ? &all->of_run : &all->rest;
  *own = term_and(w->pool, *own, t);
}

static split_path path_parts(walker *w, const domain *d, const access *a) {
  split_path all = {w->pool->yes, w->pool->yes, w->pool->yes};
  add_conditions(w, d, &all, a->path, &(int){MOST_PARTS});
  return all;
}

static int64_t wrapping_sum(int64_t a, const term *constant) { return (int64_t)((uint64_t)a + constant->word.u); }

static int by_start(const void *left, const void *right) {
  const interval *a = left, *b = right;
  return (a->low > b->low) - (a->low < b->low);
}

static void join_stretches(footprint *f) {
  if (f->stretches.count) qsort(f->stretches.items, (size_t)f->stretches.count, sizeof(interval), by_start);
  int kept = 0;
  for (int i = 0; i < f->stretches.count; i++) {
    interval next = f->stretches.items[i];
    if (!kept || next.low > f->stretches.items[kept - 1].high + 1)
      f->stretches.items[kept++] = next;
    else if (next.high > f->stretches.items[kept - 1].high)
      f->stretches.items[kept - 1].high = next.high;
  }
  f->stretches.count = kept;
}

// An index that is out of bounds is an earlier fault, so an element is told by its flat place.
static term *flat_place(walker *w, const access *a) {
  return term_flatten(w->pool, a->indices, a->reference->sizes, a->reference->value->rank);
}

// The last store before `end` that has the same base, phase and common path.
static const access *last_alike(const walker *w, const access *end, const access *store, const footprint *f) {
  for (const access *a = end; a != w->accesses.items;) {
    a--;
    if (a->footprint && a->reference == store->reference && a->phase == store->phase && a->footprint->base == f->base &&
        a->footprint->path == f->path)
      return a;
  }
  return NULL;
}

const footprint *footprint_of(walker *w, const access *store) {
  term_pool *p = w->pool;
  const domain runs = domain_of(w, store), *d = &runs;
  if (store->phase->level == LEVEL_THREAD) return NULL;
  split_index place = index_parts(w, d, flat_place(w, store));
  split_path path = path_parts(w, d, store);
  if (place.base->level == LEVEL_THREAD || path.rest != p->yes) return NULL;
  const int64_t *offsets = tabulate(w, d, place.varying), *stores = tabulate(w, d, term_cast(p, IR_I64, path.of_run));
  if (!offsets || !stores) return NULL;
  footprint *made = NEW(p->job, footprint);
  *made = (footprint){place.base, .path = path.common};
  const access *earlier = last_alike(w, END_OF(w->accesses), store, made);
  for (int i = 0; earlier && i < earlier->footprint->stretches.count; i++)
    PUSH(p->job, made->stretches, earlier->footprint->stretches.items[i]);
  for (int run = 0; run < d->runs; run++) {
    int64_t offset = wrapping_sum(offsets[run], place.constant);
    if (stores[run]) PUSH(p->job, made->stretches, ((interval){offset, offset}));
  }
  join_stretches(made);
  return made;
}

static term *is_within(term_pool *p, term *offset, wide_int low, wide_int high) {
  return term_and(p, term_at_most(p, term_int(p, (int64_t)low), offset),
                  term_at_most(p, offset, term_int(p, (int64_t)high)));
}

// The distance from each stretch to the next if they are the rows of a padded tile, and else 0.
static wide_int pitch_of(const footprint *f) {
  const interval *rows = f->stretches.items;
  if (f->stretches.count < 3 || rows[0].low < 0) return 0;
  wide_int pitch = rows[1].low - rows[0].low;
  for (int i = 1; i < f->stretches.count; i++)
    if (rows[i].low != rows[i - 1].low + pitch || rows[i].high != rows[i - 1].high + pitch) return 0;
  return pitch;
}

static term *is_covered(term_pool *p, const footprint *f, term *offset) {
  const interval *rows = f->stretches.items;
  term *any = p->no;
  for (int i = 0; i < f->stretches.count; i++) any = term_or(p, any, is_within(p, offset, rows[i].low, rows[i].high));
  if (term_is_const(any) || !pitch_of(f)) return any;
  term *column = term_binary(p, IR_MOD, term_binary(p, IR_SUB, offset, term_int(p, (int64_t)rows[0].low)),
                             term_int(p, (int64_t)pitch_of(f)));
  return term_and(p, is_within(p, offset, rows[0].low, rows[f->stretches.count - 1].high),
                  is_within(p, column, 0, rows[0].high - rows[0].low));
}

term *footprint_misses(walker *w, const access *store, const access *read) {
  term_pool *p = w->pool;
  if (!store->footprint) return NULL;
  const access *last = last_alike(w, END_OF(w->accesses), store, store->footprint);
  const footprint *f = last->footprint;
  if (f->stretches.count > MOST_STRETCHES && !pitch_of(f)) return NULL;
  term *is_before = term_not(p, term_equal(p, store->phase, read->phase)), *hit = p->no;
  if (is_before != p->yes && store->scope) return NULL;
  if (is_before != p->yes)
    hit = term_and(p, store->path, term_all_equal(p, store->indices, read->indices, read->reference->value->rank));
  if (store != last) return term_not(p, hit);
  const domain runs = domain_of(w, read);
  split_index place = index_parts(w, &runs, flat_place(w, read));
  term *offset = term_binary(p, IR_ADD, term_binary(p, IR_SUB, place.base, f->base), place.varying);
  offset = term_binary(p, IR_ADD, offset, place.constant);
  return term_not(p, term_or(p, hit, term_and(p, term_and(p, is_before, f->path), is_covered(p, f, offset))));
}

// Accesses with the same bases.
typedef struct group {
  term *bases[IR_MAX_RANK];
  interval box[IR_MAX_RANK]; // holds their offsets
  LIST(const access *) members;
  term *known; // where one of them is made
  bool writes;
} group;
typedef LIST(group) group_list;

static term *known_in_phase(walker *w, const access *a, term *phase) {
  return phase ? term_and(w->pool, a->known, term_equal(w->pool, a->phase, phase)) : a->known;
}

static void join_group(walker *w, group_list *groups, const access *a, term *phase) {
  term_pool *p = w->pool;
  const domain runs = domain_of(w, a), *d = &runs;
  group made = {.known = p->no};
  for (int axis = 0; axis < a->reference->value->rank; axis++) {
    split_index index = index_parts(w, d, a->indices[axis]);
    made.bases[axis] = index.base;
    made.box[axis] = term_range(term_binary(p, IR_ADD, index.varying, index.constant));
  }
  int at = 0;
  while (at < groups->count && memcmp(groups->items[at].bases, made.bases, sizeof made.bases) != 0) at++;
  if (at == groups->count) PUSH(p->job, *groups, made);
  group *g = &groups->items[at];
  for (int axis = 0; axis < IR_MAX_RANK; axis++) {
    if (made.box[axis].low < g->box[axis].low) g->box[axis].low = made.box[axis].low;
    if (made.box[axis].high > g->box[axis].high) g->box[axis].high = made.box[axis].high;
  }
  PUSH(p->job, g->members, a);
  g->known = term_or(p, g->known, known_in_phase(w, a, phase));
  g->writes |= a->node->op != IR_LOAD;
}

typedef struct cell {
  int64_t offsets[IR_MAX_RANK];
  int thread;
} cell;
typedef LIST(cell) cell_list;

static int by_offsets(const void *a, const void *b) { return memcmp(a, b, sizeof((cell *)0)->offsets); }

// Adds those that the access may reach; false if they are not known.
static bool add_cells(walker *w, const access *a, cell_list *cells) {
  const domain runs = domain_of(w, a), *d = &runs;
  const int rank = a->reference->value->rank;
  const int64_t *is_made = tabulate(w, d, term_cast(w->pool, IR_I64, path_parts(w, d, a).of_run)),
                *offsets[IR_MAX_RANK];
  split_index indices[IR_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    indices[axis] = index_parts(w, d, a->indices[axis]);
    offsets[axis] = indices[axis].base->level == LEVEL_THREAD ? NULL : tabulate(w, d, indices[axis].varying);
    if (!offsets[axis]) return false;
  }
  for (int run = 0; is_made && run < d->runs; run++) {
    cell made = {.thread = run % d->threads};
    for (int axis = 0; axis < rank; axis++)
      made.offsets[axis] = wrapping_sum(offsets[axis][run], indices[axis].constant);
    if (is_made[run]) PUSH(w->pool->job, *cells, made);
  }
  return is_made;
}

// Whether only one thread of a block reaches each cell that is written.
static bool has_owners(walker *w, const group *g) {
  cell_list written = {0}, reached = {0};
  for (int i = 0; i < g->members.count; i++)
    if (g->members.items[i]->node->op != IR_LOAD && !add_cells(w, g->members.items[i], &written)) return false;
  if (!written.count) return true;
  qsort(written.items, (size_t)written.count, sizeof(cell), by_offsets);
  for (int i = 0; i < g->members.count; i++) {
    reached.count = 0;
    if (!add_cells(w, g->members.items[i], &reached)) return false;
    // A search for one cell always ends at the same writer, which must be everyone who reaches it.
    for (const cell *c = reached.items; c != END_OF(reached); c++) {
      const cell *writer = bsearch(c, written.items, (size_t)written.count, sizeof(cell), by_offsets);
      if (writer && writer->thread != c->thread) return false;
    }
  }
  return true;
}

// A thread at some place.
typedef struct visit {
  term *indices[IR_MAX_RANK], *known;
} visit;

static visit visit_of_any(walker *w, const group *g, int rank) {
  visit made = {.known = g->known};
  for (int axis = 0; axis < rank; axis++)
    made.indices[axis] = term_binary(w->pool, IR_ADD, g->bases[axis],
                                     term_ranged(w->pool, IR_I64, LEVEL_THREAD, TERM_HAS_OPAQUE, g->box[axis]));
  return made;
}

static visit visit_of(walker *w, const access *a, term *phase) {
  visit made = {.known = known_in_phase(w, a, phase)};
  memcpy(made.indices, a->indices, sizeof made.indices);
  return made;
}

// With a constant count, the lanes that share a result are told apart by linear arithmetic.
static void add_each_count(term_pool *p, suspicion s, suspicion_list *found) {
  term *count = solver_count_of_shift(p, s.goal);
  if (!count) PUSH(p->job, *found, s);
  for (wide_int value = count ? term_range(count).low : 0; count && value <= term_range(count).high; value++) {
    term *constant = term_number(p, count->type, (int64_t)value), *goal = term_replace(p, s.goal, count, constant);
    PUSH(p->job, *found, ((suspicion){goal, term_replace(p, s.facts, count, constant)}));
  }
}

// Two threads of a block meet, or two blocks do.
static void add_meeting(walker *w, visit own, visit other, int rank, bool in_one_block, suspicion_list *found) {
  term_pool *p = w->pool;
  term *const *ids = w->kernel->ids + (in_one_block ? 0 : 3);
  term *theirs[3 + IR_MAX_RANK] = {ids[0], ids[1], ids[2]};
  memcpy(theirs + 3, other.indices, sizeof other.indices);
  term *known = walk_other_thread(w, in_one_block ? LEVEL_THREAD : LEVEL_BLOCK, other.known, theirs, 3 + rank);
  term *differ = term_not(p, term_all_equal(p, ids, theirs, 3));
  term *goal = term_and(p, term_all_equal(p, own.indices, theirs + 3, rank), differ);
  add_each_count(p, (suspicion){goal, term_and(p, own.known, known)}, found);
}

// The races of a group's members in one block. False if those are too many.
static bool add_inner_races(walker *w, const group *g, term *phase, suspicion_list *found) {
  if (has_owners(w, g)) return true;
  for (int i = 0; i < g->members.count && g->members.count <= MOST_PAIRED; i++)
    for (int k = i; k < g->members.count; k++) {
      const access *a = g->members.items[i], *b = g->members.items[k];
      if (a->node->op != IR_LOAD || b->node->op != IR_LOAD)
        add_meeting(w, visit_of(w, a, phase), visit_of(w, b, phase), a->reference->value->rank, true, found);
    }
  return g->members.count <= MOST_PAIRED;
}

suspicion_list footprint_races(walker *w, const reference *target, term *phase) {
  term_pool *p = w->pool;
  group_list groups = {0};
  suspicion_list found = {0};
  const int rank = target->value->rank;
  for (const access *a = w->accesses.items; a != END_OF(w->accesses) && groups.count <= MOST_GROUPS; a++)
    if (a->reference == target && (!phase || term_equal(p, a->phase, phase) != p->no)) join_group(w, &groups, a, phase);
  if (groups.count > MOST_GROUPS) return found;
  for (const group *g = groups.items; g != END_OF(groups); g++) {
    if (phase && g->writes && !add_inner_races(w, g, phase, &found)) return (suspicion_list){0};
    for (const group *other = phase ? g + 1 : g; other != END_OF(groups); other++)
      if (g->writes || other->writes)
        add_meeting(w, visit_of_any(w, g, rank), visit_of_any(w, other, rank), rank, phase, &found);
  }
  if (!found.count) PUSH(p->job, found, ((suspicion){p->no, p->yes}));
  return found;
}
