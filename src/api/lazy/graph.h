// The lazy graph: calls that have been made but not run. A call that fails when it runs leaves its verdict in its
// futures.
#ifndef HONE_API_LAZY_GRAPH_H
#define HONE_API_LAZY_GRAPH_H

#include "api/callee.h"

bool graph_open(context *c);
// No future is left.
void graph_close(context *c);

// Records a call, and frees the arguments, leaving NULL in their places. NULL if it fails, or if `called` is NULL. The
// site may be nowhere, for that of an argument.
value *graph_call(context *c, callee *called, value **args, int count, position site);

// Runs the calls that these futures wait for. With `waits` that may wait for earlier work, so as not to share its
// verdict.
void graph_start(context *c, future *const *futures, int count, bool waits);
void graph_start_all(context *c, bool waits);
// Runs the recent calls that read this computed future.
void graph_start_readers(context *c, const future *read);

// Tells the graph that a pending future is no longer wanted.
void graph_forget(context *c, const future *unwanted);

#endif
