// Loads source, describes what it declares, and calls or emits it.
#include <string.h>

#include "api/lazy/graph.h"
#include "ir/rewrite.h"
#include "store/tuning.h"

typedef struct loading {
  const lang_module *module;
  const char *name, *source; // a file has no `source`
  const device_info *device;
  const char *note;
  const lang_setting *settings;
} loading;

static void load_module(job *j, void *data) {
  loading *l = data;
  const char *name = job_format(j, "%s", l->name);
  const lang_module *written = lang_load(j, name, l->source, l->settings, l->module);
  completed ready = tuning_complete(j, written, l->module, l->device);
  l->module = ready.module;
  l->note = ready.note;
}

static int load(hone_ctx *ctx, const char *name, const char *source, bool is_file) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  loading l = {c->module, name, source, c->device, NULL, c->settings};
  c->settings = NULL;
  int64_t start = clock_now();
  if (!name || (!source && !is_file))
    fail(&c->why, FAILURE_REFUSED, "the %s to load is NULL", is_file ? "path" : name ? "source" : "name");
  else if (context_job(c, load_module, &l))
    c->module = l.module;
  if (l.note) context_print(c, l.note);
  const char *slash = name ? strrchr(name, '/') : NULL;
  if (!c->why.kind) profile_add_span(c->profile, ROW_COMPILE, slash ? slash + 1 : name, start, 0);
  return context_leave(c);
}

int hone_load(hone_ctx *ctx, const char *source) { return load(ctx, "<source>", source, false); }

int hone_load_named(hone_ctx *ctx, const char *name, const char *source) { return load(ctx, name, source, false); }

int hone_load_file(hone_ctx *ctx, const char *path) { return load(ctx, path, NULL, true); }

static void keep_setting(job *j, void *data) {
  const lang_setting **setting = data;
  lang_setting kept = {job_format(j, "%s", (*setting)->name), job_format(j, "%s", (*setting)->value),
                       (*setting)->earlier};
  *setting = job_copy(j, &kept, 1, sizeof kept);
}

int hone_set_const(hone_ctx *ctx, const char *name, const char *value) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  const lang_setting given = {name, value, c->settings}, *kept = &given;
  if (!name || !value)
    fail(&c->why, FAILURE_REFUSED, "the const's %s is NULL", name ? "value" : "name");
  else if (context_job(c, keep_setting, &kept))
    c->settings = kept;
  return context_leave(c);
}

typedef struct question {
  context *context;
  const char *name;
  const void *answer;
} question;

static const void *ask(hone_ctx *ctx, const char *name, void (*find)(job *, void *)) {
  context *c = context_enter(ctx);
  if (!c) return NULL;
  question q = {c, name, NULL};
  arena scratch = {0};
  if (name)
    job_run(&scratch, &c->why, find, &q);
  else
    fail(&c->why, FAILURE_REFUSED, "the name is NULL");
  arena_free(&scratch);
  context_leave(c);
  return q.answer;
}

static void find_function(job *j, void *data) {
  question *q = data;
  if (q->context->module && lang_find_function(j, q->context->module, q->name)) q->answer = q->name;
}

bool hone_has_function(hone_ctx *ctx, const char *name) { return ask(ctx, name, find_function); }

static void find_struct(job *j, void *data) {
  question *q = data;
  const lang_type *found = lang_find_struct(j, q->context->module, q->name);
  if (!found) job_fail(j, FAILURE_REFUSED, (position){0}, "no struct of plain values is named `%s`", q->name);
  q->answer = type_intern(q->context, found);
}

const hone_type *hone_struct_type(hone_ctx *ctx, const char *name) { return ask(ctx, name, find_struct); }

hone_value hone_call_at(const char *file, int line, hone_ctx *ctx, const char *source, int count,
                        const hone_value *values) {
  context *c = call_begin(ctx, count, values);
  if (!c) return call_failed();
  return call_end(c, graph_call(c, callee_find(c, source), c->args, count, context_site(c, file, line)));
}

hone_value hone_call(hone_ctx *ctx, const char *source, int count, const hone_value *values) {
  return hone_call_at(NULL, 0, ctx, source, count, values);
}

void hone_free(char *text) { mem_free(text); }
