// Copies IR through the builder, dropping dead members, constant branches and loop-invariant carried values.
#include "ir/rewrite.h"

#include <string.h>

#include "ir/fold.h"

ir_rewriter *ir_rewriter_new(ir_builder *into, const ir_function *from) {
  job *j = into->job;
  ir_rewriter *r = NEW(j, ir_rewriter);
  *r = (ir_rewriter){.b = into, .from = from, .map = NEW_ARRAY(j, ir_value *, from->value_count)};
  if (!into->function->schedule) into->function->schedule = from->schedule;
  if (!into->function->subgroup) into->function->subgroup = from->subgroup;
  r->live_value = NEW_ARRAY(j, bool, from->value_count);
  r->live_node = NEW_ARRAY(j, bool, from->node_count);
  ir_mark_live(j, from, r->live_value, r->live_node);
  return r;
}

void ir_keep_everything(ir_rewriter *r) {
  for (int i = 0; i < r->from->value_count; i++) r->live_value[i] = true;
  for (int i = 0; i < r->from->node_count; i++) r->live_node[i] = true;
}

ir_value *ir_get(ir_rewriter *r, const ir_value *old) {
  if (ir_is_const(old)) return ir_const(r->b, old->type, ir_const_word(old));
  ir_value *value = r->map[old->id];
  if (!value)
    job_fail(r->b->job, FAILURE_INTERNAL, r->b->at, "internal error: a pass lost the result of `%s`",
             old->node ? ir_ops[old->node->op].name : "a parameter");
  return value;
}

ir_values ir_get_all(ir_rewriter *r, ir_values old) {
  ir_values values = {NEW_ARRAY(r->b->job, ir_value *, old.count), old.count, old.count};
  for (int i = 0; i < old.count; i++) values.items[i] = ir_get(r, old.items[i]);
  return values;
}

void ir_bind(ir_rewriter *r, const ir_value *old, ir_value *value) { r->map[old->id] = value; }

void ir_bind_all(ir_rewriter *r, ir_values old, ir_values values) {
  for (int i = 0; i < old.count; i++) ir_bind(r, old.items[i], values.items[i]);
}

ir_values ir_compact(job *j, ir_values values) {
  ir_values kept = ir_list(j, values.count);
  for (int i = 0; i < values.count; i++)
    if (values.items[i]) PUSH(j, kept, values.items[i]);
  return kept;
}

ir_values ir_live_members(ir_rewriter *r, ir_values results, ir_values members) {
  ir_values kept = {0};
  for (int i = 0; i < members.count; i++)
    if (r->live_value[results.items[i]->id]) PUSH(r->b->job, kept, members.items[i]);
  return kept;
}

void ir_bind_live(ir_rewriter *r, ir_values old, ir_values values) {
  for (int i = 0, next = 0; i < old.count && next < values.count; i++)
    if (r->live_value[old.items[i]->id]) ir_bind(r, old.items[i], values.items[next++]);
}

// Whether a region's yield feeds something live.
static bool yield_lives(const ir_rewriter *r, const ir_region *region, int index) {
  const ir_node *owner = region->owner;
  if (!owner) return true;
  int result = index;
  if (owner->op == IR_GUARD) result++;
  if ((owner->op == IR_FOR || owner->op == IR_WHILE || owner->op == IR_SCATTER) && region == owner->regions[0])
    result--;
  return result < 0 || r->live_value[ir_result(owner, result)->id];
}

ir_values ir_inline(ir_rewriter *r, const ir_region *region, ir_values args) {
  position outer = r->b->at;
  ir_bind_all(r, ir_slice(region->params, 0, args.count), args);
  if (r->region_hook)
    r->region_hook(r, region);
  else
    IR_EACH_NODE(node, region) ir_visit(r, node);
  r->b->at = outer;
  ir_values yields = ir_join(r->b->job, region->yields, IR_NONE);
  for (int i = 0; i < yields.count; i++)
    yields.items[i] = yield_lives(r, region, i) ? ir_get(r, yields.items[i]) : NULL;
  return yields;
}

static ir_values inline_live(ir_rewriter *r, const ir_region *region, ir_values args) {
  return ir_compact(r->b->job, ir_inline(r, region, args));
}

ir_values ir_inline_operator(ir_rewriter *r, const ir_node *node, ir_values args) {
  const ir_region *op = node->regions[1];
  int count = op->yields.count;
  for (int side = 0; side < 2; side++)
    ir_bind_all(r, ir_live_members(r, node->results, ir_slice(op->params, side * count, (side + 1) * count)),
                ir_rest(args, side * args.count / 2));
  return inline_live(r, op, IR_NONE);
}

ir_region *ir_copy_operator(ir_rewriter *r, const ir_node *node) {
  if (!node->regions[1]) return NULL;
  ir_values members = ir_live_members(r, node->results, node->regions[1]->yields);
  if (!members.count) return NULL;
  ir_region *op = ir_open_operator(r->b, members);
  return ir_close(r->b, ir_inline_operator(r, node, op->params));
}

static ir_region *copy_branch(ir_rewriter *r, const ir_region *branch) {
  ir_open_branch(r->b);
  return ir_close(r->b, inline_live(r, branch, IR_NONE));
}

static void copy_if(ir_rewriter *r, const ir_node *node) {
  ir_value *condition = ir_get(r, ir_arg(node, 0));
  if (ir_is_const(condition)) {
    ir_bind_live(r, node->results, inline_live(r, node->regions[!ir_const_word(condition).u], IR_NONE));
    return;
  }
  ir_region *yes = copy_branch(r, node->regions[0]), *no = copy_branch(r, node->regions[1]);
  ir_bind_live(r, node->results, ir_if(r->b, condition, yes, no));
  // Where both sides have come to give the same, one result must still come from the branch, or its CHECKs would go.
  ir_values results = ir_live_members(r, node->results, node->results);
  if (!yes->owner || yes->owner->results.count || !results.count || !ir_node_contains(yes->owner, ir_checks)) return;
  ir_value *value = ir_get(r, results.items[0]);
  PUSH(r->b->job, yes->yields, value);
  PUSH(r->b->job, no->yields, value);
  ir_bind(r, results.items[0], ir_add_result(r->b, yes->owner, value->type, ir_sizes(value)));
}

int64_t ir_trip_count(ir_values bounds) {
  for (int i = 0; i < 3; i++)
    if (!ir_is_const(bounds.items[i])) return -1;
  ir_type type = bounds.items[0]->type;
  ir_word words[3] = {ir_const_word(bounds.items[0]), ir_const_word(bounds.items[1]), ir_const_word(bounds.items[2])};
  if (words[2].i <= 0) return -1;
  if (!ir_eval(IR_LT, IR_BOOL, type, words).u) return 0;
  uint64_t trips = (words[1].u - words[0].u - 1) / words[2].u + 1;
  return trips > INT64_MAX ? -1 : (int64_t)trips;
}

void ir_unroll(ir_rewriter *r, const ir_node *loop, int64_t trips) {
  ir_values carried = ir_live_members(r, loop->results, ir_carried(loop));
  ir_values values = ir_get_all(r, ir_live_members(r, loop->results, ir_starts(loop)));
  ir_value *index = ir_get(r, ir_arg(loop, 0));
  for (int64_t trip = 0; trip < trips; trip++) {
    ir_bind_all(r, carried, values);
    values = ir_rest(inline_live(r, loop->regions[0], IR_VALUES(index)), 1);
    index = ir_binary(r->b, IR_ADD, index, ir_get(r, ir_arg(loop, 2)));
  }
  ir_bind_live(r, loop->results, values);
}

ir_values ir_copy_loop(ir_rewriter *r, const ir_node *node, ir_values bounds, ir_values starts) {
  ir_builder *b = r->b;
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags & ~(unsigned)IR_LANES);
  ir_values carried = ir_live_members(r, node->results, ir_carried(node));
  for (int i = 0; i < carried.count; i++) {
    ir_values sizes = ir_join(b->job, ir_sizes(starts.items[i]), IR_NONE), old = ir_sizes(carried.items[i]);
    for (int axis = 0; axis < sizes.count && axis < old.count; axis++)
      if (old.items[axis]->region == node->regions[0]) sizes.items[axis] = ir_get(r, old.items[axis]);
    ir_bind(r, carried.items[i], ir_carry_sized(b, loop, starts.items[i], sizes));
  }
  if (loop->index) ir_bind(r, node->regions[0]->params.items[0], ir_cast(b, ir_arg(node, 0)->type, loop->index));
  ir_values yields = inline_live(r, node->regions[0], IR_NONE);
  return ir_end_loop(b, loop, yields.items[0], ir_rest(yields, 1));
}

static void copy_loop(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  int64_t trips = bounds.count ? ir_trip_count(bounds) : -1;
  if (trips == 0 || trips == 1 ||
      (trips > 0 && node->attr.flags & IR_UNROLL && ir_equals(node->regions[0]->yields.items[0], 1))) {
    ir_unroll(r, node, trips);
    return;
  }
  ir_region *combine = ir_copy_operator(r, node);
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  loop->combine = combine;
  bool *invariant = ir_invariants(b->job, node);
  // One member stays in any case, for ir_end_loop to keep the CHECKs by.
  int last = -1;
  for (int i = 0; i < node->results.count; i++)
    if (r->live_value[ir_result(node, i)->id] && (last < 0 || invariant[last])) last = i;
  if (last >= 0 && invariant[last] && ir_contains(node->regions[0], ir_checks)) invariant[last] = false;
  ir_values carried = ir_carried(node), kept = {0}, nexts = {0};
  for (int i = 0; i < carried.count; i++) {
    if (!r->live_value[ir_result(node, i)->id]) continue;
    ir_value *value = ir_get(r, ir_starts(node).items[i]);
    if (invariant[i] && !combine) {
      ir_bind(r, ir_result(node, i), value);
    } else {
      value = ir_carry_sized(b, loop, value, ir_get_all(r, ir_sizes(carried.items[i])));
      value->variable = carried.items[i]->variable;
      PUSH(b->job, kept, ir_result(node, i));
    }
    ir_bind(r, carried.items[i], value);
  }
  ir_values yields = ir_inline(r, node->regions[0], ir_view(&loop->index, bounds.count ? 1 : 0));
  for (int i = 0; i < kept.count; i++) PUSH(b->job, nexts, yields.items[1 + kept.items[i]->index]);
  ir_bind_all(r, kept, ir_end_loop(b, loop, yields.items[0], nexts));
}

static void copy_parallel(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_op op = node->op;
  ir_values operands = ir_rest(node->args, node->attr.rank);
  if (op == IR_REDUCE || op == IR_SCAN || op == IR_SCATTER) operands = ir_live_members(r, node->results, operands);
  ir_region *body = ir_open_indexed(b, node->attr.rank);
  ir_values yields = inline_live(r, node->regions[0], body->params);
  // With no member left, only the effects of the body remain.
  if (!operands.count && (op == IR_REDUCE || op == IR_SCAN || op == IR_SCATTER)) {
    if (op == IR_SCATTER) yields = IR_NONE;
    op = IR_TABULATE;
  }
  ir_close(b, yields);
  ir_region *combine = ir_copy_operator(r, node);
  ir_values space = ir_get_all(r, ir_space(node));
  ir_bind_live(r, node->results, ir_parallel(b, op, space, ir_get_all(r, operands), body, combine, node->attr.flags));
  b->region->last->attr.schedule = node->attr.schedule;
}

static void copy_traits(ir_rewriter *r, const ir_value *old, ir_value *value) {
  value->flags = old->flags;
  if (old->name) value->name = job_string(r->b->job, old->name, strlen(old->name));
  ir_bind(r, old, value);
}

static void copy_launch(ir_rewriter *r, const ir_node *node) {
  ir_values args = ir_get_all(r, node->args), arrays = ir_rest(args, IR_ID_COUNT);
  ir_region *body = ir_open_kernel(r->b, arrays);
  for (int i = 0; i < body->params.count; i++) copy_traits(r, node->regions[0]->params.items[i], body->params.items[i]);
  ir_close(r->b, ir_inline(r, node->regions[0], IR_NONE));
  ir_values shape = ir_slice(args, 0, IR_ID_COUNT);
  ir_bind_all(r, node->results, ir_launch(r->b, shape, arrays, body, node->attr));
}

static void copy_guard(ir_rewriter *r, const ir_node *node) {
  ir_values results = ir_guard(r->b, copy_branch(r, node->regions[0]));
  ir_bind(r, ir_result(node, 0), results.items[0]);
  ir_bind_live(r, ir_rest(node->results, 1), ir_rest(results, 1));
}

static void copy_routine(ir_rewriter *r, const ir_node *node) {
  ir_bind_all(r, node->results,
              ir_routine(r->b, ir_get_all(r, node->args), copy_branch(r, node->regions[0]), node->attr));
}

// The one result of a node that the builder can simplify, or NULL.
static ir_value *copy_simple(ir_builder *b, const ir_node *node, ir_values args) {
  if (node->op == IR_MUL && ir_is_term_product(ir_result(node, 0)))
    return ir_term_product(b, args.items[0], args.items[1]);
  if (ir_is_scalar_op(node->op)) return ir_scalar(b, node->op, ir_result(node, 0)->type, args);
  switch (node->op) {
  case IR_SUBGROUP_SIZE: return ir_subgroup_size(b);
  case IR_LITERAL: return ir_literal(b, ir_result(node, 0)->type, args);
  case IR_RESHAPE: return ir_reshape(b, args.items[0], ir_rest(args, 1));
  case IR_INDEX: return ir_index(b, args.items[0], ir_rest(args, 1));
  case IR_UPDATE: return ir_update(b, args.items[0], ir_slice(args, 1, args.count - 1), args.items[args.count - 1]);
  default: return NULL;
  }
}

static void copy_plain(ir_rewriter *r, const ir_node *node) {
  ir_values args = ir_get_all(r, node->args);
  if (node->op == IR_CHECK && !node->attr.word.u) {
    ir_check(r->b, (ir_check_kind)node->attr.kind, args.items[0], node->attr.text, ir_rest(args, 1));
    return;
  }
  ir_value *simple = copy_simple(r->b, node, args);
  if (simple) {
    ir_bind(r, ir_result(node, 0), simple);
    return;
  }
  ir_node *copy = ir_add(r->b, node->op, args, node->attr);
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *old = ir_result(node, i);
    copy_traits(r, old, ir_add_result(r->b, copy, old->type, ir_get_all(r, ir_sizes(old))));
  }
}

void ir_copy_node(ir_rewriter *r, const ir_node *node) {
  r->b->at = node->at;
  switch (node->op) {
  case IR_CONST: break;
  case IR_IF: copy_if(r, node); break;
  case IR_FOR:
  case IR_WHILE: copy_loop(r, node); break;
  case IR_LAUNCH: copy_launch(r, node); break;
  case IR_ROUTINE: copy_routine(r, node); break;
  case IR_GUARD: copy_guard(r, node); break;
  default: (ir_is_parallel(node->op) ? copy_parallel : copy_plain)(r, node); break;
  }
}

void ir_visit(ir_rewriter *r, const ir_node *node) {
  if (!r->live_node[node->id] || node->op == IR_CONST) return;
  r->b->at = node->at;
  if (!r->hook || !r->hook(r, node)) ir_copy_node(r, node);
}

void ir_visit_nodes(ir_rewriter *r, const ir_region *region) {
  position outer = r->b->at;
  IR_EACH_NODE(node, region) ir_visit(r, node);
  r->b->at = outer;
}

void ir_copy_params(ir_rewriter *r) {
  ir_values params = r->from->body->params;
  ir_region *body = r->b->function->body;
  for (int i = 0; i < params.count; i++)
    copy_traits(r, params.items[i], ir_param(r->b, body, params.items[i]->type, ir_sizes(params.items[i])));
  // A size may be a later parameter.
  for (int i = 0; i < params.count; i++)
    for (int axis = 0; axis < params.items[i]->rank; axis++)
      body->params.items[i]->sizes[axis] = ir_get(r, params.items[i]->sizes[axis]);
}

ir_function *ir_rewrite(ir_rewriter *r) {
  ir_copy_params(r);
  return ir_finish(r->b, ir_inline(r, r->from->body, IR_NONE));
}

ir_function *ir_transform(job *j, const ir_function *from, bool (*hook)(ir_rewriter *, const ir_node *), void *data) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), from);
  r->hook = hook;
  r->data = data;
  return ir_rewrite(r);
}

ir_values ir_inline_function(ir_builder *into, const ir_function *from, ir_values args) {
  return ir_inline(ir_rewriter_new(into, from), from->body, args);
}
