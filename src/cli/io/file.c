// Reads whole files, in no more memory than they hold.
#include "cli/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/io/array.h"

// Of the whole pages in the block.
static void advise(void *start, size_t bytes, int advice) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)start % page;
  if (bytes >= before + page) madvise((char *)start + before, (bytes - before) / page * page, advice);
}

void io_discard(void *start, size_t bytes) { advise(start, bytes, MADV_DONTNEED); }

void io_prefer_large_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= 1 << 22) advise(start, bytes, MADV_HUGEPAGE);
#else
  (void)start, (void)bytes;
#endif
}

bool io_make_room(arena *memory, io_content *content, size_t room) {
  enum { PIECE = 1 << 22 };
  char *larger = arena_alloc(memory, room + 1);
  if (!larger) return false;
  io_prefer_large_pages(larger, room);
  for (size_t done = 0; done < content->length; done += PIECE) {
    size_t bytes = content->length - done < PIECE ? content->length - done : PIECE;
    memcpy(larger + done, content->bytes + done, bytes);
    io_discard(content->bytes + done, bytes);
  }
  content->bytes = larger;
  return true;
}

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
      if (!io_make_room(memory, content, room)) return ENOMEM;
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
