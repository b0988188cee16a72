// The process's table of context shells, and what a fork does to it.
#include "api/shell.h"

enum { SHELLS = 4096 };

static hone_ctx shells[SHELLS];
static atomic_uint shell_count; // those that have a lock
static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_handlers = PTHREAD_ONCE_INIT;
static unsigned next_shell;
static uint64_t openings;
static atomic_bool has_driver, lost_drivers;

// A handler that calls back into its context gets an error from this kind of lock, and does not hang.
static void make_lock(pthread_mutex_t *lock) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(lock, &kind);
  pthread_mutexattr_destroy(&kind);
}

static void before_fork(void) { pthread_mutex_lock(&registry); }

static void in_parent(void) { pthread_mutex_unlock(&registry); }

// A thread that no longer exists may have been inside any context, and may hold any shell's lock.
static void in_child(void) {
  for (unsigned i = 0; i < shell_count; i++) {
    shells[i].inherited = shells[i].claimed;
    make_lock(&shells[i].lock);
    make_lock(&shells[i].interrupting);
    shells[i].ended_exports = NULL;
  }
  lost_drivers = has_driver;
  pthread_mutex_unlock(&registry);
}

static void watch_forks(void) { pthread_atfork(before_fork, in_parent, in_child); }

// Shells are taken in turn, so that a closed hone_ctx stays an error for as long as possible.
hone_ctx *shell_claim(void) {
  pthread_once(&fork_handlers, watch_forks);
  pthread_mutex_lock(&registry);
  hone_ctx *shell = NULL;
  for (unsigned tried = 0; tried < SHELLS && !shell; tried++) {
    unsigned index = next_shell++ % SHELLS;
    if (index == shell_count) {
      make_lock(&shells[index].lock);
      make_lock(&shells[index].interrupting);
      shells[index].number = index + 1;
      shells[index].next_generation = 1;
      shell_count++;
    }
    if (!shells[index].claimed) shell = &shells[index];
  }
  if (shell) {
    shell->claimed = true;
    shell->opening = ++openings;
  }
  pthread_mutex_unlock(&registry);
  return shell;
}

void shell_return(hone_ctx *shell) {
  pthread_mutex_lock(&registry);
  shell->claimed = false;
  pthread_mutex_unlock(&registry);
}

hone_ctx *shell_find(uint32_t number) { return number >= 1 && number <= shell_count ? &shells[number - 1] : NULL; }

bool shell_lock(hone_ctx *shell) { return !shell->inherited && pthread_mutex_lock(&shell->lock) == 0; }

void shell_unlock(hone_ctx *shell) {
  pthread_mutex_unlock(&shell->lock);
  if (shell->ended_exports) exports_take_back(shell);
}

void shell_note_driver(void) {
  pthread_once(&fork_handlers, watch_forks);
  has_driver = true;
}

bool shell_lost_drivers(void) { return lost_drivers; }
