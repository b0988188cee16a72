// The float nearest to an integer, as a real number.
#include <float.h>

#include "check/terms/term.h"

// What takes `x` to the nearest multiple of `step`, or to the even one of two.
static term *correction(term_pool *p, term *x, int64_t step) {
  term *rest = term_cast(p, IR_I64, term_binary(p, IR_MOD, x, term_number(p, x->type, 2 * step)));
  term *above =
      term_select(p, term_less(p, rest, term_int(p, step + step / 2)), term_int(p, step), term_int(p, 2 * step));
  return term_binary(p, IR_SUB, term_select(p, term_at_most(p, rest, term_int(p, step / 2)), term_int(p, 0), above),
                     rest);
}

static term *rounded(term_pool *p, ir_type type, term *x) {
  interval range = term_range(x);
  term *error = term_int(p, 0);
  int64_t step = 2;
  for (wide_int exact = (wide_int)1 << (type == IR_F32 ? FLT_MANT_DIG : DBL_MANT_DIG);
       range.high > exact || range.low < -exact; exact *= 2, step *= 2) {
    term *beyond = p->no;
    if (range.high > exact) beyond = term_less(p, term_number(p, x->type, (int64_t)(uint64_t)exact), x);
    if (range.low < -exact) beyond = term_or(p, beyond, term_less(p, x, term_number(p, x->type, (int64_t)-exact)));
    error = term_select(p, beyond, correction(p, x, step), error);
  }
  if (step == 2) return term_cast(p, type, x);
  term *wide = term_cast(p, IR_I64, x), *sum = term_binary(p, IR_ADD, wide, error);
  if (range.high < INT64_MAX / 2 && range.low > INT64_MIN / 2) return term_cast(p, type, sum);
  return term_binary(p, IR_ADD, term_cast(p, type, x), term_cast(p, type, error));
}

term *term_of_operation(term_pool *p, ir_op op, ir_type type, term *const *args) {
  bool rounds = p->rounds_integers && op == IR_CAST && type_is_float(type) && !term_is_float(args[0]);
  return rounds ? rounded(p, type, args[0]) : term_make(p, op, type, args);
}
