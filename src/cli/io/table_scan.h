// Walks over the rows and cells of delimited text, without copying or changing it.
#ifndef HONE_CLI_IO_TABLE_SCAN_H
#define HONE_CLI_IO_TABLE_SCAN_H

#include "cli/io/decimal.h"
#include "cli/io/file.h"

typedef struct table_cursor {
  const char *at, *end; // where the text has a NUL
  int line;
  char separator;     // a space for any run of blanks; 0 if there is one column
  bool spaces_count;  // each space is a separator, so that cells may be empty
  bool in_comment;    // where a quote is an ordinary character
  bool row_has_ended; // set once the row's last cell has been taken
} table_cursor;

typedef enum table_quoting {
  TABLE_PLAIN,
  TABLE_QUOTED,
  TABLE_UNCLOSED,
  TABLE_AFTER_QUOTE, // something other than blanks follows the closing quote
} table_quoting;

// Without the blanks around it. A quoted one is without its quotes, but any inside it are still doubled.
typedef struct table_cell {
  const char *start;
  size_t length;
  table_quoting quoting;
} table_cell;

// Starts a cursor on the first row, with the separator that the text shows or that a line such as `sep=;` declares.
table_cursor table_start(io_content content, bool *is_declared);
// Starts the row at the cursor, and passes its `# ` if it is a comment. False at the end of the text.
bool table_next_row(table_cursor *c);
// False if the row has no more cells, and then `*cell` is empty. An empty line has one.
bool table_next_cell(table_cursor *c, table_cell *cell);
// Takes the next cell only if it is a plainly spelt number, which is quicker.
bool table_next_number(table_cursor *c, char decimal_mark, decimal *number);

bool table_cell_is(table_cell cell, const char *word);
// With its doubled quotes made single.
const char *table_cell_text(job *j, table_cell cell);
// Whether the cell is a number, as people and spreadsheets spell them, or a missing value. `decimal_mark` is a point or
// a comma, and the other may group digits. `*number` may point into `plain`.
bool table_cell_number(table_cell cell, char separator, char decimal_mark, char plain[LONGEST_DECIMAL],
                       decimal *number);
// Splits a complex number, as in `(1+2j)` or `2j`, into its real and imaginary parts. False if the cell is none.
bool table_cell_parts(table_cell cell, table_cell parts[2]);

#endif
