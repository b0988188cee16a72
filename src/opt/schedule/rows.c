// Schedules of a map whose rows are themselves maps and reductions. A few long rows are taken one after another by the
// whole device. On a GPU a group of threads shares each row: all do its scalar work, and divide its inner nodes.
#include "opt/schedule/task.h"

// A thread's place in the group that shares a row.
typedef struct member {
  ir_values group;        // rows.hone's Group, which starts with the lane, the width and whether it is active
  const ir_value *length; // of the row
  ir_values references, indices;
  const task *outer;
  bool is_ragged; // groups of one block are at different nodes, so none may end by itself
} member;

// An inner node that a group shares.
typedef struct shared_node {
  task t;
  const member *m;
} shared_node;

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
  if (!t->target->gpu || ir_contains(body, is_pinned)) return false;
  IR_EACH_NODE(node, body) {
    bool sums = node->op == IR_REDUCE && commutes(node) && !makes_array(node) &&
                !(t->target->exact && has_float(node->results));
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
  const shared_node *shared = data;
  const task *t = &shared->t;
  ir_values indices = ir_unflatten(b, t->space, args.items[0]);
  store_results(shared->m, t->node->results, ir_inline(t->r, t->node->regions[0], indices), indices);
  return IR_NONE;
}

static ir_values call_term(void *data, ir_builder *b, ir_values args) {
  shared_node *shared = data;
  if (shared->m->is_ragged) begin_user_code(shared->m->outer);
  ir_values terms = call_body(&shared->t, b, args);
  return shared->m->is_ragged ? end_user_code(shared->m->outer, terms) : terms;
}

static void share_node(const member *m, const ir_node *node) {
  shared_node shared = {task_of(m->outer->r, node), m};
  task *t = &shared.t;
  ir_value *count = element_count(t);
  ir_operand members = AS(members, ELEMENTS(m->group)), n = AS(n, VALUE(count)),
             is_row = AS(is_row, TRUTH(count == m->length));
  if (node->op == IR_TABULATE)
    CALL("rows", "group_each", members, n, is_row, AS(body, FUNCTION_OF(&shared, call_write)));
  else
    ir_bind_live(t->r, node->results,
                 CALL("rows", "group_total", members, n, is_row, AS(cost, NUMBER(region_cost(node->regions[0]))),
                      AS(neutral, ELEMENTS(t->neutrals)), AS(term, FUNCTION_OF(&shared, call_term)),
                      AS(op, FUNCTION(call_operator))));
}

ir_value *row_length(const task *t) {
  const ir_node *inner = typical_inner(t->node);
  return inner ? ir_product(t->r->b, ir_get_all(t->r, ir_space(inner))) : NULL;
}

// (references, row, group). A ragged row's own CHECKs were made when it was measured.
static ir_values do_row(const task *t, ir_values args, bool is_ragged) {
  ir_builder *b = t->r->b;
  const ir_region *body = t->node->regions[0];
  member m = {ir_rest(args, t->outputs.count + 1),
              row_length(t),
              ir_slice(args, 0, t->outputs.count),
              ir_unflatten(b, t->space, args.items[t->outputs.count]),
              t,
              is_ragged};
  ir_bind_all(t->r, body->params, m.indices);
  IR_EACH_NODE(node, body) {
    b->at = node->at;
    if (is_parallel(node) && t->r->live_node[node->id])
      share_node(&m, node);
    else if (node->op != IR_LITERAL && !(is_ragged && is_check(node)))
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

static ir_values call_row(void *data, ir_builder *b, ir_values args) {
  (void)b;
  return do_row(data, args, false);
}

static ir_values call_ragged_row(void *data, ir_builder *b, ir_values args) {
  (void)b;
  return do_row(data, args, true);
}

enum {
  ASSUMED_LENGTH = 65, // of rows whose lengths differ, where they cannot be measured first
  SHORT_ROW = 32,      // is one thread's work
  LONG_ROW = 8192,     // pays for a block's totals, if all rows read the same elements
  HELD_COST = 250,     // for each element: dearer rows are not written out to stay in registers
};

static const ir_node *first_parallel(const task *t) {
  IR_EACH_NODE(node, t->node->regions[0]) {
    if (is_parallel(node) && t->r->live_node[node->id]) return node;
  }
  return NULL;
}

static bool writes_rows(const ir_region *body) {
  for (int i = 0; i < body->yields.count; i++)
    if (ir_is(body->yields.items[i], IR_TABULATE)) return true;
  return false;
}

// Of all the totals that a row's threads must exchange.
static int64_t total_bytes(const task *t) {
  int64_t bytes = 0;
  IR_EACH_NODE(node, t->node->regions[0]) bytes += node->op == IR_REDUCE ? bytes_of(node->results) : 0;
  return bytes;
}

ir_value *suits_short_rows(task *t) {
  ir_builder *b = t->r->b;
  ir_value *length = row_length(t);
  if (!length || t->node->attr.flags & IR_REARRANGED) return NULL;
  return ir_is_const(length) || reduces_pairs(t) ? ir_binary(b, IR_LE, length, ir_int(b, SHORT_ROW)) : NULL;
}

ir_value *suits_rows(task *t) {
  ir_builder *b = t->r->b;
  if (!t->target->gpu || !first_parallel(t)) return NULL;
  ir_value *length = row_length(t);
  if (length && ir_is_const(length) && ir_const_word(length).i <= SHORT_ROW) return NULL;
  if (!can_share_rows(t))
    return decline(t,
                   "threads can share only a row's maps and commutative reductions, so each row is one thread's work");
  // A group of threads takes a row by one index, and so divides to find each term of a window. One thread has a loop
  // for each axis.
  const ir_node *inner = typical_inner(t->node);
  if (!inner || is_flat(t->s->uses, inner) || reduces_along_rows(t->node) || yields_arrays(t->node) ||
      t->node->attr.flags & IR_REARRANGED)
    return ir_bool(b, true);
  return ir_unary(b, IR_NOT, CALL("rows", "fill_device", VALUE(element_count(t))).items[0]);
}

ir_values build_rows(task *t) {
  ir_builder *b = t->r->b;
  ir_value *length = row_length(t) ? row_length(t) : ir_int(b, ASSUMED_LENGTH);
  task_allocate(t);
  int passes = 0;
  IR_EACH_NODE(node, t->node->regions[0]) passes += is_parallel(node);
  bool rereads = passes > 1 && region_cost(t->node->regions[0]) <= HELD_COST * LOOP_TURNS;
  ir_value *along = reduces_pairs(t) ? ir_binary(b, IR_LE, ir_int(b, LONG_ROW), length)
                                     : ir_bool(b, reduces_along_rows(t->node) || writes_rows(t->node->regions[0]));
  return CALL("rows", "row_map", AS(rows, VALUE(element_count(t))), AS(length, VALUE(length)),
              AS(start, ELEMENTS(t->outputs)), AS(along, VALUE(along)), AS(rereads, TRUTH(rereads)),
              AS(bytes, NUMBER(total_bytes(t))), AS(row, FUNCTION(call_row)));
}

// (row) -> its length plus one, which a failed CHECK makes 0.
static ir_values call_measure(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  const ir_node *inner = first_parallel(t);
  begin_user_code(t);
  copy_body_before(t, inner, ir_unflatten(b, t->space, args.items[0]));
  ir_value *length = ir_binary(b, IR_ADD, ir_product(b, ir_get_all(t->r, ir_space(inner))), ir_int(b, 1));
  return end_user_code(t, ir_join(b->job, IR_VALUES(length), IR_NONE));
}

ir_value *suits_ragged_rows(task *t) {
  const ir_node *first = first_parallel(t);
  if (!t->target->subgroup || !first || row_length(t) || !can_share_rows(t) || !reduces_along_rows(t->node))
    return NULL;
  bool is_measured = false;
  IR_EACH_NODE(node, t->node->regions[0]) {
    is_measured = is_measured || node == first;
    bool is_covered = node->op == IR_REDUCE ? !ir_contains(node->regions[1], is_check) : is_check(node) && !is_measured;
    if (!is_covered && ir_node_contains(node, is_check)) return NULL;
  }
  return ir_bool(t->r->b, true);
}

ir_values build_ragged_rows(task *t) {
  task_allocate(t);
  return CALL("ragged", "ragged_map", VALUE(element_count(t)), ELEMENTS(t->outputs),
              function_operand(t, call_measure, true), FUNCTION(call_ragged_row));
}

ir_values build_rows_in_turn(task *t) {
  ir_builder *b = t->r->b;
  task_allocate(t);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), ir_product(b, t->space), ir_int(b, 1));
  loop->flags = IR_LIBRARY;
  for (int i = 0; i < t->outputs.count; i++)
    ir_carry_sized(b, loop, t->outputs.items[i], ir_sizes(t->outputs.items[i]));
  ir_values indices = ir_unflatten(b, t->space, loop->index);
  ir_values rows = ir_compact(b->job, ir_inline(t->r, t->node->regions[0], indices));
  for (int i = 0; i < rows.count; i++) rows.items[i] = ir_put_block(b, loop->carried.items[i], indices, rows.items[i]);
  return ir_end_loop(b, loop, ir_bool(b, true), rows);
}

ir_value *suits_rows_in_turn(task *t) {
  ir_value *length = row_length(t);
  // Chunks are many and short.
  if (!length || (t->node->attr.flags & IR_REARRANGED && !yields_arrays(t->node))) return NULL;
  return CALL("rows", "are_few_and_long", VALUE(element_count(t)), VALUE(length)).items[0];
}
