// A loop that only adds to a few fixed elements of an array carries a total for each, and adds those in afterwards.
// The elements need not differ.
//
//   for j { f[i, 0] += dx; f[i, 1] += dy; }     becomes     for j { x += dx; y += dy; } f[i, 0] += x; f[i, 1] += y;
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"

enum { MOST_TOTALS = 16 };

typedef struct totals {
  web w;
  int member;
  ir_op op;
  int firsts[MOST_WRITES + 1]; // by write: the number of its first element
  ir_values *held;             // by version: the totals so far
} totals;

// The number of its elements, if they are few and stay where they are; or 0.
static int64_t fixed_elements(access write, const ir_node *loop) {
  if (write.node->op == IR_SCATTER || ir_contains(write.node->regions[0], is_costly)) return 0;
  for (int axis = 0; axis < write.array->rank; axis++)
    if (!write.starts[axis] || !is_before(write.starts[axis], loop)) return 0;
  int64_t count = constant_count(ir_space(write.node));
  return count < 0 || count > MOST_TOTALS ? 0 : count;
}

static bool follows_data(access write, const ir_node *loop) {
  for (const ir_node *around = loop->parent->owner; around; around = around->parent->owner)
    for (int axis = 0; around->op == IR_FOR && axis < write.array->rank; axis++)
      if (!is_index_arithmetic(write.starts[axis], around)) return true;
  return false;
}

static totals *plan_member(const survey *all, const ir_node *loop, int member) {
  totals t = {find_web(all, loop, member), member, IR_OP_COUNT, {0}, NULL};
  for (int k = 0; k < t.w.writes.count && !t.w.fault && !t.w.has_loops; k++) {
    int count = (int)fixed_elements(t.w.writes.items[k], loop);
    if (!count) return NULL;
    t.firsts[k + 1] = t.firsts[k] + count;
  }
  // One element is carried as it is, unless the loop around could then not be seen to scatter.
  int count = t.firsts[t.w.writes.count];
  if (!count || count > MOST_TOTALS || (count == 1 && !follows_data(t.w.writes.items[0], loop))) return NULL;
  t.op = accumulating_operator(all, &t.w);
  if (t.op == IR_OP_COUNT || (t.op == IR_MUL && ir_is_float(ir_result(loop, member)->type))) return NULL;
  t.held = NEW_ARRAY(all->job, ir_values, t.w.versions.count);
  return KEEP(all, t);
}

static void *plan(survey *all, const ir_node *loop) {
  totals *t = NULL;
  for (int i = 0; loop->op == IR_FOR && always_goes_on(loop) && i < loop->results.count && !t; i++)
    t = ir_result(loop, i)->rank ? plan_member(all, loop, i) : NULL;
  return t;
}

static ir_values *held_in(const totals *t, const ir_value *version) {
  return &t->held[ir_find(t->w.versions, version)];
}

static ir_values offsets_of(ir_rewriter *r, const ir_node *write, int element) {
  return ir_unflatten(r->b, ir_get_all(r, ir_space(write)), ir_int(r->b, element));
}

static void add_to_totals(ir_rewriter *r, const ir_node *node) {
  survey *all = r->data;
  const totals *t = all->active;
  int k = 0;
  while (t->w.writes.items[k].node != node) k++;
  ir_values held = ir_join(r->b->job, *held_in(t, changed_version(ir_result(node, 0))), IR_NONE);
  for (int i = t->firsts[k]; i < t->firsts[k + 1]; i++) {
    ir_value *term = node->op == IR_UPDATE
                         ? ir_get(r, ir_arg(node, node->args.count - 1))
                         : ir_inline(r, node->regions[0], offsets_of(r, node, i - t->firsts[k])).items[0];
    held.items[i] = ir_binary(r->b, t->op, held.items[i], term);
  }
  *held_in(t, ir_result(node, 0)) = held;
}

static void copy_branches(ir_rewriter *r, const ir_node *node, const ir_value *version) {
  const totals *t = ((const survey *)r->data)->active;
  ir_builder *b = r->b;
  ir_values others = {0};
  ir_region *branches[2];
  for (int i = 0; i < node->results.count; i++)
    if (ir_result(node, i) != version) PUSH(b->job, others, ir_result(node, i));
  for (int slot = 0; slot < 2; slot++) {
    ir_values olds = node->regions[slot]->yields, yields = {0};
    ir_open_branch(b);
    ir_visit_nodes(r, node->regions[slot]);
    for (int i = 0; i < others.count; i++) PUSH(b->job, yields, ir_get(r, olds.items[others.items[i]->index]));
    branches[slot] = ir_close(b, ir_join(b->job, yields, *held_in(t, olds.items[version->index])));
  }
  ir_values results = ir_if(b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]);
  ir_bind_all(r, others, results);
  *held_in(t, version) = ir_rest(results, others.count);
}

// Where the element does not exist, the loop has not come to its write.
static ir_value *add_in(ir_rewriter *r, ir_op op, access write, int element, ir_value *array, ir_value *total) {
  ir_builder *b = r->b;
  ir_values offsets = write.node->op == IR_UPDATE ? IR_NONE : offsets_of(r, write.node, element), indices = {0};
  ir_value *inside = ir_bool(b, true);
  for (int axis = 0; axis < array->rank; axis++) {
    ir_value *index =
        ir_binary(b, IR_ADD, ir_get(r, write.starts[axis]), offsets.count ? offsets.items[axis] : ir_int(b, 0));
    inside = ir_binary(b, IR_AND, inside, is_below(b, index, array->sizes[axis]));
    PUSH(b->job, indices, index);
  }
  ir_open_branch(b);
  ir_value *changed = ir_update(b, array, indices, ir_binary(b, op, ir_index(b, array, indices), total));
  return end_branch(b, inside, IR_VALUES(changed), IR_VALUES(array)).items[0];
}

static void carry_in_loop(ir_rewriter *r, const ir_node *node, const totals *t) {
  survey *all = r->data;
  ir_builder *b = r->b;
  bool *skipped = NEW_ARRAY(b->job, bool, node->results.count);
  skipped[t->member] = true;
  ir_value *array = ir_get(r, ir_starts(node).items[t->member]), *identity = ir_identity(b, t->op, array->type);
  ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(node)), node->attr.flags);
  ir_values kept = carry_members(r, node, loop, skipped), *held = t->held, nexts = {0};
  while (held->count < t->firsts[t->w.writes.count]) PUSH(b->job, *held, ir_carry(b, loop, identity));
  ir_bind(r, index_of(node), loop->index);
  all->active = t;
  ir_visit_nodes(r, node->regions[0]);
  all->active = NULL;
  for (int i = 0; i < kept.count; i++) PUSH(b->job, nexts, ir_get(r, ir_nexts(node).items[kept.items[i]->index]));
  b->at = node->at;
  ir_values lasts =
      ir_end_loop(b, loop, ir_bool(b, true), ir_join(b->job, nexts, *held_in(t, ir_nexts(node).items[t->member])));
  ir_bind_all(r, kept, lasts);
  for (int k = 0; k < t->w.writes.count; k++)
    for (int i = t->firsts[k]; i < t->firsts[k + 1]; i++)
      array = add_in(r, t->op, t->w.writes.items[k], i - t->firsts[k], array, lasts.items[kept.count + i]);
  ir_bind(r, ir_result(node, t->member), array);
}

static bool total_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  const totals *t = all->active;
  if (!t) {
    if (all->plans[node->id]) carry_in_loop(r, node, all->plans[node->id]);
    return all->plans[node->id] != NULL;
  }
  if (node->op == IR_INDEX && ir_find(t->w.versions, ir_arg(node, 0)) >= 0) {
    ir_bind(r, ir_result(node, 0), ir_identity(r->b, t->op, ir_result(node, 0)->type));
    return true;
  }
  for (int i = 0; i < node->results.count; i++) {
    if (!ir_result(node, i)->rank || ir_find(t->w.versions, ir_result(node, i)) < 0) continue;
    if (node->op == IR_IF)
      copy_branches(r, node, ir_result(node, i));
    else
      add_to_totals(r, node);
    return true;
  }
  return false;
}

const ir_function *carry_totals(survey *all) { return change_loops(all, INNERMOST, plan, total_node); }
