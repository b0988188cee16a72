// Loop-invariant code motion for what the builder does not move: reductions, sorts, maps and loops.
//
//   map(x, v => v / sum(x))     becomes     let total = sum(x); map(x, v => v / total)
//
// A node that cannot fail, and reads in bounds by what is known before the loop, moves out of any branch. Another moves
// only if every turn runs it, and then goes behind a test that there is a turn, and the first turn's CHECKs before it.
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

// A map that costs no more than this for each element is as cheap to compute again as to read.
enum { VIEW_COST = 12 };
enum { DEEPEST = 6 };

typedef enum motion { STAYS, GUARDED, FREE } motion;

typedef struct mover {
  const survey *all;
  motion *can_move; // by node, out of the innermost loop around it
  bool *moves;      // by node
  bool *is_taken;   // by node: its results are those made before the loop
  bool *is_tried;   // by node: a CHECK that stays, but is also made for the first turn
  bool *loses;      // by node: a loop out of which something moves
  bool changed;
} mover;

// Whether the value is no more than a few times the size of some array.
static bool is_modest(const mover *m, const ir_value *value, const ir_node *loop, int depth) {
  if (ir_is_const(value) || is_size_at(m->all->dependences, value, loop)) return true;
  const ir_node *node = value->node;
  if (!node) return !is_before(value, loop) && is_parallel(value->region->owner);
  if (!depth || !(node->op == IR_ADD || node->op == IR_SUB || node->op == IR_MIN || node->op == IR_MAX ||
                  node->op == IR_DIV || node->op == IR_CDIV))
    return false;
  return is_modest(m, ir_arg(node, 0), loop, depth - 1) && is_modest(m, ir_arg(node, 1), loop, depth - 1);
}

// A branch may be all that keeps a count of turns from being astronomical.
static bool is_valid_size(const mover *m, const ir_value *size, const ir_node *moved, const ir_node *loop) {
  if (is_size_at(m->all->dependences, size, loop)) return true;
  return ir_is(size, IR_MAX) && ir_equals(ir_arg(size->node, 1), 0) &&
         (moved->parent == loop->regions[0] || is_modest(m, size, loop, DEEPEST));
}

static bool is_safe(const mover *m, const ir_node *node, const ir_node *moved, const ir_node *loop) {
  if (is_check(node) || node->op == IR_WHILE || node->op == IR_PUT || node->op == IR_SCATTER ||
      node->op == IR_RESHAPE || node->op == IR_RAW)
    return false;
  if ((node->op == IR_INDEX || node->op == IR_UPDATE) &&
      !stays_in_bounds(m->all->dependences, access_of(node, ir_arg(node, 0)), moved, loop))
    return false;
  ir_values sizes = is_parallel(node)      ? ir_space(node)
                    : node->op == IR_EMPTY ? node->args
                    : node->op == IR_FOR   ? ir_slice(node->args, 1, 2)
                                           : IR_NONE;
  for (int i = 0; i < sizes.count; i++)
    if (!is_valid_size(m, sizes.items[i], moved, loop)) return false;
  // A table of two sizes that are valid by themselves may be far too large.
  if (node->op == IR_HISTOGRAM ||
      (makes_array(node) && sizes.count > 1 && node == moved && constant_count(sizes) < 0)) {
    ir_values read = ir_captures(m->all->job, node);
    bool is_bounded = false;
    for (int i = 0; i < read.count; i++)
      is_bounded = is_bounded || (node->op != IR_HISTOGRAM && ir_same_values(ir_sizes(read.items[i]), sizes));
    if (!is_bounded) return false;
  }
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
    IR_EACH_NODE(inner, node->regions[slot]) {
      if (!is_safe(m, inner, moved, loop)) return false;
    }
  }
  return true;
}

static ir_values inputs_of(job *j, const ir_node *node) {
  ir_values inputs = ir_join(j, node->args, ir_captures(j, node));
  for (int i = 0; i < node->results.count; i++) inputs = ir_join(j, inputs, ir_sizes(ir_result(node, i)));
  return inputs;
}

static motion motion_of(const mover *m, const ir_node *node, const ir_node *loop, bool always_runs) {
  motion most = FREE;
  ir_values inputs = inputs_of(m->all->job, node);
  for (int i = 0; i < inputs.count && most != STAYS; i++) {
    const ir_value *input = inputs.items[i];
    motion its = is_before(input, loop) || input->node == node ? FREE
                 : input->node                                 ? m->can_move[input->node->id]
                                                               : STAYS;
    if (its < most) most = its;
  }
  if (most == STAYS || ir_node_contains(node, is_pinned) || ir_node_contains(node, is_launch) ||
      node->op == IR_COLLECTIVE)
    return STAYS;
  return most == FREE && is_safe(m, node, node, loop) ? FREE : always_runs ? GUARDED : STAYS;
}

static bool is_worth_moving(const mover *m, const ir_node *node) {
  // As a loop's bound or a slice's end, it keeps a nest from being rectangular.
  if (node->op == IR_INDEX)
    return ir_is_integer(ir_result(node, 0)->type) && m->can_move[node->id] == FREE && !runs_on_device(node->parent);
  if (node->op != IR_TABULATE || ir_contains(node->regions[0], is_loop))
    return ir_node_contains(node, is_loop) && node->op != IR_PUT;
  // One that the turn goes on to change would have to be copied instead.
  for (int i = 0; i < node->results.count; i++) {
    use_list list = m->all->uses->of[ir_result(node, i)->id];
    for (int k = 0; k < list.count; k++)
      if (!list.items[k].node || is_consuming(&list.items[k], ir_result(node, i))) return false;
  }
  return region_cost(node->regions[0]) > VIEW_COST * (int64_t)node->results.count;
}

static void take_along(mover *m, const ir_node *node, const ir_node *loop) {
  if (m->moves[node->id]) return;
  m->moves[node->id] = true;
  ir_values inputs = inputs_of(m->all->job, node);
  for (int i = 0; i < inputs.count; i++)
    if (!is_before(inputs.items[i], loop)) take_along(m, inputs.items[i]->node, loop);
}

// Whether the first turn's CHECK can be made before the loop.
static bool is_foreseen_check(const ir_node *node, const ir_node *loop) {
  bool all = is_check(node) && !is_assert(node) && loop->op != IR_WHILE;
  for (int i = 0; all && i < node->args.count; i++) all = is_foreseen(ir_arg(node, i), loop, loop);
  return all;
}

static void choose_in(mover *m, const ir_region *region, const ir_node *loop) {
  bool always_runs = region == loop->regions[0];
  IR_EACH_NODE(node, region) {
    m->can_move[node->id] = motion_of(m, node, loop, always_runs);
    // What follows a CHECK may rely on it, as a nest does on the asserts that have been taken out of it.
    if ((is_check(node) || ir_node_contains(node, is_assert)) && m->can_move[node->id] == STAYS &&
        !is_foreseen_check(node, loop))
      always_runs = false;
    // Nor may an error come before the line that the first turn prints.
    if (ir_node_contains(node, prints)) always_runs = false;
    for (int slot = 0; slot < 2 && node->op == IR_IF && m->can_move[node->id] == STAYS; slot++)
      choose_in(m, node->regions[slot], loop);
    if (m->can_move[node->id] == STAYS || !is_worth_moving(m, node)) continue;
    m->is_taken[node->id] = m->loses[loop->id] = m->changed = true;
    take_along(m, node, loop);
    for (const ir_node *check = region->first; m->can_move[node->id] == GUARDED && check != node; check = check->next)
      if (is_check(check) && m->can_move[check->id] == STAYS)
        m->is_tried[check->id] = true;
      else if (is_check(check))
        take_along(m, check, loop);
  }
}

// A loop from which something moves is left whole until the next round.
static void choose(mover *m, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (is_loop(node) && !(node->attr.flags & IR_LIBRARY)) choose_in(m, node->regions[0], node);
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node) && !m->loses[node->id]; slot++)
      choose(m, node->regions[slot]);
  }
}

typedef LIST(const ir_node *) nodes;

static void check_first_turn(ir_rewriter *r, const ir_node *check) {
  const ir_node *loop = check->parent->owner;
  ir_values args = ir_list(r->b->job, check->args.count);
  if (loop->op == IR_FOR) ir_bind(r, index_of(loop), ir_get(r, ir_arg(loop, 0)));
  for (int axis = 0; axis < loop->attr.rank; axis++) ir_bind(r, check->parent->params.items[axis], ir_int(r->b, 0));
  for (int i = 0; i < check->args.count; i++) PUSH(r->b->job, args, rebuild_arithmetic(r, ir_arg(check, i), loop));
  r->b->at = check->at;
  ir_check(r->b, (ir_check_kind)check->attr.kind, args.items[0], check->attr.text, ir_rest(args, 1));
}

static void move_all(ir_rewriter *r, const ir_region *region, motion kind, nodes *moved) {
  const mover *m = r->data;
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->op == IR_IF && !m->moves[node->id]; slot++)
      move_all(r, node->regions[slot], kind, moved);
    if (kind == GUARDED && m->is_tried[node->id]) check_first_turn(r, node);
    if (!m->moves[node->id] || m->can_move[node->id] != kind || !r->live_node[node->id]) continue;
    ir_copy_node(r, node);
    PUSH(m->all->job, *moved, node);
  }
}

static ir_value *has_turns(ir_rewriter *r, const ir_node *loop) {
  ir_builder *b = r->b;
  if (loop->op == IR_FOR) return ir_binary(b, IR_LT, ir_get(r, ir_arg(loop, 0)), ir_get(r, ir_arg(loop, 1)));
  ir_value *any = ir_bool(b, true);
  for (int axis = 0; axis < loop->attr.rank; axis++)
    any = ir_binary(b, IR_AND, any, ir_binary(b, IR_LT, ir_int(b, 0), ir_get(r, ir_arg(loop, axis))));
  return any;
}

static void move_behind_test(ir_rewriter *r, const ir_node *loop) {
  const mover *m = r->data;
  ir_builder *b = r->b;
  ir_value *runs = has_turns(r, loop);
  ir_values old = {0}, unused = {0};
  nodes moved = {0};
  ir_open_branch(b);
  move_all(r, loop->regions[0], GUARDED, &moved);
  for (int i = 0; i < moved.count; i++)
    if (m->is_taken[moved.items[i]->id])
      old = ir_join(m->all->job, old, ir_live_members(r, moved.items[i]->results, moved.items[i]->results));
  ir_region *yes = ir_close(b, ir_get_all(r, old));
  if (!old.count) return;
  ir_open_branch(b);
  for (int i = 0; i < old.count; i++) {
    ir_values none = {0};
    while (none.count < old.items[i]->rank) PUSH(m->all->job, none, ir_int(b, 0));
    PUSH(m->all->job, unused, none.count ? ir_empty(b, old.items[i]->type, none) : ir_number(b, old.items[i]->type, 0));
  }
  b->at = loop->at;
  ir_bind_all(r, old, ir_if(b, runs, yes, ir_close(b, unused)));
}

static bool move_node(ir_rewriter *r, const ir_node *node) {
  const mover *m = r->data;
  if (m->is_taken[node->id]) {
    // Behind the test it has sizes of its own, which are the old ones wherever there is a turn.
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *old = ir_result(node, i);
      if (old->rank && r->live_value[old->id])
        ir_bind(r, old, ir_reshape(r->b, ir_get(r, old), ir_get_all(r, ir_sizes(old))));
    }
    return true;
  }
  if (!m->loses[node->id]) return false;
  move_all(r, node->regions[0], FREE, &(nodes){0});
  move_behind_test(r, node);
  r->b->at = node->at;
  return false;
}

const ir_function *hoist_invariants(survey *all) {
  job *j = all->job;
  int count = all->function->node_count;
  mover m = {all,
             NEW_ARRAY(j, motion, count),
             NEW_ARRAY(j, bool, count),
             NEW_ARRAY(j, bool, count),
             NEW_ARRAY(j, bool, count),
             NEW_ARRAY(j, bool, count),
             false};
  choose(&m, all->function->body);
  return m.changed ? ir_transform(j, all->function, move_node, &m) : NULL;
}
