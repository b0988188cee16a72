// The front end's entry points: finding what to call, asking about it, applying it, and checking it without callers.
#include <string.h>

#include "interp/interp.h"
#include "lang/specialise.h"

static const lang_callee *declared_callee(job *j, const ast *declaration) {
  lang_callee *callee = NEW(j, lang_callee);
  *callee = (lang_callee){.code = declaration, .name = declaration->name, .param_count = declaration->items.count};
  return callee;
}

const lang_callee *lang_parse_callee(job *j, const lang_module *module, const char *source) {
  lang_module *own = NEW(j, lang_module);
  own->file = new_source(j, "<expression>", source, strlen(source));
  own->outer = module;
  ast *declaration = parse_lone_expression(j, own);
  const ast *e = declaration->b;
  if (e->kind == AST_NAME && !find_declaration(j, own, e->name, e->at) && !find_builtin(e->name, false))
    job_fail(j, FAILURE_REFUSED, (position){0}, "there is no function named `%s`", e->name);
  resolve_declaration(j, declaration);
  if (e->kind == AST_NAME && e->target && e->target->kind != AST_CONST) return declared_callee(j, e->target);
  lang_callee *callee = NEW(j, lang_callee);
  *callee = (lang_callee){.expression = declaration, .name = e->kind == AST_NAME ? e->name : NULL, .param_count = -1};
  if (e->kind == AST_NAME && e->target) e = e->target->b;
  if (e->kind == AST_LAMBDA) {
    callee->code = e;
    callee->param_count = e->items.count;
  }
  if (e->kind == AST_SCALAR) callee->param_count = 1;
  if (e->builtin && e->builtin->least == e->builtin->most) callee->param_count = e->builtin->least;
  return callee;
}

const lang_callee *lang_trapping_nan(job *j, const lang_callee *callee) {
  lang_callee *copy = job_copy(j, callee, 1, sizeof *copy);
  copy->traps_nan = true;
  return copy;
}

static bool is_plain_function(const ast *declaration) {
  return declaration->kind == AST_FN && !(declaration->flags & (AST_GENERATOR | AST_OVERLOAD | AST_IN_KERNEL));
}

int lang_function_count(const lang_module *module) {
  int count = 0;
  for (int i = 0; i < module->declarations.count; i++) count += is_plain_function(module->declarations.items[i]);
  return count;
}

const lang_callee *lang_function(job *j, const lang_module *module, int index) {
  for (int i = 0; i < module->declarations.count; i++)
    if (is_plain_function(module->declarations.items[i]) && index-- == 0)
      return declared_callee(j, module->declarations.items[i]);
  return NULL;
}

static const ast *find_kind(job *j, const lang_module *module, const char *name, ast_kind kind) {
  const ast *found = find_declaration(j, module, name, (position){0});
  return found && found->kind == kind ? found : NULL;
}

const lang_callee *lang_find_function(job *j, const lang_module *module, const char *name) {
  const ast *found = find_kind(j, module, name, AST_FN);
  return found && !is_kernel_code(found) ? declared_callee(j, found) : NULL;
}

const lang_type *lang_find_struct(job *j, const lang_module *module, const char *name) {
  const ast *found = find_kind(j, module, name, AST_STRUCT);
  const builtin *known = found ? NULL : find_builtin(name, false);
  if (known && known->flags & BUILTIN_TYPE) return lang_complex_type(j, lang_scalar_type((ir_type)known->variant));
  const lang_type *type = found ? struct_type(new_specialiser(ir_begin(j)), found) : NULL;
  return type && is_data_type(type) ? type : NULL;
}

int lang_kernel_params(job *j, const lang_module *module, const char *name, bool *is_mut, int capacity) {
  const ast *found = find_kind(j, module, name, AST_KERNEL);
  for (int i = 0; found && i < found->items.count && i < capacity; i++)
    is_mut[i] = found->items.items[i]->flags & AST_MUTABLE;
  return found ? found->items.count : -1;
}

int lang_param_count(const lang_callee *callee) { return callee->param_count; }
const char *lang_callee_name(const lang_callee *callee) { return callee->name; }
bool lang_is_function(const lang_callee *callee) { return callee->code && callee->code->kind == AST_FN; }

bool lang_is_spmd(const lang_callee *callee) {
  return callee->code && callee->code->kind == AST_FN && callee->code->flags & AST_SPMD;
}
position lang_callee_position(const lang_callee *callee) {
  return (callee->code ? callee->code : callee->expression)->at;
}

static const ast *parameter(const lang_callee *callee, int index) {
  return callee->code && index >= 0 && index < callee->code->items.count ? callee->code->items.items[index] : NULL;
}

const char *lang_param_name(const lang_callee *callee, int index) {
  static const char *const places[] = {"first", "second", "third"};
  if (parameter(callee, index)) return parameter(callee, index)->name;
  return index >= 0 && index < (int)COUNT_OF(places) ? places[index] : "further";
}

const lang_type *lang_param_type(job *j, const lang_callee *callee, int index) {
  const ast *binding = parameter(callee, index);
  if (!binding || !binding->a || (!callee->ruled && is_open_type(binding->a, NULL))) return NULL;
  const lang_type *type = resolve_type_of(specialiser_for(ir_begin(j), callee), binding->a);
  return is_data_type(type) ? type : NULL;
}

bool lang_is_concrete(job *j, const lang_callee *callee) {
  for (int i = 0; i < callee->param_count; i++)
    if (!lang_param_type(j, callee, i)) return false;
  return callee->code && (callee->ruled || !callee->code->code->type_parameters.count);
}

const lang_callee *lang_spec(job *j, const lang_callee *callee) {
  if (callee->ruled) {
    lang_callee *derived = job_copy(j, callee, 1, sizeof *derived);
    derived->is_derived = true;
    return derived;
  }
  return callee->code && callee->code->code->spec ? declared_callee(j, callee->code->code->spec->target) : NULL;
}

bool lang_has_requires(const lang_callee *callee) { return callee->code && callee->code->c; }

bool lang_is_own_requires(const lang_callee *callee, const ir_node *node) {
  const ast *clause = callee->code ? callee->code->c : NULL;
  return clause && node->op == IR_CHECK && node->attr.kind == IR_CHECK_REQUIRES && node->at.file == clause->at.file &&
         node->at.line == clause->at.line && node->at.column == clause->at.column;
}

static bool names_variables(const ast *e) {
  if (!e) return false;
  if (e->kind == AST_NAME) return e->meaning < MEANS_DECLARATION;
  for (int i = 0; i < e->items.count; i++)
    if (names_variables(e->items.items[i])) return true;
  return names_variables(e->a) || names_variables(e->b) || names_variables(e->c);
}

static lang_size describe_size(job *j, const ast *size) {
  if (size->kind == AST_NAME && size->meaning <= MEANS_CAPTURE) return (lang_size){size->name, -1};
  if (size->kind == AST_ANY_SIZE || names_variables(size)) return (lang_size){NULL, -1};
  specialiser *s = new_specialiser(ir_begin(j));
  s->frame = NEW(j, frame);
  go_to(s, size);
  ir_value *constant = coerce_scalar(s, evaluate(s, size), IR_I64, "a size");
  return (lang_size){NULL, ir_is_const(constant) && ir_const_word(constant).i >= 0 ? ir_const_word(constant).i : -1};
}

lang_size lang_param_size(job *j, const lang_callee *callee, int index, int axis) {
  return describe_size(j, parameter(callee, index)->a->items.items[axis]);
}

typedef struct declarer {
  specialiser *s;
  ir_values named; // the sizes and i64 parameters so far
} declarer;

static ir_value *add_param(declarer *d, ir_type type, ir_values sizes, const char *name) {
  ir_value *param = ir_param(d->s->b, d->s->b->function->body, type, sizes);
  param->name = name;
  return param;
}

static ir_value *named_integer(declarer *d, const char *name) {
  for (int i = 0; i < d->named.count; i++)
    if (strcmp(d->named.items[i]->name, name) == 0) return d->named.items[i];
  PUSH(d->s->job, d->named, add_param(d, IR_I64, IR_NONE, name));
  return d->named.items[d->named.count - 1];
}

static void declare_elements(declarer *d, const lang_type *type, ir_values sizes, const char *name, ir_values *leaves) {
  job *j = d->s->job;
  if (type->kind == LANG_SCALAR) PUSH(j, *leaves, add_param(d, type->scalar, sizes, name));
  for (int i = 0; type->kind != LANG_SCALAR && i < type->count; i++) {
    const char *member = type->kind == LANG_STRUCT ? job_format(j, "%s.%s", name, type->member_names[i])
                                                   : job_format(j, "%s.%d", name, i);
    declare_elements(d, type->members[i], sizes, member, leaves);
  }
}

static void declare_leaves(declarer *d, const ast *declared, const char *name, ir_values *leaves) {
  job *j = d->s->job;
  const lang_type *type = resolve_type_of(d->s, declared);
  ir_values sizes = {0};
  for (int axis = 0; axis < rank_of(type); axis++) {
    lang_size size = describe_size(j, declared->items.items[axis]);
    if (size.name)
      PUSH(j, sizes, named_integer(d, size.name));
    else if (size.constant >= 0)
      PUSH(j, sizes, ir_int(d->s->b, size.constant));
    else
      PUSH(j, sizes, add_param(d, IR_I64, IR_NONE, job_format(j, "%s.size%d", name, axis)));
  }
  if (is_element_type(element_type(type))) {
    declare_elements(d, element_type(type), sizes, name, leaves);
    return;
  }
  for (int i = 0; i < type->count; i++) {
    const ast *field = type->kind == LANG_STRUCT ? declared->target->items.items[i] : NULL;
    if (field)
      declare_leaves(d, field->a, job_format(j, "%s.%s", name, field->name), leaves);
    else
      declare_leaves(d, declared->items.items[i], job_format(j, "%s.%d", name, i), leaves);
  }
}

lang_value *lang_declare_params(ir_builder *b, const lang_callee *callee) {
  if (!lang_is_concrete(b->job, callee))
    job_fail(b->job, FAILURE_REFUSED, lang_callee_position(callee),
             "this needs parameters whose types are declared, and are neither generic nor functions");
  position outer = b->at;
  declarer d = {.s = specialiser_for(b, callee)};
  lang_value *params = NEW_ARRAY(b->job, lang_value, callee->param_count);
  for (int i = 0; i < callee->param_count; i++) {
    const ast *binding = parameter(callee, i);
    params[i].type = resolve_type_of(d.s, binding->a);
    if (params[i].type == lang_scalar_type(IR_I64) && strcmp(binding->name, "_") != 0)
      PUSH(b->job, params[i].leaves, named_integer(&d, binding->name));
    else
      declare_leaves(&d, binding->a, binding->name, &params[i].leaves);
  }
  b->at = outer;
  return params;
}

lang_value lang_apply(ir_builder *b, const lang_callee *callee, const lang_value *args, int count) {
  return lang_apply_on_rank(b, callee, args, count, NULL);
}

typedef struct application {
  const lang_callee *callee;
  const lang_value *args;
  int count;
  lang_ranks *ranks;
  bool is_for_checker;
  lang_value result;
} application;

static void apply_callee(specialiser *s, void *data) {
  application *a = data;
  s->ranks = a->ranks;
  s->traps_nan = a->callee->traps_nan;
  s->is_for_checker = a->is_for_checker;
  const ast *entry = a->callee->expression ? a->callee->expression : a->callee->code;
  go_back(s, entry->at);
  values given = {0};
  for (int i = 0; i < a->count; i++) {
    PUSH(s->job, given, value_of_type(s, a->args[i].type, a->args[i].leaves));
    for (int k = 0; k < a->args[i].leaves.count; k++) know_shape(s, ir_sizes(a->args[i].leaves.items[k]));
  }
  const value *result = a->callee->ruled ? apply_rule_callee(s, a->callee, given)
                                         : settled(s, call_function(s, declaration_value(s, entry), given, NULL));
  if (!is_data_type(result->type)) REFUSE(s, "the result holds a function, which cannot leave the program");
  if (holds_vectors(result->type)) result = repacked(s, result, unpacked_type(s, result->type));
  a->result = (lang_value){lang_copy_type(s->job, result->type), leaves_of(s, result)};
}

static lang_value apply(ir_builder *b, application a) {
  position outer = b->at;
  run_specialiser(b, apply_callee, &a);
  b->at = outer;
  return a.result;
}

lang_value lang_apply_on_rank(ir_builder *b, const lang_callee *callee, const lang_value *args, int count,
                              lang_ranks *ranks) {
  return apply(b, (application){callee, args, count, .ranks = ranks});
}

lang_value lang_apply_for_checker(ir_builder *b, const lang_callee *callee, const lang_value *args, int count,
                                  lang_ranks *ranks) {
  return apply(b, (application){callee, args, count, ranks, .is_for_checker = true});
}

static bool same_declared_type(specialiser *s, const ast *a, const ast *b) {
  if (a->kind == AST_FN_TYPE && b->kind == AST_FN_TYPE) {
    for (int i = 0; i < a->items.count && i < b->items.count; i++)
      if (!same_declared_type(s, a->items.items[i], b->items.items[i])) return false;
    return a->items.count == b->items.count && same_declared_type(s, a->a, b->a);
  }
  return is_open_type(a, NULL) || is_open_type(b, NULL) || lang_same_type(resolve_type_of(s, a), resolve_type_of(s, b));
}

static void check_spec(specialiser *s, const ast *function) {
  const ast *name = function->code->spec, *spec = name->target;
  for (int i = 0; i < function->items.count; i++) {
    const ast *own = function->items.items[i];
    if (!same_declared_type(s, own->a, spec->items.items[i]->a))
      job_fail(s->job, FAILURE_REFUSED, own->at, "`%s` must take the same parameters as `%s`, but `%s` differs in type",
               function->name, spec->name, own->name);
  }
  if (!same_declared_type(s, function->a, spec->a))
    job_fail(s->job, FAILURE_REFUSED, name->at, "`%s` must have the same result type as `%s`", function->name,
             spec->name);
}

static void check_operator(specialiser *s, const ast *function) {
  const char *name = function->name;
  int count = function->items.count;
  bool is_unary = *name == '!' || *name == '~', has_struct = false;
  if (count != (is_unary ? 1 : 2) && !(count == 1 && *name == '-'))
    REFUSE(s, "`%s` cannot take %d operands", name, count);
  if (function->code->type_parameters.count) REFUSE(s, "an operator cannot be generic");
  for (int i = 0; i < count; i++) {
    const ast *type = function->items.items[i]->a;
    has_struct |= (type->kind == AST_ARRAY_TYPE ? type->a : type)->meaning == MEANS_DECLARATION;
  }
  if (!has_struct) REFUSE(s, "an operator of your own must take a struct");
  ast_list all = function->code->module->operators;
  for (int i = 0; all.items[i] != function; i++) {
    const ast *earlier = all.items[i];
    bool is_same = earlier->items.count == count && strcmp(earlier->name, name) == 0;
    for (int k = 0; is_same && k < count; k++)
      is_same = same_declared_type(s, earlier->items.items[k]->a, function->items.items[k]->a);
    if (is_same) REFUSE(s, "`%s` is already defined for these types, on line %d", name, earlier->at.line);
  }
}

static bool is_loop(const ir_node *node) { return node->op == IR_FOR || node->op == IR_WHILE; }

static bool is_large_work(const ir_node *node) {
  double elements = 1;
  for (int axis = 0; ir_is_parallel(node->op) && axis < node->attr.rank; axis++)
    elements *= ir_is_const(ir_arg(node, axis)) ? (double)ir_const_word(ir_arg(node, axis)).i : 1;
  return node->op == IR_LAUNCH || elements > MAX_CONST_TURNS;
}

static bool is_out_of_turns(void *turns) { return (*(int64_t *)turns -= INTERP_TURNS_BETWEEN_STOPS) < 0; }

// What does not fold is computed when the program runs. Large arrays are work for the device, and are not tried here.
static void refuse_endless_const(specialiser *s, const ast *declaration, const value *v) {
  const ir_region *body = s->b->function->body;
  if (s->has_open_holes || !ir_contains(body, is_loop) || ir_contains(body, is_large_work)) return;
  const value *whole = settled_bits(s, v);
  run_again_if_wrong(s);
  const ir_function *function = ir_finish(s->b, leaves_of(s, whole));
  interp_datum *results = NEW_ARRAY(s->job, interp_datum, body->yields.count);
  int64_t turns = MAX_CONST_WORK;
  interp_options options = {.data = &turns, .stop = is_out_of_turns, .max_array_bytes = MAX_CONST_WORK};
  // A failed check is reported when the program runs.
  bool ended = interp_run(function, NULL, results, &options, NEW(s->job, failure));
  for (int i = 0; ended && i < body->yields.count; i++) mem_free(results[i].elements);
  if (turns < 0)
    REFUSE(s, "the const `%s` is not computed within %d turns of its loops; if they do end, make it a function",
           declaration->name, MAX_CONST_WORK);
}

static void check_on_samples(specialiser *s, void *data) {
  const ast *declaration = *(const ast **)data;
  s->checking = true;
  s->in_generator = declaration->flags & AST_GENERATOR;
  s->frame = new_frame(s, declaration);
  go_to(s, declaration);
  if (declaration->code->spec) check_spec(s, declaration);
  if (declaration->flags & AST_OVERLOAD) check_operator(s, declaration);
  // A `kernel fn` may need its arguments to be constants, so it is checked where it is called.
  if (declaration->code->type_parameters.count || declaration->flags & AST_IN_KERNEL) return;
  values samples = {0};
  for (int i = 0; i < declaration->items.count; i++)
    PUSH(s->job, samples, sample_of(s, declaration->items.items[i]->a));
  if (declaration->kind == AST_KERNEL) {
    // The shape is constant, since a launch's may be, and then a `shared` array can have the block's size.
    ir_value *one = ir_int(s->b, 1);
    launch_kernel(s, declaration, samples, IR_VALUES(one, one, one, one, one, one), IR_NONE, NULL);
    return;
  }
  const value *v = declaration_value(s, declaration);
  if (declaration->kind == AST_CONST)
    refuse_endless_const(s, declaration, v);
  else
    check_rules(s, declaration, samples, call_function(s, v, samples, NULL));
}

static void check_in_job(job *j, void *declaration) { run_specialiser(ir_begin(j), check_on_samples, declaration); }

void check_declaration(job *j, const ast *declaration) {
  arena scratch = {0};
  bool passed = job_run(&scratch, j->why, check_in_job, (void *)&declaration);
  arena_free(&scratch);
  if (!passed) job_stop(j);
}
