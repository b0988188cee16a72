// Time blocking. A loop qualifies if each turn only makes maps over the arrays that it carries, its fields, reading
// them within a constant distance of each cell, and cannot fail. Its turn is handed to a schedule as a function from a
// window of old cells to one new cell, and the schedule applies that several times while the cells are on the chip.
//
// The grid is taken as a torus: a window's cell beyond an edge is the one that the edge wraps to. Reads that stay
// inside the grid never see such a cell, and periodic ones see the right one, so every kind of border is the user's own
// code. Away from the edges a copy of the turn runs in which comparisons with the edges are decided. So are
// those with a *mark*: a fixed row or plane, such as that of a source, which the copy avoids too.
#include <stdlib.h>

#include "opt/schedule/task.h"

// The schedules have three axes: the one that they stream along, and two that they tile.
enum {
  AXES = 3,
  FARTHEST = 8,
  MOST_STAGES = 8,
  MOST_TURN_COST = 2000,
  MOST_EDGE_COST = 6000,
  MOST_SELECTED_COST = 200,
  EDGE_SLACK = 2,
  MOST_MARKS = 4, // on an axis
};

// The distances from a cell's own index at which an index may lie.
typedef struct distance {
  bool known, wraps;
  int64_t low, high;
  int64_t inside; // away from the edges
} distance;

typedef struct stage {
  const ir_node *node;
  int64_t before[AXES], after[AXES]; // how far it reaches into the fields
  int64_t cost, edge_cost;           // of a cell away from the edges, and of the code for any cell
} stage;

// A comparison that finds its operands equal only where the index is `place - offset`.
typedef struct mark {
  const ir_node *comparison;
  const ir_value *place;
  int64_t offset;
} mark;

typedef struct stencil {
  const ir_node *loop;
  ir_values space;
  ir_values fields, clocks; // the arrays that it carries, and the scalars
  ir_values histories;      // of each clock: its value before each step, and after the last
  const char *objection;
  stage stages[MOST_STAGES], whole;
  int stage_count;
  bool wraps[AXES];
  int64_t edge; // a cell is away from the edges if it is this far from each
  LIST(mark) marks[AXES];
  // While a cell is being built:
  const task *task;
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

// The value that the condition says the index has, or NULL.
static const ir_value *fixed_by(const ir_value *condition, const ir_value *index) {
  if (ir_is(condition, IR_EQ) && ir_arg(condition->node, 0) == index) return ir_arg(condition->node, 1);
  const ir_value *found = NULL;
  for (int i = 0; i < 2 && !found && ir_is(condition, IR_AND); i++) found = fixed_by(ir_arg(condition->node, i), index);
  return found;
}

// The value of the map's index in the branch that a node is in, as on an edge; or NULL.
static const ir_value *fixed_index(const ir_node *map, const ir_node *node, int axis) {
  const ir_value *found = NULL;
  for (const ir_region *region = node->parent; region != map->regions[0] && !found; region = region->parent)
    if (region == region->owner->regions[0])
      found = fixed_by(ir_arg(region->owner, 0), map->regions[0]->params.items[axis]);
  return found;
}

static distance read_distance(const stencil *s, const ir_node *map, const ir_node *read, int axis) {
  distance d = distance_of(ir_arg(read, 1 + axis), map->regions[0]->params.items[axis], s->space.items[axis]);
  const ir_value *own = d.known ? NULL : fixed_index(map, read, axis);
  affine gap = own ? affine_add(affine_of(ir_arg(read, 1 + axis)), affine_of(own), -1) : (affine){.count = -1};
  return gap.count || gap.constant < -FARTHEST || gap.constant > FARTHEST
             ? d
             : (distance){true, false, gap.constant, gap.constant, gap.constant};
}

static bool is_on_edge(const stencil *s, const ir_node *map, const ir_node *node) {
  for (int axis = 0; axis < s->space.count; axis++)
    if (fixed_index(map, node, axis)) return true;
  return false;
}

static bool object(stencil *s, const char *reason) {
  if (!s->objection) s->objection = reason;
  return false;
}

static bool is_turn_array(const stencil *s, const ir_value *value) {
  return value->rank && value->region == s->loop->regions[0];
}

static ir_value *next_of(const stencil *s, const ir_value *carried) {
  return ir_nexts(s->loop).items[carried->index - (s->loop->op == IR_FOR)];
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
    if (node->op != IR_INDEX)
      return object(s, is_check(node) ? "an index in its cells is still checked" : "its cells have loops of their own");
    if (!is_turn_array(s, ir_arg(node, 0))) continue;
    const stage *source = stage_of(s, ir_arg(node, 0));
    into->cost += source && !is_on_edge(s, into->node, node) ? source->cost : 0;
    into->edge_cost += source ? source->edge_cost : 0;
    for (int axis = 0; axis < s->space.count; axis++) {
      distance d = read_distance(s, into->node, node, axis);
      int to = schedule_axis(s, axis);
      if (!d.known || (source && d.low != d.high)) return object(s, "a cell reads others that are not within 8 of it");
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
  if (node->op != IR_TABULATE || yields_arrays(node) || !ir_same_values(ir_space(node), s->space))
    return object(s, "a turn does more than maps over the whole grid");
  if (s->stage_count == MOST_STAGES) return object(s, "a turn has more than 8 maps");
  stage *added = &s->stages[s->stage_count];
  *added = (stage){.node = node, .cost = region_cost(node->regions[0]), .edge_cost = region_cost(node->regions[0])};
  if (!measure(s, added, node->regions[0])) return false;
  s->stage_count++;
  s->whole.cost += added->cost;
  s->whole.edge_cost += added->edge_cost;
  for (int axis = 0; axis < AXES; axis++) {
    extend(&s->whole.before[axis], added->before[axis]);
    extend(&s->whole.after[axis], added->after[axis]);
    extend(&s->edge, added->before[axis]);
    extend(&s->edge, added->after[axis]);
  }
  return (s->edge <= FARTHEST && s->whole.cost <= MOST_TURN_COST && s->whole.edge_cost <= MOST_EDGE_COST) ||
         object(s, "a turn reaches too far or does too much");
}

// Such as that of a slice's bounds. It is made once, before the first turn.
static bool checks_invariant(const ir_node *node) {
  for (int i = 0; i < node->args.count; i++)
    if (ir_arg(node, i)->region == node->parent) return false;
  return node->op == IR_CHECK;
}

// Work of a turn that needs no field, such as reading a source's strength. Each cell does it again.
static bool is_turn_scalar(const stencil *s, const ir_node *node) {
  return ir_is_scalar_op(node->op) || (node->op == IR_INDEX && !is_turn_array(s, ir_arg(node, 0)));
}

static bool recognise(job *j, stencil *s) {
  const ir_node *loop = s->loop;
  if ((loop->op != IR_FOR && loop->op != IR_WHILE) || runs_on_device(loop->parent) || loop->attr.flags & IR_LIBRARY)
    return false;
  for (int i = 0; i < loop->results.count; i++) {
    ir_value *carried = ir_carried(loop).items[i];
    PUSH(j, *(carried->rank ? &s->fields : &s->clocks), carried);
  }
  if (!s->fields.count) return false;
  s->space = ir_sizes(s->fields.items[0]);
  for (int i = 0; i < s->fields.count; i++)
    if (!ir_same_values(ir_sizes(s->fields.items[i]), s->space) || !is_turn_array(s, next_of(s, s->fields.items[i])))
      return false;
  for (int axis = 0; axis < s->space.count; axis++)
    if (s->space.items[axis]->region == loop->regions[0]) return false;
  if (loop->op != IR_FOR || ir_arg(loop, 0)->type != IR_I64 || !ir_equals(loop->regions[0]->yields.items[0], 1))
    return object(s, "the number of its turns is not known beforehand");
  if (s->space.count > AXES) return object(s, "its grid has more than three axes");
  IR_EACH_NODE(node, loop->regions[0]) {
    if (!is_turn_scalar(s, node) && !checks_invariant(node) && !add_stage(s, node)) return false;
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
  if (!array->node) return window_cell(r->b, s, ir_find(s->fields, array), offset);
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

static int order_of_operands(const stencil *s, const ir_node *comparison) {
  int order = order_inside(s, ir_arg(comparison, 0), ir_arg(comparison, 1));
  return order ? order : -order_inside(s, ir_arg(comparison, 1), ir_arg(comparison, 0));
}

// The last axis has none, since a row is not divided.
static void find_marks(job *j, stencil *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_marks(j, s, node->regions[slot]);
    if ((node->op != IR_EQ && node->op != IR_NE) || ir_arg(node, 0)->type != IR_I64 || order_of_operands(s, node))
      continue;
    for (int side = 0; side < 2; side++) {
      offset_value index = split_offset(ir_arg(node, side));
      const ir_value *place = ir_arg(node, !side);
      int axis = ir_find(s->current->regions[0]->params, index.base);
      if (axis >= 0 && axis < s->space.count - 1 && s->marks[axis].count < MOST_MARKS &&
          !ir_within(place->region, s->loop->regions[0]))
        PUSH(j, s->marks[axis], ((mark){node, place, index.offset}));
    }
  }
}

static bool is_marked(const stencil *s, const ir_node *comparison) {
  for (int axis = 0; axis < AXES; axis++)
    for (int i = 0; i < s->marks[axis].count; i++)
      if (s->marks[axis].items[i].comparison == comparison) return true;
  return false;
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
  int order = is_marked(s, node) ? 1 : order_of_operands(s, node);
  if (order) ir_bind(r, ir_result(node, 0), ir_bool(r->b, node->op == IR_NE || (node->op != IR_EQ && order < 0)));
  return order != 0;
}

static void begin_turn(ir_rewriter *r, const stencil *s, ir_value *step, ir_values clocks) {
  ir_builder *b = r->b;
  position outer = b->at;
  ir_value *moved = ir_binary(b, IR_MUL, step, ir_get(r, ir_arg(s->loop, 2)));
  ir_bind(r, s->loop->regions[0]->params.items[0], ir_binary(b, IR_ADD, ir_get(r, ir_arg(s->loop, 0)), moved));
  ir_bind_all(r, s->clocks, clocks);
  IR_EACH_NODE(node, s->loop->regions[0]) {
    if (is_turn_scalar(s, node)) ir_visit(r, node);
  }
  b->at = outer;
}

// The scalars need no field, so a loop of their own can take them through all steps first.
static ir_values record_clocks(ir_rewriter *r, const stencil *s, ir_value *steps) {
  ir_builder *b = r->b;
  int count = s->clocks.count;
  ir_values starts = {0}, histories = {0}, nexts = {0};
  for (int i = 0; i < count; i++) {
    PUSH(b->job, starts, ir_get(r, ir_starts(s->loop).items[s->clocks.items[i]->index - 1]));
    PUSH(b->job, histories, ir_empty(b, starts.items[i]->type, IR_VALUES(ir_binary(b, IR_ADD, steps, ir_int(b, 1)))));
  }
  if (!count) return IR_NONE;
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), steps, ir_int(b, 1)), IR_LIBRARY);
  starts = ir_join(b->job, starts, histories);
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  begin_turn(r, s, loop->index, loop->carried);
  for (int i = 0; i < count; i++) PUSH(b->job, nexts, ir_get(r, next_of(s, s->clocks.items[i])));
  for (int i = 0; i < count; i++)
    PUSH(b->job, nexts, ir_update(b, loop->carried.items[count + i], IR_VALUES(loop->index), loop->carried.items[i]));
  ir_values lasts = ir_end_loop(b, loop, ir_bool(b, true), nexts);
  for (int i = 0; i < count; i++)
    histories.items[i] = ir_update(b, lasts.items[count + i], IR_VALUES(steps), lasts.items[i]);
  return histories;
}

// (window of each field, first, planes, plane, pitch, centre, inside?, step, z, y, x) -> the fields' new cells
static ir_values call_cell(void *data, ir_builder *b, ir_values args) {
  stencil *s = data;
  ir_rewriter *r = s->task->r;
  ir_values indices = {0}, cells = {0};
  enum { FIRST, PLANES, PLANE, PITCH, CENTRE, INSIDE, STEP, INDICES };
  ir_value **given = args.items + s->fields.count;
  s->window = ir_slice(args, 0, s->fields.count);
  s->first = given[FIRST];
  s->planes = given[PLANES];
  s->plane = given[PLANE];
  s->pitch = given[PITCH];
  s->centre = given[CENTRE];
  s->is_inside = ir_equals(given[INSIDE], 1);
  for (int axis = 0; axis < s->space.count; axis++) PUSH(b->job, indices, given[INDICES + schedule_axis(s, axis)]);
  ir_values clocks = ir_index_each(b, s->histories, IR_VALUES(given[STEP]));
  begin_turn(r, s, given[STEP], clocks);
  ((blocker *)r->data)->active = s;
  for (int i = 0; i < s->fields.count; i++)
    PUSH(b->job, cells, turn_cell(r, s, next_of(s, s->fields.items[i]), (int64_t[AXES]){0}, indices));
  ((blocker *)r->data)->active = NULL;
  return cells;
}

// The members of an Axis in std/internal/stencil.hone, for each of the schedules' axes.
static ir_values describe_axes(const stencil *s) {
  const task *t = s->task;
  ir_builder *b = t->r->b;
  ir_values axes = {0};
  for (int to = 0; to < AXES; to++) {
    ir_value *size = NULL;
    for (int axis = 0; axis < t->space.count; axis++)
      if (schedule_axis(s, axis) == to) size = t->space.items[axis];
    ir_values axis = IR_VALUES(size ? size : ir_int(b, 1), ir_int(b, s->whole.before[to]),
                               ir_int(b, s->whole.after[to]), ir_bool(b, s->wraps[to]),
                               ir_int(b, size ? 2 * s->edge + EDGE_SLACK : 0), ir_int(b, s->marks[to].count));
    axes = ir_join(b->job, axes, axis);
    for (int i = 0; i < MOST_MARKS; i++) {
      const mark *m = i < s->marks[to].count ? &s->marks[to].items[i] : NULL;
      PUSH(b->job, axes, m ? ir_binary(b, IR_SUB, ir_get(t->r, m->place), ir_int(b, m->offset)) : ir_int(b, 0));
    }
  }
  return axes;
}

static void block_loop(ir_rewriter *r, stencil *s) {
  ir_builder *b = r->b;
  task whole = task_of(r, s->loop), *t = &whole;
  t->space = ir_get_all(r, s->space);
  s->task = t;
  const ir_node *last = b->region->last;
  ir_values bounds = ir_get_all(r, ir_bounds(s->loop)), starts = ir_get_all(r, ir_starts(s->loop)), fields = {0};
  ir_value *runs = ir_binary(b, IR_LT, bounds.items[0], bounds.items[1]);
  ir_value *steps =
      ir_select(b, runs, ir_binary(b, IR_CDIV, ir_binary(b, IR_SUB, bounds.items[1], bounds.items[0]), bounds.items[2]),
                ir_int(b, 0));
  IR_EACH_NODE(node, s->loop->regions[0]) {
    ir_values args = is_check(node) ? ir_get_all(r, node->args) : IR_NONE;
    b->at = node->at;
    if (args.count)
      ir_check(b, (ir_check_kind)node->attr.kind, ir_binary(b, IR_OR, args.items[0], ir_unary(b, IR_NOT, runs)),
               node->attr.text, ir_rest(args, 1));
  }
  b->at = s->loop->at;
  s->histories = record_clocks(r, s, steps);
  b->at = s->stages[0].node->at;
  for (int i = 0; i < starts.count; i++)
    if (starts.items[i]->rank) PUSH(b->job, fields, ir_reshape(b, starts.items[i], IR_VALUES(element_count(t))));
  // The steps taken, and the fields after them.
  ir_values results =
      CALL(t->target->gpu ? "stencil_gpu" : "stencil_cpu", "take_steps", AS(fields, ELEMENTS(fields)),
           AS(steps, VALUE(steps)), AS(rank, NUMBER(t->space.count)), AS(axes, ELEMENTS(describe_axes(s))),
           AS(cost, NUMBER(s->whole.cost)), AS(cell, FUNCTION_OF(s, call_cell)));
  const char *space = describe_sizes(t, s->space);
  name_launches(t, last, "stencil",
                space ? job_format(b->job, "parallel over %s, several steps in each pass", space) : NULL);
  for (int i = 0; i < fields.count; i++)
    starts.items[s->fields.items[i]->index - 1] = ir_reshape(b, results.items[1 + i], t->space);
  for (int i = 0; i < s->clocks.count; i++)
    starts.items[s->clocks.items[i]->index - 1] = ir_index(b, s->histories.items[i], ir_slice(results, 0, 1));
  bounds.items[0] = ir_binary(b, IR_ADD, bounds.items[0], ir_binary(b, IR_MUL, results.items[0], bounds.items[2]));
  b->at = s->loop->at;
  ir_value *remains = ir_binary(b, IR_LT, results.items[0], steps);
  ir_open_branch(b);
  ir_region *rest = ir_close(b, ir_copy_loop(r, s->loop, bounds, starts));
  ir_open_branch(b);
  ir_bind_all(r, s->loop->results, ir_if(b, remains, rest, ir_close(b, starts)));
}

// Whether a map in the loop reads a neighbour's cell, so that a user would call it a stencil.
static bool reads_neighbours(const ir_region *region, const stencil *s) {
  IR_EACH_NODE(node, region) {
    for (int i = 1; node->op == IR_INDEX && ir_same_values(ir_sizes(ir_arg(node, 0)), s->space) && i < node->args.count;
         i++) {
      offset_value index = split_offset(ir_arg(node, i));
      if (index.base && index.offset && !index.base->node && index.base->region->owner &&
          index.base->region->owner->op == IR_TABULATE)
        return true;
    }
    for (int slot = 0; slot < 2 && node->regions[slot] && node->op != IR_FOR; slot++)
      if (reads_neighbours(node->regions[slot], s)) return true;
  }
  return false;
}

static bool block_node(ir_rewriter *r, const ir_node *node) {
  blocker *state = r->data;
  if (state->active) return build_cell_node(r, state->active, node);
  stencil s = {.loop = node};
  const optimiser *o = state->s.optimiser;
  bool fits = recognise(o->job, &s);
  if (fits && o->target->gpu && !o->target->subgroup) fits = object(&s, "this GPU has no subgroups");
  if (s.objection && reads_neighbours(node->regions[0], &s)) opt_remark_on(o, node->at, "stencil", s.objection);
  if (!fits) return false;
  for (int i = 0; i < s.stage_count; i++) {
    s.current = s.stages[i].node;
    find_marks(o->job, &s, s.current->regions[0]);
  }
  s.current = NULL;
  const ir_node *last = r->b->region->last;
  block_loop(r, &s);
  mark_variants(r->b, last);
  return true;
}

const ir_function *block_time(const optimiser *o, const ir_function *function) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  ir_keep_everything(r);
  r->hook = block_node;
  r->b->oracle = o->run->oracle;
  r->data = &(blocker){.s.optimiser = o};
  return ir_rewrite(r);
}

static int count_in(job *j, const ir_region *region) {
  int count = 0;
  IR_EACH_NODE(node, region) {
    count += recognise(j, &(stencil){.loop = node});
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) count += count_in(j, node->regions[slot]);
  }
  return count;
}

int count_stencils(const optimiser *o, const ir_function *function) { return count_in(o->job, function->body); }
