// Surveys a function, and finds the loops for a pass to plan.
#include "opt/normalise/survey.h"

#include "analysis/traits.h"
#include "opt/normalise/loops.h"

static ir_rewriter *rewriter_of(const optimiser *o, const ir_function *function) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  r->b->oracle = o->run->oracle;
  return r;
}

survey *survey_of(const optimiser *o, const ir_function *source) {
  job *j = o->job;
  const ir_function *function = ir_transform(j, source, NULL, NULL);
  survey *all = NEW(j, survey);
  *all = (survey){j,
                  o,
                  function,
                  find_uses(j, function),
                  dependences_new(j, function),
                  rewriter_of(o, function),
                  NEW_ARRAY(j, taint, function->value_count),
                  NEW_ARRAY(j, void *, function->node_count),
                  NULL};
  ir_copy_params(all->forecast);
  return all;
}

const ir_function *first_change(const optimiser *o, const ir_function *function, loop_pass *const *passes) {
  survey *all = survey_of(o, function);
  for (; *passes; passes++) {
    const ir_function *changed = (*passes)(all);
    if (changed) return changed;
  }
  return function;
}

static bool plan_region(survey *all, const ir_region *region, nest_order order, planner *plan) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    bool is_settled = is_parallel(node) || node->attr.flags & (IR_IN_ORDER | IR_INDEPENDENT);
    bool enters = !is_launch(node) && !(order == OUTERMOST_ON_HOST && is_settled), waits = false;
    void **own = &all->plans[node->id];
    if (order != INNERMOST && is_users_loop(node)) *own = plan(all, node);
    for (int slot = 0; slot < 2 && node->regions[slot] && enters && !*own; slot++)
      waits |= plan_region(all, node->regions[slot], order, plan);
    if (order == INNERMOST && !waits && is_users_loop(node)) *own = plan(all, node);
    found = found || waits || *own;
  }
  return found;
}

bool plan_loops(survey *all, nest_order order, planner *plan) {
  return plan_region(all, all->function->body, order, plan);
}

const ir_function *carry_out(const survey *all, bool (*hook)(ir_rewriter *, const ir_node *), void *data) {
  ir_rewriter *r = rewriter_of(all->optimiser, all->function);
  ir_keep_everything(r);
  r->hook = hook;
  r->data = data;
  return ir_rewrite(r);
}

const ir_function *change_loops(survey *all, nest_order order, planner *plan,
                                bool (*hook)(ir_rewriter *, const ir_node *)) {
  return plan_loops(all, order, plan) ? carry_out(all, hook, all) : NULL;
}

estimator forecast_for(const survey *all, const ir_node *node) {
  return estimator_of(all->forecast, all->dependences, outermost_loop(node));
}

bool runs_seldom(estimator *about, const ir_node *loop) {
  enum { FEW_RUNS = 16 };
  ir_builder *b = about->r->b;
  ir_value *runs = ir_number(b, IR_F64, 1);
  for (const ir_node *around = loop->parent->owner; around; around = around->parent->owner) {
    if (around->op == IR_IF) continue;
    ir_value *turns = estimate_turns(about, around);
    if (!turns) return false;
    runs = ir_binary(b, IR_MUL, runs, turns);
  }
  return surely(b, ir_binary(b, IR_LE, runs, ir_number(b, IR_F64, FEW_RUNS)));
}

bool has_host_bounds(const survey *all, const ir_node *loop) {
  for (int i = 0; i < ir_bounds(loop).count; i++)
    if (!is_known_to_host(all->dependences, ir_arg(loop, i), loop)) return false;
  return true;
}

bool is_long(const survey *all, const ir_node *loop) {
  enum { LONG_ANYWHERE = 1 << 15 };
  ir_builder *b = all->forecast->b;
  if (!all->optimiser->target->workers || runs_on_device(loop->parent)) return false;
  if (loop->attr.flags & IR_BATCHED) return true;
  if (!b->oracle && !has_host_bounds(all, loop)) return false;
  estimator about = forecast_for(all, loop);
  ir_value *turns = estimate_turns(&about, loop);
  return turns && presumably(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, LONG_LOOP), turns)) &&
         (runs_seldom(&about, loop) || surely(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, LONG_ANYWHERE), turns)));
}

bool is_long_alone(const survey *all, const ir_node *loop) {
  estimator about = forecast_for(all, loop);
  return is_long(all, loop) && (loop->attr.flags & IR_BATCHED || runs_seldom(&about, loop));
}
