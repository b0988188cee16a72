// A thread for each core takes the sources in turn. None outlives the call.
#include "device/engine/compilers.h"

#include <pthread.h>
#include <signal.h>

#include "device/system.h"

enum { MOST_THREADS = 16, STACK_BYTES = 16 << 20 };

typedef struct queue {
  const device *device;
  compilation *list;
  int count;
  atomic_int next;
} queue;

static void *take_sources(void *data) {
  queue *q = data;
  for (int i; (i = q->next++) < q->count;)
    q->device->calls->compile(q->device, q->list[i].source, &q->list[i].binary, &q->list[i].why);
  return NULL;
}

// Where no more threads can be started, the caller does more of the work.
void compile_together(const device *d, compilation *list, int count) {
  queue q = {d, list, count, 0};
  pthread_t threads[MOST_THREADS];
  pthread_attr_t attributes;
  int started = 0, cores = system_cores();
  if (pthread_attr_init(&attributes) == 0) {
    sigset_t all, outer;
    sigfillset(&all);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &outer);
    while (started + 1 < count && started + 1 < cores && started < MOST_THREADS &&
           pthread_create(&threads[started], &attributes, take_sources, &q) == 0)
      started++;
    pthread_sigmask(SIG_SETMASK, &outer, NULL);
    pthread_attr_destroy(&attributes);
  }
  take_sources(&q);
  while (started) pthread_join(threads[--started], NULL);
}
