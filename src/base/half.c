// Conversions of floats of 16 bits.
#include "base/half.h"

#include <math.h>
#include <stdio.h>

enum { SIGN = 0x8000, MAGNITUDE = 0x7fff };

static int infinity_bits(half_format format) { return MAGNITUDE >> format << format; }
static int least_exponent(half_format format) { return 2 - (1 << (14 - format)); }

uint16_t half_from_double(half_format format, double value) {
  if (isnan(value)) return MAGNITUDE;
  int sign = signbit(value) ? SIGN : 0, least = least_exponent(format);
  if (isinf(value)) return (uint16_t)(sign | infinity_bits(format));
  int exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
  // The leading digit, and a carry from rounding, add to the exponent's field.
  int bits = ((exponent - least) << format) + (int)rint(ldexp(fabs(value), (int)format - exponent));
  return (uint16_t)(sign | (bits < infinity_bits(format) ? bits : infinity_bits(format)));
}

double half_to_double(half_format format, uint16_t bits) {
  int magnitude = bits & MAGNITUDE, steps = magnitude >> format ? (magnitude >> format) - 1 : 0;
  if (magnitude > infinity_bits(format)) return NAN;
  double value = magnitude == infinity_bits(format)
                     ? INFINITY
                     : ldexp(magnitude - (steps << format), least_exponent(format) + steps - (int)format);
  return bits & SIGN ? -value : value;
}

void format_half(char out[NUMBER_TEXT], half_format format, uint16_t bits) {
  double value = half_to_double(format, bits);
  // A whole number that is short anyway is shown as it is: 65504, not 65500.
  bool is_plain = !isfinite(value) || (value == floor(value) && fabs(value) < 1e7);
  for (int digits = 1; !is_plain && digits <= 5; digits++) {
    int place = (int)floor(log10(fabs(value))) + 1 - digits;
    snprintf(out, NUMBER_TEXT, "%llde%d", llrint(value / pow(10, place)), place);
    double shorter = parse_float(out, NULL, false);
    if (half_from_double(format, shorter) != bits) continue;
    value = shorter;
    break;
  }
  format_float(out, value, false);
}
