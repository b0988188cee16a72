// `hone explain`, and the `// plan:` expectation: what a function will run.
#include <limits.h>
#include <string.h>

#include "cli/expectation.h"

static bool is_size(const char *word) {
  size_t name = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  return name && word[name] == '=' && !strchr(word, '.');
}

// The words are sizes such as `n=100`, and otherwise arguments.
static const char *explanation(job *j, invocation *call, const char *entry, hone_explain_options options, int count,
                               const char *const *words) {
  text sizes = {.job = j};
  LIST(const char *) arguments = {0};
  for (int i = 0; i < count; i++)
    if (is_size(words[i]))
      text_printf(&sizes, "%s ", words[i]);
    else
      PUSH(j, arguments, words[i]);
  options.sizes = text_string(&sizes);
  application a = {.source = entry};
  if (arguments.count) a = cli_arguments(j, call, entry, arguments.count, arguments.items);
  char *made = hone_explain(call->ctx, a.source, &options, a.count, a.values);
  cli_require(j, call, made != NULL);
  const char *kept = job_string(j, made, strlen(made));
  hone_free(made);
  return kept;
}

void expect_plan(job *j, void *data) {
  const expectation *e = data;
  int arrow = 0;
  while (arrow < e->count && strcmp(e->words[arrow], "->") != 0) arrow++;
  if (arrow < 2 || arrow == e->count) MALFORMED(j, e, "write `// plan: ENTRY DEVICE [NAME=SIZE]... -> STEP...`");
  text wanted = {.job = j};
  for (int i = arrow + 1; i < e->count; i++) text_printf(&wanted, "%s%s", i > arrow + 1 ? " " : "", e->words[i]);
  hone_explain_options options = {.device = e->words[1], .format = HONE_EXPLAIN_PLAN};
  const char *got = explanation(j, e->call, e->words[0], options, arrow - 2, e->words + 2);
  if (strcmp(got, text_string(&wanted)) != 0) UNMET(j, e, "got %.1200s", *got ? got : "no kernel");
}

static int explain(job *j, invocation *call) {
  const char *device = call->options[OPTION_DEVICE];
  if (device && strcmp(device, "auto") == 0) device = NULL;
  cli_open(j, call, device ? "ref" : call->options[OPTION_DEVICE]);
  int used = 0;
  const char *entry = cli_load_entry(j, call, &used);
  hone_explain_options options = {.device = device,
                                  .format = call->options[OPTION_JSON] ? HONE_EXPLAIN_JSON : HONE_EXPLAIN_TEXT};
  fputs(explanation(j, call, entry, options, call->words.count - used, call->words.items + used), stdout);
  return 0;
}

const command explain_command = {
    .name = "explain",
    .usage = "FILE [ENTRY] [NAME=SIZE]... [ARG...] [--device D] [--json] [--exact] [--set NAME=V]...",
    .summary = "Say which kernels a function will run, and what keeps it slow",
    .details = "With --device it assumes a typical device of that kind, which this machine need not have.\n"
               "Schedules depend on sizes. Those that you give neither by name nor by ARGs are large.\n",
    .options = ALLOW(OPTION_DEVICE) | ALLOW(OPTION_JSON) | ALLOW(OPTION_EXACT) | ALLOW(OPTION_SET),
    .least_words = 1,
    .most_words = INT_MAX,
    .run = explain,
};
