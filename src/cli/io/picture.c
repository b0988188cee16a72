// Turns results into pixels.
#include "cli/io/picture.h"

#include <math.h>
#include <string.h>

enum { MOST_PIXELS = 1 << 28 };

void picture_check_size(job *j, const char *name, int64_t height, int64_t width) {
  if (height * width > MOST_PIXELS) IO_REFUSE(j, "%s: it has more than %d pixels", name, MOST_PIXELS);
}

io_array picture_new(job *j, const char *name, const io_request *request, hone_dtype type, const int64_t sizes[3]) {
  return io_new(j, name, type, sizes[2] == 1 && io_wish_for(request->type).rank != 3 ? 2 : 3, sizes);
}

void picture_note_grey(const io_request *request, const char *name) {
  text_printf(request->notes, "%s: turned the colours to grey for a parameter of rank 2\n", name);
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

// Whether the channels run from 0 to 1 rather than to 255. Filters overshoot and highlights glare, so values above 1 do
// not decide it: those that would be seen on one scale are counted against those that would be seen only on the other.
static bool runs_to_one(const io_array *from) {
  enum { VISIBLE_BYTE = 8, DIM_FOR_EACH_BRIGHT = 8 };
  if (!io_type_is_float(from->type)) return from->type == HONE_BOOL;
  int64_t dim = 0, bright = 0;
  bool is_whole = true;
  double most = 0;
  for (int64_t i = 0, count = io_count(from); i < count; i++) {
    double level = io_real(io_get(from, i));
    if (!isfinite(level)) continue;
    dim += level >= 1.0 / 255 && level <= 1;
    bright += level > VISIBLE_BYTE;
    is_whole &= level == trunc(level);
    most = fmax(most, level);
  }
  // A dark picture that was read from a file.
  if (is_whole && most > 2) return false;
  return bright * DIM_FOR_EACH_BRIGHT <= dim;
}

static io_array to_bytes(job *j, const io_output *output) {
  const io_array *from = &output->value->array;
  io_array picture = io_new(j, output->name, HONE_U8, from->rank, from->sizes);
  int64_t count = io_count(from), clipped = 0;
  bool stretch = runs_to_one(from);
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

io_array picture_of(job *j, const io_output *output, int longest_side) {
  const io_array *from = &output->value->array;
  if ((from->rank != 2 && (from->rank != 3 || from->sizes[2] > 4)) || !io_count(from) ||
      from->sizes[0] > longest_side || from->sizes[1] > longest_side)
    IO_REFUSE(j,
              "%s: a picture is [height,width] or [height,width,1 to 4], with sides of 1 to %d, but the result is %s",
              output->name, longest_side, io_shape_text(j, from));
  if (from->type == HONE_U8 || from->type == HONE_U16) return *from;
  return from->rank == 2 && from->type != HONE_BOOL ? colour_map(j, output->name, from) : to_bytes(j, output);
}
