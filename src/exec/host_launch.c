// Runs one LAUNCH of a host program: picks the kernel's form, finds memory for its outputs and scratch, splits its
// grid, and passes on what it printed.
#include <inttypes.h>

#include "exec/host.h"

enum { VECTOR_ALIGNMENT = 16, SPARE_BYTES = 4096, FIRST_CAPACITY = 64, LOG_BYTES = LOWER_LOG_WORDS * sizeof(int64_t) };
#define SCRATCH_BUDGET ((int64_t)1 << 30) // bytes, unless one block needs more
#define LARGEST_PART ((int64_t)1 << 40)   // blocks

typedef struct launching {
  program *p;
  const ir_node *node;
  launch_form *form;
  int64_t grid[3], block[3], threads;
  int64_t part[3], offset[3];
  buffer *scratch[IR_TYPE_COUNT], *log;
  engine_label label;
} launching;

static bool check_block(launching *l, failure *why) {
  const device_info *device = l->p->machine->device;
  l->threads = 1;
  for (int axis = 0; axis < 3; axis++)
    if (__builtin_mul_overflow(l->threads, l->block[axis], &l->threads)) l->threads = INT64_MAX;
  if (l->threads > device->max_threads)
    return fail_at(why, FAILURE_RUN, l->node->at,
                   "a block of %" PRId64 " threads exceeds %s's limit of %" PRId64 " threads a block", l->threads,
                   device->name, device->max_threads);
  for (int axis = 0; axis < 3; axis++)
    if (l->block[axis] > device->max_block[axis])
      return fail_at(why, FAILURE_RUN, l->node->at,
                     "a block of %" PRId64 " threads on axis %c exceeds %s's limit of %" PRId64, l->block[axis],
                     "xyz"[axis], device -> name, device -> max_block[axis]);
  return true;
}

static bool explain_refusal(const launching *l, failure *why) {
  const device_info *device = l->p->machine->device;
  const lowered *code = l->form->code;
  if (code->shared_bytes > device->max_shared_bytes)
    return fail_at(why, FAILURE_RUN, l->node->at,
                   "%" PRId64 " bytes of shared arrays exceed %s's limit of %" PRId64 " bytes of shared memory a block",
                   code->shared_bytes, device->name, device->max_shared_bytes);
  if (l->form->shared_bytes > device->max_shared_bytes)
    return fail_at(why, FAILURE_RUN, l->node->at,
                   "%" PRId64 " bytes of shared arrays, and %" PRId64
                   " for their alignment and the kernel's run-time checks, exceed %s's limit of %" PRId64
                   " bytes of shared memory a block",
                   code->shared_bytes, l->form->shared_bytes - code->shared_bytes, device->name,
                   device->max_shared_bytes);
  if (code->uses_shared_atomics64 && !device->has_shared_atomics64)
    return fail_at(why, FAILURE_REFUSED, l->node->at, "%s has no 64-bit atomics in shared arrays", device->name);
  if (code->uses_f64 && !device->has_f64)
    return fail_at(why, FAILURE_REFUSED, l->node->at, "%s has no f64", device->name);
  if (code->uses_atomics64 && !device->has_atomics64)
    return fail_at(why, FAILURE_REFUSED, l->node->at, "%s has no 64-bit atomics", device->name);
  return fail_at(why, FAILURE_REFUSED, l->node->at,
                 "a kernel with %d arguments exceeds %s's limit of %" PRId64 " bytes of arguments", code->inputs.count,
                 device->name, device->max_argument_bytes);
}

static const ir_value *array_of(const launching *l, const kernel_input *input) {
  return input->kind == INPUT_MUTABLE ? ir_arg(l->node, IR_ID_COUNT + input->index)
         : input->kind == INPUT_ARRAY ? input->value
                                      : NULL;
}

// Sizes up the arrays, for the profile too, and says whether the narrow form's terms are met.
static bool survey(launching *l, const lowered *narrow, bool *suits, failure *why) {
  const program *p = l->p;
  const device_info *device = p->machine->device;
  *suits = true;
  for (int axis = 0; axis < 3; axis++)
    *suits &= l->grid[axis] <= LOWER_NARROW_LIMIT && (narrow->splits || l->grid[axis] <= device->max_grid[axis]);
  for (int i = 0; i < narrow->inputs.count; i++) {
    const kernel_input *input = &narrow->inputs.items[i];
    if (input->bounded)
      *suits &= p->words[input->value->id].i >= input->low && p->words[input->value->id].i <= input->high;
    const ir_value *array = array_of(l, input);
    uint64_t bytes = 0;
    if (!array) continue;
    if (!host_array_bytes(p, array, &bytes, why)) return false;
    uint64_t count = bytes / (uint64_t)ir_type_size(array->type);
    const buffer *held = p->buffers[array->id];
    *suits &=
        count <= INT32_MAX && (!held || device->kind != DEVICE_CUDA || (uintptr_t)held->memory % VECTOR_ALIGNMENT == 0);
    for (int axis = 0; axis < array->rank; axis++)
      if (input->fixed_indices[axis] && p->words[array->sizes[axis]->id].u > input->fixed_indices[axis])
        count = count / p->words[array->sizes[axis]->id].u * input->fixed_indices[axis];
    l->label.bytes += count * (uint64_t)ir_type_size(array->type);
    if (count > l->label.work_items) l->label.work_items = count;
  }
  if (!(l->node->attr.flags & IR_LIBRARY))
    l->label.work_items = (uint64_t)l->grid[0] * (uint64_t)l->grid[1] * (uint64_t)l->grid[2] * (uint64_t)l->threads;
  return true;
}

static bool use_form(launching *l, kernel_form form, failure *why) {
  if (!program_build(l->p, l->node, form, true, why)) return false;
  l->form = &l->p->steps[l->node->id].forms[form];
  return l->form->kernel || explain_refusal(l, why);
}

static buffer *new_output(launching *l, int index, const kernel_input *donor, failure *why) {
  uint64_t bytes = 0;
  if (!host_array_bytes(l->p, ir_arg(l->node, IR_ID_COUNT + index), &bytes, why)) return NULL;
  buffer *spent = donor ? l->p->buffers[donor->value->id] : NULL;
  if (spent && spent->owners == 1 && !spent->read_only && spent->capacity >= bytes &&
      spent->capacity <= 2 * bytes + SPARE_BYTES)
    return buffer_share(spent);
  return host_allocate(l->p, ir_result(l->node, index), bytes, why);
}

// Gives each result the buffer that the kernel is to write.
static bool claim_outputs(launching *l, failure *why) {
  program *p = l->p;
  for (int i = 0; i < l->node->results.count; i++) {
    const ir_value *array = ir_arg(l->node, IR_ID_COUNT + i);
    const kernel_input *donor = NULL;
    for (int k = 0; l->form && k < l->form->code->inputs.count; k++) {
      const kernel_input *inputs = l->form->code->inputs.items;
      if (inputs[k].kind == INPUT_MUTABLE && inputs[k].index == i && inputs[k].donor >= 0)
        donor = &inputs[inputs[k].donor];
    }
    buffer **result = &p->buffers[ir_result(l->node, i)->id];
    if (!p->buffers[array->id])
      *result = new_output(l, i, donor, why);
    else if (!l->form || ir_is(array, IR_COUNTERS))
      *result = buffer_share(p->buffers[array->id]);
    else
      *result = host_take(p, l->node, IR_ID_COUNT + i, why);
    if (!*result) return false;
  }
  return true;
}

static device_arg argument(const launching *l, const kernel_input *input) {
  const program *p = l->p;
  int64_t number = 0;
  switch (input->kind) {
  case INPUT_ARRAY: return (device_arg){.memory = p->buffers[input->value->id]->memory};
  case INPUT_MUTABLE: return (device_arg){.memory = p->buffers[ir_result(l->node, input->index)->id]->memory};
  case INPUT_SCRATCH: return (device_arg){.memory = l->scratch[input->type] ? l->scratch[input->type]->memory : NULL};
  case INPUT_LOG: return (device_arg){.memory = l->log ? l->log->memory : NULL};
  case INPUT_SCALAR: number = p->words[input->value->id].i; break;
  case INPUT_OFFSET: number = l->offset[input->index]; break;
  case INPUT_PART: number = l->part[input->index]; break;
  case INPUT_CAPACITY: number = l->form->capacity; break;
  case INPUT_FIXED: number = l->form->code->fixed_scratch; break;
  case INPUT_TICKET: number = machine_stamp(p->machine, p); break;
  }
  return (device_arg){.bits = (uint64_t)number, .size = ir_type_size(input->type)};
}

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static bool launch_parts(launching *l, const int64_t largest[3], failure *why) {
  machine *m = l->p->machine;
  const lowered *code = l->form->code;
  const int64_t *block = code->is_folded && l->p->target.gpu ? code->kernel.block : l->block;
  l->offset[0] = l->offset[1] = l->offset[2] = 0;
  for (int axis = 0; axis < 3;) {
    for (axis = 0; axis < 3; axis++) l->part[axis] = smaller(largest[axis], l->grid[axis] - l->offset[axis]);
    l->form->args[0] = (device_arg){.memory = m->status->memory};
    for (int i = 0; i < code->inputs.count; i++) l->form->args[i + 1] = argument(l, &code->inputs.items[i]);
    m->pending |= code->can_fail || m->device->caps_loops;
    if (!engine_launch(m->engine, l->form->kernel, l->part, block, l->form->args, code->inputs.count + 1, &l->label,
                       why))
      return false;
    l->label.bytes = l->label.work_items = 0;
    for (axis = 0; axis < 3 && (l->offset[axis] += l->part[axis]) == l->grid[axis]; axis++) l->offset[axis] = 0;
  }
  return true;
}

// Allocates scratch memory for as many blocks as the budget allows, and says how large a part of the grid can be.
static bool size_parts(launching *l, int64_t largest[3], failure *why) {
  machine *m = l->p->machine;
  const lowered *code = l->form->code;
  int64_t element_bytes = 0, blocks = LARGEST_PART, used = 1;
  for (int i = 0; i < code->inputs.count; i++)
    if (code->inputs.items[i].kind == INPUT_SCRATCH) element_bytes += ir_type_size(code->inputs.items[i].type);
  if (element_bytes && l->form->capacity >= IR_SIZE_LIMIT / l->threads)
    return fail_at(why, FAILURE_MEMORY, l->node->at, "out of memory for the arrays that each thread makes here");
  int64_t block_elements = l->form->capacity * l->threads;
  if (element_bytes && !code->is_cooperative)
    blocks = smaller(SCRATCH_BUDGET, (int64_t)(m->device->memory_bytes / 8)) / (block_elements * element_bytes + 1);
  for (int axis = 0; axis < 3; axis++) {
    largest[axis] = code->splits
                        ? smaller(smaller(l->grid[axis], m->device->max_grid[axis]), blocks > used ? blocks / used : 1)
                        : l->grid[axis];
    if (code->splits) used *= largest[axis];
  }
  for (int i = 0; element_bytes && i < code->inputs.count; i++) {
    ir_type type = code->inputs.items[i].type;
    if (code->inputs.items[i].kind != INPUT_SCRATCH) continue;
    l->scratch[type] = engine_alloc(m->engine, (uint64_t)(used * block_elements * ir_type_size(type)), why);
    if (!l->scratch[type]) return false;
  }
  return true;
}

static bool launch_once(launching *l, failure *why) {
  engine *e = l->p->machine->engine;
  int64_t largest[3] = {0}, none = 0;
  if (l->form->code->prints && !l->log) l->log = engine_alloc(e, LOG_BYTES, why);
  bool launched = (!l->form->code->prints || (l->log && engine_write(e, l->log, 0, &none, sizeof none, why))) &&
                  size_parts(l, largest, why) && launch_parts(l, largest, why);
  for (int type = 0; l->form->code->splits && type < IR_TYPE_COUNT; type++) {
    engine_release(e, l->scratch[type]);
    l->scratch[type] = NULL;
  }
  return launched;
}

// Prints the record at `words`, and gives the next, or NULL.
static ir_word *print_record(const launching *l, ir_word *words, arena *memory, failure *why) {
  const ir_node *print = l->p->lowering->sites.items[words++->i - 1];
  ir_printed *values = arena_alloc(memory, (size_t)print->args.count * sizeof *values);
  for (int i = 0; values && i < print->args.count; i++) {
    values[i] = (ir_printed){.type = ir_arg(print, i)->type, .rank = ir_arg(print, i)->rank};
    int64_t count = 1;
    for (int axis = 0; axis < values[i].rank; axis++) count *= values[i].sizes[axis] = words++->i;
    for (int64_t k = 0; k < count; k++) ir_word_store(values[i].type, words, k, words[k]);
    values[i].elements = words;
    words += count;
  }
  return (values ? host_print(l->p, print->attr.text, values, why) : fail_memory(why)) ? words : NULL;
}

static bool print_log(const launching *l, failure *why) {
  engine *e = l->p->machine->engine;
  int64_t asked = 0;
  if (!engine_read(e, l->log, 0, &asked, sizeof asked, why)) return false;
  int64_t count = smaller(asked, LOWER_LOG_WORDS - 1);
  arena memory = {0};
  ir_word *words = arena_alloc(&memory, (size_t)count * sizeof *words), *at = words;
  bool printed = words ? !count || engine_read(e, l->log, sizeof asked, words, (uint64_t)count * sizeof *words, why)
                       : fail_memory(why);
  while (printed && at < words + count && at->i) printed = (at = print_record(l, at, &memory, why)) != NULL;
  if (printed && at < words + asked)
    printed = host_print(l->p, "(this kernel printed more, which was left out)", NULL, why);
  arena_free(&memory);
  return printed;
}

// Saves the arrays that the kernel changes, or puts them back.
static bool copy_outputs(const launching *l, bool back, failure *why) {
  program *p = l->p;
  engine *e = p->machine->engine;
  datum *saved = p->steps[l->node->id].passing;
  for (int i = 0; i < l->node->results.count; i++) {
    const ir_value *array = ir_arg(l->node, IR_ID_COUNT + i);
    buffer *output = p->buffers[ir_result(l->node, i)->id];
    uint64_t bytes = 0;
    if (ir_is(array, IR_EMPTY) || ir_is(array, IR_COUNTERS)) continue;
    if (!host_array_bytes(p, array, &bytes, why)) return false;
    if (!back) saved[i].buffer = engine_alloc(e, bytes, why);
    if (!saved[i].buffer) return false;
    if (bytes && !engine_copy(e, back ? output : saved[i].buffer, 0, back ? saved[i].buffer : output, 0, bytes, why))
      return false;
  }
  return true;
}

static bool fits_form(launching *l, failure *why) {
  int64_t capacity = l->form->capacity;
  if (capacity <= INT32_MAX / l->threads) return true;
  if (!use_form(l, FORM_WIDE, why)) return false;
  if (l->form->capacity < capacity) l->form->capacity = capacity;
  return true;
}

// Launches again, with more scratch memory, until there was enough.
static bool launch_until_done(launching *l, failure *why) {
  machine *m = l->p->machine;
  if (l->form->capacity < FIRST_CAPACITY) l->form->capacity = FIRST_CAPACITY;
  bool running = copy_outputs(l, false, why);
  while (running) {
    int64_t needed = 0;
    running = fits_form(l, why) && launch_once(l, why) && machine_check(m, &needed, why);
    if (!running || !needed) break;
    l->form->capacity = needed > 2 * l->form->capacity ? needed : 2 * l->form->capacity;
    running = copy_outputs(l, true, why);
  }
  datum *saved = l->p->steps[l->node->id].passing;
  for (int i = 0; i < l->node->results.count; i++) {
    engine_release(m->engine, saved[i].buffer);
    saved[i].buffer = NULL;
  }
  return running;
}

bool host_launch(program *p, const ir_node *launch, failure *why) {
  machine *m = p->machine;
  const step *s = &p->steps[launch->id];
  launching l = {.p = p, .node = launch, .label = s->label};
  for (int axis = 0; axis < 3; axis++) {
    l.grid[axis] = p->words[ir_arg(launch, axis)->id].i;
    l.block[axis] = p->words[ir_arg(launch, 3 + axis)->id].i;
  }
  if (!check_block(&l, why)) return false;
  if (l.grid[0] <= 0 || l.grid[1] <= 0 || l.grid[2] <= 0) return claim_outputs(&l, why);
  bool narrow = false;
  if (!program_lower(p, FORM_NARROW, why) || !survey(&l, s->forms[FORM_NARROW].code, &narrow, why) ||
      !use_form(&l, narrow ? FORM_NARROW : FORM_WIDE, why) || !fits_form(&l, why))
    return false;
  const lowered *code = l.form->code;
  l.label.copies = code->copies.count > 0;
  engine_counters(m->engine)->copies += (uint64_t)code->copies.count;
  bool waits = code->may_not_end || code->prints || code->open_scratch;
  if ((waits && machine_may_have_failed(m) && !machine_sync(m, why)) || !claim_outputs(&l, why)) return false;
  bool ran = code->open_scratch ? launch_until_done(&l, why) : launch_once(&l, why);
  // What was printed before an error is what the user needs most.
  if (l.log && (ran || why->kind == FAILURE_RUN)) ran = print_log(&l, why) && ran;
  engine_release(m->engine, l.log);
  return ran && (!m->pending || !m->device->host_memory || machine_check(m, NULL, why));
}
