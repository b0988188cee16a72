// Runs ever larger inputs, up to the products of the program's constants, since that is where a second level of blocks,
// a capped grid or a narrow counter first matters. Sizes grow in several directions, and the cheapest run comes next.
#include <math.h>
#include <string.h>

#include "check/bounded/runs.h"

enum { LARGE_EFFORT = 40000000, GROWTH = 4, MOST_DIRECTIONS = 48 };

typedef enum role { STAYS_SMALL, PASSES_A_TILE, GROWS } role;

typedef struct direction {
  const role *roles;      // by parameter
  int factor;             // of each growing axis, from one run to the next
  int64_t reach, divisor; // the latter is 0 once it has ended
  int64_t *last;          // the latest point, or NULL
  int64_t effort, expected;
} direction;

typedef struct climb {
  inquiry *inquiry;
  const bool *swept;
  admitter admitter;
  extent extent;
  const sample_kind *kinds[2]; // either may be NULL
  LIST(direction) directions;
  int64_t effort;    // that is left
  const int64_t *at; // of the running trial
  int64_t *reached;  // the most that a finished run had of each parameter
  const char *doubt;
} climb;

static void add_direction(job *j, climb *c, const role *roles) {
  int growing = 0, past_a_tile = 0;
  int64_t tile = 1;
  bool has_sizes = false, has_growing_size = false;
  for (int i = 0; i < params_of(c->inquiry).count && roles; i++) {
    growing += roles[i] == GROWS;
    past_a_tile += roles[i] == PASSES_A_TILE;
    has_sizes |= sizes_an_input(params_of(c->inquiry).items[i]);
    has_growing_size |= roles[i] == GROWS && sizes_an_input(params_of(c->inquiry).items[i]);
    if (roles[i] == GROWS && c->extent.tiles[i] > tile) tile = c->extent.tiles[i];
  }
  direction d = {roles, growing > 1 ? GROWTH / 2 : GROWTH, past_a_tile ? c->extent.short_reach : c->extent.reach,
                 .divisor = 1};
  // Together they hold as many elements as one would.
  if (growing > 1) d.reach = (int64_t)fmax((double)(GROWTH * tile), pow((double)d.reach, 1.0 / growing));
  if (has_sizes && !has_growing_size) d.reach = c->extent.turns;
  while (growing && d.reach / d.divisor >= 2 * d.factor) d.divisor *= d.factor;
  if (c->directions.count < MOST_DIRECTIONS) PUSH(j, c->directions, d);
}

// All axes grow together; or one does, while none, one or all of the others pass a tile; or two do.
static void add_directions(job *j, climb *c) {
  int count = params_of(c->inquiry).count;
  LIST(int) axes = {0};
  for (int i = 0; i < count; i++)
    if (c->swept[i]) PUSH(j, axes, i);
  static const struct {
    role second, rest;
    int least_axes;
  } kinds[] = {{GROWS, GROWS, 2},
               {STAYS_SMALL, STAYS_SMALL, 1},
               {PASSES_A_TILE, PASSES_A_TILE, 2},
               {PASSES_A_TILE, STAYS_SMALL, 3},
               {GROWS, STAYS_SMALL, 3}};
  for (size_t k = 0; k < COUNT_OF(kinds); k++)
    for (int first = 0; first < (k ? axes.count : 1) && axes.count >= kinds[k].least_axes; first++)
      for (int second = 0; second < axes.count; second++) {
        bool is_repeated = kinds[k].second == GROWS && second < first;
        if (kinds[k].second == kinds[k].rest ? second > 0 : second == first || is_repeated) continue;
        role *roles = NEW_ARRAY(j, role, count);
        for (int i = 0; i < axes.count; i++)
          roles[axes.items[i]] = i == first ? GROWS : i == second ? kinds[k].second : kinds[k].rest;
        add_direction(j, c, roles);
      }
}

// No two axes are equal, and none is a multiple of its tile.
static int64_t *point_of(job *j, const climb *c, const direction *d) {
  int count = params_of(c->inquiry).count;
  int64_t *at = NEW_ARRAY(j, int64_t, count);
  for (int i = 0, axis = 0; i < count; i++) {
    if (!c->swept[i]) continue;
    int64_t past_a_tile = c->extent.tiles[i] + 3 + 2 * axis++;
    at[i] = d->roles[i] == STAYS_SMALL ? 2 : past_a_tile + (d->roles[i] == GROWS ? d->reach / d->divisor : 0);
    if (at[i] > term_range(c->admitter.inputs[i]).high) at[i] = (int64_t)term_range(c->admitter.inputs[i]).high;
  }
  return at;
}

static void try_point(job *j, void *data) {
  climb *c = data;
  inquiry *q = c->inquiry;
  for (int i = 0; i < 2 && c->effort > 0 && !has_counterexample(q); i++) {
    if (!c->kinds[i]) continue;
    const interp_datum *inputs = samples_make(j, &c->admitter, c->kinds[i], c->at);
    q->most_effort = c->effort;
    c->effort -= point_weight(q, c->at) / 4;
    c->effort -= is_wanted(q, PROPERTY_EQUAL) && !is_proved(q, PROPERTY_EQUAL)
                     ? compare_runs(j, q, inputs, EVIDENCE_OF_ROUNDING).effort
                     : replay_for_faults(j, q, inputs)->effort;
  }
}

static void take_step(job *j, climb *c, direction *d) {
  inquiry *q = c->inquiry;
  int64_t *at = point_of(j, c, d), before = c->effort;
  d->divisor /= d->factor;
  if (!admit_near(&c->admitter, at) || point_weight(q, at) > MOST_REPLAYED_ELEMENTS)
    d->divisor = 0;
  else if (!d->last || memcmp(d->last, at, (size_t)params_of(q).count * sizeof *at) != 0) {
    c->at = d->last = at;
    int unfinished = q->unfinished_runs;
    bool ended = !inquiry_attempt(j, try_point, c) && q->unfinished_runs == unfinished;
    if (!ended) d->divisor = 0;
    for (int i = 0; i < params_of(q).count && ended; i++) c->reached[i] = at[i] > c->reached[i] ? at[i] : c->reached[i];
    int64_t effort = before - c->effort;
    d->expected = d->effort && effort / d->effort >= GROWTH ? effort / d->effort * effort : GROWTH * effort;
    d->effort = effort;
  }
}

static void climb_all(job *j, void *data) {
  climb *c = data;
  inquiry *q = c->inquiry;
  c->admitter = admitter_new(j, q, c->swept, q->subject->spec.ir != NULL);
  c->extent = plan_extent(j, q, c->swept);
  add_directions(j, c);
  if (!c->directions.count) add_direction(j, c, NULL);
  c->kinds[0] = samples_choose(j, &c->admitter, PATTERN_MIXED);
  c->kinds[1] = c->extent.has_narrow_counts ? samples_choose(j, &c->admitter, PATTERN_EQUAL) : NULL;
  while (!has_counterexample(q)) {
    direction *next = NULL;
    for (direction *d = c->directions.items; d != END_OF(c->directions); d++)
      if (d->divisor && d->expected < c->effort && (!next || d->expected < next->expected)) next = d;
    if (!next) break;
    take_step(j, c, next);
    term_check_time(c->admitter.pool);
  }
  q->most_effort = 0;
  if (c->kinds[0]) c->doubt = inquiry_keep_string(j, q, uncrossed_cap(j, &c->admitter, c->kinds[0], c->reached));
}

const char *run_large_inputs(job *j, inquiry *q) {
  bool *swept = plan_counts(j, q);
  climb c = {q, swept, .effort = LARGE_EFFORT / q->sharers / (q->subject->ranks ? q->subject->ranks : 1),
             .reached = NEW_ARRAY(j, int64_t, params_of(q).count)};
  bool is_cut_short = inquiry_attempt(j, climb_all, &c) && clock_now() > q->deadline;
  q->most_effort = 0;
  return is_cut_short ? "it holds at small sizes, but the time limit was reached before the large ones were run"
                      : c.doubt;
}
