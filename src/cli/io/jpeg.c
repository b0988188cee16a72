// JPEG pictures, through libjpeg, turned upright as their Exif orientation says.
#include "cli/io/picture.h"

#ifndef HONE_HAVE_JPEG
const io_format_entry io_jpeg = {.endings = ".jpg .jpeg ", .missing_package = "libjpeg-dev"};
#else

#include <jerror.h>
#include <jpeglib.h>
#include <string.h>

enum { QUALITY = 95, MOST_SCANS = 500 };

// libjpeg reports by failing a job, around which its state is destroyed.
typedef struct codec {
  job *job;
  const char *name;
  io_content content;
  const io_request *request;
  FILE *stream;
  io_array picture;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  struct jpeg_decompress_struct in;
  struct jpeg_compress_struct out;
} codec;

static void report(j_common_ptr jpeg) {
  const codec *c = jpeg->client_data;
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  if (!jpeg->is_decompressor) job_fail(c->job, FAILURE_RUN, (position){0}, "cannot write %s: %s", c->name, message);
  IO_REFUSE(c->job, "%s: JPEG error: %s", c->name,
            jpeg->err->msg_code == JWRN_JPEG_EOF ? "the file is cut short" : message);
}

// After most warnings libjpeg would make up the rest of the picture.
static void warn(j_common_ptr jpeg, int level) {
  int code = jpeg->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL) report(jpeg);
}

// Each scan of a progressive file takes a pass over the picture, however short it is.
static void limit_scans(j_common_ptr jpeg) {
  const codec *c = jpeg->client_data;
  if (c->in.input_scan_number > MOST_SCANS) IO_REFUSE(c->job, "%s: it has more than %d scans", c->name, MOST_SCANS);
}

static size_t exif_number(const unsigned char *exif, size_t at, int bytes) {
  size_t value = 0;
  for (int i = 0; i < bytes; i++) value = value << 8 | exif[at + (size_t)(exif[0] == 'M' ? i : bytes - 1 - i)];
  return value;
}

// From 1 to 8. Exif is a TIFF header and a directory of entries, each with a tag, a type, a count and a value.
static int find_orientation(jpeg_saved_marker_ptr marker) {
  enum { PREFIX = 6, HEADER = 8, ENTRY = 12, VALUE = 8, ORIENTATION = 0x112 };
  while (marker && (marker->data_length < PREFIX + HEADER || memcmp(marker->data, "Exif\0", PREFIX) != 0))
    marker = marker->next;
  if (!marker) return 1;
  const unsigned char *exif = marker->data + PREFIX;
  size_t length = marker->data_length - PREFIX, at = exif_number(exif, 4, 4) + 2;
  for (size_t left = at <= length ? exif_number(exif, at - 2, 2) : 0; left && at + ENTRY <= length;
       left--, at += ENTRY) {
    size_t value = exif_number(exif, at + VALUE, 2);
    if (exif_number(exif, at, 2) == ORIENTATION && value >= 1 && value <= 8) return (int)value;
  }
  return 1;
}

// Puts a stored row where it is seen.
static void place_row(const io_array *picture, const unsigned char *row, int64_t y, int channels, int orientation) {
  bool turns = orientation > 4, mirrors = orientation % 4 >= 2,
       flips = orientation > 4 ? orientation > 6 : orientation > 2;
  int64_t height = picture->sizes[0], width = picture->sizes[1];
  for (int64_t x = 0; x < (turns ? height : width); x++) {
    int64_t down = turns ? x : y, across = turns ? y : x;
    int64_t at = (flips ? height - 1 - down : down) * width + (mirrors ? width - 1 - across : across);
    memcpy((unsigned char *)picture->data + at * channels, row + x * channels, (size_t)channels);
  }
}

static void decompress(job *j, void *data) {
  codec *c = data;
  c->job = j;
  j_decompress_ptr in = &c->in;
  jpeg_create_decompress(in);
  in->progress = &c->progress;
  jpeg_mem_src(in, (unsigned char *)c->content.bytes, c->content.length);
  jpeg_save_markers(in, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(in, TRUE);
  picture_check_size(j, c->name, in->image_height, in->image_width);
  if (in->out_color_space == JCS_CMYK) IO_REFUSE(j, "%s: it is a CMYK picture, for print; save it as RGB", c->name);
  if (io_wish_for(c->request->type).rank == 2 && in->out_color_space != JCS_GRAYSCALE) {
    in->out_color_space = JCS_GRAYSCALE;
    picture_note_grey(c->request, c->name);
  }
  int orientation = find_orientation(in->marker_list);
  jpeg_start_decompress(in);
  int64_t sizes[] = {in->output_height, in->output_width, in->output_components};
  if (orientation > 4) sizes[0] = in->output_width, sizes[1] = in->output_height;
  c->picture = picture_new(j, c->name, c->request, HONE_U8, sizes);
  JSAMPROW row = job_alloc(j, in->output_width, (size_t)in->output_components);
  for (int64_t y = 0; y < in->output_height && jpeg_read_scanlines(in, &row, 1); y++)
    place_row(&c->picture, row, y, in->output_components, orientation);
}

static void compress(job *j, void *data) {
  codec *c = data;
  c->job = j;
  j_compress_ptr out = &c->out;
  jpeg_create_compress(out);
  jpeg_stdio_dest(out, c->stream);
  out->image_height = (JDIMENSION)c->picture.sizes[0];
  out->image_width = (JDIMENSION)c->picture.sizes[1];
  out->input_components = c->picture.rank == 2 ? 1 : (int)c->picture.sizes[2];
  out->in_color_space = out->input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(out);
  jpeg_set_quality(out, QUALITY, TRUE);
  jpeg_start_compress(out, TRUE);
  for (size_t y = 0, stride = io_bytes(&c->picture) / out->image_height; y < out->image_height; y++)
    jpeg_write_scanlines(out, &(JSAMPROW){(JSAMPROW)c->picture.data + y * stride}, 1);
  jpeg_finish_compress(out);
}

static void run_codec(job *j, void (*work)(job *, void *), codec *c) {
  c->in.err = c->out.err = jpeg_std_error(&c->errors);
  c->errors.error_exit = report;
  c->errors.emit_message = warn;
  c->progress.progress_monitor = limit_scans;
  c->in.client_data = c->out.client_data = c;
  bool succeeded = job_run(j->memory, j->why, work, c);
  jpeg_destroy_decompress(&c->in);
  jpeg_destroy_compress(&c->out);
  if (!succeeded) job_stop(j);
}

static io_value read_jpeg(job *j, io_content content, io_request *request) {
  codec c = {.name = content.name, .content = content, .request = request};
  run_codec(j, decompress, &c);
  return (io_value){.array = c.picture};
}

static void write_jpeg(job *j, FILE *stream, const io_output *output) {
  codec c = {.name = output->name, .stream = stream, .picture = picture_of(j, output, JPEG_MAX_DIMENSION)};
  if (c.picture.type != HONE_U8 || (c.picture.rank == 3 && c.picture.sizes[2] % 2 == 0))
    IO_REFUSE(j, "%s: JPEG has 8 bits and no alpha, but the result is %s; use .png", c.name,
              io_shape_text(j, &c.picture));
  run_codec(j, compress, &c);
}

const io_format_entry io_jpeg = {".jpg .jpeg ", PICTURE_LARGEST_FILE, .read = read_jpeg, .write = write_jpeg};
#endif
