// Summarises a function for all sizes: each result becomes a formula with sums over sets of indices. One block of each
// launch runs thread by thread with an unknown block index, so trees, tiles and halos need no reasoning of their own. A
// loop with an unknown number of turns runs once, and what it adds to a value becomes a sum over its turns.
//
// It takes for granted that no check fails, and that there is no race, divergent barrier or read of unwritten memory.
// What it cannot follow is marked TERM_HAS_OPAQUE, and equals nothing.
#ifndef HONE_CHECK_ALL_SIZES_SUMMARY_H
#define HONE_CHECK_ALL_SIZES_SUMMARY_H

#include "check/all_sizes/sums.h"

// The elements of an array of constant sizes.
typedef struct cells {
  int count, sizes[IR_MAX_RANK];
  term **items;
  bool has_atomics; // in shared memory, and then of this one kind
  ir_op atomics;
} cells;
enum { MOST_CELLS = 8192 };

// A scalar's formula; an array's at the pool's places, or else its cells; or a reference.
typedef struct meaning {
  term *formula;
  cells *cells;           // those of shared memory change
  struct written *global; // a kernel's `mut` array
} meaning;

// The threads that run a node together, each with a meaning for every value. The host is a team of one.
typedef struct team {
  meaning **frames;
  int count, first; // the number of the first thread, or -1 inside a parallel node
} team;

typedef struct maximum {
  term *element, *size, *value;
} maximum;

typedef struct made_check {
  const ir_node *node;
  term *path, *condition;
} made_check;

typedef struct summariser {
  term_pool *pool;
  sums *sums;
  const ir_function *function;
  term *path;          // all conditions under which the running code runs
  term *guard;         // those since the innermost summarised loop or the launch began
  term_list open;      // the unknown block indices, turns and indices of parallel nodes around the running code
  bool keeps_extremes; // else a maximum of reals is just some real, which must cancel
  bool is_spec, in_kernel;
  int barriers, open_loops;
  struct written *outputs; // of the running launch
  int output_count;
  LIST(struct written *) results; // of launches
  LIST(maximum) maxima;           // that are just some real
  struct statistics *statistics;  // NULL until a loop keeps some
  LIST(struct packing *) packings;
  ir_values packed, unpacked; // the references of the launches
  LIST(made_check) checks;    // of the host; and of kernels, unless floats are read as reals
  LIST(const ir_region *) skipped;
  const char *gap; // why the first array of a launch that has no formula has none
  int64_t work;
} summariser;

// summary_value.c
meaning meaning_of(summariser *s, const meaning *frame, const ir_value *value);
static inline term *formula_of(summariser *s, const meaning *frame, const ir_value *value) {
  return meaning_of(s, frame, value).formula;
}
term *read_meaning(summariser *s, meaning array, term *const *indices, int rank);
// What an earlier turn has left in an element does not matter if the running one must have written it.
term *without_stale(summariser *s, term *read);
void indices_of_cell(term_pool *p, const cells *all, int cell, term **indices, int rank);
// Whether the indices name the cell.
term *names_cell(term_pool *p, const cells *all, int cell, term *const *indices, int rank);
// The cell that constant indices name, or -1.
int cell_at(const cells *all, term *const *indices, int rank);
// NULL unless the sizes are constants, and few enough.
cells *cells_new(summariser *s, const meaning *frame, ir_values sizes);
cells *cells_copy(summariser *s, const cells *all);
term *summary_opaque(summariser *s, ir_type type, int rank);
// An unknown real number, such as a running maximum. A proof holds only if it cancels.
term *summary_any_real(summariser *s);
// Whether its sums may be regrouped. Safety is about the machine's floats.
static inline bool is_exact_type(const term_pool *p, ir_type type) { return p->reals || !type_is_float(type); }
static inline bool is_plain_real(const term *t) {
  return term_is_float(t) && !(t->flags & (TERM_HAS_OPAQUE | TERM_HAS_PARTIAL | TERM_INFINITE | TERM_WILD));
}
// `t` less `base`, where that can be read off the sums and choices that lead from one to the other; else NULL.
term *increment(term_pool *p, term *t, term *base);
// The same for another kind of sum: `t` is op(base, that).
term *further_operand(term_pool *p, ir_op op, term *t, term *base);
bool same_shape(const cells *a, const cells *b, int rank);
term *merge_terms(term_pool *p, term *condition, term *yes, term *no);
meaning merge_meanings(summariser *s, term *condition, meaning yes, meaning no, int rank);

// summary.c
void summarise_region(summariser *s, const ir_region *region, team t);
// Code that runs only under a condition.
typedef struct conditions {
  term *path, *guard;
} conditions;
conditions summary_enter(summariser *s, term *condition);
void summary_leave(summariser *s, conditions outer);
// The value that all of the team's threads have; it gives up if they differ.
term *agreed(summariser *s, team t, const ir_value *value);
_Noreturn void summary_give_up(summariser *s, const ir_node *node, const char *what);

// summary_rescaled.c. The term without its choice of -inf, if the running code cannot meet that.
term *summary_if_real(summariser *s, term *t);
// An operation on values that may be -inf. NULL if it has no rule of its own, but it may have simplified the operands.
term *summarise_infinite(summariser *s, ir_op op, term **args);

// summary_statistics.c: the term with sums for the running statistics that it has merged.
term *with_statistics(summariser *s, term *t);

static inline bool is_ordered_fold(const ir_node *node) {
  return has_own_operator(node) && node->attr.rank == 1 && node->results.count == node->regions[1]->yields.count &&
         (node->results.count > 1 || ir_plain_operator(node->regions[1], 0) == (ir_op)IR_OP_COUNT);
}
// summary_folds.c, for a REDUCE or SCAN of the host whose terms have been summarised at `index`. The spec's first names
// its totals. False if the node has no formula.
bool summarise_fold(summariser *s, const ir_node *node, meaning *frame, term *index, term *inside);
// It holds only if the operator is associative, and its neutral is one.
bool folds_equal(summariser *s, term *premise, term *own, term *wanted);

// summary_loop.c
void summarise_loop(summariser *s, const ir_node *node, team t);

// summary_kernel.c. What a launch leaves in an array is an unknown function, until its indices tell which thread wrote
// it.
void summarise_launch(summariser *s, const ir_node *node, meaning *host);
void summarise_access(summariser *s, const ir_node *node, meaning *frame, int thread);
// How many writes each array has had; the terms of those that have come since; and undoing those.
const int *count_writes(summariser *s);
term_list written_since(summariser *s, const int *counts);
void forget_writes(summariser *s, const int *counts);
// Puts in the formulas of the launches' results from number `first` on. NULL if some index does not tell.
term *resolve_results(summariser *s, term *t, int first);
// Raises each stride to that of the tiles in which the results that the formula reads were written.
void result_strides(summariser *s, term *formula, int rank, int64_t *strides);
// How a launch has combined what it wrote to the array: a kind of sum, by default ADD.
ir_op gathering_operation(const summariser *s, const term *formula);
// The sum of an array of rank 1; and the same as that of the earliest array from which launches have only gathered it.
term *sum_of_elements(summariser *s, ir_op op, term *formula, term *size);
// NULL unless the array was gathered from another launch's result.
term *total_of_source(summariser *s, ir_op op, term *formula, term *size);
term *total_of_array(summariser *s, ir_op op, term *formula, term *size);

// The length of the rows in which a flat array has been written, or NULL.
term *result_row_length(summariser *s, term *formula);

// summary_rows.c. A cell is a row and a column.
term *likely_row_length(term_pool *p, term *index, term_list variables);
term *flat_index(term_pool *p, term *const *cell, term *length);
// Finds a cell with that flat index, though its column may lie outside the row.
bool split_flat(summariser *s, term *index, term *length, term **cell);
// Whether the cell is the quotient and the rest of its flat index.
bool is_shown_cell(summariser *s, term *premise, term *const *cell, term *length);
// With rows and columns for the quotients and rests of flat indices, as far as the running code tells them.
term *with_cells(summariser *s, term *t);

// summary_packing.c. The formula of the values that are kept, or NULL.
term *summarise_filter(summariser *s, term *index, term *is_kept, term *value, term **count);
// The formula of an array of that size, if the launch has packed it; else NULL.
term *summarise_packing(summariser *s, const struct written *w, term *size);
// Spells an element, whose index lies below the size, with the spec's packings where those are the same.
term *with_packings_of(summariser *s, const summariser *spec, term *t, term *index, term *size);
// Whether a packing shows that the CHECK cannot fail, or that the array of the STORE has no race.
bool packings_settle(summariser *s, const ir_node *node);

#endif
