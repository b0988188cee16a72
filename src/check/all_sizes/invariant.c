// Guesses a loop's invariants from templates: a carried value keeps its start, stays within a bound, or moves by a
// fixed step each turn. An `assert` in the loop is the user's guess.
#include "check/all_sizes/walk.h"
#include "ir/build.h"

enum { MOST_BOUNDS = 6, MOST_RELATED = 5, MOST_ASSERTED_NODES = 200 };

typedef enum guess_kind { KEEPS_START, AT_LEAST, AT_MOST, BELOW, AT_MOST_OTHER, STEPS_BY, COUNTS, ASSERTED } guess_kind;

typedef struct guess {
  guess_kind kind;
  int carried, other;
  term *bound; // wide
  bool dropped;
  const ir_value *asserted, *under; // the second is the test of a WHILE, or NULL
} guess;

struct invariants {
  const ir_node *loop;
  const symbol *starts;
  bool *never_changes; // by carried value
  LIST(guess) guesses;
};

typedef struct guesser {
  walker *walker;
  const ir_node *loop;
  invariants *set;
  term_list bounds;
} guesser;

static void add(guesser *g, guess made) {
  term_pool *p = g->walker->pool;
  if (made.bound) made.bound = term_wide(p, made.bound);
  for (int i = 0; i < g->set->guesses.count; i++) {
    const guess *old = &g->set->guesses.items[i];
    if (old->kind == made.kind && old->carried == made.carried && old->other == made.other && old->bound == made.bound)
      return;
  }
  PUSH(p->job, g->set->guesses, made);
}

static bool is_outer(const guesser *g, const ir_value *value) {
  return ir_is_integer(value->type) && value->region->depth < g->loop->regions[0]->depth;
}

static void add_bound(guesser *g, const ir_value *value) {
  if (!is_outer(g, value) || g->bounds.count == MOST_BOUNDS) return;
  term *bound = walk_term(g->walker, value);
  for (int i = 0; i < g->bounds.count; i++)
    if (g->bounds.items[i] == bound) return;
  PUSH(g->walker->pool->job, g->bounds, bound);
}

static void add_step(guesser *g, const ir_node *node, int side) {
  term_pool *p = g->walker->pool;
  const ir_value *moved = ir_arg(node, side), *step = ir_arg(node, !side);
  int carried = moved->index - (g->loop->op == IR_FOR);
  if (moved->node || moved->region != g->loop->regions[0] || carried < 0 || !is_outer(g, step)) return;
  term *by = term_wide(p, walk_term(g->walker, step));
  if (node->op == IR_SUB) by = term_binary(p, IR_SUB, term_exact(p, 0), by);
  add(g, (guess){STEPS_BY, carried, .bound = by});
  add(g, (guess){COUNTS, carried, .bound = by});
}

static void scan(guesser *g, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int side = 0; side < 2; side++) {
      if (node->op >= IR_EQ && node->op <= IR_LE) add_bound(g, ir_arg(node, side));
      if (node->op == IR_ADD || (node->op == IR_SUB && side == 0)) add_step(g, node, side);
      if (node->regions[side]) scan(g, node->regions[side]);
    }
  }
}

// Whether it is scalar arithmetic on what a turn starts with.
static bool is_of_state(const ir_node *loop, const ir_value *value, int *budget) {
  const ir_node *node = value->node;
  if (value->rank || --*budget < 0) return false;
  if (ir_is_const(value) || !ir_within(value->region, loop->regions[0])) return true;
  if (!node) return value->region == loop->regions[0];
  bool is_plain = ir_is_scalar_op(node->op) || node->op == IR_IF;
  for (int i = 0; i < node->args.count && is_plain; i++) is_plain = is_of_state(loop, ir_arg(node, i), budget);
  for (int i = 0; i < 2 && is_plain && node->op == IR_IF; i++)
    is_plain = is_of_state(loop, node->regions[i]->yields.items[value->index], budget);
  return is_plain;
}

static void add_assertions(guesser *g, const ir_region *region, const ir_value *under) {
  IR_EACH_NODE(node, region) {
    bool is_assertion = node->op == IR_CHECK && node->attr.kind == IR_CHECK_ASSERT;
    bool is_test = !under && node->op == IR_IF && g->loop->op == IR_WHILE;
    if ((!is_assertion && !is_test) || !is_of_state(g->loop, ir_arg(node, 0), &(int){MOST_ASSERTED_NODES})) continue;
    if (is_test) add_assertions(g, node->regions[0], ir_arg(node, 0));
    for (int i = 0; i <= !!under && is_assertion; i++)
      PUSH(g->walker->pool->job, g->set->guesses,
           ((guess){ASSERTED, .asserted = ir_arg(node, 0), .under = i ? under : NULL}));
  }
}

static bool is_counter(const invariants *set, ir_values carried, int i) {
  return !set->never_changes[i] && !carried.items[i]->rank && ir_is_integer(carried.items[i]->type);
}

invariants *invariants_guess(walker *w, const ir_node *loop, const symbol *starts) {
  term_pool *p = w->pool;
  guesser g = {w, loop, .set = NEW(p->job, invariants)};
  g.set->loop = loop;
  g.set->starts = starts;
  g.set->never_changes = ir_invariants(p->job, loop);
  ir_values carried = ir_carried(loop);
  if (w->purpose == WALK_OPERATORS) return g.set;
  if (loop->op == IR_FOR) add_bound(&g, ir_arg(loop, 1));
  scan(&g, loop->regions[0]);
  if (carried.count) add_assertions(&g, loop->regions[0], NULL);
  for (int i = 0; i < carried.count; i++) {
    const ir_value *value = carried.items[i];
    for (int axis = 0; axis < value->rank; axis++)
      if (value->sizes[axis]->region == value->region)
        add(&g, (guess){KEEPS_START, .carried = value->sizes[axis]->index - (loop->op == IR_FOR)});
    if (value->type == IR_BOOL && !value->rank) add(&g, (guess){KEEPS_START, .carried = i});
    if (!is_counter(g.set, carried, i)) continue;
    term *own[] = {starts[i].value, term_int(p, 0), term_int(p, 1), term_int(p, -1)};
    for (size_t k = 0; k < COUNT_OF(own); k++) add(&g, (guess){AT_LEAST, i, .bound = own[k]});
    add(&g, (guess){AT_MOST, i, .bound = starts[i].value});
    for (int k = 0; k < g.bounds.count; k++)
      for (guess_kind kind = AT_LEAST; kind <= BELOW; kind++) add(&g, (guess){kind, i, .bound = g.bounds.items[k]});
    for (int k = 0; k < carried.count && carried.count <= MOST_RELATED; k++)
      if (k != i && is_counter(g.set, carried, k)) add(&g, (guess){AT_MOST_OTHER, i, .other = k});
  }
  return g.set;
}

void invariants_forget(invariants *set, int carried) {
  for (guess *g = set->guesses.items; g != END_OF(set->guesses); g++)
    g->dropped |= g->kind != ASSERTED && (g->carried == carried || (g->kind == AT_MOST_OTHER && g->other == carried));
}

bool invariants_keep_start(const invariants *set, int carried) {
  for (int i = 0; i < set->guesses.count; i++) {
    const guess *g = &set->guesses.items[i];
    if (g->kind == KEEPS_START && g->carried == carried && !g->dropped) return true;
  }
  return set->never_changes[carried];
}

term *invariants_step(const invariants *set, int carried) {
  for (int i = 0; i < set->guesses.count; i++) {
    const guess *g = &set->guesses.items[i];
    if (g->kind == STEPS_BY && g->carried == carried && !g->dropped) return g->bound;
  }
  return NULL;
}

static term *in_state(walker *w, const ir_node *loop, const ir_value *value, const symbol *state, term *turn) {
  term_pool *p = w->pool;
  const ir_node *node = value->node;
  if (ir_is_const(value) || !ir_within(value->region, loop->regions[0])) return walk_term(w, value);
  if (!node && value->index >= (loop->op == IR_FOR)) return state[value->index - (loop->op == IR_FOR)].value;
  if (!node) {
    term *moved = term_binary(p, IR_MUL, turn, term_wide(p, walk_term(w, ir_arg(loop, 2))));
    return term_cast(p, value->type, term_binary(p, IR_ADD, moved, term_wide(p, walk_term(w, ir_arg(loop, 0)))));
  }
  term *args[3] = {0};
  for (int i = 0; i < node->args.count; i++) args[i] = in_state(w, loop, ir_arg(node, i), state, turn);
  for (int i = 0; i < 2 && node->op == IR_IF; i++)
    args[1 + i] = in_state(w, loop, node->regions[i]->yields.items[value->index], state, turn);
  return term_of_operation(p, node->op == IR_IF ? IR_SELECT : node->op, value->type, args);
}

static term *claim(walker *w, const invariants *set, const guess *g, const symbol *state, term *turn) {
  term_pool *p = w->pool;
  if (g->dropped) return p->yes;
  if (g->kind == ASSERTED)
    return term_implies(p, g->under ? in_state(w, set->loop, g->under, state, turn) : p->yes,
                        in_state(w, set->loop, g->asserted, state, turn));
  term *start = set->starts[g->carried].value;
  if (g->kind == KEEPS_START) return term_equal(p, state[g->carried].value, start);
  term *value = term_wide(p, state[g->carried].value);
  switch (g->kind) {
  case AT_LEAST: return term_at_most(p, g->bound, value);
  case AT_MOST: return term_at_most(p, value, g->bound);
  case BELOW: return term_less(p, value, g->bound);
  case AT_MOST_OTHER: return term_at_most(p, value, term_wide(p, state[g->other].value));
  default: break;
  }
  term *furthest = term_binary(p, IR_ADD, term_wide(p, start), term_binary(p, IR_MUL, turn, g->bound));
  return g->kind == STEPS_BY ? term_equal(p, value, furthest) : term_at_most(p, value, furthest);
}

term *invariants_at(walker *w, const invariants *set, const symbol *state, term *turn) {
  term *all = w->pool->yes;
  for (int i = 0; i < set->guesses.count; i++)
    all = term_and(w->pool, all, claim(w, set, &set->guesses.items[i], state, turn));
  return all;
}

static bool is_not_linear(const term *t) {
  bool joins_bits = t->op >= IR_AND && t->op <= IR_SHR && t->type != IR_BOOL && term_arity(t) == 2;
  return term_is_product(t) || (joins_bits && !term_is_const(t->args[1]));
}

bool invariants_prune(walker *w, invariants *set, term *condition, const symbol *state, term *turn) {
  term_pool *p = w->pool;
  for (bool pruned = false;; pruned = true) {
    term *fails = term_and(p, condition, term_not(p, invariants_at(w, set, state, turn)));
    query q = {term_and(p, w->known, fails), ENCODE_INTEGERS, .effort = EFFORT_SMALL};
    for (int i = 0; i < set->guesses.count; i++)
      PUSH(p->job, q.wanted, claim(w, set, &set->guesses.items[i], state, turn));
    answer found = solver_ask(w->solver, p, &q);
    if (found == ANSWER_UNDECIDED) {
      q.hides = is_not_linear;
      found = solver_ask(w->solver, p, &q);
    }
    if (found == ANSWER_NEVER) return pruned;
    bool named = false;
    for (int i = 0; i < set->guesses.count && found == ANSWER_MAYBE; i++) named |= !q.values[i].u;
    for (int i = 0; i < set->guesses.count; i++)
      set->guesses.items[i].dropped |= named ? !q.values[i].u : q.wanted.items[i] != p->yes;
  }
}
