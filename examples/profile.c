// Profiles a chain of array operations, with a mark after each stage.
//
//   profile [SIZE [SALT [OUT]]]      OUT is profile.csv unless given; .html gives the viewer, .json a Chrome trace
//
// The size and the salt come at run time, so nothing can be computed ahead, and a new one compiles nothing.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "hone.h"

static const char program[] = "fn halve(x: f32[n]) -> f32[n] {\n"
                              "  return 0.5 * x;\n"
                              "}\n"
                              "fn ramp(x: f32[n]) -> f32[n] {\n"
                              "  let steps = f32(iota(n) & 7);\n"
                              "  return x * steps + x;\n"
                              "}\n"
                              "fn smooth(u: f32[n]) -> f32[n] {\n"
                              "  let last = n - 1;\n"
                              "  return tabulate(n, i =>\n"
                              "    (u[max(i - 1, 0)] + u[min(i + 1, last)]) / 2);\n"
                              "}\n"
                              "fn blend(x: f32[n], y: f32[n]) -> f32[n] {\n"
                              "  return y + 0.25 * x;\n"
                              "}\n";

enum { ROUNDS = 8 };

static hone_value make_input(hone_ctx *ctx, float *scratch, int64_t size, int64_t salt) {
  int64_t start = hone_profile_clock();
  for (int64_t i = 0; i < size; i++) scratch[i] = (float)((i + salt) % 251);
  hone_profile_span(ctx, "write/make_input", start, (uint64_t)size * sizeof *scratch);
  return hone_from(ctx, HONE_F32, 1, &size, scratch);
}

static int run_stages(hone_ctx *ctx, float *data, int64_t size, int64_t salt) {
  hone_value x = make_input(ctx, data, size, salt), y = make_input(ctx, data, size, salt + 1);
  hone_profile_mark(ctx, "uploaded");

  // These nine calls become one kernel.
  for (int round = 0; round < ROUNDS; round++) x = hone_apply("halve", x);
  x = hone_apply("ramp", x);
  hone_profile_mark(ctx, "scaled");

  for (int round = 0; round < ROUNDS; round++) x = hone_start(hone_apply("smooth", x));
  hone_profile_mark(ctx, "smoothed");

  // The write to `y` must copy it, since `before` still holds the old value. The profile names both lines.
  hone_value before = hone_share(y);
  y = hone_start(hone_set(y, 0, hone_f32(ctx, 1)));
  hone_drop(before);
  y = hone_apply("blend", x, y);
  hone_profile_mark(ctx, "blended");

  int status = hone_read(y, data, (size_t)size * sizeof *data);
  hone_profile_mark(ctx, "read");
  return status;
}

// -1 unless the word is a whole number from 0 to 2^40.
static int64_t parse_count(const char *word) {
  char *end = NULL;
  errno = 0;
  long long value = strtoll(word, &end, 10);
  return errno || end == word || *end || value < 0 || value > 1LL << 40 ? -1 : value;
}

int main(int count, char **words) {
  int64_t size = count > 1 ? parse_count(words[1]) : 6553600, salt = count > 2 ? parse_count(words[2]) : 2;
  const char *path = count > 3 ? words[3] : "profile.csv";
  if (size < 1 || salt < 0 || count > 4) {
    fprintf(stderr, "usage: %s [SIZE [SALT [OUT]]], with a size from 1 and a salt from 0\n", words[0]);
    return 2;
  }
  float *data = malloc((size_t)size * sizeof *data);
  if (!data) {
    fprintf(stderr, "no memory for %lld elements\n", (long long)size);
    return 1;
  }

  hone_ctx *ctx = hone_open(NULL);
  hone_load_named(ctx, "stages.hone", program);
  hone_profile_start(ctx);
  int status = run_stages(ctx, data, size, salt);
  hone_profile_stop(ctx);
  char *summary =
      status == 0 && hone_profile_dump(ctx, path) == 0 ? hone_profile_text(ctx, HONE_PROFILE_SUMMARY) : NULL;
  if (summary)
    printf("y[0] = %g, y[n/2] = %g, y[n-1] = %g\n\n%s\nWrote %s\n", data[0], data[size / 2], data[size - 1], summary,
           path);
  else
    fprintf(stderr, "%s\n", hone_error(ctx));
  status = summary ? 0 : 1;
  hone_free(summary);
  hone_close(ctx);
  free(data);
  return status;
}
