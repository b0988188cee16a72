// Hone's values as Lean objects, and their conversion to and from Lean's arrays.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "shim.h"

// A piece is what one of Lean's tasks converts.
enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20, PIECE = 1 << 17 };

static lean_external_class *value_class;

static void finalize(void *data) {
  hone_drop(*(hone_value *)data);
  free(data);
}

static void visit_nothing(void *data, b_lean_obj_arg visit) { (void)data, (void)visit; }

static void register_class(void) { value_class = lean_register_external_class(finalize, visit_nothing); }

static void *present(void *memory) {
  if (!memory) shim_stop("out of memory");
  return memory;
}

// Faults on fresh small pages would cost a conversion as much as its work.
static void *in_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
  if (bytes >= skipped + HUGE_PAGE)
    madvise((char *)memory + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
  (void)bytes;
#endif
  return memory;
}

static void *elements_room(size_t bytes) {
  return present(aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT));
}

static lean_obj_res wrap(hone_value value) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_class);
  if (hone_failed(value)) shim_stop(NULL);
  hone_value *held = present(malloc(sizeof *held));
  *held = value;
  return lean_alloc_external(value_class, held);
}

static hone_value peek(b_lean_obj_arg object) { return *(hone_value *)lean_get_external_data(object); }

// The parentheses keep this file's name out of copy reports.
static hone_value share(b_lean_obj_arg object) { return (hone_share)(peek(object)); }

// If that was Lean's last reference, its handle is dropped, which leaves this one free to update in place.
static hone_value take(lean_obj_arg object) {
  hone_value value = share(object);
  lean_dec(object);
  return value;
}

static hone_value *take_all(lean_obj_arg objects) {
  size_t count = lean_array_size(objects);
  hone_value *values = present(calloc(count + 1, sizeof *values));
  for (size_t i = 0; i < count; i++) values[i] = share(lean_array_get_core(objects, i));
  lean_dec(objects);
  return values;
}

static hone_dtype dtype_of(b_lean_obj_arg object) {
  const hone_type *type = hone_type_of(peek(object));
  if (!type) shim_stop(NULL);
  return type->dtype;
}

LEAN_EXPORT uint64_t hone_lean_size(b_lean_obj_arg array) {
  int64_t size = hone_len(peek(array));
  if (size < 0) shim_stop(NULL);
  return (uint64_t)size;
}

// Little-endian, so that a narrower type's bytes come first.
LEAN_EXPORT lean_obj_res hone_lean_scalar(uint8_t dtype, uint64_t bits) {
  return wrap(hone_from(shim_context(), (hone_dtype)dtype, 0, NULL, &bits));
}

LEAN_EXPORT uint64_t hone_lean_bits(b_lean_obj_arg scalar) {
  uint64_t bits = 0;
  if (hone_read(share(scalar), &bits, hone_dtype_size(dtype_of(scalar)))) shim_stop(NULL);
  return bits;
}

LEAN_EXPORT lean_obj_res hone_lean_call(b_lean_obj_arg source, lean_obj_arg arguments) {
  int count = (int)lean_array_size(arguments);
  hone_value *values = take_all(arguments);
  hone_value result = hone_call(shim_context(), lean_string_cstr(source), count, values);
  free(values);
  return wrap(result);
}

LEAN_EXPORT lean_obj_res hone_lean_unsafe_map(b_lean_obj_arg expression, lean_obj_arg array, b_lean_obj_arg names,
                                              lean_obj_arg context) {
  size_t count = lean_array_size(names);
  const char **texts = present(calloc(count + 1, sizeof *texts));
  for (size_t i = 0; i < count; i++) texts[i] = lean_string_cstr(lean_array_get_core(names, i));
  hone_dtype dtype = dtype_of(array);
  hone_value *values = take_all(context);
  hone_value result = hone_unsafe_map(lean_string_cstr(expression), dtype, take(array), (int)count, texts, values);
  free(values);
  free(texts);
  return wrap(result);
}

LEAN_EXPORT lean_obj_res hone_lean_get(b_lean_obj_arg array, uint64_t index) {
  return wrap(hone_get(share(array), (int64_t)index));
}

LEAN_EXPORT lean_obj_res hone_lean_set(lean_obj_arg array, uint64_t index, lean_obj_arg item) {
  return wrap((hone_set)(take(array), (int64_t)index, take(item)));
}

LEAN_EXPORT lean_obj_res hone_lean_push(lean_obj_arg array, lean_obj_arg item) {
  return wrap((hone_push)(take(array), take(item)));
}

LEAN_EXPORT lean_obj_res hone_lean_slice(lean_obj_arg array, uint64_t from, uint64_t to) {
  return wrap(hone_slice(take(array), (int64_t)from, (int64_t)to));
}

LEAN_EXPORT lean_obj_res hone_lean_reserve(lean_obj_arg array, uint64_t capacity) {
  return wrap(hone_reserve(take(array), (int64_t)capacity));
}

LEAN_EXPORT lean_obj_res hone_lean_copy(b_lean_obj_arg array) { return wrap(hone_copy(share(array))); }

LEAN_EXPORT lean_obj_res hone_lean_equal(b_lean_obj_arg a, b_lean_obj_arg b) {
  return wrap(hone_equal(share(a), share(b)));
}

// Lean's `Array` holds each float in an object of its own, so a conversion costs far more than the transfer.
typedef struct conversion {
  lean_object **boxes;
  void *elements;
  size_t count;
  hone_dtype dtype;
  bool makes_boxes;
} conversion;

static void convert_piece(conversion c, size_t from) {
  float *singles = c.elements;
  double *doubles = c.elements;
  size_t to = from + PIECE < c.count ? from + PIECE : c.count;
  for (size_t i = from; i < to; i++) {
    if (c.makes_boxes)
      c.boxes[i] = c.dtype == HONE_F32 ? lean_box_float32(singles[i]) : lean_box_float(doubles[i]);
    else if (c.dtype == HONE_F32)
      singles[i] = lean_unbox_float32(c.boxes[i]);
    else
      doubles[i] = lean_unbox_float(c.boxes[i]);
  }
}

static lean_obj_res convert_in_task(lean_obj_arg address, lean_obj_arg from, lean_obj_arg unit) {
  convert_piece(*(const conversion *)lean_unbox_usize(address), lean_unbox(from));
  lean_dec(address);
  return unit;
}

static void convert(conversion c) {
  if (c.count <= PIECE) {
    convert_piece(c, 0);
    return;
  }
  size_t pieces = (c.count + PIECE - 1) / PIECE;
  lean_object **tasks = present(calloc(pieces, sizeof(lean_object *)));
  for (size_t i = 0; i < pieces; i++) {
    lean_object *work = lean_alloc_closure((void *)convert_in_task, 3, 2);
    lean_closure_set(work, 0, lean_box_usize((size_t)&c));
    lean_closure_set(work, 1, lean_box(i * PIECE));
    tasks[i] = lean_task_spawn(work, lean_box(0));
  }
  for (size_t i = 0; i < pieces; i++) lean_task_get_own(tasks[i]);
  free(tasks);
}

LEAN_EXPORT lean_obj_res hone_lean_of_array(uint8_t dtype, b_lean_obj_arg array) {
  hone_ctx *ctx = shim_context();
  int64_t start = hone_profile_clock();
  size_t count = lean_array_size(array), bytes = count * hone_dtype_size(dtype);
  void *elements = elements_room(bytes);
  convert((conversion){lean_array_cptr(array), elements, count, dtype, false});
  if (hone_profile_span(ctx, "write/ofArray", start, bytes)) shim_stop(NULL);
  return wrap(hone_adopt(ctx, dtype, 1, &(int64_t){(int64_t)count}, elements, free, elements));
}

LEAN_EXPORT lean_obj_res hone_lean_to_array(b_lean_obj_arg value) {
  hone_dtype dtype = dtype_of(value);
  size_t count = hone_lean_size(value), bytes = count * hone_dtype_size(dtype);
  void *elements = elements_room(bytes);
  if (hone_read(share(value), elements, bytes)) shim_stop(NULL);
  int64_t start = hone_profile_clock();
  lean_object *array = in_huge_pages(lean_alloc_array(count, count), count * sizeof(lean_object *));
  convert((conversion){lean_array_cptr(array), elements, count, dtype, true});
  free(elements);
  if (hone_profile_span(shim_context(), "read/toArray", start, bytes)) shim_stop(NULL);
  return array;
}

LEAN_EXPORT lean_obj_res hone_lean_of_float_array(b_lean_obj_arg array) {
  int64_t count = (int64_t)lean_sarray_size(array);
  return wrap(hone_from(shim_context(), HONE_F64, 1, &count, lean_float_array_cptr(array)));
}

LEAN_EXPORT lean_obj_res hone_lean_to_float_array(b_lean_obj_arg value) {
  size_t count = hone_lean_size(value);
  lean_object *array = lean_alloc_sarray(sizeof(double), count, count);
  if (hone_read(share(value), lean_float_array_cptr(array), count * sizeof(double))) shim_stop(NULL);
  return array;
}
