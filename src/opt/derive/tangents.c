// Forward mode: each active value gets a tangent beside it, and each node with regions gets more members.
#include "opt/derive/parts.h"

typedef struct dual {
  const bool *active;
  ir_value **tangents; // by id; NULL for zero
} dual;

static ir_value **tangent_slot(ir_rewriter *r, const ir_value *old) { return &((dual *)r->data)->tangents[old->id]; }
static bool is_active(const ir_rewriter *r, const ir_value *old) { return ((const dual *)r->data)->active[old->id]; }

static ir_value *tangent_of(ir_rewriter *r, const ir_value *old) {
  ir_value *known = *tangent_slot(r, old);
  return known ? known : derive_zeros(r->b, old->type, ir_sizes(ir_get(r, old)));
}

// The values, and then the tangents of those whose counterpart among `members` is active.
static ir_values with_tangents(ir_rewriter *r, ir_values old, ir_values members) {
  ir_values both = ir_get_all(r, old);
  for (int i = 0; i < old.count; i++)
    if (is_active(r, members.items[i])) PUSH(r->b->job, both, tangent_of(r, old.items[i]));
  return both;
}

static void bind_with_tangents(ir_rewriter *r, ir_values old, ir_values members, ir_values both) {
  ir_bind_all(r, old, both);
  for (int i = 0, next = old.count; i < old.count; i++)
    if (is_active(r, members.items[i])) *tangent_slot(r, old.items[i]) = both.items[next++];
}

static void derive_scalar(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_copy_node(r, node);
  ir_values args = ir_get_all(r, node->args);
  ir_value *result = ir_get(r, ir_result(node, 0)), *sum = NULL;
  for (int i = 0; i < args.count; i++) {
    ir_value *seed = *tangent_slot(r, ir_arg(node, i));
    if (!seed) continue;
    ir_value *part = ir_cast(b, result->type, ungated(b, times_partial(b, node->op, args, result, i, seed)));
    sum = sum ? ir_binary(b, IR_ADD, sum, part) : part;
  }
  *tangent_slot(r, ir_result(node, 0)) = sum;
}

static void derive_if(ir_rewriter *r, const ir_node *node) {
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(r->b);
    ir_visit_nodes(r, node->regions[slot]);
    branches[slot] = ir_close(r->b, with_tangents(r, node->regions[slot]->yields, node->results));
  }
  bind_with_tangents(r, node->results, node->results,
                     ir_if(r->b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]));
}

static void derive_loop(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_values carried = ir_carried(node), starts = with_tangents(r, ir_starts(node), carried);
  ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(node)), node->attr.flags & ~(unsigned)IR_LANES);
  if (loop->index) ir_bind(r, node->regions[0]->params.items[0], loop->index);
  for (int i = 0; i < carried.count; i++) {
    ir_value *param = ir_carry_sized(b, loop, starts.items[i], ir_get_all(r, ir_sizes(carried.items[i])));
    param->variable = carried.items[i]->variable;
    ir_bind(r, carried.items[i], param);
  }
  for (int i = 0; i < carried.count; i++)
    if (is_active(r, carried.items[i]))
      ir_carry_sized(b, loop, starts.items[loop->carried.count], ir_sizes(loop->carried.items[i]));
  bind_with_tangents(r, carried, carried, loop->carried);
  ir_visit_nodes(r, node->regions[0]);
  ir_values nexts = with_tangents(r, ir_nexts(node), carried);
  for (int i = 0, next = carried.count; i < carried.count; i++) {
    if (!is_active(r, carried.items[i])) continue;
    if (nexts.items[i]->rank) nexts.items[next] = ir_reshape(b, nexts.items[next], ir_sizes(nexts.items[i]));
    next++;
  }
  bind_with_tangents(r, node->results, carried,
                     ir_end_loop(b, loop, ir_get(r, node->regions[0]->yields.items[0]), nexts));
}

static ir_region *derive_operator(ir_rewriter *r, const ir_node *node, ir_values samples) {
  const ir_region *old = node->regions[1];
  if (!old) return NULL;
  int count = old->yields.count;
  ir_values params = ir_open_operator(r->b, samples)->params;
  for (int side = 0; side < 2; side++)
    bind_with_tangents(r, ir_slice(old->params, side * count, (side + 1) * count), node->results,
                       ir_rest(params, side * samples.count));
  ir_visit_nodes(r, old);
  return ir_close(r->b, with_tangents(r, old->yields, node->results));
}

static void derive_parallel(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  const ir_region *old = node->regions[0];
  ir_values operands = with_tangents(r, ir_rest(node->args, node->attr.rank), node->results);
  ir_bind_all(r, old->params, ir_open_indexed(b, node->attr.rank)->params);
  ir_visit_nodes(r, old);
  int first = node->op == IR_SCATTER;
  ir_values place = ir_get_all(r, ir_slice(old->yields, 0, first));
  ir_region *body = ir_close(b, ir_join(b->job, place, with_tangents(r, ir_rest(old->yields, first), node->results)));
  ir_region *op = derive_operator(r, node, operands);
  ir_values results = ir_parallel(b, node->op, ir_get_all(r, ir_space(node)), operands, body, op, node->attr.flags);
  bind_with_tangents(r, node->results, node->results, results);
}

static void derive_ruled(ir_rewriter *r, const ir_node *node) {
  ir_copy_node(r, node);
  const derive_rule *rule = rule_of(node);
  ir_values tangents = ir_list(r->b->job, node->args.count);
  for (int i = 0; i < node->args.count; i++) PUSH(r->b->job, tangents, *tangent_slot(r, ir_arg(node, i)));
  if (rule)
    tangents = rule->forward(rule, r->b, ir_get_all(r, node->args), ir_get_all(r, node->results), tangents);
  else
    tangents = ir_rest(tangents, 1);
  for (int i = 0; i < node->results.count; i++)
    if (is_active(r, ir_result(node, i))) *tangent_slot(r, ir_result(node, i)) = tangents.items[i];
}

// Of a node that is linear in its floats.
static ir_value *linear_tangent(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_values args = ir_get_all(r, node->args);
  int last = args.count - 1, rank = node->attr.rank;
  if (node->op == IR_PUT)
    return ir_put_block(b, tangent_of(r, ir_arg(node, rank)), ir_rest(args, rank + 1),
                        tangent_of(r, array_of_yield(node, 0)));
  if (node->op == IR_LITERAL) {
    for (int i = 0; i <= last; i++) args.items[i] = tangent_of(r, ir_arg(node, i));
    return ir_literal(b, ir_result(node, 0)->type, args);
  }
  ir_value *array = tangent_of(r, ir_arg(node, 0));
  if (node->op == IR_UPDATE) return ir_update(b, array, ir_slice(args, 1, last), tangent_of(r, ir_arg(node, last)));
  return node->op == IR_INDEX ? ir_index(b, array, ir_rest(args, 1)) : ir_reshape(b, array, ir_rest(args, 1));
}

static bool derive_node(ir_rewriter *r, const ir_node *node) {
  if (!has_active(((const dual *)r->data)->active, node->results)) return false;
  if (ir_is_scalar_op(node->op)) {
    derive_scalar(r, node);
  } else if (node->op == IR_IF) {
    derive_if(r, node);
  } else if (node->op == IR_FOR || node->op == IR_WHILE) {
    derive_loop(r, node);
  } else if (node->op == IR_CALL) {
    derive_ruled(r, node);
  } else if (ir_is_parallel(node->op) && node->op != IR_PUT) {
    derive_parallel(r, node);
  } else {
    *tangent_slot(r, ir_result(node, 0)) = linear_tangent(r, node);
    ir_copy_node(r, node);
  }
  return true;
}

const ir_function *forward_mode(job *j, const problem *p) {
  const ir_function *function = p->function;
  ir_rewriter *r = faithful_rewriter(ir_begin(j), function);
  ir_values variables = variables_of(p), seeds = ir_rest(function->body->params, p->first_variable + variables.count);
  r->hook = derive_node;
  r->data = &(dual){find_activity(j, function, function->body, variables, results_of(p)),
                    NEW_ARRAY(j, ir_value *, function->value_count)};
  ir_copy_params(r);
  for (int i = 0; i < variables.count; i++)
    if (is_active(r, variables.items[i])) *tangent_slot(r, variables.items[i]) = ir_get(r, seeds.items[i]);
  ir_values results = ir_inline(r, function->body, IR_NONE);
  for (int i = 0; i < p->result_count; i++) PUSH(j, results, tangent_of(r, results_of(p).items[i]));
  return ir_finish(r->b, results);
}
