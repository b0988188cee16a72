// Writes entry points that run through libhone, with the kernels that a device has compiled for them.
#include "aot/bundle.h"
#include "aot/entry.h"
#include "api/lazy/batch.h"

typedef struct compiling {
  const build *build;
  context *context;
  text bundle;
  const cache_key *key; // the module that is being added
  const device_binary *binary;
} compiling;

static void add_module(job *j, void *data) {
  compiling *work = data;
  job *outer = work->bundle.job;
  text longer = work->bundle;
  longer.job = j;
  bundle_add_module(&longer, work->key, work->binary);
  work->bundle = longer;
  work->bundle.job = outer;
}

// A job of its own keeps a failure from jumping over the engine.
static bool keep_module(void *data, const cache_key *key, const device_binary *binary, failure *why) {
  compiling *work = data;
  work->key = key;
  work->binary = binary;
  return job_run(work->bundle.job->memory, why, add_module, work);
}

// The routine that a call with the declared types finds.
static const routine *find_routine(job *j, context *c, const entry *e) {
  int count = lang_param_count(e->callee);
  value **args = NEW_ARRAY(j, value *, count);
  for (int i = 0; i < count; i++) {
    args[i] = NEW(j, value);
    args[i]->type = type_intern(c, lang_param_type(j, e->callee, i));
    if (!args[i]->type) job_stop(j);
  }
  const routine *found = routine_find(c, callee_find(c, e->name), args, count);
  if (!found) job_stop(j);
  return found;
}

static void compile_entries(job *j, void *data) {
  compiling *work = data;
  for (int i = 0; i < work->build->entries.count; i++) {
    const ir_function *function = batch_of_one(j, find_routine(j, work->context, &work->build->entries.items[i]));
    if (!function) continue;
    program *compiled = program_compile(work->context->machine, function, work->build->exact, j->why);
    if (!compiled) job_stop(j);
    bool built = program_build_all(compiled, j->why);
    program_free(compiled);
    if (!built) job_stop(j);
  }
}

static text compile(const build *b, hone_ctx *ctx, const lang_origin *origin, const char **device) {
  job *j = b->job;
  compiling work = {.build = b, .bundle.job = j};
  bundle_start(&work.bundle, origin, b->tuned, b->exact);
  context *c = hone_load_built(ctx, work.bundle.data, work.bundle.length) == HONE_OK ? context_enter(ctx) : NULL;
  if (c) {
    work.context = c;
    *device = c->device->name;
    engine_watch_modules(c->engine, keep_module, &work);
    job_run(j->memory, &c->why, compile_entries, &work);
    engine_watch_modules(c->engine, NULL, NULL);
  }
  if (c && context_leave(c) == HONE_OK) return work.bundle;
  const char *message = hone_error(ctx);
  job_fail(j, (failure_kind)hone_error_status(), (position){0}, "%s", message);
}

void write_gpu_source(text *out, build *b, hone_ctx *ctx, const lang_origin *origin) {
  const char *device = NULL;
  text bundle = compile(b, ctx, origin, &device);
  write_support(out, b, "gpu.h");
  for (int i = 0; i < b->entries.count; i++) {
    entry_write_leaves(out, &b->entries.items[i], i);
    text_printf(out, "static const built_entry entry%d = {%s};\n\n", i,
                entry_call_text(b->job, &b->entries.items[i], i));
    entry_write_function(out, b, &b->entries.items[i], i);
  }
  text_add(out, "static const unsigned char bundle[] = {");
  for (size_t i = 0; i < bundle.length; i++)
    text_printf(out, "%s%d,", i % 32 ? "" : "\n", (unsigned char)bundle.data[i]);
  text_printf(out,
              "};\n\nhone_ctx *%s_open(const char *device) {\n  hone_ctx *ctx = hone_open(device ? device : \"%s\");\n",
              b->name, device);
  if (b->exact) text_add(out, "  hone_set_exact(ctx, true);\n");
  text_add(out, "  hone_load_built(ctx, bundle, sizeof bundle);\n  return ctx;\n}\n");
}
