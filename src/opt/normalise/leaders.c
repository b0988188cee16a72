// Loop distribution, where each turn assigns one element and then a block that may need it. Raised together, the blocks
// would be made apart from their array, and each of their elements would compute that one again.
//
//   for i in k + 1..n { a[i, k] /= a[k, k]; a[i, k + 1..] -= a[i, k] * a[k, k + 1..]; }     the column, then the rest
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

enum { MOST_STEPS = 64 };

static const ir_value *element_of(const ir_node *update) { return ir_arg(update, update->args.count - 1); }

// Whether these still have their values once the element is assigned, whose new value a later node reads from its
// place.
static bool outlast(const survey *all, const web *w, ir_values values, bool is_later, int *steps) {
  const access *leader = w->writes.items;
  for (int i = 0; i < values.count; i++) {
    const ir_value *value = values.items[i];
    if (!value->node || is_before(value, w->loop) || value == leader->array ||
        (is_later && value == element_of(leader->node)))
      continue;
    if (--*steps < 0 || value->node->regions[0] ||
        !outlast(all, w, value->node->args, value->node->id > leader->node->id, steps))
      return false;
    if (ir_is(value, IR_INDEX) && ir_arg(value->node, 0) == w->versions.items[0] &&
        may_meet(all->dependences, *leader, access_of(value->node, w->versions.items[0]), w->loop->regions[0]))
      return false;
  }
  return true;
}

static void *plan(survey *all, const ir_node *loop) {
  if (!is_open(loop) || loop->results.count != 1 || !ir_is(ir_nexts(loop).items[0], IR_PUT) ||
      ir_node_contains(loop, is_check) || ir_node_contains(loop, keeps_its_order))
    return NULL;
  web w = find_web(all, loop, 0);
  if (w.fault || w.writes.count != 2) return NULL;
  access leader = w.writes.items[0], block = w.writes.items[1];
  if (leader.node->op != IR_UPDATE || changed_version(block.array) != leader.array ||
      constant_count(ir_space(block.node)) >= 0 || has_flow_dependence(all->dependences, &w, loop, &(access){0}) ||
      may_meet_later(all->dependences, leader, leader, loop) || may_meet_later(all->dependences, block, leader, loop))
    return NULL;
  for (const access *read = w.reads.items; read != END_OF(w.reads); read++)
    if (may_meet_later(all->dependences, *read, leader, loop) ||
        (read->array != leader.array && ir_within(read->node->parent, block.node->regions[0])))
      return NULL;
  ir_values needs = ir_join(all->job, block.node->args, ir_captures(all->job, block.node));
  return outlast(all, &w, needs, true, &(int){MOST_STEPS}) ? KEEP(all, w) : NULL;
}

// Gives the array after the loop's turns, with only write number `k` of each.
static ir_value *run_write(ir_rewriter *r, const web *w, int k, ir_value *array) {
  ir_builder *b = r->b;
  const ir_node *leader = w->writes.items[0].node;
  ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(w->loop)), w->loop->attr.flags);
  ir_value *carried = ir_carry_sized(b, loop, array, ir_sizes(array));
  ir_bind_all(r, w->loop->regions[0]->params, IR_VALUES(loop->index, carried));
  IR_EACH_NODE(node, w->loop->regions[0]) {
    if (k && node == leader) {
      ir_bind(r, ir_result(leader, 0), carried);
      if (element_of(leader)->region == node->parent && element_of(leader)->node)
        ir_bind(r, element_of(leader),
                ir_index(b, carried, ir_get_all(r, ir_slice(node->args, 1, node->args.count - 1))));
    } else {
      ir_visit(r, node);
    }
  }
  b->at = w->loop->at;
  return ir_end_loop(b, loop, ir_bool(b, true), IR_VALUES(ir_get(r, w->writes.items[k].array))).items[0];
}

static bool split_node(ir_rewriter *r, const ir_node *node) {
  const web *w = plan_of(r, node);
  if (w) ir_bind(r, ir_result(node, 0), run_write(r, w, 1, run_write(r, w, 0, ir_get(r, ir_starts(node).items[0]))));
  return w != NULL;
}

const ir_function *distribute_leaders(survey *all) { return change_loops(all, INNERMOST, plan, split_node); }
