// Checks a function's rules: their types when it is loaded, and for `hone check` as callees to compare with derived
// ones.
#include "lang/derivatives.h"

void check_rules(specialiser *s, const ast *function, values args, const value *result) {
  const ast *names[] = {function->code->jvp, function->code->vjp};
  for (int is_reverse = 0; is_reverse < 2; is_reverse++) {
    if (!names[is_reverse]) continue;
    go_to(s, names[is_reverse]);
    ir_values floats = {0};
    for (int i = 0; i < args.count; i++)
      if (has_derivative(args.items[i])) floats = ir_join(s->job, floats, floats_of(s, args.items[i]));
    if (!floats.count || !has_derivative(result))
      REFUSE(s, "`%s` needs floats among its parameters and in its result to have a rule", function->name);
    call_rule(s, names[is_reverse]->target, is_reverse, args, result, is_reverse ? floats_of(s, result) : floats);
  }
}

specialiser *specialiser_for(ir_builder *b, const lang_callee *callee) {
  specialiser *s = new_specialiser(b);
  if (!callee->ruled) return s;
  s->frame = new_frame(s, callee->ruled);
  for (int i = 0; i < callee->ruled->code->type_parameters.count; i++)
    s->frame->type_arguments[i] = lang_scalar_type(IR_F64);
  return s;
}

static ast *seed_parameter(job *j, const char *name, ast *type) {
  ast *binding = new_ast(j, AST_BINDING, type->at);
  binding->name = job_format(j, "d%s", name);
  binding->a = type;
  return binding;
}

const lang_callee *lang_rule(job *j, const lang_callee *callee, bool is_reverse) {
  const ast *function = lang_is_function(callee) ? callee->code : NULL;
  const ast *name = !function ? NULL : is_reverse ? function->code->vjp : function->code->jvp;
  if (!name || !function->a) return NULL;
  ast *code = job_copy(j, function, 1, sizeof *code);
  code->items.capacity = 0;
  code->at = name->target->at;
  lang_callee *rule = NEW(j, lang_callee);
  *rule = (lang_callee){.code = code, .name = callee->name, .ruled = function, .is_reverse = is_reverse};
  if (is_reverse) PUSH(j, code->items, seed_parameter(j, "_result", function->a));
  for (int i = 0; i < function->items.count && !is_reverse; i++) {
    const lang_type *type = lang_param_type(j, rule, i);
    if (type && holds_floats(type, false))
      PUSH(j, code->items, seed_parameter(j, function->items.items[i]->name, function->items.items[i]->a));
  }
  rule->param_count = code->items.count;
  return rule;
}

bool lang_is_rule(const lang_callee *callee) { return callee->ruled; }

typedef struct plain_tracer {
  tracer tracer;
  const value *function;
  values args;
  ir_values cotangents;
} plain_tracer;

static ir_values trace_plain_version(specialiser *s, const tracer *base, ir_values variables) {
  const plain_tracer *t = (const plain_tracer *)base;
  values args = {0};
  for (int i = 0; i < t->args.count; i++) {
    ir_values leaves = ir_join(s->job, leaves_of(s, t->args.items[i]), IR_NONE);
    for (int k = 0; k < leaves.count; k++) {
      if (!ir_is_float(leaves.items[k]->type)) continue;
      leaves.items[k] = variables.items[0];
      variables = ir_rest(variables, 1);
    }
    PUSH(s->job, args, with_leaves(s, t->args.items[i], leaves, true));
  }
  return ir_join(s->job, floats_of(s, settled(s, call_plainly(s, t->function, args))), t->cotangents);
}

const value *apply_rule_callee(specialiser *s, const lang_callee *callee, values args) {
  const ast *function = callee->ruled;
  bool is_reverse = callee->is_reverse;
  plain_tracer t = {
      {trace_plain_version}, declaration_value(s, function), some_values(args, 0, function->items.count), IR_NONE};
  const value *y = settled(s, call_function(s, t.function, t.args, NULL));
  values data = {0};
  for (int i = 0; i < t.args.count; i++)
    if (has_derivative(t.args.items[i])) PUSH(s->job, data, t.args.items[i]);
  if (!data.count) REFUSE(s, "`%s` has no floats among its parameters", function->name);
  const value *x = data.count == 1 ? data.items[0] : tuple_value(s, data);
  values given = some_values(args, t.args.count, args.count);
  const value *seed =
      shaped_like(s, given.count == 1 ? given.items[0] : tuple_value(s, given), is_reverse ? y : x, "the rule");
  ir_values seeds = floats_of(s, is_reverse ? conjugated(s, seed) : seed), found;
  if (is_reverse) t.cotangents = seeds;
  if (callee->is_derived)
    found = differentiate(s, &t.tracer, floats_of(s, x), is_reverse ? IR_NONE : seeds).derivatives;
  else
    found =
        call_rule(s, (is_reverse ? function->code->vjp : function->code->jvp)->target, is_reverse, t.args, y, seeds);
  const value *result = derivative_like(s, is_reverse ? x : y, &found);
  return is_reverse ? conjugated(s, result) : result;
}
