// Builds the steps of a team: its maps and reductions, and the code that one thread runs on members in place.
#include "opt/persistent/team.h"

// So few partial totals are added up by each thread for itself.
enum { FEW_PARTS = 8, GATHERERS = 16 };

void team_barrier(team *t, bool for_all) {
  ir_add(t->r->b, IR_BARRIER, IR_NONE, (ir_attr){.flags = for_all && t->is_grid ? IR_GRID : 0});
}

void begin_step(team *t, const ir_node *node) {
  t->step = node;
  PUSH(t->job, t->footprints, (footprint){0});
  team_barrier(t, true);
  t->r->b->region->last->attr.kind = t->footprints.count;
}

static footprint *present(const team *t) { return &t->footprints.items[t->footprints.count - 1]; }

static ir_values address(team *t, const family *f, ir_value *slot, ir_value *place, bool is_shared) {
  ir_builder *b = t->r->b;
  if (is_shared && t->is_grid) place = ir_binary(b, IR_SUB, place, t->first_place);
  if (f->slots > 1) {
    slot = ir_cast(b, IR_I64, ir_binary(b, IR_AND, slot, ir_number(b, slot->type, MOST_SLOTS - 1)));
    place = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, slot, is_shared ? ir_int(b, f->shared_capacity) : f->capacity),
                      place);
  }
  return ir_join(t->job, IR_VALUES(place), IR_NONE);
}

static void note_access(const team *t, uint64_t *sets, const family *f, toucher by) {
  sets[by == TOUCHED_IN_TURN && !t->is_grid ? TOUCHED_BY_OWNER : by] |= (uint64_t)1 << f->number;
}

ir_value *load_member(team *t, const family *f, ir_value *slot, ir_value *place, toucher by) {
  bool is_shared = !f->in_global || (f->shared && by == TOUCHED_BY_OWNER);
  // No other thread can get in the way of that.
  if (!is_shared || !t->is_grid) note_access(t, present(t)->reads, f, by);
  return ir_load(t->r->b, is_shared ? f->shared : f->global, address(t, f, slot, place, is_shared), 0);
}

void store_member(team *t, const family *f, ir_value *slot, ir_value *place, ir_value *element, toucher by) {
  note_access(t, present(t)->writes, f, by);
  if (f->shared) ir_store(t->r->b, f->shared, address(t, f, slot, place, true), element, 0);
  if (f->in_global) ir_store(t->r->b, f->global, address(t, f, slot, place, false), element, 0);
}

ir_value *flat_place(team *t, const ir_value *array, ir_values indices) {
  return ir_flatten(t->r->b, ir_get_all(t->r, ir_sizes(array)), indices);
}

static toucher toucher_of(const team *t) {
  return t->roles[t->step->id] == ROLE_SOLO ? TOUCHED_BY_FIRST : TOUCHED_BY_ANY;
}

static ir_loop *begin_strides(ir_builder *b, ir_value *from, ir_value *to, ir_value *stride) {
  ir_loop *loop = ir_begin_for(b, from, to, stride);
  loop->flags = IR_LIBRARY;
  return loop;
}

static ir_value *team_size(const team *t) { return ir_binary(t->r->b, IR_MUL, t->blocks, ir_int(t->r->b, t->threads)); }

// A loop of at most one turn is written so that its index is known, and what follows from that leaves the loops around.
ir_loop *begin_owned(team *t, ir_values sizes) {
  ir_builder *b = t->r->b;
  ir_value *count = ir_product(b, ir_get_all(t->r, sizes)), *from = t->rank, *to = count, *stride = team_size(t);
  bool is_single = false;
  if (toucher_in(t, sizes) == TOUCHED_BY_OWNER) {
    stride = ir_int(b, t->threads);
    from = ir_binary(b, IR_ADD, t->first_place, t->thread);
    to = ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, t->first_place, t->stretch), count);
    is_single = ir_equals(ir_decide(b, ir_binary(b, IR_LE, t->stretch, stride)), 1);
  }
  ir_loop *loop = is_single
                      ? begin_strides(b, ir_int(b, 0), ir_cast(b, IR_I64, ir_binary(b, IR_LT, from, to)), ir_int(b, 1))
                      : begin_strides(b, from, to, stride);
  t->place = is_single ? from : loop->index;
  return loop;
}

ir_values end_owned(team *t, ir_loop *loop, ir_values nexts) {
  return ir_end_loop(t->r->b, loop, ir_bool(t->r->b, true), nexts);
}

static ir_values neutrals_of(const team *t, const ir_node *node) {
  return node->op == IR_REDUCE ? ir_get_all(t->r, ir_rest(node->args, node->attr.rank)) : IR_NONE;
}

static ir_values combine(team *t, const ir_node *reduce, ir_values left, ir_values right) {
  return left.count ? ir_inline_operator(t->r, reduce, ir_join(t->job, left, right)) : IR_NONE;
}

static ir_values elements_at_place(team *t, const ir_node *node, ir_value *place) {
  return ir_inline(t->r, node->regions[0], ir_unflatten(t->r->b, ir_get_all(t->r, ir_space(node)), place));
}

// Stores the node's arrays' elements, once its body has been copied for that place.
static void store_elements(team *t, const ir_node *node, ir_value *place, ir_values yields) {
  ir_builder *b = t->r->b;
  bool is_own = node == t->step && (is_put(node) ? is_at_own_place(node, node) : goes_by_owner(node));
  if (is_put(node) && !is_own) {
    ir_values indices = ir_get_all(t->r, node->regions[0]->params);
    for (int axis = 0; axis < indices.count; axis++)
      indices.items[axis] =
          ir_binary(b, IR_ADD, ir_get(t->r, ir_arg(node, indices.count + 1 + axis)), indices.items[axis]);
    place = flat_place(t, ir_result(node, 0), indices);
  }
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *result = ir_result(node, i);
    if (result->rank)
      store_member(t, family_of(t, result), ir_get(t->r, result), place, yields.items[i],
                   is_own ? toucher_in(t, ir_space(t->step)) : toucher_of(t));
  }
}

// One turn of a loop over the node's places. Makes the loop carry a thread's totals, and gives their next values.
static ir_values take_element(team *t, const ir_node *node, ir_loop *loop, ir_value *place) {
  ir_values neutrals = neutrals_of(t, node), totals = {0};
  for (int i = 0; i < neutrals.count; i++) PUSH(t->job, totals, ir_carry(t->r->b, loop, neutrals.items[i]));
  ir_values yields = elements_at_place(t, node, place);
  store_elements(t, node, place, yields);
  return combine(t, node, totals, ir_slice(yields, 0, totals.count));
}

static ir_values take_strides(team *t, const ir_node *node, ir_value *from, ir_value *to, ir_value *stride) {
  ir_loop *loop = begin_strides(t->r->b, from, to, stride);
  return ir_end_loop(t->r->b, loop, ir_bool(t->r->b, true), take_element(t, node, loop, loop->index));
}

static ir_value *lane_of(const team *t) {
  return ir_binary(t->r->b, IR_AND, t->thread, ir_int(t->r->b, team_lanes(t) - 1));
}
static ir_value *subgroup_of(const team *t) {
  return ir_binary(t->r->b, IR_SHR, t->thread, ir_int(t->r->b, __builtin_ctz((unsigned)team_lanes(t))));
}

static ir_values shuffled(team *t, ir_values values, ir_value *lane) {
  ir_builder *b = t->r->b;
  ir_values moved = ir_list(t->job, values.count);
  for (int i = 0; i < values.count; i++) {
    ir_node *node = ir_add(b, IR_SHUFFLE, IR_VALUES(values.items[i], ir_cast(b, IR_I32, lane)), (ir_attr){0});
    PUSH(t->job, moved, ir_add_result(b, node, values.items[i]->type, IR_NONE));
  }
  return moved;
}

// The total of a subgroup's values, in their order, in its first lane.
static ir_values subgroup_total(team *t, const ir_node *reduce, ir_values totals) {
  for (int distance = 1; distance < team_lanes(t); distance *= 2)
    totals = combine(t, reduce, totals,
                     shuffled(t, totals, ir_binary(t->r->b, IR_XOR, lane_of(t), ir_int(t->r->b, distance))));
  return totals;
}

static void store_parts(team *t, ir_value *who, ir_values references, ir_value *at, ir_values parts) {
  ir_open_branch(t->r->b);
  for (int i = 0; i < parts.count; i++) ir_store(t->r->b, references.items[i], IR_VALUES(at), parts.items[i], 0);
  ir_end_when(t->r->b, who);
}

// The total of `each` parts from number `from` on, as far as they are below `count`, which is not 0. No load waits
// for a branch.
static ir_values total_of_parts(team *t, const ir_node *reduce, ir_values references, ir_value *from, int64_t each,
                                ir_value *count) {
  ir_builder *b = t->r->b;
  ir_values neutrals = neutrals_of(t, reduce), totals = {0};
  for (int64_t k = 0; k < each; k++) {
    ir_value *at = ir_binary(b, IR_ADD, from, ir_int(b, k)), *last = ir_binary(b, IR_SUB, count, ir_int(b, 1));
    ir_values parts = {0};
    for (int i = 0; i < neutrals.count; i++) {
      ir_value *part = ir_load(b, references.items[i], IR_VALUES(ir_binary(b, IR_MIN, at, last)), 0);
      PUSH(t->job, parts, ir_select(b, ir_binary(b, IR_LT, at, count), part, neutrals.items[i]));
    }
    totals = k ? combine(t, reduce, totals, parts) : parts;
  }
  return totals;
}

// The total of the first `count` parts, of at most `most`, in every thread.
static ir_values gather_parts(team *t, const ir_node *reduce, ir_values references, ir_value *count, int64_t most) {
  ir_builder *b = t->r->b;
  if (!team_lanes(t) || most <= FEW_PARTS) return total_of_parts(t, reduce, references, ir_int(b, 0), most, count);
  int64_t each = (most + team_lanes(t) - 1) / team_lanes(t);
  ir_values own = total_of_parts(t, reduce, references, ir_binary(b, IR_MUL, lane_of(t), ir_int(b, each)), each, count);
  return shuffled(t, subgroup_total(t, reduce, own), ir_int(b, 0));
}

static ir_values new_room(team *t, ir_values samples, int64_t count) {
  ir_builder *b = t->r->b;
  ir_region *here = b->region;
  ir_values room = ir_list(t->job, samples.count);
  b->region = t->thread->region;
  for (int i = 0; i < samples.count; i++)
    PUSH(t->job, room, ir_reference(b, IR_SHARED, samples.items[i]->type, IR_VALUES(ir_int(b, count))));
  b->region = here;
  return room;
}

static ir_values block_total(team *t, const ir_node *reduce, ir_values totals) {
  ir_builder *b = t->r->b;
  int64_t parts = team_lanes(t) ? t->threads / team_lanes(t) : GATHERERS;
  ir_values room = new_room(t, totals, parts);
  if (team_lanes(t)) {
    totals = subgroup_total(t, reduce, totals);
    store_parts(t, ir_binary(b, IR_EQ, lane_of(t), ir_int(b, 0)), room, subgroup_of(t), totals);
  } else {
    ir_values all = new_room(t, totals, t->threads);
    store_parts(t, ir_bool(b, true), all, t->thread, totals);
    team_barrier(t, false);
    ir_value *from = ir_binary(b, IR_MUL, t->thread, ir_int(b, t->threads / parts));
    ir_value *gathers = ir_binary(b, IR_LT, t->thread, ir_int(b, parts));
    ir_open_branch(b);
    store_parts(t, ir_bool(b, true), room, t->thread,
                total_of_parts(t, reduce, all, from, t->threads / parts, ir_int(b, t->threads)));
    ir_end_when(b, gathers);
  }
  team_barrier(t, false);
  return gather_parts(t, reduce, room, ir_int(b, parts), parts);
}

// The family of a reduction's first total stands for all the memory that the totals pass through.
static void finish_reduction(team *t, const ir_node *node, ir_values totals) {
  ir_builder *b = t->r->b;
  uint64_t bit = (uint64_t)1 << family_of(t, ir_result(node, 0))->number;
  present(t)->writes[TOUCHED_BY_ANY] |= bit;
  totals = block_total(t, node, totals);
  if (t->is_grid) {
    ir_values parts = ir_list(t->job, totals.count);
    for (int i = 0; i < totals.count; i++) PUSH(t->job, parts, family_of(t, ir_result(node, i))->global);
    store_parts(t, ir_binary(b, IR_EQ, t->thread, ir_int(b, 0)), parts, t->block, totals);
    team_barrier(t, true);
    totals = gather_parts(t, node, parts, t->blocks, t->target->workers);
  }
  begin_step(t, node);
  present(t)->reads[TOUCHED_BY_ANY] |= bit;
  ir_bind_all(t->r, ir_slice(node->results, 0, totals.count), totals);
}

// The subgroups take the elements in turn, across the blocks first. All of a block's go on together, since a failed
// CHECK may make them vote, so those that have run out repeat the last element.
static void take_in_subgroups(team *t, const ir_node *node, ir_value *count) {
  ir_builder *b = t->r->b;
  ir_value *groups = ir_binary(b, IR_MUL, t->blocks, ir_int(b, t->threads / team_lanes(t)));
  ir_loop *loop = begin_strides(b, t->block, count, groups);
  ir_value *own = ir_binary(b, IR_ADD, loop->index, ir_binary(b, IR_MUL, subgroup_of(t), t->blocks));
  ir_value *place = ir_binary(b, IR_MIN, own, ir_binary(b, IR_SUB, count, ir_int(b, 1)));
  t->is_grouped = true;
  ir_values yields = elements_at_place(t, node, place);
  t->is_grouped = false;
  ir_value *stores =
      ir_binary(b, IR_AND, ir_binary(b, IR_LT, own, count), ir_binary(b, IR_EQ, lane_of(t), ir_int(b, 0)));
  ir_open_branch(b);
  store_elements(t, node, place, yields);
  ir_end_when(b, stores);
  ir_end_loop(b, loop, ir_bool(b, true), IR_NONE);
}

// Costly elements are few, so they go to all the blocks, some neighbours at a time.
static ir_value *scattered_rank(const team *t) {
  enum { NEIGHBOURS = 32 };
  ir_builder *b = t->r->b;
  ir_value *run = ir_int(b, NEIGHBOURS), *turn = ir_binary(b, IR_MUL, ir_binary(b, IR_DIV, t->thread, run), t->blocks);
  return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, ir_binary(b, IR_ADD, turn, t->block), run),
                   ir_binary(b, IR_REM, t->thread, run));
}

void build_parallel(team *t, const ir_node *node) {
  ir_builder *b = t->r->b;
  ir_value *count = ir_product(b, ir_get_all(t->r, ir_space(node)));
  ir_values totals = {0};
  begin_step(t, node);
  if (goes_by_owner(node)) {
    ir_loop *loop = begin_owned(t, ir_space(node));
    totals = end_owned(t, loop, take_element(t, node, loop, t->place));
  } else if (t->groups[node->id]) {
    take_in_subgroups(t, node, count);
  } else if (node->op != IR_REDUCE || commutes(node)) {
    totals = take_strides(t, node, t->is_grid ? scattered_rank(t) : t->rank, count, team_size(t));
  } else {
    ir_value *each = ir_binary(b, IR_CDIV, count, team_size(t)), *from = ir_binary(b, IR_MUL, t->rank, each);
    totals = take_strides(t, node, from, ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, from, each), count), ir_int(b, 1));
  }
  b->at = node->at;
  if (totals.count) finish_reduction(t, node, totals);
}

void run_in_place(team *t, const ir_node *node, ir_values bounds) {
  ir_rewriter *r = t->r;
  ir_builder *b = r->b;
  ir_values carried = ir_carried(node), kept = {0}, nexts = {0};
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags & ~(unsigned)(IR_INDEPENDENT | IR_LANES));
  for (int i = 0; i < carried.count; i++) {
    const ir_value *old = carried.items[i];
    if (is_member(t, old)) {
      ir_bind(r, ir_result(node, i), ir_get(r, old));
      continue;
    }
    ir_bind(r, old, ir_carry_sized(b, loop, ir_get(r, ir_starts(node).items[i]), ir_get_all(r, ir_sizes(old))));
    PUSH(t->job, kept, ir_result(node, i));
  }
  ir_values yields = ir_inline(r, node->regions[0], ir_view(&loop->index, bounds.count ? 1 : 0));
  for (int i = 0; i < kept.count; i++) PUSH(t->job, nexts, yields.items[1 + kept.items[i]->index]);
  ir_bind_all(r, kept, ir_end_loop(b, loop, yields.items[0], nexts));
}

static void read_member(team *t, const ir_node *node) {
  const ir_value *array = ir_arg(node, 0);
  bool is_own = is_at_own_place(node, t->step);
  ir_value *place = is_own ? t->place : flat_place(t, array, ir_get_all(t->r, ir_rest(node->args, 1)));
  ir_bind(t->r, ir_result(node, 0),
          load_member(t, family_of(t, array), ir_get(t->r, array), place,
                      is_own ? toucher_in(t, ir_space(t->step)) : toucher_of(t)));
}

bool build_inside(team *t, const ir_node *node) {
  ir_rewriter *r = t->r;
  ir_builder *b = r->b;
  if (node->op == IR_INDEX && is_member(t, ir_arg(node, 0))) {
    read_member(t, node);
    return true;
  }
  if (t->is_grouped && node->parent == t->step->regions[0] && can_group(t, node)) {
    ir_value *count = ir_product(b, ir_get_all(r, ir_space(node)));
    ir_values own = take_strides(t, node, lane_of(t), count, ir_int(b, team_lanes(t)));
    ir_bind_all(r, node->results, shuffled(t, subgroup_total(t, node, own), ir_int(b, 0)));
    return true;
  }
  handover h = handover_at(node);
  bool changes = false;
  for (int i = 0; i < h.given.count; i++) {
    if (!is_member(t, h.taken.items[i])) continue;
    // What a step itself changes has been given its slot.
    if (node != t->step) ir_bind(r, h.taken.items[i], ir_get(r, h.given.items[i]));
    changes = true;
  }
  if (!changes) return false;
  const ir_value *result = ir_result(node, 0);
  if (node->op == IR_UPDATE)
    store_member(t, family_of(t, result), ir_get(r, result),
                 flat_place(t, result, ir_get_all(r, ir_slice(node->args, 1, node->args.count - 1))),
                 ir_get(r, ir_arg(node, node->args.count - 1)), toucher_of(t));
  else if (is_put(node))
    take_strides(t, node, ir_int(b, 0), ir_product(b, ir_get_all(r, ir_space(node))), ir_int(b, 1));
  else
    run_in_place(t, node, ir_get_all(r, ir_bounds(node)));
  return true;
}
