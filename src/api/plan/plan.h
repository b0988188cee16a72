// A real-time plan: a function for fixed shapes, with its state, and one of two ways to run it.
#ifndef HONE_API_PLAN_PLAN_H
#define HONE_API_PLAN_PLAN_H

#include <stdatomic.h>

#include "api/value.h"

// A leaf of the state, an input or an output. The plan's function sees each as an array, a scalar as one of size 1.
typedef struct port {
  leaf kind;
  int64_t sizes[IR_MAX_RANK];
  uint64_t bytes;
  buffer *buffer;
} port;

// An input's setting in three copies, so that neither side waits: the runner owns `front` and the setter `back`, and
// each swaps its own for `middle`.
typedef struct setting {
  char *copies[3];
  unsigned front, back;
  atomic_uint middle; // with SETTING_FRESH from a set until a run takes it
} setting;

enum { SETTING_FRESH = 4 };

struct hone_plan {
  context *context; // NULL after its close
  hone_ctx *shell;
  uint64_t opening;
  hone_plan *next;
  arena memory;
  struct callee *callee;
  position at; // the function's
  const type *state_type;
  int state_count, input_count, output_count;
  port *state, *inputs, *outputs; // in one array
  setting *settings;
  bool spoiled; // by a run-time error

  struct direct *direct; // on `cpu`
  engine_module *module; // of its kernel
  struct queued *queued; // elsewhere
};

// The function takes the state and the inputs, and gives the state and the outputs.
void plan_prepare_direct(job *j, hone_plan *plan, const ir_function *function);
void plan_prepare_queued(job *j, hone_plan *plan, const ir_function *function);
// What opt_serialise needs to keep the state in place.
const int *plan_homes(job *j, const hone_plan *plan);
// Refuses, as plan_prepare_direct would, a function whose need for memory depends on data.
void plan_check_memory(job *j, const hone_plan *plan, const ir_function *function);

// These give a hone_status.
int plan_run_direct(hone_plan *plan, const void *const *inputs, void *const *outputs);
int plan_run_queued(hone_plan *plan, const void *const *inputs, void *const *outputs);
void plan_release_queued(hone_plan *plan);

// The runner's view of an input's setting. `*fresh` says whether it has changed since the last one.
static inline const char *plan_setting(setting *s, bool *fresh) {
  *fresh = atomic_load_explicit(&s->middle, memory_order_relaxed) & SETTING_FRESH;
  if (*fresh)
    s->front = atomic_exchange_explicit(&s->middle, s->front, memory_order_acq_rel) & ~(unsigned)SETTING_FRESH;
  return s->copies[s->front];
}

// Takes from a closing context's plans all that they hold of it.
void plans_close(context *c);

#endif
