// Keeps an update in place where a branch may go back to the array as it was: the old elements are saved instead.
//
//   let before = y; y[i] = v; if rejected { y = before; }
//   let old = y[i]; y[i] = v; if rejected { y[i] = old; }
//
// Reads of the old array between the update and the branch look at the saved elements too.
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { MOST_UPDATES = 16 };

typedef struct undoer {
  job *job;
  const uses *uses;
  ir_value **saved; // by node: the old element or block
  bool *saves;      // by node
  ir_value **newer; // by value: the later version through which an old one is reached
} undoer;

static bool is_write(const ir_value *version) { return ir_is(version, IR_UPDATE) || ir_is(version, IR_PUT); }
static ir_value *earlier(const ir_value *version) { return ir_arg(version->node, version->node->attr.rank); }

// Whether all that happens to `old` after its first update can be done with `newer` instead.
static bool is_only_looked_at(const undoer *u, const ir_value *old, const ir_node *first, const ir_value *newer,
                              const ir_node *branch) {
  use_list list = u->uses->of[old->id];
  for (const use *site = list.items; site != END_OF(list); site++) {
    if (site->place <= u->uses->end[first->id]) continue;
    bool is_in_time = site->place > u->uses->end[newer->node->id] && site->place <= u->uses->end[branch->id];
    bool reads = site->node && site->node->op == IR_INDEX && site->place < u->uses->start[branch->id];
    if (!is_in_time || !(reads || (!site->node && site->region->owner == branch))) return false;
  }
  return true;
}

static void plan_result(undoer *u, const ir_node *branch, ir_value *old, ir_value *newer) {
  while (is_write(newer) && !is_before(newer, branch)) newer = earlier(newer);
  const ir_value *version = newer;
  const ir_node *first = NULL;
  for (int count = 0; version != old; count++, version = earlier(version)) {
    if (count == MOST_UPDATES || !is_write(version) || version->region != branch->parent) return;
    first = version->node;
  }
  if (!first || u->newer[old->id] || !is_only_looked_at(u, old, first, newer, branch)) return;
  u->newer[old->id] = newer;
  for (version = newer; version != old; version = earlier(version)) u->saves[version->node->id] = true;
}

static bool plan(undoer *u, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) found |= plan(u, node->regions[slot]);
    for (int i = 0; node->op == IR_IF && i < 2 * node->results.count; i++) {
      // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an IF has both branches
      ir_value *old = node->regions[i % 2]->yields.items[i / 2];
      if (old->rank && !(ir_is_const(old->sizes[0]) && runs_on_device(region)))
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an IF has both branches
        plan_result(u, node, old, node->regions[!(i % 2)]->yields.items[i / 2]);
      found = found || (old->rank && u->newer[old->id]);
    }
  }
  return found;
}

static ir_values starts_of(ir_rewriter *r, const ir_node *write) {
  int first = write->attr.rank + 1;
  return ir_get_all(r, ir_slice(write->args, first, first + ir_result(write, 0)->rank));
}

static ir_value *save(ir_rewriter *r, const ir_node *write) {
  ir_builder *b = r->b;
  ir_value *array = ir_get(r, earlier(ir_result(write, 0)));
  ir_values indices = starts_of(r, write);
  if (write->op == IR_UPDATE) return ir_index(b, array, indices);
  ir_region *body = ir_open_indexed(b, array->rank);
  for (int axis = 0; axis < array->rank; axis++)
    indices.items[axis] = ir_binary(b, IR_ADD, indices.items[axis], body->params.items[axis]);
  ir_close(b, IR_VALUES(ir_index(b, array, indices)));
  return ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(write)), IR_NONE, body, NULL, 0).items[0];
}

static ir_value *read_old(ir_rewriter *r, const ir_value *old, ir_values indices) {
  const undoer *u = r->data;
  ir_builder *b = r->b;
  ir_value *element = ir_index(b, ir_get(r, u->newer[old->id]), indices);
  for (const ir_value *version = u->newer[old->id]; version != old; version = earlier(version)) {
    ir_value *saved = u->saved[version->node->id], *is_here = ir_bool(b, true);
    ir_values offsets = starts_of(r, version->node);
    for (int axis = 0; axis < old->rank; axis++) {
      offsets.items[axis] = ir_binary(b, IR_SUB, indices.items[axis], offsets.items[axis]);
      ir_value *length = ir_cast(b, IR_U64, saved->rank ? saved->sizes[axis] : ir_int(b, 1));
      is_here = ir_binary(b, IR_AND, is_here, ir_binary(b, IR_LT, ir_cast(b, IR_U64, offsets.items[axis]), length));
    }
    element = ir_select(b, is_here, saved->rank ? ir_index_if(b, is_here, saved, offsets) : saved, element);
  }
  return element;
}

static ir_value *restore(ir_rewriter *r, const ir_value *old) {
  const undoer *u = r->data;
  ir_value *array = ir_get(r, u->newer[old->id]);
  for (const ir_value *version = u->newer[old->id]; version != old; version = earlier(version))
    array = ir_put_block(r->b, array, starts_of(r, version->node), u->saved[version->node->id]);
  return array;
}

static bool is_superseded(const undoer *u, const ir_value *value, const ir_node *user) {
  return value->rank && u->newer[value->id] && u->uses->start[user->id] > u->uses->end[u->newer[value->id]->node->id];
}

static bool undo_node(ir_rewriter *r, const ir_node *node) {
  const undoer *u = r->data;
  if (u->saves[node->id]) u->saved[node->id] = save(r, node);
  if (node->op == IR_INDEX && is_superseded(u, ir_arg(node, 0), node)) {
    ir_bind(r, ir_result(node, 0), read_old(r, ir_arg(node, 0), ir_get_all(r, ir_rest(node->args, 1))));
    return true;
  }
  if (node->op != IR_IF) return false;
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(r->b);
    ir_values old = node->regions[slot]->yields, yields = ir_inline(r, node->regions[slot], IR_NONE);
    for (int i = 0; i < old.count; i++)
      if (is_superseded(u, old.items[i], node)) yields.items[i] = restore(r, old.items[i]);
    branches[slot] = ir_close(r->b, yields);
  }
  ir_bind_all(r, node->results, ir_if(r->b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]));
  return true;
}

static bool chooses_arrays(const ir_node *node) {
  return node->op == IR_IF && makes_array(node) && node->parent->parent;
}

const ir_function *undo_updates(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  if (!ir_contains(function->body, chooses_arrays)) return function;
  undoer u = {j, find_uses(j, function), NEW_ARRAY(j, ir_value *, function->node_count),
              NEW_ARRAY(j, bool, function->node_count), NEW_ARRAY(j, ir_value *, function->value_count)};
  if (!plan(&u, function->body)) return function;
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  ir_keep_everything(r);
  r->hook = undo_node;
  r->data = &u;
  return ir_rewrite(r);
}
