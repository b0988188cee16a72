// Matrix Market files. A struct with the fields of std:sparse's matrices takes compressed rows, and anything else the
// dense matrix.
#include <string.h>
#include <strings.h>

#include "cli/io/decimal.h"
#include "cli/io/formats.h"

typedef enum market_field { FIELD_REAL, FIELD_INTEGER, FIELD_COMPLEX, FIELD_PATTERN } market_field;
typedef enum market_symmetry { GENERAL, SYMMETRIC, SKEW, HERMITIAN } market_symmetry;
enum { DATA, INDICES, INDPTR, COLUMNS, SPARSE_FIELDS };

static const char *const sparse_names[] = {"data", "indices", "indptr", "columns"};
static const char *const complex_names[] = {"re", "im"};

typedef struct entry {
  int32_t row, column;
  double parts[2];
} entry;

typedef struct reader {
  job *job;
  io_content content;
  const char *at;
  int64_t line;
  bool is_dense;
  market_field field;
  market_symmetry symmetry;
  int64_t sizes[2], count;
  entry *entries;
} reader;

#define REFUSE(r, format, ...)                                                                                         \
  IO_REFUSE((r)->job, "%s:%lld: " format, (r)->content.name, (long long)(r)->line, __VA_ARGS__)

static size_t next_word(reader *r) {
  r->at += strspn(r->at, " \t\r");
  return strcspn(r->at, " \t\r\n");
}

// `choices` has a space after each.
static int read_choice(reader *r, const char *choices) {
  size_t length = next_word(r);
  const char *choice = choices;
  for (int index = 0; *choice; index++, choice += strcspn(choice, " ") + 1) {
    if (length != strcspn(choice, " ") || strncasecmp(r->at, choice, length) != 0) continue;
    r->at += length;
    return index;
  }
  REFUSE(r, "expected one of `%.*s`, but found `%.*s`", (int)strlen(choices) - 1, choices,
         length < 40 ? (int)length : 40, r->at);
}

// Passes comments and empty lines. False at the end of the file.
static bool next_line(reader *r) {
  if (next_word(r)) REFUSE(r, "%s", "this line has more numbers than the header says");
  while (*r->at == '\n') {
    r->at++;
    r->line++;
    if (next_word(r) && *r->at == '%') r->at += strcspn(r->at, "\n");
  }
  return *r->at;
}

static decimal read_decimal(reader *r) {
  size_t length = next_word(r);
  decimal number;
  bool is_number =
      decimal_scan_in(r->at, r->content.bytes + r->content.length, '.', &number) && number.end == r->at + length;
  if (!is_number &&
      !(decimal_named(r->at, length, &number) && (number.kind == DECIMAL_NAN || number.kind == DECIMAL_INFINITY)))
    REFUSE(r, "expected a number, but found `%.*s`", length < 40 ? (int)length : 40, r->at);
  r->at += length;
  return number;
}

static int64_t read_count(reader *r, int64_t least, int64_t most, const char *what) {
  decimal number = read_decimal(r);
  io_number whole;
  if (!decimal_whole(&number, &whole) || whole.negative || whole.magnitude > (uint64_t)most ||
      (int64_t)whole.magnitude < least)
    REFUSE(r, "%s must be from %lld to %lld", what, (long long)least, (long long)most);
  return (int64_t)whole.magnitude;
}

// Gives the number of entries that are listed.
static int64_t read_header(reader *r) {
  read_choice(r, "%%MatrixMarket ");
  read_choice(r, "matrix ");
  r->is_dense = read_choice(r, "coordinate array ");
  r->field = (market_field)read_choice(r, r->is_dense ? "real integer complex " : "real integer complex pattern ");
  r->symmetry = (market_symmetry)read_choice(r, "general symmetric skew-symmetric hermitian ");
  next_line(r);
  for (int axis = 0; axis < 2; axis++) r->sizes[axis] = read_count(r, 0, INT32_MAX, "a size, which is below 2^31,");
  int64_t n = r->sizes[0];
  if (r->symmetry != GENERAL && n != r->sizes[1]) REFUSE(r, "%s", "a matrix with a symmetry must be square");
  int64_t listed = !r->is_dense             ? read_count(r, 0, INT32_MAX, "the number of entries")
                   : r->symmetry == GENERAL ? n * r->sizes[1]
                                            : n * (r->symmetry == SKEW ? n - 1 : n + 1) / 2;
  if (listed > (int64_t)r->content.length / 2) REFUSE(r, "the file is too short for %lld entries", (long long)listed);
  return listed;
}

static void read_value(reader *r, entry *e) {
  e->parts[0] = 1;
  for (int part = 0; part < (r->field == FIELD_PATTERN ? 0 : r->field == FIELD_COMPLEX ? 2 : 1); part++) {
    decimal number = read_decimal(r);
    e->parts[part] = decimal_real(&number, false);
    if (r->field == FIELD_INTEGER && !(e->parts[0] > -0x1p53 && e->parts[0] < 0x1p53))
      REFUSE(r, "%s", "an integer must be below 2^53 in size");
  }
}

static void read_entries(reader *r) {
  int64_t listed = read_header(r);
  r->entries = NEW_ARRAY(r->job, entry, listed * (r->symmetry == GENERAL ? 1 : 2));
  int32_t row = r->symmetry == SKEW, column = 0;
  for (int64_t i = 0; i < listed; i++) {
    if (!next_line(r)) REFUSE(r, "the file ends before its %lld entries", (long long)listed);
    entry e = {row, column, {0}};
    if (!r->is_dense) {
      e.row = (int32_t)read_count(r, 1, r->sizes[0], "a row") - 1;
      e.column = (int32_t)read_count(r, 1, r->sizes[1], "a column") - 1;
    } else if (++row == r->sizes[0]) {
      column++;
      row = r->symmetry == GENERAL ? 0 : column + (r->symmetry == SKEW);
    }
    read_value(r, &e);
    r->entries[r->count++] = e;
    if (r->symmetry == GENERAL || e.row == e.column) continue;
    r->entries[r->count++] = (entry){
        e.column,
        e.row,
        {r->symmetry == SKEW ? 0 - e.parts[0] : e.parts[0], r->symmetry == SYMMETRIC ? e.parts[1] : 0 - e.parts[1]}};
  }
  if (next_line(r)) REFUSE(r, "the header announces only %lld entries", (long long)listed);
  if (r->count > INT32_MAX) REFUSE(r, "%s", "a matrix has fewer than 2^31 entries");
}

static uint64_t place_of(const reader *r, const entry *e) {
  return (uint64_t)e->row * (uint64_t)r->sizes[1] + (uint64_t)e->column;
}

// A stable sort by place, so that duplicates are added in the file's order.
static void sort_entries(reader *r) {
  enum { BITS = 11, DIGITS = 1 << BITS };
  entry *spare = NEW_ARRAY(r->job, entry, r->count);
  for (int shift = 0; shift < 64 && (uint64_t)(r->sizes[0] * r->sizes[1]) >> shift; shift += BITS) {
    int64_t starts[DIGITS + 1] = {0};
    for (int64_t i = 0; i < r->count; i++) starts[(place_of(r, &r->entries[i]) >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++) starts[digit + 1] += starts[digit];
    for (int64_t i = 0; i < r->count; i++)
      spare[starts[(place_of(r, &r->entries[i]) >> shift) % DIGITS]++] = r->entries[i];
    entry *sorted = spare;
    spare = r->entries;
    r->entries = sorted;
  }
}

static void add_duplicates(reader *r) {
  int64_t kept = 0;
  for (int64_t i = 0; i < r->count; i++) {
    bool repeats = kept && place_of(r, &r->entries[kept - 1]) == place_of(r, &r->entries[i]);
    for (int part = 0; repeats && part < 2; part++) r->entries[kept - 1].parts[part] += r->entries[i].parts[part];
    if (!repeats) r->entries[kept++] = r->entries[i];
  }
  r->count = kept;
}

static bool has_names(int count, const char *const *names, int wanted_count, const char *const *wanted) {
  for (int i = 0; names && count == wanted_count && i < count; i++)
    if (strcmp(names[i], wanted[i]) != 0) return false;
  return names && count == wanted_count;
}

// The values as a vector, or at their places in a matrix, for an array of this type or of none.
static io_value values_as(const reader *r, int rank, const hone_type *type, text *notes) {
  job *j = r->job;
  const char *name = r->content.name;
  if (type && (type->kind != HONE_ARRAY || type->rank != rank))
    IO_REFUSE(j, "%s: it holds a matrix, which does not fit the type %s", name, type->name);
  const hone_type *element = type ? type->element : NULL;
  bool is_complex =
      element ? has_names(element->count, element->member_names, 2, complex_names) : r->field == FIELD_COMPLEX;
  if (element && !is_complex && (element->kind != HONE_SCALAR || r->field == FIELD_COMPLEX))
    IO_REFUSE(j, "%s: its %s numbers do not fit the type %s", name, r->field == FIELD_COMPLEX ? "complex" : "real",
              type->name);
  io_value *parts = NEW_ARRAY(j, io_value, 2);
  for (int part = 0; part <= is_complex; part++) {
    io_array array = io_new(j, name, HONE_F64, rank, rank == 1 ? &r->count : r->sizes);
    for (int64_t i = 0; i < r->count; i++)
      ((double *)array.data)[rank == 1 ? (uint64_t)i : place_of(r, &r->entries[i])] = r->entries[i].parts[part];
    hone_dtype usual = r->field == FIELD_INTEGER ? HONE_I64 : HONE_F64;
    parts[part].array = io_convert(j, name, array,
                                   !element     ? usual
                                   : is_complex ? element->members[part]->dtype
                                                : element->dtype,
                                   notes);
  }
  return is_complex ? (io_value){parts[0].array, true, 2, parts, complex_names} : parts[0];
}

static io_value compressed(const reader *r, const hone_type *type, text *notes) {
  job *j = r->job;
  io_value *members = NEW_ARRAY(j, io_value, SPARSE_FIELDS);
  members[DATA] = values_as(r, 1, type->members[DATA], notes);
  members[INDICES].array = io_new(j, r->content.name, HONE_I32, 1, &r->count);
  members[INDPTR].array = io_new(j, r->content.name, HONE_I32, 1, &(int64_t){r->sizes[0] + 1});
  members[COLUMNS].array = io_new(j, r->content.name, HONE_I64, 0, r->sizes);
  int32_t *indices = members[INDICES].array.data, *starts = members[INDPTR].array.data;
  for (int64_t i = 0; i < r->count; i++) {
    indices[i] = r->entries[i].column;
    starts[r->entries[i].row + 1]++;
  }
  for (int64_t row = 0; row < r->sizes[0]; row++) starts[row + 1] += starts[row];
  *(int64_t *)members[COLUMNS].array.data = r->sizes[1];
  for (int i = INDICES; i < SPARSE_FIELDS; i++) {
    io_require_rank(j, r->content.name, &members[i].array, type->members[i]->rank);
    if (io_holds_records(type->members[i]))
      IO_REFUSE(j, "%s: the field `%s` must hold integers", r->content.name, sparse_names[i]);
    members[i].array = io_convert(j, r->content.name, members[i].array, type->members[i]->dtype, notes);
  }
  return (io_value){{0}, true, SPARSE_FIELDS, members, sparse_names};
}

static io_value read_market(job *j, io_content content, io_request *request) {
  if (request->columns) IO_REFUSE(j, "%s: only a table has columns to choose from", content.name);
  reader r = {j, content, content.bytes, .line = 1};
  read_entries(&r);
  const hone_type *type = request->type;
  bool is_sparse = type && has_names(type->count, type->member_names, SPARSE_FIELDS, sparse_names);
  int64_t kept = 0;
  for (int64_t i = 0; i < r.count; i++)
    if (!is_sparse || !r.is_dense || r.entries[i].parts[0] != 0 || r.entries[i].parts[1] != 0)
      r.entries[kept++] = r.entries[i];
  r.count = kept;
  sort_entries(&r);
  add_duplicates(&r);
  return is_sparse ? compressed(&r, type, request->notes) : values_as(&r, 2, type, request->notes);
}

static bool holds_numbers(const io_value *value, int rank) {
  return value->array.rank == rank && (!value->is_record || has_names(value->count, value->names, 2, complex_names));
}

static void write_number(FILE *stream, const io_value *values, int64_t index) {
  for (int part = 0; part <= values->is_record; part++) {
    char number[NUMBER_TEXT];
    io_format(number, values->is_record ? &values->members[part].array : &values->array, index);
    fprintf(stream, "%s%c", number, part < values->is_record ? ' ' : '\n');
  }
}

static int64_t integer_at(const io_value *value, int64_t index) {
  io_number number = io_get(&value->array, index);
  return number.is_float || number.negative || number.magnitude > INT32_MAX ? -1 : (int64_t)number.magnitude;
}

static void write_rows(job *j, FILE *stream, const char *name, const io_value *members) {
  int64_t count = members[DATA].array.sizes[0], rows = members[INDPTR].array.sizes[0] - 1;
  bool valid = rows >= 0 && members[INDICES].array.sizes[0] == count;
  for (int i = INDICES; i < SPARSE_FIELDS; i++)
    valid &= !members[i].is_record && members[i].array.rank == (i != COLUMNS);
  int64_t columns = valid ? integer_at(&members[COLUMNS], 0) : -1, k = 0;
  fprintf(stream, "%lld %lld %lld\n", (long long)rows, (long long)columns, (long long)count);
  for (int64_t row = 0; valid && row < rows; row++) {
    int64_t end = integer_at(&members[INDPTR], row + 1);
    for (valid = integer_at(&members[INDPTR], row) == k && k <= end && end <= count; valid && k < end; k++) {
      int64_t column = integer_at(&members[INDICES], k);
      valid = column >= 0 && column < columns;
      fprintf(stream, "%lld %lld ", (long long)row + 1, (long long)column + 1);
      write_number(stream, &members[DATA], k);
    }
  }
  if (!valid || k != count || columns < 0) IO_REFUSE(j, "%s: the sparse matrix has bad indices", name);
}

static void write_market(job *j, FILE *stream, const io_output *output) {
  const io_value *value = output->value;
  bool is_sparse =
      value->is_record && !value->array.rank && has_names(value->count, value->names, SPARSE_FIELDS, sparse_names);
  const io_value *numbers = is_sparse ? &value->members[DATA] : value;
  if (!holds_numbers(numbers, is_sparse ? 1 : 2) || (!numbers->is_record && numbers->array.type == HONE_BOOL))
    IO_REFUSE(j, "%s: this format holds a matrix of numbers, dense or sparse", output->name);
  fprintf(stream, "%%%%MatrixMarket matrix %s %s general\n", is_sparse ? "coordinate" : "array",
          numbers->is_record                      ? "complex"
          : io_type_is_float(numbers->array.type) ? "real"
                                                  : "integer");
  if (is_sparse) {
    write_rows(j, stream, output->name, value->members);
    return;
  }
  const int64_t *sizes = value->array.sizes;
  fprintf(stream, "%lld %lld\n", (long long)sizes[0], (long long)sizes[1]);
  for (int64_t i = 0; i < sizes[0] * sizes[1]; i++) write_number(stream, value, i % sizes[0] * sizes[1] + i / sizes[0]);
}

const io_format_entry io_market = {
    .endings = ".mtx ", .limit = SIZE_MAX / 4, .has_fields = true, .read = read_market, .write = write_market};
