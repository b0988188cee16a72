// Chooses the sizes and trip counts to try: all small ones, and those around the program's own constants.
#include <stdlib.h>
#include <string.h>

#include "check/bounded/runs.h"

enum {
  DENSE = 48,
  LARGEST_CROSSED = 1 << 17,
  LARGEST_TRIED = 1 << 23,
  LARGEST_INCIDENTAL = 4096,
  MOST_PAIRED = 10,
  MOST_COMBINATIONS = 260,
  REPAIR_REACH = 130,
  LEAST_TILE = 8,
  LARGEST_CUBED = 128,
  LEAST_REACH = 4096,
  LARGEST_REACH = 1 << 24,
};

typedef LIST(int64_t) numbers;

typedef struct planner {
  job *job;
  inquiry *inquiry;
  plan plan;
  int count;            // parameters
  LIST(int) axes;       // the swept ones
  numbers constants;    // that must be crossed
  numbers incidental;   // that may matter
  bool *from_data;      // by value of the function that is being scanned
  uint64_t *from_sizes; // a bit for each parameter, modulo 64
  int64_t *tiles;       // by parameter
  int64_t largest;      // of the constants, apart from those of a `requires`
  int64_t narrow_limit; // the largest count that something holds, or is compared with
  bool is_spec;
  bool *is_limit; // by node: part of a test that an array is too large for any machine, or for a total
  admitter admitter;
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

const char *name_point(job *j, const inquiry *q, const bool *swept, const int64_t *at) {
  text name = {.job = j};
  for (int i = 0; i < params_of(q).count; i++)
    if (swept[i])
      text_printf(&name, "%s%s = %lld", name.length ? ", " : "", params_of(q).items[i]->name, (long long)at[i]);
  return text_string(&name);
}

bool *plan_sizes(job *j, const inquiry *q) {
  bool *swept = NEW_ARRAY(j, bool, params_of(q).count);
  for (int i = 0; i < params_of(q).count; i++) swept[i] = sizes_an_input(params_of(q).items[i]);
  return swept;
}

bool *plan_counts(job *j, const inquiry *q) {
  bool *swept = NEW_ARRAY(j, bool, params_of(q).count);
  for (int i = 0; i < params_of(q).count; i++)
    swept[i] = !params_of(q).items[i]->rank && params_of(q).items[i]->type == IR_I64;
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
  if (threads > p->largest) p->largest = threads;
  if (threads != block) note_constant(p, threads, threads <= LARGEST_CROSSED);
}

static void mark(bool *marks, ir_values values, bool holds) {
  for (int i = 0; i < values.count; i++) marks[values.items[i]->id] |= holds;
}

static void mark_sizes(planner *p, ir_values values, uint64_t sizes) {
  for (int i = 0; i < values.count; i++) p->from_sizes[values.items[i]->id] |= sizes;
}

static void note_tile(planner *p, const ir_node *node, uint64_t sizes) {
  if (node->op != IR_FOR && node->op != IR_DIV && node->op != IR_CDIV) return;
  const ir_value *tile = ir_arg(node, node->op == IR_FOR ? 2 : 1);
  if (!ir_is_const(tile) || !ir_is_integer(tile->type) || ir_const_word(tile).i > LARGEST_INCIDENTAL) return;
  for (int i = 0; i < p->count; i++)
    if (sizes >> i % 64 & 1 && ir_const_word(tile).i > p->tiles[i]) p->tiles[i] = ir_const_word(tile).i;
}

// How many terms it takes to reach the limit of what the node computes or compares with; or 0.
static int64_t narrow_limit(const ir_node *node, bool meets_data) {
  if (node->results.count != 1 || !node->args.count) return 0;
  ir_type from = ir_arg(node, 0)->type, to = ir_result(node, 0)->type;
  if (node->op == IR_CAST && from == IR_F32 && to == IR_I64 && !meets_data) return LARGEST_REACH;
  if (!ir_is_integer(from)) return 0;
  bool accumulates = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_ATOMIC || node->op == IR_CAST;
  if (accumulates && ir_is_integer(to) && ir_type_size(to) <= 2) return ir_word_highest(to).i + 1;
  if (node->op == IR_CAST && ir_is_integer(to) && ir_type_size(to) == 4 && ir_type_size(from) <= 2)
    return ir_word_highest(to).i / ir_word_highest(from).i + 1;
  for (int i = 0; i < 2 && (node->op == IR_MIN || node->op == IR_LT || node->op == IR_LE) && meets_data; i++)
    if (ir_is_const(ir_arg(node, i)) && ir_const_word(ir_arg(node, i)).u - 127 <= LARGEST_REACH)
      return ir_const_word(ir_arg(node, i)).i;
  return 0;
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
    if (node->op == IR_CHECK && node->attr.kind == IR_CHECK_SIZE &&
        (property_of_check(function, node) == PROPERTY_NONE || strstr(node->attr.text, "terms of 32 bits")))
      mark_limit(p, ir_arg(node, 0)->node);
    for (int i = 0; i < 2 && node->regions[i]; i++) find_limits(p, function, node->regions[i]);
  }
}

// Constants that meet the data, such as a hash's, say nothing about sizes.
static void scan(planner *p, const ir_region *region, int first_node) {
  IR_EACH_NODE(node, region) {
    bool meets_data = node->op == IR_INDEX || node->op == IR_LOAD || node->op == IR_ATOMIC;
    uint64_t meets_sizes = 0;
    for (int i = 0; i < node->args.count; i++) {
      meets_data |= ir_is_scalar_op(node->op) && p->from_data[ir_arg(node, i)->id];
      meets_sizes |= p->from_sizes[ir_arg(node, i)->id];
    }
    mark(p->from_data, node->results, meets_data || node->op == IR_REDUCE);
    mark_sizes(p, node->results, meets_data ? 0 : meets_sizes);
    note_tile(p, node, meets_sizes);
    if (!p->is_spec && node->id >= first_node && narrow_limit(node, meets_data) > p->narrow_limit)
      p->narrow_limit = narrow_limit(node, meets_data);
    bool holds_data = meets_data || node->op == IR_LITERAL || node->op == IR_STORE || node->op == IR_UPDATE ||
                      node->op == IR_CHECK || node->op == IR_PRINT || node->op == IR_SELECT;
    int count = node->op == IR_FOR ? 3 : ir_is_parallel(node->op) ? node->attr.rank : node->args.count;
    for (int i = 0; i < count && !holds_data && !p->is_limit[node->id]; i++) {
      const ir_value *arg = ir_arg(node, i);
      if (!ir_is_const(arg) || !ir_is_integer(arg->type)) continue;
      int64_t constant = ir_const_word(arg).i;
      if (i == 1 && (node->op == IR_SHL || node->op == IR_SHR)) constant = (int64_t)1 << (constant & 31);
      note_constant(p, constant, meets_sizes && is_threshold(node) && node->id >= first_node);
      if (node->id >= first_node && constant <= LARGEST_TRIED && constant > p->largest) p->largest = constant;
    }
    // A narrow index or count wraps at a size of its own.
    if (node->op == IR_CAST && ir_is_integer(ir_result(node, 0)->type) && ir_type_size(ir_result(node, 0)->type) <= 2)
      note_constant(p, ir_word_highest(ir_result(node, 0)->type).i + 1, false);
    if (node->op == IR_LAUNCH) note_launch(p, node);
    for (int i = 0; i < 2 && node->regions[i]; i++) {
      ir_values params = node->regions[i]->params;
      int indices = node->op == IR_FOR ? 1 : node->op == IR_LAUNCH ? IR_ID_COUNT : node->attr.rank;
      mark(p->from_data, params, i == 1);
      mark_sizes(p, ir_slice(params, 0, i ? 0 : indices), meets_sizes);
      scan(p, node->regions[i], first_node);
    }
  }
}

static void scan_function(planner *p, const checked_function *function) {
  p->from_data = NEW_ARRAY(p->job, bool, function->ir->value_count);
  p->from_sizes = NEW_ARRAY(p->job, uint64_t, function->ir->value_count);
  p->is_spec = function == &p->inquiry->subject->spec;
  for (int i = 0; i < p->count; i++) {
    int id = function->ir->body->params.items[i]->id;
    p->from_data[id] = !p->plan.swept[i];
    p->from_sizes[id] = (uint64_t)p->plan.swept[i] << i % 64;
  }
  p->is_limit = NEW_ARRAY(p->job, bool, function->ir->node_count);
  find_limits(p, function, function->ir->body);
  scan(p, function->ir->body, function->admission ? function->admission->id : 0);
}

static bool add(planner *p, const int64_t *at) {
  if (!may_be_admitted(&p->admitter, at)) return false;
  for (int i = 0; i < p->plan.all.count; i++)
    if (!memcmp(p->plan.all.items[i], at, (size_t)p->count * sizeof *at)) return true;
  PUSH(p->job, p->plan.all, job_copy(p->job, at, (size_t)p->count, sizeof *at));
  return true;
}

// One axis at `value`, and the others at `rest` and just above, so that they differ.
static bool add_along(planner *p, int axis, int64_t value, int64_t rest, bool vary) {
  int64_t *at = NEW_ARRAY(p->job, int64_t, p->count);
  for (int i = 0, others = 0; i < p->axes.count; i++) {
    bool is_flag = p->admitter.inputs[p->axes.items[i]]->type == IR_BOOL;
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
  term_pool *pool = p->admitter.pool;
  for (int64_t limit = 256; limit <= LARGEST_TRIED; limit *= 32) {
    query q = {p->admitter.admitted, ENCODE_INTEGERS, .effort = EFFORT_SMALL};
    for (int i = 0; i < p->axes.count; i++) {
      term *input = term_wide(pool, p->admitter.inputs[p->axes.items[i]]);
      q.formula = term_and(pool, q.formula, term_less(pool, input, term_exact(pool, limit)));
      q.formula = term_and(pool, q.formula, term_less(pool, term_exact(pool, 0), input));
      PUSH(p->job, q.wanted, input);
    }
    if (solver_ask(p->inquiry->solver, pool, &q) != ANSWER_MAYBE) continue;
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

static planner survey(job *j, inquiry *q, const bool *swept, bool with_spec) {
  planner p = {j, q, {.swept = swept}, params_of(q).count, .tiles = NEW_ARRAY(j, int64_t, params_of(q).count)};
  for (int i = 0; i < p.count; i++) {
    p.tiles[i] = LEAST_TILE;
    if (swept[i]) PUSH(j, p.axes, i);
  }
  scan_function(&p, &q->subject->own);
  if (with_spec) scan_function(&p, &q->subject->spec);
  return p;
}

extent plan_extent(job *j, inquiry *q, const bool *swept) {
  planner p = survey(j, q, swept, q->subject->spec.ir != NULL);
  int64_t largest = p.largest > LEAST_TILE ? p.largest : LEAST_TILE;
  int64_t reach =
      largest > LARGEST_INCIDENTAL ? LARGEST_REACH : largest * largest * (largest <= LARGEST_CUBED ? largest : 1);
  if (reach < LARGEST_REACH && p.narrow_limit * largest > reach) reach = p.narrow_limit * largest;
  reach = reach < LEAST_REACH ? LEAST_REACH : reach > LARGEST_REACH ? LARGEST_REACH : reach;
  int64_t short_reach = largest > LARGEST_CUBED || p.narrow_limit ? reach : 4 * largest * largest;
  return (extent){p.tiles, reach, short_reach, 2 * (largest > p.narrow_limit ? largest : p.narrow_limit),
                  p.narrow_limit > 0};
}

plan plan_points(job *j, inquiry *q, const bool *swept, bool with_spec) {
  planner p = survey(j, q, swept, with_spec);
  p.admitter = admitter_new(j, q, swept, with_spec);
  if (q->subject->ranks > 1) note_constant(&p, q->subject->ranks, true);
  if (p.axes.count) {
    add_all(&p);
  } else {
    add(&p, NEW_ARRAY(j, int64_t, p.count));
    p.plan.essential = p.plan.all.count;
  }
  return p.plan;
}
