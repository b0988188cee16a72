// Takes two loops in step. It guesses how their carried values relate, keeps the guesses that survive the first turns,
// and then drops guesses until those in use prove one another.
#include "check/all_sizes/algebra.h"

enum { TRIAL_TURNS = 2, MOST_ROUNDS = 24, MOST_CARRIED = 64 };

typedef enum guess_kind { STAYS, EQUALS, PRODUCT, NEGATED_PRODUCT, DOT } guess_kind;

// The target differs by a constant from: nothing, another carried value, a matrix times one, or the `dot` of two.
typedef struct guess {
  guess_kind kind;
  int target, from[2];
  term *matrix, *size, *offset;
  bool is_alive;
} guess;

typedef struct carried {
  int side, index;
  const ir_value *start;
} carried;

typedef struct induction {
  algebra *algebra;
  const ir_node *const *loops;
  LIST(carried) all;
  term **starts;
  LIST(guess) guesses;
} induction;

static term *value_on(const induction *n, int side, const ir_value *value) {
  return n->algebra->sides[side].values[value->id];
}

static term *guessed_part(const induction *n, const guess *g, term *const *state) {
  algebra *a = n->algebra;
  term_pool *p = a->pool;
  if (g->kind == EQUALS) return state[g->from[0]];
  term *row = algebra_next_index(a), *k = algebra_next_index(a);
  term *factor =
      g->kind == DOT ? term_place(p, state[g->from[1]], &k, 1) : term_place(p, g->matrix, (term *[]){row, k}, 2);
  term *sum = algebra_sum(a, term_binary(p, IR_MUL, factor, term_place(p, state[g->from[0]], &k, 1)), g->size);
  a->depth -= 2;
  substitution placed = term_substitution(p, 0);
  placed.needed = TERM_HAS_PLACE;
  term_bind(&placed, row, p->places[0]);
  sum = term_substitute(&placed, sum);
  return g->kind == NEGATED_PRODUCT ? term_make(p, IR_NEG, sum->type, (term *[3]){sum}) : sum;
}

static term *guessed(const induction *n, const guess *g, term *const *state) {
  if (g->kind == STAYS) return n->starts[g->target];
  term *part = guessed_part(n, g, state);
  return g->offset ? term_binary(n->algebra->pool, IR_ADD, part, g->offset) : part;
}

static bool holds(const induction *n, const guess *g, term *const *state) {
  return algebra_equal(n->algebra, state[g->target], guessed(n, g, state));
}

// The constant makes it hold at the start.
static void add_guess(induction *n, guess g) {
  term_pool *p = n->algebra->pool;
  g.is_alive = true;
  if (!holds(n, &g, n->starts)) {
    if (n->starts[g.target]->type == IR_BOOL) return;
    g.offset = term_binary(p, IR_SUB, n->starts[g.target], guessed_part(n, &g, n->starts));
    if (!holds(n, &g, n->starts)) return;
  }
  PUSH(p->job, n->guesses, g);
}

static bool is_vector_of(const carried *c, ir_type type) { return c->start->rank == 1 && c->start->type == type; }

static void guess_products(induction *n, int target, int from) {
  const carried *t = &n->all.items[target], *f = &n->all.items[from];
  ir_values params = n->algebra->sides[0].function->ir->body->params;
  if (t->side != f->side || !ir_is_float(t->start->type) || !is_vector_of(f, t->start->type)) return;
  for (int i = 0; i < params.count && t->start->rank == 1; i++) {
    const ir_value *matrix = params.items[i];
    for (guess_kind kind = PRODUCT; kind <= NEGATED_PRODUCT && matrix->rank == 2 && matrix->type == t->start->type;
         kind++)
      add_guess(n,
                (guess){kind, target, {from, from}, value_on(n, 0, matrix), .size = value_on(n, 0, matrix->sizes[1])});
  }
  for (int other = from; other < n->all.count && !t->start->rank; other++)
    if (n->all.items[other].side == t->side && is_vector_of(&n->all.items[other], t->start->type))
      add_guess(n, (guess){DOT, target, {from, other}, .size = value_on(n, f->side, f->start->sizes[0])});
}

static void make_guesses(induction *n) {
  for (int target = 0; target < n->all.count; target++) {
    const ir_value *own = n->all.items[target].start;
    add_guess(n, (guess){STAYS, .target = target});
    for (int from = 0; from < n->all.count; from++) {
      const ir_value *other = n->all.items[from].start;
      if (from == target) continue;
      if (own->type == other->type && own->rank == other->rank)
        add_guess(n, (guess){EQUALS, target, .from = {from, from}});
      guess_products(n, target, from);
    }
  }
}

static term **take_turn(const induction *n, term *const *state, term *index, bool with_claims) {
  algebra *a = n->algebra;
  const ir_region *bodies[2] = {n->loops[0]->regions[0], n->loops[1]->regions[0]};
  for (int side = 0; side < 2 && index; side++) a->sides[side].values[bodies[side]->params.items[0]->id] = index;
  for (int i = 0; i < n->all.count; i++) {
    const carried *c = &n->all.items[i];
    a->sides[c->side].values[ir_carried(n->loops[c->side]).items[c->index]->id] = state[i];
  }
  algebra_regions(a, bodies, with_claims);
  term **next = NEW_ARRAY(a->pool->job, term *, n->all.count);
  for (int i = 0; i < n->all.count; i++) {
    const carried *c = &n->all.items[i];
    next[i] = value_on(n, c->side, ir_nexts(n->loops[c->side]).items[c->index]);
  }
  return next;
}

// The trial turns are those that go on, which keeps their formulas small.
static void assume_going_on(const induction *n, term **state) {
  term_pool *p = n->algebra->pool;
  substitution going_on = term_substitution(p, 0);
  for (int side = 0; side < 2; side++) {
    term *condition = value_on(n, side, n->loops[side]->regions[0]->yields.items[0]);
    term_bind(&going_on, condition->op == IR_NOT ? condition->args[0] : condition,
              condition->op == IR_NOT ? p->no : p->yes);
  }
  for (int i = 0; i < n->all.count; i++) state[i] = term_substitute(&going_on, state[i]);
}

// The value that the others are best expressed in: one that is no product of another, if there is one.
static int choose_unknown(const induction *n, term *const *state) {
  int chosen = -1;
  for (int i = n->all.count - 1; i >= 0; i--) {
    bool is_product = false;
    for (int k = 0; k < n->guesses.count; k++) {
      const guess *g = &n->guesses.items[k];
      is_product |= g->is_alive && g->target == i && g->kind > EQUALS;
    }
    if (!state[i] && (chosen < 0 || !is_product)) chosen = i;
  }
  return chosen;
}

// The state before any turn, as far as the guesses know it. `used` gets the guess that gave each value, if one did.
static term **suppose(const induction *n, guess **used) {
  term_pool *p = n->algebra->pool;
  term **state = NEW_ARRAY(p->job, term *, n->all.count);
  for (;;) {
    for (int k = 0; k < n->guesses.count; k++) {
      guess *g = &n->guesses.items[k];
      if (!g->is_alive || state[g->target] || (g->kind != STAYS && !(state[g->from[0]] && state[g->from[1]]))) continue;
      state[g->target] = guessed(n, g, state);
      used[g->target] = g;
      k = -1;
    }
    int i = choose_unknown(n, state);
    if (i < 0) return state;
    const ir_value *like = n->all.items[i].start;
    unsigned special = n->starts[i]->flags & (TERM_INFINITE | TERM_WILD);
    state[i] = term_at_all(p, term_variable(p, like->type, LEVEL_HOST, TERM_HAS_DATA | special), p->places, like->rank);
  }
}

static void require_same(const induction *n, const ir_value *wanted, const ir_value *own) {
  if (wanted->type != own->type ||
      !normaliser_equal(n->algebra->normaliser, value_on(n, 0, wanted), value_on(n, 1, own)))
    term_give_up(n->algebra->pool, "the loops differ in their turns");
}

// NULL if it has dropped a guess.
static term **try_induction(const induction *n, term *index, bool with_claims) {
  term_pool *p = n->algebra->pool;
  guess **used = NEW_ARRAY(p->job, guess *, n->all.count);
  term **state = suppose(n, used), **next = take_turn(n, state, index, false);
  bool is_proved = true;
  for (int i = 0; i < n->all.count; i++) {
    if (used[i]) is_proved &= used[i]->is_alive = holds(n, used[i], next);
    if (next[i]->flags & ~state[i]->flags & (TERM_INFINITE | TERM_WILD)) term_give_up(p, "a value may become infinite");
  }
  if (!is_proved) return NULL;
  if (with_claims) take_turn(n, state, index, true);
  require_same(n, n->loops[0]->regions[0]->yields.items[0], n->loops[1]->regions[0]->yields.items[0]);
  return state;
}

void algebra_loops(algebra *a, const ir_node *const loops[2], bool with_claims) {
  term_pool *p = a->pool;
  induction n = {a, .loops = loops};
  term_list starts = {0};
  int partial_claims = a->partial_claims;
  for (int side = 0; side < 2 && with_claims; side++) algebra_claim_defined(a, &a->sides[side], loops[side]->args);
  for (int i = 0; i < ir_bounds(loops[0]).count; i++) require_same(&n, ir_arg(loops[0], i), ir_arg(loops[1], i));
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < loops[side]->results.count; i++) {
      const ir_value *start = ir_starts(loops[side]).items[i];
      PUSH(p->job, n.all, ((carried){side, i, start}));
      PUSH(p->job, starts, value_on(&n, side, start));
    }
  if (starts.count > MOST_CARRIED) term_give_up(p, "the loops carry too much");
  term **state = n.starts = starts.items;
  make_guesses(&n);
  term *index = loops[0]->op == IR_FOR ? value_on(&n, 0, ir_arg(loops[0], 0)) : NULL;
  for (int turn = 0; turn < TRIAL_TURNS; turn++) {
    state = take_turn(&n, state, index, false);
    assume_going_on(&n, state);
    for (int k = 0; k < n.guesses.count; k++) {
      guess *g = &n.guesses.items[k];
      g->is_alive = g->is_alive && holds(&n, g, state);
    }
    if (index) index = term_binary(p, IR_ADD, index, value_on(&n, 0, ir_arg(loops[0], 2)));
  }
  if (index) index = term_variable(p, index->type, LEVEL_HOST, 0);
  state = NULL;
  for (int round = 0; round < MOST_ROUNDS && !state; round++) state = try_induction(&n, index, with_claims);
  if (!state) term_give_up(p, "no relation between the loops was found");
  // If the spec's loop carries something undefined, nothing is known of either loop's results.
  term *stays_defined = a->partial_claims > partial_claims ? term_variable(p, IR_BOOL, LEVEL_HOST, 0) : NULL;
  for (int i = 0; i < n.all.count; i++) {
    const carried *c = &n.all.items[i];
    a->sides[c->side].values[ir_result(loops[c->side], c->index)->id] = state[i];
    for (strictness how = 0; how < STRICTNESSES; how++)
      a->sides[c->side].defined[how][ir_result(loops[c->side], c->index)->id] = stays_defined;
  }
}
