// Fills a program's holes from the cache, or else by the synthesiser, whose library is opened only then.
#ifndef HONE_STORE_HOLES_H
#define HONE_STORE_HOLES_H

#include "hone_check.h"
#include "lang/holes.h"

// A loader needs the holes' values and not source, and its program may rest on earlier ones. So it calls hone_synth
// with the address of this in the request's last reserved member.
typedef struct holes_call {
  const char *layout; // HOLES_LAYOUT, since the two libraries must come from one version
  const lang_origin *origin;
  // Gets the values, and the functions of which something is only bounded, or "".
  void (*solved)(void *data, const char *answer, const char *bounded);
  failure *why; // also if there is no answer
} holes_call;
enum { HOLES_MEMBER = 7 };
#define HOLES_LAYOUT "holes 2 of " HONE_VERSION

// For a module that was just loaded. Gives a note for the user if the answer is only bounded, else NULL.
const char *holes_fill(job *j, const lang_module *module);
// The same inside the checker's library, with a time limit; 0 is the default.
typedef __typeof__(hone_synth) holes_solver;
const char *holes_fill_by(job *j, const lang_module *module, holes_solver *solve, double seconds);

#endif
