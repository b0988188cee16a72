// Values as JSON, with NaN, Infinity and -Infinity as further numbers.
#ifndef HONE_CLI_IO_JSON_H
#define HONE_CLI_IO_JSON_H

#include "cli/io/formats.h"
#include "cli/io/json_scan.h"

// json_read.c
// Whether the whole word is one number, `true` or `false`.
bool io_json_is_scalar(const char *word);
// Reads an argument, which `name` names in messages. A struct is an object or a list, and a tuple a list. With NULL
// for `type`, it is an array or scalar of bool, i64, u64 or f64.
io_value io_json_argument(job *j, const char *name, const char *source, const hone_type *type, text *notes);

// The same from a cursor.
io_value json_read(json_cursor *c, const hone_type *type);
// Reads an array whose first axis is the items that the cursor has just entered. `element` and its members may be NULL,
// for numbers of any type; a member that is `json_ignored` may hold anything. `rank` may be IO_ANY_RANK.
io_value json_read_items(json_cursor *c, json_items items, const hone_type *element, int rank);
extern const hone_type json_ignored;

// json_print.c
typedef enum json_style {
  JSON_PLAIN,
  JSON_SHORT, // without the middle of long arrays, which is then no JSON
  JSON_TYPED, // a whole float ends in `.0`
} json_style;

// Writes one line.
void io_json_print(FILE *stream, const io_value *value, json_style style);
// Writes a line for each item of the first axis.
void io_json_print_lines(FILE *stream, const io_value *value);

#endif
