// Fills a program's holes from the cache, or else by the synthesiser, whose library is opened only then.
#ifndef HONE_RUNTIME_HOLES_H
#define HONE_RUNTIME_HOLES_H

#include "lang/holes.h"

// The synthesiser's private entry. `layout` is HOLES_LAYOUT, since the two libraries must come from one version. It
// gives `solved` the holes' values and a line about what is only bounded, or "", and returns true; or it fails `why`.
typedef bool holes_solver(const char *layout, const lang_origin *origin,
                          void (*solved)(void *data, const char *answer, const char *note), void *data, failure *why);
#define HOLES_SOLVER "hone_private_solve"
#define HOLES_LAYOUT "holes 1 of " HONE_VERSION

// For a module that was just loaded. `solve` is NULL outside the checker's library. Gives a note for the user if the
// answer is only bounded, else NULL.
const char *holes_fill(job *j, const lang_module *module, holes_solver *solve);

#endif
