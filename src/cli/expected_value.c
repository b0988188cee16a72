// Compares a result with the JSON of an expectation.
#include <math.h>
#include <string.h>

#include "cli/expectation.h"
#include "cli/io/json.h"
#include "cli/io/sink.h"

static const double TOLERANCE = 1e-5;

typedef struct comparison {
  json_cursor expected;
  bool nearly;
  double scale; // what an expected zero is held against, since no tolerance can be relative to it
} comparison;

static double largest_magnitude(json_cursor *c) {
  double most = 0;
  json_items items;
  decimal number;
  if (json_open(c, &items))
    while (json_next(c, &items)) most = fmax(most, largest_magnitude(c));
  else if (json_number(c, &number))
    most = fabs(decimal_real(&number, false));
  else
    json_skip(c);
  return isfinite(most) ? most : 0;
}

static bool scalar_matches(comparison *c, const io_array *array, int64_t index) {
  decimal number;
  if (json_peek(&c->expected) == '"' || !json_number(&c->expected, &number) || number.kind == DECIMAL_MISSING ||
      (number.kind == DECIMAL_BOOL) != (array->type == HONE_BOOL))
    return false;
  hone_dtype type = c->nearly && array->type != HONE_BOOL ? HONE_F64 : array->type;
  sink wanted = sink_open(c->expected.job, c->expected.name, (io_wish){true, type, 0}, 1);
  if (!sink_put(&wanted, &number)) return false;
  io_number a = io_get(array, index), b = io_get(&wanted.array, 0);
  if (!b.is_float) return a.negative == b.negative && a.magnitude == b.magnitude;
  double got = io_real(a);
  if (!c->nearly || !isfinite(b.real)) return isnan(b.real) ? isnan(got) : got == b.real;
  return fabs(got - b.real) <= TOLERANCE * (b.real == 0 ? c->scale : fabs(b.real));
}

static int member_for(const io_value *record, const json_items *items) {
  if (!items->key) return items->count <= record->count ? (int)items->count - 1 : -1;
  for (int i = 0; record->names && i < record->count; i++)
    if (strncmp(record->names[i], items->key, items->key_length) == 0 && !record->names[i][items->key_length]) return i;
  return -1;
}

static bool matches(comparison *c, const io_value *value, int axis, int64_t index) {
  const io_array *array = &value->array;
  if (axis == array->rank && !value->is_record) return scalar_matches(c, array, index);
  json_items items;
  if (!json_open(&c->expected, &items)) return false;
  if (axis < array->rank) {
    int64_t size = array->sizes[axis];
    while (json_next(&c->expected, &items))
      if (items.count > size || !matches(c, value, axis + 1, index * size + items.count - 1)) return false;
    return items.closing == ']' && items.count == size;
  }
  bool *seen = NEW_ARRAY(c->expected.job, bool, value->count);
  while (json_next(&c->expected, &items)) {
    int i = member_for(value, &items);
    if (i < 0 || seen[i] || !matches(c, &value->members[i], axis, index)) return false;
    seen[i] = true;
  }
  return items.count == value->count;
}

bool is_expected_value(job *j, const expectation *e, const io_value *value, const char *json, bool nearly) {
  json_cursor start = {j, job_format(j, "%s:%d", e->at.file->path, e->at.line), .start = json, .at = json}, c = start;
  json_skip(&c);
  json_expect_end(&c);
  c = start;
  double most = largest_magnitude(&c);
  return matches(&(comparison){start, nearly, most > 0 && most < 1 ? most : 1}, value, 0, 0);
}
