// Chooses values that the `requires` admit and that the spec succeeds on, such as indices or a sparse matrix's offsets,
// by trying patterns at small sizes.
#include "base/hash.h"
#include "check/bounded/runs.h"

enum { MOST_GUESSES = 150, LEAST_TRIED = 7, SHUFFLE = 97 };

// Each number of -125 to 125 comes once in a period, so sums stay small.
static double mixed(ir_type type, int64_t place, int64_t count, int seed) {
  int64_t turn = (place % SAMPLE_PERIOD + 11 * (int64_t)seed + 5) * SHUFFLE % SAMPLE_PERIOD;
  // Cubing permutes the numbers modulo this period.
  int64_t value = turn * turn * turn % SAMPLE_PERIOD - SAMPLE_PERIOD / 2;
  if (count > SAMPLE_PERIOD / 8 && place >= count - SAMPLE_TAIL) value = place == count - 1 ? 127 : -126;
  if (ir_is_float(type)) return (double)value / 16;
  return (double)(type == IR_BOOL ? value > 0 : ir_is_signed(type) ? value : value + 128);
}

static ir_word element(ir_type type, sample_kind kind, const int64_t *at, int64_t place, int64_t count, int seed) {
  uint64_t bits = hash_mix(hash_mix((uint64_t)seed, (uint64_t)(place % SAMPLE_PERIOD)), 1) >> 8;
  int64_t size = kind.pattern == PATTERN_OFFSETS || kind.pattern == PATTERN_INDICES ? at[kind.size] : 0;
  double value = 0;
  switch (kind.pattern) {
  case PATTERN_MIXED: value = mixed(type, place, count, seed); break;
  case PATTERN_OFFSETS: value = count < 2 ? 0 : (double)(int64_t)((wide_int)size * place / (count - 1)); break;
  case PATTERN_INDICES: value = size < 1 ? 0 : (double)(place == count - 1 ? size - 1 : (int64_t)bits % size); break;
  case PATTERN_COUNTING: value = (double)place; break;
  case PATTERN_POSITIVE: value = (double)(1 + bits % 7); break;
  case PATTERN_FRACTIONS: value = (double)(1 + bits % 15) / 16; break;
  case PATTERN_EQUAL: value = ir_type_size(type) <= 2 ? (double)ir_word_highest(type).i : 1; break;
  default: break;
  }
  if (ir_is_float(type)) return ir_word_of_float(type, value);
  return type == IR_BOOL ? (ir_word){.u = value != 0} : ir_word_of_bits(type, (uint64_t)(int64_t)value);
}

interp_datum *samples_make(job *j, const admitter *a, const sample_kind *kinds, const int64_t *at) {
  ir_values params = params_of(a->inquiry);
  interp_datum *inputs = replay_inputs(j, a->inquiry, a->swept, at, FILL_ZERO, 0);
  for (int i = 0; i < params.count; i++) {
    ir_type type = params.items[i]->type;
    int64_t count = point_elements(params.items[i], at);
    if (!params.items[i]->rank && !a->swept[i]) inputs[i].word = element(type, kinds[i], at, 0, 1, i);
    for (int64_t k = 0; k < count && params.items[i]->rank; k++)
      ir_word_store(type, inputs[i].elements, k, element(type, kinds[i], at, k, count, i));
  }
  return inputs;
}

typedef LIST(sample_kind) sample_kinds;

// From the most telling to the plainest.
static sample_kinds kinds_for(job *j, const admitter *a, int param, pattern wish) {
  ir_values params = params_of(a->inquiry);
  bool is_float = ir_is_float(params.items[param]->type);
  sample_kinds all = {0};
  PUSH(j, all, ((sample_kind){wish, 0}));
  for (pattern next = 0; next < PATTERNS && !a->swept[param]; next++) {
    bool takes_size = next == PATTERN_OFFSETS || next == PATTERN_INDICES;
    if (!takes_size && next != wish && next != (is_float ? PATTERN_COUNTING : PATTERN_FRACTIONS))
      PUSH(j, all, ((sample_kind){next, 0}));
    for (int size = 0; size < params.count && takes_size && !is_float; size++)
      if (a->swept[size]) PUSH(j, all, ((sample_kind){next, size}));
  }
  return all;
}

typedef struct chooser {
  const admitter *admitter;
  points tried; // with the sizes in rising and in falling order, so that indices fit no size by chance
  sample_kind *kinds;
} chooser;

static bool succeeds(job *j, const chooser *c) {
  inquiry *q = c->admitter->inquiry;
  for (int i = 0; i < c->tried.count; i++) {
    const interp_datum *inputs = samples_make(j, c->admitter, c->kinds, c->tried.items[i]);
    if (q->subject->spec.ir && !replay_run(j, q, &q->subject->spec, inputs)->succeeded) return false;
    if ((!q->subject->spec.ir || q->subject->own.admission) && !replay_run(j, q, &q->subject->own, inputs)->admitted)
      return false;
  }
  return true;
}

const sample_kind *samples_choose(job *j, const admitter *a, pattern wish) {
  int count = params_of(a->inquiry).count;
  chooser c = {a, .kinds = NEW_ARRAY(j, sample_kind, count)};
  for (int order = 0; order < 2; order++) {
    int64_t *at = NEW_ARRAY(j, int64_t, count);
    for (int i = 0, size = LEAST_TRIED; i < count; i++)
      if (a->swept[order ? count - 1 - i : i]) at[order ? count - 1 - i : i] = size++;
    if (admit_near(a, at) && point_weight(a->inquiry, at) <= MOST_REPLAYED_ELEMENTS / 16) PUSH(j, c.tried, at);
  }
  sample_kinds *options = NEW_ARRAY(j, sample_kinds, count);
  for (int i = 0; i < count; i++) options[i] = kinds_for(j, a, i, wish);
  int *chosen = NEW_ARRAY(j, int, count);
  for (int guess = 0;; guess++) {
    if (guess == MOST_GUESSES) return NULL;
    for (int i = 0; i < count; i++) {
      uint64_t random = hash_mix(hash_mix((uint64_t)guess, (uint64_t)i), 1) >> 8;
      chosen[i] = guess == 0 ? 0 : guess == 1 ? options[i].count - 1 : (int)(random % (uint64_t)options[i].count);
      c.kinds[i] = options[i].items[chosen[i]];
    }
    if (succeeds(j, &c)) break;
  }
  for (int i = 0; i < count; i++)
    for (int k = 0; k <= chosen[i]; k++) {
      c.kinds[i] = options[i].items[k];
      if (k == chosen[i] || succeeds(j, &c)) break;
    }
  return c.kinds;
}
