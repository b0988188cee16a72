// Tells a table's titles, header and index from its data, and refuses a first row that could be either.
#include "cli/io/table_layout.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SAMPLED_ROWS = 1000, FEWEST_SAMPLED_ROWS = 8, SAMPLED_BYTES = 1 << 20, LONGEST_PREAMBLE = 100 };
enum { FIRST_YEAR = 1800, LAST_YEAR = 2200 };

typedef struct row {
  table_cursor whole, cells, after; // before the row, before its first cell, and after it
  int count;
  int used; // the count without empty cells at the end; above 0
  int values, names;
} row;

typedef struct sample {
  table_layout layout;
  LIST(row) rows; // without the empty ones
  int header;     // a row, or -1
  int start;      // the first row of data
} sample;

static bool is_plain_number(table_cell cell, decimal *number) {
  return decimal_scan(cell.start, '.', number) && number->end == cell.start + cell.length;
}

// Gives the number's kind and digits, but not its text.
static bool as_number(const table_layout *t, table_cell cell, decimal *number) {
  if (is_plain_number(cell, number)) return true;
  char plain[LONGEST_DECIMAL];
  return table_cell_number(cell, t->data.separator, '.', plain, number) ||
         table_cell_number(cell, t->data.separator, ',', plain, number);
}

bool table_is_value(const table_layout *t, table_cell cell) {
  static const char *const errors[] = {"#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "-", "?"};
  const char *at = cell.start, *end = at + cell.length;
  while (at < end && (*at & 0x80 || strchr("+-.,$(<>~=' \"", *at))) {
    // Full-width digits.
    if (strncmp(at, "\xef\xbc", 2) == 0 && (unsigned char)at[2] >= 0x90 && (unsigned char)at[2] <= 0x99) return true;
    at++;
  }
  if (at < end && *at >= '0' && *at <= '9') return true;
  for (size_t i = 0; i < COUNT_OF(errors); i++)
    if (table_cell_is(cell, errors[i])) return true;
  decimal number;
  table_cell parts[2];
  return cell.length && (as_number(t, cell, &number) || table_cell_parts(cell, parts));
}

static bool is_name(const sample *s, table_cell cell) { return cell.length && !table_is_value(&s->layout, cell); }

static void take_sample(sample *s) {
  table_layout *t = &s->layout;
  table_cursor c = t->data;
  const char *first = c.at; // after any comments at the top
  while (s->rows.count < SAMPLED_ROWS && (s->rows.count < FEWEST_SAMPLED_ROWS || c.at - first < SAMPLED_BYTES)) {
    row r = {.whole = c};
    if (!table_next_row(&c)) break;
    r.cells = c;
    table_cell cell, last = {0};
    for (int line = c.line; table_next_cell(&c, &cell); line = c.line, last = cell) {
      if (cell.quoting == TABLE_UNCLOSED) TABLE_REFUSE(t, line, "%s", "a quote is never closed");
      r.count++;
      if (cell.length) r.used = r.count;
      if (cell.length) ++*(!c.in_comment && table_is_value(t, cell) ? &r.values : &r.names);
    }
    // That is how a single column has a missing value.
    if (r.count == 1 && !r.used && last.quoting == TABLE_QUOTED) r.used = r.values = 1;
    r.after = c;
    if (c.in_comment && r.whole.at == first) first = c.at;
    // Of a long run of comments, only the last may be the header.
    bool replaces =
        c.in_comment && s->rows.count >= LONGEST_PREAMBLE / 2 && s->rows.items[s->rows.count - 1].cells.in_comment;
    if (r.used && replaces) s->rows.count--;
    if (r.used) PUSH(t->job, s->rows, r);
  }
  t->sample_end = c.at;
}

static table_cell first_cell(const row *r) {
  table_cursor c = r->cells;
  table_cell cell;
  table_next_cell(&c, &cell);
  return cell;
}

// Of the rows with values, takes those of the commonest length (of two equally common ones, the later), and gives the
// last column that any of them uses.
static int usual_width(const sample *s) {
  int count = 0, lead = 0, width = 0;
  for (int i = s->rows.count - 1; i >= 0; i--) {
    const row *r = &s->rows.items[i];
    if (!r->values) continue;
    if (!count || (lead == 0 && r->count > count) || lead < 0) count = r->count, lead = 0;
    lead += r->count == count ? 1 : -1;
  }
  for (const row *r = s->rows.items; r != END_OF(s->rows); r++)
    if (r->values && r->count == count && r->used > width) width = r->used;
  return width;
}

// Whether the row has a name above a value of the next row, as in `year,2020,2021`.
static bool heads_next_row(const sample *s, int i) {
  if (i + 1 >= s->rows.count) return false;
  table_cursor upper = s->rows.items[i].cells, lower = s->rows.items[i + 1].cells;
  for (table_cell a, b; table_next_cell(&upper, &a) && table_next_cell(&lower, &b);)
    if (is_name(s, a) && table_is_value(&s->layout, b)) return true;
  return false;
}

static void set_header(sample *s, int i) {
  const row *r = &s->rows.items[i];
  s->header = i;
  s->start = i + 1;
  // The last columns may have no names.
  if (!r->cells.in_comment && (r->used > s->layout.width || r->count < s->layout.width)) s->layout.width = r->used;
}

// What the cells of the first column are, from a row on.
typedef struct labels {
  bool has_gaps, has_words, has_floats;
  bool counts_from[2]; // 0 or 1
} labels;

static labels first_column(const sample *s, int from) {
  labels l = {.counts_from = {true, true}};
  uint64_t place = 0;
  for (int i = from; i < s->rows.count; i++) {
    if (s->rows.items[i].cells.in_comment) continue;
    table_cell cell = first_cell(&s->rows.items[i]);
    decimal number;
    io_number whole;
    bool is_whole = is_plain_number(cell, &number) && decimal_whole(&number, &whole);
    bool is_number = as_number(&s->layout, cell, &number);
    l.has_gaps |= is_number && number.kind == DECIMAL_MISSING;
    l.has_words |= !is_number;
    l.has_floats |= is_number && number.kind == DECIMAL_FLOAT;
    for (uint64_t first = 0; first < 2; first++)
      l.counts_from[first] &= is_whole && !whole.negative && whole.magnitude == first + place;
    place++;
  }
  return l;
}

// R's write.table leaves the index out of the header, which then has one cell fewer than the rows.
static bool lacks_index_name(const sample *s, int i) {
  const row *r = &s->rows.items[i];
  if (i + 1 == s->rows.count || r->cells.in_comment || r->count != r->used) return false;
  const row *below = r + 1;
  if (below->count != r->count + 1 || s->layout.width != below->count || below->whole.line != r->after.line)
    return false;
  if (first_cell(r).quoting == TABLE_QUOTED && first_cell(below).quoting == TABLE_QUOTED &&
      !first_column(s, i + 1).has_floats)
    return true;
  labels l = first_column(s, i + 1);
  if (r->values || l.has_floats || l.has_gaps) return false;
  if (r->count > 1 || l.has_words) return true;
  // Two columns of whole numbers could also be one of decimals, which is looked into later.
  table_cursor c = below->cells;
  table_cell cell;
  table_next_cell(&c, &cell), table_next_cell(&c, &cell);
  if ((l.counts_from[0] || l.counts_from[1]) && memchr(cell.start, '.', cell.length))
    TABLE_REFUSE(
        &s->layout, r->whole.line,
        "`%.*s` could be a title, or the name of a column beside an index; remove the line, or name both columns",
        TABLE_SHOWN(first_cell(r)));
  return false;
}

// What a row that has values could be as a header.
typedef struct numbering {
  int unnamed; // empty cells at the start
  bool counts; // the others are 0, 1, 2 and so on, as pandas names columns
  bool is_years, is_quoted, has_gaps;
  bool has_other_numbers; // than years, and those that count
} numbering;

static numbering find_numbering(const sample *s, const row *r) {
  numbering n = {.counts = true, .is_years = true, .is_quoted = true};
  table_cursor c = r->cells;
  table_cell cell;
  uint64_t numbers = 0, previous = 0;
  for (int column = 0; column < r->used && table_next_cell(&c, &cell); column++) {
    if (!cell.length && column == n.unnamed) {
      n.unnamed++;
      continue;
    }
    decimal number;
    bool is_number = as_number(&s->layout, cell, &number), is_gap = is_number && number.kind == DECIMAL_MISSING;
    bool is_integer = is_number && number.kind == DECIMAL_INTEGER && !number.negative;
    bool counts = is_integer && number.digits == numbers;
    bool is_year = is_integer && number.digits >= FIRST_YEAR && number.digits <= LAST_YEAR;
    n.counts &= counts;
    n.is_years &= is_year && (!numbers || number.digits == previous + 1);
    n.is_quoted &= cell.quoting == TABLE_QUOTED;
    n.has_gaps |= is_gap;
    n.has_other_numbers |= is_number && !is_gap && !counts && !is_year;
    if (is_integer) numbers++, previous = number.digits;
  }
  n.is_years &= numbers > 1;
  return n;
}

// Whether there are floats below the row. A row as short as `0,1` often starts a table of data, so then a column that
// spells whole numbers as that row does, beside its floats, shows that it is one.
static bool is_above_floats(const sample *s, int i) {
  enum { INTEGERS = 1, FLOATS = 2 };
  int width = s->rows.items[i].used, seen = 0;
  unsigned char *kinds = job_alloc(s->layout.job, (size_t)width, 1);
  for (i++; i < s->rows.count; i++) {
    table_cursor c = s->rows.items[i].cells;
    table_cell cell;
    decimal number;
    for (int column = 0; !c.in_comment && column < width && table_next_cell(&c, &cell); column++) {
      if (!as_number(&s->layout, cell, &number) || number.kind > DECIMAL_FLOAT) continue;
      seen |= kinds[column] |= number.kind == DECIMAL_FLOAT ? FLOATS : INTEGERS;
      if (kinds[column] == (INTEGERS | FLOATS) && width <= 2) return false;
    }
  }
  return seen & FLOATS;
}

static table_cell row_text(const row *r) {
  return (table_cell){r->cells.at, strcspn(r->cells.at, "\r\n"), TABLE_PLAIN};
}

// The first cell is empty: over an index, or as a missing value.
static bool heads_index(const sample *s, int i, numbering n) {
  labels l = first_column(s, i + 1);
  if (n.counts && (!l.has_gaps || i + 1 == s->rows.count)) return true;
  if (i + 1 == s->rows.count || n.has_gaps || l.has_gaps) return false;
  if (l.has_words || l.counts_from[0] || n.is_years || n.is_quoted) return true;
  if (l.has_floats) return false;
  const row *r = &s->rows.items[i];
  TABLE_REFUSE(&s->layout, r->whole.line,
               "`%.*s` could be a header over an index, or data whose first value is missing; name the columns with "
               "words, or write NaN in the first cell",
               TABLE_SHOWN(row_text(r)));
}

static bool names_a_column(const sample *s, int i, const io_fields *wanted) {
  for (int k = 0; k < wanted->count; k++) {
    const char *name = wanted->items[k].name;
    long number = name ? strtol(name, NULL, 10) : 1;
    if (number >= 1 && number <= s->layout.width) continue;
    table_cursor c = s->rows.items[i].cells;
    for (table_cell cell; table_next_cell(&c, &cell);)
      if (table_cell_is(cell, name)) return true;
  }
  return false;
}

// Whether the first row with values in it is the header all the same.
static bool is_header_of_values(const sample *s, int i, const io_fields *wanted, text *notes) {
  const row *r = &s->rows.items[i];
  numbering n = find_numbering(s, r);
  if (heads_next_row(s, i)) return !n.has_other_numbers && (r->used > 2 || !n.has_gaps);
  if (n.unnamed) return n.unnamed < r->used && heads_index(s, i, n);
  if (!n.counts && !n.is_years) return false;
  if (names_a_column(s, i, wanted)) return true;
  if (i + 1 == s->rows.count) return false;
  if (n.is_quoted && first_cell(r + 1).quoting == TABLE_PLAIN) return true;
  const char *name = s->layout.name;
  table_cell first = first_cell(r);
  if (is_above_floats(s, i))
    TABLE_REFUSE(&s->layout, r->whole.line,
                 "`%.*s` could be a header or a row of data; if it is a header, remove it or choose columns by its "
                 "names, as in %s:%.*s%s; if it is data, write its first number as %.*s.0",
                 TABLE_SHOWN(row_text(r)), name, TABLE_SHOWN(first), r->used > 1 ? ",..." : "", TABLE_SHOWN(first));
  if (r->used > 2)
    text_printf(notes, "%s:%d: read `%.*s` as data; if it is a header, remove it\n", name, r->whole.line,
                TABLE_SHOWN(row_text(r)));
  return false;
}

// Finds the first row of values, and the header above it. A narrower line with words in it is a title.
static void find_data(sample *s, const io_fields *wanted, text *notes) {
  const row *rows = s->rows.items;
  int width = s->layout.width = usual_width(s), count = s->rows.count, start = 0;
  for (; start < count; start++) {
    bool is_title = rows[start].used != width && (rows[start].names || (start + 1 < count && !rows[start + 1].values));
    if (rows[start].values && !is_title) break;
  }
  s->start = start;
  // The first rows of a long table may have only their labels.
  if (start == count && *s->layout.sample_end && rows[0].used > rows[count - 1].used) set_header(s, 0);
  if (start == count) return;
  // Rows whose last values are missing look like titles, but for the header above them.
  int above = start - 1;
  while (above >= 0 && rows[above].used < width && rows[above].count >= width) above--;
  if (above >= 0 && rows[above].used >= width && rows[above].used <= rows[start].count) {
    set_header(s, above);
    // Under a header of several rows, pandas names the index in a row of its own.
    bool has_levels = above && rows[above - 1].used == rows[above].used && !first_cell(&rows[above - 1]).length;
    if (has_levels && rows[above + 1].used == 1 && !rows[above + 1].values) s->start++;
  } else if (start && rows[start - 1].count >= width && rows[start - 1].names > 1 &&
             !rows[start - 1].cells.in_comment) {
    set_header(s, start - 1);
  } else if (start && lacks_index_name(s, start - 1)) {
    s->header = start - 1;
    s->layout.names_from = 1;
  } else if (is_header_of_values(s, start, wanted, notes)) {
    set_header(s, start);
  }
}

// The column of the row with this name, or -1. Case matters only where it tells two apart.
static int find_column(const sample *s, int i, const char *name) {
  int found = -1;
  for (int pass = 0; pass < 2 && found < 0; pass++) {
    table_cursor c = s->rows.items[i].cells;
    table_cell cell;
    for (int column = i == s->header ? s->layout.names_from : 0; table_next_cell(&c, &cell); column++) {
      if (memchr(cell.start, '"', cell.length)) cell.length = strlen(cell.start = table_cell_text(s->layout.job, cell));
      if (cell.length != strlen(name) || (pass ? strncasecmp : strncmp)(cell.start, name, cell.length) != 0) continue;
      if (found >= 0)
        TABLE_REFUSE(&s->layout, s->rows.items[i].whole.line, "two columns are named `%s`; choose one by its number",
                     name);
      found = column;
    }
  }
  return found;
}

// Makes the first row that has this name the header, and gives the name's column or -1.
static int find_header(sample *s, const char *name) {
  for (int i = 0; i < s->rows.count && i < LONGEST_PREAMBLE; i++) {
    // A title may repeat a column's name, and a row of numbers may hold a number that was meant as a column's.
    bool above_header = i + 1 < s->rows.count && (!s->rows.items[i + 1].values || heads_next_row(s, i + 1));
    if (s->rows.items[i].used < s->layout.width && above_header) continue;
    if (table_is_value(&s->layout, (table_cell){name, strlen(name), TABLE_PLAIN}) && !heads_next_row(s, i)) continue;
    int column = find_column(s, i, name);
    if (column < 0) continue;
    s->layout.names_from = 0;
    set_header(s, i);
    if (s->layout.width < s->rows.items[i].used) s->layout.width = s->rows.items[i].used;
    return column;
  }
  return -1;
}

// pandas calls a column that it has read without a name `Unnamed: 0`.
static bool is_unnamed(table_cell cell) { return !cell.length || strncmp(cell.start, "Unnamed: 0", 10) == 0; }

static void publish_header(sample *s) {
  table_layout *t = &s->layout;
  t->has_header = s->header >= 0;
  if (!t->has_header) return;
  table_cursor c = t->header = s->rows.items[s->header].cells;
  t->index_width = t->names_from;
  for (table_cell cell; !c.in_comment && table_next_cell(&c, &cell) && is_unnamed(cell);) t->index_width++;
  if (t->index_width >= t->width) t->index_width = 0;
}

// A name comes before a number, so that `0,1,2` are the names that pandas gives. It may also move the header.
static int choose_column(sample *s, const io_fields *wanted, int which, bool *is_settled) {
  table_layout *t = &s->layout;
  const char *name = wanted->items[which].name;
  if (!name && wanted->count == t->width - t->index_width) return t->index_width + which;
  if (!name)
    IO_REFUSE(t->job, "%s: the tuple has %d members; choose as many columns%s", t->name, wanted->count,
              table_column_names(t));
  char *end = NULL;
  long number = strtol(name, &end, 10);
  bool is_place = !*end && number >= 1 && number <= t->width;
  int column = *name && s->header >= 0 ? find_column(s, s->header, name) : -1;
  if (column < 0 && is_place) return (int)number - 1;
  if (column < 0 && *name && !*is_settled) column = find_header(s, name);
  if (column < 0) IO_REFUSE(t->job, "%s: it has no column `%.60s`%s", t->name, name, table_column_names(t));
  *is_settled = true;
  return column;
}

// In a single column, nothing else in the row shows that a line was meant as a value.
static void check_single_name(const sample *s) {
  if (s->layout.width != 1 || s->header < 0 || s->layout.header.in_comment) return;
  const char *name = table_cell_text(s->layout.job, first_cell(&s->rows.items[s->header])), *word = strrchr(name, ' ');
  if (word && strpbrk(word, ".,") && strpbrk(word, "0123456789") && strspn(word, " -.,0123456789") == strlen(word))
    TABLE_REFUSE(&s->layout, s->layout.header.line, "`%.60s` could be a name or a damaged number; change it", name);
}

static void place_data(sample *s, text *notes) {
  table_layout *t = &s->layout;
  const row *rows = s->rows.items;
  for (int i = 0; i < s->start && i < LONGEST_PREAMBLE; i++)
    if (i != s->header && !rows[i].cells.in_comment)
      text_printf(notes, "%s:%d: skipped this line as a title\n", t->name, rows[i].whole.line);
  t->follows_word = s->header < 0 && s->start && rows[s->start - 1].used == 1 && !rows[s->start - 1].cells.in_comment;
  if (s->start) t->data = rows[s->start - 1].after;
}

table_layout table_find_layout(job *j, io_content content, const io_fields *wanted, text *notes) {
  sample s = {{.job = j, .name = content.name}, .header = -1};
  table_layout *t = &s.layout;
  t->data = table_start(content, &t->is_declared);
  take_sample(&s);
  if (!s.rows.count) IO_REFUSE(j, "%s: it is empty", t->name);
  find_data(&s, wanted, notes);
  bool has_names = wanted->count && wanted->items[0].name, is_settled = false;
  if (s.start == s.rows.count && s.header < 0 && s.start > 1 && !has_names)
    IO_REFUSE(j, "%s: it holds no numbers", t->name);
  if (s.rows.count == 1 && s.start == 1) set_header(&s, 0);
  if (wanted->count && s.header < 0 && heads_next_row(&s, s.start)) set_header(&s, s.start);
  t->chosen = NEW_ARRAY(j, int, wanted->count);
  for (int i = 0; i < wanted->count; i++) {
    publish_header(&s);
    t->chosen[i] = choose_column(&s, wanted, i, &is_settled);
  }
  publish_header(&s);
  check_single_name(&s);
  place_data(&s, notes);
  return *t;
}

const char *table_column_text(const table_layout *t, int column) {
  table_cursor c = t->header;
  table_cell name = {0};
  for (int i = t->names_from; t->has_header && i <= column; i++) table_next_cell(&c, &name);
  return name.length ? job_format(t->job, "column `%.*s`", TABLE_SHOWN(name))
                     : job_format(t->job, "column %d", column + 1);
}

const char *table_column_names(const table_layout *t) {
  if (!t->has_header) return "; it has no header, so choose columns by number, from 1";
  text names = {.job = t->job};
  table_cursor c = t->header;
  for (table_cell name; names.length < 500 && table_next_cell(&c, &name);)
    if (name.length) text_printf(&names, "%s%.*s", names.length ? ", " : "; its columns are ", TABLE_SHOWN(name));
  return text_string(&names);
}
