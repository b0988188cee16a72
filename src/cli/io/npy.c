// The elements of NumPy's .npy files, plain or structured.
#include "cli/io/npy.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char *kind_of(const npy_field *field) { return field->code + (strchr("<>|=", field->code[0]) != NULL); }
static bool is_half(const npy_field *field) { return strcmp(kind_of(field), "f2") == 0; }
static bool is_time(const npy_field *field) { return strchr("Mm", kind_of(field)[0]) && kind_of(field)[1] == '8'; }

// NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two raw bytes.
static hone_dtype stored_type(job *j, const npy_header *h, const npy_field *field) {
  const char *code = kind_of(field);
  if (strcmp(code, "b1") == 0 || strcmp(code, "?") == 0) return HONE_BOOL;
  if (strcmp(code, "V2") == 0) return HONE_BF16;
  if (is_time(field)) return HONE_I64;
  hone_dtype type = HONE_BOOL;
  if (strlen(code) == 2 && io_type_named(job_format(j, "%c%d", code[0], 8 * (code[1] - '0')), &type)) return type;
  const char *what = code[0] == 'c' ? "complex numbers of a kind that Hone does not read; use astype(complex)"
                     : code[0] == 'U' || code[0] == 'S' ? "strings; convert them with astype(float)"
                                                        : "elements that Hone has no type for";
  if (!field->name) IO_REFUSE(j, "%s: its type '%.20s' means %s", h->name, field->code, what);
  IO_REFUSE(j, "%s: the type '%.20s' of its field `%.60s` means %s, or choose fields as in %s:NAME,NAME", h->name,
            field->code, field->name, what, h->name);
}

static void swap_bytes(io_array *array) {
  size_t size = hone_dtype_size(array->type);
  for (char *element = array->data, *end = element + io_bytes(array); element < end; element += size)
    for (size_t i = 0; i < size / 2; i++) {
      char byte = element[i];
      element[i] = element[size - 1 - i];
      element[size - 1 - i] = byte;
    }
}

static io_array decode(job *j, const npy_header *h, const npy_field *field, io_array array) {
  int64_t count = io_count(&array);
  if (npy_is_swapped(field->code)) swap_bytes(&array);
  for (int64_t i = 0; array.type == HONE_BOOL && i < count; i++) io_set(&array, i, io_get(&array, i));
  for (int64_t i = 0; is_time(field) && i < count; i++)
    if (((const int64_t *)array.data)[i] == INT64_MIN)
      IO_REFUSE(j, "%s: a time is missing (NaT), and i64 has no NaN; fill it in", h->name);
  // Where no parameter asks for f16, it is an f32.
  return is_half(field) ? io_convert_rows(j, h->name, array, 0, HONE_F32, &(int64_t){0}) : array;
}

// Copies a field of the elements at `from`, which have this shape, into a row-major array of its own.
static io_array gather(job *j, const npy_header *h, const npy_field *field, io_array shape, const char *from) {
  io_array part = field->shape, all = shape;
  part.type = stored_type(j, h, field);
  if (all.rank + part.rank > HONE_MAX_RANK)
    IO_REFUSE(j, "%s: an array may have at most %d axes", h->name, HONE_MAX_RANK);
  for (int axis = 0; axis < part.rank; axis++) all.sizes[all.rank++] = part.sizes[axis];
  all = io_new(j, h->name, part.type, all.rank, all.sizes);
  size_t size = io_bytes(&part), strides[HONE_MAX_RANK] = {0}, stride = h->element_size;
  for (int i = 0; i < shape.rank; i++) {
    int axis = h->fortran_order ? i : shape.rank - 1 - i;
    strides[axis] = stride;
    stride *= (size_t)shape.sizes[axis];
  }
  int64_t index[HONE_MAX_RANK] = {0};
  size_t at = field->offset;
  for (char *out = all.data, *end = out + io_bytes(&all); out < end; out += size) {
    memcpy(out, from + at, size);
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
      at += strides[axis];
      if (++index[axis] < shape.sizes[axis]) break;
      at -= strides[axis] * (size_t)index[axis];
      index[axis] = 0;
    }
  }
  return all;
}

// `content` is the start of a file of `length` bytes.
static npy_header describe(job *j, io_content content, size_t length, text *notes) {
  npy_header h = npy_parse_header(j, content);
  if (h.has_objects) IO_REFUSE(j, "%s: it holds Python objects; convert them with astype(float)", h.name);
  size_t bytes = 0, present = length - h.length;
  if (__builtin_mul_overflow((size_t)io_count(&h.shape), h.element_size, &bytes)) bytes = SIZE_MAX;
  if (present < bytes) IO_REFUSE(j, "%s: it is cut short: it has %zu of %zu bytes of data", h.name, present, bytes);
  if (present > bytes) text_printf(notes, "%s: ignored %zu bytes after the first array\n", h.name, present - bytes);
  return h;
}

static io_array read_field(job *j, const npy_header *h, const npy_field *field, io_content content, text *notes) {
  io_array array = h->shape;
  array.type = stored_type(j, h, field);
  array.data = content.bytes + h->length;
  if (field->name || h->fortran_order)
    array = gather(j, h, field, h->shape, array.data);
  else if (h->length % hone_dtype_size(array.type))
    array.data = memmove(content.bytes, array.data, io_bytes(&array));
  if (is_time(field))
    text_printf(notes, "%s: read times of type '%.20s' as i64 counts of their unit\n", h->name, field->code);
  return decode(j, h, field, array);
}

static io_value read_npy(job *j, io_content content, io_request *request) {
  npy_header h = describe(j, content, content.length, request->notes);
  const npy_field *fields = h.fields.items;
  if (!fields[0].name) {
    if (request->columns) IO_REFUSE(j, "%s: it is a plain array, with no fields to choose from", h.name);
    if (io_holds_records(request->type))
      IO_REFUSE(j, "%s: a plain array cannot hold the type %s; save a structured array or an .npz file", h.name,
                request->type->name);
    return (io_value){.array = read_field(j, &h, &fields[0], content, request->notes)};
  }
  if (h.is_complex && !request->type && !request->columns) {
    static const char *const parts[] = {"re", "im"};
    io_value both = {h.shape, true, 2, NEW_ARRAY(j, io_value, 2), parts};
    for (int i = 0; i < 2; i++) both.members[i].array = read_field(j, &h, &fields[i], content, request->notes);
    return both;
  }
  if (h.is_complex && !request->columns && !io_holds_records(request->type))
    IO_REFUSE(j, "%s: it holds complex numbers, but the parameter is %s; for one part, write %s:re", h.name,
              request->type->name, h.name);
  const char **names = NEW_ARRAY(j, const char *, h.fields.count);
  for (int i = 0; i < h.fields.count; i++) names[i] = fields[i].name;
  io_fields wanted = io_wanted_fields(j, h.name, request);
  if (!wanted.count)
    for (int i = 0; i < h.fields.count; i++) PUSH(j, wanted, ((io_field){0}));
  for (int i = 0; i < wanted.count; i++) {
    const npy_field *field = &fields[io_find_field(j, h.name, &wanted, i, h.fields.count, names)];
    wanted.items[i].name = field->name;
    wanted.items[i].array = read_field(j, &h, field, content, request->notes);
  }
  io_discard(content.bytes, content.length);
  return io_join_fields(j, h.name, &wanted, request);
}

// Reads `runs` stretches of `bytes` each, which lie `stride` apart in the file.
static void read_runs(job *j, const char *path, size_t offset, size_t runs, size_t stride, size_t bytes, char *into) {
  FILE *file = fopen(path, "rbe");
  bool done = file != NULL;
  for (size_t run = 0; done && run < runs; run++)
    done = fseeko(file, (off_t)(offset + run * stride), SEEK_SET) == 0 &&
           fread(into + run * bytes, 1, bytes, file) == bytes;
  const char *cause = done ? NULL : file && feof(file) ? "it has become shorter" : strerror(errno);
  if (file) fclose(file);
  if (!done) IO_REFUSE(j, "cannot read %s: %s", path, cause);
}

const npy_header *npy_survey(job *j, const char *path, io_array *shape, text *notes) {
  struct stat status;
  if (stat(path, &status) != 0) IO_REFUSE(j, "cannot read %s: %s", path, strerror(errno));
  size_t length = (size_t)status.st_size;
  io_content start = {path, NULL, length < NPY_LONGEST_START ? length : NPY_LONGEST_START};
  start.bytes = job_alloc(j, start.length + 1, 1);
  read_runs(j, path, 0, 1, 0, start.length, start.bytes);
  if (start.bytes[0] != '\x93') return NULL;
  npy_header *h = NEW(j, npy_header);
  *h = npy_parse_header(j, start);
  const npy_field *field = &h->fields.items[0];
  if (field->name || is_time(field) || !h->shape.rank) return NULL;
  *h = describe(j, start, length, notes);
  *shape = h->shape;
  shape->type = is_half(field) ? HONE_F32 : stored_type(j, h, field);
  return h;
}

io_array npy_rows(job *j, const npy_header *h, int64_t first, int64_t rows) {
  const npy_field *field = &h->fields.items[0];
  io_array array = h->shape;
  array.type = stored_type(j, h, field);
  array.sizes[0] = 1;
  size_t runs = h->fortran_order ? (size_t)io_count(&array) : 1;
  size_t row = h->fortran_order ? h->element_size : io_bytes(&array);
  array.sizes[0] = rows;
  array = io_new(j, h->name, array.type, array.rank, array.sizes);
  read_runs(j, h->name, h->length + (size_t)first * row, runs, (size_t)h->shape.sizes[0] * row, (size_t)rows * row,
            array.data);
  return decode(j, h, field, h->fortran_order ? gather(j, h, field, array, array.data) : array);
}

static void write_structured(job *j, FILE *stream, const io_value *value) {
  io_fields fields = io_split_value(j, value, "f");
  io_content start = npy_structured_header(j, &value->array, &fields);
  fwrite(start.bytes, 1, start.length, stream);
  for (int64_t i = 0, count = io_count(&value->array); i < count && !ferror(stream); i++)
    for (int k = 0; k < fields.count; k++) {
      const io_array *array = &fields.items[k].array;
      size_t size = io_bytes(array) / (size_t)count;
      fwrite((const char *)array->data + (size_t)i * size, 1, size, stream);
    }
}

static void write_npy(job *j, FILE *stream, const io_output *output) {
  if (output->value->is_record) {
    write_structured(j, stream, output->value);
    return;
  }
  const io_array *array = &output->value->array;
  io_content start = npy_plain_header(j, array);
  fwrite(start.bytes, 1, start.length, stream);
  fwrite(array->data, 1, io_bytes(array), stream);
}

const io_format_entry io_npy = {
    .endings = ".npy ", .limit = SIZE_MAX / 4, .has_fields = true, .read = read_npy, .write = write_npy};
