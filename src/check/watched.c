// Runs work on a thread of its own, whose stack has room for deep terms, while the caller watches the clock.
#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "check/inquiry.h"

#define STACK_BYTES ((size_t)512 << 20)
enum { WATCH_NANOSECONDS = 10000000 };

typedef struct watch {
  const watched_work *work;
  failure *why;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  bool ended, succeeded;
} watch;

static void *work(void *data) {
  watch *w = data;
  bool succeeded = job_run(w->work->memory, w->why, w->work->run, w->work->data);
  pthread_mutex_lock(&w->lock);
  w->ended = true;
  w->succeeded = succeeded;
  pthread_cond_signal(&w->changed);
  pthread_mutex_unlock(&w->lock);
  return NULL;
}

static void wait_for(watch *w) {
  pthread_mutex_lock(&w->lock);
  while (!w->ended) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WATCH_NANOSECONDS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + WATCH_NANOSECONDS) % 1000000000;
    if (pthread_cond_timedwait(&w->changed, &w->lock, &until) != ETIMEDOUT) continue;
    solver_watch(w->work->solver);
    if (w->work->tick) w->work->tick(w->work->tick_data);
  }
  pthread_mutex_unlock(&w->lock);
}

bool run_watched(const watched_work *task, failure *why) {
  watch w = {task, why, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, false};
  pthread_attr_t attributes;
  pthread_t worker;
  pthread_attr_init(&attributes);
  bool started =
      pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 && pthread_create(&worker, &attributes, work, &w) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) return fail(why, FAILURE_MEMORY, "out of memory for the checker's thread");
  wait_for(&w);
  pthread_join(worker, NULL);
  pthread_cond_destroy(&w.changed);
  pthread_mutex_destroy(&w.lock);
  return w.succeeded;
}

void job_watched(job *j, solver *s, void (*task)(job *, void *), void *data) {
  arena memory = {0};
  bool succeeded = run_watched(&(watched_work){s, &memory, task, .data = data}, j->why);
  arena_free(&memory);
  if (!succeeded) job_stop(j);
}

static void inquire_in(job *j, void *data) { inquire(j, data); }

void inquire_watched(job *j, inquiry *q) { job_watched(j, q->solver, inquire_in, q); }
