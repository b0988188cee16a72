// The `hone` command: finds the subcommand, runs it and turns its failure into an exit status.
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/io/output.h"
#include "cli/progress.h"
#include "cli/ranks.h"

static const command *const commands[] = {
    &run_command,     &test_command, &check_command, &synth_command, &tune_command,
    &explain_command, &emit_command, &build_command, &view_command,  &devices_command,
};

static void print_overview(FILE *stream) {
  fputs("Hone runs array programs on CPUs and GPUs.\n\nusage: hone COMMAND ...\n\n", stream);
  for (size_t i = 0; i < COUNT_OF(commands); i++)
    fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
  fputs("\n`hone COMMAND --help` describes a command, and `hone --version` gives the version.\n"
        "Try: hone run -e 'x => sum(x * x)' '[1,2,3]'\n",
        stream);
}

static const command *find_command(job *j, const char *name) {
  for (size_t i = 0; i < COUNT_OF(commands); i++)
    if (strcmp(commands[i]->name, name) == 0) return commands[i];
  if (strstr(name, ".hone")) REFUSE(j, "`%s` is no command; to run that file, use `hone run %s`", name, name);
  REFUSE(j, "`%s` is no command; `hone --help` lists them", name);
}

typedef struct process {
  int count;
  char **words;
  invocation call;
  int status;
} process;

static void dispatch(job *j, void *data) {
  process *p = data;
  const char *first = p->words[0];
  if (strcmp(first, "--version") == 0) {
    printf("hone %s\n", hone_version());
  } else if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
    if (p->count > 1)
      cli_print_help(j, find_command(j, p->words[1]));
    else
      print_overview(stdout);
  } else {
    const command *c = p->call.command = find_command(j, first);
    if (cli_parse(j, &p->call, p->count - 1, p->words + 1))
      p->status = c->run(j, &p->call);
    else
      cli_print_help(j, c);
  }
  if (fflush(stdout) != 0 || ferror(stdout))
    job_fail(j, FAILURE_RUN, (position){0}, "cannot write to standard output: %s", strerror(errno));
}

// Ends the process by the same signal, as shells expect, once nothing half-written is left.
static void interrupted(int number) {
  if (!io_abandon_outputs()) return;
  cli_abandon_ranks();
  progress_abandon();
  raise(number);
}

static void catch_signals(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) {
    struct sigaction old, action = {.sa_handler = interrupted, .sa_flags = SA_RESETHAND};
    if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) sigaction(numbers[i], &action, NULL);
  }
  // A file past the size limit is then a failed write, like a full disk.
  signal(SIGXFSZ, SIG_IGN);
}

int main(int count, char **words) {
  if (count < 2) {
    print_overview(stderr);
    return EXIT_REFUSED;
  }
  catch_signals();
  process p = {.count = count - 1, .words = words + 1};
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, dispatch, &p);
  io_abandon_outputs();
  progress_end();
  p.status = cli_agree(&p.call, p.status, &why);
  if (why.kind) p.status = cli_report(&why);
  hone_close(p.call.ctx);
  cli_leave_ranks(&p.call);
  arena_free(&memory);
  return p.status;
}
