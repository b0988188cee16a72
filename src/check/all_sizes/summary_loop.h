// What the summaries of loops share.
#ifndef HONE_CHECK_ALL_SIZES_SUMMARY_LOOP_H
#define HONE_CHECK_ALL_SIZES_SUMMARY_LOOP_H

#include "check/all_sizes/summary.h"

typedef struct loop {
  summariser *summariser;
  const ir_node *node;
  const ir_region *body;
  team team;
  term *from, *to, *step;  // NULL in a WHILE, unless it counts
  const ir_value *counter; // the parameter that holds the index, or NULL
} loop;

// summary_loop.c. A loop's results hold what it carries between turns.
void pass_values(const loop *l, ir_values to, ir_values from);
// Runs that turn on the results, which keep their values unless the condition holds.
void run_turn_if(const loop *l, term *runs, term *turn);
// The index of a turn, which is exact if that turn runs; and whether it does.
term *index_of(const loop *l, term *turn);
term *turn_runs(const loop *l, term *turn);

// summary_turns.c
void sum_turns(const loop *l);

// One scalar that a loop may change: of a thread, or a cell of shared memory.
typedef struct slot {
  term *start, *state, *next, *last;
  term *known; // its state in the unknown turn, once that is a formula
  int thread;  // -1 in shared memory
} slot;
typedef LIST(slot) slots;

// One turn that stands for all.
typedef struct any_turn {
  summariser *summariser;
  term *number, *runs;
  term *next_runs, *count;
} any_turn;

// summary_turns.c: what a turn combines with the state, and how; NULL if it does something else.
term *contribution(summariser *s, const slot *value, ir_op *op);

// An array of the host that a loop may change, by its formulas at the places.
typedef struct array_slot {
  int carried, rank;
  term *start, *state, *next;
  // Where each turn changes only a part of its own: whether the element is this turn's, or any's, and whose it is.
  term *is_own, *is_owned, *owner;
} array_slot;

// summary_arrays.c. If it finds one, the state tells more, and the turn is worth running again.
bool find_owner(const any_turn *turn, array_slot *a);
term *last_array(const any_turn *turn, const array_slot *a);

// summary_rescaled.c: the last values of running maxima, and of the totals that they rescale.
void find_rescaled_totals(const any_turn *turn, slots all);

// summary_statistics.c: the last values of running means, and of their counts and squared deviations.
void find_statistics(const loop *l, const any_turn *turn, slots all);

#endif
