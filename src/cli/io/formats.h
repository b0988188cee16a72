// The file formats. Every function here fails the job with a message that names the file.
#ifndef HONE_CLI_IO_FORMATS_H
#define HONE_CLI_IO_FORMATS_H

#include <stdio.h>

#include "cli/io/array.h"
#include "cli/io/file.h"

typedef struct io_request {
  const hone_type *type; // the parameter's, or NULL
  const char *columns;   // names or numbers with commas between them; or NULL for all
  text *notes;           // gains a line for each thing that the user should know
  int sample_rate;       // set by reading a sound
} io_request;

typedef struct io_output {
  const char *name;
  const io_value *value;
  int sample_rate; // or 0
  text *notes;
  const struct io_format_entry *format; // set by io_save
} io_output;

typedef struct io_format_entry {
  const char *endings; // with a space after each
  size_t limit;        // on the size of a file that is read
  bool has_fields;     // it may hold columns, tuples and structs
  bool is_text, is_sound;
  // The result may point into the content, which may be changed. An array of scalars need not have the type or rank
  // that is asked for.
  io_value (*read)(job *j, io_content content, io_request *request);
  void (*write)(job *j, FILE *stream, const io_output *output);
  const char *missing_package; // set, and the functions not, if this build lacks the format
} io_format_entry;

extern const io_format_entry io_npy, io_npz, io_json, io_json_lines, io_csv, io_tsv, io_txt, io_png, io_jpeg, io_wav,
    io_flac, io_ogg, io_aiff, io_market;

// By the path's ending, or the one before an ending such as `.gz`. NULL if it is unknown.
const io_format_entry *io_format_of(const char *path);
// Refuses an unknown ending, and a format that this build lacks.
const io_format_entry *io_require_format(job *j, const char *path);

// Reads a value of the type that is asked for. A binary format is known by its first bytes, whatever its ending.
io_value io_load(job *j, const char *path, io_request *request);
// The same, from the file's content.
io_value io_read(job *j, io_content content, io_request *request);
// Stages the file: see io_commit.
void io_save(job *j, io_output output);

#endif
