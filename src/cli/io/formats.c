// Finds a file's format, and fits what it holds to a parameter.
#include "cli/io/formats.h"

#include <string.h>
#include <strings.h>

#include "cli/io/archive.h"
#include "cli/io/file_type.h"
#include "cli/io/output.h"

static const io_format_entry *const formats[] = {&io_npy,  &io_npz,        &io_csv,  &io_tsv,   &io_txt,
                                                 &io_json, &io_json_lines, &io_png,  &io_jpeg,  &io_wav,
                                                 &io_flac, &io_ogg,        &io_aiff, &io_market};

// libsndfile tells the sounds apart by itself.
static const struct {
  size_t offset;
  const char *bytes;
  const io_format_entry *format;
} signatures[] = {
    {0, "\x93NUMPY", &io_npy}, {0, "\x89PNG", &io_png},   {0, "\xff\xd8\xff", &io_jpeg},
    {8, "WAVEfmt ", &io_wav},  {8, "WAVEJUNK", &io_wav},  {8, "WAVEbext", &io_wav},
    {8, "WAVEds64", &io_wav},  {0, "fLaC", &io_flac},     {0, "OggS", &io_ogg},
    {8, "AIFFCOMM", &io_aiff}, {8, "AIFCFVER", &io_aiff}, {0, "%%MatrixMarket", &io_market},
};

// What users are likely to bring or ask for that Hone has no reader or writer for.
static const struct {
  const char *endings, *name, *instead;
} foreign[] = {
    {".xlsx .xlsm .xls ", "an Excel workbook", ".csv"},
    {".ods ", "an OpenDocument spreadsheet", ".csv"},
    {".parquet .pq ", "a Parquet table", ".csv or .npz"},
    {".feather .arrow ", "an Arrow (Feather) table", ".csv or .npz"},
    {".h5 .hdf5 .hdf ", "an HDF5 file", ".npy or .npz"},
    {".nc ", "a NetCDF file", ".npy or .npz"},
    {".mat ", "a MATLAB file", ".csv or .npy"},
    {".pkl .pickle ", "a Python pickle", ".npy or .npz"},
    {".pt .pth ", "a PyTorch file", ".npy or .npz"},
    {".safetensors ", "a safetensors file", ".npy or .npz"},
    {".rds .rda .rdata ", "an R data file", ".csv"},
    {".dta ", "a Stata file", ".csv"},
    {".tif .tiff ", "a TIFF picture", ".png"},
    {".gif ", "a GIF picture", ".png"},
    {".bmp ", "a BMP picture", ".png"},
    {".webp ", "a WebP picture", ".png"},
    {".heic .avif ", "a HEIF picture", ".png"},
    {".m4a .aac ", "an AAC sound", ".wav"},
    {".mp3 ", "an MP3 sound", ".wav"},
};

static bool has_ending(const char *path, const char *endings) {
  size_t length = strlen(path) - strlen(archive_ending(path));
  for (size_t size; *endings; endings += size + 1) {
    size = strcspn(endings, " ");
    if (size <= length && strncasecmp(path + length - size, endings, size) == 0) return true;
  }
  return false;
}

const io_format_entry *io_format_of(const char *path) {
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    if (has_ending(path, formats[i]->endings)) return formats[i];
  return NULL;
}

static const io_format_entry *require_built(job *j, const char *path, const io_format_entry *format) {
  if (format->missing_package)
    IO_REFUSE(j, "%s: this build has no support for %.*s files: install %s and build Hone again", path,
              (int)strcspn(format->endings, " "), format->endings, format->missing_package);
  return format;
}

static const char *known_endings(job *j) {
  text endings = {.job = j};
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    text_printf(&endings, " %.*s", (int)strcspn(formats[i]->endings, " "), formats[i]->endings);
  return text_string(&endings);
}

static void refuse_foreign(job *j, const char *path, const char *verb) {
  for (size_t i = 0; i < COUNT_OF(foreign); i++)
    if (has_ending(path, foreign[i].endings))
      IO_REFUSE(j, "%s: that is %s, which Hone does not %s; use %s", path, foreign[i].name, verb, foreign[i].instead);
}

const io_format_entry *io_require_format(job *j, const char *path) {
  const io_format_entry *format = io_format_of(path);
  if (!format) refuse_foreign(j, path, "write");
  if (!format) IO_REFUSE(j, "%s: unknown file format; the known endings are%s", path, known_endings(j));
  if (*archive_ending(path)) archive_require(j, path);
  return require_built(j, path, format);
}

static const io_format_entry *binary_format(io_content content) {
  for (size_t i = 0; i < COUNT_OF(signatures); i++) {
    size_t offset = signatures[i].offset, length = strlen(signatures[i].bytes);
    if (offset + length <= content.length && memcmp(content.bytes + offset, signatures[i].bytes, length) == 0)
      return signatures[i].format;
  }
  return archive_holds_arrays(content) ? &io_npz : NULL;
}

static bool has_media_type(job *j, io_content content, const char *start) {
  return strncmp(file_media_type(j, content), start, strlen(start)) == 0;
}

static _Noreturn void refuse_content(job *j, io_content content) {
  refuse_foreign(j, content.name, "read");
  IO_REFUSE(j, "%s: it is not a text file of numbers, nor in another format that Hone reads, but %s; use one of%s",
            content.name, file_description(j, content), known_endings(j));
}

// Unpacks and decodes the content as its format needs.
static const io_format_entry *prepare(job *j, io_content *content) {
  const io_format_entry *named = io_format_of(content->name), *found = binary_format(*content);
  if (!found && archive_is_packed(*content)) {
    io_content packed = *content;
    if (!archive_unpack(j, content, (named ? named : &io_csv)->limit)) refuse_content(j, packed);
    io_discard(packed.bytes, packed.length);
    found = binary_format(*content);
  }
  if (found) return found;
  if (named && !named->is_text) {
    if (has_media_type(j, *content, "image/")) refuse_content(j, *content);
    return named;
  }
  if (!file_decode_text(j, content)) {
    if (!has_media_type(j, *content, "audio/")) refuse_content(j, *content);
    return &io_wav;
  }
  const char *first = content->bytes + strspn(content->bytes, " \t\r\n");
  // Markup, as a failed download or an old spreadsheet leaves under the name of a table.
  if (first[0] == '<' && first[1] && strchr("?!hHtT", first[1])) refuse_content(j, *content);
  return named ? named : *first == '[' || *first == '{' ? &io_json : &io_csv;
}

io_value io_read(job *j, io_content content, io_request *request) {
  const char *name = content.name;
  const io_format_entry *format = require_built(j, name, prepare(j, &content));
  if (request->columns && !format->has_fields) IO_REFUSE(j, "%s: only a table has columns to choose from", name);
  if (io_holds_records(request->type) && !format->has_fields)
    IO_REFUSE(j, "%s: a picture or a sound cannot hold the type %s", name, request->type->name);
  io_value value = format->read(j, content, request);
  if (format->is_text) io_discard(content.bytes, content.length);
  if (value.is_record || !request->type) return value;
  io_require_rank(j, name, &value.array, request->type->rank);
  return (io_value){.array = io_convert(j, name, value.array, request->type->dtype, request->notes)};
}

io_value io_load(job *j, const char *path, io_request *request) {
  const io_format_entry *format = io_format_of(path);
  return io_read(j, io_read_file(j, path, format ? require_built(j, path, format)->limit : io_csv.limit), request);
}

static void write_plain(job *j, FILE *stream, const void *data) {
  const io_output *output = data;
  output->format->write(j, stream, output);
}

static void write_packed(job *j, FILE *stream, const void *data) {
  archive_pack(j, ((const io_output *)data)->name, stream, write_plain, data);
}

void io_save(job *j, io_output output) {
  output.format = io_require_format(j, output.name);
  if (output.value->is_record && !output.format->has_fields)
    IO_REFUSE(j, "%s: this format cannot hold a tuple or struct; write it to a .json or .npz file", output.name);
  io_stage(j, output.name, *archive_ending(output.name) ? write_packed : write_plain, &output);
}
