// Adds up the terms of an array's adjoint. Those that reach nearly all of it become one map. Where the array exists
// already, as in a loop, the others change it in place, at a cost that goes with their own size.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/derive/inverse.h"

enum { TINY_ARRAY = 16 };

typedef struct gathering {
  reverser *d;
  const term *t;
  ir_values variables, summed; // the latter are the indices of the sum that are still to be handed out
  ir_value *holds;
} gathering;

static ir_value *minus(ir_builder *b, ir_value *x, ir_value *y) { return ir_binary(b, IR_SUB, x, y); }
static ir_value *plus(ir_builder *b, ir_value *x, ir_value *y) { return ir_binary(b, IR_ADD, x, y); }

static void require(gathering *g, ir_op op, ir_value *x, ir_value *y) {
  g->holds = ir_binary(g->d->b, IR_AND, g->holds, ir_binary(g->d->b, op, x, y));
}

static ir_value *next_summed(gathering *g) {
  ir_value *index = g->summed.items[0];
  g->summed = ir_rest(g->summed, 1);
  return index;
}

static int64_t stride_of_equation(const equation *e) { return e->step < 0 ? -e->step : e->step; }

// How many candidates the equation tries, or NULL for just one.
static ir_value *candidates(ir_builder *b, const term *t, const equation *e) {
  ir_value *count = ir_int(b, e->form == FORM_NEAR || e->form == FORM_DIVIDED ? e->count : 1);
  if (e->form == FORM_STEP && e->fine >= 0)
    count = ir_binary(b, IR_CDIV, t->space.items[e->fine], ir_int(b, stride_of_equation(e)));
  return ir_equals(count, 1) ? NULL : count;
}

// It leaves out the tests that follow from `0 <= at < size`.
static void set_variable(gathering *g, int v, ir_value *value, ir_value *at, ir_value *size) {
  ir_builder *b = g->d->b;
  int64_t shift = 0, room = 0;
  bool is_shifted = differ_by(value, at, &shift), is_residue = ir_is(value, IR_MOD);
  ir_value *limit = g->t->space.items[v];
  g->variables.items[v] = value;
  if (!is_residue && !(is_shifted && shift >= 0)) require(g, IR_LE, ir_int(b, 0), value);
  bool fits = is_residue ? ir_arg(value->node, 1) == limit && limit == size
                         : is_shifted && differ_by(without_clamp(limit), size, &room) && room >= shift;
  if (!fits) require(g, IR_LT, value, limit);
}

static void solve_step(gathering *g, const equation *e, ir_value *at, ir_value *size, ir_value *candidate) {
  ir_builder *b = g->d->b;
  ir_value *left = minus(b, at, evaluated(g->d, g->t, g->t->indices.items[e->axis], g->variables));
  ir_value *stride = ir_int(b, stride_of_equation(e));
  if (e->fine >= 0) {
    ir_value *fine = plus(b, ir_binary(b, IR_MOD, left, stride), ir_binary(b, IR_MUL, candidate, stride));
    g->variables.items[e->fine] = fine;
    require(g, IR_LT, fine, g->t->space.items[e->fine]);
    left = minus(b, left, fine);
  } else {
    require(g, IR_EQ, ir_binary(b, IR_REM, left, stride), ir_int(b, 0));
  }
  left = ir_binary(b, IR_DIV, left, stride);
  set_variable(g, e->variable, e->step < 0 ? minus(b, ir_int(b, 0), left) : left, at, size);
}

static void solve_digits(gathering *g, const equation *e, ir_value *at, ir_value *size) {
  ir_builder *b = g->d->b;
  ir_value *left = minus(b, at, evaluated(g->d, g->t, g->t->indices.items[e->axis], g->variables));
  affine count = {.constant = 1};
  for (int i = 0; i < e->digits.count; i++)
    count = affine_multiply(count, affine_of(g->t->space.items[e->digits.items[i]]));
  bool is_whole = left == at && affine_same(count, affine_of(size));
  if (left != at) require(g, IR_LE, ir_int(b, 0), left);
  for (int i = 0; i < e->digits.count; i++) {
    int v = e->digits.items[i];
    ir_value *base = g->t->space.items[v];
    g->variables.items[v] = i + 1 < e->digits.count ? ir_binary(b, IR_REM, left, base) : left;
    if (!is_whole) require(g, IR_LT, g->variables.items[v], base);
    left = ir_binary(b, IR_DIV, left, base);
  }
}

static void solve_cycle(gathering *g, const equation *e, ir_value *at, ir_value *size) {
  ir_builder *b = g->d->b;
  const ir_node *node = g->t->indices.items[e->axis]->node;
  ir_value *period = ir_arg(node, 1), *rest = evaluated(g->d, g->t, ir_arg(node, 0), g->variables);
  int64_t offset = 0;
  if (!ir_is_const(rest) && differ_by(rest, period, &offset)) rest = ir_int(b, offset);
  if (period != size) require(g, IR_LT, at, period);
  set_variable(g, e->variable, ir_binary(b, IR_MOD, e->step > 0 ? minus(b, at, rest) : minus(b, rest, at), period), at,
               size);
}

static void solve_equation(gathering *g, const equation *e, ir_value *at, ir_value *size, bool has_candidates) {
  ir_builder *b = g->d->b;
  for (int v = 0; v < g->variables.count; v++)
    if (e->summed >> v & 1) g->variables.items[v] = next_summed(g);
  ir_value *candidate = has_candidates ? next_summed(g) : ir_int(b, 0), *index = g->t->indices.items[e->axis], *guess;
  switch (e->form) {
  case FORM_STEP: solve_step(g, e, at, size, candidate); return;
  case FORM_DIGITS: solve_digits(g, e, at, size); return;
  case FORM_CYCLE: solve_cycle(g, e, at, size); return;
  case FORM_DIVIDED:
    guess = plus(b, ir_binary(b, IR_MUL, at, ir_int(b, e->step)), candidate);
    set_variable(g, e->variable, minus(b, guess, evaluated(g->d, g->t, ir_arg(index->node, 0), g->variables)), at,
                 size);
    return;
  case FORM_NEAR:
    guess = minus(b, at, plus(b, candidate, ir_int(b, e->low)));
    // A short axis would come round to one candidate twice.
    if (e->wraps) require(g, IR_LT, candidate, g->t->space.items[e->variable]);
    set_variable(g, e->variable, e->wraps ? ir_binary(b, IR_MOD, guess, g->t->space.items[e->variable]) : guess, at,
                 size);
    break;
  default:
    if (ir_equals(size, 1) && ir_equals(index, 0)) return;
  }
  require(g, IR_EQ, evaluated(g->d, g->t, index, g->variables), at);
}

// The term's share of one element. It sets `*has_gaps` if some elements have none; if that is NULL, this one is known
// to have.
static ir_value *gathered(reverser *d, const inverse *found, ir_values shape, ir_values at, bool *has_gaps) {
  ir_builder *b = d->b;
  const term *t = &found->term;
  ir_values flat = IR_VALUES(found->is_flat ? ir_flatten(b, shape, at) : NULL, ir_product(b, shape)), space = {0};
  if (found->is_flat) at = ir_slice(flat, 0, 1), shape = ir_rest(flat, 1);
  gathering g = {d, t, ir_list(d->job, t->space.count), ir_list(d->job, 0), ir_bool(b, true)};
  for (int v = 0; v < t->space.count; v++) PUSH(d->job, g.variables, ir_int(b, 0));
  for (const equation *e = found->equations.items; e != END_OF(found->equations); e++) {
    for (int v = 0; v < t->space.count; v++)
      if (e->summed >> v & 1) PUSH(d->job, space, t->space.items[v]);
    if (candidates(b, t, e)) PUSH(d->job, space, candidates(b, t, e));
  }
  bool is_flat = space.count > IR_MAX_RANK;
  ir_value *count = ir_product(b, space);
  if (space.count) g.summed = ir_open_indexed(b, is_flat ? 1 : space.count)->params;
  if (is_flat) g.summed = ir_unflatten(b, space, g.summed.items[0]);
  for (const equation *e = found->equations.items; e != END_OF(found->equations); e++)
    solve_equation(&g, e, at.items[e->axis], shape.items[e->axis], candidates(b, t, e));
  bool is_guarded = has_gaps && !ir_equals(g.holds, 1);
  if (is_guarded) *has_gaps = true;
  if (is_guarded) ir_open_branch(b);
  slice code = slice_for(d, (slicing){.inner = t->recipe, .checks = true}, IR_VALUES(t->value));
  ir_value *value =
      copy_slice(d, &code, t->recipe ? t->recipe->params : IR_NONE, g.variables, IR_VALUES(t->value)).items[0];
  if (is_guarded) {
    ir_region *yes = ir_close(b, IR_VALUES(value));
    ir_open_branch(b);
    value = ir_if(b, g.holds, yes, ir_close(b, IR_VALUES(ir_number(b, value->type, 0)))).items[0];
  }
  return space.count ? close_sums(b, is_flat ? IR_VALUES(count) : space, IR_VALUES(value)).items[0] : value;
}

// A block that holds all the elements that a term reaches.
typedef struct box {
  ir_values starts, sizes;
  bool is_nearly_all;
} box;

// The least and the greatest index on an axis, and how many variables it has; -1 if they are not known.
static int extent(reverser *d, const inverse *found, const equation *e, ir_value *ends[2]) {
  ir_builder *b = d->b;
  const term *t = &found->term;
  ir_value *index = t->indices.items[e->axis];
  ir_values corners[2] = {{0}};
  int count = 0;
  for (int v = 0; v < t->space.count; v++) {
    int64_t slope = 0;
    for (int i = 0; e->form == FORM_DIGITS && i < e->digits.count; i++) slope |= e->digits.items[i] == v;
    if (!slope && !has_constant_slope(index, t->recipe->params.items[v], &slope)) return -1;
    ir_value *last = minus(b, t->space.items[v], ir_int(b, 1));
    for (int side = 0; side < 2; side++)
      PUSH(d->job, corners[side], slope && (slope > 0) == side ? last : ir_int(b, 0));
    count += slope == 1 || slope == -1 ? 1 : slope ? 2 : 0;
  }
  for (int side = 0; side < 2; side++) ends[side] = evaluated(d, t, index, corners[side]);
  return count;
}

static box box_of(reverser *d, const inverse *found, ir_values shape) {
  ir_builder *b = d->b;
  box around = {ir_join(d->job, shape, IR_NONE), ir_join(d->job, shape, IR_NONE), true};
  bool is_exact = !found->term.may_miss;
  for (int axis = 0; axis < shape.count; axis++) around.starts.items[axis] = ir_int(b, 0);
  for (const equation *e = found->equations.items; !found->is_flat && e != END_OF(found->equations); e++) {
    ir_value *ends[2];
    int count = extent(d, found, e, ends);
    is_exact &= count == 0 || count == 1;
    if (count < 0) continue;
    around.starts.items[e->axis] = ends[0];
    around.sizes.items[e->axis] = plus(b, minus(b, ends[1], ends[0]), ir_int(b, 1));
    around.is_nearly_all &= spans_axis(around.sizes.items[e->axis], shape.items[e->axis]);
  }
  for (int axis = 0; axis < shape.count && !is_exact; axis++) {
    ir_value **start = &around.starts.items[axis], **size = &around.sizes.items[axis], *zero = ir_int(b, 0);
    if (*size == shape.items[axis] && ir_equals(*start, 0)) continue;
    ir_value *end = ir_binary(b, IR_MIN, plus(b, *start, *size), shape.items[axis]);
    *start = ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, *start, zero), shape.items[axis]);
    *size = ir_binary(b, IR_MAX, minus(b, end, *start), zero);
  }
  return around;
}

static ir_value *add_in_box(reverser *d, ir_value *sum, const inverse *found, ir_values shape) {
  ir_builder *b = d->b;
  box around = box_of(d, found, shape);
  ir_values indices = ir_open_indexed(b, shape.count)->params, at = {0};
  for (int axis = 0; axis < shape.count; axis++) {
    ir_value *start = around.starts.items[axis];
    PUSH(d->job, at, ir_equals(around.sizes.items[axis], 1) ? start : plus(b, indices.items[axis], start));
  }
  ir_value *share = gathered(d, found, shape, at, &(bool){false});
  return ir_put_block(b, sum, around.starts, close_map(b, around.sizes, plus(b, ir_index(b, sum, at), share)));
}

static ir_value *is_inside(ir_builder *b, ir_values indices, ir_values shape) {
  ir_value *inside = ir_bool(b, true);
  for (int axis = 0; axis < shape.count; axis++) {
    ir_value *index = indices.items[axis], *is_above = ir_binary(b, IR_LE, ir_int(b, 0), index);
    inside =
        ir_binary(b, IR_AND, inside, ir_binary(b, IR_AND, is_above, ir_binary(b, IR_LT, index, shape.items[axis])));
  }
  return inside;
}

static ir_value *add_at_point(ir_builder *b, ir_value *sum, const term *t) {
  ir_value *inside = t->may_miss ? is_inside(b, t->indices, ir_sizes(sum)) : ir_bool(b, true);
  if (!ir_equals(inside, 1)) ir_open_branch(b);
  ir_value *changed = ir_update(b, sum, t->indices, plus(b, ir_index(b, sum, t->indices), t->value));
  if (ir_equals(inside, 1)) return changed;
  ir_region *yes = ir_close(b, IR_VALUES(changed));
  ir_open_branch(b);
  return ir_if(b, inside, yes, ir_close(b, IR_VALUES(sum))).items[0];
}

// Whether each variable is one of the indices, as `i` is in `x[i, labels[i]]`.
static bool is_injective(const term *t) {
  for (int v = 0; v < t->space.count; v++) {
    bool is_index = false;
    for (int axis = 0; axis < t->indices.count; axis++)
      is_index |= differ_by(t->indices.items[axis], t->recipe->params.items[v], &(int64_t){0});
    if (!is_index) return false;
  }
  return true;
}

static ir_value *add_by_scatter(reverser *d, ir_value *sum, const term *t) {
  ir_builder *b = d->b;
  ir_values roots = ir_join(d->job, IR_VALUES(t->value), t->indices), shape = ir_sizes(sum);
  slice code = slice_for(d, (slicing){.inner = t->recipe, .checks = true}, roots);
  ir_value *count = ir_product(b, t->space), *turn = ir_open_indexed(b, 1)->params.items[0];
  roots = copy_slice(d, &code, t->recipe->params, ir_unflatten(b, t->space, turn), roots);
  ir_value *place = ir_flatten(b, shape, ir_rest(roots, 1));
  place = ir_select(b, is_inside(b, ir_rest(roots, 1), shape), place, ir_int(b, -1));
  ir_region *body = ir_close(b, IR_VALUES(place, roots.items[0])), *op = adding_operator(b, IR_VALUES(t->value));
  return ir_parallel(b, IR_SCATTER, IR_VALUES(count), IR_VALUES(sum), body, op, is_injective(t) ? IR_UNIQUE : 0)
      .items[0];
}

typedef LIST(const inverse *) inverses;

// The block in which each element has one share of a term that only shifts its variables; else no starts.
static box shifted_block(reverser *d, const inverse *found, ir_values shape) {
  inverse exact = *found;
  exact.term.may_miss = false;
  uint64_t solved = 0;
  for (const equation *e = found->equations.items; e != END_OF(found->equations); e++) {
    ir_value *ends[2];
    if (found->is_flat || e->form != FORM_STEP || e->step != 1 || e->summed || extent(d, found, e, ends) != 1)
      return (box){0};
    solved |= (uint64_t)1 << e->variable;
  }
  return __builtin_popcountll(solved) == found->term.space.count ? box_of(d, &exact, shape) : (box){0};
}

static ir_value *tighter(ir_builder *b, ir_op op, ir_value *known, ir_value *other) {
  int64_t gap = 0;
  if (!known) return other;
  return differ_by(known, other, &gap) ? (gap > 0) == (op == IR_MAX) ? known : other : ir_binary(b, op, known, other);
}

// Whether an element has a share of all the terms, if they are a stencil's; else NULL.
static ir_value *is_interior(reverser *d, inverses all, ir_values shape, ir_values at) {
  enum { FEWEST_SHIFTS = 3 };
  ir_builder *b = d->b;
  ir_value *starts[IR_MAX_RANK] = {0}, *ends[IR_MAX_RANK] = {0}, *inside = ir_bool(b, true);
  if (all.count < FEWEST_SHIFTS) return NULL;
  for (int i = 0; i < all.count; i++) {
    box own = shifted_block(d, all.items[i], shape);
    if (!own.starts.count || !own.is_nearly_all) return NULL;
    for (int axis = 0; axis < shape.count; axis++) {
      starts[axis] = tighter(b, IR_MAX, starts[axis], own.starts.items[axis]);
      ends[axis] = tighter(b, IR_MIN, ends[axis], plus(b, own.starts.items[axis], own.sizes.items[axis]));
    }
  }
  for (int axis = 0; axis < shape.count; axis++) {
    if (!ir_equals(starts[axis], 0))
      inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LE, starts[axis], at.items[axis]));
    if (ends[axis] != shape.items[axis])
      inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LT, at.items[axis], ends[axis]));
  }
  return ir_equals(inside, 1) ? NULL : inside;
}

// `*has_gaps` stays set only if every term leaves some; it is NULL in the interior.
static ir_value *sum_of_shares(reverser *d, inverses all, ir_values shape, ir_values at, bool *has_gaps) {
  ir_value *sum = NULL;
  for (int i = 0; i < all.count; i++) {
    bool is_partial = false;
    ir_value *share = gathered(d, all.items[i], shape, at, has_gaps ? &is_partial : NULL);
    sum = sum ? plus(d->b, sum, share) : share;
    if (has_gaps) *has_gaps &= is_partial;
  }
  return sum;
}

// Away from the edges one test stands for those of all the terms, and their loads need not wait for each other.
static ir_value *add_everywhere(reverser *d, ir_value *base, inverses all, ir_values shape, bool *has_gaps) {
  ir_builder *b = d->b;
  ir_values at = ir_open_indexed(b, shape.count)->params;
  ir_value *old = base ? ir_index(b, base, at) : NULL, *inside = is_interior(d, all, shape, at), *sum = NULL;
  if (inside) {
    ir_open_branch(b);
    ir_region *interior = ir_close(b, IR_VALUES(sum_of_shares(d, all, shape, at, NULL)));
    ir_open_branch(b);
    sum = ir_if(b, inside, interior, ir_close(b, IR_VALUES(sum_of_shares(d, all, shape, at, has_gaps)))).items[0];
  } else {
    sum = sum_of_shares(d, all, shape, at, has_gaps);
  }
  return close_map(b, shape, old ? plus(b, old, sum) : sum);
}

ir_value *add_up_terms(reverser *d, ir_type type, ir_values shape, const adjoint *a, bool *has_gaps) {
  ir_value *sum = a->sum.value;
  int64_t count = constant_count(shape);
  inverses dense = {0}, sparse = {0};
  LIST(const term *) scattered = {0};
  for (const term *t = a->terms.items; t != END_OF(a->terms); t++) {
    const inverse *found = invert(d, t, shape);
    if (!found)
      PUSH(d->job, scattered, t);
    else if (t->recipe ? !sum || box_of(d, found, shape).is_nearly_all : !sum && count >= 0 && count <= TINY_ARRAY)
      PUSH(d->job, dense, found);
    else
      PUSH(d->job, sparse, found);
  }
  bool leaves_gaps = !sum;
  if (dense.count) sum = add_everywhere(d, sum, dense, shape, &leaves_gaps);
  *has_gaps |= leaves_gaps;
  if (!sum) sum = derive_zeros(d->b, type, shape);
  for (int i = 0; i < sparse.count; i++) {
    const inverse *found = sparse.items[i];
    sum = found->term.recipe ? add_in_box(d, sum, found, shape) : add_at_point(d->b, sum, &found->term);
  }
  for (int i = 0; i < scattered.count; i++) sum = add_by_scatter(d, sum, scattered.items[i]);
  return sum;
}
