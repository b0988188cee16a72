// Exchanges arrays with other libraries through DLPack.
#include "api/dlpack.h"

#include <stdlib.h>
#include <string.h>

#include "api/copies.h"

// Kernels load several neighbours at once from memory that is aligned like the pool's.
enum { ALIGNMENT = 64 };

static uint8_t code_of(ir_type scalar) {
  return scalar == IR_BOOL      ? DLPACK_BOOL
         : scalar == IR_BF16    ? DLPACK_BFLOAT
         : ir_is_float(scalar)  ? DLPACK_FLOAT
         : ir_is_signed(scalar) ? DLPACK_INT
                                : DLPACK_UINT;
}

static bool is_on_host(const dlpack_tensor *t) {
  return t->device_type == DLPACK_CPU || t->device_type == DLPACK_CUDA_HOST;
}

static future *describe(context *c, const dlpack_tensor *t) {
  bool on_cuda = t->device_type == DLPACK_CUDA || t->device_type == DLPACK_CUDA_MANAGED;
  if (!is_on_host(t) && !(on_cuda && c->device->kind == DEVICE_CUDA && t->device_id == c->device->ordinal)) {
    fail(&c->why, FAILURE_REFUSED, "the tensor is on %s device %d, which %s cannot reach",
         on_cuda ? "CUDA" : "an unknown kind of", (int)t->device_id, c->device->name);
    return NULL;
  }
  if (t->code == DLPACK_COMPLEX && (t->bits == 64 || t->bits == 128) && t->lanes == 1)
    return future_describe(c, t->bits == 64 ? HONE_F32 : HONE_F64, t->rank, t->shape, t->data);
  for (ir_type scalar = 0; scalar < IR_TYPE_COUNT; scalar++)
    if (t->code == code_of(scalar) && t->bits == 8 * ir_type_size(scalar) && t->lanes == 1)
      return future_describe(c, (hone_dtype)scalar, t->rank, t->shape, t->data);
  fail(&c->why, FAILURE_REFUSED, "Hone has no type for the tensor's elements (code %d, %d bits, %d lanes)", t->code,
       t->bits, t->lanes);
  return NULL;
}

// Where a tensor's elements lie, counted in scalars, of which a complex number is two.
typedef struct view {
  int64_t strides[IR_MAX_RANK];
  int64_t before, span; // how many lie before the first one, and from the lowest to the highest
  bool is_dense;
} view;

static bool find_view(context *c, const dlpack_tensor *t, const future *shape, view *v) {
  int64_t parts = t->code == DLPACK_COMPLEX ? 2 : 1;
  *v = (view){.span = future_elements(shape) ? parts : 0, .is_dense = parts == 1};
  if (!future_elements(shape)) return true;
  int64_t dense = 1;
  for (int axis = shape->rank - 1; axis >= 0; dense *= shape->sizes[axis--]) {
    int64_t reach;
    v->strides[axis] = t->strides && shape->sizes[axis] > 1 ? t->strides[axis] : dense;
    // CuPy divides a negative stride in bytes as an unsigned number. Multiplying it back gives the bytes again.
    uint64_t size = (uint64_t)(parts * ir_type_size(shape->type)), bytes = (uint64_t)v->strides[axis] * size;
    if (v->strides[axis] > 0 && (int64_t)bytes < 0 && bytes / size == (uint64_t)v->strides[axis])
      v->strides[axis] = (int64_t)bytes / (int64_t)size;
    v->is_dense &= v->strides[axis] == dense;
    if (__builtin_mul_overflow(v->strides[axis], parts, &v->strides[axis]) ||
        __builtin_mul_overflow(v->strides[axis], shape->sizes[axis] - 1, &reach) || reach <= -IR_SIZE_LIMIT ||
        reach >= IR_SIZE_LIMIT || (v->span += llabs(reach)) >= IR_SIZE_LIMIT)
      return fail(&c->why, FAILURE_REFUSED, "the tensor's strides reach over 2^48 elements");
    if (reach < 0) v->before -= reach;
  }
  return true;
}

// The arguments are a flat array, the place of the first element, and a size and a stride for each axis. A bool
// stands for a stride of one element, so that the code is specialised to it.
static lang_value gather_parts(ir_builder *b, const lang_value *args, int count, int parts) {
  int rank = count / 2 - 1;
  ir_value *flat = args[0].leaves.items[0], *place = args[1].leaves.items[0];
  ir_values space = {0}, element = {0}, indices = rank ? ir_open_indexed(b, rank)->params : IR_NONE;
  for (int axis = 0; axis < rank; axis++) {
    PUSH(b->job, space, args[2 + 2 * axis].leaves.items[0]);
    ir_value *stride = args[3 + 2 * axis].leaves.items[0];
    if (stride->type == IR_BOOL) stride = ir_int(b, parts);
    place = ir_binary(b, IR_ADD, place, ir_binary(b, IR_MUL, indices.items[axis], stride));
  }
  for (int part = 0; part < parts; part++)
    PUSH(b->job, element, ir_index(b, flat, IR_VALUES(ir_binary(b, IR_ADD, place, ir_int(b, part)))));
  const lang_type *type = parts > 1 ? lang_complex_type(b->job, args[0].type->element) : args[0].type->element;
  if (!rank) return (lang_value){type, element};
  lang_type *array = job_copy(b->job, &(lang_type){LANG_ARRAY, .rank = rank, .element = type}, 1, sizeof *array);
  return (lang_value){array, ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, element), NULL, 0)};
}

static lang_value build_gather(ir_builder *b, const callee *called, const lang_value *args, int count) {
  (void)called;
  return gather_parts(b, args, count, 1);
}

static lang_value build_complex_gather(ir_builder *b, const callee *called, const lang_value *args, int count) {
  (void)called;
  return gather_parts(b, args, count, 2);
}

static value *gather(context *c, value *flat, const future *shape, const view *v, bool is_complex) {
  value *args[2 + 2 * IR_MAX_RANK] = {flat, value_scalar(c, IR_I64, (ir_word){.i = v->before})};
  for (int axis = 0; axis < shape->rank; axis++) {
    args[2 + 2 * axis] = value_scalar(c, IR_I64, (ir_word){.i = shape->sizes[axis]});
    bool suits_lanes = c->device->host_memory && v->strides[axis] == 1 + is_complex;
    args[3 + 2 * axis] =
        value_scalar(c, suits_lanes ? IR_BOOL : IR_I64, (ir_word){.i = suits_lanes ? 1 : v->strides[axis]});
  }
  callee *called = c->why.kind ? NULL
                               : callee_find_form(c, "hone_from_dlpack", is_complex ? 'z' : 'g', false,
                                                  is_complex ? build_complex_gather : build_gather);
  return graph_call(c, called, args, 2 + 2 * shape->rank, (position){0});
}

// Takes over the loan, like future_borrow.
static void borrow(context *c, future *to, const dlpack_tensor *t, char *data, loan *lent) {
  if (is_on_host(t) || !future_elements(to)) {
    future_borrow(c, to, data, true, lent);
    return;
  }
  to->buffer = engine_wrap(c->engine, data, future_bytes(to), loan_end, lent, &c->why);
  if (to->buffer)
    to->buffer->read_only = true;
  else
    loan_end(lent);
}

static value *import(context *c, const dlpack_tensor *t, loan *lent) {
  future *shape = describe(c, t), *flat = NULL;
  view v = {0};
  value *imported = NULL;
  if (shape && find_view(c, t, shape, &v)) {
    int64_t size = ir_type_size(shape->type);
    uintptr_t lowest = (uintptr_t)t->data + t->byte_offset - (uintptr_t)(v.before * size);
    bool on_device = !is_on_host(t) && future_elements(shape);
    if (on_device && lowest % (uintptr_t)size)
      fail(&c->why, FAILURE_REFUSED, "the tensor's elements are not aligned");
    else if (v.is_dense && (!on_device || (shape->rank && lowest % ALIGNMENT == 0)))
      flat = future_share(shape);
    else
      flat = future_new(c, (leaf){shape->type, 1}, &v.span);
    if (flat) borrow(c, flat, t, (char *)lowest, lent);
    imported = value_of_future(c, flat);
    if (flat && flat != shape) imported = gather(c, imported, shape, &v, t->code == DLPACK_COMPLEX);
  }
  if (!flat) loan_end(lent);
  future_release(c, shape);
  return imported;
}

// `t` is NULL where `problem` says what is wrong.
static hone_value take_over(hone_ctx *ctx, const dlpack_tensor *t, const char *problem, void (*release)(void *),
                            void *managed) {
  context *c = context_enter(ctx);
  if (c && !t) fail(&c->why, FAILURE_REFUSED, "%s", problem);
  loan *lent = c && t ? loan_new(c, release, managed) : NULL;
  hone_value handle = c ? call_end(c, lent ? import(c, t, lent) : NULL) : call_failed();
  if (!lent && managed) release(managed);
  return handle;
}

static void release_tensor(void *data) {
  struct DLManagedTensor *managed = data;
  if (managed->deleter) managed->deleter(managed);
}

static void release_versioned(void *data) {
  struct DLManagedTensorVersioned *managed = data;
  if (managed->deleter) managed->deleter(managed);
}

hone_value hone_from_dlpack(hone_ctx *ctx, struct DLManagedTensor *tensor) {
  return take_over(ctx, tensor ? &tensor->tensor : NULL, "the tensor is NULL", release_tensor, tensor);
}

hone_value hone_from_dlpack_versioned(hone_ctx *ctx, struct DLManagedTensorVersioned *tensor) {
  return take_over(ctx, tensor && tensor->major == DLPACK_MAJOR ? &tensor->tensor : NULL,
                   tensor ? "the tensor's major DLPack version is not 1" : "the tensor is NULL", release_versioned,
                   tensor);
}

typedef struct exported {
  export_record record; // without a buffer, `host` holds a copy
  struct DLManagedTensor plain;
  struct DLManagedTensorVersioned versioned;
  int64_t shape[IR_MAX_RANK], strides[IR_MAX_RANK];
  void *host;
} exported;

static void end_export(exported *e) {
  mem_free(e->host);
  if (e->record.buffer)
    export_end(&e->record);
  else
    mem_free(e);
}

static void delete_tensor(struct DLManagedTensor *managed) { end_export(managed->manager); }
static void delete_versioned(struct DLManagedTensorVersioned *managed) { end_export(managed->manager); }

// A share of a buffer that nothing else will read, with the future's elements.
static buffer *own_buffer(context *c, future *from) {
  profile_name_transfers(c->profile, "hone_to_dlpack");
  if (!from->rank && !from->buffer) {
    buffer *made = engine_alloc(c->engine, future_bytes(from), &c->why);
    uint64_t element = 0;
    ir_word_store(from->type, &element, 0, from->word);
    if (!made || engine_write(c->engine, made, 0, &element, future_bytes(from), &c->why)) return made;
    engine_release(c->engine, made);
    return NULL;
  }
  if (!future_place(c, from, 0)) return NULL;
  if (future_is_private(from)) return buffer_share(from->buffer);
  future *copy = copies_force(c, from, 0, (position){0});
  buffer *copied = copy ? buffer_share(copy->buffer) : NULL;
  future_release(c, copy);
  return copied;
}

// `shape` has the tensor's sizes. It is `from` too, unless that holds the interleaved parts of complex numbers.
static bool fill_export(context *c, exported *e, future *from, const future *shape) {
  if (!c->device->host_memory && c->device->kind != DEVICE_CUDA) {
    e->host = mem_aligned(ALIGNMENT, future_bytes(from));
    if (!e->host) return fail_memory(&c->why);
    if (!future_read(c, from, e->host)) return false;
  } else {
    buffer *owned = own_buffer(c, from);
    if (!owned || !engine_wait(c->engine, &c->why)) {
      engine_release(c->engine, owned);
      return false;
    }
    e->record = (export_record){.context = c, .buffer = owned};
    c->exports++;
  }
  int64_t stride = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    e->shape[axis] = shape->sizes[axis];
    e->strides[axis] = stride;
    if (future_elements(from)) stride *= shape->sizes[axis];
  }
  bool on_cuda = c->device->kind == DEVICE_CUDA;
  dlpack_tensor t = {.data = e->record.buffer ? e->record.buffer->memory : e->host,
                     .device_type = on_cuda ? DLPACK_CUDA : DLPACK_CPU,
                     .device_id = on_cuda ? c->device->ordinal : 0,
                     .rank = shape->rank,
                     .code = shape == from ? code_of(from->type) : DLPACK_COMPLEX,
                     .bits = (uint8_t)((shape == from ? 8 : 16) * ir_type_size(from->type)),
                     .lanes = 1,
                     .shape = e->shape,
                     .strides = e->strides};
  e->plain = (struct DLManagedTensor){t, e, delete_tensor};
  e->versioned = (struct DLManagedTensorVersioned){DLPACK_MAJOR, 0, e, delete_versioned, 0, t};
  return true;
}

// The parts side by side, along a new last axis if it has room. The work that gives them fuses into this.
static lang_value build_interleaving(ir_builder *b, const callee *called, const lang_value *args, int count) {
  (void)called;
  (void)count;
  ir_values parts = args[0].leaves, space = ir_sizes(parts.items[0]), pair = ir_list(b->job, 2);
  ir_value *size = ir_product(b, space);
  if (space.count == IR_MAX_RANK) space = ir_view(&size, 1);
  for (int i = 0; i < parts.count && space.count == 1; i++) parts.items[i] = ir_reshape(b, parts.items[i], space);
  ir_values indices = space.count ? ir_open_indexed(b, space.count)->params : IR_NONE;
  for (int i = 0; i < parts.count; i++)
    PUSH(b->job, pair, space.count ? ir_index(b, parts.items[i], indices) : parts.items[i]);
  ir_value *both = ir_literal(b, parts.items[0]->type, pair);
  if (space.count) both = ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, IR_VALUES(both)), NULL, 0).items[0];
  lang_type array = {LANG_ARRAY, .rank = both->rank, .element = lang_scalar_type(both->type)};
  return (lang_value){job_copy(b->job, &array, 1, sizeof array), ir_join(b->job, IR_VALUES(both), IR_NONE)};
}

static void export_complex(context *c, exported *e, const value *v) {
  if (!value_measure(c, v)) return;
  future shape = {.rank = v->futures[0]->rank};
  memcpy(shape.sizes, v->futures[0]->sizes, sizeof shape.sizes);
  value *parts =
      graph_call(c, callee_find_form(c, "hone_to_dlpack", 'x', false, build_interleaving), c->args, 1, (position){0});
  if (parts && value_wait(c, parts)) fill_export(c, e, parts->futures[0], &shape);
  value_free(c, parts);
}

static exported *hand_over(hone_value handle) {
  context *c = call_begin(NULL, 1, &handle);
  if (!c) return NULL;
  const value *v = c->args[0];
  exported *e = mem_alloc(sizeof *e);
  if (!e)
    fail_memory(&c->why);
  else if (lang_is_complex(&type_element(v->type)->lang))
    export_complex(c, e, v);
  else if (!type_is_plain(v->type))
    fail(&c->why, FAILURE_REFUSED, "DLPack takes a scalar or an array of scalars, not %s", v->type->public.name);
  else if (value_wait(c, v))
    fill_export(c, e, v->futures[0], v->futures[0]);
  if (context_leave(c) == HONE_OK) return e;
  if (e) end_export(e);
  return NULL;
}

struct DLManagedTensor *hone_to_dlpack(hone_value value) {
  exported *e = hand_over(value);
  return e ? &e->plain : NULL;
}

struct DLManagedTensorVersioned *hone_to_dlpack_versioned(hone_value value) {
  exported *e = hand_over(value);
  return e ? &e->versioned : NULL;
}
