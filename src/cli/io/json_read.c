// Parses JSON, and gives it a type.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/io/formats.h"
#include "cli/io/json.h"

enum { DEEPEST = 64, LARGEST_FILE = 1 << 28 };

typedef struct parser {
  job *job;
  const char *name, *start, *at;
} parser;

static _Noreturn void expected(const parser *p, const char *what) {
  int line = 1;
  const char *line_start = p->start;
  for (const char *c = p->start; c < p->at; c++)
    if (*c == '\n') line++, line_start = c + 1;
  const char *found = *p->at ? job_format(p->job, "`%.*s`", (int)strnlen(p->at, 12), p->at) : "the end";
  IO_REFUSE(p->job, "%s: expected %s at line %d, column %d of the JSON, but found %.*s", p->name, what, line,
            (int)(p->at - line_start) + 1, (int)strcspn(found, "\n"), found);
}

static bool accept(parser *p, char mark) {
  p->at += strspn(p->at, " \t\r\n");
  if (*p->at != mark) return false;
  if (mark) p->at++;
  return true;
}

static size_t count_digits(const char *at) { return strspn(at, "0123456789"); }

// scalar = word | ["-"] (digits ["." [digits]] | "." digits) [("e" | "E") ["+" | "-"] digits]
static size_t scalar_length(const char *start) {
  static const char *const words[] = {"true", "false", "NaN", "Infinity", "-Infinity"};
  for (size_t i = 0; i < COUNT_OF(words); i++)
    if (strncmp(start, words[i], strlen(words[i])) == 0) return strlen(words[i]);
  const char *at = start + (*start == '-');
  if (!count_digits(at + (*at == '.'))) return 0;
  at += count_digits(at);
  if (*at == '.') at += 1 + count_digits(at + 1);
  if (*at == 'e' || *at == 'E') {
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    if (count_digits(exponent)) at = exponent + count_digits(exponent);
  }
  return (size_t)(at - start);
}

bool io_json_is_scalar(const char *word) { return *word && !word[scalar_length(word)]; }

// Keys name fields, so none has an escape.
static const char *parse_key(parser *p) {
  const char *end = accept(p, '"') ? strchr(p->at, '"') : NULL;
  if (!end) expected(p, "a field's name in double quotes");
  const char *key = job_string(p->job, p->at, (size_t)(end - p->at));
  p->at = end + 1;
  if (!accept(p, ':')) expected(p, "`:`");
  return key;
}

// value = scalar | "[" [value {"," value}] "]" | "{" [key ":" value {"," key ":" value}] "}"
static io_json_node *parse_value(parser *p, int depth) {
  if (depth > DEEPEST) IO_REFUSE(p->job, "%s: the JSON is nested more than %d deep", p->name, DEEPEST);
  io_json_node *node = NEW(p->job, io_json_node);
  bool is_list = accept(p, '[');
  if (!is_list && !accept(p, '{')) {
    size_t length = scalar_length(p->at);
    if (!length) expected(p, "a number, `true`, `false`, `[` or `{`");
    node->kind = *p->at == 't' || *p->at == 'f' ? IO_JSON_BOOL : IO_JSON_NUMBER;
    node->text = job_string(p->job, p->at, length);
    p->at += length;
    return node;
  }
  node->kind = is_list ? IO_JSON_LIST : IO_JSON_OBJECT;
  for (const io_json_node **link = &node->first; !accept(p, is_list ? ']' : '}'); node->count++) {
    if (node->count && !accept(p, ',')) expected(p, is_list ? "`,` or `]`" : "`,` or `}`");
    const char *key = is_list ? NULL : parse_key(p);
    io_json_node *item = parse_value(p, depth + 1);
    item->key = key;
    *link = item;
    link = &item->next;
  }
  return node;
}

const io_json_node *io_json_parse(job *j, const char *name, const char *source) {
  parser p = {j, name, source, source};
  const io_json_node *node = parse_value(&p, 0);
  if (!accept(&p, '\0')) expected(&p, "the end");
  return node;
}

const io_json_node *io_json_load(job *j, const char *path) {
  return io_json_parse(j, path, io_decode_text(j, io_read_file(j, path, LARGEST_FILE)).bytes);
}

// The node for a record's member, or NULL if the node is no such record.
static const io_json_node *member_node(const io_json_node *node, const io_value *record, int member) {
  if (node->text || node->count != record->count || (node->kind == IO_JSON_OBJECT && !record->names)) return NULL;
  const io_json_node *item = node->first;
  for (int i = 0; item && (item->key ? strcmp(item->key, record->names[member]) != 0 : i != member); i++)
    item = item->next;
  return item;
}

static const char *describe(job *j, const io_json_node *node) {
  if (node->text) return job_format(j, "%.40s", node->text);
  return job_format(j, "%s of %d", node->kind == IO_JSON_LIST ? "a list" : "an object", node->count);
}

static const io_json_node *require_member(job *j, const char *name, const io_json_node *node, const io_value *record,
                                          int member) {
  const io_json_node *item = member_node(node, record, member);
  if (item) return item;
  text fields = {.job = j};
  for (int i = 0; record->names && i < record->count; i++)
    text_printf(&fields, "%s%s", i ? ", " : ", or an object with ", record->names[i]);
  IO_REFUSE(j, "%s: expected a list of %d members%s, but found %s", name, record->count, text_string(&fields),
            describe(j, node));
}

static bool set_scalar(io_array *array, int64_t index, const io_json_node *node) {
  if (node->kind != (array->type == HONE_BOOL ? IO_JSON_BOOL : IO_JSON_NUMBER)) return false;
  return io_set_text(array, index, node->kind == IO_JSON_NUMBER ? node->text : node->text[0] == 't' ? "1" : "0");
}

// The node has been measured. `index` is the row-major place among the axes before `axis`.
static void fill(job *j, const char *name, io_value *value, const io_json_node *node, int axis, int64_t index) {
  io_array *array = &value->array;
  if (axis < array->rank) {
    int64_t size = array->sizes[axis], i = 0;
    for (node = node->first; node; node = node->next) fill(j, name, value, node, axis + 1, index * size + i++);
  } else if (value->is_record) {
    for (int i = 0; i < value->count; i++)
      fill(j, name, &value->members[i], require_member(j, name, node, value, i), axis, index);
  } else if (!set_scalar(array, index, node)) {
    IO_REFUSE(j, "%s: %s does not fit %s", name, describe(j, node), hone_dtype_name(array->type));
  }
}

static io_value new_record(job *j, const hone_type *type, io_array shape) {
  return (io_value){shape, true, type->count, NEW_ARRAY(j, io_value, type->count), type->member_names};
}

static io_value allocate(job *j, const char *name, const hone_type *element, io_array shape) {
  if (element->kind == HONE_SCALAR)
    return (io_value){.array = io_new(j, name, element->dtype, shape.rank, shape.sizes)};
  io_value record = new_record(j, element, shape);
  for (int i = 0; i < record.count; i++) record.members[i] = allocate(j, name, element->members[i], shape);
  return record;
}

// Checks every row before any memory is taken, since a few long first rows could claim a huge array.
static void measure(job *j, const char *name, const io_json_node *node, io_array *shape, int axis, bool first) {
  if (node->kind != IO_JSON_LIST || axis >= (int)COUNT_OF(shape->sizes))
    IO_REFUSE(j, "%s: expected an array of rank %d, but found %s where a list belongs", name, shape->rank,
              describe(j, node));
  if (first) shape->sizes[axis] = node->count;
  if (node->count != shape->sizes[axis])
    IO_REFUSE(j, "%s: the rows differ in length: one has %" PRId64 " items and another %d", name, shape->sizes[axis],
              node->count);
  for (const io_json_node *item = node->first; item && axis + 1 < shape->rank; item = item->next)
    measure(j, name, item, shape, axis + 1, first && item == node->first);
}

static io_value read_array(job *j, const char *name, const io_json_node *node, const hone_type *element, int rank) {
  io_array shape = {.rank = rank};
  if (rank) measure(j, name, node, &shape, 0, true);
  io_value value = allocate(j, name, element, shape);
  fill(j, name, &value, node, 0, 0);
  return value;
}

// The type that the same literals would have in a program.
static hone_dtype literal_type(const io_json_node *node) {
  if (node->kind == IO_JSON_BOOL) return HONE_BOOL;
  if (node->text) return strpbrk(node->text, ".eENI") ? HONE_F32 : HONE_I64;
  hone_dtype type = HONE_I64;
  for (node = node->first; node && type == HONE_I64; node = node->next) type = literal_type(node);
  return type;
}

static io_value read_wished(job *j, const char *name, const io_json_node *node, io_wish wish) {
  if (wish.rank == IO_ANY_RANK) {
    wish.rank = 0;
    for (const io_json_node *item = node; item && item->kind == IO_JSON_LIST; item = item->first) wish.rank++;
    if (wish.rank > HONE_MAX_RANK) IO_REFUSE(j, "%s: an array may have at most %d axes", name, HONE_MAX_RANK);
  }
  hone_type element = {.kind = HONE_SCALAR, .dtype = wish.typed ? wish.type : literal_type(node)};
  return read_array(j, name, node, &element, wish.rank);
}

io_value io_json_value(job *j, const char *name, const io_json_node *node, const hone_type *type) {
  if (!type) return read_wished(j, name, node, (io_wish){.rank = IO_ANY_RANK});
  if (type->kind == HONE_SCALAR) return read_array(j, name, node, type, 0);
  if (type->kind == HONE_ARRAY) return read_array(j, name, node, type->element, type->rank);
  io_value record = new_record(j, type, (io_array){0});
  for (int i = 0; i < record.count; i++)
    record.members[i] = io_json_value(j, name, require_member(j, name, node, &record, i), type->members[i]);
  return record;
}

static bool scalar_matches(const io_array *array, int64_t index, const io_json_node *node, double tolerance) {
  union {
    uint64_t whole;
    double real;
  } cell = {0};
  io_array wanted = {.type = tolerance > 0 && array->type != HONE_BOOL ? HONE_F64 : array->type, .data = &cell};
  if (!set_scalar(&wanted, 0, node)) return false;
  io_number a = io_get(array, index), b = io_get(&wanted, 0);
  if (!b.is_float) return a.negative == b.negative && a.magnitude == b.magnitude;
  double got = io_real(a);
  if (!isfinite(b.real)) return isnan(b.real) ? isnan(got) : got == b.real;
  return fabs(got - b.real) <= tolerance * fmax(1, fabs(b.real));
}

static bool matches(const io_value *value, const io_json_node *node, double tolerance, int axis, int64_t index) {
  const io_array *array = &value->array;
  if (axis < array->rank) {
    int64_t size = array->sizes[axis], i = 0;
    if (node->kind != IO_JSON_LIST || node->count != size) return false;
    for (node = node->first; node; node = node->next)
      if (!matches(value, node, tolerance, axis + 1, index * size + i++)) return false;
    return true;
  }
  if (!value->is_record) return scalar_matches(array, index, node, tolerance);
  for (int i = 0; i < value->count; i++) {
    const io_json_node *item = member_node(node, value, i);
    if (!item || !matches(&value->members[i], item, tolerance, axis, index)) return false;
  }
  return !node->text && node->count == value->count;
}

bool io_json_matches(const io_value *value, const io_json_node *expected, double tolerance) {
  return matches(value, expected, tolerance, 0, 0);
}

static io_array read_json(job *j, io_content content, io_request *request) {
  const io_json_node *node = io_json_parse(j, content.name, io_decode_text(j, content).bytes);
  return read_wished(j, content.name, node, request->wish).array;
}

static void write_json(job *j, FILE *stream, const io_output *output) {
  (void)j;
  io_json_print(stream, output->value, false);
}

const io_format_entry io_json = {
    .ending = ".json", .limit = LARGEST_FILE, .takes_records = true, .read = read_json, .write = write_json};
