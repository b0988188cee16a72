// Holds a function against real runs, where terms say nothing: at large sizes, and on floats that are no real numbers.
#ifndef HONE_CHECK_BOUNDED_RUNS_H
#define HONE_CHECK_BOUNDED_RUNS_H

#include "check/inquiry.h"

// admit.c: finds sizes that the `requires` allow.
typedef struct admitter {
  inquiry *inquiry;
  const bool *swept;
  term_pool *pool;
  term *const *inputs;
  term *admitted;
} admitter;
admitter admitter_new(job *j, inquiry *q, const bool *swept, bool with_spec);
// The term with the point's values for the swept inputs.
term *at_point(const admitter *a, term *t, const int64_t *at);
bool may_be_admitted(const admitter *a, const int64_t *at);
// Moves a point to one near it that may be admitted, with each axis positive. False if there is none.
bool admit_near(const admitter *a, int64_t *at);

// samples.c: values on which the spec succeeds. A long array repeats itself, but for its last few elements.
typedef enum pattern {
  PATTERN_MIXED,    // both signs, with sums that are exact, and the extremes last
  PATTERN_OFFSETS,  // rising from 0 to a size
  PATTERN_INDICES,  // below a size
  PATTERN_COUNTING, // 0, 1, 2 and so on
  PATTERN_POSITIVE,
  PATTERN_FRACTIONS, // between 0 and 1
  PATTERN_EQUAL,     // 1, or the highest value of a narrow type
  PATTERN_ZERO,
  PATTERNS
} pattern;
enum { SAMPLE_PERIOD = 251, SAMPLE_TAIL = 2 };

typedef struct sample_kind {
  pattern pattern;
  int size; // the parameter that bounds offsets or indices
} sample_kind;
// One for each parameter, with `wish` wherever that is admitted; or NULL.
const sample_kind *samples_choose(job *j, const admitter *a, pattern wish);
interp_datum *samples_make(job *j, const admitter *a, const sample_kind *kinds, const int64_t *at);

// large.c: runs ever larger inputs. Gives a reason why that is not enough for a verdict of `bounded`, or NULL.
const char *run_large_inputs(job *j, inquiry *q);

// caps.c: the same for the caps that lie past the largest value of each parameter that was run.
const char *uncrossed_cap(job *j, const admitter *a, const sample_kind *kinds, const int64_t *reached);

// special.c: compares the function with its spec on zeros, negative and huge numbers, infinities and NaN. Unless
// `sums_differ`, it takes an overflow in a function with sums to come from their regrouping.
void run_special_values(job *j, inquiry *q, bool sums_differ);

#endif
