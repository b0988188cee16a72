// Evaluates conditions on given arguments, and copies them into a guard.
#include "ir/oracle.h"

enum { MOST_STEPS = 2048, DEEPEST = 256 };

struct ir_oracle {
  const ir_word *args;
  ir_builder *guard;
  ir_value *holds;
  struct known *steps; // room for an evaluation's
};

typedef struct known {
  const ir_value *value;
  ir_value *copy; // in the guard
  ir_word word;
} known;

typedef struct evaluation {
  ir_oracle *oracle;
  int count;
  known *steps;
} evaluation;

ir_oracle *ir_oracle_new(job *j, const ir_function *function, const ir_word *args) {
  ir_oracle *oracle = NEW(j, ir_oracle);
  ir_builder *guard = ir_begin(j);
  ir_values params = function->body->params;
  for (int i = 0; i < params.count; i++) ir_param(guard, guard->region, params.items[i]->type, IR_NONE);
  *oracle = (ir_oracle){args, guard, ir_bool(guard, true), NEW_ARRAY(j, known, MOST_STEPS)};
  return oracle;
}

static bool is_not_scalar(const ir_node *node) { return !ir_is_scalar_op(node->op) && node->op != IR_IF; }

static const known *evaluate(evaluation *e, const ir_value *value, int depth) {
  for (int i = 0; i < e->count; i++)
    if (e->steps[i].value == value) return &e->steps[i];
  ir_builder *guard = e->oracle->guard;
  const ir_node *node = value->node;
  known found = {value, NULL, {0}};
  if (value->rank || depth == DEEPEST) return NULL;
  if (!node) {
    if (value->region->parent || !ir_is_integer(value->type)) return NULL;
    found = (known){value, guard->region->params.items[value->index], e->oracle->args[value->index]};
  } else if (node->op == IR_CONST) {
    found = (known){value, ir_const(guard, value->type, node->attr.word), node->attr.word};
  } else if (ir_is_scalar_op(node->op) || node->op == IR_IF) {
    // Scalar operations are total, so a branch between them is a choice.
    ir_op op = node->op == IR_IF ? IR_SELECT : node->op;
    if (node->op == IR_IF &&
        (ir_contains(node->regions[0], is_not_scalar) || ir_contains(node->regions[1], is_not_scalar)))
      return NULL;
    ir_value *copies[3];
    ir_word words[3] = {{0}};
    for (int i = 0; i < ir_ops[op].arity; i++) {
      const known *arg = evaluate(
          e, i < node->args.count ? ir_arg(node, i) : node->regions[i - 1]->yields.items[value->index], depth + 1);
      if (!arg) return NULL;
      copies[i] = arg->copy;
      words[i] = arg->word;
    }
    found.copy = ir_scalar(guard, op, value->type, ir_view(copies, ir_ops[op].arity));
    found.word = ir_eval(op, value->type, ir_arg(node, node->args.count - 1)->type, words);
  }
  if (!found.copy || e->count == MOST_STEPS) return NULL;
  e->steps[e->count] = found;
  return &e->steps[e->count++];
}

// Lowering learns of alignment from the branch itself.
static bool tests_alignment(const ir_value *condition) {
  return ir_is(condition, IR_EQ) && ir_is(ir_arg(condition->node, 0), IR_AND);
}

ir_value *ir_decide(ir_builder *b, ir_value *condition) {
  if (!b->oracle || ir_is_const(condition) || tests_alignment(condition)) return condition;
  evaluation e = {b->oracle, 0, b->oracle->steps};
  const known *answer = evaluate(&e, condition, 0);
  if (!answer) return condition;
  ir_builder *guard = b->oracle->guard;
  ir_value *agrees = answer->word.u ? answer->copy : ir_unary(guard, IR_NOT, answer->copy);
  b->oracle->holds = ir_binary(guard, IR_AND, b->oracle->holds, agrees);
  return ir_bool(b, answer->word.u);
}

ir_value *ir_decide_integer(ir_builder *b, ir_value *integer) {
  if (!b->oracle || ir_is_const(integer)) return integer;
  evaluation e = {b->oracle, 0, b->oracle->steps};
  const known *answer = evaluate(&e, integer, 0);
  if (!answer) return integer;
  ir_builder *guard = b->oracle->guard;
  ir_value *agrees = ir_binary(guard, IR_EQ, answer->copy, ir_const(guard, integer->type, answer->word));
  b->oracle->holds = ir_binary(guard, IR_AND, b->oracle->holds, agrees);
  return ir_const(b, integer->type, answer->word);
}

const ir_function *ir_oracle_guard(ir_oracle *oracle) { return ir_finish(oracle->guard, IR_VALUES(oracle->holds)); }

bool ir_guard_holds(const ir_function *guard, ir_word *words) {
  IR_EACH_NODE(node, guard->body) ir_evaluate(node, words);
  return words[guard->body->yields.items[0]->id].u;
}
