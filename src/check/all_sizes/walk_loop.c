// Walks loops: a short one turn by turn, and any other as one unknown turn under its invariants.
//
// The stretch between two barriers may span the end of one turn and the start of the next. So a loop with barriers is
// walked as its first turn, and then as any two turns in a row.
#include "check/all_sizes/closed_form.h"
#include "check/all_sizes/running_sum.h"
#include "ir/collective.h"

enum { MOST_UNROLLED_TURNS = 66, MOST_UNROLLED_FOR_VALUES = 16 };

typedef struct loop {
  walker *walker;
  const ir_node *node;
  const ir_region *body;
  ir_values carried;
  symbol *starts;
  term *from, *to, *step; // NULL in a WHILE
  term *enters;
  closed_forms *forms;  // or NULL
  running_loop *totals; // likewise
} loop;

// A turn's number from 0 (wide) and its index (wide, NULL in a WHILE).
typedef struct turn {
  term *number, *index;
} turn;

typedef struct outcome {
  symbol *nexts;
  term *goes_on, *phase;
  const symbol *state; // with which the turn began
} outcome;

static term *plus(term_pool *p, term *a, term *b) { return term_binary(p, IR_ADD, a, term_wide(p, b)); }

static turn first_turn(const loop *l) {
  term_pool *p = l->walker->pool;
  return (turn){term_exact(p, 0), l->from ? term_wide(p, l->from) : NULL};
}

static turn after(const loop *l, turn t) {
  term_pool *p = l->walker->pool;
  return (turn){plus(p, t.number, term_int(p, 1)), l->from ? plus(p, t.index, l->step) : NULL};
}

static term *in_range(const loop *l, turn t) {
  term_pool *p = l->walker->pool;
  if (!l->from) return p->yes;
  return term_and(p, term_at_most(p, term_wide(p, l->from), t.index), term_less(p, t.index, term_wide(p, l->to)));
}

// As the program would write it, so that the `i + 1` of one turn and the `i` of the next are one term.
static term *index_of(const loop *l, turn t) {
  term_pool *p = l->walker->pool;
  bool is_next = l->walker->purpose == WALK_SAFETY && l->from->type == IR_I64 && t.index->op == IR_ADD &&
                 t.index->args[1] == term_wide(p, l->step) && t.index->level == LEVEL_BLOCK;
  return is_next ? term_binary(p, IR_ADD, term_cast(p, IR_I64, t.index->args[0]), l->step)
                 : term_cast(p, l->from->type, t.index);
}

static outcome walk_turn(const loop *l, turn t, const symbol *state) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  if (l->from) walk_bind(w, l->body->params.items[0], (symbol){index_of(l, t), p->yes, NULL});
  for (int i = 0; i < l->carried.count; i++) walk_bind(w, l->carried.items[i], state[i]);
  int universals = w->universals.count;
  walk_region(w, l->body);
  w->universals.count = universals;
  outcome o = {NEW_ARRAY(p->job, symbol, l->carried.count), walk_term(w, l->body->yields.items[0]), w->phase, state};
  for (int i = 0; i < l->carried.count; i++) o.nexts[i] = walk_symbol(w, l->body->yields.items[1 + i]);
  if (l->from) o.goes_on = term_and(p, o.goes_on, term_less(p, after(l, t).index, term_wide(p, l->to)));
  return o;
}

static bool shifts(const ir_node *node) { return node->op == IR_SHL || node->op == IR_SHR; }

static bool worth_unrolling(const loop *l) {
  if (!l->from) return true;
  if (!term_is_const(l->from) || !term_is_const(l->to) || !term_is_const(l->step) || l->step->word.i <= 0) return false;
  wide_int turns = (term_range(l->to).low - term_range(l->from).low) / term_range(l->step).low;
  if (turns <= (l->walker->purpose == WALK_VALUES ? MOST_UNROLLED_FOR_VALUES : 1)) return true;
  bool counts = false;
  for (int i = 0; i < l->carried.count; i++)
    counts |=
        ir_is_integer(l->carried.items[i]->type) && !l->carried.items[i]->rank && term_is_const(l->starts[i].value);
  return turns < MOST_UNROLLED_TURNS && (ir_contains(l->body, is_wait) || ir_contains(l->body, shifts) ||
                                         (counts && l->walker->kernel && turns <= MOST_UNROLLED_FOR_VALUES));
}

static bool unroll(const loop *l) {
  walker *w = l->walker;
  if (!worth_unrolling(l)) return false;
  walker before = *w;
  outcome o = {l->starts, l->enters, w->phase, NULL};
  turn t = first_turn(l);
  for (int turns = 0; o.goes_on == w->pool->yes && turns<MOST_UNROLLED_TURNS && * w->fuel> 0; turns++) {
    o = walk_turn(l, t, o.nexts);
    t = after(l, t);
  }
  if (o.goes_on != w->pool->no) {
    *w = before;
    return false;
  }
  for (int i = 0; i < l->carried.count; i++) walk_bind(w, ir_result(l->node, i), o.nexts[i]);
  return true;
}

// An unknown turn, and the one unknown that tells which.
static turn any_turn(const loop *l, term **choice) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  if (l->from && term_is_const(l->step) && l->step->word.i == 1 && l->from->level == LEVEL_HOST) {
    *choice = walk_fresh(w, l->from->type, true, (interval){term_range(l->from).low, term_range(l->to).high - 1});
    term *index = term_wide(p, *choice);
    return (turn){term_binary(p, IR_SUB, index, term_wide(p, l->from)), index};
  }
  interval range = {0, (wide_int)1 << 64};
  if (l->from) {
    wide_int least_step = term_range(l->step).low > 1 ? term_range(l->step).low : 1;
    range.high = (term_range(l->to).high - 1 - term_range(l->from).low) / least_step;
  }
  *choice = walk_fresh(w, TERM_WIDE, true, range);
  if (!l->from) return (turn){*choice, NULL};
  return (turn){*choice, plus(p, term_binary(p, IR_MUL, *choice, term_wide(p, l->step)), l->from)};
}

static bool is_a_size(const loop *l, const ir_value *value) {
  for (int i = 0; i < l->carried.count; i++)
    for (int axis = 0; axis < l->carried.items[i]->rank; axis++)
      if (l->carried.items[i]->sizes[axis] == value) return true;
  return false;
}

static symbol *any_state(const loop *l, const invariants *set) {
  walker *w = l->walker;
  symbol *state = NEW_ARRAY(w->pool->job, symbol, l->carried.count);
  for (int i = 0; i < l->carried.count; i++) {
    const ir_value *value = l->carried.items[i];
    state[i] = invariants_keep_start(set, i) ? l->starts[i] : walk_unknown(w, value);
    if (!invariants_keep_start(set, i) && is_a_size(l, value))
      state[i].value =
          walk_fresh(w, IR_I64, w->kernel && w->kernel->uniform[value->id], (interval){0, IR_SIZE_LIMIT - 1});
  }
  return state;
}

// In `while i < end { ... i += step }` the turn's number tells i, and whether that turn runs. NULL for other loops.
static term *count_turns(const loop *l, const invariants *set, turn t, symbol *state) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  const ir_value *test = l->body->yields.items[0];
  if (l->from || !ir_is(test, IR_LT)) return NULL;
  const ir_value *counter = ir_arg(test->node, 0), *end = ir_arg(test->node, 1);
  if (counter->node || counter->region != l->body || end->region == l->body) return NULL;
  term *step = invariants_step(set, counter->index);
  if (!step ||
      !solver_excludes(w->solver, p, term_and(p, w->known, term_less(p, step, term_exact(p, 1))), EFFORT_SMALL))
    return NULL;
  term *value = plus(p, term_binary(p, IR_MUL, t.number, step), l->starts[counter->index].value);
  state[counter->index].value = term_cast(p, counter->type, value);
  term *went_on = term_less(p, term_binary(p, IR_SUB, value, step), term_wide(p, walk_term(w, end)));
  return term_or(p, term_equal(p, t.number, term_exact(p, 0)), went_on);
}

// Enters and walks an unknown turn, again with fewer invariants until it keeps those that it assumes.
static outcome walk_any_turn(const loop *l, invariants *set, turn t, branch *outer) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  for (walker before = *w;; *w = before) {
    symbol *state = any_state(l, set);
    term *runs = l->from && ir_equals(l->body->yields.items[0], 1) ? p->yes : count_turns(l, set, t, state);
    w->may_not_end |= !runs && !l->from;
    // A turn in range may still lie beyond a `break`.
    if (!runs) runs = walk_fresh(w, IR_BOOL, true, interval_of_type(IR_BOOL));
    *outer = walk_enter(w, term_and(p, in_range(l, t), runs));
    walk_assume(w, term_and(p, in_range(l, t), runs));
    if (l->totals) running_loop_impose(w, l->totals, state, t.index);
    walk_assume(w, invariants_at(w, set, state, t.number));
    if (l->forms) forms_impose(w, l->forms, state, t.number);
    outcome o = walk_turn(l, t, state);
    if (l->totals && running_loop_prune(w, l->totals, o.goes_on, o.nexts, after(l, t).index)) continue;
    if (invariants_prune(w, set, o.goes_on, o.nexts, after(l, t).number)) continue;
    if (!l->forms || !forms_prune(w, l->forms, o.nexts, t.number, t.index)) return o;
  }
}

static void bind_results(const loop *l, const symbol *lasts) {
  walker *w = l->walker;
  for (int i = 0; i < l->carried.count; i++) {
    const ir_value *result = ir_result(l->node, i);
    symbol last = walk_merge(w, l->enters, lasts[i], l->starts[i]);
    bool is_uniform = w->kernel && w->kernel->uniform[result->id] && !result->rank && !ir_is_float(result->type);
    if (is_uniform && !w->scope && last.value->level == LEVEL_THREAD) {
      term *common = walk_fresh(w, result->type, true, term_range(last.value));
      walk_assume(w, term_equal(w->pool, common, last.value));
      last.value = common;
    }
    walk_bind(w, result, last);
  }
}

// Barriers inside are taken to order nothing.
static void walk_plain(const loop *l, invariants *set) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  for (int i = 0; i < 3 && l->from; i++) walk_agree(w, l->node, ir_arg(l->node, i), walk_term(w, ir_arg(l->node, i)));
  scope *own = NEW(p->job, scope);
  *own = (scope){w->scope, NULL, true, p->count, NULL};
  if (w->kernel) w->scope = own;
  branch outer;
  term *choice = NULL;
  turn t = any_turn(l, &choice);
  own->turn = choice;
  if (w->ranks && ir_contains(l->body, ir_is_collective)) walk_share(w, choice);
  outcome o = walk_any_turn(l, set, t, &outer);
  walk_agree(w, l->node, l->body->yields.items[0], walk_term(w, l->body->yields.items[0]));
  if (w->sums) appended_find(w, own, (walked_turn){l->node, l->starts, o.state, o.nexts, w->gained, outer.path});
  if (l->totals) running_loop_end(w, l->totals, o.goes_on, o.nexts);
  term *gained = walk_leave(w, outer);
  own->open = false;
  w->scope = own->outer;
  walk_assume(w, term_implies(p, l->enters, term_and(p, gained, term_not(p, o.goes_on))));
  bind_results(l, o.nexts);
  appended_bind(w, own);
  for (int i = 0; i < l->carried.count && l->forms; i++) o.nexts[i] = walk_symbol(w, ir_result(l->node, i));
  if (l->forms) forms_impose(w, l->forms, o.nexts, walk_trips(w, l->node));
  for (int i = 0; i < l->carried.count && l->forms; i++) walk_bind(w, ir_result(l->node, i), o.nexts[i]);
  for (int i = 0; i < l->carried.count && l->totals; i++) running_bound(w, ir_result(l->node, i));
}

static void agree_on_turns(const loop *l, term *goes_on) {
  const bool *uniform = l->walker->kernel->uniform;
  bool agrees = uniform[l->body->yields.items[0]->id];
  for (int i = 0; i < 3 && l->from; i++) agrees &= uniform[ir_arg(l->node, i)->id];
  if (!agrees) walk_agree(l->walker, l->node, NULL, goes_on);
}

// Any two turns in a row; the outcome is the second's. False if a turn may go on without a barrier.
static bool walk_two_turns(const loop *l, invariants *set, outcome *second) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  term *choice = NULL, *start = w->phase = term_int(p, ++w->kernel->phases);
  turn t = any_turn(l, &choice);
  bool rehearsed = w->rehearses;
  w->rehearses = true;
  branch outer;
  outcome first = walk_any_turn(l, set, t, &outer);
  w->rehearses = rehearsed;
  term *unbroken = term_and(p, first.goes_on, term_equal(p, first.phase, start));
  if (!solver_excludes(w->solver, p, term_and(p, w->known, unbroken), EFFORT_SMALL)) return false;
  walk_assume(w, first.goes_on);
  w->path = term_and(p, w->path, first.goes_on);
  *second = walk_turn(l, after(l, t), first.nexts);
  agree_on_turns(l, second->goes_on);
  walk_assume(w, term_and(p, walk_leave(w, outer), term_not(p, second->goes_on)));
  return true;
}

static bool walk_phased(const loop *l, invariants *set) {
  walker *w = l->walker;
  term_pool *p = w->pool;
  walker before = *w;
  agree_on_turns(l, l->enters);
  branch entered = walk_enter(w, l->enters);
  outcome first = walk_turn(l, first_turn(l), l->starts), last;
  agree_on_turns(l, first.goes_on);
  branch repeated = walk_enter(w, first.goes_on);
  if (!walk_two_turns(l, set, &last)) {
    *w = before;
    return false;
  }
  walk_assume(w, term_implies(p, first.goes_on, walk_leave(w, repeated)));
  walk_assume(w, term_implies(p, l->enters, walk_leave(w, entered)));
  w->phase = term_select(p, l->enters, term_select(p, first.goes_on, last.phase, first.phase), before.phase);
  for (int i = 0; i < l->carried.count; i++)
    last.nexts[i] = walk_merge(w, first.goes_on, last.nexts[i], first.nexts[i]);
  bind_results(l, last.nexts);
  return true;
}

static loop loop_of(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  loop l = {w, node, node->regions[0], ir_carried(node), .enters = p->yes};
  l.starts = NEW_ARRAY(p->job, symbol, l.carried.count);
  for (int i = 0; i < l.carried.count; i++) l.starts[i] = walk_symbol(w, ir_starts(node).items[i]);
  if (node->op == IR_FOR) {
    l.from = walk_term(w, ir_arg(node, 0));
    l.to = walk_term(w, ir_arg(node, 1));
    l.step = walk_term(w, ir_arg(node, 2));
    l.enters = term_less(p, l.from, l.to);
  }
  return l;
}

term *walk_trips(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  term *from = walk_term(w, ir_arg(node, 0)), *to = walk_term(w, ir_arg(node, 1));
  int64_t step = ir_const_word(ir_arg(node, 2)).i;
  term *length = plus(p, term_binary(p, IR_SUB, term_wide(p, to), term_wide(p, from)), term_int(p, step - 1));
  return term_select(p, term_less(p, from, to), term_binary(p, IR_DIV, length, term_exact(p, step)), term_exact(p, 0));
}

term *walk_index(walker *w, const ir_node *node, term *number) {
  term *moved = term_binary(w->pool, IR_MUL, number, term_wide(w->pool, walk_term(w, ir_arg(node, 2))));
  return plus(w->pool, moved, walk_term(w, ir_arg(node, 0)));
}

const symbol *walk_rehearse(walker *w, const ir_node *node, term *index, const symbol *state) {
  loop l = loop_of(w, node);
  walker before = *w;
  turn t = {index, index};
  walk_enter(w, in_range(&l, t));
  const symbol *nexts = walk_turn(&l, t, state).nexts;
  *w = before;
  return nexts;
}

static bool may_have_forms(const loop *l) {
  const walker *w = l->walker;
  return (w->purpose == WALK_VALUES || w->sums) && !w->kernel && l->node->op == IR_FOR &&
         ir_is_const(ir_arg(l->node, 2)) && ir_const_word(ir_arg(l->node, 2)).i > 0 &&
         ir_equals(l->body->yields.items[0], 1);
}

static invariants *start_invariants(const loop *l) {
  invariants *set = invariants_guess(l->walker, l->node, l->starts);
  for (int i = 0; i < l->carried.count && l->totals; i++)
    if (running_loop_adds_data(l->totals, i)) invariants_forget(set, i);
  invariants_prune(l->walker, set, l->enters, l->starts, first_turn(l).number);
  return set;
}

// Undoes the walk unless each array and float gets a form.
static bool walk_in_closed_form(loop *l, unsigned kinds) {
  walker *w = l->walker, before = *w;
  l->forms = forms_guess(w, l->node, l->starts, NULL, kinds);
  if (l->forms && forms_are_complete(l->forms)) walk_plain(l, start_invariants(l));
  if (l->forms && forms_are_complete(l->forms)) return true;
  *w = before;
  l->forms = NULL;
  return false;
}

void walk_loop(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  loop l = loop_of(w, node);
  if (l.step) walk_assume(w, term_less(p, term_number(p, l.step->type, 0), l.step));
  bool has_forms = may_have_forms(&l), follows = has_forms && !w->is_spec && w->followed.count;
  // A few of the spec's steps make a far smaller formula as a point of its orbit than written out.
  if ((follows && worth_unrolling(&l) && walk_in_closed_form(&l, FORMS_OF_WINDOWS)) || unroll(&l)) return;
  if (follows && walk_in_closed_form(&l, FORMS_OF_WRITERS)) return;
  if (w->sums) l.totals = running_loop_guess(w, node, l.starts);
  if (has_forms)
    l.forms = forms_guess(w, node, l.starts, l.totals, FORMS_OF_WRITERS | (follows ? FORMS_OF_WINDOWS : 0));
  invariants *set = start_invariants(&l);
  bool has_barrier = w->kernel && ir_contains(l.body, is_barrier);
  if (has_barrier) w->kernel->has_phased_loop = true;
  if (!has_barrier || w->scope || !walk_phased(&l, set)) walk_plain(&l, set);
  if (!has_forms || (l.forms && forms_are_complete(l.forms))) return;
  if (w->is_spec) orbit_define(w, node, set);
  if (follows && l.forms) w->strays = node;
}
