// Compressed files and zip archives, through libarchive and zlib.
#ifndef HONE_CLI_IO_ARCHIVE_H
#define HONE_CLI_IO_ARCHIVE_H

#include <stdio.h>

#include "cli/io/file.h"

// The path's ending if it is one of a compressed file, such as `.gz`; else "".
const char *archive_ending(const char *path);
// Refuses the file in a build without libarchive.
void archive_require(job *j, const char *path);

bool archive_is_packed(io_content content);
// Whether it is a zip archive that starts with an .npy file.
bool archive_holds_arrays(io_content content);
// Replaces the content by what it unpacks to, of at most `limit` bytes. False for an archive of several files.
bool archive_unpack(job *j, io_content *content, size_t limit);
// Compresses what `write` writes, as the ending of `path` says.
void archive_pack(job *j, const char *path, FILE *stream, void (*write)(job *, FILE *, const void *), const void *data);

typedef struct archive_names {
  const char **items;
  int count, capacity;
} archive_names;

// The files in a zip archive, and the content of one of them.
archive_names archive_list(job *j, io_content zip);
io_content archive_extract(job *j, io_content zip, int index);

// A file of a zip archive, in two pieces.
typedef struct archive_member {
  const char *name;
  io_content head, body;
} archive_member;

void archive_write_zip(job *j, const char *path, FILE *stream, int count, const archive_member *members);

#endif
