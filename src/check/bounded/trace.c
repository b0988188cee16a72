// Traces scalars and control.
#include "check/bounded/trace.h"

#include <limits.h>

enum { MOST_UNKNOWN_TURNS = 132, TURNS_BETWEEN_QUERIES = 4, MOST_GUARDED_TURNS = 512 };

void trace_spend(tracer *t, int64_t work) {
  int64_t before = *t->work;
  *t->work -= work;
  if (*t->work < 0) term_give_up(t->pool, "it takes too many steps");
  if (before >> 16 != *t->work >> 16) term_check_time(t->pool);
}

static _Noreturn void trace_lack(tracer *t, term *value, const ir_node *node) {
  if (!(value->flags & (TERM_HAS_DATA | TERM_HAS_OPAQUE))) t->unfixed = value;
  term_give_up(t->pool, "a size, a loop or a barrier at line %d depends on the data", node ? node->at.line : 0);
}

ir_word trace_need(tracer *t, term *value, const ir_node *node) {
  if (!t->fix) trace_lack(t, value, node);
  return t->fix(t->fix_data, value);
}

int64_t trace_known(tracer *t, const ir_value *value) {
  cell *known = trace_slot(t, value);
  if (known->term) *known = (cell){.word = trace_need(t, known->term, value->node)};
  return known->word.i;
}

cell trace_opaque(tracer *t, ir_type type) {
  return (cell){.term =
                    term_variable(t->pool, type, LEVEL_HOST, TERM_HAS_OPAQUE | (ir_is_float(type) ? TERM_WILD : 0))};
}

cell trace_apply(tracer *t, ir_op op, ir_type type, cell a, cell b) {
  if (a.term || b.term)
    return cell_of(term_binary(t->pool, op, cell_term(t->pool, type, a), cell_term(t->pool, type, b)));
  return (cell){.word = ir_eval(op, op >= IR_EQ && op <= IR_LE ? IR_BOOL : type, type, (ir_word[3]){a.word, b.word})};
}

cell trace_select(tracer *t, term *condition, ir_type type, cell yes, cell no) {
  if (condition == t->pool->yes || (yes.term == no.term && (yes.term || yes.word.u == no.word.u))) return yes;
  return cell_of(term_select(t->pool, condition, cell_term(t->pool, type, yes), cell_term(t->pool, type, no)));
}

static cell merge(tracer *t, term *condition, const ir_value *like, cell yes, cell no) {
  if (!like->rank) return trace_select(t, condition, like->type, yes, no);
  if (condition == t->pool->yes || yes.array == no.array) return yes;
  if (yes.array->count != no.array->count || !ir_is_array(like))
    return trace_need(t, condition, like->node).u ? yes : no;
  version *merged = version_copy(t, yes.array);
  const cell *others = version_cells(t, no.array);
  for (int64_t i = 0; i < merged->count; i++)
    merged->cells[i] = trace_select(t, condition, like->type, merged->cells[i], others[i]);
  return (cell){.array = merged};
}

static void trace_scalar(tracer *t, const ir_node *node) {
  cell args[3];
  ir_word words[3] = {{0}};
  const ir_value *result = ir_result(node, 0);
  bool known = !ir_is_float(result->type);
  int count = node->args.count;
  for (int i = 0; i < count; i++) {
    args[i] = trace_get(t, ir_arg(node, i));
    words[i] = args[i].word;
    known &= !args[i].term;
  }
  cell *slot = trace_slot(t, result);
  if (known) {
    *slot = (cell){.word = ir_eval(node->op, result->type, ir_arg(node, count - 1)->type, words)};
    return;
  }
  term *terms[3] = {0};
  for (int i = 0; i < count; i++) terms[i] = cell_term(t->pool, ir_arg(node, i)->type, args[i]);
  *slot = cell_of(term_of_operation(t->pool, node->op, result->type, terms));
}

void trace_fault(tracer *t, const ir_node *node, term *fails) {
  term_pool *p = t->pool;
  property broken = property_of_check(t->function, node);
  t->faults[broken] = term_or(p, t->faults[broken], fails);
  if (fails != p->yes) return;
  t->certain_fault = node;
  term_give_up(p, "the check at line %d fails", node->at.line);
}

static void trace_check(tracer *t, const ir_node *node) {
  term_pool *p = t->pool;
  cell condition = trace_get(t, ir_arg(node, 0));
  if (condition.term || !condition.word.u)
    trace_fault(t, node, term_and(p, t->guard, term_not(p, cell_term(p, IR_BOOL, condition))));
}

static void trace_if(tracer *t, const ir_node *node) {
  term_pool *p = t->pool;
  cell condition = trace_get(t, ir_arg(node, 0));
  term *outer = t->guard;
  for (int side = 0; side < 2 && condition.term; side++) {
    t->guard = term_and(p, outer, side ? term_not(p, condition.term) : condition.term);
    trace_region(t, node->regions[side]);
  }
  t->guard = outer;
  const ir_region *taken = node->regions[!condition.term && !condition.word.u];
  if (!condition.term) trace_region(t, taken);
  for (int i = 0; i < node->results.count; i++) {
    cell value = trace_get(t, taken->yields.items[i]);
    if (condition.term)
      value = merge(t, condition.term, ir_result(node, i), value, trace_get(t, node->regions[1]->yields.items[i]));
    *trace_slot(t, ir_result(node, i)) = value;
  }
}

// A loop's results hold its carried values between turns.
cell trace_advance(tracer *t, const ir_node *loop) {
  const ir_region *body = loop->regions[0];
  cell goes_on = trace_get(t, body->yields.items[0]);
  int first = loop->op == IR_FOR;
  for (int i = 0; i < loop->results.count; i++) {
    cell *result = trace_slot(t, ir_result(loop, i));
    *result = trace_get(t, body->yields.items[1 + i]);
  }
  for (int i = 0; i < loop->results.count; i++)
    *trace_slot(t, body->params.items[first + i]) = trace_get(t, ir_result(loop, i));
  if (!first) return goes_on;
  ir_type type = ir_arg(loop, 0)->type;
  cell *index = trace_slot(t, body->params.items[0]), to = trace_get(t, ir_arg(loop, 1));
  cell next = trace_apply(t, IR_ADD, type, *index, trace_get(t, ir_arg(loop, 2)));
  goes_on = trace_apply(t, IR_AND, IR_BOOL, goes_on, trace_apply(t, IR_LT, type, *index, next));
  *index = next;
  return trace_apply(t, IR_AND, IR_BOOL, goes_on, trace_apply(t, IR_LT, type, next, to));
}

// The turns that run only for some values of the unknowns, until the solver finds that no more do.
static void unwind(tracer *t, const ir_node *node, term *runs) {
  term_pool *p = t->pool;
  bool on_parameters = !(runs->flags & (TERM_HAS_DATA | TERM_HAS_OPAQUE));
  bool is_counted = node->op == IR_FOR;
  for (int i = 0; i < 3 && is_counted; i++) is_counted = !trace_get(t, ir_arg(node, i)).term;
  if (on_parameters && !is_counted && !t->unwinds) trace_lack(t, runs, node);
  term *outer = t->guard, *first = runs;
  cell *lasts = NEW_ARRAY(p->job, cell, node->results.count);
  for (int i = 0; i < node->results.count; i++) lasts[i] = trace_get(t, ir_result(node, i));
  for (int turns = 1; runs != p->no; turns++) {
    t->guard = term_and(p, outer, runs);
    if (!is_counted && turns % TURNS_BETWEEN_QUERIES == 2) {
      query q = {term_and(p, t->admitted, t->guard), ENCODE_BITS, .effort = EFFORT_USUAL};
      answer found = solver_ask(t->solver, p, &q);
      trace_spend(t, 20000);
      if (found == ANSWER_NEVER) break;
      if (found == ANSWER_UNDECIDED || turns > MOST_UNKNOWN_TURNS) trace_lack(t, first, node);
    }
    trace_region(t, node->regions[0]);
    cell goes_on = trace_advance(t, node);
    for (int i = 0; i < node->results.count; i++)
      lasts[i] = merge(t, runs, ir_result(node, i), trace_get(t, ir_result(node, i)), lasts[i]);
    runs = term_and(p, runs, cell_term(p, IR_BOOL, goes_on));
  }
  t->guard = outer;
  for (int i = 0; i < node->results.count; i++) *trace_slot(t, ir_result(node, i)) = lasts[i];
}

cell trace_enter(tracer *t, const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++)
    *trace_slot(t, ir_result(loop, i)) = *trace_slot(t, ir_carried(loop).items[i]) =
        trace_get(t, ir_starts(loop).items[i]);
  if (loop->op == IR_WHILE) return (cell){.word.u = 1};
  cell from = *trace_slot(t, loop->regions[0]->params.items[0]) = trace_get(t, ir_arg(loop, 0));
  return trace_apply(t, IR_LT, ir_arg(loop, 0)->type, from, trace_get(t, ir_arg(loop, 1)));
}

// Takes every turn that a FOR may have, each with a known index. False if there are too many.
static bool guard_turns(tracer *t, const ir_node *node) {
  term_pool *p = t->pool;
  const ir_region *body = node->regions[0];
  ir_type type = ir_arg(node, 0)->type;
  int64_t step = trace_known(t, ir_arg(node, 2));
  if (step != 1) trace_known(t, ir_arg(node, 0));
  term *from = cell_term(p, type, trace_get(t, ir_arg(node, 0))),
       *to = cell_term(p, type, trace_get(t, ir_arg(node, 1)));
  if (term_is_const(from) && term_is_const(to)) return false;
  interval first = term_range(from), end = term_range(to);
  if (step <= 0 || (first.high - first.low) + (end.high - end.low) > MOST_GUARDED_TURNS) return false;
  term *outer = t->guard, *goes_on = p->yes;
  trace_enter(t, node);
  for (wide_int k = first.low; k < end.high && goes_on != p->no; k += step) {
    term *index = term_number(p, type, (int64_t)k);
    term *runs = term_and(p, goes_on, term_and(p, term_at_most(p, from, index), term_less(p, index, to)));
    t->guard = term_and(p, outer, runs);
    *trace_slot(t, body->params.items[0]) = cell_of(index);
    trace_region(t, body);
    goes_on = term_and(p, goes_on, term_implies(p, runs, cell_term(p, IR_BOOL, trace_get(t, body->yields.items[0]))));
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *result = ir_result(node, i);
      *trace_slot(t, result) = merge(t, runs, result, trace_get(t, ir_nexts(node).items[i]), trace_get(t, result));
    }
    for (int i = 0; i < node->results.count; i++)
      *trace_slot(t, ir_carried(node).items[i]) = trace_get(t, ir_result(node, i));
  }
  t->guard = outer;
  return true;
}

static void trace_loop(tracer *t, const ir_node *node) {
  if (t->fix && node->op == IR_FOR && guard_turns(t, node)) return;
  cell runs = trace_enter(t, node);
  while (runs.term ? t->fix && trace_need(t, runs.term, node).u : runs.word.u) {
    trace_region(t, node->regions[0]);
    runs = trace_advance(t, node);
  }
  if (runs.term && !t->fix) unwind(t, node, runs.term);
}

void trace_node(tracer *t, const ir_node *node) {
  if (ir_is_scalar_op(node->op)) {
    trace_scalar(t, node);
    return;
  }
  switch (node->op) {
  case IR_CONST:
    *trace_slot(t, ir_result(node, 0)) = cell_of(term_const(t->pool, ir_result(node, 0)->type, node->attr.word));
    break;
  case IR_PRINT:
  case IR_SHARED: break;
  case IR_CHECK:
    trace_check(t, node);
    if (node == t->function->admission) t->admitted = term_not(t->pool, t->faults[PROPERTY_NONE]);
    break;
  case IR_IF: trace_if(t, node); break;
  case IR_FOR:
  case IR_WHILE: trace_loop(t, node); break;
  case IR_INDEX: *trace_slot(t, ir_result(node, 0)) = trace_load(t, node); break;
  case IR_COUNTERS: trace_array_node(t, node); break;
  case IR_LAUNCH: trace_launch(t, node); break;
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: trace_access(t, node); break;
  default:
    if (node->op > IR_ARGSORT) term_give_up(t->pool, "line %d has a `%s`", node->at.line, ir_ops[node->op].name);
    trace_array_node(t, node);
  }
}

void trace_region(tracer *t, const ir_region *region) {
  int count = 1;
  IR_EACH_NODE(node, region) {
    trace_node(t, node);
    count++;
  }
  trace_spend(t, count);
}

void trace_run(tracer *t, const cell *inputs) {
  const ir_function *function = t->function->ir;
  t->cells = NEW_ARRAY(t->pool->job, cell, function->value_count);
  t->kernel_depth = INT_MAX;
  t->guard = t->admitted = t->pool->yes;
  for (size_t i = 0; i < COUNT_OF(t->faults); i++) t->faults[i] = t->pool->no;
  for (int i = 0; i < function->body->params.count; i++) *trace_slot(t, function->body->params.items[i]) = inputs[i];
  trace_region(t, function->body);
}
