// The schedules of a TABULATE or PUT that give each element to one thread.
#include "analysis/estimates.h"
#include "opt/schedule/task.h"

// Whether the last axis is a few channels, which every read takes from a pixel near the map's own.
static bool has_channels(const task *t) {
  enum { MOST_CHANNELS = 8 };
  ir_values indices = t->node->regions[0]->params;
  const ir_value *channels = ir_arg(t->node, indices.count - 1);
  use_list list = t->s->uses->of[indices.items[indices.count - 1]->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *read = list.items[i].node;
    if (!read || read->op != IR_INDEX || read->args.count < 3) continue;
    if (ir_arg(read, 0)->sizes[read->args.count - 2] != channels ||
        split_offset(ir_arg(read, read->args.count - 2)).base != indices.items[indices.count - 2])
      return false;
  }
  return t->node->op == IR_TABULATE && list.count && ir_is_const(channels) && ir_const_word(channels).i > 1 &&
         ir_const_word(channels).i <= MOST_CHANNELS;
}

// call_body, where the last index stands for the last two.
static ir_values call_channels(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_values pixel = ir_unflatten(b, ir_rest(t->space, t->space.count - 2), args.items[args.count - 1]);
  return call_body(data, b, ir_join(b->job, ir_slice(args, 0, args.count - 1), pixel));
}

// The sizes as three, of which the first stands for all but the last two.
static ir_values grid_of(const task *t, ir_values sizes) {
  ir_builder *b = t->r->b;
  int rows = sizes.count - 2;
  return ir_join(b->job,
                 IR_VALUES(ir_product(b, ir_slice(sizes, 0, rows)), rows < 0 ? ir_int(b, 1) : sizes.items[rows]),
                 ir_rest(sizes, rows + 1));
}

static ir_values map_grid(task *t, ir_values shape, int64_t cost, ir_operand body) {
  return CALL(device_file(t), "grid_map", AS(d, VALUE(shape.items[0])), AS(h, VALUE(shape.items[1])),
              AS(w, VALUE(shape.items[2])), AS(start, ELEMENTS(t->outputs)), AS(cost, NUMBER(cost)), AS(body, body));
}

// A few long rows are worth a CPU's threads too.
static ir_value *element_cost(const task *t) {
  ir_builder *b = t->r->b;
  ir_value *least = ir_int(b, task_cost(t));
  if (t->target->gpu || is_inner(t) || t->node->op != IR_TABULATE || !yields_arrays(t->node)) return least;
  estimator about = estimator_of(t->r, t->s->dependences, t->node);
  ir_value *work = ir_binary(b, IR_MIN, estimate_work(&about, t->node->regions[0]), ir_number(b, IR_F64, MOST_COST));
  return ir_binary(b, IR_MAX, least, ir_cast(b, IR_I64, work));
}

ir_values build_map(task *t) {
  ir_builder *b = t->r->b;
  int rank = t->space.count;
  task_allocate(t);
  // A column has one cell in each row.
  if (is_flat(t->s->uses, t->node) || (t->node->op == IR_TABULATE && yields_arrays(t->node)) ||
      ir_equals(t->space.items[rank - 1], 1))
    return CALL(device_file(t), "flat_map", VALUE(element_count(t)), ELEMENTS(t->outputs), VALUE(element_cost(t)),
                FUNCTION(call_body));
  int inner = has_channels(t) ? 2 : 1, rows = rank - inner - 1;
  return map_grid(t,
                  IR_VALUES(ir_product(b, ir_slice(t->space, 0, rows)), rows < 0 ? ir_int(b, 1) : t->space.items[rows],
                            ir_product(b, ir_rest(t->space, rows + 1))),
                  task_cost(t), FUNCTION(inner == 2 ? call_channels : call_body));
}

// A last axis of size 1 would hide from the other schedules which way the lanes should run.
ir_value *suits_squeezed(task *t) {
  bool fits = !t->target->gpu && t->space.count > 1 && ir_equals(t->space.items[t->space.count - 1], 1) &&
              !(t->node->attr.flags & IR_REARRANGED) && first_reduction(t);
  return fits ? ir_bool(t->r->b, true) : NULL;
}

ir_values build_squeezed(task *t) {
  ir_builder *b = t->r->b;
  ir_values space = ir_slice(t->space, 0, t->space.count - 1);
  ir_region *body = ir_open_indexed(b, space.count);
  ir_values indices = ir_join(b->job, body->params, IR_VALUES(ir_int(b, 0)));
  ir_close(b, ir_compact(b->job, ir_inline(t->r, t->node->regions[0], indices)));
  return ir_parallel(b, IR_TABULATE, space, IR_NONE, body, NULL, t->node->attr.flags);
}

// A short axis whose index picks constants from a list, as the directions of a lattice do; or -1.
static int listed_axis(const task *t) {
  enum { MOST_UNROLLED = 32, MOST_UNROLLED_COST = 8000 };
  for (int axis = 0; axis < t->space.count && t->space.count > 1; axis++) {
    int64_t count = constant_count(ir_slice(t->space, axis, axis + 1));
    if (count < 1 || count > MOST_UNROLLED || count * task_cost(t) > MOST_UNROLLED_COST) continue;
    use_list list = t->s->uses->of[t->node->regions[0]->params.items[axis]->id];
    for (int i = 0; i < list.count; i++)
      if (list.items[i].node && list.items[i].node->op == IR_INDEX && ir_is(ir_arg(list.items[i].node, 0), IR_LITERAL))
        return axis;
  }
  return -1;
}

// (references, the other axes as three)
static ir_values call_unrolled(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  int axis = listed_axis(t), rank = t->space.count - 1, outer = rank > 2 ? rank - 2 : 0;
  ir_values indices =
      outer ? ir_unflatten(b, ir_slice(ir_without(b->job, t->space, axis), 0, outer), args.items[args.count - 3])
            : IR_NONE;
  indices = ir_join(b->job, indices, ir_rest(args, args.count - (rank - outer)));
  for (int64_t k = 0; k < ir_const_word(t->space.items[axis]).i; k++) {
    ir_values all = ir_join(b->job, ir_slice(args, 0, t->outputs.count), ir_slice(indices, 0, axis));
    PUSH(b->job, all, ir_int(b, k));
    call_body(data, b, ir_join(b->job, all, ir_rest(indices, axis)));
  }
  return IR_NONE;
}

ir_value *suits_unrolled(task *t) {
  return !yields_arrays(t->node) && listed_axis(t) >= 0 ? ir_bool(t->r->b, true) : NULL;
}

ir_values build_unrolled(task *t) {
  ir_builder *b = t->r->b;
  ir_values sizes = ir_without(b->job, t->space, listed_axis(t));
  task_allocate(t);
  return map_grid(t, grid_of(t, sizes), task_cost(t), FUNCTION(call_unrolled));
}

// Whether some read does not move with the last two axes as one, so that lanes along both would have to gather.
static bool reads_across_channels(const ir_region *region, const ir_value *channel) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_INDEX && (node->args.count < 3 || ir_arg(node, node->args.count - 1) != channel)) return true;
    if (reads_across_channels(node->regions[0], channel) || reads_across_channels(node->regions[1], channel))
      return true;
  }
  return false;
}

// How many of the last axes are a few cells, such as a point's coordinates, which a CPU's lanes cannot follow well.
static int short_tail(const task *t) {
  enum { MOST_CELLS = 16, MOST_CELLS_COST = 1000 };
  const ir_region *body = t->node->regions[0];
  if (t->target->gpu || t->target->scalar || yields_arrays(t->node) || ir_contains(body, is_loop) ||
      ir_contains(body, is_pinned) || is_flat(t->s->uses, t->node) ||
      (has_channels(t) && !reads_across_channels(body, body->params.items[t->space.count - 1])))
    return 0;
  int first = t->space.count - 1;
  while (first > 0 && ir_is_const(t->space.items[first - 1]) && ir_const_word(t->space.items[first - 1]).i < MOST_CELLS)
    first--;
  int64_t cells = constant_count(ir_rest(t->space, first));
  bool fits = first > 0 && cells > 1 && cells <= MOST_CELLS && cells * task_cost(t) <= MOST_CELLS_COST;
  return fits ? t->space.count - first : 0;
}

// (references, the other axes as three). The stores come last, so that the SIMD writer can join them.
static ir_values call_cells(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  int rank = t->space.count - short_tail(t);
  ir_values tail = ir_rest(t->space, rank), others = ir_rest(args, args.count - (rank < 3 ? rank : 3));
  others = ir_join(b->job, ir_unflatten(b, ir_slice(t->space, 0, rank - others.count + 1), others.items[0]),
                   ir_rest(others, 1));
  int64_t cells = constant_count(tail);
  ir_values *indices = NEW_ARRAY(b->job, ir_values, cells), *elements = NEW_ARRAY(b->job, ir_values, cells);
  for (int64_t k = 0; k < cells; k++) {
    indices[k] = ir_join(b->job, others, ir_unflatten(b, tail, ir_int(b, k)));
    elements[k] = yields_for(t, args, &indices[k]);
  }
  for (int64_t k = 0; k < cells; k++) store_outputs(t, args, indices[k], elements[k]);
  return IR_NONE;
}

ir_value *suits_cells(task *t) { return short_tail(t) ? ir_bool(t->r->b, true) : NULL; }

ir_values build_cells(task *t) {
  ir_values sizes = ir_slice(t->space, 0, t->space.count - short_tail(t));
  int64_t cost = constant_count(ir_rest(t->space, sizes.count)) * task_cost(t);
  task_allocate(t);
  return map_grid(t, grid_of(t, sizes), cost, FUNCTION(call_cells));
}

// The axis along which an array is read in order, where the last axis goes across its rows; or -1.
static int crosswise_axis(const task *t, const ir_region *region) {
  ir_values indices = t->node->regions[0]->params;
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->op == IR_IF; slot++) {
      int found = crosswise_axis(t, node->regions[slot]);
      if (found >= 0) return found;
    }
    if (node->op != IR_INDEX || read_stride(node, indices.items[indices.count - 1]) != STRIDE_REGULAR) continue;
    for (int axis = indices.count - 2; axis >= 0; axis--)
      if (read_stride(node, indices.items[axis]) == STRIDE_UNIT) return axis;
  }
  return -1;
}

ir_value *suits_transposition(task *t) {
  bool crosses = !yields_arrays(t->node) && !ir_equals(t->space.items[t->space.count - 1], 1) &&
                 crosswise_axis(t, t->node->regions[0]) >= 0;
  return crosses ? ir_bool(t->r->b, true) : NULL;
}

// The sizes but those of the crosswise axis and the last.
static ir_values other_sizes(const task *t, int axis) {
  return ir_join(t->r->b->job, ir_slice(t->space, 0, axis), ir_slice(t->space, axis + 1, t->space.count - 1));
}

// From (references, the other axes as one, the crosswise axis, the last axis).
static ir_values crosswise_indices(const task *t, ir_values args) {
  ir_builder *b = t->r->b;
  int axis = crosswise_axis(t, t->node->regions[0]);
  ir_values given = ir_rest(args, t->outputs.count), others = ir_unflatten(b, other_sizes(t, axis), given.items[0]);
  ir_values all = ir_join(b->job, ir_slice(others, 0, axis), ir_slice(given, 1, 2));
  return ir_join(b->job, ir_join(b->job, all, ir_rest(others, axis)), ir_slice(given, 2, 3));
}

static ir_values call_crosswise(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  return call_body(data, b, ir_join(b->job, ir_slice(args, 0, t->outputs.count), crosswise_indices(t, args)));
}

static ir_values call_cell(void *data, ir_builder *b, ir_values args) {
  (void)b;
  ir_values indices = crosswise_indices(data, args);
  return yields_for(data, args, &indices);
}

// The cell follows the indices.
static ir_values call_put(void *data, ir_builder *b, ir_values args) {
  (void)b;
  const task *t = data;
  store_outputs(t, args, crosswise_indices(t, args), ir_rest(args, args.count - t->outputs.count));
  return IR_NONE;
}

ir_values build_transposition(task *t) {
  int axis = crosswise_axis(t, t->node->regions[0]);
  task_allocate(t);
  ir_values shape =
      IR_VALUES(ir_product(t->r->b, other_sizes(t, axis)), t->space.items[axis], t->space.items[t->space.count - 1]);
  if (t->target->gpu)
    return CALL("gpu", "crosswise_map", VALUE(shape.items[0]), VALUE(shape.items[1]), VALUE(shape.items[2]),
                ELEMENTS(t->outputs), NUMBER(task_cost(t)), FUNCTION(call_crosswise));
  if (!t->outputs.count) return map_grid(t, shape, task_cost(t), FUNCTION(call_crosswise));
  return CALL("transposes_cpu", "crosswise_map", VALUE(shape.items[0]), VALUE(shape.items[1]), VALUE(shape.items[2]),
              ELEMENTS(t->outputs), NUMBER(task_cost(t)), FUNCTION(call_cell), FUNCTION(call_put));
}
