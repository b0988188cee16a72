// The file formats, found by a path's ending. Every function here fails the job with a message that names the file.
#ifndef HONE_IO_FORMATS_H
#define HONE_IO_FORMATS_H

#include "cli/io/array.h"
#include "cli/io/file.h"

typedef struct io_request {
  io_wish wish;
  const char *columns; // names or numbers with commas between them, for a table; or NULL for all
  text *notes;         // gains a line for each thing that the user should know
  int sample_rate;     // set by reading a sound
} io_request;

typedef struct io_output {
  const char *name;
  const io_value *value;
  int sample_rate;
  text *notes;
} io_output;

typedef struct io_format_entry {
  const char *ending;
  size_t limit; // on the size of a file that is read
  bool has_columns, takes_records;
  // The result may point into the content, which may be changed. It need not have the type or rank wished for.
  io_array (*read)(job *j, io_content content, io_request *request);
  void (*write)(job *j, FILE *stream, const io_output *output);
  const char *missing_package; // set, and the functions not, if this build lacks the format
} io_format_entry;

extern const io_format_entry io_npy, io_json, io_csv, io_tsv, io_txt, io_png, io_wav;

// NULL for an unknown ending.
const io_format_entry *io_format_of(const char *path);
// Refuses an unknown ending, and a format that this build lacks.
const io_format_entry *io_require_format(job *j, const char *path);

// Refuses a file's array unless it has the parameter's rank, or that is IO_ANY_RANK.
void io_require_rank(job *j, const char *path, const io_array *array, int rank);
// Reads an array of the type and rank wished for. A file with another ending is taken for what it starts like.
io_array io_load(job *j, const char *path, io_request *request);
// Reads a tuple, a struct or an array of them from JSON, or an array of structs from the columns of a table.
io_value io_load_records(job *j, const char *path, const hone_type *type, io_request *request);
void io_save(job *j, const io_output *output);

// Turns UTF-16, Latin-1 or UTF-8 with a byte order mark into plain UTF-8, with `\n` for every kind of line end.
io_content io_decode_text(job *j, io_content content);

#endif
