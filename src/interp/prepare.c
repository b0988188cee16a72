// Turns a function into steps.
#include "interp/steps.h"

typedef struct home {
  const interp_unit *unit;
  int slot;
} home;

typedef struct displaced {
  const ir_value *value;
  home before;
} displaced;

typedef struct preparer {
  job *job;
  interp_code *code;
  const interp_lifetimes *lifetimes;
  home *homes; // by value
  interp_unit *unit;
  int unit_depth;
  LIST(displaced) displaced; // the outer values that the open kernels have given slots of their own
  interp_operands turns;     // the counters of the open loops that wait
} preparer;

static void prepare_nodes(preparer *p, const ir_region *region);

static int slot_of(preparer *p, const ir_value *value) {
  home *place = &p->homes[value->id];
  if (place->unit == p->unit) return place->slot;
  bool outer = value->region->depth < p->unit_depth;
  if (outer) PUSH(p->job, p->displaced, ((displaced){value, *place}));
  *place = (home){p->unit, p->unit->slot_count++};
  if (outer || ir_is_const(value) || ir_is(value, IR_SHARED))
    PUSH(p->job, p->unit->imports, ((interp_import){place->slot, value, 0}));
  return place->slot;
}

static interp_operand operand_of(preparer *p, const ir_value *value) {
  interp_operand operand = {.slot = slot_of(p, value), .type = value->type, .rank = value->rank};
  operand.counted = ir_is_array(value);
  for (int axis = 0; axis < value->rank; axis++) operand.sizes[axis] = slot_of(p, value->sizes[axis]);
  return operand;
}

static interp_operands operands_of(preparer *p, ir_values values) {
  interp_operands operands = {NEW_ARRAY(p->job, interp_operand, values.count), values.count, values.count};
  for (int i = 0; i < values.count; i++) operands.items[i] = operand_of(p, values.items[i]);
  return operands;
}

static interp_operands only(preparer *p, interp_operand operand) {
  return (interp_operands){job_copy(p->job, &operand, 1, sizeof operand), 1, 1};
}

static interp_operand new_scalar(preparer *p, ir_type type) {
  return (interp_operand){.slot = p->unit->slot_count++, .type = type};
}

static bool occurs_after(ir_values values, int index) {
  for (int i = index + 1; i < values.count; i++)
    if (values.items[i] == values.items[index]) return true;
  return false;
}

// Steps take their operands from left to right, so only the rightmost mention of an array can be its last use.
static interp_operands args_of(preparer *p, const ir_node *node, int from) {
  ir_values values = ir_rest(node->args, from);
  interp_operands args = operands_of(p, values);
  for (int i = 0; i < args.count; i++) {
    const ir_value *value = values.items[i];
    if (!args.items[i].counted || occurs_after(values, i)) continue;
    // A PUT computes all its elements before it takes its array.
    bool read_later = node->op != IR_PUT && interp_used_inside(p->lifetimes, value, node);
    args.items[i].last = !read_later && interp_dies_at(p->lifetimes, value, node);
  }
  return args;
}

static interp_operands yields_of(preparer *p, const ir_region *region, int from) {
  ir_values values = ir_rest(region->yields, from);
  interp_operands yields = operands_of(p, values);
  for (int i = 0; i < yields.count; i++)
    yields.items[i].last = yields.items[i].counted && !occurs_after(values, i) &&
                           interp_dies_in_yield(p->lifetimes, values.items[i], region);
  return yields;
}

static int add(preparer *p, interp_step step) {
  PUSH(p->job, p->code->steps, step);
  return p->code->steps.count - 1;
}

static void land(preparer *p, int jump) { p->code->steps.items[jump].target = p->code->steps.count; }

static void pass(preparer *p, interp_operands to, interp_operands from) {
  if (!to.count) return;
  add(p, (interp_step){STEP_PASS, .args = from, .results = to, .scratch = NEW_ARRAY(p->job, interp_slot, to.count)});
}

static void drop(preparer *p, const ir_value *array) {
  add(p, (interp_step){STEP_DROP, .args = only(p, operand_of(p, array))});
}

static void drop_unused(preparer *p, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (ir_is_array(values.items[i]) && !interp_is_used(p->lifetimes, values.items[i])) drop(p, values.items[i]);
}

static void set_constant(preparer *p, interp_operand to, int64_t constant) {
  ir_value *value = NEW(p->job, ir_value);
  value->node = NEW(p->job, ir_node);
  *value->node = (ir_node){.op = IR_CONST, .attr.word.i = constant};
  interp_operand from = new_scalar(p, to.type);
  PUSH(p->job, p->unit->imports, ((interp_import){from.slot, value, 0}));
  pass(p, only(p, to), only(p, from));
}

static void prepare_if(preparer *p, const ir_node *node) {
  interp_operands results = operands_of(p, node->results);
  int skip = add(p, (interp_step){STEP_UNLESS, .args = args_of(p, node, 0)});
  for (int i = 0; i < 2; i++) {
    prepare_nodes(p, node->regions[i]);
    pass(p, results, yields_of(p, node->regions[i], 0));
    int leave = i == 0 ? add(p, (interp_step){.kind = STEP_JUMP}) : 0;
    land(p, skip);
    skip = leave;
  }
}

// A failed CHECK ends the run, so a GUARD that ends has passed.
static void prepare_guard(preparer *p, const ir_node *node) {
  prepare_nodes(p, node->regions[0]);
  pass(p, operands_of(p, ir_rest(node->results, 1)), yields_of(p, node->regions[0], 0));
  set_constant(p, operand_of(p, ir_result(node, 0)), 1);
}

static bool waits(const ir_node *node) {
  return node->op == IR_BARRIER || node->op == IR_SHUFFLE || node->op == IR_BALLOT;
}

// Starts a FOR's index, and gives the jump that is taken if it has no turns.
static int enter_for(preparer *p, const ir_node *node) {
  pass(p, operands_of(p, ir_slice(node->regions[0]->params, 0, 1)), operands_of(p, ir_slice(node->args, 0, 1)));
  ir_node *less = NEW(p->job, ir_node);
  less->op = IR_LT;
  interp_operands runs = only(p, new_scalar(p, IR_BOOL));
  add(p, (interp_step){STEP_SCALAR, .node = less, .args = operands_of(p, ir_slice(node->args, 0, 2)), .results = runs});
  return add(p, (interp_step){STEP_UNLESS, .args = runs});
}

static void prepare_loop(preparer *p, const ir_node *node) {
  const ir_region *body = node->regions[0];
  bool counts = node->op == IR_FOR;
  interp_operands carried = operands_of(p, ir_rest(body->params, counts));
  pass(p, carried, args_of(p, node, counts ? 3 : 0));
  int skip = counts ? enter_for(p, node) : 0;
  interp_step repeat = {STEP_REPEAT, .node = node};
  if (p->unit_depth > 0 && ir_contains(body, waits)) {
    repeat.turns = only(p, new_scalar(p, IR_I64));
    set_constant(p, repeat.turns.items[0], 0);
    PUSH(p->job, p->turns, repeat.turns.items[0]);
  }
  repeat.target = p->code->steps.count;
  prepare_nodes(p, body);
  p->turns.count -= repeat.turns.count;
  // `go on?` may be a carried value, which the next ones are about to replace.
  repeat.args = only(p, operand_of(p, body->yields.items[0]));
  if (!body->yields.items[0]->node) {
    interp_operands copy = only(p, new_scalar(p, IR_BOOL));
    pass(p, copy, repeat.args);
    repeat.args = copy;
  }
  pass(p, carried, yields_of(p, body, 1));
  if (counts) {
    PUSH(p->job, repeat.args, operand_of(p, body->params.items[0]));
    for (int i = 1; i <= 2; i++) PUSH(p->job, repeat.args, operand_of(p, ir_arg(node, i)));
  }
  add(p, repeat);
  if (counts) land(p, skip);
  interp_operands lasts = operands_of(p, ir_rest(body->params, counts));
  for (int i = 0; i < lasts.count; i++) lasts.items[i].last = true;
  pass(p, operands_of(p, node->results), lasts);
}

static interp_routine prepare_routine(preparer *p, const ir_region *region) {
  interp_routine routine = {.start = p->code->steps.count, .params = operands_of(p, region->params)};
  prepare_nodes(p, region);
  routine.yields = yields_of(p, region, 0);
  add(p, (interp_step){.kind = STEP_RETURN});
  return routine;
}

static const interp_unit *prepare_kernel(preparer *p, const ir_region *region) {
  preparer outer = *p;
  interp_unit *kernel = NEW(p->job, interp_unit);
  kernel->lanes = p->unit->lanes;
  p->unit = kernel;
  p->unit_depth = region->depth;
  p->turns = (interp_operands){0};
  kernel->routine = prepare_routine(p, region);
  while (p->displaced.count > outer.displaced.count) {
    displaced moved = p->displaced.items[--p->displaced.count];
    p->homes[moved.value->id] = moved.before;
  }
  p->unit = outer.unit;
  p->unit_depth = outer.unit_depth;
  p->turns = outer.turns;
  for (int i = 0; i < kernel->imports.count; i++) {
    interp_import *import = &kernel->imports.items[i];
    if (!ir_is_const(import->value) && import->value->region->depth < region->depth)
      import->outer_slot = slot_of(p, import->value);
    else
      import->outer_slot = -1;
  }
  return kernel;
}

static void prepare_regions(preparer *p, interp_step *step) {
  const ir_node *node = step->node;
  int over = add(p, (interp_step){.kind = STEP_JUMP});
  if (node->op == IR_LAUNCH) step->kernel = prepare_kernel(p, node->regions[0]);
  for (int i = 0; i < 2 && node->op != IR_LAUNCH; i++)
    if (node->regions[i]) step->routines[i] = prepare_routine(p, node->regions[i]);
  land(p, over);
  bool has_tree = node->op == IR_REDUCE || node->op == IR_SCAN;
  step->scratch = NEW_ARRAY(p->job, interp_slot, (size_t)node->results.count * (has_tree ? INTERP_TREE_LEVELS + 1 : 2));
}

static bool needs_kernel(const ir_node *node) {
  return waits(node) || node->op == IR_SHARED || node->op == IR_LOAD || node->op == IR_STORE || node->op == IR_ATOMIC ||
         node->op == IR_FENCE;
}

static void prepare_node(preparer *p, const ir_node *node) {
  if (needs_kernel(node) && p->unit_depth == 0)
    job_fail(p->job, FAILURE_INTERNAL, node->at, "internal error: `%s` outside a kernel", ir_ops[node->op].name);
  switch (node->op) {
  case IR_CONST:
  case IR_SHARED: return; // slot_of imports them
  case IR_SUBGROUP_SIZE: set_constant(p, operand_of(p, ir_result(node, 0)), p->unit->lanes); return;
  case IR_IF: prepare_if(p, node); return;
  case IR_ROUTINE:
    prepare_nodes(p, node->regions[0]);
    pass(p, operands_of(p, node->results), yields_of(p, node->regions[0], 0));
    return;
  case IR_GUARD: prepare_guard(p, node); return;
  case IR_FOR:
  case IR_WHILE: prepare_loop(p, node); return;
  case IR_INSTRUCTION:
  case IR_RAW:
    job_fail(p->job, FAILURE_REFUSED, node->at, "the `ref` device cannot run code in another device's own language");
  case IR_LOCAL:
  case IR_VOTE:
  case IR_EXIT: job_fail(p->job, FAILURE_INTERNAL, node->at, "internal error: a lowered kernel cannot be interpreted");
  default: break;
  }
  interp_step step = {STEP_NODE, .node = node, .args = args_of(p, node, 0), .results = operands_of(p, node->results)};
  if (ir_is_scalar_op(node->op)) step.kind = STEP_SCALAR;
  if (node->op == IR_INDEX || node->op == IR_LOAD) step.kind = STEP_READ;
  if (node->op == IR_FENCE) p->unit->has_fence = true;
  if (node->op == IR_ATOMIC) step.results.items[0].last = !interp_is_used(p->lifetimes, ir_result(node, 0));
  if (waits(node)) {
    step.kind = STEP_WAIT;
    for (int i = 0; i < p->turns.count; i++) PUSH(p->job, step.turns, p->turns.items[i]);
    p->unit->waits = true;
    p->unit->has_subgroups |= node->op != IR_BARRIER;
  }
  if (node->regions[0]) prepare_regions(p, &step);
  add(p, step);
}

static void prepare_nodes(preparer *p, const ir_region *region) {
  drop_unused(p, region->params);
  IR_EACH_NODE(node, region) {
    prepare_node(p, node);
    ir_values dead = interp_last_used_by(p->lifetimes, node);
    for (int i = 0; i < dead.count; i++) drop(p, dead.items[i]);
    drop_unused(p, node->results);
  }
}

const interp_code *interp_prepare(job *j, const ir_function *function) {
  preparer p = {.job = j, .code = NEW(j, interp_code), .lifetimes = interp_find_lifetimes(j, function)};
  p.homes = NEW_ARRAY(j, home, function->value_count);
  p.unit = &p.code->main;
  p.unit->lanes = ir_lanes(function);
  p.unit->routine = prepare_routine(&p, function->body);
  return p.code;
}
