// A hash table from strings of bytes to pointers.
#ifndef HONE_RUNTIME_TABLE_H
#define HONE_RUNTIME_TABLE_H

#include <stdbool.h>
#include <stddef.h>

// A zeroed table is empty.
typedef struct table {
  struct table_entry **buckets;
  size_t count, size;
} table;

void *table_find(const table *t, const void *key, size_t length);
// Copies the key, which is new. False if memory ran out.
bool table_add(table *t, const void *key, size_t length, void *item);
// Empties the table, giving each item to `release` unless that is NULL.
void table_clear(table *t, void (*release)(void *item));

// Makes `*items`, a heap array of `*capacity` items, hold at least `count`. False if memory ran out.
bool grow_array(void *items, size_t *capacity, size_t count, size_t size);

#endif
