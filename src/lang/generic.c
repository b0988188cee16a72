// The built-in functions with which the library takes arrays of any rank and type, words its errors, and names the
// versions of its routines for devices. std/internal/README.md lists them.
#include <string.h>

#include "ir/oracle.h"
#include "lang/specialise.h"

static const value *builtin_rank_of(specialiser *s, const builtin_call *call) {
  return scalar_value(s, ir_int(s->b, rank_of(call->args.items[0]->type)));
}

typedef enum property { IS_COMPLEX, IS_NUMBER, IS_GIVEN, IS_TEXT, IS_TUPLE, IS_FUNCTION, IS_CONSTANT } property;

static bool has_property(specialiser *s, const value *v, property which) {
  switch (which) {
  case IS_COMPLEX: return lang_is_complex(element_type(v->type));
  case IS_NUMBER: return has_scalar_elements(v) || lang_is_complex(element_type(v->type));
  case IS_GIVEN: return v->type->kind != LANG_TUPLE || v->members.count;
  case IS_TEXT: return v->kind == VALUE_STRING;
  case IS_TUPLE: return v->type->kind == LANG_TUPLE;
  case IS_FUNCTION: return v->kind == VALUE_FUNCTION;
  default: return v->type->kind == LANG_SCALAR && ir_is_const(leaf_of(settled(s, v)));
  }
}

static const value *builtin_has_property(specialiser *s, const builtin_call *call) {
  return scalar_value(s, ir_bool(s->b, has_property(s, call->args.items[0], (property)call->builtin->variant)));
}

static const value *builtin_settled(specialiser *s, const builtin_call *call) {
  return settled_variable(s, call->args.items[0], call->builtin);
}

// in_precision("function", x, sample): x, real or complex as it is, held to the precision of the sample.
static const value *builtin_in_precision(specialiser *s, const builtin_call *call) {
  const value *v = call->args.items[1];
  const lang_type *element = element_type(settled(s, call->args.items[2])->type);
  if (lang_is_complex(element)) element = part_type(element);
  if (has_property(s, v, IS_COMPLEX)) element = lang_complex_type(s->job, element);
  const char *what = job_format(s->job, "to match the others, this argument of `%s`", call->args.items[0]->digits);
  return coerce(s, v, array_type(s->job, element, rank_of(v->type)), what);
}

static const value *builtin_known(specialiser *s, const builtin_call *call) {
  return scalar_value(s, ir_decide_integer(s->b, coerce_integer(s, call->args.items[0], "what is to be known")));
}

static int64_t constant_argument(specialiser *s, const builtin_call *call, int index) {
  const ir_value *given = coerce_integer(s, call->args.items[index], argument_name(s, call, index));
  if (!ir_is_const(given)) REFUSE(s, "%s must be a constant", argument_name(s, call, index));
  return ir_const_word(given).i;
}

// axis_in(x, axis)
static const value *builtin_axis_in(specialiser *s, const builtin_call *call) {
  return scalar_value(s, ir_int(s->b, axis_of(s, call->args.items[1], rank_of(call->args.items[0]->type))));
}

// sizes_of(x, from, to); the variant is true for `count_of`, their product.
static const value *builtin_sizes_of(specialiser *s, const builtin_call *call) {
  const value *array = settled(s, call->args.items[0]);
  ir_values sizes = ir_slice(array->sizes, (int)constant_argument(s, call, 1), (int)constant_argument(s, call, 2));
  if (call->builtin->variant) {
    ir_value *count = ir_product(s->b, sizes);
    know_shape(s, IR_VALUES(count));
    return scalar_value(s, count);
  }
  values members = {0};
  for (int i = 0; i < sizes.count; i++) PUSH(s->job, members, scalar_value(s, sizes.items[i]));
  return tuple_value(s, members);
}

// The arguments after the first, which are sizes and tuples of sizes.
static ir_values given_shape(specialiser *s, const builtin_call *call) {
  ir_values sizes = {0};
  for (int i = 1; i < call->args.count; i++) {
    const value *v = call->args.items[i];
    values items = v->type->kind == LANG_TUPLE ? v->members : VALUES(v);
    for (int k = 0; k < items.count; k++) PUSH(s->job, sizes, coerce_scalar(s, items.items[k], IR_I64, "a size"));
  }
  if (sizes.count > IR_MAX_RANK) REFUSE(s, "an array has at most %d axes", IR_MAX_RANK);
  return sizes;
}

// shaped(x, size…), which the caller knows to have as many elements. Without sizes it is the one element.
static const value *builtin_shaped(specialiser *s, const builtin_call *call) {
  const value *array = array_argument(s, call, 0, 0);
  ir_values sizes = given_shape(s, call);
  if (!sizes.count) return element_at(s, flattened(s, array), IR_VALUES(ir_int(s->b, 0)));
  know_shape(s, sizes);
  if (!s->mapped || ir_same_values(array->sizes, sizes)) return reshaped(s, array, sizes);
  // As a map it joins the one around it.
  ir_values indices = ir_reindex(s->b, sizes, array->sizes, open_indices(s, sizes.count));
  return close_tabulate(s, sizes, element_at(s, array, indices));
}

// spread(x, size…): x, broadcast against that shape.
static const value *builtin_spread(specialiser *s, const builtin_call *call) {
  const value *v = settled(s, call->args.items[0]);
  ir_values wanted = given_shape(s, call);
  check_shape(s, wanted);
  ir_values sizes = broadcast_sizes(s, "broadcasting", v->sizes, wanted);
  if (ir_same_values(sizes, v->sizes)) return v;
  return close_tabulate(s, sizes, broadcast_at(s, v, open_indices(s, sizes.count)));
}

// member_of(tuple, index) and members_in(tuple); a list of literals counts as a tuple.
static const value *builtin_member_of(specialiser *s, const builtin_call *call) {
  values members = call->args.items[0]->members;
  if (call->args.count == 1) return scalar_value(s, ir_int(s->b, members.count));
  return members.items[constant_argument(s, call, 1)];
}

// option("name", given, "choice", …): the index of the choice.
static const value *builtin_option(specialiser *s, const builtin_call *call) {
  const value *given = call->args.items[1];
  text all = {.job = s->job};
  for (int i = 2; i < call->args.count; i++) {
    const char *choice = call->args.items[i]->digits;
    if (given->kind == VALUE_STRING && strcmp(given->digits, choice) == 0) return scalar_value(s, ir_int(s->b, i - 2));
    text_printf(&all, "%s\"%s\"", i == 2 ? "" : i + 1 < call->args.count ? ", " : " or ", choice);
  }
  REFUSE(s, "`%s` must be %s", call->args.items[0]->digits, text_string(&all));
}

// Strings as they are, and other values by their types.
static const char *joined_words(specialiser *s, values parts) {
  text words = {.job = s->job};
  for (int i = 0; i < parts.count; i++)
    text_add(&words, parts.items[i]->kind == VALUE_STRING ? parts.items[i]->digits : describe(s, parts.items[i]));
  return text_string(&words);
}

// refuse_unless(constant, part…)
static const value *builtin_refuse_unless(specialiser *s, const builtin_call *call) {
  if (!ir_equals(coerce_scalar(s, call->args.items[0], IR_BOOL, "a condition"), 1))
    REFUSE(s, "%s", joined_words(s, some_values(call->args, 1, call->args.count)));
  s->effects++;
  return &no_value;
}

// require(condition, part…), where the parts are strings and integers. It holds also in code that is unchecked.
static const value *builtin_require(specialiser *s, const builtin_call *call) {
  text message = {.job = s->job};
  ir_values shown = {0};
  for (int i = 1; i < call->args.count; i++) {
    const value *part = call->args.items[i];
    text_add(&message, part->kind == VALUE_STRING ? part->digits : "{}");
    if (part->kind != VALUE_STRING) PUSH(s->job, shown, coerce_integer(s, part, "a part of a message"));
  }
  ir_value *holds = coerce_scalar(s, call->args.items[0], IR_BOOL, "a condition");
  bool was_internal = s->internal;
  s->internal = false;
  add_check(s, IR_CHECK_REQUIRES, holds, text_string(&message), shown);
  s->internal = was_internal;
  s->effects++;
  return &no_value;
}

// The checker is given every check, so that it need take nothing on trust.
static const value *call_unchecked(specialiser *s, const value *function, values args) {
  position at = s->at;
  bool was_internal = s->internal;
  s->internal = was_internal || !s->is_for_checker;
  const value *result = settled(s, call_function(s, function, args, NULL));
  s->internal = was_internal;
  go_back(s, at);
  return result;
}

// unchecked(f, argument…)
static const value *builtin_unchecked(specialiser *s, const builtin_call *call) {
  return call_unchecked(s, call->args.items[0], some_values(call->args, 1, call->args.count));
}

static const value *builtin_same_type(specialiser *s, const builtin_call *call) {
  const value *a = settled(s, call->args.items[0]), *b = settled(s, call->args.items[1]);
  return scalar_value(s, ir_bool(s->b, lang_same_type(a->type, b->type)));
}

// No more derivatives than this will be taken of the code that is being traced.
static const value *builtin_derivative_order(specialiser *s, const builtin_call *call) {
  (void)call;
  return loose_integer(s, s->deriving);
}

enum { ROUTINE_BATCHED = 1, ROUTINE_CHECKED };

// The plain version of a `checked_routine` keeps its checks, since it calls the user's functions.
static const value *call_plain(specialiser *s, const builtin_call *call, values args) {
  if (call->builtin->variant != ROUTINE_CHECKED) return call_unchecked(s, call->args.items[1], args);
  return settled(s, call_function(s, call->args.items[1], args, NULL));
}

// routine("file:function", plain, argument…)
static const value *builtin_routine(specialiser *s, const builtin_call *call) {
  values args = {0};
  ir_values operands = {0};
  ir_attr attr = {.kind = call->builtin->variant == ROUTINE_BATCHED, .text = call->args.items[0]->digits};
  for (int i = 2; i < call->args.count; i++) {
    const value *v = settled(s, call->args.items[i]);
    if (has_property(s, v, IS_COMPLEX)) attr.word.u |= (uint64_t)1 << operands.count;
    PUSH(s->job, args, v);
    operands = ir_join(s->job, operands, leaves_of(s, v));
  }
  // Where no rule has taken its place, a derivative is that of the plain version.
  bool is_derived = false;
  for (int i = 0; i < operands.count && s->deriving; i++) is_derived |= ir_is_float(operands.items[i]->type);
  if (s->is_for_checker || s->const_turns || is_derived) return call_plain(s, call, args);
  ir_open_branch(s->b);
  const value *result = call_plain(s, call, args);
  return with_leaves(s, result, ir_routine(s->b, operands, ir_close(s->b, leaves_of(s, result)), attr), false);
}

const builtin *find_generic_builtin(const char *name) {
  enum { MANY = 32 };
  static const builtin table[] = {
      {"rank_of", 1, 1, builtin_rank_of, 0, BUILTIN_REFERENCES, NULL},
      {"is_complex", 1, 1, builtin_has_property, IS_COMPLEX, BUILTIN_REFERENCES, NULL},
      {"is_number", 1, 1, builtin_has_property, IS_NUMBER, 0, NULL},
      {"is_given", 1, 1, builtin_has_property, IS_GIVEN, 0, NULL},
      {"is_text", 1, 1, builtin_has_property, IS_TEXT, 0, NULL},
      {"is_tuple", 1, 1, builtin_has_property, IS_TUPLE, 0, NULL},
      {"is_function", 1, 1, builtin_has_property, IS_FUNCTION, 0, NULL},
      {"is_constant", 1, 1, builtin_has_property, IS_CONSTANT, 0, NULL},
      {"derivative_order", 0, 0, builtin_derivative_order, 0, 0, NULL},
      {"settled", 1, 1, builtin_settled, 0, 0, NULL},
      {"in_precision", 3, 3, builtin_in_precision, 0, BUILTIN_STRINGS, NULL},
      {"known", 1, 1, builtin_known, 0, 0, NULL},
      {"axis_in", 2, 2, builtin_axis_in, 0, 0, NULL},
      {"sizes_of", 3, 3, builtin_sizes_of, false, 0, NULL},
      {"count_of", 3, 3, builtin_sizes_of, true, 0, NULL},
      {"shaped", 1, MANY, builtin_shaped, 0, 0, NULL},
      {"spread", 1, MANY, builtin_spread, 0, 0, NULL},
      {"members_in", 1, 1, builtin_member_of, 0, 0, NULL},
      {"member_of", 2, 2, builtin_member_of, 0, 0, NULL},
      {"option", 3, MANY, builtin_option, 0, BUILTIN_STRINGS, NULL},
      {"refuse_unless", 2, MANY, builtin_refuse_unless, 0, BUILTIN_STRINGS, NULL},
      {"require", 2, MANY, builtin_require, 0, BUILTIN_STRINGS, NULL},
      {"unchecked", 1, MANY, builtin_unchecked, 0, 0, NULL},
      {"batched_routine", 2, MANY, builtin_routine, ROUTINE_BATCHED, BUILTIN_STRINGS, NULL},
      {"checked_routine", 2, MANY, builtin_routine, ROUTINE_CHECKED, BUILTIN_STRINGS, NULL},
      {"same_type", 2, 2, builtin_same_type, 0, 0, NULL},
      {"routine", 2, MANY, builtin_routine, 0, BUILTIN_STRINGS, NULL},
  };
  return search_builtins(table, COUNT_OF(table), name);
}
