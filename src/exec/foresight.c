// Finds the launches that a run will reach, as far as its scalar arguments tell, so that their kernels can be compiled
// together. A loop is followed through its first turn.
#include "exec/host.h"

typedef struct seer {
  job *job;
  ir_word *words; // by value
  bool *is_known;
  launch_list found;
} seer;

static void pass_on(seer *s, ir_values from, ir_values to) {
  for (int i = 0; i < to.count; i++) {
    s->words[to.items[i]->id] = s->words[from.items[i]->id];
    s->is_known[to.items[i]->id] = s->is_known[from.items[i]->id];
  }
}

static void follow(seer *s, const ir_region *region);

static void follow_loop(seer *s, const ir_node *loop) {
  ir_values ends = ir_slice(loop->args, 0, loop->op == IR_FOR ? 2 : 0);
  if (ends.count && ir_all_marked(s->is_known, ends)) {
    ir_word bounds[] = {s->words[ends.items[0]->id], s->words[ends.items[1]->id]};
    if (!ir_eval(IR_LT, IR_BOOL, ends.items[0]->type, bounds).u) return;
  }
  if (ends.count) pass_on(s, ends, ir_slice(loop->regions[0]->params, 0, 1));
  pass_on(s, ir_starts(loop), ir_carried(loop));
  follow(s, loop->regions[0]);
}

static void follow(seer *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if ((node->op == IR_CONST || ir_is_scalar_op(node->op)) && ir_all_marked(s->is_known, node->args)) {
      ir_evaluate(node, s->words);
      s->is_known[ir_result(node, 0)->id] = true;
    } else if (node->op == IR_IF && ir_all_marked(s->is_known, node->args)) {
      const ir_region *taken = node->regions[!s->words[ir_arg(node, 0)->id].u];
      follow(s, taken);
      pass_on(s, taken->yields, node->results);
    } else if (node->op == IR_FOR || node->op == IR_WHILE) {
      follow_loop(s, node);
    } else if (node->op == IR_LAUNCH) {
      PUSH(s->job, s->found, node);
    }
  }
}

launch_list foresee_launches(job *j, const program *p) {
  int count = p->function->value_count;
  seer s = {
      .job = j, .words = job_copy(j, p->words, (size_t)count, sizeof(ir_word)), .is_known = NEW_ARRAY(j, bool, count)};
  ir_values params = p->function->body->params;
  for (int i = 0; i < params.count; i++) s.is_known[params.items[i]->id] = !params.items[i]->rank;
  follow(&s, p->function->body);
  return s.found;
}
