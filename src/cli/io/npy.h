// Plain .npy files a few rows at a time, for arrays that no process holds whole.
#ifndef HONE_CLI_IO_NPY_H
#define HONE_CLI_IO_NPY_H

#include "cli/io/npy_header.h"

// Reads the header of a regular file, and refuses one that is damaged or cut short. `*shape` gets the type and sizes of
// the array as it is read. NULL if it is no plain array of numbers.
const npy_header *npy_survey(job *j, const char *path, io_array *shape, text *notes);
io_array npy_rows(job *j, const npy_header *header, int64_t first, int64_t rows);

#endif
