// Writes each output beside its final place, and renames them all once the last is complete.
#include "cli/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/io/array.h"

typedef struct staged_file {
  const char *name, *path, *temporary;
  const char *spare; // a second name for the old file, while others may still fail
  bool replaces;
  struct staged_file *earlier;
} staged_file;

// A signal handler reads these.
static _Atomic(staged_file *) latest;
static atomic_bool committing;

static _Noreturn void cannot_write(job *j, const char *path, int error) {
  job_fail(j, FAILURE_RUN, (position){0}, "cannot write %s: %s", path, strerror(error));
}

// The file that `path` leads to, so that a symbolic link stays one.
static const char *final_path(job *j, const char *path) {
  char resolved[PATH_MAX];
  return realpath(path, resolved) ? job_format(j, "%s", resolved) : path;
}

static const char *folder_of(job *j, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? job_string(j, path, (size_t)(slash - path) + 1) : "./";
}

bool io_is_same_place(job *j, const char *a, const char *b) {
  const char *paths[] = {final_path(j, a), final_path(j, b)};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    const char *slash = strrchr(paths[i], '/');
    paths[i] = job_format(j, "%s/%s", final_path(j, folder_of(j, paths[i])), slash ? slash + 1 : paths[i]);
  }
  return strcmp(paths[0], paths[1]) == 0;
}

void io_check_writable(job *j, const char *path) {
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) IO_REFUSE(j, "cannot write %s: it is a folder", path);
  if (exists && access(path, W_OK) != 0) IO_REFUSE(j, "cannot write %s: %s", path, strerror(errno));
  if (exists && !S_ISREG(status.st_mode)) return;
  const char *folder = folder_of(j, final_path(j, path));
  if (access(folder, W_OK) != 0) IO_REFUSE(j, "cannot write %s: the folder %s: %s", path, folder, strerror(errno));
}

typedef struct writing {
  void (*write)(job *, FILE *, const void *);
  const void *data;
  FILE *stream;
} writing;

static void call_writer(job *j, void *data) {
  const writing *w = data;
  w->write(j, w->stream, w->data);
}

// Writes and closes `file`. Gives 0 or an errno; a failure of the writer itself is left in the job's record.
static int write_and_close(job *j, int file, writing w, bool durable) {
  w.stream = fdopen(file, "wb");
  if (!w.stream) {
    close(file);
    return ENOMEM;
  }
  errno = 0;
  job_run(j->memory, j->why, call_writer, &w);
  int error = 0;
  if (ferror(w.stream) || fflush(w.stream) != 0) error = errno ? errno : EIO;
  if (!error && durable && fsync(file) != 0 && errno != EINVAL) error = errno;
  if (fclose(w.stream) != 0 && !error) error = errno;
  return error;
}

static const char *hidden_name(job *j, const char *path) {
  static int made;
  return job_format(j, "%s.hone-%ld-%d.tmp", folder_of(j, path), (long)getpid(), made++);
}

// Gives the new file, open for writing.
static int stage(job *j, const char *name) {
  staged_file *file = NEW(j, staged_file);
  *file = (staged_file){name, final_path(j, name), .earlier = atomic_load(&latest)};
  struct stat old;
  file->replaces = stat(file->path, &old) == 0;
  int descriptor = -1;
  while (descriptor < 0) {
    file->temporary = hidden_name(j, file->path);
    descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->replaces ? 0600 : 0666);
    if (descriptor < 0 && errno != EEXIST) cannot_write(j, name, errno);
  }
  atomic_store(&latest, file);
  if (file->replaces) fchmod(descriptor, old.st_mode & 0777);
  return descriptor;
}

static bool is_special(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

const char *io_stage_empty(job *j, const char *path) {
  if (is_special(path)) return path;
  close(stage(j, path));
  return atomic_load(&latest)->temporary;
}

void io_stage(job *j, const char *path, void (*write)(job *, FILE *, const void *), const void *data) {
  bool direct = is_special(path);
  int file = direct ? open(path, O_WRONLY | O_CLOEXEC) : stage(j, path);
  if (file < 0) cannot_write(j, path, errno);
  // Waiting for the disk matters only where a crash could take an old file with it.
  bool durable = !direct && atomic_load(&latest)->replaces;
  int error = write_and_close(j, file, (writing){.write = write, .data = data}, durable);
  if (error) fail(j->why, FAILURE_RUN, "cannot write %s: %s", path, strerror(error));
  if (j->why->kind != FAILURE_NONE) job_stop(j);
}

static void write_string(job *j, FILE *stream, const void *string) {
  (void)j;
  fputs(string, stream);
}

void io_stage_text(job *j, const char *path, const char *string) { io_stage(j, path, write_string, string); }

// Renames the file and those before it; if one of them fails, puts the old ones back and gives the one that failed.
static const staged_file *rename_all(const staged_file *file, int *error) {
  if (!file) return NULL;
  bool kept = file->spare && link(file->path, file->spare) == 0;
  const staged_file *failed = file;
  if (rename(file->temporary, file->path) == 0)
    failed = rename_all(file->earlier, error);
  else
    *error = errno;
  if (failed && failed != file && kept) {
    rename(file->spare, file->path);
    return failed;
  }
  if (failed && failed != file && !file->replaces) unlink(file->path);
  if (kept) unlink(file->spare);
  return failed;
}

void io_commit(job *j) {
  for (staged_file *file = atomic_load(&latest); file && file->earlier; file = file->earlier)
    if (file->replaces) file->spare = hidden_name(j, file->path);
  int error = 0;
  atomic_store(&committing, true);
  const staged_file *failed = rename_all(atomic_load(&latest), &error);
  if (!failed) atomic_store(&latest, NULL);
  atomic_store(&committing, false);
  if (failed) cannot_write(j, failed->name, error);
}

void io_write_text(job *j, const char *path, const char *string) {
  io_stage_text(j, path, string);
  io_commit(j);
}

bool io_abandon_outputs(void) {
  if (atomic_load(&committing)) return false;
  for (const staged_file *file = atomic_exchange(&latest, NULL); file; file = file->earlier) unlink(file->temporary);
  return true;
}

void io_make_folders(job *j, const char *path) {
  for (const char *end = path; *end;) {
    end += 1 + strcspn(end + 1, "/");
    const char *folder = job_string(j, path, (size_t)(end - path));
    struct stat found;
    if (stat(folder, &found) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
      job_fail(j, FAILURE_REFUSED, (position){0}, "cannot make the folder %s: %s", folder, strerror(errno));
  }
}
