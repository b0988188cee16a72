// Walks over JSON text without building a tree. NaN, Infinity and -Infinity are further numbers.
#ifndef HONE_CLI_IO_JSON_SCAN_H
#define HONE_CLI_IO_JSON_SCAN_H

#include "cli/io/decimal.h"

typedef struct json_cursor {
  job *job;
  const char *name; // says in messages where the text is from
  const char *start, *at;
  text *notes;
  bool is_file;       // then an object may have keys that nothing asks for, and lack some
  bool joins_columns; // into one array, once they are read
} json_cursor;

// A list, an object, or the values of a whole text that has one on each line.
typedef struct json_items {
  char closing;    // or 0 for lines
  int64_t count;   // so far
  const char *key; // of an object's latest member, with its escapes
  size_t key_length;
} json_items;

// The next character after any blanks.
char json_peek(json_cursor *c);
// Enters a list or an object. False if there is neither.
bool json_open(json_cursor *c, json_items *items);
// Moves to the next item. False if there is none, and then the closing bracket has been passed.
bool json_next(json_cursor *c, json_items *items);
// Passes a value, and refuses it if it is no JSON.
void json_skip(json_cursor *c);
// Takes a number, `true`, `false` or `null`, bare or in quotes. False if there is another value.
bool json_number(json_cursor *c, decimal *number);
void json_expect_end(json_cursor *c);

// Such as "a list of 3".
const char *json_describe(json_cursor c);
// Such as "a.json:3"; only the name if the text is no file.
const char *json_place(const json_cursor *c);

#endif
