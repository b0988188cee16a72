// A value is a type and a future for each of its leaves. It has one owner. Calls that return bool or a pointer set
// `c->why` when they fail, and those that take a type fail if it is NULL.
#ifndef HONE_API_VALUE_H
#define HONE_API_VALUE_H

#include "api/future.h"

struct value {
  const type *type;
  position site; // where the caller last made or named it, while copies are being reported
  future *futures[];
};

// Its futures are NULL.
value *value_new(context *c, const type *of);
// It shares the futures.
value *value_of_futures(context *c, const type *of, future *const *futures);
// It takes over the future, also when it fails. The future may be NULL.
value *value_of_future(context *c, future *taken);
value *value_scalar(context *c, ir_type scalar, ir_word word);
void value_free(context *c, value *freed); // accepts NULL

// Passes on a failure that is known.
bool value_check(context *c, const value *checked);
// Starts its work. With `waits` that may wait for earlier work, so as not to share its verdict.
bool value_start(context *c, const value *started, bool waits);
// Starts it and waits for its verdict.
bool value_wait(context *c, const value *awaited);
// Makes the sizes of its futures known.
bool value_measure(context *c, const value *measured);
// Refuses what is no array, in the name of the public `call`.
bool value_expect_array(context *c, const value *checked, const char *call);

// A future without elements for a scalar or array that the caller describes, or NULL if it is refused.
future *future_describe(context *c, hone_dtype dtype, int rank, const int64_t *shape, const void *data);
// Gives it the caller's host memory, and takes over the loan, also when it fails.
bool future_borrow(context *c, future *to, void *data, bool read_only, loan *lent);

#endif
