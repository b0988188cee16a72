// Arrays that a nest only adds to. Their writes may be made in any order, so a nest that adds at places of different
// kinds is distributed into one nest for each kind, and each of those is a reduction or a scatter of its own.
//
//   for i { for j in 0..i { let g = pull(i, j); f[i] += g; f[j] -= g; } }      sums along rows, and then down columns
#include "opt/normalise/accumulators.h"

#include "analysis/traits.h"
#include "opt/normalise/recurrences.h"

// Each does its share of the turn's work again.
enum { MOST_GROUPS = 9 };

static bool reads_own_place(const ir_node *read, const ir_node *write) {
  if (write->op == IR_UPDATE)
    return ir_same_values(ir_rest(read->args, 1), ir_slice(write->args, 1, write->args.count - 1));
  return ir_within(read->parent, write->regions[0]) && reads_written_element(read, write);
}

// Counts the read of the element that the write combines with, if it has one. A SCATTER keeps its order, so a product
// of floats will do where it has one factor.
static ir_op operator_of(const survey *all, const web *w, access at, int *addends) {
  const ir_node *node = at.node;
  if (node->op == IR_SCATTER)
    return node->regions[1] && node->results.count == 1 ? ir_plain_operator(node->regions[1], 0) : IR_OP_COUNT;
  bool is_update = node->op == IR_UPDATE;
  for (const access *read = w->reads.items; read != END_OF(w->reads) && !put_mask(node); read++) {
    if (read->array != changed_version(at.array) || !reads_own_place(read->node, node)) continue;
    const ir_value *old = ir_result(read->node, 0),
                   *sink = is_update ? ir_arg(node, node->args.count - 1) : node->regions[0]->yields.items[0];
    chain found = find_chain(all->job, all->uses, old, sink, node->regions[0], is_update ? node : NULL);
    bool regroups = found.op == IR_MUL && ir_is_float(old->type) &&
                    !(w->writes.count == 1 && ir_is(sink, IR_MUL) && ir_find(sink->node->args, old) >= 0);
    ++*addends;
    return found.is_observed || regroups ? IR_OP_COUNT : found.op;
  }
  return IR_OP_COUNT;
}

ir_op accumulating_operator(const survey *all, const web *w) {
  if (w->fault || !w->writes.count) return IR_OP_COUNT;
  int addends = 0;
  ir_op op = operator_of(all, w, w->writes.items[0], &addends);
  for (int k = 1; k < w->writes.count; k++)
    if (operator_of(all, w, w->writes.items[k], &addends) != op) return IR_OP_COUNT;
  bool rounds = ir_is_float(w->versions.items[0]->type) &&
                ((op == IR_ADD && all->optimiser->target->exact) || (op == IR_MUL && w->writes.count > 1));
  bool commutes =
      op == IR_ADD || op == IR_MUL || op == IR_MIN || op == IR_MAX || op == IR_AND || op == IR_OR || op == IR_XOR;
  return commutes && !rounds && addends == w->reads.count ? op : IR_OP_COUNT;
}

typedef struct distribution {
  web w;
  int member, group_count;
  int groups[MOST_WRITES]; // by write
  int main_group;          // whose places follow the outer loops most; the loop's other members go with it
  int group;               // that is being built
} distribution;

// Bit k says that the place moves with the loop k levels below the nest's top.
static uint32_t moving_levels(access at, const ir_node *nest) {
  uint32_t levels = 0;
  for (const ir_node *around = at.node; around != nest;) {
    around = around->parent->owner;
    if (around->op != IR_FOR) continue;
    bool moves = at.node->op == IR_SCATTER;
    for (int axis = 0; axis < at.array->rank && !moves; axis++)
      moves = at.starts[axis] && mentions(at.starts[axis], index_of(around));
    levels = levels << 1 | moves;
  }
  return levels;
}

// Whether each has new places of a grid in each turn, but one comes to the other's, as `a[i + 1, j]` does to `a[i, j]`.
static bool are_shifted(const survey *all, const web *w, access first, access second) {
  dependences *d = all->dependences;
  bool differ = false;
  for (int axis = 0; axis < first.array->rank && first.starts[axis] && second.starts[axis]; axis++)
    differ = differ || !affine_same(affine_of(first.starts[axis]), affine_of(second.starts[axis]));
  return differ && first.array->rank > 1 && !may_meet_later(d, first, first, w->loop) &&
         !may_meet_later(d, second, second, w->loop) && may_meet(d, first, second, w->loop->parent);
}

static distribution *plan_member(const survey *all, const ir_node *loop, int member) {
  distribution d = {.w = find_web(all, loop, member), .member = member};
  if (d.w.writes.count < 2 || accumulating_operator(all, &d.w) == IR_OP_COUNT) return NULL;
  find_taints(loop, all->taints);
  if (all->taints[ir_nexts(loop).items[member]->id] != (taint)1 << member) return NULL;
  uint32_t kinds[MOST_WRITES];
  access models[MOST_WRITES];
  for (int k = 0; k < d.w.writes.count; k++) {
    int *group = &d.groups[k], fresh = d.group_count;
    models[fresh] = d.w.writes.items[k];
    kinds[fresh] = moving_levels(models[fresh], loop);
    while (*group < fresh && (kinds[*group] != kinds[fresh] || are_shifted(all, &d.w, models[*group], models[fresh])))
      ++*group;
    d.group_count += *group == fresh;
  }
  for (int g = 1; g < d.group_count; g++) d.main_group = kinds[g] < kinds[d.main_group] ? g : d.main_group;
  return d.group_count < 2 || d.group_count > MOST_GROUPS ? NULL : KEEP(all, d);
}

static void *plan(survey *all, const ir_node *loop) {
  distribution *d = NULL;
  if (!is_counted(loop) || ir_contains(loop->regions[0], keeps_its_order)) return NULL;
  for (int i = 0; i < loop->results.count && !d; i++) d = ir_result(loop, i)->rank ? plan_member(all, loop, i) : NULL;
  return d;
}

static bool skip_other_groups(ir_rewriter *r, const ir_node *node) {
  const distribution *d = ((const survey *)r->data)->active;
  for (int k = 0; k < d->w.writes.count; k++) {
    if (d->w.writes.items[k].node != node || d->groups[k] == d->group) continue;
    ir_bind(r, ir_result(node, 0), ir_get(r, changed_version(ir_result(node, 0))));
    return true;
  }
  return false;
}

static bool distribute_node(ir_rewriter *r, const ir_node *node) {
  distribution *d = plan_of(r, node);
  if (!d) return false;
  ((survey *)r->data)->active = d;
  ir_values starts = ir_get_all(r, ir_starts(node));
  r->hook = skip_other_groups;
  for (; d->group < d->group_count; d->group++) {
    ir_values lasts = ir_copy_loop(r, node, ir_get_all(r, ir_bounds(node)), starts);
    if (d->group == d->main_group) ir_bind_all(r, node->results, lasts);
    starts.items[d->member] = lasts.items[d->member];
  }
  r->hook = distribute_node;
  ir_bind(r, ir_result(node, d->member), starts.items[d->member]);
  return true;
}

// One thread gains nothing by it.
const ir_function *distribute_accumulations(survey *all) {
  return change_loops(all, OUTERMOST_ON_HOST, plan, distribute_node);
}
