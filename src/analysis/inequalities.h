// Systems of linear inequalities over the integers, decided by Fourier-Motzkin elimination.
#ifndef HONE_ANALYSIS_INEQUALITIES_H
#define HONE_ANALYSIS_INEQUALITIES_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_UNKNOWNS = 31, MOST_INEQUALITIES = 160 };

// constant + the sum of factor * unknown >= 0
typedef struct inequality {
  int64_t constant, factors[MOST_UNKNOWNS];
} inequality;

typedef struct inequalities {
  int count;
  inequality rows[MOST_INEQUALITIES];
} inequalities;

// One that does not fit, or whose numbers are huge, is left out.
void inequalities_add(inequalities *system, inequality row);
// False only if no integers meet them all. `extra` is one more, or NULL.
bool inequalities_may_hold(const inequalities *system, const inequality *extra);

#endif
