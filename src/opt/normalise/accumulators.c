// Arrays that a nest only adds to. Their writes may be made in any order, so a nest that adds at places of different
// kinds is distributed into one nest for each kind, and each of those is a reduction or a scatter of its own.
//
//   for i { for j in 0..i { let g = pull(i, j); f[i] += g; f[j] -= g; } }      sums along rows, and then down columns
#include "opt/normalise/accumulators.h"

#include "analysis/traits.h"
#include "opt/normalise/recurrences.h"

// Each does its share of the turn's work again.
enum { MOST_GROUPS = 4 };

static bool reads_own_place(const ir_node *read, const ir_node *write) {
  if (write->op == IR_UPDATE)
    return ir_same_values(ir_rest(read->args, 1), ir_slice(write->args, 1, write->args.count - 1));
  return ir_within(read->parent, write->regions[0]) && reads_written_element(read, write);
}

// Counts the read of the element that the write combines with, if it has one. A SCATTER keeps its order, so a product
// of floats will do where it has one factor.
static ir_op operator_of(const optimiser *o, const uses *u, const web *w, access at, int *addends) {
  const ir_node *node = at.node;
  if (node->op == IR_SCATTER)
    return node->regions[1] && node->results.count == 1 ? ir_plain_operator(node->regions[1], 0) : IR_OP_COUNT;
  bool is_update = node->op == IR_UPDATE;
  for (const access *read = w->reads.items; read != END_OF(w->reads) && !put_mask(node); read++) {
    if (read->array != changed_version(at.array) || !reads_own_place(read->node, node)) continue;
    const ir_value *old = ir_result(read->node, 0),
                   *sink = is_update ? ir_arg(node, node->args.count - 1) : node->regions[0]->yields.items[0];
    chain found = find_chain(o->job, u, old, sink, node->regions[0], is_update ? node : NULL);
    bool regroups = found.op == IR_MUL && ir_is_float(old->type) &&
                    !(w->writes.count == 1 && ir_is(sink, IR_MUL) && ir_find(sink->node->args, old) >= 0);
    ++*addends;
    return found.is_observed || regroups ? IR_OP_COUNT : found.op;
  }
  return IR_OP_COUNT;
}

ir_op accumulating_operator(const optimiser *o, const uses *u, const web *w) {
  if (w->fault || !w->writes.count) return IR_OP_COUNT;
  int addends = 0;
  ir_op op = operator_of(o, u, w, w->writes.items[0], &addends);
  for (int k = 1; k < w->writes.count; k++)
    if (operator_of(o, u, w, w->writes.items[k], &addends) != op) return IR_OP_COUNT;
  bool rounds = ir_is_float(w->versions.items[0]->type) &&
                ((op == IR_ADD && o->target->exact) || (op == IR_MUL && w->writes.count > 1));
  bool commutes =
      op == IR_ADD || op == IR_MUL || op == IR_MIN || op == IR_MAX || op == IR_AND || op == IR_OR || op == IR_XOR;
  return commutes && !rounds && addends == w->reads.count ? op : IR_OP_COUNT;
}

typedef struct distribution {
  int member, group_count;
  int main_group; // whose places follow the outer loops most; the loop's other members go with it
} distribution;

typedef struct distributor {
  const optimiser *optimiser;
  const uses *uses;
  taint *taints;
  distribution *of_loop; // by node
  int *group_of;         // by write, from 1
  int group;             // that is being built
  bool changed;
} distributor;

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

static bool plan_member(distributor *d, const ir_node *loop, int member) {
  web w = find_web(d->optimiser->job, d->uses, loop, member);
  if (w.writes.count < 2 || accumulating_operator(d->optimiser, d->uses, &w) == IR_OP_COUNT) return false;
  find_taints(loop, d->taints);
  if (d->taints[ir_nexts(loop).items[member]->id] != (taint)1 << member) return false;
  uint32_t kinds[MOST_WRITES];
  int groups[MOST_WRITES], count = 0;
  for (int k = 0; k < w.writes.count; k++) {
    kinds[count] = moving_levels(w.writes.items[k], loop);
    for (groups[k] = 0; kinds[groups[k]] != kinds[count];) groups[k]++;
    count += groups[k] == count;
  }
  if (count < 2 || count > MOST_GROUPS) return false;
  for (int k = 0; k < w.writes.count; k++) d->group_of[w.writes.items[k].node->id] = groups[k] + 1;
  int main_group = 0;
  for (int g = 1; g < count; g++) main_group = kinds[g] < kinds[main_group] ? g : main_group;
  d->of_loop[loop->id] = (distribution){member, count, main_group + 1};
  return d->changed = true;
}

// The outermost loop goes first. One thread gains nothing by it.
static void plan(distributor *d, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool is_planned = false;
    bool may_be = node->op == IR_FOR && is_users_loop(node) && always_goes_on(node) &&
                  node->results.count <= MOST_MEMBERS && !ir_contains(node->regions[0], keeps_its_order);
    for (int i = 0; may_be && i < node->results.count && !is_planned; i++)
      is_planned = ir_result(node, i)->rank && plan_member(d, node, i);
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_planned && !is_parallel(node) && !is_launch(node); slot++)
      plan(d, node->regions[slot]);
  }
}

static bool distribute_node(ir_rewriter *r, const ir_node *node) {
  distributor *d = r->data;
  if (d->group_of[node->id] && d->group_of[node->id] != d->group) {
    ir_bind(r, ir_result(node, 0), ir_get(r, changed_version(ir_result(node, 0))));
    return true;
  }
  distribution plan = d->of_loop[node->id];
  if (!plan.group_count) return false;
  ir_values starts = ir_get_all(r, ir_starts(node));
  for (d->group = 1; d->group <= plan.group_count; d->group++) {
    ir_values lasts = ir_copy_loop(r, node, ir_get_all(r, ir_bounds(node)), starts);
    if (d->group == plan.main_group) ir_bind_all(r, node->results, lasts);
    starts.items[plan.member] = lasts.items[plan.member];
  }
  ir_bind(r, ir_result(node, plan.member), starts.items[plan.member]);
  return true;
}

const ir_function *distribute_accumulations(const optimiser *o, const ir_function *source) {
  job *j = o->job;
  if (!ir_contains(source->body, is_users_loop)) return source;
  const ir_function *function = ir_transform(j, source, NULL, NULL);
  distributor d = {o, find_uses(j, function), NEW_ARRAY(j, taint, function->value_count),
                   NEW_ARRAY(j, distribution, function->node_count),
                   .group_of = NEW_ARRAY(j, int, function->node_count)};
  plan(&d, function->body);
  return d.changed ? ir_transform(j, function, distribute_node, &d) : source;
}
