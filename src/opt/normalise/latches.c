// A long loop that does nothing more once it has found something ends there, and is then a search.
//
//   for i in 0..n { if at < 0 && x[i] > 2 { at = i; } }       becomes     for i in 0..n { if … { at = i; break; } }
//
// So does one in a map whose state has come to rest: `for t in 0..n { z = abs(z) < 2 ? z * z + c : z; }`.
#include "analysis/traits.h"
#include "opt/normalise/facts.h"

typedef struct latch {
  const ir_value *test; // the bool of a turn that says so
  bool truth;           // which value of it
} latch;

// Whether a turn then changes nothing, and cannot fail.
static bool is_idle(const survey *all, const ir_node *loop, const ir_value *test, bool truth) {
  facts f = facts_if(all->job, test, truth);
  for (int i = 0; i < loop->results.count; i++) {
    ir_value *next = ir_nexts(loop).items[i], *carried = ir_carried(loop).items[i];
    if (carried == test ? !facts_show(&f, next, truth) : given(&f, next) != carried) return false;
  }
  IR_EACH_NODE(node, loop->regions[0]) {
    if (is_check(node) && !facts_show(&f, ir_arg(node, 0), true)) return false;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (ir_contains(node->regions[slot], is_check) && !(node->op == IR_IF && facts_show(&f, ir_arg(node, 0), slot)))
        return false;
  }
  return true;
}

// Whether it says that the member has no place yet: `at < 0`, or `at == -1`.
static bool tests_for_none(const ir_node *test, const ir_value *member) {
  if (!test || (test->op != IR_LT && test->op != IR_EQ) || ir_arg(test, 0) != member || !ir_is_const(ir_arg(test, 1)))
    return false;
  return ir_const_word(ir_arg(test, 1)).i < (test->op == IR_LT);
}

static bool find_latch(const survey *all, const ir_node *loop, int member, latch *found) {
  const ir_value *carried = ir_carried(loop).items[member], *next = ir_nexts(loop).items[member],
                 *start = ir_starts(loop).items[member];
  if (carried->type == IR_BOOL && ir_is_const(start)) {
    *found = (latch){next, ir_equals(start, 0)};
    return is_idle(all, loop, carried, ir_equals(start, 0));
  }
  if (carried->type != IR_I64 || !ir_is(next, IR_SELECT) || ir_arg(next->node, 2) != carried ||
      !surely_not_negative(all->dependences, affine_of(ir_arg(next->node, 1)), next->region, next->node))
    return false;
  *found = (latch){ir_arg(next->node, 0), true};
  use_list list = all->uses->of[carried->id];
  for (const use *site = list.items; site != END_OF(list); site++)
    if (tests_for_none(site->node, carried) && is_idle(all, loop, ir_result(site->node, 0), false)) return true;
  return false;
}

// Whether it is the same in all turns that start with the same members.
static bool follows_from_state(const ir_node *loop, const ir_value *value, int *steps) {
  const ir_node *node = value->node;
  if (is_before(value, loop) || !node) return value != index_of(loop);
  if (--*steps < 0 || !(ir_is_scalar_op(node->op) || node->op == IR_INDEX)) return false;
  for (int i = 0; i < node->args.count; i++)
    if (!follows_from_state(loop, ir_arg(node, i), steps)) return false;
  return true;
}

// An idle turn leaves such a test as it was, so all later turns are idle too.
static bool find_rest(const survey *all, const ir_node *loop, latch *found) {
  enum { FEW_TURNS = 16, MOST_STEPS = 1024 };
  const ir_value *next = ir_nexts(loop).items[0];
  int64_t turns = ir_trip_count(ir_bounds(loop));
  if (!runs_on_device(loop->parent) || (turns >= 0 && turns <= FEW_TURNS) || makes_array(loop) ||
      !(ir_is(next, IR_SELECT) || ir_is(next, IR_IF)))
    return false;
  *found = (latch){ir_arg(next->node, 0), side_of(next, 0) == ir_carried(loop).items[0]};
  return !is_before(found->test, loop) && follows_from_state(loop, found->test, &(int){MOST_STEPS}) &&
         is_idle(all, loop, found->test, found->truth);
}

static void *plan(survey *all, const ir_node *loop) {
  latch found;
  if (!is_open(loop) || ir_node_contains(loop, keeps_its_order)) return NULL;
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_result(loop, i)->rank && find_latch(all, loop, i, &found) && !ir_is_const(found.test) && is_long(all, loop))
      return KEEP(all, found);
  return find_rest(all, loop, &found) ? KEEP(all, found) : NULL;
}

static bool latch_node(ir_rewriter *r, const ir_node *node) {
  const latch *found = plan_of(r, node);
  if (!found) return false;
  ir_loop *loop = ir_begin_loop(r->b, ir_get_all(r, ir_bounds(node)), node->attr.flags);
  carry_members(r, node, loop, NULL);
  ir_values yields = ir_inline(r, node->regions[0], IR_VALUES(loop->index));
  ir_value *test = ir_get(r, found->test);
  ir_bind_all(r, node->results,
              ir_end_loop(r->b, loop, found->truth ? ir_unary(r->b, IR_NOT, test) : test, ir_rest(yields, 1)));
  return true;
}

const ir_function *end_at_latches(survey *all) { return change_loops(all, INNERMOST, plan, latch_node); }
