// A loop that may end early, at a turn that can be told without running the others, first searches for that turn: the
// first that would end it or fail a CHECK. The turns before that are a loop that always goes on, if they do anything.
// The rest run as written, so the results and the error are the plain loop's.
//
//   for i in 0..n { if x[i] < 0 { break; } s += x[i]; }
//   let stop = minimum(tabulate(n, i => x[i] < 0 ? i : n));  for i in 0..stop { s += x[i]; }  for i in stop..n { … }
//
// A test may look at running sums. A stretch is then a loop that always goes on, which raising makes a scan.
//
// The search takes stretches that grow, so that it costs in proportion to the turns that the loop would have taken.
#include "analysis/traits.h"
#include "opt/normalise/facts.h"
#include "opt/normalise/recurrences.h"

// In simple operations: of a loop that is worth it, and of the first and the longest stretch, as powers of two.
enum { GPU_LEAST = 14, GPU_FIRST = 26, GPU_MOST = 34, CPU_LEAST = 21, CPU_FIRST = 16, CPU_MOST = 28 };
enum { LEAST_TURNS = 32, GPU_THREADS = 4096 };

typedef struct search {
  const ir_node *loop;
  facts going_on;
  bool *stays;         // by member: in the turns that go on
  taint unknown;       // the members that a turn cannot be told beforehand
  ir_values sentinels; // the results that are taken to stay: the search stops where one does not
  ir_values sums;      // the results that are running sums, if the search needs those
  bool only_ends;      // a turn that goes on leaves nothing that the next one sees
  bool grows;          // the test has a loop whose length follows the index
  bool is_whole;       // it takes one stretch, which the host need not wait for
} search;

static bool are_foreseen(const survey *all, const search *s, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (taint_in(all, s->loop, values.items[i]) & s->unknown) return false;
  return true;
}

static ir_values foreseen_among(const survey *all, const search *s, ir_values values) {
  ir_values kept = {0};
  for (int i = 0; i < values.count; i++)
    if (are_foreseen(all, s, ir_slice(values, i, i + 1))) PUSH(all->job, kept, values.items[i]);
  return kept;
}

// What decides whether and how often the node's regions run.
static bool has_foreseen_course(const survey *all, const search *s, const ir_node *node) {
  if (node->op != IR_FOR && node->op != IR_WHILE) return are_foreseen(all, s, node->args);
  return are_foreseen(all, s, ir_bounds(node)) && are_foreseen(all, s, ir_slice(node->regions[0]->yields, 0, 1));
}

static bool is_plain(const survey *all, const search *s, const ir_node *node) {
  return are_foreseen(all, s, node->results) && !ir_node_contains(node, is_check) && !ir_node_contains(node, is_pinned);
}

// Turns past the end see data that the loop never would, so their work must not depend on those. Nor may it grow with
// the index past any estimate, as `1 << level` does.
static bool is_bounded(const survey *all, search *s, const ir_node *node) {
  ir_values limits = node->op == IR_FOR ? ir_bounds(node) : is_parallel(node) ? ir_space(node) : IR_NONE;
  estimator about = forecast_for(all, s->loop);
  for (int i = 0; i < limits.count; i++) {
    if (is_before(limits.items[i], s->loop)) continue;
    if (!is_index_arithmetic(limits.items[i], s->loop) || !estimate_turns(&about, node)) return false;
    s->grows = true;
  }
  return node->op != IR_WHILE;
}

static bool can_probe(const survey *all, search *s, const ir_region *region) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    ir_values results = foreseen_among(all, s, node->results);
    if (!results.count && !ir_node_contains(node, is_check)) continue;
    if (!has_foreseen_course(all, s, node) || !is_bounded(all, s, node) || !can_probe(all, s, node->regions[0]) ||
        !can_probe(all, s, node->regions[1]))
      return false;
    if (is_check(node) || is_plain(all, s, node)) continue;
    if (node->op != IR_IF && node->op != IR_FOR) return false;
    for (int i = 0; i < results.count; i++)
      if (results.items[i]->rank) return false;
  }
  return true;
}

// A region's yields for those of its node's results that are `kept`.
static ir_values yields_for(job *j, const ir_region *region, ir_values kept) {
  int first = region->owner->op == IR_FOR;
  ir_values yields = ir_join(j, ir_slice(region->yields, 0, first), IR_NONE);
  for (int i = 0; i < kept.count; i++) PUSH(j, yields, region->yields.items[first + kept.items[i]->index]);
  return yields;
}

static bool can_search(const survey *all, search *s) {
  const ir_region *turn = s->loop->regions[0];
  return are_foreseen(all, s, yields_for(all->job, turn, s->sentinels)) && can_probe(all, s, turn);
}

static bool picks_places(const survey *all, const search *s, const ir_region *region, int member) {
  IR_EACH_NODE(node, region) {
    for (int axis = 0; (node->op == IR_INDEX || node->op == IR_UPDATE) && axis < ir_arg(node, 0)->rank; axis++)
      if (taint_in(all, s->loop, ir_arg(node, 1 + axis)) >> member & 1) return true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (picks_places(all, s, node->regions[slot], member)) return true;
  }
  return false;
}

// Floats round otherwise in the search than in the turns below its stop, so the test cannot vouch for a place there.
static bool may_regroup(const survey *all, const search *s, int member) {
  ir_type type = ir_result(s->loop, member)->type;
  return !ir_is_float(type) ||
         !(all->optimiser->target->exact || ir_is_half(type) || picks_places(all, s, s->loop->regions[0], member));
}

static void follow_sums(const survey *all, search *s) {
  taint unknown = s->unknown;
  for (int i = 0; i < s->loop->results.count; i++) {
    if (s->stays[i] || !only_adds(&s->going_on, s->loop, i, all->taints, unknown) || !may_regroup(all, s, i)) continue;
    s->unknown &= ~((taint)1 << i);
    PUSH(all->job, s->sums, ir_result(s->loop, i));
  }
}

static bool describe(survey *all, search *s) {
  job *j = all->job;
  const ir_node *loop = s->loop;
  s->going_on = facts_if_going_on(j, loop);
  s->stays = NEW_ARRAY(j, bool, loop->results.count);
  s->only_ends = !ir_contains(loop->regions[0], prints);
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *carried = ir_carried(loop).items[i];
    if (!ir_same_values(ir_sizes(carried), ir_sizes(ir_starts(loop).items[i]))) return false;
    s->stays[i] = stays_as_it_starts(&s->going_on, loop, i);
    if (!s->stays[i] && is_sentinel(&s->going_on, loop, i)) {
      s->stays[i] = true;
      PUSH(j, s->sentinels, ir_result(loop, i));
    }
    s->unknown |= (taint)(carried->rank || !s->stays[i]) << i;
    s->only_ends = s->only_ends && (s->stays[i] || !all->uses->of[carried->id].count);
  }
  find_taints(loop, all->taints);
  if (can_search(all, s)) return true;
  if (!ir_contains(loop->regions[0], needs_checks)) follow_sums(all, s);
  return s->sums.count && can_search(all, s);
}

static ir_value *power_of_two(ir_builder *b, int exponent) { return ir_number(b, IR_F64, (int64_t)1 << exponent); }

// Whether the loop around it has a step of its own with about as much work, so that one more pass is no great loss.
static bool has_large_neighbour(estimator *about, const ir_node *loop, ir_value *work) {
  ir_builder *b = about->r->b;
  const ir_node *around = loop->parent->owner;
  while (around->op == IR_IF) around = around->parent->owner;
  IR_EACH_NODE(node, around->regions[0]) {
    ir_value *turns = is_parallel(node) ? estimate_turns(about, node) : NULL;
    if (!turns) continue;
    ir_value *own = ir_binary(b, IR_MUL, turns, estimate_work(about, node->regions[0]));
    if (surely(b, ir_binary(b, IR_LE, work, ir_binary(b, IR_MUL, own, power_of_two(b, 3))))) return true;
  }
  return false;
}

// On a CPU a second pass over the turns costs about what the first one saves, and inner loops keep it from SIMD.
static bool pays(const survey *all, search *s) {
  const opt_target *target = all->optimiser->target;
  const ir_region *turn = s->loop->regions[0];
  ir_builder *b = all->forecast->b;
  if (!target->gpu && (!s->only_ends || (target->workers < 2 && ir_contains(turn, is_loop)))) return false;
  estimator about = forecast_for(all, s->loop);
  ir_value *turns = estimate_turns(&about, s->loop);
  if (!turns) return false;
  ir_value *each = estimate_work(&about, turn), *work = ir_binary(b, IR_MUL, turns, each),
           *first = power_of_two(b, target->gpu ? GPU_FIRST : CPU_LEAST);
  if (!surely(b, ir_binary(b, IR_LE, power_of_two(b, target->gpu ? GPU_LEAST : CPU_LEAST), work)) ||
      !surely(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, LEAST_TURNS), turns)) ||
      !(has_tame_bounds(all->dependences, s->loop) || surely(b, ir_binary(b, IR_LT, turns, power_of_two(b, 42)))) ||
      ((ir_contains(turn, is_parallel) || (s->grows && target->gpu)) && !surely(b, ir_binary(b, IR_LT, each, first))))
    return false;
  if (runs_seldom(&about, s->loop)) {
    s->is_whole = target->gpu && surely(b, ir_binary(b, IR_LE, work, first));
    return true;
  }
  s->is_whole = true;
  return target->gpu && has_large_neighbour(&about, s->loop, work);
}

static void *plan(survey *all, const ir_node *loop) {
  search s = {.loop = loop};
  if (loop->op != IR_FOR || loop->attr.flags & IR_IN_ORDER || always_goes_on(loop) || index_of(loop)->type != IR_I64 ||
      loop->results.count > MOST_MEMBERS || ir_node_contains(loop, needs_host) || !describe(all, &s) || !pays(all, &s))
    return NULL;
  opt_remark_on(all->optimiser, loop->at, OPT_LOOP, NULL);
  return KEEP(all, s);
}

static const search *active_search(const ir_rewriter *r) { return ((const survey *)r->data)->active; }

static ir_values probe(ir_rewriter *r, const ir_node *first, ir_values wanted);

// Binds the foreseen results of an IF or a FOR, and gives whether it has passed its CHECKs.
static ir_value *probe_inside(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  ir_builder *b = r->b;
  ir_values kept = foreseen_among(all, all->active, node->results), made;
  if (node->op == IR_IF) {
    ir_region *branches[2];
    for (int slot = 0; slot < 2; slot++) {
      ir_open_branch(b);
      branches[slot] = ir_close(b, probe(r, node->regions[slot]->first, yields_for(b->job, node->regions[slot], kept)));
    }
    made = ir_if(b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]);
  } else {
    ir_loop *loop = ir_begin_loop(b, ir_get_all(r, ir_bounds(node)), IR_LIBRARY);
    ir_bind(r, index_of(node), loop->index);
    ir_carry(b, loop, ir_bool(b, true));
    for (int i = 0; i < kept.count; i++)
      ir_bind(r, ir_carried(node).items[kept.items[i]->index],
              ir_carry(b, loop, ir_get(r, ir_starts(node).items[kept.items[i]->index])));
    made = probe(r, node->regions[0]->first, yields_for(b->job, node->regions[0], kept));
    made = ir_end_loop(b, loop, ir_binary(b, IR_AND, made.items[0], made.items[1]),
                       ir_join(b->job, ir_slice(made, 0, 1), ir_rest(made, 2)));
  }
  ir_bind_all(r, kept, ir_rest(made, 1));
  return made.items[0];
}

// Copies what is foreseen of a region from that node on, with a branch for each CHECK. Gives whether all have passed,
// and then the scalars that are wanted.
static ir_values probe(ir_rewriter *r, const ir_node *first, ir_values wanted) {
  const survey *all = r->data;
  const search *s = all->active;
  ir_builder *b = r->b;
  for (const ir_node *node = first; node; node = node->next) {
    if (!foreseen_among(all, s, node->results).count && !ir_node_contains(node, is_check)) continue;
    if (is_plain(all, s, node)) {
      ir_visit(r, node);
      continue;
    }
    b->at = node->at;
    ir_value *passes = is_check(node) ? ir_get(r, ir_arg(node, 0)) : probe_inside(r, node);
    if (ir_equals(passes, 1)) continue;
    ir_open_branch(b);
    ir_region *rest = ir_close(b, probe(r, node->next, wanted));
    ir_values zeros = ir_zeros_like(b, rest->yields);
    ir_open_branch(b);
    return ir_if(b, passes, rest, ir_close(b, zeros));
  }
  return ir_join(b->job, IR_VALUES(ir_bool(b, true)), ir_get_all(r, wanted));
}

// Binds the turn's index. Gives its number if the loop stops there, and else the greatest i64.
static ir_value *try_turn(ir_rewriter *r, const search *s, ir_value *turn) {
  ir_builder *b = r->b;
  const ir_region *old = s->loop->regions[0];
  ir_bind(r, index_of(s->loop), index_at_turn(r, s->loop, turn));
  ir_values made = probe(r, old->first, yields_for(b->job, old, s->sentinels));
  b->at = s->loop->at;
  ir_value *goes_on = ir_binary(b, IR_AND, made.items[0], made.items[1]);
  for (int i = 0; i < s->sentinels.count; i++) {
    ir_value *start = ir_get(r, ir_starts(s->loop).items[s->sentinels.items[i]->index]);
    goes_on = ir_binary(b, IR_AND, goes_on, ir_binary(b, IR_EQ, made.items[2 + i], start));
  }
  return ir_select(b, goes_on, ir_identity(b, IR_MIN, IR_I64), turn);
}

static bool copy_safely_going_on(ir_rewriter *r, const ir_node *node) {
  if (!copy_safely(r, node)) ir_copy_node(r, node);
  bind_known(r, &active_search(r)->going_on, node);
  return true;
}

// The sums are those of turns that all go on. Past the first stop they mean nothing, and no later stop counts; but
// neither does anything that the loop has found to be in bounds.
static ir_values search_with_sums(ir_rewriter *r, const search *s, ir_value *from, ir_value *count, ir_values sums) {
  ir_builder *b = r->b;
  const ir_region *old = s->loop->regions[0];
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), count, ir_int(b, 1));
  ir_value *first = ir_carry(b, loop, ir_identity(b, IR_MIN, IR_I64));
  for (int i = 0; i < sums.count; i++)
    ir_bind(r, ir_carried(s->loop).items[s->sums.items[i]->index], ir_carry(b, loop, sums.items[i]));
  r->hook = copy_safely;
  first = ir_binary(b, IR_MIN, first, try_turn(r, s, ir_binary(b, IR_ADD, from, loop->index)));
  r->hook = copy_safely_going_on;
  ir_visit_nodes(r, old);
  ir_values nexts = ir_get_all(r, yields_for(b->job, old, s->sums));
  r->hook = NULL;
  b->at = s->loop->at;
  return ir_end_loop(b, loop, ir_bool(b, true), ir_join(b->job, IR_VALUES(first), ir_rest(nexts, 1)));
}

// The first of so many turns from number `from` on at which the loop stops, or else the greatest i64. Then what the
// `sums` have become.
static ir_values search_stretch(ir_rewriter *r, const search *s, ir_value *from, ir_value *count, ir_values sums) {
  ir_builder *b = r->b;
  ir_bind_all(r, ir_carried(s->loop), ir_get_all(r, ir_starts(s->loop)));
  if (sums.count) return search_with_sums(r, s, from, count, sums);
  ir_value *turn = ir_binary(b, IR_ADD, from, ir_open_indexed(b, 1)->params.items[0]);
  return ir_join(b->job, IR_VALUES(reduce_by(b, IR_MIN, IR_VALUES(count), try_turn(r, s, turn), IR_RAISED)), IR_NONE);
}

static ir_values first_sums(ir_rewriter *r, const search *s) {
  ir_values starts = {0};
  for (int i = 0; i < s->sums.count; i++)
    PUSH(r->b->job, starts, ir_get(r, ir_starts(s->loop).items[s->sums.items[i]->index]));
  return starts;
}

static ir_value *turns_for(ir_builder *b, int work_bits, ir_value *each, int64_t least) {
  return ir_binary(b, IR_MAX, ir_cast(b, IR_I64, ir_binary(b, IR_DIV, power_of_two(b, work_bits), each)),
                   ir_int(b, least));
}

static ir_value *search_in_stretches(ir_rewriter *r, const search *s, ir_value *trips) {
  const survey *all = r->data;
  const opt_target *target = all->optimiser->target;
  ir_builder *b = r->b;
  estimator about = estimator_of(r, all->dependences, s->loop);
  int64_t least = ir_contains(s->loop->regions[0], is_parallel) ? 1 : target->gpu ? GPU_THREADS : target->workers;
  ir_value *each = estimate_work(&about, s->loop->regions[0]), *none = ir_identity(b, IR_MIN, IR_I64);
  ir_value *shortest = turns_for(b, target->gpu ? GPU_FIRST : CPU_FIRST, each, least),
           *longest = turns_for(b, target->gpu ? GPU_MOST : CPU_MOST, each, least);
  ir_loop *loop = ir_begin_loop(b, IR_NONE, IR_LIBRARY | IR_VARIANT);
  ir_value *done = ir_carry(b, loop, ir_int(b, 0));
  ir_carry(b, loop, none);
  ir_values sums = first_sums(r, s);
  for (int i = 0; i < sums.count; i++) sums.items[i] = ir_carry(b, loop, sums.items[i]);
  // A CPU's launches are cheap, and its turns are not.
  ir_value *count = ir_binary(b, IR_MAX, ir_binary(b, IR_SHR, done, ir_int(b, target->gpu ? 0 : 2)), shortest);
  count = ir_binary(b, IR_MIN, ir_binary(b, IR_MIN, count, longest), ir_binary(b, IR_SUB, trips, done));
  ir_values found = search_stretch(r, s, done, count, sums);
  ir_value *next = ir_binary(b, IR_ADD, done, count);
  ir_value *goes_on = ir_binary(b, IR_AND, ir_binary(b, IR_EQ, found.items[0], none), ir_binary(b, IR_LT, next, trips));
  return ir_end_loop(b, loop, goes_on, ir_join(b->job, IR_VALUES(next), found)).items[1];
}

static bool copy_going_on(ir_rewriter *r, const ir_node *node) {
  ir_copy_node(r, node);
  bind_known(r, &active_search(r)->going_on, node);
  return true;
}

// What the members hold after the turns below that index, all of which go on.
static ir_values run_turns_below(ir_rewriter *r, const search *s, ir_value *index) {
  ir_builder *b = r->b;
  const ir_node *node = s->loop;
  ir_values values = ir_get_all(r, ir_starts(node)), nexts = {0};
  ir_bind_all(r, ir_carried(node), values);
  ir_loop *loop = ir_begin_for(b, ir_get(r, ir_arg(node, 0)), index, ir_get(r, ir_arg(node, 2)));
  ir_values kept = carry_members(r, node, loop, s->stays);
  r->hook = copy_going_on;
  ir_values yields = ir_inline(r, node->regions[0], IR_VALUES(loop->index));
  r->hook = NULL;
  for (int i = 0; i < kept.count; i++) PUSH(b->job, nexts, yields.items[1 + kept.items[i]->index]);
  ir_values lasts = ir_end_loop(b, loop, ir_bool(b, true), nexts);
  for (int i = 0; i < kept.count; i++) values.items[kept.items[i]->index] = lasts.items[i];
  return values;
}

static bool search_node(ir_rewriter *r, const ir_node *node) {
  survey *all = r->data;
  const search *s = all->active = all->plans[node->id];
  if (!s) return false;
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  ir_value *trips = trip_count(b, bounds, has_tame_bounds(all->dependences, node)), *zero = ir_int(b, 0);
  find_taints(node, all->taints);
  r->hook = NULL;
  ir_value *stop =
      s->is_whole ? search_stretch(r, s, zero, trips, first_sums(r, s)).items[0] : search_in_stretches(r, s, trips);
  // The last turn always runs as written, and gives the members that no turn reads.
  stop = ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, stop, ir_binary(b, IR_SUB, trips, ir_int(b, 1))), zero);
  bounds.items[0] = index_at_turn(r, node, stop);
  ir_values starts = s->only_ends ? ir_get_all(r, ir_starts(node)) : run_turns_below(r, s, bounds.items[0]);
  b->at = node->at;
  ir_bind_all(r, node->results, ir_copy_loop(r, node, bounds, starts));
  b->region->last->attr.flags |= IR_IN_ORDER | IR_LIBRARY;
  r->hook = search_node;
  return true;
}

const ir_function *search_ahead(survey *all) {
  // The host waits for each stretch, and a program for all sizes may be a plan, which cannot.
  if (!all->optimiser->run->oracle) return NULL;
  return change_loops(all, OUTERMOST_ON_HOST, plan, search_node);
}
