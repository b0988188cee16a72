// PNG pictures, through libpng: [h, w] is grey or a colour map, and [h, w, channels] is grey, RGB or either with alpha.
#include "cli/io/formats.h"

#ifndef HONE_HAVE_PNG
const io_format_entry io_png = {.ending = ".png", .missing_package = "libpng-dev"};
#else

#include <math.h>
#include <png.h>
#include <string.h>

enum { LARGEST_FILE = 1 << 30, MOST_PIXELS = 1 << 28, LONGEST_SIDE = 1000000, BEST_DEFLATE_RATIO = 1032 };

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

static io_array read_png(job *j, io_content content, io_request *request) {
  codec c = {j, content};
  png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &c, report, ignore_warning, &c, allocate, release);
  png_infop info = new_info(j, png);
  png_set_read_fn(png, &c.content, take_bytes);
  // Text and colour profiles are not used, and may unpack to far more than the picture.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_read_info(png, info);
  int64_t sizes[] = {png_get_image_height(png, info), png_get_image_width(png, info), 0};
  if (sizes[0] * sizes[1] > MOST_PIXELS) IO_REFUSE(j, "%s: it has more than %d pixels", content.name, MOST_PIXELS);
  if ((size_t)sizes[0] * png_get_rowbytes(png, info) / BEST_DEFLATE_RATIO > content.length)
    png_error(png, "the file is cut short");
  bool flat = request->wish.rank == 2;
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
  int rank = sizes[2] == 1 && request->wish.rank != 3 ? 2 : 3;
  io_array picture = io_new(j, content.name, png_get_bit_depth(png, info) == 16 ? HONE_U16 : HONE_U8, rank, sizes);
  png_read_image(png, row_pointers(j, &picture));
  if (flat && png_get_rgb_to_gray_status(png))
    text_printf(request->notes, "%s: turned the colours to grey for a parameter of rank 2\n", content.name);
  return picture;
}

// From black through purple, red and orange to pale yellow, growing steadily lighter.
static void put_colour(uint8_t *pixel, double share) {
  static const uint8_t stops[][3] = {{2, 2, 12},    {36, 14, 80},   {90, 20, 112},  {140, 36, 104}, {188, 56, 82},
                                     {228, 92, 48}, {248, 144, 16}, {248, 202, 56}, {252, 252, 176}};
  enum { SPANS = COUNT_OF(stops) - 1 };
  int span = share < 1 ? (int)(share * SPANS) : SPANS - 1;
  double within = share * SPANS - span;
  for (int i = 0; i < 3; i++) pixel[i] = (uint8_t)lround(stops[span][i] * (1 - within) + stops[span + 1][i] * within);
}

// Spreads the colours from the least to the greatest finite value. NaN is grey.
static io_array colour_map(job *j, const char *name, const io_array *from) {
  io_array picture = io_new(j, name, HONE_U8, 3, (int64_t[]){from->sizes[0], from->sizes[1], 3});
  int64_t count = io_count(from);
  // Halves, so that their difference cannot overflow.
  double least = INFINITY, most = -INFINITY;
  for (int64_t i = 0; i < count; i++) {
    double half = io_real(io_get(from, i)) / 2;
    if (isfinite(half)) least = fmin(least, half), most = fmax(most, half);
  }
  for (int64_t i = 0; i < count; i++) {
    double half = io_real(io_get(from, i)) / 2;
    uint8_t *pixel = (uint8_t *)picture.data + 3 * i;
    if (isnan(half))
      memset(pixel, 128, 3);
    else
      put_colour(pixel, isinf(half) ? half > 0 : most > least ? (half - least) / (most - least) : 0.5);
  }
  return picture;
}

// Channels run from 0 to 255, as they are read; floats that all stay within 0 and 1, and bools, are stretched to that.
static io_array to_bytes(job *j, const io_output *output) {
  const io_array *from = &output->value->array;
  io_array picture = io_new(j, output->name, HONE_U8, from->rank, from->sizes);
  int64_t count = io_count(from), clipped = 0;
  bool stretch = io_type_is_float(from->type) || from->type == HONE_BOOL;
  for (int64_t i = 0; stretch && i < count; i++) stretch = !(io_real(io_get(from, i)) > 1.001);
  for (int64_t i = 0; i < count; i++) {
    double level = round(io_real(io_get(from, i)) * (stretch ? 255 : 1));
    clipped += !(level >= 0 && level <= 255);
    ((uint8_t *)picture.data)[i] = (uint8_t)fmin(fmax(level, 0), 255);
  }
  if (clipped)
    text_printf(output->notes, "%s: clipped %lld values to 0..%d\n", output->name, (long long)clipped,
                stretch ? 1 : 255);
  return picture;
}

static void put_bytes(png_structp png, png_bytep bytes, size_t count) { fwrite(bytes, 1, count, png_get_io_ptr(png)); }

static void write_png(job *j, FILE *stream, const io_output *output) {
  io_array picture = output->value->array;
  if ((picture.rank != 2 && (picture.rank != 3 || picture.sizes[2] > 4)) || !io_count(&picture) ||
      picture.sizes[0] > LONGEST_SIDE || picture.sizes[1] > LONGEST_SIDE)
    IO_REFUSE(j,
              "%s: a picture is [height,width] or [height,width,1 to 4], with sides of 1 to %d, but the result is %s",
              output->name, LONGEST_SIDE, io_shape_text(j, &picture));
  if (picture.type != HONE_U8 && picture.type != HONE_U16)
    picture =
        picture.rank == 2 && picture.type != HONE_BOOL ? colour_map(j, output->name, &picture) : to_bytes(j, output);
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

const io_format_entry io_png = {.ending = ".png", .limit = LARGEST_FILE, .read = read_png, .write = write_png};
#endif
