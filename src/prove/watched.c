// Runs an inquiry on a thread of its own, whose stack has room for deep terms, while the caller watches the clock.
#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "prove/inquiry.h"

#define STACK_BYTES ((size_t)512 << 20)
enum { WATCH_NANOSECONDS = 10000000 };

typedef struct watch {
  inquiry *inquiry;
  failure *why;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  bool ended, succeeded;
} watch;

static void inquire_in(job *j, void *data) { inquire(j, data); }

static void *work(void *data) {
  watch *w = data;
  arena memory = {0};
  bool succeeded = job_run(&memory, w->why, inquire_in, w->inquiry);
  arena_free(&memory);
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
    if (pthread_cond_timedwait(&w->changed, &w->lock, &until) == ETIMEDOUT) solver_watch(w->inquiry->solver);
  }
  pthread_mutex_unlock(&w->lock);
}

void inquire_watched(job *j, inquiry *q) {
  watch w = {q, j->why, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, false};
  pthread_attr_t attributes;
  pthread_t worker;
  pthread_attr_init(&attributes);
  bool started =
      pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 && pthread_create(&worker, &attributes, work, &w) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory for the checker's thread");
  wait_for(&w);
  pthread_join(worker, NULL);
  pthread_cond_destroy(&w.changed);
  pthread_mutex_destroy(&w.lock);
  if (!w.succeeded) job_stop(j);
}
