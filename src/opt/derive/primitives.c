// Writes the active parallel nodes with the few forms that have rules. Afterwards:
//
//   - an active ROUTINE has become its meaning;
//   - no FILTER or SORT is active; they find places, and a map gathers;
//   - the body of an active PUT, SCAN or SCATTER only loads its yields from arrays;
//   - no active member is a plain least or greatest value: that takes the derivative of the mean of the terms that
//   equal it;
//   - in reverse mode, an active REDUCE or SCATTER adds, and a SCAN has few active members.
#include "analysis/traits.h"
#include "opt/derive/parts.h"

// A scan's reverse multiplies square matrices of this size.
enum { MOST_SCANNED_MEMBERS = 6 };

typedef struct reducer {
  const bool *active;
  bool is_reverse;
} reducer;

ir_value *close_map(ir_builder *b, ir_values space, ir_value *element) {
  return ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, IR_VALUES(element)), NULL, 0).items[0];
}

ir_region *adding_operator(ir_builder *b, ir_values samples) {
  ir_values params = ir_open_operator(b, samples)->params, sums = {0};
  for (int i = 0; i < samples.count; i++)
    PUSH(b->job, sums, ir_binary(b, IR_ADD, params.items[i], params.items[samples.count + i]));
  return ir_close(b, sums);
}

static ir_value *widened(ir_builder *b, ir_value *term) {
  if (!ir_is_float(term->type) || ir_type_size(term->type) >= ir_type_size(IR_F32)) return term;
  return ir_cast(b, IR_F32, ir_is(term, IR_CAST) ? ir_arg(term->node, 0) : term);
}

ir_values close_sums(ir_builder *b, ir_values space, ir_values terms) {
  ir_values wide = {0}, zeros = {0}, totals = {0};
  for (int i = 0; i < terms.count; i++) {
    PUSH(b->job, wide, widened(b, terms.items[i]));
    PUSH(b->job, zeros, ir_number(b, wide.items[i]->type, 0));
  }
  ir_region *body = ir_close(b, wide);
  ir_values sums = ir_parallel(b, IR_REDUCE, space, zeros, body, adding_operator(b, wide), IR_COMMUTES);
  for (int i = 0; i < terms.count; i++) PUSH(b->job, totals, ir_cast(b, terms.items[i]->type, sums.items[i]));
  return totals;
}

static bool is_reduction(const ir_node *node) { return node->op == IR_REDUCE; }

bool is_worth_saving(const ir_node *node) {
  return (node->op == IR_REDUCE || node->op == IR_TABULATE || node->op == IR_IF) &&
         ir_node_contains(node, is_reduction);
}

// An array for each yield of the body.
static ir_values tabulated(ir_rewriter *r, const ir_node *node) {
  ir_region *body = ir_open_indexed(r->b, node->attr.rank);
  ir_close(r->b, ir_inline(r, node->regions[0], body->params));
  return ir_parallel(r->b, IR_TABULATE, ir_get_all(r, ir_space(node)), IR_NONE, body, NULL, 0);
}

static ir_region *loading_body(ir_builder *b, ir_values arrays) {
  return ir_close(b, ir_index_each(b, arrays, ir_open_indexed(b, arrays.items[0]->rank)->params));
}

static ir_region *copied_operator(ir_rewriter *r, const ir_node *node) {
  if (!node->regions[1]) return NULL;
  ir_region *op = ir_open_operator(r->b, node->regions[1]->yields);
  return ir_close(r->b, ir_inline(r, node->regions[1], op->params));
}

static ir_values operands_of(ir_rewriter *r, const ir_node *node) {
  return ir_get_all(r, ir_rest(node->args, node->attr.rank));
}

// The node again, with its yields from these arrays.
static ir_values over_arrays(ir_rewriter *r, const ir_node *node, ir_values arrays) {
  ir_region *body = loading_body(r->b, arrays), *op = copied_operator(r, node);
  unsigned flags = node->attr.flags & (IR_COMMUTES | IR_UNIQUE);
  return ir_parallel(r->b, node->op, ir_get_all(r, ir_space(node)), operands_of(r, node), body, op, flags);
}

static ir_values gathered(ir_builder *b, ir_values arrays, ir_value *places) {
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, ir_index_each(b, arrays, IR_VALUES(ir_index(b, places, body->params))));
  return ir_parallel(b, IR_TABULATE, ir_sizes(places), IR_NONE, body, NULL, 0);
}

static ir_values sort_by_gathering(ir_builder *b, ir_values keys) {
  ir_region *body = loading_body(b, keys);
  return gathered(b, keys, ir_parallel(b, IR_ARGSORT, ir_sizes(keys.items[0]), IR_NONE, body, NULL, 0).items[0]);
}

static ir_values filter_by_gathering(ir_builder *b, ir_values arrays) {
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_index(b, arrays.items[0], body->params), body->params.items[0]));
  ir_values found = ir_parallel(b, IR_FILTER, ir_sizes(arrays.items[0]), IR_NONE, body, NULL, 0);
  return ir_join(b->job, ir_slice(found, 0, 1), gathered(b, ir_rest(arrays, 1), found.items[1]));
}

typedef enum combining { BY_SUMS, BY_EXTREMES, BY_OTHERS } combining;

static combining combining_of(const reducer *e, const ir_node *node) {
  const ir_region *op = node->regions[1];
  combining hardest = BY_SUMS;
  for (int i = 0; i < op->yields.count; i++) {
    ir_op plain = e->active[ir_result(node, i)->id] ? ir_plain_operator(op, i) : IR_ADD;
    if (plain == IR_MIN || plain == IR_MAX)
      hardest = BY_EXTREMES;
    else if (plain != IR_ADD)
      return BY_OTHERS;
  }
  return hardest;
}

static bool is_active_extreme(const reducer *e, const ir_node *node, int member) {
  return e->active[ir_result(node, member)->id] && ir_plain_operator(node->regions[1], member) != IR_ADD;
}

static ir_value *attains(ir_builder *b, ir_value *term, ir_value *extreme) {
  return ir_binary(b, IR_OR, ir_binary(b, IR_EQ, term, extreme), ir_unary(b, IR_ISNAN, term));
}

static ir_value *only_if(ir_builder *b, ir_value *condition, ir_value *x) { return ungated(b, (gated){x, condition}); }

static ir_value *mean_of_ties(ir_builder *b, ir_value *terms, ir_value *extreme) {
  ir_value *totals[2];
  for (int counts = 0; counts < 2; counts++) {
    ir_value *term = ir_index(b, terms, ir_open_indexed(b, terms->rank)->params);
    ir_value *weight = only_if(b, attains(b, term, extreme), counts ? ir_number(b, term->type, 1) : term);
    totals[counts] = close_sums(b, ir_sizes(terms), IR_VALUES(weight)).items[0];
  }
  return ir_binary(b, IR_DIV, totals[0], totals[1]);
}

// One member of the node, on its own.
static ir_value *member_alone(ir_rewriter *r, const ir_node *node, int member, ir_values arrays) {
  ir_builder *b = r->b;
  ir_values own = ir_slice(arrays, node->op == IR_SCATTER ? 0 : 1, 1);
  PUSH(b->job, own, arrays.items[member + (node->op == IR_SCATTER)]);
  ir_value *operand = operands_of(r, node).items[member];
  ir_region *body = loading_body(b, own), *op = adding_operator(b, IR_VALUES(operand));
  return ir_parallel(b, node->op, ir_get_all(r, ir_space(node)), IR_VALUES(operand), body, op, node->attr.flags)
      .items[0];
}

static ir_values reduce_plainly(ir_rewriter *r, const ir_node *node, ir_values terms) {
  ir_values totals = ir_join(r->b->job, over_arrays(r, node, terms), IR_NONE);
  for (int i = 0; i < totals.count && combining_of(r->data, node) == BY_EXTREMES; i++)
    if (is_active_extreme(r->data, node, i))
      totals.items[i] = derive_as(r->b, totals.items[i], mean_of_ties(r->b, terms.items[i], totals.items[i]));
    else if (((const reducer *)r->data)->active[ir_result(node, i)->id])
      totals.items[i] = member_alone(r, node, i, terms);
  return totals;
}

static ir_values scan_in_order(ir_rewriter *r, const ir_node *node, ir_values terms) {
  ir_builder *b = r->b;
  ir_values outputs = {0}, nexts = {0}, size = ir_sizes(terms.items[0]);
  for (int i = 0; i < terms.count; i++) PUSH(b->job, outputs, derive_zeros(b, terms.items[i]->type, size));
  ir_values starts = ir_join(b->job, operands_of(r, node), outputs);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), size.items[0], ir_int(b, 1));
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  ir_values index = IR_VALUES(loop->index), term = ir_index_each(b, terms, index);
  ir_value *is_first = ir_binary(b, IR_EQ, loop->index, ir_int(b, 0));
  ir_open_branch(b);
  ir_region *first = ir_close(b, term);
  ir_open_branch(b);
  ir_values operands = ir_join(b->job, ir_slice(loop->carried, 0, terms.count), term);
  nexts = ir_if(b, is_first, first, ir_close(b, ir_inline(r, node->regions[1], operands)));
  for (int i = 0; i < terms.count; i++)
    PUSH(b->job, nexts, ir_update(b, loop->carried.items[terms.count + i], index, nexts.items[i]));
  return ir_rest(ir_end_loop(b, loop, ir_bool(b, true), nexts), terms.count);
}

static ir_values scanned(ir_rewriter *r, const ir_node *node, ir_values terms) {
  const reducer *e = r->data;
  int members = 0;
  for (int i = 0; i < terms.count; i++) members += e->active[ir_result(node, i)->id];
  if (e->is_reverse && members > MOST_SCANNED_MEMBERS && combining_of(e, node) != BY_SUMS)
    return scan_in_order(r, node, terms);
  ir_region *body = loading_body(r->b, terms), *op = copied_operator(r, node);
  return ir_parallel(r->b, IR_SCAN, ir_sizes(terms.items[0]), operands_of(r, node), body, op, 0);
}

static ir_values flattened(ir_builder *b, ir_values arrays) {
  ir_values flat = ir_list(b->job, arrays.count);
  for (int i = 0; i < arrays.count; i++)
    PUSH(b->job, flat, ir_reshape(b, arrays.items[i], IR_VALUES(ir_product(b, ir_sizes(arrays.items[i])))));
  return flat;
}

// The totals take the derivatives of the last prefixes.
static ir_values reduce_by_scanning(ir_rewriter *r, const ir_node *node, ir_values terms) {
  ir_builder *b = r->b;
  ir_values totals = ir_join(b->job, over_arrays(r, node, terms), IR_NONE);
  ir_values prefixes = scanned(r, node, flattened(b, terms));
  ir_value *count = prefixes.items[0]->sizes[0], *has_terms = ir_binary(b, IR_LT, ir_int(b, 0), count);
  for (int i = 0; i < totals.count; i++) {
    if (!ir_is_float(totals.items[i]->type)) continue;
    ir_value *last = ir_index_if(b, has_terms, prefixes.items[i], IR_VALUES(ir_binary(b, IR_SUB, count, ir_int(b, 1))));
    totals.items[i] = derive_as(b, totals.items[i], last);
  }
  return totals;
}

static bool saves_anything(const ir_region *body) {
  IR_EACH_NODE(node, body) {
    if (is_worth_saving(node)) return true;
  }
  return false;
}

// No values if the node can stay.
static ir_values reduction(ir_rewriter *r, const ir_node *node) {
  const reducer *e = r->data;
  combining how = combining_of(e, node);
  int totals = node->regions[1]->yields.count;
  bool has_rule =
      how == BY_SUMS ? !e->is_reverse || !saves_anything(node->regions[0]) : how == BY_OTHERS && !e->is_reverse;
  if (has_rule && totals == node->results.count) return IR_NONE;
  ir_values arrays = tabulated(r, node), terms = ir_slice(arrays, 0, totals);
  ir_values results =
      how == BY_OTHERS && e->is_reverse ? reduce_by_scanning(r, node, terms) : reduce_plainly(r, node, terms);
  return ir_join(r->b->job, results, ir_rest(arrays, totals));
}

static ir_value *is_place(ir_builder *b, ir_value *place) { return ir_binary(b, IR_LE, ir_int(b, 0), place); }

static ir_values scatter_in_order(ir_rewriter *r, const ir_node *node, ir_values arrays) {
  ir_builder *b = r->b;
  ir_values targets = operands_of(r, node), changed = ir_list(b->job, targets.count);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), arrays.items[0]->sizes[0], ir_int(b, 1));
  for (int i = 0; i < targets.count; i++) ir_carry_sized(b, loop, targets.items[i], ir_sizes(targets.items[i]));
  ir_values yields = ir_index_each(b, arrays, IR_VALUES(loop->index));
  ir_value *is_used = is_place(b, yields.items[0]);
  ir_open_branch(b);
  ir_values at = ir_unflatten(b, ir_sizes(targets.items[0]), yields.items[0]);
  ir_values combined =
      ir_inline(r, node->regions[1], ir_join(b->job, ir_index_each(b, loop->carried, at), ir_rest(yields, 1)));
  for (int i = 0; i < targets.count; i++)
    PUSH(b->job, changed, ir_update(b, loop->carried.items[i], at, combined.items[i]));
  ir_region *used = ir_close(b, changed);
  ir_open_branch(b);
  return ir_end_loop(b, loop, ir_bool(b, true), ir_if(b, is_used, used, ir_close(b, loop->carried)));
}

// A scatter's outcome, in terms of which of the values count at each place.
typedef struct contest {
  ir_value *places, *values, *target;
  ir_value *best; // for each place, the extreme, or the index of the last value or else -1
  bool by_value;
} contest;

// The sum at each place of the values that count, or how many they are.
static ir_value *sum_of_winners(ir_builder *b, const contest *c, bool counts) {
  ir_value *one = ir_number(b, c->target->type, 1);
  ir_values sizes = ir_sizes(c->target), at = ir_open_indexed(b, sizes.count)->params;
  ir_value *own = ir_index(b, c->target, at), *best = ir_index(b, c->best, at);
  ir_value *stays = c->by_value ? attains(b, own, best) : ir_binary(b, IR_LT, best, ir_int(b, 0));
  ir_value *start = close_map(b, sizes, only_if(b, stays, counts ? one : own));
  ir_values index = ir_open_indexed(b, 1)->params;
  ir_value *place = ir_index(b, c->places, index), *value = ir_index(b, c->values, index);
  best = ir_index_if(b, is_place(b, place), c->best, ir_unflatten(b, sizes, place));
  ir_value *wins = c->by_value ? attains(b, value, best) : ir_binary(b, IR_EQ, best, index.items[0]);
  ir_value *weight = only_if(b, wins, counts ? one : value);
  ir_value *weights = close_map(b, ir_sizes(c->places), weight);
  ir_region *body = loading_body(b, IR_VALUES(c->places, weights)), *op = adding_operator(b, IR_VALUES(weight));
  return ir_parallel(b, IR_SCATTER, ir_sizes(c->places), IR_VALUES(start), body, op, 0).items[0];
}

static ir_value *mean_of_winners(ir_builder *b, const contest *c) {
  ir_value *sums = sum_of_winners(b, c, false);
  if (!c->by_value) return sums;
  ir_value *counts = sum_of_winners(b, c, true);
  ir_values at = ir_open_indexed(b, sums->rank)->params;
  return close_map(b, ir_sizes(sums), ir_binary(b, IR_DIV, ir_index(b, sums, at), ir_index(b, counts, at)));
}

static ir_value *last_writers(ir_builder *b, ir_value *places, ir_values sizes) {
  ir_open_indexed(b, sizes.count);
  ir_value *none = close_map(b, sizes, ir_int(b, -1));
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_index(b, places, body->params), body->params.items[0]));
  return ir_parallel(b, IR_SCATTER, ir_sizes(places), IR_VALUES(none), body, NULL, 0).items[0];
}

static ir_values scattered(ir_rewriter *r, const ir_node *node, ir_values arrays) {
  const reducer *e = r->data;
  ir_builder *b = r->b;
  bool combines = node->regions[1];
  combining how = combines ? combining_of(e, node) : BY_OTHERS;
  if (how == BY_SUMS || (how == BY_OTHERS && !e->is_reverse)) return over_arrays(r, node, arrays);
  if (how == BY_OTHERS && combines) return scatter_in_order(r, node, arrays);
  ir_values targets = operands_of(r, node), results = ir_join(b->job, over_arrays(r, node, arrays), IR_NONE);
  ir_value *writers = combines ? NULL : last_writers(b, arrays.items[0], ir_sizes(targets.items[0]));
  for (int i = 0; i < results.count; i++) {
    if (!e->active[ir_result(node, i)->id]) continue;
    contest c = {arrays.items[0], arrays.items[i + 1], targets.items[i], combines ? results.items[i] : writers,
                 combines};
    bool is_sum = combines && !is_active_extreme(e, node, i);
    results.items[i] =
        is_sum ? member_alone(r, node, i, arrays) : derive_as(b, results.items[i], mean_of_winners(b, &c));
  }
  return results;
}

static bool reduce_node(ir_rewriter *r, const ir_node *node) {
  const reducer *e = r->data;
  if (!(ir_is_parallel(node->op) || node->op == IR_ROUTINE) || node->op == IR_TABULATE ||
      !has_active(e->active, node->results))
    return false;
  ir_values results = {0};
  switch (node->op) {
  case IR_ROUTINE: results = ir_inline(r, node->regions[0], IR_NONE); break;
  case IR_REDUCE: results = reduction(r, node); break;
  case IR_SCAN: results = scanned(r, node, tabulated(r, node)); break;
  case IR_SCATTER: results = scattered(r, node, tabulated(r, node)); break;
  case IR_SORT: results = sort_by_gathering(r->b, tabulated(r, node)); break;
  case IR_FILTER: results = filter_by_gathering(r->b, tabulated(r, node)); break;
  default: results = over_arrays(r, node, tabulated(r, node));
  }
  if (results.count) ir_bind_all(r, node->results, results);
  return results.count;
}

const ir_function *reduce_to_primitives(job *j, const problem *p) {
  ir_rewriter *r = faithful_rewriter(ir_begin(j), p->function);
  r->hook = reduce_node;
  r->data = &(reducer){find_activity(j, p->function, p->function->body, variables_of(p), results_of(p)), p->is_reverse};
  return ir_rewrite(r);
}
