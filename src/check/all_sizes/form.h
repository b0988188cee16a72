// The two kinds of closed form.
#ifndef HONE_CHECK_ALL_SIZES_FORM_H
#define HONE_CHECK_ALL_SIZES_FORM_H

#include "check/all_sizes/closed_form.h"

typedef struct form {
  // Of a writer: what the turn with the unknown `index` makes of the start, and the index that writes the element
  // at the places.
  term *index, *next, *writer;
  // Of a window.
  const orbit_member *member;
  term *time, *offsets[IR_MAX_RANK]; // at the start
  const slab *rows;                  // if not NULL, the window holds only these
  int pace, lag;                     // the spec's turns in each of its own, and those that it is behind
  bool alternates; // it is one turn behind after an odd number of them, or with `lag` after an even one
  bool is_late;    // it holds only once a turn has run
  int halves;      // of what it loses in size, so many are at its front
} form;
typedef LIST(form) forms;

struct closed_forms {
  const ir_node *loop;
  const symbol *starts;
  const bool *never_changes;
  forms *guesses; // by carried value; the first is the one in use
};

// Where `holds` does, the element at the places is `value`.
typedef struct form_claim {
  term *holds, *value;
} form_claim;

// A turn, by its number and its index; NULL for the start.
typedef struct moment {
  term *number, *index;
} moment;

// closed_form.c
term *size_in(walker *w, const closed_forms *all, const symbol *state, int carried, int axis);
// Whether the state has the form after that turn, under the premise.
bool form_holds(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state, moment m,
                term *premise);

// form_writer.c
void guess_writers(walker *w, closed_forms *all, const running_loop *totals);
form_claim writer_claim(walker *w, const closed_forms *all, const form *f, int carried, term *turns);
form_claim writer_claim_after(walker *w, const closed_forms *all, const form *f, int carried, moment m);

// form_window.c. Its guesses hold at the start.
void guess_windows(walker *w, closed_forms *all);
form_claim window_claim(walker *w, const closed_forms *all, const form *f, int carried, const symbol *state,
                        term *turns);

#endif
