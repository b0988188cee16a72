// Shows a long run's progress from a thread of its own, since the main one waits for the device.
#include "cli/progress.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { QUIET_SECONDS = 2, SUBJECT_WIDTH = 40 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static pthread_t ticker;
static bool ticking, muted;
static char label[80];
static atomic_bool shown;

void progress_mute(bool mutes) { muted = mutes; }

void progress_abandon(void) {
  static const char erase[] = "\r\033[K";
  if (atomic_exchange(&shown, false) && write(STDERR_FILENO, erase, sizeof erase - 1) < 0) return;
}

static void *tick(void *unused) {
  pthread_mutex_lock(&lock);
  for (int seconds = 0; ticking; seconds++) {
    // A job in the background leaves the terminal to the shell.
    if (seconds >= QUIET_SECONDS && tcgetpgrp(STDERR_FILENO) == getpgrp()) {
      atomic_store(&shown, true);
      fprintf(stderr, "\r%s: %d s (Ctrl-C stops)\033[K", label, seconds);
    }
    struct timespec next;
    clock_gettime(CLOCK_REALTIME, &next);
    next.tv_sec++;
    while (ticking && pthread_cond_timedwait(&ended, &lock, &next) == 0) continue;
  }
  progress_abandon();
  pthread_mutex_unlock(&lock);
  return unused;
}

void progress_show(const char *activity, const char *subject) {
  const char *terminal = getenv("TERM");
  if (muted || !isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0)) return;
  pthread_mutex_lock(&lock);
  snprintf(label, sizeof label, "%s %.*s", activity, SUBJECT_WIDTH, subject);
  if (!ticking) ticking = pthread_create(&ticker, NULL, tick, NULL) == 0;
  pthread_mutex_unlock(&lock);
}

void progress_end(void) {
  pthread_mutex_lock(&lock);
  bool was_ticking = ticking;
  ticking = false;
  pthread_cond_signal(&ended);
  pthread_mutex_unlock(&lock);
  if (was_ticking) pthread_join(ticker, NULL);
}

void progress_message(const char *prefix, const char *message, int length) {
  if (muted) return;
  pthread_mutex_lock(&lock);
  progress_abandon();
  fprintf(stderr, "%s%.*s\n", prefix, length, message);
  pthread_mutex_unlock(&lock);
}
