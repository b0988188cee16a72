// PNG pictures, through libpng.
#include "cli/io/picture.h"

#ifndef HONE_HAVE_PNG
const io_format_entry io_png = {.endings = ".png ", .missing_package = "libpng-dev"};
#else

#include <png.h>
#include <string.h>

enum { LONGEST_SIDE = 1000000, BEST_DEFLATE_RATIO = 1032 };

// libpng allocates in the job's arena and reports by failing the job, so there is nothing to free.
typedef struct codec {
  job *job;
  io_content content;
} codec;

static png_voidp allocate(png_structp png, png_alloc_size_t bytes) {
  return arena_alloc(((codec *)png_get_mem_ptr(png))->job->memory, bytes);
}

static void release(png_structp png, png_voidp block) { (void)png, (void)block; }
static void ignore_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

static void report(png_structp png, png_const_charp message) {
  const codec *c = png_get_error_ptr(png);
  IO_REFUSE(c->job, "%s: PNG error: %s", c->content.name, message);
}

static png_infop new_info(job *j, png_structp png) {
  png_infop info = png_create_info_struct(png);
  if (!info) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  return info;
}

static void take_bytes(png_structp png, png_bytep out, size_t count) {
  io_content *rest = png_get_io_ptr(png);
  if (count > rest->length) png_error(png, "the file is cut short");
  memcpy(out, rest->bytes, count);
  rest->bytes += count;
  rest->length -= count;
}

static png_bytepp row_pointers(job *j, const io_array *picture) {
  png_bytepp rows = NEW_ARRAY(j, png_bytep, picture->sizes[0]);
  size_t stride = io_bytes(picture) / (size_t)picture->sizes[0];
  for (int64_t i = 0; i < picture->sizes[0]; i++) rows[i] = (png_bytep)picture->data + (size_t)i * stride;
  return rows;
}

static void use_host_order(png_structp png) {
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) png_set_swap(png);
}

static io_value read_png(job *j, io_content content, io_request *request) {
  codec c = {j, content};
  png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &c, report, ignore_warning, &c, allocate, release);
  png_infop info = new_info(j, png);
  png_set_read_fn(png, &c.content, take_bytes);
  // Text and colour profiles are not used, and may unpack to far more than the picture.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_read_info(png, info);
  int64_t sizes[] = {png_get_image_height(png, info), png_get_image_width(png, info), 0};
  picture_check_size(j, content.name, sizes[0], sizes[1]);
  if ((size_t)sizes[0] * png_get_rowbytes(png, info) / BEST_DEFLATE_RATIO > content.length)
    png_error(png, "the file is cut short");
  bool flat = io_wish_for(request->type).rank == 2;
  png_set_expand(png);
  use_host_order(png);
  png_set_interlace_handling(png);
  if (flat) png_set_strip_alpha(png);
  if (flat && png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) {
    // The weights of ITU-R BT.601, applied to the stored values whatever gamma the file states.
    png_set_gamma_fixed(png, PNG_FP_1, PNG_FP_1);
    png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
  }
  png_read_update_info(png, info);
  sizes[2] = png_get_channels(png, info);
  io_array picture =
      picture_new(j, content.name, request, png_get_bit_depth(png, info) == 16 ? HONE_U16 : HONE_U8, sizes);
  png_read_image(png, row_pointers(j, &picture));
  if (flat && png_get_rgb_to_gray_status(png)) picture_note_grey(request, content.name);
  return (io_value){.array = picture};
}

static void put_bytes(png_structp png, png_bytep bytes, size_t count) { fwrite(bytes, 1, count, png_get_io_ptr(png)); }

static void write_png(job *j, FILE *stream, const io_output *output) {
  io_array picture = picture_of(j, output, LONGEST_SIDE);
  static const int kinds[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  codec c = {j, {.name = output->name}};
  png_structp png = png_create_write_struct_2(PNG_LIBPNG_VER_STRING, &c, report, ignore_warning, &c, allocate, release);
  png_infop info = new_info(j, png);
  png_set_write_fn(png, stream, put_bytes, NULL);
  png_set_IHDR(png, info, (png_uint_32)picture.sizes[1], (png_uint_32)picture.sizes[0],
               picture.type == HONE_U16 ? 16 : 8, kinds[picture.rank == 2 ? 0 : picture.sizes[2] - 1],
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  use_host_order(png);
  png_write_image(png, row_pointers(j, &picture));
  png_write_end(png, NULL);
}

const io_format_entry io_png = {
    .endings = ".png ", .limit = PICTURE_LARGEST_FILE, .read = read_png, .write = write_png};
#endif
