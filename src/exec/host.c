// Runs a host program: its scalars, branches and loops, and who owns each buffer. A value holds one share of its
// buffer from its definition to its last use, so a buffer with one owner can be changed in place.
#include <string.h>

#include "exec/host.h"
#include "profile/profile_label.h"

static ir_values unused_among(job *j, const uses *u, ir_values values) {
  ir_values unused = {0};
  for (int i = 0; i < values.count; i++)
    if (values.items[i]->rank && !u->of[values.items[i]->id].count) PUSH(j, unused, values.items[i]);
  return unused;
}

static bool is_only_filled(const uses *u, const ir_value *array) {
  use_list list = u->of[array->id];
  for (const use *site = list.items; site != END_OF(list); site++)
    if (!site->node || site->node->op != IR_LAUNCH) return false;
  return true;
}

static void prepare_region(job *j, program *p, const ir_region *region) {
  const uses *u = p->lowering->uses;
  IR_EACH_NODE(node, region) {
    step *s = &p->steps[node->id];
    if (node->op == IR_CONST) p->words[ir_result(node, 0)->id] = node->attr.word;
    ir_values touched = ir_join(j, ir_join(j, node->args, node->results), ir_captures(j, node));
    for (int i = 0; i < touched.count; i++) {
      if (!touched.items[i]->rank || used_after(u, touched.items[i], node)) continue;
      PUSH(j, s->finished, touched.items[i]);
      if (i < node->args.count && can_consume(u, node, i)) PUSH(j, s->consumed, touched.items[i]);
    }
    if (node->regions[0]) s->passing = NEW_ARRAY(j, datum, node->results.count);
    if (node->op == IR_COLLECTIVE) s->passing = NEW_ARRAY(j, datum, node->args.count + node->results.count);
    if (node->op == IR_LITERAL) s->elements = NEW_ARRAY(j, ir_word, node->args.count);
    s->deferred = node->op == IR_EMPTY && is_only_filled(u, ir_result(node, 0));
    if (node->op == IR_LAUNCH) s->label = launch_label(j, node);
    for (int slot = 0; slot < 2 && node->regions[slot] && node->op != IR_LAUNCH; slot++) {
      s->unused[slot] = unused_among(j, u, node->regions[slot]->params);
      prepare_region(j, p, node->regions[slot]);
    }
  }
}

void host_prepare(job *j, program *p) {
  p->steps = NEW_ARRAY(j, step, p->function->node_count);
  p->words = NEW_ARRAY(j, ir_word, p->function->value_count);
  p->buffers = NEW_ARRAY(j, buffer *, p->function->value_count);
  p->unused_params = unused_among(j, p->lowering->uses, p->function->body->params);
  p->sources = NEW_ARRAY(j, int64_t, p->function->body->yields.count);
  prepare_region(j, p, p->function->body);
}

static void release(program *p, ir_values arrays) {
  for (int i = 0; i < arrays.count; i++) {
    engine_release(p->machine->engine, p->buffers[arrays.items[i]->id]);
    p->buffers[arrays.items[i]->id] = NULL;
  }
}

bool host_array_bytes(const program *p, const ir_value *array, uint64_t *bytes, failure *why) {
  uint64_t count = 1;
  bool overflows = false, is_empty = false;
  for (int axis = 0; axis < array->rank; axis++) {
    overflows |= __builtin_mul_overflow(count, p->words[array->sizes[axis]->id].u, &count);
    is_empty |= !p->words[array->sizes[axis]->id].u;
  }
  *bytes = count * (uint64_t)ir_type_size(array->type);
  if (is_empty || (!overflows && count < IR_SIZE_LIMIT)) return true;
  return fail_at(why, FAILURE_RUN, array->node ? array->node->at : (position){0},
                 "the array's size is 2^48 elements or more");
}

static position next_use(const program *p, const ir_value *array, const ir_node *after) {
  const uses *u = p->lowering->uses;
  use_list list = u->of[array->id];
  for (int i = 0; i < list.count; i++)
    if (list.items[i].place > u->start[after->id] && list.items[i].node) return list.items[i].node->at;
  return array->node ? array->node->at : after->at;
}

static const ir_value *holder_among(const program *p, ir_values values, const buffer *held, const ir_value *except) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i] != except && p->buffers[values.items[i]->id] == held) return values.items[i];
  return NULL;
}

// Who else can see the operand that a node wants to change.
static position find_holder(const program *p, const ir_node *node, const ir_value *array, bool is_last_use) {
  const buffer *held = p->buffers[array->id];
  if (!is_last_use) return next_use(p, array, node);
  for (const ir_node *inner = node; inner; inner = inner->parent->owner) {
    const ir_value *other = holder_among(p, inner->parent->params, held, array);
    for (const ir_node *before = inner->parent->first; !other && before != inner; before = before->next)
      other = holder_among(p, before->results, held, array);
    if (other) return next_use(p, other, node);
  }
  return held->holder;
}

// Branches, loops and writes in place hide where an array will end up, but it is nearly always where it did last time.
// A wrong guess costs a copy.
buffer *host_allocate(program *p, const ir_value *array, uint64_t bytes, failure *why) {
  machine *m = p->machine;
  ir_values results = p->function->body->yields;
  int64_t number = (int64_t)(++m->births - m->base_birth);
  buffer *made = NULL;
  for (int i = 0; i < results.count && !made; i++)
    if (results.items[i] == array || p->sources[i] == number) made = engine_take_offer(m->engine, bytes, i);
  if (!made) made = engine_alloc(m->engine, bytes, why);
  if (made) made->birth = m->births;
  return made;
}

buffer *host_take(program *p, const ir_node *node, int index, failure *why) {
  engine *e = p->machine->engine;
  const ir_value *array = ir_arg(node, index);
  buffer *held = p->buffers[array->id];
  bool is_last_use =
      ir_find(p->steps[node->id].consumed, array) >= 0 && ir_find(ir_rest(node->args, index + 1), array) < 0;
  if (is_last_use && held->owners == 1 && !held->read_only) {
    p->buffers[array->id] = NULL;
    return held;
  }
  uint64_t bytes = 0;
  if (!host_array_bytes(p, array, &bytes, why)) return NULL;
  const engine_hooks *hooks = engine_get_hooks(e);
  if (bytes && hooks->copy && !hooks->copy(hooks->data, bytes, node->at, find_holder(p, node, array, is_last_use), why))
    return NULL;
  engine_counters(e)->copies += bytes != 0;
  buffer *copy = host_allocate(p, array, bytes, why);
  if (copy && (!bytes || engine_copy(e, copy, 0, held, 0, bytes, why))) return copy;
  engine_release(e, copy);
  return NULL;
}

static uint64_t element_offset(const program *p, const ir_node *access) {
  const ir_value *array = ir_arg(access, 0);
  uint64_t place = 0;
  for (int axis = 0; axis < array->rank; axis++)
    place = place * p->words[array->sizes[axis]->id].u + p->words[ir_arg(access, 1 + axis)->id].u;
  return place * (uint64_t)ir_type_size(array->type);
}

static bool read_bytes(program *p, const buffer *from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  machine *m = p->machine;
  if (bytes && m->device->host_memory) memcpy(to, (const char *)from->memory + offset, bytes);
  if (!bytes || m->device->host_memory) return true;
  return engine_read(m->engine, from, offset, to, bytes, why) && (!machine_may_have_failed(m) || machine_sync(m, why));
}

static bool write_bytes(program *p, buffer *to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  if (bytes && p->machine->device->host_memory) memcpy((char *)to->memory + offset, from, bytes);
  return !bytes || p->machine->device->host_memory || engine_write(p->machine->engine, to, offset, from, bytes, why);
}

typedef struct printing {
  const engine_hooks *hooks;
  const char *format;
  const ir_printed *values;
} printing;

static void print_job(job *j, void *data) {
  const printing *work = data;
  text line = {.job = j};
  ir_format_print(&line, work->format, work->values);
  if (work->hooks->print) work->hooks->print(work->hooks->data, text_string(&line));
}

bool host_print(const program *p, const char *format, const ir_printed *values, failure *why) {
  arena memory = {0};
  bool printed = job_run(&memory, why, print_job, &(printing){engine_get_hooks(p->machine->engine), format, values});
  arena_free(&memory);
  return printed;
}

static bool run_print(program *p, const ir_node *node, failure *why) {
  arena memory = {0};
  ir_printed *values = arena_alloc(&memory, (size_t)node->args.count * sizeof *values);
  if (!values) return fail_memory(why);
  bool ready = !machine_may_have_failed(p->machine) || machine_sync(p->machine, why);
  for (int i = 0; ready && i < node->args.count; i++) {
    const ir_value *value = ir_arg(node, i);
    values[i] = (ir_printed){.type = value->type, .rank = value->rank, .elements = &p->words[value->id]};
    if (!value->rank) continue;
    for (int axis = 0; axis < value->rank; axis++) values[i].sizes[axis] = p->words[value->sizes[axis]->id].i;
    uint64_t bytes = 0;
    void *elements = host_array_bytes(p, value, &bytes, why) ? arena_alloc(&memory, bytes) : NULL;
    ready = elements ? read_bytes(p, p->buffers[value->id], 0, elements, bytes, why) : fail_memory(why);
    values[i].elements = elements;
  }
  ready = ready && host_print(p, node->attr.text, values, why);
  arena_free(&memory);
  return ready;
}

static bool run_check(const program *p, const ir_node *node, failure *why) {
  if (p->words[ir_arg(node, 0)->id].u) return true;
  ir_type types[IR_CHECK_VALUES] = {0};
  ir_word values[IR_CHECK_VALUES] = {{0}};
  for (int i = 0; i < IR_CHECK_VALUES && i + 1 < node->args.count; i++) {
    types[i] = ir_arg(node, i + 1)->type;
    values[i] = p->words[ir_arg(node, i + 1)->id];
  }
  return ir_report(why, node->at, node->attr.text, types, values);
}

static bool run_array(program *p, const ir_node *node, failure *why) {
  const ir_value *result = ir_result(node, 0);
  const step *s = &p->steps[node->id];
  buffer **made = &p->buffers[result->id];
  uint64_t bytes = 0, size = (uint64_t)ir_type_size(result->type);
  switch (node->op) {
  case IR_COUNTERS: *made = buffer_share(p->machine->counters); return true;
  case IR_RESHAPE: *made = buffer_share(p->buffers[ir_arg(node, 0)->id]); return true;
  case IR_INDEX:
    if (!read_bytes(p, p->buffers[ir_arg(node, 0)->id], element_offset(p, node), &bytes, size, why)) return false;
    p->words[result->id] = ir_word_load(result->type, &bytes, 0);
    return true;
  case IR_UPDATE:
    *made = host_take(p, node, 0, why);
    return *made &&
           write_bytes(p, *made, element_offset(p, node), &p->words[ir_arg(node, node->args.count - 1)->id], size, why);
  default:
    if (s->deferred) return true;
    *made = host_array_bytes(p, result, &bytes, why) ? host_allocate(p, result, bytes, why) : NULL;
    if (!*made || node->op == IR_EMPTY) return *made != NULL;
    for (int i = 0; i < node->args.count; i++)
      ir_word_store(result->type, s->elements, i, p->words[ir_arg(node, i)->id]);
    return write_bytes(p, *made, 0, s->elements, bytes, why);
  }
}

static void gather(const program *p, ir_values values, datum *into) {
  for (int i = 0; i < values.count; i++) {
    into[i].word = p->words[values.items[i]->id];
    into[i].buffer = buffer_share(p->buffers[values.items[i]->id]);
  }
}

static void hand_over(program *p, const datum *from, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    p->words[values.items[i]->id] = from[i].word;
    p->buffers[values.items[i]->id] = from[i].buffer;
  }
}

static bool run_node(program *p, const ir_node *node, failure *why);

// Runs a region's nodes and gathers its yields from number `first` on.
static bool run_region(program *p, const ir_region *region, int first, datum *yields, failure *why) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CONST) continue;
    if (ir_is_scalar_op(node->op)) {
      ir_evaluate(node, p->words);
      continue;
    }
    if (!run_node(p, node, why)) return false;
    release(p, p->steps[node->id].finished);
  }
  gather(p, ir_rest(region->yields, first), yields);
  for (int i = first; i < region->yields.count; i++)
    if (region->yields.items[i]->region == region) release(p, ir_slice(region->yields, i, i + 1));
  return true;
}

static bool run_loop(program *p, const ir_node *node, failure *why) {
  const step *s = &p->steps[node->id];
  const ir_region *body = node->regions[0];
  gather(p, ir_starts(node), s->passing);
  release(p, s->consumed);
  uint64_t index = 0, stride = 0, left = 1;
  if (node->op == IR_FOR) {
    ir_word bounds[2] = {p->words[ir_arg(node, 0)->id], p->words[ir_arg(node, 1)->id]};
    index = bounds[0].u;
    stride = p->words[ir_arg(node, 2)->id].u;
    left = ir_eval(IR_LT, IR_BOOL, ir_arg(node, 0)->type, bounds).u ? bounds[1].u - index : 0;
  }
  for (; left; index += stride, left = left > stride ? left - stride : 0) {
    if (node->op == IR_FOR) p->words[body->params.items[0]->id].u = index;
    hand_over(p, s->passing, ir_carried(node));
    release(p, s->unused[0]);
    if (!engine_may_go_on(p->machine->engine, why) || !run_region(p, body, 1, s->passing, why)) return false;
    if (!p->words[body->yields.items[0]->id].u) break;
  }
  hand_over(p, s->passing, node->results);
  return true;
}

static bool run_bundled_loop(program *p, const ir_node *node, failure *why) {
  engine_start_bundle(p->machine->engine);
  bool ran = run_loop(p, node, why);
  return engine_end_bundle(p->machine->engine, why) && ran;
}

static bool run_node(program *p, const ir_node *node, failure *why) {
  switch (node->op) {
  case IR_IF:
    if (!run_region(p, node->regions[!p->words[ir_arg(node, 0)->id].u], 0, p->steps[node->id].passing, why))
      return false;
    hand_over(p, p->steps[node->id].passing, node->results);
    return true;
  case IR_FOR:
  case IR_WHILE: return run_bundled_loop(p, node, why);
  case IR_CHECK: return run_check(p, node, why);
  case IR_PRINT: return run_print(p, node, why);
  case IR_LAUNCH: return host_launch(p, node, why);
  case IR_COLLECTIVE: return host_collective(p, node, why);
  case IR_COUNTERS:
  case IR_EMPTY:
  case IR_LITERAL:
  case IR_RESHAPE:
  case IR_INDEX:
  case IR_UPDATE: return run_array(p, node, why);
  default:
    return fail_at(why, FAILURE_INTERNAL, node->at, "internal error: `%s` outside a kernel", ir_ops[node->op].name);
  }
}

bool host_run(program *p, datum *args, datum *results, failure *why) {
  const ir_region *body = p->function->body;
  hand_over(p, args, body->params);
  release(p, p->unused_params);
  uint64_t base = p->machine->base_birth = p->machine->births;
  if (run_region(p, body, 0, results, why)) {
    for (int i = 0; i < body->yields.count; i++) {
      for (int axis = 0; axis < body->yields.items[i]->rank; axis++)
        results[i].sizes[axis] = p->words[body->yields.items[i]->sizes[axis]->id].i;
      p->sources[i] = results[i].buffer ? (int64_t)(results[i].buffer->birth - base) : 0;
    }
    return true;
  }
  for (int i = 0; i < body->yields.count; i++) results[i] = (datum){0};
  for (int id = 0; id < p->function->value_count; id++) {
    engine_release(p->machine->engine, p->buffers[id]);
    p->buffers[id] = NULL;
  }
  if (why->kind == FAILURE_INTERRUPTED && p->machine->device->host_memory) {
    machine_forget_launch(p->machine);
    return false;
  }
  // A kernel's error came before the host's.
  failure earlier;
  earlier.kind = FAILURE_NONE;
  if (machine_may_have_failed(p->machine) && !machine_sync(p->machine, &earlier) && earlier.kind == FAILURE_RUN)
    *why = earlier;
  return false;
}
