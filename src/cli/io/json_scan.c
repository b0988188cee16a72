// The syntax of JSON.
#include "cli/io/json_scan.h"

#include <inttypes.h>
#include <string.h>

enum { DEEPEST = 64 };

static int line_of(const json_cursor *c, const char **line_start) {
  int line = 1;
  *line_start = c->start;
  for (const char *at = c->start; at < c->at; at++)
    if (*at == '\n' || (*at == '\r' && at[1] != '\n')) line++, *line_start = at + 1;
  return line;
}

const char *json_place(const json_cursor *c) {
  const char *line_start = NULL;
  return c->is_file ? job_format(c->job, "%s:%d", c->name, line_of(c, &line_start)) : c->name;
}

static _Noreturn void expected(const json_cursor *c, const char *what) {
  const char *line_start = NULL;
  int line = line_of(c, &line_start);
  const char *found = *c->at ? job_format(c->job, "`%.12s`", c->at) : "the end";
  IO_REFUSE(c->job, "%s: expected %s at line %d, column %d of the JSON, but found %.*s", c->name, what, line,
            (int)(c->at - line_start) + 1, (int)strcspn(found, "\r\n"), found);
}

char json_peek(json_cursor *c) {
  while (*c->at == ' ' || *c->at == '\n' || *c->at == '\t' || *c->at == '\r') c->at++;
  return *c->at;
}

// The closing quote of the string that starts at the cursor.
static const char *string_end(const json_cursor *c) {
  const char *at = c->at + 1;
  for (; *at != '"'; at += 1 + (*at == '\\' && at[1]))
    if (!*at) expected(c, "a string with a closing quote");
  return at;
}

bool json_open(json_cursor *c, json_items *items) {
  char first = json_peek(c);
  if (first != '[' && first != '{') return false;
  *items = (json_items){.closing = first == '[' ? ']' : '}'};
  c->at++;
  return true;
}

// items = "[" [value {"," value}] "]" | "{" [string ":" value {"," string ":" value}] "}" | {value}
bool json_next(json_cursor *c, json_items *items) {
  char next = json_peek(c);
  if (next == items->closing) {
    c->at += next != '\0';
    return false;
  }
  if (items->count++ && items->closing) {
    if (next != ',') expected(c, items->closing == ']' ? "`,` or `]`" : "`,` or `}`");
    c->at++;
  }
  if (items->closing != '}') return true;
  if (json_peek(c) != '"') expected(c, "a field's name in double quotes");
  const char *end = string_end(c);
  items->key = c->at + 1;
  items->key_length = (size_t)(end - items->key);
  c->at = end + 1;
  if (json_peek(c) != ':') expected(c, "`:`");
  c->at++;
  return true;
}

bool json_number(json_cursor *c, decimal *number) {
  if (json_peek(c) == '"') {
    const char *end = string_end(c), *start = c->at + 1;
    if (!(decimal_scan(start, '.', number) && number->end == end) &&
        !decimal_named(start, (size_t)(end - start), number))
      return false;
    c->at = end + 1;
    return true;
  }
  if (!decimal_scan(c->at, '.', number)) {
    size_t length = *c->at == '-';
    while ((unsigned char)((c->at[length] | ' ') - 'a') <= 'z' - 'a') length++;
    if (!length || !decimal_named(c->at, length, number)) return false;
  }
  c->at = number->end;
  return true;
}

static void skip(json_cursor *c, int depth) {
  if (depth > DEEPEST) IO_REFUSE(c->job, "%s: the JSON is nested more than %d deep", c->name, DEEPEST);
  json_items items;
  decimal number;
  if (json_open(c, &items))
    while (json_next(c, &items)) skip(c, depth + 1);
  else if (*c->at == '"')
    c->at = string_end(c) + 1;
  else if (!json_number(c, &number))
    expected(c, "a number, `true`, `false`, `[` or `{`");
}

void json_skip(json_cursor *c) { skip(c, 0); }

void json_expect_end(json_cursor *c) {
  if (json_peek(c)) expected(c, "the end");
}

const char *json_describe(json_cursor c) {
  json_items items;
  if (json_open(&c, &items)) {
    while (json_next(&c, &items)) json_skip(&c);
    return job_format(c.job, "%s of %" PRId64, items.closing == ']' ? "a list" : "an object", items.count);
  }
  const char *start = c.at;
  json_skip(&c);
  return job_format(c.job, "%.*s", c.at - start < 40 ? (int)(c.at - start) : 40, start);
}
