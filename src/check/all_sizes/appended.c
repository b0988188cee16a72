// Lists that a loop fills at a counter, as in `list[count] = i; count += i64(keep)`. A counter that stays or goes up by
// one passes each value from its start to its result in some turn. If later turns leave that place of the list alone,
// it holds what that turn has put there, and all that is true of any turn is true of that one.
#include "check/all_sizes/running_sum.h"

struct counter {
  walked_turn turn;
  int carried, first_term;
  term *result;
  LIST(int) lists; // the carried arrays that it fills
};

static bool goes_up_by_one(walker *w, term *now, term *next) {
  term_pool *p = w->pool;
  term *step = term_binary(p, IR_SUB, term_wide(p, next), term_wide(p, now));
  return walk_excludes(w, w->known,
                       term_or(p, term_less(p, step, term_exact(p, 0)), term_less(p, term_exact(p, 1), step)));
}

static bool keeps_below(walker *w, term *count, symbol now, symbol next) {
  term_pool *p = w->pool;
  term *changes = term_and(p, next.fact, term_not(p, term_equal(p, now.value, next.value)));
  return walk_excludes(w, w->known, term_and(p, term_less(p, p->places[0], count), changes));
}

static bool stores_at(const access *a, const scope *loop, const term *count) {
  return a->scope == loop && a->node->op == IR_STORE && a->reference->value->rank == 1 && a->indices[0] == count;
}

void appended_find(walker *w, scope *own, walked_turn turn) {
  term_pool *p = w->pool;
  ir_values carried = ir_carried(turn.loop);
  turn.nexts = job_copy(p->job, turn.nexts, (size_t)carried.count, sizeof(symbol));
  for (int i = 0; i < carried.count && !own->counter; i++) {
    if (carried.items[i]->rank || !ir_is_integer(carried.items[i]->type) || carried.items[i]->type == IR_U64) continue;
    counter found = {turn, i, .first_term = own->first_term};
    term *count = term_cast(p, IR_I64, turn.state[i].value);
    for (int k = 0; k < carried.count; k++) {
      const ir_value *list = carried.items[k];
      if (list->rank == 1 && ir_is_integer(list->type) && list->sizes[0]->region != list->region &&
          turn.state[k].value != turn.nexts[k].value && keeps_below(w, count, turn.state[k], turn.nexts[k]))
        PUSH(p->job, found.lists, k);
    }
    bool fills = found.lists.count;
    for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++) fills |= stores_at(a, own, count);
    if (fills && goes_up_by_one(w, turn.state[i].value, turn.nexts[i].value))
      own->counter = job_copy(p->job, &found, 1, sizeof found);
  }
}

typedef struct passage {
  const counter *counter;
  term *at;
} passage;

static term *in_that_turn(const substitution *s, term *variable) {
  const passage *g = s->data;
  if (variable->id < g->counter->first_term) return variable;
  term *twin = term_twin(s->pool, variable);
  return g->at->flags & TERM_HAS_PLACE ? term_at(s->pool, twin, g->at) : twin;
}

// Gives where the counter passes `at`, and translates `terms` to the turn in which it does. The first is what holds of
// that turn.
static term *pass(walker *w, const counter *c, term *at, term **terms, int count) {
  term_pool *p = w->pool;
  term *now = term_cast(p, IR_I64, c->turn.state[c->carried].value);
  term *moves = term_less(p, now, term_cast(p, IR_I64, c->turn.nexts[c->carried].value));
  terms[0] = term_and(p, terms[0], term_and(p, c->turn.gained, moves));
  passage g = {c, at};
  substitution renamed = term_substitution(p, c->first_term);
  renamed.replace = in_that_turn;
  renamed.data = &g;
  for (int i = 0; i < count; i++) terms[i] = term_substitute(&renamed, terms[i]);
  terms[0] = term_and(p, terms[0], term_equal(p, term_substitute(&renamed, now), at));
  term *start = term_cast(p, IR_I64, c->turn.starts[c->carried].value);
  return term_and(p, term_at_most(p, start, at), term_less(p, at, c->result));
}

void appended_bind(walker *w, const scope *own) {
  term_pool *p = w->pool;
  counter *c = own->counter;
  if (!c) return;
  c->result = term_cast(p, IR_I64, walk_term(w, ir_result(c->turn.loop, c->carried)));
  for (int i = 0; i < c->lists.count; i++) {
    const ir_value *list = ir_result(c->turn.loop, c->lists.items[i]);
    symbol left = walk_symbol(w, list), put = c->turn.nexts[c->lists.items[i]];
    term *terms[] = {put.fact, put.value}, *is_filled = pass(w, c, p->places[0], terms, 2);
    left.fact =
        term_and(p, left.fact, term_implies(p, is_filled, term_and(p, terms[0], term_equal(p, left.value, terms[1]))));
    walk_bind(w, list, left);
  }
}

term *appended_load(walker *w, const access *load, term **value) {
  term_pool *p = w->pool;
  for (const access *store = w->accesses.items; store != END_OF(w->accesses); store++) {
    const scope *loop = store->scope;
    const counter *c = loop && !loop->open && (!loop->outer || loop->outer->open) ? loop->counter : NULL;
    if (!c || store->reference != load->reference ||
        !stores_at(store, loop, term_cast(p, IR_I64, c->turn.state[c->carried].value)))
      continue;
    term *terms[] = {p->yes, store->path, store->stored};
    term *is_filled = term_and(p, pass(w, c, load->indices[0], terms, 3), c->turn.path);
    walk_assume(w, term_implies(p, is_filled, terms[0]));
    *value = terms[2];
    return term_and(p, is_filled, terms[1]);
  }
  return p->no;
}

bool appended_is_undisturbed(const walker *w, const reference *target) {
  int writes = 0;
  for (const access *a = w->accesses.items; a != END_OF(w->accesses); a++)
    writes += a->reference == target && a->stored;
  return writes <= 1 && !w->kernel->has_phased_loop;
}
