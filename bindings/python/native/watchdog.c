// Listening for Ctrl-C costs more than a small call does. So a function whose calls have been short runs without, and
// this thread interrupts one that turns out long. The package then starts that call again, and listens.
#include "native.h"

#include <pthread.h>
#include <signal.h>

enum { TICK_NANOSECONDS = 20000000, IDLE_TICKS = 50 };

static struct {
  pthread_mutex_t lock;
  pthread_cond_t woken;
  unsigned long main_thread;
  hone_ctx *running;
  uint64_t calls;
  bool has_thread, is_asleep, has_interrupted;
} dog = {PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};

static void *watch(void *unused) {
  pthread_mutex_lock(&dog.lock);
  for (int idle = 0; dog.has_thread;) {
    uint64_t before = dog.calls;
    pthread_mutex_unlock(&dog.lock);
    nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
    pthread_mutex_lock(&dog.lock);
    if (dog.running && dog.calls == before) {
      dog.has_interrupted = true;
      hone_interrupt(dog.running);
    }
    idle = dog.running || dog.calls != before ? 0 : idle + 1;
    for (dog.is_asleep = idle > IDLE_TICKS; dog.is_asleep;) pthread_cond_wait(&dog.woken, &dog.lock);
  }
  pthread_mutex_unlock(&dog.lock);
  return unused;
}

static bool start_thread(void) {
  sigset_t all, old;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  bool started = pthread_create(&thread, NULL, watch, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &old, NULL);
  if (started) pthread_detach(thread);
  return started;
}

static void after_fork(void) {
  pthread_mutex_init(&dog.lock, NULL);
  pthread_cond_init(&dog.woken, NULL);
  dog.main_thread = (unsigned long)pthread_self();
  dog.running = NULL;
  dog.has_thread = dog.is_asleep = false;
}

void watchdog_configure(unsigned long main_thread) {
  if (!dog.main_thread) pthread_atfork(NULL, NULL, after_fork);
  dog.main_thread = main_thread;
}

bool watchdog_start(hone_ctx *ctx) {
  if ((unsigned long)pthread_self() != dog.main_thread) return false;
  pthread_mutex_lock(&dog.lock);
  if (!dog.has_thread) dog.has_thread = start_thread();
  if (dog.is_asleep) pthread_cond_signal(&dog.woken);
  dog.is_asleep = dog.has_interrupted = false;
  dog.running = ctx;
  dog.calls++;
  pthread_mutex_unlock(&dog.lock);
  return true;
}

bool watchdog_stop(void) {
  pthread_mutex_lock(&dog.lock);
  dog.running = NULL;
  bool has_interrupted = dog.has_interrupted;
  pthread_mutex_unlock(&dog.lock);
  return has_interrupted;
}
