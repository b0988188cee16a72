// Joins a thread's loads or stores of aligned neighbours into one access of up to 16 bytes. Loads
// move up to the first of them, and stores down to the last.
#include "analysis/traits.h"
#include "opt/passes.h"

enum { WIDEST_BYTES = 16, WIDEST = 4, FARTHEST = 2000 };

typedef struct bundle {
  const ir_node *members[WIDEST]; // by offset
  const ir_node *leader;          // where the joined access goes
  int width;
} bundle;

static offset_value address_of(const ir_node *access) { return split_offset(ir_arg(access, 1)); }

static bool is_plain_access(const ir_node *node) {
  if ((node->op != IR_LOAD && node->op != IR_STORE) || node->attr.flags) return false;
  const ir_value *reference = ir_arg(node, 0);
  if (reference->type == IR_BOOL || ir_is(reference, IR_LOCAL)) return false;
  return node->op == IR_STORE || reference->flags & IR_READ_ONLY || ir_is(reference, IR_SHARED);
}

static bool may_leave(const ir_node *node) { return is_check(node) || node->op == IR_EXIT; }

static bool touches(const ir_node *node, const ir_value *reference) {
  if (ir_find(node->args, reference) >= 0 || waits_for_block(node) || node->op == IR_FENCE) return true;
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++) IR_EACH_NODE(inner, node->regions[slot]) {
      if (touches(inner, reference)) return true;
    }
  return false;
}

// Collects the neighbours of `first` that follow it with nothing in the way.
static void find_bundle(ir_rewriter *r, const ir_node *first, int width) {
  bundle **bundles = r->data;
  const ir_value *reference = ir_arg(first, 0);
  offset_value start = address_of(first);
  int found = 0, distance = 0;
  bundle group = {.width = width};
  if (start.base && !is_multiple(start.base, group.width, first->parent)) return;
  int64_t origin = start.offset & -(int64_t)group.width;
  for (const ir_node *node = first; node && found < group.width && distance++ < FARTHEST; node = node->next) {
    if (!r->live_node[node->id]) continue;
    bool alike = node->op == first->op && ir_arg(node, 0) == reference && is_plain_access(node) &&
                 address_of(node).base == start.base;
    if (!alike) {
      bool can_pass = reference->flags & IR_READ_ONLY || (first->op == IR_LOAD && node->op == IR_LOAD);
      if (ir_node_contains(node, may_leave) || (!can_pass && touches(node, reference))) return;
      continue;
    }
    uint64_t slot = (uint64_t)address_of(node).offset - (uint64_t)origin;
    if (slot >= (uint64_t)group.width) continue;
    if (group.members[slot] || bundles[node->id]) return;
    group.members[slot] = node;
    group.leader = first->op == IR_LOAD ? first : node;
    found++;
  }
  if (found < group.width) return;
  bundle *kept = job_copy(r->b->job, &group, 1, sizeof group);
  for (int i = 0; i < group.width; i++) bundles[group.members[i]->id] = kept;
}

static bool widen_node(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  bundle **bundles = r->data;
  for (int width = WIDEST; width > 1 && !bundles[node->id] && is_plain_access(node); width /= 2)
    if (width * ir_type_size(ir_arg(node, 0)->type) <= WIDEST_BYTES) find_bundle(r, node, width);
  const bundle *group = bundles[node->id];
  if (!group || group->leader != node) return group != NULL;
  ir_value *index = ir_get(r, ir_arg(node, 1));
  index = ir_binary(b, IR_SUB, index, ir_number(b, index->type, address_of(node).offset & (group->width - 1)));
  ir_values args = ir_join(b->job, IR_VALUES(ir_get(r, ir_arg(node, 0)), index), IR_NONE);
  for (int i = 0; node->op == IR_STORE && i < group->width; i++)
    PUSH(b->job, args, ir_get(r, ir_arg(group->members[i], 2)));
  ir_node *joined = ir_add(b, node->op, args, node->attr);
  for (int i = 0; node->op == IR_LOAD && i < group->width; i++)
    ir_bind(r, ir_result(group->members[i], 0), ir_add_result(b, joined, ir_arg(node, 0)->type, IR_NONE));
  return true;
}

ir_function *widen_accesses(job *j, const ir_function *kernel) {
  return ir_transform(j, kernel, widen_node, NEW_ARRAY(j, bundle *, kernel->node_count));
}
