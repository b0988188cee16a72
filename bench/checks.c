// Checks the results of the workloads that are not stencils. Where that would be slow they check a sample, which has
// both ends and an odd stride between them.
#include "checks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MANY = 1 << 21, FEW = 256 };

#define COMPLAIN(t, ...) (snprintf((t)->message, sizeof(t)->message, __VA_ARGS__), false)

bool has_outputs(trial *t, int count, int64_t length) {
  if (t->output_count != count) return COMPLAIN(t, "%d results instead of %d", t->output_count, count);
  for (int i = 0; i < count; i++)
    if (t->lengths[i] != length) return COMPLAIN(t, "%" PRId64 " elements instead of %" PRId64, t->lengths[i], length);
  return true;
}

static bool differs(trial *t, int output, int64_t i, double found, double expected) {
  return COMPLAIN(t, "element %" PRId64 " of result %d is %.9g instead of %.9g", i, output, found, expected);
}

bool is_near(trial *t, int output, int64_t i, double expected, double tolerance) {
  double found = ((const float *)t->outputs[output])[i];
  return fabs(found - expected) <= tolerance || differs(t, output, i, found, expected);
}

double *new_doubles(int64_t count) {
  double *values = calloc((size_t)count, sizeof *values);
  if (values) return values;
  fputs("bench: out of memory\n", stderr);
  _Exit(1);
}

// Calls `check` for about `wanted` of `count` places.
static bool sample(trial *t, int64_t count, int64_t wanted, bool (*check)(trial *, int64_t)) {
  int64_t stride = count / wanted | 1;
  int64_t edge = wanted / 16 + 1;
  for (int64_t i = 0; i < count; i += i < edge || i + stride + edge >= count ? 1 : stride)
    if (!check(t, i)) return false;
  return true;
}

static bool copy_at(trial *t, int64_t i) { return is_near(t, 0, i, (float)(float_at(t, 0, i) + 1), 0); }
bool check_copy(trial *t) { return has_outputs(t, 1, t->size) && sample(t, t->size, MANY, copy_at); }

static bool axpy_at(trial *t, int64_t i) {
  return is_near(t, 0, i, (float)(2 * float_at(t, 0, i) + float_at(t, 1, i)), 0);
}
bool check_axpy(trial *t) { return has_outputs(t, 1, t->size) && sample(t, t->size, MANY, axpy_at); }

static bool chain_at(trial *t, int64_t i) {
  double x = float_at(t, 0, i) / 256 * (double)(i + 1) * 1.0001 + (double)(i & 7);
  double expected = float_at(t, 1, i) + 8.25 * x;
  return is_near(t, 0, i, expected, 2e-6 * expected);
}
bool check_chain(trial *t) { return has_outputs(t, 1, t->size) && sample(t, t->size, MANY, chain_at); }

static double normal(double d) { return erfc(-d / sqrt(2)) / 2; }

static bool prices_at(trial *t, int64_t i) {
  double spot = float_at(t, 0, i);
  double strike = float_at(t, 1, i);
  double years = float_at(t, 2, i);
  double spread = 0.3 * sqrt(years);
  double d = (log(spot / strike) + 0.065 * years) / spread;
  double discounted = strike * exp(-0.02 * years);
  double tolerance = 2e-6 * (spot + strike);
  return is_near(t, 0, i, spot * normal(d) - discounted * normal(d - spread), tolerance) &&
         is_near(t, 1, i, discounted * normal(spread - d) - spot * normal(-d), tolerance);
}
bool check_blackscholes(trial *t) { return has_outputs(t, 2, t->size) && sample(t, t->size, MANY, prices_at); }

bool check_total(trial *t) {
  double sum = 0;
  for (int64_t i = 0; i < t->size; i++) sum += float_at(t, 0, i);
  return has_outputs(t, 1, 1) && is_near(t, 0, 0, sum, 2e-6 * sum);
}

bool check_dot(trial *t) {
  double sum = 0;
  for (int64_t i = 0; i < t->size; i++) sum += float_at(t, 0, i) * float_at(t, 1, i);
  return has_outputs(t, 1, 1) && is_near(t, 0, 0, sum, 2e-6 * sum);
}

bool check_scan(trial *t) {
  bool right = has_outputs(t, 1, t->size);
  double sum = 0;
  for (int64_t i = 0; right && i < t->size; i++) {
    sum += float_at(t, 0, i);
    right = is_near(t, 0, i, sum, 1e-4 * sum);
  }
  return right;
}

// Without a branch on the element, which would be mispredicted half the time.
bool check_select(trial *t) {
  const float *found = t->outputs[0];
  int64_t kept = 0;
  for (int64_t i = 0; i < t->size; i++) {
    double value = float_at(t, 0, i);
    if (kept < t->lengths[0] && ((value > 0.5) & (found[kept] != value)))
      return differs(t, 0, kept, found[kept], value);
    kept += value > 0.5;
  }
  return has_outputs(t, 1, kept);
}

static int32_t key_at(const trial *t, int64_t i) {
  return (int32_t)(scrambled(0, i) >> (64 - t->workload->inputs[0].number));
}

bool check_histogram(trial *t) {
  if (!has_outputs(t, 1, 256)) return false;
  const int64_t *found = t->outputs[0];
  int64_t counts[256] = {0};
  for (int64_t i = 0; i < t->size; i++) counts[key_at(t, i)]++;
  for (int i = 0; i < 256; i++)
    if (found[i] != counts[i]) return differs(t, 0, i, (double)found[i], (double)counts[i]);
  return true;
}

// In order, and with the same sum of hashes as the input.
bool check_sort(trial *t) {
  if (!has_outputs(t, 1, t->size)) return false;
  const int32_t *found = t->outputs[0];
  uint64_t balance = 0;
  for (int64_t i = 0; i < t->size; i++) {
    if (i > 0 && found[i] < found[i - 1]) return COMPLAIN(t, "element %" PRId64 " is out of order", i);
    balance += scrambled(1, found[i]) - scrambled(1, key_at(t, i));
  }
  return balance == 0 || COMPLAIN(t, "the sorted keys are not those of the input");
}

static bool softmax_at(trial *t, int64_t row) {
  int64_t width = input_axis(t, 0, 1);
  double sum = 0;
  for (int64_t i = row * width; i < (row + 1) * width; i++) sum += exp(float_at(t, 0, i));
  for (int64_t i = row * width; i < (row + 1) * width; i++)
    if (!is_near(t, 0, i, exp(float_at(t, 0, i)) / sum, 2e-5 / sum)) return false;
  return true;
}

bool check_softmax(trial *t) {
  return has_outputs(t, 1, t->size * input_axis(t, 0, 1)) && sample(t, t->size, FEW, softmax_at);
}

// The relative error to allow in a sum of `count` floats that is not pairwise: it grows as a random walk does.
static double drift(int64_t count) { return 2e-6 + 2e-7 * sqrt((double)count); }

static bool force_at(trial *t, int64_t i) {
  double force[3] = {0};
  double magnitude = 0;
  for (int64_t j = 0; j < t->size; j++) {
    double gap[3];
    for (int axis = 0; axis < 3; axis++) gap[axis] = float_at(t, axis, j) - float_at(t, axis, i);
    double squared = gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2] + 0.01;
    for (int axis = 0; axis < 3; axis++) force[axis] += float_at(t, 3, j) * gap[axis] / (squared * sqrt(squared));
    magnitude += float_at(t, 3, j) / squared;
  }
  for (int axis = 0; axis < 3; axis++)
    if (!is_near(t, axis, i, force[axis], drift(t->size) * magnitude)) return false;
  return true;
}
bool check_nbody(trial *t) { return has_outputs(t, 3, t->size) && sample(t, t->size, FEW, force_at); }

static bool product_at(trial *t, int64_t i) {
  int64_t n = t->size;
  double sum = 0;
  for (int64_t k = 0; k < n; k++) sum += float_at(t, 0, i / n * n + k) * float_at(t, 1, k * n + i % n);
  return is_near(t, 0, i, sum, drift(n) * sum);
}

bool check_matmul(trial *t) {
  return has_outputs(t, 1, t->size * t->size) && sample(t, t->size * t->size, 32 * FEW + 13, product_at);
}

static bool layernorm_at(trial *t, int64_t row) {
  int64_t width = input_axis(t, 0, 1);
  double mean = 0;
  double mean_square = 0;
  for (int64_t j = 0; j < width; j++) {
    double value = float_at(t, 0, row * width + j);
    mean += value / (double)width;
    mean_square += value * value / (double)width;
  }
  for (int64_t j = 0; j < width; j++) {
    double scaled = (float_at(t, 0, row * width + j) - mean) / sqrt(mean_square - mean * mean + 1e-5);
    if (!is_near(t, 0, row * width + j, scaled * float_at(t, 1, j) + float_at(t, 2, j), 1e-5)) return false;
  }
  return true;
}

bool check_layernorm(trial *t) {
  return has_outputs(t, 1, t->size * input_axis(t, 0, 1)) && sample(t, t->size, 4 * FEW, layernorm_at);
}

static int64_t nearest_centre(const double *point, const double *centres, int64_t count, int64_t axes) {
  int64_t nearest = 0;
  double least = INFINITY;
  for (int64_t c = 0; c < count; c++) {
    double squared = 0;
    for (int64_t j = 0; j < axes; j++)
      squared += (point[j] - centres[c * axes + j]) * (point[j] - centres[c * axes + j]);
    if (squared < least) nearest = c;
    if (squared < least) least = squared;
  }
  return nearest;
}

bool check_kmeans(trial *t) {
  int64_t count = input_axis(t, 1, 0);
  int64_t axes = input_axis(t, 1, 1);
  double *centres = new_doubles(2 * count * axes + count + axes);
  double *sums = centres + count * axes;
  double *members = sums + count * axes;
  double *point = members + count;
  for (int64_t i = 0; i < count * axes; i++) centres[i] = float_at(t, 1, i);
  for (int64_t i = 0; i < t->size; i++) {
    for (int64_t j = 0; j < axes; j++) point[j] = float_at(t, 0, i * axes + j);
    int64_t nearest = nearest_centre(point, centres, count, axes);
    members[nearest]++;
    for (int64_t j = 0; j < axes; j++) sums[nearest * axes + j] += point[j];
  }
  bool right = has_outputs(t, 1, count * axes);
  for (int64_t i = 0; right && i < count * axes; i++)
    right = is_near(t, 0, i, sums[i] / fmax(members[i / axes], 1), 2e-4);
  free(centres);
  return right;
}

bool check_recurrence(trial *t) {
  bool right = has_outputs(t, 1, t->size);
  double y = 0;
  for (int64_t i = 0; right && i < t->size; i++) {
    y = float_at(t, 0, i) * y + float_at(t, 1, i);
    right = is_near(t, 0, i, y, 1e-4 * y);
  }
  return right;
}
