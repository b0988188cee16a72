// A user's program, built outside the checkout. It prints 14, on the device that it is given.
#include <hone.h>
#include <stdio.h>

// Hone has an internal function of this name, which must not clash with it.
int fail(const char *message);
int fail(const char *message) { return fprintf(stderr, "%s\n", message); }

int main(int count, char **words) {
  hone_ctx *ctx = hone_open(count > 1 ? words[1] : "cpu");
  hone_value x = hone_from(ctx, HONE_F32, 1, (int64_t[]){3}, (float[]){1, 2, 3});
  float result = 0;
  int status = hone_read(hone_apply("x => sum(x * x)", x), &result, sizeof result);
  if (status == 0)
    printf("%g\n", result);
  else
    fail(hone_error(ctx));
  hone_close(ctx);
  return status;
}
