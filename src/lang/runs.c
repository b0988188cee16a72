// Runs the specialiser as often as it takes: again after a wrong guess at a type, and on a larger stack when calls nest
// deeply.
#include <pthread.h>

#include "lang/specialise.h"

// A level of MAX_DEPTH takes a few hundred bytes, and under a sanitizer some thousands.
#define LARGE_STACK ((size_t)256 << 20)
// All runs together take no more steps than so many of the longest.
enum { LONGEST_RUNS = 4 };

struct runner {
  ir_builder *b;
  void (*work)(specialiser *s, void *data);
  void *data;
  inference *inference;
  ir_mark mark;
  int steps; // of the earlier runs
  bool needs_stack, has_stack, succeeded;
  jmp_buf again;
};

static _Noreturn void run_again(specialiser *s) {
  if (s->costed) s->costed->costs.count = s->first_cost;
  ir_rewind(s->b, s->runner->mark);
  longjmp(s->runner->again, 1);
}

void run_again_if_wrong(specialiser *s) {
  if (!s->runner || !revise_guesses(s)) return;
  s->runner->steps += s->steps;
  if (s->runner->steps > LONGEST_RUNS * MAX_STEPS)
    job_fail(s->job, FAILURE_REFUSED, s->at, "the types of too many variables depend on each other; declare some");
  run_again(s);
}

void need_large_stack(specialiser *s) {
  if (!s->runner) REFUSE(s, "calls and expressions nest more than %d levels deep here", SHALLOW_DEPTH);
  if (s->runner->has_stack) return;
  s->runner->needs_stack = true;
  run_again(s);
}

static void run_on_large_stack(runner *r);

static void run(job *j, void *data) {
  runner *r = data;
  r->b->job = j;
  if (setjmp(r->again) && r->needs_stack && !r->has_stack) {
    run_on_large_stack(r);
    return;
  }
  specialiser *s = new_specialiser(r->b);
  s->runner = r;
  s->inference = r->inference;
  r->work(s, r->data);
  run_again_if_wrong(s);
}

static void *run_in_thread(void *data) {
  runner *r = data;
  r->succeeded = job_run(r->b->job->memory, r->b->job->why, run, r);
  return NULL;
}

static void run_on_large_stack(runner *r) {
  job *j = r->b->job;
  r->has_stack = true;
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  bool started = pthread_attr_setstacksize(&attributes, LARGE_STACK) == 0 &&
                 pthread_create(&thread, &attributes, run_in_thread, r) == 0;
  pthread_attr_destroy(&attributes);
  if (started)
    pthread_join(thread, NULL);
  else
    fail_memory(j->why);
  r->b->job = j;
  if (!r->succeeded) job_stop(j);
}

void run_specialiser(ir_builder *b, void (*work)(specialiser *s, void *data), void *data) {
  runner *r = NEW(b->job, runner);
  *r = (runner){b, work, data, .inference = new_inference(b->job), .mark = ir_set_mark(b)};
  run(b->job, r);
}
