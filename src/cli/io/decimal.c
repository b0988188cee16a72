// Reads decimal numbers, most of them without strtod, which would take longer than all else in reading a table.
#include "cli/io/decimal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SHORT_DIGITS = 19, QUICK_EXPONENT = 27, LARGEST_EXPONENT = 1 << 28 };

static bool is_digit(char c) { return (unsigned char)(c - '0') < 10; }

// Eight bytes at a time where the text is long enough, since a loop's end after each digit is hard to predict. The
// digits are moved to the top of the word, and then pairs of them are joined, then fours, then both.
static inline const char *scan_digits(const char *at, const char *text_end, uint64_t *value) {
  static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  for (uint64_t bytes = 0; text_end - at >= 8; at += 8) {
    memcpy(&bytes, at, sizeof bytes);
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) bytes = __builtin_bswap64(bytes);
    bytes ^= 0x3030303030303030;
    uint64_t others = (bytes | (bytes + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0;
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    bytes = bytes << (32 - 4 * count) << (32 - 4 * count);
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    *value = *value * tens[count] + (uint32_t)(bytes * 10000 + (bytes >> 32));
    if (others) return at + count;
  }
  for (; is_digit(*at); at++) *value = *value * 10 + (uint64_t)(*at - '0');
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

static ptrdiff_t leading_zeros(const char *at, char mark) {
  size_t count = strspn(at, "0");
  return (ptrdiff_t)(at[count] == mark ? count + strspn(at + count + 1, "0") : count);
}

// number = ["+" | "-"] (digits [mark [digits]] | mark digits) [("e" | "E") ["+" | "-"] digits]
bool decimal_scan_in(const char *start, const char *text_end, char mark, decimal *number) {
  uint64_t digits = 0;
  // The digits before the mark are seldom many.
  const char *first = start + ((*start == '-') | (*start == '+')), *point = scan_digits(first, first, &digits),
             *at = point;
  if (*point == mark) at = scan_digits(point + 1, text_end, &digits);
  ptrdiff_t count = at - first - (at != point);
  if (!count) return false;
  if (count > SHORT_DIGITS) count -= leading_zeros(first, mark);
  number->negative = *start == '-';
  number->is_long = count > SHORT_DIGITS;
  number->digits = digits;
  number->exponent = at == point ? 0 : (int)(point + 1 - at);
  number->start = start;
  number->end = (*at | ' ') == 'e' ? scan_exponent(at, &number->exponent) : at;
  number->kind = number->end == point ? DECIMAL_INTEGER : DECIMAL_FLOAT;
  return true;
}

static bool is_named(const char *start, size_t length, const char *name) {
  return strlen(name) == length && (*start | ' ') == *name && strncasecmp(start, name, length) == 0;
}

bool decimal_named(const char *start, size_t length, decimal *number) {
  // As pandas, R, Julia, spreadsheets and databases write them. Case counts, since `Na` may head a column.
  static const char *const missing[] = {"",     "NA",   "null", "NULL",    "N/A", "n/a",
                                        "#N/A", "<NA>", "None", "missing", "\\N"};
  *number = (decimal){.kind = DECIMAL_MISSING, .start = start, .end = start + length};
  for (size_t i = 0; i < COUNT_OF(missing); i++)
    if ((!length || *missing[i] == *start) && strlen(missing[i]) == length && memcmp(start, missing[i], length) == 0)
      return true;
  number->kind = DECIMAL_BOOL;
  number->digits = is_named(start, length, "true");
  if (number->digits || is_named(start, length, "false")) return true;
  number->negative = *start == '-';
  if (*start == '-' || *start == '+') start++, length--;
  number->kind = is_named(start, length, "nan") ? DECIMAL_NAN : DECIMAL_INFINITY;
  return number->kind == DECIMAL_NAN || is_named(start, length, "inf") || is_named(start, length, "infinity");
}

static __attribute__((noinline)) double read_slowly(const decimal *number, bool single) {
  size_t length = (size_t)(number->end - number->start);
  // No number that long has a decimal comma.
  if (length >= LONGEST_DECIMAL) return parse_float(number->start, NULL, single);
  char copy[LONGEST_DECIMAL];
  for (size_t i = 0; i < length; i++) copy[i] = (char)(number->start[i] == ',' ? '.' : number->start[i]);
  copy[length] = '\0';
  return parse_float(copy, NULL, single);
}

typedef unsigned __int128 wide;

// A power of five, shifted left until its top bit is set, and 2^126 over that.
typedef struct power {
  uint64_t value, inverse;
  int shift;
} power;

#define POWER(p)                                                                                                       \
  { p##ULL << __builtin_clzll(p), ((wide)1 << (126 - __builtin_clzll(p))) / p##ULL, __builtin_clzll(p) }
static const power fives[QUICK_EXPONENT + 1] = {POWER(1),
                                                POWER(5),
                                                POWER(25),
                                                POWER(125),
                                                POWER(625),
                                                POWER(3125),
                                                POWER(15625),
                                                POWER(78125),
                                                POWER(390625),
                                                POWER(1953125),
                                                POWER(9765625),
                                                POWER(48828125),
                                                POWER(244140625),
                                                POWER(1220703125),
                                                POWER(6103515625),
                                                POWER(30517578125),
                                                POWER(152587890625),
                                                POWER(762939453125),
                                                POWER(3814697265625),
                                                POWER(19073486328125),
                                                POWER(95367431640625),
                                                POWER(476837158203125),
                                                POWER(2384185791015625),
                                                POWER(11920928955078125),
                                                POWER(59604644775390625),
                                                POWER(298023223876953125),
                                                POWER(1490116119384765625),
                                                POWER(7450580596923828125)};

// digits * 2^62 / five, with the lowest bit set if it is inexact.
static __attribute__((noinline)) uint64_t divide_exactly(uint64_t digits, uint64_t five) {
  uint64_t quotient = (uint64_t)(((wide)digits << 62) / five);
  return quotient | (quotient * five != digits << 62);
}

// The inverse gives that at most 2 too low, which changes no rounding unless the low bits are about to carry.
static uint64_t divide(uint64_t digits, const power *five) {
  uint64_t quotient = (uint64_t)((wide)digits * five->inverse >> 64);
  return (uint8_t)(quotient + 2) > 2 ? quotient | 1 : divide_exactly(digits, five->value);
}

// digits * 10^exponent is digits * 5^exponent * 2^exponent. The first two give more bits than a float has, the lowest
// of which records whether any remain; so the conversion rounds as it would the exact number.
static double read_quickly(const decimal *number, bool single) {
  const power *five = &fives[abs(number->exponent)];
  int shift = __builtin_clzll(number->digits), twos = number->exponent - shift;
  uint64_t digits = number->digits << shift, top = 0;
  if (number->exponent < 0) {
    top = divide(digits, five);
    twos += five->shift - 62;
  } else {
    wide product = (wide)digits * five->value;
    top = (uint64_t)(product >> 65) | (product << 63 != 0);
    twos += 65 - five->shift;
  }
  uint64_t bits = (uint64_t)number->negative << 63 | (uint64_t)(DBL_MAX_EXP - 1 + twos) << (DBL_MANT_DIG - 1);
  double scale = 0;
  memcpy(&scale, &bits, sizeof scale);
  return single ? (float)((float)(int64_t)top * scale) : (double)(int64_t)top * scale;
}

double decimal_real(const decimal *number, bool single) {
  if (number->kind == DECIMAL_NAN || number->kind == DECIMAL_MISSING) return NAN;
  if (number->kind == DECIMAL_INFINITY) return number->negative ? -INFINITY : INFINITY;
  if (number->is_long || abs(number->exponent) > QUICK_EXPONENT) return read_slowly(number, single);
  return number->digits ? read_quickly(number, single) : number->negative ? -0.0 : 0.0;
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
