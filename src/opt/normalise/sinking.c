// Loop interchange for several arrays at once. Where the turns are maps over one box, each element of which needs only
// the same element of the others, the loop moves inside one map and carries scalars, whose recurrences then show.
//
//   for i in 0..n { for j in 0..d { if x[i, j] > best[j] { best[j] = x[i, j]; at[j] = i; } } }
#include "analysis/traits.h"
#include "opt/normalise/recurrences.h"
#include "opt/normalise/webs.h"

typedef struct sinker {
  const survey *all;
  const ir_node *loop, *model;
  taint arrays;
  ir_values offsets; // of the element in the box
} sinker;

static bool is_tainted(const sinker *s, const ir_value *value) { return taint_in(s->all, s->loop, value) & s->arrays; }

static bool has_tainted(const sinker *s, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (is_tainted(s, values.items[i])) return true;
  return false;
}

// Whether the array stands for one element once the loop is inside: it is carried, or a step of the turn makes it.
static bool is_sunk(const sinker *s, const ir_value *value) {
  if (!value->rank || is_before(value, s->loop)) return false;
  const ir_node *owner = value->region->owner;
  while (owner->op == IR_IF) owner = owner->parent->owner;
  return owner == s->loop;
}

// Whether it has the shape of the box, and not of an array that the box is a part of.
static bool is_block(const ir_value *array) { return ir_is(array, IR_TABULATE); }

static ir_values starts_of(const ir_node *step) {
  return is_put(step) ? ir_rest(step->args, step->attr.rank + 1) : IR_NONE;
}

static bool reads_own_element(const sinker *s, const ir_node *read, const ir_node *step) {
  ir_values starts = is_block(ir_arg(read, 0)) ? IR_NONE : starts_of(s->model);
  if (read->args.count != 1 + step->attr.rank) return false;
  for (int axis = 0; axis < step->attr.rank; axis++) {
    affine own = starts.count ? affine_of(starts.items[axis]) : (affine){0}, index = affine_of(ir_arg(read, 1 + axis));
    if (!affine_same(index, affine_add(own, affine_atom(step->regions[0]->params.items[axis]), 1)) &&
        !(ir_equals(ir_arg(step, axis), 1) && affine_same(index, own)))
      return false;
  }
  return true;
}

// An inner reduction that needs the element would be left to one thread, where it now may have the device.
static bool keeps_to_element(const sinker *s, const ir_region *region, const ir_node *step) {
  if (!region) return true;
  for (int i = 0; i < region->yields.count; i++)
    if (is_sunk(s, region->yields.items[i])) return false;
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->args.count; i++)
      if (is_sunk(s, ir_arg(node, i)) && (node->op != IR_INDEX || !reads_own_element(s, node, step))) return false;
    if (is_parallel(node) && constant_count(ir_space(node)) < 0 && has_tainted(s, node->results)) return false;
    if (!keeps_to_element(s, node->regions[0], step) || !keeps_to_element(s, node->regions[1], step)) return false;
  }
  return true;
}

// A PUT if there is any. One that every turn makes is in bounds, if there are turns.
static const ir_node *find_model(const ir_node *loop) {
  const ir_node *model = NULL;
  IR_EACH_NODE(node, loop->regions[0]) {
    if (is_put(node) || (node->op == IR_TABULATE && !model)) model = node;
  }
  for (int i = 0; model && i < model->args.count; i++)
    if (!ir_arg(model, i)->rank && !is_before(ir_arg(model, i), loop)) return NULL;
  return model;
}

// Whether these are versions of the carried arrays, in which only the box has changed, if there is more to them.
static bool are_versions(const sinker *s, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i]->rank && (!is_sunk(s, values.items[i]) || (is_put(s->model) && is_block(values.items[i]))))
      return false;
  return true;
}

static bool is_step_of_box(const sinker *s, const ir_node *node) {
  if ((node->op != IR_TABULATE && !is_put(node)) || yields_arrays(node) ||
      !ir_same_values(ir_space(node), ir_space(s->model)))
    return false;
  if (is_put(node) && !(ir_same_values(starts_of(node), starts_of(s->model)) &&
                        are_versions(s, ir_slice(node->args, node->attr.rank, node->attr.rank + 1))))
    return false;
  return keeps_to_element(s, node->regions[0], node);
}

// Each element does the rest of the turn again, and there may be no elements to make a CHECK.
static bool has_only_steps(const sinker *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (is_parallel(node)) {
      if (!is_step_of_box(s, node)) return false;
      continue;
    }
    if (is_check(node) || is_loop(node) || (makes_array(node) && node->op != IR_IF)) return false;
    for (int i = 0; i < node->args.count; i++)
      if (is_sunk(s, ir_arg(node, i))) return false;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (!has_only_steps(s, node->regions[slot])) return false;
  }
  return are_versions(s, region->yields);
}

// Whether each element of a step would then go down a column of some array.
static bool reads_rows(const ir_region *region, const ir_node *loop, const ir_node *step) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_INDEX && step && read_stride(node, index_of(loop)) != STRIDE_NONE &&
        is_before(ir_arg(node, 0), loop) &&
        read_stride(node, step->regions[0]->params.items[step->attr.rank - 1]) == STRIDE_UNIT)
      return true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (reads_rows(node->regions[slot], loop, !step && is_parallel(node) ? node : step)) return true;
  }
  return false;
}

// A CPU's thread takes rows about three times as fast as columns.
static bool pays(const sinker *s) {
  enum { MANY_WORKERS = 8 };
  const opt_target *target = s->all->optimiser->target;
  return target->gpu || target->workers >= MANY_WORKERS || !reads_rows(s->loop->regions[0], s->loop, NULL);
}

static bool can_sink(sinker *s) {
  const ir_node *loop = s->loop;
  for (int i = 0; i < loop->results.count; i++) s->arrays |= (taint)(ir_result(loop, i)->rank > 0) << i;
  if (!s->model || !s->arrays || ir_contains(loop->regions[0], keeps_its_order)) return false;
  ir_values sizes = ir_sizes(ir_result(s->model, 0));
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *carried = ir_carried(loop).items[i];
    if (!carried->rank) continue;
    if (!ir_same_values(ir_sizes(carried), sizes) || !ir_same_values(ir_sizes(ir_starts(loop).items[i]), sizes))
      return false;
    // What lies outside the box must stay with its array.
    if (is_put(s->model) && find_web(s->all, loop, i).fault) return false;
  }
  find_taints(loop, s->all->taints);
  return has_only_steps(s, loop->regions[0]) && pays(s);
}

static void *plan(survey *all, const ir_node *loop) {
  sinker s = {.all = all, .loop = loop, .model = find_model(loop)};
  if (!is_open(loop) || !can_sink(&s)) return NULL;
  opt_remark_on(all->optimiser, loop->at, OPT_LOOP, NULL);
  return KEEP(all, s);
}

static bool copy_for_element(ir_rewriter *r, const ir_node *node) {
  const sinker *s = ((const survey *)r->data)->active;
  if (node->op == IR_INDEX && is_sunk(s, ir_arg(node, 0)))
    ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, 0)));
  else if (is_parallel(node) && node->results.count && is_sunk(s, ir_result(node, 0)))
    ir_bind_all(r, node->results, ir_inline(r, node->regions[0], s->offsets));
  else
    return false;
  return true;
}

// The last elements of the box, in an array for each of `arrays`, the loop's results.
static ir_values map_of_loops(ir_rewriter *r, sinker *s, ir_values arrays) {
  ir_builder *b = r->b;
  ir_values starts = ir_get_all(r, ir_starts(s->loop)), corner = ir_get_all(r, starts_of(s->model)), indices = {0},
            yields = {0};
  ir_region *body = ir_open_indexed(b, s->model->attr.rank);
  s->offsets = body->params;
  for (int axis = 0; axis < s->offsets.count; axis++)
    PUSH(b->job, indices,
         ir_binary(b, IR_ADD, s->offsets.items[axis], corner.count ? corner.items[axis] : ir_int(b, 0)));
  for (int i = 0; i < starts.count; i++)
    if (starts.items[i]->rank) starts.items[i] = ir_index(b, starts.items[i], indices);
  r->hook = copy_for_element;
  ir_values lasts = ir_copy_loop(r, s->loop, ir_get_all(r, ir_bounds(s->loop)), starts);
  r->hook = NULL;
  for (int i = 0; i < arrays.count; i++) PUSH(b->job, yields, lasts.items[arrays.items[i]->index]);
  b->at = s->model->at;
  return ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(s->model)), IR_NONE, ir_close(b, yields), NULL,
                     s->model->attr.flags & IR_RAISED);
}

static bool sink_node(ir_rewriter *r, const ir_node *node) {
  sinker *s = plan_of(r, node);
  if (!s) return false;
  ((survey *)r->data)->active = s;
  ir_builder *b = r->b;
  ir_values arrays = {0}, olds = ir_list(b->job, node->results.count);
  for (int i = 0; i < node->results.count; i++) {
    if (!ir_result(node, i)->rank) continue;
    PUSH(b->job, arrays, ir_result(node, i));
    PUSH(b->job, olds, ir_get(r, ir_starts(node).items[i]));
  }
  // This copy gives the scalars, which need none of its arrays.
  r->hook = NULL;
  ir_copy_node(r, node);
  bool is_part = is_put(s->model);
  if (is_part) ir_open_branch(b);
  ir_values made = ir_join(b->job, map_of_loops(r, s, arrays), IR_NONE);
  for (int i = 0; i < made.count && is_part; i++)
    made.items[i] = ir_put_block(b, olds.items[i], ir_get_all(r, starts_of(s->model)), made.items[i]);
  if (is_part) {
    ir_region *yes = ir_close(b, made);
    ir_value *runs = ir_binary(b, IR_LT, ir_get(r, ir_arg(node, 0)), ir_get(r, ir_arg(node, 1)));
    ir_open_branch(b);
    made = ir_if(b, runs, yes, ir_close(b, olds));
  }
  ir_bind_all(r, arrays, made);
  r->hook = sink_node;
  return true;
}

const ir_function *sink_loops(survey *all) { return change_loops(all, OUTERMOST, plan, sink_node); }
