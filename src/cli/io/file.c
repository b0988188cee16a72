// Whole files in, and atomic files out.
#include "cli/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/io/array.h"

// The temporary file that an interrupt must remove.
static _Atomic(const char *) unfinished;

// Gives 0 or an errno.
static int read_all(arena *memory, int file, size_t limit, io_content *content) {
  struct stat status;
  if (fstat(file, &status) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  if (S_ISREG(status.st_mode) && (size_t)status.st_size > limit) return EFBIG;
  size_t room = 0;
  for (;;) {
    if (content->length == room) {
      room = room ? 2 * room : (size_t)status.st_size + 4096;
      char *larger = arena_alloc(memory, room + 1);
      if (!larger) return ENOMEM;
      if (content->length) memcpy(larger, content->bytes, content->length);
      content->bytes = larger;
    }
    size_t wanted = room - content->length;
    ssize_t got = read(file, content->bytes + content->length, wanted < INT_MAX ? wanted : INT_MAX);
    if (got == 0) return 0;
    if (got < 0 && errno != EINTR) return errno;
    if (got > 0) content->length += (size_t)got;
    if (content->length > limit) return EFBIG;
  }
}

io_content io_read_file(job *j, const char *path, size_t limit) {
  io_content content = {.name = path};
  int file = open(path, O_RDONLY | O_CLOEXEC);
  int error = file < 0 ? errno : read_all(j->memory, file, limit, &content);
  if (file >= 0) close(file);
  if (error == EFBIG) IO_REFUSE(j, "cannot read %s: it is larger than the limit of %zu MiB", path, limit >> 20);
  if (error) IO_REFUSE(j, "cannot read %s: %s", path, strerror(error));
  return content;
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

static int replace_file(job *j, const char *path, const struct stat *old, writing w) {
  const char *folder = folder_of(j, path), *temporary = NULL;
  int file = -1;
  for (int attempt = 0; file < 0; attempt++) {
    temporary = job_format(j, "%s.hone-%ld-%d.tmp", folder, (long)getpid(), attempt);
    file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (file < 0 && errno != EEXIST) return errno;
  }
  atomic_store(&unfinished, temporary);
  if (old) fchmod(file, old->st_mode & 0777);
  // Waiting for the disk matters only where a crash could take an old file with it.
  int error = write_and_close(j, file, w, old != NULL);
  bool complete = !error && j->why->kind == FAILURE_NONE;
  if (complete && rename(temporary, path) != 0) error = errno;
  if (error || !complete) unlink(temporary);
  atomic_store(&unfinished, NULL);
  return error;
}

void io_write_file(job *j, const char *path, void (*write)(job *, FILE *, const void *), const void *data) {
  writing w = {.write = write, .data = data};
  struct stat status;
  bool exists = stat(path, &status) == 0;
  int error = 0;
  if (exists && !S_ISREG(status.st_mode)) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    error = file < 0 ? errno : write_and_close(j, file, w, false);
  } else {
    error = replace_file(j, final_path(j, path), exists ? &status : NULL, w);
  }
  if (error) fail(j->why, FAILURE_RUN, "cannot write %s: %s", path, strerror(error));
  if (j->why->kind != FAILURE_NONE) job_stop(j);
}

static void write_string(job *j, FILE *stream, const void *string) {
  (void)j;
  fputs(string, stream);
}

void io_write_text(job *j, const char *path, const char *string) { io_write_file(j, path, write_string, string); }

void io_abandon_output(void) {
  const char *path = atomic_load(&unfinished);
  if (path) unlink(path);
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
