// Finds the shapes of a loop's values, and estimates what vector code would gain.
#include "emit/c/shapes.h"

#include "emit/c/groups.h"
#include "ir/rewrite.h"

enum {
  STRIDE_LIMIT = 1 << 16, // constant strides are below this, so that no sum or product of them overflows
  SHORTEST_PERIOD = 32,   // of a remainder that is worth a breakpoint
  LOCAL_ELEMENTS = 1024,  // the most in an array that each lane gets
  TYPICAL_LANES = 8,
  TYPICAL_TURNS = 16,
  GROUPED_COST = 3, // of an access with its shuffles
  NEVER = 1000,
};

typedef struct finder {
  shape *shapes;
  const ir_value *index;
  bool steady;
} finder;

static shape of(const shape *shapes, const ir_value *value) { return shapes[value->id]; }
static shape operand(const shape *shapes, const ir_node *node, int index) { return of(shapes, ir_arg(node, index)); }
static shape varying(ir_type type) { return (shape){.kind = SHAPE_VARYING, .stored = type}; }
static bool is_uniform(shape s) { return s.kind == SHAPE_UNIFORM; }
static bool has_known_stride(shape s) { return is_uniform(s) || (s.kind == SHAPE_AFFINE && s.stride); }
static bool is_small(int64_t stride) { return stride > -STRIDE_LIMIT && stride < STRIDE_LIMIT; }
static shape affine(int64_t stride) { return (shape){.kind = SHAPE_AFFINE, .stride = is_small(stride) ? stride : 0}; }

static void set(finder *f, const ir_value *value, shape s) {
  s.inside = true;
  f->shapes[value->id] = s;
}

// The shape of a value that may be either.
static shape either(shape a, shape b, ir_type type) {
  if (!has_known_stride(a) || a.kind != b.kind || a.stride != b.stride) return varying(type);
  return (shape){.kind = a.kind, .stride = a.stride};
}

bool shape_counts(shape s, ir_type type) { return s.kind == SHAPE_AFFINE && s.stride && ir_type_size(type) >= 4; }

int shape_decided(const shape *shapes, const ir_value *condition) {
  if (!of(shapes, condition).breakpoint) return -1;
  return ir_is(condition, IR_NE) ? 0 : ir_is(condition, IR_EQ) ? 1 : -1;
}

static shape choice(const shape *shapes, const ir_value *condition, const ir_value *yes, const ir_value *no) {
  int side = shape_decided(shapes, condition);
  if (!is_uniform(of(shapes, condition))) return varying(yes->type);
  return either(of(shapes, side == 1 ? no : yes), of(shapes, side == 0 ? yes : no), yes->type);
}

static bool widens(const ir_node *cast) {
  ir_type from = ir_arg(cast, 0)->type, to = ir_result(cast, 0)->type;
  return ir_is_integer(from) && ir_is_integer(to) && ir_type_size(to) > ir_type_size(from);
}

// For operands that are uniform or affine, and not all uniform.
static shape linear_shape(const finder *f, const ir_node *node) {
  ir_type type = ir_result(node, 0)->type;
  const ir_value *last = ir_arg(node, node->args.count - 1);
  shape a = operand(f->shapes, node, 0), b = of(f->shapes, last);
  int64_t factor = ir_is_const(last) && is_small(ir_const_word(last).i) ? ir_const_word(last).i : 0;
  if (!ir_is_integer(type)) return varying(type);
  switch (node->op) {
  case IR_ADD:
  case IR_SUB: {
    if (!has_known_stride(a) || !has_known_stride(b)) return affine(0);
    int64_t stride = node->op == IR_ADD ? a.stride + b.stride : a.stride - b.stride;
    return stride ? affine(stride) : (shape){.kind = SHAPE_UNIFORM};
  }
  case IR_NEG:
  case IR_NOT: return affine(-a.stride);
  case IR_MUL: return is_uniform(a) || is_uniform(b) ? affine(a.stride * factor) : varying(type);
  case IR_SHL:
    if (!is_uniform(b)) return varying(type);
    return affine(factor > 0 && factor < 8 ? a.stride * (1 << factor) : 0);
  case IR_CAST:
  case IR_BITCAST: return !widens(node) || last == f->index ? affine(a.stride) : varying(type);
  default: return varying(type);
  }
}

// The shape that a node has between breakpoints, if it is one.
static shape piecewise_shape(const finder *f, const ir_node *node) {
  const ir_value *last = ir_arg(node, node->args.count - 1);
  shape a = operand(f->shapes, node, 0), b = of(f->shapes, last), moving = is_uniform(a) ? b : a, none = {0};
  if (!shape_counts(moving, last->type)) return none;
  if (node->op == IR_CAST && widens(node) && a.stride == 1) return (shape){SHAPE_AFFINE, 1, .breakpoint = true};
  if (node->args.count != 2 || !(is_uniform(a) || is_uniform(b))) return none;
  switch (node->op) {
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE: return (shape){.breakpoint = true};
  case IR_MIN:
  case IR_MAX: return (shape){SHAPE_AFFINE, moving.stride, .breakpoint = true};
  case IR_DIV:
  case IR_REM:
  case IR_MOD:
    if (a.stride != 1 || (ir_is_const(last) && ir_const_word(last).i < SHORTEST_PERIOD)) return none;
    return node->op == IR_DIV ? (shape){.breakpoint = true} : (shape){SHAPE_AFFINE, 1, .breakpoint = true};
  default: return none;
  }
}

// Lanes of 64 bits would halve the loop's width, so an integer stays in 32 where it fits.
static ir_type narrowed(const shape *shapes, const ir_node *node) {
  ir_type type = ir_result(node, 0)->type;
  const ir_value *last = ir_arg(node, node->args.count - 1);
  if (!ir_is_integer(type) || ir_type_size(type) < 8) return type;
  if (node->op == IR_AND && ir_is_const(last) && ir_const_word(last).u <= INT32_MAX) return IR_I32;
  if (node->op != IR_CAST) return type;
  if (last->type == IR_BOOL) return IR_I32;
  ir_type from = of(shapes, last).kind == SHAPE_VARYING ? of(shapes, last).stored : last->type;
  return widens(node) && (ir_is_signed(type) || !ir_is_signed(from)) ? from : type;
}

static shape scalar_shape(const finder *f, const ir_node *node) {
  shape_kind most = SHAPE_UNIFORM;
  bool ahead = true;
  for (int i = 0; i < node->args.count; i++) {
    shape arg = operand(f->shapes, node, i);
    if (arg.kind > most) most = arg.kind;
    ahead &= arg.ahead || !arg.inside;
  }
  shape s = {.kind = most};
  if (node->op == IR_SELECT) {
    s = choice(f->shapes, ir_arg(node, 0), ir_arg(node, 1), ir_arg(node, 2));
  } else if (most == SHAPE_AFFINE) {
    s = linear_shape(f, node);
    if (s.kind == SHAPE_VARYING && f->steady && ahead && piecewise_shape(f, node).breakpoint)
      s = piecewise_shape(f, node);
  }
  if (s.kind == SHAPE_VARYING) return varying(narrowed(f->shapes, node));
  s.ahead = ahead && has_known_stride(s);
  return s;
}

static bool all_uniform(const shape *shapes, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (!is_uniform(of(shapes, values.items[i]))) return false;
  return true;
}

bool shape_diverges(const shape *shapes, const ir_node *loop) {
  return !all_uniform(shapes, ir_slice(loop->args, 0, loop->op == IR_FOR ? 3 : 0)) ||
         !is_uniform(of(shapes, loop->regions[0]->yields.items[0]));
}

static void find_in_region(finder *f, const ir_region *region);

// Shapes only ever grow towards varying, also over the visits that an enclosing loop makes.
static void find_in_loop(finder *f, const ir_node *loop) {
  if (loop->op == IR_FOR) {
    shape from = operand(f->shapes, loop, 0);
    ir_type type = ir_arg(loop, 0)->type;
    set(f, loop->regions[0]->params.items[0],
        is_uniform(operand(f->shapes, loop, 2)) ? either(from, from, type) : varying(type));
  }
  ir_values carried = ir_carried(loop);
  for (int i = 0; i < carried.count; i++) {
    shape start = of(f->shapes, ir_starts(loop).items[i]), before = of(f->shapes, carried.items[i]);
    set(f, carried.items[i], either(start, before.inside ? before : start, carried.items[i]->type));
  }
  for (bool changed = true; changed;) {
    changed = false;
    find_in_region(f, loop->regions[0]);
    for (int i = 0; i < carried.count; i++) {
      ir_type type = carried.items[i]->type;
      shape before = of(f->shapes, carried.items[i]);
      shape after = shape_diverges(f->shapes, loop) ? varying(type)
                                                    : either(before, of(f->shapes, ir_nexts(loop).items[i]), type);
      changed |= after.kind != before.kind;
      set(f, carried.items[i], after);
      set(f, ir_result(loop, i), after);
    }
  }
}

static void find_in_region(finder *f, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (ir_is_scalar_op(node->op)) {
      set(f, ir_result(node, 0), scalar_shape(f, node));
    } else if (node->op == IR_FOR || node->op == IR_WHILE) {
      find_in_loop(f, node);
    } else if (node->op == IR_IF) {
      for (int side = 0; side < 2; side++) find_in_region(f, node->regions[side]);
      for (int i = 0; i < node->results.count; i++)
        set(f, ir_result(node, i),
            choice(f->shapes, ir_arg(node, 0), node->regions[0]->yields.items[i], node->regions[1]->yields.items[i]));
    } else if (node->op != IR_CONST && node->op != IR_SHARED) {
      bool uniform = node->op == IR_LOAD && all_uniform(f->shapes, node->args);
      for (int i = 0; i < node->results.count; i++)
        set(f, ir_result(node, i), uniform ? (shape){0} : varying(ir_result(node, i)->type));
    }
  }
}

static void mark_grouped(shape *shapes, const access_group **groups, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (groups[node->id]) shapes[ir_arg(node, 1)->id].grouped[node->op == IR_STORE] = true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) mark_grouped(shapes, groups, node->regions[slot]);
  }
}

shape *find_shapes(job *j, const ir_function *function, const ir_node *loop, bool steady) {
  finder f = {NEW_ARRAY(j, shape, function->value_count), loop->regions[0]->params.items[0], steady};
  set(&f, f.index, (shape){SHAPE_AFFINE, 1, .ahead = true});
  for (int i = 0; i < loop->results.count; i++) {
    set(&f, ir_carried(loop).items[i], varying(ir_result(loop, i)->type));
    set(&f, ir_result(loop, i), varying(ir_result(loop, i)->type));
  }
  find_in_region(&f, loop->regions[0]);
  if (steady) mark_grouped(f.shapes, find_access_groups(j, function, loop, f.shapes, TYPICAL_LANES), loop->regions[0]);
  if (!loop->results.count) return f.shapes;
  ir_values sides = loop->regions[1]->params;
  for (int i = 0; i < sides.count; i++) set(&f, sides.items[i], varying(sides.items[i]->type));
  find_in_region(&f, loop->regions[1]);
  return f.shapes;
}

bool shape_is_contiguous(const shape *shapes, const ir_node *access) {
  shape index = operand(shapes, access, 1);
  // The lanes' own arrays are interleaved.
  if (!is_uniform(operand(shapes, access, 0))) return is_uniform(index);
  return index.kind == SHAPE_AFFINE && index.stride == 1;
}

bool shape_is_reversed(const shape *shapes, const ir_node *access) {
  shape index = operand(shapes, access, 1);
  return access->op == IR_LOAD && is_uniform(operand(shapes, access, 0)) && index.kind == SHAPE_AFFINE &&
         index.stride == -1;
}

static bool bars_vectors(const ir_node *node) {
  switch (node->op) {
  case IR_LOAD:
  case IR_STORE: return node->attr.flags & IR_FRESH;
  case IR_LOCAL: return ir_const_word(ir_arg(node, 0)).i > LOCAL_ELEMENTS;
  case IR_CONST:
  case IR_IF:
  case IR_FOR:
  case IR_WHILE:
  case IR_CHECK:
  case IR_SHARED:
  case IR_ATOMIC: return false;
  default: return !ir_is_scalar_op(node->op);
  }
}

static bool is_grouped(const shape *shapes, const ir_node *node) {
  return (node->op == IR_LOAD || node->op == IR_STORE) && operand(shapes, node, 1).grouped[node->op == IR_STORE];
}

static bool goes_lane_by_lane(const shape *shapes, const ir_node *node) {
  switch (node->op) {
  case IR_LOAD:
  case IR_STORE:
    return !all_uniform(shapes, node->args) && !shape_is_contiguous(shapes, node) && !shape_is_reversed(shapes, node) &&
           !is_grouped(shapes, node);
  case IR_DIV:
  case IR_REM:
  case IR_MOD:
  case IR_CDIV:
    if (of(shapes, ir_result(node, 0)).kind != SHAPE_VARYING) return false;
    return ir_is_float(ir_arg(node, 0)->type) ? node->op != IR_DIV : !ir_is_const(ir_arg(node, 1));
  default: return node->op == IR_ATOMIC;
  }
}

// The time for a turn as scalar code, and for a lane of vector code.
typedef struct estimate {
  double scalar, vector;
} estimate;

static double turns(const ir_node *loop) {
  int64_t count = loop->op == IR_FOR ? ir_trip_count(loop->args) : -1;
  return count < 0 || count > TYPICAL_TURNS ? TYPICAL_TURNS : (double)count;
}

static void add_costs(const shape *shapes, const ir_region *region, double weight, estimate *sum) {
  IR_EACH_NODE(node, region) {
    if (node->regions[0]) add_costs(shapes, node->regions[0], node->op == IR_IF ? weight : weight * turns(node), sum);
    if (node->op == IR_IF) add_costs(shapes, node->regions[1], weight, sum);
    bool counts = ir_is_scalar_op(node->op) && of(shapes, ir_result(node, 0)).kind == SHAPE_AFFINE;
    double cost = weight * (ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : node->op == IR_ATOMIC ? 8 : 1);
    if (counts || node->op == IR_CHECK) cost /= 4;
    sum->scalar += cost;
    sum->vector += goes_lane_by_lane(shapes, node)
                       ? cost + weight
                       : (is_grouped(shapes, node) ? GROUPED_COST : 1) * cost / TYPICAL_LANES;
  }
}

// The time of vector code, as a share of that of scalar code; NEVER if there can be none.
static double share(job *j, const ir_function *function, const ir_node *loop) {
  const ir_region *body = loop->regions[0];
  if (loop->op != IR_FOR || !(loop->attr.flags & IR_LANES) || ir_type_size(ir_arg(loop, 0)->type) < 4 ||
      !ir_equals(ir_arg(loop, 2), 1) || !ir_equals(body->yields.items[0], 1) || turns(loop) < 2 ||
      (loop->results.count && !loop->regions[1]) || ir_node_contains(loop, bars_vectors))
    return NEVER;
  estimate sum = {1, 1.0 / TYPICAL_LANES};
  add_costs(find_shapes(j, function, loop, true), body, 1, &sum);
  // A loop that does not fill a vector runs in the general form.
  return sum.vector / sum.scalar * (turns(loop) < TYPICAL_LANES ? 2 * TYPICAL_LANES / turns(loop) : 1);
}

static double best_share_within(job *j, const ir_function *function, const ir_region *region) {
  double best = 1;
  IR_EACH_NODE(node, region) {
    if (!node->regions[0]) continue;
    double shares[] = {share(j, function, node), best_share_within(j, function, node->regions[0]),
                       node->op == IR_IF ? best_share_within(j, function, node->regions[1]) : 1};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
      if (shares[i] < best) best = shares[i];
  }
  return best;
}

bool lanes_pay(job *j, const ir_function *function, const ir_node *loop) {
  double own = share(j, function, loop);
  return own < 0.8 && own < 0.8 * best_share_within(j, function, loop->regions[0]);
}

// The operations on vectors in one pass through a region.
static int vector_work(const shape *shapes, const ir_region *region) {
  int work = 0;
  IR_EACH_NODE(node, region) {
    if (node->regions[0]) work += vector_work(shapes, node->regions[0]);
    if (node->op == IR_IF) work += vector_work(shapes, node->regions[1]);
    if (goes_lane_by_lane(shapes, node))
      work += 2 * TYPICAL_LANES;
    else if (node->results.count && of(shapes, ir_result(node, 0)).kind == SHAPE_VARYING)
      work += ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : 1;
  }
  return work;
}

static const ir_node *deepest_lanes(const ir_region *region) {
  const ir_node *deepest = NULL;
  IR_EACH_NODE(node, region) {
    const ir_node *found[] = {node->op == IR_FOR && node->attr.flags & IR_LANES ? node : NULL,
                              node->regions[0] ? deepest_lanes(node->regions[0]) : NULL,
                              node->op == IR_IF ? deepest_lanes(node->regions[1]) : NULL};
    for (size_t i = 0; i < COUNT_OF(found); i++)
      if (found[i] && (!deepest || found[i]->parent->depth > deepest->parent->depth)) deepest = found[i];
  }
  return deepest;
}

static bool has_lone_lanes(const shape *shapes, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (goes_lane_by_lane(shapes, node) || (node->regions[0] && has_lone_lanes(shapes, node->regions[0])) ||
        (node->op == IR_IF && has_lone_lanes(shapes, node->regions[1])))
      return true;
  }
  return false;
}

bool lanes_are_dense(job *j, const ir_function *function, const ir_node *loop) {
  return !has_lone_lanes(find_shapes(j, function, loop, true), loop->regions[0]);
}

const ir_node *lanes_rival(job *j, const ir_function *function, const ir_node *loop) {
  const ir_region *body = loop->regions[0];
  const ir_node *inner = deepest_lanes(body);
  if (!inner || share(j, function, loop) > 1.5 || vector_work(find_shapes(j, function, loop, true), body) > 200)
    return NULL;
  // A long loop is taken in runs, each of which starts at the index of the loop around it.
  while (inner->parent != body && ir_arg(inner, 0)->region == inner->parent && !ir_arg(inner, 0)->node &&
         inner->parent->owner->op == IR_FOR)
    inner = inner->parent->owner;
  bool known = !ir_within(ir_arg(inner, 0)->region, body) && !ir_within(ir_arg(inner, 1)->region, body);
  return known && ir_trip_count(inner->args) < 0 ? inner : NULL;
}

static int parts_for_chains(const shape *shapes, const ir_node *loop, int registers) {
  int parts = 1, chains = 0;
  for (int i = 0; i < loop->results.count; i++) chains += of(shapes, ir_result(loop, i)).kind == SHAPE_VARYING;
  if (chains && loop->op != IR_IF) {
    int work = vector_work(shapes, loop->regions[0]);
    parts = chains <= 2 && work <= 10 ? 4 : 8 * chains <= 3 * registers && (work <= 24 || work <= 3 * chains) ? 2 : 1;
  }
  for (int side = 0; side < 1 + (loop->op == IR_IF); side++) {
    IR_EACH_NODE(node, loop->regions[side]) {
      int inner = node->regions[0] ? parts_for_chains(shapes, node, registers) : 1;
      if (inner > parts) parts = inner;
    }
  }
  return parts;
}

static bool is_math(const ir_node *node) {
  return node->op == IR_EXP || node->op == IR_LOG || node->op == IR_ERF || node->op == IR_TANH;
}

int lanes_parts(const shape *shapes, const ir_node *loop, int lanes, int vector_bytes) {
  int parts = parts_for_chains(shapes, loop, vector_bytes == 64 ? 32 : 16),
      work = vector_work(shapes, loop->regions[0]);
  int64_t count = ir_trip_count(loop->args);
  // A long chain of math overlaps with the next only if they are interleaved.
  if (parts == 1 && work >= 40 && ir_contains(loop->regions[0], is_math)) parts = 2;
  while (parts > 1 && (parts * work > 300 || (count >= 0 && count < 8 * parts * lanes && count % (parts * lanes))))
    parts /= 2;
  return parts;
}
