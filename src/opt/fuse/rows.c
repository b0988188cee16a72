// Row fusion, for a GPU: maps and reductions that pass results on within each row become one map over the rows.
//
//   let e = exp(x - maximum(x, axis=1, keepdims=true));   becomes   tabulate(n, i => { let top = maximum(x[i]); ... })
//   e / sum(e, axis=1, keepdims=true)
//
// A row is then read from memory once. The group runs at its last member's place.
#include "analysis/affine.h"
#include "analysis/traits.h"
#include "opt/passes.h"

// What a GPU's thread may compute again of an element, since the threads of a row cannot read what the others write.
enum { MOST_REPEATED_COST = 120, MOST_MEMBERS = 16, FARTHEST_MEMBER = 200 };

typedef struct group {
  ir_values rows;         // the sizes of the leading axes
  const ir_value *length; // of a row, in all members
  LIST(const ir_node *) members;
  bool has_sums;
} group;

typedef struct joiner {
  job *job;
  group **groups; // by node
  int64_t *costs; // by member: of an element
  const group *open;
  ir_values row; // its indices
} joiner;

// Whether it has an element for each cell of a row, and not one for the row.
static bool is_wide(const group *g, const ir_node *node) {
  return node->attr.rank > g->rows.count && !ir_equals(ir_arg(node, g->rows.count), 1);
}

static bool is_in_own_row(const group *g, const ir_node *member, const ir_node *read) {
  int count = g->rows.count;
  return read->args.count > count &&
         ir_same_values(ir_slice(read->args, 1, 1 + count), ir_slice(member->regions[0]->params, 0, count));
}

static bool is_member(const joiner *all, const group *g, const ir_value *value) {
  return value->node && all->groups[value->node->id] == g;
}

// Whether an index depends on the row, or on anything else than the place in it.
static bool is_shared_by_rows(const group *g, const ir_node *member, const ir_node *read) {
  for (int axis = 0; axis < g->rows.count; axis++)
    if (read_stride(read, member->regions[0]->params.items[axis]) != STRIDE_NONE) return false;
  return read->args.count == 2;
}

// Adds the cost of the members that it reads. `along` is the index that runs through the row, or NULL.
static bool stays_in_row(const joiner *all, const group *g, const ir_node *member, const ir_region *region,
                         const ir_value *along, int64_t *cost) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    const ir_value *inner = along;
    if (node->op == IR_REDUCE && !along && region == member->regions[0] && node->attr.rank == 1 && commutes(node) &&
        ir_arg(node, 0)->region != region && !makes_array(node))
      inner = node->regions[0]->params.items[0];
    else if (is_loop(node) || makes_array(node) || is_pinned(node) || node->op == IR_ROUTINE)
      return false;
    if (!stays_in_row(all, g, member, node->regions[0], inner, cost) ||
        !stays_in_row(all, g, member, node->regions[1], inner, cost))
      return false;
    if (node->op != IR_INDEX) continue;
    const ir_value *array = ir_arg(node, 0);
    bool is_own = is_in_own_row(g, member, node);
    if (is_member(all, g, array)) *cost += all->costs[array->node->id];
    if (!is_own && is_member(all, g, array)) return false;
    if (along && read_stride(node, along) != STRIDE_NONE &&
        !(read_stride(node, along) == STRIDE_UNIT && (is_own || is_shared_by_rows(g, member, node))))
      return false;
  }
  return true;
}

static bool try_joining(joiner *all, group *g, const ir_node *node) {
  int count = g->rows.count;
  if (node->op != IR_TABULATE || all->groups[node->id] || yields_arrays(node) ||
      node->attr.flags & (IR_REARRANGED | IR_SEPARATE) || node->attr.rank < count || node->attr.rank > count + 1 ||
      !ir_same_values(ir_slice(node->args, 0, count), g->rows))
    return false;
  const ir_region *body = node->regions[0];
  const ir_value *length = is_wide(g, node) ? ir_arg(node, count) : g->length;
  IR_EACH_NODE(inner, body) {
    if (inner->op == IR_REDUCE && !length) length = ir_arg(inner, 0);
    if (inner->op == IR_REDUCE && length != ir_arg(inner, 0)) return false;
  }
  if (g->length && length != g->length) return false;
  int64_t cost = 0;
  if (!stays_in_row(all, g, node, body, is_wide(g, node) ? body->params.items[count] : NULL, &cost)) return false;
  if (is_wide(g, node)) all->costs[node->id] = cost += region_cost(body);
  if (cost > MOST_REPEATED_COST) return false;
  g->length = length;
  g->has_sums |= ir_contains(body, is_loop);
  PUSH(all->job, g->members, node);
  all->groups[node->id] = g;
  return true;
}

static bool reads_group(const joiner *all, const group *g, const ir_node *node) {
  ir_values inputs = node->regions[0] ? ir_join(all->job, node->args, ir_captures(all->job, node)) : node->args;
  for (int i = 0; i < inputs.count; i++)
    if (is_member(all, g, inputs.items[i])) return true;
  return false;
}

static bool may_change_arrays(const ir_node *node) {
  return ir_node_contains(node, is_pinned) || (makes_array(node) && node->op != IR_TABULATE && node->op != IR_REDUCE);
}

static bool grow_group(joiner *all, const ir_node *first) {
  if (first->op != IR_TABULATE) return false;
  bool is_narrow = ir_contains(first->regions[0], is_loop) && !ir_equals(ir_arg(first, first->attr.rank - 1), 1);
  group *g = NEW(all->job, group);
  g->rows = ir_slice(first->args, 0, first->attr.rank - !is_narrow);
  if (!g->rows.count || !try_joining(all, g, first)) return false;
  int distance = 0;
  for (const ir_node *node = first->next; node && g->members.count < MOST_MEMBERS && distance++ < FARTHEST_MEMBER;
       node = node->next)
    if (may_change_arrays(node) || (reads_group(all, g, node) && !try_joining(all, g, node))) break;
  if (g->has_sums && g->members.count > 1) return true;
  for (int i = 0; i < g->members.count; i++) all->groups[g->members.items[i]->id] = NULL;
  return false;
}

static bool find_groups(joiner *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    found |= grow_group(all, node);
    for (int slot = 0; slot < 2 && node->regions[slot] && !runs_on_device(node->regions[slot]); slot++)
      found |= find_groups(all, node->regions[slot]);
  }
  return found;
}

static ir_values element_of(ir_rewriter *r, const ir_node *member, ir_value *place) {
  return ir_inline(r, member->regions[0],
                   ir_slice(ir_join(r->b->job, ((joiner *)r->data)->row, IR_VALUES(place)), 0, member->attr.rank));
}

static void emit_group(ir_rewriter *r, const group *g) {
  ir_builder *b = r->b;
  joiner *all = r->data;
  ir_values rows = ir_get_all(r, g->rows), yields = {0};
  all->open = g;
  all->row = ir_open_indexed(b, rows.count)->params;
  for (int i = 0; i < g->members.count; i++) {
    const ir_node *member = g->members.items[i];
    bool wide = is_wide(g, member);
    ir_values values =
        ir_compact(b->job, element_of(r, member, wide ? ir_open_indexed(b, 1)->params.items[0] : ir_int(b, 0)));
    b->at = member->at;
    if (wide)
      values = ir_parallel(b, IR_TABULATE, IR_VALUES(ir_get(r, ir_arg(member, rows.count))), IR_NONE,
                           ir_close(b, values), NULL, 0);
    ir_bind_live(r, member->results, values);
    yields = ir_join(b->job, yields, values);
  }
  all->open = NULL;
  b->at = g->members.items[0]->at;
  ir_values results = ir_parallel(b, IR_TABULATE, rows, IR_NONE, ir_close(b, yields), NULL, 0);
  for (int i = 0, next = 0; i < g->members.count; i++) {
    ir_values old = ir_live_members(r, g->members.items[i]->results, g->members.items[i]->results);
    for (int k = 0; k < old.count; k++) {
      ir_value *array = results.items[next++];
      if (array->rank < old.items[k]->rank) {
        ir_value *element = ir_index(b, array, ir_slice(ir_open_indexed(b, rows.count + 1)->params, 0, rows.count));
        ir_values space = ir_get_all(r, ir_sizes(old.items[k]));
        array = ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, IR_VALUES(element)), NULL, 0).items[0];
      }
      ir_bind(r, old.items[k], array);
    }
  }
}

static bool join_node(ir_rewriter *r, const ir_node *node) {
  const joiner *all = r->data;
  const group *g = all->groups[node->id];
  if (g && node == g->members.items[g->members.count - 1]) emit_group(r, g);
  if (g) return true;
  const ir_value *array = node->op == IR_INDEX ? ir_arg(node, 0) : NULL;
  if (!all->open || !array || !is_member(all, all->open, array)) return false;
  ir_value *value = ir_get(r, array), *place = ir_get(r, ir_arg(node, node->args.count - 1));
  if (value->rank) value = element_of(r, array->node, place).items[array->index];
  ir_bind(r, ir_result(node, 0), value);
  return true;
}

const ir_function *join_rows(const optimiser *o, const ir_function *function) {
  if (!o->target->gpu || o->target->exact || !ir_contains(function->body, is_parallel)) return function;
  job *j = o->job;
  const ir_function *live = ir_transform(j, function, NULL, NULL);
  joiner all = {j, NEW_ARRAY(j, group *, live->node_count), NEW_ARRAY(j, int64_t, live->node_count), NULL, IR_NONE};
  return find_groups(&all, live->body) ? ir_transform(j, live, join_node, &all) : function;
}
