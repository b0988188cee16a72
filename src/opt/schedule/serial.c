// Sequential work as a kernel of one thread: the host's loops over elements, and whole functions for plans.
#include "analysis/traits.h"
#include "opt/passes.h"

// A parallel node of no more elements than this is not worth a launch of its own in each turn of a loop.
enum { SMALL_SPACE = 256 };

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

static bool needs_many_threads(const ir_node *node) {
  if (!ir_is_parallel(node->op)) return is_launch(node) || node->op == IR_COLLECTIVE;
  int64_t count = constant_count(ir_space(node));
  return count < 0 || count > SMALL_SPACE || yields_arrays(node);
}

static bool touches_elements(const ir_node *node) {
  return node->op == IR_INDEX || makes_array(node) || ir_is_parallel(node->op);
}

static bool is_serial_loop(const ir_node *node, const opt_target *target) {
  if ((node->op != IR_FOR && node->op != IR_WHILE) || runs_on_device(node->parent) ||
      ir_node_contains(node, needs_many_threads))
    return false;
  for (int i = 0; i < node->results.count; i++)
    if (!ir_same_values(ir_sizes(ir_result(node, i)), ir_sizes(ir_starts(node).items[i])) &&
        !ir_same_values(ir_sizes(ir_result(node, i)), ir_sizes(ir_carried(node).items[i])))
      return false;
  // The host does a GPU program's own arithmetic, which is no slower than one of its threads and needs no waiting.
  return !target->gpu || ir_contains(node->regions[0], touches_elements);
}

static bool serialise_loop(ir_rewriter *r, const ir_node *node) {
  if (!is_serial_loop(node, r->data)) return false;
  ir_builder *b = r->b;
  job *j = b->job;
  ir_values results = ir_live_members(r, node->results, node->results), arrays = {0};
  ir_values starts = ir_get_all(r, ir_live_members(r, node->results, ir_starts(node)));
  for (int i = 0; i < starts.count; i++)
    PUSH(j, arrays, starts.items[i]->rank ? starts.items[i] : new_cell(b, starts.items[i]->type));
  ir_region *kernel = ir_open_kernel(b, arrays);
  for (int i = 0; i < starts.count; i++)
    if (starts.items[i]->rank) starts.items[i] = take(b, kernel->params.items[IR_ID_COUNT + i]);
  r->hook = NULL;
  ir_values outputs = give_all(b, ir_copy_loop(r, node, ir_get_all(r, ir_bounds(node)), starts), arrays);
  r->hook = serialise_loop;
  for (int i = 0; i < results.count; i++)
    ir_bind(r, results.items[i],
            results.items[i]->rank ? outputs.items[i] : ir_index(b, outputs.items[i], IR_VALUES(ir_int(b, 0))));
  return true;
}

const ir_function *serialise_loops(const optimiser *o, const ir_function *function) {
  return ir_transform(o->job, function, serialise_loop, (void *)o->target);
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
    ir_value *home = in_place && in_place[i] >= 0 ? ir_get(r, params.items[in_place[i]]) : NULL;
    if (home && (home->type != result->type || home->rank != sizes.count))
      job_fail(j, FAILURE_REFUSED, b->at, "a result does not have the type of the state that it replaces");
    for (int axis = 0; home && axis < sizes.count; axis++)
      ir_check(b, IR_CHECK_SIZE, ir_binary(b, IR_EQ, home->sizes[axis], sizes.items[axis]),
               "size mismatch: a state of size {} is replaced by one of size {}",
               IR_VALUES(home->sizes[axis], sizes.items[axis]));
    PUSH(j, arrays, home ? home : ir_empty(b, result->type, sizes));
  }
  ir_region *kernel = ir_open_kernel(b, arrays);
  for (int i = 0; in_place && i < results.count; i++)
    if (in_place[i] >= 0) ir_bind(r, params.items[in_place[i]], take(b, kernel->params.items[IR_ID_COUNT + i]));
  IR_EACH_NODE(node, function->body) {
    if (!is_early(node, early)) ir_visit(r, node);
  }
  return ir_finish(b, give_all(b, ir_get_all(r, results), arrays));
}
