// Hands each parallel node to its schedule in std/internal, with its regions as function operands.
#include "opt/schedule/task.h"

// A scan or filter may compute a term twice; one that costs more than this is stored first.
enum { REPEATABLE_COST = 200 };

static const char *device_file(const task *t) { return t->s->target->gpu ? "gpu" : "cpu"; }
static bool is_inner(const task *t) { return runs_on_device(t->node->parent); }
static ir_value *element_count(const task *t) { return ir_product(t->r->b, t->space); }

static ir_value *cost_of(const task *t) {
  int64_t cost = t->stored.count ? LOAD_COST * (int64_t)t->stored.count : region_cost(t->node->regions[0]);
  return ir_int(t->r->b, cost + region_cost(t->node->regions[1]) + (int64_t)LOAD_COST * t->outputs.count);
}

ir_values zeros_like(ir_builder *b, ir_values samples) {
  ir_values zeros = {0};
  for (int i = 0; i < samples.count; i++) PUSH(b->job, zeros, ir_number(b, samples.items[i]->type, 0));
  return zeros;
}

// On a GPU the user's code runs in a GUARD, so that a schedule's threads always reach its barriers. One that cannot
// fail is removed later.
static void begin_user_code(const task *t) {
  if (t->s->target->gpu && !is_inner(t)) ir_open_branch(t->r->b);
}

static ir_values end_user_code(const task *t, ir_values results) {
  return t->s->target->gpu && !is_inner(t) ? ir_rest(ir_guard(t->r->b, ir_close(t->r->b, results)), 1) : results;
}

// The live yields at some indices, of which the first stands for as many leading axes as are needed.
static ir_values yields_at(const task *t, ir_values *indices) {
  ir_builder *b = t->r->b;
  while (indices->count > t->space.count) *indices = ir_rest(*indices, 1);
  ir_values leading = ir_slice(t->space, 0, t->space.count - indices->count + 1),
            yields = ir_list(b->job, t->stored.count);
  *indices = ir_join(b->job, ir_unflatten(b, leading, indices->items[0]), ir_rest(*indices, 1));
  for (int i = 0; i < t->stored.count; i++) PUSH(b->job, yields, ir_index(b, t->stored.items[i], *indices));
  return t->stored.count ? yields : ir_compact(b->job, ir_inline(t->r, t->node->regions[0], *indices));
}

static void store_yield(ir_builder *b, ir_value *reference, ir_values indices, ir_value *yield) {
  if (!yield->rank) {
    ir_store(b, reference, indices, yield, 0);
    return;
  }
  ir_region *body = ir_open_indexed(b, yield->rank);
  ir_store(b, reference, ir_join(b->job, indices, body->params), ir_index(b, yield, body->params), 0);
  ir_parallel(b, IR_TABULATE, ir_sizes(yield), IR_NONE, ir_close(b, IR_NONE), NULL, 0);
}

ir_values call_body(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  begin_user_code(t);
  ir_values indices = ir_rest(args, t->outputs.count), yields = yields_at(t, &indices);
  for (int axis = 0; t->node->op == IR_PUT && axis < indices.count; axis++) {
    ir_value *start = ir_get(t->r, ir_arg(t->node, t->space.count + 1 + axis));
    indices.items[axis] = ir_binary(b, IR_ADD, start, indices.items[axis]);
  }
  int terms = yields.count - t->outputs.count;
  for (int i = 0; i < t->outputs.count; i++) store_yield(b, args.items[i], indices, yields.items[terms + i]);
  return end_user_code(t, ir_slice(yields, 0, terms));
}

// Without an op, as in a plain SCATTER, the right side wins.
ir_values call_operator(void *data, ir_builder *b, ir_values args) {
  (void)b;
  const task *t = data;
  if (!t->node->regions[1]) return ir_rest(args, args.count / 2);
  begin_user_code(t);
  return end_user_code(t, ir_inline_operator(t->r, t->node, args));
}

// A tile's state is the high half of each of its words, and each low half holds 32 bits of its value.
static int word_count(ir_values members) {
  int count = 0;
  for (int i = 0; i < members.count; i++) count += ir_type_size(members.items[i]->type) > 4 ? 2 : 1;
  return count;
}

static ir_value *word_place(const task *t, ir_value *tile, int word) {
  ir_builder *b = t->r->b;
  return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, tile, ir_int(b, word_count(t->neutrals))), ir_int(b, word));
}

// (states, tile, state, members...)
static ir_values call_publish(void *data, ir_builder *b, ir_values args) {
  ir_value *half = ir_number(b, IR_U64, 32), *state = ir_binary(b, IR_SHL, ir_cast(b, IR_U64, args.items[2]), half);
  for (int i = 3, word = 0; i < args.count; i++) {
    ir_value *bits = ir_word_bits(b, args.items[i]);
    for (int part = 0; part < word_count(ir_slice(args, i, i + 1)); part++) {
      ir_value *low = ir_cast(b, IR_U64, ir_cast(b, IR_U32, part ? ir_binary(b, IR_SHR, bits, half) : bits));
      ir_value *place = word_place(data, args.items[1], word++);
      ir_store(b, args.items[0], IR_VALUES(place), ir_binary(b, IR_OR, state, low), IR_FRESH);
    }
  }
  return IR_NONE;
}

// (states, tile) -> state, members...
static ir_values call_peek(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_value *half = ir_number(b, IR_U64, 32), *none = ir_number(b, IR_U64, 0), *state = NULL;
  ir_values members = {0};
  for (int i = 0, word = 0; i < t->neutrals.count; i++) {
    ir_value *bits = none;
    for (int part = 0; part < word_count(ir_slice(t->neutrals, i, i + 1)); part++) {
      ir_value *place = word_place(t, args.items[1], word++);
      ir_value *loaded = ir_load(b, args.items[0], IR_VALUES(place), IR_FRESH);
      ir_value *own = ir_binary(b, IR_SHR, loaded, half);
      state = state ? ir_select(b, ir_binary(b, IR_EQ, state, own), state, none) : own;
      bits = ir_binary(b, IR_OR, bits,
                       part ? ir_binary(b, IR_SHL, loaded, half) : ir_cast(b, IR_U64, ir_cast(b, IR_U32, loaded)));
    }
    ir_type type = t->neutrals.items[i]->type;
    PUSH(b->job, members,
         ir_is_float(type) ? ir_bitcast(b, type, ir_cast(b, type == IR_F32 ? IR_U32 : IR_U64, bits))
                           : ir_cast(b, type, bits));
  }
  return ir_join(b->job, IR_VALUES(ir_cast(b, IR_I64, state ? state : none)), members);
}

// (references, index): an integer SCATTER whose order does not matter.
static ir_values call_atomics(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  begin_user_code(t);
  ir_values indices = ir_rest(args, args.count - 1), yields = yields_at(t, &indices);
  call_atomic_operator(data, b, ir_join(b->job, ir_slice(args, 0, args.count - 1), yields));
  return end_user_code(t, IR_NONE);
}

// The body's live yields as arrays. One that only reads an array whole is that array.
static ir_values store_yields(const task *t) {
  ir_builder *b = t->r->b;
  const ir_region *old = t->node->regions[0];
  const ir_node *read = old->first;
  if (read && read == old->last && read->op == IR_INDEX && ir_same_values(old->yields, read->results) &&
      ir_same_values(ir_rest(read->args, 1), old->params) &&
      ir_same_values(ir_sizes(ir_arg(read, 0)), ir_space(t->node)))
    return ir_get_all(t->r, ir_slice(read->args, 0, 1));
  ir_region *body = ir_open_indexed(b, t->space.count);
  ir_close(b, ir_compact(b->job, ir_inline(t->r, old, body->params)));
  return ir_parallel(b, IR_TABULATE, t->space, IR_NONE, body, NULL, 0);
}

// Whether neighbouring elements of the result read different rows of an array, as in a transposition.
static bool reads_crosswise(const task *t) {
  ir_values indices = t->node->regions[0]->params;
  use_list list = t->s->uses->of[indices.items[indices.count - 1]->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *read = list.items[i].node;
    if (read && read->op == IR_INDEX && ir_arg(read, read->args.count - 1) == indices.items[indices.count - 2])
      return true;
  }
  return false;
}

// Whether the last axis is a few channels, which every read takes from a pixel near the map's own.
static bool has_channels(const task *t) {
  enum { MOST_CHANNELS = 8 };
  ir_values indices = t->node->regions[0]->params;
  const ir_value *channels = ir_arg(t->node, indices.count - 1);
  use_list list = t->s->uses->of[indices.items[indices.count - 1]->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *read = list.items[i].node;
    if (!read || read->op != IR_INDEX || read->args.count < 3) continue;
    if (ir_arg(read, 0)->sizes[read->args.count - 2] != channels ||
        split_offset(ir_arg(read, read->args.count - 2)).base != indices.items[indices.count - 2])
      return false;
  }
  return t->node->op == IR_TABULATE && list.count && ir_is_const(channels) && ir_const_word(channels).i > 1 &&
         ir_const_word(channels).i <= MOST_CHANNELS;
}

// call_body, where the last index stands for the last two.
static ir_values call_channels(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_values pixel = ir_unflatten(b, ir_rest(t->space, t->space.count - 2), args.items[args.count - 1]);
  return call_body(data, b, ir_join(b->job, ir_slice(args, 0, args.count - 1), pixel));
}

ir_values schedule_map(task *t) {
  ir_builder *b = t->r->b;
  int rank = t->space.count;
  task_allocate(t);
  if (is_flat(t->s->uses, t->node) || (t->node->op == IR_TABULATE && yields_arrays(t->node)))
    return CALL(device_file(t), "flat_map", VALUE(element_count(t)), ELEMENTS(t->outputs), VALUE(cost_of(t)),
                FUNCTION(call_body));
  if (has_channels(t))
    return CALL(device_file(t), "grid_map", VALUE(ir_product(b, ir_slice(t->space, 0, rank > 3 ? rank - 3 : 0))),
                VALUE(rank > 2 ? t->space.items[rank - 3] : ir_int(b, 1)),
                VALUE(ir_product(b, ir_rest(t->space, rank - 2))), ELEMENTS(t->outputs), VALUE(cost_of(t)),
                FUNCTION(call_channels));
  const char *function = !t->s->target->gpu && reads_crosswise(t) ? "crosswise_map" : "grid_map";
  return CALL(device_file(t), function, VALUE(ir_product(b, ir_slice(t->space, 0, rank - 2))),
              VALUE(t->space.items[rank - 2]), VALUE(t->space.items[rank - 1]), ELEMENTS(t->outputs), VALUE(cost_of(t)),
              FUNCTION(call_body));
}

static bool needs_exact_order(const task *t) { return t->s->target->exact && has_float(t->neutrals); }

static ir_values call_exact(task *t, const char *function) {
  return CALL(is_inner(t) ? "serial" : "exact", function, VALUE(element_count(t)), ELEMENTS(t->neutrals),
              FUNCTION(call_body), FUNCTION(call_operator));
}

static ir_values schedule_reduce(task *t) {
  ir_builder *b = t->r->b;
  ir_values results = {0};
  int rank = t->space.count;
  ir_value *words = ir_int(b, word_count(t->neutrals));
  task_allocate(t);
  if (!is_inner(t) && t->s->target->gpu && reduces_along_rows(t->node)) t->stored = store_yields(t);
  if (needs_exact_order(t))
    results = call_exact(t, "exact_reduce");
  else if (is_flat(t->s->uses, t->node) || t->stored.count || !commutes(t->node))
    results = CALL(device_file(t), "flat_reduce", VALUE(element_count(t)), ELEMENTS(t->outputs), ELEMENTS(t->neutrals),
                   VALUE(ir_bool(b, commutes(t->node))), VALUE(cost_of(t)), FUNCTION(call_body),
                   FUNCTION(call_operator), VALUE(words), FUNCTION(call_publish), FUNCTION(call_peek));
  else
    results =
        CALL(device_file(t), "grid_reduce", VALUE(ir_product(b, ir_slice(t->space, 0, rank - 1))),
             VALUE(t->space.items[rank - 1]), ELEMENTS(t->outputs), ELEMENTS(t->neutrals), VALUE(cost_of(t)),
             FUNCTION(call_body), FUNCTION(call_operator), VALUE(words), FUNCTION(call_publish), FUNCTION(call_peek));
  results = ir_join(b->job, results, IR_NONE);
  for (int i = 0; i < t->neutrals.count && !is_inner(t); i++) {
    ir_value *cell = ir_reshape(b, results.items[i], IR_VALUES(ir_int(b, 1)));
    results.items[i] = ir_index(b, cell, IR_VALUES(ir_int(b, 0)));
  }
  return results;
}

static void store_if_costly(task *t) {
  const ir_region *body = t->node->regions[0];
  if (!is_inner(t) && (region_cost(body) > REPEATABLE_COST || ir_contains(body, is_pinned)))
    t->stored = store_yields(t);
}

static ir_values schedule_scan(task *t) {
  if (needs_exact_order(t)) return call_exact(t, "exact_prefix");
  if (is_inner(t))
    return CALL("serial", "prefix", VALUE(element_count(t)), ELEMENTS(t->neutrals), FUNCTION(call_body),
                FUNCTION(call_operator));
  store_if_costly(t);
  return CALL(device_file(t), "prefix", VALUE(element_count(t)), ELEMENTS(t->neutrals), VALUE(cost_of(t)),
              FUNCTION(call_body), FUNCTION(call_operator), VALUE(ir_int(t->r->b, word_count(t->neutrals))),
              FUNCTION(call_publish), FUNCTION(call_peek));
}

// The kept elements are the start of a longer array.
static ir_values schedule_filter(task *t) {
  ir_builder *b = t->r->b;
  ir_values sample = zeros_like(b, ir_rest(ir_live_members(t->r, t->node->results, t->node->results), 1));
  store_if_costly(t);
  ir_values results = is_inner(t)
                          ? CALL("serial", "compact", VALUE(element_count(t)), ELEMENTS(sample), FUNCTION(call_body))
                          : CALL(device_file(t), "compact", VALUE(element_count(t)), ELEMENTS(sample),
                                 VALUE(cost_of(t)), FUNCTION(call_body));
  results = ir_join(b->job, results, IR_NONE);
  if (!is_inner(t)) results.items[0] = ir_index(b, results.items[0], IR_VALUES(ir_int(b, 0)));
  for (int i = 1; i < results.count; i++) results.items[i] = ir_reshape(b, results.items[i], ir_slice(results, 0, 1));
  return results;
}

static ir_values schedule_histogram(task *t) {
  ir_value *bins = ir_get(t->r, ir_arg(t->node, t->space.count));
  ir_operand key = function_operand(t, call_body, true);
  return is_inner(t) ? CALL("serial", "count_keys", VALUE(element_count(t)), VALUE(bins), key)
                     : CALL(device_file(t), "count_keys", VALUE(element_count(t)), VALUE(bins), VALUE(cost_of(t)), key);
}

static bool suits_atomics(const ir_node *scatter) {
  const ir_region *op = scatter->regions[1];
  for (int i = 0; op && i < op->yields.count; i++) {
    ir_op plain = plain_operator(op, i);
    if (!ir_is_integer(op->yields.items[i]->type) || (plain != IR_ADD && plain != IR_MIN && plain != IR_MAX))
      return false;
  }
  return op && !ir_contains(op, is_pinned);
}

static ir_values scatter_directly(task *t) {
  ir_values into = t->neutrals;
  if (t->s->target->gpu && suits_atomics(t->node))
    return CALL(device_file(t), "flat_map", VALUE(element_count(t)), ELEMENTS(into), VALUE(cost_of(t)),
                FUNCTION(call_atomics));
  ir_values stored = store_yields(t);
  if (!t->s->target->gpu)
    return CALL("cpu", "scatter_by_owner", ELEMENTS(into), VALUE(stored.items[0]), ELEMENTS(ir_rest(stored, 1)),
                VALUE(cost_of(t)), FUNCTION(call_operator));
  if (!t->node->regions[1])
    return CALL("scatter", "scatter_last", ELEMENTS(into), VALUE(stored.items[0]), ELEMENTS(ir_rest(stored, 1)));
  const ir_node *last = t->r->b->region->last;
  ir_values results =
      CALL("scatter", "scatter_in_order", ELEMENTS(into), VALUE(stored.items[0]), ELEMENTS(ir_rest(stored, 1)),
           VALUE(ir_int(t->r->b, region_cost(t->node->regions[1]))), FUNCTION(call_operator));
  mark_variants(t->r->b, last);
  return results;
}

static ir_values schedule_scatter(task *t) {
  if (!is_inner(t)) return schedule_tallies(t, scatter_directly);
  return CALL("serial", "scatter_in_order", VALUE(element_count(t)), ELEMENTS(t->neutrals),
              ELEMENTS(zeros_like(t->r->b, t->neutrals)), FUNCTION(call_body), FUNCTION(call_operator));
}

static ir_values schedule_sort(task *t) {
  ir_builder *b = t->r->b;
  ir_value *keys = store_yields(t).items[0];
  bool with_order = t->node->op == IR_ARGSORT;
  if (!is_inner(t))
    return ir_rest(CALL(device_file(t), "radix_sort", VALUE(keys), VALUE(ir_bool(b, with_order))), with_order);
  return with_order ? CALL("serial", "sorted_order", VALUE(keys))
                    : CALL("serial", "sorted", VALUE(keys), VALUE(ir_int(b, constant_count(t->space))));
}

task task_of(ir_rewriter *r, const ir_node *node) {
  task t = {.r = r, .s = r->data, .node = node, .space = ir_get_all(r, ir_space(node))};
  if (node->op == IR_REDUCE || node->op == IR_SCAN || node->op == IR_SCATTER)
    t.neutrals = ir_get_all(r, ir_live_members(r, node->results, ir_rest(node->args, node->attr.rank)));
  return t;
}

const ir_node *next_loop(const task *t, const ir_node *node) {
  while (node && !(t->r->live_node[node->id] && ir_node_contains(node, is_loop))) node = node->next;
  return node;
}

const ir_node *first_reduction(const task *t) {
  const ir_node *found = next_loop(t, t->node->regions[0]->first);
  if (!found || found->op != IR_REDUCE || makes_array(found) || ir_contains(found->regions[0], is_loop)) return NULL;
  for (int axis = 0; axis < found->attr.rank; axis++)
    if (ir_arg(found, axis)->region->depth > t->node->parent->depth) return NULL;
  return found;
}

void task_allocate(task *t) {
  ir_rewriter *r = t->r;
  ir_values live = ir_live_members(r, t->node->results, t->node->results);
  t->outputs = IR_NONE;
  for (int i = t->neutrals.count; i < live.count; i++)
    PUSH(r->b->job, t->outputs,
         t->node->op == IR_PUT ? ir_get(r, ir_arg(t->node, t->space.count))
                               : ir_empty(r->b, live.items[i]->type, ir_get_all(r, ir_sizes(live.items[i]))));
}

static ir_values shaped_as_results(const task *t, ir_values results) {
  ir_values live = ir_live_members(t->r, t->node->results, t->node->results), shaped = {0};
  for (int i = 0; i < live.count; i++) {
    ir_value *result = results.items[i];
    // A FILTER's count is the size of the results after it.
    if (!result->rank) ir_bind(t->r, live.items[i], result);
    PUSH(t->r->b->job, shaped,
         result->rank ? ir_reshape(t->r->b, result, ir_get_all(t->r, ir_sizes(live.items[i]))) : result);
  }
  return shaped;
}

static void mark_from(ir_node *node) {
  for (; node; node = node->next) {
    if (is_launch(node) || ir_is_parallel(node->op))
      node->attr.flags |= IR_VARIANT;
    else
      for (int slot = 0; slot < 2 && node->regions[slot]; slot++) mark_from(node->regions[slot]->first);
  }
}

void mark_variants(ir_builder *b, const ir_node *last) { mark_from(last ? last->next : b->region->first); }

ir_values schedule_either(task *t, ir_value *condition, ir_values (*yes)(task *), ir_values (*no)(task *)) {
  ir_builder *b = t->r->b;
  if (ir_is_const(condition)) return (ir_equals(condition, 1) ? yes : no)(t);
  ir_open_branch(b);
  ir_region *first = ir_close(b, shaped_as_results(t, yes(t)));
  ir_open_branch(b);
  ir_region *second = ir_close(b, shaped_as_results(t, no(t)));
  mark_from(first->first);
  mark_from(second->first);
  return ir_if(b, condition, first, second);
}

static ir_values schedule_task(task *t) {
  const ir_node *node = t->node;
  switch (node->op) {
  case IR_REDUCE: return schedule_reduce(t);
  case IR_SCAN: return schedule_scan(t);
  case IR_FILTER: return schedule_filter(t);
  case IR_HISTOGRAM: return schedule_histogram(t);
  case IR_SCATTER: return schedule_scatter(t);
  case IR_SORT:
  case IR_ARGSORT: return schedule_sort(t);
  case IR_TABULATE: return schedule_contraction(t);
  default: return schedule_map(t);
  }
}

static void replace(ir_rewriter *r, const ir_node *node) {
  task t = task_of(r, node);
  const ir_node *last = r->b->region->last;
  ir_bind_live(r, node->results, shaped_as_results(&t, schedule_task(&t)));
  if (node->attr.flags & IR_VARIANT) mark_variants(r->b, last);
}

static bool schedule_outer_node(ir_rewriter *r, const ir_node *node) {
  if (!ir_is_parallel(node->op) || runs_on_device(node->parent)) return false;
  replace(r, node);
  return true;
}

static bool is_scheduled_inside(const ir_node *node, const opt_target *target) {
  if (node->op == IR_REDUCE) return target->exact && has_float(ir_rest(node->args, node->attr.rank));
  return ir_is_parallel(node->op) && node->op != IR_TABULATE && node->op != IR_PUT;
}

static bool schedule_inner_node(ir_rewriter *r, const ir_node *node) {
  if (!is_scheduled_inside(node, ((const scheduler *)r->data)->target)) return false;
  replace(r, node);
  return true;
}

const ir_function *schedule(const optimiser *o, const ir_function *function) {
  return ir_transform(o->job, function, schedule_outer_node,
                      &(scheduler){o->target, o->library, find_uses(o->job, function)});
}

const ir_function *schedule_inner(const optimiser *o, const ir_function *function) {
  return ir_transform(o->job, function, schedule_inner_node, &(scheduler){o->target, o->library, NULL});
}
