// What is known of a function, found once for all the passes that normalise its loops; and the frame of such a pass,
// which makes plans for some loops, and then copies the function with those carried out.
#ifndef HONE_OPT_NORMALISE_SURVEY_H
#define HONE_OPT_NORMALISE_SURVEY_H

#include <string.h>

#include "analysis/dependence.h"
#include "analysis/estimates.h"
#include "analysis/uses.h"
#include "opt/passes.h"

enum { MOST_MEMBERS = 64 };

// Bit k of a value's taint says that it depends on what a loop's member k holds at the start of the turn.
typedef uint64_t taint;

struct survey {
  job *job;
  const optimiser *optimiser;
  const ir_function *function; // without dead nodes, since a dead use would look like a dependence
  const uses *uses;
  dependences *dependences;
  ir_rewriter *forecast; // for estimates while plans are made. What it builds serves only `surely`
  taint *taints;         // by value, for the loop that find_taints was last given
  void **plans;          // by node. A pass that makes one ends the survey's use
  const void *active;    // the plan that is being carried out, for a pass whose hooks need that
};

survey *survey_of(const optimiser *o, const ir_function *function);

// Which loops of a nest get plans. Those around or inside one that has a plan wait for the next round.
typedef enum nest_order {
  OUTERMOST,
  OUTERMOST_ON_HOST, // but none in a map, or in a loop whose form is settled
  INNERMOST,
} nest_order;
// Gives a plan for one of the user's loops, or NULL.
typedef void *planner(survey *all, const ir_node *loop);
// False if no loop gets one.
bool plan_loops(survey *all, nest_order order, planner *plan);
// Copies the function through the hook. It keeps the results that nothing uses too.
const ir_function *carry_out(const survey *all, bool (*hook)(ir_rewriter *, const ir_node *), void *data);
// Both of those, with the survey for the hook's data; or NULL.
const ir_function *change_loops(survey *all, nest_order order, planner *plan,
                                bool (*hook)(ir_rewriter *, const ir_node *));
// In such a hook.
static inline void *plan_of(const ir_rewriter *r, const ir_node *node) {
  return ((const survey *)r->data)->plans[node->id];
}
// A copy of a plan that outlasts its planner.
#define KEEP(all, plan) memcpy(NEW_ARRAY((all)->job, __typeof__(plan), 1), &(plan), sizeof(plan))

// An estimator from before the outermost loop around the node. One choice for all the turns of that can be made when
// compiling.
estimator forecast_for(const survey *all, const ir_node *node);
// Whether the bool holds at the sizes of this call.
static inline bool surely(ir_builder *b, ir_value *condition) { return ir_equals(ir_decide(b, condition), 1); }
// The same for a choice of speed alone, which a program for all sizes makes as for large ones.
static inline bool presumably(ir_builder *b, ir_value *condition) {
  return b->oracle ? surely(b, condition) : !ir_equals(condition, 0);
}
// Whether the loops around it have few turns.
bool runs_seldom(estimator *about, const ir_node *loop);
// Whether the host knows a loop's length without waiting, which a program for all sizes may not do: it may be a plan.
bool has_host_bounds(const survey *all, const ir_node *loop);
// Whether it is the host's, and so long that a few launches for it beat both one thread, and a thread for each of its
// runs. One that is IR_BATCHED has been found so. None is, for no particular device.
enum { LONG_LOOP = 1 << 11 };
bool is_long(const survey *all, const ir_node *loop);
// The same, where the loops around it have too few turns for a wavefront, or a thread for each, to be better.
bool is_long_alone(const survey *all, const ir_node *loop);

#endif
