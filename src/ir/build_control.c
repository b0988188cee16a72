// Builds conditionals and loops.
#include "ir/fold.h"

// Branches that cost no more than this between them are both computed, and their results selected.
enum { SELECT_COST = 12 };

static int speculation_cost(const ir_region *branch) {
  int cost = 0;
  IR_EACH_NODE(node, branch) cost += ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : SELECT_COST + 1;
  for (int i = 0; i < branch->yields.count; i++)
    if (branch->yields.items[i]->rank) return SELECT_COST + 1;
  return cost;
}

static ir_value *speculate(ir_builder *b, const ir_region *branch, ir_value *value) {
  if (value->region != branch) return value;
  ir_value *args[3];
  for (int i = 0; i < value->node->args.count; i++) args[i] = speculate(b, branch, ir_arg(value->node, i));
  position outer = b->at;
  b->at = value->node->at;
  ir_value *moved = ir_scalar(b, value->node->op, value->type, ir_view(args, value->node->args.count));
  b->at = outer;
  return moved;
}

// The IF's result that is `yes` in one branch and `no` in the other.
static ir_value *merge(ir_builder *b, ir_node *node, ir_value *yes, ir_value *no) {
  if (yes == no) return yes;
  ir_values *first = &node->regions[0]->yields, *second = &node->regions[1]->yields;
  for (int i = 0; i < first->count; i++)
    if (first->items[i] == yes && second->items[i] == no) return ir_result(node, i);
  ir_value *sizes[IR_MAX_RANK];
  for (int axis = 0; axis < yes->rank; axis++) sizes[axis] = merge(b, node, yes->sizes[axis], no->sizes[axis]);
  PUSH(b->job, *first, yes);
  PUSH(b->job, *second, no);
  return ir_add_result(b, node, yes->type, ir_view(sizes, yes->rank));
}

ir_values ir_if(ir_builder *b, ir_value *condition, ir_region *yes, ir_region *no) {
  ir_values first = yes->yields, second = no->yields, results = {0};
  if (speculation_cost(yes) + speculation_cost(no) <= SELECT_COST) {
    for (int i = 0; i < first.count; i++) {
      ir_value *taken = speculate(b, yes, first.items[i]);
      PUSH(b->job, results, ir_select(b, condition, taken, speculate(b, no, second.items[i])));
    }
    return results;
  }
  // A choice between two outer scalars needs no branch. As a SELECT, a loop's `go on?` stays visible to analyses.
  for (int i = 0; i < first.count; i++) {
    bool outer = !first.items[i]->rank && first.items[i]->region != yes && second.items[i]->region != no;
    bool selects = outer && first.items[i]->type == IR_BOOL;
    PUSH(b->job, results, selects ? ir_select(b, condition, first.items[i], second.items[i]) : NULL);
  }
  ir_node *node = ir_add(b, IR_IF, IR_VALUES(condition), (ir_attr){0});
  ir_adopt(node, 0, yes);
  ir_adopt(node, 1, no);
  yes->yields = no->yields = IR_NONE;
  for (int i = 0; i < first.count; i++)
    if (!results.items[i]) results.items[i] = merge(b, node, first.items[i], second.items[i]);
  return results;
}

void ir_end_when(ir_builder *b, ir_value *condition) {
  ir_region *yes = ir_close(b, IR_NONE);
  ir_open_branch(b);
  ir_if(b, condition, yes, ir_close(b, IR_NONE));
}

static bool is_arithmetic(const ir_value *value, const ir_region *branch) {
  if (value->region != branch) return true;
  bool all = value->node && ir_is_scalar_op(value->node->op);
  for (int i = 0; all && i < value->node->args.count; i++) all = is_arithmetic(ir_arg(value->node, i), branch);
  return all;
}

ir_values ir_routine(ir_builder *b, ir_values operands, ir_region *body, ir_attr attr) {
  ir_values sizes = {0};
  for (int i = 0; i < body->yields.count; i++)
    for (int axis = 0; axis < body->yields.items[i]->rank; axis++) {
      ir_value *size = body->yields.items[i]->sizes[axis];
      if (!is_arithmetic(size, body))
        job_fail(b->job, FAILURE_INTERNAL, b->at, "internal error: the routine %s computes a size", attr.text);
      PUSH(b->job, sizes, speculate(b, body, size));
    }
  ir_node *node = ir_add(b, IR_ROUTINE, operands, attr);
  ir_adopt(node, 0, body);
  for (int i = 0; i < body->yields.count; i++) {
    const ir_value *yield = body->yields.items[i];
    ir_add_result(b, node, yield->type, ir_slice(sizes, 0, yield->rank));
    sizes = ir_rest(sizes, yield->rank);
  }
  return ir_rest(node->results, 0);
}

ir_values ir_guard(ir_builder *b, ir_region *body) {
  ir_node *node = ir_add(b, IR_GUARD, IR_NONE, (ir_attr){0});
  ir_adopt(node, 0, body);
  ir_add_result(b, node, IR_BOOL, IR_NONE);
  for (int i = 0; i < body->yields.count; i++) ir_add_result(b, node, body->yields.items[i]->type, IR_NONE);
  return ir_rest(node->results, 0);
}

ir_loop *ir_begin_while(ir_builder *b) {
  ir_loop *loop = NEW(b->job, ir_loop);
  loop->body = ir_open_body(b);
  return loop;
}

ir_loop *ir_begin_for(ir_builder *b, ir_value *from, ir_value *to, ir_value *step) {
  ir_loop *loop = ir_begin_while(b);
  loop->args = ir_join(b->job, IR_VALUES(from, to, step), IR_NONE);
  loop->index = ir_param(b, loop->body, from->type, IR_NONE);
  return loop;
}

ir_loop *ir_begin_loop(ir_builder *b, ir_values bounds, unsigned flags) {
  ir_loop *loop = bounds.count ? ir_begin_for(b, bounds.items[0], bounds.items[1], bounds.items[2]) : ir_begin_while(b);
  loop->flags = flags;
  return loop;
}

static ir_value *add_carried(ir_builder *b, ir_loop *loop, ir_value *start, ir_values sizes) {
  PUSH(b->job, loop->args, start);
  return ir_param(b, loop->body, start->type, sizes);
}

ir_value *ir_carry_sized(ir_builder *b, ir_loop *loop, ir_value *start, ir_values sizes) {
  ir_value *param = add_carried(b, loop, start, sizes);
  PUSH(b->job, loop->carried, param);
  return param;
}

ir_value *ir_carry(ir_builder *b, ir_loop *loop, ir_value *start) {
  ir_value *sizes[IR_MAX_RANK];
  for (int axis = 0; axis < start->rank; axis++) sizes[axis] = add_carried(b, loop, start->sizes[axis], IR_NONE);
  return ir_carry_sized(b, loop, start, ir_view(sizes, start->rank));
}

bool *ir_invariants(job *j, const ir_node *loop) {
  ir_values starts = ir_starts(loop), nexts = ir_nexts(loop);
  int first = loop->op == IR_FOR;
  bool *invariant = NEW_ARRAY(j, bool, starts.count);
  for (int i = 0; i < starts.count; i++) invariant[i] = true;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < starts.count; i++) {
      const ir_value *next = nexts.items[i];
      int source = !next->node && next->region == loop->regions[0] ? next->index - first : -1;
      if (source >= 0 && invariant[source]) next = starts.items[source];
      if (!invariant[i] || next == starts.items[i]) continue;
      invariant[i] = false;
      changed = true;
    }
  }
  return invariant;
}

// `go_on`, and then the next value of every parameter, those that ir_carry added for sizes too.
static ir_values loop_yields(job *j, const ir_loop *loop, ir_value *go_on, ir_values nexts) {
  int shift = !loop->index;
  ir_values yields =
      ir_view(NEW_ARRAY(j, ir_value *, loop->body->params.count + shift), loop->body->params.count + shift);
  yields.items[0] = go_on;
  for (int i = 0; i < nexts.count; i++) yields.items[loop->carried.items[i]->index + shift] = nexts.items[i];
  for (int i = 0; i < nexts.count; i++)
    for (int axis = 0; axis < nexts.items[i]->rank; axis++) {
      const ir_value *size = loop->carried.items[i]->sizes[axis];
      if (size->region == loop->body && !yields.items[size->index + shift])
        yields.items[size->index + shift] = nexts.items[i]->sizes[axis];
    }
  return yields;
}

ir_values ir_end_loop(ir_builder *b, ir_loop *loop, ir_value *go_on, ir_values nexts) {
  ir_close(b, loop_yields(b->job, loop, go_on, nexts));
  ir_node *node = ir_add(b, loop->index ? IR_FOR : IR_WHILE, loop->args, (ir_attr){.flags = loop->flags});
  ir_adopt(node, 0, loop->body);
  ir_adopt(node, 1, loop->combine);
  const bool *invariant = ir_invariants(b->job, node);
  int first = loop->index != NULL;
  ir_values carried = ir_carried(node), lasts = {0}, results = {0};
  for (int i = 0; i < carried.count; i++) {
    const ir_value *param = carried.items[i];
    ir_value *sizes[IR_MAX_RANK];
    for (int axis = 0; axis < param->rank; axis++) {
      ir_value *size = param->sizes[axis];
      sizes[axis] = size->region == loop->body && lasts.items ? lasts.items[size->index - first] : size;
    }
    ir_value *result = ir_add_result(b, node, param->type, ir_view(sizes, param->rank));
    PUSH(b->job, lasts, invariant[i] ? ir_starts(node).items[i] : result);
  }
  for (int i = 0; i < loop->carried.count && lasts.items; i++)
    PUSH(b->job, results, lasts.items[loop->carried.items[i]->index - first]);
  // Were all replaced by their starts, the loop would be dead, and its CHECKs with it.
  bool is_idle = results.count;
  for (int i = 0; i < results.count; i++) is_idle = is_idle && results.items[i]->node != node;
  if (is_idle && ir_contains(loop->body, ir_checks))
    results.items[results.count - 1] = ir_result(node, loop->carried.items[results.count - 1]->index - first);
  return results;
}
