// One file an entry: a header, the whole key, and the code. A file appears by a rename, so readers and writers need no
// lock; its code is run, so only a folder that nobody else can write to is used.
#include "device/engine/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "device/system.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

// The version covers this layout, and the options that the devices give their compilers.
enum { VERSION = 1, DEFAULT_LIMIT = 512 << 20, NAME_ROOM = 64, HASH_DIGITS = 16, TRIMS_PER_LIMIT = 64 };

typedef struct header {
  char magic[8];
  uint32_t version, exact;
  uint64_t identity_bytes, source_bytes, code_bytes, code_hash;
} header;

bool cache_start(cache *c, failure *why) {
  const char *chosen = system_setting("HONE_CACHE");
  const char *caches = system_setting("XDG_CACHE_HOME");
  const char *home = system_setting("HOME");
  int length = 0;
  if (chosen)
    length = snprintf(c->folder, sizeof c->folder, "%s/kernels", chosen);
  else if (caches && *caches == '/')
    length = snprintf(c->folder, sizeof c->folder, "%s/hone/kernels", caches);
  else if (home)
    length = snprintf(c->folder, sizeof c->folder, "%s/.cache/hone/kernels", home);
  if (length <= 0 || length >= (int)sizeof c->folder) c->folder[0] = '\0';
  c->limit = DEFAULT_LIMIT;
  return system_number_setting("HONE_CACHE_LIMIT", &c->limit, why);
}

static bool is_private(int file) {
  struct stat status;
  return fstat(file, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int open_private(int folder, const char *name, int flags) {
  int file = openat(folder, name, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0 || is_private(file)) return file;
  close(file);
  return -1;
}

static void make_folders(const cache *c) {
  char path[PATH_MAX];
  memcpy(path, c->folder, sizeof path);
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
  mkdir(path, 0700);
}

static header header_for(const cache_key *key, const void *code, size_t code_bytes) {
  return (header){"honecode",
                  VERSION,
                  key->exact,
                  strlen(key->identity),
                  strlen(key->source),
                  code_bytes,
                  hash_bytes(0, code, code_bytes)};
}

static uint64_t name_entry(const cache_key *key, char name[NAME_ROOM]) {
  uint64_t hash = hash_bytes(hash_mix(VERSION, key->exact), key->identity, strlen(key->identity));
  hash = hash_bytes(hash, key->source, strlen(key->source));
  snprintf(name, NAME_ROOM, "%016" PRIx64 ".code", hash);
  return hash;
}

// Leaves only the code in `bytes`, if they are a whole entry for this key.
static bool unpack(const cache_key *key, char *bytes, size_t *size) {
  size_t identity_bytes = strlen(key->identity);
  size_t source_bytes = strlen(key->source);
  size_t start = sizeof(header) + identity_bytes + source_bytes;
  if (*size <= start) return false;
  header expected = header_for(key, bytes + start, *size - start);
  if (memcmp(bytes, &expected, sizeof expected) != 0 ||
      memcmp(bytes + sizeof expected, key->identity, identity_bytes) != 0 ||
      memcmp(bytes + sizeof expected + identity_bytes, key->source, source_bytes) != 0)
    return false;
  *size -= start;
  memmove(bytes, bytes + start, *size + 1);
  return true;
}

bool cache_find(const cache *c, const cache_key *key, device_binary *binary) {
  int folder = open_private(AT_FDCWD, c->folder, O_DIRECTORY);
  if (folder < 0) return false;
  char name[NAME_ROOM];
  name_entry(key, name);
  int file = open_private(folder, name, O_NOFOLLOW);
  close(folder);
  if (file < 0) return false;
  size_t size = 0;
  char *bytes = system_read_all(file, c->limit, &size);
  bool found = bytes && unpack(key, bytes, &size);
  if (found) {
    futimens(file, NULL);
    *binary = (device_binary){bytes, size};
  } else {
    mem_free(bytes);
  }
  close(file);
  return found;
}

typedef struct listed {
  char name[NAME_ROOM];
  int64_t used;
  uint64_t bytes;
} listed;

static int newest_first(const void *a, const void *b) {
  int64_t first = ((const listed *)a)->used;
  int64_t second = ((const listed *)b)->used;
  return (first < second) - (first > second);
}

// An entry, or what a writer that died left of one.
static bool is_ours(const char *name) {
  return strlen(name) < NAME_ROOM && strspn(name, "0123456789abcdef") == HASH_DIGITS &&
         strncmp(name + HASH_DIGITS, ".code", strlen(".code")) == 0;
}

// Keeps the most recently used entries that fit in three quarters of the limit.
static void trim(const cache *c, int folder) {
  DIR *names = opendir(c->folder);
  if (!names) return;
  listed *files = NULL;
  size_t count = 0;
  for (struct dirent *entry = readdir(names); entry; entry = readdir(names)) {
    struct stat status;
    if (!is_ours(entry->d_name) || fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    listed *grown = count & (count - 1) ? files : mem_resize(files, (2 * count + 1) * sizeof *files);
    if (!grown) break;
    files = grown;
    files[count] =
        (listed){"", status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000, (uint64_t)status.st_size};
    memcpy(files[count++].name, entry->d_name, strlen(entry->d_name));
  }
  closedir(names);
  if (count) qsort(files, count, sizeof *files, newest_first);
  uint64_t total = 0;
  for (size_t i = 0; i < count; i++) {
    total += files[i].bytes;
    if (total > c->limit / 4 * 3) unlinkat(folder, files[i].name, 0);
  }
  mem_free(files);
}

// There is no fsync: what a crash leaves half written fails its hash.
static void write_entry(int folder, const char *name, const cache_key *key, const device_binary *binary) {
  char draft[2 * NAME_ROOM];
  snprintf(draft, sizeof draft, "%s.%x.%" PRIx64, name, (unsigned)getpid(),
           hash_mix((uint64_t)clock_now(), (uintptr_t)draft));
  int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return;
  header head = header_for(key, binary->bytes, binary->size);
  bool written =
      system_write_all(file, &head, sizeof head) && system_write_all(file, key->identity, head.identity_bytes) &&
      system_write_all(file, key->source, head.source_bytes) && system_write_all(file, binary->bytes, binary->size);
  if (close(file) != 0 || !written || renameat(folder, draft, folder, name) != 0) unlinkat(folder, draft, 0);
}

void cache_store(const cache *c, const cache_key *key, const device_binary *binary) {
  uint64_t bytes = sizeof(header) + strlen(key->identity) + strlen(key->source) + binary->size;
  if (!c->folder[0] || bytes > c->limit / 4) return;
  if (access(c->folder, F_OK) != 0) make_folders(c);
  int folder = open_private(AT_FDCWD, c->folder, O_DIRECTORY);
  if (folder < 0) return;
  char name[NAME_ROOM];
  uint64_t hash = name_entry(key, name);
  write_entry(folder, name, key, binary);
  // Listing the folder at every store would be slow. By the hash's lot it happens about 16 times while the last
  // quarter fills, whichever processes fill it.
  if (hash % (c->limit / TRIMS_PER_LIMIT + 1) < bytes) trim(c, folder);
  close(folder);
}
