// Stores decimal numbers in an array, and widens its type where none was declared.
#include "cli/io/sink.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/io/file.h"

enum { SHOWN = NUMBER_TEXT - 1 };

sink sink_open(job *j, const char *name, io_wish wish, int64_t room) {
  sink s = {io_new(j, name, wish.typed ? wish.type : HONE_F64, 1, &room), wish.typed, .is_shared = wish.rank > 1};
  io_prefer_large_pages(s.array.data, io_bytes(&s.array));
  if (!wish.typed) s.array.type = HONE_BOOL;
  return s;
}

// From the end, since the elements grow in place.
static void widen(sink *s, hone_dtype type) {
  io_array old = s->array;
  s->array.type = type;
  for (int64_t i = s->count - 1; i >= 0; i--) io_set(&s->array, i, io_get(&old, i));
}

static hone_dtype type_that_holds(const sink *s, const decimal *number) {
  hone_dtype type = s->array.type;
  if (type == HONE_F64 || number->kind == DECIMAL_BOOL) return type;
  io_number whole;
  if (number->kind != DECIMAL_INTEGER || !decimal_whole(number, &whole)) return HONE_F64;
  if (whole.negative) return type == HONE_U64 || whole.magnitude - 1 > INT64_MAX ? HONE_F64 : HONE_I64;
  if (whole.magnitude > INT64_MAX) return s->has_negatives ? HONE_F64 : HONE_U64;
  return type == HONE_BOOL ? HONE_I64 : type;
}

static bool equals_whole(const decimal *number, double value) {
  io_number whole;
  return decimal_whole(number, &whole) && fabs(value) < 0x1p64 && (uint64_t)fabs(value) == whole.magnitude;
}

// JavaScript, among others, writes a large float as an integer that ends in zeros.
static bool is_spelling_of(const decimal *number, double value) {
  char shortest[NUMBER_TEXT];
  format_float(shortest, value, false);
  size_t length = strlen(shortest);
  return (size_t)(number->end - number->start) == length && memcmp(shortest, number->start, length) == 0;
}

static int shown_length(const decimal *number) {
  return number->end - number->start < SHOWN ? (int)(number->end - number->start) : SHOWN;
}

static void watch_long_integer(sink *s, const decimal *number) {
  double value = decimal_real(number, false);
  if (equals_whole(number, value) || (s->typed && is_spelling_of(number, value))) return;
  snprintf(s->too_long, sizeof s->too_long, "%.*s", shown_length(number), number->start);
}

static inline bool put_float(sink *s, const decimal *number) {
  bool single = s->array.type == HONE_F32;
  double value = decimal_real(number, single);
  if (isinf(value) && number->kind != DECIMAL_INFINITY) return false;
  s->missing += number->kind == DECIMAL_MISSING;
  if (number->kind == DECIMAL_INTEGER && fabs(value) >= 0x1p24) s->rounded += !equals_whole(number, value);
  if (single)
    ((float *)s->array.data)[s->count++] = (float)value;
  else
    ((double *)s->array.data)[s->count++] = value;
  return true;
}

static bool put_half(sink *s, const decimal *number) {
  io_number real = {.is_float = true, .real = decimal_real(number, false)};
  io_fit fit = io_set(&s->array, s->count, real);
  if (fit == IO_UNFIT || (isinf(real.real) && number->kind != DECIMAL_INFINITY)) return false;
  s->missing += number->kind == DECIMAL_MISSING;
  s->rounded += number->kind == DECIMAL_INTEGER && fit == IO_ROUNDED;
  s->count++;
  return true;
}

static __attribute__((noinline)) bool put_any(sink *s, const decimal *number, bool is_short) {
  if (number->kind == DECIMAL_INTEGER && !is_short && !s->too_long[0]) watch_long_integer(s, number);
  hone_dtype type = s->typed ? s->array.type : type_that_holds(s, number);
  if (type != s->array.type) widen(s, type);
  if (type == HONE_F32 || type == HONE_F64) return put_float(s, number);
  if (io_type_is_half(type)) return put_half(s, number);
  io_number whole;
  if (!decimal_whole(number, &whole) || io_set(&s->array, s->count, whole) == IO_UNFIT) return false;
  s->count++;
  return true;
}

bool sink_put(sink *s, const decimal *number) {
  if (number->kind == DECIMAL_FLOAT && (s->array.type == HONE_F64 || s->array.type == HONE_F32))
    return put_float(s, number);
  bool is_short = number->kind == DECIMAL_INTEGER && !number->is_long && number->digits >> DBL_MANT_DIG == 0;
  s->has_negatives |= number->negative;
  // A negative zero is a float.
  if (!is_short || s->array.type != HONE_I64 || number->digits < number->negative) return put_any(s, number, is_short);
  ((int64_t *)s->array.data)[s->count++] = (int64_t)number->digits * (1 - 2 * number->negative);
  return true;
}

const char *sink_misfit(job *j, const sink *s, const decimal *number, const char *place) {
  const char *type = hone_dtype_name(s->array.type);
  if (number->kind != DECIMAL_MISSING)
    return job_format(j, "%.*s%s does not fit %s", shown_length(number), number->start, place, type);
  return job_format(j, "a value%s is missing (%.*s), and %s has no NaN; fill it in, or take floats", place,
                    number->end > number->start ? shown_length(number) : SHOWN,
                    number->end > number->start ? number->start : "empty", type);
}

void io_refuse_rounding(job *j, const char *name, const char *number) {
  IO_REFUSE(j,
            "%s: the integer %s would be rounded in an array of floats, and lose precision; read the columns into a "
            "struct with an i64 field, or choose them apart",
            name, number);
}

io_array sink_close(job *j, const char *name, const sink *s, text *notes) {
  io_array array = s->array;
  array.sizes[0] = s->count;
  if (!s->typed && !s->count) array.type = HONE_F64;
  if (io_type_is_float(array.type) && s->too_long[0] && (!s->typed || s->is_shared))
    io_refuse_rounding(j, name, s->too_long);
  if (s->missing)
    text_printf(notes, "%s: read %" PRId64 " missing value%s as NaN\n", name, s->missing, s->missing == 1 ? "" : "s");
  if (s->rounded)
    text_printf(notes, "%s: reading integers as %s lost precision in %" PRId64 " of %" PRId64 " values\n", name,
                hone_dtype_name(array.type), s->rounded, s->count);
  return array;
}
