// Measures the greatest error of each math function on devices, against libm's long double, and prints a table.
#include <float.h>
#include <hone.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

static const char usage[] = "usage: bench_accuracy [--limit ULP] DEVICE...\n"
                            "Prints each function's greatest error in ULP, as f32 / f64, where arguments and result\n"
                            "are not subnormal. With --limit, the status is 1 if one is greater.\n";

enum { SAMPLES = 1 << 17 };

static long double quotient(long double x, long double y) { return x / y; }
static long double inverse_root(long double x) { return 1 / sqrtl(x); }

typedef struct function {
  const char *name, *call;
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
} function;

static const function functions[] = {
    {"/", "x / y", NULL, quotient},   {"%", "x % y", NULL, fmodl},
    {"sqrt", "sqrt(x)", sqrtl, NULL}, {"rsqrt", "rsqrt(x)", inverse_root, NULL},
    {"exp", "exp(x)", expl, NULL},    {"log", "log(x)", logl, NULL},
    {"pow", "pow(x, y)", NULL, powl}, {"sin", "sin(x)", sinl, NULL},
    {"cos", "cos(x)", cosl, NULL},    {"tan", "tan(x)", tanl, NULL},
    {"tanh", "tanh(x)", tanhl, NULL}, {"atan2", "atan2(x, y)", NULL, atan2l},
    {"erf", "erf(x)", erfl, NULL},
};

// In -1..1, and the same on every run.
static double random_number(uint64_t *state) {
  *state = hash_mix(*state, 1);
  return (double)(int64_t)*state * 0x1p-63;
}

// Numbers of every size, everyday ones, and those near 1 and near multiples of pi / 2, where functions cancel.
static double sample(uint64_t *state, int kind, int most_exponent) {
  double a = random_number(state), b = random_number(state);
  switch (kind % 6) {
  case 0: return copysign(exp2(a * (most_exponent - 3)), b);
  case 1: return copysign(exp2(a * 20), b);
  case 2: return a * 4;
  case 3: return a * most_exponent * M_LN2;
  case 4: return 1 + a * exp2(-12 * fabs(b));
  default: return rint(a * exp2(24 * fabs(b))) * M_PI_2;
  }
}

typedef union numbers {
  float single[SAMPLES];
  double twice[SAMPLES];
} numbers;

static double get(const numbers *from, bool single, int i) { return single ? from->single[i] : from->twice[i]; }

static void put(numbers *to, bool single, int i, double value) {
  if (single)
    to->single[i] = (float)value;
  else
    to->twice[i] = value;
}

static void make_arguments(const function *f, bool single, numbers *x, numbers *y) {
  uint64_t state = 1;
  int most_exponent = single ? FLT_MAX_EXP : DBL_MAX_EXP;
  for (int i = 0; i < SAMPLES; i++) {
    put(x, single, i, sample(&state, i, most_exponent));
    double size = log2(fabs(get(x, single, i)));
    // Powers whose results span the type's range.
    bool aimed = f->binary == powl && i / 6 % 2 && size != 0;
    put(y, single, i, aimed ? random_number(&state) * most_exponent / size : sample(&state, i / 12, most_exponent));
  }
}

static double error_in_places(double found, long double right, bool single) {
  long double rounded = single ? (float)right : (double)right;
  if (!isfinite(rounded) || !isfinite(found)) return found == rounded || (isnan(found) && isnan(right)) ? 0 : INFINITY;
  if (fabsl(right) < (single ? FLT_MIN : DBL_MIN)) return fabs(found) <= (single ? FLT_MIN : DBL_MIN) ? 0 : INFINITY;
  return (double)ldexpl(fabsl(found - right), (single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1 - ilogbl(right));
}

// Negative if the device does not run it.
static double measure(hone_ctx *ctx, const function *f, bool single) {
  static numbers x, y, found;
  make_arguments(f, single, &x, &y);
  char source[64];
  snprintf(source, sizeof source, "(x, y) => %s", f->call);
  hone_dtype type = single ? HONE_F32 : HONE_F64;
  const int64_t shape[] = {SAMPLES};
  hone_value result = hone_apply(source, hone_from(ctx, type, 1, shape, &x), hone_from(ctx, type, 1, shape, &y));
  if (hone_read(result, &found, SAMPLES * hone_dtype_size(type)) != 0) {
    fprintf(stderr, "%s\n", hone_error(ctx));
    return -1;
  }
  double worst = 0;
  for (int i = 0; i < SAMPLES; i++) {
    long double a = get(&x, single, i), b = get(&y, single, i);
    worst = fmax(worst, error_in_places(get(&found, single, i), f->unary ? f->unary(a) : f->binary(a, b), single));
  }
  return worst;
}

static bool print_row(const char *device, double limit) {
  hone_ctx *ctx = hone_open(device);
  bool within = true;
  printf("| `%s` |", device);
  for (size_t i = 0; i < COUNT_OF(functions); i++) {
    for (int single = 1; single >= 0; single--) {
      double error = measure(ctx, &functions[i], single);
      within &= error >= 0 && error <= limit;
      if (error < 0)
        printf(" none");
      else
        printf(" %.1f", ceil(10 * error) / 10);
      printf(single ? " /" : " |");
    }
  }
  printf("\n");
  hone_close(ctx);
  return within;
}

int main(int count, char **words) {
  bool limited = count > 2 && strcmp(words[1], "--limit") == 0;
  int first = limited ? 3 : 1;
  if (count <= first || words[first][0] == '-') {
    fputs(usage, stderr);
    return 2;
  }
  printf("| device |");
  for (size_t i = 0; i < COUNT_OF(functions); i++) printf(" `%s` |", functions[i].name);
  printf("\n|---|");
  for (size_t i = 0; i < COUNT_OF(functions); i++) printf("---|");
  printf("\n");
  bool within = true;
  for (int i = first; i < count; i++) within &= print_row(words[i], limited ? strtod(words[2], NULL) : INFINITY);
  return limited && !within;
}
