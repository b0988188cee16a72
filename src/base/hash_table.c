// A chained hash table.
#include "base/hash_table.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

typedef struct hash_table_entry {
  struct hash_table_entry *next;
  uint64_t hash;
  void *item;
  size_t length;
  char key[];
} hash_table_entry;

void *hash_table_find(const hash_table *t, const void *key, size_t length) {
  if (!t->size) return NULL;
  uint64_t hash = hash_bytes(0, key, length);
  for (const hash_table_entry *entry = t->buckets[hash & (t->size - 1)]; entry; entry = entry->next)
    if (entry->hash == hash && entry->length == length && memcmp(entry->key, key, length) == 0) return entry->item;
  return NULL;
}

static void link_entry(hash_table *t, hash_table_entry *entry) {
  hash_table_entry **bucket = &t->buckets[entry->hash & (t->size - 1)];
  entry->next = *bucket;
  *bucket = entry;
}

static bool enlarge(hash_table *t) {
  hash_table larger = {.count = t->count, .size = t->size ? 2 * t->size : 16};
  larger.buckets = mem_alloc(larger.size * sizeof(hash_table_entry *));
  if (!larger.buckets) return false;
  for (size_t i = 0; i < t->size; i++)
    for (hash_table_entry *entry = t->buckets[i], *next; entry; entry = next) {
      next = entry->next;
      link_entry(&larger, entry);
    }
  mem_free(t->buckets);
  *t = larger;
  return true;
}

bool hash_table_add(hash_table *t, const void *key, size_t length, void *item) {
  if (t->count == t->size && !enlarge(t)) return false;
  hash_table_entry *entry = mem_alloc(sizeof *entry + length);
  if (!entry) return false;
  *entry = (hash_table_entry){.hash = hash_bytes(0, key, length), .item = item, .length = length};
  memcpy(entry->key, key, length);
  link_entry(t, entry);
  t->count++;
  return true;
}

void hash_table_remove_if(hash_table *t, bool (*removes)(void *item)) {
  for (size_t i = 0; i < t->size; i++)
    for (hash_table_entry **link = &t->buckets[i], *entry; (entry = *link);) {
      if (!removes(entry->item)) {
        link = &entry->next;
        continue;
      }
      *link = entry->next;
      mem_free(entry);
      t->count--;
    }
}

void hash_table_clear(hash_table *t, void (*release)(void *item)) {
  for (size_t i = 0; i < t->size; i++)
    for (hash_table_entry *entry = t->buckets[i], *next; entry; entry = next) {
      next = entry->next;
      if (release) release(entry->item);
      mem_free(entry);
    }
  mem_free(t->buckets);
  *t = (hash_table){0};
}
