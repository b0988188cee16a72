// A chained hash table, and growing heap arrays.
#include "base/table.h"

#include <string.h>

#include "base/text.h"

typedef struct table_entry {
  struct table_entry *next;
  uint64_t hash;
  void *item;
  size_t length;
  char key[];
} table_entry;

void *table_find(const table *t, const void *key, size_t length) {
  if (!t->size) return NULL;
  uint64_t hash = hash_bytes(0, key, length);
  for (const table_entry *entry = t->buckets[hash & (t->size - 1)]; entry; entry = entry->next)
    if (entry->hash == hash && entry->length == length && memcmp(entry->key, key, length) == 0) return entry->item;
  return NULL;
}

static void link_entry(table *t, table_entry *entry) {
  table_entry **bucket = &t->buckets[entry->hash & (t->size - 1)];
  entry->next = *bucket;
  *bucket = entry;
}

static bool enlarge(table *t) {
  table larger = {.count = t->count, .size = t->size ? 2 * t->size : 16};
  larger.buckets = mem_alloc(larger.size * sizeof(table_entry *));
  if (!larger.buckets) return false;
  for (size_t i = 0; i < t->size; i++)
    for (table_entry *entry = t->buckets[i], *next; entry; entry = next) {
      next = entry->next;
      link_entry(&larger, entry);
    }
  mem_free(t->buckets);
  *t = larger;
  return true;
}

bool table_add(table *t, const void *key, size_t length, void *item) {
  if (t->count == t->size && !enlarge(t)) return false;
  table_entry *entry = mem_alloc(sizeof *entry + length);
  if (!entry) return false;
  *entry = (table_entry){.hash = hash_bytes(0, key, length), .item = item, .length = length};
  memcpy(entry->key, key, length);
  link_entry(t, entry);
  t->count++;
  return true;
}

void table_clear(table *t, void (*release)(void *item)) {
  for (size_t i = 0; i < t->size; i++)
    for (table_entry *entry = t->buckets[i], *next; entry; entry = next) {
      next = entry->next;
      if (release) release(entry->item);
      mem_free(entry);
    }
  mem_free(t->buckets);
  *t = (table){0};
}

bool grow_array(void *items, size_t *capacity, size_t count, size_t size) {
  if (count <= *capacity) return true;
  size_t larger = count > 2 * *capacity ? count + 16 : 2 * *capacity;
  void *block;
  memcpy(&block, items, sizeof block);
  block = larger <= SIZE_MAX / size ? mem_resize(block, larger * size) : NULL;
  if (!block) return false;
  memcpy(items, &block, sizeof block);
  *capacity = larger;
  return true;
}
