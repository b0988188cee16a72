// The calls that show what a function compiles to, and need no device for it.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/callee.h"
#include "api/shell.h"
#include "exec/program.h"
#include "explain/explain.h"
#include "ir/rewrite.h"

#define REFUSE(j, ...) job_fail(j, FAILURE_REFUSED, (position){0}, __VA_ARGS__)

typedef struct inspection {
  context *context;
  const callee *called;
  const routine *routine; // NULL for the declared types
  const char *target, *pass;
  const hone_explain_options *options;
  const char *(*write)(job *, const struct inspection *);
  char *text;
} inspection;

static const lang_value *declare_params(ir_builder *b, const callee *called) {
  if (!lang_is_concrete(b->job, called->parsed))
    job_fail(b->job, FAILURE_REFUSED, lang_callee_position(called->parsed),
             "`%s` has a parameter without a fixed type, so its code depends on the arguments", called->source);
  return lang_declare_params(b, called->parsed);
}

static const ir_function *apply_to(ir_builder *b, const callee *called, const lang_value *args) {
  return ir_transform(
      b->job, ir_finish(b, lang_apply(b, called->parsed, args, lang_param_count(called->parsed)).leaves), NULL, NULL);
}

static const struct {
  const char *target, *device;
  emit_language language;
  int matrix_units;
} languages[] = {{"c", "cpu", EMIT_C, 0},
                 {"cuda", "cuda", EMIT_CUDA, 0},
                 {"sm_80", "sm_80", EMIT_CUDA, 80},
                 {"sm_90a", "sm_90a", EMIT_CUDA, 90},
                 {"opencl", "opencl", EMIT_OPENCL, 0},
                 {"glsl", "vulkan", EMIT_GLSL, 0},
                 {"metal", "metal", EMIT_METAL, 0}};

static device_info typical_device(size_t row) {
  device_info device = program_typical_device(languages[row].language);
  device.matrix_units = languages[row].matrix_units;
  return device;
}

static const char *printed(job *j, const ir_function *function) {
  text out = {.job = j};
  ir_print(&out, function);
  return text_string(&out);
}

static const char *ir_after(job *j, const inspection *in, const ir_function *function, device_info device) {
  text names = {.job = j};
  for (int i = 0; opt_pass_name(i); i++) {
    text_printf(&names, "%s%s", i ? ", " : "", opt_pass_name(i));
    if (strcmp(opt_pass_name(i), in->pass) != 0) continue;
    opt_target target = program_target(&device, in->context->exact);
    return printed(j, program_optimise(j, function, &target, &(opt_run){.last_pass = in->pass}));
  }
  REFUSE(j, "`%s` is no pass; they are %s", in->pass, text_string(&names));
}

static const char *write_code(job *j, const inspection *in) {
  if (!in->target) REFUSE(j, "the target is NULL");
  ir_builder *b = ir_begin(j);
  const ir_function *function =
      in->routine ? in->routine->function : apply_to(b, in->called, declare_params(b, in->called));
  bool is_ir = strcmp(in->target, "ir") == 0;
  if (is_ir) return in->pass ? ir_after(j, in, function, program_typical_device(EMIT_C)) : printed(j, function);
  for (size_t i = 0; i < COUNT_OF(languages); i++)
    if (strcmp(in->target, languages[i].target) == 0)
      return in->pass ? ir_after(j, in, function, typical_device(i))
                      : program_source(j, function, typical_device(i), languages[i].language, in->context->exact);
  REFUSE(j, "`%s` is no target; try ir, c, cuda, sm_80, sm_90a, opencl, glsl or metal", in->target);
}

// A routine's sizes have no names, so they go by their values.
static const ir_function *with_numbered_sizes(job *j, const inspection *in, ir_values *leaves) {
  const ir_function *function = ir_transform(j, in->routine->function, NULL, NULL);
  for (int i = 0, place = 0; i < in->routine->param_count; i++)
    for (int k = 0; k < in->routine->params[i]->leaf_count; k++) {
      const future *given = in->context->args[i]->futures[k];
      for (int axis = 0; axis < given->rank; axis++)
        function->body->params.items[place++]->name = job_format(j, "%" PRId64, given->sizes[axis]);
      PUSH(j, *leaves, function->body->params.items[place]);
      place++;
    }
  return function;
}

static void take_sizes_of_arguments(const inspection *in, ir_values leaves, bool *known, ir_word *words) {
  for (int i = 0, place = 0; i < in->routine->param_count; i++)
    for (int k = 0; k < in->routine->params[i]->leaf_count && place < leaves.count; k++) {
      const future *given = in->context->args[i]->futures[k];
      const ir_value *parameter = leaves.items[place++];
      known[parameter->index] = future_is_known(in->context, given);
      words[parameter->index] = given->word;
      for (int axis = 0; axis < parameter->rank; axis++) {
        if (parameter->sizes[axis]->node) continue;
        known[parameter->sizes[axis]->index] = true;
        words[parameter->sizes[axis]->index].i = given->sizes[axis];
      }
    }
}

static void take_named_sizes(job *j, const char *sizes, ir_values params, bool *known, ir_word *words) {
  char *rest = job_string(j, sizes, strlen(sizes));
  for (char *name; (name = strsep(&rest, " ,"));) {
    if (!*name) continue;
    char *equals = strchr(name, '='), *end = NULL;
    int64_t size = equals ? strtoll(equals + 1, &end, 10) : 0;
    if (!equals || end == equals + 1 || *end || size < 0 || size >= IR_SIZE_LIMIT)
      REFUSE(j, "`%s` is no size; write it as in n=1000", name);
    *equals = '\0';
    int i = 0;
    while (i < params.count && (params.items[i]->rank || ir_is_float(params.items[i]->type) || !params.items[i]->name ||
                                strcmp(params.items[i]->name, name) != 0))
      i++;
    if (i == params.count) REFUSE(j, "the function has no size or integer parameter named `%s`", name);
    known[i] = true;
    words[i].i = size;
  }
}

static device_info device_to_explain(job *j, const inspection *in) {
  const char *name = in->options->device;
  if (!name && in->context->device->kind == DEVICE_REF)
    REFUSE(j, "`ref` interprets a program as it is written; name cpu, cuda, sm_80, sm_90a, opencl, vulkan or metal");
  if (!name) return *in->context->device;
  for (size_t i = 0; i < COUNT_OF(languages); i++) {
    if (strcmp(job_string(j, name, strcspn(name, ":")), languages[i].device) != 0) continue;
    return typical_device(i);
  }
  REFUSE(j, "`%s` is no device to explain; try cpu, cuda, sm_80, sm_90a, opencl, vulkan or metal", name);
}

static const char *write_explanation(job *j, const inspection *in) {
  static void (*const writers[])(text *, const outline *) = {explain_write_text, explain_write_json,
                                                             explain_write_plan};
  if ((size_t)in->options->format >= COUNT_OF(writers)) REFUSE(j, "%d is no format", (int)in->options->format);
  device_info device = device_to_explain(j, in);
  ir_values leaves = {0};
  ir_builder *b = ir_begin(j);
  bool is_generic = in->routine && !lang_is_concrete(j, in->called->parsed);
  const lang_value *args = is_generic ? NULL : declare_params(b, in->called);
  for (int i = 0; args && i < lang_param_count(in->called->parsed); i++) leaves = ir_join(j, leaves, args[i].leaves);
  const ir_function *function = is_generic ? with_numbered_sizes(j, in, &leaves) : b->function;
  ir_values params = function->body->params;
  bool *known = NEW_ARRAY(j, bool, params.count);
  ir_word *words = NEW_ARRAY(j, ir_word, params.count);
  if (in->routine) take_sizes_of_arguments(in, leaves, known, words);
  if (in->options->sizes) take_named_sizes(j, in->options->sizes, params, known, words);
  explain_typical_sizes(function, known, words);
  if (in->called->may_recurse) b->oracle = ir_oracle_new(j, function, words);
  if (args) function = apply_to(b, in->called, args);
  opt_target target = program_target(&device, in->context->exact && in->options->format != HONE_EXPLAIN_PLAN);
  outline o = explain_outline(j, function, words, &target);
  o.function = in->called->source;
  o.device =
      in->options->device ? job_format(j, "a typical %s device", in->options->device) : in->context->device->name;
  text out = {.job = j};
  writers[in->options->format](&out, &o);
  return text_string(&out);
}

static void keep_text(job *j, void *data) {
  inspection *in = data;
  in->text = mem_string(in->write(j, in));
  if (!in->text) fail_memory(j->why);
}

static char *inspect(hone_ctx *ctx, const char *source, int count, const hone_value *values, inspection in) {
  context *c = in.context = call_begin(ctx, count, values);
  if (!c) return NULL;
  callee *called = callee_find(c, source);
  in.called = called;
  in.routine = count ? routine_find(c, called, c->args, count) : NULL;
  for (int i = 0; in.options && i < count && !c->why.kind; i++) value_measure(c, c->args[i]);
  arena scratch = {0};
  if (!c->why.kind) job_run(&scratch, &c->why, keep_text, &in);
  arena_free(&scratch);
  context_leave(c);
  return in.text;
}

char *hone_emit_after(hone_ctx *ctx, const char *source, const char *target, const char *pass, int count,
                      const hone_value *values) {
  return inspect(ctx, source, count, values, (inspection){.target = target, .pass = pass, .write = write_code});
}

char *hone_emit(hone_ctx *ctx, const char *source, const char *target, int count, const hone_value *values) {
  return hone_emit_after(ctx, source, target, NULL, count, values);
}

char *hone_explain(hone_ctx *ctx, const char *source, const hone_explain_options *options, int count,
                   const hone_value *values) {
  static const hone_explain_options usual = {0};
  return inspect(ctx, source, count, values,
                 (inspection){.options = options ? options : &usual, .write = write_explanation});
}
