// Branches and loops over slabs: checkpoints, and one exchange for several turns of a stencil.
#include "base/hash.h"
#include "opt/distribute/splitter.h"

// The turns between two exchanges, which the schedules for caches and registers divide evenly. A rim has three times
// the margins of its turns, so these keep it below a fifth of a slab, and for the longer rounds below an eighth.
static const struct round {
  int64_t turns, slab_to_margins;
  int most_axes; // with more, those schedules gain nothing from so many turns
} rounds[] = {{2, 16, IR_MAX_RANK}, {4, 16, IR_MAX_RANK}, {8, 24, 2}, {16, 24, 2}};

void split_if(splitter *s, const ir_node *node) {
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(s->b);
    ir_visit_nodes(s->r, node->regions[slot]);
    branches[slot] = ir_close(s->b, split_pass(s, node->regions[slot]->yields, node->results, node->at));
  }
  split_define(s, node->results, ir_if(s->b, ir_get(s->r, ir_arg(node, 0)), branches[0], branches[1]), false);
}

// A loop whose turns are only maps over the arrays that it carries.
typedef struct stencil {
  const ir_node *loop;
  const division *division;
  needs *stages; // by node
  needs all;     // `near` has the arrays from outside the loop, and the margins are those of a turn
} stencil;

// Stale rows are computed from garbage, which must be harmless.
static bool minds_garbage(const ir_node *node) {
  bool is_bounded = node->op == IR_FOR
                        ? ir_trip_count(ir_bounds(node)) >= 0
                        : (node->op == IR_TABULATE || node->op == IR_REDUCE) && constant_count(ir_space(node)) >= 0;
  return is_check(node) || is_pinned(node) || (is_loop(node) && !is_bounded);
}

static bool is_same_division(const division *a, const division *b) {
  return a && b && a->family == b->family && a->offset == b->offset;
}

static bool add_outer(job *j, const stencil *st, ir_values *list, ir_values arrays, bool refuses_inner) {
  for (int i = 0; i < arrays.count; i++) {
    bool is_inner = arrays.items[i]->region == st->loop->regions[0];
    if (is_inner && refuses_inner) return false;
    if (!is_inner && ir_find(*list, arrays.items[i]) < 0) PUSH(j, *list, arrays.items[i]);
  }
  return true;
}

static bool add_stage(splitter *s, stencil *st, const ir_node *node) {
  if (node->op != IR_TABULATE || yields_arrays(node) || s->divisions[ir_arg(node, 0)->id] != st->division ||
      ir_contains(node->regions[0], minds_garbage))
    return false;
  needs *n = &st->stages[node->id];
  *n = split_survey(s, node, st->division);
  for (int i = 0; i < n->near.count; i++)
    if (!is_same_division(division_of(s, n->near.items[i]), st->division)) return false;
  st->all.before += n->before;
  st->all.after += n->after;
  for (int i = 0; i < n->whole.count; i++)
    if (split_is_major(s, n->whole.items[i])) return false;
  return !n->rows.count && add_outer(s->job, st, &st->all.whole, n->whole, true) &&
         add_outer(s->job, st, &st->all.near, n->near, false);
}

static bool recognise(splitter *s, stencil *st) {
  const ir_node *loop = st->loop;
  ir_values fields = ir_carried(loop);
  if (loop->op != IR_FOR || !fields.count || ir_arg(loop, 2)->type != IR_I64 || !ir_equals(ir_arg(loop, 2), 1) ||
      !ir_equals(loop->regions[0]->yields.items[0], 1))
    return false;
  st->division = division_of(s, fields.items[0]);
  for (int i = 0; i < fields.count; i++)
    if (!st->division || division_of(s, fields.items[i]) != st->division ||
        ir_nexts(loop).items[i]->region != loop->regions[0] ||
        !ir_same_values(ir_sizes(fields.items[i]), ir_sizes(ir_starts(loop).items[i])))
      return false;
  st->stages = NEW_ARRAY(s->job, needs, s->r->from->node_count);
  IR_EACH_NODE(node, loop->regions[0]) {
    if (!ir_is_scalar_op(node->op) && !add_stage(s, st, node)) return false;
  }
  for (int i = 0; i < st->all.whole.count; i++)
    if (ir_find(st->all.near, st->all.whole.items[i]) >= 0) return false;
  return st->all.before || st->all.after;
}

// It is the same on all ranks.
static ir_value *turns_a_round(const splitter *s, const stencil *st) {
  ir_builder *b = s->b;
  ir_value *turns = ir_int(b, 1);
  for (size_t i = 0; i < COUNT_OF(rounds) && ir_result(st->loop, 0)->rank <= rounds[i].most_axes; i++) {
    int64_t rows = s->request->ranks * rounds[i].slab_to_margins * rounds[i].turns * (st->all.before + st->all.after);
    turns = ir_select(b, ir_binary(b, IR_LE, ir_int(b, rows), st->division->size), ir_int(b, rounds[i].turns), turns);
  }
  return turns;
}

// Takes turns from..to on slabs, or on rims. Each leaves more rows at their ends stale.
static ir_values take_turns(splitter *s, const stencil *st, const rim *edges, ir_values bounds, ir_values fields) {
  const ir_region *body = st->loop->regions[0];
  ir_loop *loop = ir_begin_for(s->b, bounds.items[0], bounds.items[1], ir_int(s->b, 1));
  ir_bind(s->r, body->params.items[0], loop->index);
  for (int i = 0; i < fields.count; i++) ir_carry_sized(s->b, loop, fields.items[i], ir_sizes(fields.items[i]));
  ir_bind_all(s->r, ir_carried(st->loop), loop->carried);
  IR_EACH_NODE(node, body) {
    if (node->op == IR_TABULATE)
      ir_bind_all(s->r, node->results, split_tabulate(s, node, &st->stages[node->id], edges, false));
    else
      ir_visit(s->r, node);
  }
  s->b->at = st->loop->at;
  return ir_end_loop(s->b, loop, ir_bool(s->b, true), ir_get_all(s->r, ir_nexts(st->loop)));
}

static ir_values take_round(splitter *s, const stencil *st, ir_value *first, ir_value *turns) {
  ir_builder *b = s->b;
  ir_values fields = ir_carried(st->loop), sent = ir_join(s->job, fields, st->all.near);
  ir_values slabs = ir_get_all(s->r, sent), outer = split_enter(s, st->loop, &st->all, NULL), bounds = {0};
  ir_value *left = ir_binary(b, IR_SUB, ir_get(s->r, ir_arg(st->loop, 1)), first);
  PUSH(s->job, bounds, first);
  PUSH(s->job, bounds, ir_binary(b, IR_ADD, first, ir_binary(b, IR_MIN, turns, left)));
  rim edges = split_send(s, st->division, ir_binary(b, IR_MUL, turns, ir_int(b, st->all.before)),
                         ir_binary(b, IR_MUL, turns, ir_int(b, st->all.after)), sent);
  ir_values interior = take_turns(s, st, NULL, bounds, ir_slice(slabs, 0, fields.count));
  ir_values rims = split_receive(s, &edges, sent);
  ir_bind_all(s->r, sent, rims);
  rims = take_turns(s, st, &edges, bounds, ir_slice(rims, 0, fields.count));
  ir_bind_all(s->r, sent, slabs);
  split_leave(s, &st->all, outer);
  return split_patch(s, &edges, interior, rims);
}

static bool keeps_sizes(const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_same_values(ir_sizes(ir_carried(loop).items[i]), ir_sizes(ir_starts(loop).items[i]))) return false;
  return true;
}

static ir_node *add_checkpoint(const splitter *s, ir_collective_kind kind, const ir_node *loop, ir_value *turn,
                               ir_values values) {
  ir_builder *b = s->b;
  ir_value *number = ir_int(b, s->checkpointed_loops), *none = ir_int(b, -1);
  ir_values args = ir_join(s->job, IR_VALUES(number, turn ? ir_cast(b, IR_I64, turn) : none), IR_NONE);
  for (int i = 0; i < values.count; i++) {
    const division *d = division_of(s, ir_carried(loop).items[i]);
    args = ir_join(s->job, args, IR_VALUES(d ? d->first : ir_int(b, 0), d ? d->size : none, values.items[i]));
  }
  return ir_collective(b, kind, args);
}

// Gives the values with which the loop starts, and changes its first bound.
static ir_values restore(splitter *s, const ir_node *loop, ir_values bounds, ir_values starts) {
  ir_builder *b = s->b;
  if (!keeps_sizes(loop))
    job_fail(s->job, FAILURE_REFUSED, loop->at,
             "checkpoints need a loop whose arrays keep their sizes, and that returns none from inside; use `break`");
  s->checkpointed_loops++;
  s->checkpointed = loop;
  for (int i = 0; i < starts.count; i++)
    s->saved_variables = hash_mix(s->saved_variables, ir_carried(loop).items[i]->variable);
  s->saved_variables = hash_mix(s->saved_variables, (uint64_t)s->checkpointed_loops);
  ir_node *node = add_checkpoint(s, IR_COLLECTIVE_RESTORE, loop, bounds.count ? bounds.items[0] : NULL, starts);
  ir_value *turn = ir_add_result(b, node, IR_I64, IR_NONE);
  for (int i = 0; i < starts.count; i++) ir_add_result(b, node, starts.items[i]->type, ir_sizes(starts.items[i]));
  if (bounds.count) {
    ir_value *end = ir_binary(b, IR_MAX, bounds.items[0], bounds.items[1]);
    bounds.items[0] = ir_cast(b, end->type, turn);
    ir_check(b, IR_CHECK_REQUIRES, ir_binary(b, IR_LE, bounds.items[0], end),
             "the checkpoint is from turn {}, but the loop ends at {}", IR_VALUES(bounds.items[0], end));
  }
  return ir_rest(node->results, 1);
}

// Whether a loop without maps goes through the rows of a major array, which would cost a message for each.
static bool walks_rows(const splitter *s, const ir_node *loop, bool *touches_major) {
  ir_values arrays = ir_join(s->job, loop->args, ir_captures(s->job, loop));
  bool walks = false;
  for (int i = 0; i < arrays.count; i++) {
    if (!split_is_major(s, arrays.items[i])) continue;
    *touches_major = true;
    const ir_value *end = loop->op == IR_FOR ? ir_arg(loop, 1) : NULL, *size = arrays.items[i]->sizes[0];
    walks |= end && (end == size || split_offset(end).base == division_of(s, arrays.items[i])->family);
  }
  return walks;
}

static void carry(splitter *s, const ir_node *node, ir_loop *loop, ir_values starts) {
  for (int i = 0; i < starts.count; i++) {
    ir_value *start = starts.items[i];
    if (ir_same_values(ir_sizes(ir_carried(node).items[i]), ir_sizes(ir_starts(node).items[i])))
      ir_carry_sized(s->b, loop, start, ir_sizes(start));
    else
      ir_carry(s->b, loop, start);
  }
  if (loop->index) split_define(s, ir_slice(node->regions[0]->params, 0, 1), IR_VALUES(loop->index), false);
  split_define(s, ir_carried(node), loop->carried, false);
}

void split_loop(splitter *s, const ir_node *node) {
  ir_builder *b = s->b;
  const ir_region *body = node->regions[0];
  bool has_maps = ir_contains(body, is_parallel), touches_major = false;
  if (!has_maps && walks_rows(s, node, &touches_major))
    split_refuse(s, node->at, "this loop goes through the rows one by one; write it with `tabulate` or `reduce`");
  if (!has_maps && !touches_major && !ir_contains(body, makes_array)) {
    split_replicate(s, node, "this loop needs the whole array");
    return;
  }
  stencil st = {.loop = node};
  bool is_stencil = recognise(s, &st), saves = s->request->checkpoints && has_maps && !s->loop_depth;
  ir_values bounds = ir_get_all(s->r, ir_bounds(node));
  ir_values starts = split_pass(s, ir_starts(node), ir_carried(node), node->at);
  if (saves) starts = restore(s, node, bounds, starts);
  if (is_stencil) bounds.items[2] = turns_a_round(s, &st);
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  carry(s, node, loop, starts);
  if (saves) add_checkpoint(s, IR_COLLECTIVE_SAVE, node, loop->index, loop->carried);
  s->loop_depth++;
  if (!is_stencil) ir_visit_nodes(s->r, body);
  ir_values nexts = is_stencil ? take_round(s, &st, loop->index, bounds.items[2])
                               : split_pass(s, ir_nexts(node), ir_carried(node), node->at);
  s->loop_depth--;
  split_define(s, node->results, ir_end_loop(b, loop, ir_get(s->r, body->yields.items[0]), nexts), false);
}
