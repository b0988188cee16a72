// Rank 0 makes a hidden file, the others open it, and rank 0 renames it. All know its name before it exists, since a
// launcher that ends the ranks may give only the first of them the time to remove it.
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

static void choose_name(shared_file *f, failure *why) {
  // A symbolic link stays one.
  if (!realpath(f->name, f->path)) snprintf(f->path, sizeof f->path, "%s", f->name);
  struct stat old;
  if (stat(f->path, &old) == 0 && !S_ISREG(old.st_mode))
    fail(why, FAILURE_REFUSED, "cannot write %s: ranks can write only a regular file together", f->name);
  const char *slash = strrchr(f->path, '/');
  for (int attempt = 0; !attempt || lstat(f->temporary, &old) == 0; attempt++)
    snprintf(f->temporary, sizeof f->temporary, "%.*s.hone-%ld-%d.tmp", slash ? (int)(slash - f->path) + 1 : 0, f->path,
             (long)getpid(), attempt);
}

static void create(shared_file *f, failure *why) {
  struct stat old;
  bool exists = stat(f->path, &old) == 0;
  f->file = open(f->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
  if (f->file < 0) cannot_write(f, why);
  if (f->file >= 0 && exists) fchmod(f->file, (old.st_mode & 0777) | S_IWUSR);
}

bool shared_file_open(shared_file *f, ranks *r, const char *path, failure *why) {
  *f = (shared_file){r, path, .file = -1};
  if (r->rank == 0 && !why->kind) choose_name(f, why);
  if (!ranks_agree(r, SITE_FILE, (position){0}, why) || !ranks_broadcast(r, 0, f->temporary, sizeof f->temporary, why))
    return false;
  atomic_store(&r->unfinished, f->temporary);
  if (!ranks_agree(r, SITE_FILE, (position){0}, why)) return false;
  if (r->rank == 0) create(f, why);
  if (!ranks_agree(r, SITE_FILE, (position){0}, why)) return false;
  if (r->rank != 0 && (f->file = open(f->temporary, O_WRONLY | O_CLOEXEC)) < 0)
    return fail(why, FAILURE_RUN, "cannot write %s: %s; its folder must be one that all ranks share", path,
                strerror(errno));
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
