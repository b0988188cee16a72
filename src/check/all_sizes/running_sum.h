// Running sums. For a summand f, an unknown function S stands for S(k) = f(0) + ... + f(k - 1). The solver is told that
// S(k + 1) = S(k) + f(k) at chosen k, and that S rises if f is a count. Totals are guessed to be differences of such
// points, and kept if induction proves them. So counts that several loops or kernels make can be compared.
#ifndef HONE_CHECK_ALL_SIZES_RUNNING_SUM_H
#define HONE_CHECK_ALL_SIZES_RUNNING_SUM_H

#include "check/all_sizes/walk.h"

// walk.c: tests a guess, without bit vectors, which take long to find it false.
bool walk_excludes(walker *w, term *premise, term *fault);
// Any value of the host.
term *walk_garbage(walker *w, const ir_value *like);

// running_sum.c. Without `of_values`, only sums of integers that are never negative are followed.
running_sums *running_sums_new(term_pool *p, bool of_values);
bool running_follows(const walker *w, ir_type type);
// Among reals, a total or a formula of a kernel would forget that the term may be undefined.
static inline bool is_irregular(const term_pool *p, const term *t) {
  return p->reals && t->flags & (TERM_HAS_PARTIAL | TERM_INFINITE | TERM_WILD);
}
// A guess of a point that moves by the summand as the unknown `index` moves on, under the premise; or NULL.
term *running_guess(walker *w, term *summand, term *index, term *premise);
// How the sum goes on from the point.
term *running_step(walker *w, term *point);
// How far the point moves while its index goes from `from` to `to`.
term *running_between(walker *w, ir_type type, term *point, term *index, term *from, term *to);
// Holds if two totals differ. It may also hold if they are equal only since they wrap, which spares the solver that.
term *running_differs(term_pool *p, term *a, term *b);
// The points that a total adds, or subtracts.
term_list running_points(walker *w, term *total, bool subtracted);
// If the elements of a host's array count different things of a range, that bounds their sum.
void running_bound(walker *w, const ir_value *value);
// If an element of a scan of such counts is where a stretch starts, what is known of its length.
term *running_facts(walker *w, term *element);
// Gives a REDUCE, SCAN or HISTOGRAM of rank 1 its results, where it can, from what it yields at `index`.
void running_results(walker *w, const ir_node *node, term *index, term *gained);

// running_loop.c: a loop's totals, as differences of points. Indices are wide.
typedef struct running_loop running_loop;
// NULL if it has no guess.
running_loop *running_loop_guess(walker *w, const ir_node *loop, const symbol *starts);
// Whether a value adds up what may have either sign, so that it has no bounds to guess.
bool running_loop_adds_data(const running_loop *all, int carried);
void running_loop_impose(walker *w, const running_loop *all, symbol *state, term *index);
// Drops guesses that may not hold of the next turn; true if there were any.
bool running_loop_prune(walker *w, running_loop *all, term *goes_on, const symbol *nexts, term *next_index);
// Replaces what the last turn gives, where that is the whole range's total.
void running_loop_end(walker *w, const running_loop *all, term *goes_on, symbol *nexts);

// contents.c: what a launch has left in a global array, where a formula of the places tells it; else `unknown`.
symbol contents_after(walker *w, const reference *target, symbol unknown);

// last_thread.c. Whether the load comes after all writes to its array, as far as the kernel has been walked.
bool last_thread_sees_all(walker *w, const access *load);
// A formula that implies that the last thread runs the store at the places; or NULL.
term *last_thread_writes(walker *w, const access *store);

// appended.c: lists that a loop fills at a counter.
typedef struct walked_turn {
  const ir_node *loop;
  const symbol *starts, *state, *nexts;
  term *gained; // what holds of the turn
  term *path;   // to the loop
} walked_turn;
// Call the first within an unknown turn that has been walked, and the second once the loop has its results.
void appended_find(walker *w, scope *own, walked_turn turn);
void appended_bind(walker *w, const scope *own);
// Where a load from a one-thread block's shared array is known to give an element of such a list, and that element.
term *appended_load(walker *w, const access *load, term **value);
// Whether the kernel has no write that appended_load has overlooked.
bool appended_is_undisturbed(const walker *w, const reference *target);

#endif
