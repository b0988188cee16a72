// Runs a function and its spec on the floats that reasoning about real numbers leaves out.
#include <float.h>
#include <math.h>

#include "base/hash.h"
#include "check/bounded/runs.h"

enum { SPECIAL_EFFORT = 6000000, MIXTURES = 48, PEAKS = 64, LONGEST_AXIS = 8192, MOST_ELEMENTS = 1 << 18 };

// LARGE overflows `exp`, HUGE a product but no sum, and the GREATEST anything.
typedef enum magnitude { ORDINARY, LARGE, HUGE, GREATEST, UNDEFINED } magnitude;

static const struct special {
  magnitude magnitude;
  double f32, f64;
} specials[] = {
    {ORDINARY, 0, 0},
    {ORDINARY, -1, -1},
    {UNDEFINED, NAN, NAN},
    {UNDEFINED, INFINITY, INFINITY},
    {UNDEFINED, -INFINITY, -INFINITY},
    {LARGE, 1024, 1024},
    {LARGE, -1024, -1024},
    {HUGE, 0x1p100, 0x1p800},
    {HUGE, -0x1p100, -0x1p800},
    {GREATEST, FLT_MAX, DBL_MAX},
    {ORDINARY, 1, 1},
    {ORDINARY, -2.5, -2.5},
};

typedef struct trial {
  inquiry *inquiry;
  bool sums_differ;
  admitter admitter;
  const sample_kind *kinds;
  const int64_t *at;
  magnitude most; // of finite values
  // At the smallest sizes a spec may never use a factor, such as a weight, that the function multiplies by zero.
  bool tries_undefined, tries_lone_undefined;
  bool takes_exp; // the spec does
  int64_t effort; // that is left
} trial;

// Which elements get a special value. The rest are ordinary.
typedef enum placement {
  EVERYWHERE,
  ONE_PARAMETER,
  ONE_AMONG_ZEROS,
  FIRST_ELEMENT,
  LAST_ELEMENT,
  PLACEMENTS
} placement;

static bool is_tried(const trial *t, const struct special *value) {
  return value->magnitude <= t->most || (value->magnitude == UNDEFINED && t->tries_undefined);
}

static void put(const ir_value *param, interp_datum *input, int64_t place, const struct special *value) {
  ir_word word = ir_word_of_float(param->type, param->type == IR_F64 ? value->f64 : value->f32);
  // What is past a half float's range stands for its greatest.
  if (ir_is_half(param->type) && isfinite(value->f32) && isinf(ir_word_float(param->type, word))) word.u--;
  if (param->rank)
    ir_word_store(param->type, input->elements, place, word);
  else
    input->word = word;
}

static bool goes_on(const trial *t) { return t->effort > 0 && is_open(t->inquiry, PROPERTY_EQUAL); }

// A sum of `exp`s that is rescaled by a running maximum regroups the spec's sum, and a group that holds only -inf gives
// NaN. That is noted, and refutes nothing.
static void compare(job *j, trial *t, const interp_datum *inputs, bool has_lone_infinity) {
  evidence given = has_lone_infinity && t->takes_exp ? EVIDENCE_FOR_A_NOTE : EVIDENCE_OF_OVERFLOW;
  t->effort -= compare_runs(j, t->inquiry, inputs, given).effort + point_weight(t->inquiry, t->at);
}

static void try_placement(job *j, trial *t, const struct special *value, placement where, int chosen) {
  ir_values params = params_of(t->inquiry);
  interp_datum *inputs = samples_make(j, &t->admitter, t->kinds, t->at);
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    int64_t count = point_elements(param, t->at);
    bool is_chosen = i == chosen || where == EVERYWHERE;
    if (!is_chosen && where == ONE_AMONG_ZEROS && !t->admitter.swept[i]) {
      inputs[i].word.u = 0;
      for (int64_t k = 0; k < count && param->rank; k++)
        ir_word_store(param->type, inputs[i].elements, k, (ir_word){0});
    }
    for (int64_t k = 0; k < count && is_chosen && ir_is_float(param->type); k++)
      if (where < FIRST_ELEMENT || k == (where == FIRST_ELEMENT ? 0 : count - 1)) put(param, &inputs[i], k, value);
  }
  compare(j, t, inputs, where != EVERYWHERE && value->f64 == -INFINITY);
}

static void try_mixture(job *j, trial *t, uint64_t seed) {
  ir_values params = params_of(t->inquiry);
  interp_datum *inputs = samples_make(j, &t->admitter, t->kinds, t->at);
  // The first half has finite values alone.
  bool is_finite = seed < MIXTURES / 2;
  for (int i = 0; i < params.count; i++)
    for (int64_t k = 0; k < point_elements(params.items[i], t->at) && ir_is_float(params.items[i]->type); k++) {
      uint64_t random = hash_mix(hash_mix(hash_mix(seed, (uint64_t)i), (uint64_t)k), 1) >> 8;
      const struct special *value = &specials[random % COUNT_OF(specials)];
      if (is_tried(t, value) && !(is_finite && value->magnitude == UNDEFINED))
        put(params.items[i], &inputs[i], k, value);
    }
  compare(j, t, inputs, !is_finite);
}

static void try_point(job *j, void *data) {
  trial *t = data;
  ir_values params = params_of(t->inquiry);
  for (placement where = 0; where < PLACEMENTS; where++)
    for (size_t v = 0; v < COUNT_OF(specials); v++)
      for (int i = 0; i < (where == EVERYWHERE ? 1 : params.count) && is_tried(t, &specials[v]) && goes_on(t); i++) {
        bool applies = ir_is_float(params.items[i]->type) && (where < FIRST_ELEMENT || params.items[i]->rank);
        applies &= where < FIRST_ELEMENT || specials[v].magnitude != UNDEFINED || t->tries_lone_undefined;
        if (where == EVERYWHERE || applies) try_placement(j, t, &specials[v], where, i);
      }
  for (uint64_t seed = 0; seed < MIXTURES / (t->tries_lone_undefined ? 1 : 2) && goes_on(t); seed++)
    try_mixture(j, t, seed);
}

// A summary does not follow a running maximum, so one element after another is made to overflow whatever misses it.
static void try_peaks(job *j, void *data) {
  trial *t = data;
  ir_values params = params_of(t->inquiry);
  for (uint64_t turn = 0; turn < PEAKS; turn++)
    for (int i = 0; i < params.count && goes_on(t); i++) {
      int64_t count = point_elements(params.items[i], t->at);
      if (!params.items[i]->rank || !count || !ir_is_float(params.items[i]->type)) continue;
      interp_datum *inputs = samples_make(j, &t->admitter, t->kinds, t->at);
      int64_t place = turn ? (int64_t)(hash_mix(turn, 1) >> 8) % count : count - 1;
      put(params.items[i], &inputs[i], place, &(struct special){LARGE, 4096, 4096});
      compare(j, t, inputs, false);
    }
}

static void try_long_axes(job *j, trial *t, extent sizes) {
  int count = params_of(t->inquiry).count;
  int64_t effort = t->effort / count;
  for (int axis = 0; axis < count; axis++) {
    int64_t *at = NEW_ARRAY(j, int64_t, count);
    for (int i = 0; i < count; i++)
      at[i] = i == axis ? 3 + (sizes.turns < LONGEST_AXIS ? 2 * sizes.turns : LONGEST_AXIS) : 2;
    t->at = at;
    t->effort = effort;
    if (sizes_an_input(params_of(t->inquiry).items[axis]) && admit_near(&t->admitter, at) &&
        point_weight(t->inquiry, at) <= MOST_ELEMENTS)
      inquiry_attempt(j, try_peaks, t);
  }
}

static bool gives_floats(const ir_node *node) {
  for (int i = 0; i < node->results.count; i++)
    if (ir_is_float(ir_result(node, i)->type)) return true;
  return false;
}

static bool adds(const ir_node *node) {
  return (node->op == IR_ADD || node->op == IR_SUB || node->op == IR_FMA || node->op == IR_ATOMIC) &&
         gives_floats(node);
}

static bool sums(const ir_node *node) {
  bool repeats = node->op == IR_REDUCE || node->op == IR_SCAN || node->op == IR_SCATTER || node->op == IR_FOR ||
                 node->op == IR_WHILE;
  return repeats && gives_floats(node);
}

static bool takes_exp(const ir_node *node) { return node->op == IR_EXP; }

static void try_points(job *j, void *data) {
  trial *t = data;
  inquiry *q = t->inquiry;
  const ir_region *own = q->subject->own.ir->body, *spec = q->subject->spec.ir->body;
  bool *swept = plan_counts(j, q);
  t->admitter = admitter_new(j, q, swept, true);
  t->kinds = samples_choose(j, &t->admitter, PATTERN_MIXED);
  t->most = !ir_contains(own, adds) ? GREATEST : ir_contains(spec, sums) && !t->sums_differ ? LARGE : HUGE;
  t->takes_exp = ir_contains(spec, takes_exp) && ir_contains(spec, sums);
  extent sizes = plan_extent(j, q, swept);
  int64_t left = t->effort;
  enum { FEW, ONE, NONE, PAST_A_TILE, POINTS };
  for (int k = FEW; k < POINTS && t->kinds; k++, left += t->effort) {
    int64_t *at = NEW_ARRAY(j, int64_t, params_of(q).count);
    int axes = 0;
    for (int i = 0; i < params_of(q).count; i++) {
      bool has_tile = k == PAST_A_TILE && sizes_an_input(params_of(q).items[i]);
      if (swept[i]) at[i] = k == ONE ? 1 : k == NONE ? 0 : 3 + axes % 2 * 2 + (has_tile ? sizes.tiles[i] : 0);
      axes += swept[i];
    }
    t->at = at;
    t->effort = left / (k == PAST_A_TILE || !axes ? 1 : 2);
    left -= t->effort;
    t->tries_undefined = k == FEW || k == PAST_A_TILE;
    t->tries_lone_undefined = k == PAST_A_TILE || !axes;
    if ((k != NONE && !admit_near(&t->admitter, at)) || (k != FEW && !axes) || point_weight(q, at) > MOST_ELEMENTS)
      continue;
    inquiry_attempt(j, try_point, t);
  }
  t->effort = SPECIAL_EFFORT / q->sharers;
  if (t->kinds && t->takes_exp && !t->sums_differ) try_long_axes(j, t, sizes);
}

void run_special_values(job *j, inquiry *q, bool sums_differ) {
  bool has_floats = false;
  for (int i = 0; i < params_of(q).count; i++) has_floats |= ir_is_float(params_of(q).items[i]->type);
  // A rule need not overflow just where the derived one does.
  if (q->subject->callee && lang_is_rule(q->subject->callee)) return;
  if (has_floats && is_open(q, PROPERTY_EQUAL) && (!sums_differ || ir_contains(q->subject->spec.ir->body, sums)))
    inquiry_attempt(j, try_points, &(trial){q, sums_differ, .effort = SPECIAL_EFFORT / q->sharers});
}
