// Interval arithmetic for the integer operations.
#include "analysis/range.h"

static wide_int least(wide_int a, wide_int b) { return a < b ? a : b; }
static wide_int most(wide_int a, wide_int b) { return a > b ? a : b; }

interval type_interval(ir_type type) {
  if (ir_is_float(type)) return (interval){INT64_MIN, UINT64_MAX};
  return (interval){ir_word_lowest(type).i, ir_word_highest(type).u};
}

static interval multiply(ir_type type, interval a, interval b) {
  if (a.high > INT64_MAX || b.high > INT64_MAX) return (interval){type_interval(type).low - 1, UINT64_MAX};
  wide_int p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;
  return (interval){least(least(p, q), least(r, s)), most(most(p, q), most(r, s))};
}

// A zero divisor gives 0.
static interval divide(ir_op op, ir_type type, interval a, interval b) {
  if (b.low < 0) return type_interval(type);
  wide_int top = most(b.high - 1, 0);
  if (op == IR_MOD) return (interval){0, a.low >= 0 ? least(a.high, top) : top};
  if (op == IR_REM) return (interval){most(least(a.low, 0), -top), least(most(a.high, 0), top)};
  wide_int divisor = most(b.low, 1), rounding = op == IR_CDIV ? divisor - 1 : 0;
  return (interval){a.low >= 0 && b.low > 0 ? a.low / b.high : least(a.low, 0) / divisor,
                    (most(a.high, 0) + rounding) / divisor};
}

static wide_int ones_covering(wide_int value) {
  wide_int ones = 0;
  while (ones < value) ones = 2 * ones + 1;
  return ones;
}

interval interval_apply(ir_op op, ir_type type, const interval *args) {
  interval a = args[0], b = ir_ops[op].arity > 1 ? args[1] : a, all = type_interval(type);
  int bits = 8 * ir_type_size(type);
  bool plain_shift = b.low >= 0 && b.high < bits - 1;
  switch (op) {
  case IR_ADD: return (interval){a.low + b.low, a.high + b.high};
  case IR_SUB: return (interval){a.low - b.high, a.high - b.low};
  case IR_NEG: return (interval){-a.high, -a.low};
  case IR_MUL: return multiply(type, a, b);
  case IR_DIV:
  case IR_CDIV:
  case IR_REM:
  case IR_MOD: return divide(op, type, a, b);
  case IR_MIN: return (interval){least(a.low, b.low), least(a.high, b.high)};
  case IR_MAX: return (interval){most(a.low, b.low), most(a.high, b.high)};
  case IR_ABS: return (interval){0, most(-a.low, a.high)};
  case IR_SELECT: return (interval){least(b.low, args[2].low), most(b.high, args[2].high)};
  case IR_CAST: return type == IR_BOOL ? all : a;
  case IR_AND:
    if (a.low < 0 && b.low < 0) return all;
    return (interval){0, least(a.low >= 0 ? a.high : all.high, b.low >= 0 ? b.high : all.high)};
  case IR_OR:
  case IR_XOR: return a.low >= 0 && b.low >= 0 ? (interval){0, ones_covering(most(a.high, b.high))} : all;
  case IR_SHL: return plain_shift ? multiply(type, a, (interval){(wide_int)1 << b.low, (wide_int)1 << b.high}) : all;
  case IR_SHR:
    return a.low < 0 ? (interval){a.low, most(a.high, 0)} : (interval){0, plain_shift ? a.high >> b.low : a.high};
  case IR_POPCOUNT:
  case IR_CLZ: return (interval){0, bits};
  default: return all;
  }
}
