// Forks, libraries, files and this process's share of the machine.
#include "device/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static atomic_uint generation;
static pthread_once_t watch_once = PTHREAD_ONCE_INIT;

static void count_fork(void) { generation++; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

unsigned system_generation(void) {
  pthread_once(&watch_once, watch_forks);
  return atomic_load_explicit(&generation, memory_order_relaxed);
}

const char *system_setting(const char *name) {
#ifdef __APPLE__
  const char *value = issetugid() ? NULL : getenv(name);
#else
  const char *value = secure_getenv(name);
#endif
  return value && *value ? value : NULL;
}

bool system_number_setting(const char *name, uint64_t *value, failure *why) {
  const char *setting = system_setting(name);
  if (!setting) return true;
  static const char units[] = "KMG";
  char *end = NULL;
  uint64_t number = strtoull(setting, &end, 10);
  const char *unit = *end ? strchr(units, *end) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  if (*setting < '0' || *setting > '9' || end[unit != NULL] || number == 0 || number > (uint64_t)INT64_MAX >> shift)
    return fail(why, FAILURE_REFUSED, "%s is `%.80s`, but must be a positive number, such as 4 or 512M", name, setting);
  *value = number << shift;
  return true;
}

bool system_own_folder(char folder[PATH_MAX]) {
  static const char anchor = 0;
  Dl_info self = {0};
  bool shared = dladdr(&anchor, &self) && self.dli_fname && strstr(self.dli_fname, "libhone");
  bool found = (shared && realpath(self.dli_fname, folder)) || realpath("/proc/self/exe", folder) ||
               (self.dli_fname && realpath(self.dli_fname, folder));
  if (found) *strrchr(folder, '/') = '\0';
  return found;
}

void *system_open_nearby(const char *name) {
  static const char *const ways[] = {".", HONE_PROGRAMS_TO_LIBRARIES};
  char folder[PATH_MAX];
  void *library = NULL;
  if (system_own_folder(folder)) {
    for (size_t i = 0; i < COUNT_OF(ways) && !library; i++) {
      char path[2 * PATH_MAX];
      snprintf(path, sizeof path, "%s/%s/%s", folder, ways[i], name);
      library = dlopen(path, RTLD_LAZY);
    }
  }
  return library ? library : dlopen(name, RTLD_LAZY);
}

const char *system_bind(void *library, const char *const *names, size_t count, void *table) {
  for (size_t i = 0; i < count; i++) {
    void *symbol = dlsym(library, names[i]);
    if (!symbol) return names[i];
    memcpy((char *)table + i * sizeof symbol, &symbol, sizeof symbol);
  }
  return NULL;
}

bool system_write_all(int file, const void *bytes, size_t count) {
  // A write past this limit would raise a signal that ends the process.
  struct rlimit most;
  if (getrlimit(RLIMIT_FSIZE, &most) == 0 && (rlim_t)lseek(file, 0, SEEK_CUR) + count > most.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  for (size_t done = 0; done < count;) {
    ssize_t written = write(file, (const char *)bytes + done, count - done);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    done += (size_t)written;
  }
  return true;
}

bool system_read_at(int file, uint64_t offset, void *bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    errno = 0;
    ssize_t got =
        pread(file, (char *)bytes + done, count - done < INT_MAX ? count - done : INT_MAX, (off_t)(offset + done));
    if (got <= 0 && errno != EINTR) return false;
    if (got > 0) done += (size_t)got;
  }
  return true;
}

char *system_read_all(int file, size_t limit, size_t *count) {
  struct stat status;
  if (fstat(file, &status) != 0) return NULL;
  errno = EFBIG;
  if (!S_ISREG(status.st_mode) || (size_t)status.st_size > limit) return NULL;
  *count = (size_t)status.st_size;
  char *bytes = mem_alloc(*count + 1);
  errno = bytes ? EIO : ENOMEM;
  for (size_t done = 0; bytes && done < *count;) {
    ssize_t got = pread(file, bytes + done, *count - done, (off_t)done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      mem_free(bytes);
      return NULL;
    }
    done += (size_t)got;
  }
  return bytes;
}

// The number that is word `word` of a group's file, or 0 for anything else: `max` and -1 mean no limit.
static uint64_t read_number(const char *group, const char *name, int word) {
  char path[PATH_MAX + 32];
  char line[64] = "";
  snprintf(path, sizeof path, "%s/%s", group, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  const char *start = fgets(line, sizeof line, file);
  fclose(file);
  if (start && word) start = strchr(start, ' ');
  long long number = start ? strtoll(start, NULL, 10) : 0;
  return number > 0 ? (uint64_t)number : 0;
}

static uint64_t group_cores(const char *group) {
  uint64_t quota = read_number(group, "cpu.max", 0);
  uint64_t period = quota ? read_number(group, "cpu.max", 1) : read_number(group, "cpu.cfs_period_us", 0);
  if (!quota) quota = read_number(group, "cpu.cfs_quota_us", 0);
  return period ? (quota + period - 1) / period : 0;
}

static uint64_t group_memory(const char *group) {
  uint64_t bytes = read_number(group, "memory.max", 0);
  return bytes ? bytes : read_number(group, "memory.limit_in_bytes", 0);
}

static uint64_t tighter(uint64_t limit, uint64_t other) { return other && (!limit || other < limit) ? other : limit; }

static bool lists(const char *controllers, const char *controller) {
  for (const char *at = controllers; *at; at += *at == ',') {
    size_t length = strcspn(at, ",");
    if (length == strlen(controller) && strncmp(at, controller, length) == 0) return true;
    at += length;
  }
  return false;
}

// A line of `membership` is `id:controllers:path`; version 2 has no controllers there, and no folder for each.
static uint64_t least_limit(const char *root, const char *membership, const char *controller,
                            uint64_t (*limit_of)(const char *group)) {
  FILE *file = fopen(membership, "re");
  if (!file) return 0;
  uint64_t least = 0;
  char line[PATH_MAX / 2];
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':');
    char *path = controllers ? strchr(++controllers, ':') : NULL;
    if (!path) continue;
    *path++ = '\0';
    if (*controllers && !lists(controllers, controller)) continue;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
      *end = '\0';
      char group[PATH_MAX];
      snprintf(group, sizeof group, "%s/%s%s", root, *controllers ? controller : "", path);
      least = tighter(least, limit_of(group));
    }
  }
  fclose(file);
  return least;
}

uint64_t cgroup_cores(const char *root, const char *membership) {
  return least_limit(root, membership, "cpu", group_cores);
}

uint64_t cgroup_memory(const char *root, const char *membership) {
  return least_limit(root, membership, "memory", group_memory);
}

int system_cores(void) {
  long cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return (int)tighter(cores > 0 ? (uint64_t)cores : 1, cgroup_cores("/sys/fs/cgroup", "/proc/self/cgroup"));
}

uint64_t system_memory(void) {
  uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  return tighter(physical, cgroup_memory("/sys/fs/cgroup", "/proc/self/cgroup"));
}

bool system_has_fma(void) {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}
