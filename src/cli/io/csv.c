// CSV and its kin: finds a table's header, columns and decimal mark, and refuses what could be read in two ways.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/io/formats.h"
#include "cli/io/table.h"

enum { LARGEST_FILE = 1 << 30, LONGEST_PREAMBLE = 100 };

typedef struct reader {
  job *job;
  const char *name;
  text *notes;
  table table;
  int header; // a row, or -1
  int width;
  LIST(int) rows, columns; // those that are read
  char decimal_mark;
} reader;

#define REFUSE_AT(r, row, format, ...)                                                                                 \
  IO_REFUSE((r)->job, "%s:%d: " format, (r)->name, row_at(r, row)->line, __VA_ARGS__)

static const char *const COMMA_HINT = "; if the commas are decimal marks, add a first line `sep=;`";

static const table_row *row_at(const reader *r, int row) { return &r->table.rows.items[row]; }
static const char *cell_at(const reader *r, int row, int column) { return table_cell(&r->table, row, column); }

static bool read_number(const reader *r, const char *cell, char decimal_mark, char plain[CELL_NUMBER_TEXT]) {
  // Where commas separate, `1,5 200,5` would otherwise hold 5200.
  return table_number(cell, decimal_mark, r->table.separator != ',', plain);
}

// Whether the cell is a value, even a damaged or missing one, rather than a name.
static bool is_value(const reader *r, const char *cell) {
  static const char *const missing[] = {"NA",    "N/A",  "#N/A", "#DIV/0!", "#VALUE!", "#NUM!",
                                        "#REF!", "null", "None", "-",       "?"};
  for (size_t i = 0; i < COUNT_OF(missing); i++)
    if (strcasecmp(cell, missing[i]) == 0) return true;
  // Full-width digits.
  if (strncmp(cell, "\xef\xbc", 2) == 0 && (unsigned char)cell[2] >= 0x90 && (unsigned char)cell[2] <= 0x99)
    return true;
  const char *digit = cell;
  while (*digit && (strchr("+-.,$(<>~=' \"", *digit) || *digit & 0x80)) digit++;
  char plain[CELL_NUMBER_TEXT];
  return (*digit >= '0' && *digit <= '9') || read_number(r, cell, '.', plain);
}

static int count_values(const reader *r, int row) {
  int count = 0;
  for (int column = 0; column < row_at(r, row)->used && !row_at(r, row)->is_comment; column++)
    count += is_value(r, cell_at(r, row, column));
  return count;
}

// The width that most rows with values have; of two equally common ones, the later.
static int usual_width(const reader *r) {
  int width = 0, lead = 0;
  for (int row = r->table.rows.count - 1; row >= 0; row--) {
    if (!count_values(r, row)) continue;
    if (!width || (lead == 0 && row_at(r, row)->used > width) || lead < 0) width = row_at(r, row)->used, lead = 0;
    lead += row_at(r, row)->used == width ? 1 : -1;
  }
  return width;
}

// Whether the row has a name above a value of the next row, as in `year,2020,2021`.
static bool heads_next_row(const reader *r, int row) {
  for (int column = 0; row + 1 < r->table.rows.count && column < row_at(r, row)->used; column++)
    if (*cell_at(r, row, column) && !is_value(r, cell_at(r, row, column)) && is_value(r, cell_at(r, row + 1, column)))
      return true;
  return false;
}

// Finds the first row of values, and the header above it. A narrower line with words in it is a title.
static int find_data(reader *r) {
  r->width = usual_width(r);
  int start = 0;
  for (; start < r->table.rows.count; start++) {
    int values = count_values(r, start), used = row_at(r, start)->used;
    bool is_title =
        used != r->width && (values < used || (start + 1 < r->table.rows.count && !count_values(r, start + 1)));
    if (values && !is_title) break;
  }
  if (start == r->table.rows.count) return start;
  int above = start ? row_at(r, start - 1)->used : 0;
  if (above >= r->width && above <= row_at(r, start)->count) {
    r->header = start - 1;
    if (!row_at(r, r->header)->is_comment) r->width = above;
  }
  return start;
}

// The column of the row with this name, or -1. Case matters only where it tells two apart.
static int find_column(const reader *r, int row, const char *name) {
  int found = -1;
  for (int pass = 0; pass < 2 && found < 0; pass++)
    for (int column = 0; column < row_at(r, row)->used; column++) {
      if ((pass ? strcasecmp : strcmp)(cell_at(r, row, column), name) != 0) continue;
      if (found >= 0) REFUSE_AT(r, row, "two columns are named `%s`; choose one by its number", name);
      found = column;
    }
  return found;
}

static const char *column_names(const reader *r) {
  text names = {.job = r->job};
  for (int column = 0; r->header >= 0 && column < row_at(r, r->header)->used && names.length < 500; column++)
    text_printf(&names, "%s%.60s", column ? ", " : "; its columns are ", cell_at(r, r->header, column));
  return r->header >= 0 ? text_string(&names) : "; it has no header, so choose columns by number, from 1";
}

// Makes the first row that has this name the header, and gives the name's column or -1.
static int find_header(reader *r, const char *name) {
  for (int row = 0; row < r->table.rows.count && row < LONGEST_PREAMBLE; row++) {
    // A title may repeat a column's name, and a row of numbers may hold a number that was meant as a column's.
    bool above_header = row + 1 < r->table.rows.count && (!count_values(r, row + 1) || heads_next_row(r, row + 1));
    if (row_at(r, row)->used < r->width && above_header) continue;
    if (is_value(r, name) && !heads_next_row(r, row)) continue;
    int column = find_column(r, row, name);
    if (column < 0) continue;
    r->header = row;
    r->width = row_at(r, row)->used;
    return column;
  }
  return -1;
}

// Gives the first row of data, which a header found by name decides.
static int choose_columns(reader *r, const char *list, int start) {
  bool named = false;
  char *rest = job_format(r->job, "%s", list);
  for (const char *name; (name = strsep(&rest, ","));) {
    char *end = NULL;
    long number = strtol(name, &end, 10);
    int column = (int)number - 1;
    if (*end || number < 1 || number > r->width) {
      column = !*name ? -1 : named ? find_column(r, r->header, name) : find_header(r, name);
      named = true;
    }
    if (column < 0) IO_REFUSE(r->job, "%s: it has no column `%.60s`%s", r->name, name, column_names(r));
    PUSH(r->job, r->columns, column);
  }
  if (!named && (r->header >= 0 || !heads_next_row(r, start))) return start;
  if (!named) r->header = start;
  return r->header + 1;
}

static void choose_rows(reader *r, int start) {
  for (int row = 0; row < r->table.rows.count; row++) {
    const table_row *line = row_at(r, row);
    if (line->is_comment || row == r->header) continue;
    if (row < start) {
      if (row < LONGEST_PREAMBLE) text_printf(r->notes, "%s:%d: skipped this line as a title\n", r->name, line->line);
      continue;
    }
    if (line->used > r->width || line->count < r->width)
      REFUSE_AT(r, row, "this row has %d values, but the table has %d columns%s", line->used, r->width,
                r->table.separator == ',' && line->used + r->width == 3 ? COMMA_HINT : "");
    PUSH(r->job, r->rows, row);
  }
  if (!r->rows.count) return;
  int last = r->rows.items[r->rows.count - 1];
  const char *label = cell_at(r, last, 0);
  if (strcasecmp(label, "total") == 0 || strcasecmp(label, "sum") == 0 || strcasecmp(label, "grand total") == 0)
    REFUSE_AT(r, last, "the last row, `%s`, looks like a sum of the others; remove it, or rename it if it is data",
              label);
}

// Whether the column counts the rows, from 0 or 1, as pandas and R write under an empty name.
static bool is_row_number(const reader *r, int column) {
  long first = strtol(cell_at(r, r->rows.items[0], column), NULL, 10);
  for (int i = 0; i < r->rows.count; i++) {
    char *end = NULL;
    const char *cell = cell_at(r, r->rows.items[i], column);
    if (first < 0 || first > 1 || !*cell || strtol(cell, &end, 10) != first + i || *end) return false;
  }
  return true;
}

static void choose_all_columns(reader *r) {
  int empties = 0;
  for (int column = 0; column < r->width; column++) {
    bool unnamed = r->header < 0 || !*cell_at(r, r->header, column), empty = unnamed;
    for (int i = 0; empty && i < r->rows.count; i++) empty = !*cell_at(r, r->rows.items[i], column);
    if (column == 0 && r->header >= 0 && unnamed && r->rows.count && is_row_number(r, column))
      text_printf(r->notes, "%s: skipped the unnamed first column, which numbers the rows\n", r->name);
    else if (empty)
      empties++;
    else
      PUSH(r->job, r->columns, column);
  }
  if (empties && r->rows.count) text_printf(r->notes, "%s: skipped %d empty columns\n", r->name, empties);
}

// In a single column, nothing else in the row shows that a line was meant as a value.
static void check_single_column(const reader *r) {
  if (r->width != 1) return;
  const char *last_word = r->header >= 0 ? strrchr(cell_at(r, r->header, 0), ' ') : NULL;
  if (last_word && !row_at(r, r->header)->is_comment && strpbrk(last_word, ".,") && is_value(r, last_word + 1) &&
      strspn(last_word, " -.,0123456789") == strlen(last_word))
    REFUSE_AT(r, r->header, "`%.60s` could be a name or a damaged number; change it", cell_at(r, r->header, 0));
  for (int i = 0; i < r->rows.count; i++) {
    int row = r->rows.items[i], line = row_at(r, row)->line;
    if (row == 0 || row_at(r, row - 1)->line == line - 1) continue;
    text_printf(r->notes, "%s:%d: skipped empty lines; write NaN if a value is missing\n", r->name, line - 1);
    return;
  }
}

// Two columns of whole numbers under a one-word line, or with a row like `1,05`, may be one column of decimals.
static void refuse_split_decimals(const reader *r, int start) {
  if (r->table.separator != ',' || r->table.declared || r->width != 2 || r->header >= 0 || !r->rows.count) return;
  bool suspect = start > 0 && row_at(r, start - 1)->used == 1 && !row_at(r, start - 1)->is_comment;
  for (int i = 0; i < r->rows.count; i++) {
    const char *whole = cell_at(r, r->rows.items[i], 0), *fraction = cell_at(r, r->rows.items[i], 1);
    if (whole[strspn(whole, "+-0123456789")] || fraction[strspn(fraction, "0123456789")]) return;
    suspect |= (fraction[0] == '0' && fraction[1]) || strcmp(whole, "-0") == 0;
  }
  int row = r->rows.items[0];
  if (suspect)
    REFUSE_AT(r, row, "`%.40s,%.40s` could be one number or two%s, and otherwise `sep=,`", cell_at(r, row, 0),
              cell_at(r, row, 1), COMMA_HINT);
}

// A cell of each kind: a number only with a decimal point, only with a decimal comma, or another one with each.
enum { POINT, COMMA, EITHER, KINDS };

typedef struct evidence {
  const char *cells[KINDS];
  int rows[KINDS];
} evidence;

static void weigh(const reader *r, evidence *e, int row, int column) {
  const char *cell = cell_at(r, row, column);
  char plain[CELL_NUMBER_TEXT];
  if (!strpbrk(cell, ".,")) return;
  bool point = read_number(r, cell, '.', plain), comma = read_number(r, cell, ',', plain);
  int kind = !comma ? POINT : !point ? COMMA : EITHER;
  // The mark that goes with the separator needs no evidence.
  if (kind == EITHER && strchr(cell, r->table.separator == ';' ? ',' : '.')) return;
  if ((!point && !comma) || e->cells[kind]) return;
  e->cells[kind] = cell;
  e->rows[kind] = row;
}

static char find_decimal_mark(const reader *r) {
  evidence e = {0};
  for (int i = 0; i < r->rows.count; i++)
    for (int k = 0; k < r->columns.count; k++) weigh(r, &e, r->rows.items[i], r->columns.items[k]);
  if (e.cells[POINT] && e.cells[COMMA])
    REFUSE_AT(r, e.rows[COMMA], "`%.40s` has a decimal comma, but `%.40s` on line %d has a decimal point",
              e.cells[COMMA], e.cells[POINT], row_at(r, e.rows[POINT])->line);
  if (e.cells[POINT] || e.cells[COMMA]) return e.cells[POINT] ? '.' : ',';
  if (!e.cells[EITHER]) return r->table.separator == ';' ? ',' : '.';
  for (int i = 0; i < r->rows.count; i++)
    for (int column = 0; column < r->width; column++) weigh(r, &e, r->rows.items[i], column);
  if (!e.cells[POINT] == !e.cells[COMMA])
    REFUSE_AT(r, e.rows[EITHER],
              "in `%.40s` the mark could start decimals or group thousands; write `%.40s0`, or remove the mark",
              e.cells[EITHER], e.cells[EITHER]);
  return e.cells[POINT] ? '.' : ',';
}

static const char *column_text(const reader *r, int column) {
  const char *name = r->header >= 0 ? cell_at(r, r->header, column) : "";
  return *name ? job_format(r->job, "column `%.60s`", name) : job_format(r->job, "column %d", column + 1);
}

static void require_number(const reader *r, int row, int column, char plain[CELL_NUMBER_TEXT]) {
  const char *cell = cell_at(r, row, column);
  if (read_number(r, cell, r->decimal_mark, plain)) return;
  if (!*cell) REFUSE_AT(r, row, "%s is empty; fill it in, with NaN for a missing float", column_text(r, column));
  bool may_choose =
      r->columns.count > 1 && r->columns.count == r->width && row == r->rows.items[0] && !is_value(r, cell);
  REFUSE_AT(r, row, "`%.60s` in %s is not a number%s", cell, column_text(r, column),
            may_choose ? job_format(r->job, "; choose columns as in %s:NAME,NAME%s", r->name, column_names(r)) : "");
}

// The type that loses nothing: bool, i64 or f64.
static hone_dtype natural_type(const reader *r) {
  hone_dtype type = r->rows.count ? HONE_BOOL : HONE_F64;
  for (int i = 0; i < r->rows.count; i++)
    for (int k = 0; k < r->columns.count; k++) {
      char plain[CELL_NUMBER_TEXT];
      require_number(r, r->rows.items[i], r->columns.items[k], plain);
      if (strpbrk(plain, ".eNI")) return HONE_F64;
      if (!strchr("tTfF", *cell_at(r, r->rows.items[i], r->columns.items[k]))) type = HONE_I64;
    }
  return type;
}

static io_array new_array(const reader *r, io_wish wish) {
  int64_t rows = r->rows.count, columns = r->columns.count, sizes[] = {rows, columns};
  int rank = wish.rank == 2 || columns > 1 ? 2 : 1;
  if (wish.rank == 0 && rows * columns == 1) rank = 0;
  if (wish.rank == 1 && rows <= 1) rank = 1, sizes[0] = rows * columns;
  if (wish.rank == 1 && rank == 2)
    IO_REFUSE(r->job, "%s: it has %" PRId64 " columns, but the parameter takes one; choose it as in %s:NAME%s%s",
              r->name, columns, r->name, column_names(r),
              r->table.separator == ',' && r->width == 2 && r->header < 0 ? COMMA_HINT : "");
  return io_new(r->job, r->name, wish.typed ? wish.type : natural_type(r), rank, sizes);
}

static io_array read_table(job *j, io_content content, io_request *request) {
  reader r = {j, content.name, request->notes, table_split(j, io_decode_text(j, content)), .header = -1};
  if (!r.table.rows.count) IO_REFUSE(j, "%s: it is empty", r.name);
  int start = find_data(&r);
  if (start == r.table.rows.count && start > 1) IO_REFUSE(j, "%s: it holds no numbers", r.name);
  if (request->columns) start = choose_columns(&r, request->columns, start);
  choose_rows(&r, start);
  if (!request->columns) choose_all_columns(&r);
  refuse_split_decimals(&r, start);
  check_single_column(&r);
  r.decimal_mark = find_decimal_mark(&r);
  io_array array = new_array(&r, request->wish);
  int64_t index = 0;
  for (int i = 0; i < r.rows.count; i++)
    for (int k = 0; k < r.columns.count; k++) {
      int row = r.rows.items[i], column = r.columns.items[k];
      char plain[CELL_NUMBER_TEXT];
      require_number(&r, row, column, plain);
      if (!io_set_text(&array, index++, plain))
        REFUSE_AT(&r, row, "%.60s in %s does not fit %s", cell_at(&r, row, column), column_text(&r, column),
                  hone_dtype_name(array.type));
    }
  return array;
}

static void write_table(job *j, FILE *stream, const io_output *output, char separator) {
  const io_value *value = output->value;
  bool fits = value->array.rank <= (value->is_record ? 1 : 2);
  for (int i = 0; i < value->count; i++)
    fits &= !value->members[i].is_record && value->members[i].array.rank == value->array.rank;
  if (!fits)
    IO_REFUSE(j, "%s: a table holds at most two axes, or one of flat tuples or structs; use .npy or .json",
              output->name);
  int64_t rows = value->array.rank ? value->array.sizes[0] : 1;
  int64_t columns = value->is_record ? value->count : value->array.rank == 2 ? value->array.sizes[1] : 1;
  for (int i = 0; value->names && i < columns; i++)
    fprintf(stream, "%s%c", value->names[i], i + 1 < columns ? separator : '\n');
  for (int64_t i = 0; i < rows && !ferror(stream); i++)
    for (int64_t k = 0; k < columns; k++) {
      char number[NUMBER_TEXT];
      io_format(number, value->is_record ? &value->members[k].array : &value->array,
                value->is_record ? i : i * columns + k);
      // Written so, a negative zero cannot be mistaken for the start of `-0,5`.
      fputs(strcmp(number, "-0") == 0 ? "-0.0" : number, stream);
      putc(k + 1 < columns ? separator : '\n', stream);
    }
}

static void write_csv(job *j, FILE *stream, const io_output *output) { write_table(j, stream, output, ','); }
static void write_tsv(job *j, FILE *stream, const io_output *output) { write_table(j, stream, output, '\t'); }
static void write_txt(job *j, FILE *stream, const io_output *output) { write_table(j, stream, output, ' '); }

const io_format_entry io_csv = {".csv", LARGEST_FILE, true, true, read_table, write_csv, NULL};
const io_format_entry io_tsv = {".tsv", LARGEST_FILE, true, true, read_table, write_tsv, NULL};
const io_format_entry io_txt = {".txt", LARGEST_FILE, true, true, read_table, write_txt, NULL};
