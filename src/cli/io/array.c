// Arrays in host memory and exact conversion between element types.
#include "cli/io/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"

#define SIGNED_TYPES(X) X(HONE_I8, int8_t) X(HONE_I16, int16_t) X(HONE_I32, int32_t) X(HONE_I64, int64_t)
#define UNSIGNED_TYPES(X) X(HONE_U8, uint8_t) X(HONE_U16, uint16_t) X(HONE_U32, uint32_t) X(HONE_U64, uint64_t)

bool io_type_is_float(hone_dtype type) { return type >= HONE_F32; }
bool io_type_is_half(hone_dtype type) { return type >= HONE_F16; }
static half_format format_of(hone_dtype half) { return half == HONE_F16 ? HALF_IEEE : HALF_BRAIN; }
bool io_type_is_signed(hone_dtype type) { return type >= HONE_I8 && type <= HONE_I64; }

bool io_type_named(const char *name, hone_dtype *type) {
  for (*type = HONE_BOOL; strcmp(hone_dtype_name(*type), name) != 0; ++*type)
    if (*type == HONE_BF16) return false;
  return true;
}

int64_t io_checked_count(job *j, const char *name, int rank, const int64_t *sizes) {
  const int64_t limit = (int64_t)1 << 48;
  int64_t count = 1;
  bool empty = false;
  for (int axis = 0; axis < rank; axis++) {
    if (sizes[axis] < 0) IO_REFUSE(j, "%s: the size %" PRId64 " is negative", name, sizes[axis]);
    if (sizes[axis] == 0)
      empty = true;
    else if (__builtin_mul_overflow(count, sizes[axis], &count) || count >= limit)
      IO_REFUSE(j, "%s: the array is too large: sizes and element counts must be below 2^48", name);
  }
  return empty ? 0 : count;
}

int64_t io_count(const io_array *array) {
  int64_t count = 1;
  for (int axis = 0; axis < array->rank; axis++) count *= array->sizes[axis];
  return count;
}

size_t io_bytes(const io_array *array) { return (size_t)io_count(array) * hone_dtype_size(array->type); }

io_wish io_wish_for(const hone_type *type) {
  return type ? (io_wish){true, type->dtype, type->rank} : (io_wish){.rank = IO_ANY_RANK};
}

bool io_holds_records(const hone_type *type) {
  return type && (type->kind == HONE_ARRAY ? type->element : type)->kind != HONE_SCALAR;
}

io_array io_new(job *j, const char *name, hone_dtype type, int rank, const int64_t *sizes) {
  io_array array = {.type = type, .rank = rank};
  for (int axis = 0; axis < rank; axis++) array.sizes[axis] = sizes[axis];
  io_checked_count(j, name, rank, sizes);
  array.data = arena_alloc(j->memory, io_bytes(&array));
  if (!array.data)
    job_fail(j, FAILURE_MEMORY, (position){0}, "%s: out of memory for %zu bytes", name, io_bytes(&array));
  return array;
}

const char *io_shape_text(job *j, const io_array *array) {
  text out = {.job = j};
  text_add(&out, hone_dtype_name(array->type));
  for (int axis = 0; axis < array->rank; axis++) text_printf(&out, "%c%" PRId64, axis ? ',' : '[', array->sizes[axis]);
  if (array->rank) text_add(&out, "]");
  return text_string(&out);
}

static io_number from_signed(int64_t value) {
  return (io_number){.negative = value < 0, .magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value};
}

io_number io_get(const io_array *array, int64_t index) {
  switch (array->type) {
#define GET(tag, type)                                                                                                 \
  case tag: return from_signed(((const type *)array->data)[index]);
    SIGNED_TYPES(GET)
#undef GET
#define GET(tag, type)                                                                                                 \
  case tag: return (io_number){.magnitude = ((const type *)array->data)[index]};
    UNSIGNED_TYPES(GET)
#undef GET
  case HONE_F32: return (io_number){.is_float = true, .real = ((const float *)array->data)[index]};
  case HONE_F64: return (io_number){.is_float = true, .real = ((const double *)array->data)[index]};
  case HONE_F16:
  case HONE_BF16:
    return (io_number){.is_float = true,
                       .real = half_to_double(format_of(array->type), ((const uint16_t *)array->data)[index])};
  default: return (io_number){.magnitude = ((const uint8_t *)array->data)[index] != 0};
  }
}

double io_real(io_number number) {
  return number.is_float ? number.real : number.negative ? -(double)number.magnitude : (double)number.magnitude;
}

static io_fit set_float(io_array *array, int64_t index, io_number number) {
  double stored = io_real(number);
  if (io_type_is_half(array->type)) {
    uint16_t bits = ((uint16_t *)array->data)[index] = half_from_double(format_of(array->type), stored);
    stored = half_to_double(format_of(array->type), bits);
    if (isinf(stored) && !number.is_float) return IO_UNFIT;
  } else if (array->type == HONE_F32) {
    // An integer is rounded once, not first to a double.
    float single = number.is_float ? (float)number.real : copysignf((float)number.magnitude, (float)stored);
    stored = ((float *)array->data)[index] = single;
  } else {
    ((double *)array->data)[index] = stored;
  }
  if (!number.is_float)
    return fabs(stored) < 0x1p64 && (uint64_t)fabs(stored) == number.magnitude ? IO_EXACT : IO_ROUNDED;
  if (stored == number.real || isnan(stored)) return IO_EXACT;
  return isinf(stored) ? IO_UNFIT : IO_ROUNDED;
}

io_fit io_set(io_array *array, int64_t index, io_number number) {
  if (io_type_is_float(array->type)) return set_float(array, index, number);
  if (number.is_float) {
    if (!(fabs(number.real) < 0x1p64) || number.real != trunc(number.real)) return IO_UNFIT;
    number = (io_number){.negative = number.real < 0, .magnitude = (uint64_t)fabs(number.real)};
  }
  size_t size = hone_dtype_size(array->type);
  uint64_t most = array->type == HONE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size);
  if (io_type_is_signed(array->type))
    most = most / 2 + number.negative;
  else if (number.negative)
    most = 0;
  if (number.magnitude > most) return IO_UNFIT;
  uint64_t bits = number.negative ? -number.magnitude : number.magnitude;
  switch (size) {
  case 1: ((uint8_t *)array->data)[index] = (uint8_t)bits; break;
  case 2: ((uint16_t *)array->data)[index] = (uint16_t)bits; break;
  case 4: ((uint32_t *)array->data)[index] = (uint32_t)bits; break;
  default: ((uint64_t *)array->data)[index] = bits;
  }
  return IO_EXACT;
}

void io_format(char out[NUMBER_TEXT], const io_array *array, int64_t index) {
  io_number number = io_get(array, index);
  if (io_type_is_half(array->type))
    format_half(out, format_of(array->type), ((const uint16_t *)array->data)[index]);
  else if (number.is_float)
    format_float(out, number.real, array->type == HONE_F32);
  else if (array->type == HONE_BOOL)
    snprintf(out, NUMBER_TEXT, "%s", number.magnitude ? "true" : "false");
  else
    snprintf(out, NUMBER_TEXT, "%s%" PRIu64, number.negative ? "-" : "", number.magnitude);
}

void io_format_typed(char out[NUMBER_TEXT], const io_array *array, int64_t index) {
  io_format(out, array, index);
  if (io_type_is_float(array->type) && !strpbrk(out, ".eNI")) memcpy(out + strlen(out), ".0", sizeof ".0");
}

void io_require_rank(job *j, const char *name, const io_array *array, int rank) {
  if (rank != IO_ANY_RANK && rank != array->rank)
    IO_REFUSE(j, "%s: it holds %s, of rank %d, but the parameter has rank %d", name, io_shape_text(j, array),
              array->rank, rank);
}

static const char *index_text(job *j, const io_array *array, int64_t first_row, int64_t index) {
  const char *places = "";
  for (int axis = array->rank - 1; axis >= 0; axis--) {
    places =
        job_format(j, "%s%" PRId64 "%s", axis ? "," : "", index % array->sizes[axis] + (axis ? 0 : first_row), places);
    index /= array->sizes[axis];
  }
  return array->rank ? job_format(j, " at [%s]", places) : "";
}

io_array io_convert_rows(job *j, const char *name, io_array from, int64_t first_row, hone_dtype to, int64_t *rounded) {
  if (from.type == to) return from;
  io_array converted = io_new(j, name, to, from.rank, from.sizes);
  int64_t count = io_count(&from);
  for (int64_t i = 0; i < count; i++) {
    io_fit fit = io_set(&converted, i, io_get(&from, i));
    *rounded += fit == IO_ROUNDED;
    if (fit != IO_UNFIT) continue;
    char value[NUMBER_TEXT];
    io_format(value, &from, i);
    IO_REFUSE(j, "%s: the value %s%s does not fit %s", name, value, index_text(j, &from, first_row, i),
              hone_dtype_name(to));
  }
  return converted;
}

void io_note_rounding(text *notes, const char *name, const io_array *from, hone_dtype to, int64_t rounded) {
  if (rounded)
    text_printf(notes, "%s: converting %s to %s lost precision in %" PRId64 " of %" PRId64 " values\n", name,
                hone_dtype_name(from->type), hone_dtype_name(to), rounded, io_count(from));
}

io_array io_convert(job *j, const char *name, io_array from, hone_dtype to, text *notes) {
  int64_t rounded = 0;
  io_array converted = io_convert_rows(j, name, from, 0, to, &rounded);
  io_note_rounding(notes, name, &from, to, rounded);
  return converted;
}
