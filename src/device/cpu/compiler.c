// Runs the system's C compiler, without a shell, in a private folder that lasts for one build.
#include "device/cpu/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "device/system.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#define ST_NOEXEC 0
#endif

static const char *const flags[] = {
    "-O3",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-stack-protector",
    "-fPIC",
    "-shared",
#ifndef __APPLE__
    "-nostdlib",
#endif
    "-pipe",
    "-w",
#if defined(__x86_64__)
    "-march=native",
    "-mprefer-vector-width=512",
    // It makes shuffles of scalar loads, and gcc 12 takes some of eight doubles for ones that stay in their lanes.
    "-fno-tree-slp-vectorize",
#elif defined(__aarch64__) && !defined(__APPLE__)
    "-march=native",
#endif
};

enum { LARGEST_OUTPUT = 1 << 30, ROOM_NEEDED = 4 << 20 };

static bool is_program(const char *path, struct stat *status) {
  return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

static bool find_program(const char *name, char path[PATH_MAX], struct stat *status) {
  if (strchr(name, '/')) return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_program(path, status);
  const char *folders = system_setting("PATH");
  for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin"; *at; at += *at == ':') {
    int length = (int)strcspn(at, ":");
    if (length && snprintf(path, PATH_MAX, "%.*s/%s", length, at, name) < PATH_MAX && is_program(path, status))
      return true;
    at += length;
  }
  return false;
}

bool compiler_find(compiler *found, bool vector_math, failure *why) {
  const char *chosen = system_setting("HONE_CC");
  struct stat status;
  if (chosen && !find_program(chosen, found->path, &status))
    return fail(why, FAILURE_DEVICE, "HONE_CC names the C compiler `%.200s`, but there is no such program", chosen);
  if (!chosen && !find_program("cc", found->path, &status) && !find_program("gcc", found->path, &status) &&
      !find_program("clang", found->path, &status))
    return fail(why, FAILURE_DEVICE,
                "it needs a C compiler, and the PATH has no cc, gcc or clang. Install one (apt install gcc), name one "
                "in HONE_CC, or use the slow device ref, which needs none");
  uint64_t stamp = hash_bytes(vector_math, found->path, strlen(found->path));
  stamp = hash_mix(hash_mix(stamp, (uint64_t)status.st_size), (uint64_t)status.st_mtime);
  for (size_t i = 0; i < COUNT_OF(flags); i++) stamp = hash_bytes(stamp, flags[i], strlen(flags[i]));
  found->stamp = stamp;
  return true;
}

typedef struct workshop {
  char folder[PATH_MAX - 64];
  char source[PATH_MAX], log[PATH_MAX], library[PATH_MAX];
} workshop;

static bool can_hold_code(const char *folder) {
  struct statvfs disk;
  if (statvfs(folder, &disk) != 0 || disk.f_flag & (ST_NOEXEC | ST_RDONLY)) return false;
  return disk.f_blocks == 0 || disk.f_bavail >= ROOM_NEEDED / (disk.f_frsize ? disk.f_frsize : 1);
}

static bool open_workshop(workshop *shop, failure *why) {
  // dlopen takes a name that it has seen for the library that it already has.
  static atomic_ulong serial;
  const char *const places[] = {system_setting("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", system_setting("HOME")};
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    if (!places[i] || !can_hold_code(places[i])) continue;
    snprintf(shop->folder, sizeof shop->folder, "%s%s/hone-XXXXXX", *places[i] == '/' ? "" : "./", places[i]);
    if (!mkdtemp(shop->folder)) continue;
    snprintf(shop->source, sizeof shop->source, "%s/kernels.c", shop->folder);
    snprintf(shop->log, sizeof shop->log, "%s/log", shop->folder);
    snprintf(shop->library, sizeof shop->library, "%s/kernels-%lu.so", shop->folder, serial++);
    return true;
  }
  return fail(why, FAILURE_DEVICE,
              "the cpu device found no temporary folder that has room and allows running code; name one in TMPDIR");
}

static void close_workshop(const workshop *shop) {
  unlink(shop->source);
  unlink(shop->log);
  unlink(shop->library);
  rmdir(shop->folder);
}

static bool write_file(const char *path, const void *bytes, size_t count, failure *why) {
  int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
  int error = file >= 0 && system_write_all(file, bytes, count) ? 0 : errno;
  if (file >= 0 && close(file) != 0 && !error) error = errno;
  return !error || fail(why, FAILURE_DEVICE, "cannot write %s: %s", path, strerror(error));
}

static char *read_file(const char *path, size_t *count) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return NULL;
  char *bytes = system_read_all(file, LARGEST_OUTPUT, count);
  close(file);
  return bytes;
}

// Gives an errno value.
static int spawn(const char *const *words, const char *log, pid_t *child) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  sigset_t none;
  sigemptyset(&none);
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  int error = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!error) error = posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
  if (!error) error = posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  if (!error) error = posix_spawn(child, words[0], &files, &attributes, (char *const *)words, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

static bool run_compiler(const compiler *c, const workshop *shop, failure *why) {
  const char *words[COUNT_OF(flags) + 10] = {c->path};
  size_t count = 1;
  for (size_t i = 0; i < COUNT_OF(flags); i++) words[count++] = flags[i];
  words[count++] = "-ffp-contract=off";
  words[count++] = shop->source;
  words[count++] = "-o";
  words[count++] = shop->library;
  words[count++] = "-lm";
#ifndef __APPLE__
  words[count] = "-lgcc";
#endif
  pid_t child = 0;
  int error = spawn(words, shop->log, &child);
  if (error == ENOMEM) return fail_memory(why);
  if (error) return fail(why, FAILURE_DEVICE, "cannot run the C compiler %s: %s", c->path, strerror(error));
  // A program that ignores SIGCHLD, or reaps every child, leaves no status here; then the output decides.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status))
    return fail(why, FAILURE_DEVICE, "the C compiler %s was ended by signal %d", c->path, WTERMSIG(status));
  if (status == 0 && access(shop->library, F_OK) == 0) return true;
  size_t length = 0;
  char *log = read_file(shop->log, &length);
  fail(why, FAILURE_DEVICE, "the C compiler %s failed%s%s", c->path, log && *log ? ":\n" : "", log ? log : "");
  mem_free(log);
  return false;
}

static void *open_library(const workshop *shop, failure *why) {
  void *library = dlopen(shop->library, RTLD_NOW | RTLD_LOCAL);
  if (!library) fail(why, FAILURE_DEVICE, "cannot load the compiled kernels: %s", dlerror());
  return library;
}

bool compiler_build(const compiler *c, const char *source, device_binary *binary, failure *why) {
  workshop shop;
  if (!open_workshop(&shop, why)) return false;
  bool built = write_file(shop.source, source, strlen(source), why) && run_compiler(c, &shop, why);
  if (built) binary->bytes = read_file(shop.library, &binary->size);
  if (built && !binary->bytes && errno == ENOMEM) fail_memory(why);
  close_workshop(&shop);
  return built && (binary->bytes || fail(why, FAILURE_DEVICE, "cannot read what the C compiler %s has made", c->path));
}

void *compiler_load(const device_binary *binary, failure *why) {
  workshop shop;
  if (!open_workshop(&shop, why)) return NULL;
  void *library = write_file(shop.library, binary->bytes, binary->size, why) ? open_library(&shop, why) : NULL;
  close_workshop(&shop);
  return library;
}
