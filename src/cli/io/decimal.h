// Numbers as text files spell them. Each keeps its digits until its type is known, so that it is rounded only once.
#ifndef HONE_CLI_IO_DECIMAL_H
#define HONE_CLI_IO_DECIMAL_H

#include "cli/io/array.h"

typedef enum decimal_kind {
  DECIMAL_INTEGER,
  DECIMAL_FLOAT, // written with a decimal mark or an exponent
  DECIMAL_BOOL,
  DECIMAL_NAN,
  DECIMAL_INFINITY,
  DECIMAL_MISSING,
} decimal_kind;

// Its magnitude is digits * 10^exponent, unless it is long.
typedef struct decimal {
  decimal_kind kind;
  bool negative;
  bool is_long; // it has more digits than 64 bits hold
  int exponent;
  uint64_t digits;
  const char *start, *end;
} decimal;

enum { LONGEST_DECIMAL = 400 };

// Reads the longest number at `start` that has `mark` as its decimal mark. False if there is none.
// Knowing that the text goes on to `text_end` makes it quicker.
bool decimal_scan_in(const char *start, const char *text_end, char mark, decimal *number);
static inline bool decimal_scan(const char *start, char mark, decimal *number) {
  return decimal_scan_in(start, start, mark, number);
}
// Whether the whole word is a name such as `NaN`, `-inf` or `true`, or marks a missing value, as `NA` and `null` do.
bool decimal_named(const char *start, size_t length, decimal *number);
// The nearest f32 (if `single`) or f64.
double decimal_real(const decimal *number, bool single);
// False unless it is whole, as `12`, `12.0` and `1.2e1` are, and below 2^64.
bool decimal_whole(const decimal *number, io_number *whole);

#endif
