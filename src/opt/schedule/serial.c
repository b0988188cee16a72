// Sequential work as a kernel of one thread: the host's loops over elements, and whole functions for plans.
#include "analysis/bounds.h"
#include "analysis/estimates.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

// A parallel node of no more than SMALL_SPACE elements is not worth a launch of its own in each turn of a loop. Where
// its size is no constant, the limit is on its simple operations; on a GPU, on its elements if the user wrote a loop.
enum { SMALL_SPACE = 256, SMALL_WORK = 1 << 15, SMALL_GPU_WORK = 1 << 13, SMALL_LOOP = 1024 };
// A GPU's thread waits for memory after each element that it writes.
enum { SMALL_GPU_MAP = 32 };
// The elements that are set aside for a result whose size a loop finds. Only those that it has are touched.
enum { GUESSED_RESULT = 1 << 21 };

typedef struct serialiser {
  const optimiser *optimiser;
  const dependences *dependences;
  const uses *uses;
  bool is_inside_rejected; // a loop around this place has too much work
} serialiser;

static ir_value *take(ir_builder *b, ir_value *reference) {
  return ir_add_result(b, ir_add(b, IR_TAKE, IR_VALUES(reference), (ir_attr){0}), reference->type, ir_sizes(reference));
}

static ir_value *new_cell(ir_builder *b, ir_type type) { return ir_empty(b, type, IR_VALUES(ir_int(b, 1))); }

// Leaves the values in the open kernel's references, scalars first: a GIVE may overwrite what a scalar was read from.
static ir_values give_all(ir_builder *b, ir_values values, ir_values arrays) {
  ir_values references = ir_rest(b->region->params, IR_ID_COUNT), pairs = {0};
  for (int i = 0; i < values.count; i++)
    if (values.items[i]->rank)
      pairs = ir_join(b->job, pairs, IR_VALUES(references.items[i], values.items[i]));
    else
      ir_store(b, references.items[i], IR_VALUES(ir_int(b, 0)), values.items[i], 0);
  if (pairs.count) ir_add(b, IR_GIVE, pairs, (ir_attr){0});
  return launch_one_thread(b, arrays, "serial");
}

// The most elements that the node has in any turn, or NULL.
static ir_value *most_elements(bounder *over, const ir_node *node) {
  ir_builder *b = over->r->b;
  ir_value *count = ir_int(b, 1);
  for (int axis = 0; axis < node->attr.rank; axis++) {
    ir_value *size = bound_above(over, affine_of(without_clamp(ir_arg(node, axis))));
    if (!size) return NULL;
    count = ir_binary(
        b, IR_MIN,
        ir_binary(b, IR_MUL, count, ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, size, ir_int(b, 1 << 20)), ir_int(b, 0))),
        ir_int(b, 1 << 30));
  }
  return count;
}

static ir_value *likely_elements(const bounder *over, const ir_node *node) {
  ir_builder *b = over->r->b;
  estimator about = estimator_of(over->r, over->dependences, over->nest);
  about.guesses = true;
  ir_value *count = estimate_turns(&about, node);
  return count ? ir_cast(b, IR_I64, ir_binary(b, IR_MIN, count, ir_number(b, IR_F64, 1 << 30))) : NULL;
}

static bool computes(const ir_node *node) {
  return is_parallel(node) ||
         (node->results.count && ir_is_float(ir_result(node, 0)->type) && ir_is_scalar_op(node->op));
}

// Whether it only copies, in a branch that gives an array another size. That is how room grows, which it seldom does.
static bool makes_room(const ir_node *node) {
  const ir_node *choice = node->parent->owner;
  if ((node->op != IR_TABULATE && node->op != IR_PUT) || ir_contains(node->regions[0], computes)) return false;
  for (int i = 0; choice && choice->op == IR_IF && i < choice->results.count; i++)
    if (ir_result(choice, i)->rank && ir_result(choice, i)->sizes[0]->node == choice) return true;
  return false;
}

// Whether all parallel nodes in the region are small, where each runs so many times for one of the outermost.
static ir_value *are_small(bounder *over, const opt_target *target, const ir_region *region, ir_value *times) {
  ir_builder *b = over->r->b;
  ir_value *all = ir_bool(b, true);
  IR_EACH_NODE(node, region) {
    int64_t constant = is_parallel(node) ? constant_count(ir_space(node)) : 0;
    ir_value *count = times;
    if (is_parallel(node) && !runs_on_device(region) && constant >= 0 && constant <= SMALL_SPACE &&
        !yields_arrays(node))
      continue;
    if (!target->gpu && b->oracle && makes_room(node)) continue;
    // A program for all sizes is spared a second form of each of a GPU's loops.
    if (is_parallel(node) && constant < 0 && target->gpu && !b->oracle && !(node->attr.flags & IR_RAISED))
      return ir_bool(b, false);
    ir_value *own = is_parallel(node) ? most_elements(over, node) : NULL;
    // What the user wrote as a loop stays one, unless it is likely to be long. The host then has to wait for its
    // length.
    if (is_parallel(node) && !own && !(node->attr.flags & IR_RAISED)) return ir_bool(b, false);
    if (is_parallel(node) && !own && b->oracle) own = likely_elements(over, node);
    if (own) {
      int64_t cost = ir_contains(node->regions[0], is_parallel) ? 1 : region_cost(node->regions[0]) + 1;
      count = ir_binary(b, IR_MIN, ir_binary(b, IR_MUL, times, own), ir_int(b, 1 << 30));
      all = ir_binary(b, IR_AND, all,
                      ir_binary(b, IR_LE, count,
                                ir_int(b, !target->gpu                   ? SMALL_WORK / cost
                                          : node->attr.flags & IR_RAISED ? SMALL_LOOP
                                          : node->op == IR_REDUCE        ? SMALL_GPU_WORK / cost
                                                                         : SMALL_GPU_MAP)));
    }
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      all = ir_binary(b, IR_AND, all, are_small(over, target, node->regions[slot], count));
  }
  return all;
}

static bool touches_elements(const ir_node *node) {
  return node->op == IR_INDEX || makes_array(node) || ir_is_parallel(node->op);
}

// Of a loop's result.
static bool resizes(const ir_value *result) {
  return !ir_same_values(ir_sizes(result), ir_sizes(ir_starts(result->node).items[result->index])) &&
         !ir_same_values(ir_sizes(result), ir_sizes(ir_carried(result->node).items[result->index]));
}

static bool prints(const ir_node *node) { return node->op == IR_PRINT; }

// Whether the array is a changed form of one that a loop carries.
static bool is_handed_on(const ir_value *array) {
  for (const ir_node *node = array->node; node; node = array->node) {
    if (node->op == IR_IF)
      array = node->regions[1]->yields.items[array->index];
    else if (node->op == IR_FOR || node->op == IR_WHILE)
      array = ir_starts(node).items[array->index];
    else if (node->op == IR_UPDATE || node->op == IR_PUT)
      array = ir_arg(node, node->attr.rank);
    else if (is_launch(node))
      array = ir_arg(node, IR_ID_COUNT + array->index);
    else
      return false;
  }
  return array->region->repeats;
}

// A loop that may run again first has its arrays copied, which is too much for each turn of another.
static bool may_run_again(const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++)
    if (ir_result(loop, i)->rank && is_handed_on(ir_starts(loop).items[i])) return false;
  return !ir_contains(loop->regions[0], prints);
}

static bool may_be_serial(const ir_node *node, const opt_target *target, bool may_wait) {
  if ((node->op != IR_FOR && node->op != IR_WHILE) || runs_on_device(node->parent) ||
      ir_node_contains(node, needs_host))
    return false;
  for (int i = 0; i < node->results.count; i++)
    if (resizes(ir_result(node, i)) && (target->gpu || !may_wait || !may_run_again(node))) return false;
  // The host does a GPU program's own arithmetic, which is no slower than one of its threads and needs no waiting.
  return !target->gpu || ir_contains(node->regions[0], touches_elements);
}

// The first `count` elements of an array of any rank.
static ir_value *first_elements(ir_builder *b, ir_value *array, ir_value *count) {
  ir_value *flat = ir_ravel(b, array);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_index(b, flat, body->params)));
  return ir_parallel(b, IR_TABULATE, IR_VALUES(count), IR_NONE, body, NULL, 0).items[0];
}

// Whether the result is an array whose size only the loop finds, and which is needed after it.
static bool needs_room(const ir_rewriter *r, const ir_value *result) {
  return resizes(result) && ((const serialiser *)r->data)->uses->of[result->id].count;
}

// An array that changes its size lives in the thread's scratch memory, and comes back at the start of `room` elements.
static ir_values launch_turns_alone(ir_rewriter *r, const ir_node *node, ir_values bounds, ir_values given,
                                    ir_value *room) {
  ir_builder *b = r->b;
  job *j = b->job;
  ir_values results = ir_live_members(r, node->results, node->results), arrays = {0},
            starts = ir_join(j, given, IR_NONE);
  for (int i = 0; i < starts.count; i++) {
    ir_value *start = starts.items[i];
    if (resizes(results.items[i]))
      start = ir_empty(b, start->type, IR_VALUES(needs_room(r, results.items[i]) ? room : ir_int(b, 0)));
    PUSH(j, arrays, start->rank ? start : new_cell(b, start->type));
  }
  ir_values references = ir_rest(ir_open_kernel(b, arrays)->params, IR_ID_COUNT);
  for (int i = 0; i < starts.count; i++)
    if (starts.items[i]->rank && !resizes(results.items[i])) starts.items[i] = take(b, references.items[i]);
  bool (*hook)(ir_rewriter *, const ir_node *) = r->hook;
  r->hook = NULL;
  ir_values lasts = ir_copy_loop(r, node, bounds, starts);
  for (int i = 0; i < lasts.count; i++) {
    if (!resizes(results.items[i])) continue;
    ir_value *last = lasts.items[i];
    lasts.items[i] = take(b, references.items[i]);
    if (!needs_room(r, results.items[i])) continue;
    last = first_elements(b, last, ir_binary(b, IR_MIN, ir_product(b, ir_sizes(last)), room));
    lasts.items[i] = ir_put_block(b, lasts.items[i], IR_VALUES(ir_int(b, 0)), last);
  }
  ir_values outputs = give_all(b, lasts, arrays), values = {0};
  r->hook = hook;
  for (int i = 0; i < results.count; i++)
    PUSH(j, values, results.items[i]->rank ? outputs.items[i] : ir_index(b, outputs.items[i], IR_VALUES(ir_int(b, 0))));
  return values;
}

// Gives the resized results their shapes, from the scalars that the loop has left.
static ir_values cut_to_size(ir_rewriter *r, const ir_node *node, ir_values values) {
  ir_values results = ir_live_members(r, node->results, node->results);
  ir_bind_live(r, node->results, values);
  for (int i = 0; i < values.count; i++) {
    if (!resizes(results.items[i])) continue;
    ir_values sizes = ir_get_all(r, ir_sizes(results.items[i]));
    values.items[i] = needs_room(r, results.items[i])
                          ? ir_reshape(r->b, first_elements(r->b, values.items[i], ir_product(r->b, sizes)), sizes)
                          : ir_empty(r->b, results.items[i]->type, sizes);
  }
  return values;
}

// If a result does not fit the guess, the loop runs again, with the room that it has turned out to need.
static ir_values run_until_it_fits(ir_rewriter *r, const ir_node *node, ir_values bounds, ir_values starts) {
  ir_builder *b = r->b;
  ir_values results = ir_live_members(r, node->results, node->results);
  bool guesses = false;
  for (int i = 0; i < results.count; i++) guesses = guesses || needs_room(r, results.items[i]);
  if (!guesses) return cut_to_size(r, node, launch_turns_alone(r, node, bounds, starts, NULL));
  ir_values firsts = ir_list(b->job, starts.count);
  for (int i = 0; i < results.count; i++)
    PUSH(b->job, firsts, resizes(results.items[i]) ? ir_ravel(b, starts.items[i]) : starts.items[i]);
  ir_value *guess = ir_int(b, GUESSED_RESULT), *most = ir_int(b, 0);
  ir_loop *attempts = ir_begin_loop(b, IR_NONE, IR_LIBRARY);
  ir_value *room = ir_carry(b, attempts, guess);
  for (int i = 0; i < firsts.count; i++)
    if (resizes(results.items[i]))
      ir_carry(b, attempts, firsts.items[i]);
    else
      ir_carry_sized(b, attempts, firsts.items[i], ir_sizes(firsts.items[i]));
  ir_values values = launch_turns_alone(r, node, bounds, starts, room);
  ir_bind_live(r, node->results, values);
  for (int i = 0; i < results.count; i++)
    if (needs_room(r, results.items[i]))
      most = ir_binary(b, IR_MAX, most, ir_product(b, ir_get_all(r, ir_sizes(results.items[i]))));
  values = ir_end_loop(b, attempts, ir_binary(b, IR_LT, room, most), ir_join(b->job, IR_VALUES(most), values));
  return cut_to_size(r, node, ir_rest(values, 1));
}

static bool is_array_step(const ir_node *node) { return is_parallel(node) && !(node->attr.flags & IR_RAISED); }

// A GPU's kernel cannot be interrupted, and may have a watchdog. So a loop that is known to be long is launched a
// stretch at a time, which for whole-array steps stays within the turns that lavapipe allows. Gives the stretch, or
// NULL.
static ir_value *stretch_of(ir_rewriter *r, const ir_node *loop) {
  enum { LAUNCH_WORK = 1 << 25, CAPPED_WORK = 1 << 15, LARGEST_STEP = 1 << 20 };
  const serialiser *s = r->data;
  ir_builder *b = r->b;
  if (!s->optimiser->target->gpu || loop->op != IR_FOR || ir_arg(loop, 0)->type != IR_I64 ||
      !ir_equals(loop->regions[0]->yields.items[0], 1) || !ir_is_const(ir_arg(loop, 2)) ||
      ir_const_word(ir_arg(loop, 2)).u > LARGEST_STEP || !b->oracle)
    return NULL;
  ir_values bounds = ir_get_all(r, ir_bounds(loop));
  bool is_capped = !s->optimiser->target->persists && ir_contains(loop->regions[0], is_array_step);
  ir_value *stretch = ir_int(b, ((is_capped ? CAPPED_WORK : LAUNCH_WORK) / (region_cost(loop->regions[0]) + 1) + 1) *
                                    ir_const_word(bounds.items[2]).i);
  ir_value *is_long = ir_binary(b, IR_AND, ir_binary(b, IR_LT, bounds.items[0], bounds.items[1]),
                                ir_binary(b, IR_LT, stretch, ir_binary(b, IR_SUB, bounds.items[1], bounds.items[0])));
  return ir_equals(ir_decide(b, is_long), 1) ? stretch : NULL;
}

static ir_values run_in_one_thread(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node)),
            starts = ir_get_all(r, ir_live_members(r, node->results, ir_starts(node)));
  ir_value *stretch = stretch_of(r, node);
  if (!stretch) return run_until_it_fits(r, node, bounds, starts);
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(bounds.items[0], bounds.items[1], stretch), IR_LIBRARY | IR_VARIANT);
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  ir_value *length = ir_binary(b, IR_MIN, ir_binary(b, IR_SUB, bounds.items[1], loop->index), stretch);
  bounds = ir_join(b->job, IR_VALUES(loop->index, ir_binary(b, IR_ADD, loop->index, length)), ir_rest(bounds, 2));
  return ir_end_loop(b, loop, ir_bool(b, true), launch_turns_alone(r, node, bounds, loop->carried, NULL));
}

static bool is_sequential(const ir_node *node) {
  return (node->op == IR_FOR || node->op == IR_WHILE) && !runs_on_device(node->parent);
}

// Copies the loop as one of the host's, which this pass does not look at again.
static ir_values keep_on_host(ir_rewriter *r, const ir_node *node) {
  serialiser *s = r->data, outer = *s;
  s->is_inside_rejected = true;
  ir_copy_node(r, node);
  *s = outer;
  ir_node *copy = r->b->region->last;
  if (copy && copy->op == node->op && position_equal(copy->at, node->at)) copy->attr.flags |= IR_VARIANT;
  return ir_get_all(r, ir_live_members(r, node->results, node->results));
}

static bool is_open_array_step(const ir_node *node) {
  return is_array_step(node) && constant_count(ir_space(node)) < 0;
}

// Where it cannot be cut into stretches, a loop of whole-array steps becomes a GPU's kernel only if it soon ends.
static ir_value *ends_soon(ir_rewriter *r, const opt_target *target, const ir_node *loop) {
  enum { MOST_TURNS = 1 << 17 };
  ir_builder *b = r->b;
  if (!target->gpu || !ir_contains(loop->regions[0], is_open_array_step)) return ir_bool(b, true);
  if (!target->persists || stretch_of(r, loop)) return ir_bool(b, target->persists);
  if (loop->op != IR_FOR || ir_arg(loop, 0)->type != IR_I64) return ir_bool(b, false);
  ir_value *length = ir_binary(b, IR_SUB, ir_get(r, ir_arg(loop, 1)), ir_get(r, ir_arg(loop, 0)));
  return ir_binary(b, IR_LE, ir_cast(b, IR_U64, length), ir_cast(b, IR_U64, ir_int(b, MOST_TURNS)));
}

// In a nest, only the outermost loop and the innermost are worth a second version.
static bool serialise_loop(ir_rewriter *r, const ir_node *node) {
  const serialiser *s = r->data;
  const opt_target *target = s->optimiser->target;
  if (!may_be_serial(node, target, r->b->oracle) || node->attr.flags & IR_VARIANT) return false;
  ir_builder *b = r->b;
  bounder over = bounder_of(r, s->dependences, node);
  ir_value *is_small = ir_decide(b, are_small(&over, target, node->regions[0], ir_int(b, 1)));
  is_small = ir_binary(b, IR_AND, is_small, ends_soon(r, target, node));
  if (!ir_is_const(is_small) && s->is_inside_rejected && ir_contains(node->regions[0], is_sequential))
    is_small = ir_bool(b, false);
  is_small = ir_decide(b, ir_binary(b, IR_AND, is_small, over.valid));
  ir_values results = {0};
  if (ir_is_const(is_small)) {
    results = (ir_equals(is_small, 1) ? run_in_one_thread : keep_on_host)(r, node);
  } else {
    ir_open_branch(b);
    ir_values serial = run_in_one_thread(r, node);
    IR_EACH_NODE(made, b->region) made->attr.flags |= is_launch(made) ? IR_VARIANT : 0;
    ir_region *yes = ir_close(b, serial);
    ir_open_branch(b);
    results = ir_if(b, is_small, yes, ir_close(b, keep_on_host(r, node)));
  }
  ir_bind_live(r, node->results, results);
  return true;
}

const ir_function *serialise_loops(const optimiser *o, const ir_function *function) {
  return opt_transform(o, function, serialise_loop,
                       &(serialiser){o, dependences_new(o->job, function), find_uses(o->job, function), false});
}

// Whether the node needs only what is known before the kernel; `early` says so of values.
static bool is_early(const ir_node *node, const bool *early) {
  for (int i = 0; i < node->args.count; i++)
    if (!early[ir_arg(node, i)->id]) return false;
  return node->op == IR_CONST || is_check(node) || ir_is_scalar_op(node->op);
}

ir_function *opt_serialise(job *j, const ir_function *source, const int *in_place) {
  const ir_function *function = tidy(&(optimiser){.job = j}, source);
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  ir_builder *b = r->b;
  ir_copy_params(r);
  ir_values params = function->body->params, results = function->body->yields, arrays = {0};
  bool *early = NEW_ARRAY(j, bool, function->value_count);
  for (int i = 0; i < params.count; i++) early[params.items[i]->id] = !params.items[i]->rank;
  IR_EACH_NODE(node, function->body) {
    if (ir_node_contains(node, is_launch))
      job_fail(j, FAILURE_REFUSED, node->at, "a `launch` cannot be part of a function that runs as one thread");
    if (!is_early(node, early)) continue;
    ir_visit(r, node);
    if (node->results.count) early[ir_result(node, 0)->id] = true;
  }
  for (int i = 0; i < results.count; i++) {
    const ir_value *result = results.items[i];
    for (int axis = 0; axis < result->rank; axis++)
      if (!early[result->sizes[axis]->id])
        job_fail(j, FAILURE_REFUSED, result->node ? result->node->at : b->at,
                 "the size of this result is not known from the arguments' sizes and scalars");
    ir_values sizes = result->rank ? ir_get_all(r, ir_sizes(result)) : IR_VALUES(ir_int(b, 1));
    ir_value *state = in_place && in_place[i] >= 0 ? ir_get(r, params.items[in_place[i]]) : NULL;
    if (state && (state->type != result->type || state->rank != sizes.count))
      job_fail(j, FAILURE_REFUSED, b->at, "a result does not have the type of the state that it replaces");
    for (int axis = 0; state && axis < sizes.count; axis++)
      ir_check(b, IR_CHECK_SIZE, ir_binary(b, IR_EQ, state->sizes[axis], sizes.items[axis]),
               "size mismatch: a state of size {} is replaced by one of size {}",
               IR_VALUES(state->sizes[axis], sizes.items[axis]));
    PUSH(j, arrays, state ? state : ir_empty(b, result->type, sizes));
  }
  ir_region *kernel = ir_open_kernel(b, arrays);
  for (int i = 0; in_place && i < results.count; i++)
    if (in_place[i] >= 0) ir_bind(r, params.items[in_place[i]], take(b, kernel->params.items[IR_ID_COUNT + i]));
  IR_EACH_NODE(node, function->body) {
    if (!is_early(node, early)) ir_visit(r, node);
  }
  return ir_finish(b, give_all(b, ir_get_all(r, results), arrays));
}
