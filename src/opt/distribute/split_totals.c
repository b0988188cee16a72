// Reductions and histograms: each rank takes its own rows, and then all combine all ranks' totals in rank order.
#include "opt/distribute/splitter.h"
#include "opt/schedule/task.h"

typedef struct totaller {
  splitter *s;
  const ir_node *node;
  const division *division;
  ir_values space;  // of the slab
  ir_values stored; // the terms, if they read other rows and have been computed
} totaller;

static ir_values terms_at(const totaller *t, ir_values indices) {
  splitter *s = t->s;
  ir_values terms = {0};
  for (int i = 0; i < t->stored.count; i++) PUSH(s->job, terms, ir_index(s->b, t->stored.items[i], indices));
  if (t->stored.count) return terms;
  indices = ir_join(s->job, indices, IR_NONE);
  s->own_row = indices.items[0];
  indices.items[0] = s->real_row = ir_binary(s->b, IR_ADD, s->own_row, t->division->first);
  return ir_inline(s->r, t->node->regions[0], indices);
}

static ir_region *copy_operator(const totaller *t) {
  ir_region *op = ir_open_operator(t->s->b, t->node->results);
  return ir_close(t->s->b, ir_inline_operator(t->s->r, t->node, op->params));
}

static ir_values own_total(const totaller *t, ir_values operands) {
  ir_builder *b = t->s->b;
  ir_region *body = ir_open_indexed(b, t->space.count);
  ir_close(b, terms_at(t, body->params));
  ir_region *op = t->node->op == IR_REDUCE ? copy_operator(t) : NULL;
  return ir_parallel(b, t->node->op, t->space, operands, body, op, t->node->attr.flags);
}

static ir_values reduce(const totaller *t, ir_values neutrals) {
  ir_builder *b = t->s->b;
  int ranks = t->s->request->ranks;
  ir_values all = ir_gather(b, ir_int(b, ranks), own_total(t, neutrals)), terms = {0};
  ir_region *body = ir_open_indexed(b, 1);
  for (int i = 0; i < all.count; i++) PUSH(b->job, terms, ir_index(b, all.items[i], body->params));
  ir_close(b, terms);
  return ir_parallel(b, IR_REDUCE, IR_VALUES(ir_int(b, ranks)), neutrals, body, copy_operator(t), 0);
}

static ir_values give_term(void *data, ir_builder *b, ir_values args) {
  const totaller *t = data;
  return terms_at(t, ir_unflatten(b, t->space, args.items[0]));
}

static ir_values give_combined(void *data, ir_builder *b, ir_values args) {
  const totaller *t = data;
  (void)b;
  return ir_inline_operator(t->s->r, t->node, args);
}

static ir_values call_exact(const totaller *t, const char *function, const ir_operand *operands, int count) {
  return t->s->library->call(t->s->library, t->s->b, "ranks", function, operands, count);
}

static ir_values reduce_exactly(totaller *t, ir_values neutrals) {
  ir_builder *b = t->s->b;
  ir_value *first = ir_binary(b, IR_MUL, t->division->first, ir_product(b, ir_rest(t->space, 1)));
  ir_operand op = function_operand(t, give_combined, false), neutral = elements_operand(neutrals);
  ir_operand own[] = {value_operand(b->job, first), value_operand(b->job, ir_product(b, t->space)), neutral,
                      function_operand(t, give_term, false), op};
  ir_values trees = call_exact(t, "own_trees", own, COUNT_OF(own));
  // The library's arrays have equal lengths under different names.
  for (int i = 1; i < trees.count; i++) trees.items[i] = ir_reshape(b, trees.items[i], ir_sizes(trees.items[0]));
  trees = ir_collect(b, IR_COLLECTIVE_COLLECT, trees);
  ir_operand all[] = {value_operand(b->job, trees.items[1]), elements_operand(ir_rest(trees, 2)), neutral, op};
  return call_exact(t, "join_trees", all, COUNT_OF(all));
}

// One rank's counts at a time, so that the memory does not grow with the ranks.
static ir_values count_keys(const totaller *t, ir_values bins) {
  ir_builder *b = t->s->b;
  ir_value *own = own_total(t, bins).items[0];
  ir_value *start = ir_reshape(b, ir_receive(b, IR_COLLECTIVE_BROADCAST, ir_int(b, 0), own), bins);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 1), ir_int(b, t->s->request->ranks), ir_int(b, 1));
  ir_value *total = ir_carry_sized(b, loop, start, bins),
           *other = ir_receive(b, IR_COLLECTIVE_BROADCAST, loop->index, own);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_binary(b, IR_ADD, ir_index(b, total, body->params), ir_index(b, other, body->params))));
  return ir_end_loop(b, loop, ir_bool(b, true), ir_parallel(b, IR_TABULATE, bins, IR_NONE, body, NULL, 0));
}

void split_total(splitter *s, const ir_node *node, const needs *n) {
  totaller t = {s, node, s->divisions[ir_arg(node, 0)->id], ir_get_all(s->r, ir_space(node)), IR_NONE};
  t.space.items[0] = t.division->rows;
  if (n->before || n->after) t.stored = split_map(s, node, n);
  ir_values operands = ir_get_all(s->r, ir_rest(node->args, node->attr.rank));
  ir_bind_all(s->r, node->results,
              node->op == IR_HISTOGRAM                        ? count_keys(&t, operands)
              : s->request->exact && has_float(node->results) ? reduce_exactly(&t, operands)
                                                              : reduce(&t, operands));
}

// A map that reduces down the rows, as column sums do. For each such REDUCE in turn, a map of its own takes this rank's
// rows, and the ranks join those. From then on the REDUCE goes over the ranks.
typedef struct column_totals {
  ir_values *joined; // by old node: for each total, an array of all ranks' and all places'
  ir_values space, indices;
} column_totals;

bool split_column(splitter *s, const ir_node *node) {
  if (!s->columns || !s->columns->joined[node->id].count) return false;
  ir_builder *b = s->b;
  ir_values joined = s->columns->joined[node->id], terms = {0};
  ir_value *place = ir_flatten(b, s->columns->space, s->columns->indices);
  ir_region *body = ir_open_indexed(b, 1);
  for (int i = 0; i < joined.count; i++)
    PUSH(s->job, terms, ir_index(b, joined.items[i], IR_VALUES(body->params.items[0], place)));
  ir_close(b, terms);
  ir_region *op = copy_operator(&(totaller){.s = s, .node = node});
  ir_values neutrals = ir_get_all(s->r, ir_rest(node->args, node->attr.rank));
  ir_bind_all(s->r, node->results,
              ir_parallel(b, IR_REDUCE, IR_VALUES(ir_int(b, s->request->ranks)), neutrals, body, op, 0));
  return true;
}

static ir_values join_column(splitter *s, const ir_node *node, const ir_node *total) {
  ir_builder *b = s->b;
  s->columns->indices = ir_open_indexed(b, node->attr.rank)->params;
  ir_bind_all(s->r, node->regions[0]->params, s->columns->indices);
  for (const ir_node *before = total->parent->first; before != total; before = before->next) ir_visit(s->r, before);
  b->at = total->at;
  totaller t = {s, total, s->divisions[ir_arg(total, 0)->id], ir_get_all(s->r, ir_space(total)), IR_NONE};
  t.space.items[0] = t.division->rows;
  ir_region *body = ir_close(b, own_total(&t, ir_get_all(s->r, ir_rest(total->args, total->attr.rank))));
  ir_values own = ir_join(s->job, ir_parallel(b, IR_TABULATE, s->columns->space, IR_NONE, body, NULL, 0), IR_NONE);
  for (int i = 0; i < own.count; i++)
    own.items[i] = ir_reshape(b, own.items[i], IR_VALUES(ir_int(b, 1), ir_product(b, s->columns->space)));
  return ir_rest(ir_collect(b, IR_COLLECTIVE_COLLECT, own), 1);
}

static bool is_print(const ir_node *node) { return node->op == IR_PRINT; }

void split_columns(splitter *s, const ir_node *node, const needs *n) {
  if (ir_contains(node->regions[0], is_print)) split_refuse(s, node->at, "it prints while it reduces down the rows");
  column_totals columns = {NEW_ARRAY(s->job, ir_values, s->r->from->node_count), ir_get_all(s->r, ir_space(node)),
                           IR_NONE};
  s->columns = &columns;
  for (int i = 0; i < n->columns.count; i++) {
    const ir_node *total = n->columns.items[i];
    if (s->request->exact && has_float(total->results))
      split_refuse(s, total->at, "with --exact, floats can be reduced over a whole array, but not down its columns");
    columns.joined[total->id] = join_column(s, node, total);
  }
  columns.indices = ir_open_indexed(s->b, node->attr.rank)->params;
  ir_region *body = ir_close(s->b, ir_inline(s->r, node->regions[0], columns.indices));
  s->b->at = node->at;
  ir_bind_all(s->r, node->results, ir_parallel(s->b, IR_TABULATE, columns.space, IR_NONE, body, NULL, 0));
  s->columns = NULL;
}
