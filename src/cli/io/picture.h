// What the formats of pictures share: [h, w] is grey or a colour map, and [h, w, channels] is grey, RGB or either with
// alpha.
#ifndef HONE_CLI_IO_PICTURE_H
#define HONE_CLI_IO_PICTURE_H

#include "cli/io/formats.h"

enum { PICTURE_LARGEST_FILE = 1 << 30 };

// Refuses a file's picture if it is too large to read.
void picture_check_size(job *j, const char *name, int64_t height, int64_t width);
// With the rank that the parameter asks for, if it is grey.
io_array picture_new(job *j, const char *name, const io_request *request, hone_dtype type, const int64_t sizes[3]);
void picture_note_grey(const io_request *request, const char *name);
// The result as pixels of u8, or of u16 if that is its type.
io_array picture_of(job *j, const io_output *output, int longest_side);

#endif
