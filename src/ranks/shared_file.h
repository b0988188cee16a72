// A file that all ranks write together, each its own bytes, and that gets its name only once all have finished.
#ifndef HONE_RANKS_SHARED_FILE_H
#define HONE_RANKS_SHARED_FILE_H

#include <limits.h>

#include "ranks/ranks.h"

typedef struct shared_file {
  ranks *ranks;
  const char *name;
  int file;
  char path[PATH_MAX], temporary[PATH_MAX + 64];
} shared_file;

// shared_file_close follows it, also when it fails.
bool shared_file_open(shared_file *f, ranks *r, const char *path, failure *why);
bool shared_file_write(const shared_file *f, uint64_t offset, const void *data, uint64_t bytes, failure *why);
// Keeps the file unless `why` is set on some rank.
bool shared_file_close(shared_file *f, failure *why);

#endif
