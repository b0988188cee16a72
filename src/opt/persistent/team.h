// A persistent kernel runs a whole loop of array steps. Its threads are a team, one block or a cooperative grid: all of
// them follow the loop's control flow and do its scalar arithmetic, and they share out each step's elements. Private to
// this folder.
//
// An array that the loop makes or changes is a member of a family, with those that take its place. A family's memory is
// a few slots, and a member is the number of the slot that holds it; so `u = step(u)` goes back and forth between two.
// No two members that are alive share a slot.
#ifndef HONE_OPT_PERSISTENT_TEAM_H
#define HONE_OPT_PERSISTENT_TEAM_H

#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { MOST_FAMILIES = 64, MOST_SLOTS = 16 };

typedef struct family {
  ir_type type;
  ir_values members; // or one scalar that threads pass to one another: a total, or a result of a solo
  int number, slots;
  bool is_owned, is_private; // each element is only written by its owner; and only read by it too
  const ir_value *home;      // a parameter of the loop whose own memory is the one slot, or NULL
  // While the kernel is being built. A family may be in both memories, and then owners read their shared copies.
  bool in_global;
  ir_value *capacity, *global; // of a slot; the reference
  int64_t shared_capacity;     // 0 if it is not there
  ir_value *shared;
} family;

// Who does a node that is no part of a step.
typedef enum role {
  ROLE_INSIDE,  // it is a part of one
  ROLE_UNIFORM, // every thread, for itself
  ROLE_CONTROL, // every thread goes through it, to the steps inside
  ROLE_SOLO,    // the first thread
  ROLE_SPREAD,  // the threads share its elements or turns
} role;

// Which thread touches an element.
typedef enum toucher {
  TOUCHED_BY_OWNER, // each block has one stretch of the team's `space`
  TOUCHED_IN_TURN,  // of any other space, the threads take the places in turn
  TOUCHED_BY_FIRST,
  TOUCHED_BY_ANY,
  TOUCHERS
} toucher;

// Sets of families.
typedef struct footprint {
  uint64_t reads[TOUCHERS], writes[TOUCHERS];
} footprint;

typedef struct team {
  job *job;
  const opt_target *target;
  const survey *all;
  const ir_node *loop;
  family **family_of; // by value
  role *roles;        // by node
  LIST(family *) families;
  ir_values space;     // the sizes of the first step that keeps them through all turns, if any
  int64_t total_bytes; // of all the reductions' totals
  // While the kernel is being built:
  ir_rewriter *r;
  bool is_grid;
  int64_t threads;                          // of a block
  ir_value *blocks, *thread, *block, *rank; // `rank` is among the whole team
  const ir_node *step;                      // that is being built, or NULL
  bool is_grouped;                          // a subgroup takes each of its elements
  bool *groups;                             // by node: the steps of which that holds
  ir_value *place;                          // of the thread's element of the step
  ir_value *stretch, *first_place;          // of the block's part of `space`
  LIST(footprint) footprints;               // of the steps so far
} team;

// Arrays that pass to new names: a node's operands to its results or parameters, or a region's yields likewise.
typedef struct handover {
  const ir_region *region;
  const ir_node *node; // NULL for the yields
  ir_values given, taken;
} handover;

static inline int team_lanes(const team *t) { return t->target->subgroup; }
static inline family *family_of(const team *t, const ir_value *value) { return t->family_of[value->id]; }
static inline bool is_member(const team *t, const ir_value *value) { return value->rank && family_of(t, value); }
static inline bool is_independent(const ir_node *node) {
  return node->op == IR_FOR && node->attr.flags & IR_INDEPENDENT;
}

static inline toucher toucher_in(const team *t, ir_values sizes) {
  return ir_same_values(sizes, t->space) ? TOUCHED_BY_OWNER : TOUCHED_IN_TURN;
}

// roles.c: fills in the families and roles. NULL if a team can run the loop, or else why not.
const char *assign_roles(team *t, const ir_node *loop);

// slots.c
handover handover_at(const ir_node *node);
handover handover_from(const ir_region *region);
// Whether given array number `index` must stay as it is, so that the new name needs a copy.
bool needs_copy(const team *t, handover h, int index);
// The members whose slots must not be taken there.
ir_values members_held(const team *t, const family *f, handover h);
void count_slots(team *t);
// Whether each thread takes the elements of the step that it owns.
bool goes_by_owner(const ir_node *step);
// Whether the INDEX or PUT touches the element that has the place of the step's own.
bool is_at_own_place(const ir_node *access, const ir_node *step);

// cost.c
typedef struct team_choice {
  ir_value *pays, *prefers_grid; // bools
  ir_value *widest, *blocks_wanted;
  ir_value *turns; // of a launch
  bool is_heavy;   // a step needs many registers
} team_choice;
// Builds the estimates before the loop, and sets the capacities and `groups`. `pays` is NULL if the work has no bound.
// They hold for every time that the loop runs within `nest`, which is the loop or one around it.
team_choice weigh_team(team *t, const ir_node *nest);
// Whether a subgroup could share the REDUCE, which is directly inside a step.
bool can_group(const team *t, const ir_node *reduce);

// steps.c
// Puts a barrier here if what follows, up to the next call, turns out to need one.
void begin_step(team *t, const ir_node *node);
void team_barrier(team *t, bool for_all);
ir_value *load_member(team *t, const family *f, ir_value *slot, ir_value *place, toucher by);
void store_member(team *t, const family *f, ir_value *slot, ir_value *place, ir_value *element, toucher by);
ir_value *flat_place(team *t, const ir_value *array, ir_values indices);
// Between these two, code runs for each place of such sizes, in the thread that toucher_in says.
ir_loop *begin_owned(team *t, ir_values sizes);
ir_values end_owned(team *t, ir_loop *loop, ir_values nexts);
// A TABULATE, PUT or REDUCE whose array results have their slots.
void build_parallel(team *t, const ir_node *node);
// The hook for what is inside a step.
bool build_inside(team *t, const ir_node *node);
// Turns from..to, `stride` apart, of a loop that one thread runs in place. Binds its results.
void run_in_place(team *t, const ir_node *loop, ir_values bounds);

// barriers.c: removes those of begin_step that nothing needs.
void prune_barriers(const team *t, ir_region *kernel);

// kernel.c
// Runs so many turns of the loop in each launch, and gives its results.
ir_values launch_team(team *t, ir_value *turns);
// The same for an independent loop, which needs no barriers, on any device.
ir_values launch_turns(team *t);

#endif
