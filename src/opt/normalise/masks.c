// A selection that is only reduced or scattered is never gathered. Those, and its maps, run over all the elements
// instead, under its mask, so that they fuse and nothing waits for the count.
//
//   mean(abs(x[m] - y[m]))     becomes     sum(m[i] ? abs(x[i] - y[i]) : 0) / sum(m)
//
// Those that must be gathered are gathered together, if they have one mask.
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { MOST_STEPS = 64, MOST_FILTERS = 16 };

// The FILTERs of one region that keep the same elements, and what is made of them.
typedef struct selection {
  const ir_node *first;
  ir_values counts, arrays;
  LIST(const ir_node *) steps; // maps, reductions and scatters
  ir_value *mask;              // once it is built
} selection;

static bool are_alike(const ir_value *x, const ir_value *y, const ir_node *first, const ir_node *second, int *steps) {
  if (x == y || (x == index_of(first) && y == index_of(second))) return true;
  if (!x->node || !y->node || x->node->op != y->node->op || x->type != y->type || --*steps < 0 ||
      x->node->args.count != y->node->args.count || !(ir_is_scalar_op(x->node->op) || ir_is(x, IR_INDEX)))
    return false;
  for (int i = 0; i < x->node->args.count; i++)
    if (!are_alike(ir_arg(x->node, i), ir_arg(y->node, i), first, second, steps)) return false;
  return true;
}

static bool keeps_the_same(const ir_node *first, const ir_node *node) {
  return node->op == IR_FILTER && ir_arg(node, 0) == ir_arg(first, 0) &&
         are_alike(first->regions[0]->yields.items[0], node->regions[0]->yields.items[0], first, node,
                   &(int){MOST_STEPS});
}

// Whether the region is a GPU's map over a short row, whose few threads would each go through the whole selection.
static bool is_narrow(const survey *all, const selection *s, const ir_region *region) {
  enum { WIDEST = 256 };
  const ir_node *map = region->owner;
  if (!all->optimiser->target->gpu || (map->op != IR_TABULATE && !is_put(map)) || map->parent != s->first->parent ||
      runs_on_device(map->parent))
    return false;
  ir_builder *b = all->forecast->b;
  estimator about = forecast_for(all, map);
  ir_value *width = estimate_turns(&about, map);
  return width && surely(b, ir_binary(b, IR_LE, width, ir_number(b, IR_F64, WIDEST)));
}

// Whether the node goes over the selection, and not much more often than that is made.
static bool is_step(const survey *all, const selection *s, const ir_node *node) {
  if (node->attr.rank != 1 || ir_find(s->counts, ir_arg(node, 0)) < 0 || ir_node_contains(node, is_pinned))
    return false;
  for (const ir_region *region = node->parent; region != s->first->parent; region = region->parent)
    if (region->repeats && !(node->op == IR_REDUCE && is_narrow(all, s, region))) return false;
  if (node->op == IR_TABULATE) return !yields_arrays(node);
  if (node->op == IR_SCATTER) return true;
  return node->op == IR_REDUCE && !makes_array(node) && !(all->optimiser->target->exact && has_float(node->results));
}

static bool add_reader(const survey *all, selection *s, const ir_node *read) {
  const ir_value *index = read && read->op == IR_INDEX ? ir_arg(read, 1) : NULL;
  const ir_node *step = index && !index->node ? index->region->owner : NULL;
  if (!step) return false;
  for (int i = 0; i < s->steps.count; i++)
    if (s->steps.items[i] == step) return true;
  if (!is_step(all, s, step) || index != index_of(step)) return false;
  PUSH(all->job, s->steps, step);
  if (step->op == IR_TABULATE) s->arrays = ir_join(all->job, s->arrays, step->results);
  return true;
}

// Whether no element's place in the selection matters.
static bool find_steps(const survey *all, selection *s) {
  for (int i = 0; i < s->arrays.count; i++) {
    use_list list = all->uses->of[s->arrays.items[i]->id];
    for (const use *site = list.items; site != END_OF(list); site++)
      if (!add_reader(all, s, site->node)) return false;
  }
  for (int i = 0; i < s->steps.count; i++) {
    use_list list = all->uses->of[index_of(s->steps.items[i])->id];
    for (const use *site = list.items; site != END_OF(list); site++)
      if (!site->node || site->node->op != IR_INDEX || ir_find(s->arrays, ir_arg(site->node, 0)) < 0) return false;
  }
  return true;
}

static bool plan_selection(survey *all, const ir_node *first) {
  selection s = {.first = first};
  for (const ir_node *node = first; node && s.counts.count < MOST_FILTERS; node = node->next) {
    if (all->plans[node->id] || !keeps_the_same(first, node)) continue;
    PUSH(all->job, s.counts, ir_result(node, 0));
    s.arrays = ir_join(all->job, s.arrays, ir_rest(node->results, 1));
  }
  if (!find_steps(all, &s)) return false;
  selection *kept = KEEP(all, s);
  for (int i = 0; i < s.counts.count; i++) all->plans[s.counts.items[i]->node->id] = kept;
  for (int i = 0; i < s.steps.count; i++) all->plans[s.steps.items[i]->id] = kept;
  return true;
}

static bool plan(survey *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_FILTER && !all->plans[node->id]) found |= plan_selection(all, node);
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node); slot++)
      found |= plan(all, node->regions[slot]);
  }
  return found;
}

static void keep_all(ir_rewriter *r, selection *s, const ir_node *filter) {
  ir_builder *b = r->b;
  ir_values space = ir_get_all(r, ir_space(filter));
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, ir_inline(r, filter->regions[0], body->params));
  ir_values made = ir_parallel(b, IR_TABULATE, space, IR_NONE, body, NULL, 0);
  ir_bind_all(r, filter->results, made);
  if (filter != s->first) {
    ir_bind(r, ir_result(filter, 0), ir_get(r, ir_result(s->first, 0)));
    return;
  }
  s->mask = made.items[0];
  ir_value *is_kept = ir_index(b, s->mask, ir_open_indexed(b, 1)->params);
  ir_bind(r, ir_result(filter, 0), reduce_by(b, IR_ADD, space, ir_cast(b, IR_I64, is_kept), 0));
}

// Whether it scatters to where the elements were selected from, as `x[mask] = …` does.
static bool puts_back(const ir_node *step) {
  const ir_value *place = step->regions[0]->yields.items[0],
                 *places = ir_is(place, IR_INDEX) ? ir_arg(place->node, 0) : NULL;
  return places && ir_is(places, IR_FILTER) && ir_arg(place->node, 1) == index_of(step) &&
         places->node->regions[0]->yields.items[places->index] == index_of(places->node);
}

static void run_under_mask(ir_rewriter *r, const selection *s, const ir_node *step) {
  ir_builder *b = r->b;
  ir_values operands = ir_get_all(r, ir_rest(step->args, 1)), olds = step->regions[0]->yields;
  ir_values others = ir_join(b->job, step->op == IR_SCATTER ? IR_VALUES(ir_int(b, -1)) : operands, IR_NONE);
  while (others.count < olds.count) PUSH(b->job, others, ir_number(b, olds.items[others.count]->type, 0));
  ir_region *body = ir_open_indexed(b, 1);
  ir_value *is_kept = ir_index(b, s->mask, body->params);
  ir_open_branch(b);
  ir_close(b, end_branch(b, is_kept, ir_inline(r, step->regions[0], body->params), others));
  ir_region *op = ir_copy_operator(r, step);
  unsigned flags = step->attr.flags | (step->op == IR_SCATTER && puts_back(step) ? IR_UNIQUE : 0);
  ir_bind_all(r, step->results, ir_parallel(b, step->op, ir_sizes(s->mask), operands, body, op, flags));
}

static bool mask_node(ir_rewriter *r, const ir_node *node) {
  selection *s = plan_of(r, node);
  if (s && node->op == IR_FILTER) keep_all(r, s, node);
  if (s && node->op != IR_FILTER) run_under_mask(r, s, node);
  return s != NULL;
}

const ir_function *mask_selections(survey *all) {
  return plan(all, all->function->body) ? carry_out(all, mask_node, all) : NULL;
}

typedef struct filter_group {
  const ir_node *items[MOST_FILTERS], *place; // that one's place is taken by the FILTER for all
  int count;
} filter_group;

// Whether the FILTER may run where `earlier` does: it only takes its own elements of arrays that are there by then.
static bool can_advance(const ir_node *filter, const ir_node *earlier) {
  const ir_region *body = filter->regions[0];
  for (int i = 0; i < body->yields.count; i++)
    if (body->yields.items[i]->region != body) return false;
  IR_EACH_NODE(node, body) {
    if (node->op != IR_INDEX || !ir_same_values(ir_rest(node->args, 1), body->params)) return false;
    const ir_value *array = ir_arg(node, 0);
    if (array->node && array->node->id >= earlier->id) return false;
  }
  return true;
}

// Whether the FILTER may wait until `later`: nothing before that needs it, or changes what it reads.
static bool can_wait(const survey *all, const ir_node *filter, const ir_node *later) {
  if (ir_contains(filter->regions[0], is_check) || ir_contains(filter->regions[0], is_pinned)) return false;
  for (const ir_node *node = filter->next; node != later->next; node = node->next) {
    ir_values needs = ir_join(all->job, node->args, ir_captures(all->job, node));
    for (int i = 0; i < needs.count; i++)
      if (needs.items[i]->node == filter) return false;
    if (node->op != IR_FILTER && node->op != IR_TABULATE && makes_array(node)) return false;
  }
  return true;
}

static bool plan_joins(survey *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(first, region) {
    for (int slot = 0; slot < 2 && first->op != IR_FILTER && first->regions[slot] && !is_launch(first); slot++)
      found |= plan_joins(all, first->regions[slot]);
    if (first->op != IR_FILTER || all->plans[first->id]) continue;
    filter_group group = {{first}, first, 1};
    for (const ir_node *node = first->next; node && group.count < MOST_FILTERS; node = node->next) {
      if (all->plans[node->id] || !keeps_the_same(first, node)) continue;
      bool advances = can_advance(node, group.place), waits = !advances;
      for (int i = 0; i < group.count && waits; i++) waits = can_wait(all, group.items[i], node);
      if (waits) group.place = node;
      if (advances || waits) group.items[group.count++] = node;
    }
    if (group.count < 2) continue;
    filter_group *kept = KEEP(all, group);
    for (int i = 0; i < group.count; i++) all->plans[group.items[i]->id] = kept;
    found = true;
  }
  return found;
}

static bool join_node(ir_rewriter *r, const ir_node *node) {
  const ir_node *owner = node->parent->owner;
  const filter_group *group = node->op == IR_INDEX && owner ? plan_of(r, owner) : NULL;
  // The CHECK that the sizes are equal may still be to come.
  if (group && owner->id > group->place->id && ir_arg(node, 0)->sizes[0] != ir_arg(owner, 0)) {
    ir_bind(r, ir_result(node, 0),
            ir_index_if_inside(r->b, ir_get(r, ir_arg(node, 0)), ir_get_all(r, ir_rest(node->args, 1))));
    return true;
  }
  group = plan_of(r, node);
  if (!group || node != group->place) return group != NULL;
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, 1);
  ir_values yields = {0}, olds = {0};
  for (int i = 0; i < group->count; i++) {
    yields = ir_join(b->job, yields, ir_rest(ir_inline(r, group->items[i]->regions[0], body->params), i > 0));
    olds = ir_join(b->job, olds, ir_rest(group->items[i]->results, i > 0));
  }
  ir_close(b, yields);
  ir_values made = ir_parallel(b, IR_FILTER, ir_get_all(r, ir_space(node)), IR_NONE, body, NULL, 0);
  ir_bind_all(r, olds, made);
  for (int i = 0; i < group->count; i++) ir_bind(r, ir_result(group->items[i], 0), made.items[0]);
  return true;
}

const ir_function *join_selections(survey *all) {
  return plan_joins(all, all->function->body) ? merge_equal_sizes(all->optimiser, carry_out(all, join_node, all))
                                              : NULL;
}
