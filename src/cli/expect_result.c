// Runs one `// test:` comment.
#include <string.h>

#include "cli/expectation.h"
#include "cli/io/json.h"

typedef struct attempt {
  const expectation *e;
  int argument_count, result_count;
  const io_value *results;
} attempt;

static void make_call(job *j, void *data) {
  attempt *a = data;
  invocation *call = a->e->call;
  application ready = cli_arguments(j, call, a->e->words[0], a->argument_count, a->e->words + 1);
  hone_value result = cli_apply(j, call, ready);
  a->result_count = cli_result_count(result);
  a->results = cli_results(j, call, result);
}

static const char *results_text(job *j, const attempt *a) {
  enum { ROOM = 1000 };
  char *shown = job_alloc(j, ROOM + 1, 1);
  FILE *stream = fmemopen(shown, ROOM, "w");
  if (!stream) return "another result";
  for (int i = 0; i < a->result_count; i++) io_json_print(stream, &a->results[i], JSON_SHORT);
  fclose(stream);
  for (char *end = shown; (end = strchr(end, '\n'));) *end = end[1] ? ' ' : '\0';
  return a->result_count ? shown : "nothing";
}

// Looks only in the message itself, since the path and the source line may hold the word by chance.
static bool mentions(job *j, const failure *why, const char *word) {
  const char *mark = why->line ? strstr(why->text, ": error: ") : NULL;
  const char *message = mark ? mark + strlen(": error: ") : why->text;
  return strstr(job_string(j, message, strcspn(message, "\n")), word) != NULL;
}

static bool is_arrow(const char *word) { return strcmp(word, "->") == 0 || strcmp(word, "~>") == 0; }

void expect_result(job *j, void *data) {
  const expectation *e = data;
  int arrow = 0;
  while (arrow < e->count && !is_arrow(e->words[arrow])) arrow++;
  if (arrow == 0 || arrow == e->count) MALFORMED(j, e, "write `// test: ENTRY ARG... -> VALUE...`, or `~>` for nearly");
  const char *const *wanted = e->words + arrow + 1;
  int wanted_count = e->count - arrow - 1;
  attempt a = {.e = e, .argument_count = arrow - 1};
  failure why = {0};
  bool succeeded = job_run(j->memory, &why, make_call, &a);
  if (wanted_count && strcmp(wanted[0], "error") == 0) {
    if (wanted_count != 2) MALFORMED(j, e, "write `-> error WORD`, with one word of the message");
    if (succeeded) UNMET(j, e, "expected an error, but got %s", results_text(j, &a));
    if (why.kind != FAILURE_RUN || !mentions(j, &why, wanted[1]))
      UNMET(j, e, "expected a run-time error with `%s`, but got: %.1200s", wanted[1], why.text);
    return;
  }
  if (!succeeded) UNMET(j, e, "the call failed: %.1200s", why.text);
  bool same = wanted_count == a.result_count;
  for (int i = 0; same && i < wanted_count; i++)
    same = is_expected_value(j, e, &a.results[i], wanted[i], e->words[arrow][0] == '~');
  if (!same) UNMET(j, e, "got %s", results_text(j, &a));
}
