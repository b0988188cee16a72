// Arrays in host memory, as files hold them, and exact conversion between element types.
#ifndef HONE_CLI_IO_ARRAY_H
#define HONE_CLI_IO_ARRAY_H

#include <stdint.h>

#include "base/text.h"
#include "hone.h"

enum { IO_ANY_RANK = -1 };

// Row-major, in a job's arena. Rank 0 is a scalar.
typedef struct io_array {
  hone_dtype type;
  int rank;
  int64_t sizes[HONE_MAX_RANK];
  void *data;
} io_array;

// Any value. A record is a tuple or a struct, or an array of them; then each member has the record's shape.
typedef struct io_value {
  io_array array; // of a record, only the shape
  bool is_record;
  int count;
  struct io_value *members;
  const char *const *names; // of a struct's members
} io_value;

// What a parameter asks of the data that it is given.
typedef struct io_wish {
  bool typed;
  hone_dtype type;
  int rank; // or IO_ANY_RANK
} io_wish;

// One element of any type, without loss. A bool is the integer 0 or 1.
typedef struct io_number {
  bool is_float;
  double real;
  bool negative; // the sign and magnitude of an integer
  uint64_t magnitude;
} io_number;

typedef enum io_fit { IO_EXACT, IO_ROUNDED, IO_UNFIT } io_fit;

#define IO_REFUSE(j, ...) job_fail(j, FAILURE_REFUSED, (position){0}, __VA_ARGS__)

bool io_type_is_float(hone_dtype type);
bool io_type_is_half(hone_dtype type);
bool io_type_is_signed(hone_dtype type);
bool io_type_named(const char *name, hone_dtype *type);
// These take NULL for a parameter without a type.
io_wish io_wish_for(const hone_type *type);
bool io_holds_records(const hone_type *type);

// The number of elements; refuses sizes that are negative or too large.
int64_t io_checked_count(job *j, const char *name, int rank, const int64_t *sizes);
int64_t io_count(const io_array *array);
size_t io_bytes(const io_array *array);
// Zeroed.
io_array io_new(job *j, const char *name, hone_dtype type, int rank, const int64_t *sizes);
// Such as `f32[2,3]`.
const char *io_shape_text(job *j, const io_array *array);

io_number io_get(const io_array *array, int64_t index);
io_fit io_set(io_array *array, int64_t index, io_number number);
double io_real(io_number number);
void io_format(char out[NUMBER_TEXT], const io_array *array, int64_t index);
// The same, but a whole float ends in `.0`, so that it is read back as a float.
void io_format_typed(char out[NUMBER_TEXT], const io_array *array, int64_t index);

// Refuses a file's array unless it has the parameter's rank, or that is IO_ANY_RANK.
void io_require_rank(job *j, const char *name, const io_array *array, int rank);
// Refuses a value that does not fit, and adds a line to `notes` if any is rounded.
io_array io_convert(job *j, const char *name, io_array from, hone_dtype to, text *notes);
// Its two halves, for the rows of a larger array from `first_row` on. The first adds to `*rounded`.
io_array io_convert_rows(job *j, const char *name, io_array from, int64_t first_row, hone_dtype to, int64_t *rounded);
void io_note_rounding(text *notes, const char *name, const io_array *from, hone_dtype to, int64_t rounded);

#endif
