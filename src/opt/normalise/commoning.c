// Predictive commoning: what one turn computes and the next reads back is carried from one to the other.
//
//   for i in 1..n { y[i] = y[i - 1] + x[i]; }            carries y[i], and is then a running sum
//   for i in 0..n { if x[i] < x[best] { best = i; } }    carries x[best], and is then a running minimum
//
// The second goes one operation at a time, so it also comes to carry `abs(x[best])`.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

enum { MOST_LAG = 4 };

typedef struct commoner {
  const survey *all;
  const ir_node **reads;   // by loop: the INDEX or scalar operation to replace
  const ir_node **news;    // by loop: the UPDATE or INDEX of its next value, or its twin that has the turn's candidate
  ir_value **carried;      // by replaced node
  const ir_node **settled; // by CHECK: the INDEX, whose place can only be out of bounds in the first turn
  bool changed;
} commoner;

// Whether the read is where the write was so many turns before.
static bool trails(const ir_node *loop, const ir_node *read, const ir_node *write, int turns) {
  for (int axis = 0; axis < ir_arg(read, 0)->rank; axis++) {
    affine slope, rest, written = affine_of(ir_arg(write, 1 + axis));
    if (!affine_split(written, index_of(loop), &slope, &rest) || !affine_is_outside(rest, loop->regions[0]) ||
        !affine_is_outside(slope, loop->regions[0]) ||
        !affine_same(affine_of(ir_arg(read, 1 + axis)),
                     affine_add(written, affine_multiply(slope, affine_of(ir_arg(loop, 2))), -turns)))
      return false;
  }
  return true;
}

static const ir_node *read_behind(const web *w, int turns) {
  for (const access *read = w->reads.items; read != END_OF(w->reads); read++)
    if (read->array == w->versions.items[0] && trails(w->loop, read->node, w->writes.items[0].node, turns))
      return read->node;
  return NULL;
}

static bool find_trailing_read(commoner *c, const ir_node *loop, int member) {
  web w = find_web(c->all, loop, member);
  const ir_node *write = !w.fault && w.writes.count == 1 ? w.writes.items[0].node : NULL;
  if (!write || write->op != IR_UPDATE) return false;
  int most = may_meet_later(c->all->dependences, w.writes.items[0], w.writes.items[0], loop) ? 1 : MOST_LAG;
  // The oldest goes first, while the read that gives its next value is still there.
  const ir_node *later = write;
  for (int lag = 1; lag <= most && later->parent == loop->regions[0]; lag++) {
    const ir_node *read = read_behind(&w, lag);
    if (!read) break;
    c->reads[loop->id] = read;
    c->news[loop->id] = later;
    later = read;
  }
  return c->reads[loop->id] != NULL;
}

// Whether the condition says no more than that the read is in bounds where `best` is its index.
static bool only_bounds(const ir_value *condition, const ir_node *read, const ir_value *best) {
  const ir_node *node = condition->node;
  if (ir_is(condition, IR_AND))
    return only_bounds(ir_arg(node, 0), read, best) && only_bounds(ir_arg(node, 1), read, best);
  if (ir_is(condition, IR_LE)) return ir_equals(ir_arg(node, 0), 0) && ir_arg(node, 1) == best;
  return ir_is(condition, IR_LT) && ir_arg(node, 0) == best &&
         ir_arg(node, 1) == ir_arg(read, 0)->sizes[ir_find(read->args, best) - 1];
}

static bool are_twins(const ir_node *old, const ir_node *new, const ir_node *loop, const ir_value *best,
                      const ir_value *candidate) {
  if (!old || !new || old->op != new->op || old->args.count != new->args.count || new->parent != loop->regions[0])
    return false;
  if (old->op != IR_INDEX && (!ir_is_scalar_op(old->op) || old->op == IR_SELECT || old->args.count != 1 ||
                              ir_result(old, 0)->type != ir_result(new, 0)->type))
    return false;
  for (int k = 0; k < old->args.count; k++)
    if (ir_arg(old, k) == best ? ir_arg(new, k) != candidate
                               : ir_arg(old, k) != ir_arg(new, k) || !is_before(ir_arg(old, k), loop))
      return false;
  return true;
}

// The member's next value is `select(_, candidate, member)`, and one operation is done to both, all else being equal.
static bool find_read_at_best(commoner *c, const ir_node *loop, int member) {
  const ir_value *best = ir_carried(loop).items[member], *next = ir_nexts(loop).items[member];
  if (!ir_is(next, IR_SELECT) || ir_arg(next->node, 2) != best) return false;
  const ir_value *candidate = ir_arg(next->node, 1);
  use_list olds = c->all->uses->of[best->id], news = c->all->uses->of[candidate->id];
  for (int i = 0; i < olds.count * news.count; i++) {
    const ir_node *old = olds.items[i / news.count].node, *new = news.items[i % news.count].node;
    if (!are_twins(old, new, loop, best, candidate)) continue;
    c->reads[loop->id] = old;
    c->news[loop->id] = new;
    IR_EACH_NODE(node, loop->regions[0]) {
      if (is_check(node) && old->op == IR_INDEX && only_bounds(ir_arg(node, 0), old, best)) c->settled[node->id] = old;
    }
    return true;
  }
  return false;
}

static void plan(commoner *c, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool counts = node->op == IR_FOR && is_users_loop(node) && index_of(node)->type == IR_I64;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) plan(c, node->regions[slot]);
    for (int i = 0; counts && i < node->results.count && !c->reads[node->id]; i++)
      c->changed |= (ir_result(node, i)->rank ? find_trailing_read : find_read_at_best)(c, node, i);
  }
}

// The element that the first turn would read, or zero if that is out of bounds.
static ir_value *first_element(ir_rewriter *r, const ir_node *loop, const ir_node *read) {
  ir_builder *b = r->b;
  ir_bind(r, index_of(loop), ir_get(r, ir_arg(loop, 0)));
  for (int i = 0; i < loop->results.count; i++)
    if (r->live_value[ir_result(loop, i)->id])
      ir_bind(r, ir_carried(loop).items[i], ir_get(r, ir_starts(loop).items[i]));
  if (read->op != IR_INDEX) return ir_scalar(b, read->op, ir_result(read, 0)->type, ir_get_all(r, read->args));
  ir_values indices = {0};
  for (int i = 1; i < read->args.count; i++) PUSH(b->job, indices, affine_build(b, affine_of(ir_arg(read, i)), r));
  return ir_index_if_inside(b, ir_get(r, ir_arg(read, 0)), indices);
}

static void carry_element(ir_rewriter *r, const ir_node *node) {
  commoner *c = r->data;
  ir_builder *b = r->b;
  const ir_node *read = c->reads[node->id], *new = c->news[node->id];
  ir_value *start = first_element(r, node, read), *next = NULL;
  ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(node)), node->attr.flags);
  ir_values kept = carry_members(r, node, loop, NULL);
  c->carried[read->id] = ir_carry(b, loop, start);
  ir_values yields = ir_inline(r, node->regions[0], IR_VALUES(loop->index)), nexts = {0};
  if (new->op == IR_UPDATE) next = ir_get(r, ir_arg(new, new->args.count - 1));
  if (new->op == IR_INDEX && !is_before(ir_arg(new, 0), node)) next = ir_get(r, ir_result(new, 0));
  for (int i = 0; i < kept.count; i++) {
    int member = kept.items[i]->index;
    PUSH(b->job, nexts, yields.items[1 + member]);
    if (!next && ir_find(read->args, ir_carried(node).items[member]) >= 0)
      next = ir_select(b, ir_get(r, ir_arg(ir_nexts(node).items[member]->node, 0)), ir_get(r, ir_result(new, 0)),
                       c->carried[read->id]);
  }
  PUSH(b->job, nexts, next);
  ir_bind_all(r, kept, ir_end_loop(b, loop, yields.items[0], nexts));
}

static ir_value *in_first_turn(ir_rewriter *r, const ir_value *value, const ir_node *loop) {
  int member = ir_find(ir_carried(loop), value);
  if (member >= 0) return ir_get(r, ir_starts(loop).items[member]);
  if (value->type != IR_BOOL || is_before(value, loop)) return ir_get(r, value);
  return ir_binary(r->b, value->node->op, in_first_turn(r, ir_arg(value->node, 0), loop),
                   in_first_turn(r, ir_arg(value->node, 1), loop));
}

static void check_first_turn(ir_rewriter *r, const ir_node *check) {
  ir_values args = ir_list(r->b->job, check->args.count);
  for (int i = 0; i < check->args.count; i++)
    PUSH(r->b->job, args, in_first_turn(r, ir_arg(check, i), check->parent->owner));
  if (!ir_equals(args.items[0], 1)) ir_add(r->b, IR_CHECK, args, check->attr);
}

static bool common_node(ir_rewriter *r, const ir_node *node) {
  const commoner *c = r->data;
  if (c->settled[node->id] && c->carried[c->settled[node->id]->id]) {
    check_first_turn(r, node);
    return true;
  }
  if (c->carried[node->id]) ir_bind(r, ir_result(node, 0), c->carried[node->id]);
  const ir_node *read = c->reads[node->id];
  if (!read || !r->live_node[read->id] || !r->live_node[c->news[node->id]->id]) return c->carried[node->id] != NULL;
  carry_element(r, node);
  return true;
}

const ir_function *carry_elements(survey *all) {
  job *j = all->job;
  int count = all->function->node_count;
  commoner c = {all,
                NEW_ARRAY(j, const ir_node *, count),
                NEW_ARRAY(j, const ir_node *, count),
                NEW_ARRAY(j, ir_value *, count),
                NEW_ARRAY(j, const ir_node *, count),
                false};
  plan(&c, all->function->body);
  return c.changed ? ir_transform(j, all->function, common_node, &c) : NULL;
}
