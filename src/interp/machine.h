// The state of a run, shared by the interpreter's files. A run is a job: it ends at its first failure, and whatever it
// had allocated is then found in `buffers`.
#ifndef HONE_INTERP_MACHINE_H
#define HONE_INTERP_MACHINE_H

#include "interp/interp.h"
#include "interp/steps.h"

typedef struct interp_buffer {
  void *elements;
  int64_t count;
  int64_t owners;
  bool borrowed;              // the elements are the caller's
  struct interp_watch *watch; // while it is a kernel's reference
  struct interp_buffer *previous, *next;
} interp_buffer;

typedef enum interp_access {
  ACCESS_READ,
  ACCESS_WRITE,
  ACCESS_ATOMIC_READ,
  ACCESS_ATOMIC_WRITE,
  ACCESS_KINDS
} interp_access;

// The accesses so far to a reference's elements.
typedef struct interp_watch {
  interp_buffer *buffer;
  bool shared;
  interp_buffer *marks[ACCESS_KINDS]; // each made at the first access of its kind
  interp_buffer *exchanged;           // of shared memory: the atomic writes that have initialised each element
} interp_watch;

// A running LAUNCH.
typedef struct interp_launch {
  const interp_step *step;
  int64_t grid[3], block_size[3];
  int64_t threads;       // in a block
  int64_t block, thread; // the running ones, numbered with x fastest
  uint32_t clock;        // the barriers and fences that the block has passed
  uint32_t phase;        // the clock at its last barrier
  uint32_t epoch;        // the clock at the grid's last barrier
  interp_buffer *fenced; // a uint32_t for each block: the clock after its last fence
  bool acquired;         // the block has read something atomically
  bool parks;            // the running thread has read uninitialised memory, and must not go on
  interp_fault garbage;  // the first such read; reported at the end of the phase, unless it proves to be a race
  failure garbage_report;
} interp_launch;

typedef struct interp_machine {
  job *job;
  const interp_step *steps;
  interp_options options;
  interp_buffer *buffers;
  interp_launch *launch;
  unsigned ticks;
} interp_machine;

// buffers.c. Elements start as zeros.
interp_buffer *interp_allocate(interp_machine *m, int64_t count, size_t size);
interp_buffer *interp_borrow(interp_machine *m, void *elements, int64_t count);
void interp_release(interp_machine *m, interp_buffer *buffer);
void interp_release_all(interp_machine *m);
int64_t interp_element_count(interp_machine *m, const interp_slot *frame, const interp_operand *array);
// Puts a new array in the operand's slot.
interp_buffer *interp_make(interp_machine *m, interp_slot *frame, const interp_operand *array);
// The operand's value; an array comes with a count of its own.
interp_slot interp_take(interp_slot *frame, const interp_operand *operand);
// The same for an array that is about to change: it is copied if anyone else can see it.
interp_buffer *interp_take_unique(interp_machine *m, interp_slot *frame, const interp_operand *array);

// run.c. Runs from step `start` and gives the step at which it stopped: a RETURN, a WAIT, or where the thread parked.
const interp_step *interp_resume(interp_machine *m, interp_slot *frame, int start);
_Noreturn void interp_broken(interp_machine *m, const ir_node *node, const char *what);
// Ends the run with a fault whose message is in the job's failure.
_Noreturn void interp_raise(interp_machine *m, interp_fault fault);
void interp_poll(interp_machine *m);

// Counts a turn of any loop.
static inline void interp_tick(interp_machine *m) {
  if (++m->ticks % INTERP_TURNS_BETWEEN_STOPS == 0) interp_poll(m);
}

// parallel.c
void interp_parallel(interp_machine *m, interp_slot *frame, const interp_step *step);

// launch.c
void interp_run_launch(interp_machine *m, interp_slot *frame, const interp_step *step);
interp_event interp_event_of(const interp_launch *launch, const ir_node *node, int64_t block, int64_t thread);
enum { INTERP_NAME_TEXT = 192 };
void interp_name_thread(char out[INTERP_NAME_TEXT], const interp_launch *launch, const interp_event *event);

// races.c
void interp_watch_access(interp_machine *m, const interp_slot *frame, const interp_step *step, int64_t element);
void interp_fence(interp_machine *m);
// Ends the run if a thread has read uninitialised memory.
void interp_report_garbage(interp_machine *m);

#endif
