// Finds the form of each of a term's indices. See inverse.h.
#include "opt/derive/inverse.h"

#include <stdlib.h>

#include "analysis/bounds.h"

enum { MOST_CANDIDATES = 9, LARGEST_STEP = 1 << 20, DEEPEST_CHOICE = 8 };

ir_value *evaluated(reverser *d, const term *t, ir_value *expression, ir_values variables) {
  if (!t->recipe) return expression;
  slice code = slice_for(d, (slicing){.inner = t->recipe}, IR_VALUES(expression));
  return copy_slice(d, &code, t->recipe->params, variables, IR_VALUES(expression)).items[0];
}

static bool is_modest(int64_t number) { return number > -LARGEST_STEP && number < LARGEST_STEP; }

bool has_constant_slope(const ir_value *index, const ir_value *variable, int64_t *slope) {
  affine found, rest;
  if (!affine_split(affine_of(index), variable, &found, &rest) || found.count || !is_modest(found.constant))
    return false;
  *slope = found.constant;
  return true;
}

bool differ_by(const ir_value *a, const ir_value *b, int64_t *difference) {
  affine gap = affine_add(affine_of(a), affine_of(b), -1);
  *difference = gap.constant;
  return !gap.count;
}

// step * v + laps * size + offset
typedef struct line {
  int64_t step, laps, offset;
} line;

// What is known of a variable below `size`: it is at most so far from the first and from the last index, or -1.
typedef struct whereabouts {
  const ir_value *variable, *size;
  int64_t from_first, from_last;
} whereabouts;

// The values of `index - v`, round the ends if it wraps.
typedef struct reach {
  int64_t low, high;
  bool wraps;
} reach;

static bool as_line(const whereabouts *w, affine form, line *found) {
  affine slope, rest;
  if (!affine_split(form, w->variable, &slope, &rest) || slope.count || !is_modest(slope.constant)) return false;
  bool is_line = false;
  for (int laps = -2; laps <= 2; laps++) {
    affine left = affine_add(rest, affine_of(w->size), -laps);
    if (left.count || !is_modest(left.constant) || (is_line && llabs(left.constant) >= llabs(found->offset))) continue;
    *found = (line){slope.constant, laps, left.constant};
    is_line = true;
  }
  return is_line;
}

static bool reach_of(whereabouts w, const ir_value *index, int depth, reach *found);

// A form that is at least, or else at most, the integer.
static affine bound_of(const whereabouts *w, const ir_value *value, bool is_upper, int depth) {
  reach r;
  line plain;
  if (as_line(w, affine_of(value), &plain) || !reach_of(*w, value, depth, &r) || r.wraps) return affine_of(value);
  return affine_add(affine_atom(w->variable), (affine){.constant = is_upper ? r.high : r.low}, 1);
}

// Learns from `low + margin <= high`.
static void learn(whereabouts *w, const ir_value *low, int margin, const ir_value *high, int depth) {
  line gap;
  if (!as_line(w, affine_add(bound_of(w, high, true, depth), bound_of(w, low, false, depth), -1), &gap)) return;
  gap.offset -= margin;
  if (gap.step == -1 && !gap.laps) w->from_first = gap.offset > 0 ? gap.offset : 0;
  if (gap.step == 1 && gap.laps == -1) w->from_last = gap.offset > 1 ? gap.offset - 1 : 0;
}

static void learn_condition(whereabouts *w, const ir_value *condition, bool holds, int depth) {
  const ir_node *node = condition->node;
  if (!node || node->args.count != 2 || ir_arg(node, 0)->type != IR_I64) return;
  const ir_value *x = ir_arg(node, 0), *y = ir_arg(node, 1);
  if (node->op == IR_LT || node->op == IR_LE)
    learn(w, holds ? x : y, holds == (node->op == IR_LT), holds ? y : x, depth);
  if (node->op != (holds ? IR_EQ : IR_NE)) return;
  learn(w, x, 0, y, depth);
  learn(w, y, 0, x, depth);
}

static bool reach_of_line(const whereabouts *w, line l, reach *found) {
  int64_t first = l.offset, last = l.offset, laps = l.laps;
  if (l.step != 1 && w->from_first >= 0) {
    last += (l.step - 1) * w->from_first;
  } else if (l.step != 1 && w->from_last >= 0) {
    laps += l.step - 1;
    first += 1 - l.step;
    last += (1 - l.step) * (1 + w->from_last);
  } else if (l.step != 1) {
    return false;
  }
  *found = (reach){first < last ? first : last, first < last ? last : first, laps != 0};
  return true;
}

static bool reach_of(whereabouts w, const ir_value *index, int depth, reach *found) {
  line l;
  if (as_line(&w, affine_of(index), &l)) return reach_of_line(&w, l, found);
  const ir_node *node = index->node;
  if (!node || !depth-- || (node->op != IR_SELECT && node->op != IR_MIN && node->op != IR_MAX)) return false;
  int first = node->op == IR_SELECT;
  reach sides[2];
  for (int side = 0; side < 2; side++) {
    const ir_value *own = ir_arg(node, first + side), *other = ir_arg(node, first + !side);
    whereabouts there = w;
    if (first)
      learn_condition(&there, ir_arg(node, 0), !side, depth);
    else
      learn(&there, node->op == IR_MIN ? own : other, 0, node->op == IR_MIN ? other : own, depth);
    if (!reach_of(there, own, depth, &sides[side])) return false;
  }
  *found = (reach){sides[sides[1].low < sides[0].low].low, sides[sides[1].high > sides[0].high].high,
                   sides[0].wraps || sides[1].wraps};
  return true;
}

typedef struct solver {
  reverser *d;
  const term *t;
  ir_values shape;
  uint64_t open; // the variables that are neither solved for nor summed over
} solver;

static const ir_value *variable(const solver *s, int v) { return s->t->recipe->params.items[v]; }

static uint64_t open_variables(const solver *s, ir_value *index) {
  uint64_t used = 0;
  ir_values inputs = slice_for(s->d, (slicing){.inner = s->t->recipe}, IR_VALUES(index)).inputs;
  for (int i = 0; i < inputs.count; i++)
    if (inputs.items[i]->region == s->t->recipe) used |= (uint64_t)1 << inputs.items[i]->index;
  return used & s->open;
}

static bool as_digits(const solver *s, const ir_value *index, uint64_t open, equation *e) {
  affine weight = {.constant = 1}, slope, rest;
  for (int v = 0; v < s->t->space.count && open; v++) {
    if (!(open >> v & 1) || !affine_split(affine_of(index), variable(s, v), &slope, &rest) ||
        !affine_same(slope, weight))
      continue;
    PUSH(s->d->job, e->digits, v);
    weight = affine_multiply(weight, affine_of(s->t->space.items[v]));
    open &= ~((uint64_t)1 << v);
    v = -1;
  }
  e->form = FORM_DIGITS;
  return !open;
}

// The others are summed over, so it should be the variable with the most values.
static int64_t merit(const solver *s, int v, int64_t step, const ir_value *axis_size) {
  const ir_value *size = without_clamp(s->t->space.items[v]);
  if (step != 1 && step != -1) return 4 * (int64_t)LARGEST_STEP;
  if (ir_is_const(size)) return is_modest(ir_const_word(size).i) ? ir_const_word(size).i : LARGEST_STEP;
  affine own = affine_of(size), whole = affine_of(axis_size);
  for (int i = 0; i < own.count; i++)
    for (int k = 0; k < whole.count; k++)
      if (monomial_same(own.terms[i].of, whole.terms[k].of) && own.terms[i].factor > 0)
        return 3 * (int64_t)LARGEST_STEP;
  return 2 * (int64_t)LARGEST_STEP;
}

static bool as_step(const solver *s, const ir_value *index, uint64_t open, equation *e) {
  int64_t best = -1, step = 0;
  int unit = -1;
  for (int v = 0; v < s->t->space.count; v++) {
    if (!(open >> v & 1)) continue;
    if (!has_constant_slope(index, variable(s, v), &step)) return false;
    if (step == 1) unit = v;
    if (!step || merit(s, v, step, s->shape.items[e->axis]) <= best) continue;
    best = merit(s, v, step, s->shape.items[e->axis]);
    *e = (equation){e->axis, FORM_STEP, v, -1, .step = step};
  }
  if (best < 0) return false;
  if (e->step != 1 && e->step != -1) e->fine = unit;
  e->summed = open & ~((uint64_t)1 << e->variable) & ~(e->fine < 0 ? 0 : (uint64_t)1 << e->fine);
  return true;
}

// Of an index with just this one open variable.
static bool as_curve(const solver *s, const ir_value *index, int v, equation *e) {
  const ir_value *size = s->t->space.items[v];
  const ir_node *node = index->node;
  int64_t step = 0, excess = 0;
  *e = (equation){e->axis, FORM_NEAR, v, .fine = -1};
  bool is_unit = node && node->args.count == 2 && ir_arg(node, 1)->region != s->t->recipe &&
                 has_constant_slope(ir_arg(node, 0), variable(s, v), &step) && (step == 1 || step == -1);
  if (is_unit && (node->op == IR_MOD || node->op == IR_REM)) {
    e->form = FORM_CYCLE;
    e->step = step;
    return differ_by(size, ir_arg(node, 1), &excess) && excess <= 0;
  }
  if (is_unit && node->op == IR_DIV && step == 1 && ir_is_const(ir_arg(node, 1))) {
    int64_t rest = 0;
    e->form = FORM_DIVIDED;
    e->count = e->step = ir_const_word(ir_arg(node, 1)).i;
    return e->step > 0 && differ_by(ir_arg(node, 0), variable(s, v), &rest) && rest >= 0;
  }
  reach r;
  if (!reach_of((whereabouts){variable(s, v), size, -1, -1}, index, DEEPEST_CHOICE, &r)) return false;
  e->low = r.low;
  e->count = r.high - r.low + 1;
  e->wraps = r.wraps;
  return e->count <= MOST_CANDIDATES;
}

// The axis with the fewest open variables goes first.
static bool solve(solver *s, inverse *found) {
  const term *t = s->t;
  s->open = ((uint64_t)1 << t->space.count) - 1;
  for (unsigned done = 0; found->equations.count < t->indices.count;) {
    equation e = {.axis = -1, .fine = -1};
    uint64_t open = 0;
    for (int axis = 0; axis < t->indices.count; axis++) {
      uint64_t own = t->recipe ? open_variables(s, t->indices.items[axis]) : 0;
      if (done >> axis & 1 || (e.axis >= 0 && __builtin_popcountll(own) >= __builtin_popcountll(open))) continue;
      e.axis = axis;
      open = own;
    }
    if (e.axis < 0) return false;
    const ir_value *index = t->indices.items[e.axis];
    bool is_single = open && !(open & (open - 1));
    if (open && !(!is_single && as_digits(s, index, open, &e)) && !as_step(s, index, open, &e) &&
        !(is_single && as_curve(s, index, __builtin_ctzll(open), &e)))
      return false;
    PUSH(s->d->job, found->equations, e);
    done |= 1U << e.axis;
    s->open &= ~open;
  }
  if (found->equations.count) found->equations.items[0].summed |= s->open;
  return true;
}

const inverse *invert(reverser *d, const term *t, ir_values shape) {
  for (int axis = 0; t->recipe && axis < t->indices.count; axis++)
    if (!is_arithmetic(t->indices.items[axis], t->recipe, t->recipe->params)) return NULL;
  inverse *found = NEW(d->job, inverse);
  found->term = *t;
  if (solve(&(solver){d, t, shape, 0}, found)) return found;
  if (shape.count == 1 || !t->recipe || t->recipe->parent != d->b->region) return NULL;
  // A reshaped array is read at quotients and remainders, which join to the place that they came from.
  ir_reopen(d->b, t->recipe);
  ir_value *place = ir_flatten(d->b, shape, t->indices);
  ir_close(d->b, IR_NONE);
  *found = (inverse){.term = *t, .is_flat = true};
  found->term.indices = ir_join(d->job, IR_VALUES(place), IR_NONE);
  shape = ir_join(d->job, IR_VALUES(ir_product(d->b, shape)), IR_NONE);
  return solve(&(solver){d, &found->term, shape, 0}, found) ? found : NULL;
}
