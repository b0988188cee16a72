// Parses and writes the dictionary of an .npy file.
#include "cli/io/npy_header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAGIC = 6, ALIGNMENT = 64, DEEPEST = 16, LARGEST_ELEMENT = 1 << 30 };
static const char magic[] = "\x93NUMPY";
static const char host_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

bool npy_is_swapped(const char *code) { return (code[0] == '<' || code[0] == '>') && code[0] != host_order; }

typedef struct parser {
  job *job;
  const char *at;
  npy_header header;
} parser;

static _Noreturn void damaged(const parser *p) { IO_REFUSE(p->job, "%s: the .npy header is damaged", p->header.name); }

static bool accept(parser *p, const char *word) {
  p->at += strspn(p->at, " \t\r\n");
  if (strncmp(p->at, word, strlen(word)) != 0) return false;
  p->at += strlen(word);
  return true;
}

static void expect(parser *p, const char *word) {
  if (!accept(p, word)) damaged(p);
}

static const char *parse_string(parser *p) {
  if (!accept(p, "'")) expect(p, "\"");
  const char *start = p->at, *end = strchr(start, start[-1]);
  if (!end) damaged(p);
  p->at = end + 1;
  return job_string(p->job, start, (size_t)(end - start));
}

// shape = "(" {integer ["L"] [","]} ")"
static io_array parse_shape(parser *p) {
  io_array shape = {0};
  for (expect(p, "("); !accept(p, ")"); accept(p, ",")) {
    if (*p->at < '0' || *p->at > '9') damaged(p);
    if (shape.rank == HONE_MAX_RANK)
      IO_REFUSE(p->job, "%s: an array may have at most %d axes", p->header.name, HONE_MAX_RANK);
    char *end = NULL;
    shape.sizes[shape.rank++] = strtoll(p->at, &end, 10);
    p->at = end + (*end == 'L');
  }
  io_checked_count(p->job, p->header.name, shape.rank, shape.sizes);
  return shape;
}

// A field without a name is padding.
static void add_field(parser *p, const char *name, const char *code, io_array shape) {
  npy_header *h = &p->header;
  const char *kind = code + (*code && strchr("<>|=", *code));
  if (!*kind) damaged(p);
  long size = *kind == '?' ? 1 : strtol(kind + 1, NULL, 10);
  if (size < 0 || size > LARGEST_ELEMENT || io_count(&shape) > LARGEST_ELEMENT) damaged(p);
  // A complex number is read as the fields `re` and `im`.
  bool is_complex = *kind == 'c' && (size == 8 || size == 16) && !shape.rank && (!name || *name);
  for (int part = 0; is_complex && part < 2; part++) {
    const char *own = job_format(p->job, "%.200s%s%s", name ? name : "", name ? "." : "", part ? "im" : "re");
    const char *half = job_format(p->job, "%.*sf%ld", (int)(kind - code), code, size / 2);
    PUSH(p->job, h->fields, ((npy_field){own, half, h->element_size + (size_t)(part * size / 2), shape}));
  }
  h->is_complex = is_complex && !name;
  if (!is_complex && (!name || *name)) PUSH(p->job, h->fields, ((npy_field){name, code, h->element_size, shape}));
  h->has_objects |= *kind == 'O';
  h->element_size += (size_t)size * (*kind == 'U' ? 4 : 1) * (size_t)io_count(&shape);
  if (h->element_size > LARGEST_ELEMENT) damaged(p);
}

// fields = "[" {"(" (name | "(" title "," name ")") "," (code ["," shape] | fields) ")" [","]} "]"
static void parse_fields(parser *p, const char *outer, int depth) {
  if (depth > DEEPEST) damaged(p);
  for (; !accept(p, "]"); accept(p, ",")) {
    expect(p, "(");
    bool has_title = accept(p, "(");
    if (has_title) parse_string(p), expect(p, ",");
    const char *name = parse_string(p);
    if (has_title) expect(p, ")");
    if (outer && *name) name = job_format(p->job, "%.200s.%s", outer, name);
    expect(p, ",");
    if (accept(p, "[")) {
      parse_fields(p, name, depth + 1);
      if (accept(p, ",")) IO_REFUSE(p->job, "%s: its field `%.60s` is an array of records", p->header.name, name);
    } else {
      const char *code = parse_string(p);
      add_field(p, name, code, accept(p, ",") ? parse_shape(p) : (io_array){0});
    }
    expect(p, ")");
  }
}

// dictionary = "{" {string ":" value [","]} "}"
static void parse_dictionary(parser *p) {
  bool has_order = false, has_shape = false;
  for (expect(p, "{"); !accept(p, "}"); accept(p, ",")) {
    const char *key = parse_string(p);
    expect(p, ":");
    if (strcmp(key, "descr") == 0 && !p->header.fields.count) {
      if (accept(p, "["))
        parse_fields(p, NULL, 0);
      else
        add_field(p, NULL, parse_string(p), (io_array){0});
    } else if (strcmp(key, "fortran_order") == 0) {
      p->header.fortran_order = accept(p, "True");
      if (!p->header.fortran_order) expect(p, "False");
      has_order = true;
    } else if (strcmp(key, "shape") == 0) {
      p->header.shape = parse_shape(p);
      has_shape = true;
    } else {
      damaged(p);
    }
  }
  if (!p->header.fields.count || !has_order || !has_shape) damaged(p);
}

npy_header npy_parse_header(job *j, io_content content) {
  parser p = {j, .header.name = content.name};
  const unsigned char *bytes = (const unsigned char *)content.bytes;
  if (content.length < MAGIC + 6 || memcmp(bytes, magic, MAGIC) != 0)
    IO_REFUSE(j, "%s: it is not an .npy file", content.name);
  int version = bytes[MAGIC];
  if (version < 1 || version > 3) IO_REFUSE(j, "%s: version %d of the .npy format is unknown", content.name, version);
  size_t start = MAGIC + (version == 1 ? 4 : 6), length = 0;
  for (size_t i = start; i > MAGIC + 2; i--) length = length << 8 | bytes[i - 1];
  if (length > content.length - start || start + length > NPY_LONGEST_START) damaged(&p);
  p.at = job_string(j, content.bytes + start, length);
  parse_dictionary(&p);
  p.header.length = start + length;
  p.header.fortran_order &= p.header.shape.rank > 1;
  return p.header;
}

static void add_code(text *out, hone_dtype type) {
  size_t size = hone_dtype_size(type);
  text_printf(out, "'%c%c%zu'", size == 1 ? '|' : host_order, type == HONE_BF16 ? 'V' : hone_dtype_name(type)[0], size);
}

static void add_shape(text *out, const io_array *array, int first_axis) {
  text_add(out, "(");
  for (int axis = first_axis; axis < array->rank; axis++)
    text_printf(out, "%s%" PRId64, axis > first_axis ? ", " : "", array->sizes[axis]);
  text_add(out, array->rank - first_axis == 1 ? ",)" : ")");
}

static io_content header_with(job *j, const text *description, const io_array *shape) {
  text dictionary = {.job = j};
  text_printf(&dictionary, "{'descr': %s, 'fortran_order': False, 'shape': ", text_string(description));
  add_shape(&dictionary, shape, 0);
  text_add(&dictionary, ", }");
  int version = dictionary.length + ALIGNMENT > UINT16_MAX ? 2 : 1;
  size_t before = MAGIC + 2 + 2 * (size_t)version;
  while ((before + dictionary.length + 1) % ALIGNMENT) text_add(&dictionary, " ");
  text_add(&dictionary, "\n");
  io_content start = {NULL, job_alloc(j, before + dictionary.length, 1), before + dictionary.length};
  memcpy(start.bytes, magic, MAGIC);
  start.bytes[MAGIC] = (char)version;
  for (size_t i = MAGIC + 2; i < before; i++) start.bytes[i] = (char)(dictionary.length >> 8 * (i - MAGIC - 2));
  memcpy(start.bytes + before, dictionary.data, dictionary.length);
  return start;
}

io_content npy_plain_header(job *j, const io_array *array) {
  text description = {.job = j};
  add_code(&description, array->type);
  return header_with(j, &description, array);
}

io_content npy_structured_header(job *j, const io_array *shape, const io_fields *fields) {
  text description = {.job = j};
  const io_field *parts = fields->items;
  if (fields->count == 2 && strcmp(parts[0].name, "re") == 0 && strcmp(parts[1].name, "im") == 0 &&
      io_type_is_float(parts[0].array.type) && !io_type_is_half(parts[0].array.type) &&
      parts[0].array.type == parts[1].array.type && parts[0].array.rank == shape->rank &&
      parts[1].array.rank == shape->rank) {
    text_printf(&description, "'%cc%zu'", host_order, 2 * hone_dtype_size(parts[0].array.type));
    return header_with(j, &description, shape);
  }
  text_add(&description, "[");
  for (int i = 0; i < fields->count; i++) {
    const io_array *array = &fields->items[i].array;
    text_printf(&description, "%s('%s', ", i ? ", " : "", fields->items[i].name);
    add_code(&description, array->type);
    if (array->rank > shape->rank) text_add(&description, ", "), add_shape(&description, array, shape->rank);
    text_add(&description, ")");
  }
  text_add(&description, "]");
  return header_with(j, &description, shape);
}
