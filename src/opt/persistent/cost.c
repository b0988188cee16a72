// Estimates, from bounds on a loop's sizes, how long it takes in one block, in a grid, and as launches. The figures are
// nanoseconds and simple operations on an H100; only their ratios matter.
#include "opt/persistent/team.h"

enum {
  BLOCK_STEP = 150,
  GRID_STEP = 1300,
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
  HEAVY = 600,
};

// All are f64.
typedef struct effort {
  ir_value *steps, *work;
  ir_value *chain;  // the time for which single threads work alone
  ir_value *hosted; // the whole time if the host starts each step, or each inner loop
} effort;

typedef struct weigher {
  team *t;
  ir_builder *b;
  bounder over;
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

// An i64 that the form is never above, or NULL.
static ir_value *bound_of(weigher *w, affine form) {
  ir_value *bound = bound_above(&w->over, form);
  return bound ? most(w, bound, ir_int(w->b, 0)) : NULL;
}

static ir_value *most_elements(weigher *w, ir_values sizes) {
  ir_value *count = number(w, 1);
  for (int axis = 0; axis < sizes.count; axis++) {
    ir_value *size = is_before(sizes.items[axis], w->t->loop)
                         ? ir_get(w->t->r, sizes.items[axis])
                         : bound_of(w, affine_of(without_clamp(sizes.items[axis])));
    if (!size) return NULL;
    count = times(w, count, ir_cast(w->b, IR_F64, size));
  }
  return count;
}

static ir_value *most_turns(weigher *w, const ir_node *node) {
  if (is_parallel(node)) return most_elements(w, ir_space(node));
  if (node->op != IR_FOR) return NULL;
  if (ir_trip_count(node->args) >= 0) return number(w, ir_trip_count(node->args));
  if (ir_arg(node, 0)->type != IR_I64) return NULL;
  // Neither end may wrap.
  for (int i = 0; i < 2; i++)
    if (!bound_below(&w->over, affine_of(ir_arg(node, i))) || !bound_above(&w->over, affine_of(ir_arg(node, i))))
      return NULL;
  ir_value *length = bound_of(w, affine_add(affine_of(ir_arg(node, 1)), affine_of(ir_arg(node, 0)), -1));
  if (length && ir_is_const(ir_arg(node, 2)))
    length = ir_binary(w->b, IR_CDIV, length, ir_get(w->t->r, ir_arg(node, 2)));
  return length ? ir_cast(w->b, IR_F64, length) : NULL;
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
  return is_loop(node) ? times(w, known(w, most_turns(w, node)), once) : once;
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
  return (effort){plus(w, a.steps, b.steps), plus(w, a.work, b.work), plus(w, a.chain, b.chain),
                  plus(w, a.hosted, b.hosted)};
}

static effort no_effort(const weigher *w) { return (effort){number(w, 0), number(w, 0), number(w, 0), number(w, 0)}; }

static effort spread_effort(weigher *w, ir_value *elements, ir_value *each, int lanes, bool is_nested) {
  ir_value *work = times(w, elements, each);
  w->widest = most(w, w->widest, scaled(w, elements, lanes));
  w->heaviest = most(w, w->heaviest, work);
  return (effort){number(w, 1), is_nested ? scaled(w, work, NESTED_LOSS) : work,
                  is_nested ? scaled(w, each, (double)THREAD_TIME / lanes) : number(w, 0),
                  plus(w, scaled(w, work, 1.0 / LAUNCH_RATE / w->t->target->workers), number(w, LAUNCH))};
}

static effort step_effort(weigher *w, const ir_node *node) {
  ir_value *elements = known(w, most_turns(w, node));
  ir_value *each = plus(w, region_work(w, node->regions[0]), number(w, (int64_t)LOAD_COST * node->results.count));
  w->is_heavy = w->is_heavy || count_nodes(node->regions[0]) > HEAVY;
  w->t->groups[node->id] = should_group(w, node, elements);
  bool is_nested = ir_contains(node->regions[0], is_loop);
  effort e = spread_effort(w, elements, each, w->t->groups[node->id] ? team_lanes(w->t) : 1, is_nested);
  if (node->op == IR_REDUCE) e.steps = number(w, 2);
  // A launch would do no better.
  if (node->op == IR_FOR) e.hosted = plus(w, e.hosted, e.chain);
  return e;
}

// The copies that it makes, and the room for its new arrays.
static effort handover_effort(weigher *w, handover h) {
  effort e = no_effort(w);
  for (int i = 0; i < h.taken.count; i++) {
    family *f = h.taken.items[i]->rank ? family_of(w->t, h.taken.items[i]) : NULL;
    if (!f || (h.given.count && !needs_copy(w->t, h, i))) continue;
    ir_value *elements = known(w, most_elements(w, ir_sizes((h.given.count ? h.given : h.taken).items[i])));
    f->capacity = most(w, f->capacity, elements);
    if (!h.given.count) continue;
    effort copy = spread_effort(w, elements, number(w, (int64_t)2 * LOAD_COST), 1, false);
    // The host may need no copy at all.
    copy.hosted = number(w, 0);
    e = sum_of(w, e, copy);
  }
  return e;
}

static ir_value *block_time_of(const weigher *w, effort e) {
  return plus(w, plus(w, scaled(w, e.steps, BLOCK_STEP), scaled(w, e.work, 1.0 / TEAM_RATE)), e.chain);
}

static ir_value *grid_time_of(const weigher *w, effort e) {
  if (!w->t->target->cooperative) return block_time_of(w, e);
  return plus(w, plus(w, scaled(w, e.steps, GRID_STEP), scaled(w, e.work, 1.0 / TEAM_RATE / w->t->target->workers)),
              e.chain);
}

static effort region_effort(weigher *w, const ir_region *region);

static effort node_effort(weigher *w, const ir_node *node) {
  effort e = no_effort(w);
  switch (w->t->roles[node->id]) {
  case ROLE_SPREAD: return step_effort(w, node);
  case ROLE_SOLO:
    e.steps = number(w, 1);
    e.chain = node->op == IR_PRINT ? number(w, (int64_t)PRINT * (1 + node->args.count))
                                   : scaled(w, node_work(w, node), THREAD_TIME);
    e.hosted = plus(w, e.chain, number(w, node->op == IR_PRINT ? WAIT : LAUNCH));
    return e;
  case ROLE_UNIFORM:
    if (ir_node_contains(node, is_loop)) e.chain = e.hosted = scaled(w, node_work(w, node), THREAD_TIME);
    return e;
  default: break;
  }
  if (node->op == IR_IF) return sum_of(w, region_effort(w, node->regions[0]), region_effort(w, node->regions[1]));
  if (!node->regions[0]) return e;
  ir_value *turns = known(w, most_turns(w, node));
  e = region_effort(w, node->regions[0]);
  e = (effort){times(w, turns, e.steps), times(w, turns, e.work), times(w, turns, e.chain), times(w, turns, e.hosted)};
  e.hosted = least(w, e.hosted, plus(w, least(w, block_time_of(w, e), grid_time_of(w, e)), number(w, LAUNCH)));
  return e;
}

static effort region_effort(weigher *w, const ir_region *region) {
  effort e = no_effort(w);
  IR_EACH_NODE(node, region) e = sum_of(w, e, sum_of(w, handover_effort(w, handover_at(node)), node_effort(w, node)));
  return sum_of(w, e, handover_effort(w, handover_from(region)));
}

// Until then they are f64.
static void begin_capacities(weigher *w) {
  const team *t = w->t;
  for (int i = 0; i < t->families.count; i++) {
    family *f = t->families.items[i];
    f->is_shared = false;
    f->capacity = number(w, f->members.items[0]->rank ? 0 : t->target->workers);
  }
  ir_values carried = ir_carried(t->loop);
  for (int i = 0; i < carried.count; i++) {
    family *f = carried.items[i]->rank ? family_of(t, carried.items[i]) : NULL;
    if (f) f->capacity = most(w, f->capacity, most_elements(w, ir_sizes(carried.items[i])));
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

// The values of the knob `loop_team`.
enum { BY_ESTIMATE, AS_LAUNCHES, IN_BLOCK, IN_GRID };

static int tuned_form(const team *t) {
  const ir_schedule *schedule = t->r->b->function->schedule;
  int knob = ir_find_knob("loop_team"), highest = t->target->cooperative ? IN_GRID : IN_BLOCK;
  if (schedule && schedule->uses) schedule->uses[knob].most = highest;
  return !schedule ? BY_ESTIMATE : schedule->values[knob] < highest ? schedule->values[knob] : highest;
}

team_choice weigh_team(team *t) {
  enum { LARGEST_STEP = 1 << 20, MOST_TURNS = 1 << 20, MOST_ROOM = 1 << 26 };
  ir_builder *b = t->r->b;
  const ir_node *loop = t->loop;
  weigher w = {t, b, bounder_of(t->r, t->dependences, loop), .is_bounded = true};
  w.widest = w.heaviest = number(&w, 1);
  begin_capacities(&w);
  effort turn = region_effort(&w, loop->regions[0]);
  ir_value *room = end_capacities(&w), *turns = loop->op == IR_FOR ? known(&w, most_turns(&w, loop)) : NULL;
  if (!w.is_bounded) return (team_choice){0};
  if (!always_goes_on(loop)) turn.hosted = plus(&w, turn.hosted, number(&w, WAIT));
  int form = tuned_form(t);
  ir_value *in_block = block_time_of(&w, turn), *in_grid = grid_time_of(&w, turn);
  ir_value *best = form == IN_BLOCK ? in_block : form == IN_GRID ? in_grid : least(&w, in_block, in_grid);
  ir_value *rival = least(&w, turn.hosted, plus(&w, scaled(&w, turn.work, THREAD_TIME), turn.chain));
  ir_value *conditions[] = {
      w.over.valid, form ? ir_bool(b, form != AS_LAUNCHES) : ir_binary(b, IR_LT, best, rival),
      ir_binary(b, IR_LT, best, number(&w, (int64_t)4 * LAUNCH_TIME)),
      ir_binary(b, IR_LE, room,
                number(&w, MOST_ROOM < t->target->memory_bytes / 64 ? MOST_ROOM : t->target->memory_bytes / 64)),
      turns ? ir_binary(b, IR_LE, ir_get(t->r, ir_arg(loop, 2)), ir_int(b, LARGEST_STEP)) : ir_bool(b, true)};
  team_choice c = {conditions[0], form ? ir_bool(b, form == IN_GRID) : ir_binary(b, IR_LT, in_grid, in_block), w.widest,
                   .is_heavy = w.is_heavy};
  for (size_t i = 1; i < COUNT_OF(conditions); i++) c.pays = ir_binary(b, IR_AND, c.pays, conditions[i]);
  c.blocks_wanted = scaled(&w, w.heaviest, 1.0 / BLOCK_WORK);
  ir_value *fitting = least(&w, ir_binary(b, IR_DIV, number(&w, LAUNCH_TIME), best), number(&w, MOST_TURNS));
  c.turns = most(&w, ir_cast(b, IR_I64, fitting), ir_int(b, 1));
  return c;
}
