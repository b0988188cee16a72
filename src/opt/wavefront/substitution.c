// Blocked substitution: a loop in which each turn reduces over all the results before it, as a triangular solve does.
// For a block of turns, the terms that need only earlier blocks are one parallel step. Each turn then adds its own
// result's terms to the totals of the turns that follow it in the block.
//
//   for i in 0..n { x[i] = (b[i] - dot(l[i, ..i], x[..i])) / l[i, i]; }
#include "opt/wavefront/wavefront.h"

enum { BLOCK = 128, LEAST_TURNS = 1024 };

typedef struct solver {
  const survey *all;
  const ir_node *loop, *reduce;
  affine count;     // of its terms, which is one more in each turn
  bool is_flipped;  // the oldest term is the last
  web *webs;        // by member
  ir_values totals; // while a turn is being copied: what stands for the reduction
} solver;

// Whether the term at a position, counted from the oldest, reads nothing that a turn with more terms writes.
static bool settles_early(const solver *s) {
  affine turn = affine_atom(index_of(s->loop)), position = affine_atom(s->reduce->regions[0]->params.items[0]),
         none = {0};
  affine last = affine_add(s->count, (affine){.constant = 1}, -1);
  if (s->is_flipped) position = affine_add(last, position, -1);
  relation order[] = {{last, affine_add(none, position, -1)}, {affine_add(none, turn, -1), turn}};
  for (const web *w = s->webs; w != s->webs + s->loop->results.count; w++)
    for (const access *read = w->reads.items; read != END_OF(w->reads); read++)
      for (int i = 0; i < w->writes.count && ir_within(read->region, s->reduce->regions[0]); i++)
        if (may_meet_if(s->all->dependences, w->writes.items[i], *read, s->loop->parent, s->loop, order, 2))
          return false;
  return true;
}

static int member_of(const solver *s, const ir_value *array) {
  for (int i = 0; i < s->loop->results.count; i++)
    if (ir_find(s->webs[i].versions, array) >= 0) return i;
  return -1;
}

static bool is_splittable(solver *s, const ir_node *node, bool regroups_floats) {
  if (node->op != IR_REDUCE || node->attr.rank != 1 || makes_array(node) || !commutes(node) ||
      (!regroups_floats && has_float(node->results)) || ir_contains(node->regions[0], is_costly))
    return false;
  affine slope, rest;
  s->reduce = node;
  s->count = affine_of(without_clamp(ir_arg(node, 0)));
  if (!affine_split(s->count, index_of(s->loop), &slope, &rest) || !affine_is(slope, 1) ||
      !affine_is_outside(rest, node->parent) || !surely_not_negative(s->all->dependences, s->count, node->parent, node))
    return false;
  ir_values needed = ir_join(s->all->job, node->args, ir_captures(s->all->job, node));
  for (int i = 0; i < needed.count; i++)
    if (!is_before(needed.items[i], s->loop) && !is_index_arithmetic(needed.items[i], s->loop) &&
        member_of(s, needed.items[i]) < 0)
      return false;
  for (int i = 1; i < node->args.count; i++)
    if (!is_before(ir_arg(node, i), s->loop)) return false;
  s->is_flipped = false;
  if (settles_early(s)) return true;
  s->is_flipped = true;
  return settles_early(s);
}

static bool recognise(solver *s, const ir_node *loop, bool regroups_floats) {
  if (loop->op != IR_FOR || !is_users_loop(loop) || runs_on_device(loop->parent) || !always_goes_on(loop) ||
      !ir_equals(ir_arg(loop, 2), 1) || index_of(loop)->type != IR_I64 || !has_tame_bounds(s->all->dependences, loop) ||
      !makes_array(loop) || ir_contains(loop->regions[0], is_check) || ir_contains(loop->regions[0], is_launch))
    return false;
  s->loop = loop;
  s->webs = NEW_ARRAY(s->all->job, web, loop->results.count);
  for (int i = 0; i < loop->results.count; i++) {
    if (ir_result(loop, i)->rank) s->webs[i] = find_web(s->all, loop, i);
    if (s->webs[i].fault) return false;
  }
  IR_EACH_NODE(node, loop->regions[0]) {
    if (is_splittable(s, node, regroups_floats)) return true;
  }
  return false;
}

static ir_value *count_in_turn(ir_rewriter *r, const solver *s, ir_value *turn) {
  ir_bind(r, index_of(s->loop), turn);
  return affine_build(r->b, s->count, r);
}

// The terms at a position of some turn, read from these values of the members.
static ir_values terms_at(ir_rewriter *r, const solver *s, ir_value *turn, ir_value *position, ir_values members) {
  ir_builder *b = r->b;
  ir_value *last = ir_binary(b, IR_SUB, count_in_turn(r, s, turn), ir_int(b, 1));
  ir_values needed = ir_captures(s->all->job, s->reduce);
  for (int i = 0; i < needed.count; i++) {
    const ir_value *old = needed.items[i];
    if (!is_before(old, s->loop))
      ir_bind(r, old, old->rank ? members.items[member_of(s, old)] : rebuild_arithmetic(r, old, s->loop));
  }
  return ir_inline(r, s->reduce->regions[0],
                   IR_VALUES(s->is_flipped ? ir_binary(b, IR_SUB, last, position) : position));
}

static ir_values totals_before(ir_rewriter *r, const solver *s, ir_value *first, ir_value *turns, ir_values members) {
  ir_builder *b = r->b;
  ir_value *count = count_in_turn(r, s, first);
  ir_values neutrals = ir_get_all(r, ir_rest(s->reduce->args, 1));
  ir_region *rows = ir_open_indexed(b, 1), *terms = ir_open_indexed(b, 1);
  ir_close(b, terms_at(r, s, ir_binary(b, IR_ADD, first, rows->params.items[0]), terms->params.items[0], members));
  ir_region *op = ir_copy_operator(r, s->reduce);
  ir_close(b, ir_parallel(b, IR_REDUCE, IR_VALUES(count), neutrals, terms, op, IR_COMMUTES));
  return ir_parallel(b, IR_TABULATE, IR_VALUES(turns), IR_NONE, rows, NULL, 0);
}

// The totals of the block's turns, with the terms that turn number `done` has settled.
static ir_values add_terms(ir_rewriter *r, const solver *s, ir_value *first, ir_value *done, ir_values totals,
                           ir_values members) {
  ir_builder *b = r->b;
  ir_value *position = count_in_turn(r, s, ir_binary(b, IR_ADD, first, done));
  ir_region *body = ir_open_indexed(b, 1);
  ir_values old = {0};
  for (int i = 0; i < totals.count; i++) PUSH(s->all->job, old, ir_index(b, totals.items[i], body->params));
  ir_value *is_later = ir_binary(b, IR_LT, done, body->params.items[0]);
  ir_open_branch(b);
  ir_values terms = terms_at(r, s, ir_binary(b, IR_ADD, first, body->params.items[0]), position, members);
  ir_region *later = ir_close(b, ir_inline_operator(r, s->reduce, ir_join(s->all->job, old, terms)));
  ir_open_branch(b);
  ir_close(b, ir_if(b, is_later, later, ir_close(b, old)));
  return ir_parallel(b, IR_TABULATE, ir_sizes(totals.items[0]), IR_NONE, body, NULL, 0);
}

static ir_loop *begin_carrying(ir_builder *b, ir_values bounds, ir_values starts) {
  ir_loop *loop = ir_begin_loop(b, bounds, 0);
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  return loop;
}

static void build_blocks(ir_rewriter *r, solver *s) {
  ir_builder *b = r->b;
  const ir_node *loop = s->loop;
  int count = loop->results.count;
  ir_value *to = ir_get(r, ir_arg(loop, 1)), *zero = ir_int(b, 0), *side = ir_int(b, BLOCK);
  ir_loop *blocks = begin_carrying(b, IR_VALUES(ir_get(r, ir_arg(loop, 0)), to, side), ir_get_all(r, ir_starts(loop)));
  blocks->flags = IR_LIBRARY;
  ir_value *first = blocks->index, *length = ir_binary(b, IR_MIN, ir_binary(b, IR_SUB, to, first), side);
  ir_values totals = totals_before(r, s, first, length, blocks->carried);
  ir_loop *turns =
      begin_carrying(b, IR_VALUES(zero, length, ir_int(b, 1)), ir_join(s->all->job, blocks->carried, totals));
  totals = ir_rest(turns->carried, count);
  for (int i = 0; i < totals.count; i++)
    PUSH(s->all->job, s->totals, ir_index(b, totals.items[i], IR_VALUES(turns->index)));
  ir_values args =
      ir_join(s->all->job, IR_VALUES(ir_binary(b, IR_ADD, first, turns->index)), ir_slice(turns->carried, 0, count));
  ir_values nexts = ir_rest(ir_inline(r, loop->regions[0], args), 1);
  b->at = s->reduce->at;
  nexts = ir_join(s->all->job, nexts, add_terms(r, s, first, turns->index, totals, nexts));
  b->at = loop->at;
  nexts = ir_slice(ir_end_loop(b, turns, ir_bool(b, true), nexts), 0, count);
  ir_bind_all(r, loop->results, ir_end_loop(b, blocks, ir_bool(b, true), nexts));
  s->totals = IR_NONE;
}

typedef struct blocker {
  solver s;
  const opt_target *target;
  bool is_building, has_changed;
} blocker;

static bool block_node(ir_rewriter *r, const ir_node *node) {
  blocker *all = r->data;
  ir_builder *b = r->b;
  if (all->is_building && node == all->s.reduce) ir_bind_all(r, node->results, all->s.totals);
  if (all->is_building) return node == all->s.reduce;
  if (!recognise(&all->s, node, !all->target->exact)) return false;
  ir_value *turns = ir_binary(b, IR_SUB, ir_get(r, ir_arg(node, 1)), ir_get(r, ir_arg(node, 0)));
  int64_t form = opt_knob(b, "loop_team", LOOP_IN_GRID);
  if (form == LOOP_AS_LAUNCHES ||
      !ir_equals(ir_decide(b, ir_binary(b, IR_LE, ir_int(b, form ? 0 : LEAST_TURNS), turns)), 1))
    return false;
  all->is_building = all->has_changed = true;
  build_blocks(r, &all->s);
  all->is_building = false;
  return true;
}

static bool reduces_in_loop(const ir_node *node) {
  return node->op == IR_REDUCE && node->parent->owner && node->parent->owner->op == IR_FOR;
}

const ir_function *block_substitutions(const optimiser *o, const ir_function *source) {
  if (o->target->workers < 2 || !o->run->oracle || !ir_contains(source->body, reduces_in_loop)) return source;
  blocker all = {.s = {.all = survey_of(o, source)}, .target = o->target};
  const ir_function *function = carry_out(all.s.all, block_node, &all);
  return all.has_changed ? tidy(o, function) : source;
}
