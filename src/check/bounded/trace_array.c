// Traces arrays and the parallel nodes.
#include <string.h>

#include "check/bounded/trace.h"

enum { MOST_SORTED = 16 };

version *version_new(tracer *t, int64_t count) {
  trace_spend(t, count);
  version *made = NEW(t->pool->job, version);
  *made = (version){NEW_ARRAY(t->pool->job, cell, count), .count = count};
  return made;
}

cell *version_cells(tracer *t, version *array) {
  if (array->cells) return array->cells;
  LIST(version *) changes = {0};
  version *newest = array;
  for (; !newest->cells; newest = newest->newer) PUSH(t->pool->job, changes, newest);
  trace_spend(t, changes.count);
  cell *cells = version_copy(t, newest)->cells;
  for (int i = changes.count - 1; i >= 0; i--) cells[changes.items[i]->changed] = changes.items[i]->old;
  array->newer = NULL;
  return array->cells = cells;
}

version *version_copy(tracer *t, version *array) {
  version *copy = version_new(t, array->count);
  memcpy(copy->cells, version_cells(t, array), (size_t)array->count * sizeof(cell));
  return copy;
}

static version *updated(tracer *t, version *array, int64_t place, cell value) {
  version *next = NEW(t->pool->job, version);
  *next = (version){version_cells(t, array), .count = array->count};
  *array = (version){NULL, array->count, next, place, .old = next->cells[place]};
  next->cells[place] = value;
  trace_spend(t, 4);
  return next;
}

// A size is negative only under a guard whose CHECK has failed, where the result does not matter.
static int64_t known_size(tracer *t, const ir_value *size) {
  int64_t known = trace_known(t, size);
  return known < 0 ? 0 : known;
}

static int64_t count_of(tracer *t, ir_values sizes) {
  int64_t count = 1;
  for (int i = 0; i < sizes.count; i++)
    if (__builtin_mul_overflow(count, known_size(t, sizes.items[i]), &count)) trace_spend(t, INT64_MAX / 2);
  return count;
}

int64_t trace_count(tracer *t, const ir_value *array) { return count_of(t, ir_sizes(array)); }

static cell zero(tracer *t, ir_type type) { return cell_of(term_number(t->pool, type, 0)); }

// Whether only a run, and no CHECK, shows the faults of accesses to the array.
static bool is_watched(const tracer *t, const ir_value *array) { return !ir_is_array(array) || t->function->unchecked; }

// The place for known indices inside the array; else -1.
static int64_t known_place(tracer *t, const ir_node *node) {
  const ir_value *array = ir_arg(node, 0);
  t->steered |= t->guard != t->pool->yes && is_watched(t, array);
  uint64_t place = 0;
  for (int axis = 0; axis < array->rank; axis++) {
    cell index = trace_get(t, ir_arg(node, 1 + axis));
    uint64_t size = (uint64_t)known_size(t, array->sizes[axis]);
    if (index.term || index.word.u >= size) return -1;
    place = place * size + index.word.u;
  }
  return place < (uint64_t)trace_get(t, array).array->count ? (int64_t)place : -1;
}

static void reach(tracer *t, const ir_node *node, int axis, reached so_far, reached_list *all) {
  term_pool *p = t->pool;
  const ir_value *array = ir_arg(node, 0);
  if (axis == array->rank) {
    if (so_far.place < trace_get(t, array).array->count) PUSH(p->job, *all, so_far);
    trace_spend(t, 16);
    return;
  }
  term *index = cell_term(p, IR_I64, trace_get(t, ir_arg(node, 1 + axis)));
  if (!(index->flags & (TERM_HAS_DATA | TERM_HAS_OPAQUE))) trace_known(t, ir_arg(node, 1 + axis));
  t->steered |= is_watched(t, array) && !term_is_const(index);
  int64_t size = known_size(t, array->sizes[axis]);
  interval range = term_range(index);
  for (int64_t k = range.low < 0 ? 0 : (int64_t)range.low; k < size && k <= range.high; k++) {
    term *condition = term_and(p, so_far.condition, term_equal(p, index, term_int(p, k)));
    reach(t, node, axis + 1, (reached){so_far.place * size + k, condition}, all);
  }
}

reached_list trace_reach(tracer *t, const ir_node *node, term *condition) {
  reached_list all = {0};
  reach(t, node, 0, (reached){0, condition}, &all);
  return all;
}

cell trace_load(tracer *t, const ir_node *node) {
  const ir_value *array = ir_arg(node, 0);
  const cell *cells = version_cells(t, trace_get(t, array).array);
  int64_t place = known_place(t, node);
  if (place >= 0) return cells[place];
  reached_list all = trace_reach(t, node, t->pool->yes);
  cell value = all.count ? cells[all.items[0].place] : zero(t, array->type);
  for (int i = 1; i < all.count; i++)
    value = trace_select(t, all.items[i].condition, array->type, cells[all.items[i].place], value);
  return value;
}

static void change(tracer *t, ir_type type, cell *element, term *condition, ir_op op, cell given) {
  if (op == IR_ADD)
    *element = trace_apply(t, op, type, *element, trace_select(t, condition, type, given, zero(t, type)));
  else
    *element =
        trace_select(t, condition, type, op == IR_CONST ? given : trace_apply(t, op, type, *element, given), *element);
}

void trace_store(tracer *t, const ir_node *node, cell *cells, term *condition, ir_op op, cell given) {
  ir_type type = ir_arg(node, 0)->type;
  int64_t place = known_place(t, node);
  reached_list all = {0};
  if (place >= 0)
    change(t, type, &cells[place], condition, op, given);
  else
    all = trace_reach(t, node, condition);
  for (int i = 0; i < all.count; i++) change(t, type, &cells[all.items[i].place], all.items[i].condition, op, given);
}

static version *filled(tracer *t, const ir_value *like) {
  version *array = version_new(t, trace_count(t, like));
  cell nothing = zero(t, like->type);
  for (int64_t i = 0; i < array->count; i++) array->cells[i] = nothing;
  return array;
}

// Runs region 0 at the k-th index, in row-major order.
static void turn(tracer *t, const ir_node *node, int64_t k) {
  for (int axis = node->attr.rank - 1; axis >= 0; axis--) {
    int64_t size = axis ? known_size(t, ir_arg(node, axis)) : 0;
    *trace_slot(t, node->regions[0]->params.items[axis]) = (cell){.word.i = size ? k % size : k};
    if (size) k /= size;
  }
  trace_region(t, node->regions[0]);
}

static cell yielded(const tracer *t, const ir_node *node, int index) {
  return trace_get(t, node->regions[0]->yields.items[index]);
}

static cell *cells_of(const tracer *t, const ir_node *node, int result) {
  return trace_get(t, ir_result(node, result)).array->cells;
}

// left = op(left, the yields from `first` on)
static void combine(tracer *t, const ir_node *node, cell *left, int first) {
  const ir_region *op = node->regions[1];
  int width = op->yields.count;
  for (int i = 0; i < width; i++) {
    *trace_slot(t, op->params.items[i]) = left[i];
    *trace_slot(t, op->params.items[width + i]) = yielded(t, node, first + i);
  }
  trace_region(t, op);
  for (int i = 0; i < width; i++) left[i] = trace_get(t, op->yields.items[i]);
}

static void store_row(tracer *t, const ir_node *node, int result, int64_t k, int64_t rows) {
  version *all = trace_get(t, ir_result(node, result)).array;
  cell row = yielded(t, node, result);
  if (!node->regions[0]->yields.items[result]->rank)
    all->cells[k] = row;
  else if (row.array->count * rows == all->count)
    memcpy(all->cells + k * row.array->count, version_cells(t, row.array), (size_t)row.array->count * sizeof(cell));
}

// TABULATE, REDUCE and SCAN. Terms are combined from left to right, as good a grouping as any if op is associative.
static void accumulate(tracer *t, const ir_node *node, int64_t count) {
  int width = node->regions[1] ? node->regions[1]->yields.count : 0, totals = node->op == IR_REDUCE ? width : 0;
  cell *total = width ? NEW_ARRAY(t->pool->job, cell, width) : NULL;
  for (int i = 0; i < width; i++) total[i] = trace_get(t, ir_arg(node, node->attr.rank + i));
  for (int i = totals; i < node->results.count; i++)
    *trace_slot(t, ir_result(node, i)) = (cell){.array = filled(t, ir_result(node, i))};
  for (int64_t k = 0; k < count; k++) {
    turn(t, node, k);
    for (int i = 0; i < width && k == 0; i++) total[i] = yielded(t, node, i);
    if (width && k > 0) combine(t, node, total, 0);
    for (int i = totals; i < width; i++) cells_of(t, node, i)[k] = total[i];
    for (int i = width; i < node->results.count; i++) store_row(t, node, i, k, count);
  }
  for (int i = 0; i < totals; i++) *trace_slot(t, ir_result(node, i)) = total[i];
}

static void put(tracer *t, const ir_node *node, int64_t count) {
  int rank = node->attr.rank;
  const ir_value *array = ir_arg(node, rank);
  version *result = version_copy(t, trace_get(t, array).array);
  for (int64_t k = 0; k < count; k++) {
    turn(t, node, k);
    uint64_t place = 0;
    for (int axis = 0; axis < rank; axis++)
      place = place * (uint64_t)known_size(t, array->sizes[axis]) +
              (uint64_t)trace_known(t, ir_arg(node, rank + 1 + axis)) +
              (uint64_t)trace_known(t, node->regions[0]->params.items[axis]);
    if (place < (uint64_t)result->count) result->cells[place] = yielded(t, node, 0);
  }
  *trace_slot(t, ir_result(node, 0)) = (cell){.array = result};
}

static void scatter_at(tracer *t, const ir_node *node, int64_t place, term *condition, cell *values) {
  if (node->op == IR_HISTOGRAM) {
    change(t, IR_I64, &cells_of(t, node, 0)[place], condition, IR_ADD, (cell){.word.i = 1});
    return;
  }
  term *outer = t->guard;
  t->guard = term_and(t->pool, outer, condition);
  for (int i = 0; i < node->results.count; i++)
    values[i] = node->regions[1] ? cells_of(t, node, i)[place] : yielded(t, node, 1 + i);
  if (node->regions[1]) combine(t, node, values, 1);
  t->guard = outer;
  for (int i = 0; i < node->results.count; i++)
    change(t, ir_result(node, i)->type, &cells_of(t, node, i)[place], condition, IR_CONST, values[i]);
}

// SCATTER and HISTOGRAM.
static void scatter(tracer *t, const ir_node *node, int64_t count) {
  term_pool *p = t->pool;
  cell *values = NEW_ARRAY(p->job, cell, node->results.count);
  for (int i = 0; i < node->results.count; i++)
    trace_slot(t, ir_result(node, i))->array = node->op == IR_SCATTER
                                                   ? version_copy(t, trace_get(t, ir_arg(node, 1 + i)).array)
                                                   : filled(t, ir_result(node, i));
  int64_t size = trace_get(t, ir_result(node, 0)).array->count;
  for (int64_t k = 0; k < count; k++) {
    turn(t, node, k);
    term *key = cell_term(p, IR_I64, yielded(t, node, 0));
    interval range = term_range(key);
    for (int64_t place = range.low < 0 ? 0 : (int64_t)range.low; place < size && place <= range.high; place++) {
      scatter_at(t, node, place, term_equal(p, key, term_int(p, place)), values);
      trace_spend(t, 16);
    }
  }
}

static void filter(tracer *t, const ir_node *node, int64_t count) {
  int64_t kept = 0;
  for (int i = 1; i < node->results.count; i++) trace_slot(t, ir_result(node, i))->array = version_new(t, count);
  for (int64_t k = 0; k < count; k++) {
    turn(t, node, k);
    if (!trace_known(t, node->regions[0]->yields.items[0])) continue;
    for (int i = 1; i < node->results.count; i++) cells_of(t, node, i)[kept] = yielded(t, node, i);
    kept++;
  }
  *trace_slot(t, ir_result(node, 0)) = (cell){.word.i = kept};
  for (int i = 1; i < node->results.count; i++) trace_get(t, ir_result(node, i)).array->count = kept;
}

// An insertion sort as a network of exchanges, which is stable.
static void sort(tracer *t, const ir_node *node, int64_t count) {
  term_pool *p = t->pool;
  ir_type type = node->regions[0]->yields.items[0]->type;
  if (count > MOST_SORTED || (ir_is_float(type) && !p->reals))
    term_give_up(p, "the sort at line %d is followed only for up to %d elements", node->at.line, MOST_SORTED);
  version *keys = version_new(t, count), *order = version_new(t, count);
  for (int64_t k = 0; k < count; k++) {
    turn(t, node, k);
    keys->cells[k] = yielded(t, node, 0);
    order->cells[k].word.i = k;
    if (keys->cells[k].term && keys->cells[k].term->flags & TERM_WILD) term_give_up(p, "a sorted key may be NaN");
    for (int64_t i = k; i > 0; i--) {
      term *swaps = cell_term(p, IR_BOOL, trace_apply(t, IR_LT, type, keys->cells[i], keys->cells[i - 1]));
      for (int list = 0; list < 2; list++) {
        cell *pair = (list ? order : keys)->cells + i - 1, first = pair[0];
        pair[0] = trace_select(t, swaps, list ? IR_I64 : type, pair[1], first);
        pair[1] = trace_select(t, swaps, list ? IR_I64 : type, first, pair[1]);
      }
    }
  }
  *trace_slot(t, ir_result(node, 0)) = (cell){.array = node->op == IR_SORT ? keys : order};
}

static version *update(tracer *t, const ir_node *node) {
  version *array = trace_get(t, ir_arg(node, 0)).array;
  cell given = trace_get(t, ir_arg(node, node->args.count - 1));
  int64_t place = known_place(t, node);
  if (place >= 0) return updated(t, array, place, given);
  array = version_copy(t, array);
  trace_store(t, node, array->cells, t->pool->yes, IR_CONST, given);
  return array;
}

void trace_array_node(tracer *t, const ir_node *node) {
  int64_t count = ir_is_parallel(node->op) ? count_of(t, ir_slice(node->args, 0, node->attr.rank)) : 0;
  cell *result = node->results.count ? trace_slot(t, ir_result(node, 0)) : &(cell){0};
  switch (node->op) {
  case IR_COUNTERS:
  case IR_EMPTY: result->array = filled(t, ir_result(node, 0)); break;
  case IR_LITERAL:
    result->array = version_new(t, node->args.count);
    for (int i = 0; i < node->args.count; i++) result->array->cells[i] = trace_get(t, ir_arg(node, i));
    break;
  case IR_RESHAPE: *result = trace_get(t, ir_arg(node, 0)); break;
  case IR_UPDATE: result->array = update(t, node); break;
  case IR_PUT: put(t, node, count); break;
  case IR_FILTER: filter(t, node, count); break;
  case IR_HISTOGRAM:
  case IR_SCATTER: scatter(t, node, count); break;
  case IR_SORT:
  case IR_ARGSORT: sort(t, node, count); break;
  default: accumulate(t, node, count); break;
  }
}
