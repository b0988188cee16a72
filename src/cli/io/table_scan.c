// The syntax of delimited text: its separator, quotes, line ends and numbers.
#include "cli/io/table_scan.h"

#include <string.h>
#include <strings.h>

#include "base/hash.h"

enum { SAMPLED_LINES = 1000, SAMPLED_BYTES = 1 << 20, SAMPLED_OF_LINE = 1 << 16 };
static const char DIGITS[] = "0123456789";

// The length of the one of `marks` (which ends in NULL) that `at` starts with, or 0.
static size_t mark_length(const char *at, const char *const *marks) {
  for (; *marks; marks++)
    if (*at == **marks && strncmp(at, *marks, strlen(*marks)) == 0) return strlen(*marks);
  return 0;
}

// With the no-break, narrow and zero-width spaces that come along when a table is pasted.
static size_t blank_length(const char *at) {
  static const char *const wide[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x8b", NULL};
  return *at & 0x80 ? mark_length(at, wide) : *at == ' ' || *at == '\t';
}

static bool ends_line(char c) { return c == '\n' || c == '\r' || !c; }
static bool starts_comment(const char *line) { return line[0] == '#' && strchr(" \t#\r\n", line[1]); }

// Whether `mark` stands between values of the line, outside quotes. Blanks beside a comma are only padding, but a tab
// beside nothing else parts a value from a missing one.
static bool separates(const char *line, char mark) {
  bool quoted = false, is_blank = mark == ' ' || mark == '\t', has_others = false;
  const char *start = line + strspn(line, " \t");
  bool has_tab = memchr(line, '\t', (size_t)(start - line)) != NULL;
  for (const char *at = start; !ends_line(*at) && at - start < SAMPLED_OF_LINE; at++) {
    if (*at == '"') quoted = !quoted;
    if (quoted) continue;
    has_others |= *at == ',' || *at == ';' || *at == '|' || *at == ' ';
    if (*at != mark) continue;
    if (!is_blank) return true;
    const char *after = at + strspn(at, " \t");
    if (!strchr(",;\r\n", *after) && !strchr(",;", at[-1])) return true;
    has_tab = true;
    at = after - 1;
  }
  return mark == '\t' && has_tab && !has_others;
}

// The first candidate that half the lines with digits have. A comma comes late, since it may be a decimal mark.
static char find_separator(const char *source) {
  static const char candidates[] = "\t;|, ";
  int lines = 0, votes[sizeof candidates] = {0};
  bool last[sizeof candidates] = {0};
  for (const char *line = source; *line && lines < SAMPLED_LINES && (lines < 4 || line - source < SAMPLED_BYTES);) {
    size_t length = strcspn(line, "\r\n");
    if (!starts_comment(line) && strcspn(line, "0123456789\r\n") < length) {
      for (int i = 0; candidates[i]; i++) votes[i] += last[i] = separates(line, candidates[i]);
      lines++;
    }
    line += length + (line[length] != '\0');
  }
  for (int i = 0; candidates[i]; i++)
    if (2 * votes[i] > lines || (2 * votes[i] == lines && last[i])) return candidates[i];
  // Under a header with commas, rows without one are cut short, rather than a single column with decimal commas.
  bool has_commas = votes[strchr(candidates, ',') - candidates];
  if (has_commas && !starts_comment(source) && !strchr(DIGITS, source[strcspn(source, "0123456789\r\n")]) &&
      separates(source, ','))
    return ',';
  // Without digits, as in a table of `true` and `false`, any line decides.
  const char *mark = lines ? NULL : strpbrk(source, "\t;|,");
  return mark ? *mark : '\0';
}

// A line, if each space outside quotes ends a cell.
typedef struct spacing {
  size_t length, spaces, empty_cells;
  uint64_t empty_places; // a hash
} spacing;

static spacing measure_spacing(const char *line) {
  spacing s = {0};
  bool quoted = false;
  for (const char *cell = line, *at = line;; at++) {
    at += strcspn(at, " \"\r\n");
    quoted ^= *at == '"';
    if (*at == '"' || (quoted && *at == ' ')) continue;
    if (at == cell) s.empty_cells++, s.empty_places = hash_mix(s.empty_places, s.spaces + 1);
    s.length = (size_t)(at - line);
    if (*at != ' ') return s;
    s.spaces++;
    cell = at + 1;
  }
}

// Whether spaces stand around missing values, as pandas writes them, rather than align columns. Then all lines have
// equally many, and either the header leaves room for an index, or the rows differ in which cells are empty in a
// way that aligning does not explain.
static bool has_empty_cells(const char *source) {
  spacing first = {0}, first_row = {0}, s;
  bool has_full_line = false, heads_index = false, counts_rows = false;
  bool is_ragged = false, ends_empty = false, rows_differ = false;
  for (const char *line = source; *line; line += s.length + (line[s.length] != '\0')) {
    s = measure_spacing(line);
    if (!s.length || starts_comment(line)) continue;
    bool is_first = !first.length;
    if (is_first) first = s;
    if (!s.spaces || s.spaces != first.spaces) return false;
    has_full_line |= !s.empty_cells;
    is_ragged |= s.length != first.length;
    if (is_first && !strchr("+-.0123456789\r\n", line[strspn(line, " ")])) {
      heads_index = *line == ' ' && s.empty_cells == 1;
      continue;
    }
    ends_empty |= line[s.length - 1] == ' ';
    if (!first_row.length) first_row = s, counts_rows = strncmp(line, "0 ", 2) == 0;
    rows_differ |= s.empty_places != first_row.empty_places;
  }
  bool has_index = heads_index && is_ragged && (rows_differ || (counts_rows && first_row.empty_cells));
  return (has_index || (rows_differ && (has_full_line || (is_ragged && ends_empty)))) && !strchr(source, '\t');
}

static inline bool joins_blanks(const table_cursor *c) { return c->separator == ' ' && !c->spaces_count; }

// Passes the separator or line end at the cursor.
static inline void pass_ending(table_cursor *c) {
  while (joins_blanks(c) && (*c->at == ' ' || *c->at == '\t')) c->at++;
  c->row_has_ended = ends_line(*c->at);
  if (!c->row_has_ended) {
    c->at += !joins_blanks(c);
  } else if (*c->at) {
    c->at += 1 + (c->at[0] == '\r' && c->at[1] == '\n');
    c->line++;
  }
}

table_cursor table_start(io_content content, bool *is_declared) {
  const char *source = content.bytes, *end = source + content.length;
  *is_declared = strncasecmp(source, "sep=", 4) == 0 && !ends_line(source[4]) && ends_line(source[5]);
  table_cursor c = {source, end, 1, .separator = *is_declared ? source[4] : find_separator(source)};
  if (*is_declared) c.at += 5, pass_ending(&c);
  c.spaces_count = (!c.separator || c.separator == ' ') && has_empty_cells(c.at);
  if (c.spaces_count) c.separator = ' ';
  return c;
}

bool table_next_row(table_cursor *c) {
  c->row_has_ended = false;
  c->in_comment = *c->at == '#' && starts_comment(c->at);
  if (!*c->at) return false;
  if (c->in_comment) c->at += strspn(c->at, "#");
  return true;
}

static inline bool ends_cell(const table_cursor *c, char next) {
  return next == c->separator || ends_line(next) || (c->separator == ' ' && next == '\t');
}

static const char *pass_blanks(const table_cursor *c, const char *at) {
  for (size_t length; (joins_blanks(c) || *at != c->separator) && (length = blank_length(at));) at += length;
  return at;
}

static table_cell trimmed(const char *start, const char *end, table_quoting quoting) {
  for (size_t length; start < end && (length = blank_length(start));) start += length;
  for (size_t length = 1; length <= 3 && length <= (size_t)(end - start); length++)
    if (blank_length(end - length) == length) end -= length, length = 0;
  return (table_cell){start, (size_t)(end - start), quoting};
}

bool table_next_cell(table_cursor *c, table_cell *cell) {
  *cell = (table_cell){.start = ""};
  if (c->row_has_ended) return false;
  const char *start = pass_blanks(c, c->at), *at = start, *closing = NULL;
  if (*at == '"' && !c->in_comment) {
    for (at++; *at && (*at != '"' || *++at == '"'); at++) c->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    size_t quotes = 0;
    while (at - quotes > start + 1 && at[-1 - (ptrdiff_t)quotes] == '"') quotes++;
    closing = quotes % 2 ? at - 1 : at;
  }
  const char *rest = at;
  while (!ends_cell(c, *at)) at++;
  if (!closing && c->in_comment && at - start > 1 && *start == '"' && at[-1] == '"')
    *cell = trimmed(start + 1, at - 1, TABLE_PLAIN);
  else if (!closing)
    *cell = trimmed(start, at, TABLE_PLAIN);
  else if (!*closing || trimmed(rest, at, TABLE_PLAIN).length)
    *cell = trimmed(start, at, *closing ? TABLE_AFTER_QUOTE : TABLE_UNCLOSED);
  else
    *cell = trimmed(start + 1, closing, TABLE_QUOTED);
  c->at = at;
  pass_ending(c);
  return true;
}

bool table_next_number(table_cursor *c, char decimal_mark, decimal *number) {
  const char *at = c->at;
  while (*at == ' ' && !c->spaces_count) at++;
  bool is_quoted = *at == '"';
  if (c->row_has_ended || decimal_mark == c->separator ||
      !decimal_scan_in(at + is_quoted, c->end, decimal_mark, number))
    return false;
  const char *end = number->end;
  if ((is_quoted && *end++ != '"') || !ends_cell(c, *end) || end - at >= LONGEST_DECIMAL) return false;
  c->at = end;
  pass_ending(c);
  return true;
}

bool table_cell_is(table_cell cell, const char *word) {
  return cell.length == strlen(word) && memcmp(cell.start, word, cell.length) == 0;
}

const char *table_cell_text(job *j, table_cell cell) {
  char *copy = job_alloc(j, cell.length + 1, 1), *out = copy;
  for (size_t i = 0; i < cell.length; i++) {
    *out++ = cell.start[i];
    i += cell.quoting == TABLE_QUOTED && cell.start[i] == '"';
  }
  return copy;
}

static size_t copy_digits(const char **at, char **out) {
  size_t count = strspn(*at, DIGITS);
  memmove(*out, *at, count);
  *at += count;
  *out += count;
  return count;
}

// Copies the groups of three digits that follow a first group, which is `leading` digits long and starts with `first`.
static bool copy_groups(const char **at, char **out, size_t leading, char first, char group_mark, bool spaces_group) {
  const char *const marks[] = {(const char[]){group_mark, 0}, "'", "\xe2\x80\x99", "\xc2\xa0", "\xe2\x80\xaf",
                               spaces_group ? " " : NULL,     NULL};
  char mark[4] = "";
  size_t length = mark_length(*at, marks);
  memcpy(mark, *at, length);
  if (length && (leading < 1 || leading > 3 || first == '0')) return false;
  while (length && strncmp(*at, mark, length) == 0) {
    *at += length;
    if (copy_digits(at, out) != 3) return false;
  }
  return true;
}

static void copy_sign(const char **at, char **out) {
  static const char *const signs[] = {"+", "-", "\xe2\x88\x92", NULL};
  size_t length = mark_length(*at, signs);
  if (length && **at != '+') *(*out)++ = '-';
  *at += length;
}

// number = name | [sign] [digits {group digits}] [decimal_mark [digits]] [("e" | "d") [sign] digits]
bool table_cell_number(table_cell cell, char separator, char decimal_mark, char plain[LONGEST_DECIMAL],
                       decimal *number) {
  if (cell.length >= LONGEST_DECIMAL) return false;
  // The plain spelling is never longer, so it can overwrite the cell's copy.
  memcpy(plain, cell.start, cell.length);
  plain[cell.length] = '\0';
  const char *at = plain;
  char *out = plain;
  copy_sign(&at, &out);
  char first = *at;
  if (!first || (!strchr(DIGITS, first) && first != decimal_mark)) {
    if (at - plain <= 1) return decimal_named(cell.start, cell.length, number);
    memmove(out, at, strlen(at) + 1);
    return decimal_named(plain, strlen(plain), number);
  }
  size_t digits = copy_digits(&at, &out);
  // Where commas separate, `1,5 200,5` would otherwise hold 5200.
  if (!copy_groups(&at, &out, digits, first, decimal_mark == '.' ? ',' : '.', separator != ',')) return false;
  if (*at == decimal_mark) {
    at++;
    *out++ = '.';
    copy_digits(&at, &out);
  }
  if (*at && strchr("eEdD", *at)) {
    at++;
    *out++ = 'e';
    copy_sign(&at, &out);
    copy_digits(&at, &out);
  }
  if (*at) return false;
  *out = '\0';
  return decimal_scan(plain, '.', number) && number->end == out;
}

bool table_cell_parts(table_cell cell, table_cell parts[2]) {
  const char *start = cell.start, *end = start + cell.length;
  if (cell.length > 2 && *start == '(' && end[-1] == ')') start++, end--;
  if (end - start < 2 || *--end != 'j') return false;
  const char *sign = end - 1;
  while (sign > start && (!strchr("+-", *sign) || strchr("eE", sign[-1]))) sign--;
  parts[0] = sign > start ? trimmed(start, sign, TABLE_PLAIN) : (table_cell){"0", 1, TABLE_PLAIN};
  parts[1] = trimmed(sign, end, TABLE_PLAIN);
  char plain[LONGEST_DECIMAL];
  decimal number;
  for (int i = 0; i < 2; i++)
    if (!table_cell_number(parts[i], ',', '.', plain, &number) || number.kind == DECIMAL_MISSING) return false;
  return true;
}
