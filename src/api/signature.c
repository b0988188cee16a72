// Describes a function to callers. Descriptions last until the close, so equal ones are one record.
#include <string.h>

#include "api/callee.h"

static bool is_expectation(const char *comment) {
  static const char *const labels[] = {"test:", "check:", "synth:", "error:"};
  for (size_t i = 0; i < COUNT_OF(labels); i++)
    if (strncmp(comment, labels[i], strlen(labels[i])) == 0) return true;
  return false;
}

// The lines of comment that end where `line` starts.
static const char *comment_above(job *j, const char *start, const char *line) {
  const char *comment = "";
  while (line > start) {
    const char *end = --line;
    while (line > start && line[-1] != '\n') line--;
    const char *words = line + strspn(line, " \t");
    if (strncmp(words, "//", 2) != 0) break;
    words += strspn(words, "/");
    words += *words == ' ';
    if (!is_expectation(words))
      comment = job_format(j, "%.*s%s%s", (int)(end - words - (end[-1] == '\r')), words, *comment ? "\n" : "", comment);
  }
  return comment;
}

static void quote_source(job *j, const lang_callee *parsed, hone_signature *signature) {
  signature->declaration = signature->comment = "";
  position at = lang_callee_position(parsed);
  size_t length = 0;
  const char *line = lang_is_function(parsed) ? position_line(at, &length) : NULL;
  if (!line) return;
  // An earlier declaration on the same line ends in one of these.
  const char *start = line + at.column - 1;
  while (start > line && start[-1] != '}' && start[-1] != ';') start--;
  if (start == line) signature->comment = comment_above(j, at.file->text, line);
  start += strspn(start, " \t");
  length = strcspn(start, "{");
  while (length && strchr(" \t\r\n", start[length - 1])) length--;
  signature->declaration = job_string(j, start, length);
}

typedef struct describing {
  context *context;
  const lang_callee *parsed;
  const hone_signature *made;
  const char *key;
} describing;

static void describe(job *j, void *data) {
  describing *d = data;
  hone_signature *signature = NEW(j, hone_signature);
  int count = signature->count = lang_param_count(d->parsed);
  quote_source(j, d->parsed, signature);
  text key = {.job = j};
  text_printf(&key, "%d %s {%s\n", count, signature->declaration, signature->comment);
  hone_parameter *parameters = NEW_ARRAY(j, hone_parameter, count < 0 ? 0 : count);
  for (int i = 0; i < count; i++) {
    const lang_type *declared = lang_param_type(j, d->parsed, i);
    const type *t = declared ? type_intern(d->context, declared) : NULL;
    if (declared && !t) job_stop(j);
    const char *name = lang_param_name(d->parsed, i);
    parameters[i] = (hone_parameter){name ? job_format(j, "%s", name) : NULL, t ? &t->public : NULL};
    text_printf(&key, " %s %p", name ? name : "", (const void *)t);
  }
  signature->parameters = parameters;
  d->made = signature;
  d->key = text_string(&key);
}

static const hone_signature *intern_signature(context *c, const lang_callee *parsed) {
  describing d = {.context = c, .parsed = parsed};
  arena scratch = {0};
  bool described = job_run(&scratch, &c->why, describe, &d);
  const hone_signature *known = described ? hash_table_find(&c->signatures, d.key, strlen(d.key)) : NULL;
  arena_free(&scratch);
  if (known || !described || !context_job(c, describe, &d)) return known;
  return hash_table_add(&c->signatures, d.key, strlen(d.key), (void *)d.made) || fail_memory(&c->why) ? d.made : NULL;
}

const hone_signature *hone_get_signature(hone_ctx *ctx, const char *source) {
  context *c = context_enter(ctx);
  if (!c) return NULL;
  callee *called = callee_find(c, source);
  if (called && !called->signature) called->signature = intern_signature(c, called->parsed);
  const hone_signature *signature = called ? called->signature : NULL;
  context_leave(c);
  return signature;
}
