// Starts the processes that try variants, and notes why one has ended early.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/progress.h"
#include "cli/tune/tune.h"

static _Noreturn void be_child(search *s) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &alarms, NULL);
  signal(SIGALRM, SIG_DFL);
  cli_try(&s->board->why, trials_run, s);
  s->board->running = -1;
  progress_end();
  hone_close(s->call->ctx);
  _exit(0);
}

// Gives the signal that ended it, or 0.
static int run_child(job *j, search *s) {
  s->board->running = -1;
  progress_end();
  fflush(NULL);
  signal(SIGCHLD, SIG_DFL);
  pid_t child = fork();
  if (child < 0) job_fail(j, FAILURE_RUN, (position){0}, "cannot start a process: %s", strerror(errno));
  if (child == 0) be_child(s);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status && isatty(STDERR_FILENO)) fputs("\r\033[K", stderr); // its line of progress
  return WIFSIGNALED(status) ? WTERMSIG(status) : status ? SIGABRT : 0;
}

static void note_stop(trial *t, int signal_number, bool is_late) {
  if (is_late && t->outcome != TRIAL_RUNNING) return;
  if (signal_number != SIGALRM)
    snprintf(t->reason, sizeof t->reason, "its process ended: %s", strsignal(signal_number));
  else
    snprintf(t->reason, sizeof t->reason, "%s", is_late ? "the time ran out" : "it took far longer than the default");
  t->outcome = TRIAL_SKIPPED;
}

bool watch_trials(job *j, search *s) {
  board *b = mmap(NULL, sizeof *b, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (b == MAP_FAILED) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  s->board = b;
  b->count = 1;
  while (!b->is_finished) {
    int signal_number = run_child(j, s);
    bool is_late = clock_now() >= s->end;
    if (signal_number && b->running > 0) note_stop(&b->trials[b->running], signal_number, is_late);
    if (signal_number && signal_number != SIGALRM && b->running <= 0 && !b->is_finished)
      fail(&b->why, FAILURE_RUN, "the process that ran the default ended: %s", strsignal(signal_number));
    // Arguments from a pipe cannot be read a second time.
    if (b->why.kind == FAILURE_REFUSED && b->trials[0].outcome == TRIAL_TIMED) {
      progress_message("hone: note: the search stops here: ", b->why.text, FAILURE_TEXT);
      b->is_finished = true;
    } else if (b->why.kind) {
      *j->why = b->why;
      job_stop(j);
    }
    if (is_late && !b->is_finished) b->is_out_of_time = b->is_finished = true;
  }
  if (b->trials[b->count - 1].outcome == TRIAL_RUNNING) note_stop(&b->trials[b->count - 1], SIGALRM, true);
  return b->trials[0].outcome == TRIAL_TIMED;
}
