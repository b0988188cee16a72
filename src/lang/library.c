// Inlines the schedules of std/internal for the optimiser, and holds the built-in functions that only they have.
#include <string.h>

#include "lang/specialise.h"

static const lang_type *sample_element(const builtin_call *call, int index) {
  return element_type(call->args.items[index]->type);
}

static ir_type first_scalar(specialiser *s, const builtin_call *call, int index) {
  if (!lang_leaf_count(sample_element(call, index))) REFUSE(s, "%s has no leaves", argument_name(s, call, index));
  return leaf_type(sample_element(call, index), 0);
}

// empty(size..., sample)
static const value *builtin_empty(specialiser *s, const builtin_call *call) {
  int rank = call->args.count - 1;
  ir_values sizes = size_arguments(s, call, 0, rank), leaves = {0};
  const lang_type *element = sample_element(call, rank);
  for (int i = 0; i < lang_leaf_count(element); i++) PUSH(s->job, leaves, ir_empty(s->b, leaf_type(element, i), sizes));
  return array_value(s, element, leaves, sizes);
}

static const value *builtin_zero(specialiser *s, const builtin_call *call) {
  const lang_type *element = sample_element(call, 0);
  ir_values leaves = {0};
  for (int i = 0; i < lang_leaf_count(element); i++) PUSH(s->job, leaves, ir_number(s->b, leaf_type(element, i), 0));
  return value_of_type(s, element, leaves);
}

static const value *builtin_size_of(specialiser *s, const builtin_call *call) {
  const lang_type *element = sample_element(call, 0);
  uint64_t bytes = 0;
  for (int i = 0; i < lang_leaf_count(element); i++) bytes += (uint64_t)ir_type_size(leaf_type(element, i));
  return loose_integer(s, bytes);
}

// The variant is true for `is_float`, and false for `is_signed`.
static const value *builtin_is_kind(specialiser *s, const builtin_call *call) {
  ir_type type = first_scalar(s, call, 0);
  return scalar_value(s, ir_bool(s->b, call->builtin->variant ? ir_is_float(type) : ir_is_signed(type)));
}

static ir_value *first_leaf(specialiser *s, const builtin_call *call) {
  first_scalar(s, call, 0);
  return leaves_of(s, settled(s, call->args.items[0])).items[0];
}

static const value *builtin_unsigned_bits(specialiser *s, const builtin_call *call) {
  ir_value *x = first_leaf(s, call);
  if (ir_is_float(x->type)) return scalar_value(s, ir_bitcast(s->b, ir_bits_type(x->type), x));
  return scalar_value(s, ir_cast(s->b, x->type == IR_BOOL ? IR_U8 : ir_unsigned(x->type), x));
}

static const value *builtin_cast_like(specialiser *s, const builtin_call *call) {
  const value *converted = convert(s, snapshot(s, call->args.items[0]), first_scalar(s, call, 1));
  const lang_type *like = sample_element(call, 1);
  if (lang_is_complex(like)) like = part_type(like);
  return like->guess ? typed_as(s, converted, like) : converted;
}

static const value *builtin_bits_like(specialiser *s, const builtin_call *call) {
  ir_type type = first_scalar(s, call, 1);
  ir_value *bits = ir_cast(s->b, ir_is_float(type) ? ir_bits_type(type) : type, first_leaf(s, call));
  return scalar_value(s, ir_bitcast(s->b, type, bits));
}

static const value *builtin_first(specialiser *s, const builtin_call *call) {
  return leaf_value(s, first_leaf(s, call));
}

static const value *builtin_single(specialiser *s, const builtin_call *call) {
  const value *v = settled(s, call->args.items[0]);
  if (v->kind != VALUE_ARRAY) return tuple_value(s, VALUES(v));
  return array_value(s, tuple_value(s, VALUES(builtin_zero(s, call)))->type, v->leaves, v->sizes);
}

static const value *flat_tuple(specialiser *s, ir_values leaves) {
  values members = {0};
  for (int i = 0; i < leaves.count; i++) PUSH(s->job, members, leaf_value(s, leaves.items[i]));
  return tuple_value(s, members);
}

static const value *builtin_leaves(specialiser *s, const builtin_call *call) {
  return flat_tuple(s, leaves_of(s, settled(s, call->args.items[0])));
}

// rebuild(sample, tuple, from)
static const value *builtin_rebuild(specialiser *s, const builtin_call *call) {
  const value *sample = settled(s, call->args.items[0]);
  ir_values leaves = leaves_of(s, settled(s, call->args.items[1])), wanted = leaves_of(s, sample);
  ir_value *from = coerce_scalar(s, call->args.items[2], IR_I64, argument_name(s, call, 2));
  if (!ir_is_const(from) || ir_const_word(from).i < 0 || ir_const_word(from).i + wanted.count > leaves.count)
    REFUSE(s, "`rebuild` needs a constant start with enough leaves after it");
  leaves = ir_rest(leaves, (int)ir_const_word(from).i);
  for (int i = 0; i < wanted.count; i++)
    if (leaves.items[i]->type != wanted.items[i]->type || leaves.items[i]->rank != wanted.items[i]->rank)
      REFUSE(s, "leaf %d of `rebuild` differs in type from the sample's", i);
  return with_leaves(s, sample, leaves, false);
}

// polynomial(x, [c0, c1, ...]), by Horner's rule
static const value *builtin_polynomial(specialiser *s, const builtin_call *call) {
  values coefficients = call->args.items[1]->members;
  const value *total = coefficients.items[coefficients.count - 1];
  for (int i = coefficients.count - 2; i >= 0; i--) {
    const value *product = apply_operator(s, IR_MUL, "*", VALUES(total, call->args.items[0]));
    total = apply_operator(s, IR_ADD, "+", VALUES(product, coefficients.items[i]));
  }
  return total;
}

static const value *builtin_counters(specialiser *s, const builtin_call *call) {
  ir_value *size = coerce_scalar(s, call->args.items[0], IR_I64, "the number of counters");
  if (!ir_is_const(size) || ir_const_word(size).u > IR_COUNTER_COUNT)
    REFUSE(s, "`counters` needs a constant of at most %d", IR_COUNTER_COUNT);
  return leaf_value(s, ir_add_result(s->b, ir_add(s->b, IR_COUNTERS, IR_NONE, (ir_attr){0}), IR_U64, IR_VALUES(size)));
}

static const value *builtin_fence(specialiser *s, const builtin_call *call) {
  (void)call;
  ir_add(s->b, IR_FENCE, IR_NONE, (ir_attr){0});
  return &no_value;
}

static const value *builtin_agreeing(specialiser *s, const builtin_call *call) {
  ir_value *bits = coerce_scalar(s, call->args.items[0], IR_I32, argument_name(s, call, 0));
  return scalar_value(
      s, ir_add_result(s->b, ir_add(s->b, IR_BALLOT, IR_VALUES(bits), (ir_attr){.kind = 1}), IR_U64, IR_NONE));
}

static const value *builtin_grid_barrier(specialiser *s, const builtin_call *call) {
  (void)call;
  ir_add(s->b, IR_BARRIER, IR_NONE, (ir_attr){.flags = IR_GRID});
  return &no_value;
}

// load_fresh(place) and store_fresh(place, v)
static const value *form_fresh(specialiser *s, const ast *call) {
  element_place at = find_element(s, call->items.items[0], call->a->name);
  const lang_type *element = at.array->type->element;
  ir_values leaves = at.array->leaves, elements = {0};
  if (call->items.count == 1) {
    for (int i = 0; i < leaves.count; i++) PUSH(s->job, elements, ir_load(s->b, leaves.items[i], at.indices, IR_FRESH));
    return value_of_type(s, element, elements);
  }
  elements = leaves_of(s, coerce(s, evaluate(s, call->items.items[1]), element, "the stored value"));
  for (int i = 0; i < leaves.count; i++) ir_store(s->b, leaves.items[i], at.indices, elements.items[i], IR_FRESH);
  return &no_value;
}

static const value *builtin_guarded(specialiser *s, const builtin_call *call) {
  ir_open_branch(s->b);
  const value *v = settled(s, call_function(s, call->args.items[0], (values){0}, NULL));
  return with_leaves(s, v, ir_rest(ir_guard(s->b, ir_close(s->b, leaves_of(s, v))), 1), true);
}

// fold_lanes(from, to, neutral, i => term, op)
static const value *builtin_fold_lanes(specialiser *s, const builtin_call *call) {
  const value *const *args = call->args.items;
  const lang_type *index = unify(s, args[0], args[1])->type;
  ir_value *from = leaf_of(coerce(s, args[0], index, "a bound")), *to = leaf_of(coerce(s, args[1], index, "a bound"));
  const value *neutral = settled(s, args[2]);
  ir_region *combine = operator_region(s, args[4], neutral->type, "fold_lanes");
  ir_loop *loop = ir_begin_for(s->b, from, to, ir_number(s->b, from->type, 1));
  loop->flags = IR_LANES | IR_LIBRARY;
  ir_values starts = leaves_of(s, neutral);
  if (starts.count) loop->combine = combine;
  for (int i = 0; i < starts.count; i++) ir_carry(s->b, loop, starts.items[i]);
  const value *term = call_function(s, args[3], VALUES(scalar_value(s, loop->index)), NULL);
  term = coerce(s, term, neutral->type, "a term");
  const value *next = call_function(s, args[4], VALUES(with_leaves(s, neutral, loop->carried, true), term), NULL);
  ir_values nexts = leaves_of(s, coerce(s, next, neutral->type, "the operator's result"));
  return with_leaves(s, neutral, ir_end_loop(s->b, loop, ir_bool(s->b, true), nexts), true);
}

static void note_knob(ir_knob_use *use, int64_t usual, int64_t most) {
  use->usual = use->most && use->usual != usual ? 0 : usual;
  if (most > use->most) use->most = most;
}

// knob("name", usual, most)
static const value *form_knob(specialiser *s, const ast *call) {
  const ast *name = call->items.items[0];
  int knob = name->kind == AST_STRING ? ir_find_knob(name->name) : -1;
  ir_value *usual = coerce_scalar(s, evaluate(s, call->items.items[1]), IR_I64, "a knob's usual value");
  const ir_value *bound = coerce_scalar(s, evaluate(s, call->items.items[2]), IR_I64, "a knob's bound");
  if (knob < 0 || !ir_is_const(bound)) REFUSE(s, "`knob` needs a name from ir/knobs.c and a constant bound");
  const ir_schedule *schedule = s->b->function->schedule;
  int64_t most = ir_const_word(bound).i, set = schedule ? schedule->values[knob] : 0;
  if (schedule && schedule->uses)
    note_knob(&schedule->uses[knob], ir_is_const(usual) ? ir_const_word(usual).i : 0, most);
  return scalar_value(s, set ? ir_int(s->b, set < most ? set : most) : usual);
}

const builtin *find_internal_builtin(const char *name) {
  static const builtin table[] = {
      {"empty", 2, IR_MAX_RANK + 1, builtin_empty, 0, BUILTIN_REFERENCES, NULL},
      {"zero", 1, 1, builtin_zero, 0, BUILTIN_REFERENCES, NULL},
      {"size_of", 1, 1, builtin_size_of, 0, BUILTIN_REFERENCES, NULL},
      {"is_float", 1, 1, builtin_is_kind, true, BUILTIN_REFERENCES, NULL},
      {"is_signed", 1, 1, builtin_is_kind, false, BUILTIN_REFERENCES, NULL},
      {"unsigned_bits", 1, 1, builtin_unsigned_bits, 0, 0, NULL},
      {"cast_like", 2, 2, builtin_cast_like, 0, BUILTIN_REFERENCES, NULL},
      {"first", 1, 1, builtin_first, 0, BUILTIN_REFERENCES, NULL},
      {"single", 1, 1, builtin_single, 0, BUILTIN_REFERENCES, NULL},
      {"leaves", 1, 1, builtin_leaves, 0, BUILTIN_REFERENCES, NULL},
      {"rebuild", 3, 3, builtin_rebuild, 0, BUILTIN_REFERENCES, NULL},
      {"polynomial", 2, 2, builtin_polynomial, 0, 0, NULL},
      {"counters", 1, 1, builtin_counters, 0, 0, NULL},
      {"fence", 0, 0, builtin_fence, 0, 0, NULL},
      {"agreeing", 1, 1, builtin_agreeing, 0, 0, NULL},
      {"grid_barrier", 0, 0, builtin_grid_barrier, 0, 0, NULL},
      {"load_fresh", 1, 1, NULL, 0, 0, form_fresh},
      {"store_fresh", 2, 2, NULL, 0, 0, form_fresh},
      {"shuffle", 2, 2, builtin_shuffle, 0, 0, NULL},
      {"ballot", 1, 1, builtin_ballot, 0, 0, NULL},
      {"bits_like", 2, 2, builtin_bits_like, 0, BUILTIN_REFERENCES, NULL},
      {"ptx", 2, 11, builtin_ptx, IR_PTX, BUILTIN_REFERENCES | BUILTIN_STRINGS, NULL},
      {"ptx_value", 2, 11, builtin_ptx, IR_PTX_VALUE, BUILTIN_REFERENCES | BUILTIN_STRINGS, NULL},
      {"guarded", 1, 1, builtin_guarded, 0, 0, NULL},
      {"fold_lanes", 5, 5, builtin_fold_lanes, 0, 0, NULL},
      {"knob", 3, 3, NULL, 0, 0, form_knob},
  };
  const builtin *found = search_builtins(table, COUNT_OF(table), name);
  return found ? found : find_generic_builtin(name);
}

static const ast *find_internal(specialiser *s, const char *file, const char *function) {
  if (!s->library) s->library = job_copy(s->job, &(loader){.job = s->job}, 1, sizeof(loader));
  const lang_module *module = map_get(&s->memory, (uintptr_t)file);
  if (!module) map_set(s->job, &s->memory, (uintptr_t)file, module = load_internal(s->library, file));
  return find_own_declaration(module, function);
}

bool has_internal(specialiser *s, const char *file, const char *function) { return find_internal(s, file, function); }

const value *call_internal(specialiser *s, const char *file, const char *function, values args) {
  const ast *declaration = find_internal(s, file, function);
  position at = s->at;
  bool was_internal = s->internal;
  s->internal = true;
  const value *callee = declaration_value(s, declaration);
  const ast *rule = s->deriving ? find_internal(s, "derivatives", job_format(s->job, "d_%s", function)) : NULL;
  const value *result = rule ? call_by_rule(s, callee, args, rule, NULL) : NULL;
  if (!result) result = call_function(s, callee, args, NULL);
  s->internal = was_internal;
  go_back(s, at);
  return result;
}

typedef struct library {
  ir_library interface; // first, so that one can be cast to the other
  loader loader;
  const specialiser *active; // the call whose operand is running, if any
} library;

static const value *operand_value(specialiser *s, const ir_operand *operand) {
  if (operand->kind == IR_OPERAND_VALUE) return leaf_value(s, operand->values.items[0]);
  if (operand->kind == IR_OPERAND_COMPLEX) {
    const ir_value *re = operand->values.items[0];
    return value_of_type(s, array_type(s->job, lang_complex_type(s->job, lang_scalar_type(re->type)), re->rank),
                         operand->values);
  }
  if (operand->kind == IR_OPERAND_FUNCTION) {
    value *function = new_value(s, VALUE_FUNCTION, &function_type);
    function->operand = operand;
    return function;
  }
  ir_values leaves = operand->values;
  if (!leaves.count || !leaves.items[0]->rank) return flat_tuple(s, leaves);
  return array_value(s, flat_tuple(s, ir_zeros_like(s->b, leaves))->type, leaves, ir_sizes(leaves.items[0]));
}

static const ir_operand *operand_for(specialiser *s, const ast *function, int index, const ir_operand *operands,
                                     int count) {
  if (!operands[0].name || index >= function->items.count) return &operands[index];
  const char *name = function->items.items[index]->name;
  for (int i = 0; i < count; i++)
    if (strcmp(operands[i].name, name) == 0) return &operands[i];
  job_fail(s->job, FAILURE_INTERNAL, s->b->at, "internal error: `%s` is given no `%s`", function->name, name);
}

static ir_values call_library(ir_library *interface, ir_builder *b, const char *file, const char *function,
                              const ir_operand *operands, int count) {
  library *self = (library *)interface;
  const ast *declaration = find_own_declaration(load_internal(&self->loader, file), function);
  if (!declaration || declaration->kind != AST_FN)
    job_fail(b->job, FAILURE_INTERNAL, b->at, "std/internal/%s.hone has no function `%s`", file, function);
  const specialiser *outer = self->active;
  specialiser *s = new_specialiser(b);
  s->internal = true;
  s->at = declaration->at;
  if (outer) {
    s->depth = outer->depth;
    if (outer->b == b) s->kernel = outer->kernel;
  }
  self->active = s;
  values args = {0};
  for (int i = 0; i < count; i++) PUSH(s->job, args, operand_value(s, operand_for(s, declaration, i, operands, count)));
  ir_values results = leaves_of(s, settled(s, call_function(s, declaration_value(s, declaration), args, NULL)));
  self->active = outer;
  return results;
}

static ast *constant_declaration(job *j, const lang_module *module, ir_constant constant) {
  ast *declaration = new_ast(j, AST_CONST, (position){0}), *number = new_ast(j, AST_INTEGER, (position){0});
  declaration->name = job_string(j, constant.name, strlen(constant.name));
  declaration->code->module = module;
  declaration->b = number;
  number->integer = constant.value < 0 ? -(uint64_t)constant.value : (uint64_t)constant.value;
  if (constant.value < 0) {
    declaration->b = new_ast(j, AST_OPERATOR, (position){0});
    declaration->b->op = IR_NEG;
    declaration->b->name = "-";
    PUSH(j, declaration->b->items, number);
  }
  return declaration;
}

ir_library *lang_library(job *j, const ir_constant *constants, int count) {
  lang_module *outer = NEW(j, lang_module);
  for (int i = 0; i < count; i++) PUSH(j, outer->declarations, constant_declaration(j, outer, constants[i]));
  index_module(j, outer);
  library *self = NEW(j, library);
  *self = (library){.interface = {call_library}, .loader = {.job = j, .outer = outer}};
  return &self->interface;
}
