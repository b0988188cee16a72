// Whole files in, and atomic files out.
#ifndef HONE_IO_FILE_H
#define HONE_IO_FILE_H

#include <stdio.h>

#include "base/job.h"

// In the job's arena, aligned for any type, with a NUL after the end.
typedef struct io_content {
  const char *name; // for messages
  char *bytes;
  size_t length;
} io_content;

// Reads a file or a pipe, and refuses one of more than `limit` bytes.
io_content io_read_file(job *j, const char *path, size_t limit);

// Calls `write`, which may fail the job, on a new file that takes the place of `path` only once it is complete. A
// device or a pipe is written directly.
void io_write_file(job *j, const char *path, void (*write)(job *, FILE *, const void *), const void *data);
void io_write_text(job *j, const char *path, const char *string);
// Makes the folder and any above it that are missing.
void io_make_folders(job *j, const char *path);
// Refuses a path that io_write_file could not create, so that a long run does not fail at its very end.
void io_check_writable(job *j, const char *path);

// Removes the file that is being written, if any. A signal handler may call it.
void io_abandon_output(void);

#endif
