// Keeps the versions of a program, and evaluates their guards.
#include "exec/versions.h"

#include "exec/host.h"

enum { MOST_SPECIALISED = 4 };

struct versions {
  machine *machine;
  bool exact;
  arena memory;
  const ir_function *function;
  program *made[MOST_SPECIALISED + 1];
  int count;
};

static void copy_function(job *j, void *data) {
  versions *v = data;
  v->function = ir_transform(j, v->function, NULL, NULL);
}

versions *versions_new(machine *m, const ir_function *function, bool exact, failure *why) {
  versions *v = mem_alloc(sizeof *v);
  if (!v) {
    fail_memory(why);
    return NULL;
  }
  *v = (versions){.machine = m, .exact = exact, .function = function};
  if (job_run(&v->memory, why, copy_function, v)) return v;
  versions_free(v);
  return NULL;
}

void versions_free(versions *v) {
  if (!v) return;
  for (int i = 0; i < v->count; i++) program_free(v->made[i]);
  arena_free(&v->memory);
  mem_free(v);
}

static bool serves(const program *p, const datum *args) {
  if (!p->guard) return true;
  for (int i = 0; i < p->guard->body->params.count; i++) p->guard_words[i] = args[i].word;
  return ir_guard_holds(p->guard, p->guard_words);
}

program *versions_find(const versions *v, const datum *args) {
  for (int i = 0; i < v->count; i++)
    if (serves(v->made[i], args)) return v->made[i];
  return NULL;
}

program *versions_add(versions *v, const datum *args, failure *why) {
  // Kernels that were built ahead are those of the program for all sizes.
  bool specialises = v->count < MOST_SPECIALISED && !engine_has_preloaded(v->machine->engine);
  program *p = program_specialise(v->machine, v->function, v->exact, specialises ? args : NULL, why);
  if (p) v->made[v->count++] = p;
  return p;
}
