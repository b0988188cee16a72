// Walks a kernel as one unknown thread. Races and divergence are then asked of that thread and a renamed copy of it.
#include "check/all_sizes/running_sum.h"

static term *twin_above(const substitution *s, term *variable) {
  return variable->level >= *(const term_level *)s->data ? term_twin(s->pool, variable) : variable;
}

term *walk_other_thread(walker *w, term_level level, term *t, term **also, int count) {
  substitution rename = term_substitution(w->pool, w->kernel->first_term);
  rename.replace = twin_above;
  rename.data = &level;
  for (int i = 0; i < count; i++) also[i] = term_substitute(&rename, also[i]);
  return term_substitute(&rename, t);
}

static term *subgroup_of(walker *w) {
  return term_binary(w->pool, IR_DIV, w->kernel->thread_number, term_int(w->pool, ir_lanes(w->function->ir)));
}

void walk_agree(walker *w, const ir_node *node, const ir_value *value, term *decisive) {
  term_pool *p = w->pool;
  if (!w->kernel && w->ranks) walk_ranks_agree(w, node, value, decisive);
  if (!w->kernel || w->purpose != WALK_SAFETY || decisive->level < LEVEL_THREAD) return;
  if ((value && w->kernel->uniform[value->id]) || !ir_node_contains(node, is_wait)) return;
  bool has_barrier = ir_node_contains(node, is_barrier);
  if (!has_barrier && value && w->kernel->uniform_in_lanes[value->id]) return;
  term *group = has_barrier ? term_int(p, 0) : subgroup_of(w);
  term *other[] = {decisive, group};
  term *known = walk_other_thread(w, LEVEL_THREAD, w->known, other, 2);
  term *parts = term_and(p, term_equal(p, group, other[1]), term_not(p, term_equal(p, decisive, other[0])));
  walk_oblige(w, PROPERTY_BARRIER, node, term_and(p, known, parts));
}

static bool is_atomic(const access *a) { return a->node->op == IR_ATOMIC || a->node->attr.flags & IR_FRESH; }
static bool writes(const access *a) { return a->node->op != IR_LOAD; }

// Two threads that meet at one element, in one block and phase or else in different blocks.
typedef struct meeting {
  const reference *reference;
  term *element[IR_MAX_RANK];
  term *phase; // NULL between blocks
} meeting;

static bool may_arrive(walker *w, const meeting *m, const access *a) {
  return a->reference == m->reference && (!m->phase || term_equal(w->pool, a->phase, m->phase) != w->pool->no);
}

// Whether the thread makes an access there, of one of the kinds for which kinds[writes][atomic] is set.
static term *arrives(walker *w, const meeting *m, const bool kinds[2][2], const ir_node **sample) {
  term_pool *p = w->pool;
  term *any = p->no;
  for (int i = 0; i < w->accesses.count; i++) {
    const access *a = &w->accesses.items[i];
    if (!may_arrive(w, m, a) || !kinds[writes(a)][is_atomic(a)]) continue;
    term *here = m->phase ? term_equal(p, a->phase, m->phase) : p->yes;
    here = term_and(p, here, term_all_equal(p, a->indices, m->element, m->reference->value->rank));
    any = term_or(p, any, term_and(p, a->known, here));
    *sample = a->node;
  }
  return any;
}

static void oblige_pair(walker *w, const meeting *m, const access *own, const access *other) {
  enum { IDS = 3, PATH = IDS, PHASE, INDICES };
  term_pool *p = w->pool;
  term *const *ids = w->kernel->ids + (m->phase ? 0 : IDS);
  term *theirs[INDICES + IR_MAX_RANK] = {ids[0], ids[1], ids[2], other->path, other->phase};
  int rank = m->reference->value->rank, before = w->obligations.count;
  for (int axis = 0; axis < rank; axis++) theirs[INDICES + axis] = other->indices[axis];
  term *known = tickets_of_other_thread(w, m->phase ? LEVEL_THREAD : LEVEL_BLOCK, other->known, theirs, INDICES + rank);
  term *meet = term_and(p, term_all_equal(p, own->indices, theirs + INDICES, rank),
                        term_not(p, term_all_equal(p, ids, theirs, IDS)));
  if (m->phase)
    meet = term_and(p, meet, term_and(p, term_equal(p, own->phase, m->phase), term_equal(p, theirs[PHASE], m->phase)));
  walk_oblige(w, PROPERTY_RACE, own->node, term_and(p, term_and(p, own->known, known), meet));
  if (w->obligations.count == before) return;
  obligation *made = &w->obligations.items[before];
  made->cases.items[0] = (suspicion){term_and(p, term_and(p, own->path, theirs[PATH]), meet), w->kernel->before};
  made->gist = walk_gist(w, made->cases.items[0].goal);
}

// Products of sizes are far easier on the solver one pair of accesses at a time. False if those are too many.
static bool oblige_pairs(walker *w, const meeting *m) {
  enum { MOST_PAIRED = 12 };
  LIST(const access *) here = {0};
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++)
    if (may_arrive(w, m, a)) PUSH(w->pool->job, here, a);
  for (int i = 0; i < here.count && here.count <= MOST_PAIRED; i++)
    for (int k = i; k < here.count; k++) {
      const access *a = here.items[i], *b = here.items[k];
      if ((writes(a) || writes(b)) && !(is_atomic(a) && is_atomic(b)))
        oblige_pair(w, m, writes(a) ? a : b, writes(a) ? b : a);
    }
  return here.count <= MOST_PAIRED;
}

static void oblige_meeting(walker *w, const meeting *m) {
  static const bool conflicts[2][2][2][2] = {
      {{{false, false}, {true, false}}, {{true, true}, {true, true}}},     // a plain write and anything
      {{{false, false}, {false, true}}, {{true, false}, {false, false}}}}; // an atomic write and a plain read
  term_pool *p = w->pool;
  term *const *ids = w->kernel->ids + (m->phase ? 0 : 3);
  if (w->sums && oblige_pairs(w, m)) return;
  for (int pair = 0; pair < 2; pair++) {
    const ir_node *write = NULL, *other_node = NULL;
    term *first = arrives(w, m, conflicts[pair][0], &write), *others[] = {ids[0], ids[1], ids[2]};
    if (first == p->no) continue;
    term *second = tickets_of_other_thread(w, m->phase ? LEVEL_THREAD : LEVEL_BLOCK,
                                           arrives(w, m, conflicts[pair][1], &other_node), others, 3);
    term *fault = term_and(p, term_and(p, first, second), term_not(p, term_all_equal(p, ids, others, 3)));
    int before = w->obligations.count;
    walk_oblige(w, PROPERTY_RACE, write, fault);
    if (w->obligations.count > before) w->obligations.items[before].cases = footprint_races(w, m->reference, m->phase);
  }
}

static bool is_phase_const(const term *t) { return term_is_const(t) || t->type == IR_BOOL; }

static void oblige_races(walker *w, const reference *target) {
  term_pool *p = w->pool;
  meeting m = {.reference = target};
  for (int axis = 0; axis < target->value->rank; axis++) m.element[axis] = term_variable(p, IR_I64, LEVEL_HOST, 0);
  if (!target->shared) oblige_meeting(w, &m);
  term_list phases = {0};
  for (int i = 0; i < w->accesses.count; i++) {
    const access *a = &w->accesses.items[i];
    term_list possible = {0};
    if (a->reference == target && writes(a)) term_collect(p, a->phase, is_phase_const, &possible);
    for (int k = 0; k < possible.count; k++) {
      bool seen = !term_is_const(possible.items[k]);
      for (int earlier = 0; earlier < phases.count; earlier++) seen |= phases.items[earlier] == possible.items[k];
      if (!seen) PUSH(p->job, phases, possible.items[k]);
    }
  }
  for (int i = 0; i < phases.count; i++) {
    m.phase = phases.items[i];
    oblige_meeting(w, &m);
  }
}

static void oblige_written(walker *w, const access *read, term *missed) {
  for (int i = 0; i < w->accesses.count && !w->rehearses && missed != w->pool->no; i++) {
    const access *store = &w->accesses.items[i];
    // An atomic update reads first, so what it reaches was written before it.
    bool initialises = store->node->op == IR_STORE || store->node->attr.kind == IR_ATOMIC_EXCHANGE;
    if (store->reference != read->reference || !initialises) continue;
    term *exact = footprint_misses(w, store, read);
    missed = term_and(w->pool, missed, exact ? exact : witness_misses(w, store, read->indices));
  }
  walk_oblige(w, PROPERTY_INIT, read->node, missed);
}

static void walk_access(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  const reference *target = walk_symbol(w, ir_arg(node, 0)).reference;
  access made = {target, node, .phase = w->phase, .scope = w->scope};
  walk_indices(w, node, made.indices);
  if (node->op != IR_LOAD) made.stored = walk_term(w, ir_arg(node, node->args.count - 1));
  bool is_followed = target->is_followed && node->op == IR_LOAD;
  term *appended = NULL, *is_appended = is_followed && target->shared ? appended_load(w, &made, &appended) : p->no;
  if (target->shared && node->op != IR_STORE && w->purpose == WALK_SAFETY)
    oblige_written(w, &made, term_not(p, is_appended));
  made.path = w->path;
  made.known = w->known;
  if (target->shared && node->op == IR_STORE && w->purpose == WALK_SAFETY) made.footprint = footprint_of(w, &made);
  PUSH(p->job, w->accesses, made);
  if (node->op == IR_STORE) return;
  symbol loaded = walk_unknown(w, ir_result(node, 0));
  access *load = &w->accesses.items[w->accesses.count - 1];
  load->loaded = loaded.value;
  if (is_followed && !target->shared && last_thread_sees_all(w, load)) {
    load->sees_all = true;
    symbol any = {term_at_all(p, term_twin(p, loaded.value), p->places, target->value->rank), p->yes, NULL};
    loaded.value = walk_read(w, contents_after(w, target, any), made.indices, target->value->rank);
    walk_bind(w, ir_result(node, 0), loaded);
    return;
  }
  if (appended) loaded.value = term_select(p, is_appended, appended, loaded.value);
  if (w->purpose == WALK_VALUES || (w->hunts && node->op == IR_LOAD) || (is_followed && !target->shared))
    loaded.value = target->shared ? witness_shared_value(w, &made, loaded.value)
                                  : walk_read(w, target->initial, made.indices, target->value->rank);
  walk_bind(w, ir_result(node, 0), loaded);
}

static void bind_reference(walker *w, const ir_value *value, const ir_value *initial) {
  reference *made = NEW(w->pool->job, reference);
  *made = (reference){value, .shared = !initial};
  if (initial) made->initial = walk_symbol(w, initial);
  walk_terms(w, ir_sizes(value), made->sizes);
  walk_bind(w, value, (symbol){.reference = made});
}

static void oblige_lane(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  term *width = term_int(p, ir_lanes(w->function->ir));
  if (term_binary(p, IR_REM, w->kernel->thread_count, width) == term_int(p, 0)) return;
  term *lane = term_binary(p, IR_MOD, term_cast(p, IR_I64, walk_term(w, ir_arg(node, 1))), width);
  term *source = term_binary(p, IR_ADD, term_binary(p, IR_MUL, subgroup_of(w), width), lane);
  walk_oblige(w, PROPERTY_BARRIER, node, term_at_most(p, w->kernel->thread_count, source));
}

void walk_kernel_node(walker *w, const ir_node *node) {
  if (!w->kernel) term_give_up(w->pool, "line %d has a `%s` outside a kernel", node->at.line, ir_ops[node->op].name);
  switch (node->op) {
  case IR_SHARED: break;
  case IR_FENCE:
    if (!w->scope) PUSH(w->pool->job, w->fences, ((fence){w->accesses.count, w->path}));
    break;
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: walk_access(w, node); break;
  case IR_BARRIER:
    if (!w->scope) w->phase = term_int(w->pool, ++w->kernel->phases);
    break;
  case IR_SHUFFLE: oblige_lane(w, node); // fall through
  case IR_BALLOT: walk_bind(w, ir_result(node, 0), walk_unknown(w, ir_result(node, 0))); break;
  default: term_give_up(w->pool, "line %d has a `%s`", node->at.line, ir_ops[node->op].name);
  }
}

// A SHARED is one array however often its node runs.
static void bind_shared(walker *w, const ir_region *region, ir_values *references) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_SHARED) {
      bind_reference(w, ir_result(node, 0), NULL);
      PUSH(w->pool->job, *references, ir_result(node, 0));
    }
    for (int i = 0; i < 2 && node->regions[i]; i++) bind_shared(w, node->regions[i], references);
  }
}

// Gives the condition that the ids are a thread's. No launch has 2^62 threads on an axis, or 2^48 in a block.
static term *bind_ids(walker *w, kernel_walk *k) {
  term_pool *p = w->pool;
  term *limits[IR_ID_COUNT];
  k->thread_number = term_int(p, 0);
  k->thread_count = term_int(p, 1);
  for (int i = 0; i < IR_ID_COUNT; i++) {
    limits[i] = k->shape[(i + 3) % IR_ID_COUNT];
    wide_int limit = term_range(limits[i]).high < IR_SIZE_LIMIT ? term_range(limits[i]).high : IR_SIZE_LIMIT;
    k->ids[i] = limit <= 1 ? term_int(p, 0) : walk_fresh(w, IR_I64, i >= 3, (interval){0, limit - 1});
    walk_bind(w, k->launch->regions[0]->params.items[i], (symbol){k->ids[i], p->yes, NULL});
  }
  for (int axis = 2; axis >= 0; axis--) {
    term *threads = term_binary(p, IR_MUL, term_wide(p, limits[axis]), term_wide(p, limits[3 + axis]));
    walk_assume(w, term_less(p, threads, term_exact(p, (int64_t)1 << 62)));
    walk_assume(w, term_less(p, limits[3 + axis], term_int(p, IR_SIZE_LIMIT)));
    k->thread_number = term_binary(p, IR_ADD, term_binary(p, IR_MUL, k->thread_number, limits[axis]), k->ids[axis]);
    k->thread_count = term_binary(p, IR_MUL, k->thread_count, limits[axis]);
  }
  return term_inside(p, k->ids, limits, IR_ID_COUNT);
}

static void oblige_block_fits(walker *w, const kernel_walk *k) {
  term_pool *p = w->pool;
  term *threads = term_int(p, 1), *too_many = term_int(p, MOST_BLOCK_THREADS + 1);
  for (int axis = 3; axis < IR_ID_COUNT; axis++)
    threads = term_binary(p, IR_MUL, threads, term_binary(p, IR_MIN, k->shape[axis], too_many));
  walk_oblige(w, PROPERTY_LIMITS, k->launch, term_at_most(p, too_many, threads));
}

// False if the loads from some reference were followed wrongly; that is then no longer done.
static bool confirm_followed(walker *w, ir_values references) {
  bool holds = true;
  for (int i = 0; i < references.count; i++) {
    reference *target = walk_symbol(w, references.items[i]).reference;
    if (target->is_followed && !(target->shared ? appended_is_undisturbed(w, target) : witness_reads_first(w, target)))
      holds = target->is_followed = false;
    for (const access *a = w->accesses.items; a != END_OF(w->accesses) && target->is_followed; a++)
      if (a->reference == target && a->sees_all && !last_thread_sees_all(w, a)) holds = target->is_followed = false;
  }
  return holds;
}

// Gives the kernel's references, the global ones first.
static ir_values walk_thread(walker *w, kernel_walk *k) {
  term_pool *p = w->pool;
  const ir_region *body = k->launch->regions[0];
  w->kernel = k;
  w->path = p->yes;
  w->phase = term_int(p, 0);
  ir_values references = ir_rest(body->params, IR_ID_COUNT);
  for (int i = 0; i < references.count; i++) bind_reference(w, references.items[i], ir_arg(k->launch, IR_ID_COUNT + i));
  bind_shared(w, body, &references);
  k->is_thread = bind_ids(w, k);
  k->before = w->known;
  for (int i = 0; i < references.count; i++) {
    reference *target = walk_symbol(w, references.items[i]).reference;
    target->is_followed =
        running_follows(w, target->value->type) && (!target->shared || k->thread_count == term_int(p, 1));
  }
  for (walker before = *w;; *w = before) {
    branch outer = walk_enter(w, k->is_thread);
    walk_region(w, body);
    walk_leave(w, outer);
    if (confirm_followed(w, references)) return references;
  }
}

static symbol left_in(walker *w, const ir_value *result, const reference *target, term *total) {
  kernel_walk *k = w->kernel;
  w->kernel = NULL;
  symbol unknown = walk_unknown(w, result);
  w->kernel = k;
  return total ? tickets_result(w, target, total, unknown) : contents_after(w, target, unknown);
}

void walk_launch(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  if (w->kernel) term_give_up(p, "line %d launches a kernel from another", node->at.line);
  const ir_region *body = node->regions[0];
  ir_values ids = ir_slice(body->params, 0, 3);
  kernel_walk k = {node, p->count, .uniform = walk_find_uniform(p->job, w->function->ir, body, ids, false),
                   walk_find_uniform(p->job, w->function->ir, body, ids, true), .drawn = p->yes};
  walk_terms(w, ir_slice(node->args, 0, IR_ID_COUNT), k.shape);
  oblige_block_fits(w, &k);
  walker host = *w;
  ir_values references = walk_thread(w, &k);
  term **totals = NEW_ARRAY(p->job, term *, node->results.count);
  for (int i = 0; i < node->results.count && w->purpose == WALK_SAFETY && !w->hunts; i++)
    totals[i] = tickets_note(w, walk_symbol(w, references.items[i]).reference);
  for (int i = 0; i < references.count && w->purpose == WALK_SAFETY; i++)
    oblige_races(w, walk_symbol(w, references.items[i]).reference);
  for (int i = host.obligations.count; i < w->obligations.count; i++)
    w->obligations.items[i].fault = term_and(p, w->obligations.items[i].fault, k.drawn);
  if (w->purpose == WALK_VALUES) witness_confirm_loads(w);
  for (int i = 0; i < node->results.count; i++) {
    const reference *target = walk_symbol(w, references.items[i]).reference;
    walk_bind(w, ir_result(node, i),
              w->purpose == WALK_VALUES ? witness_result(w, target)
                                        : left_in(w, ir_result(node, i), target, totals[i]));
  }
  w->kernel = NULL;
  w->path = host.path;
  w->accesses = host.accesses;
  w->fences = host.fences;
  for (int i = 0; i < node->results.count && w->sums; i++) running_bound(w, ir_result(node, i));
}
