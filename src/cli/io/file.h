// Whole files in memory.
#ifndef HONE_CLI_IO_FILE_H
#define HONE_CLI_IO_FILE_H

#include "base/job.h"

// In the job's arena, aligned for any type, with a NUL after the end.
typedef struct io_content {
  const char *name; // for messages
  char *bytes;
  size_t length;
} io_content;

// Reads a file or a pipe, and refuses one of more than `limit` bytes.
io_content io_read_file(job *j, const char *path, size_t limit);
// Moves the content to a block with room for `room` bytes. False if there is no memory.
bool io_make_room(arena *memory, io_content *content, size_t room);
// Says that a large block will be filled from its start, which page faults would otherwise slow by a third.
void io_prefer_large_pages(void *start, size_t bytes);
// Gives back the pages of arena memory that will not be read again.
void io_discard(void *start, size_t bytes);

#endif
