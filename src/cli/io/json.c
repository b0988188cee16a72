// JSON files: plain values, and tables in the forms that pandas and R write.
#include "cli/io/json.h"

#include <string.h>

#include "base/hash.h"
#include "cli/io/fields.h"

enum { LARGEST_FILE = 1 << 28, MOST_COLUMNS = 1 << 14 };

typedef struct member_list {
  LIST(const char *) names;
  LIST(json_cursor) values;
} member_list;

// The cursor is before a list or an object. A list's items name themselves.
static member_list list_members(json_cursor c) {
  member_list m = {0};
  json_items items;
  for (json_open(&c, &items); json_next(&c, &items); json_skip(&c)) {
    if (m.names.count == MOST_COLUMNS) IO_REFUSE(c.job, "%s: it has more than %d columns", c.name, MOST_COLUMNS);
    json_cursor end = c;
    size_t quote = json_peek(&c) == '"';
    if (!items.key) json_skip(&end);
    PUSH(c.job, m.names,
         items.key ? job_string(c.job, items.key, items.key_length)
                   : job_string(c.job, c.at + quote, (size_t)(end.at - c.at) - 2 * quote));
    PUSH(c.job, m.values, c);
  }
  return m;
}

static bool has_key(const json_items *items, const char *name) {
  return items->key && items->key_length == strlen(name) && memcmp(items->key, name, items->key_length) == 0;
}

// Finds a member whose value starts with `first`, among the first few of the object at the cursor.
static bool find_part(json_cursor c, const char *name, char first, json_cursor *value) {
  json_items items;
  for (json_open(&c, &items); items.count < 4 && json_next(&c, &items); json_skip(&c))
    if (has_key(&items, name) && json_peek(&c) == first) return *value = c, true;
  return false;
}

// The wanted columns, or else all but those of the index.
static io_fields choose_fields(const json_cursor *c, const member_list *all, const member_list *index,
                               const io_request *request) {
  io_fields fields = io_wanted_fields(c->job, c->name, request);
  if (fields.count) return fields;
  for (int i = 0; i < all->names.count; i++) {
    bool is_index = false;
    for (int k = 0; index && k < index->names.count; k++)
      is_index |= strcmp(index->names.items[k], all->names.items[i]) == 0;
    if (is_index) text_printf(c->notes, "%s: skipped `%.60s` as an index\n", c->name, all->names.items[i]);
    if (!is_index) PUSH(c->job, fields, ((io_field){all->names.items[i], .wish = io_wish_for(request->type)}));
  }
  return fields;
}

static const hone_type *scalar_type(job *j, io_wish wish) {
  return wish.typed ? job_copy(j, &(hone_type){.kind = HONE_SCALAR, .dtype = wish.type}, 1, sizeof(hone_type)) : NULL;
}

// The keys of all the objects. One that the first objects lack goes after the key that it first follows.
static member_list list_keys(json_cursor c, json_items rows) {
  member_list all = {0};
  for (json_items row; json_next(&c, &rows) && json_peek(&c) == '{' && json_open(&c, &row);)
    for (int next = 0; json_next(&c, &row); json_skip(&c), next++) {
      int count = all.names.count, tried = 0;
      while (tried < count && !has_key(&row, all.names.items[(next + tried) % count])) tried++;
      if (tried < count) {
        next = (next + tried) % count;
        continue;
      }
      if (count == MOST_COLUMNS) IO_REFUSE(c.job, "%s: it has more than %d columns", c.name, MOST_COLUMNS);
      PUSH(c.job, all.names, NULL);
      memmove(&all.names.items[next + 1], &all.names.items[next], (size_t)(count - next) * sizeof *all.names.items);
      all.names.items[next] = job_string(c.job, row.key, row.key_length);
    }
  return all;
}

// Each item is a row, with the members that `header` names.
static io_value read_rows(json_cursor *c, json_items rows, member_list header, const member_list *index,
                          const io_request *request) {
  job *j = c->job;
  int count = header.names.count;
  io_fields wanted = choose_fields(c, &header, index, request);
  const hone_type **members = NEW_ARRAY(j, const hone_type *, count);
  for (int i = 0; i < count; i++) members[i] = &json_ignored;
  int *places = NEW_ARRAY(j, int, wanted.count);
  for (int i = 0; i < wanted.count; i++) {
    places[i] = io_find_field(j, c->name, &wanted, i, count, header.names.items);
    members[places[i]] = scalar_type(j, wanted.items[i].wish);
  }
  hone_type row = {HONE_STRUCT, .count = count, .members = members, .member_names = header.names.items};
  io_value table = json_read_items(c, rows, &row, 1);
  for (int i = 0; i < wanted.count; i++) wanted.items[i].array = table.members[places[i]].array;
  return io_join_fields(j, c->name, &wanted, request);
}

static io_value read_objects(json_cursor *c, json_items rows, const member_list *index, const io_request *request) {
  const hone_type *type = request->type;
  if (!request->columns && type && type->kind == HONE_ARRAY && type->element->member_names)
    return json_read_items(c, rows, type->element, type->rank);
  return read_rows(c, rows, list_keys(*c, rows), index, request);
}

static uint64_t hash_keys(json_cursor c) {
  uint64_t hash = 0;
  json_items items;
  if (json_peek(&c) == '{')
    for (json_open(&c, &items); json_next(&c, &items); json_skip(&c))
      hash = hash_bytes(hash, items.key, items.key_length);
  return hash;
}

// Each member of the object is a column: a list, or an object whose keys are the index.
static io_value read_columns(json_cursor *c, const io_request *request) {
  job *j = c->job;
  member_list columns = list_members(*c);
  io_fields wanted = choose_fields(c, &columns, NULL, request);
  if (!columns.values.count) IO_REFUSE(j, "%s: it is an empty object", c->name);
  uint64_t index = 0;
  for (int i = 0; i < wanted.count; i++) {
    io_field *field = &wanted.items[i];
    json_cursor column =
        columns.values.items[io_find_field(j, c->name, &wanted, i, columns.names.count, columns.names.items)];
    uint64_t keys = wanted.count > 1 ? hash_keys(column) : 0;
    if (i && keys != index) IO_REFUSE(j, "%s: its columns have different keys, so their rows do not match", c->name);
    index = keys;
    if (field->name) column.name = job_format(j, "%s:%s", c->name, field->name);
    const hone_type *element = scalar_type(j, field->wish);
    json_items items;
    field->array = (json_open(&column, &items) ? json_read_items(&column, items, element, IO_ANY_RANK)
                                               : json_read(&column, element))
                       .array;
  }
  return io_join_fields(j, c->name, &wanted, request);
}

static bool is_whole_number(const char *key, size_t length) { return length && strspn(key, "-0123456789") == length; }

// Whether the object of objects at the cursor has a member for each row, rather than for each column.
static bool is_by_row(json_cursor c, const io_request *request) {
  io_fields wanted = io_wanted_fields(c.job, c.name, request);
  json_items outer, inner;
  json_open(&c, &outer), json_next(&c, &outer), json_open(&c, &inner);
  if (!json_next(&c, &inner)) return false;
  bool has_names = wanted.count && wanted.items[0].name, inner_counts = is_whole_number(inner.key, inner.key_length),
       outer_counts = is_whole_number(outer.key, outer.key_length);
  if (inner_counts == outer_counts && (inner_counts || !has_names))
    text_printf(c.notes, "%s: read each outer key as a column, as pandas does by default%s\n", c.name,
                inner_counts ? "" : "; if they are rows, choose the columns by name");
  if (inner_counts || !has_names) return outer_counts && !inner_counts;
  for (bool more = true; more; json_skip(&c), more = json_next(&c, &inner))
    if (has_key(&inner, wanted.items[0].name)) return true;
  return false;
}

// Whether the object is one column, which pandas has split into `name`, `data` and perhaps `index`.
static bool is_series(json_cursor c) {
  json_items items;
  bool has_name = false;
  for (json_open(&c, &items); json_next(&c, &items); json_skip(&c)) {
    bool is_name = has_key(&items, "name") && !strchr("[{", json_peek(&c));
    if (!is_name && !has_key(&items, "index") && !has_key(&items, "data")) return false;
    has_name |= is_name;
  }
  return has_name;
}

static io_value read_object(json_cursor *c, const io_request *request) {
  const hone_type *type = request->type;
  json_cursor part, data, first = *c;
  json_items items, rows;
  if (find_part(*c, "schema", '{', &part) && find_part(*c, "data", '[', &data) && json_open(&data, &rows)) {
    member_list index = find_part(part, "primaryKey", '[', &part) ? list_members(part) : (member_list){0};
    return read_objects(&data, rows, &index, request);
  }
  if (find_part(*c, "columns", '[', &part) && find_part(*c, "data", '[', &data) && json_open(&data, &rows))
    return read_rows(&data, rows, list_members(part), NULL, request);
  if (!request->columns && !io_holds_records(type) && is_series(*c) && find_part(*c, "data", '[', &data))
    return json_read(&data, type);
  json_open(&first, &items);
  rows = items;
  data = first;
  char inner = json_next(&first, &items) ? json_peek(&first) : '\0';
  if (inner == '{' && is_by_row(*c, request)) return read_objects(&data, rows, NULL, request);
  if (inner == '{' || inner == '[' || request->columns || io_holds_records(type)) return read_columns(c, request);
  if (type ? type->rank != 1 : inner && !is_whole_number(items.key, items.key_length))
    IO_REFUSE(c->job, "%s: it is an object; give the parameter a struct's type, or choose a member as in %s:NAME",
              c->name, c->name);
  text_printf(c->notes, "%s: skipped the keys as an index\n", c->name);
  return json_read_items(&data, rows, type ? type->element : NULL, 1);
}

// Whether the text has several values, each on its own line.
static bool has_lines(json_cursor c) {
  const char *line_end = c.at + strcspn(c.at, "\r\n");
  if (!line_end[strspn(line_end, " \t\r\n")]) return false;
  while (line_end > c.at && strchr(" \t", line_end[-1])) line_end--;
  if ((*c.at == '[' && line_end[-1] != ']') || (*c.at == '{' && line_end[-1] != '}')) return false;
  json_skip(&c);
  return c.at == line_end;
}

static bool is_struct_of_columns(const hone_type *type) {
  for (int i = 0; i < type->count; i++)
    if (type->members[i]->rank != 1 || io_holds_records(type->members[i])) return false;
  return type->kind == HONE_STRUCT;
}

static io_value read_text(job *j, io_content content, const io_request *request, bool is_lines) {
  const hone_type *type = request->type;
  json_cursor c = {j, content.name, content.bytes, content.bytes, request->notes, .is_file = true};
  c.joins_columns = !io_holds_records(type) && io_wish_for(type).rank > 1;
  char first = json_peek(&c);
  if (!first) IO_REFUSE(j, "%s: it is empty", c.name);
  // Such a file may hold one list of all its objects.
  if (first == '[' && c.at[1 + strspn(c.at + 1, " \t\r\n")] == '{') is_lines = false;
  bool wants_array = !type || type->kind == HONE_ARRAY;
  is_lines = (is_lines && wants_array) || has_lines(c);
  json_cursor inside = c;
  json_items items = {0};
  bool is_single = !wants_array && !request->columns && !is_struct_of_columns(type);
  io_value value;
  if (!is_lines && !is_single && first == '{') {
    value = read_object(&c, request);
    json_skip(&c);
  } else if (!is_single && (is_lines || json_open(&inside, &items)) && json_peek(&inside) == '{') {
    c = inside;
    value = read_objects(&c, items, NULL, request);
  } else if (request->columns) {
    IO_REFUSE(j, "%s: it has no objects, and so no columns to choose from", c.name);
  } else if (is_lines && wants_array) {
    value = json_read_items(&c, items, type ? type->element : NULL, io_wish_for(type).rank);
  } else {
    value = json_read(&c, type);
  }
  json_expect_end(&c);
  return value;
}

static io_value read_json(job *j, io_content content, io_request *request) {
  return read_text(j, content, request, false);
}
static io_value read_lines(job *j, io_content content, io_request *request) {
  return read_text(j, content, request, true);
}

static void write_json(job *j, FILE *stream, const io_output *output) {
  (void)j;
  if (output->format == &io_json_lines)
    io_json_print_lines(stream, output->value);
  else
    io_json_print(stream, output->value, JSON_TYPED);
}

const io_format_entry io_json = {".json ",        LARGEST_FILE,      .has_fields = true,
                                 .is_text = true, .read = read_json, .write = write_json};
const io_format_entry io_json_lines = {".jsonl .ndjson ", LARGEST_FILE,       .has_fields = true,
                                       .is_text = true,   .read = read_lines, .write = write_json};
