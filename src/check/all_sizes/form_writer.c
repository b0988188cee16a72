// The closed form of a loop that writes one element or row in each turn: it has written those before its index.
#include "check/all_sizes/form.h"
#include "ir/collective.h"

static term *at_index(term_pool *p, term *t, term *index, term *value) {
  return term_replace(p, t, index, term_cast(p, index->type, value));
}

form_claim writer_claim(walker *w, const closed_forms *all, const form *f, int carried, term *turns) {
  term_pool *p = w->pool;
  term *from = walk_index(w, all->loop, term_exact(p, 0)), *step = term_wide(p, walk_term(w, ir_arg(all->loop, 2)));
  term *has_run =
      term_and(p, term_at_most(p, from, f->writer), term_less(p, f->writer, walk_index(w, all->loop, turns)));
  term *rest = term_binary(p, IR_REM, term_binary(p, IR_SUB, f->writer, from), step);
  has_run = term_and(p, has_run, term_equal(p, rest, term_exact(p, 0)));
  return (form_claim){p->yes,
                      term_select(p, has_run, at_index(p, f->next, f->index, f->writer), all->starts[carried].value)};
}

// It is put so that it has the turn's own terms, which spares the solver their comparison.
form_claim writer_claim_after(walker *w, const closed_forms *all, const form *f, int carried, moment m) {
  term_pool *p = w->pool;
  term *before = writer_claim(w, all, f, carried, m.number).value;
  return (form_claim){
      p->yes, term_select(p, term_equal(p, f->writer, m.index), at_index(p, f->next, f->index, m.index), before)};
}

static bool locates(const term *t) {
  return (t->op == IR_EQ || t->op == IR_SUB) && (term_is_place(t->args[0]) || term_is_place(t->args[1])) &&
         !(t->args[0]->flags & t->args[1]->flags & TERM_HAS_PLACE);
}

// `next` is what the turn with this index makes of the start.
static void guess_writer(walker *w, forms *guesses, term *index, term *next) {
  term_pool *p = w->pool;
  term_list tests = {0};
  term_collect(p, next, locates, &tests);
  for (int i = 0; i < tests.count && !guesses->count; i++) {
    int side = term_is_place(tests.items[i]->args[1]);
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

void guess_writers(walker *w, closed_forms *all, const running_loop *totals) {
  const ir_node *loop = all->loop;
  if (!ir_contains(loop->regions[0], assigns) || ir_contains(loop->regions[0], ir_is_collective)) return;
  term *index = walk_fresh(
      w, ir_arg(loop, 0)->type, true,
      (interval){term_range(walk_term(w, ir_arg(loop, 0))).low, term_range(walk_term(w, ir_arg(loop, 1))).high - 1});
  symbol *state = job_copy(w->pool->job, all->starts, (size_t)loop->results.count, sizeof(symbol));
  if (totals) running_loop_impose(w, totals, state, term_wide(w->pool, index));
  for (int i = 0; i < loop->results.count; i++)
    if (ir_result(loop, i)->rank) state[i] = all->starts[i];
  const symbol *nexts = walk_rehearse(w, loop, term_wide(w->pool, index), state);
  for (int i = 0; i < loop->results.count; i++)
    if (ir_result(loop, i)->rank && !all->never_changes[i] &&
        (!w->sums || running_follows(w, ir_result(loop, i)->type)))
      guess_writer(w, &all->guesses[i], index, nexts[i].value);
}
