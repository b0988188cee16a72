// Builds the goals with their holes as parameters. A hole that the front end needs as a constant, such as the size of
// a `shared` array or a choice among functions, is fixed instead, and each value of those has a model of its own.
#include <string.h>

#include "lang/ast.h"
#include "synth/synth.h"

void forget_reads(const group *g) {
  for (int i = 0; i < g->holes.count; i++) g->holes.items[i]->was_read = g->holes.items[i]->matters = false;
}

static void declare_holes(ir_builder *b, void *data) {
  const search *s = data;
  for (int i = 0; i < s->group.holes.count; i++) {
    ir_value *param = ir_param(b, b->function->body, IR_I64, IR_NONE);
    s->group.holes.items[i]->unknown = s->is_fixed[i] ? NULL : param;
  }
}

typedef struct building {
  search *search;
  int goal, ranks;
  subject built;
} building;

static void build(job *j, void *data) {
  building *b = data;
  b->built = subject_build_with(j, b->search->problem->path, b->search->group.goals.items[b->goal].callee, b->ranks,
                                &(more_params){declare_holes, b->search});
}

// False if the front end refuses it.
static bool try_build(building *b, arena *memory) {
  search *s = b->search;
  failure why = {0};
  bool built = job_run(memory, &why, build, b);
  for (int i = 0; i < s->group.holes.count; i++) s->group.holes.items[i]->unknown = NULL;
  if (built || why.kind == FAILURE_REFUSED) return built;
  *s->job->why = why;
  job_stop(s->job);
}

static bool all_build(search *s) {
  bool built = true;
  for (int i = 0; i < s->group.goals.count && built; i++) {
    arena scratch = {0};
    built = try_build(&(building){.search = s, .goal = i}, &scratch);
    arena_free(&scratch);
  }
  return built;
}

void find_fixed_holes(search *s) {
  int count = s->group.holes.count;
  forget_reads(&s->group);
  for (int i = 0; i < s->group.goals.count; i++) lang_declare_params(ir_begin(s->job), s->group.goals.items[i].callee);
  bool *sizes_a_parameter = NEW_ARRAY(s->job, bool, count);
  for (int i = 0; i < count; i++) sizes_a_parameter[i] = s->group.holes.items[i]->was_read;
  s->is_fixed = job_copy(s->job, sizes_a_parameter, (size_t)count, sizeof(bool));
  if (all_build(s)) return;
  for (int i = 0; i < count; i++) s->is_fixed[i] = true;
  for (int i = 0; i < count; i++) {
    term_check_time(s->pool);
    s->is_fixed[i] = sizes_a_parameter[i];
    s->is_fixed[i] |= !all_build(s);
  }
}

// `terms` remembers those of the function's values, whose last parameters are the holes.
static term *cost_term(search *s, const lang_cost *cost, const ir_value *v, term **terms) {
  term_pool *p = s->pool;
  if (terms[v->id]) return terms[v->id];
  const ir_node *node = v->node;
  int hole = v->index - (v->region->params.count - s->group.holes.count);
  term *args[3] = {0};
  if (!node && !v->region->parent && hole >= 0) return term_cast(p, IR_I64, s->variables[hole]);
  if (!node || v->rank || ir_is_float(v->type) ||
      !(ir_is_scalar_op(node->op) || node->op == IR_CONST || node->op == IR_IF))
    job_fail(s->job, FAILURE_REFUSED, cost->call->at,
             "`minimize` takes integer arithmetic on holes and constants, which cannot depend on the inputs");
  if (node->op == IR_CONST) return term_const(p, v->type, node->attr.word);
  for (int i = 0; i < node->args.count; i++) args[i] = cost_term(s, cost, ir_arg(node, i), terms);
  for (int side = 0; side < 2 && node->op == IR_IF; side++)
    args[1 + side] = cost_term(s, cost, node->regions[side]->yields.items[v->index], terms);
  return terms[v->id] = term_make(p, node->op == IR_IF ? IR_SELECT : node->op, v->type, args);
}

// Each `minimize` counts once for each different argument, however often it runs. NULL if a goal is refused.
static term *total_cost(search *s) {
  lang_sketch *sketch = s->problem->sketch;
  LIST(const ast *) calls = {0};
  term_list costs = {0};
  term *total = term_int(s->pool, 0);
  for (int i = 0; i < s->group.goals.count; i++) {
    sketch->state = SKETCH_COSTING;
    memset(&sketch->costs, 0, sizeof sketch->costs);
    building b = {.search = s, .goal = i};
    bool built = try_build(&b, &s->memory);
    sketch->state = SKETCH_SEARCHING;
    if (!built) return NULL;
    const ir_function *functions[2] = {b.built.own.ir, b.built.spec.ir};
    for (int k = 0; k < sketch->costs.count; k++) {
      const lang_cost *cost = &sketch->costs.items[k];
      const ir_function *from = functions[!ir_within(cost->value->region, functions[0]->body)];
      term *part = cost_term(s, cost, cost->value, NEW_ARRAY(s->job, term *, from->value_count));
      bool is_new = true;
      for (int n = 0; n < costs.count; n++) is_new &= calls.items[n] != cost->call || costs.items[n] != part;
      if (!is_new) continue;
      PUSH(s->job, calls, cost->call);
      PUSH(s->job, costs, part);
      total = term_binary(s->pool, IR_ADD, total, part);
    }
  }
  return total;
}

model *current_model(search *s) {
  term_pool *p = s->pool;
  term *path = p->yes;
  for (int i = 0; i < s->group.holes.count; i++)
    if (s->is_fixed[i]) path = term_and(p, path, hole_has_value(s, i));
  for (int i = 0; i < s->models.count; i++)
    if (s->models.items[i]->path == path) return s->models.items[i];
  model *made = NEW(s->job, model);
  *made = (model){path, total_cost(s), .subjects = NEW_ARRAY(s->job, subject, s->group.goals.count * (MOST_RANKS + 1))};
  PUSH(s->job, s->models, made);
  return made;
}

const subject *model_subject(search *s, model *m, int goal_index, int ranks) {
  subject *kept = &m->subjects[goal_index * (MOST_RANKS + 1) + ranks];
  building b = {.search = s, .goal = goal_index, .ranks = ranks};
  if (!kept->own.ir && try_build(&b, &s->memory)) *kept = b.built;
  return kept->own.ir ? kept : NULL;
}
