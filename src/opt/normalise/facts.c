// Takes a condition apart into the bools that it decides, and reads values by those.
#include "opt/normalise/facts.h"

enum { MOST_FACTS = 32, DEEPEST = 6 };

static bool is_sequential_result(const ir_value *value) { return ir_is(value, IR_FOR) || ir_is(value, IR_WHILE); }

static ir_value *branch_yield(const ir_value *choice, int slot) {
  return ir_is(choice, IR_IF) ? choice->node->regions[slot]->yields.items[choice->index]
                              : ir_arg(choice->node, 1 + slot);
}

// The builder turns the negation of a comparison into another.
static bool are_opposite(const ir_node *a, const ir_node *b) {
  if (!a || !b) return false;
  if ((a->op == IR_EQ && b->op == IR_NE) || (a->op == IR_NE && b->op == IR_EQ)) return ir_same_values(a->args, b->args);
  return ((a->op == IR_LT && b->op == IR_LE) || (a->op == IR_LE && b->op == IR_LT)) &&
         !ir_is_float(ir_arg(a, 0)->type) && ir_arg(a, 0) == ir_arg(b, 1) && ir_arg(a, 1) == ir_arg(b, 0);
}

static bool shows(const facts *f, const ir_value *value, bool truth, int depth) {
  const ir_node *node = value->node;
  if (ir_is_const(value)) return ir_equals(value, truth);
  if (ir_find(f->known[truth], value) >= 0) return true;
  for (int i = 0; i < f->known[!truth].count; i++)
    if (are_opposite(node, f->known[!truth].items[i]->node)) return true;
  if (!node || !depth--) return false;
  if (node->op == IR_NOT) return shows(f, ir_arg(node, 0), !truth, depth);
  if (node->op == (truth ? IR_AND : IR_OR))
    return shows(f, ir_arg(node, 0), truth, depth) && shows(f, ir_arg(node, 1), truth, depth);
  if (node->op == (truth ? IR_OR : IR_AND))
    return shows(f, ir_arg(node, 0), truth, depth) || shows(f, ir_arg(node, 1), truth, depth);
  for (int slot = 0; slot < 2 && (node->op == IR_IF || node->op == IR_SELECT); slot++)
    if (shows(f, ir_arg(node, 0), !slot, depth)) return shows(f, branch_yield(value, slot), truth, depth);
  return false;
}

bool facts_show(const facts *f, const ir_value *condition, bool truth) { return shows(f, condition, truth, DEEPEST); }

// A loop may have no turns, so what is known of all of them says nothing of values from before it, the `scope`.
static void assume(job *j, facts *f, const ir_value *value, bool truth, const ir_node *scope, int depth) {
  const ir_node *node = value->node;
  if (ir_is_const(value) || (scope && is_before(value, scope)) || f->known[truth].count == MOST_FACTS ||
      ir_find(f->known[truth], value) >= 0)
    return;
  PUSH(j, f->known[truth], (ir_value *)value);
  if (!node) return;
  if (node->op == IR_NOT) assume(j, f, ir_arg(node, 0), !truth, scope, depth);
  for (int side = 0; side < 2 && node->op == (truth ? IR_AND : IR_OR); side++)
    assume(j, f, ir_arg(node, side), truth, scope, depth);
  for (int slot = 0; slot < 2 && node->op == IR_IF; slot++) {
    if (!ir_equals(branch_yield(value, !slot), !truth) && !facts_show(f, ir_arg(node, 0), !slot)) continue;
    assume(j, f, ir_arg(node, 0), !slot, scope, depth);
    assume(j, f, branch_yield(value, slot), truth, scope, depth);
  }
  if (!is_sequential_result(value) || !depth) return;
  // A flag that an early end would have left otherwise.
  const ir_value *goes_on = node->regions[0]->yields.items[0];
  facts at_end = {0};
  assume(j, &at_end, goes_on, false, NULL, 0);
  if (facts_show(&at_end, ir_nexts(node).items[value->index], !truth)) assume(j, f, goes_on, true, node, depth - 1);
}

void facts_add(job *j, facts *f, const ir_value *condition, bool truth) {
  assume(j, f, condition, truth, NULL, DEEPEST);
}

facts facts_if(job *j, const ir_value *condition, bool truth) {
  facts f = {0};
  facts_add(j, &f, condition, truth);
  return f;
}

ir_value *given(const facts *f, ir_value *value) {
  for (int slot = 0; slot < 2 && (ir_is(value, IR_IF) || ir_is(value, IR_SELECT)); slot++)
    if (facts_show(f, ir_arg(value->node, 0), !slot)) return given(f, branch_yield(value, slot));
  for (int side = 0; side < 2 && value->type == IR_BOOL && (ir_is(value, IR_AND) || ir_is(value, IR_OR)); side++)
    if (facts_show(f, ir_arg(value->node, side), ir_is(value, IR_AND))) return given(f, ir_arg(value->node, !side));
  if (is_sequential_result(value) && stays_as_it_starts(f, value->node, value->index))
    return given(f, ir_starts(value->node).items[value->index]);
  return value;
}

bool stays_as_it_starts(const facts *f, const ir_node *loop, int member) {
  ir_value *start = ir_starts(loop).items[member], *next = ir_nexts(loop).items[member];
  if (start->type == IR_BOOL && ir_is_const(start) && facts_show(f, next, ir_equals(start, 1))) return true;
  next = given(f, next);
  return next == ir_carried(loop).items[member] || next == start;
}

static bool may_keep(const ir_value *value, const ir_value *carried, int depth) {
  if (value == carried || !depth || !(ir_is(value, IR_IF) || ir_is(value, IR_SELECT))) return value == carried;
  return may_keep(branch_yield(value, 0), carried, depth - 1) || may_keep(branch_yield(value, 1), carried, depth - 1);
}

bool is_sentinel(const facts *f, const ir_node *loop, int member) {
  const ir_value *carried = ir_carried(loop).items[member];
  if (carried->rank || !ir_is_integer(carried->type) || !ir_is_const(ir_starts(loop).items[member]) ||
      !may_keep(given(f, ir_nexts(loop).items[member]), carried, DEEPEST))
    return false;
  for (int i = 0; i < f->known[true].count; i++) {
    const ir_node *test = f->known[true].items[i]->node;
    if (!test || (test->op != IR_LT && test->op != IR_EQ) || ir_arg(test, 0) != carried ||
        !ir_is_const(ir_arg(test, 1)))
      continue;
    if (test->op == IR_EQ || ir_const_word(ir_arg(test, 1)).i <= 0) return true;
  }
  return false;
}

typedef struct running_sum {
  const facts *facts;
  const ir_node *loop;
  const ir_value *carried;
  const taint *taints;
  taint unknown;
} running_sum;

static bool is_known(const running_sum *s, const ir_value *value) {
  return is_before(value, s->loop) || !(s->taints[value->id] & s->unknown);
}

static bool adds_to(const running_sum *s, ir_value *value, int depth) {
  value = given(s->facts, value);
  const ir_node *node = value->node;
  if (!node || !depth--) return value == s->carried;
  if (node->op == IR_IF || node->op == IR_SELECT)
    return is_known(s, ir_arg(node, 0)) && adds_to(s, branch_yield(value, 0), depth) &&
           adds_to(s, branch_yield(value, 1), depth);
  if (node->op != IR_ADD && node->op != IR_SUB) return false;
  int own = node->op == IR_ADD && is_known(s, ir_arg(node, 0));
  const ir_value *term = ir_arg(node, !own);
  return is_known(s, term) && !(ir_is_float(term->type) && is_before(term, s->loop)) &&
         adds_to(s, ir_arg(node, own), depth);
}

bool only_adds(const facts *f, const ir_node *loop, int member, const taint *taints, taint unknown) {
  running_sum s = {f, loop, ir_carried(loop).items[member], taints, unknown | (taint)1 << member};
  return !s.carried->rank && adds_to(&s, ir_nexts(loop).items[member], DEEPEST);
}

void bind_known(ir_rewriter *r, const facts *f, const ir_node *node) {
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *result = ir_result(node, i);
    for (int truth = 0; truth < 2 && result->type == IR_BOOL && !result->rank; truth++)
      if (facts_show(f, result, truth)) ir_bind(r, result, ir_bool(r->b, truth));
  }
}
