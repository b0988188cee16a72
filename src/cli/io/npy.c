// NumPy's .npy files, versions 1 to 3: a magic string, a Python dictionary, and the elements.
#include "cli/io/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/io/formats.h"
#include "device/system.h"

enum { MAGIC = 6, ALIGNMENT = 64, LONGEST_HEADER = 1 << 20 };
static const char magic[] = "\x93NUMPY";
static const char host_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

typedef struct header {
  job *job;
  const char *name;
  const char *at;
  const char *descr;
  bool has_order, has_shape, fortran_order;
  io_array array;
} header;

static _Noreturn void damaged(const header *h) { IO_REFUSE(h->job, "%s: the .npy header is damaged", h->name); }

static bool accept(header *h, const char *word) {
  h->at += strspn(h->at, " \t\r\n");
  if (strncmp(h->at, word, strlen(word)) != 0) return false;
  h->at += strlen(word);
  return true;
}

static void expect(header *h, const char *word) {
  if (!accept(h, word)) damaged(h);
}

static const char *parse_string(header *h) {
  if (!accept(h, "'")) expect(h, "\"");
  const char *start = h->at, *end = strchr(start, start[-1]);
  if (!end) damaged(h);
  h->at = end + 1;
  return job_string(h->job, start, (size_t)(end - start));
}

// shape = "(" {integer ["L"] [","]} ")"
static void parse_shape(header *h) {
  expect(h, "(");
  for (h->array.rank = 0; !accept(h, ")"); accept(h, ",")) {
    if (*h->at < '0' || *h->at > '9') damaged(h);
    if (h->array.rank == HONE_MAX_RANK)
      IO_REFUSE(h->job, "%s: an array may have at most %d axes", h->name, HONE_MAX_RANK);
    char *end = NULL;
    h->array.sizes[h->array.rank++] = strtoll(h->at, &end, 10);
    h->at = end + (*end == 'L');
  }
  h->has_shape = true;
}

// dictionary = "{" {string ":" value [","]} "}"
static void parse_dictionary(header *h) {
  expect(h, "{");
  for (; !accept(h, "}"); accept(h, ",")) {
    const char *key = parse_string(h);
    expect(h, ":");
    if (strcmp(key, "descr") == 0) {
      if (accept(h, "[")) IO_REFUSE(h->job, "%s: it holds records; save each field as an array of its own", h->name);
      h->descr = parse_string(h);
    } else if (strcmp(key, "fortran_order") == 0) {
      h->fortran_order = accept(h, "True");
      if (!h->fortran_order) expect(h, "False");
      h->has_order = true;
    } else if (strcmp(key, "shape") == 0) {
      parse_shape(h);
    } else {
      damaged(h);
    }
  }
}

// A half-precision element is read as the u16 of its bits.
static hone_dtype element_type(const header *h, const char *code) {
  if (strcmp(code, "b1") == 0 || strcmp(code, "?") == 0) return HONE_BOOL;
  if (strcmp(code, "f2") == 0) return HONE_U16;
  if (strlen(code) == 2) {
    const char *name = job_format(h->job, "%c%d", code[0], 8 * (code[1] - '0'));
    hone_dtype type = HONE_BOOL;
    if (io_type_named(name, &type)) return type;
  }
  const char *what = code[0] == 'c'                     ? "complex numbers; save the real and imaginary parts apart"
                     : code[0] == 'O'                   ? "Python objects; convert them with astype(float)"
                     : code[0] == 'U' || code[0] == 'S' ? "strings; convert them with astype(float)"
                                                        : "elements that Hone has no type for";
  IO_REFUSE(h->job, "%s: its type '%.20s' means %s", h->name, h->descr, what);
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

static io_array to_row_major(job *j, const char *name, const io_array *from) {
  io_array to = io_new(j, name, from->type, from->rank, from->sizes);
  int64_t n[HONE_MAX_RANK] = {1, 1, 1, 1};
  memcpy(n, from->sizes, (size_t)from->rank * sizeof *n);
  size_t size = hone_dtype_size(from->type);
  char *out = to.data;
  for (int64_t a = 0; a < n[0]; a++)
    for (int64_t b = 0; b < n[1]; b++)
      for (int64_t c = 0; c < n[2]; c++)
        for (int64_t d = 0; d < n[3]; d++, out += size)
          memcpy(out, (const char *)from->data + (size_t)(a + n[0] * (b + n[1] * (c + n[2] * d))) * size, size);
  return to;
}

static io_array widen_halves(job *j, const char *name, const io_array *from) {
  io_array to = io_new(j, name, HONE_F32, from->rank, from->sizes);
  for (int64_t i = 0, count = io_count(from); i < count; i++) {
    int bits = ((const uint16_t *)from->data)[i], exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    ((float *)to.data)[i] = bits >> 15 ? -magnitude : magnitude;
  }
  return to;
}

// Parses the header, and gives the offset of the elements.
static size_t read_header(header *h, io_content content) {
  const unsigned char *bytes = (const unsigned char *)content.bytes;
  if (strncmp(content.bytes, "PK\3\4", 4) == 0)
    IO_REFUSE(h->job, "%s: it is an .npz archive; save each array with numpy.save", h->name);
  if (content.length < MAGIC + 6 || memcmp(bytes, magic, MAGIC) != 0)
    IO_REFUSE(h->job, "%s: it is not an .npy file", h->name);
  int version = bytes[MAGIC];
  if (version < 1 || version > 3) IO_REFUSE(h->job, "%s: version %d of the .npy format is unknown", h->name, version);
  size_t start = MAGIC + (version == 1 ? 4 : 6), length = 0;
  for (size_t i = start; i > MAGIC + 2; i--) length = length << 8 | bytes[i - 1];
  if (length > content.length - start || length > LONGEST_HEADER) damaged(h);
  h->at = job_string(h->job, content.bytes + start, length);
  parse_dictionary(h);
  return start + length;
}

// `content` is the start of a file of `length` bytes.
static io_npy_layout describe(job *j, io_content content, size_t length, text *notes) {
  header h = {.job = j, .name = content.name};
  size_t offset = read_header(&h, content);
  if (!h.descr || !h.descr[0] || !h.has_order || !h.has_shape) damaged(&h);
  const char *code = h.descr + (strchr("<>|=", h.descr[0]) != NULL);
  io_array array = h.array;
  array.type = element_type(&h, code);
  io_checked_count(j, h.name, array.rank, array.sizes);
  size_t bytes = io_bytes(&array), present = length - offset;
  if (present < bytes) IO_REFUSE(j, "%s: it is cut short: it has %zu of %zu bytes of data", h.name, present, bytes);
  if (present > bytes) text_printf(notes, "%s: ignored %zu bytes after the first array\n", h.name, present - bytes);
  bool is_swapped = (h.descr[0] == '<' || h.descr[0] == '>') && h.descr[0] != host_order;
  return (io_npy_layout){h.name, array, offset, is_swapped, strcmp(code, "f2") == 0, h.fortran_order && array.rank > 1};
}

static io_array decode(job *j, const io_npy_layout *layout, io_array array) {
  int64_t count = io_count(&array);
  if (layout->is_swapped) swap_bytes(&array);
  if (array.type == HONE_BOOL)
    for (int64_t i = 0; i < count; i++) io_set(&array, i, io_get(&array, i));
  if (layout->fortran_order && count) array = to_row_major(j, layout->name, &array);
  return layout->is_half ? widen_halves(j, layout->name, &array) : array;
}

static io_array read_npy(job *j, io_content content, io_request *request) {
  io_npy_layout layout = describe(j, content, content.length, request->notes);
  io_array array = layout.stored;
  array.data = content.bytes + layout.offset;
  if (layout.offset % hone_dtype_size(array.type)) array.data = memmove(content.bytes, array.data, io_bytes(&array));
  return decode(j, &layout, array);
}

// Reads `runs` stretches of `bytes` each, which lie `stride` apart in the file.
static void read_runs(job *j, const char *path, size_t offset, size_t runs, size_t stride, size_t bytes, char *into) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  bool done = file >= 0;
  for (size_t run = 0; done && run < runs; run++)
    done = system_read_at(file, offset + run * stride, into + run * bytes, bytes);
  int error = errno;
  if (file >= 0) close(file);
  if (!done) IO_REFUSE(j, "cannot read %s: %s", path, error ? strerror(error) : "it has become shorter");
}

io_npy_layout io_npy_survey(job *j, const char *path, text *notes) {
  struct stat status;
  if (stat(path, &status) != 0) IO_REFUSE(j, "cannot read %s: %s", path, strerror(errno));
  size_t length = (size_t)status.st_size, most = LONGEST_HEADER + ALIGNMENT;
  io_content start = {path, NULL, length < most ? length : most};
  start.bytes = job_alloc(j, start.length + 1, 1);
  read_runs(j, path, 0, 1, 0, start.length, start.bytes);
  return describe(j, start, length, notes);
}

io_array io_npy_rows(job *j, const io_npy_layout *layout, int64_t first, int64_t rows) {
  io_array array = layout->stored;
  array.sizes[0] = 1;
  size_t size = hone_dtype_size(array.type), runs = layout->fortran_order ? (size_t)io_count(&array) : 1;
  size_t row = layout->fortran_order ? size : io_bytes(&array);
  array.sizes[0] = rows;
  array = io_new(j, layout->name, array.type, array.rank, array.sizes);
  read_runs(j, layout->name, layout->offset + (size_t)first * row, runs, (size_t)layout->stored.sizes[0] * row,
            (size_t)rows * row, array.data);
  return decode(j, layout, array);
}

io_content io_npy_header(job *j, const io_array *array) {
  size_t size = hone_dtype_size(array->type);
  text dictionary = {.job = j};
  text_printf(&dictionary, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", size == 1 ? '|' : host_order,
              hone_dtype_name(array->type)[0], size);
  for (int axis = 0; axis < array->rank; axis++)
    text_printf(&dictionary, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
  text_add(&dictionary, array->rank == 1 ? ",), }" : "), }");
  while ((MAGIC + 4 + dictionary.length + 1) % ALIGNMENT) text_add(&dictionary, " ");
  text_add(&dictionary, "\n");
  io_content start = {NULL, job_alloc(j, MAGIC + 4 + dictionary.length, 1), MAGIC + 4 + dictionary.length};
  const unsigned char version_and_length[] = {1, 0, dictionary.length & 255, dictionary.length >> 8 & 255};
  memcpy(start.bytes, magic, MAGIC);
  memcpy(start.bytes + MAGIC, version_and_length, sizeof version_and_length);
  memcpy(start.bytes + MAGIC + 4, dictionary.data, dictionary.length);
  return start;
}

static void write_npy(job *j, FILE *stream, const io_output *output) {
  const io_array *array = &output->value->array;
  io_content start = io_npy_header(j, array);
  fwrite(start.bytes, 1, start.length, stream);
  fwrite(array->data, 1, io_bytes(array), stream);
}

const io_format_entry io_npy = {.ending = ".npy", .limit = SIZE_MAX / 4, .read = read_npy, .write = write_npy};
