// Takes values apart into named arrays, and puts them together.
#include "cli/io/fields.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/io/sink.h"

static const char *inner_name(job *j, const char *outer, const char *name) {
  return *outer ? job_format(j, "%s.%s", outer, name) : name;
}

static void add_wanted(job *j, io_fields *fields, const char *name, const hone_type *type, int rank) {
  if (type->kind == HONE_ARRAY) {
    add_wanted(j, fields, name, type->element, rank + type->rank);
  } else if (type->kind == HONE_SCALAR) {
    PUSH(j, *fields, ((io_field){name, .wish = {true, type->dtype, rank}}));
  } else {
    for (int i = 0; i < type->count; i++) {
      const char *own = type->member_names ? type->member_names[i] : job_format(j, "%d", i);
      bool by_place = !name || (!*name && !type->member_names);
      add_wanted(j, fields, by_place ? NULL : inner_name(j, name, own), type->members[i], rank);
    }
  }
}

io_fields io_wanted_fields(job *j, const char *path, const io_request *request) {
  io_fields members = {0}, chosen = {0};
  if (io_holds_records(request->type)) add_wanted(j, &members, "", request->type, 0);
  if (!request->columns) return members;
  char *rest = job_format(j, "%s", request->columns);
  for (const char *name; (name = strsep(&rest, ","));)
    PUSH(j, chosen, ((io_field){name, .wish = io_wish_for(request->type)}));
  if (!io_holds_records(request->type)) return chosen;
  if (chosen.count != members.count)
    IO_REFUSE(j, "%s: %s has %d fields, so name that many columns, or none", path, request->type->name, members.count);
  for (int i = 0; i < members.count; i++) members.items[i].name = chosen.items[i].name;
  return members;
}

int io_find_field(job *j, const char *path, const io_fields *wanted, int which, int count, const char *const *names) {
  const char *name = wanted->items[which].name;
  if (!name && wanted->count == count) return which;
  if (name && which < count && strcmp(names[which], name) == 0) return which;
  for (int pass = 0; name && pass < 2; pass++)
    for (int i = 0; i < count; i++)
      if ((pass ? strcasecmp : strcmp)(names[i], name) == 0) return i;
  char *end = NULL;
  long number = name ? strtol(name, &end, 10) : 0;
  if (number >= 1 && number <= count && !*end) return (int)number - 1;
  text list = {.job = j};
  for (int i = 0; i < count && list.length < 500; i++) text_printf(&list, "%s%.60s", i ? ", " : "", names[i]);
  if (!name)
    IO_REFUSE(j, "%s: the tuple has %d members; choose as many of %s", path, wanted->count, text_string(&list));
  IO_REFUSE(j, "%s: it has no `%.60s`, only %s", path, name, count ? text_string(&list) : "nothing");
}

static void require_same_shape(job *j, const char *path, const io_field *a, const io_field *b) {
  if (a->array.rank != b->array.rank ||
      memcmp(a->array.sizes, b->array.sizes, (size_t)a->array.rank * sizeof *a->array.sizes) != 0)
    IO_REFUSE(j, "%s: its columns differ in length: `%.60s` is %s and `%.60s` is %s", path, a->name ? a->name : "one",
              io_shape_text(j, &a->array), b->name ? b->name : "another", io_shape_text(j, &b->array));
}

// `*next` is the first field that has not been taken.
static io_value join_record(job *j, const char *path, const hone_type *type, bool in_array, const io_field **next,
                            text *notes) {
  in_array |= type->kind == HONE_ARRAY;
  const hone_type *element = type->kind == HONE_ARRAY ? type->element : type;
  const io_field *first = *next;
  if (element->kind == HONE_SCALAR) {
    const char *name = first->name ? job_format(j, "%s:%s", path, first->name) : path;
    ++*next;
    io_require_rank(j, name, &first->array, first->wish.rank);
    return (io_value){.array = io_convert(j, name, first->array, element->dtype, notes)};
  }
  io_value record = {{0}, true, element->count, NEW_ARRAY(j, io_value, element->count), element->member_names};
  for (int i = 0; i < record.count; i++)
    record.members[i] = join_record(j, path, element->members[i], in_array, next, notes);
  if (!in_array) return record;
  for (const io_field *field = first; field < *next; field++) require_same_shape(j, path, first, field);
  if (first < *next) record.array = first->array;
  return record;
}

static hone_dtype common_type(const io_fields *fields) {
  hone_dtype type = fields->items[0].array.type;
  for (int i = 1; i < fields->count; i++) {
    hone_dtype other = fields->items[i].array.type;
    if (other != type) type = io_type_is_float(type) || io_type_is_float(other) ? HONE_F64 : HONE_I64;
  }
  return type;
}

static void copy_column(job *j, const char *path, io_array *whole, int place, const io_array *column, text *notes) {
  int64_t width = whole->sizes[whole->rank - 1], rounded = 0;
  size_t size = hone_dtype_size(column->type);
  for (int64_t i = 0, count = io_count(column); i < count; i++) {
    if (column->type == whole->type) {
      memcpy((char *)whole->data + (size_t)(i * width + place) * size, (char *)column->data + (size_t)i * size, size);
      continue;
    }
    io_number number = io_get(column, i);
    io_fit fit = io_set(whole, i * width + place, number);
    rounded += fit == IO_ROUNDED;
    if (fit == IO_EXACT || (fit == IO_ROUNDED && (number.is_float || number.magnitude >> 53 == 0))) continue;
    char value[NUMBER_TEXT];
    io_format(value, column, i);
    if (fit == IO_ROUNDED) io_refuse_rounding(j, path, value);
    IO_REFUSE(j, "%s: the value %s does not fit %s", path, value, hone_dtype_name(whole->type));
  }
  io_note_rounding(notes, path, column, whole->type, rounded);
}

io_value io_join_fields(job *j, const char *path, const io_fields *fields, const io_request *request) {
  const io_field *next = fields->items;
  if (io_holds_records(request->type)) return join_record(j, path, request->type, false, &next, request->notes);
  if (!fields->count) IO_REFUSE(j, "%s: it has no columns", path);
  io_wish wish = io_wish_for(request->type);
  io_array whole = fields->items[0].array;
  if (fields->count == 1 && wish.rank != whole.rank + 1) return (io_value){.array = whole};
  if (whole.rank == HONE_MAX_RANK) IO_REFUSE(j, "%s: an array may have at most %d axes", path, HONE_MAX_RANK);
  for (int i = 1; i < fields->count; i++) require_same_shape(j, path, &fields->items[0], &fields->items[i]);
  whole.sizes[whole.rank++] = fields->count;
  whole = io_new(j, path, wish.typed ? wish.type : common_type(fields), whole.rank, whole.sizes);
  for (int i = 0; i < fields->count; i++) copy_column(j, path, &whole, i, &fields->items[i].array, request->notes);
  for (int i = 0; i < fields->count; i++) io_discard(fields->items[i].array.data, io_bytes(&fields->items[i].array));
  return (io_value){.array = whole};
}

static void add_arrays(job *j, io_fields *fields, const char *name, const io_value *value, const char *prefix) {
  if (!value->is_record)
    PUSH(j, *fields, ((io_field){*name ? name : job_format(j, "%s0", prefix), .array = value->array}));
  for (int i = 0; value->is_record && i < value->count; i++) {
    const char *own = value->names ? value->names[i] : job_format(j, "%s%d", *name ? "" : prefix, i);
    add_arrays(j, fields, inner_name(j, name, own), &value->members[i], prefix);
  }
}

io_fields io_split_value(job *j, const io_value *value, const char *prefix) {
  io_fields fields = {0};
  add_arrays(j, &fields, "", value, prefix);
  return fields;
}
