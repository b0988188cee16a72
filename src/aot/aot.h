// Ahead-of-time builds: C source and a typed header for a file's entry points.
#ifndef HONE_AOT_AOT_H
#define HONE_AOT_AOT_H

#include "base/text.h"
#include "hone.h"
#include "lang/lang.h"

typedef struct aot_files {
  const char *name; // an identifier from the file's name, which starts every function's
  const char *header, *source;
  const char *notes; // a line for each function that was left out, and for a tuning
} aot_files;

// With a NULL `ctx` the source is plain C for any CPU. Otherwise it calls libhone, and holds kernels that were compiled
// for the context's device; the context has loaded nothing before.
aot_files aot_build(job *j, const char *path, const lang_setting *settings, hone_ctx *ctx, bool exact);

#endif
