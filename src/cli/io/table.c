// Splits delimited text into rows of cells, and reads numbers as people and spreadsheets spell them.
#include "cli/io/table.h"

#include <string.h>
#include <strings.h>

#include "cli/io/array.h"

enum { SAMPLED_LINES = 1000 };
static const char DIGITS[] = "0123456789";

// The length of the one of `marks` (which ends in NULL) that `at` starts with, or 0.
static size_t mark_length(const char *at, const char *const *marks) {
  for (; *marks; marks++)
    if (*at == **marks && strncmp(at, *marks, strlen(*marks)) == 0) return strlen(*marks);
  return 0;
}

// With the no-break, narrow and zero-width spaces that come along when a table is pasted.
static const char *const blanks[] = {" ", "\t", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x8b", NULL};

static bool starts_comment(const char *line) { return line[0] == '#' && strchr(" \t#\n", line[1]); }

// Whether `mark` stands between values of the line, outside quotes. Blanks beside a comma are only padding.
static bool separates(const char *line, char mark) {
  bool quoted = false, is_blank = mark == ' ' || mark == '\t';
  const char *start = line + strspn(line, " \t");
  for (const char *at = start; *at && *at != '\n'; at++) {
    if (*at == '"') quoted = !quoted;
    if (quoted || *at != mark) continue;
    if (!is_blank) return true;
    const char *after = at + strspn(at, " \t");
    if (!strchr(",;\n", *after) && !strchr(",;", at[-1])) return true;
    at = after - 1;
  }
  return false;
}

// The first candidate that half the lines with digits have. A comma comes late, since it may be a decimal mark.
static char find_separator(const char *source) {
  for (const char *mark = "\t;|, "; *mark; mark++) {
    int lines = 0, votes = 0;
    bool last = false;
    for (const char *line = source; *line && lines < SAMPLED_LINES; line += *line == '\n') {
      size_t length = strcspn(line, "\n");
      if (!starts_comment(line) && strcspn(line, "0123456789\n") < length) {
        last = separates(line, *mark);
        votes += last;
        lines++;
      }
      line += length;
    }
    if (2 * votes > lines || (2 * votes == lines && last)) return *mark;
  }
  // Without digits, as in a table of `true` and `false`, any line decides.
  const char *mark = strpbrk(source, DIGITS) ? NULL : strpbrk(source, "\t;|,");
  return mark ? *mark : '\0';
}

typedef struct scanner {
  job *job;
  const char *name;
  char *at;
  int line;
  char separator;
} scanner;

static void skip_blanks(scanner *s) {
  for (size_t length; (s->separator != '\t' || *s->at != '\t') && (length = mark_length(s->at, blanks));)
    s->at += length;
}

static bool ends_cell(const scanner *s) {
  return !*s->at || *s->at == '\n' || *s->at == s->separator || (s->separator == ' ' && *s->at == '\t');
}

static const char *trimmed(char *start, const char *end) {
  for (size_t length; start < end && (length = mark_length(start, blanks));) start += length;
  char *stop = start;
  for (char *at = start; at < end;) {
    size_t length = mark_length(at, blanks);
    at += length ? length : 1;
    if (!length) stop = at;
  }
  if (stop == start) return "";
  *stop = '\0';
  return start;
}

// Reads a cell, and gives in `*ending` the character that ended it, which it passes.
static const char *scan_cell(scanner *s, char *ending) {
  skip_blanks(s);
  char *start = s->at, *out = s->at;
  if (*s->at == '"') {
    int opened = s->line;
    for (s->at++; *s->at != '"' || *++s->at == '"'; *out++ = *s->at++) {
      if (!*s->at) IO_REFUSE(s->job, "%s:%d: a quote is never closed", s->name, opened);
      s->line += *s->at == '\n';
    }
    // What follows the quote stays apart from it, so that `"1"2` is no number.
    if (!ends_cell(s)) *out++ = *s->at == ' ' ? ' ' : '"';
  }
  while (!ends_cell(s)) *out++ = *s->at++;
  *ending = *s->at;
  if (*s->at) s->at++;
  return trimmed(start, out);
}

static void scan_row(scanner *s, table *t) {
  table_row row = {.line = s->line, .first = t->cells.count, .is_comment = starts_comment(s->at)};
  if (row.is_comment) {
    s->at += strspn(s->at, "#");
    for (char *at = s->at; *at && *at != '\n'; at++)
      if (*at == '"') *at = ' ';
  }
  for (char ending = ' '; ending && ending != '\n';) {
    const char *cell = scan_cell(s, &ending);
    PUSH(s->job, t->cells, cell);
    row.count++;
    if (*cell) row.used = row.count;
  }
  s->line++;
  if (row.used)
    PUSH(s->job, t->rows, row);
  else
    t->cells.count = row.first;
}

table table_split(job *j, io_content content) {
  scanner s = {j, content.name, content.bytes, 1, 0};
  table t = {.declared = strncasecmp(s.at, "sep=", 4) == 0 && s.at[4] && s.at[5] == '\n'};
  t.separator = s.separator = t.declared ? s.at[4] : find_separator(s.at);
  if (t.declared) {
    s.at += 6;
    s.line++;
  }
  while (*s.at) scan_row(&s, &t);
  return t;
}

const char *table_cell(const table *t, int row, int column) {
  const table_row *r = &t->rows.items[row];
  return column < r->count ? t->cells.items[r->first + column] : "";
}

static const char *named_number(const char *word, bool is_signed) {
  if (strcasecmp(word, "nan") == 0) return "NaN";
  if (strcasecmp(word, "inf") == 0 || strcasecmp(word, "infinity") == 0) return "Infinity";
  if (is_signed) return NULL;
  return strcasecmp(word, "true") == 0 ? "1" : strcasecmp(word, "false") == 0 ? "0" : NULL;
}

static size_t copy_digits(const char **at, char **out) {
  size_t count = strspn(*at, DIGITS);
  memcpy(*out, *at, count);
  *at += count;
  *out += count;
  return count;
}

// Copies the groups of three digits that follow a first group of `leading` digits.
static bool copy_groups(const char **at, char **out, size_t leading, char group_mark, bool spaces_group) {
  const char *const marks[] = {(const char[]){group_mark, 0}, "'", "\xe2\x80\x99", "\xc2\xa0", "\xe2\x80\xaf",
                               spaces_group ? " " : NULL,     NULL};
  const char *mark = *at;
  size_t length = mark_length(mark, marks);
  if (length && (leading < 1 || leading > 3 || mark[-(int)leading] == '0')) return false;
  while (length && strncmp(*at, mark, length) == 0) {
    *at += length;
    if (copy_digits(at, out) != 3) return false;
  }
  return true;
}

// number = [sign] (name | [digits {group digits}] [decimal_mark [digits]] [("e" | "d") [sign] digits])
bool table_number(const char *cell, char decimal_mark, bool spaces_group, char plain[CELL_NUMBER_TEXT]) {
  static const char *const signs[] = {"+", "-", "\xe2\x88\x92", NULL};
  if (strlen(cell) + sizeof "Infinity" > CELL_NUMBER_TEXT) return false;
  char *out = plain;
  const char *at = cell + mark_length(cell, signs);
  if (at > cell && *cell != '+') *out++ = '-';
  const char *name = *at > '9' ? named_number(at, at > cell) : NULL;
  if (name) return memcpy(out, name, strlen(name) + 1) != NULL;
  size_t digits = copy_digits(&at, &out);
  if (!copy_groups(&at, &out, digits, decimal_mark == '.' ? ',' : '.', spaces_group)) return false;
  if (*at == decimal_mark) {
    at++;
    *out++ = '.';
    digits += copy_digits(&at, &out);
  }
  if (*at && strchr("eEdD", *at)) {
    *out++ = 'e';
    size_t sign = mark_length(++at, signs);
    if (sign && *at != '+') *out++ = '-';
    at += sign;
    if (!copy_digits(&at, &out)) return false;
  }
  *out = '\0';
  return digits && !*at;
}
