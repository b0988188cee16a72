// `hone run` and `hone test` as one of several ranks. With call->ranks set, each array among the arguments and results
// is this rank's part.
#ifndef HONE_CLI_RANKS_H
#define HONE_CLI_RANKS_H

#include "cli/cli.h"
#include "ranks/ranks.h"

// ranks.c
// Whether a launcher has started this process, and may have started others.
bool cli_is_launched(void);
// Whether one of these functions or lambdas of the file, which may be NULL, reaches an `spmd fn`. What is wrong with
// them is left for the command to report.
bool cli_reaches_spmd(const char *path, const char *const *callees, int count);
// Sets call->ranks if the program, being `spmd`, or an option needs ranks. Only rank 0 prints from then on. A process
// can join its launcher's job only once, and waits for all the others there, so a plain program must not.
void cli_join_ranks(job *j, invocation *call, bool is_spmd);
// Under mpirun standard output is a terminal of its own, wherever it leads; that does not count.
bool cli_prints_to_terminal(void);
// Shares the command's outcome, which may be a failure of another rank. It gives rank 0's exit status.
int cli_agree(const invocation *call, int status, failure *why);
// Removes the file that the ranks are writing. A signal handler may call it.
void cli_abandon_ranks(void);
// Ends MPI, after the context has been closed.
void cli_leave_ranks(invocation *call);
static inline bool cli_is_first_rank(const invocation *call) { return !call->ranks || call->ranks->rank == 0; }

// slabs.c
// An array whose rows can be had a few at a time.
typedef struct row_source {
  const char *name;
  io_array shape;
  io_array (*rows)(job *j, const struct row_source *source, int64_t first, int64_t count);
  const void *data;
} row_source;

// This rank's slab of it, with elements of `type` unless that is NULL.
hone_value cli_load_slab(job *j, const invocation *call, const row_source *source, const hone_type *type, text *notes);
// False if the file is not one to be read so.
bool cli_npy_source(job *j, const char *path, row_source *source, text *notes);
// Keeps this rank's rows of each array.
void cli_keep_slabs(const invocation *call, io_value *value);
// Consumes this rank's part of an array of scalars, and writes it into the .npy file of them all.
void cli_save_slab(job *j, const invocation *call, const char *path, hone_value part);
// Joins the parts of each array on rank 0.
void cli_join_parts(job *j, const invocation *call, io_value *value);

#endif
