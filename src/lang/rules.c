// Functions that are differentiated by a rule, or as the plain version that they implement. While a derivative is being
// traced, a call of one is a CALL node, and opt/derive comes back here for its value and its derivatives.
//
// A rule for one mode serves the other too, since it is linear: its own reverse is the missing rule.
#include "ir/rewrite.h"
#include "lang/derivatives.h"

// The functions whose rules are being reversed. A rule may call its own function, whose body must then serve.
struct reversed_rule {
  const ast *function;
  const struct reversed_rule *outer;
};

typedef struct ruled_call {
  derive_rule rule;
  specialiser caller;
  const value *function, *result;
  values args;
  const ast *jvp, *vjp;
  int *starts; // for each argument and then for their end, its first leaf among the node's operands
} ruled_call;

// One request of opt/derive.
typedef struct request {
  tracer tracer;
  const ruled_call *call;
  ir_values leaves, results, seeds, wanted;
  bool is_quiet;
  ir_values outcome;
} request;

// The arguments, with these operands in place of their leaves and sizes.
static values arguments_from(specialiser *s, const ruled_call *call, ir_values operands) {
  merger m = {0};
  ir_values old = {0};
  values args = {0};
  for (int i = 0; i < call->args.count; i++) PUSH(s->job, args, export_value(s, &m, call->args.items[i], NULL, &old));
  for (int i = 0; i < old.count; i++) *m.holes.items[i] = operands.items[i];
  return args;
}

// A node's results are, for each array of the value its sizes and then its leaves, and for each scalar its leaf.
static void add_parts(specialiser *s, const value *v, ir_values *parts) {
  *parts = ir_join(s->job, ir_join(s->job, *parts, v->sizes), v->leaves);
  for (int i = 0; i < v->members.count; i++) add_parts(s, v->members.items[i], parts);
}

// The floats among `parts`, or else the counterpart in `others` of each.
static ir_values floats_among(specialiser *s, ir_values parts, ir_values others) {
  ir_values floats = ir_list(s->job, parts.count);
  for (int i = 0; i < parts.count; i++)
    if (ir_is_float(parts.items[i]->type)) PUSH(s->job, floats, others.items[i]);
  return floats;
}

ir_values floats_of(specialiser *s, const value *v) { return floats_among(s, leaves_of(s, v), leaves_of(s, v)); }

const value *derivative_like(specialiser *s, const value *like, ir_values *floats) {
  ir_values leaves = ir_join(s->job, leaves_of(s, like), IR_NONE);
  for (int i = 0; i < leaves.count; i++) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is one for each float
    ir_value *own = leaves.items[i], *given = ir_is_float(own->type) ? floats->items[0] : NULL;
    if (ir_is_float(own->type)) *floats = ir_rest(*floats, 1);
    leaves.items[i] = !given      ? derive_zeros(s->b, own->type, ir_sizes(own))
                      : own->rank ? ir_reshape(s->b, given, ir_sizes(own))
                                  : given;
  }
  return with_leaves(s, like, leaves, true);
}

static const value *result_from(specialiser *s, const value *like, ir_values *parts) {
  value *copy = copy_value(s, like);
  copy->leaves = ir_join(s->job, ir_slice(*parts, like->sizes.count, like->sizes.count + like->leaves.count), IR_NONE);
  copy->sizes = copy->leaves.count ? ir_sizes(leaf_of(copy)) : IR_NONE;
  *parts = ir_rest(*parts, like->sizes.count + like->leaves.count);
  values members = {0};
  for (int i = 0; i < like->members.count; i++) PUSH(s->job, members, result_from(s, like->members.items[i], parts));
  set_members(s, copy, members);
  return copy;
}

const value *call_plainly(specialiser *s, const value *function, values args) {
  const ast *spec = function->code->code->spec;
  if (spec) return call_function(s, declaration_value(s, spec->target), args, NULL);
  s->by_body = function->code;
  return call_function(s, function, args, NULL);
}

// The floats of the arguments that have derivatives, or their counterparts in `others`.
static ir_values data_floats(specialiser *s, const request *q, ir_values others) {
  ir_values floats = {0};
  for (int i = 0; i < q->call->args.count; i++) {
    int from = q->call->starts[i], to = q->call->starts[i + 1];
    if (has_derivative(q->call->args.items[i]))
      floats = ir_join(s->job, floats, floats_among(s, ir_slice(q->leaves, from, to), ir_slice(others, from, to)));
  }
  return floats;
}

ir_values call_rule(specialiser *s, const ast *rule, bool is_reverse, values args, const value *y, ir_values seeds) {
  values given = {0}, data = {0};
  for (int i = 0; i < args.count; i++) {
    PUSH(s->job, given, args.items[i]);
    if (has_derivative(args.items[i])) PUSH(s->job, data, args.items[i]);
  }
  PUSH(s->job, given, y);
  if (is_reverse) PUSH(s->job, given, conjugated(s, derivative_like(s, y, &seeds)));
  for (int i = 0; i < data.count && !is_reverse; i++) PUSH(s->job, given, derivative_like(s, data.items[i], &seeds));
  if (given.count != rule->items.count)
    REFUSE(s, "the rule `%s` must take the function's parameters, its result, and %s: that makes %d, not %d",
           rule->name, is_reverse ? "the result's cotangent" : "a tangent for each parameter that holds floats",
           given.count, rule->items.count);
  const value *like = !is_reverse ? y : data.count == 1 ? data.items[0] : tuple_value(s, data);
  const char *what = job_format(s->job, "the result of the rule `%s`", rule->name);
  const value *answer = shaped_like(s, call_function(s, declaration_value(s, rule), given, NULL), like, what);
  return floats_of(s, is_reverse ? conjugated(s, answer) : answer);
}

static ir_values apply_rule(specialiser *s, const request *q, bool is_reverse, ir_values seeds) {
  ir_values results = q->results;
  const value *y = result_from(s, q->call->result, &results);
  return call_rule(s, is_reverse ? q->call->vjp : q->call->jvp, is_reverse, arguments_from(s, q->call, q->leaves), y,
                   seeds);
}

static ir_values or_zeros(specialiser *s, ir_values seeds, ir_values likes) {
  ir_values all = {0};
  for (int i = 0; i < likes.count; i++) {
    ir_value *like = likes.items[i], *seed = seeds.items ? seeds.items[i] : NULL;
    PUSH(s->job, all,
         !seed        ? derive_zeros(s->b, like->type, ir_sizes(like))
         : like->rank ? ir_reshape(s->b, seed, ir_sizes(like))
                      : seed);
  }
  return all;
}

static bool is_reverse(const request *q) { return q->wanted.count; }

// The seeds that the request has, as floats.
static ir_values seeds_of(specialiser *s, const request *q) {
  return is_reverse(q) ? floats_among(s, q->results, q->seeds) : data_floats(s, q, q->seeds);
}

// The rule for the other mode, as a function of its seeds.
static ir_values trace_other_rule(specialiser *s, const tracer *base, ir_values variables) {
  const request *q = (const request *)base;
  ir_values linear = apply_rule(s, q, !is_reverse(q), variables);
  return ir_join(s->job, linear, or_zeros(s, seeds_of(s, q), linear));
}

// The plain version or else the body, as a function of the operands that vary.
static ir_values trace_plainly(specialiser *s, const tracer *base, ir_values variables) {
  const request *q = (const request *)base;
  ir_values operands = ir_join(s->job, q->leaves, IR_NONE), varied = is_reverse(q) ? q->wanted : q->seeds;
  for (int i = 0, next = 0; i < operands.count; i++)
    if (varied.items[i]) operands.items[i] = variables.items[next++];
  values args = arguments_from(s, q->call, operands);
  const value *y = call_plainly(s, q->call->function, args);
  ir_values floats = floats_of(s, settled(s, y));
  return is_reverse(q) ? ir_join(s->job, floats, or_zeros(s, seeds_of(s, q), floats)) : floats;
}

// For each of `parts` the next of `floats` if it is picked, and else NULL.
static ir_values spread(specialiser *s, ir_values floats, int count, bool (*picks)(const request *, int),
                        const request *q) {
  ir_values all = {0};
  for (int i = 0, next = 0; i < count; i++) PUSH(s->job, all, picks(q, i) ? floats.items[next++] : NULL);
  return all;
}

static bool is_float_result(const request *q, int i) { return ir_is_float(q->results.items[i]->type); }
static bool is_wanted(const request *q, int i) { return q->wanted.items[i]; }

static bool is_data_float(const request *q, int i) {
  int arg = 0;
  while (arg < q->call->args.count && q->call->starts[arg + 1] <= i) arg++;
  return arg < q->call->args.count && has_derivative(q->call->args.items[arg]) && ir_is_float(q->leaves.items[i]->type);
}

// A rule cannot speak of what a function among the arguments captures.
static bool rules_suffice(const request *q, ir_values varied) {
  for (int i = 0; i < varied.count; i++)
    if (varied.items[i] && !is_data_float(q, i)) return false;
  return q->call->jvp || q->call->vjp;
}

static void find_derivatives(specialiser *s, request *q) {
  const ruled_call *call = q->call;
  ir_values varied = is_reverse(q) ? q->wanted : q->seeds, floats;
  bool by_rule = rules_suffice(q, varied);
  s->deriving = call->caller.deriving > 1 ? call->caller.deriving - 1 : 1;
  s->muted++;
  if (by_rule && (is_reverse(q) ? call->vjp : call->jvp)) {
    floats = apply_rule(s, q, is_reverse(q), seeds_of(s, q));
  } else if (by_rule) {
    if (!s->internal)
      s->reversed =
          job_copy(s->job, &(struct reversed_rule){call->function->code, s->reversed}, 1, sizeof *s->reversed);
    q->tracer.trace = trace_other_rule;
    ir_values inputs = is_reverse(q) ? data_floats(s, q, q->leaves) : floats_among(s, q->results, q->results);
    floats = differentiate(s, &q->tracer, or_zeros(s, IR_NONE, inputs), IR_NONE).derivatives;
  } else {
    ir_values variables = {0};
    for (int i = 0; i < varied.count; i++)
      if (varied.items[i]) PUSH(s->job, variables, q->leaves.items[i]);
    q->tracer.trace = trace_plainly;
    if (!variables.count) {
      floats = or_zeros(s, IR_NONE, floats_among(s, q->results, q->results));
    } else {
      floats =
          differentiate(s, &q->tracer, variables, is_reverse(q) ? IR_NONE : ir_compact(s->job, q->seeds)).derivatives;
    }
  }
  if (is_reverse(q))
    q->outcome = spread(s, floats, q->leaves.count, by_rule ? is_data_float : is_wanted, q);
  else
    q->outcome = spread(s, floats, q->results.count, is_float_result, q);
}

static void find_value(specialiser *s, request *q) {
  s->muted += q->is_quiet;
  q->outcome = IR_NONE;
  add_parts(s, settled(s, call_function(s, q->call->function, arguments_from(s, q->call, q->leaves), NULL)),
            &q->outcome);
  PUSH(s->job, q->outcome, ir_bool(s->b, true));
}

static void answer(specialiser *s, void *data) {
  request *q = data;
  const specialiser *caller = &q->call->caller;
  s->library = caller->library;
  s->reversed = caller->reversed;
  s->muted = caller->muted;
  s->depth = caller->depth < SHALLOW_DEPTH ? caller->depth : 0;
  s->is_for_checker = caller->is_for_checker;
  s->traps_nan = caller->traps_nan;
  s->mapped = caller->mapped;
  s->kernel = caller->kernel;
  if (!q->results.count) s->ranks = caller->ranks;
  go_back(s, s->b->at);
  s->internal = caller->internal;
  (q->results.count ? find_derivatives : find_value)(s, q);
}

static ir_values ask(ir_builder *b, request q) {
  position at = b->at;
  run_specialiser(b, answer, &q);
  b->at = at;
  return q.outcome;
}

static ir_values rule_value(const derive_rule *rule, ir_builder *b, ir_values args, bool is_quiet) {
  return ask(b, (request){.call = (const ruled_call *)rule, .leaves = args, .is_quiet = is_quiet});
}

static ir_values rule_forward(const derive_rule *rule, ir_builder *b, ir_values args, ir_values results,
                              ir_values tangents) {
  return ask(b, (request){.call = (const ruled_call *)rule, .leaves = args, .results = results, .seeds = tangents});
}

static ir_values rule_reverse(const derive_rule *rule, ir_builder *b, ir_values args, ir_values results,
                              ir_values cotangents, ir_values wanted) {
  return ask(
      b,
      (request){
          .call = (const ruled_call *)rule, .leaves = args, .results = results, .seeds = cotangents, .wanted = wanted});
}

// The size as it is known outside the closed branch, or NULL.
static ir_value *known_outside(ir_builder *b, ir_value *size, const ir_region *branch, int depth) {
  if (size->region != branch) return size;
  if (!size->node || !ir_is_scalar_op(size->node->op) || !depth) return NULL;
  ir_value *args[3];
  for (int i = 0; i < size->node->args.count; i++)
    if (ir_is_float(ir_arg(size->node, i)->type) ||
        !(args[i] = known_outside(b, ir_arg(size->node, i), branch, depth - 1)))
      return NULL;
  return ir_scalar(b, size->node->op, size->type, ir_view(args, size->node->args.count));
}

static void add_results(specialiser *s, ir_node *node, const value *v, ir_values *known) {
  ir_values sizes = {0};
  for (int axis = 0; axis < v->sizes.count; axis++) {
    ir_value *own = ir_add_result(s->b, node, IR_I64, IR_NONE);
    PUSH(s->job, sizes, known->items[axis] ? known->items[axis] : own);
  }
  *known = ir_rest(*known, v->sizes.count + v->leaves.count);
  for (int i = 0; i < v->leaves.count; i++) ir_add_result(s->b, node, v->leaves.items[i]->type, sizes);
  if (sizes.count) know_shape(s, sizes);
  for (int i = 0; i < v->members.count; i++) add_results(s, node, v->members.items[i], known);
}

static bool is_observed(const ir_node *node) {
  return node->op == IR_PRINT || (node->op == IR_CHECK && node->attr.kind == IR_CHECK_ASSERT);
}

const value *call_by_rule(specialiser *s, const value *function, values args, const ast *jvp, const ast *vjp) {
  enum { DEEPEST_SIZE = 6 };
  ir_builder *b = s->b;
  // Only a call tells the result's type and sizes. Its branch is never given to an IF.
  int deriving = s->deriving;
  s->deriving = 0;
  ir_open_branch(b);
  const value *result = call_function(s, function, args, NULL);
  if (is_data_type(result->type)) result = settled(s, result);
  const ir_region *probe = ir_close(b, IR_NONE);
  s->deriving = deriving;
  if (!has_derivative(result)) return NULL;
  ruled_call *call = NEW(s->job, ruled_call);
  *call = (ruled_call){{rule_value, rule_forward, rule_reverse}, *s, function, result, {0}, jvp, vjp,
                       NEW_ARRAY(s->job, int, args.count + 1)};
  ir_values operands = {0}, parts = {0};
  for (int i = 0; i < args.count; i++) {
    const value *arg = snapshot(s, args.items[i]);
    if (is_data_type(arg->type)) arg = settled(s, arg);
    PUSH(s->job, call->args, export_value(s, &(merger){0}, arg, NULL, &operands));
    call->starts[i + 1] = operands.count;
  }
  add_parts(s, result, &parts);
  for (int i = 0; i < parts.count; i++) {
    bool is_size = parts.items[i]->type == IR_I64 && !parts.items[i]->rank;
    parts.items[i] = is_size ? known_outside(b, parts.items[i], probe, DEEPEST_SIZE) : NULL;
    if (parts.items[i]) PUSH(s->job, operands, parts.items[i]);
  }
  ir_node *node = derive_call(b, &call->rule, operands);
  add_results(s, node, result, &parts);
  // The last result is true. An assert of it keeps a call that has effects.
  ir_value *has_run = ir_add_result(b, node, IR_BOOL, IR_NONE);
  if (ir_contains(probe, is_observed)) ir_check(b, IR_CHECK_ASSERT, has_run, "the call has not run", IR_NONE);
  ir_values results = node->results;
  return result_from(s, result, &results);
}

static const ast *target_of(const ast *name) { return name ? name->target : NULL; }

const value *call_if_ruled(specialiser *s, const value *function) {
  const ast *code = function->code;
  bool has_rules = code->code->jvp || code->code->vjp, by_body = s->by_body == code;
  s->by_body = NULL;
  if (!s->deriving || by_body || code->kind != AST_FN) return NULL;
  for (const struct reversed_rule *rule = s->reversed; rule; rule = rule->outer) has_rules &= rule->function != code;
  if (!has_rules && !code->code->spec) return NULL;
  values args = {0};
  for (int i = 0; i < code->items.count; i++) PUSH(s->job, args, s->frame->slots[code->items.items[i]->slot]);
  frame *own = s->frame;
  s->frame = own->caller;
  const value *result = call_by_rule(s, function, args, has_rules ? target_of(code->code->jvp) : NULL,
                                     has_rules ? target_of(code->code->vjp) : NULL);
  s->frame = own;
  return result;
}
