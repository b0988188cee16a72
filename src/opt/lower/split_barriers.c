// Turns a SIMT kernel into loops over its threads.
//
// A node is collective if it holds a barrier or the like. The block runs those once, and the stretches between them in
// a loop over its threads. A value that several stretches use is uniform and kept once, or follows cheaply from the
// thread's ids and is computed again, or has a slot: an array with an element for each thread. Where threads may
// disagree on a collective branch or loop, a slot says which of them take part, and a barrier checks that all do.
#include "opt/lower/split_barriers.h"

#include <string.h>

#include "ir/rewrite.h"

enum { RECOMPUTE_COST = 48, STACK_MEBIBYTES = 32 };

typedef struct fact {
  bool varies;
  bool crosses;   // a stretch other than its own uses it
  int cost;       // of computing it again; above RECOMPUTE_COST where that cannot be done
  int stretch;    // where it is defined; 0 for what collective nodes define
  int fetched;    // the last loop over threads that bound it
  ir_value *slot; // for a LOCAL, the arrays of all threads, interleaved
} fact;

// The threads that take part. All do if `mask` is NULL.
typedef struct team {
  ir_value *mask, *count;
} team;

typedef struct splitter {
  job *job;
  ir_builder *b;
  ir_rewriter *r;
  fact *facts;
  bool changed;
  int stretch, pass;
  ir_value *sizes[3], *threads;
  int64_t capacity; // of a slot
  ir_value *alive;  // a slot, if threads can end apart
  ir_value *ids[3], *thread;
} splitter;

typedef struct thread_loop {
  ir_loop *axes[3];
  ir_value *takes_part; // NULL if all do
} thread_loop;

static fact *fact_of(const splitter *s, const ir_value *value) { return &s->facts[value->id]; }

static bool meets(const ir_node *node) {
  ir_op op = node->op;
  return op == IR_BARRIER || op == IR_VOTE || op == IR_SHUFFLE || op == IR_BALLOT || op == IR_EXIT;
}

static bool is_collective(const ir_node *node) { return ir_node_contains(node, meets); }
static bool is_exit(const ir_node *node) { return node->op == IR_EXIT; }

static bool listens(const ir_node *node) {
  return node->op == IR_ATOMIC || (node->op == IR_LOAD && (node->attr.flags & IR_FRESH));
}

// A thread that waits for another would wait for ever in a SIMD lane beside it.
static bool may_spin(const ir_node *node) { return node->op == IR_WHILE && ir_contains(node->regions[0], listens); }

static bool any_varies(const splitter *s, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (fact_of(s, values.items[i])->varies) return true;
  return false;
}

static void vary(splitter *s, const ir_value *value) {
  fact *f = fact_of(s, value);
  s->changed |= !f->varies;
  f->varies = true;
  f->cost = RECOMPUTE_COST + 1;
}

// Whether threads may take different ways through a collective IF or loop.
static bool diverges(const splitter *s, const ir_node *node) {
  if (node->op == IR_IF) return any_varies(s, node->args);
  return any_varies(s, ir_slice(node->args, 0, node->op == IR_FOR ? 3 : 0)) ||
         fact_of(s, node->regions[0]->yields.items[0])->varies;
}

static void find_varying(splitter *s, const ir_region *region);

static void find_varying_in_control(splitter *s, const ir_node *node) {
  for (int i = 0; i < 1 + (node->op == IR_IF); i++) find_varying(s, node->regions[i]);
  if (node->op == IR_FOR && any_varies(s, IR_VALUES(ir_arg(node, 0), ir_arg(node, 2))))
    vary(s, node->regions[0]->params.items[0]);
  for (int i = 0; i < node->results.count; i++) {
    ir_value *first = node->op == IR_IF ? node->regions[0]->yields.items[i] : ir_starts(node).items[i];
    ir_value *second = node->op == IR_IF ? node->regions[1]->yields.items[i] : ir_nexts(node).items[i];
    if (!diverges(s, node) && !any_varies(s, IR_VALUES(first, second))) continue;
    vary(s, ir_result(node, i));
    if (node->op != IR_IF) vary(s, ir_carried(node).items[i]);
  }
}

static void find_varying(splitter *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CONST || node->op == IR_SHARED || node->op == IR_VOTE) continue;
    if (node->regions[0] && is_collective(node)) {
      find_varying_in_control(s, node);
    } else if (!ir_is_scalar_op(node->op)) {
      for (int i = 0; i < node->results.count; i++) vary(s, ir_result(node, i));
    } else if (any_varies(s, node->args)) {
      int cost = ir_ops[node->op].cost;
      for (int i = 0; i < node->args.count; i++) cost += fact_of(s, ir_arg(node, i))->cost;
      vary(s, ir_result(node, 0));
      if (cost <= RECOMPUTE_COST) fact_of(s, ir_result(node, 0))->cost = cost;
    }
  }
}

static bool is_recomputed(const splitter *s, const ir_value *value) {
  return fact_of(s, value)->varies && fact_of(s, value)->cost <= RECOMPUTE_COST;
}

// Whether each thread runs this node of a stretch where it stands.
static bool runs_in_place(const splitter *s, const ir_node *node) {
  if (node->op == IR_CONST || node->op == IR_SHARED) return false;
  return !ir_is_scalar_op(node->op) || (any_varies(s, node->results) && !is_recomputed(s, ir_result(node, 0)));
}

static void note_uses(splitter *s, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    fact *f = fact_of(s, values.items[i]);
    f->crosses |= f->varies && f->cost > RECOMPUTE_COST && f->stretch != s->stretch;
  }
}

// A collective node's operands are used by the stretch before it, and a region's yields by its last one.
static void find_crossings(splitter *s, const ir_region *region) {
  s->stretch++;
  IR_EACH_NODE(node, region) {
    note_uses(s, node->args);
    if (!is_collective(node)) {
      note_uses(s, ir_captures(s->job, node));
      for (int i = 0; i < node->results.count; i++) fact_of(s, ir_result(node, i))->stretch = s->stretch;
      continue;
    }
    if (node->regions[0]) find_crossings(s, node->regions[0]);
    if (node->op == IR_FOR) note_uses(s, ir_slice(node->args, 1, 3));
    if (node->op == IR_IF) find_crossings(s, node->regions[1]);
    s->stretch++;
  }
  note_uses(s, region->yields);
}

static ir_value *block_array(splitter *s, ir_op op, ir_type type, int64_t count) {
  ir_region *here = s->b->region;
  s->b->region = s->b->function->body;
  ir_value *array = ir_reference(s->b, op, type, IR_VALUES(ir_int(s->b, count)));
  s->b->region = here;
  return array;
}

static ir_value *new_slot(splitter *s, ir_type type) { return block_array(s, IR_LOCAL, type, s->capacity); }
static int64_t array_size(const ir_value *array) { return ir_const_word(array->sizes[0]).i; }

static ir_value *slot_of(splitter *s, const ir_value *value) {
  fact *f = fact_of(s, value);
  if (!f->slot) f->slot = block_array(s, IR_LOCAL, value->type, s->capacity * (value->rank ? array_size(value) : 1));
  return f->slot;
}

static ir_value *load_own(splitter *s, ir_value *slot) { return ir_load(s->b, slot, IR_VALUES(s->thread), 0); }
static void store_own(splitter *s, ir_value *slot, ir_value *x) { ir_store(s->b, slot, IR_VALUES(s->thread), x, 0); }

// The old value as the current thread sees it.
static ir_value *fetch(splitter *s, const ir_value *value) {
  fact *f = fact_of(s, value);
  if (f->varies && f->fetched != s->pass) {
    f->fetched = s->pass;
    if (!is_recomputed(s, value)) {
      ir_bind(s->r, value, value->rank ? slot_of(s, value) : load_own(s, slot_of(s, value)));
    } else if (value->node) {
      for (int i = 0; i < value->node->args.count; i++) fetch(s, ir_arg(value->node, i));
      ir_bind(s->r, value, ir_scalar(s->b, value->node->op, value->type, ir_get_all(s->r, value->node->args)));
    } else {
      ir_bind(s->r, value, s->ids[value->index]);
    }
  }
  return ir_get(s->r, value);
}

static ir_values fetch_all(splitter *s, ir_values values) {
  ir_values fetched = {0};
  for (int i = 0; i < values.count; i++) PUSH(s->job, fetched, fetch(s, values.items[i]));
  return fetched;
}

// Redirects accesses to the arrays that a thread keeps across stretches.
static bool redirect(ir_rewriter *r, const ir_node *node) {
  splitter *s = r->data;
  ir_builder *b = s->b;
  if (node->op == IR_SHARED) return true;
  bool accesses = node->op == IR_LOAD || node->op == IR_STORE || node->op == IR_ATOMIC;
  if (!accesses || !ir_is(ir_arg(node, 0), IR_LOCAL) || !fact_of(s, ir_arg(node, 0))->crosses) return false;
  ir_values args = ir_get_all(r, node->args);
  int count = node->op == IR_LOAD ? node->results.count : node->op == IR_STORE ? args.count - 2 : 1;
  for (int i = 0; i < count; i++) {
    ir_value *index = ir_binary(b, IR_ADD, ir_cast(b, IR_I64, args.items[1]), ir_int(b, i));
    index = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, index, ir_int(b, s->capacity)), s->thread);
    ir_values operands = node->op == IR_STORE ? ir_slice(args, 2 + i, 3 + i) : ir_rest(args, 2);
    ir_node *access = ir_add(b, node->op, ir_join(s->job, IR_VALUES(args.items[0], index), operands), node->attr);
    if (node->results.count) ir_bind(r, ir_result(node, i), ir_add_result(b, access, args.items[0]->type, IR_NONE));
  }
  return true;
}

static ir_values only_if(ir_builder *b, ir_value *condition, ir_values yields, ir_values otherwise) {
  ir_region *yes = ir_close(b, yields);
  ir_open_branch(b);
  return ir_if(b, condition, yes, ir_close(b, otherwise));
}

// Opens the code of each thread of the team whose x is below `width`.
static thread_loop begin_threads(splitter *s, team t, ir_value *width, bool lanes) {
  ir_builder *b = s->b;
  thread_loop loop = {0};
  s->pass++;
  s->thread = ir_int(b, 0);
  for (int axis = 2; axis >= 0; axis--) {
    loop.axes[axis] = ir_begin_for(b, ir_int(b, 0), axis ? s->sizes[axis] : width, ir_int(b, 1));
    s->ids[axis] = ir_equals(s->sizes[axis], 1) ? ir_int(b, 0) : loop.axes[axis]->index;
    s->thread = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, s->thread, s->sizes[axis]), s->ids[axis]);
  }
  loop.axes[0]->flags = lanes ? IR_LANES : 0;
  if (t.mask) loop.takes_part = load_own(s, t.mask);
  if (s->alive) loop.takes_part = ir_binary(b, IR_AND, load_own(s, s->alive), t.mask ? loop.takes_part : ir_bool(b, 1));
  if (loop.takes_part) ir_open_branch(b);
  return loop;
}

// Closes it, and stores each of `flags` in its one of `masks`, with false for the threads outside the team.
static void end_threads(splitter *s, thread_loop loop, ir_values flags, ir_values masks) {
  ir_builder *b = s->b;
  ir_value *no = ir_bool(b, false);
  if (loop.takes_part) flags = only_if(b, loop.takes_part, flags, ir_slice(IR_VALUES(no, no), 0, flags.count));
  for (int i = 0; i < masks.count; i++) store_own(s, masks.items[i], flags.items[i]);
  for (int axis = 0; axis < 3; axis++) ir_end_loop(b, loop.axes[axis], ir_bool(b, true), IR_NONE);
}

static team team_of(splitter *s, ir_value *mask) {
  ir_builder *b = s->b;
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), s->threads, ir_int(b, 1));
  ir_value *count = ir_carry(b, loop, ir_number(b, IR_I32, 0));
  count = ir_binary(b, IR_ADD, count, ir_cast(b, IR_I32, ir_load(b, mask, IR_VALUES(loop->index), 0)));
  return (team){mask, ir_cast(b, IR_I64, ir_end_loop(b, loop, ir_bool(b, true), IR_VALUES(count)).items[0])};
}

static ir_value *has_members(splitter *s, team t) { return ir_binary(s->b, IR_NE, t.count, ir_int(s->b, 0)); }

// How many threads of a row have work, if all of it is in one `if x < uniform` or `if x == 0`; else the row's size.
static ir_value *busy_width(splitter *s, const ir_node *first, const ir_node *end) {
  ir_builder *b = s->b;
  const ir_node *only = NULL;
  for (const ir_node *node = first; node != end; node = node->next) {
    if (!runs_in_place(s, node)) continue;
    if (only) return s->sizes[0];
    only = node;
  }
  if (!only || only->op != IR_IF || only->results.count || only->regions[1]->first) return s->sizes[0];
  const ir_value *test = ir_arg(only, 0);
  if (!ir_is(test, IR_LT) && !(ir_is(test, IR_EQ) && ir_equals(ir_arg(test->node, 1), 0))) return s->sizes[0];
  const ir_value *x = ir_arg(test->node, 0), *bound = ir_arg(test->node, 1);
  if (x != s->r->from->body->params.items[0] || fact_of(s, bound)->varies) return s->sizes[0];
  return ir_is(test, IR_EQ) ? ir_int(b, 1) : ir_binary(b, IR_MIN, s->sizes[0], ir_get(s->r, bound));
}

// Copies the nodes from `first` to before `end`, and leaves the loop over threads open unless `complete`.
static thread_loop run_stretch(splitter *s, team t, const ir_node *first, const ir_node *end, bool complete) {
  bool lanes = true;
  for (const ir_node *node = first; node != end; node = node->next) {
    if (ir_is_scalar_op(node->op) && !any_varies(s, node->results)) ir_copy_node(s->r, node);
    lanes &= !ir_node_contains(node, may_spin);
  }
  thread_loop loop = begin_threads(s, t, complete ? busy_width(s, first, end) : s->sizes[0], lanes);
  for (const ir_node *node = first; node != end; node = node->next) {
    if (!runs_in_place(s, node) || (node->op == IR_LOCAL && fact_of(s, ir_result(node, 0))->crosses)) continue;
    fetch_all(s, node->args);
    fetch_all(s, ir_captures(s->job, node));
    ir_visit(s->r, node);
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *result = ir_result(node, i);
      fact_of(s, result)->fetched = s->pass;
      if (fact_of(s, result)->crosses) store_own(s, slot_of(s, result), ir_get(s->r, result));
    }
  }
  if (end) s->b->at = end->at;
  if (complete) end_threads(s, loop, IR_NONE, IR_NONE);
  return loop;
}

// Gives the current thread's `sources` to the varying ones of `targets`.
static void pass_varying(splitter *s, ir_values targets, ir_values sources) {
  ir_values values = fetch_all(s, sources);
  for (int i = 0; i < targets.count; i++)
    if (fact_of(s, targets.items[i])->varies && fact_of(s, sources.items[i])->slot != slot_of(s, targets.items[i]))
      store_own(s, slot_of(s, targets.items[i]), values.items[i]);
}

// Those of `values` whose counterpart among `results` is uniform.
static ir_values uniform_members(splitter *s, ir_values results, ir_values values) {
  ir_values kept = {0};
  for (int i = 0; i < results.count; i++)
    if (!fact_of(s, results.items[i])->varies) PUSH(s->job, kept, values.items[i]);
  return kept;
}

static const ir_node *split_nodes(splitter *s, team t, const ir_region *region);

static ir_region *split_branch(splitter *s, team t, const ir_node *node, int side) {
  const ir_region *branch = node->regions[side];
  ir_open_branch(s->b);
  bool complete = !any_varies(s, node->results);
  thread_loop loop = run_stretch(s, t, split_nodes(s, t, branch), NULL, complete);
  if (!complete) {
    pass_varying(s, node->results, branch->yields);
    end_threads(s, loop, IR_NONE, IR_NONE);
  }
  return ir_close(s->b, ir_get_all(s->r, uniform_members(s, node->results, branch->yields)));
}

static void split_if(splitter *s, team t, const ir_node *first, const ir_node *node) {
  ir_builder *b = s->b;
  thread_loop loop = run_stretch(s, t, first, node, !diverges(s, node));
  if (!diverges(s, node)) {
    ir_region *yes = split_branch(s, t, node, 0), *no = split_branch(s, t, node, 1);
    ir_bind_all(s->r, uniform_members(s, node->results, node->results),
                ir_if(b, ir_get(s->r, ir_arg(node, 0)), yes, no));
    return;
  }
  ir_value *condition = fetch(s, ir_arg(node, 0)), *masks[2] = {new_slot(s, IR_BOOL), new_slot(s, IR_BOOL)};
  end_threads(s, loop, IR_VALUES(condition, ir_unary(b, IR_NOT, condition)), ir_view(masks, 2));
  for (int side = 0; side < 2; side++) {
    team part = team_of(s, masks[side]);
    ir_value *taken = has_members(s, part);
    ir_reopen(b, split_branch(s, part, node, side));
    only_if(b, taken, IR_NONE, IR_NONE);
  }
}

// A loop whose turns every thread of the team takes.
static void split_uniform_loop(splitter *s, team t, const ir_node *node) {
  ir_builder *b = s->b;
  ir_rewriter *r = s->r;
  const ir_region *body = node->regions[0];
  ir_values bounds = ir_get_all(r, ir_slice(node->args, 0, node->op == IR_FOR ? 3 : 0));
  ir_loop *loop = bounds.count ? ir_begin_for(b, bounds.items[0], bounds.items[1], bounds.items[2]) : ir_begin_while(b);
  if (bounds.count) ir_bind(r, body->params.items[0], loop->index);
  for (int i = 0; i < node->results.count; i++)
    if (!fact_of(s, ir_result(node, i))->varies)
      ir_bind(r, ir_carried(node).items[i], ir_carry(b, loop, ir_get(r, ir_starts(node).items[i])));
  bool complete = !any_varies(s, node->results);
  thread_loop threads = run_stretch(s, t, split_nodes(s, t, body), NULL, complete);
  if (!complete) {
    pass_varying(s, ir_carried(node), ir_nexts(node));
    end_threads(s, threads, IR_NONE, IR_NONE);
  }
  ir_value *go_on = ir_get(r, body->yields.items[0]);
  if (s->alive) go_on = ir_binary(b, IR_AND, go_on, has_members(s, team_of(s, s->alive)));
  ir_bind_all(r, uniform_members(s, node->results, node->results),
              ir_end_loop(b, loop, go_on, ir_get_all(r, uniform_members(s, node->results, ir_nexts(node)))));
}

// A loop that goes on while any thread is left in `mask`.
static void split_divergent_loop(splitter *s, ir_value *mask, const ir_node *node) {
  ir_builder *b = s->b;
  const ir_region *body = node->regions[0];
  const ir_value *index = node->op == IR_FOR ? body->params.items[0] : NULL;
  bool shares_index = index && !fact_of(s, index)->varies;
  team entering = team_of(s, mask);
  ir_value *entered = has_members(s, entering);
  ir_open_branch(b);
  ir_loop *loop = ir_begin_while(b);
  team t = {mask, ir_carry(b, loop, entering.count)};
  if (shares_index) ir_bind(s->r, index, ir_carry(b, loop, ir_get(s->r, ir_arg(node, 0))));
  thread_loop threads = run_stretch(s, t, split_nodes(s, t, body), NULL, false);
  ir_value *go_on = fetch(s, body->yields.items[0]), *next = NULL;
  if (index) {
    ir_value *at = fetch(s, index), *step = fetch(s, ir_arg(node, 2));
    ir_type distance = ir_unsigned(index->type);
    ir_value *left = ir_cast(b, distance, ir_binary(b, IR_SUB, fetch(s, ir_arg(node, 1)), at));
    go_on = ir_binary(b, IR_AND, go_on, ir_binary(b, IR_LT, ir_cast(b, distance, step), left));
    next = ir_binary(b, IR_ADD, at, step);
  }
  pass_varying(s, ir_carried(node), ir_nexts(node));
  if (index && !shares_index) store_own(s, slot_of(s, index), next);
  end_threads(s, threads, IR_VALUES(go_on), IR_VALUES(mask));
  team rest = team_of(s, mask);
  if (shares_index) next = ir_binary(b, IR_ADD, ir_get(s->r, index), ir_get(s->r, ir_arg(node, 2)));
  ir_end_loop(b, loop, has_members(s, rest), ir_slice(IR_VALUES(rest.count, next), 0, 1 + shares_index));
  only_if(b, entered, IR_NONE, IR_NONE);
}

static void split_loop(splitter *s, team t, const ir_node *first, const ir_node *node) {
  bool complete = !any_varies(s, node->results) && !diverges(s, node);
  thread_loop threads = run_stretch(s, t, first, node, complete);
  for (int i = 0; i < node->results.count; i++)
    if (fact_of(s, ir_result(node, i))->varies)
      fact_of(s, ir_result(node, i))->slot = slot_of(s, ir_carried(node).items[i]);
  if (!complete) pass_varying(s, ir_carried(node), ir_starts(node));
  if (!diverges(s, node)) {
    if (!complete) end_threads(s, threads, IR_NONE, IR_NONE);
    split_uniform_loop(s, t, node);
    return;
  }
  ir_value *enters = ir_bool(s->b, true), *mask = new_slot(s, IR_BOOL);
  if (node->op == IR_FOR) {
    pass_varying(s, ir_slice(node->regions[0]->params, 0, 1), ir_slice(node->args, 0, 1));
    ir_values bounds = fetch_all(s, ir_slice(node->args, 0, 2));
    enters = ir_binary(s->b, IR_LT, bounds.items[0], bounds.items[1]);
  }
  end_threads(s, threads, IR_VALUES(enters), IR_VALUES(mask));
  split_divergent_loop(s, mask, node);
}

static void check_all_arrive(splitter *s, team t) {
  ir_check(s->b, IR_CHECK_BARRIER, ir_binary(s->b, IR_EQ, t.count, s->threads),
           "divergent barrier: only {} of the block's {} threads reach it", IR_VALUES(t.count, s->threads));
}

// What thread `source` gave, which must take part.
static ir_value *receive(splitter *s, team t, ir_value *given, ir_value *source) {
  static const char message[] = "divergent barrier: thread {} does not reach this subgroup operation";
  ir_builder *b = s->b;
  ir_check(b, IR_CHECK_BARRIER, ir_binary(b, IR_LT, source, s->threads), message, IR_VALUES(source));
  if (t.mask) ir_check(b, IR_CHECK_BARRIER, ir_load(b, t.mask, IR_VALUES(source), 0), message, IR_VALUES(source));
  return ir_load(b, given, IR_VALUES(source), 0);
}

static ir_value *gather_ballot(splitter *s, team t, ir_value *given, ir_value *leader) {
  ir_builder *b = s->b;
  ir_value *lanes = ir_binary(b, IR_MIN, ir_binary(b, IR_SUB, s->threads, leader), ir_int(b, ir_lanes(s->r->from)));
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), lanes, ir_int(b, 1));
  ir_value *bits = ir_carry(b, loop, ir_number(b, IR_U64, 0));
  ir_value *bit = ir_cast(b, IR_U64, receive(s, t, given, ir_binary(b, IR_ADD, leader, loop->index)));
  bits = ir_binary(b, IR_OR, bits, ir_binary(b, IR_SHL, bit, ir_cast(b, IR_U64, loop->index)));
  return ir_end_loop(b, loop, ir_bool(b, true), IR_VALUES(bits)).items[0];
}

static void split_subgroup(splitter *s, team t, const ir_node *first, const ir_node *node) {
  ir_builder *b = s->b;
  thread_loop threads = run_stretch(s, t, first, node, false);
  ir_values slots = {0};
  for (int i = 0; i < node->args.count; i++) {
    PUSH(s->job, slots, new_slot(s, ir_arg(node, i)->type));
    store_own(s, slots.items[i], fetch(s, ir_arg(node, i)));
  }
  end_threads(s, threads, IR_NONE, IR_NONE);
  threads = begin_threads(s, t, s->sizes[0], true);
  ir_value *leader = ir_binary(b, IR_AND, s->thread, ir_int(b, -ir_lanes(s->r->from))), *result;
  if (node->op == IR_SHUFFLE) {
    ir_value *lane =
        ir_binary(b, IR_AND, ir_cast(b, IR_I64, load_own(s, slots.items[1])), ir_int(b, ir_lanes(s->r->from) - 1));
    result = receive(s, t, slots.items[0], ir_binary(b, IR_ADD, leader, lane));
  } else {
    result = gather_ballot(s, t, slots.items[0], leader);
  }
  store_own(s, slot_of(s, ir_result(node, 0)), result);
  end_threads(s, threads, IR_NONE, IR_NONE);
}

static void split_collective(splitter *s, team t, const ir_node *first, const ir_node *node) {
  switch (node->op) {
  case IR_IF: split_if(s, t, first, node); break;
  case IR_FOR:
  case IR_WHILE: split_loop(s, t, first, node); break;
  case IR_BARRIER:
    run_stretch(s, t, first, node, true);
    check_all_arrive(s, t);
    break;
  case IR_VOTE: {
    thread_loop threads = run_stretch(s, t, first, node, false);
    ir_value *votes = new_slot(s, IR_BOOL);
    end_threads(s, threads, fetch_all(s, node->args), IR_VALUES(votes));
    check_all_arrive(s, t);
    ir_bind(s->r, ir_result(node, 0), has_members(s, team_of(s, votes)));
    break;
  }
  case IR_EXIT: {
    thread_loop threads = run_stretch(s, t, first, node, !t.mask);
    if (!t.mask) {
      ir_add(s->b, IR_EXIT, IR_NONE, (ir_attr){0});
      break;
    }
    store_own(s, s->alive, ir_bool(s->b, false));
    end_threads(s, threads, IR_NONE, IR_NONE);
    break;
  }
  default: split_subgroup(s, t, first, node); break;
  }
}

// Copies a region up to its last stretch, and gives that one's first node.
static const ir_node *split_nodes(splitter *s, team t, const ir_region *region) {
  const ir_node *first = region->first;
  IR_EACH_NODE(node, region) {
    if (!is_collective(node)) continue;
    split_collective(s, t, first, node);
    first = node->next;
  }
  return first;
}

// Gives the block its shared arrays, and tells whether some threads can end before others.
static bool prepare(splitter *s, const ir_region *region, bool divergent) {
  bool ends_apart = false;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_SHARED) {
      const ir_value *array = ir_result(node, 0);
      ir_bind(s->r, array, block_array(s, IR_SHARED, array->type, array_size(array)));
    }
    ends_apart |= divergent && node->op == IR_EXIT;
    for (int i = 0; i < 2 && node->regions[i]; i++)
      ends_apart |= prepare(s, node->regions[i], divergent || (ir_node_contains(node, is_exit) && diverges(s, node)));
  }
  return ends_apart;
}

// On the CPU a failed check ends the whole call, so a GUARD always passes and nobody votes against it.
static bool drop_guards(ir_rewriter *r, const ir_node *node) {
  if (node->op == IR_VOTE && ir_is_const(ir_get(r, ir_arg(node, 0)))) {
    ir_add(r->b, IR_BARRIER, IR_NONE, (ir_attr){0});
    ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, 0)));
    return true;
  }
  if (node->op != IR_GUARD) return false;
  ir_bind_all(r, ir_rest(node->results, 1), ir_inline(r, node->regions[0], IR_NONE));
  ir_bind(r, ir_result(node, 0), ir_bool(r->b, true));
  return true;
}

static double stack_bytes(const ir_region *region) {
  double bytes = 0;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_LOCAL || node->op == IR_SHARED)
      bytes += (double)array_size(ir_result(node, 0)) * ir_type_size(ir_result(node, 0)->type);
    for (int i = 0; i < 2 && node->regions[i]; i++) bytes += stack_bytes(node->regions[i]);
  }
  return bytes;
}

static void start(splitter *s, const int64_t block[3], const int block_params[3]) {
  ir_builder *b = s->b;
  const ir_function *kernel = s->r->from;
  // The last copy drops what is dead, so this one need not care.
  memset(s->r->live_value, true, (size_t)kernel->value_count);
  memset(s->r->live_node, true, (size_t)kernel->node_count);
  s->r->hook = redirect;
  s->r->data = s;
  ir_copy_params(s->r);
  for (int axis = 0; axis < 3; axis++) {
    s->sizes[axis] =
        block[axis] ? ir_int(b, block[axis]) : ir_cast(b, IR_I64, b->region->params.items[block_params[axis]]);
    if (block[axis] == 1) ir_bind(s->r, kernel->body->params.items[axis], ir_int(b, 0));
    fact_of(s, kernel->body->params.items[axis])->varies = block[axis] != 1;
  }
  s->threads = ir_product(b, ir_view(s->sizes, 3));
  s->capacity = ir_is_const(s->threads) ? ir_const_word(s->threads).i : SPLIT_MAX_THREADS;
}

ir_function *split_barriers(job *j, const ir_function *kernel, const int64_t block[3], const int block_params[3],
                            position at) {
  kernel = ir_transform(j, kernel, drop_guards, NULL);
  splitter s = {.job = j, .b = ir_begin(j), .facts = NEW_ARRAY(j, fact, kernel->value_count)};
  s.b->at = at;
  s.r = ir_rewriter_new(s.b, kernel);
  start(&s, block, block_params);
  do {
    s.changed = false;
    find_varying(&s, kernel->body);
  } while (s.changed);
  find_crossings(&s, kernel->body);
  team all = {NULL, s.threads};
  if (prepare(&s, kernel->body, false)) {
    ir_value *alive = new_slot(&s, IR_BOOL);
    end_threads(&s, begin_threads(&s, all, s.sizes[0], true), IR_VALUES(ir_bool(s.b, true)), IR_VALUES(alive));
    s.alive = alive;
  }
  run_stretch(&s, all, split_nodes(&s, all, kernel->body), NULL, true);
  ir_function *split = ir_transform(j, ir_finish(s.b, IR_NONE), NULL, NULL);
  double bytes = stack_bytes(split->body);
  if (bytes > STACK_MEBIBYTES << 20)
    job_fail(j, FAILURE_REFUSED, at, "a block's shared and private arrays take %llu bytes; the cpu's limit is %d MiB",
             (unsigned long long)(bytes < 1e18 ? bytes : 1e18), STACK_MEBIBYTES);
  return ir_transform(j, split, NULL, NULL);
}
