// .npy files a few rows at a time, for arrays that no process holds whole.
#ifndef HONE_IO_NPY_H
#define HONE_IO_NPY_H

#include "cli/io/array.h"
#include "cli/io/file.h"

typedef struct io_npy_layout {
  const char *name;
  io_array stored; // without data
  size_t offset;
  bool is_swapped, is_half, fortran_order;
} io_npy_layout;

// Reads the header of a regular file, and refuses one that is damaged or cut short.
io_npy_layout io_npy_survey(job *j, const char *path, text *notes);
io_array io_npy_rows(job *j, const io_npy_layout *layout, int64_t first, int64_t rows);
// What comes before the elements of an array of this type and shape.
io_content io_npy_header(job *j, const io_array *array);

#endif
