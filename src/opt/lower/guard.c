// A thread that fails a CHECK may not simply end while its block waits at a barrier. Each stretch between barriers
// that can fail becomes a GUARD, after which the block votes, and ends together if any thread failed.
//
// Other subgroups may be elsewhere while one exchanges values. So that is done for subgroups first: one that has a
// failed thread fails a CHECK together, which is never the first to be recorded.
#include <string.h>

#include "analysis/traits.h"
#include "opt/passes.h"

static bool fails_unguarded(const ir_node *node) {
  if (is_check(node)) return true;
  for (int slot = 0; slot < 2 && node->regions[slot] && node->op != IR_GUARD; slot++)
    IR_EACH_NODE(inner, node->regions[slot]) {
      if (fails_unguarded(inner)) return true;
    }
  return false;
}

static bool is_declaration(const ir_node *node) { return node->op == IR_SHARED || node->op == IR_LOCAL; }

static bool is_barrier(const ir_node *node) { return node->op == IR_BARRIER || node->op == IR_VOTE; }

static bool joins_subgroup(const ir_node *node) {
  return ir_is_subgroup_op(node) || (node->op == IR_INSTRUCTION && strncmp(node->attr.text, "mma.sync", 8) == 0);
}

static bool joins_others(const ir_node *node) { return is_barrier(node) || joins_subgroup(node); }

// Gives whether this thread has failed.
static ir_value *guard_stretch(ir_rewriter *r, const ir_node *first, const ir_node *end) {
  ir_builder *b = r->b;
  ir_values defined = {0};
  for (const ir_node *node = first; node != end; node = node->next)
    if (is_declaration(node)) ir_visit(r, node);
  ir_region *body = ir_open_branch(b);
  for (const ir_node *node = first; node != end; node = node->next) {
    if (is_declaration(node) || !r->live_node[node->id] || node->op == IR_CONST) continue;
    ir_visit(r, node);
    for (int i = 0; i < node->results.count; i++) {
      ir_value *old = ir_result(node, i);
      if (r->live_value[old->id] && ir_get(r, old)->region == body) PUSH(b->job, defined, old);
    }
  }
  ir_values results = ir_guard(b, ir_close(b, ir_get_all(r, defined)));
  ir_bind_all(r, defined, ir_rest(results, 1));
  return ir_unary(b, IR_NOT, results.items[0]);
}

static void end_subgroup(ir_builder *b, ir_value *failed) {
  ir_check(b, IR_CHECK_BARRIER, ir_binary(b, IR_EQ, ir_ballot(b, failed), ir_number(b, IR_U64, 0)),
           "another lane has failed", IR_NONE);
}

static void end_block(ir_builder *b, ir_value *failed) {
  ir_value *any = ir_add_result(b, ir_add(b, IR_VOTE, IR_VALUES(failed), (ir_attr){0}), IR_BOOL, IR_NONE);
  ir_open_branch(b);
  ir_add(b, IR_EXIT, IR_NONE, (ir_attr){0});
  ir_end_when(b, any);
}

static void guard_region(ir_rewriter *r, const ir_region *region) {
  bool by_subgroups = *(const bool *)r->data;
  bool (*meets)(const ir_node *) = by_subgroups ? joins_subgroup : is_barrier;
  bool waits = ir_contains(region, meets);
  for (const ir_node *node = region->first; node;) {
    const ir_node *end = node;
    bool fails = false;
    for (; end && !ir_node_contains(end, by_subgroups ? joins_others : is_barrier); end = end->next)
      fails = fails || fails_unguarded(end);
    bool voted = waits && fails && (end || region->parent);
    if (by_subgroups && end && end->op == IR_BARRIER) voted = false;
    if (voted) (by_subgroups ? end_subgroup : end_block)(r->b, guard_stretch(r, node, end));
    for (; !voted && node != end; node = node->next) ir_visit(r, node);
    if (end && !(voted && end->op == IR_BARRIER && !ir_waits_for_grid(end))) ir_visit(r, end);
    node = end ? end->next : NULL;
  }
}

static ir_function *guard_all(job *j, const ir_function *kernel, bool by_subgroups) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), kernel);
  r->region_hook = guard_region;
  r->data = &by_subgroups;
  return ir_rewrite(r);
}

ir_function *guard_barriers(job *j, const ir_function *kernel) {
  return guard_all(j, ir_contains(kernel->body, joins_subgroup) ? guard_all(j, kernel, true) : kernel, false);
}
