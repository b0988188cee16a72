// Inspector and executor: a loop whose turns each keep to a window of its arrays, at places that come from the data or
// from a step that does, first tests that the windows follow one another. If so its turns run side by side.
//
//   for i in 0..n { let (a, b) = (starts[i], starts[i + 1]); v[a..b] /= sum(v[a..b]); }
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

enum { LARGEST_FACTOR = 64, MOST_STEPS = 64, GPU_TURNS = 256 };

// The least and greatest index on the first axis.
typedef struct window {
  affine ends[2];
  ir_values atoms; // of the turn or before it. While all are small, nothing wraps
} window;

// Whether the value can be worked out for a turn without running any.
static bool is_of_turn(const ir_value *value, const ir_node *loop) {
  return is_before(value, loop) || (value->region == loop->regions[0] && is_foreseen(value, loop, loop));
}

// The least or greatest value of an inner loop's index.
static bool end_of_index(const ir_value *index, bool is_upper, affine *end) {
  const ir_node *loop = index->node ? NULL : index->region->owner;
  if (!loop || index->region != loop->regions[0] || !(is_parallel(loop) || (loop->op == IR_FOR && !index->index)))
    return false;
  *end = loop->op == IR_FOR ? affine_of(ir_arg(loop, is_upper))
         : is_upper         ? affine_of(without_clamp(ir_arg(loop, index->index)))
                            : (affine){0};
  end->constant -= is_upper;
  return true;
}

static bool is_small(int64_t number) { return number >= -LARGEST_FACTOR && number <= LARGEST_FACTOR; }

// False if the form could wrap though its atoms are small.
static bool note_atoms(job *j, const ir_node *loop, affine form, ir_values *atoms) {
  for (int i = 0; i < form.count; i++) {
    ir_value *atom = (ir_value *)form.terms[i].of.atoms[0];
    if (form.terms[i].of.atoms[1] || !is_small(form.terms[i].factor) || atom->type != IR_I64) return false;
    if (is_of_turn(atom, loop) && ir_find(*atoms, atom) < 0) PUSH(j, *atoms, atom);
  }
  return form.count >= 0 && is_small(form.constant);
}

// Puts the ends of the inner loops in the place of their indices, the innermost first.
static bool find_end(job *j, const ir_node *loop, affine *form, bool is_upper, ir_values *atoms) {
  for (int step = 0; step < MOST_STEPS && note_atoms(j, loop, *form, atoms); step++) {
    int deepest = -1;
    for (int i = 0; i < form->count; i++) {
      const ir_value *atom = form->terms[i].of.atoms[0];
      if (ir_find(*atoms, atom) < 0 &&
          (deepest < 0 || atom->region->depth > form->terms[deepest].of.atoms[0]->region->depth))
        deepest = i;
    }
    if (deepest < 0) return true;
    const ir_value *index = form->terms[deepest].of.atoms[0];
    int64_t factor = form->terms[deepest].factor;
    affine end;
    if (!end_of_index(index, is_upper == (factor > 0), &end) || !note_atoms(j, loop, end, atoms)) return false;
    *form = affine_add(affine_add(*form, affine_atom(index), -factor), end, factor);
  }
  return false;
}

// Where no atom is negative.
static bool has_sign(affine form, int sign) {
  for (int i = 0; i < form.count; i++)
    if (form.terms[i].factor * sign < 0) return false;
  return form.count >= 0 && form.constant * sign >= 0;
}

static bool widen(job *j, const ir_node *loop, access a, window *w, bool is_first) {
  if (!a.starts[0]) return false;
  for (int is_upper = 0; is_upper < 2; is_upper++) {
    affine end = affine_add(affine_of(a.starts[0]), a.offsets[0] ? affine_atom(a.offsets[0]) : (affine){0}, 1);
    if (!find_end(j, loop, &end, is_upper, &w->atoms)) return false;
    affine beyond = affine_add((affine){0}, affine_add(end, w->ends[is_upper], -1), is_upper ? 1 : -1);
    if (is_first || has_sign(beyond, 1))
      w->ends[is_upper] = end;
    else if (!has_sign(beyond, -1))
      return false;
  }
  return true;
}

static bool find_window(const survey *all, const ir_node *loop, window *w) {
  if (!is_open(loop) || ir_contains(loop->regions[0], keeps_its_order)) return false;
  int writes = 0;
  for (int i = 0, count = 0; i < loop->results.count; i++) {
    web own = ir_result(loop, i)->rank ? find_web(all, loop, i) : (web){.fault = ""};
    if (own.fault || !own.writes.count) return false;
    writes += own.writes.count;
    for (int k = 0; k < own.writes.count + own.reads.count; k++) {
      access a = k < own.writes.count ? own.writes.items[k] : own.reads.items[k - own.writes.count];
      if (!widen(all->job, loop, a, w, !count++)) return false;
    }
  }
  bool follows_data = false;
  for (int i = 0; i < w->atoms.count; i++) follows_data |= !is_index_arithmetic(w->atoms.items[i], loop);
  // One of a fixed length is a scatter, or a block; but not so the two halves of a butterfly.
  affine length = affine_add(w->ends[1], w->ends[0], -1);
  return follows_data ? !affine_is_outside(length, loop->regions[0])
                      : length.count && writes > 1 && !ir_is_const(ir_arg(loop, 2));
}

static void *plan(survey *all, const ir_node *loop) {
  window w = {0};
  return find_window(all, loop, &w) ? KEEP(all, w) : NULL;
}

// Binds the atoms for that turn, and says whether they are small.
static ir_value *enter_turn(ir_rewriter *r, const ir_node *loop, const window *w, ir_value *index) {
  ir_builder *b = r->b;
  ir_value *are_small = ir_bool(b, true);
  ir_bind(r, index_of(loop), index);
  for (int i = 0; i < w->atoms.count; i++) {
    ir_value *atom = rebuild_arithmetic(r, w->atoms.items[i], loop);
    if (!is_before(w->atoms.items[i], loop)) ir_bind(r, w->atoms.items[i], atom);
    are_small = ir_binary(b, IR_AND, are_small,
                          ir_binary(b, IR_LT, ir_cast(b, IR_U64, atom), ir_number(b, IR_U64, (int64_t)1 << 40)));
  }
  return are_small;
}

static ir_value *are_apart(ir_rewriter *r, const ir_node *loop, const window *w, ir_value *trips) {
  ir_builder *b = r->b;
  ir_value *one = ir_int(b, 1);
  ir_region *body = ir_open_indexed(b, 1);
  ir_value *next = ir_binary(b, IR_ADD, body->params.items[0], one);
  ir_value *holds = enter_turn(r, loop, w, index_at_turn(r, loop, body->params.items[0]));
  ir_value *past = ir_binary(b, IR_ADD, affine_build(b, w->ends[1], r), one);
  holds = ir_binary(b, IR_AND, holds, ir_binary(b, IR_LE, affine_build(b, w->ends[0], r), past));
  enter_turn(r, loop, w, index_at_turn(r, loop, next));
  ir_value *follows = ir_binary(b, IR_LE, past, affine_build(b, w->ends[0], r));
  return reduce_by(b, IR_AND, IR_VALUES(trips),
                   ir_binary(b, IR_AND, holds, ir_binary(b, IR_OR, follows, ir_binary(b, IR_EQ, next, trips))),
                   IR_RAISED);
}

// One thread runs these in place. No pass may rearrange them, since it could touch what lies outside the window.
static void keep_as_written(const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if ((node->op == IR_FOR || node->op == IR_WHILE) && makes_array(node)) node->attr.flags |= IR_LIBRARY;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) keep_as_written(node->regions[slot]);
  }
}

static ir_values side_by_side(ir_rewriter *r, const ir_node *node, ir_value *trips) {
  ir_builder *b = r->b;
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), trips, ir_int(b, 1)), IR_INDEPENDENT | IR_LIBRARY);
  carry_members(r, node, loop, NULL);
  ir_values yields = ir_inline(r, node->regions[0], IR_VALUES(index_at_turn(r, node, loop->index)));
  keep_as_written(loop->body);
  b->at = node->at;
  return ir_end_loop(b, loop, ir_bool(b, true), ir_rest(yields, 1));
}

static bool inspect_node(ir_rewriter *r, const ir_node *node) {
  const opt_target *target = ((const survey *)r->data)->optimiser->target;
  const window *w = plan_of(r, node);
  if (!w) return false;
  ir_builder *b = r->b;
  ir_value *trips = trip_count(b, ir_get_all(r, ir_bounds(node)), false);
  // With fewer turns, the work within each gets the device.
  int64_t least = target->gpu ? GPU_TURNS : 2 * target->workers;
  ir_value *apart = ir_binary(b, IR_AND, are_apart(r, node, w, trips), ir_binary(b, IR_LE, ir_int(b, least), trips));
  ir_open_branch(b);
  ir_bind_all(r, node->results, side_by_side(r, node, trips));
  end_version(r, node, apart);
  return true;
}

const ir_function *inspect_windows(survey *all) {
  // The host waits for the verdict, and a program for all sizes may be a plan, which cannot.
  if (!all->optimiser->run->oracle) return NULL;
  return change_loops(all, OUTERMOST_ON_HOST, plan, inspect_node);
}
