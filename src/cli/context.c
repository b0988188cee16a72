// Opens a context for a command, loads its program and reports what goes wrong.
#include <string.h>

#include "api/distributed.h"
#include "cli/cli.h"
#include "cli/progress.h"

int cli_report(const failure *why) {
  fflush(stdout);
  progress_message(why->line ? "" : "hone: error: ", why->text, FAILURE_TEXT);
  return why->kind == FAILURE_REFUSED ? EXIT_REFUSED : why->kind == FAILURE_UNDECIDED ? EXIT_UNDECIDED : EXIT_FAILED;
}

void cli_print_notes(text *notes) {
  for (const char *line = text_string(notes), *end; (end = strchr(line, '\n')); line = end + 1)
    progress_message("hone: note: ", line, (int)(end - line));
  *notes = (text){.job = notes->job};
}

bool cli_try(failure *why, void (*work)(job *, void *), void *data) {
  arena memory = {0};
  bool succeeded = job_run(&memory, why, work, data);
  arena_free(&memory);
  return succeeded;
}

void cli_fail(job *j, const invocation *call) {
  const char *message = hone_error(call->ctx);
  if (!message) job_fail(j, FAILURE_INTERNAL, (position){0}, "a call failed without a message");
  fail(j->why, (failure_kind)hone_error_status(), "%s", message);
  j->why->line = hone_error_line();
  job_stop(j);
}

static void show_print(void *unused, const char *message) {
  (void)unused;
  progress_message("", message, (int)strlen(message));
}

const lang_setting *cli_settings(job *j, const invocation *call) {
  const lang_setting *latest = NULL;
  for (int i = 0; i < call->settings.count; i++) {
    const char *word = call->settings.items[i], *equals = strchr(word, '=');
    lang_setting setting = {job_string(j, word, (size_t)(equals - word)), equals + 1, latest};
    latest = job_copy(j, &setting, 1, sizeof setting);
  }
  return latest;
}

static void set_consts(job *j, invocation *call, const lang_setting *latest) {
  if (!latest) return;
  set_consts(j, call, latest->earlier);
  cli_require(j, call, hone_set_const(call->ctx, latest->name, latest->value) == 0);
}

void cli_open(job *j, invocation *call, const char *device) {
  hone_close(call->ctx);
  call->ctx = context_open(device, call->ranks);
  // Asking for a device that is not there is a wrong call.
  const char *message = hone_error(call->ctx);
  if (message) REFUSE(j, "%s", message);
  cli_require(j, call, hone_on_print(call->ctx, show_print, NULL) == 0);
  if (call->options[OPTION_EXACT]) cli_require(j, call, hone_set_exact(call->ctx, true) == 0);
  if (call->options[OPTION_TRAP_NAN]) cli_require(j, call, hone_set_trap_nan(call->ctx, true) == 0);
  set_consts(j, call, cli_settings(j, call));
}

const char *cli_load_entry(job *j, invocation *call, int *used) {
  const char *path = call->words.items[0], *next = call->words.count > 1 ? call->words.items[1] : NULL;
  cli_require(j, call, hone_load_file(call->ctx, path) == 0);
  *used = next && hone_has_function(call->ctx, next) ? 2 : 1;
  if (*used == 2) return next;
  if (hone_has_function(call->ctx, "main")) return "main";
  cli_refuse_entry(j, path, next);
}

void cli_refuse_entry(job *j, const char *path, const char *next) {
  if (next) REFUSE(j, "%s has no function `%.60s`, and no `main`", path, next);
  REFUSE(j, "%s has no function `main`; name the function after the file", path);
}
