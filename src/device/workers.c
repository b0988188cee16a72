// The thread pool. Each thread owns the same part of every grid, so that its cache stays useful from one launch to the
// next, and takes from the others' parts when its own is done. A launch never waits for a thread that has not begun.
#include "device/workers.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/memory.h"
#include "device/preempt.h"
#include "device/system.h"

#ifndef MAP_STACK
#define MAP_STACK 0
#endif

enum {
  LINE = 128,  // two cache lines, which processors fetch in pairs
  PIECES = 16, // of each thread's part
  STACK_GUARD = 1 << 20,
  COPY_BLOCK = 1 << 18,
  SPIN_NANOSECONDS = 200000,
  YIELD_NANOSECONDS = 20000000,
  ROUND = 1 << 20, // more than there are threads
};

typedef struct worker {
  alignas(LINE) _Atomic int64_t next;
  int64_t end;
  atomic_bool busy;
  pthread_t thread;
  struct workers *pool;
} worker;

// The task and the parts change only while no worker may join and none is busy.
struct workers {
  alignas(LINE) _Atomic uint64_t round; // a multiple of ROUND that only grows, plus the number of members that may join
  atomic_bool stopping;
  alignas(LINE) device_cpu_entry *entry; // apart, since a launch of one block sets it while the others spin
  const uint64_t *args;
  const int64_t *grid;
  const atomic_bool *interrupted; // may be NULL
  int64_t piece;
  fenv_t modes;

  alignas(LINE) atomic_int sleepers;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  int count, threads; // `threads` is 0 until they are started, and counts the caller
  unsigned generation;
#ifdef __linux__
  cpu_set_t affinity;
#endif
  char *stack;        // the caller's
  preemptible *stays; // one for each member
  worker members[];
};

#if defined(__x86_64__) && defined(__ELF__)
// Calls `entry` with the first four arguments on another stack, since the caller's own may be tiny.
void hone_call_on_stack(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid, device_cpu_entry *entry,
                        void *top);
__asm__(".pushsection .text\n"
        ".globl hone_call_on_stack\n"
        ".hidden hone_call_on_stack\n"
        ".type hone_call_on_stack, @function\n"
        "hone_call_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %r9, %rsp\n"
        "call *%r8\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size hone_call_on_stack, . - hone_call_on_stack\n"
        ".popsection");

static void relax(void) { __builtin_ia32_pause(); }

static void call_as_caller(workers *w, device_cpu_entry *entry, const uint64_t *args, int64_t first, int64_t last,
                           const int64_t *grid) {
  hone_call_on_stack(args, first, last, grid, entry, w->stack + STACK_GUARD + WORKER_STACK);
}
#else
static void relax(void) { atomic_signal_fence(memory_order_seq_cst); }

static void call_as_caller(workers *w, device_cpu_entry *entry, const uint64_t *args, int64_t first, int64_t last,
                           const int64_t *grid) {
  (void)w;
  entry(args, first, last, grid);
}
#endif

typedef struct assignment {
  workers *pool;
  int member;
} assignment;

// Sanitizers would take the borrowed stack for a stray one.
#define ON_BORROWED_STACK __attribute__((no_sanitize("address", "thread")))

ON_BORROWED_STACK static void run_assignment(const uint64_t *data, int64_t first, int64_t last, const int64_t *grid) {
  const assignment *a = (const assignment *)data;
  workers *w = a->pool;
  if (w->interrupted)
    preemptible_call(&w->stays[a->member], w->interrupted, w->entry, w->args, first, last, grid);
  else
    w->entry(w->args, first, last, grid);
}

static void run_blocks(workers *w, int self, int64_t first, int64_t last) {
  assignment own = {w, self};
  if (self == 0)
    call_as_caller(w, run_assignment, (const uint64_t *)&own, first, last, w->grid);
  else
    run_assignment((const uint64_t *)&own, first, last, w->grid);
}

static void take_pieces(workers *w, int self, int members) {
  for (int i = 0; i < members; i++) {
    // Otherwise each of the others' lines would be waited for in turn.
    for (int other = 0; i == 1 && other < members; other++) __builtin_prefetch(&w->members[other]);
    worker *part = &w->members[(self + i) % members];
    while (atomic_load_explicit(&part->next, memory_order_relaxed) < part->end) {
      int64_t first = atomic_fetch_add_explicit(&part->next, w->piece, memory_order_relaxed);
      if (first >= part->end) break;
      int64_t last = part->end - first < w->piece ? part->end : first + w->piece;
      run_blocks(w, self, first, last);
    }
  }
}

// Gives the first round that is not `seen`.
static uint64_t await_round(workers *w, uint64_t seen) {
  for (int64_t deadline = clock_now() + SPIN_NANOSECONDS; clock_now() < deadline;)
    for (int i = 0; i < 32; i++, relax())
      if (atomic_load_explicit(&w->round, memory_order_relaxed) != seen) return w->round;
  pthread_mutex_lock(&w->lock);
  w->sleepers++;
  while (w->round == seen) pthread_cond_wait(&w->wake, &w->lock);
  w->sleepers--;
  pthread_mutex_unlock(&w->lock);
  return w->round;
}

static void *serve(void *data) {
  worker *self = data;
  workers *w = self->pool;
#ifdef __linux__
  pthread_setname_np(pthread_self(), "hone");
  if (CPU_COUNT(&w->affinity) > 0) sched_setaffinity(0, sizeof w->affinity, &w->affinity);
#endif
  for (uint64_t round = 0; !w->stopping;) {
    round = await_round(w, round);
    int own = (int)(self - w->members), members = (int)(round % ROUND);
    if (own >= members) continue;
    // The caller closes the round and then reads `busy`, so one of the two sees the other.
    self->busy = true;
    if (w->round == round) {
      fesetenv(&w->modes);
      take_pieces(w, own, members);
    }
    atomic_store_explicit(&self->busy, false, memory_order_release);
  }
  return NULL;
}

// With fewer threads than planned, the others take the missing ones' parts.
static void start_threads(workers *w) {
  w->generation = system_generation();
  w->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  w->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  w->round = 0;
  w->sleepers = 0;
  w->threads = 1;
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
  pthread_attr_setstacksize(&attributes, WORKER_STACK);
  pthread_attr_setguardsize(&attributes, STACK_GUARD);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, PREEMPT_SIGNAL};
  sigset_t blocked;
  sigset_t outer;
  sigfillset(&blocked);
  for (size_t i = 0; i < COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &outer);
  for (; w->threads < w->count; w->threads++) {
    worker *member = &w->members[w->threads];
    member->pool = w;
    member->busy = false;
    if (pthread_create(&member->thread, &attributes, serve, member) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &outer, NULL);
  pthread_attr_destroy(&attributes);
}

static bool has_threads(const workers *w) { return w->threads > 0 && w->generation == system_generation(); }

static void wake_sleepers(workers *w) {
  if (w->sleepers == 0) return;
  pthread_mutex_lock(&w->lock);
  pthread_mutex_unlock(&w->lock);
  pthread_cond_broadcast(&w->wake);
}

static void await_worker(const worker *member) {
  if (!member->busy) return;
  for (int64_t start = clock_now(); member->busy;) {
    int64_t waited = clock_now() - start;
    if (waited < SPIN_NANOSECONDS)
      relax();
    else if (waited < YIELD_NANOSECONDS)
      sched_yield();
    else
      nanosleep(&(struct timespec){.tv_nsec = SPIN_NANOSECONDS}, NULL);
  }
}

void workers_run_until(workers *w, device_cpu_entry *entry, const uint64_t *args, const int64_t grid[3],
                       const atomic_bool *interrupted) {
  int64_t blocks = grid[0] * grid[1] * grid[2];
  w->entry = entry;
  w->args = args;
  w->grid = grid;
  w->interrupted = interrupted;
  if (blocks <= 1 || w->count == 1) {
    run_blocks(w, 0, 0, blocks);
    return;
  }
  if (!has_threads(w)) start_threads(w);
  int members = blocks < w->count ? (int)blocks : w->count;
  int64_t share = blocks / members;
  w->piece = share / PIECES > 0 ? share / PIECES : 1;
  fegetenv(&w->modes);
  int64_t first = 0;
  for (int i = 0; i < members; i++) {
    atomic_store_explicit(&w->members[i].next, first, memory_order_relaxed);
    first += share + (i < blocks % members);
    w->members[i].end = first;
  }
  w->round += members;
  wake_sleepers(w);
  take_pieces(w, 0, members);
  w->round += ROUND - members;
  for (int i = 1; i < members; i++) __builtin_prefetch(&w->members[i]);
  for (int i = 1; i < members && i < w->threads; i++) await_worker(&w->members[i]);
}

void workers_run(workers *w, device_cpu_entry *entry, const uint64_t *args, const int64_t grid[3]) {
  workers_run_until(w, entry, args, grid, NULL);
}

void workers_preempt(workers *w, const atomic_bool *interrupted) { preempt(w->stays, w->count, interrupted); }

typedef struct copy_task {
  uint64_t bytes;
  char *to;
  const char *from;
} copy_task;

ON_BORROWED_STACK static void copy_blocks(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid) {
  const copy_task *task = (const copy_task *)args;
  uint64_t start = (uint64_t)first * COPY_BLOCK;
  uint64_t end = last == grid[0] ? task->bytes : (uint64_t)last * COPY_BLOCK;
  memcpy(task->to + start, task->from + start, end - start);
}

void workers_copy(workers *w, void *to, const void *from, uint64_t bytes) {
  copy_task task = {bytes, to, from};
  int64_t grid[3] = {(int64_t)(bytes / COPY_BLOCK), 1, 1};
  if (grid[0] < 4)
    memcpy(to, from, bytes);
  else
    workers_run(w, copy_blocks, &task.bytes, grid);
}

workers *workers_new(int count, failure *why) {
  size_t bytes = sizeof(workers) + (size_t)count * (sizeof(worker) + sizeof(preemptible));
  workers *w = mem_aligned(LINE, bytes);
  char *stack = w ? mmap(NULL, STACK_GUARD + WORKER_STACK, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)
                  : MAP_FAILED;
  if (stack == MAP_FAILED) {
    mem_free(w);
    fail_memory(why);
    return NULL;
  }
  mprotect(stack, STACK_GUARD, PROT_NONE);
  memset(w, 0, bytes);
  w->count = count;
  w->stack = stack;
  w->stays = (preemptible *)(w->members + count);
#ifdef __linux__
  sched_getaffinity(0, sizeof w->affinity, &w->affinity);
#endif
  return w;
}

void workers_free(workers *w) {
  if (!w) return;
  if (has_threads(w)) {
    w->stopping = true;
    w->round += ROUND;
    wake_sleepers(w);
    for (int i = 1; i < w->threads; i++) pthread_join(w->members[i].thread, NULL);
  }
  munmap(w->stack, STACK_GUARD + WORKER_STACK);
  mem_free(w);
}
