// The built-in derivatives. Each traces its function into a region, which opt/derive differentiates.
#include "lang/derivatives.h"

derivative differentiate(specialiser *s, const tracer *t, ir_values variables, ir_values tangents) {
  ir_builder *b = s->b;
  ir_values args = ir_join(s->job, variables, tangents);
  ir_region *traced = ir_open_branch(b);
  for (int i = 0; i < args.count; i++)
    ir_param(b, traced, args.items[i]->type, ir_sizes(variables.items[i % variables.count]));
  for (int i = variables.count; i < args.count; i++)
    if (args.items[i]->rank) {
      ir_close(b, IR_NONE);
      args.items[i] = ir_reshape(b, args.items[i], ir_sizes(variables.items[i - variables.count]));
      ir_reopen(b, traced);
    }
  s->deriving++;
  ir_values yields = t->trace(s, t, ir_slice(traced->params, 0, variables.count));
  s->deriving--;
  ir_close(b, yields);
  derive_request request = {traced, args, !tangents.count, s->deriving > 0};
  int count = tangents.count ? yields.count : yields.count / 2;
  // Only types are being checked, so the function's own results will do.
  if (s->checking && !s->const_turns) {
    if (!s->has_open_holes) derive_check(b, &request);
    ir_values results = ir_slice(t->trace(s, t, variables), 0, count);
    return (derivative){results, tangents.count ? results : variables};
  }
  ir_values all = derive(b, &request);
  return (derivative){ir_slice(all, 0, count), ir_rest(all, count)};
}

bool holds_floats(const lang_type *type, bool only) {
  type = element_type(type);
  if (type->kind == LANG_SCALAR) return ir_is_float(type->scalar);
  for (int i = 0; i < type->count; i++)
    if (holds_floats(type->members[i], only) != only) return !only;
  return only;
}

bool has_derivative(const value *v) { return is_data_type(v->type) && holds_floats(v->type, false); }

static void conjugate_leaves(specialiser *s, const lang_type *type, ir_values *leaves) {
  type = element_type(type);
  for (int i = 0; i < type->count; i++) conjugate_leaves(s, type->members[i], leaves);
  if (type->kind == LANG_SCALAR) *leaves = ir_rest(*leaves, 1);
  if (!lang_is_complex(type)) return;
  ir_value **imaginary = leaves->items - 1;
  const value *negated = apply_operator(s, IR_SUB, "-", VALUES(loose_integer(s, 0), leaf_value(s, *imaginary)));
  *imaginary = leaf_of(negated);
}

const value *conjugated(specialiser *s, const value *v) {
  ir_values leaves = ir_join(s->job, leaves_of(s, v), IR_NONE), rest = leaves;
  PUSH(s->job, rest, NULL); // so that the walk never runs off the end
  leaves = ir_slice(rest, 0, leaves.count);
  conjugate_leaves(s, v->type, &rest);
  return with_leaves(s, v, leaves, true);
}

static void check_shapes(specialiser *s, const value *v, const value *like, const char *what) {
  if (v->kind == VALUE_ARRAY) check_same_shape(s, what, v->sizes, like->sizes);
  for (int i = 0; i < v->members.count; i++) check_shapes(s, v->members.items[i], like->members.items[i], what);
}

const value *shaped_like(specialiser *s, const value *v, const value *like, const char *what) {
  v = coerce(s, v, like->type, what);
  check_shapes(s, v, like, what);
  ir_values leaves = ir_join(s->job, leaves_of(s, v), IR_NONE), models = leaves_of(s, like);
  for (int i = 0; i < leaves.count; i++)
    if (leaves.items[i]->rank) leaves.items[i] = ir_reshape(s->b, leaves.items[i], ir_sizes(models.items[i]));
  return with_leaves(s, like, leaves, true);
}

// A literal is a float, of the type that the function needs.
static const value *as_floats(specialiser *s, const value *v) {
  if (v->kind != VALUE_TUPLE) return ask_for_floats(s, VALUES(settled_variable(s, v, v->members.items))).items[0];
  values members = {0};
  for (int i = 0; i < v->members.count; i++) PUSH(s->job, members, as_floats(s, v->members.items[i]));
  return with_members(s, v, members);
}

static const value *variable_of(specialiser *s, const value *given, const char *name) {
  const value *x = is_data_type(given->type) ? as_floats(s, settled_variable(s, given, name)) : given;
  if (!is_data_type(x->type) || !holds_floats(x->type, true))
    REFUSE(s,
           "`%s` needs a float, an array of floats, or a tuple or struct of those, but is given %s; let the function "
           "capture what is held constant",
           name, describe(s, x));
  return x;
}

typedef struct user_tracer {
  tracer tracer;
  const char *name;
  const value *function, *x, *cotangent; // the last is NULL in forward mode
  bool needs_scalar;
  const value *result; // of the latest trace
} user_tracer;

static ir_values trace_function(specialiser *s, const tracer *base, ir_values variables) {
  user_tracer *t = (user_tracer *)base;
  const value *y = call_function(s, t->function, VALUES(with_leaves(s, t->x, variables, true)), NULL);
  if (!is_data_type(y->type))
    refuse_type(s, job_format(s->job, "the result of the function of `%s`", t->name), "free of functions", y);
  if (is_loose(y) && has_scalar_elements(y) && has_scalar_elements(t->x)) y = settle(s, y, element_type(t->x->type));
  t->result = y = settled(s, y);
  if (t->needs_scalar && (y->kind != VALUE_SCALAR || !ir_is_float(scalar_of(y))))
    REFUSE(s, "`%s` needs a function that gives one float, but this gives %s; `vjp` takes any result", t->name,
           describe(s, y));
  if (!t->cotangent) return leaves_of(s, y);
  const value *cotangent = conjugated(s, shaped_like(s, t->cotangent, y, "the cotangent of `vjp`"));
  return ir_join(s->job, leaves_of(s, y), leaves_of(s, cotangent));
}

static const value *pulled_back(specialiser *s, const char *name, values args, const value *cotangent) {
  const value *x = variable_of(s, args.items[1], name);
  user_tracer t = {{trace_function}, name, args.items[0], x, cotangent ? cotangent : loose_integer(s, 1),
                   !cotangent,       NULL};
  derivative found = differentiate(s, &t.tracer, leaves_of(s, x), IR_NONE);
  const value *dx = conjugated(s, with_leaves(s, x, found.derivatives, true));
  return tuple_value(s, VALUES(with_leaves(s, t.result, found.results, false), dx));
}

// The first argument is the function, which `grad` has bound.
static const value *apply_gradient(specialiser *s, const builtin_call *call) {
  const char *name = call->builtin->name;
  if (call->args.count != 2)
    REFUSE(s,
           "a function from `%s` takes 1 argument, but is given %d; pass a tuple, or let the function capture what is "
           "held constant",
           name, call->args.count - 1);
  const value *both = pulled_back(s, name, call->args, NULL);
  return call->builtin->variant ? both : both->members.items[1];
}

// The variant is true for `value_and_grad`.
const value *builtin_grad(specialiser *s, const builtin_call *call) {
  static const builtin gradients[] = {{"grad", 1, MAX_MEMBERS, apply_gradient, false, 0, NULL},
                                      {"value_and_grad", 1, MAX_MEMBERS, apply_gradient, true, 0, NULL}};
  value *function = new_value(s, VALUE_FUNCTION, &function_type);
  function->builtin = &gradients[call->builtin->variant];
  set_members(s, function, VALUES(function_argument(s, call, 0)));
  return function;
}

const value *builtin_vjp(specialiser *s, const builtin_call *call) {
  function_argument(s, call, 0);
  return pulled_back(s, "vjp", call->args, call->args.items[2]);
}

const value *builtin_jvp(specialiser *s, const builtin_call *call) {
  const value *function = function_argument(s, call, 0), *x = variable_of(s, call->args.items[1], "jvp");
  const value *dx = shaped_like(s, call->args.items[2], x, "the tangent of `jvp`");
  user_tracer t = {{trace_function}, "jvp", function, x, NULL, false, NULL};
  derivative found = differentiate(s, &t.tracer, leaves_of(s, x), leaves_of(s, dx));
  const value *y = with_leaves(s, t.result, found.results, false);
  return tuple_value(s, VALUES(y, with_leaves(s, y, found.derivatives, true)));
}

// It also holds constant what a function captures.
const value *builtin_stop_gradient(specialiser *s, const builtin_call *call) {
  if (!s->deriving) return call->args.items[0];
  merger m = {0};
  ir_values leaves = {0};
  const value *v = export_value(s, &m, call->args.items[0], NULL, &leaves);
  for (int i = 0; i < leaves.count; i++)
    if (ir_is_float(leaves.items[i]->type) && !ir_is_const(leaves.items[i]))
      *m.holes.items[i] = derive_as(s->b, leaves.items[i], NULL);
  return v;
}
