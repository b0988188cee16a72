// Dynamic programming often keeps only the last row of its table. As two rows of one array, which the turns write by
// turns, those have dependences like any table's.
//
//   for i in 0..n { var next = f(i); for j in 1..m { next[j] = g(last[j], next[j - 1]); } last = next; }
#include "opt/wavefront/wavefront.h"

enum { MOST_VERSIONS = 64 };

typedef struct pairer {
  job *job;
  const uses *uses;
  const ir_node *loop; // that is being rebuilt, or NULL
  int last, spare;    // its members: the row that a turn reads; and the one that it writes, or -1 if it makes a new one
  ir_values versions; // of the row that is written
  ir_value *both;     // the new array as it stands
  ir_value *rows[2];  // in that, the row that is read and the one that is written
  bool has_changed;
} pairer;

static bool is_alike(const ir_value *a, const ir_value *b) {
  return a->rank == 1 && b->rank == 1 && a->type == b->type && a->sizes[0] == b->sizes[0];
}

// Collects the versions that lead to this one. Gives the first, or NULL.
static const ir_value *trace(pairer *p, ir_value *value) {
  const ir_node *node = value->node;
  if (is_before(value, p->loop) || !is_alike(value, ir_carried(p->loop).items[p->last]) ||
      p->versions.count > MOST_VERSIONS)
    return NULL;
  if (ir_find(p->versions, value) < 0) PUSH(p->job, p->versions, value);
  if (!node) return value;
  if (node->op == IR_TABULATE) return node->parent == p->loop->regions[0] && node->results.count == 1 ? value : NULL;
  if (node->op == IR_UPDATE) return trace(p, ir_arg(node, 0));
  if (node->op == IR_FOR)
    return trace(p, ir_nexts(node).items[value->index]) == ir_carried(node).items[value->index]
               ? trace(p, ir_starts(node).items[value->index])
               : NULL;
  const ir_value *first = node->op == IR_IF ? trace(p, node->regions[0]->yields.items[value->index]) : NULL;
  return first && first == trace(p, node->regions[1]->yields.items[value->index]) ? first : NULL;
}

// Whether the array is read by elements, and otherwise used only so many times.
static bool is_only_indexed(const pairer *p, const ir_value *array, int others) {
  use_list list = p->uses->of[array->id];
  for (const use *site = list.items; site != END_OF(list); site++) others -= !site->node || site->node->op != IR_INDEX;
  return others == 0;
}

// How often versions pass this one on.
static int count_heirs(const pairer *p, const ir_value *array) {
  int count = ir_nexts(p->loop).items[p->last] == array;
  for (int i = 0; i < p->versions.count; i++) {
    const ir_node *node = p->versions.items[i]->node;
    int at = p->versions.items[i]->index;
    if (node && node->op == IR_UPDATE) count += ir_arg(node, 0) == array;
    if (node && node->op == IR_FOR) count += (ir_starts(node).items[at] == array) + (ir_nexts(node).items[at] == array);
    for (int side = 0; node && node->op == IR_IF && side < 2; side++)
      count += node->regions[side]->yields.items[at] == array;
  }
  return count;
}

static bool find_pair(pairer *p, const ir_node *loop, int member) {
  p->loop = loop;
  p->last = member;
  p->versions = IR_NONE;
  const ir_value *last = ir_carried(loop).items[member];
  if (!is_alike(last, ir_starts(loop).items[member])) return false;
  const ir_value *first = trace(p, ir_nexts(loop).items[member]);
  if (!first || first == last || (first->node && first == ir_nexts(loop).items[member])) return false;
  p->spare = ir_find(ir_carried(loop), first);
  if (!first->node && (p->spare < 0 || ir_nexts(loop).items[p->spare] != last)) return false;
  for (int i = 0; i < p->versions.count; i++)
    if (!is_only_indexed(p, p->versions.items[i], count_heirs(p, p->versions.items[i]))) return false;
  return is_only_indexed(p, last, p->spare >= 0);
}

static ir_value *row_of(ir_builder *b, ir_value *both, ir_value *row) {
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_index(b, both, IR_VALUES(row, body->params.items[0]))));
  return ir_parallel(b, IR_TABULATE, ir_rest(ir_sizes(both), 1), IR_NONE, body, NULL, 0).items[0];
}

static ir_value *stacked(ir_builder *b, ir_value *first, ir_value *second) {
  ir_region *body = ir_open_indexed(b, 2);
  ir_values at = ir_rest(body->params, 1);
  ir_value *upper = ir_index(b, first, at), *lower = ir_index(b, second, at);
  ir_close(b, IR_VALUES(ir_select(b, ir_binary(b, IR_EQ, body->params.items[0], ir_int(b, 0)), upper, lower)));
  return ir_parallel(b, IR_TABULATE, IR_VALUES(ir_int(b, 2), first->sizes[0]), IR_NONE, body, NULL, 0).items[0];
}

static void follow_versions(ir_rewriter *r, ir_values values) {
  pairer *p = r->data;
  for (int i = 0; p->loop && i < values.count; i++)
    if (ir_find(p->versions, values.items[i]) >= 0) p->both = ir_get(r, values.items[i]);
}

static void pair_region(ir_rewriter *r, const ir_region *region) {
  pairer *p = r->data;
  ir_value *outer = p->both;
  follow_versions(r, region->params);
  IR_EACH_NODE(node, region) {
    ir_visit(r, node);
    follow_versions(r, node->results);
  }
  p->both = outer;
}

static void choose_rows(pairer *p, ir_builder *b, ir_value *turn) {
  p->rows[0] = ir_binary(b, IR_AND, turn, ir_int(b, 1));
  p->rows[1] = ir_binary(b, IR_XOR, p->rows[0], ir_int(b, 1));
}

static void rebuild_loop(ir_rewriter *r, const ir_node *node) {
  pairer *p = r->data;
  ir_builder *b = r->b;
  ir_values starts = ir_get_all(r, ir_starts(node)), bounds = ir_get_all(r, ir_bounds(node)), nexts = {0};
  ir_value *both = stacked(b, starts.items[p->last], starts.items[p->spare < 0 ? p->last : p->spare]);
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  bool *is_paired = NEW_ARRAY(p->job, bool, starts.count);
  is_paired[p->last] = is_paired[p->spare < 0 ? p->last : p->spare] = true;
  ir_values others = carry_members(r, node, loop, is_paired);
  p->both = ir_carry_sized(b, loop, both, ir_sizes(both));
  for (int i = 0; i < starts.count; i++)
    if (is_paired[i]) ir_bind(r, ir_carried(node).items[i], p->both);
  choose_rows(p, b, ir_binary(b, IR_SUB, loop->index, bounds.items[0]));
  ir_values yields = ir_inline(r, node->regions[0], ir_view(&loop->index, 1));
  for (int i = 0; i < others.count; i++) PUSH(p->job, nexts, yields.items[1 + others.items[i]->index]);
  PUSH(p->job, nexts, yields.items[1 + p->last]);
  ir_values lasts = ir_end_loop(b, loop, yields.items[0], nexts);
  ir_bind_all(r, others, lasts);
  choose_rows(p, b, trip_count(b, bounds, false));
  for (int i = 0; i < starts.count; i++)
    if (is_paired[i]) ir_bind(r, ir_result(node, i), row_of(b, lasts.items[others.count], p->rows[i != p->last]));
}

static bool pair_inside(ir_rewriter *r, const ir_node *node) {
  const pairer *p = r->data;
  ir_builder *b = r->b;
  bool is_last = node->op == IR_INDEX && ir_arg(node, 0) == ir_carried(p->loop).items[p->last];
  if (is_last || (node->op == IR_INDEX && ir_find(p->versions, ir_arg(node, 0)) >= 0)) {
    ir_value *both = is_last ? p->both : ir_get(r, ir_arg(node, 0));
    ir_bind(r, ir_result(node, 0), ir_index(b, both, IR_VALUES(p->rows[!is_last], ir_get(r, ir_arg(node, 1)))));
    return true;
  }
  bool is_version = false;
  for (int i = 0; i < node->results.count; i++)
    is_version = is_version || ir_find(p->versions, ir_result(node, i)) >= 0;
  if (!is_version || node->op == IR_IF) return false;
  ir_values args = ir_get_all(r, node->args);
  if (node->op == IR_FOR) {
    ir_bind_all(r, node->results, ir_copy_loop(r, node, ir_slice(args, 0, 3), ir_rest(args, 3)));
  } else if (node->op == IR_UPDATE) {
    ir_bind(r, ir_result(node, 0), ir_update(b, args.items[0], IR_VALUES(p->rows[1], args.items[1]), args.items[2]));
  } else {
    ir_value *both = p->both;
    ir_region *body = ir_open_indexed(b, 2);
    ir_close(b, ir_inline(r, node->regions[0], ir_rest(body->params, 1)));
    ir_bind_all(r, node->results,
                ir_parallel(b, IR_PUT, IR_VALUES(ir_int(b, 1), args.items[0]),
                            IR_VALUES(both, p->rows[1], ir_int(b, 0)), body, NULL, 0));
  }
  return true;
}

static bool keeps_sizes(const ir_node *node) {
  for (int i = 0; (node->op == IR_FOR || node->op == IR_WHILE) && i < node->results.count; i++)
    if (!ir_same_values(ir_sizes(ir_carried(node).items[i]), ir_sizes(ir_starts(node).items[i]))) return false;
  return true;
}

static bool resizes(const ir_node *node) { return !keeps_sizes(node); }

static bool pair_node(ir_rewriter *r, const ir_node *node) {
  pairer *p = r->data;
  if (p->loop) return pair_inside(r, node);
  if (node->op != IR_FOR || !is_users_loop(node) || runs_on_device(node->parent) || !always_goes_on(node) ||
      !ir_equals(ir_arg(node, 2), 1) || index_of(node)->type != IR_I64 || ir_node_contains(node, resizes))
    return false;
  bool is_found = false;
  for (int i = 0; i < node->results.count && !is_found; i++) is_found = find_pair(p, node, i);
  if (is_found) rebuild_loop(r, node);
  p->has_changed = p->has_changed || is_found;
  p->loop = NULL;
  return is_found;
}

const ir_function *pair_rows(const optimiser *o, const ir_function *source) {
  const ir_function *function = ir_transform(o->job, source, NULL, NULL);
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  ir_keep_everything(r);
  r->hook = pair_node;
  r->region_hook = pair_region;
  pairer p = {o->job, find_uses(o->job, function), .loop = NULL};
  r->data = &p;
  function = ir_rewrite(r);
  return p.has_changed ? function : source;
}
