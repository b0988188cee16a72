// Follows an index back to the map's own: offsets, clamps, mirrors, remainders and tests for an edge.
#include "opt/distribute/reach.h"

#include "analysis/traits.h"

enum { MOST_STEPS = 4096, MOST_FACTOR = 64 };

typedef struct follower {
  const ir_value *own;
  offset_value size;
  int steps;
} follower;

// own * the map's row + laps * its size + rest
typedef struct linear {
  bool known;
  int64_t own, laps;
  distance rest;
} linear;

// A condition that is `inside` for all rows but the first `top` and the last `bottom`.
typedef struct edge_test {
  bool known, inside;
  int64_t top, bottom;
} edge_test;

static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static bool is_near(int64_t offset) { return offset >= -REACH_LIMIT && offset <= REACH_LIMIT; }
static bool is_factor(int64_t factor) { return factor >= -MOST_FACTOR && factor <= MOST_FACTOR; }
static distance constant(int64_t value) { return (distance){.constant = value, .low = value, .high = value}; }

// a += factor * b; false if that is not near, or has too many terms.
static bool add_distance(distance *a, const distance *b, int64_t factor) {
  if (a->count + b->count > REACH_TERMS) return false;
  a->constant += factor * b->constant;
  a->low += least(factor * b->low, factor * b->high);
  a->high += most(factor * b->low, factor * b->high);
  for (int i = 0; i < b->count; i++) {
    a->terms[a->count] = b->terms[i];
    a->terms[a->count].factor *= factor;
    if (!is_near(a->terms[a->count++].factor)) return false;
  }
  return is_near(a->constant) && is_near(a->low) && is_near(a->high);
}

static linear add_linear(linear a, linear b, int64_t factor) {
  if (!a.known || !b.known || !is_factor(factor)) return (linear){0};
  a.own += factor * b.own;
  a.laps += factor * b.laps;
  a.known = add_distance(&a.rest, &b.rest, factor) && is_factor(a.own) && is_factor(a.laps);
  return a;
}

// Next to a constant size, a constant is so many sizes and a little.
static linear of_constant(const follower *f, int64_t value) {
  int64_t size = f->size.base ? 0 : f->size.offset, laps = 0;
  if (value < -IR_SIZE_LIMIT || value > IR_SIZE_LIMIT) return (linear){0};
  if (size > 0 && size < IR_SIZE_LIMIT) laps = (value + (value < 0 ? -1 : 1) * ((size - 1) / 2)) / size;
  return (linear){is_factor(laps) && is_near(value - laps * size), 0, laps, constant(value - laps * size)};
}

// The index of a loop or parallel node inside the map.
static linear of_inner_index(const follower *f, const ir_value *index) {
  const ir_node *owner = index->region->owner;
  if (!owner || index->region == f->own->region || !ir_within(index->region, f->own->region) ||
      index->region != owner->regions[0])
    return (linear){0};
  bool counts = owner->op == IR_FOR && index->index == 0;
  if (!counts && !ir_is_parallel(owner->op)) return (linear){0};
  const ir_value *end = ir_arg(owner, counts ? 1 : index->index);
  if (!ir_is_const(end) || (counts && !ir_is_const(ir_arg(owner, 0)))) return (linear){0};
  int64_t from = counts ? ir_const_word(ir_arg(owner, 0)).i : 0, to = ir_const_word(end).i;
  if (!is_near(from) || !is_near(to)) return (linear){0};
  return (linear){true, 0, 0, {0, from, most(from, to - 1), 1, {{index, 1}}}};
}

static linear linear_of(follower *f, const ir_value *value) {
  linear zero = {.known = true};
  const ir_node *node = value->node;
  if (value->type != IR_I64 || --f->steps < 0) return (linear){0};
  if (value == f->own) return (linear){.known = true, .own = 1};
  if (value == f->size.base)
    return is_near(f->size.offset) ? (linear){true, 0, 1, constant(-f->size.offset)} : (linear){0};
  if (!node) return of_inner_index(f, value);
  switch (node->op) {
  case IR_CONST: return of_constant(f, ir_const_word(value).i);
  case IR_NEG: return add_linear(zero, linear_of(f, ir_arg(node, 0)), -1);
  case IR_ADD:
  case IR_SUB:
    return add_linear(linear_of(f, ir_arg(node, 0)), linear_of(f, ir_arg(node, 1)), node->op == IR_ADD ? 1 : -1);
  case IR_MUL:
    return ir_is_const(ir_arg(node, 1))
               ? add_linear(zero, linear_of(f, ir_arg(node, 0)), ir_const_word(ir_arg(node, 1)).i)
               : (linear){0};
  default: return (linear){0};
  }
}

static edge_test test_of(follower *f, const ir_value *condition) {
  const ir_node *node = condition->node;
  if (!node || --f->steps < 0) return (edge_test){0};
  if (node->op == IR_NOT || node->op == IR_AND || node->op == IR_OR) {
    edge_test a = test_of(f, ir_arg(node, 0)), b = node->op == IR_NOT ? a : test_of(f, ir_arg(node, 1));
    bool inside = node->op == IR_NOT ? !a.inside : node->op == IR_AND ? a.inside && b.inside : a.inside || b.inside;
    return (edge_test){a.known && b.known, inside, most(a.top, b.top), most(a.bottom, b.bottom)};
  }
  if (node->op < IR_EQ || node->op > IR_LE) return (edge_test){0};
  linear gap = add_linear(linear_of(f, ir_arg(node, 0)), linear_of(f, ir_arg(node, 1)), -1);
  bool row_is_left = gap.own == 1;
  if (!row_is_left) gap = add_linear((linear){.known = true}, gap, -1);
  if (!gap.known || gap.own != 1 || (gap.laps != 0 && gap.laps != -1)) return (edge_test){0};
  // The sides are equal at row -rest, counted from the start or from the size.
  bool is_end = gap.laps != 0, is_order = node->op == IR_LT || node->op == IR_LE;
  bool inside = is_order ? is_end == row_is_left : node->op == IR_NE;
  int64_t differs_there = (node->op == IR_EQ || node->op == IR_LE) != inside;
  return (edge_test){true, inside, is_end ? 0 : most(differs_there - gap.rest.low, 0),
                     is_end ? most(differs_there - 1 + gap.rest.high, 0) : 0};
}

static reach follow(follower *f, const ir_value *index);

static reach shifted(reach r, linear by, int64_t factor) {
  if (!r.known || !by.known || by.own) return (reach){0};
  r.known = add_distance(&r.inside, &by.rest, factor);
  r.low += least(factor * by.rest.low, factor * by.rest.high);
  r.high += most(factor * by.rest.low, factor * by.rest.high);
  r.wraps |= by.laps != 0;
  return r;
}

static reach follow_sum(follower *f, const ir_node *node) {
  linear right = linear_of(f, ir_arg(node, 1));
  if (right.known && !right.own) return shifted(follow(f, ir_arg(node, 0)), right, node->op == IR_ADD ? 1 : -1);
  return node->op == IR_ADD ? shifted(follow(f, ir_arg(node, 1)), linear_of(f, ir_arg(node, 0)), 1) : (reach){0};
}

static reach follow_remainder(follower *f, const ir_node *node) {
  offset_value divisor = split_offset(ir_arg(node, 1));
  if (divisor.base != f->size.base || divisor.offset != f->size.offset) return (reach){0};
  reach r = follow(f, ir_arg(node, 0));
  r.wraps = true;
  return r;
}

static reach follow_clamp(follower *f, const ir_node *node) {
  for (int side = 0; side < 2; side++) {
    linear limit = linear_of(f, ir_arg(node, !side));
    if (!limit.known || limit.own || limit.laps != (node->op == IR_MIN)) continue;
    reach r = follow(f, ir_arg(node, side));
    r.known &= !r.wraps;
    r.is_regular = false;
    if (node->op == IR_MIN) {
      r.low = least(r.low, limit.rest.low + 1);
      r.bottom = most(r.bottom, r.inside.high - limit.rest.low - 1);
    } else {
      r.high = most(r.high, limit.rest.high);
      r.top = most(r.top, limit.rest.high - r.inside.low);
    }
    return r;
  }
  return (reach){0};
}

static reach follow_mirror(follower *f, const ir_node *node) {
  reach r = follow(f, ir_arg(node, 0));
  r.known &= !r.wraps;
  r.is_regular = false;
  r.high = most(r.high, -r.low);
  r.top = most(r.top, -r.inside.low);
  return r;
}

static void include(reach *r, int64_t low, int64_t high) {
  r->low = least(r->low, low);
  r->high = most(r->high, high);
}

// The distances of `row` from rows first..last, inclusive, which are negative at the end.
static void include_rows(reach *r, linear row, int64_t first, int64_t last) {
  int64_t slope = row.own - 1;
  include(r, row.rest.low + least(slope * first, slope * last), row.rest.high + most(slope * first, slope * last));
  r->wraps |= row.laps + (first < 0 ? slope : 0) != 0;
}

static reach follow_choice(follower *f, const ir_node *node) {
  edge_test test = test_of(f, ir_arg(node, 0));
  if (!test.known) return (reach){0};
  const ir_value *outside = ir_arg(node, test.inside ? 2 : 1);
  reach r = follow(f, ir_arg(node, test.inside ? 1 : 2));
  r.is_regular = false;
  r.top = most(r.top, test.top);
  r.bottom = most(r.bottom, test.bottom);
  linear row = linear_of(f, outside);
  if (row.known) {
    if (test.top) include_rows(&r, row, 0, test.top - 1);
    if (test.bottom) include_rows(&r, row, -test.bottom, -1);
    return r;
  }
  reach other = follow(f, outside);
  include(&r, other.low, other.high);
  r.known &= other.known;
  r.wraps |= other.wraps;
  return r;
}

static reach follow(follower *f, const ir_value *index) {
  reach own = {.known = true, .is_regular = true};
  linear plain = linear_of(f, index);
  if (plain.known) {
    plain.own--;
    return shifted(own, plain, 1);
  }
  const ir_node *node = index->node;
  if (!node || index->type != IR_I64 || f->steps < 0) return (reach){0};
  switch (node->op) {
  case IR_ADD:
  case IR_SUB: return follow_sum(f, node);
  case IR_MOD:
  case IR_REM: return follow_remainder(f, node);
  case IR_MIN:
  case IR_MAX: return follow_clamp(f, node);
  case IR_ABS: return follow_mirror(f, node);
  case IR_SELECT: return follow_choice(f, node);
  default: return (reach){0};
  }
}

reach reach_of(const ir_value *index, const ir_value *own, const ir_value *size) {
  follower f = {own, split_offset(size), MOST_STEPS};
  reach r = follow(&f, index);
  // A small constant size makes a plain offset look like a lap, which arrays of other sizes would not take.
  offset_value plain = split_offset(index);
  if (plain.base == own && is_factor(plain.offset))
    r = (reach){true, false, plain.offset, plain.offset, constant(plain.offset), true, 0, 0};
  r.known &= is_near(r.low) && is_near(r.high) && is_near(r.top) && is_near(r.bottom);
  return r;
}
