// Checks that a function is well formed: every value is in scope where it is used, and types agree.
#include "ir/ir.h"

typedef struct verifier {
  job *job;
  bool *in_scope;
  const ir_node *node;
} verifier;

static _Noreturn void broken(const verifier *v, const char *rule) {
  job_fail(v->job, FAILURE_INTERNAL, v->node ? v->node->at : (position){0}, "internal error: in the IR's `%s`, %s",
           v->node ? ir_ops[v->node->op].name : "function", rule);
}

static void require(const verifier *v, bool holds, const char *rule) {
  if (!holds) broken(v, rule);
}

static void use(const verifier *v, ir_values values) {
  for (int i = 0; i < values.count; i++)
    require(v, values.items[i] && v->in_scope[values.items[i]->id], "a value is used outside its scope");
}

static void require_sizes(const verifier *v, ir_values sizes) {
  for (int i = 0; i < sizes.count; i++)
    require(v, sizes.items[i]->type == IR_I64 && !sizes.items[i]->rank, "a size is not an i64");
}

static void set_scope(const verifier *v, ir_values values, bool inside) {
  for (int i = 0; i < values.count; i++) v->in_scope[values.items[i]->id] = inside;
}

static void define(const verifier *v, ir_values values) {
  set_scope(v, values, true);
  for (int i = 0; i < values.count; i++) {
    // A function's parameter comes before the constant that is its size.
    for (int axis = 0; axis < values.items[i]->rank; axis++)
      if (!ir_is_const(values.items[i]->sizes[axis])) use(v, IR_VALUES(values.items[i]->sizes[axis]));
    require_sizes(v, ir_sizes(values.items[i]));
  }
}

static void require_alike(const verifier *v, ir_values a, ir_values b) {
  require(v, a.count == b.count, "the numbers of values differ");
  for (int i = 0; i < a.count; i++)
    require(v, a.items[i]->type == b.items[i]->type && a.items[i]->rank == b.items[i]->rank, "types differ");
}

static void verify_scalar(const verifier *v, const ir_node *node) {
  require(v, node->args.count == ir_ops[node->op].arity, "the number of operands is wrong");
  ir_type type = ir_arg(node, node->args.count - 1)->type;
  require(v, ir_op_takes(node->op, type), "the operands' type is not allowed");
  for (int i = 0; i < node->args.count; i++) {
    ir_type expected = node->op == IR_SELECT && i == 0 ? IR_BOOL : type;
    require(v, ir_arg(node, i)->type == expected && !ir_arg(node, i)->rank, "the operands' types differ");
  }
}

static void verify_access(const verifier *v, const ir_node *node) {
  const ir_value *array = ir_arg(node, 0);
  bool by_value = node->op == IR_INDEX || node->op == IR_UPDATE;
  require(v, array->rank > 0 && ir_is_array(array) == by_value, "an array and a reference are confused");
  require(v, node->args.count > array->rank, "an index is missing");
  for (int i = 1; i < node->args.count; i++) {
    ir_type type = ir_arg(node, i)->type;
    require(v, i > array->rank ? type == array->type : type == IR_I64 || (type == IR_I32 && !by_value),
            "an index or element has the wrong type");
  }
}

static void verify_types(const verifier *v, const ir_node *node) {
  bool has_two = node->op == IR_IF || node->op == IR_REDUCE || node->op == IR_SCAN;
  if (((has_two || node->op == IR_FOR || node->op == IR_WHILE) && !node->regions[0]) || (has_two && !node->regions[1]))
    broken(v, "a region is missing");
  if (ir_is_scalar_op(node->op)) verify_scalar(v, node);
  if (ir_is_parallel(node->op)) require_sizes(v, ir_space(node));
  switch (node->op) {
  case IR_IF:
    require_alike(v, node->regions[0]->yields, node->results);
    require_alike(v, node->regions[1]->yields, node->results);
    require(v, ir_arg(node, 0)->type == IR_BOOL, "the condition is not a bool");
    break;
  case IR_FOR:
  case IR_WHILE:
    require_alike(v, ir_starts(node), ir_carried(node));
    require_alike(v, ir_nexts(node), ir_carried(node));
    require_alike(v, node->results, ir_carried(node));
    break;
  case IR_CHECK: require(v, ir_arg(node, 0)->type == IR_BOOL, "the condition is not a bool"); break;
  case IR_REDUCE:
  case IR_SCAN: {
    ir_values neutrals = ir_rest(node->args, node->attr.rank);
    require_alike(v, node->regions[1]->yields, neutrals);
    require_alike(v, ir_slice(node->regions[0]->yields, 0, neutrals.count), neutrals);
    break;
  }
  case IR_INDEX:
  case IR_UPDATE:
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: verify_access(v, node); break;
  default: break;
  }
}

static void verify_region(verifier *v, const ir_region *region) {
  const ir_node *owner = v->node;
  define(v, region->params);
  IR_EACH_NODE(node, region) {
    v->node = node;
    require(v, node->parent == region, "the node is not in its region");
    use(v, node->args);
    for (int r = 0; r < 2 && node->regions[r]; r++) {
      require(v, node->regions[r]->parent == region && node->regions[r]->owner == node, "a region is misplaced");
      verify_region(v, node->regions[r]);
    }
    define(v, node->results);
    verify_types(v, node);
  }
  v->node = owner;
  use(v, region->yields);
  set_scope(v, region->params, false);
  IR_EACH_NODE(node, region) set_scope(v, node->results, false);
}

void ir_verify(job *j, const ir_function *function) {
  verifier v = {.job = j, .in_scope = NEW_ARRAY(j, bool, function->value_count)};
  verify_region(&v, function->body);
}
