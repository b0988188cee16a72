// Values: how they are made from the caller's data, asked about, awaited and read.
#include "api/value.h"

#include <inttypes.h>
#include <string.h>

#include "api/lazy/graph.h"

value *value_new(context *c, const type *of) {
  if (!of) return NULL;
  value *made = mem_resize(NULL, sizeof *made + (size_t)of->leaf_count * sizeof(future *));
  if (!made) {
    fail_memory(&c->why);
    return NULL;
  }
  *made = (value){.type = of};
  for (int i = 0; i < of->leaf_count; i++) made->futures[i] = NULL;
  return made;
}

value *value_of_futures(context *c, const type *of, future *const *futures) {
  value *made = value_new(c, of);
  for (int i = 0; made && i < of->leaf_count; i++) made->futures[i] = future_share(futures[i]);
  return made;
}

value *value_of_future(context *c, future *taken) {
  value *made = taken ? value_of_futures(c, type_plain(c, taken->type, taken->rank), &taken) : NULL;
  future_release(c, taken);
  return made;
}

value *value_scalar(context *c, ir_type scalar, ir_word word) {
  future *made = future_new(c, (leaf){scalar, 0}, NULL);
  if (made) made->word = word;
  return value_of_future(c, made);
}

void value_free(context *c, value *freed) {
  if (!freed) return;
  for (int i = 0; i < freed->type->leaf_count; i++) future_release(c, freed->futures[i]);
  mem_free(freed);
}

bool value_check(context *c, const value *checked) {
  for (int i = 0; i < checked->type->leaf_count; i++)
    if (checked->futures[i]->verdict && !future_check(c, checked->futures[i])) return false;
  return true;
}

bool value_start(context *c, const value *started, bool waits) {
  graph_start(c, started->futures, started->type->leaf_count, waits);
  return value_check(c, started);
}

bool value_wait(context *c, const value *awaited) {
  if (!value_start(c, awaited, true)) return false;
  for (int i = 0; i < awaited->type->leaf_count; i++)
    if (!future_is_trusted(c, awaited->futures[i])) return verdict_settle(c) && value_check(c, awaited);
  return true;
}

bool value_measure(context *c, const value *measured) {
  for (int i = 0; i < measured->type->leaf_count; i++)
    if (!measured->futures[i]->sized) return value_wait(c, measured);
  return true;
}

bool value_expect_array(context *c, const value *checked, const char *call) {
  if (checked->type->public.kind == HONE_ARRAY && checked->type->leaf_count) return true;
  return fail(&c->why, FAILURE_REFUSED, "%s needs an array, but was given %s", call, checked->type->public.name);
}

static bool check_shape(failure *why, int rank, const int64_t *shape, int64_t *elements) {
  if (rank < 0 || rank > IR_MAX_RANK)
    return fail(why, FAILURE_REFUSED, "the rank is %d, but must be from 0 to %d", rank, IR_MAX_RANK);
  if (rank && !shape) return fail(why, FAILURE_REFUSED, "the shape is NULL");
  *elements = 1;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0 || shape[axis] >= IR_SIZE_LIMIT)
      return fail(why, FAILURE_REFUSED, "the size of axis %d is %" PRId64 ", but must be from 0 and below 2^48", axis,
                  shape[axis]);
    if (__builtin_mul_overflow(*elements, shape[axis], elements)) *elements = IR_SIZE_LIMIT;
  }
  return *elements < IR_SIZE_LIMIT || fail(why, FAILURE_REFUSED, "the shape has 2^48 elements or more");
}

future *future_describe(context *c, hone_dtype dtype, int rank, const int64_t *shape, const void *data) {
  int64_t elements = 0;
  if (!hone_dtype_size(dtype))
    fail(&c->why, FAILURE_REFUSED, "%d is no element type", (int)dtype);
  else if (check_shape(&c->why, rank, shape, &elements) && elements && !data)
    fail(&c->why, FAILURE_REFUSED, "the data of %" PRId64 " elements is NULL", elements);
  return c->why.kind ? NULL : future_new(c, (leaf){(ir_type)dtype, rank}, shape);
}

static bool copy_in(context *c, future *to, const void *data) {
  if (to->rank) return future_fill(c, to, data);
  uint64_t aligned = 0;
  memcpy(&aligned, data, (size_t)ir_type_size(to->type));
  to->word = to->type == IR_BOOL ? (ir_word){.u = aligned != 0} : ir_word_load(to->type, &aligned, 0);
  return true;
}

hone_value hone_from(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, const void *data) {
  context *c = context_enter(ctx);
  if (!c) return call_failed();
  future *made = future_describe(c, dtype, rank, shape, data);
  if (made) copy_in(c, made, data);
  return call_end(c, value_of_future(c, made));
}

hone_value hone_bool(hone_ctx *ctx, bool value) { return hone_from(ctx, HONE_BOOL, 0, NULL, &(uint8_t){value}); }
hone_value hone_i32(hone_ctx *ctx, int32_t value) { return hone_from(ctx, HONE_I32, 0, NULL, &value); }
hone_value hone_i64(hone_ctx *ctx, int64_t value) { return hone_from(ctx, HONE_I64, 0, NULL, &value); }
hone_value hone_f32(hone_ctx *ctx, float value) { return hone_from(ctx, HONE_F32, 0, NULL, &value); }
hone_value hone_f64(hone_ctx *ctx, double value) { return hone_from(ctx, HONE_F64, 0, NULL, &value); }

// Kernels rely on elements being aligned, and on a bool being 0 or 1.
static bool is_usable_in_place(const future *of, const uint8_t *data) {
  if (!of->rank || !future_elements(of) || (uintptr_t)data % (uintptr_t)ir_type_size(of->type)) return false;
  for (int64_t i = of->type == IR_BOOL ? future_elements(of) : 0; i > 0; i--)
    if (data[i - 1] > 1) return false;
  return true;
}

bool future_borrow(context *c, future *to, void *data, bool read_only, loan *lent) {
  if (!is_usable_in_place(to, data)) {
    loan_end(lent);
    return copy_in(c, to, data);
  }
  if (!c->device->host_memory) {
    to->staged.bytes = data;
    to->staged.loan = lent;
    return true;
  }
  to->buffer = engine_wrap(c->engine, data, future_bytes(to), loan_end, lent, &c->why);
  if (to->buffer)
    to->buffer->read_only = read_only;
  else
    loan_end(lent);
  return to->buffer;
}

static hone_value wrap(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, void *data, bool read_only,
                       void (*release)(void *), void *release_data) {
  context *c = context_enter(ctx);
  future *made = c ? future_describe(c, dtype, rank, shape, data) : NULL;
  loan *lent = made ? loan_new(c, release, release_data) : NULL;
  if (lent) future_borrow(c, made, data, read_only, lent);
  hone_value handle = c ? call_end(c, value_of_future(c, made)) : call_failed();
  if (!lent && release) release(release_data);
  return handle;
}

hone_value hone_wrap(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, const void *data,
                     void (*release)(void *), void *release_data) {
  return wrap(ctx, dtype, rank, shape, (void *)data, true, release, release_data);
}

hone_value hone_adopt(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, void *data,
                      void (*release)(void *), void *release_data) {
  return wrap(ctx, dtype, rank, shape, data, false, release, release_data);
}

const hone_type *hone_type_of(hone_value handle) {
  value *v;
  context *c = call_inspect(handle, &v);
  if (!c) return NULL;
  const hone_type *found = &v->type->public;
  context_leave(c);
  return found;
}

static int measure(hone_value handle, int64_t *shape, size_t room, bool needs_array) {
  value *v;
  context *c = call_inspect(handle, &v);
  if (!c) return error_status();
  if (!shape)
    fail(&c->why, FAILURE_REFUSED, "the place for the shape is NULL");
  else if ((size_t)v->type->public.rank > room)
    fail(&c->why, FAILURE_REFUSED, "the %s has more axes than the %zu that there is room for", v->type->public.name,
         room);
  else if ((needs_array || v->type->public.rank) && value_expect_array(c, v, "hone_len") && value_measure(c, v))
    memcpy(shape, v->futures[0]->sizes, (size_t)v->type->public.rank * sizeof *shape);
  return context_leave(c);
}

int hone_sizes(hone_value handle, int64_t *sizes, size_t room) {
  if (sizes) memset(sizes, 0, (room < HONE_MAX_RANK ? room : HONE_MAX_RANK) * sizeof *sizes);
  return measure(handle, sizes, room, false);
}

#undef hone_shape
int hone_shape(hone_value handle, int64_t shape[4]) { return hone_sizes(handle, shape, 4); }

int64_t hone_len(hone_value handle) {
  int64_t shape[HONE_MAX_RANK] = {0};
  return measure(handle, shape, HONE_MAX_RANK, true) == HONE_OK ? shape[0] : -1;
}

static bool read_value(context *c, const value *v, void *data, size_t bytes) {
  if (!type_is_plain(v->type))
    return fail(&c->why, FAILURE_REFUSED, "hone_read takes a scalar or an array of scalars; use hone_unpack on this %s",
                v->type->public.name);
  if (!value_wait(c, v)) return false;
  const future *from = v->futures[0];
  if (future_bytes(from) != bytes)
    return fail(&c->why, FAILURE_REFUSED, "hone_read was given %zu bytes, but the %s has %" PRIu64, bytes,
                v->type->public.name, future_bytes(from));
  if (bytes && !data) return fail(&c->why, FAILURE_REFUSED, "the place to read into is NULL");
  return future_read(c, from, data);
}

int hone_read(hone_value handle, void *data, size_t bytes) {
  context *c = call_begin(NULL, 1, &handle);
  if (!c) return error_status();
  read_value(c, c->args[0], data, bytes);
  return context_leave(c);
}

static hone_value start(hone_value handle, bool waits) {
  context *c = call_begin(NULL, 1, &handle);
  if (!c) return call_failed();
  const value *v = c->args[0];
  bool good = value_start(c, v, waits);
  profile_name_transfers(c->profile, waits ? "hone_wait" : "hone_start");
  for (int i = 0; good && i < v->type->leaf_count; i++)
    good = !v->futures[i]->staged.bytes || future_place(c, v->futures[i], 0);
  if (good && waits && !c->device->host_memory && verdict_settle(c)) value_check(c, v);
  return call_end(c, call_take(c, 0));
}

hone_value hone_start(hone_value handle) { return start(handle, false); }

hone_value hone_wait(hone_value handle) { return start(handle, true); }

int hone_sync(hone_ctx *ctx) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  graph_start_all(c, true);
  verdict_settle(c);
  if (c->unreported && !c->why.kind) c->why = c->unreported->why;
  verdict_release(c->unreported);
  c->unreported = NULL;
  return context_leave(c);
}
