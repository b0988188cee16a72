// Proves two functions equal for all sizes by their summaries, for each place of an element in a tile.
#include "check/all_sizes/summary.h"
#include "check/inquiry.h"

enum { SUMMARY_WORK = 12000000, MOST_PLACES = 1 << 14 };

typedef struct side {
  summariser summariser;
  meaning *frame;
} side;

static side summarise(sums *c, const ir_function *function, term *const *inputs, bool keeps_extremes, bool is_spec) {
  term_pool *p = c->pool;
  side made = {{p, c, function, p->yes, p->yes, .keeps_extremes = keeps_extremes, is_spec, .work = SUMMARY_WORK},
               NEW_ARRAY(p->job, meaning, function->value_count)};
  ir_values params = function->body->params;
  for (int i = 0; i < params.count; i++)
    made.frame[params.items[i]->id].formula = term_at_all(p, inputs[i], p->places, params.items[i]->rank);
  summarise_region(&made.summariser, function->body, (team){&made.frame, 1, 0});
  return made;
}

static const ir_value *result_of(const side *s, int member) {
  return s->summariser.function->body->yields.items[member];
}

static term *element_at(side *s, int member, term *const *indices) {
  const ir_value *result = result_of(s, member);
  meaning whole = meaning_of(&s->summariser, s->frame, result);
  return resolve_results(
      &s->summariser, with_statistics(&s->summariser, read_meaning(&s->summariser, whole, indices, result->rank)), 0);
}

static _Noreturn void give_up_on_element(sums *c, const side *own, int member, int64_t place, int64_t places,
                                         const char *why) {
  job *j = c->pool->job;
  const char *result = own->summariser.function->body->yields.count > 1
                           ? job_format(j, "member %d of the result", member)
                           : "the result";
  if (place)
    term_give_up(c->pool, "element %lld of each tile of %lld of %s %s", (long long)place, (long long)places, result,
                 why);
  term_give_up(c->pool, "%s %s", result, why);
}

static bool are_equal_sizes(sums *c, side sides[2], term *const *sizes) {
  term_pool *p = c->pool;
  if (!((sizes[0]->flags | sizes[1]->flags) & TERM_HAS_SUM))
    return !(sizes[1]->flags & TERM_HAS_OPAQUE) && sums_imply(c, p->yes, term_same(p, sizes[0], sizes[1]));
  term *own = resolve_results(&sides[0].summariser, sizes[0], 0);
  return own && sums_equal(c, (sum_premises){p->yes, p->yes, NULL}, own, sizes[1]);
}

// The axes along which a result is compared. A flat one that was written in rows has two.
typedef struct view {
  int rank;
  term *sizes[IR_MAX_RANK];
  int64_t strides[IR_MAX_RANK];
  term *row_length; // NULL unless it is flat
} view;

// A number of rows that have all the indices below `count`, and no others; or NULL.
static term *height_of(summariser *s, term *count, term *length) {
  term_pool *p = s->pool;
  term *cell[2], *zero = term_int(p, 0);
  if (!split_flat(s, count, length, cell)) return NULL;
  if (cell[1] != zero) cell[0] = term_binary(p, IR_DIV, count, length);
  term *all = term_binary(p, IR_MUL, term_wide(p, cell[0]), term_wide(p, length));
  term *holds = term_and(p, term_at_most(p, zero, length), term_equal(p, all, term_wide(p, count)));
  return sums_imply(s->sums, p->yes, holds) ? cell[0] : NULL;
}

static view view_of(sums *c, side sides[2], int member) {
  term_pool *p = c->pool;
  view v = {.rank = result_of(sides, member)->rank};
  for (int axis = 0; axis < v.rank; axis++) {
    term *both[2];
    for (int i = 0; i < 2; i++)
      both[i] = formula_of(&sides[i].summariser, sides[i].frame, result_of(&sides[i], member)->sizes[axis]);
    if (!are_equal_sizes(c, sides, both))
      give_up_on_element(c, sides, member, 0, 0, "was not shown to have the spec's sizes");
    v.sizes[axis] = both[1];
  }
  term *own = meaning_of(&sides[0].summariser, sides[0].frame, result_of(sides, member)).formula;
  term *length = own && v.rank == 1 ? result_row_length(&sides[0].summariser, own) : NULL;
  term *height = length ? height_of(&sides[0].summariser, v.sizes[0], length) : NULL;
  if (height) v = (view){2, {height, length}, .row_length = length};
  for (int axis = 0; axis < v.rank; axis++) v.strides[axis] = 1;
  for (int i = 0; i < 2; i++) {
    term *whole = meaning_of(&sides[i].summariser, sides[i].frame, result_of(&sides[i], member)).formula;
    if (whole && v.row_length) whole = term_place(p, whole, (term *[]){flat_index(p, p->places, length)}, 1);
    if (whole) result_strides(&sides[i].summariser, whole, v.rank, v.strides);
  }
  return v;
}

static term *element_in_view(side *s, int member, const view *v, term *const *indices) {
  term_pool *p = s->summariser.pool;
  term *path = s->summariser.path, *flat = v->row_length ? flat_index(p, indices, v->row_length) : NULL;
  s->summariser.path = term_inside(p, indices, v->sizes, v->rank);
  term *element = element_at(s, member, flat ? &flat : indices);
  if (element) element = with_cells(&s->summariser, element);
  s->summariser.path = path;
  return element;
}

// NULL if they are equal.
static const char *compare_element(sums *c, side sides[2], sum_premises given, term *own, term *wanted) {
  if (own && own->flags & TERM_HAS_OPAQUE && sides[0].summariser.gap)
    term_give_up(c->pool, "%s", sides[0].summariser.gap);
  if (!own || !wanted) return "is read from a kernel's array at an index that does not tell its writer";
  if (own->flags & TERM_HAS_OPAQUE) return "has no formula: it comes of a loop or an operator that makes no sum";
  if (wanted->flags & TERM_HAS_OPAQUE)
    return "has no formula in the spec: it comes of a loop or an operator that makes no sum";
  if ((c->monoid && folds_equal(&sides[0].summariser, given.premise, own, wanted)) || sums_equal(c, given, own, wanted))
    return NULL;
  return "has a formula, but its terms were not matched with the spec's";
}

static void compare_member(sums *c, side sides[2], int member) {
  term_pool *p = c->pool;
  view v = view_of(c, sides, member);
  term *starts[IR_MAX_RANK], *indices[IR_MAX_RANK], *tile = NULL;
  int64_t places = 1;
  for (int axis = 0; axis < v.rank; axis++) {
    bool is_short = term_is_const(v.sizes[axis]) && v.sizes[axis]->word.u <= (uint64_t)(MOST_PLACES / 16 / places);
    if (is_short) v.strides[axis] = v.sizes[axis]->word.i;
    tile = is_short ? NULL : sum_variable(p);
    starts[axis] = tile ? term_binary(p, IR_MUL, tile, term_int(p, v.strides[axis])) : term_int(p, 0);
    places *= v.strides[axis];
    if (!places) return;
    if (places > MOST_PLACES) give_up_on_element(c, sides, member, 0, 0, "is written in tiles that are too large");
  }
  sum_premises given = {.common = term_inside(p, starts, v.sizes, v.rank), .point = tile};
  for (int64_t place = 0; place < places; place++) {
    int64_t rest = place;
    for (int axis = 0; axis < v.rank; rest /= v.strides[axis++])
      indices[axis] = term_binary(p, IR_ADD, starts[axis], term_int(p, rest % v.strides[axis]));
    given.premise = term_inside(p, indices, v.sizes, v.rank);
    term *own = element_in_view(&sides[0], member, &v, indices);
    term *wanted = element_in_view(&sides[1], member, &v, indices);
    if (own && v.rank == 1)
      own = with_packings_of(&sides[0].summariser, &sides[1].summariser, own, indices[0], v.sizes[0]);
    const char *why = compare_element(c, sides, given, own, wanted);
    if (why) give_up_on_element(c, sides, member, place, places, why);
  }
}

// What the summaries take for granted, beyond the properties that are proved.
static void exclude_faults(job *j, inquiry *q, summariser *summary) {
  term_pool *p = term_pool_new(j, false, q->deadline);
  term **inputs = walk_admitted_inputs(p, q->solver, &q->subject->own);
  walker spec = walk_begin(p, q->solver, &q->subject->spec, WALK_SAFETY, inputs);
  walk_region(&spec, q->subject->spec.ir->body);
  walker own = walk_begin(p, q->solver, &q->subject->own, WALK_SAFETY, inputs);
  walk_assume(&own, spec.known);
  walk_region(&own, q->subject->own.ir->body);
  for (int i = 0; i < own.obligations.count; i++) {
    const obligation *o = &own.obligations.items[i];
    if ((o->property == PROPERTY_SIZE || !is_proved(q, o->property)) &&
        !solver_excludes(q->solver, p, o->fault, EFFORT_USUAL) &&
        !(o->property == PROPERTY_SIZE && packings_settle(summary, o->node)))
      term_give_up(p, "line %d was not shown never to fail", o->node->at.line);
  }
}

static bool takes_exp(const ir_node *node) { return node->op == IR_EXP; }

bool summary_settles(job *j, inquiry *q, const ir_node *const *doubts, int count) {
  term_pool *p = term_pool_new(j, false, q->deadline);
  term **inputs = walk_inputs(p, q->subject->own.ir);
  walker admission = walk_requires(p, q->solver, &q->subject->own, inputs);
  side own = summarise(sums_new(p, q->solver, &admission), q->subject->own.ir, inputs, true, false);
  for (int i = 0; i < count; i++)
    if (!packings_settle(&own.summariser, doubts[i])) return false;
  return true;
}

bool summaries_agree(term_pool *p, inquiry *q, term *const *inputs) {
  const subject *s = q->subject;
  // Only the function's own kernels are known to be free of races.
  if (ir_contains(s->spec.ir->body, is_launch_node)) term_give_up(p, "the spec launches kernels");
  walker admission = walk_requires(p, q->solver, &s->own, inputs),
         of_spec = walk_requires(p, q->solver, &s->spec, inputs);
  walk_assume(&admission, of_spec.known);
  for (int i = 0; i < of_spec.universals.count; i++) PUSH(p->job, admission.universals, of_spec.universals.items[i]);
  sums *c = sums_new(p, q->solver, &admission);
  // A maximum beside an `exp` is there to keep it from overflowing.
  bool keeps_extremes = !ir_contains(s->spec.ir->body, takes_exp);
  // The spec names the totals of its operator.
  bool has_fold = ir_contains(s->spec.ir->body, is_ordered_fold);
  side sides[2];
  for (int i = 0; i < 2; i++) {
    bool is_spec = i != has_fold;
    sides[is_spec] = summarise(c, is_spec ? s->spec.ir : s->own.ir, inputs, keeps_extremes, is_spec);
  }
  for (int i = 0; i < s->own.ir->body->yields.count; i++) compare_member(c, sides, i);
  if (c->monoid && !operators_hold(p->job, q, &s->spec))
    term_give_up(p, "the spec's operator was not shown to be associative");
  exclude_faults(p->job, q, &sides[0].summariser);
  return true;
}
