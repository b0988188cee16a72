// Open addressing, in a table that is at most half full.
#include "lang/map.h"

#include "base/hash.h"

enum { FIRST_CAPACITY = 8 };

typedef struct map_entry {
  uint64_t key;
  const void *item;
  bool is_used;
} map_entry;

static map_entry *entry_for(const map *m, uint64_t key) {
  size_t mask = m->capacity - 1, at = hash_mix(0, key) & mask;
  while (m->entries[at].is_used && m->entries[at].key != key) at = (at + 1) & mask;
  return &m->entries[at];
}

void *map_get(const map *m, uint64_t key) { return m->count ? (void *)entry_for(m, key)->item : NULL; }

void map_set(job *j, map *m, uint64_t key, const void *item) {
  if (2 * m->count >= m->capacity) {
    map old = *m;
    m->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    m->entries = NEW_ARRAY(j, map_entry, m->capacity);
    for (size_t i = 0; i < old.capacity; i++)
      if (old.entries[i].is_used) *entry_for(m, old.entries[i].key) = old.entries[i];
  }
  map_entry *entry = entry_for(m, key);
  m->count += !entry->is_used;
  *entry = (map_entry){key, item, true};
}
