// Sweeps: the schedule of a loop whose turns assign rows or planes, each element from others on its own line, as a
// recursive filter or a batch of tridiagonal solves does. The loops are interchanged: one thread takes a line through
// all the turns, in place. On a CPU that pays only if the lines lie along memory.
//
//   for i in 1..n { y[i] = x[i] + a * y[i - 1]; }     where y[i] is a row, and each column is a line
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

enum { SWEEP_BLOCK = 64 };

// How an array that the loop carries or makes is shared among the lines.
typedef struct layout {
  int member;                 // that it is a version of; -1 for a map of the turn
  const ir_node *owner;       // a map or PUT that spans the lines: its axes of a size other than 1 do
  const ir_node *replaced_by; // the PUT after which this version is gone
  ir_value *element;          // of a map, on the line being built
} layout;

typedef struct sweeper {
  const optimiser *optimiser;
  const uses *uses;
  layout **layouts; // by value
  const ir_node *loop;
  ir_values lines;      // the sizes of the axes that run across the lines
  ir_values references; // by member, while a kernel is being built
} sweeper;

static bool spans(const ir_node *node, int axis) { return !ir_equals(ir_arg(node, axis), 1); }

static ir_values across(job *j, const ir_node *node, ir_values values) {
  ir_values kept = {0};
  for (int axis = 0; axis < node->attr.rank; axis++)
    if (spans(node, axis)) PUSH(j, kept, values.items[axis]);
  return kept;
}

static affine start_of(const ir_node *node, int axis) {
  return node->op == IR_PUT ? affine_of(ir_arg(node, node->attr.rank + 1 + axis)) : (affine){0};
}

static bool have_same_lines(const ir_node *a, const ir_node *b) {
  for (int axis = 0; axis < a->attr.rank; axis++)
    if (spans(a, axis) != spans(b, axis) || (spans(a, axis) && !affine_same(start_of(a, axis), start_of(b, axis))))
      return false;
  return true;
}

static void set_layout(sweeper *s, const ir_value *array, layout made) {
  s->layouts[array->id] = job_copy(s->optimiser->job, &made, 1, sizeof made);
}

static bool add_step(sweeper *s, const ir_node *node) {
  const ir_region *body = s->loop->regions[0];
  ir_values lines = across(s->optimiser->job, node, ir_space(node));
  if (!s->lines.count) s->lines = lines;
  if (!lines.count || lines.count != s->lines.count || yields_arrays(node) || ir_contains(node->regions[0], is_loop) ||
      ir_contains(node->regions[0], is_pinned))
    return false;
  for (int i = 0; i < lines.count; i++)
    if (lines.items[i]->region == body || without_clamp(lines.items[i]) != without_clamp(s->lines.items[i]))
      return false;
  if (node->op == IR_TABULATE) {
    for (int i = 0; i < node->results.count; i++) set_layout(s, ir_result(node, i), (layout){-1, .owner = node});
    return true;
  }
  if (!s->optimiser->target->gpu && spans(node, node->attr.rank - 1)) return false;
  layout *old = s->layouts[ir_arg(node, node->attr.rank)->id];
  if (!old || ir_arg(node, node->attr.rank)->region != body || old->member < 0 || old->replaced_by ||
      (old->owner && !have_same_lines(old->owner, node)))
    return false;
  for (int axis = 0; axis < node->attr.rank; axis++)
    if (spans(node, axis) && !affine_is_outside(start_of(node, axis), body)) return false;
  old->owner = old->replaced_by = node;
  set_layout(s, ir_result(node, 0), (layout){old->member, .owner = node});
  return true;
}

// Whether it is only read, on the reader's own line, and before another version takes its place.
static bool stays_on_lines(const sweeper *s, const ir_value *array) {
  const layout *of = s->layouts[array->id];
  use_list list = s->uses->of[array->id];
  for (const use *site = list.items; site != END_OF(list); site++) {
    const ir_node *read = site->node, *step = read;
    if (read ? read == of->replaced_by : site->region == s->loop->regions[0]) continue;
    if (!read || read->op != IR_INDEX || read->parent == s->loop->regions[0]) return false;
    if (of->replaced_by && site->place > s->uses->end[of->replaced_by->id]) return false;
    while (step->parent != s->loop->regions[0]) step = step->parent->owner;
    ir_values own = across(s->optimiser->job, step, step->regions[0]->params);
    for (int axis = 0, k = 0; axis < array->rank && k < own.count; axis++)
      if (spans(of->owner, axis) && !affine_same(affine_of(ir_arg(read, 1 + axis)),
                                                 affine_add(start_of(of->owner, axis), affine_of(own.items[k++]), 1)))
        return false;
  }
  return true;
}

static bool recognise(sweeper *s) {
  const ir_node *loop = s->loop;
  if (loop->op != IR_FOR || runs_on_device(loop->parent) || loop->attr.flags & IR_LIBRARY ||
      !ir_equals(loop->regions[0]->yields.items[0], 1) || !ir_contains(loop->regions[0], is_parallel))
    return false;
  ir_values carried = ir_carried(loop), arrays = ir_rest(carried, 0);
  for (int i = 0; i < carried.count; i++) {
    if (!carried.items[i]->rank) return false;
    set_layout(s, carried.items[i], (layout){.member = i});
  }
  bool assigns = false;
  IR_EACH_NODE(node, loop->regions[0]) {
    if (ir_is_scalar_op(node->op) || node->op == IR_INDEX) continue;
    if ((node->op != IR_TABULATE && node->op != IR_PUT) || !add_step(s, node)) return false;
    arrays = ir_join(s->optimiser->job, arrays, node->results);
    assigns = assigns || node->op == IR_PUT;
  }
  for (int i = 0; i < carried.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    layout *first = s->layouts[carried.items[i]->id],
           *last = next->region == loop->regions[0] ? s->layouts[next->id] : NULL;
    if (!last || !last->owner || last->replaced_by || (last->member != i && (last->member >= 0 || first->owner)) ||
        !ir_same_values(ir_sizes(next), ir_sizes(carried.items[i])))
      return false;
    if (!first->owner) first->owner = last->owner;
  }
  for (int i = 0; i < arrays.count && assigns; i++)
    if (!stays_on_lines(s, arrays.items[i])) return false;
  return assigns;
}

static ir_values indices_on(ir_builder *b, const ir_node *step, ir_values line) {
  ir_values indices = {0};
  for (int axis = 0, k = 0; axis < step->attr.rank; axis++)
    PUSH(b->job, indices, spans(step, axis) ? line.items[k++] : ir_int(b, 0));
  return indices;
}

static void build_turn(ir_rewriter *r, const sweeper *s, ir_values line) {
  ir_builder *b = r->b;
  IR_EACH_NODE(node, s->loop->regions[0]) {
    if (!is_parallel(node)) {
      ir_visit(r, node);
      continue;
    }
    ir_values indices = indices_on(b, node, line), elements = ir_inline(r, node->regions[0], indices), place = {0};
    b->at = node->at;
    for (int i = 0; node->op == IR_TABULATE && i < elements.count; i++)
      s->layouts[ir_result(node, i)->id]->element = elements.items[i];
    if (node->op != IR_PUT) continue;
    for (int axis = 0; axis < indices.count; axis++)
      PUSH(b->job, place, ir_binary(b, IR_ADD, ir_get(r, ir_arg(node, indices.count + 1 + axis)), indices.items[axis]));
    ir_store(b, s->references.items[s->layouts[ir_result(node, 0)->id]->member], place, elements.items[0], 0);
  }
  for (int i = 0; i < s->references.count; i++) {
    const layout *next = s->layouts[ir_nexts(s->loop).items[i]->id];
    if (next->member < 0) ir_store(b, s->references.items[i], indices_on(b, next->owner, line), next->element, 0);
  }
}

static void build_sweep(ir_rewriter *r, sweeper *s) {
  ir_builder *b = r->b;
  const ir_node *loop = s->loop;
  ir_values sizes = {0}, starts = ir_get_all(r, ir_starts(loop));
  for (int i = 0; i < s->lines.count; i++)
    PUSH(b->job, sizes, ir_binary(b, IR_MAX, ir_get(r, s->lines.items[i]), ir_int(b, 0)));
  int64_t most = s->optimiser->target->max_threads;
  ir_value *count = ir_product(b, sizes), *one = ir_int(b, 1),
           *block = ir_int(b, most < SWEEP_BLOCK ? most : SWEEP_BLOCK);
  ir_value *grid = ir_binary(b, IR_CDIV, count, block);
  ir_values ids = ir_open_kernel(b, starts)->params;
  s->references = ir_rest(ids, IR_ID_COUNT);
  ir_value *own = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, ids.items[3], block), ids.items[0]);
  ir_value *exists = ir_binary(b, IR_LT, own, count);
  ir_open_branch(b);
  ir_values line = ir_unflatten(b, sizes, own);
  ir_loop *turns = ir_begin_loop(b, ir_get_all(r, ir_bounds(loop)), 0);
  ir_bind(r, loop->regions[0]->params.items[0], turns->index);
  build_turn(r, s, line);
  b->at = loop->at;
  ir_end_loop(b, turns, ir_bool(b, true), IR_NONE);
  ir_end_when(b, exists);
  s->references = IR_NONE;
  ir_attr attr = {.flags = IR_LIBRARY, .schedule = "sweep", .work = "parallel over its lines, with the loop in each"};
  ir_region *body = ir_close(b, IR_NONE);
  ir_bind_all(r, loop->results, ir_launch(b, IR_VALUES(grid, one, one, block, one, one), starts, body, attr));
}

static bool sweep_node(ir_rewriter *r, const ir_node *node) {
  sweeper *s = r->data;
  if (!s->references.count) {
    s->loop = node;
    s->lines = IR_NONE;
    if (!recognise(s)) return false;
    build_sweep(r, s);
    return true;
  }
  const ir_value *array = node->op == IR_INDEX ? ir_arg(node, 0) : NULL;
  if (!array || array->region != s->loop->regions[0]) return false;
  const layout *of = s->layouts[array->id];
  ir_bind(r, ir_result(node, 0),
          of->member < 0 ? of->element
                         : ir_load(r->b, s->references.items[of->member], ir_get_all(r, ir_rest(node->args, 1)), 0));
  return true;
}

const ir_function *schedule_sweeps(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_put)) return function;
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  ir_keep_everything(r);
  r->hook = sweep_node;
  r->data = &(sweeper){o, find_uses(o->job, function), .layouts = NEW_ARRAY(o->job, layout *, function->value_count)};
  return ir_rewrite(r);
}
