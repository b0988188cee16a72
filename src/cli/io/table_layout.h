// Where a table's header, index and data are, as its first rows show.
#ifndef HONE_CLI_IO_TABLE_LAYOUT_H
#define HONE_CLI_IO_TABLE_LAYOUT_H

#include "cli/io/fields.h"
#include "cli/io/table_scan.h"

typedef struct table_layout {
  job *job;
  const char *name;
  bool is_declared; // the separator, by a first line such as `sep=;`
  bool has_header;
  bool follows_word;   // the line above the data is one cell, and no header
  table_cursor header; // before its first name
  int names_from;      // the column of that name: 1 if the header has none for the index
  int index_width;     // the unnamed columns on the left
  int width;           // at least; without a header, later rows may show that there are more
  table_cursor data;
  const char *sample_end; // the rows before it have been looked at
  int *chosen;            // a column for each wanted field
} table_layout;

table_layout table_find_layout(job *j, io_content content, const io_fields *wanted, text *notes);

// Such as "column `price`" or "column 2".
const char *table_column_text(const table_layout *t, int column);
// The end of a message, which lists the names.
const char *table_column_names(const table_layout *t);
// Whether the cell is a value, even a damaged or missing one, rather than a name.
bool table_is_value(const table_layout *t, table_cell cell);

#define TABLE_REFUSE(t, line, format, ...) IO_REFUSE((t)->job, "%s:%d: " format, (t)->name, line, __VA_ARGS__)
// For `%.*s` in a message.
#define TABLE_SHOWN(cell) (int)((cell).length < 60 ? (cell).length : 60), (cell).start

#endif
