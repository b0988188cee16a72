// Reasons about which thread stores to an element, without quantifiers. That some thread does is shown by guessing it,
// from the store's index; a wrong guess only costs the proof.
#include "check/all_sizes/walk.h"

enum { MOST_CHOICES = 12, MOST_HINTS = 4 };

// An unknown that picks one run of a store: an id, or the turn of a loop.
typedef struct choice {
  term *variable;
  term *guess;       // wide, or NULL
  term *coefficient; // wide, in the equation that is being solved
  // If not NULL, the variable is a digit of this one, such as `id / 4 % 8`, and has this place value.
  const term *whole;
  int64_t unit;
  struct choice *block, *thread; // if not NULL, the variable is the global id that these make
} choice;

typedef struct guesser {
  walker *walker;
  term_pool *pool;
  const access *store;
  term *phase; // of the read that the store must precede, or NULL
  choice choices[MOST_CHOICES];
  int count;
  term *rest; // of the equation: the part without choices
  bool splits_digits;
  int first_term; // if not 0, the run is this thread's, and shares all older unknowns with it
} guesser;

static guesser guesser_from(walker *w, const access *store, int first_term) {
  guesser g = {w, w->pool, store, .phase = store->reference->shared ? w->phase : NULL, .first_term = first_term};
  for (int i = 0; i < (store->reference->shared ? 3 : IR_ID_COUNT) && !first_term; i++)
    if (!term_is_const(w->kernel->ids[i])) g.choices[g.count++].variable = w->kernel->ids[i];
  // A later turn of a loop that is still running has not happened yet.
  for (const scope *s = store->scope; s && !s->open && g.count < MOST_CHOICES; s = s->outer)
    if (s->turn) g.choices[g.count++].variable = s->turn;
  return g;
}

static guesser new_guesser(walker *w, const access *store) { return guesser_from(w, store, 0); }

// In a loop that is still running, only this thread's stores of this turn are known to have happened.
static guesser guesser_of_past(walker *w, const access *store) {
  int first_term = w->pool->count;
  const scope *s = store->scope;
  for (; s && !s->open; s = s->outer) first_term = s->first_term;
  return guesser_from(w, store, s ? first_term : 0);
}

static bool may_vary(const guesser *g, const term *t) {
  return t->level >= (g->store->reference->shared ? LEVEL_THREAD : LEVEL_BLOCK) && t->id >= g->first_term;
}

static bool has_open_unknown(const guesser *g, term *t, bool counts_guesses) {
  term_list unknowns = {0};
  term_collect(g->pool, t, term_is_variable, &unknowns);
  for (int i = 0; i < unknowns.count; i++) {
    bool is_open = may_vary(g, unknowns.items[i]);
    for (const choice *c = g->choices; c < g->choices + g->count && counts_guesses; c++)
      is_open &= c->variable != unknowns.items[i] || !c->guess;
    if (is_open) return true;
  }
  return false;
}

// Whether the term may differ between the runs that the guess chooses among.
static bool varies(const guesser *g, term *t) {
  return may_vary(g, t) && (!g->first_term || has_open_unknown(g, t, false));
}

// The term in the guessed run, as far as that has been guessed.
static term *as_guessed(const guesser *g, term *t) {
  substitution run = term_substitution(g->pool, g->walker->kernel->first_term);
  for (const choice *c = g->choices; c < g->choices + g->count; c++)
    if (c->guess && !c->whole && !c->block)
      term_bind(&run, c->variable, term_cast(g->pool, c->variable->type, c->guess));
  return term_substitute(&run, t);
}

static bool has_constant(const term *t, ir_op op) {
  return t->op == op && term_is_const(t->args[1]) && t->args[1]->word.i > 0;
}

// Makes a choice of the term if it is a digit of one that has no guess.
static void note_digit(guesser *g, term *t) {
  const term *whole = has_constant(t, IR_REM) || has_constant(t, IR_AND) ? t->args[0] : t;
  int64_t unit = has_constant(whole, IR_DIV) ? whole->args[1]->word.i : 0;
  if (has_constant(whole, IR_SHR) && whole->args[1]->word.i < 32) unit = (int64_t)1 << whole->args[1]->word.i;
  if (unit) whole = whole->args[0];
  bool is_new = false;
  for (int i = 0; i < g->count; i++) {
    if (g->choices[i].variable == t) return;
    is_new |= g->choices[i].variable == whole && !g->choices[i].guess && !g->choices[i].whole;
  }
  if (is_new && g->count < MOST_CHOICES)
    g->choices[g->count++] = (choice){t, NULL, term_exact(g->pool, 0), whole, unit ? unit : 1, NULL, NULL};
}

static void join_digits(guesser *g, choice *c) {
  term_pool *p = g->pool;
  for (const choice *digit = g->choices; digit < g->choices + g->count; digit++) {
    if (digit->whole != c->variable || !digit->guess) continue;
    term *part = term_binary(p, IR_MUL, digit->guess, term_exact(p, digit->unit));
    c->guess = c->guess ? term_binary(p, IR_ADD, c->guess, part) : part;
  }
}

static bool linearise(guesser *g, term *t, term *scale) {
  term_pool *p = g->pool;
  if (g->splits_digits) note_digit(g, t);
  term *fixed = varies(g, t) ? NULL : term_wide(p, t);
  if (!fixed && t->op == IR_MIN && !has_open_unknown(g, t, true)) fixed = term_wide(p, as_guessed(g, t));
  for (int i = 0; i < g->count; i++) {
    choice *c = &g->choices[i];
    if (c->variable != t) continue;
    fixed = c->guess;
    if (fixed) break;
    c->coefficient = term_binary(p, IR_ADD, c->coefficient, scale);
    return true;
  }
  if (fixed) {
    g->rest = term_binary(p, IR_ADD, g->rest, term_binary(p, IR_MUL, scale, fixed));
    return true;
  }
  term *a = t->args[0], *b = t->args[1], *negated = term_binary(p, IR_SUB, term_exact(p, 0), scale);
  switch (t->op) {
  case IR_ADD: return linearise(g, a, scale) && linearise(g, b, scale);
  case IR_SUB: return linearise(g, a, scale) && linearise(g, b, negated);
  case IR_NEG: return linearise(g, a, negated);
  case IR_CAST: return !term_is_float(a) && linearise(g, a, scale);
  case IR_SHL:
    return term_is_const(b) && b->word.u < 32 &&
           linearise(g, a, term_binary(p, IR_MUL, scale, term_exact(p, (int64_t)1 << b->word.u)));
  case IR_MUL:
    if (varies(g, a) && varies(g, b)) return false;
    return linearise(g, varies(g, a) ? a : b, term_binary(p, IR_MUL, scale, term_wide(p, varies(g, a) ? b : a)));
  default: return false;
  }
}

static wide_int weight(const choice *c) {
  interval range = term_range(c->coefficient);
  return c->guess ? 0 : range.high > -range.low ? range.high : -range.low;
}

static choice *heaviest(guesser *g) {
  choice *best = NULL;
  for (int i = 0; i < g->count; i++)
    if (weight(&g->choices[i]) > (best ? weight(best) : 0)) best = &g->choices[i];
  return best;
}

static bool is_negative(const choice *c) { return term_range(c->coefficient).high <= 0; }

// Moves outer operations that can be undone from t to the target. Of a quotient's dividends it takes the least.
static term *undo(const guesser *g, term **t, term *target) {
  term_pool *p = g->pool;
  for (;; *t = (*t)->args[0]) {
    term *a = (*t)->args[0], *b = (*t)->args[1];
    bool by_constant = term_arity(*t) == 2 && (*t)->op != TERM_AT && term_is_const(b) && !term_is_float(b);
    if (by_constant && ((*t)->op == IR_DIV || ((*t)->op == IR_SHR && b->word.u < 32)))
      target = term_binary(p, IR_MUL, term_wide(p, target),
                           term_exact(p, (*t)->op == IR_DIV ? b->word.i : 1LL << b->word.u));
    else if (by_constant && (*t)->op == IR_XOR)
      target = term_binary(p, IR_XOR, term_cast(p, a->type, target), b);
    else
      return target;
  }
}

// Reads the choices in `t = target` as the digits of a number. False if t is not linear in them.
static bool solve(guesser *g, term *t, term *target) {
  term_pool *p = g->pool;
  g->rest = term_exact(p, 0);
  for (int i = 0; i < g->count; i++) g->choices[i].coefficient = term_exact(p, 0);
  if (term_is_float(t) || t->type == IR_BOOL || !linearise(g, t, term_exact(p, 1))) return false;
  term *left = term_binary(p, IR_SUB, term_wide(p, target), g->rest);
  bool flips = heaviest(g) && is_negative(heaviest(g)), backwards[MOST_CHOICES] = {0};
  if (flips) left = term_binary(p, IR_SUB, term_exact(p, 0), left);
  for (int i = 0; i < g->count; i++) {
    choice *c = &g->choices[i];
    if (!weight(c)) continue;
    backwards[i] = is_negative(c) != flips;
    if (is_negative(c)) c->coefficient = term_binary(p, IR_SUB, term_exact(p, 0), c->coefficient);
    term *span = term_binary(p, IR_MUL, c->coefficient, term_exact(p, (int64_t)term_range(c->variable).high));
    if (backwards[i]) left = term_binary(p, IR_ADD, left, span);
  }
  for (choice *c; (c = heaviest(g));) {
    c->guess = term_binary(p, IR_DIV, left, c->coefficient);
    if (backwards[c - g->choices])
      c->guess = term_binary(p, IR_SUB, term_exact(p, (int64_t)term_range(c->variable).high), c->guess);
    left = term_binary(p, IR_REM, left, c->coefficient);
    if (c->block) c->block->guess = term_binary(p, IR_DIV, c->guess, term_exact(p, c->unit));
    if (c->block) c->thread->guess = term_binary(p, IR_REM, c->guess, term_exact(p, c->unit));
  }
  return true;
}

// A stretch that starts at `min(k * length, n)` is taken to hold the target, whatever is added to that start.
static void solve_clamps(guesser *g, term *t, term *target, int depth) {
  term_pool *p = g->pool;
  if (!depth || !varies(g, t)) return;
  for (int i = 0; i < term_arity(t) && (t->op == IR_ADD || t->op == IR_CAST); i++)
    solve_clamps(g, t->args[i], target, depth - 1);
  if (t->op != IR_MIN || varies(g, t->args[0]) == varies(g, t->args[1])) return;
  term *start = t->args[varies(g, t->args[1])];
  if (start->op == IR_MUL && varies(g, start->args[0]) != varies(g, start->args[1])) {
    bool side = varies(g, start->args[1]);
    target = term_binary(p, IR_DIV, term_wide(p, target), term_wide(p, start->args[!side]));
    start = start->args[side];
  }
  solve(g, start, target);
}

// False unless each index is linear in the choices.
static bool solve_axes(guesser *g, term *const *at) {
  enum { MOST_DEPTH = 12 };
  bool linear = true;
  for (int axis = 0; axis < g->store->reference->value->rank; axis++) {
    term *index = g->store->indices[axis], *element = undo(g, &index, at[axis]);
    solve_clamps(g, index, element, MOST_DEPTH);
    linear &= solve(g, index, element) && index == g->store->indices[axis];
  }
  return linear;
}

// Solves for the first linear part of a term that is not linear itself, such as the `k` of `k / w`.
static bool solve_inside(guesser *g, term *t, term *target) {
  for (int depth = 0; depth < 8 && varies(g, t); depth++) {
    if (solve(g, t, target)) return true;
    if (!term_arity(t) || t->op == TERM_AT) return false;
    t = t->args[term_arity(t) > 1 && !varies(g, t->args[0])];
  }
  return false;
}

// Solves for the `k` of a pair of indices `k / d` and `k % d`.
static bool solve_split(guesser *g, term *const *at) {
  term_pool *p = g->pool;
  term *const *indices = g->store->indices;
  int rank = g->store->reference->value->rank;
  for (int high = 0; high < rank; high++)
    for (int low = 0; low < rank && indices[high]->op == IR_DIV; low++) {
      term *whole = indices[high]->args[0], *divisor = indices[high]->args[1];
      if (indices[low]->op != IR_REM || indices[low]->args[0] != whole || indices[low]->args[1] != divisor) continue;
      term *start = term_binary(p, IR_MUL, term_wide(p, at[high]), term_wide(p, divisor));
      return !varies(g, divisor) && solve(g, whole, term_binary(p, IR_ADD, start, term_wide(p, at[low])));
    }
  return false;
}

static void solve_guards(guesser *g, term *path, int depth) {
  for (int i = 0; i < 2 && path->op == IR_AND && depth < 16; i++) solve_guards(g, path->args[i], depth + 1);
  if (path->op == IR_EQ && varies(g, path->args[0]) != varies(g, path->args[1]) && !term_is_float(path->args[0]))
    solve(g, path->args[!varies(g, path->args[0])], path->args[varies(g, path->args[0])]);
}

// A new unknown for each element, if the element is given by the places.
static term *private_copy(const substitution *s, term *variable) {
  const guesser *g = s->data;
  if (!may_vary(g, variable)) return variable;
  const reference *target = g->store->reference;
  return term_at_all(s->pool, term_twin(s->pool, variable), s->pool->places, target->shared ? 0 : target->value->rank);
}

static substitution new_run(const guesser *g) {
  substitution run = term_substitution(g->pool, g->walker->kernel->first_term);
  run.replace = private_copy;
  run.data = g;
  return run;
}

static term *hits(term_pool *p, const access *store, term *condition, term *const *at, const substitution *run) {
  term *indices[IR_MAX_RANK];
  int rank = store->reference->value->rank;
  for (int axis = 0; axis < rank; axis++) indices[axis] = term_substitute(run, store->indices[axis]);
  return term_and(p, term_substitute(run, condition), term_all_equal(p, indices, at, rank));
}

// Where the guess is a value that its unknown can have.
static term *guess_fits(term_pool *p, const choice *c, term *guess) {
  interval range = term_range(c->variable);
  return term_and(p, term_at_most(p, term_exact(p, (int64_t)range.low), guess),
                  term_at_most(p, guess, term_exact(p, range.high > INT64_MAX ? INT64_MAX : (int64_t)range.high)));
}

// The guessed run does not store there. What else it has computed is unknown.
static term *guess_misses(guesser *g, term *const *at) {
  term_pool *p = g->pool;
  solve_guards(g, g->store->path, 0);
  substitution run = new_run(g);
  term *defined = p->yes;
  for (int i = 0; i < g->count; i++) {
    choice *c = &g->choices[i];
    if (c->whole) continue;
    if (!c->guess) join_digits(g, c);
    term *guess = c->guess ? c->guess : term_exact(p, (int64_t)term_range(c->variable).low);
    term *chosen = term_wide(p, term_substitute(&run, c->variable));
    defined = term_and(p, defined, term_implies(p, guess_fits(p, c, guess), term_equal(p, chosen, guess)));
  }
  // Another thread's store comes first only if a barrier follows it.
  term *precedes = p->yes;
  for (int axis = 0; axis < 3 && g->phase; axis++) {
    term *id = g->walker->kernel->ids[axis];
    precedes = term_and(p, precedes, term_equal(p, term_substitute(&run, id), id));
  }
  if (g->phase)
    precedes = term_or(p, precedes, term_not(p, term_equal(p, term_substitute(&run, g->store->phase), g->phase)));
  return term_and(p, defined, term_not(p, term_and(p, precedes, hits(p, g->store, g->store->path, at, &run))));
}

// A permutation's store is found from the element that the plain version reads.
static term *hints_miss(walker *w, const access *store, term *const *at) {
  term_pool *p = w->pool;
  term_list reads = {0};
  term_collect(p, store->stored, is_input_read, &reads);
  term *missed = p->yes;
  for (int i = 0, used = 0; i < w->hints.count && reads.count && used < MOST_HINTS; i++) {
    term *read = reads.items[0], *hint = w->hints.items[i];
    if (term_function(read) != term_function(hint)) continue;
    guesser g = new_guesser(w, store);
    for (; read->op == TERM_AT && hint->op == TERM_AT; read = read->args[0], hint = hint->args[0])
      solve(&g, read->args[1], hint->args[1]);
    missed = term_and(p, missed, guess_misses(&g, at));
    used++;
  }
  return missed;
}

term *witness_misses(walker *w, const access *store, term *const *at) {
  term_pool *p = w->pool;
  const reference *target = store->reference;
  int rank = target->value->rank;
  term *missed = p->yes;
  if (target->shared && (!store->scope || store->scope->open))
    missed = term_not(p, term_and(p, store->path, term_all_equal(p, store->indices, at, rank)));
  guesser by_axes = guesser_of_past(w, store), flat = by_axes, by_digits = by_axes;
  bool linear = solve_axes(&by_axes, at);
  missed = term_and(p, missed, guess_misses(&by_axes, at));
  if (linear) return missed;
  if (solve_split(&flat, at) || solve_inside(&flat, store->indices[0], term_flatten(p, at, target->sizes, rank)))
    missed = term_and(p, missed, guess_misses(&flat, at));
  if (!target->shared) return term_and(p, missed, hints_miss(w, store, at));
  // As in a tile, where each axis has some of the bits of a thread's id.
  bool is_solved = by_digits.splits_digits = true;
  for (int axis = 0; axis < rank && is_solved; axis++) is_solved = solve(&by_digits, store->indices[axis], at[axis]);
  return is_solved ? term_and(p, missed, guess_misses(&by_digits, at)) : missed;
}

static choice *choice_of(guesser *g, const term *variable) {
  for (choice *c = g->choices; c < g->choices + g->count; c++)
    if (c->variable == variable) return c;
  return NULL;
}

// Guessed as a whole, a global id is one quotient of the places, and not the sum of two.
static void join_ids(guesser *g) {
  const kernel_walk *k = g->walker->kernel;
  for (int axis = 0; axis < 3 && g->count < MOST_CHOICES; axis++) {
    choice *thread = choice_of(g, k->ids[axis]), *block = choice_of(g, k->ids[3 + axis]);
    if (!thread || !block || thread->guess || block->guess || !term_is_const(k->shape[3 + axis])) continue;
    term *start = term_binary(g->pool, IR_MUL, block->variable, k->shape[3 + axis]);
    g->choices[g->count++] = (choice){term_binary(g->pool, IR_ADD, start, thread->variable),
                                      .unit = k->shape[3 + axis]->word.i, block, thread};
  }
}

// The ids that the indices depend on are guessed from those of another store.
static void follow_store(guesser *g, const access *like) {
  guesser own = *g, other = new_guesser(g->walker, like);
  join_ids(&own);
  join_ids(&other);
  solve_axes(&own, g->pool->places);
  solve_axes(&other, g->pool->places);
  for (int i = 0; i < IR_ID_COUNT; i++) {
    const term *id = g->walker->kernel->ids[i];
    if (choice_of(g, id) && choice_of(&own, id)->guess) choice_of(g, id)->guess = choice_of(&other, id)->guess;
  }
}

term *witness_writer(walker *w, const access *store, const access *like, term **value) {
  term_pool *p = w->pool;
  guesser g = new_guesser(w, store);
  if (store != like) follow_store(&g, like);
  join_ids(&g);
  solve_axes(&g, p->places);
  solve_guards(&g, store->path, 0);
  term *hit = term_and(p, store->path, term_all_equal(p, store->indices, p->places, store->reference->value->rank));
  for (choice *c = g.choices; c < g.choices + g.count && !c->block; c++) {
    if (!c->guess) c->guess = term_exact(p, (int64_t)term_range(c->variable).low);
    hit = term_and(p, hit, guess_fits(p, c, c->guess));
  }
  *value = as_guessed(&g, store->stored);
  return as_guessed(&g, hit);
}

// The element as some run of one of the stores so far has left it, or else `otherwise`.
static symbol stored_value(walker *w, const reference *target, term *const *at, term *otherwise) {
  term_pool *p = w->pool;
  term *which = term_variable(p, IR_I64, target->shared ? LEVEL_THREAD : LEVEL_HOST, TERM_HAS_OPAQUE);
  which = term_at_all(p, which, p->places, target->shared ? 0 : target->value->rank);
  symbol found = {otherwise, p->no, NULL};
  for (int i = 0; i < w->accesses.count; i++) {
    const access *store = &w->accesses.items[i];
    if (store->reference != target || store->node->op != IR_STORE) continue;
    guesser g = new_guesser(w, store);
    substitution run = new_run(&g);
    term *chosen = term_equal(p, which, term_int(p, i)), *value = term_substitute(&run, store->stored);
    term *hit = term_and(p, chosen, hits(p, store, store->known, at, &run));
    found.value = found.value ? term_select(p, target->shared ? chosen : hit, value, found.value) : value;
    found.fact = term_or(p, found.fact, hit);
  }
  return found;
}

term *witness_shared_value(walker *w, const access *load, term *unknown) {
  symbol found = stored_value(w, load->reference, load->indices, NULL);
  if (!found.value) return unknown;
  walk_assume(w, found.fact);
  return found.value;
}

symbol witness_result(walker *w, const reference *target) {
  term_pool *p = w->pool;
  symbol found = stored_value(w, target, p->places, target->initial.value);
  term *untouched = target->initial.fact;
  for (int i = 0; i < w->accesses.count; i++) {
    const access *store = &w->accesses.items[i];
    if (store->reference == target && store->stored)
      untouched = term_and(p, untouched, witness_misses(w, store, p->places));
  }
  found.fact = term_or(p, found.fact, untouched);
  return found;
}

static bool encloses(const scope *outer, const scope *inner) {
  while (inner && inner != outer) inner = inner->outer;
  return inner;
}

// Whether a run of the store may come before a run of the load and reach its element.
static bool may_precede(walker *w, const access *store, const access *load) {
  term_pool *p = w->pool;
  term_list run = {0};
  bool ordered = load < store;
  for (int i = 0; i < IR_ID_COUNT; i++) PUSH(p->job, run, w->kernel->ids[i]);
  for (const scope *s = store->scope; s; s = s->outer) {
    if (!encloses(s, load->scope)) continue;
    if (store->reference->shared) return true;
    ordered &= s->turn != NULL;
    if (s->turn) PUSH(p->job, run, s->turn);
  }
  if (store->reference->shared) return false; // such a load has already taken the earlier stores into account
  int identity = run.count, rank = load->reference->value->rank;
  for (int axis = 0; axis < rank; axis++) PUSH(p->job, run, store->indices[axis]);
  term **other = job_copy(p->job, run.items, (size_t)run.count, sizeof(term *));
  term *meets = term_and(p, load->known, walk_other_thread(w, LEVEL_BLOCK, store->known, other, run.count));
  meets = term_and(p, meets, term_all_equal(p, load->indices, other + identity, rank));
  if (ordered) meets = term_and(p, meets, term_not(p, term_all_equal(p, run.items, other, identity)));
  return !solver_excludes(w->solver, p, meets, EFFORT_SMALL);
}

bool witness_reads_first(walker *w, const reference *target) {
  for (const access *load = w->accesses.items; load != END_OF(w->accesses); load++) {
    if (load->reference != target || load->stored || load->sees_all) continue;
    for (const access *store = w->accesses.items; store != END_OF(w->accesses); store++)
      if (store->reference == target && store->stored && (w->kernel->has_phased_loop || may_precede(w, store, load)))
        return false;
  }
  return true;
}

void witness_confirm_loads(walker *w) {
  if (w->kernel->has_phased_loop) term_give_up(w->pool, "a loop has barriers");
  for (int i = 0; i < w->accesses.count; i++) {
    const access *load = &w->accesses.items[i];
    if (load->node->op == IR_ATOMIC || load->node->attr.flags & IR_FRESH) term_give_up(w->pool, "a kernel has atomics");
    for (int k = 0; k < w->accesses.count && !load->stored; k++) {
      const access *store = &w->accesses.items[k];
      if (store->reference == load->reference && store->stored && may_precede(w, store, load))
        term_give_up(w->pool, "a kernel reads what it has written");
    }
  }
}
