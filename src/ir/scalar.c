// Scalar types, words, and the meaning of each scalar operation.
#include "ir/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/half.h"

#define SCALAR_ROW(op, name, arity, types, cost) {name, arity, types, cost},
#define OTHER_ROW(op, name) {name, 0, 0, 0},
const ir_op_info ir_ops[IR_OP_COUNT] = {IR_SCALAR_OPS(SCALAR_ROW) IR_OTHER_OPS(OTHER_ROW)};

const char *ir_type_name(ir_type type) {
  static const char *const names[] = {"bool", "i8",  "i16", "i32", "i64", "u8",  "u16",
                                      "u32",  "u64", "f32", "f64", "f16", "bf16"};
  return names[type];
}

bool ir_op_takes(ir_op op, ir_type type) {
  return ir_ops[op].types & (type == IR_BOOL ? IR_BOOLS : ir_is_float(type) ? IR_FLOATS : IR_INTEGERS);
}

static int bit_count(ir_type type) { return 8 * ir_type_size(type); }
static uint64_t type_mask(ir_type type) { return UINT64_MAX >> (64 - bit_count(type)); }

ir_word ir_word_of_bits(ir_type type, uint64_t bits) {
  if (type == IR_BOOL) return (ir_word){.u = bits & 1};
  uint64_t mask = type_mask(type);
  bits &= mask;
  if (ir_is_signed(type) && bits > mask >> 1) bits |= ~mask;
  return (ir_word){.u = bits};
}

static ir_word word_of_single(float value) {
  ir_word word = {0};
  word.f32 = value;
  return word;
}

static half_format format_of(ir_type half) { return half == IR_F16 ? HALF_IEEE : HALF_BRAIN; }

ir_word ir_word_of_float(ir_type type, double value) {
  if (ir_is_half(type)) return (ir_word){.u = half_from_double(format_of(type), value)};
  if (type == IR_F32) return word_of_single((float)value);
  if (type == IR_F64) return (ir_word){.f64 = value};
  if (type == IR_BOOL) return (ir_word){.u = value != 0};
  if (isnan(value)) return (ir_word){0};
  bool is_signed = ir_is_signed(type);
  double limit = ldexp(1, bit_count(type) - is_signed);
  if (value >= limit) return ir_word_highest(type);
  if (value <= (is_signed ? -limit : 0)) return ir_word_lowest(type);
  return is_signed ? (ir_word){.i = (int64_t)value} : (ir_word){.u = (uint64_t)value};
}

double ir_word_float(ir_type type, ir_word word) {
  if (ir_is_half(type)) return half_to_double(format_of(type), (uint16_t)word.u);
  if (ir_is_float(type)) return type == IR_F32 ? word.f32 : word.f64;
  return ir_is_signed(type) ? (double)word.i : (double)word.u;
}

// Hone runs on little-endian machines only, where a type's bytes are the low ones of its word.
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Hone needs a little-endian machine");

ir_word ir_word_load(ir_type type, const void *array, int64_t index) {
  uint64_t bits = 0;
  switch (ir_type_size(type)) {
  case 1: bits = ((const uint8_t *)array)[index]; break;
  case 2: memcpy(&bits, (const char *)array + 2 * index, 2); break;
  case 4: memcpy(&bits, (const char *)array + 4 * index, 4); break;
  default: memcpy(&bits, (const char *)array + 8 * index, 8); break;
  }
  return type == IR_BOOL ? (ir_word){.u = bits != 0} : ir_word_of_bits(type, bits);
}

void ir_word_store(ir_type type, void *array, int64_t index, ir_word word) {
  switch (ir_type_size(type)) {
  case 1: ((uint8_t *)array)[index] = (uint8_t)word.u; break;
  case 2: memcpy((char *)array + 2 * index, &word, 2); break;
  case 4: memcpy((char *)array + 4 * index, &word, 4); break;
  default: memcpy((char *)array + 8 * index, &word, 8); break;
  }
}

ir_word ir_word_lowest(ir_type type) {
  if (ir_is_float(type)) return ir_word_of_float(type, -INFINITY);
  return (ir_word){.u = ir_is_signed(type) ? ~(type_mask(type) >> 1) : 0};
}

ir_word ir_word_highest(ir_type type) {
  if (ir_is_float(type)) return ir_word_of_float(type, INFINITY);
  return (ir_word){.u = type == IR_BOOL ? 1 : type_mask(type) >> ir_is_signed(type)};
}

void ir_word_format(char out[NUMBER_TEXT], ir_type type, ir_word word) {
  if (ir_is_half(type))
    format_half(out, format_of(type), (uint16_t)word.u);
  else if (ir_is_float(type))
    format_float(out, ir_word_float(type, word), type == IR_F32);
  else if (type == IR_BOOL)
    snprintf(out, NUMBER_TEXT, "%s", word.u ? "true" : "false");
  else if (ir_is_signed(type))
    snprintf(out, NUMBER_TEXT, "%" PRId64, word.i);
  else
    snprintf(out, NUMBER_TEXT, "%" PRIu64, word.u);
}

static uint64_t divide(ir_op op, bool is_signed, ir_word a, ir_word b) {
  if (b.u == 0) return 0;
  if (is_signed && b.i == -1) return op == IR_DIV || op == IR_CDIV ? 0 - a.u : 0;
  uint64_t quotient = is_signed ? (uint64_t)(a.i / b.i) : a.u / b.u;
  ir_word rest = {.u = a.u - quotient * b.u};
  bool opposite = is_signed && (rest.i < 0) != (b.i < 0);
  switch (op) {
  case IR_DIV: return quotient;
  case IR_CDIV: return quotient + (rest.u && !opposite);
  case IR_MOD: return rest.u && opposite ? rest.u + b.u : rest.u;
  default: return rest.u;
  }
}

static uint64_t eval_integer(ir_op op, ir_type type, ir_word a, ir_word b) {
  bool is_signed = ir_is_signed(type), less = is_signed ? a.i < b.i : a.u < b.u;
  unsigned count = (unsigned)b.u & (unsigned)(bit_count(type) - 1);
  uint64_t bits = a.u & type_mask(type);
  switch (op) {
  case IR_ADD: return a.u + b.u;
  case IR_SUB: return a.u - b.u;
  case IR_MUL: return a.u * b.u;
  case IR_NEG: return 0 - a.u;
  case IR_AND: return a.u & b.u;
  case IR_OR: return a.u | b.u;
  case IR_XOR: return a.u ^ b.u;
  case IR_NOT: return ~a.u;
  case IR_SHL: return a.u << count;
  case IR_SHR: return is_signed && a.i < 0 ? ~(~a.u >> count) : a.u >> count;
  case IR_EQ: return a.u == b.u;
  case IR_NE: return a.u != b.u;
  case IR_LT: return less;
  case IR_LE: return less || a.u == b.u;
  case IR_MIN: return less ? a.u : b.u;
  case IR_MAX: return less ? b.u : a.u;
  case IR_ABS: return is_signed && a.i < 0 ? 0 - a.u : a.u;
  case IR_POPCOUNT: return (uint64_t)__builtin_popcountll(bits);
  case IR_CLZ: return (uint64_t)(bit_count(type) - (bits ? 64 - __builtin_clzll(bits) : 0));
  default: return divide(op, is_signed, a, b);
  }
}

// An f32 operation is done in f64 and rounded once more, which for + - * / and sqrt gives the f32 operation's bits.
static double eval_float(ir_op op, double a, double b) {
  switch (op) {
  case IR_ADD: return a + b;
  case IR_SUB: return a - b;
  case IR_MUL: return a * b;
  case IR_DIV: return a / b;
  case IR_REM: return fmod(a, b);
  case IR_MOD: {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  case IR_EQ: return a == b;
  case IR_NE: return a != b;
  case IR_LT: return a < b;
  case IR_LE: return a <= b;
  case IR_MIN: return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
  case IR_MAX: return isnan(a) || a > b || (a == b && !signbit(a)) ? a : b;
  case IR_ISNAN: return isnan(a) != 0;
  case IR_FLOOR: return floor(a);
  case IR_CEIL: return ceil(a);
  case IR_ROUND: return rint(a);
  case IR_SQRT: return sqrt(a);
  case IR_RSQRT: return 1 / sqrt(a);
  case IR_EXP: return exp(a);
  case IR_LOG: return log(a);
  case IR_POW: return pow(a, b);
  case IR_SIN: return sin(a);
  case IR_COS: return cos(a);
  case IR_TAN: return tan(a);
  case IR_TANH: return tanh(a);
  case IR_ATAN2: return atan2(a, b);
  default: return erf(a);
  }
}

static ir_word convert(ir_type to, ir_type from, ir_word x) {
  if (ir_is_float(from)) return ir_word_of_float(to, ir_word_float(from, x));
  if (ir_is_half(to)) return convert(to, IR_F32, convert(IR_F32, from, x));
  if (to == IR_F32) return word_of_single(ir_is_signed(from) ? (float)x.i : (float)x.u);
  if (to == IR_F64) return (ir_word){.f64 = ir_word_float(from, x)};
  return ir_word_of_bits(to, to == IR_BOOL ? x.u != 0 : x.u);
}

ir_word ir_eval(ir_op op, ir_type result, ir_type operand, const ir_word *args) {
  ir_word a = args[0], b = ir_ops[op].arity > 1 ? args[1] : a;
  if (op == IR_SELECT) return a.u ? b : args[2];
  if (op == IR_CAST) return convert(result, operand, a);
  if (op == IR_BITCAST) return ir_word_of_bits(result, a.u);
  if (!ir_is_float(operand)) return ir_word_of_bits(result, eval_integer(op, operand, a, b));
  uint64_t sign = ~(type_mask(operand) >> 1) & type_mask(operand);
  if (op == IR_NEG || op == IR_ABS) return (ir_word){.u = op == IR_NEG ? a.u ^ sign : a.u & ~sign};
  if (op == IR_TF32) return (ir_word){.u = isnan(a.f32) ? 0x7fc00000 : (a.u + 0xfff + (a.u >> 13 & 1)) & 0xffffe000};
  if (op == IR_FMA)
    return operand == IR_F64 ? (ir_word){.f64 = fma(a.f64, b.f64, args[2].f64)}
           : operand == IR_F32
               ? word_of_single(fmaf(a.f32, b.f32, args[2].f32))
               : ir_word_of_float(result, fmaf((float)ir_word_float(operand, a), (float)ir_word_float(operand, b),
                                               (float)ir_word_float(operand, args[2])));
  return ir_word_of_float(result, eval_float(op, ir_word_float(operand, a), ir_word_float(operand, b)));
}

static ir_word apply_to_floats(ir_op op, ir_type type, ir_word a, ir_word b) {
  return ir_eval(op, type, type, (ir_word[3]){a, b});
}

// Knuth's two-sum, and then Dekker's. opt/schedule/scatter.c builds the same operations.
void ir_add_double_word(ir_type type, ir_word *high, ir_word *low, ir_word term) {
  ir_word sum = apply_to_floats(IR_ADD, type, *high, term), taken = apply_to_floats(IR_SUB, type, sum, *high);
  ir_word error =
      apply_to_floats(IR_ADD, type, apply_to_floats(IR_SUB, type, *high, apply_to_floats(IR_SUB, type, sum, taken)),
                      apply_to_floats(IR_SUB, type, term, taken));
  ir_word rest = apply_to_floats(IR_ADD, type, *low, error), nearest = apply_to_floats(IR_ADD, type, sum, rest);
  bool corrects = ir_word_float(type, rest) != 0 && isfinite(ir_word_float(type, nearest));
  *high = corrects ? nearest : sum;
  *low = corrects ? apply_to_floats(IR_SUB, type, rest, apply_to_floats(IR_SUB, type, nearest, sum)) : (ir_word){0};
}
