// Schedules of a map whose rows are themselves maps and reductions. A few long rows are taken one after another by the
// whole device. On a GPU a group of threads shares each row: all do its scalar work, and divide its inner nodes.
#include "opt/schedule/task.h"

// A thread's place in the group that shares a row.
typedef struct member {
  ir_values group;        // rows.hone's Group, which starts with the lane, the width and whether it is active
  const ir_value *length; // of the row
  ir_values references, indices;
  const task *outer;
} member;

static bool has_outer_sizes(const ir_node *inner, const ir_node *outer) {
  for (int axis = 0; axis < inner->attr.rank; axis++)
    if (ir_arg(inner, axis)->region->depth > outer->parent->depth) return false;
  return true;
}

// The first parallel node of the body whose size is the same for all rows, or NULL.
static const ir_node *typical_inner(const ir_node *outer) {
  IR_EACH_NODE(node, outer->regions[0]) {
    if (is_parallel(node) && has_outer_sizes(node, outer)) return node;
  }
  return NULL;
}

static bool follows_any(const ir_value *value, ir_values indices) {
  for (int i = 0; i < indices.count; i++)
    if (depends_on(value, indices.items[i])) return true;
  return false;
}

static bool reads_along_row(const ir_region *region, const ir_value *inner, ir_values outer) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (reads_along_row(node->regions[0], inner, outer) || reads_along_row(node->regions[1], inner, outer)) return true;
    if (node->op != IR_INDEX || !is_linear_in(ir_arg(node, node->args.count - 1), inner)) continue;
    // In a sliding window, neighbouring rows read neighbours too.
    if (is_linear_in(ir_arg(node, node->args.count - 1), outer.items[outer.count - 1])) continue;
    for (int i = 1; i < node->args.count; i++)
      if (follows_any(ir_arg(node, i), outer)) return true;
  }
  return false;
}

static bool runs_along_rows(const ir_node *outer, ir_op op) {
  IR_EACH_NODE(node, outer->regions[0]) {
    if (node->op == op && reads_along_row(node->regions[0], node->regions[0]->params.items[node->attr.rank - 1],
                                          outer->regions[0]->params))
      return true;
  }
  return false;
}

bool reduces_along_rows(const ir_node *node) { return runs_along_rows(node, IR_REDUCE); }

static bool can_share_rows(const task *t) {
  const ir_region *body = t->node->regions[0];
  if (!t->s->target->gpu || ir_contains(body, is_pinned)) return false;
  IR_EACH_NODE(node, body) {
    bool sums = node->op == IR_REDUCE && commutes(node) && !makes_array(node) &&
                !(t->s->target->exact && has_float(node->results));
    bool writes = (node->op == IR_LITERAL || (node->op == IR_TABULATE && !yields_arrays(node))) &&
                  is_only_yielded(t->s->uses, node);
    if (!sums && !writes && (makes_array(node) || ir_node_contains(node, is_parallel))) return false;
  }
  for (int i = 0; i < body->yields.count; i++)
    if (body->yields.items[i]->rank && body->yields.items[i]->region != body) return false;
  return true;
}

// Stores those of the row's results that are among `made`, from `values`.
static void store_results(const member *m, ir_values made, ir_values values, ir_values inner) {
  ir_rewriter *r = m->outer->r;
  const ir_node *node = m->outer->node;
  ir_values yields = ir_live_members(r, node->results, node->regions[0]->yields);
  for (int i = 0; i < yields.count; i++) {
    int at = ir_find(made, yields.items[i]);
    if (at >= 0) ir_store(r->b, m->references.items[i], ir_join(r->b->job, m->indices, inner), values.items[at], 0);
  }
}

static ir_values call_write(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_values indices = ir_unflatten(b, t->space, args.items[0]);
  store_results(t->detail, t->node->results, ir_inline(t->r, t->node->regions[0], indices), indices);
  return IR_NONE;
}

static void share_node(member *m, const ir_node *node) {
  task inner = task_of(m->outer->r, node), *t = &inner;
  ir_builder *b = t->r->b;
  t->detail = m;
  ir_value *count = ir_product(b, t->space), *is_row = ir_bool(b, count == m->length);
  ir_value *cost = ir_int(b, region_cost(node->regions[0]));
  if (node->op == IR_TABULATE)
    CALL("rows", "group_each", ELEMENTS(m->group), VALUE(count), VALUE(is_row), FUNCTION(call_write));
  else
    ir_bind_live(t->r, node->results,
                 CALL("rows", "group_total", ELEMENTS(m->group), VALUE(count), VALUE(is_row), VALUE(cost),
                      ELEMENTS(t->neutrals), FUNCTION(call_body), FUNCTION(call_operator)));
}

// (references, row, group)
static ir_values call_row(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  const ir_region *body = t->node->regions[0];
  member m = {ir_rest(args, t->outputs.count + 1), t->detail, ir_slice(args, 0, t->outputs.count),
              ir_unflatten(b, t->space, args.items[t->outputs.count]), t};
  ir_bind_all(t->r, body->params, m.indices);
  IR_EACH_NODE(node, body) {
    b->at = node->at;
    if (is_parallel(node) && t->r->live_node[node->id])
      share_node(&m, node);
    else if (node->op != IR_LITERAL)
      ir_visit(t->r, node);
  }
  ir_values scalars = {0}, yields = ir_live_members(t->r, t->node->results, body->yields);
  for (int i = 0; i < yields.count; i++)
    if (!yields.items[i]->rank) PUSH(b->job, scalars, yields.items[i]);
  ir_value *writes = ir_binary(b, IR_AND, m.group.items[2], ir_binary(b, IR_EQ, m.group.items[0], ir_int(b, 0)));
  ir_open_branch(b);
  store_results(&m, scalars, ir_get_all(t->r, scalars), IR_NONE);
  IR_EACH_NODE(node, body) {
    for (int k = 0; node->op == IR_LITERAL && t->r->live_node[node->id] && k < node->args.count; k++)
      store_results(&m, node->results, IR_VALUES(ir_get(t->r, ir_arg(node, k))), IR_VALUES(ir_int(b, k)));
  }
  ir_end_when(b, writes);
  b->at = t->node->at;
  return IR_NONE;
}

enum {
  ASSUMED_LENGTH = 65, // of rows whose lengths differ
  SHORT_ROW = 32,      // is one thread's work
  LONG_ROW = 8192,     // pays for a block's totals, if all rows read the same elements
  HELD_COST = 250,     // for each element: dearer rows are not written out to stay in registers
};

static ir_value *row_length(const task *t) {
  const ir_node *inner = typical_inner(t->node);
  return inner ? ir_product(t->r->b, ir_get_all(t->r, ir_space(inner))) : ir_int(t->r->b, ASSUMED_LENGTH);
}

static bool writes_rows(const ir_region *body) {
  for (int i = 0; i < body->yields.count; i++)
    if (ir_is(body->yields.items[i], IR_TABULATE)) return true;
  return false;
}

static ir_values share_rows(task *t) {
  ir_builder *b = t->r->b;
  ir_value *length = row_length(t);
  if (!can_share_rows(t) || (ir_is_const(length) && ir_const_word(length).i <= SHORT_ROW)) return schedule_map(t);
  task_allocate(t);
  t->detail = length;
  int passes = 0;
  IR_EACH_NODE(node, t->node->regions[0]) passes += is_parallel(node);
  bool rereads = passes > 1 && region_cost(t->node->regions[0]) <= HELD_COST * LOOP_TURNS;
  ir_value *along = reduces_pairs(t) ? ir_binary(b, IR_LE, ir_int(b, LONG_ROW), length)
                                     : ir_bool(b, reduces_along_rows(t->node) || writes_rows(t->node->regions[0]));
  return CALL("rows", "row_map", VALUE(ir_product(b, t->space)), VALUE(length), ELEMENTS(t->outputs), VALUE(along),
              VALUE(ir_bool(b, rereads)), FUNCTION(call_row));
}

// A group of threads takes a row by one index, and so divides to find each term of a window. One thread has a loop for
// each axis.
static ir_values share_unless_windows(task *t) {
  const ir_node *inner = typical_inner(t->node);
  if (!t->s->target->gpu || !inner || is_flat(t->s->uses, inner) || reduces_along_rows(t->node) ||
      yields_arrays(t->node))
    return share_rows(t);
  ir_value *are_many = CALL("rows", "fill_device", VALUE(ir_product(t->r->b, t->space))).items[0];
  return schedule_either(t, are_many, schedule_map, share_rows);
}

static ir_value *put_row(ir_builder *b, ir_value *array, ir_values indices, ir_value *row) {
  if (!row->rank) return ir_update(b, array, indices, row);
  ir_values space = {0}, operands = ir_join(b->job, IR_VALUES(array), indices);
  for (int axis = 0; axis < indices.count; axis++) PUSH(b->job, space, ir_int(b, 1));
  for (int axis = 0; axis < row->rank; axis++) PUSH(b->job, operands, ir_int(b, 0));
  ir_region *body = ir_open_indexed(b, array->rank);
  ir_close(b, IR_VALUES(ir_index(b, row, ir_rest(body->params, indices.count))));
  return ir_parallel(b, IR_PUT, ir_join(b->job, space, ir_sizes(row)), operands, body, NULL, 0).items[0];
}

static ir_values rows_in_turn(task *t) {
  ir_builder *b = t->r->b;
  task_allocate(t);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), ir_product(b, t->space), ir_int(b, 1));
  for (int i = 0; i < t->outputs.count; i++)
    ir_carry_sized(b, loop, t->outputs.items[i], ir_sizes(t->outputs.items[i]));
  ir_values indices = ir_unflatten(b, t->space, loop->index);
  ir_values rows = ir_compact(b->job, ir_inline(t->r, t->node->regions[0], indices));
  for (int i = 0; i < rows.count; i++) rows.items[i] = put_row(b, loop->carried.items[i], indices, rows.items[i]);
  return ir_end_loop(b, loop, ir_bool(b, true), rows);
}

ir_values schedule_rows(task *t) {
  bool is_nested = false;
  IR_EACH_NODE(node, t->node->regions[0]) is_nested = is_nested || is_parallel(node);
  if (!is_nested) return schedule_map(t);
  if (t->node->attr.flags & IR_REARRANGED && !yields_arrays(t->node)) return share_rows(t); // chunks are many and short
  ir_value *few = CALL("rows", "are_few_and_long", VALUE(ir_product(t->r->b, t->space)), VALUE(row_length(t))).items[0];
  return schedule_either(t, few, rows_in_turn, share_unless_windows);
}
