// Reads decimal numbers, most of them without strtod, which would take longer than all else in reading a table.
#include "cli/io/decimal.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { SHORT_DIGITS = 19, LARGEST_EXPONENT = 1 << 28 };

static bool is_digit(char c) { return (unsigned char)(c - '0') < 10; }

static inline const char *scan_digits(const char *at, uint64_t *value) {
  uint64_t sum = *value;
  for (; is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
  *value = sum;
  return at;
}

static const char *scan_exponent(const char *mark, int *exponent) {
  const char *at = mark + 1 + (mark[1] == '+' || mark[1] == '-');
  if (!is_digit(*at)) return mark;
  int value = 0;
  for (; is_digit(*at); at++) value = value < LARGEST_EXPONENT / 10 ? value * 10 + (*at - '0') : LARGEST_EXPONENT;
  *exponent += mark[1] == '-' ? -value : value;
  return at;
}

// number = ["+" | "-"] (digits [mark [digits]] | mark digits) [("e" | "E") ["+" | "-"] digits]
bool decimal_scan(const char *start, char mark, decimal *number) {
  decimal n = {.negative = *start == '-', .start = start};
  const char *first = start + (n.negative || *start == '+'), *at = scan_digits(first, &n.digits);
  ptrdiff_t count = at - first;
  if (*at == mark) {
    const char *fraction = at + 1;
    at = scan_digits(fraction, &n.digits);
    count += at - fraction;
    n.kind = DECIMAL_FLOAT;
    n.exponent = (int)(fraction - at);
  }
  if (!count) return false;
  for (; count > SHORT_DIGITS && (*first == '0' || *first == mark); first++) count -= *first == '0';
  n.is_long = count > SHORT_DIGITS;
  n.end = (*at | ' ') == 'e' ? scan_exponent(at, &n.exponent) : at;
  if (n.end != at) n.kind = DECIMAL_FLOAT;
  *number = n;
  return true;
}

static bool is_named(const char *start, size_t length, const char *name) {
  return strlen(name) == length && strncasecmp(start, name, length) == 0;
}

bool decimal_named(const char *start, size_t length, decimal *number) {
  // As pandas, R, Julia, spreadsheets and databases write them. Case counts, since `Na` may head a column.
  static const char *const missing[] = {"",     "NA",   "null", "NULL",    "N/A", "n/a",
                                        "#N/A", "<NA>", "None", "missing", "\\N"};
  *number = (decimal){.kind = DECIMAL_MISSING, .start = start, .end = start + length};
  for (size_t i = 0; i < COUNT_OF(missing); i++)
    if (strlen(missing[i]) == length && memcmp(start, missing[i], length) == 0) return true;
  number->kind = DECIMAL_BOOL;
  number->digits = is_named(start, length, "true");
  if (number->digits || is_named(start, length, "false")) return true;
  number->negative = *start == '-';
  if (*start == '-' || *start == '+') start++, length--;
  number->kind = is_named(start, length, "nan") ? DECIMAL_NAN : DECIMAL_INFINITY;
  return number->kind == DECIMAL_NAN || is_named(start, length, "inf") || is_named(start, length, "infinity");
}

static double read_slowly(const decimal *number, bool single) {
  size_t length = (size_t)(number->end - number->start);
  // No number that long has a decimal comma.
  if (length >= LONGEST_DECIMAL) return parse_float(number->start, NULL, single);
  char copy[LONGEST_DECIMAL];
  for (size_t i = 0; i < length; i++) copy[i] = (char)(number->start[i] == ',' ? '.' : number->start[i]);
  copy[length] = '\0';
  return parse_float(copy, NULL, single);
}

// Where the digits and the power of ten are both exact, one operation rounds rightly. Rounding that result again, to a
// narrower type, is right too unless it lies just halfway between two values of that type.
static bool read_quickly(const decimal *number, double *magnitude) {
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  enum { DOUBLE_POWER = 22, WIDE_POWER = 27 };
  int power = number->exponent < 0 ? -number->exponent : number->exponent;
  if (number->is_long || power > WIDE_POWER) return false;
  if (number->digits >> DBL_MANT_DIG == 0 && power <= DOUBLE_POWER) {
    double digits = (double)(int64_t)number->digits;
    *magnitude = number->exponent < 0 ? digits / powers[power] : digits * powers[power];
    return true;
  }
  if (LDBL_MANT_DIG != 64 && LDBL_MANT_DIG != 113) return false;
  long double scale = (long double)powers[power / 2] * powers[power - power / 2];
  long double wide = number->exponent < 0 ? number->digits / scale : number->digits * scale;
  *magnitude = (double)wide;
  long double beyond = wide + (wide - *magnitude);
  return wide == *magnitude || (double)beyond != beyond;
}

double decimal_real(const decimal *number, bool single) {
  if (number->kind == DECIMAL_NAN || number->kind == DECIMAL_MISSING) return NAN;
  double magnitude = INFINITY;
  if (number->kind != DECIMAL_INFINITY && !read_quickly(number, &magnitude)) return read_slowly(number, single);
  if (single && isfinite(magnitude)) {
    float narrow = (float)magnitude;
    double beyond = magnitude + (magnitude - narrow);
    if (magnitude != narrow && (float)beyond == beyond) return read_slowly(number, single);
    magnitude = narrow;
  }
  return number->negative ? -magnitude : magnitude;
}

bool decimal_whole(const decimal *number, io_number *whole) {
  *whole = (io_number){.negative = number->negative, .magnitude = number->digits};
  if (number->kind > DECIMAL_BOOL) return false;
  if (!number->is_long && !number->exponent) return true;
  long places = number->exponent;
  const char *end = number->start;
  for (; end < number->end && (*end | ' ') != 'e'; end++) places += is_digit(*end);
  whole->magnitude = 0;
  for (const char *at = number->start; at < end || (places > 0 && whole->magnitude); at += at < end) {
    if (at < end && !is_digit(*at)) continue;
    unsigned digit = at < end ? (unsigned)(*at - '0') : 0;
    if (places <= 0 && digit) return false;
    if (places <= 0) continue;
    if (whole->magnitude > (UINT64_MAX - digit) / 10) return false;
    whole->magnitude = whole->magnitude * 10 + digit;
    places--;
  }
  return true;
}
