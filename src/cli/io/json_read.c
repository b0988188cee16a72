// Reads JSON as a value of a given type, straight into its arrays.
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "cli/io/json.h"
#include "cli/io/sink.h"

const hone_type json_ignored = {.kind = HONE_TUPLE};

bool io_json_is_scalar(const char *word) {
  static const char *const words[] = {"true", "false", "NaN", "Infinity", "-Infinity"};
  for (size_t i = 0; i < COUNT_OF(words); i++)
    if (strcmp(word, words[i]) == 0) return true;
  decimal number;
  return *word != '+' && decimal_scan(word, '.', &number) && !*number.end;
}

static bool is_record(const hone_type *type) { return type && type->kind != HONE_SCALAR; }

// The member that an item is for, or -1. Case matters only where it tells two apart.
static int find_member(const hone_type *type, const json_items *items) {
  int place = items->count <= type->count ? (int)items->count - 1 : -1;
  if (!items->key) return place;
  for (int pass = 0; type->member_names && pass < 2; pass++)
    for (int k = 0; k < type->count; k++) {
      // Keys most often come in the order of the fields.
      int i = (k + (place > 0 ? place : 0)) % type->count;
      const char *name = type->member_names[i];
      if ((pass ? strncasecmp : strncmp)(name, items->key, items->key_length) == 0 && !name[items->key_length])
        return i;
    }
  return -1;
}

static _Noreturn void refuse_record(json_cursor c, const hone_type *type) {
  text fields = {.job = c.job};
  for (int i = 0; type->member_names && i < type->count && fields.length < 500; i++)
    text_printf(&fields, "%s%s", i ? ", " : ", or an object with ", type->member_names[i]);
  json_peek(&c);
  IO_REFUSE(c.job, "%s: expected a list of %d members%s, but found %s", json_place(&c), type->count,
            text_string(&fields), json_describe(c));
}

// Where the elements of an array go: a tree with the form of their type.
typedef struct target {
  const hone_type *type;
  const char *name; // of a field, or NULL
  sink sink;
  struct target *members;
  int64_t count;
  bool was_given;
} target;

static target open_target(const json_cursor *c, const hone_type *type, int rank, int64_t room) {
  target t = {.type = type};
  if (!is_record(type))
    t.sink = sink_open(c->job, c->name, (io_wish){type != NULL, type ? type->dtype : 0, rank}, room);
  t.sink.is_shared |= c->joins_columns;
  if (!type || !is_record(type)) return t;
  t.members = NEW_ARRAY(c->job, target, type->count);
  for (int i = 0; i < type->count; i++) {
    t.members[i] = open_target(c, type->members[i], 1, room);
    t.members[i].name = type->member_names ? type->member_names[i] : NULL;
  }
  return t;
}

static void store(const json_cursor *c, target *t, const decimal *number) {
  bool is_bool = t->sink.array.type == HONE_BOOL;
  // A file may come from a table, where a bool is 0 or 1.
  if ((!t->type || c->is_file || is_bool == (number->kind == DECIMAL_BOOL)) && sink_put(&t->sink, number)) return;
  const char *field = t->name ? job_format(c->job, " in `%s`", t->name) : "";
  IO_REFUSE(c->job, "%s: %s", json_place(c), sink_misfit(c->job, &t->sink, number, field));
}

static void store_missing(const json_cursor *c, target *t) {
  t->count++;
  if (!is_record(t->type)) store(c, t, &(decimal){.kind = DECIMAL_MISSING});
  for (int i = 0; is_record(t->type) && i < t->type->count; i++) store_missing(c, &t->members[i]);
}

static void read_element(json_cursor *c, target *t);

// R leaves out the key of a missing value.
static void read_record(json_cursor *c, target *t) {
  json_cursor start = *c;
  json_items items;
  if (!json_open(c, &items)) refuse_record(start, t->type);
  bool is_loose = c->is_file && items.closing == '}' && t->type->member_names;
  while (json_next(c, &items)) {
    int i = find_member(t->type, &items);
    if (i < 0 ? !is_loose : t->members[i].count == t->count) refuse_record(start, t->type);
    if (i < 0)
      json_skip(c);
    else
      read_element(c, &t->members[i]);
  }
  for (int i = 0; i < t->type->count; i++) {
    if (t->members[i].count == t->count) continue;
    if (!is_loose) refuse_record(start, t->type);
    store_missing(c, &t->members[i]);
  }
}

static void read_element(json_cursor *c, target *t) {
  decimal number;
  t->count++;
  t->was_given = true;
  if (t->type == &json_ignored)
    json_skip(c);
  else if (is_record(t->type))
    read_record(c, t);
  else if (json_number(c, &number))
    store(c, t, &number);
  else
    IO_REFUSE(c->job, "%s: %s%s is not a number%s", json_place(c), json_describe(*c),
              t->name ? job_format(c->job, " in `%s`", t->name) : "",
              t->name && !t->type ? job_format(c->job, "; choose columns as in %s:NAME,NAME", c->name) : "");
}

static io_value close_target(const json_cursor *c, const target *t, io_array shape) {
  if (t->count && !t->was_given && t->type != &json_ignored)
    IO_REFUSE(c->job, "%s: no object in it has the key `%s`", c->name, t->name);
  if (!t->type || !is_record(t->type)) {
    io_array all =
        sink_close(c->job, t->name ? job_format(c->job, "%s:%s", c->name, t->name) : c->name, &t->sink, c->notes);
    shape.type = t->type || t->count ? all.type : HONE_I64;
    shape.data = all.data;
    return (io_value){.array = shape};
  }
  io_value record = {shape, true, t->type->count, NEW_ARRAY(c->job, io_value, t->type->count), t->type->member_names};
  for (int i = 0; i < record.count; i++) record.members[i] = close_target(c, &t->members[i], shape);
  return record;
}

static json_items open_axis(json_cursor *c, int rank) {
  json_items items;
  if (json_peek(c) != '[' || !json_open(c, &items))
    IO_REFUSE(c->job, "%s: expected an array of rank %d, but found %s where a list belongs", json_place(c), rank,
              json_describe(*c));
  return items;
}

// Takes the sizes of the first row on each axis.
static io_array measure(json_cursor c, json_items items, int rank) {
  io_array shape = {0};
  for (bool has_items = true; has_items;) {
    if (shape.rank == HONE_MAX_RANK) IO_REFUSE(c.job, "%s: an array may have at most %d axes", c.name, HONE_MAX_RANK);
    json_cursor first = c;
    for (; json_next(&c, &items); json_skip(&c))
      if (items.count == 1) first = c;
    shape.sizes[shape.rank++] = items.count;
    c = first;
    has_items = items.count && (rank == IO_ANY_RANK ? json_peek(&c) == '[' : shape.rank < rank);
    if (has_items) items = open_axis(&c, rank);
  }
  if (rank != IO_ANY_RANK) shape.rank = rank;
  return shape;
}

static void read_axis(json_cursor *c, json_items items, target *t, const io_array *shape, int axis) {
  while (json_next(c, &items)) {
    if (items.count > shape->sizes[axis])
      json_skip(c);
    else if (axis + 1 < shape->rank)
      read_axis(c, open_axis(c, shape->rank), t, shape, axis + 1);
    else
      read_element(c, t);
  }
  if (items.count != shape->sizes[axis])
    IO_REFUSE(c->job, "%s: the rows differ in length: one has %" PRId64 " items and another %" PRId64, json_place(c),
              shape->sizes[axis], items.count);
}

io_value json_read_items(json_cursor *c, json_items items, const hone_type *element, int rank) {
  io_array shape = measure(*c, items, rank);
  // A few long first rows could claim a huge array, but each element takes a character.
  int64_t room = io_checked_count(c->job, c->name, shape.rank, shape.sizes);
  if (shape.rank > 1) room = (int64_t)strnlen(c->at, (size_t)room);
  target t = open_target(c, element, shape.rank, room);
  read_axis(c, items, &t, &shape, 0);
  return close_target(c, &t, shape);
}

// R writes a single number as a list of one.
static io_value read_scalar(json_cursor *c, const hone_type *type) {
  json_cursor start = *c;
  json_items box;
  bool is_boxed = c->is_file && json_peek(c) == '[' && json_open(c, &box) && json_next(c, &box);
  if (!is_boxed) *c = start;
  target t = open_target(c, type, 0, 1);
  read_element(c, &t);
  if (is_boxed && json_next(c, &box))
    IO_REFUSE(c->job, "%s: expected one number, but found %s", json_place(c), json_describe(start));
  return close_target(c, &t, (io_array){0});
}

static io_value read_members(json_cursor *c, const hone_type *type) {
  json_cursor start = *c;
  json_items items;
  if (!json_open(c, &items)) refuse_record(start, type);
  io_value record = {{0}, true, type->count, NEW_ARRAY(c->job, io_value, type->count), type->member_names};
  bool *given = NEW_ARRAY(c->job, bool, type->count);
  int found = 0;
  while (json_next(c, &items)) {
    int i = find_member(type, &items);
    if (i < 0 ? !c->is_file || !items.key : given[i]) refuse_record(start, type);
    if (i < 0) {
      json_skip(c);
      continue;
    }
    record.members[i] = json_read(c, type->members[i]);
    given[i] = true;
    found++;
  }
  if (found < type->count) refuse_record(start, type);
  return record;
}

io_value json_read(json_cursor *c, const hone_type *type) {
  if (type && type->kind == HONE_ARRAY) return json_read_items(c, open_axis(c, type->rank), type->element, type->rank);
  if (is_record(type)) return read_members(c, type);
  return !type && json_peek(c) == '[' ? json_read_items(c, open_axis(c, 1), NULL, IO_ANY_RANK) : read_scalar(c, type);
}

io_value io_json_argument(job *j, const char *name, const char *source, const hone_type *type, text *notes) {
  json_cursor c = {j, name, source, source, .notes = notes}, check = c;
  json_skip(&check);
  json_expect_end(&check);
  return json_read(&c, type);
}
