// Cuts a LAUNCH out of the host program: what it uses becomes arguments, arrays become flat memory, and prints become
// records in a log.
#include <string.h>

#include "analysis/traits.h"
#include "opt/lower/lowerer.h"
#include "opt/lower/narrow.h"
#include "opt/lower/split_barriers.h"
#include "opt/passes.h"

enum { LARGEST_BLOCK = 1024, TILE_BLOCK = 256, REDUCTION_BLOCK = 512 };

static void mark_sizes(lowering *all, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->results.count; i++)
      for (int axis = 0; axis < ir_result(node, i)->rank; axis++)
        all->is_size[ir_result(node, i)->sizes[axis]->id] = true;
    for (int i = 0; is_launch(node) && i < IR_ID_COUNT; i++) all->is_size[ir_arg(node, i)->id] = true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) mark_sizes(all, node->regions[slot]);
  }
}

lowering *lowering_new(job *j, const ir_function *host, const opt_target *target) {
  lowering *all = NEW(j, lowering);
  *all = (lowering){.job = j, .target = *target, .host = host, .uses = find_uses(j, host)};
  all->rewriter = ir_rewriter_new(ir_begin(j), host);
  // Loops and branches with arrays are lowered whole, with any dead member, which the next copy drops.
  ir_keep_everything(all->rewriter);
  all->storages = NEW_ARRAY(j, storage *, host->value_count);
  all->is_size = NEW_ARRAY(j, bool, host->value_count);
  mark_sizes(all, host->body);
  for (int i = 0; i < host->body->params.count; i++)
    for (int axis = 0; axis < host->body->params.items[i]->rank; axis++)
      all->is_size[host->body->params.items[i]->sizes[axis]->id] = true;
  return all;
}

ir_value *lower_input(lowerer *l, kernel_input input, bool is_reference) {
  ir_builder *b = l->b;
  input.donor = -1;
  PUSH(b->job, l->out->inputs, input);
  ir_value *param = ir_param(b, b->function->body, input.type, is_reference ? IR_VALUES(ir_int(b, 0)) : IR_NONE);
  param->flags = !is_reference ? 0 : input.kind == INPUT_ARRAY ? IR_REFERENCE | IR_READ_ONLY : IR_REFERENCE;
  return param;
}

// Whether it comes from sizes alone. Only such a scalar is taken to be small, so a new seed or threshold compiles
// nothing.
static bool follows_sizes(const lowering *all, const ir_value *value, int depth) {
  if (ir_is_const(value) || all->is_size[value->id]) return true;
  if (!value->node) return value->region->owner && value->region->owner->op == IR_FOR && value->index == 0;
  for (int i = 0; i < value->node->args.count; i++)
    if (!depth || !ir_is_scalar_op(value->node->op) || !follows_sizes(all, ir_arg(value->node, i), depth - 1))
      return false;
  return true;
}

static ir_value *scalar_input(lowerer *l, ir_value *value) {
  if (ir_is_const(value)) return ir_get(l->r, value);
  for (int i = 0; i < l->out->inputs.count; i++)
    if (l->out->inputs.items[i].kind == INPUT_SCALAR && l->out->inputs.items[i].value == value)
      return l->b->function->body->params.items[IR_ID_COUNT + i];
  kernel_input input = {.kind = INPUT_SCALAR, .type = value->type, .value = value, .high = LOWER_NARROW_LIMIT};
  input.bounded = l->narrow && value->type == IR_I64 && follows_sizes(l->all, value, 6);
  bool counts = l->all->is_size[value->id] || ir_is(value, IR_MUL) || ir_is(value, IR_CDIV) || ir_is(value, IR_DIV);
  input.low = counts ? 0 : -LOWER_NARROW_LIMIT;
  ir_value *param = lower_input(l, input, false);
  // What the host knows of a size's alignment is written into it, for widen.c to see.
  bool aligned = l->all->target.gpu && value->type == IR_I64 && is_multiple(value, 4, l->out->launch->parent);
  ir_bind(l->r, value, aligned ? ir_binary(l->b, IR_AND, param, ir_int(l->b, -4)) : param);
  return param;
}

ir_value *lower_block_size(lowerer *l, int axis) { return scalar_input(l, ir_arg(l->out->launch, 3 + axis)); }

static ir_value *flat_index(lowerer *l, const ir_node *access) {
  const ir_value *array = ir_arg(access, 0);
  return ir_flatten(l->b, ir_get_all(l->r, ir_sizes(array)),
                    ir_get_all(l->r, ir_slice(access->args, 1, 1 + array->rank)));
}

static void copy_with_args(lowerer *l, const ir_node *node, ir_values args) {
  ir_node *copy = ir_add(l->b, node->op, args, node->attr);
  for (int i = 0; i < node->results.count; i++)
    ir_bind(l->r, ir_result(node, i), ir_add_result(l->b, copy, ir_result(node, i)->type, IR_NONE));
}

static void lower_access(lowerer *l, const ir_node *node) {
  ir_values args = IR_VALUES(storage_of(l, ir_arg(node, 0))->reference, flat_index(l, node));
  copy_with_args(l, node, ir_join(l->b->job, args, ir_get_all(l->r, ir_rest(node->args, 1 + ir_arg(node, 0)->rank))));
  if (node->op != IR_ATOMIC || ir_type_size(ir_arg(node, 0)->type) != 8) return;
  *(ir_is(args.items[0], IR_SHARED) ? &l->out->uses_shared_atomics64 : &l->out->uses_atomics64) = true;
}

static void lower_raw(lowerer *l, const ir_node *node) {
  ir_values args = {0};
  for (int i = 0; i < node->args.count; i++)
    PUSH(l->b->job, args,
         ir_arg(node, i)->rank ? storage_of(l, ir_arg(node, i))->reference : ir_get(l->r, ir_arg(node, i)));
  copy_with_args(l, node, args);
}

static void lower_shared(lowerer *l, const ir_node *node) {
  ir_builder *b = l->b;
  const ir_value *old = ir_result(node, 0);
  int64_t count = constant_count(ir_sizes(old));
  if (count < 0 || count >= IR_SIZE_LIMIT) count = node->attr.word.i ? node->attr.word.i : IR_SIZE_LIMIT;
  l->out->shared_bytes += count * ir_type_size(old->type);
  ir_region *here = b->region;
  b->region = b->function->body;
  set_storage(l, old,
              outer_storage(l, ir_reference(b, IR_SHARED, old->type, IR_VALUES(ir_int(b, count ? count : 1))), true));
  b->region = here;
}

static bool are_same_site(const ir_node *a, const ir_node *b) {
  if (a->op != b->op || !position_equal(a->at, b->at) || a->attr.kind != b->attr.kind ||
      a->args.count != b->args.count || strcmp(a->attr.text, b->attr.text) != 0)
    return false;
  for (int i = 0; i < a->args.count; i++)
    if (ir_arg(a, i)->type != ir_arg(b, i)->type || ir_arg(a, i)->rank != ir_arg(b, i)->rank) return false;
  return true;
}

// Copies of a kernel share their sites, so that they stay equal.
static int add_site(lowering *all, const ir_node *node) {
  enum { MOST_COMPARED = 1024 };
  for (int i = 0; i < all->sites.count && i < MOST_COMPARED; i++)
    if (are_same_site(all->sites.items[i], node)) return i + 1;
  PUSH(all->job, all->sites, node);
  return all->sites.count;
}

static ir_value *log_word(lowerer *l, ir_value *at, ir_value *value) {
  ir_store(l->b, l->log, IR_VALUES(at), ir_cast(l->b, IR_I64, ir_word_bits(l->b, value)), 0);
  return ir_binary(l->b, IR_ADD, at, ir_int(l->b, 1));
}

static void lower_print(lowerer *l, const ir_node *node) {
  ir_builder *b = l->b;
  if (!l->log) l->log = lower_input(l, (kernel_input){.kind = INPUT_LOG, .type = IR_I64}, true);
  l->out->prints = l->out->uses_atomics64 = true;
  ir_value *words = ir_int(b, 1), *limit = ir_int(b, LOWER_LOG_WORDS);
  for (int i = 0; i < node->args.count; i++)
    words = ir_binary(b, IR_ADD, words,
                      ir_binary(b, IR_ADD, element_count(l, ir_arg(node, i)), ir_int(b, ir_arg(node, i)->rank)));
  ir_node *claim = ir_add(b, IR_ATOMIC, IR_VALUES(l->log, ir_int(b, 0), words), (ir_attr){.kind = IR_ATOMIC_ADD});
  ir_value *at = ir_binary(b, IR_ADD, ir_add_result(b, claim, IR_I64, IR_NONE), ir_int(b, 1)), *first = at;
  ir_value *fits = ir_binary(b, IR_LT, ir_binary(b, IR_ADD, at, words), limit);
  ir_open_branch(b);
  at = log_word(l, at, ir_int(b, add_site(l->all, node)));
  for (int i = 0; i < node->args.count; i++) {
    const ir_value *value = ir_arg(node, i);
    for (int axis = 0; axis < value->rank; axis++) at = log_word(l, at, ir_get(l->r, value->sizes[axis]));
    ir_loop *loop = begin_count(b, element_count(l, value), 0);
    log_word(l, ir_binary(b, IR_ADD, at, loop->index),
             value->rank ? storage_load(l, storage_of(l, value), loop->index) : ir_get(l->r, value));
    end_count(b, loop);
    at = ir_binary(b, IR_ADD, at, element_count(l, value));
  }
  ir_region *yes = ir_close(b, IR_NONE);
  // A zero in place of a site ends the log; its last word is always free for one.
  ir_open_branch(b);
  log_word(l, ir_binary(b, IR_MIN, first, ir_int(b, LOWER_LOG_WORDS - 1)), ir_int(b, 0));
  ir_if(b, fits, yes, ir_close(b, IR_NONE));
}

static void lower_give(lowerer *l, const ir_node *node) {
  ir_values arrays = {0};
  storage **targets = NEW_ARRAY(l->b->job, storage *, node->args.count);
  for (int i = 0; i < node->args.count; i += 2) {
    targets[arrays.count] = storage_of(l, ir_arg(node, i));
    PUSH(l->b->job, arrays, ir_arg(node, i + 1));
  }
  copy_arrays(l, arrays, targets);
}

static storage *lower_array(lowerer *l, const ir_node *node) {
  const ir_value *result = ir_result(node, 0);
  if (node->op == IR_TAKE || (node->op == IR_RESHAPE && !storage_of(l, ir_arg(node, 0))->owned))
    return storage_of(l, ir_arg(node, 0));
  if (node->op == IR_RESHAPE || node->op == IR_UPDATE) {
    storage *place = storage_to_change(l, node, 0, result);
    if (node->op == IR_UPDATE)
      storage_store(l, place, flat_index(l, node), ir_get(l->r, ir_arg(node, node->args.count - 1)));
    return place;
  }
  storage *place = storage_new(l, result);
  storage_reserve(l, place, element_count(l, result));
  for (int i = 0; node->op == IR_LITERAL && i < node->args.count; i++)
    storage_store(l, place, ir_int(l->b, i), ir_get(l->r, ir_arg(node, i)));
  return place;
}

static bool lower_node(ir_rewriter *r, const ir_node *node) {
  lowerer *l = r->data;
  if ((node->op == IR_WHILE || (node->op == IR_FOR && ir_trip_count(node->args) < 0)) &&
      !(node->attr.flags & IR_LIBRARY))
    l->out->may_not_end = true;
  switch (node->op) {
  case IR_IF:
  case IR_FOR:
  case IR_WHILE:
    if (!needs_own_lowering(node)) return false;
    (node->op == IR_IF ? lower_if : lower_loop)(l, node);
    return true;
  case IR_TABULATE:
  case IR_PUT: lower_tabulate(l, node); return true;
  case IR_REDUCE: lower_reduce(l, node); return true;
  case IR_EMPTY:
  case IR_LITERAL:
  case IR_RESHAPE:
  case IR_UPDATE:
  case IR_TAKE: set_storage(l, ir_result(node, 0), lower_array(l, node)); return true;
  case IR_INDEX:
    ir_bind(r, ir_result(node, 0), storage_load(l, storage_of(l, ir_arg(node, 0)), flat_index(l, node)));
    return true;
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: lower_access(l, node); return true;
  case IR_GIVE: lower_give(l, node); return true;
  case IR_SHARED: lower_shared(l, node); return true;
  case IR_PRINT: lower_print(l, node); return true;
  case IR_INSTRUCTION:
  case IR_RAW: lower_raw(l, node); return true;
  default: return false;
  }
}

static void outline(lowerer *l) {
  ir_builder *b = l->b;
  const ir_node *launch = l->out->launch;
  ir_values params = launch->regions[0]->params, captures = ir_captures(b->job, launch);
  for (int id = 0; id < IR_ID_COUNT; id++) l->hardware[id] = ir_param(b, b->function->body, IR_I64, IR_NONE);
  for (int i = 0; i < captures.count; i++) {
    ir_value *value = captures.items[i];
    if (value->rank)
      set_storage(l, value,
                  outer_storage(
                      l, lower_input(l, (kernel_input){.kind = INPUT_ARRAY, .type = value->type, .value = value}, true),
                      false));
    else
      scalar_input(l, value);
  }
  for (int i = IR_ID_COUNT; i < params.count; i++) {
    kernel_input input = {.kind = INPUT_MUTABLE, .type = params.items[i]->type, .index = i - IR_ID_COUNT};
    set_storage(l, params.items[i], outer_storage(l, lower_input(l, input, true), true));
  }
  // A grid is run in parts if the device cannot take it whole, or to bound its scratch memory.
  l->out->is_cooperative = ir_contains(launch->regions[0], ir_waits_for_grid);
  l->out->splits = !l->narrow || ir_contains(launch->regions[0], makes_array);
  for (int id = 0; id < IR_ID_COUNT; id++) {
    ir_value *value = l->hardware[id];
    if (ir_equals(ir_arg(launch, (id + 3) % IR_ID_COUNT), 1))
      value = l->hardware[id] = ir_int(b, 0);
    else if (id >= 3 && l->out->splits)
      value = ir_binary(b, IR_ADD, value,
                        lower_input(l, (kernel_input){.kind = INPUT_OFFSET, .type = IR_I64, .index = id - 3}, false));
    ir_bind(l->r, params.items[id], value);
  }
  aim_at_results(l);
  ir_inline(l->r, launch->regions[0], IR_NONE);
}

// Whether the read is followed, in its own thread, by a write of `output` at the same index.
static bool precedes_write(const ir_node *read, const ir_value *output) {
  for (const ir_node *from = read; from; from = from->parent->owner) {
    for (const ir_node *node = from->next; node; node = node->next)
      if (node->op == IR_STORE && ir_arg(node, 0) == output && ir_arg(node, 1) == ir_arg(read, 1)) return true;
    if (!from->parent->owner || from->parent->owner->op == IR_GUARD) break;
  }
  return false;
}

static bool can_overwrite(const uses *u, const ir_value *input, const ir_value *output) {
  use_list reads = u->of[input->id];
  for (int i = 0; i < reads.count; i++)
    if (reads.items[i].node->op != IR_LOAD || !precedes_write(reads.items[i].node, output)) return false;
  return input->type == output->type;
}

static bool is_instruction(const ir_node *node) { return node->op == IR_INSTRUCTION; }

// The tiled schedules count on a second block to work while the first waits at a barrier. For a reduction that also
// stores arrays, the compiler would save registers for more than two by making loads wait in turn.
static bool wants_two_blocks(const opt_target *target, const lowered *out) {
  const ir_node *launch = out->launch;
  if (!out->shared_bytes || 2 * out->shared_bytes > target->max_shared_bytes ||
      ir_contains(launch->regions[0], is_instruction))
    return false;
  if (out->kernel.block[0] == TILE_BLOCK) return launch->attr.flags & IR_VARIANT;
  if (out->kernel.block[0] != REDUCTION_BLOCK || !(launch->attr.flags & IR_MAP)) return false;
  for (int i = IR_ID_COUNT; i < launch->args.count; i++)
    if (ir_is(ir_arg(launch, i), IR_EMPTY) && !ir_equals(ir_arg(launch, i)->sizes[0], 1)) return true;
  return false;
}

// A new array may take the memory of an input that the launch is the last to read.
static void find_donors(lowerer *l, const ir_function *kernel) {
  const ir_node *launch = l->out->launch;
  if (!(launch->attr.flags & IR_MAP) || l->out->open_scratch) return;
  const uses *u = find_uses(l->b->job, kernel);
  kernel_input *inputs = l->out->inputs.items;
  ir_value **params = kernel->body->params.items + IR_ID_COUNT;
  for (int to = 0; to < l->out->inputs.count; to++) {
    if (inputs[to].kind != INPUT_MUTABLE || !ir_is(ir_arg(launch, IR_ID_COUNT + inputs[to].index), IR_EMPTY)) continue;
    for (int from = 0; from < l->out->inputs.count && inputs[to].donor < 0; from++) {
      if (inputs[from].kind != INPUT_ARRAY || params[from]->flags & IR_MAY_ALIAS || !u->of[params[from]->id].count ||
          used_after(l->all->uses, inputs[from].value, launch) || !can_overwrite(u, params[from], params[to]))
        continue;
      inputs[to].donor = from;
      params[from]->flags |= IR_MAY_ALIAS;
      params[to]->flags |= IR_MAY_ALIAS;
    }
  }
}

static interval *input_bounds(const lowerer *l, const ir_function *kernel) {
  interval *bounds = NEW_ARRAY(l->b->job, interval, kernel->body->params.count);
  for (int id = 0; id < IR_ID_COUNT; id++) {
    int64_t block = id < 3 ? l->out->kernel.block[id] : 0;
    bounds[id] = (interval){0, (block       ? block
                                : id < 3    ? LARGEST_BLOCK
                                : l->narrow ? LOWER_NARROW_LIMIT
                                            : IR_SIZE_LIMIT) -
                                   1};
  }
  for (int i = 0; i < l->out->inputs.count; i++) {
    const kernel_input *input = &l->out->inputs.items[i];
    bounds[IR_ID_COUNT + i] = input->bounded ? (interval){input->low, input->high} : type_interval(input->type);
    if (input->kind == INPUT_OFFSET && l->narrow) bounds[IR_ID_COUNT + i] = (interval){0, LOWER_NARROW_LIMIT};
  }
  return bounds;
}

static ir_function *to_one_thread_blocks(lowerer *l, ir_function *kernel, const int sizes[3]) {
  int64_t *block = l->out->kernel.block;
  if (block[0] == 1 && block[1] == 1 && block[2] == 1 && !ir_contains(kernel->body, waits_for_block)) return kernel;
  return split_barriers(l->b->job, kernel, block, sizes, l->out->launch->at);
}

// Gives each CHECK its site and the ticket, and notes what the kernel needs of a device.
static void finish_region(lowerer *l, ir_region *region, ir_value *ticket) {
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->args.count; i++) l->out->uses_f64 = l->out->uses_f64 || ir_arg(node, i)->type == IR_F64;
    for (int i = 0; i < node->results.count; i++)
      l->out->uses_f64 = l->out->uses_f64 || (ir_result(node, i)->type == IR_F64 && node->op != IR_CONST);
    if (is_check(node)) {
      node->args = ir_join(l->b->job, IR_VALUES(ir_arg(node, 0), ticket), ir_rest(node->args, 1));
      node->attr.word.i = add_site(l->all, node);
    }
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) finish_region(l, node->regions[slot], ticket);
  }
}

static bool exceeds_limits(const opt_target *target, const lowered *out) {
  int64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    if (out->kernel.block[axis] < 0 || out->kernel.block[axis] > target->max_threads) return true;
    threads *= out->kernel.block[axis] ? out->kernel.block[axis] : 1;
  }
  return threads > target->max_threads || out->shared_bytes > target->max_shared_bytes;
}

lowered *lower_launch(lowering *all, const ir_node *launch, bool narrow) {
  job *j = all->job;
  lowered *out = NEW(j, lowered);
  *out = (lowered){.launch = launch, .kernel.symbol = job_format(j, "kernel%d", all->kernel_count++)};
  lowerer l = {.all = all, .out = out, .b = ir_begin(j), .r = all->rewriter, .narrow = narrow};
  l.r->b = l.b;
  l.b->function->subgroup = all->host->subgroup;
  l.r->hook = lower_node;
  l.r->data = &l;
  l.b->at = launch->at;
  outline(&l);
  int sizes[3] = {0};
  for (int axis = 0; axis < 3; axis++) {
    const ir_value *size = ir_arg(launch, 3 + axis);
    if (ir_is_const(size))
      out->kernel.block[axis] = ir_const_word(size).i;
    else
      sizes[axis] = lower_block_size(&l, axis)->index;
  }
  ir_function *kernel = ir_transform(j, ir_finish(l.b, IR_NONE), NULL, NULL);
  if (exceeds_limits(&all->target, out)) return out;
  find_donors(&l, kernel);
  find_footprints(&l);
  out->is_folded = !all->target.gpu || (!all->target.subgroup && ir_contains(kernel->body, ir_is_subgroup_op));
  if (out->is_folded) kernel = to_one_thread_blocks(&l, kernel, sizes);
  if (all->target.matrix_units && !all->target.models_units) kernel = prefetch_columns(j, kernel);
  kernel = ir_transform(j, narrow_integers(j, kernel, &all->target, input_bounds(&l, kernel), narrow), NULL, NULL);
  if (all->target.gpu && narrow) kernel = widen_accesses(j, kernel);
  if (all->target.gpu && ir_contains(kernel->body, waits_for_block)) kernel = guard_barriers(j, kernel);
  l.b = ir_begin(j);
  ir_rewriter *last = ir_rewriter_new(l.b, kernel);
  kernel = ir_rewrite(last);
  out->can_fail = ir_contains(kernel->body, is_check);
  finish_region(&l, kernel->body,
                out->can_fail ? lower_input(&l, (kernel_input){.kind = INPUT_TICKET, .type = IR_I32}, false) : NULL);
  ir_verify(j, kernel);
  out->kernel.function = kernel;
  if (wants_two_blocks(&all->target, out)) out->kernel.least_blocks = 2;
  if (launch->attr.flags & IR_ROOMY) out->kernel.least_blocks = 1;
  if (out->launch->attr.flags & IR_CROWDED) out->kernel.least_blocks = (int)(1024 / out->kernel.block[0]);
  for (int axis = 0; axis < 3 && out->is_folded; axis++) out->kernel.block[axis] = 1;
  return out;
}
