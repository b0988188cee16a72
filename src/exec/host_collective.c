// Hands a COLLECTIVE to whoever knows the other ranks, from a host program or from the interpreter.
#include <string.h>

#include "exec/host.h"

void machine_on_collective(machine *m, collective_handler *collective, void *data) {
  m->collective = collective;
  m->collective_data = data;
}

static bool run_collective(const machine *m, const ir_node *node, datum *data, failure *why) {
  if (m->collective) return m->collective(m->collective_data, node, data, data + node->args.count, why);
  return fail_at(why, FAILURE_INTERNAL, node->at, "internal error: a collective without ranks");
}

bool host_collective(program *p, const ir_node *node, failure *why) {
  datum *data = p->steps[node->id].passing, *results = data + node->args.count;
  for (int i = 0; i < node->args.count; i++) {
    const ir_value *arg = ir_arg(node, i);
    data[i] = (datum){.word = p->words[arg->id], .buffer = p->buffers[arg->id]};
    for (int axis = 0; axis < arg->rank; axis++) data[i].sizes[axis] = p->words[arg->sizes[axis]->id].i;
  }
  for (int i = 0; i < node->results.count; i++) results[i] = (datum){0};
  bool ran = run_collective(p->machine, node, data, why);
  for (int i = 0; i < node->results.count; i++) {
    p->words[ir_result(node, i)->id] = results[i].word;
    p->buffers[ir_result(node, i)->id] = results[i].buffer;
  }
  return ran;
}

static bool copy_arguments(engine *e, const ir_node *node, const interp_datum *from, datum *to, failure *why) {
  for (int i = 0; i < node->args.count; i++) {
    to[i].word = from[i].word;
    if (!ir_arg(node, i)->rank) continue;
    memcpy(to[i].sizes, from[i].sizes, sizeof to[i].sizes);
    uint64_t bytes = datum_bytes(&to[i], ir_arg(node, i));
    to[i].buffer = engine_alloc(e, bytes, why);
    if (!to[i].buffer) return false;
    if (bytes) memcpy(to[i].buffer->memory, from[i].elements, bytes);
  }
  return true;
}

static bool copy_results(const ir_node *node, const datum *from, interp_datum *to, failure *why) {
  for (int i = 0; i < node->results.count; i++) {
    to[i].word = from[i].word;
    if (!ir_result(node, i)->rank) continue;
    memcpy(to[i].sizes, from[i].sizes, sizeof to[i].sizes);
    uint64_t bytes = datum_bytes(&from[i], ir_result(node, i));
    to[i].elements = mem_alloc(bytes);
    if (!to[i].elements) return fail_memory(why);
    if (bytes) memcpy(to[i].elements, from[i].buffer->memory, bytes);
  }
  return true;
}

bool host_collective_interpreted(void *machine, const ir_node *node, const interp_datum *args, interp_datum *results,
                                 failure *why) {
  const struct machine *m = machine;
  int count = node->args.count + node->results.count;
  datum *data = mem_alloc((size_t)count * sizeof *data);
  if (!data) return fail_memory(why);
  bool ran = copy_arguments(m->engine, node, args, data, why) && run_collective(m, node, data, why) &&
             copy_results(node, data + node->args.count, results, why);
  for (int i = 0; i < count; i++) engine_release(m->engine, data[i].buffer);
  for (int i = 0; !ran && i < node->results.count; i++) mem_free(results[i].elements);
  mem_free(data);
  return ran;
}
