// The start of an .npy file, versions 1 to 3: a magic string and a Python dictionary.
#ifndef HONE_CLI_IO_NPY_HEADER_H
#define HONE_CLI_IO_NPY_HEADER_H

#include "cli/io/fields.h"

enum { NPY_LONGEST_START = (1 << 20) + 64 };

// A field of a structured array's elements, or the whole element of a plain one.
typedef struct npy_field {
  const char *name; // NULL in a plain array
  const char *code; // such as `<f8`
  size_t offset;
  io_array shape; // of one element's part, which is rank 0 unless it is a subarray
} npy_field;

typedef struct npy_header {
  const char *name;
  io_array shape;
  bool fortran_order;
  size_t length; // where the elements start
  size_t element_size;
  bool is_complex, has_objects; // then the elements are a pickle
  LIST(npy_field) fields;
} npy_header;

npy_header npy_parse_header(job *j, io_content content);
// What comes before the elements of an array of this type and shape.
io_content npy_plain_header(job *j, const io_array *array);
// The same for a structured array of this shape. A field with more axes is a subarray.
io_content npy_structured_header(job *j, const io_array *shape, const io_fields *fields);
// Whether elements with this code have the other byte order than the host's.
bool npy_is_swapped(const char *code);

#endif
