// Reverse mode for the parallel nodes, in the forms that primitives.c leaves.
#include "analysis/traits.h"
#include "opt/derive/reverse.h"

ir_value *block_of(ir_builder *b, ir_value *array, ir_values starts, ir_values sizes) {
  if (!sizes.count) return ir_index(b, array, starts);
  ir_values indices = ir_open_indexed(b, sizes.count)->params, at = {0};
  for (int axis = 0, first = array->rank - sizes.count; axis < array->rank; axis++) {
    ir_value *start = axis < starts.count ? starts.items[axis] : ir_int(b, 0);
    PUSH(b->job, at, axis < first ? start : ir_binary(b, IR_ADD, start, indices.items[axis - first]));
  }
  return close_map(b, sizes, ir_index(b, array, at));
}

// Whether all the arrays that the node makes have sizes from outside the region.
static bool is_regular(const ir_node *node, const ir_region *region) {
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *result = ir_result(node, i);
    for (int axis = 0; axis < result->rank; axis++)
      if (ir_within(result->sizes[axis]->region, region)) return false;
  }
  if (node->op != IR_TABULATE) return true;
  IR_EACH_NODE(inner, node->regions[0]) {
    if (!is_regular(inner, region)) return false;
  }
  return true;
}

// A math function's result is saved if the map gives it anyway.
static ir_values saved_in_map(reverser *d, const ir_node *node) {
  bool is_given = ir_is_scalar_op(node->op) && ir_ops[node->op].cost >= ir_ops[IR_EXP].cost &&
                  ir_find(node->parent->yields, ir_result(node, 0)) >= 0;
  if (is_given) return node->results;
  if (!is_worth_saving(node) || !is_regular(node, node->parent)) return IR_NONE;
  return node->op == IR_TABULATE ? results_and_residuals(d, node) : node->results;
}

void forward_map(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  const ir_region *old = node->regions[0];
  ir_bind_all(d->r, old->params, ir_open_indexed(b, node->attr.rank)->params);
  ir_values saved = sweep_forward(d, old, saved_in_map, NULL), yields = ir_get_all(d->r, old->yields), residuals = {0};
  for (int i = 0; i < saved.count; i++)
    if (ir_find(yields, saved.items[i]) < 0) PUSH(d->job, yields, saved.items[i]);
  ir_values results =
      ir_parallel(b, IR_TABULATE, ir_get_all(d->r, ir_space(node)), IR_NONE, ir_close(b, yields), NULL, 0);
  for (int i = 0; i < saved.count; i++) PUSH(d->job, residuals, results.items[ir_find(yields, saved.items[i])]);
  ir_bind_all(d->r, node->results, results);
  d->residuals[node->id] = residuals;
}

static ir_value *row_of(ir_builder *b, ir_value *array, ir_values indices) {
  return block_of(b, array, indices, ir_rest(ir_sizes(array), indices.count));
}

static adjoint *take_seeds(reverser *d, const ir_node *node) {
  adjoint *seeds = NEW_ARRAY(d->job, adjoint, node->results.count);
  for (int i = 0; i < node->results.count; i++) {
    seeds[i] = take_adjoint(d, ir_result(node, i));
    seeds[i].has_gaps |= seeds[i].sum.when != NULL;
    if (seeds[i].sum.value) seeds[i].sum = (gated){ungated(d->b, seeds[i].sum), NULL};
  }
  return seeds;
}

// Of a TABULATE, or of a REDUCE that adds.
static void reverse_body(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  const ir_region *old = node->regions[0];
  bool is_map = node->op == IR_TABULATE;
  adjoint *seeds = take_seeds(d, node);
  ir_values captured = active_captures(d, node), residuals = d->residuals[node->id], saved = {0};
  const adjoint *kept = set_aside(d, captured);
  ir_values indices = ir_open_indexed(b, node->attr.rank)->params;
  ir_bind_all(d->r, old->params, indices);
  for (int i = 0; i < residuals.count; i++) PUSH(d->job, saved, row_of(b, residuals.items[i], indices));
  sweep_forward(d, old, is_map ? saved_in_map : NULL, &saved);
  for (int i = 0; i < node->results.count; i++) {
    if (seeds[i].sum.value && is_map) seeds[i].sum.value = row_of(b, seeds[i].sum.value, indices);
    add_adjoint(d, old->yields.items[i], seeds[i]);
  }
  sweep_back(d, old);
  claims all = take_claims(d, captured);
  restore_adjoints(d, captured, kept);
  lift_from_parallel(d, node, ir_get_all(d->r, ir_space(node)), all);
}

static void add_array(reverser *d, const ir_value *old, ir_value *array, bool has_gaps) {
  add_adjoint(d, old, (adjoint){.sum = {array, NULL}, .has_gaps = has_gaps});
}

// Nearly all of an array is replaced by a map, which can join the maps around it, and a small part in place.
static void reverse_put(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  int rank = node->attr.rank;
  adjoint seed = take_adjoint(d, ir_result(node, 0));
  ir_value *whole = seed.sum.value, *zero = ir_number(b, whole->type, 0);
  ir_values space = ir_get_all(d->r, ir_space(node)), starts = ir_get_all(d->r, ir_rest(node->args, rank + 1));
  add_array(d, array_of_yield(node, 0), block_of(b, whole, starts, space), seed.has_gaps);
  if (is_small_put(node)) {
    if (!is_output_write(d, node)) whole = ir_put_block(b, whole, starts, derive_zeros(b, whole->type, space));
    add_array(d, ir_arg(node, rank), whole, true);
    return;
  }
  ir_values indices = ir_open_indexed(b, rank)->params;
  ir_value *is_inside = ir_bool(b, true);
  for (int axis = 0; axis < rank; axis++) {
    ir_value *index = indices.items[axis], *end = ir_binary(b, IR_ADD, starts.items[axis], space.items[axis]);
    ir_value *is_within =
        ir_binary(b, IR_AND, ir_binary(b, IR_LE, starts.items[axis], index), ir_binary(b, IR_LT, index, end));
    is_inside = ir_binary(b, IR_AND, is_inside, is_within);
  }
  ir_value *element = ir_select(b, is_inside, zero, ir_index(b, whole, indices));
  add_array(d, ir_arg(node, rank), close_map(b, ir_sizes(whole), element), true);
}

static void reverse_scatter(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  const adjoint *seeds = take_seeds(d, node);
  ir_value *places = ir_get(d->r, array_of_yield(node, 0));
  for (int i = 0; i < node->results.count; i++) {
    ir_value *whole = seeds[i].sum.value;
    if (!whole) continue;
    ir_value *place = ir_index(b, places, ir_open_indexed(b, 1)->params);
    ir_value *is_used = ir_binary(b, IR_LE, ir_int(b, 0), place);
    is_used = ir_binary(b, IR_AND, is_used, ir_binary(b, IR_LT, place, ir_product(b, ir_sizes(whole))));
    ir_value *element = ir_index_if(b, is_used, whole, ir_unflatten(b, ir_sizes(whole), place));
    add_array(d, array_of_yield(node, i + 1), close_map(b, ir_sizes(places), element), true);
    add_adjoint(d, ir_arg(node, 1 + i), seeds[i]);
  }
}

// A scan is y[i] = op(y[i - 1], x[i]). So the whole adjoint of y[i] is its own, plus that of y[i + 1] times a Jacobian:
// a linear recurrence, which is a scan of affine maps from the other end.
typedef struct scan {
  const ir_node *node;
  ir_value *size;
  LIST(int) members;   // the active ones
  ir_value **jacobian; // arrays, at [input * count + output]; NULL where no product of Jacobians has an entry
} scan;

static ir_value *mirrored(ir_builder *b, const scan *s, ir_value *index) {
  return ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, s->size, ir_int(b, 1)), index);
}

// Replays the operator that gave y[index], for an index above 0.
static void replay_operator(reverser *d, const scan *s, ir_value *index) {
  ir_builder *b = d->b;
  const ir_region *op = s->node->regions[1];
  ir_value *before = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, index, ir_int(b, 1)), ir_int(b, 0));
  for (int i = 0; i < op->yields.count; i++) {
    ir_bind(d->r, op->params.items[i], ir_index(b, ir_get(d->r, ir_result(s->node, i)), IR_VALUES(before)));
    ir_bind(d->r, op->params.items[op->yields.count + i],
            ir_index(b, ir_get(d->r, array_of_yield(s->node, i)), IR_VALUES(index)));
  }
  sweep_forward(d, op, NULL, NULL);
}

// Element k is for y[size - 1 - k], and so that of the first is never used.
static void find_jacobians(reverser *d, scan *s, ir_values captured) {
  ir_builder *b = d->b;
  const ir_region *op = s->node->regions[1];
  int count = s->members.count;
  bool *has_entry = NEW_ARRAY(d->job, bool, count *count);
  ir_values entries = ir_view(NEW_ARRAY(d->job, ir_value *, count * count), count * count);
  ir_value *turn = ir_open_indexed(b, 1)->params.items[0];
  replay_operator(d, s, mirrored(b, s, ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, turn, ir_int(b, 1)), ir_int(b, 0))));
  for (int output = 0; output < count; output++) {
    const ir_value *yield = op->yields.items[s->members.items[output]];
    add_adjoint(d, yield, (adjoint){.sum = {ir_number(b, yield->type, 1), NULL}});
    sweep_back(d, op);
    for (int input = 0; input < count; input++) {
      const ir_value *param = op->params.items[s->members.items[input]];
      has_entry[input * count + output] = input == output || adjoint_of(d, param)->sum.value;
      entries.items[input * count + output] = take_value(d, param);
    }
    set_aside(d, op->params);
    set_aside(d, captured);
  }
  s->jacobian =
      ir_join(d->job, ir_parallel(b, IR_TABULATE, IR_VALUES(s->size), IR_NONE, ir_close(b, entries), NULL, 0), IR_NONE)
          .items;
  for (int through = 0; through < count; through++)
    for (int i = 0; i < count * count; i++)
      has_entry[i] |= has_entry[i / count * count + through] && has_entry[through * count + i % count];
  for (int i = 0; i < count * count; i++)
    if (!has_entry[i]) s->jacobian[i] = NULL;
}

// `sum` plus a row of the matrix times a column, whose elements lie `stride` apart. Any of them may be NULL, for zero.
static ir_value *plus_product(ir_builder *b, ir_value *sum, ir_value *const *row, ir_value *const *column, int stride,
                              int count) {
  for (int k = 0; k < count; k++, column += k < count ? stride : 0) {
    if (!row[k] || !*column) continue;
    ir_value *product = ir_binary(b, IR_MUL, row[k], ir_cast(b, row[k]->type, *column));
    sum = sum ? ir_binary(b, IR_ADD, sum, product) : product;
  }
  return sum;
}

// Its members are a vector, and then the entries of a matrix.
static ir_region *composing_operator(ir_builder *b, const scan *s, ir_values samples) {
  int count = s->members.count;
  ir_value *const *params = ir_open_operator(b, samples)->params.items, **matrices[2];
  for (int side = 0; side < 2; side++) {
    matrices[side] = NEW_ARRAY(b->job, ir_value *, count * count);
    for (int i = 0, next = side * samples.count + count; i < count * count; i++)
      if (s->jacobian[i]) matrices[side][i] = params[next++];
  }
  ir_values yields = {0};
  for (int row = 0, first = 0; row < count; row++, first += count)
    PUSH(b->job, yields, plus_product(b, params[samples.count + row], &matrices[1][first], params, 1, count));
  for (int i = 0; i < count * count; i++)
    if (s->jacobian[i])
      PUSH(b->job, yields, plus_product(b, NULL, &matrices[1][i - i % count], &matrices[0][i % count], count, count));
  return ir_close(b, yields);
}

// The whole adjoints of the prefixes, the last first.
static ir_values whole_adjoints(reverser *d, const scan *s, ir_values own) {
  ir_builder *b = d->b;
  int count = s->members.count;
  ir_values turn = ir_open_indexed(b, 1)->params, terms = {0}, neutrals = {0};
  for (int i = 0; i < count; i++) {
    ir_value *element = ir_index(b, own.items[i], IR_VALUES(mirrored(b, s, turn.items[0])));
    bool is_half = !s->jacobian && ir_type_size(element->type) < ir_type_size(IR_F32);
    PUSH(d->job, terms, is_half ? ir_cast(b, IR_F32, element) : element);
    PUSH(d->job, neutrals, ir_number(b, terms.items[i]->type, 0));
  }
  for (int i = 0; s->jacobian && i < count * count; i++) {
    if (!s->jacobian[i]) continue;
    ir_value *entry = ir_index(b, s->jacobian[i], turn);
    PUSH(d->job, terms, ungated(b, (gated){entry, ir_binary(b, IR_LT, ir_int(b, 0), turn.items[0])}));
    PUSH(d->job, neutrals, ir_number(b, entry->type, i / count == i % count));
  }
  ir_region *body = ir_close(b, terms), *op = s->jacobian ? composing_operator(b, s, terms) : adding_operator(b, terms);
  return ir_parallel(b, IR_SCAN, IR_VALUES(s->size), neutrals, body, op, 0);
}

static void reverse_scan(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  const ir_region *op = node->regions[1];
  scan s = {.node = node, .size = ir_get(d->r, ir_arg(node, 0))};
  ir_values own = {0}, captured = active_captures(d, node);
  bool adds = true;
  for (int i = 0; i < node->results.count; i++) {
    if (!is_active(d, ir_result(node, i))) continue;
    PUSH(d->job, s.members, i);
    PUSH(d->job, own, take_value(d, ir_result(node, i)));
    adds &= ir_is_float_sum(op, i);
  }
  const adjoint *kept = set_aside(d, captured);
  if (!adds) find_jacobians(d, &s, captured);
  ir_values whole = whole_adjoints(d, &s, own), index = ir_open_indexed(b, 1)->params;
  ir_value *is_first = adds ? ir_bool(b, true) : ir_binary(b, IR_EQ, index.items[0], ir_int(b, 0));
  if (!adds) replay_operator(d, &s, index.items[0]);
  for (int i = 0; i < s.members.count; i++) {
    const ir_value *right = op->params.items[op->yields.count + s.members.items[i]];
    ir_value *seed = ir_cast(b, right->type, ir_index(b, whole.items[i], IR_VALUES(mirrored(b, &s, index.items[0]))));
    *adjoint_of(d, right) = (adjoint){.sum = {seed, is_first}};
    own.items[i] = seed;
  }
  for (int i = 0; i < s.members.count && !adds; i++)
    add_adjoint(d, op->yields.items[s.members.items[i]],
                (adjoint){{own.items[i], ir_unary(b, IR_NOT, is_first)}, .has_gaps = true});
  sweep_back(d, op);
  for (int i = 0; i < s.members.count; i++) {
    ir_value *share = take_value(d, op->params.items[op->yields.count + s.members.items[i]]);
    add_term(d, array_of_yield(node, s.members.items[i]), (term){.indices = index, .value = share}, true);
  }
  set_aside(d, op->params);
  claims all = take_claims(d, captured);
  restore_adjoints(d, captured, kept);
  lift_from_parallel(d, node, IR_VALUES(s.size), all);
}

void reverse_parallel(reverser *d, const ir_node *node) {
  switch (node->op) {
  case IR_PUT: reverse_put(d, node); break;
  case IR_SCATTER: reverse_scatter(d, node); break;
  case IR_SCAN: reverse_scan(d, node); break;
  default: reverse_body(d, node);
  }
}
