// Finds a file's entry points, and writes their header.
#include <string.h>

#include "aot/entry.h"
#include "api/context.h"

static bool is_letter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

static const char *identifier_of(job *j, const char *path) {
  const char *slash = strrchr(path, '/'), *start = slash ? slash + 1 : path, *dot = strrchr(start, '.');
  char *name = job_string(j, start, dot ? (size_t)(dot - start) : strlen(start));
  for (char *at = name; *at; at++)
    if (!is_letter(*at) && (*at < '0' || *at > '9')) *at = '_';
  // The others would clash with the library's names or the generated ones.
  bool is_usable = is_letter(*name) && strcmp(name, "hone") != 0 && strcmp(name, "built") != 0;
  return is_usable ? name : job_format(j, "program_%s", name);
}

typedef struct describing {
  const lang_callee *callee;
  entry described;
} describing;

static void describe(job *j, void *data) {
  describing *d = data;
  d->described = entry_describe(j, d->callee);
}

static void add_entry(build *b, const lang_callee *callee, text *notes) {
  job *j = b->job;
  const char *name = lang_callee_name(callee);
  if (!lang_is_concrete(j, callee)) {
    text_printf(notes, "`%s` is left out, since it is generic or takes a function\n", name);
    return;
  }
  describing d = {.callee = callee};
  failure why = {0};
  if (job_run(j->memory, &why, describe, &d)) {
    PUSH(j, b->entries, d.described);
    int words = d.described.argument_names.count + IR_MAX_RANK * d.described.leaves.count + lang_param_count(callee);
    if (words > b->most_words) b->most_words = words;
  } else if (why.kind == FAILURE_REFUSED) {
    text_printf(notes, "`%s` is left out: %.*s\n", name, (int)strcspn(why.text, "\n"), why.text);
  } else {
    *j->why = why;
    job_stop(j);
  }
}

static const char header_start[] =
    "/* Written by `hone build`.\n"
    " *\n"
    " * Arrays are row-major, and a tuple or struct is one argument for each member. No result may overlap another\n"
    " * argument. A result with a `_shape` gets its memory from malloc, and the caller frees it.\n"
    " *\n"
    " * Each function returns 0, or 1 for a run-time error, 2 for wrong arguments, 3 if memory ran out or 4 if a "
    "device\n"
    " * failed. Then it writes a message to `error`, which is NULL or has room for HONE_BUILT_ERROR_SIZE bytes. */\n";

static const char *write_header(const build *b) {
  text out = {.job = b->job};
  text_printf(&out, "%s#ifndef HONE_BUILT_%s_H\n#define HONE_BUILT_%s_H\n\n", header_start, b->name, b->name);
  text_add(&out, b->on_device ? "#include <hone.h>\n" : "#include <stdbool.h>\n#include <stdint.h>\n");
  text_add(&out, "\n#define HONE_BUILT_ERROR_SIZE 512\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
  if (b->on_device)
    text_printf(&out,
                "/* Like hone_open, with the program and its kernels loaded; NULL is the device of the build. */\n"
                "hone_ctx *%s_open(const char *device);\n\n",
                b->name);
  for (int i = 0; i < b->entries.count; i++) {
    entry_write_signature(&out, b, &b->entries.items[i], true);
    text_add(&out, ";\n\n");
  }
  text_add(&out, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
  return text_string(&out);
}

// A build for the CPU takes the tuning of this machine's.
static device_info tuned_device(job *j, hone_ctx *ctx) {
  hone_ctx *own = !ctx && tuning_has_any(j) ? hone_open("cpu") : NULL;
  context *c = ctx || own ? context_enter(ctx ? ctx : own) : NULL;
  device_info device = c ? *c->device : (device_info){.kind = DEVICE_REF};
  if (c) context_leave(c);
  hone_close(own);
  return device;
}

aot_files aot_build(job *j, const char *path, const lang_setting *settings, hone_ctx *ctx, bool exact) {
  build b = {.job = j, .name = identifier_of(j, path), .exact = exact, .on_device = ctx != NULL};
  device_info device = tuned_device(j, ctx);
  completed ready = tuning_complete(j, lang_load(j, path, NULL, settings, NULL), NULL, &device);
  const lang_module *module = ready.module;
  b.tuned = ready.tuning;
  text notes = {.job = j}, source = {.job = j};
  if (ready.note) text_printf(&notes, "%s\n", ready.note);
  if (b.tuned) text_printf(&notes, "the build uses the tuning in %s\n", b.tuned->path);
  for (int i = 0; i < lang_function_count(module); i++) {
    const lang_callee *callee = lang_function(j, module, i);
    if (ctx && strcmp(lang_callee_name(callee), "open") == 0)
      job_fail(j, FAILURE_REFUSED, lang_callee_position(callee), "a build for a GPU has its own %s_open", b.name);
    add_entry(&b, callee, &notes);
  }
  if (!b.entries.count)
    job_fail(j, FAILURE_REFUSED, (position){0}, "%s has no function to build: one needs parameters of fixed types",
             path);
  text_printf(&source, "/* Written by `hone build`. */\n#include \"%s.h\"\n", b.name);
  if (ctx)
    write_gpu_source(&source, &b, ctx, lang_origin_of(module));
  else
    write_cpu_source(&source, &b);
  return (aot_files){b.name, write_header(&b), text_string(&source), text_string(&notes)};
}
