// On a GPU, sorts the turns of a loop by their key. What the loop keeps for each key is then a scalar that starts
// afresh with each, which a scan can follow. The rest of the loop runs in its own order, on what each turn would have
// found.
//
//   for i in 0..n { out[next[key[i]]] = x[i]; next[key[i]] += 1; }          a sort, a scan and a scatter
#include "opt/normalise/keys.h"

#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"

enum { MOST_STEPS = 32, MOST_TURNS = 1 << 28 };

typedef struct keying {
  const ir_node *loop;
  const ir_value *key, *size;
  taint members;
  ir_values versions;
  const ir_node *first; // the first node of the turn that touches one
} keying;

// The one index at which the turn touches the array, or NULL.
static const ir_value *key_of(const web *w) {
  if (w->fault || w->has_loops || !w->writes.count || w->versions.items[0]->rank != 1) return NULL;
  const ir_value *key = w->writes.items[0].starts[0];
  for (int k = 0; k < w->writes.count + w->reads.count; k++) {
    access a = k < w->writes.count ? w->writes.items[k] : w->reads.items[k - w->writes.count];
    if (a.starts[0] != key || (k < w->writes.count && a.node->op != IR_UPDATE)) return NULL;
    for (const ir_node *around = a.node->parent->owner; around != w->loop; around = around->parent->owner)
      if (around->op != IR_IF) return NULL;
  }
  return key;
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

// Whether the value is stored by no more than sums, extremes and choices of what the arrays held.
static bool is_scannable(const keying *k, const taint *taints, const ir_value *value, bool may_round, int *steps) {
  const ir_node *node = value->node;
  if (!taint_of(k, taints, value) || !node) return true;
  if (--*steps < 0) return false;
  bool adds = (node->op == IR_ADD || node->op == IR_SUB) && (may_round || !ir_is_float(value->type));
  if (!adds && node->op != IR_INDEX && node->op != IR_UPDATE && node->op != IR_IF && node->op != IR_SELECT &&
      node->op != IR_MIN && node->op != IR_MAX && node->op != IR_LT && node->op != IR_LE && node->op != IR_AND)
    return false;
  for (int i = 0; i < node->args.count; i++)
    if (!is_scannable(k, taints, ir_arg(node, i), may_round, steps)) return false;
  for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
    if (!is_scannable(k, taints, node->regions[slot]->yields.items[value->index], may_round, steps)) return false;
  return true;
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

static bool find_keying(const optimiser *o, const uses *u, taint *taints, keying *k) {
  job *j = o->job;
  const ir_node *loop = k->loop;
  if (loop->op != IR_FOR || !is_users_loop(loop) || loop->attr.flags & IR_IN_ORDER || !always_goes_on(loop) ||
      index_of(loop)->type != IR_I64 || loop->results.count > MOST_MEMBERS ||
      ir_contains(loop->regions[0], keeps_its_order))
    return false;
  web *webs = NEW_ARRAY(j, web, loop->results.count);
  for (int i = 0; i < loop->results.count; i++) {
    if (!ir_result(loop, i)->rank) continue;
    webs[i] = find_web(j, u, loop, i);
    const ir_value *key = key_of(&webs[i]);
    if (k->key || !key || !webs[i].reads.count || is_index_arithmetic(key, loop) ||
        accumulating_operator(o, u, &webs[i]) != IR_OP_COUNT)
      continue;
    k->key = key;
    k->size = ir_result(loop, i)->sizes[0];
  }
  for (int i = 0; k->key && i < loop->results.count; i++)
    if (key_of(&webs[i]) == k->key && ir_result(loop, i)->sizes[0] == k->size) add_member(j, k, &webs[i], i);
  if (!k->key) return false;
  find_taints(loop, taints);
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *next = ir_nexts(loop).items[i];
    if (k->members >> i & 1 && (taint_of(k, taints, next) & ~k->members ||
                                !is_scannable(k, taints, next, !o->target->exact, &(int){MOST_STEPS})))
      return false;
  }
  return !taint_of(k, taints, k->key) && is_at_hand(k, k->key, &(int){MOST_STEPS}) &&
         !checks_others(k, taints, loop->regions[0]);
}

taint keyed_members(const optimiser *o, const uses *u, const ir_node *loop, taint *taints) {
  keying k = {.loop = loop};
  return find_keying(o, u, taints, &k) ? k.members : 0;
}

typedef struct sorter {
  const optimiser *optimiser;
  const uses *uses;
  dependences *dependences;
  ir_rewriter *forecast;
  taint *taints;
  keying **of_loop; // by node
  const keying *active;
  bool changed;
} sorter;

static bool pays(const sorter *all, const ir_node *loop) {
  ir_builder *b = all->forecast->b;
  estimator about = estimator_of(all->forecast, all->dependences, outermost_loop(loop));
  ir_value *turns = estimate_turns(&about, loop);
  // As many as the data say, in a ragged nest that has been made one loop.
  if (!turns) return loop->parent->owner && loop->parent->owner->attr.flags & IR_LIBRARY && runs_seldom(&about, loop);
  return is_long(all->forecast, all->dependences, loop) &&
         surely(b, ir_binary(b, IR_LE, turns, ir_number(b, IR_F64, MOST_TURNS)));
}

static void plan(sorter *all, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    keying k = {.loop = node};
    if (find_keying(all->optimiser, all->uses, all->taints, &k) && pays(all, node)) {
      all->of_loop[node->id] = NEW(all->optimiser->job, keying);
      *all->of_loop[node->id] = k;
      all->changed = true;
    } else if (!is_parallel(node) && !is_launch(node) && !(node->attr.flags & IR_INDEPENDENT)) {
      for (int slot = 0; slot < 2 && node->regions[slot]; slot++) plan(all, node->regions[slot]);
    }
  }
}

static ir_value *fetch_key(ir_rewriter *r, const keying *k, const ir_value *value) {
  if (value->region->depth <= k->loop->regions[0]->depth) return ir_get(r, value);
  ir_values args = {0};
  for (int i = 0; i < value->node->args.count; i++) PUSH(r->b->job, args, fetch_key(r, k, ir_arg(value->node, i)));
  return ir_is(value, IR_INDEX) ? ir_index_if_inside(r->b, args.items[0], ir_rest(args, 1))
                                : ir_scalar(r->b, value->node->op, value->type, args);
}

// Each turn's, in as few bytes as hold it. One that is out of bounds becomes the size.
static ir_value *tabulate_keys(ir_rewriter *r, const keying *k, ir_value *trips) {
  ir_builder *b = r->b;
  ir_value *size = ir_get(r, k->size);
  ir_type type = surely(b, ir_binary(b, IR_LE, size, ir_int(b, UINT16_MAX)))   ? IR_U16
                 : surely(b, ir_binary(b, IR_LE, size, ir_int(b, UINT32_MAX))) ? IR_U32
                                                                               : IR_U64;
  ir_region *body = ir_open_indexed(b, 1);
  ir_bind(r, index_of(k->loop), index_at_turn(r, k->loop, body->params.items[0]));
  ir_bind_all(r, ir_carried(k->loop), ir_get_all(r, ir_starts(k->loop)));
  for (const ir_node *node = k->loop->regions[0]->first; node != k->first; node = node->next) ir_visit(r, node);
  ir_value *key = ir_binary(b, IR_MIN, ir_cast(b, IR_U64, fetch_key(r, k, k->key)), ir_cast(b, IR_U64, size));
  ir_close(b, IR_VALUES(ir_cast(b, type, key)));
  b->at = k->loop->at;
  return ir_parallel(b, IR_TABULATE, IR_VALUES(trips), IR_NONE, body, NULL, IR_RAISED).items[0];
}

// Here a version stands for the key's element.
static bool copy_for_key(ir_rewriter *r, const ir_node *node) {
  const keying *k = ((const sorter *)r->data)->active;
  if ((node->op != IR_INDEX && node->op != IR_UPDATE) || ir_find(k->versions, ir_arg(node, 0)) < 0) return false;
  ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, node->op == IR_INDEX ? 0 : 2)));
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

// The turns in that order. Gives three values for each keyed member: its last element, and arrays of the element before
// and after each turn.
static ir_values run_sorted(ir_rewriter *r, const keying *k, ir_values members, ir_value *order, ir_value *sorted) {
  ir_builder *b = r->b;
  ir_values starts = ir_get_all(r, ir_starts(k->loop)), fresh = {0}, befores = {0}, nexts = {0};
  for (int i = 0; i < members.count; i++) {
    ir_type type = members.items[i]->type;
    ir_value *before = ir_empty(b, type, ir_sizes(order));
    fresh = ir_join(b->job, fresh, IR_VALUES(ir_number(b, type, 0), before, ir_empty(b, type, ir_sizes(order))));
  }
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), order->sizes[0], ir_int(b, 1)), IR_BATCHED);
  for (int i = 0; i < fresh.count; i++) ir_carry_sized(b, loop, fresh.items[i], ir_sizes(fresh.items[i]));
  ir_bind_all(r, ir_carried(k->loop), starts);
  ir_value *key = ir_cast(b, IR_I64, element_at(b, sorted, loop->index)),
           *is_first = is_edge(b, sorted, loop->index, -1);
  for (int i = 0; i < members.count; i++) {
    int member = members.items[i]->index;
    PUSH(b->job, befores,
         ir_select(b, is_first, ir_index_if_inside(b, starts.items[member], IR_VALUES(key)),
                   loop->carried.items[3 * i]));
    ir_bind(r, ir_carried(k->loop).items[member], befores.items[i]);
  }
  ir_values afters = copy_turn_for_key(r, k, element_at(b, order, loop->index));
  for (int i = 0; i < members.count; i++) {
    ir_value *after = afters.items[members.items[i]->index];
    PUSH(b->job, nexts, after);
    PUSH(b->job, nexts, ir_update(b, loop->carried.items[3 * i + 1], IR_VALUES(loop->index), befores.items[i]));
    PUSH(b->job, nexts, ir_update(b, loop->carried.items[3 * i + 2], IR_VALUES(loop->index), after));
  }
  return ir_end_loop(b, loop, ir_bool(b, true), nexts);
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
  sorter *all = r->data;
  const keying *k = all->active = all->of_loop[node->id];
  if (!k) return false;
  ir_builder *b = r->b;
  r->hook = NULL;
  ir_values members = {0}, found = {0};
  for (int i = 0; i < node->results.count; i++)
    if (k->members >> i & 1) PUSH(b->job, members, ir_result(node, i));
  ir_value *trips = trip_count(b, ir_get_all(r, ir_bounds(node)), has_tame_bounds(all->dependences, node));
  ir_value *keys = tabulate_keys(r, k, trips);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(element_at(b, keys, body->params.items[0])));
  ir_value *order = ir_parallel(b, IR_ARGSORT, IR_VALUES(trips), IR_NONE, body, NULL, IR_RAISED).items[0];
  body = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(element_at(b, keys, element_at(b, order, body->params.items[0]))));
  ir_value *sorted = ir_parallel(b, IR_TABULATE, IR_VALUES(trips), IR_NONE, body, NULL, IR_RAISED).items[0];
  ir_values made = run_sorted(r, k, members, order, sorted);
  for (int i = 0; i < members.count; i++) {
    ir_value *room = ir_empty(b, members.items[i]->type, IR_VALUES(trips));
    ir_value *turn = element_at(b, order, ir_open_indexed(b, 1)->params.items[0]);
    PUSH(b->job, found, place_values(b, room, turn, made.items[3 * i + 1]));
    ir_bind(r, members.items[i],
            store_lasts(b, ir_get(r, ir_starts(node).items[members.items[i]->index]), sorted, made.items[3 * i + 2]));
  }
  if (found.count) run_in_order(r, k, members, found);
  r->hook = sort_node;
  return true;
}

const ir_function *sort_by_keys(const optimiser *o, const ir_function *source) {
  job *j = o->job;
  if (!o->target->gpu || !o->run->oracle || !ir_contains(source->body, is_users_loop)) return source;
  const ir_function *function = ir_transform(j, source, NULL, NULL);
  sorter all = {o,
                find_uses(j, function),
                dependences_new(j, function),
                begin_forecast(o, function),
                NEW_ARRAY(j, taint, function->value_count),
                .of_loop = NEW_ARRAY(j, keying *, function->node_count)};
  plan(&all, function->body);
  return all.changed ? transform_all(o, function, sort_node, &all) : source;
}
