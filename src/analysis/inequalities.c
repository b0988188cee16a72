// Fourier-Motzkin elimination. Each row is divided by its common factor and rounded, which is what tells even from odd.
#include "analysis/inequalities.h"

#include <stdlib.h>
#include <string.h>

// No product of a factor and a constant overflows, nor a sum of two.
#define LARGEST_FACTOR ((int64_t)1 << 20)
#define LARGEST_CONSTANT ((int64_t)1 << 41)

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

void inequalities_add(inequalities *system, inequality row) {
  int64_t divisor = 0;
  for (int k = 0; k < MOST_UNKNOWNS; k++) {
    if (row.factors[k] < -LARGEST_FACTOR || row.factors[k] > LARGEST_FACTOR) return;
    if (row.factors[k]) divisor = common_divisor(llabs(row.factors[k]), divisor);
  }
  if (!divisor && row.constant >= 0) return;
  if (!divisor) row.constant = -1;
  if (row.constant < -LARGEST_CONSTANT) row.constant = -LARGEST_CONSTANT;
  if (row.constant > LARGEST_CONSTANT) return;
  for (int k = 0; divisor > 1 && k < MOST_UNKNOWNS; k++) row.factors[k] /= divisor;
  if (divisor > 1) row.constant = (row.constant - (row.constant < 0 ? divisor - 1 : 0)) / divisor;
  for (int i = 0; i < system->count; i++) {
    if (memcmp(system->rows[i].factors, row.factors, sizeof row.factors) != 0) continue;
    if (row.constant < system->rows[i].constant) system->rows[i].constant = row.constant;
    return;
  }
  if (system->count < MOST_INEQUALITIES) system->rows[system->count++] = row;
}

// The unknown whose elimination makes the fewest rows, or -1 if none is left. One whose factors are all 1 on some side
// goes first, since that loses nothing of what holds only for integers.
static int cheapest_unknown(const inequalities *system) {
  int best = -1, least = 0;
  for (int k = 0; k < MOST_UNKNOWNS; k++) {
    int counts[2] = {0};
    bool scaled[2] = {false};
    for (int i = 0; i < system->count; i++) {
      int64_t factor = system->rows[i].factors[k];
      counts[factor < 0] += factor != 0;
      scaled[factor < 0] |= llabs(factor) > 1;
    }
    int cost = counts[0] * counts[1] + (scaled[0] && scaled[1] ? MOST_INEQUALITIES * MOST_INEQUALITIES : 0);
    if (!(counts[0] + counts[1]) || (best >= 0 && cost >= least)) continue;
    best = k;
    least = cost;
  }
  return best;
}

static void eliminate(const inequalities *from, int unknown, inequalities *into) {
  into->count = 0;
  for (const inequality *low = from->rows; low < from->rows + from->count; low++) {
    if (!low->factors[unknown]) inequalities_add(into, *low);
    for (const inequality *high = from->rows; low->factors[unknown] > 0 && high < from->rows + from->count; high++) {
      int64_t p = -high->factors[unknown], q = low->factors[unknown];
      if (p <= 0) continue;
      inequality sum = {.constant = p * low->constant + q * high->constant};
      for (int k = 0; k < MOST_UNKNOWNS; k++) sum.factors[k] = p * low->factors[k] + q * high->factors[k];
      inequalities_add(into, sum);
    }
  }
}

bool inequalities_may_hold(const inequalities *system, const inequality *extra) {
  inequalities rounds[2];
  rounds[0].count = system->count;
  rounds[1].count = 0;
  memcpy(rounds[0].rows, system->rows, (size_t)system->count * sizeof(inequality));
  if (extra) inequalities_add(&rounds[0], *extra);
  for (int now = 0;; now = !now) {
    int unknown = cheapest_unknown(&rounds[now]);
    // All that can be left is `-1 >= 0`.
    if (unknown < 0) return rounds[now].count == 0;
    eliminate(&rounds[now], unknown, &rounds[!now]);
  }
}
