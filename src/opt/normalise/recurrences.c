// Recognises running totals, extremes and last values, and builds their reductions.
#include "opt/normalise/recurrences.h"

#include "analysis/traits.h"

enum { DEEPEST = 256 };

static taint taint_of_all(const ir_node *loop, const taint *taints, ir_values values) {
  taint all = 0;
  for (int i = 0; i < values.count; i++) all |= is_before(values.items[i], loop) ? 0 : taints[values.items[i]->id];
  return all;
}

static void clear_taints(const ir_region *region, taint *taints) {
  for (int i = 0; i < region->params.count; i++) taints[region->params.items[i]->id] = 0;
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->results.count; i++) taints[ir_result(node, i)->id] = 0;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) clear_taints(node->regions[slot], taints);
  }
}

static bool add_taint(taint *taints, const ir_value *value, taint more) {
  bool grows = more & ~taints[value->id];
  taints[value->id] |= more;
  return grows;
}

// True if anything has grown.
static bool spread_taints(const ir_node *loop, const ir_region *region, taint *taints) {
  bool grows = false;
  IR_EACH_NODE(node, region) {
    bool repeats = node->op == IR_FOR || node->op == IR_WHILE, by_member = repeats || node->op == IR_IF;
    taint all = taint_of_all(loop, taints, repeats ? ir_bounds(node) : node->args);
    if (repeats) all |= taint_of_all(loop, taints, ir_slice(node->regions[0]->yields, 0, 1));
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
      const ir_region *inner = node->regions[slot];
      for (int i = 0; i < inner->params.count; i++) grows |= add_taint(taints, inner->params.items[i], all);
      grows |= spread_taints(loop, inner, taints);
      if (!by_member) all |= taint_of_all(loop, taints, inner->yields);
    }
    for (int i = 0; i < node->results.count; i++) {
      taint own = all;
      for (int slot = 0; by_member && slot < 2 && node->regions[slot]; slot++)
        own |= taint_of_all(loop, taints, ir_slice(node->regions[slot]->yields, i + repeats, i + repeats + 1));
      if (repeats) own |= taint_of_all(loop, taints, ir_slice(ir_starts(node), i, i + 1));
      if (repeats) grows |= add_taint(taints, ir_carried(node).items[i], own);
      grows |= add_taint(taints, ir_result(node, i), own);
    }
  }
  return grows;
}

void find_taints(const ir_node *loop, taint *taints) {
  clear_taints(loop->regions[0], taints);
  for (int i = 0; i < loop->results.count; i++) taints[ir_carried(loop).items[i]->id] = (taint)1 << i;
  while (spread_taints(loop, loop->regions[0], taints)) {
  }
}

typedef struct follower {
  job *job;
  ir_values links; // the chain's values
  ir_op op;
  int steps;
} follower;

static bool uses_op(follower *f, ir_op op) {
  if (f->op != IR_OP_COUNT && f->op != op) return false;
  f->op = op;
  return true;
}

// Whether the value is `source` combined with other things. Those may depend on it too, which the uses will show.
static bool follow(follower *f, const ir_value *source, ir_value *value) {
  if (ir_find(f->links, value) >= 0) return true;
  const ir_node *node = value->node;
  if (!node || value->region->depth < source->region->depth || --f->steps < 0) return false;
  bool follows = false;
  switch (node->op) {
  case IR_ADD:
  case IR_MUL:
  case IR_MIN:
  case IR_MAX:
  case IR_AND:
  case IR_OR:
  case IR_XOR:
    for (int side = 0; side < 2 && !follows; side++) {
      follower before = *f;
      follows = uses_op(f, node->op) && follow(f, source, ir_arg(node, side));
      if (!follows) *f = (follower){before.job, before.links, before.op, f->steps};
    }
    break;
  case IR_SUB: follows = uses_op(f, IR_ADD) && follow(f, source, ir_arg(node, 0)); break;
  case IR_FMA: follows = uses_op(f, IR_ADD) && follow(f, source, ir_arg(node, 2)); break;
  case IR_SELECT: follows = follow(f, source, ir_arg(node, 1)) && follow(f, source, ir_arg(node, 2)); break;
  case IR_IF:
    follows = follow(f, source, node->regions[0]->yields.items[value->index]) &&
              follow(f, source, node->regions[1]->yields.items[value->index]);
    break;
  case IR_FOR:
  case IR_WHILE:
    follows = follow(f, source, ir_starts(node).items[value->index]);
    PUSH(f->job, f->links, ir_carried(node).items[value->index]);
    follows = follows && follow(f, ir_carried(node).items[value->index], ir_nexts(node).items[value->index]);
    break;
  default: break;
  }
  if (follows) PUSH(f->job, f->links, value);
  return follows;
}

// Whether the use only takes the value on along the chain, once.
static bool stays_in_chain(ir_values links, const ir_value *value, const use *site) {
  const ir_node *node = site->node ? site->node : site->region->owner;
  if (ir_is_scalar_op(node->op)) {
    int linked = 0;
    for (int i = 0; i < node->args.count; i++) linked += ir_find(links, ir_arg(node, i)) >= 0;
    return ir_find(links, ir_result(node, 0)) >= 0 && linked == (node->op == IR_SELECT ? 2 : 1) &&
           !(node->op == IR_SELECT && ir_arg(node, 0) == value);
  }
  bool repeats = node->op == IR_FOR || node->op == IR_WHILE;
  if (!repeats && (node->op != IR_IF || site->node)) return false;
  ir_values all = site->node ? node->args : site->region->yields;
  int first = all.count - node->results.count;
  for (int i = 0; i < all.count; i++)
    if (all.items[i] == value && (i < first || ir_find(links, ir_result(node, i - first)) < 0)) return false;
  return true;
}

static int count_of(ir_values values, const ir_value *value) {
  int count = 0;
  for (int i = 0; i < values.count; i++) count += values.items[i] == value;
  return count;
}

chain find_chain(job *j, const uses *u, const ir_value *source, const ir_value *sink, const ir_region *region,
                 const ir_node *user) {
  follower f = {j, ir_join(j, IR_VALUES((ir_value *)source), IR_NONE), IR_OP_COUNT, DEEPEST};
  chain found = {IR_OP_COUNT, false, false, false};
  if (!follow(&f, source, (ir_value *)sink)) return found;
  found.op = f.op;
  for (int i = 0; i < f.links.count; i++) {
    const ir_value *link = f.links.items[i];
    use_list list = u->of[link->id];
    for (const use *site = list.items; site != END_OF(list); site++) {
      bool ends = link == sink && site->node == user && (user || site->region == region) &&
                  count_of(user ? user->args : region->yields, link) == 1;
      if (ends || stays_in_chain(f.links, link, site)) continue;
      found.is_observed = true;
      *(link == source ? &found.sees_source : &found.sees_later) = true;
      // A term must not depend on the total.
      found.op = site->node && site->node->results.count && ir_find(f.links, ir_result(site->node, 0)) >= 0
                     ? IR_OP_COUNT
                     : found.op;
    }
  }
  return found;
}

// A choice's condition and its two sides.
static bool is_choice(const ir_value *value, const ir_node *loop, const ir_value *parts[3]) {
  if (value->region != loop->regions[0] || !(ir_is(value, IR_SELECT) || ir_is(value, IR_IF))) return false;
  parts[0] = ir_arg(value->node, 0);
  for (int side = 0; side < 2; side++) parts[1 + side] = side_of(value, side);
  return true;
}

typedef struct classifier {
  job *job;
  const uses *uses;
  const ir_node *loop;
  const taint *taints;
  recurrence *all;
} classifier;

static taint taint_of(const classifier *c, const ir_value *value) {
  return is_before(value, c->loop) ? 0 : c->taints[value->id];
}

// Whether the value is `carried` under some conditions, and otherwise does not depend on it.
static bool keeps_or_replaces(const classifier *c, const ir_value *value, int member, int *keeps) {
  const ir_value *parts[3];
  *keeps += value == ir_carried(c->loop).items[member];
  if (value == ir_carried(c->loop).items[member] || !(taint_of(c, value) >> member & 1)) return true;
  return is_choice(value, c->loop, parts) && c->uses->of[value->id].count == 1 &&
         !(taint_of(c, parts[0]) >> member & 1) && keeps_or_replaces(c, parts[1], member, keeps) &&
         keeps_or_replaces(c, parts[2], member, keeps);
}

static bool has_conjunct(const classifier *c, const ir_value *condition, const ir_value *comparison, int member) {
  if (condition == comparison) return true;
  for (int side = 0; side < 2 && ir_is(condition, IR_AND); side++)
    if (!(taint_of(c, ir_arg(condition->node, !side)) >> member & 1) &&
        c->uses->of[ir_arg(condition->node, side)->id].count == 1 &&
        has_conjunct(c, ir_arg(condition->node, side), comparison, member))
      return true;
  return false;
}

// `next = select(m < x && others, x, m)`, where that condition only chooses among the next values of members.
static bool find_extreme(const classifier *c, int member) {
  const ir_value *carried = ir_carried(c->loop).items[member], *next = ir_nexts(c->loop).items[member],
                 *comparison = NULL;
  use_list list = c->uses->of[carried->id];
  if (!ir_is(next, IR_SELECT) || ir_arg(next->node, 2) != carried || list.count != 2 ||
      c->uses->of[next->id].count != 1)
    return false;
  const ir_value *condition = ir_arg(next->node, 0), *key = ir_arg(next->node, 1);
  for (int i = 0; i < 2; i++)
    if (list.items[i].node && (list.items[i].node->op == IR_LT || list.items[i].node->op == IR_LE))
      comparison = ir_result(list.items[i].node, 0);
  if (!comparison || ir_find(comparison->node->args, key) < 0 || taint_of(c, key) >> member & 1 ||
      !has_conjunct(c, condition, comparison, member))
    return false;
  list = c->uses->of[condition->id];
  taint followers = 0;
  for (const use *site = list.items; site != END_OF(list); site++) {
    if (site->node == next->node) continue;
    int other = site->node && site->node->op == IR_SELECT ? ir_find(ir_nexts(c->loop), ir_result(site->node, 0)) : -1;
    if (other < 0 || ir_arg(site->node, 0) != condition || ir_arg(site->node, 2) != ir_carried(c->loop).items[other] ||
        c->uses->of[ir_arg(site->node, 2)->id].count != 1 || c->uses->of[ir_result(site->node, 0)->id].count != 1 ||
        taint_of(c, ir_arg(site->node, 1)) & ((taint)1 << other | (taint)1 << member))
      return false;
    followers |= (taint)1 << other;
  }
  c->all[member] = (recurrence){RECURRENCE_EXTREME, ir_arg(comparison->node, 0) == carried ? IR_MAX : IR_MIN,
                                comparison,         -1,
                                followers != 0,     NULL};
  for (int other = 0; other < c->loop->results.count; other++)
    if (followers >> other & 1) c->all[other] = (recurrence){.kind = RECURRENCE_LATEST, .leader = member};
  return true;
}

static recurrence classify(const classifier *c, int member, bool regroups_floats) {
  const ir_value *carried = ir_carried(c->loop).items[member], *next = ir_nexts(c->loop).items[member];
  int keeps = 0;
  if (keeps_or_replaces(c, next, member, &keeps) && keeps == c->uses->of[carried->id].count &&
      (!keeps || c->uses->of[next->id].count == 1))
    return (recurrence){.kind = RECURRENCE_LATEST, .leader = -1};
  chain found = find_chain(c->job, c->uses, carried, next, c->loop->regions[0], NULL);
  recurrence none = {.op = IR_OP_COUNT, .objection = NEEDS_LAST_TURN};
  bool rounds = ir_is_float(carried->type) && (found.op == IR_ADD || found.op == IR_MUL);
  if (found.op == IR_OP_COUNT) return none;
  if (rounds && found.op == IR_MUL)
    return (recurrence){.objection = "a running product of floats keeps its order; `reduce` may regroup it"};
  if (rounds && !regroups_floats)
    return (recurrence){.objection = "exact mode keeps the order of a running sum of floats"};
  // A clock's ticks decide how many steps are taken, and when.
  if (rounds && found.is_observed && next->node && (ir_is(next, IR_ADD) || ir_is(next, IR_SUB)) &&
      (is_before(ir_arg(next->node, 0), c->loop) || is_before(ir_arg(next->node, 1), c->loop)))
    return (recurrence){.objection =
                            "a float that grows by a fixed step keeps its rounding; compute it from the index"};
  // One who looks at a sum both before and after a step is after its rounding error.
  if (rounds && found.sees_source && found.sees_later)
    return (recurrence){.op = IR_OP_COUNT, .objection = "it looks at the rounding error of a running sum"};
  return (recurrence){.kind = found.is_observed ? RECURRENCE_PREFIX : RECURRENCE_TOTAL, .op = found.op, .leader = -1};
}

recurrence *find_recurrences(const survey *all, const ir_node *loop) {
  find_taints(loop, all->taints);
  classifier c = {all->job, all->uses, loop, all->taints, NEW_ARRAY(all->job, recurrence, loop->results.count)};
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_result(loop, i)->rank && !c.all[i].kind) find_extreme(&c, i);
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_result(loop, i)->rank && !c.all[i].kind) c.all[i] = classify(&c, i, !all->optimiser->target->exact);
  return c.all;
}

void bind_identities(ir_rewriter *r, const ir_node *loop, const recurrence *all) {
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *carried = ir_carried(loop).items[i];
    if (all[i].kind)
      ir_bind(r, carried,
              all[i].kind == RECURRENCE_LATEST ? ir_number(r->b, carried->type, 0)
                                               : ir_identity(r->b, all[i].op, carried->type));
  }
}

// Any candidate but a NaN could win.
ir_value *replace_comparison(ir_rewriter *r, const ir_node *loop, int member, const recurrence *all) {
  ir_values sides = all[member].comparison->node->args;
  ir_value *key = ir_get(r, sides.items[sides.items[0] == ir_carried(loop).items[member]]);
  return ir_is_float(key->type) ? ir_binary(r->b, IR_EQ, key, key) : ir_bool(r->b, true);
}

// Equal integers are the same, so it does not matter which turn's is taken.
static bool needs_turn(const ir_node *loop, const recurrence *all, int member) {
  if (all[member].kind == RECURRENCE_LATEST) return all[member].leader < 0;
  return all[member].kind == RECURRENCE_EXTREME &&
         (all[member].has_followers || ir_is_float(ir_result(loop, member)->type));
}

static bool is_reduced(const ir_rewriter *r, const ir_node *loop, const recurrence *all, int member) {
  return all[member].kind && all[member].kind != RECURRENCE_PREFIX && r->live_value[ir_result(loop, member)->id];
}

// Of equal extremes, `<` keeps the first and `<=` the last.
static bool prefers_first(const recurrence *one) {
  return one->kind == RECURRENCE_EXTREME && ir_is(one->comparison, IR_LT);
}
static ir_value *no_turn(ir_builder *b, const recurrence *one) {
  return ir_int(b, prefers_first(one) ? INT64_MAX : -1);
}

static ir_value *is_replaced(ir_rewriter *r, const ir_node *loop, const ir_value *value, const ir_value *carried) {
  const ir_value *parts[3];
  if (!is_choice(value, loop, parts)) return ir_bool(r->b, value != carried);
  return ir_select(r->b, ir_get(r, parts[0]), is_replaced(r, loop, parts[1], carried),
                   is_replaced(r, loop, parts[2], carried));
}

// A member's term is its next value, and then, if it needs one, the number of the turn that has assigned it.
ir_values recurrence_terms(ir_rewriter *r, const ir_node *loop, const recurrence *all, ir_value *turn) {
  ir_values terms = {0};
  for (int i = 0; i < loop->results.count; i++) {
    if (!is_reduced(r, loop, all, i)) continue;
    const ir_value *next = ir_nexts(loop).items[i];
    PUSH(r->b->job, terms, ir_get(r, next));
    if (needs_turn(loop, all, i))
      PUSH(r->b->job, terms,
           ir_select(r->b, is_replaced(r, loop, next, ir_carried(loop).items[i]), turn, no_turn(r->b, &all[i])));
  }
  return terms;
}

// Whether the second of two (value, turn) goes before the first.
static ir_value *second_wins(ir_builder *b, const recurrence *one, ir_value *const *first, ir_value *const *second) {
  ir_value *by_turn =
      prefers_first(one) ? ir_binary(b, IR_LT, second[1], first[1]) : ir_binary(b, IR_LT, first[1], second[1]);
  if (one->kind == RECURRENCE_LATEST) return by_turn;
  ir_value *better =
      one->op == IR_MAX ? ir_binary(b, IR_LT, first[0], second[0]) : ir_binary(b, IR_LT, second[0], first[0]);
  return ir_binary(b, IR_OR, better, ir_binary(b, IR_AND, ir_binary(b, IR_EQ, first[0], second[0]), by_turn));
}

static int chooser_of(const recurrence *all, int member) {
  return all[member].kind == RECURRENCE_LATEST && all[member].leader >= 0 ? all[member].leader : member;
}

// Whether the reduction's choice replaces the member's start.
static ir_value *beats_start(ir_rewriter *r, const ir_node *loop, const recurrence *all, int member,
                             ir_value *const *total) {
  ir_builder *b = r->b;
  ir_value *start = ir_get(r, ir_starts(loop).items[member]),
           *exists = ir_binary(b, IR_NE, total[1], no_turn(b, &all[member]));
  if (all[member].kind == RECURRENCE_LATEST) return exists;
  bool rises = all[member].op == IR_MAX;
  return ir_binary(b, IR_AND, exists,
                   ir_binary(b, all[member].comparison->node->op, rises ? start : total[0], rises ? total[0] : start));
}

static bool chooses(const ir_node *node) { return node->op == IR_IF || node->op == IR_SELECT; }

// A turn that adds nothing has the term -0. A few terms are written out without their neutral, and would sum to that.
static bool may_lose_zero(const ir_node *loop, const ir_value *start, const ir_value *trips) {
  return ir_is_float(start->type) && ir_is_const(trips) && ir_contains(loop->regions[0], chooses);
}

void reduce_recurrences(ir_rewriter *r, const ir_node *loop, const recurrence *all, ir_value *trips, ir_region *terms) {
  ir_builder *b = r->b;
  ir_values neutrals = {0}, combined = {0};
  int places[MOST_MEMBERS] = {0}, count = loop->results.count;
  for (int i = 0; i < count; i++) {
    if (!is_reduced(r, loop, all, i)) continue;
    places[i] = neutrals.count;
    ir_value *start = ir_get(r, ir_starts(loop).items[i]), *zero = ir_number(b, start->type, 0);
    // A sum from zero needs no other addition, as `sum` has none.
    PUSH(b->job, neutrals,
         all[i].kind == RECURRENCE_LATEST ||
                 (all[i].op == IR_ADD && start == zero && !may_lose_zero(loop, start, trips))
             ? zero
             : ir_identity(b, all[i].op, start->type));
    if (needs_turn(loop, all, i)) PUSH(b->job, neutrals, no_turn(b, &all[i]));
  }
  ir_region *op = ir_open_operator(b, neutrals);
  ir_value *const *left = op->params.items, *const *right = left + neutrals.count;
  for (int i = 0; i < count; i++) {
    if (!is_reduced(r, loop, all, i)) continue;
    int chooser = chooser_of(all, i);
    ir_value *wins = needs_turn(loop, all, chooser)
                         ? second_wins(b, &all[chooser], left + places[chooser], right + places[chooser])
                         : NULL;
    for (int k = places[i]; k <= places[i] + needs_turn(loop, all, i); k++)
      PUSH(b->job, combined, wins ? ir_select(b, wins, right[k], left[k]) : ir_binary(b, all[i].op, left[k], right[k]));
  }
  ir_close(b, combined);
  ir_values totals = ir_parallel(b, IR_REDUCE, IR_VALUES(trips), neutrals, terms, op, IR_COMMUTES | IR_RAISED);
  for (int i = 0; i < count; i++) {
    if (!is_reduced(r, loop, all, i)) continue;
    int chooser = chooser_of(all, i);
    ir_value *start = ir_get(r, ir_starts(loop).items[i]), *total = totals.items[places[i]];
    if (needs_turn(loop, all, chooser))
      total = ir_select(b, beats_start(r, loop, all, chooser, totals.items + places[chooser]), total, start);
    else if (start != neutrals.items[places[i]])
      total = ir_binary(b, all[i].op, start, total);
    ir_bind(r, ir_result(loop, i), total);
  }
}
