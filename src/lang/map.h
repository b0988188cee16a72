// A hash table from 64-bit keys to pointers, in a job's arena. A zeroed one is empty.
#ifndef HONE_LANG_MAP_H
#define HONE_LANG_MAP_H

#include <stdint.h>

#include "base/job.h"

typedef struct map {
  struct map_entry *entries;
  size_t count, capacity;
} map;

// NULL if there is none.
void *map_get(const map *m, uint64_t key);
void map_set(job *j, map *m, uint64_t key, const void *item);

#endif
