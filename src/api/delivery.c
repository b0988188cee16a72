// Calls for other frameworks, which own the memory of arguments and results, and on CUDA the stream.
#include <inttypes.h>

#include "api/lazy/graph.h"
#include "api/lazy/shape_eval.h"

enum { ALIGNMENT = 64, MOST_OFFERS = 16 };

static bool has_cuda_memory(context *c) {
  return c->device->kind == DEVICE_CUDA ||
         fail(&c->why, FAILURE_REFUSED, "the array is on a CUDA device, which %s cannot reach", c->device->name);
}

hone_value hone_wrap_device(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, void *data,
                            bool is_writable) {
  context *c = context_enter(ctx);
  if (!c) return call_failed();
  future *made = has_cuda_memory(c) ? future_describe(c, dtype, rank, shape, data) : NULL;
  if (made && (uintptr_t)data % (rank ? ALIGNMENT : hone_dtype_size(dtype)))
    fail(&c->why, FAILURE_REFUSED, "an array on the device must be aligned to %d bytes", ALIGNMENT);
  else if (made && future_elements(made))
    made->buffer = engine_wrap(c->engine, data, future_bytes(made), NULL, NULL, &c->why);
  else if (made)
    made->buffer = engine_alloc(c->engine, 0, &c->why);
  if (made && made->buffer && !made->buffer->pooled) made->buffer->read_only = !is_writable;
  return call_end(c, value_of_future(c, made));
}

// Sizes that pass through loops and branches come to light only when the function is simplified.
static void simplify_routine(job *j, void *data) {
  routine *r = data;
  device_info typical = program_typical_device(EMIT_C);
  opt_target target = program_target(&typical, false);
  const ir_function *simple = program_optimise(j, r->function, &target, &(opt_run){.last_pass = "simplify"});
  r->simple_shapes = shape_eval_new(j, simple);
  r->simplified = simple;
}

static bool evaluate_sizes(context *c, const shape_eval *shapes, const ir_function *function, future *const *inputs,
                           int64_t *sizes) {
  shape_eval_outcome outcome = shape_eval_run(c, shapes, inputs);
  bool are_known = true;
  for (int i = 0; i < function->body->yields.count; i++)
    for (int axis = 0; axis < function->body->yields.items[i]->rank; axis++) {
      ir_word size;
      bool is_known = shape_eval_scalar(shapes, function->body->yields.items[i]->sizes[axis], &size);
      sizes[i * IR_MAX_RANK + axis] = is_known && outcome <= SHAPE_EVAL_FALLIBLE ? size.i : -1;
      are_known &= sizes[i * IR_MAX_RANK + axis] >= 0;
    }
  return are_known;
}

static void predict_sizes(context *c, routine *r, int64_t *sizes) {
  future **inputs = mem_resize(NULL, (size_t)(r->input_count + 1) * sizeof(future *)), **next = inputs;
  if (!inputs) {
    fail_memory(&c->why);
    return;
  }
  for (int i = 0; i < r->param_count; i++)
    for (int k = 0; k < r->params[i]->leaf_count; k++) *next++ = c->args[i]->futures[k];
  if (!evaluate_sizes(c, r->shapes, r->function, inputs, sizes) && !c->why.kind &&
      (r->simplified || kept_job(&r->callee->memory, &c->why, simplify_routine, r)))
    evaluate_sizes(c, r->simple_shapes, r->simplified, inputs, sizes);
  mem_free((void *)inputs);
}

const hone_type *hone_result_type(hone_ctx *ctx, const char *source, int count, const hone_value *values,
                                  int64_t (*sizes)[HONE_MAX_RANK], size_t room) {
  context *c = call_begin(ctx, count, values);
  if (!c) return NULL;
  routine *r = (routine *)routine_find(c, callee_find(c, source), c->args, count);
  if (r && sizes && (size_t)r->result->leaf_count > room)
    fail(&c->why, FAILURE_REFUSED, "the result has %d leaves, with room for %zu", r->result->leaf_count, room);
  else if (r && sizes)
    predict_sizes(c, r, sizes[0]);
  return context_leave(c) == HONE_OK && r ? &r->result->public : NULL;
}

static bool may_read(const future *input, const hone_target *target) {
  uintptr_t start = (uintptr_t)target->data, own = input->buffer ? (uintptr_t)input->buffer->memory : 0;
  return input->node || (own && own < start + target->bytes && start < own + future_bytes(input));
}

// A kernel can write straight into a target that is like the pool's memory, and is no argument.
static int find_offers(const context *c, const hone_delivery *to, engine_offer *offers) {
  int count = 0;
  for (int i = 0; i < to->count && count < MOST_OFFERS; i++) {
    const hone_target *target = &to->targets[i];
    bool fits =
        target->data && target->is_on_device != c->device->host_memory && !((uintptr_t)target->data % ALIGNMENT);
    for (size_t k = 0; fits && k < c->arg_count; k++)
      for (int leaf = 0; leaf < c->args[k]->type->leaf_count; leaf++)
        fits &= !may_read(c->args[k]->futures[leaf], target);
    for (int k = 0; fits && k < count; k++) fits = offers[k].memory != target->data;
    if (fits) offers[count++] = (engine_offer){target->data, target->bytes, i};
  }
  return count;
}

static bool check_targets(context *c, const value *result, const hone_delivery *to) {
  if (to->count != result->type->leaf_count)
    return fail(&c->why, FAILURE_REFUSED, "there are %d targets for the %d leaves of %s", to->count,
                result->type->leaf_count, result->type->public.name);
  for (int i = 0; i < to->count; i++) {
    const hone_target *target = &to->targets[i];
    if (target->is_on_device && !has_cuda_memory(c)) return false;
    if (target->data && target->bytes != future_bytes(result->futures[i]))
      return fail(&c->why, FAILURE_REFUSED, "result %d has %" PRIu64 " bytes, but its target has %zu", i,
                  future_bytes(result->futures[i]), target->bytes);
  }
  return true;
}

// A leaf that lies in the caller's memory, other than its own target, might be overwritten by another.
static bool make_apart(context *c, future **leaf, const hone_target *target) {
  if ((*leaf)->staged.bytes && !future_place(c, *leaf, 0)) return false;
  const buffer *held = (*leaf)->buffer;
  if (!held || held->pooled || held->memory == target->data) return true;
  future *own = future_clone(c, *leaf, 0);
  if (!own) return false;
  future_release(c, *leaf);
  *leaf = own;
  return true;
}

static bool deliver(context *c, const future *leaf, const hone_target *target) {
  if (!target->bytes || (leaf->buffer && leaf->buffer->memory == target->data)) return true;
  if (!target->is_on_device && (!leaf->buffer || !c->device->host_memory)) return future_read(c, leaf, target->data);
  buffer to = {.memory = target->data, .capacity = target->bytes};
  if (leaf->buffer) return engine_copy(c->engine, &to, 0, leaf->buffer, 0, target->bytes, &c->why);
  uint64_t element = 0;
  ir_word_store(leaf->type, &element, 0, leaf->word);
  return engine_write(c->engine, &to, 0, &element, target->bytes, &c->why);
}

// The tuple of the leaves without a target.
static value *rest_of(context *c, const value *result, const hone_delivery *to) {
  value **members = mem_alloc((size_t)(to->count + 1) * sizeof(value *));
  if (!members) {
    fail_memory(&c->why);
    return NULL;
  }
  int count = 0;
  for (int i = 0; i < to->count && !c->why.kind; i++)
    if (!to->targets[i].data) members[count++] = value_of_future(c, future_share(result->futures[i]));
  value *rest = c->why.kind ? NULL : value_new(c, type_tuple(c, members, count, false));
  for (int i = 0; i < count; i++) {
    if (rest) rest->futures[i] = future_share(members[i]->futures[0]);
    value_free(c, members[i]);
  }
  mem_free((void *)members);
  return rest;
}

static value *compute(context *c, const char *source, int count, const hone_delivery *to, bool is_captured) {
  engine_offer offers[MOST_OFFERS];
  engine_set_offers(c->engine, offers, find_offers(c, to, offers));
  value *result = graph_call(c, callee_find(c, source), c->args, count, (position){0});
  bool good = result && value_start(c, result, !to->uses_stream);
  engine_set_offers(c->engine, NULL, 0);
  if (good && c->open_verdict && is_captured)
    good = fail(&c->why, FAILURE_REFUSED,
                "`%s` has a check that depends on the data, whose failure a captured graph could not report", source);
  if (good && c->open_verdict) good = verdict_settle(c) && value_check(c, result);
  good = good && check_targets(c, result, to);
  for (int i = 0; good && is_captured && i < to->count; i++)
    if (!to->targets[i].is_on_device && result->futures[i]->buffer)
      good = fail(&c->why, FAILURE_REFUSED, "a captured graph cannot wait for result %d of `%s` to reach the host", i,
                  source);
  for (int i = 0; good && i < to->count; i++) good = make_apart(c, &result->futures[i], &to->targets[i]);
  for (int i = 0; good && i < to->count; i++)
    good = !to->targets[i].data || deliver(c, result->futures[i], &to->targets[i]);
  value *rest = good ? rest_of(c, result, to) : NULL;
  value_free(c, result);
  return rest;
}

hone_value hone_call_into(hone_ctx *ctx, const char *source, int count, const hone_value *values,
                          const hone_delivery *to) {
  context *c = call_begin(ctx, count, values);
  if (!c) return call_failed();
  if (!to || to->count < 0 || (to->count && !to->targets)) {
    fail(&c->why, FAILURE_REFUSED, "the targets are NULL");
    return call_end(c, NULL);
  }
  if (c->open_verdict) verdict_settle(c);
  bool is_captured = false;
  if (to->uses_stream && !(has_cuda_memory(c) && engine_borrow_stream(c->engine, to->stream, &is_captured, &c->why)))
    return call_end(c, NULL);
  value *rest = compute(c, source, count, to, is_captured);
  if (to->uses_stream)
    engine_return_stream(c->engine, &c->why);
  else if (rest)
    engine_wait(c->engine, &c->why);
  if (is_captured && !c->why.kind && to->was_captured) *to->was_captured = true;
  // Nothing of a refused capture has run.
  if (is_captured && c->open_verdict) {
    machine_forget_errors(c->machine);
    verdict_close(c, NULL);
  }
  return call_end(c, rest);
}
