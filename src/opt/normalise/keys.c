// On a GPU, sorts the turns of a loop by their key. What the loop keeps for each key is then a scalar that starts
// afresh with each, which a scan can follow, or else a thread for each key. The rest of the loop runs in its own order,
// on what each turn would have found.
//
//   for i in 0..n { out[next[key[i]]] = x[i]; next[key[i]] += 1; }          a sort, a scan and a scatter
#include "opt/normalise/keys.h"

#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"

enum { MOST_STEPS = 32, MOST_TURNS = 1 << 28 };

typedef struct keying {
  const ir_node *loop;
  ir_values key, sizes; // an index for each axis of the arrays
  bool is_scanned;
  taint members;
  ir_values versions;
  const ir_node *first; // the first node of the turn that touches one
} keying;

// The one place at which the turn touches the array, or none.
static ir_values key_of(const web *w) {
  if (w->fault || w->has_loops || !w->writes.count) return IR_NONE;
  int rank = w->versions.items[0]->rank;
  for (int k = 0; k < w->writes.count + w->reads.count; k++) {
    const ir_node *node = k < w->writes.count ? w->writes.items[k].node : w->reads.items[k - w->writes.count].node;
    if ((k < w->writes.count && node->op != IR_UPDATE) ||
        !ir_same_values(ir_slice(node->args, 1, 1 + rank), ir_slice(w->writes.items[0].node->args, 1, 1 + rank)))
      return IR_NONE;
    for (const ir_node *around = node->parent->owner; around != w->loop; around = around->parent->owner)
      if (around->op != IR_IF) return IR_NONE;
  }
  return ir_slice(w->writes.items[0].node->args, 1, 1 + rank);
}

static bool follows_data(ir_values key, const ir_node *loop) {
  for (int i = 0; i < key.count; i++)
    if (!is_index_arithmetic(key.items[i], loop)) return true;
  return false;
}

static taint taint_of(const keying *k, const taint *taints, const ir_value *value) {
  return is_before(value, k->loop) ? 0 : taints[value->id];
}

// Whether a key that is worked out in a branch can be had in the turns that skip that too.
static bool is_at_hand(const keying *k, const ir_value *value, int *steps) {
  const ir_node *node = value->node;
  if (value->region->depth <= k->loop->regions[0]->depth) return true;
  if (!node || --*steps < 0 || (node->op != IR_INDEX && (!ir_is_scalar_op(node->op) || may_trap(node)))) return false;
  for (int i = 0; i < node->args.count; i++)
    if (!is_at_hand(k, ir_arg(node, i), steps)) return false;
  return true;
}

// The operations that what the arrays held goes through, on its way to the value, as bits.
enum { ADDS = 1, COMPARES = 2, DOES_MORE = 4 };

static unsigned operations_in(const keying *k, const taint *taints, const ir_value *value, bool may_round, int *steps) {
  const ir_node *node = value->node;
  if (!taint_of(k, taints, value) || !node) return 0;
  if (--*steps < 0) return DOES_MORE;
  unsigned found = DOES_MORE;
  if (node->op == IR_INDEX || node->op == IR_UPDATE || node->op == IR_IF || node->op == IR_SELECT || node->op == IR_AND)
    found = node->op == IR_INDEX && ir_find(k->versions, ir_arg(node, 0)) < 0 ? DOES_MORE : 0;
  if ((node->op == IR_ADD || node->op == IR_SUB) && (may_round || !ir_is_float(value->type))) found = ADDS;
  if (node->op == IR_MIN || node->op == IR_MAX || node->op == IR_LT || node->op == IR_LE) found = COMPARES;
  if (node->op == IR_NOT && ir_is(ir_arg(node, 0), IR_INDEX) && value->type == IR_BOOL) found = 0;
  for (int i = 0; i < node->args.count; i++) found |= operations_in(k, taints, ir_arg(node, i), may_round, steps);
  for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
    found |= operations_in(k, taints, node->regions[slot]->yields.items[value->index], may_round, steps);
  return found;
}

// The sorted turns have only the keyed members, and still make all the CHECKs.
static bool checks_others(const keying *k, const taint *taints, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (!ir_node_contains(node, is_check)) continue;
    for (int i = 0; i < node->args.count; i++)
      if (taint_of(k, taints, ir_arg(node, i)) & ~k->members) return true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (checks_others(k, taints, node->regions[slot])) return true;
  }
  return false;
}

static void add_member(job *j, keying *k, const web *w, int member) {
  k->members |= (taint)1 << member;
  k->versions = ir_join(j, k->versions, w->versions);
  for (int i = 0; i < w->writes.count + w->reads.count; i++) {
    const ir_node *node = i < w->writes.count ? w->writes.items[i].node : w->reads.items[i - w->writes.count].node;
    while (node->parent != k->loop->regions[0]) node = node->parent->owner;
    if (!k->first || node->id < k->first->id) k->first = node;
  }
}

static bool find_keying(const survey *all, keying *k) {
  job *j = all->job;
  const ir_node *loop = k->loop;
  taint *taints = all->taints;
  if (!is_open(loop) || ir_contains(loop->regions[0], keeps_its_order)) return false;
  web *webs = NEW_ARRAY(j, web, loop->results.count);
  for (int i = 0; i < loop->results.count; i++) {
    if (!ir_result(loop, i)->rank) continue;
    webs[i] = find_web(all, loop, i);
    ir_values key = key_of(&webs[i]);
    if (k->key.count || !webs[i].reads.count || !follows_data(key, loop) ||
        accumulating_operator(all, &webs[i]) != IR_OP_COUNT)
      continue;
    k->key = key;
    k->sizes = ir_sizes(ir_result(loop, i));
  }
  if (!k->key.count) return false;
  for (int i = 0; i < loop->results.count; i++)
    if (ir_same_values(key_of(&webs[i]), k->key) && ir_same_values(ir_sizes(ir_result(loop, i)), k->sizes))
      add_member(j, k, &webs[i], i);
  find_taints(loop, taints);
  k->is_scanned = true;
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    if (!(k->members >> i & 1)) continue;
    if (taint_of(k, taints, next) & ~k->members) return false;
    k->is_scanned =
        k->is_scanned && operations_in(k, taints, next, !all->optimiser->target->exact, &(int){MOST_STEPS}) <= COMPARES;
  }
  for (int i = 0; i < k->key.count; i++)
    if (taint_of(k, taints, k->key.items[i]) || !is_at_hand(k, k->key.items[i], &(int){MOST_STEPS})) return false;
  return !checks_others(k, taints, loop->regions[0]) && (k->is_scanned || !ir_contains(loop->regions[0], is_parallel));
}

taint keyed_members(const survey *all, const ir_node *loop) {
  keying k = {.loop = loop};
  return find_keying(all, &k) ? k.members : 0;
}

static bool pays(const survey *all, const ir_node *loop) {
  ir_builder *b = all->forecast->b;
  estimator about = forecast_for(all, loop);
  ir_value *turns = estimate_turns(&about, loop);
  // As many as the data say, in a ragged nest that has been made one loop.
  if (!turns)
    return b->oracle && loop->parent->owner && loop->parent->owner->attr.flags & IR_LIBRARY &&
           runs_seldom(&about, loop);
  return is_long(all, loop) && presumably(b, ir_binary(b, IR_LE, turns, ir_number(b, IR_F64, MOST_TURNS)));
}

static void *plan(survey *all, const ir_node *loop) {
  keying k = {.loop = loop};
  return find_keying(all, &k) && pays(all, loop) ? KEEP(all, k) : NULL;
}

static ir_value *fetch_key(ir_rewriter *r, const keying *k, const ir_value *value) {
  if (value->region->depth <= k->loop->regions[0]->depth) return ir_get(r, value);
  ir_values args = ir_list(r->b->job, value->node->args.count);
  for (int i = 0; i < value->node->args.count; i++) PUSH(r->b->job, args, fetch_key(r, k, ir_arg(value->node, i)));
  return ir_is(value, IR_INDEX) ? ir_index_if_inside(r->b, args.items[0], ir_rest(args, 1))
                                : ir_scalar(r->b, value->node->op, value->type, args);
}

// Each turn's as a row-major place, in as few bytes as hold it. One that is out of bounds becomes the size.
static ir_value *tabulate_keys(ir_rewriter *r, const keying *k, ir_value *trips) {
  ir_builder *b = r->b;
  ir_values sizes = ir_get_all(r, k->sizes), indices = {0};
  ir_value *size = ir_product(b, sizes), *inside = ir_bool(b, true);
  ir_type type = surely(b, ir_binary(b, IR_LE, size, ir_int(b, UINT16_MAX)))   ? IR_U16
                 : surely(b, ir_binary(b, IR_LE, size, ir_int(b, UINT32_MAX))) ? IR_U32
                                                                               : IR_U64;
  ir_region *body = ir_open_indexed(b, 1);
  ir_bind(r, index_of(k->loop), index_at_turn(r, k->loop, body->params.items[0]));
  ir_bind_all(r, ir_carried(k->loop), ir_get_all(r, ir_starts(k->loop)));
  for (const ir_node *node = k->loop->regions[0]->first; node != k->first; node = node->next) ir_visit(r, node);
  for (int axis = 0; axis < sizes.count; axis++) {
    PUSH(b->job, indices, fetch_key(r, k, k->key.items[axis]));
    inside =
        ir_binary(b, IR_AND, inside,
                  ir_binary(b, IR_LT, ir_cast(b, IR_U64, indices.items[axis]), ir_cast(b, IR_U64, sizes.items[axis])));
  }
  ir_close(b, IR_VALUES(ir_cast(b, type, ir_select(b, inside, ir_flatten(b, sizes, indices), size))));
  b->at = k->loop->at;
  return ir_parallel(b, IR_TABULATE, IR_VALUES(trips), IR_NONE, body, NULL, IR_RAISED).items[0];
}

// Here a version stands for the key's element.
static bool copy_for_key(ir_rewriter *r, const ir_node *node) {
  const keying *k = ((const survey *)r->data)->active;
  if ((node->op != IR_INDEX && node->op != IR_UPDATE) || ir_find(k->versions, ir_arg(node, 0)) < 0) return false;
  ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, node->op == IR_INDEX ? 0 : node->args.count - 1)));
  return true;
}

static ir_values copy_turn_for_key(ir_rewriter *r, const keying *k, ir_value *turn) {
  r->hook = copy_for_key;
  ir_values yields = ir_inline(r, k->loop->regions[0], IR_VALUES(index_at_turn(r, k->loop, turn)));
  r->hook = NULL;
  r->b->at = k->loop->at;
  return ir_rest(yields, 1);
}

static ir_value *element_at(ir_builder *b, ir_value *array, ir_value *index) {
  return ir_index(b, array, IR_VALUES(index));
}

// Whether the sorted key at that place differs from its neighbour on that side, or has none.
static ir_value *is_edge(ir_builder *b, ir_value *sorted, ir_value *place, int side) {
  ir_value *last = ir_binary(b, IR_SUB, sorted->sizes[0], ir_int(b, 1)), *end = side < 0 ? ir_int(b, 0) : last;
  ir_value *other = ir_binary(b, side < 0 ? IR_MAX : IR_MIN, ir_binary(b, IR_ADD, place, ir_int(b, side)), end);
  return ir_binary(b, IR_OR, ir_binary(b, IR_EQ, place, end),
                   ir_binary(b, IR_NE, element_at(b, sorted, place), element_at(b, sorted, other)));
}

// The turns in the order of their keys. A record is kept of what the keyed members hold before and after each.
typedef struct sorting {
  const keying *keying;
  ir_values members, flat; // those results of the loop, and their starts as vectors
  ir_value *order, *keys;
} sorting;

static ir_values first_elements(ir_builder *b, const sorting *s, ir_value *place) {
  ir_value *key = ir_cast(b, IR_I64, element_at(b, s->keys, place));
  ir_values elements = {0};
  for (int i = 0; i < s->flat.count; i++)
    PUSH(b->job, elements, ir_index_if_inside(b, s->flat.items[i], IR_VALUES(key)));
  return elements;
}

// `records` has two arrays for each element. Gives them with this turn in them, and then the elements after it.
static ir_values sorted_turn(ir_rewriter *r, const sorting *s, ir_value *place, ir_values records, ir_values befores) {
  ir_builder *b = r->b;
  const ir_node *loop = s->keying->loop;
  ir_values nexts = {0}, afters = {0};
  ir_bind_all(r, ir_carried(loop), ir_get_all(r, ir_starts(loop)));
  for (int i = 0; i < befores.count; i++)
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is an element for each member
    ir_bind(r, ir_carried(loop).items[s->members.items[i]->index], befores.items[i]);
  ir_values all = copy_turn_for_key(r, s->keying, element_at(b, s->order, place));
  for (int i = 0; i < befores.count; i++) PUSH(b->job, afters, all.items[s->members.items[i]->index]);
  for (int i = 0; i < records.count; i++)
    PUSH(b->job, nexts, ir_update(b, records.items[i], IR_VALUES(place), (i % 2 ? afters : befores).items[i / 2]));
  return ir_join(b->job, nexts, afters);
}

static ir_values run_as_one_loop(ir_rewriter *r, const sorting *s, ir_values records) {
  ir_builder *b = r->b;
  ir_values starts = ir_join(b->job, records, ir_zeros_like(b, s->flat));
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), s->order->sizes[0], ir_int(b, 1)), IR_BATCHED);
  ir_values carried = carry_all(b, loop, starts), befores = first_elements(b, s, loop->index);
  ir_value *is_first = is_edge(b, s->keys, loop->index, -1);
  for (int i = 0; i < befores.count; i++)
    befores.items[i] = ir_select(b, is_first, befores.items[i], carried.items[records.count + i]);
  return ir_end_loop(b, loop, ir_bool(b, true),
                     sorted_turn(r, s, loop->index, ir_slice(carried, 0, records.count), befores));
}

// The thread at a key's first turn takes all of them.
static ir_values run_by_key(ir_rewriter *r, const sorting *s, ir_values records) {
  ir_builder *b = r->b;
  ir_value *one = ir_int(b, 1), *count = s->order->sizes[0];
  ir_loop *all = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), count, one), IR_INDEPENDENT | IR_LIBRARY);
  ir_values starts = ir_join(b->job, carry_all(b, all, records), IR_NONE);
  starts = ir_join(b->job, starts, first_elements(b, s, all->index));
  ir_value *end = ir_select(b, is_edge(b, s->keys, all->index, -1), count, all->index);
  ir_loop *own = ir_begin_loop(b, IR_VALUES(all->index, end, one), IR_LIBRARY);
  ir_values carried = carry_all(b, own, starts);
  ir_values nexts = sorted_turn(r, s, own->index, ir_slice(carried, 0, records.count), ir_rest(carried, records.count));
  ir_values lasts = ir_end_loop(b, own, ir_unary(b, IR_NOT, is_edge(b, s->keys, own->index, 1)), nexts);
  return ir_end_loop(b, all, ir_bool(b, true), ir_slice(lasts, 0, records.count));
}

// Closes the open region, which gives the place of each of the values.
static ir_value *place_values(ir_builder *b, ir_value *array, ir_value *place, ir_value *values) {
  ir_region *body = ir_close(b, IR_VALUES(place, element_at(b, values, b->region->params.items[0])));
  return ir_parallel(b, IR_SCATTER, ir_sizes(values), IR_VALUES(array), body, NULL, IR_RAISED | IR_UNIQUE).items[0];
}

static ir_value *store_lasts(ir_builder *b, ir_value *array, ir_value *sorted, ir_value *afters) {
  ir_value *place = ir_open_indexed(b, 1)->params.items[0], *key = ir_cast(b, IR_I64, element_at(b, sorted, place));
  ir_value *lasts = ir_binary(b, IR_AND, is_edge(b, sorted, place, 1), ir_binary(b, IR_LT, key, array->sizes[0]));
  return place_values(b, array, ir_select(b, lasts, key, ir_int(b, -1)), afters);
}

// The other members, from what each turn finds of the keyed ones.
static void run_in_order(ir_rewriter *r, const keying *k, ir_values members, ir_values found) {
  ir_builder *b = r->b;
  bool is_keyed[MOST_MEMBERS] = {false};
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), found.items[0]->sizes[0], ir_int(b, 1));
  for (int i = 0; i < members.count; i++) {
    is_keyed[members.items[i]->index] = true;
    ir_bind(r, ir_carried(k->loop).items[members.items[i]->index], element_at(b, found.items[i], loop->index));
  }
  ir_values others = carry_members(r, k->loop, loop, is_keyed), all = copy_turn_for_key(r, k, loop->index), nexts = {0};
  for (int i = 0; i < others.count; i++) PUSH(b->job, nexts, all.items[others.items[i]->index]);
  ir_bind_all(r, others, ir_end_loop(b, loop, ir_bool(b, true), nexts));
}

static bool sort_node(ir_rewriter *r, const ir_node *node) {
  survey *all = r->data;
  const keying *k = all->active = all->plans[node->id];
  if (!k) return false;
  ir_builder *b = r->b;
  r->hook = NULL;
  ir_values members = {0}, found = {0};
  for (int i = 0; i < node->results.count; i++)
    if (k->members >> i & 1) PUSH(b->job, members, ir_result(node, i));
  ir_value *trips = trip_count(b, ir_get_all(r, ir_bounds(node)), has_tame_bounds(all->dependences, node));
  ir_value *is_in_range = b->oracle ? NULL
                                    : ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, LONG_LOOP), trips),
                                                ir_binary(b, IR_LE, trips, ir_int(b, MOST_TURNS)));
  if (is_in_range) ir_open_branch(b);
  ir_value *keys = tabulate_keys(r, k, trips);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(element_at(b, keys, body->params.items[0])));
  ir_value *order = ir_parallel(b, IR_ARGSORT, IR_VALUES(trips), IR_NONE, body, NULL, IR_RAISED).items[0];
  body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(element_at(b, keys, element_at(b, order, body->params.items[0]))));
  ir_value *sorted = ir_parallel(b, IR_TABULATE, IR_VALUES(trips), IR_NONE, body, NULL, IR_RAISED).items[0];
  sorting s = {k, members, IR_NONE, order, sorted};
  ir_values records = {0}, sizes = ir_get_all(r, k->sizes);
  for (int i = 0; i < members.count; i++) {
    PUSH(b->job, s.flat,
         ir_reshape(b, ir_get(r, ir_starts(node).items[members.items[i]->index]), IR_VALUES(ir_product(b, sizes))));
    for (int side = 0; side < 2; side++) PUSH(b->job, records, ir_empty(b, members.items[i]->type, IR_VALUES(trips)));
  }
  records = (k->is_scanned ? run_as_one_loop : run_by_key)(r, &s, records);
  for (int i = 0; i < members.count; i++) {
    ir_value *room = ir_empty(b, members.items[i]->type, IR_VALUES(trips));
    ir_value *turn = element_at(b, order, ir_open_indexed(b, 1)->params.items[0]);
    PUSH(b->job, found, place_values(b, room, turn, records.items[2 * i]));
    ir_bind(r, members.items[i],
            ir_reshape(b, store_lasts(b, s.flat.items[i], sorted, records.items[2 * i + 1]), sizes));
  }
  if (found.count) run_in_order(r, k, members, found);
  if (is_in_range) end_version(r, node, is_in_range);
  r->hook = sort_node;
  return true;
}

const ir_function *sort_by_keys(survey *all) {
  if (!all->optimiser->target->gpu) return NULL;
  return change_loops(all, OUTERMOST_ON_HOST, plan, sort_node);
}
