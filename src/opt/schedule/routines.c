// Chooses between the plain version of each of the library's routines and its version for the device. It comes before
// all other passes, so that they fuse and schedule whichever is chosen together with the user's code.
#include <string.h>

#include "analysis/traits.h"
#include "opt/passes.h"

static bool is_routine(const ir_node *node) { return node->op == IR_ROUTINE; }

// The device's version is told whether it would run inside a thread. It gives nothing if it declines.
static ir_values call_version(const optimiser *o, ir_rewriter *r, const ir_node *node) {
  job *j = r->b->job;
  ir_values args = ir_get_all(r, node->args);
  LIST(ir_operand) operands = {0};
  ir_values inside = ir_join(j, IR_VALUES(ir_bool(r->b, runs_on_device(node->parent))), IR_NONE);
  PUSH(j, operands, ((ir_operand){.kind = IR_OPERAND_VALUE, .values = inside}));
  for (int i = 0, parts; i < args.count; i += parts) {
    parts = node->attr.word.u >> i & 1 ? 2 : 1;
    PUSH(j, operands,
         ((ir_operand){.kind = parts == 2 ? IR_OPERAND_COMPLEX : IR_OPERAND_VALUE,
                       .values = ir_slice(args, i, i + parts)}));
  }
  const char *name = node->attr.text, *colon = strchr(name, ':');
  return o->library->call(o->library, r->b, job_string(j, name, (size_t)(colon - name)), colon + 1, operands.items,
                          operands.count);
}

static void name_launches_from(ir_node *node, const char *name) {
  for (; node; node = node->next) {
    if (is_launch(node) && !node->attr.schedule) node->attr.schedule = name;
    for (int slot = 0; slot < 2 && !is_launch(node) && node->regions[slot]; slot++)
      name_launches_from(node->regions[slot]->first, name);
  }
}

static bool choose_routine(ir_rewriter *r, const ir_node *node) {
  if (!is_routine(node)) return false;
  const optimiser *o = r->data;
  const ir_node *last = r->b->region->last;
  ir_values results = o->target->exact ? IR_NONE : call_version(o, r, node);
  if (results.count)
    name_launches_from(last ? last->next : r->b->region->first, "routine");
  else
    results = ir_inline(r, node->regions[0], IR_NONE);
  for (int i = 0; i < results.count; i++) {
    const ir_value *old = ir_result(node, i);
    ir_bind(r, old, old->rank ? ir_reshape(r->b, results.items[i], ir_get_all(r, ir_sizes(old))) : results.items[i]);
  }
  return true;
}

const ir_function *choose_routines(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_routine)) return function;
  return opt_transform(o, tidy(o, settle_invariants(o, function)), choose_routine, (void *)o);
}
