// What the parts of the Lean shim share. Hone/Foreign.lean declares its functions.
#ifndef HONE_LEAN_SHIM_H
#define HONE_LEAN_SHIM_H

#include <lean/lean.h>

#include "hone.h"

// The process's one context, opened on the default device if nothing has named another.
hone_ctx *shim_context(void);

// Pure Lean code has no way to fail, and any value that it went on with would contradict the model. This prints the
// message, or with NULL the library's, and ends the process.
_Noreturn void shim_stop(const char *message);

// An IO error with that message.
lean_obj_res shim_error(const char *message);
// The result of an `IO Unit`, from a status.
lean_obj_res shim_status(int status);

#endif
