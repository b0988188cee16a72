// Summarises scalars, arrays, branches and the parallel nodes.
#include "check/all_sizes/summary.h"

enum { MOST_WRITTEN_OUT = 1024, MOST_WIDENED_DEPTH = 10 };

_Noreturn void summary_give_up(summariser *s, const ir_node *node, const char *what) {
  term_give_up(s->pool, "line %d has %s", node->at.line, what);
}

conditions summary_enter(summariser *s, term *condition) {
  conditions outer = {s->path, s->guard};
  s->path = term_and(s->pool, s->path, condition);
  s->guard = term_and(s->pool, s->guard, condition);
  return outer;
}

void summary_leave(summariser *s, conditions outer) {
  s->path = outer.path;
  s->guard = outer.guard;
}

term *agreed(summariser *s, team t, const ir_value *value) {
  term *first = formula_of(s, t.frames[0], value);
  for (int i = 1; i < t.count; i++)
    if (formula_of(s, t.frames[i], value) != first) term_give_up(s->pool, "threads differ in how they reach a barrier");
  return first;
}

static void summarise_if(summariser *s, const ir_node *node, team t) {
  term_pool *p = s->pool;
  term *condition = agreed(s, t, ir_arg(node, 0));
  for (int side = 0; side < 2; side++) {
    if (condition == (side ? p->yes : p->no)) continue;
    conditions outer = summary_enter(s, side ? term_not(p, condition) : condition);
    summarise_region(s, node->regions[side], t);
    summary_leave(s, outer);
  }
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *result = ir_result(node, i), *yes = node->regions[0]->yields.items[i],
                   *no = node->regions[1]->yields.items[i];
    if (result->flags & IR_REFERENCE) summary_give_up(s, node, "a choice between arrays that a kernel may change");
    for (meaning **frame = t.frames; frame < t.frames + t.count; frame++)
      (*frame)[result->id] = term_is_const(condition) ? meaning_of(s, *frame, condition == p->yes ? yes : no)
                                                      : merge_meanings(s, condition, meaning_of(s, *frame, yes),
                                                                       meaning_of(s, *frame, no), result->rank);
  }
}

// Runs a parallel node's first region at these indices.
static void run_at(summariser *s, const ir_node *node, meaning *frame, term *const *indices) {
  for (int axis = 0; axis < node->attr.rank; axis++)
    frame[node->regions[0]->params.items[axis]->id] = (meaning){.formula = indices[axis]};
  summarise_region(s, node->regions[0], (team){&frame, 1, -1});
}

// Runs it at new unknown indices, and gives the condition that they lie in its space.
static term *run_anywhere(summariser *s, const ir_node *node, meaning *frame, term **indices) {
  term *sizes[IR_MAX_RANK];
  int rank = node->attr.rank;
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = formula_of(s, frame, ir_arg(node, axis));
    indices[axis] = sum_variable(s->pool);
    PUSH(s->pool->job, s->open, indices[axis]);
  }
  term *inside = term_inside(s->pool, indices, sizes, rank);
  conditions outer = summary_enter(s, inside);
  run_at(s, node, frame, indices);
  summary_leave(s, outer);
  s->open.count -= rank;
  return inside;
}

static bool yields_scalars(const ir_node *node) {
  for (int i = 0; i < node->regions[0]->yields.count; i++)
    if (node->regions[0]->yields.items[i]->rank) return false;
  return true;
}

// The node's index space as cells, if it is small enough to write out.
static cells *small_space(summariser *s, const ir_node *node, const meaning *frame) {
  cells *space = yields_scalars(node) ? cells_new(s, frame, ir_space(node)) : NULL;
  return space && space->count <= MOST_WRITTEN_OUT ? space : NULL;
}

static void summarise_tabulate(summariser *s, const ir_node *node, meaning *frame) {
  term_pool *p = s->pool;
  ir_values yields = node->regions[0]->yields;
  term *indices[IR_MAX_RANK];
  int rank = node->attr.rank;
  const cells *space = s->in_kernel ? small_space(s, node, frame) : NULL;
  for (int i = 0; i < yields.count && space; i++)
    frame[ir_result(node, i)->id] = (meaning){.cells = cells_copy(s, space)};
  for (int cell = 0; space && cell < space->count; cell++) {
    indices_of_cell(p, space, cell, indices, rank);
    run_at(s, node, frame, indices);
    for (int i = 0; i < yields.count; i++)
      frame[ir_result(node, i)->id].cells->items[cell] = formula_of(s, frame, yields.items[i]);
  }
  if (space) return;
  run_anywhere(s, node, frame, indices);
  for (int i = 0; i < yields.count; i++) {
    int inner = yields.items[i]->rank;
    term *element = with_statistics(s, read_meaning(s, meaning_of(s, frame, yields.items[i]), p->places + rank, inner));
    substitution placed = term_substitution(p, indices[0]->id);
    for (int axis = 0; axis < rank; axis++) term_bind(&placed, indices[axis], p->places[axis]);
    frame[ir_result(node, i)->id] = (meaning){.formula = term_substitute(&placed, element)};
  }
}

static bool is_not_arithmetic(const ir_node *node) {
  return node->op != IR_CONST && node->op != IR_IF && !ir_is_scalar_op(node->op);
}

// The operation that an operator of one scalar comes to, as `a < b ? b : a` does to MAX; or CONST.
static ir_op spelt_out(summariser *s, const ir_region *combine, meaning *frame) {
  term *operands[2];
  if (combine->yields.count != 1 || ir_contains(combine, is_not_arithmetic)) return IR_CONST;
  for (int i = 0; i < 2; i++) {
    operands[i] = term_variable(s->pool, combine->params.items[i]->type, LEVEL_HOST, 0);
    frame[combine->params.items[i]->id] = (meaning){.formula = operands[i]};
  }
  summarise_region(s, combine, (team){&frame, 1, -1});
  const term *total = formula_of(s, frame, combine->yields.items[0]);
  return sum_kind(total->op) >= 0 && total == term_binary(s->pool, total->op, operands[0], operands[1]) ? total->op
                                                                                                        : IR_CONST;
}

// The kind of the one sum that a node makes; else CONST.
static ir_op operation_of(summariser *s, const ir_node *node, meaning *frame) {
  if (node->op != IR_REDUCE && node->op != IR_SCAN) return node->op == IR_HISTOGRAM ? IR_ADD : IR_CONST;
  const ir_region *combine = node->regions[1];
  ir_op op = adds_limbs(node) ? IR_ADD : spelt_out(s, combine, frame);
  ir_type type = ir_result(node, 0)->type;
  if (op == IR_CONST || (op != IR_ADD && !s->keeps_extremes) || type == IR_BOOL || !is_exact_type(s->pool, type))
    return IR_CONST;
  for (int i = 0; i < 2 && adds_limbs(node); i++)
    if (ir_find(combine->yields.items[0]->node->args, combine->params.items[i ? node->results.count : 0]) < 0)
      return IR_CONST;
  term *neutral = formula_of(s, frame, ir_arg(node, node->attr.rank));
  return neutral == neutral_term(s->pool, op, neutral->type) ? op : IR_CONST;
}

static term *summarise_total(summariser *s, ir_op op, const ir_node *node, meaning *frame) {
  term_pool *p = s->pool;
  const ir_value *yield = node->regions[0]->yields.items[0];
  term *indices[IR_MAX_RANK], *neutral = neutral_term(p, op, ir_result(node, 0)->type), *total = neutral;
  const cells *space = small_space(s, node, frame);
  term *inside = space ? p->yes : run_anywhere(s, node, frame, indices);
  for (int cell = 0; cell < (space ? space->count : 1); cell++) {
    if (space) indices_of_cell(p, space, cell, indices, node->attr.rank);
    if (space) run_at(s, node, frame, indices);
    term *part = formula_of(s, frame, yield);
    if (node->op == IR_SCAN) part = term_select(p, term_at_most(p, indices[0], p->places[0]), part, neutral);
    if (node->op == IR_HISTOGRAM) part = term_cast(p, IR_I64, term_equal(p, part, p->places[0]));
    total = cell ? term_binary(p, op, total, part) : part;
  }
  if (!space && node->op == IR_REDUCE && node->attr.rank == 1 && total->op == TERM_AT && total->args[1] == indices[0] &&
      total->args[0]->op == TERM_VARIABLE)
    return total_of_array(s, op, term_at(p, total->args[0], p->places[0]), formula_of(s, frame, ir_arg(node, 0)));
  for (int axis = node->attr.rank - 1; axis >= 0 && !space; axis--, inside = p->yes)
    total = sum_over(s->sums, op, indices[axis], inside, total);
  return total;
}

// The greatest of some real numbers is one too, and no more is known of it.
static bool summarise_maximum(summariser *s, const ir_node *node, meaning *frame) {
  term_pool *p = s->pool;
  const ir_region *op = node->regions[1];
  const ir_value *total = op->yields.items[0];
  if (node->results.count != 1 || node->attr.rank != 1 || !ir_is(total, IR_MAX) || !ir_is_float(total->type) ||
      !p->reals || !(node->attr.flags & IR_COMMUTES) ||
      !sums_imply(s->sums, s->path, term_less(p, term_int(p, 0), formula_of(s, frame, ir_arg(node, 0)))))
    return false;
  term *index = NULL;
  run_anywhere(s, node, frame, &index);
  term *element = formula_of(s, frame, node->regions[0]->yields.items[0]);
  if (!is_plain_real(element)) return false;
  substitution placed = term_substitution(p, index->id);
  term_bind(&placed, index, p->places[0]);
  maximum found = {term_substitute(&placed, element), formula_of(s, frame, ir_arg(node, 0)), NULL};
  for (int i = 0; i < s->maxima.count; i++)
    if (s->maxima.items[i].element == found.element && s->maxima.items[i].size == found.size)
      found.value = s->maxima.items[i].value;
  if (!found.value) {
    found.value = summary_any_real(s);
    PUSH(p->job, s->maxima, found);
  }
  frame[ir_result(node, 0)->id] = (meaning){.formula = found.value};
  return true;
}

static bool summarise_in_order(summariser *s, const ir_node *node, meaning *frame) {
  // In a loop, what the spec's operator captures could change.
  for (const ir_region *around = node->parent; around && s->is_spec; around = around->parent)
    if (around->repeats) return false;
  if (!is_ordered_fold(node) || s->in_kernel || s->open.count || !s->pool->reals ||
      ir_contains(node->regions[1], is_not_arithmetic))
    return false;
  term *index = NULL, *inside = run_anywhere(s, node, frame, &index);
  return summarise_fold(s, node, frame, index, inside);
}

static meaning summarise_reshape(summariser *s, const ir_node *node, const meaning *frame) {
  term_pool *p = s->pool;
  const ir_value *from = ir_arg(node, 0), *to = ir_result(node, 0);
  term *sizes[IR_MAX_RANK] = {0}, *old_sizes[IR_MAX_RANK] = {0}, *indices[IR_MAX_RANK];
  for (int axis = 0; axis < to->rank; axis++) sizes[axis] = formula_of(s, frame, to->sizes[axis]);
  bool keeps_rows = from->rank == to->rank;
  for (int axis = 1; axis < from->rank; axis++) {
    old_sizes[axis] = formula_of(s, frame, from->sizes[axis]);
    keeps_rows = keeps_rows && sums_imply(s->sums, s->path, term_same(p, old_sizes[axis], sizes[axis]));
  }
  if (keeps_rows) return meaning_of(s, frame, from);
  indices[0] = term_flatten(p, p->places, sizes, to->rank);
  for (int axis = from->rank - 1; axis > 0; axis--) {
    indices[axis] = term_binary(p, IR_REM, indices[0], old_sizes[axis]);
    indices[0] = term_binary(p, IR_DIV, indices[0], old_sizes[axis]);
  }
  return (meaning){.formula = read_meaning(s, meaning_of(s, frame, from), indices, from->rank)};
}

// Where the element is made from a loop's unknown state of it, that is spelt at the places, as a scalar's would be.
static meaning assigned(summariser *s, meaning array, term *const *indices, int rank, term *given) {
  term_pool *p = s->pool;
  term *old = read_meaning(s, array, p->places, rank), *is_it = term_all_equal(p, p->places, indices, rank);
  if (!(given->flags & old->flags & TERM_HAS_OPAQUE)) return (meaning){.formula = term_select(p, is_it, given, old)};
  term *read = read_meaning(s, array, indices, rank);
  return (meaning){.formula = merge_terms(p, is_it, term_replace(p, given, read, old), old)};
}

static meaning summarise_put(summariser *s, const ir_node *node, meaning *frame) {
  term_pool *p = s->pool;
  int rank = node->attr.rank;
  term *indices[IR_MAX_RANK], *offsets[IR_MAX_RANK], *is_inside = p->yes;
  run_anywhere(s, node, frame, indices);
  term *element = with_statistics(s, formula_of(s, frame, node->regions[0]->yields.items[0]));
  for (int axis = 0; axis < rank; axis++) {
    term *size = formula_of(s, frame, ir_arg(node, axis)), *start = formula_of(s, frame, ir_arg(node, rank + 1 + axis));
    if (start->flags & TERM_HAS_SUM) return (meaning){.formula = summary_opaque(s, element->type, rank)};
    bool is_one = size == term_int(p, 1);
    offsets[axis] = is_one ? term_int(p, 0) : term_binary(p, IR_SUB, p->places[axis], start);
    is_inside = term_and(p, is_inside,
                         is_one ? term_equal(p, p->places[axis], start) : term_inside(p, &offsets[axis], &size, 1));
  }
  substitution placed = term_substitution(p, indices[0]->id);
  for (int axis = 0; axis < rank; axis++) term_bind(&placed, indices[axis], offsets[axis]);
  element = term_substitute(&placed, element);
  return (meaning){.formula = term_select(p, is_inside, element,
                                          read_meaning(s, meaning_of(s, frame, ir_arg(node, rank)), p->places, rank))};
}

static meaning summarise_element(summariser *s, const ir_node *node, const meaning *frame) {
  term_pool *p = s->pool;
  meaning array = meaning_of(s, frame, ir_arg(node, 0));
  int rank = ir_arg(node, 0)->rank;
  term *indices[IR_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) indices[axis] = formula_of(s, frame, ir_arg(node, 1 + axis));
  if (node->op == IR_INDEX) {
    term *size = formula_of(s, frame, ir_arg(node, 0)->sizes[0]);
    bool is_all = !s->open.count && !s->in_kernel && rank == 1 && array.formula &&
                  array.formula->flags & TERM_HAS_PLACE && array.formula->type != IR_BOOL &&
                  indices[0] == term_int(p, 0) && s->results.count &&
                  sums_imply(s->sums, s->path, term_equal(p, size, term_int(p, 1)));
    term *total = !is_all ? NULL
                          : (term_is_const(size) ? total_of_source : total_of_array)(
                                s, gathering_operation(s, array.formula), array.formula, size);
    return (meaning){.formula = total ? total : with_cells(s, without_stale(s, read_meaning(s, array, indices, rank)))};
  }
  term *given = formula_of(s, frame, ir_arg(node, 1 + rank));
  int cell = array.cells ? cell_at(array.cells, indices, rank) : -1;
  if (cell < 0) return assigned(s, array, indices, rank, given);
  array.cells = cells_copy(s, array.cells);
  array.cells->items[cell] = given;
  return array;
}

static meaning summarise_literal(summariser *s, const ir_node *node, const meaning *frame) {
  cells *all = cells_new(s, frame, ir_sizes(ir_result(node, 0)));
  for (int i = 0; all && i < all->count; i++) all->items[i] = formula_of(s, frame, ir_arg(node, i));
  return all ? (meaning){.cells = all} : (meaning){.formula = summary_opaque(s, ir_result(node, 0)->type, 1)};
}

// Any elements. A float is a logarithm, which may be undefined, so that it does not cancel.
static meaning summarise_empty(summariser *s, const ir_value *array) {
  term_pool *p = s->pool;
  term *any = term_at_all(p, term_variable(p, array->type, LEVEL_HOST, 0), s->open.items, s->open.count);
  any = term_at_all(p, any, p->places, array->rank);
  return (meaning){.formula = term_is_float(any) ? term_make(p, IR_LOG, any->type, &any) : any};
}

static bool cannot_be_skipped(const ir_node *node) {
  return node->op == IR_WHILE || node->op == IR_LAUNCH || node->op == IR_STORE || node->op == IR_ATOMIC ||
         node->op == IR_RAW || is_wait(node);
}

static void skip(summariser *s, const ir_node *node, meaning *frame) {
  if (ir_node_contains(node, cannot_be_skipped)) summary_give_up(s, node, "an operation that is not summarised");
  for (int i = 0; i < 2 && node->regions[i] && !s->in_kernel; i++) PUSH(s->pool->job, s->skipped, node->regions[i]);
  if (s->in_kernel && node->regions[0] && !s->pool->reals)
    summary_give_up(s, node, "an operation that is not summarised");
  for (int i = 0; i < node->results.count; i++)
    frame[ir_result(node, i)->id] =
        (meaning){.formula = summary_opaque(s, ir_result(node, i)->type, ir_result(node, i)->rank)};
}

static void summarise_kept(summariser *s, const ir_node *node, meaning *frame) {
  ir_values yields = node->regions[0]->yields;
  term *index = NULL, *inside = run_anywhere(s, node, frame, &index);
  term *is_kept = term_and(s->pool, inside, formula_of(s, frame, yields.items[0]));
  skip(s, node, frame);
  for (int i = 1; i < yields.count; i++) {
    term *all = summarise_filter(s, index, is_kept, formula_of(s, frame, yields.items[i]),
                                 &frame[ir_result(node, 0)->id].formula);
    if (all) frame[ir_result(node, i)->id].formula = all;
  }
}

// Bit k of a word that is made of votes and constants; or NULL.
static term *bit_of(term_pool *p, const term *t, int k) {
  if (k >= 8 * ir_type_size(t->type)) return term_range(t).low >= 0 ? p->no : NULL;
  if (term_is_const(t)) return t->word.u >> k & 1 ? p->yes : p->no;
  if (t->op == IR_CAST)
    return term_is_float(t->args[0]) || t->args[0]->type == TERM_WIDE ? NULL : bit_of(p, t->args[0], k);
  if ((t->op != IR_AND && t->op != IR_OR && t->op != IR_SELECT) || t->depth > 4 * IR_MOST_SUBGROUP) return NULL;
  term *const *sides = t->args + (t->op == IR_SELECT);
  term *first = bit_of(p, sides[0], k), *second = first ? bit_of(p, sides[1], k) : NULL;
  if (!second) return NULL;
  return t->op == IR_SELECT ? term_select(p, t->args[0], first, second) : term_binary(p, t->op, first, second);
}

static term *count_votes(term_pool *p, const term *votes) {
  term *count = term_number(p, votes->type, 0);
  for (int k = 0; k < 8 * ir_type_size(votes->type) && count; k++) {
    term *bit = bit_of(p, votes, k);
    count = bit ? term_binary(p, IR_ADD, count, term_cast(p, votes->type, bit)) : NULL;
  }
  return count;
}

// The same arithmetic in 64 bits.
static term *widened(term_pool *p, term *t) {
  if (t->op == IR_CAST && t->args[0]->type == IR_I64) return t->args[0];
  if ((t->op != IR_ADD && t->op != IR_SUB && t->op != IR_MUL) || t->depth > MOST_WIDENED_DEPTH)
    return term_cast(p, IR_I64, t);
  return term_binary(p, t->op, widened(p, t->args[0]), widened(p, t->args[1]));
}

// An index of 32 bits that does not wrap where it is used; or NULL.
static term *widen_index(summariser *s, term *narrow) {
  term_pool *p = s->pool;
  if ((narrow->type != IR_I32 && narrow->type != IR_U32) ||
      narrow->flags & (TERM_HAS_DATA | TERM_HAS_SUM | TERM_HAS_OPAQUE))
    return NULL;
  term *wide = widened(p, narrow);
  return sums_imply(s->sums, s->path, term_same(p, wide, term_cast(p, IR_I64, narrow))) ? wide : NULL;
}

// A thread's place in its block is a constant, so `global.x / 8` is a multiple of the block's index and a constant too.
static term *summarise_scalar(summariser *s, const ir_node *node, const meaning *frame) {
  term_pool *p = s->pool;
  term *args[3] = {p->no, p->no, p->no}, *quotient = NULL;
  for (int i = 0; i < node->args.count; i++) args[i] = formula_of(s, frame, ir_arg(node, i));
  if (node->op == IR_SELECT) return merge_terms(p, args[0], args[1], args[2]);
  term *special = node->op == IR_POPCOUNT ? count_votes(p, args[0]) : NULL;
  if (!s->keeps_extremes && (args[0]->flags | args[1]->flags) & TERM_INFINITE)
    special = summarise_infinite(s, node->op, args);
  if (node->op == IR_CAST && ir_result(node, 0)->type == IR_I64) special = widen_index(s, args[0]);
  if (special) return special;
  bool masks = node->op == IR_AND && term_is_const(args[1]) && args[1]->word.u < LARGEST_TILE &&
               !(args[1]->word.u & (args[1]->word.u + 1));
  bool divides = node->op == IR_DIV || node->op == IR_SHR,
       leaves_rest = node->op == IR_REM || node->op == IR_MOD || masks;
  if ((divides || leaves_rest) && args[0]->type == IR_I64 && term_range(args[0]).low >= 0 && term_is_const(args[1]) &&
      !term_is_const(args[0])) {
    int64_t divisor = node->op == IR_SHR ? (int64_t)((uint64_t)1 << (args[1]->word.u & 63)) : args[1]->word.i + masks,
            rest = 0;
    if (divisor > 0 && split_index(p, args[0], divisor, &quotient, &rest))
      return divides ? quotient : term_int(p, rest);
  }
  return term_of_operation(p, node->op, ir_result(node, 0)->type, args);
}

static bool writes_memory(const ir_node *node) { return node->op == IR_STORE || node->op == IR_ATOMIC; }

static void summarise_alone(summariser *s, const ir_node *node, meaning *frame, int thread) {
  meaning *result = node->results.count ? &frame[ir_result(node, 0)->id] : &(meaning){0};
  ir_op total = operation_of(s, node, frame);
  if (ir_is_parallel(node->op) && ir_node_contains(node, writes_memory))
    summary_give_up(s, node, "a write in a parallel operation");
  if (ir_is_scalar_op(node->op)) {
    *result = (meaning){.formula = summarise_scalar(s, node, frame)};
    return;
  }
  switch (node->op) {
  case IR_CHECK:
    if (!s->in_kernel || !s->pool->reals)
      PUSH(s->pool->job, s->checks, ((made_check){node, s->path, formula_of(s, frame, ir_arg(node, 0))}));
    break;
  case IR_FILTER: summarise_kept(s, node, frame); break;
  case IR_CONST:
  case IR_PRINT:
  case IR_SHARED: break;
  case IR_INDEX:
  case IR_UPDATE: *result = summarise_element(s, node, frame); break;
  case IR_EMPTY: *result = summarise_empty(s, ir_result(node, 0)); break;
  case IR_RESHAPE: *result = summarise_reshape(s, node, frame); break;
  case IR_LITERAL: *result = summarise_literal(s, node, frame); break;
  case IR_TABULATE: summarise_tabulate(s, node, frame); break;
  case IR_PUT: *result = summarise_put(s, node, frame); break;
  case IR_LAUNCH: summarise_launch(s, node, frame); break;
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: summarise_access(s, node, frame, thread); break;
  default:
    if (adds_limbs(node)) skip(s, node, frame); // all but the lowest
    if (total != IR_CONST)
      *result = (meaning){.formula = summarise_total(s, total, node, frame)};
    else if (!(node->op == IR_REDUCE && summarise_maximum(s, node, frame)) && !summarise_in_order(s, node, frame))
      skip(s, node, frame);
  }
}

// The lanes must be constants, as they are in a tree or a butterfly.
static void summarise_shuffle(summariser *s, const ir_node *node, team t) {
  int width = ir_lanes(s->function);

  for (int i = 0; i < t.count; i++) {
    const term *lane = formula_of(s, t.frames[i], ir_arg(node, 1));
    int source = term_is_const(lane) ? i - i % width + (int)(lane->word.u % (unsigned)width) : t.count;
    if (source >= t.count) summary_give_up(s, node, "a shuffle from a lane that is not known");
    t.frames[i][ir_result(node, 0)->id] = meaning_of(s, t.frames[source], ir_arg(node, 0));
  }
}

static void summarise_ballot(summariser *s, const ir_node *node, team t) {
  term_pool *p = s->pool;
  term *none = term_number(p, IR_U64, 0), *votes = none;
  for (int i = 0; i < t.count; i++) {
    term *bit = term_const(p, IR_U64, (ir_word){.u = (uint64_t)1 << i});
    votes = term_binary(p, IR_OR, votes, term_select(p, formula_of(s, t.frames[i], ir_arg(node, 0)), bit, none));
  }
  for (int i = 0; i < t.count; i++) t.frames[i][ir_result(node, 0)->id] = (meaning){.formula = votes};
}

static void summarise_node(summariser *s, const ir_node *node, team t) {
  if (--s->work < 0) term_give_up(s->pool, "it takes too many steps");
  if (node->op == IR_IF)
    summarise_if(s, node, t);
  else if (node->op == IR_FOR || node->op == IR_WHILE)
    summarise_loop(s, node, t);
  else if (node->op == IR_BARRIER)
    s->barriers++;
  else if (node->op == IR_SHUFFLE && t.first >= 0)
    summarise_shuffle(s, node, t);
  else if (node->op == IR_BALLOT && t.first >= 0 && !node->attr.kind)
    summarise_ballot(s, node, t);
  else if (node->op == IR_LAUNCH || !ir_node_contains(node, is_wait))
    summarise_alone(s, node, t.frames[0], t.first);
  else
    summary_give_up(s, node, "a wait that is not summarised");
}

// Without races any order of the threads will do: each node runs for all of them before the next. Those that wait for
// one another in it run together.
void summarise_region(summariser *s, const ir_region *region, team t) {
  IR_EACH_NODE(node, region) {
    int size = t.count == 1 || ir_node_contains(node, is_barrier) ? t.count
               : ir_node_contains(node, is_wait)                  ? ir_lanes(s->function)
                                                                  : 1;
    for (int i = 0; i < t.count; i += size)
      summarise_node(s, node, (team){t.frames + i, size < t.count - i ? size : t.count - i, t.first + i});
  }
}
