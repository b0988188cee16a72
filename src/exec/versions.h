// A function's programs, one for each class of sizes that it has met. A version has only the schedules that its sizes
// choose, so it compiles in a fraction of the time. After a few, one program that serves all sizes takes their place.
#ifndef HONE_EXEC_VERSIONS_H
#define HONE_EXEC_VERSIONS_H

#include "exec/program.h"

typedef struct versions versions;

// `function` is copied; nothing is compiled yet.
versions *versions_new(machine *m, const ir_function *function, bool exact, failure *why);
void versions_free(versions *v);
// The program for arguments with these words, or NULL if there is none yet.
program *versions_find(const versions *v, const datum *args);
// Compiles it.
program *versions_add(versions *v, const datum *args, failure *why);

#endif
