// Time blocking. A loop qualifies if each turn only makes maps over the arrays that it carries, its fields, reading
// them within a constant distance of each cell, and cannot fail. Its turn is handed to a schedule as a function from a
// window of old cells to one new cell, and the schedule applies that several times while the cells are on the chip.
//
// The grid is taken as a torus: a window's cell beyond an edge is the one that the edge wraps to. Reads that stay
// inside the grid never see such a cell, and periodic ones see the right one, so every kind of border is the user's own
// code. Away from the edges a copy of the turn runs in which comparisons with the edges are decided.
#include <stdlib.h>

#include "opt/schedule/task.h"

// The schedules have three axes: the one that they stream along, and two that they tile.
enum { AXES = 3, FARTHEST = 8, MOST_STAGES = 4, MOST_TURN_COST = 2000, MOST_SELECTED_COST = 200, EDGE_SLACK = 2 };

// The distances from a cell's own index at which an index may lie.
typedef struct distance {
  bool known, wraps;
  int64_t low, high;
  int64_t inside; // away from the edges
} distance;

typedef struct stage {
  const ir_node *node;
  int64_t before[AXES], after[AXES]; // how far it reaches into the fields
  int64_t cost;
} stage;

typedef struct stencil {
  const ir_node *loop;
  ir_values space;
  stage stages[MOST_STAGES], whole;
  int stage_count;
  bool wraps[AXES];
  int64_t edge; // a cell is away from the edges if it is this far from each
  // While a cell is being built:
  ir_values window;
  ir_value *first, *planes, *plane, *pitch, *centre;
  bool is_inside;
  const ir_node *current;
  int64_t shift[AXES];
} stencil;

typedef struct blocker {
  scheduler s;
  stencil *active;
} blocker;

static int schedule_axis(const stencil *s, int axis) { return axis == s->space.count - 1 ? 2 : axis; }

static distance distance_of(const ir_value *index, const ir_value *own, const ir_value *size) {
  offset_value sum = split_offset(index), length = split_offset(size);
  if (sum.base == own && llabs(sum.offset / 2) <= FARTHEST / 2)
    return (distance){true, false, sum.offset, sum.offset, sum.offset};
  const ir_node *node = index->node;
  if (!node || node->args.count != 2) return (distance){0};
  const ir_value *left = ir_arg(node, 0), *right = ir_arg(node, 1);
  if ((node->op == IR_MOD || node->op == IR_REM) && right == size) {
    // `(i + n - 1) % n` is `mod(i - 1, n)`, where the sum is not negative.
    sum = split_offset(left);
    bool adds_size = length.base ? sum.base && ir_is(sum.base, IR_ADD) && ir_find(sum.base->node->args, own) >= 0 &&
                                       ir_find(sum.base->node->args, length.base) >= 0
                                 : sum.base == own && sum.offset > FARTHEST;
    int64_t offset = (int64_t)((uint64_t)sum.offset - (adds_size ? (uint64_t)length.offset : 0));
    bool fits = (adds_size || (sum.base == own && (offset >= 0 || node->op == IR_MOD))) && offset >= -FARTHEST &&
                offset <= FARTHEST;
    return (distance){fits, true, offset, offset, offset};
  }
  for (int side = 0; side < 2 && (node->op == IR_MIN || node->op == IR_MAX); side++) {
    offset_value limit = split_offset(ir_arg(node, !side));
    bool is_edge = node->op == IR_MAX ? !limit.base && !limit.offset
                                      : limit.base == length.base && limit.offset == length.offset - 1;
    distance inner = is_edge ? distance_of(ir_arg(node, side), own, size) : (distance){0};
    if (inner.known && !inner.wraps)
      return (distance){true, false, inner.low < 0 ? inner.low : 0, inner.high > 0 ? inner.high : 0, inner.inside};
  }
  return (distance){0};
}

static distance read_distance(const stencil *s, const ir_node *map, const ir_node *read, int axis) {
  return distance_of(ir_arg(read, 1 + axis), map->regions[0]->params.items[axis], s->space.items[axis]);
}

static bool is_turn_array(const stencil *s, const ir_value *value) {
  return value->rank && value->region == s->loop->regions[0];
}

// The stage that makes an array of the turn, or NULL for a field.
static const stage *stage_of(const stencil *s, const ir_value *array) {
  for (int i = 0; i < s->stage_count; i++)
    if (s->stages[i].node == array->node) return &s->stages[i];
  return NULL;
}

static void extend(int64_t *reach, int64_t to) {
  if (to > *reach) *reach = to;
}

static bool measure(stencil *s, stage *into, const ir_region *region) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_IF && !makes_array(node) && measure(s, into, node->regions[0]) &&
        measure(s, into, node->regions[1]))
      continue;
    if (ir_is_scalar_op(node->op)) continue;
    if (node->op != IR_INDEX) return false;
    if (!is_turn_array(s, ir_arg(node, 0))) continue;
    const stage *source = stage_of(s, ir_arg(node, 0));
    into->cost += source ? source->cost : 0;
    for (int axis = 0; axis < s->space.count; axis++) {
      distance d = read_distance(s, into->node, node, axis);
      int to = schedule_axis(s, axis);
      if (!d.known || (source && d.low != d.high)) return false;
      s->wraps[to] |= d.wraps;
      extend(&into->before[to], (source ? source->before[to] : 0) - d.low);
      extend(&into->after[to], (source ? source->after[to] : 0) + d.high);
      // A stage is computed at the cell that is read, so the window and the margins must hold that cell too.
      extend(&into->before[to], -d.low);
      extend(&into->after[to], d.high);
    }
  }
  return true;
}

static bool add_stage(stencil *s, const ir_node *node) {
  if (node->op != IR_TABULATE || yields_arrays(node) || s->stage_count == MOST_STAGES ||
      !ir_same_values(ir_space(node), s->space))
    return false;
  stage *added = &s->stages[s->stage_count];
  *added = (stage){.node = node, .cost = region_cost(node->regions[0])};
  if (!measure(s, added, node->regions[0])) return false;
  s->stage_count++;
  s->whole.cost += added->cost;
  for (int axis = 0; axis < AXES; axis++) {
    extend(&s->whole.before[axis], added->before[axis]);
    extend(&s->whole.after[axis], added->after[axis]);
    extend(&s->edge, added->before[axis]);
    extend(&s->edge, added->after[axis]);
  }
  return s->edge <= FARTHEST && s->whole.cost <= MOST_TURN_COST;
}

// Such as that of a slice's bounds. It is made once, before the first turn.
static bool checks_invariant(const ir_node *node) {
  for (int i = 0; i < node->args.count; i++)
    if (ir_arg(node, i)->region == node->parent) return false;
  return node->op == IR_CHECK;
}

static bool recognise(stencil *s) {
  const ir_node *loop = s->loop;
  ir_values fields = ir_carried(loop);
  if (!fields.count || ir_arg(loop, 0)->type != IR_I64 || !ir_equals(loop->regions[0]->yields.items[0], 1))
    return false;
  s->space = ir_sizes(fields.items[0]);
  if (s->space.count < 1 || s->space.count > AXES) return false;
  for (int i = 0; i < fields.count; i++)
    if (!ir_same_values(ir_sizes(fields.items[i]), s->space) || !is_turn_array(s, ir_nexts(loop).items[i]))
      return false;
  IR_EACH_NODE(node, loop->regions[0]) {
    if (!ir_is_scalar_op(node->op) && !checks_invariant(node) && !add_stage(s, node)) return false;
  }
  return s->stage_count > 0;
}

static ir_value *window_cell(ir_builder *b, const stencil *s, int field, const int64_t offset[AXES]) {
  ir_value *slot = ir_binary(b, IR_ADD, s->first, ir_int(b, offset[0] + s->whole.before[0]));
  slot = ir_select(b, ir_binary(b, IR_LT, slot, s->planes), slot, ir_binary(b, IR_SUB, slot, s->planes));
  ir_value *row =
      ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, slot, s->plane), ir_binary(b, IR_MUL, s->pitch, ir_int(b, offset[1])));
  ir_value *place = ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, row, s->centre), ir_int(b, offset[2])),
           *window = s->window.items[field];
  return ir_is_array(window) ? ir_index(b, window, IR_VALUES(place)) : ir_load(b, window, IR_VALUES(place), 0);
}

// The cell of a field or a stage at `offset` in the window, which is at `indices` in the grid.
static ir_value *turn_cell(ir_rewriter *r, stencil *s, const ir_value *array, const int64_t offset[AXES],
                           ir_values indices) {
  if (!array->node) return window_cell(r->b, s, array->index - 1, offset);
  stencil outer = *s;
  s->current = array->node;
  for (int axis = 0; axis < AXES; axis++) s->shift[axis] = offset[axis];
  ir_value *value = ir_inline(r, array->node->regions[0], indices).items[array->index];
  *s = outer;
  return value;
}

// Fixes the read's distance on each axis in turn; where a clamp leaves it open, the index selects among the cells.
static ir_value *resolve_read(ir_rewriter *r, stencil *s, const ir_node *read, int axis, int64_t offset[AXES]) {
  if (axis == s->space.count) return turn_cell(r, s, ir_arg(read, 0), offset, ir_get_all(r, ir_rest(read->args, 1)));
  ir_builder *b = r->b;
  distance d = read_distance(s, s->current, read, axis);
  ir_value *value = NULL, *own = ir_get(r, s->current->regions[0]->params.items[axis]);
  for (int64_t at = s->is_inside ? d.inside : d.low; at <= (s->is_inside ? d.inside : d.high); at++) {
    offset[schedule_axis(s, axis)] = s->shift[schedule_axis(s, axis)] + at;
    ir_value *cell = resolve_read(r, s, read, axis + 1, offset);
    ir_value *is_here =
        ir_binary(b, IR_EQ, ir_get(r, ir_arg(read, 1 + axis)), ir_binary(b, IR_ADD, own, ir_int(b, at)));
    value = value ? ir_select(b, is_here, cell, value) : cell;
  }
  return value;
}

// Away from the edges: -1 if `a` is an index that is surely less than `b`, 1 if surely more, else 0.
static int order_inside(const stencil *s, const ir_value *a, const ir_value *b) {
  offset_value index = split_offset(a), limit = split_offset(b);
  int axis = ir_find(s->current->regions[0]->params, index.base);
  if (axis < 0 || llabs(index.offset / 2) > FARTHEST) return 0;
  offset_value size = split_offset(s->space.items[axis]);
  int64_t margin = s->edge + EDGE_SLACK, beyond = (int64_t)((uint64_t)limit.offset - (uint64_t)size.offset);
  if (!limit.base && margin + index.offset > limit.offset) return 1;
  return limit.base == size.base && beyond < IR_SIZE_LIMIT && index.offset - margin - 1 < beyond ? -1 : 0;
}

static bool reads_only_window(const stencil *s, const ir_region *branch) {
  IR_EACH_NODE(node, branch) {
    if (node->op == IR_INDEX && (!is_turn_array(s, ir_arg(node, 0)) || ir_arg(node, 0)->node)) return false;
    if (node->op == IR_IF && !(reads_only_window(s, node->regions[0]) && reads_only_window(s, node->regions[1])))
      return false;
  }
  return true;
}

// Every cell of the window can be read, so cheap branches need not be kept apart.
static bool select_branch(ir_rewriter *r, const stencil *s, const ir_node *node) {
  if (!reads_only_window(s, node->regions[0]) || !reads_only_window(s, node->regions[1]) ||
      region_cost(node->regions[0]) + region_cost(node->regions[1]) > MOST_SELECTED_COST)
    return false;
  ir_values yes = ir_inline(r, node->regions[0], IR_NONE), no = ir_inline(r, node->regions[1], IR_NONE);
  for (int i = 0; i < yes.count; i++)
    ir_bind(r, ir_result(node, i), ir_select(r->b, ir_get(r, ir_arg(node, 0)), yes.items[i], no.items[i]));
  return true;
}

static bool build_cell_node(ir_rewriter *r, stencil *s, const ir_node *node) {
  if (node->op == IR_IF) return select_branch(r, s, node);
  if (node->op == IR_INDEX && is_turn_array(s, ir_arg(node, 0))) {
    ir_bind(r, ir_result(node, 0), resolve_read(r, s, node, 0, (int64_t[AXES]){0}));
    return true;
  }
  if (!s->is_inside || !s->current || node->op < IR_EQ || node->op > IR_LE || ir_arg(node, 0)->type != IR_I64)
    return false;
  int order = order_inside(s, ir_arg(node, 0), ir_arg(node, 1));
  if (!order) order = -order_inside(s, ir_arg(node, 1), ir_arg(node, 0));
  if (order) ir_bind(r, ir_result(node, 0), ir_bool(r->b, node->op == IR_NE || (node->op != IR_EQ && order < 0)));
  return order != 0;
}

// (window of each field, first, planes, plane, pitch, centre, inside?, step, z, y, x) -> the fields' new cells
static ir_values call_cell(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  stencil *s = t->detail;
  ir_rewriter *r = t->r;
  ir_values nexts = ir_nexts(s->loop), indices = {0}, cells = {0};
  ir_value **given = args.items + nexts.count;
  s->window = ir_slice(args, 0, nexts.count);
  s->first = given[0];
  s->planes = given[1];
  s->plane = given[2];
  s->pitch = given[3];
  s->centre = given[4];
  s->is_inside = ir_equals(given[5], 1);
  for (int axis = 0; axis < s->space.count; axis++) PUSH(b->job, indices, given[7 + schedule_axis(s, axis)]);
  ir_value *turn = ir_binary(b, IR_MUL, given[6], ir_get(r, ir_arg(s->loop, 2)));
  ir_bind(r, s->loop->regions[0]->params.items[0], ir_binary(b, IR_ADD, ir_get(r, ir_arg(s->loop, 0)), turn));
  position outer = b->at;
  IR_EACH_NODE(node, s->loop->regions[0]) {
    if (ir_is_scalar_op(node->op)) ir_visit(r, node);
  }
  b->at = outer;
  ((blocker *)r->data)->active = s;
  for (int i = 0; i < nexts.count; i++)
    PUSH(b->job, cells, turn_cell(r, s, nexts.items[i], (int64_t[AXES]){0}, indices));
  ((blocker *)r->data)->active = NULL;
  return cells;
}

// For each of the schedules' axes: its size, reach before and after, whether it wraps, and the margin of its edges.
static ir_values describe_axes(const task *t) {
  const stencil *s = t->detail;
  ir_builder *b = t->r->b;
  ir_values axes = {0};
  for (int to = 0; to < AXES; to++) {
    ir_value *size = NULL;
    for (int axis = 0; axis < t->space.count; axis++)
      if (schedule_axis(s, axis) == to) size = t->space.items[axis];
    ir_values axis =
        IR_VALUES(size ? size : ir_int(b, 1), ir_int(b, s->whole.before[to]), ir_int(b, s->whole.after[to]),
                  ir_bool(b, s->wraps[to]), ir_int(b, size ? 2 * s->edge + EDGE_SLACK : 0));
    axes = ir_join(b->job, axes, axis);
  }
  return axes;
}

static void block_loop(ir_rewriter *r, stencil *s) {
  ir_builder *b = r->b;
  task whole = {.r = r, .s = r->data, .node = s->loop, .space = ir_get_all(r, s->space), .detail = s}, *t = &whole;
  ir_values bounds = ir_get_all(r, ir_bounds(s->loop)), fields = ir_get_all(r, ir_starts(s->loop));
  b->at = s->stages[0].node->at;
  ir_value *span = ir_binary(b, IR_SUB, bounds.items[1], bounds.items[0]);
  span = ir_select(b, ir_binary(b, IR_LT, bounds.items[0], bounds.items[1]), span, ir_int(b, 0));
  ir_open_branch(b);
  IR_EACH_NODE(node, s->loop->regions[0]) {
    if (node->op == IR_CHECK) ir_copy_node(r, node);
  }
  ir_end_when(b, ir_binary(b, IR_LT, bounds.items[0], bounds.items[1]));
  b->at = s->stages[0].node->at;
  for (int i = 0; i < fields.count; i++)
    fields.items[i] = ir_reshape(b, fields.items[i], IR_VALUES(ir_product(b, t->space)));
  // The steps taken, and the fields after them.
  ir_values results = CALL(t->s->target->gpu ? "stencil_gpu" : "stencil_cpu", "take_steps", ELEMENTS(fields),
                           VALUE(ir_binary(b, IR_CDIV, span, bounds.items[2])), VALUE(ir_int(b, t->space.count)),
                           ELEMENTS(describe_axes(t)), VALUE(ir_int(b, s->whole.cost)), FUNCTION(call_cell));
  for (int i = 0; i < fields.count; i++) fields.items[i] = ir_reshape(b, results.items[1 + i], t->space);
  bounds.items[0] = ir_binary(b, IR_ADD, bounds.items[0], ir_binary(b, IR_MUL, results.items[0], bounds.items[2]));
  b->at = s->loop->at;
  ir_value *remains = ir_binary(b, IR_LT, results.items[0], ir_binary(b, IR_CDIV, span, bounds.items[2]));
  ir_open_branch(b);
  ir_region *rest = ir_close(b, ir_copy_loop(r, s->loop, bounds, fields));
  ir_open_branch(b);
  ir_bind_all(r, s->loop->results, ir_if(b, remains, rest, ir_close(b, fields)));
}

static bool block_node(ir_rewriter *r, const ir_node *node) {
  blocker *state = r->data;
  if (state->active) return build_cell_node(r, state->active, node);
  stencil s = {.loop = node};
  if (node->op != IR_FOR || runs_on_device(node->parent) || !recognise(&s)) return false;
  const ir_node *last = r->b->region->last;
  block_loop(r, &s);
  mark_variants(r->b, last);
  return true;
}

const ir_function *block_time(const optimiser *o, const ir_function *function) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  ir_keep_everything(r);
  r->hook = o->target->gpu && !o->target->subgroups ? NULL : block_node;
  r->data = &(blocker){.s = {o->target, o->library, NULL}};
  return ir_rewrite(r);
}
