// Runs steps: control, scalars and single elements.
#include <string.h>

#include "interp/machine.h"

_Noreturn void interp_broken(interp_machine *m, const ir_node *node, const char *what) {
  job_fail(m->job, FAILURE_INTERNAL, node ? node->at : (position){0}, "internal error: the interpreter met %s", what);
}

_Noreturn void interp_raise(interp_machine *m, interp_fault fault) {
  fault.launch = m->launch ? m->launch->step->node : NULL;
  if (m->options.fault) *m->options.fault = fault;
  job_stop(m->job);
}

void interp_poll(interp_machine *m) {
  if (m->options.stop && m->options.stop(m->options.data))
    job_fail(m->job, FAILURE_REFUSED, (position){0}, "the run was stopped");
}

static inline ir_word arg(const interp_slot *frame, const interp_step *step, int index) {
  return frame[step->args.items[index].slot].word;
}

static inline interp_slot *result(interp_slot *frame, const interp_step *step) {
  return &frame[step->results.items[0].slot];
}

// The row-major place that a step's indices name in its first operand.
static inline int64_t place_of(interp_machine *m, const interp_slot *frame, const interp_step *step) {
  const interp_operand *array = &step->args.items[0];
  uint64_t place = 0;
  bool inside = true;
  for (int axis = 0; axis < array->rank; axis++) {
    uint64_t index = arg(frame, step, 1 + axis).u, size = frame[array->sizes[axis]].word.u;
    inside &= index < size;
    place = place * size + index;
  }
  if (!inside || place >= (uint64_t)frame[array->slot].buffer->count)
    interp_broken(m, step->node, "an unchecked index out of bounds");
  return (int64_t)place;
}

static void fail_check(interp_machine *m, const interp_slot *frame, const interp_step *step) {
  interp_report_garbage(m);
  ir_type types[IR_CHECK_VALUES] = {0};
  ir_word values[IR_CHECK_VALUES] = {0};
  for (int i = 1; i < step->args.count && i <= IR_CHECK_VALUES; i++) {
    types[i - 1] = step->args.items[i].type;
    values[i - 1] = arg(frame, step, i);
  }
  ir_report(m->job->why, step->node->at, step->node->attr.text, types, values);
  interp_event event = {.node = step->node};
  if (m->launch) event = interp_event_of(m->launch, step->node, m->launch->block, m->launch->thread);
  interp_raise(m, (interp_fault){INTERP_FAILED_CHECK, .events = {event}});
}

typedef struct printing {
  interp_machine *machine;
  const interp_slot *frame;
  const interp_step *step;
} printing;

static void print_line(job *j, void *data) {
  const printing *task = data;
  interp_operands args = task->step->args;
  ir_printed *values = NEW_ARRAY(j, ir_printed, args.count);
  for (int i = 0; i < args.count; i++) {
    const interp_operand *operand = &args.items[i];
    interp_slot value = task->frame[operand->slot];
    values[i] = (ir_printed){.type = operand->type, .rank = operand->rank};
    for (int axis = 0; axis < operand->rank; axis++) values[i].sizes[axis] = task->frame[operand->sizes[axis]].word.i;
    void *elements = operand->rank ? value.buffer->elements : NEW(j, ir_word);
    if (!operand->rank) ir_word_store(operand->type, elements, 0, value.word);
    values[i].elements = elements;
  }
  text line = {.job = j};
  ir_format_print(&line, task->step->node->attr.text, values);
  task->machine->options.print(task->machine->options.data, text_string(&line));
}

// Each line has an arena of its own, so that a loop of prints does not fill the memory.
static void print(interp_machine *m, const interp_slot *frame, const interp_step *step) {
  if (!m->options.print) return;
  arena memory = {0};
  bool printed = job_run(&memory, m->job->why, print_line, &(printing){m, frame, step});
  arena_free(&memory);
  if (!printed) job_stop(m->job);
}

static void write_reference(interp_machine *m, interp_slot *frame, const interp_step *step) {
  const interp_operand *reference = &step->args.items[0];
  int64_t place = place_of(m, frame, step);
  interp_watch_access(m, frame, step, place);
  void *elements = frame[reference->slot].buffer->elements;
  ir_word pair[2] = {ir_word_load(reference->type, elements, place), arg(frame, step, step->args.count - 1)};
  ir_word stored = pair[1];
  if (step->node->op == IR_ATOMIC) {
    switch ((ir_atomic_kind)step->node->attr.kind) {
    case IR_ATOMIC_ADD: stored = ir_eval(IR_ADD, reference->type, reference->type, pair); break;
    case IR_ATOMIC_MIN: stored = ir_eval(IR_MIN, reference->type, reference->type, pair); break;
    case IR_ATOMIC_MAX: stored = ir_eval(IR_MAX, reference->type, reference->type, pair); break;
    case IR_ATOMIC_EXCHANGE: break;
    case IR_ATOMIC_CAS: stored = pair[0].u == arg(frame, step, step->args.count - 2).u ? pair[1] : pair[0]; break;
    }
    result(frame, step)->word = pair[0];
  }
  ir_word_store(reference->type, elements, place, stored);
}

static void copy_elements(interp_buffer *to, const interp_buffer *from, ir_type type) {
  if (to->count) memcpy(to->elements, from->elements, (size_t)to->count * (size_t)ir_type_size(type));
}

static void run_collective(interp_machine *m, interp_slot *frame, const interp_step *step) {
  if (!m->options.collective) interp_broken(m, step->node, "a collective without ranks");
  const interp_operand *results = step->results.items;
  // The buffers come first, so that nothing can fail while the received elements have no owner.
  for (int i = 0; i < step->results.count; i++)
    if (results[i].rank) frame[results[i].slot].buffer = interp_borrow(m, NULL, 0);
  interp_datum *data = mem_alloc((size_t)(step->args.count + step->results.count) * sizeof *data);
  if (!data) job_fail(m->job, FAILURE_MEMORY, (position){0}, "out of memory");
  for (int i = 0; i < step->args.count; i++) {
    const interp_operand *operand = &step->args.items[i];
    if (operand->rank)
      data[i].elements = frame[operand->slot].buffer->elements;
    else
      data[i].word = frame[operand->slot].word;
    for (int axis = 0; axis < operand->rank; axis++) data[i].sizes[axis] = frame[operand->sizes[axis]].word.i;
  }
  interp_datum *received = data + step->args.count;
  bool ran = m->options.collective(m->options.collective_data, step->node, data, received, m->job->why);
  for (int i = 0; ran && i < step->results.count; i++) {
    if (!results[i].rank) {
      frame[results[i].slot].word = received[i].word;
      continue;
    }
    interp_buffer *array = frame[results[i].slot].buffer;
    array->elements = received[i].elements;
    array->borrowed = false;
    uint64_t count = 1;
    for (int axis = 0; axis < results[i].rank; axis++) count *= (uint64_t)received[i].sizes[axis];
    array->count = (int64_t)count;
  }
  mem_free(data);
  if (!ran) job_stop(m->job);
}

static void run_node(interp_machine *m, interp_slot *frame, const interp_step *step) {
  const interp_operand *args = step->args.items, *results = step->results.items;
  switch (step->node->op) {
  case IR_CHECK:
    if (!arg(frame, step, 0).u) fail_check(m, frame, step);
    break;
  case IR_PRINT: print(m, frame, step); break;
  case IR_EMPTY:
  case IR_COUNTERS: interp_make(m, frame, results); break;
  case IR_LITERAL: {
    interp_buffer *array = interp_allocate(m, step->args.count, (size_t)ir_type_size(results->type));
    for (int i = 0; i < step->args.count; i++) ir_word_store(results->type, array->elements, i, arg(frame, step, i));
    result(frame, step)->buffer = array;
    break;
  }
  case IR_RESHAPE:
    if (interp_element_count(m, frame, results) > frame[args->slot].buffer->count)
      interp_broken(m, step->node, "an unchecked reshape to a larger size");
    *result(frame, step) = interp_take(frame, args);
    break;
  case IR_UPDATE: {
    int64_t place = place_of(m, frame, step);
    interp_buffer *array = interp_take_unique(m, frame, args);
    ir_word_store(args->type, array->elements, place, arg(frame, step, step->args.count - 1));
    result(frame, step)->buffer = array;
    break;
  }
  case IR_STORE:
  case IR_ATOMIC: write_reference(m, frame, step); break;
  case IR_TAKE: copy_elements(interp_make(m, frame, results), frame[args->slot].buffer, args->type); break;
  case IR_GIVE:
    for (int i = 0; i < step->args.count; i += 2)
      copy_elements(frame[args[i].slot].buffer, frame[args[i + 1].slot].buffer, args[i].type);
    break;
  case IR_COLLECTIVE: run_collective(m, frame, step); break;
  case IR_FENCE: interp_fence(m); break;
  case IR_LAUNCH: interp_run_launch(m, frame, step); break;
  default: interp_parallel(m, frame, step); break;
  }
}

// The distance to the bound always fits in a uint64_t, so the index never wraps.
static inline bool repeats(interp_machine *m, interp_slot *frame, const interp_step *step) {
  if (!arg(frame, step, 0).u) return false;
  if (step->args.count > 1) {
    ir_word *index = &frame[step->args.items[1].slot].word;
    uint64_t stride = arg(frame, step, 3).u;
    if (stride == 0) interp_broken(m, step->node, "an unchecked loop step of zero");
    if (arg(frame, step, 2).u - index->u <= stride) return false;
    index->u += stride;
  }
  if (step->turns.count) frame[step->turns.items[0].slot].word.u++;
  interp_tick(m);
  return true;
}

const interp_step *interp_resume(interp_machine *m, interp_slot *frame, int start) {
  for (const interp_step *next = &m->steps[start];;) {
    const interp_step *step = next++;
    const interp_operand *args = step->args.items;
    int count = step->args.count;
    switch (step->kind) {
    case STEP_SCALAR: {
      ir_word words[3] = {arg(frame, step, 0), arg(frame, step, count > 1), arg(frame, step, count - 1)};
      result(frame, step)->word = ir_eval(step->node->op, step->results.items[0].type, args[count - 1].type, words);
      break;
    }
    case STEP_READ: {
      int64_t place = place_of(m, frame, step);
      result(frame, step)->word = ir_word_load(args->type, frame[args->slot].buffer->elements, place);
      if (args->counted) break;
      interp_watch_access(m, frame, step, place);
      if (m->launch->parks) return step;
      break;
    }
    case STEP_NODE:
      run_node(m, frame, step);
      if (m->launch && m->launch->parks) return step;
      break;
    case STEP_PASS:
      for (int i = 0; i < count; i++)
        step->scratch[i] = args[i].counted ? interp_take(frame, &args[i]) : frame[args[i].slot];
      for (int i = 0; i < count; i++) frame[step->results.items[i].slot] = step->scratch[i];
      break;
    case STEP_DROP:
      interp_release(m, frame[args->slot].buffer);
      frame[args->slot].buffer = NULL;
      break;
    case STEP_JUMP: next = &m->steps[step->target]; break;
    case STEP_UNLESS:
      if (!arg(frame, step, 0).u) next = &m->steps[step->target];
      break;
    case STEP_REPEAT:
      if (repeats(m, frame, step)) next = &m->steps[step->target];
      break;
    case STEP_WAIT:
    case STEP_RETURN: return step;
    }
  }
}

typedef struct call {
  interp_machine machine;
  const ir_function *function;
  const interp_datum *args;
  interp_datum *results;
} call;

static void hand_over(interp_machine *m, interp_slot *frame, interp_operands yields, interp_datum *results) {
  // Nothing is given away until nothing can fail.
  interp_slot *values = NEW_ARRAY(m->job, interp_slot, yields.count);
  for (int i = 0; i < yields.count; i++) {
    const interp_operand *yield = &yields.items[i];
    values[i] = yield->counted ? (interp_slot){.buffer = interp_take_unique(m, frame, yield)} : frame[yield->slot];
  }
  for (int i = 0; i < yields.count; i++) {
    const interp_operand *yield = &yields.items[i];
    if (!yield->counted) {
      results[i].word = values[i].word;
      continue;
    }
    for (int axis = 0; axis < yield->rank; axis++) results[i].sizes[axis] = frame[yield->sizes[axis]].word.i;
    results[i].elements = values[i].buffer->elements;
    values[i].buffer->borrowed = true;
  }
}

static void run_call(job *j, void *data) {
  call *task = data;
  interp_machine *m = &task->machine;
  const interp_code *code = interp_prepare(j, task->function);
  m->job = j;
  m->steps = code->steps.items;
  const interp_unit *unit = &code->main;
  interp_slot *frame = NEW_ARRAY(j, interp_slot, unit->slot_count);
  for (int i = 0; i < unit->imports.count; i++)
    frame[unit->imports.items[i].slot].word = ir_const_word(unit->imports.items[i].value);
  interp_operands params = unit->routine.params;
  for (int i = 0; i < params.count; i++)
    if (!params.items[i].counted) frame[params.items[i].slot].word = task->args[i].word;
  for (int i = 0; i < params.count; i++) {
    const interp_operand *param = &params.items[i];
    if (param->counted)
      frame[param->slot].buffer = interp_borrow(m, task->args[i].elements, interp_element_count(m, frame, param));
  }
  interp_resume(m, frame, unit->routine.start);
  hand_over(m, frame, unit->routine.yields, task->results);
}

bool interp_run(const ir_function *function, const interp_datum *args, interp_datum *results,
                const interp_options *options, failure *why) {
  call task = {.function = function, .args = args, .results = results};
  if (options) task.machine.options = *options;
  if (options && options->fault) *options->fault = (interp_fault){0};
  for (int i = 0; i < function->body->yields.count; i++) results[i] = (interp_datum){0};
  arena memory = {0};
  bool succeeded = job_run(&memory, why, run_call, &task);
  interp_release_all(&task.machine);
  arena_free(&memory);
  return succeeded;
}
