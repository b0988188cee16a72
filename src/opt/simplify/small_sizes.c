// A long sequential loop over tiny arrays, such as a filter's taps or an equation's state, wants them in registers, and
// a CPU's large map of tiny products wants its lanes along the long axis. So a parameter that gives such a size becomes
// a constant, in a version for that value. Likewise two sizes become one, if they are equal and that settles a CHECK
// under a condition in a loop, which could not be made before its nest.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/passes.h"

enum { LARGEST = 8, WIDEST_PRODUCT = 4, DEEPEST = 6, LEAST_TURNS = 4096, LEAST_ELEMENTS = 65536 };

static bool is_parameter(const ir_value *value) { return !value->node && !value->region->parent; }

// The parameter that alone gives the size, or NULL.
static const ir_value *source_of(ir_value *size) {
  affine form = affine_of(without_clamp(size));
  const ir_value *atom = form.count == 1 && !form.terms[0].of.atoms[1] ? form.terms[0].of.atoms[0] : NULL;
  return atom && is_parameter(atom) ? atom : NULL;
}

static void want_space(bool *is_wanted, const ir_node *node) {
  for (int axis = 0; axis < node->attr.rank; axis++)
    if (source_of(ir_arg(node, axis))) is_wanted[source_of(ir_arg(node, axis))->index] = true;
}

// `is_wanted` is by parameter.
static void want_sizes(bool *is_wanted, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (is_parallel(node)) want_space(is_wanted, node);
    for (int slot = 0; slot < 2 && !is_launch(node); slot++) want_sizes(is_wanted, node->regions[slot]);
  }
}

// NULL unless it follows from the parameters alone.
static ir_value *copy_arithmetic(ir_rewriter *r, const ir_value *value, int depth) {
  if (ir_is_const(value) || is_parameter(value)) return ir_get(r, value);
  ir_value *args[3];
  if (!value->node || !ir_is_scalar_op(value->node->op) || !depth) return NULL;
  for (int i = 0; i < value->node->args.count; i++)
    if (!(args[i] = copy_arithmetic(r, ir_arg(value->node, i), depth - 1))) return NULL;
  return ir_scalar(r->b, value->node->op, value->type, ir_view(args, value->node->args.count));
}

// Whether it has many turns, with those of the loops around it.
static bool is_long(ir_rewriter *r, const ir_node *loop) {
  if (loop->op != IR_FOR || !ir_contains(loop->regions[0], is_parallel)) return false;
  ir_builder *b = r->b;
  ir_value *least = ir_int(b, LEAST_TURNS), *turns = ir_int(b, 1);
  for (; loop; loop = loop->parent->owner) {
    if (loop->op != IR_FOR || ir_arg(loop, 0)->type != IR_I64) continue;
    ir_value *from = copy_arithmetic(r, ir_arg(loop, 0), DEEPEST), *to = copy_arithmetic(r, ir_arg(loop, 1), DEEPEST);
    if (!from || !to) continue;
    ir_value *own = ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, ir_binary(b, IR_SUB, to, from), least), ir_int(b, 0));
    turns = ir_binary(b, IR_MIN, ir_binary(b, IR_MUL, turns, own), least);
  }
  return ir_equals(ir_decide(b, ir_binary(b, IR_LE, least, turns)), 1);
}

static bool is_tiny(ir_rewriter *r, const ir_value *param) {
  ir_value *less = ir_cast(r->b, IR_U64, ir_binary(r->b, IR_SUB, ir_get(r, param), ir_int(r->b, 1)));
  return ir_equals(ir_decide(r->b, ir_binary(r->b, IR_LT, less, ir_number(r->b, IR_U64, LARGEST))), 1);
}

// Whether it is a large map of several axes, with a reduction in its body, whose last axis is 1 or both are tiny.
static bool has_tiny_products(ir_rewriter *r, const ir_node *map) {
  if (!map->regions[0] || map->op != IR_TABULATE || map->attr.rank < 2 || ((const opt_target *)r->data)->gpu)
    return false;
  const ir_node *sum = map->regions[0]->first;
  while (sum && sum->op != IR_REDUCE) sum = sum->next;
  const ir_value *depth = sum ? source_of(ir_arg(sum, 0)) : NULL, *width = source_of(ir_arg(map, map->attr.rank - 1));
  if (!depth || !width) return false;
  ir_value *count = ir_int(r->b, 1);
  for (int axis = 0; axis < map->attr.rank; axis++) {
    ir_value *size = copy_arithmetic(r, ir_arg(map, axis), DEEPEST);
    if (!size) return false;
    count = ir_binary(r->b, IR_MUL, count, size);
  }
  ir_builder *b = r->b;
  ir_value *widest = ir_binary(b, IR_MAX, ir_get(r, depth), ir_get(r, width));
  ir_value *is_small = ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, LEAST_ELEMENTS), count),
                                 ir_binary(b, IR_LE, widest, ir_int(b, WIDEST_PRODUCT)));
  ir_value *is_column = ir_binary(
      b, IR_AND, ir_binary(b, IR_LE, ir_int(b, LEAST_ELEMENTS), ir_binary(b, IR_MUL, count, ir_get(r, depth))),
      ir_binary(b, IR_EQ, ir_get(r, width), ir_int(b, 1)));
  return ir_equals(ir_decide(b, ir_binary(b, IR_OR, is_small, is_column)), 1);
}

static void find_in(ir_rewriter *r, const ir_region *region, bool *is_fixed) {
  ir_values params = r->from->body->params;
  IR_EACH_NODE(node, region) {
    if (is_launch(node)) continue;
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_parallel(node); slot++)
      find_in(r, node->regions[slot], is_fixed);
    if (!is_long(r, node) && !has_tiny_products(r, node)) continue;
    bool *is_wanted = NEW_ARRAY(r->b->job, bool, params.count);
    if (is_parallel(node)) want_space(is_wanted, node);
    want_sizes(is_wanted, node->regions[0]);
    for (int i = 0; i < params.count; i++) is_fixed[i] = is_fixed[i] || (is_wanted[i] && is_tiny(r, params.items[i]));
  }
}

// `equals` gives each parameter an earlier one that is equal in this call, or itself.
static int first_equal(const int *equals, int param) {
  while (equals[param] != param) param = equals[param];
  return param;
}

static void equate(ir_rewriter *r, const ir_value *test, int *equals) {
  for (int side = 0; side < 2 && ir_is(test, IR_AND); side++) equate(r, ir_arg(test->node, side), equals);
  if (!ir_is(test, IR_LT)) return;
  const ir_value *index = ir_arg(test->node, 0), *size = ir_arg(test->node, 1);
  const ir_node *loop = index->node || index->index ? NULL : index->region->owner;
  if (!loop || loop->op != IR_FOR || size->type != IR_I64 || !is_parameter(size) || !is_parameter(ir_arg(loop, 1)))
    return;
  int x = first_equal(equals, size->index), y = first_equal(equals, ir_arg(loop, 1)->index);
  if (x != y && ir_equals(ir_decide(r->b, ir_binary(r->b, IR_EQ, ir_get(r, size), ir_get(r, ir_arg(loop, 1)))), 1))
    equals[x < y ? y : x] = x < y ? x : y;
}

static void find_equals(ir_rewriter *r, const ir_region *region, bool is_conditional, int *equals) {
  IR_EACH_NODE(node, region) {
    if (is_check(node) && is_conditional) equate(r, ir_arg(node, 0), equals);
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node); slot++)
      find_equals(r, node->regions[slot], is_conditional || (node->op == IR_IF && region->repeats), equals);
  }
}

const ir_function *fix_small_sizes(const optimiser *o, const ir_function *function) {
  if (!o->run->oracle) return function;
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  ir_builder *b = r->b;
  ir_values params = function->body->params;
  bool *is_fixed = NEW_ARRAY(o->job, bool, params.count), changes = false;
  b->oracle = o->run->oracle;
  r->data = (void *)o->target;
  ir_copy_params(r);
  find_in(r, function->body, is_fixed);
  int *equals = NEW_ARRAY(o->job, int, params.count);
  for (int i = 0; i < params.count; i++) equals[i] = i;
  find_equals(r, function->body, false, equals);
  for (int i = 0; i < params.count; i++) is_fixed[first_equal(equals, i)] |= is_fixed[i];
  for (int i = 0; i < params.count; i++) {
    if (equals[i] != i) {
      ir_bind(r, params.items[i], ir_get(r, params.items[equals[i]]));
      changes = true;
      continue;
    }
    int64_t size = 1;
    while (is_fixed[i] && ir_equals(ir_decide(b, ir_binary(b, IR_EQ, ir_get(r, params.items[i]), ir_int(b, size))), 0))
      size++;
    if (is_fixed[i]) ir_bind(r, params.items[i], ir_int(b, size));
    changes = changes || is_fixed[i];
  }
  if (!changes) return function;
  for (int i = 0; i < params.count; i++)
    for (int axis = 0; axis < params.items[i]->rank; axis++)
      ir_get(r, params.items[i])->sizes[axis] = ir_get(r, params.items[i]->sizes[axis]);
  return ir_finish(b, ir_inline(r, function->body, IR_NONE));
}
