// Questions about loops and their indices.
#include "opt/normalise/loops.h"

#include "analysis/traits.h"

enum { MOST_STEPS = 200 };

bool is_in_kernel(const ir_node *node) {
  for (; node; node = node->parent->owner)
    if (is_launch(node)) return true;
  return false;
}

bool is_users_loop(const ir_node *node) {
  return (node->op == IR_FOR || node->op == IR_WHILE) && !(node->attr.flags & IR_LIBRARY) && !is_in_kernel(node);
}

bool is_counted(const ir_node *node) {
  return node->op == IR_FOR && is_users_loop(node) && always_goes_on(node) && index_of(node)->type == IR_I64 &&
         node->results.count && node->results.count <= MOST_MEMBERS;
}

bool keeps_its_order(const ir_node *node) { return is_pinned(node) || needs_host(node); }

bool has_tame_bounds(dependences *d, const ir_node *loop) {
  if (ir_type_size(ir_arg(loop, 0)->type) < 8) return true;
  return cannot_wrap(d, affine_add(affine_of(ir_arg(loop, 1)), affine_of(ir_arg(loop, 0)), -1), loop) ||
         ir_equals(ir_arg(loop, 0), 0);
}

ir_value *trip_count(ir_builder *b, ir_values bounds, bool are_tame) {
  ir_value *from = bounds.items[0], *to = bounds.items[1], *zero = ir_int(b, 0);
  ir_value *length = ir_binary(b, IR_SUB, to, from), *step = bounds.items[2];
  if (!are_tame && !ir_equals(step, 1)) length = ir_cast(b, IR_U64, length), step = ir_cast(b, IR_U64, step);
  ir_value *turns = ir_cast(b, IR_I64, ir_binary(b, IR_CDIV, length, step));
  return are_tame ? ir_binary(b, IR_MAX, turns, zero) : ir_select(b, ir_binary(b, IR_LT, from, to), turns, zero);
}

ir_value *index_at_turn(ir_rewriter *r, const ir_node *loop, ir_value *turn) {
  return ir_binary(r->b, IR_ADD, ir_binary(r->b, IR_MUL, turn, ir_get(r, ir_arg(loop, 2))), ir_get(r, ir_arg(loop, 0)));
}

const ir_node *outermost_loop(const ir_node *loop) {
  for (const ir_node *around = loop; around; around = around->parent->owner)
    if (around->op != IR_IF) loop = around;
  return loop;
}

static bool is_arithmetic_within(const ir_value *value, const ir_node *nest, int *steps) {
  if (is_before(value, nest)) return !value->rank;
  const ir_node *node = value->node, *owner = value->region->owner;
  if (!node)
    return value->region == owner->regions[0] && (is_parallel(owner) || (owner->op == IR_FOR && value->index == 0));
  if (!ir_is_scalar_op(node->op) || --*steps < 0) return false;
  for (int i = 0; i < node->args.count; i++)
    if (!is_arithmetic_within(ir_arg(node, i), nest, steps)) return false;
  return true;
}

bool is_index_arithmetic(const ir_value *value, const ir_node *nest) {
  return is_arithmetic_within(value, nest, &(int){MOST_STEPS});
}

static bool is_foreseen_within(const ir_value *value, const ir_node *loop, const ir_node *nest, int *steps) {
  const ir_node *node = value->node;
  if (is_before(value, nest)) return true;
  if (!node) return value->region == loop->regions[0] && (is_parallel(loop) || value == index_of(loop));
  if (--*steps < 0 || (node->op != IR_INDEX && (!ir_is_scalar_op(node->op) || may_trap(node)))) return false;
  for (int i = 0; i < node->args.count; i++)
    if (!is_foreseen_within(ir_arg(node, i), loop, nest, steps)) return false;
  return true;
}

bool is_foreseen(const ir_value *value, const ir_node *loop, const ir_node *nest) {
  return is_foreseen_within(value, loop, nest, &(int){MOST_STEPS});
}

ir_value *rebuild_arithmetic(ir_rewriter *r, const ir_value *value, const ir_node *nest) {
  if (is_before(value, nest) || !value->node) return ir_get(r, value);
  ir_values args = ir_list(r->b->job, value->node->args.count);
  for (int i = 0; i < value->node->args.count; i++)
    PUSH(r->b->job, args, rebuild_arithmetic(r, ir_arg(value->node, i), nest));
  return ir_is(value, IR_INDEX) ? ir_index_if_inside(r->b, args.items[0], ir_rest(args, 1))
                                : ir_scalar(r->b, value->node->op, value->type, args);
}

static bool checks_within(const ir_region *region, const ir_node *loop) {
  IR_EACH_NODE(node, region) {
    if (is_check(node) && (node->attr.kind == IR_CHECK_ASSERT || is_index_arithmetic(ir_arg(node, 0), loop)))
      return true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (checks_within(node->regions[slot], loop)) return true;
  }
  return false;
}

bool checks_own_indices(const ir_node *loop) { return checks_within(loop->regions[0], loop); }

ir_values carry_members(ir_rewriter *r, const ir_node *node, ir_loop *loop, const bool *skipped) {
  ir_values kept = {0};
  for (int i = 0; i < node->results.count; i++) {
    ir_value *old = ir_carried(node).items[i];
    if ((skipped && skipped[i]) || !r->live_value[old->id]) continue;
    ir_value *carried = ir_carry_sized(r->b, loop, ir_get(r, ir_starts(node).items[i]), ir_get_all(r, ir_sizes(old)));
    carried->variable = old->variable;
    ir_bind(r, old, carried);
    PUSH(r->b->job, kept, ir_result(node, i));
  }
  return kept;
}

ir_value *is_below(ir_builder *b, ir_value *value, ir_value *limit) {
  return ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, 0), value), ir_binary(b, IR_LT, value, limit));
}

ir_values end_branch(ir_builder *b, ir_value *condition, ir_values yes, ir_values no) {
  ir_region *taken = ir_close(b, yes);
  ir_open_branch(b);
  return ir_if(b, condition, taken, ir_close(b, no));
}

ir_values carry_all(ir_builder *b, ir_loop *loop, ir_values starts) {
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  return loop->carried;
}

ir_value *reduce_by(ir_builder *b, ir_op op, ir_values space, ir_value *term, unsigned flags) {
  ir_region *terms = ir_close(b, IR_VALUES(term));
  ir_value *identity = ir_identity(b, op, term->type);
  ir_region *combine = ir_open_operator(b, IR_VALUES(identity));
  ir_close(b, IR_VALUES(ir_binary(b, op, combine->params.items[0], combine->params.items[1])));
  return ir_parallel(b, IR_REDUCE, space, IR_VALUES(identity), terms, combine, IR_COMMUTES | flags).items[0];
}

void copy_in_order(ir_rewriter *r, const ir_node *loop) {
  const ir_node *before = r->b->region->last;
  ir_copy_node(r, loop);
  ir_node *copy = r->b->region->last;
  if (copy != before && copy->op == IR_FOR) copy->attr.flags |= IR_IN_ORDER;
}

void end_version(ir_rewriter *r, const ir_node *loop, ir_value *condition) {
  ir_builder *b = r->b;
  bool (*hook)(ir_rewriter *, const ir_node *) = r->hook;
  ir_region *changed = ir_close(b, ir_get_all(r, loop->results)), *plain = ir_open_branch(b);
  r->hook = NULL;
  copy_in_order(r, loop);
  r->hook = hook;
  ir_close(b, ir_get_all(r, loop->results));
  ir_bind_all(r, loop->results, ir_if(b, condition, changed, plain));
}

void cut_into_stretches(ir_rewriter *r, const ir_node *node, ir_value *trips) {
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node)), starts = ir_get_all(r, ir_starts(node));
  ir_value *length = ir_int(b, LONGEST_STRETCH);
  ir_loop *outer = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), trips, length), IR_LIBRARY);
  carry_all(b, outer, starts);
  ir_value *from = ir_binary(b, IR_ADD, bounds.items[0], ir_binary(b, IR_MUL, outer->index, bounds.items[2]));
  ir_loop *inner = ir_begin_loop(
      b, IR_VALUES(ir_int(b, 0), ir_binary(b, IR_MIN, ir_binary(b, IR_SUB, trips, outer->index), length), ir_int(b, 1)),
      IR_BATCHED);
  carry_all(b, inner, outer->carried);
  ir_value *index = ir_binary(b, IR_ADD, from, ir_binary(b, IR_MUL, inner->index, bounds.items[2]));
  ir_values yields = ir_inline(r, node->regions[0], ir_join(b->job, IR_VALUES(index), inner->carried));
  ir_values lasts = ir_end_loop(b, inner, yields.items[0], ir_rest(yields, 1));
  ir_bind_all(r, node->results, ir_end_loop(b, outer, ir_bool(b, true), lasts));
}

bool needs_checks(const ir_node *node) {
  if (ir_is_scalar_op(node->op)) return may_trap(node);
  return node->op != IR_CONST && node->op != IR_IF && node->op != IR_INDEX && node->op != IR_UPDATE &&
         node->op != IR_LITERAL && !is_check(node) && !prints(node);
}

bool copy_safely(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_INDEX) return is_check(node) || prints(node);
  ir_values args = ir_get_all(r, node->args);
  ir_bind(r, ir_result(node, 0), ir_index_if_inside(r->b, args.items[0], ir_rest(args, 1)));
  return true;
}
