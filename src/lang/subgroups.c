// What the threads of a subgroup do together: shuffles and ballots, and the reductions and scans that are made of them.
#include "lang/specialise.h"

static void join_subgroup(specialiser *s) {
  if (s->internal) return;
  if (current_kernel(s)->is_over)
    REFUSE(s, "a kernel that uses subgroups cannot be launched with `over`; give it a `grid` and a `block`");
}

const value *builtin_subgroup_size(specialiser *s, const builtin_call *call) {
  (void)call;
  if (s->const_turns) REFUSE(s, "`subgroup_size` depends on the device, so a `const` cannot use it");
  return scalar_value(s, ir_subgroup_size(s->b));
}

// In its block, with x fastest.
static ir_value *thread_number(specialiser *s) {
  ir_values id = leaves_of(s, current_kernel(s)->ids[ID_THREAD]), size = leaves_of(s, s->kernel->ids[ID_BLOCK_SIZE]);
  ir_value *number = ir_int(s->b, 0);
  for (int axis = 2; axis >= 0; axis--)
    if (!ir_equals(size.items[axis], 1))
      number = ir_binary(s->b, IR_ADD, ir_binary(s->b, IR_MUL, number, size.items[axis]), id.items[axis]);
  return number;
}

// The variant is IR_REM for `subgroup_lane`, and IR_DIV for `subgroup_index`.
const value *builtin_subgroup_id(specialiser *s, const builtin_call *call) {
  return scalar_value(s, ir_binary(s->b, (ir_op)call->builtin->variant, thread_number(s), ir_subgroup_size(s->b)));
}

static const value *element_argument(specialiser *s, const builtin_call *call) {
  const value *v = packed(s, settled(s, call->args.items[0]));
  if (!is_element_type(v->type)) refuse_type(s, argument_name(s, call, 0), "free of arrays and functions", v);
  return v;
}

static const value *shuffled(specialiser *s, const value *v, ir_value *lane) {
  ir_values leaves = leaves_of(s, v), moved = {0};
  for (int i = 0; i < leaves.count; i++) {
    ir_node *node = ir_add(s->b, IR_SHUFFLE, IR_VALUES(leaves.items[i], ir_cast(s->b, IR_I32, lane)), (ir_attr){0});
    PUSH(s->job, moved, ir_add_result(s->b, node, leaves.items[i]->type, IR_NONE));
  }
  return with_leaves(s, v, moved, true);
}

const value *builtin_shuffle(specialiser *s, const builtin_call *call) {
  join_subgroup(s);
  const value *v = s->internal ? settled(s, call->args.items[0]) : element_argument(s, call);
  return shuffled(s, v, coerce_integer(s, call->args.items[1], "a lane"));
}

const value *builtin_ballot(specialiser *s, const builtin_call *call) {
  join_subgroup(s);
  return scalar_value(s, ir_ballot(s->b, coerce_scalar(s, call->args.items[0], IR_BOOL, argument_name(s, call, 0))));
}

// `total` after the operator has put the total from `distance` lanes earlier before it, where there is such a lane.
static const value *scan_step(specialiser *s, const value *total, const value *op, ir_value *lane, int distance) {
  ir_builder *b = s->b;
  ir_value *source = ir_binary(b, IR_SUB, lane, ir_int(b, distance));
  const value *before = shuffled(s, total, ir_binary(b, IR_MAX, source, ir_int(b, 0)));
  ir_value *has_source = ir_binary(b, IR_LE, ir_int(b, 0), source);
  ir_open_branch(b);
  const value *both =
      coerce(s, call_function(s, op, VALUES(before, total), NULL), total->type, "the operator's result");
  ir_region *combined = ir_close(b, leaves_of(s, both));
  ir_open_branch(b);
  return with_leaves(s, total, ir_if(b, has_source, combined, ir_close(b, leaves_of(s, total))), true);
}

// The variant is IR_SCAN or IR_REDUCE. The second is the scan's last element, so every lane has the same bits.
const value *builtin_subgroup_total(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  join_subgroup(s);
  const value *total = element_argument(s, call), *op = function_argument(s, call, 1);
  ir_value *lanes = ir_subgroup_size(b), *number = thread_number(s), *lane = ir_binary(b, IR_REM, number, lanes);
  for (int distance = 1; distance < IR_MOST_SUBGROUP; distance *= 2) {
    ir_value *is_needed = ir_binary(b, IR_LT, ir_int(b, distance), lanes);
    ir_open_branch(b);
    ir_region *stepped = ir_close(b, leaves_of(s, scan_step(s, total, op, lane, distance)));
    ir_open_branch(b);
    total = with_leaves(s, total, ir_if(b, is_needed, stepped, ir_close(b, leaves_of(s, total))), true);
  }
  if (call->builtin->variant == IR_SCAN) return total;
  ir_value *threads = ir_product(b, leaves_of(s, s->kernel->ids[ID_BLOCK_SIZE]));
  ir_value *left = ir_binary(b, IR_SUB, threads, ir_binary(b, IR_SUB, number, lane));
  ir_value *is_full = ir_binary(b, IR_EQ, ir_binary(b, IR_REM, threads, lanes), ir_int(b, 0));
  ir_value *present = ir_select(b, is_full, lanes, ir_binary(b, IR_MIN, left, lanes));
  return shuffled(s, total, ir_binary(b, IR_SUB, present, ir_int(b, 1)));
}
