// Functions as values, and calls: infers type arguments, binds parameters and sizes, and inlines the body.
#include <string.h>

#include "lang/specialise.h"

frame *new_frame(specialiser *s, const ast *code) {
  frame *made = NEW(s->job, frame);
  made->code = code;
  made->caller = code->kind == AST_CONST ? NULL : s->frame;
  made->call = s->at;
  made->slots = NEW_ARRAY(s->job, const value *, code->code->slot_count);
  s->steps += code->code->slot_count / 16;
  made->type_arguments = NEW_ARRAY(s->job, const lang_type *, code->code->type_parameters.count);
  return made;
}

// A const is computed once, outside whatever loop or kernel first needs it.
static const value *const_value(specialiser *s, const ast *declaration) {
  const value *known = map_get(&s->memory, (uintptr_t)declaration);
  if (known) return known;
  LIST(ir_region *) left = {0};
  while (s->b->region != s->root) PUSH(s->job, left, ir_close(s->b, IR_NONE));
  frame *outer_frame = s->frame;
  const kernel_state *outer_kernel = s->kernel;
  position outer = go_to(s, declaration);
  s->frame = new_frame(s, declaration);
  s->kernel = NULL;
  int outer_turns = s->const_turns, deriving = s->deriving;
  s->deriving = 0;
  s->const_turns = MAX_CONST_TURNS;
  const char *what = job_format(s->job, "`%s`", declaration->name ? declaration->name : "const");
  const value *v = conform(s, evaluate(s, declaration->b), declaration->a, what);
  s->frame = outer_frame;
  s->kernel = outer_kernel;
  s->const_turns = outer_turns;
  s->deriving = deriving;
  go_back(s, outer);
  while (left.count) ir_reopen(s->b, left.items[--left.count]);
  map_set(s->job, &s->memory, (uintptr_t)declaration, v);
  return v;
}

const value *declaration_value(specialiser *s, const ast *declaration) {
  if (declaration->kind == AST_CONST) return const_value(s, declaration);
  value *function = new_value(s, VALUE_FUNCTION, &function_type);
  function->code = declaration;
  return function;
}

const value *closure_value(specialiser *s, const ast *code, const value *held) {
  values captures = {0};
  for (int i = 0; i < code->code->captures.count; i++)
    PUSH(s->job, captures, variable_value(s, code->code->captures.items[i]));
  if (held) PUSH(s->job, captures, held);
  value *function = new_value(s, VALUE_FUNCTION, &function_type);
  function->code = code;
  function->type_arguments = s->frame->type_arguments;
  set_members(s, function, captures);
  return function;
}

const value *conversion_value(specialiser *s, const lang_type *target) {
  value *function = new_value(s, VALUE_FUNCTION, &function_type);
  function->target = target;
  return function;
}

static bool is_type_parameter(const ast *type) {
  return type->kind == AST_NAME && type->meaning == MEANS_TYPE_PARAMETER;
}

bool is_open_type(const ast *type, const lang_type *const *arguments) {
  if (!type) return false;
  if (is_type_parameter(type)) return !arguments || !arguments[type->slot];
  for (int i = 0; type->kind != AST_ARRAY_TYPE && i < type->items.count; i++)
    if (is_open_type(type->items.items[i], arguments)) return true;
  return is_open_type(type->a, arguments);
}

static void infer_from_type(specialiser *s, const ast *declared, const lang_type *type) {
  if (is_type_parameter(declared) && !s->frame->type_arguments[declared->slot])
    s->frame->type_arguments[declared->slot] = type;
  if (declared->kind == AST_ARRAY_TYPE) infer_from_type(s, declared->a, element_type(type));
  if (declared->kind == AST_TUPLE && type->kind == LANG_TUPLE)
    for (int i = 0; i < declared->items.count && i < type->count; i++)
      infer_from_type(s, declared->items.items[i], type->members[i]);
}

// Each round takes weaker evidence than the one before.
typedef enum evidence { FROM_TYPED, FROM_FUNCTIONS, FROM_FLOATS, FROM_INTEGERS, FROM_ANYTHING, ROUNDS } evidence;

static void infer(specialiser *s, const ast *declared, const value *v, evidence when);

static void infer_from_function(specialiser *s, const ast *declared, const value *function, evidence when) {
  const ast *code = function->code;
  for (int i = 0; code && i < declared->items.count && i < code->items.count; i++) {
    const ast *own = code->kind == AST_FN_TYPE ? code->items.items[i] : code->items.items[i]->a;
    if (own && !is_open_type(own, NULL)) infer_from_type(s, declared->items.items[i], resolve_type_of(s, own));
  }
  if (!is_open_type(declared->a, s->frame->type_arguments)) return;
  for (int i = 0; i < declared->items.count; i++)
    if (is_open_type(declared->items.items[i], s->frame->type_arguments)) return;
  // Only a call tells a lambda's result. Its branch is never given to an IF.
  ir_open_branch(s->b);
  values samples = {0};
  for (int i = 0; i < declared->items.count; i++) PUSH(s->job, samples, sample_of(s, declared->items.items[i]));
  infer(s, declared->a, call_function(s, function, samples, NULL), when);
  ir_close(s->b, IR_NONE);
}

static void infer(specialiser *s, const ast *declared, const value *v, evidence when) {
  if (!is_open_type(declared, s->frame->type_arguments)) return;
  if (declared->kind == AST_FN_TYPE) {
    if (v->kind == VALUE_FUNCTION && (when == FROM_FUNCTIONS || when == FROM_ANYTHING))
      infer_from_function(s, declared, v, when);
  } else if (declared->kind == AST_TUPLE && v->kind == VALUE_TUPLE) {
    for (int i = 0; i < declared->items.count && i < v->members.count; i++)
      infer(s, declared->items.items[i], v->members.items[i], when);
  } else if (!holds_loose(v) ||
             when >= (has_scalar_elements(v) && ir_is_float(scalar_of(v)) ? FROM_FLOATS : FROM_INTEGERS)) {
    // The library's type parameter `Float` makes floats of integer literals too.
    if (is_loose(v) && declared->flags & AST_FROM_STD && is_type_parameter(declared) &&
        strcmp(declared->name, "Float") == 0)
      v = loose_float(s, "0");
    infer_from_type(s, declared, is_loose(v) ? guessed_type(s, v, declared, false) : v->type);
  }
}

// Gives each size name the size that first has it.
static void bind_sizes(specialiser *s, const ast *type, const value *v) {
  for (int i = 0; type && type->kind != AST_FN_TYPE && i < type->items.count; i++) {
    const ast *item = type->items.items[i];
    if (type->kind == AST_TUPLE)
      bind_sizes(s, item, v->members.items[i]);
    else if (item->flags & AST_BINDS)
      s->frame->slots[item->slot] = scalar_value(s, v->sizes.items[i]);
  }
}

static const char *code_name(specialiser *s, const ast *code) {
  if (code->name) return job_format(s->job, "`%s`", code->name);
  return code->kind == AST_LAMBDA ? "the lambda" : "the function";
}

static const char *parameter_name(specialiser *s, const ast *code, int index) {
  if (s->internal) return code->items.items[index]->name;
  return job_format(s->job, "the argument `%s` of %s", code->items.items[index]->name, code_name(s, code));
}

static const value *typed_argument(specialiser *s, const ast *code, int index, const value *v) {
  const ast *type = code->items.items[index]->a;
  if (!type && is_loose(v)) {
    value *copy = copy_value(s, v);
    copy->indirect = true;
    return copy;
  }
  if (!type) return v;
  // The library's operand of no arrays cannot tell that it is an array.
  if (s->internal && type->kind == AST_ARRAY_TYPE && v->kind == VALUE_TUPLE && !v->members.count) {
    ir_value *none = ir_int(s->b, 0);
    v = array_value(s, v->type, IR_NONE, ir_slice(IR_VALUES(none, none, none, none), 0, type->items.count));
  }
  return coerce(s, v, resolve_type_of(s, type), parameter_name(s, code, index));
}

void bind_parameters(specialiser *s, values args, const ast *site) {
  const ast *code = s->frame->code;
  ast *const *parameters = code->items.items;
  s->frame->args = args;
  for (evidence when = FROM_TYPED; when < ROUNDS && code->code->type_parameters.count; when++)
    for (int i = 0; i < args.count; i++) infer(s, parameters[i]->a, args.items[i], when);
  position outer = s->at;
  const value **slots = s->frame->slots;
  // Types come first, since a size may name any parameter.
  for (int i = 0; i < args.count; i++) {
    if (site && i < site->items.count) go_to(s, site->items.items[i]);
    slots[parameters[i]->slot] = typed_argument(s, code, i, args.items[i]);
    bind_sizes(s, parameters[i]->a, slots[parameters[i]->slot]);
  }
  for (int i = 0; i < args.count; i++) {
    if (!parameters[i]->a || parameters[i]->a->kind == AST_SCALAR) continue;
    if (site && i < site->items.count) go_to(s, site->items.items[i]);
    slots[parameters[i]->slot] = conform(s, slots[parameters[i]->slot], parameters[i]->a, parameter_name(s, code, i));
  }
  go_back(s, outer);
}

static void need_count(specialiser *s, const char *name, int least, int most, int given, const char *advice) {
  if (given >= least && given <= most) return;
  const char *count = job_format(s->job, "%d argument%s", least, least == 1 ? "" : "s");
  if (most > least)
    count = job_format(s->job, "%s %d", given < least ? "at least" : "at most", given < least ? least : most);
  REFUSE(s, "%s takes %s%s, but is given %d%s", name, count, most > least ? " arguments" : "", given, advice);
}

static const value *construct(specialiser *s, const ast *declaration, values args, const ast *site) {
  values members = {0};
  position outer = s->at;
  for (int i = 0; i < args.count; i++) {
    if (site) go_to(s, site->items.items[i]);
    PUSH(s->job, members, conform_field(s, snapshot(s, args.items[i]), declaration, i));
  }
  go_back(s, outer);
  value *made = new_value(s, VALUE_TUPLE, struct_type(s, declaration));
  made->code = declaration;
  set_members(s, made, members);
  return made;
}

static const value *call_through_type(specialiser *s, const value *function, values args) {
  const ast *type = function->code;
  values checked = {0};
  for (int i = 0; i < args.count; i++)
    PUSH(s->job, checked, conform(s, args.items[i], type->items.items[i], job_format(s->job, "argument %d", i + 1)));
  if (function->opaque) {
    s->effects++;
    return sample_of(s, type->a);
  }
  const value *held = function->members.items[function->members.count - 1];
  position outer = s->at;
  if (held->code && held->code->kind == AST_LAMBDA) go_to(s, held->code);
  const value *result = conform(s, call_function(s, held, checked, NULL), type->a, "the function's result");
  go_back(s, outer);
  return result;
}

static void need_arguments(specialiser *s, const ast *code, int given) {
  int least = code->items.count;
  while (code->kind == AST_FN && least && code->items.items[least - 1]->b) least--;
  if (given < least || given > code->items.count)
    need_count(s, code_name(s, code), least, code->items.count, given, "");
}

// Arguments that are missing or NULL take their defaults, which only the library's functions have.
static values with_defaults(specialiser *s, const ast *code, values args) {
  values all = value_list(s, code->items.count);
  for (int i = 0; i < code->items.count; i++) {
    const ast *parameter = code->items.items[i];
    const value *given = i < args.count ? args.items[i] : NULL;
    if (!given && !parameter->b) REFUSE(s, "%s needs the argument `%s`", code_name(s, code), parameter->name);
    PUSH(s->job, all, given ? given : evaluate(s, parameter->b));
  }
  return all;
}

static const value *call_code(specialiser *s, const value *function, values args, const ast *site) {
  const ast *code = function->code;
  need_arguments(s, code, args.count);
  if (args.count < code->items.count) args = with_defaults(s, code, args);
  if (code->kind == AST_STRUCT) return construct(s, code, args, site);
  if (!s->b->function->schedule) s->b->function->schedule = code->code->schedule;
  frame *outer = s->frame;
  s->frame = new_frame(s, code);
  s->frame->captures = function->members;
  s->frame->opaque = function->opaque;
  if (code->kind != AST_FN) s->frame->type_arguments = function->type_arguments;
  const value *result = NULL;
  if (code->kind == AST_FN_TYPE) {
    result = call_through_type(s, function, args);
  } else {
    bind_parameters(s, args, site);
    if (code->flags & AST_IN_KERNEL) enter_kernel_function(s);
    if (code->c) {
      position call = go_to(s, code->c);
      check_claim(s, IR_CHECK_REQUIRES, code->c);
      go_back(s, call);
    }
    result = cut_recursion(s);
    if (!result) result = call_if_ruled(s, function);
    if (!result && code->code->checked && !s->is_for_checker)
      result = run_where_checked(s, code);
    else if (!result)
      result = code->b->kind == AST_BLOCK ? run_body(s, code->b) : evaluate(s, code->b);
  }
  s->frame = outer;
  return result;
}

// What to write instead, for a call in NumPy's manner with too few or too many arguments.
static const char *advice_on_count(const builtin *function, int given) {
  const char *name = function->name;
  if (given == 1 && strcmp(name, "max") == 0) return "; the greatest element of an array is `maximum(x)`";
  if (given == 1 && strcmp(name, "min") == 0) return "; the least element of an array is `minimum(x)`";
  if (given == 2 && strcmp(name, "maximum") == 0)
    return "; element by element it is `max(x, 0)`, and along an axis `maximum(x, axis=0)`";
  if (given == 2 && strcmp(name, "minimum") == 0)
    return "; element by element it is `min(x, 0)`, and along an axis `minimum(x, axis=0)`";
  return given == function->most + 1 && (function->flags & TAKES(OPTION_AXIS)) ? "; name an axis, as in `axis=0`" : "";
}

static const value *call_builtin(specialiser *s, builtin_call call, values args) {
  const builtin *function = call.builtin;
  if (args.count < function->least || args.count > function->most)
    need_count(s, job_format(s->job, "`%s`", function->name), function->least, function->most, args.count,
               advice_on_count(function, args.count));
  for (int i = 0; i < args.count; i++)
    PUSH(s->job, call.args, function->flags & BUILTIN_REFERENCES ? args.items[i] : snapshot(s, args.items[i]));
  return function->flags & (BUILTIN_REDUCES | BUILTIN_RUNS) ? apply_along_axes(s, &call) : function->apply(s, &call);
}

static const value *call_operand(specialiser *s, const ir_operand *operand, values args) {
  ir_values leaves = {0};
  for (int i = 0; i < args.count; i++) leaves = ir_join(s->job, leaves, leaves_of(s, settled(s, args.items[i])));
  position outer = s->b->at;
  ir_values results = operand->call(operand->data, s->b, leaves);
  s->b->at = outer;
  values members = {0};
  for (int i = 0; i < results.count; i++) PUSH(s->job, members, leaf_value(s, results.items[i]));
  return operand->bare && members.count ? members.items[0] : tuple_value(s, members);
}

static const value *call_conversion(specialiser *s, const lang_type *target, values args) {
  if (args.count != 1) REFUSE(s, "`%s` takes 1 argument, but is given %d", lang_type_text(s->job, target), args.count);
  if (lang_is_complex(target)) return convert_to_complex(s, snapshot(s, args.items[0]), part_type(target));
  if (target->kind != LANG_SCALAR) return coerce(s, args.items[0], target, "the argument");
  const value *converted = convert(s, snapshot(s, args.items[0]), target->scalar);
  return target->guess ? typed_as(s, converted, target) : converted;
}

// The members of a built-in function are arguments that it has been given already.
static values with_bound(specialiser *s, const value *function, values args) {
  if (!function->members.count) return args;
  values all = function->members;
  for (int i = 0; i < args.count; i++) PUSH(s->job, all, args.items[i]);
  return all;
}

const value *call_function(specialiser *s, const value *function, values args, const ast *site) {
  if (function->kind != VALUE_FUNCTION) refuse_type(s, "what is called", "a function", function);
  descend(s);
  const value *result = NULL;
  if (function->code)
    result = call_code(s, function, args, site);
  else if (function->builtin)
    result = call_builtin(s, (builtin_call){function->builtin, .site = site}, with_bound(s, function, args));
  else if (function->operand)
    result = call_operand(s, function->operand, args);
  else
    result = call_conversion(s, function->target, args);
  s->depth--;
  return result;
}

// The place of the parameter or option that an argument names.
static int named_place(specialiser *s, const value *function, const ast *argument) {
  const ast *code = function->code;
  for (int i = 0; code && code->kind != AST_FN_TYPE && i < code->items.count; i++)
    if (strcmp(code->items.items[i]->name, argument->name) == 0) return i;
  for (option i = 0; function->builtin && i < OPTION_COUNT; i++)
    if (function->builtin->flags & TAKES(i) && strcmp(option_names[i], argument->name) == 0) return (int)i;
  const char *name = code                ? code_name(s, code)
                     : function->builtin ? job_format(s->job, "`%s`", function->builtin->name)
                                         : "a conversion";
  const char *advice = function->builtin ? advice_on_count(function->builtin, 1) : "";
  REFUSE(s, "%s has no argument named `%s`%s", name, argument->name, advice);
}

const value *call_with_names(specialiser *s, const value *function, values args, const ast *syntax) {
  int count = 0;
  while (count < args.count && syntax->items.items[count]->kind != AST_NAMED) count++;
  if (count == args.count || function->kind != VALUE_FUNCTION) return call_function(s, function, args, syntax);
  if (function->code) need_arguments(s, function->code, args.count);
  int places = function->code ? function->code->items.count : args.count;
  builtin_call call = {.builtin = function->builtin, .site = syntax};
  // A function gets its arguments, and their syntax, in the order of its parameters.
  ast *site = job_copy(s->job, syntax, 1, sizeof *site);
  site->items = (ast_list){NEW_ARRAY(s->job, ast *, places), places, 0};
  for (int i = 0; i < places; i++) site->items.items[i] = i < args.count ? syntax->items.items[i] : site;
  const value **ordered = NEW_ARRAY(s->job, const value *, places), **named = call.builtin ? call.options : ordered;
  memcpy(ordered, args.items, (size_t)count * sizeof(value *));
  for (int i = count; i < args.count; i++) {
    ast *argument = syntax->items.items[i];
    position outer = go_to(s, argument);
    if (argument->kind != AST_NAMED) REFUSE(s, "named arguments come last");
    int place = named_place(s, function, argument);
    if (named[place]) REFUSE(s, "the argument `%s` is given twice", argument->name);
    named[place] = args.items[i];
    if (!call.builtin) site->items.items[place] = argument;
    go_back(s, outer);
  }
  if (call.builtin) return call_builtin(s, call, some_values(args, 0, count));
  values all = {ordered, places, 0};
  return call_function(s, function, places > args.count ? with_defaults(s, function->code, all) : all, site);
}
