// Loose values: literals, and expressions of them, that take their type from their context.
#include <math.h>

#include "lang/specialise.h"

// Integer literals are computed without rounding or wrapping, and only the result has to fit.
__extension__ typedef __int128 wide;
enum { WIDE_BITS = 126 };
// Each use of a loose value builds it again, so a name holds one of no more parts than this.
enum { MOST_NAMED_PARTS = 64 };

const value *loose_integer(specialiser *s, uint64_t integer) {
  value *v = new_value(s, LOOSE_NUMBER, lang_scalar_type(IR_I64));
  v->integer = integer;
  return v;
}

const value *loose_float(specialiser *s, const char *digits) {
  value *v = new_value(s, LOOSE_NUMBER, lang_scalar_type(IR_F32));
  v->digits = digits;
  return v;
}

value *new_loose(specialiser *s, value_kind kind, const lang_type *type, values members) {
  value *v = new_value(s, kind, type);
  set_members(s, v, members);
  for (int i = 0; i < members.count; i++) {
    v->indirect |= members.items[i]->indirect;
    v->named |= members.items[i]->named;
    v->totals |= members.items[i]->totals;
  }
  return v;
}

bool holds_loose(const value *v) {
  for (int i = 0; v->kind == VALUE_TUPLE && i < v->members.count; i++)
    if (holds_loose(v->members.items[i])) return true;
  return is_loose(v);
}

bool is_exact(const value *v) {
  if (v->kind == LOOSE_NUMBER) return !v->digits && !v->unknown;
  if (v->kind != LOOSE_OP || v->builtin || v->op == IR_POPCOUNT || v->op == IR_CLZ || ir_is_float(scalar_of(v)))
    return false;
  for (int i = 0; i < v->members.count; i++)
    if (!is_exact(v->members.items[i])) return false;
  return true;
}

static void refuse_integer_division(specialiser *s, const value *v) {
  if (v->op == IR_DIV && !ir_is_float(scalar_of(v)))
    refuse(s, v->at,
           "this division of two integer literals is used as a float; make one of them a float, as in `1.0 / 2`");
}

static wide divide(specialiser *s, const value *v, wide x, wide y) {
  if (y == 0 && s->internal) return 0;
  if (y == 0) refuse(s, v->at, "division by zero");
  wide quotient = x / y, rest = x % y;
  bool opposed = (rest < 0) != (y < 0);
  if (v->op == IR_DIV) return quotient;
  if (v->op == IR_CDIV) return quotient + (rest != 0 && !opposed);
  return v->op == IR_MOD && rest != 0 && opposed ? rest + y : rest;
}

static wide exact_value(specialiser *s, const value *v, ir_type type) {
  if (v->kind == LOOSE_NUMBER) return v->integer;
  if (ir_is_float(type)) refuse_integer_division(s, v);
  bool shifts = v->op == IR_SHL || v->op == IR_SHR;
  wide x = exact_value(s, v->members.items[0], type), result = 0;
  wide y = v->members.count > 1 ? exact_value(s, v->members.items[1], shifts ? IR_I64 : type) : 0;
  if (shifts && (y < 0 || y > WIDE_BITS))
    refuse(s, v->at, "this shift of a literal has a count that is negative or far too large");
  bool overflow = false;
  switch (v->op) {
  case IR_ADD: result = x + y; break;
  case IR_SUB: result = x - y; break;
  case IR_MUL: overflow = __builtin_mul_overflow(x, y, &result); break;
  case IR_SHL: overflow = __builtin_mul_overflow(x, (wide)1 << y, &result); break;
  case IR_SHR: return x >> y;
  case IR_NEG: return -x;
  case IR_AND: return x & y;
  case IR_OR: return x | y;
  case IR_XOR: return x ^ y;
  case IR_NOT: return ir_is_integer(type) && !ir_is_signed(type) && x >= 0 ? x ^ ir_word_highest(type).u : ~x;
  case IR_MIN: return x < y ? x : y;
  case IR_MAX: return x < y ? y : x;
  case IR_ABS: return x < 0 ? -x : x;
  default: return divide(s, v, x, y);
  }
  if (overflow || result >= (wide)1 << WIDE_BITS || result <= -((wide)1 << WIDE_BITS))
    refuse(s, v->at, "this integer does not fit in 64 bits");
  return result;
}

static const value *settle_exact(specialiser *s, const value *v, const lang_type *element) {
  ir_type type = element->scalar;
  wide x = exact_value(s, v, type), size = x < 0 ? -x : x;
  if (type == IR_I64 && x > INT64_MAX) ask_for(element, IR_U64);
  ir_word word = {0};
  if (type == IR_F32)
    word.f32 = (float)x;
  else if (type == IR_F64)
    word.f64 = (double)x;
  else if (ir_is_half(type))
    word = ir_word_of_float(type, (double)x);
  else if (size > UINT64_MAX)
    refuse(s, v->at, job_format(s->job, "this integer does not fit in %s", ir_type_name(type)));
  else if (x < ir_word_lowest(type).i || x > ir_word_highest(type).u)
    refuse(s, v->at,
           job_format(s->job, "%s%llu does not fit in %s", x < 0 ? "-" : "", (unsigned long long)size,
                      ir_type_name(type)));
  else
    word.u = (uint64_t)x;
  if (ir_is_half(type) && isinf(ir_word_float(type, word)))
    refuse(s, v->at, job_format(s->job, "this integer does not fit in %s", ir_type_name(type)));
  return scalar_value(s, ir_const(s->b, type, word));
}

static const value *settle_float(specialiser *s, const value *v, const lang_type *element) {
  ir_type type = element->scalar;
  double x = parse_float(v->digits, NULL, type == IR_F32);
  if (isinf(ir_word_float(type, ir_word_of_float(type, x))) && *v->digits != 'i' &&
      (type == IR_F64 || !ask_for(element, IR_F64)))
    refuse(s, v->at, job_format(s->job, "%s does not fit in %s", v->digits, ir_type_name(type)));
  return scalar_value(s, ir_const(s->b, type, ir_word_of_float(type, x)));
}

// Whether it only divides, bounds or chooses totals, and so is in range wherever they are.
static bool stays_in_range(const value *v) {
  if (v->kind != LOOSE_OP || !v->totals) return true;
  for (int i = 0; i < v->members.count; i++)
    if (!stays_in_range(v->members.items[i])) return false;
  return (v->op >= IR_DIV && v->op <= IR_CDIV) || v->op == IR_SELECT || v->op == IR_MIN || v->op == IR_MAX;
}

static const value *settle_operator(specialiser *s, const value *v, const lang_type *element) {
  if (ir_is_float(element->scalar)) refuse_integer_division(s, v);
  // Of `sum(x) / 3` and `min(sum(x), 255)` only the result must fit.
  if (v->totals && ir_is_integer(element->scalar) && ir_type_size(element->scalar) < 8 && stays_in_range(v))
    return narrowed_total(s, settle(s, v, element_type(v->type)), element->scalar);
  values args = {0};
  for (int i = 0; i < v->members.count; i++) {
    bool is_count = i == 1 && (v->op == IR_SHL || v->op == IR_SHR);
    const value *member = v->members.items[i];
    PUSH(s->job, args, is_loose(member) && !is_count ? settle(s, member, element) : member);
  }
  if (v->builtin) return v->builtin->apply(s, &(builtin_call){v->builtin, args, .site = NULL});
  return apply_operator(s, v->op, v->digits, args);
}

static const value *settle_part(specialiser *s, const value *part, const lang_type *element) {
  return coerce(s, part, array_type(s->job, element, rank_of(part->type)), "each element");
}

static const value *settle_element(specialiser *s, const value *v, const lang_type *element) {
  ir_values indices = {0};
  for (int i = 1; i < v->members.count; i++) PUSH(s->job, indices, leaf_of(v->members.items[i]));
  return element_at(s, settle_part(s, v->members.items[0], element), indices);
}

static const value *settle_array(specialiser *s, const value *v, const lang_type *element) {
  if (v->kind == LOOSE_ELEMENT) return settle_element(s, v, element);
  const value *const *members = v->members.items;
  if (v->kind == LOOSE_CHOICE) {
    merger m = {.condition = leaf_of(members[0])};
    const value *sides[2];
    for (int i = 0; i < 2; i++) {
      ir_open_branch(s->b);
      sides[i] = settle_part(s, members[1 + i], element);
      m.branches[i] = ir_close(s->b, IR_NONE);
    }
    const value *merged = merge_values(s, &m, sides[0], sides[1], "the two results");
    finish_merge(s, &m);
    return merged;
  }
  if (v->kind == LOOSE_FILL) {
    ir_values sizes = {0};
    for (int i = 0; i + 1 < v->members.count; i++) PUSH(s->job, sizes, leaf_of(members[i]));
    return fill_array(s, sizes, settle_part(s, members[v->members.count - 1], element));
  }
  values items = {0};
  for (int i = 0; i < v->members.count; i++) PUSH(s->job, items, settle_part(s, members[i], element));
  if (items.count) return stack_values(s, items);
  ir_values leaves = {0};
  ir_value *none = ir_int(s->b, 0);
  for (int i = 0; i < lang_leaf_count(element); i++)
    PUSH(s->job, leaves, ir_empty(s->b, leaf_type(element, i), IR_VALUES(none)));
  return array_value(s, element, leaves, IR_VALUES(none));
}

static const value *settle_number(specialiser *s, const value *v, const lang_type *element) {
  bool is_float = ir_is_float(scalar_of(v));
  if (is_float && element->scalar == IR_I64 && ask_for(element, IR_F32)) {
    const value *number = settle(s, v, lang_scalar_type(IR_F64));
    return stand_in(s, number, array_type(s->job, element, rank_of(number->type)));
  }
  if (element->kind != LANG_SCALAR || element->scalar == IR_BOOL || (is_float && !ir_is_float(element->scalar)))
    REFUSE(s, "expected %s here, but this is %s", lang_type_text(s->job, element), describe(s, v));
  if (is_exact(v)) return settle_exact(s, v, element);
  if (v->kind == LOOSE_TOTAL) return total_as(s, v, element->scalar, false);
  if (v->unknown) return scalar_value(s, ir_cast(s->b, element->scalar, v->unknown));
  return v->kind == LOOSE_NUMBER ? settle_float(s, v, element) : settle_operator(s, v, element);
}

const value *settle(specialiser *s, const value *v, const lang_type *element) {
  position outer = s->at;
  go_back(s, v->at);
  descend(s);
  const value *result = v->kind <= LOOSE_OP ? settle_number(s, v, element) : settle_array(s, v, element);
  s->depth--;
  go_back(s, outer);
  return element->guess ? typed_as(s, result, element) : result;
}

typedef enum guessing { FLOATS_AND_TOTALS, NUMBERS, UNNAMED_NUMBERS } guessing;

static bool reads_table(const value *v) {
  for (int i = 0; v->kind == LOOSE_OP && i < v->members.count; i++)
    if (reads_table(v->members.items[i])) return true;
  return v->kind == LOOSE_ELEMENT;
}

static const value *settle_all(specialiser *s, const value *v, const void *owner, guessing what) {
  if (is_loose(v) && what == UNNAMED_NUMBERS && !rank_of(v->type) && v->weight <= MOST_NAMED_PARTS && !reads_table(v)) {
    if (is_exact(v)) exact_value(s, v, IR_I64);
    value *named = copy_value(s, v);
    named->named = named->indirect = true;
    return named;
  }
  if (is_loose(v)) return settle(s, v, element_type(guessed_type(s, v, owner, what != FLOATS_AND_TOTALS)));
  if (!holds_loose(v)) return v;
  values members = {0};
  for (int i = 0; i < v->members.count; i++) PUSH(s->job, members, settle_all(s, v->members.items[i], owner, what));
  return with_members(s, v, members);
}

const value *settled(specialiser *s, const value *v) { return settle_all(s, v, NULL, FLOATS_AND_TOTALS); }

const value *settled_variable(specialiser *s, const value *v, const void *owner) {
  return settle_all(s, v, owner, NUMBERS);
}

const value *named_value(specialiser *s, const value *v, const void *owner) {
  return settle_all(s, v, owner, s->internal ? NUMBERS : UNNAMED_NUMBERS);
}

static bool fits_i64(wide x) { return x >= INT64_MIN && x <= INT64_MAX; }

bool can_stay_loose(specialiser *s, ir_op op, values args) {
  int weight = 0;
  for (int i = 0; i < args.count; i++) weight += args.items[i]->weight;
  if (weight > 4 * MOST_NAMED_PARTS) return false;
  if (args.count != 2 || !is_exact(args.items[0]) || !is_exact(args.items[1]) || !ir_op_takes(op, IR_I64)) return true;
  wide x = exact_value(s, args.items[0], IR_I64), y = exact_value(s, args.items[1], IR_I64);
  if (!fits_i64(x) || !fits_i64(y)) return true;
  if ((op >= IR_DIV && op <= IR_CDIV && !y) || ((op == IR_SHL || op == IR_SHR) && (y < 0 || y > 62))) return false;
  return fits_i64(exact_value(s, &(value){.kind = LOOSE_OP, .op = op, .members = args}, IR_I64));
}

const value *settled_bits(specialiser *s, const value *v) {
  bool is_large = is_exact(v) && exact_value(s, v, IR_I64) > INT64_MAX;
  return is_large ? settle_exact(s, v, lang_scalar_type(IR_U64)) : settled(s, v);
}

// `i64(1e6)` is allowed, and `i32(1.5)` is not.
static const value *whole_float(specialiser *s, const value *v, ir_type to) {
  const value *number = settle(s, v, lang_scalar_type(IR_F64)), *whole = convert(s, number, to);
  if (number->kind != VALUE_SCALAR || !ir_is_const(leaf_of(number))) return settle(s, v, lang_scalar_type(to));
  double x = ir_const_word(leaf_of(number)).f64;
  if (x == floor(x) && x >= (double)ir_word_lowest(to).i && x < (double)ir_word_highest(to).u + 1) return whole;
  char shown[NUMBER_TEXT];
  format_float(shown, x, false);
  refuse(s, v->at, job_format(s->job, "%s does not fit in %s", shown, ir_type_name(to)));
}

static bool is_constant(const value *v) {
  for (int i = 0; v->kind == LOOSE_OP && i < v->members.count; i++)
    if (!is_constant(v->members.items[i])) return false;
  return v->kind == LOOSE_OP || (v->kind == LOOSE_NUMBER && !v->unknown);
}

const value *convert_loose(specialiser *s, const value *v, ir_type to) {
  bool is_float = ir_is_float(scalar_of(v));
  if (v->kind == LOOSE_TOTAL && to != IR_BOOL) return total_as(s, v, to, true);
  if (is_float && v->indirect && !ir_is_float(to) && is_constant(v))
    return convert(s, settle(s, v, lang_scalar_type(IR_F64)), to);
  if (to == IR_BOOL || (v->indirect && !(is_float && ir_is_float(to)))) return convert(s, settled_bits(s, v), to);
  return is_float && !ir_is_float(to) ? whole_float(s, v, to) : settle(s, v, lang_scalar_type(to));
}

const value *unify(specialiser *s, const value *a, const value *b) {
  if (is_loose(a) && is_loose(b)) {
    bool widens = has_scalar_elements(b) && (scalar_of(b) == IR_F32 || (b->totals && scalar_of(a) == IR_I64));
    return widens || (a->kind == LOOSE_LIST && !a->members.count) ? b : a;
  }
  if (is_loose(a)) return b;
  if (!holds_loose(a) || b->kind != VALUE_TUPLE || a->members.count != b->members.count) return a;
  values members = {0};
  for (int i = 0; i < a->members.count; i++) PUSH(s->job, members, unify(s, a->members.items[i], b->members.items[i]));
  return with_members(s, a, members);
}

ir_values table_sizes(specialiser *s, const value *v) {
  ir_values sizes = {0};
  for (; v->kind == LOOSE_LIST && v->members.count; v = v->members.items[0])
    PUSH(s->job, sizes, ir_int(s->b, v->members.count));
  return v->type->kind == LANG_SCALAR ? sizes : IR_NONE;
}

const value *list_value(specialiser *s, values items) {
  const value *model = items.count ? items.items[0] : loose_integer(s, 0);
  for (int i = 1; i < items.count; i++) model = unify(s, model, items.items[i]);
  const lang_type *element = element_type(model->type);
  if (!is_element_type(element)) refuse_type(s, "an array's element", "free of arrays and functions", model);
  if (rank_of(model->type) == IR_MAX_RANK) REFUSE(s, "an array has at most %d axes", IR_MAX_RANK);
  for (int i = 0; i < items.count; i++)
    if (rank_of(items.items[i]->type) != rank_of(model->type))
      refuse_type(s, "each element", describe(s, model), items.items[i]);
  const value *list = new_loose(s, LOOSE_LIST, array_type(s->job, element, rank_of(model->type) + 1), items);
  return holds_loose(model) ? list : settle(s, list, element);
}
