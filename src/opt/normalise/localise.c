// Scalar replacement: a loop that writes only one element of an array carries just that element. One that writes only
// one row carries the row, if that lets the loop around it become a map over rows.
//
//   for k in 0..m { c[i, j] += f(k); }     becomes     var s = c[i, j]; for k in 0..m { s += f(k); } c[i, j] = s;
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

typedef struct local {
  web w;
  int member;
  const ir_value *fixed[IR_MAX_RANK]; // the index on each axis that is left out
  int rank;                           // of what is carried
  ir_values sizes;                    // the array's own
  bool is_inside;                     // its indices are in bounds, even if the loop has no turns
  ir_value *outer;                    // the new array before the loop
} local;

typedef LIST(local) locals;

static bool is_single(access a, int axis) {
  return a.starts[axis] && (!a.offsets[axis] || ir_equals(ir_arg(a.node, axis), 1));
}

static bool find_fixed_axes(local *l) {
  const access *writes = l->w.writes.items;
  l->rank = 0;
  for (int axis = 0; axis < l->sizes.count; axis++) {
    l->fixed[axis] = writes[0].starts[axis];
    for (int i = 0; i < l->w.writes.count && l->fixed[axis]; i++)
      if (!is_single(writes[i], axis) || writes[i].starts[axis] != l->fixed[axis] ||
          !is_before(l->fixed[axis], l->w.loop))
        l->fixed[axis] = NULL;
    l->rank += !l->fixed[axis];
  }
  return l->rank < l->sizes.count;
}

// All of the part that is to be carried.
static access part_of(const local *l) {
  access part = {.node = l->w.loop, .region = l->w.loop->parent, .array = l->w.versions.items[0]};
  for (int axis = 0; axis < l->sizes.count; axis++) part.starts[axis] = l->fixed[axis];
  return part;
}

static bool reads_part(const local *l, const ir_node *read) {
  for (int axis = 0; axis < l->sizes.count; axis++)
    if (l->fixed[axis] && !affine_same(affine_of(ir_arg(read, 1 + axis)), affine_of(l->fixed[axis]))) return false;
  return true;
}

static bool frees_outer_loop(survey *all, const local *l) {
  const ir_node *outer = l->w.loop->parent->owner;
  while (outer && outer->op == IR_IF) outer = outer->parent->owner;
  if (!outer || outer->op != IR_FOR || !always_goes_on(outer) || !is_users_loop(outer)) return false;
  bool moves = false;
  for (int axis = 0; axis < l->sizes.count; axis++)
    moves = moves || (l->fixed[axis] && is_linear_in(l->fixed[axis], index_of(outer)));
  for (int i = 0; moves && i < outer->results.count; i++) {
    web around = ir_result(outer, i)->rank ? find_web(all, outer, i) : (web){0};
    access read;
    if (ir_find(around.versions, l->w.versions.items[0]) >= 0)
      return !around.fault && !has_flow_dependence(all->dependences, &around, outer, &read);
  }
  return false;
}

// Whether the form is not negative before the loop.
static bool is_sure(const survey *all, const local *l, affine form) {
  return surely_not_negative(all->dependences, form, l->w.loop->parent, l->w.loop);
}

static bool plan_local(survey *all, local *l, bool takes_rows) {
  if (l->w.fault || !l->w.writes.count || !find_fixed_axes(l) || (l->rank && !(takes_rows && frees_outer_loop(all, l))))
    return false;
  for (int i = 0; i < l->w.writes.count; i++)
    if (!l->rank && l->w.writes.items[i].node->op != IR_UPDATE) return false;
  for (int i = 0; i < l->w.reads.count; i++)
    if (!reads_part(l, l->w.reads.items[i].node) &&
        may_meet(all->dependences, part_of(l), l->w.reads.items[i], l->w.loop->parent))
      return false;
  l->is_inside = true;
  for (int axis = 0; axis < l->sizes.count; axis++) {
    if (!l->fixed[axis]) continue;
    affine index = affine_of(l->fixed[axis]),
           room = affine_add(affine_add(affine_of(l->sizes.items[axis]), index, -1), (affine){.constant = 1}, -1);
    // Nothing would need a loop whose part is sure not to exist, and its CHECK would go with it.
    if (is_sure(all, l, affine_add((affine){.constant = -1}, index, -1)) ||
        is_sure(all, l, affine_add((affine){.constant = -1}, room, -1)))
      return false;
    l->is_inside = l->is_inside && is_sure(all, l, index) && is_sure(all, l, room);
  }
  return true;
}

static bool is_access(const ir_node *node) { return node->op == IR_INDEX || node->op == IR_UPDATE || is_put(node); }

static bool keeps_sizes(const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_same_values(ir_sizes(ir_carried(loop).items[i]), ir_sizes(ir_starts(loop).items[i]))) return false;
  return true;
}

// Each access to a part gets that for its plan.
static locals *plan_parts(survey *all, const ir_node *loop, bool takes_rows) {
  locals parts = {0};
  for (int i = 0; i < loop->results.count && keeps_sizes(loop); i++) {
    if (!ir_result(loop, i)->rank) continue;
    local l = {find_web(all, loop, i), i, .sizes = ir_join(all->job, ir_sizes(ir_result(loop, i)), IR_NONE)};
    if (plan_local(all, &l, takes_rows)) PUSH(all->job, parts, l);
  }
  for (local *l = parts.items; l != END_OF(parts); l++)
    for (int i = 0; i < l->w.versions.count; i++) {
      use_list list = all->uses->of[l->w.versions.items[i]->id];
      for (const use *site = list.items; site != END_OF(list); site++)
        if (site->node && is_access(site->node)) all->plans[site->node->id] = l;
    }
  return parts.count ? KEEP(all, parts) : NULL;
}

static void *plan_elements(survey *all, const ir_node *loop) { return plan_parts(all, loop, false); }
static void *plan_rows(survey *all, const ir_node *loop) { return plan_parts(all, loop, true); }

// Those of the values, one for each axis, that belong to the part.
static ir_values kept(ir_rewriter *r, const local *l, ir_values by_axis) {
  ir_values values = {0};
  for (int axis = 0; axis < l->sizes.count; axis++)
    if (!l->fixed[axis]) PUSH(r->b->job, values, by_axis.items[axis]);
  return values;
}

// The other way round; with zeros or the fixed indices.
static ir_values all_axes(ir_rewriter *r, const local *l, ir_values own, int64_t filler) {
  ir_values values = {0};
  for (int axis = 0, next = 0; axis < l->sizes.count; axis++)
    PUSH(r->b->job, values,
         // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `own` has one for each axis that is not fixed
         !l->fixed[axis] ? own.items[next++]
         : filler < 0    ? ir_get(r, l->fixed[axis])
                         : ir_int(r->b, filler));
  return values;
}

// Whether the part exists. Where it does not, the loop has no turns, or fails before it touches it.
static ir_value *exists(ir_rewriter *r, const local *l) {
  ir_builder *b = r->b;
  const ir_node *loop = l->w.loop;
  ir_value *inside = ir_bool(b, true);
  if (l->is_inside) return inside;
  if (loop->op == IR_FOR && l->w.writes.items[0].node->op == IR_UPDATE &&
      l->w.writes.items[0].node->parent == loop->regions[0] && always_goes_on(loop) &&
      !ir_contains(loop->regions[0], is_check))
    return ir_binary(b, IR_LT, ir_get(r, ir_arg(loop, 0)), ir_get(r, ir_arg(loop, 1)));
  for (int axis = 0; axis < l->sizes.count; axis++) {
    ir_value *index = l->fixed[axis] ? ir_get(r, l->fixed[axis]) : NULL;
    if (index) inside = ir_binary(b, IR_AND, inside, is_below(b, index, ir_get(r, l->sizes.items[axis])));
  }
  return inside;
}

static ir_value *take_part(ir_rewriter *r, const local *l) {
  ir_builder *b = r->b;
  ir_value *inside = exists(r, l);
  ir_region *body = l->rank ? ir_open_indexed(b, l->rank) : NULL;
  ir_value *element = ir_index_if(b, inside, l->outer, all_axes(r, l, body ? body->params : IR_NONE, -1));
  return body ? ir_parallel(b, IR_TABULATE, kept(r, l, ir_sizes(l->outer)), IR_NONE, ir_close(b, IR_VALUES(element)),
                            NULL, 0)
                    .items[0]
              : element;
}

static ir_value *put_part(ir_rewriter *r, const local *l, ir_value *part) {
  ir_builder *b = r->b;
  ir_value *inside = exists(r, l), *changed = NULL;
  ir_values zeros = {0};
  while (zeros.count < l->rank) PUSH(b->job, zeros, ir_int(b, 0));
  ir_open_branch(b);
  if (l->rank) {
    ir_region *body = ir_open_indexed(b, l->sizes.count);
    ir_close(b, IR_VALUES(ir_index(b, part, kept(r, l, body->params))));
    ir_values operands = ir_join(b->job, IR_VALUES(l->outer), all_axes(r, l, zeros, -1));
    changed = ir_parallel(b, IR_PUT, all_axes(r, l, ir_sizes(part), 1), operands, body, NULL, IR_RAISED).items[0];
  } else {
    changed = ir_update(b, l->outer, all_axes(r, l, IR_NONE, -1), part);
  }
  return end_branch(b, inside, IR_VALUES(changed), IR_VALUES(l->outer)).items[0];
}

static void localise_loop(ir_rewriter *r, const ir_node *node, locals parts) {
  survey *all = r->data;
  ir_values starts = ir_join(all->job, ir_starts(node), IR_NONE);
  for (int i = 0; i < starts.count; i++)
    starts.items[i] = r->live_value[ir_result(node, i)->id] ? ir_get(r, starts.items[i]) : NULL;
  for (local *l = parts.items; l != END_OF(parts); l++) {
    if (!starts.items[l->member]) continue;
    l->outer = starts.items[l->member];
    starts.items[l->member] = take_part(r, l);
    // Inner loops are copied with the sizes that their parameters have; the survey's function is a copy.
    ir_values sizes = kept(r, l, l->sizes);
    for (int i = 0; i < l->w.versions.count; i++) {
      ir_value *version = l->w.versions.items[i];
      version->rank = sizes.count;
      for (int axis = 0; axis < sizes.count; axis++) version->sizes[axis] = sizes.items[axis];
    }
  }
  ir_bind_live(r, node->results, ir_copy_loop(r, node, ir_get_all(r, ir_bounds(node)), ir_compact(all->job, starts)));
  r->b->at = node->at;
  for (const local *l = parts.items; l != END_OF(parts); l++)
    if (l->outer) ir_bind(r, ir_result(node, l->member), put_part(r, l, ir_get(r, ir_result(node, l->member))));
}

static bool localise_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  ir_builder *b = r->b;
  if (!plan_of(r, node)) return false;
  if (!is_access(node)) {
    localise_loop(r, node, *(const locals *)plan_of(r, node));
    return true;
  }
  const local *l = plan_of(r, node);
  ir_value *part = ir_get(r, ir_arg(node, node->attr.rank)), *made = NULL;
  ir_values rest = ir_get_all(r, ir_rest(node->args, node->attr.rank + 1)), own = kept(r, l, rest);
  if (node->op == IR_INDEX) {
    // Other elements are read from the array as it was, which the loop must then not hold up.
    made = !reads_part(l, node) ? ir_index(b, l->outer, rest) : l->rank ? ir_index(b, part, own) : part;
  } else if (node->op == IR_UPDATE) {
    made = l->rank ? ir_update(b, part, own, rest.items[rest.count - 1]) : rest.items[rest.count - 1];
  } else {
    ir_region *body = ir_open_indexed(b, l->rank);
    ir_close(b, ir_inline(r, node->regions[0], all_axes(r, l, body->params, 0)));
    made = ir_parallel(b, IR_PUT, kept(r, l, ir_get_all(r, ir_space(node))), ir_join(all->job, IR_VALUES(part), own),
                       body, NULL, node->attr.flags)
               .items[0];
  }
  ir_bind(r, ir_result(node, 0), made);
  return true;
}

const ir_function *localise_elements(survey *all) { return change_loops(all, INNERMOST, plan_elements, localise_node); }
const ir_function *localise_rows(survey *all) { return change_loops(all, INNERMOST, plan_rows, localise_node); }
