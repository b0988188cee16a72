// Growing strings, and numbers as text. Nothing here depends on the locale.
#ifndef HONE_BASE_TEXT_H
#define HONE_BASE_TEXT_H

#include <stdint.h>

#include "base/job.h"

// Start one as `(text){.job = j}`.
typedef struct text {
  job *job;
  char *data;
  size_t length, capacity;
} text;

void text_append(text *out, const char *start, size_t length);
void text_add(text *out, const char *string);
// Formats like printf, but takes no floating-point conversion: use format_float.
void text_printf(text *out, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_string(const text *from);

enum { NUMBER_TEXT = 40 };

// The shortest decimal that reads back as the same f32 (if `single`) or f64; or NaN, Infinity, -Infinity.
void format_float(char out[NUMBER_TEXT], double value, bool single);
// Reads a decimal number, rounded once to f32 (if `single`) or f64. `end` may be NULL.
double parse_float(const char *start, const char **end, bool single);

#endif
