// Values as JSON, with NaN, Infinity and -Infinity as further numbers.
#ifndef HONE_IO_JSON_H
#define HONE_IO_JSON_H

#include "cli/io/array.h"
#include "cli/io/file.h"

typedef enum io_json_kind { IO_JSON_NUMBER, IO_JSON_BOOL, IO_JSON_LIST, IO_JSON_OBJECT } io_json_kind;

// A number stays text until its type is known, so that it is rounded only once.
typedef struct io_json_node {
  io_json_kind kind;
  int count;
  const char *text;
  const char *key; // of an object's member
  const struct io_json_node *first, *next;
} io_json_node;

// Whether the whole word is one number, `true` or `false`.
bool io_json_is_scalar(const char *word);
// `name` says in messages where the text is from.
const io_json_node *io_json_parse(job *j, const char *name, const char *source);
const io_json_node *io_json_load(job *j, const char *path);
// A struct is an object or a list, and a tuple a list. With NULL for `type`, an array or scalar of bool, i64 or f32.
io_value io_json_value(job *j, const char *name, const io_json_node *node, const hone_type *type);

// Writes one line. `shorten` leaves out the middle of long arrays, which is then no JSON.
void io_json_print(FILE *stream, const io_value *value, bool shorten);

// Whether the value is the expected one, to a tolerance that is relative or absolute. NaN equals NaN.
bool io_json_matches(const io_value *value, const io_json_node *expected, double tolerance);

#endif
