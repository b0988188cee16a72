// If-conversion of the branches that decide a running extreme or flag, which then has the one form that recurrences.c
// knows.
//
//   if !done[i] { if d[i] < best { best = d[i]; } }    becomes    best = select(!done[i] & d[i] < best, d[i], best)
#include "analysis/traits.h"
#include "opt/normalise/recurrences.h"

// One member of one loop.
typedef struct search {
  survey *all;
  const ir_node *loop;
  int member, steps;
  LIST(const ir_node *) branches;
  bool compares;
} search;

static bool is_tainted(const search *s, const ir_value *value) {
  return taint_in(s->all, s->loop, value) >> s->member & 1;
}

// Whether the condition is a conjunction with a comparison that depends on the member.
static bool follow_condition(search *s, const ir_value *condition) {
  const ir_node *node = condition->node;
  if (!node || !is_tainted(s, condition) || --s->steps < 0) return false;
  bool branches = node->op == IR_IF && ir_equals(side_of(condition, 1), 0);
  if (!branches && node->op != IR_AND) return node->op == IR_LT || node->op == IR_LE;
  bool compares = follow_condition(s, ir_arg(node, 0));
  compares |= follow_condition(s, branches ? side_of(condition, 0) : ir_arg(node, 1));
  if (branches && compares) PUSH(s->all->job, s->branches, node);
  return compares;
}

// Whether the value is the member's old one, or a choice between that and others that do not depend on it.
static bool follow_choice(search *s, const ir_value *value) {
  if (value == ir_carried(s->loop).items[s->member]) return true;
  if (!(ir_is(value, IR_IF) || ir_is(value, IR_SELECT)) || !is_tainted(s, value) || --s->steps < 0) return false;
  if (ir_is(value, IR_IF)) PUSH(s->all->job, s->branches, value->node);
  s->compares |= follow_condition(s, ir_arg(value->node, 0));
  bool keeps = false;
  for (int side = 0; side < 2; side++) {
    if (!is_tainted(s, side_of(value, side))) continue;
    keeps = follow_choice(s, side_of(value, side));
    if (!keeps) break;
  }
  return keeps;
}

// `ok = ok && test` or `any = any || test`, where the test is cheap and cannot fail.
static bool follow_flag(search *s, const ir_value *next) {
  if (!ir_is(next, IR_IF) || next->type != IR_BOOL || ir_node_contains(next->node, is_check) ||
      ir_node_contains(next->node, is_loop) || !(ir_equals(side_of(next, 0), 1) || ir_equals(side_of(next, 1), 0)))
    return false;
  const ir_value *condition = ir_arg(next->node, 0);
  if (condition != ir_carried(s->loop).items[s->member] && !follow_flag(s, condition)) return false;
  PUSH(s->all->job, s->branches, next->node);
  return true;
}

// The branch can be taken apart if nothing at its own level, or in the branches there, makes an array.
static bool can_convert(const ir_node *branch) {
  if (makes_array(branch) || ir_node_contains(branch, keeps_its_order)) return false;
  for (int slot = 0; slot < 2; slot++) {
    IR_EACH_NODE(node, branch->regions[slot]) {
      if (node->op == IR_IF ? !can_convert(node) : makes_array(node)) return false;
    }
  }
  return true;
}

// Gives a plan, which says no more, to each branch that is to be converted.
static bool choose_branches(survey *all, const ir_node *loop, int member) {
  enum { MOST_STEPS = 64 };
  search s = {all, loop, member, MOST_STEPS, {0}, false};
  if (!follow_flag(&s, ir_nexts(loop).items[member]) &&
      (!follow_choice(&s, ir_nexts(loop).items[member]) || !s.compares))
    return false;
  for (int i = 0; i < s.branches.count; i++)
    if (!can_convert(s.branches.items[i])) return false;
  for (int i = 0; i < s.branches.count; i++) all->plans[s.branches.items[i]->id] = all;
  return s.branches.count;
}

static void *plan(survey *all, const ir_node *loop) {
  bool has_taints = false, found = false;
  for (int i = 0; i < loop->results.count && is_counted(loop); i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    if (next->rank || !(ir_is(next, IR_IF) || ir_is(next, IR_SELECT))) continue;
    if (!has_taints) find_taints(loop, all->taints);
    has_taints = true;
    found |= choose_branches(all, loop, i);
  }
  return found ? all : NULL;
}

// What has been read or checked in the branches of one turn so far, and under which condition.
typedef struct precedent {
  const ir_node *node;
  ir_values args;
  ir_value *path;
} precedent;

typedef struct conversion {
  const survey *all;
  const ir_region *turn;
  LIST(precedent) precedents;
} conversion;

static bool implies(const ir_value *path, const ir_value *condition) {
  if (path == condition) return true;
  if (ir_is(condition, IR_AND))
    return implies(path, ir_arg(condition->node, 0)) && implies(path, ir_arg(condition->node, 1));
  return ir_is(path, IR_AND) &&
         (implies(ir_arg(path->node, 0), condition) || implies(ir_arg(path->node, 1), condition));
}

// An earlier node that does the same; or NULL, and then this one is noted.
static const ir_node *earlier_twin(ir_rewriter *r, const ir_node *node, ir_values args, ir_value *path) {
  conversion *v = r->data;
  for (const precedent *old = v->precedents.items; old != END_OF(v->precedents); old++)
    if (old->node->op == node->op && ir_same_values(old->args, args) && implies(path, old->path)) return old->node;
  PUSH(r->b->job, v->precedents, ((precedent){node, args, path}));
  return NULL;
}

static void read_anyway(ir_rewriter *r, const ir_node *read, const ir_node *top) {
  const conversion *v = r->data;
  ir_values args = ir_get_all(r, read->args);
  const ir_node *twin = earlier_twin(r, read, args, ir_bool(r->b, true));
  bool is_safe = !twin && stays_in_bounds(v->all->dependences, access_of(read, ir_arg(read, 0)), read, top);
  ir_bind(r, ir_result(read, 0),
          twin ? ir_get(r, ir_result(twin, 0))
               : (is_safe ? ir_index : ir_index_if_inside)(r->b, args.items[0], ir_rest(args, 1)));
}

static void check_on_path(ir_rewriter *r, const ir_node *check, ir_value *path) {
  ir_values args = ir_get_all(r, check->args);
  if (earlier_twin(r, check, ir_slice(args, 0, 1), path)) return;
  ir_value *holds = ir_binary(r->b, IR_OR, ir_unary(r->b, IR_NOT, path), args.items[0]);
  ir_node *copy = ir_add(r->b, IR_CHECK, ir_join(r->b->job, IR_VALUES(holds), ir_rest(args, 1)), check->attr);
  copy->at = check->at;
}

static void copy_on_path(ir_rewriter *r, const ir_node *node, ir_value *path) {
  ir_builder *b = r->b;
  ir_values results = ir_live_members(r, node->results, node->results);
  ir_open_branch(b);
  ir_copy_node(r, node);
  ir_region *taken = ir_close(b, ir_get_all(r, results));
  ir_values zeros = ir_zeros_like(b, results);
  ir_open_branch(b);
  ir_bind_all(r, results, ir_if(b, path, taken, ir_close(b, zeros)));
}

// Conditions join, so that a choice among choices is one SELECT.
static ir_value *choose(ir_builder *b, ir_value *condition, ir_value *yes, ir_value *no) {
  if (yes->type == IR_BOOL && ir_equals(no, 0)) return ir_binary(b, IR_AND, condition, yes);
  if (ir_is(no, IR_SELECT) && ir_arg(no->node, 2) == yes) return choose(b, ir_unary(b, IR_NOT, condition), no, yes);
  if (!ir_is(yes, IR_SELECT) || ir_arg(yes->node, 2) != no) return ir_select(b, condition, yes, no);
  return ir_select(b, ir_binary(b, IR_AND, condition, ir_arg(yes->node, 0)), ir_arg(yes->node, 1), no);
}

static void convert(ir_rewriter *r, const ir_node *branch, ir_value *path, const ir_node *top) {
  ir_builder *b = r->b;
  ir_value *condition = ir_get(r, ir_arg(branch, 0));
  for (int slot = 0; slot < 2; slot++) {
    ir_value *own = ir_binary(b, IR_AND, path, slot ? ir_unary(b, IR_NOT, condition) : condition);
    IR_EACH_NODE(node, branch->regions[slot]) {
      if (!r->live_node[node->id]) continue;
      b->at = node->at;
      if (node->op == IR_IF)
        convert(r, node, own, top);
      else if (node->op == IR_INDEX)
        read_anyway(r, node, top);
      else if (is_check(node))
        check_on_path(r, node, own);
      else if (node->op == IR_CONST || (ir_is_scalar_op(node->op) && !may_trap(node)))
        ir_copy_node(r, node);
      else
        copy_on_path(r, node, own);
    }
  }
  for (int i = 0; i < branch->results.count; i++) {
    const ir_value *result = ir_result(branch, i);
    if (r->live_value[result->id])
      ir_bind(r, result, choose(b, condition, ir_get(r, side_of(result, 0)), ir_get(r, side_of(result, 1))));
  }
}

static bool convert_node(ir_rewriter *r, const ir_node *node) {
  conversion *v = r->data;
  if (node->op != IR_IF || !v->all->plans[node->id]) return false;
  if (v->turn != node->parent) *v = (conversion){v->all, node->parent, {0}};
  r->hook = NULL;
  convert(r, node, ir_bool(r->b, true), node);
  r->hook = convert_node;
  return true;
}

const ir_function *convert_choices(survey *all) {
  return plan_loops(all, INNERMOST, plan)
             ? ir_transform(all->job, all->function, convert_node, &(conversion){.all = all})
             : NULL;
}
