// Launches a user's kernel from C, through a lambda that is written for it.
#include <inttypes.h>

#include "api/lazy/graph.h"

typedef struct launching {
  context *context;
  const char *kernel;
  const int64_t *grid, *block;
  callee *called;
} launching;

static void write_lambda(text *out, const launching *l, const bool *is_mut, int count) {
  const char *k = l->kernel; // it starts every name, so that none hides it
  text_add(out, "(");
  for (int i = 0; i < count; i++) text_printf(out, "%s_%d, ", k, i);
  text_printf(out, "%s_x, %s_y, %s_z) => {\n", k, k, k);
  int changed = 0;
  for (int i = 0; i < count; i++)
    if (is_mut[i]) text_printf(out, "var %s_mut%d = %s_%d;\n", k, i, k, i);
  text_printf(out, "launch %s(", k);
  for (int i = 0; i < count; i++) text_printf(out, "%s%s_%s%d", i ? ", " : "", k, is_mut[i] ? "mut" : "", i);
  text_printf(out, ") grid(%s_x, %s_y, %s_z) block(%" PRId64 ", %" PRId64 ", %" PRId64 ");\nreturn (", k, k, k,
              l->block[0], l->block[1], l->block[2]);
  for (int i = 0; i < count; i++)
    if (is_mut[i]) text_printf(out, "%s%s_mut%d", changed++ ? ", " : "", k, i);
  text_add(out, changed ? "); }" : "true); }");
}

static void find_launcher(job *j, void *data) {
  launching *l = data;
  context *c = l->context;
  position nowhere = {0};
  if (!l->kernel || !l->grid || !l->block) job_fail(j, FAILURE_REFUSED, nowhere, "the kernel, grid or block is NULL");
  int given = (int)c->arg_count;
  bool *is_mut = NEW_ARRAY(j, bool, given);
  int count = c->module ? lang_kernel_params(j, c->module, l->kernel, is_mut, given) : -1;
  if (count < 0) job_fail(j, FAILURE_REFUSED, nowhere, "no kernel is named `%s`", l->kernel);
  if (count != given)
    job_fail(j, FAILURE_REFUSED, nowhere, "the kernel `%s` takes %d values, but was given %d", l->kernel, count, given);
  text source = {.job = j};
  write_lambda(&source, l, is_mut, count);
  l->called = callee_find(c, text_string(&source));
  if (!l->called) return;
  l->called->is_internal = true;
  l->called->name = "hone_launch";
}

hone_value hone_launch(hone_ctx *ctx, const char *kernel, const int64_t grid[3], const int64_t block[3], int count,
                       const hone_value *values) {
  context *c = call_begin(ctx, count, values);
  if (!c) return call_failed();
  launching l = {c, kernel, grid, block, NULL};
  arena scratch = {0};
  job_run(&scratch, &c->why, find_launcher, &l);
  arena_free(&scratch);
  if (!l.called || !grow_array(&c->args, &c->arg_capacity, c->arg_count + 3, sizeof(value *))) {
    fail_memory(&c->why);
    return call_end(c, NULL);
  }
  for (int axis = 0; axis < 3; axis++) c->args[c->arg_count++] = value_scalar(c, IR_I64, (ir_word){.i = grid[axis]});
  return call_end(c, graph_call(c, c->why.kind ? NULL : l.called, c->args, count + 3, (position){0}));
}
