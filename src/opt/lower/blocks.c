// Fits blocks to the device. Threads that share nothing can run in blocks of any size: where the user did not choose it
// and the device takes fewer, each block becomes several, which work out the ids that they had.
#include "analysis/traits.h"
#include "opt/passes.h"

enum { AXES = IR_ID_COUNT / 2 };

static bool ties_block(const ir_node *node) { return waits_for_block(node) || node->op == IR_SHARED; }

static bool split_block(ir_rewriter *r, const ir_node *node) {
  const opt_target *target = r->data;
  if (!is_launch(node) || !(node->attr.flags & (IR_LIBRARY | IR_ANY_BLOCK))) return false;
  int64_t threads = constant_count(ir_slice(node->args, AXES, IR_ID_COUNT)), parts[AXES] = {1, 1, 1};
  if (threads <= target->max_threads || ir_contains(node->regions[0], ties_block)) return false;
  ir_builder *b = r->b;
  ir_values args = ir_get_all(r, node->args), arrays = ir_rest(args, IR_ID_COUNT);
  for (int axis = AXES - 1; axis >= 0; axis--) {
    int64_t size = ir_const_word(args.items[AXES + axis]).i;
    for (; threads > target->max_threads && size % 2 == 0; size /= 2, threads /= 2) parts[axis] *= 2;
    args.items[axis] = ir_binary(b, IR_MUL, args.items[axis], ir_int(b, parts[axis]));
    args.items[AXES + axis] = ir_int(b, size);
  }
  ir_region *body = ir_open_kernel(b, arrays);
  ir_values ids = ir_join(b->job, body->params, IR_NONE);
  for (int axis = 0; axis < AXES; axis++) {
    ir_value *block = ids.items[AXES + axis], *part = ir_binary(b, IR_REM, block, ir_int(b, parts[axis]));
    ids.items[axis] = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, part, args.items[AXES + axis]), ids.items[axis]);
    ids.items[AXES + axis] = ir_binary(b, IR_DIV, block, ir_int(b, parts[axis]));
  }
  ir_close(b, ir_inline(r, node->regions[0], ids));
  ir_bind_all(r, node->results, ir_launch(b, ir_slice(args, 0, IR_ID_COUNT), arrays, body, node->attr));
  return true;
}

const ir_function *fit_blocks(const optimiser *o, const ir_function *function) {
  enum { LARGEST_CHOICE = 512 };
  return o->target->max_threads >= LARGEST_CHOICE ? function
                                                  : ir_transform(o->job, function, split_block, (void *)o->target);
}

const ir_function *choose_subgroup(const optimiser *o, const ir_function *function) {
  ir_builder *b = ir_begin(o->job);
  b->function->subgroup = o->target->subgroup ? o->target->subgroup : IR_USUAL_SUBGROUP;
  return ir_rewrite(ir_rewriter_new(b, function));
}

static bool needs_flattening(const ir_node *node) {
  return is_launch(node) && !(ir_equals(ir_arg(node, AXES + 1), 1) && ir_equals(ir_arg(node, AXES + 2), 1)) &&
         ir_contains(node->regions[0], ir_is_subgroup_op);
}

static bool flatten_block(ir_rewriter *r, const ir_node *node) {
  if (!needs_flattening(node)) return false;
  ir_builder *b = r->b;
  ir_values args = ir_get_all(r, node->args), arrays = ir_rest(args, IR_ID_COUNT);
  ir_values sizes = ir_join(b->job, IR_VALUES(args.items[AXES + 2], args.items[AXES + 1], args.items[AXES]), IR_NONE);
  // A block that is too large must stay so, and not wrap.
  ir_value *threads = ir_int(b, 1);
  for (int axis = 0; axis < AXES; axis++) {
    threads = ir_binary(b, IR_MUL, threads, ir_binary(b, IR_MIN, sizes.items[axis], ir_int(b, 1 << 20)));
    args.items[AXES + axis] = ir_int(b, 1);
  }
  args.items[AXES] = threads;
  ir_region *body = ir_open_kernel(b, arrays);
  ir_values ids = ir_join(b->job, body->params, IR_NONE), place = ir_unflatten(b, sizes, ids.items[0]);
  for (int axis = 0; axis < AXES; axis++) ids.items[axis] = place.items[AXES - 1 - axis];
  ir_close(b, ir_inline(r, node->regions[0], ids));
  ir_bind_all(r, node->results, ir_launch(b, ir_slice(args, 0, IR_ID_COUNT), arrays, body, node->attr));
  return true;
}

const ir_function *flatten_blocks(const optimiser *o, const ir_function *function) {
  return o->target->subgroup && ir_contains(function->body, needs_flattening)
             ? ir_transform(o->job, function, flatten_block, NULL)
             : function;
}
