// The functions that are written in Hone, in std/internal: further math functions, and all that takes complex numbers.
#include <string.h>

#include "lang/specialise.h"

// Calls a function of scalars for each element.
static const value *each_internal(specialiser *s, const char *name, const char *file, const char *function,
                                  values args) {
  ir_values sizes = broadcast_shape(s, name, args), indices = sizes.count ? open_indices(s, sizes.count) : IR_NONE;
  values elements = {0};
  for (int i = 0; i < args.count; i++) PUSH(s->job, elements, broadcast_at(s, args.items[i], indices));
  const value *result = call_internal(s, file, function, elements);
  if (s->traps_nan && !s->internal)
    trap_special(s, name, NULL, leaves_of(s, tuple_value(s, elements)), leaves_of(s, result));
  return sizes.count ? close_tabulate(s, sizes, result) : result;
}

bool has_complex(values args) {
  for (int i = 0; i < args.count; i++)
    if (lang_is_complex(element_type(args.items[i]->type))) return true;
  return false;
}

static const value *part_of(specialiser *s, const value *z, int part) {
  if (z->kind == VALUE_TUPLE) return z->members.items[part];
  return array_value(s, part_type(z->type), ir_slice(z->leaves, part, part + 1), z->sizes);
}

// The parts are floats of one type, scalars or arrays.
static const value *from_parts(specialiser *s, const value *re, const value *im) {
  ir_values sizes = broadcast_shape(s, "complex", VALUES(re, im));
  const lang_type *type = lang_complex_type(s->job, element_type(re->type));
  if (sizes.count && ir_same_values(re->sizes, im->sizes))
    return array_value(s, type, IR_VALUES(leaf_of(re), leaf_of(im)), sizes);
  ir_values indices = sizes.count ? open_indices(s, sizes.count) : IR_NONE;
  ir_value *first = leaf_of(broadcast_at(s, re, indices));
  const value *z = value_of_type(s, type, IR_VALUES(first, leaf_of(broadcast_at(s, im, indices))));
  return sizes.count ? close_tabulate(s, sizes, z) : z;
}

static const value *with_element(specialiser *s, const value *v, const lang_type *element, const char *what) {
  return coerce(s, v, array_type(s->job, element, rank_of(v->type)), what);
}

const value *real_as_complex(specialiser *s, const value *v, const lang_type *part, const char *what) {
  return from_parts(s, with_element(s, v, part, what), settle(s, loose_integer(s, 0), part));
}

const value *convert_to_complex(specialiser *s, const value *v, const lang_type *part) {
  bool has_parts = lang_is_complex(element_type(v->type));
  if (has_parts) v = settled(s, v);
  const value *re = convert(s, has_parts ? part_of(s, v, 0) : v, part->scalar);
  return from_parts(s, typed_as(s, re, part),
                    convert(s, has_parts ? part_of(s, v, 1) : loose_integer(s, 0), part->scalar));
}

// The type of the floats among the arguments, or of their complex numbers' parts.
static const lang_type *float_type(specialiser *s, const char *name, values args) {
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (lang_is_complex(element_type(v->type))) return part_type(v->type);
  }
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (!has_scalar_elements(v) || (!is_loose(v) && !ir_is_float(scalar_of(v))))
      REFUSE(s, "`%s` takes floats, but is given %s", name, describe(s, v));
    if (!is_loose(v)) return element_type(v->type);
  }
  return guessed_type(s, loose_float(s, "0"), name, false);
}

// The variant is the type of the parts, or IR_BOOL for `complex`, where the arguments tell it.
const value *builtin_complex(specialiser *s, const builtin_call *call) {
  ir_type named = (ir_type)call->builtin->variant;
  const lang_type *part = named ? lang_scalar_type(named) : float_type(s, "complex", ask_for_floats(s, call->args));
  if (ir_is_half(part->scalar))
    REFUSE(s, "there are no complex numbers of %s; write `c64(...)`", ir_type_name(part->scalar));
  if (call->args.count == 1) return convert_to_complex(s, call->args.items[0], part);
  const value *re = with_element(s, call->args.items[0], part, argument_name(s, call, 0));
  return from_parts(s, re, with_element(s, call->args.items[1], part, argument_name(s, call, 1)));
}

static const char *operator_word(ir_op op, const char *name) {
  static const char *const words[] = {[IR_ADD] = "add", [IR_SUB] = "sub", [IR_MUL] = "mul", [IR_DIV] = "div",
                                      [IR_NEG] = "neg", [IR_EQ] = "eq",   [IR_NE] = "ne"};
  if (op >= IR_CONST) return name;
  return op < COUNT_OF(words) && words[op] ? words[op] : ir_ops[op].name;
}

// Floats or complex numbers with this very type for their parts, which is the same as their own.
static const value *with_parts(specialiser *s, const value *v, const lang_type *part) {
  if (has_scalar_elements(v)) return typed_as(s, v, part);
  return from_parts(s, typed_as(s, part_of(s, v, 0), part), typed_as(s, part_of(s, v, 1), part));
}

const value *apply_complex(specialiser *s, ir_op op, const char *name, values args) {
  const lang_type *part = float_type(s, name, args), *whole = lang_complex_type(s->job, part);
  const char *word = operator_word(op, name), *function = job_format(s->job, "complex_%s", word);
  if (!has_internal(s, "complex", function)) REFUSE(s, "`%s` does not take complex numbers", name);
  const char *what = job_format(s->job, "each operand of `%s`", name);
  values typed = {0};
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if (lang_is_complex(element_type(v->type))) {
      PUSH(s->job, typed, with_element(s, v, whole, what));
      continue;
    }
    const char *special = job_format(s->job, i ? "complex_%s_real" : "complex_real_%s", word);
    bool stays_real = has_internal(s, "complex", special);
    if (stays_real) function = special;
    PUSH(s->job, typed, stays_real ? with_element(s, v, part, what) : real_as_complex(s, v, part, what));
  }
  // The library's code may read the bits of floats, which says nothing about a type that is being inferred.
  const lang_type *plain = lang_scalar_type(part->scalar);
  for (int i = 0; i < typed.count && part->guess; i++) typed.items[i] = with_parts(s, typed.items[i], plain);
  const value *result = each_internal(s, name, "complex", function, typed);
  return part->guess && (!has_scalar_elements(result) || scalar_of(result) != IR_BOOL) ? with_parts(s, result, part)
                                                                                       : result;
}

// `conj` and `angle` take a real number as a complex one.
const value *builtin_of_complex(specialiser *s, const builtin_call *call) {
  const char *name = call->builtin->name;
  const value *v = call->args.items[0];
  if (has_complex(call->args)) return apply_complex(s, IR_CONST, name, call->args);
  if (strcmp(name, "conj") == 0 && has_scalar_elements(v)) return v;
  return apply_operator(s, IR_ATAN2, name, VALUES(loose_integer(s, 0), v));
}

// The variant has the kinds of operand, and IR_BOOLS if the result is one.
const value *builtin_math(specialiser *s, const builtin_call *call) {
  const char *name = call->builtin->name;
  values args = call->args, typed = {NEW_ARRAY(s->job, const value *, args.count), 0, args.count};
  if (has_complex(args)) return apply_complex(s, IR_CONST, name, args);
  const value *first = args.items[0];
  bool takes_integers = call->builtin->variant & IR_INTEGERS, waits = !(call->builtin->variant & IR_BOOLS);
  int rank = 0;
  for (int i = 0; i < args.count; i++) {
    waits &= is_loose(args.items[i]) && has_scalar_elements(args.items[i]);
    if (rank_of(args.items[i]->type) > rank) rank = rank_of(args.items[i]->type);
  }
  if (waits && !(takes_integers && first->totals)) {
    const lang_type *usual = lang_scalar_type(takes_integers ? scalar_of(first) : IR_F32);
    value *loose = new_loose(s, LOOSE_OP, array_type(s->job, usual, rank), args);
    loose->op = IR_CONST;
    loose->builtin = call->builtin;
    loose->indirect = true;
    return loose;
  }
  bool is_whole = takes_integers && has_scalar_elements(first) && ir_is_integer(scalar_of(first));
  if (!is_whole) args = ask_for_floats(s, args);
  const lang_type *element = is_whole ? element_type(settled(s, first)->type) : float_type(s, name, args);
  for (int i = 0; i < args.count; i++)
    PUSH(s->job, typed, with_element(s, args.items[i], element, argument_name(s, call, i)));
  for (int i = 0; i < args.count; i++) typed.items[i] = typed_as(s, typed.items[i], lang_scalar_type(element->scalar));
  const value *model = typed.items[0];
  for (int i = 0; i < args.count; i++) typed.items[i] = widened(s, typed.items[i]);
  const value *result = each_internal(s, name, "math", name, typed);
  return call->builtin->variant & IR_BOOLS ? result : typed_as(s, rounded_like(s, result, model), element);
}
