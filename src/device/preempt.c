// Hone's handler is installed only while a preemption lasts.
#include "device/preempt.h"

#include <sched.h>
#include <time.h>
#ifdef __linux__
#include <link.h>
#endif

#include "base/denormals.h"

// A thread that blocks the signal cannot be preempted, so it is not waited for for ever.
enum { ATTEMPTS = 1000, PAUSE_NANOSECONDS = 1000000 };

static pthread_mutex_t preempting = PTHREAD_MUTEX_INITIALIZER;
static preemptible *_Atomic targets;
static atomic_int target_count, handlers;

// Sanitizers would take a kernel's borrowed stack for a stray one.
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
UNSANITIZED static uintptr_t next_instruction(const ucontext_t *state) {
#ifdef __x86_64__
  return (uintptr_t)state->uc_mcontext.gregs[REG_RIP];
#else
  return (uintptr_t)state->uc_mcontext.pc;
#endif
}

static int note_segment(struct dl_phdr_info *library, size_t size, void *data) {
  (void)size;
  preemptible *p = data;
  for (int i = 0; i < library->dlpi_phnum; i++) {
    uintptr_t start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr, bytes = library->dlpi_phdr[i].p_memsz;
    if (library->dlpi_phdr[i].p_type != PT_LOAD || (uintptr_t)p->entry - start >= bytes) continue;
    p->code_end = 0;
    p->code_start = start;
    p->code_end = start + bytes;
    return 1;
  }
  return 0;
}

static void find_code(preemptible *p) { dl_iterate_phdr(note_segment, p); }
#else
static uintptr_t next_instruction(const void *state) { return (uintptr_t)state; }
static void find_code(preemptible *p) { p->code_end = 0; }
#endif

// Outside the kernel's own code the thread may be in a library's function, or in another signal's handler.
UNSANITIZED static void jump_out(int number, siginfo_t *info, void *state) {
  (void)number, (void)info;
  handlers++;
  preemptible *all = targets, *own = NULL;
  uintptr_t at = next_instruction(state);
  for (int i = 0; all && i < target_count; i++)
    if (all[i].inside && pthread_equal(all[i].thread, pthread_self()) && *all[i].interrupted &&
        at >= all[i].code_start && at < all[i].code_end)
      own = &all[i];
  handlers--;
  if (own) siglongjmp(own->exit, 1);
}

UNSANITIZED void preemptible_call(preemptible *p, const atomic_bool *interrupted, device_cpu_entry *entry,
                                  const uint64_t *args, int64_t first, int64_t last, const int64_t *grid) {
  p->thread = pthread_self();
  p->interrupted = interrupted;
  atomic_store_explicit(&p->entry, entry, memory_order_relaxed);
  p->float_modes = float_mode();
  if (sigsetjmp(p->exit, 0) == 0) {
    p->inside = true;
    if (!*interrupted) entry(args, first, last, grid);
  } else {
    set_float_mode(p->float_modes); // a handler starts with the default ones
  }
  // The thread must not end while it is being sent a signal.
  p->inside = false;
  while (p->is_target) sched_yield();
}

UNSANITIZED static bool signal_those_inside(preemptible *all, int count) {
  bool found = false;
  for (int i = 0; i < count; i++) {
    if (all[i].inside) find_code(&all[i]);
    all[i].is_target = true;
    if (all[i].inside) found |= pthread_kill(all[i].thread, PREEMPT_SIGNAL) == 0;
    all[i].is_target = false;
  }
  return found;
}

void preempt(preemptible *all, int count, const atomic_bool *interrupted) {
  pthread_mutex_lock(&preempting);
  target_count = count;
  targets = all;
  // The jump restores no mask, so the handler must block nothing.
  struct sigaction outer, action = {.sa_sigaction = jump_out, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};
  sigemptyset(&action.sa_mask);
  sigaction(PREEMPT_SIGNAL, &action, &outer);
  for (int attempt = 0; attempt < ATTEMPTS && *interrupted && signal_those_inside(all, count); attempt++)
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
  sigaction(PREEMPT_SIGNAL, &outer, NULL);
  targets = NULL;
  while (handlers) sched_yield();
  pthread_mutex_unlock(&preempting);
}
