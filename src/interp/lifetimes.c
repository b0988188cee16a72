// Finds the last use of each array, by numbering nodes and yields in the order of the text.
#include "interp/steps.h"

typedef struct extent {
  int start, end;     // of the node with its regions
  int region_ends[2]; // the numbers of their yields
  ir_values last_used;
} extent;

typedef LIST(int) numbers;

struct interp_lifetimes {
  job *job;
  int next_number;
  extent *extents;           // by node
  numbers *uses;             // by value, ascending; a scalar has only its first
  const ir_node **last_user; // by value: a node of the value's own region, or NULL if the last use is a yield there
  ir_values arrays;
};

static void note_uses(interp_lifetimes *all, ir_values values, const ir_node *user, const ir_region *region) {
  int number = all->next_number++;
  for (int i = 0; i < values.count; i++) {
    ir_value *value = values.items[i];
    numbers *uses = &all->uses[value->id];
    if (!uses->count && ir_is_array(value)) PUSH(all->job, all->arrays, value);
    if (!uses->count || ir_is_array(value)) PUSH(all->job, *uses, number);
    if (!ir_is_array(value)) continue;
    const ir_node *outermost = user;
    for (const ir_region *r = region; r != value->region && r->owner; r = r->parent) outermost = r->owner;
    all->last_user[value->id] = outermost;
  }
}

static void number_region(interp_lifetimes *all, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    extent *own = &all->extents[node->id];
    own->start = all->next_number;
    note_uses(all, node->args, node, region);
    for (int i = 0; i < 2; i++) {
      if (node->regions[i]) number_region(all, node->regions[i]);
      own->region_ends[i] = all->next_number - 1;
    }
    own->end = all->next_number - 1;
  }
  note_uses(all, region->yields, NULL, region);
}

interp_lifetimes *interp_find_lifetimes(job *j, const ir_function *function) {
  interp_lifetimes *all = NEW(j, interp_lifetimes);
  all->job = j;
  all->extents = NEW_ARRAY(j, extent, function->node_count);
  all->uses = NEW_ARRAY(j, numbers, function->value_count);
  all->last_user = job_alloc(j, (size_t)function->value_count, sizeof(void *));
  number_region(all, function->body);
  for (int i = 0; i < all->arrays.count; i++) {
    const ir_node *user = all->last_user[all->arrays.items[i]->id];
    if (user) PUSH(j, all->extents[user->id].last_used, all->arrays.items[i]);
  }
  return all;
}

// Whether a use has a number above `after` and at most `until`.
static bool used_between(const interp_lifetimes *all, const ir_value *array, int after, int until) {
  numbers uses = all->uses[array->id];
  int low = 0, high = uses.count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (uses.items[middle] <= after)
      low = middle + 1;
    else
      high = middle;
  }
  return low < uses.count && uses.items[low] <= until;
}

bool interp_dies_in_yield(const interp_lifetimes *all, const ir_value *array, const ir_region *region) {
  if (region == array->region) return true;
  bool runs_once = region->owner && (region->owner->op == IR_IF || region->owner->op == IR_GUARD);
  return runs_once && interp_dies_at(all, array, region->owner);
}

bool interp_dies_at(const interp_lifetimes *all, const ir_value *array, const ir_node *node) {
  const ir_region *region = node->parent;
  const ir_node *owner = region->owner;
  int end = owner ? all->extents[owner->id].region_ends[region == owner->regions[1]] : all->next_number;
  return !used_between(all, array, all->extents[node->id].end, end) && interp_dies_in_yield(all, array, region);
}

bool interp_used_inside(const interp_lifetimes *all, const ir_value *array, const ir_node *node) {
  return used_between(all, array, all->extents[node->id].start, all->extents[node->id].end);
}

bool interp_is_used(const interp_lifetimes *all, const ir_value *value) { return all->uses[value->id].count > 0; }

ir_values interp_last_used_by(const interp_lifetimes *all, const ir_node *node) {
  return all->extents[node->id].last_used;
}
