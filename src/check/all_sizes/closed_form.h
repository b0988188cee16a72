// What a loop carries, as a formula of the turn's number. Such forms are guessed, and kept if induction proves them.
#ifndef HONE_CHECK_ALL_SIZES_CLOSED_FORM_H
#define HONE_CHECK_ALL_SIZES_CLOSED_FORM_H

#include "check/all_sizes/running_sum.h"

// Integers are left to invariant.c.
static inline bool has_closed_form(const ir_value *carried) { return carried->rank || ir_is_float(carried->type); }

// walk_loop.c, for a FOR with a constant step that always goes on. Turns are counted in wide integers.
term *walk_trips(walker *w, const ir_node *loop);
term *walk_index(walker *w, const ir_node *loop, term *turn);
// What a turn with this wide index makes of the state. It leaves the walker as it was.
const symbol *walk_rehearse(walker *w, const ir_node *loop, term *index, const symbol *state);

// orbit.c
typedef struct orbit orbit;
struct orbit_member {
  const orbit *orbit;
  const ir_value *like;
  int carried;
  term *function;     // of the number of turns so far, and the indices
  term *start, *step; // at the places; the second is from the orbit's `time` on
  term *sizes[IR_MAX_RANK];
};
struct orbit {
  const ir_node *loop;
  term *turns, *time;
  LIST(orbit_member) members;
};

// Gives the results of a loop that has been walked as points of its orbit, if it can.
void orbit_define(walker *w, const ir_node *loop, const invariants *set);
term *orbit_at(term_pool *p, const orbit_member *m, term *time, term *const *indices);
// NULL unless `t` is a point of an orbit that the walker follows.
const orbit_member *orbit_read(const walker *w, const term *t, term **time, term **indices);
// What holds of the points in both terms, and for so many turns back from those of the first.
term *orbit_facts(walker *w, term *unfolded, int depth, term *other);

// closed_form.c
typedef struct closed_forms closed_forms;
enum { FORMS_OF_WRITERS = 1, FORMS_OF_WINDOWS = 2 };
// NULL if it has no guess. What it writes may follow the loop's `totals`, which may be NULL.
closed_forms *forms_guess(walker *w, const ir_node *loop, const symbol *starts, const running_loop *totals,
                          unsigned kinds);
// Replaces the values that have a form, after so many turns.
void forms_impose(walker *w, const closed_forms *all, symbol *state, term *turns);
// Drops forms that may not hold after this turn; true if there were any.
bool forms_prune(walker *w, closed_forms *all, const symbol *nexts, term *turn, term *index);
// Whether each array and float that changes has a form.
bool forms_are_complete(const closed_forms *all);

#endif
