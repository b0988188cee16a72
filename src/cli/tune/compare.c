// Compares a variant's results with the default's.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tune/tune.h"

// Variants may group a sum differently, so floats need agree only to these shares of their size.
static const double tolerances[] = {[HONE_F32] = 1e-5, [HONE_F64] = 1e-11, [HONE_F16] = 0x1p-9, [HONE_BF16] = 0x1p-6};

enum { SAMPLES = 1001 };

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// An element that cancellation has made small has the errors of a typical one. The median ignores outliers.
static double typical_size(const io_array *array) {
  double sizes[SAMPLES];
  size_t count = 0;
  for (int64_t i = 0, total = io_count(array); i < total; i += total / SAMPLES + 1) {
    double size = fabs(io_get(array, i).real);
    if (isfinite(size)) sizes[count++] = size;
  }
  if (!count) return 0;
  qsort(sizes, count, sizeof *sizes, compare_doubles);
  return sizes[(count - 1) / 2];
}

static int64_t first_difference(const io_array *expected, const io_array *found, bool exact) {
  if (!io_bytes(expected) || memcmp(expected->data, found->data, io_bytes(expected)) == 0) return -1;
  bool is_float = io_type_is_float(expected->type);
  double tolerance = tolerances[expected->type];
  double typical = is_float ? typical_size(expected) : 0;
  for (int64_t i = 0, count = io_count(expected); i < count; i++) {
    io_number a = io_get(expected, i), b = io_get(found, i);
    bool same = a.negative == b.negative && a.magnitude == b.magnitude;
    if (is_float && exact)
      same = a.real == b.real && signbit(a.real) == signbit(b.real);
    else if (is_float)
      same = a.real == b.real || (isfinite(a.real) && fabs(a.real - b.real) <= tolerance * fmax(fabs(a.real), typical));
    if (!same && !(is_float && isnan(a.real) && isnan(b.real))) return i;
  }
  return -1;
}

static const char *index_text(job *j, const io_array *array, int64_t place) {
  const char *indices = "]";
  for (int axis = array->rank - 1; axis >= 0; place /= array->sizes[axis--])
    indices = job_format(j, "%s%" PRId64 "%s", axis ? "," : "[", place % array->sizes[axis], indices);
  return array->rank ? indices : "";
}

static const char *compare_value(job *j, const char *name, const io_value *expected, const io_value *found,
                                 bool exact) {
  const io_array *a = &expected->array, *b = &found->array;
  if (expected->is_record != found->is_record || expected->count != found->count || a->type != b->type ||
      a->rank != b->rank)
    return job_format(j, "%s has another type than the default's", name);
  for (int i = 0; i < expected->count; i++) {
    const char *member =
        expected->names ? job_format(j, "%s.%s", name, expected->names[i]) : job_format(j, "%s.%d", name, i);
    const char *difference = compare_value(j, member, &expected->members[i], &found->members[i], exact);
    if (difference) return difference;
  }
  if (expected->is_record) return NULL;
  if (memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) != 0)
    return job_format(j, "%s is %s, but the default's is %s", name, io_shape_text(j, b), io_shape_text(j, a));
  int64_t place = first_difference(a, b, exact);
  if (place < 0) return NULL;
  char wanted[NUMBER_TEXT], got[NUMBER_TEXT];
  io_format(wanted, a, place);
  io_format(got, b, place);
  return job_format(j, "%s%s is %s, but the default's is %s", name, index_text(j, a, place), got, wanted);
}

const char *compare_results(job *j, const io_value *expected, const io_value *found, bool exact) {
  return compare_value(j, "result", expected, found, exact);
}
