// Walks collectives for one unknown rank of any number. Another rank's value is this one's formula with that rank's
// number, and with unknowns of its own. Ranks are taken to run in step, so the first fault is the first of any rank.
#include "check/all_sizes/walk.h"
#include "ir/collective.h"

#define MOST_REAL_RANKS ((int64_t)1 << 31)

static term **table_of(const rank_walk *r, term_pool *p, const term *variable) {
  while (r->tables->count <= variable->id) PUSH(p->job, *r->tables, NULL);
  return &r->tables->items[variable->id];
}

void walk_share(walker *w, term *variable) { *table_of(w->ranks, w->pool, variable) = variable; }

static term *any_rank(term_pool *p) {
  return term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, MOST_REAL_RANKS - 1});
}

walker walk_begin_on_ranks(term_pool *p, solver *s, const checked_function *function, walk_purpose purpose,
                           term **inputs) {
  ir_values params = function->ir->body->params;
  rank_walk *r = NEW(p->job, rank_walk);
  r->count = inputs[params.count - 2] = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){1, MOST_REAL_RANKS});
  r->rank = inputs[params.count - 1] = any_rank(p);
  r->uniform = walk_find_uniform(p->job, function->ir, function->ir->body, ir_rest(params, params.count - 1), false);
  r->tables = NEW(p->job, term_list);
  walker w = walk_begin(p, s, function, purpose, inputs);
  w.ranks = r;
  walk_assume(&w, term_less(p, r->rank, r->count));
  for (int i = 0; i < params.count; i++) {
    if (!sizes_an_input(params.items[i])) continue;
    term *product = term_binary(p, IR_MUL, term_wide(p, inputs[i]), term_wide(p, r->count));
    walk_assume(&w, term_less(p, product, term_exact(p, (int64_t)1 << 62)));
  }
  return w;
}

typedef struct peer {
  const rank_walk *ranks;
  term *number;
} peer;

static term *peers_unknown(const substitution *s, term *variable) {
  const peer *other = s->data;
  if (variable == other->ranks->rank) return other->number;
  if (!*table_of(other->ranks, s->pool, variable)) {
    term *table = term_twin(s->pool, variable);
    *table_of(other->ranks, s->pool, variable) = table;
    *table_of(other->ranks, s->pool, table) = table;
  }
  term *table = *table_of(other->ranks, s->pool, variable);
  return table == variable ? variable : term_at(s->pool, table, other->number);
}

static term *on_rank(walker *w, term *number, term *t) {
  substitution s = term_substitution(w->pool, w->ranks->rank->id);
  s.replace = peers_unknown;
  s.data = &(peer){w->ranks, number};
  return term_substitute(&s, t);
}

static term_list own_unknowns(walker *w, term *t) {
  term_list all = {0}, own = {0};
  term_collect(w->pool, t, term_is_variable, &all);
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->id > w->ranks->rank->id && *table_of(w->ranks, w->pool, all.items[i]) != all.items[i])
      PUSH(w->pool->job, own, all.items[i]);
  return own;
}

static term *facts_about(walker *w, term *facts, term_list unknowns) {
  if (!unknowns.count) return w->pool->yes;
  if (facts->op == IR_AND)
    return term_and(w->pool, facts_about(w, facts->args[0], unknowns), facts_about(w, facts->args[1], unknowns));
  term_list own = own_unknowns(w, facts);
  for (int i = 0; i < own.count; i++)
    for (int k = 0; k < unknowns.count; k++)
      if (own.items[i] == unknowns.items[k]) return facts;
  return w->pool->yes;
}

// As that rank has it here, with what is known of its unknowns. Its other facts would double `known` at each exchange.
static symbol fetched(walker *w, term *number, symbol own) {
  term *facts = term_and(w->pool, own.fact, facts_about(w, w->known, own_unknowns(w, own.value)));
  return (symbol){on_rank(w, number, own.value), on_rank(w, number, facts), NULL};
}

static term *is_rank(walker *w, term *number) { return term_inside(w->pool, &number, &w->ranks->count, 1); }

static void oblige_same(walker *w, property broken, const ir_node *node, term *t) {
  term_pool *p = w->pool;
  term *other = any_rank(p);
  symbol theirs = fetched(w, other, (symbol){t, p->yes, NULL});
  walk_oblige(w, broken, node,
              term_and(p, term_and(p, is_rank(w, other), theirs.fact), term_not(p, term_same(p, t, theirs.value))));
}

void walk_ranks_agree(walker *w, const ir_node *node, const ir_value *value, term *decisive) {
  if (w->purpose == WALK_SAFETY && !w->ranks->uniform[value->id] && ir_node_contains(node, ir_is_collective))
    oblige_same(w, PROPERTY_BARRIER, node, decisive);
}

// The distance is a remainder. Most ranks need none, and their neighbours' formulas then differ from theirs by sums.
static symbol shifted(walker *w, term *distance, symbol own) {
  term_pool *p = w->pool;
  const rank_walk *r = w->ranks;
  symbol around = fetched(w, term_binary(p, IR_MOD, term_binary(p, IR_SUB, r->rank, distance), r->count), own);
  if (distance->op != IR_MOD || distance->args[1] != r->count) return around;
  term *straight = term_binary(p, IR_SUB, r->rank, distance->args[0]);
  if (straight->flags & TERM_WRAPS) return around;
  return walk_merge(w, is_rank(w, straight), fetched(w, straight, own), around);
}

static void walk_receive(walker *w, const ir_node *node) {
  const ir_value *sent = ir_arg(node, 1);
  term *from = walk_term(w, ir_arg(node, 0));
  for (int i = 0; i <= sent->rank; i++) {
    symbol own = walk_symbol(w, i < sent->rank ? sent->sizes[i] : sent);
    symbol got = node->attr.kind == IR_COLLECTIVE_SHIFT ? shifted(w, from, own) : fetched(w, from, own);
    if (!ir_result(node, i)->rank) {
      walk_assume(w, got.fact);
      got.fact = w->pool->yes;
    }
    walk_bind(w, ir_result(node, i), got);
  }
}

static symbol moved_by(walker *w, symbol array, ir_op op, term *rows) {
  term_pool *p = w->pool;
  term *row = term_binary(p, op, p->places[0], rows);
  return (symbol){term_place(p, array.value, &row, 1), term_place(p, array.fact, &row, 1), NULL};
}

// Whether `first` is the number of rows that the ranks before this one have.
static bool counts_rows_before(walker *w, term *first, term *rows) {
  term_pool *p = w->pool;
  term *next = term_binary(p, IR_ADD, w->ranks->rank, term_int(p, 1));
  term *end = term_binary(p, IR_ADD, term_wide(p, first), term_wide(p, rows));
  term *starts = term_equal(p, on_rank(w, term_int(p, 0), first), term_int(p, 0));
  term *follows = term_implies(p, is_rank(w, next), term_equal(p, term_wide(p, on_rank(w, next, first)), end));
  term *fits = term_less(p, end, term_exact(p, IR_SIZE_LIMIT));
  term *claim = term_and(p, term_and(p, starts, follows), fits);
  return solver_excludes(w->solver, p, term_and(p, w->known, term_not(p, claim)), EFFORT_USUAL);
}

static term *rows_before(walker *w, term *rows) {
  term_pool *p = w->pool;
  term_list guesses = {0};
  if (rows->op == IR_SUB) PUSH(p->job, guesses, rows->args[1]);
  for (int i = 0; i < w->slabs.count; i++) PUSH(p->job, guesses, w->slabs.items[i].first);
  PUSH(p->job, guesses, term_binary(p, IR_MUL, w->ranks->rank, rows));
  for (int i = 0; i < guesses.count; i++)
    if (counts_rows_before(w, guesses.items[i], rows)) return guesses.items[i];
  return NULL;
}

static void walk_collect(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  const ir_value *like = ir_arg(node, 0);
  for (int axis = 1; axis < like->rank; axis++) oblige_same(w, PROPERTY_SIZE, node, walk_term(w, like->sizes[axis]));
  term *rows = walk_term(w, like->sizes[0]), *first = rows_before(w, rows);
  term *all = walk_fresh(w, IR_I64, true, (interval){0, IR_SIZE_LIMIT - 1}), *owners = any_rank(p);
  walk_share(w, all);
  walk_share(w, owners);
  walk_bind(w, ir_result(node, 0), (symbol){all, p->yes, NULL});
  walk_assume(w, term_at_most(p, rows, all));
  for (int i = 1; i < node->results.count; i++) walk_bind(w, ir_result(node, i), walk_unknown(w, ir_result(node, i)));
  if (!first) return;
  term *last = term_binary(p, IR_SUB, w->ranks->count, term_int(p, 1)), *owner = term_at(p, owners, p->places[0]);
  symbol end = fetched(w, last, (symbol){term_binary(p, IR_ADD, first, rows), p->yes, NULL});
  walk_assume(w, term_and(p, end.fact, term_equal(p, all, end.value)));
  term *row = term_binary(p, IR_SUB, p->places[0], first);
  for (int i = 1; i < node->results.count; i++) {
    symbol part = moved_by(w, walk_symbol(w, ir_arg(node, i - 1)), IR_SUB, first);
    part.fact = term_and(p, part.fact, term_and(p, is_rank(w, w->ranks->rank), term_inside(p, &row, &rows, 1)));
    part = fetched(w, owner, part);
    part.fact = term_implies(p, term_inside(p, p->places, &all, 1), part.fact);
    walk_bind(w, ir_result(node, i), part);
  }
}

void walk_collective(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  for (const ir_node *around = node->parent->owner; around; around = around->parent->owner)
    if (around->op != IR_IF && around->op != IR_FOR && around->op != IR_WHILE)
      term_give_up(p, "line %d has a collective inside a parallel operation", node->at.line);
  switch (w->ranks ? node->attr.kind : -1) {
  case IR_COLLECTIVE_DISTRIBUTE:
    PUSH(p->job, w->slabs, ((slab){walk_term(w, ir_arg(node, 1)), walk_term(w, ir_arg(node, 2))}));
    walk_bind(w, ir_result(node, 0),
              moved_by(w, walk_symbol(w, ir_arg(node, 0)), IR_ADD, walk_term(w, ir_arg(node, 1))));
    break;
  case IR_COLLECTIVE_SHIFT:
  case IR_COLLECTIVE_BROADCAST: walk_receive(w, node); break;
  case IR_COLLECTIVE_COLLECT: walk_collect(w, node); break;
  case IR_COLLECTIVE_GATHER:
    for (int i = 0; i < node->args.count; i++) {
      symbol each = fetched(w, p->places[0], walk_symbol(w, ir_arg(node, i)));
      each.fact = term_implies(p, is_rank(w, p->places[0]), each.fact);
      walk_bind(w, ir_result(node, i), each);
    }
    break;
  default: term_give_up(p, "line %d has a collective", node->at.line);
  }
}
