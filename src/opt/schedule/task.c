// What all schedules need of a node: its regions as function operands, and arrays for its results.
#include "opt/schedule/task.h"

task task_of(ir_rewriter *r, const ir_node *node) {
  scheduler *s = r->data;
  task t = {.r = r, .s = s, .target = s->optimiser->target, .node = node, .space = ir_get_all(r, ir_space(node))};
  if (node->op == IR_REDUCE || node->op == IR_SCAN || node->op == IR_SCATTER)
    t.neutrals = ir_get_all(r, ir_live_members(r, node->results, ir_rest(node->args, node->attr.rank)));
  return t;
}

const ir_node *next_loop(const task *t, const ir_node *node) {
  while (node && !(t->r->live_node[node->id] && ir_node_contains(node, is_loop))) node = node->next;
  return node;
}

const ir_node *first_reduction(const task *t) {
  const ir_node *found = next_loop(t, t->node->regions[0]->first);
  if (!found || found->op != IR_REDUCE || makes_array(found) || ir_contains(found->regions[0], is_loop)) return NULL;
  return are_outside(t, ir_space(found)) ? found : NULL;
}

void task_allocate(task *t) {
  ir_rewriter *r = t->r;
  ir_values live = ir_live_members(r, t->node->results, t->node->results);
  t->outputs = IR_NONE;
  for (int i = t->neutrals.count; i < live.count; i++)
    PUSH(r->b->job, t->outputs,
         t->node->op == IR_PUT ? ir_get(r, ir_arg(t->node, t->space.count))
                               : ir_empty(r->b, live.items[i]->type, ir_get_all(r, ir_sizes(live.items[i]))));
}

bool is_outside(const task *t, const ir_value *value) { return value->region->depth <= t->node->parent->depth; }

bool are_outside(const task *t, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (!is_outside(t, values.items[i])) return false;
  return true;
}

int64_t task_cost(const task *t) {
  int64_t cost = t->stored.count ? LOAD_COST * (int64_t)t->stored.count : region_cost(t->node->regions[0]);
  return cost + region_cost(t->node->regions[1]) + (int64_t)LOAD_COST * t->outputs.count;
}

int64_t bytes_of(ir_values scalars) {
  int64_t bytes = 0;
  for (int i = 0; i < scalars.count; i++) bytes += ir_type_size(scalars.items[i]->type);
  return bytes;
}

void push_override(const task *t, override *added) {
  added->outer = t->s->overrides;
  t->s->overrides = added;
}

void pop_override(const task *t) { t->s->overrides = t->s->overrides->outer; }

// A GUARD that cannot fail is removed later.
void begin_user_code(const task *t) {
  if (t->target->gpu && !is_inner(t)) ir_open_branch(t->r->b);
}

ir_values end_user_code(const task *t, ir_values results) {
  return t->target->gpu && !is_inner(t) ? ir_rest(ir_guard(t->r->b, ir_close(t->r->b, results)), 1) : results;
}

void copy_body_before(const task *t, const ir_node *end, ir_values indices) {
  ir_bind_all(t->r, t->node->regions[0]->params, indices);
  for (const ir_node *node = t->node->regions[0]->first; node != end; node = node->next) ir_visit(t->r, node);
  t->r->b->at = end->at;
}

ir_values yields_at(const task *t, ir_values *indices) {
  ir_builder *b = t->r->b;
  while (indices->count > t->space.count) *indices = ir_rest(*indices, 1);
  ir_values leading = ir_slice(t->space, 0, t->space.count - indices->count + 1);
  *indices = ir_join(b->job, ir_unflatten(b, leading, indices->items[0]), ir_rest(*indices, 1));
  return t->stored.count ? ir_index_each(b, t->stored, *indices)
                         : ir_compact(b->job, ir_inline(t->r, t->node->regions[0], *indices));
}

static void store_yield(ir_builder *b, ir_value *reference, ir_values indices, ir_value *yield) {
  if (!yield->rank) {
    ir_store(b, reference, indices, yield, 0);
    return;
  }
  ir_region *body = ir_open_indexed(b, yield->rank);
  ir_store(b, reference, ir_join(b->job, indices, body->params), ir_index(b, yield, body->params), 0);
  ir_parallel(b, IR_TABULATE, ir_sizes(yield), IR_NONE, ir_close(b, IR_NONE), NULL, 0);
}

typedef struct in_place {
  const task *t;
  ir_value *reference;
} in_place;

static bool read_in_place(void *data, const ir_node *node) {
  const in_place *p = data;
  ir_rewriter *r = p->t->r;
  if (node->op != IR_INDEX || ir_arg(node, 0) != ir_arg(p->t->node, p->t->space.count)) return false;
  ir_bind(r, ir_result(node, 0), ir_load(r->b, p->reference, ir_get_all(r, ir_rest(node->args, 1)), 0));
  return true;
}

// A PUT that is in place reads its array from the first of `args`.
ir_values yields_for(const task *t, ir_values args, ir_values *indices) {
  bool is_in_place = t->node->attr.flags & IR_IN_PLACE;
  override reads = {read_in_place, &(in_place){t, args.items[0]}, NULL};
  if (is_in_place) push_override(t, &reads);
  ir_values yields = yields_at(t, indices);
  if (is_in_place) pop_override(t);
  return yields;
}

void store_outputs(const task *t, ir_values references, ir_values indices, ir_values elements) {
  ir_builder *b = t->r->b;
  for (int axis = 0; t->node->op == IR_PUT && axis < indices.count; axis++) {
    ir_value *start = ir_get(t->r, ir_arg(t->node, t->space.count + 1 + axis));
    indices.items[axis] = ir_binary(b, IR_ADD, start, indices.items[axis]);
  }
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is an element for each output
  for (int i = 0; i < t->outputs.count; i++) store_yield(b, references.items[i], indices, elements.items[i]);
}

ir_values call_body(void *data, ir_builder *b, ir_values args) {
  (void)b;
  const task *t = data;
  begin_user_code(t);
  ir_values indices = ir_rest(args, t->outputs.count), yields = yields_for(t, args, &indices);
  int terms = yields.count - t->outputs.count;
  store_outputs(t, args, indices, ir_rest(yields, terms));
  return end_user_code(t, ir_slice(yields, 0, terms));
}

// Without an op, as in a plain SCATTER, the right side wins.
ir_values call_operator(void *data, ir_builder *b, ir_values args) {
  (void)b;
  const task *t = data;
  if (!t->node->regions[1]) return ir_rest(args, args.count / 2);
  begin_user_code(t);
  return end_user_code(t, ir_inline_operator(t->r, t->node, args));
}

// A body that only reads an array whole is that array.
ir_values store_yields(const task *t) {
  if (t->stored.count) return t->stored;
  ir_builder *b = t->r->b;
  const ir_region *old = t->node->regions[0];
  const ir_node *read = old->first;
  if (read && read == old->last && read->op == IR_INDEX && ir_same_values(old->yields, read->results) &&
      ir_same_values(ir_rest(read->args, 1), old->params) &&
      ir_same_values(ir_sizes(ir_arg(read, 0)), ir_space(t->node)))
    return ir_get_all(t->r, ir_slice(read->args, 0, 1));
  ir_region *body = ir_open_indexed(b, t->space.count);
  ir_close(b, ir_compact(b->job, ir_inline(t->r, old, body->params)));
  return ir_parallel(b, IR_TABULATE, t->space, IR_NONE, body, NULL, 0);
}
