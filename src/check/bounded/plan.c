// Chooses the sizes and trip counts to try: all small ones, and those around the program's own constants.
#include <stdlib.h>
#include <string.h>

#include "check/inquiry.h"

enum {
  DENSE = 48,
  LARGEST_CROSSED = 1 << 17,
  LARGEST_TRIED = 1 << 23,
  LARGEST_INCIDENTAL = 4096,
  MOST_PAIRED = 10,
  MOST_COMBINATIONS = 260,
  REPAIR_REACH = 130,
};

typedef LIST(int64_t) numbers;

typedef struct planner {
  job *job;
  inquiry *inquiry;
  plan plan;
  int count;          // parameters
  LIST(int) axes;     // the swept ones
  numbers constants;  // that must be crossed
  numbers incidental; // that may matter
  bool *from_data;    // by value of the function that is being scanned
  bool *from_sizes;
  bool *is_limit; // by node: part of a test that an array is too large for any machine
  term_pool *pool;
  term **inputs, *admitted;
} planner;

int64_t point_elements(const ir_value *param, const int64_t *at) {
  int64_t count = 1;
  for (int axis = 0; axis < param->rank; axis++) {
    const ir_value *size = param->sizes[axis];
    if (__builtin_mul_overflow(count, ir_is_const(size) ? ir_const_word(size).i : at[size->index], &count))
      return INT64_MAX;
  }
  return count;
}

int64_t point_weight(const inquiry *q, const int64_t *at) {
  int64_t total = 0;
  for (int i = 0; i < params_of(q).count; i++)
    if (__builtin_add_overflow(total, point_elements(params_of(q).items[i], at), &total)) return INT64_MAX;
  return total;
}

bool *plan_sizes(job *j, const inquiry *q) {
  bool *swept = NEW_ARRAY(j, bool, params_of(q).count);
  for (int i = 0; i < params_of(q).count; i++) swept[i] = sizes_an_input(params_of(q).items[i]);
  return swept;
}

static void include(job *j, numbers *set, int64_t number) {
  int place = 0;
  while (place < set->count && set->items[place] < number) place++;
  if (place < set->count && set->items[place] == number) return;
  PUSH(j, *set, number);
  memmove(set->items + place + 1, set->items + place, (size_t)(set->count - 1 - place) * sizeof number);
  set->items[place] = number;
}

static void note_constant(planner *p, int64_t constant, bool is_threshold) {
  if (constant < 0 && constant != INT64_MIN) constant = -constant;
  if (constant < 2 || constant >= IR_SIZE_LIMIT - 1) return;
  if (is_threshold && constant > LARGEST_CROSSED && !p->plan.uncrossed) p->plan.uncrossed = constant;
  bool crosses = constant <= (is_threshold ? LARGEST_CROSSED : LARGEST_INCIDENTAL);
  if (constant <= LARGEST_TRIED) include(p->job, crosses ? &p->constants : &p->incidental, constant);
}

static void note_launch(planner *p, const ir_node *node) {
  int64_t block = 1, threads = 1;
  for (int i = 0; i < IR_ID_COUNT; i++) {
    int64_t size = ir_is_const(ir_arg(node, i)) ? ir_const_word(ir_arg(node, i)).i : 1;
    if (size < 1 || size > LARGEST_CROSSED || threads > LARGEST_TRIED) return;
    threads *= size;
    block *= i >= 3 ? size : 1;
  }
  if (block <= LARGEST_TRIED) include(p->job, &p->incidental, block);
  if (threads != block) note_constant(p, threads, threads <= LARGEST_CROSSED);
}

static void mark(bool *marks, ir_values values, bool holds) {
  for (int i = 0; i < values.count; i++) marks[values.items[i]->id] |= holds;
}

static bool is_threshold(const ir_node *node) {
  return (node->op >= IR_EQ && node->op <= IR_LE) || node->op == IR_MIN || node->op == IR_MAX || node->op == IR_DIV ||
         node->op == IR_CDIV || node->op == IR_FOR;
}

static void mark_limit(planner *p, const ir_node *node) {
  if (!node) return;
  p->is_limit[node->id] = true;
  for (int i = 0; i < 2 && (node->op == IR_AND || node->op == IR_OR); i++) mark_limit(p, ir_arg(node, i)->node);
}

static void find_limits(planner *p, const checked_function *function, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CHECK && node->attr.kind == IR_CHECK_SIZE && property_of_check(function, node) == PROPERTY_NONE)
      mark_limit(p, ir_arg(node, 0)->node);
    for (int i = 0; i < 2 && node->regions[i]; i++) find_limits(p, function, node->regions[i]);
  }
}

// Constants that meet the data, such as a hash's, say nothing about sizes.
static void scan(planner *p, const ir_region *region, int first_node) {
  IR_EACH_NODE(node, region) {
    bool meets_data = node->op == IR_INDEX || node->op == IR_LOAD || node->op == IR_ATOMIC, meets_sizes = false;
    for (int i = 0; i < node->args.count; i++) {
      meets_data |= ir_is_scalar_op(node->op) && p->from_data[ir_arg(node, i)->id];
      meets_sizes |= p->from_sizes[ir_arg(node, i)->id];
    }
    mark(p->from_data, node->results, meets_data || node->op == IR_REDUCE);
    mark(p->from_sizes, node->results, meets_sizes && !meets_data);
    bool holds_data = meets_data || node->op == IR_LITERAL || node->op == IR_STORE || node->op == IR_UPDATE ||
                      node->op == IR_CHECK || node->op == IR_PRINT || node->op == IR_SELECT;
    int count = node->op == IR_FOR ? 3 : ir_is_parallel(node->op) ? node->attr.rank : node->args.count;
    for (int i = 0; i < count && !holds_data && !p->is_limit[node->id]; i++) {
      const ir_value *arg = ir_arg(node, i);
      if (!ir_is_const(arg) || !ir_is_integer(arg->type)) continue;
      int64_t constant = ir_const_word(arg).i;
      if (i == 1 && (node->op == IR_SHL || node->op == IR_SHR)) constant = (int64_t)1 << (constant & 31);
      note_constant(p, constant, meets_sizes && is_threshold(node) && node->id >= first_node);
    }
    // A narrow index or count wraps at a size of its own.
    if (node->op == IR_CAST && ir_is_integer(ir_result(node, 0)->type) && ir_type_size(ir_result(node, 0)->type) <= 2)
      note_constant(p, ir_word_highest(ir_result(node, 0)->type).i + 1, false);
    if (node->op == IR_LAUNCH) note_launch(p, node);
    for (int i = 0; i < 2 && node->regions[i]; i++) {
      ir_values params = node->regions[i]->params;
      int indices = node->op == IR_FOR ? 1 : node->op == IR_LAUNCH ? IR_ID_COUNT : node->attr.rank;
      mark(p->from_data, params, i == 1);
      mark(p->from_sizes, ir_slice(params, 0, i ? 0 : indices), meets_sizes);
      scan(p, node->regions[i], first_node);
    }
  }
}

static void scan_function(planner *p, const checked_function *function) {
  p->from_data = NEW_ARRAY(p->job, bool, function->ir->value_count);
  p->from_sizes = NEW_ARRAY(p->job, bool, function->ir->value_count);
  for (int i = 0; i < p->count; i++)
    (p->plan.swept[i] ? p->from_sizes : p->from_data)[function->ir->body->params.items[i]->id] = true;
  p->is_limit = NEW_ARRAY(p->job, bool, function->ir->node_count);
  find_limits(p, function, function->ir->body);
  scan(p, function->ir->body, function->admission ? function->admission->id : 0);
  p->admitted = term_and(p->pool, p->admitted, walk_admission(p->pool, p->inquiry->solver, function, p->inputs));
}

static bool may_be_admitted(planner *p, const int64_t *at) {
  substitution fixed = term_substitution(p->pool, 0);
  for (int i = 0; i < p->axes.count; i++) {
    term *input = p->inputs[p->axes.items[i]];
    int64_t value = at[p->axes.items[i]];
    if (value < term_range(input).low || value > term_range(input).high) return false;
    term_bind(&fixed, input, term_number(p->pool, input->type, value));
  }
  return term_substitute(&fixed, p->admitted) != p->pool->no;
}

static bool add(planner *p, const int64_t *at) {
  if (!may_be_admitted(p, at)) return false;
  for (int i = 0; i < p->plan.all.count; i++)
    if (!memcmp(p->plan.all.items[i], at, (size_t)p->count * sizeof *at)) return true;
  PUSH(p->job, p->plan.all, job_copy(p->job, at, (size_t)p->count, sizeof *at));
  return true;
}

// One axis at `value`, and the others at `rest` and just above, so that they differ.
static bool add_along(planner *p, int axis, int64_t value, int64_t rest, bool vary) {
  int64_t *at = NEW_ARRAY(p->job, int64_t, p->count);
  for (int i = 0, others = 0; i < p->axes.count; i++) {
    bool is_flag = p->inputs[p->axes.items[i]]->type == IR_BOOL;
    at[p->axes.items[i]] = i == axis ? value : is_flag ? (value + rest) & 1 : rest + (vary ? others++ % 2 : 0);
  }
  return add(p, at);
}

// Where the `requires` refuses the point, looks for one near it: with the other axes moved, or else with this one.
static void add_near(planner *p, int axis, int64_t value, int64_t rest) {
  if (add_along(p, axis, value, rest, true) || value < 0) return;
  bool has_others = p->axes.count > 1;
  for (int64_t other = 1; has_others && other <= REPAIR_REACH; other++)
    if (add_along(p, axis, value, other, false)) return;
  if (has_others && add_along(p, axis, value, value, false)) return;
  for (int64_t moved = value + 1; moved <= value + (value < 4096 ? value : 4096) + REPAIR_REACH; moved++)
    if (add_along(p, axis, moved, rest, true) || (has_others && add_along(p, axis, moved, moved, false))) return;
}

static void add_sweeps(planner *p, numbers values, int64_t rest) {
  for (int i = 0; i < values.count; i++)
    for (int axis = 0; axis < p->axes.count; axis++) add_near(p, axis, values.items[i], rest);
}

static void add_combinations(planner *p, numbers values) {
  for (;; values.count--) {
    int64_t total = 1;
    for (int i = 0; i < p->axes.count && total <= MOST_COMBINATIONS; i++) total *= values.count;
    if (total > MOST_COMBINATIONS) continue;
    int64_t *at = NEW_ARRAY(p->job, int64_t, p->count);
    for (int64_t number = 0; number < total; number++) {
      for (int64_t i = 0, rest = number; i < p->axes.count; i++, rest /= values.count)
        at[p->axes.items[i]] = values.items[rest % values.count];
      add(p, at);
    }
    return;
  }
}

static numbers span(job *j, int64_t from, int64_t to) {
  numbers all = {0};
  for (int64_t number = from; number <= to; number++) PUSH(j, all, number);
  return all;
}

static void add_solved(planner *p) {
  for (int64_t limit = 256; limit <= LARGEST_TRIED; limit *= 32) {
    query q = {p->admitted, ENCODE_INTEGERS, .effort = EFFORT_SMALL};
    for (int i = 0; i < p->axes.count; i++) {
      term *input = term_wide(p->pool, p->inputs[p->axes.items[i]]);
      q.formula = term_and(p->pool, q.formula, term_less(p->pool, input, term_number(p->pool, TERM_WIDE, limit)));
      q.formula = term_and(p->pool, q.formula, term_less(p->pool, term_number(p->pool, TERM_WIDE, 0), input));
      PUSH(p->job, q.wanted, input);
    }
    if (solver_ask(p->inquiry->solver, p->pool, &q) != ANSWER_MAYBE) continue;
    int64_t *at = NEW_ARRAY(p->job, int64_t, p->count);
    for (int i = 0; i < p->axes.count; i++) at[p->axes.items[i]] = q.values[i].i;
    if (add(p, at)) return;
  }
}

// What lies beyond two constants' product, such as a second level of blocks, or beyond a constant that may matter.
static numbers distant_values(planner *p) {
  numbers found = {0};
  for (int i = 0; i < p->constants.count && i < MOST_PAIRED; i++)
    for (int k = 0; k <= i; k++) {
      int64_t product = p->constants.items[p->constants.count - 1 - i] * p->constants.items[p->constants.count - 1 - k];
      if (product <= LARGEST_TRIED) include(p->job, &p->incidental, product);
    }
  for (int i = 0; i < p->incidental.count; i++)
    for (int64_t offset = 0; offset <= 1; offset++) include(p->job, &found, p->incidental.items[i] + offset);
  return found;
}

static void add_all(planner *p) {
  job *j = p->job;
  numbers edges = span(j, -1, 5), corners = span(j, 1, 2), further = {0};
  for (int i = 0; i < p->constants.count; i++) {
    int64_t constant = p->constants.items[i];
    for (int64_t offset = -1; offset <= 1; offset++) {
      include(j, &edges, constant + offset);
      include(j, offset > 0 && constant <= LARGEST_INCIDENTAL ? &edges : &further, 2 * constant + offset);
      include(j, &further, 3 * constant + offset);
    }
    include(j, &further, constant + constant / 2);
  }
  for (int i = p->constants.count - 1; i >= 0; i--)
    for (int64_t offset = 1; offset >= 0 && p->constants.items[i] <= DENSE * 2 / p->axes.count; offset--)
      PUSH(j, corners, p->constants.items[i] + offset);
  int64_t past_a_tile = corners.items[corners.count > 2 ? 2 : 1] + 1;
  add_combinations(p, span(j, 0, p->axes.count > 2 ? 2 : 3));
  add_sweeps(p, edges, 2);
  add_near(p, 0, 2 * past_a_tile - 1, past_a_tile);
  if (p->plan.all.count < 2) add_solved(p);
  p->plan.essential = p->plan.all.count;
  add_sweeps(p, span(j, -2, DENSE / (p->axes.count > 2 ? 2 : 1)), 2);
  add_combinations(p, corners);
  add_sweeps(p, further, 1);
  if (p->axes.count > 1) add_sweeps(p, span(j, 0, 2 * past_a_tile), past_a_tile);
  add_sweeps(p, distant_values(p), 1);
}

plan plan_points(job *j, inquiry *q, const bool *swept, bool with_spec) {
  planner p = {j, q, {.swept = swept}, params_of(q).count, .pool = term_pool_new(j, false, q->deadline)};
  for (int i = 0; i < p.count; i++)
    if (swept[i]) PUSH(j, p.axes, i);
  p.inputs = walk_inputs(p.pool, q->subject->own.ir);
  p.admitted = p.pool->yes;
  scan_function(&p, &q->subject->own);
  if (with_spec) scan_function(&p, &q->subject->spec);
  if (q->subject->ranks > 1) note_constant(&p, q->subject->ranks, true);
  if (p.axes.count) {
    add_all(&p);
  } else {
    add(&p, NEW_ARRAY(j, int64_t, p.count));
    p.plan.essential = p.plan.all.count;
  }
  return p.plan;
}
