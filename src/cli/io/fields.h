// A parameter or a result as a flat list of named arrays, as tables, archives and structured arrays hold them. A field
// within a field is named as in `position.x`.
#ifndef HONE_CLI_IO_FIELDS_H
#define HONE_CLI_IO_FIELDS_H

#include "cli/io/formats.h"

typedef struct io_field {
  const char *name; // or NULL for the one at this place, as of a tuple
  io_wish wish;
  io_array array;
} io_field;

typedef struct io_fields {
  io_field *items;
  int count, capacity;
} io_fields;

// The columns that were chosen, or else those of the parameter's tuple or struct; none if there are neither.
io_fields io_wanted_fields(job *j, const char *path, const io_request *request);
// Where a wanted field is among the file's `names`. Case matters only where it tells two apart, and a number that is
// no name counts from 1.
int io_find_field(job *j, const char *path, const io_fields *wanted, int which, int count, const char *const *names);
// Makes the parameter's value of the wanted fields' arrays: its tuple or struct, or else an array with a column for
// each.
io_value io_join_fields(job *j, const char *path, const io_fields *fields, const io_request *request);

// The arrays of a result. A tuple's members are named by `prefix` and their place.
io_fields io_split_value(job *j, const io_value *value, const char *prefix);

#endif
