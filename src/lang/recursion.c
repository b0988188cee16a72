// Recursion is written out as far as it goes. So a condition that ends it is decided while compiling: as a constant, or
// by the builder's oracle, from the sizes and integers of the call.
#include "ir/oracle.h"
#include "lang/specialise.h"

enum { DEEPEST = 200, MOST_STEPS = 400 };

static bool may_end_recursion(const ast *node) {
  if (!node) return false;
  bool calls = node->kind == AST_NAME && node->meaning == MEANS_DECLARATION && node->target->code->is_recursive;
  if (calls || node->kind == AST_RETURN) return true;
  for (int i = 0; i < node->items.count; i++)
    if (may_end_recursion(node->items.items[i])) return true;
  return may_end_recursion(node->a) || may_end_recursion(node->b) || may_end_recursion(node->c);
}

// What a parameter or result of a loop starts as, if it is the size of an array that the loop carries; else NULL.
static ir_value *first_size(const specialiser *s, const ir_value *value) {
  if (value->node) {
    const ir_node *loop = value->node;
    for (int i = 0; (loop->op == IR_FOR || loop->op == IR_WHILE) && i < loop->results.count; i++)
      if (ir_find(ir_sizes(ir_result(loop, i)), value) >= 0) return ir_starts(loop).items[value->index];
    return NULL;
  }
  for (int i = 0; i < s->loops.count; i++) {
    const ir_loop *loop = s->loops.items[i];
    for (int k = 0; k < loop->carried.count; k++)
      if (ir_find(ir_sizes(loop->carried.items[k]), value) >= 0 && value->region == loop->body)
        return loop->args.items[value->index + (loop->index ? 2 : 0)];
  }
  return NULL;
}

// The value, if the arrays that loops replace keep their sizes, as they nearly always do.
static ir_value *expected(specialiser *s, ir_value *value, int *steps) {
  const ir_node *node = value->node;
  ir_value *start = first_size(s, value);
  if (--*steps < 0) return value;
  if (start) return expected(s, start, steps);
  if (ir_is(value, IR_IF)) {
    ir_value *yes = expected(s, node->regions[0]->yields.items[value->index], steps);
    return yes == expected(s, node->regions[1]->yields.items[value->index], steps) && yes->region->open ? yes : value;
  }
  if (!node || !ir_is_scalar_op(node->op)) return value;
  ir_value *args[3];
  for (int i = 0; i < node->args.count; i++) {
    args[i] = expected(s, ir_arg(node, i), steps);
    if (!ir_is_const(args[i]) && !args[i]->region->open) return value;
  }
  return ir_scalar(s->b, node->op, value->type, ir_view(args, node->args.count));
}

bool settle_recursion(specialiser *s, const ast *choice, ir_value **condition) {
  if (!s->frame->code->code->is_recursive || (s->checking && !s->const_turns) ||
      !(may_end_recursion(choice->b) || may_end_recursion(choice->c)))
    return false;
  ir_value *decided = ir_decide(s->b, expected(s, *condition, &(int){MOST_STEPS}));
  if (!ir_is_const(decided)) return false;
  add_check(s, IR_CHECK_ASSERT, ir_equals(decided, 1) ? *condition : ir_unary(s->b, IR_NOT, *condition),
            "the depth of this recursion has changed since it was compiled; it cannot vary in a loop or a plan",
            IR_NONE);
  *condition = decided;
  return true;
}

const value *cut_recursion(specialiser *s) {
  const ast *code = s->frame->code;
  int depth = 0;
  for (const frame *outer = s->frame->caller; outer && code->code->is_recursive; outer = outer->caller)
    depth += outer->code == code;
  if (depth && s->checking && !s->const_turns && code->a) return sample_of(s, code->a);
  if (depth == DEEPEST)
    REFUSE(s,
           "`%s` calls itself more than %d deep. The depth of a recursion must follow from constants, or, in a call, "
           "from the arguments' sizes and integers; otherwise write a loop",
           code->name, DEEPEST);
  return NULL;
}

bool lang_may_recurse(const lang_callee *callee) {
  const ast *whole = callee->expression ? callee->expression : callee->code;
  for (int i = 0; whole && i < whole->code->uses.count; i++)
    if (whole->code->uses.items[i]->target->code->reaches_recursion) return true;
  return false;
}
