// Which members of a family are alive together, and where one must be copied.
#include "opt/persistent/team.h"

handover handover_at(const ir_node *node) {
  handover h = {node->parent, node, IR_NONE, node->results};
  if (node->op == IR_UPDATE || node->op == IR_PUT || node->op == IR_RESHAPE)
    h.given = ir_slice(node->args, node->attr.rank, node->attr.rank + 1);
  if (node->op == IR_FOR || node->op == IR_WHILE) h = (handover){node->parent, node, ir_starts(node), ir_carried(node)};
  if (node->op == IR_IF) h.taken = IR_NONE;
  return h;
}

handover handover_from(const ir_region *region) {
  const ir_node *owner = region->owner;
  if (owner->op == IR_IF) return (handover){region, NULL, region->yields, owner->results};
  if (is_parallel(owner) || region != owner->regions[0]) return (handover){.region = region};
  return (handover){region, NULL, ir_nexts(owner), ir_carried(owner)};
}

static bool outlives(const team *t, const ir_value *member, handover h) {
  return used_beyond(t->all->uses, member, h.region, t->all->uses->end[(h.node ? h.node : h.region->owner)->id]);
}

bool needs_copy(const team *t, handover h, int index) {
  const ir_value *array = h.given.items[index];
  if (!is_member(t, array) || outlives(t, array, h) || ir_find(ir_rest(h.given, index + 1), array) >= 0) return true;
  return h.node && used_inside(t->all->uses, array, h.node) && !(is_put(h.node) && h.node->attr.flags & IR_IN_PLACE);
}

bool goes_by_owner(const ir_node *step) {
  return is_parallel(step) && !ir_contains(step->regions[0], is_parallel) && (step->op != IR_REDUCE || commutes(step));
}

bool is_at_own_place(const ir_node *access, const ir_node *step) {
  if (!goes_by_owner(step)) return false;
  int rank = step->attr.rank;
  const ir_value *array = ir_arg(access, access == step ? rank : 0);
  if (array->rank != rank || !ir_same_values(ir_rest(ir_sizes(array), 1), ir_rest(ir_space(step), 1))) return false;
  if (access != step) return ir_same_values(ir_rest(access->args, 1), step->regions[0]->params);
  for (int axis = 0; axis < rank; axis++)
    if (!ir_equals(ir_arg(step, rank + 1 + axis), 0)) return false;
  return true;
}

// Whether the node still needs the member while it writes its own results.
static bool is_needed_during(const team *t, const ir_value *member, handover h) {
  if (ir_find(h.given, member) >= 0) return true;
  if (!h.node) return false;
  use_list list = t->all->uses->of[member->id];
  for (const use *site = list.items; site != END_OF(list); site++)
    if (site->place > t->all->uses->start[h.node->id] && site->place <= t->all->uses->end[h.node->id] &&
        (h.given.count || !is_at_own_place(site->node, h.node)))
      return true;
  return false;
}

ir_values members_held(const team *t, const family *f, handover h) {
  int place = h.node ? t->all->uses->start[h.node->id] : t->all->uses->end[h.region->owner->id];
  ir_values held = {0};
  for (int i = 0; i < f->members.count; i++) {
    ir_value *member = f->members.items[i];
    if (!ir_within(h.region, member->region) || (member->node && t->all->uses->end[member->node->id] >= place))
      continue;
    if (outlives(t, member, h) || is_needed_during(t, member, h)) PUSH(t->job, held, member);
  }
  return held;
}

static void count_at(const team *t, handover h) {
  for (int i = 0; i < h.taken.count; i++) {
    family *f = h.taken.items[i]->rank ? family_of(t, h.taken.items[i]) : NULL;
    if (!f || (h.given.count && !needs_copy(t, h, i))) continue;
    int fresh = 0;
    for (int k = 0; k <= i; k++)
      fresh += h.taken.items[k]->rank && family_of(t, h.taken.items[k]) == f && (!h.given.count || needs_copy(t, h, k));
    int slots = members_held(t, f, h).count + fresh;
    if (slots > f->slots) f->slots = slots;
  }
}

static void count_in(const team *t, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    count_at(t, handover_at(node));
    for (int slot = 0; slot < 2 && node->regions[slot] && t->roles[node->id] == ROLE_CONTROL; slot++)
      count_in(t, node->regions[slot]);
  }
  count_at(t, handover_from(region));
}

void count_slots(team *t) {
  if (t->roles[t->loop->id] == ROLE_CONTROL) count_in(t, t->loop->regions[0]);
}
