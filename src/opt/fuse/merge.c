// Horizontal fusion: maps and reductions over one index space become one node, which may also keep its arrays.
//
// A region is cut into batches at nodes that nothing may move past. In a batch a group runs at its last member's
// place, and what needs its results waits for it; so nodes only ever move later, and stay behind their CHECKs.
#include "analysis/affine.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

enum { MOST_GROUPS = 64, MOST_ARRAYS = 40, MOST_NODES = 3000 };

typedef uint64_t group_set;

typedef struct group {
  LIST(const ir_node *) members;
  ir_values arrays; // read or made
  group_set needs;
  int nodes;
  bool loops;
} group;

typedef struct batch {
  LIST(group) groups;
  LIST(const ir_node *) nodes;
} batch;

// What is known of a node in the batch that it belongs to.
typedef struct standing {
  const batch *batch;
  int group; // -1 for none
  group_set needs;
} standing;

typedef struct merger {
  job *job;
  const opt_target *target;
  const uses *uses;
  standing *nodes;
  ir_value **elements; // by array: its element, while its group's body is being built
  bool is_inner;
} merger;

static bool can_merge(const ir_node *node) {
  return (node->op == IR_REDUCE || node->op == IR_TABULATE) && !yields_arrays(node) &&
         !(node->attr.flags & (IR_REARRANGED | IR_SEPARATE));
}

static bool ends_batch(const ir_node *node) {
  if (ir_node_contains(node, is_pinned)) return true;
  bool may_consume = node->op == IR_IF || node->op == IR_FOR || node->op == IR_WHILE || node->op == IR_UPDATE ||
                     node->op == IR_PUT || node->op == IR_SCATTER || node->op == IR_LAUNCH;
  return may_consume && makes_array(node);
}

static bool reads_own_element(const merger *m, const ir_value *array, const ir_node *node) {
  use_list list = m->uses->of[array->id];
  for (int i = 0; i < list.count; i++) {
    const use *site = &list.items[i];
    if (site->place < m->uses->start[node->id] || site->place > m->uses->end[node->id]) continue;
    if (!site->node || site->node->op != IR_INDEX ||
        !ir_same_values(ir_rest(site->node->args, 1), node->regions[0]->params))
      return false;
  }
  return array->rank > 0;
}

// The groups that must have run before the node, leaving out group `joined` where it only gives the node's own element.
static group_set needs_of(const merger *m, const batch *now, const ir_node *node, ir_values inputs, int joined) {
  group_set needs = 0;
  for (int i = 0; i < inputs.count; i++) {
    const standing *from = inputs.items[i]->node ? &m->nodes[inputs.items[i]->node->id] : NULL;
    if (!from || from->batch != now) continue;
    if (from->group < 0)
      needs |= from->needs;
    else if (from->group != joined || !reads_own_element(m, inputs.items[i], node))
      needs |= (group_set)1 << from->group;
  }
  for (group_set before = 0; before != needs;) {
    before = needs;
    for (int g = 0; g < now->groups.count; g++)
      if (needs >> g & 1) needs |= now->groups.items[g].needs;
  }
  return needs;
}

static int shared_arrays(const group *g, ir_values inputs) {
  int count = 0;
  for (int i = 0; i < inputs.count; i++) count += ir_find(g->arrays, inputs.items[i]) >= 0;
  return count;
}

// Inside a map, a node with loops of its own, or one that walks memory the other way, may need another schedule.
static bool need_different_schedules(const ir_node *a, const ir_node *b) {
  const ir_node *map = a->parent->owner;
  if (!map || map->op != IR_TABULATE) return false;
  if (a->op != b->op) return ir_contains(a->regions[0], is_parallel) || ir_contains(b->regions[0], is_parallel);
  return a->op == IR_REDUCE && reads_down_columns(map, a) != reads_down_columns(map, b);
}

static const ir_node *first_read(const ir_region *region, const ir_value *array) {
  IR_EACH_NODE(node, region) {
    const ir_node *found = node->op == IR_INDEX && ir_arg(node, 0) == array ? node : NULL;
    if (!found && node->regions[0]) found = first_read(node->regions[0], array);
    if (found) return found;
  }
  return NULL;
}

// Whether two products read an array along different axes, as `a @ b` and `transpose(a) @ c` do. They would share no
// load.
static bool read_crosswise(const ir_node *a, const ir_node *b, ir_values inputs) {
  for (int i = 0; i < inputs.count && a->attr.rank > 1; i++) {
    const ir_node *first = first_read(a->regions[0], inputs.items[i]),
                  *second = first_read(b->regions[0], inputs.items[i]);
    for (int k = 1; first && second && k < first->args.count; k++) {
      const ir_value *x = ir_arg(first, k), *y = ir_arg(second, k);
      if (!x->node && !y->node && x->region->depth != y->region->depth) return true;
    }
  }
  return false;
}

static int choose_group(const merger *m, const batch *now, const ir_node *node, ir_values inputs) {
  int best = -1, best_shared = -1;
  bool loops = ir_contains(node->regions[0], is_loop);
  for (int index = 0; index < now->groups.count; index++) {
    const group *g = &now->groups.items[index];
    if (!ir_same_values(ir_space(g->members.items[0]), ir_space(node)) || g->arrays.count > MOST_ARRAYS ||
        g->nodes > MOST_NODES || needs_of(m, now, node, inputs, index) >> index & 1)
      continue;
    // In exact mode a reduction is several passes of its own, and keeps no arrays.
    if (m->target->exact && node->op != g->members.items[0]->op) continue;
    // Nor does one that a GPU's threads share.
    if (m->target->gpu && runs_on_device(node->parent) && node->op != g->members.items[0]->op) continue;
    if (need_different_schedules(g->members.items[0], node)) continue;
    if (loops && g->loops && read_crosswise(g->members.items[0], node, inputs)) continue;
    int shared = shared_arrays(g, inputs);
    if (shared < best_shared || (!shared && (loops || g->loops))) continue;
    best = index;
    best_shared = shared;
  }
  return best;
}

static void join_group(merger *m, batch *now, const ir_node *node, ir_values inputs) {
  int index = choose_group(m, now, node, inputs);
  if (index < 0) {
    index = now->groups.count;
    PUSH(m->job, now->groups, (group){0});
  }
  group *g = &now->groups.items[index];
  g->needs |= needs_of(m, now, node, inputs, index);
  g->nodes += count_nodes(node->regions[0]);
  g->loops = g->loops || ir_contains(node->regions[0], is_loop);
  PUSH(m->job, g->members, node);
  ir_values touched = ir_join(m->job, inputs, node->results);
  for (int i = 0; i < touched.count; i++)
    if (touched.items[i]->rank && ir_find(g->arrays, touched.items[i]) < 0) PUSH(m->job, g->arrays, touched.items[i]);
  m->nodes[node->id].group = index;
}

static int total_count(const ir_node *node) { return node->args.count - node->attr.rank; }

static ir_region *merge_operators(ir_rewriter *r, const group *g, ir_values neutrals) {
  job *j = r->b->job;
  ir_region *op = ir_open_operator(r->b, neutrals);
  ir_values combined = {0};
  for (int i = 0; i < g->members.count; i++) {
    const ir_node *node = g->members.items[i];
    int from = combined.count,
        to = from + ir_live_members(r, node->results, ir_rest(node->args, node->attr.rank)).count;
    if (from == to) continue;
    ir_values pair =
        ir_join(j, ir_slice(op->params, from, to), ir_slice(ir_rest(op->params, neutrals.count), from, to));
    combined = ir_join(j, combined, ir_inline_operator(r, node, pair));
  }
  return ir_close(r->b, combined);
}

static void emit_group(ir_rewriter *r, const group *g) {
  merger *m = r->data;
  ir_builder *b = r->b;
  const ir_node *first = g->members.items[0];
  ir_values neutrals = {0}, terms = {0}, elements = {0}, totals = {0}, arrays = {0};
  unsigned flags = IR_COMMUTES;
  ir_region *body = ir_open_indexed(b, first->attr.rank);
  for (int i = 0; i < g->members.count; i++) {
    const ir_node *node = g->members.items[i];
    ir_values yields = ir_inline(r, node->regions[0], body->params);
    if (node->op == IR_REDUCE && !commutes(node)) flags = 0;
    for (int k = 0; k < yields.count; k++) {
      if (!yields.items[k]) continue;
      if (k < total_count(node)) {
        PUSH(m->job, neutrals, ir_get(r, ir_arg(node, node->attr.rank + k)));
        PUSH(m->job, terms, yields.items[k]);
        PUSH(m->job, totals, ir_result(node, k));
      } else {
        m->elements[ir_result(node, k)->id] = yields.items[k];
        PUSH(m->job, elements, yields.items[k]);
        PUSH(m->job, arrays, ir_result(node, k));
      }
    }
  }
  for (int i = 0; i < arrays.count; i++) m->elements[arrays.items[i]->id] = NULL;
  ir_close(b, ir_join(m->job, terms, elements));
  ir_region *op = neutrals.count ? merge_operators(r, g, neutrals) : NULL;
  b->at = first->at;
  ir_values space = ir_get_all(r, ir_space(first));
  ir_bind_all(r, ir_join(m->job, totals, arrays),
              ir_parallel(b, op ? IR_REDUCE : IR_TABULATE, space, neutrals, body, op,
                          (op ? flags : 0) | (first->attr.flags & IR_VARIANT)));
}

static void emit_batch(ir_rewriter *r, batch *now) {
  merger *m = r->data;
  group_set done = 0;
  // Nodes from `first` on may be waiting; one that has been emitted is NULL.
  for (int first = 0, at = 0; at < now->nodes.count; at++) {
    const ir_node *node = now->nodes.items[at];
    if (!node) continue;
    const standing *state = &m->nodes[node->id];
    const group *g = state->group < 0 ? NULL : &now->groups.items[state->group];
    bool is_last = g && node == g->members.items[g->members.count - 1];
    if ((!g || is_last) && (g ? g->needs : state->needs) & ~done) continue;
    now->nodes.items[at] = NULL;
    if (!g || g->members.count == 1)
      ir_visit(r, node);
    else if (is_last)
      emit_group(r, g);
    if (!is_last) continue;
    done |= (group_set)1 << state->group;
    while (first < at && !now->nodes.items[first]) first++;
    at = first - 1;
  }
}

static void merge_region(ir_rewriter *r, const ir_region *region) {
  merger *m = r->data;
  batch *now = NEW(m->job, batch);
  bool is_left = m->is_inner && !runs_on_device(region);
  IR_EACH_NODE(node, region) {
    if (!r->live_node[node->id]) continue;
    if (!now->groups.count && (!can_merge(node) || is_left || ends_batch(node))) {
      ir_visit(r, node);
      continue;
    }
    ir_values inputs = ir_join(m->job, node->args, ir_captures(m->job, node));
    group_set needs = needs_of(m, now, node, inputs, -1);
    if (ends_batch(node) || (is_check(node) && needs) || now->groups.count == MOST_GROUPS) {
      emit_batch(r, now);
      ir_visit(r, node);
      now = NEW(m->job, batch);
      continue;
    }
    m->nodes[node->id] = (standing){now, -1, needs};
    PUSH(m->job, now->nodes, node);
    if (can_merge(node)) join_group(m, now, node, inputs);
  }
  emit_batch(r, now);
}

static bool read_element(ir_rewriter *r, const ir_node *node) {
  ir_value *element = node->op == IR_INDEX ? ((merger *)r->data)->elements[ir_arg(node, 0)->id] : NULL;
  if (element) ir_bind(r, ir_result(node, 0), element);
  return element != NULL;
}

static const ir_function *merge_all(const optimiser *o, const ir_function *function, bool is_inner) {
  job *j = o->job;
  merger m = {j,
              o->target,
              find_uses(j, function),
              NEW_ARRAY(j, standing, function->node_count),
              NEW_ARRAY(j, ir_value *, function->value_count),
              is_inner};
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  r->hook = read_element;
  r->region_hook = merge_region;
  r->data = &m;
  return ir_rewrite(r);
}

const ir_function *merge(const optimiser *o, const ir_function *function) { return merge_all(o, function, false); }
const ir_function *merge_inner(const optimiser *o, const ir_function *function) { return merge_all(o, function, true); }
