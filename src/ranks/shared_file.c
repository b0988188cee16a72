// Rank 0 makes a hidden file, the others open it, and rank 0 renames it.
#include "ranks/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const shared_file *f, failure *why) {
  return fail(why, FAILURE_RUN, "cannot write %s: %s", f->name, strerror(errno));
}

static bool create(shared_file *f, failure *why) {
  // A symbolic link stays one.
  if (!realpath(f->name, f->path)) snprintf(f->path, sizeof f->path, "%s", f->name);
  struct stat old;
  bool exists = stat(f->path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return fail(why, FAILURE_REFUSED, "cannot write %s: ranks can write only a regular file together", f->name);
  const char *slash = strrchr(f->path, '/');
  for (int attempt = 0; f->file < 0; attempt++) {
    snprintf(f->temporary, sizeof f->temporary, "%.*s.hone-%ld-%d.tmp", slash ? (int)(slash - f->path) + 1 : 0, f->path,
             (long)getpid(), attempt);
    f->file = open(f->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (f->file < 0 && errno != EEXIST) return cannot_write(f, why);
  }
  atomic_store(&f->ranks->unfinished, f->temporary);
  if (exists) fchmod(f->file, (old.st_mode & 0777) | S_IWUSR);
  return true;
}

bool shared_file_open(shared_file *f, ranks *r, const char *path, failure *why) {
  *f = (shared_file){r, path, .file = -1};
  if (r->rank == 0 && !why->kind) create(f, why);
  if (!ranks_agree(r, SITE_FILE, (position){0}, why) || !ranks_broadcast(r, 0, f->temporary, sizeof f->temporary, why))
    return false;
  if (r->rank == 0) return true;
  f->file = open(f->temporary, O_WRONLY | O_CLOEXEC);
  if (f->file < 0)
    return fail(why, FAILURE_RUN, "cannot write %s: %s; its folder must be one that all ranks share", path,
                strerror(errno));
  atomic_store(&r->unfinished, f->temporary);
  return true;
}

bool shared_file_write(const shared_file *f, uint64_t offset, const void *data, uint64_t bytes, failure *why) {
  for (uint64_t done = 0; done < bytes;) {
    ssize_t written = pwrite(f->file, (const char *)data + done, bytes - done < INT_MAX ? bytes - done : INT_MAX,
                             (off_t)(offset + done));
    if (written < 0 && errno != EINTR) return cannot_write(f, why);
    if (written > 0) done += (uint64_t)written;
  }
  return true;
}

bool shared_file_close(shared_file *f, failure *why) {
  ranks *r = f->ranks;
  // Another machine's bytes must have reached the server before the name does.
  if (f->file >= 0 && !why->kind && fsync(f->file) != 0 && errno != EINVAL) cannot_write(f, why);
  if (f->file >= 0 && close(f->file) != 0) cannot_write(f, why);
  if (f->file >= 0 && why->kind) unlink(f->temporary);
  bool complete = ranks_agree(r, SITE_FILE, (position){0}, why);
  if (complete && r->rank == 0 && rename(f->temporary, f->path) != 0) cannot_write(f, why);
  complete = complete && ranks_agree(r, SITE_FILE, (position){0}, why);
  if (!complete && f->file >= 0) unlink(f->temporary);
  atomic_store(&r->unfinished, NULL);
  return complete;
}
