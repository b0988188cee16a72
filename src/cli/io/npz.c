// NumPy's .npz files: a zip archive with an .npy file for each array.
#include "cli/io/formats.h"

#if !defined(HONE_HAVE_ARCHIVE) || !defined(HONE_HAVE_ZLIB)
const io_format_entry io_npz = {.endings = ".npz ", .missing_package = "libarchive-dev, zlib1g-dev"};
#else

#include <string.h>

#include "cli/io/archive.h"
#include "cli/io/fields.h"
#include "cli/io/npy_header.h"

static io_value read_member(job *j, io_content zip, const archive_names *names, int index, io_request *request) {
  io_content content = archive_extract(j, zip, index);
  content.name = job_format(j, "%s:%s", zip.name, names->items[index]);
  return io_npy.read(j, content, request);
}

static _Noreturn void refuse_several(job *j, const char *path, const archive_names *names) {
  text list = {.job = j};
  for (int i = 0; i < names->count && list.length < 500; i++)
    text_printf(&list, "%s%.60s", i ? ", " : ": ", names->items[i]);
  IO_REFUSE(j, "%s: choose an array as in %s:NAME; it holds %d%s", path, path, names->count, text_string(&list));
}

static io_value read_npz(job *j, io_content zip, io_request *request) {
  if (strncmp(zip.bytes, "PK", 2) != 0) IO_REFUSE(j, "%s: it is not an .npz file", zip.name);
  archive_names names = archive_list(j, zip);
  for (int i = 0; i < names.count; i++) {
    const char *ending = strrchr(names.items[i], '.');
    if (ending && strcmp(ending, ".npy") == 0)
      names.items[i] = job_string(j, names.items[i], (size_t)(ending - names.items[i]));
  }
  io_request whole = {request->type, NULL, request->notes, 0};
  io_fields wanted = io_wanted_fields(j, zip.name, &whole);
  // One array may be a structured one, which holds all the fields of the parameter.
  if (!request->columns && names.count == 1 && wanted.count != 1) return read_member(j, zip, &names, 0, &whole);
  if (request->columns && !strchr(request->columns, ',') && wanted.count > 1) {
    io_fields one = {&(io_field){.name = request->columns}, 1, 1};
    return read_member(j, zip, &names, io_find_field(j, zip.name, &one, 0, names.count, names.items), &whole);
  }
  wanted = io_wanted_fields(j, zip.name, request);
  if (!wanted.count) refuse_several(j, zip.name, &names);
  for (int i = 0; i < wanted.count; i++) {
    int index = io_find_field(j, zip.name, &wanted, i, names.count, names.items);
    wanted.items[i].array = read_member(j, zip, &names, index, &(io_request){.notes = request->notes}).array;
  }
  io_discard(zip.bytes, zip.length);
  return io_join_fields(j, zip.name, &wanted, request);
}

static void write_npz(job *j, FILE *stream, const io_output *output) {
  io_fields fields = io_split_value(j, output->value, "arr_");
  archive_member *members = NEW_ARRAY(j, archive_member, fields.count);
  for (int i = 0; i < fields.count; i++) {
    const io_array *array = &fields.items[i].array;
    members[i] = (archive_member){job_format(j, "%s.npy", fields.items[i].name),
                                  npy_plain_header(j, array),
                                  {NULL, array->data, io_bytes(array)}};
  }
  archive_write_zip(j, output->name, stream, fields.count, members);
}

const io_format_entry io_npz = {
    .endings = ".npz ", .limit = SIZE_MAX / 4, .has_fields = true, .read = read_npz, .write = write_npz};
#endif
