// Writes out a short axis of a map whose sums share work along that axis, as the coordinates of a force share a
// distance:
//
//   tabulate(n, 3, (i, c) => sum(j => gap(i, j, c) * pull[i, j]))   becomes   tabulate(n, i => (sum(...), sum(...),
//   sum(...)))
//
// The sums can then merge, and what they share is read in one place, where it can be fused.
#include "analysis/affine.h"
#include "analysis/traits.h"
#include "opt/passes.h"

enum { LONGEST_AXIS = 4, MOST_NODES = 400 };

// Whether it reads a simple map's result along some of `indices`, but not along `index`.
static bool is_shared(const ir_node *read, ir_values indices, const ir_value *index) {
  const ir_value *array = ir_arg(read, 0);
  if (!ir_is(array, IR_TABULATE) || ir_contains(array->node->regions[0], is_loop) || array->rank < 2 ||
      read_stride(read, index) != STRIDE_NONE)
    return false;
  for (int axis = 0; axis < indices.count; axis++)
    if (ir_find(read->args, indices.items[axis]) >= 0) return true;
  return false;
}

static bool shares_reads(const ir_region *region, ir_values indices, const ir_value *index, bool is_in_sum) {
  IR_EACH_NODE(node, region) {
    if (is_in_sum && node->op == IR_INDEX && is_shared(node, indices, index)) return true;
    bool is_sum = node->op == IR_REDUCE && constant_count(ir_space(node)) < 0;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (shares_reads(node->regions[slot], indices, index, is_in_sum || is_sum)) return true;
  }
  return false;
}

// The axis to write out, or -1.
static int short_axis(const ir_node *node) {
  if (node->op != IR_TABULATE || node->attr.rank < 2 || yields_arrays(node) ||
      node->attr.flags & (IR_REARRANGED | IR_SEPARATE))
    return -1;
  const ir_region *body = node->regions[0];
  for (int axis = 0; axis < node->attr.rank; axis++) {
    int64_t size = constant_count(ir_slice(node->args, axis, axis + 1));
    if (size >= 2 && size <= LONGEST_AXIS && count_nodes(body) <= MOST_NODES && !ir_contains(body, is_pinned) &&
        shares_reads(body, body->params, body->params.items[axis], false))
      return axis;
  }
  return -1;
}

static bool has_short_axis(const ir_node *node) { return short_axis(node) >= 0; }

static bool write_out_axis(ir_rewriter *r, const ir_node *node) {
  int axis = short_axis(node);
  if (axis < 0) return false;
  ir_builder *b = r->b;
  int size = (int)ir_const_word(ir_arg(node, axis)).i;
  ir_values space = ir_get_all(r, ir_space(node)), others = ir_open_indexed(b, space.count - 1)->params, yields = {0};
  for (int place = 0; place < size; place++) {
    ir_values indices =
        ir_join(b->job, ir_join(b->job, ir_slice(others, 0, axis), IR_VALUES(ir_int(b, place))), ir_rest(others, axis));
    yields = ir_join(b->job, yields, ir_compact(b->job, ir_inline(r, node->regions[0], indices)));
  }
  ir_values planes = ir_parallel(b, IR_TABULATE, ir_without(b->job, space, axis), IR_NONE, ir_close(b, yields), NULL,
                                 node->attr.flags);
  ir_values indices = ir_open_indexed(b, space.count)->params, chosen = ir_list(b->job, planes.count);
  for (int i = 0, count = planes.count / size; i < planes.count; i++) {
    ir_value *element = ir_index(b, planes.items[i], ir_without(b->job, indices, axis));
    if (i < count)
      PUSH(b->job, chosen, element);
    else
      chosen.items[i % count] = ir_select(b, ir_binary(b, IR_EQ, indices.items[axis], ir_int(b, i / count)), element,
                                          chosen.items[i % count]);
  }
  ir_bind_live(r, node->results, ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, chosen), NULL, 0));
  return true;
}

const ir_function *write_out_short_axes(const optimiser *o, const ir_function *function) {
  return ir_contains(function->body, has_short_axis) ? ir_transform(o->job, function, write_out_axis, NULL) : function;
}
