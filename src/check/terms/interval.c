// Intervals of integer terms. A bound of TERM_UNBOUNDED in size stands for none.
#include <math.h>

#include "check/terms/term.h"

interval interval_of_type(ir_type type) {
  if (type == TERM_WIDE || type_is_float(type)) return (interval){-TERM_UNBOUNDED, TERM_UNBOUNDED};
  return (interval){ir_word_lowest(type).i, ir_word_highest(type).u};
}

static wide_int least(wide_int a, wide_int b) { return a < b ? a : b; }
static wide_int most(wide_int a, wide_int b) { return a > b ? a : b; }
static interval hull(interval a, interval b) { return (interval){least(a.low, b.low), most(a.high, b.high)}; }
static interval negated(interval a) { return (interval){-a.high, -a.low}; }
static wide_int magnitude(interval a) { return most(-a.low, a.high); }
static wide_int clamped(wide_int x) { return most(-TERM_UNBOUNDED, least(x, TERM_UNBOUNDED)); }

static interval sum(interval a, interval b) {
  return (interval){least(a.low, b.low) == -TERM_UNBOUNDED ? -TERM_UNBOUNDED : clamped(a.low + b.low),
                    most(a.high, b.high) == TERM_UNBOUNDED ? TERM_UNBOUNDED : clamped(a.high + b.high)};
}

static interval corner(wide_int a, wide_int b) {
  double rough = (double)a * (double)b;
  wide_int x = fabs(rough) > 0x1p103 ? (rough < 0 ? -TERM_UNBOUNDED : TERM_UNBOUNDED) : clamped(a * b);
  return (interval){x, x};
}

static interval product(interval a, interval b) {
  return hull(hull(corner(a.low, b.low), corner(a.low, b.high)), hull(corner(a.high, b.low), corner(a.high, b.high)));
}

static interval quotient(ir_op op, interval a, interval b) {
  if (b.low < 0) return (interval){-magnitude(a), magnitude(a)};
  if (b.low == 0 || magnitude(a) == TERM_UNBOUNDED || b.high == TERM_UNBOUNDED) return hull(a, (interval){0, 0});
  interval result = {a.low / (a.low < 0 ? b.low : b.high), a.high / (a.high < 0 ? b.high : b.low)};
  if (op == IR_CDIV && a.high > 0) result.high = (a.high + b.low - 1) / b.low;
  return result;
}

static interval remainder_of(ir_op op, interval a, interval b) {
  wide_int limit = magnitude(b) == TERM_UNBOUNDED ? TERM_UNBOUNDED : most(magnitude(b) - 1, 0);
  if (op == IR_REM || (a.low >= 0 && b.low >= 0))
    return (interval){most(least(a.low, 0), -limit), least(most(a.high, 0), limit)};
  return (interval){b.low < 0 ? -limit : 0, limit};
}

static interval bitwise(ir_op op, ir_type type, interval a, interval b) {
  if (op == IR_AND && (a.low >= 0 || b.low >= 0))
    return (interval){0, a.low < 0 ? b.high : b.low < 0 ? a.high : least(a.high, b.high)};
  if ((a.low < 0 || b.low < 0) && op != IR_OR) return interval_of_type(type);
  wide_int ones = 0;
  while (ones < most(a.high, b.high)) ones = 2 * ones + 1;
  if (a.low < 0 || b.low < 0) return (interval){least(a.low, b.low), ones};
  return (interval){op == IR_OR ? most(a.low, b.low) : 0, ones};
}

static interval shifted(ir_op op, ir_type type, interval a, interval count) {
  int bits = 8 * ir_type_size(type);
  if (count.low < 0 || count.high >= bits) count = (interval){0, bits - 1};
  interval factor = {(wide_int)1 << (int)count.low, (wide_int)1 << (int)count.high};
  if (op == IR_SHL) return product(a, factor);
  interval result = quotient(IR_DIV, a, factor);
  if (a.low < 0) result.low = most(result.low - 1, a.low);
  return result;
}

static int bit_length(wide_int x) { return x ? 64 - __builtin_clzll((uint64_t)x) : 0; }

interval interval_of_operation(ir_op op, ir_type type, term *const *args) {
  if (op == IR_SELECT) return hull(term_range(args[1]), term_range(args[2]));
  if (type == IR_BOOL || term_is_float(args[0])) return interval_of_type(type);
  interval a = term_range(args[0]), b = ir_ops[op].arity > 1 ? term_range(args[1]) : a;
  int bits = args[0]->type == TERM_WIDE ? 0 : 8 * ir_type_size(args[0]->type);
  switch (op) {
  case IR_ADD: return sum(a, b);
  case IR_SUB: return sum(a, negated(b));
  case IR_NEG: return negated(a);
  case IR_NOT: return sum(negated(a), (interval){-1, -1});
  case IR_MUL: return product(a, b);
  case IR_DIV:
  case IR_CDIV: return quotient(op, a, b);
  case IR_REM:
  case IR_MOD: return remainder_of(op, a, b);
  case IR_AND:
  case IR_OR:
  case IR_XOR: return bitwise(op, type, a, b);
  case IR_SHL:
  case IR_SHR: return shifted(op, type, a, b);
  case IR_MIN: return (interval){least(a.low, b.low), least(a.high, b.high)};
  case IR_MAX: return (interval){most(a.low, b.low), most(a.high, b.high)};
  case IR_ABS: return (interval){most(a.low, 0), magnitude(a)};
  case IR_POPCOUNT: return (interval){0, a.low < 0 ? bits : bit_length(a.high)};
  case IR_CLZ: return a.low < 0 ? (interval){0, bits} : (interval){bits - bit_length(a.high), bits - bit_length(a.low)};
  default: return a; // CAST, BITCAST
  }
}
