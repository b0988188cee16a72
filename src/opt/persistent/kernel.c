// Builds a team's kernel: its memory, its control flow, and the host's loop that launches it for some turns at a time.
#include "opt/persistent/team.h"

static ir_value *slot_number(ir_builder *b, int number) { return ir_number(b, IR_U32, number); }

// The first slot that none of these has.
static ir_value *free_slot(team *t, const family *f, ir_values taken) {
  ir_builder *b = t->r->b;
  ir_value *one = slot_number(b, 1), *mask = slot_number(b, 0);
  if (f->slots == 1) return mask;
  for (int i = 0; i < taken.count; i++) mask = ir_binary(b, IR_OR, mask, ir_binary(b, IR_SHL, one, taken.items[i]));
  return ir_unary(b, IR_POPCOUNT, ir_binary(b, IR_AND, mask, ir_unary(b, IR_NOT, ir_binary(b, IR_ADD, mask, one))));
}

static void copy_to_slot(team *t, const ir_value *array, const family *f, ir_value *slot) {
  ir_builder *b = t->r->b;
  ir_value *from = ir_get(t->r, array);
  begin_step(t, NULL);
  ir_loop *loop = begin_owned(t, ir_sizes(array));
  toucher by = toucher_in(t, ir_sizes(array));
  ir_value *element = is_member(t, array) ? load_member(t, f, from, t->place, by)
                                          : ir_index(b, from, ir_unflatten(b, ir_sizes(from), t->place));
  store_member(t, f, slot, t->place, element, by);
  end_owned(t, loop, IR_NONE);
}

// What the new names stand for: scalars, and the slots of arrays.
static ir_values hand_over(team *t, handover h) {
  ir_values passed = {0};
  for (int i = 0; i < h.taken.count; i++) {
    const family *f = h.taken.items[i]->rank ? family_of(t, h.taken.items[i]) : NULL;
    if (!f || (h.given.count && !needs_copy(t, h, i))) {
      PUSH(t->job, passed, h.given.count ? ir_get(t->r, h.given.items[i]) : NULL);
      continue;
    }
    ir_values taken = ir_get_all(t->r, members_held(t, f, h));
    for (int k = 0; k < i; k++)
      if (h.taken.items[k]->rank && family_of(t, h.taken.items[k]) == f) PUSH(t->job, taken, passed.items[k]);
    PUSH(t->job, passed, free_slot(t, f, taken));
    if (h.given.count) copy_to_slot(t, h.given.items[i], f, passed.items[i]);
  }
  return passed;
}

static void build_if(team *t, const ir_node *node) {
  ir_region *branches[2];
  for (int side = 0; side < 2; side++) {
    ir_open_branch(t->r->b);
    ir_visit_nodes(t->r, node->regions[side]);
    branches[side] = ir_close(t->r->b, hand_over(t, handover_from(node->regions[side])));
  }
  ir_bind_all(t->r, node->results, ir_if(t->r->b, ir_get(t->r, ir_arg(node, 0)), branches[0], branches[1]));
}

// Gives the last values, and then whether the last turn was to be followed by another. A WHILE may be given bounds.
static ir_values build_loop(team *t, const ir_node *node, ir_values bounds, ir_values starts) {
  ir_builder *b = t->r->b;
  ir_loop *loop = ir_begin_loop(b, bounds, IR_LIBRARY);
  for (int i = 0; i < starts.count; i++) ir_carry(b, loop, starts.items[i]);
  ir_carry(b, loop, ir_bool(b, true));
  ir_bind_all(t->r, ir_carried(node), loop->carried);
  if (node->op == IR_FOR) ir_bind(t->r, index_of(node), loop->index);
  ir_visit_nodes(t->r, node->regions[0]);
  ir_value *goes_on = ir_get(t->r, node->regions[0]->yields.items[0]);
  ir_values nexts = hand_over(t, handover_from(node->regions[0]));
  return ir_end_loop(b, loop, goes_on, ir_join(t->job, nexts, IR_VALUES(goes_on)));
}

static ir_value *is_first(const team *t) { return ir_binary(t->r->b, IR_EQ, t->rank, ir_int(t->r->b, 0)); }

static void build_solo(team *t, const ir_node *node) {
  ir_rewriter *r = t->r;
  ir_value *zero = ir_int(r->b, 0), *runs = is_first(t);
  ir_values published = {0};
  begin_step(t, node);
  ir_open_branch(r->b);
  if (!build_inside(t, node)) ir_copy_node(r, node);
  for (int i = 0; i < node->results.count; i++) {
    ir_value *result = ir_result(node, i);
    if (result->rank || !family_of(t, result)) continue;
    store_member(t, family_of(t, result), NULL, zero, ir_get(r, result), TOUCHED_BY_FIRST);
    PUSH(t->job, published, result);
  }
  ir_end_when(r->b, runs);
  begin_step(t, node);
  for (int i = 0; i < published.count; i++)
    ir_bind(r, published.items[i], load_member(t, family_of(t, published.items[i]), NULL, zero, TOUCHED_BY_ANY));
}

// Such turns touch no neighbouring memory, so they go across the blocks first.
static void spread_turns(team *t, const ir_node *node) {
  ir_builder *b = t->r->b;
  ir_values bounds = ir_get_all(t->r, ir_bounds(node));
  ir_value *own = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, t->thread, t->blocks), t->block);
  bounds.items[0] = ir_binary(b, IR_ADD, bounds.items[0], own);
  bounds.items[2] = ir_binary(b, IR_MUL, t->blocks, ir_int(b, t->threads));
  begin_step(t, node);
  run_in_place(t, node, bounds);
}

static bool build_node(ir_rewriter *r, const ir_node *node) {
  team *t = r->data;
  role by = t->roles[node->id];
  if (by == ROLE_UNIFORM && (node->op == IR_INDEX || node->regions[0])) begin_step(t, node);
  if (by == ROLE_UNIFORM || by == ROLE_INSIDE) return build_inside(t, node);
  if (node->op == IR_IF) {
    build_if(t, node);
    return true;
  }
  handover h = handover_at(node);
  ir_values passed = hand_over(t, h);
  ir_bind_all(r, h.taken, passed);
  if (by == ROLE_SOLO)
    build_solo(t, node);
  else if (is_parallel(node))
    build_parallel(t, node);
  else if (by == ROLE_SPREAD)
    spread_turns(t, node);
  else if (node->regions[0])
    ir_bind_all(r, node->results, build_loop(t, node, ir_get_all(r, ir_bounds(node)), passed));
  return true;
}

static bool lives_at_home(const family *f) { return f->home && f->in_global; }

// Opens the kernel. Its arrays are one for each of `starts`, and then the families' own.
static ir_values open_kernel(team *t, ir_values starts) {
  ir_builder *b = t->r->b;
  ir_values arrays = {0};
  for (int i = 0; i < starts.count; i++)
    PUSH(t->job, arrays,
         starts.items[i]->rank ? ir_ravel(b, starts.items[i])
                               : ir_empty(b, starts.items[i]->type, IR_VALUES(ir_int(b, 1))));
  for (int i = 0; i < t->families.count; i++) {
    const family *f = t->families.items[i];
    if (!f->home && f->in_global)
      PUSH(t->job, arrays, ir_empty(b, f->type, IR_VALUES(ir_binary(b, IR_MUL, f->capacity, ir_int(b, f->slots)))));
  }
  ir_values params = ir_open_kernel(b, arrays)->params, references = ir_rest(params, IR_ID_COUNT);
  for (int i = 0, next = starts.count; i < t->families.count; i++) {
    family *f = t->families.items[i];
    f->shared = f->shared_capacity
                    ? ir_reference(b, IR_SHARED, f->type, IR_VALUES(ir_int(b, f->shared_capacity * f->slots)))
                    : NULL;
    if (f->in_global) f->global = references.items[f->home ? ir_find(ir_carried(t->loop), f->home) : next++];
  }
  t->thread = params.items[0];
  t->block = ir_equals(t->blocks, 1) ? ir_int(b, 0) : params.items[3];
  // These tell the lowering that the places are small.
  if (t->is_grid) t->block = ir_binary(b, IR_MIN, t->block, ir_int(b, t->target->workers - 1));
  if (t->space.count) {
    ir_value *start = ir_binary(b, IR_MAX, ir_binary(b, IR_MUL, t->block, t->stretch), ir_int(b, 0));
    t->first_place = ir_binary(b, IR_MIN, start, ir_product(b, ir_get_all(t->r, t->space)));
    if (!t->is_grid) t->first_place = ir_int(b, 0);
  }
  t->rank = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, t->block, ir_int(b, t->threads)), t->thread);
  t->footprints.count = 0;
  t->r->hook = build_node;
  return arrays;
}

// Launches it, and gives the new values of `starts`.
static ir_values close_kernel(team *t, ir_values starts, ir_values arrays, ir_attr attr) {
  ir_builder *b = t->r->b;
  ir_value *one = ir_int(b, 1);
  b->at = t->loop->at;
  ir_region *kernel = ir_close(b, IR_NONE);
  prune_barriers(t, kernel);
  ir_values outputs =
      ir_launch(b, IR_VALUES(t->blocks, one, one, ir_int(b, t->threads), one, one), arrays, kernel, attr);
  ir_values results = ir_list(t->job, starts.count);
  for (int i = 0; i < starts.count; i++)
    PUSH(t->job, results,
         starts.items[i]->rank ? ir_reshape(b, outputs.items[i], ir_sizes(starts.items[i]))
                               : ir_index(b, outputs.items[i], IR_VALUES(ir_int(b, 0))));
  return results;
}

// Moves a carried array between its own memory and a slot.
static void move_carried(team *t, int index, ir_value *slot, bool inwards) {
  ir_builder *b = t->r->b;
  const ir_value *array = ir_carried(t->loop).items[index];
  const family *f = family_of(t, array);
  if (lives_at_home(f) && !(inwards && f->shared)) return;
  ir_value *own = t->thread->region->params.items[IR_ID_COUNT + index];
  begin_step(t, NULL);
  ir_loop *loop = begin_owned(t, ir_sizes(array));
  toucher by = toucher_in(t, ir_sizes(array));
  if (inwards)
    store_member(t, f, slot, t->place, ir_load(b, own, IR_VALUES(t->place), 0), by);
  else
    ir_store(b, own, IR_VALUES(t->place), load_member(t, f, slot, t->place, by), 0);
  end_owned(t, loop, IR_NONE);
}

// One launch. The last of `starts` and of the results is whether the loop goes on.
static ir_values launch_some(team *t, ir_values bounds, ir_values starts) {
  ir_builder *b = t->r->b;
  ir_values arrays = open_kernel(t, starts), carried = ir_carried(t->loop), firsts = {0};
  int filled[MOST_FAMILIES] = {0};
  for (int i = 0; i < carried.count; i++) {
    const ir_value *old = carried.items[i];
    PUSH(t->job, firsts, old->rank ? slot_number(b, filled[family_of(t, old)->number]++) : starts.items[i]);
    if (old->rank) move_carried(t, i, firsts.items[i], true);
  }
  // Else each turn would have to allow for these moves.
  if (t->footprints.count) team_barrier(t, true);
  ir_values lasts = build_loop(t, t->loop, bounds, firsts), cells = ir_rest(b->region->params, IR_ID_COUNT);
  for (int i = 0; i < carried.count; i++)
    if (carried.items[i]->rank) move_carried(t, i, lasts.items[i], false);
  ir_value *stores = is_first(t);
  ir_open_branch(b);
  for (int i = 0; i < starts.count; i++)
    if (!starts.items[i]->rank) ir_store(b, cells.items[i], IR_VALUES(ir_int(b, 0)), lasts.items[i], 0);
  ir_end_when(b, stores);
  return close_kernel(t, starts, arrays,
                      (ir_attr){.flags = IR_LIBRARY | IR_VARIANT,
                                .schedule = t->is_grid ? "grid_loop" : "block_loop",
                                .work = t->is_grid ? "the loop, with a barrier for the grid between its steps"
                                                   : "the loop in one block, with a barrier between its steps"});
}

ir_values launch_team(team *t, ir_value *turns) {
  ir_rewriter *r = t->r;
  ir_builder *b = r->b;
  const ir_node *node = t->loop;
  ir_values whole = ir_get_all(r, ir_bounds(node)), starts = ir_get_all(r, ir_starts(node));
  ir_value *stretch = whole.count ? ir_binary(b, IR_MUL, turns, whole.items[2]) : turns;
  ir_loop *loop = ir_begin_loop(b, whole.count ? IR_VALUES(whole.items[0], whole.items[1], stretch) : IR_NONE,
                                IR_LIBRARY | IR_VARIANT);
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  ir_value *from = whole.count ? loop->index : ir_int(b, 0), *to = ir_binary(b, IR_ADD, from, stretch);
  ir_values bounds = IR_VALUES(from, whole.count ? ir_binary(b, IR_MIN, to, whole.items[1]) : to,
                               whole.count ? whole.items[2] : ir_int(b, 1));
  bool ends_early = !always_goes_on(node) || !whole.count;
  ir_values lasts =
      launch_some(t, bounds, ir_join(t->job, loop->carried, ends_early ? IR_VALUES(ir_bool(b, true)) : IR_NONE));
  return ir_end_loop(b, loop, ends_early ? lasts.items[starts.count] : ir_bool(b, true),
                     ir_slice(lasts, 0, starts.count));
}

ir_values launch_turns(team *t) {
  enum { GPU_BLOCK = 64 };
  ir_rewriter *r = t->r;
  ir_builder *b = r->b;
  ir_values starts = ir_get_all(r, ir_starts(t->loop)), carried = ir_carried(t->loop);
  t->is_grid = false;
  t->threads = !t->target->gpu ? 1 : t->target->max_threads < GPU_BLOCK ? t->target->max_threads : GPU_BLOCK;
  t->blocks = ir_binary(b, IR_CDIV, trip_count(b, ir_get_all(r, ir_bounds(t->loop)), false), ir_int(b, t->threads));
  for (int i = 0; i < t->families.count; i++) t->families.items[i]->in_global = true;
  ir_values arrays = open_kernel(t, starts);
  for (int i = 0; i < carried.count; i++) ir_bind(r, carried.items[i], slot_number(b, 0));
  spread_turns(t, t->loop);
  return close_kernel(
      t, starts, arrays,
      (ir_attr){.flags = IR_LIBRARY, .schedule = "front", .work = "turns that touch different elements, side by side"});
}
