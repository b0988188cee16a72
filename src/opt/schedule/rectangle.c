// A reduction whose range follows the map's indices, as in a triangular product, gets one range for all and a mask.
//
//   (i, j) => sum(tabulate(n - i, p => a[i, i + p] * b[i + p, j]))
//   (i, j) => sum(tabulate(n, k => k >= i ? a[i, k] * b[k, j] : 0))
//
// That is up to a few times the terms, and it is done only where they are then a contraction, which gains far more.
#include "analysis/bounds.h"
#include "opt/schedule/task.h"

typedef struct rectangle {
  const task *t;
  const ir_node *reduce;
  affine shift; // the new index is the old one plus this
  ir_value *from, *count;
} rectangle;

// Whether the form is a sum of the map's own indices and of what is known before it.
static bool follows_indices(const task *t, affine form) {
  for (int axis = 0; axis < t->space.count; axis++) {
    affine slope;
    if (!affine_split(form, t->node->regions[0]->params.items[axis], &slope, &form) || slope.count) return false;
  }
  return affine_is_outside(form, t->node->regions[0]);
}

// The map's axes that the read still follows after the shift, as bits.
static unsigned axes_after_shift(const rectangle *r, const ir_node *read) {
  unsigned axes = 0;
  for (int i = 1; i < read->args.count; i++) {
    affine form = affine_of(ir_arg(read, i)), slope, rest;
    if (!affine_split(form, r->reduce->regions[0]->params.items[0], &slope, &rest)) return ~0U;
    form = affine_add(rest, affine_multiply(slope, r->shift), -1);
    for (int axis = 0; axis < r->t->space.count; axis++)
      if (!affine_split(form, r->t->node->regions[0]->params.items[axis], &slope, &rest) || !affine_is(slope, 0))
        axes |= 1U << axis;
  }
  return axes;
}

static bool shift_separates(const rectangle *r) {
  int reads = 0;
  IR_EACH_NODE(node, r->reduce->regions[0]) {
    if (node->op == IR_INDEX && axes_after_shift(r, node) >= (1U << r->t->space.count) - 1) return false;
    reads += node->op == IR_INDEX;
  }
  return reads >= 2;
}

static bool find_shift(rectangle *r) {
  if (shift_separates(r)) return true;
  IR_EACH_NODE(node, r->reduce->regions[0]) {
    for (int i = 1; node->op == IR_INDEX && i < node->args.count; i++) {
      affine slope;
      if (affine_split(affine_of(ir_arg(node, i)), r->reduce->regions[0]->params.items[0], &slope, &r->shift) &&
          affine_is(slope, 1) && follows_indices(r->t, r->shift) && shift_separates(r))
        return true;
    }
  }
  return false;
}

// Gives the bool for whether the hull of all ranges could be computed, or NULL.
static ir_value *find_rectangle(rectangle *r) {
  const task *t = r->t;
  ir_builder *b = t->r->b;
  const ir_node *reduce = r->reduce = next_loop(t, t->node->regions[0]->first);
  if (t->space.count < 2 || t->target->exact || !reduce || reduce->op != IR_REDUCE || reduce->attr.rank != 1 ||
      makes_array(reduce) || next_loop(t, reduce->next) || is_outside(t, ir_arg(reduce, 0)) ||
      ir_contains(reduce->regions[0], is_loop) || ir_contains(reduce->regions[0], is_check) ||
      ir_contains(t->node->regions[0], is_pinned))
    return NULL;
  affine length = affine_of(without_clamp(ir_arg(reduce, 0)));
  if (!follows_indices(t, length) || !find_shift(r)) return NULL;
  bounder over = bounder_of(t->r, t->s->dependences, t->node);
  r->from = bound_below(&over, r->shift);
  ir_value *to = bound_above(&over, affine_add(r->shift, length, 1)), *longest = bound_above(&over, length);
  if (!r->from || !to || !longest) return NULL;
  r->count = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, to, r->from), ir_int(b, 0));
  return ir_binary(b, IR_AND, over.valid, ir_binary(b, IR_LE, r->count, ir_binary(b, IR_MUL, longest, ir_int(b, 2))));
}

ir_value *suits_rectangle(task *t) { return find_rectangle(&(rectangle){.t = t}); }

// Indices are rebuilt from their forms, in which the shift cancels.
static bool rebuild_read(void *data, const ir_node *node) {
  ir_rewriter *r = data;
  if (node->op != IR_INDEX) return false;
  ir_values indices = ir_get_all(r, ir_rest(node->args, 1));
  for (int i = 0; i < indices.count; i++) indices.items[i] = affine_build(r->b, affine_of(indices.items[i]), NULL);
  ir_bind(r, ir_result(node, 0), ir_index(r->b, ir_get(r, ir_arg(node, 0)), indices));
  return true;
}

static bool mask_reduction(void *data, const ir_node *node) {
  const rectangle *shape = data;
  if (node != shape->reduce) return false;
  ir_rewriter *r = shape->t->r;
  ir_builder *b = r->b;
  ir_values neutrals = task_of(r, node).neutrals;
  ir_region *terms = ir_open_indexed(b, 1);
  ir_value *turn =
      ir_binary(b, IR_SUB, ir_binary(b, IR_ADD, shape->from, terms->params.items[0]), affine_build(b, shape->shift, r));
  ir_value *is_inside = ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, 0), turn),
                                  ir_binary(b, IR_LT, turn, ir_get(r, without_clamp(ir_arg(node, 0)))));
  override reads = {rebuild_read, r, NULL};
  push_override(shape->t, &reads);
  ir_open_branch(b);
  ir_region *inside = ir_close(b, ir_compact(b->job, ir_inline(r, node->regions[0], IR_VALUES(turn))));
  pop_override(shape->t);
  ir_open_branch(b);
  ir_close(b, ir_if(b, is_inside, inside, ir_close(b, neutrals)));
  ir_region *op = ir_copy_operator(r, node);
  b->at = node->at;
  ir_bind_live(r, node->results,
               ir_parallel(b, IR_REDUCE, IR_VALUES(shape->count), neutrals, terms, op, node->attr.flags));
  return true;
}

ir_values build_rectangle(task *t) {
  rectangle shape = {.t = t};
  find_rectangle(&shape);
  override reduction = {mask_reduction, &shape, NULL};
  push_override(t, &reduction);
  ir_values results = store_yields(t);
  pop_override(t);
  return results;
}
