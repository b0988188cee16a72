// Reads the rows of CSV and its kin in one pass. What only all rows together can show, such as the decimal mark, is
// guessed from the first ones; if a later row does not fit the guess, all rows are surveyed and read again.
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "cli/io/sink.h"
#include "cli/io/table.h"
#include "cli/io/table_layout.h"

static const char *const COMMA_HINT = "; if the commas are decimal marks, add a first line `sep=;`";

// A cell of each kind: a number only with a decimal point, only with a decimal comma, or another one with each.
enum { POINT, COMMA, EITHER, KINDS };

typedef struct evidence {
  table_cell cells[KINDS];
  int lines[KINDS];
} evidence;

// Where a column's cells go, if not to a sink.
enum { UNWANTED = -1, EMPTY = -2, WORDS = -3 };

// What a column holds, as flags.
enum { HAS_WORDS = 1, HAS_MISSING = 2, HAS_OTHERS = 4 };

// What is taken of each number. Complex ones are read in two passes.
typedef enum number_part { REAL_PART, IMAGINARY_PART, REALS_ONLY } number_part;

typedef struct reader {
  table_layout t;
  const io_request *request;
  io_fields *wanted;
  number_part part;
  bool has_complex;
  bool surveys_all;
  int *routes; // for each column
  int columns; // that are read, if none were chosen
  int empty_columns;
  char decimal_mark;
  bool is_mark_shown;
  sink *sinks; // one for each wanted field, or one for all columns
  int sink_count;
  int64_t rows, empty_rows;
  int first_gap, first_empty_row; // lines
} reader;

static _Noreturn void survey_all(const reader *r) {
  IO_REFUSE(r->t.job, "%s: its first rows leave a doubt", r->t.name);
}

static void pass_row(table_cursor *c) {
  for (table_cell cell; table_next_cell(c, &cell);) {
  }
}

typedef struct extent {
  int count;
  int used; // the count without empty cells at the end
} extent;

static extent measure_row(table_cursor c) {
  extent e = {0};
  bool is_quoted = false;
  for (table_cell cell; table_next_cell(&c, &cell); is_quoted = cell.quoting == TABLE_QUOTED) {
    e.count++;
    if (cell.length) e.used = e.count;
  }
  if (e.count == 1 && is_quoted) e.used = 1;
  return e;
}

// A quick sign that the row is not empty.
static bool starts_plainly(const table_cursor *c) {
  const char *at = c->at;
  while (*at == ' ') at++;
  at += *at == '"';
  return *at >= '-' && *at <= 'z' && *at != c->separator;
}

static void weigh(const reader *r, evidence *e, table_cell cell, int line) {
  bool has_comma = memchr(cell.start, ',', cell.length) != NULL;
  if (!has_comma && (e->lines[POINT] || !memchr(cell.start, '.', cell.length))) return;
  char plain[LONGEST_DECIMAL], separator = r->t.data.separator;
  decimal number;
  bool point = table_cell_number(cell, separator, '.', plain, &number);
  bool comma = table_cell_number(cell, separator, ',', plain, &number);
  int kind = !comma ? POINT : !point ? COMMA : EITHER;
  // The mark that goes with the separator needs no evidence.
  if (kind == EITHER && has_comma == (separator == ';')) return;
  if ((!point && !comma) || e->lines[kind]) return;
  e->cells[kind] = cell;
  e->lines[kind] = line;
}

static void decide_decimal_mark(reader *r, const evidence *e, const evidence *others) {
  if (e->lines[POINT] && e->lines[COMMA])
    TABLE_REFUSE(&r->t, e->lines[COMMA], "`%.*s` has a decimal comma, but `%.*s` on line %d has a decimal point",
                 TABLE_SHOWN(e->cells[COMMA]), TABLE_SHOWN(e->cells[POINT]), e->lines[POINT]);
  r->is_mark_shown = e->lines[POINT] || e->lines[COMMA];
  r->decimal_mark = (r->is_mark_shown ? e->lines[COMMA] : r->t.data.separator == ';') ? ',' : '.';
  if (r->is_mark_shown || !e->lines[EITHER]) return;
  if (!r->surveys_all) survey_all(r);
  if (!others->lines[POINT] == !others->lines[COMMA])
    TABLE_REFUSE(&r->t, e->lines[EITHER],
                 "in `%.*s` the mark could start decimals or group thousands; write `%.*s0`, or remove the mark",
                 TABLE_SHOWN(e->cells[EITHER]), TABLE_SHOWN(e->cells[EITHER]));
  r->decimal_mark = others->lines[POINT] ? '.' : ',';
}

// Two columns of whole numbers under a one-word line, or with a row like `1,05`, may be one column of decimals.
static void refuse_split_decimals(const reader *r) {
  const table_layout *t = &r->t;
  if (t->data.separator != ',' || t->is_declared || t->width != 2 || t->has_header) return;
  bool suspect = t->follows_word;
  table_cursor first = {0};
  for (table_cursor c = t->data; table_next_row(&c); pass_row(&c)) {
    if (c.in_comment || strchr("\r\n", *c.at)) continue;
    if (!first.at) first = c;
    decimal whole, fraction;
    if (!table_next_number(&c, '.', &whole) || !table_next_number(&c, '.', &fraction) ||
        whole.kind != DECIMAL_INTEGER || fraction.kind != DECIMAL_INTEGER || fraction.start[-1] == '"' ||
        strchr("+-", *fraction.start))
      return;
    suspect |= (*fraction.start == '0' && fraction.end - fraction.start > 1) || (whole.negative && !whole.digits);
  }
  if (suspect && first.at)
    TABLE_REFUSE(t, first.line, "`%.*s` could be one number or two%s, and otherwise `sep=,`",
                 TABLE_SHOWN(((table_cell){first.at, strcspn(first.at, "\r\n"), TABLE_PLAIN})), COMMA_HINT);
}

static void route_wanted_columns(reader *r, int count) {
  r->routes = NEW_ARRAY(r->t.job, int, count);
  for (int i = 0; i < count && (r->wanted->count || i < r->t.index_width); i++) r->routes[i] = UNWANTED;
  for (int i = r->wanted->count - 1; i >= 0; i--) r->routes[r->t.chosen[i]] = i;
}

// A word has no digit, so that a number with a unit is never taken for one.
static int cell_flags(const reader *r, table_cell cell) {
  for (size_t i = 0; i < cell.length; i++)
    if (cell.start[i] >= '0' && cell.start[i] <= '9') return HAS_OTHERS;
  decimal number;
  if (decimal_named(cell.start, cell.length, &number) && number.kind == DECIMAL_MISSING) return HAS_MISSING;
  return table_is_value(&r->t, cell) ? HAS_OTHERS : HAS_WORDS;
}

// Leaves out a column that has neither a name nor values, and a named one of words beside one of numbers.
static void route_other_columns(reader *r, const unsigned char *flags) {
  bool has_numbers = false;
  for (int i = r->t.index_width; i < r->t.width; i++) has_numbers |= flags[i] & HAS_OTHERS;
  table_cursor names = r->t.header;
  r->columns = r->empty_columns = 0;
  for (int i = r->t.names_from; i < r->t.width && !r->wanted->count; i++) {
    table_cell name = {0};
    if (r->t.has_header) table_next_cell(&names, &name);
    if (r->routes[i] == UNWANTED) continue;
    if (!name.length && !flags[i] && r->t.width > 1) r->routes[i] = EMPTY;
    if (name.length && has_numbers && (flags[i] & ~HAS_MISSING) == HAS_WORDS) r->routes[i] = WORDS;
    r->columns += !r->routes[i];
    r->empty_columns += r->routes[i] == EMPTY;
  }
}

static void survey(reader *r) {
  table_layout *t = &r->t;
  int room = t->width, fewest = 0, most_used = 0;
  table_cursor c = t->data;
  for (extent e = {0}; !e.used && table_next_row(&c); pass_row(&c))
    if (!c.in_comment && (e = measure_row(c)).used && e.count > room && !t->has_header) room = e.count;
  route_wanted_columns(r, room);
  unsigned char *flags = job_alloc(t->job, (size_t)room, 1);
  evidence own = {0}, others = {0};
  for (c = t->data; (r->surveys_all || c.at < t->sample_end) && table_next_row(&c); pass_row(&c)) {
    extent e = {0};
    int line = c.line;
    for (table_cell cell; !c.in_comment && table_next_cell(&c, &cell); e.count++) {
      if (cell.length) e.used = e.count + 1;
      if (!cell.length || e.count >= room) continue;
      if (!(flags[e.count] & HAS_OTHERS)) flags[e.count] |= cell_flags(r, cell);
      weigh(r, r->routes[e.count] >= 0 ? &own : &others, cell, line);
    }
    if (e.used && (!fewest || e.count < fewest)) fewest = e.count;
    if (e.used > most_used) most_used = e.used;
  }
  // Most rows may lack their last values.
  if (most_used > t->width && most_used <= fewest && most_used <= room) t->width = most_used;
  route_other_columns(r, flags);
  decide_decimal_mark(r, &own, &others);
}

static int64_t count_lines(const char *start, const char *end) {
  int64_t lines = 1;
  for (const char *at = start; (at = memchr(at, '\n', (size_t)(end - at))); at++) lines++;
  for (const char *at = start; (at = memchr(at, '\r', (size_t)(end - at))); at++) lines += at[1] != '\n';
  return lines;
}

static void open_sinks(reader *r) {
  const table_layout *t = &r->t;
  int64_t rows = count_lines(t->data.at, t->data.end),
          most = (t->data.end - t->data.at) / (t->width ? t->width : 1) + 1;
  if (rows > most) rows = most;
  int count = r->wanted->count ? r->wanted->count : 1;
  r->sinks = NEW_ARRAY(t->job, sink, count);
  for (r->sink_count = 0; r->sink_count < count; r->sink_count++) {
    io_wish wish = r->wanted->count ? r->wanted->items[r->sink_count].wish : io_wish_for(r->request->type);
    r->sinks[r->sink_count] = sink_open(t->job, t->name, wish, r->wanted->count ? rows : rows * r->columns);
  }
  r->rows = r->empty_rows = r->first_gap = r->first_empty_row = 0;
}

static void refuse_total(const reader *r, table_cursor row) {
  table_cell cell;
  int line = row.line;
  table_next_cell(&row, &cell);
  const char *label = table_cell_text(r->t.job, cell);
  if (strcasecmp(label, "total") == 0 || strcasecmp(label, "sum") == 0 || strcasecmp(label, "grand total") == 0)
    TABLE_REFUSE(&r->t, line, "the row `%s` looks like a sum of the others; remove it, or rename it if it is data",
                 label);
}

static void require_width(const reader *r, table_cursor row) {
  extent e = measure_row(row);
  if (e.used > r->t.width || e.count < r->t.width)
    TABLE_REFUSE(&r->t, row.line, "this row has %d values, but the table has %d columns%s", e.used, r->t.width,
                 row.separator == ',' && e.used + r->t.width == 3 ? COMMA_HINT : "");
}

static _Noreturn void refuse_cell(const reader *r, table_cursor row, int column, table_cell cell) {
  const table_layout *t = &r->t;
  if (cell.quoting == TABLE_UNCLOSED) TABLE_REFUSE(t, row.line, "%s", "a quote is never closed");
  require_width(r, row);
  refuse_total(r, row);
  bool may_choose = !r->wanted->count && r->columns > 1 && !r->rows;
  TABLE_REFUSE(t, row.line, "`%.*s` in %s is not a number%s", TABLE_SHOWN(cell), table_column_text(t, column),
               may_choose ? job_format(t->job, "; choose columns as in %s:NAME,NAME%s", t->name, table_column_names(t))
                          : "");
}

static _Noreturn void refuse_misfit(const reader *r, int line, int column, const decimal *number) {
  const char *place = job_format(r->t.job, " in %s", table_column_text(&r->t, column));
  TABLE_REFUSE(&r->t, line, "%s", sink_misfit(r->t.job, &r->sinks[r->routes[column]], number, place));
}

static inline void store(const reader *r, int line, int column, const decimal *number) {
  if (!sink_put(&r->sinks[r->routes[column]], number)) refuse_misfit(r, line, column, number);
}

static void read_cell(reader *r, const table_cursor *row, table_cursor *c, int column) {
  table_cell cell;
  if (!table_next_cell(c, &cell) || cell.quoting == TABLE_UNCLOSED) refuse_cell(r, *row, column, cell);
  if (r->routes[column] == EMPTY && cell.length) survey_all(r);
  if (r->routes[column] == WORDS && cell_flags(r, cell) == HAS_OTHERS) survey_all(r);
  if (r->routes[column] < 0) return;
  if (!r->surveys_all && !r->is_mark_shown && memchr(cell.start, r->decimal_mark == '.' ? ',' : '.', cell.length))
    survey_all(r);
  char plain[LONGEST_DECIMAL];
  decimal number;
  table_cell parts[2];
  if (r->part != REALS_ONLY && table_cell_parts(cell, parts)) {
    r->has_complex = true;
    table_cell_number(parts[r->part], c->separator, '.', plain, &number);
  } else if (r->part == IMAGINARY_PART) {
    number = (decimal){.kind = DECIMAL_FLOAT};
  } else if (!table_cell_number(cell, c->separator, r->decimal_mark, plain, &number)) {
    refuse_cell(r, *row, column, cell);
  }
  store(r, row->line, column, &number);
}

static void read_row(reader *r, table_cursor *c) {
  table_cursor row = *c;
  decimal number;
  for (int column = 0; column < r->t.width; column++) {
    if (r->routes[column] >= 0 && r->part != IMAGINARY_PART && table_next_number(c, r->decimal_mark, &number))
      store(r, row.line, column, &number);
    else
      read_cell(r, &row, c, column);
  }
  for (table_cell cell; !c->row_has_ended && table_next_cell(c, &cell);)
    if (cell.length) require_width(r, row);
  r->rows++;
}

// Whether a row of bare separators could be pandas's. That has no index then, and its NaNs make floats of all columns.
static bool has_only_floats(const table_layout *t) {
  char plain[LONGEST_DECIMAL];
  decimal number;
  for (table_cursor c = t->data; c.at < t->sample_end && table_next_row(&c); pass_row(&c))
    for (table_cell cell; !c.in_comment && table_next_cell(&c, &cell);)
      if (table_cell_number(cell, c.separator, '.', plain, &number) && number.kind == DECIMAL_INTEGER &&
          !memchr(cell.start, ',', cell.length))
        return false;
  return !t->index_width;
}

// Rows of bare separators are missing values between other rows, as pandas writes them. After the last row, before
// the first where there is no header, and after an empty line, they may also be what a spreadsheet leaves.
static void read_rows(reader *r) {
  table_cursor c = r->t.data, last = {0}, pending = {0};
  int64_t pending_count = 0;
  int gap = 0;
  bool may_be_missing = has_only_floats(&r->t);
  while (table_next_row(&c)) {
    extent e = c.in_comment || starts_plainly(&c) ? (extent){.used = 1} : measure_row(c);
    if (c.in_comment || !e.used) {
      bool is_bare = !c.in_comment && e.count > 1 && e.count >= r->t.width && (may_be_missing || !c.spaces_count);
      bool is_pending = is_bare && !gap && (r->rows || r->t.has_header);
      if (is_pending && !pending_count++) pending = c;
      if (is_bare && !is_pending && !r->first_empty_row) r->first_empty_row = c.line;
      if (!is_bare && !c.in_comment && !gap) gap = c.line;
      r->empty_rows += is_bare;
      pass_row(&c);
      continue;
    }
    r->empty_rows -= pending_count;
    for (; pending_count; pending_count--) {
      while (pending.in_comment) pass_row(&pending), table_next_row(&pending);
      read_row(r, &pending);
      table_next_row(&pending);
    }
    if (gap && !r->first_gap && (r->rows || r->t.has_header)) r->first_gap = gap;
    gap = 0;
    last = c;
    read_row(r, &c);
  }
  if (last.at) refuse_total(r, last);
  if (r->empty_rows && may_be_missing)
    TABLE_REFUSE(&r->t, pending_count ? pending.line : r->first_empty_row, "%s",
                 "this row of empty cells could be missing values or a spreadsheet's padding; write NaN in its cells "
                 "(in pandas, na_rep=\"NaN\"), or remove such rows");
}

static void read_all(job *j, void *data) {
  reader *r = data;
  r->t.job = j;
  survey(r);
  open_sinks(r);
  read_rows(r);
}

static void note_omissions(const reader *r, text *notes) {
  const table_layout *t = &r->t;
  if (t->index_width && !r->wanted->count)
    text_printf(notes, "%s: skipped the unnamed first column%s, an index that names or numbers the rows\n", t->name,
                t->index_width > 1 ? "s" : "");
  if (r->empty_columns && r->rows) text_printf(notes, "%s: skipped %d empty columns\n", t->name, r->empty_columns);
  text words = {.job = t->job};
  for (int i = 0; i < t->width && words.length < 500; i++)
    if (r->routes[i] == WORDS) text_printf(&words, "%s%s", words.length ? ", " : "", table_column_text(t, i));
  if (words.length) text_printf(notes, "%s: skipped what holds only words: %s\n", t->name, text_string(&words));
  if (r->empty_rows)
    text_printf(notes, "%s: skipped %" PRId64 " rows of empty cells; write NaN if values are missing\n", t->name,
                r->empty_rows);
  if (r->first_gap && t->width == 1)
    text_printf(notes, "%s:%d: skipped empty lines; write NaN if a value is missing\n", t->name, r->first_gap);
}

static io_array shape_columns(const reader *r, io_array all) {
  int rank = io_wish_for(r->request->type).rank;
  const table_layout *t = &r->t;
  if (rank == 1 && r->rows > 1 && r->columns > 1)
    IO_REFUSE(t->job, "%s: it has %d columns, but the parameter takes one; choose it as in %s:NAME%s%s", t->name,
              r->columns, t->name, table_column_names(t),
              t->data.separator == ',' && t->width == 2 && !t->has_header ? COMMA_HINT : "");
  if (rank == 0 && all.sizes[0] == 1) all.rank = 0;
  if (all.rank && rank != 1 && (rank == 2 || r->columns > 1))
    all = (io_array){all.type, 2, {r->rows, r->columns}, all.data};
  return all;
}

static io_value gather_fields(job *j, const reader *r, io_content content) {
  for (int i = 0; i < r->wanted->count; i++) {
    io_field *field = &r->wanted->items[i];
    int first = r->routes[r->t.chosen[i]];
    const char *name = r->wanted->count > 1 && field->name ? job_format(j, "%s:%s", r->t.name, field->name) : r->t.name;
    field->array = first < i ? r->wanted->items[first].array : sink_close(j, name, &r->sinks[i], r->request->notes);
    if (field->wish.rank == 0 && r->rows == 1) field->array.rank = 0;
  }
  if (!r->has_complex) io_discard(content.bytes, content.length);
  io_value value = io_join_fields(j, r->t.name, r->wanted, r->request);
  // A parameter of rank 1 takes a single row.
  if (!value.is_record && io_wish_for(r->request->type).rank == 1 && r->rows <= 1)
    value.array = (io_array){value.array.type, 1, {io_count(&value.array)}, value.array.data};
  return value;
}

static io_value read_part(job *j, io_content content, const io_request *request, number_part part, bool *has_complex) {
  io_fields wanted = io_wanted_fields(j, content.name, request);
  table_layout layout = table_find_layout(j, content, &wanted, request->notes);
  reader r = {layout, request, &wanted, part, .surveys_all = !*layout.sample_end};
  refuse_split_decimals(&r);
  if (r.surveys_all || !job_run(j->memory, &(failure){0}, read_all, &r)) {
    for (int i = 0; i < r.sink_count; i++) io_discard(r.sinks[i].array.data, io_bytes(&r.sinks[i].array));
    r.t = layout;
    r.surveys_all = true;
    read_all(j, &r);
  }
  r.t.job = j;
  *has_complex = r.has_complex;
  note_omissions(&r, request->notes);
  if (wanted.count) return gather_fields(j, &r, content);
  io_array all = sink_close(j, content.name, &r.sinks[0], request->notes);
  return (io_value){.array = shape_columns(&r, all)};
}

// The type of one part of a complex number or of an array of them; NULL for any other type.
static const hone_type *part_type(job *j, const hone_type *type) {
  const hone_type *element = type->kind == HONE_ARRAY ? type->element : type;
  if (element->count != 2 || !element->member_names || strcmp(element->member_names[0], "re") != 0 ||
      strcmp(element->member_names[1], "im") != 0 || element->members[0]->kind != HONE_SCALAR)
    return NULL;
  if (type == element) return element->members[0];
  hone_type *array = job_copy(j, type, 1, sizeof *type);
  array->element = element->members[0];
  array->dtype = array->element->dtype;
  return array;
}

io_value table_read(job *j, io_content content, io_request *request) {
  static const char *const names[] = {"re", "im"};
  bool has_complex = false;
  io_request each = *request;
  // Without complex cells, the parts are the columns `re` and `im`.
  if (each.type && (!(each.type = part_type(j, each.type)) || !strstr(content.bytes, "j)")))
    return read_part(j, content, request, REALS_ONLY, &has_complex);
  io_value real = read_part(j, content, &each, REAL_PART, &has_complex);
  if (!has_complex && !each.type) return real;
  if (!has_complex) IO_REFUSE(j, "%s: the columns that are read hold no complex numbers, such as (1+2j)", content.name);
  each.notes = &(text){.job = j};
  io_value both = {real.array, true, 2, NEW_ARRAY(j, io_value, 2), names};
  both.members[0] = real;
  both.members[1] = read_part(j, content, &each, IMAGINARY_PART, &has_complex);
  for (int i = 0; i < 2 && !each.type; i++)
    both.members[i].array = io_convert(j, content.name, both.members[i].array, HONE_F64, request->notes);
  return both;
}
