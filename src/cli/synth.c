// `hone synth`, and the `// synth:` comments of `hone test`.
#include <string.h>

#include "cli/expectation.h"
#include "cli/io/output.h"
#include "cli/progress.h"
#include "hone_check.h"

#ifdef HONE_HAVE_Z3

// What the library hands over. Its calls must return, so they only copy.
typedef struct answer {
  arena *memory;
  const char *source, *report;
} answer;

static const char *keep(arena *memory, const char *string) {
  char *copy = arena_alloc(memory, strlen(string) + 1);
  return copy ? memcpy(copy, string, strlen(string) + 1) : NULL;
}

static void keep_filling(void *data, const hone_filling *filling) {
  answer *a = data;
  a->source = keep(a->memory, filling->source);
  a->report = keep(a->memory, filling->report);
}

static void show_progress(void *data, const char *line) {
  (void)data;
  progress_show("solving,", line);
}

// `message` has FAILURE_TEXT bytes.
static hone_verdict solve(job *j, hone_synth_request request, char *message) {
  hone_verdict verdict = HONE_UNKNOWN;
  request.progress = show_progress;
  hone_status status = hone_synth(&request, &verdict, message, FAILURE_TEXT);
  progress_end();
  if (status != HONE_OK) cli_fail_check(j, status, message);
  return verdict;
}

static int synth(job *j, invocation *call) {
  const char *path = call->words.items[0], *output = call->options[OPTION_OUTPUT];
  if (output) io_check_writable(j, output);
  answer a = {.memory = j->memory};
  char message[FAILURE_TEXT];
  hone_verdict verdict = solve(
      j,
      (hone_synth_request){path, .seconds = cli_seconds(j, call, OPTION_TIMEOUT, 0), .found = keep_filling, .data = &a},
      message);
  if (verdict > HONE_BOUNDED) {
    fprintf(stderr, "%s\n", message);
    return verdict == HONE_REFUTED ? EXIT_FAILED : EXIT_UNDECIDED;
  }
  if (!a.source || !a.report) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  if (output)
    io_write_text(j, output, a.source);
  else
    fputs(a.source, stdout);
  fflush(stdout);
  fputs(a.report, output ? stdout : stderr);
  if (!*a.report) fprintf(stderr, "hone: note: %s has no holes\n", path);
  return 0;
}

void expect_no_solution(job *j, void *data) {
  const expectation *e = data;
  if (e->count != 1 || strcmp(e->words[0], "none") != 0) MALFORMED(j, e, "write `// synth: none`");
  char message[FAILURE_TEXT];
  hone_verdict verdict = solve(j, (hone_synth_request){.path = e->at.file->path}, message);
  if (verdict != HONE_REFUTED)
    UNMET(j, e, "expected no solution, but %.1200s", verdict == HONE_UNKNOWN ? message : "there is one");
}

#else

static int synth(job *j, invocation *call) {
  (void)call;
  REFUSE(j, "this build has no prover: install libz3-dev and build Hone again");
}

#endif

const command synth_command = {
    .name = "synth",
    .usage = "FILE [-o OUT] [--timeout S]",
    .summary = "Fill a file's holes so that its functions are safe and equal to their specs",
    .details =
        "It writes the completed source to OUT, and prints what it chose and the checker's verdicts. Without -o the\n"
        "source goes to standard output, and the rest to standard error. The exit status is 1 if no filling\n"
        "works, and 3 if the time ran out or the checker could not decide.\n",
    .options = ALLOW(OPTION_OUTPUT) | ALLOW(OPTION_TIMEOUT),
    .least_words = 1,
    .most_words = 1,
    .run = synth,
};
