// Takes out the loops over tiles that a user has written for the sake of a cache, since the schedules choose their own.
//
//   for t in 0..n by 32 { for j { for i in t..min(t + 32, n) { f(i, j); } } }     becomes     for j { for i in 0..n {
//
// A loop over independent tiles that holds several nests first becomes a loop for each.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"
#include "opt/normalise/recurrences.h"

typedef struct tiling {
  const ir_node *tiles, *points; // the outer loop, and the one within a tile; NULL if the tiles are to be split
  const ir_value *limit;         // that cuts the last tile short, or NULL
  affine width;
  affine lag; // from tile to tile, how much less the points' index moves on than the width
} tiling;

// How the form moves with an index, if that is known before the tiles; else one that is too large.
static affine slope_of(const tiling *t, affine form, const ir_value *index) {
  affine slope = {0};
  for (int i = 0; i < form.count; i++) {
    affine term = {.constant = form.terms[i].factor};
    int power = 0;
    for (const ir_value *const *atom = form.terms[i].of.atoms; atom < form.terms[i].of.atoms + MONOMIAL_ATOMS && *atom;
         atom++) {
      if (is_ring((*atom)->node)) return (affine){.count = -1};
      power += *atom == index;
      if (*atom != index) term = affine_multiply(term, affine_atom(*atom));
    }
    if (power > 1 || (power && !affine_is_outside(term, t->tiles->regions[0]))) return (affine){.count = -1};
    if (power) slope = affine_add(slope, term, 1);
  }
  return form.count < 0 ? form : slope;
}

static affine move_by_tile(const tiling *t, affine form) {
  return affine_multiply(slope_of(t, form, index_of(t->tiles)), affine_of(ir_arg(t->tiles, 2)));
}

// Whether it is the same at a point of one tile as it would be a width further on in the tile before.
static bool is_seamless(const tiling *t, affine form) {
  affine gap = affine_add(move_by_tile(t, form), affine_multiply(slope_of(t, form, index_of(t->points)), t->lag), -1);
  return affine_is(gap, 0);
}

static bool are_seamless(const tiling *t, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (!is_before(values.items[i], t->tiles) && !is_seamless(t, affine_of(values.items[i]))) return false;
  return true;
}

static bool hides_tiles(const tiling *t, const ir_region *region) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    if (is_ring(node) || (t->limit && node == ir_arg(t->points, 1)->node)) continue;
    ir_values args = node == t->points ? ir_starts(node) : node->args;
    if (!are_seamless(t, args) || !hides_tiles(t, node->regions[0]) || !hides_tiles(t, node->regions[1])) return false;
  }
  return are_seamless(t, region->yields);
}

// The loop that is all of a turn but for arithmetic on indices, or NULL.
static const ir_node *sole_inner(const survey *all, const ir_node *loop) {
  const ir_node *inner = ir_nexts(loop).items[0]->node;
  if (!inner || inner->parent != loop->regions[0] || !is_open(inner) || inner->results.count != loop->results.count)
    return NULL;
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i], *carried = ir_carried(loop).items[i];
    if (next->node != inner || ir_starts(inner).items[next->index] != carried || all->uses->of[carried->id].count != 1)
      return NULL;
  }
  IR_EACH_NODE(node, loop->regions[0]) {
    if (node != inner &&
        (!ir_is_scalar_op(node->op) || may_trap(node) || ir_find(inner->results, ir_arg(node, 0)) >= 0))
      return NULL;
  }
  return inner;
}

// `from..from + width`, perhaps with a `min`.
static bool find_width(const survey *all, tiling *t, int side) {
  const ir_value *to = ir_arg(t->points, 1);
  affine from = affine_of(ir_arg(t->points, 0));
  bool is_cut = ir_is(to, IR_MIN) && !is_before(to, t->tiles);
  t->limit = is_cut ? ir_arg(to->node, !side) : NULL;
  t->width = affine_add(affine_of(is_cut ? ir_arg(to->node, side) : to), from, -1);
  t->lag = affine_add(t->width, move_by_tile(t, from), -1);
  // A nest that never looks at its indices, or that runs along a flat array, has no tiles.
  bool has_tiles = is_cut || !affine_same(t->lag, t->width) || !ir_equals(ir_arg(t->tiles, 2), 1);
  return has_tiles && affine_is_outside(t->width, t->tiles->regions[0]) && ir_equals(ir_arg(t->points, 2), 1) &&
         (!is_cut || (all->uses->of[to->id].count == 1 &&
                      is_seamless(t, affine_add(affine_of(t->limit), affine_atom(index_of(t->points)), -1)))) &&
         hides_tiles(t, t->tiles->regions[0]);
}

static bool follows_tiles(const ir_value *bound, const ir_node *tiles) {
  affine form = affine_of(bound);
  for (int i = 0; i < form.count; i++)
    for (int k = 0; k < MONOMIAL_ATOMS && form.terms[i].of.atoms[k]; k++)
      if (form.terms[i].of.atoms[k] != index_of(tiles) && !is_before(form.terms[i].of.atoms[k], tiles)) return false;
  return true;
}

static bool keeps_tiles_apart(const survey *all, const web *w) {
  for (const access *write = w->writes.items; write != END_OF(w->writes); write++)
    for (int k = 0; k < w->writes.count + w->reads.count; k++) {
      access other = k < w->writes.count ? w->writes.items[k] : w->reads.items[k - w->writes.count];
      if (may_meet_later(all->dependences, *write, other, w->loop) ||
          may_meet_later(all->dependences, other, *write, w->loop))
        return false;
    }
  return true;
}

// Loops between the two then go round all the tiles, where they were inside each.
static bool may_reorder(const survey *all, const ir_node *tiles) {
  if (ir_contains(tiles->regions[0], keeps_its_order)) return false;
  const recurrence *scalars = find_recurrences(all, tiles);
  for (int i = 0; i < tiles->results.count; i++) {
    if (!ir_result(tiles, i)->rank) {
      if (scalars[i].kind != RECURRENCE_TOTAL) return false;
      continue;
    }
    web w = find_web(all, tiles, i);
    ir_op op = accumulating_operator(all, &w);
    bool commutes = op != IR_OP_COUNT && !(op == IR_MUL && ir_is_float(ir_result(tiles, i)->type));
    if (w.fault || !(commutes || keeps_tiles_apart(all, &w))) return false;
  }
  return true;
}

// Whether nothing in the bounds wraps, and the tiles go upward.
static bool is_tame(const survey *all, const tiling *t) {
  enum { MOST_WIDTH = 1 << 30 };
  ir_builder *b = all->forecast->b;
  estimator about = forecast_for(all, t->tiles);
  const ir_value *ends[] = {ir_arg(t->tiles, 0), ir_arg(t->tiles, 1), ir_arg(t->points, 0),
                            t->limit ? t->limit : ir_arg(t->points, 1)};
  if (!t->width.count && t->width.constant > 0 && t->width.constant <= MOST_WIDTH && ir_is_const(ir_arg(t->tiles, 2))) {
    bool are_small = true;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
      are_small = are_small && cannot_wrap(all->dependences, affine_add((affine){0}, affine_of(ends[i]), 4), t->tiles);
    if (are_small) return true;
  }
  ir_value *holds = estimate_within(&about, t->width, 1, MOST_WIDTH);
  for (size_t i = 0; i < COUNT_OF(ends); i++)
    holds = ir_binary(b, IR_AND, holds, estimate_within(&about, affine_of(ends[i]), -IR_SIZE_LIMIT, IR_SIZE_LIMIT));
  return surely(b, holds);
}

static bool find_tiling(const survey *all, tiling *t) {
  if (!is_open(t->tiles)) return false;
  for (t->points = sole_inner(all, t->tiles); t->points; t->points = sole_inner(all, t->points))
    for (int side = 0; side < 2; side++)
      if (follows_tiles(ir_arg(t->points, 0), t->tiles) && find_width(all, t, side) &&
          (!t->limit || follows_tiles(t->limit, t->tiles)))
        return (t->points->parent->owner == t->tiles || may_reorder(all, t->tiles)) && is_tame(all, t);
  return false;
}

// Whether it has, or is, a loop over the points of a tile.
static bool has_points(const ir_node *node, const ir_node *tiles) {
  if (node->op != IR_FOR) return false;
  const ir_value *from = ir_arg(node, 0), *to = ir_arg(node, 1);
  if (is_linear_in(from, index_of(tiles)) && follows_tiles(from, tiles) &&
      (ir_is(to, IR_MIN) || from == index_of(tiles)))
    return !is_before(to, tiles);
  IR_EACH_NODE(inner, node->regions[0]) {
    if (has_points(inner, tiles)) return true;
  }
  return false;
}

// Whether the nest needs no array of the turn but the `latest` versions, which it then replaces by its own.
static bool takes_latest(job *j, const ir_node *nest, ir_values latest) {
  ir_values captures = ir_captures(j, nest);
  for (int i = 0; i < captures.count; i++)
    if (captures.items[i]->rank && captures.items[i]->region == nest->parent && ir_find(latest, captures.items[i]) < 0)
      return false;
  for (int i = 0; i < nest->results.count; i++) {
    int member = ir_find(latest, ir_starts(nest).items[i]);
    if (member < 0) return false;
    latest.items[member] = ir_result(nest, i);
  }
  return true;
}

static bool can_split(const survey *all, const ir_node *tiles) {
  job *j = all->job;
  if (!is_open(tiles) || ir_contains(tiles->regions[0], keeps_its_order)) return false;
  ir_values latest = ir_join(j, ir_carried(tiles), IR_NONE);
  int nests = 0;
  IR_EACH_NODE(node, tiles->regions[0]) {
    if (ir_is_scalar_op(node->op) && !may_trap(node)) continue;
    if (!is_open(node) || !has_points(node, tiles) || !takes_latest(j, node, latest)) return false;
    nests++;
  }
  if (nests < 2 || !ir_same_values(latest, ir_nexts(tiles))) return false;
  for (int i = 0; i < tiles->results.count; i++) {
    if (!ir_result(tiles, i)->rank) return false;
    web w = find_web(all, tiles, i);
    if (w.fault || !keeps_tiles_apart(all, &w)) return false;
  }
  return true;
}

static void *plan(survey *all, const ir_node *loop) {
  tiling t = {.tiles = loop};
  if (find_tiling(all, &t)) return all->plans[t.points->id] = KEEP(all, t);
  t.points = NULL;
  return can_split(all, loop) ? KEEP(all, t) : NULL;
}

// Loop distribution. Each version of an array stands for what all the tiles have made of it so far.
static void split_tiles(ir_rewriter *r, const ir_node *tiles) {
  ir_builder *b = r->b;
  ir_bind_all(r, ir_carried(tiles), ir_get_all(r, ir_starts(tiles)));
  IR_EACH_NODE(nest, tiles->regions[0]) {
    if (nest->op != IR_FOR) continue;
    ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(tiles)), tiles->attr.flags);
    ir_bind(r, index_of(tiles), loop->index);
    for (int i = 0; i < nest->results.count; i++) {
      ir_value *start = ir_get(r, ir_starts(nest).items[i]);
      ir_bind(r, ir_starts(nest).items[i], ir_carry_sized(b, loop, start, ir_sizes(start)));
    }
    for (const ir_node *node = tiles->regions[0]->first; node != nest->next; node = node->next)
      if (node == nest || node->op != IR_FOR) ir_visit(r, node);
    b->at = tiles->at;
    ir_bind_all(r, nest->results, ir_end_loop(b, loop, ir_bool(b, true), ir_get_all(r, nest->results)));
  }
  ir_bind_all(r, tiles->results, ir_get_all(r, ir_nexts(tiles)));
}

// The first tile becomes the only one, with all the points.
static bool untile_node(ir_rewriter *r, const ir_node *node) {
  const tiling *t = plan_of(r, node);
  if (!t) return false;
  if (!t->points) {
    split_tiles(r, node);
    return true;
  }
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node)), starts = ir_get_all(r, ir_starts(node));
  if (node == t->tiles) {
    ir_values lasts = ir_inline(r, node->regions[0], ir_join(b->job, ir_slice(bounds, 0, 1), starts));
    ir_bind_all(r, node->results, ir_rest(lasts, 1));
    return true;
  }
  ir_value *tiles = trip_count(b, ir_get_all(r, ir_bounds(t->tiles)), true);
  ir_value *to = ir_binary(b, IR_ADD, bounds.items[0], ir_binary(b, IR_MUL, tiles, affine_build(b, t->width, r)));
  ir_value *limit = t->limit ? affine_build(b, affine_of(ir_get(r, t->limit)), NULL) : to;
  // The usual case, in which the loop gets a plain bound.
  bool is_covered = (t->limit && affine_same(affine_of(t->limit), affine_of(ir_arg(t->tiles, 1))) &&
                     ir_arg(node, 0) == index_of(t->tiles) && affine_is(t->lag, 0)) ||
                    (t->limit && surely(b, ir_binary(b, IR_LE, limit, to)));
  ir_value *end = ir_get(r, ir_arg(t->tiles, 1));
  bounds.items[1] = is_covered                                             ? limit
                    : !t->limit && surely(b, ir_binary(b, IR_EQ, to, end)) ? end
                                                                           : ir_binary(b, IR_MIN, to, limit);
  ir_bind_all(r, node->results, ir_copy_loop(r, node, bounds, starts));
  return true;
}

const ir_function *untile_nests(survey *all) { return change_loops(all, OUTERMOST, plan, untile_node); }
