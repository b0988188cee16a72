// Makes one assignment after a branch of those in its two sides, so that a GPU's long loop has one to raise.
//
//   if c { y[low] = v; } else { y[high] = w; }        becomes     y[c ? low : high] = c ? v : w
//   if v < y[p] { y[p] = v; }                         becomes     y[p] = min(y[p], v), for integers
//   if c { y[i] += y[i - 1]; }                        becomes     y[i] = c ? y[i] + y[i - 1] : y[i]
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

// The UPDATE of an array from outside that is all that this side does to the result, or NULL.
static const ir_node *sole_update(const survey *all, const ir_value *result, int slot) {
  const ir_region *side = result->node->regions[slot];
  const ir_value *made = side->yields.items[result->index];
  bool is_sole = ir_is(made, IR_UPDATE) && made->region == side && ir_arg(made->node, 0)->region != side &&
                 all->uses->of[made->id].count == 1;
  return is_sole ? made->node : NULL;
}

static ir_values place_of(const ir_node *update) { return ir_slice(update->args, 1, update->args.count - 1); }

static bool reads_elsewhere(const ir_node *update) {
  IR_EACH_NODE(node, update->parent) {
    if (node->op == IR_INDEX && ir_arg(node, 0) == ir_arg(update, 0) &&
        !ir_same_values(ir_rest(node->args, 1), place_of(update)))
      return true;
  }
  return false;
}

// MIN or MAX, if the branch only keeps the better of an integer element and another value; else IR_OP_COUNT.
static ir_op contest_of(const ir_node *branch, const ir_node *update) {
  const ir_node *test = ir_arg(branch, 0)->node;
  const ir_value *value = ir_arg(update, update->args.count - 1);
  int side = test && (test->op == IR_LT || test->op == IR_LE) ? ir_find(test->args, value) : -1;
  if (side < 0 || !ir_is_integer(value->type) || update->parent != branch->regions[0] ||
      ir_node_contains(branch, is_check))
    return IR_OP_COUNT;
  const ir_value *old = ir_arg(test, !side);
  bool is_own =
      ir_is(old, IR_INDEX) && ir_same_values(old->node->args, ir_slice(update->args, 0, update->args.count - 1));
  return !is_own ? IR_OP_COUNT : side ? IR_MAX : IR_MIN;
}

static bool can_join(const survey *all, const ir_value *result) {
  const ir_node *branch = result->node, *yes = sole_update(all, result, 0), *no = sole_update(all, result, 1);
  if (yes && no) return ir_arg(yes, 0) == ir_arg(no, 0);
  const ir_node *only = yes ? yes : no;
  if (!only || branch->regions[only == yes]->yields.items[result->index] != ir_arg(only, 0)) return false;
  for (int i = 0; i < place_of(only).count; i++)
    if (place_of(only).items[i]->region == only->parent) return false;
  if (branch->results.count == 1 && contest_of(branch, only) != IR_OP_COUNT) return true;
  return reads_elsewhere(only) && stays_in_bounds(all->dependences, access_of(only, ir_arg(only, 0)), only, branch);
}

// The plans are those of its branches: each one's result to join.
static void *plan(survey *all, const ir_node *loop) {
  void *any = NULL;
  if (!is_open(loop) || ir_contains(loop->regions[0], is_loop)) return NULL;
  IR_EACH_NODE(node, loop->regions[0]) {
    for (int i = 0; node->op == IR_IF && i < node->results.count; i++)
      if (can_join(all, ir_result(node, i)) && is_long(all, loop)) any = all->plans[node->id] = ir_result(node, i);
  }
  return any;
}

static bool join_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  const ir_value *result = node->op == IR_IF ? plan_of(r, node) : NULL;
  if (!result) return false;
  ir_builder *b = r->b;
  const ir_node *updates[] = {sole_update(all, result, 0), sole_update(all, result, 1)}, *one = updates[!updates[0]];
  if (!one) return false;
  ir_value *array = ir_get(r, ir_arg(one, 0));
  ir_op contest = updates[1] || node->results.count > 1 ? IR_OP_COUNT : contest_of(node, one);
  if (contest != IR_OP_COUNT) {
    ir_values rivals = ir_get_all(r, ir_arg(node, 0)->node->args);
    ir_value *better = ir_binary(b, contest, rivals.items[0], rivals.items[1]);
    ir_bind(r, result, ir_update(b, array, ir_get_all(r, place_of(one)), better));
    return true;
  }
  bool is_one_place = !updates[0] || !updates[1] || ir_same_values(place_of(updates[0]), place_of(updates[1]));
  ir_region *sides[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(b);
    ir_values yields = ir_inline(r, node->regions[slot], IR_NONE);
    ir_values place = ir_get_all(r, place_of(updates[slot] ? updates[slot] : one));
    yields.items[result->index] =
        updates[slot] ? ir_get(r, ir_arg(updates[slot], one->args.count - 1)) : ir_index(b, array, place);
    sides[slot] = ir_close(b, is_one_place ? yields : ir_join(b->job, yields, place));
  }
  ir_values made = ir_if(b, ir_get(r, ir_arg(node, 0)), sides[0], sides[1]);
  ir_bind_all(r, node->results, made);
  b->at = one->at;
  ir_values place = is_one_place ? ir_get_all(r, place_of(one)) : ir_rest(made, node->results.count);
  ir_bind(r, result, ir_update(b, array, place, made.items[result->index]));
  return true;
}

const ir_function *join_writes(survey *all) {
  if (!all->optimiser->target->gpu) return NULL;
  return change_loops(all, INNERMOST, plan, join_node);
}
