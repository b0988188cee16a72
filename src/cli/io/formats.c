// Finds a file's format, and fits what it holds to a parameter.
#include "cli/io/formats.h"

#include <string.h>
#include <strings.h>

#include "cli/io/json.h"

static const io_format_entry *const formats[] = {&io_npy, &io_csv, &io_tsv, &io_txt, &io_json, &io_png, &io_wav};

const io_format_entry *io_format_of(const char *path) {
  const char *ending = strrchr(path, '.');
  for (size_t i = 0; ending && i < COUNT_OF(formats); i++)
    if (strcasecmp(ending, formats[i]->ending) == 0) return formats[i];
  return NULL;
}

static const io_format_entry *require_built(job *j, const char *path, const io_format_entry *format) {
  if (format->missing_package)
    IO_REFUSE(j, "%s: this build has no support for %s files: install %s and build Hone again", path, format->ending,
              format->missing_package);
  return format;
}

static _Noreturn void refuse_ending(job *j, const char *path) {
  text endings = {.job = j};
  for (size_t i = 0; i < COUNT_OF(formats); i++) text_printf(&endings, " %s", formats[i]->ending);
  IO_REFUSE(j, "%s: unknown file format; the known endings are%s", path, text_string(&endings));
}

const io_format_entry *io_require_format(job *j, const char *path) {
  const io_format_entry *format = io_format_of(path);
  if (!format) refuse_ending(j, path);
  return require_built(j, path, format);
}

// For pipes and other files without a known ending.
static const io_format_entry *recognise(io_content content) {
  if (strncmp(content.bytes, "\x93NUMPY", 6) == 0) return &io_npy;
  if (content.bytes[strspn(content.bytes, " \t\r\n")] == '[') return &io_json;
  if (strncmp(content.bytes, "\x89PNG", 4) == 0) return &io_png;
  return strncmp(content.bytes, "RIFF", 4) == 0 ? &io_wav : &io_csv;
}

void io_require_rank(job *j, const char *path, const io_array *array, int rank) {
  if (rank != IO_ANY_RANK && rank != array->rank)
    IO_REFUSE(j, "%s: it holds %s, of rank %d, but the parameter has rank %d", path, io_shape_text(j, array),
              array->rank, rank);
}

io_array io_load(job *j, const char *path, io_request *request) {
  const io_format_entry *format = io_format_of(path);
  io_content content = io_read_file(j, path, format ? require_built(j, path, format)->limit : io_csv.limit);
  if (!format) format = require_built(j, path, recognise(content));
  if (request->columns && !format->has_columns) IO_REFUSE(j, "%s: only a table has columns to choose from", path);
  io_array array = format->read(j, content, request);
  io_wish wish = request->wish;
  io_require_rank(j, path, &array, wish.rank);
  return wish.typed ? io_convert(j, path, array, wish.type, request->notes) : array;
}

static bool is_row(const hone_type *type) {
  if (type->rank != 1 || type->element->kind != HONE_STRUCT) return false;
  for (int i = 0; i < type->element->count; i++)
    if (type->element->members[i]->kind != HONE_SCALAR) return false;
  return type->element->count > 0;
}

io_value io_load_records(job *j, const char *path, const hone_type *type, io_request *request) {
  const io_format_entry *format = io_format_of(path);
  if (request->columns) IO_REFUSE(j, "%s: the fields of %s choose the columns; name none", path, type->name);
  if (!format || format == &io_json) return io_json_value(j, path, io_json_load(j, path), type);
  if (!format->has_columns || !is_row(type))
    IO_REFUSE(j, "%s: a %s file cannot hold the type %s; use JSON", path, format->ending, type->name);
  const hone_type *row = type->element;
  io_value table = {.is_record = true, .count = row->count, .members = NEW_ARRAY(j, io_value, row->count)};
  for (int i = 0; i < row->count; i++) {
    text repeated = {.job = j};
    io_request column = {{true, row->members[i]->dtype, 1}, row->member_names[i], i ? &repeated : request->notes, 0};
    table.array = table.members[i].array = io_load(j, path, &column);
  }
  return table;
}

static void write_output(job *j, FILE *stream, const void *data) {
  const io_output *output = data;
  io_require_format(j, output->name)->write(j, stream, output);
}

void io_save(job *j, const io_output *output) {
  if (output->value->is_record && !io_require_format(j, output->name)->takes_records)
    IO_REFUSE(j, "%s: this format cannot hold a tuple or struct; write it to a .json file", output->name);
  io_write_file(j, output->name, write_output, output);
}
