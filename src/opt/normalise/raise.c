// Replaces a loop by one map over its turns, which gives what each would write, and by the nodes that put those blocks
// in place and add up its totals. Inner loops go first, one level in each round.
//
//   for i in 1..n { y[i] = x[i] - x[i - 1]; s += y[i]; }
//   let t = tabulate(n - 1, k => x[k + 1] - x[k]);  y[1..n] = t;  s += sum(t);
#include "opt/normalise/raise.h"

#include "analysis/bounds.h"
#include "analysis/traits.h"

ir_value *may_run(const raising *p, const write *w) {
  ir_builder *b = p->r->b;
  ir_value *all = ir_bool(b, true);
  for (const ir_region *region = w->at.node->parent; region != p->loop->regions[0]; region = region->parent) {
    ir_value *condition = is_before(ir_arg(region->owner, 0), p->loop) ? ir_get(p->r, ir_arg(region->owner, 0)) : NULL;
    if (condition)
      all = ir_binary(b, IR_AND, all, region == region->owner->regions[0] ? condition : ir_unary(b, IR_NOT, condition));
  }
  return all;
}

// Whether the write lies in the array on this axis in every turn, also where it is empty on another.
static bool fits_axis(const raising *p, const write *w, int axis) {
  const ir_region *turn = p->loop->regions[0];
  affine start = affine_of(w->at.starts[axis]),
         length = w->lengths[axis] ? affine_of(without_clamp(w->lengths[axis])) : (affine){.constant = 1},
         room = affine_add(affine_add(affine_of(w->at.array->sizes[axis]), start, -1), length, -1);
  return surely_not_negative(p->all->dependences, start, turn, turn->first) &&
         surely_not_negative(p->all->dependences, room, turn, turn->first);
}

// The starts and then the sizes of the part of a box that lies in the array.
static ir_values clip_box(const raising *p, const write *w, ir_value *array, ir_values starts, ir_values sizes) {
  ir_builder *b = p->r->b;
  ir_values box = ir_join(b->job, starts, sizes);
  if (!has_extent(w, EXTENT_HULL) && stays_inside(p, w)) return box;
  for (int axis = 0; axis < array->rank; axis++) {
    if (w->extents[axis] == EXTENT_HULL || fits_axis(p, w, axis)) continue;
    ir_value *zero = ir_int(b, 0), *size = array->sizes[axis], *start = starts.items[axis];
    ir_value *from = ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, start, zero), size);
    // The end is found without a sum that could wrap.
    ir_value *lost =
        ir_binary(b, IR_SUB, from, ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, start, from), ir_int(b, -IR_SIZE_LIMIT)));
    ir_value *length = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, sizes.items[axis], lost), zero);
    box.items[axis] = from;
    box.items[array->rank + axis] = ir_binary(b, IR_MIN, length, ir_binary(b, IR_SUB, size, from));
  }
  return box;
}

// The turn that writes at this distance from the start of the moving axis. `offset` gets the place in that turn's
// stretch, or for a single element what is left over.
static ir_value *turn_at(const raising *p, const write *w, ir_value *distance, ir_value **offset) {
  ir_builder *b = p->r->b;
  const ir_value *length = w->lengths[w->moving_axis];
  ir_value *period = length ? ir_get(p->r, length) : ir_int(b, w->stride < 0 ? -w->stride : w->stride);
  ir_value *turn = ir_binary(b, IR_DIV, distance, period);
  *offset = ir_binary(b, IR_REM, distance, period);
  return w->stride > 0 ? turn : ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, p->trips, ir_int(b, 1)), turn);
}

// The box that a write covers over all turns: its starts, and then its sizes.
static ir_values covered_box(const raising *p, const write *w, const ir_value *array) {
  ir_rewriter *r = p->r;
  ir_builder *b = r->b;
  ir_values starts = {0}, sizes = {0};
  ir_value *last = ir_binary(b, IR_SUB, p->trips, ir_int(b, 1));
  ir_bind(r, index_of(p->loop), index_at_turn(p->r, p->loop, w->stride > 0 ? ir_int(b, 0) : last));
  for (int axis = 0; axis < array->rank; axis++) {
    bool is_hull = w->extents[axis] == EXTENT_HULL;
    ir_value *size = is_hull ? array->sizes[axis] : w->lengths[axis] ? ir_get(r, w->lengths[axis]) : ir_int(b, 1);
    int64_t gap = (w->stride < 0 ? -w->stride : w->stride) - 1;
    if (axis == w->moving_axis) size = ir_binary(b, IR_MUL, p->trips, gap ? ir_int(b, gap + 1) : size);
    if (axis == w->moving_axis && gap)
      size = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, size, ir_int(b, gap)), ir_int(b, 0));
    PUSH(b->job, sizes, size);
    PUSH(b->job, starts,
         is_hull ? ir_int(b, 0) : affine_build(b, affine_of(rebuild_arithmetic(r, w->at.starts[axis], p->loop)), NULL));
  }
  return ir_join(b->job, starts, sizes);
}

static ir_value *put_blocks(const raising *p, const write *w, ir_value *array, ir_values stored) {
  ir_builder *b = p->r->b;
  int rank = array->rank;
  ir_values whole = covered_box(p, w, array),
            box = clip_box(p, w, array, ir_slice(whole, 0, rank), ir_rest(whole, rank));
  ir_region *body = ir_open_indexed(b, rank);
  ir_values indices = {0}, offsets = {0};
  ir_value *turn = NULL, *assigned = ir_bool(b, true);
  for (int axis = 0; axis < rank; axis++) {
    PUSH(b->job, indices, ir_binary(b, IR_ADD, box.items[axis], body->params.items[axis]));
    ir_value *offset =
        ir_binary(b, IR_ADD, body->params.items[axis], ir_binary(b, IR_SUB, box.items[axis], whole.items[axis]));
    if (axis == w->moving_axis) turn = turn_at(p, w, offset, &offset);
    if (w->lengths[axis]) PUSH(b->job, offsets, offset);
    if (axis == w->moving_axis && !w->lengths[axis]) assigned = ir_binary(b, IR_EQ, offset, ir_int(b, 0));
  }
  ir_bind(p->r, index_of(p->loop), index_at_turn(p->r, p->loop, turn));
  assigned = ir_binary(b, IR_AND, assigned, is_assigned(p, w, offsets));
  ir_values at = ir_join(b->job, IR_VALUES(turn), offsets);
  ir_open_branch(b);
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each write has stored its block
  ir_value *value = ir_index(b, stored.items[w->stored], at);
  if (w->stores_mask)
    value = ir_select(b, ir_index(b, stored.items[w->stored + 1], at), value, ir_index(b, array, indices));
  ir_region *yes = ir_close(b, IR_VALUES(value));
  ir_open_branch(b);
  ir_close(b, ir_if(b, assigned, yes, ir_close(b, IR_VALUES(ir_index(b, array, indices)))));
  return ir_parallel(b, IR_PUT, ir_rest(box, rank), ir_join(b->job, IR_VALUES(array), ir_slice(box, 0, rank)), body,
                     NULL, IR_RAISED)
      .items[0];
}

static ir_value *scatter_blocks(const raising *p, const carried_array *a, const write *w, ir_value *array,
                                ir_values stored) {
  ir_builder *b = p->r->b;
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each write has stored its block
  ir_value *values = stored.items[w->stored];
  ir_region *body = ir_open_indexed(b, 1), *op = NULL;
  ir_values at = ir_unflatten(b, ir_sizes(values), body->params.items[0]);
  ir_close(b, IR_VALUES(ir_index(b, stored.items[w->stored + 1], at), ir_index(b, values, at)));
  if (a->kind == ARRAY_ACCUMULATES) {
    op = ir_open_operator(b, IR_VALUES(values));
    ir_value *old = op->params.items[0], *new = op->params.items[1];
    bool rises = a->op == IR_MAX;
    ir_close(
        b, IR_VALUES(a->comparison
                         ? ir_select(b, ir_binary(b, a->comparison->op, rises ? old : new, rises ? new : old), new, old)
                         : ir_binary(b, a->op, old, new)));
  }
  return ir_parallel(b, IR_SCATTER, IR_VALUES(ir_product(b, ir_sizes(values))), IR_VALUES(array), body, op,
                     IR_RAISED | (w->is_unique ? IR_UNIQUE : 0))
      .items[0];
}

static ir_value *apply_write(const raising *p, const carried_array *a, const write *w, ir_value *array,
                             ir_values stored) {
  ir_builder *b = p->r->b;
  b->at = w->at.node->at;
  ir_value *runs = may_run(p, w);
  ir_open_branch(b);
  ir_value *changed = w->scatters ? scatter_blocks(p, a, w, array, stored) : put_blocks(p, w, array, stored);
  return end_branch(b, runs, IR_VALUES(changed), IR_VALUES(array)).items[0];
}

// The terms of these results of the loop, in the open region's turn. `ends` gets where each one's end.
static ir_values terms_of_prefixes(raising *p, ir_values members, int *ends) {
  ir_builder *b = p->r->b;
  ir_value *turn = b->region->params.items[0];
  ir_values nexts = {0}, terms = {0};
  bool probes_twice = false;
  for (int i = 0; i < members.count; i++) {
    PUSH(b->job, nexts, ir_nexts(p->loop).items[members.items[i]->index]);
    probes_twice = probes_twice || needs_second_probe(&p->prefixes[members.items[i]->index]);
  }
  copy_turn(p, turn, COPY_FIRST_PROBE);
  ir_values firsts = ir_get_all(p->r, nexts);
  if (probes_twice) copy_turn(p, turn, COPY_SECOND_PROBE);
  for (int i = 0; i < members.count; i++) {
    const prefix *x = &p->prefixes[members.items[i]->index];
    terms = ir_join(b->job, terms, prefix_terms(p->r, x, firsts.items[i], ir_get(p->r, nexts.items[i])));
    ends[i] = terms.count;
  }
  return terms;
}

// One scan, or one map, for prefixes that do not need one another.
static void scan_together(raising *p, ir_values members, bool needs_scan) {
  ir_builder *b = p->r->b;
  int starts[MOST_MEMBERS + 1] = {0};
  ir_values neutrals = {0}, combined = {0};
  ir_region *body = ir_open_indexed(b, 1), *op = NULL;
  ir_close(b, terms_of_prefixes(p, members, starts + 1));
  if (needs_scan) {
    for (int i = 0; i < members.count; i++)
      neutrals = ir_join(b->job, neutrals, prefix_neutrals(b, &p->prefixes[members.items[i]->index]));
    op = ir_open_operator(b, neutrals);
    for (int i = 0; i < members.count; i++)
      combined = ir_join(b->job, combined,
                         prefix_compose(b, &p->prefixes[members.items[i]->index],
                                        ir_slice(op->params, starts[i], starts[i + 1]),
                                        ir_slice(ir_rest(op->params, neutrals.count), starts[i], starts[i + 1])));
    ir_close(b, combined);
  }
  b->at = p->loop->at;
  ir_values made = ir_parallel(b, op ? IR_SCAN : IR_TABULATE, IR_VALUES(p->trips), neutrals, body, op, IR_RAISED);
  for (int i = 0; i < members.count; i++) {
    p->scanned[members.items[i]->index] = ir_slice(made, starts[i], starts[i + 1]);
    ir_bind(p->r, members.items[i], running_total(p, members.items[i]->index, p->trips));
  }
}

static void scan_prefixes(raising *p) {
  int count = p->loop->results.count;
  for (int level = 0; level < count; level++)
    for (int needs_scan = 0; needs_scan < 2; needs_scan++) {
      ir_values members = {0};
      for (int i = 0; i < count; i++)
        if (p->prefixes[i].kind && p->prefixes[i].level == level &&
            (p->prefixes[i].kind != PREFIX_PREVIOUS) == needs_scan)
          PUSH(p->r->b->job, members, ir_result(p->loop, i));
      if (members.count) scan_together(p, members, needs_scan);
    }
}

// The pivot's turn goes first, by itself. Where it is not among the turns, no read sees it, and any turn will do.
static void run_pivot(raising *p, const carried_array *a) {
  ir_builder *b = p->r->b;
  write *w = a->writes;
  ir_value *zero = ir_int(b, 0), *runs = ir_binary(b, IR_LT, zero, p->trips);
  IR_EACH_NODE(node, p->loop->regions[0]) {
    if (is_check(node)) runs = ir_binary(b, IR_AND, runs, ir_get(p->r, ir_arg(node, 0)));
  }
  ir_value *turn =
      ir_binary(b, IR_SUB, ir_get(p->r, a->pivot),
                covered_box(p, w, ir_get(p->r, ir_starts(p->loop).items[a->member])).items[w->moving_axis]);
  turn = ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, turn, ir_binary(b, IR_SUB, p->trips, ir_int(b, 1))), zero);
  ir_values sizes = block_sizes(p, w);
  ir_region *body = sizes.count ? ir_open_indexed(b, sizes.count) : NULL;
  ir_open_branch(b);
  copy_turn(p, turn, COPY_PIVOT);
  ir_region *yes =
      ir_close(b, body ? IR_VALUES(ir_index(b, w->block, body->params), ir_index(b, w->places, body->params))
                       : IR_VALUES(w->block, w->places));
  ir_open_branch(b);
  ir_values made = ir_if(b, runs, yes, ir_close(b, IR_VALUES(ir_number(b, w->at.array->type, 0), ir_bool(b, false))));
  if (body) made = ir_parallel(b, IR_TABULATE, sizes, IR_NONE, ir_close(b, made), NULL, IR_RAISED);
  w->pivot = made.items[0];
  w->pivot_mask = w->at.node->parent != p->loop->regions[0] ? made.items[1] : NULL;
}

// The block of each write that lasts, and after it its places or its mask, if it has those.
static ir_values blocks_of_turn(const raising *p) {
  job *j = p->r->b->job;
  ir_values blocks = {0};
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++) {
    for (write *w = a->writes; w < a->writes + a->w.writes.count && a->kind != ARRAY_ELEMENTWISE; w++) {
      if (w->is_overwritten) continue;
      w->stored = blocks.count;
      PUSH(j, blocks, w->block);
      if (w->scatters || w->stores_mask) PUSH(j, blocks, w->places);
    }
  }
  return blocks;
}

// A turn whose block is clipped away must still fail its CHECK.
static bool must_run_whole(const raising *p) {
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++)
    for (const write *w = a->writes; w < a->writes + a->w.writes.count && a->kind == ARRAY_BLOCKS; w++)
      if (!w->scatters && !stays_inside(p, w) && checks_own_indices(p->loop)) return true;
  return false;
}

static void raise_loop(raising *p) {
  ir_rewriter *r = p->r;
  ir_builder *b = r->b;
  const ir_node *loop = p->loop;
  find_taints(loop, p->all->taints);
  scan_prefixes(p);
  if (p->arrays.count && p->arrays.items->pivot) run_pivot(p, p->arrays.items);
  ir_region *body = ir_open_indexed(b, 1);
  copy_turn(p, body->params.items[0], COPY_WHOLE);
  ir_values blocks = blocks_of_turn(p), kept = ir_join(b->job, blocks, ir_get_all(r, p->shared));
  ir_values terms = recurrence_terms(r, loop, p->scalars, body->params.items[0]), stored = kept;
  ir_close(b, ir_join(b->job, kept, terms));
  b->at = loop->at;
  if (kept.count || !terms.count)
    stored = ir_parallel(b, IR_TABULATE, IR_VALUES(p->trips), IR_NONE, body, NULL,
                         IR_RAISED | (must_run_whole(p) ? IR_SEPARATE : 0));
  if (kept.count && terms.count) {
    body = ir_open_indexed(b, 1);
    for (int i = 0; i < terms.count; i++) terms.items[i] = ir_index(b, stored.items[kept.count + i], body->params);
    ir_close(b, terms);
  }
  if (terms.count) reduce_recurrences(r, loop, p->scalars, p->trips, body);
  for (carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++) {
    ir_value *array = a->kind == ARRAY_ELEMENTWISE ? interchange(p, a, ir_slice(stored, blocks.count, kept.count))
                                                   : ir_get(r, ir_starts(loop).items[a->member]);
    for (const write *w = a->writes; w < a->writes + a->w.writes.count && a->kind != ARRAY_ELEMENTWISE; w++)
      if (!w->is_overwritten) array = apply_write(p, a, w, array, stored);
    ir_bind(r, ir_result(loop, a->member), array);
  }
}

static void *plan(survey *all, const ir_node *loop) {
  if (loop->attr.flags & IR_IN_ORDER) return NULL;
  raising p = {.all = all, .loop = loop};
  const char *objection = plan_raising(&p);
  opt_remark_on(all->optimiser, loop->at, OPT_LOOP, objection);
  return objection ? NULL : KEEP(all, p);
}

// Whether a BOUNDED prefix's sums are sure to stay far from the ends of its type, so that they may be regrouped.
static ir_value *stays_tame(raising *p, int member) {
  ir_builder *b = p->r->b;
  const prefix *x = &p->prefixes[member];
  find_taints(p->loop, p->all->taints);
  copy_turn(p, ir_open_indexed(b, 1)->params.items[0], COPY_FIRST_PROBE);
  ir_value *travel = reduce_by(b, IR_ADD, IR_VALUES(p->trips), travel_of_turn(p->r, x), IR_RAISED);
  return is_tame_travel(b, ir_get(p->r, ir_starts(p->loop).items[member]), travel);
}

// What the plan needs of values that are known only just before the loop. Distances may wrap, so only the small count.
static ir_value *meets_conditions(raising *p) {
  ir_builder *b = p->r->b;
  ir_value *all = ir_bool(b, true), *limit = ir_number(b, IR_U64, IR_SIZE_LIMIT);
  for (int i = 0; i < p->distances.count; i++)
    all = ir_binary(b, IR_AND, all,
                    ir_binary(b, IR_LT, ir_cast(b, IR_U64, affine_build(b, p->distances.items[i], p->r)), limit));
  for (int i = 0; i < p->loop->results.count; i++) {
    if (p->prefixes[i].kind == PREFIX_DECAY) all = ir_binary(b, IR_AND, all, begin_decay(p->r, &p->prefixes[i]));
    if (p->prefixes[i].kind == PREFIX_BOUNDED) all = ir_binary(b, IR_AND, all, stays_tame(p, i));
  }
  return all;
}

static bool raise_node(ir_rewriter *r, const ir_node *node) {
  raising *p = plan_of(r, node);
  if (!p) return false;
  p->r = r;
  const char *loss = raising_loses(p);
  if (loss) {
    opt_remark_on(p->all->optimiser, node->at, OPT_LOOP, loss);
    copy_in_order(r, node);
    return true;
  }
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  p->trips = trip_count(r->b, bounds, has_tame_bounds(p->all->dependences, node));
  if (ir_is(p->trips, IR_MAX) && ir_equals(bounds.items[2], 1) && has_tame_bounds(p->all->dependences, node) &&
      surely_not_negative(p->all->dependences, affine_add(affine_of(ir_arg(node, 1)), affine_of(ir_arg(node, 0)), -1),
                          node->parent, node))
    p->trips = ir_arg(p->trips->node, 0);
  p->scanned = NEW_ARRAY(r->b->job, ir_values, node->results.count);
  ir_value *condition = meets_conditions(p);
  if (!ir_equals(condition, 1)) ir_open_branch(r->b);
  if (p->is_too_long)
    cut_into_stretches(r, node, p->trips);
  else
    raise_loop(p);
  if (!ir_equals(condition, 1)) end_version(r, node, condition);
  return true;
}

const ir_function *raise_loops(survey *all) { return change_loops(all, INNERMOST, plan, raise_node); }
