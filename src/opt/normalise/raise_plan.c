// Decides what becomes of each value that a loop carries, or says why the loop must stay sequential.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"
#include "opt/normalise/raise.h"

// A block of no more elements is small, or costs little in a turn that skips it; and a stride up to this is taken as a
// mask.
enum { SMALL_BLOCK = 256, MASKED_BLOCK = 32, SHORT_STRIDE = 4 };

carried_array *array_of_version(const raising *p, const ir_value *version, int *number) {
  for (carried_array *a = p->arrays.items; version->rank && a != END_OF(p->arrays); a++) {
    int at = ir_find(a->w.versions, version);
    if (number) *number = at;
    if (at >= 0) return a;
  }
  return NULL;
}

static access whole_box(const write *w) {
  access whole = w->at;
  whole.region = w->at.node->regions[0] ? w->at.node->regions[0] : w->at.node->parent;
  return whole;
}

bool is_always_inside(const raising *p, const write *w) {
  return w->at.node->op == IR_TABULATE || stays_in_bounds(p->all->dependences, whole_box(w), w->at.node, p->loop);
}

// Whether the write runs in all turns or in none.
static bool has_fixed_conditions(const raising *p, const write *w) {
  for (const ir_region *region = w->at.node->parent; region != p->loop->regions[0]; region = region->parent)
    if (!is_before(ir_arg(region->owner, 0), p->loop)) return false;
  return true;
}

bool stays_inside(const raising *p, const write *w) {
  return (has_fixed_conditions(p, w) && !checks_own_indices(p->loop)) ||
         stays_in_bounds(p->all->dependences, whole_box(w), w->at.node, p->loop->regions[0]->first);
}

static affine form_of(const ir_value *value, int64_t otherwise) {
  return value ? affine_of(value) : (affine){.constant = otherwise};
}

static const char *find_extent(const raising *p, write *w, int axis) {
  const ir_node *loop = p->loop;
  const ir_value *start = w->at.starts[axis], *length = w->lengths[axis];
  bool is_plain = !start || is_index_arithmetic(start, loop);
  affine slope, rest;
  if (length && !is_before(length, loop)) {
    w->extents[axis] = EXTENT_HULL;
    return is_plain && is_index_arithmetic(length, loop) ? NULL
                                                         : "how many elements a turn assigns depends on the data";
  }
  w->extents[axis] = !start || is_before(start, loop) ? EXTENT_FIXED : EXTENT_JUMPS;
  if (w->extents[axis] == EXTENT_FIXED || !is_plain || w->moving_axis >= 0 ||
      !affine_split(affine_of(start), index_of(loop), &slope, &rest))
    return NULL;
  slope = affine_multiply(slope, affine_of(ir_arg(loop, 2)));
  bool is_short =
      !length && !slope.count && slope.constant && slope.constant >= -SHORT_STRIDE && slope.constant <= SHORT_STRIDE;
  if (!is_short && !(length && affine_same(slope, affine_of(without_clamp(length))))) return NULL;
  w->extents[axis] = EXTENT_MOVES;
  w->moving_axis = axis;
  w->stride = is_short ? slope.constant : 1;
  return NULL;
}

bool has_extent(const write *w, extent kind) {
  for (int axis = 0; axis < w->at.array->rank; axis++)
    if (w->extents[axis] == kind) return true;
  return false;
}

static const char *describe_write(const raising *p, write *w, access at) {
  const ir_node *node = at.node;
  *w = (write){.at = at, .moving_axis = -1, .scatters = node->op == IR_SCATTER};
  if (node->op == IR_TABULATE && yields_arrays(node)) return "it replaces an array by another";
  for (const ir_region *region = node->parent; region != p->loop->regions[0]; region = region->parent)
    w->stores_mask = w->stores_mask || !is_index_arithmetic(ir_arg(region->owner, 0), p->loop);
  if (w->scatters)
    return is_before(ir_arg(node, 0), p->loop) ? NULL : "how many elements a turn assigns depends on the data";
  for (int axis = 0; axis < at.array->rank; axis++) {
    w->lengths[axis] = at.offsets[axis] && !ir_equals(ir_arg(node, axis), 1) ? ir_arg(node, axis) : NULL;
    const char *objection = find_extent(p, w, axis);
    if (objection) return objection;
  }
  w->scatters = has_extent(w, EXTENT_JUMPS);
  w->stores_mask = w->stores_mask || (put_mask(node) && !is_index_arithmetic(ir_arg(put_mask(node), 0), p->loop));
  return NULL;
}

static bool have_one_box(const write *a, const write *b) {
  if (a->at.node->op == IR_SCATTER || b->at.node->op == IR_SCATTER) return false;
  for (int axis = 0; axis < a->at.array->rank; axis++)
    if (!affine_same(form_of(a->at.starts[axis], 0), form_of(b->at.starts[axis], 0)) ||
        a->lengths[axis] != b->lengths[axis])
      return false;
  return true;
}

// The write of the array that the read is inside, at the element being written; or NULL.
static const write *own_write(const carried_array *a, const ir_node *read) {
  for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++)
    if (w->at.node->regions[0] && w->at.node->op != IR_SCATTER && ir_within(read->parent, w->at.node->regions[0]) &&
        reads_written_element(read, w->at.node))
      return w;
  return NULL;
}

// A hull is no more than a few times a triangle, but any number of times a window.
static bool is_triangle(const raising *p, const ir_value *length) {
  affine slope, rest;
  return affine_split(affine_of(without_clamp(length)), index_of(p->loop), &slope, &rest) && !slope.count &&
         slope.constant;
}

bool may_be_negative(const raising *p, const write *w, int axis) {
  return w->lengths[axis] && w->extents[axis] != EXTENT_HULL && w->lengths[axis] == without_clamp(w->lengths[axis]) &&
         !surely_not_negative(p->all->dependences, affine_of(w->lengths[axis]), p->loop->parent, p->loop);
}

static bool is_elementwise(const raising *p, const carried_array *a) {
  if (a->writes->scatters ||
      !(is_always_inside(p, a->writes) || (a->w.writes.count == 1 && stays_inside(p, a->writes))))
    return false;
  for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++) {
    if (w->scatters || w->moving_axis >= 0 || w->at.node->op == IR_UPDATE || !have_one_box(w, a->writes)) return false;
    for (int axis = 0; axis < w->at.array->rank; axis++)
      if ((w->extents[axis] == EXTENT_HULL && !is_triangle(p, w->lengths[axis])) ||
          (may_be_negative(p, w, axis) && !has_fixed_conditions(p, w)))
        return false;
  }
  for (const access *read = a->w.reads.items; read != END_OF(a->w.reads); read++) {
    for (int k = 0; k < a->w.writes.count && !own_write(a, read->node); k++)
      if (may_meet(p->all->dependences, a->writes[k].at, *read, p->loop->parent)) return false;
  }
  return true;
}

// The pivot's turn goes first, so it may only have CHECKs that every turn would fail.
static bool has_own_checks(const ir_node *loop) {
  IR_EACH_NODE(node, loop->regions[0]) {
    if (is_check(node) ? !is_before(ir_arg(node, 0), loop) : ir_node_contains(node, is_check)) return true;
  }
  return false;
}

// Whether only reads at one fixed index on the moving axis see earlier turns.
static bool find_pivot(const raising *p, carried_array *a) {
  const write *w = a->writes;
  if (a->w.writes.count != 1 || p->arrays.count != 1 || w->scatters || w->moving_axis < 0 || w->stride != 1 ||
      w->lengths[w->moving_axis] || has_extent(w, EXTENT_HULL) || has_own_checks(p->loop))
    return false;
  for (const access *read = a->w.reads.items; read != END_OF(a->w.reads); read++) {
    const ir_value *index = read->starts[w->moving_axis];
    if (!may_meet_later(p->all->dependences, w->at, *read, p->loop)) continue;
    if (!is_before(index, p->loop) || (a->pivot && a->pivot != index)) {
      a->pivot = NULL;
      return false;
    }
    a->pivot = index;
  }
  return true;
}

// `if v < a[p] { a[p] = v; }`, or its kin: gives that comparison, or NULL.
static const ir_node *find_contest(const raising *p, const carried_array *a) {
  const ir_node *write = a->writes->at.node, *branch = write->parent->owner;
  if (a->w.writes.count != 1 || a->w.reads.count != 1 || write->op != IR_UPDATE || branch->op != IR_IF ||
      branch->results.count != 1 || branch->regions[0] != write->parent || ir_node_contains(branch, is_check))
    return NULL;
  const ir_node *read = a->w.reads.items[0].node, *comparison = ir_arg(branch, 0)->node;
  const ir_value *old = ir_result(read, 0);
  bool compares = comparison && (comparison->op == IR_LT || comparison->op == IR_LE) &&
                  ir_find(comparison->args, old) >= 0 &&
                  comparison->args.items[ir_arg(comparison, 0) == old] == ir_arg(write, write->args.count - 1);
  return compares && p->all->uses->of[old->id].count == 1 && p->all->uses->of[ir_arg(branch, 0)->id].count == 1 &&
                 ir_arg(comparison, 0) != ir_arg(comparison, 1) && old->type != IR_BOOL &&
                 ir_same_values(ir_rest(read->args, 1), ir_slice(write->args, 1, write->args.count - 1))
             ? comparison
             : NULL;
}

// How far the read is ahead of the write on its moving axis, if that is the same in all turns.
static bool find_distance(const raising *p, const write *w, access read, affine *distance) {
  if (w->moving_axis < 0 || w->lengths[w->moving_axis]) return false;
  affine gap = affine_add(affine_of(read.starts[w->moving_axis]), affine_of(w->at.starts[w->moving_axis]), -1);
  *distance = affine_add((affine){0}, gap, w->stride < 0 ? -1 : 1);
  return affine_is_outside(*distance, p->loop->regions[0]);
}

// Whether the reads that may see an earlier turn do not, if distances that are known before the loop are not negative.
static bool find_distances(raising *p, const carried_array *a) {
  if (runs_on_device(p->loop->parent)) return false;
  for (const access *read = a->w.reads.items; read != END_OF(a->w.reads); read++) {
    for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++) {
      affine distance;
      if (!may_meet_later(p->all->dependences, w->at, *read, p->loop)) continue;
      if (!find_distance(p, w, *read, &distance)) return false;
      if (affine_is(distance, 0)) continue;
      if (!distance.count ||
          surely_not_negative(p->all->dependences, affine_add((affine){0}, distance, -1), read->region, read->node))
        return false;
      PUSH(p->all->job, p->distances, distance);
    }
  }
  return true;
}

// Whether some array is read at a new place for each turn, and each element of `inner`: it then bounds their number.
static bool reads_for_each(const raising *p, const ir_region *region, const ir_node *inner) {
  IR_EACH_NODE(node, region) {
    if (node->op != IR_IF && node->regions[0] && reads_for_each(p, node->regions[0], inner)) return true;
    if (node->op != IR_INDEX) continue;
    stride along = read_stride(node, index_of(p->loop));
    bool spans = along == STRIDE_UNIT || along == STRIDE_REGULAR;
    for (int axis = 0; inner && axis < inner->attr.rank; axis++) {
      const ir_value *index = inner->regions[0]->params.items[axis];
      stride across = read_stride(node, index);
      // Not where both slide along one axis.
      spans = spans && (ir_equals(ir_arg(inner, axis), 1) ||
                        (across != STRIDE_NONE && !(across == STRIDE_UNIT && along == STRIDE_UNIT)));
    }
    if (spans) return true;
  }
  return false;
}

// Whether all the turns together scatter no more values than the array has elements, as a flat transpose does.
static bool fills_at_most(const raising *p, const write *w) {
  const ir_node *node = w->at.node, *loop = p->loop;
  if (!p->all->optimiser->target->gpu || node->op != IR_SCATTER || w->at.array->rank != 1) return false;
  affine turns = affine_add(affine_of(ir_arg(loop, 1)), affine_of(ir_arg(loop, 0)), -1),
         values = affine_multiply(turns, affine_of(without_clamp(ir_arg(node, 0))));
  estimator about = forecast_for(p->all, loop);
  return surely(p->all->forecast->b,
                estimate_within(&about, affine_add(affine_of(w->at.array->sizes[0]), values, -1), 0, IR_SIZE_LIMIT));
}

static const char *plan_scatter(raising *p, const carried_array *a, write *w) {
  const ir_node *node = w->at.node;
  w->scatters = true;
  w->is_unique = node->op != IR_SCATTER && !may_meet_later(p->all->dependences, w->at, w->at, p->loop);
  int64_t count = node->op == IR_UPDATE ? 1 : constant_count(ir_space(node));
  if (runs_on_device(p->loop->parent)) return "it scatters inside a map, where one thread does so";
  if (has_extent(w, EXTENT_HULL) || (!w->is_unique && (count < 0 || count > SMALL_BLOCK) &&
                                     !reads_for_each(p, p->loop->regions[0], node) && !fills_at_most(p, w)))
    return "its turns assign to stretches that overlap";
  if (w->stores_mask && count > MASKED_BLOCK) return "only some turns assign, each to many places";
  if (a->kind == ARRAY_BLOCKS && node->op == IR_SCATTER && node->regions[1])
    return "each turn combines values into an array";
  p->is_too_long = p->is_too_long || !w->is_unique;
  return NULL;
}

// The writes that a version has been through.
static uint32_t find_seen(carried_array *a, const ir_value *version) {
  const ir_node *node = version->node;
  uint32_t *seen = &a->seen[ir_find(a->w.versions, version)];
  if (*seen || !node) return *seen;
  for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
    *seen |= find_seen(a, node->regions[slot]->yields.items[version->index]);
  for (int k = 0; k < a->w.writes.count; k++)
    if (a->writes[k].at.array == version)
      *seen = 1U << k | (changed_version(version) ? find_seen(a, changed_version(version)) : 0);
  return *seen;
}

static const char *plan_blocks(raising *p, carried_array *a) {
  int count = a->w.writes.count;
  for (int k = 0; k < count; k++) {
    write *w = &a->writes[k];
    w->is_overwritten = k + 1 < count && have_one_box(w, w + 1) && !put_mask(w[1].at.node) &&
                        ir_within(w->at.node->parent, w[1].at.node->parent);
    const char *objection = w->scatters || w->moving_axis < 0 ? plan_scatter(p, a, w) : NULL;
    if (w->at.node->op == IR_TABULATE) objection = "each turn replaces a whole array";
    if (objection) return objection;
    for (int later = k + 1; later < count && !w->is_overwritten; later++)
      if (may_meet_later(p->all->dependences, a->writes[later].at, w->at, p->loop))
        return "two turns may assign to one element";
    // A read can look through a write only if it can tell where that was.
    for (int i = 0; i < a->w.reads.count; i++) {
      bool is_told = w->at.node->op != IR_SCATTER;
      for (int axis = 0; axis < w->at.array->rank && is_told; axis++)
        is_told = is_index_arithmetic(w->at.starts[axis], p->loop);
      if (!is_told && find_seen(a, a->w.reads.items[i].array) >> k & 1)
        return "it reads an array after assigning to it at a place that depends on the data";
    }
  }
  return NULL;
}

static const char *dependence_in_words(const raising *p, access read) {
  return job_format(p->all->job, "line %d may read an element that an earlier turn has assigned",
                    position_origin(read.node->at).line);
}

// The most that a turn has added to the member in this value, if that is one at most; or else more.
static int most_gained(const ir_value *value, const ir_value *member) {
  const ir_node *node = value->node;
  if (value == member || !node) return value == member ? 0 : 2;
  if (node->op == IR_ADD) return ir_arg(node, 0) == member && ir_equals(ir_arg(node, 1), 1) ? 1 : 2;
  int most = node->op == IR_IF || node->op == IR_SELECT ? 0 : 2;
  for (int side = 0; side < 2 && most < 2; side++) {
    int own = most_gained(node->op == IR_IF ? node->regions[side]->yields.items[value->index] : ir_arg(node, 1 + side),
                          member);
    most = own > most ? own : most;
  }
  return most;
}

// `if keep(x[i]) { x[k] = x[i]; k += 1; }`: a counter that is never ahead of the reads overwrites none that is to come.
static bool compacts_in_place(const raising *p, const carried_array *a) {
  const ir_node *loop = p->loop;
  const ir_value *counter = a->writes->at.starts[0];
  int member = ir_find(ir_carried(loop), counter);
  if (!p->all->optimiser->target->gpu || a->w.writes.count != 1 || a->writes->at.offsets[0] || member < 0 ||
      most_gained(ir_nexts(loop).items[member], counter) > 1)
    return false;
  affine lead = affine_add(affine_of(ir_arg(loop, 0)), affine_of(ir_starts(loop).items[member]), -1);
  for (const access *read = a->w.reads.items; read != END_OF(a->w.reads); read++) {
    affine ahead = affine_add(affine_of(read->starts[0]), affine_atom(index_of(loop)), -1);
    if (ahead.count || !surely_not_negative(p->all->dependences, affine_add(lead, ahead, 1), loop->parent, loop))
      return false;
  }
  return is_long(p->all, loop);
}

static const char *plan_array(raising *p, carried_array *a) {
  job *j = p->all->job;
  access read;
  if (a->w.fault) return a->w.fault;
  if (a->w.has_loops)
    return has_flow_dependence(p->all->dependences, &a->w, p->loop, &read)
               ? dependence_in_words(p, read)
               : "a sequential loop inside it changes an array that it carries";
  a->writes = NEW_ARRAY(j, write, a->w.writes.count);
  a->seen = NEW_ARRAY(j, uint32_t, a->w.versions.count);
  for (int k = 0; k < a->w.writes.count; k++) {
    const char *objection = describe_write(p, &a->writes[k], a->w.writes.items[k]);
    if (objection) return objection;
  }
  for (int i = 0; i < a->w.versions.count; i++) find_seen(a, a->w.versions.items[i]);
  a->kind = ARRAY_ELEMENTWISE;
  if (is_elementwise(p, a)) return NULL;
  a->kind = ARRAY_BLOCKS;
  bool combines = a->w.writes.items[0].node->op == IR_SCATTER && a->w.writes.items[0].node->regions[1];
  bool depends = has_flow_dependence(p->all->dependences, &a->w, p->loop, &read) && !compacts_in_place(p, a);
  a->op = accumulating_operator(p->all, &a->w);
  const ir_node *contest = a->op == IR_OP_COUNT && a->writes->scatters ? find_contest(p, a) : NULL;
  if (contest) a->op = ir_arg(contest, 0) == ir_result(a->w.reads.items[0].node, 0) ? IR_MAX : IR_MIN;
  // `min` would differ for NaNs and zeros.
  if (contest && ir_is_float(a->w.versions.items[0]->type)) a->comparison = contest;
  // A loop around this one can take over a scatter that combines, but not one that reads and stores.
  if (a->op != IR_OP_COUNT && a->w.writes.count == 1 && a->writes->scatters) combines = true;
  if (!combines && (!depends || find_pivot(p, a) || (a->op == IR_OP_COUNT && find_distances(p, a))))
    return plan_blocks(p, a);
  a->kind = ARRAY_ACCUMULATES;
  if (a->op == IR_OP_COUNT) return depends ? dependence_in_words(p, read) : "each turn combines values into an array";
  for (write *w = a->writes; w < a->writes + a->w.writes.count; w++) {
    const char *objection = plan_scatter(p, a, w);
    if (objection) return objection;
  }
  return NULL;
}

// Whether it is an array that each turn makes in one shape, and of which it only reads elements.
static bool is_temporary(const raising *p, const ir_value *value) {
  if (!ir_is(value, IR_TABULATE) || taint_in(p->all, p->loop, value)) return false;
  for (int axis = 0; axis < value->rank; axis++)
    if (!is_before(value->sizes[axis], p->loop)) return false;
  use_list list = p->all->uses->of[value->id];
  for (const use *site = list.items; site != END_OF(list); site++)
    if (!site->node || site->node->op != IR_INDEX) return false;
  return true;
}

// Whether those of all the turns fit in memory, and a turn by itself is too small for the device.
static bool is_worth_keeping(const raising *p, const carried_array *a, const ir_value *value) {
  enum { FEW_TURNS = 32, LARGE_STEP = 1 << 16, MOST_KEPT = 1 << 26 };
  ir_builder *b = p->all->forecast->b;
  if (runs_on_device(p->loop->parent) || value->region != p->loop->regions[0] || yields_arrays(value->node))
    return false;
  estimator about = forecast_for(p->all, p->loop);
  ir_value *turns = estimate_turns(&about, p->loop), *each = estimate_turns(&about, value->node),
           *step = estimate_turns(&about, a->writes->at.node);
  return turns && each && step && surely(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, FEW_TURNS), turns)) &&
         surely(b, ir_binary(b, IR_LE, step, ir_number(b, IR_F64, LARGE_STEP))) &&
         surely(b, ir_binary(b, IR_LE, ir_binary(b, IR_MUL, turns, each), ir_number(b, IR_F64, MOST_KEPT)));
}

// Finds what an elementwise array's writes need of the turn. Arithmetic and plain reads are done again for each
// element.
static bool find_shared(raising *p, const carried_array *a, ir_values values, int *steps) {
  job *j = p->all->job;
  for (int i = 0; i < values.count; i++) {
    const ir_value *value = values.items[i];
    const ir_node *node = value->node;
    if (is_before(value, p->loop) || value == index_of(p->loop) || array_of_version(p, value, NULL) == a) continue;
    if (--*steps < 0 || (value->rank && !(is_temporary(p, value) && is_worth_keeping(p, a, value)))) return false;
    bool repeats = node && !is_costly(node) &&
                   !(node->op == IR_INDEX && !is_before(ir_arg(node, 0), p->loop) &&
                     array_of_version(p, ir_arg(node, 0), NULL) != a);
    if (repeats && !find_shared(p, a, ir_join(j, node->args, ir_captures(j, node)), steps)) return false;
    if (!repeats && value->region != p->loop->regions[0]) return false;
    if (!repeats && ir_find(p->shared, value) < 0) PUSH(j, p->shared, (ir_value *)value);
  }
  return true;
}

static bool share_checks(raising *p, const carried_array *a, const ir_region *region, int *steps) {
  IR_EACH_NODE(node, region) {
    if (is_check(node) && !find_shared(p, a, node->args, steps)) return false;
    // An element's copy of the turn has no inner loops, so it would lack the CHECKs that those make for it.
    if (node->op == IR_FOR && ir_contains(node->regions[0], is_assert)) return false;
    for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
      if (ir_contains(node->regions[slot], is_check) &&
          !(find_shared(p, a, node->args, steps) && share_checks(p, a, node->regions[slot], steps)))
        return false;
  }
  return true;
}

static const char *plan_interchange(raising *p, const carried_array *a) {
  job *j = p->all->job;
  int steps = 2000;
  for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++) {
    const ir_node *node = w->at.node;
    ir_values needs = ir_join(j, node->args, ir_captures(j, node));
    for (const ir_region *region = node->parent; region != p->loop->regions[0]; region = region->parent)
      PUSH(j, needs, ir_arg(region->owner, 0));
    if (node->results.count > 1 || ir_contains(node->regions[0], is_pinned) || !find_shared(p, a, needs, &steps))
      return "each turn makes an array that the next one needs";
  }
  if (!share_checks(p, a, p->loop->regions[0], &steps)) return "each turn makes an array that the next one needs";
  // Nothing else can be given its elements as they are part of the way.
  for (int i = 0; i < p->loop->results.count; i++)
    if (i != a->member && taint_in(p->all, p->loop, ir_nexts(p->loop).items[i]) >> a->member & 1)
      return "each turn needs an array from the one before";
  p->is_too_long = p->is_too_long || p->shared.count;
  return NULL;
}

static bool is_sequential(const ir_node *node) { return node->op == IR_FOR || node->op == IR_WHILE; }
static bool is_large(const ir_node *node) {
  return is_parallel(node) && (constant_count(ir_space(node)) < 0 || constant_count(ir_space(node)) > SMALL_BLOCK);
}
static bool is_large_as_written(const ir_node *node) { return is_large(node) && !(node->attr.flags & IR_RAISED); }

// Work that could keep a whole device busy, but that a map can only give to one thread.
static bool confines(const ir_node *node, bool (*is_work)(const ir_node *)) {
  bool nests = node->op == IR_TABULATE || node->op == IR_REDUCE || node->op == IR_SCAN || node->op == IR_PUT;
  return is_sequential(node) ? ir_contains(node->regions[0], is_work) : !nests && is_work(node);
}

static bool confines_raised_work(const ir_node *node) { return is_sequential(node) && confines(node, is_large); }
static bool confines_written_work(const ir_node *node) { return confines(node, is_large_as_written); }

static bool is_observed(const ir_node *node) {
  return is_launch(node) || node->op == IR_COLLECTIVE || (is_pinned(node) && !is_check(node));
}

// Whether a running total that its turns use comes from a loop around it.
static bool continues_prefix(const raising *p) {
  for (int i = 0; i < p->loop->results.count; i++) {
    const ir_value *start = ir_starts(p->loop).items[i];
    if (p->scalars[i].kind == RECURRENCE_PREFIX && !start->node && start->region->owner &&
        is_users_loop(start->region->owner))
      return true;
  }
  return false;
}

// Whether all that it carries comes from scans, while a CHECK needs that. Nothing would keep the turns that make it.
static bool only_checks_prefixes(const raising *p) {
  for (int i = 0; i < p->loop->results.count; i++)
    if (p->scalars[i].kind != RECURRENCE_PREFIX) return false;
  IR_EACH_NODE(node, p->loop->regions[0]) {
    if (is_check(node) && taint_in(p->all, p->loop, ir_arg(node, 0))) return true;
  }
  return false;
}

static const char *first_objection(const raising *p) {
  const ir_node *loop = p->loop;
  if (loop->op == IR_WHILE) return "the number of its turns is not known beforehand";
  if (!always_goes_on(loop)) return "it may end early";
  if (index_of(loop)->type != IR_I64) return "its index is a u64";
  if (ir_contains(loop->regions[0], is_observed)) return "it prints or launches kernels, in order";
  if (loop->results.count > MOST_MEMBERS || !loop->results.count) return "it carries too many values, or none";
  return NULL;
}

// The host tests a decay's factor, and a bounded sum's terms. A program for all sizes may be a plan, which cannot wait.
static bool can_test(const raising *p, const prefix *x) {
  if (x->kind == PREFIX_BOUNDED) return !x->level && p->all->forecast->b->oracle && is_long_alone(p->all, p->loop);
  const ir_value *parts[] = {x->factor, x->divisor};
  for (size_t i = 0; i < COUNT_OF(parts) && !p->all->forecast->b->oracle; i++)
    if (parts[i] && !is_known_to_host(p->all->dependences, parts[i], p->loop)) return false;
  return true;
}

// What is more than a running total costs more passes, which only a long loop on a GPU gains by.
static bool prefixes_pay(const raising *p) {
  bool are_plain = true;
  for (const prefix *x = p->prefixes; x < p->prefixes + p->loop->results.count; x++) {
    if (!x->kind || is_plain_total(x)) continue;
    if ((!p->all->optimiser->target->gpu && x->kind != PREFIX_PREVIOUS) || !can_test(p, x)) return false;
    are_plain = false;
  }
  return are_plain || is_long(p->all, p->loop);
}

const char *plan_raising(raising *p) {
  job *j = p->all->job;
  const ir_node *loop = p->loop;
  const char *objection = first_objection(p);
  if (objection) return objection;
  p->scalars = find_recurrences(p->all, loop);
  p->prefixes = find_prefixes(p->all, loop, p->scalars);
  for (int i = 0; i < loop->results.count; i++)
    if (p->scalars[i].objection) return p->scalars[i].objection;
  if (!p->prefixes || only_checks_prefixes(p)) return NEEDS_LAST_TURN;
  bool sums_floats = false;
  for (int i = 0; i < loop->results.count; i++) {
    const recurrence *one = &p->scalars[i];
    if (one->kind == RECURRENCE_PREFIX && ir_contains(loop->regions[0], is_pinned))
      return "it asserts something of a running total";
    p->is_too_long = p->is_too_long || one->kind == RECURRENCE_PREFIX;
    sums_floats = sums_floats || (one->kind && one->op == IR_ADD && ir_is_float(ir_result(loop, i)->type));
    if (ir_result(loop, i)->rank) PUSH(j, p->arrays, ((carried_array){.w = find_web(p->all, loop, i), .member = i}));
  }
  bool fills_array = false;
  for (carried_array *a = p->arrays.items; a != END_OF(p->arrays) && !objection; a++) {
    objection = a->w.writes.count || a->w.fault ? plan_array(p, a) : "it exchanges arrays";
    fills_array = fills_array || (!objection && a->kind == ARRAY_BLOCKS && !a->writes->scatters &&
                                  a->writes->at.node->parent == loop->regions[0]);
  }
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays) && !objection; a++)
    if (a->kind == ARRAY_ELEMENTWISE) objection = plan_interchange(p, a);
  if (objection) return objection;
  bool is_host = !runs_on_device(loop->parent);
  if (is_host && (ir_contains(loop->regions[0], confines_written_work) ||
                  (sums_floats && ir_contains(loop->regions[0], confines_raised_work))))
    return "each turn has parallel work of its own, which gets the device instead";
  if (!p->all->optimiser->target->gpu && !fills_array && continues_prefix(p))
    return "one thread is as fast as a scan for each row";
  if (!is_host && p->is_too_long && !fills_array) return "it is inside a map, where one thread is as fast";
  if (!prefixes_pay(p)) return NEEDS_LAST_TURN;
  p->is_too_long = p->is_too_long && !fills_array && !(loop->attr.flags & IR_BATCHED) &&
                   !reads_for_each(p, loop->regions[0], NULL) && ir_trip_count(loop->args) < 0;
  return NULL;
}
