// Gives a file's consts other values, by writing them into its text. So all that is keyed by the source sees them.
#include <string.h>

#include "lang/ast.h"

static const char *with_setting(job *j, const char *path, const char *source, lang_setting setting) {
  lang_module module = {.file = new_source(j, path, source, strlen(source))};
  parse_module(j, &module);
  index_module(j, &module);
  const ast *declaration = find_own_declaration(&module, setting.name);
  if (!declaration || declaration->kind != AST_CONST)
    job_fail(j, FAILURE_REFUSED, (position){0}, "%s has no const `%.80s` to set", path, setting.name);
  const char *label = job_format(j, "<value of %s>", setting.name);
  const ast *old = declaration->b;
  const ast *given =
      parse_lone_expression(j, &(lang_module){.file = new_source(j, label, setting.value, strlen(setting.value))})->b;
  text changed = {.job = j};
  text_append(&changed, source, (size_t)old->from);
  // The value goes on one line, and the old one's line breaks stay, so that messages name the file's own lines.
  const char *value = job_string(j, setting.value + given->from, (size_t)(given->to - given->from));
  if (strchr(value, '\n')) job_fail(j, FAILURE_REFUSED, given->at, "a const's value must be set on one line");
  // A float stays one.
  bool is_whole = value[strspn(value, "-0123456789")] == '\0';
  text_printf(&changed, "%s%s", value,
              is_whole &&
                      (old->kind == AST_FLOAT || (old->kind == AST_OPERATOR && old->items.items[0]->kind == AST_FLOAT))
                  ? ".0"
                  : "");
  for (int i = old->from; i < old->to; i++)
    if (source[i] == '\n') text_add(&changed, "\n");
  text_add(&changed, source + old->to);
  return text_string(&changed);
}

const char *with_settings(job *j, const char *path, const char *source, const lang_setting *settings) {
  if (!settings) return source;
  return with_setting(j, path, with_settings(j, path, source, settings->earlier), *settings);
}
