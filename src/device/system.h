// What the devices ask of the operating system: forks, libraries, files and this process's share of the machine.
#ifndef HONE_DEVICE_SYSTEM_H
#define HONE_DEVICE_SYSTEM_H

#include <limits.h>
#include <stdint.h>

#include "base/failure.h"

// Changes in the child of each fork that comes after its first call.
unsigned system_generation(void);

// The value of an environment variable, or NULL where it is unset, empty or not to be trusted.
const char *system_setting(const char *name);
// Reads a variable that holds a positive number, with K, M or G for powers of 1024. An unset one leaves `value` alone.
bool system_number_setting(const char *name, uint64_t *value, failure *why);

// The folder of libhone, or of the program that holds it.
bool system_own_folder(char folder[PATH_MAX]);
// Opens one of Hone's own libraries, or gives NULL. It lies beside libhone; or, for a program that holds libhone,
// beside that or in its prefix; or else on the loader's path.
void *system_open_nearby(const char *name);
// Fills a struct of function pointers from `library`, in the order of `names`. Gives the first missing name, or NULL.
const char *system_bind(void *library, const char *const *names, size_t count, void *table);

bool system_write_all(int file, const void *bytes, size_t count);
// False with errno set, which is 0 if the file ends too early.
bool system_read_at(int file, uint64_t offset, void *bytes, size_t count);
// All of an open regular file of at most `limit` bytes, and a NUL after it, from mem_alloc; or NULL, with errno set.
char *system_read_all(int file, size_t limit, size_t *count);

// The cores that the calling thread may use, by its affinity and its control group's quota.
int system_cores(void);
// Whether the processor has a fused multiply-add.
bool system_has_fma(void);
// The machine's memory, or the control group's limit if that is less.
uint64_t system_memory(void);

// The least limit that the files set on the control groups named in `membership` and on those above them, or 0.
// `root` is where the groups are mounted.
uint64_t cgroup_cores(const char *root, const char *membership);
uint64_t cgroup_memory(const char *root, const char *membership);

#endif
