// Times what the C library adds around a kernel: cached calls, and real-time plans beside a plain C loop.
//
// usage: bench_calls [DEVICE], from the repository's root. It prints `measure,value,unit`.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "hone.h"

enum { ROUNDS = 101, SMALL = 16, BLOCK = 256, BLOCKS = 100000, TABLE_BITS = 11, TABLE = 1 << TABLE_BITS };
enum { FRACTION_BITS = 32 - TABLE_BITS, STEP = 39370534 }; // 440 Hz at 48 kHz

static hone_ctx *ctx;

static void require(bool succeeded) {
  if (succeeded) return;
  const char *message = hone_error(ctx);
  fprintf(stderr, "bench_calls: %s\n", message ? message : "a result is wrong");
  exit(1);
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(double *times, int count, double share) {
  qsort(times, (size_t)count, sizeof *times, compare);
  return times[(int)(share * (count - 1))];
}

static void report(const char *measure, double value, const char *unit) {
  printf("%s,%.3f,%s\n", measure, value, unit);
}

// Each step adds 1 to every element.
static hone_value one_call(hone_value x) { return hone_start(hone_apply("(x, a) => x + a", x, hone_f32(ctx, 1))); }

static hone_value call_and_read(hone_value x) {
  float found[SMALL];
  x = hone_apply("(x, a) => x + a", x, hone_f32(ctx, 1));
  require(hone_read(hone_share(x), found, sizeof found) == HONE_OK);
  return x;
}

static hone_value lazy_call(hone_value x) { return hone_apply("(x, a) => x + a", x, hone_f32(ctx, 1)); }

// The time includes making the scalar, and the wait for the device at the end of each round.
static void time_calls(const char *measure, hone_value (*step)(hone_value)) {
  enum { CALLS = 512 };
  double times[ROUNDS];
  float found[SMALL] = {0};
  hone_value x = hone_from(ctx, HONE_F32, 1, (int64_t[]){SMALL}, found);
  for (int round = 0; round < ROUNDS; round++) {
    int64_t start = clock_now();
    for (int i = 0; i < CALLS; i++) x = step(x);
    x = hone_wait(x);
    times[round] = (double)(clock_now() - start) / 1e3 / CALLS;
  }
  require(hone_read(x, found, sizeof found) == HONE_OK && found[SMALL - 1] == ROUNDS * CALLS);
  report(measure, quantile(times, ROUNDS, 0.5), "us");
}

static float table[TABLE + 1];
static uint32_t plain_phase;

static inline __attribute__((always_inline)) void oscillate(float *restrict out, uint32_t step) {
  uint32_t first = plain_phase;
  for (uint32_t i = 0; i < BLOCK; i++) {
    uint32_t phase = first + i * step;
    int32_t at = (int32_t)(phase >> FRACTION_BITS);
    float between = (float)(int32_t)(phase & ((1U << FRACTION_BITS) - 1)) * (1.0F / (1 << FRACTION_BITS));
    out[i] = table[at] + between * (table[at + 1] - table[at]);
  }
  plain_phase = first + BLOCK * step;
}

static volatile uint32_t plain_step = STEP;

static void plain_block(void *unused, float *out) {
  (void)unused;
  oscillate(out, plain_step);
}

// Hone compiles for this processor, so the plain loop gets its vectors too, and the faster of the two counts.
#if defined(__x86_64__)
#if defined(__clang__)
__attribute__((target("arch=skylake")))
#else
__attribute__((target("avx2,fma,tune=skylake"), optimize("O3")))
#endif
static void
wide_block(void *unused, float *out) {
  (void)unused;
  oscillate(out, plain_step);
}
#define WIDE_BLOCK (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? wide_block : plain_block)
#else
#define WIDE_BLOCK plain_block
#endif

static void plan_block(void *plan, float *out) { require(hone_plan_run(plan, NULL, (void *[]){out}) == HONE_OK); }

typedef void block_maker(void *data, float *out);

static double time_blocks(block_maker *volatile make, void *data, int blocks, float *out) {
  int64_t start = clock_now();
  for (int i = 0; i < blocks; i++) make(data, out);
  return (double)(clock_now() - start) / 1e6;
}

static void report_spread(const char *name, block_maker *make, void *data, int blocks) {
  static double times[BLOCKS];
  float out[BLOCK];
  for (int i = 0; i < blocks; i++) times[i] = 1e3 * time_blocks(make, data, 1, out);
  printf("%s_median_block,%.3f,us\n", name, quantile(times, blocks, 0.5));
  printf("%s_99.9th_percentile_block,%.3f,us\n", name, quantile(times, blocks, 0.999));
  printf("%s_worst_block,%.3f,us\n", name, quantile(times, blocks, 1));
}

static hone_plan *prepare_oscillator(void) {
  require(hone_load_file(ctx, "examples/synth.hone") == HONE_OK);
  hone_value wave = hone_call(ctx, "sawtooth", 0, NULL), step = hone_from(ctx, HONE_U32, 0, NULL, &(uint32_t){STEP});
  require(hone_read(hone_share(wave), table, sizeof table) == HONE_OK);
  hone_plan *plan =
      hone_prepare(ctx, "(o, step) => oscillate(o, step, 256)", hone_apply("t => Oscillator(t, 0)", wave), 1, &step);
  require(plan != NULL);
  return plan;
}

// The three take short turns, so that a disturbance meets all alike. The median turn is scaled up to all the blocks.
static void compare_oscillators(hone_plan *plan) {
  enum { TURNS = 100 };
  double planned[TURNS], plain[TURNS], wide[TURNS];
  _Alignas(64) float expected[BLOCK], found[BLOCK];
  for (int turn = 0; turn < TURNS; turn++) {
    uint32_t phase = plain_phase;
    planned[turn] = time_blocks(plan_block, plan, BLOCKS / TURNS, found);
    plain[turn] = time_blocks(plain_block, NULL, BLOCKS / TURNS, expected);
    plain_phase = phase;
    wide[turn] = time_blocks(WIDE_BLOCK, NULL, BLOCKS / TURNS, expected);
    for (int i = 0; i < BLOCK; i++) require(fabsf(found[i] - expected[i]) < 1e-5F);
  }
  double hone = quantile(planned, TURNS, 0.5), best = fmin(quantile(plain, TURNS, 0.5), quantile(wide, TURNS, 0.5));
  report("oscillator_plan", TURNS * hone, "ms");
  report("oscillator_plain_c", TURNS * best, "ms");
  report("oscillator_ratio", hone / best, "");
  report_spread("oscillator_plain_c", WIDE_BLOCK, NULL, BLOCKS);
}

// A filter that rings down through the denormals must take as long as one that does not.
static void time_decay(void) {
  double times[2];
  for (int quiet = 0; quiet < 2; quiet++) {
    hone_value state = hone_f32(ctx, quiet ? 1e-38F : 1), factor = hone_f32(ctx, quiet ? 0.9999F : 1);
    hone_plan *plan = hone_prepare(
        ctx, "(s, a) => { var v = s; var y = fill(256, 0.0); for i in 0..256 { v *= a; y[i] = v; } return (v, y); }",
        state, 1, &factor);
    float out[BLOCK];
    times[quiet] = time_blocks(plan_block, plan, BLOCKS, out);
    hone_plan_free(plan);
  }
  report("denormal_ratio", times[1] / times[0], "");
}

int main(int count, char **words) {
  ctx = hone_open(count > 1 ? words[1] : NULL);
  hone_device device;
  require(hone_get_device(ctx, &device) == HONE_OK);
  printf("# %s: %s\n", device.name, device.description);
  time_calls("cached_call", one_call);
  time_calls("cached_call_and_read", call_and_read);
  time_calls("fused_call", lazy_call);
  hone_plan *plan = prepare_oscillator();
  bool is_cpu = strcmp(device.name, "cpu") == 0;
  if (is_cpu) compare_oscillators(plan);
  report_spread("oscillator_plan", plan_block, plan, is_cpu ? BLOCKS : BLOCKS / 20);
  if (is_cpu) time_decay();
  hone_plan_free(plan);
  hone_close(ctx);
  return 0;
}
