// Floats of 16 bits, as their bits: IEEE's binary16, and bfloat16.
#ifndef HONE_BASE_HALF_H
#define HONE_BASE_HALF_H

#include <stdint.h>

#include "base/text.h"

// Each is its number of bits of fraction.
typedef enum half_format { HALF_IEEE = 10, HALF_BRAIN = 7 } half_format;

// The nearest, or the even one of two.
uint16_t half_from_double(half_format format, double value);
double half_to_double(half_format format, uint16_t bits);
// The fewest digits that are read back as the same.
void format_half(char out[NUMBER_TEXT], half_format format, uint16_t bits);

#endif
