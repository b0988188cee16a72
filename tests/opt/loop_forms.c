// usage: loop_forms FILE N M WHERE:TEAM[:any]...
//
// Runs `main(n, m)` of the file with the knob `loop_team` set to each TEAM, and prints what it gives, or its error, and
// its schedules. WHERE is a device; or `ref`, for the program as written; or one of `as-cpu`, `as-cuda` and
// `as-opencl`, to interpret what the optimiser makes for such a device, which finds races. With `any` it compiles for
// all sizes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "exec/program.h"
#include "interp/interp.h"
#include "lang/lang.h"

typedef struct trial {
  const char *path;
  char where[32], sizes[8];
  int team;
  ir_word words[2];
} trial;

static void print_line(void *data, const char *line) {
  (void)data;
  printf("[%s] ", line);
}

static void print_result(const ir_value *result, const int64_t *sizes, const void *elements) {
  size_t bytes = (size_t)ir_type_size(result->type);
  for (int axis = 0; axis < result->rank; axis++) bytes *= (size_t)sizes[axis];
  printf("%zu:%llx ", bytes, (unsigned long long)(bytes ? hash_bytes(0, elements, bytes) : 0));
}

static void print_schedules(const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_LAUNCH && node->attr.schedule) fprintf(stderr, "%s ", node->attr.schedule);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) print_schedules(node->regions[slot]);
  }
}

static void interpret(job *j, const trial *t, const ir_function *written) {
  const ir_function *function = written;
  if (strcmp(t->where, "ref") != 0) {
    device_info device = program_typical_device(strstr(t->where, "cuda")  ? EMIT_CUDA
                                                : strstr(t->where, "cpu") ? EMIT_C
                                                                          : EMIT_OPENCL);
    device.workers = 3;
    device.max_threads = 128;
    opt_target target = program_target(&device, false);
    function = program_optimise(j, written, &target,
                                &(opt_run){.oracle = *t->sizes ? NULL : ir_oracle_new(j, written, t->words)});
    print_schedules(function->body);
  }
  ir_values yields = written->body->yields;
  interp_datum args[] = {{.word = t->words[0]}, {.word = t->words[1]}},
               *results = NEW_ARRAY(j, interp_datum, yields.count);
  if (!interp_run(function, args, results, &(interp_options){.print = print_line}, j->why)) job_stop(j);
  for (int i = 0; i < yields.count; i++) {
    print_result(yields.items[i], results[i].sizes, results[i].elements ? results[i].elements : &results[i].word);
    mem_free(results[i].elements);
  }
}

static void run_on_device(job *j, const trial *t, const ir_function *function) {
  engine *e = engine_open(t->where, j->why);
  machine *m = e ? machine_new(e, j->why) : NULL;
  ir_values yields = function->body->yields;
  datum args[] = {{.word = t->words[0]}, {.word = t->words[1]}}, *results = NEW_ARRAY(j, datum, yields.count);
  program *p = m ? program_specialise(m, function, false, *t->sizes ? NULL : args, j->why) : NULL;
  if (p) engine_get_hooks(e)->print = print_line;
  bool ran = p && program_run(p, args, results, j->why) && machine_sync(m, j->why);
  for (int i = 0; i < yields.count; i++) {
    size_t bytes = ran ? datum_bytes(&results[i], yields.items[i]) : 0;
    void *elements = results[i].buffer ? job_alloc(j, bytes + 1, 1) : &results[i].word;
    ran = ran && (!results[i].buffer || !bytes || engine_read(e, results[i].buffer, 0, elements, bytes, j->why));
    if (ran) print_result(yields.items[i], results[i].sizes, elements);
    engine_release(e, results[i].buffer);
  }
  program_free(p);
  machine_free(m);
  engine_close(e);
  if (!ran) job_stop(j);
}

static void run(job *j, void *data) {
  const trial *t = data;
  const lang_callee *callee = lang_parse_callee(j, lang_load_file(j, t->path, NULL), "main");
  ir_builder *b = ir_begin(j);
  ir_function *function = ir_finish(b, lang_apply(b, callee, lang_declare_params(b, callee), 2).leaves);
  ir_schedule *schedule = NEW(j, ir_schedule);
  schedule->values[ir_find_knob("loop_team")] = t->team;
  function->schedule = schedule;
  bool is_interpreted = strcmp(t->where, "ref") == 0 || strncmp(t->where, "as-", 3) == 0;
  (is_interpreted ? interpret : run_on_device)(j, t, function);
}

int main(int count, char **words) {
  enum { FIRST_TRIAL = 4, DECIMAL = 10 };
  for (int i = FIRST_TRIAL; i < count; i++) {
    trial t = {words[1], .words = {{.i = strtol(words[2], NULL, DECIMAL)}, {.i = strtol(words[3], NULL, DECIMAL)}}};
    char team[2] = "0";
    sscanf(words[i], "%31[^:]:%1[0-9]:%7s", t.where, team, t.sizes);
    t.team = team[0] - '0';
    arena memory = {0};
    failure why = {0};
    if (!job_run(&memory, &why, run, &t)) printf("failed: %.*s", (int)strcspn(why.text, "\n"), why.text);
    printf("\n");
    arena_free(&memory);
  }
  return 0;
}
