// Finds data races and reads of uninitialised shared memory.
//
// Two threads' accesses to one element race if one writes, they are not both atomic, and nothing orders them. FRESH
// loads and stores count as atomic. A barrier orders the accesses of one block. In a kernel with a FENCE, atomic
// updates, and a block's accesses before its fence, are ordered before those that a block makes after an atomic read.
// Which threads and which flag took part is not followed, so such a kernel may hide a race.
#include <stdio.h>

#include "interp/machine.h"

// An earlier access. One of each kind is enough while threads run in order: any that is kept in place of a later one
// races with all that the later one would. Lanes that take turns need two.
typedef struct mark {
  uint64_t who; // 1 + block * threads + thread, or 0 for none
  uint32_t clock;
  int step;
} mark;

// The atomic writes to an element of shared memory that no plain one has written. They race with no atomic read, so
// they initialise it only for their own threads, until a barrier.
typedef struct exchanges {
  uint64_t subgroup; // the `who` of lane 0 of the latest
  uint64_t lanes;    // that subgroup's writers
  uint32_t clock;    // of the block's first
} exchanges;

static const bool conflicts[ACCESS_KINDS][ACCESS_KINDS] = {
    [ACCESS_READ] = {[ACCESS_WRITE] = true, [ACCESS_ATOMIC_WRITE] = true},
    [ACCESS_WRITE] = {true, true, true, true},
    [ACCESS_ATOMIC_READ] = {[ACCESS_WRITE] = true},
    [ACCESS_ATOMIC_WRITE] = {[ACCESS_READ] = true, [ACCESS_WRITE] = true},
};

static interp_access access_of(const ir_node *node) {
  bool atomic = node->op == IR_ATOMIC || node->attr.flags & IR_FRESH;
  if (node->op == IR_LOAD) return atomic ? ACCESS_ATOMIC_READ : ACCESS_READ;
  return atomic ? ACCESS_ATOMIC_WRITE : ACCESS_WRITE;
}

static uint64_t first_of_block(const interp_launch *launch) {
  return 1 + (uint64_t)launch->block * (uint64_t)launch->threads;
}

// Whether nothing orders the marked access before the running thread's.
static bool concurrent(const interp_machine *m, const interp_watch *watch, mark earlier) {
  const interp_launch *launch = m->launch;
  uint64_t first = first_of_block(launch);
  if (!earlier.who || earlier.who == first + (uint64_t)launch->thread) return false;
  if (earlier.clock < launch->epoch) return false;
  if (earlier.who >= first ? earlier.clock < launch->phase : watch->shared) return false;
  if (!launch->fenced || !launch->acquired) return true;
  if (m->steps[earlier.step].node->op == IR_ATOMIC) return false;
  const uint32_t *fenced = launch->fenced->elements;
  return earlier.clock >= fenced[(earlier.who - 1) / (uint64_t)launch->threads];
}

void interp_fence(interp_machine *m) {
  interp_launch *launch = m->launch;
  ((uint32_t *)launch->fenced->elements)[launch->block] = ++launch->clock;
}

static void name_element(char out[INTERP_NAME_TEXT], const interp_slot *frame, const interp_step *step) {
  const char *name = ir_arg(step->node, 0)->name;
  int rank = step->args.items[0].rank;
  int used = snprintf(out, INTERP_NAME_TEXT, "%.64s", name ? name : "element ");
  for (int axis = 0; axis < rank; axis++)
    used += snprintf(out + used, (size_t)(INTERP_NAME_TEXT - used), "%s%lld%s", axis ? ", " : "[",
                     (long long)frame[step->args.items[1 + axis].slot].word.i, axis == rank - 1 ? "]" : "");
}

static const char *verb_of(const ir_node *node) {
  return node->op == IR_LOAD ? "reads" : node->op == IR_STORE ? "writes" : "atomically updates";
}

static _Noreturn void report_race(interp_machine *m, const interp_slot *frame, const interp_step *step, int64_t element,
                                  mark earlier) {
  const interp_launch *launch = m->launch;
  const ir_node *other = m->steps[earlier.step].node;
  int64_t who = (int64_t)earlier.who - 1;
  interp_fault fault = {INTERP_RACE, .element = element};
  fault.read_unwritten = launch->garbage.events[0].node == other && launch->garbage.element == element;
  fault.events[0] = interp_event_of(launch, step->node, launch->block, launch->thread);
  fault.events[1] = interp_event_of(launch, other, who / launch->threads, who % launch->threads);
  char place[INTERP_NAME_TEXT], names[2][INTERP_NAME_TEXT];
  name_element(place, frame, step);
  for (int i = 0; i < 2; i++) interp_name_thread(names[i], launch, &fault.events[i]);
  fail_at(m->job->why, FAILURE_RUN, step->node->at, "data race on %s: %s %s it on line %d, and %s %s it on line %d, %s",
          place, names[0], verb_of(step->node), step->node->at.line, names[1], verb_of(other), other->at.line,
          who / launch->threads == launch->block ? "with no barrier between them" : "and nothing orders the blocks");
  interp_raise(m, fault);
}

// A missing barrier often shows first as a read of what a later thread is about to write. So the reader stops and the
// others go on, which gives the more useful report of a race if there is one.
static void park(interp_machine *m, const interp_slot *frame, const interp_step *step, int64_t element) {
  interp_launch *launch = m->launch;
  launch->parks = true;
  if (launch->garbage.kind) return;
  interp_event event = interp_event_of(launch, step->node, launch->block, launch->thread);
  launch->garbage = (interp_fault){INTERP_UNINITIALISED, .events = {event}, .element = element};
  const interp_buffer *all = frame[step->args.items[0].slot].buffer->watch->exchanged;
  bool is_exchanged = all && ((const exchanges *)all->elements)[element].subgroup >= first_of_block(launch);
  char place[INTERP_NAME_TEXT], name[INTERP_NAME_TEXT];
  name_element(place, frame, step);
  interp_name_thread(name, launch, &event);
  fail_at(&launch->garbage_report, FAILURE_RUN, step->node->at,
          "read of uninitialised shared memory: %s reads %s, which no thread %s", name, place,
          is_exchanged ? "is sure to have written, since no barrier follows the atomic write" : "has written");
}

void interp_report_garbage(interp_machine *m) {
  if (!m->launch || !m->launch->garbage.kind) return;
  *m->job->why = m->launch->garbage_report;
  interp_raise(m, m->launch->garbage);
}

static bool reads_old_value(const interp_step *step) {
  const ir_node *node = step->node;
  if (node->op == IR_ATOMIC && node->attr.kind == IR_ATOMIC_EXCHANGE) return !step->results.items[0].last;
  return node->op != IR_STORE;
}

// Notes the access if it reads nothing, and gives whether the running thread is sure to see some write.
static bool sees_exchange(interp_machine *m, interp_watch *watch, const interp_step *step, int64_t element) {
  const interp_launch *launch = m->launch;
  bool reads = reads_old_value(step);
  if (!watch->exchanged && reads) return false;
  if (!watch->exchanged) watch->exchanged = interp_allocate(m, watch->buffer->count, sizeof(exchanges));
  exchanges *e = (exchanges *)watch->exchanged->elements + element;
  int64_t own = launch->thread % launch->step->kernel->lanes;
  uint64_t first = first_of_block(launch), subgroup = first + (uint64_t)(launch->thread - own);
  uint64_t lane = (uint64_t)1 << own, lanes = e->subgroup == subgroup ? e->lanes : 0;
  if (reads) return e->subgroup >= first && (e->clock < launch->phase || lanes & lane);
  *e = (exchanges){subgroup, lanes | lane, e->subgroup >= first ? e->clock : launch->clock};
  return true;
}

void interp_watch_access(interp_machine *m, const interp_slot *frame, const interp_step *step, int64_t element) {
  interp_launch *launch = m->launch;
  interp_watch *watch = frame[step->args.items[0].slot].buffer->watch;
  interp_access access = access_of(step->node);
  int ways = launch->step->kernel->has_subgroups ? 2 : 1;
  uint64_t first = first_of_block(launch);
  bool written = !watch->shared;
  for (int kind = 0; kind < ACCESS_KINDS; kind++) {
    if (!watch->marks[kind]) continue;
    const mark *marks = (const mark *)watch->marks[kind]->elements + element * ways;
    for (int way = 0; way < ways; way++) {
      if (conflicts[access][kind] && concurrent(m, watch, marks[way])) report_race(m, frame, step, element, marks[way]);
      written |= kind == ACCESS_WRITE && marks[way].who >= first;
    }
  }
  if (!written && access != ACCESS_WRITE && !sees_exchange(m, watch, step, element)) park(m, frame, step, element);
  if (!watch->marks[access]) watch->marks[access] = interp_allocate(m, watch->buffer->count * ways, sizeof(mark));
  mark *marks = (mark *)watch->marks[access]->elements + element * ways;
  for (int way = 0; way < ways; way++) {
    if (concurrent(m, watch, marks[way])) continue;
    marks[way] = (mark){first + (uint64_t)launch->thread, launch->clock, (int)(step - m->steps)};
    break;
  }
  launch->acquired |= access == ACCESS_ATOMIC_READ || step->node->op == IR_ATOMIC;
}
