// Makes a function of a traced region, simplifies and differentiates that, and inlines the outcome.
#include "analysis/traits.h"
#include "opt/derive/parts.h"
#include "opt/opt.h"

ir_node *derive_call(ir_builder *b, const derive_rule *rule, ir_values args) {
  return ir_add(b, IR_CALL, args, (ir_attr){.rule = rule});
}

const derive_rule *rule_of(const ir_node *call) { return call->attr.rule; }

ir_value *derive_as(ir_builder *b, ir_value *value, ir_value *proxy) {
  ir_node *call = derive_call(b, NULL, proxy ? IR_VALUES(value, proxy) : IR_VALUES(value));
  return ir_add_result(b, call, value->type, ir_sizes(value));
}

ir_value *derive_zeros(ir_builder *b, ir_type type, ir_values sizes) {
  if (!sizes.count) return ir_number(b, type, 0);
  ir_open_indexed(b, sizes.count);
  return close_map(b, sizes, ir_number(b, type, 0));
}

ir_rewriter *faithful_rewriter(ir_builder *into, const ir_function *from) {
  job *j = into->job;
  ir_rewriter *r = NEW(j, ir_rewriter);
  *r = (ir_rewriter){.b = into, .from = from, .map = NEW_ARRAY(j, ir_value *, from->value_count)};
  r->live_value = NEW_ARRAY(j, bool, from->value_count);
  r->live_node = NEW_ARRAY(j, bool, from->node_count);
  ir_keep_everything(r);
  return r;
}

typedef struct extraction {
  ir_rewriter *r;
  const ir_region *traced;
  ir_values used, args; // the outer values, and those of them that become parameters
} extraction;

static void note_uses(extraction *e, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    ir_value *value = values.items[i];
    note_uses(e, ir_sizes(value));
    if (!ir_is_const(value) && !ir_within(value->region, e->traced) && ir_find(e->used, value) < 0)
      PUSH(e->r->b->job, e->used, value);
  }
}

static void note_region(extraction *e, const ir_region *region) {
  if (!region) return;
  note_uses(e, region->params);
  note_uses(e, region->yields);
  IR_EACH_NODE(node, region) {
    note_uses(e, node->args);
    note_uses(e, node->results);
    for (int slot = 0; slot < 2; slot++) note_region(e, node->regions[slot]);
  }
}

static void add_parameter(extraction *e, const ir_value *old, ir_value *argument) {
  ir_rewriter *r = e->r;
  ir_value *param = ir_param(r->b, r->b->function->body, old->type, ir_get_all(r, ir_sizes(old)));
  param->flags = old->flags;
  param->name = old->name;
  ir_bind(r, old, param);
  PUSH(r->b->job, e->args, argument);
}

// Arithmetic on sizes is copied, so that `n - 2` is still known to be close to `n`.
static void capture(extraction *e, ir_value *value, int depth) {
  if (ir_is_const(value) || e->r->map[value->id]) return;
  bool is_arithmetic = ir_is(value, IR_ADD) || ir_is(value, IR_SUB) || ir_is(value, IR_MUL) || ir_is(value, IR_MAX);
  if (value->type != IR_I64 || !is_arithmetic || !depth) {
    add_parameter(e, value, value);
    return;
  }
  for (int i = 0; i < value->node->args.count; i++) capture(e, ir_arg(value->node, i), depth - 1);
  ir_copy_node(e->r, value->node);
}

static problem problem_of(const derive_request *request, const ir_function *function) {
  const ir_region *traced = request->traced;
  return (problem){function,
                   function->body->params.count - traced->params.count,
                   traced->params.count / (request->is_reverse ? 1 : 2),
                   traced->yields.count / (request->is_reverse ? 2 : 1),
                   request->is_reverse,
                   request->is_nested};
}

// The traced region as a function, and the arguments for that.
static const ir_function *extract(ir_builder *b, const derive_request *request, ir_values *args) {
  enum { DEEPEST_ARITHMETIC = 4 };
  const ir_region *traced = request->traced;
  extraction e = {.r = faithful_rewriter(ir_begin(b->job), b->function), .traced = traced};
  note_region(&e, traced);
  // A parameter's sizes are parameters.
  ir_values arrays = ir_join(b->job, e.used, traced->params);
  for (int i = 0; i < arrays.count; i++)
    for (int axis = 0; axis < arrays.items[i]->rank; axis++) capture(&e, arrays.items[i]->sizes[axis], 0);
  for (int i = 0; i < e.used.count; i++) capture(&e, e.used.items[i], DEEPEST_ARITHMETIC);
  for (int i = 0; i < traced->params.count; i++) add_parameter(&e, traced->params.items[i], request->args.items[i]);
  IR_EACH_NODE(node, traced) ir_visit(e.r, node);
  *args = e.args;
  return ir_finish(e.r->b, ir_get_all(e.r, traced->yields));
}

static bool resolve_call(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_CALL) return false;
  const derive_rule *rule = rule_of(node);
  ir_values args = ir_get_all(r, node->args), values = rule ? rule->value(rule, r->b, args, node->attr.kind) : args;
  r->b->at = node->at;
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *old = ir_result(node, i);
    ir_bind(r, old, old->rank ? ir_reshape(r->b, values.items[i], ir_get_all(r, ir_sizes(old))) : values.items[i]);
  }
  return true;
}

void derive_check(ir_builder *b, const derive_request *request) {
  const ir_region *traced = request->traced;
  problem p = problem_of(request, b->function);
  find_activity(b->job, b->function, traced, ir_slice(traced->params, 0, p.variable_count),
                ir_slice(traced->yields, 0, p.result_count));
}

ir_values derive(ir_builder *b, const derive_request *request) {
  job *j = b->job;
  position at = b->at;
  ir_values args = {0};
  const ir_function *function = extract(b, request, &args);
  problem p = problem_of(request, ir_transform(j, opt_before_deriving(j, function), NULL, NULL));
  p.function = ir_transform(j, reduce_to_primitives(j, &p), NULL, NULL);
  function = request->is_reverse ? reverse_mode(j, &p) : forward_mode(j, &p);
  ir_verify(j, function);
  ir_rewriter *r = ir_rewriter_new(b, function);
  if (!request->is_nested) r->hook = resolve_call;
  ir_values results = ir_inline(r, function->body, args);
  b->at = at;
  return results;
}
