// Walks scalars, checks and branches.
#include <string.h>

#include "check/all_sizes/running_sum.h"

enum { UNROLLING_FUEL = 40000 };

property property_of_check(const checked_function *function, const ir_node *check) {
  if (function->admission && check->id <= function->admission->id) return PROPERTY_NONE;
  if (check->op == IR_LAUNCH) return PROPERTY_LIMITS;
  switch ((ir_check_kind)check->attr.kind) {
  case IR_CHECK_BOUNDS: return PROPERTY_BOUNDS;
  case IR_CHECK_DIVISION: return PROPERTY_DIVISION;
  case IR_CHECK_REQUIRES: return PROPERTY_REQUIRES;
  case IR_CHECK_LIMIT: return PROPERTY_LIMITS;
  case IR_CHECK_ASSERT: return PROPERTY_ASSERT;
  case IR_CHECK_BARRIER: return PROPERTY_BARRIER;
  default: return strstr(check->attr.text, "2^48") ? PROPERTY_NONE : PROPERTY_SIZE;
  }
}

bool sizes_an_input(const ir_value *value) {
  const ir_region *body = value->region;
  for (int i = 0; i < body->params.count; i++)
    for (int axis = 0; axis < body->params.items[i]->rank; axis++)
      if (body->params.items[i]->sizes[axis] == value) return true;
  return false;
}

term **walk_inputs(term_pool *p, const ir_function *function) {
  ir_values params = function->body->params;
  term **inputs = NEW_ARRAY(p->job, term *, params.count);
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    interval range = sizes_an_input(param) ? (interval){0, IR_SIZE_LIMIT - 1} : interval_of_type(param->type);
    inputs[i] = term_ranged(p, param->type, LEVEL_HOST, param->rank ? TERM_HAS_DATA : 0, range);
  }
  return inputs;
}

void walk_assume_count_fits(walker *w, const ir_value *array) {
  term_pool *p = w->pool;
  term *count = term_exact(p, 1);
  for (int axis = 0; axis < array->rank; axis++)
    count = term_binary(p, IR_MUL, count, term_wide(p, walk_term(w, array->sizes[axis])));
  walk_assume(w, term_less(p, count, term_exact(p, IR_SIZE_LIMIT)));
}

walker walk_begin(term_pool *p, solver *s, const checked_function *function, walk_purpose purpose,
                  term *const *inputs) {
  walker w = {p, s, function, purpose, .symbols = NEW_ARRAY(p->job, symbol, function->ir->value_count)};
  w.known = w.gained = w.path = p->yes;
  w.phase = term_int(p, 0);
  w.fuel = NEW(p->job, int);
  *w.fuel = UNROLLING_FUEL;
  ir_values params = function->ir->body->params;
  for (int i = 0; i < params.count; i++)
    walk_bind(&w, params.items[i], (symbol){term_at_all(p, inputs[i], p->places, params.items[i]->rank), p->yes, NULL});
  for (int i = 0; i < params.count; i++) walk_assume_count_fits(&w, params.items[i]);
  return w;
}

symbol walk_symbol(walker *w, const ir_value *value) {
  if (!ir_is_const(value)) return w->symbols[value->id];
  return (symbol){term_const(w->pool, value->type, ir_const_word(value)), w->pool->yes, NULL};
}

void walk_terms(walker *w, ir_values values, term **terms) {
  for (int i = 0; i < values.count; i++) terms[i] = walk_term(w, values.items[i]);
}

bool walk_excludes(walker *w, term *premise, term *fault) {
  query q = {term_and(w->pool, premise, fault), ENCODE_INTEGERS, .effort = EFFORT_USUAL};
  return solver_ask(w->solver, w->pool, &q) == ANSWER_NEVER;
}

void walk_assume(walker *w, term *fact) {
  w->known = term_and(w->pool, w->known, fact);
  w->gained = term_and(w->pool, w->gained, fact);
}

term *walk_gist(walker *w, term *fault) {
  term_list reads = {0};
  term_collect(w->pool, fault, term_is_application, &reads);
  if (reads.count || !(fault->flags & TERM_HAS_PRODUCT)) return NULL;
  return solver_without_clamps(w->pool, term_and(w->pool, w->kernel->before, fault));
}

void walk_oblige(walker *w, property broken, const ir_node *node, term *fault) {
  if (w->rehearses || broken == PROPERTY_NONE || w->purpose == WALK_OPERATORS) return;
  obligation made = {broken, node, .fault = term_and(w->pool, w->known, fault)};
  if (w->sums && broken == PROPERTY_INIT) made.gist = walk_gist(w, term_and(w->pool, w->path, fault));
  if (w->purpose == WALK_SAFETY && w->kernel) PUSH(w->pool->job, made.cases, ((suspicion){fault, w->known}));
  if (made.fault != w->pool->no) PUSH(w->pool->job, w->obligations, made);
}

// In a scope, two threads may be in different turns, so that even a uniform value differs between them.
term *walk_fresh(walker *w, ir_type type, bool uniform, interval range) {
  term_level level = !w->kernel ? LEVEL_HOST : uniform && !w->scope ? LEVEL_BLOCK : LEVEL_THREAD;
  unsigned wild = w->pool->reals && type_is_float(type) ? TERM_WILD : 0;
  return term_ranged(w->pool, type, level, TERM_HAS_OPAQUE | wild, range);
}

symbol walk_unknown(walker *w, const ir_value *value) {
  term *unknown = walk_fresh(w, value->type, w->kernel && w->kernel->uniform[value->id], interval_of_type(value->type));
  return (symbol){term_at_all(w->pool, unknown, w->pool->places, value->rank), w->pool->yes, NULL};
}

// A float is a logarithm, which may be undefined, yet leaves the arithmetic around it that of reals.
term *walk_garbage(walker *w, const ir_value *like) {
  term_pool *p = w->pool;
  term *any = term_at_all(p, term_variable(p, like->type, LEVEL_HOST, TERM_HAS_OPAQUE), p->places, like->rank);
  return term_is_float(any) ? term_make(p, IR_LOG, any->type, &any) : any;
}

symbol walk_merge(walker *w, term *condition, symbol yes, symbol no) {
  if (yes.reference != no.reference) term_give_up(w->pool, "a kernel chooses between two arrays that it may change");
  if (yes.reference) return yes;
  return (symbol){term_select(w->pool, condition, yes.value, no.value),
                  term_select(w->pool, condition, yes.fact, no.fact), NULL};
}

branch walk_enter(walker *w, term *condition) {
  branch outer = {w->known, w->gained, w->path};
  w->known = term_and(w->pool, w->known, condition);
  w->path = term_and(w->pool, w->path, condition);
  w->gained = w->pool->yes;
  return outer;
}

term *walk_leave(walker *w, branch outer) {
  term *gained = w->gained;
  w->known = outer.known;
  w->gained = outer.gained;
  w->path = outer.path;
  return gained;
}

static void bind_yields(walker *w, ir_values results, const ir_region *region) {
  for (int i = 0; i < results.count; i++) walk_bind(w, results.items[i], walk_symbol(w, region->yields.items[i]));
}

static void walk_if(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  term *condition = walk_term(w, ir_arg(node, 0));
  if (term_is_const(condition)) {
    const ir_region *taken = node->regions[condition == p->no];
    walk_region(w, taken);
    bind_yields(w, node->results, taken);
    return;
  }
  walk_agree(w, node, ir_arg(node, 0), condition);
  term *before = w->phase, *gained[2], *phases[2];
  for (int side = 0; side < 2; side++) {
    w->phase = before;
    branch outer = walk_enter(w, side ? term_not(p, condition) : condition);
    walk_region(w, node->regions[side]);
    gained[side] = walk_leave(w, outer);
    phases[side] = w->phase;
  }
  walk_assume(w, term_select(p, condition, gained[0], gained[1]));
  w->phase = term_select(p, condition, phases[0], phases[1]);
  for (int i = 0; i < node->results.count; i++)
    walk_bind(w, ir_result(node, i),
              walk_merge(w, condition, walk_symbol(w, node->regions[0]->yields.items[i]),
                         walk_symbol(w, node->regions[1]->yields.items[i])));
}

static void oblige_no_wrap(walker *w, const ir_node *node, term *const *args) {
  term_pool *p = w->pool;
  term *result = walk_term(w, ir_result(node, 0));
  bool is_arithmetic = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_MUL;
  if ((result->type != IR_I32 && result->type != IR_U32) || term_is_float(args[0]) || result->flags & TERM_HAS_DATA ||
      !(is_arithmetic || node->op == IR_CAST))
    return;
  term *exact = term_wide(p, args[0]);
  if (is_arithmetic) exact = term_binary(p, node->op, exact, term_wide(p, args[1]));
  walk_oblige(w, PROPERTY_WRAP, node, term_binary(p, IR_NE, term_wide(p, result), exact));
}

// A product of sizes that cannot be large gets an interval that says so, lest all that follows from it seem to wrap.
static term *without_wrap(walker *w, term *t) {
  term_pool *p = w->pool;
  if (t->op != IR_MUL || t->type != IR_I64 || !(t->flags & TERM_WRAPS) || t->flags & TERM_HAS_DATA) return t;
  term *exact = term_binary(p, IR_MUL, term_wide(p, t->args[0]), term_wide(p, t->args[1]));
  term *limit = term_exact(p, IR_SIZE_LIMIT);
  if (term_range(exact).low < -IR_SIZE_LIMIT ||
      !walk_excludes(w, p->yes, solver_without_clamps(p, term_and(p, w->known, term_less(p, limit, exact)))))
    return t;
  return term_cast(p, IR_I64, term_binary(p, IR_MIN, exact, limit));
}

static void walk_node(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  if (ir_is_scalar_op(node->op)) {
    term *args[3] = {0};
    walk_terms(w, node->args, args);
    term *made = term_of_operation(p, node->op, ir_result(node, 0)->type, args);
    walk_bind(w, ir_result(node, 0), (symbol){w->sums ? without_wrap(w, made) : made, p->yes, NULL});
    if (w->purpose == WALK_WRAPS) oblige_no_wrap(w, node, args);
    return;
  }
  switch (node->op) {
  case IR_CONST:
  case IR_PRINT: break;
  case IR_CHECK:
    walk_oblige(w, property_of_check(w->function, node), node, term_not(p, walk_term(w, ir_arg(node, 0))));
    walk_assume(w, walk_term(w, ir_arg(node, 0)));
    break;
  case IR_IF: walk_if(w, node); break;
  case IR_FOR:
  case IR_WHILE: walk_loop(w, node); break;
  case IR_GUARD:
    walk_region(w, node->regions[0]);
    walk_bind(w, ir_result(node, 0), (symbol){p->yes, p->yes, NULL});
    bind_yields(w, ir_rest(node->results, 1), node->regions[0]);
    break;
  case IR_LAUNCH: walk_launch(w, node); break;
  case IR_COLLECTIVE: walk_collective(w, node); break;
  case IR_RAW: term_give_up(p, "line %d has code in a device's own language", node->at.line);
  default: (node->op <= IR_ARGSORT || node->op == IR_COUNTERS ? walk_array_node : walk_kernel_node)(w, node);
  }
}

void walk_region(walker *w, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (--*w->fuel % 1024 == 0) term_check_time(w->pool);
    walk_node(w, node);
  }
}

walker walk_requires(term_pool *p, solver *s, const checked_function *function, term *const *inputs) {
  walker w = walk_begin(p, s, function, WALK_OPERATORS, inputs);
  const ir_node *end = function->admission ? function->admission->next : function->ir->body->first;
  for (const ir_node *node = function->ir->body->first; node != end; node = node->next) walk_node(&w, node);
  return w;
}

static void narrow(const term *input, const term *fact, interval *range) {
  for (int i = 0; i < 2 && fact->op == IR_AND; i++) narrow(input, fact->args[i], range);
  const term *test = fact->op == IR_NOT ? fact->args[0] : fact;
  for (int side = 0; side < 2 && test->op == IR_LT; side++) {
    if (test->args[side] != input || !term_is_const(test->args[!side])) continue;
    wide_int bound = term_range(test->args[!side]).low, gap = test == fact;
    if ((side == 0) == (test == fact))
      range->high = bound - gap < range->high ? bound - gap : range->high;
    else
      range->low = bound + gap > range->low ? bound + gap : range->low;
  }
}

term **walk_admitted_inputs(term_pool *p, solver *s, const checked_function *function) {
  term **inputs = walk_inputs(p, function->ir);
  const term *admitted = function->admission ? walk_admission(p, s, function, inputs) : p->yes;
  for (int i = 0; i < function->ir->body->params.count; i++) {
    if (function->ir->body->params.items[i]->rank || !ir_is_integer(inputs[i]->type)) continue;
    interval range = term_range(inputs[i]);
    narrow(inputs[i], admitted, &range);
    if (range.low < range.high) inputs[i] = term_ranged(p, inputs[i]->type, LEVEL_HOST, 0, range);
  }
  return inputs;
}

term *walk_admission(term_pool *p, solver *s, const checked_function *function, term *const *inputs) {
  return walk_requires(p, s, function, inputs).known;
}

term *walk_admission_of_first(term_pool *p, solver *s, const checked_function *function, term *const *inputs) {
  walker w = walk_requires(p, s, function, inputs);
  term *first[IR_MAX_RANK];
  for (int axis = 0; axis < IR_MAX_RANK; axis++) first[axis] = term_int(p, 0);
  for (int i = 0; i < w.universals.count; i++)
    walk_assume(&w, term_place(p, w.universals.items[i].fact, first, w.universals.items[i].rank));
  return w.known;
}
