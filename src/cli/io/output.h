// A command's output files, which take the place of the old ones all together or not at all.
#ifndef HONE_CLI_IO_OUTPUT_H
#define HONE_CLI_IO_OUTPUT_H

#include <stdio.h>

#include "base/job.h"

// Calls `write`, which may fail the job, on a hidden file beside `path`. A device or a pipe is written directly. The
// job's memory must last until io_commit has succeeded or io_abandon_outputs is called.
void io_stage(job *j, const char *path, void (*write)(job *, FILE *, const void *), const void *data);
void io_stage_text(job *j, const char *path, const char *string);
// Stages and commits one file.
void io_write_text(job *j, const char *path, const char *string);
// Gives the hidden file's path, for other code to write or replace.
const char *io_stage_empty(job *j, const char *path);
// Gives every staged file its name.
void io_commit(job *j);
// Removes the staged files. A signal handler may call it; false if it came in the midst of io_commit, too late.
bool io_abandon_outputs(void);

// Makes the folder and any above it that are missing.
void io_make_folders(job *j, const char *path);
// Refuses a path that io_stage could not create, so that a long run does not fail at its very end.
void io_check_writable(job *j, const char *path);
// Whether two paths, which need not exist, lead to one name in one folder.
bool io_is_same_place(job *j, const char *a, const char *b);

#endif
