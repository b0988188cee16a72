// Calls that all ranks make together. They run at once, outside the lazy graph, so that every rank's order is the same.
#ifndef HONE_API_DISTRIBUTED_H
#define HONE_API_DISTRIBUTED_H

#include "api/callee.h"
#include "ranks/ranks.h"

typedef enum distributed_mode {
  DISTRIBUTED_WHOLE, // every rank has all of the arguments, and gets all of the result
  DISTRIBUTED_PARTS, // each array among them is the rank's part
  DISTRIBUTED_SPLIT, // likewise, and a plain function's work is split too
} distributed_mode;

// Frees the arguments, leaving NULL in their places. `r` is NULL if the call has failed already.
value *distributed_call(context *c, const routine *r, value **args, int count, distributed_mode mode);
// hone_call_distributed in any mode.
hone_value distributed_call_source(hone_ctx *ctx, const char *source, int count, const hone_value *values,
                                   distributed_mode mode);
void distributed_forget_programs(context *c);
void distributed_close(context *c);

// For files that are read and written a piece at a time: an array without contents, and the copying of some of its
// bytes, which does not consume it. Only an array from distributed_blank may be written, before any other use.
hone_value distributed_blank(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape);
int distributed_copy(hone_value array, uint64_t offset, void *data, uint64_t bytes, bool writes);

#endif
