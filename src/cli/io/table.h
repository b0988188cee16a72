// Splits delimited text into rows of cells, and reads numbers as people and spreadsheets spell them.
#ifndef HONE_IO_TABLE_H
#define HONE_IO_TABLE_H

#include "cli/io/file.h"

typedef struct table_row {
  int line;
  int first, count; // in the table's cells
  int used;         // the count without empty cells at the end; above 0
  bool is_comment;  // it started with `# `
} table_row;

typedef struct table {
  char separator; // a space for any run of blanks; 0 if there is one column
  bool declared;  // by a first line such as `sep=;`
  LIST(table_row) rows;
  LIST(const char *) cells; // without quotes and surrounding blanks
} table;

// Takes decoded text, which it changes and points into. Empty rows are left out.
table table_split(job *j, io_content content);
// "" past the row's end.
const char *table_cell(const table *t, int row, int column);

enum { CELL_NUMBER_TEXT = 400 };

// Whether the cell is a number when `decimal_mark` (a point or a comma) is its decimal mark, and the other may group
// digits. If so, `plain` gets its spelling for io_set_text; `true` and `false` become 1 and 0.
bool table_number(const char *cell, char decimal_mark, bool spaces_group, char plain[CELL_NUMBER_TEXT]);

#endif
