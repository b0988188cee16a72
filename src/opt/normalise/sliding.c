// Turns a scatter into a gather. Where each turn changes a block that lies a fixed step further on than the last and
// overlaps it, each element instead goes through the turns that cover it, in their order. That is a map of loops, and
// the loop around it may then be such a loop too.
//
//   for t in 0..n { y[t..t + w] += x[t] * k; }      becomes      y[e] += x[t] * k[e - t], for t in e - w + 1..e + 1
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

enum { LONGEST_STEP = 1 << 30, FEW_TURNS = 16, SHORT_REACH = 128, FEW_WORKERS = 4 };

// One end of the block: `rest + slope * index`, but not past the limit, if there is one.
typedef struct edge {
  affine slope, rest;
  const ir_value *limit;
} edge;

// Which turns an element tries. A small number that is the same for all lets a CPU's lanes take neighbours.
typedef enum reach { REACH_WINDOW, REACH_ALL, REACH_EXACT } reach;

typedef struct slide {
  web w;
  const ir_node *put;
  int axis;
  edge edges[2];
  affine step, width;
  reach reach;
  ir_value *element; // while a turn is being copied: what the element holds before it
} slide;

static bool find_edge(const ir_node *loop, affine form, ir_op clamp, edge *e) {
  const ir_value *atom = form.count == 1 ? form.terms[0].of.atoms[0] : NULL;
  e->limit = NULL;
  if (atom && ir_is(atom, clamp) && affine_same(form, affine_atom(atom))) {
    int side = is_before(ir_arg(atom->node, 1), loop);
    e->limit = ir_arg(atom->node, side);
    form = affine_of(ir_arg(atom->node, !side));
  }
  return (!e->limit || is_before(e->limit, loop)) && affine_split(form, index_of(loop), &e->slope, &e->rest) &&
         affine_is_outside(e->slope, loop->regions[0]) && affine_is_outside(e->rest, loop->regions[0]);
}

static bool find_axis(slide *s) {
  const ir_node *loop = s->w.loop;
  const access *write = s->w.writes.items;
  for (int axis = 0; axis < write->array->rank; axis++) {
    if (is_before(write->starts[axis], loop) && is_before(ir_arg(s->put, axis), loop)) continue;
    if (s->axis >= 0) return false;
    s->axis = axis;
  }
  if (s->axis < 0) return false;
  affine start = affine_of(write->starts[s->axis]), length = affine_of(without_clamp(ir_arg(s->put, s->axis)));
  if (!find_edge(loop, start, IR_MAX, &s->edges[0]) ||
      !find_edge(loop, affine_add(start, length, 1), IR_MIN, &s->edges[1]))
    return false;
  s->step = affine_multiply(s->edges[0].slope, affine_of(ir_arg(loop, 2)));
  s->width = affine_add(s->edges[1].rest, s->edges[0].rest, -1);
  return affine_same(s->edges[0].slope, s->edges[1].slope) && s->step.count >= 0 && s->width.count >= 0;
}

// Each element does the rest of the turn again, and needs no other element.
static bool is_one_put(const slide *s) {
  IR_EACH_NODE(node, s->w.loop->regions[0]) {
    if (node != s->put && (ir_node_contains(node, is_costly) || ir_node_contains(node, is_check))) return false;
  }
  for (const access *read = s->w.reads.items; read != END_OF(s->w.reads); read++)
    if (!ir_within(read->node->parent, s->put->regions[0]) || !reads_written_element(read->node, s->put)) return false;
  return true;
}

static bool lies_within(const survey *all, const slide *s, affine form, int64_t low, int64_t high) {
  estimator about = forecast_for(all, s->w.loop);
  return surely(all->forecast->b, estimate_within(&about, form, low, high));
}

// A block without limits is in bounds in every turn, so its ends cannot wrap. One with limits must leave no gaps.
static bool is_tame(const survey *all, const slide *s) {
  const ir_node *loop = s->w.loop;
  if (!lies_within(all, s, s->step, 1, LONGEST_STEP) || !has_tame_bounds(all->dependences, loop)) return false;
  if (!s->edges[0].limit && !s->edges[1].limit) return true;
  affine parts[] = {s->edges[0].rest, s->edges[1].rest, affine_of(ir_arg(loop, 0)), affine_of(ir_arg(loop, 1))};
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (!cannot_wrap(all->dependences, affine_add((affine){0}, parts[i], 8), loop) &&
        !lies_within(all, s, parts[i], -IR_SIZE_LIMIT, IR_SIZE_LIMIT))
      return false;
  return affine_is(s->step, 1) && affine_is(s->edges[0].slope, 1);
}

// Blocks that lie apart are raised as they are, and a few large ones are as fast one after another.
static bool choose_reach(const survey *all, slide *s) {
  const ir_node *loop = s->w.loop;
  affine overlap = affine_add(s->width, s->step, -1);
  affine span =
      affine_multiply(s->edges[0].slope, affine_add(affine_of(ir_arg(loop, 1)), affine_of(ir_arg(loop, 0)), -1));
  const opt_target *target = all->optimiser->target;
  if (lies_within(all, s, overlap, INT64_MIN, 0)) return false;
  // With a longer step a CPU's lanes must gather, which takes a few threads to make good.
  if (!target->gpu && target->workers < FEW_WORKERS && !affine_is(s->step, 1)) return false;
  affine spare = affine_add(span, s->width, -1);
  bool is_wide = lies_within(all, s, spare, INT64_MIN, -1);
  affine reached = affine_add(is_wide ? span : s->width, s->step, -SHORT_REACH);
  s->reach = !lies_within(all, s, reached, INT64_MIN, 0) ? REACH_EXACT : is_wide ? REACH_ALL : REACH_WINDOW;
  return !is_wide || target->gpu || lies_within(all, s, span, FEW_TURNS, INT64_MAX);
}

static void *plan(survey *all, const ir_node *loop) {
  if (!is_open(loop) || loop->results.count != 1 || runs_on_device(loop->parent)) return NULL;
  slide s = {.put = ir_nexts(loop).items[0]->node, .axis = -1};
  if (!s.put || !is_put(s.put) || s.put->parent != loop->regions[0] || ir_node_contains(loop, keeps_its_order))
    return NULL;
  s.w = find_web(all, loop, 0);
  if (s.w.fault || s.w.writes.count != 1 || !is_one_put(&s) || !find_axis(&s) || !is_tame(all, &s) ||
      !choose_reach(all, &s))
    return NULL;
  opt_remark_on(all->optimiser, loop->at, OPT_LOOP, NULL);
  return KEEP(all, s);
}

static bool copy_for_element(ir_rewriter *r, const ir_node *node) {
  const slide *s = ((const survey *)r->data)->active;
  if (node->op != IR_INDEX || ir_arg(node, 0) != s->w.versions.items[0]) return node == s->put;
  ir_bind(r, ir_result(node, 0), s->element);
  return true;
}

// What the turns make of the element that lies `distance` past the first block's start, at these other offsets.
static ir_value *take_turns(ir_rewriter *r, slide *s, ir_value *element, ir_value *distance, ir_values offsets,
                            ir_value *trips) {
  ir_builder *b = r->b;
  const ir_node *old = s->w.loop;
  ir_value *zero = ir_int(b, 0), *one = ir_int(b, 1), *step = affine_build(b, s->step, r),
           *width = affine_build(b, s->width, r), *window = ir_binary(b, IR_CDIV, width, step);
  ir_value *end = ir_binary(b, IR_ADD, ir_binary(b, IR_DIV, distance, step), one),
           *first = ir_binary(b, IR_SUB, end, window);
  ir_loop *loop = s->reach == REACH_EXACT
                      ? ir_begin_for(b, ir_binary(b, IR_MAX, first, zero), ir_binary(b, IR_MIN, end, trips), one)
                      : ir_begin_for(b, zero, s->reach == REACH_WINDOW ? window : trips, one);
  s->element = ir_carry(b, loop, element);
  ir_value *turn = s->reach == REACH_WINDOW ? ir_binary(b, IR_ADD, first, loop->index) : loop->index;
  ir_value *offset = affine_build(b, affine_of(ir_binary(b, IR_SUB, distance, ir_binary(b, IR_MUL, turn, step))), NULL);
  ir_value *covers = s->reach == REACH_WINDOW ? is_below(b, turn, trips) : ir_bool(b, true);
  if (s->reach == REACH_ALL || !ir_equals(step, 1)) covers = ir_binary(b, IR_AND, covers, is_below(b, offset, width));
  ir_open_branch(b);
  ir_bind(r, index_of(old), index_at_turn(r, old, turn));
  ir_visit_nodes(r, old->regions[0]);
  offsets = ir_join(b->job, offsets, IR_NONE);
  offsets.items[s->axis] = offset;
  if (s->edges[0].limit) {
    ir_value *start = ir_binary(b, IR_ADD, affine_build(b, s->edges[0].rest, r), ir_get(r, index_of(old)));
    offsets.items[s->axis] =
        ir_binary(b, IR_SUB, ir_binary(b, IR_ADD, start, offset), ir_get(r, s->w.writes.items->starts[s->axis]));
  }
  ir_values next = end_branch(b, covers, ir_inline(r, s->put->regions[0], offsets), IR_VALUES(s->element));
  b->at = old->at;
  return ir_end_loop(b, loop, ir_bool(b, true), next).items[0];
}

static bool slide_node(ir_rewriter *r, const ir_node *node) {
  survey *all = r->data;
  slide *s = plan_of(r, node);
  if (!s) return false;
  ir_builder *b = r->b;
  ir_value *zero = ir_int(b, 0), *trips = trip_count(b, ir_get_all(r, ir_bounds(node)), true),
           *array = ir_get(r, ir_starts(node).items[0]), *width = affine_build(b, s->width, r);
  ir_value *lead = ir_binary(b, IR_MUL, affine_build(b, s->edges[0].slope, r), ir_get(r, ir_arg(node, 0))),
           *origin = ir_binary(b, IR_ADD, affine_build(b, s->edges[0].rest, r), lead);
  ir_value *last = ir_binary(b, IR_MUL, ir_binary(b, IR_SUB, (ir_value *)without_clamp(trips), ir_int(b, 1)),
                             affine_build(b, s->step, r));
  ir_value *from = origin, *to = ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, origin, last), width);
  if (s->edges[0].limit) from = ir_binary(b, IR_MAX, from, ir_get(r, s->edges[0].limit));
  if (s->edges[1].limit) to = ir_binary(b, IR_MIN, to, ir_get(r, s->edges[1].limit));
  ir_value *runs = ir_binary(b, IR_AND, ir_binary(b, IR_LT, zero, trips), ir_binary(b, IR_LT, zero, width));
  runs = ir_decide(b, ir_binary(b, IR_AND, runs, ir_binary(b, IR_LT, from, to)));
  ir_values space = {0}, starts = {0}, indices = {0};
  for (int axis = 0; axis < array->rank; axis++) {
    bool moves = axis == s->axis;
    PUSH(b->job, starts, moves ? from : ir_get(r, s->w.writes.items->starts[axis]));
    PUSH(b->job, space,
         moves ? ir_select(b, runs, ir_binary(b, IR_SUB, to, from), zero) : ir_get(r, ir_arg(s->put, axis)));
  }
  ir_region *body = ir_open_indexed(b, array->rank);
  for (int axis = 0; axis < array->rank; axis++)
    PUSH(b->job, indices, ir_binary(b, IR_ADD, starts.items[axis], body->params.items[axis]));
  ir_value *distance = ir_binary(b, IR_ADD, body->params.items[s->axis], ir_binary(b, IR_SUB, from, origin));
  all->active = s;
  r->hook = copy_for_element;
  ir_close(b, IR_VALUES(take_turns(r, s, ir_index(b, array, indices), distance, body->params, trips)));
  r->hook = slide_node;
  b->at = s->put->at;
  ir_bind_all(r, node->results,
              ir_parallel(b, IR_PUT, space, ir_join(b->job, IR_VALUES(array), starts), body, NULL, IR_RAISED));
  return true;
}

const ir_function *gather_slides(survey *all) { return change_loops(all, INNERMOST, plan, slide_node); }
