// Array privatisation: a work array of which each turn reads only what it has written itself is made anew in each turn,
// so that it no longer ties the turns together.
//
//   for row in 0..m { c[0] = …; for i in 1..n { c[i] = f(c[i - 1]); } … }
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

// Elements from `low` to before `high` that the turn has surely written.
typedef struct written {
  bool is_known;
  affine low, high;
} written;

typedef struct tracker {
  dependences *dependences;
  const web *w;
} tracker;

static affine shifted(affine form, int64_t by) { return affine_add(form, (affine){.constant = by}, 1); }
static bool is_version(const tracker *s, const ir_value *value) { return ir_find(s->w->versions, value) >= 0; }

static bool is_exact(const tracker *s, const ir_value *value, const ir_node *place) {
  return value->type == IR_I64 && cannot_wrap(s->dependences, affine_add((affine){0}, affine_of(value), 8), place);
}

static bool covers(const tracker *s, written so_far, const ir_node *read) {
  affine index = affine_of(ir_arg(read, 1));
  return so_far.is_known && is_exact(s, ir_arg(read, 1), read) &&
         surely_not_negative(s->dependences, affine_add(index, so_far.low, -1), read->parent, read) &&
         surely_not_negative(s->dependences, affine_add(so_far.high, shifted(index, 1), -1), read->parent, read);
}

static bool is_at_most(affine low, affine high) {
  affine gap = affine_add(high, low, -1);
  return !gap.count && gap.constant >= 0;
}

// With a stretch that starts at its end or ends at its start, or that surely holds it.
static written with_stretch(written so_far, affine low, affine high) {
  if (!so_far.is_known || (is_at_most(low, so_far.low) && is_at_most(so_far.high, high)))
    return (written){true, low, high};
  if (affine_same(low, so_far.high))
    so_far.high = high;
  else if (affine_same(high, so_far.low))
    so_far.low = low;
  return so_far;
}

static bool follow(const tracker *s, const ir_region *region, written *so_far);

// A loop that writes one element further on in each turn has written, before a turn, all that the earlier ones did.
static bool follow_loop(const tracker *s, const ir_node *loop, written *so_far) {
  written inside = *so_far, after = *so_far;
  bool counts = loop->op == IR_FOR && always_goes_on(loop) && ir_equals(ir_arg(loop, 2), 1) &&
                is_exact(s, ir_arg(loop, 0), loop) && is_exact(s, ir_arg(loop, 1), loop);
  for (const access *write = s->w->writes.items; counts && write != END_OF(s->w->writes); write++) {
    affine slope, rest;
    if (write->node->op != IR_UPDATE || write->node->parent != loop->regions[0] ||
        !is_exact(s, write->starts[0], write->node) ||
        !affine_split(affine_of(write->starts[0]), index_of(loop), &slope, &rest) ||
        !affine_is_outside(rest, loop->regions[0]) || !(affine_is(slope, 1) || affine_is(slope, -1)))
      continue;
    bool rises = slope.constant > 0;
    rest = shifted(rest, !rises);
    affine first = affine_add(rest, affine_of(ir_arg(loop, 0)), slope.constant),
           now = affine_add(rest, affine_atom(index_of(loop)), slope.constant),
           last = affine_add(rest, affine_of(ir_arg(loop, 1)), slope.constant);
    inside = with_stretch(*so_far, rises ? first : now, rises ? now : first);
    after = with_stretch(*so_far, rises ? first : last, rises ? last : first);
    break;
  }
  *so_far = after;
  return follow(s, loop->regions[0], &inside);
}

// Whether the region's reads are covered. Adds its writes.
static bool follow(const tracker *s, const ir_region *region, written *so_far) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_INDEX && is_version(s, ir_arg(node, 0)) && !covers(s, *so_far, node)) return false;
    if (node->op == IR_FOR && !follow_loop(s, node, so_far)) return false;
    written sides[] = {*so_far, *so_far};
    for (int slot = 0; slot < 2 && node->regions[slot] && node->op != IR_FOR; slot++)
      if (!follow(s, node->regions[slot], &sides[slot])) return false;
    if (node->op == IR_IF && sides[0].is_known && sides[1].is_known && affine_same(sides[0].low, sides[1].low) &&
        affine_same(sides[0].high, sides[1].high))
      *so_far = sides[0];
    if ((node->op != IR_UPDATE && node->op != IR_PUT) || !is_version(s, ir_result(node, 0))) continue;
    const ir_value *start = ir_arg(node, 1 + node->attr.rank),
                   *length = is_put(node) ? without_clamp(ir_arg(node, 0)) : NULL;
    if (is_exact(s, start, node) && (!length || is_exact(s, length, node)))
      *so_far = with_stretch(*so_far, affine_of(start),
                             affine_add(affine_of(start), length ? affine_of(length) : (affine){.constant = 1}, 1));
  }
  return true;
}

static bool is_work_array(const survey *all, const ir_node *loop, int member) {
  if (ir_result(loop, member)->rank != 1 || all->uses->of[ir_result(loop, member)->id].count) return false;
  web w = find_web(all, loop, member);
  for (const access *write = w.writes.items; write != END_OF(w.writes); write++)
    if (write->node->op != IR_UPDATE && write->node->op != IR_PUT) return false;
  return !w.fault && w.writes.count && follow(&(tracker){all->dependences, &w}, loop->regions[0], &(written){0});
}

static bool renew_node(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_FOR || !is_users_loop(node) || !makes_array(node)) return false;
  ir_builder *b = r->b;
  bool *is_work = NEW_ARRAY(b->job, bool, node->results.count), has_any = false;
  for (int i = 0; i < node->results.count; i++) has_any |= is_work[i] = is_work_array(r->data, node, i);
  if (!has_any) return false;
  ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(node)), node->attr.flags);
  ir_values kept = carry_members(r, node, loop, is_work), nexts = {0};
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *old = ir_carried(node).items[i];
    if (is_work[i]) ir_bind(r, old, ir_empty(b, old->type, ir_get_all(r, ir_sizes(old))));
  }
  ir_values yields = ir_inline(r, node->regions[0], IR_VALUES(loop->index));
  for (int i = 0; i < kept.count; i++) PUSH(b->job, nexts, yields.items[1 + kept.items[i]->index]);
  b->at = node->at;
  ir_bind_all(r, kept, ir_end_loop(b, loop, yields.items[0], nexts));
  return true;
}

const ir_function *renew_work_arrays(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_users_loop)) return function;
  survey *all = survey_of(o, function);
  return ir_transform(o->job, all->function, renew_node, all);
}
