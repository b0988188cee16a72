// Runs a LAUNCH: its blocks in order, and each block's threads from one barrier to the next.
#include <stdio.h>
#include <string.h>

#include "interp/machine.h"

typedef struct thread {
  interp_slot *frame;
  int next;                // the step at which it goes on
  const interp_step *stop; // where it waits or has ended; NULL while it can run
} thread;

static void split(int64_t number, const int64_t *sizes, int64_t *ids) {
  for (int axis = 0; axis < 3; axis++) {
    ids[axis] = number % sizes[axis];
    number /= sizes[axis];
  }
}

interp_event interp_event_of(const interp_launch *launch, const ir_node *node, int64_t block, int64_t thread) {
  interp_event event = {.node = node};
  split(block, launch->grid, event.block);
  split(thread, launch->block_size, event.thread);
  return event;
}

enum { ID_TEXT = 72 };

static void name_id(char out[ID_TEXT], const int64_t *ids, const int64_t *sizes) {
  long long x = ids[0], y = ids[1], z = ids[2];
  if (sizes[2] > 1)
    snprintf(out, ID_TEXT, "(%lld, %lld, %lld)", x, y, z);
  else if (sizes[1] > 1)
    snprintf(out, ID_TEXT, "(%lld, %lld)", x, y);
  else
    snprintf(out, ID_TEXT, "%lld", x);
}

void interp_name_thread(char out[INTERP_NAME_TEXT], const interp_launch *launch, const interp_event *event) {
  char thread_id[ID_TEXT], block_id[ID_TEXT];
  name_id(thread_id, event->thread, launch->block_size);
  name_id(block_id, event->block, launch->grid);
  snprintf(out, INTERP_NAME_TEXT, "thread %s of block %s", thread_id, block_id);
}

static const char *kernel_name(const interp_launch *launch) {
  const char *name = launch->step->node->attr.text;
  return name ? name : "kernel";
}

static bool together(const thread *a, const thread *b) {
  if (a->stop != b->stop) return false;
  for (int i = 0; i < a->stop->turns.count; i++) {
    int counter = a->stop->turns.items[i].slot;
    if (a->frame[counter].word.u != b->frame[counter].word.u) return false;
  }
  return true;
}

static _Noreturn void diverge(interp_machine *m, const thread *threads, int64_t waiting, int64_t missing) {
  const interp_launch *launch = m->launch;
  interp_report_garbage(m);
  const ir_node *wait = threads[waiting].stop->node;
  bool is_waiting = missing < launch->threads && threads[missing].stop->kind == STEP_WAIT;
  const ir_node *other = is_waiting ? threads[missing].stop->node : NULL;
  interp_fault fault = {INTERP_DIVERGENCE, .events = {interp_event_of(launch, wait, launch->block, waiting),
                                                      interp_event_of(launch, other, launch->block, missing)}};
  char names[2][INTERP_NAME_TEXT], instead[64] = "has returned";
  for (int i = 0; i < 2; i++) interp_name_thread(names[i], launch, &fault.events[i]);
  if (is_waiting)
    snprintf(instead, sizeof instead, "waits at the %s on line %d", ir_ops[other->op].name, other->at.line);
  if (is_waiting && other == wait) snprintf(instead, sizeof instead, "is in another turn of a loop");
  if (missing >= launch->threads) {
    snprintf(names[1], sizeof names[1], "lane %d", (int)(missing % launch->step->kernel->lanes));
    snprintf(instead, sizeof instead, "does not exist");
  }
  fail_at(m->job->why, FAILURE_RUN, wait->at, "divergent barrier in `%s`: %s waits at this %s, but %s %s",
          kernel_name(launch), names[0], ir_ops[wait->op].name, names[1], instead);
  interp_raise(m, fault);
}

static void run_thread(interp_machine *m, thread *t, int64_t number) {
  m->launch->thread = number;
  t->stop = interp_resume(m, t->frame, t->next);
  t->next = (int)(t->stop - m->steps) + 1;
  m->launch->parks = false;
  interp_tick(m);
}

// Carries out the SHUFFLE or BALLOT that one of these lanes waits at; false if none does.
static bool exchange(interp_machine *m, thread *threads, int64_t first, int64_t end) {
  int64_t leader = first;
  while (leader < end && (threads[leader].stop->kind != STEP_WAIT || threads[leader].stop->node->op == IR_BARRIER))
    leader++;
  if (leader == end || m->launch->garbage.kind) return false;
  const interp_step *step = threads[leader].stop;
  int given = step->args.items[0].slot;
  ir_word ballot = {0};
  for (int64_t t = first; t < end; t++) {
    if (!together(&threads[leader], &threads[t])) diverge(m, threads, leader, t);
    ballot.u |= (uint64_t)(threads[t].frame[given].word.u != 0) << (t - first);
  }
  for (int64_t t = first; t < end; t++) {
    ir_word received = ballot;
    if (step->node->attr.kind && !threads[t].frame[given].word.u) received.u = ~ballot.u;
    if (step->node->op == IR_SHUFFLE) {
      int64_t source = first + (int64_t)(threads[t].frame[step->args.items[1].slot].word.u %
                                         (uint64_t)m->launch->step->kernel->lanes);
      if (source >= end) diverge(m, threads, t, source);
      received = threads[source].frame[given].word;
    }
    threads[t].frame[step->results.items[0].slot].word = received;
  }
  return true;
}

static void start_thread(const interp_launch *launch, thread *t, int64_t number) {
  const interp_routine *routine = &launch->step->kernel->routine;
  interp_event ids = interp_event_of(launch, NULL, launch->block, number);
  for (int axis = 0; axis < 3; axis++) {
    t->frame[routine->params.items[axis].slot].word.i = ids.thread[axis];
    t->frame[routine->params.items[3 + axis].slot].word.i = ids.block[axis];
  }
  t->next = routine->start;
}

// Runs every thread to its next barrier, and gives that; or NULL if all have returned.
static const ir_node *run_phase(interp_machine *m, thread *threads) {
  int64_t count = m->launch->threads, lanes = m->launch->step->kernel->lanes;
  for (int64_t first = 0; first < count; first += lanes) {
    int64_t end = count - first > lanes ? first + lanes : count;
    do {
      for (int64_t t = first; t < end; t++) run_thread(m, &threads[t], t);
    } while (exchange(m, threads, first, end));
  }
  interp_report_garbage(m);
  int64_t waiting = 0;
  while (waiting < count && threads[waiting].stop->kind != STEP_WAIT) waiting++;
  if (waiting == count) return NULL;
  for (int64_t t = 0; t < count; t++)
    if (!together(&threads[waiting], &threads[t])) diverge(m, threads, waiting, t);
  return threads[waiting].stop->node;
}

// Runs a block to its end, or to a barrier of the grid, which it gives. Threads that never wait take turns in one
// frame.
static const ir_node *run_block(interp_machine *m, thread *threads) {
  interp_launch *launch = m->launch;
  bool waits = launch->step->kernel->waits;
  launch->clock = launch->phase = launch->epoch;
  launch->acquired = false;
  for (int64_t t = 0; t < launch->threads && !launch->epoch; t++) {
    start_thread(launch, &threads[waits ? t : 0], t);
    if (!waits) run_thread(m, threads, t);
  }
  const ir_node *barrier = NULL;
  while (waits && (barrier = run_phase(m, threads)) && !ir_waits_for_grid(barrier)) launch->phase = ++launch->clock;
  interp_report_garbage(m);
  return barrier;
}

static int64_t volume(interp_machine *m, const int64_t *sizes) {
  interp_slot slots[3] = {{.word.i = sizes[0]}, {.word.i = sizes[1]}, {.word.i = sizes[2]}};
  return interp_element_count(m, slots, &(interp_operand){.rank = 3, .sizes = {0, 1, 2}});
}

static int64_t size_at_launch(const interp_unit *kernel, const interp_slot *outer, const ir_value *size) {
  if (ir_is_const(size)) return ir_const_word(size).i;
  const interp_import *import = kernel->imports.items;
  while (import->value != size) import++;
  return outer[import->outer_slot].word.i;
}

static int64_t shared_count(const interp_unit *kernel, const interp_slot *outer, const ir_value *shared) {
  uint64_t count = 1;
  for (int axis = 0; axis < shared->rank; axis++) count *= (uint64_t)size_at_launch(kernel, outer, shared->sizes[axis]);
  return (int64_t)count;
}

static bool is_own_shared(const interp_import *import) {
  return import->outer_slot < 0 && ir_is(import->value, IR_SHARED);
}

static void check_limits(interp_machine *m, const interp_slot *outer, const interp_launch *launch) {
  position at = launch->step->node->at;
  long long most = m->options.max_block_threads, bytes = 0;
  if (most && launch->threads > most) {
    fail_at(m->job->why, FAILURE_RUN, at, "a block of %lld threads exceeds the device's limit of %lld threads",
            (long long)launch->threads, most);
    interp_raise(m, (interp_fault){INTERP_LARGE_BLOCK, .events = {{.node = launch->step->node}}});
  }
  const interp_unit *kernel = launch->step->kernel;
  for (int i = 0; i < kernel->imports.count; i++) {
    const interp_import *import = &kernel->imports.items[i];
    if (is_own_shared(import)) bytes += shared_count(kernel, outer, import->value) * ir_type_size(import->value->type);
  }
  most = m->options.max_shared_bytes;
  if (most && bytes > most)
    job_fail(m->job, FAILURE_RUN, at, "%lld bytes of shared memory exceed the device's limit of %lld bytes", bytes,
             most);
}

// Fills a kernel's first frame, and a watch for each of its references. Gives the number of those.
static int fill_frame(interp_machine *m, const interp_slot *outer, const interp_step *step, interp_slot *frame,
                      interp_watch *watches) {
  const interp_unit *kernel = step->kernel;
  int count = 0;
  for (; count < step->results.count; count++) {
    watches[count].buffer = outer[step->results.items[count].slot].buffer;
    frame[kernel->routine.params.items[IR_ID_COUNT + count].slot].buffer = watches[count].buffer;
  }
  for (int i = 0; i < kernel->imports.count; i++) {
    const interp_import *import = &kernel->imports.items[i];
    if (is_own_shared(import)) {
      size_t size = (size_t)ir_type_size(import->value->type);
      watches[count] = (interp_watch){.buffer = interp_allocate(m, shared_count(kernel, outer, import->value), size),
                                      .shared = true};
      frame[import->slot].buffer = watches[count++].buffer;
    } else if (import->outer_slot >= 0) {
      frame[import->slot] = outer[import->outer_slot];
    } else {
      frame[import->slot].word = ir_const_word(import->value);
    }
  }
  for (int i = 0; i < count; i++) watches[i].buffer->watch = &watches[i];
  return count;
}

// The blocks of a cooperative grid take turns, from one of its barriers to the next.
static void run_blocks(interp_machine *m, int64_t blocks, thread *threads, int64_t threads_apart) {
  interp_launch *launch = m->launch;
  for (const ir_node *barrier = NULL; barrier || !launch->epoch;) {
    uint32_t latest = 0;
    for (launch->block = 0; launch->block < blocks; launch->block++) {
      const ir_node *own = run_block(m, threads + launch->block * threads_apart);
      if (launch->block && own != barrier) interp_broken(m, own ? own : barrier, "blocks at different barriers");
      barrier = own;
      if (launch->clock > latest) latest = launch->clock;
    }
    launch->epoch = latest + 1;
  }
}

static void run_grid(interp_machine *m, const interp_slot *outer, interp_launch *launch, int64_t blocks) {
  const interp_step *step = launch->step;
  const interp_unit *kernel = step->kernel;
  bool is_cooperative = kernel->waits && ir_contains(step->node->regions[0], ir_waits_for_grid);
  int64_t frame_count = kernel->waits ? launch->threads : 1, resident = is_cooperative ? blocks : 1;
  size_t frame_bytes = (size_t)kernel->slot_count * sizeof(interp_slot);
  interp_buffer *frames = interp_allocate(m, resident * frame_count, frame_bytes);
  interp_buffer *thread_list = interp_allocate(m, resident * frame_count, sizeof(thread));
  interp_buffer *watch_list =
      interp_allocate(m, resident * (step->results.count + kernel->imports.count), sizeof(interp_watch));
  if (kernel->has_fence) launch->fenced = interp_allocate(m, blocks, sizeof(uint32_t));
  thread *threads = thread_list->elements;
  interp_watch *watches = watch_list->elements;
  int watch_count = 0;
  for (int64_t t = 0; t < resident * frame_count; t++) {
    threads[t].frame = (interp_slot *)frames->elements + t * kernel->slot_count;
    if (t % frame_count)
      memcpy(threads[t].frame, threads[t - 1].frame, frame_bytes);
    else
      watch_count += fill_frame(m, outer, step, threads[t].frame, watches + watch_count);
  }
  interp_launch *enclosing = m->launch;
  m->launch = launch;
  run_blocks(m, blocks, threads, is_cooperative ? frame_count : 0);
  m->launch = enclosing;
  for (int i = 0; i < watch_count; i++) {
    for (int kind = 0; kind < ACCESS_KINDS; kind++) interp_release(m, watches[i].marks[kind]);
    interp_release(m, watches[i].exchanged);
    watches[i].buffer->watch = NULL;
    if (watches[i].shared) interp_release(m, watches[i].buffer);
  }
  interp_buffer *finished[] = {frames, thread_list, watch_list, launch->fenced};
  for (size_t i = 0; i < COUNT_OF(finished); i++) interp_release(m, finished[i]);
}

void interp_run_launch(interp_machine *m, interp_slot *frame, const interp_step *step) {
  interp_launch launch = {.step = step};
  for (int axis = 0; axis < 3; axis++) {
    launch.grid[axis] = frame[step->args.items[axis].slot].word.i;
    launch.block_size[axis] = frame[step->args.items[3 + axis].slot].word.i;
  }
  launch.threads = volume(m, launch.block_size);
  check_limits(m, frame, &launch);
  for (int i = 0; i < step->results.count; i++)
    frame[step->results.items[i].slot].buffer = interp_take_unique(m, frame, &step->args.items[IR_ID_COUNT + i]);
  int64_t blocks = volume(m, launch.grid);
  if (blocks > 0 && launch.threads > 0) run_grid(m, frame, &launch, blocks);
  for (int i = 0; i < step->results.count; i++) {
    if (!ir_is(ir_arg(step->node, IR_ID_COUNT + i), IR_COUNTERS)) continue;
    const uint64_t *counters = frame[step->results.items[i].slot].buffer->elements;
    for (int64_t k = 0; k < ir_const_word(ir_result(step->node, i)->sizes[0]).i; k++)
      if (counters[k]) interp_broken(m, step->node, "a launch that does not leave its counters zero");
  }
}
