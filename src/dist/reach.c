// Follows an index back to the map's own: offsets, clamps, mirrors, remainders and tests for an edge.
#include "dist/reach.h"

#include "opt/traits.h"

enum { MOST_STEPS = 256 };

typedef struct follower {
  const ir_value *own;
  offset_value size;
  int steps;
} follower;

// A row near the first, or near the size.
typedef struct edge {
  bool known, is_end;
  int64_t offset;
} edge;

// A condition that is `inside` for all rows but the first `top` and the last `bottom`.
typedef struct edge_test {
  bool known, inside;
  int64_t top, bottom;
} edge_test;

static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static bool is_near(int64_t offset) { return offset >= -REACH_LIMIT && offset <= REACH_LIMIT; }

static edge edge_of(const follower *f, const ir_value *value) {
  offset_value row = split_offset(value);
  int64_t from_end = (int64_t)((uint64_t)row.offset - (uint64_t)f->size.offset);
  if (row.base == f->size.base && (row.base || row.offset > f->size.offset / 2))
    return (edge){is_near(from_end), true, from_end};
  return (edge){!row.base && is_near(row.offset), false, row.offset};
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
  int side = split_offset(ir_arg(node, 1)).base == f->own;
  offset_value row = split_offset(ir_arg(node, side));
  edge limit = edge_of(f, ir_arg(node, !side));
  if (row.base != f->own || !is_near(row.offset) || !limit.known) return (edge_test){0};
  bool is_order = node->op == IR_LT || node->op == IR_LE, left_is_less = limit.is_end == !side;
  bool inside = is_order ? left_is_less : node->op == IR_NE, at_limit = node->op == IR_EQ || node->op == IR_LE;
  int64_t place = limit.offset - row.offset, own = at_limit != inside;
  return (edge_test){true, inside, limit.is_end ? 0 : most(place + own, 0),
                     limit.is_end ? most(own - 1 - place, 0) : 0};
}

static reach follow(follower *f, const ir_value *index);

static reach shifted(reach r, int64_t offset) {
  if (!is_near(offset)) return (reach){0};
  r.low += offset;
  r.high += offset;
  r.inside += offset;
  return r;
}

static reach follow_sum(follower *f, const ir_node *node) {
  for (int side = 0; side < 2; side++) {
    const ir_value *rest = ir_arg(node, side), *added = ir_arg(node, !side);
    bool is_added = node->op == IR_ADD, is_constant = ir_is_const(added);
    if (side && !is_added) break;
    int64_t constant = is_constant ? ir_const_word(added).i : 0, sign = is_added ? 1 : -1;
    bool is_lap = f->size.base ? added == f->size.base
                               : is_constant && (constant > f->size.offset / 2 || constant < -(f->size.offset / 2));
    if (!is_constant && !is_lap) continue;
    if (is_constant && constant < 0) sign = -1;
    reach r = follow(f, rest);
    if (!is_lap) return shifted(r, constant);
    r.laps += (int)sign;
    r.wraps = true;
    return shifted(r, (int64_t)((uint64_t)constant - (uint64_t)sign * (uint64_t)f->size.offset));
  }
  return (reach){0};
}

static reach follow_remainder(follower *f, const ir_node *node) {
  edge divisor = edge_of(f, ir_arg(node, 1));
  if (!divisor.known || !divisor.is_end || divisor.offset) return (reach){0};
  reach r = follow(f, ir_arg(node, 0));
  r.known &= r.laps >= 0 || node->op == IR_MOD;
  r.top = most(r.top, -r.inside);
  r.bottom = most(r.bottom, r.inside);
  r.wraps = true;
  r.laps = 0;
  return r;
}

static reach follow_clamp(follower *f, const ir_node *node) {
  for (int side = 0; side < 2; side++) {
    edge limit = edge_of(f, ir_arg(node, !side));
    if (!limit.known || limit.is_end != (node->op == IR_MIN)) continue;
    reach r = follow(f, ir_arg(node, side));
    r.known &= !r.wraps;
    if (limit.is_end) {
      r.low = least(r.low, limit.offset + 1);
      r.bottom = most(r.bottom, r.inside - limit.offset - 1);
    } else {
      r.high = most(r.high, limit.offset);
      r.top = most(r.top, limit.offset - r.inside);
    }
    return r;
  }
  return (reach){0};
}

static reach follow_mirror(follower *f, const ir_node *node) {
  reach r = follow(f, ir_arg(node, 0));
  r.known &= !r.wraps;
  r.high = most(r.high, -r.low);
  r.top = most(r.top, -r.inside);
  return r;
}

static void include(reach *r, int64_t low, int64_t high) {
  r->low = least(r->low, low);
  r->high = most(r->high, high);
}

static reach follow_choice(follower *f, const ir_node *node) {
  edge_test test = test_of(f, ir_arg(node, 0));
  if (!test.known) return (reach){0};
  const ir_value *outside = ir_arg(node, test.inside ? 2 : 1);
  reach r = follow(f, ir_arg(node, test.inside ? 1 : 2));
  edge row = edge_of(f, outside);
  r.top = most(r.top, test.top);
  r.bottom = most(r.bottom, test.bottom);
  if (row.known) {
    if (test.top) include(&r, row.offset - test.top + 1, row.offset);
    if (test.bottom) include(&r, row.offset + 1, row.offset + test.bottom);
    r.wraps |= row.is_end ? test.top > 0 : test.bottom > 0;
    return r;
  }
  reach other = follow(f, outside);
  include(&r, other.low, other.high);
  r.known &= other.known;
  r.wraps |= other.wraps;
  return r;
}

static reach follow(follower *f, const ir_value *index) {
  if (index == f->own) return (reach){.known = true};
  const ir_node *node = index->node;
  if (!node || index->type != IR_I64 || --f->steps < 0) return (reach){0};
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
  // A constant size makes a long offset look like a lap and a short one.
  offset_value plain = split_offset(index);
  reach r = plain.base == own ? shifted((reach){.known = true}, plain.offset) : follow(&f, index);
  r.known &= !r.laps && is_near(r.low) && is_near(r.high) && is_near(r.top) && is_near(r.bottom);
  return r;
}
