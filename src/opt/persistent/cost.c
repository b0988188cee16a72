// Estimates, from bounds on a loop's sizes, how long it takes in one block, in a grid, and as launches. The figures are
// nanoseconds and simple operations on an H100; only their ratios matter.
#include "analysis/estimates.h"
#include "opt/persistent/team.h"

enum {
  BLOCK_STEP = 150,
  GRID_STEP = 1500,
  LAUNCH = 3000,
  WAIT = 10000,
  PRINT = 4000,     // for each word, which also keeps a launch's within the log
  TEAM_RATE = 64,   // operations a nanosecond, of a multiprocessor
  LAUNCH_RATE = 80, // the same under the usual schedules, which are far better for nested reductions
  NESTED_LOSS = 4,
  THREAD_TIME = 2,        // for an operation that waits for the one before
  LAUNCH_TIME = 30000000, // that a launch aims at, for the sake of watchdogs and interruptions
  BLOCK_WORK = 1 << 15,   // that is worth another block
  LEAST_GROUPED = 32,     // terms
  LEAST_SAVED = 4,        // launches
  HEAVY = 600,
};

// Times, as f64.
typedef struct effort {
  ir_value *in_block, *in_grid;
  ir_value *alone;  // in one thread
  ir_value *hosted; // if the host starts each step, or each inner loop
} effort;

typedef struct weigher {
  team *t;
  ir_builder *b;
  bounder over;
  estimator about;
  bool is_bounded, is_heavy;
  ir_value *widest, *heaviest;
} weigher;

static ir_value *number(const weigher *w, int64_t value) { return ir_number(w->b, IR_F64, value); }
static ir_value *plus(const weigher *w, ir_value *x, ir_value *y) {
  return ir_is_const(x) && !ir_const_word(x).u   ? y
         : ir_is_const(y) && !ir_const_word(y).u ? x
                                                 : ir_binary(w->b, IR_ADD, x, y);
}
static ir_value *times(const weigher *w, ir_value *x, ir_value *y) { return ir_binary(w->b, IR_MUL, x, y); }
static ir_value *scaled(const weigher *w, ir_value *x, double factor) {
  return times(w, x, ir_const(w->b, IR_F64, (ir_word){.f64 = factor}));
}
static ir_value *least(const weigher *w, ir_value *x, ir_value *y) { return ir_binary(w->b, IR_MIN, x, y); }
static ir_value *most(const weigher *w, ir_value *x, ir_value *y) { return ir_binary(w->b, IR_MAX, x, y); }

// A sure bound, for memory; or NULL.
static ir_value *most_elements(weigher *w, ir_values sizes) {
  ir_value *count = number(w, 1);
  for (int axis = 0; axis < sizes.count; axis++) {
    const ir_value *old = sizes.items[axis];
    ir_value *size =
        is_before(old, w->over.nest) ? ir_get(w->t->r, old) : bound_above(&w->over, affine_of(without_clamp(old)));
    if (!size) return NULL;
    count = times(w, count, ir_cast(w->b, IR_F64, most(w, size, ir_int(w->b, 0))));
  }
  return count;
}

static ir_value *most_turns(weigher *w, const ir_node *node) { return estimate_turns(&w->about, node); }

// The same for a loop over a row whose length is in an array that the turns leave alone, as in a sparse product. It is
// measured before them, for which the host waits once. NULL where launches would win anyway.
static ir_value *longest_row(weigher *w, const ir_node *node) {
  enum { MOST_ROWS = 1 << 18, LEAST_TURNS = 16 };
  const ir_node *loop = w->t->loop, *step = node->parent->owner;
  ir_rewriter *r = w->t->r;
  ir_builder *b = w->b;
  while (step != loop && !(is_parallel(step) && w->t->roles[step->id] == ROLE_SPREAD)) step = step->parent->owner;
  if (!b->oracle || w->over.nest != loop || step == loop || node->op == IR_WHILE) return NULL;
  ir_values limits = node->op == IR_FOR ? ir_bounds(node) : ir_space(node), lengths = {0};
  for (int i = 0; i < limits.count; i++)
    if (limits.items[i]->type != IR_I64 || !is_foreseen(limits.items[i], step, loop)) return NULL;
  for (int axis = 0; axis < step->attr.rank; axis++)
    if (!is_before(ir_arg(step, axis), loop)) return NULL;
  ir_value *rows = most_turns(w, step), *turns = most_turns(w, loop), *zero = ir_int(b, 0);
  if (!rows || !surely(b, ir_binary(b, IR_LE, rows, number(w, MOST_ROWS))) ||
      (turns && surely(b, ir_binary(b, IR_LT, turns, number(w, LEAST_TURNS)))))
    return NULL;
  // A size may be negative where the loop has no turns.
  ir_values space = ir_get_all(r, ir_space(step));
  for (int axis = 0; axis < space.count; axis++) space.items[axis] = most(w, space.items[axis], zero);
  ir_region *body = ir_open_indexed(b, space.count);
  ir_bind_all(r, step->regions[0]->params, body->params);
  for (int i = 0; i < limits.count; i++) PUSH(b->job, lengths, rebuild_arithmetic(r, limits.items[i], loop));
  ir_close(b, IR_VALUES(node->op == IR_FOR ? ir_binary(b, IR_SUB, lengths.items[1], lengths.items[0])
                                           : ir_product(b, lengths)));
  ir_region *op = ir_open_operator(b, IR_VALUES(zero));
  ir_close(b, IR_VALUES(most(w, op->params.items[0], op->params.items[1])));
  ir_value *longest =
      ir_parallel(b, IR_REDUCE, space, IR_VALUES(ir_identity(b, IR_MAX, IR_I64)), body, op, IR_COMMUTES).items[0];
  return ir_cast(b, IR_F64, most(w, longest, zero));
}

static ir_value *known(weigher *w, ir_value *bound) {
  w->is_bounded = w->is_bounded && bound;
  return bound ? bound : number(w, 1);
}

static ir_value *region_work(weigher *w, const ir_region *region);

// The operations of a node in one thread.
static ir_value *node_work(weigher *w, const ir_node *node) {
  if (!node->regions[0])
    return number(w, ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : node->op == IR_CONST ? 0 : LOAD_COST);
  ir_value *once = plus(w, region_work(w, node->regions[0]), region_work(w, node->regions[1]));
  if (!is_loop(node)) return once;
  ir_value *turns = most_turns(w, node);
  return times(w, known(w, turns ? turns : longest_row(w, node)), once);
}

static ir_value *region_work(weigher *w, const ir_region *region) {
  if (!ir_contains(region, is_loop)) return number(w, region_cost(region) + 1);
  ir_value *fixed = number(w, 0), *varying = fixed;
  IR_EACH_NODE(node, region) {
    ir_value *work = node_work(w, node), **sum = ir_is_const(work) ? &fixed : &varying;
    *sum = plus(w, *sum, work);
  }
  return plus(w, varying, fixed);
}

bool can_group(const team *t, const ir_node *reduce) {
  int64_t terms = reduce->op == IR_REDUCE ? constant_count(ir_space(reduce)) : 0;
  return (terms < 0 || terms >= LEAST_GROUPED) && team_lanes(t) && commutes(reduce) && !makes_array(reduce) &&
         !(t->target->exact && has_float(reduce->results));
}

// Whether a subgroup is to take each element of the step: if that reads along rows, or the elements are few.
static bool should_group(weigher *w, const ir_node *step, ir_value *elements) {
  const team *t = w->t;
  if (step->op == IR_REDUCE || step->op == IR_FOR || step->attr.flags & IR_IN_PLACE) return false;
  IR_EACH_NODE(node, step->regions[0]) {
    ir_value *terms = can_group(t, node) ? most_turns(w, node) : NULL;
    if (!terms) continue;
    ir_value *pays = ir_binary(w->b, IR_LE, number(w, LEAST_GROUPED), terms);
    if (reads_down_columns(step, node))
      pays = ir_binary(w->b, IR_AND, pays, ir_binary(w->b, IR_LE, elements, scaled(w, terms, 4)));
    if (!ir_equals(ir_decide(w->b, pays), 0)) return true;
  }
  return false;
}

static effort sum_of(const weigher *w, effort a, effort b) {
  return (effort){plus(w, a.in_block, b.in_block), plus(w, a.in_grid, b.in_grid), plus(w, a.alone, b.alone),
                  plus(w, a.hosted, b.hosted)};
}

static effort same_effort(ir_value *time) { return (effort){time, time, time, time}; }

static effort barriers(const weigher *w, int count, int64_t on_host) {
  return (effort){number(w, (int64_t)count * BLOCK_STEP), number(w, (int64_t)count * GRID_STEP), number(w, 0),
                  number(w, on_host)};
}

// A step takes as long as its longest thread, or as its work, whichever is more.
static effort spread_effort(weigher *w, ir_value *elements, ir_value *each, int lanes, const ir_node *node) {
  bool is_nested = node && is_parallel(node) && ir_contains(node->regions[0], is_parallel);
  ir_value *work = times(w, elements, each), *thread = scaled(w, each, (double)THREAD_TIME / lanes);
  double rate = (double)TEAM_RATE / (is_nested ? NESTED_LOSS : 1), workers = w->t->target->workers;
  w->widest = most(w, w->widest, scaled(w, elements, lanes));
  w->heaviest = most(w, w->heaviest, work);
  ir_value *hosted = scaled(w, work, 1 / workers / LAUNCH_RATE);
  return (effort){most(w, thread, scaled(w, work, 1 / rate)), most(w, thread, scaled(w, work, 1 / rate / workers)),
                  scaled(w, work, THREAD_TIME), is_nested ? hosted : most(w, thread, hosted)};
}

static effort step_effort(weigher *w, const ir_node *node) {
  ir_value *elements = known(w, most_turns(w, node));
  ir_value *each = plus(w, region_work(w, node->regions[0]), number(w, (int64_t)LOAD_COST * node->results.count));
  w->is_heavy = w->is_heavy || count_nodes(node->regions[0]) > HEAVY;
  w->t->groups[node->id] = should_group(w, node, elements);
  effort e = spread_effort(w, elements, each, w->t->groups[node->id] ? team_lanes(w->t) : 1, node);
  // A total is first gathered within each block.
  if (node->op == IR_REDUCE) e = sum_of(w, e, same_effort(number(w, BLOCK_STEP)));
  return sum_of(w, e, barriers(w, 1, LAUNCH));
}

// The copies that it makes, and the room for its new arrays.
static effort handover_effort(weigher *w, handover h) {
  effort e = same_effort(number(w, 0));
  for (int i = 0; i < h.taken.count; i++) {
    family *f = h.taken.items[i]->rank ? family_of(w->t, h.taken.items[i]) : NULL;
    if (!f || (h.given.count && !needs_copy(w->t, h, i))) continue;
    ir_value *elements = known(w, most_elements(w, ir_sizes((h.given.count ? h.given : h.taken).items[i])));
    f->capacity = most(w, f->capacity, elements);
    if (!h.given.count) continue;
    effort copy = spread_effort(w, elements, number(w, (int64_t)2 * LOAD_COST), 1, NULL);
    // The host may need no copy at all.
    copy.hosted = number(w, 0);
    e = sum_of(w, e, sum_of(w, copy, barriers(w, 1, 0)));
  }
  return e;
}

static ir_value *team_time(const weigher *w, effort e) {
  return w->t->target->cooperative ? least(w, e.in_block, e.in_grid) : e.in_block;
}

static effort region_effort(weigher *w, const ir_region *region);

static effort node_effort(weigher *w, const ir_node *node) {
  effort e = same_effort(number(w, 0));
  switch (w->t->roles[node->id]) {
  case ROLE_SPREAD: return step_effort(w, node);
  case ROLE_SOLO:
    if (node->op == IR_PRINT)
      return sum_of(w, same_effort(number(w, (int64_t)PRINT * (1 + node->args.count))), barriers(w, 0, WAIT));
    return sum_of(w, same_effort(scaled(w, node_work(w, node), THREAD_TIME)), barriers(w, 1, LAUNCH));
  case ROLE_UNIFORM:
    return ir_node_contains(node, is_loop) ? same_effort(scaled(w, node_work(w, node), THREAD_TIME)) : e;
  default: break;
  }
  if (node->op == IR_IF) return sum_of(w, region_effort(w, node->regions[0]), region_effort(w, node->regions[1]));
  if (!node->regions[0]) return e;
  ir_value *turns = known(w, most_turns(w, node));
  e = region_effort(w, node->regions[0]);
  e = (effort){times(w, turns, e.in_block), times(w, turns, e.in_grid), times(w, turns, e.alone),
               times(w, turns, e.hosted)};
  e.hosted = least(w, e.hosted, plus(w, team_time(w, e), number(w, LAUNCH)));
  return e;
}

static effort region_effort(weigher *w, const ir_region *region) {
  effort e = same_effort(number(w, 0));
  IR_EACH_NODE(node, region) e = sum_of(w, e, sum_of(w, handover_effort(w, handover_at(node)), node_effort(w, node)));
  return sum_of(w, e, handover_effort(w, handover_from(region)));
}

// Until then they are f64.
static void begin_capacities(weigher *w) {
  const team *t = w->t;
  for (int i = 0; i < t->families.count; i++) {
    family *f = t->families.items[i];
    f->capacity = number(w, f->members.items[0]->rank ? 0 : t->target->workers);
  }
  ir_values carried = ir_carried(t->loop);
  for (int i = 0; i < carried.count; i++) {
    family *f = carried.items[i]->rank ? family_of(t, carried.items[i]) : NULL;
    if (f) f->capacity = most(w, f->capacity, known(w, most_elements(w, ir_sizes(carried.items[i]))));
  }
}

// Gives the elements that a launch moves or makes room for, besides the arrays that stay at home.
static ir_value *end_capacities(weigher *w) {
  enum { ALIGNMENT = 32 };
  ir_value *all = number(w, 0);
  for (int i = 0; i < w->t->families.count; i++) {
    family *f = w->t->families.items[i];
    if (!f->home) all = plus(w, all, scaled(w, f->capacity, f->slots));
    ir_value *count = ir_cast(w->b, IR_I64, least(w, f->capacity, number(w, IR_SIZE_LIMIT)));
    f->capacity =
        ir_binary(w->b, IR_AND, ir_binary(w->b, IR_ADD, count, ir_int(w->b, ALIGNMENT - 1)), ir_int(w->b, -ALIGNMENT));
  }
  return all;
}

team_choice weigh_team(team *t, const ir_node *nest) {
  enum { LARGEST_STEP = 1 << 20, MOST_TURNS = 1 << 20, MOST_ROOM = 1 << 26 };
  ir_builder *b = t->r->b;
  const ir_node *loop = t->loop;
  weigher w = {t, b, bounder_of(t->r, t->all->dependences, nest), estimator_of(t->r, t->all->dependences, nest),
               .is_bounded = true};
  w.widest = w.heaviest = number(&w, 1);
  begin_capacities(&w);
  effort turn = region_effort(&w, loop->regions[0]);
  ir_value *room = end_capacities(&w), *step = ir_int(b, 1);
  // The host adds to the loop's bounds.
  for (int i = 0; i < 3 && loop->op == IR_FOR; i++) {
    bool is_wide = ir_arg(loop, i)->type == IR_I64;
    known(&w, is_wide ? bound_below(&w.over, affine_of(ir_arg(loop, i))) : NULL);
    step = known(&w, is_wide ? bound_above(&w.over, affine_of(ir_arg(loop, i))) : NULL);
  }
  if (!w.is_bounded) return (team_choice){0};
  if (!always_goes_on(loop)) turn.hosted = plus(&w, turn.hosted, number(&w, WAIT));
  int form = (int)opt_knob(b, "loop_team", t->target->cooperative ? LOOP_IN_GRID : LOOP_IN_BLOCK);
  ir_value *best = form == LOOP_IN_BLOCK ? turn.in_block : form == LOOP_IN_GRID ? turn.in_grid : team_time(&w, turn);
  // A launch of it must save several others, to make up for its start and its longer compilation.
  ir_value *turns = most_turns(&w, loop),
           *start = plus(&w, scaled(&w, room, (double)LOAD_COST / TEAM_RATE / t->target->workers),
                         number(&w, (int64_t)LEAST_SAVED * LAUNCH));
  ir_value *rival =
      ir_binary(b, IR_SUB, turn.hosted, ir_binary(b, IR_DIV, start, turns ? turns : number(&w, LOOP_TURNS)));
  if (loop->op == IR_FOR) rival = least(&w, rival, turn.alone);
  ir_value *conditions[] = {
      w.over.valid, form ? ir_bool(b, form != LOOP_AS_LAUNCHES) : ir_binary(b, IR_LT, best, rival),
      ir_binary(b, IR_LT, best, number(&w, (int64_t)4 * LAUNCH_TIME)),
      ir_binary(b, IR_LE, room,
                number(&w, MOST_ROOM < t->target->memory_bytes / 64 ? MOST_ROOM : t->target->memory_bytes / 64)),
      ir_binary(b, IR_LE, step, ir_int(b, LARGEST_STEP))};
  team_choice c = {conditions[0],
                   form ? ir_bool(b, form == LOOP_IN_GRID) : ir_binary(b, IR_LT, turn.in_grid, turn.in_block), w.widest,
                   .is_heavy = w.is_heavy};
  for (size_t i = 1; i < COUNT_OF(conditions); i++) c.pays = ir_binary(b, IR_AND, c.pays, conditions[i]);
  c.blocks_wanted = scaled(&w, w.heaviest, 1.0 / BLOCK_WORK);
  ir_value *fitting = least(&w, ir_binary(b, IR_DIV, number(&w, LAUNCH_TIME), best), number(&w, MOST_TURNS));
  c.turns = most(&w, ir_cast(b, IR_I64, fitting), ir_int(b, 1));
  return c;
}
