// Decides whether a team can run a loop, who does each of its nodes, and which arrays are of one family.
#include "opt/normalise/webs.h"
#include "opt/persistent/team.h"

// A thread's own arrays must not need scratch memory.
enum { LARGEST_OWN_ARRAY = 64 };

static void enrol(team *t, const ir_value *value) {
  if (family_of(t, value)) return;
  family *f = NEW(t->job, family);
  *f = (family){.type = value->type, .slots = 1};
  PUSH(t->job, f->members, (ir_value *)value);
  PUSH(t->job, t->families, f);
  t->family_of[value->id] = f;
}

static void unite(team *t, const ir_value *member, const ir_value *other) {
  family *kept = family_of(t, member), *gone = other->rank ? family_of(t, other) : NULL;
  if (!gone || gone == kept) return;
  for (int i = 0; i < gone->members.count; i++) {
    PUSH(t->job, kept->members, gone->members.items[i]);
    t->family_of[gone->members.items[i]->id] = kept;
  }
  gone->members = IR_NONE;
}

static void enrol_taken(team *t, handover h) {
  for (int i = 0; i < h.taken.count; i++) {
    if (!h.taken.items[i]->rank) continue;
    enrol(t, h.taken.items[i]);
    if (h.given.count) unite(t, h.taken.items[i], h.given.items[i]);
  }
}

static bool keeps_in_place(const team *t, handover h) {
  for (int i = 0; i < h.given.count; i++)
    if (is_member(t, h.taken.items[i]) && needs_copy(t, h, i)) return false;
  return true;
}

static bool takes(const team *t, handover h, const ir_value *array) {
  int at = ir_find(h.given, array);
  return at >= 0 && is_member(t, h.taken.items[at]);
}

// Whether one thread can run the region with nothing but small arrays of its own, and members that it changes in place.
static bool is_own_code(const team *t, const ir_region *region) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    t->roles[node->id] = ROLE_INSIDE;
    if (is_launch(node) || node->op == IR_COLLECTIVE || node->op == IR_PRINT || node->op == IR_COUNTERS) return false;
    handover h = handover_at(node);
    for (int i = 0; i < node->args.count; i++)
      if (is_member(t, ir_arg(node, i)) && node->op != IR_INDEX && !takes(t, h, ir_arg(node, i))) return false;
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *result = ir_result(node, i);
      int64_t count = constant_count(ir_sizes(result));
      if (result->rank && !is_member(t, result) && node->op != IR_LITERAL && (count < 0 || count > LARGEST_OWN_ARRAY))
        return false;
    }
    if (!keeps_in_place(t, h) || !is_own_code(t, node->regions[0]) || !is_own_code(t, node->regions[1])) return false;
  }
  handover last = handover_from(region);
  for (int i = 0; i < region->yields.count; i++)
    if (is_member(t, region->yields.items[i]) && !takes(t, last, region->yields.items[i])) return false;
  return keeps_in_place(t, last);
}

static bool is_step(const ir_node *node) { return is_parallel(node) || is_independent(node) || node->op == IR_PRINT; }
static bool involves_team(const ir_node *node) {
  return is_step(node) || (makes_array(node) && node->op != IR_LITERAL);
}

// Whether all that the loop does to its arrays is to change elements. Then their versions become members.
static bool enrol_webs(team *t, const ir_node *loop) {
  web *webs = NEW_ARRAY(t->job, web, loop->results.count);
  for (int i = 0; i < loop->results.count; i++) {
    if (ir_result(loop, i)->rank) webs[i] = find_web(t->all, loop, i);
    if (webs[i].fault) return false;
    for (const access *write = webs[i].writes.items; write != END_OF(webs[i].writes); write++)
      if (write->node->op != IR_UPDATE && write->node->op != IR_PUT) return false;
  }
  for (int i = 0; i < loop->results.count; i++)
    for (int k = 0; k < webs[i].versions.count; k++) {
      enrol(t, webs[i].versions.items[k]);
      unite(t, webs[i].versions.items[0], webs[i].versions.items[k]);
    }
  return true;
}

static const char *survey_region(team *t, const ir_region *region);

static const char *survey_repeated(team *t, const ir_node *loop) {
  if (loop != t->loop) enrol_taken(t, handover_at(loop));
  bool is_alone = is_independent(loop) || !ir_contains(loop->regions[0], is_step);
  if (is_alone && enrol_webs(t, loop) && is_own_code(t, loop->regions[0])) {
    t->roles[loop->id] = is_independent(loop) ? ROLE_SPREAD : ROLE_SOLO;
    for (int i = 0; i < loop->results.count; i++)
      if (!ir_result(loop, i)->rank && t->all->uses->of[ir_result(loop, i)->id].count) enrol(t, ir_result(loop, i));
  } else {
    t->roles[loop->id] = ROLE_CONTROL;
    const char *fault = survey_region(t, loop->regions[0]);
    if (fault) return fault;
  }
  if (loop != t->loop) enrol_taken(t, (handover){.given = ir_carried(loop), .taken = loop->results});
  return NULL;
}

static const char *survey_parallel(team *t, const ir_node *node) {
  if (node->op == IR_REDUCE && t->target->exact && has_float(ir_rest(node->args, node->attr.rank)))
    return "a sum must be grouped as the reference does";
  if (yields_arrays(node) || !is_own_code(t, node->regions[0]) || !is_own_code(t, node->regions[1]))
    return "a step makes arrays, or prints, for each of its elements";
  t->roles[node->id] = ROLE_SPREAD;
  enrol_taken(t, handover_at(node));
  bool is_fixed = !t->space.count && goes_by_owner(node) && !is_put(node);
  for (int axis = 0; axis < node->attr.rank; axis++) is_fixed = is_fixed && is_before(ir_arg(node, axis), t->loop);
  if (is_fixed) t->space = ir_space(node);
  for (int i = 0; i < node->results.count; i++) {
    if (ir_result(node, i)->rank) continue;
    enrol(t, ir_result(node, i));
    t->total_bytes += ir_type_size(ir_result(node, i)->type);
  }
  return NULL;
}

static const char *survey_node(team *t, const ir_node *node) {
  t->roles[node->id] = ROLE_UNIFORM;
  if (node->op == IR_RESHAPE && !is_member(t, ir_arg(node, 0))) return NULL;
  switch (node->op) {
  case IR_CHECK:
  case IR_INDEX:
  case IR_LITERAL:
  case IR_CONST: return NULL;
  case IR_PRINT:
    t->roles[node->id] = ROLE_SOLO;
    for (int i = 0; i < node->args.count; i++)
      if (ir_arg(node, i)->rank) return "it prints an array";
    return t->target->atomics64 ? NULL : "it prints";
  case IR_EMPTY:
  case IR_RESHAPE:
  case IR_UPDATE:
    t->roles[node->id] = node->op == IR_UPDATE ? ROLE_SOLO : ROLE_CONTROL;
    enrol_taken(t, handover_at(node));
    return NULL;
  case IR_TABULATE:
  case IR_PUT:
  case IR_REDUCE: return survey_parallel(t, node);
  case IR_IF:
  case IR_FOR:
  case IR_WHILE: {
    if (!makes_array(node) && !ir_node_contains(node, involves_team) && is_own_code(t, node->regions[0]) &&
        is_own_code(t, node->regions[1]))
      return NULL;
    if (node->op != IR_IF) return survey_repeated(t, node);
    t->roles[node->id] = ROLE_CONTROL;
    const char *fault = survey_region(t, node->regions[0]);
    return fault ? fault : survey_region(t, node->regions[1]);
  }
  default:
    return ir_is_scalar_op(node->op) ? NULL
           : is_launch(node)         ? "a step is a kernel of its own"
                                     : job_format(t->job, "a step is a `%s`", ir_ops[node->op].name);
  }
}

static const char *survey_region(team *t, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    const char *fault = survey_node(t, node);
    if (fault) return fault;
  }
  enrol_taken(t, handover_from(region));
  return NULL;
}

static const ir_node *step_around(const team *t, const ir_node *node) {
  while (node != t->loop && t->roles[node->id] == ROLE_INSIDE) node = node->parent->owner;
  return node;
}

static bool is_owners_access(const team *t, const ir_node *access, const ir_node *step) {
  return is_at_own_place(access, step) && ir_same_values(ir_space(step), t->space);
}

static bool is_written_by_owner(const team *t, const ir_value *member) {
  const ir_node *made = member->node ? member->node : member->region->owner;
  role by = t->roles[made->id];
  if (!member->rank || !ir_same_values(ir_sizes(member), t->space)) return false;
  return by == ROLE_CONTROL ||
         (by == ROLE_SPREAD && (is_put(made) ? is_owners_access(t, made, made) : goes_by_owner(made)));
}

static void find_readers(const team *t, const ir_value *member, bool *by_owner, bool *by_others) {
  use_list list = t->all->uses->of[member->id];
  for (const use *site = list.items; site != END_OF(list); site++)
    if (site->node && site->node->op == IR_INDEX)
      *(is_owners_access(t, site->node, step_around(t, site->node)) ? by_owner : by_others) = true;
}

static void describe_family(const team *t, family *f) {
  f->is_owned = true;
  int parameters = 0;
  bool is_alike = true, by_owner = false, by_others = false;
  for (int i = 0; i < f->members.count; i++) {
    const ir_value *member = f->members.items[i];
    f->is_owned = f->is_owned && is_written_by_owner(t, member);
    if (member->rank) find_readers(t, member, &by_owner, &by_others);
    is_alike = is_alike && ir_same_values(ir_sizes(member), ir_sizes(f->members.items[0]));
    if (ir_find(ir_carried(t->loop), member) < 0) continue;
    f->home = member;
    parameters++;
  }
  f->is_owned = f->is_owned && by_owner;
  f->is_private = f->is_owned && !by_others;
  if (parameters > f->slots) f->slots = parameters;
  if (f->slots > 1 || !is_alike) f->home = NULL;
}

const char *assign_roles(team *t, const ir_node *loop) {
  for (int i = 0; i < t->families.count; i++)
    for (int k = 0; k < t->families.items[i]->members.count; k++)
      t->family_of[t->families.items[i]->members.items[k]->id] = NULL;
  t->families.count = 0;
  t->total_bytes = 0;
  t->space = IR_NONE;
  t->loop = loop;
  ir_values carried = ir_carried(loop);
  for (int i = 0; i < carried.count; i++)
    if (!ir_same_values(ir_sizes(carried.items[i]), ir_sizes(ir_starts(loop).items[i])))
      return "an array changes its size";
  enrol_taken(t, (handover){.taken = carried});
  const char *fault = survey_repeated(t, loop);
  if (fault) return fault;
  int count = 0;
  for (int i = 0; i < t->families.count; i++) {
    family *f = t->families.items[i];
    f->number = count;
    if (f->members.count) t->families.items[count++] = f;
  }
  t->families.count = count;
  count_slots(t);
  for (int i = 0; i < count; i++) {
    describe_family(t, t->families.items[i]);
    if (count > MOST_FAMILIES || t->families.items[i]->slots > MOST_SLOTS) return "it has too many arrays";
  }
  return NULL;
}
